//! A lowered tape as the body of a function, with one `let` for each node.

use std::collections::BTreeSet;
use std::fmt::{Display, Write};
use std::sync::Arc;

use tercet_core::tape::{Elementary, Node, Op, Tape};
use tercet_core::{DType, Result};
use tercet_program::{Evaluator, Passes, Precision};

use crate::driver::VENDOR_PREFIX;

/// The statements of a function from the array `x` to an array of outputs.
pub struct Text {
    body: String,
    inputs: usize,
    outputs: usize,
    pub operations: usize,
    /// Those of the vendor's functions that it calls. The translator gives them their bodies.
    pub declarations: BTreeSet<String>,
}

/// Items between commas.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// The bits of a number, as the two words that `number` takes.
pub fn words(value: f64, dtype: DType) -> [u32; 2] {
    let bits = if dtype.is_double() { value.to_bits() } else { (value as f32).to_bits().into() };
    [bits as u32, (bits >> 32) as u32]
}

/// WGSL has no infinity or NaN. A compiler would take a product with 0 to be 0, and would multiply
/// large or small factors together first, where they may leave the range.
fn literal(value: f64, dtype: DType) -> String {
    let (rounded, [low, high]) =
        (if dtype.is_double() { value } else { f64::from(value as f32) }, words(value, dtype));
    if (1e-5..1e5).contains(&rounded.abs()) {
        format!("Real({rounded:e})")
    } else {
        format!("number({low}u, {high}u)")
    }
}

impl Text {
    /// For a type as the device stores it.
    pub fn of(tape: &Tape, evaluator: Evaluator, dtype: DType) -> Result<Arc<Self>> {
        tape.compiled(evaluator, Precision::of(dtype), |tape| {
            let (nodes, mut body) = (tape.nodes(), String::new());
            for (index, node) in nodes.iter().enumerate() {
                let value = expression(nodes, node, dtype);
                let _ = if node.op.is_condition() {
                    writeln!(
                        body,
                        "let b{index} = {value}; let v{index} = select(Real(0), Real(1), b{index});"
                    )
                } else {
                    writeln!(body, "let v{index} = {value};")
                };
            }
            let outputs = tape.outputs().len();
            let values = list(tape.outputs().iter().map(|output| format!("v{output}")));
            let _ = writeln!(body, "return array<Real, {outputs}>({values});");
            let declarations = nodes.iter().filter_map(declaration).collect();
            Ok(Self { body, inputs: tape.inputs(), outputs, operations: tape.cost(), declarations })
        })
    }

    /// The whole function. Its array has one element more than the tape has inputs, so it is never empty.
    pub fn function(&self, name: &str) -> String {
        let Self { body, inputs, outputs, .. } = self;
        format!("fn {name}(x: array<Real, {}>) -> array<Real, {outputs}> {{\n{body}}}", inputs + 1)
    }
}

fn vendors_name(function: Elementary) -> String {
    format!("{VENDOR_PREFIX}{function:?}").to_lowercase()
}

fn declaration(node: &Node) -> Option<String> {
    let Op::Elementary(function) = node.op else { return None };
    let arguments = list((0..node.args.len()).map(|index| format!("x{index}: Real")));
    Some(format!("fn {}({arguments}) -> Real {{ return x0; }}", vendors_name(function)))
}

fn expression(nodes: &[Node], node: &Node, dtype: DType) -> String {
    let [a, b, c] = [0, 1, 2].map(|place| node.args.get(place).copied().unwrap_or(0));
    let truth = |arg: u32| {
        if nodes[arg as usize].op.is_condition() {
            format!("b{arg}")
        } else {
            format!("(v{arg} != 0.0)")
        }
    };
    match node.op {
        Op::Input(input) => format!("x[{input}]"),
        Op::Constant(bits) => literal(f64::from_bits(bits), dtype),
        Op::Add => format!("v{a} + v{b}"),
        Op::Sub if a == b => format!("v{a} - hold(v{b})"),
        Op::Sub => format!("v{a} - v{b}"),
        Op::Mul => format!("v{a} * v{b}"),
        Op::Div if a == b => format!("v{a} / hold(v{b})"),
        Op::Div => format!("v{a} / v{b}"),
        Op::Neg => format!("-v{a}"),
        Op::Abs => format!("abs(v{a})"),
        Op::Sqrt => format!("sqrt(v{a})"),
        Op::Floor => format!("floor(v{a})"),
        Op::Round => format!("round_even(v{a})"),
        Op::CopySign => format!("copy_sign(v{a}, v{b})"),
        Op::Equal | Op::LessEqual if a == b => format!("!is_nan(v{a})"),
        Op::Less => format!("sure(v{a} < v{b})"),
        Op::LessEqual => format!("sure(v{a} <= v{b})"),
        Op::Equal => format!("sure(v{a} == v{b})"),
        Op::And => format!("{} & {}", truth(a), truth(b)),
        Op::Or => format!("{} | {}", truth(a), truth(b)),
        Op::Not => format!("!{}", truth(a)),
        Op::Select => format!("select(v{c}, v{b}, {})", truth(a)),
        Op::Lesser => format!("select(v{b}, v{a}, sure(v{a} < v{b}))"),
        Op::Greater => format!("select(v{b}, v{a}, sure(v{a} > v{b}))"),
        Op::Scale => format!("scale(v{a}, v{b})"),
        Op::Exponent => format!("exponent(v{a})"),
        Op::HighPart => format!("high_part(v{a})"),
        Op::Hold => format!("hold(v{a})"),
        Op::Wrap => format!("wrap(v{a})"),
        Op::Lookup(slot) => format!("look_up{slot}(v{a})"),
        Op::Elementary(function) => {
            format!(
                "{}({})",
                vendors_name(function),
                list(node.args.iter().map(|arg| format!("v{arg}")))
            )
        }
        Op::Host { .. } | Op::Returned(_) => unreachable!("host functions are refused before"),
    }
}
