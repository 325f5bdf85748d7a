//! Runs a session from plane to plane.

use std::time::Instant;

use tercet_algorithms::propagation::{Run, Settings, Snapshot, Source, StepOptions, check_planes};
use tercet_algorithms::random::Stream;
use tercet_core::{Call, Context, Error, ErrorKind, Real, Result, Status, ViewMut};

use super::media::adk_constants;
use super::planes::Planes;
use super::source::{Beam, Single, Window};
use super::{Journal, KERNEL, Problem, Session};

/// More of the energy than this at an edge, or outside the band, is worth a warning.
const STRAY_ENERGY: f64 = 1e-4;

/// The highest modes may gain this share.
const HIGHEST_MODES: f64 = 1e-2;

/// The places where it should not be.
const PLACES: usize = 6;

impl<R: Real> Session<R> {
    /// Runs from the input, or from a snapshot and the settings that it was made under.
    pub fn run(
        &mut self,
        device: &Context,
        stepping: &StepOptions,
        from: Option<(Snapshot<R>, &Settings)>,
        journal: Option<&mut dyn Journal<R>>,
    ) -> Result<()> {
        let (problem, members) = (&self.problem.clone(), self.saved.len());
        let call = &Run::<R>::begin(device, members)?;
        let coupling = problem.transverse.iter().flat_map(|own| &own.coupling);
        let coupling: Vec<_> = coupling.map(|term| (problem.areas().len(), term.clone())).collect();
        let stepping = if coupling.is_empty() { stepping } else { &stepping.coupled() };
        let settings = stepping.settings::<R>(call)?;
        problem.prefactor.admit::<R>(call, "the nonlinearity")?;
        Run::<R>::admit(call, &problem.linear)?;
        let span = check_planes(&[0.0, self.result.z.last().copied().unwrap_or(0.0)])?;
        let window = Window::new(call, problem)?;
        let beam = problem
            .transverse
            .as_ref()
            .map(|own| Beam::new(call, problem, own, &window))
            .transpose()?;
        let source: &dyn Source<R> = match &beam {
            Some(beam) => beam,
            None => &Single::new(call, problem, &window)?,
        };
        let planes = Planes::new(call, problem, &window, beam.as_ref())?;
        let equation = (&problem.linear, &coupling[..], source);
        let mut run =
            Run::new(call, equation, [members, problem.entries()], span, settings.clone())?;
        problem.warnings.iter().for_each(|warning| self.warn(warning.clone()));
        // A beam is watched for what it gains over its input, so a resumed one needs that too.
        if members > 0 && (from.is_none() || beam.is_some()) {
            self.enter(call, &planes, from.is_none().then_some(&mut run))?;
        }
        if let Some((snapshot, earlier)) = from {
            let [old, new] = [earlier, &settings].map(|own| [own.rtol, own.atol]);
            for ((name, old), new) in
                ["rtol", "atol"].into_iter().zip(old).zip(new).filter(|own| own.0.1 != own.1)
            {
                self.warn(format!("resume: {name} changes from {old:e} to {new:e}."));
            }
            if let Some(reason) = run.restore(call, &snapshot, earlier)? {
                self.warn(format!(
                    "resume: {reason}, so the stepper starts afresh from the field of the snapshot."
                ));
            }
        }
        let mut walk = Walk {
            session: self,
            call,
            planes,
            run,
            settings,
            journal,
            has_warned: [false; PLACES],
        };
        let outcome = walk.through_planes();
        walk.end(outcome)
    }

    /// Shows the input to any beam, and starts the run from it.
    fn enter(
        &mut self,
        call: &Call<'_>,
        planes: &Planes<'_, R>,
        run: Option<&mut Run<'_, R>>,
    ) -> Result<()> {
        let noise = self.noise.map(|[seed, first]| Stream::new(seed).first_member(first as usize));
        let shape = [self.saved.len(), self.problem.areas().len(), self.problem.grid.points()];
        let (u, lost) = planes.enter(call, self.input.view().reshape(shape)?, noise)?;
        let watches = planes.beam.iter().flat_map(|beam| &beam.watches);
        let shares =
            watches.map(|watch| watch.begin(call, u.view())).collect::<Result<Vec<_>>>()?;
        if let Some(share) = shares.first().filter(|&&share| share > STRAY_ENERGY) {
            let advice = "Its waist, an edge or the curvature of a focus needs more points";
            self.warn(format!("{KERNEL}: {share:.1e} of the input's energy is in waves nearly too fine for the cross-section, so it may be aliased. {advice}."));
        }
        let Some(run) = run else { return Ok(()) };
        if lost > STRAY_ENERGY {
            let band = if self.result.fits.is_empty() {
                "grid's band"
            } else {
                "grid's band or the gas's fit"
            };
            self.warn(format!("{KERNEL}: {lost:.1e} of the input's energy lies outside the {band}, and is dropped."));
        }
        run.start(call, u.view())
    }
}

/// The share of the energy that is too much in each place, and what to say of it.
fn advice(problem: &Problem) -> [(f64, String); PLACES] {
    let (fits, trusted) = problem
        .transverse
        .as_ref()
        .map_or_else(Default::default, |own| (own.fits.join(", "), own.trusted));
    let wider =
        if fits.is_empty() { "a wider band" } else { "a wider band, if the gas's fit has one" };
    [
        (STRAY_ENERGY, "is at an edge of the window, where it wraps round unless it is absorbed. Widen the window, or use an absorber".into()),
        (STRAY_ENERGY, "is at an edge of the cross-section, where it is reflected or wraps round unless it is absorbed. Widen it, or use an absorber".into()),
        (STRAY_ENERGY, format!("is at an edge of the band, where it is aliased or cut off. Use more points, or {wider}")),
        (STRAY_ENERGY, format!("is at wavelengths below {trusted:.3e} m, where a fit is extrapolated ({fits}). Choose one for the ultraviolet")),
        (STRAY_ENERGY, "has gone into waves nearly too fine for the cross-section, as it does before a collapse. Use a finer grid".into()),
        (HIGHEST_MODES, "has gone into the highest mode. Use more modes".into()),
    ]
}

struct Walk<'a, 'j, R: Real> {
    session: &'a mut Session<R>,
    call: &'a Call<'a>,
    planes: Planes<'a, R>,
    run: Run<'a, R>,
    settings: Settings,
    journal: Option<&'j mut dyn Journal<R>>,
    has_warned: [bool; PLACES],
}

impl<R: Real> Walk<'_, '_, R> {
    fn record(&mut self) -> Result<()> {
        (self.session.result.tallies, self.session.result.statuses) =
            (self.run.tallies(), self.run.statuses());
        let Some(journal) = &mut self.journal else { return Ok(()) };
        journal.record(self.session, &self.settings, self.run.snapshot(self.call)?)
    }

    fn through_planes(&mut self) -> Result<()> {
        self.record()?;
        for plane in
            self.session.saved.iter().copied().min().unwrap_or(0)..self.session.result.z.len()
        {
            let z = self.session.result.z[plane];
            loop {
                let deadline =
                    self.journal.as_ref().and_then(|own| Instant::now().checked_add(own.period()));
                let has_arrived = self.run.advance(self.call, z, deadline)?;
                if !has_arrived || self.save(plane)? {
                    self.record()?;
                }
                if has_arrived {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Fetches the members that are at a plane. Returns whether any was new.
    fn save(&mut self, plane: usize) -> Result<bool> {
        let (session, call, planes) = (&mut *self.session, self.call, &self.planes);
        let (z, count, len) = (session.result.z[plane], session.result.z.len(), session.row_len());
        let (mut shares, mut is_new, mut is_beyond) = ([0.0_f64; PLACES], false, false);
        self.run.visit(z, |members, u| {
            if !session.saved[members.clone()].contains(&plane) {
                return Ok(());
            }
            let [band, doubtful] = planes.strays(call, u.clone())?;
            let (mut on_axis, mut gains) = (Vec::new(), [0.0; 2]);
            if let Some(beam) = planes.beam {
                beam.look(call, members.clone(), u.clone())?;
                (on_axis, gains) = (
                    beam.on_axis(call, z, u.clone())?,
                    beam.watches.each_ref().map(|watch| watch.worst()),
                );
                is_beyond |= on_axis.iter().any(|own| own[0].is_finite() && own[1].is_nan());
            }
            let (fields, rows) = (planes.leave(call, u)?, session.saved.len());
            let all: ViewMut<'_, _> =
                session.result.field.view_mut().reshape([rows, count, len])?;
            let target = all.slice(0, members.clone(), 1)?.slice(1, plane..plane + 1, 1)?;
            call.transfer(fields.view().reshape([members.len(), 1, len])?, target)?;
            is_new = true;
            for (index, member) in members.enumerate() {
                if session.saved[member] == plane {
                    let [window, rim] = session.count_plane(member, on_axis.get(index).copied())?;
                    let own = [window, rim, band, doubtful, gains[0], gains[1]];
                    shares = std::array::from_fn(|place| shares[place].max(own[place]));
                }
            }
            Ok(())
        })?;
        let warning = format!(
            "{KERNEL}: the field on the axis passes the end of a table of ionisation rates, so the electron density there is NaN."
        );
        if is_beyond && !session.result.warnings.contains(&warning) {
            session.warn(warning);
        }
        let advice = advice(&session.problem);
        for ((share, has_warned), (limit, advice)) in
            shares.into_iter().zip(&mut self.has_warned).zip(advice)
        {
            if share > limit && !std::mem::replace(has_warned, true) {
                session.warn(format!(
                    "{KERNEL}: at z = {z:.4e} m, {share:.1e} of the energy {advice}."
                ));
            }
        }
        Ok(is_new)
    }

    /// Names a table of rates that a field may have left, since it ends below the atom's own.
    fn blame_table(&mut self) {
        let statuses = self.run.statuses();
        let is_lost = statuses
            .failures()
            .iter()
            .any(|own| matches!(own.1, Status::NotFinite | Status::StepTooSmall));
        let plasma = self.session.problem.transverse.iter().flat_map(|own| &own.plasma);
        let end = plasma
            .filter(|own| own.fields[1] < adk_constants(own.energy)[2])
            .map(|own| own.fields[1])
            .reduce(f64::min);
        if let Some(end) = end.filter(|_| is_lost) {
            self.session.warn(format!("{KERNEL}: a field above {end:.3e} V/m, where the table of ionisation rates ends, stops a run in that way."));
        }
    }

    /// Takes a last snapshot, even after an error, and says how far the run came.
    fn end(&mut self, outcome: Result<()>) -> Result<()> {
        self.run.complaints().into_iter().for_each(|complaint| self.session.warn(complaint));
        self.blame_table();
        let Err(error) = outcome else {
            self.call.finish();
            return self.record();
        };
        let kept = match (self.record(), self.journal.is_some()) {
            (Ok(()), true) => " The output has what was saved, and a snapshot to resume from.",
            _ => "",
        };
        let z = self
            .session
            .result
            .tallies
            .iter()
            .fold(f64::INFINITY, |least, own| own.reached.min(least));
        let news = format!("It had reached z = {z:.6e} m.{kept}");
        if error.kind() == ErrorKind::Cancelled {
            tracing::info!("{KERNEL}: stopped. {news}");
            return Err(Error::new(error.kind(), format!("{KERNEL}: cancelled. {news}")));
        }
        Err(Error::new(error.kind(), format!("{error} {news}")))
    }
}
