//! Moves the rows of an array into packs, along the lanes or one to a lane, and back.

use fearless_simd::prelude::*;

use crate::pack::{Element, Lane, MAX_LANES, Pack, Part, RealOf, Vector, constant};
use crate::strided::{Source, Target};

/// At most one row for each lane.
#[derive(Clone, Copy)]
pub struct Rows {
    /// The first real number of the first.
    pub start: usize,
    pub count: usize,
    /// Elements in each.
    pub len: usize,
    /// Real numbers from one to the next.
    pub pitch: usize,
}

impl Rows {
    /// From row `first` of the `total` that follow one another from position 0.
    #[inline(always)]
    pub fn of<S: Simd, T: Element>(first: usize, total: usize, len: usize) -> Self {
        let pitch = len * T::DTYPE.parts();
        Self { start: first * pitch, count: Pack::<S, T>::LANES.min(total - first), len, pitch }
    }
}

/// Up to a pack of consecutive elements from element `at`, and then zeros.
#[inline(always)]
pub fn load_pack<S: Simd, T: Element>(
    simd: S,
    source: Source<'_, RealOf<T>>,
    at: usize,
    count: usize,
) -> Pack<S, T> {
    if !T::DTYPE.is_complex() {
        return Pack::from_real(source.load_some(simd, at, count));
    }
    let lanes = Pack::<S, T>::LANES;
    let second = source.load_some(simd, 2 * at + lanes, (2 * count).saturating_sub(lanes));
    let (re, im) = source.load_some(simd, 2 * at, 2 * count).deinterleave(second);
    Pack::new(re, im)
}

/// Writes the first `count` lanes, or all.
#[inline(always)]
pub fn store_pack<S: Simd, T: Element>(
    target: Target<'_, RealOf<T>>,
    at: usize,
    count: usize,
    pack: Pack<S, T>,
) {
    if !T::DTYPE.is_complex() {
        return target.store_some::<S>(at, count, pack.re());
    }
    let (lanes, (first, second)) = (Pack::<S, T>::LANES, pack.re().interleave(pack.im()));
    target.store_some::<S>(2 * at, 2 * count, first);
    target.store_some::<S>(2 * at + lanes, (2 * count).saturating_sub(lanes), second);
}

pub type Square<S, R> = [Vector<S, R>; MAX_LANES];

/// Transposes as many vectors as there are lanes, by a perfect shuffle for each halving.
#[inline(always)]
pub fn transpose<S: Simd, R: Lane>(square: &mut Square<S, R>) {
    let lanes = Vector::<S, R>::LEN;
    macro_rules! rounds {
        ($($least:literal)*) => {$(
            if lanes >= $least {
                let before = *square;
                for i in 0..lanes / 2 {
                    (square[2 * i], square[2 * i + 1]) = before[i].interleave(before[i + lanes / 2]);
                }
            }
        )*};
    }
    rounds!(2 4 8 16);
}

/// Gives `place` each index within a row, and the pack of those elements. Spare lanes repeat the
/// last row, and an index may come twice.
#[inline(always)]
pub fn load_rows<S: Simd, T: Element>(
    simd: S,
    source: Source<'_, RealOf<T>>,
    rows: Rows,
    mut place: impl FnMut(usize, Pack<S, T>),
) {
    let (lanes, parts) = (Pack::<S, T>::LANES, T::DTYPE.parts());
    let (reals, zero) = (rows.len * parts, constant::<S, RealOf<T>>(simd, 0.0));
    if reals < lanes {
        for index in 0..rows.len {
            let mut pack = [zero; 2];
            for lane in 0..lanes {
                let at = rows.start + lane.min(rows.count - 1) * rows.pitch + index * parts;
                for part in 0..parts {
                    pack[part][lane] = source.get(at + part);
                }
            }
            place(index, Pack::new(pack[0], pack[1]));
        }
        return;
    }
    for block in 0..reals.div_ceil(lanes) {
        let (first, mut square) = ((block * lanes).min(reals - lanes), [zero; MAX_LANES]);
        if rows.count == lanes {
            source.load_spaced(simd, rows.start + first, rows.pitch, &mut square[..lanes]);
        } else {
            for lane in 0..lanes {
                square[lane] =
                    source.load(simd, rows.start + lane.min(rows.count - 1) * rows.pitch + first);
            }
        }
        if rows.pitch == reals {
            source.prefetch(rows.start + lanes * (reals + block * lanes), lanes * lanes);
        }
        transpose::<S, RealOf<T>>(&mut square);
        for j in 0..lanes / parts {
            place(first / parts + j, Pack::new(square[j * parts], square[j * parts + parts - 1]));
        }
    }
}

/// Writes the pack that `take` gives for each index within a row.
#[inline(always)]
pub fn store_rows<S: Simd, T: Element>(
    simd: S,
    target: Target<'_, RealOf<T>>,
    rows: Rows,
    mut take: impl FnMut(usize) -> Pack<S, T>,
) {
    let (lanes, parts) = (Pack::<S, T>::LANES, T::DTYPE.parts());
    let (reals, zero) = (rows.len * parts, constant::<S, RealOf<T>>(simd, 0.0));
    if reals < lanes {
        for index in 0..rows.len {
            let pack = take(index);
            let pack: [Part<S, T>; 2] = [pack.re(), pack.im()];
            for lane in 0..rows.count {
                for part in 0..parts {
                    target.set(
                        rows.start + lane * rows.pitch + index * parts + part,
                        pack[part][lane],
                    );
                }
            }
        }
        return;
    }
    for block in 0..reals.div_ceil(lanes) {
        let (first, mut square) = ((block * lanes).min(reals - lanes), [zero; MAX_LANES]);
        for j in 0..lanes / parts {
            let pack = take(first / parts + j);
            (square[j * parts + parts - 1], square[j * parts]) = (pack.im(), pack.re());
        }
        if rows.pitch == reals {
            target.prefetch(rows.start + lanes * (reals + block * lanes), lanes * lanes);
        }
        transpose::<S, RealOf<T>>(&mut square);
        if rows.count == lanes {
            target.store_spaced::<S>(rows.start + first, rows.pitch, &square[..lanes]);
            continue;
        }
        for lane in 0..lanes {
            if lane < rows.count {
                target.store::<S>(rows.start + lane * rows.pitch + first, square[lane]);
            }
        }
    }
}
