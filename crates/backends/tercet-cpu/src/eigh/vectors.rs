//! Eigenvectors from the logged rotations and the stored reflections.
//!
//! The eigenvector of diagonal entry `j` is `H₀⋯Hₙ₋₂ G₁⋯Gₘ eⱼ`. Working from the right, a few
//! vectors at a time pass through every factor while they stay in L1, and only those that are
//! wanted are formed.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::householder::triangle;
use crate::pack::{Element, Pack, Part, RealOf, constant};

/// The rotations of a matrix, or of a pack of them, in the order that they were made.
pub struct Log<E> {
    /// The planes of each sweep.
    pub sweeps: Vec<Range<usize>>,
    /// `[c, s]` for each plane of each sweep, from its last plane to its first.
    pub rotations: Vec<[E; 2]>,
}

impl<E> Default for Log<E> {
    fn default() -> Self {
        Self { sweeps: Vec::new(), rotations: Vec::new() }
    }
}

impl<E> Log<E> {
    /// Makes the first `count` logs empty, and returns them.
    pub fn reset(logs: &mut Vec<Self>, count: usize) -> &mut [Self] {
        logs.resize_with(count.max(logs.len()), Self::default);
        for log in &mut logs[..count] {
            log.sweeps.clear();
            log.rotations.clear();
        }
        &mut logs[..count]
    }
}

/// An entry of a stored reflection: one for each lane, or one for all.
pub trait Coefficient<S: Simd, T: Element>: Copy {
    /// An entry of a logged rotation.
    type Real: Copy + SimdInto<Part<S, T>, S>;

    fn spread(self, simd: S) -> Pack<S, T>;
}

impl<S: Simd, T: Element> Coefficient<S, T> for Pack<S, T> {
    type Real = Part<S, T>;

    #[inline(always)]
    fn spread(self, _: S) -> Self {
        self
    }
}

impl<S: Simd, T: Element> Coefficient<S, T> for T {
    type Real = RealOf<T>;

    #[inline(always)]
    fn spread(self, simd: S) -> Pack<S, T> {
        Pack::splat(simd, self)
    }
}

/// Turns the unit vectors in `z`, which is zero below row `last`, into eigenvectors in `x`.
#[inline(always)]
pub fn form<S: Simd, T: Element, C: Coefficient<S, T>, const WIDTH: usize>(
    simd: S,
    log: &Log<C::Real>,
    reflections: &[C],
    last: usize,
    z: &mut [[Part<S, T>; WIDTH]],
    x: &mut [[Pack<S, T>; WIDTH]],
) {
    rotate_back::<S, T, C, WIDTH>(simd, log, last, z);
    for (x, z) in x.iter_mut().zip(&*z) {
        for j in 0..WIDTH {
            // Adding 0 forgets the sign of a zero, which a neighbour's extra sweep can change.
            x[j] = Pack::from_real(z[j] + constant::<S, RealOf<T>>(simd, 0.0));
        }
    }
    reflect_back(simd, reflections, x);
}

/// Multiplies `z` on the left by the rotations. The late sweeps lie below `last`, and are skipped.
#[inline(always)]
fn rotate_back<S: Simd, T: Element, C: Coefficient<S, T>, const WIDTH: usize>(
    simd: S,
    log: &Log<C::Real>,
    mut last: usize,
    z: &mut [[Part<S, T>; WIDTH]],
) {
    let mut rotations = &log.rotations[..];
    for planes in log.sweeps.iter().rev() {
        let (earlier, sweep) = rotations.split_at(rotations.len() - planes.len());
        rotations = earlier;
        if planes.start > last {
            continue;
        }
        last = last.max(planes.end);
        let rows = &mut z[planes.start..][..sweep.len() + 1];
        let mut carried = rows[0];
        for i in 0..sweep.len() {
            let [c, s] = sweep[sweep.len() - 1 - i];
            let (c, s): (Part<S, T>, Part<S, T>) = (c.simd_into(simd), s.simd_into(simd));
            for j in 0..WIDTH {
                let next = rows[i + 1][j];
                rows[i][j] = c.mul_add(carried[j], s * next);
                carried[j] = (-s).mul_add(carried[j], c * next);
            }
        }
        rows[sweep.len()] = carried;
    }
}

/// Replaces `x` by `H₀H₁⋯Hₙ₋₂ x`: eigenvectors of the tridiagonal become those of the matrix.
///
/// One pass over `x` applies a reflection and forms the next one's inner product.
#[inline(always)]
fn reflect_back<S: Simd, T: Element, const WIDTH: usize>(
    simd: S,
    reflections: &[impl Coefficient<S, T>],
    x: &mut [[Pack<S, T>; WIDTH]],
) {
    let n = x.len();
    let mut dots = x[n - 1];
    for k in (0..n - 1).rev() {
        let start = triangle(n) - triangle(n - k);
        let (tau, v) = (reflections[start].spread(simd), &reflections[start + 1..start + n - k]);
        let mut weights = dots;
        for j in 0..WIDTH {
            weights[j] = tau.times(dots[j]);
        }
        dots = x[k];
        if k == 0 {
            for (row, v) in x[1..].iter_mut().zip(v) {
                for j in 0..WIDTH {
                    row[j] = row[j].sub_product(v.spread(simd), weights[j]);
                }
            }
            break;
        }
        let next = &reflections[start - v.len()..start];
        for ((row, v), next) in x[k + 1..].iter_mut().zip(v).zip(next) {
            let (v, next) = (v.spread(simd), next.spread(simd).conj());
            for j in 0..WIDTH {
                let entry = row[j].sub_product(v, weights[j]);
                row[j] = entry;
                dots[j] = dots[j].add_product(next, entry);
            }
        }
    }
}
