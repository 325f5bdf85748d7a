//! The transform between a sphere of coefficients and its grid.
//!
//! Only the columns along the first axis that meet the sphere are transformed. Then, plane by plane,
//! come the rows that meet its shadow, and last all columns of the plane. The lanes of the first two
//! stages both hold neighbouring rows, so packs pass from one to the other whole.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::prelude::*;
use tercet_core::contracts::{Sphere, Transform};
use tercet_core::{Cache, Call, Result, Scalar};

use super::butterfly::Z;
use super::lanes::{Strip, strip, strip_count};
use super::stages::Stages;
use super::{nanos_a_term, stages};
use crate::Cpu;
use crate::level::dispatch;
use crate::pack::{Lane, Pack, Vector, constant};
use crate::pool::items_in_a_task;
use crate::scratch::Scratch;
use crate::strided::{Shared, Source, Target};
use crate::transpose::{Rows, load_rows, store_rows};
use crate::tuning::FFT_NEAR_STRIP_BYTES;

/// A coefficient, and its place in a bundle.
struct Point {
    coefficient: usize,
    plane: u16,
    lane: u16,
}

/// Columns along the first axis, one in each lane: those of a group of rows, at one last index.
struct Bundle {
    last: usize,
    points: Range<usize>,
}

/// The sphere, arranged for one width of vector.
struct Shadow {
    /// The indices on the middle axis that occur.
    rows: Vec<usize>,
    /// The bundles of each group of as many rows as there are lanes.
    groups: Vec<Range<usize>>,
    bundles: Vec<Bundle>,
    points: Vec<Point>,
}

impl Shadow {
    fn new(sphere: &Sphere, lanes: usize) -> Self {
        let mut rows: Vec<_> = sphere.points.iter().map(|point| point[1]).collect();
        rows.sort_unstable();
        rows.dedup();
        let place = |(coefficient, &[plane, row, last]): (usize, &[usize; 3])| {
            let rank = rows.partition_point(|&other| other < row);
            (
                (rank / lanes, last),
                Point { coefficient, plane: plane as u16, lane: (rank % lanes) as u16 },
            )
        };
        let mut placed: Vec<_> = sphere.points.iter().enumerate().map(place).collect();
        placed.sort_by_key(|point| point.0);
        let (mut groups, mut bundles, mut start) = (Vec::new(), Vec::new(), 0);
        for group in placed.chunk_by(|a, b| a.0.0 == b.0.0) {
            let first = bundles.len();
            for points in group.chunk_by(|a, b| a.0 == b.0) {
                bundles.push(Bundle { last: points[0].0.1, points: start..start + points.len() });
                start += points.len();
            }
            groups.push(first..bundles.len());
        }
        Self { rows, groups, bundles, points: placed.into_iter().map(|point| point.1).collect() }
    }
}

/// Between the stages a band is `(planes, bundles)` packs, as real numbers.
pub(super) struct Pruning<R: Lane> {
    shadow: Arc<Shadow>,
    pub stages: [Arc<Stages<R>>; 3],
    lanes: usize,
}

/// Whether a transform is the inverse, and its scale.
pub(super) type Way<R> = (bool, R);

pub fn run<R: Lane>(
    cpu: &Cpu,
    call: &Call<'_>,
    Transform { inverse, scale, tables }: Transform<'_>,
    sphere: &Sphere,
    source: &[R],
    target: &mut [R],
) -> Result<()> {
    let (pruning, places) = (Pruning::new(cpu, sphere, tables)?, sphere.grid.iter().product());
    let (points, grid) = (2 * sphere.points.len(), 2 * places);
    let (read, written) = if inverse { (points, grid) } else { (grid, points) };
    let (bands, way) =
        (source.chunks(read).zip(target.chunks_mut(written)), (inverse, R::of(scale)));
    each_band(cpu, call, nanos_a_term(places) * places as f64, bands, |nanos, (source, target)| {
        pruning.band(cpu, call, nanos, way, source, target)
    })
}

/// Threads take whole bands while there are enough, and then share each one. `work` is told the time to share.
pub(super) fn each_band<Band: Send>(
    cpu: &Cpu,
    call: &Call<'_>,
    nanos: f64,
    mut bands: impl ExactSizeIterator<Item = Band> + Send,
    work: impl Fn(f64, Band) -> Result<()> + Sync,
) -> Result<()> {
    let whole = bands.len() - bands.len() % cpu.pool.threads_for(nanos * bands.len() as f64);
    cpu.pool.run(call, nanos * whole as f64, bands.by_ref().take(whole), |band| work(0.0, band))?;
    bands.try_for_each(|band| work(nanos, band))
}

impl<R: Lane> Pruning<R> {
    pub fn new(cpu: &Cpu, sphere: &Sphere, tables: &Cache) -> Result<Self> {
        let (lanes, [a, b, c]) = (cpu.level.lanes::<R>(), sphere.grid);
        Ok(Self {
            shadow: sphere.tables.get(lanes, || Ok(Shadow::new(sphere, lanes)))?,
            stages: [stages(tables, a)?, stages(tables, b)?, stages(tables, c)?],
            lanes,
        })
    }

    /// The real numbers of a plane between the stages. An odd count of packs spares the cache's sets.
    #[inline(always)]
    pub fn pitch(&self) -> usize {
        2 * self.lanes * (self.shadow.bundles.len() | 1)
    }

    /// The indices on the middle axis that occur.
    #[inline(always)]
    pub fn rows(&self) -> &[usize] {
        &self.shadow.rows
    }

    /// The real numbers from one of those rows of a plane to the next.
    #[inline(always)]
    pub fn row_pitch(&self) -> usize {
        2 * self.stages[2].len()
    }

    /// Lends room for a band between the stages, and tells how many planes make a task.
    pub fn with_room(&self, work: impl FnOnce(&mut [R], usize) -> Result<()>) -> Result<()> {
        let [planes, rows, last] = self.stages.each_ref().map(|stages| stages.len());
        let len = planes * self.pitch();
        let mut room = Scratch::large(len + 2 * self.lanes, R::of(0.0))?;
        let skipped = room.as_ptr().align_offset(self.lanes * size_of::<R>()).min(2 * self.lanes);
        let task = items_in_a_task(nanos_a_term(rows * last) * (rows * last) as f64, 1);
        work(&mut room[skipped..][..len], task)
    }

    fn band(
        &self,
        cpu: &Cpu,
        call: &Call<'_>,
        nanos: f64,
        way @ (inverse, _): Way<R>,
        source: &[R],
        target: &mut [R],
    ) -> Result<()> {
        let (plane, pitch) = (2 * self.stages[1].len() * self.stages[2].len(), self.pitch());
        self.with_room(|between, task| {
            if inverse {
                self.bundles(cpu, call, nanos, way, source, between)?;
                let tasks = between.chunks(task * pitch).zip(target.chunks_mut(task * plane));
                cpu.pool.run(call, nanos, tasks, |(between, grid)| {
                    dispatch!(cpu.level.token, simd => self.spread_planes(simd, between, grid));
                    Ok(())
                })
            } else {
                let tasks = source.chunks(task * plane).zip(between.chunks_mut(task * pitch));
                cpu.pool.run(call, nanos, tasks, |(grid, between)| {
                    dispatch!(cpu.level.token, simd => self.collect_planes(simd, grid, between));
                    Ok(())
                })?;
                self.bundles(cpu, call, nanos, way, between, target)
            }
        })
    }

    /// The stage along the first axis, which is about a sixth of the work.
    pub fn bundles(
        &self,
        cpu: &Cpu,
        call: &Call<'_>,
        nanos: f64,
        way: Way<R>,
        source: &[R],
        target: &mut [R],
    ) -> Result<()> {
        let (count, n) = (self.shadow.bundles.len(), self.stages[0].len());
        let task = items_in_a_task(nanos_a_term(n) * (n * self.lanes) as f64, 1);
        #[expect(unsafe_code, reason = "the bundles interleave")]
        // SAFETY: each bundle goes to one task, and has its own packs and its own coefficients.
        let shared = unsafe { Shared::new(Some(source), target) };
        cpu.pool.run(call, nanos / 6.0, (0..count).step_by(task), |first| {
            let bundles = first..count.min(first + task);
            dispatch!(cpu.level.token, simd => self.along_first_axis(simd, way, shared.ends(), bundles));
            Ok(())
        })
    }

    #[inline(always)]
    fn along_first_axis<S: Simd>(
        &self,
        simd: S,
        (inverse, scale): Way<R>,
        (source, target): (Source<'_, R>, Target<'_, R>),
        bundles: Range<usize>,
    ) {
        let (stages, pitch, zero) = (&self.stages[0], self.pitch(), Z::<S, R>::zero(simd));
        let (slots, mut line) = (stages.slots(inverse), Scratch::new(stages.len(), zero));
        let line = &mut *line;
        for index in bundles {
            let points = &self.shadow.points[self.shadow.bundles[index].points.clone()];
            let start = 2 * self.lanes * index;
            if inverse {
                line.fill(zero);
                for &Point { coefficient, plane, lane } in points {
                    let value = R::Pair::from_parts(
                        source.get(2 * coefficient),
                        source.get(2 * coefficient + 1),
                    );
                    line[slots[usize::from(plane)]].set(lane.into(), value.times(scale));
                }
                stages.run(simd, line);
                for (plane, &z) in line.iter().enumerate() {
                    store::<S, R>(target, start + plane * pitch, z);
                }
            } else {
                for (plane, &slot) in slots.iter().enumerate() {
                    line[slot] = load(simd, source, start + plane * pitch);
                }
                stages.run(simd, line);
                for &Point { coefficient, plane, lane } in points {
                    let value = line[usize::from(plane)].get(lane.into()).times(scale);
                    target.set(2 * coefficient, value.real());
                    target.set(2 * coefficient + 1, value.imag());
                }
            }
        }
    }

    /// The rows of a group, among those that occur.
    #[inline(always)]
    fn group_rows<S: Simd>(&self, group: usize) -> Rows {
        let (first, pitch) = (group * self.lanes, self.row_pitch());
        let rows = Rows::of::<S, R::Pair>(first, self.shadow.rows.len(), self.stages[2].len());
        Rows { start: first * pitch, pitch, ..rows }
    }

    /// The middle stage of a plane, from its bundles to the rows that occur.
    #[inline(always)]
    pub fn spread_rows<S: Simd>(
        &self,
        simd: S,
        between: &[R],
        rows: &mut [R],
        line: &mut [Z<S, R>],
    ) {
        let (across, shadow, lanes) = (&self.stages[2], &*self.shadow, Vector::<S, R>::LEN);
        for (group, bundles) in shadow.groups.iter().enumerate() {
            line[..across.len()].fill(Pack::zero(simd));
            for index in bundles.clone() {
                line[across.slots(true)[shadow.bundles[index].last]] =
                    load(simd, Source::new(between), 2 * lanes * index);
            }
            across.run(simd, line);
            store_rows(
                simd,
                Target::new(rows),
                self.group_rows::<S>(group),
                #[inline(always)]
                |term| line[term],
            );
        }
    }

    /// The way back.
    #[inline(always)]
    pub fn collect_rows<S: Simd>(
        &self,
        simd: S,
        rows: &[R],
        between: &mut [R],
        line: &mut [Z<S, R>],
    ) {
        let (across, shadow, lanes) = (&self.stages[2], &*self.shadow, Vector::<S, R>::LEN);
        for (group, bundles) in shadow.groups.iter().enumerate() {
            load_rows(
                simd,
                Source::new(rows),
                self.group_rows::<S>(group),
                #[inline(always)]
                |term, z| {
                    line[across.slots(false)[term]] = z;
                },
            );
            across.run(simd, line);
            for index in bundles.clone() {
                let z = line[shadow.bundles[index].last];
                store::<S, R>(Target::new(between), 2 * lanes * index, z);
            }
        }
    }

    /// The width of a strip of a plane, and room for its lines or for one row.
    #[inline(always)]
    fn room<S: Simd>(&self, simd: S) -> (usize, Scratch<Z<S, R>>) {
        let (rows, last) = (self.stages[1].len(), self.stages[2].len());
        let packs = (FFT_NEAR_STRIP_BYTES / (rows * size_of::<Z<S, R>>())).max(1);
        (packs * self.lanes, Scratch::new(last.max((packs + 1) * (rows + 1)), Pack::zero(simd)))
    }

    #[inline(always)]
    fn spread_planes<S: Simd>(&self, simd: S, between: &[R], grid: &mut [R]) {
        let ([_, down, across], shadow) = (&self.stages, &*self.shadow);
        let (n, last, lanes) = (down.len(), across.len(), Vector::<S, R>::LEN);
        let mut rows = Scratch::new(shadow.rows.len() * self.row_pitch(), R::of(0.0));
        let ((width, mut lines), zero) = (self.room(simd), Z::<S, R>::zero(simd));
        let (lines, one) = (&mut *lines, constant::<S, R>(simd, 1.0));
        for (between, plane) in between.chunks(self.pitch()).zip(grid.chunks_mut(2 * n * last)) {
            self.spread_rows(simd, between, &mut rows, lines);
            let (source, target) = (Source::new(&rows), Target::new(plane));
            for index in 0..strip_count(last, width, lanes) {
                let columns = strip(last, width, lanes, index);
                let strip = Strip { width: columns.len(), pitch: n + 1, gap: 0 };
                let lines = &mut lines[..columns.len().div_ceil(lanes) * (n + 1)];
                lines.fill(zero);
                for (rank, &row) in shadow.rows.iter().enumerate() {
                    let at = rank * self.row_pitch() + 2 * columns.start;
                    strip.load(simd, source, at, &mut lines[down.slots(true)[row]..]);
                }
                lines.chunks_mut(n + 1).for_each(|line| down.run(simd, line));
                for row in 0..n {
                    target.prefetch(2 * ((n + row) * last + columns.start), 2 * columns.len());
                    strip.store::<S, R>(
                        target,
                        2 * (row * last + columns.start),
                        &lines[row..],
                        one,
                    );
                }
            }
        }
    }

    #[inline(always)]
    fn collect_planes<S: Simd>(&self, simd: S, grid: &[R], between: &mut [R]) {
        let ([_, down, across], shadow) = (&self.stages, &*self.shadow);
        let (n, last, lanes) = (down.len(), across.len(), Vector::<S, R>::LEN);
        let mut rows = Scratch::new(shadow.rows.len() * self.row_pitch(), R::of(0.0));
        let (width, mut lines) = self.room(simd);
        let (lines, one) = (&mut *lines, constant::<S, R>(simd, 1.0));
        for (plane, between) in grid.chunks(2 * n * last).zip(between.chunks_mut(self.pitch())) {
            let (source, target) = (Source::new(plane), Target::new(&mut rows));
            for index in 0..strip_count(last, width, lanes) {
                let columns = strip(last, width, lanes, index);
                let strip = Strip { width: columns.len(), pitch: n + 1, gap: 0 };
                let lines = &mut lines[..columns.len().div_ceil(lanes) * (n + 1)];
                for (row, &slot) in down.slots(false).iter().enumerate() {
                    source.prefetch(2 * ((n + row) * last + columns.start), 2 * columns.len());
                    strip.load(simd, source, 2 * (row * last + columns.start), &mut lines[slot..]);
                }
                lines.chunks_mut(n + 1).for_each(|line| down.run(simd, line));
                for (rank, &row) in shadow.rows.iter().enumerate() {
                    strip.store::<S, R>(
                        target,
                        rank * self.row_pitch() + 2 * columns.start,
                        &lines[row..],
                        one,
                    );
                }
            }
            self.collect_rows(simd, &rows, between, lines);
        }
    }
}

#[inline(always)]
fn load<S: Simd, R: Lane>(simd: S, source: Source<'_, R>, at: usize) -> Z<S, R> {
    Pack::new(source.load(simd, at), source.load(simd, at + Vector::<S, R>::LEN))
}

#[inline(always)]
fn store<S: Simd, R: Lane>(target: Target<'_, R>, at: usize, z: Z<S, R>) {
    target.store::<S>(at, z.re());
    target.store::<S>(at + Vector::<S, R>::LEN, z.im());
}
