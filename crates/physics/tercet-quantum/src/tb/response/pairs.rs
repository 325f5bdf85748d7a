//! The pairs of states, at a chunk of k-points, whose occupations differ.

use std::ops::Range;

use tercet_arrays::temporary::Temporary;
use tercet_core::contracts::Reduction;
use tercet_core::{Call, Real, Result, View};
use tercet_linalg::stack::{adjoint, planes, product, reduced};
use tercet_program::Function;

use super::Setting;
use crate::tb::bands::States;
use crate::tb::occupation::{height, number, occupation};

/// One entry for each pair: `a` at `k`, and `b` at `k + q`.
pub(super) struct Pairs<R: Real, W: Real> {
    /// `⟨a|Aᵢ|b⟩` as `(operators, pairs)`, and the same for `Bᴴ` unless that is `A`.
    pub elements: Vec<Temporary<R::Complex>>,
    /// `eₐ − e_b`, then `fₐ − f_b`, then their quotient or its limit, which is NaN if that is infinite.
    pub numbers: Vec<Temporary<W>>,
}

/// Ranges of the bands `a` and `b` that leave out the pairs which are both full, or both empty, at all k-points.
///
/// Where μ lies outside all bands, full and empty are measured from the nearest level, so a dilute gas keeps its digits.
fn blocks<R: Real>(
    call: &Call<'_>,
    setting: &Setting,
    states: [&States<R>; 2],
) -> Result<Vec<[Range<usize>; 2]>> {
    let [points, n] = [0, 1].map(|axis| states[0].energies.view().shape()[axis]);
    let extremes = |reduction| -> Result<Vec<_>> {
        let each =
            |states: &States<R>| reduced(call, reduction, states.energies.view(), [1, points, n]);
        let both = each(states[0])?.into_iter().zip(each(states[1])?);
        let better = if reduction == Reduction::Min { f64::min } else { f64::max };
        Ok(both.map(|(a, b)| better(a, b) / setting.unit).collect())
    };
    let (bottoms, tops) = (extremes(Reduction::Min)?, extremes(Reduction::Max)?);
    let margin = (4.0 - setting.epsilon.ln()) * setting.heat.temperature + setting.heat.blur;
    let full = tops.partition_point(|&top| top < setting.mu.min(tops[n - 1]) - margin);
    let empty = bottoms.partition_point(|&bottom| bottom <= setting.mu.max(bottoms[0]) + margin);
    let all = [[0..full, full..n], [full..empty, 0..n], [empty..n, 0..empty]];
    Ok(all.into_iter().filter(|[a, b]| !a.is_empty() && !b.is_empty()).collect())
}

/// The three numbers of a pair. With `d` the distance between the levels over the temperature, the occupations differ
/// by `f(lower)·(1 − f(upper))·(1 − e⁻ᵈ)`, in which nothing cancels or overflows.
fn weighing(negligible: f64) -> Result<Function<'static>> {
    Function::new(|[a, b, unit, mu, blur, temperature, share]| {
        let (height_a, height_b) = (height(a / unit, mu, blur), height(b / unit, mu, blur));
        let gap = blur.gt(0.0).select(height_a - height_b, (a - b) / unit);
        let both = occupation(height_a.min(height_b), temperature, share)
            * occupation(-height_a.max(height_b), temperature, 1.0 - share);
        // Products of smaller numbers would be subnormal, and slow.
        let both = both.lt(negligible).select(0.0, both);
        let change = -both * (-gap.abs() / temperature).exp_m1();
        let slope = (blur.gt(0.0) & both.gt(0.0)).select(f64::NAN, both / temperature);
        let is_level = (gap.abs() / temperature).lt(1e-20);
        [gap, gap.lt(0.0).select(change, -change), -is_level.select(slope, change / gap.abs())]
    })
}

impl<R: Real, W: Real> Pairs<R, W> {
    /// There may be none.
    pub fn new(
        call: &Call<'_>,
        setting: &Setting,
        states: [&States<R>; 2],
        operators: &[Temporary<R::Complex>],
    ) -> Result<Option<Self>> {
        let [points, n] = [0, 1].map(|axis| states[0].energies.view().shape()[axis]);
        let blocks = blocks(call, setting, states)?;
        let total = blocks.iter().map(|[a, b]| a.len() * b.len() * points).sum::<usize>();
        if total == 0 {
            return Ok(None);
        }
        // Blocks lie one after another, each as `(a, b, k)`, so that the longest axis is innermost.
        let places = blocks.iter().scan(0, |end, [a, b]| {
            let start = std::mem::replace(end, *end + a.len() * b.len() * points);
            Some((a.clone(), b.clone(), start..*end))
        });
        let mut elements = Vec::new();
        for stack in operators {
            let count = stack.view().shape()[0] / n;
            let applied = product(call, stack, &states[1].vectors)?;
            let applied = applied.view().reshape([points, n, count * n])?;
            let all = product(call, adjoint(states[0].vectors.view())?, applied)?;
            let all =
                all.view().reshape([points, n, count, n])?.swap_axes(0, 2)?.swap_axes(2, 3)?;
            let mut packed = Temporary::new(call, &[count, total])?;
            for (a, b, place) in places.clone() {
                let strides = [total, b.len() * points, points, 1].map(|stride| stride as isize);
                let shape = [count, a.len(), b.len(), points];
                let target = packed.view_mut().slice(1, place, 1)?.rearranged(&shape, &strides)?;
                call.transfer(all.clone().slice(1, a, 1)?.slice(2, b, 1)?, target)?;
            }
            elements.push(packed);
        }
        let by_band = |side: usize| {
            Temporary::<W>::copy_of(call, states[side].energies.view().swap_axes(0, 1)?)
        };
        let (levels, heat) = ([by_band(0)?, by_band(1)?], setting.heat);
        let function = weighing(if setting.epsilon == f64::EPSILON { 1e-200 } else { 1e-24 })?;
        let mut numbers =
            (0..3).map(|_| Temporary::new(call, &[total])).collect::<Result<Vec<_>>>()?;
        for (a, b, place) in places {
            let rows: View<'_, W> = levels[0].view().reshape([n, 1, points])?.slice(0, a, 1)?;
            let mut args = vec![rows.into(), levels[1].view().slice(0, b, 1)?.into()];
            args.extend(
                [setting.unit, setting.mu, heat.blur, heat.temperature, heat.share].map(number),
            );
            for (found, all) in planes(call, &function, &args)?.iter().zip(&mut numbers) {
                call.transfer(
                    found.view().flat(0..place.len())?,
                    all.view_mut().flat(place.clone())?,
                )?;
            }
        }
        Ok(Some(Self { elements, numbers }))
    }
}
