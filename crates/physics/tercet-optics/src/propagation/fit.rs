//! Builds a [`Profile`] from a function, by halving each piece until its series ends.

use std::borrow::Cow;
use std::collections::HashMap;
use std::f64::consts::PI;

use tercet_core::{Complex64, Error, ErrorKind, Result, host_zeros, setters};

use super::profile::{Pieces, chebyshev};
use super::{Profile, invalid};

/// Samples on a piece. None is on an end, so a function may jump there.
const NODES: usize = 16;

/// A series has ended if this many terms at its end are negligible.
const TAIL: usize = 3;

/// Terms are dropped only below this share of the tolerance. A small change on top of a large constant
/// then survives, and it may add up over a long span.
const NEGLIGIBLE: f64 = 1.0 / 256.0;

/// The span also has evenly spaced samples, against a feature that slips between the nodes. There are as many as
/// hold `PROBED_VALUES` in all, within these limits.
const PROBES: [usize; 2] = [64, 4096];
const PROBED_VALUES: usize = 1 << 22;

/// A piece is checked this share of the span inside its ends, where no node is.
const MARGIN: f64 = 1e-13;

/// A sample of a steep function may err as much as this many roundings of z would make it.
const ROUNDINGS: f64 = 16.0;

/// A piece this much shorter than the span that still does not settle holds a kink or noise.
const SHORTEST: f64 = 1e-7;

/// More kinks than this that were not declared are taken for noise.
const MAX_FOUND: usize = 1024;

const RTOL: f64 = 1e-12;

const MAX_BYTES: usize = 4 << 30;

/// Options of [`Profile::fit`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct FitOptions {
    rtol: Option<f64>,
    kinks: Vec<f64>,
    /// Where pieces end although the function is smooth.
    cuts: Vec<f64>,
    probes: Option<usize>,
}

impl FitOptions {
    setters! {
        /// The largest error, as a share of the largest value: by default 10⁻¹².
        rtol: f64,
    }

    /// With some more kinks.
    #[doc(hidden)]
    pub fn and_kinks(&self, kinks: &[f64]) -> Self {
        self.clone().kinks(&[&self.kinks, kinks].concat())
    }

    /// With what a close look at a few values of a function finds, so that its whole table misses no feature that
    /// `probes` even samples would see. That table then takes only few such samples of its own.
    #[doc(hidden)]
    pub fn scouting(
        &self,
        span: [f64; 2],
        probes: usize,
        sample: impl Fn(f64) -> Result<Vec<f64>>,
    ) -> Result<Self> {
        let places = (0..probes).map(|at| probe(span, at, probes));
        let seen = places.map(|z| Ok((z.to_bits(), sample(z)?)));
        let seen = seen.collect::<Result<HashMap<_, _>>>()?;
        let first = &seen[&probe(span, 0, probes).to_bits()];
        let fill = |z: f64, values: &mut [Complex64]| {
            let own = seen.get(&z.to_bits()).map(Cow::Borrowed);
            let own = own.map_or_else(|| sample(z).map(Cow::Owned), Ok)?;
            values.iter_mut().zip(own.iter()).for_each(|(to, &from)| *to = from.into());
            Ok(())
        };
        let options = Self { probes: Some(probes), cuts: Vec::new(), ..self.clone() };
        let found = Profile::fit(first.len(), span, fill, &options)?;
        let Pieces { ends, kinks, .. } = found.pieces();
        let cuts = [&self.cuts[..], ends].concat();
        Ok(Self { cuts, probes: Some(PROBES[0]), ..self.and_kinks(kinks) })
    }

    /// For functions that have been scouted, or are known to be smooth between the kinks.
    #[doc(hidden)]
    pub fn scouted(&self) -> Self {
        Self { probes: Some(PROBES[0]), ..self.clone() }
    }

    /// Where the function, or a low derivative of it, jumps. Pieces and steps end there. Jumps and corners that
    /// are not declared are searched for.
    #[must_use]
    pub fn kinks(self, kinks: &[f64]) -> Self {
        Self { kinks: kinks.to_vec(), ..self }
    }
}

fn probe([first, last]: [f64; 2], at: usize, count: usize) -> f64 {
    first + (last - first) * (at as f64 + 0.5) / count as f64
}

pub(super) fn largest(values: &[Complex64]) -> f64 {
    values.iter().fold(0.0, |most, value| value.l1_norm().max(most))
}

struct Fit<'a> {
    function: &'a mut dyn FnMut(f64, &mut [Complex64]) -> Result<()>,
    len: usize,
    span: [f64; 2],
    rtol: f64,
    probes: usize,
    /// The largest value so far.
    scale: f64,
}

impl Fit<'_> {
    fn sample(&mut self, z: f64, values: &mut [Complex64]) -> Result<()> {
        (self.function)(z, values)?;
        if !values.iter().all(|value| value.is_finite()) {
            return Err(invalid(format!("a function of z is not finite at z = {z}")));
        }
        self.scale = self.scale.max(largest(values));
        Ok(())
    }

    /// The rows of a piece, if it is short enough.
    fn series(&mut self, [low, high]: [f64; 2]) -> Result<Option<Vec<Complex64>>> {
        let (len, middle, half) = (self.len, low / 2.0 + high / 2.0, (high - low) / 2.0);
        let (mut rows, mut values) = (host_zeros::<Complex64>(NODES * len)?, host_zeros(len)?);
        let mut base = Vec::new();
        for node in 0..NODES {
            let x = (PI * (node as f64 + 0.5) / NODES as f64).cos();
            self.sample(middle + half * x, &mut values)?;
            // Only the change from the first sample is transformed, so that a constant stays exact.
            if node == 0 {
                base.clone_from(&values);
            }
            for (m, (row, t)) in rows.chunks_mut(len).zip(chebyshev(x)).enumerate() {
                let weight = t * if m == 0 { 1.0 } else { 2.0 } / NODES as f64;
                for ((sum, value), base) in row.iter_mut().zip(&values).zip(&base) {
                    *sum += weight * (value - base);
                }
            }
        }
        rows.iter_mut().zip(base).for_each(|(mean, base)| *mean += base);
        let sizes: Vec<_> = rows.chunks(len).map(largest).collect();
        let tail = |count: usize| sizes[count..].iter().sum::<f64>();
        // Far along the span, the rounding of z itself shows in a steep function.
        let rounding = ROUNDINGS * f64::EPSILON * middle.abs() * tail(1) / half;
        let allowed = self.rtol * self.scale + rounding;
        if tail(NODES - TAIL) > allowed / 2.0 {
            return Ok(None);
        }
        let is_enough = |&count: &usize| tail(count) <= NEGLIGIBLE * self.rtol * self.scale;
        rows.truncate((1..NODES).find(is_enough).unwrap_or(NODES) * len);
        let (span @ [first, last], count) = (self.span, self.probes);
        let number = |z: f64| ((z - first) / (last - first) * count as f64) as usize;
        let probes = (number(low)..count.min(number(high) + 1)).map(|at| probe(span, at, count));
        let margin = MARGIN * (last - first).max(first.abs()).max(last.abs());
        let places = [low + margin, high - margin].into_iter().chain(probes);
        for z in places.filter(|&z| low + margin <= z && z <= high - margin) {
            self.sample(z, &mut values)?;
            for (row, t) in rows.chunks(len).zip(chebyshev((z - middle) / half)) {
                values.iter_mut().zip(row).for_each(|(value, term)| *value -= t * term);
            }
            if largest(&values) > allowed {
                return Ok(None);
            }
        }
        Ok(Some(rows))
    }

    /// Closes in on a jump or a corner, by keeping whichever of three overlapping halves is least like a cubic.
    fn locate(&mut self, [mut low, mut high]: [f64; 2]) -> Result<f64> {
        let mut samples = vec![host_zeros::<Complex64>(self.len)?; 9];
        for _ in 0..f64::MANTISSA_DIGITS {
            let places: [f64; 9] = std::array::from_fn(|at| low + (high - low) * at as f64 / 8.0);
            if !places.is_sorted_by(|a, b| a < b) {
                break;
            }
            places.iter().zip(&mut samples).try_for_each(|(&z, own)| self.sample(z, own))?;
            let roughness = |first: usize| {
                let terms = samples[first..].iter().zip([1.0, -4.0, 6.0, -4.0, 1.0]);
                let difference = |entry: usize| {
                    terms.clone().map(|(own, weight)| weight * own[entry]).sum::<Complex64>()
                };
                (0..self.len).fold(0.0, |most, entry| difference(entry).l1_norm().max(most))
            };
            let half = [0, 4, 2].into_iter().max_by(|&a, &b| roughness(a).total_cmp(&roughness(b)));
            let half = half.unwrap_or(2);
            (low, high) = (places[half], places[half + 4]);
        }
        Ok(low / 2.0 + high / 2.0)
    }

    /// Appends the pieces up to `end`. Returns a kink that it has found on the way instead, if there is one.
    fn extend(&mut self, pieces: &mut Pieces, end: f64, cuts: &[f64]) -> Result<Option<f64>> {
        let (start, shortest) = (last_of(&pieces.ends), SHORTEST * (self.span[1] - self.span[0]));
        let inner = cuts.iter().rev().filter(|&&z| start + shortest < z && z < end - shortest);
        let mut waiting: Vec<_> = [end].into_iter().chain(inner.copied()).collect();
        while let Some(&high) = waiting.last() {
            let low = last_of(&pieces.ends);
            if let Some(rows) = self.series([low, high])? {
                let bytes = size_of_val(&pieces.coefficients[..]) + size_of_val(&rows[..]);
                if bytes > MAX_BYTES {
                    let message = format!(
                        "propagate: a table along z takes {bytes} bytes by z = {high}, and the limit is {MAX_BYTES}. Raise its rtol, or use fewer points."
                    );
                    return Err(Error::new(ErrorKind::Refused, message));
                }
                pieces.coefficients.extend(rows);
                pieces.starts.push(pieces.coefficients.len() / self.len);
                pieces.ends.extend(waiting.pop());
            } else if high - low > shortest && low < (low + high) / 2.0 {
                waiting.push((low + high) / 2.0);
            } else {
                let kink = self.locate([low, high])?;
                let is_new = start + shortest < kink && kink < end - shortest;
                return if is_new { Ok(Some(kink)) } else { Err(rough(low, high)) };
            }
        }
        Ok(None)
    }
}

fn last_of<T: Copy>(list: &[T]) -> T {
    list[list.len() - 1]
}

fn rough(low: f64, high: f64) -> Error {
    invalid(format!(
        "a function of z is not smooth between z = {low:.7e} and {high:.7e}. Declare its kinks there, or raise the table's rtol if it is noisy"
    ))
}

impl Profile {
    /// Tabulates `function(z, values)`, which fills in `len` values, over a span of z.
    ///
    /// A table of more than 4 GiB is refused.
    pub fn fit(
        len: usize,
        span: [f64; 2],
        mut function: impl FnMut(f64, &mut [Complex64]) -> Result<()>,
        options: &FitOptions,
    ) -> Result<Self> {
        let ([first, last], rtol) = (span, options.rtol.unwrap_or(RTOL));
        if !(first < last && (last - first).is_finite()) || len == 0 || len > MAX_BYTES / 16 {
            return Err(invalid(format!(
                "a table needs a finite, ascending span and from 1 to 2²⁸ values, not {span:?} and {len}"
            )));
        } else if !(64.0 * f64::EPSILON..1.0).contains(&rtol) {
            return Err(invalid(format!("a table's rtol must be from 1.5e-14 to 1, not {rtol:e}")));
        } else if let Some(kink) = options.kinks.iter().find(|kink| !kink.is_finite()) {
            return Err(invalid(format!("a kink must be finite, not {kink}")));
        }
        let mut kinks: Vec<_> =
            options.kinks.iter().copied().filter(|&z| first < z && z < last).collect();
        kinks.sort_by(f64::total_cmp);
        kinks.dedup();
        let mut cuts = options.cuts.clone();
        cuts.sort_by(f64::total_cmp);
        cuts.dedup();
        let probes = options.probes.unwrap_or((PROBED_VALUES / len).clamp(PROBES[0], PROBES[1]));
        let mut fit = Fit { function: &mut function, len, span, rtol, probes, scale: 0.0 };
        // A first look gives the scale, so that a faint first piece is not held to its own.
        let mut values = host_zeros(len)?;
        let looks = if probes > PROBES[0] { probes } else { 4 };
        let middles = cuts.windows(2).map(|ends| ends[0] / 2.0 + ends[1] / 2.0);
        for z in (0..looks).map(|at| probe(span, at, looks)).chain(middles) {
            fit.sample(z, &mut values)?;
        }
        let most = kinks.len() + MAX_FOUND;
        let mut waiting: Vec<_> = [last].into_iter().chain(kinks.iter().rev().copied()).collect();
        let mut pieces = Pieces { ends: vec![first], starts: vec![0], kinks, coefficients: vec![] };
        while let Some(&end) = waiting.last() {
            let done = pieces.ends.len();
            let Some(kink) = fit.extend(&mut pieces, end, &cuts)? else {
                waiting.pop();
                continue;
            };
            if pieces.kinks.len() >= most {
                return Err(rough(first, kink));
            }
            // The pieces that closed in on it give way to few.
            pieces.ends.truncate(done);
            pieces.starts.truncate(done);
            pieces.coefficients.truncate(last_of(&pieces.starts) * len);
            pieces.kinks.insert(pieces.kinks.partition_point(|&z| z < kink), kink);
            waiting.push(kink);
        }
        Self::from_pieces(pieces)
    }
}
