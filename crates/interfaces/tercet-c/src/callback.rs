//! Operators that are the caller's own functions.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use tercet::ops::{self, LinearOperator};
use tercet::{Array, Context, Error, ErrorKind, Result, Scalar, View, ViewMut};
use tercet_dynamic::{Either, with_scalar};

use crate::array::dtype;
use crate::buffer::address;
use crate::device::{Device, Stream, make};
use crate::floating::with_callers;
use crate::operator::{Operator, Origin, State};
use crate::pointers::{count, required};
use crate::status::Status;

/// Multiplies `count` vectors, which follow one another in `x`, and writes the products likewise to `y`.
/// It returns 0, or any other number to end the call with `TERCET_CALLBACK_FAILED`. It must not throw.
pub type Multiply = Option<
    unsafe extern "C" fn(context: *mut c_void, count: i64, x: *const c_void, y: *mut c_void) -> i32,
>;

/// A linear operator as a function, which runs on the thread that called Tercet.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Callback {
    /// The product with the operator.
    multiply: Multiply,
    /// The product with its adjoint. Only LSQR and `TERCET_ADJOINT` need it, so it may be NULL.
    multiply_adjoint: Multiply,
    /// The first argument of both. It must outlast the operator.
    context: *mut c_void,
    /// The length of a product.
    rows: i64,
    /// The length of a vector.
    columns: i64,
    /// The type of the vectors, such as `TERCET_FLOAT64`.
    dtype: i32,
    /// If it is not 0, a CUDA or HIP device passes device pointers, and the function queues its work on the
    /// device's stream. Otherwise a GPU's vectors travel to the host and back.
    takes_device_pointers: i32,
}

struct Function {
    given: Callback,
    shape: [usize; 2],
    stream: Stream,
}

// SAFETY: the context is only passed back, on a thread from which its owner has called with this operator.
unsafe impl Send for Function {}
// SAFETY: as above.
unsafe impl Sync for Function {}

impl Function {
    fn call<T: Scalar>(
        &self,
        device: &Context,
        which: Multiply,
        x: View<'_, T>,
        y: ViewMut<'_, T>,
    ) -> Result<()> {
        let function = which.ok_or_else(|| {
            Error::invalid("this needs the adjoint, but the callback's multiply_adjoint is NULL.")
        })?;
        let count = x.shape()[0] as i64;
        // SAFETY: the two hold `count` vectors of the type and the lengths that the caller has declared.
        let run = |x: *const T, y: *mut T| match with_callers(|| unsafe {
            function(self.given.context, count, x.cast(), y.cast())
        }) {
            0 => Ok(()),
            code => Err(Error::new(ErrorKind::Cancelled, format!("the callback returned {code}."))),
        };
        match x.buffer().zip(y.buffer()) {
            None => run(x.as_slice()?.as_ptr(), y.into_slice()?.as_mut_ptr()),
            Some((from, to)) if self.given.takes_device_pointers != 0 => {
                let from = address(device, T::DTYPE, from, x.layout().offset())?;
                let to = address(device, T::DTYPE, to, y.layout().offset())?;
                self.stream.join(device, true)?;
                let outcome = run(from.cast(), to.cast());
                self.stream.join(device, false).and(outcome)
            }
            Some(_) => {
                let (vectors, mut products) = (device.to_host(x)?, Array::host_zeros(y.shape())?);
                run(vectors.as_slice()?.as_ptr(), products.view_mut().into_slice()?.as_mut_ptr())?;
                device.copy(products.view(), y)
            }
        }
    }
}

impl<T: Scalar> LinearOperator<T> for Function {
    fn shape(&self) -> [usize; 2] {
        self.shape
    }

    fn multiply(&self, device: &Context, x: View<'_, T>, y: ViewMut<'_, T>) -> Result<()> {
        self.call(device, self.given.multiply, x, y)
    }

    fn multiply_adjoint(&self, device: &Context, x: View<'_, T>, y: ViewMut<'_, T>) -> Result<()> {
        self.call(device, self.given.multiply_adjoint, x, y)
    }
}

/// Makes an operator of a callback, which is copied.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_callback_create(
    device: Option<&Device>,
    callback: Option<&Callback>,
    a: Option<&mut MaybeUninit<*mut Operator>>,
) -> Status {
    make("tercet_callback_create", device, a, |device, _| {
        let given = *required("callback", callback)?;
        required("multiply", given.multiply)?;
        let shape = [count("rows", given.rows)?, count("columns", given.columns)?];
        let function = Function { given, shape, stream: device.stream };
        let operator = with_scalar!(dtype("dtype", given.dtype)?, T => {
            Either::new::<<T as Scalar>::Real>(ops::Operator::custom::<T>("Callback", function)?)
        });
        Ok(Operator::new(device, State { operator, origin: Origin::Nothing }))
    })
}
