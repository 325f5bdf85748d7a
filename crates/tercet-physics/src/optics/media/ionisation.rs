//! Rates of ionisation. They are worked with as logarithms, since they span hundreds of decades.

use std::f64::consts::{FRAC_PI_2, PI};
use std::str::FromStr;

use tercet_core::{Error, Result};

use crate::optics::{CHARGE, ELECTRON_MASS, HARTREE, HBAR, check_finite, invalid};

/// The logarithm that stands for no rate.
const NONE: f64 = -1000.0;

/// Points on a quarter of a cycle. They give its mean to 10⁻¹⁰ wherever the rate is above 10⁻⁶⁰/s.
const PHASES: usize = 32;

/// The channels above the threshold that are summed one by one. An integral takes the rest.
const CHANNELS: usize = 16;

/// A formula is tabulated between these multiples of the atom's own field.
const FIELDS: [f64; 2] = [1e-4, 1e2];

/// How a gas is ionised, once, by a strong field.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Ionisation {
    /// Not at all.
    None,
    /// By tunnelling, after Ammosov, Delone and Krainov (Sov. Phys. JETP 64, 1191).
    #[default]
    Adk,
    /// From tunnelling to the absorption of many photons of the grid's central frequency, after Perelomov, Popov
    /// and Terent'ev (Sov. Phys. JETP 23, 924), for m = 0.
    Ppt,
    /// Instantaneous rates in 1/s, at ascending fields in V/m, with a power law between neighbours.
    ///
    /// Below the first field there is no rate, and a field above the last stops the run.
    Table(Vec<f64>, Vec<f64>),
}

/// `[a, p, F]` in `ln W = a + p·ln(F/E) − F/3E`, for an ionisation energy in J. `F/2` is the atom's own field.
pub fn adk_constants(energy: f64) -> [f64; 3] {
    let (n, omega) = ((0.5 * HARTREE / energy).sqrt(), energy / HBAR);
    let coefficient = 2.0 * n * 2_f64.ln() - n.ln() - libm::lgamma(n + 1.0) - libm::lgamma(n);
    [
        omega.ln() + coefficient,
        2.0 * n - 1.0,
        4.0 * omega * (2.0 * ELECTRON_MASS * energy).sqrt() / CHARGE,
    ]
}

/// `e^(−x²)∫₀ˣ e^(y²) dy`, by one of two series of positive terms.
fn dawson(x: f64) -> f64 {
    let (square, mut term, mut sum) = (x * x, 1.0, 1.0);
    for k in (1..200).map(f64::from) {
        term *= if x < 6.0 {
            square / k * (2.0 * k - 1.0) / (2.0 * k + 1.0)
        } else {
            (k - 0.5).min(square) / square
        };
        sum += term;
        if term < 1e-14 * sum {
            break;
        }
    }
    if x < 6.0 { x * sum * (-square).exp() } else { sum / (2.0 * x) }
}

/// `Σ e^(−αx)·D(√(βx))` over `x = first, first + 1, …`. The far terms obey `g′ = √β·e^(−αx)/2√x − (α + β)g`,
/// which gives their integral, and the midpoint rule's correction.
fn channels(first: f64, alpha: f64, beta: f64) -> f64 {
    let g = |x: f64| (-alpha * x).exp() * dawson((beta * x).sqrt());
    let x = first + CHANNELS as f64 - 0.5;
    let slope = beta.sqrt() * (-alpha * x).exp() / (2.0 * x.sqrt()) - (alpha + beta) * g(x);
    let rest =
        (g(x) + (PI * beta / alpha).sqrt() / 2.0 * libm::erfc((alpha * x).sqrt())) / (alpha + beta);
    (0..CHANNELS).map(|k| g(first + k as f64)).sum::<f64>() + rest + slope / 24.0
}

/// The logarithm of the mean rate over a cycle of linear polarisation, and the power of the field that it goes as.
fn ppt(energy: f64, omega: f64, field: f64) -> [f64; 2] {
    let ([constant, power, own], photons) = (adk_constants(energy), energy / (HBAR * omega));
    let gamma = own / (4.0 * photons * field);
    let (square, root) = (gamma * gamma, (1.0 + gamma * gamma).sqrt());
    // The closed forms cancel for a small γ.
    let (excess, exponent) = if gamma < 0.01 {
        let series = |a: f64, b: f64| 1.0 - square * (a - b * square);
        (
            gamma * square / 3.0 * series(0.9, 45.0 / 56.0),
            2.0 * gamma / 3.0 * series(0.1, 9.0 / 280.0),
        )
    } else {
        (gamma.asinh() - gamma / root, (1.0 + 0.5 / square) * gamma.asinh() - root / (2.0 * gamma))
    };
    let threshold = photons * (1.0 + 0.5 / square);
    let sum = channels(threshold.ceil() - threshold, 2.0 * excess, 2.0 * gamma / root);
    let factor = (6.0 / PI).sqrt() * 4.0 / (3.0 * PI).sqrt() * square / (1.0 + square) * sum;
    [
        constant + factor.ln() + (power - 0.5) * (own / (field * root)).ln()
            - 2.0 * photons * exponent,
        2.0 * photons * (gamma / root - excess / square),
    ]
}

impl FromStr for Ionisation {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.trim().to_ascii_lowercase().as_str() {
            "none" => Ok(Self::None),
            "adk" => Ok(Self::Adk),
            "ppt" => Ok(Self::Ppt),
            _ => Err(invalid(
                "Gas",
                format!("the ionisation must be \"adk\", \"ppt\" or \"none\", not {name:?}"),
            )),
        }
    }
}

impl Ionisation {
    pub(super) fn check(&self) -> Result<()> {
        let Self::Table(fields, rates) = self else { return Ok(()) };
        check_finite("Gas", "each entry of the table of rates", &[&fields[..], rates].concat())?;
        let are_enough = fields.iter().filter(|&&field| field > 0.0).count() >= 2;
        if fields.len() == rates.len()
            && are_enough
            && fields.is_sorted_by(|a, b| 0.0 <= *a && a < b)
            && rates.iter().all(|&rate| rate >= 0.0)
        {
            return Ok(());
        }
        Err(invalid(
            "Gas",
            "a table of rates needs two or more positive fields that ascend, and for each a rate that is not negative",
        ))
    }

    /// The fields, in V/m, between which it has a rate.
    pub(super) fn span(&self, energy: f64) -> [f64; 2] {
        match self {
            Self::Table(fields, _) => {
                [fields[usize::from(fields[0] == 0.0)], fields[fields.len() - 1]]
            }
            _ => FIELDS.map(|share| share * adk_constants(energy)[2] / 2.0),
        }
    }

    /// The logarithm of the instantaneous rate as a function of the field, or of its mean over a cycle as a function
    /// of the amplitude. It is NaN beyond a table.
    pub(super) fn logarithm(&self, energy: f64, omega: f64, is_mean: bool) -> impl Fn(f64) -> f64 {
        let [constant, power, own] = adk_constants(energy);
        let instantaneous = move |field: f64| match self {
            Self::Table(fields, _) if field > fields[fields.len() - 1] => f64::NAN,
            Self::Table(fields, rates) if field >= self.span(energy)[0] => {
                let j = fields[1..fields.len() - 1].partition_point(|&knot| knot <= field);
                let [low, high] = [j, j + 1].map(|at| rates[at].ln().max(NONE));
                low + (high - low) * (field / fields[j]).ln() / (fields[j + 1] / fields[j]).ln()
            }
            Self::Adk => constant + power * (own / field).ln() - own / (3.0 * field),
            _ => NONE,
        };
        let cosines: [f64; PHASES] =
            std::array::from_fn(|at| (FRAC_PI_2 * (at as f64 + 0.5) / PHASES as f64).cos());
        move |field: f64| {
            let value = match self {
                _ if field < 1.0 => NONE,
                // The mean of a steep power p of a cosine is √(2/πp).
                Self::Ppt => {
                    let [mean, power] = ppt(energy, omega, field);
                    mean + if is_mean { 0.0 } else { 0.5 * (FRAC_PI_2 * power).max(1.0).ln() }
                }
                _ if is_mean && !instantaneous(field).is_nan() => {
                    let sum = cosines
                        .iter()
                        .map(|cosine| instantaneous(field * cosine).exp())
                        .sum::<f64>();
                    (sum / PHASES as f64).ln()
                }
                _ => instantaneous(field),
            };
            if value < NONE { NONE } else { value }
        }
    }
}
