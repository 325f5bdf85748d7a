//! The instruction sets that this machine offers.

use std::fmt;

use fearless_simd::{Level, prelude::*};
use tercet_codegen::InstructionSet;

use crate::pack::{Lane, Vector};

/// Evaluates `$work` with `$simd` as the level's token, compiled for that level. SSE4.2 gets no code of
/// its own: it would add a quarter to the build, for processors from before 2013.
#[cfg(target_arch = "x86_64")]
macro_rules! dispatch {
    ($level:expr, $simd:pat => $work:expr) => {{
        let level: fearless_simd::Level = $level;
        if let Some(token) = level.as_avx512() {
            $crate::level::dispatch!(@with token, $simd => $work)
        } else if let Some(token) = level.as_avx2() {
            $crate::level::dispatch!(@with token, $simd => $work)
        } else {
            let token = level.as_sse2().expect("every x86-64 has SSE2");
            $crate::level::dispatch!(@with token, $simd => $work)
        }
    }};
    (@with $token:ident, $simd:pat => $work:expr) => {{
        let $simd = $token;
        fearless_simd::Simd::vectorize($token, #[inline(always)] || $work)
    }};
}
#[cfg(target_arch = "x86_64")]
pub(crate) use dispatch;
#[cfg(not(target_arch = "x86_64"))]
pub(crate) use fearless_simd::dispatch;

const WIDE_PRODUCTS: &str = "avx2+avx512f";

/// An instruction set that this machine has.
#[derive(Clone, Copy, Debug)]
pub struct SimdLevel {
    name: &'static str,
    pub(crate) token: Level,
    /// Whether it is AVX2 with products in AVX-512.
    pub(crate) has_wide_products: bool,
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
            #[cfg(target_arch = "x86_64")]
            (
                WIDE_PRODUCTS,
                best.as_avx2().filter(|_| is_x86_feature_detected!("avx512f")).map(Simd::level),
            ),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            ("avx2", best.as_avx2().map(Simd::level)),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            ("sse2", best.as_sse2().map(Simd::level)),
            #[cfg(target_arch = "aarch64")]
            ("neon", best.as_neon().map(Level::Neon)),
        ];
        let mut levels: Vec<_> = known
            .into_iter()
            .filter_map(|(name, token): (_, Option<Level>)| {
                Some(Self { name, token: token?, has_wide_products: name == WIDE_PRODUCTS })
            })
            .collect();
        if levels.is_empty() {
            levels.push(Self { name: "portable", token: best, has_wide_products: false });
        }
        levels
    }

    /// What programs are compiled to. Without one they are interpreted.
    pub(crate) fn instructions(self) -> Option<InstructionSet> {
        let candidates: &[_] = match self.name {
            "avx512" | WIDE_PRODUCTS => &[InstructionSet::Avx512, InstructionSet::Avx2],
            "avx2" => &[InstructionSet::Avx2],
            "neon" => &[InstructionSet::Neon],
            _ => &[],
        };
        candidates.iter().copied().find(|set| set.is_available())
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
