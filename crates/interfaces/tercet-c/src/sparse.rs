//! Sparse matrices from CSR, COO and LDU arrays, and their new values.

use std::mem::MaybeUninit;

use tercet::sparse::Matrix;
use tercet_dynamic::kernels::SparseMatrix;
use tercet_dynamic::shape::Tuple;
use tercet_dynamic::{Array, ElementType, Error, Result, Session, with_scalar};

use crate::array::Description;
use crate::device::{Device, call, make};
use crate::operator::{Operator, Origin, State};
use crate::pointers::{count, required};
use crate::status::{Status, refuse};

/// Indices, counted from 0.
fn indices<'a>(
    (device, session): (&Device, &'a Session<'a>),
    name: &str,
    given: Option<&Description>,
    base: i32,
) -> Result<Vec<i64>> {
    let array = required(name, given)?.checked(name, device)?;
    if !array.element().is_integer() {
        return Err(Error::Type(format!(
            "{name} must be int32 or int64, not {}.",
            array.element()
        )));
    } else if array.ndim() != 1 {
        refuse!("{name} must have one axis, but has the shape {}.", Tuple(array.shape()));
    } else if !(0..=1).contains(&base) {
        refuse!("base is {base}, but must be 0 or 1.");
    }
    let wide = session.astype(&array, ElementType::I64)?;
    let words = wide.elements()?;
    let shifted = |word: &[u8; 8]| i64::from_ne_bytes(*word).saturating_sub(base.into());
    Ok(words.bytes()?.as_chunks().0.iter().map(shifted).collect())
}

/// The constructors take values on the host.
fn on_host<'a>(session: &'a Session<'a>, array: Array) -> Result<Array> {
    if array.buffer().is_some() { session.to_host(&array) } else { Ok(array) }
}

fn state(matrix: SparseMatrix) -> Result<State> {
    Ok(State { operator: matrix.operator()?, origin: Origin::Matrix(matrix) })
}

fn handle(device: &Device, base: i32, built: tercet::Result<SparseMatrix>) -> Result<Operator> {
    let matrix = built.map_err(|error| match base {
        0 => error,
        _ => tercet::Error::new(
            error.kind(),
            format!("{error} Any index in this text is counted from 0."),
        ),
    })?;
    Ok(Operator::new(device, state(matrix)?))
}

impl Device {
    /// An operator that must be a sparse matrix.
    pub(crate) fn matrix(&self, name: &str, given: Option<&Operator>) -> Result<SparseMatrix> {
        match &self.operator(name, given)?.origin {
            Origin::Matrix(matrix) => Ok(matrix.clone()),
            _ => refuse!("{name} must be a sparse matrix, but is another kind of operator."),
        }
    }
}

/// Makes a matrix whose row i has `values[k]` in column `indices[k]`, for k from `offsets[i]` up to `offsets[i + 1]`.
/// `base` is the first index: 0 in C, and usually 1 in Fortran. Repeated entries are added. The arrays are copied.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_sparse_csr(
    device: Option<&Device>,
    rows: i64,
    columns: i64,
    base: i32,
    offsets: Option<&Description>,
    indices: Option<&Description>,
    values: Option<&Description>,
    matrix: Option<&mut MaybeUninit<*mut Operator>>,
) -> Status {
    make("tercet_sparse_csr", device, matrix, |device, session| {
        let read = |name, given| self::indices((device, session), name, given, base);
        let (offsets, indices) = (read("offsets", offsets)?, read("indices", indices)?);
        let (shape, values) = (
            [count("rows", rows)?, count("columns", columns)?],
            on_host(session, device.array("values", values)?)?,
        );
        handle(
            device,
            base,
            with_scalar!(values.dtype()?, T => Matrix::from_csr(shape, &offsets, &indices, values.view::<T>()?).map(Into::into)),
        )
    })
}

/// Makes a matrix that has `values[k]` in row `row_indices[k]` and column `column_indices[k]`.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_sparse_coo(
    device: Option<&Device>,
    rows: i64,
    columns: i64,
    base: i32,
    row_indices: Option<&Description>,
    column_indices: Option<&Description>,
    values: Option<&Description>,
    matrix: Option<&mut MaybeUninit<*mut Operator>>,
) -> Status {
    make("tercet_sparse_coo", device, matrix, |device, session| {
        let read = |name, given| indices((device, session), name, given, base);
        let (down, across) =
            (read("row_indices", row_indices)?, read("column_indices", column_indices)?);
        let (shape, values) = (
            [count("rows", rows)?, count("columns", columns)?],
            on_host(session, device.array("values", values)?)?,
        );
        handle(
            device,
            base,
            with_scalar!(values.dtype()?, T => Matrix::from_coo(shape, &down, &across, values.view::<T>()?).map(Into::into)),
        )
    })
}

/// Makes the matrix of a finite-volume code. Internal face f puts `upper[f]` at `(owner[f], neighbour[f])`, and
/// `lower[f]` at `(neighbour[f], owner[f])`. For a symmetric matrix, `lower` and `upper` may be the same array.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_sparse_ldu(
    device: Option<&Device>,
    base: i32,
    owner: Option<&Description>,
    neighbour: Option<&Description>,
    lower: Option<&Description>,
    diagonal: Option<&Description>,
    upper: Option<&Description>,
    matrix: Option<&mut MaybeUninit<*mut Operator>>,
) -> Status {
    make("tercet_sparse_ldu", device, matrix, |device, session| {
        let read = |name, given| indices((device, session), name, given, base);
        let (owner, neighbour) = (read("owner", owner)?, read("neighbour", neighbour)?);
        let values = |name, given| on_host(session, device.array(name, given)?);
        let (lower, diagonal, upper) =
            (values("lower", lower)?, values("diagonal", diagonal)?, values("upper", upper)?);
        handle(
            device,
            base,
            with_scalar!(diagonal.dtype()?, T => {
                Matrix::from_ldu(&owner, &neighbour, lower.view::<T>()?, diagonal.view()?, upper.view()?).map(Into::into)
            }),
        )
    })
}

/// Gives a CSR or COO matrix new values, in the order in which it was made. Its pattern is kept.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_sparse_set_values(
    device: Option<&Device>,
    matrix: Option<&Operator>,
    values: Option<&Description>,
) -> Status {
    call("tercet_sparse_set_values", device, |device, session| {
        let values = [device.array("values", values)?];
        let changed = session.with_values(&device.matrix("matrix", matrix)?, &values, false)?;
        required("matrix", matrix)?.replace(state(changed)?);
        Ok(())
    })
}

/// Gives an LDU matrix new values.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_sparse_set_ldu(
    device: Option<&Device>,
    matrix: Option<&Operator>,
    lower: Option<&Description>,
    diagonal: Option<&Description>,
    upper: Option<&Description>,
) -> Status {
    call("tercet_sparse_set_ldu", device, |device, session| {
        let values = [
            device.array("lower", lower)?,
            device.array("diagonal", diagonal)?,
            device.array("upper", upper)?,
        ];
        let changed = session.with_values(&device.matrix("matrix", matrix)?, &values, false)?;
        required("matrix", matrix)?.replace(state(changed)?);
        Ok(())
    })
}
