//! The instruction sets that this machine offers.

use std::fmt;

use fearless_simd::{Level, dispatch, prelude::*};

use crate::pack::{Lane, Vector};

/// An instruction set that this machine has.
#[derive(Clone, Copy, Debug)]
pub struct SimdLevel {
    name: &'static str,
    pub(crate) token: Level,
}

impl SimdLevel {
    /// The widest one.
    pub fn best() -> Self {
        Self::all()[0]
    }

    /// All of them, the widest first.
    pub fn all() -> Vec<Self> {
        let best = Level::new();
        let known = [
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            ("avx512", best.as_avx512().map(Simd::level)),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            ("avx2", best.as_avx2().map(Simd::level)),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            ("sse4.2", best.as_sse4_2().map(Simd::level)),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            ("sse2", best.as_sse2().map(Simd::level)),
            #[cfg(target_arch = "aarch64")]
            ("neon", best.as_neon().map(Level::Neon)),
        ];
        let mut levels: Vec<_> = known
            .into_iter()
            .filter_map(|(name, token): (_, Option<Level>)| Some(Self { name, token: token? }))
            .collect();
        if levels.is_empty() {
            levels.push(Self { name: "portable", token: best });
        }
        levels
    }

    /// How many `R` a vector holds.
    pub(crate) fn lanes<R: Lane>(self) -> usize {
        fn lanes<S: Simd, R: Lane>(_: S) -> usize {
            Vector::<S, R>::LEN
        }
        dispatch!(self.token, simd => lanes::<_, R>(simd))
    }
}

impl fmt::Display for SimdLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}
