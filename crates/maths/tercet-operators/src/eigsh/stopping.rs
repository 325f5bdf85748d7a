//! When an iteration may end.

use tercet_core::{Array, Complex64, Real, Result};
use tercet_linalg::fused::Weighing;
use tercet_linalg::fused::{lengths, weigh};

use super::Request;
use super::block::{Block, Errors, Problem, ROUNDING};
use crate::lanczos::random_rows;

/// A residual above this share of the wanted values leaves them in doubt.
const DOUBTFUL_SHARE: f64 = 0.01;

/// Watches residuals that are at the rounding level of `‖A‖`, but still large beside the wanted values.
pub(super) struct Floor {
    patience: usize,
    best: f64,
    waited: usize,
}

impl Floor {
    /// Rounding has won once the residuals do not halve in `patience` iterations.
    pub fn new(patience: usize) -> Self {
        Self { patience, best: f64::INFINITY, waited: 0 }
    }

    /// Takes in the wanted pairs' errors. If they have just stalled, it widens their tolerances to the rounding level.
    pub fn watch<R: Real>(&mut self, problem: &Problem<'_, R>, errors: &mut [Errors]) {
        let worst = errors.iter().map(|error| error.residual).fold(0.0, f64::max);
        if errors.iter().any(|error| error.residual > 0.9 * error.tolerance.max(error.rounding)) {
            return;
        }
        (self.best, self.waited) =
            if worst < 0.5 * self.best { (worst, 0) } else { (self.best, self.waited + 1) };
        if self.waited >= self.patience {
            problem.has_stalled.set(true);
            errors
                .iter_mut()
                .for_each(|error| error.tolerance = error.tolerance.max(error.rounding));
        }
    }
}

impl<R: Real> Problem<'_, R> {
    /// Whether rows that are not zero lie below the rounding of the largest. A few do so by chance on a random vector.
    fn has_lost_rows(&self) -> Result<bool> {
        let random = random_rows(self.bench, self.seed.get(), [1, self.n, self.parts])?;
        let image = self.image(self.a, random.view())?;
        let mut entries = Array::<R>::host_zeros(image.view().shape())?;
        self.bench.call.transfer(image.view(), entries.view_mut())?;
        let sizes = entries.as_slice()?.iter().map(|entry| entry.widen().abs());
        let rounding = self.epsilon * sizes.clone().fold(0.0, f64::max);
        Ok(sizes.filter(|&size| 0.0 < size && size < rounding).count() > 1 + self.n / 1000)
    }

    /// For each pair, whether it has converged only thanks to the rounding of large entries that its vector hardly
    /// meets, such as a wall's, and is in doubt.
    ///
    /// A vector's own rounding level is that of `A` on the vector with random weights, in which nothing cancels.
    /// A value of second order in its residual belongs to a null space, and is in no doubt, unless whole rows
    /// of `A` are lost in its rounding.
    pub fn hidden(
        &self,
        request: &Request<'_, R>,
        (block, values): (&Block<'_, R>, &[f64]),
        errors: &[Errors],
    ) -> Result<Vec<bool>> {
        let largest = values.iter().fold(0.0, |a: f64, b| a.max(b.abs()));
        let is_wide = |error: &Errors| error.spread > DOUBTFUL_SHARE.max(request.rtol) * largest;
        let is_null = |error: &Errors| largest <= self.epsilon.sqrt() * error.spread;
        let trusts_null = errors.iter().any(is_null) && !self.has_lost_rows()?;
        let is_doubtful = |error: &Errors| is_wide(error) && !(trusts_null && is_null(error));
        if !errors.iter().any(is_doubtful) {
            return Ok(vec![false; errors.len()]);
        }
        let random = random_rows(self.bench, self.seed.get(), [1, self.n, 1])?;
        let weights = random.view().reshape([self.n, 1])?;
        let weighing = Weighing { weights, conjugate: false, factor: Complex64::ONE, add: false };
        let (shape, mut scrambled) =
            ([block.len(), self.n, 1, self.parts], self.rows(block.len())?);
        let target = scrambled.view_mut().reshape(shape)?;
        weigh(self.bench.call, weighing, block.v.view().reshape(shape)?, target)?;
        let sizes = lengths(self.bench.call, self.image(self.a, scrambled.view())?.view())?;
        let is_hidden = |(error, size): (&Errors, f64)| {
            is_doubtful(error) && error.residual > ROUNDING * self.epsilon * size
        };
        Ok(errors.iter().zip(sizes).map(is_hidden).collect())
    }

    /// Whether the wanted pairs have converged. Guesses may be other eigenvectors than the wanted ones, so with
    /// them the best other vector that is not made of guesses must also have shown that it is no better.
    pub fn is_settled(
        &self,
        request: &Request<'_, R>,
        (block, values): (&Block<'_, R>, &[f64]),
        errors: &[Errors],
        iterations: usize,
    ) -> Result<bool> {
        let is_converged = errors[..request.wanted].iter().all(Errors::is_converged);
        if !is_converged || request.start.is_none() || iterations == 0 {
            return Ok(is_converged && request.start.is_none());
        }
        let guesses = self.guesses(request)?;
        let mut beyond = request.wanted;
        if guesses.view().shape()[0] > 0 {
            let along = self.gram(guesses.view(), block.bv())?;
            let share = |j: usize| (0..along.rows).map(|i| along[[i, j]].norm_sqr()).sum::<f64>();
            beyond = (beyond..values.len()).find(|&j| share(j) < 0.5).unwrap_or(values.len() - 1);
        }
        let key = |index: usize| request.which.key(values[index], 0.0);
        let (next, gap) = (&errors[beyond], key(beyond) - key(request.wanted - 1));
        Ok(next.is_converged() || (iterations >= 2 && next.spread <= 0.1 * gap))
    }
}
