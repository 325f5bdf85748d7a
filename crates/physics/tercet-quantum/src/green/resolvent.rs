//! Elements of `(E + iη − H)⁻¹` at many energies, from one Lanczos run for each column.
//!
//! The Krylov space of `z − H` is the same for every `z`. So an energy needs only the `LDLᵀ` factors of the
//! shifted tridiagonal matrix, and the wanted rows of the Lanczos vectors.

use std::collections::BTreeMap;

use tercet_arrays::arrays::Picks;
use tercet_arrays::temporary::{Temporary, Workspace, clear};
use tercet_core::{
    Array, Call, Complex64, Context, Real, Result, Scalar, Status, Statuses, View, host_zeros,
    setters,
};
use tercet_linalg::fused::{ONE, Step, Term, pass};
use tercet_linalg::stack::{chunk, epsilon, fetch};
use tercet_operators::lanczos::check_hermitian;
use tercet_operators::ops::{LinearOperator, by_rows};
use tercet_operators::workbench::Workbench;

use super::{check_eta, invalid, tolerance};

const KERNEL: &str = "resolvent";

/// The default tolerance in single and double precision.
const RTOL: [f64; 2] = [1e-3, 1e-8];

/// The most columns that share a product.
const MAX_COLUMNS: usize = 16;

/// The default cap on the steps, however large the matrix.
const MAX_STEPS: usize = 200_000;

/// The rounding of a Lanczos step, in units of `ε‖H‖`.
const ROUNDING: f64 = 2.0;

/// Options of [`resolvent`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ResolventOptions {
    rtol: Option<f64>,
    maxiter: Option<usize>,
}

impl ResolventOptions {
    setters! {
        /// The error, as a share of the diagonal element in the same column, or of `1/‖(z − H)eⱼ‖` if that is
        /// larger. By default 10⁻⁸, or 10⁻³ in single precision.
        rtol: f64,
        /// The most steps for a column: by default `10n + 1000`, up to 200,000.
        maxiter: usize,
    }
}

/// The result of [`resolvent`], on the host.
#[derive(Debug)]
#[non_exhaustive]
pub struct Resolvent<T: Scalar> {
    /// Of shape `(energies, elements)`. An energy that has not converged keeps its last values.
    pub value: Array<T>,
    /// For each energy, the largest error of its elements: a bound on the truncation, and an estimate of the rounding.
    pub error: Vec<f64>,
    /// The steps of the longest run.
    pub iterations: usize,
    /// The outcome for each energy.
    pub statuses: Statuses,
}

/// The elements `[row, column]` of `(E + iη − H)⁻¹` at each energy, for a Hermitian operator.
///
/// The cost grows with the number of distinct columns and with `‖H‖/η`, and hardly with the energies.
pub fn resolvent<T: Scalar>(
    device: &Context,
    h: &dyn LinearOperator<T>,
    energies: &[f64],
    eta: f64,
    elements: &[[usize; 2]],
    options: &ResolventOptions,
) -> Result<Resolvent<<T::Real as Real>::Complex>> {
    check_eta(KERNEL, eta)?;
    let ([m, n], parts) = (h.shape(), T::DTYPE.parts());
    if m != n || n == 0 {
        return Err(invalid(
            KERNEL,
            format!("the operator must be square and not empty, but is {m} by {n}"),
        ));
    } else if let Some(element) = elements.iter().find(|element| element.iter().any(|&at| at >= n))
    {
        return Err(invalid(
            KERNEL,
            format!("the element {element:?} lies outside a matrix of order {n}"),
        ));
    }
    h.structure()?.check_linear(KERNEL)?;
    let mut columns = BTreeMap::<usize, Vec<usize>>::new();
    for (index, element) in elements.iter().enumerate() {
        columns.entry(element[1]).or_default().push(index);
    }
    let columns: Vec<_> = columns.into_iter().collect();
    let call = Call::begin(device, KERNEL, T::DTYPE, columns.len() * energies.len())?;
    let (work, epsilon) = (Workspace::default(), epsilon::<T::Real>(&call)?);
    let bench = Workbench::new(&call, &work);
    let product = by_rows(h, &bench.device, false);
    let run = Run {
        call: &call,
        product: &product,
        shape: [n, parts],
        typical: check_hermitian(&bench, "the operator", [n, parts], &product)?,
        steps: options.maxiter.unwrap_or((10 * n + 1000).min(MAX_STEPS)),
        goal: Goal { eta, epsilon, rtol: tolerance(KERNEL, options.rtol, epsilon, RTOL)? },
    };
    let mut values = Array::host_zeros(&[energies.len(), elements.len()])?;
    let (mut errors, mut failures, mut iterations) = (vec![0.0; energies.len()], Vec::new(), 0);
    let cells: &mut [<T::Real as Real>::Complex] = values.view_mut().into_slice()?;
    for group in columns.chunks(chunk(&call, n * size_of::<T>()).min(MAX_COLUMNS)) {
        let start = |(site, wanted): &(usize, Vec<usize>)| {
            Column::new(*site, wanted.iter().map(|&index| elements[index][0]).collect(), energies)
        };
        let mut found = group.iter().map(start).collect::<Result<Vec<_>>>()?;
        iterations = iterations.max(run.lanczos::<T>(&mut found)?);
        for (column, (_, wanted)) in found.iter().zip(group) {
            for (at, shift) in column.shifts.iter().enumerate() {
                let row = &column.terms[at * wanted.len()..][..wanted.len()];
                for (&index, [_, value]) in wanted.iter().zip(row) {
                    cells[at * elements.len() + index] = value.convert();
                }
                errors[at] = shift.error.max(errors[at]);
                failures.extend((shift.status != Status::Ok).then_some((at, shift.status)));
            }
        }
    }
    call.finish();
    Ok(Resolvent {
        value: values,
        error: errors,
        iterations,
        statuses: Statuses::from_failures(failures),
    })
}

struct Goal {
    eta: f64,
    epsilon: f64,
    rtol: f64,
}

/// One column at one energy.
struct Shift {
    energy: f64,
    /// The last `β` over the last pivot.
    multiplier: Complex64,
    /// The product of the multipliers, whose modulus is the residual.
    residual: Complex64,
    /// The diagonal element, as a continued fraction.
    diagonal: Complex64,
    /// The largest of its terms, whose rounding stays.
    peak: f64,
    error: f64,
    status: Status,
}

struct Column {
    site: usize,
    rows: Vec<usize>,
    shifts: Vec<Shift>,
    /// The search direction and the solution, for each shift and row.
    terms: Vec<[Complex64; 2]>,
    /// The shifts that have not ended.
    running: Vec<usize>,
    /// The first `α` and the `β` after it.
    first: Option<[f64; 2]>,
    /// An estimate of `‖H‖`.
    reach: f64,
}

impl Column {
    fn new(site: usize, rows: Vec<usize>, energies: &[f64]) -> Result<Self> {
        let shift = |&energy: &f64| Shift {
            energy,
            multiplier: Complex64::ZERO,
            residual: Complex64::ONE,
            diagonal: Complex64::ZERO,
            peak: 0.0,
            error: f64::INFINITY,
            status: if energy.is_finite() { Status::NotConverged } else { Status::NotFinite },
        };
        let mut terms: Vec<[Complex64; 2]> = host_zeros(energies.len().saturating_mul(rows.len()))?;
        for (terms, _) in
            terms.chunks_mut(rows.len()).zip(energies).filter(|pair| !pair.1.is_finite())
        {
            terms.fill([Complex64::not_a_number(); 2]);
        }
        let running = (0..energies.len()).filter(|&at| energies[at].is_finite()).collect();
        let shifts = energies.iter().map(shift).collect();
        Ok(Self { site, rows, shifts, terms, running, first: None, reach: 0.0 })
    }

    /// Takes in a row `[β, α, β′]` of the tridiagonal matrix, and the Lanczos vector's entry in each wanted row.
    ///
    /// As `‖G‖ ≤ 1/η`, a residual `r` leaves an error of at most `r/η`, or `r²/η` on the diagonal. Rounding acts
    /// as an error in `H`, times the column's squared length, which is `−Im G[j, j]/η`.
    fn absorb(&mut self, goal: &Goal, [before, alpha, after]: [f64; 3], entries: &[Complex64]) {
        let Self { site, rows, shifts, terms, .. } = self;
        let [centre, spread] = *self.first.get_or_insert([alpha, after]);
        self.reach = self.reach.max(before + alpha.abs() + after);
        let (is_diagonal, reach) = (rows.iter().all(|row| row == site), self.reach);
        self.running.retain(|&at| {
            let shift = &mut shifts[at];
            let pivot = Complex64::new(shift.energy - alpha, goal.eta) - before * shift.multiplier;
            let unit = pivot.l1_norm().recip();
            let inverse = (pivot * unit).inv() * unit;
            let weight = shift.residual * inverse;
            shift.diagonal += weight * shift.residual;
            shift.peak = shift.peak.max((weight * shift.residual).l1_norm());
            for ((term, row), entry) in terms[at * rows.len()..].iter_mut().zip(&*rows).zip(entries)
            {
                term[0] = entry + shift.multiplier * term[0];
                term[1] = if row == site { shift.diagonal } else { term[1] + weight * term[0] };
            }
            (shift.multiplier, shift.residual) = (after * inverse, after * weight);

            let square = shift.residual.norm_sqr();
            let truncation =
                if is_diagonal { square } else { square.sqrt().max(square) } / goal.eta;
            let rounding = ROUNDING * goal.epsilon * reach * shift.diagonal.im.abs() / goal.eta
                + ROUNDING * f64::EPSILON * shift.peak;
            let least = ((shift.energy - centre).abs() + goal.eta + spread).recip();
            let allowed = goal.rtol * shift.diagonal.norm_sqr().sqrt().max(least);
            shift.error = truncation + rounding;
            if shift.error <= allowed {
                shift.status = Status::Ok;
            }
            shift.error > allowed && truncation > 1e-3 * rounding.min(allowed)
        });
    }
}

struct Run<'a, R: Real> {
    call: &'a Call<'a>,
    product: tercet_operators::workbench::Product<'a, R>,
    /// The order, and the parts of a number.
    shape: [usize; 2],
    /// The factor by which the operator lengthens a typical vector.
    typical: f64,
    steps: usize,
    goal: Goal,
}

impl<R: Real> Run<'_, R> {
    /// Runs until every shift has ended, and returns the steps taken. To save a pass, a vector is left
    /// with the length `β/typical`, and the coefficients allow for that.
    fn lanczos<T: Scalar<Real = R>>(&self, columns: &mut [Column]) -> Result<usize> {
        let (call, count, [n, parts]) = (&self.call.quiet(), columns.len(), self.shape);
        let new = || Temporary::<R>::new(call, &[count, n, parts]);
        let (mut current, mut other, mut image) = (new()?, new()?, new()?);
        clear(call, current.view_mut())?;
        for (index, column) in columns.iter().enumerate() {
            let at = (index * n + column.site) * parts;
            call.transfer(
                View::from_slice(&[R::one()], [1])?,
                current.view_mut().flat(at..at + 1)?,
            )?;
        }
        let places = columns
            .iter()
            .enumerate()
            .flat_map(|(index, column)| column.rows.iter().map(move |row| index * n + row));
        let picks = Picks::new(places);
        let needs_rows =
            columns.iter().any(|column| column.rows.iter().any(|&row| row != column.site));
        let mut picked = Temporary::<T>::new(call, &[picks.indices().len()])?;
        let mut entries = vec![T::zero(); picks.indices().len()];
        let unit = if self.typical > 0.0 { self.typical } else { 1.0 };
        // For each column: the inverse lengths of the last two vectors, and the `β` between them.
        let mut known = vec![[0.0, 1.0, 0.0]; count];
        for step in 0..self.steps {
            let running = |columns: &[Column]| {
                columns.iter().map(|column| column.running.len()).sum::<usize>()
            };
            let were_running = running(columns);
            if were_running == 0 {
                return Ok(step);
            }
            let each = |factor: &dyn Fn(usize, [f64; 3]) -> f64| -> Vec<Complex64> {
                known
                    .iter()
                    .enumerate()
                    .map(|(index, &known)| factor(index, known).into())
                    .collect()
            };
            (self.product)(current.view(), image.view_mut())?;
            let back = each(&|_, [older, _, beta]| -beta * older / unit);
            let forth = each(&|_, [_, inverse, _]| inverse / unit);
            let (read, terms) = ([current.view(), image.view()], [Term(0, &back), Term(2, &forth)]);
            let dots = pass(call, &mut [other.view_mut()], &read, &[Step(0, &terms)], &[[1, 0]])?;
            let along = each(&|index, [_, inverse, _]| -dots[index].re * inverse * inverse);
            let terms = [Term(0, ONE), Term(1, &along)];
            let squares =
                pass(call, &mut [other.view_mut()], &read[..1], &[Step(0, &terms)], &[[0, 0]])?;
            if needs_rows {
                picks.apply(
                    call,
                    [1, count * n, 1],
                    current.view().joined()?,
                    picked.view_mut(),
                )?;
                entries = fetch(call, picked.view())?;
            }
            let mut rest = entries.iter();
            for (index, (column, known)) in columns.iter_mut().zip(&mut known).enumerate() {
                let ([_, inverse, beta], length) = (*known, squares[index].re.sqrt());
                if !length.is_finite() {
                    return Err(invalid(KERNEL, "the operator gives numbers that are not finite"));
                }
                let own = rest.by_ref().take(column.rows.len());
                let own: Vec<_> = own.map(|entry| entry.convert::<Complex64>() * inverse).collect();
                column.absorb(
                    &self.goal,
                    [beta, dots[index].re * inverse * unit, length * unit],
                    &own,
                );
                let is_spent = length == 0.0 || column.running.is_empty();
                *known = if is_spent { [0.0; 3] } else { [inverse, length.recip(), length * unit] };
            }
            self.call.advance(were_running - running(columns));
            drop(read);
            std::mem::swap(&mut current, &mut other);
        }
        Ok(self.steps)
    }
}
