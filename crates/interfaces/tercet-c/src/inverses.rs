//! Preconditioners and direct solvers of a sparse matrix.

use std::mem::MaybeUninit;

use tercet::solvers::PreconditionerKind;
use tercet_dynamic::kernels::SparseMatrix;
use tercet_dynamic::kernels::inverses::{self, Multigrid};
use tercet_dynamic::{Array, Result, Session};

use crate::array::Description;
use crate::device::{Device, call, make};
use crate::operator::{Operator, Origin, State};
use crate::pointers::{choice, required};
use crate::status::{Status, refuse};

/// The inverse of the diagonal.
pub const TERCET_JACOBI: i32 = 1;
/// Algebraic multigrid, for a definite or semidefinite matrix such as a Laplacian's.
pub const TERCET_MULTIGRID: i32 = 2;
/// Incomplete LU without fill. A GPU refuses it.
pub const TERCET_ILU0: i32 = 3;
/// Incomplete Cholesky without fill. A GPU refuses it.
pub const TERCET_IC0: i32 = 4;
/// A complete factorisation on the host. `tercet_apply` with it solves the system directly.
pub const TERCET_FACTORIZATION: i32 = 5;

/// Multigrid starts from near-null vectors, or from its `earlier` levels.
fn invert<'a>(
    (device, session): (&Device, &'a Session<'a>),
    kind: i32,
    a: SparseMatrix,
    near_null: Option<&Array>,
    earlier: Option<&Multigrid>,
) -> Result<State> {
    use PreconditionerKind::*;
    let host = || {
        session
            .open(if device.place.is_host() { device.place.address() } else { "cpu" })
            .map(|site| site.context)
    };
    let (levels, operator) = match kind {
        TERCET_MULTIGRID => {
            let (levels, cycle) = match earlier {
                Some(earlier) => earlier.refactored(&host()?, &a),
                None => Multigrid::new(&host()?, &a, near_null),
            }?;
            (Some(levels), cycle)
        }
        TERCET_FACTORIZATION => (None, inverses::factorize(&host()?, &a)?),
        _ => {
            let kind = choice(
                "kind",
                kind,
                &[(TERCET_JACOBI, Jacobi), (TERCET_ILU0, Ilu0), (TERCET_IC0, Ic0)],
            )?;
            (None, inverses::preconditioner(&device.context, kind, &a)?)
        }
    };
    Ok(State { operator, origin: Origin::Inverse(kind, a, levels) })
}

/// Makes an inverse of a sparse matrix, of a `kind` from `TERCET_JACOBI` to `TERCET_FACTORIZATION`. `near_null` is
/// NULL, or for multigrid the vectors (n) or (n, k) that the matrix nearly annihilates. By default that is a constant.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_preconditioner_create(
    device: Option<&Device>,
    kind: i32,
    matrix: Option<&Operator>,
    near_null: Option<&Description>,
    preconditioner: Option<&mut MaybeUninit<*mut Operator>>,
) -> Status {
    make("tercet_preconditioner_create", device, preconditioner, |device, session| {
        let (a, near_null) =
            (device.matrix("matrix", matrix)?, device.optional("near_null", near_null)?);
        if near_null.is_some() && kind != TERCET_MULTIGRID {
            refuse!("only multigrid takes near_null.");
        }
        let near_null = near_null.map(|vectors| session.to_host(&vectors)).transpose()?;
        Ok(Operator::new(device, invert((device, session), kind, a, near_null.as_ref(), None)?))
    })
}

/// Takes in a matrix's present values, which is quicker than starting anew. If it fails, nothing changes.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_preconditioner_update(
    device: Option<&Device>,
    preconditioner: Option<&Operator>,
    matrix: Option<&Operator>,
) -> Status {
    call("tercet_preconditioner_update", device, |device, session| {
        let (old, a) =
            (device.operator("preconditioner", preconditioner)?, device.matrix("matrix", matrix)?);
        let Origin::Inverse(kind, before, levels) = &old.origin else {
            refuse!("preconditioner must come from tercet_preconditioner_create.")
        };
        if (a.shape(), a.dtype()) != (before.shape(), before.dtype()) {
            refuse!(
                "the preconditioner was made from a {} matrix of shape {:?}, unlike this one.",
                before.dtype(),
                before.shape()
            );
        }
        let new = invert((device, session), *kind, a, None, levels.as_ref())?;
        required("preconditioner", preconditioner)?.replace(new);
        Ok(())
    })
}
