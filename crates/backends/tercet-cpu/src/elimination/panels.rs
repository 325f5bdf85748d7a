//! Solves with `LDMᵀ`. They wait for the factors to come from memory, so several vectors share a pass.

use std::sync::Arc;

use bytemuck::cast_slice_mut;
use fearless_simd::prelude::*;
use tercet_core::contracts::Factors;
use tercet_core::{Call, Real, Result, Scalar, host_zeros};

use super::ordering::Ordering;
use super::strips::{Value, divide};
use crate::SimdLevel;
use crate::level::dispatch;
use crate::pack::{Element, Pack};
use crate::scratch::Scratch;

pub struct Panels<T> {
    level: SimdLevel,
    ordering: Arc<Ordering>,
    lower: Vec<T>,
    /// `M`, unless that is the conjugate of `L`.
    upper: Option<Vec<T>>,
    /// The reciprocals of `D`.
    inverses: Vec<T>,
    growth: f64,
}

impl<T: Element> Panels<T> {
    pub fn new(
        level: SimdLevel,
        ordering: Arc<Ordering>,
        lower: Vec<T>,
        upper: Option<Vec<T>>,
    ) -> Result<Self> {
        let n = ordering.permutation().0.len();
        let mut inverses = host_zeros::<T>(n)?;
        for panel in (0..ordering.panels()).map(|index| ordering.panel(index)) {
            let pivots = lower[panel.entries.clone()].iter().step_by(panel.height() + 1);
            for (inverse, &pivot) in inverses[panel.columns.clone()].iter_mut().zip(pivots) {
                *inverse = T::one() / pivot;
            }
        }
        let mut growth =
            if inverses.iter().all(|own| own.is_finite_number()) { 0.0 } else { f64::INFINITY };
        for factor in [&lower].into_iter().chain(&upper) {
            growth = largest_square(&ordering, factor)?.max(growth);
        }
        Ok(Self { level, ordering, lower, upper, inverses, growth })
    }

    /// Solves for as many vectors as `V` has lanes, or fewer.
    #[inline(always)]
    fn solve_for<S: Simd, V: Value<T>>(
        &self,
        simd: S,
        zero: V,
        adjoint: bool,
        vectors: &mut [T],
    ) -> Result<()> {
        let (n, rows) = (self.inverses.len(), self.ordering.permutation().0);
        let mut room = Scratch::large(n + self.ordering.tallest, zero)?;
        let ((x, room), count) = (room.split_at_mut(n), vectors.len() / n);
        // The adjoint's solution is the conjugate of the transpose's, for conjugate sides.
        let (first, second, is_turned) = match &self.upper {
            Some(upper) if adjoint => (upper, &self.lower, true),
            upper => (&self.lower, upper.as_ref().unwrap_or(&self.lower), false),
        };
        for (slot, &row) in x.iter_mut().zip(rows) {
            *slot = zero;
            for lane in 0..count {
                slot.set_lane(lane, vectors[lane * n + row]);
            }
            *slot = if is_turned { slot.conjugated() } else { *slot };
        }
        for index in 0..self.ordering.panels() {
            divide::<S, T, V, false>(simd, (&self.ordering.panel(index), first), x, room);
        }
        let is_hermitian = self.upper.is_none();
        for (slot, &inverse) in x.iter_mut().zip(&self.inverses) {
            *slot = if is_hermitian { slot.conjugated() } else { *slot }.by(inverse);
        }
        for index in (0..self.ordering.panels()).rev() {
            divide::<S, T, V, true>(simd, (&self.ordering.panel(index), second), x, room);
        }
        for (slot, &row) in x.iter_mut().zip(rows) {
            *slot = if is_turned || is_hermitian { slot.conjugated() } else { *slot };
            for lane in 0..count {
                vectors[lane * n + row] = slot.lane(lane);
            }
        }
        Ok(())
    }
}

/// The largest diagonal entry of `|L||D||L|ᵀ`, or infinity if one is not finite.
fn largest_square<T: Element>(ordering: &Ordering, factor: &[T]) -> Result<f64> {
    let (mut sums, mut own) = (host_zeros::<f64>(ordering.permutation().0.len())?, Vec::new());
    for panel in (0..ordering.panels()).map(|index| ordering.panel(index)) {
        own.clear();
        own.resize(panel.height(), 0.0);
        for (j, column) in factor[panel.entries.clone()].chunks(panel.height()).enumerate() {
            let pivot = column[j].abs_sum().widen();
            own[j] += pivot;
            for (sum, entry) in own[j + 1..].iter_mut().zip(&column[j + 1..]) {
                *sum += pivot * entry.abs_squared().widen();
            }
        }
        for (row, sum) in panel.columns.clone().chain(panel.below.iter().copied()).zip(&own) {
            sums[row] += sum;
        }
    }
    Ok(sums
        .into_iter()
        .map(|sum| if sum.is_nan() { f64::INFINITY } else { sum })
        .fold(0.0, f64::max))
}

impl<T: Element + Scalar<Real = f64>> Factors for Panels<T> {
    fn solve(&self, call: &Call<'_>, adjoint: bool, vectors: &mut [f64]) -> Result<()> {
        let (n, vectors) = (self.inverses.len(), cast_slice_mut::<f64, T>(vectors));
        vectors.chunks_mut(self.level.lanes::<f64>() * n).try_for_each(|some| {
            call.poll()?;
            if some.len() == n {
                dispatch!(self.level.token, simd => self.solve_for(simd, T::zero(), adjoint, some))
            } else {
                dispatch!(self.level.token, simd => self.solve_for(simd, Pack::<_, T>::zero(simd), adjoint, some))
            }
        })
    }

    fn growth(&self) -> f64 {
        self.growth
    }
}
