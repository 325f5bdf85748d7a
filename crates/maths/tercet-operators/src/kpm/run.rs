//! A block of vectors on its way through the recurrence, and the guard on its moments.

use std::ops::Range;

use tercet_core::contracts::Recurrence;
use tercet_core::{Array, Call, Complex64, Real, Result, View, ViewMut};

use super::bounds::Bounds;
use super::invalid;
use super::subject::{self, Subject};

/// Steps between two looks at the moments. A GPU is waited for this often.
pub(super) const STEPS_BETWEEN_CHECKS: usize = 32;

/// A site that straddles two cache lines would cost both.
const CACHE_LINE: usize = 64;

/// `(groups, rows, lanes)` in the backend's memory.
pub(super) struct Block<R> {
    array: Array<R>,
    elements: Range<usize>,
    shape: [usize; 3],
}

impl<R: Real> Block<R> {
    pub fn zeros(call: &Call<'_>, shape: [usize; 3]) -> Result<Self> {
        let len: usize = shape.iter().product();
        let array = call.allocate::<R>(&[len + CACHE_LINE / size_of::<R>()])?;
        let start = array.as_slice().map_or(0, |host| host.as_ptr().align_offset(CACHE_LINE));
        let mut block = Self { array, elements: start..start + len, shape };
        if call.place().is_some() {
            block.clear(call)?;
        }
        Ok(block)
    }

    pub fn clear(&mut self, call: &Call<'_>) -> Result<()> {
        call.kernels().fill(call, R::of(0.0), self.view_mut()?)
    }

    fn view(&self) -> Result<View<'_, R>> {
        self.array.view().flat(self.elements.clone())?.reshape(self.shape)
    }

    pub fn view_mut(&mut self) -> Result<ViewMut<'_, R>> {
        self.array.view_mut().flat(self.elements.clone())?.reshape(self.shape)
    }

    /// One group, as `(rows, lanes)`.
    pub fn group(&mut self, group: usize) -> Result<ViewMut<'_, R>> {
        let shape = [self.shape[1], self.shape[2]];
        self.view_mut()?.slice(0, group..group + 1, 1)?.reshape(shape)
    }

    /// The first `count` vectors of the first group, as `(rows, count, parts)`.
    pub fn by_site(&mut self, count: usize, parts: usize) -> Result<ViewMut<'_, R>> {
        let shape = [self.shape[1], self.shape[2] / parts, parts];
        self.group(0)?.reshape(shape)?.slice(1, 0..count, 1)
    }
}

pub(super) struct Run<R: Real> {
    subject: Subject<R>,
    bounds: Bounds,
    pub vectors: [Block<R>; 2],
    /// Lanes that make one vector: 1 or 2.
    parts: usize,
    /// The steps taken.
    steps: usize,
    /// `μ₀` and `μ₁` of each vector.
    first_moments: Vec<[f64; 2]>,
}

impl<R: Real> Run<R> {
    pub fn new(
        call: &Call<'_>,
        subject: Subject<R>,
        bounds: Bounds,
        [groups, lanes]: [usize; 2],
        parts: usize,
    ) -> Result<Self> {
        let shape = [groups, subject.rows(), lanes];
        let vectors = [Block::zeros(call, shape)?, Block::zeros(call, shape)?];
        Ok(Self {
            subject,
            bounds,
            vectors,
            parts,
            steps: 0,
            first_moments: vec![[0.0; 2]; groups * lanes / parts],
        })
    }

    pub fn shape(&self) -> [usize; 3] {
        self.vectors[0].shape
    }

    /// That of a start vector, once a step has been taken.
    pub fn squared_length(&self, vector: usize) -> f64 {
        self.first_moments[vector][0]
    }

    /// Starts a group from the `(sites, lanes)` that the ordering was made for.
    pub fn place(&mut self, call: &Call<'_>, group: usize, start: View<'_, R>) -> Result<()> {
        self.subject.place(call, start, self.vectors[0].group(group)?)
    }

    /// Takes the first of its vectors as a new start.
    pub fn restart(&mut self, call: &Call<'_>) -> Result<()> {
        if std::mem::take(&mut self.steps) > 0 {
            self.vectors[1].clear(call)?;
        }
        Ok(())
    }

    pub fn duplicate(&self, call: &Call<'_>) -> Result<Self> {
        call.check_place(self.vectors[0].array.view().buffer())?;
        let [groups, _, lanes] = self.shape();
        let mut copy =
            Self::new(call, self.subject.clone(), self.bounds, [groups, lanes], self.parts)?;
        for (source, target) in self.vectors.iter().zip(&mut copy.vectors) {
            call.transfer(source.view()?, target.view_mut()?)?;
        }
        Ok(Self { steps: self.steps, first_moments: self.first_moments.clone(), ..copy })
    }

    /// Goes on until it has taken `steps`, and hands `found` each vector, each new `k` and `μₖ`:
    /// `μ₂ₖ = 2⟨vₖ|vₖ⟩ − μ₀` and `μ₂ₖ₊₁ = 2⟨vₖ₊₁|vₖ⟩ − μ₁`. A step counts as `progress`.
    pub fn advance(
        &mut self,
        call: &Call<'_>,
        steps: usize,
        progress: usize,
        mut series: Option<(&[Complex64], &mut Block<R>)>,
        mut found: impl FnMut(usize, usize, f64),
    ) -> Result<()> {
        let ([groups, rows, lanes], parts) = (self.shape(), self.parts);
        let mut overlaps = vec![0.0; STEPS_BETWEEN_CHECKS * groups * 2 * lanes];
        // Below the normal range, squares have no relative accuracy.
        let floor = rows as f64 * R::min_positive_value().widen();
        while self.steps < steps {
            let batch = self.steps..steps.min(self.steps + STEPS_BETWEEN_CHECKS);
            let ([even, odd], overlaps) =
                (&mut self.vectors, &mut overlaps[..batch.len() * groups * 2 * lanes]);
            let (vectors, first) = ([even.view_mut()?, odd.view_mut()?], batch.start);
            let series = match &mut series {
                Some((coefficients, sum)) => Some((&coefficients[batch.clone()], sum.view_mut()?)),
                None => None,
            };
            match &self.subject {
                Subject::Free(h) => {
                    subject::advance(call, (h, self.bounds), vectors, first, series, overlaps)?
                }
                Subject::Banded(ordered) => {
                    let reach: &Vec<_> = &batch.clone().map(|k| ordered.reach(k + 1)).collect();
                    let (matrix, values, diagonal) =
                        (&ordered.matrix, ordered.values.view(), ordered.diagonal.view());
                    let recurrence =
                        Recurrence { matrix, values, diagonal, vectors, first, reach, series };
                    call.real_kernels().advance(call, recurrence, overlaps)?;
                }
            }
            for (index, sums) in overlaps.chunks(lanes).enumerate() {
                let (step, group, parity) =
                    (batch.start + index / (2 * groups), index / 2 % groups, index % 2);
                for (column, sums) in sums.chunks(parts).enumerate() {
                    let (vector, k, sum) =
                        (group * lanes / parts + column, 2 * step + parity, sums.iter().sum());
                    let first = &mut self.first_moments[vector];
                    if step == 0 {
                        first[parity] = sum;
                    }
                    let moment = 2.0 * sum - first[parity];
                    guard::<R>(k, moment, first[0] + floor, self.bounds)?;
                    found(vector, k, moment);
                }
            }
            call.advance(batch.len() * progress);
            self.steps = batch.end;
        }
        Ok(())
    }
}

/// `|Tₖ| ≤ 1` on [−1, 1], so no moment exceeds `μ₀`, but for rounding. That grows as `k²` for a
/// level at the very end, where `Tₖ` has that slope.
fn guard<R: Real>(k: usize, moment: f64, first: f64, bounds: Bounds) -> Result<()> {
    let rounding = ((4096.0 + 4.0 * (k as f64).powi(2)) * R::epsilon().widen()).clamp(1e-9, 0.25);
    if !first.is_finite() {
        return Err(invalid(format!(
            "a vector is not finite, or its squared norm overflows {}",
            R::DTYPE
        )));
    }
    if moment.abs() <= first * (1.0 + rounding) {
        return Ok(());
    }
    Err(invalid(format!(
        "moment {k} is {:.6} times moment 0, so the spectrum reaches outside the bounds ({:?}, {:?}). Widen them, or leave them out",
        moment / first,
        bounds.low,
        bounds.high
    )))
}
