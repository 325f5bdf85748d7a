//! Operators, conversions and built-in functions, on scalars.

use naga::common::wgsl::TryToWgsl;
use naga::{BinaryOperator, MathFunction, Scalar, ScalarKind, UnaryOperator};
use tercet_core::Result;

use super::types::scalar_name;
use super::{list, outside};

fn unsigned(scalar: Scalar) -> Result<String> {
    scalar_name(Scalar { kind: ScalarKind::Uint, ..scalar })
}

/// The ending of a C function's name for this precision.
fn suffix(scalar: Scalar) -> &'static str {
    if scalar.width == 4 { "f" } else { "" }
}

pub fn unary(op: UnaryOperator, scalar: Scalar, x: &str) -> Result<String> {
    match (op, scalar.kind) {
        (UnaryOperator::Negate, ScalarKind::Float) => Ok(format!("-{x}")),
        (UnaryOperator::Negate, _) => binary(BinaryOperator::Subtract, scalar, "0", x),
        (UnaryOperator::LogicalNot, _) => Ok(format!("!{x}")),
        (UnaryOperator::BitwiseNot, _) => Ok(format!("~{x}")),
    }
}

pub fn binary(op: BinaryOperator, scalar: Scalar, a: &str, b: &str) -> Result<String> {
    use BinaryOperator::*;
    let symbol = match op {
        Add => "+",
        Subtract => "-",
        Multiply => "*",
        Divide => "/",
        Modulo => "%",
        Equal => "==",
        NotEqual => "!=",
        Less => "<",
        LessEqual => "<=",
        Greater => ">",
        GreaterEqual => ">=",
        And | LogicalAnd => "&",
        InclusiveOr | LogicalOr => "|",
        ExclusiveOr => "^",
        ShiftLeft => "<<",
        ShiftRight => ">>",
    };
    let (name, last_bit) = (scalar_name(scalar)?, 8 * scalar.width - 1);
    Ok(match (op, scalar.kind) {
        (_, ScalarKind::Bool) => format!("bool({a} {symbol} {b})"),
        (Modulo, ScalarKind::Float) => format!("fmod{}({a}, {b})", suffix(scalar)),
        (Divide | Modulo, ScalarKind::Sint | ScalarKind::Uint) => {
            format!("{a} {symbol} divisor({a}, {b})")
        }
        // Only unsigned arithmetic wraps in C++.
        (Add | Subtract | Multiply, ScalarKind::Sint) => {
            format!("{name}({0}({a}) {symbol} {0}({b}))", unsigned(scalar)?)
        }
        (ShiftLeft, _) => format!("{name}({}({a}) << ({b} & {last_bit}))", unsigned(scalar)?),
        (ShiftRight, _) => format!("{a} >> ({b} & {last_bit})"),
        _ => format!("{a} {symbol} {b}"),
    })
}

pub fn dot(scalar: Scalar, a: &[String], b: &[String]) -> Result<String> {
    let mut sum = None;
    for (a, b) in a.iter().zip(b) {
        let term = format!("({})", binary(BinaryOperator::Multiply, scalar, a, b)?);
        sum = Some(match sum {
            Some::<String>(sum) => {
                format!("({})", binary(BinaryOperator::Add, scalar, &sum, &term)?)
            }
            None => term,
        });
    }
    Ok(sum.unwrap_or_default())
}

/// A number beyond an integer type becomes the nearest that both types hold.
pub fn convert(from: Scalar, to: Scalar, x: &str) -> Result<String> {
    let name = scalar_name(to)?;
    let (ScalarKind::Float, ScalarKind::Sint | ScalarKind::Uint) = (from.kind, to.kind) else {
        return Ok(format!("{name}({x})"));
    };
    let is_signed = to.kind == ScalarKind::Sint;
    let end = 2f64.powi(8 * i32::from(to.width) - i32::from(is_signed));
    let below = if from.width == 4 { (end as f32).next_down().into() } else { end.next_down() };
    let (least, f) = (if is_signed { -end } else { 0.0 }, suffix(from));
    Ok(format!("{name}(fmin{f}(fmax{f}({x}, {least:e}{f}), {:e}{f}))", below.floor()))
}

pub fn bit_cast(from: Scalar, to: Scalar, x: &str) -> Result<String> {
    let bits = match from.kind {
        ScalarKind::Float => format!("to_bits({x})"),
        _ => format!("{}({x})", unsigned(from)?),
    };
    Ok(match to.kind {
        ScalarKind::Float => format!("from_bits({bits})"),
        _ => format!("{}({bits})", scalar_name(to)?),
    })
}

/// All functions of real numbers are the vendor's accurate ones.
pub fn math(function: MathFunction, scalar: Scalar, operands: &[String]) -> Result<String> {
    use MathFunction::*;
    let (name, is_real) = (scalar_name(scalar)?, scalar.kind == ScalarKind::Float);
    let [a, b, c] = [0, 1, 2].map(|place| operands.get(place).map_or("", String::as_str));
    let call =
        |function: &str| format!("{function}{}({})", suffix(scalar), list(operands.to_vec()));
    let clamp = |x: &str, low: &str, high: &str| {
        math(Min, scalar, &[math(Max, scalar, &[x.to_owned(), low.to_owned()])?, high.to_owned()])
    };
    let saturate = |x: &str| clamp(x, &format!("{name}(0)"), &format!("{name}(1)"));
    Ok(match function {
        Cos | Cosh | Sin | Sinh | Tan | Tanh | Acos | Asin | Atan | Atan2 | Asinh | Acosh
        | Atanh | Ceil | Floor | Trunc | Ldexp | Exp | Exp2 | Log | Log2 | Pow | Fma | Sqrt => {
            call(&function.to_wgsl_for_diagnostics())
        }
        // Halves go to the even neighbour.
        Round => call("rint"),
        Abs if is_real => call("fabs"),
        Abs => format!("{a} < 0 ? {} : {a}", unary(UnaryOperator::Negate, scalar, a)?),
        Min if is_real => call("fmin"),
        Max if is_real => call("fmax"),
        Min => format!("lesser({a}, {b})"),
        Max => format!("greater({a}, {b})"),
        Clamp => clamp(a, b, c)?,
        Saturate => saturate(a)?,
        Sign => format!("{name}(({a} > 0) - ({a} < 0))"),
        Fract => format!("{a} - {}", call("floor")),
        InverseSqrt => format!("1 / {}", call("sqrt")),
        Step => format!("{name}({a} <= {b})"),
        Mix => format!("{a} * (1 - {c}) + {b} * {c}"),
        SmoothStep => {
            format!("{0} * {0} * (3 - 2 * {0})", saturate(&format!("({c} - {a}) / ({b} - {a})"))?)
        }
        Radians => format!("{a} * {name}({:e})", 1f64.to_radians()),
        Degrees => format!("{a} * {name}({:e})", 1f64.to_degrees()),
        CountOneBits if scalar.width == 4 => format!("{name}(__popc({a}))"),
        ReverseBits if scalar.width == 4 => format!("{name}(__brev({a}))"),
        _ => {
            let function = function.to_wgsl_for_diagnostics();
            return Err(outside(format_args!("the function {function} on {name}")));
        }
    })
}
