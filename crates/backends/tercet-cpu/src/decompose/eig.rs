//! General eigenproblems, one matrix in each lane.

use bytemuck::cast_slice_mut;
use fearless_simd::prelude::*;
use num_traits::{Float, Zero};
use tercet_core::{Result, Status};

use super::balance::Balance;
use super::members::{Members, load, store};
use super::reflection::reflection;
use super::schur::{Complex, Schur, least, solve_block, widened};
use crate::pack::{Element, Lane, Pack, RealOf, constant, inverse_power, reciprocal};
use crate::scratch::{self, Scratch};

/// An eigenvector is scaled down once an entry passes this, so that no division by a tiny gap overflows.
const LARGEST_ENTRY: f64 = 16.0;

/// Splits the blocks of order 2, and so makes `H` triangular.
#[inline(always)]
fn triangularise<S: Simd, R: Lane>(simd: S, form: &mut Schur<'_, S, R::Pair>, is_real: bool) {
    let (zero, pitch) = (Complex::<S, R>::zero(simd), form.pitch);
    for k in 0..form.n - 1 {
        let at = k * pitch + k;
        let is_block = form.h[at + pitch].abs_sum().simd_gt(zero.re());
        if is_block.any_true() {
            let block = [form.h[at], form.h[at + 1], form.h[at + pitch], form.h[at + pitch + 1]];
            let [first, second, head, tail] = solve_block::<S, R>(simd, &block, is_real);
            if !form.z.is_empty() {
                let mut tail = [tail.or_else(is_block, zero)];
                let tau = reflection(simd, head.or_else(is_block, zero), &mut tail, false)[0];
                form.transform(k, tau, tail, k..form.n, 0..k + 2);
            }
            form.h[at] = first.or_else(is_block, block[0]);
            form.h[at + pitch + 1] = second.or_else(is_block, block[3]);
        }
    }
}

/// Sets `x` to the eigenvector of the triangle for its last entry. Equal eigenvalues are parted by their rounding.
#[inline(always)]
fn substitute<S: Simd, R: Lane>(simd: S, form: &Schur<'_, S, R::Pair>, x: &mut [Complex<S, R>]) {
    let (k, one) = (x.len() - 1, constant::<S, R>(simd, 1.0));
    let value = form.h[k * form.pitch + k];
    let floor =
        (value.abs_sum() * <R as Float>::epsilon()).max(least::<R>() * R::of(form.n as f64));
    x[k] = Pack::from_real(one);
    for i in (0..k).rev() {
        let (row, mut sum) = (&form.h[i * form.pitch..][i..=k], Pack::zero(simd));
        for (&entry, &known) in row[1..].iter().zip(&x[i + 1..]).rev() {
            sum = sum.add_product(entry, known);
        }
        let gap = value.minus(row[0]);
        x[i] = sum
            .times(reciprocal(gap.or_else(gap.abs_sum().simd_ge(floor), Pack::from_real(floor))));
        let is_large = x[i].abs_sum().simd_gt(R::of(LARGEST_ENTRY));
        if is_large.any_true() {
            let scale = is_large.select(inverse_power::<S, R>(x[i].abs_sum()), one);
            for entry in &mut x[i..] {
                *entry = entry.scaled(scale);
            }
        }
    }
}

/// From blocks on the diagonal to the eigenvalues, and then any eigenvectors, one after another in `found`.
// One copy serves real and complex matrices.
#[inline(never)]
fn finish<S: Simd, R: Lane>(
    simd: S,
    form: &mut Schur<'_, S, R::Pair>,
    is_real: bool,
    found: &mut [Complex<S, R>],
) {
    simd.vectorize(
        #[inline(always)]
        || {
            triangularise::<S, R>(simd, form, is_real);
            let (n, pitch) = (form.n, form.pitch);
            let (x, vectors) = found.split_at_mut(n);
            for (k, vector) in vectors.chunks_exact_mut(n).enumerate() {
                substitute::<S, R>(simd, form, &mut x[..=k]);
                vector.fill(Pack::zero(simd));
                for (&factor, row) in x[..=k].iter().zip(form.z.chunks(pitch)) {
                    for (sum, &entry) in vector.iter_mut().zip(row) {
                        *sum = sum.add_product(factor, entry);
                    }
                }
            }
            for k in 0..n {
                x[k] = form.h[k * pitch + k];
            }
        },
    );
}

#[inline(always)]
pub fn in_lanes<S: Simd, T: Element>(simd: S, members: &mut Members<'_, T>) -> Result<()> {
    let (n, lanes, zero) = (members.problem.order, Pack::<S, T>::LANES, Pack::<S, T>::zero(simd));
    let (has_vectors, pitch, held) =
        (usize::from(members.sizes[1] > 0), (n + 1) | 1, lanes.min(members.count));
    let (size, results) = ((n + 1) * pitch, n + has_vectors * n * n);
    let mut staged = Scratch::large(held * n * n, T::zero())?;
    let mut unpacked = Scratch::large(held * results, <RealOf<T> as Lane>::Pair::zero())?;
    let (mut loaded, mut packs) =
        (Scratch::large(n * n, zero)?, Scratch::large((1 + has_vectors) * size, zero)?);
    let mut complex = Scratch::large(packs.len() + results, widened(zero))?;
    let (complex, found) = complex.split_at_mut(packs.len());
    let mut balances = scratch::take::<Vec<Balance>>();
    balances.resize_with(lanes, Balance::default);
    for first in (0..members.count).step_by(lanes) {
        let count = lanes.min(members.count - first);
        for (lane, matrix) in staged.chunks_mut(n * n).take(count).enumerate() {
            balances[lane].apply(members.matrices(first + lane, 1), n, matrix);
        }
        load(simd, &staged, count, &mut loaded);
        packs.fill(zero);
        let (h, z) = packs.split_at_mut(size);
        for (row, given) in h.chunks_mut(pitch).zip(loaded.chunks(n)) {
            row[..n].copy_from_slice(given);
        }
        for entry in z.iter_mut().step_by(pitch + 1).take(n) {
            *entry = Pack::splat(simd, T::one());
        }
        let mut form = Schur { n, pitch, h, z };
        form.reduce(simd, &mut loaded);
        let stuck = form.iterate(simd).to_bitmask();

        for (slot, &entry) in complex.iter_mut().zip(&*packs) {
            *slot = widened(entry);
        }
        let (h, z) = complex.split_at_mut(size);
        finish::<S, RealOf<T>>(simd, &mut Schur { n, pitch, h, z }, !T::DTYPE.is_complex(), found);
        store(simd, found, count, cast_slice_mut(&mut unpacked));
        for (lane, own) in unpacked.chunks_mut(results).take(count).enumerate() {
            let (values, vectors) = own.split_at_mut(n);
            if stuck >> lane & 1 == 1 {
                members.fail(first + lane, Status::NotConverged);
            } else {
                balances[lane].undo(members, first + lane, values, vectors);
            }
        }
    }
    scratch::give_back(balances);
    Ok(())
}
