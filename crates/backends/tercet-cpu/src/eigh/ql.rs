//! The implicit QL iteration on one real symmetric tridiagonal matrix in each lane.
//!
//! Each lane takes its own shift from its first unreduced block, and sweeps all its blocks with it.
//! Across a negligible coupling the rotation is the identity, so a lane that has finished stands
//! still. Each rotation waits for a square root, and several packs of lanes take turns to fill the wait.

use std::ops::Range;

use fearless_simd::prelude::*;
use tercet_core::Status;
use tercet_core::contracts::MAX_SWEEPS_PER_VALUE;

use super::scaling::{Scaling, smallest_square};
use crate::pack::{Lane, Mask, Vector, constant};

/// Nearly every lane finds its first coupling within this many rows, so the test to stop
/// looking is well predicted from there on.
const ROWS_BEFORE_BRANCHING: usize = 3;

/// Row `i` of a pack of tridiagonals.
#[derive(Clone, Copy)]
pub struct Band<S: Simd, R: Lane> {
    /// `T[i, i]`, and in the end an eigenvalue.
    pub diagonal: Vector<S, R>,
    /// `T[i + 1, i]`, and in the end the eigenvalue's place in ascending order.
    pub below: Vector<S, R>,
}

impl<S: Simd, R: Lane> Band<S, R> {
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        let zero = constant::<S, R>(simd, 0.0);
        Self { diagonal: zero, below: zero }
    }

    /// After [`diagonalise`], the place of this eigenvalue of a lane in ascending order.
    #[inline(always)]
    pub fn rank(&self, lane: usize) -> usize {
        self.below[lane].widen() as u32 as usize
    }
}

/// Receives the rotations, whose product in order has the eigenvectors as its columns.
pub trait Rotations<V> {
    /// Multiplies a pack's product on the right by `[[c, s], [−s, c]]` in the plane `(i, i + 1)`.
    fn rotate(&mut self, pack: usize, i: usize, c: V, s: V);

    /// A sweep has rotated every pack in these planes, from the last to the first.
    #[inline(always)]
    fn end_sweep(&mut self, _planes: Range<usize>) {}
}

/// Drops the rotations, when only values are wanted.
pub struct Discard;

impl<V> Rotations<V> for Discard {
    #[inline(always)]
    fn rotate(&mut self, _: usize, _: usize, _: V, _: V) {}
}

/// The state of the iteration on one pack.
#[derive(Clone, Copy)]
pub struct Iteration<S: Simd, R: Lane> {
    scaling: Scaling<S, R>,
    /// `ε‖T‖∞`: a coupling up to this size counts as zero.
    negligible: Vector<S, R>,
    /// The lanes that have a coupling left.
    unfinished: Mask<S, R>,
    shift: Vector<S, R>,
    /// The lanes in which the last plane was coupled, so that the bulge goes on.
    running: Mask<S, R>,
    /// The last rotation.
    c: Vector<S, R>,
    s: Vector<S, R>,
    /// The next rotation turns the bulge `f` into `g`, and `length` is their hypotenuse.
    f: Vector<S, R>,
    g: Vector<S, R>,
    length: Vector<S, R>,
    inverse: Vector<S, R>,
}

/// Finds and ranks the eigenvalues of each pack, on its own scale. `bands` holds them in turn.
#[inline(always)]
pub fn diagonalise<S: Simd, R: Lane>(
    simd: S,
    bands: &mut [Band<S, R>],
    packs: &mut [Iteration<S, R>],
    rotations: &mut impl Rotations<Vector<S, R>>,
) {
    let n = bands.len() / packs.len();
    for (index, pack) in packs.iter_mut().enumerate() {
        pack.begin(simd, &mut bands[index * n..][..n]);
    }
    let mut first = 0;
    for sweeps in 0.. {
        let mut top = n;
        for (index, pack) in packs.iter_mut().enumerate() {
            top = top.min(pack.take_shift(simd, &bands[index * n..][..n], first));
        }
        first = top;
        if first == n || sweeps == MAX_SWEEPS_PER_VALUE * n {
            break;
        }
        for i in (first..n - 1).rev() {
            for (index, pack) in packs.iter_mut().enumerate() {
                if let [upper, lower, ..] = &bands[index * n + i..] {
                    pack.measure_bulge(simd, upper, lower);
                }
            }
            for (index, pack) in packs.iter_mut().enumerate() {
                if let [upper, lower, ..] = &mut bands[index * n + i..] {
                    pack.chase_bulge(simd, upper, lower);
                    rotations.rotate(index, i, pack.c, pack.s);
                }
            }
        }
        rotations.end_sweep(first..n - 1);
    }
    for (index, pack) in packs.iter().enumerate() {
        let bands = &mut bands[index * n..][..n];
        rank(simd, bands);
        for band in bands {
            band.diagonal = pack.scaling.undo(band.diagonal);
        }
    }
}

impl<S: Simd, R: Lane> Iteration<S, R> {
    #[inline(always)]
    pub fn new(simd: S, scaling: Scaling<S, R>) -> Self {
        let (zero, none) = (constant::<S, R>(simd, 0.0), Mask::<S, R>::splat(simd, false));
        Self {
            scaling,
            negligible: zero,
            unfinished: none,
            shift: zero,
            running: none,
            c: zero,
            s: zero,
            f: zero,
            g: zero,
            length: zero,
            inverse: zero,
        }
    }

    #[inline(always)]
    fn begin(&mut self, simd: S, bands: &mut [Band<S, R>]) {
        let zero = constant::<S, R>(simd, 0.0);
        let (mut norm, mut above) = (zero, zero);
        bands[bands.len() - 1].below = zero;
        for band in bands {
            // A −0 could steer a shift, and would last or not by the neighbours' sweeps.
            band.diagonal += zero;
            norm = norm.max(above + band.diagonal.abs() + band.below.abs());
            above = band.below.abs();
        }
        self.negligible = norm * R::epsilon();
    }

    /// Takes Wilkinson's shift at each lane's first coupling from row `first`, and returns the
    /// first such row of any lane, or the order if there is none.
    #[inline(always)]
    fn take_shift(&mut self, simd: S, bands: &[Band<S, R>], first: usize) -> usize {
        let (zero, one) = (constant::<S, R>(simd, 0.0), constant::<S, R>(simd, 1.0));
        let mut found = Mask::<S, R>::splat(simd, false);
        let (mut top, mut second, mut coupling) = (zero, zero, one);
        let mut start = bands.len();
        for i in first..bands.len() - 1 {
            let starts = !found & bands[i].below.abs().simd_gt(self.negligible);
            top = starts.select(bands[i].diagonal, top);
            second = starts.select(bands[i + 1].diagonal, second);
            coupling = starts.select(bands[i].below, coupling);
            found |= starts;
            start = start.min(if found.any_true() { i } else { bands.len() });
            if i >= first + ROWS_BEFORE_BRANCHING && found.all_true() {
                break;
            }
        }
        let (gap, square) = ((second - top) * R::of(0.5), coupling * coupling);
        self.shift = top - square / (gap + gap.mul_add(gap, square).sqrt().copysign(gap));
        (self.unfinished, self.running, self.c) = (found, Mask::<S, R>::splat(simd, false), one);
        start
    }

    /// The first half of a rotation in the plane of two neighbouring rows.
    #[inline(always)]
    fn measure_bulge(&mut self, simd: S, upper: &Band<S, R>, lower: &Band<S, R>) {
        self.f = self.running.select(self.s * upper.below, upper.below);
        self.g = self.running.select(self.g, lower.diagonal - self.shift);
        self.length = self.g.mul_add(self.g, self.f * self.f).sqrt();
        self.inverse = constant::<S, R>(simd, 1.0) / self.length;
    }

    /// The second half, which moves the bulge up by one row.
    #[inline(always)]
    fn chase_bulge(&mut self, simd: S, upper: &mut Band<S, R>, lower: &mut Band<S, R>) {
        let Band { diagonal, below } = *upper;
        let coupled = below.abs().simd_gt(self.negligible);
        let turns = coupled & self.length.simd_gt(num_traits::Float::sqrt(smallest_square::<R>()));
        let c = turns.select(self.g * self.inverse, constant::<S, R>(simd, 1.0));
        let s = turns.select(self.f * self.inverse, constant::<S, R>(simd, 0.0));
        // A bulge too short to turn leaves a negligible coupling, whose sign does not matter.
        lower.below = (coupled & self.running).select(self.length, lower.below);
        let b = self.c * below;
        let r = (diagonal - lower.diagonal).mul_add(s, c * (b + b));
        lower.diagonal += s * r;
        upper.diagonal = diagonal - s * r;
        let g = c.mul_sub(r, b);
        upper.below = coupled.select(g, below);
        (self.c, self.s, self.g, self.running) = (c, s, g, coupled);
    }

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
        match (
            holds(self.scaling.finite.to_bitmask()),
            !holds(self.unfinished.to_bitmask()),
            representable,
        ) {
            (false, ..) => Status::NotFinite,
            (_, false, _) => Status::NotConverged,
            (.., false) => Status::Overflow,
            _ => Status::Ok,
        }
    }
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
            rank += precedes.select(one, zero);
            other.below += precedes.select(zero, one);
        }
        rest[0].below = rank;
    }
}
