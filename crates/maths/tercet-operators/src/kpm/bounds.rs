//! An interval that holds the spectrum.
//!
//! Gershgorin's discs are certain, and tight for most lattices. Where signs cancel or a few rows are
//! long they can be many times too wide, which wastes as many moments, and Lanczos narrows them.
//! Both run on the host in plain arithmetic, so every backend and shard finds the same bits.

use tercet_core::{Call, Complex64, Real, Result, Scalar, host_zeros};

use super::hermitian::{Hermitian, ROWS_BETWEEN_POLLS};
use super::invalid;
use crate::lanczos::{ends, safe_steps, widened};
use crate::sparse::{Stored, entry};

/// The share by which the interval is widened, to keep the spectrum off the poles at its ends.
const PADDING: f64 = 0.01;

/// Lanczos runs where the discs reach this much further than the longest row, which the spectrum
/// certainly does. A cubic lattice, whose discs are exact, has √6.
const LOOSE: f64 = 2.6;

/// It also runs where it costs next to nothing.
const CHEAP_ENTRIES: usize = 50_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Bounds {
    pub low: f64,
    pub high: f64,
}

impl Bounds {
    pub fn new((low, high): (f64, f64)) -> Result<Self> {
        if !(low < high && (high - low).is_normal()) {
            return Err(invalid(format!(
                "the bounds must be finite and ascending, not ({low:?}, {high:?})"
            )));
        }
        Ok(Self { low, high })
    }

    pub fn centre(self) -> f64 {
        self.low / 2.0 + self.high / 2.0
    }

    pub fn radius(self) -> f64 {
        (self.high - self.low) / 2.0
    }

    /// The given bounds, or else the matrix's own.
    pub fn choose<R: Real>(
        call: &Call<'_>,
        matrix: &Stored<R>,
        given: Option<(f64, f64)>,
    ) -> Result<Self> {
        match given {
            Some(given) => Self::new(given),
            None => {
                Ok(*matrix.derived.get((), || Self::find(call, &*Hermitian::of(call, matrix)?))?)
            }
        }
    }

    fn find<R: Real>(call: &Call<'_>, h: &Hermitian<R>) -> Result<Self> {
        let mut bounds = discs(h);
        let (centre, radius) = (bounds.centre(), bounds.radius());
        if !radius.is_finite() {
            return Err(invalid("the sums of the matrix's rows overflow. Change its units"));
        }
        let is_cheap = h.pattern.indices().len() + h.diagonal.len() <= CHEAP_ENTRIES;
        if radius.is_normal() && (is_cheap || longest_row(h, bounds) * LOOSE < 1.0) {
            let [low, high] = widened(match h.parts {
                1 => lanczos::<R, f64>(call, h, bounds)?,
                _ => lanczos::<R, Complex64>(call, h, bounds)?,
            });
            bounds.low = bounds.low.max(centre + radius * low);
            bounds.high = bounds.high.min(centre + radius * high);
        }
        Self::around([bounds.low, bounds.high], f64::EPSILON)
    }

    /// A little more than an interval whose ends are known to `epsilon`.
    pub fn around([low, high]: [f64; 2], epsilon: f64) -> Result<Self> {
        let (bounds, centre) = (Self { low, high }, low / 2.0 + high / 2.0);
        let padding = match bounds.radius() {
            // A multiple of the identity has no width of its own.
            0.0 if centre == 0.0 => 1.0,
            radius if radius <= 8.0 * epsilon * centre.abs() => centre.abs() / 4.0,
            radius => PADDING * radius + 4.0 * epsilon * centre.abs(),
        };
        Self::new((bounds.low - padding, bounds.high + padding))
    }
}

/// `|z|`, with no overflow, and with no call to a library whose rounding may differ between machines.
fn modulus(z: Complex64) -> f64 {
    match (z.im == 0.0, z.norm_sqr()) {
        (true, _) => z.re.abs(),
        (_, square) if square.is_normal() => square.sqrt(),
        _ => z.re.abs() + z.im.abs(),
    }
}

fn discs<R: Real>(h: &Hermitian<R>) -> Bounds {
    let mut bounds = Bounds { low: f64::INFINITY, high: f64::NEG_INFINITY };
    for (row, centre) in h.diagonal.iter().enumerate() {
        let radius: f64 = h.pattern.row(row).map(|at| modulus(entry(&h.values, h.parts, at))).sum();
        bounds.low = bounds.low.min(centre.widen() - radius);
        bounds.high = bounds.high.max(centre.widen() + radius);
    }
    bounds
}

/// The largest 2-norm of a row, once `bounds` are mapped onto [−1, 1].
fn longest_row<R: Real>(h: &Hermitian<R>, bounds: Bounds) -> f64 {
    let (centre, scale) = (bounds.centre(), 1.0 / bounds.radius());
    let square = |(row, own): (usize, &R)| {
        let others =
            h.pattern.row(row).map(|at| (entry(&h.values, h.parts, at) * scale).norm_sqr());
        others.sum::<f64>() + ((own.widen() - centre) * scale).powi(2)
    };
    h.diagonal.iter().enumerate().map(square).fold(0.0, f64::max).sqrt()
}

/// Numbers spread evenly over (−1, 1), from SplitMix64's mixing of `index`.
fn scattered(index: usize) -> f64 {
    let mixed = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    (mixed ^ (mixed >> 31)) as i64 as f64 / i64::MAX as f64
}

/// The extreme Ritz values, once `bounds` are mapped onto [−1, 1].
fn lanczos<R: Real, T: Scalar<Real = f64>>(
    call: &Call<'_>,
    h: &Hermitian<R>,
    bounds: Bounds,
) -> Result<[f64; 2]> {
    let (n, centre, scale) = (h.diagonal.len(), bounds.centre(), 1.0 / bounds.radius());
    let (mut current, mut other) = (host_zeros::<T>(n)?, host_zeros::<T>(n)?);
    for (i, x) in current.iter_mut().enumerate() {
        *x = T::from_parts(scattered(2 * i), scattered(2 * i + 1));
    }
    let mut beta = current.iter().map(|x| x.abs_squared()).sum::<f64>().sqrt();
    let mut tridiagonal = Vec::new();
    for step in 0..safe_steps(n) {
        current.iter_mut().for_each(|x| *x = x.times(1.0 / beta));
        let mut alpha = 0.0;
        for i in 0..n {
            if i.is_multiple_of(ROWS_BETWEEN_POLLS) {
                call.poll()?;
            }
            let mut sum = current[i].times(h.diagonal[i].widen() - centre);
            for at in h.pattern.row(i) {
                let value: T = entry(&h.values, T::DTYPE.parts(), at).convert();
                sum += value * current[h.pattern.indices()[at] as usize];
            }
            other[i] = sum.times(scale) - other[i].times(beta);
            alpha += (current[i].conjugate() * other[i]).real();
        }
        tridiagonal.push([alpha, if step == 0 { 0.0 } else { beta }]);
        other.iter_mut().zip(&current).for_each(|(next, x)| *next -= x.times(alpha));
        beta = other.iter().map(|x| x.abs_squared()).sum::<f64>().sqrt();
        if beta < 1e-13 {
            break;
        }
        std::mem::swap(&mut current, &mut other);
    }
    Ok(ends(&tridiagonal, 2.0))
}
