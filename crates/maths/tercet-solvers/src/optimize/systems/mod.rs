//! Systems of equations, sums of squares and curve fits, for each member of a batch.

mod model;
mod region;
mod search;
mod triangle;

use model::{Columns, Goal, Model};
use search::{SETTINGS, Search};
use tercet_arrays::batch::{Arg, Batch, broadcast, check_signature};
use tercet_core::{Array, Context, Error, Real, Result, Statuses, View, setters};
use tercet_program::Function;

use crate::callee::Callee;
use crate::solver::{Report, Run, cap, precision_on, tolerance};

/// Each step factorises a matrix with this many columns, written out.
const MAX_UNKNOWNS: usize = 32;

/// The entries of a Jacobian that is written out, times its columns.
const MAX_FACTORISATION: usize = 1 << 19;

/// Single precision counts exactly up to here.
const MAX_POINTS: usize = 1 << 24;

/// The default cap on steps is this many for each unknown, and as many again.
const STEPS_FOR_AN_UNKNOWN: usize = 300;

/// Options for [`root`], [`least_squares`] and [`curve_fit`].
#[derive(Clone, Debug)]
pub struct SystemOptions<'a, R: Real> {
    rtol: Option<f64>,
    maxiter: Option<usize>,
    bounds: Option<[View<'a, R>; 2]>,
}

impl<R: Real> Default for SystemOptions<'_, R> {
    fn default() -> Self {
        Self { rtol: None, maxiter: None, bounds: None }
    }
}

impl<'a, R: Real> SystemOptions<'a, R> {
    setters! {
        /// For [`root`], each equation is to hold as if `x` were off by this share: by default, to its rounding. For the
        /// others, a further step could remove at most this share of the residuals' norm: by default 10⁻⁶, and 10⁻³ in single precision.
        rtol: f64,
        /// The most steps for each member. The default is 300 for each unknown, and 300 more.
        maxiter: usize,
    }

    /// The least and the greatest value of each unknown, on the last axes. They may be infinite, and equal ones fix it.
    /// A start outside them is moved onto them.
    #[must_use]
    pub fn bounds(self, lower: View<'a, R>, upper: View<'a, R>) -> Self {
        Self { bounds: Some([lower, upper]), ..self }
    }
}

/// The points of a fit, on the last axis of each array. The other axes broadcast to the batch.
#[derive(Clone, Debug)]
pub struct Data<'a, R: Real> {
    x: Vec<View<'a, R>>,
    y: View<'a, R>,
    sigma: Option<View<'a, R>>,
    is_absolute: bool,
}

impl<'a, R: Real> Data<'a, R> {
    /// One array for each independent variable, and the measured values. A value of NaN marks a missing point.
    pub fn new(x: impl IntoIterator<Item = View<'a, R>>, y: View<'a, R>) -> Self {
        Self { x: x.into_iter().collect(), y, sigma: None, is_absolute: false }
    }

    /// Each point's uncertainty, up to a common factor that the residuals then give.
    #[must_use]
    pub fn relative_sigma(self, sigma: View<'a, R>) -> Self {
        Self { sigma: Some(sigma), is_absolute: false, ..self }
    }

    /// Each point's standard deviation. The covariance then does not depend on the residuals.
    #[must_use]
    pub fn absolute_sigma(self, sigma: View<'a, R>) -> Self {
        Self { sigma: Some(sigma), is_absolute: true, ..self }
    }

    fn arrays(&self) -> impl Iterator<Item = &View<'a, R>> + Clone {
        self.x.iter().chain([&self.y]).chain(&self.sigma)
    }

    fn points(&self, kernel: &str) -> Result<usize> {
        let points = self.y.shape().last().copied();
        let fits = |view: &View<'_, R>| view.shape().last().copied() == points;
        let sigma_fits =
            self.sigma.iter().all(|sigma| fits(sigma) || sigma.shape().last() == Some(&1));
        match points {
            Some(points @ 1..=MAX_POINTS) if self.x.iter().all(fits) && sigma_fits => Ok(points),
            _ => Err(Error::invalid(format!(
                "{kernel}: the data must have the same number of points on their last axes, from 1 to {MAX_POINTS}, but have the shapes {:?}.",
                self.arrays().map(View::shape).collect::<Vec<_>>()
            ))),
        }
    }
}

/// What [`root`] found. The arrays are NaN for a member that failed, and are on the device if an argument is.
#[derive(Debug)]
#[non_exhaustive]
pub struct SystemRoot<R: Real> {
    /// The root, as `(…, n)`.
    pub x: Array<R>,
    /// The function there.
    pub f_x: Array<R>,
    /// How each member ended.
    pub statuses: Statuses,
    /// How often the function was evaluated for each member, with its Jacobian.
    pub evaluations: Vec<u64>,
}

/// What [`least_squares`] found. The arrays are NaN for a member that failed, and are on the device if an argument is.
#[derive(Debug)]
#[non_exhaustive]
pub struct LeastSquares<R: Real> {
    /// The local minimum, as `(…, n)`.
    pub x: Array<R>,
    /// Half the sum of the squared residuals there.
    pub cost: Array<R>,
    /// How each member ended.
    pub statuses: Statuses,
    /// How often the function was evaluated for each member, with its Jacobian.
    pub evaluations: Vec<u64>,
}

/// What [`curve_fit`] found. The arrays are NaN for a member that failed, and are on the device if an argument is.
#[derive(Debug)]
#[non_exhaustive]
pub struct Fit<R: Real> {
    /// The parameters, as `(…, n)`.
    pub x: Array<R>,
    /// Half the sum of the squared, weighted residuals.
    pub cost: Array<R>,
    /// The parameters' covariance, as `(…, n, n)`. It is infinite if no point is left over to give the scale of the noise.
    pub covariance: Array<R>,
    /// How each member ended.
    pub statuses: Statuses,
    /// How often the model was evaluated at all points for each member, with its Jacobian.
    pub evaluations: Vec<u64>,
}

/// A root of up to 32 equations near `x0`, whose last axis holds the unknowns, by the Levenberg–Marquardt method.
///
/// `function` takes the unknowns and then `args`, and gives one number for each unknown.
pub fn root<'a, R: Real>(
    device: &Context,
    function: &Function<'_>,
    x0: View<'a, R>,
    args: &[Arg<'a, R>],
    options: &SystemOptions<'a, R>,
) -> Result<SystemRoot<R>> {
    let problem = Problem::new("root", function, x0, args, options)?;
    check_signature("root", function, problem.n, args, problem.n)?;
    let ([x, f_x], report) = problem.solve(device, Goal::Root, None, [1, 1])?;
    Ok(SystemRoot { x, f_x, statuses: report.statuses, evaluations: report.evaluations })
}

/// A local minimum of a sum of squares in up to 32 unknowns, which are on the last axis of `x0`.
///
/// `function` takes the unknowns and then `args`, and gives the residuals.
pub fn least_squares<'a, R: Real>(
    device: &Context,
    function: &Function<'_>,
    x0: View<'a, R>,
    args: &[Arg<'a, R>],
    options: &SystemOptions<'a, R>,
) -> Result<LeastSquares<R>> {
    let problem = Problem::new("least_squares", function, x0, args, options)?;
    let (n, residuals) = (problem.n, function.outputs());
    if residuals == 0 {
        return Err(Error::invalid("least_squares: the function gives no residuals."));
    }
    check_signature("least_squares", function, n, args, residuals)?;
    if residuals * n * n > MAX_FACTORISATION {
        return Err(Error::invalid(format!(
            "least_squares: with {n} unknowns the limit is {} residuals, not {residuals}. Use curve_fit, which loops over its points.",
            MAX_FACTORISATION / (n * n)
        )));
    }
    let ([x, cost], report) = problem.solve(device, Goal::LeastSquares, None, [1, 0])?;
    Ok(LeastSquares { x, cost, statuses: report.statuses, evaluations: report.evaluations })
}

/// The least-squares fit of a model with up to 32 parameters, which start at the last axis of `p0`.
///
/// `model` takes the independent variables of one point, the parameters and then `args`, and gives one number.
pub fn curve_fit<'a, R: Real>(
    device: &Context,
    model: &Function<'_>,
    data: &Data<'a, R>,
    p0: View<'a, R>,
    args: &[Arg<'a, R>],
    options: &SystemOptions<'a, R>,
) -> Result<Fit<R>> {
    let problem = Problem::new("curve_fit", model, p0, args, options)?;
    check_signature("curve_fit", model, data.x.len() + problem.n, args, 1)?;
    let ([x, cost, covariance], report) =
        problem.solve(device, Goal::LeastSquares, Some(data), [1, 0, 2])?;
    Ok(Fit { x, cost, covariance, statuses: report.statuses, evaluations: report.evaluations })
}

struct Problem<'a, R: Real> {
    kernel: &'static str,
    function: &'a Function<'a>,
    n: usize,
    /// The start and any bounds.
    vectors: Vec<Arg<'a, R>>,
    args: &'a [Arg<'a, R>],
    options: &'a SystemOptions<'a, R>,
}

impl<'a, R: Real> Problem<'a, R> {
    fn new(
        kernel: &'static str,
        function: &'a Function<'a>,
        start: View<'a, R>,
        args: &'a [Arg<'a, R>],
        options: &'a SystemOptions<'a, R>,
    ) -> Result<Self> {
        let Some(&n @ 1..=MAX_UNKNOWNS) = start.shape().last() else {
            return Err(Error::invalid(format!(
                "{kernel}: the last axis of the start must hold from 1 to {MAX_UNKNOWNS} unknowns, but its shape is {:?}.",
                start.shape()
            )));
        };
        let mut vectors = vec![Arg::vector(start)?];
        for bound in options.bounds.iter().flatten() {
            let Some((_, batch)) =
                bound.shape().split_last().filter(|last| [1, n].contains(last.0))
            else {
                return Err(Error::invalid(format!(
                    "{kernel}: a bound must hold 1 or {n} numbers on its last axis, but its shape is {:?}.",
                    bound.shape()
                )));
            };
            vectors.push(Arg::vector(bound.clone().broadcast([batch, &[n]].concat())?)?);
        }
        Ok(Self { kernel, function, n, vectors, args, options })
    }

    /// With `data` the sum of squares is that of a fit. Each result has this many axes of `n` for a member.
    fn solve<const N: usize>(
        &self,
        device: &Context,
        mut goal: Goal,
        data: Option<&Data<'a, R>>,
        axes: [usize; N],
    ) -> Result<([Array<R>; N], Report)> {
        let (kernel, n) = (self.kernel, self.n);
        let precision = precision_on::<R>(device, kernel)?;
        let rtol = if matches!(goal, Goal::Root) { 0.0 } else { precision.either(1e-3, 1e-6) };
        let points = data.map_or(Ok(0), |data| data.points(kernel))?;
        let settings: [f64; SETTINGS] = [
            tolerance(kernel, "rtol", self.options.rtol, rtol)?,
            cap(kernel, self.options.maxiter, STEPS_FOR_AN_UNKNOWN * (n + 1), precision)?,
            points as f64,
            data.is_some_and(|data| data.is_absolute).into(),
        ];
        let arrays = data.into_iter().flat_map(Data::arrays);
        let least =
            broadcast(kernel, arrays.clone().map(|view| &view.shape()[..view.shape().len() - 1]))?;
        let rows: Vec<_> = arrays.map(|_| Arg::setting(0.0)).collect();
        let given = [&settings.map(Arg::setting)[..], &self.vectors, &rows, self.args].concat();
        let mut batch = Batch::new(kernel, &given, &least)?;
        if let Some(data) = data {
            let mut place = SETTINGS + n * self.vectors.len();
            let mut add = |view: &View<'a, R>| {
                place += 1;
                batch.add_rows(view.clone(), points, place - 1)
            };
            goal = Goal::Fit(Columns {
                x: data.x.iter().map(&mut add).collect::<Result<_>>()?,
                y: add(&data.y)?,
                sigma: data.sigma.as_ref().map(add).transpose()?,
            });
        }
        let model = Model { function: Callee::new(&mut batch, self.function), goal, precision };
        let solver = Search { model, unknowns: n, is_bounded: self.options.bounds.is_some() };
        let call = &batch.begin(device)?;
        let mut results = Vec::new();
        for axes in axes {
            results.push(batch.allocate::<R>(call, &vec![n; axes])?);
        }
        let outputs = results.iter_mut().map(Array::view_mut).collect();
        let report =
            Run { call, batch: &batch, precision, split: None }.solve(&solver, outputs, None)?;
        Ok((results.try_into().expect("there is one for each of `axes`"), report))
    }
}
