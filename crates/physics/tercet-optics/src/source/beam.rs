//! The source of a medium with a transverse dimension.
//!
//! On the host it goes in pieces that stay in a thread's cache. A grid with two axes is passed over three times:
//! along the second axis; along the first, through the responses and back; and along the second again.

use std::ops::Range;

use tercet_arrays::temporary::Temporary;
use tercet_core::{Call, Real, Result, Scalar, View, ViewMut};
use tercet_linalg::stack::{in_pieces, pick, weighed_by};

use super::across::{Across, Matrix};
use super::cubic::Blend;
use super::responses::{Local, Responses};
use super::{Window, send};
use crate::zones::Zone;
use crate::{FIELD_UNIT, LIGHT, PERMITTIVITY, Problem, Transverse};

/// The arrays of a node's size that the responses keep busy.
const BUSY_ARRAYS: usize = 2;

pub struct Beam<'a, R: Real> {
    pub(super) problem: &'a Problem,
    pub(super) transverse: &'a Transverse,
    pub(super) window: &'a Window<'a, R>,
    pub across: Across<'a, R>,
    pub(super) responses: Responses<'a, R>,
    weights: Temporary<R>,
}

/// What an evaluation takes from its z.
#[derive(Clone, Copy)]
struct Place<'a, R: Real> {
    /// The factors on the way to the nodes, and on the way back.
    scales: [f64; 2],
    local: &'a Local<R>,
    matrices: Option<&'a [Matrix<R>; 2]>,
    /// The times within which the norm of each member is wanted.
    zone: Option<&'a Zone>,
}

/// The matrices to the nodes and back, with the matter that responds there.
#[derive(Clone, Copy)]
pub struct Nodes<'a, R: Real> {
    pub matrices: &'a [Matrix<R>; 2],
    pub local: &'a Local<R>,
    /// The fill and the absorber's rate at each node, if there is either.
    pub numbers: &'a Option<Temporary<R>>,
}

impl<'a, R: Real> Beam<'a, R> {
    pub fn new(
        call: &Call<'_>,
        problem: &'a Problem,
        transverse: &'a Transverse,
        window: &'a Window<'a, R>,
    ) -> Result<Self> {
        Ok(Self {
            problem,
            transverse,
            window,
            across: Across::new(call, transverse)?,
            responses: Responses::new(call, problem, transverse, window)?,
            weights: send(call, &transverse.weights)?,
        })
    }

    /// The two scales, the density, and the index on the axis.
    pub(super) fn scalars(&self, z: f64) -> [f64; 4] {
        let (own, cell) = (self.transverse.scalars.at(z), self.transverse.cell);
        let unit = (2.0 / (PERMITTIVITY * LIGHT * cell)).sqrt() / FIELD_UNIT;
        [own[0].re * unit, own[1].re / unit, own[2].re.max(0.0), own[3].re]
    }

    /// That of each species.
    pub(super) fn densities(&self, z: f64) -> Vec<f64> {
        match self.transverse.mixture.first() {
            Some(table) => table.at(z)[1..].iter().map(|own| own.re.max(0.0)).collect(),
            None => vec![self.scalars(z)[2]; self.transverse.plasma.len()],
        }
    }

    /// The electrons in a m³ that are there before the pulse.
    pub fn electrons_before(&self, z: f64) -> f64 {
        let all = self.transverse.plasma.iter().zip(self.densities(z));
        all.map(|(own, density)| density * own.atoms * own.ionised).sum()
    }

    /// The cubic phase for each metre of a long pulse, for a square of 1 at a node.
    pub fn kerr_phase(&self, z: f64) -> f64 {
        let (problem, mixture) = (self.problem, &self.transverse.mixture);
        let instant = problem.cubic[0] * mixture.first().map_or(1.0, |own| own.at(z)[0].re);
        let delayed =
            mixture.get(1).map(|own| own.at(z)[0]).or(problem.filters.first().map(|own| own[0]));
        let strength = instant.abs() + delayed.unwrap_or_default().norm() * problem.padded as f64;
        let grid = &problem.grid;
        let centre = if grid.is_carrier_resolved() {
            grid.window() * LIGHT / grid.wavelength()
        } else {
            0.0
        };
        let prefactor = problem.prefactor.pieces().coefficients[centre.round() as usize].norm();
        prefactor * grid.points() as f64 * self.scalars(z)[2] * strength
    }

    /// Sets `y` to some rows of each of the states `x`, times their weights and a scale. Both are contiguous.
    pub(super) fn weigh(
        &self,
        call: &Call<'_>,
        scale: f64,
        rows: Range<usize>,
        x: View<'_, R::Complex>,
        y: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        let bins = self.problem.grid.bins();
        let all = self.weights.view().reshape([self.transverse.weights.len() / bins, bins])?;
        match self.transverse.classes.get(rows.clone()) {
            Some(classes) => {
                weighed_by(call, (scale, pick(call, all, classes)?.view()), x, y, false)
            }
            None => weighed_by(call, (scale, all.slice(0, rows, 1)?), x, y, false),
        }
    }

    /// The numbers of the nodes in some columns of the second axis, or in as many members if there is no such axis.
    fn numbers(&self, call: &Call<'_>, columns: Range<usize>) -> Result<Option<Temporary<R>>> {
        let (Some(all), across) = (&self.responses.at_nodes, self.transverse.rows[1]) else {
            return Ok(None);
        };
        let all = all.view().reshape([across, all.view().shape()[0] / across])?;
        let own = if across == 1 {
            all.clone().broadcast([columns.len(), all.shape()[1]])
        } else {
            all.slice(0, columns, 1)
        };
        Temporary::copy_of(call, own?).map(Some)
    }

    /// Runs `work` on pieces of the nodes, each with its numbers and its share of the outputs as `(nodes, components, …)`.
    pub(super) fn by_nodes<T: Scalar>(
        &self,
        call: &Call<'_>,
        (numbers, len): (&Option<Temporary<R>>, usize),
        outputs: Vec<ViewMut<'_, T>>,
        work: impl Fn(&Call<'_>, Range<usize>, Option<View<'_, R>>, Vec<ViewMut<'_, T>>) -> Result<()>
        + Sync,
    ) -> Result<()> {
        let parts = self.problem.polarisations;
        let nodes = outputs[0].layout().len() / (parts * len);
        let bytes = BUSY_ARRAYS * parts * len * size_of::<T>();
        let pieces = in_pieces(call, (nodes, bytes), outputs, |call, own, outputs| {
            let numbers = numbers
                .as_ref()
                .map(|all| all.view().reshape([nodes, 2])?.slice(0, own.clone(), 1));
            let outputs = outputs.into_iter().map(|output| output.reshape([own.len(), parts, len]));
            work(call, own.clone(), numbers.transpose()?, outputs.collect::<Result<_>>()?)
        });
        pieces.map(drop)
    }

    pub(super) fn arrays<T: Scalar>(
        &self,
        call: &Call<'_>,
        shape: &[usize],
    ) -> Result<Vec<Temporary<T>>> {
        (0..self.responses.count()).map(|_| Temporary::new(call, shape)).collect()
    }

    /// Replaces the spectra at the nodes by their responses.
    fn at_nodes<T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        (local, numbers): (&Local<R>, &Option<Temporary<R>>),
        spectra: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        self.by_nodes(
            call,
            (numbers, self.problem.grid.bins()),
            vec![spectra],
            |call, _, numbers, mut spectra| {
                let field = self.window.to_times::<T>(call, spectra[0].view())?;
                let mut arrays = self.arrays(call, field.view().shape())?;
                let mut responses: Vec<_> = arrays.iter_mut().map(Temporary::view_mut).collect();
                let count =
                    self.responses.respond(call, (field.view(), local), numbers, &mut responses)?;
                responses.truncate(count);
                self.responses.sum(call, (responses, local.density), spectra.remove(0))
            },
        )
    }

    /// Replaces `(columns, lead, …)` by its responses, through the transform of the leading axis. It returns any
    /// norms that it finds.
    fn along_lead<T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        place: Place<'_, R>,
        columns: Range<usize>,
        mut spectra: ViewMut<'_, R::Complex>,
    ) -> Result<Vec<f64>> {
        let (spread, local) =
            (self.transverse.spread(), (place.local, &self.numbers(call, columns)?));
        let Some(matrices) = place.matrices else {
            let (plan, device) = (&self.across.plans[0], &call.within());
            plan.ifft_in_place(device, spectra.view_mut())?;
            self.at_nodes::<T>(call, local, spectra.view_mut())?;
            return plan.fft_in_place(device, spectra).map(|()| Vec::new());
        };
        if self.across.is_real && (spread > self.transverse.rows[0] || self.problem.is_averaged()) {
            return self.of_modes::<T>(
                call,
                Nodes { matrices, local: local.0, numbers: local.1 },
                place.zone,
                spectra,
            );
        }
        let mut nodes = Temporary::new(call, &[spectra.shape()[0], spread, spectra.shape()[2]])?;
        matrices[0].apply(call, spectra.view(), nodes.view_mut())?;
        self.at_nodes::<T>(call, local, nodes.view_mut())?;
        matrices[1].apply(call, nodes.view(), spectra).map(|()| Vec::new())
    }

    /// The slope of one member whose state has a second axis.
    fn over_both<T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        place: Place<'_, R>,
        u: View<'_, R::Complex>,
        mut slope: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        let ([lead, across, stacked], plan) = (self.transverse.rows, &self.across.plans[1]);
        let (inner, size) = (stacked * self.problem.grid.bins(), size_of::<R::Complex>());
        let (shape, mut turned) =
            ([lead, across, inner], Temporary::new(call, &[across, lead, inner])?);
        let of_state =
            |rows: &Range<usize>| rows.start * across * stacked..rows.end * across * stacked;
        in_pieces(
            call,
            (lead, across * inner * size),
            vec![slope.view_mut()],
            |call, rows, mut own| {
                let (x, mut y) =
                    (u.clone().reshape(shape)?.slice(0, rows.clone(), 1)?, own.remove(0));
                self.weigh(call, place.scales[0], of_state(&rows), x, y.view_mut())?;
                plan.ifft_in_place(&call.within(), y.reshape([rows.len(), across, inner])?)
            },
        )?;
        let (halfway, bytes) = (
            slope.view().reshape(shape)?.swap_axes(0, 1)?,
            self.transverse.spread() * inner * size,
        );
        in_pieces(call, (across, bytes), vec![turned.view_mut()], |call, columns, mut own| {
            let mut spectra = own.remove(0).reshape([columns.len(), lead, inner])?;
            call.transfer(halfway.clone().slice(0, columns.clone(), 1)?, spectra.view_mut())?;
            self.along_lead::<T>(call, Place { zone: None, ..place }, columns, spectra)
        })?;
        let pieces =
            in_pieces(call, (lead, across * inner * size), vec![slope], |call, rows, mut own| {
                let mut x = Temporary::<R::Complex>::copy_of(
                    call,
                    turned.view().swap_axes(0, 1)?.slice(0, rows.clone(), 1)?,
                )?;
                plan.fft_in_place(&call.within(), x.view_mut())?;
                self.weigh(call, place.scales[1], of_state(&rows), x.view(), own.remove(0))
            });
        pieces.map(drop)
    }

    fn respond<T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        place: Place<'_, R>,
        u: View<'_, R::Complex>,
        mut slope: ViewMut<'_, R::Complex>,
    ) -> Result<Vec<f64>> {
        let (members, [lead, across, _]) = (u.shape()[0], self.transverse.rows);
        if across > 1 {
            for own in (0..members).map(|at| at..at + 1) {
                let state = u.clone().slice(0, own.clone(), 1)?;
                self.over_both::<T>(call, place, state, slope.view_mut().slice(0, own, 1)?)?;
            }
            return Ok(Vec::new());
        }
        let rows = 0..self.transverse.areas.len();
        let mut spectra = Temporary::new(call, &[members, lead, u.shape()[1] / lead])?;
        self.weigh(call, place.scales[0], rows.clone(), u, spectra.view_mut())?;
        let norms = self.along_lead::<T>(call, place, 0..members, spectra.view_mut())?;
        self.weigh(call, place.scales[1], rows, spectra.view(), slope)?;
        Ok(norms.into_iter().map(|norm| norm / place.scales[0]).collect())
    }

    /// As [`Matter::slope`](super::Matter::slope), for fields of the type `T`.
    pub fn slope<T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        z: f64,
        u: View<'_, R::Complex>,
        slope: ViewMut<'_, R::Complex>,
        zone: Option<&Zone>,
    ) -> Result<Vec<f64>> {
        let ([there, back, density, _], mixture) = (self.scalars(z), &self.transverse.mixture);
        let filters = mixture.get(1).map(|own| own.on_device::<R>(call, z)).transpose()?;
        let blend = mixture.first().map(|own| Blend { kerr: own.at(z)[0].re, filters });
        let local = &Local { density, densities: self.densities(z), blend };
        self.across.with_matrices(call, z, |matrices| {
            self.respond::<T>(
                call,
                Place { scales: [there, back], local, matrices, zone },
                u,
                slope,
            )
        })
    }
}
