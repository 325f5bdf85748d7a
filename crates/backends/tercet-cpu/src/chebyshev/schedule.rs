//! The order in which rows take their steps, and how threads share them.
//!
//! The levels are cut into segments. In the first phase each segment goes as far as it can alone,
//! which is one level less at each cut for each step. The second phase fills in the triangles that
//! this leaves around the cuts.
//!
//! ```text
//! step 2   a a a a x x x x b b b b
//! step 1   a a a a a x x b b b b b
//! step 0   a a a a a a b b b b b b
//! ```
//!
//! Where levels are too few or too wide for that, a round is one step, and any rows are a task.

use std::ops::Range;

use tercet_core::Result;

use crate::tuning::{BAND_BYTES, MAX_BAND_STEPS, ROWS_IN_A_SUM, SEGMENTS_A_THREAD};

pub struct Schedule {
    /// The first row of each block, over which one partial sum runs, and then the end.
    blocks: Vec<usize>,
    /// The first block of each level, and then the end.
    levels: Vec<usize>,
    /// The first level of each segment, and then the end.
    cuts: Vec<usize>,
    depth: usize,
}

impl Schedule {
    /// For the levels that start before `rows`, where a row takes `row_bytes` of cache.
    pub fn new(
        levels: &[usize],
        rows: usize,
        row_bytes: usize,
        threads: usize,
        steps: usize,
    ) -> Self {
        let levels = &levels[..=levels.partition_point(|&first| first < rows)];
        let (mut blocks, mut firsts) = (Vec::new(), Vec::new());
        for level in levels.windows(2) {
            firsts.push(blocks.len());
            blocks.extend((level[0]..level[1]).step_by(ROWS_IN_A_SUM));
        }
        firsts.push(blocks.len());
        blocks.extend(levels.last());

        // The width of the level that an average row is in.
        let squares: f64 =
            levels.windows(2).map(|level| ((level[1] - level[0]) as f64).powi(2)).sum();
        let fitting = BAND_BYTES as f64 * rows as f64 / (squares * row_bytes as f64);
        let mut depth = (fitting as usize).saturating_sub(2).min(MAX_BAND_STEPS).min(steps);
        let spare = (levels.len() / (8 * depth.max(1) * threads)).clamp(1, SEGMENTS_A_THREAD);
        let mut cuts = even_cuts(levels, if threads > 1 { threads * spare } else { 1 });
        if threads > 1 {
            // Triangles on either side of a segment must not touch.
            let narrowest = cuts.windows(2).map(|cut| cut[1] - cut[0]).min().unwrap_or(0);
            depth = depth.min(narrowest / 2);
        }
        if depth < 2 {
            firsts = (0..blocks.len()).collect();
            cuts = even_cuts(&blocks, threads * SEGMENTS_A_THREAD);
        }
        // Rounds of equal depth leave no short one at the end.
        let depth = steps.div_ceil(steps.div_ceil(depth.max(1)).max(1)).max(1);
        Self { blocks, levels: firsts, cuts, depth }
    }

    /// The most steps in a round.
    pub fn depth(&self) -> usize {
        self.depth
    }

    pub fn blocks(&self) -> usize {
        self.blocks.len() - 1
    }

    /// The number of tasks in each phase of a round.
    pub fn phases(&self) -> [usize; 2] {
        let segments = self.cuts.len() - 1;
        [segments, if self.depth > 1 { segments - 1 } else { 0 }]
    }

    /// Visits a task's steps, blocks and rows, each after all that it depends on.
    pub fn walk(
        &self,
        phase: usize,
        task: usize,
        depth: usize,
        mut visit: impl FnMut(usize, usize, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let (start, end, last) = (self.cuts[task], self.cuts[task + 1], self.levels.len() - 1);
        let span = |step: usize| match phase {
            0 => start + step * usize::from(start > 0)..end - step * usize::from(end < last),
            _ => end - step..end + step,
        };
        let waves = if phase == 0 { start..end + depth } else { end..end + 2 * depth };
        for wave in waves {
            for step in (0..depth.min(wave + 1)).filter(|&step| span(step).contains(&(wave - step)))
            {
                for block in self.levels[wave - step]..self.levels[wave - step + 1] {
                    visit(step, block, self.blocks[block]..self.blocks[block + 1])?;
                }
            }
        }
        Ok(())
    }
}

/// The places in `firsts` that cut its rows into `pieces` of about equal size. Some may be empty.
fn even_cuts(firsts: &[usize], pieces: usize) -> Vec<usize> {
    let rows = firsts[firsts.len() - 1];
    (0..=pieces)
        .map(|piece| firsts.partition_point(|&first| first < rows * piece / pieces))
        .collect()
}

#[test]
fn no_task_runs_ahead_of_its_neighbours_or_touches_another() {
    for (count, threads, steps) in [1, 2, 5, 9, 40, 300]
        .into_iter()
        .flat_map(|count| [1, 2, 3, 8].map(|threads| (count, threads)))
        .flat_map(|(count, threads)| [1, 2, 7, 32].map(|steps| (count, threads, steps)))
    {
        let levels: Vec<usize> = (0..=count).map(|level| level * 700 + level * level).collect();
        let level_of = |row| levels.partition_point(|&first| first <= row) - 1;
        let schedule = Schedule::new(&levels, levels[count], 100, threads, steps);
        let near = |block: usize| {
            let own = level_of(schedule.blocks[block]);
            let (blocks, level_of) = (&schedule.blocks, &level_of);
            (0..schedule.blocks()).filter(move |&other| level_of(blocks[other]).abs_diff(own) <= 1)
        };
        let near: Vec<Vec<usize>> =
            (0..schedule.blocks()).map(|block| near(block).collect()).collect();
        let mut taken = vec![0; schedule.blocks()];
        for (phase, tasks) in schedule.phases().into_iter().enumerate() {
            // For each vector and block, the task that writes it, and those that read it.
            let mut writer = vec![[None; 2]; taken.len()];
            let mut reads = Vec::new();
            for task in 0..tasks {
                let check = |step: usize, block: usize, _| {
                    assert_eq!(taken[block], step);
                    for &other in &near[block] {
                        assert!(taken[other] == step || taken[other] == step + 1);
                        reads.push((other, step % 2, task));
                    }
                    assert!(
                        writer[block][1 - step % 2].replace(task).is_none_or(|own| own == task)
                    );
                    taken[block] += 1;
                    Ok(())
                };
                schedule.walk(phase, task, schedule.depth(), check).unwrap();
            }
            assert!(
                reads
                    .iter()
                    .all(|&(block, vector, task)| writer[block][vector]
                        .is_none_or(|own| own == task))
            );
        }
        assert!(taken.iter().all(|&steps| steps == schedule.depth()));
    }
}
