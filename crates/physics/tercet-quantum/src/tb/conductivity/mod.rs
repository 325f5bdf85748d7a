//! Hall and optical conductivities, as sums over the Brillouin zone (Wang, Yates, Souza and Vanderbilt, Phys. Rev. B 74,
//! 195118).
//!
//! At each k-point the operators are brought to the basis of the bands ([`elements`]). From those, [`hall`] forms the Berry
//! curvature at every Fermi level, on a mesh or on boxes that [`refine`] splits, and [`optical`] the Kubo sum at every frequency.

mod elements;
mod hall;
mod optical;
mod refine;

pub use hall::HallOptions;
pub use optical::OpticalOptions;
pub use refine::{HallEstimate, RefineOptions};
