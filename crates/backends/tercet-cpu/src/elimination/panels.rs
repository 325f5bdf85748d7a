//! Solves with `LDMᵀ`. They wait for the factors to come from memory, so several vectors go at once, one in each lane.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::cast_slice_mut;
use fearless_simd::prelude::*;
use tercet_core::contracts::Factors;
use tercet_core::{Call, Real, Result, Scalar, host_zeros, prefetch};

use super::ordering::{Ordering, Panel};
use crate::SimdLevel;
use crate::level::dispatch;
use crate::pack::{Element, Pack};
use crate::scratch::Scratch;
use crate::tuning::FACTOR_BYTES_AHEAD;

/// Columns that share a pass over a panel's part of the vector.
const ABREAST: usize = 4;

/// Calls a method of a strip with the number of its columns.
macro_rules! by_count {
    ($strip:expr, $method:ident($x:ident)) => {{
        let strip = $strip;
        match strip.own.len() {
            1 => strip.$method::<V, 1>($x),
            2 => strip.$method::<V, 2>($x),
            3 => strip.$method::<V, 3>($x),
            _ => strip.$method::<V, ABREAST>($x),
        }
    }};
}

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

/// An element of one vector, or of one in each lane.
trait Value<T>: Copy + 'static {
    /// `self − entry·other`
    fn less(self, entry: T, other: Self) -> Self;
    fn by(self, entry: T) -> Self;
    fn conjugated(self) -> Self;
    fn lane(&self, lane: usize) -> T;
    fn set_lane(&mut self, lane: usize, value: T);
}

#[derive(Clone, Copy)]
struct Alone<T>(T);

impl<T: Element> Value<T> for Alone<T> {
    #[inline(always)]
    fn less(self, entry: T, other: Self) -> Self {
        Self(self.0 - entry * other.0)
    }
    #[inline(always)]
    fn by(self, entry: T) -> Self {
        Self(self.0 * entry)
    }
    #[inline(always)]
    fn conjugated(self) -> Self {
        Self(self.0.conjugate())
    }
    #[inline(always)]
    fn lane(&self, _: usize) -> T {
        self.0
    }
    #[inline(always)]
    fn set_lane(&mut self, _: usize, value: T) {
        self.0 = value;
    }
}

impl<S: Simd, T: Element> Value<T> for Pack<S, T> {
    #[inline(always)]
    fn less(self, entry: T, other: Self) -> Self {
        self.sub_product(other, Self::splat(self.re().token(), entry))
    }
    #[inline(always)]
    fn by(self, entry: T) -> Self {
        self.times(Self::splat(self.re().token(), entry))
    }
    #[inline(always)]
    fn conjugated(self) -> Self {
        self.conj()
    }
    #[inline(always)]
    fn lane(&self, lane: usize) -> T {
        self.get(lane)
    }
    #[inline(always)]
    fn set_lane(&mut self, lane: usize, value: T) {
        self.set(lane, value);
    }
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
    fn solve_for<V: Value<T>>(&self, zero: V, adjoint: bool, vectors: &mut [T]) -> Result<()> {
        let (n, rows) = (self.inverses.len(), self.ordering.permutation().0);
        let mut room = Scratch::large(n, zero)?;
        let (x, count) = (&mut room[..], vectors.len() / n);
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
        self.forward(first, x);
        let is_hermitian = self.upper.is_none();
        for (slot, &inverse) in x.iter_mut().zip(&self.inverses) {
            *slot = if is_hermitian { slot.conjugated() } else { *slot }.by(inverse);
        }
        self.backward(second, x);
        for (slot, &row) in x.iter_mut().zip(rows) {
            *slot = if is_turned || is_hermitian { slot.conjugated() } else { *slot };
            for lane in 0..count {
                vectors[lane * n + row] = slot.lane(lane);
            }
        }
        Ok(())
    }

    /// Divides by a factor.
    #[inline(always)]
    fn forward<V: Value<T>>(&self, factor: &[T], x: &mut [V]) {
        for index in 0..self.ordering.panels() {
            let panel = self.ordering.panel(index);
            for first in (0..panel.columns.len()).step_by(ABREAST) {
                by_count!(Strip::new(&panel, factor, first), subtract(x));
            }
        }
    }

    /// Divides by the transpose of a factor.
    #[inline(always)]
    fn backward<V: Value<T>>(&self, factor: &[T], x: &mut [V]) {
        for index in (0..self.ordering.panels()).rev() {
            let panel = self.ordering.panel(index);
            for strip in (0..panel.columns.len().div_ceil(ABREAST)).rev() {
                by_count!(Strip::new(&panel, factor, strip * ABREAST), collect(x));
            }
        }
    }
}

/// Up to [`ABREAST`] columns of a panel, from the first of their diagonal entries down.
struct Strip<'a, T> {
    entries: &'a [T],
    height: usize,
    /// The rows of the panel's own that are left, and the others.
    own: Range<usize>,
    below: &'a [usize],
}

impl<'a, T: Copy> Strip<'a, T> {
    #[inline(always)]
    fn new(panel: &Panel<'a>, factor: &'a [T], first: usize) -> Self {
        let (height, own) = (panel.height(), panel.columns.start + first..panel.columns.end);
        let entries = &factor[panel.entries.start + first * (height + 1)..panel.entries.end];
        Self { entries, height, own, below: panel.below }
    }

    /// Some rows of its `K` columns.
    #[inline(always)]
    fn rows<const K: usize>(&self, first: usize, len: usize) -> [&'a [T]; K] {
        let mut columns = [&self.entries[first..][..len]; K];
        for k in 1..K {
            columns[k] = &self.entries[k * self.height + first..][..len];
        }
        columns
    }

    /// Asks for the factor at the pace at which row `i` uses it. The processor cannot follow such short streams itself.
    #[inline(always)]
    fn look_ahead<const K: usize>(&self, direction: isize, i: usize) {
        let distance = K * (self.height + i) + FACTOR_BYTES_AHEAD / size_of::<T>();
        prefetch::<false>(self.entries.as_ptr().wrapping_offset(direction * distance as isize), 1);
    }

    /// Finds its `K` elements, and takes their columns off the later ones.
    #[inline(always)]
    fn subtract<V: Value<T>, const K: usize>(&self, x: &mut [V]) {
        let own = &mut x[self.own.clone()];
        let (columns, mut found) = (self.rows::<K>(0, own.len()), [own[0]; K]);
        for i in 1..K {
            found[i] = own[i];
            for k in 0..i {
                found[i] = found[i].less(columns[k][i], found[k]);
            }
            own[i] = found[i];
        }
        for i in K..own.len() {
            self.look_ahead::<K>(1, i);
            let mut value = own[i];
            for k in 0..K {
                value = value.less(columns[k][i], found[k]);
            }
            own[i] = value;
        }
        let columns = self.rows::<K>(self.own.len(), self.below.len());
        for (i, &row) in self.below.iter().enumerate() {
            self.look_ahead::<K>(1, self.own.len() + i);
            let mut value = x[row];
            for k in 0..K {
                value = value.less(columns[k][i], found[k]);
            }
            x[row] = value;
        }
    }

    /// Finds its `K` elements from the later ones.
    #[inline(always)]
    fn collect<V: Value<T>, const K: usize>(&self, x: &mut [V]) {
        let (columns, mut found) =
            (self.rows::<K>(self.own.len(), self.below.len()), [x[self.own.start]; K]);
        found.copy_from_slice(&x[self.own.start..][..K]);
        for (i, &row) in self.below.iter().enumerate() {
            self.look_ahead::<K>(-1, i);
            for k in 0..K {
                found[k] = found[k].less(columns[k][i], x[row]);
            }
        }
        let own = &mut x[self.own.clone()];
        let columns = self.rows::<K>(0, own.len());
        for i in K..own.len() {
            self.look_ahead::<K>(-1, self.below.len() + i);
            for k in 0..K {
                found[k] = found[k].less(columns[k][i], own[i]);
            }
        }
        for i in (0..K).rev() {
            own[i] = found[i];
            for k in 0..i {
                found[k] = found[k].less(columns[k][i], found[i]);
            }
        }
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
                dispatch!(self.level.token, _simd => self.solve_for(Alone(T::zero()), adjoint, some))
            } else {
                dispatch!(self.level.token, simd => self.solve_for(Pack::<_, T>::zero(simd), adjoint, some))
            }
        })
    }

    fn growth(&self) -> f64 {
        self.growth
    }
}
