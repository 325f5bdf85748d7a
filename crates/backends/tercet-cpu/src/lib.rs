//! The CPU backend: SIMD chosen at run time, on a thread pool of its own.
//!
//! This crate is internal: only what the `tercet` crate re-exports is a stable interface.
//!
//! Every function that takes a SIMD token is `#[inline(always)]`. Only code inlined into the
//! dispatched function is compiled for its instruction set; anything else runs ten times slower.

mod asymmetry;
mod bloch;
mod chebyshev;
mod copy;
mod crew;
mod custom;
mod decimate;
mod decompose;
mod discrete;
mod eigh;
mod elimination;
mod factorise;
mod fft;
mod gather;
mod gemm;
mod level;
mod map;
mod narrow;
mod pack;
mod pool;
mod random;
mod reduce;
mod scratch;
mod sparse;
mod spread;
mod strided;
mod sync;
mod transpose;
mod tuning;

use std::sync::Arc;

pub use level::SimdLevel;
use pool::Pool;
use tercet_core::{Backend, Call, Context, Piecework, Result};

/// The vectorised multi-core backend. It starts its threads when a call first needs them.
struct Cpu {
    level: SimdLevel,
    pool: Pool,
    hardware: String,
    /// The same with one thread, unless it has only one itself.
    alone: Option<Arc<Cpu>>,
}

/// Opens a backend that uses at most `threads` threads and the instructions of `level`.
// Not inlined, so that the kernels are compiled once, here, and not in every caller.
#[inline(never)]
pub fn open(threads: usize, level: SimdLevel) -> Context {
    let hardware = format!("{threads} thread{}, {level}", if threads == 1 { "" } else { "s" });
    let new = |threads, alone| {
        Arc::new(Cpu { level, pool: Pool::new(threads), hardware: hardware.clone(), alone })
    };
    Context::new(new(threads, (threads > 1).then(|| new(1, None))))
}

impl Backend for Cpu {
    fn name(&self) -> &str {
        "cpu"
    }

    fn hardware(&self) -> &str {
        &self.hardware
    }

    fn for_each_piece(&self, call: &Call<'_>, count: usize, work: &Piecework<'_>) -> Result<()> {
        let are_enough = count > 1 && count * tuning::THREADS_FOR_A_PIECE >= self.pool.threads();
        let Some(alone) = self.alone.clone().filter(|_| are_enough) else {
            return (0..count).try_for_each(|piece| work(&call.quiet(), piece));
        };
        let context = call.within_on(alone);
        let part = Call::unrecorded(&context, call.kernel(), 0);
        self.pool.run(call, f64::MAX, 0..count, |piece| work(&part, piece))
    }

    fn chunk_members(&self, member_bytes: usize) -> usize {
        let fitting = |bytes: usize| bytes / member_bytes.max(1);
        let for_each_thread = fitting(tuning::CHUNK_BYTES).max(tuning::CHUNK_MEMBERS);
        (for_each_thread.min(fitting(tuning::MAX_CHUNK_BYTES)) * self.pool.threads()).max(1)
    }
}

impl<R: tercet_core::Real> tercet_core::contracts::Steer<R> for Cpu {}
