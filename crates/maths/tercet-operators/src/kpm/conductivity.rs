//! The Kubo–Bastin conductivity, from the moments `μₘₙ = Tr vₐTₘv_bTₙ` (García, Covaci and Rappoport, Phys. Rev. Lett. 114,
//! 116602).
//!
//! With the energy `cos θ`, it is the integral over the filled energies of `Re Σ μₘₙ(cos θ + im sin θ)e^{−imθ}cos nθ / sin³θ`.
//! That sum is a Fourier series, so each block of moments is added to its terms and dropped.
//!
//! The exact moments are Hermitian, and real along one axis. Those of a random vector are made so: the rest has no trace, but
//! meets the poles of all filled states, and would be most of the noise.

use std::f64::consts::PI;
use std::ops::Range;

use tercet_arrays::temporary::Temporary;
use tercet_core::{
    Array, Call, Complex64, Context, Error, Result, Scalar, View, ViewMut, host_zeros, setters,
};
use tercet_linalg::fused::{Step, Term, pass};
use tercet_linalg::stack::{adjoint, fetch, product};

use super::Kernel;
use super::bounds::Bounds;
use super::geometry::{Geometry, conductance_unit};
use super::start::signs;
use super::sum::Estimate;
use crate::sparse::{Host, Matrix, Stored};

const KERNEL: &str = "conductivity";

/// The series has poles at the ends of its interval, which is therefore this much wider than the spectrum.
const WIDENING: f64 = 1.05;

const MOMENTS: Range<usize> = 16..(1 << 15) + 1;
const MAX_VECTORS: usize = 1 << 16;

/// The vectors of the left recurrence that are kept at once take this much memory. Each such set needs the whole right one.
const KEPT_BYTES: usize = 512 << 20;
const RIGHT_VECTORS: usize = 64;

/// The cells of the table for each moment.
const CELLS: usize = 12;

/// Options of [`conductivity`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ConductivityOptions {
    directions: Option<[usize; 2]>,
    num_vectors: Option<usize>,
    seed: Option<u64>,
}

impl ConductivityOptions {
    setters! {
        /// The Cartesian axes of the current and of the field: by default `[0, 0]`.
        directions: [usize; 2],
        /// The random vectors of the trace: by default 8.
        num_vectors: usize,
        /// For those.
        seed: u64,
    }
}

/// What the states of each energy add to a conductivity.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Conductivity {
    /// The ascending ends of the cells of energy.
    pub edges: Vec<f64>,
    /// A row of cells for each random vector, and then one for the mean with half the moments.
    pub parts: Vec<f64>,
}

fn invalid(problem: impl std::fmt::Display) -> Error {
    Error::invalid(format!("{KERNEL}: {problem}."))
}

impl Conductivity {
    #[doc(hidden)]
    pub fn from_parts(edges: Vec<f64>, parts: Vec<f64>) -> Self {
        Self { edges, parts }
    }

    /// The conductivity at each Fermi level, in the units of a model's Hall conductivity. The temperature is an energy.
    ///
    /// Its error is the standard error of the random vectors, and half of what the second half of the moments changes.
    pub fn at(&self, mu: &[f64], temperature: f64) -> Result<Estimate<f64>> {
        let cells = self.edges.len().saturating_sub(1);
        if !(temperature >= 0.0 && temperature.is_finite() && mu.iter().all(|own| own.is_finite()))
        {
            return Err(invalid("mu must be finite, and the temperature finite and not negative"));
        } else if cells == 0
            || self.parts.len() < 2 * cells
            || !self.parts.len().is_multiple_of(cells)
        {
            return Err(invalid("its table has the wrong shape"));
        }
        let (mut values, mut errors) = (Vec::new(), Vec::new());
        for &mu in mu {
            // The mean of the Fermi function over a cell, in a form in which nothing cancels.
            let tail = |energy: f64| match temperature {
                0.0 => 0.0,
                _ => temperature * (-(energy - mu).abs() / temperature).exp().ln_1p(),
            };
            let filled = |ends: &[f64]| match ends[1] - ends[0] {
                width if width < 1e-4 * temperature => {
                    1.0 / (1.0 + ((ends[0] + width / 2.0 - mu) / temperature).exp())
                }
                width => ((mu - ends[0]).clamp(0.0, width) + tail(ends[0]) - tail(ends[1])) / width,
            };
            let shares: Vec<f64> = self.edges.windows(2).map(filled).collect();
            let total = |row: &[f64]| {
                row.iter().zip(&shares).map(|(part, share)| part * share).sum::<f64>()
            };
            let mut rows: Vec<f64> = self.parts.chunks(cells).map(total).collect();
            let (coarse, count) = (rows.pop().unwrap_or(0.0), rows.len() as f64);
            let mean = rows.iter().sum::<f64>() / count;
            let variance = rows.iter().map(|own| (own - mean).powi(2)).sum::<f64>() / (count - 1.0);
            values.push(mean);
            errors.push((variance / count).sqrt() + (mean - coarse).abs() / 2.0);
        }
        Ok(Estimate {
            value: Array::from_vec(values, [mu.len()])?,
            error: Array::from_vec(errors, [mu.len()])?,
        })
    }
}

/// One entry of the direct-current conductivity of a Hermitian sample, whose sites are points.
///
/// The resolution is that of Jackson's kernel. The time grows as the square of `num_moments`, and the memory is about 600 MB
/// beyond a few vectors and matrices.
pub fn conductivity<T: Scalar>(
    device: &Context,
    h: &Matrix<T>,
    geometry: &Geometry,
    num_moments: usize,
    options: &ConductivityOptions,
) -> Result<Conductivity> {
    let (count, directions) =
        (options.num_vectors.unwrap_or(8), options.directions.unwrap_or([0, 0]));
    if !MOMENTS.contains(&num_moments) || !(1..=MAX_VECTORS).contains(&count) {
        return Err(invalid(format!(
            "it takes from {} to {} moments and from 1 to {MAX_VECTORS} vectors, not {num_moments} and {count}",
            MOMENTS.start,
            MOMENTS.end - 1
        )));
    }
    let call = Call::begin(device, KERNEL, T::DTYPE, count * num_moments)?;
    super::check_sparse(&call, &h.stored)?;
    directions.into_iter().try_for_each(|own| geometry.check(h.shape()[0], own))?;
    let bounds = Bounds::choose(&call, &h.stored, None)?;
    let (centre, radius, length) = (
        bounds.centre(),
        WIDENING * bounds.radius(),
        geometry.volume().powf(1.0 / geometry.dimensions() as f64),
    );
    // In units of the distance between sites, the currents are near 1.
    let spacing = length / (h.shape()[0] as f64).powf(1.0 / geometry.dimensions() as f64);
    let weighed = |weight: &dyn Fn([usize; 2]) -> f64| scaled::<T>(&call, &h.stored, weight);
    let [left, right] =
        directions.map(|own| weighed(&|hop| geometry.hop(hop, own) / spacing / radius));
    let sample = Sample::<T> {
        call: &call,
        h: weighed(&|_| 1.0 / radius)?,
        centre: centre / radius,
        currents: [left?, right?],
        is_longitudinal: directions[0] == directions[1],
        terms: num_moments,
    };

    let cells = CELLS * num_moments;
    // The integral stops half way from the spectrum to the poles.
    let first = WIDENING.recip().acos() / 2.0;
    let angle = |cell: f64| PI - first - (PI - 2.0 * first) * cell / cells as f64;
    let unit = conductance_unit(geometry.dimensions()) * spacing / geometry.volume() * spacing;
    // Complex signs are ±1 ± i.
    let factor = unit * 2.0 / PI * (angle(0.0) - angle(1.0)) / T::DTYPE.parts() as f64;
    let mut parts = host_zeros::<f64>((count + 1).saturating_mul(cells))?;
    let mut coarse = host_zeros::<Complex64>(2 * num_moments + 1)?;
    for (vector, row) in parts.chunks_mut(cells).enumerate() {
        let series = if vector < count {
            let [fine, half] = sample.series(options.seed.unwrap_or(0), vector)?;
            coarse.iter_mut().zip(half).for_each(|(sum, own)| *sum += own / count as f64);
            fine
        } else {
            std::mem::take(&mut coarse)
        };
        call.for_each(
            row.chunks_mut(8 * CELLS).zip((0..).step_by(8 * CELLS)),
            |_, (some, first)| {
                let turns: Vec<_> = (0..some.len())
                    .map(|at| Complex64::cis(-angle((first + at) as f64 + 0.5)))
                    .collect();
                let mut sums = vec![Complex64::ZERO; some.len()];
                for term in series.iter().rev() {
                    sums.iter_mut().zip(&turns).for_each(|(sum, turn)| *sum = *sum * turn + term);
                }
                for ((slot, sum), turn) in some.iter_mut().zip(sums).zip(turns) {
                    *slot = factor * sum.re / (-turn.im).powi(3);
                }
                Ok(())
            },
        )?;
    }
    call.finish();
    let edges = (0..=cells).map(|cell| centre + radius * angle(cell as f64).cos()).collect();
    Ok(Conductivity { edges, parts })
}

/// A matrix with each entry times a function of its row and column.
fn scaled<T: Scalar>(
    call: &Call<'_>,
    matrix: &Stored<T::Real>,
    weight: &dyn Fn([usize; 2]) -> f64,
) -> Result<Stored<T::Real>> {
    let given = Host::<T>::of(call, matrix)?;
    let mut values = Array::host_zeros(&[given.rows().values.len(), T::DTYPE.parts()])?;
    let slots = bytemuck::cast_slice_mut::<_, T>(values.view_mut().into_slice()?);
    let entries =
        (0..given.rows().len()).flat_map(|row| given.rows().row(row).map(move |own| (row, own)));
    for (slot, (row, (column, value))) in slots.iter_mut().zip(entries) {
        *slot = (value.convert::<Complex64>() * weight([row, column])).convert();
    }
    Ok(Stored::new(matrix.pattern.clone(), values, None))
}

/// With the spectrum of `h − centre` in (−1, 1). A current is the velocity over i.
struct Sample<'a, T: Scalar> {
    call: &'a Call<'a>,
    h: Stored<T::Real>,
    centre: f64,
    currents: [Stored<T::Real>; 2],
    is_longitudinal: bool,
    terms: usize,
}

/// `Tₖv`, `Tₖ₋₁v` and room for a product.
struct Recurrence<R: tercet_core::Real> {
    vectors: [Temporary<R>; 3],
    k: usize,
}

impl<T: Scalar> Sample<'_, T> {
    fn start(&self, vector: View<'_, T::Real>) -> Result<Recurrence<T::Real>> {
        let [a, b, c] = [(); 3].map(|()| Temporary::copy_of(self.call, vector.clone()));
        Ok(Recurrence { vectors: [a?, b?, c?], k: 0 })
    }

    /// Sets rows to the next terms, each times a matrix if there is one.
    fn fill(
        &self,
        run: &mut Recurrence<T::Real>,
        times: Option<&Stored<T::Real>>,
        mut rows: ViewMut<'_, T::Real>,
    ) -> Result<()> {
        let call = &self.call.quiet();
        for row in 0..rows.shape()[0] {
            call.poll()?;
            let ([current, previous, image], target) =
                (&mut run.vectors, rows.view_mut().slice(0, row..row + 1, 1)?);
            match times {
                Some(matrix) => matrix.multiply(call, false, current.view(), target),
                None => call.transfer(current.view(), target),
            }?;
            self.h.multiply(call, false, current.view(), image.view_mut())?;
            let (forth, back) = if run.k == 0 { (1.0, 0.0) } else { (2.0, -1.0) };
            let [back, forth, centre] =
                [back, forth, -forth * self.centre].map(|own| [Complex64::from(own)]);
            let terms = [Term(0, &back), Term(1, &forth), Term(2, &centre)];
            pass(
                call,
                &mut [previous.view_mut()],
                &[image.view(), current.view()],
                &[Step(0, &terms)],
                &[],
            )?;
            std::mem::swap(current, previous);
            run.k += 1;
        }
        Ok(())
    }

    /// The moments are `(n, m)` from `(second, first)` on, in rows of `len`.
    fn add_block(
        &self,
        series: &mut [Complex64],
        damping: &[f64],
        moments: &[T],
        [first, second, len]: [usize; 3],
    ) {
        let weight = |k: usize| damping[k] * if k == 0 { 1.0 } else { 2.0 };
        for (n, row) in (second..damping.len()).zip(moments.chunks(len)) {
            for (m, moment) in (first..damping.len()).zip(row) {
                let half = moment.convert::<Complex64>() * (weight(m) * weight(n) / 2.0);
                let half = if self.is_longitudinal { half.re.into() } else { half };
                add_moment(series, [m as isize, n as isize], half);
                add_moment(series, [n as isize, m as isize], half.conj());
            }
        }
    }

    /// The factors of `e^{−ikθ}` for one random vector, with all the moments and with half of them.
    fn series(&self, seed: u64, vector: usize) -> Result<[Vec<Complex64>; 2]> {
        let (call, terms, n, parts) =
            (self.call, self.terms, self.h.pattern.rows(), T::DTYPE.parts());
        let random = signs::<T::Real>(call, seed, vector * parts, None, [n, parts])?;
        let random = random.view().reshape([1, n, parts])?;
        let mut moved = Temporary::new(call, &[1, n, parts])?;
        self.currents[0].multiply(&call.quiet(), false, random.clone(), moved.view_mut())?;
        let bytes =
            call.place().map_or(KEPT_BYTES, |_| KEPT_BYTES.min(call.backend().window_bytes()));
        let kept = terms.div_ceil(terms.div_ceil((bytes / (n * size_of::<T>())).max(1)));
        let sizes = [kept, RIGHT_VECTORS.min(kept.div_ceil(4))];
        let [left, right] = sizes.map(|rows| Temporary::<T::Real>::new(call, &[rows, n, parts]));
        let (mut left, mut right, mut left_run) = (left?, right?, self.start(moved.view())?);
        let dampings = [Kernel::Jackson.damping(terms)?, Kernel::Jackson.damping(terms / 2)?];
        let mut series = [host_zeros(2 * terms + 1)?, host_zeros(2 * terms + 1)?];
        for first in (0..terms).step_by(kept) {
            let mut left = left.view_mut().slice(0, 0..kept.min(terms - first), 1)?;
            self.fill(&mut left_run, None, left.view_mut())?;
            let mut right_run = self.start(random.clone())?;
            for second in (0..terms).step_by(sizes[1]) {
                let mut right = right.view_mut().slice(0, 0..sizes[1].min(terms - second), 1)?;
                self.fill(&mut right_run, Some(&self.currents[1]), right.view_mut())?;
                let bras = adjoint(left.view().joined::<T>()?)?;
                let moments = product(call, right.view().joined::<T>()?, bras)?;
                let moments = fetch::<T>(call, moments.view())?;
                for (series, damping) in series.iter_mut().zip(&dampings) {
                    self.add_block(series, damping, &moments, [first, second, left.shape()[0]]);
                }
            }
            call.advance(left.shape()[0]);
        }
        Ok(series)
    }
}

/// Adds a damped moment to the series.
fn add_moment(series: &mut [Complex64], [m, n]: [isize; 2], moment: Complex64) {
    for (k, factor) in
        [(m - 1 + n, 1 + m), (m - 1 - n, 1 + m), (m + 1 + n, 1 - m), (m + 1 - n, 1 - m)]
    {
        // Only the real part counts, so a negative power is the conjugate of a positive one.
        series[k.unsigned_abs()] +=
            if k < 0 { moment.conj() } else { moment } * (factor as f64 / 4.0);
    }
}
