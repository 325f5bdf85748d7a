//! Threefry, a number at a time.

use tercet_core::contracts::{Random, THREEFRY_PARITY, THREEFRY_ROTATIONS};
use tercet_core::{Call, Real, Result, ViewMut};

use crate::Serial;

const ELEMENTS_BETWEEN_POLLS: usize = 1 << 16;

fn threefry(seed: u64, counter: [u32; 2]) -> u64 {
    let (low, high) = (seed as u32, (seed >> 32) as u32);
    let keys = [low, high, low ^ high ^ THREEFRY_PARITY];
    let mut x = [counter[0].wrapping_add(low), counter[1].wrapping_add(high)];
    for round in 0..20 {
        x[0] = x[0].wrapping_add(x[1]);
        x[1] = x[1].rotate_left(THREEFRY_ROTATIONS[round % 8]) ^ x[0];
        if round % 4 == 3 {
            let injection = round / 4 + 1;
            x[0] = x[0].wrapping_add(keys[injection % 3]);
            x[1] = x[1].wrapping_add(keys[(injection + 1) % 3]).wrapping_add(injection as u32);
        }
    }
    u64::from(x[0]) << 32 | u64::from(x[1])
}

impl<R: Real> Random<R> for Serial {
    fn uniform(
        &self,
        call: &Call<'_>,
        seed: u64,
        first: [u32; 2],
        target: ViewMut<'_, R>,
    ) -> Result<()> {
        let (elements, digits) = (target.shape()[1], if R::DTYPE.is_double() { 52 } else { 23 });
        for (index, slot) in target.into_slice()?.iter_mut().enumerate() {
            if index.is_multiple_of(ELEMENTS_BETWEEN_POLLS) {
                call.poll()?;
            }
            let counter =
                [first[0] + (index / elements) as u32, first[1] + (index % elements) as u32];
            let kept = threefry(seed, counter) >> (64 - digits);
            *slot = R::of((kept as f64 + 0.5) * 0.5f64.powi(digits));
        }
        Ok(())
    }
}

#[test]
fn threefry_gives_the_published_answers() {
    assert_eq!(threefry(0, [0, 0]), 0x6b20_0159_99ba_4efe);
    assert_eq!(threefry(u64::MAX, [u32::MAX; 2]), 0x1cb9_96fc_bb00_2be7);
    assert_eq!(threefry(0x0370_7344_1319_8a2e, [0x243f_6a88, 0x85a3_08d3]), 0xc492_3a9c_483d_f7a0);
}
