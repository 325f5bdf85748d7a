//! Makes one level after another, until one is small enough to invert.

use std::sync::Arc;

use tercet_core::{Array, Call, Complex64, Result, Scalar, Status};

use super::aggregates::Aggregates;
use super::connection::Connections;
use super::cycle::{Level, Levels};
use super::near_null::NearNull;
use super::smoother::{Rounding, Smoother};
use super::{coarsest, failure, for_each_row, transfer};
use crate::sparse::{Host, Stored};

/// A level up to this order is inverted.
const MAX_COARSEST: usize = 128;

/// All levels and transfers together may have this many times the entries and rows of the matrix.
const MAX_GROWTH: usize = 8;

/// They may always have this many.
const LEAST_BUDGET: usize = 2 * MAX_COARSEST * MAX_COARSEST;

/// A smoothed transfer is given up if the next level has this many times the entries of the last, for each near-null
/// vector. That happens on a graph in which all sites are a few steps apart.
const MAX_FILL: usize = 2;

/// A level must have at most this share of the rows of the last.
const LEAST_COARSENING: f64 = 0.9;

/// A connection is strong from this share of the diagonal on the first level, and from half as much on each next one.
const STRONG: f64 = 0.08;

type Built = (Levels<f64>, Vec<Arc<Aggregates>>);

/// `epsilon` is that of the type that the matrix came in.
pub fn build(
    call: &Call<'_>,
    a: &Stored<f64>,
    near_null: Option<&Array<Complex64>>,
    kept: &[Arc<Aggregates>],
    epsilon: f64,
) -> Result<Built> {
    match a.parts() {
        1 => descend::<f64>(call, Host::of(call, a)?, near_null, kept, epsilon),
        _ => descend::<Complex64>(call, Host::of(call, a)?, near_null, kept, epsilon),
    }
}

fn descend<T: Scalar<Real = f64>>(
    call: &Call<'_>,
    mut a: Host<T>,
    near_null: Option<&Array<Complex64>>,
    mut kept: &[Arc<Aggregates>],
    epsilon: f64,
) -> Result<Built> {
    let entries = |matrix: &Host<T>| matrix.rows().values.len();
    let mut near_null = NearNull::<T>::new(a.rows(), near_null)?;
    let mut rounding = Rounding::new(a.rows(), epsilon);
    let mut budget = (MAX_GROWTH * (entries(&a) + a.rows().len())).max(LEAST_BUDGET);
    let (mut levels, mut all_aggregates) = (Vec::new(), Vec::new());
    loop {
        let (depth, n) = (levels.len(), a.rows().len());
        let smoother = Smoother::new(call, a.rows(), &mut rounding)?;
        if n <= MAX_COARSEST {
            let inverse = Some(coarsest::inverse(call, a.rows(), &rounding)?);
            return Ok((Levels { levels, inverse }, all_aggregates));
        }

        let threshold = STRONG / 2_f64.powi(depth as i32);
        let connections =
            Connections::new(call, a.rows(), &smoother.scales, &near_null, threshold)?;
        kept = if kept.get(depth).is_some_and(|old| old.suit(&connections)) { kept } else { &[] };
        let aggregates =
            kept.get(depth).cloned().unwrap_or_else(|| Arc::new(Aggregates::new(&connections)));
        let (tentative, next_near_null) =
            near_null.split(a.rows(), &connections, &aggregates, rounding.sign)?;
        all_aggregates.push(aggregates);
        if tentative.columns == 0 {
            levels.push(Level::new(a.stored.clone(), smoother, depth, None)?);
            return Ok((Levels { levels, inverse: None }, all_aggregates));
        }

        let not_coarsened = |problem: String| {
            let advice = if tentative.count > 1 {
                "Give fewer near-null vectors"
            } else {
                "Use another preconditioner"
            };
            failure(
                Status::NotCoarsened,
                format!("the matrix cannot be coarsened: {problem}. {advice}"),
            )
        };
        if tentative.columns as f64 > LEAST_COARSENING * n as f64 {
            return Err(not_coarsened(format!(
                "the level after one of {n} rows would have {}",
                tentative.columns
            )));
        }
        let most = (MAX_FILL * tentative.count * entries(&a)).max(LEAST_BUDGET / 2);
        let smoothed = transfer::smoothed(
            call,
            a.rows(),
            (&smoother, &connections),
            &tentative,
            most.min(budget / 4),
        )?;
        let mut next = smoothed
            .map(|up| transfer::coarsen(call, a.rows(), up, most.min(budget / 2)))
            .transpose()?
            .flatten();
        if next.is_none() {
            let plain = transfer::plain(call, &tentative, budget / 2)?;
            let rest = budget - plain.as_ref().map_or(0, |up| 2 * entries(up));
            next =
                plain.map(|up| transfer::coarsen(call, a.rows(), up, rest)).transpose()?.flatten();
        }
        let Some([up, down, coarse]) = next else {
            return Err(not_coarsened(format!(
                "its levels would have over {MAX_GROWTH} times its entries"
            )));
        };
        budget -= entries(&up) + entries(&down) + entries(&coarse);

        let (rows, sizes) = (down.rows(), &rounding.sizes);
        rounding.sizes = for_each_row(call, rows.len(), |row| {
            rows.row(row).map(|(column, weight)| weight.abs_squared() * sizes[column]).sum()
        })?;
        levels.push(Level::new(a.stored.clone(), smoother, depth, Some([down.stored, up.stored]))?);
        (a, near_null) = (coarse, next_near_null);
    }
}
