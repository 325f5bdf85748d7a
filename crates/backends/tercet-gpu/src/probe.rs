//! Checks a device's arithmetic against known answers, and measures its rates.

use std::sync::Arc;
use std::time::Instant;

use tercet_core::{DType, Error, ErrorKind, Result};

use crate::driver::{Binding, Command, Handle};
use crate::memory::Memory;
use crate::shader::{Parameters, Shader};
use crate::tuning::WIDE_GROUP;

const GROUP: usize = 64;
const FLOPS_IN_A_ROUND: usize = 16;

/// The rounds of a timed launch, and of the one that looks for a limit on loops.
const TIMED_ROUNDS: usize = 2_000;
const MANY_ROUNDS: usize = 70_000;

/// A timed launch grows until it takes this long, beyond the latency.
const TIMED_SECONDS: f64 = 2e-3;

const TRANSFER_BYTES: usize = 4 << 20;

/// What a device can do in a second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rates {
    /// Operations in f32.
    pub single_flops: f64,
    /// Operations in f64, if it has that.
    pub double_flops: Option<f64>,
    /// Bytes to or from the host.
    pub transfer_bytes: f64,
    /// Seconds from a launch to its answer on the host.
    pub latency: f64,
}

pub struct Findings {
    pub rates: Rates,
    /// After how many iterations it ends a loop unasked, if it does.
    pub loop_limit: Option<usize>,
    /// Whether it has sums over subgroups that are right in each of its precisions.
    pub has_subgroups: bool,
}

/// Wrong singles refuse the device. Wrong doubles only cost it its f64.
pub fn run(memory: &Memory) -> Result<Findings> {
    let bytes = TRANSFER_BYTES.min(memory.driver().description().limits.buffer_bytes / 256 * 256);
    let buffer = memory.driver().allocate(bytes)?;
    let single = Probe::checked(memory, &buffer, DType::F32)?;
    let double = (memory.stored(DType::F64) == DType::F64)
        .then(|| Probe::checked(memory, &buffer, DType::F64));
    let double = double.and_then(|double| {
        double
            .inspect_err(|error| {
                tracing::warn!("float64 is turned off: {error}");
                memory.distrust_f64(error.clone());
            })
            .ok()
    });
    let latency = best_of_three(|| single.ask(1, 0).map(drop))?;
    let rounds = single.ask(1, MANY_ROUNDS)?[7] as usize;
    let mut host = vec![1; bytes];
    let round_trip = best_of_three(|| {
        memory.driver().upload(&host, &buffer, 0)?;
        memory.driver().download(&buffer, 0, &mut host)
    })?;
    Ok(Findings {
        has_subgroups: memory.driver().description().has_subgroups
            && double
                .iter()
                .chain([&single])
                .all(|probe| probe.sums_by_subgroups().unwrap_or(false)),
        rates: Rates {
            single_flops: single.flops(latency)?,
            double_flops: double.map(|double| double.flops(latency)).transpose()?,
            transfer_bytes: 2.0 * bytes as f64 / round_trip,
            latency,
        },
        loop_limit: (rounds < MANY_ROUNDS).then_some(rounds),
    })
}

fn best_of_three(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    (0..3).try_fold(f64::INFINITY, |best, _| {
        let start = Instant::now();
        work().map(|()| start.elapsed().as_secs_f64().min(best))
    })
}

struct Probe<'a> {
    memory: &'a Memory,
    buffer: &'a Handle,
    dtype: DType,
    program: Handle,
}

impl<'a> Probe<'a> {
    fn checked(memory: &'a Memory, buffer: &'a Handle, dtype: DType) -> Result<Self> {
        let failed = |cause: String| {
            let message = format!(
                "{} fails its {dtype} probe: {cause}. Update its driver, or use the cpu backend.",
                memory.place()
            );
            Error::new(ErrorKind::Device, message)
        };
        let source = Shader::new("probe", dtype).constant("GROUP", GROUP).source();
        let program = memory
            .driver()
            .compile(&source)
            .map_err(|error| failed(error.to_string().trim_end_matches('.').to_owned()))?;
        let probe = Self { memory, buffer, dtype, program };
        let epsilon = if dtype.is_double() { f64::EPSILON } else { f32::EPSILON.into() };
        // Each question, its answer, and the relative error in ε that the APIs allow for it.
        let questions = [
            ("1 + ε", 1.0 + epsilon, 0.0),
            ("1/3", 1.0 / 3.0, 3.0),
            ("√2", std::f64::consts::SQRT_2, 4.0),
            ("floor(−2.5)", -3.0, 0.0),
            ("2⁻¹⁰⁰", 0.5f64.powi(100), 0.0),
            ("a value from another thread", (GROUP - 1) as f64, 0.0),
            ("a series that tends to 16", 16.0, 2.0),
            ("a loop's count", 100.0, 0.0),
        ];
        for ((question, exact, allowed), found) in questions.into_iter().zip(probe.ask(1, 100)?) {
            if found.is_nan() || (found - exact).abs() > allowed * epsilon * exact.abs() {
                return Err(failed(format!("{question} came out as {found:e}")));
            }
        }
        Ok(probe)
    }

    /// Whether a workgroup's sum of 1, 2, 3 and so on is right.
    fn sums_by_subgroups(&self) -> Result<bool> {
        let shader = Shader::new("probe_sum", self.dtype).with_team_sum(true);
        let program = self.memory.driver().compile(&shader.source())?;
        let exact = (WIDE_GROUP * (WIDE_GROUP + 1) / 2) as f64;
        Ok(Self { program, ..*self }.ask(1, WIDE_GROUP)?[0] == exact)
    }

    fn ask(&self, groups: usize, rounds: usize) -> Result<[f64; 8]> {
        let driver = self.memory.driver();
        let launch = Command::Launch {
            program: self.program.clone(),
            parameters: Parameters::new(self.dtype).real(1.0).words([rounds]).bytes().to_vec(),
            bindings: vec![Binding { buffer: self.buffer, offset: 0, len: 64 }.into()],
            groups,
        };
        driver.submit(&[Arc::new(launch)], 0..0)?;
        let mut answers = [0f64; 8];
        driver.download(self.buffer, 0, bytemuck::cast_slice_mut(&mut answers))?;
        let singles: [f32; 16] = bytemuck::cast(answers);
        Ok(if self.dtype.is_double() {
            answers
        } else {
            std::array::from_fn(|index| singles[index].into())
        })
    }

    fn flops(&self, latency: f64) -> Result<f64> {
        let limit = self.memory.driver().description().limits.groups.min(1 << 16);
        let mut groups = 1;
        loop {
            groups = limit.min(8 * groups);
            let seconds = best_of_three(|| self.ask(groups, TIMED_ROUNDS).map(drop))?;
            if seconds > latency + TIMED_SECONDS || groups == limit {
                return Ok((groups * GROUP * TIMED_ROUNDS * FLOPS_IN_A_ROUND) as f64
                    / (seconds - latency).max(seconds / 2.0));
            }
        }
    }
}
