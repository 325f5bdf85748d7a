//! C's pointers, counts and constants as checked Rust values.

use std::mem::MaybeUninit;

use tercet_dynamic::Result;

use crate::status::{Status, guard, refuse};

pub fn required<V>(name: &str, pointer: Option<V>) -> Result<V> {
    let Some(value) = pointer else { refuse!("{name} is NULL.") };
    Ok(value)
}

pub fn count(name: &str, value: impl Into<i64>) -> Result<usize> {
    let value = value.into();
    let Ok(count) = usize::try_from(value) else {
        refuse!("{name} is {value}, which is negative.")
    };
    Ok(count)
}

/// What one of the header's constants stands for.
pub fn choice<V: Copy>(name: &str, constant: i32, known: &[(i32, V)]) -> Result<V> {
    let Some(found) = known.iter().find(|entry| entry.0 == constant) else {
        refuse!("{name} is {constant}, which is none of the constants that it takes.")
    };
    Ok(found.1)
}

/// # Safety
/// `start` must be null, or point to `len` elements that outlive the slice.
pub unsafe fn slice<'a, E>(name: &str, start: *const E, len: usize) -> Result<&'a [E]> {
    if len == 0 {
        return Ok(&[]);
    } else if start.is_null() {
        refuse!("{name} is NULL.");
    } else if !start.is_aligned() || len > isize::MAX as usize / size_of::<E>() {
        refuse!("{name} cannot be the address of {len} elements.");
    }
    // SAFETY: by the caller's word.
    Ok(unsafe { std::slice::from_raw_parts(start, len) })
}

/// Runs the body of a C function that makes a handle. The handle is null unless that succeeds.
pub fn create<H>(
    function: &str,
    handle: Option<&mut MaybeUninit<*mut H>>,
    make: impl FnOnce() -> Result<H>,
) -> Status {
    guard(function, || {
        let handle = required("the place for the handle", handle)?.write(std::ptr::null_mut());
        *handle = Box::into_raw(Box::new(make()?));
        Ok(())
    })
}

pub fn free<H>(function: &str, handle: Option<Box<H>>) {
    guard(function, || {
        drop(handle);
        Ok(())
    });
}
