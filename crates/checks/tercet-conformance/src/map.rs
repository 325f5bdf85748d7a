//! Cases for traced functions: the elementary ones, tables and stencils.

use std::f64::consts::FRAC_PI_2;

use tercet_arrays::batch::Arg;
use tercet_arrays::elementwise::{apply, apply_into};
use tercet_arrays::stencil::Stencil;
use tercet_core::contracts::Boundary;
use tercet_core::tape::{Elementary, Op};
use tercet_core::{Array, Complex64, Context, Real, Result, View};
use tercet_program::{Expr, Function, Outside, Precision, Table};

use crate::{Depth, Random, Trial, bounds};

const ELEMENTARY: [Elementary; 24] = {
    use Elementary::*;
    [
        Exp, Exp2, Expm1, Log, Log2, Log10, Log1p, Cbrt, Sin, Cos, Tan, Asin, Acos, Sinh, Cosh,
        Tanh, Asinh, Acosh, Atanh, Erf, Erfc, Pow, Hypot, Atan2,
    ]
};

/// All outputs of a function, for each member.
pub fn outputs<R: Real>(
    device: &Context,
    function: &Function<'_>,
    args: &[Arg<'_, R>],
    members: usize,
) -> Result<Vec<f64>> {
    let mut results = Array::<R>::host_zeros(&[members, function.outputs()])?;
    apply_into(device, function, args, [(&mut results).into()], &Default::default())?;
    Ok(results.as_slice()?.iter().map(|result| result.widen()).collect())
}

pub fn are_same(a: f64, b: f64) -> bool {
    a == b || (a.is_nan() && b.is_nan())
}

/// Numbers of every size, and those at which functions change their ways.
fn arguments<R: Real>(random: &mut Random, count: usize) -> Vec<R> {
    let range = R::max_value().widen().log2() - 2.0;
    let draw = |index: usize| match index % 6 {
        0 => (range * random.real()).exp2().copysign(random.real()),
        1 => random.real(),
        2 => 30.0 * random.real(),
        3 => 0.7 * range * random.real(),
        4 => 1.0 + (20.0 * random.real() - 20.0).exp2().copysign(random.real()),
        _ => (12.0 * random.real() + 12.0).exp2().round() * FRAC_PI_2,
    };
    (0..count).map(draw).map(R::of).collect()
}

pub fn elementary<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let count = if trial.depth == Depth::Full { 200_000 } else { 6000 };
    let (mut x, mut y) =
        (arguments::<R>(&mut trial.random, count), arguments::<R>(&mut trial.random, count));
    y.iter_mut()
        .enumerate()
        .filter(|(index, _)| index / 6 % 2 == 0)
        .for_each(|(_, y)| *y = R::of(8.0 * trial.random.real()));
    let special =
        [0.0, -0.0, 1.0, -1.0, 0.5, -2.0, 3.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN]
            .map(R::of);
    for (a, b) in special.iter().flat_map(|&a| special.map(|b| (a, b))) {
        x.push(a);
        y.push(b);
    }
    let operands = |function| if ELEMENTARY[21..].contains(&function) { 2 } else { 1 };
    let all = Function::new(|inputs: [Expr; 2]| {
        ELEMENTARY
            .map(|function| Expr::apply(Op::Elementary(function), &inputs[..operands(function)]))
    })?;
    let args = [(&x).into(), (&y).into()];
    let (found, expected) = (
        outputs(trial.device, &all, &args, x.len())?,
        outputs(trial.oracle, &all, &args, x.len())?,
    );
    let is_device = trial.device.backend().memory().is_some();
    for (index, (&found, &expected)) in found.iter().zip(&expected).enumerate() {
        let (member, function) = (index / ELEMENTARY.len(), ELEMENTARY[index % ELEMENTARY.len()]);
        let (x, y) = (x[member].widen(), y[member].widen());
        let error = if are_same(found, expected) { 0.0 } else { (found - expected).abs() };
        let bound =
            bounds::elementary(Precision::of(R::DTYPE), is_device, function, [x, y], expected);
        trial.tally.within(error, if bound.is_finite() { bound } else { 0.0 }, || {
            format!("{function:?} of {x:e}, {y:e}")
        });
    }
    Ok(())
}

/// Remainders are exact, and constant factors are not merged beyond the range.
pub fn exact_operations<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let (reach, factor) =
        Precision::of(R::DTYPE).either((40.0, 0.5_f64.powi(80)), (70.0, 0.5_f64.powi(600)));
    let y: Vec<R> = (0..3000).map(|_| R::of(trial.random.real())).collect();
    let x: Vec<R> = y
        .iter()
        .map(|y| R::of(y.widen() * (reach * trial.random.real().abs()).exp2().round()))
        .collect();
    let function =
        Function::new(|[x, y, large]| [x.fmod(y), (-x).rem_floor(y), large * factor * factor])?;
    let args = [(&x).into(), (&y).into(), Arg::number(R::of(1.0 / factor))];
    let agrees = outputs(trial.device, &function, &args, x.len())?
        == outputs(trial.oracle, &function, &args, x.len())?;
    trial.tally.require(agrees, || "a remainder or a product differs from the oracle's".to_owned());
    Ok(())
}

/// NaN must pass through comparisons and tables as it does on the host.
pub fn tables_and_nan<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let even = Table::new(&[&[0.0, 1.0, 2.0]], &[1.0, 3.0, -1.0])?.outside(Outside::Extrapolate);
    let plane = Table::new(
        &[&[0.0, 1.0, 3.0, 7.0], &[-1.0, 1.0]],
        &[0.0, 2.0, 1.0, 3.0, 3.0, 5.0, 7.0, 9.0],
    )?
    .outside(Outside::Clamp);
    let function = Function::new(|[x]| {
        let tests =
            [x.lt(1.0), !x.ge(1.0), x.ne(x), x.is_finite(), (x * 0.0).eq(0.0)].map(Expr::from);
        [&[even.at([x]), plane.at([x, x - 2.0]), x.min(1.0), Expr::from(1.0).max(x)][..], &tests]
            .concat()
    })?;
    let x = [-1.0, 0.5, 2.5, 9.0, f64::NAN].map(R::of);
    let nan = f64::NAN;
    let expected = [
        [-1.0, 0.0, -1.0, 1.0, 1.0, 1.0, 0.0, 1.0, 1.0],
        [2.0, 0.5, 0.5, 1.0, 1.0, 1.0, 0.0, 1.0, 1.0],
        [-3.0, 4.0, 1.0, 2.5, 0.0, 0.0, 0.0, 1.0, 1.0],
        [-29.0, 9.0, 1.0, 9.0, 0.0, 0.0, 0.0, 1.0, 1.0],
        [nan, nan, nan, nan, 0.0, 1.0, 1.0, 0.0, 0.0],
    ];
    for (index, (found, &expected)) in outputs(trial.device, &function, &[(&x).into()], 5)?
        .into_iter()
        .zip(expected.as_flattened())
        .enumerate()
    {
        trial.tally.require(are_same(found, expected), || {
            format!("output {} of member {} is {found}, not {expected}", index % 9, index / 9)
        });
    }
    Ok(())
}

pub fn stencils<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    use Boundary::{Constant, Mirror, Nearest, Periodic, Reflect};
    for boundary in [Periodic, Nearest, Reflect, Mirror, Constant(Complex64::from(5.0))] {
        let stencil = Stencil::new(boundary, |[u, weight]| {
            u.at([-1, 0, 0]) + 2.0 * u.at([1, 0]) + weight.at([-1]) * u.at([1])
                - 4.0 * u.at([2, -3, -5])
                + u.here()
        })?;
        for shape in [[5, 23, 201], [1, 2, 3], [40, 40, 1]] {
            let data: Vec<_> = (0..shape.iter().product())
                .map(|_| R::of((100.0 * trial.random.real()).round()))
                .collect();
            let args = [View::from_slice(&data, shape)?.into(), (&data[..shape[2]]).into()];
            let agrees = stencil.apply::<R>(trial.device, &args)?.as_slice()?
                == stencil.apply::<R>(trial.oracle, &args)?.as_slice()?;
            trial
                .tally
                .require(agrees, || format!("{boundary:?} on {shape:?} differs from the oracle's"));
        }
    }
    Ok(())
}

/// More elements than one launch has threads for, on a small device.
pub fn long_batch<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let rows = if trial.depth == Depth::Full { 4099 } else { 41 };
    let [across, down] =
        [1025, rows].map(|len| (0..len).map(|index| R::of(index as f64)).collect::<Vec<_>>());
    let args = [(&across).into(), View::from_slice(&down, [rows, 1])?.into()];
    let found = apply::<R>(
        trial.device,
        &Function::new(|[column, row]| row * 1025.0 + column)?,
        &args,
        &Default::default(),
    )?;
    let counts =
        found.as_slice()?.iter().enumerate().all(|(index, value)| value.widen() == index as f64);
    trial.tally.require(counts, || "a broadcast batch is not numbered in order".to_owned());
    Ok(())
}
