//! Cases for the matrix product.

use tercet_core::contracts::Product;
use tercet_core::{Array, Call, Complex64, Context, Real, Result, Scalar, View};
use tercet_linalg::matmul::{Form, GemmOptions, gemm};
use tercet_linalg::vectors::{Norm, axpy, norm, vdot};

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
    // A vendor's library is given no product that is asked for row by row.
    let (a, b) = (a.view().reshape([1, m, k])?, b.view().reshape([1, k, n])?);
    let product = Product { alpha, a, b, conjugate: [false; 2], beta, row_by_row: false };
    call.kernels().products(&call, product, c.view_mut().reshape([1, m, n])?)?;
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

pub fn forms<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let all = [Form::Plain, Form::Transpose, Form::Adjoint, Form::Conjugate];
    let batches: [[&[usize]; 2]; 4] = [[&[19], &[19]], [&[3, 1], &[2]], [&[5], &[]], [&[], &[5]]];
    let sizes = [
        [1, 1, 1],
        [3, 2, 4],
        [8, 8, 8],
        [21, 13, 35],
        [1, 70, 33],
        [33, 70, 1],
        [2, 300, 9],
        [3, 0, 2],
    ];
    let long = [[7, 300, 203], [5, 17_000, 3], [19, 1030, 14]];
    for (turn, &[m, k, n]) in sizes.iter().chain(&long).flat_map(|sizes| [sizes; 4]).enumerate() {
        let forms = [all[turn % 4], all[(turn + turn / 4) % 4]];
        let own =
            if turn < 4 * sizes.len() { batches[(turn + turn / 8) % 4] } else { [&[][..]; 2] };
        let shapes = [(0, [m, k]), (1, [k, n])].map(|(side, [rows, columns])| match forms[side] {
            Form::Transpose | Form::Adjoint => [own[side], &[columns, rows]].concat(),
            _ => [own[side], &[rows, columns]].concat(),
        });
        let batch = if own[0] == [3, 1] { &[3, 2] } else { own[0].max(own[1]) };
        let [a, b, c] = [&shapes[0], &shapes[1], &[batch, &[m, n]].concat()]
            .map(|shape| trial.array::<T>(shape));
        let (operands, weights) = ([a?, b?, c?], trial.random.scalars::<T>(2));
        let options = GemmOptions::default().a(forms[0]).b(forms[1]);
        let on = |device: &Context| {
            let [a, b, c] = operands.each_ref().map(|operand| device.asarray(operand.view()));
            let mut c = c?;
            gemm(device, weights[0], a?.view(), b?.view(), weights[1], c.view_mut(), &options)?;
            device.to_host(c.view()).and_then(|c| c.as_slice().map(widen))
        };
        // Every part is below 1.
        let bound = bounds::gemm::<T>(k) * 3.0 * (k + 1) as f64;
        for (found, expected) in on(trial.device)?.iter().zip(on(trial.oracle)?) {
            trial
                .tally
                .within((found - expected).norm(), bound, || format!("{shapes:?} as {forms:?}"));
        }
    }
    Ok(())
}

pub fn vectors<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let device = trial.device;
    let fetch = |array: Array<T::Real>| device.to_host(array.view())?.into_vec();
    for (count, len) in [(1, 1), (19, 3), (3, 597), (1, 70_001)] {
        let (x, y) = (trial.array::<T>(&[count, len])?, trial.array::<T>(&[count, len])?);
        let (wide_x, wide_y) = (widen(x.as_slice()?), widen(y.as_slice()?));
        let (x, mut y) = (device.asarray(x.view())?, device.asarray(y.view())?);
        let products = widen(device.to_host(vdot(device, x.view(), y.view())?.view())?.as_slice()?);
        let [one, two, max] =
            [Norm::One, Norm::Two, Norm::Max].map(|kind| fetch(norm(device, x.view(), kind)?));
        let (norms, bound) = ([one?, two?, max?], bounds::gemm::<T>(len));
        for (member, (x, y)) in wide_x.chunks(len).zip(wide_y.chunks(len)).enumerate() {
            let terms = || x.iter().zip(y).map(|(x, y)| x.conj() * y);
            let error = (products[member] - terms().sum::<Complex64>()).norm();
            trial.tally.within(error, bound * terms().map(Complex64::norm).sum::<f64>(), || {
                format!("vdot of {len}")
            });
            let sizes = || x.iter().map(|x| x.norm());
            let exact = [
                sizes().sum(),
                sizes().map(|size| size * size).sum::<f64>().sqrt(),
                sizes().fold(0.0, f64::max),
            ];
            for (norms, exact) in norms.iter().zip(exact) {
                trial.tally.within(
                    (norms[member].widen() - exact).abs(),
                    2.0 * bound * exact,
                    || format!("a norm of {len}"),
                );
            }
        }
        let alpha = trial.random.scalars::<T>(1)[0];
        axpy(device, alpha, x.view(), y.view_mut())?;
        for ((found, x), y) in
            widen(device.to_host(y.view())?.as_slice()?).iter().zip(wide_x).zip(wide_y)
        {
            let error = (found - alpha.convert::<Complex64>() * x - y).norm();
            trial.tally.within(error, bounds::gemm::<T>(1) * (2.0 * x.norm() + y.norm()), || {
                "axpy".to_owned()
            });
        }
    }
    let extreme: f64 = if T::DTYPE.is_double() { 1e200 } else { 1e25 };
    for scale in [0.0, extreme, extreme.recip()] {
        let sides = [3.0, 4.0].map(|side: f64| (side * scale).convert::<T>());
        let length = fetch(norm(device, View::from_slice(&sides, [2])?, Norm::Two)?)?[0].widen();
        trial.tally.within(
            (length - 5.0 * scale).abs(),
            5.0 * scale * bounds::gemm::<T>(2),
            || format!("a norm of {scale:e}"),
        );
    }
    Ok(())
}
