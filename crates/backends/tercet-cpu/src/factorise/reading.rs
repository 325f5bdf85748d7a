//! From what is stored of small matrices, one in each lane, to the matrices that are meant.

use std::ops::Range;

use fearless_simd::prelude::*;
use tercet_core::Status;
use tercet_core::contracts::{Entry, Reading, Triangle};

use crate::asymmetry::Asymmetry;
use crate::pack::{Element, Pack, RealOf, constant};

/// Leaves each of the `held` members in the lower half of its lane of `stored`, or adds it to `refused`.
#[inline(always)]
pub(super) fn resolve<S: Simd, T: Element>(
    simd: S,
    matrices: &[T],
    n: usize,
    held: Range<usize>,
    stored: &mut [Pack<S, T>],
    refused: &mut Vec<(usize, Status)>,
) {
    let (mut asymmetry, mut size) = (Asymmetry::new(simd), constant::<S, RealOf<T>>(simd, 0.0));
    for i in 0..n {
        size = size.max(stored[i * n + i].re().abs());
        for j in 0..=i {
            asymmetry.compare(stored[i * n + j], stored[j * n + i].conj());
        }
    }
    let passed = asymmetry.is_rounding(size).to_bitmask();
    for (lane, member) in held.enumerate().filter(|(lane, _)| passed >> lane & 1 == 0) {
        let matrix = &matrices[member * n * n..][..n * n];
        match Triangle::Both.resolve(matrix, n) {
            Ok(Triangle::Upper) => {
                for (at, entry) in stored[..n * n].iter_mut().enumerate() {
                    entry.set(lane, Triangle::Upper.entry(matrix, n, at / n, at % n));
                }
            }
            Ok(_) => {}
            Err(status) => refused.push((member, status)),
        }
    }
}

#[inline(always)]
pub(super) fn interpret<S: Simd, T: Element>(
    simd: S,
    reading: Reading,
    columns: usize,
    stored: &[Pack<S, T>],
    matrix: &mut [Pack<S, T>],
) {
    for (i, row) in matrix.chunks_mut(columns).enumerate() {
        for (j, entry) in row.iter_mut().enumerate() {
            *entry = match reading.locate(columns, i, j) {
                Entry::Zero => Pack::zero(simd),
                Entry::One => Pack::splat(simd, T::one()),
                Entry::Stored(index) => stored[index],
                Entry::Conjugate(index) => stored[index].conj(),
                Entry::RealPart(index) => Pack::from_real(stored[index].re()),
            };
        }
    }
}
