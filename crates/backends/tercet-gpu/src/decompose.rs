//! Determinants, singular values and general eigenproblems. A thread or a workgroup takes each matrix through a series
//! of steps, and can be resumed after any.

use tercet_core::contracts::{
    Decompose, Decomposition, EQUILIBRATING_PASSES, Factorisation, Factorise, MAX_JACOBI_SWEEPS,
    MAX_SWEEPS_PER_ROW, Operation, Quantity, SPARE_ROWS, antisymmetry_tolerance,
};
use tercet_core::{
    Call, DType, Error, ErrorKind, Real, Result, Scalar, Status, Statuses, View, ViewMut,
};

use crate::Gpu;
use crate::device::{Device, Launch};
use crate::shader::{Parameters, Shader};
use crate::tuning::{
    DECOMPOSING_TEAMS, MAX_ITERATIONS_IN_A_STEP, NARROW_GROUP, SECONDS_AN_ITERATION,
};

/// Room for `State` in `decompose.wgsl`.
const STATE_BYTES: usize = 64;

/// By a member's mark, less 1.
const OUTCOMES: [Status; 5] = [
    Status::Ok,
    Status::NotFinite,
    Status::NotAntisymmetric,
    Status::NotConverged,
    Status::Overflow,
];

const FLOPS_AN_ITERATION: f64 = 12.0;

/// The most launches between two looks at the marks.
const LAUNCHES_A_LOOK: usize = 64;

/// How a kernel goes about one order.
struct Plan {
    kernel: &'static str,
    /// The type that it computes in.
    dtype: DType,
    team: usize,
    /// The members in a workgroup.
    teams: usize,
    /// The elements of a member's working array.
    size: usize,
    /// The most loop iterations of one thread in a step.
    cost: usize,
    /// The steps of a usual member, and the most of any.
    steps: [usize; 2],
}

impl Plan {
    fn new<T: Scalar>(device: &Device, problem: &Decomposition) -> Self {
        let n = problem.order;
        let team =
            DECOMPOSING_TEAMS.into_iter().find(|class| n <= class.1).map_or(1, |class| class.0);
        let qr_sweeps = MAX_SWEEPS_PER_ROW * (n + SPARE_ROWS);
        let (kernel, dtype, matrices, passes, steps) = match problem.quantity {
            Quantity::Svd { .. } => (
                "svd",
                T::DTYPE,
                2,
                6,
                [(5 + n.ilog2() as usize) * n + 3, (MAX_JACOBI_SWEEPS + 2) * (n + 1)],
            ),
            Quantity::Eig { .. } => {
                ("eig", <T::Real as Real>::Complex::DTYPE, 3, 36, [9 * n + 8, 100 * qr_sweeps])
            }
            _ => ("determinant", T::DTYPE, 1, 6, [n + 4, n + 4 + EQUILIBRATING_PASSES]),
        };
        let cost = n * (passes * n.div_ceil(team) + 16) + 64;
        let (dtype, teams) =
            (device.memory.stored(dtype), if team == 1 { NARROW_GROUP } else { 1 });
        Self { kernel, dtype, team, teams, size: (matrices * n + 3) * n + 3, cost, steps }
    }

    fn group_bytes(&self) -> usize {
        self.teams * self.size.saturating_mul(self.dtype.size()).max(STATE_BYTES)
    }

    fn shader(&self) -> Shader {
        Shader::new(self.kernel, self.dtype)
            .with_bits()
            .constant("TEAM", self.team)
            .constant("TEAMS", self.teams)
            .constant("MAX_SWEEPS_PER_ROW", MAX_SWEEPS_PER_ROW)
            .constant("EQUILIBRATING_PASSES", EQUILIBRATING_PASSES)
            .constant("SPARE_ROWS", SPARE_ROWS)
            .constant("MAX_JACOBI_SWEEPS", MAX_JACOBI_SWEEPS)
    }
}

/// The QR factorisation whose Q gives the left singular vectors, from the orthogonal columns that Jacobi's method leaves.
fn completion(&Decomposition { batch, order, .. }: &Decomposition) -> Factorisation {
    let operation = Operation::Qr { kept: order, with_q: true };
    Factorisation { operation, batch, rows: order, columns: order, readings: Default::default() }
}

impl Gpu {
    /// Runs the kernel on members whose working arrays fit one window.
    fn step_through<T: Scalar>(
        &self,
        call: &Call<'_>,
        (problem, plan): (&Decomposition, &Plan),
        operands: [View<'_, T::Real>; 4],
    ) -> Result<Statuses> {
        let (device, memory, count) = (&*self.device, &self.device.memory, problem.batch);
        let groups = count.div_ceil(plan.teams);
        let sizes = [groups * plan.group_bytes(), count * STATE_BYTES, 4 * count];
        let [work, states, marks] = sizes.map(|bytes| memory.take(call, bytes));
        let (work, states, marks) = (work?, states?, marks?);
        let mut words = vec![0; count];
        memory.write_words(call, &marks, 0, &words)?;
        let mut windows =
            vec![work.window(sizes[0]), states.window(sizes[1]), marks.words(0..count)];
        for view in &operands {
            windows.push(if view.layout().is_empty() {
                memory.spare()
            } else {
                memory.window(view)?
            });
        }

        let flops = (count * plan.team * plan.cost) as f64 * FLOPS_AN_ITERATION;
        let a_step =
            device.seconds(plan.dtype, flops).max(plan.cost as f64 * SECONDS_AN_ITERATION) / 4.0;
        // Lone threads that are at different steps take turns, and a device may count the loops of all.
        let budget =
            device.loop_limit().map_or(usize::MAX, |limit| limit / plan.cost / plan.teams.min(2));
        let trips =
            ((device.launch_seconds() / a_step) as usize).min(budget).clamp(1, plan.steps[1]);
        let tolerance = if plan.dtype.is_double() {
            antisymmetry_tolerance::<f64>()
        } else {
            antisymmetry_tolerance::<f32>()
        };
        let parameters = Parameters::new(plan.dtype)
            .real(f64::NAN)
            .real(f64::NEG_INFINITY)
            .real(tolerance)
            .words([problem.order, count, plan.size, T::DTYPE.parts()])
            .words(windows[3..].iter().map(|window| window.shift()))
            .words(problem.output_sizes(T::DTYPE))
            .words([(problem.quantity == Quantity::Pfaffian).into(), 2, trips]);
        let (shader, seconds) = (&plan.shader(), a_step * trips.min(plan.steps[0]) as f64);
        let (mut launched, together) = (0, plan.steps[0].div_ceil(trips).min(LAUNCHES_A_LOOK));
        while words.contains(&0) && launched * trips < plan.steps[1] {
            for _ in 0..together {
                let parameters = parameters.clone().words([usize::from(launched > 0)]);
                device.launch(
                    call,
                    &Launch { shader, parameters, windows: &windows, groups, seconds },
                )?;
                launched += 1;
            }
            memory.read_words(call, &marks, 0, &mut words)?;
            // A launch that ran has left no member unmarked.
            if words.contains(&0) {
                break;
            }
            words.iter_mut().for_each(|word| *word -= 1);
        }
        device.statuses(call, &words, 1, &OUTCOMES)
    }
}

impl<T: Scalar> Decompose<T> for Gpu {
    fn admit_decomposition(&self, call: &Call<'_>, problem: &Decomposition) -> Result<()> {
        let (device, plan) = (&*self.device, Plan::new::<T>(&self.device, problem));
        if plan.group_bytes() > device.window_bytes() {
            return Err(device.too_large(
                call.kernel(),
                "the work on one matrix",
                plan.group_bytes(),
            ));
        } else if plan.cost > device.loop_limit().unwrap_or(MAX_ITERATIONS_IN_A_STEP) {
            let message = format!(
                "{}: order {} is too large for {}, where one workgroup takes each matrix. Use the cpu backend.",
                call.kernel(),
                problem.order,
                device.memory.place()
            );
            return Err(Error::new(ErrorKind::Refused, message));
        }
        match problem.quantity {
            Quantity::Svd { vectors: true } => {
                Factorise::<T>::admit_size(self, call, &completion(problem))
            }
            _ => Ok(()),
        }
    }

    fn decompose(
        &self,
        call: &Call<'_>,
        problem: &Decomposition,
        matrices: View<'_, T>,
        mut outputs: [ViewMut<'_, T::Real>; 3],
    ) -> Result<Statuses> {
        let (device, plan) = (&*self.device, Plan::new::<T>(&self.device, problem));
        let groups = device.window_bytes().min(device.chunk_bytes()) / plan.group_bytes();
        let chunk = groups.clamp(1, device.description().limits.groups) * plan.teams;
        let (sizes, square, parts) =
            (problem.output_sizes(T::DTYPE), problem.order.pow(2), T::DTYPE.parts());
        let mut statuses = Statuses::default();
        for first in (0..problem.batch).step_by(chunk) {
            let part = &Decomposition { batch: chunk.min(problem.batch - first), ..*problem };
            let (own, len) =
                (|size: usize| first * size..(first + part.batch) * size, part.batch * square);
            let [values, second, third] =
                [0, 1, 2].map(|at| outputs[at].view().flat(own(sizes[at])));
            let columns = (part.quantity == Quantity::Svd { vectors: true })
                .then(|| call.allocate::<T>(&[len]));
            let columns = columns.transpose()?;
            let second = columns.as_ref().map_or(second, |columns| Ok(columns.view().into_parts()));
            let operands =
                [matrices.clone().flat(own(square))?.into_parts(), values?, second?, third?];
            statuses.append(first, &self.step_through::<T>(call, (part, &plan), operands)?);
            if let Some(columns) = columns {
                let u =
                    outputs[1].view_mut().flat(own(sizes[1]))?.reshape([len, parts])?.joined()?;
                let (inputs, mut r) =
                    ([columns.view(), View::from_slice(&[], [0])?], call.allocate::<T>(&[len])?);
                self.factorise(&call.quiet(), &completion(part), inputs, [r.view_mut(), u])?;
            }
            call.advance(part.batch);
        }
        Ok(statuses)
    }
}
