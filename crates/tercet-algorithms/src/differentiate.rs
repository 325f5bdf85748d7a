//! Derivatives and Jacobians: exact from the tape, or by finite differences for a host function.

use tercet_core::trace::{Expr, Function, Precision};
use tercet_core::{Array, Context, Error, ErrorKind, Result, Scalar, Status, Statuses, View};

use crate::batch::{Arg, Batch, Split, check_signature};
use crate::solver::{
    Callee, Run, Solver, all, either, number, precision_on, size, tolerance, verdict,
};

/// The most real numbers in one member's Jacobian.
const MAX_ENTRIES: usize = 1 << 14;

/// Each step is this much shorter than the last. It is no simple ratio, so that the steps do not
/// all fall on the period of a function.
const SHRINKAGE: f64 = 2.17;

/// The first step, as a share of `|x|`.
const FIRST_STEP: f64 = 0.11;

/// Columns of Richardson's table, each of which gains two orders.
const COLUMNS: usize = 5;

const MAX_STEPS: f64 = 80.0;

/// Options for [`derivative`] and [`jacobian`].
#[derive(Clone, Debug, Default)]
pub struct DerivativeOptions {
    initial_step: Option<f64>,
    split: Option<Split>,
}

impl DerivativeOptions {
    setters! {
        /// The first and largest step of finite differences. By default it is a ninth of `|x|`, or
        /// of 1 where that would drown in rounding.
        initial_step: f64,
        /// Shares the batch with a second device. Finite differences refuse it.
        split: Split,
    }
}

/// Derivatives for each member, on the device if an argument is.
#[derive(Debug)]
#[non_exhaustive]
pub struct Derivative<T: Scalar> {
    /// The derivatives.
    pub df: Array<T>,
    /// An estimate of each one's error: from the tape a bound on rounding, and else Richardson's.
    pub error: Array<T::Real>,
    /// How each member ended.
    pub statuses: Statuses,
    /// How often the function was evaluated for each member.
    pub evaluations: Vec<u64>,
}

pub(crate) fn refuse_two_devices(kernel: &str) -> Error {
    let message = format!(
        "{kernel}: a host function's derivatives are finite differences, which magnify the rounding of one device against another. Leave out the second device."
    );
    Error::new(ErrorKind::Refused, message)
}

/// `df/dx`, where `function` takes `x` and then `args`, and gives one `T`.
///
/// If `x` is complex, the function is analytic.
pub fn derivative<'a, T: Scalar>(
    device: &Context,
    function: &Function<'_>,
    x: impl Into<Arg<'a, T::Real>>,
    args: &[Arg<'a, T::Real>],
    options: &DerivativeOptions,
) -> Result<Derivative<T>> {
    let x = x.into();
    check_signature("derivative", function, 1 + usize::from(x.is_complex), args, T::DTYPE.parts())?;
    differentiate(device, "derivative", function, &[&[x][..], args].concat(), &[], options)
}

/// `∂fᵢ/∂xⱼ` as `(…, m, n)`, where `function` takes the `n` numbers on the last axis of `x` and
/// then `args`, and gives `m` of `T`. It may have 16,384 real entries.
pub fn jacobian<'a, T: Scalar>(
    device: &Context,
    function: &Function<'_>,
    x: View<'a, impl Scalar<Real = T::Real>>,
    args: &[Arg<'a, T::Real>],
    options: &DerivativeOptions,
) -> Result<Derivative<T>> {
    let (n, x) = (x.shape().last().copied().unwrap_or(0), Arg::vector(x)?);
    let m = function.outputs().div_ceil(T::DTYPE.parts());
    check_signature("jacobian", function, x.parts(), args, m * T::DTYPE.parts())?;
    if !(1..=MAX_ENTRIES).contains(&(function.outputs() * n)) {
        return Err(Error::invalid(format!(
            "jacobian: it would be {m} by {n}, but may have from 1 to {MAX_ENTRIES} real entries."
        )));
    }
    differentiate(device, "jacobian", function, &[&[x][..], args].concat(), &[m, n], options)
}

fn differentiate<T: Scalar>(
    device: &Context,
    kernel: &'static str,
    function: &Function<'_>,
    args: &[Arg<'_, T::Real>],
    member: &[usize],
    options: &DerivativeOptions,
) -> Result<Derivative<T>> {
    let (is_host, precision) =
        (function.tape().calls_host(), precision_on::<T::Real>(device, kernel)?);
    if is_host && options.split.is_some() {
        return Err(refuse_two_devices(kernel));
    }
    let step = Arg::setting(tolerance(kernel, "initial_step", options.initial_step, 0.0)?);
    let mut batch = Batch::new(kernel, &[&[step][..], args].concat(), &[])?;
    let problem = Problem {
        function: Callee::new(&mut batch, function),
        variables: member.get(1).copied().unwrap_or(1),
        x_parts: 1 + usize::from(args[0].is_complex),
        f_parts: T::DTYPE.parts(),
        precision,
    };
    let call = &batch.begin(device)?;
    let (mut df, mut error) = (batch.allocate::<T>(call, member)?, batch.allocate(call, member)?);
    let (run, outputs) = (
        Run { call, batch: &batch, precision, split: options.split.as_ref() },
        vec![df.view_mut().into_parts(), error.view_mut()],
    );
    let (statuses, evaluations) = if is_host {
        run.solve(&Richardson(problem), outputs, None)
    } else {
        run.solve(&Exact(problem), outputs, None)
    }?;
    Ok(Derivative { df, error, statuses, evaluations })
}

/// A member's inputs are the first step, or 0, and then the function's.
#[derive(Clone, Copy)]
struct Problem<'a> {
    function: Callee<'a>,
    variables: usize,
    x_parts: usize,
    f_parts: usize,
    precision: Precision,
}

impl Problem<'_> {
    fn key(&self) -> Vec<u64> {
        [
            &self.function.key()[..],
            &[self.variables, self.x_parts, self.f_parts].map(|count| count as u64),
        ]
        .concat()
    }

    /// The results, from the derivative and the error of each real output by each variable.
    fn results(&self, entry: impl Fn(usize, usize) -> [Expr; 2]) -> Vec<Expr> {
        let rows = (0..self.function.tape.outputs().len()).step_by(self.f_parts);
        let places = || {
            rows.clone().flat_map(|row| {
                (0..self.variables).map(move |variable| (row..row + self.f_parts, variable))
            })
        };
        let entry = &entry;
        let values = places()
            .flat_map(|(parts, variable)| parts.map(move |output| entry(output, variable)[0]));
        values
            .chain(
                places()
                    .map(|(parts, variable)| parts.map(|output| entry(output, variable)[1]).sum()),
            )
            .collect()
    }
}

/// It has its verdict at the start, and takes no step.
struct Exact<'a>(Problem<'a>);

impl Solver for Exact<'_> {
    fn key(&self) -> Vec<u64> {
        self.0.key()
    }

    fn evaluations(&self) -> [usize; 2] {
        [1, 0]
    }

    fn start(&self, given: &[Expr]) -> Vec<Expr> {
        let Problem { function: Callee { tape, slots }, variables, x_parts, precision, .. } =
            self.0;
        let outputs = tape.outputs().len();
        // The derivatives become a tape of their own, along which rounding can be followed.
        let slopes = tercet_core::trace::Tape::record(tape.inputs(), |inputs| {
            let linear = tape.linearise(inputs, slots);
            (0..variables)
                .flat_map(|variable| linear.derivatives(variable * x_parts))
                .chain(linear.outputs())
                .collect()
        });
        let slopes = match slopes {
            Ok(slopes) => slopes,
            Err(error) => return vec![tercet_core::trace::fail(error); 2],
        };
        let linear = slopes.linearise(&given[1..], Default::default());
        let (values, rounding) = (linear.outputs(), linear.rounding());
        let is_finite = all(values
            .iter()
            .chain(&given[1..][..variables * x_parts])
            .map(|value| value.is_finite()));
        let entry = |output: usize, variable: usize| {
            [
                values[variable * outputs + output],
                precision.epsilon() * rounding[variable * outputs + output],
            ]
        };
        [
            vec![verdict([(!is_finite, Status::NotFinite), (true.into(), Status::Ok)]), 0.0.into()],
            self.0.results(entry),
        ]
        .concat()
    }

    fn step(&self, state: &[Expr], _: &[Expr]) -> Vec<Expr> {
        state.to_vec()
    }

    fn finish(&self, state: &[Expr], _: &[Expr]) -> Vec<Expr> {
        state[2..].to_vec()
    }
}

/// Central differences over shrinking steps, extrapolated to a step of 0.
///
/// Each variable's state is its step, whether that has been reset to the size of 1, and [`ENTRY`]
/// numbers for each output.
struct Richardson<'a>(Problem<'a>);

/// The best value, its error, what that error should be small beside, the table's last row, the
/// function at `x`, and how far the last two values' mean was from that.
const ENTRY: usize = 5 + COLUMNS;

impl Richardson<'_> {
    fn column_len(&self) -> usize {
        2 + ENTRY * self.0.function.tape.outputs().len()
    }

    fn magnitude(&self, variable: usize, given: &[Expr]) -> Expr {
        size(number(&given[1 + variable * self.0.x_parts..][..self.0.x_parts]))
    }

    /// One variable's next state, and whether it is done and whether it is accurate.
    fn refine(
        &self,
        variable: usize,
        column: &[Expr],
        given: &[Expr],
    ) -> (Vec<Expr>, [tercet_core::trace::Condition; 2]) {
        let (epsilon, place, h) =
            (self.0.precision.epsilon(), variable * self.0.x_parts, column[0]);
        let [(above, upper), (below, lower)] = [h, -h].map(|offset| {
            let mut inputs = given[1..].to_vec();
            inputs[place] += offset;
            (inputs[place], self.0.function.call(&inputs, given))
        });
        let (mut entries, mut is_done, mut is_accurate) = (Vec::new(), Vec::new(), Vec::new());
        for (old, (&upper, &lower)) in column[2..].chunks(ENTRY).zip(upper.iter().zip(&lower)) {
            let (mut row, level) =
                (vec![(upper - lower) / (above - below)], upper.abs().greater(lower.abs()));
            let noise = 2.0 * epsilon * (level + (row[0] * above).abs()) / h;
            // Only steps that resolve the function bring the mean nearer to its value at `x`, as their square.
            let (centre, mut best) = (old[ENTRY - 2], old[..3].to_vec());
            let bend = (0.5 * (upper + lower) - centre).abs();
            let is_resolved = bend.le(0.35 * old[ENTRY - 1] + 8.0 * noise * h);
            for order in 1..=COLUMNS {
                let change = row[order - 1] - old[2 + order];
                let value =
                    row[order - 1] + change * (SHRINKAGE.powi(2 * order as i32) - 1.0).recip();
                let error = (value - old[2 + order]).abs() + noise;
                let scale = value.abs() + level / self.magnitude(variable, given).greater(1.0);
                best = either(error.lt(best[1]) & is_resolved, &[value, error, scale], &best);
                row.push(value);
            }
            is_done.push(best[1].le(4.0 * noise) | best[1].le(64.0 * epsilon * best[2]));
            is_accurate.push(best[1].le(self.0.precision.either(1e-3, 1e-8) * best[2]));
            entries.push((best, row, [centre, bend]));
        }
        let (is_done, is_accurate) = (all(is_done), all(is_accurate));
        let may_reset =
            column[1].eq(0.0) & given[0].eq(0.0) & self.magnitude(variable, given).lt(FIRST_STEP);
        let resets = is_done & !is_accurate & may_reset;
        let mut next = vec![
            resets.select(FIRST_STEP, is_done.select(h, h * SHRINKAGE.recip())),
            resets.select(1.0, column[1]),
        ];
        for (best, row, middle) in entries {
            // A row is of use only before the next shorter step.
            next.extend(
                best.into_iter()
                    .chain(either(is_done, &[f64::NAN.into(); COLUMNS], &row))
                    .chain(middle),
            );
        }
        (next, [is_done & !resets, is_accurate])
    }
}

impl Solver for Richardson<'_> {
    fn key(&self) -> Vec<u64> {
        self.0.key()
    }

    fn evaluations(&self) -> [usize; 2] {
        [1, 2 * self.0.variables]
    }

    fn start(&self, given: &[Expr]) -> Vec<Expr> {
        let is_finite =
            all((0..self.0.variables).map(|variable| self.magnitude(variable, given).is_finite()));
        let centres = self.0.function.call(&given[1..], given);
        let is_finite = is_finite & all(centres.iter().map(|centre| centre.is_finite()));
        let mut state = vec![verdict([(!is_finite, Status::NotFinite)]), 0.0.into()];
        for variable in 0..self.0.variables {
            let x = self.magnitude(variable, given);
            state.extend([
                given[0].gt(0.0).select(
                    given[0],
                    FIRST_STEP * x.lt(self.0.precision.tiny().sqrt()).select(1.0, x),
                ),
                0.0.into(),
            ]);
            for &centre in &centres {
                let known = |slot: usize| match slot {
                    1 => f64::INFINITY.into(),
                    _ if slot == ENTRY - 2 => centre,
                    _ => Expr::from(f64::NAN),
                };
                state.extend((0..ENTRY).map(known));
            }
        }
        state
    }

    fn step(&self, state: &[Expr], given: &[Expr]) -> Vec<Expr> {
        let columns: Vec<_> = state[2..]
            .chunks(self.column_len())
            .enumerate()
            .map(|(variable, column)| self.refine(variable, column, given))
            .collect();
        let steps = state[1] + 1.0;
        let ends = all(columns.iter().map(|column| column.1[0])) | steps.ge(MAX_STEPS);
        let verdict = verdict([
            (ends & all(columns.iter().map(|column| column.1[1])), Status::Ok),
            (ends, Status::NotConverged),
        ]);
        [verdict, steps]
            .into_iter()
            .chain(columns.into_iter().flat_map(|column| column.0))
            .collect()
    }

    fn finish(&self, state: &[Expr], _: &[Expr]) -> Vec<Expr> {
        self.0.results(|output, variable| {
            crate::solver::first(&state[4 + variable * self.column_len() + output * ENTRY..])
        })
    }
}
