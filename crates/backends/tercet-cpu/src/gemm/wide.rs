//! The innermost loop of a product in 512-bit vectors, for Intel's Xeons from 2017 to 2020.
//!
//! They lack the extensions that the AVX-512 level asks for, so all else runs as AVX2. This loop takes
//! the same terms in the same order as that level's, at twice the rate.

#![expect(unsafe_code, reason = "the SIMD library has no level for these instructions")]

use std::arch::x86_64::*;
use std::mem::transmute_copy;

use bytemuck::cast_slice;

use crate::pack::Element;
use crate::scratch::Scratch;
use crate::tuning::TILE_ROWS;

/// One row of a panel: four vectors of real numbers, or the real and imaginary parts of two.
type Row = [__m512d; 4];

/// The bytes in a row of a panel.
const ROW_BYTES: usize = size_of::<Row>();

/// A packed panel of the right operand.
pub struct Panel(Scratch<Row>);

/// Turns the parts of each two complex packs into one vector of each part, and back.
#[inline(always)]
fn regrouped<T: Element, From, To>(row: &From) -> To {
    assert!(size_of::<From>() == ROW_BYTES && size_of::<To>() == ROW_BYTES);
    // SAFETY: all three types are as many bytes of floating-point numbers.
    unsafe {
        let mut halves: [__m256d; 8] = transmute_copy(row);
        if T::DTYPE.is_complex() {
            halves.swap(1, 2);
            halves.swap(5, 6);
        }
        transmute_copy(&halves)
    }
}

macro_rules! sums {
    ($name:ident, $real:ty, $vector:ty, $splat:ident, $add:ident, $subtract:ident) => {
        #[target_feature(enable = "avx512f")]
        fn $name<const PARTS: usize>(
            left: [&[$real]; TILE_ROWS],
            panel: &[Row],
        ) -> [Row; TILE_ROWS] {
            let left = left.map(|row| &row.as_chunks::<PARTS>().0[..panel.len()]);
            let mut sums = [[$splat(0.0); 4]; TILE_ROWS];
            for (l, row) in panel.iter().enumerate() {
                // SAFETY: both are vectors of 512 bits.
                let b: [$vector; 4] = unsafe { transmute_copy(row) };
                for i in 0..TILE_ROWS {
                    let re = $splat(left[i][l][0]);
                    for j in 0..4 {
                        sums[i][j] = $add(re, b[j], sums[i][j]);
                    }
                    if PARTS == 2 {
                        let im = $splat(left[i][l][PARTS - 1]);
                        for j in [0, 2] {
                            sums[i][j] = $subtract(im, b[j + 1], sums[i][j]);
                            sums[i][j + 1] = $add(im, b[j], sums[i][j + 1]);
                        }
                    }
                }
            }
            // SAFETY: as above.
            unsafe { transmute_copy(&sums) }
        }
    };
}

sums!(single_sums, f32, __m512, _mm512_set1_ps, _mm512_fmadd_ps, _mm512_fnmadd_ps);
sums!(double_sums, f64, __m512d, _mm512_set1_pd, _mm512_fmadd_pd, _mm512_fnmadd_pd);

impl Panel {
    /// `P` is as many packs of `T` as fill a row.
    #[inline(always)]
    pub fn new<T: Element, P>(packed: &[P]) -> Self {
        assert!(is_x86_feature_detected!("avx512f"));
        // SAFETY: zeros are numbers.
        let mut rows = Scratch::new(packed.len(), unsafe { std::mem::zeroed::<Row>() });
        for (row, packs) in rows.iter_mut().zip(packed) {
            *row = regrouped::<T, P, Row>(packs);
        }
        Self(rows)
    }

    /// The products of some rows with the panel.
    #[inline(always)]
    pub fn sums<T: Element, P>(&self, left: [&[T]; TILE_ROWS]) -> [P; TILE_ROWS] {
        let panel = &self.0[..left[0].len()];
        // SAFETY: `new` has seen that the processor has these instructions.
        let sums = unsafe {
            match (T::DTYPE.is_double(), T::DTYPE.is_complex()) {
                (false, false) => single_sums::<1>(left.map(cast_slice), panel),
                (false, true) => single_sums::<2>(left.map(cast_slice), panel),
                (true, false) => double_sums::<1>(left.map(cast_slice), panel),
                (true, true) => double_sums::<2>(left.map(cast_slice), panel),
            }
        };
        sums.each_ref().map(regrouped::<T, Row, P>)
    }
}
