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
mod guide;
mod planar;
mod responses;
mod section;
mod tables;
mod wall;
mod waves;

pub use along::Along;
pub use capillary::Capillary;
pub use coupling::Coupling;
pub use curve::Curve;
pub use fibre::Fibre;
pub use filling::Filling;
pub use free_space::FreeSpace;
pub use guide::{Guide, ModeFields};
pub use planar::PlanarGuide;
pub use section::CrossSection;
use tables::Tables;
use tercet_core::Result;
pub use wall::Wall;

use super::invalid;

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
