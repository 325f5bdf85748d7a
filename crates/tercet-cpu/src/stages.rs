//! A stage of a Runge–Kutta method in the interaction picture, which reads each array once.

use fearless_simd::prelude::*;
use smallvec::SmallVec;
use tercet_core::contracts::{Link, MAX_VECTORS};
use tercet_core::{Call, Result, ViewMut};

use crate::Cpu;
use crate::level::dispatch;
use crate::multistep::{Pair, reals};
use crate::pack::{Lane, Vector};
use crate::strided::{Source, Target};
use crate::transpose::{load_pack, store_pack};
use crate::tuning::{NANOS_A_MOVED_NUMBER, STAGE_BYTES_AHEAD, VECTOR_BLOCK};

/// An array's factor, the array, and any turn.
type Term<'a, R> = (R, Source<'a, R>, Option<Source<'a, R>>);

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

#[inline(always)]
fn nest<S: Simd, R: Lane>(simd: S, terms: &[Term<'_, R>], count: usize, target: Target<'_, R>) {
    let lanes = Pair::<S, R>::LANES;
    for at in (0..count / lanes).map(|pack| pack * lanes) {
        nest_pack(simd, terms, target, at, lanes);
    }
    nest_pack(simd, terms, target, count - count % lanes, count % lanes);
}

#[inline(always)]
fn nest_pack<S: Simd, R: Lane>(
    simd: S,
    terms: &[Term<'_, R>],
    target: Target<'_, R>,
    at: usize,
    count: usize,
) {
    let (mut sum, ahead) = (Pair::<S, R>::zero(simd), 2 * at + STAGE_BYTES_AHEAD / size_of::<R>());
    for &(factor, array, turn) in terms {
        if factor != R::zero() {
            array.prefetch(ahead, 2 * count);
            sum = sum
                .add_scaled(load_pack(simd, array, at, count), Vector::<S, R>::splat(simd, factor));
        }
        if let Some(turn) = turn {
            turn.prefetch(ahead, 2 * count);
            sum = sum.times(load_pack(simd, turn, at, count));
        }
    }
    store_pack(target, at, count, sum);
}
