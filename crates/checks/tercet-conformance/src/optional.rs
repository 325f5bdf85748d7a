//! Cases for the kernels that only some backends have, called directly.
//!
//! The methods that use them correct their own errors, or stop at a tolerance, and would hide a fault.

use tercet_core::contracts::{Chains, Pattern, Pivots, Relaxation, SparseSystem, SparseView};
use tercet_core::{Array, Call, Complex64, ErrorKind, Real, Result, Scalar, View};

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

/// A ring with chords from each site, and a diagonal that dominates.
struct Chords {
    pattern: Pattern,
    values: Vec<Complex64>,
}

impl Chords {
    fn new<T: Scalar>(trial: &mut Trial<'_>, n: usize, is_hermitian: bool) -> Result<Self> {
        let row = |i: usize| {
            let mut columns = [0, 1, 17, n - 17, n - 1].map(|step| ((i + step) % n) as u32);
            columns.sort_unstable();
            columns
        };
        let offsets = (0..=n as u32).map(|i| 5 * i).collect();
        let pattern = Pattern::new(n, offsets, (0..n).flat_map(row).collect())?;
        let drawn = widen(&trial.random.scalars::<T>(5 * n));
        let value = |(entry, &j): (usize, &u32)| {
            let (i, j) = (entry / 5, j as usize);
            let mirror = 5 * j + row(j).partition_point(|&column| (column as usize) < i);
            let own = if is_hermitian {
                (drawn[entry] + drawn[mirror].conj()) / 2.0
            } else {
                drawn[entry]
            };
            own + 10.0 * f64::from(i == j)
        };
        Ok(Self { values: pattern.indices().iter().enumerate().map(value).collect(), pattern })
    }

    fn product(&self, adjoint: bool, x: &[Complex64]) -> Vec<Complex64> {
        let mut y = vec![Complex64::ZERO; x.len()];
        for (entry, (value, &j)) in self.values.iter().zip(self.pattern.indices()).enumerate() {
            match adjoint {
                true => y[j as usize] += value.conj() * x[entry / 5],
                false => y[entry / 5] += value * x[j as usize],
            }
        }
        y
    }
}

/// Each choice of pivots, for one vector and for several. The factors are in double precision.
pub fn sparse_solve<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let call = Call::begin(trial.device, "check", T::DTYPE, 1)?;
    let (n, parts) = (101, T::DTYPE.parts());
    let reals = |numbers: &[Complex64]| -> Vec<f64> {
        numbers.iter().flat_map(|z| [z.re, z.im].into_iter().take(parts)).collect()
    };
    for pivots in [Pivots::Column, Pivots::Diagonal, Pivots::Hermitian] {
        let a = Chords::new::<T>(trial, n, pivots == Pivots::Hermitian)?;
        let system = SparseSystem { pattern: &a.pattern, values: &reals(&a.values), parts };
        let factors = match call.backend().factorise_sparse(&call, system, pivots) {
            Err(error) if error.kind() == ErrorKind::Refused => return trial.lacks_it(),
            other => other?,
        };
        for (adjoint, count) in [(false, 1), (true, 1), (false, 11), (true, 3)] {
            let exact = widen(&trial.random.scalars::<T>(count * n));
            let mut found =
                reals(&exact.chunks(n).flat_map(|x| a.product(adjoint, x)).collect::<Vec<_>>());
            factors.solve(&call, adjoint, &mut found)?;
            // By Gershgorin's discs the condition number is below 8.
            let bound = 8.0 * bounds::solve::<Complex64>(n);
            for (index, (found, exact)) in found.into_iter().zip(reals(&exact)).enumerate() {
                trial.tally.within((found - exact).abs(), bound, || {
                    format!("number {index} with {pivots:?} pivots")
                });
            }
        }
    }
    Ok(())
}

/// A step of a smoother. The ring is long enough for narrow indices, which its ends cannot have.
pub fn relaxation<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let (call, n) = (Call::begin(trial.device, "check", T::DTYPE, 1)?, 66_001);
    if call.place().is_some() {
        return trial.lacks_it();
    }
    let (a, weights) = (Chords::new::<T>(trial, n, false)?, trial.random.scalars::<T::Real>(n));
    let values: Vec<T> = a.values.iter().map(|value| value.convert()).collect();
    let (x, b, mut y) = (trial.array::<T>(&[n])?, trial.array::<T>(&[n])?, trial.array::<T>(&[n])?);
    let matrix = SparseView {
        pattern: &a.pattern,
        values: Some(View::from_slice(&values, [5 * n])?.into_parts()),
        conjugate: false,
    };
    let [start, sides] = [&x, &b].map(|vector| Some(vector.view().into_parts()));
    let step =
        Relaxation { start, sides, weights: Some(View::from_slice(&weights, [n])?), factor: 0.75 };
    if !call.real_kernels().relax(
        &call,
        matrix,
        &step,
        x.view().into_parts(),
        y.view_mut().into_parts(),
    )? {
        return trial.lacks_it();
    }
    let (x, b) = (widen(x.as_slice()?), widen(b.as_slice()?));
    for (i, (found, product)) in
        widen(y.as_slice()?).into_iter().zip(a.product(false, &x)).enumerate()
    {
        let exact = x[i] + 0.75 * weights[i].widen() * (b[i] - product);
        // The moduli of its terms add up to less than 32.
        trial
            .tally
            .within((found - exact).norm(), 32.0 * bounds::gemm::<T>(8), || format!("row {i}"));
    }
    Ok(())
}
