//! Batched factorisations, as the schedule of the phases in `factorise.wgsl`.

use std::fmt::Write;

use tercet_core::contracts::{
    Factorisation, Factorise, Fill, Operation, Reading, Triangle, pivot_tolerance,
};
use tercet_core::{Call, DType, Real, Result, Scalar, Status, Statuses, View, ViewMut};

use crate::Gpu;
use crate::device::Sweep;
use crate::shader::{Parameters, Shader};
use crate::tuning::{RESUMABLE_GROUP};

/// By number. `shader` knows which of them each operation uses.
const PHASES: [&str; 22] = [
    "load",
    "search",
    "choose",
    "exchange",
    "eliminate",
    "judge",
    "substitute",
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

/// The mark of a member that has passed all phases. Its cause of failure is in the bits below.
const DONE: u32 = 8;

const FLOPS_AN_ITEM: f64 = 32.0;

/// A phase, its step, and its items.
type Phase = (&'static str, usize, usize);

/// The sizes in `factorise.wgsl`, and the elements of a working array.
struct Plan<'a> {
    problem: &'a Factorisation,
    left: usize,
    width: usize,
    teams: usize,
    powers: usize,
    total: usize,
}

fn code(reading: Reading) -> usize {
    let (fill, half) = match reading.fill {
        Fill::Full => (0, Triangle::Lower),
        Fill::Triangular(half) => (1, half),
        Fill::UnitTriangular(half) => (2, half),
        Fill::Hermitian(half) => (3, half),
    };
    let flags =
        [half == Triangle::Upper, reading.transposed, reading.conjugated, half == Triangle::Both]
            .map(usize::from);
    fill + 4 * flags[0] + 8 * flags[1] + 16 * flags[2] + 32 * flags[3]
}

/// Whether an input must be checked to be Hermitian.
fn is_checked(problem: &Factorisation) -> bool {
    problem.readings.iter().any(|reading| reading.fill == Fill::Hermitian(Triangle::Both))
}

impl<'a> Plan<'a> {
    fn new(problem: &'a Factorisation) -> Self {
        let (rows, [left, right]) = (problem.rows, problem.widths());
        let teams = if rows <= 32 { 1 } else { rows.isqrt() };
        let (width, notes) = match problem.operation {
            Operation::Invert => (2 * left, teams),
            Operation::Qr { kept, with_q } => {
                let width = left + usize::from(with_q) * kept;
                (width, 3 * left + 1 + teams * width)
            }
            _ => (left + right, teams),
        };
        let checks = if is_checked(problem) { 5 * rows } else { 0 };
        let powers = notes.max(teams.saturating_mul(width)).max(checks);
        Self {
            problem,
            powers,
            left,
            width,
            teams,
            total: rows.saturating_mul(width).saturating_add(powers).saturating_add(width),
        }
    }

    fn sizes(&self) -> [usize; 8] {
        let (Self { problem, left, width, teams, .. }, [x, y]) =
            (self, self.problem.output_sizes());
        let readings = code(problem.readings[0]) + (code(problem.readings[1]) << 8);
        [problem.rows, *left, *width, *teams, self.powers, x, y, readings]
    }

    fn schedule(&self) -> Vec<Phase> {
        let (&Self { problem, left, width, teams, .. }, rows) = (self, self.problem.rows);
        let mut phases = vec![("load", 0, rows * width)];
        if is_checked(problem) {
            phases.extend([("compare_row", 0, rows), ("compare_halves", 0, 1)]);
        }
        if !matches!(problem.operation, Operation::Cholesky(_)) {
            phases.push(("gauge", 0, teams * width));
        }
        phases.extend([("choose_power", 0, width), ("balance", 0, rows * width)]);
        if let Operation::Qr { with_q, .. } = problem.operation {
            let reflect = |k: usize, step: usize, columns: usize| {
                [("overlap", teams), ("weigh", 1), ("apply_reflection", rows - k)]
                    .map(|(name, items)| (name, step, items * columns))
            };
            for k in 0..rows.min(left) {
                phases.extend([
                    ("measure", k, teams),
                    ("choose_scale", k, 1),
                    ("rescale", k, teams),
                    ("form_reflection", k, 1),
                ]);
                phases.extend(reflect(k, k, left - k - 1));
            }
            for k in (0..rows.min(left)).rev().filter(|_| with_q) {
                phases.extend(reflect(k, left + k, width - left - k));
            }
        } else {
            for k in (0..rows - 1).filter(|_| problem.operation != Operation::Substitute) {
                if !matches!(problem.operation, Operation::Cholesky(_)) {
                    phases.extend([
                        ("search", k, teams),
                        ("choose", k, usize::from(teams > 1)),
                        ("exchange", k, width),
                    ]);
                }
                phases.push(("eliminate", k, (rows - k - 1) * (width - k - 1)));
            }
            phases.push(("judge", 0, rows));
            phases.extend((0..rows).rev().map(|k| ("substitute", k, k * (width - left))));
        }
        let results = problem.output_sizes().iter().sum();
        phases.extend([("inspect", 0, results), ("store", 0, results), ("finish", 0, 1)]);
        phases.retain(|phase| phase.2 > 0);
        phases
    }

    /// The loop iterations of a phase, over all its items.
    fn work(&self, &(name, _, items): &Phase) -> usize {
        let depth = match name {
            "judge" | "compare_row" => self.problem.rows,
            "compare_halves" => 5 * self.problem.rows,
            "search" | "gauge" | "measure" | "rescale" | "overlap" => {
                self.problem.rows / self.teams
            }
            "choose" | "choose_power" | "choose_scale" | "form_reflection" | "weigh" => self.teams,
            _ => 0,
        };
        items * (1 + depth)
    }
}

fn shader(dtype: DType, operation: Operation) -> Shader {
    let mut body = String::new();
    for (index, name) in PHASES.iter().enumerate() {
        let is_used = match index {
            1..=3 => matches!(operation, Operation::Solve | Operation::Invert),
            4..=6 => !matches!(operation, Operation::Qr { .. }),
            13 | 14 => matches!(operation, Operation::Cholesky(_) | Operation::Substitute),
            15.. => matches!(operation, Operation::Qr { .. }),
            _ => true,
        };
        if is_used {
            let _ = writeln!(body, "    if phase == {index}u {{ {name}(step, item); }}");
        }
    }
    Shader::new("factorise", dtype)
        .with_bits()
        .with_hermitian_tolerance()
        .constant("GROUP", RESUMABLE_GROUP)
        .flag("SOLVE", operation == Operation::Solve)
        .flag("SUBSTITUTE", operation == Operation::Substitute)
        .flag("CHOLESKY", matches!(operation, Operation::Cholesky(_)))
        .flag("UPPER", operation == Operation::Cholesky(Triangle::Upper))
        .flag("QR", matches!(operation, Operation::Qr { .. }))
        .define(format_args!("fn run_phase(phase: u32, step: u32, item: u32) {{\n{body}}}"))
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
        let (memory, dtype, schedule) =
            (&device.memory, device.memory.stored(T::DTYPE), plan.schedule());
        let (shader, work) = (
            &shader(dtype, problem.operation),
            schedule.iter().map(|phase| plan.work(phase)).sum::<usize>(),
        );
        let is_small = work <= 13_000.min(device.iterations() / 2);
        let entry = |&(name, step, items): &Phase| {
            [PHASES.iter().position(|&known| known == name).unwrap_or_default(), step, items]
        };
        let entries: Vec<_> = schedule.iter().flat_map(entry).map(|word| word as u32).collect();
        let listed = memory.take(call, 4 * entries.len())?;
        memory.write_words(call, &listed, 0, &entries)?;
        let tolerance = if dtype.is_double() {
            pivot_tolerance::<f64>(problem.rows)
        } else {
            pivot_tolerance::<f32>(problem.rows).widen()
        };
        let bytes = plan.total * dtype.size();
        let chunk = (device.window_bytes().min(device.chunk_bytes()) / bytes).max(1);
        let (operands, mut statuses) = ([a, b, x.view(), y.view()], Statuses::default());
        let sizes = [problem.input_sizes(), problem.output_sizes()].concat();
        for first in (0..problem.batch).step_by(chunk) {
            let count = chunk.min(problem.batch - first);
            let held = count * bytes;
            let (arrays, marks, mut words) =
                (memory.take(call, held)?, memory.take(call, 4 * count)?, vec![0; count]);
            memory.write_words(call, &marks, 0, &words)?;
            let mut windows = [arrays.window(held); 7];
            for (operand, (view, &size)) in operands.iter().zip(&sizes).enumerate() {
                windows[operand] = match size {
                    0 if operand == 1 => windows[0],
                    0 => memory.spare(),
                    _ => memory.window(view)?.part(first * size..(first + count) * size),
                };
            }
            windows[5] = marks.words(0..count);
            windows[6] = listed.words(0..entries.len());
            let parameters = Parameters::new(dtype)
                .real(f64::NAN)
                .real(tolerance)
                .words(plan.sizes())
                .words(if is_small { [1, count] } else { [plan.total, 1] })
                .words(windows[..4].iter().map(|window| window.shift()));
            let sweep = |phases: std::ops::Range<usize>, threads: usize, work: usize| {
                let parameters = parameters.clone().words([phases.start, phases.end, threads]);
                let seconds = device.seconds(dtype, (count * work) as f64 * FLOPS_AN_ITEM);
                device.sweep(
                    call,
                    &Sweep {
                        shader,
                        parameters,
                        windows: &windows,
                        threads: count * threads,
                        group: RESUMABLE_GROUP,
                        seconds,
                    },
                )
            };
            if is_small {
                sweep(0..schedule.len(), 1, work)?;
            }
            for (index, phase) in schedule.iter().enumerate().filter(|_| !is_small) {
                sweep(index..index + 1, phase.2, plan.work(phase))?;
            }
            memory.read_words(call, &marks, 0, &mut words)?;
            let outcomes = [
                Status::Ok,
                Status::NotFinite,
                problem.deficiency(),
                Status::Overflow,
                Status::NotHermitian,
            ];
            for (member, word) in words.into_iter().enumerate() {
                let outcome = outcomes.get(word.wrapping_sub(DONE) as usize);
                statuses.push(first + member, *outcome.ok_or_else(|| device.abandoned(call))?);
            }
            call.advance(count);
        }
        Ok(statuses)
    }
}
