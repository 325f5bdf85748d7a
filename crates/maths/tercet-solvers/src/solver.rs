//! Iterative methods for ensembles.
//!
//! A method is one program for one member: a start, a loop of steps and a finish, with the user's function
//! inlined. So it is written once, and each backend runs it as it runs any tape.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::BuildHasherDefault;
use std::sync::Arc;

use tercet_arrays::batch::{Batch, Destinations, Split};
use tercet_core::contracts::Outcome;
use tercet_core::tape::{Mixer, Op, Tape};
use tercet_core::{Call, Error, Real, Result, Status, Statuses, ViewMut, host_zeros};
use tercet_program::{ComplexExpr, Condition, Expr, Function, Passes, Precision, Slots, repeat};

/// A thread remembers this many methods, and forgets all when they or their nodes grow too many.
const REMEMBERED_METHODS: usize = 64;
const REMEMBERED_NODES: usize = 1_000_000;

/// The verdict of each status is its place here, plus 1.
const VERDICTS: [Status; 8] = [
    Status::Ok,
    Status::NotFinite,
    Status::Overflow,
    Status::NotConverged,
    Status::NoSignChange,
    Status::Pole,
    Status::Singular,
    Status::StepTooSmall,
];

/// The three parts of a method. `given` is the member's inputs.
///
/// The state starts with a verdict, which is 0 while the member runs, and a count of steps, which the method itself
/// caps. If there is a history, each step that leaves the last number of the state at 0 or more records in that slot
/// the numbers that follow the count.
pub(crate) trait Solver {
    /// Numbers that, with the type, settle what the program is.
    fn key(&self) -> Vec<u64>;

    /// Calls of the user's function at the start, and in each step.
    fn evaluations(&self) -> [usize; 2];

    fn start(&self, given: &[Expr]) -> Vec<Expr>;

    fn step(&self, state: &[Expr], given: &[Expr]) -> Vec<Expr>;

    fn finish(&self, state: &[Expr], given: &[Expr]) -> Vec<Expr>;
}

/// The user's function within a method.
#[derive(Clone, Copy)]
pub(crate) struct Callee<'a> {
    pub tape: &'a Tape,
    pub slots: Slots,
}

impl<'a> Callee<'a> {
    pub fn new<R: Real>(batch: &mut Batch<'a, R>, function: &'a Function<'_>) -> Self {
        Self { tape: function.tape(), slots: batch.include(function) }
    }

    /// Its outputs for its own variables. Its other inputs are the last ones of `given`.
    pub fn call(&self, own: &[Expr], given: &[Expr]) -> Vec<Expr> {
        self.tape.inline(&self.inputs(own, given), self.slots)
    }

    pub fn inputs(&self, own: &[Expr], given: &[Expr]) -> Vec<Expr> {
        [own, &given[given.len() + own.len() - self.tape.inputs()..]].concat()
    }

    pub fn key(&self) -> [u64; 3] {
        [self.tape.id(), self.slots.tables as u64, self.slots.hosts as u64]
    }
}

/// The first `N` values.
pub(crate) fn first<const N: usize>(values: &[Expr]) -> [Expr; N] {
    std::array::from_fn(|index| values[index])
}

/// One value as a real number, or two as a complex one.
pub(crate) fn number(parts: &[Expr]) -> ComplexExpr {
    ComplexExpr::new(parts[0], parts.get(1).copied().unwrap_or(0.0.into()))
}

/// `|re| + |im|`.
pub(crate) fn size(z: ComplexExpr) -> Expr {
    z.re.abs() + z.im.abs()
}

/// The verdict of the first case that holds, or 0.
pub(crate) fn verdict<const N: usize>(cases: [(Condition, Status); N]) -> Expr {
    cases
        .into_iter()
        .rev()
        .fold(0.0.into(), |otherwise: Expr, (holds, status)| holds.select(code(status), otherwise))
}

pub(crate) fn code(status: Status) -> f64 {
    VERDICTS.iter().position(|&known| known == status).map_or(0.0, |place| place as f64 + 1.0)
}

/// `yes` where the condition holds, and `no` elsewhere.
pub(crate) fn either(condition: Condition, yes: &[Expr], no: &[Expr]) -> Vec<Expr> {
    yes.iter().zip(no).map(|(&yes, &no)| condition.select(yes, no)).collect()
}

pub(crate) fn all(conditions: impl IntoIterator<Item = Condition>) -> Condition {
    conditions.into_iter().fold(true.into(), |all, one| all & one)
}

pub(crate) fn any(conditions: impl IntoIterator<Item = Condition>) -> Condition {
    conditions.into_iter().fold(false.into(), |any, one| any | one)
}

/// The given tolerance, or the default.
pub(crate) fn tolerance(kernel: &str, name: &str, given: Option<f64>, default: f64) -> Result<f64> {
    match given {
        Some(value) if !(0.0..f64::INFINITY).contains(&value) => Err(Error::invalid(format!(
            "{kernel}: {name} must be finite and not negative, but is {value}."
        ))),
        _ => Ok(given.unwrap_or(default)),
    }
}

/// The given cap on steps, or the default, within what the precision can count.
pub(crate) fn cap(
    kernel: &str,
    given: Option<usize>,
    default: usize,
    precision: Precision,
) -> Result<f64> {
    if given == Some(0) {
        return Err(Error::invalid(format!("{kernel}: the limit on steps must be at least 1.")));
    }
    Ok(given.unwrap_or(default).min(precision.either(16_000_000, 250_000_000)) as f64)
}

/// The precision that a device would work in. Defaults depend on it, and come before the call.
pub(crate) fn precision_on<R: Real>(
    device: &tercet_core::Context,
    kernel: &str,
) -> Result<Precision> {
    device.backend().admit(kernel, R::DTYPE).map(Precision::of)
}

/// Its outputs are the results, the verdict and the count. Each slot of the history takes `recorded` numbers.
fn program(solver: &impl Solver, inputs: usize, recorded: usize) -> Result<Tape> {
    Tape::record(inputs, |given| {
        let (last, _) = repeat(&solver.start(given), None, |state| {
            let is_running = state[0].eq(0.0);
            let mut next = solver.step(state, given);
            if recorded > 0 {
                let operands = [&[next[1], next[next.len() - 1]], &next[2..2 + recorded]].concat();
                next[1] = Expr::apply(Op::Record, &operands);
            }
            (is_running, next)
        });
        [solver.finish(&last, given), last[..2].to_vec()].concat()
    })
}

/// The same, as this thread remembers it.
fn method<S: Solver>(
    solver: &S,
    inputs: usize,
    recorded: usize,
    precision: Precision,
) -> Result<Arc<Tape>> {
    type Key = (&'static str, [usize; 2], Precision, Vec<u64>);
    thread_local! {
        static KNOWN: RefCell<HashMap<Key, Arc<Tape>, BuildHasherDefault<Mixer>>> = RefCell::default();
    }
    let key = (std::any::type_name::<S>(), [inputs, recorded], precision, solver.key());
    if let Some(known) = KNOWN.with_borrow(|known| known.get(&key).cloned()) {
        return Ok(known);
    }
    let method = Arc::new(program(solver, inputs, recorded)?);
    KNOWN.with_borrow_mut(|known| {
        let nodes: usize = known.values().map(|method| method.size()).sum();
        if known.len() >= REMEMBERED_METHODS || nodes > REMEMBERED_NODES {
            known.clear();
        }
        known.insert(key, method.clone());
    });
    Ok(method)
}

/// A method, ready to run on a batch.
pub(crate) struct Run<'a, R: Real> {
    pub call: &'a Call<'a>,
    pub batch: &'a Batch<'a, R>,
    pub precision: Precision,
    pub split: Option<&'a Split>,
}

impl<R: Real> Run<'_, R> {
    /// Returns each member's status, and its count of evaluations.
    pub fn solve(
        &self,
        solver: &impl Solver,
        outputs: Vec<ViewMut<'_, R>>,
        history: Option<(ViewMut<'_, R>, [usize; 3])>,
    ) -> Result<(Statuses, Vec<u64>)> {
        let recorded = history.as_ref().map_or(0, |(_, [n, _, parts])| n * parts);
        let method = method(solver, self.batch.feeds.len(), recorded, self.precision)?;
        let mut outcomes = host_zeros::<Outcome>(self.batch.members())?;
        let (mut outputs, mut history) = (outputs, history);
        let outputs = outputs.iter_mut().map(ViewMut::view_mut).collect();
        let history = history.as_mut().map(|(view, shape)| (view.view_mut(), *shape));
        self.batch.run_all(
            self.call,
            &method,
            self.split,
            Destinations { outputs, history, outcomes: &mut outcomes },
        )?;
        let (mut statuses, [once, each]) =
            (Statuses::default(), solver.evaluations().map(|count| count as u64));
        for (member, outcome) in
            outcomes.iter().enumerate().filter(|(_, outcome)| outcome.verdict() != 1)
        {
            let known = VERDICTS.get((outcome.verdict() as usize).wrapping_sub(1));
            statuses.push(member, known.copied().unwrap_or(Status::NotConverged));
        }
        let mut evaluations = host_zeros(outcomes.len())?;
        evaluations
            .iter_mut()
            .zip(&outcomes)
            .for_each(|(count, outcome)| *count = once + each * u64::from(outcome.steps()));
        Ok((statuses, evaluations))
    }
}
