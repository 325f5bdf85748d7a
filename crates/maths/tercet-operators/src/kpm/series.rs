//! From moments to densities, Green's functions and density matrices: `Σₖ gₖ cₖ μₖ`, with a kernel's
//! damping `gₖ` and a function's Chebyshev coefficients `cₖ`.

use std::f64::consts::PI;

use tercet_core::{Complex64, Context, Result, Scalar, setters};

use super::bias::{Dampings, PROBES, Remainder, SERIES};
use super::fermi::{self, geometric_tail};
use super::invalid;
use super::kernel::Kernel;
use super::sum::{Estimate, Sums};
use super::value::Moments;

/// An undamped series must have decayed to this share of its first terms.
const UNDAMPED_TAIL: f64 = 1e-6;

/// How [`Moments`] are summed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SeriesOptions {
    kernel: Option<Kernel>,
    num_moments: Option<usize>,
    average: Option<bool>,
}

impl SeriesOptions {
    setters! {
        /// By default Jackson's for a density. A Green's function or a density matrix has none where its
        /// series has converged, and elsewhere Lorentz's with `λ = 4` or Jackson's.
        kernel: Kernel,
        /// Uses only the first moments, for a lower resolution.
        num_moments: usize,
        /// Whether to give the mean of the rows, or each on a first axis. By default vectors are
        /// averaged, and sites and pairs are not.
        average: bool,
    }
}

impl Moments {
    /// The density of states `⟨v|δ(E − H)|v⟩` at each energy, which is 0 outside the bounds.
    ///
    /// It integrates to the number of sites for random vectors, to a projector's rank, and to 1 for
    /// a site. For complex moments it is the real part.
    pub fn dos(
        &self,
        device: &Context,
        energies: &[f64],
        options: &SeriesOptions,
    ) -> Result<Estimate<f64>> {
        let (kernel, radius) = (options.kernel.unwrap_or(Kernel::Jackson), self.bounds.radius());
        if kernel == Kernel::Undamped {
            return Err(invalid(
                "a density needs a kernel, since its series does not converge without one",
            ));
        }
        check_finite(energies.iter().map(|&energy| energy.into()))?;
        let sums = self.sums(energies.len(), 1, options)?;
        let damping = kernel.damping(sums.terms)?;
        self.sum(device, sums, |_, point, coefficients: &mut [f64]| {
            let [below, above] = self.distances(energies[point].into()).map(|distance| distance.re);
            if below <= 0.0 || above >= 0.0 {
                coefficients.fill(0.0);
            } else {
                let sine = (-below * above).sqrt();
                let turn = Complex64::new(below.midpoint(above), sine);
                powers(turn, (1.0 / (PI * radius * sine)).into(), coefficients);
                coefficients.iter_mut().zip(&damping).for_each(|(term, damping)| *term *= damping);
            }
            Ok(Remainder::default())
        })
    }

    /// `⟨u|(z − H)⁻¹|v⟩` at each complex energy `z`. On the real axis it is the retarded function.
    ///
    /// The bias in the error is a bound, except on the real axis within the bounds. There it is an estimate,
    /// which takes the spectrum to be smooth where it is not resolved.
    pub fn green(
        &self,
        device: &Context,
        energies: &[Complex64],
        options: &SeriesOptions,
    ) -> Result<Estimate<Complex64>> {
        check_finite(energies.iter().copied())?;
        let sums @ Sums { terms, .. } = self.sums(energies.len(), SERIES, options)?;
        let dampings = Dampings::new(options.kernel.unwrap_or(Kernel::Lorentz(4.0)), terms)?;
        self.sum(device, sums, |_, point, series| {
            // 1/(z − x) = (1 + 2 Σ wᵏ Tₖ(x))/√(z² − 1), with w = 1/(z + √(z² − 1)) in the unit disc.
            let z = energies[point];
            let [below, above] = self.distances(Complex64::new(z.re, z.im.abs()));
            let root = below.sqrt() * above.sqrt();
            if root == Complex64::ZERO {
                return Err(invalid(format!(
                    "the series has a pole at the bound {:?}. Leave out that energy",
                    z.re
                )));
            }
            let [root, w] = [root, ((below + above) / 2.0 + root).finv()]
                .map(|x| if z.im < 0.0 { x.conj() } else { x });
            let is_on_cut = z.im == 0.0 && below.re > 0.0 && above.re < 0.0;
            let rate = if is_on_cut { 0.0 } else { (-w.norm().ln()).max(0.0) };
            let is_plain = is_plain(options, rate, terms, || format!("at the energy {z}"))?;
            let first = root.finv() / self.bounds.radius();
            powers(w, first, &mut series[..terms]);
            let tail = 2.0 * first.norm() * geometric_tail(rate, terms);
            Ok(dampings.lay_out(series, is_plain, (tail, is_on_cut)))
        })
    }

    /// `⟨u|f(H)|v⟩` at each chemical potential `μ`, where `f(E) = 1/(1 + exp((E − μ)/temperature))`.
    ///
    /// For pairs of sites these are elements of the density matrix, and for random vectors it is the
    /// number of electrons. The temperature is an energy, and may be 0. The bias in the error is a bound
    /// where the series resolves the temperature, and otherwise an estimate from the weight of the states near `μ`.
    pub fn density_matrix(
        &self,
        device: &Context,
        potentials: &[f64],
        temperature: f64,
        options: &SeriesOptions,
    ) -> Result<Estimate<Complex64>> {
        if !(temperature >= 0.0 && temperature.is_finite()) {
            return Err(invalid(format!(
                "the temperature must be finite and at least 0, not {temperature}"
            )));
        }
        check_finite(potentials.iter().map(|&potential| potential.into()))?;
        let sums @ Sums { terms, .. } =
            self.sums(potentials.len(), SERIES + PROBES.len(), options)?;
        let dampings = Dampings::new(options.kernel.unwrap_or(Kernel::Jackson), terms)?;
        let width = temperature / self.bounds.radius();
        self.sum(device, sums, |call, point, series: &mut [Complex64]| {
            let level = (potentials[point] - self.bounds.centre()) / self.bounds.radius();
            let rate = fermi::decay(level, width);
            let is_plain = is_plain(options, rate, terms, || "at this temperature".to_owned())?;
            let real = fermi::coefficients(call, level, width, terms)?;
            series.iter_mut().zip(real).for_each(|(slot, value)| *slot = value.into());
            dampings.probe(series, level);
            Ok(dampings.lay_out(series, is_plain, (fermi::tail(level, width, terms), true)))
        })
    }

    /// `z + 1` and `z − 1` for the scaled energy, each exact near its bound.
    fn distances(&self, energy: Complex64) -> [Complex64; 2] {
        [self.bounds.low, self.bounds.high].map(|bound| (energy - bound) / self.bounds.radius())
    }

    fn sums(&self, points: usize, series: usize, options: &SeriesOptions) -> Result<Sums> {
        let len = self.mu.shape()[1];
        let terms = options.num_moments.unwrap_or(len);
        if !(1..=len).contains(&terms) {
            return Err(invalid(format!(
                "num_moments must be from 1 to the {len} that there are, not {terms}"
            )));
        }
        Ok(Sums { points, series, terms, average: options.average })
    }
}

/// Fills in `first·(1, 2w, 2w², …)`, or its real parts.
fn powers<T: Scalar>(w: Complex64, first: Complex64, coefficients: &mut [T]) {
    let mut term = first;
    for (k, slot) in coefficients.iter_mut().enumerate() {
        *slot = (if k == 0 { term } else { term * 2.0 }).convert();
        term *= w;
    }
}

fn check_finite(energies: impl Iterator<Item = Complex64>) -> Result<()> {
    match energies.enumerate().find(|(_, energy)| !energy.is_finite()) {
        Some((index, _)) => Err(invalid(format!("energy {index} is not finite"))),
        None => Ok(()),
    }
}

/// Whether a series whose terms fall as `exp(−rate·k)` is left undamped. If that was asked for, but its last
/// term is not negligible, it is refused.
fn is_plain(
    options: &SeriesOptions,
    rate: f64,
    terms: usize,
    place: impl FnOnce() -> String,
) -> Result<bool> {
    let needed = if rate > 0.0 { (-UNDAMPED_TAIL.ln() / rate).ceil() } else { f64::INFINITY };
    let has_converged = needed <= terms as f64;
    match options.kernel {
        None => return Ok(has_converged),
        Some(Kernel::Undamped) if !has_converged => {}
        Some(kernel) => return Ok(kernel == Kernel::Undamped),
    }
    let place = place();
    Err(invalid(if needed < 1e12 {
        format!("without a kernel the series {place} needs {needed} moments, but has {terms}")
    } else {
        format!("without a kernel the series {place} does not converge")
    }))
}
