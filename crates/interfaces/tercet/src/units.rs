//! Roots, integrals and trajectories with the dimensioned quantities of [`uom`], in `f64`.
//!
//! Functions are traced over [`Symbol`]s, whose dimensions the compiler checks. Quantities become
//! plain numbers in SI base units on their way into a buffer, and quantities again on their way out.
//!
//! ```
//! use tercet::units::{self, Symbol};
//! use tercet::{ComputeBackend, Device};
//! use uom::si::f64::{Acceleration, Length, Time};
//! use uom::si::{acceleration::meter_per_second_squared, length::centimeter, time::second};
//!
//! let device = Device::open(ComputeBackend::CpuMulti.resolve())?;
//! let g = Acceleration::new::<meter_per_second_squared>(10.0);
//! let heights = [500.0, 2000.0].map(Length::new::<centimeter>);
//! let fallen = |t: Symbol<Time>, (h,): (Symbol<Length>,)| Symbol::from(g) * t * t * 0.5 - h;
//! let bracket = (Time::new::<second>(0.0), Time::new::<second>(9.0));
//! let found = units::find_root(&device, fallen, bracket, (&heights[..],), &Default::default())?;
//! assert!((found.values[1].get::<second>() - 2.0).abs() < 1e-14);
//! # Ok::<(), tercet::Error>(())
//! ```

use std::marker::PhantomData;
use std::ops::{Add, Div, Mul, Neg, Sub};

use uom::si::f64::{Ratio, Time};
use uom::si::{Dimension, Quantity, SI};

use crate::integrate::{self, IvpOptions, QuadOptions};
use crate::optimize::{self, SearchOptions};
use crate::trace::{Condition, Expr, Function};
use crate::{Arg, Array, Context, Result, Statuses, View};

mod sealed {
    use super::Expr;

    pub trait Number: Copy {
        fn of(value: f64) -> Self;
        fn value(self) -> f64;
    }

    pub trait Columns {
        /// Each argument's numbers in base units.
        fn columns(&self) -> Vec<Vec<f64>>;
    }

    pub trait Symbols: Sized {
        const LEN: usize;
        fn from_inputs(inputs: &[Expr]) -> Self;
        fn into_outputs(self) -> Vec<Expr>;
    }

    pub trait Numbers: Sized {
        fn from_numbers(numbers: &[f64]) -> Self;
        fn numbers(&self) -> Vec<f64>;
    }
}

use sealed::{Columns, Number, Numbers, Symbols};

/// Any quantity of `uom::si::f64`.
pub trait Dimensioned: Number {}

impl<D: Dimension + ?Sized> Number for Quantity<D, SI<f64>, f64> {
    fn of(value: f64) -> Self {
        Self { dimension: PhantomData, units: PhantomData, value }
    }

    fn value(self) -> f64 {
        self.value
    }
}

impl<D: Dimension + ?Sized> Dimensioned for Quantity<D, SI<f64>, f64> {}

/// A quantity inside a traced function. Its arithmetic has the dimensions of that on `Q`.
#[derive(Clone, Copy, Debug)]
pub struct Symbol<Q>(Expr, PhantomData<Q>);

impl<Q: Dimensioned> Symbol<Q> {
    /// From a number in SI base units.
    pub fn from_base(value: Expr) -> Self {
        Self(value, PhantomData)
    }

    /// Its number in SI base units.
    pub fn base(self) -> Expr {
        self.0
    }

    /// `|self|`.
    #[must_use]
    pub fn abs(self) -> Self {
        Self::from_base(self.0.abs())
    }

    /// `self < other`.
    pub fn lt(self, other: Self) -> Condition {
        self.0.lt(other.0)
    }

    /// `self` where the condition holds, and `other` elsewhere.
    #[must_use]
    pub fn or_else(self, condition: Condition, other: Self) -> Self {
        Self::from_base(condition.select(self.0, other.0))
    }
}

impl Symbol<Ratio> {
    /// A function of a pure number, such as [`Expr::exp`].
    #[must_use]
    pub fn map(self, function: impl FnOnce(Expr) -> Expr) -> Self {
        Self::from_base(function(self.0))
    }
}

impl<Q: Dimensioned> From<Q> for Symbol<Q> {
    fn from(quantity: Q) -> Self {
        Self::from_base(quantity.value().into())
    }
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident),*) => {$(
        impl<A: $trait<B>, B> $trait<Symbol<B>> for Symbol<A> {
            type Output = Symbol<A::Output>;
            fn $method(self, other: Symbol<B>) -> Self::Output {
                Symbol($trait::$method(self.0, other.0), PhantomData)
            }
        }
    )*};
}

arithmetic!(Add add, Sub sub, Mul mul, Div div);

impl<Q> Mul<f64> for Symbol<Q> {
    type Output = Self;
    fn mul(self, factor: f64) -> Self {
        Self(self.0 * factor, PhantomData)
    }
}

impl<Q> Neg for Symbol<Q> {
    type Output = Self;
    fn neg(self) -> Self {
        Self(-self.0, PhantomData)
    }
}

/// One quantity for all members, or a slice with one for each.
pub trait Values: Columns {
    /// The quantity.
    type Quantity: Dimensioned;
}

impl<D: Dimension + ?Sized> Columns for Quantity<D, SI<f64>, f64> {
    fn columns(&self) -> Vec<Vec<f64>> {
        vec![vec![self.value]]
    }
}

impl<D: Dimension + ?Sized> Values for Quantity<D, SI<f64>, f64> {
    type Quantity = Self;
}

impl<Q: Dimensioned> Columns for &[Q] {
    fn columns(&self) -> Vec<Vec<f64>> {
        vec![self.iter().map(|quantity| quantity.value()).collect()]
    }
}

impl<Q: Dimensioned> Values for &[Q] {
    type Quantity = Q;
}

/// A tuple of up to six [`Values`].
pub trait Arguments: Columns {
    /// The tuple of their [`Symbol`]s.
    type Symbols: Symbols;
}

/// A tuple of up to six quantities: the state of one member.
pub trait State: Numbers {
    /// The tuple of their [`Symbol`]s.
    type Symbols: Symbols;
    /// The same, each divided by a time.
    type Rates: Symbols;
}

macro_rules! tuple {
    ($len:literal: $($name:ident $index:tt),*) => {
        impl<$($name: Dimensioned),*> Symbols for ($(Symbol<$name>,)*) {
            const LEN: usize = $len;
            #[allow(clippy::unused_unit, reason = "the empty tuple is one of them")]
            fn from_inputs(_inputs: &[Expr]) -> Self {
                ($(Symbol::<$name>::from_base(_inputs[$index]),)*)
            }
            fn into_outputs(self) -> Vec<Expr> {
                vec![$(self.$index.0),*]
            }
        }

        impl<$($name: Values),*> Columns for ($($name,)*) {
            fn columns(&self) -> Vec<Vec<f64>> {
                let each: [Vec<Vec<f64>>; $len] = [$(self.$index.columns()),*];
                each.concat()
            }
        }

        impl<$($name: Values),*> Arguments for ($($name,)*) {
            type Symbols = ($(Symbol<$name::Quantity>,)*);
        }

        impl<$($name: Dimensioned),*> Numbers for ($($name,)*) {
            #[allow(clippy::unused_unit, reason = "the empty tuple is one of them")]
            fn from_numbers(_numbers: &[f64]) -> Self {
                ($($name::of(_numbers[$index]),)*)
            }
            fn numbers(&self) -> Vec<f64> {
                vec![$(self.$index.value()),*]
            }
        }

        impl<$($name: Dimensioned + Div<Time, Output: Dimensioned>),*> State for ($($name,)*) {
            type Symbols = ($(Symbol<$name>,)*);
            type Rates = ($(Symbol<<$name as Div<Time>>::Output>,)*);
        }
    };
}

tuple!(0:);
tuple!(1: A 0);
tuple!(2: A 0, B 1);
tuple!(3: A 0, B 1, C 2);
tuple!(4: A 0, B 1, C 2, D 3);
tuple!(5: A 0, B 1, C 2, D 3, E 4);
tuple!(6: A 0, B 1, C 2, D 3, E 4, F 5);

/// A quantity for each member, with an estimate of its error.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Estimates<Q> {
    /// The roots or the integrals.
    pub values: Vec<Q>,
    /// Their errors.
    pub errors: Vec<Q>,
    /// How each member ended.
    pub statuses: Statuses,
    /// How often the function was evaluated for each member.
    pub evaluations: Vec<u64>,
}

/// Each member's states.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trajectories<Y> {
    /// The state at `t_final`, or NaN for a member that failed.
    pub y_final: Vec<Y>,
    /// The end of the span, or the time of the event or the failure.
    pub t_final: Vec<Time>,
    /// The states at the options' `t_eval`.
    pub y: Vec<Vec<Y>>,
    /// How each member ended.
    pub statuses: Statuses,
    /// How often the function was evaluated for each member.
    pub evaluations: Vec<u64>,
}

fn quantities<Q: Dimensioned>(array: &Array<f64>) -> Result<Vec<Q>> {
    Ok(array.as_slice()?.iter().map(|&value| Q::of(value)).collect())
}

fn trace<X: Dimensioned, Y: Dimensioned, S: Symbols>(
    function: impl FnOnce(Symbol<X>, S) -> Symbol<Y>,
) -> Result<Function<'static>> {
    Function::with_inputs(1 + S::LEN, |inputs| {
        function(Symbol::from_base(inputs[0]), S::from_inputs(&inputs[1..])).0
    })
}

/// Two ends, and then the arguments.
fn plain(columns: &[Vec<f64>]) -> ([Arg<'_, f64>; 2], Vec<Arg<'_, f64>>) {
    let plain: Vec<Arg<'_, f64>> = columns
        .iter()
        .map(|column| if let [one] = column[..] { one.into() } else { column.into() })
        .collect();
    ([plain[0].clone(), plain[1].clone()], plain[2..].to_vec())
}

/// [`optimize::find_root`] with dimensions. The numbers in `options` are in base units.
pub fn find_root<X: Dimensioned, Y: Dimensioned, A: Arguments>(
    device: &Context,
    function: impl FnOnce(Symbol<X>, A::Symbols) -> Symbol<Y>,
    bracket: (impl Values<Quantity = X>, impl Values<Quantity = X>),
    args: A,
    options: &SearchOptions<'_, f64>,
) -> Result<Estimates<X>> {
    let function = trace(function)?;
    let columns = [bracket.columns(), args.columns()].concat();
    let ([from, to], args) = plain(&columns);
    let found = optimize::find_root(device, &function, (from, to), &args, options)?;
    Ok(Estimates {
        values: quantities(&found.x)?,
        errors: quantities(&found.error)?,
        statuses: found.statuses,
        evaluations: found.evaluations,
    })
}

/// [`integrate::quad`] with dimensions. The numbers in `options` are in base units.
pub fn quad<X: Dimensioned, Y: Dimensioned + Mul<X, Output: Dimensioned>, A: Arguments>(
    device: &Context,
    function: impl FnOnce(Symbol<X>, A::Symbols) -> Symbol<Y>,
    limits: (impl Values<Quantity = X>, impl Values<Quantity = X>),
    args: A,
    options: &QuadOptions<'_, f64>,
) -> Result<Estimates<Y::Output>> {
    let function = trace(function)?;
    let columns = [limits.columns(), args.columns()].concat();
    let ([from, to], args) = plain(&columns);
    let found = integrate::quad(device, &function, (from, to), &args, options)?;
    Ok(Estimates {
        values: quantities(&found.integral)?,
        errors: quantities(&found.error)?,
        statuses: found.statuses,
        evaluations: found.evaluations,
    })
}

/// [`integrate::solve_ivp`] with dimensions, from one start for all members or one for each.
///
/// The numbers in `options` are in base units, so set `atol` to suit the state's sizes in those.
pub fn solve_ivp<Y: State, A: Arguments>(
    device: &Context,
    function: impl FnOnce(Symbol<Time>, Y::Symbols, A::Symbols) -> Y::Rates,
    span: (impl Values<Quantity = Time>, impl Values<Quantity = Time>),
    y0: &[Y],
    args: A,
    options: &IvpOptions<'_>,
) -> Result<Trajectories<Y>> {
    let (n, starts): (_, Vec<_>) = (Y::Symbols::LEN, y0.iter().flat_map(Y::numbers).collect());
    let function = Function::with_inputs(1 + n + A::Symbols::LEN, |inputs| {
        let (y, args) =
            (Y::Symbols::from_inputs(&inputs[1..]), A::Symbols::from_inputs(&inputs[1 + n..]));
        function(Symbol::from_base(inputs[0]), y, args).into_outputs()
    })?;
    let starts = View::from_slice(&starts, [y0.len(), n])?;
    let columns = [span.columns(), args.columns()].concat();
    let ([from, to], args) = plain(&columns);
    let found = integrate::solve_ivp(device, &function, (from, to), starts, &args, options)?;
    let (recorded, times) = (found.y.as_slice()?, found.y.shape()[2]);
    let state = |member: usize, slot: usize| {
        Y::from_numbers(
            &(0..n).map(|i| recorded[(member * n + i) * times + slot]).collect::<Vec<_>>(),
        )
    };
    Ok(Trajectories {
        y_final: found.y_final.as_slice()?.chunks(n).map(Y::from_numbers).collect(),
        t_final: quantities(&found.t_final)?,
        y: (0..found.evaluations.len())
            .map(|member| (0..times).map(|slot| state(member, slot)).collect())
            .collect(),
        statuses: found.statuses,
        evaluations: found.evaluations,
    })
}
