//! A quick test that the matrices in some lanes are Hermitian, made while they are loaded.
//!
//! It passes only what is Hermitian to the last few bits. The others are left to `Triangle::resolve`.

use fearless_simd::prelude::*;
use num_traits::Float;
use tercet_core::Real;
use tercet_core::contracts::HERMITIAN_ROUNDINGS;

use crate::pack::{Element, Mask, Pack, Part, RealOf, constant};

/// How far the entries so far lie from their mirrors' conjugates, in each lane.
#[derive(Clone, Copy)]
pub struct Asymmetry<S: Simd, T: Element> {
    largest: Part<S, T>,
    /// A maximum may pass over a NaN, which a sum keeps.
    sum: Part<S, T>,
}

impl<S: Simd, T: Element> Asymmetry<S, T> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let zero = constant::<S, RealOf<T>>(simd, 0.0);
        Self { largest: zero, sum: zero }
    }

    /// Takes in two packs that should be equal.
    #[inline(always)]
    pub fn compare(&mut self, own: Pack<S, T>, other: Pack<S, T>) {
        let difference = own.minus(other).abs_sum();
        self.largest = self.largest.max(difference);
        self.sum += difference;
    }

    /// The lanes that pass, where the matrices have an entry with a part of this size.
    #[inline(always)]
    pub fn is_rounding(self, size: Part<S, T>) -> Mask<S, RealOf<T>> {
        let share = RealOf::<T>::of(HERMITIAN_ROUNDINGS) * <RealOf<T> as Float>::epsilon();
        self.largest.simd_le(size * share) & self.sum.is_finite()
    }
}
