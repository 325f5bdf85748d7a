//! The numbers that describe a pulse at a save plane.

use tercet_core::Scalar;

use crate::Problem;

/// What describes a pulse at one plane. The power is that of all modes, or of the whole cross-section.
///
/// On a line in free space, the energy and the power are for each metre of height.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Statistics {
    /// In J.
    pub energy: f64,
    /// The highest sample of the power, in W.
    pub peak_power: f64,
    /// From the first to the last time at which the power is half of that, in s.
    pub duration: f64,
    /// The highest sample of the intensity on the axis, in W/m². A fibre has none.
    pub peak_intensity: Option<f64>,
    /// The electrons in a m³ on the axis, after the pulse. A fibre has none.
    pub electron_density: Option<f64>,
}

impl Statistics {
    /// Those of a plane that is not reached.
    pub(crate) fn unknown(problem: &Problem) -> Self {
        let (nan, on_axis) = (f64::NAN, problem.transverse.as_ref().map(|_| f64::NAN));
        Self {
            energy: nan,
            peak_power: nan,
            duration: nan,
            peak_intensity: on_axis,
            electron_density: on_axis,
        }
    }

    /// Of one member's field, with the share of its energy at the edge of the cross-section.
    /// A field of NaN gives NaN.
    pub(crate) fn of<C: Scalar>(
        problem: &Problem,
        field: &[C],
        on_axis: Option<[f64; 2]>,
    ) -> (Self, f64) {
        let (n, step) = (problem.grid.points(), problem.grid.step());
        let rim = problem.transverse.as_ref().map_or(&[][..], |own| &own.rim);
        let (mut power, mut outside) = (vec![0.0; n], 0.0);
        for (index, (row, area)) in field.chunks(n).zip(problem.areas()).enumerate() {
            let own = row.iter().map(|a| area * a.convert::<tercet_core::Complex64>().norm_sqr());
            power.iter_mut().zip(own.clone()).for_each(|(sum, own)| *sum += own);
            if rim.get(index) == Some(&1.0) {
                outside += own.sum::<f64>();
            }
        }
        let total = power.iter().sum::<f64>();
        let peak =
            power.iter().fold(0.0 * total, |most, &power| if power > most { power } else { most });
        let statistics = Self {
            energy: total * step,
            peak_power: peak,
            duration: width(&power, peak) * step,
            peak_intensity: on_axis.map(|own| own[0]),
            electron_density: on_axis.map(|own| own[1]),
        };
        (statistics, outside / total)
    }
}

/// The full width at half the peak, in samples.
pub(crate) fn width(power: &[f64], peak: f64) -> f64 {
    let beyond = |inside: usize, outside: usize| match power.get(outside) {
        Some(lower) => (power[inside] - peak / 2.0) / (power[inside] - lower),
        None => 0.5,
    };
    let is_high = |&power: &f64| power >= peak / 2.0 && peak > 0.0;
    match (power.iter().position(is_high), power.iter().rposition(is_high)) {
        (Some(first), Some(last)) => {
            (last - first) as f64 + beyond(first, first.wrapping_sub(1)) + beyond(last, last + 1)
        }
        _ => peak,
    }
}
