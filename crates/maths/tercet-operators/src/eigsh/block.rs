//! Blocks of vectors, as the rows of `(count, n, parts)`, with their images under the operators.

use std::cell::Cell;

use tercet_arrays::temporary::Lease;
use tercet_core::{Array, Complex64, Error, Real, Result, View, by_parts};
use tercet_linalg::fused::{Each, ONE, Step, Term, lengths, pass};

use super::{Found, Request, Which, invalid};
use crate::lanczos::random_rows;
use crate::small::{Small, combine, eigenpairs, gram};
use crate::sparse::Stored;
use crate::workbench::{Product, Workbench};

/// A residual of this many `ε‖A‖` is rounding.
pub(super) const ROUNDING: f64 = 100.0;

/// Rounding excuses a residual at once only if that is within this share of the wanted values.
const SMALL_SHARE: f64 = 1e-4;

/// A second projection that leaves less than this of a square has met a vector made of rounding.
const LEAST_LEFT: f64 = 0.1;

/// `Ax = λBx`
pub(super) struct Problem<'a, R: Real> {
    pub bench: &'a Workbench<'a, R>,
    pub n: usize,
    pub parts: usize,
    pub a: Product<'a, R>,
    pub b: Option<Product<'a, R>>,
    /// `A`, if it is a sparse matrix.
    pub matrix: Option<&'a Stored<R>>,
    /// Of `A` and `B`, from below.
    pub norms: [f64; 2],
    pub epsilon: f64,
    /// Of the next random block.
    pub seed: Cell<u64>,
    /// Whether the residuals have stopped falling at the rounding level, which is then good enough.
    pub has_stalled: Cell<bool>,
    /// The converged pairs that have been counted as progress.
    pub reported: Cell<usize>,
}

/// Vectors that are orthonormal under `B`, and their images.
pub(super) struct Block<'a, R: Real> {
    pub v: Lease<'a, R>,
    av: Lease<'a, R>,
    bv: Option<Lease<'a, R>>,
}

/// How near one pair is.
pub(super) struct Errors {
    pub residual: f64,
    pub tolerance: f64,
    /// What rounding may leave.
    pub rounding: f64,
    /// The residual in the units of an eigenvalue.
    pub spread: f64,
}

impl Errors {
    /// It leaves room for the rounding of a recomputation.
    pub fn is_converged(&self) -> bool {
        self.residual <= 0.9 * self.tolerance
    }
}

impl<R: Real> Block<'_, R> {
    pub fn len(&self) -> usize {
        self.v.view().shape()[0]
    }

    pub fn av(&self) -> View<'_, R> {
        self.av.view()
    }

    pub fn bv(&self) -> View<'_, R> {
        self.bv.as_ref().unwrap_or(&self.v).view()
    }
}

pub(super) fn indefinite() -> Error {
    invalid("the overlap is not positive definite")
}

impl<'a, R: Real> Problem<'a, R> {
    pub fn rows(&self, count: usize) -> Result<Lease<'a, R>> {
        self.bench.lease(&[count, self.n, self.parts])
    }

    pub fn image(&self, by: Product<'_, R>, x: View<'_, R>) -> Result<Lease<'a, R>> {
        let mut y = self.bench.lease(x.shape())?;
        if !x.layout().is_empty() {
            by(x, y.view_mut())?;
        }
        Ok(y)
    }

    pub fn gram(&self, a: View<'_, R>, b: View<'_, R>) -> Result<Small> {
        let found = by_parts!(self.parts, R, gram(self.bench, a, b))?;
        if found.is_finite() {
            Ok(found)
        } else {
            Err(invalid("a vector is no longer finite. Check the operators and x0"))
        }
    }

    pub fn eigenpairs(&self, matrix: &Small) -> Result<(Vec<f64>, Small)> {
        by_parts!(self.parts, R, eigenpairs(&self.bench.device, matrix))
    }

    /// Combinations of the rows of all sources, by the columns of `weights`.
    fn combined(&self, weights: &Small, sources: &[View<'_, R>]) -> Result<Lease<'a, R>> {
        let (mut target, mut first) = (self.rows(weights.columns)?, 0);
        for source in sources.iter().filter(|source| source.shape()[0] > 0) {
            let own =
                Small::from_fn(source.shape()[0], weights.columns, |i, j| weights[[first + i, j]]);
            by_parts!(
                self.parts,
                R,
                combine(self.bench, &own, source.clone(), f64::from(first > 0), target.view_mut())
            )?;
            first += own.rows;
        }
        Ok(target)
    }

    /// The same of whole blocks.
    pub fn rotated(&self, weights: &Small, blocks: &[&Block<'_, R>]) -> Result<Block<'a, R>> {
        let side = |side: for<'b> fn(&'b Block<'_, R>) -> View<'b, R>| {
            self.combined(weights, &blocks.iter().map(|block| side(block)).collect::<Vec<_>>())
        };
        Ok(Block {
            v: side(|block| block.v.view())?,
            av: side(|block| block.av())?,
            bv: self.b.map(|_| side(|block| block.bv())).transpose()?,
        })
    }

    pub fn pick(&self, source: View<'_, R>, indices: &[usize]) -> Result<Lease<'a, R>> {
        let (mut picked, mut first) = (self.rows(indices.len())?, 0);
        for run in indices.chunk_by(|a, b| a + 1 == *b) {
            let from = source.clone().slice(0, run[0]..run[0] + run.len(), 1)?;
            self.bench
                .call
                .transfer(from, picked.view_mut().slice(0, first..first + run.len(), 1)?)?;
            first += run.len();
        }
        Ok(picked)
    }

    /// The rows of both, one after the other.
    pub fn joined(&self, first: View<'_, R>, second: View<'_, R>) -> Result<Lease<'a, R>> {
        let (middle, end) = (first.shape()[0], first.shape()[0] + second.shape()[0]);
        let mut both = self.rows(end)?;
        self.bench.call.transfer(first, both.view_mut().slice(0, 0..middle, 1)?)?;
        self.bench.call.transfer(second, both.view_mut().slice(0, middle..end, 1)?)?;
        Ok(both)
    }

    /// Takes the images of vectors.
    pub fn complete(&self, v: Lease<'a, R>) -> Result<Block<'a, R>> {
        Ok(Block {
            av: self.image(self.a, v.view())?,
            bv: self.b.map(|b| self.image(b, v.view())).transpose()?,
            v,
        })
    }

    /// Makes vectors orthonormal, to each other and to a block, and drops directions that are lost in rounding.
    /// Both rounds diagonalise their Gram matrix (Stathopoulos and Wu, SIAM J. Sci. Comput. 23, 2165).
    pub fn orthonormalised(
        &self,
        mut w: Lease<'a, R>,
        against: Option<&Block<'_, R>>,
    ) -> Result<Lease<'a, R>> {
        for is_first in [true, false] {
            let count = w.view().shape()[0];
            if count == 0 {
                break;
            }
            if let Some(block) = against {
                let along = self.gram(block.bv(), w.view())?;
                let minus = Small::from_fn(along.rows, count, |i, j| -along[[i, j]]);
                by_parts!(
                    self.parts,
                    R,
                    combine(self.bench, &minus, block.v.view(), 1.0, w.view_mut())
                )?;
            }
            let weighted = self.b.map(|b| self.image(b, w.view())).transpose()?;
            let squares = self.gram(w.view(), weighted.as_ref().unwrap_or(&w).view())?;
            if (0..count).any(|i| squares[[i, i]].re < 0.0) {
                return Err(indefinite());
            }
            let unit = |i: usize| {
                if !is_first {
                    1.0
                } else if R::of(squares[[i, i]].re).is_normal() {
                    squares[[i, i]].re.sqrt().recip()
                } else {
                    0.0
                }
            };
            let (values, vectors) = self.eigenpairs(&Small::from_fn(count, count, |i, j| {
                squares[[i, j]] * unit(i) * unit(j)
            }))?;
            if values[0] < -self.epsilon.sqrt() * count as f64 && self.b.is_some() {
                return Err(indefinite());
            }
            let least = if is_first { 16.0 * self.epsilon * values[count - 1] } else { LEAST_LEFT };
            let lost = values.partition_point(|&value| value <= least);
            let weights = Small::from_fn(count, count - lost, |i, j| {
                vectors[[i, lost + j]] * unit(i) / values[lost + j].sqrt()
            });
            w = self.combined(&weights, &[w.view()])?;
        }
        Ok(w)
    }

    /// A block of at least `count` that spans the given vectors, made up with random ones.
    pub fn filled(&self, given: Lease<'a, R>, count: usize) -> Result<Block<'a, R>> {
        self.made_up(self.orthonormalised(given, None)?, count)
    }

    /// The same from orthonormal vectors.
    fn made_up(&self, mut v: Lease<'a, R>, count: usize) -> Result<Block<'a, R>> {
        for _ in 0..4 {
            let have = v.view().shape()[0];
            if have >= count {
                return self.complete(v);
            }
            let more = random_rows(
                self.bench,
                self.seed.replace(self.seed.get().wrapping_add(1 << 32)),
                [count - have, self.n, self.parts],
            )?;
            v = self.orthonormalised(self.joined(v.view(), more.view())?, None)?;
        }
        Err(indefinite())
    }

    /// The first block, from any guesses.
    pub fn start(&self, request: &Request<'_, R>) -> Result<Block<'a, R>> {
        self.made_up(self.guesses(request)?, request.block_size())
    }

    /// The guesses, made orthonormal.
    pub fn guesses(&self, request: &Request<'_, R>) -> Result<Lease<'a, R>> {
        let unit_rows = |start: &View<'_, R>| {
            let sizes = lengths(self.bench.call, start.clone())?;
            let (mut rows, units): (_, Each<Complex64>) = (
                self.rows(sizes.len())?,
                sizes
                    .iter()
                    .map(|&size| if size == 0.0 { size } else { size.recip() }.into())
                    .collect(),
            );
            pass(
                self.bench.call,
                &mut [rows.view_mut()],
                std::slice::from_ref(start),
                &[Step(0, &[Term(1, &units)])],
                &[],
            )
            .map(|_| rows)
        };
        self.orthonormalised(request.start.as_ref().map_or_else(|| self.rows(0), unit_rows)?, None)
    }

    /// The Ritz vectors of a block, in order of preference, and their values.
    pub fn rayleigh_ritz(
        &self,
        block: &Block<'_, R>,
        which: Which,
    ) -> Result<(Block<'a, R>, Vec<f64>)> {
        let (values, vectors) =
            preferred(self.eigenpairs(&self.gram(block.v.view(), block.av())?)?, which);
        Ok((self.rotated(&vectors, &[block])?, values))
    }

    /// Every eigenpair, from the operators' matrices.
    pub fn dense(&self, which: Which) -> Result<Found<'a, R>> {
        let mut identity = Array::<R>::host_zeros(&[self.n, self.n, self.parts])?;
        identity
            .view_mut()
            .into_slice()?
            .iter_mut()
            .step_by((self.n + 1) * self.parts)
            .for_each(|one| *one = R::one());
        let mut basis = self.bench.work.copy_of(self.bench.call, identity.view())?;
        if self.b.is_some() {
            basis = self.orthonormalised(basis, None)?;
        }
        if basis.view().shape()[0] < self.n {
            return Err(indefinite());
        }
        self.has_stalled.set(true);
        let (block, values) = self.rayleigh_ritz(&self.complete(basis)?, which)?;
        Ok(Found { block, values, is_settled: true })
    }

    /// The residuals of a block's first vectors, one for each value, of which the wanted come first.
    pub fn residuals(
        &self,
        block: &Block<'_, R>,
        values: &[f64],
        request: &Request<'_, R>,
    ) -> Result<(Lease<'a, R>, Vec<Errors>)> {
        let (count, minus): (_, Each<Complex64>) =
            (values.len(), values.iter().map(|value| (-value).into()).collect());
        let read = [block.av(), block.bv(), block.v.view()]
            .map(|all| all.slice(0, 0..count, 1))
            .into_iter()
            .collect::<Result<Vec<_>>>()?;
        let (mut residuals, terms) = (self.rows(count)?, [Term(1, ONE), Term(2, &minus)]);
        let dots = &[[0, 0], [2, 2], [3, 3]][..if self.b.is_some() { 3 } else { 1 }];
        let squares =
            pass(self.bench.call, &mut [residuals.view_mut()], &read, &[Step(0, &terms)], dots)?;
        let largest = values[..request.wanted].iter().fold(0.0, |a: f64, b| a.max(b.abs()));
        let errors = (0..count).map(|row| {
            let [residual, weighted, length] = [0, 1, 2]
                .map(|dot| squares.get(dot * count + row).map_or(1.0, |square| square.re.sqrt()));
            let rounding = ROUNDING
                * self.epsilon
                * (self.norms[0] + values[row].abs() * self.norms[1])
                * length;
            let floor = match self.has_stalled.get() {
                true => rounding,
                false => rounding.min(SMALL_SHARE * largest * weighted),
            };
            Errors {
                residual,
                tolerance: floor.max(request.rtol * largest * weighted),
                rounding,
                spread: residual / weighted,
            }
        });
        Ok((residuals, errors.collect()))
    }

    /// Counts the converged pairs as the call's progress.
    pub fn report(&self, errors: &[Errors]) -> Result<()> {
        let converged = errors.iter().filter(|error| error.is_converged()).count();
        self.bench.call.advance(converged.saturating_sub(self.reported.get()));
        self.reported.set(converged.max(self.reported.get()));
        self.bench.call.poll()
    }
}

/// Eigenpairs in order of preference.
pub(super) fn preferred((values, vectors): (Vec<f64>, Small), which: Which) -> (Vec<f64>, Small) {
    let mut order: Vec<_> = (0..values.len()).collect();
    order.sort_by(|&a, &b| which.key(values[a], 0.0).total_cmp(&which.key(values[b], 0.0)));
    (
        order.iter().map(|&index| values[index]).collect(),
        Small::from_fn(vectors.rows, order.len(), |i, j| vectors[[i, order[j]]]),
    )
}
