//! The options of a run.

use tercet_core::Result;

use crate::propagation::StepOptions;
use crate::{Absorber, KERNEL, invalid};

const MAX_SAVES: usize = 1 << 24;

/// Options of [`propagate`](crate::propagate).
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct PropagateOptions {
    pub(crate) stepping: StepOptions,
    saves: Option<usize>,
    planes: Option<Vec<f64>>,
    pub(crate) absorber: Option<Absorber>,
    pub(crate) noise: Option<u64>,
    pub(crate) first_member: usize,
    is_streamed: bool,
}

impl PropagateOptions {
    /// The method and its tolerance.
    #[must_use]
    pub fn stepping(self, stepping: StepOptions) -> Self {
        Self { stepping, ..self }
    }

    /// This many evenly spaced save planes, with both ends: by default 2.
    #[must_use]
    pub fn saves(self, saves: usize) -> Self {
        Self { saves: Some(saves), planes: None, ..self }
    }

    /// Save planes at these ascending positions within the medium. The run ends at the last.
    #[must_use]
    pub fn planes(self, planes: &[f64]) -> Self {
        Self { planes: Some(planes.to_vec()), ..self }
    }

    /// Absorbing boundaries. By default there are none.
    #[must_use]
    pub fn absorber(self, absorber: Absorber) -> Self {
        Self { absorber: Some(absorber), ..self }
    }

    /// Adds a photon of random phase to each mode of the input. The phases depend only on the seed, the member and the mode.
    #[must_use]
    pub fn noise(self, seed: u64) -> Self {
        Self { noise: Some(seed), ..self }
    }

    /// The number of the first member, for a batch of noise that is run in parts.
    #[must_use]
    pub fn first_member(self, first_member: usize) -> Self {
        Self { first_member, ..self }
    }

    /// For a run whose planes stay in a file.
    #[doc(hidden)]
    pub fn streamed(&self) -> Self {
        Self { is_streamed: true, ..self.clone() }
    }

    #[doc(hidden)]
    pub fn step_options(&self) -> &StepOptions {
        &self.stepping
    }

    pub(crate) fn positions(&self, length: f64) -> Result<Vec<f64>> {
        match (&self.planes, self.saves.unwrap_or(2)) {
            (None, saves @ 2..=MAX_SAVES) => {
                Ok((0..saves).map(|at| at as f64 / (saves - 1) as f64 * length).collect())
            }
            (None, saves) => {
                Err(invalid(KERNEL, format!("saves must be from 2 to 2²⁴, not {saves}")))
            }
            (Some(planes), _) => match planes[..] {
                [.., last]
                    if planes[0] >= 0.0
                        && last > 0.0
                        && last <= length
                        && planes.is_sorted_by(|a, b| a < b) =>
                {
                    Ok(planes.clone())
                }
                _ => Err(invalid(
                    KERNEL,
                    format!(
                        "the save planes must ascend within the medium, from 0 to {length} m, and go beyond 0"
                    ),
                )),
            },
        }
    }

    /// How many are in memory at once, as far as their number is right.
    pub(crate) fn count(&self) -> usize {
        if self.is_streamed {
            return 1;
        }
        self.planes.as_ref().map_or(self.saves.unwrap_or(2).min(MAX_SAVES), Vec::len)
    }
}
