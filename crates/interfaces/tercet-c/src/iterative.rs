//! Krylov solvers and `eigsh`.

use std::mem::MaybeUninit;

use tercet::ErrorKind;
use tercet::solvers::{Method, Which};
use tercet_dynamic::Result;
use tercet_dynamic::kernels::{Iteration, Search, spaces, vector_type};
use tercet_dynamic::shape::Tuple;

use crate::array::Description;
use crate::device::{Device, call};
use crate::operator::Operator;
use crate::pointers::{choice, count};
use crate::status::{Status, refuse};

/// Conjugate gradients, for a definite Hermitian operator and preconditioner.
pub const TERCET_CG: i32 = 1;
/// MINRES, for a Hermitian operator.
pub const TERCET_MINRES: i32 = 2;
/// BiCGStab, for any square operator.
pub const TERCET_BICGSTAB: i32 = 3;
/// Restarted GMRES, for any square operator.
pub const TERCET_GMRES: i32 = 4;
/// LSQR, for least squares with any operator that has an adjoint.
pub const TERCET_LSQR: i32 = 5;

/// The lowest eigenvalues.
pub const TERCET_SMALLEST: i32 = 0;
/// The highest.
pub const TERCET_LARGEST: i32 = 1;
/// Those furthest from 0.
pub const TERCET_LARGEST_MAGNITUDE: i32 = 2;
/// Those nearest to `sigma`.
pub const TERCET_NEAREST: i32 = 3;

const DEFAULT_RESTART: usize = 20;

/// The settings of `tercet_krylov`. A field that is 0 takes its default.
#[derive(Default)]
#[repr(C)]
pub struct SolverOptions<'a> {
    /// An approximate inverse of the operator.
    preconditioner: Option<&'a Operator>,
    /// A solve ends when |b - a x| <= max(rtol |b|, atol). If both are 0, `rtol` is 1e-5.
    rtol: f64,
    /// See `rtol`.
    atol: f64,
    /// The damping of LSQR.
    damp: f64,
    /// The most iterations.
    max_iterations: i64,
    /// The iterations between restarts of GMRES. The default is 20.
    restart: i32,
    /// If it is not 0, `x` holds the first guess. Otherwise `x` is not read.
    use_guess: i32,
}

/// How a solve ended. For several right-hand sides, it has the worst of each.
#[repr(C)]
pub struct Convergence {
    /// The iterations taken.
    iterations: i64,
    /// |b - a x|, recomputed from the `x` that is returned.
    residual: f64,
}

/// The settings of `tercet_eigsh`. A field that is 0 takes its default.
#[derive(Default)]
#[repr(C)]
pub struct EigshOptions<'a> {
    /// A definite approximation to the inverse of a - w b, for an end of the spectrum.
    preconditioner: Option<&'a Operator>,
    /// The positive definite b of a v = w b v.
    overlap: Option<&'a Operator>,
    /// The number that `TERCET_NEAREST` refers to.
    sigma: f64,
    /// A residual may be this times the largest wanted |w|. The default is 1e-10, or 1e-5 in single precision.
    rtol: f64,
    /// The most iterations.
    max_iterations: i64,
    /// The seed of the random first vectors.
    seed: i64,
    /// `TERCET_SMALLEST`, `TERCET_LARGEST`, `TERCET_LARGEST_MAGNITUDE` or `TERCET_NEAREST`.
    which: i32,
    /// If it is not 0, `vectors` holds the first guesses. Otherwise it is not read.
    use_guess: i32,
}

fn limit(name: &str, given: impl Into<i64>) -> Result<Option<usize>> {
    Ok(Some(count(name, given)?).filter(|&limit| limit > 0))
}

impl EigshOptions<'_> {
    fn which(&self) -> Result<Which> {
        let known = [
            (TERCET_SMALLEST, Which::Smallest),
            (TERCET_LARGEST, Which::Largest),
            (TERCET_LARGEST_MAGNITUDE, Which::LargestMagnitude),
            (TERCET_NEAREST, Which::Nearest(self.sigma)),
        ];
        if self.sigma != 0.0 && self.which != TERCET_NEAREST {
            refuse!("sigma is {}, but only which = TERCET_NEAREST uses it.", self.sigma);
        }
        choice("which", self.which, &known)
    }
}

/// Gives the caller the worst of the ends, and turns the first that failed into an error.
fn report(
    ends: &[tercet::solvers::Convergence],
    place: Option<&mut MaybeUninit<Convergence>>,
) -> Result<()> {
    if let Some(place) = place {
        let iterations = ends.iter().map(|end| end.iterations as i64).max().unwrap_or(0);
        let residual =
            ends.iter().map(|end| end.residual.abs()).max_by(f64::total_cmp).unwrap_or(0.0);
        place.write(Convergence { iterations, residual });
    }
    let Some(index) = ends.iter().position(|end| end.status != tercet::Status::Ok) else {
        return Ok(());
    };
    let tercet::solvers::Convergence { status, iterations, residual, .. } = ends[index];
    let message = format!(
        "system {index} {status} after {iterations} iterations, with a residual of {residual:.1e}."
    );
    Err(tercet::Error::new(ErrorKind::Member { index, status }, message).into())
}

/// Solves a x = b by a `method` from `TERCET_CG` to `TERCET_LSQR`, for one vector (n) or for the columns of (n, k).
/// `options` and `convergence` may be NULL. After `TERCET_NOT_CONVERGED` or `TERCET_BREAKDOWN`, `x` holds the last
/// iterate, and `convergence` is filled.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_krylov(
    device: Option<&Device>,
    method: i32,
    a: Option<&Operator>,
    b: Option<&Description>,
    options: Option<&SolverOptions<'_>>,
    x: Option<&Description>,
    convergence: Option<&mut MaybeUninit<Convergence>>,
) -> Status {
    call("tercet_krylov", device, |device, session| {
        use Method::*;
        let known = [
            (TERCET_CG, Cg),
            (TERCET_MINRES, Minres),
            (TERCET_BICGSTAB, Bicgstab),
            (TERCET_GMRES, Gmres),
            (TERCET_LSQR, Lsqr),
        ];
        let (a, b, x) = (device.operator("a", a)?, device.array("b", b)?, [device.array("x", x)?]);
        let defaults = SolverOptions::default();
        let options = options.unwrap_or(&defaults);
        let preconditioner = device.optional_operator("preconditioner", options.preconditioner)?;
        let how = Iteration {
            method: choice("method", method, &known)?,
            preconditioner: preconditioner.as_ref().map(|own| &own.operator),
            x0: (options.use_guess != 0).then(|| x[0].clone()),
            rtol: (options.rtol != 0.0 || options.atol != 0.0).then_some(options.rtol),
            atol: options.atol,
            maxiter: limit("max_iterations", options.max_iterations)?,
            restart: limit("restart", options.restart)?.unwrap_or(DEFAULT_RESTART),
            damp: options.damp,
        };
        report(&session.solve_iteratively(&a.operator, &b, &how, &x)?.convergence, convergence)
    })
}

/// Finds k eigenpairs of a Hermitian operator: the ascending real `values` (k), and the columns of `vectors` (n, k).
/// `options`, `vectors` and `convergence` may be NULL. The residual in the last is the largest |a v - w b v|.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_eigsh(
    device: Option<&Device>,
    a: Option<&Operator>,
    options: Option<&EigshOptions<'_>>,
    values: Option<&Description>,
    vectors: Option<&Description>,
    convergence: Option<&mut MaybeUninit<Convergence>>,
) -> Status {
    call("tercet_eigsh", device, |device, session| {
        let (a, mut values) = (device.operator("a", a)?, device.array("values", values)?);
        let (mut vectors, defaults) =
            (device.optional("vectors", vectors)?, EigshOptions::default());
        let options = options.unwrap_or(&defaults);
        let preconditioner = device.optional_operator("preconditioner", options.preconditioner)?;
        let overlap = device.optional_operator("overlap", options.overlap)?;
        let &[k] = values.shape() else {
            refuse!("values must have one axis, but has the shape {}.", Tuple(values.shape()))
        };
        if options.use_guess != 0 && vectors.is_none() {
            refuse!("use_guess is set, but vectors is NULL.");
        }
        let how = Search {
            which: options.which()?,
            interior: None,
            overlap: overlap.as_ref().map(|own| &own.operator),
            preconditioner: preconditioner.as_ref().map(|own| &own.operator),
            x0: vectors.clone().filter(|_| options.use_guess != 0),
            rtol: (options.rtol != 0.0).then_some(options.rtol),
            maxiter: limit("max_iterations", options.max_iterations)?,
            seed: options.seed as u64,
            allow_unconverged: false,
        };
        let dtype = vector_type(
            &a.operator,
            &[how.overlap, how.preconditioner],
            how.x0.as_ref().as_slice(),
        )?;
        values.check_destination("values", a.operator.real.into(), &[k])?;
        if let Some(vectors) = &vectors {
            vectors.check_destination(
                "vectors",
                dtype.into(),
                &[spaces(&a.operator)?[0].size(), k],
            )?;
            if vectors.shares_elements(&values) {
                refuse!("values and vectors overlap.");
            }
        }
        let is_resident = vectors.as_ref().is_none_or(|own| own.buffer().is_some());
        let found = session.eigsh(&a.operator, k, &how, is_resident)?;
        if let Some(place) = convergence {
            let residual = found.residuals.iter().copied().fold(0.0, f64::max);
            place.write(Convergence { iterations: found.iterations as i64, residual });
        }
        session.copy_into(&found.values, &mut values)?;
        vectors.as_mut().map_or(Ok(()), |vectors| session.copy_into(&found.vectors, vectors))
    })
}
