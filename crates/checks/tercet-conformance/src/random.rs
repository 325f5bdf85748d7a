//! Seeded test data.

use tercet_core::{Complex64, Scalar};

/// The SplitMix64 generator.
pub struct Random(u64);

impl Random {
    /// The same seed gives the same numbers on every machine.
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// Uniform in `[−1, 1)`.
    pub fn real(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) >> 11) as f64 / (1u64 << 52) as f64 - 1.0
    }

    /// One of the numbers below `limit`.
    pub fn below(&mut self, limit: usize) -> usize {
        ((self.real() + 1.0) / 2.0 * limit as f64) as usize
    }

    /// `len` numbers with each part uniform in `[−1, 1)`.
    pub fn scalars<T: Scalar>(&mut self, len: usize) -> Vec<T> {
        (0..len).map(|_| Complex64::new(self.real(), self.real()).convert()).collect()
    }
}
