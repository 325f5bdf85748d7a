//! `A = LDMᵀ` with pivots on the diagonal, by the multifrontal method (Duff and Reid, ACM Trans. Math. Softw. 9, 302).
//!
//! A panel's front is the dense matrix on its rows. Its first columns are the panel of `L`, its first rows that of `M`, and
//! the rest is an update that it hands to a later panel.

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_unit_lower_triangular_in_place,
};
use faer::prelude::*;
use faer::{Accum, MatMut, Par};
use tercet_core::contracts::Pattern;
use tercet_core::{Call, Result, host_zeros};

use super::ordering::{Ordering, Panel};
use super::too_large;
use crate::Cpu;
use crate::pack::Element;
use crate::tuning::MAX_UNBLOCKED_FRONT;

struct Front<'a, T> {
    width: usize,
    height: usize,
    /// The first columns, whole.
    lower: &'a mut [T],
    /// The first rows, transposed. Until the end only the part beyond the square is used.
    upper: &'a mut [T],
    update: Vec<T>,
}

/// `L` and `M`, each with `D` on its diagonal.
pub fn factorise<T: Element>(
    cpu: &Cpu,
    call: &Call<'_>,
    ordering: &Ordering,
    pattern: &Pattern,
    values: &[T],
) -> Result<[Vec<T>; 2]> {
    let zeros = |len: usize| host_zeros::<T>(len).map_err(too_large(call));
    let (mut lower, mut upper) = (zeros(ordering.entries())?, zeros(ordering.entries())?);
    let mut owners = host_zeros::<usize>(pattern.rows())?;
    (0..ordering.panels()).for_each(|index| owners[ordering.panel(index).columns].fill(index));

    let pivots = ordering.permutation().1;
    for row in 0..pattern.rows() {
        for at in pattern.row(row) {
            let (i, j) = (pivots[row], pivots[pattern.indices()[at] as usize]);
            let panel = ordering.panel(owners[i.min(j)]);
            let (factor, i, j) =
                if j < panel.columns.end { (&mut lower, i, j) } else { (&mut upper, j, i) };
            let column = panel.entries.start + (j - panel.columns.start) * panel.height();
            factor[column + position(&panel, i)] = values[at];
        }
    }

    let mut waiting: Vec<Vec<(usize, Vec<T>)>> = vec![Vec::new(); ordering.panels()];
    let mut places = Vec::new();
    for index in 0..ordering.panels() {
        call.poll()?;
        let panel = ordering.panel(index);
        let mut front = Front {
            width: panel.columns.len(),
            height: panel.height(),
            lower: &mut lower[panel.entries.clone()],
            upper: &mut upper[panel.entries.clone()],
            update: zeros(panel.below.len().pow(2))?,
        };
        for (child, update) in std::mem::take(&mut waiting[index]) {
            places.clear();
            places.extend(ordering.panel(child).below.iter().map(|&row| position(&panel, row)));
            front.add(&places, &update);
        }
        let terms = front.width as f64 * (front.height as f64).powi(2);
        cpu.eliminating(terms, |par| front.eliminate(par))?;
        if let Some(&first) = panel.below.first() {
            waiting[owners[first]].push((index, front.update));
        }
    }
    Ok([lower, upper])
}

/// The place of a row in a panel's front.
fn position(panel: &Panel<'_>, row: usize) -> usize {
    if row < panel.columns.end {
        row - panel.columns.start
    } else {
        panel.columns.len() + panel.below.partition_point(|&own| own < row)
    }
}

impl<T: Element> Front<'_, T> {
    /// Adds a square update at these ascending rows and columns.
    fn add(&mut self, places: &[usize], update: &[T]) {
        let (width, height) = (self.width, self.height);
        let split = places.partition_point(|&place| place < width);
        for (&j, column) in places.iter().zip(update.chunks(places.len())) {
            let entries = places.iter().zip(column);
            if j < width {
                let target = &mut self.lower[j * height..][..height];
                entries.for_each(|(&i, &value)| target[i] += value);
                continue;
            }
            entries
                .clone()
                .take(split)
                .for_each(|(&i, &value)| self.upper[i * height + j] += value);
            let target = &mut self.update[(j - width) * (height - width)..];
            entries.skip(split).for_each(|(&i, &value)| target[i - width] += value);
        }
    }

    fn eliminate(&mut self, par: Par) {
        let (width, height) = (self.width, self.height);
        let (mut square, below) =
            MatMut::from_column_major_slice_mut(self.lower, height, width).split_at_row_mut(width);
        let beside = MatMut::from_column_major_slice_mut(self.upper, height, width)
            .split_at_row_mut(width)
            .1;
        let rest =
            MatMut::from_column_major_slice_mut(&mut self.update, height - width, height - width);
        factorise_square(square.rb_mut(), par);
        complete(square, [below, beside.transpose_mut(), rest], par);

        for (j, column) in self.upper.chunks_mut(height).enumerate() {
            (j..width).for_each(|i| column[i] = self.lower[i * height + j]);
            let inverse = T::one() / column[j];
            column[j + 1..].iter_mut().for_each(|entry| *entry *= inverse);
        }
    }
}

/// `LU` in place, where the diagonal of `L` is 1.
fn factorise_square<T: Element>(mut a: MatMut<'_, T>, par: Par) {
    let n = a.nrows();
    if n > MAX_UNBLOCKED_FRONT {
        let (mut first, beside, below, mut rest) = a.split_at_mut(n / 2, n / 2);
        factorise_square(first.rb_mut(), par);
        complete(first, [below, beside, rest.rb_mut()], par);
        return factorise_square(rest, par);
    }
    for k in 0..n {
        let inverse = T::one() / a[(k, k)];
        for i in k + 1..n {
            let multiple = a[(i, k)] * inverse;
            a[(i, k)] = multiple;
            for j in k + 1..n {
                let lost = multiple * a[(k, j)];
                a[(i, j)] -= lost;
            }
        }
    }
}

/// Carries the factors of a leading square on to the blocks below it and beside it, and updates the rest.
fn complete<T: Element>(
    square: MatMut<'_, T>,
    [mut below, mut beside, rest]: [MatMut<'_, T>; 3],
    par: Par,
) {
    solve_unit_lower_triangular_in_place(square.rb(), beside.rb_mut(), par);
    solve_lower_triangular_in_place(square.rb().transpose(), below.rb_mut().transpose_mut(), par);
    matmul(rest, Accum::Add, below.rb(), beside.rb(), -T::one(), par);
}
