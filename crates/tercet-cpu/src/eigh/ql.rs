//! The implicit QL iteration on one real symmetric tridiagonal matrix in each lane.
//!
//! Each lane works on its own first unreduced block, with its own shift. A sweep covers the union
//! of the blocks, and is the identity in a lane outside that lane's block.

use std::ops::Range;

use fearless_simd::prelude::*;
use tercet_core::Status;
use tercet_core::contracts::MAX_SWEEPS_PER_VALUE;

use super::scaling::{Scaling, smallest_square};
use crate::pack::{Lane, Mask, Vector, constant};

/// Row `i` of the tridiagonal.
#[derive(Clone, Copy)]
pub struct Band<S: Simd, R: Lane> {
    /// `T[i, i]`, and in the end an eigenvalue.
    pub diagonal: Vector<S, R>,
    /// `T[i + 1, i]`, and in the end the eigenvalue's place in ascending order.
    pub below: Vector<S, R>,
    /// The lanes whose present block holds `below`.
    inside: Mask<S, R>,
}

impl<S: Simd, R: Lane> Band<S, R> {
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        let zero = constant::<S, R>(simd, 0.0);
        Self { diagonal: zero, below: zero, inside: Mask::<S, R>::splat(simd, false) }
    }

    /// After [`diagonalise`], the place of this eigenvalue of a lane in ascending order.
    #[inline(always)]
    pub fn rank(&self, lane: usize) -> usize {
        self.below[lane].widen() as u32 as usize
    }
}

/// Receives the rotations, whose product in order has the eigenvectors as its columns.
pub trait Rotations<V> {
    /// Multiplies on the right by `[[c, s], [−s, c]]` in the plane `(i, i + 1)`.
    fn rotate(&mut self, i: usize, c: V, s: V);

    /// A sweep has rotated in these planes, from the last to the first.
    #[inline(always)]
    fn end_sweep(&mut self, _planes: Range<usize>) {}
}

/// Drops the rotations, when only values are wanted.
pub struct Discard;

impl<V> Rotations<V> for Discard {
    #[inline(always)]
    fn rotate(&mut self, _: usize, _: V, _: V) {}
}

/// How each lane ended.
pub struct Outcome<S: Simd, R: Lane> {
    finite: Mask<S, R>,
    converged: Mask<S, R>,
}

impl<S: Simd, R: Lane> Outcome<S, R> {
    /// Writes a lane's eigenvalues whose ranks start at `first`, and returns its status.
    #[inline(always)]
    pub fn store(
        &self,
        bands: &[Band<S, R>],
        lane: usize,
        first: usize,
        values: &mut [R],
    ) -> Status {
        let mut representable = true;
        for band in bands {
            if let Some(value) = values.get_mut(band.rank(lane).wrapping_sub(first)) {
                *value = band.diagonal[lane];
                representable &= num_traits::Float::is_finite(*value);
            }
        }
        let holds = |mask: u64| mask >> lane & 1 == 1;
        match (holds(self.finite.to_bitmask()), holds(self.converged.to_bitmask()), representable) {
            (false, ..) => Status::NotFinite,
            (_, false, _) => Status::NotConverged,
            (.., false) => Status::Overflow,
            _ => Status::Ok,
        }
    }
}

/// Finds the eigenvalues, on the matrix's own scale, and ranks them.
#[inline(always)]
pub fn diagonalise<S: Simd, R: Lane>(
    simd: S,
    bands: &mut [Band<S, R>],
    scaling: Scaling<S, R>,
    rotations: &mut impl Rotations<Vector<S, R>>,
) -> Outcome<S, R> {
    let floor = scaling.size * (R::epsilon() / R::of(2.0));
    let mut converged = Mask::<S, R>::splat(simd, true);
    // A −0 could steer a shift, and would last or not by the neighbours' sweeps: make it +0 now.
    for band in &mut *bands {
        band.diagonal += R::of(0.0);
    }
    let (mut first, mut sweeps) = (0, 0);
    while let Some((planes, shift)) = deflate(simd, bands, first, floor) {
        if sweeps == MAX_SWEEPS_PER_VALUE * bands.len() {
            for band in &bands[planes] {
                converged &= !band.inside;
            }
            break;
        }
        sweep(simd, bands, planes.clone(), shift, rotations);
        rotations.end_sweep(planes.clone());
        (first, sweeps) = (planes.start, sweeps + 1);
    }
    rank(simd, bands);
    for band in bands {
        band.diagonal = scaling.undo(band.diagonal);
    }
    Outcome { finite: scaling.finite, converged }
}

/// Zeroes the negligible couplings from row `first`, and marks each lane's first block.
///
/// Returns the planes that the blocks cover and each lane's Wilkinson shift, unless all are done.
#[inline(always)]
fn deflate<S: Simd, R: Lane>(
    simd: S,
    bands: &mut [Band<S, R>],
    first: usize,
    floor: Vector<S, R>,
) -> Option<(Range<usize>, Vector<S, R>)> {
    let (zero, half) = (constant::<S, R>(simd, 0.0), R::of(0.5));
    let (mut before, mut inside) =
        (Mask::<S, R>::splat(simd, true), Mask::<S, R>::splat(simd, false));
    let (mut top, mut second, mut coupling) = (zero, zero, constant::<S, R>(simd, 1.0));
    let (mut start, mut end) = (usize::MAX, 0);
    for i in first..bands.len() - 1 {
        let next = bands[i + 1].diagonal;
        let band = &mut bands[i];
        let negligible = floor.max((band.diagonal.abs() + next.abs()) * (R::epsilon() * half));
        let coupled = band.below.abs().simd_gt(negligible);
        band.below = coupled.select(band.below, zero);
        let starts = before & coupled;
        top = starts.select(band.diagonal, top);
        second = starts.select(next, second);
        coupling = starts.select(band.below, coupling);
        inside = (inside | starts) & coupled;
        before &= !coupled;
        band.inside = inside;
        let any = inside.any_true();
        start = start.min(if any { i } else { usize::MAX });
        end = if any { i + 1 } else { end };
    }
    let (gap, square) = ((second - top) * half, coupling * coupling);
    let shift = top - square / (gap + gap.mul_add(gap, square).sqrt().copysign(gap));
    (start < end).then_some((start..end, shift))
}

/// Chases the bulge from the bottom of each lane's block to its top.
#[inline(always)]
fn sweep<S: Simd, R: Lane>(
    simd: S,
    bands: &mut [Band<S, R>],
    planes: Range<usize>,
    shift: Vector<S, R>,
    rotations: &mut impl Rotations<Vector<S, R>>,
) {
    let (zero, one) = (constant::<S, R>(simd, 0.0), constant::<S, R>(simd, 1.0));
    let (mut c, mut s, mut g) = (one, zero, zero);
    let mut running = Mask::<S, R>::splat(simd, false);
    let mut lower = bands[planes.end].diagonal;
    for i in planes.clone().rev() {
        let Band { diagonal, below, inside } = bands[i];
        let (f, b) = (running.select(s * below, below), running.select(c * below, below));
        g = running.select(g, lower - shift);
        let square = g.mul_add(g, f * f);
        let turns = inside & square.simd_gt(smallest_square::<S, R>(simd));
        // One division and one square root side by side are quicker than one after the other.
        let safe = turns.select(square, one);
        let (length, inverse_square) = (safe.sqrt(), one / safe);
        let inverse = length * inverse_square;
        (c, s) = (turns.select(g * inverse, one), turns.select(f * inverse, zero));
        bands[i + 1].below = (inside & running).select(turns.select(length, g), bands[i + 1].below);
        let r = (diagonal - lower).mul_add(s, c * (b + b));
        let moved = s * r;
        bands[i + 1].diagonal = lower + moved;
        lower = diagonal - moved;
        g = c.mul_sub(r, b);
        bands[i].below = inside.select(g, below);
        running = inside;
        rotations.rotate(i, c, s);
    }
    bands[planes.start].diagonal = lower;
}

/// Counts, for each eigenvalue, those that come before it. Equal ones keep their order.
#[inline(always)]
fn rank<S: Simd, R: Lane>(simd: S, bands: &mut [Band<S, R>]) {
    let (zero, one) = (constant::<S, R>(simd, 0.0), constant::<S, R>(simd, 1.0));
    for i in 0..bands.len() {
        let (earlier, rest) = bands.split_at_mut(i);
        let mut rank = zero;
        for other in earlier {
            let precedes = other.diagonal.simd_le(rest[0].diagonal);
            rank = precedes.select(rank + one, rank);
            other.below = precedes.select(other.below, other.below + one);
        }
        rest[0].below = rank;
    }
}
