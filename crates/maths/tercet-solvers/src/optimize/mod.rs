//! Roots, minima and fits, for each member of a batch.

mod minimum;
mod newton;
mod polynomial;
mod root;
mod systems;

pub use polynomial::{PolynomialRoots, polyroots};
pub use systems::{
    Data, Fit, LeastSquares, SystemOptions, SystemRoot, curve_fit, least_squares, root,
};

use tercet_arrays::batch::{Arg, Batch, Kind, check_signature};
use tercet_core::{
    Array, Call, Context, Error, ErrorKind, Real, Result, Scalar, Statuses, setters,
};
use tercet_program::{Function, Precision};

use crate::callee::Callee;
use crate::solver::{Report, Run, cap, precision_on, tolerance};

/// Options for [`find_root`], [`newton`] and [`find_minimum`], each of which states its defaults.
#[derive(Clone, Debug)]
pub struct SearchOptions<'a, R: Real> {
    xtol: Option<f64>,
    rtol: Option<f64>,
    maxiter: Option<usize>,
    guess: Option<Arg<'a, R>>,
    coarse: Option<Context>,
}

impl<R: Real> Default for SearchOptions<'_, R> {
    fn default() -> Self {
        Self { xtol: None, rtol: None, maxiter: None, guess: None, coarse: None }
    }
}

impl<'a, R: Real> SearchOptions<'a, R> {
    setters! {
        /// The search ends when `x` is known within `xtol + rtol·|x|`.
        xtol: f64,
        /// See [`xtol`](Self::xtol).
        rtol: f64,
        /// The most steps for each member.
        maxiter: usize,
        /// Where to look first. A guess that is wrong, or NaN, only costs evaluations.
        guess: impl Into<Arg<'a, R>>,
    }

    /// Finds the guess in single precision on this device. The call must be in double precision,
    /// with its arrays on the host. Only its own evaluations are counted.
    #[must_use]
    pub fn coarse(self, device: &Context) -> Self {
        Self { coarse: Some(device.clone()), ..self }
    }
}

/// What a search found. The arrays have the batch's shape, and are on the device if an argument is.
#[derive(Debug)]
#[non_exhaustive]
pub struct Found<T: Scalar> {
    /// The root or the minimum. It is NaN for a member that failed, unless a bracket still holds it.
    pub x: Array<T>,
    /// The function there.
    pub f_x: Array<T>,
    /// An estimate of the error of `x`.
    pub error: Array<T::Real>,
    /// How each member ended.
    pub statuses: Statuses,
    /// How often the function was evaluated for each member.
    pub evaluations: Vec<u64>,
    /// Whether each member's success rests on samples of the function alone. Only [`find_root`] also bounds it, where it can.
    pub only_sampled: Vec<bool>,
}

/// A root between the two ends of `bracket`, by Chandrupatla's method.
///
/// `function` takes `x` and then `args`, and changes sign between the ends. A change of sign at a
/// pole or a jump is reported as such, and a value that has only underflowed is no root. By default the root is found to the last digits.
pub fn find_root<'a, R: Real>(
    device: &Context,
    function: &Function<'_>,
    bracket: (impl Into<Arg<'a, R>>, impl Into<Arg<'a, R>>),
    args: &[Arg<'a, R>],
    options: &SearchOptions<'a, R>,
) -> Result<Found<R>> {
    Search::bracketed(Goal::Root, function, bracket, args)?.run(device, options)
}

/// A local minimum between the two ends of `bracket`, or at one of them, by Brent's method.
///
/// `function` takes `x` and then `args`. By default `rtol` is `√ε`, since a minimum is flat, and
/// `xtol` is `ε` times the bracket's width.
pub fn find_minimum<'a, R: Real>(
    device: &Context,
    function: &Function<'_>,
    bracket: (impl Into<Arg<'a, R>>, impl Into<Arg<'a, R>>),
    args: &[Arg<'a, R>],
    options: &SearchOptions<'a, R>,
) -> Result<Found<R>> {
    Search::bracketed(Goal::Minimum, function, bracket, args)?.run(device, options)
}

/// A root near `start`, by Newton's method with steps that are halved until they reduce `|f|`.
///
/// `function` takes `x` and then `args`. For a complex `T`, `x` and the result are two reals each,
/// and the function is analytic. By default the root is found to the last digits that the rounding
/// of the function allows, and `xtol` is `ε²·|start|`.
pub fn newton<'a, T: Scalar>(
    device: &Context,
    function: &Function<'_>,
    start: impl Into<Arg<'a, T::Real>>,
    args: &[Arg<'a, T::Real>],
    options: &SearchOptions<'a, T::Real>,
) -> Result<Found<T>> {
    let (start, parts) = (start.into(), T::DTYPE.parts());
    if options.guess.iter().chain([&start]).any(|arg| arg.parts() != parts) {
        return Err(Error::invalid(format!(
            "newton: the start and any guess must be {}.",
            T::DTYPE
        )));
    }
    check_signature("newton", function, parts, args, parts)?;
    Search { goal: Goal::Newton, function, own: vec![start], args: args.to_vec() }
        .run(device, options)
}

#[derive(Clone, Copy, PartialEq)]
enum Goal {
    Root,
    Minimum,
    Newton,
}

impl Goal {
    fn kernel(self) -> &'static str {
        match self {
            Self::Root => "find_root",
            Self::Minimum => "find_minimum",
            Self::Newton => "newton",
        }
    }
}

/// What the three methods are built from. A member's inputs are `xtol`, which is NaN for the
/// default, `rtol`, the cap, the bracket or the start, any guess, and the arguments.
#[derive(Clone, Copy)]
struct Setting<'a> {
    function: Callee<'a>,
    precision: Precision,
    is_guided: bool,
}

impl Setting<'_> {
    fn key(&self) -> Vec<u64> {
        [&self.function.key()[..], &[self.is_guided.into()]].concat()
    }
}

struct Search<'a, R: Real> {
    goal: Goal,
    function: &'a Function<'a>,
    own: Vec<Arg<'a, R>>,
    args: Vec<Arg<'a, R>>,
}

impl<'a, R: Real> Search<'a, R> {
    fn bracketed<'b: 'a>(
        goal: Goal,
        function: &'a Function<'a>,
        bracket: (impl Into<Arg<'b, R>>, impl Into<Arg<'b, R>>),
        args: &[Arg<'b, R>],
    ) -> Result<Self> {
        check_signature(goal.kernel(), function, 1, args, 1)?;
        let ends = [bracket.0.into(), bracket.1.into()]
            .map(|end| end.real(goal.kernel(), "an end of the bracket"));
        Ok(Self {
            goal,
            function,
            own: ends.into_iter().collect::<Result<_>>()?,
            args: args.to_vec(),
        })
    }

    fn run<T: Scalar<Real = R>>(
        &self,
        device: &Context,
        options: &SearchOptions<'_, R>,
    ) -> Result<Found<T>> {
        if self.goal != Goal::Newton {
            options
                .guess
                .clone()
                .map(|guess| guess.real(self.goal.kernel(), "the guess"))
                .transpose()?;
        }
        let Some(coarse) = &options.coarse else {
            return self.solve(device, options, false);
        };
        let rough: Array<T> = if T::DTYPE.is_complex() {
            self.guess::<tercet_core::Complex32, T>(device, coarse, options)?
        } else {
            self.guess::<f32, T>(device, coarse, options)?
        };
        self.solve(
            device,
            &SearchOptions { guess: Some((&rough).into()), ..options.clone() },
            false,
        )
    }

    /// The search in single precision, on another device.
    fn guess<S: Scalar<Real = f32>, T: Scalar>(
        &self,
        device: &Context,
        coarse: &Context,
        options: &SearchOptions<'_, R>,
    ) -> Result<Array<T>> {
        let kernel = self.goal.kernel();
        let given: Vec<_> =
            self.own.iter().chain(&self.args).chain(&options.guess).cloned().collect();
        if self.goal == Goal::Newton && self.function.tape().calls_host() {
            return Err(crate::differentiate::refuse_two_devices(kernel));
        }
        if !R::DTYPE.is_double() || Batch::new(kernel, &given, &[])?.is_resident() {
            let message = format!("{kernel}: a coarse pass needs float64 arrays on the host.");
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let call = Call::unrecorded(device, kernel, 1);
        let copies = given.iter().map(|arg| narrowed(&call, arg)).collect::<Result<Vec<_>>>()?;
        let mut narrow = given.iter().zip(&copies).map(|(arg, copy)| Arg {
            kind: match (&arg.kind, copy) {
                (Kind::Number(parts), None) => Kind::Number(parts.map(Scalar::convert)),
                (_, copy) => Kind::Array(copy.as_ref().expect("each array has a copy").view()),
            },
            is_complex: arg.is_complex,
        });
        let (own, args) = (
            narrow.by_ref().take(self.own.len()).collect(),
            narrow.by_ref().take(self.args.len()).collect(),
        );
        let search = Search { goal: self.goal, function: self.function, own, args };
        let options =
            SearchOptions { xtol: options.xtol, guess: narrow.next(), ..SearchOptions::default() };
        let found = search.solve::<S>(&call.beside(coarse), &options, true)?;
        let mut wide = Array::host_zeros(found.x.shape())?;
        call.transfer(found.x.view(), wide.view_mut())?;
        Ok(wide)
    }

    fn solve<T: Scalar<Real = R>>(
        &self,
        device: &Context,
        options: &SearchOptions<'_, R>,
        is_rough: bool,
    ) -> Result<Found<T>> {
        let kernel = self.goal.kernel();
        let precision = precision_on::<R>(device, kernel)?;
        let (rtol, steps) = match self.goal {
            Goal::Root => (0.0, precision.either(400, 2400)),
            Goal::Minimum => (precision.epsilon().sqrt(), 500),
            Goal::Newton => (0.0, 2000),
        };
        let settings = [
            tolerance(kernel, "xtol", options.xtol, f64::NAN)?,
            tolerance(kernel, "rtol", options.rtol, rtol)?,
            cap(kernel, options.maxiter, steps, precision)?,
        ];
        let given =
            [&settings.map(Arg::setting)[..], &self.own, options.guess.as_slice(), &self.args]
                .concat();
        let mut batch = Batch::new(kernel, &given, &[])?;
        let setting = Setting {
            function: Callee::bounded(&mut batch, self.function),
            precision,
            is_guided: options.guess.is_some(),
        };
        if is_rough {
            batch.allow_extreme_constants();
        }
        let call = &batch.begin(device)?;
        let (mut x, mut f_x, mut error) = (
            batch.allocate::<T>(call, &[])?,
            batch.allocate::<T>(call, &[])?,
            batch.allocate::<R>(call, &[])?,
        );
        let outputs =
            vec![x.view_mut().into_parts(), f_x.view_mut().into_parts(), error.view_mut()];
        let run = Run { call, batch: &batch, precision, split: None };
        let Report { statuses, evaluations, mut only_sampled } = match self.goal {
            Goal::Root => run.solve(&root::Chandrupatla(setting), outputs, None),
            Goal::Minimum => run.solve(&minimum::Brent(setting), outputs, None),
            Goal::Newton => run.solve(&newton::Newton(setting), outputs, None),
        }?;
        if self.goal != Goal::Root {
            only_sampled.fill(true);
        }
        Ok(Found { x, f_x, error, statuses, evaluations, only_sampled })
    }
}

/// An array argument in single precision, on the host.
fn narrowed<R: Real>(call: &Call<'_>, arg: &Arg<'_, R>) -> Result<Option<Array<f32>>> {
    let Kind::Array(view) = &arg.kind else { return Ok(None) };
    let mut copy = Array::host_zeros(view.shape())?;
    call.transfer(view.clone(), copy.view_mut())?;
    Ok(Some(copy))
}
