//! One cycle of GMRES (Saad and Schultz, SIAM J. Sci. Stat. Comput. 7, 856), preconditioned on the right.
//!
//! A new vector is made orthogonal to the whole basis at once, by two products, and again if it shrinks much.

use std::f64::consts::FRAC_1_SQRT_2;

use tercet_core::contracts::Product;
use tercet_core::{Call, Complex64, Real, Result, Scalar, View, ViewMut, by_parts, host_zeros};
use tercet_linalg::fused::{Each, ONE, Step, Term, pass};
use tercet_linalg::matmul::{multiply, plain};

use super::cycle::Cycle;

/// The host's memory, which is kept between solves.
pub(super) struct Room<R> {
    /// `(rows, basis, parts)`, on their way to or from a product.
    coefficients: Vec<R>,
    /// For each row, a [`Triangle`].
    triangles: Vec<Complex64>,
}

impl<R> Default for Room<R> {
    fn default() -> Self {
        Self { coefficients: Vec::new(), triangles: Vec::new() }
    }
}

/// The reduced Hessenberg matrix of one row, and the rotations that made it.
struct Triangle<'a> {
    /// Column `j` has `j + 1` entries, and follows the one before.
    columns: &'a mut [Complex64],
    cosines: &'a mut [Complex64],
    sines: &'a mut [Complex64],
    /// The rotated residual.
    side: &'a mut [Complex64],
}

impl<'a> Triangle<'a> {
    fn len(restart: usize) -> usize {
        restart * (restart + 1) / 2 + 3 * (restart + 1)
    }

    fn of(all: &'a mut [Complex64], restart: usize, row: usize) -> Self {
        let (cosines, rest) =
            all[row * Self::len(restart)..][..Self::len(restart)].split_at_mut(restart + 1);
        let (sines, rest) = rest.split_at_mut(restart + 1);
        let (side, columns) = rest.split_at_mut(restart + 1);
        Self { columns, cosines, sines, side }
    }

    fn column(&mut self, j: usize) -> &mut [Complex64] {
        &mut self.columns[j * (j + 1) / 2..][..=j]
    }

    /// Rotates column `j`, which has `below` under it, and returns its diagonal entry.
    fn reduce(&mut self, j: usize, below: f64) -> f64 {
        for i in 0..j {
            let (cosine, sine, column) = (self.cosines[i], self.sines[i], self.column(j));
            (column[i], column[i + 1]) = (
                cosine.conj() * column[i] + sine * column[i + 1],
                cosine * column[i + 1] - sine * column[i],
            );
        }
        let diagonal = self.column(j)[j].norm().hypot(below);
        (self.cosines[j], self.sines[j]) =
            (self.column(j)[j] / diagonal, (below / diagonal).into());
        self.column(j)[j] = diagonal.into();
        (self.side[j], self.side[j + 1]) =
            (self.cosines[j].conj() * self.side[j], -self.sines[j] * self.side[j]);
        diagonal
    }

    /// Turns the first `count` entries of the side into the basis vectors' coefficients.
    fn solve(&mut self, count: usize) {
        for j in (0..count).rev() {
            let diagonal = self.column(j)[j].re;
            self.side[j] /= diagonal;
            let found = self.side[j];
            self.side
                .iter_mut()
                .zip(&self.columns[j * (j + 1) / 2..][..j])
                .for_each(|(entry, above)| *entry -= above * found);
        }
    }
}

/// For each row, sets the coefficients to `Vᴴw`. The basis is `(count, rows, n, parts)`.
fn project<T: Scalar>(
    call: &Call<'_>,
    basis: View<'_, T::Real>,
    w: View<'_, T::Real>,
    coefficients: &mut [T::Real],
) -> Result<()> {
    let [count, rows, n] = [0, 1, 2].map(|axis| basis.shape()[axis]);
    let product = plain(basis.joined::<T>()?.swap_axes(0, 1)?, w.joined()?.reshape([rows, n, 1])?);
    let target = ViewMut::from_slice(bytemuck::cast_slice_mut(coefficients), [rows, count, 1])?;
    multiply(&call.quiet(), Product { conjugate: [true, false], ..product }, target)
}

/// For each row, takes the combination of the basis out of `w`, or else sets `w` to it.
fn expand<T: Scalar>(
    call: &Call<'_>,
    basis: View<'_, T::Real>,
    coefficients: &[T::Real],
    subtract: bool,
    w: ViewMut<'_, T::Real>,
) -> Result<()> {
    let [count, rows, n] = [0, 1, 2].map(|axis| basis.shape()[axis]);
    let product = plain(
        View::from_slice(bytemuck::cast_slice(coefficients), [rows, 1, count])?,
        basis.joined::<T>()?.swap_axes(0, 1)?,
    );
    let product =
        if subtract { Product { alpha: -T::one(), beta: T::one(), ..product } } else { product };
    multiply(&call.quiet(), product, w.joined()?.reshape([rows, 1, n])?)
}

fn resize<V: bytemuck::Zeroable + Clone>(vector: &mut Vec<V>, len: usize) -> Result<()> {
    if vector.len() < len {
        *vector = host_zeros(len)?;
    }
    Ok(())
}

pub(super) fn run<F: Real>(
    cycle: &mut Cycle<'_, F>,
    room: &mut Room<F>,
    restart: usize,
    x: ViewMut<'_, F>,
    mut w: ViewMut<'_, F>,
) -> Result<()> {
    let (call, epsilon, shape @ [rows, n, parts]) =
        (cycle.bench.call, cycle.epsilon, [0, 1, 2].map(|axis| w.shape()[axis]));
    let restart = restart.min(cycle.limit);
    let (mut basis, mut z) =
        (cycle.bench.lease(&[restart, rows, n, parts])?, cycle.bench.lease(&shape)?);
    resize(&mut room.coefficients, rows * restart * parts)?;
    resize(&mut room.triangles, rows * Triangle::len(restart))?;
    let Room { coefficients, triangles } = room;
    let lengths = |w: View<'_, F>| {
        Ok(pass(call, &mut [], &[w], &[], &[[0, 0]])?
            .iter()
            .map(|square| square.re.sqrt())
            .collect::<Each<f64>>())
    };
    let mut sizes = lengths(w.view())?;
    cycle.visit(|i, _| Triangle::of(triangles, restart, i).side[0] = sizes[i].into());
    let (mut counts, mut j): (Each<usize>, _) = (sizes.iter().map(|_| 0).collect(), 0);
    while j < restart && cycle.next()? {
        let (mut newest, unit) = (
            basis.view_mut().slice(0, j..j + 1, 1)?.reshape(shape)?,
            cycle.each(|i| 1.0 / sizes[i]),
        );
        pass(call, &mut [newest.view_mut()], &[w.view()], &[Step(0, &[Term(1, &unit)])], &[])?;
        cycle.m.iter().try_for_each(|m| m[0](newest.view(), z.view_mut()))?;
        cycle.a[0](if cycle.m.is_some() { z.view() } else { newest.view() }, w.view_mut())?;
        let (known, coefficients) =
            (basis.view().slice(0, 0..j + 1, 1)?, &mut coefficients[..rows * (j + 1) * parts]);
        cycle.visit(|i, _| Triangle::of(triangles, restart, i).column(j).fill(Complex64::ZERO));
        let (first, mut wanted): (_, Each<bool>) =
            (lengths(w.view())?, cycle.rows.iter().map(|row| row.is_active).collect());
        for _ in 0..2 {
            by_parts!(parts, F, project(call, known.clone(), w.view(), coefficients))?;
            for (i, own) in coefficients.chunks_mut((j + 1) * parts).enumerate() {
                let mut triangle = Triangle::of(triangles, restart, i);
                match wanted[i] {
                    true => triangle
                        .column(j)
                        .iter_mut()
                        .enumerate()
                        .for_each(|(k, sum)| *sum += crate::sparse::entry(own, parts, k)),
                    false => own.fill(F::zero()),
                }
            }
            by_parts!(parts, F, expand(call, known.clone(), coefficients, true, w.view_mut()))?;
            sizes = lengths(w.view())?;
            (0..rows).for_each(|i| wanted[i] &= sizes[i] < FRAC_1_SQRT_2 * first[i]);
            if !wanted.contains(&true) {
                break;
            }
        }
        cycle.visit(|i, row| {
            let mut triangle = Triangle::of(triangles, restart, i);
            row.check(triangle.reduce(j, sizes[i]), epsilon * first[i]);
            counts[i] += usize::from(row.is_active);
            row.estimate(triangle.side[j + 1].norm(), epsilon);
        });
        j += 1;
    }
    let coefficients = &mut coefficients[..rows * j * parts];
    coefficients.fill(F::zero());
    for (i, &count) in counts.iter().enumerate() {
        let mut triangle = Triangle::of(triangles, restart, i);
        triangle.solve(count);
        for (slot, value) in
            coefficients[i * j * parts..].chunks_mut(parts).zip(&triangle.side[..count])
        {
            (slot[parts - 1], slot[0]) = (F::of(value.im), F::of(value.re));
        }
    }
    by_parts!(
        parts,
        F,
        expand(call, basis.view().slice(0, 0..j, 1)?, coefficients, false, w.view_mut())
    )?;
    cycle.m.iter().try_for_each(|m| m[0](w.view(), z.view_mut()))?;
    let step: Each<Complex64> = cycle
        .rows
        .iter()
        .zip(&counts)
        .map(|(row, &count)| if count > 0 { row.unit } else { 0.0 }.into())
        .collect();
    let correction = if cycle.m.is_some() { z.view() } else { w.view() };
    pass(call, &mut [x], &[correction], &[Step(0, &[Term(0, ONE), Term(1, &step)])], &[]).map(drop)
}
