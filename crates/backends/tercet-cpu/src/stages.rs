//! A stage of a Runge–Kutta method in the interaction picture, which reads each array once.

use fearless_simd::prelude::*;
use smallvec::SmallVec;
use tercet_core::contracts::{Link, MAX_VECTORS};
use tercet_core::{Call, Result, ViewMut};

use crate::Cpu;
use crate::interleaved::Interleaved;
use crate::level::dispatch;
use crate::multistep::reals;
use crate::pack::{Lane, Vector, constant};
use crate::strided::{Source, Target};
use crate::tuning::{NANOS_A_MOVED_NUMBER, STAGE_BYTES_AHEAD, VECTOR_BLOCK};

/// An array's factor, the array, and any turn.
type Term<'a, R> = (R, Source<'a, R>, Option<Source<'a, R>>);

/// The vectors that are worked on side by side, to hide the latency of their products.
const ABREAST: usize = 4;

impl Cpu {
    pub(crate) fn nest_in_blocks<R: Lane>(
        &self,
        call: &Call<'_>,
        links: &[Link<'_, R::Complex>],
        sum: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        let (len, sum) = (2 * sum.shape()[1], bytemuck::cast_slice_mut::<_, R>(sum.into_slice()?));
        let nanos = (2 * links.len() * sum.len()) as f64 * NANOS_A_MOVED_NUMBER;
        self.pool.run(call, nanos, sum.chunks_mut(VECTOR_BLOCK).enumerate(), |(index, mut rest)| {
            let mut first = index * VECTOR_BLOCK;
            while let Some(own) = rest.split_off_mut(..rest.len().min(len - first % len)).filter(|own| !own.is_empty()) {
                let mut terms = SmallVec::<[Term<'_, R>; MAX_VECTORS]>::new();
                for Link { factor, array, turn } in links {
                    let turn = turn.as_ref().map(reals::<R>).transpose()?;
                    let turn = turn.map(|all| Source::new(&all[first % all.len()..]));
                    terms.push((R::of(*factor), Source::new(&reals::<R>(array)?[first..]), turn));
                }
                first += own.len();
                dispatch!(self.level.token, simd => nest(simd, &terms, own.len() / 2, Target::new(own)));
            }
            Ok(())
        })
    }
}

/// `count` is that of the complex numbers.
#[inline(always)]
fn nest<S: Simd, R: Lane>(simd: S, terms: &[Term<'_, R>], count: usize, target: Target<'_, R>) {
    let (lanes, count) = (Vector::<S, R>::LEN, 2 * count);
    let whole = count - count % (ABREAST * lanes);
    for at in (0..whole).step_by(ABREAST * lanes) {
        nest_vectors::<S, R, ABREAST>(simd, terms, target, at, lanes);
    }
    for at in (whole..count).step_by(lanes) {
        nest_vectors::<S, R, 1>(simd, terms, target, at, lanes.min(count - at));
    }
}

/// For `N` vectors in a row, of `count` real numbers each.
#[inline(always)]
fn nest_vectors<S: Simd, R: Lane, const N: usize>(
    simd: S,
    terms: &[Term<'_, R>],
    target: Target<'_, R>,
    first: usize,
    count: usize,
) {
    let (pairs, lanes) = (Interleaved::<S, R>::new(simd), Vector::<S, R>::LEN);
    let (mut sums, ahead) =
        ([constant::<S, R>(simd, 0.0); N], first + STAGE_BYTES_AHEAD / size_of::<R>());
    for &(factor, array, turn) in terms {
        if factor != R::zero() {
            array.prefetch(ahead, N * count);
            let factor = Vector::<S, R>::splat(simd, factor);
            for k in 0..N {
                sums[k] = array.load_some(simd, first + k * lanes, count).mul_add(factor, sums[k]);
            }
        }
        if let Some(turn) = turn {
            turn.prefetch(ahead, N * count);
            for k in 0..N {
                sums[k] = pairs.times(sums[k], turn.load_some(simd, first + k * lanes, count));
            }
        }
    }
    for k in 0..N {
        target.store_some::<S>(first + k * lanes, count, sums[k]);
    }
}
