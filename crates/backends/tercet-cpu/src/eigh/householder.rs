//! Householder reflections `H = I − τ v vᴴ`, with a complex `τ` that makes the subdiagonal real.
//!
//! The `n − 1` reflections of a matrix are stored as the columns of a packed lower triangle:
//! column `k` holds `τ`, and then `v` from row `k + 1`, where it is 1.

use fearless_simd::prelude::*;

use super::scaling::smallest_square;
use crate::pack::{Element, Pack, Part, RealOf, constant};

/// The number of entries in a packed triangle of order `n`.
#[inline(always)]
pub fn triangle(n: usize) -> usize {
    n * (n + 1) / 2
}

/// The reflection with `Hᴴx = (beta, 0, 0, …)`, whose `v` is `x·scale` below its leading 1.
pub struct Reflection<S: Simd, T: Element> {
    pub beta: Part<S, T>,
    pub tau: Pack<S, T>,
    pub scale: Pack<S, T>,
}

impl<S: Simd, T: Element> Reflection<S, T> {
    /// From the first entry of `x` and `‖x‖²`. A negligible `x` gives the identity.
    #[inline(always)]
    pub fn new(simd: S, head: Pack<S, T>, square: Part<S, T>) -> Self {
        let (zero, one) =
            (constant::<S, RealOf<T>>(simd, 0.0), constant::<S, RealOf<T>>(simd, 1.0));
        let needed = square.simd_gt(smallest_square::<RealOf<T>>());
        let length = needed.select(square, one).sqrt().copysign(head.re());
        let pivot = Pack::<S, T>::new(head.re() + length, head.im());
        Self {
            beta: needed.select(-length, zero),
            tau: Pack::new(pivot.re() / length, pivot.im() / length)
                .or_else(needed, Pack::zero(simd)),
            scale: pivot.conj().scaled(needed.select(one / pivot.add_real_dot(pivot, zero), zero)),
        }
    }
}

/// What one step of the reduction knows about a row, or a strip of rows.
///
/// A step's update, `A − v wᴴ − w vᴴ`, is left pending, and is applied in the same pass over the
/// matrix that forms the next step's product `y = A u`.
#[derive(Clone, Copy)]
pub struct Row<S: Simd, T: Element> {
    pub v: Pack<S, T>,
    pub w: Pack<S, T>,
    pub u: Pack<S, T>,
    pub y: Pack<S, T>,
}

impl<S: Simd, T: Element> Row<S, T> {
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        let zero = Pack::zero(simd);
        Self { v: zero, w: zero, u: zero, y: zero }
    }

    /// An entry of this row after the pending update, given `v` and `w` of its column.
    #[inline(always)]
    pub fn update(&self, entry: Pack<S, T>, v: Pack<S, T>, w: Pack<S, T>) -> Pack<S, T> {
        entry.sub_product(self.v, w.conj()).sub_product(self.w, v.conj())
    }

    /// Sets `w = τ y`, and returns each lane's share of `Re(τ wᴴu)·(−1/2)`, which is real in exact arithmetic.
    #[inline(always)]
    pub fn begin_update(simd: S, rows: &mut [Self], tau: Pack<S, T>) -> Part<S, T> {
        let zero = constant::<S, RealOf<T>>(simd, 0.0);
        let mut form = zero;
        for row in rows {
            form = row.y.add_real_dot(row.u, form);
            row.w = tau.times(row.y);
        }
        form * tau.add_real_dot(tau, zero) * constant::<S, RealOf<T>>(simd, -0.5)
    }

    /// Adds `alpha·u` to `w`, and makes this step's update the pending one.
    #[inline(always)]
    pub fn finish_update(rows: &mut [Self], alpha: Part<S, T>) {
        for row in rows {
            row.w = row.w.plus(row.u.scaled(alpha));
            row.v = row.u;
        }
    }
}
