//! The batched Hermitian eigensolver.
//!
//! The smallest matrices are solved whole by one thread each. The others pass through the four
//! kernels of [`staged`]. The host waits once or twice for each chunk, to read its report.

mod chunk;
mod library;
mod staged;

use chunk::{Chunk, Steps};
use staged::Stages;
use tercet_core::contracts::{Eigh, EighProblem, GRADED_POWERS, Solved, with_small_eigenvalues};
use tercet_core::{Call, DType, Result, Scalar, Statuses, View, ViewMut};

use crate::Gpu;
use crate::device::Device;
use crate::driver::Library;
use crate::memory::Window;
use crate::shader::Shader;
use crate::tuning::{MAX_THREAD_ORDER, MIN_LIBRARY_ORDER, NARROW_GROUP};

/// A problem and its arrays, in the type that the device stores.
#[derive(Clone, Copy)]
struct Diagonalisation<'a> {
    device: &'a Device,
    call: &'a Call<'a>,
    dtype: DType,
    problem: &'a EighProblem,
    matrices: Window<'a>,
    values: Window<'a>,
    vectors: Option<Window<'a>>,
}

impl<T: Scalar> Eigh<T> for Gpu {
    fn eigh(
        &self,
        call: &Call<'_>,
        problem: &EighProblem,
        matrices: View<'_, T>,
        values: ViewMut<'_, T::Real>,
        vectors: Option<ViewMut<'_, T>>,
    ) -> Result<Statuses> {
        with_small_eigenvalues(
            call,
            problem,
            matrices,
            values,
            vectors,
            &|call, problem, a, w, v| self.solve_normwise(call, problem, a, w, v),
        )
    }

    fn admit_order(&self, call: &Call<'_>, order: usize) -> Result<()> {
        self.device.admit_order(call.kernel(), T::DTYPE, order)
    }
}

impl Gpu {
    fn solve_normwise<T: Scalar>(
        &self,
        call: &Call<'_>,
        problem: &EighProblem,
        matrices: View<'_, T>,
        values: ViewMut<'_, T::Real>,
        vectors: Option<ViewMut<'_, T>>,
    ) -> Result<Solved> {
        let memory = &self.device.memory;
        let diagonalisation = Diagonalisation {
            device: &self.device,
            call,
            dtype: memory.stored(T::DTYPE),
            problem,
            matrices: memory.window(&matrices)?,
            values: memory.window(&values.view())?,
            vectors: vectors.as_ref().map(|vectors| memory.window(&vectors.view())).transpose()?,
        };
        if problem.order >= MIN_LIBRARY_ORDER && self.uses(Library::Solver) {
            library::run(diagonalisation)
        } else {
            diagonalisation.run()
        }
    }
}

impl<'a> Diagonalisation<'a> {
    fn run(self) -> Result<Solved> {
        let Self { device, dtype, problem, .. } = self;
        let mut solved = Solved::default();
        let stages = (problem.order > MAX_THREAD_ORDER).then(|| Stages::plan(&self));
        let fitting = stages.as_ref().map_or(device.max_threads(NARROW_GROUP), Stages::max_members);
        let visible =
            (device.window_bytes() - chunk::HEADER_BYTES) / (problem.order.pow(2) * dtype.size());
        // Launches of large matrices are kept short by their steps instead.
        let timely = ((device.launch_seconds() / self.seconds_a_member()) as usize).max(1);
        let most = fitting.min(visible).min(timely).max(1);
        let step = problem.batch.div_ceil(problem.batch.div_ceil(most));
        for first in (0..problem.batch).step_by(step) {
            let mut chunk = Chunk::new(self, first..problem.batch.min(first + step))?;
            match &stages {
                Some(stages) => stages.run(&mut chunk)?,
                None => solve_small(&mut chunk)?,
            }
            chunk.conclude(&mut solved)?;
        }
        Ok(solved)
    }

    fn seconds_a_member(&self) -> f64 {
        let n = self.problem.order as f64;
        let cubic = if self.dtype.is_complex() { 8.0 } else { 2.0 }
            * if self.vectors.is_some() { 3.0 } else { 1.0 };
        self.device.seconds(self.dtype, n * n * (100.0 + cubic * n))
    }

    /// A kernel that forms no vectors still needs something bound in their place.
    fn vectors_or_spare(&self) -> Window<'a> {
        self.vectors.unwrap_or(self.device.memory.spare())
    }

    fn shader(&self, name: &'static str, group: usize) -> Shader {
        Shader::new(name, self.dtype)
            .with_hermitian_tolerance()
            .constant("GRADED_POWER", GRADED_POWERS[usize::from(self.dtype.is_double())] as usize)
            .constant("GROUP", group)
            .flag("WITH_VECTORS", self.vectors.is_some())
    }
}

fn solve_small(chunk: &mut Chunk<'_>) -> Result<()> {
    let diagonalisation = chunk.diagonalisation;
    let shader = diagonalisation
        .shader("eigh_small", NARROW_GROUP)
        .constant("N", diagonalisation.problem.order);
    let windows = [
        diagonalisation.matrices,
        diagonalisation.matrices,
        diagonalisation.values,
        diagonalisation.vectors_or_spare(),
    ];
    chunk.launch(
        &shader,
        &windows,
        chunk.members.len().div_ceil(NARROW_GROUP),
        Steps { range: 0..0, iterations: 0 },
        1.0,
    )
}
