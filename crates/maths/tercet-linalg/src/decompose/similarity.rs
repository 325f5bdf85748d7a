//! A diagonal similarity by powers of two, for a matrix whose entries span more than the range of its type.

use tercet_core::{Call, Complex64, Result};

/// A long chain settles slowly, and any similarity is a valid one.
const MAX_SWEEPS: usize = 400;

/// `B = D⁻¹AD`, where `D` has these powers of two.
pub(super) struct Similarity(Vec<i32>);

impl Similarity {
    /// Osborne's iteration, on the exponents. It evens out the largest entries of each row and its column, until those
    /// are no larger than 1 or the diagonal.
    pub fn of(call: &Call<'_>, a: &[Complex64], n: usize) -> Result<Self> {
        let sizes: Vec<_> = a.iter().map(|z| z.re.abs().max(z.im.abs()).log2() as f32).collect();
        let mut powers = vec![0; n];
        for _ in 0..MAX_SWEEPS {
            call.poll()?;
            let mut is_settled = true;
            for k in 0..n {
                let size = |i: usize, j: usize| sizes[i * n + j] + (powers[j] - powers[i]) as f32;
                let row = (0..n).map(|j| size(k, j)).fold(0.0, f32::max);
                let column = (0..n).map(|i| size(i, k)).fold(0.0, f32::max);
                let change = ((row - column) / 2.0) as i32;
                (powers[k], is_settled) = (powers[k] + change, is_settled && change == 0);
            }
            if is_settled {
                break;
            }
        }
        Ok(Self(powers))
    }

    /// Turns `A` into `B` if `sign` is 1, and back if it is −1.
    pub fn apply(&self, a: &mut [Complex64], sign: i32) {
        for (row, own) in a.chunks_mut(self.0.len()).zip(&self.0) {
            for (entry, other) in row.iter_mut().zip(&self.0) {
                let power = (sign * (other - own)).clamp(-3000, 3000);
                let third = 2_f64.powi(power / 3);
                *entry = *entry * third * third * 2_f64.powi(power - power / 3 * 2);
            }
        }
    }
}
