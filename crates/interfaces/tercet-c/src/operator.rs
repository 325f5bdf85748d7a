//! The handle of every linear operator.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tercet_dynamic::kernels::SparseMatrix;
use tercet_dynamic::kernels::inverses::Multigrid;
use tercet_dynamic::kernels::planewave::Hamiltonian;
use tercet_dynamic::{Either, Place, Result, with_real};

use crate::array::Description;
use crate::dense::{TERCET_ADJOINT, TERCET_PLAIN};
use crate::device::{Device, call};
use crate::pointers::{choice, free, required};
use crate::status::Status;

/// A sparse matrix, a preconditioner, a callback or a plane-wave Hamiltonian. Any number of threads may use one
/// at once. If one of them gives it new values, a call that has begun keeps the old ones.
pub struct Operator {
    place: Place,
    state: Mutex<Arc<State>>,
    changing: Mutex<()>,
}

pub(crate) struct State {
    pub operator: Either,
    pub origin: Origin,
}

/// What an operator can be made again from.
pub(crate) enum Origin {
    Nothing,
    Matrix(SparseMatrix),
    /// With its kind, and the matrix that it was made from.
    Inverse(i32, SparseMatrix, Option<Multigrid>),
    Hamiltonian(Hamiltonian),
}

impl Operator {
    pub(crate) fn new(device: &Device, state: State) -> Self {
        Self {
            place: device.place.clone(),
            state: Mutex::new(Arc::new(state)),
            changing: Mutex::new(()),
        }
    }

    /// A change that keeps a part of the state holds this from reading it to replacing it, or could undo another.
    pub(crate) fn turn_to_change(&self) -> MutexGuard<'_, ()> {
        self.changing.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn replace(&self, state: State) {
        let mut new = Arc::new(state);
        // The old one is dropped after the lock is.
        std::mem::swap(&mut *self.state.lock().unwrap_or_else(PoisonError::into_inner), &mut new);
    }
}

impl Device {
    /// The present state of an operator that a call needs.
    pub(crate) fn operator(&self, name: &str, given: Option<&Operator>) -> Result<Arc<State>> {
        let operator = required(name, given)?;
        self.check_owns(name, &operator.place)?;
        Ok(operator.state.lock().unwrap_or_else(PoisonError::into_inner).clone())
    }

    /// That of one which may be null.
    pub(crate) fn optional_operator(
        &self,
        name: &str,
        given: Option<&Operator>,
    ) -> Result<Option<Arc<State>>> {
        given.map(|_| self.operator(name, given)).transpose()
    }
}

fn adjoint(own: &Either) -> Result<Either> {
    Ok(with_real!(own.real, R => {
        Either::new::<R>(own.get::<tercet::ops::Operator<R>>()?.adjoint()?)
    }))
}

/// Frees an operator. A preconditioner that was made from it stays valid.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_operator_free(a: Option<Box<Operator>>) {
    free("tercet_operator_free", a);
}

/// Sets y = a x, for one vector (n) or for the columns of (n, k). `form` is `TERCET_PLAIN` or `TERCET_ADJOINT`.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_apply(
    device: Option<&Device>,
    form: i32,
    a: Option<&Operator>,
    x: Option<&Description>,
    y: Option<&Description>,
) -> Status {
    call("tercet_apply", device, |device, session| {
        let is_adjoint = choice("form", form, &[(TERCET_PLAIN, false), (TERCET_ADJOINT, true)])?;
        let (state, x, y) =
            (device.operator("a", a)?, device.array("x", x)?, [device.array("y", y)?]);
        let own = &state.operator;
        let written = match &state.origin {
            Origin::Matrix(matrix) => session.sparse_product(matrix, is_adjoint, &x, &y),
            _ if is_adjoint => session.apply_operator(&adjoint(own)?, &x, false, &y),
            _ => session.apply_operator(own, &x, false, &y),
        };
        written.map(drop)
    })
}
