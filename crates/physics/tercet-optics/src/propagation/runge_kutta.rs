//! Dormand–Prince 5(4) in the interaction picture.
//!
//! Each stage is nested as `E₂(E₁(u + h·a₁k₁) + h·a₂k₂)…`, where `Eⱼ` leads from one node to the next. Nothing is
//! ever propagated backwards, so no loss can overflow.

use tercet_core::{Real, Result};

use super::flow::Field;
use super::lane::{Estimate, Stepper};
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
    let slopes = lane.history.iter().chain(later).take(row.len());
    let pass = Pass {
        tables: lane.work.exponentials.1.iter().take(row.len()).map(Field::<R>::view).collect(),
        read: [&lane.u].into_iter().take(own).chain(slopes).map(Field::<R>::view).collect(),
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

/// Tries the step to `end`, and returns its error as a share of what is allowed.
pub(super) fn step<R: Real>(s: &mut Stepper<'_, R>, end: f64) -> Result<f64> {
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
    let (estimates, last) = (s.estimates(&error, &u)?, slopes.remove(ERROR - 1));
    s.release(slopes.into_iter().chain([error]));
    Ok(conclude(s, end, [u, last], &estimates))
}

/// Accepts or drops the field `u` at `end`, with the source's value there, and sets the next step's limit.
pub(super) fn conclude<R: Real>(
    s: &mut Stepper<'_, R>,
    end: f64,
    [u, last]: [Field<R>; 2],
    estimates: &[Estimate],
) -> f64 {
    let (settings, h) = (&s.equation.settings, s.lane.control.step);
    let share = estimates[0].share(settings);
    if settings.steps == 0 {
        let growth = if share.is_nan() { 0.0 } else { SAFETY * share.powf(-0.2) };
        let is_near = (1.0 / WORTH_GROWING.sqrt()..WORTH_GROWING).contains(&growth);
        s.lane.control.limit = h * if is_near { 1.0 } else { growth.clamp(0.2, 5.0) };
    }
    if settings.steps > 0 || share <= 1.0 {
        s.accept(end, [u, last], 1, estimates);
    } else {
        s.release([u, last]);
    }
    share
}
