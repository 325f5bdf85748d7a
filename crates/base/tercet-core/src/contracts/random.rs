use crate::{Call, Real, Result, ViewMut};

/// Threefry's rotations for two words of 32 bits, in each of eight rounds.
pub const THREEFRY_ROTATIONS: [u32; 8] = [13, 15, 26, 6, 17, 29, 16, 24];

/// What the third word of its key schedule starts from.
pub const THREEFRY_PARITY: u32 = 0x1bd1_1bda;

/// Counter-based random numbers.
pub trait Random<R: Real> {
    /// Fills the contiguous `(members, elements)` with numbers strictly between 0 and 1.
    ///
    /// Threefry-2×32 with 20 rounds (Salmon et al., SC 2011) takes the key `seed`, low word first,
    /// and the counter `(member, element)`, which starts at `first` and stays below 2³². Its two
    /// words are read as a binary fraction. That is cut to the type's stored digits, 23 or 52, and
    /// a digit 1 is appended.
    fn uniform(
        &self,
        call: &Call<'_>,
        seed: u64,
        first: [u32; 2],
        target: ViewMut<'_, R>,
    ) -> Result<()>;
}
