//! Derivatives and Jacobians: exact from the tape, or by finite differences for a host function.

mod differences;
mod exact;

use differences::Richardson;
use exact::{Checked, Exact};
use tercet_arrays::batch::{Arg, Batch, Split, check_signature};
use tercet_core::{
    Array, Context, Error, ErrorKind, Result, Scalar, Status, Statuses, View, setters,
};
use tercet_program::{Condition, Expr, Function, Precision};

use crate::callee::Callee;
use crate::solver::{Report, Run, precision_on, tolerance};

/// The most real numbers in one member's Jacobian.
const MAX_ENTRIES: usize = 1 << 14;

/// The verdict on a member whose slope depends on the direction. The call turns it into an error.
const NOT_HOLOMORPHIC: Status = Status::Pole;

/// The verdict on a member whose exact slope may mislead. The call then checks it by finite differences.
const DOUBTFUL: Status = Status::Singular;

/// Slopes differ if they are this many times their estimated errors apart.
const BEYOND_DOUBT: f64 = 16.0;

/// Options for [`derivative`] and [`jacobian`].
#[derive(Clone, Debug, Default)]
pub struct DerivativeOptions {
    initial_step: Option<f64>,
    split: Option<Split>,
}

impl DerivativeOptions {
    setters! {
        /// The first and largest step of finite differences. By default it is a ninth of `|x|`, or
        /// longer where the function would change by no more than its rounding.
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
/// If `x` is complex, a function that is not holomorphic there is an error.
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
    let run = Run { call, batch: &batch, precision, split: options.split.as_ref() };
    let outputs = vec![df.view_mut().into_parts(), error.view_mut()];
    let mut report = if is_host {
        run.solve(&Richardson(problem), outputs, None)
    } else {
        run.solve(&Exact(problem), outputs, None)
    }?;
    if report.statuses.failures().iter().any(|failure| failure.1 == DOUBTFUL) {
        let outputs = vec![df.view_mut().into_parts(), error.view_mut()];
        report = run.solve(&Checked(problem), outputs, None)?;
    }
    let Report { statuses, evaluations, .. } = report;
    if let Some(failure) = statuses.failures().iter().find(|failure| failure.1 == NOT_HOLOMORPHIC) {
        return Err(Error::invalid(format!(
            "{kernel}: the function is not holomorphic at member {}, as happens with conj, abs, real and imag, so it has no complex derivative. Take the Jacobian by the real and the imaginary part instead.",
            failure.0
        )));
    }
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

    /// The relative error that finite differences should reach.
    fn attainable(&self) -> f64 {
        self.precision.either(1e-3, 1e-8)
    }

    /// The real inputs that it is differentiated by.
    fn directions(&self) -> usize {
        self.variables * self.x_parts
    }

    /// Whether the Cauchy–Riemann equations fail by more than the errors that `entry` gives.
    fn depends_on_direction(&self, entry: impl Fn(usize, usize) -> [Expr; 2]) -> Condition {
        let mut fails = Condition::from(false);
        let complex_variables = if self.x_parts == 2 { self.variables } else { 0 };
        for row in (0..self.function.tape.outputs().len()).step_by(self.f_parts) {
            let part = |part: usize, direction: usize| match part < self.f_parts {
                true => entry(row + part, direction),
                false => [0.0.into(); 2],
            };
            for x in (0..complex_variables).map(|variable| 2 * variable) {
                let [u_x, v_x, u_y, v_y] = [part(0, x), part(1, x), part(0, x + 1), part(1, x + 1)];
                let defect = (u_x[0] - v_y[0]).abs() + (v_x[0] + u_y[0]).abs();
                let doubt = u_x[1] + v_x[1] + u_y[1] + v_y[1] + self.precision.tiny();
                fails = fails | defect.gt(BEYOND_DOUBT * doubt);
            }
        }
        fails
    }

    /// The results, from the derivative and the error of each real output in each direction.
    fn results(&self, entry: impl Fn(usize, usize) -> [Expr; 2]) -> Vec<Expr> {
        let rows = (0..self.function.tape.outputs().len()).step_by(self.f_parts);
        let places = || {
            rows.clone().flat_map(|row| {
                (0..self.variables)
                    .map(move |variable| (row..row + self.f_parts, variable * self.x_parts))
            })
        };
        let entry = &entry;
        let values = places()
            .flat_map(|(parts, direction)| parts.map(move |output| entry(output, direction)[0]));
        values
            .chain(
                places().map(|(parts, direction)| {
                    parts.map(|output| entry(output, direction)[1]).sum()
                }),
            )
            .collect()
    }
}
