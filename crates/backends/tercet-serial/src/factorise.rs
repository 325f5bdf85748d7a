//! Elimination, Cholesky's method and Givens rotations, in double precision for every type.

use tercet_core::contracts::{Factorisation, Factorise, Operation, Triangle, pivot_tolerance};
use tercet_core::{Call, Complex64, Real, Result, Scalar, Status, Statuses, View, ViewMut};

use crate::Serial;
use crate::matrix::{Matrix, divide, unit};

/// Makes `a` upper triangular, with the multipliers below its diagonal, and takes `b` along.
fn eliminate(call: &Call<'_>, a: &mut Matrix, b: &mut Matrix, tolerance: f64) -> Result<Status> {
    let n = a.columns;
    for k in 0..n {
        call.poll()?;
        let larger = |best, i| if a[[i, k]].abs_sum() > a[[best, k]].abs_sum() { i } else { best };
        let pivot = (k..n).fold(k, larger);
        a.swap_rows(k, pivot);
        b.swap_rows(k, pivot);
        let taken: f64 = (0..k).map(|j| a[[k, j]].abs_sum() * a[[j, k]].abs_sum()).sum();
        if !a[[k, k]].is_finite() {
            return Ok(Status::Overflow);
        } else if a[[k, k]].abs_sum() <= tolerance * taken {
            return Ok(Status::Singular);
        }
        for i in k + 1..n {
            let factor = divide(a[[i, k]], a[[k, k]]);
            a[[i, k]] = factor;
            a.subtract(i, factor, k, k + 1);
            b.subtract(i, factor, k, 0);
        }
    }
    Ok(Status::Ok)
}

/// Replaces `b` by `a⁻¹b`, from one triangle of `a`.
fn substitute(call: &Call<'_>, a: &Matrix, is_lower: bool, b: &mut Matrix) -> Result<Status> {
    let n = a.columns;
    for step in 0..n {
        call.poll()?;
        let (i, solved) = if is_lower { (step, 0..step) } else { (n - 1 - step, n - step..n) };
        if a[[i, i]] == Complex64::ZERO {
            return Ok(Status::Singular);
        }
        solved.for_each(|k| b.subtract(i, a[[i, k]], k, 0));
        (0..b.columns).for_each(|j| b[[i, j]] = divide(b[[i, j]], a[[i, i]]));
    }
    Ok(Status::Ok)
}

/// Replaces `a` by its lower factor.
fn cholesky(call: &Call<'_>, a: &mut Matrix, tolerance: f64) -> Result<Status> {
    let n = a.columns;
    for k in 0..n {
        call.poll()?;
        let taken: f64 = (0..k).map(|j| a[[k, j]].norm_sqr()).sum();
        let pivot = a[[k, k]].re - taken;
        if pivot.is_nan() || pivot <= tolerance * taken {
            return Ok(Status::NotPositiveDefinite);
        }
        a[[k, k]] = pivot.sqrt().into();
        for i in k + 1..n {
            let sum: Complex64 = (0..k).map(|j| a[[i, j]] * a[[k, j]].conj()).sum();
            (a[[i, k]], a[[k, i]]) = ((a[[i, k]] - sum) / pivot.sqrt(), Complex64::ZERO);
        }
    }
    Ok(Status::Ok)
}

/// Replaces `a` by `R`, and `q`, which starts as columns of the identity, by those of `Q`.
pub fn qr(call: &Call<'_>, rows: usize, a: &mut Matrix, q: &mut Matrix) -> Result<()> {
    let steps = rows.min(a.columns);
    let (mut rotations, mut phases) = (Vec::new(), Vec::new());
    for k in 0..steps {
        call.poll()?;
        for i in k + 1..rows {
            let rotation = unit([a[[k, k]], a[[i, k]]]);
            a.rotate(k, i, rotation);
            a[[i, k]] = Complex64::ZERO;
            rotations.push(rotation);
        }
        let size = a[[k, k]].norm();
        phases.push(unit([a[[k, k]], Complex64::ZERO])[0]);
        a.scale_row(k, phases[k].conj());
        a[[k, k]] = size.into();
    }
    for k in (0..steps).rev() {
        call.poll()?;
        q.scale_row(k, phases[k]);
        for i in (k + 1..rows).rev() {
            rotations.pop().into_iter().for_each(|[c, s]| q.rotate(k, i, [c.conj(), -s]));
        }
    }
    Ok(())
}

fn member<T: Scalar>(
    call: &Call<'_>,
    problem: &Factorisation,
    inputs: [&[T]; 2],
    outputs: &mut [&mut [T]; 2],
) -> Result<Status> {
    let problem = match problem.resolved(inputs) {
        Ok(problem) => problem,
        Err(status) => return Ok(status),
    };
    if !problem.reads_finite(inputs) {
        return Ok(Status::NotFinite);
    }
    let (rows, tolerance) = (problem.rows, pivot_tolerance::<T::Real>(problem.rows).widen());
    let read = |input: usize| {
        let (reading, width) = (problem.readings[input], problem.widths()[input]);
        Matrix::new(rows, width, |i, j| reading.get(inputs[input], width, i, j).convert())
    };
    let (mut a, mut b) = match problem.operation {
        Operation::Invert => (read(0)?, Matrix::identity(rows, rows)?),
        Operation::Qr { kept, with_q: true } => (read(0)?, Matrix::identity(rows, kept)?),
        _ => (read(0)?, read(1)?),
    };
    let (status, results) = match problem.operation {
        Operation::Solve | Operation::Invert => match eliminate(call, &mut a, &mut b, tolerance)? {
            Status::Ok => (substitute(call, &a, false, &mut b)?, [b, a]),
            failure => return Ok(failure),
        },
        Operation::Substitute => {
            (substitute(call, &a, problem.readings[0].is_lower(), &mut b)?, [b, a])
        }
        Operation::Cholesky(Triangle::Lower) => (cholesky(call, &mut a, tolerance)?, [a, b]),
        Operation::Cholesky(_) => {
            let status = cholesky(call, &mut a, tolerance)?;
            (status, [Matrix::new(rows, rows, |i, j| a[[j, i]].conj())?, b])
        }
        Operation::Qr { .. } => (qr(call, rows, &mut a, &mut b).map(|()| Status::Ok)?, [a, b]),
    };
    for (output, result) in outputs.iter_mut().zip(results) {
        output.iter_mut().zip(result.entries).for_each(|(slot, entry)| *slot = entry.convert());
    }
    let is_finite = outputs.iter().all(|output| output.iter().all(|x| x.is_finite_number()));
    Ok(if status == Status::Ok && !is_finite { Status::Overflow } else { status })
}

impl<T: Scalar> Factorise<T> for Serial {
    fn factorise(
        &self,
        call: &Call<'_>,
        problem: &Factorisation,
        [a, b]: [View<'_, T>; 2],
        [x, y]: [ViewMut<'_, T>; 2],
    ) -> Result<Statuses> {
        let (a, b, x, y) = (a.as_slice()?, b.as_slice()?, x.into_slice()?, y.into_slice()?);
        let ([in_a, in_b], [in_x, in_y]) = (problem.input_sizes(), problem.output_sizes());
        let mut statuses = Statuses::default();
        for index in 0..problem.batch {
            let nth = |size: usize| index * size..(index + 1) * size;
            let mut outputs = [&mut x[nth(in_x)], &mut y[nth(in_y)]];
            let status = member(call, problem, [&a[nth(in_a)], &b[nth(in_b)]], &mut outputs)?;
            if status != Status::Ok {
                outputs.iter_mut().for_each(|output| output.fill(T::not_a_number()));
            }
            statuses.push(index, status);
            call.advance(1);
        }
        Ok(statuses)
    }
}
