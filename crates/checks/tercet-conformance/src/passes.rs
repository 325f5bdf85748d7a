//! Cases for the passes over whole vectors, called directly.
//!
//! The methods that use them correct their own errors, or stop at a tolerance, and would hide a fault.

use tercet_core::{Array, Call, Complex64, Real, Result, Scalar};
use tercet_linalg::fused::{self, Step, Term};
use tercet_optics::propagation::sums::{correct, predict};

use crate::matrices::widen;
use crate::{Trial, bounds};

/// Several of the CPU's strips, and a ragged end.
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

    pub(crate) fn fetch<T: Scalar>(&self, array: &Array<T>) -> Result<Vec<Complex64>> {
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
}

pub fn pass<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let call = Call::begin(trial.device, "check", T::DTYPE, 1)?;
    let ([mut y, x], [old, x_values]) = trial.resident::<T, 2>(&[2, LEN])?;
    let (own, shared) =
        (widen(&trial.random.scalars::<T>(2)), widen(&trial.random.scalars::<T>(1)));
    let terms = [Term(0, &own), Term(1, &shared)];
    let (mut written, read) = ([y.view_mut().into_parts()], [x.view().into_parts()]);
    let dots = fused::pass(&call, &mut written, &read, &[Step(0, &terms)], &[[0, 1], [0, 0]])?;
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
    predict::<R>(&call, &terms, [weighted.view_mut(), plain.view_mut()])?;
    trial.compare_sums("a prediction", &weighted, |i| [v[i] * a[i], w[i] * b[i]])?;
    trial.compare_sums("an extrapolation", &plain, |i| [1.5 * a[i], -0.75 * b[i]])?;
    let squares = correct::<R>(&call, &read, u.view_mut())?;
    trial.compare_sums("a correction", &u, |i| [old[i], v[i] * a[i], v[i] * b[i]])?;
    let error: Vec<_> = (0..LEN).map(|i| w[i] * (a[i] + b[i])).collect();
    for (square, vector) in squares.into_iter().zip([error, trial.fetch(&u)?]) {
        trial.compare_inner_product::<R::Complex>(square.into(), [&vector, &vector]);
    }
    Ok(())
}
