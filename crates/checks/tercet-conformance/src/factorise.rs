//! Cases for linear systems and factorisations. Residuals are formed here, in double precision.

use tercet_core::contracts::Triangle;
use tercet_core::{Array, Complex64, OnError, Real, Result, Scalar, Status, View};
use tercet_linalg::eigh::{EighOptions, eigh_generalized};
use tercet_linalg::factorise::{
    CholeskyOptions, QrOptions, SolveOptions, TriangularOptions, cholesky, inv, qr, solve,
    solve_triangular,
};
use tercet_linalg::matmul::Form;

use crate::matrices::widen;
use crate::{Depth, Trial, bounds};

#[derive(Clone)]
struct Matrix {
    rows: usize,
    columns: usize,
    entries: Vec<Complex64>,
}

impl Matrix {
    fn new(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> Complex64) -> Self {
        Self {
            rows,
            columns,
            entries: (0..rows * columns).map(|at| entry(at / columns, at % columns)).collect(),
        }
    }

    fn identity(n: usize) -> Self {
        Self::new(n, n, |i, j| f64::from(i == j).into())
    }

    /// Each member of a host batch.
    fn all<T: Scalar>(batch: &Array<T>) -> Result<Vec<Self>> {
        let &[.., rows, columns] = batch.shape() else { return Ok(Vec::new()) };
        Ok(batch
            .as_slice()?
            .chunks(rows * columns)
            .map(|member| Self { rows, columns, entries: widen(member) })
            .collect())
    }

    fn stack<T: Scalar>(members: &[Self]) -> Result<Array<T>> {
        let entries =
            members.iter().flat_map(|member| &member.entries).map(|entry| entry.convert());
        Array::from_vec(entries.collect(), [members.len(), members[0].rows, members[0].columns])
    }

    fn at(&self, i: usize, j: usize) -> Complex64 {
        self.entries[i * self.columns + j]
    }

    fn map(&self, entry: impl Fn(usize, usize, Complex64) -> Complex64) -> Self {
        Self::new(self.rows, self.columns, |i, j| entry(i, j, self.at(i, j)))
    }

    fn adjoint(&self) -> Self {
        Self::new(self.columns, self.rows, |i, j| self.at(j, i).conj())
    }

    fn times(&self, other: &Self) -> Self {
        Self::new(self.rows, other.columns, |i, j| {
            (0..self.columns).map(|l| self.at(i, l) * other.at(l, j)).sum()
        })
    }

    fn minus(&self, other: &Self) -> Self {
        self.map(|i, j, entry| entry - other.at(i, j))
    }

    fn norm(&self) -> f64 {
        self.entries.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt()
    }

    /// The largest modulus, or NaN.
    fn largest(&self) -> f64 {
        self.entries
            .iter()
            .map(|entry| entry.norm())
            .max_by(|a, b| a.abs().total_cmp(&b.abs()))
            .unwrap_or(0.0)
    }

    /// With `filler` outside one triangle.
    fn half(&self, triangle: Triangle, filler: f64) -> Self {
        self.map(|i, j, entry| {
            if i == j || (i > j) == (triangle == Triangle::Lower) { entry } else { filler.into() }
        })
    }

    fn is_upper_with_real_diagonal(&self) -> bool {
        let mut diagonal = (0..self.rows.min(self.columns)).map(|k| self.at(k, k));
        self.entries == self.half(Triangle::Upper, 0.0).entries
            && diagonal.all(|entry| entry.im == 0.0 && entry.re >= 0.0)
    }
}

impl Trial<'_> {
    /// Orders on both sides of each change of method, and a batch size for each, if the device takes it.
    fn orders<T: Scalar>(&self) -> Vec<(usize, usize)> {
        let orders: Vec<_> = if self.depth == Depth::Full {
            (1..=20).chain([31, 32, 33, 45, 70, 130, 260]).collect()
        } else {
            vec![1, 2, 5, 16, 33, 70]
        };
        let fits = |n: &usize| 4 * n * n * size_of::<T>() <= self.device.backend().window_bytes();
        orders.into_iter().filter(fits).map(|n| (n, (300 / n).clamp(1, 19))).collect()
    }

    /// Random matrices that the type holds exactly.
    fn matrices<T: Scalar>(
        &mut self,
        count: usize,
        rows: usize,
        columns: usize,
    ) -> Result<Vec<Matrix>> {
        Matrix::all(&self.array::<T>(&[count, rows, columns])?)
    }

    fn check_solution<T: Scalar>(&mut self, name: &str, a: &Matrix, x: &Matrix, b: &Matrix) {
        let bound = bounds::solve::<T>(a.rows) * a.norm() * x.norm();
        self.tally
            .within(a.times(x).minus(b).norm(), bound, || format!("{name} of order {}", a.rows));
    }
}

fn rounded<T: Scalar>(matrix: &Matrix) -> Matrix {
    matrix.map(|_, _, entry| entry.convert::<T>().convert())
}

/// Hermitian, with eigenvalues from 1 to 3.
fn definite_from<T: Scalar>(noise: &Matrix) -> Matrix {
    let sum = noise.map(|i, j, entry| entry + noise.at(j, i).conj());
    let scale = sum.norm().max(1.0);
    rounded::<T>(&sum.map(|i, j, entry| entry / scale + 2.0 * f64::from(i == j)))
}

pub fn systems<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let (device, options) = (trial.device, SolveOptions::default());
    for (n, count) in trial.orders::<T>() {
        let (mut a, b) =
            (trial.matrices::<T>(count, n, n)?, trial.matrices::<T>(count, n, 1 + n % 7)?);
        // Every pivot needs an exchange.
        a[count - 1] = a[count - 1]
            .map(|i, j, entry| if (i + 1) % n == j { entry + 2.0 } else { Complex64::ZERO });
        a[count - 1] = rounded::<T>(&a[count - 1]);
        let (left, right) = (Matrix::stack::<T>(&a)?, Matrix::stack::<T>(&b)?);
        let own = Matrix::all(&solve(device, left.view(), right.view(), &options)?.values)?;
        let shared = Matrix::all(
            &solve(device, left.view().slice(0, 0..1, 1)?, right.view(), &options)?.values,
        )?;
        let inverses = Matrix::all(&inv(device, left.view(), &options)?.values)?;
        for member in 0..count {
            trial.check_solution::<T>("solve", &a[member], &own[member], &b[member]);
            trial.check_solution::<T>("solve with one matrix", &a[0], &shared[member], &b[member]);
            trial.check_solution::<T>("inv", &a[member], &inverses[member], &Matrix::identity(n));
        }
        let alone = inv(device, left.view().slice(0, count - 1..count, 1)?, &options)?.values;
        trial.tally.require(Matrix::all(&alone)?[0].entries == inverses[count - 1].entries, || {
            format!("an inverse of order {n} depends on its batch")
        });
    }
    Ok(())
}

pub fn triangles<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let forms = [Form::Plain, Form::Transpose, Form::Adjoint, Form::Conjugate];
    for (turn, (n, count)) in
        trial.orders::<T>().into_iter().flat_map(|order| [order; 4]).enumerate()
    {
        let (form, is_unit) = (forms[turn % 4], turn % 3 == 0);
        let triangle = if (turn + turn / 4) % 2 == 0 { Triangle::Lower } else { Triangle::Upper };
        let a: Vec<_> = trial
            .matrices::<T>(count, n, n)?
            .iter()
            .map(|noise| {
                rounded::<T>(&noise.map(|i, j, entry| entry / n as f64 + 2.0 * f64::from(i == j)))
            })
            .collect();
        let with_diagonal = |a: &Matrix, value: f64| {
            a.map(|i, j, entry| if is_unit && i == j { value.into() } else { entry })
        };
        let stored: Vec<_> =
            a.iter().map(|a| with_diagonal(&a.half(triangle, f64::NAN), f64::NAN)).collect();
        let (b, options) = (
            trial.matrices::<T>(count, n, 3)?,
            TriangularOptions::default().form(form).unit_diagonal(is_unit),
        );
        let x = solve_triangular(
            trial.device,
            Matrix::stack::<T>(&stored)?.view(),
            triangle,
            Matrix::stack(&b)?.view(),
            &options,
        )?;
        for ((a, x), b) in a.iter().zip(Matrix::all(&x.values)?).zip(&b) {
            let meant = with_diagonal(&a.half(triangle, 0.0), 1.0);
            let meant = if matches!(form, Form::Transpose | Form::Adjoint) {
                meant.adjoint()
            } else {
                meant
            };
            let meant = meant.map(|_, _, entry| {
                if matches!(form, Form::Transpose | Form::Conjugate) { entry.conj() } else { entry }
            });
            trial.check_solution::<T>("solve_triangular", &meant, &x, b);
        }
    }
    Ok(())
}

pub fn definite<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    for (turn, (n, count)) in trial.orders::<T>().into_iter().enumerate() {
        let triangle = if turn % 2 == 0 { Triangle::Lower } else { Triangle::Upper };
        let [a, b] = [(); 2].map(|()| {
            trial
                .matrices::<T>(count, n, n)
                .map(|noise| noise.iter().map(definite_from::<T>).collect::<Vec<_>>())
        });
        let (a, b) = (a?, b?);
        let stored = |members: &[Matrix]| {
            Matrix::stack::<T>(
                &members.iter().map(|member| member.half(triangle, f64::NAN)).collect::<Vec<_>>(),
            )
        };
        let factors = cholesky(
            trial.device,
            stored(&b)?.view(),
            &CholeskyOptions::default().triangle(triangle),
        )?;
        for (b, factor) in b.iter().zip(Matrix::all(&factors.values)?) {
            let upper = if triangle == Triangle::Upper { factor } else { factor.adjoint() };
            trial.tally.require(upper.is_upper_with_real_diagonal(), || {
                format!("the factor of order {n} is not triangular")
            });
            let bound = bounds::gemm::<T>(n) * upper.norm().powi(2);
            trial.tally.within(upper.adjoint().times(&upper).minus(b).norm(), bound, || {
                format!("cholesky of order {n}")
            });
        }
        if n > 70 {
            continue;
        }
        let eigen = eigh_generalized(
            trial.device,
            stored(&a)?.view(),
            stored(&b)?.view(),
            &EighOptions::default().triangle(triangle),
        )?;
        // The norms and the condition number are all at most 3.
        let bound = 2.0 * bounds::eigh::<T>(n) * 3.0;
        for (((a, b), v), w) in a
            .iter()
            .zip(&b)
            .zip(Matrix::all(&eigen.vectors)?)
            .zip(eigen.values.as_slice()?.chunks(n))
        {
            let residual = a.times(&v).minus(&b.times(&v).map(|_, j, entry| entry * w[j].widen()));
            trial
                .tally
                .within(residual.largest(), 3.0 * bound, || format!("a pencil of order {n}"));
            trial.tally.within(
                v.adjoint().times(&b.times(&v)).minus(&Matrix::identity(n)).largest(),
                bound,
                || format!("VᴴBV of order {n}"),
            );
        }
    }
    Ok(())
}

pub fn orthogonal<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let extreme = if T::DTYPE.is_double() { 2.0_f64.powi(600) } else { 2.0_f64.powi(80) };
    for (m, n, complete) in [
        (1, 1, false),
        (4, 4, false),
        (5, 3, true),
        (3, 7, false),
        (19, 11, false),
        (40, 61, true),
        (70, 50, true),
        (67, 75, false),
        (99, 66, true),
        (597, 5, false),
    ] {
        if 3 * m * (n + if complete { m } else { n }) * size_of::<T>()
            > trial.device.backend().window_bytes()
        {
            continue;
        }
        let mut a = trial.matrices::<T>(5, m, n)?;
        a[0] = a[0].map(|_, _, _| Complex64::ZERO);
        a[1] = a[1].map(|i, j, _| a[1].at(i, j / 2));
        let scales = |member: usize, j: usize| {
            if member == 2 { extreme.powi(j as i32 % 3 - 1) } else { 1.0 }
        };
        a[2] = a[2].map(|_, j, entry| entry * scales(2, j));
        let factors = qr(
            trial.device,
            Matrix::stack::<T>(&a)?.view(),
            &QrOptions::default().complete(complete),
        )?;
        for (member, (q, r)) in
            Matrix::all(&factors.q)?.iter().zip(Matrix::all(&factors.r)?).enumerate()
        {
            let (what, bound) =
                (|| format!("qr of {m}×{n}, member {member}"), bounds::qr::<T>(m, n));
            trial.tally.require(
                r.is_upper_with_real_diagonal() && q.columns == if complete { m } else { m.min(n) },
                what,
            );
            trial.tally.within(
                q.adjoint().times(q).minus(&Matrix::identity(q.columns)).largest(),
                bound,
                what,
            );
            let residual = q.times(&r).minus(&a[member]);
            for j in 0..n {
                let length = |matrix: &Matrix| {
                    Matrix::new(m, 1, |i, _| matrix.at(i, j) / scales(member, j)).norm()
                };
                trial.tally.within(length(&residual), bound * length(&a[member]), what);
            }
        }
    }
    Ok(())
}

pub fn bad_members<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    use Status::{NotFinite, NotHermitian, NotPositiveDefinite, Overflow, Singular};
    let device = trial.device;
    for (n, _) in trial.orders::<T>().into_iter().filter(|order| [2, 5, 16, 70].contains(&order.0))
    {
        let mut a: Vec<_> = trial.matrices::<T>(8, n, n)?.iter().map(definite_from::<T>).collect();
        let clean = Matrix::stack::<T>(&a)?;
        a[1] = a[1].map(|i, j, entry| if (i, j) == (n - 1, 0) { f64::NAN.into() } else { entry });
        a[2] =
            a[2].map(|i, j, entry| if i + j == 2 * n - 2 { f64::INFINITY.into() } else { entry });
        a[3] = a[3].map(|i, j, _| a[3].at(i.max(1), j.max(1)));
        a[4] = a[4].map(|_, _, entry| -entry);
        a[7] = a[7].map(|i, j, entry| if (i, j) == (0, 1) { entry + 0.01 } else { entry });
        let (batch, options) =
            (Matrix::stack::<T>(&a)?, SolveOptions::default().on_error(OnError::Nan));
        let definite = CholeskyOptions::default().on_error(OnError::Nan);
        let runs = [
            ([&batch, &clean].map(|a| inv(device, a.view(), &options)), &[(3, Singular)][..]),
            (
                [&batch, &clean].map(|a| cholesky(device, a.view(), &definite)),
                &[(3, NotPositiveDefinite), (4, NotPositiveDefinite), (7, NotHermitian)],
            ),
        ];
        for ([found, expected], deficient) in runs {
            let (found, expected, failures) =
                (found?, expected?, [&[(1, NotFinite), (2, NotFinite)], deficient].concat());
            trial.tally.require(found.statuses.failures() == failures, || {
                format!("order {n} gives {:?}", found.statuses.failures())
            });
            let (found, expected) = (Matrix::all(&found.values)?, Matrix::all(&expected.values)?);
            let is_blank = |&(member, _): &(usize, Status)| {
                found[member].entries.iter().all(|entry| entry.is_nan())
            };
            trial.tally.require(failures.iter().all(is_blank), || {
                format!("a bad member of order {n} is not all NaN")
            });
            trial.tally.require(
                [0, 5, 6].iter().all(|&member| found[member].entries == expected[member].entries),
                || format!("a bad member of order {n} alters its neighbours"),
            );
        }
        let statuses =
            qr(device, batch.view(), &QrOptions::default().on_error(OnError::Nan))?.statuses;
        trial.tally.require(statuses.failures() == [(1, NotFinite), (2, NotFinite)], || {
            format!("qr of order {n} gives {statuses:?}")
        });
    }
    let extreme: f64 = if T::DTYPE.is_double() { 1e200 } else { 1e25 };
    let [a, b] =
        [[extreme.recip(), extreme], [extreme, extreme]].map(|pair| pair.map(|x| x.convert::<T>()));
    let x = solve(
        device,
        View::from_slice(&a, [2, 1, 1])?,
        View::from_slice(&b, [2, 1, 1])?,
        &SolveOptions::default().on_error(OnError::Nan),
    )?;
    trial.tally.require(x.statuses.failures() == [(0, Overflow)], || {
        format!("extreme systems give {:?}", x.statuses)
    });
    trial.tally.within(
        (x.values.as_slice()?[1].convert::<Complex64>() - 1.0).norm(),
        bounds::solve::<T>(1),
        || "a huge system".to_owned(),
    );
    far_from_one::<T>(trial)
}

/// A matrix near either end of the type's range is factorised as well as at scale 1.
fn far_from_one<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let (device, n) = (trial.device, 5);
    let extreme = 2.0_f64.powi(if T::DTYPE.is_double() { 996 } else { 106 });
    let a = definite_from::<T>(&trial.matrices::<T>(1, n, n)?[0]);
    for scale in [extreme, extreme.recip()] {
        let given = Matrix::stack::<T>(&[a.map(|_, _, entry| entry * scale)])?;
        let times = |found: &Array<T>, factor: f64| -> Result<Matrix> {
            Ok(Matrix::all(found)?[0].map(|_, _, entry| entry * factor))
        };
        let a = times(&given, scale.recip())?;
        let inverse = times(&inv(device, given.view(), &Default::default())?.values, scale)?;
        trial.check_solution::<T>("a far inverse", &a, &inverse, &Matrix::identity(n));
        let lower = cholesky(device, given.view(), &Default::default())?.values;
        let lower = times(&lower, scale.sqrt().recip())?;
        let bound = bounds::gemm::<T>(n) * lower.norm().powi(2);
        let error = lower.times(&lower.adjoint()).minus(&a).norm();
        trial.tally.within(error, bound, || format!("cholesky at the scale {scale:e}"));
        let factors = qr(device, given.view(), &Default::default())?;
        let error =
            times(&factors.q, 1.0)?.times(&times(&factors.r, scale.recip())?).minus(&a).norm();
        trial.tally.within(error, bounds::qr::<T>(n, n) * a.norm(), || {
            format!("qr at the scale {scale:e}")
        });
    }
    Ok(())
}
