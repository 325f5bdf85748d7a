//! Divides by the columns of one panel. Several vectors go at once, one in each lane, and a lone one fills the lanes with
//! its rows.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use tercet_core::prefetch;

use super::ordering::Panel;
use crate::pack::{Element, Pack};
use crate::strided::{Source, ends};
use crate::transpose::{load_pack, store_pack};
use crate::tuning::FACTOR_BYTES_AHEAD;

/// Columns that share a pass over a panel's part of the vector.
const ABREAST: usize = 4;

/// Calls a method of a strip with the number of its columns.
macro_rules! by_count {
    ($strip:expr, $method:ident($simd:ident, $x:ident)) => {{
        let strip = $strip;
        match strip.count {
            1 => strip.$method::<S, V, 1>($simd, $x),
            2 => strip.$method::<S, V, 2>($simd, $x),
            3 => strip.$method::<S, V, 3>($simd, $x),
            _ => strip.$method::<S, V, ABREAST>($simd, $x),
        }
    }};
}

/// An element of one vector, or of one in each lane.
pub trait Value<T>: Copy + 'static {
    /// `self − entry·other`
    fn less(self, entry: T, other: Self) -> Self;
    fn by(self, entry: T) -> Self;
    fn conjugated(self) -> Self;
    fn lane(&self, lane: usize) -> T;
    fn set_lane(&mut self, lane: usize, value: T);
    /// The numbers, if they are those of one vector.
    fn as_lone(values: &mut [Self]) -> Option<&mut [T]>;
}

impl<T: Element> Value<T> for T {
    #[inline(always)]
    fn less(self, entry: T, other: Self) -> Self {
        self - entry * other
    }
    #[inline(always)]
    fn by(self, entry: T) -> Self {
        self * entry
    }
    #[inline(always)]
    fn conjugated(self) -> Self {
        self.conjugate()
    }
    #[inline(always)]
    fn lane(&self, _: usize) -> T {
        *self
    }
    #[inline(always)]
    fn set_lane(&mut self, _: usize, value: T) {
        *self = value;
    }
    #[inline(always)]
    fn as_lone(values: &mut [Self]) -> Option<&mut [T]> {
        Some(values)
    }
}

impl<S: Simd, T: Element> Value<T> for Pack<S, T> {
    #[inline(always)]
    fn less(self, entry: T, other: Self) -> Self {
        self.sub_product(other, Self::splat(self.re().token(), entry))
    }
    #[inline(always)]
    fn by(self, entry: T) -> Self {
        self.times(Self::splat(self.re().token(), entry))
    }
    #[inline(always)]
    fn conjugated(self) -> Self {
        self.conj()
    }
    #[inline(always)]
    fn lane(&self, lane: usize) -> T {
        self.get(lane)
    }
    #[inline(always)]
    fn set_lane(&mut self, lane: usize, value: T) {
        self.set(lane, value);
    }
    #[inline(always)]
    fn as_lone(_: &mut [Self]) -> Option<&mut [T]> {
        None
    }
}

/// Divides by a panel of a factor, or by its transpose if `BACK`. `room` holds a column of any panel.
#[inline(always)]
pub fn divide<S: Simd, T: Element, V: Value<T>, const BACK: bool>(
    simd: S,
    (panel, factor): (&Panel<'_>, &[T]),
    x: &mut [V],
    room: &mut [V],
) {
    let (width, height) = (panel.columns.len(), panel.height());
    let entries = &factor[panel.entries.clone()];
    if width <= ABREAST {
        let own = panel.columns.clone();
        let strip = Strip { entries, height, count: width, own, below: panel.below };
        return if BACK {
            by_count!(strip, collect(simd, x))
        } else {
            by_count!(strip, subtract(simd, x))
        };
    }
    // Several strips use the same rows, which are brought together first.
    let near = &mut room[..height];
    near[..width].copy_from_slice(&x[panel.columns.clone()]);
    for (slot, &row) in near[width..].iter_mut().zip(panel.below) {
        *slot = x[row];
    }
    let strips = width.div_ceil(ABREAST);
    for index in 0..strips {
        let first = ABREAST * if BACK { strips - 1 - index } else { index };
        let (entries, count) = (&entries[first * (height + 1)..], ABREAST.min(width - first));
        let strip = Strip { entries, height, count, own: first..height, below: &[] };
        if BACK {
            by_count!(strip, collect(simd, near));
        } else {
            by_count!(strip, subtract(simd, near));
        }
    }
    x[panel.columns.clone()].copy_from_slice(&near[..width]);
    if !BACK {
        for (&value, &row) in near[width..].iter().zip(panel.below) {
            x[row] = value;
        }
    }
}

/// Up to [`ABREAST`] columns of a panel, from the first of their diagonal entries down.
struct Strip<'a, T> {
    entries: &'a [T],
    height: usize,
    count: usize,
    /// The rows that are consecutive in the vector, and the others.
    own: Range<usize>,
    below: &'a [usize],
}

impl<'a, T: Element> Strip<'a, T> {
    /// Some rows of its `K` columns.
    #[inline(always)]
    fn rows<const K: usize>(&self, first: usize, len: usize) -> [&'a [T]; K] {
        let mut columns = [&self.entries[first..][..len]; K];
        for k in 1..K {
            columns[k] = &self.entries[k * self.height + first..][..len];
        }
        columns
    }

    /// Asks for the factor at the pace at which `rows` use it. The processor cannot follow such short streams itself.
    #[inline(always)]
    fn look_ahead<const K: usize>(&self, direction: isize, rows: Range<usize>) {
        let distance = K * (self.height + rows.start) + FACTOR_BYTES_AHEAD / size_of::<T>();
        let place = self.entries.as_ptr().wrapping_offset(direction * distance as isize);
        prefetch::<false>(place, K * (rows.end - rows.start));
    }

    /// Finds its `K` elements, and takes their columns off the later ones.
    #[inline(always)]
    fn subtract<S: Simd, V: Value<T>, const K: usize>(&self, simd: S, x: &mut [V]) {
        let own = &mut x[self.own.clone()];
        let (columns, mut found) = (self.rows::<K>(0, own.len()), [own[0]; K]);
        for i in 1..K {
            found[i] = own[i];
            for k in 0..i {
                found[i] = found[i].less(columns[k][i], found[k]);
            }
            own[i] = found[i];
        }
        let (lanes, mut done) = (Pack::<S, T>::LANES, K);
        if let Some(numbers) = V::as_lone(own) {
            let (len, (old, new)) = (numbers.len(), ends(None, cast_slice_mut(numbers)));
            while done + lanes <= len {
                self.look_ahead::<K>(1, done..done + lanes);
                let mut value = load_pack::<S, T>(simd, old, done, lanes);
                for k in 0..K {
                    let entries = load_pack(simd, Source::new(cast_slice(columns[k])), done, lanes);
                    value = value.sub_product(entries, Pack::splat(simd, found[k].lane(0)));
                }
                store_pack(new, done, lanes, value);
                done += lanes;
            }
        }
        for i in done..own.len() {
            self.look_ahead::<K>(1, i..i + 1);
            let mut value = own[i];
            for k in 0..K {
                value = value.less(columns[k][i], found[k]);
            }
            own[i] = value;
        }
        let columns = self.rows::<K>(self.own.len(), self.below.len());
        for (i, &row) in self.below.iter().enumerate() {
            self.look_ahead::<K>(1, K + i..K + i + 1);
            let mut value = x[row];
            for k in 0..K {
                value = value.less(columns[k][i], found[k]);
            }
            x[row] = value;
        }
    }

    /// Finds its `K` elements from the later ones.
    #[inline(always)]
    fn collect<S: Simd, V: Value<T>, const K: usize>(&self, simd: S, x: &mut [V]) {
        let (columns, mut found) =
            (self.rows::<K>(self.own.len(), self.below.len()), [x[self.own.start]; K]);
        found.copy_from_slice(&x[self.own.start..][..K]);
        for (i, &row) in self.below.iter().enumerate() {
            self.look_ahead::<K>(-1, i..i + 1);
            for k in 0..K {
                found[k] = found[k].less(columns[k][i], x[row]);
            }
        }
        let own = &mut x[self.own.clone()];
        let (columns, lanes, mut left) =
            (self.rows::<K>(0, own.len()), Pack::<S, T>::LANES, own.len());
        // The first rows were found last, so they are used last.
        if let Some(numbers) = V::as_lone(own).filter(|numbers| numbers.len() >= K + lanes) {
            let (numbers, mut sums) = (Source::new(cast_slice(numbers)), [Pack::zero(simd); K]);
            while left >= K + lanes {
                self.look_ahead::<K>(-1, self.own.len() - left..self.own.len() - left + lanes);
                left -= lanes;
                let values = load_pack::<S, T>(simd, numbers, left, lanes);
                for k in 0..K {
                    let entries = load_pack(simd, Source::new(cast_slice(columns[k])), left, lanes);
                    sums[k] = sums[k].add_product(entries, values);
                }
            }
            for k in 0..K {
                let sum = T::from_parts(sums[k].re().reduce_sum(), sums[k].im().reduce_sum());
                found[k].set_lane(0, found[k].lane(0) - sum);
            }
        }
        for i in (K..left).rev() {
            self.look_ahead::<K>(-1, self.own.len() - i..self.own.len() - i + 1);
            for k in 0..K {
                found[k] = found[k].less(columns[k][i], own[i]);
            }
        }
        for i in (0..K).rev() {
            own[i] = found[i];
            for k in 0..i {
                found[k] = found[k].less(columns[k][i], found[i]);
            }
        }
    }
}
