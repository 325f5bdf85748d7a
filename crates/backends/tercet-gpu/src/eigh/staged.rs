//! Matrices too large for one thread: reduce, iterate, rotate and finish.
//!
//! The QL iteration is sequential, so it takes one thread for each matrix and logs its rotations;
//! the other stages take one for each row or column. A stage works in workgroup memory where its
//! data are small, and otherwise in global memory, in as many launches as keep each one short.

use tercet_core::contracts::MAX_SWEEPS_PER_VALUE;
use tercet_core::{DType, Error, ErrorKind, Result};

use super::Diagonalisation;
use super::chunk::{Chunk, HEADER_BYTES, Steps};
use crate::device::Device;
use crate::shader::Shader;
use crate::tuning::{MAX_ITERATIONS_IN_A_STEP, NARROW_GROUP, TILE_GRANULE, WIDE_GROUP};

/// The rows of the table in `eigh_common.wgsl` that follow the tridiagonal.
const STATE_ROWS: usize = 4;

/// The threads that reduce one matrix.
fn team(order: usize) -> usize {
    order.next_power_of_two().min(WIDE_GROUP)
}

/// A thread's loop iterations in one step of the reduction, with `rest` rows and columns left.
fn reduction_iterations(order: usize, rest: usize) -> usize {
    rest.div_ceil(team(order)) * (2 * rest + 8) + 32
}

/// Those in loading a matrix.
fn loading_iterations(order: usize) -> usize {
    2 * order.div_ceil(team(order)) * (order + 2) + 4 * order + 32
}

impl Device {
    /// Refuses an order at which not even one matrix fits the device's limits.
    pub fn admit_order(&self, kernel: &str, dtype: DType, order: usize) -> Result<()> {
        let size = self.memory.stored(dtype).size();
        let bytes = order.saturating_mul(order).saturating_mul(size);
        if bytes.saturating_add(HEADER_BYTES + STATE_ROWS * size) > self.window_bytes()
            || order > self.max_threads(NARROW_GROUP)
        {
            return Err(self.too_large(kernel, &format!("a matrix of order {order}"), bytes));
        }
        let limit = self.loop_limit().unwrap_or(MAX_ITERATIONS_IN_A_STEP);
        let fits = |&order: &usize| {
            loading_iterations(order) + reduction_iterations(order, order) <= limit
        };
        if !fits(&order) {
            let largest = (1..order).rfind(fits).unwrap_or(0);
            let message = format!(
                "{kernel}: order {order} needs longer loops than {} runs; its limit is order {largest}. Use the cpu backend.",
                self.memory.place()
            );
            return Err(Error::new(ErrorKind::Refused, message));
        }
        Ok(())
    }
}

/// The kernels for one order, and the bytes that each member needs between them.
pub(super) struct Stages {
    reduce: Shader,
    iterate: Shader,
    rotate: Shader,
    finish: Shader,
    /// The steps of each launch of the first stage, and of the last.
    reduce_steps: Vec<Steps>,
    finish_steps: Vec<Steps>,
    teams_in_a_group: usize,
    log_capacity: usize,
    /// The table, the reflections, the log and Z.
    bytes: [usize; 4],
    max_members: usize,
}

/// Cuts the `count` steps into launches whose iterations, after `overhead`, stay within `budget`.
fn launches(
    count: usize,
    budget: usize,
    overhead: usize,
    iterations: impl Fn(usize) -> usize,
) -> Vec<Steps> {
    let (mut cuts, mut start, mut spent) = (Vec::new(), 0, overhead);
    for step in 0..count {
        if step > start && spent + iterations(step) > budget {
            cuts.push(Steps { range: start..step, iterations: spent });
            (start, spent) = (step, overhead);
        }
        spent += iterations(step);
    }
    cuts.push(Steps { range: start..count, iterations: spent });
    cuts
}

impl Stages {
    pub fn plan(diagonalisation: &Diagonalisation<'_>) -> Self {
        let (device, n, size) =
            (diagonalisation.device, diagonalisation.problem.order, diagonalisation.dtype.size());
        let (real, with_vectors) =
            (diagonalisation.values.size(), diagonalisation.vectors.is_some());
        let (rounded, team) = (n.next_multiple_of(TILE_GRANULE), team(n));
        let group = team.max(NARROW_GROUP);
        let tile_order = |bytes: usize| {
            if bytes <= diagonalisation.device.tuning().eigh_tile_bytes { rounded } else { 0 }
        };
        let reduce_tile = tile_order(group / team * rounded * (rounded + 1) * size + group * real);
        let finish_tile = if with_vectors { tile_order(rounded * NARROW_GROUP * size) } else { 0 };
        // What is in a tile cannot be left for another launch.
        let budget = |tile: usize| if tile > 0 { usize::MAX } else { device.iterations() };

        // A random matrix takes about 1.2n² rotations. A log has room for one sweep at least.
        let log_capacity = (3 * n * n / 2 + 4 * n)
            .min(device.iterations() / 4)
            .min(device.window_bytes() / (2 * real))
            .max(n + 2);
        let if_vectors = |bytes: usize| if with_vectors { bytes } else { 0 };
        let reflections = if with_vectors || reduce_tile == 0 { n * n * size } else { 0 };
        let bytes = [
            (2 * n + STATE_ROWS) * real,
            reflections,
            if_vectors(log_capacity * 2 * real),
            if_vectors(n * n * real),
        ];
        let max_members = (device.chunk_bytes() / bytes.iter().sum::<usize>())
            .min(device.window_bytes() / bytes.iter().fold(1, |a, &b| b.max(a)))
            .min(device.max_threads(group / team))
            .min(device.max_threads(NARROW_GROUP) / n);
        Self {
            reduce: diagonalisation
                .shader("eigh_reduce", group)
                .constant("TEAM", team)
                .constant("TILE_ORDER", reduce_tile),
            iterate: diagonalisation
                .shader("eigh_iterate", NARROW_GROUP)
                .constant("MAX_SWEEPS_PER_VALUE", MAX_SWEEPS_PER_VALUE),
            rotate: diagonalisation
                .shader("eigh_rotate", NARROW_GROUP)
                .constant("TILE_ORDER", tile_order(rounded * NARROW_GROUP * real)),
            finish: diagonalisation
                .shader("eigh_finish", NARROW_GROUP)
                .constant("TILE_ORDER", finish_tile),
            reduce_steps: launches(n - 1, budget(reduce_tile), loading_iterations(n), |k| {
                reduction_iterations(n, n - 1 - k)
            }),
            finish_steps: launches(
                if with_vectors { n - 1 } else { 0 },
                budget(finish_tile),
                3 * n + 32,
                |turn| 2 * turn + 8,
            ),
            teams_in_a_group: group / team,
            log_capacity,
            bytes,
            max_members,
        }
    }

    pub fn max_members(&self) -> usize {
        self.max_members
    }

    pub fn run(&self, chunk: &mut Chunk<'_>) -> Result<()> {
        let (diagonalisation, members) = (chunk.diagonalisation, chunk.members.len());
        let buffers = self
            .bytes
            .iter()
            .map(|bytes| diagonalisation.device.memory.take(diagonalisation.call, bytes * members))
            .collect::<Result<Vec<_>>>()?;
        let [table, reflections, log, z] =
            [0, 1, 2, 3].map(|index| buffers[index].window(self.bytes[index] * members));
        let for_each_row = (members * diagonalisation.problem.order).div_ceil(NARROW_GROUP);
        chunk.log_capacity = self.log_capacity;

        for steps in &self.reduce_steps {
            let (windows, share) = (
                [diagonalisation.matrices, diagonalisation.matrices, table, reflections],
                0.5 / self.reduce_steps.len() as f64,
            );
            chunk.launch(
                &self.reduce,
                &windows,
                members.div_ceil(self.teams_in_a_group),
                steps.clone(),
                share,
            )?;
        }
        // Each round takes at least one sweep of each unfinished member, and the sweeps are capped.
        let mut unfinished = 0;
        for round in 0..=MAX_SWEEPS_PER_VALUE * diagonalisation.problem.order {
            // The wait below keeps the queue short.
            let steps = Steps { range: round..round + 1, iterations: 0 };
            chunk.launch(
                &self.iterate,
                &[table, log],
                members.div_ceil(NARROW_GROUP),
                steps.clone(),
                0.0,
            )?;
            if diagonalisation.vectors.is_some() {
                chunk.launch(&self.rotate, &[log, z], for_each_row, steps.clone(), 0.0)?;
            }
            if std::mem::replace(&mut unfinished, chunk.counts()?.unfinished) == unfinished {
                break;
            }
        }
        for steps in &self.finish_steps {
            let windows =
                [table, reflections, z, diagonalisation.values, diagonalisation.vectors_or_spare()];
            chunk.launch(
                &self.finish,
                &windows,
                for_each_row,
                steps.clone(),
                0.3 / self.finish_steps.len() as f64,
            )?;
        }
        Ok(())
    }
}
