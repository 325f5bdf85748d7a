//! The oracle: textbook loops on one thread, which share nothing with the fast backends.
//!
//! This crate is internal: only what the `tercet` crate re-exports is a stable interface.

mod bloch;
mod chebyshev;
mod copy;
mod custom;
mod decompose;
mod discrete;
mod eigh;
mod elimination;
mod factorise;
mod fft;
mod gather;
mod gemm;
mod map;
mod matrix;
mod random;
mod reduce;
mod sparse;
mod spread;
mod walker;

use tercet_core::contracts::{Decimate, Steer};
use tercet_core::{Backend, Real};

/// Temporaries of this size keep the calls few and the memory small.
const CHUNK_BYTES: usize = 1 << 20;

/// The serial backend.
#[derive(Clone, Copy, Debug, Default)]
pub struct Serial;

impl Backend for Serial {
    fn name(&self) -> &str {
        "serial"
    }

    fn hardware(&self) -> &str {
        "one thread, no SIMD"
    }

    fn chunk_members(&self, member_bytes: usize) -> usize {
        (CHUNK_BYTES / member_bytes.max(1)).max(1)
    }
}

impl<R: Real> Decimate<R> for Serial {}

impl<R: Real> Steer<R> for Serial {}
