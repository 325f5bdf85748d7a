//! A language's own numbers, which take the precision of the arrays that they meet.

use tercet::{Complex64, DType};
use tercet_core::{Class, ElementType};

use crate::array::Array;
use crate::error::{Result, refuse};

/// A number without a width.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "they are what they say")]
pub enum Number {
    Bool(bool),
    Integer(i128),
    Real(f64),
    Complex(Complex64),
}

/// An operand of an element-wise operation.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "they are what they say")]
pub enum Operand {
    Number(Number),
    Array(Array),
}

/// The least and the greatest value of a type of integers or truth values.
pub(crate) fn limits(element: ElementType) -> [i128; 2] {
    let count = 1_i128 << (8 * element.size().min(8));
    match element.class() {
        Class::Bool => [0, 1],
        Class::Signed => [-count / 2, count / 2 - 1],
        _ => [0, count - 1],
    }
}

impl Number {
    /// The type that it has by itself.
    pub fn element(self) -> ElementType {
        match self {
            Self::Bool(_) => ElementType::Bool,
            Self::Integer(_) => ElementType::I64,
            Self::Real(_) => ElementType::F64,
            Self::Complex(_) => ElementType::Complex64,
        }
    }

    /// Its value as a complex number, which may round an integer.
    pub fn value(self) -> Complex64 {
        match self {
            Self::Bool(holds) => f64::from(holds).into(),
            Self::Integer(whole) => (whole as f64).into(),
            Self::Real(value) => value.into(),
            Self::Complex(value) => value,
        }
    }

    /// Its value, unless it is an integer of up to 64 bits that float64 would round.
    pub fn exactly(self, name: &str) -> Result<Complex64> {
        if let Self::Integer(whole) = self
            && whole as f64 as i128 != whole
            && whole.unsigned_abs() <= u64::MAX.into()
        {
            refuse!(
                Value,
                "{name} holds the integer {whole}, but integers are computed as float64, which would round it. If its last digits do not matter, convert it with float() or astype(float)."
            );
        }
        Ok(self.value())
    }

    /// The same for a call in `dtype`, whose range must hold it.
    pub fn within(self, dtype: DType) -> Result<Complex64> {
        let value = self.exactly("an argument")?;
        let size = value.re.abs().max(value.im.abs());
        if !dtype.is_double() && size.is_normal() && !(size as f32).is_normal() {
            refuse!(
                Value,
                "{size:e} is outside the range of float32. Change its units, or use float64."
            );
        }
        Ok(value)
    }

    /// It, or its real part, as a constant of the exact operations.
    pub(crate) fn word(self, element: ElementType) -> Result<u64> {
        let whole = match (self, element.dtype()) {
            (_, Some(dtype)) if dtype.is_double() => return Ok(self.within(dtype)?.re.to_bits()),
            (_, Some(dtype)) => return Ok(f64::from(self.within(dtype)?.re as f32).to_bits()),
            _ if element == ElementType::Bool => {
                return Ok((self.value() != Complex64::ZERO).into());
            }
            (Self::Integer(whole), _) => whole,
            (other, _) if other.value().re.is_finite() => other.value().re as i128,
            (other, _) => refuse!(Value, "{} has no value as {element}.", other.value().re),
        };
        let [least, greatest] = limits(element);
        if !(least..=greatest).contains(&whole) {
            refuse!(
                Overflow,
                "the integer {whole} is outside the range of {element}. Convert the array with astype."
            );
        }
        Ok(whole as u64)
    }
}

impl Operand {
    /// The array, unless it is a number.
    pub fn array(&self) -> Option<&Array> {
        match self {
            Self::Array(array) => Some(array),
            Self::Number(_) => None,
        }
    }

    /// The type that it has by itself.
    pub fn element(&self) -> ElementType {
        match self {
            Self::Array(array) => array.element(),
            Self::Number(number) => number.element(),
        }
    }

    /// A number has no axes.
    pub fn shape(&self) -> &[usize] {
        self.array().map_or(&[], Array::shape)
    }
}

impl From<Array> for Operand {
    fn from(array: Array) -> Self {
        Self::Array(array)
    }
}

impl From<&Array> for Operand {
    fn from(array: &Array) -> Self {
        Self::Array(array.clone())
    }
}

impl From<usize> for Operand {
    fn from(count: usize) -> Self {
        Self::Number(Number::Integer(count as i128))
    }
}

impl From<f64> for Operand {
    fn from(value: f64) -> Self {
        Self::Number(Number::Real(value))
    }
}
