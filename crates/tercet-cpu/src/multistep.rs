//! The two passes of an exponential multistep method. They wait for the last-level cache, so each array is read once.

use fearless_simd::prelude::*;
use smallvec::SmallVec;
use tercet_core::contracts::MAX_VECTORS;
use tercet_core::{Call, Result, View, ViewMut};

use crate::Cpu;
use crate::level::dispatch;
use crate::pack::{Lane, Pack, Vector, constant};
use crate::strided::{Source, Target, ends};
use crate::transpose::{load_pack, store_pack};
use crate::tuning::{NANOS_A_MOVED_NUMBER, VECTOR_BLOCK};

pub type Pair<S, R> = Pack<S, <R as Lane>::Pair>;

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
            let (count, mut own) =
                (weighted.len() / 2, SmallVec::<[Term<'_, R>; MAX_VECTORS]>::new());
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
            let (read, count): ([_; 4], _) = ([a?, b?, c?, d?], u.len() / 2);
            let u = ends(None, u);
            *sums = dispatch!(self.level.token, simd => correct(simd, read, u, count));
            Ok(())
        })?;
        Ok([0, 1].map(|which| sums.iter().map(|sums| sums[which]).sum()))
    }
}

#[inline(always)]
fn predict<S: Simd, R: Lane>(
    simd: S,
    terms: &[Term<'_, R>],
    targets: [Target<'_, R>; 2],
    count: usize,
) {
    let lanes = Pair::<S, R>::LANES;
    for at in (0..count / lanes).map(|pack| pack * lanes) {
        predict_pack(simd, terms, targets, at, lanes);
    }
    predict_pack(simd, terms, targets, count - count % lanes, count % lanes);
}

#[inline(always)]
fn predict_pack<S: Simd, R: Lane>(
    simd: S,
    terms: &[Term<'_, R>],
    targets: [Target<'_, R>; 2],
    at: usize,
    count: usize,
) {
    let (mut weighted, mut plain) = (Pair::<S, R>::zero(simd), Pair::<S, R>::zero(simd));
    for &(weight, array, share) in terms {
        let x = load_pack::<S, R::Pair>(simd, array, at, count);
        weighted = weighted.add_product(load_pack(simd, weight, at, count), x);
        plain = plain.add_scaled(x, Vector::<S, R>::splat(simd, share));
    }
    store_pack(targets[0], at, count, weighted);
    store_pack(targets[1], at, count, plain);
}

#[inline(always)]
fn correct<S: Simd, R: Lane>(
    simd: S,
    read: [Source<'_, R>; 4],
    u: (Source<'_, R>, Target<'_, R>),
    count: usize,
) -> [f64; 2] {
    let (lanes, mut sums) = (Pair::<S, R>::LANES, [constant::<S, R>(simd, 0.0); 2]);
    for at in (0..count / lanes).map(|pack| pack * lanes) {
        correct_pack(simd, read, u, (at, lanes), &mut sums);
    }
    correct_pack(simd, read, u, (count - count % lanes, count % lanes), &mut sums);
    [sums[0].reduce_sum().widen(), sums[1].reduce_sum().widen()]
}

#[inline(always)]
fn correct_pack<S: Simd, R: Lane>(
    simd: S,
    [gain, doubt, a, b]: [Source<'_, R>; 4],
    u: (Source<'_, R>, Target<'_, R>),
    (at, count): (usize, usize),
    sums: &mut [Vector<S, R>; 2],
) {
    let d = load_pack::<S, R::Pair>(simd, a, at, count).plus(load_pack(simd, b, at, count));
    let error = d.times(load_pack(simd, doubt, at, count));
    let new = load_pack::<S, R::Pair>(simd, u.0, at, count)
        .add_product(load_pack(simd, gain, at, count), d);
    store_pack(u.1, at, count, new);
    *sums = [error.add_real_dot(error, sums[0]), new.add_real_dot(new, sums[1])];
}
