//! The same call gives the same bits, at sizes where threads or a vendor's library share the work.

use tercet_arrays::fft::Plan;
use tercet_core::{Array, Real, Result, Scalar};
use tercet_linalg::eigh::{EighOptions, eigh};
use tercet_linalg::matmul::matmul;

use crate::matrices::{self, defects, widen};
use crate::{Depth, Trial, bounds};

impl Trial<'_> {
    fn repeats<T: Scalar>(&mut self, work: impl Fn() -> Result<Array<T>>) -> Result<()> {
        let (first, second) =
            (self.device.to_host(work()?.view())?, self.device.to_host(work()?.view())?);
        self.tally.require(first.as_slice()? == second.as_slice()?, || {
            "a repeat has other bits".to_owned()
        });
        Ok(())
    }
}

pub fn product<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let (device, a, b) =
        (trial.device, trial.array::<T>(&[2, 48, 1500])?, trial.array::<T>(&[1500, 40])?);
    trial.repeats(|| matmul(device, a.view(), b.view()))
}

/// A library may choose its method by the batch, and find its working memory used.
pub fn eigenproblem<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let (device, n) = (trial.device, 70);
    let count =
        [2, 12, 300][usize::from(trial.by_library) << usize::from(trial.depth == Depth::Full)];
    let a = Array::from_vec(matrices::batch::<T>(n, count, &mut trial.random), [count, n, n])?;
    trial.repeats(|| Ok(eigh(device, a.view(), &EighOptions::default())?.vectors))?;
    let eigen = eigh(device, a.view(), &EighOptions::default())?;
    let values: Vec<_> = eigen.values.as_slice()?.iter().map(|value| value.widen()).collect();
    let (a, vectors) = (widen(a.as_slice()?), widen(eigen.vectors.as_slice()?));
    for ((a, w), v) in a.chunks(n * n).zip(values.chunks(n)).zip(vectors.chunks(n * n)) {
        let ((residual, orthogonality), bound) = (defects(a, w, v), bounds::eigh::<T>(n));
        let norm = w[0].abs().max(w[n - 1]);
        trial.tally.within(residual, bound * norm, || "a residual".to_owned());
        trial.tally.within(orthogonality, bound, || "orthogonality".to_owned());
    }
    Ok(())
}

pub fn transform<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let (device, shape) = (trial.device, [6, 10, 12]);
    let (plan, grid) =
        (Plan::new(shape), device.asarray(trial.array::<R::Complex>(&shape)?.view())?);
    trial.repeats(|| plan.fft(device, grid.view()))
}
