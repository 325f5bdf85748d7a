//! Hints that memory will soon be read. Hardware alone keeps too few lines on their way when a loop
//! has many streams, or many instructions for each line.

/// Asks for the lines of `len` elements, into the first cache if `NEAR`. The address may be any.
#[inline(always)]
pub fn prefetch<const NEAR: bool>(start: *const impl Sized, len: usize) {
    #[cfg(target_arch = "x86_64")]
    for line in 0..bytes(start, len).div_ceil(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
        let address = start.cast::<i8>().wrapping_add(64 * line);
        #[expect(unsafe_code, reason = "the standard library has no safe form")]
        // SAFETY: every x86-64 processor has the instruction, and it never faults.
        unsafe {
            if NEAR {
                _mm_prefetch::<_MM_HINT_T0>(address)
            } else {
                _mm_prefetch::<_MM_HINT_T1>(address)
            }
        }
    }
    let _ = bytes(start, len);
}

#[inline(always)]
fn bytes<E>(_: *const E, len: usize) -> usize {
    len * size_of::<E>()
}
