//! A block Krylov decomposition `AV = [V, W]H`, whose vectors are orthonormal rows on the device.

use tercet_arrays::temporary::Lease;
use tercet_core::{Complex64, Real, Result, View, ViewMut, by_parts};
use tercet_linalg::fused::{lengths, scale};

use super::{Problem, not_finite};
use crate::lanczos::random_rows;
use crate::ops::transpose;
use crate::small::{Small, combine, gram};
use crate::workbench::Product;

/// A vector is orthogonal once a round of Gram–Schmidt leaves this share of its length.
const ENOUGH_LEFT: f64 = 0.7;
const MAX_ROUNDS: usize = 6;

/// A new block lies mostly along so many of the latest, so the first round takes off only those. One pass over the whole
/// basis is then usually enough.
const LATEST_BLOCKS: usize = 2;

pub struct Arnoldi<'a, R: Real> {
    problem: &'a Problem<'a, R>,
    /// `V`, and then `W`, which is one block.
    basis: Lease<'a, R>,
    h: Small,
    /// The vectors of `V`.
    size: usize,
    block: usize,
    /// Of the next random vectors.
    seed: u64,
}

impl<'a, R: Real> Arnoldi<'a, R> {
    /// It starts from random vectors.
    pub fn new(problem: &'a Problem<'a, R>, block: usize) -> Result<Self> {
        let capacity = problem.basis(block);
        let basis = problem.bench.lease(&[capacity + block, problem.n, problem.parts])?;
        let (h, seed) = (
            Small::from_fn(capacity + block, capacity, |_, _| 0.0),
            problem.options.seed.unwrap_or(0).wrapping_add(problem.repeats.get().into()),
        );
        let mut made = Self { problem, basis, h, size: 0, block, seed };
        let start = made.random(block)?;
        made.append(0, start).map(|_| made)
    }

    fn random(&mut self, count: usize) -> Result<Lease<'a, R>> {
        self.seed = self.seed.wrapping_add(1 << 32);
        random_rows(self.problem.bench, self.seed, [count, self.problem.n, self.problem.parts])
    }

    /// The square part of `H`.
    pub fn projected(&self) -> Small {
        self.h.block(0..self.size, 0..self.size)
    }

    /// The rest of it, which gives the residuals.
    pub fn coupling(&self) -> Small {
        self.h.block(self.size..self.size + self.block, 0..self.size)
    }

    /// Takes the parts along `against` off `w`, and returns them.
    fn project(&self, against: View<'_, R>, w: ViewMut<'_, R>) -> Result<Small> {
        let (bench, parts) = (self.problem.bench, self.problem.parts);
        if against.shape()[0] == 0 {
            return Ok(Small::from_fn(0, w.shape()[0], |_, _| 0.0));
        }
        let along = by_parts!(parts, R, gram(bench, against.clone(), w.view()))?;
        let minus = Small::from_fn(along.rows, along.columns, |i, j| -along[[i, j]]);
        by_parts!(parts, R, combine(bench, &minus, against, 1.0, w)).map(|()| along)
    }

    /// Makes a block orthonormal to the first `count` vectors and puts it after them. Returns its coefficients in them all.
    /// A vector that is lost in rounding gives way to a random one, with the coefficient 0.
    fn append(&mut self, count: usize, mut w: Lease<'a, R>) -> Result<Small> {
        let (call, block) = (self.problem.bench.call, self.block);
        let mut before = lengths(call, w.view())?;
        if !before.iter().all(|length| length.is_finite()) {
            return Err(not_finite());
        }
        let mut total = Small::from_fn(count + block, block, |i, j| f64::from(i == count + j));
        let mut first = count.saturating_sub(LATEST_BLOCKS * block);
        for _ in 0..MAX_ROUNDS {
            let along = self.project(self.basis.view().slice(0, first..count, 1)?, w.view_mut())?;
            let mut round = Small::from_fn(count + block, block, |i, j| {
                if (first..count).contains(&i) { along[[i - first, j]] } else { Complex64::ZERO }
            });
            let mut is_done = std::mem::take(&mut first) == 0;
            for j in 0..block {
                let mut own = w.view_mut().slice(0, j..j + 1, 1)?;
                let within =
                    self.project(self.basis.view().slice(0, count..count + j, 1)?, own.view_mut())?;
                (0..j).for_each(|i| round[[count + i, j]] = within[[i, 0]]);
                let length = lengths(call, own.view())?[0];
                is_done &= length > ENOUGH_LEFT * before[j];
                if length > self.problem.epsilon.powi(2) * before[j] && R::of(length).is_normal() {
                    round[[count + j, j]] = length.into();
                    scale(call, length.recip().into(), own.view_mut())?;
                } else {
                    let random = self.random(1)?;
                    call.transfer(random.view(), own.view_mut())?;
                    scale(call, lengths(call, random.view())?[0].recip().into(), own.view_mut())?;
                    is_done = false;
                }
                call.transfer(
                    own.view(),
                    self.basis.view_mut().slice(0, count + j..count + j + 1, 1)?,
                )?;
                before[j] = 1.0;
            }
            let step = round.times(&total.block(count..count + block, 0..block));
            total = Small::from_fn(count + block, block, |i, j| {
                step[[i, j]] + total[[i, j]] * f64::from(i < count)
            });
            if is_done {
                break;
            }
        }
        Ok(total)
    }

    /// Adds up to so many blocks, and returns whether the basis is full.
    pub fn expand(&mut self, a: Product<'_, R>, blocks: usize) -> Result<bool> {
        let Problem { bench, n, parts, .. } = *self.problem;
        for _ in 0..blocks.min((self.h.columns - self.size) / self.block) {
            bench.call.poll()?;
            let (end, mut w) = (self.size + self.block, bench.lease(&[self.block, n, parts])?);
            a(self.basis.view().slice(0, self.size..end, 1)?, w.view_mut())?;
            let columns = self.append(end, w)?;
            for i in 0..columns.rows {
                (0..self.block).for_each(|j| self.h[[i, self.size + j]] = columns[[i, j]]);
            }
            self.size = end;
        }
        Ok(self.size + self.block > self.h.columns)
    }

    /// Combinations of the first vectors, by the columns of `weights`.
    fn combined(&self, weights: &Small) -> Result<Lease<'a, R>> {
        let Problem { bench, n, parts, .. } = *self.problem;
        let (source, mut rows) = (
            self.basis.view().slice(0, 0..weights.rows, 1)?,
            bench.lease(&[weights.columns, n, parts])?,
        );
        by_parts!(parts, R, combine(bench, weights, source, 0.0, rows.view_mut())).map(|()| rows)
    }

    /// The same as complex rows, whatever the basis is.
    pub fn complex_vectors(&self, weights: &Small) -> Result<Lease<'a, R>> {
        let Problem { bench, n, parts, .. } = *self.problem;
        if parts == 2 {
            return self.combined(weights);
        }
        let part = |i: usize, j: usize| [weights[[i, j / 2]].re, weights[[i, j / 2]].im][j % 2];
        let apart = self.combined(&Small::from_fn(weights.rows, 2 * weights.columns, part))?;
        let mut rows = bench.lease(&[weights.columns, n, 2])?;
        transpose::<R>(bench.call, [weights.columns, 2, n], apart.view(), rows.view_mut())
            .map(|()| rows)
    }

    /// Keeps the part of `V` that these orthonormal columns give, which span an invariant subspace of `H`.
    pub fn restart(&mut self, kept: &Small) -> Result<()> {
        let (call, count, block) = (self.problem.bench.call, kept.columns, self.block);
        let (square, coupling) =
            (kept.adjoint().times(&self.projected().times(kept)), self.coupling().times(kept));
        let last = self
            .problem
            .bench
            .work
            .copy_of(call, self.basis.view().slice(0, self.size..self.size + block, 1)?)?;
        call.transfer(self.combined(kept)?.view(), self.basis.view_mut().slice(0, 0..count, 1)?)?;
        call.transfer(last.view(), self.basis.view_mut().slice(0, count..count + block, 1)?)?;
        self.h = Small::from_fn(self.h.rows, self.h.columns, |i, j| match i {
            _ if j >= count || i >= count + block => Complex64::ZERO,
            _ if i < count => square[[i, j]],
            _ => coupling[[i - count, j]],
        });
        self.size = count;
        Ok(())
    }
}
