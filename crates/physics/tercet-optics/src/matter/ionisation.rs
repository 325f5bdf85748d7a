//! The choice of a rate of ionisation, and its tables.

use std::cell::RefCell;
use std::f64::consts::FRAC_PI_2;
use std::str::FromStr;

use tercet_core::{Error, Result};

use super::rates::{Level, adk_constants};
use crate::{Species, check_finite, invalid};

/// Points on a quarter of a cycle. They give its mean to 10⁻¹⁰ wherever the rate is smooth and above 10⁻⁶⁰/s.
const PHASES: usize = 32;

/// A formula is tabulated between these multiples of the atom's own field.
const FIELDS: [f64; 2] = [1e-4, 1e2];

/// A table of this many rates errs by about 10⁻⁵ between them, where they are smooth.
const RATES: usize = 8192;

/// A formula's table is smoothed over this share of the field. Where a channel closes the rate has a cusp, which
/// the bandwidth of any pulse rounds off, and which would take three times the steps.
const SMOOTHING: f64 = 0.015;

/// The fields at which the highest rate is looked for.
const LOOKS: usize = 64;

/// A table of a formula takes some milliseconds, so each thread keeps this many.
const KEPT_TABLES: usize = 4;

thread_local! {
    static TABLES: RefCell<Vec<(Rate, Vec<f64>)>> = const { RefCell::new(Vec::new()) };
}

/// How matter is ionised, once, by a strong field.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Ionisation {
    /// Not at all.
    None,
    /// By tunnelling alone, after Ammosov, Delone and Krainov (Sov. Phys. JETP 64, 1191).
    Adk,
    /// From tunnelling to the absorption of many photons of the grid's central frequency, after Perelomov, Popov
    /// and Terent'ev (Sov. Phys. JETP 23, 924), for all electrons of the outer shell.
    #[default]
    Ppt,
    /// The same range across the band gap of a solid, after Keldysh (Sov. Phys. JETP 20, 1307).
    Keldysh,
    /// Instantaneous rates in 1/s, at ascending fields in V/m, with a power law between neighbours.
    ///
    /// Below the first field there is no rate, and a field above the last stops the run.
    Table(Vec<f64>, Vec<f64>),
}

/// The rate of one level in light of one frequency.
#[derive(Clone, PartialEq)]
pub struct Rate {
    pub model: Ionisation,
    pub level: Level,
    pub omega: f64,
    /// In a m³, among which the carriers of a solid are shared out.
    pub atoms: f64,
}

impl FromStr for Ionisation {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.trim().to_ascii_lowercase().as_str() {
            "none" => Ok(Self::None),
            "adk" => Ok(Self::Adk),
            "ppt" => Ok(Self::Ppt),
            "keldysh" => Ok(Self::Keldysh),
            _ => Err(invalid(
                "Gas",
                format!(
                    "the ionisation must be \"ppt\", \"adk\", \"keldysh\" or \"none\", not {name:?}"
                ),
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
}

/// A Gaussian mean over this many samples, corrected so that it keeps a cubic.
fn smoothed(values: &[f64], width: f64) -> Vec<f64> {
    let reach = (5.5 * width) as usize;
    let squares = (0..=2 * reach).map(|at| ((at as f64 - reach as f64) / width).powi(2));
    let weights: Vec<_> = squares.map(|own| (3.0 - own) * (-own / 2.0).exp()).collect();
    let (total, mut means) = (weights.iter().sum::<f64>(), values.to_vec());
    for (mean, near) in means[reach..].iter_mut().zip(values.windows(weights.len())) {
        *mean = near.iter().zip(&weights).map(|(own, weight)| own * weight).sum::<f64>() / total;
    }
    means
}

impl Rate {
    fn has_channels(&self) -> bool {
        matches!(self.model, Ionisation::Ppt | Ionisation::Keldysh)
    }

    /// The fields, in V/m, between which there is a rate.
    pub fn span(&self) -> [f64; 2] {
        match &self.model {
            Ionisation::Table(fields, _) => {
                [fields[usize::from(fields[0] == 0.0)], fields[fields.len() - 1]]
            }
            _ => FIELDS.map(|share| share * adk_constants(self.level.energy)[2] / 2.0),
        }
    }

    /// The mean and the instantaneous rate of a formula that gives both.
    fn formula(&self, field: f64) -> [f64; 2] {
        if self.model == Ionisation::Ppt {
            return self.level.ppt(self.omega, field);
        }
        self.level.keldysh(self.omega, field).map(|own| own - self.atoms.ln())
    }

    /// The field at which such a formula peaks. It falls beyond, where no atom is left, so it is held there.
    fn peak(&self) -> f64 {
        let [low, high] = self.span();
        let fields = (0..=LOOKS).map(|at| low * (high / low).powf(at as f64 / LOOKS as f64));
        let rates =
            fields.map(|field| (self.formula(field)[1], field)).filter(|own| own.0.is_finite());
        rates.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(high, |own| own.1)
    }

    fn instantaneous(&self, field: f64) -> f64 {
        match &self.model {
            Ionisation::Table(fields, _) if field > fields[fields.len() - 1] => f64::NAN,
            Ionisation::Table(fields, rates) if field >= self.span()[0] => {
                let j = fields[1..fields.len() - 1].partition_point(|&knot| knot <= field);
                let [low, high] = [j, j + 1].map(|at| rates[at].ln().max(Species::NO_RATE));
                low + (high - low) * (field / fields[j]).ln() / (fields[j + 1] / fields[j]).ln()
            }
            Ionisation::Adk => self.level.adk(field),
            _ => Species::NO_RATE,
        }
    }

    /// The logarithm of the instantaneous rate as a function of the field, or of its mean over a cycle as a function
    /// of the amplitude. It is NaN beyond a table.
    pub fn logarithm(&self, is_mean: bool) -> impl Fn(f64) -> f64 {
        let peak =
            self.has_channels().then(|| self.peak()).map(|field| (field, self.formula(field)));
        let cosines: [f64; PHASES] =
            std::array::from_fn(|at| (FRAC_PI_2 * (at as f64 + 0.5) / PHASES as f64).cos());
        move |field: f64| {
            let value = match peak {
                _ if field < 1.0 => Species::NO_RATE,
                Some((highest, rates)) if field >= highest => rates[usize::from(!is_mean)],
                Some(_) => self.formula(field)[usize::from(!is_mean)],
                None if is_mean && !self.instantaneous(field).is_nan() => {
                    let rates =
                        cosines.iter().map(|cosine| self.instantaneous(field * cosine).exp());
                    (rates.sum::<f64>() / PHASES as f64).ln()
                }
                None => self.instantaneous(field),
            };
            if value < Species::NO_RATE { Species::NO_RATE } else { value }
        }
    }

    /// The logarithms of the instantaneous rates, at fields in even ratios over the span.
    pub fn table(&self) -> Vec<f64> {
        TABLES.with_borrow_mut(|kept| {
            if let Some((_, table)) = kept.iter().find(|own| own.0 == *self) {
                return table.clone();
            }
            let ([low, high], logarithm) = (self.span(), self.logarithm(false));
            let field =
                |at: usize| (low * (high / low).powf(at as f64 / (RATES - 1) as f64)).min(high);
            let table: Vec<_> = (0..RATES).map(|at| logarithm(field(at))).collect();
            let width = SMOOTHING * RATES as f64 / (high / low).ln();
            let table = if self.has_channels() { smoothed(&table, width) } else { table };
            kept.insert(0, (self.clone(), table.clone()));
            kept.truncate(KEPT_TABLES);
            table
        })
    }
}
