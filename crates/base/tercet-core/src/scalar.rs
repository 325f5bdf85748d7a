//! The four element types.

use std::fmt::{self, Debug};
use std::ops::Neg;

use bytemuck::Pod;
use num_complex::{Complex32, Complex64};
use num_traits::{Float, NumAssign};

/// An element type as a value. It prints as NumPy names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DType {
    /// `f32`, or `float32`.
    F32,
    /// `f64`, or `float64`.
    F64,
    /// [`Complex32`], a pair of `f32`, which NumPy calls `complex64`.
    Complex32,
    /// [`Complex64`], a pair of `f64`, which NumPy calls `complex128`.
    Complex64,
}

impl DType {
    /// Whether the type has an imaginary part.
    #[inline]
    pub const fn is_complex(self) -> bool {
        matches!(self, Self::Complex32 | Self::Complex64)
    }

    /// Whether its parts are `f64`.
    #[inline]
    pub const fn is_double(self) -> bool {
        matches!(self, Self::F64 | Self::Complex64)
    }

    /// Bytes in one element.
    #[inline]
    pub const fn size(self) -> usize {
        4 << (self.is_complex() as usize + self.is_double() as usize)
    }

    /// Real numbers in one element.
    #[doc(hidden)]
    #[inline]
    pub const fn parts(self) -> usize {
        1 + self.is_complex() as usize
    }

    /// The single-precision type of the same kind.
    #[doc(hidden)]
    pub const fn single(self) -> Self {
        if self.is_complex() { Self::Complex32 } else { Self::F32 }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::F32 => "float32",
            Self::F64 => "float64",
            Self::Complex32 => "complex64",
            Self::Complex64 => "complex128",
        })
    }
}

mod sealed {
    pub trait Sealed {}
}

/// `f32`, `f64`, [`Complex32`] or [`Complex64`]. No other type can implement it.
pub trait Scalar:
    sealed::Sealed + Pod + NumAssign + Neg<Output = Self> + Debug + Send + Sync
{
    /// The type of each part.
    type Real: Real;
    /// This type as a value.
    const DTYPE: DType;

    /// `re + i·im`. A real type drops `im`.
    #[doc(hidden)]
    fn from_parts(re: Self::Real, im: Self::Real) -> Self;
    #[doc(hidden)]
    fn real(self) -> Self::Real;
    #[doc(hidden)]
    fn imag(self) -> Self::Real;

    #[doc(hidden)]
    #[inline(always)]
    fn from_real(re: Self::Real) -> Self {
        Self::from_parts(re, Self::Real::of(0.0))
    }

    #[doc(hidden)]
    #[inline(always)]
    fn conjugate(self) -> Self {
        Self::from_parts(self.real(), -self.imag())
    }

    #[doc(hidden)]
    #[inline(always)]
    fn times(self, factor: Self::Real) -> Self {
        Self::from_parts(self.real() * factor, self.imag() * factor)
    }

    #[doc(hidden)]
    #[inline(always)]
    fn abs_squared(self) -> Self::Real {
        self.real() * self.real() + self.imag() * self.imag()
    }

    /// `|re| + |im|`
    #[doc(hidden)]
    #[inline(always)]
    fn abs_sum(self) -> Self::Real {
        self.real().abs() + self.imag().abs()
    }

    #[doc(hidden)]
    #[inline(always)]
    fn is_finite_number(self) -> bool {
        self.real().is_finite() & self.imag().is_finite()
    }

    #[doc(hidden)]
    #[inline(always)]
    fn not_a_number() -> Self {
        Self::from_parts(Self::Real::nan(), Self::Real::nan())
    }

    /// The nearest value of another type.
    #[doc(hidden)]
    #[inline(always)]
    fn convert<U: Scalar>(self) -> U {
        U::from_parts(U::Real::of(self.real().widen()), U::Real::of(self.imag().widen()))
    }
}

/// `f32` or `f64`.
pub trait Real: Scalar<Real = Self> + Float {
    /// The complex type with parts of this type.
    type Complex: ComplexScalar<Real = Self>;

    /// The nearest value to `value`.
    #[doc(hidden)]
    fn of(value: f64) -> Self;
    #[doc(hidden)]
    fn widen(self) -> f64;
}

/// [`Complex32`] or [`Complex64`].
pub trait ComplexScalar: Scalar {}

macro_rules! scalar {
    ($type:ty, $real:ty, $dtype:ident, $join:expr, $split:expr) => {
        impl sealed::Sealed for $type {}

        impl Scalar for $type {
            type Real = $real;
            const DTYPE: DType = DType::$dtype;

            #[inline(always)]
            fn from_parts(re: $real, im: $real) -> Self {
                $join(re, im)
            }
            #[inline(always)]
            fn real(self) -> $real {
                $split(self).0
            }
            #[inline(always)]
            fn imag(self) -> $real {
                $split(self).1
            }
        }
    };
}

macro_rules! precision {
    ($real:ty, $dtype:ident, $complex:ident) => {
        scalar!($real, $real, $dtype, |re, _| re, |x| (x, 0.0));
        scalar!($complex, $real, $complex, $complex::new, |z: $complex| (z.re, z.im));

        impl ComplexScalar for $complex {}

        impl Real for $real {
            type Complex = $complex;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as $real
            }
            #[inline(always)]
            fn widen(self) -> f64 {
                self.into()
            }
        }
    };
}

precision!(f32, F32, Complex32);
precision!(f64, F64, Complex64);
