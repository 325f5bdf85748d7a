//! The currents of matter that is being ionised.
//!
//! The ionised share is `f = 1 − (1 − f₀)·exp(−∫W dt)`, by the trapezoidal rule. The electrons' own current is
//! `∫ρfE dt`, which is integrated in frequency, so it need not end within the window.
//!
//! On an envelope that current alone would charge each new electron the ponderomotive energy U. One that is born at
//! the phase φ after a crest keeps only `U(1 − cos 2φ)`, so the rest is given back. U goes as `1/ω²`, which the two
//! currents follow together as `2/ωω₀ − 1/ω₀²`.

use tercet_arrays::batch::Arg;
use tercet_arrays::elementwise::apply_within;
use tercet_arrays::temporary::Temporary;
use tercet_core::contracts::Reduction;
use tercet_core::{Call, Real, Result, Scalar, View, ViewMut};
use tercet_linalg::stack::{planes, running_sums, weighed};
use tercet_program::{ComplexExpr, Expr, Function};

use super::rates::{FAINT, Law, Rates, strong_times};
use super::{Inputs, Reducer, components, power, scaling};
use crate::{CHARGE, ELECTRON_MASS, FIELD_UNIT, LIGHT, PERMITTIVITY, Problem, Species, Transverse};

/// A smaller share of the atoms, as a logarithm, is not ionised in one time step. That keeps subnormal numbers out.
const LEAST: f64 = -50.0;

/// The same where an avalanche may multiply it.
const LEAST_SEED: f64 = -70.0;

/// The currents also leave out a share so small that a whole window of it turns the phase by less than this,
/// over the medium's length.
const LEAST_PHASE: f64 = 1e-8;

/// An avalanche multiplies by at most the exponential of this, by which all atoms are ionised.
const MAX_GAIN: f64 = 75.0;

pub struct Plasma<'a> {
    species: &'a [Species],
    /// Those of the currents, and the finer ones with which electrons are counted.
    rates: [Rates; 2],
    has_crests: bool,
    avalanche: Option<Avalanche>,
    /// From the components of a field, and each species' outputs of the rates, its running sum and its density; to
    /// the rate of loss, `ω_p²/2cω₀`, and any imaginary part of that.
    factors: Function<'static>,
    /// Of a component and a real factor.
    times: Function<'static>,
    /// Of a component and the two parts of a factor.
    turned: Function<'static>,
}

/// Carriers that collide take up energy, and spend each band gap of it on another: `ẋ = W + gx`. With `G = ∫g dt`
/// that gives `x = e^G·∫W·e^(−G) dt`, which takes the place of `∫W dt`.
struct Avalanche {
    /// From the components of a field, `W·dt` and the share of a time step, to `g·dt`.
    gain: Function<'static>,
    /// From `W·dt`, `g·dt` and its running sum, to the integrand.
    seed: Function<'static>,
    /// From those, and the integrand with its running sum.
    sum: Function<'static>,
}

impl Avalanche {
    fn new(problem: &Problem, &Species { energy, mass, collisions, .. }: &Species) -> Result<Self> {
        let (grid, count) = (&problem.grid, problem.polarisations);
        let (is_real, parts) =
            (grid.is_carrier_resolved(), 2 - usize::from(grid.is_carrier_resolved()));
        let mobility =
            collisions / (mass * ELECTRON_MASS * (grid.omega0().powi(2) + collisions.powi(2)));
        let factor =
            mobility * (CHARGE * FIELD_UNIT).powi(2) * grid.step() / (parts as f64 * energy);
        let exponent = |gain: Expr, sum: Expr| (sum - 0.5 * gain).clamp(0.0, MAX_GAIN);
        Ok(Self {
            gain: Function::with_inputs(count * parts + 2, |inputs| {
                let mut inputs = Inputs::new(inputs, is_real);
                let square = power(&inputs.fields(count));
                inputs.real().gt(0.0).select(square * factor, 0.0) * inputs.real()
            })?,
            seed: Function::new(|[rate, gain, sum]| rate * (-exponent(gain, sum)).exp())?,
            sum: Function::new(|[rate, gain, sum, seed, seeds]| {
                (seeds - 0.5 * seed) * exponent(gain, sum).exp() + 0.5 * rate
            })?,
        })
    }

    /// What stands for the running sum of `rate`, for times that are this share of a step apart.
    fn sums<R: Real, T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        (field, part): (&View<'_, T>, f64),
        rate: &Temporary<R>,
    ) -> Result<Temporary<R>> {
        let mut args = components(field)?;
        args.extend([rate.view().into(), Arg::setting(part)]);
        let gain = planes(call, &self.gain, &args)?.remove(0);
        let gains = running_sums(call, gain.view())?;
        let seed = planes(call, &self.seed, &[rate, &gain, &gains].map(|own| own.view().into()))?
            .remove(0);
        let seeds = running_sums(call, seed.view())?;
        let args = [rate, &gain, &gains, &seed, &seeds].map(|own| own.view().into());
        Ok(planes(call, &self.sum, &args)?.remove(0))
    }
}

/// The phase for each metre, at the central frequency, of one electron in a m³.
pub fn electron_phase(problem: &Problem, species: &Species) -> f64 {
    CHARGE * CHARGE
        / (2.0 * species.mass * ELECTRON_MASS * PERMITTIVITY * LIGHT * problem.grid.omega0())
}

fn factors(problem: &Problem, species: &[Species], has_crests: bool) -> Result<Function<'static>> {
    let (grid, count) = (&problem.grid, problem.polarisations);
    let (is_real, parts) =
        (grid.is_carrier_resolved(), 2 - usize::from(grid.is_carrier_resolved()));
    // An envelope's square is twice the mean square of its field.
    let scale = parts as f64 / (2.0 * PERMITTIVITY * LIGHT * grid.step() * FIELD_UNIT.powi(2));
    Function::with_inputs(count * parts + (3 + usize::from(has_crests)) * species.len(), |inputs| {
        let mut inputs = Inputs::new(inputs, is_real);
        let square = power(&inputs.fields(count)).greater(FAINT);
        let terms = species.iter().map(|own| {
            let &Species { atoms, energy, ionised, mass, .. } = own;
            let (rate, crest) = (inputs.real(), has_crests.then(|| inputs.real()));
            let (change, density) = ((0.5 * rate - inputs.real()).exp_m1(), inputs.real());
            let (neutral, drude) = (density * (change + 1.0), electron_phase(problem, own) * atoms);
            let quiver =
                (CHARGE * FIELD_UNIT / grid.omega0()).powi(2) / (4.0 * mass * ELECTRON_MASS);
            let [loss, refund] = [energy, quiver].map(|own| own * scale * atoms * (1.0 - ionised));
            [
                rate * neutral * loss,
                density * (change * (-drude * (1.0 - ionised)) + drude * ionised),
                crest.map_or(0.0.into(), |crest| crest * neutral * refund),
            ]
        });
        let sums = terms.reduce(|a, b| [a[0] + b[0], a[1] + b[1], a[2] + b[2]]);
        let [loss, drude, refund] = sums.unwrap_or([0.0.into(); 3]);
        if has_crests {
            vec![loss / square + refund, drude, 2.0 * refund]
        } else {
            vec![loss / square, drude]
        }
    })
}

/// Sets some rows, which are on the host, to 0 outside these times.
fn clear_outside<T: Scalar>(rows: ViewMut<'_, T>, times: &std::ops::Range<usize>) -> Result<()> {
    let points = rows.shape()[2];
    for row in rows.into_slice()?.chunks_mut(points) {
        row[..times.start].fill(T::zero());
        row[times.end..].fill(T::zero());
    }
    Ok(())
}

/// Rows on the host over the whole window, from their values at some times, with their ends held.
fn continued<R: Real>(
    call: &Call<'_>,
    values: View<'_, R>,
    start: usize,
    points: usize,
) -> Result<Temporary<R>> {
    let (mut whole, len) =
        (Temporary::new(call, &[values.shape()[0], 1, points])?, values.shape()[2]);
    for (row, own) in
        whole.view_mut().into_slice()?.chunks_mut(points).zip(values.as_slice()?.chunks(len))
    {
        row[..start].fill(own[0]);
        row[start..start + len].copy_from_slice(own);
        row[start + len..].fill(own[len - 1]);
    }
    Ok(whole)
}

impl<'a> Plasma<'a> {
    /// `density` is about the highest along z.
    pub fn new(problem: &Problem, transverse: &'a Transverse, density: f64) -> Result<Self> {
        let (species, is_real) = (&transverse.plasma[..], problem.grid.is_carrier_resolved());
        let has_crests = !is_real && transverse.version > 1;
        let laws =
            species.iter().map(|own| Law::new(own, has_crests && problem.polarisations == 1));
        let laws = laws.collect::<Result<Vec<_>>>()?;
        let avalanche = match species {
            [solid] if solid.collisions > 0.0 => Some(Avalanche::new(problem, solid)?),
            _ => None,
        };
        let phase = species.iter().map(|own| own.atoms * electron_phase(problem, own)).sum::<f64>();
        let harmless =
            LEAST_PHASE / (phase * density * problem.length * problem.grid.points() as f64);
        let least = if avalanche.is_some() {
            [LEAST_SEED; 2]
        } else {
            [harmless.ln().clamp(LEAST, -30.0), LEAST]
        };
        let turned = Function::new(|[re, im, along, across]| {
            ComplexExpr::new(re, im) * ComplexExpr::new(along, across)
        })?;
        Ok(Self {
            species,
            rates: [
                Rates::new(problem, &laws, least[0], has_crests)?,
                Rates::new(problem, &laws, least[1], false)?,
            ],
            has_crests,
            avalanche,
            factors: factors(problem, species, has_crests)?,
            times: scaling(is_real)?,
            turned,
        })
    }

    /// No field has a current whose real numbers all stay within this, until there are electrons.
    pub fn faint(&self) -> f64 {
        self.rates[0].faint
    }

    /// Whether any are there before the pulse.
    pub fn has_electrons(&self) -> bool {
        self.species.iter().any(|own| own.ionised > 0.0)
    }

    fn sums<R: Real, T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        field: &View<'_, T>,
        rate: &Temporary<R>,
    ) -> Result<Temporary<R>> {
        match &self.avalanche {
            Some(avalanche) => avalanche.sums(call, (field, 1.0), rate),
            None => running_sums(call, rate.view()),
        }
    }

    /// The factors on a field `(nodes, components, times)` in its currents, at each species' density.
    fn factors<R: Real, T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        field: &View<'_, T>,
        densities: &[f64],
    ) -> Result<Vec<Temporary<R>>> {
        let rates = self.rates[0].of(call, field, 1.0)?;
        let each = rates.chunks(1 + usize::from(self.has_crests));
        let sums =
            each.clone().map(|own| self.sums(call, field, &own[0])).collect::<Result<Vec<_>>>()?;
        let mut args = components(field)?;
        for ((own, sum), &density) in each.zip(&sums).zip(densities) {
            args.extend(
                own.iter().chain([sum]).map(|own| own.view().into()).chain([Arg::setting(density)]),
            );
        }
        planes(call, &self.factors, &args)
    }

    /// Fills in the two currents of a field `(nodes, components, points)`, and says so, unless both are 0.
    pub fn respond<R: Real, T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        (field, densities): (View<'_, T>, &[f64]),
        [mut loss, mut drude]: [ViewMut<'_, T>; 2],
    ) -> Result<bool> {
        let points = field.shape()[2];
        let Some(times) =
            strong_times(&field, self.faint()).or(self.has_electrons().then_some(0..1))
        else {
            return Ok(false);
        };
        let strong = field.clone().slice(2, times.clone(), 1)?;
        let factors = self.factors(call, &strong, densities)?;
        let product = |function, factors: &[Temporary<R>], target: ViewMut<'_, T>| {
            let args = [strong.clone().into()]
                .into_iter()
                .chain(factors.iter().map(|own| own.view().into()));
            apply_within(
                call,
                function,
                &args.collect::<Vec<_>>(),
                target.slice(2, times.clone(), 1)?,
            )
        };
        product(&self.times, &factors[..1], loss.view_mut())?;
        let is_whole = times.len() == points;
        if !is_whole {
            clear_outside(loss, &times)?;
            let held = continued(call, factors[1].view(), times.start, points)?;
            if field.shape()[1] == 1 {
                weighed(call, held.view(), field.clone(), drude.view_mut(), None)
            } else {
                apply_within(
                    call,
                    &self.times,
                    &[field.clone().into(), held.view().into()],
                    drude.view_mut(),
                )
            }?;
        }
        if is_whole || self.has_crests {
            product(
                if self.has_crests { &self.turned } else { &self.times },
                &factors[1..],
                drude,
            )?;
        }
        Ok(true)
    }

    /// Measures how far each species is ionised by a contiguous field at each node, which has `finer` samples in each
    /// time step, for each of the `strides` at which those are taken. It measures nothing of a field that is too faint.
    pub fn measure<T: Scalar>(
        &self,
        call: &Call<'_>,
        (field, finer): (View<'_, T>, usize),
        strides: &[usize],
        reduce: Reducer<'_, T::Real>,
    ) -> Result<()> {
        let Some(times) = strong_times(&field, self.rates[1].faint) else { return Ok(()) };
        for &stride in strides {
            let (field, part) = (
                field.clone().slice(2, times.clone(), stride as isize)?,
                stride as f64 / finer as f64,
            );
            let shape = [field.shape()[0], field.shape()[2], 1];
            for rate in self.rates[1].of(call, &field, part)? {
                match &self.avalanche {
                    Some(own) => {
                        reduce(Reduction::Max, own.sums(call, (&field, part), &rate)?.view(), shape)
                    }
                    None => reduce(Reduction::Sum, rate.view(), shape),
                }?;
            }
        }
        Ok(())
    }

    /// The electrons in a m³ at one node, from those measurements for the stride at this place.
    pub fn electrons(
        &self,
        measured: &[Vec<f64>],
        [stride, node]: [usize; 2],
        densities: &[f64],
    ) -> f64 {
        let each = || self.species.iter().zip(densities);
        let before = each().map(|(own, density)| density * own.atoms * own.ionised).sum();
        each().zip(measured.iter().skip(stride * self.species.len())).fold(
            before,
            |all, ((own, density), sums)| {
                all - density * own.atoms * (1.0 - own.ionised) * (-sums[node]).exp_m1()
            },
        )
    }
}
