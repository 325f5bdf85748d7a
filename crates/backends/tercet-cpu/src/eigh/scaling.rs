//! Exact scaling, so that sums of squares neither overflow nor lose anything that matters.

use fearless_simd::prelude::*;
use num_traits::Float;
use tercet_core::Real;
use tercet_core::contracts::GRADED_POWERS;

use crate::pack::{Element, Lane, Mask, Pack, Part, RealOf, Vector, constant};

/// The largest entry is brought near this, not 1. The QL iteration multiplies two entries of the
/// size of the rounding error and squares the product, which in `f32` would otherwise underflow.
const TARGET: f64 = (1 << 20) as f64;

/// A sum of squares below this has lost bits to underflow, and stands for a negligible length.
#[inline(always)]
pub fn smallest_square<R: Lane>() -> R {
    R::min_positive_value() / R::epsilon()
}

/// A row that lies wholly below this share of the largest entry makes a matrix graded.
#[inline(always)]
pub fn graded_share<R: Lane>() -> R {
    R::of(1.0 / f64::from(1 << GRADED_POWERS[usize::from(R::DTYPE.is_double())]))
}

/// `max(|re|, |im|)`
#[inline(always)]
pub fn larger_part<S: Simd, T: Element>(entry: Pack<S, T>) -> Part<S, T> {
    entry.re().abs().max(entry.im().abs())
}

/// The largest part of any entry in each lane, or NaN where one is not finite.
#[inline(always)]
pub fn largest_part<S: Simd, T: Element>(simd: S, entries: &[Pack<S, T>]) -> Part<S, T> {
    let zero = constant::<S, RealOf<T>>(simd, 0.0);
    let (mut largest, mut finite) = (zero, zero.simd_eq(zero));
    for entry in entries {
        largest = largest.max(larger_part(*entry));
        finite &= entry.re().is_finite() & entry.im().is_finite();
    }
    finite.select(largest, constant::<S, RealOf<T>>(simd, f64::NAN))
}

/// The scale of the matrix in each lane.
#[derive(Clone, Copy)]
pub struct Scaling<S: Simd, R: Lane> {
    /// The power of two at or below the largest entry, kept where its inverse is a normal number.
    power: Vector<S, R>,
    pub finite: Mask<S, R>,
}

impl<S: Simd, R: Lane> Scaling<S, R> {
    /// From the result of [`largest_part`].
    #[inline(always)]
    pub fn new(simd: S, largest: Vector<S, R>) -> Self {
        let finite = largest.is_finite();
        let largest = finite.select(largest, constant::<S, R>(simd, 0.0));
        let exponent = largest.to_bits() & constant::<S, R>(simd, f64::INFINITY).to_bits();
        let power = Vector::<S, R>::from_bits(exponent)
            .max(R::min_positive_value())
            .min(Float::recip(R::min_positive_value()));
        Self { power, finite }
    }

    /// Scales the entries, and clears the lanes that are not finite.
    #[inline(always)]
    pub fn apply<T: Element + tercet_core::Scalar<Real = R>>(
        self,
        simd: S,
        entries: &mut [Pack<S, T>],
    ) {
        let (inverse, target) =
            (constant::<S, R>(simd, 1.0) / self.power, constant::<S, R>(simd, TARGET));
        for entry in entries {
            *entry = entry.scaled(inverse).scaled(target).or_else(self.finite, Pack::zero(simd));
        }
    }

    /// Takes an eigenvalue back to the matrix's own scale. Zeros come out positive.
    #[inline(always)]
    pub fn undo(self, value: Vector<S, R>) -> Vector<S, R> {
        value * <R as Real>::of(1.0 / TARGET) * self.power + <R as Real>::of(0.0)
    }
}
