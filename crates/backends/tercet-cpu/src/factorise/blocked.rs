//! One larger matrix, by faer's blocked elimination and substitution.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::lu::partial_pivoting::factor::{lu_in_place, lu_in_place_scratch};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_unit_lower_triangular_in_place,
    solve_upper_triangular_in_place,
};
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef, Par};
use tercet_core::contracts::{Factorisation, Fill, Operation, Reading, Triangle, pivot_tolerance};
use tercet_core::{Real, Result, Status};

use super::room::{Room, fill};
use super::{Members, reflections};
use crate::pack::{Element, RealOf};
use crate::scratch::Scratch;

fn read<T: Element>(
    matrix: MatMut<'_, T>,
    reading: Reading,
    stored: &[T],
    row: impl Fn(usize) -> usize,
) -> bool {
    let columns = matrix.ncols();
    if reading == Reading::default() {
        fill(matrix, |i, j| stored[row(i) * columns + j])
    } else {
        fill(matrix, |i, j| reading.get(stored, columns, row(i), j))
    }
}

/// Works on the one member.
pub(super) fn run<T: Element>(members: &mut Members<'_, T>, par: Par) -> Result<()> {
    let Members { problem, inputs: [a, b], outputs: [ref mut x, ref mut y], .. } = *members;
    let problem = &match problem.resolved([a, b]) {
        Ok(problem) => problem,
        Err(status) => {
            members.fail(0, status);
            return Ok(());
        }
    };
    let (rows, columns) = (problem.rows, problem.columns);
    let mut room = Room::new(rows, problem.widths()[0])?;
    let mut matrix = room.matrix();
    let status = match problem.operation {
        _ if !read(matrix.rb_mut(), problem.readings[0], a, |i| i) => Status::NotFinite,
        Operation::Qr { kept, with_q } => {
            let q = with_q.then(|| MatMut::from_row_major_slice_mut(y, rows, kept));
            reflections::qr(matrix, MatMut::from_row_major_slice_mut(x, kept, columns), q, par)?;
            Status::Ok
        }
        Operation::Cholesky(half) => {
            cholesky(matrix, half, MatMut::from_row_major_slice_mut(x, rows, rows), par)
        }
        _ => solve(problem, matrix, b, MatMut::from_row_major_slice_mut(x, rows, columns), par),
    };
    let is_finite = |output: &[T]| output.iter().fold(true, |all, x| all & x.is_finite_number());
    match status {
        Status::Ok if is_finite(x) && is_finite(y) => {}
        Status::Ok => members.fail(0, Status::Overflow),
        failure => members.fail(0, failure),
    }
    Ok(())
}

fn solve<T: Element>(
    problem: &Factorisation,
    mut a: MatMut<'_, T>,
    b: &[T],
    mut x: MatMut<'_, T>,
    par: Par,
) -> Status {
    let (n, [reading, right]) = (problem.rows, problem.readings);
    let mut orders = Scratch::new(2 * n, 0_usize);
    let (order, inverse) = orders.split_at_mut(n);
    let is_triangular = reading.fill != Fill::Full;
    if is_triangular {
        order.iter_mut().enumerate().for_each(|(i, row)| *row = i);
    } else {
        let mut stack =
            MemBuffer::new(lu_in_place_scratch::<usize, T>(n, n, par, Default::default()));
        lu_in_place(a.rb_mut(), order, inverse, par, MemStack::new(&mut stack), Default::default());
    }
    if let Some(failure) = (0..n).find_map(|k| judge(a.rb(), k)) {
        return failure;
    }
    if problem.operation == Operation::Invert {
        fill(x.rb_mut(), |i, j| if order[i] == j { T::one() } else { T::zero() });
    } else if !read(x.rb_mut(), right, b, |i| order[i]) {
        return Status::NotFinite;
    }
    if !is_triangular {
        solve_unit_lower_triangular_in_place(a.rb(), x.rb_mut(), par);
    }
    if reading.is_lower() {
        solve_lower_triangular_in_place(a.rb(), x, par);
    } else {
        solve_upper_triangular_in_place(a.rb(), x, par);
    }
    Status::Ok
}

/// What is wrong with pivot `k` of the factors.
fn judge<T: Element>(a: MatRef<'_, T>, k: usize) -> Option<Status> {
    let size = |i: usize, j: usize| a[(i, j)].abs_sum().widen();
    let tolerance = pivot_tolerance::<RealOf<T>>(a.nrows()).widen();
    // No multiplier exceeds 2, so the column alone clears most pivots.
    let is_negligible = size(k, k) <= 2.0 * tolerance * (0..k).map(|j| size(j, k)).sum::<f64>()
        && size(k, k) <= tolerance * (0..k).map(|j| size(k, j) * size(j, k)).sum::<f64>();
    if !size(k, k).is_finite() {
        return Some(Status::Overflow);
    }
    is_negligible.then_some(Status::Singular)
}

fn cholesky<T: Element>(
    mut a: MatMut<'_, T>,
    half: Triangle,
    factor: MatMut<'_, T>,
    par: Par,
) -> Status {
    let n = a.nrows();
    let mut diagonal = Scratch::new(n, 0.0);
    diagonal.iter_mut().enumerate().for_each(|(k, entry)| *entry = a[(k, k)].real().widen());
    let mut stack = MemBuffer::new(cholesky_in_place_scratch::<T>(n, par, Default::default()));
    let done = cholesky_in_place(
        a.rb_mut(),
        Default::default(),
        par,
        MemStack::new(&mut stack),
        Default::default(),
    );
    let is_clear = |k: usize| {
        let pivot = a[(k, k)].real().widen().powi(2);
        pivot > pivot_tolerance::<RealOf<T>>(n).widen() * (diagonal[k] - pivot)
    };
    if done.is_err() || !(0..n).all(is_clear) {
        return Status::NotPositiveDefinite;
    }
    let lower = |i: usize, j: usize| match i.cmp(&j) {
        std::cmp::Ordering::Less => T::zero(),
        std::cmp::Ordering::Equal => T::from_real(a[(i, j)].real()),
        std::cmp::Ordering::Greater => a[(i, j)],
    };
    if half == Triangle::Lower {
        fill(factor, lower);
    } else {
        fill(factor, |i, j| lower(j, i).conjugate());
    }
    Status::Ok
}
