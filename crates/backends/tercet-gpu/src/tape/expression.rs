//! The WGSL expression of one node. Its value is `v` and its truth `b`, followed by the name of the node.

use std::fmt::Display;

use tercet_core::DType;
use tercet_core::tape::{Elementary, Node, Op};

use crate::driver::VENDOR_PREFIX;

/// Items between commas.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// The bits of a number, as the two words that `number` takes.
fn words(value: f64, dtype: DType) -> [u32; 2] {
    let bits = if dtype.is_double() { value.to_bits() } else { (value as f32).to_bits().into() };
    [bits as u32, (bits >> 32) as u32]
}

/// Whether a factor is too near 1 to take a product out of range, wherever a compiler puts it.
fn is_moderate(value: f64) -> bool {
    (1e-5..1e5).contains(&value.abs())
}

/// Which operands of a node to hide from a compiler that reorders arithmetic, as Vulkan's do.
///
/// It would take `x·a·b` as `x·(a·b)`, where `a·b` may leave the range, and `x/49` as `x·(1/49)`, which is below 1 at 49.
pub fn guarded_operands(node: &Node, nodes: &[Node]) -> [bool; 2] {
    if !matches!(node.op, Op::Mul | Op::Div) {
        return [false; 2];
    }
    let operands = [0, 1].map(|place| nodes[node.args[place] as usize].op);
    let is_harmless = operands
        .iter()
        .any(|op| matches!(*op, Op::Constant(bits) if is_moderate(f64::from_bits(bits))));
    [0, 1].map(|place| match operands[place] {
        Op::Mul | Op::Div | Op::Neg | Op::Abs => !is_harmless,
        Op::Constant(_) => node.op == Op::Div && place == 1,
        _ => false,
    })
}

/// WGSL has no infinity or NaN, and a compiler would take a product with 0 to be 0.
fn literal(value: f64, dtype: DType) -> String {
    let (rounded, [low, high]) =
        (if dtype.is_double() { value } else { f64::from(value as f32) }, words(value, dtype));
    if is_moderate(rounded) {
        format!("Real({rounded:e})")
    } else {
        format!("number({low}u, {high}u)")
    }
}

fn vendors_name(function: Elementary) -> String {
    format!("{VENDOR_PREFIX}{function:?}").to_lowercase()
}

/// That of a vendor's function. The translator gives it its body.
pub fn declaration(node: &Node) -> Option<String> {
    let Op::Elementary(function) = node.op else { return None };
    let arguments = list((0..node.args.len()).map(|index| format!("x{index}: Real")));
    Some(format!("fn {}({arguments}) -> Real {{ return x0; }}", vendors_name(function)))
}

/// `name` gives what an operand's two variables end in, and `truth` its truth value.
pub fn expression(
    node: &Node,
    dtype: DType,
    guarded: [bool; 2],
    name: impl Fn(u32) -> String,
    truth: impl Fn(u32) -> String,
) -> String {
    let [a, b, c] =
        [0, 1, 2].map(|place| node.args.get(place).map_or(String::new(), |&arg| name(arg)));
    let truth = |place: usize| truth(node.args[place]);
    let [left, right] = [(&a, guarded[0]), (&b, guarded[1])]
        .map(|(name, is_held)| if is_held { format!("hold(v{name})") } else { format!("v{name}") });
    match node.op {
        Op::Constant(bits) => literal(f64::from_bits(bits), dtype),
        Op::Add => format!("v{a} + v{b}"),
        Op::Sub if a == b => format!("v{a} - hold(v{b})"),
        Op::Sub => format!("v{a} - v{b}"),
        Op::Mul => format!("{left} * {right}"),
        Op::Div if a == b => format!("v{a} / hold(v{b})"),
        Op::Div => format!("{left} / {right}"),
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
        Op::And => format!("{} & {}", truth(0), truth(1)),
        Op::Or => format!("{} | {}", truth(0), truth(1)),
        Op::Not => format!("!{}", truth(0)),
        Op::Select => format!("select(v{c}, v{b}, {})", truth(0)),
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
                list(node.args.iter().map(|&arg| format!("v{}", name(arg))))
            )
        }
        op => unreachable!("{op:?} is refused or written out before, or is no expression"),
    }
}
