//! A step of RODAS, and the start of a system with algebraic equations.

use tercet_core::Status;
use tercet_program::{Condition, Expr, Precision};

use super::stepper::{Attempt, Step, combine};
use super::system::Iteration;
use super::tableau::{RODAS, RODAS_BULGES, RODAS_GAMMA};
use crate::solver::{any, verdict};

/// A start is consistent if no component must move by more than this many times its tolerance and its rounding.
const CONSISTENT: f64 = 10.0;

/// The right-hand side at the start of a step, and its derivatives.
struct Linear {
    slope: Vec<Expr>,
    by_time: Vec<Expr>,
    /// By each component of the user's state.
    columns: Vec<Vec<Expr>>,
}

impl Linear {
    fn new(step: &Step<'_>, floors: &[Expr], precision: Precision) -> Self {
        let function = step.system.function;
        let (slope, mut columns) = if function.tape.calls_host() {
            (step.slope(0.0, step.y), differences(step, floors, precision))
        } else {
            let linear = function.linearised(&step.origin(), step.given);
            (
                linear.outputs(),
                (0..=step.system.block()).map(|input| linear.derivatives(input)).collect(),
            )
        };
        // An infinite entry would freeze the state. Without it the step is explicit there, and its error shows.
        columns
            .iter_mut()
            .flatten()
            .for_each(|entry| *entry = entry.is_finite().select(*entry, 0.0));
        Self { slope, by_time: columns.remove(0), columns }
    }

    /// The largest `√|JᵢⱼJⱼᵢ|`, which does not depend on the units of the components.
    fn fastest_rate(&self, step: &Step<'_>) -> Expr {
        let is_differential = |i: &usize| !step.system.is_algebraic(*i);
        let rows = (0..self.columns.len()).filter(is_differential);
        let pairs = rows.flat_map(|i| (0..=i).filter(is_differential).map(move |j| (i, j)));
        let squares = pairs.map(|(i, j)| self.columns[i][j].times(self.columns[j][i]).abs());
        squares.filter(|square| !square.is_zero()).fold(0.0.into(), Expr::greater).sqrt()
    }

    fn gains(&self, step: &Step<'_>, iteration: &Iteration) -> Vec<Expr> {
        let direction = Expr::from(1.0).copysign(step.h);
        // The sign of an algebraic equation is arbitrary, and so are those of the pivots then.
        let can_tell = Condition::from(step.system.mass.is_none());
        let gain = |(i, is_negative): (usize, Condition)| {
            (can_tell & is_negative).select(f64::INFINITY, direction.times(self.columns[i][i]))
        };
        let own: Vec<_> =
            iteration.lu.negative_pivots().into_iter().enumerate().map(gain).collect();
        step.system.differential(&own).repeat(1 + step.system.parameters.len())
    }
}

/// The derivatives of a host function by the time and by each component.
fn differences(step: &Step<'_>, floors: &[Expr], precision: Precision) -> Vec<Vec<Expr>> {
    let point = step.origin();
    let difference = |input: usize, [ahead, behind]: [Expr; 2]| {
        let [upper, lower] = [ahead, behind].map(|value| {
            let mut moved = point.clone();
            moved[input] = value;
            step.system.function.call(&moved, step.given)
        });
        upper.iter().zip(lower).map(|(&upper, lower)| (upper - lower) / (ahead - behind)).collect()
    };
    // Only forwards in time, since the function may jump where the step starts.
    let wait = precision.epsilon().sqrt() * step.t.abs().greater(step.h.abs()) + precision.tiny();
    let mut columns = vec![difference(0, [point[0] + wait.copysign(step.h), point[0]])];
    let slope = step.slope(0.0, step.y);
    let largest = step.y.iter().fold(0.0.into(), |most: Expr, y| y.abs().greater(most));
    for (i, (&y, &floor)) in step.y.iter().zip(floors).enumerate() {
        let change = match step.system.is_algebraic(i) {
            true => largest.eq(0.0).select(1.0, largest),
            false => step.h * slope[i],
        };
        let size = y.eq(0.0).select(change, y).abs().greater(floor);
        let reach = precision.epsilon().cbrt() * size + precision.tiny();
        columns.push(difference(1 + i, [y + reach, y - reach]));
    }
    columns
}

/// Each stage solves `(M − γhJ)·k = γ·(h·f + M·Σ cⱼkⱼ + d·h²·∂f/∂t)`.
///
/// `floors` are the sizes below which a component counts as 0.
pub fn attempt(step: &Step<'_>, floors: &[Expr], precision: Precision) -> Attempt {
    let components = || 0..step.y.len();
    let linear = Linear::new(step, floors, precision);
    let iteration = Iteration::new(step.system, &linear.columns, RODAS_GAMMA * step.h);
    let (mut stages, mut weighed) = (Vec::new(), Vec::new());
    for stage in &RODAS {
        let y: Vec<_> = components().map(|i| combine(step.y[i], stage.state, &stages, i)).collect();
        let slope =
            if stages.is_empty() { linear.slope.clone() } else { step.slope(stage.time, &y) };
        let coupling: Vec<_> = stage.coupling.iter().map(|weight| RODAS_GAMMA * weight).collect();
        let drift = Expr::from(stage.drift).times(step.h);
        let own = |i: usize| iteration.weights[i] * (slope[i] + drift.times(linear.by_time[i]));
        let side: Vec<_> = components().map(|i| combine(own(i), &coupling, &weighed, i)).collect();
        stages.push(iteration.solve(&side));
        weighed.push(step.system.weighed(&stages[stages.len() - 1]));
    }
    let mut errors = vec![stages.pop().unwrap_or_default()];
    let last = RODAS[RODAS.len() - 1].state;
    let chord: Vec<_> = components().map(|i| combine(errors[0][i], last, &stages, i)).collect();
    let (y, lost) = step.advance(chord.iter().copied());
    let mut bulges = Vec::new();
    if step.interpolates {
        let term =
            |weights| components().map(|i| combine(0.0.into(), weights, &stages, i)).collect();
        bulges = RODAS_BULGES.map(term).to_vec();
        errors.push(interpolation_error(step, &iteration, &chord, &bulges));
    }
    let first_slope =
        |i: usize| if step.system.is_algebraic(i) { chord[i] / step.h } else { linear.slope[i] };
    Attempt {
        y,
        slope: Vec::new(),
        first_slope: components().map(first_slope).collect(),
        stiffness: linear.fastest_rate(step),
        gains: linear.gains(step, &iteration),
        lost,
        errors,
        bulges,
        iteration: Some(iteration),
    }
}

/// A stiff component is right at the end of a step however long that is, but not in between. This is the Newton step
/// that would remove the interpolant's defect a quarter of the way along. In the middle that error passes through 0.
fn interpolation_error(
    step: &Step<'_>,
    iteration: &Iteration,
    chord: &[Expr],
    bulges: &[Vec<Expr>],
) -> Vec<Expr> {
    let components = || 0..chord.len();
    let values =
        |i: usize| combine(step.y[i] + 0.25 * chord[i], &[3.0 / 16.0, 3.0 / 64.0], bulges, i);
    let change: Vec<_> =
        components().map(|i| combine(chord[i], &[0.5, 5.0 / 16.0], bulges, i)).collect();
    let (slope, change) = (
        step.slope(0.25, &components().map(values).collect::<Vec<_>>()),
        step.system.weighed(&change),
    );
    let defect: Vec<_> =
        components().map(|i| iteration.weights[i] * slope[i] - RODAS_GAMMA * change[i]).collect();
    iteration.solve(&defect)
}

/// The first state, moved by one Newton step onto its algebraic equations, and the verdict if that does not do.
///
/// The sensitivities obey linear equations, and so may move any distance.
pub fn consistent_start(
    step: &Step<'_>,
    [floors, tolerances]: [&[Expr]; 2],
    precision: Precision,
) -> (Vec<Expr>, Expr) {
    let linear = Linear::new(step, floors, precision);
    let iteration = Iteration::new(step.system, &linear.columns, 0.0.into());
    let side: Vec<_> = linear
        .slope
        .iter()
        .zip(&iteration.weights)
        .map(|(slope, &weight)| slope.times(weight))
        .collect();
    let changes = iteration.solve(&side);
    let function = step.system.function;
    let rounding = match function.tape.calls_host() {
        true => vec![0.0.into(); side.len()],
        false => function.linearised(&step.origin(), step.given).rounding_from(|input| {
            input.checked_sub(1).and_then(|i| step.y.get(i)).map_or(0.0.into(), |y| y.abs())
        }),
    };
    let noise = iteration.response(&rounding);
    let is_far = |i: usize| {
        !changes[i].abs().le(CONSISTENT * (tolerances[i] + precision.epsilon() * noise[i]))
    };
    let verdict = verdict([
        (iteration.lu.is_singular(), Status::Singular),
        (any((0..step.system.block()).map(is_far)), Status::Inconsistent),
    ]);
    (step.y.iter().zip(changes).map(|(&y, change)| y + change).collect(), verdict)
}
