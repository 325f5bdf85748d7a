//! Interpolation and spreading, a [`tile`] of the grid at a time.
//!
//! A task takes the tiles along the last axis, or one tile if there is only one axis. Spreading adds to points beyond a
//! tile, so tasks have colours, and those that run together never touch.

#![expect(unsafe_code, reason = "tasks write to interleaved parts of one array")]

mod tile;

use std::marker::PhantomData;
use std::ops::Range;

use tercet_core::contracts::{Samples, Spread};
use tercet_core::{Call, Result, View, ViewMut};
use tile::Tiling;

use crate::Cpu;
use crate::pack::Lane;
use crate::scratch::Scratch;
use crate::tuning::NANOS_A_TAP;

/// An array of which each task takes its own parts.
#[derive(Clone, Copy)]
struct Shared<'a, R>(*mut R, usize, PhantomData<&'a mut [R]>);

// SAFETY: only `part` follows the pointer, and its caller keeps the threads apart.
unsafe impl<R: Send> Sync for Shared<'_, R> {}

impl<'a, R> Shared<'a, R> {
    fn new(array: &'a mut [R]) -> Self {
        Self(array.as_mut_ptr(), array.len(), PhantomData)
    }

    /// # Safety
    ///
    /// Nothing else may use these elements while the result lives.
    #[inline(always)]
    unsafe fn part(self, first: usize, len: usize) -> &'a mut [R] {
        assert!(first + len <= self.1);
        // SAFETY: they are in the array, and the caller has them alone.
        unsafe { std::slice::from_raw_parts_mut(self.0.add(first), len) }
    }
}

/// The tiles of a task, if they have samples.
fn tasks(samples: &Samples) -> impl Iterator<Item = Range<usize>> {
    let len = match *samples.grid() {
        [_, .., last] => last.div_ceil(samples.side()),
        _ => 1,
    };
    let all = (0..samples.tiles()).step_by(len).map(move |first| first..first + len);
    all.filter(|tiles| !samples.in_tiles(tiles.clone()).is_empty())
}

/// The colours along one axis.
const COLOURS: usize = 4;

/// Along an axis a tile reaches no further than the next, so two colours alternate. The last two may reach round to
/// the first, and then have colours of their own.
fn colour(samples: &Samples, tile: usize) -> usize {
    let (grid, side) = (samples.grid(), samples.side());
    let along = |(&n, corner): (&usize, usize)| {
        corner / side % 2 + 2 * usize::from(corner + side + samples.taps().width - 1 > n)
    };
    let axes = grid.iter().zip(samples.corner(tile)).take((grid.len() - 1).max(1));
    axes.map(along).fold(0, |colour, own| COLOURS * colour + own)
}

fn nanos(samples: &Samples) -> f64 {
    let taps = samples.taps().width.pow(samples.grid().len() as u32) + 32;
    (samples.order().len() * taps) as f64 * NANOS_A_TAP
}

impl<R: Lane> Spread<R> for Cpu {
    fn interpolate(
        &self,
        call: &Call<'_>,
        samples: &Samples,
        grids: View<'_, R>,
        values: ViewMut<'_, R>,
    ) -> Result<()> {
        let (tiling, grids) = (Tiling::<R>::of(samples)?, grids.as_slice()?);
        let values = values.into_slice()?.chunks_mut(2 * samples.order().len());
        for (grid, values) in grids.chunks(2 * tiling.points).zip(values) {
            let values = Shared::new(values);
            self.pool.run(call, nanos(samples), tiling.tasks.iter(), |tiles| {
                let mut copy = Scratch::new(tiling.len(), R::of(0.0));
                tiling.clear_margins(&mut copy);
                for tile in
                    tiles.clone().filter(|&tile| !samples.in_tiles(tile..tile + 1).is_empty())
                {
                    tiling.for_each_run(samples, tile, |from, to, len| {
                        copy[to..][..len].copy_from_slice(&grid[from..][..len]);
                    });
                    // SAFETY: a tile is in one task, so no other has its samples.
                    unsafe { tiling.interpolate(self.level, call, samples, tile, &copy, values) }?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    fn spread(
        &self,
        call: &Call<'_>,
        samples: &Samples,
        values: View<'_, R>,
        grids: ViewMut<'_, R>,
    ) -> Result<()> {
        let (tiling, values) = (Tiling::<R>::of(samples)?, values.as_slice()?);
        let grids = grids.into_slice()?.chunks_mut(2 * tiling.points);
        for (values, grid) in values.chunks(2 * samples.order().len()).zip(grids) {
            let grid = Shared::new(grid);
            let is_alike = |a: &Range<usize>, b: &Range<usize>| {
                colour(samples, a.start) == colour(samples, b.start)
            };
            for alike in tiling.tasks.chunk_by(is_alike) {
                let share = nanos(samples) * alike.len() as f64 / tiling.tasks.len() as f64;
                self.pool.run(call, share, alike.iter(), |tiles| {
                    let mut sums = Scratch::new(tiling.len(), R::of(0.0));
                    for tile in
                        tiles.clone().filter(|&tile| !samples.in_tiles(tile..tile + 1).is_empty())
                    {
                        sums.fill(R::of(0.0));
                        tiling.spread(self.level, call, samples, tile, values, &mut sums)?;
                        tiling.for_each_run(samples, tile, |to, from, len| {
                            // SAFETY: no other task of this colour touches these points.
                            let points = unsafe { grid.part(to, len) };
                            points
                                .iter_mut()
                                .zip(&sums[from..])
                                .for_each(|(point, &sum)| *point += sum);
                        });
                    }
                    Ok(())
                })?;
            }
        }
        Ok(())
    }
}

#[test]
fn tasks_of_one_colour_touch_no_point_together() {
    use tercet_core::contracts::Taps;

    for (n, width) in (16..70).flat_map(|n| [3, 9, 16].map(|width| (n, width))) {
        let taps = Taps { width, coefficients: vec![1.0; width] };
        let samples = Samples::new(&[n, 33, 16], taps, &[], false).unwrap();
        let tiling = Tiling::<f64>::of(&samples).unwrap();
        let mut owners = vec![[None; COLOURS * COLOURS]; tiling.points];
        for tile in 0..samples.tiles() {
            tiling.for_each_run(&samples, tile, |first, _, _| {
                let owner = owners[first / 2][colour(&samples, tile)].replace(tile);
                assert!(owner.is_none_or(|owner| owner == tile), "{n} points, {width} taps");
            });
        }
    }
}
