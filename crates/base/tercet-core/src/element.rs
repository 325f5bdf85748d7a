//! The element types of arrays whose type is known only at run time.

use std::fmt;

use crate::DType;

/// A truth value, an integer, or one of the four types of [`DType`]. It prints as NumPy names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "they are named as in Rust")]
pub enum ElementType {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
    Complex32,
    Complex64,
}

/// The types that differ only in their width. Each class can stand for those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "they are what they say")]
pub enum Class {
    Bool,
    Unsigned,
    Signed,
    Real,
    Complex,
}

impl ElementType {
    /// All of them, in the order of their declaration.
    pub const ALL: [Self; 13] = {
        use ElementType::*;
        [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64, Complex32, Complex64]
    };

    const fn description(self) -> (&'static str, Class, usize) {
        match self {
            Self::Bool => ("bool", Class::Bool, 1),
            Self::I8 => ("int8", Class::Signed, 1),
            Self::I16 => ("int16", Class::Signed, 2),
            Self::I32 => ("int32", Class::Signed, 4),
            Self::I64 => ("int64", Class::Signed, 8),
            Self::U8 => ("uint8", Class::Unsigned, 1),
            Self::U16 => ("uint16", Class::Unsigned, 2),
            Self::U32 => ("uint32", Class::Unsigned, 4),
            Self::U64 => ("uint64", Class::Unsigned, 8),
            Self::F32 => ("float32", Class::Real, 4),
            Self::F64 => ("float64", Class::Real, 8),
            Self::Complex32 => ("complex64", Class::Complex, 8),
            Self::Complex64 => ("complex128", Class::Complex, 16),
        }
    }

    /// The type of a class that takes this many bytes.
    pub fn of(class: Class, size: usize) -> Option<Self> {
        Self::ALL.into_iter().find(|element| (element.class(), element.size()) == (class, size))
    }

    /// NumPy's name for it.
    pub const fn name(self) -> &'static str {
        self.description().0
    }

    /// Its class.
    pub const fn class(self) -> Class {
        self.description().1
    }

    /// Bytes in one element on the host.
    pub const fn size(self) -> usize {
        self.description().2
    }

    /// Whether it is signed or unsigned.
    pub const fn is_integer(self) -> bool {
        matches!(self.class(), Class::Signed | Class::Unsigned)
    }

    /// Whether it has an imaginary part.
    pub const fn is_complex(self) -> bool {
        matches!(self.class(), Class::Complex)
    }

    /// Itself, if it is one of the four types that kernels compute in.
    pub const fn dtype(self) -> Option<DType> {
        match self {
            Self::F32 => Some(DType::F32),
            Self::F64 => Some(DType::F64),
            Self::Complex32 => Some(DType::Complex32),
            Self::Complex64 => Some(DType::Complex64),
            _ => None,
        }
    }

    /// The type of its real part.
    pub const fn real(self) -> Self {
        match self {
            Self::Complex32 => Self::F32,
            Self::Complex64 => Self::F64,
            other => other,
        }
    }

    /// The type under which a device's memory holds it. Shaders cannot address bytes, so there
    /// a truth value or a short integer is widened to 32 bits.
    pub const fn carrier(self) -> DType {
        match self.dtype() {
            Some(dtype) => dtype,
            None if self.size() == 8 => DType::Complex32,
            None => DType::F32,
        }
    }
}

impl From<DType> for ElementType {
    fn from(dtype: DType) -> Self {
        match dtype {
            DType::F32 => Self::F32,
            DType::F64 => Self::F64,
            DType::Complex32 => Self::Complex32,
            DType::Complex64 => Self::Complex64,
        }
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
