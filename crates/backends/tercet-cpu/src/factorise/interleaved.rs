//! Small matrices, one in each SIMD lane, stored by rows. No lane's arithmetic depends on another's.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use tercet_core::Status;
use tercet_core::contracts::{Fill, Operation, Reading, Triangle, pivot_tolerance};

use super::Members;
use super::reading::{interpret, resolve};
use crate::pack::{
    Element, MAX_LANES, Mask, Pack, Part, RealOf, constant, inverse_power, reciprocal,
};
use crate::scratch::Scratch;
use crate::strided::{Source, Target};
use crate::transpose::{Rows, load_rows, store_rows};

/// What the work on a pack has found in each lane.
#[derive(Clone, Copy)]
struct Health<S: Simd, T: Element> {
    /// Whether a pivot was negligible.
    deficient: Mask<S, RealOf<T>>,
    /// NaN if a number that matters was not finite, and else zero.
    poison: Part<S, T>,
}

impl<S: Simd, T: Element> Health<S, T> {
    #[inline(always)]
    fn watch(&mut self, value: Pack<S, T>) {
        self.poison += value.add_real_dot(
            Pack::zero(self.poison.token()),
            constant::<S, RealOf<T>>(self.poison.token(), 0.0),
        );
    }

    /// A pivot of this size, from which products of the total size `taken` have been subtracted.
    #[inline(always)]
    fn judge(&mut self, size: Part<S, T>, taken: Part<S, T>, order: usize) {
        self.deficient |= size.simd_le(taken * pivot_tolerance::<RealOf<T>>(order));
        self.watch(Pack::from_real(size));
    }
}

#[inline(always)]
pub(super) fn run<S: Simd, T: Element>(simd: S, members: &mut Members<'_, T>) {
    let (problem, zero) = (members.problem, Pack::<S, T>::zero(simd));
    let (n, columns, read, written) =
        (problem.rows, problem.columns, problem.input_sizes(), problem.output_sizes());
    let second = written[0].max(written[1]);
    let mut room = Scratch::new(read[0] + second + read[0].max(read[1]) + 3 * n, zero);
    let (a, rest) = room.split_at_mut(read[0]);
    let (b, rest) = rest.split_at_mut(second);
    let (diagonal, spare) = rest.split_at_mut(n);
    let are_plain = problem.readings.map(|reading| reading == Reading::default());
    let mut refused = Vec::new();
    for first in (0..members.count).step_by(Pack::<S, T>::LANES) {
        for (input, packs) in [&mut *a, &mut b[..read[1]]].into_iter().enumerate() {
            if packs.is_empty() {
                continue;
            }
            let (source, reading) =
                (Source::new(cast_slice(members.inputs[input])), problem.readings[input]);
            let is_plain = are_plain[input];
            let stored = if is_plain { &mut *packs } else { &mut *spare };
            let rows = Rows::of::<S, T>(first, members.count, read[input]);
            load_rows(
                simd,
                source,
                rows,
                #[inline(always)]
                |index, pack| stored[index] = pack,
            );
            if !is_plain {
                if reading.fill == Fill::Hermitian(Triangle::Both) {
                    let held = first..first + rows.count;
                    resolve(simd, members.inputs[input], n, held, spare, &mut refused);
                }
                interpret(simd, reading, problem.widths()[input], spare, packs);
            }
        }
        let mut health = Health { deficient: zero.re().simd_ne(zero.re()), poison: zero.re() };
        let results: [&[Pack<S, T>]; 2] = match problem.operation {
            Operation::Solve | Operation::Invert => {
                if problem.operation == Operation::Solve {
                    eliminate(simd, a, b, diagonal, &mut health);
                } else {
                    for (i, row) in spare[..n].iter_mut().enumerate() {
                        *row = Pack::from_real(constant::<S, RealOf<T>>(simd, i as f64));
                    }
                    eliminate(simd, a, &mut spare[..n], diagonal, &mut health);
                    permuted_identity(simd, &spare[..n], b);
                }
                substitute::<S, T, true>(a, None, b, columns);
                substitute::<S, T, false>(a, Some(diagonal), b, columns);
                [b, &[]]
            }
            Operation::Substitute => {
                for (k, inverse) in diagonal.iter_mut().enumerate() {
                    health.judge(a[k * n + k].abs_sum(), zero.re(), n);
                    *inverse = reciprocal(a[k * n + k]);
                }
                if problem.readings[0].is_lower() {
                    substitute::<S, T, true>(a, Some(diagonal), b, columns);
                } else {
                    substitute::<S, T, false>(a, Some(diagonal), b, columns);
                }
                [b, &[]]
            }
            Operation::Cholesky(half) => {
                cholesky(simd, a, n, half, &mut health);
                [a, &[]]
            }
            Operation::Qr { kept, .. } => {
                qr(simd, a, [n, columns, kept], &mut b[..written[1]], spare);

                [a, b]
            }
        };
        for output in (0..2).filter(|&output| written[output] > 0) {
            let target = Target::new(cast_slice_mut(members.outputs[output]));
            let rows = Rows::of::<S, T>(first, members.count, written[output]);
            store_rows(
                simd,
                target,
                rows,
                #[inline(always)]
                |index| {
                    let pack = results[output][index];
                    health.watch(pack);
                    pack
                },
            );
        }
        if !refused.is_empty() {
            refused.drain(..).for_each(|(member, status)| members.fail(member, status));
        }
        let poisoned = health.poison.is_nan();
        if (health.deficient | poisoned).any_true() {
            let is_cholesky = matches!(problem.operation, Operation::Cholesky(_));
            for lane in 0..Pack::<S, T>::LANES.min(members.count - first) {
                if health.deficient.test(lane) || (is_cholesky && poisoned.test(lane)) {
                    members.fail(first + lane, problem.deficiency());
                } else if poisoned.test(lane) {
                    members.fail(first + lane, Status::Overflow);
                }
            }
        }
    }
}

/// Replaces `b` by `a⁻¹b`, and `a` by its factors. `pivots` has room for a column. Returns the lanes
/// in which a pivot was negligible.
#[inline(always)]
pub(crate) fn solve_in_lanes<S: Simd, T: Element>(
    simd: S,
    a: &mut [Pack<S, T>],
    b: &mut [Pack<S, T>],
    pivots: &mut [Pack<S, T>],
) -> Mask<S, RealOf<T>> {
    let (zero, columns) = (constant::<S, RealOf<T>>(simd, 0.0), b.len() / pivots.len());
    let mut health = Health { deficient: zero.simd_ne(zero), poison: zero };
    eliminate(simd, a, b, pivots, &mut health);
    substitute::<S, T, true>(a, None, b, columns);
    substitute::<S, T, false>(a, Some(pivots), b, columns);
    health.deficient
}

/// Replaces `a` by its factors, and returns the lanes with an odd number of exchanges. `spare` has room for a column.
#[inline(always)]
pub(crate) fn factorise_in_lanes<S: Simd, T: Element>(
    simd: S,
    a: &mut [Pack<S, T>],
    spare: &mut [Pack<S, T>],
) -> Mask<S, RealOf<T>> {
    let zero = constant::<S, RealOf<T>>(simd, 0.0);
    eliminate(simd, a, &mut [], spare, &mut Health { deficient: zero.simd_ne(zero), poison: zero })
}

/// A row, and the lanes in which it holds the pivot.
type Exchange<S, T> = (usize, Mask<S, RealOf<T>>);

/// Exchanges row `k` with those rows, `WIDTH` columns at a time from `first`. Returns where it stops.
#[inline(always)]
fn exchange_some<S: Simd, T: Element, const WIDTH: usize>(
    matrix: &mut [Pack<S, T>],
    width: usize,
    k: usize,
    others: &[Exchange<S, T>],
    mut first: usize,
) -> usize {
    while first + WIDTH <= width {
        let mut own = [matrix[0]; WIDTH];
        own.copy_from_slice(&matrix[k * width + first..][..WIDTH]);
        for &(i, mask) in others {
            let other = &mut matrix[i * width + first..][..WIDTH];
            for j in 0..WIDTH {
                (own[j], other[j]) =
                    (other[j].or_else(mask, own[j]), own[j].or_else(mask, other[j]));
            }
        }
        matrix[k * width + first..][..WIDTH].copy_from_slice(&own);
        first += WIDTH;
    }
    first
}

#[inline(always)]
fn exchange<S: Simd, T: Element>(
    matrix: &mut [Pack<S, T>],
    width: usize,
    k: usize,
    others: &[Exchange<S, T>],
) {
    let first = exchange_some::<S, T, 8>(matrix, width, k, others, 0);
    let first = exchange_some::<S, T, 4>(matrix, width, k, others, first);
    exchange_some::<S, T, 1>(matrix, width, k, others, first);
}

/// `PA = LU` in place, with the inverses of the pivots. The rows of `b` are exchanged alike.
/// Returns the lanes in which `P` is odd.
#[inline(always)]
fn eliminate<S: Simd, T: Element>(
    simd: S,
    a: &mut [Pack<S, T>],
    b: &mut [Pack<S, T>],
    inverses: &mut [Pack<S, T>],
    health: &mut Health<S, T>,
) -> Mask<S, RealOf<T>> {
    let n = inverses.len();
    let (width, zero) = (b.len() / n, constant::<S, RealOf<T>>(simd, 0.0));
    let (mut others, mut end) = ([(0, zero.simd_ne(zero)); MAX_LANES + 1], 0);
    let mut is_odd = zero.simd_ne(zero);
    for k in 0..n {
        if k == end {
            end += match n - k {
                1 => update_panel::<S, T, 1>(a, n, k),
                2 | 3 => update_panel::<S, T, 2>(a, n, k),
                _ => update_panel::<S, T, 4>(a, n, k),
            };
        }
        let (mut largest, mut count) = (a[k * n + k].abs_sum(), 0);
        for i in k + 1..n {
            largest = largest.max(a[i * n + k].abs_sum());
        }
        let mut unplaced = a[k * n + k].abs_sum().simd_lt(largest);
        is_odd ^= unplaced;
        for i in k + 1..n {
            let mask = unplaced & a[i * n + k].abs_sum().simd_eq(largest);
            others[count] = (i, mask);
            count += usize::from(mask.any_true());
            unplaced &= !mask;
        }
        if count > 0 {
            exchange(a, n, k, &others[..count]);
            exchange(b, width, k, &others[..count]);
        }
        let mut taken = zero;
        for j in 0..k {
            taken = a[k * n + j].abs_sum().mul_add(a[j * n + k].abs_sum(), taken);
        }
        health.judge(a[k * n + k].abs_sum(), taken, n);
        inverses[k] = reciprocal(a[k * n + k]);
        match end - k {
            1 => clear_column::<S, T, 1>(a, n, k, inverses[k]),
            2 => clear_column::<S, T, 2>(a, n, k, inverses[k]),
            3 => clear_column::<S, T, 3>(a, n, k, inverses[k]),
            _ => clear_column::<S, T, 4>(a, n, k, inverses[k]),
        }
    }
    is_odd
}

/// Brings `WIDTH` columns from `first` up to date with all earlier pivots, and returns `WIDTH`.
#[inline(always)]
fn update_panel<S: Simd, T: Element, const WIDTH: usize>(
    a: &mut [Pack<S, T>],
    n: usize,
    first: usize,
) -> usize {
    for i in 1..if first > 0 { n } else { 0 } {
        let (done, row) = a.split_at_mut(i * n);
        let mut sums = [row[0]; WIDTH];
        sums.copy_from_slice(&row[first..][..WIDTH]);
        for (k, &factor) in row[..first.min(i)].iter().enumerate() {
            let above = &done[k * n + first..][..WIDTH];
            for j in 0..WIDTH {
                sums[j] = sums[j].sub_product(factor, above[j]);
            }
        }
        row[first..][..WIDTH].copy_from_slice(&sums);
    }
    WIDTH
}

/// Forms the multipliers of pivot `k`, and applies them to the rest of the `WIDTH` columns from it.
#[inline(always)]
fn clear_column<S: Simd, T: Element, const WIDTH: usize>(
    a: &mut [Pack<S, T>],
    n: usize,
    k: usize,
    inverse: Pack<S, T>,
) {
    let mut above = [inverse; WIDTH];
    above.copy_from_slice(&a[k * n + k..][..WIDTH]);
    for i in k + 1..n {
        let row = &mut a[i * n + k..][..WIDTH];
        // Equal rows must cancel exactly, which a product with the inverse does not ensure.
        let is_equal = row[0].re().simd_eq(above[0].re()) & row[0].im().simd_eq(above[0].im());
        row[0] =
            Pack::splat(inverse.re().token(), T::one()).or_else(is_equal, row[0].times(inverse));
        for j in 1..WIDTH {
            row[j] = row[j].sub_product(row[0], above[j]);
        }
    }
}

/// Row `i` has its 1 in the column that `order[i]` holds.
#[inline(always)]
fn permuted_identity<S: Simd, T: Element>(
    simd: S,
    order: &[Pack<S, T>],
    matrix: &mut [Pack<S, T>],
) {
    let (zero, one) = (constant::<S, RealOf<T>>(simd, 0.0), constant::<S, RealOf<T>>(simd, 1.0));
    for (row, index) in matrix.chunks_exact_mut(order.len()).zip(order) {
        let mut column = zero;
        for entry in row {
            *entry = Pack::from_real(index.re().simd_eq(column).select(one, zero));
            column += one;
        }
    }
}

/// Solves with one strict triangle of `a`, and a diagonal that has these inverses or is 1.
#[inline(always)]
fn substitute<S: Simd, T: Element, const LOWER: bool>(
    a: &[Pack<S, T>],
    inverses: Option<&[Pack<S, T>]>,
    b: &mut [Pack<S, T>],
    columns: usize,
) {
    let mut first = 0;
    while first < columns {
        first += match columns - first {
            1 => substitute_some::<S, T, LOWER, 1>(a, inverses, b, columns, first),
            2 | 3 => substitute_some::<S, T, LOWER, 2>(a, inverses, b, columns, first),
            _ => substitute_some::<S, T, LOWER, 4>(a, inverses, b, columns, first),
        };
    }
}

#[inline(always)]
fn substitute_some<S: Simd, T: Element, const LOWER: bool, const WIDTH: usize>(
    a: &[Pack<S, T>],
    inverses: Option<&[Pack<S, T>]>,
    b: &mut [Pack<S, T>],
    columns: usize,
    first: usize,
) -> usize {
    let n = b.len() / columns;
    for step in 0..n {
        let i = if LOWER { step } else { n - 1 - step };
        let (row, mut sums) = (&a[i * n..][..n], [a[0]; WIDTH]);
        sums.copy_from_slice(&b[i * columns + first..][..WIDTH]);
        // The row that was solved last comes last, so that the others need not wait for it.
        for earlier in 0..step {
            let k = if LOWER { earlier } else { n - 1 - earlier };
            let (factor, solved) = (row[k], &b[k * columns + first..][..WIDTH]);
            for j in 0..WIDTH {
                sums[j] = sums[j].sub_product(factor, solved[j]);
            }
        }
        for (slot, sum) in b[i * columns + first..][..WIDTH].iter_mut().zip(sums) {
            *slot = match inverses {
                Some(inverses) => sum.times(inverses[i]),
                None => sum,
            };
        }
    }
    WIDTH
}

/// Replaces `a` by its factor in one half.
#[inline(always)]
fn cholesky<S: Simd, T: Element>(
    simd: S,
    a: &mut [Pack<S, T>],
    n: usize,
    half: Triangle,
    health: &mut Health<S, T>,
) {
    let zero = Pack::<S, T>::zero(simd);
    for k in 0..n {
        let (done, rest) = a.split_at_mut((k + 1) * n);
        let (own, mut taken) = (&mut done[k * n..], zero.re());
        for &entry in &own[..k] {
            taken = entry.add_real_dot(entry, taken);
        }
        let pivot = own[k].re() - taken;
        health.judge(pivot, taken, n);
        own[k] = Pack::from_real(pivot.sqrt());
        own[k + 1..].fill(zero);
        let inverse = constant::<S, RealOf<T>>(simd, 1.0) / own[k].re();
        for row in rest.chunks_exact_mut(n) {
            let mut sum = row[k];
            for (&x, &y) in row[..k].iter().zip(&own[..k]) {
                sum = sum.sub_product(x, y.conj());
            }
            row[k] = sum.scaled(inverse);
        }
    }
    if half == Triangle::Upper {
        for i in 0..n {
            for j in 0..i {
                (a[j * n + i], a[i * n + j]) = (a[i * n + j].conj(), zero);
            }
        }
    }
}

/// Multiplies the rows from `k` of some columns by `I − τvvᴴ`.
#[inline(always)]
fn reflect<S: Simd, T: Element>(
    v: &[Pack<S, T>],
    tau: Part<S, T>,
    matrix: &mut [Pack<S, T>],
    width: usize,
    [k, from]: [usize; 2],
) {
    for j in from..width {
        let mut sum = Pack::<S, T>::zero(tau.token());
        for (i, &v) in v.iter().enumerate() {
            sum = sum.add_product(v.conj(), matrix[(k + i) * width + j]);
        }
        let sum = sum.scaled(tau);
        for (i, &v) in v.iter().enumerate() {
            matrix[(k + i) * width + j] = matrix[(k + i) * width + j].sub_product(v, sum);
        }
    }
}

/// Replaces `a` by `R`, and fills `q` unless it is empty. `spare` holds the reflections.
///
/// For a column `x` with the phase `p` at its head, `v = x + p‖x‖e₁` takes it to `−p‖x‖e₁`.
#[inline(always)]
fn qr<S: Simd, T: Element>(
    simd: S,
    a: &mut [Pack<S, T>],
    [m, n, kept]: [usize; 3],
    q: &mut [Pack<S, T>],
    spare: &mut [Pack<S, T>],
) {
    let (zero, one, steps) = (Pack::<S, T>::zero(simd), Pack::splat(simd, T::one()), m.min(n));
    let (taus, rest) = spare.split_at_mut(steps);
    let (phases, vectors) = rest.split_at_mut(steps);
    for k in 0..steps {
        let (v, mut largest, mut square) = (&mut vectors[k * m..][..m - k], zero.re(), zero.re());
        for i in k..m {
            largest = largest.max(a[i * n + k].abs_sum());
        }
        let scale = inverse_power::<S, RealOf<T>>(largest);
        for (i, v) in v.iter_mut().enumerate() {
            *v = std::mem::replace(&mut a[(k + i) * n + k], zero).scaled(scale);
            square = v.add_real_dot(*v, square);
        }
        let head = v[0].scaled(inverse_power::<S, RealOf<T>>(v[0].abs_sum()));
        let (size, length) = (head.add_real_dot(head, zero.re()).sqrt(), square.sqrt());
        let phase = head.scaled(one.re() / size).or_else(size.simd_gt(zero.re()), one);
        let tau = one.re() / length.mul_add(phase.add_real_dot(v[0], zero.re()), square);
        v[0] = v[0].add_scaled(phase, length);
        taus[k] = Pack::from_real(tau).or_else(square.simd_ne(zero.re()), zero);
        phases[k] = zero.minus(phase);
        reflect(v, taus[k].re(), a, n, [k, k + 1]);
        a[k * n + k] = Pack::from_real(length / scale);
        for entry in &mut a[k * n + k + 1..(k + 1) * n] {
            *entry = entry.times(phases[k].conj());
        }
    }
    if !q.is_empty() {
        q.fill(zero);
        for k in 0..kept {
            q[k * kept + k] = if k < steps { phases[k] } else { one };
        }
        for k in (0..steps).rev() {
            reflect(&vectors[k * m..][..m - k], taus[k].re(), q, kept, [k, k]);
        }
    }
}
