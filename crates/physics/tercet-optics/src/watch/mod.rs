//! Looks after each step at whether the grid still holds a pulse, and stops a member that has outgrown it.
//!
//! The fields stay on the device, and only some norms come to the host. What counts in each place is the share of
//! the energy beyond twice that of the input, which may be large for a sharp edge or for noise.

mod alarm;
mod axis;
mod surveyed;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use alarm::{Alarm, PLACES, Place};
use surveyed::{Tables, Weight};
use tercet_arrays::temporary::Temporary;
use tercet_core::{Call, Context, Real, Result, View, ViewMut};
use tercet_linalg::stack::{in_pieces, sizes, weighed};

use super::source::{Matter, Window, send};
use super::{Bore, KERNEL, Problem};
use crate::propagation::{Accepted, Review, Source, Survey};
use crate::zones::{Filled, MAX_ROUNDS, Zone, rounds};

/// The window's two edges together are a thirty-second of it, so light takes this many steps to go round.
const STEPS_A_ROUND: f64 = 32.0;

/// A capillary that chooses its modes takes more once the highest has this share of the energy.
const CHOSEN: f64 = 1e-4;

/// A lone input of up to this many entries is surveyed whole on a device, in one wait.
const SMALL_FIELD: usize = 1 << 20;

/// What is known of one member.
#[derive(Default)]
struct Record {
    /// Its share in each place at the start.
    start: [f64; PLACES.len()],
    /// The norm of its input.
    size: f64,
    is_wave: bool,
    /// A z, and the norm at the window's edges that the source found there.
    edges: Option<[f64; 2]>,
    /// Where the axis was last looked at, and the steps that may pass before it is again.
    axis: Option<(f64, usize)>,
    /// The steps that the last look let pass, and `axis` as it will be if the next looks do the same.
    skipped: usize,
    foreseen: Option<(f64, usize)>,
    /// The phase that the electrons on the axis have caused, and the part of it that is in doubt.
    phases: [f64; 2],
    /// For each place and then for the sampling: the first z at which it was worth a warning.
    warnings: [Option<(f64, Alarm)>; PLACES.len() + 1],
    stop: Option<(f64, Alarm)>,
}

/// A problem's source under watch.
pub struct Watch<'a, R: Real> {
    problem: &'a Problem,
    window: &'a Window<'a, R>,
    matter: &'a Matter<'a, R>,
    /// The last plane.
    end: f64,
    stops: bool,
    band: [(Zone, f64); 2],
    edges: Zone,
    /// The squares of the rounds that light makes at each bin, and the rounds that each row adds.
    rounds: (Temporary<R>, Vec<f64>),
    /// They are there on a device.
    tables: Option<Tables<R>>,
    records: Vec<Mutex<Record>>,
    wants_modes: AtomicBool,
}

/// The squares of some norms, summed over the rows of each member.
fn by_members(norms: &[f64], sizes: &[f64], weight: impl Fn(usize) -> f64) -> Vec<f64> {
    let share = |(rows, size): (&[f64], &f64)| {
        rows.iter().enumerate().map(|(row, own)| weight(row) * (own / size).powi(2)).sum()
    };
    norms.chunks(norms.len() / sizes.len()).zip(sizes).map(share).collect()
}

impl<'a, R: Real> Watch<'a, R> {
    /// For the members of an input, up to the plane `end`. Unless it `stops` them, it only warns.
    pub fn new(
        call: &Call<'_>,
        (problem, window, matter): (&'a Problem, &'a Window<'a, R>, &'a Matter<'a, R>),
        members: usize,
        (end, stops): (f64, bool),
    ) -> Result<Self> {
        let [by_bin, by_row] = rounds(problem);
        let squares: Vec<_> = by_bin.iter().map(|own| own * own).collect();
        let (band, edges) = (Zone::band_edges(problem), Zone::window_edges(problem.grid.points()));
        Ok(Self {
            tables: call
                .place()
                .map(|_| Tables::new(call, problem, (&edges, &band), &by_bin))
                .transpose()?,
            problem,
            window,
            matter,
            end,
            stops,
            band,
            edges,
            rounds: (send(call, &squares)?, by_row),
            records: (0..members).map(|_| Mutex::default()).collect(),
            wants_modes: AtomicBool::new(false),
        })
    }

    fn record(&self, member: usize) -> MutexGuard<'_, Record> {
        self.records[member].lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether a capillary that chooses its modes needs more.
    pub fn wants_modes(&self) -> bool {
        self.wants_modes.load(Ordering::Relaxed)
    }

    fn by_rows<'v>(&self, u: View<'v, R::Complex>) -> Result<View<'v, R::Complex>> {
        let shape = [u.shape()[0], self.problem.areas().len(), self.problem.grid.bins()];
        u.reshape(shape)
    }

    /// One norm for each row of some states, from pieces `(rows, 1, bins)`.
    fn row_norms(
        &self,
        call: &Call<'_>,
        u: View<'_, R::Complex>,
        norms: impl Fn(&Call<'_>, View<'_, R::Complex>) -> Result<Vec<f64>> + Sync,
    ) -> Result<Vec<f64>> {
        let (rows, bins) = (u.shape()[0] * self.problem.areas().len(), self.problem.grid.bins());
        let (u, extent) = (u.reshape([rows, 1, bins])?, (rows, 2 * bins * size_of::<R::Complex>()));
        let pieces = in_pieces::<R, _>(call, extent, Vec::new(), |call, own, _| {
            norms(call, u.clone().slice(0, own, 1)?)
        });
        Ok(pieces?.concat())
    }

    fn plain_norms(
        &self,
        call: &Call<'_>,
        step: &Accepted<'_>,
        u: View<'_, R::Complex>,
    ) -> Result<Vec<f64>> {
        surveyed::over_bins(step, Weight::One).map_or_else(|| self.row_norms(call, u, sizes), Ok)
    }

    /// Each member's share at the window's edges, from what the source has noted at `z` if it has.
    fn at_edges(
        &self,
        call: &Call<'_>,
        step: &Accepted<'_>,
        u: View<'_, R::Complex>,
    ) -> Result<Vec<f64>> {
        let noted = step.members.clone().map(|member| self.record(member).edges.take());
        let is_here = |own: &[f64; 2]| (step.z.next_down()..=step.z).contains(&own[0]);
        let noted: Option<Vec<_>> = noted.map(|own| Some(own.filter(is_here)?[1])).collect();
        let (edges, window, grid) = (&self.edges, self.window, &self.problem.grid);
        let norms = match surveyed::at_edges(step).or(noted) {
            Some(norms) => norms,
            None if grid.is_carrier_resolved() => self.row_norms(call, u, |call, u| {
                edges.norms(call, window.to_times::<R>(call, u)?.view())
            })?,
            None => self.row_norms(call, u, |call, u| {
                edges.norms(call, window.to_times::<R::Complex>(call, u)?.view())
            })?,
        };
        // A real field's half spectrum holds half of its energy.
        let terms = grid.points() * (1 + usize::from(grid.is_carrier_resolved()));
        Ok(by_members(&norms, step.sizes, |_| 1.0 / terms as f64))
    }

    /// Each member's share in each place.
    fn shares(
        &self,
        call: &Call<'_>,
        step: &Accepted<'_>,
        u: View<'_, R::Complex>,
    ) -> Result<[Vec<f64>; PLACES.len()]> {
        let none = || vec![0.0; step.sizes.len()];
        let are_waves = step.members.clone().all(|member| self.record(member).is_wave);
        let window = if are_waves { none() } else { self.at_edges(call, step, u.clone())? };
        let mut band = none();
        for (side, (zone, weight)) in self.band.iter().enumerate() {
            let norms = surveyed::over_bins(step, Weight::Band(side));
            let norms = norms.map_or_else(|| zone.norms(call, self.by_rows(u.clone())?), Ok)?;
            let own = by_members(&norms, step.sizes, |_| *weight);
            band.iter_mut().zip(own).for_each(|(sum, own)| *sum += own);
        }
        let masks =
            self.problem.transverse.as_ref().map_or([&[][..]; 2], |own| [&own.fine, &own.highest]);
        if masks.iter().all(|mask| mask.is_empty()) {
            return Ok([window, band, none(), none()]);
        }
        let rows = self.plain_norms(call, step, u)?;
        let [fine, highest] = masks
            .map(|mask| by_members(&rows, step.sizes, |row| mask.get(row).map_or(0.0, |own| *own)));
        Ok([window, band, fine, highest])
    }

    fn stray(
        &self,
        call: &Call<'_>,
        (place, share): (Place, f64),
        u: View<'_, R::Complex>,
    ) -> Result<Alarm> {
        if place != Place::Band {
            return Ok(Alarm::Stray(place, share, false));
        }
        let u = self.by_rows(u)?;
        let [blue, red] = self.band.each_ref().map(|own| own.0.norms(call, u.clone()));
        let (red, weight) = (red?[0], self.band[1].1);
        let blue = blue?[0];
        let plain = (blue.hypot(red) / blue.hypot(weight.sqrt() * red)).powi(2);
        Ok(Alarm::Stray(place, share * plain, blue > weight.sqrt() * red))
    }

    /// Notes the input and its states `(members, entries)`, and returns any warnings about them.
    pub fn begin(
        &self,
        call: &Call<'_>,
        input: &[R::Complex],
        u: View<'_, R::Complex>,
    ) -> Result<Vec<String>> {
        let (members, norms) = (0..self.records.len(), sizes(call, u.clone())?);
        let kinds: Vec<_> = input
            .chunks(input.len() / members.len())
            .map(|own| Filled::by(self.problem, own))
            .collect();
        members
            .clone()
            .for_each(|member| self.record(member).is_wave = kinds[member] == Filled::Wave);
        let found = match norms[..] {
            [size]
                if self.tables.is_some()
                    && (1e-30..1e30).contains(&size)
                    && u.layout().len() <= SMALL_FIELD =>
            {
                Survey::at_once(call, size, |survey| {
                    self.survey_edges(call, u.clone(), survey)?;
                    self.survey_bins(call, u.clone(), survey)
                })?
            }
            _ => Vec::new(),
        };
        let step =
            Accepted { members: members.clone(), z: 0.0, sizes: &norms, next: 0.0, found: &found };
        let shares = self.shares(call, &step, u.clone())?;
        for member in members.clone() {
            let record = &mut *self.record(member);
            (record.start, record.size) = (shares.each_ref().map(|own| own[member]), norms[member]);
        }
        let mut warnings = Vec::new();
        for (place, shares) in PLACES.into_iter().zip(&shares) {
            let counts = |member: &usize| place != Place::Window || kinds[*member] == Filled::Pulse;
            let Some(member) =
                members.clone().filter(counts).find(|&member| shares[member] > place.limits()[0])
            else {
                continue;
            };
            let share = shares[member];
            warnings.push(match place {
                Place::Highest => continue,
                Place::Fine => format!(
                    "{KERNEL}: {share:.1e} of the input's energy is in waves nearly too fine for the cross-section, so it may be aliased. Its waist, an edge or the curvature of a focus needs more points."
                ),
                _ => self.warning(0.0, &self.stray(call, (place, share), u.clone().slice(0, member..member + 1, 1)?)?),
            });
        }
        Ok(warnings)
    }

    fn warning(&self, z: f64, alarm: &Alarm) -> String {
        format!("{KERNEL}: at z = {z:.4e} m, {}.", alarm.describe(self.problem, z / self.end))
    }

    /// The first of each kind, among the members that it has not stopped.
    pub fn warnings(&self) -> Vec<String> {
        let first = |kind: usize| {
            let records = (0..self.records.len()).map(|member| self.record(member));
            let found =
                records.filter(|own| own.stop.is_none()).filter_map(|own| own.warnings[kind]);
            found.min_by(|a, b| a.0.total_cmp(&b.0))
        };
        (0..=PLACES.len()).filter_map(first).map(|(z, alarm)| self.warning(z, &alarm)).collect()
    }

    fn raise(&self, record: &mut Record, kind: usize, found: (f64, Alarm), is_grave: bool) {
        record.warnings[kind].get_or_insert(found);
        if is_grave && self.stops {
            record.stop.get_or_insert(found);
        }
    }

    fn check_places(
        &self,
        call: &Call<'_>,
        step: &Accepted<'_>,
        u: View<'_, R::Complex>,
    ) -> Result<()> {
        let shares = self.shares(call, step, u.clone())?;
        let may_grow = self.problem.bore().is_some()
            && Bore::next_count(self.problem.chosen_modes()).is_some();
        for (index, member) in step.members.clone().enumerate() {
            let record = &mut *self.record(member);
            for (kind, place) in PLACES.into_iter().enumerate() {
                let (share, [mild, grave]) = (shares[kind][index], place.limits());
                let weight = match place {
                    Place::Window if record.is_wave => 0.0,
                    // What an absorber has left of a pulse is judged beside the input.
                    Place::Window if !self.problem.absorption.is_empty() => {
                        (step.sizes[index] / record.size).powi(2).min(1.0)
                    }
                    _ => 1.0,
                };
                let gain = weight * share - 2.0 * record.start[kind];
                if place == Place::Highest && may_grow {
                    self.wants_modes.fetch_or(gain > CHOSEN, Ordering::Relaxed);
                } else if (gain > mild && record.warnings[kind].is_none())
                    || (gain > grave && self.stops)
                {
                    let alarm =
                        self.stray(call, (place, share), u.clone().slice(0, index..index + 1, 1)?)?;
                    self.raise(record, kind, (step.z, alarm), gain > grave);
                }
            }
        }
        Ok(())
    }

    /// The longest step in which no light that counts can pass the window's edges unseen. Less than the share θ of
    /// the energy moves faster than `(⟨v⁴⟩/θ)^¼`.
    fn reach(&self, call: &Call<'_>, step: &Accepted<'_>, u: View<'_, R::Complex>) -> Result<f64> {
        let (length, (by_bin, by_row)) = (self.problem.length, &self.rounds);
        if step.next * STEPS_A_ROUND * MAX_ROUNDS <= length
            || self.record(step.members.start).is_wave
        {
            return Ok(f64::INFINITY);
        }
        let weighted = |call: &Call<'_>, u: View<'_, R::Complex>| {
            let mut weighted = Temporary::new(call, u.shape())?;
            weighed(call, by_bin.view(), u, weighted.view_mut(), None)?;
            sizes(call, weighted.view())
        };
        let moving = surveyed::over_bins(step, Weight::Rounds)
            .map_or_else(|| self.row_norms(call, u.clone(), weighted), Ok)?;
        let rows = if by_row.len() > 1 { self.plain_norms(call, step, u)? } else { vec![0.0] };
        let moments = [
            by_members(&moving, step.sizes, |_| 1.0),
            by_members(&rows, step.sizes, |row| by_row[row].powi(4)),
        ];
        let rounds: f64 =
            moments.iter().map(|own| (own[0] / Place::Window.limits()[1]).powf(0.25)).sum();
        // Powers of two change seldom.
        let steps = (STEPS_A_ROUND * rounds.min(MAX_ROUNDS)).log2().ceil().exp2();
        Ok(if rounds > 0.0 { length / steps } else { f64::INFINITY })
    }
}

impl<R: Real> Source<R> for Watch<'_, R> {
    fn evaluate(
        &self,
        device: &Context,
        z: f64,
        _: Range<usize>,
        u: View<'_, R::Complex>,
        slope: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        self.matter.slope(device, z, u, slope, None).map(drop)
    }

    fn evaluate_last(
        &self,
        device: &Context,
        z: f64,
        members: Range<usize>,
        u: View<'_, R::Complex>,
        slope: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        let are_waves = members.clone().all(|member| self.record(member).is_wave);
        let norms = self.matter.slope(device, z, u, slope, (!are_waves).then_some(&self.edges))?;
        members.zip(norms).for_each(|(member, norm)| self.record(member).edges = Some([z, norm]));
        Ok(())
    }

    fn can_be_surveyed(&self) -> bool {
        self.tables.is_some()
    }

    fn evaluate_ahead(
        &self,
        device: &Context,
        (z, members): (f64, Range<usize>),
        u: View<'_, R::Complex>,
        mut slope: ViewMut<'_, R::Complex>,
        survey: &Survey<R>,
    ) -> Result<()> {
        let call = &Call::unrecorded(device, KERNEL, 0);
        if self.matter.slope_of_a_fibre(call, z, u.clone(), slope.view_mut(), |times| {
            self.survey_times(call, times, survey)
        })? {
            return Ok(());
        }
        self.survey_edges(call, u.clone(), survey)?;
        self.evaluate(device, z, members, u, slope)
    }

    fn survey(
        &self,
        device: &Context,
        at: (f64, Range<usize>),
        u: View<'_, R::Complex>,
        survey: &Survey<R>,
    ) -> Result<()> {
        let call = &Call::unrecorded(device, KERNEL, 0);
        self.survey_bins(call, u.clone(), survey)?;
        self.survey_axis(call, at, u, survey)
    }

    fn review(
        &self,
        device: &Context,
        step: &Accepted<'_>,
        u: View<'_, R::Complex>,
    ) -> Result<Review> {
        let call = &Call::unrecorded(device, KERNEL, 0);
        self.check_places(call, step, u.clone())?;
        self.check_axis(call, step, u.clone())?;
        // A run that will start again with more modes need not go on.
        let is_lost = |member| self.wants_modes() || self.record(member).stop.is_some();
        Ok(Review {
            unresolved: step.members.clone().map(is_lost).collect(),
            max_step: self.reach(call, step, u)?,
        })
    }

    fn grievance(&self, member: usize) -> String {
        let stop = self.record(member).stop;
        stop.map(|(z, alarm)| alarm.describe(self.problem, z / self.end)).unwrap_or_default()
    }

    fn kinks(&self) -> &[f64] {
        self.matter.kinks()
    }

    fn max_step(&self, z: f64) -> f64 {
        self.matter.max_step(z)
    }
}
