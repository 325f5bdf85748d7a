//! Determinants, from the factors of Gaussian elimination.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::lu::partial_pivoting::factor::{lu_in_place, lu_in_place_scratch};
use faer::prelude::ReborrowMut;
use faer::{MatRef, Par};
use fearless_simd::prelude::*;
use tercet_core::contracts::Quantity;
use tercet_core::{Real, Result, Status};

use super::members::{Members, load};
use super::product::Product;
use super::scaling::{equilibrate, is_moderate, largest, moderate};
use crate::factorise::{Room, factorise_in_lanes};
use crate::pack::{Element, MAX_LANES, Mask, Pack, RealOf, constant};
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
        let (is_odd, pivots) = if let [p, q, r, s] = *a {
            // Rounding each product for itself lets equal rows cancel exactly.
            a[0] = plain_product(p, s).minus(plain_product(q, r));
            (none, 1)
        } else {
            (factorise_in_lanes(simd, a, spare), n)
        };

        // The plain product serves while it stays moderate.
        let mut product = zero.minus(a[0]).or_else(is_odd, a[0]);
        let mut is_hard = scaled | is_extreme(simd, product, most * most);
        for k in 1..pivots {
            product = product.times(a[k * n + k]);
            is_hard |=
                is_extreme(simd, product, most * most) | product.abs_sum().simd_eq(zero.re());
        }
        if members.problem.quantity == Quantity::Determinant {
            store_pack(Target::new(members.outputs[0]), first, count, product.plus(zero));
            if !is_hard.any_true() {
                continue;
            }
        }
        let is_hard = is_hard.to_bitmask();
        for lane in 0..count {
            match powers[lane] {
                _ if is_hard >> lane & 1 == 0 => {
                    Product(product.plus(zero).get(lane).convert(), 0).store(members, first + lane)
                }
                Some(power) => {
                    let pivots = (0..pivots).map(|k| a[k * n + k].get(lane));
                    Product::of(is_odd.test(lane), power, pivots).store(members, first + lane);
                }
                None => members.fail(first + lane, Status::NotFinite),
            }
        }
    }
}

/// `a·b`, with the same bits as `b·a`.
#[inline(always)]
fn plain_product<S: Simd, T: Element>(a: Pack<S, T>, b: Pack<S, T>) -> Pack<S, T> {
    if !T::DTYPE.is_complex() {
        return a.times(b);
    }
    Pack::new(a.re() * b.re() - a.im() * b.im(), a.re() * b.im() + a.im() * b.re())
}

/// Works on the one member. It factorises the transpose, which lies by columns as faer wants it.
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
    a.copy_from(MatRef::from_column_major_slice(given, n, n));
    let mut stack = MemBuffer::new(lu_in_place_scratch::<usize, T>(n, n, par, Default::default()));
    let found =
        lu_in_place(a.rb_mut(), order, inverse, par, MemStack::new(&mut stack), Default::default())
            .0;
    Product::of(found.transposition_count % 2 == 1, power, (0..n).map(|k| a[(k, k)]))
        .store(members, 0);
    Ok(())
}
