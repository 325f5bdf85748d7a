//! The Berry curvature of the filled states, at many Fermi levels.
//!
//! Two bands that nearly touch have huge curvatures of opposite sign, whose sum would be lost in rounding. So it forms the
//! curvature `Cⱼ` of the bands up to `j` from the pairs across that gap alone, and weighs it by `f(eⱼ) − f(eⱼ₊₁)`.

use std::f64::consts::TAU;

use tercet_arrays::arrays::{reduce_within, scan_within};
use tercet_arrays::batch::Arg;
use tercet_arrays::temporary::{Temporary, clear};
use tercet_core::contracts::Reduction;
use tercet_core::{Array, Call, Context, Error, Real, Result, Scalar, View, host_zeros, setters};
use tercet_linalg::stack::{fetch, mapped, product, transposed};
use tercet_program::{ComplexExpr, Function};

use super::elements::{EQUAL_ON_A_MESH, Elements, Pair, Setting, apply_by_rows};
use crate::tb::Model;
use crate::tb::mesh::Mesh;
use crate::tb::series::{Piece, cut};
use crate::tb::terms::{Term, dot};

pub(super) const KERNEL: &str = "hall_conductivity";

/// The weights that are formed at once on the host, which then stay in its cache.
const WEIGHTS_AT_ONCE: usize = 1 << 15;

/// A band reaches this share of its range in a box beyond what the nodes see. A temperature above that smooths its edge.
const BEYOND_THE_NODES: f64 = 0.12;

/// No part of the zone truly holds more quanta than this for each band.
const MAX_QUANTA: f64 = 2.0;

/// Options of [`Model::hall_conductivity`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct HallOptions {
    temperature: Option<f64>,
}

impl HallOptions {
    setters! {
        /// In units of energy: by default 0.
        temperature: f64,
    }
}

impl Model {
    /// The intrinsic Hall conductivity `(σ_yz, σ_zx, σ_xy)` at each Fermi level, as `(mu.len(), 3)` on the host.
    ///
    /// With lengths in ångströms it is in S/m, or in S for a model with two dimensions. The sum runs over the Γ-centred
    /// mesh in the precision `R`, and its memory does not grow with that. It needs the lattice, and the orbitals'
    /// positions unless every Fermi level lies in a gap.
    pub fn hall_conductivity<R: Real>(
        &self,
        device: &Context,
        mu: &[f64],
        mesh: &[usize],
        options: &HallOptions,
    ) -> Result<Array<R>> {
        let mesh = Mesh::new(KERNEL, self, mesh, true)?;
        let call = Call::begin(device, KERNEL, R::Complex::DTYPE, mesh.points())?;
        let hall = Hall::<R>::new(&call, self, (mu, options.temperature.unwrap_or(0.0)), 3)?;
        let (mut total, mut seen) = (host_zeros::<f64>(3 * mu.len())?, hall.nothing_seen());
        let work = |call: &Call<'_>, piece| hall.sums(call, piece, None);
        let mut largest = 0.0_f64;
        mesh.visit(&call, &hall.setting.series, &work, &mut |part: Sums| {
            largest = part.values.iter().fold(largest, |most, own| most.max(own.abs()));
            total.iter_mut().zip(&part.values).for_each(|(sum, own)| *sum += own);
            hall.check_gaps(&mut seen, &part.ranges)
        })?;
        let quanta = largest / mesh.points() as f64 / hall.quantum();
        if quanta > MAX_QUANTA * self.orbitals() as f64 {
            tracing::warn!(
                "{KERNEL}: a few k-points add {quanta:.0} e²/h, so the mesh does not resolve a narrow gap. Give rtol in its place."
            );
        }
        call.finish();
        hall.conductivity(&total, mesh.points() as f64)
    }
}

pub(super) struct Hall<'a, R> {
    pub setting: Setting<'a, R>,
    mu: Vec<f64>,
    /// The components of the curvature, and perhaps the trace of the quantum metric after them.
    parts: usize,
    of_a_pair: Function<'static>,
    across: Function<'static>,
    weight: Function<'static>,
    product: Function<'static>,
}

pub(super) struct Sums {
    /// `(boxes, mu, parts)`
    pub values: Vec<f64>,
    pub ranges: Vec<[f64; 2]>,
    /// For each box of a rule, whether a sharp Fermi surface may cut it.
    pub are_cut: Vec<bool>,
}

fn of_a_pair(Pair { d, a, is_apart, .. }: Pair, parts: usize) -> Vec<tercet_program::Expr> {
    let inner = |x: ComplexExpr, y: ComplexExpr| x * y.conj();
    let curvature = |axis: usize| {
        let (x, y) = ((axis + 1) % 3, (axis + 2) % 3);
        (inner(d[y], a[x]).re - inner(d[x], a[y]).re - inner(d[x], d[y]).im) * is_apart * 2.0
    };
    let metric = d[0].norm_sqr() + d[1].norm_sqr() + d[2].norm_sqr();
    (0..3).map(curvature).chain([metric]).take(parts).collect()
}

impl<'a, R: Real> Hall<'a, R> {
    pub fn new(
        call: &Call<'_>,
        model: &'a Model,
        (mu, temperature): (&[f64], f64),
        parts: usize,
    ) -> Result<Self> {
        if model.dimensions() < 2 {
            return Err(Error::invalid(format!(
                "{KERNEL}: the model needs two or three dimensions."
            )));
        }
        let checked = mu.iter().copied().find(|mu| !mu.is_finite()).unwrap_or(0.0);
        // A sum that watches the metric resolves any gap.
        let equal = if parts == 3 { EQUAL_ON_A_MESH } else { 0.0 };
        let setting = Setting::new(call, model, (checked.into(), temperature), (true, equal))?;
        Ok(Self {
            mu: mu.iter().map(|&mu| setting.scaled(mu)).collect(),
            parts,
            of_a_pair: setting.of_a_pair(0, |pair, _| of_a_pair(pair, parts))?,
            across: Function::new(|[sum, upper, last]| upper.gt(last).select(sum, 0.0))?,
            weight: Function::new(|inputs| setting.difference(inputs))?,
            product: Function::new(|[a, b]| a * b)?,
            setting,
        })
    }

    /// From sums of the curvature over so many points.
    pub fn conductivity(&self, sums: &[f64], points: f64) -> Result<Array<R>> {
        let values = sums.iter().map(|sum| R::of(0.0 - self.setting.unit * (sum / points)));
        Array::from_vec(values.collect(), [self.mu.len(), 3])
    }

    /// The mean curvature of a Chern number of 1, on the smallest face of the cell.
    pub fn quantum(&self) -> f64 {
        let terms = &self.setting.terms;
        let scaled: Vec<_> =
            terms.vectors.iter().map(|own| own.map(|x| x / terms.length)).collect();
        let faces = scaled.iter().zip(scaled.iter().cycle().skip(1));
        let areas = faces.map(|(&a, &b)| (dot(a, a) * dot(b, b) - dot(a, b).powi(2)).sqrt());
        areas.fold(f64::INFINITY, f64::min) / TAU
    }

    pub fn nothing_seen(&self) -> Vec<[f64; 2]> {
        vec![[f64::INFINITY, f64::NEG_INFINITY]; self.setting.terms.model.orbitals()]
    }

    /// Widens the bands that have been seen. Only a band that is partly filled needs the orbitals' positions.
    pub fn check_gaps(&self, seen: &mut [[f64; 2]], ranges: &[[f64; 2]]) -> Result<()> {
        let (model, heat) = (self.setting.terms.model, self.setting.heat);
        let Err(error) = model.needed_positions(KERNEL) else { return Ok(()) };
        // The occupations at this distance differ from 0 or 1 by 10⁻⁸.
        let margin = 18.5 * heat.temperature + heat.blur;
        for (band, own) in seen.iter_mut().zip(ranges) {
            *band = [band[0].min(own[0]), band[1].max(own[1])];
            if self.mu.iter().any(|mu| (band[0] - margin..=band[1] + margin).contains(mu)) {
                return Err(error);
            }
        }
        Ok(())
    }

    /// `Cⱼ` as `(parts, j, points)`, for `j` from `first` to below `end`.
    fn below_gaps(
        &self,
        call: &Call<'_>,
        elements: &Elements<'_, R>,
        [first, end]: [usize; 2],
    ) -> Result<Temporary<R>> {
        let (n, points, quiet) = (elements.ranges.len(), elements.points(), call.quiet());
        // There is a row for each upper band, and then one for the lower band's own part.
        let (rows, row) = (n - first, end * points);
        let mut pairs = Temporary::<R>::new(call, &[self.parts * rows, end, points])?;
        if rows > 1 {
            let (args, shape) =
                (elements.pair_args(0..end, first + 1..n)?, [rows - 1, 1, end, points]);
            apply_by_rows(call, (&self.of_a_pair, &args), shape, &mut pairs)?;
        }
        for part in 0..self.parts {
            let last = ((part + 1) * rows - 1) * row;
            let own = pairs.view_mut().flat(last..last + row)?.reshape([end, points])?;
            match elements.diagonal(Term::Curl(part), end)? {
                Some(diagonal) => call.transfer(diagonal, own),
                None => clear(call, own),
            }?;
        }
        let mut sums = Temporary::<R>::new(call, pairs.view().shape())?;
        scan_within(&quiet, pairs.view(), sums.view_mut())?;
        drop(pairs);

        let numbers: Vec<R> = (0..=rows).map(|own| R::of(own as f64)).collect();
        let numbers = Temporary::<R>::copy_of(call, View::from_slice(&numbers, [rows + 1, 1])?)?;
        let args: [Arg<'_, R>; 3] = [
            sums.view().reshape([self.parts, rows, end, points])?.slice(2, first..end, 1)?.into(),
            numbers.view().slice(0, 1..rows + 1, 1)?.reshape([rows, 1, 1])?.into(),
            numbers.view().slice(0, 0..end - first, 1)?.into(),
        ];
        let (kept, len) = (mapped::<R>(call, &self.across, &args)?, (end - first) * points);
        let mut found = Temporary::new(call, &[self.parts, 1, len])?;
        let kept = kept.view().reshape([self.parts, rows, len])?;
        reduce_within(&quiet, Reduction::Sum, kept, found.view_mut()).map(|()| found)
    }

    fn cut_boxes(
        &self,
        call: &Call<'_>,
        elements: &Elements<'_, R>,
        boxes: usize,
    ) -> Result<Vec<bool>> {
        let (n, len, mut are_cut) =
            (elements.ranges.len(), elements.points() / boxes, vec![false; boxes]);
        let levels = fetch::<R>(call, elements.levels.view().slice(0, 0..n, 1)?)?;
        for (at, own) in levels.chunks(len).enumerate() {
            let widened =
                |[low, high]: [f64; 2], own: &R| [low.min(own.widen()), high.max(own.widen())];
            let [low, high] = own.iter().fold([f64::MAX, f64::MIN], widened);
            let margin = BEYOND_THE_NODES * (high - low);
            are_cut[at % boxes] |= margin > self.setting.heat.temperature
                && self.mu.iter().any(|mu| (low - margin..high + margin).contains(mu));
        }
        Ok(are_cut)
    }

    /// The sums over a piece, or over each box of it by a rule with these weights.
    pub fn sums(&self, call: &Call<'_>, piece: Piece<R>, rule: Option<&[f64]>) -> Result<Sums> {
        let elements = Elements::new(call, &self.setting, piece)?;
        let (points, parts, count) = (elements.points(), self.parts, self.mu.len());
        let len = rule.map_or(points, <[f64]>::len);
        let (boxes, mut values) = (points / len, host_zeros::<f64>(points / len * count * parts)?);
        let ends = self.mu.iter().fold([f64::MAX, f64::MIN], |[a, b], &mu| [a.min(mu), b.max(mu)]);
        let open = elements.open_bands(ends);
        let (first, end) = (open.start.saturating_sub(1), open.end);
        let are_cut = rule.map_or(Ok(Vec::new()), |_| self.cut_boxes(call, &elements, boxes))?;
        if first >= end {
            return Ok(Sums { values, ranges: elements.ranges, are_cut });
        }

        let (gaps, found) = (end - first, self.below_gaps(call, &elements, [first, end])?);
        let by_box = |array: View<'_, R>, rows: usize| {
            let own = array.reshape([rows, gaps, boxes, len])?.swap_axes(0, 2)?.swap_axes(1, 2)?;
            Temporary::<R>::copy_of(call, own)
        };
        let mut curvature = by_box(found.view(), parts)?;
        if let Some(rule) = rule {
            let rule = Temporary::<R>::copy_of(call, View::from_slice(rule, [len])?)?;
            curvature =
                mapped(call, &self.product, &[curvature.view().into(), rule.view().into()])?;
        }
        let curvature = transposed(curvature.view().reshape([boxes, parts, gaps * len])?)?;
        let [lower, upper] = [first, first + 1]
            .map(|from| by_box(elements.levels.view().slice(0, from..from + gaps, 1)?, 1));
        let levels = [lower?, upper?];
        let at_once = call.place().map_or(WEIGHTS_AT_ONCE, |_| call.backend().chunk_members(16));
        for some in cut(count, at_once / (gaps * points)) {
            let mu = View::from_slice(&self.mu[some.clone()], [some.len(), 1])?;
            let mu = Temporary::<R>::copy_of(call, mu)?;
            let levels = levels.iter().map(|own| own.view().reshape([boxes, 1, gaps * len]));
            let mut args = levels.map(|own| own.map(Arg::from)).collect::<Result<Vec<_>>>()?;
            args.extend([mu.view().into()].into_iter().chain(self.setting.heat_args()));
            let sums = product(call, &mapped::<R>(call, &self.weight, &args)?, curvature.clone())?;
            let sums = fetch::<R>(call, sums.view())?;
            for (all, own) in values.chunks_mut(count * parts).zip(sums.chunks(some.len() * parts))
            {
                all[some.start * parts..]
                    .iter_mut()
                    .zip(own)
                    .for_each(|(slot, sum)| *slot = sum.widen());
            }
        }
        Ok(Sums { values, ranges: elements.ranges, are_cut })
    }
}
