//! Interval arithmetic holds the values and the slopes of every operation, on seeded random stretches.

use std::sync::Arc;

use tercet::elementwise::apply_into;
use tercet::{Array, ComputeBackend, Device};
use tercet_core::tape::Tape;
use tercet_program::special::*;
use tercet_program::{
    ComplexExpr, Enclosure, Expr, Function, Linearised, Passes, Sampling, Slots, Survey, fori_loop,
};

const STRETCHES: usize = 4000;

/// Each stretch's ends and a share of the way along it. The lengths go from 10⁻³ to 30.
fn stretches() -> [Vec<f64>; 3] {
    let spread = |step: f64| (1..=STRETCHES).map(move |k| (k as f64 * step).fract());
    let starts: Vec<_> = spread(2_f64.sqrt()).map(|u| 20.0 * (2.0 * u - 1.0).powi(3)).collect();
    let lengths = spread(3_f64.sqrt())
        .enumerate()
        .map(|(k, u)| 10_f64.powf(4.5 * u - 3.0) * [1.0, -1.0][k % 2]);
    let ends = starts.iter().zip(lengths).map(|(start, length)| start + length).collect();
    [starts, ends, spread(5_f64.sqrt()).collect()]
}

/// From a stretch and a share to the value there and its bounds, and then the same for the slope.
fn probe(tape: &Arc<Tape>) -> Function<'static> {
    let body = |[start, end, share]: [Expr; 3]| {
        let survey = Survey {
            tables: &[],
            slots: Slots::default(),
            summaries: 0,
            sampling: Sampling::none(),
        };
        let Enclosure { range, slope, .. } =
            survey.outputs(tape, &[Enclosure::line([start, end])])[0];
        let linear = Linearised::new(tape, &[start + share * (end - start)], Slots::default());
        let change = linear.derivatives(0)[0] * (end - start);
        [linear.outputs()[0], range.low, range.high, change, slope.low, slope.high]
    };
    Function::new(body).unwrap()
}

fn check(name: &str, function: fn(Expr) -> Expr) {
    let device = Device::open(ComputeBackend::CpuMulti.resolve()).unwrap();
    let tape = Arc::new(Tape::record(1, |x| vec![function(x[0])]).unwrap());
    let [starts, ends, shares] = stretches();
    let args = [(&starts).into(), (&ends).into(), (&shares).into()];
    let mut found = Array::<f64>::host_zeros(&[STRETCHES, 6]).unwrap();
    apply_into(&device, &probe(&tape), &args, vec![(&mut found).into()], &Default::default())
        .unwrap();
    let mut finite = 0;
    for (k, numbers) in
        found.as_slice().unwrap().chunks(6).enumerate().filter(|own| own.1[0].is_finite())
    {
        for (what, &[value, low, high]) in ["value", "slope"].iter().zip(numbers.as_chunks::<3>().0)
        {
            let slack = 1e-9 * value.abs() + 1e-12;
            let stretch = (starts[k], ends[k]);
            assert!(
                !value.is_finite() || (low - slack <= value && value <= high + slack),
                "{name} on {stretch:?}: the {what} {value} is outside [{low}, {high}]"
            );
        }
        finite += usize::from((numbers[2] - numbers[1]).is_finite());
    }
    assert!(finite > STRETCHES / 20, "{name} has finite bounds on only {finite} stretches");
}

macro_rules! check {
    ($x:ident => $($formula:expr),* $(,)?) => {$(check(stringify!($formula), |$x| $formula);)*};
}

#[test]
fn elementary_functions_lie_within_their_bounds() {
    check!(x => x.exp(), x.exp2(), x.exp_m1(), x.ln(), x.log2(), x.log10(), x.ln_1p(), x.sqrt(), x.cbrt());
    check!(x => x.sin(), x.cos(), x.tan(), x.asin(), x.acos(), x.atan(), x.erf(), x.erfc());
    check!(x => x.sinh(), x.cosh(), x.tanh(), x.asinh(), x.acosh(), x.atanh());
    check!(x => x.powi(3), x.powi(-2), x.powi(21), x.powi(-17), x.powi(20), x.powf(-0.3), x.abs().powf(x));
    check!(x => x.hypot(1.0 - x), x.sin().atan2(x), x.fmod(0.7), Expr::from(5.0).fmod(x), x.rem_floor(2.5));
}

#[test]
fn special_functions_lie_within_their_bounds() {
    check!(x => gamma(x), gammaln(x), digamma(x), j0(x), j1(x), y0(x), y1(x), i0(x), i1(x), k0(x), k1(x));
    check!(x => i0e(x), i1e(x), k0e(x), k1e(x), erfcx(x), erfinv(x), dawsn(x), exp1(x), expi(x));
    check!(x => ellipk(x), ellipe(x), jv(0.3, x), jv(3.0, x), lambertw(x, 0).re, xlogy(x, x));
    check!(x => airy(x)[0], airy(x)[1], airy(x)[2], airy(x)[3], voigt_profile(x, 0.5, 0.1));
    check!(x => wofz(ComplexExpr::new(x, 0.0)).im, wofz(ComplexExpr::new(x, x * x)).re);
}

#[test]
fn branches_loops_and_cancelling_forms_lie_within_their_bounds() {
    check!(x => x.floor(), x.round_ties_even(), x.abs(), x.sin().copysign(x), x.min(x * x), x.sin().max(0.3));
    check!(x => x.lt(1.0).select(x.exp(), x.ln()), (x.gt(-2.0) & x.sin().le(0.5)).select(x, 3.0));
    check!(x => x * x - x * x, x.sin() / x, x * x - 2.0 * x + 1.0, (1.0 / ComplexExpr::new(x, 0.01)).im);
    check!(x => fori_loop(0, 5, x, |i, sum| sum + (x * Expr::from(i)).cos()));
}
