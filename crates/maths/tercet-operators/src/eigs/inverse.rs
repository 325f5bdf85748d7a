//! `(A − σ)⁻¹`, from sparse factors or by GMRES.

use std::cell::RefCell;

use tercet_arrays::temporary::Workspace;
use tercet_core::{Call, Complex64, Context, Real, Result, Scalar, Status, View, ViewMut};
use tercet_linalg::fused::axpby;

use super::{Problem, not_converged, on_any_rows};
use crate::factorize::Elimination;
use crate::krylov::{Method, Solver, SolverOptions};
use crate::ops::{LinearOperator, Structure, by_rows};
use crate::workbench::Workbench;

/// If the shift is exactly an eigenvalue, it is moved by one of these shares of a typical entry.
const OFFSETS: [f64; 3] = [0.0, 1.7e-8, -2.9e-8];

/// GMRES aims at this share of the tolerance, and keeps this many vectors.
const SHARE_OF_RTOL: f64 = 0.01;
const RESTART: usize = 100;

type Apply<'a, R> = Box<dyn Fn(View<'_, R>, ViewMut<'_, R>) -> Result<()> + 'a>;

pub struct Inverse<'a, R> {
    pub apply: Apply<'a, R>,
    /// The shift that it really has.
    pub shift: Complex64,
}

pub fn of<'a, T: Scalar>(
    problem: &'a Problem<'a, T::Real>,
    a: &'a dyn LinearOperator<T>,
    shift: Complex64,
) -> Result<Inverse<'a, T::Real>> {
    let call = problem.bench.call;
    let (Structure::Matrix(matrix), None) = (a.structure()?, call.place()) else {
        let apply = match problem.parts {
            1 => by_gmres::<T, T::Real>(problem, a, shift),
            _ => by_gmres::<T, <T::Real as Real>::Complex>(problem, a, shift),
        };
        return Ok(Inverse { apply, shift });
    };
    let size = matrix.typical_entry(call)? + shift.norm();
    for shift in OFFSETS.map(|share| shift + share * if size == 0.0 { 1.0 } else { size }) {
        let inverse = Elimination::new(call, matrix, shift)?;
        if inverse.has_no_zero_pivot(call)? {
            let inverse = inverse.for_residuals_of(problem.rtol * shift.norm() / (8.0 * size));
            return Ok(Inverse {
                apply: Box::new(move |x, y| inverse.on_rows(call, false, x, y)),
                shift,
            });
        }
    }
    Err(not_converged(format!("A − σ is singular at every shift near {shift}")))
}

/// `A − σ`, also on complex vectors if `A` is real.
struct Shifted<'a, T: Scalar> {
    a: &'a dyn LinearOperator<T>,
    shift: Complex64,
    work: Workspace<T::Real>,
}

impl<T: Scalar, V: Scalar<Real = T::Real>> LinearOperator<V> for Shifted<'_, T> {
    fn shape(&self) -> [usize; 2] {
        self.a.shape()
    }

    fn multiply(&self, device: &Context, x: View<'_, V>, y: ViewMut<'_, V>) -> Result<()> {
        let (call, x, mut y) =
            (Call::unrecorded(device, "eigs", 1), x.into_parts(), y.into_parts());
        let (bench, plain) = (Workbench::new(&call, &self.work), by_rows(self.a, device, false));
        on_any_rows(&bench, (T::DTYPE.parts(), &plain), x.clone(), y.view_mut())?;
        axpby(&call, -self.shift, x, Complex64::ONE, y)
    }
}

fn by_gmres<'a, T: Scalar, V: Scalar<Real = T::Real>>(
    problem: &'a Problem<'a, T::Real>,
    a: &'a dyn LinearOperator<T>,
    shift: Complex64,
) -> Apply<'a, T::Real> {
    let (shifted, solver) = (
        Shifted { a, shift, work: Workspace::default() },
        RefCell::new(Solver::<V>::new(Method::Gmres)),
    );
    let rtol = (SHARE_OF_RTOL * problem.rtol).max(16.0 * problem.epsilon);
    Box::new(move |x, y| {
        let options = SolverOptions::default().rtol(rtol).restart(RESTART);
        let sizes = tercet_linalg::fused::lengths(problem.bench.call, x.clone())?;
        let (sides, solutions) =
            (x.joined::<V>()?.swap_axes(0, 1)?, y.joined::<V>()?.swap_axes(0, 1)?);
        let mut solver = solver.borrow_mut();
        let ends =
            solver.solve_into(&problem.bench.device, &shifted, sides, solutions, &options)?;
        // A solve that rounding has stopped may still be good enough, which the last residuals show.
        let has_failed = |(end, size): (&crate::krylov::Convergence, f64)| {
            end.status != Status::Ok && end.residual > rtol.sqrt() * size
        };
        if ends.iter().zip(sizes).any(has_failed) {
            return Err(not_converged(
                "GMRES cannot solve with A − σ. Move sigma, or give a sparse matrix on the cpu, which is factorised",
            ));
        }
        Ok(())
    })
}
