//! The watch's norms on a device, where each is a sum with weights over a whole field and is read later.

use tercet_arrays::temporary::Temporary;
use tercet_core::{Call, Real, Result, View};

use super::Watch;
use crate::Problem;
use crate::propagation::{Accepted, Survey};
use crate::source::send;
use crate::zones::Zone;

/// A survey holds the norms over the times, then those over the bins, and then any measurements of the axis.
const OVER_TIMES: usize = 0;
const OVER_BINS: usize = 1;
pub(super) const FIRST_OF_THE_AXIS: usize = 2;

/// The weights of a norm over the bins.
#[derive(Clone, Copy)]
pub(super) enum Weight {
    /// The blue edge of the band, or with 1 the red one.
    Band(usize),
    One,
    /// The fourth power of the rounds that light makes.
    Rounds,
}

const WEIGHTS: usize = 4;

/// The weights at the times, and at the bins.
pub(super) struct Tables<R: Real>([Temporary<R>; 2]);

impl<R: Real> Tables<R> {
    pub fn new(
        call: &Call<'_>,
        problem: &Problem,
        (edges, band): (&Zone, &[(Zone, f64); 2]),
        rounds: &[f64],
    ) -> Result<Self> {
        let at_times: Vec<_> = (0..problem.grid.points()).map(|time| edges.weight(time)).collect();
        let at_bin = |(bin, rounds): (usize, &f64)| {
            [band[0].0.weight(bin), band[1].0.weight(bin), 1.0, rounds.powi(4)]
        };
        let at_bins: Vec<_> = rounds.iter().enumerate().flat_map(at_bin).collect();
        Ok(Self([send(call, &at_times)?, send(call, &at_bins)?]))
    }
}

/// The norm of each row at the window's edges, if the step had a survey.
pub(super) fn at_edges(step: &Accepted<'_>) -> Option<Vec<f64>> {
    step.found.get(OVER_TIMES).cloned()
}

/// The same over the bins.
pub(super) fn over_bins(step: &Accepted<'_>, weight: Weight) -> Option<Vec<f64>> {
    let column = match weight {
        Weight::Band(side) => side,
        Weight::One => 2,
        Weight::Rounds => 3,
    };
    Some(step.found.get(OVER_BINS)?.chunks(WEIGHTS).map(|row| row[column]).collect())
}

impl<R: Real> Watch<'_, R> {
    fn measure(
        &self,
        call: &Call<'_>,
        table: usize,
        parts: View<'_, R>,
        survey: &Survey<R>,
    ) -> Result<()> {
        let Some(Tables(tables)) = &self.tables else { return Ok(()) };
        let [len, count] =
            [[self.problem.grid.points(), 1], [self.problem.grid.bins(), WEIGHTS]][table];
        let width = parts.shape()[parts.shape().len() - 1];
        let rows = parts.layout().len() / (len * width);
        survey.norms(
            call,
            parts.reshape([rows, len, width])?,
            tables[table].view().reshape([len, count])?,
        )
    }

    /// From a field at the times, with an axis for its parts.
    pub(super) fn survey_times(
        &self,
        call: &Call<'_>,
        parts: View<'_, R>,
        survey: &Survey<R>,
    ) -> Result<()> {
        self.measure(call, OVER_TIMES, parts, survey)
    }

    /// The same from some states.
    pub(super) fn survey_edges(
        &self,
        call: &Call<'_>,
        u: View<'_, R::Complex>,
        survey: &Survey<R>,
    ) -> Result<()> {
        let u = self.by_rows(u)?;
        match self.problem.grid.is_carrier_resolved() {
            true => self.survey_times(
                call,
                self.window.to_times::<R>(call, u)?.view().into_parts(),
                survey,
            ),
            false => self.survey_times(
                call,
                self.window.to_times::<R::Complex>(call, u)?.view().into_parts(),
                survey,
            ),
        }
    }

    pub(super) fn survey_bins(
        &self,
        call: &Call<'_>,
        u: View<'_, R::Complex>,
        survey: &Survey<R>,
    ) -> Result<()> {
        self.measure(call, OVER_BINS, u.into_parts(), survey)
    }
}
