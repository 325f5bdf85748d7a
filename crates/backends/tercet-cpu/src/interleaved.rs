//! Complex arithmetic on vectors whose real and imaginary parts alternate, as they do in memory.
//!
//! Parting them takes shuffles across the halves of a vector, which cost more than the arithmetic of a pass that
//! reads many arrays. These functions only exchange neighbours.

use fearless_simd::prelude::*;

use crate::pack::{Lane, Mask, Vector, constant};

#[derive(Clone, Copy)]
pub struct Interleaved<S: Simd, R: Lane> {
    /// −1 at the real parts, and 1 at the imaginary ones.
    signs: Vector<S, R>,
    is_real: Mask<S, R>,
}

impl<S: Simd, R: Lane> Interleaved<S, R> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let signs =
            Vector::<S, R>::from_fn(simd, |lane| R::of(if lane % 2 == 0 { -1.0 } else { 1.0 }));
        Self { signs, is_real: signs.simd_lt(constant::<S, R>(simd, 0.0)) }
    }

    /// Exchanges the two parts of each number.
    #[inline(always)]
    pub fn swapped(self, x: Vector<S, R>) -> Vector<S, R> {
        if size_of::<R>() == 8 {
            return x.slide_within_blocks::<1>(x);
        }
        self.is_real.select(x.slide_within_blocks::<1>(x), x.slide_within_blocks::<3>(x))
    }

    #[inline(always)]
    pub fn times(self, a: Vector<S, R>, b: Vector<S, R>) -> Vector<S, R> {
        let other = self.swapped(b);
        let (re, im) = (self.is_real.select(b, other), self.is_real.select(other, b));
        a.mul_add(re, self.swapped(a) * (im * self.signs))
    }

    /// `Σ a·b`, from the sums of `a` times `b` and of `a` times the swapped `b`, part by part.
    #[inline(always)]
    pub fn sum_of_products(self, straight: Vector<S, R>, crossed: Vector<S, R>) -> Vector<S, R> {
        self.is_real.select(straight - self.swapped(straight), crossed + self.swapped(crossed))
    }
}
