//! Dimensioned calls, against closed forms.

#![cfg(feature = "uom")]

use tercet::integrate::IvpOptions;
use tercet::units::{self, Symbol};
use tercet::{ComputeBackend, Device, Result};
use uom::si::f64::{Energy, Force, Frequency, Length, Time, Velocity};
use uom::si::{energy::millijoule, force::newton, frequency::kilohertz};
use uom::si::{length::millimeter, time::millisecond, velocity::meter_per_second};

#[test]
fn a_force_integrates_to_an_energy() -> Result<()> {
    let (device, ranges) = (
        Device::open(ComputeBackend::CpuMulti.resolve())?,
        [2.0, 5.0].map(Length::new::<millimeter>),
    );
    let force = |x: Symbol<Length>, (peak, range): (Symbol<Force>, Symbol<Length>)| {
        peak * (-x / range).map(|ratio| ratio.exp())
    };
    let limits = (Length::new::<millimeter>(0.0), Length::new::<millimeter>(f64::INFINITY));
    let work = units::quad(
        &device,
        force,
        limits,
        (Force::new::<newton>(3.0), &ranges[..]),
        &Default::default(),
    )?;
    let energies: Vec<Energy> = work.values;
    for (energy, exact) in energies.iter().zip([6.0, 15.0]) {
        assert!((energy.get::<millijoule>() - exact).abs() < 1e-8 * exact);
    }
    Ok(())
}

#[test]
fn a_state_of_mixed_dimensions_oscillates() -> Result<()> {
    let (device, omegas) = (
        Device::open(ComputeBackend::CpuMulti.resolve())?,
        [1.0, 2.0].map(Frequency::new::<kilohertz>),
    );
    let start = [(Length::new::<millimeter>(1.0), Velocity::new::<meter_per_second>(0.0))];
    let span = (Time::new::<millisecond>(0.0), Time::new::<millisecond>(1.0));
    let options = IvpOptions::default().rtol(1e-10).t_eval(&[0.5e-3]);
    let solved = units::solve_ivp(
        &device,
        |_, (x, v), (omega,)| (v, -(omega * omega * x)),
        span,
        &start,
        (&omegas[..],),
        &options,
    )?;
    for (member, omega) in [1.0_f64, 2.0].into_iter().enumerate() {
        assert!((solved.y_final[member].0.get::<millimeter>() - omega.cos()).abs() < 1e-8);
        assert!(
            (solved.y[member][0].1.get::<meter_per_second>() + omega * (omega / 2.0).sin()).abs()
                < 1e-8
        );
    }
    Ok(())
}
