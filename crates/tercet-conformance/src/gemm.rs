//! Cases for the matrix product.

use tercet_core::{Call, Complex64, Context, Result, Scalar, View};

use crate::matrices::widen;
use crate::{Trial, bounds};

/// `alpha·a·b + beta·c` on a device, for the sizes `(m, k, n)`.
fn product<T: Scalar>(
    device: &Context,
    [m, k, n]: [usize; 3],
    [alpha, beta]: [T; 2],
    [a, b, c]: [&[T]; 3],
) -> Result<Vec<T>> {
    let place = |data, shape: [usize; 2]| device.asarray(View::from_slice(data, shape)?);
    let (a, b, mut c) = (place(a, [m, k])?, place(b, [k, n])?, place(c, [m, n])?);
    let call = Call::begin(device, "gemm", T::DTYPE, 1)?;
    call.kernels().gemm(&call, alpha, a.view(), b.view(), beta, c.view_mut())?;
    device.to_host(c.view())?.into_vec()
}

impl Trial<'_> {
    fn compare_product<T: Scalar>(
        &mut self,
        sizes @ [m, k, n]: [usize; 3],
        weights: [T; 2],
        c: &[T],
    ) -> Result<()> {
        let (a, b) = (self.random.scalars::<T>(m * k), self.random.scalars::<T>(k * n));
        let found = widen(&product(self.device, sizes, weights, [&a, &b, c])?);
        let expected = widen(&product(self.oracle, sizes, weights, [&a, &b, c])?);
        let size = |entry: &T| entry.convert::<Complex64>().norm();
        let [a, b, c] = [&a[..], &b, c].map(|data| data.iter().map(size).collect::<Vec<f64>>());
        let sums = product(self.oracle, sizes, weights.each_ref().map(size), [&a, &b, &c])?;
        for ((found, expected), sum) in found.iter().zip(expected).zip(sums) {
            self.tally.within((found - expected).norm(), bounds::gemm::<T>(k) * sum, || {
                format!("{m}×{k} times {k}×{n}")
            });
        }
        Ok(())
    }
}

pub fn shapes<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    for sizes @ [m, _, n] in [
        [1, 1, 1],
        [17, 5, 19],
        [597, 43, 7],
        [1, 300, 70],
        [64, 64, 64],
        [130, 257, 33],
        [5, 2, 515],
        [0, 3, 4],
        [3, 4, 0],
    ] {
        let (c, weights) = (trial.random.scalars::<T>(m * n), trial.random.scalars::<T>(2));
        trial.compare_product(sizes, [weights[0], weights[1]], &c)?;
    }
    Ok(())
}

pub fn empty_terms<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let (nans, c) = (vec![T::not_a_number(); 17 * 19], trial.random.scalars::<T>(17 * 19));
    trial.compare_product([17, 5, 19], [T::one(), T::zero()], &nans)?;
    let two = T::one() + T::one();
    let doubled = product(trial.device, [17, 0, 19], [T::one(), two], [&[], &[], &c])?;
    trial.tally.require(doubled.into_iter().eq(c.iter().map(|&entry| entry * two)), || {
        "inner size 0 does not give βC".to_owned()
    });
    let cleared = product(trial.device, [17, 0, 19], [T::one(), T::zero()], [&[], &[], &nans])?;
    trial.tally.require(cleared.iter().all(T::is_zero), || {
        "inner size 0 with β = 0 does not give 0".to_owned()
    });
    Ok(())
}

pub fn full_precision<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let n = if trial.depth == crate::Depth::Full { 512 } else { 128 };
    let diagonal = |value: f64| -> Vec<T> {
        (0..n * n).map(|index| (value * f64::from(index / n == index % n)).convert()).collect()
    };
    let (a, identity) = (diagonal(1.0 + bounds::epsilon::<T>()), diagonal(1.0));
    let found = product(trial.device, [n; 3], [T::one(), T::zero()], [&a, &identity, &identity])?;
    trial.tally.require(found == a, || "(1 + ε)·I times I loses the ε".to_owned());
    Ok(())
}
