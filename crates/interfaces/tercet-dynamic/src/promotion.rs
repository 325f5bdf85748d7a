//! The type of a result, by NumPy's rules, which include those of the array API standard.

use tercet::DType;
use tercet_core::{Class, ElementType};

use crate::error::{Result, refuse};
use crate::number::Operand;

/// The real or the complex type of a precision.
pub fn floating(is_complex: bool, is_double: bool) -> DType {
    match (is_complex, is_double) {
        (false, false) => DType::F32,
        (false, true) => DType::F64,
        (true, false) => DType::Complex32,
        (true, true) => DType::Complex64,
    }
}

/// The type in which a kernel computes on these elements. Integers and truth values become float64.
pub fn computed(element: ElementType) -> DType {
    element.dtype().unwrap_or(DType::F64)
}

/// The narrowest type that holds the values of both. No integer holds those of uint64 and of a signed type.
pub fn promote(a: ElementType, b: ElementType) -> Option<ElementType> {
    let (low, high) = if a.class() <= b.class() { (a, b) } else { (b, a) };
    // Single precision holds every integer of 16 bits.
    let needs_double =
        |element: ElementType| element.dtype().map_or(element.size() > 2, DType::is_double);
    match (low.class(), high.class()) {
        (_, Class::Real | Class::Complex) => {
            Some(floating(high.is_complex(), needs_double(low) || needs_double(high)).into())
        }
        (Class::Unsigned, Class::Signed) => {
            ElementType::of(Class::Signed, high.size().max(2 * low.size()))
        }
        (_, class) => ElementType::of(class, high.size().max(low.size())),
    }
}

/// The type of arrays together with numbers, which decide its class but not its width.
pub fn result_type(
    kernel: &str,
    arrays: impl IntoIterator<Item = ElementType>,
    numbers: impl IntoIterator<Item = ElementType>,
) -> Result<ElementType> {
    let mut arrays: smallvec::SmallVec<[_; 4]> = arrays.into_iter().collect();
    arrays.sort_by_key(|element| std::cmp::Reverse(element.class()));
    let mut strong = ElementType::Bool;
    for element in arrays {
        let Some(both) = promote(strong, element) else {
            refuse!(
                Type,
                "{kernel}: no integer type holds both {strong} and {element}. Convert one with astype."
            );
        };
        strong = both;
    }
    let weak =
        numbers.into_iter().max_by_key(|element| element.class()).unwrap_or(ElementType::Bool);
    Ok(match strong.dtype() {
        Some(dtype) => floating(dtype.is_complex() || weak.is_complex(), dtype.is_double()).into(),
        None if weak.class() <= strong.class() || (weak.is_integer() && strong.is_integer()) => {
            strong
        }
        None => weak,
    })
}

/// The same for operands.
pub fn common_type(kernel: &str, operands: &[Operand]) -> Result<ElementType> {
    let types = |are_arrays| {
        operands
            .iter()
            .filter(move |operand| operand.array().is_some() == are_arrays)
            .map(Operand::element)
    };
    result_type(kernel, types(true), types(false))
}
