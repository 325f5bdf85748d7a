//! The linear operator of modes whose β and loss are curves.

use tercet_core::{Complex64, Result};

use super::bins::{Bins, STENCIL};
use super::curve::Interpolation::{Linear, Spline};
use super::{Curve, Tables};
use crate::propagation::Profile;

/// Takes each mode's β and loss of power, and gives `L` in the frame of the first.
///
/// With several `shifts` of β, each mode has a row for each. The frame is taken off each row of the table, so
/// that the noise of a derivative never enters the fit.
pub fn linear(
    (subject, tables): (&str, &Tables<'_>),
    bins: &Bins<'_>,
    modes: &[[Curve; 2]],
    shifts: &[Vec<f64>],
) -> Result<Profile> {
    let (omega, omega0, length) = (&bins.omega, bins.grid.omega0(), tables.length);
    let wider = [&omega[..], &bins.stencil()].concat();
    let each = |sample: &dyn Fn(&[Curve; 2]) -> Result<Vec<f64>>| {
        modes.iter().map(sample).collect::<Result<Vec<_>>>().map(|all| all.concat())
    };
    let beta = |z| each(&|mode| mode[0].sample((subject, "beta", Spline), &wider, [omega0, z]));
    let loss = |z| {
        each(&|mode| {
            let own = mode[1].sample((subject, "the loss", Linear), omega, [omega0, z])?;
            Ok([own, vec![0.0; STENCIL.len()]].concat())
        })
    };
    // The loss is raised to the size of β, which may be 10¹¹ times larger, so that the table is as true to it.
    let largest =
        |values: Vec<f64>| values.iter().fold(1.0 / length, |most, own| own.abs().max(most));
    let ratio = largest(beta(length / 2.0)?) / largest(loss(length / 2.0)?);
    let weight = ratio.max(1.0).log2().floor().exp2();
    let whole = tables.of(modes.as_flattened().iter().any(Curve::varies), |z| {
        let both = beta(z)?.into_iter().zip(loss(z)?);
        Ok(both.map(|(beta, loss)| Complex64::new(weight * loss, beta)).collect())
    })?;
    whole.map_rows(|row, is_mean, entries| {
        let near = std::array::from_fn(|place| row[omega.len() + place].im);
        let beta1 = match modes[0][0].coefficients() {
            Some(all) => all.get(1).copied().filter(|_| is_mean).unwrap_or(0.0),
            None => bins.slope(near),
        };
        for mode in row.chunks(wider.len()) {
            for shift in shifts {
                entries.extend(bins.row(|at| {
                    let fixed = Complex64::new(-bins.absorption[at], shift[at]);
                    let phase = mode[at].im - bins.frame([near[0], beta1], at);
                    Complex64::new(-mode[at].re / (2.0 * weight), phase)
                        + fixed * f64::from(is_mean)
                }));
            }
        }
    })
}
