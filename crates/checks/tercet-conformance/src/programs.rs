//! Cases for programs with branches and loops.

use tercet_arrays::batch::Arg;
use tercet_core::{Real, Result, View};
use tercet_program::sampling::{Arithmetic, OUTPUTS, random_program};
use tercet_program::special::*;
use tercet_program::{
    ComplexExpr, Expr, Function, Int, Interpolation, Precision, Table, fori_loop, while_loop_up_to,
};

use crate::map::{are_same, outputs};
use crate::{Depth, Trial, bounds};

/// Nothing in them is rounded, so they agree with the oracle exactly, and the same members fail.
pub fn random<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    for round in 0..if trial.depth == Depth::Full { 24 } else { 3 } {
        let seed = trial.random.real().to_bits();
        let function = random_program(seed, 60, Arithmetic::Exact)?;
        let members = [1, 1301, 70][round % 3];
        let [x, y] = [2, 1].map(|parts| {
            (0..parts * members)
                .map(|_| R::of((8.0 * trial.random.real()).round()))
                .collect::<Vec<_>>()
        });
        let args = [
            Arg::vector(View::from_slice(&x, [members, 2])?)?,
            Arg::number(R::of(2.0)),
            View::from_slice(&y, [members])?.slice(0, 0..members, -1)?.into(),
        ];
        let [found, expected] =
            [trial.device, trial.oracle].map(|device| outputs(device, &function, &args, members));
        let differs = found?
            .into_iter()
            .zip(expected?)
            .position(|(found, expected)| !are_same(found, expected));
        trial.tally.require(differs.is_none(), || {
            format!(
                "program {seed} differs from the oracle's for member {}",
                differs.unwrap_or(0) / OUTPUTS
            )
        });
    }
    Ok(())
}

/// A triangular number by two loops, and a countdown that some members cannot finish within its cap.
pub fn long_loops<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    const CAP: u32 = 70_000;
    let function = Function::new(|[n]| {
        let row = |i: Int, total: Expr| fori_loop(0, i + 1, total, |_, total| total + 1.0);
        let (left, steps) = while_loop_up_to(
            CAP,
            (200.0 * n, Expr::from(0.0)),
            |(left, _)| left.gt(0.0),
            |(left, steps)| (left - 1.0, steps + 1.0),
        );
        [fori_loop(0, Int::floor(n), 0.0.into(), row), steps - left]
    })?;
    let counts = [0.0, 3.0, 350.0, 1.0, 351.0, 420.0, 17.0];
    let found = outputs(trial.device, &function, &[(&counts.map(R::of)).into()], counts.len())?;
    for (found, n) in found.chunks(2).zip(counts) {
        let countdown = if 200.0 * n <= CAP.into() { 200.0 * n } else { f64::NAN };
        let agrees = found[0] == n * (n + 1.0) / 2.0 && are_same(found[1], countdown);
        trial.tally.require(agrees, || format!("the loops over {n} give {found:?}"));
    }
    Ok(())
}

/// Identities between special functions of `x` from 0.05 to 25, each as terms that sum to 0.
fn identities(x: Expr) -> [(&'static str, Vec<Expr>); 10] {
    use std::f64::consts::{FRAC_1_PI, FRAC_2_PI, FRAC_2_SQRT_PI, FRAC_PI_2};
    let m = x / (1.0 + x);
    let [k, e, rest_k, rest_e] = [ellipk(m), ellipe(m), ellipk(1.0 - m), ellipe(1.0 - m)];
    let [ai, ai_slope, bi, bi_slope] = airy(0.5 * x - 7.0);
    let [on_the_real_axis, on_the_imaginary] =
        [ComplexExpr::new(x, 0.0), ComplexExpr::new(0.0, x)].map(wofz);
    let w = lambertw(x, 0).re;
    let half = jv(0.5, x) * (FRAC_PI_2 * x).sqrt();
    [
        ("J and Y", vec![x * j1(x) * y0(x), -x * j0(x) * y1(x), (-FRAC_2_PI).into()]),
        ("I and K", vec![x * i0e(x) * k1e(x), x * i1(x) * k0(x), (-1.0).into()]),
        ("J of any order", vec![half + 2.0, -x.sin() - 2.0, jv(2.0, x), j0(x), -2.0 * j1(x) / x]),
        (
            "gamma",
            vec![
                gamma(x + 1.0).ln(),
                -gammaln(x),
                -x.ln(),
                digamma(x + 1.0),
                -digamma(x),
                -x.recip(),
            ],
        ),
        ("elliptic", vec![e * rest_k, rest_e * k, -k * rest_k, (-FRAC_PI_2).into()]),
        ("Airy", vec![ai * bi_slope, -ai_slope * bi, (-FRAC_1_PI).into()]),
        (
            "Faddeeva",
            vec![on_the_real_axis.im, -FRAC_2_SQRT_PI * dawsn(x), on_the_imaginary.re, -erfcx(x)],
        ),
        ("erfinv", vec![erfinv(m).erf(), -m]),
        ("exponential integrals", vec![exp1(x) * x.exp(), expi(-x) * x.exp()]),
        ("Lambert", vec![w * w.exp(), -x]),
    ]
}

/// Each term is within `bounds::SPECIAL` of a function at an argument that is as near, and its condition is below `1 + x`.
pub fn special_functions<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let count = if trial.depth == Depth::Full { 20_000 } else { 300 };
    let x: Vec<_> =
        (0..count).map(|_| R::of(0.05 * 500_f64.powf(trial.random.real().abs()))).collect();
    let mut names = Vec::new();
    let function = Function::new(|[x]| {
        let sums = |(name, terms): (_, Vec<Expr>)| {
            names.push(name);
            [
                terms.iter().map(|term| term.hold()).sum(),
                terms.iter().map(|term| term.abs()).sum::<Expr>(),
            ]
        };
        identities(x).map(sums)
    })?;
    let found = outputs(trial.device, &function, &[(&x).into()], count)?;
    for (index, sums) in found.chunks(2).enumerate() {
        let x = x[index / names.len()].widen();
        let bound = bounds::SPECIAL * bounds::epsilon::<R>() * (1.0 + x) * sums[1];
        trial.tally.within(sums[0].abs(), bound, || {
            format!("the identity of {} at {x}", names[index % names.len()])
        });
    }
    Ok(())
}

/// A spline is exact for a cubic in each coordinate, and PCHIP for a line.
pub fn cubic_tables<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let axes: [&[f64]; 3] =
        [&[-1.0, -0.5, 0.25, 0.5, 1.0], &[-1.0, -0.5, 0.0, 0.5, 1.0], &[-1.0, 0.0, 0.75, 1.0]];
    let cubic = |[x, y, z]: [f64; 3]| (x.powi(3) - x) * (y * y + 0.5) + z.powi(3) * y;
    let linear = |[x, y, z]: [f64; 3]| x * y - 0.5 * z * x;
    let points: Vec<_> = (0..3 * 200).map(|_| R::of(trial.random.real())).collect();
    for (method, exact) in
        [(Interpolation::Cubic, &cubic as &dyn Fn(_) -> _), (Interpolation::Pchip, &linear)]
    {
        let values: Vec<_> = (0..100)
            .map(|at| exact([axes[0][at / 20], axes[1][at / 4 % 5], axes[2][at % 4]]))
            .collect();
        let table = Table::with_interpolation(&axes, &values, method)?;
        let function = Function::new(|point: [Expr; 3]| table.at(point))?;
        let found = outputs(
            trial.device,
            &function,
            &[Arg::vector(View::from_slice(&points, [200, 3])?)?],
            200,
        )?;
        for (found, point) in found.into_iter().zip(points.as_chunks::<3>().0) {
            // Each of three axes takes about ten roundings of values and slopes that are below 3.
            let bound = 90.0 * Precision::of(R::DTYPE).epsilon();
            trial.tally.within((found - exact(point.map(|own| own.widen()))).abs(), bound, || {
                format!("{method:?} at {point:?}")
            });
        }
    }
    Ok(())
}
