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
    name: impl Fn(u32) -> String,
    truth: impl Fn(u32) -> String,
) -> String {
    let [a, b, c] =
        [0, 1, 2].map(|place| node.args.get(place).map_or(String::new(), |&arg| name(arg)));
    let truth = |place: usize| truth(node.args[place]);
    match node.op {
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
