//! Cases for the kernels that only some backends have, called directly.
//!
//! The methods that use them correct their own errors, or stop at a tolerance, and would hide a fault.

use tercet_core::contracts::{Chains, Pattern};
use tercet_core::{Array, Call, Complex64, ErrorKind, Real, Result, Scalar};

use crate::green::chain;
use crate::matrices::widen;
use crate::{Trial, bounds};

impl Trial<'_> {
    /// Ends a case whose kernel the backend composes from others, which have cases of their own.
    fn lacks_it(&mut self) -> Result<()> {
        self.tally.require(true, String::new);
        Ok(())
    }
}

/// Both self-energies of a chain with hopping 1 are its surface Green's function. Half a hopping from
/// the real axis, each step at least squares a factor of 0.79, and the equation's condition is below 3.
pub fn decimation<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let device = trial.device;
    let call = Call::begin(device, "check", R::Complex::DTYPE, 1)?;
    let z: Vec<_> = (0..19).map(|at| Complex64::new(0.375 * f64::from(at - 9), 0.5)).collect();
    let resident = |values: &[Complex64]| {
        let values = values.iter().map(|value| value.convert::<R::Complex>()).collect();
        device.asarray(Array::from_vec(values, [z.len(), 1, 1])?.view())
    };
    let (diagonal, ones) = (resident(&z)?, resident(&[Complex64::ONE; 19])?);
    let limits = [bounds::epsilon::<R>(); 19];
    let hoppings = [ones.view(), ones.view()];
    let chains = Chains { diagonal: diagonal.view(), hoppings, limits: &limits, steps: 10 };
    let mut found = [resident(&z)?, resident(&z)?];
    if !call.real_kernels::<R>().decimate(&call, &chains, found.each_mut().map(Array::view_mut))? {
        return trial.lacks_it();
    }
    let bound = 3.0 * chains.steps as f64 * bounds::gemm::<R::Complex>(1);
    for side in &found {
        for (found, &z) in trial.fetch(side)?.into_iter().zip(&z) {
            trial.tally.within((found - chain(z)).norm(), bound, || format!("Σ at {z}"));
        }
    }
    Ok(())
}

/// A ring with a chord from each site, and a diagonal that dominates. The factors are in double precision.
pub fn sparse_solve<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let call = Call::begin(trial.device, "check", T::DTYPE, 1)?;
    let (n, parts) = (101, T::DTYPE.parts());
    let row = |i: usize| {
        let mut columns = [0, 1, 17, n - 1].map(|step| ((i + step) % n) as u32);
        columns.sort_unstable();
        columns
    };
    let offsets = (0..=n as u32).map(|i| 4 * i).collect();
    let pattern = Pattern::new(n, offsets, (0..n).flat_map(row).collect())?;
    let mut values = widen(&trial.random.scalars::<T>(4 * n));
    for (entry, value) in values.iter_mut().enumerate() {
        *value += 8.0 * f64::from(pattern.indices()[entry] as usize == entry / 4);
    }
    let reals = |numbers: &[Complex64]| -> Vec<f64> {
        numbers.iter().flat_map(|z| [z.re, z.im].into_iter().take(parts)).collect()
    };
    let factors = match call.backend().factorise_sparse(&call, &pattern, &reals(&values), parts) {
        Err(error) if error.kind() == ErrorKind::Refused => return trial.lacks_it(),
        other => other?,
    };
    let exact = widen(&trial.random.scalars::<T>(n));
    let product = |i: usize| -> Complex64 {
        pattern.row(i).map(|entry| values[entry] * exact[pattern.indices()[entry] as usize]).sum()
    };
    let mut found = reals(&(0..n).map(product).collect::<Vec<_>>());
    factors.solve(&call, &mut found)?;
    // By Gershgorin's discs the condition number is below 8.
    let bound = 8.0 * bounds::solve::<Complex64>(n);
    for (index, (found, exact)) in found.into_iter().zip(reals(&exact)).enumerate() {
        trial.tally.within((found - exact).abs(), bound, || format!("number {index}"));
    }
    Ok(())
}
