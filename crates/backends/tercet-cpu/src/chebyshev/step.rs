//! One step on some rows: the product, the recurrence and both inner products in one pass.

#![expect(unsafe_code, reason = "tasks share the vectors, and a schedule keeps them apart")]

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use fearless_simd::prelude::*;
use tercet_core::contracts::{Pattern, Recurrence};
use tercet_core::{Complex64, Result};

use crate::SimdLevel;
use crate::level::dispatch;
use crate::narrow::{BLOCK, Column, Narrow};
use crate::pack::Lane;

/// A recurrence's arrays, with their lengths checked.
pub struct Stepper<'a, R> {
    level: SimdLevel,
    pattern: &'a Pattern,
    narrow: Option<Arc<Narrow>>,
    values: &'a [R],
    is_complex: bool,
    diagonal: &'a [R],
    vectors: [*mut R; 2],
    series: Option<(&'a [Complex64], *mut R)>,
    groups: usize,
    lanes: usize,
    first: usize,
    reach: &'a [usize],
}

/// The steps from `start` on, for threads to share.
pub struct Round<'a, R> {
    stepper: &'a Stepper<'a, R>,
    start: usize,
    /// Of shape `(steps, groups, blocks, 2, lanes)`.
    sums: *mut R,
    sums_len: usize,
    blocks: usize,
    borrow: PhantomData<&'a mut [R]>,
}

// SAFETY: only `step` follows the pointers, and its caller keeps the threads apart.
unsafe impl<R: Lane> Sync for Round<'_, R> {}

impl<'a, R: Lane> Stepper<'a, R> {
    pub fn new(level: SimdLevel, recurrence: Recurrence<'a, R>) -> Result<Self> {
        let Recurrence { matrix, values, diagonal, vectors: [even, odd], first, reach, series } =
            recurrence;
        let (pattern, groups, lanes) = (matrix.pattern(), even.shape()[0], even.shape()[2]);
        let start = |view: tercet_core::ViewMut<'a, R>| -> Result<*mut R> {
            let slice = view.into_slice()?;
            assert_eq!(slice.len(), groups * pattern.rows() * lanes);
            Ok(slice.as_mut_ptr())
        };
        let is_complex = values.shape()[1] == 2;
        let (values, diagonal) = (values.as_slice()?, diagonal.as_slice()?);
        assert_eq!(values.len(), pattern.indices().len() << usize::from(is_complex));
        assert_eq!(diagonal.len(), pattern.rows());
        let series = match series {
            Some((coefficients, sum)) => Some((coefficients, start(sum)?)),
            None => None,
        };
        let vectors = [start(even)?, start(odd)?];
        Ok(Self {
            level,
            pattern,
            narrow: Narrow::of(pattern)?,
            values,
            is_complex,
            diagonal,
            vectors,
            series,
            groups,
            lanes,
            first,
            reach,
        })
    }

    pub fn round<'b>(&'b mut self, start: usize, blocks: usize, sums: &'b mut [R]) -> Round<'b, R> {
        let (sums, sums_len) = (sums.as_mut_ptr(), sums.len());
        Round { stepper: self, start, sums, sums_len, blocks, borrow: PhantomData }
    }
}

/// One group's vectors in one step.
#[derive(Clone, Copy)]
struct Step<'a, R> {
    pattern: &'a Pattern,
    narrow: Option<&'a Narrow>,
    values: &'a [R],
    diagonal: &'a [R],
    current: *const R,
    /// Holds `vₖ₋₁`, and gets `vₖ₊₁`.
    other: *mut R,
    factor: R,
}

impl<R: Lane> Round<'_, R> {
    /// Takes a step on the rows of a block.
    ///
    /// # Safety
    ///
    /// Meanwhile no other thread may use this step's block, touch these rows of the vector that it
    /// writes, or write the rows of the other vector that they refer to.
    pub unsafe fn step(&self, group: usize, step: usize, block: usize, rows: Range<usize>) {
        let &Stepper { level, pattern, values, diagonal, vectors, groups, lanes, .. } =
            self.stepper;
        let (k, shift) = (self.stepper.first + self.start + step, group * pattern.rows() * lanes);
        let at = ((step * groups + group) * self.blocks + block) * 2 * lanes;
        assert!(group < groups && rows.end <= pattern.rows() && at + 2 * lanes <= self.sums_len);
        let rows = rows.start..rows.end.min(self.stepper.reach[self.start + step]).max(rows.start);
        let (current, other) =
            (vectors[k % 2].wrapping_add(shift), vectors[1 - k % 2].wrapping_add(shift));
        let factor = R::of(if k == 0 { 1.0 } else { 2.0 });
        let narrow = self.stepper.narrow.as_deref();
        let work = Step { pattern, narrow, values, diagonal, current, other, factor };
        // SAFETY: the range was checked above, and belongs to this step's block.
        let sums = unsafe { std::slice::from_raw_parts_mut(self.sums.add(at), 2 * lanes) };
        if self.stepper.is_complex {
            dispatch!(level.token, simd => work.any_width::<_, true>(simd, rows.clone(), sums));
        } else {
            dispatch!(level.token, simd => work.any_width::<_, false>(simd, rows.clone(), sums));
        }
        if let Some((coefficients, sum)) = self.stepper.series {
            let (first, len) = (rows.start * lanes, rows.len() * lanes);
            // SAFETY: the rows are in range, and are this task's to write.
            let (terms, sum) = unsafe {
                let terms = std::slice::from_raw_parts(current.add(first), len);
                (terms, std::slice::from_raw_parts_mut(sum.add(shift + first), len))
            };
            let c = coefficients[self.start + step];
            dispatch!(level.token, _simd => add_terms([R::of(c.re), R::of(c.im)], terms, sum));
        }
    }
}

#[inline(always)]
fn add_terms<R: Lane>([re, im]: [R; 2], terms: &[R], sum: &mut [R]) {
    for (sum, &[x, y]) in sum.as_chunks_mut::<2>().0.iter_mut().zip(terms.as_chunks().0) {
        *sum = [sum[0] + (re * x - im * y), sum[1] + (re * y + im * x)];
    }
}

impl<R: Lane> Step<'_, R> {
    #[inline(always)]
    fn any_width<S: Simd, const COMPLEX: bool>(self, simd: S, rows: Range<usize>, sums: &mut [R]) {
        match size_of_val(sums) / 2 {
            16 => self.rows::<S, R::Bytes16<S>, 1, COMPLEX>(simd, rows, sums),
            32 => self.rows::<S, R::Bytes32<S>, 1, COMPLEX>(simd, rows, sums),
            64 => self.rows::<S, R::Bytes64<S>, 1, COMPLEX>(simd, rows, sums),
            _ => self.rows::<S, R::Bytes64<S>, 2, COMPLEX>(simd, rows, sums),
        }
    }

    /// A site is `N` vectors of type `V`.
    #[inline(always)]
    fn rows<S: Simd, V: SimdFloat<S, Element = R>, const N: usize, const COMPLEX: bool>(
        self,
        simd: S,
        rows: Range<usize>,
        sums: &mut [R],
    ) {
        assert_eq!(sums.len(), 2 * N * V::LEN);
        let (mut totals, mut first) = ([[V::splat(simd, R::of(0.0)); N]; 2], rows.start);
        while first < rows.end {
            let block = first..rows.end.min((first + 1).next_multiple_of(BLOCK));
            let around = self.narrow.and_then(|narrow| narrow.around(first));
            first = block.end;
            totals = match around {
                Some(columns) => self.block::<S, V, _, N, COMPLEX>(simd, columns, block, totals),
                None => {
                    let columns = (0, self.pattern.indices());
                    self.block::<S, V, _, N, COMPLEX>(simd, columns, block, totals)
                }
            };
        }
        for (total, slots) in totals.as_flattened().iter().zip(sums.chunks_exact_mut(V::LEN)) {
            total.store_slice(slots);
        }
    }

    /// Rows whose columns count from one base. It carries on the two inner products.
    #[inline(always)]
    fn block<
        S: Simd,
        V: SimdFloat<S, Element = R>,
        I: Column,
        const N: usize,
        const COMPLEX: bool,
    >(
        self,
        simd: S,
        (base, indices): (usize, &[I]),
        rows: Range<usize>,
        [mut squares, mut products]: [[V; N]; 2],
    ) -> [[V; N]; 2] {
        let (zero, factor) = (V::splat(simd, R::of(0.0)), V::splat(simd, self.factor));
        let signs = V::from_fn(simd, |lane| R::of(if lane % 2 == 0 { -1.0 } else { 1.0 }));
        let offsets = &self.pattern.offsets()[rows.start..];
        let near = self.current.wrapping_add(base * N * V::LEN);
        let mut k = offsets[0] as usize;
        for ((row, &end), &energy) in rows.clone().zip(&offsets[1..]).zip(&self.diagonal[rows]) {
            // SAFETY: `Pattern` keeps entries and columns in range, `Stepper::new` has checked the
            // arrays' lengths against it, and the caller of `step` keeps other threads away.
            unsafe {
                let own = load::<S, V, N>(simd, self.current, row);
                let (mut by_real, mut by_imaginary) = (own, [zero; N]);
                for part in 0..N {
                    by_real[part] *= energy;
                }
                macro_rules! add_entries {
                    ($count:expr) => {
                        for k in k..k + $count {
                            let x = load::<S, V, N>(simd, near, indices.get_unchecked(k).get());
                            let value = self.values.as_ptr().add(k << usize::from(COMPLEX));
                            for part in 0..N {
                                by_real[part] =
                                    x[part].mul_add(V::splat(simd, *value), by_real[part]);
                                if COMPLEX {
                                    let im = V::splat(simd, *value.add(1));
                                    by_imaginary[part] = x[part].mul_add(im, by_imaginary[part]);
                                }
                            }
                        }
                    };
                }
                // On a honeycomb or a square lattice, a loop's own instructions would be a third of a row's.
                match end as usize - k {
                    3 => add_entries!(3),
                    4 => add_entries!(4),
                    count => add_entries!(count),
                }
                k = end as usize;
                let previous = load::<S, V, N>(simd, self.other, row);
                for part in 0..N {
                    let mut applied = by_real[part];
                    if COMPLEX {
                        let swapped = V::from_fn(
                            simd,
                            #[inline(always)]
                            |lane| by_imaginary[part][lane ^ 1],
                        );
                        applied = swapped.mul_add(signs, applied);
                    }
                    let next = applied.mul_sub(factor, previous[part]);
                    squares[part] = own[part].mul_add(own[part], squares[part]);
                    products[part] = next.mul_add(own[part], products[part]);
                    let place = self.other.add((row * N + part) * V::LEN);
                    next.store_slice(std::slice::from_raw_parts_mut(place, V::LEN));
                }
            }
        }
        [squares, products]
    }
}

/// # Safety
///
/// `vector` must hold that site, and no other thread may be writing it.
#[inline(always)]
unsafe fn load<S: Simd, V: SimdBase<S>, const N: usize>(
    simd: S,
    vector: *const V::Element,
    site: usize,
) -> [V; N] {
    // SAFETY: as the caller promises.
    let site = unsafe { std::slice::from_raw_parts(vector.add(site * N * V::LEN), N * V::LEN) };
    let mut parts = [V::from_slice(simd, &site[..V::LEN]); N];
    for part in 1..N {
        parts[part] = V::from_slice(simd, &site[part * V::LEN..][..V::LEN]);
    }
    parts
}
