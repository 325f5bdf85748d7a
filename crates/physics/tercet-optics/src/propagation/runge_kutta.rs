//! Dormand–Prince 5(4) in the interaction picture.
//!
//! Each stage is nested as `E₂(E₁(u + h·a₁k₁) + h·a₂k₂)…`, where `Eⱼ` leads from one node to the next. Nothing is
//! ever propagated backwards, so no loss can overflow.

use tercet_core::{Real, Result};

use super::coupled::Coupled;
use super::flow::Field;
use super::lane::Stepper;
use super::rows::Pass;
use super::sums::{Link, nest};
use super::tableau::{ERROR, GAPS, NODES, ROWS};

const SAFETY: f64 = 0.9;

/// A step grows only by this factor or more, since a new length needs new exponentials.
const WORTH_GROWING: f64 = 1.1;

/// One row, from the slopes after the first.
fn combine<R: Real>(s: &mut Stepper<'_, R>, index: usize, later: &[Field<R>]) -> Result<Field<R>> {
    let mut sum = s.fresh()?;
    let lane = &*s.lane;
    let row = ROWS[index];
    let (h, own) = (lane.control.step, usize::from(index != ERROR));
    let slopes = lane.slopes().chain(later).take(row.len());
    let pass = Pass {
        tables: lane.work.exponentials.1.iter().take(row.len()).map(Field::<R>::view).collect(),
        read: [&*lane.u].into_iter().take(own).chain(slopes).map(Field::<R>::view).collect(),
        written: vec![sum.view_mut()],
    };
    s.equation.rows.run(s.call, pass, |call, Pass { tables, read, mut written }| {
        let start = read[..own].iter().map(|u| Link { factor: 1.0, array: u.clone(), turn: None });
        let slopes = row.iter().zip(&read[own..]).enumerate().map(|(j, (a, slope))| Link {
            factor: a * h,
            array: slope.clone(),
            turn: tables.get(j).cloned(),
        });
        nest::<R>(call, &start.chain(slopes).collect::<Vec<_>>(), written.remove(0))
    })?;
    Ok(sum)
}

/// The field at `end`, the source's value there, and the field's error.
pub(super) fn attempt<R: Real>(
    s: &mut Stepper<'_, R>,
    coupled: Option<&Coupled>,
    end: f64,
) -> Result<[Field<R>; 3]> {
    if let Some(coupled) = coupled {
        return coupled.attempt(s, end);
    }
    let (call, flow, entries) = (s.call, &s.equation.flow, s.entries());
    let (z, h) = (s.lane.control.z, s.lane.control.step);
    let across = |j: usize| {
        let integral = flow.linear.integral(z + NODES[j] * h, (NODES[j + 1] - NODES[j]) * h);
        flow.exponential::<R>(call, &integral, entries.clone())
    };
    let key = [h, if flow.linear.is_constant() { 0.0 } else { z }];
    s.lane.work.exponentials.update(&key, || (0..GAPS).map(across).collect())?;

    let (mut slopes, mut u) = (Vec::new(), None);
    for (index, &node) in NODES[1..].iter().enumerate() {
        s.release(u.take());
        let stage = combine(s, index, &slopes)?;
        let at = if node == 1.0 { end } else { z + node * h };
        slopes.push(s.slope(at, Some(stage.view()), index + 1 == ERROR)?);
        u = Some(stage);
    }
    let (u, error) = (u.expect("there are stages"), combine(s, ERROR, &slopes)?);
    let last = slopes.remove(ERROR - 1);
    s.release(slopes);
    Ok([u, last, error])
}

/// The factor by which a step with this share of the allowed error could be longer.
pub(super) fn growth(share: f64) -> f64 {
    if share.is_nan() { 0.0 } else { SAFETY * share.powf(-0.2) }
}

/// Tries the step to `end`, sets the next step's limit, and returns the error as a share of what is allowed.
pub(super) fn step<R: Real>(
    s: &mut Stepper<'_, R>,
    coupled: Option<&Coupled>,
    end: f64,
) -> Result<f64> {
    let [u, last, error] = attempt(s, coupled, end)?;
    let estimates = &s.estimates(&error, &u)?;
    s.release([error]);
    let (settings, h) = (&s.equation.settings, s.lane.control.step);
    let share = estimates[0].share(settings);
    if settings.steps == 0 {
        let growth = growth(share);
        let is_near = (1.0 / WORTH_GROWING.sqrt()..WORTH_GROWING).contains(&growth);
        s.lane.control.limit = h * if is_near { 1.0 } else { growth.clamp(0.2, 5.0) };
    }
    if settings.steps > 0 || share <= 1.0 {
        s.move_on(end, [u, last], 1);
        s.tally(estimates);
    } else {
        s.release([u, last]);
    }
    Ok(share)
}
