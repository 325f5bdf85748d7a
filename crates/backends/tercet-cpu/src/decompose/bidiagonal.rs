//! The singular values of one real upper bidiagonal matrix in each lane, by the implicit QR iteration.
//!
//! Each lane sweeps its last unreduced block. As Demmel and Kahan showed, small singular values keep their digits if a
//! coupling is dropped only beside a bound on those, and if an ill-conditioned block takes no shift.

use fearless_simd::prelude::*;
use num_traits::Float;
use tercet_core::contracts::{MAX_SWEEPS_PER_ROW, SPARE_ROWS};

use crate::pack::{Lane, Mask, Vector, constant, inverse_power};

/// A block of order `n` takes no shift if its condition number is above `n` times this.
const SHIFTED_CONDITION: f64 = 256.0;

/// A coupling is dropped at this many `ε` of the bound beside it. Between equal singular values, the rounding of a shift
/// leaves about a quarter of that, whatever the number of sweeps.
const NEGLIGIBLE: f64 = 8.0;

/// `B`, and the products of its rotations. Their rows are the singular vectors, and they are empty if none are wanted.
pub struct Bidiagonal<'a, S: Simd, R: Lane> {
    pub diagonal: &'a mut [Vector<S, R>],
    /// Its last entry is 0.
    pub above: &'a mut [Vector<S, R>],
    pub left: &'a mut [Vector<S, R>],
    pub right: &'a mut [Vector<S, R>],
}

/// Each lane's last unreduced block, which is empty if it has none.
struct Block<S: Simd, R: Lane> {
    /// Its first row and its last.
    ends: [Vector<S, R>; 2],
    /// Estimates of its least and its largest singular value.
    range: [Vector<S, R>; 2],
    /// Its last two diagonal entries, around their coupling.
    corner: [Vector<S, R>; 3],
    /// Its first diagonal entry.
    head: Vector<S, R>,
}

/// `[c, s, r]` with `cf + sg = r` and `cg − sf = 0`. It is the identity where `is_active` does not hold.
#[inline(always)]
fn rotation<S: Simd, R: Lane>(
    simd: S,
    f: Vector<S, R>,
    g: Vector<S, R>,
    is_active: Mask<S, R>,
) -> [Vector<S, R>; 3] {
    let (zero, one) = (constant::<S, R>(simd, 0.0), constant::<S, R>(simd, 1.0));
    let size = f.abs().max(g.abs());
    let (turns, scale) = (is_active & size.simd_gt(zero), inverse_power::<S, R>(size));
    let (f, g) = (f * scale, g * scale);
    let length = f.mul_add(f, g * g).sqrt();
    let inverse = one / length;
    [
        turns.select(f * inverse, one),
        turns.select(g * inverse, zero),
        length * inverse_power::<S, R>(scale),
    ]
}

/// Rotates rows `i` and `i + 1`, if there are any.
#[inline(always)]
fn rotate<S: Simd, R: Lane>(
    rows: &mut [Vector<S, R>],
    n: usize,
    i: usize,
    c: Vector<S, R>,
    s: Vector<S, R>,
) {
    if let Some(pair) = rows.get_mut(i * n..(i + 2) * n) {
        let (upper, lower) = pair.split_at_mut(n);
        for (x, y) in upper.iter_mut().zip(lower) {
            (*x, *y) = (x.mul_add(c, *y * s), y.mul_sub(c, *x * s));
        }
    }
}

impl<S: Simd, R: Lane> Bidiagonal<'_, S, R> {
    /// Drops the negligible couplings above row `end`, and returns the blocks and the rows that hold them all.
    #[inline(always)]
    fn split(&mut self, simd: S, end: usize) -> (Block<S, R>, [usize; 2]) {
        let (zero, tolerance) =
            (constant::<S, R>(simd, 0.0), <R as Float>::epsilon() * R::of(NEGLIGIBLE));
        let least = <R as Float>::min_positive_value() / tolerance;
        let (d, e) = (&*self.diagonal, &mut *self.above);
        let mut block =
            Block::<S, R> { ends: [zero; 2], range: [zero; 2], corner: [zero; 3], head: zero };
        let (mut start, mut head, mut bound, mut range, mut last) =
            (zero, d[0], d[0].abs(), [d[0].abs(); 2], 0);
        for i in 0..end {
            let (size, next, row) =
                (e[i].abs(), d[i + 1].abs(), constant::<S, R>(simd, (i + 1) as f64));
            let beside = e[i + 1].simd_eq(zero).select(bound.max(next), bound);
            let is_coupled = size.simd_gt((beside * tolerance).max(least));
            e[i] = is_coupled.select(e[i], zero);
            bound = is_coupled.select(next * (bound / (bound + size)), next);
            range = [
                is_coupled.select(range[0].min(bound), next),
                is_coupled.select(range[1].max(next).max(size), next),
            ];
            (start, head) = (is_coupled.select(start, row), is_coupled.select(head, d[i + 1]));
            for (kept, own) in [(&mut block.ends, [start, row]), (&mut block.range, range)] {
                *kept = [is_coupled.select(own[0], kept[0]), is_coupled.select(own[1], kept[1])];
            }
            for (kept, own) in block.corner.iter_mut().zip([d[i].abs(), size, next]) {
                *kept = is_coupled.select(own, *kept);
            }
            block.head = is_coupled.select(head, block.head);
            last = if is_coupled.any_true() { i + 1 } else { last };
        }
        let starts =
            block.ends[1].simd_gt(zero).select(block.ends[0], constant::<S, R>(simd, last as f64));
        (block, [starts.reduce_min().widen() as usize, last])
    }

    #[inline(always)]
    fn sweep(&mut self, simd: S, block: &Block<S, R>, [first, last]: [usize; 2]) {
        let (zero, one, n) =
            (constant::<S, R>(simd, 0.0), constant::<S, R>(simd, 1.0), self.diagonal.len());
        let is_shifted =
            (block.range[0] * R::of(SHIFTED_CONDITION * n as f64)).simd_gt(block.range[1]);
        // The shift is the corner's smaller singular value.
        let scale = inverse_power::<S, R>(block.range[1]);
        let (a, b, c) = (block.corner[0] * scale, block.corner[1] * scale, block.corner[2] * scale);
        let shift = (a + a) * block.corner[2]
            / ((a + c).mul_add(a + c, b * b).sqrt() + (a - c).mul_add(a - c, b * b).sqrt());
        let opening =
            is_shifted.select((block.head - shift) * (one + shift / block.head), block.head);

        let (d, e) = (&mut *self.diagonal, &mut *self.above);
        // The next rotation turns `g` into `f`. Without a shift, both lack the factor `weight`.
        let (mut f, mut g, mut weight) = (zero, zero, one);
        for i in first..last {
            let row = constant::<S, R>(simd, i as f64);
            let (is_active, opens) = (
                row.simd_ge(block.ends[0]) & row.simd_lt(block.ends[1]),
                row.simd_eq(block.ends[0]),
            );
            let [c, s, r] =
                rotation::<S, R>(simd, opens.select(opening, f), opens.select(e[i], g), is_active);
            if i > first {
                e[i - 1] = (is_active & !opens).select(r * weight, e[i - 1]);
            }
            let coupling = is_shifted.select(e[i].mul_sub(c, d[i] * s), zero);
            let (next, beyond) = (d[i + 1] * c, e[i + 1]);
            let [cl, sl, r] =
                rotation::<S, R>(simd, d[i].mul_add(c, e[i] * s), d[i + 1] * s, is_active);
            let bulge = coupling.mul_add(cl, next * sl);
            (d[i], e[i]) = (is_active.select(r, d[i]), is_active.select(bulge, e[i]));
            (d[i + 1], e[i + 1]) = (next.mul_sub(cl, coupling * sl), beyond * cl);
            (f, g, weight) = (
                is_shifted.select(bulge, next),
                is_shifted.select(beyond * sl, beyond),
                is_shifted.select(one, sl),
            );
            rotate::<S, R>(self.right, n, i, c, s);
            rotate::<S, R>(self.left, n, i, cl, sl);
        }
    }

    /// Leaves the singular values on the diagonal, in descending order. Returns the lanes that did not converge.
    #[inline(always)]
    pub fn diagonalise(&mut self, simd: S) -> Mask<S, R> {
        let n = self.diagonal.len();
        let (mut end, mut left) = (n - 1, MAX_SWEEPS_PER_ROW * (n + SPARE_ROWS));
        loop {
            let (block, rows) = self.split(simd, end);
            if rows[1] == 0 || left == 0 {
                self.sort(simd);
                return block.ends[1].simd_gt(constant::<S, R>(simd, 0.0));
            }
            self.sweep(simd, &block, rows);
            (end, left) = (rows[1], left - 1);
        }
    }

    #[inline(always)]
    fn sort(&mut self, simd: S) {
        let (d, zero) = (&mut *self.diagonal, constant::<S, R>(simd, 0.0));
        let n = d.len();
        for (value, row) in d.iter().zip(self.right.chunks_mut(n)) {
            for entry in row {
                *entry = value.simd_lt(zero).select(-*entry, *entry);
            }
        }
        for value in &mut *d {
            *value = value.abs();
        }
        for k in 0..n {
            let mut most = d[k];
            for &value in &d[k..] {
                most = most.max(value);
            }
            let mut unplaced = d[k].simd_lt(most);
            for other in k + 1..n {
                let mask = unplaced & d[other].simd_eq(most);
                if mask.any_true() {
                    for (rows, len) in [(&mut *d, 1), (&mut *self.left, n), (&mut *self.right, n)] {
                        if let Ok([upper, lower]) = rows.get_disjoint_mut([
                            k * len..(k + 1) * len,
                            other * len..(other + 1) * len,
                        ]) {
                            for (x, y) in upper.iter_mut().zip(lower) {
                                (*x, *y) = (mask.select(*y, *x), mask.select(*x, *y));
                            }
                        }
                    }
                    unplaced &= !mask;
                }
            }
        }
    }
}
