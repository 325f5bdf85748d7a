//! Memory that stays on a device between calls.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use tercet_core::{Call, Layout};
use tercet_dynamic::{Array, ElementType, Number};

use crate::array::{self, Buffer, Description};
use crate::device::{Device, call, make, memory};
use crate::pointers::{count, free, required};
use crate::status::{Status, refuse};

/// Makes a buffer of `len` zeros, of a real or complex type.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_buffer_create(
    device: Option<&Device>,
    dtype: i32,
    len: i64,
    buffer: Option<&mut MaybeUninit<*mut Buffer>>,
) -> Status {
    make("tercet_buffer_create", device, buffer, |device, session| {
        let (element, shape) = (array::dtype("dtype", dtype)?.into(), [count("len", len)?]);
        let array =
            session.open(device.place.address())?.full(element, &shape, Number::Real(0.0))?;
        Ok(Buffer { array, place: device.place.clone() })
    })
}

/// Makes a buffer of the caller's own memory: a device pointer on "cuda" or "hip", and a host pointer on
/// "cpu" or "serial". On a card, freeing the buffer waits for the card, so keep it between calls.
///
/// # Safety
/// `pointer` must hold `len` elements on this device until the buffer is freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tercet_buffer_borrow(
    device: Option<&Device>,
    dtype: i32,
    len: i64,
    pointer: *mut c_void,
    buffer: Option<&mut MaybeUninit<*mut Buffer>>,
) -> Status {
    make("tercet_buffer_borrow", device, buffer, |device, _| {
        let (dtype, len) = (array::dtype("dtype", dtype)?, count("len", len)?);
        let (element, place) = (ElementType::from(dtype), device.place.clone());
        if pointer.is_null() {
            refuse!("pointer is NULL.");
        } else if !pointer.addr().is_multiple_of(element.real().size())
            || len > isize::MAX as usize / element.size()
        {
            refuse!("pointer cannot be the address of {len} elements of {element}.");
        }
        let array = if place.is_host() {
            // SAFETY: it is aligned, and the rest is the caller's word.
            unsafe { Array::borrow(pointer.cast(), element, &[len], &[1], Box::new(())) }?
                .at_home(Some(place.clone()))
        } else {
            let memory = memory(&device.context, "device pointer")?;
            // SAFETY: by the caller's word.
            let (lent, first) =
                unsafe { memory.borrow(dtype, pointer.addr() as u64, len, Box::new(())) }?;
            Array::on_device(
                lent,
                element,
                Layout::strided(&[len], &[1], first, first + len)?,
                place.clone(),
            )?
        };
        Ok(Buffer { array, place })
    })
}

/// Gives the address of a buffer's first element, for the caller's own kernels. Vulkan, Metal and DX12 refuse.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_buffer_address(
    device: Option<&Device>,
    buffer: Option<&Buffer>,
    pointer: Option<&mut MaybeUninit<*mut c_void>>,
) -> Status {
    call("tercet_buffer_address", device, |device, _| {
        let (Buffer { array, place }, pointer) =
            (required("buffer", buffer)?, required("pointer", pointer)?);
        device.check_owns("buffer", place)?;
        pointer.write(match array.buffer() {
            Some(own) => address(&device.context, array.dtype()?, own, array.layout().offset())?,
            None => array.address().unwrap_or_default().cast(),
        });
        Ok(())
    })
}

/// The device pointer to an element of a buffer.
pub(crate) fn address(
    context: &tercet::Context,
    dtype: tercet::DType,
    buffer: &dyn tercet_core::DeviceBuffer,
    offset: usize,
) -> tercet::Result<*mut c_void> {
    let call = Call::unrecorded(context, "address", 1);
    let start = memory(context, "device pointer")?.lend(&call, dtype, buffer)?;
    Ok((start as usize + offset * dtype.size()) as *mut c_void)
}

/// Frees a buffer, but not memory that it has borrowed.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_buffer_free(buffer: Option<Box<Buffer>>) {
    free("tercet_buffer_free", buffer);
}

/// Copies between two arrays of one type and shape. Each may be on the host or on the device.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_copy(
    device: Option<&Device>,
    source: Option<&Description>,
    target: Option<&Description>,
) -> Status {
    call("tercet_copy", device, |device, session| {
        session.copy_into(&device.array("source", source)?, &mut device.array("target", target)?)
    })
}
