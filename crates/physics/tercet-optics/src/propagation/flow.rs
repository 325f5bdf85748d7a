//! Exponentials of the linear operator. They are formed in double precision whatever the field's is, since a
//! phase may be thousands of radians: on the device if it can, and else on the host.

use std::ops::Range;

use tercet_arrays::batch::Output;
use tercet_arrays::elementwise::apply_into;
use tercet_arrays::temporary::Temporary;
use tercet_core::{Call, Complex64, DType, Real, Result, View};
use tercet_program::{ComplexExpr, Expr, Function};

use super::profile::Weights;
use super::{KERNEL, Profile};

pub(super) type Field<R> = Temporary<<R as Real>::Complex>;

/// The highest power of the position in a step that a source is expanded in. Higher orders are so
/// much less stable, with one evaluation a step, that they take more steps.
pub(super) const DEGREE: usize = 6;

/// Within this `|x|` the moments come from a series and a recurrence downwards. Beyond it, the
/// recurrence upwards magnifies rounding by at most `6!/2⁶ = 11`.
const SERIES_RADIUS: f64 = 2.0;

/// At that radius the next term is below ε.
const SERIES_TERMS: usize = 18;

pub(super) struct Flow {
    pub linear: Profile,
    exponential: Function<'static>,
    moments: Function<'static>,
}

/// `eˣ`, and then `ψₘ(x) = ∫₀¹ e^((1−θ)x) θᵐ dθ`, which obey `x·ψₘ = m·ψₘ₋₁ − 1`.
fn moments([re, im]: [Expr; 2]) -> Vec<Expr> {
    let x = ComplexExpr::new(re, im);
    let (is_near, inverse) =
        (x.norm_sqr().le(SERIES_RADIUS.powi(2)), x.conj() * x.norm_sqr().recip());
    let mut term = 1.0;
    let terms = (0..SERIES_TERMS).map(|j| {
        term /= (DEGREE + 1 + j) as f64;
        term
    });
    let terms: Vec<_> = terms.collect();
    let mut near = vec![terms.iter().rev().fold(ComplexExpr::from(0.0), |sum, &c| sum * x + c)];
    for m in (1..=DEGREE).rev() {
        near.push((near[DEGREE - m] * x + 1.0) * (1.0 / m as f64));
    }
    let (mut far, mut all) = (x.exp(), vec![x.exp()]);
    for m in 0..=DEGREE {
        far = (far * m.max(1) as f64 - 1.0) * inverse;
        all.push(is_near.select_complex(near[DEGREE - m], far));
    }
    all.iter().flat_map(|value| [value.re, value.im]).collect()
}

pub(super) fn has_doubles(call: &Call<'_>) -> bool {
    call.backend().admit(KERNEL, DType::F64).is_ok_and(DType::is_double)
}

impl Flow {
    /// Refuses an operator whose table the device would need and cannot hold.
    pub fn admit(call: &Call<'_>, linear: &Profile) -> Result<()> {
        if has_doubles(call) { linear.admit::<f64>(call, "the linear operator") } else { Ok(()) }
    }

    pub fn new(call: &Call<'_>, linear: &Profile) -> Result<Self> {
        Self::admit(call, linear)?;
        Ok(Self {
            linear: linear.clone(),
            exponential: Function::new(|[re, im]| ComplexExpr::new(re, im).exp())?,
            moments: Function::new(moments)?,
        })
    }

    pub fn exponential<R: Real>(
        &self,
        call: &Call<'_>,
        of: &Weights,
        entries: Range<usize>,
    ) -> Result<Field<R>> {
        Ok(self.apply::<R>(call, &self.exponential, of, entries)?.remove(0))
    }

    /// The exponential, and then `ψ₀` to `ψ₆`.
    pub fn moments<R: Real>(
        &self,
        call: &Call<'_>,
        of: &Weights,
        entries: Range<usize>,
    ) -> Result<Vec<Field<R>>> {
        self.apply::<R>(call, &self.moments, of, entries)
    }

    fn apply<R: Real>(
        &self,
        call: &Call<'_>,
        function: &Function<'_>,
        of: &Weights,
        entries: Range<usize>,
    ) -> Result<Vec<Field<R>>> {
        let (count, shape) = (function.outputs() / 2, [entries.len()]);
        if !has_doubles(call) {
            let results = on_host(call, function, &self.linear.sum_on_host(of, entries))?;
            let send = |row: &Vec<_>| Field::<R>::copy_of(call, View::from_slice(row, shape)?);
            return results.iter().map(send).collect();
        }
        let x = self.linear.sum::<f64>(call, of, entries)?;
        let results = (0..count).map(|_| Field::<f64>::new(call, &shape));
        let mut results = results.collect::<Result<Vec<_>>>()?;
        let outputs = results.iter_mut().map(|result| Output::from(result.view_mut()));
        apply_into(&call.within(), function, &[x.view().into()], outputs, &Default::default())?;
        results.into_iter().map(|result| result.converted(call)).collect()
    }
}

/// Each complex output of a function of one complex number, for all of `points`.
fn on_host(
    call: &Call<'_>,
    function: &Function<'_>,
    points: &[Complex64],
) -> Result<Vec<Vec<Complex64>>> {
    let (tape, mut values) = (function.tape(), Vec::new());
    let mut results = vec![Vec::with_capacity(points.len()); function.outputs() / 2];
    for point in points {
        call.poll()?;
        tape.walk(|part| [point.re, point.im][part], &mut values);
        for (result, parts) in results.iter_mut().zip(tape.outputs().chunks(2)) {
            result.push(Complex64::new(values[parts[0] as usize], values[parts[1] as usize]));
        }
    }
    Ok(results)
}
