//! A pulse on its way through the save planes, with whoever keeps its snapshots.

use std::time::Duration;

use tercet_algorithms::propagation::{Settings, Snapshot, StepOptions, Tally};
use tercet_algorithms::stack::fetch;
use tercet_core::{Array, Call, Context, Real, Result, Scalar, Statuses, View};

use super::{Absorber, Grid, KERNEL, Medium, Problem, Statistics, check_memory, invalid};

const MAX_SAVES: usize = 1 << 24;

/// Options of [`propagate`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct PropagateOptions {
    stepping: StepOptions,
    saves: Option<usize>,
    planes: Option<Vec<f64>>,
    absorber: Option<Absorber>,
    noise: Option<u64>,
    first_member: usize,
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

    #[doc(hidden)]
    pub fn step_options(&self) -> &StepOptions {
        &self.stepping
    }

    fn positions(&self, length: f64) -> Result<Vec<f64>> {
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

    /// How many there are, as far as that is right.
    pub(super) fn count(&self) -> usize {
        self.planes.as_ref().map_or(self.saves.unwrap_or(2).min(MAX_SAVES), Vec::len)
    }
}

/// The result of [`propagate`], on the host. What a member did not reach is NaN.
#[derive(Debug)]
#[non_exhaustive]
pub struct Propagation<R: Real> {
    /// The times and frequencies.
    pub grid: Grid,
    /// The save planes, in m.
    pub z: Vec<f64>,
    /// In the input's unit. Its axes are the batch, the planes, the medium's [`shape`](Medium::shape) and the times.
    /// With the carrier it is the analytic signal, whose real part is the field.
    pub field: Array<R::Complex>,
    /// The extents of the batch.
    pub batch: Vec<usize>,
    /// For each entry of the medium's shape, the weight of its square in the power: 1 for a mode, or a point's area.
    pub areas: Vec<f64>,
    /// The name and the positions of each axis of a cross-section.
    pub coordinates: Vec<(String, Vec<f64>)>,
    /// Each gas and its dispersion fit, as in `He: borzsonyi`.
    pub fits: Vec<String>,
    /// For each member and then each plane.
    pub statistics: Vec<Statistics>,
    /// What each member of the flattened batch reached, and what that took.
    pub tallies: Vec<Tally>,
    /// A member that fails leaves the others alone.
    pub statuses: Statuses,
    /// What was logged about this call.
    pub warnings: Vec<String>,
}

/// Everything about a run but its state.
pub struct Session<R: Real> {
    /// The physics.
    pub problem: Problem,
    /// The field as it was given.
    pub input: Array<R::Complex>,
    /// The seed of the noise, and the number of the first member.
    pub noise: Option<[u64; 2]>,
    /// The planes that each member has saved.
    pub saved: Vec<usize>,
    /// The result so far.
    pub result: Propagation<R>,
}

/// Keeps a session on a disk.
pub trait Journal<R: Real> {
    /// The time between snapshots, apart from those at the planes.
    fn period(&self) -> Duration;

    /// Stores the snapshot, with the planes that are new.
    fn record(
        &mut self,
        session: &Session<R>,
        settings: &Settings,
        snapshot: Snapshot<R>,
    ) -> Result<()>;
}

/// Takes a field through a medium. Its axes are any batch, the medium's [`shape`](Medium::shape) and the times.
/// With only the last it goes into the first mode of a capillary or a guide.
///
/// The field stays on the device between the save planes. On a carrier-resolved grid its real part counts.
pub fn propagate<T: Scalar>(
    device: &Context,
    medium: &dyn Medium,
    grid: &Grid,
    field: View<'_, T>,
    options: &PropagateOptions,
) -> Result<Propagation<T::Real>> {
    let mut session = Session::prepare(device, medium, grid, field, options)?;
    session.run(device, &options.stepping, None, None).map(|()| session.result)
}

/// The axes of a field before those of a member.
fn batch_of<'a>(shape: &'a [usize], member: &[usize]) -> Result<&'a [usize]> {
    shape.strip_suffix(member).ok_or_else(|| {
        invalid(KERNEL, format!("the field's shape must end in {member:?}, for the medium and the grid, but is {shape:?}"))
    })
}

impl<R: Real> Session<R> {
    /// Translates the medium. It allocates nothing on the device.
    pub fn prepare<T: Scalar<Real = R>>(
        device: &Context,
        medium: &dyn Medium,
        grid: &Grid,
        field: View<'_, T>,
        options: &PropagateOptions,
    ) -> Result<Self> {
        let call = Call::unrecorded(device, KERNEL, 1);
        call.backend().admit(KERNEL, R::Complex::DTYPE)?;
        let member = [medium.shape()?, vec![grid.points()]].concat();
        let is_launched = medium.has_modes() && field.shape() == [grid.points()];
        let shape = if is_launched { member.clone() } else { field.shape().to_vec() };
        let members = batch_of(&shape, &member)?.iter().product();
        check_memory::<R>(device, (members, &member, false), grid, options)?;
        if options.noise.is_some() && !medium.has_photons() {
            return Err(invalid(
                KERNEL,
                "a beam on a line has no height, so it cannot take one photon in each mode",
            ));
        }
        let absorber = options.absorber.clone().map_or(Absorber::new(0.0, 0.0), Ok)?;
        let problem = medium.translate(&call, grid, &absorber)?;
        if problem.transverse.as_ref().is_some_and(|own| !own.coupling.is_empty()) {
            check_memory::<R>(device, (members, &member, true), grid, options)?;
        }
        let (z, mut input) =
            (options.positions(problem.length)?, fetch::<R::Complex>(&call, field)?);
        input.resize(shape.iter().product(), 0.0.convert());
        let input = Array::from_vec(input, shape)?;
        Self::new(problem, z, input, options.noise.map(|seed| [seed, options.first_member as u64]))
    }

    /// One that has saved nothing.
    pub fn new(
        problem: Problem,
        z: Vec<f64>,
        input: Array<R::Complex>,
        noise: Option<[u64; 2]>,
    ) -> Result<Self> {
        let member = &[problem.shape(), &[problem.grid.points()]].concat()[..];
        let batch = batch_of(input.shape(), member)?;
        let members = batch.iter().product();
        if noise.is_some_and(|[_, first]| first.saturating_add(members as u64) > 1 << 32) {
            return Err(invalid(
                KERNEL,
                "first_member and the members of the noise must stay within 2³²",
            ));
        }
        let mut field = Array::host_zeros(&[batch, &[z.len()], member].concat())?;
        field.view_mut().into_slice()?.fill(R::Complex::not_a_number());
        let (unknown, transverse) = (Statistics::unknown(&problem), problem.transverse.as_ref());
        let result = Propagation {
            grid: problem.grid.clone(),
            statistics: vec![unknown; members * z.len()],
            z,
            field,
            batch: batch.to_vec(),
            areas: problem.areas().to_vec(),
            coordinates: transverse.map(|own| own.coordinates.clone()).unwrap_or_default(),
            fits: transverse.map(|own| own.fits.clone()).unwrap_or_default(),
            tallies: vec![Tally::default(); members],
            statuses: Statuses::default(),
            warnings: Vec::new(),
        };
        Ok(Self { problem, input, noise, saved: vec![0; members], result })
    }

    /// The numbers of one member at one plane.
    pub fn row_len(&self) -> usize {
        self.problem.areas().len() * self.problem.grid.points()
    }

    /// Logs a warning, and keeps it for the result.
    pub fn warn(&mut self, warning: String) {
        tracing::warn!("{warning}");
        self.result.warnings.push(warning);
    }

    /// Counts the next plane of a member as saved, once its field is in the result. Returns its shares of energy
    /// at the edges of the window and of the cross-section.
    pub fn count_plane(&mut self, member: usize, on_axis: Option<[f64; 2]>) -> Result<[f64; 2]> {
        let (row, len) = (member * self.result.z.len() + self.saved[member], self.row_len());
        let field = &self.result.field.as_slice()?[row * len..][..len];
        let (statistics, shares) = Statistics::of(&self.problem, field, on_axis);
        self.result.statistics[row] = statistics;
        self.saved[member] += 1;
        Ok(shares)
    }
}
