//! Builds a [`Profile`] from a function, by halving each piece until its series ends.

use std::f64::consts::PI;

use tercet_core::{Complex64, Error, ErrorKind, Result, host_zeros};

use super::profile::{Pieces, chebyshev};
use super::{Profile, invalid};

/// Samples on a piece. None is on an end, so a function may jump there.
const NODES: usize = 16;

/// A series has ended if this many terms at its end are negligible.
const TAIL: usize = 3;

/// Terms are dropped only below this share of the tolerance. A small change on top of a large constant
/// then survives, and it may add up over a long span.
const NEGLIGIBLE: f64 = 1.0 / 256.0;

/// The span also has this many evenly spaced samples, against a feature that slips between the nodes.
const PROBES: usize = 64;

/// A piece this much shorter than the span that still does not settle holds a kink or noise.
const SHORTEST: f64 = 1e-6;

const RTOL: f64 = 1e-12;

const MAX_BYTES: usize = 4 << 30;

/// Options of [`Profile::fit`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct FitOptions {
    rtol: Option<f64>,
    kinks: Vec<f64>,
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

    /// Where the function, or a low derivative of it, jumps. Pieces and steps end there.
    #[must_use]
    pub fn kinks(self, kinks: &[f64]) -> Self {
        Self { kinks: kinks.to_vec(), ..self }
    }
}

pub(super) fn largest(values: &[Complex64]) -> f64 {
    values.iter().fold(0.0, |most, value| value.l1_norm().max(most))
}

struct Fit<'a> {
    function: &'a mut dyn FnMut(f64, &mut [Complex64]) -> Result<()>,
    len: usize,
    span: [f64; 2],
    rtol: f64,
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
        if tail(NODES - TAIL) > self.rtol * self.scale / 2.0 {
            return Ok(None);
        }
        let is_enough = |&count: &usize| tail(count) <= NEGLIGIBLE * self.rtol * self.scale;
        rows.truncate((1..NODES).find(is_enough).unwrap_or(NODES) * len);
        let [first, last] = self.span;
        let probes =
            (0..PROBES).map(|at| first + (last - first) * (at as f64 + 0.5) / PROBES as f64);
        for z in probes.filter(|&z| low < z && z < high) {
            self.sample(z, &mut values)?;
            for (row, t) in rows.chunks(len).zip(chebyshev((z - middle) / half)) {
                values.iter_mut().zip(row).for_each(|(value, term)| *value -= t * term);
            }
            if largest(&values) > self.rtol * self.scale {
                return Ok(None);
            }
        }
        Ok(Some(rows))
    }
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
        let mut fit = Fit { function: &mut function, len, span, rtol, scale: 0.0 };
        // A first look gives the scale, so that a faint first piece is not held to its own.
        let mut values = host_zeros(len)?;
        for eighths in [1.0, 3.0, 5.0, 7.0] {
            fit.sample(first + (last - first) * eighths / 8.0, &mut values)?;
        }
        let mut waiting: Vec<_> = [last].into_iter().chain(kinks.iter().rev().copied()).collect();
        let mut pieces = Pieces { ends: vec![first], starts: vec![0], kinks, coefficients: vec![] };
        while let Some(&high) = waiting.last() {
            let low = pieces.ends[pieces.ends.len() - 1];
            if let Some(rows) = fit.series([low, high])? {
                let bytes = size_of_val(&pieces.coefficients[..]) + size_of_val(&rows[..]);
                if bytes > MAX_BYTES {
                    let message = format!(
                        "propagate: a table along z takes {bytes} bytes by z = {high}, and the limit is {MAX_BYTES}. Raise its rtol, or use fewer points."
                    );
                    return Err(Error::new(ErrorKind::Refused, message));
                }
                pieces.coefficients.extend(rows);
                pieces.starts.push(pieces.coefficients.len() / len);
                pieces.ends.extend(waiting.pop());
            } else if high - low > SHORTEST * (last - first) && low < (low + high) / 2.0 {
                waiting.push((low + high) / 2.0);
            } else {
                return Err(invalid(format!(
                    "a function of z is not smooth between z = {low:.7e} and {high:.7e}. Declare a kink there, or raise the table's rtol if it is noisy"
                )));
            }
        }
        Self::from_pieces(pieces)
    }
}
