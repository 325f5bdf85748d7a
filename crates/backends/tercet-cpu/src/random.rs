//! Threefry, with one counter in each lane.

use fearless_simd::prelude::*;
use tercet_core::contracts::{Random, THREEFRY_PARITY, THREEFRY_ROTATIONS};
use tercet_core::{Call, Result, ViewMut};

use crate::Cpu;
use crate::level::dispatch;
use crate::pack::{Lane, MAX_LANES};
use crate::pool::items_in_a_task;

const NANOS_A_NUMBER: f64 = 0.8;

/// Vectors that go through the rounds together, since each round waits for the one before.
const CHAINS: usize = 4;

impl<R: Lane> Random<R> for Cpu {
    fn uniform(
        &self,
        call: &Call<'_>,
        seed: u64,
        first: [u32; 2],
        target: ViewMut<'_, R>,
    ) -> Result<()> {
        let (elements, task) =
            (target.shape()[1], items_in_a_task(NANOS_A_NUMBER, CHAINS * MAX_LANES));
        let target = target.into_slice()?;
        let nanos = target.len() as f64 * NANOS_A_NUMBER;
        self.pool.run(call, nanos, target.chunks_mut(task).enumerate(), |(index, numbers)| {
            dispatch!(self.level.token, simd => fill(simd, seed, first, elements, index * task, numbers));
            Ok(())
        })
    }
}

#[inline(always)]
fn fill<S: Simd, R: Lane>(
    simd: S,
    seed: u64,
    first: [u32; 2],
    elements: usize,
    start: usize,
    numbers: &mut [R],
) {
    let (lanes, mut member, mut element) = (S::u32s::LEN, start / elements, start % elements);
    let (mut high, mut low) = ([0_u32; CHAINS * MAX_LANES], [0_u32; CHAINS * MAX_LANES]);
    for numbers in numbers.chunks_mut(CHAINS * lanes) {
        let mut filled = 0;
        while filled < numbers.len() {
            let run = (elements - element).min(numbers.len() - filled);
            for step in 0..run {
                high[filled + step] = first[0] + member as u32;
                low[filled + step] = first[1] + (element + step) as u32;
            }
            filled += run;
            (member, element) =
                if element + run == elements { (member + 1, 0) } else { (member, element + run) };
        }
        threefry(simd, seed, &mut high, &mut low);
        for (number, (&high, &low)) in numbers.iter_mut().zip(high.iter().zip(&low)) {
            // The digits follow a leading 1, which is then taken away.
            *number = R::of(if R::DTYPE.is_double() {
                let digits = (u64::from(high) << 32 | u64::from(low)) >> 12;
                f64::from_bits(1_f64.to_bits() | digits) - (1.0 - f64::EPSILON / 2.0)
            } else {
                (f32::from_bits(1_f32.to_bits() | high >> 9) - (1.0 - f32::EPSILON / 2.0)).into()
            });
        }
    }
}

#[inline(always)]
fn threefry<S: Simd>(simd: S, seed: u64, high: &mut [u32], low: &mut [u32]) {
    let (lanes, key) = (S::u32s::LEN, [seed as u32, (seed >> 32) as u32]);
    let keys = [key[0], key[1], key[0] ^ key[1] ^ THREEFRY_PARITY];
    let (mut a, mut b) = ([S::u32s::splat(simd, 0); CHAINS], [S::u32s::splat(simd, 0); CHAINS]);
    for chain in 0..CHAINS {
        a[chain] = S::u32s::from_slice(simd, &high[chain * lanes..][..lanes]) + keys[0];
        b[chain] = S::u32s::from_slice(simd, &low[chain * lanes..][..lanes]) + keys[1];
    }
    macro_rules! four_rounds {
        ($($injection:literal)*) => {$(
            for chain in 0..CHAINS {
                for round in 0..4 {
                    let rotation = THREEFRY_ROTATIONS[($injection + 1) % 2 * 4 + round];
                    a[chain] += b[chain];
                    b[chain] = (b[chain] << rotation | b[chain] >> (32 - rotation)) ^ a[chain];
                }
                a[chain] += keys[$injection % 3];
                b[chain] += keys[($injection + 1) % 3].wrapping_add($injection);
            }
        )*};
    }
    four_rounds!(1 2 3 4 5);
    for chain in 0..CHAINS {
        a[chain].store_slice(&mut high[chain * lanes..][..lanes]);
        b[chain].store_slice(&mut low[chain * lanes..][..lanes]);
    }
}
