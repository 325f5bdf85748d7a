//! The two passes of an exponential multistep method. They wait for the last-level cache, so each array is read once.

use fearless_simd::prelude::*;
use smallvec::SmallVec;
use tercet_core::contracts::MAX_VECTORS;
use tercet_core::{Call, Result, View, ViewMut};

use crate::Cpu;
use crate::interleaved::Interleaved;
use crate::level::dispatch;
use crate::pack::{Lane, Vector, constant};
use crate::strided::{Source, Target, ends};
use crate::tuning::{NANOS_A_MOVED_NUMBER, VECTOR_BLOCK};

/// The vectors that the predictor works on side by side. Their sums take twelve registers.
const ABREAST: usize = 4;

/// A weight, an array, and the array's share in the plain sum.
type Term<'a, R> = (Source<'a, R>, Source<'a, R>, R);

pub fn reals<'a, R: Lane>(view: &View<'a, R::Complex>) -> Result<&'a [R]> {
    view.as_slice().map(bytemuck::cast_slice)
}

/// The blocks of a target, each with its first real number.
fn blocks<'a, R: Lane>(
    view: ViewMut<'a, R::Complex>,
) -> Result<impl ExactSizeIterator<Item = (usize, &'a mut [R])>> {
    let blocks = bytemuck::cast_slice_mut::<_, R>(view.into_slice()?).chunks_mut(VECTOR_BLOCK);
    Ok(blocks.enumerate().map(|(index, block)| (index * VECTOR_BLOCK, block)))
}

impl Cpu {
    pub(crate) fn predict_in_blocks<R: Lane>(
        &self,
        call: &Call<'_>,
        terms: &[([View<'_, R::Complex>; 2], f64)],
        [weighted, plain]: [ViewMut<'_, R::Complex>; 2],
    ) -> Result<()> {
        let nanos = (4 * terms.len() * plain.layout().len()) as f64 * NANOS_A_MOVED_NUMBER;
        let tasks = blocks::<R>(weighted)?.zip(blocks::<R>(plain)?);
        self.pool.run(call, nanos, tasks, |((first, weighted), (_, plain))| {
            let (count, mut own) = (weighted.len(), SmallVec::<[Term<'_, R>; MAX_VECTORS]>::new());
            for (views, share) in terms {
                let [weight, array] = views.each_ref().map(reals::<R>);
                own.push((
                    Source::new(&weight?[first..]),
                    Source::new(&array?[first..]),
                    R::of(*share),
                ));
            }
            let targets = [Target::new(weighted), Target::new(plain)];
            dispatch!(self.level.token, simd => predict(simd, &own, targets, count));
            Ok(())
        })
    }

    pub(crate) fn correct_in_blocks<R: Lane>(
        &self,
        call: &Call<'_>,
        read: &[View<'_, R::Complex>; 4],
        u: ViewMut<'_, R::Complex>,
    ) -> Result<[f64; 2]> {
        let (nanos, blocks) =
            ((12 * u.layout().len()) as f64 * NANOS_A_MOVED_NUMBER, blocks::<R>(u)?);
        let mut sums = SmallVec::<[_; 8]>::from_elem([0.0; 2], blocks.len());
        self.pool.run(call, nanos, blocks.zip(sums.iter_mut()), |((first, u), sums)| {
            let [a, b, c, d] =
                read.each_ref().map(|view| Ok(Source::new(&reals::<R>(view)?[first..])));
            let (read, count): ([_; 4], _) = ([a?, b?, c?, d?], u.len());
            let u = ends(None, u);
            *sums = dispatch!(self.level.token, simd => correct(simd, read, u, count));
            Ok(())
        })?;
        Ok([0, 1].map(|which| sums.iter().map(|sums| sums[which]).sum()))
    }
}

/// `count` is that of the real numbers.
#[inline(always)]
fn predict<S: Simd, R: Lane>(
    simd: S,
    terms: &[Term<'_, R>],
    targets: [Target<'_, R>; 2],
    count: usize,
) {
    let lanes = Vector::<S, R>::LEN;
    let whole = count - count % (ABREAST * lanes);
    for at in (0..whole).step_by(ABREAST * lanes) {
        predict_vectors::<S, R, ABREAST>(simd, terms, targets, at, lanes);
    }
    for at in (whole..count).step_by(lanes) {
        predict_vectors::<S, R, 1>(simd, terms, targets, at, lanes.min(count - at));
    }
}

/// For `N` vectors in a row, of `count` numbers each.
#[inline(always)]
fn predict_vectors<S: Simd, R: Lane, const N: usize>(
    simd: S,
    terms: &[Term<'_, R>],
    targets: [Target<'_, R>; 2],
    first: usize,
    count: usize,
) {
    let pairs = Interleaved::<S, R>::new(simd);
    let [mut straight, mut crossed, mut plain] = [[constant::<S, R>(simd, 0.0); N]; 3];
    for &(weight, array, share) in terms {
        let share = Vector::<S, R>::splat(simd, share);
        for k in 0..N {
            let at = first + k * Vector::<S, R>::LEN;
            let (w, x) = (weight.load_some(simd, at, count), array.load_some(simd, at, count));
            straight[k] = w.mul_add(x, straight[k]);
            crossed[k] = w.mul_add(pairs.swapped(x), crossed[k]);
            plain[k] = x.mul_add(share, plain[k]);
        }
    }
    for k in 0..N {
        let at = first + k * Vector::<S, R>::LEN;
        targets[0].store_some::<S>(at, count, pairs.sum_of_products(straight[k], crossed[k]));
        targets[1].store_some::<S>(at, count, plain[k]);
    }
}

/// `count` is that of the real numbers.
#[inline(always)]
fn correct<S: Simd, R: Lane>(
    simd: S,
    read: [Source<'_, R>; 4],
    u: (Source<'_, R>, Target<'_, R>),
    count: usize,
) -> [f64; 2] {
    let (lanes, mut sums) = (Vector::<S, R>::LEN, [constant::<S, R>(simd, 0.0); 2]);
    for at in (0..count / lanes).map(|vector| vector * lanes) {
        correct_vector(simd, read, u, (at, lanes), &mut sums);
    }
    correct_vector(simd, read, u, (count - count % lanes, count % lanes), &mut sums);
    [sums[0].reduce_sum().widen(), sums[1].reduce_sum().widen()]
}

#[inline(always)]
fn correct_vector<S: Simd, R: Lane>(
    simd: S,
    [gain, doubt, a, b]: [Source<'_, R>; 4],
    u: (Source<'_, R>, Target<'_, R>),
    (at, count): (usize, usize),
    sums: &mut [Vector<S, R>; 2],
) {
    let pairs = Interleaved::<S, R>::new(simd);
    let surprise = a.load_some(simd, at, count) + b.load_some(simd, at, count);
    let error = pairs.times(doubt.load_some(simd, at, count), surprise);
    let new =
        u.0.load_some(simd, at, count) + pairs.times(gain.load_some(simd, at, count), surprise);
    u.1.store_some::<S>(at, count, new);
    *sums = [error.mul_add(error, sums[0]), new.mul_add(new, sums[1])];
}
