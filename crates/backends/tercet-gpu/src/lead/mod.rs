//! The Green's functions of leads up to order 32, with every decision taken on the device.

mod method;
mod script;

use std::sync::LazyLock;

use script::Script;
use tercet_core::contracts::{Decimate, LeadOutcome, Surfaces, Wanted};
use tercet_core::{Array, Call, DType, Real, Result, Scalar, View, ViewMut};

use crate::Gpu;
use crate::device::Launch;
use crate::shader::{Parameters, Shader};
use crate::tuning::{LEAD_LAUNCHES, NARROW_GROUP, SECONDS_AN_ITERATION};

/// The counters of `Report` in `lead.wgsl`, and room for its `State`.
const HEADER_BYTES: usize = 8;
const STATE_BYTES: usize = 128;

/// The doublings of a usual member, and the operations of each beside its elimination.
const USUAL_DOUBLINGS: usize = 24;
const OPERATIONS_A_DOUBLING: usize = 11;

/// The teams for orders up to `side`.
#[derive(Clone, Copy)]
struct Teams {
    side: usize,
    across: usize,
    down: usize,
    in_a_group: usize,
}

const CLASSES: [Teams; 4] = [
    Teams { side: 4, across: 1, down: 1, in_a_group: NARROW_GROUP },
    Teams { side: 8, across: 8, down: 4, in_a_group: 1 },
    Teams { side: 16, across: 16, down: 4, in_a_group: 1 },
    Teams { side: 32, across: 32, down: 8, in_a_group: 1 },
];

/// The numbers of the matrices, and `advance`.
static METHOD: LazyLock<String> = LazyLock::new(|| {
    let (mut text, mut first) = (Script::of(method::solve), 0);
    for (name, count) in method::MATRICES {
        text += &format!("\nconst {name} = {first}u;");
        first += count;
    }
    text + &format!("\nconst MATRICES = {first}u;")
});

impl Teams {
    fn workgroup_bytes(self, dtype: DType) -> usize {
        (self.side.pow(2) * self.in_a_group + self.across * self.down + 1) * dtype.size()
    }

    fn shader(self, dtype: DType) -> Shader {
        Shader::new("lead", dtype)
            .with_bits()
            .constant("SIDE", self.side)
            .constant("ACROSS", self.across)
            .constant("DOWN", self.down)
            .constant("TEAMS", self.in_a_group)
            .define(&*METHOD)
    }

    /// The most loop iterations of one thread in an elimination, and in any other operation.
    fn iterations(self, n: usize) -> [usize; 2] {
        let [rows, columns] = [self.down, self.across].map(|threads| n.div_ceil(threads));
        let (sweep, idle) = ((n * n).div_ceil(self.across * self.down), 24);
        let solving =
            idle + 3 * sweep + n * (n / 2 + 6 + 2 * columns + rows * (2 * columns + 1) / 2);
        let other = idle + 2 * sweep + (columns * n.div_ceil(4 * self.down) * (n + 6)).max(20);
        [solving, other]
    }
}

/// The blocks of all leads, and their scales followed by the energies.
fn send<R: Real>(call: &Call<'_>, leads: &Surfaces<'_>) -> Result<(Array<R::Complex>, Array<R>)> {
    let shape = leads.blocks[0].shape();
    let mut blocks = call.allocate(&[2 * shape[0], shape[1], shape[2]])?;
    for (half, given) in leads.blocks.iter().enumerate() {
        call.transfer(
            given.clone(),
            blocks.view_mut().slice(0, half * shape[0]..(half + 1) * shape[0], 1)?,
        )?;
    }
    let listed = [leads.scales.as_flattened(), leads.energies].concat();
    let mut numbers = call.allocate(&[listed.len()])?;
    call.transfer(View::from_slice(&listed, [listed.len()])?, numbers.view_mut())?;
    Ok((blocks, numbers))
}

/// From the results in a report.
fn outcomes(results: &[u8], dtype: DType) -> Vec<LeadOutcome> {
    let number = |bytes: &[u8]| match dtype.is_double() {
        true => bytemuck::pod_read_unaligned(bytes),
        false => f64::from(bytemuck::pod_read_unaligned::<f32>(bytes)),
    };
    let outcome = |pair: &[u8]| {
        let (residual, is_withheld) = pair.split_at(pair.len() / 2);
        LeadOutcome {
            residual: number(residual).min(f64::INFINITY),
            is_withheld: number(is_withheld) != 0.0,
        }
    };
    results.chunks(dtype.size()).map(outcome).collect()
}

impl<R: Real> Decimate<R> for Gpu {
    fn surfaces(
        &self,
        call: &Call<'_>,
        leads: &Surfaces<'_>,
        outputs: &[ViewMut<'_, R::Complex>],
    ) -> Result<Option<Vec<LeadOutcome>>> {
        let (device, memory) = (&*self.device, &self.device.memory);
        let (dtype, limits) = (memory.stored(R::Complex::DTYPE), device.description().limits);
        let (n, count, lead_count) =
            (leads.blocks[0].shape()[1], leads.members.len(), leads.scales.len());
        let suits = |teams: &Teams| {
            n <= teams.side && teams.workgroup_bytes(dtype) <= limits.workgroup_bytes
        };
        let Some(teams) = CLASSES.into_iter().find(suits) else { return Ok(None) };

        let matrix_bytes = n * n * dtype.size();
        let matrices: usize = method::MATRICES.iter().map(|kind| kind.1).sum();
        let group_bytes = teams.in_a_group * (matrices * matrix_bytes).max(STATE_BYTES);
        let needs = [
            group_bytes,
            (count + 1).max(2 * lead_count) * matrix_bytes,
            (4 * lead_count + leads.energies.len()) * dtype.size(),
        ];
        if needs.iter().any(|&bytes| bytes > device.window_bytes()) {
            return Ok(None);
        }
        let room = device.tuning().lead_bytes.min(device.window_bytes());
        let groups =
            count.div_ceil(teams.in_a_group).min(room / group_bytes).clamp(1, limits.groups);
        let slots = groups * teams.in_a_group;

        let (blocks, numbers) = send::<R>(call, leads)?;
        let sizes =
            [groups * group_bytes, slots * STATE_BYTES, HEADER_BYTES + count * dtype.size()];
        let [work, states, report] = sizes.map(|bytes| memory.take(call, bytes));
        let (work, states, report) = (work?, states?, report?);
        memory.write_words(call, &report, 0, &[0; HEADER_BYTES / 4])?;
        let output = |at: usize| {
            outputs.get(at).map_or(Ok(memory.spare()), |own| memory.window(&own.view()))
        };
        let windows = [
            memory.window(&blocks.view())?,
            memory.window(&numbers.view())?,
            work.window(sizes[0]),
            states.window(sizes[1]),
            report.window(sizes[2]),
            output(0)?,
            output(1)?,
        ];

        let [solving, other] = teams.iterations(n);
        let doubling = solving + OPERATIONS_A_DOUBLING * other;
        let flops = (slots.min(count) * (60 * n.pow(3) + 200)) as f64;
        let an_iteration =
            (device.seconds(dtype, flops) / doubling as f64).max(SECONDS_AN_ITERATION);
        let fuel = ((device.launch_seconds() / an_iteration) as usize)
            .min(device.loop_limit().unwrap_or(usize::MAX))
            .max(1);
        let usual = count.div_ceil(slots) * USUAL_DOUBLINGS * doubling;
        let seconds = an_iteration * fuel.min(usual.div_ceil(LEAD_LAUNCHES)) as f64;

        let Surfaces { eta, settled, aim, usable, rtol, doubt, .. } = *leads;
        let reals = [f64::NAN, eta, settled, aim, usable, rtol, doubt];
        let parameters = reals
            .into_iter()
            .fold(Parameters::new(dtype), Parameters::real)
            .words([n, lead_count, leads.energies.len(), leads.members.start, count, slots])
            .words(leads.steps)
            .words([outputs.len(), (leads.wanted == Wanted::SurfaceAndBulk).into()])
            .words([windows[5].shift(), windows[6].shift(), 2, fuel, solving, other]);

        let most_doublings = leads.steps[0] * (1 + 2 * leads.steps[1]);
        let most_work = count.div_ceil(slots) * (most_doublings + 100) * 2 * doubling;
        let (shader, mut bytes) = (&teams.shader(dtype), vec![0; sizes[2]]);
        for look in 0..=most_work / (fuel * LEAD_LAUNCHES) {
            for launch in 0..LEAD_LAUNCHES {
                let parameters = parameters.clone().words([usize::from(look + launch > 0)]);
                device.launch(
                    call,
                    &Launch { shader, parameters, windows: &windows, groups, seconds },
                )?;
            }
            memory.read(call, windows[4], &mut bytes)?;
            match bytemuck::pod_read_unaligned::<[u32; 2]>(&bytes[..HEADER_BYTES]) {
                [finished, 0] if finished as usize == count => {
                    return Ok(Some(outcomes(&bytes[HEADER_BYTES..], dtype)));
                }
                [_, 0] => {}
                _ => break,
            }
        }
        Err(device.abandoned(call))
    }
}
