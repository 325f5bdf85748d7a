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
use tercet_core::tape::{Mixer, Tape};
use tercet_core::{Call, Error, Real, Result, Status, Statuses, ViewMut, host_zeros};
use tercet_program::{ComplexExpr, Condition, Expr, Passes, Precision, repeat};

/// A thread remembers this many methods, and forgets all when they or their nodes grow too many.
const REMEMBERED_METHODS: usize = 64;
const REMEMBERED_NODES: usize = 1_000_000;

/// The verdict of each status is its place here, plus 1.
const VERDICTS: [Status; 11] = [
    Status::Ok,
    Status::NotFinite,
    Status::Overflow,
    Status::NotConverged,
    Status::NoSignChange,
    Status::Pole,
    Status::Singular,
    Status::StepTooSmall,
    Status::Inconsistent,
    Status::TooManyEvents,
    Status::Underdetermined,
];

/// The verdict on a member that was solved from samples that no bounds vouch for.
const ONLY_SAMPLED: u32 = 15;

/// The three parts of a method. `given` is the member's inputs.
///
/// The state starts with a verdict, which is 0 while the member runs, and a count of steps, which the method itself
/// caps.
pub(crate) trait Solver {
    /// Numbers that, with the type, settle what the program is.
    fn key(&self) -> Vec<u64>;

    /// Calls of the user's function at the start, and in each step.
    fn evaluations(&self) -> [usize; 2];

    fn start(&self, given: &[Expr]) -> Vec<Expr>;

    fn step(&self, state: &[Expr], given: &[Expr]) -> Vec<Expr>;

    /// The verdict on the last state, where that takes more work than each step can afford.
    fn verdict(&self, state: &[Expr], _given: &[Expr]) -> Expr {
        state[0]
    }

    /// Whether the method had to do without the bounds that it relies on.
    fn only_sampled(&self, _state: &[Expr], _given: &[Expr]) -> Condition {
        false.into()
    }

    fn finish(&self, state: &[Expr], given: &[Expr]) -> Vec<Expr>;
}

/// How each member ended.
pub(crate) struct Report {
    pub statuses: Statuses,
    pub evaluations: Vec<u64>,
    pub only_sampled: Vec<bool>,
}

/// Defines a struct of values, which lie side by side in a state.
macro_rules! part_of_state {
    ($(#[$doc:meta])* $vis:vis $name:ident { $($(#[$field_doc:meta])* $field:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        $vis struct $name { $($(#[$field_doc])* $vis $field: Expr,)* }

        impl $name {
            $vis fn read(state: &mut impl Iterator<Item = Expr>) -> Self {
                Self { $($field: state.next().unwrap_or(0.0.into()),)* }
            }

            $vis fn values(self) -> Vec<Expr> {
                vec![$(self.$field),*]
            }
        }
    };
}

pub(crate) use part_of_state;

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

/// Its outputs are the results, the verdict and the count.
fn program(solver: &impl Solver, inputs: usize) -> Result<Tape> {
    Tape::record(inputs, |given| {
        let step = |state: &[Expr]| (state[0].eq(0.0), solver.step(state, given));
        let (mut last, _) = repeat(&solver.start(given), None, step);
        last[0] = solver.verdict(&last, given);
        let only_sampled = last[0].eq(code(Status::Ok)) & solver.only_sampled(&last, given);
        let verdict = only_sampled.select(f64::from(ONLY_SAMPLED), last[0]);
        [solver.finish(&last, given), vec![verdict, last[1]]].concat()
    })
}

/// The same, as this thread remembers it.
fn method<S: Solver>(solver: &S, inputs: usize, precision: Precision) -> Result<Arc<Tape>> {
    type Key = (&'static str, usize, Precision, Vec<u64>);
    thread_local! {
        static KNOWN: RefCell<HashMap<Key, Arc<Tape>, BuildHasherDefault<Mixer>>> = RefCell::default();
    }
    let key = (std::any::type_name::<S>(), inputs, precision, solver.key());
    if let Some(known) = KNOWN.with_borrow(|known| known.get(&key).cloned()) {
        return Ok(known);
    }
    let method = Arc::new(program(solver, inputs)?);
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
    /// `history` takes what the method records, and has this shape for one member.
    pub fn solve(
        &self,
        solver: &impl Solver,
        outputs: Vec<ViewMut<'_, R>>,
        history: Option<(ViewMut<'_, R>, [usize; 3])>,
    ) -> Result<Report> {
        let method = method(solver, self.batch.feeds.len(), self.precision)?;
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
        let [once, each] = solver.evaluations().map(|count| count as u64);
        let mut statuses = Statuses::default();
        let mut only_sampled = host_zeros(outcomes.len())?;
        for (member, outcome) in outcomes.iter().enumerate() {
            match outcome.verdict() {
                1 => {}
                ONLY_SAMPLED => only_sampled[member] = true,
                other => {
                    let known = VERDICTS.get((other as usize).wrapping_sub(1));
                    statuses.push(member, known.copied().unwrap_or(Status::NotConverged));
                }
            }
        }
        let mut evaluations = host_zeros(outcomes.len())?;
        evaluations
            .iter_mut()
            .zip(&outcomes)
            .for_each(|(count, outcome)| *count = once + each * u64::from(outcome.steps()));
        Ok(Report { statuses, evaluations, only_sampled })
    }
}
