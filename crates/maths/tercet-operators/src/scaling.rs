//! Exact scaling by powers of two, so that an iteration does not depend on the user's units.

use tercet_core::{Call, Complex64, Real, Result, View, ViewMut};
use tercet_linalg::fused::{Each, Step, Term, pass};

use crate::workbench::{Product, Workbench};

/// Within this many powers of two from 1, the square of a rounding error is still a normal number. For
/// single and double precision.
const MODERATE: [f64; 2] = [20.0, 64.0];

/// The furthest power that is itself safely a normal number.
const REACH: [f64; 2] = [120.0, 1000.0];

/// The power of two that brings `size` near 1. It is 1 for a size that is moderate, zero or not finite.
pub(crate) fn moderating(size: f64, epsilon: f64) -> f64 {
    let (power, precision) = (size.log2().round(), usize::from(epsilon == f64::EPSILON));
    if power.is_finite() && power.abs() > MODERATE[precision] {
        (-power.clamp(-REACH[precision], REACH[precision])).exp2()
    } else {
        1.0
    }
}

/// Multiplies the rows of `(count, n, parts)` by one factor each, or by one for all.
pub(crate) fn scale_rows<R: Real>(
    call: &Call<'_>,
    factors: &[f64],
    y: ViewMut<'_, R>,
) -> Result<()> {
    if factors.iter().all(|&factor| factor == 1.0) {
        return Ok(());
    }
    let factors: Each<Complex64> = factors.iter().map(Into::into).collect();
    pass(call, &mut [y], &[], &[Step(0, &[Term(0, &factors)])], &[]).map(drop)
}

/// Sets `y` to the product with `x`, times such factors. Half of an extreme factor goes on `x`, so that
/// no small element of the product underflows.
pub(crate) fn scaled_product<R: Real>(
    bench: &Workbench<'_, R>,
    (a, factors): (Product<'_, R>, &[f64]),
    x: View<'_, R>,
    mut y: ViewMut<'_, R>,
) -> Result<()> {
    let is_extreme = |factor: &f64| !(1e-15..=1e15).contains(factor);
    if !factors.iter().any(is_extreme) {
        a(x, y.view_mut())?;
        return scale_rows(bench.call, factors, y);
    }
    let before: Each<f64> =
        factors.iter().map(|factor| (factor.log2() / 2.0).round().exp2()).collect();
    let after: Each<f64> = factors.iter().zip(&before).map(|(whole, half)| whole / half).collect();
    let mut nearer = bench.work.copy_of(bench.call, x)?;
    scale_rows(bench.call, &before, nearer.view_mut())?;
    a(nearer.view(), y.view_mut())?;
    scale_rows(bench.call, &after, y)
}
