//! Determinants, from the factors of Gaussian elimination.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::lu::partial_pivoting::factor::{lu_in_place, lu_in_place_scratch};
use faer::prelude::ReborrowMut;
use faer::{MatRef, Par};
use fearless_simd::prelude::*;
use num_traits::Float;
use tercet_core::contracts::Quantity;
use tercet_core::{Real, Result, Status};

use super::members::{Members, load};
use super::product::Product;
use super::scaling::{equilibrate, is_moderate, largest, moderate};
use crate::factorise::{Room, factorise_in_lanes};
use crate::pack::{Element, MAX_LANES, Mask, Pack, RealOf, constant, reciprocal};
use crate::scratch::Scratch;
use crate::strided::Target;
use crate::transpose::store_pack;

/// The lanes in which a number is not 0, and is not between `1/most` and `most`.
#[inline(always)]
fn is_extreme<S: Simd, T: Element>(simd: S, number: Pack<S, T>, most: f64) -> Mask<S, RealOf<T>> {
    let size = number.abs_sum();
    let is_small = size.simd_lt(RealOf::<T>::of(1.0 / most))
        & size.simd_gt(constant::<S, RealOf<T>>(simd, 0.0));
    is_small | !size.simd_le(RealOf::<T>::of(most))
}

/// Equilibrates a member in its lane, and returns its power of two. One that is not finite has none.
#[cold]
fn reload<S: Simd, T: Element>(
    given: &[T],
    n: usize,
    lane: usize,
    a: &mut [Pack<S, T>],
) -> Option<i32> {
    let mut copy = given.to_vec();
    let power = largest(given).is_finite().then(|| equilibrate(&mut copy, n))?;
    a.iter_mut().zip(copy).for_each(|(pack, entry)| pack.set(lane, entry));
    Some(power)
}

#[inline(always)]
pub fn in_lanes<S: Simd, T: Element>(simd: S, members: &mut Members<'_, T>) {
    let (n, lanes, zero) = (members.problem.order, Pack::<S, T>::LANES, Pack::<S, T>::zero(simd));
    let (most, none) = (moderate::<RealOf<T>>(), zero.re().simd_ne(zero.re()));
    let mut room = Scratch::new(n * n + n, zero);
    let (a, spare) = room.split_at_mut(n * n);
    for first in (0..members.count).step_by(lanes) {
        let (count, mut powers, mut scaled) =
            (lanes.min(members.count - first), [Some(0); MAX_LANES], none);
        load(simd, members.matrices(first, count), count, a);
        for &entry in &*a {
            scaled |= is_extreme(simd, entry, most);
        }
        if scaled.any_true() {
            for lane in (0..count).filter(|&lane| scaled.test(lane)) {
                powers[lane] = reload(members.matrices(first + lane, 1), n, lane, a);
            }
        }
        let (is_odd, pivots) = match n {
            2 => {
                a[0] = of_order_two([a[0], a[1]], [a[2], a[3]]);
                (none, 1)
            }
            3 => (reduce_order_three(simd, a), 2),
            _ => (factorise_in_lanes(simd, a, spare), n),
        };

        // The plain product serves while it stays moderate.
        let mut product = zero.minus(a[0]).or_else(is_odd, a[0]);
        let mut is_hard = scaled | is_extreme(simd, product, most * most);
        for k in 1..pivots {
            product = product.times(a[k * n + k]);
            is_hard |=
                is_extreme(simd, product, most * most) | product.abs_sum().simd_eq(zero.re());
        }
        if members.problem.quantity == Quantity::LogDeterminant {
            let size = if T::DTYPE.is_complex() {
                product.abs_squared().sqrt()
            } else {
                product.abs_sum()
            };
            for (lane, logarithm) in members.outputs[1][first..][..count].iter_mut().enumerate() {
                *logarithm = size[lane].ln();
            }
            product = Pack::new(product.re() / size, product.im() / size)
                .or_else(size.simd_gt(zero.re()), zero);
        }
        store_pack(Target::new(members.outputs[0]), first, count, product.plus(zero));
        if is_hard.any_true() {
            for lane in (0..count).filter(|&lane| is_hard.test(lane)) {
                let pivots = (0..pivots).map(|k| a[k * n + k].get(lane));
                match powers[lane] {
                    Some(power) => {
                        Product::of(is_odd.test(lane), power, pivots).store(members, first + lane)
                    }
                    None => members.fail(first + lane, Status::NotFinite),
                }
            }
        }
    }
}

/// Rounding each product for itself lets equal rows cancel exactly.
#[inline(always)]
fn of_order_two<S: Simd, T: Element>(
    [p, q]: [Pack<S, T>; 2],
    [r, s]: [Pack<S, T>; 2],
) -> Pack<S, T> {
    plain_product(p, s).minus(plain_product(q, r))
}

/// One step of elimination, in registers. Leaves the pivot and the determinant of the rest on the diagonal, and returns
/// the lanes with an odd number of exchanges.
#[inline(always)]
fn reduce_order_three<S: Simd, T: Element>(simd: S, a: &mut [Pack<S, T>]) -> Mask<S, RealOf<T>> {
    let mut rows = [[a[0], a[1], a[2]], [a[3], a[4], a[5]], [a[6], a[7], a[8]]];
    let mut is_odd = Mask::<S, RealOf<T>>::splat(simd, false);
    for i in 1..3 {
        let is_larger = rows[i][0].abs_sum().simd_gt(rows[0][0].abs_sum());
        for j in 0..3 {
            (rows[0][j], rows[i][j]) = (
                rows[i][j].or_else(is_larger, rows[0][j]),
                rows[0][j].or_else(is_larger, rows[i][j]),
            );
        }
        is_odd ^= is_larger;
    }
    let (pivot, inverse) = (rows[0][0], reciprocal(rows[0][0]));
    for i in 1..3 {
        let is_equal =
            rows[i][0].minus(pivot).abs_sum().simd_eq(constant::<S, RealOf<T>>(simd, 0.0));
        let factor = Pack::splat(simd, T::one()).or_else(is_equal, rows[i][0].times(inverse));
        for j in 1..3 {
            rows[i][j] = rows[i][j].sub_product(factor, rows[0][j]);
        }
    }
    (a[0], a[4]) = (pivot, of_order_two([rows[1][1], rows[1][2]], [rows[2][1], rows[2][2]]));
    is_odd
}

/// `a·b`, with the same bits as `b·a`.
#[inline(always)]
fn plain_product<S: Simd, T: Element>(a: Pack<S, T>, b: Pack<S, T>) -> Pack<S, T> {
    if !T::DTYPE.is_complex() {
        return a.times(b);
    }
    Pack::new(a.re() * b.re() - a.im() * b.im(), a.re() * b.im() + a.im() * b.re())
}

/// Works on the one member. The transpose would need no reordering, but would lose the exact pivots of an upper triangle.
pub fn large<T: Element>(members: &mut Members<'_, T>, par: Par) -> Result<()> {
    let (n, mut given) = (members.problem.order, members.matrices);
    let (mut copy, mut power) = (None, 0);
    if !is_moderate(given) {
        if !largest(given).is_finite() {
            members.fail(0, Status::NotFinite);
            return Ok(());
        }
        let copy = copy.insert(Scratch::large(n * n, T::zero())?);
        copy.copy_from_slice(given);
        power = equilibrate(copy, n);
        given = copy;
    }
    let (mut room, mut orders) = (Room::new(n, n)?, Scratch::new(2 * n, 0_usize));
    let (mut a, (order, inverse)) = (room.matrix(), orders.split_at_mut(n));
    a.copy_from(MatRef::from_row_major_slice(given, n, n));
    let mut stack = MemBuffer::new(lu_in_place_scratch::<usize, T>(n, n, par, Default::default()));
    let found =
        lu_in_place(a.rb_mut(), order, inverse, par, MemStack::new(&mut stack), Default::default())
            .0;
    Product::of(found.transposition_count % 2 == 1, power, (0..n).map(|k| a[(k, k)]))
        .store(members, 0);
    Ok(())
}
