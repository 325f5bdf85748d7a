//! The processor's floating-point settings.
//!
//! A caller may trap invalid operations, flush subnormal numbers or round another way. Tercet's kernels compute
//! infinities in lanes that they then drop, and their bounds assume the defaults. So each call runs with the
//! defaults, which the threads that it starts inherit, and leaves the caller's settings and flags as they were.

use std::cell::Cell;

#[cfg(target_arch = "x86_64")]
mod registers {
    use std::arch::asm;

    pub(super) type State = u32;
    pub(super) const DEFAULT: State = 0x1f80;

    pub(super) fn exchange(new: State) -> State {
        let mut old = 0;
        // SAFETY: it reads one word and writes one. Rust code runs only between two exchanges, with the defaults.
        unsafe {
            asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut old, in(reg) &new, options(nostack))
        };
        old
    }
}

#[cfg(target_arch = "aarch64")]
mod registers {
    use std::arch::asm;

    pub(super) type State = [u64; 2];
    pub(super) const DEFAULT: State = [0; 2];

    pub(super) fn exchange(new: State) -> State {
        let (control, flags);
        // SAFETY: it touches no memory. Rust code runs only between two exchanges, with the defaults.
        unsafe {
            asm!(
                "mrs {}, fpcr", "mrs {}, fpsr", "msr fpcr, {}", "msr fpsr, {}",
                out(reg) control, out(reg) flags, in(reg) new[0], in(reg) new[1], options(nostack),
            );
        }
        [control, flags]
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod registers {
    pub(super) type State = u32;
    pub(super) const DEFAULT: State = 0;

    pub(super) fn exchange(new: State) -> State {
        new
    }
}

use registers::{DEFAULT, State, exchange};

thread_local!(static CALLERS: Cell<State> = const { Cell::new(DEFAULT) });

/// The compiler cannot move arithmetic out of this call, and so past an exchange.
#[inline(never)]
fn apart<O>(work: impl FnOnce() -> O) -> O {
    std::hint::black_box(work)()
}

/// Runs Tercet's side of a call, which must not unwind.
pub fn with_defaults<O>(work: impl FnOnce() -> O) -> O {
    let outer = CALLERS.replace(exchange(DEFAULT));
    let output = apart(work);
    exchange(CALLERS.replace(outer));
    output
}

/// Runs a callback within a call.
pub fn with_callers<O>(work: impl FnOnce() -> O) -> O {
    exchange(CALLERS.get());
    let output = apart(work);
    CALLERS.set(exchange(DEFAULT));
    output
}
