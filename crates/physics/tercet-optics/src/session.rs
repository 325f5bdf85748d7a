//! A pulse on its way through the save planes, with whoever keeps its snapshots.

use std::time::Duration;

use tercet_core::{Array, Call, Context, Real, Result, Scalar, Statuses, View};
use tercet_linalg::stack::fetch;

use crate::propagation::{Settings, State, Tally};
use crate::zones::Filled;
use crate::{
    Absorber, Grid, KERNEL, Medium, Problem, PropagateOptions, Statistics, check_memory, invalid,
};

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
    /// Where a capillary has chosen to take several modes: all of them, on an axis after that of the planes.
    /// The field then holds HE11 alone.
    pub modes: Option<Array<R::Complex>>,
    /// The nodes at which the responses of a capillary or a guide were formed. Other media have none.
    pub nodes: usize,
    /// Whether it was a capillary with one averaged mode.
    pub is_averaged: bool,
    /// The extents of the batch.
    pub batch: Vec<usize>,
    /// For each entry of the medium's shape, the weight of its square in the power: 1 for a mode, or a point's area.
    pub areas: Vec<f64>,
    /// The name and the positions of each axis of a cross-section.
    pub coordinates: Vec<(String, Vec<f64>)>,
    /// Each gas and its dispersion fit, as in `He: mansfield`.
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
    /// The field as it was given, until it is no longer needed.
    pub input: Array<R::Complex>,
    /// The seed of the noise, and the number of the first member.
    pub noise: Option<[u64; 2]>,
    /// The planes that each member has saved.
    pub saved: Vec<usize>,
    /// The result so far. Its field has all modes, and has no planes while those go to a journal.
    pub result: Propagation<R>,
}

/// Keeps a session on a disk.
pub trait Journal<R: Real> {
    /// The time between snapshots, apart from those at the planes.
    fn period(&self) -> Duration;

    /// Whether it stores the planes in single precision.
    fn is_single(&self) -> bool;

    /// Stores the plane that a member has just counted.
    fn store(&mut self, session: &Session<R>, member: usize, field: &[R::Complex]) -> Result<()>;

    /// Stores a snapshot.
    fn record(
        &mut self,
        session: &Session<R>,
        settings: &Settings,
        state: &dyn State<R>,
    ) -> Result<()>;

    /// Gives up what it has stored, since the run starts again with more modes.
    fn restart(&mut self);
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
    session.run(device, &options.stepping, None, None)?;
    session.into_result()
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
        check_memory::<R>(
            device,
            (members, &member),
            (medium.table_share(), false),
            grid,
            options,
        )?;
        if options.noise.is_some() && !medium.has_photons() {
            return Err(invalid(
                KERNEL,
                "a beam on a line has no height, so it cannot take one photon in each mode",
            ));
        }
        let mut absorber = options.absorber.clone().map_or(Absorber::new(0.0, 0.0), Ok)?;
        let mut problem = medium.translate(&call, grid, &absorber)?;
        if problem.transverse.as_ref().is_some_and(|own| !own.coupling.is_empty()) {
            check_memory::<R>(device, (members, &member), (1.0, true), grid, options)?;
        }
        let (z, mut input) =
            (options.positions(problem.length)?, fetch::<R::Complex>(&call, field)?);
        input.resize(shape.iter().product(), 0.0.convert());
        if !problem.filters.is_empty() && problem.absorption.is_empty() {
            let is_wave = |own: &&[R::Complex]| Filled::by(&problem, own) == Filled::Wave;
            let waves = input.chunks(member.iter().product()).filter(is_wave).count();
            if waves == members {
                absorber.wraps = true;
                problem = medium.translate(&call, grid, &absorber)?;
            } else if waves > 0 {
                return Err(invalid(
                    KERNEL,
                    "the batch has both pulses and continuous waves, and the Raman response wraps round the window only for the latter. Run them in two calls",
                ));
            }
        }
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
        let field = Array::host_zeros(&[batch, &[0], member].concat())?;
        let (unknown, transverse) = (Statistics::unknown(&problem), problem.transverse.as_ref());
        let result = Propagation {
            grid: problem.grid.clone(),
            statistics: vec![unknown; members * z.len()],
            z,
            field,
            modes: None,
            nodes: problem.nodes(),
            is_averaged: problem.is_averaged(),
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

    /// The same run from its start, with this many modes of a capillary that chooses them.
    pub fn with_modes(&self, count: usize) -> Result<Self> {
        let (problem, old) = (self.problem.with_modes(count)?, self.row_len());
        let shape = [&self.result.batch[..], problem.shape(), &[problem.grid.points()]].concat();
        let (mut input, new) =
            (Array::host_zeros(&shape)?, problem.areas().len() * problem.grid.points());
        for (to, from) in
            input.view_mut().into_slice()?.chunks_mut(new).zip(self.input.as_slice()?.chunks(old))
        {
            to[..old.min(new)].copy_from_slice(&from[..old.min(new)]);
        }
        let mut session = Self::new(problem, self.result.z.clone(), input, self.noise)?;
        session.result.warnings.clone_from(&self.result.warnings);
        Ok(session)
    }

    /// That of all members at all planes.
    pub fn field_shape(&self) -> Vec<usize> {
        let planes = [self.result.z.len()];
        [&self.result.batch[..], &planes, self.problem.shape(), &[self.problem.grid.points()]]
            .concat()
    }

    /// Where a capillary has chosen several modes, the shape of the first of them in a field of this shape.
    pub fn first_mode_shape(&self, shape: &[usize]) -> Option<Vec<usize>> {
        let (before, after) = shape.split_at(self.result.batch.len() + 1);
        (self.problem.chosen_modes() > 1).then(|| [before, &after[1..]].concat())
    }

    /// The result, with NaN at the planes that are not reached, and with any chosen modes set apart.
    pub fn into_result(mut self) -> Result<Propagation<R>> {
        let (len, planes) = (self.row_len(), self.result.z.len());
        let members = self.result.field.view_mut().into_slice()?.chunks_mut(planes * len);
        members
            .zip(&self.saved)
            .for_each(|(own, saved)| own[saved * len..].fill(R::Complex::not_a_number()));
        if let Some(shape) = self.first_mode_shape(self.result.field.shape()) {
            let first = len / self.problem.chosen_modes();
            let values = self.result.field.as_slice()?.chunks(len).flat_map(|own| &own[..first]);
            let field = Array::from_vec(values.copied().collect(), shape)?;
            self.result.modes = Some(std::mem::replace(&mut self.result.field, field));
            self.result.areas.truncate(first / self.problem.grid.points());
        }
        Ok(self.result)
    }

    /// The numbers of one member at one plane.
    pub fn row_len(&self) -> usize {
        self.problem.areas().len() * self.problem.grid.points()
    }

    /// Logs a new warning, and keeps it for the result.
    pub fn warn(&mut self, warning: String) {
        if !self.result.warnings.contains(&warning) {
            tracing::warn!("{warning}");
            self.result.warnings.push(warning);
        }
    }

    /// Counts this field as the next plane of a member. Returns its share of energy at the edge of the cross-section.
    pub fn count_plane(
        &mut self,
        member: usize,
        field: &[R::Complex],
        on_axis: Option<[f64; 2]>,
    ) -> f64 {
        let (statistics, share) = Statistics::of(&self.problem, field, on_axis);
        self.result.statistics[member * self.result.z.len() + self.saved[member]] = statistics;
        self.saved[member] += 1;
        share
    }
}
