//! Runs a session from plane to plane.

use std::time::Instant;

use tercet_arrays::random::Stream;
use tercet_core::{
    Array, Call, Complex32, Context, Error, ErrorKind, Real, Result, Scalar, Status,
};
use tercet_linalg::stack::fetch;

use crate::matter::adk_constants;
use crate::planes::Planes;
use crate::propagation::{Equations, Run, Settings, Snapshot, StepOptions, check_planes};
use crate::source::{Matter, Window};
use crate::watch::Watch;
use crate::{Bore, Journal, KERNEL, PropagateOptions, Session, check_memory};

/// More of the energy than this outside the band or the fits, or at the rim, is worth a warning.
const STRAY_ENERGY: f64 = 1e-4;

impl<R: Real> Session<R> {
    /// Runs from the input, or from a snapshot and the settings that it was made under. A capillary that chooses its
    /// modes starts again with more whenever it needs them.
    pub fn run(
        &mut self,
        device: &Context,
        stepping: &StepOptions,
        mut from: Option<(Snapshot<R>, &Settings)>,
        mut journal: Option<&mut (dyn Journal<R> + '_)>,
    ) -> Result<()> {
        while self.attempt(device, stepping, from.take(), journal.as_deref_mut())? {
            let count = Bore::next_count(self.problem.chosen_modes())
                .expect("only a run that can grow asks to");
            tracing::info!(
                "{KERNEL}: the capillary needs more modes, so the run starts again with {count}."
            );
            let shape = [
                self.problem.bore().map_or(1, |own| own.polarisations) * count,
                self.problem.grid.points(),
            ];
            let options =
                PropagateOptions::default().stepping(stepping.clone()).planes(&self.result.z);
            let options = if journal.is_some() { options.streamed() } else { options };
            let is_coupled = self.problem.bore().is_some_and(|own| {
                own.is_coherent || own.taper.is_some() || own.coupling.is_some()
            });
            check_memory::<R>(
                device,
                (self.saved.len(), &shape),
                (1.0, is_coupled),
                &self.problem.grid,
                &options,
            )?;
            *self = self.with_modes(count)?;
            journal.iter_mut().for_each(|own| own.restart());
        }
        Ok(())
    }

    /// Returns whether it was given up for more modes.
    fn attempt(
        &mut self,
        device: &Context,
        stepping: &StepOptions,
        from: Option<(Snapshot<R>, &Settings)>,
        journal: Option<&mut (dyn Journal<R> + '_)>,
    ) -> Result<bool> {
        let (problem, members) = (&self.problem.clone(), self.saved.len());
        let call = &Run::<R>::begin(device, members)?;
        let coupling = problem.transverse.iter().flat_map(|own| &own.coupling);
        let coupling: Vec<_> = coupling.map(|term| (problem.areas().len(), term.clone())).collect();
        let stepping = if coupling.is_empty() {
            stepping
        } else {
            &stepping.coupled(problem.chosen_modes() == 1)
        };
        let settings = stepping.settings::<R>(call)?;
        problem.prefactor.admit::<R>(call, "the nonlinearity")?;
        Run::<R>::admit(call, &problem.linear)?;
        let span = check_planes(&[0.0, self.result.z.last().copied().unwrap_or(0.0)])?;
        if journal.is_none() {
            self.result.field = Array::host_zeros(&self.field_shape())?;
        }
        let window = &Window::new(call, problem)?;
        let matter = &Matter::new(call, problem, window)?;
        let watch =
            &Watch::new(call, (problem, window, matter), members, (span[1], settings.watch))?;
        let planes = Planes { problem, window, beam: matter.beam() };
        let equations = Equations {
            linear: &problem.linear,
            classes: problem.classes(),
            coupling: &coupling,
            source: watch,
        };
        let mut run =
            Run::new(call, equations, [members, problem.entries()], span, settings.clone())?;
        problem.warnings.iter().for_each(|warning| self.warn(warning.clone()));
        // A member is watched for what it gains over its input, so a resumed one needs that too.
        if members > 0 {
            self.enter(call, (&planes, watch), from.is_none().then_some(&mut run))?;
        }
        if journal.is_none() && problem.bore().is_none() {
            self.input = Array::host_zeros(&[0])?;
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
        let mut walk =
            Walk { session: self, call, planes, watch, run, settings, journal, strays: [None; 2] };
        let outcome = walk.through_planes();
        if outcome.is_ok() && watch.wants_modes() {
            return Ok(true);
        }
        walk.end(outcome).map(|()| false)
    }

    /// Counts a member's next plane, and puts it into the journal or else into the result. Returns its share of
    /// energy at the rim.
    fn keep(
        &mut self,
        (member, field, on_axis): (usize, &mut [R::Complex], Option<[f64; 2]>),
        journal: Option<&mut (dyn Journal<R> + '_)>,
    ) -> Result<f64> {
        let row = member * self.result.z.len() + self.saved[member];
        let Some(journal) = journal else {
            let target = self.result.field.view_mut().into_slice()?;
            target[row * field.len()..][..field.len()].copy_from_slice(field);
            return Ok(self.count_plane(member, field, on_axis));
        };
        if journal.is_single() {
            field.iter_mut().for_each(|own| *own = own.convert::<Complex32>().convert());
        }
        let share = self.count_plane(member, field, on_axis);
        journal.store(self, member, field).inspect_err(|_| self.saved[member] -= 1).map(|()| share)
    }

    /// Shows the input to the watch, and starts any run from it.
    fn enter(
        &mut self,
        call: &Call<'_>,
        (planes, watch): (&Planes<'_, R>, &Watch<'_, R>),
        run: Option<&mut Run<'_, R>>,
    ) -> Result<()> {
        let noise = self.noise.map(|[seed, first]| Stream::new(seed).first_member(first as usize));
        let shape = [self.saved.len(), self.problem.areas().len(), self.problem.grid.points()];
        let begin = |noise| -> Result<_> {
            let (u, lost) = planes.enter(call, self.input.view().reshape(shape)?, noise)?;
            Ok((watch.begin(call, self.input.as_slice()?, u.view())?, u, lost))
        };
        // Shot noise fills the band by design, so the input is judged without it.
        let quiet = noise.is_some().then(|| begin(None).map(|own| own.0)).transpose()?;
        let (warnings, u, lost) = begin(noise)?;
        let warnings = quiet.unwrap_or(warnings);
        warnings.into_iter().for_each(|warning| self.warn(warning));
        let Some(run) = run else { return Ok(()) };
        if lost > STRAY_ENERGY {
            let band = if self.result.fits.is_empty() {
                "grid's band"
            } else {
                "grid's band or the dispersion fit"
            };
            self.warn(format!("{KERNEL}: {lost:.1e} of the input's energy lies outside the {band}, and is dropped."));
        }
        run.start(call, u.view())
    }
}

struct Walk<'a, 'j, 'k, R: Real> {
    session: &'a mut Session<R>,
    call: &'a Call<'a>,
    planes: Planes<'a, R>,
    watch: &'a Watch<'a, R>,
    run: Run<'a, R>,
    settings: Settings,
    journal: Option<&'j mut (dyn Journal<R> + 'k)>,
    /// The first plane with too much energy at the rim and its share, and the same for where a fit is extrapolated.
    strays: [Option<[f64; 2]>; 2],
}

impl<R: Real> Walk<'_, '_, '_, R> {
    fn record(&mut self) -> Result<()> {
        (self.session.result.tallies, self.session.result.statuses) =
            (self.run.tallies(), self.run.statuses());
        let Some(journal) = &mut self.journal else { return Ok(()) };
        journal.record(self.session, &self.settings, &self.run)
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
                if self.watch.wants_modes() {
                    return Ok(());
                } else if !has_arrived || self.save(plane)? {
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
        let Self { session, call, planes, run, journal, strays, .. } = self;
        let (z, len, mut is_new) = (session.result.z[plane], session.row_len(), false);
        let mut note = |kind: usize, share: f64| {
            if share > STRAY_ENERGY {
                strays[kind].get_or_insert([z, share]);
            }
        };
        run.visit(z, |members, u| {
            if !session.saved[members.clone()].contains(&plane) {
                return Ok(());
            }
            note(1, planes.doubtful(call, u.clone())?);
            let on_axis = planes.beam.map(|beam| beam.on_axis(call, z, u.clone())).transpose()?;
            if on_axis.iter().flatten().any(|own| own[0].is_finite() && own[1].is_nan()) {
                session.warn(format!("{KERNEL}: the field on the axis passes the end of a table of ionisation rates, so the electron density there is NaN."));
            }
            let mut fields = planes.leave(call, u)?;
            let mut fetched = call.place().map(|_| fetch::<R::Complex>(call, fields.view())).transpose()?;
            let values = fetched.as_deref_mut().map_or_else(|| fields.view_mut().into_slice(), Ok)?;
            for (index, (member, field)) in members.zip(values.chunks_mut(len)).enumerate() {
                if session.saved[member] == plane {
                    let on_axis = on_axis.as_ref().map(|all| all[index]);
                    note(0, session.keep((member, field, on_axis), journal.as_deref_mut())?);
                    is_new = true;
                }
            }
            Ok(())
        })?;
        Ok(is_new)
    }

    fn warn_of_strays(&mut self) {
        let transverse = self.session.problem.transverse.as_ref();
        let (fits, trusted) =
            transverse.map_or_else(Default::default, |own| (own.fits.join(", "), own.trusted));
        let news = [
            "is at an edge of the cross-section, where it is reflected or wraps round unless it is absorbed. Widen it, or use an absorber".into(),
            format!("is at wavelengths below {trusted:.3e} m, where a fit is extrapolated ({fits}). Choose one for the ultraviolet"),
        ];
        for (stray, news) in self.strays.into_iter().zip(news) {
            if let Some([z, share]) = stray {
                self.session
                    .warn(format!("{KERNEL}: at z = {z:.4e} m, {share:.1e} of the energy {news}."));
            }
        }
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
        self.watch.warnings().into_iter().for_each(|warning| self.session.warn(warning));
        self.warn_of_strays();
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
