//! Runs a cycle of a method that is made of stages: steered by the host, or by a device that the host only looks at.

use std::sync::LazyLock;

use smallvec::SmallVec;
use tercet_arrays::fusion::{Fusion, Sums};
use tercet_arrays::temporary::clear;
use tercet_core::contracts::{Recording, SparseView, Steering};
use tercet_core::{Cache, Error, ErrorKind, Real, Result, View, ViewMut};

use super::cycle::{Cycle, product};
use super::stage::{Preconditioning, Product, SETBACKS, Scheme, Setting, Stage, place};
use super::{Method, bicgstab, cg, minres};

/// The steps that a device takes between two looks. Once a row has ended, its passes do nothing.
const STEPS_BETWEEN_LOOKS: usize = 32;

/// An operator is applied even then, so a device takes only this share of the steps so far at once.
const SHARE_AT_RISK: usize = 4;

/// The most iterations in one cycle, which single precision still counts.
const MAX_ITERATIONS: usize = 1 << 23;

/// The most arrays of a pass: a matrix's three, four vectors, and the notes of two passes.
const ARRAYS_IN_A_PASS: usize = 9;

/// The host's memory, which is kept between solves.
#[derive(Default)]
pub(super) struct Room {
    /// The state of each row.
    states: Vec<f64>,
    /// Those of the nodes of a steering.
    values: Vec<f64>,
}

/// What the passes can apply themselves.
#[derive(Clone)]
pub(super) struct Known<'a, R> {
    pub matrix: Option<SparseView<'a, R>>,
    /// `(len, parts)`
    pub weights: Option<View<'a, R>>,
}

struct Run<'r, 'c, 'v, R: Real> {
    cycle: &'r Cycle<'c, R>,
    scheme: &'r Scheme,
    known: Known<'v, R>,
    vectors: &'r mut [ViewMut<'v, R>],
    room: &'r mut Room,
}

fn scheme(method: Method, setting: Setting) -> Result<std::sync::Arc<Scheme>> {
    static SCHEMES: LazyLock<Cache> = LazyLock::new(Cache::default);
    SCHEMES.get((method, setting), || match method {
        Method::Cg => cg::scheme(setting),
        Method::Minres => minres::scheme(setting),
        _ => bicgstab::scheme(setting),
    })
}

/// Adds a cycle's corrections to `x`, from the scaled residuals `r`.
pub(super) fn run<R: Real>(
    cycle: &mut Cycle<'_, R>,
    (method, known): (Method, Known<'_, R>),
    room: &mut Room,
    mut x: ViewMut<'_, R>,
    mut r: ViewMut<'_, R>,
) -> Result<()> {
    let (bench, shape @ [rows, len, parts]) = (cycle.bench, [0, 1, 2].map(|axis| r.shape()[axis]));
    let (call, backend) = (bench.call, bench.call.backend());
    // The notes of short rows are longer than the rows.
    let fits = rows * (len * parts).max(64) * size_of::<R>() <= backend.window_bytes()
        && backend.max_arrays() >= ARRAYS_IN_A_PASS;
    let shares = call.real_kernels::<R>().shares(len).filter(|_| fits);
    let holds_product = match known.matrix.as_ref().filter(|_| shares.is_some()) {
        Some(matrix) => call.real_kernels().can_multiply(call, matrix)?,
        None => false,
    };
    let preconditioning = match (&known.weights, cycle.m) {
        (Some(weights), _) => Preconditioning::Weights(weights.shape()[1]),
        (None, Some(_)) => Preconditioning::Operator,
        (None, None) => Preconditioning::None,
    };
    let scheme = &*scheme(
        method,
        Setting { parts, epsilon: cycle.epsilon, preconditioning, holds_product },
    )?;

    let mut leases =
        (2..scheme.vectors).map(|_| bench.lease(&shape)).collect::<Result<SmallVec<[_; 7]>>>()?;
    let own = leases.iter_mut().map(|lease| lease.view_mut());
    let mut vectors: SmallVec<[_; 9]> =
        [x.view_mut(), r.view_mut()].into_iter().chain(own).collect();
    // On a device, an operator would otherwise be shown what the rows that have ended never wrote.
    let is_shown = shares.is_some() && scheme.stages.iter().any(|stage| !stage.products.is_empty());
    for at in (2..scheme.vectors).filter(|at| is_shown || scheme.zeros.contains(at)) {
        clear(call, vectors[at].view_mut())?;
    }

    room.states.clear();
    for row in cycle.rows.iter() {
        let allowed = cycle.limit.saturating_sub(row.iterations).min(MAX_ITERATIONS);
        let target = (row.tolerance / row.scale).max(cycle.epsilon);
        let shared = if row.is_active {
            [1.0, 0.0, 0.0, 1.0, target, allowed as f64, row.unit]
        } else {
            [0.0; place::OWN]
        };
        room.states.extend(shared.into_iter().chain(std::iter::repeat(0.0)).take(scheme.scalars));
    }
    let is_foreign = known.matrix.is_none() || matches!(preconditioning, Preconditioning::Operator);
    let mut run = Run { cycle, scheme, known, vectors: &mut vectors, room };
    match shares {
        Some(shares) => run.on_device(shares, is_foreign),
        None => run.on_host(),
    }?;
    for (row, state) in cycle.rows.iter_mut().zip(room.states.chunks(scheme.scalars)) {
        row.iterations += state[place::ITERATIONS] as usize;
        if let Some(&status) = SETBACKS.get((state[place::SETBACK] as usize).wrapping_sub(1)) {
            row.stop(status);
        }
        row.is_active = false;
    }
    Ok(())
}

impl<R: Real> Run<'_, '_, '_, R> {
    /// The states of the rows that go on.
    fn active(&self) -> impl Iterator<Item = &[f64]> {
        self.room.states.chunks(self.scheme.scalars).filter(|state| state[place::IS_ACTIVE] != 0.0)
    }

    fn multiply(&mut self, stage: &Stage) -> Result<()> {
        stage.products.iter().try_for_each(|&own| match own {
            Product::Operator([from, to]) | Product::Passing([from, to]) => {
                product(self.cycle.a[0], self.vectors, from, to)
            }
            Product::Preconditioner([from, to]) => {
                self.cycle.m.map_or(Ok(()), |m| product(m[0], self.vectors, from, to))
            }
        })
    }

    /// Binds the vectors of a stage, and returns any whose product its pass forms.
    fn bind<'f>(
        &'f mut self,
        stage: &Stage,
        fusion: &mut Fusion<'f, R>,
    ) -> Result<Option<View<'f, R>>> {
        let mut multiplied = None;
        for (at, vector) in self.vectors.iter_mut().enumerate() {
            match [stage.read, stage.written].map(|set| set >> at & 1 == 1) {
                [true, true] => fusion.update(vector.view_mut())?,
                [true, false] => fusion.read(vector.view())?,
                [false, true] => fusion.write(vector.view_mut())?,
                [false, false] if stage.multiplied == Some(at) => multiplied = Some(vector.view()),
                [false, false] => {}
            }
        }
        if let Some(weights) =
            self.known.weights.as_ref().filter(|_| stage.read >> self.scheme.vectors == 1)
        {
            fusion.read(weights.clone())?;
        }
        Ok(multiplied)
    }

    fn end_step(&mut self) {
        self.scheme.swaps.iter().for_each(|&[a, b]| self.vectors.swap(a, b));
    }

    /// Takes the sums of the stage before, and leaves its own.
    fn stage_on_host(&mut self, stage: &Stage, sums: &mut Sums<R>) -> Result<()> {
        let ([rows, len], scalars) =
            ([0, 1].map(|axis| self.vectors[0].shape()[axis]), self.scheme.scalars);
        let Room { states, values } = &mut *self.room;
        let (next, decided) = stage.steering.outputs().split_at(scalars);
        let (mut decisions, count) = (SmallVec::<[R; 64]>::new(), sums.len() / rows);
        for (row, state) in states.chunks_mut(scalars).enumerate() {
            let input = |at: usize| {
                state.get(at).copied().unwrap_or_else(|| sums[row * count + at - scalars].widen())
            };
            stage.steering.walk(input, values);
            state.iter_mut().zip(next).for_each(|(own, &node)| *own = values[node as usize]);
            decisions.extend(decided.iter().map(|&node| R::of(values[node as usize])));
        }
        if stage.read == 0 || decisions.chunks(decided.len()).all(|own| own[0] == R::zero()) {
            *sums = SmallVec::from_elem(R::zero(), rows * stage.sums);
            return Ok(());
        }
        self.multiply(stage)?;
        let (call, mut fusion) = (self.cycle.bench.call, Fusion::new(rows, len));
        self.bind(stage, &mut fusion)?;
        if rows == 1 {
            decisions.iter().for_each(|own| fusion.number(own.widen()));
        } else {
            fusion.for_each_row(&decisions)?;
        }
        fusion.run_tape(call, &stage.pass).map(|found| *sums = found)
    }

    fn on_host(&mut self) -> Result<()> {
        let (call, mut sums) = (self.cycle.bench.call, Sums::new());
        let (start, step) = self.scheme.stages.split_at(self.scheme.first_of_a_step);
        start.iter().try_for_each(|stage| self.stage_on_host(stage, &mut sums))?;
        while self.active().next().is_some() {
            call.advance(1);
            call.poll()?;
            step.iter().try_for_each(|stage| self.stage_on_host(stage, &mut sums))?;
            self.end_step();
        }
        Ok(())
    }

    /// Records a stage that reads the first of two arrays of notes and writes the second, which then change places.
    fn record(&mut self, stage: &Stage, notes: &mut [ViewMut<'_, R>; 2]) -> Result<Recording> {
        let (call, matrix) = (self.cycle.bench.call, self.known.matrix.clone());
        notes.swap(0, 1);
        let [written, read] = notes;
        let steering =
            Steering { tape: &stage.steering, state: self.scheme.scalars, notes: read.view() };
        let mut fusion = Fusion::new(self.vectors[0].shape()[0], self.vectors[0].shape()[1]);
        let product = matrix.zip(self.bind(stage, &mut fusion)?);
        fusion.record(call, &stage.pass, product, Some(steering), written.view_mut())
    }

    /// `is_foreign` says whether an operator of unknown cost comes between the passes.
    fn on_device(&mut self, shares: usize, is_foreign: bool) -> Result<()> {
        let (bench, scalars, rows) =
            (self.cycle.bench, self.scheme.scalars, self.vectors[0].shape()[0]);
        let (call, kernels) = (bench.call, bench.call.real_kernels::<R>());
        let sums = self.scheme.stages.iter().fold(1, |most, stage| stage.sums.max(most));
        let shape = [rows, scalars + sums * shares];
        // They go back to the device's pool, where the sums between two cycles look for arrays of their size.
        let mut both = [call.allocate::<R>(&shape)?, call.allocate(&shape)?];
        let notes = &mut both.each_mut().map(|own| own.view_mut());
        call.transfer(
            View::from_slice(&self.room.states, [rows, scalars])?,
            notes[0].view_mut().slice(1, 0..scalars, 1)?,
        )?;

        let (start, step) = self.scheme.stages.split_at(self.scheme.first_of_a_step);
        for stage in start {
            self.multiply(stage)?;
            kernels.replay(call, &self.record(stage, notes)?)?;
        }
        // After two steps all arrays are back in their places.
        let mut recordings = Vec::new();
        for _ in 0..2 {
            recordings.push(
                step.iter().map(|stage| self.record(stage, notes)).collect::<Result<Vec<_>>>()?,
            );
            self.end_step();
        }

        let (mut taken, mut is_near) = (0, false);
        while self.active().next().is_some() {
            let mut steps = if is_near { STEPS_BETWEEN_LOOKS / 2 } else { STEPS_BETWEEN_LOOKS };
            if is_foreign {
                steps = steps.min(1 + taken / SHARE_AT_RISK);
            }
            for _ in 0..steps {
                for (stage, recording) in step.iter().zip(&recordings[taken % 2]) {
                    self.multiply(stage)?;
                    kernels.replay(call, recording)?;
                }
                self.end_step();
                taken += 1;
            }
            let states = ViewMut::from_slice(&mut self.room.states, [rows, scalars])?;
            call.transfer(notes[taken * step.len() % 2].view().slice(1, 0..scalars, 1)?, states)?;
            call.advance(steps);
            if self.active().any(|state| state[place::ITERATIONS] != taken as f64) {
                let message = format!(
                    "{}: {} abandoned a kernel before its end. Use the cpu backend.",
                    call.kernel(),
                    call.backend().name()
                );
                return Err(Error::new(ErrorKind::Device, message));
            }
            // At the mean rate so far, half the usual steps would do.
            let reach = 1.0 + (STEPS_BETWEEN_LOOKS / 2) as f64 / taken as f64;
            is_near = self
                .active()
                .all(|state| state[place::RESIDUAL].powf(reach) < state[place::TARGET]);
        }
        Ok(())
    }
}
