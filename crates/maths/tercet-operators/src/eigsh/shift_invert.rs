//! `(A − σB)⁻¹B`, from a sparse factorisation in double precision.

use tercet_core::contracts::Factors;
use tercet_core::{Complex64, Real, Result, Scalar, View, ViewMut, host_zeros};

use super::block::Problem;
use super::{Matrices, invalid};
use crate::sparse::{Matrix, Stored, entry};

/// `σ` is often an eigenvalue, so it is moved by one of these multiples of `ε‖A‖`, all within the rounding level.
const OFFSETS: [f64; 3] = [17.3, -29.1, 43.7];

pub(super) struct ShiftInvert<'a> {
    factors: Box<dyn Factors + 'a>,
    /// How far `σ` was moved.
    pub offset: f64,
}

/// `A − σB`, with an entry at each place of the diagonal.
fn shifted<T: Scalar, R: Real>(
    problem: &Problem<'_, R>,
    (a, b): Matrices<'_, R>,
    sigma: f64,
) -> Result<Stored<T::Real>> {
    let own = Complex64::from(if b.is_some() { 0.0 } else { -sigma }).convert::<T>();
    let mut rows: Vec<u32> = (0..problem.n as u32).collect();
    let (mut columns, mut values) = (rows.clone(), vec![own; problem.n]);
    for (matrix, factor) in [(a, 1.0)].into_iter().chain(b.map(|b| (b, -sigma))) {
        let (given, pattern) = (matrix.host_values(problem.bench.call)?, &matrix.pattern);
        let given = given.as_slice()?;
        rows.extend((0..problem.n).flat_map(|row| pattern.row(row).map(move |_| row as u32)));
        columns.extend(pattern.indices());
        values.extend(
            (0..pattern.indices().len())
                .map(|at| (entry(given, matrix.parts(), at) * factor).convert::<T>()),
        );
    }
    Ok(Matrix::from_coo(
        [problem.n; 2],
        &rows,
        &columns,
        View::from_slice(&values, [values.len()])?,
    )?
    .stored)
}

/// The median modulus of the entries that are not 0. A few huge ones, such as a wall's, must not move `σ` far.
pub(super) fn typical_entry<R: Real>(problem: &Problem<'_, R>, a: &Stored<R>) -> Result<f64> {
    let values = a.host_values(problem.bench.call)?;
    let mut sizes: Vec<_> = values
        .as_slice()?
        .iter()
        .map(|part| part.widen().abs())
        .filter(|&size| size > 0.0)
        .collect();
    let middle = sizes.len() / 2;
    Ok(if sizes.is_empty() { 0.0 } else { *sizes.select_nth_unstable_by(middle, f64::total_cmp).1 })
}

impl<'a> ShiftInvert<'a> {
    pub fn new<R: Real>(
        problem: &Problem<'a, R>,
        matrices: Matrices<'_, R>,
        sigma: f64,
    ) -> Result<Self> {
        let (call, typical) = (problem.bench.call, typical_entry(problem, matrices.0)?);
        let size = problem.norms[0].min(16.0 * typical) / problem.norms[1] + sigma.abs();
        for offset in OFFSETS
            .map(|multiple| multiple * problem.epsilon * if size == 0.0 { 1.0 } else { size })
        {
            let matrix = match problem.parts {
                1 => shifted::<f64, R>(problem, matrices, sigma + offset)?,
                _ => shifted::<Complex64, R>(problem, matrices, sigma + offset)?,
            };
            let values = matrix.host_values(call)?;
            let factors = call.backend().factorise_sparse(
                call,
                &matrix.pattern,
                values.as_slice()?,
                problem.parts,
            )?;
            let mut trial = vec![offset; problem.n * problem.parts];
            factors.solve(call, &mut trial)?;
            if trial.iter().all(|value| value.is_finite()) {
                return Ok(Self { factors, offset: offset.abs() });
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
        let (call, weighted) =
            (problem.bench.call, problem.b.map(|b| problem.image(b, x.clone())).transpose()?);
        let mut vectors = host_zeros::<f64>(x.layout().len())?;
        call.transfer(
            weighted.as_ref().map_or(x.clone(), |weighted| weighted.view()),
            ViewMut::from_slice(&mut vectors, x.shape())?,
        )?;
        self.factors.solve(call, &mut vectors)?;
        call.transfer(View::from_slice(&vectors, x.shape())?, y)
    }
}
