//! Brings small matrices into the lanes, and inspects them on the way.

use std::ops::Range;

use bytemuck::cast_slice;
use fearless_simd::prelude::*;
use tercet_core::Status;
use tercet_core::contracts::Triangle;

use super::Members;
use super::scaling::{graded_share, larger_part, largest_part};
use crate::asymmetry::Asymmetry;
use crate::pack::{Element, Mask, Pack, Part, RealOf, constant};
use crate::strided::Source;
use crate::transpose::{Rows, load_rows};

/// Whole rows are transposed into about this many packs at a time, which stay in L1.
const STAGED_PACKS: usize = 64;

/// The room that [`load`] needs beside the triangle.
#[inline(always)]
pub(super) fn staged_len(n: usize) -> usize {
    (STAGED_PACKS / n).clamp(1, n) * n
}

/// Packs the lower triangles of some members of order `n` by columns, and returns each lane's largest part.
///
/// Spare lanes repeat the last member. Members that are not Hermitian are added to `refused`.
#[inline(always)]
pub(super) fn load<S: Simd, T: Element>(
    simd: S,
    members: &Members<'_, T>,
    n: usize,
    held: Range<usize>,
    [a, staged]: [&mut [Pack<S, T>]; 2],
    refused: &mut Vec<(usize, Status)>,
) -> Part<S, T> {
    let triangle = members.problem.triangle;
    let staged = &mut staged[..staged_len(n)];
    let (source, parts) = (Source::new(cast_slice(members.matrices)), T::DTYPE.parts());
    let mut asymmetry = Asymmetry::new(simd);
    let (mut row, mut diagonal) = (0, 0);
    while row < n {
        let len = staged.len().min((n - row) * n);
        let start = (held.start * n + row) * n * parts;
        load_rows(
            simd,
            source,
            Rows { start, count: held.len(), len, pitch: n * n * parts },
            #[inline(always)]
            |index, pack| staged[index] = pack,
        );
        let mut rest = &staged[..len];
        while let Some((entries, later)) = rest.split_at_checked(n) {
            place_row(triangle, entries, [row, diagonal], a, &mut asymmetry);
            (row, diagonal, rest) = (row + 1, diagonal + n - row, later);
        }
    }
    let mut largest = largest_part(simd, a);
    let passed = asymmetry.is_rounding(largest);
    if triangle == Triangle::Both && !passed.all_true() {
        resolve(members, held.clone(), passed.to_bitmask(), a, refused);
        largest = largest_part(simd, a);
    }
    let graded = graded_lanes(simd, a, n, largest).to_bitmask();
    if graded != 0 {
        for lane in (0..held.len()).filter(|lane| graded >> lane & 1 == 1) {
            members.report_graded(held.start + lane);
        }
    }
    largest
}

/// Places one stored row, whose diagonal entry belongs at `a[diagonal]`.
///
/// The upper half of a row is a column of the triangle. Where both halves are read it is put there, and
/// waits for the later rows, whose entries are compared with it and replace it.
#[inline(always)]
fn place_row<S: Simd, T: Element>(
    triangle: Triangle,
    entries: &[Pack<S, T>],
    [row, diagonal]: [usize; 2],
    a: &mut [Pack<S, T>],
    asymmetry: &mut Asymmetry<S, T>,
) {
    let own = entries[row];
    a[diagonal] = Pack::from_real(own.re());
    if T::DTYPE.is_complex() && triangle == Triangle::Both {
        asymmetry.compare(own, own.conj());
    }
    if triangle != Triangle::Lower {
        for (slot, entry) in a[diagonal + 1..].iter_mut().zip(&entries[row + 1..]) {
            *slot = entry.conj();
        }
    }
    if triangle != Triangle::Upper {
        let mut at = row;
        for (column, &entry) in entries[..row].iter().enumerate() {
            if triangle == Triangle::Both {
                asymmetry.compare(entry, a[at]);
            }
            a[at] = entry;
            at += entries.len() - column - 1;
        }
    }
}

/// Judges the lanes that have not `passed`, and reloads those that are given by their upper half.
#[inline(never)]
fn resolve<S: Simd, T: Element>(
    members: &Members<'_, T>,
    held: Range<usize>,
    passed: u64,
    a: &mut [Pack<S, T>],
    refused: &mut Vec<(usize, Status)>,
) {
    let n = members.problem.order;
    for (lane, member) in held.enumerate().filter(|(lane, _)| passed >> lane & 1 == 0) {
        let matrix = members.matrix(member);
        match Triangle::Both.resolve(matrix, n) {
            Ok(Triangle::Upper) => {
                let places = (0..n).flat_map(|j| (j..n).map(move |i| (i, j)));
                for (entry, (i, j)) in a.iter_mut().zip(places) {
                    entry.set(lane, Triangle::Upper.entry(matrix, n, i, j));
                }
            }
            Ok(_) => {}
            Err(status) => refused.push((member, status)),
        }
    }
}

/// The lanes whose packed triangle is graded. The diagonal alone clears most rows.
#[inline(always)]
fn graded_lanes<S: Simd, T: Element>(
    simd: S,
    a: &[Pack<S, T>],
    n: usize,
    largest: Part<S, T>,
) -> Mask<S, RealOf<T>> {
    let (zero, limit) =
        (constant::<S, RealOf<T>>(simd, 0.0), largest * graded_share::<RealOf<T>>());
    let (mut graded, mut diagonal) = (zero.simd_lt(zero), 0);
    for row in 0..n {
        if a[diagonal].re().abs().simd_lt(limit).any_true() {
            let (mut size, mut at) = (zero, row);
            for column in 0..row {
                size = size.max(larger_part(a[at]));
                at += n - column - 1;
            }
            for &entry in &a[diagonal..diagonal + n - row] {
                size = size.max(larger_part(entry));
            }
            graded |= size.simd_lt(limit) & size.simd_gt(zero);
        }
        diagonal += n - row;
    }
    graded
}
