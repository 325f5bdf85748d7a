//! `(A − σB)⁻¹B`, from a sparse factorisation in double precision.

use tercet_core::{Complex64, Real, Result, Scalar, View, ViewMut};

use super::block::Problem;
use super::{Matrices, invalid};
use crate::factorize::Elimination;
use crate::sparse::{Host, Stored, combination};

/// `σ` is often an eigenvalue, so it is moved by one of these multiples of `ε‖A‖`, all within the rounding level.
const OFFSETS: [f64; 3] = [17.3, -29.1, 43.7];

pub(super) struct ShiftInvert {
    inverse: Elimination,
    /// How far `σ` was moved, and which way.
    pub offset: f64,
}

/// `A − σB`
fn pencil<T: Scalar<Real = f64>, R: Real>(
    problem: &Problem<'_, R>,
    both: [&Stored<R>; 2],
    sigma: f64,
) -> Result<Stored<f64>> {
    let call = problem.bench.call;
    let (a, b) = (Host::<T>::of(call, both[0])?, Host::of(call, both[1])?);
    Ok(combination(call, [(T::one(), a.rows()), (T::from_real(-sigma), b.rows())])?.stored)
}

impl ShiftInvert {
    pub fn new<R: Real>(
        problem: &Problem<'_, R>,
        (a, b): Matrices<'_, R>,
        sigma: f64,
        rtol: f64,
    ) -> Result<Self> {
        let call = problem.bench.call;
        // A few huge entries, such as a wall's, must not move `σ` far.
        let size =
            problem.norms[0].min(16.0 * a.typical_entry(call)?) / problem.norms[1] + sigma.abs();
        let residual = rtol * sigma.abs() * problem.norms[1];
        for offset in OFFSETS
            .map(|multiple| multiple * problem.epsilon * if size == 0.0 { 1.0 } else { size })
        {
            let inverse = match (b, a.parts().max(b.map_or(1, Stored::parts))) {
                (None, _) => Elimination::new(call, a, (sigma + offset).into()),
                (Some(b), 1) => Elimination::new(
                    call,
                    &pencil::<f64, R>(problem, [a, b], sigma + offset)?,
                    Complex64::ZERO,
                ),
                (Some(b), _) => Elimination::new(
                    call,
                    &pencil::<Complex64, R>(problem, [a, b], sigma + offset)?,
                    Complex64::ZERO,
                ),
            }?;
            if inverse.has_no_zero_pivot(call)? {
                let inverse = inverse.for_residuals_of(residual / problem.norms[0]);
                return Ok(Self { inverse, offset });
            }
        }
        Err(invalid(format!(
            "A − σB is singular at every shift near {sigma:?}. Is the overlap definite?"
        )))
    }

    pub fn apply<R: Real>(
        &self,
        problem: &Problem<'_, R>,
        x: View<'_, R>,
        y: ViewMut<'_, R>,
    ) -> Result<()> {
        let weighted = problem.b.map(|b| problem.image(b, x.clone())).transpose()?;
        let sides = weighted.as_ref().map_or(x.clone(), |weighted| weighted.view());
        self.inverse.on_rows(problem.bench.call, false, sides, y)
    }
}
