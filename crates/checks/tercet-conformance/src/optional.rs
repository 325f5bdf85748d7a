//! Cases for the kernels that only some backends have, called directly.
//!
//! The methods that use them correct their own errors, or stop at a tolerance, and would hide a fault.

use tercet_core::contracts::{Chains, Pass, Pattern, Step, Term};
use tercet_core::{Array, Call, Complex64, ErrorKind, Real, Result, Scalar};

use crate::green::chain;
use crate::matrices::widen;
use crate::{Trial, bounds};

/// Several of the CPU's blocks, and a ragged end.
const LEN: usize = 9001;

type Values = Vec<Complex64>;

impl Trial<'_> {
    /// Random arrays on the device, and their values.
    fn resident<T: Scalar, const N: usize>(
        &mut self,
        shape: &[usize],
    ) -> Result<([Array<T>; N], [Values; N])> {
        let arrays = (0..N).map(|_| self.array::<T>(shape)).collect::<Result<Vec<_>>>()?;
        let values = arrays.iter().map(|array| self.fetch(array)).collect::<Result<Vec<_>>>()?;
        let arrays = arrays.iter().map(|array| self.device.asarray(array.view()));
        let arrays = arrays.collect::<Result<Vec<_>>>()?;
        Ok((arrays.try_into().expect("there are N"), values.try_into().expect("there are N")))
    }

    fn fetch<T: Scalar>(&self, array: &Array<T>) -> Result<Vec<Complex64>> {
        self.device.to_host(array.view())?.as_slice().map(widen)
    }

    /// Requires each element within the rounding of a sum of the `terms` of its index.
    fn compare_sums<T: Scalar, const N: usize>(
        &mut self,
        what: &str,
        found: &Array<T>,
        terms: impl Fn(usize) -> [Complex64; N],
    ) -> Result<()> {
        for (index, found) in self.fetch(found)?.into_iter().enumerate() {
            let terms = terms(index);
            let bound = bounds::gemm::<T>(N) * terms.iter().map(|term| term.norm()).sum::<f64>();
            let error = (found - terms.iter().sum::<Complex64>()).norm();
            self.tally.within(error, bound, || format!("element {index} of {what}"));
        }
        Ok(())
    }

    /// Requires `found` within the rounding of the inner product of two vectors.
    fn compare_inner_product<T: Scalar>(&mut self, found: Complex64, [a, b]: [&[Complex64]; 2]) {
        let exact: Complex64 = a.iter().zip(b).map(|(a, b)| a.conj() * b).sum();
        let size: f64 = a.iter().zip(b).map(|(a, b)| a.norm() * b.norm()).sum();
        let bound = bounds::gemm::<T>(a.len()) * size;
        self.tally.within((found - exact).norm(), bound, || "an inner product".to_owned());
    }

    /// Ends a case whose kernel the backend composes from others, which have cases of their own.
    fn lacks_it(&mut self) -> Result<()> {
        self.tally.require(true, String::new);
        Ok(())
    }
}

pub fn pass<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let call = Call::begin(trial.device, "check", T::DTYPE, 1)?;
    let ([mut y, x], [old, x_values]) = trial.resident::<T, 2>(&[2, LEN])?;
    let (own, shared) =
        (widen(&trial.random.scalars::<T>(2)), widen(&trial.random.scalars::<T>(1)));
    let terms = [Term(0, &own), Term(1, &shared)];
    let pass = Pass { steps: &[Step(0, &terms)], dots: &[[0, 1], [0, 0]] };
    let mut dots = [Complex64::ZERO; 4];
    let (mut written, read) = ([y.view_mut().into_parts()], [x.view().into_parts()]);
    if !call.real_kernels().pass(&call, pass, &mut written, &read, &mut dots)? {
        return trial.lacks_it();
    }
    trial
        .compare_sums("a combination", &y, |i| [own[i / LEN] * old[i], shared[0] * x_values[i]])?;
    let new = trial.fetch(&y)?;
    let pairs = [&x_values, &new].into_iter().flat_map(|b| new.chunks(LEN).zip(b.chunks(LEN)));
    for (found, (a, b)) in dots.into_iter().zip(pairs) {
        trial.compare_inner_product::<T>(found, [a, b]);
    }
    Ok(())
}

pub fn multistep<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let call = Call::begin(trial.device, "check", R::Complex::DTYPE, 1)?;
    let (read, [v, w, a, b]) = trial.resident::<R::Complex, 4>(&[1, LEN])?;
    let ([mut weighted, mut plain, mut u], [.., old]) =
        trial.resident::<R::Complex, 3>(&[1, LEN])?;
    let read = read.each_ref().map(Array::view);
    let terms = [(0, 1.5), (1, -0.75)].map(|(i, c)| ([read[i].clone(), read[2 + i].clone()], c));
    let kernels = call.real_kernels::<R>();
    if kernels.predict(&call, &terms, [weighted.view_mut(), plain.view_mut()])? {
        trial.compare_sums("a prediction", &weighted, |i| [v[i] * a[i], w[i] * b[i]])?;
        trial.compare_sums("an extrapolation", &plain, |i| [1.5 * a[i], -0.75 * b[i]])?;
    }
    let Some(squares) = kernels.correct(&call, &read, u.view_mut())? else {
        return trial.lacks_it();
    };
    trial.compare_sums("a correction", &u, |i| [old[i], v[i] * a[i], v[i] * b[i]])?;
    let error: Vec<_> = (0..LEN).map(|i| w[i] * (a[i] + b[i])).collect();
    for (square, vector) in squares.into_iter().zip([error, trial.fetch(&u)?]) {
        trial.compare_inner_product::<R::Complex>(square.into(), [&vector, &vector]);
    }
    Ok(())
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
