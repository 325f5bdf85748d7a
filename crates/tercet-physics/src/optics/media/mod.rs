//! What a pulse travels through, and its translation into a [`Problem`](super::Problem).

mod along;
mod bins;
mod capillary;
mod coupling;
mod curve;
mod dispersion;
mod fibre;
mod filling;
mod free_space;
mod gas;
mod guide;
mod hollow;
mod ionisation;
mod planar;
mod raman;
mod section;
mod waves;

pub use along::Along;
pub use capillary::Capillary;
pub use coupling::Coupling;
pub use curve::Curve;
pub use fibre::Fibre;
pub use filling::Filling;
pub use free_space::FreeSpace;
pub use gas::Gas;
pub use guide::{Guide, ModeFields};
pub use hollow::HollowMode;
pub use ionisation::Ionisation;
pub(super) use ionisation::adk_constants;
pub use planar::PlanarGuide;
pub use raman::Raman;
pub use section::CrossSection;
use tercet_algorithms::propagation::{FitOptions, Profile};
use tercet_core::{Call, Complex64, Result};

use super::invalid;

/// How a medium's functions of z become tables.
struct Tables<'a> {
    call: &'a Call<'a>,
    length: f64,
    options: FitOptions,
}

impl Tables<'_> {
    /// A table of `sample(z)`, or its one value.
    fn of(&self, varies: bool, sample: impl Fn(f64) -> Result<Vec<Complex64>>) -> Result<Profile> {
        let first = sample(if varies { self.length / 2.0 } else { 0.0 })?;
        if !varies {
            return Profile::constant(&first);
        }
        let fill = |z, values: &mut [Complex64]| {
            self.call.poll()?;
            let found = sample(z)?;
            if found.len() != values.len() {
                return Err(invalid(
                    "propagate",
                    format!("a function of z changes its shape at z = {z} m"),
                ));
            }
            values.copy_from_slice(&found);
            Ok(())
        };
        Profile::fit(first.len(), [0.0, self.length], fill, &self.options)
    }

    /// The same for a few real numbers.
    fn of_reals<V: IntoIterator<Item = f64>>(
        &self,
        varies: bool,
        sample: impl Fn(f64) -> Result<V>,
    ) -> Result<Profile> {
        self.of(varies, |z| Ok(sample(z)?.into_iter().map(Complex64::from).collect()))
    }
}

fn check_polarisations(subject: &str, count: usize) -> Result<()> {
    if (1..=2).contains(&count) {
        return Ok(());
    }
    Err(invalid(subject, format!("the polarisations must be 1 or 2, not {count}")))
}

/// The axes of these extents, without those that are `None`.
fn axes<const N: usize>(extents: [Option<usize>; N]) -> Vec<usize> {
    extents.into_iter().flatten().collect()
}

/// The extent of an axis that is left out where it is 1.
fn several(count: usize) -> Option<usize> {
    (count > 1).then_some(count)
}
