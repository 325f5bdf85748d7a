//! The inverse of `A − σB` for a long and narrow sample, with `σ` just outside an end of the spectrum.
//!
//! There the levels crowd as the inverse square of the length, so a polynomial needs a degree in proportion
//! to the length. But the sites can be numbered so that the matrix is banded, and Cholesky's method then costs
//! little. It succeeds only if no level lies beyond `σ`, which both places `σ` and shows that none is missed.
//! All of this is done on the host, in double precision.

use tercet_core::contracts::Pattern;
use tercet_core::{Call, Complex64, Real, Result, Scalar, View, ViewMut, host_zeros};

use super::Matrices;
use super::block::Problem;
use crate::sparse::entry;

/// The time of all the factorisations for each of their products, and of all the solves of one vector for
/// each entry of the factor, in units of an entry of a sparse product.
const FACTORISATION_COST: f64 = 40.0;
const SOLVE_COST: f64 = 300.0;

/// The most entries in a factor, of which two are held.
const MAX_ENTRIES: usize = 1 << 27;

/// The most factorisations in one search for a shift.
const MAX_TRIALS: usize = 32;

/// The shift stays this many `ε` of a typical entry from the spectrum, or a solve would be all rounding.
const LEAST_DISTANCE: f64 = 64.0;

/// A numbering of the sites, and the part of each row from its first entry to the diagonal.
pub(super) struct Envelope {
    /// The new number of each site.
    places: Vec<u32>,
    /// Where each row starts among the entries, and then their number.
    starts: Vec<usize>,
    nonzeros: usize,
}

/// The sites in breadth-first order, from each of `roots` that has not been reached.
fn breadth_first(patterns: &[&Pattern], roots: impl Iterator<Item = usize>) -> Vec<usize> {
    let (mut order, mut is_reached) = (Vec::new(), vec![false; patterns[0].rows()]);
    let mut visited = 0;
    for root in roots {
        if !std::mem::replace(&mut is_reached[root], true) {
            order.push(root);
        }
        while let Some(&site) = order.get(visited) {
            for &next in patterns.iter().flat_map(|pattern| &pattern.indices()[pattern.row(site)]) {
                if !std::mem::replace(&mut is_reached[next as usize], true) {
                    order.push(next as usize);
                }
            }
            visited += 1;
        }
    }
    order
}

impl Envelope {
    /// By the reversed order of a search that starts where a first search has ended.
    pub fn of<R: Real>((a, b): Matrices<'_, R>) -> Self {
        let patterns: Vec<_> = [a].into_iter().chain(b).map(|matrix| &*matrix.pattern).collect();
        let n = a.pattern.rows();
        let order = breadth_first(&patterns, breadth_first(&patterns, 0..n).into_iter().rev());
        let (mut places, mut starts) = (vec![0; n], vec![0]);
        order.iter().rev().zip(0..).for_each(|(&site, place)| places[site] = place);
        for (row, &site) in order.iter().rev().enumerate() {
            let columns = patterns.iter().flat_map(|pattern| &pattern.indices()[pattern.row(site)]);
            let first = columns.map(|&other| places[other as usize] as usize).fold(row, usize::min);
            starts.push(starts[row] + row - first + 1);
        }
        Self { places, starts, nonzeros: a.pattern.indices().len().max(n) }
    }

    /// The time of a whole search through the inverse, in products with a block of `vectors`.
    pub fn cost(&self, vectors: usize) -> f64 {
        if self.entries() > MAX_ENTRIES {
            return f64::INFINITY;
        }
        let squares: f64 =
            self.starts.windows(2).map(|row| ((row[1] - row[0]) as f64).powi(2)).sum();
        (FACTORISATION_COST * squares / vectors as f64 + SOLVE_COST * self.entries() as f64)
            / self.nonzeros as f64
    }

    fn entries(&self) -> usize {
        self.starts[self.places.len()]
    }

    /// The column of a row's first entry.
    fn first(&self, row: usize) -> usize {
        row + 1 - (self.starts[row + 1] - self.starts[row])
    }

    /// Sets `factor` to the `L` of `sign·A − shift·B`, with the reciprocals of its diagonal. False if that
    /// matrix is not positive definite.
    fn factorise<T: Scalar<Real = f64>, R: Real>(
        &self,
        call: &Call<'_>,
        (a, b): Matrices<'_, R>,
        [sign, shift]: [f64; 2],
        factor: &mut [f64],
    ) -> Result<bool> {
        let factor: &mut [T] = bytemuck::cast_slice_mut(factor);
        factor.fill(T::zero());
        if b.is_none() {
            self.starts[1..].iter().for_each(|&end| factor[end - 1] = T::from_real(-shift));
        }
        for (matrix, weight) in [(a, sign)].into_iter().chain(b.map(|b| (b, -shift))) {
            let given = matrix.host_values(call)?;
            let (values, pattern) = (given.as_slice()?, &matrix.pattern);
            for (site, &row) in self.places.iter().enumerate() {
                for at in pattern.row(site) {
                    let column = self.places[pattern.indices()[at] as usize];
                    if let Some(before) = row.checked_sub(column) {
                        factor[self.starts[row as usize + 1] - 1 - before as usize] +=
                            (entry(values, matrix.parts(), at) * weight).convert();
                    }
                }
            }
        }
        for row in 0..self.places.len() {
            if row.is_multiple_of(1024) {
                call.poll()?;
            }
            let (done, rest) = factor.split_at_mut(self.starts[row]);
            let (first, mut taken) = (self.first(row), 0.0);
            for column in first..row {
                let other = &done[self.starts[column]..self.starts[column + 1]];
                let (before, own) = rest.split_at_mut(column - first);
                let shared = before.iter().rev().zip(other.iter().rev().skip(1));
                let left = shared.fold(own[0], |sum, (&x, &y)| sum - x * y.conjugate());
                own[0] = left.times(other[other.len() - 1].real());
                taken += own[0].abs_squared();
            }
            let pivot = rest[row - first].real() - taken;
            if pivot.is_nan() || pivot <= 0.0 {
                return Ok(false);
            }
            rest[row - first] = T::from_real(pivot.sqrt().recip());
        }
        Ok(true)
    }

    /// Overwrites consecutive vectors with `(LLᴴ)⁻¹` times them. They are worked on side by side.
    fn solve<T: Scalar<Real = f64>>(&self, factor: &[f64], vectors: &mut [f64]) -> Result<()> {
        let (factor, vectors): (&[T], &mut [T]) =
            (bytemuck::cast_slice(factor), bytemuck::cast_slice_mut(vectors));
        let n = self.places.len();
        let (count, mut x) = (vectors.len() / n, host_zeros::<T>(vectors.len())?);
        for (site, &place) in self.places.iter().enumerate() {
            (0..count).for_each(|k| x[place as usize * count + k] = vectors[k * n + site]);
        }
        let row_of = |row: usize| {
            let end = self.starts[row + 1] - 1;
            (&factor[self.starts[row]..end], factor[end].real())
        };
        for row in 0..n {
            let ((entries, inverse), (before, rest)) = (row_of(row), x.split_at_mut(row * count));
            for (&entry, known) in
                entries.iter().zip(before[self.first(row) * count..].chunks(count))
            {
                rest.iter_mut().zip(known).for_each(|(own, &known)| *own -= entry * known);
            }
            rest[..count].iter_mut().for_each(|own| *own = own.times(inverse));
        }
        for row in (0..n).rev() {
            let ((entries, inverse), (before, rest)) = (row_of(row), x.split_at_mut(row * count));
            rest[..count].iter_mut().for_each(|own| *own = own.times(inverse));
            let others = before[self.first(row) * count..].chunks_mut(count);
            for (&entry, other) in entries.iter().zip(others) {
                other
                    .iter_mut()
                    .zip(&*rest)
                    .for_each(|(other, &own)| *other -= entry.conjugate() * own);
            }
        }
        for (site, &place) in self.places.iter().enumerate() {
            (0..count).for_each(|k| vectors[k * n + site] = x[place as usize * count + k]);
        }
        Ok(())
    }
}

/// `(sign·A − shift·B)⁻¹`, with the shift below the levels of `sign·A`.
pub(super) struct Inverse<'a, R: Real> {
    envelope: Envelope,
    matrices: Matrices<'a, R>,
    sign: f64,
    shift: f64,
    /// The lowest level is known to lie at or below this.
    ceiling: f64,
    least_distance: f64,
    /// The factor at the shift, and room to try another.
    factors: [Vec<f64>; 2],
}

impl<'a, R: Real> Inverse<'a, R> {
    /// It steps outwards from the best Ritz value so far, at first by `step`. `None` if no shift is found.
    pub fn new(
        problem: &Problem<'_, R>,
        (envelope, matrices): (Envelope, Matrices<'a, R>),
        sign: f64,
        [best, step]: [f64; 2],
    ) -> Result<Option<Self>> {
        let typical = problem.norms[0].min(16.0 * matrices.0.typical_entry(problem.bench.call)?);
        let len = envelope.entries() * problem.parts;
        let mut inverse = Self {
            envelope,
            matrices,
            sign,
            shift: f64::NEG_INFINITY,
            ceiling: sign * best,
            least_distance: LEAST_DISTANCE * f64::EPSILON * typical / problem.norms[1],
            factors: [host_zeros(len)?, host_zeros(len)?],
        };
        let mut step = step.max(inverse.least_distance);
        for _ in 0..MAX_TRIALS {
            if inverse.attempt(problem, inverse.ceiling - step)? {
                return Ok(Some(inverse));
            }
            step *= 4.0;
        }
        Ok(None)
    }

    /// Moves the shift there if the levels all lie above it, and otherwise lowers the ceiling.
    fn attempt(&mut self, problem: &Problem<'_, R>, shift: f64) -> Result<bool> {
        let (call, weights, room) = (problem.bench.call, [self.sign, shift], &mut self.factors[1]);
        let is_definite = match problem.parts {
            1 => self.envelope.factorise::<f64, R>(call, self.matrices, weights, room)?,
            _ => self.envelope.factorise::<Complex64, R>(call, self.matrices, weights, room)?,
        };
        if is_definite {
            self.factors.swap(0, 1);
            self.shift = shift;
        } else {
            self.ceiling = shift;
        }
        Ok(is_definite)
    }

    /// Brings the shift nearer to the spectrum than the block's Ritz values, best first, are to each other.
    pub fn approach(&mut self, problem: &Problem<'_, R>, values: &[f64]) -> Result<()> {
        self.ceiling = self.ceiling.min(self.sign * values[0]);
        for _ in 0..MAX_TRIALS {
            let width = self.sign * values[values.len() - 1] - self.ceiling;
            let distance = self.ceiling - self.shift;
            if distance <= (width / 4.0).max(self.least_distance) {
                break;
            }
            self.attempt(problem, self.ceiling - distance / 4.0)?;
        }
        Ok(())
    }

    pub fn apply(&self, problem: &Problem<'_, R>, x: View<'_, R>, y: ViewMut<'_, R>) -> Result<()> {
        let (call, mut vectors) = (problem.bench.call, host_zeros::<f64>(x.layout().len())?);
        call.transfer(x.clone(), ViewMut::from_slice(&mut vectors, x.shape())?)?;
        match problem.parts {
            1 => self.envelope.solve::<f64>(&self.factors[0], &mut vectors),
            _ => self.envelope.solve::<Complex64>(&self.factors[0], &mut vectors),
        }?;
        call.transfer(View::from_slice(&vectors, x.shape())?, y)
    }
}
