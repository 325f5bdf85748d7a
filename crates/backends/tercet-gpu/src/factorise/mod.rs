//! Batched factorisations: which threads take which phases, and where the working arrays lie.
//!
//! A member up to about order 4 is one thread's work, and one up to about order 64 a workgroup's, in one launch. A
//! larger one goes by panels, whose short phases still share launches.

mod plan;

use std::fmt::Write;
use std::ops::Range;

use plan::{Phase, Plan};
use tercet_core::contracts::{
    Factorisation, Factorise, Operation, StridedCopy, Triangle, pivot_tolerance,
};
use tercet_core::{Call, DType, Real, Result, Scalar, Status, Statuses, View, ViewMut};

use crate::Gpu;
use crate::device::{Device, Sweep};
use crate::shader::{Parameters, Shader};
use crate::tuning::{FACTOR_GROUP, MAX_GROUP_PHASE, NARROW_GROUP, RESUMABLE_GROUP, WIDE_GROUP};

/// By number. `shader` knows which of them each operation uses.
const PHASES: [&str; 24] = [
    "load",
    "search",
    "choose",
    "exchange",
    "eliminate",
    "judge",
    "substitute",
    "carry",
    "carry_back",
    "inspect",
    "store",
    "finish",
    "gauge",
    "choose_power",
    "balance",
    "compare_row",
    "compare_halves",
    "measure",
    "choose_scale",
    "rescale",
    "form_reflection",
    "overlap",
    "weigh",
    "apply_reflection",
];

/// A phase's number, or 0 for a kernel of its own.
fn number(name: &str) -> usize {
    PHASES.iter().position(|&known| known == name).unwrap_or_default()
}

/// The mark of a member that has passed all phases. Its cause of failure is in the bits below.
const DONE: u32 = 8;

const FLOPS_AN_ITEM: f64 = 16.0;

/// The elements of a thread's own working array. Drivers take seconds to compile a larger one.
const OWN_SIZE: usize = 64;

/// The bytes of a workgroup's, and its threads. Few sizes need few kernels.
const TILES: [(usize, usize); 4] = [
    (6 << 10, NARROW_GROUP),
    (12 << 10, 2 * NARROW_GROUP),
    (24 << 10, FACTOR_GROUP),
    (48 << 10, WIDE_GROUP),
];

/// Beside a tile lies the word for its member's failure, padded.
const FAILURE_BYTES: usize = 16;

/// A device may count an iteration for each loop of the other phases, which it passes over.
const IDLE_LOOPS: usize = 12;

/// Who takes the phases of a launch.
#[derive(Clone, Copy, PartialEq)]
enum Crew {
    /// One thread for each member, with a working array of its own.
    Thread,
    /// A workgroup for each member, whose working array is in global memory.
    Group,
    /// The same with a working array of this many elements in its own memory, and this many threads.
    Tile(usize, usize),
    /// A thread for each item.
    Items,
    /// A kernel of this name, and whether it goes backwards.
    Kernel(&'static str, bool),
}

impl Crew {
    fn group(self) -> usize {
        match self {
            Self::Thread | Self::Items => RESUMABLE_GROUP,
            Self::Group => FACTOR_GROUP,
            Self::Tile(_, threads) => threads,
            Self::Kernel(..) => WIDE_GROUP,
        }
    }

    fn shader(self, dtype: DType, operation: Operation, is_blocked: bool) -> Shader {
        let mut body = String::new();
        for (index, name) in PHASES.iter().enumerate() {
            let is_used = match index {
                1..=3 => matches!(operation, Operation::Solve | Operation::Invert),
                4..=6 => !matches!(operation, Operation::Qr { .. }),
                7 | 8 => is_blocked && !matches!(operation, Operation::Qr { .. }),
                15 | 16 => matches!(operation, Operation::Cholesky(_) | Operation::Substitute),
                17.. => matches!(operation, Operation::Qr { .. }),
                _ => true,
            };
            if is_used {
                let _ = writeln!(body, "    if phase == {index}u {{ {name}(step, item); }}");
            }
        }
        let (name, own, tile) = match self {
            Self::Thread => ("factorise", OWN_SIZE, 1),
            Self::Items => ("factorise", 1, 1),
            Self::Group => ("factorise_group", 1, 1),
            Self::Tile(tile, _) => ("factorise_group", 1, tile),
            Self::Kernel(name, _) => (name, 1, 1),
        };
        Shader::new(name, dtype)
            .with_bits()
            .with_hermitian_tolerance()
            .constant("GROUP", self.group())
            .constant("OWN", own)
            .constant("TILE", tile)
            .constant("ELIMINATION", number("eliminate"))
            .constant("SUBSTITUTION", number("substitute"))
            .flag("BACK", matches!(self, Self::Kernel(_, true)))
            .flag("SOLVE", operation == Operation::Solve)
            .flag("SUBSTITUTE", operation == Operation::Substitute)
            .flag("CHOLESKY", matches!(operation, Operation::Cholesky(_)))
            .flag("UPPER", operation == Operation::Cholesky(Triangle::Upper))
            .flag("QR", matches!(operation, Operation::Qr { .. }))
            .define(format_args!("fn run_phase(phase: u32, step: u32, item: u32) {{\n{body}}}"))
    }
}

/// The loop iterations of some phases, over all their items.
fn work(plan: &Plan<'_>, phases: &[Phase]) -> usize {
    phases.iter().map(|&Phase(name, _, items)| items * plan.depth(name)).sum()
}

/// The launches of a schedule, each with its phases.
fn launches(
    device: &Device,
    dtype: DType,
    plan: &Plan<'_>,
    schedule: &[Phase],
) -> Vec<(Crew, Range<usize>)> {
    let tuning = device.tuning();
    if plan.total <= OWN_SIZE.min(tuning.thread_elements) {
        return vec![(Crew::Thread, 0..schedule.len())];
    }
    let (mut launches, mut spent) = (Vec::<(Crew, Range<usize>)>::new(), 0);
    for (index, &Phase(name, _, items)) in schedule.iter().enumerate() {
        let trips = items.div_ceil(FACTOR_GROUP);
        let crew = match name {
            "update" | "update_back" => Crew::Kernel("factorise_update", name != "update"),
            "reflect" | "reflect_back" => Crew::Kernel("factorise_reflect", name != "reflect"),
            _ if items <= MAX_GROUP_PHASE[0] && trips * plan.depth(name) <= MAX_GROUP_PHASE[1] => {
                Crew::Group
            }
            _ => Crew::Items,
        };
        let iterations = 2 + trips * (plan.depth(name) + IDLE_LOOPS);
        spent += iterations;
        match launches.last_mut() {
            Some((Crew::Group, phases)) if crew == Crew::Group && spent <= device.iterations() => {
                phases.end += 1
            }
            _ => {
                launches.push((crew, index..index + 1));
                spent = iterations;
            }
        }
    }
    if let [(crew @ Crew::Group, _)] = &mut launches[..] {
        let fitting = device.description().limits.workgroup_bytes;
        let room = (fitting - FAILURE_BYTES).min(tuning.factor_tile_bytes);
        let mut tiles =
            TILES.into_iter().map(|(bytes, threads)| (bytes.min(room) / dtype.size(), threads));
        *crew = tiles
            .find(|tile| plan.total <= tile.0)
            .map_or(Crew::Group, |(size, threads)| Crew::Tile(size, threads));
    }
    launches
}

impl<T: Scalar> Factorise<T> for Gpu {
    fn admit_size(&self, call: &Call<'_>, problem: &Factorisation) -> Result<()> {
        let bytes =
            Plan::new(problem).total.saturating_mul(self.device.memory.stored(T::DTYPE).size());
        if bytes > self.device.window_bytes() {
            return Err(self.device.too_large(call.kernel(), "the work on one matrix", bytes));
        }
        Ok(())
    }

    fn factorise(
        &self,
        call: &Call<'_>,
        problem: &Factorisation,
        [a, b]: [View<'_, T>; 2],
        [x, y]: [ViewMut<'_, T>; 2],
    ) -> Result<Statuses> {
        let (device, plan) = (&*self.device, Plan::new(problem));
        let (memory, schedule) = (&device.memory, plan.schedule());
        let dtype = memory.stored(T::DTYPE);
        let launches = launches(device, dtype, &plan, &schedule);
        let is_blocked = schedule.iter().any(|phase| phase.0.starts_with("carry"));
        let mut shaders = Vec::<(Crew, Shader)>::new();
        for &(crew, _) in &launches {
            if shaders.iter().all(|known| known.0 != crew) {
                shaders.push((crew, crew.shader(dtype, problem.operation, is_blocked)));
            }
        }

        let entry = |&Phase(name, step, items): &Phase| [number(name), step, items];
        let entries: Vec<_> = schedule.iter().flat_map(entry).map(|word| word as u32).collect();
        let listed = memory.take(call, 4 * entries.len())?;
        memory.write_words(call, &listed, 0, &entries)?;
        let mut marks = call.allocate::<f32>(&[problem.batch])?;
        self.fill(call, 0.0, marks.view_mut())?;
        let marks = memory.window(&marks.view())?;

        let tolerance = if dtype.is_double() {
            pivot_tolerance::<f64>(problem.rows)
        } else {
            pivot_tolerance::<f32>(problem.rows).widen()
        };
        let bytes = plan.total * dtype.size();
        let is_held = matches!(launches[0].0, Crew::Thread | Crew::Tile(..));
        let room = if is_held {
            device.window_bytes()
        } else {
            device.window_bytes().min(device.chunk_bytes())
        };
        // Kernels count their threads in 31 bits.
        let threads = schedule.iter().map(|phase| phase.2).fold(WIDE_GROUP, usize::max);
        let chunk = (room / bytes).min(i32::MAX as usize / threads).clamp(1, problem.batch);
        let held = if is_held { 0 } else { chunk * bytes };
        let arrays = memory.take(call, held)?;

        let operands = [a, b, x.view(), y.view()];
        let sizes = [problem.input_sizes(), problem.output_sizes()].concat();
        for first in (0..problem.batch).step_by(chunk) {
            let count = chunk.min(problem.batch - first);
            let mut windows = [arrays.window(held); 7];
            for (operand, (view, &size)) in operands.iter().zip(&sizes).enumerate() {
                windows[operand] = match size {
                    0 if operand == 1 => windows[0],
                    0 => memory.spare(),
                    _ => memory.window(view)?.part(first * size..(first + count) * size),
                };
            }
            windows[5] = marks.part(first..first + count);
            windows[6] = listed.words(0..entries.len());
            let parameters = Parameters::new(dtype)
                .real(f64::NAN)
                .real(tolerance)
                .words(plan.sizes())
                .words([2, windows[5].shift()])
                .words(windows[..4].iter().map(|window| window.shift()));
            for (crew, phases) in &launches {
                let threads = match crew {
                    Crew::Thread => 1,
                    Crew::Group | Crew::Tile(..) => crew.group(),
                    Crew::Items | Crew::Kernel(..) => schedule[phases.start].2,
                };
                let flops = (count * work(&plan, &schedule[phases.clone()])) as f64 * FLOPS_AN_ITEM;
                let sweep = Sweep {
                    shader: &shaders
                        .iter()
                        .find(|known| known.0 == *crew)
                        .expect("each crew has one")
                        .1,
                    parameters: parameters.clone().words([phases.start, phases.end, threads]),
                    windows: &windows,
                    threads: count * threads,
                    group: crew.group(),
                    seconds: device.seconds(dtype, flops),
                };
                device.sweep(call, &sweep)?;
            }
            call.advance(count);
        }

        let mut words = vec![0_u32; problem.batch];
        memory.read(call, marks, bytemuck::cast_slice_mut(&mut words))?;
        let outcomes = [
            Status::Ok,
            Status::NotFinite,
            problem.deficiency(),
            Status::Overflow,
            Status::NotHermitian,
        ];
        device.statuses(call, &words, DONE, &outcomes)
    }
}
