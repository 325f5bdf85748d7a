//! The source of a medium with a transverse dimension.
//!
//! On the host it goes in pieces that stay in a thread's cache. A grid with two axes is passed over three times:
//! along the second axis; along the first, through the responses and back; and along the second again.

use std::ops::Range;

use tercet_algorithms::propagation::{Profile, Source};
use tercet_algorithms::stack::{in_pieces, mapped, reduced, weighed_by};
use tercet_algorithms::temporary::{Temporary, clear};
use tercet_core::contracts::Reduction;
use tercet_core::trace::Function;
use tercet_core::{Call, Context, Real, Result, Scalar, View, ViewMut};

use super::across::{Across, Matrix};
use super::responses::Responses;
use super::watch::Watch;
use super::{Inputs, Window, components, power, send};
use crate::optics::{FIELD_UNIT, KERNEL, LIGHT, PERMITTIVITY, Problem, Transverse};

/// The arrays of a node's size that the responses keep busy.
const BUSY_ARRAYS: usize = 2;

/// A member stops once its finest waves have gained this share of the energy.
const COLLAPSE: f64 = 1e-3;

pub struct Beam<'a, R: Real> {
    problem: &'a Problem,
    transverse: &'a Transverse,
    window: &'a Window<'a, R>,
    pub across: Across<'a, R>,
    /// Over the finest waves, and over the highest modes.
    pub watches: [Watch<R>; 2],
    responses: Responses<'a, R>,
    weights: Temporary<R>,
    kinks: Vec<f64>,
}

/// What an evaluation takes from its z.
#[derive(Clone, Copy)]
struct Place<'a, R: Real> {
    /// The factors on the way to the nodes, and on the way back.
    scales: [f64; 2],
    density: f64,
    matrices: Option<&'a [Matrix<R>; 2]>,
}

impl<'a, R: Real> Beam<'a, R> {
    pub fn new(
        call: &Call<'_>,
        problem: &'a Problem,
        transverse: &'a Transverse,
        window: &'a Window<'a, R>,
    ) -> Result<Self> {
        let kinks = Self::tables(transverse).flat_map(|own| own.pieces().kinks.clone());
        Ok(Self {
            problem,
            transverse,
            window,
            across: Across::new(call, transverse)?,
            watches: [Watch::new(call, &transverse.fine)?, Watch::new(call, &transverse.highest)?],
            responses: Responses::new(call, problem, transverse, window)?,
            weights: send(call, &transverse.weights)?,
            kinks: kinks.collect(),
        })
    }

    fn tables(transverse: &Transverse) -> impl Iterator<Item = &Profile> {
        transverse.matrices.iter().chain([&transverse.scalars])
    }

    /// The two scales, the density, and the index on the axis.
    fn scalars(&self, z: f64) -> [f64; 4] {
        let (own, cell) = (self.transverse.scalars.at(z), self.transverse.cell);
        let unit = (2.0 / (PERMITTIVITY * LIGHT * cell)).sqrt() / FIELD_UNIT;
        [own[0].re * unit, own[1].re / unit, own[2].re.max(0.0), own[3].re]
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
    fn by_nodes<T: Scalar>(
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

    fn arrays<T: Scalar>(&self, call: &Call<'_>, shape: &[usize]) -> Result<Vec<Temporary<T>>> {
        (0..self.responses.count()).map(|_| Temporary::new(call, shape)).collect()
    }

    /// Replaces the spectra at the nodes by their responses.
    fn at_nodes<T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        (density, numbers): (f64, &Option<Temporary<R>>),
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
                let count = self.responses.respond(
                    call,
                    (field.view(), density),
                    numbers,
                    &mut responses,
                )?;
                responses.truncate(count);
                self.responses.sum(call, (responses, density), spectra.remove(0))
            },
        )
    }

    /// The same for real modes that are fewer than their nodes. They go to the times first, in fewer transforms.
    fn of_modes<T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        (density, numbers): (f64, &Option<Temporary<R>>),
        [there, back]: &[Matrix<R>; 2],
        spectra: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        let ([lead, _, stacked], grid, count) =
            (self.transverse.rows, &self.problem.grid, spectra.shape()[0]);
        let (points, parts) = (grid.points(), self.problem.polarisations);
        let [modes, nodes] =
            [lead, self.transverse.spread()].map(|rows| [count, rows, stacked * points]);
        let spectra = spectra.reshape([count * lead, stacked, grid.bins()])?;
        let mut field = Temporary::<T>::new(call, &nodes)?;
        there.apply(
            call,
            self.window.to_times::<T>(call, spectra.view())?.view().reshape(modes)?,
            field.view_mut(),
        )?;
        let (mut arrays, mut projected) =
            (self.arrays::<T>(call, &nodes)?, self.arrays(call, &[count * lead, stacked, points])?);
        let outputs = arrays.iter_mut().map(Temporary::view_mut).collect();
        self.by_nodes(call, (numbers, points), outputs, |call, own, numbers, mut responses| {
            let all = field.view().reshape([
                nodes.iter().product::<usize>() / (parts * points),
                parts,
                points,
            ])?;
            let count = self.responses.respond(
                call,
                (all.slice(0, own, 1)?, density),
                numbers,
                &mut responses,
            )?;
            responses.into_iter().skip(count).try_for_each(|idle| clear(call, idle))
        })?;
        for (response, sum) in arrays.iter().zip(&mut projected) {
            back.apply(call, response.view(), sum.view_mut().reshape(modes)?)?;
        }
        self.responses.sum(
            call,
            (projected.iter_mut().map(Temporary::view_mut).collect(), density),
            spectra,
        )
    }

    /// Replaces `(columns, lead, …)` by its responses, through the transform of the leading axis.
    fn along_lead<T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        place: Place<'_, R>,
        columns: Range<usize>,
        mut spectra: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        let (spread, local) =
            (self.transverse.spread(), (place.density, &self.numbers(call, columns)?));
        let Some(matrices) = place.matrices else {
            let (plan, device) = (&self.across.plans[0], &call.within());
            plan.ifft_in_place(device, spectra.view_mut())?;
            self.at_nodes::<T>(call, local, spectra.view_mut())?;
            return plan.fft_in_place(device, spectra);
        };
        if self.across.is_real && spread > self.transverse.rows[0] {
            return self.of_modes::<T>(call, local, matrices, spectra);
        }
        let mut nodes = Temporary::new(call, &[spectra.shape()[0], spread, spectra.shape()[2]])?;
        matrices[0].apply(call, spectra.view(), nodes.view_mut())?;
        self.at_nodes::<T>(call, local, nodes.view_mut())?;
        matrices[1].apply(call, nodes.view(), spectra)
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
        let weights =
            |rows: &Range<usize>| self.weights.view().reshape(shape)?.slice(0, rows.clone(), 1);
        in_pieces(
            call,
            (lead, across * inner * size),
            vec![slope.view_mut()],
            |call, rows, mut own| {
                let (x, mut y) =
                    (u.clone().reshape(shape)?.slice(0, rows.clone(), 1)?, own.remove(0));
                weighed_by(call, (place.scales[0], weights(&rows)?), x, y.view_mut(), false)?;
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
            self.along_lead::<T>(call, place, columns, spectra)
        })?;
        let pieces =
            in_pieces(call, (lead, across * inner * size), vec![slope], |call, rows, mut own| {
                let mut x = Temporary::<R::Complex>::copy_of(
                    call,
                    turned.view().swap_axes(0, 1)?.slice(0, rows.clone(), 1)?,
                )?;
                plan.fft_in_place(&call.within(), x.view_mut())?;
                weighed_by(call, (place.scales[1], weights(&rows)?), x.view(), own.remove(0), false)
            });
        pieces.map(drop)
    }

    fn respond<T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        place: Place<'_, R>,
        u: View<'_, R::Complex>,
        mut slope: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        let (members, [lead, across, _]) = (u.shape()[0], self.transverse.rows);
        if across > 1 {
            return (0..members).map(|at| at..at + 1).try_for_each(|own| {
                self.over_both::<T>(
                    call,
                    place,
                    u.clone().slice(0, own.clone(), 1)?,
                    slope.view_mut().slice(0, own, 1)?,
                )
            });
        }
        let mut spectra = Temporary::new(call, &[members, lead, u.shape()[1] / lead])?;
        weighed_by(call, (place.scales[0], self.weights.view()), u, spectra.view_mut(), false)?;
        self.along_lead::<T>(call, place, 0..members, spectra.view_mut())?;
        weighed_by(call, (place.scales[1], self.weights.view()), spectra.view(), slope, false)
    }

    /// Shows some members to both watches, and returns what their finest waves have gained.
    pub fn look(
        &self,
        call: &Call<'_>,
        members: Range<usize>,
        u: View<'_, R::Complex>,
    ) -> Result<Vec<f64>> {
        self.watches[1].gains(call, members.clone(), u.clone())?;
        self.watches[0].gains(call, members, u)
    }

    /// The peak intensity and the electrons' density on the axis, for each of some states.
    pub fn on_axis(
        &self,
        call: &Call<'_>,
        z: f64,
        u: View<'_, R::Complex>,
    ) -> Result<Vec<[f64; 2]>> {
        let ([scale, _, density, index], [lead, across, stacked]) =
            (self.scalars(z), self.transverse.rows);
        let (members, grid, parts) = (u.shape()[0], &self.problem.grid, self.problem.polarisations);
        let mut weighted = Temporary::new(call, &[members, lead * across, stacked * grid.bins()])?;
        let mut spectra = Temporary::new(call, &[members, parts, grid.bins()])?;
        weighed_by(call, (scale, self.weights.view()), u, weighted.view_mut(), false)?;
        let target =
            spectra.view_mut().reshape([members, parts / stacked, stacked * grid.bins()])?;
        Matrix::<R>::new(call, (&self.transverse.axis, false), z)?.apply(
            call,
            weighted.view(),
            target,
        )?;
        let (field, square) = (
            self.window.analytic(call, spectra.view())?,
            Function::with_inputs(2 * parts, |inputs| {
                power(&Inputs::new(inputs, false).fields(parts))
            })?,
        );
        let squares = mapped::<R>(call, &square, &components(&field.view())?)?;
        let peaks = reduced(call, Reduction::Max, squares.view(), [members, grid.points(), 1])?;
        let electrons = match &self.responses.plasma {
            Some(plasma) if grid.is_carrier_resolved() => {
                plasma.electrons(call, self.window.to_times::<R>(call, spectra.view())?.view())?
            }
            Some(plasma) => plasma.electrons(call, field.view())?,
            None => vec![0.0; members],
        };
        let unit = index * PERMITTIVITY * LIGHT / 2.0 * FIELD_UNIT.powi(2);
        Ok(peaks
            .into_iter()
            .zip(electrons)
            .map(|(peak, electrons)| [unit * peak, density * electrons])
            .collect())
    }
}

impl<R: Real> Source<R> for Beam<'_, R> {
    fn max_step(&self, z: f64) -> f64 {
        Self::tables(self.transverse).map(|own| own.max_step(z)).fold(f64::INFINITY, f64::min)
    }

    fn kinks(&self) -> &[f64] {
        &self.kinks
    }

    fn unresolved(
        &self,
        device: &Context,
        members: Range<usize>,
        u: View<'_, R::Complex>,
    ) -> Result<Vec<bool>> {
        let gains = self.look(&Call::unrecorded(device, KERNEL, 0), members, u)?;
        Ok(gains.into_iter().map(|gain| gain > COLLAPSE).collect())
    }

    fn evaluate(
        &self,
        device: &Context,
        z: f64,
        _: Range<usize>,
        u: View<'_, R::Complex>,
        slope: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        let (call, [there, back, density, _]) =
            (&Call::unrecorded(device, KERNEL, 0), self.scalars(z));
        let respond = if self.problem.grid.is_carrier_resolved() {
            Self::respond::<R>
        } else {
            Self::respond::<R::Complex>
        };
        self.across.with_matrices(call, z, |matrices| {
            respond(self, call, Place { scales: [there, back], density, matrices }, u, slope)
        })
    }
}
