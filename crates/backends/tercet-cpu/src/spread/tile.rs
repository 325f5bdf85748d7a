//! The samples of one tile, against a copy of the points that they touch. That copy stays in cache and has no wrap.
//!
//! A row of points is a whole number of vectors, and each weight stands twice, for the two parts of a number. The lanes
//! beyond the taps have the weight 0.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::prelude::*;
use tercet_core::contracts::{MAX_WIDTH, Samples};
use tercet_core::{Call, Result, prefetch};

use super::Shared;
use crate::SimdLevel;
use crate::level::dispatch;
use crate::pack::Lane;
use crate::scratch::Scratch;

/// The samples between two polls, in single and double precision. Only so many are spread into one plain sum, since the
/// rounding of a crowd of samples would add up.
const SAMPLES_IN_A_PIECE: [usize; 2] = [128, 2048];

/// The values lie in the order that they were given in, so they are asked for this many samples ahead.
const SAMPLES_AHEAD: usize = 16;

type Wide<S, R> = <R as Lane>::Bytes64<S>;

/// What the tiles of some samples share.
pub struct Tiling<R> {
    pub points: usize,
    /// The tiles of each task, by colour.
    pub tasks: Vec<Range<usize>>,
    width: usize,
    side: usize,
    /// The vectors that a sample touches in a row.
    vectors: usize,
    /// `(terms, vectors, lanes)`
    coefficients: Vec<R>,
    /// The numbers in a row of the copy, in a plane, and in all.
    sizes: [usize; 3],
}

/// Calls a method with the numbers of axes and of vectors as constants.
macro_rules! specialised {
    ($tiling:ident, $level:ident, $axes:expr, $method:ident $arguments:tt) => {
        specialised!(@each $tiling, $level, $axes, $method $arguments, 1 1, 1 2, 1 3, 1 4, 2 1, 2 2, 2 3, 2 4, 3 1, 3 2, 3 3, 3 4)
    };
    (@each $tiling:ident, $level:ident, $axes:expr, $method:ident $arguments:tt, $($d:literal $n:literal),*) => {
        match ($axes, $tiling.vectors) {
            $(($d, $n) if $n * 64 <= 2 * MAX_WIDTH * size_of::<R>() => {
                dispatch!($level.token, simd => Kernel::<_, R, $d, $n> { simd, tiling: $tiling }.$method $arguments)
            })*
            _ => unreachable!("samples have up to three axes, and few taps"),
        }
    };
}

impl<R: Lane> Tiling<R> {
    pub fn of(samples: &Samples) -> Result<Arc<Self>> {
        samples.cache.get((), || {
            let (taps, side, lanes) = (samples.taps(), samples.side(), 64 / size_of::<R>());
            let vectors = (2 * taps.width).div_ceil(lanes);
            let doubled = |term: &[f64]| {
                let at = |lane: usize| R::of(term.get(lane / 2).copied().unwrap_or(0.0));
                (0..vectors * lanes).map(at).collect::<Vec<_>>()
            };
            let rows =
                |axes: usize| if samples.grid().len() >= axes { side + taps.width - 1 } else { 1 };
            let row = 2 * side + vectors * lanes;
            let mut tasks: Vec<_> = super::tasks(samples).collect();
            tasks.sort_by_cached_key(|tiles| super::colour(samples, tiles.start));
            Ok(Self {
                points: samples.grid().iter().product(),
                tasks,
                width: taps.width,
                side,
                vectors,
                coefficients: taps.coefficients.chunks(taps.width).flat_map(doubled).collect(),
                sizes: [row, row * rows(2), row * rows(2) * rows(3)],
            })
        })
    }

    /// The numbers in a copy.
    pub fn len(&self) -> usize {
        self.sizes[2]
    }

    /// Visits each run of a tile's copy that is consecutive in the grid: its first number there and in the copy, and its
    /// length.
    pub fn for_each_run(
        &self,
        samples: &Samples,
        tile: usize,
        mut visit: impl FnMut(usize, usize, usize),
    ) {
        let (axes, [row, plane, all]) = (samples.grid().len(), self.sizes);
        let (mut grid, mut corner) = ([1; 3], [0; 3]);
        grid[3 - axes..].copy_from_slice(samples.grid());
        corner[3 - axes..].copy_from_slice(&samples.corner(tile)[..axes]);
        let reach = self.side + self.width - 1;
        for (i, own) in (0..grid[0]).cycle().skip(corner[0]).zip((0..all).step_by(plane)) {
            for (j, own) in (corner[1]..).zip((own..own + plane).step_by(row)) {
                let line = (i * grid[1] + if j < grid[1] { j } else { j % grid[1] }) * grid[2];
                let (mut k, mut done) = (corner[2], 0);
                while done < reach {
                    let len = (reach - done).min(grid[2] - k);
                    visit(2 * (line + k), own + 2 * done, 2 * len);
                    (k, done) = (0, done + len);
                }
            }
        }
    }

    /// Sets the numbers of a copy that no run covers to 0, since the spare lanes read them.
    pub fn clear_margins(&self, copy: &mut [R]) {
        let reach = 2 * (self.side + self.width - 1);
        copy.chunks_mut(self.sizes[0]).for_each(|row| row[reach..].fill(R::of(0.0)));
    }

    /// # Safety
    ///
    /// No other thread may use the values of this tile's samples.
    pub unsafe fn interpolate(
        &self,
        level: SimdLevel,
        call: &Call<'_>,
        samples: &Samples,
        tile: usize,
        copy: &[R],
        values: Shared<'_, R>,
    ) -> Result<()> {
        pieces::<R>(samples, tile).try_for_each(|some| {
            let tiling = self;
            // SAFETY: as the caller promises.
            unsafe {
                specialised!(
                    tiling,
                    level,
                    samples.grid().len(),
                    interpolate(samples, some.clone(), copy, values)
                );
            }
            call.poll()
        })
    }

    pub fn spread(
        &self,
        level: SimdLevel,
        call: &Call<'_>,
        samples: &Samples,
        tile: usize,
        values: &[R],
        sums: &mut [R],
    ) -> Result<()> {
        let is_crowded = pieces::<R>(samples, tile).nth(2).is_some();
        let mut totals = Scratch::new(if is_crowded { sums.len() } else { 0 }, R::of(0.0));
        totals.fill(R::of(0.0));
        for some in pieces::<R>(samples, tile) {
            let tiling = self;
            specialised!(
                tiling,
                level,
                samples.grid().len(),
                spread(samples, some.clone(), values, sums)
            );
            // What the total cannot take stays behind for the next piece, as in Kahan's sum.
            dispatch!(level.token, _ => for (total, sum) in totals.iter_mut().zip(&mut *sums) {
                let new = *total + *sum;
                (*total, *sum) = (new, *sum - (new - *total));
            });
            call.poll()?;
        }
        sums.iter_mut().zip(&totals[..]).for_each(|(sum, &total)| *sum += total);
        Ok(())
    }
}

fn pieces<R: Lane>(samples: &Samples, tile: usize) -> impl Iterator<Item = Range<usize>> {
    let Range { start, end } = samples.in_tiles(tile..tile + 1);
    let step = SAMPLES_IN_A_PIECE[usize::from(R::DTYPE.is_double())];
    (start..end).step_by(step).map(move |first| first..end.min(first + step))
}

/// For `D` axes, and `N` vectors in a row.
#[derive(Clone, Copy)]
struct Kernel<'a, S, R, const D: usize, const N: usize> {
    simd: S,
    tiling: &'a Tiling<R>,
}

/// Where a sample's points start in the copy, and their weights.
struct Footprint<S: Simd, R: Lane, const N: usize> {
    first: usize,
    /// On the axes before the last, doubled too.
    slow: [[R; 2 * MAX_WIDTH]; 2],
    fast: [Wide<S, R>; N],
}

impl<S: Simd, R: Lane, const D: usize, const N: usize> Kernel<'_, S, R, D, N> {
    const LANES: usize = 64 / size_of::<R>();

    #[inline(always)]
    fn splat(self, value: R) -> Wide<S, R> {
        Wide::<S, R>::splat(self.simd, value)
    }

    #[inline(always)]
    fn load(self, numbers: &[R], vector: usize) -> Wide<S, R> {
        Wide::<S, R>::from_slice(self.simd, &numbers[vector * Self::LANES..][..Self::LANES])
    }

    #[inline(always)]
    fn footprint(self) -> Footprint<S, R, N> {
        Footprint {
            first: 0,
            slow: [[R::of(1.0); 2 * MAX_WIDTH]; 2],
            fast: [self.splat(R::of(0.0)); N],
        }
    }

    /// The planes and the rows in each that a sample touches.
    #[inline(always)]
    fn extents(self) -> [usize; 2] {
        let width = self.tiling.width.min(MAX_WIDTH);
        [if D == 3 { width } else { 1 }, if D >= 2 { width } else { 1 }]
    }

    #[inline(always)]
    fn locate(self, places: &[f64; D], footprint: &mut Footprint<S, R, N>) {
        let (zero, [row, plane, _]) = (self.splat(R::of(0.0)), self.tiling.sizes);
        let (mut arguments, mut first) = ([zero; D], 0);
        for axis in 0..D {
            let cell = (places[axis] as i32).clamp(0, self.tiling.side as i32 - 1);
            arguments[axis] = self.splat(R::of(2.0 * (places[axis] - f64::from(cell)) - 1.0));
            first += cell as usize * [plane, row, 2][3 - D + axis];
        }
        let mut weights = [[zero; N]; D];
        for term in self.tiling.coefficients.chunks_exact(N * Self::LANES) {
            for vector in 0..N {
                let own = self.load(term, vector);
                for axis in 0..D {
                    weights[axis][vector] = weights[axis][vector].mul_add(arguments[axis], own);
                }
            }
        }
        for axis in 0..D - 1 {
            let slots = footprint.slow[3 - D + axis].chunks_exact_mut(Self::LANES);
            weights[axis].iter().zip(slots).for_each(|(own, slots)| own.store_slice(slots));
        }
        (footprint.first, footprint.fast) = (first, weights[D - 1]);
    }

    /// # Safety
    ///
    /// No other thread may use the values of these samples.
    #[inline(always)]
    unsafe fn interpolate(
        self,
        samples: &Samples,
        some: Range<usize>,
        copy: &[R],
        values: Shared<'_, R>,
    ) {
        let (zero, [row, plane, _], [planes, rows]) =
            (self.splat(R::of(0.0)), self.tiling.sizes, self.extents());
        let (places, order) = (samples.places().as_chunks::<D>().0, samples.order());
        let mut own = self.footprint();
        for sample in some {
            if let Some(&later) = order.get(sample + SAMPLES_AHEAD) {
                prefetch::<true>(values.0.wrapping_add(2 * later as usize), 1);
            }
            self.locate(&places[sample], &mut own);
            let mut sums = [zero; N];
            for i in 0..planes {
                let mut partial = [zero; N];
                for j in 0..rows {
                    let points = &copy[own.first + i * plane + j * row..][..N * Self::LANES];
                    let weight = self.splat(if D >= 2 { own.slow[1][2 * j] } else { R::of(1.0) });
                    for vector in 0..N {
                        partial[vector] =
                            self.load(points, vector).mul_add(weight, partial[vector]);
                    }
                }
                for vector in 0..N {
                    sums[vector] = match D {
                        3 => partial[vector].mul_add(self.splat(own.slow[0][2 * i]), sums[vector]),
                        _ => partial[vector],
                    };
                }
            }
            let mut total = sums[0] * own.fast[0];
            for vector in 1..N {
                total = sums[vector].mul_add(own.fast[vector], total);
            }
            let mut pairs = [[R::of(0.0); 2]; 8];
            total.store_slice(&mut pairs.as_flattened_mut()[..Self::LANES]);
            let mut count = Self::LANES / 2;
            while count > 1 {
                count /= 2;
                for at in 0..count {
                    pairs[at] =
                        [pairs[at][0] + pairs[at + count][0], pairs[at][1] + pairs[at + count][1]];
                }
            }
            // SAFETY: the order is a permutation, so this value is the sample's own.
            unsafe { values.part(2 * order[sample] as usize, 2) }.copy_from_slice(&pairs[0]);
        }
    }

    #[inline(always)]
    fn spread(self, samples: &Samples, some: Range<usize>, values: &[R], sums: &mut [R]) {
        let ([row, plane, _], [planes, rows]) = (self.tiling.sizes, self.extents());
        let (places, order) = (samples.places().as_chunks::<D>().0, samples.order());
        let (values, mut own) = (values.as_chunks::<2>().0, self.footprint());
        for sample in some {
            if let Some(&later) = order.get(sample + SAMPLES_AHEAD) {
                prefetch::<true>(values.as_ptr().wrapping_add(later as usize), 1);
            }
            self.locate(&places[sample], &mut own);
            let value = self.load([values[order[sample] as usize]; 8].as_flattened(), 0);
            for i in 0..planes {
                let value = if D == 3 { value * own.slow[0][2 * i] } else { value };
                let mut terms = own.fast;
                for vector in 0..N {
                    terms[vector] *= value;
                }
                for j in 0..rows {
                    let points = &mut sums[own.first + i * plane + j * row..][..N * Self::LANES];
                    let weight = self.splat(if D >= 2 { own.slow[1][2 * j] } else { R::of(1.0) });
                    for vector in 0..N {
                        let sum = terms[vector].mul_add(weight, self.load(points, vector));
                        sum.store_slice(&mut points[vector * Self::LANES..][..Self::LANES]);
                    }
                }
            }
        }
    }
}
