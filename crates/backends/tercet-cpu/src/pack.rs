//! SIMD vectors of real or complex numbers, with the parts in separate registers.

use faer::traits::ComplexField;
use fearless_simd::prelude::*;
use num_traits::Float;
use tercet_core::{Complex32, Complex64, Real, Scalar};

/// A real type that fills the lanes of a native vector.
pub trait Lane: Real + SimdFloatElement {
    /// The complex type, as this backend sees it.
    type Pair: Element + Scalar<Real = Self>;
    type Vector<S: Simd>: SimdFloat<S, Element = Self> + 'static;
    /// Vectors of a fixed size, which are one or several native ones.
    type Bytes16<S: Simd>: SimdFloat<S, Element = Self>;
    type Bytes32<S: Simd>: SimdFloat<S, Element = Self>;
    type Bytes64<S: Simd>: SimdFloat<S, Element = Self>;
}

impl Lane for f32 {
    type Pair = Complex32;
    type Vector<S: Simd> = S::f32s;
    type Bytes16<S: Simd> = fearless_simd::f32x4<S>;
    type Bytes32<S: Simd> = fearless_simd::f32x8<S>;
    type Bytes64<S: Simd> = fearless_simd::f32x16<S>;
}

impl Lane for f64 {
    type Pair = Complex64;
    type Vector<S: Simd> = S::f64s;
    type Bytes16<S: Simd> = fearless_simd::f64x2<S>;
    type Bytes32<S: Simd> = fearless_simd::f64x4<S>;
    type Bytes64<S: Simd> = fearless_simd::f64x8<S>;
}

/// The most lanes that any vector has.
pub const MAX_LANES: usize = 16;

/// A native vector of `R`.
pub type Vector<S, R> = <R as Lane>::Vector<S>;

/// One truth value for each lane of a [`Vector`].
pub type Mask<S, R> = <Vector<S, R> as SimdBase<S>>::Mask;

/// A vector with `value` in every lane.
#[inline(always)]
pub fn constant<S: Simd, R: Lane>(simd: S, value: f64) -> Vector<S, R> {
    Vector::<S, R>::splat(simd, R::of(value))
}

/// A scalar as this backend sees it.
pub trait Element: Scalar<Real: Lane> + ComplexField {
    /// One `V` for each part.
    type Parts<V: Copy + Send + Sync + 'static>: Send
        + Sync
        + Copy
        + AsRef<[V]>
        + AsMut<[V]>
        + 'static;

    fn parts<V: Copy + Send + Sync + 'static>(re: V, im: V) -> Self::Parts<V>;
}

macro_rules! element {
    ($($type:ty: $count:literal),*) => {$(
        impl Element for $type {
            type Parts<V: Copy + Send + Sync + 'static> = [V; $count];

            #[inline(always)]
            fn parts<V: Copy + Send + Sync + 'static>(re: V, im: V) -> [V; $count] {
                let mut parts = [im; $count];
                parts[0] = re;
                parts
            }
        }
    )*};
}

element!(f32: 1, f64: 1, Complex32: 2, Complex64: 2);

/// The real type of `T`.
pub type RealOf<T> = <T as Scalar>::Real;

/// The vector that holds one part of a [`Pack`].
pub type Part<S, T> = Vector<S, RealOf<T>>;

/// One `T` in each lane. For a real `T`, all work on imaginary parts compiles away.
#[derive(Clone, Copy)]
pub struct Pack<S: Simd, T: Element>(T::Parts<Part<S, T>>);

impl<S: Simd, T: Element> Pack<S, T> {
    pub const LANES: usize = Part::<S, T>::LEN;
    const COMPLEX: bool = T::DTYPE.is_complex();

    #[inline(always)]
    pub fn new(re: Part<S, T>, im: Part<S, T>) -> Self {
        Self(T::parts(re, im))
    }

    #[inline(always)]
    pub fn from_real(re: Part<S, T>) -> Self {
        Self::new(re, constant::<S, RealOf<T>>(re.token(), 0.0))
    }

    #[inline(always)]
    pub fn splat(simd: S, value: T) -> Self {
        Self::new(Part::<S, T>::splat(simd, value.real()), Part::<S, T>::splat(simd, value.imag()))
    }

    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self::from_real(constant::<S, RealOf<T>>(simd, 0.0))
    }

    #[inline(always)]
    pub fn re(self) -> Part<S, T> {
        self.0.as_ref()[0]
    }

    /// The imaginary part. For a real `T` it is the real part again, which `new` then drops.
    #[inline(always)]
    pub fn im(self) -> Part<S, T> {
        self.0.as_ref()[usize::from(Self::COMPLEX)]
    }

    #[inline(always)]
    pub fn get(&self, lane: usize) -> T {
        let parts = self.0.as_ref();
        T::from_parts(parts[0][lane], parts[usize::from(Self::COMPLEX)][lane])
    }

    #[inline(always)]
    pub fn set(&mut self, lane: usize, value: T) {
        let parts = self.0.as_mut();
        parts[0][lane] = value.real();
        if Self::COMPLEX {
            parts[usize::from(Self::COMPLEX)][lane] = value.imag();
        }
    }

    #[inline(always)]
    pub fn conj(self) -> Self {
        Self::new(self.re(), -self.im())
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        Self::new(self.re() + other.re(), self.im() + other.im())
    }

    #[inline(always)]
    pub fn minus(self, other: Self) -> Self {
        Self::new(self.re() - other.re(), self.im() - other.im())
    }

    /// `|re| + |im|`
    #[inline(always)]
    pub fn abs_sum(self) -> Part<S, T> {
        if Self::COMPLEX { self.re().abs() + self.im().abs() } else { self.re().abs() }
    }

    /// `|self|²`
    #[inline(always)]
    pub fn abs_squared(self) -> Part<S, T> {
        let square = self.re() * self.re();
        if Self::COMPLEX { self.im().mul_add(self.im(), square) } else { square }
    }

    /// `self + other·factor`.
    #[inline(always)]
    pub fn add_scaled(self, other: Self, factor: Part<S, T>) -> Self {
        Self::new(other.re().mul_add(factor, self.re()), other.im().mul_add(factor, self.im()))
    }

    #[inline(always)]
    pub fn scaled(self, factor: Part<S, T>) -> Self {
        Self::new(self.re() * factor, self.im() * factor)
    }

    /// `self` where `mask` holds, and `other` elsewhere.
    #[inline(always)]
    pub fn or_else(self, mask: Mask<S, RealOf<T>>, other: Self) -> Self {
        Self::new(mask.select(self.re(), other.re()), mask.select(self.im(), other.im()))
    }

    /// `self·other`.
    #[inline(always)]
    pub fn times(self, other: Self) -> Self {
        if !Self::COMPLEX {
            return self.scaled(other.re());
        }
        Self::new(
            self.re().mul_sub(other.re(), self.im() * other.im()),
            self.re().mul_add(other.im(), self.im() * other.re()),
        )
    }

    /// `self + a·b`.
    #[inline(always)]
    pub fn add_product(self, a: Self, b: Self) -> Self {
        let sum = Self::new(a.re().mul_add(b.re(), self.re()), a.re().mul_add(b.im(), self.im()));
        if !Self::COMPLEX {
            return sum;
        }
        Self::new((-a.im()).mul_add(b.im(), sum.re()), a.im().mul_add(b.re(), sum.im()))
    }

    /// `self − a·b`.
    #[inline(always)]
    pub fn sub_product(self, a: Self, b: Self) -> Self {
        self.add_product(Self::new(-a.re(), -a.im()), b)
    }

    /// `sum + Re(conj(self)·other)`.
    #[inline(always)]
    pub fn add_real_dot(self, other: Self, sum: Part<S, T>) -> Part<S, T> {
        let sum = self.re().mul_add(other.re(), sum);
        if Self::COMPLEX { self.im().mul_add(other.im(), sum) } else { sum }
    }
}

/// `1/z`, with no square that could overflow.
#[inline(always)]
pub fn reciprocal<S: Simd, T: Element>(z: Pack<S, T>) -> Pack<S, T> {
    let simd = z.re().token();
    let (zero, one) = (constant::<S, RealOf<T>>(simd, 0.0), constant::<S, RealOf<T>>(simd, 1.0));
    if !T::DTYPE.is_complex() {
        return Pack::from_real(one / z.re());
    }
    let scale = inverse_power::<S, RealOf<T>>(z.abs_sum());
    let near_one = z.scaled(scale);
    near_one.conj().scaled(scale / near_one.add_real_dot(near_one, zero))
}

/// A power of two that brings `size` into `[1, 2)`, or as near as a normal number can.
#[inline(always)]
pub fn inverse_power<S: Simd, R: Lane>(size: Vector<S, R>) -> Vector<S, R> {
    let bits = |value: f64| constant::<S, R>(size.token(), value).to_bits();
    let least = <R as Float>::min_positive_value();
    let exponent = size.max(least).min(Float::recip(least)).to_bits() & bits(f64::INFINITY);
    Vector::<S, R>::from_bits(bits(1.0) - exponent + bits(1.0))
}
