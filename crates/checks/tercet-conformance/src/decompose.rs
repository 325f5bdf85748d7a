//! Cases for general matrices. Each answer is held to its own equation, or to a closed form.

use tercet_core::{Array, Complex64, OnError, Result, Scalar, Status, View};
use tercet_linalg::decompose::{
    BatchOptions, RankOptions, SvdOptions, det, eig, eigvals, expm, lstsq, pfaffian, slogdet, svd,
    svdvals,
};

use crate::matrices::{widen, worse};
use crate::{Depth, Trial, bounds};

/// Orders on both sides of each change of method.
const QUICK_ORDERS: [usize; 9] = [1, 2, 3, 8, 9, 25, 34, 49, 66];

/// A matrix by rows, and its columns.
#[derive(Clone)]
struct Matrix(Vec<Complex64>, usize);

impl Matrix {
    fn new(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> Complex64) -> Self {
        Self((0..rows * columns).map(|at| entry(at / columns, at % columns)).collect(), columns)
    }

    fn all<T: Scalar>(stack: &Array<T>) -> Result<Vec<Self>> {
        let columns = stack.shape()[stack.shape().len() - 1];
        let members = stack.as_slice()?.chunks(stack.as_slice()?.len() / stack.shape()[0]);
        Ok(members.map(|own| Self(widen(own), columns)).collect())
    }

    fn stack<T: Scalar>(all: &[Self]) -> Result<Array<T>> {
        let entries =
            all.iter().flat_map(|own| own.0.iter().map(|entry| entry.convert())).collect();
        Array::from_vec(entries, [all.len(), all[0].0.len() / all[0].1, all[0].1])
    }

    fn at(&self, i: usize, j: usize) -> Complex64 {
        self.0[i * self.1 + j]
    }

    fn map(&self, entry: impl Fn(usize, usize, Complex64) -> Complex64) -> Self {
        Self::new(self.0.len() / self.1, self.1, |i, j| entry(i, j, self.at(i, j)))
    }

    fn times(&self, other: &Self) -> Self {
        Self::new(self.0.len() / self.1, other.1, |i, j| {
            (0..self.1).map(|l| self.at(i, l) * other.at(l, j)).sum()
        })
    }

    fn transposed(&self) -> Self {
        Self::new(self.1, self.0.len() / self.1, |i, j| self.at(j, i))
    }

    fn adjoint(&self) -> Self {
        self.transposed().map(|_, _, entry| entry.conj())
    }

    fn norm(&self) -> f64 {
        self.0.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt()
    }

    fn distance(&self, other: &Self) -> f64 {
        self.map(|i, j, entry| entry - other.at(i, j)).norm()
    }

    /// The largest entry of `|MᴴM − I|`.
    fn skew(&self) -> f64 {
        let overlaps = self.adjoint().times(self).map(|i, j, entry| entry - f64::from(i == j));
        overlaps.0.iter().map(|entry| entry.norm()).fold(0.0, worse)
    }
}

impl Trial<'_> {
    fn general_orders(&self) -> Vec<usize> {
        if self.depth == Depth::Full { (1..=70).collect() } else { QUICK_ORDERS.to_vec() }
    }

    fn noise<T: Scalar>(&mut self, rows: usize, columns: usize) -> Matrix {
        Matrix(widen(&self.random.scalars::<T>(rows * columns)), columns)
    }

    /// A random matrix, and up to order 16 others that have broken solvers. All are rounded to the type.
    fn general<T: Scalar>(&mut self, rows: usize, columns: usize) -> Result<Array<T>> {
        let (x, grade) =
            (self.noise::<T>(rows, columns), bounds::epsilon::<T>().powf(1.0 / rows as f64));
        let mut all = vec![x.clone()];
        if columns <= 16 {
            all.extend([
                x.map(|_, _, _| Complex64::ZERO),
                x.map(|i, j, _| x.at(i, 0) * x.at(0, j)),
                x.map(|i, j, _| f64::from(i == (j + 1) % rows).into()),
                x.map(|i, j, _| f64::from(i == j || i == j + 1).into()),
                x.map(|i, j, entry| if i == 0 { entry } else { f64::from(i == j + 1).into() }),
                x.map(|i, j, entry| entry * grade.powi((i + j) as i32)),
                x.map(|i, _, entry| entry * f64::from(i != rows / 2)),
            ]);
        }
        Matrix::stack(&all)
    }

    /// A reflection with its rows turned by one place, and its determinant.
    fn turned_reflection<T: Scalar>(&mut self, n: usize) -> (Matrix, f64) {
        let u = self.noise::<T>(n, 1);
        let weight = 2.0 / u.norm().powi(2);
        let entry = |i: usize, j: usize| f64::from(i == j) - u.0[i] * u.0[j].conj() * weight;
        (
            Matrix::new(n, n, |i, j| entry((i + 1) % n, j)),
            if n.is_multiple_of(2) { 1.0 } else { -1.0 },
        )
    }
}

pub fn singular_values<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    for [m, n] in trial.general_orders().into_iter().map(|n| [n, n]).chain([[7, 3], [2, 6]]) {
        let (a, bound, options) = (
            trial.general::<T>(m, n)?,
            bounds::decomposition::<T>(m.max(n)),
            SvdOptions::default(),
        );
        let found = svd(trial.device, a.view(), &options)?;
        let alone = Matrix::all(&svdvals(trial.device, a.view(), &options)?.values)?;
        let (u, values, vh) =
            (Matrix::all(&found.u)?, Matrix::all(&found.values)?, Matrix::all(&found.vh)?);
        for (k, a) in Matrix::all(&a)?.iter().enumerate() {
            let what = |part: &str| format!("{part} of matrix {k}, {m} by {n}");
            let product = u[k].map(|_, j, entry| entry * values[k].0[j]).times(&vh[k]);
            trial.tally.within(product.distance(a), bound * a.norm(), || what("the residual"));
            trial
                .tally
                .within(worse(u[k].skew(), vh[k].adjoint().skew()), bound, || what("the overlaps"));
            trial.tally.within(alone[k].distance(&values[k]), bound * a.norm(), || {
                what("the values alone")
            });
            trial
                .tally
                .require(values[k].0.is_sorted_by(|a, b| a.re >= b.re && b.re >= 0.0), || {
                    what("the order")
                });
        }
    }
    Ok(())
}

pub fn least_squares<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    // A = QD has orthogonal columns, one of which vanishes.
    let (q, b) = (trial.turned_reflection::<T>(7).0, trial.noise::<T>(7, 2));
    let a = Matrix::new(7, 4, |i, j| q.at(i, j) * j as f64);
    let exact = a.adjoint().times(&b).map(|i, _, entry| entry / (i * i).max(1) as f64);
    let found = lstsq(
        trial.device,
        Matrix::stack::<T>(&[a])?.view(),
        Matrix::stack(std::slice::from_ref(&b))?.view(),
        &RankOptions::default(),
    )?;
    trial.tally.require(found.ranks == [3], || format!("the rank is {:?}", found.ranks));
    trial.tally.within(
        Matrix::all(&found.x)?[0].distance(&exact),
        9.0 * bounds::decomposition::<T>(7) * b.norm(),
        || "x".to_owned(),
    );
    Ok(())
}

pub fn eigenpairs<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    for n in trial.general_orders() {
        let (a, bound, options) =
            (trial.general::<T>(n, n)?, bounds::decomposition::<T>(n), BatchOptions::default());
        let found = eig(trial.device, a.view(), &options)?;
        let alone = Matrix::all(&eigvals(trial.device, a.view(), &options)?.values)?;
        let (values, vectors) = (Matrix::all(&found.values)?, Matrix::all(&found.vectors)?);
        for (k, a) in Matrix::all(&a)?.iter().enumerate() {
            let what = |part: &str| format!("{part} of matrix {k} of order {n}");
            let (v, root) = (&vectors[k], (n as f64).sqrt());
            let residual = a.times(v).distance(&v.map(|_, j, entry| entry * values[k].0[j]));
            trial.tally.within(residual, bound * root * a.norm(), || what("the residual"));
            trial
                .tally
                .within((v.norm() - root).abs(), bound * root, || what("the vectors' lengths"));
            // Each eigenvalue counts as often as it should.
            let square = a.times(a);
            for own in [&values[k], &alone[k]] {
                let defect: Complex64 = (0..n).map(|i| square.at(i, i) - own.0[i] * own.0[i]).sum();
                trial.tally.within(defect.norm(), 2.0 * bound * a.norm().powi(2), || {
                    what("the sum of squares")
                });
                let is_paired =
                    |i: usize| own.0[i].im <= 0.0 || own.0.get(i + 1) == Some(&own.0[i].conj());
                trial.tally.require(T::DTYPE.is_complex() || (0..n).all(is_paired), || {
                    what("a conjugate pair")
                });
            }
        }
    }
    Ok(())
}

pub fn determinants<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    for n in trial.general_orders() {
        let ((q, sign), options) = (trial.turned_reflection::<T>(n), &BatchOptions::default());
        let size = |j: usize| 1.0 + j as f64 / n as f64;
        let (bound, sizes) = (bounds::determinant::<T>(n, 2.0), (0..n).map(size).product::<f64>());
        let huge = 2_f64.powi(if T::DTYPE.is_double() { 1000 } else { 100 });
        let a = Matrix::stack::<T>(
            &[1.0, huge, 0.0].map(|scale| q.map(|_, j, entry| entry * size(j) * scale)),
        )?;
        let found = det(trial.device, a.view(), &options.clone().on_error(OnError::Nan))?;
        let (values, failures) =
            (widen(found.values.as_slice()?), &[(1, Status::Overflow)][..usize::from(n > 1)]);
        trial.tally.within((values[0] - sign * sizes).norm(), bound * sizes, || {
            format!("det of order {n}")
        });
        trial
            .tally
            .require(values[2] == Complex64::ZERO && found.statuses.failures() == failures, || {
                format!("the range at order {n}")
            });

        let found = slogdet(trial.device, a.view(), options)?;
        let (signs, logs) = (widen(found.signs.as_slice()?), widen(found.logarithms.as_slice()?));
        for (k, exact) in [sizes.ln(), sizes.ln() + n as f64 * huge.ln()].into_iter().enumerate() {
            let error = worse((signs[k] - sign).norm(), (logs[k] - exact).norm() / exact.max(1.0));
            trial.tally.within(error, bound, || format!("slogdet {k} of order {n}"));
        }
        trial.tally.require(logs[2].re == f64::NEG_INFINITY, || {
            format!("the logarithm of 0 at order {n}")
        });

        // The Pfaffian of QJQᵀ is det Q times that of J.
        let pair = |i: usize, j: usize| f64::from(i.is_multiple_of(2) && j == i + 1) * size(i);
        let blocks = Matrix::new(n, n, |i, j| (pair(i, j) - pair(j, i)).into());
        let a = Matrix::stack::<T>(&[q.times(&blocks).times(&q.transposed())])?;
        let exact =
            f64::from(n.is_multiple_of(2)) * sign * (0..n).step_by(2).map(size).product::<f64>();
        let found = widen(pfaffian(trial.device, a.view(), options)?.values.as_slice()?)[0];
        trial.tally.within((found - exact).norm(), bound * exact.abs(), || {
            format!("the Pfaffian of order {n}")
        });
    }
    Ok(())
}

pub fn exponentials<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    for n in trial.general_orders() {
        let (q, levels, times) =
            (trial.turned_reflection::<T>(n).0, trial.noise::<T>(1, n), [0.0, 0.1, 30.0]);
        let function = |of: &dyn Fn(Complex64) -> Complex64| {
            q.map(|_, j, entry| entry * of(levels.0[j])).times(&q.adjoint())
        };
        let a = times.map(|time| function(&|level| level * time));
        let found = Matrix::all(
            &expm(trial.device, Matrix::stack::<T>(&a)?.view(), &BatchOptions::default())?.values,
        )?;
        for (k, time) in times.into_iter().enumerate() {
            let exact = function(&|level| (level * time).exp());
            let bound = bounds::exponential::<T>(
                n,
                time * levels.0.iter().map(|level| level.norm()).fold(0.0, worse),
            );
            trial.tally.within(found[k].distance(&exact), bound * exact.norm(), || {
                format!("order {n} at the time {time}")
            });
        }
    }
    Ok(())
}

pub fn bad_members<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let (device, options) = (trial.device, &BatchOptions::default().on_error(OnError::Nan));
    let call = |which: usize, a: View<'_, T>| {
        Ok::<_, tercet_core::Error>(match which {
            0 => det(device, a, options)
                .and_then(|own| Ok((widen(own.values.as_slice()?), own.statuses)))?,
            1 => pfaffian(device, a, options)
                .and_then(|own| Ok((widen(own.values.as_slice()?), own.statuses)))?,
            2 => expm(device, a, options)
                .and_then(|own| Ok((widen(own.values.as_slice()?), own.statuses)))?,
            3 => eig(device, a, options)
                .and_then(|own| Ok((widen(own.vectors.as_slice()?), own.statuses)))?,
            _ => svd(device, a, &SvdOptions::default().on_error(OnError::Nan))
                .and_then(|own| Ok((widen(own.u.as_slice()?), own.statuses)))?,
        })
    };
    for n in [4, 10] {
        let mut all: Vec<_> = (0..4)
            .map(|_| trial.noise::<T>(n, n))
            .map(|x| x.map(|i, j, entry| entry - x.at(j, i)))
            .collect();
        all[1].0[n] = f64::NAN.into();
        all[2].0[1] += 0.01;
        let (batch, last) = (Matrix::stack::<T>(&all)?, Matrix::stack::<T>(&all[3..])?);
        for which in 0..5 {
            let ((found, statuses), alone) =
                (call(which, batch.view())?, call(which, last.view())?.0);
            let expected = &[(1, Status::NotFinite), (2, Status::NotAntisymmetric)]
                [..1 + usize::from(which == 1)];
            let is_blank = found[alone.len()..2 * alone.len()].iter().all(|entry| entry.is_nan());
            let is_alone = trial.by_library || found.ends_with(&alone);
            trial.tally.require(statuses.failures() == expected && is_blank && is_alone, || {
                format!("call {which} at order {n} gives {statuses:?}")
            });
        }
    }
    Ok(())
}
