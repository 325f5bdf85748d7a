//! The exponential Adams method, as predict, evaluate, correct.
//!
//! The source is interpolated through its last values, and `∫ e^((h−s)L) N(s) ds` is then exact. So the weights
//! are arrays, which serve for as long as the step and the order stay the same.
//!
//! An operator that varies is frozen for some steps. What remains of it is integrated exactly too: its
//! exponential turns the field and the history at each step.

use std::sync::Arc;

use tercet_arrays::ledger::Ticket;
use tercet_core::{Call, Real, Result, View};
use tercet_linalg::stack::{combinations, combine_views, sizes, weighed};

use super::control::HISTORY;
use super::flow::Field;
use super::lane::{Estimate, Stepper, Work};
use super::profile::Weights;
use super::rows::Pass;
use super::{Settings, sums};

/// The error of a step is held to this share of the tolerance, so that a run errs about as much as with
/// Runge–Kutta, whose steps are several times fewer.
const STRICTNESS: f64 = 0.125;

const SAFETY: f64 = 0.85;

/// A step grows only by this factor or more, since a new length costs about as much as four steps.
const WORTH_GROWING: f64 = 1.12;

/// It shrinks once the error asks for this factor or less.
const WORTH_SHRINKING: f64 = 0.95;

/// It then shrinks by this factor more, so as to last.
const BITE: f64 = 0.92;

/// The error beats as waves pass each other, so a step grows only on the worst of many. That memory fades
/// by this factor a step.
const FORGETTING: f64 = 1.002;

/// The steps, for each order, before a length may grow, and between looks at other orders.
const HELD: [usize; 2] = [6, 4];

const MAX_GROWTH: f64 = 2.0;

/// Steps for which an operator that varies stays frozen.
const FROZEN_STEPS: usize = 32;

/// The coefficients of the polynomial that is 1 at `one`, and 0 at the `zeros`.
fn cardinal(one: f64, zeros: impl Iterator<Item = f64>) -> Vec<f64> {
    zeros.fold(vec![1.0], |p, zero| {
        let term = |m: usize| p.get(m).copied().unwrap_or(0.0);
        (0..=p.len()).map(|m| (term(m.wrapping_sub(1)) - zero * term(m)) / (one - zero)).collect()
    })
}

fn others(nodes: &[f64], j: usize) -> impl Iterator<Item = f64> {
    nodes[..j].iter().chain(&nodes[j + 1..]).copied()
}

/// The corrector's share of the new slope, less that of the corrector of one order lower.
fn error_polynomial(nodes: &[f64]) -> Vec<f64> {
    let [mut own, lower] =
        [nodes, &nodes[..nodes.len() - 1]].map(|nodes| cardinal(1.0, nodes.iter().copied()));
    own.iter_mut().zip(lower).for_each(|(own, lower)| *own -= lower);
    own
}

/// `h∫₀¹ e^((1−θ)hL) p(θ) dθ` for each of some polynomials, from the exponential and its moments.
fn weights<R: Real>(
    call: &Call<'_>,
    moments: &[Field<R>],
    h: f64,
    all: impl Iterator<Item = Vec<f64>>,
) -> Result<Vec<Field<R>>> {
    let factors: Vec<Vec<_>> = all.map(|p| p.iter().map(|c| h * c).collect()).collect();
    combinations(call, &moments[1..], &factors)
}

/// Multiplies the slopes, each by its own factor or all by one. It cannot be cancelled half way.
fn turn<R: Real>(s: &mut Stepper<'_, R>, first: usize, factors: &[Field<R>]) -> Result<()> {
    let device = s.call.uninterrupted();
    let call = Call::unrecorded(&device, s.call.kernel(), 0);
    for (at, factor) in (first..s.lane.history.len()).zip(factors.iter().cycle()) {
        let (mut spare, slope) = (s.fresh()?, &s.lane.history[at]);
        let pass = Pass {
            tables: vec![factor.view()],
            read: vec![slope.view()],
            written: vec![spare.view_mut()],
        };
        s.equation.rows.run(&call, pass, |call, mut own| {
            weighed(call, own.tables.remove(0), own.read.remove(0), own.written.remove(0), None)
        })?;
        let old = std::mem::replace(&mut s.lane.history[at], Arc::new(spare));
        s.release(Arc::into_inner(old));
    }
    Ok(())
}

/// Freezes the operator anew. Each slope has been turned by the old remainder since its own z.
fn refreeze<R: Real>(s: &mut Stepper<'_, R>) -> Result<()> {
    let (flow, control, mut distance) = (&s.equation.flow, &s.lane.control, 0.0);
    let change = flow.linear.point(control.frozen).plus(-1.0, &flow.linear.point(control.z));
    let factors = control.gaps.iter().map(|gap| {
        distance += gap;
        flow.exponential::<R>(s.call, &change.times(distance), s.entries())
    });
    let factors = factors.collect::<Result<Vec<_>>>()?;
    turn(s, 1, &factors)?;
    (s.lane.control.frozen, s.lane.control.ages[2]) = (s.lane.control.z, 0);
    Ok(())
}

/// A step after its evaluation.
struct Trial<R: Real> {
    /// Where the history lies, in steps from the start.
    nodes: Vec<f64>,
    /// The exponential of what the frozen operator leaves out.
    remainder: Option<Field<R>>,
    slope: Field<R>,
}

/// The shares in which the slopes at `nodes` foretell the next, negated.
fn shares(nodes: &[f64]) -> impl Iterator<Item = f64> {
    (0..nodes.len()).map(|j| -others(nodes, j).map(|x| (1.0 - x) / (nodes[j] - x)).product::<f64>())
}

/// The predicted field, and the negated slope that the history foretells. Where rows share their tables, memory
/// is short, so the latter is not kept but formed again when it is needed.
fn predict<R: Real>(
    s: &mut Stepper<'_, R>,
    nodes: &[f64],
    remainder: Option<&Field<R>>,
) -> Result<(Field<R>, Option<Field<R>>)> {
    let mut u = s.fresh()?;
    let mut foretold = (!s.equation.rows.are_shared()).then(|| s.fresh()).transpose()?;
    let (Work { exponentials, weights, .. }, order) = (&s.lane.work, nodes.len());
    let tables = [&exponentials.1[0]].into_iter().chain(&weights.1[..order]).chain(remainder);
    let read = [&*s.lane.u].into_iter().chain(s.lane.slopes().take(order));
    let pass = Pass {
        tables: tables.map(Field::<R>::view).collect(),
        read: read.map(Field::<R>::view).collect(),
        written: [&mut u].into_iter().chain(&mut foretold).map(Field::<R>::view_mut).collect(),
    };
    s.equation.rows.run(s.call, pass, |call, Pass { tables, read, mut written }| {
        let (remainder, shape) = (tables.get(order + 1), read[0].shape());
        let direct = if remainder.is_some() { 0 } else { written.len() };
        let scratch = (direct..2).map(|_| Field::<R>::new(call, shape));
        let mut scratch = scratch.collect::<Result<Vec<_>>>()?;
        let outputs = written[..direct].iter_mut().map(|own| own.view_mut());
        let mut targets = outputs.chain(scratch.iter_mut().map(Field::<R>::view_mut));
        let [u, foretold] = [(); 2].map(|()| targets.next().expect("there are two"));
        let factors = [0.0].into_iter().chain(shares(nodes));
        let pairs = tables.iter().zip(&read).map(|(weight, x)| [weight.clone(), x.clone()]);
        let terms: Vec<_> = pairs.zip(factors).collect();
        sums::predict::<R>(call, &terms, [u, foretold])?;
        let Some(remainder) = remainder else { return Ok(()) };
        let mut turned = scratch.iter().zip(written);
        turned.try_for_each(|(x, y)| weighed(call, remainder.clone(), x.view(), y, None))
    })?;
    Ok((u, foretold))
}

/// The negated slope that some slopes at `nodes` foretell, times any remainder.
fn foretell<R: Real>(
    call: &Call<'_>,
    nodes: &[f64],
    slopes: &[View<'_, R::Complex>],
    remainder: Option<&View<'_, R::Complex>>,
) -> Result<Field<R>> {
    let mut sum = Field::<R>::new(call, slopes[0].shape())?;
    combine_views(call, shares(nodes).zip(slopes.iter().cloned()), sum.view_mut())?;
    let Some(remainder) = remainder else { return Ok(sum) };
    let mut turned = Field::<R>::new(call, slopes[0].shape())?;
    weighed(call, remainder.clone(), sum.view(), turned.view_mut(), None).map(|()| turned)
}

/// The norm of a weight times the surprise, which is a new slope less what was foretold.
fn surprise<R: Real>(
    call: &Call<'_>,
    weight: View<'_, R::Complex>,
    terms: [View<'_, R::Complex>; 2],
) -> Result<f64> {
    let mut sum = Field::<R>::new(call, terms[0].shape())?;
    let mut error = Field::<R>::new(call, terms[0].shape())?;
    combine_views(call, terms.into_iter().map(|own| (1.0, own)), sum.view_mut())?;
    weighed(call, weight, sum.view(), error.view_mut(), None)?;
    Ok(sizes(call, error.view())?[0])
}

/// The norm of an array, from those of its pieces.
fn joined(norms: impl Iterator<Item = f64>) -> f64 {
    norms.fold(0.0, f64::hypot)
}

impl<R: Real> Trial<R> {
    /// Corrects the predicted field.
    fn correct(
        &self,
        s: &Stepper<'_, R>,
        u: &mut Field<R>,
        foretold: Option<&Field<R>>,
    ) -> Result<Estimate> {
        let (order, is_kept) = (s.lane.control.order, foretold.is_some());
        let tables = s.lane.work.weights.1[order..].iter().chain(&self.remainder);
        let old = foretold.into_iter().chain(s.lane.slopes().take(if is_kept { 0 } else { order }));
        let pass = Pass {
            tables: tables.map(Field::<R>::view).collect(),
            read: [&self.slope].into_iter().chain(old).map(Field::<R>::view).collect(),
            written: vec![u.view_mut()],
        };
        let work = |call: &Call<'_>, Pass { tables, read, mut written }: Pass<'_, R::Complex>| {
            let again = || foretell::<R>(call, &self.nodes[..order], &read[1..], tables.get(2));
            let (again, mut u) = ((!is_kept).then(again).transpose()?, written.remove(0));
            let foretold = again.as_ref().map_or(read[1].clone(), Field::<R>::view);
            let read = [tables[0].clone(), tables[1].clone(), read[0].clone(), foretold];
            let squares = sums::correct::<R>(call, &read, u.view_mut())?;
            // Above this, an error whose square underflows is far below any tolerance.
            let safe = if R::DTYPE.is_double() { 1e-250 } else { 1e-12 }..f64::INFINITY;
            if safe.contains(&squares[1]) && squares[0].is_finite() {
                return Ok(squares.map(f64::sqrt));
            }
            let [_, doubt, slope, foretold] = read;
            let error = surprise::<R>(call, doubt, [slope, foretold])?;
            Ok([error, sizes(call, u.view())?[0]])
        };
        let pieces = s.equation.rows.run(s.call, pass, work)?;
        let [error, size] = [0, 1].map(|which| joined(pieces.iter().map(|own| own[which])));
        Ok(Estimate { error, size })
    }

    fn error_weight(&self, s: &Stepper<'_, R>, order: usize) -> Result<Field<R>> {
        let polynomial = [error_polynomial(&self.nodes[..order])].into_iter();
        Ok(weights::<R>(s.call, &s.lane.work.exponentials.1, s.lane.control.step, polynomial)?
            .remove(0))
    }

    /// How much longer a step of another order could be, for a field of this size.
    fn growth(&self, s: &Stepper<'_, R>, order: usize, size: f64) -> Result<f64> {
        let (nodes, weight) = (&self.nodes[..order], self.error_weight(s, order)?);
        let read = [&self.slope].into_iter().chain(s.lane.slopes().take(order));
        let pass = Pass {
            tables: [&weight].into_iter().chain(&self.remainder).map(Field::<R>::view).collect(),
            read: read.map(Field::<R>::view).collect(),
            written: Vec::new(),
        };
        let errors = s.equation.rows.run(s.call, pass, |call, Pass { tables, read, .. }| {
            let foretold = foretell::<R>(call, nodes, &read[1..], tables.get(1))?;
            surprise::<R>(call, tables[0].clone(), [read[0].clone(), foretold.view()])
        })?;
        let estimate = Estimate { error: joined(errors.into_iter()), size };
        Ok(growth(estimate.share(&s.equation.settings) / STRICTNESS, order))
    }
}

fn growth(share: f64, order: usize) -> f64 {
    if share.is_nan() { 0.0 } else { SAFETY * share.powf(-1.0 / (order + 1) as f64) }
}

/// Makes the weights of the old slopes, of the surprise, and of its error. Returns the nodes.
fn prepare<R: Real>(s: &mut Stepper<'_, R>, frozen: &Weights) -> Result<Vec<f64>> {
    let (call, flow, entries) = (s.call, &s.equation.flow, s.entries());
    let (control, work, mut distance) = (&s.lane.control, &mut s.lane.work, 0.0);
    let (h, order) = (control.step, control.order);
    let behind = control.gaps.iter().map(|gap| {
        distance -= gap / h;
        distance
    });
    let all: Vec<_> = [0.0].into_iter().chain(behind).collect();
    let (nodes, key) = (&all[..order], [h, control.frozen]);
    work.exponentials.update(&key, || flow.moments::<R>(call, &frozen.times(h), entries))?;
    work.weights.update(&[&key, nodes].concat(), || {
        let old = (0..order).map(|j| cardinal(nodes[j], others(nodes, j)));
        let all = old.chain([cardinal(1.0, nodes.iter().copied()), error_polynomial(nodes)]);
        weights::<R>(call, &work.exponentials.1, h, all)
    })?;
    Ok(all)
}

/// The error of a step as a share of what the method allows, and the factor by which the step could be longer.
pub(super) fn judge(share: f64, order: usize) -> [f64; 2] {
    [share / STRICTNESS, growth(share / STRICTNESS, order)]
}

/// The order that a smooth run settles on.
pub(super) fn usual_order(settings: &Settings) -> usize {
    (-settings.rtol.log10()).round().clamp(3.0, HISTORY as f64) as usize
}

/// The predicted field at the end of a step, any slope that the history foretells, and the evaluation there.
type Attempt<R> = (Field<R>, Option<Field<R>>, Trial<R>);

fn attempt<R: Real>(s: &mut Stepper<'_, R>, end: f64) -> Result<Attempt<R>> {
    let (call, flow) = (s.call, &s.equation.flow);
    let varies = !flow.linear.is_constant();
    if varies && s.lane.control.ages[2] >= FROZEN_STEPS {
        refreeze(s)?;
    }
    let frozen = flow.linear.point(s.lane.control.frozen);
    let nodes = prepare(s, &frozen)?;
    let (z, h, order) = (s.lane.control.z, s.lane.control.step, s.lane.control.order);
    let remainder = varies.then(|| flow.linear.integral(z, h).plus(-h, &frozen));
    let remainder =
        remainder.map(|of| flow.exponential::<R>(call, &of, s.entries())).transpose()?;
    let (u, foretold) = predict(s, &nodes[..order], remainder.as_ref())?;
    let slope = s.slope(end, Some(u.view()), true)?;
    Ok((u, foretold, Trial { nodes, remainder, slope }))
}

fn move_on<R: Real>(
    s: &mut Stepper<'_, R>,
    end: f64,
    u: Field<R>,
    trial: Trial<R>,
    next_order: usize,
) -> Result<()> {
    if let Some(remainder) = trial.remainder {
        turn(s, 0, &[remainder])?;
    }
    s.move_on(end, [u, trial.slope], HISTORY.min(next_order + 1));
    Ok(())
}

/// Takes the step to `end` under the stepper's survey, as if it were accepted. It returns the ticket of its error and
/// its field. If it `weighs` the neighbouring orders, it returns those of their errors too.
pub(super) fn step_ahead<R: Real>(
    s: &mut Stepper<'_, R>,
    end: f64,
    weighs: bool,
) -> Result<(Ticket, Vec<(usize, Ticket)>)> {
    let (mut u, foretold, trial) = attempt(s, end)?;
    let (survey, foretold) =
        s.survey.as_ref().zip(foretold).expect("a step ahead has a survey, and tables of its own");
    let (order, weights) = (s.lane.control.order, &s.lane.work.weights.1);
    let read =
        [&weights[order], &weights[order + 1], &trial.slope, &foretold].map(Field::<R>::view);
    let squares = sums::correct_later(s.call, survey, &read, u.view_mut())?;
    let weigh = |other: usize| {
        let slopes: Vec<_> = s.lane.slopes().take(other).map(Field::<R>::view).collect();
        let remainder = trial
            .remainder
            .as_ref()
            .map(|own| own.view().reshape(slopes[0].shape()))
            .transpose()?;
        let foretold = foretell::<R>(s.call, &trial.nodes[..other], &slopes, remainder.as_ref())?;
        let weight = trial.error_weight(s, other)?;
        Ok((
            other,
            sums::surprise_later(
                s.call,
                survey,
                [weight.view(), trial.slope.view(), foretold.view()],
            )?,
        ))
    };
    let others = [order - 1, order + 1]
        .into_iter()
        .filter(|other| weighs && (1..=trial.nodes.len()).contains(other));
    let others = others.map(weigh).collect::<Result<_>>()?;
    move_on(s, end, u, trial, order).map(|()| (squares, others))
}

/// Tries the step to `end`, and returns its error as a share of what is allowed.
pub(super) fn step<R: Real>(s: &mut Stepper<'_, R>, end: f64) -> Result<f64> {
    let (mut u, foretold, trial) = attempt(s, end)?;
    let (h, order) = (s.lane.control.step, s.lane.control.order);
    let estimate = trial.correct(s, &mut u, foretold.as_ref())?;
    s.release(foretold);

    let share = estimate.share(&s.equation.settings) / STRICTNESS;
    let (best, is_weighed) = choose(s, &trial, share, estimate.size)?;
    if share <= 1.0 {
        move_on(s, end, u, trial, best.0)?;
        s.tally(&[estimate]);
    } else {
        s.release([u, trial.slope]);
    }
    let control = &mut s.lane.control;
    control.room = if control.ages[0] > 1 { best.1.min(control.room * FORGETTING) } else { best.1 };
    let may_grow = control.room >= WORTH_GROWING && control.ages[0] > HELD[0] * order;
    control.limit = h * match best.1 {
        growth if share.is_nan() || share > 1.0 => growth.clamp(0.1, SAFETY),
        growth if growth < WORTH_SHRINKING => growth * BITE,
        growth if growth >= MAX_GROWTH => MAX_GROWTH,
        _ if may_grow => control.room,
        _ => 1.0,
    };
    control.order = best.0;
    control.ages[1] *= usize::from(!is_weighed);
    Ok(share)
}

/// The order that allows the longest step, with that step's growth; and whether other orders were weighed.
fn choose<R: Real>(
    s: &Stepper<'_, R>,
    trial: &Trial<R>,
    share: f64,
    size: f64,
) -> Result<((usize, f64), bool)> {
    let (order, age) = (s.lane.control.order, s.lane.control.ages[1]);
    let mut best = (if share.is_nan() { 1 } else { order }, growth(share, order));
    let is_due = share > 1.0 || (share <= 1.0 && age > HELD[1] * order);
    let highest = if share > 1.0 { order } else { trial.nodes.len() };
    for other in [order - 1, order + 1].into_iter().filter(|k| is_due && (1..=highest).contains(k))
    {
        let growth = trial.growth(s, other, size)?;
        if growth > best.1 {
            best = (other, growth);
        }
    }
    Ok((best, is_due))
}
