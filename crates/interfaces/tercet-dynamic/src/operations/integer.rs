//! NumPy's functions that are one exact operation.

use smallvec::{SmallVec, smallvec};
use tercet_core::contracts::Exact;
use tercet_core::{Class, ElementType};

use crate::error::{Result, refuse};
use crate::number::{Number, Operand, limits};

/// An exact operation, with its operands in its own order.
pub struct Recipe {
    pub operation: Exact,
    pub operands: SmallVec<[Operand; 3]>,
    /// The type that the operands are brought to.
    pub element: ElementType,
}

impl Recipe {
    pub fn result(&self) -> ElementType {
        let compares = matches!(
            self.operation,
            Exact::Less | Exact::LessEqual | Exact::Equal | Exact::NotEqual
        );
        if compares { ElementType::Bool } else { self.element }
    }
}

/// The recipe for a function of one or two operands whose common type is `element`, if it has one.
pub fn recipe(name: &str, operands: &[Operand], element: ElementType) -> Result<Option<Recipe>> {
    use Exact::*;
    let x = &operands[0];
    let y = &operands[operands.len() - 1];
    let whole = |value: i128| Operand::Number(Number::Integer(value));
    let of = |operation, a: &Operand, b: &Operand, element| {
        Some(Recipe { operation, operands: smallvec![a.clone(), b.clone()], element })
    };
    let is_bool = element == ElementType::Bool;
    let is_whole = element.class() <= Class::Signed;
    // NumPy computes these on truth values as int8.
    let counted = if is_bool { ElementType::I8 } else { element };
    Ok(match name {
        "logical_and" => of(And, x, y, ElementType::Bool),
        "logical_or" => of(Or, x, y, ElementType::Bool),
        "logical_xor" => of(Xor, x, y, ElementType::Bool),
        "logical_not" => of(Xor, x, &whole(1), ElementType::Bool),
        _ if element.is_complex() => None,
        "less" => of(Less, x, y, element),
        "less_equal" => of(LessEqual, x, y, element),
        "greater" => of(Less, y, x, element),
        "greater_equal" => of(LessEqual, y, x, element),
        "equal" => of(Equal, x, y, element),
        "not_equal" | "isnan" => of(NotEqual, x, y, element),
        "nextafter" => of(NextAfter, x, y, if is_whole { ElementType::F64 } else { element }),
        _ if !is_whole => None,
        "subtract" | "negative" | "sign" if is_bool => {
            refuse!(
                Type,
                "{name}: truth values have no sign. Use ^ or ~, or convert them with astype."
            );
        }
        "isinf" => of(NotEqual, x, x, element),
        "isfinite" => of(Equal, x, x, element),
        "signbit" => of(Less, x, &whole(0), element),
        "add" => of(if is_bool { Or } else { Add }, x, y, element),
        "subtract" => of(Subtract, x, y, element),
        "multiply" => of(Multiply, x, y, element),
        "square" => of(Multiply, x, x, counted),
        "negative" => of(Subtract, &whole(0), x, element),
        "floor_divide" => of(FloorDivide, x, y, counted),
        "remainder" => of(Remainder, x, y, counted),
        "power" => of(Power, x, y, counted),
        "bitwise_and" => of(And, x, y, element),
        "bitwise_or" => of(Or, x, y, element),
        "bitwise_xor" => of(Xor, x, y, element),
        "invert" => of(
            Xor,
            x,
            &whole(if element.class() == Class::Signed { -1 } else { limits(element)[1] }),
            element,
        ),
        "left_shift" => of(ShiftLeft, x, y, counted),
        "right_shift" => of(ShiftRight, x, y, counted),
        "minimum" | "fmin" => of(Minimum, x, y, element),
        "maximum" | "fmax" => of(Maximum, x, y, element),
        "positive" | "conjugate" | "real" | "floor" | "ceil" | "trunc" | "rint" => {
            of(Or, x, &whole(0), element)
        }
        "imag" => of(And, x, &whole(0), element),
        // For a signed type these two take a second step, which the caller has made.
        "absolute" => of(Maximum, x, y, element),
        "sign" => of(Minimum, y, &whole(1), element),
        _ => None,
    })
}
