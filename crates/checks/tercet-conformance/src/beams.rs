//! Cases for the media with a transverse dimension.

use std::f64::consts::PI;

use tercet_core::{Array, Complex64, Context, Real, Result, Scalar};
use tercet_optics::propagation::{Method, StepOptions};
use tercet_optics::{
    Absorber, Along, Capillary, Coupling, CrossSection, Curve, Filling, FreeSpace, Gas, Grid,
    Guide, Ionisation, Medium, ModeFields, PlanarGuide, PropagateOptions, Propagation, Raman,
    Solid,
};

use crate::matrices::widen;
use crate::propagation::relative_distance;
use crate::{Depth, Trial, bounds};

const LENGTH: f64 = 1e-4;

const RADIUS: f64 = 1e-4;

const STEPS: usize = 2;

/// The nonlinear phase is below 0.05 rad, and a rate goes as at most the thirtieth power of the field, not the third.
const PHASE: f64 = 0.5;

fn run<R: Real>(
    device: &Context,
    (medium, grid): (&dyn Medium, &Grid),
    entry: impl Fn(usize, f64) -> Complex64,
    options: &PropagateOptions,
) -> Result<Propagation<R>> {
    let (shape, times) = ([medium.shape()?, vec![grid.points()]].concat(), grid.times());
    let values = (0..shape.iter().product())
        .map(|at: usize| entry(at / times.len(), times[at % times.len()]).convert());
    let field = Array::<R::Complex>::from_vec(values.collect(), shape)?;
    tercet_optics::propagate(device, medium, grid, field.view(), options)
}

/// Two modes with three complex components on two nodes.
fn guide(length: f64, split: f64) -> Result<Guide> {
    let (o, a, z) = (Complex64::ZERO, Complex64::ONE, Complex64::new(0.0, 0.2));
    let e = [a, a, o, o, z, -z, o, o, a, -a, z, z];
    let h = [o, o, a, a, o, o, -a, a, o, o, o, o].map(|own| own / 377.0);
    Ok(Guide::new(length, &[0.0.into(), Curve::from(split)], ModeFields::new(&e, &h, &[1e-8; 2])?))
}

/// Rabi's solution, for a coupling that is constant, and for one that turns along z as the modes' phases part.
pub fn coupled<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let (grid, rtol, i) = (Grid::new(8, 1e-9, 800e-9)?, 1e-5, Complex64::I);
    let constant =
        guide(1.0, 0.8)?.coupling(Coupling::matrix(&[0.0, 0.3, 0.3, 0.0].map(Into::into)));
    let turning = guide(1.0, 0.0)?.coupling(Coupling::function(|_, z, kappa| {
        (kappa[1], kappa[2]) = (0.3 * Complex64::cis(0.8 * z), 0.3 * Complex64::cis(-0.8 * z));
    }));
    let (sin, cos) = 0.5_f64.sin_cos();
    for (medium, method, turn) in [
        (&constant, Method::RungeKutta, 0.4),
        (&turning, Method::RungeKutta, -0.4),
        (&turning, Method::Frozen, -0.4),
    ] {
        let options = PropagateOptions::default()
            .stepping(StepOptions::default().method(method).steps(4).rtol(rtol));
        let found =
            run::<R>(trial.device, (medium, &grid), |row, _| f64::from(row == 0).into(), &options)?;
        let exact =
            [(cos - 0.8 * i * sin) * Complex64::cis(0.4), 0.6 * i * sin * Complex64::cis(turn)]
                .map(|own| [own; 8]);
        let error = relative_distance(&widen(&found.field.as_slice()?[16..]), exact.as_flattened());
        trial.tally.within(error, bounds::propagation::<R>(16, 4, rtol, 0.0), || {
            format!("{method} with the turn {turn}")
        });
    }
    Ok(())
}

/// A medium with its name, whether it has the carrier, and the area that turns an intensity into its field's square.
type Named = (&'static str, Box<dyn Medium>, bool, f64);

fn media(depth: Depth) -> Result<Vec<Named>> {
    let argon = Gas::named("Ar", None)?;
    let (plain, area) = (Filling::new(argon.clone(), 1e5), PI * RADIUS * RADIUS / 16.0);
    let raman = Raman::new(0.2, 3e-15, 4e-15)?.with_anisotropy(&[0.3])?;
    let other = Gas::named("He", None)?.with_ionisation(Ionisation::Adk)?.with_raman(raman.clone());
    let apart = [(Gas::named("N2", None)?, Along::flow(2e5, 1e5)), (argon.clone(), 1e5.into())];
    let mixed = Filling::mixture(&[(argon, 1.0), (other, 1.0)], Along::flow(2e5, 1e5));
    let (line, taper) =
        (CrossSection::line(6, 1e-3)?, Along::table(&[0.0, LENGTH], &[RADIUS, 0.99 * RADIUS])?);
    let mut all: Vec<Named> = vec![
        (
            "a tapered capillary",
            Box::new(Capillary::new(taper, LENGTH, plain.clone()).modes(2)),
            true,
            area,
        ),
        (
            "a Cartesian beam",
            Box::new(FreeSpace::new(
                LENGTH,
                CrossSection::cartesian([6; 2], [1e-3; 2])?,
                plain.clone(),
            )),
            true,
            1.0,
        ),
        (
            "a radial beam",
            Box::new(FreeSpace::new(LENGTH, CrossSection::radial(6, 1e-3)?, plain.clone())),
            true,
            1.0,
        ),
    ];
    if depth == Depth::Full {
        all.extend::<[Named; 7]>([
            (
                "an averaged capillary",
                Box::new(Capillary::new(RADIUS, LENGTH, mixed.clone()).modes(1)),
                false,
                4.0 * area,
            ),
            (
                "partial pressures and a coherent wall",
                Box::new(
                    Capillary::new(RADIUS, LENGTH, Filling::partial(&apart))
                        .modes(2)
                        .coherent_wall(true),
                ),
                false,
                area,
            ),
            (
                "a solid",
                Box::new(FreeSpace::new(
                    LENGTH / 500.0,
                    line.clone(),
                    Solid::named("silica")?.into(),
                )),
                false,
                0.05,
            ),
            (
                "vector modes",
                Box::new(
                    Capillary::new(RADIUS, LENGTH, mixed.clone())
                        .named_modes(&["HE11".parse()?, "TE01".parse()?]),
                ),
                false,
                area,
            ),
            (
                "a guide",
                Box::new(guide(LENGTH, 1e3)?.solid(3e-26, Some(raman)).fill(&[1.0, 0.5])),
                true,
                area,
            ),
            (
                "a line",
                Box::new(FreeSpace::new(LENGTH, line.clone(), mixed).polarisations(2)),
                true,
                0.5,
            ),
            (
                "a planar guide",
                Box::new(PlanarGuide::new(RADIUS, LENGTH, line, plain).modes(2)),
                false,
                RADIUS / 8.0,
            ),
        ]);
    }
    Ok(all)
}

/// Plasma and an absorber in each geometry, on a fixed schedule, so that only rounding parts a backend from the oracle.
pub fn geometries<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    for (name, medium, has_carrier, area) in media(trial.depth)? {
        let grid =
            if has_carrier { Grid::carrier_resolved } else { Grid::new }(90, 36e-15, 800e-9)?;
        let (grid, carrier) =
            (grid.clone().with_band([200e-9, 2e-6])?, f64::from(has_carrier) * grid.omega0());
        let rows = medium.shape()?.iter().product::<usize>().max(20) as f64;
        let pulse = |row: usize, t: f64| {
            (1.5e18 * area).sqrt() * (1.0 - 0.4 * row as f64 / rows) / (t / 3e-15).cosh()
                * Complex64::cis(0.1 * row as f64 - carrier * t)
        };
        let absorber = Absorber::default().with_rate(0.1 / LENGTH)?;
        let options = PropagateOptions::default()
            .stepping(StepOptions::default().steps(STEPS).rtol(0.5).watch(false))
            .absorber(absorber);
        let [found, exact] = [trial.device, trial.oracle]
            .map(|device| run::<R>(device, (&*medium, &grid), pulse, &options));
        let (found, exact) = (found?, exact?);
        let bound =
            bounds::propagation::<R>(exact.field.as_slice()?.len(), STEPS as u64 + 1, 0.0, PHASE);
        let error =
            relative_distance(&widen(found.field.as_slice()?), &widen(exact.field.as_slice()?));
        trial.tally.within(error, bound, || name.into());
        let [found, exact] = [found, exact]
            .map(|own| [own.statistics[1].peak_intensity, own.statistics[1].electron_density]);
        for ((found, exact), power) in
            found.into_iter().flatten().zip(exact.into_iter().flatten()).zip([2.0, 30.0])
        {
            trial.tally.within((found - exact).abs(), power * bound * exact, || {
                format!("{name}, on the axis")
            });
        }
    }
    Ok(())
}
