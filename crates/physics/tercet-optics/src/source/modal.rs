//! The responses of real modes that are fewer than their nodes, or of one averaged mode. Those go to the times
//! before they go to the nodes, in fewer transforms.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use num_traits::Float;
use tercet_arrays::temporary::{Temporary, clear};
use tercet_core::{Call, Real, Result, Scalar, View, ViewMut};
use tercet_linalg::stack::{in_pieces, set_product};

use super::Beam;
use super::across::Matrix;
use super::beam::Nodes;
use super::plasma::Plasma;
use super::rates::strong_times;
use crate::zones::Zone;

impl<R: Real> Beam<'_, R> {
    /// Replaces some spectra `(count, lead, …)` by their responses. Returns their norms within any zone of the times.
    pub(super) fn of_modes<T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        nodes: Nodes<'_, R>,
        zone: Option<&Zone>,
        spectra: ViewMut<'_, R::Complex>,
    ) -> Result<Vec<f64>> {
        let ([lead, _, stacked], count) = (self.transverse.rows, spectra.shape()[0]);
        let (points, bins) = (self.problem.grid.points(), self.problem.grid.bins());
        let spectra = spectra.reshape([count * lead, stacked, bins])?;
        let times = self.window.to_times::<T>(call, spectra.view())?;
        let norms = zone
            .map(|zone| zone.norms(call, times.view().reshape([count, lead * stacked, points])?));
        let mut sums = self.arrays::<T>(call, times.view().shape())?;
        let modes = times.view().reshape([count, lead, stacked * points])?;
        let filled = if call.place().is_none() && stacked == 1 && self.responses.is_plain() {
            self.by_times(call, nodes, modes, &mut sums)
        } else {
            self.whole_window(call, nodes, modes, &mut sums)
        }?;
        let responses = sums.iter_mut().take(filled).map(Temporary::view_mut).collect();
        self.responses.sum(call, (responses, nodes.local.density), spectra)?;
        norms.unwrap_or(Ok(Vec::new()))
    }

    /// Sets the first of `sums` to the responses to some modes `(count, lead, …)`, and returns how many are not 0.
    fn whole_window<T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        Nodes { matrices: [there, back], local, numbers }: Nodes<'_, R>,
        modes: View<'_, T>,
        sums: &mut [Temporary<T>],
    ) -> Result<usize> {
        let (points, parts) = (self.problem.grid.points(), self.problem.polarisations);
        let shape = [modes.shape()[0], self.transverse.spread(), modes.shape()[2]];
        let (mut field, mut arrays) =
            (Temporary::<T>::new(call, &shape)?, self.arrays::<T>(call, &shape)?);
        there.apply(call, modes.clone(), field.view_mut())?;
        let all = field.view().reshape([
            shape.iter().product::<usize>() / (parts * points),
            parts,
            points,
        ])?;
        let (outputs, filled) =
            (arrays.iter_mut().map(Temporary::view_mut).collect(), AtomicUsize::new(0));
        self.by_nodes(call, (numbers, points), outputs, |call, own, numbers, mut responses| {
            let count = self.responses.respond(
                call,
                (all.clone().slice(0, own, 1)?, local),
                numbers,
                &mut responses,
            )?;
            filled.fetch_max(count, Ordering::Relaxed);
            responses.into_iter().skip(count).try_for_each(|idle| clear(call, idle))
        })?;
        let filled = filled.into_inner();
        for (response, sum) in arrays.iter().zip(sums).take(filled) {
            back.apply(call, response.view(), sum.view_mut().reshape(modes.shape())?)?;
        }
        Ok(filled)
    }

    /// The same on the host, where the field at the nodes never has to be whole: the Kerr term acts on a few times
    /// at once, which stay in the cache, and the plasma on those that are strong enough.
    fn by_times<T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        nodes: Nodes<'_, R>,
        modes: View<'_, T>,
        sums: &mut [Temporary<T>],
    ) -> Result<usize> {
        let (shape, mut filled) = ([0, 1, 2].map(|axis| modes.shape()[axis]), 1);
        for member in (0..shape[0]).map(|at| at..at + 1) {
            let own = modes.clone().slice(0, member.clone(), 1)?;
            let targets = sums
                .iter_mut()
                .map(|sum| sum.view_mut().reshape(shape)?.slice(0, member.clone(), 1));
            let mut targets = targets.collect::<Result<Vec<_>>>()?;
            self.kerr(call, nodes, own.clone(), targets.remove(0))?;
            let Some(plasma) = &self.responses.plasma else { continue };
            let strong = self.strong_times(call, nodes, &own, plasma.faint())?;
            if strong.is_some() || shape[0] > 1 {
                targets.iter_mut().try_for_each(|own| clear(call, own.view_mut()))?;
            }
            if let Some(strong) = strong {
                self.currents(call, (nodes, plasma), (own, strong), targets)?;
                filled = sums.len();
            }
        }
        Ok(filled)
    }

    /// One member's field `(nodes, components, times)`, from its modes `(1, lead, times)`.
    fn spread<T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        nodes: Nodes<'_, R>,
        modes: View<'_, T>,
    ) -> Result<Temporary<T>> {
        let (spread, parts, times) =
            (self.transverse.spread(), self.problem.polarisations, modes.shape()[2]);
        let mut field = Temporary::new(call, &[spread / parts, parts, times])?;
        nodes.matrices[0]
            .apply(call, modes, field.view_mut().reshape([1, spread, times])?)
            .map(|()| field)
    }

    /// The way back.
    fn project<T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        nodes: Nodes<'_, R>,
        field: &Temporary<T>,
    ) -> Result<Temporary<T>> {
        let times = field.view().shape()[2];
        let mut modes = Temporary::new(call, &[1, self.transverse.rows[0], times])?;
        let field = field.view().reshape([1, self.transverse.spread(), times])?;
        nodes.matrices[1].apply(call, field, modes.view_mut()).map(|()| modes)
    }

    fn kerr<T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        nodes: Nodes<'_, R>,
        modes: View<'_, T>,
        mut sum: ViewMut<'_, T>,
    ) -> Result<()> {
        let extent = (modes.shape()[2], 2 * self.transverse.spread() * size_of::<T>());
        let pieces = in_pieces::<T, _>(call, extent, Vec::new(), |call, times, _| {
            let own = Temporary::<T>::copy_of(call, modes.clone().slice(2, times.clone(), 1)?)?;
            let field = self.spread(call, nodes, own.view())?;
            let mut response = Temporary::new(call, field.view().shape())?;
            self.responses.cubic.respond(
                call,
                field.view(),
                nodes.local.blend.as_ref(),
                response.view_mut(),
            )?;
            Ok((times, self.project(call, nodes, &response)?))
        })?;
        pieces.into_iter().try_for_each(|(times, own)| {
            call.transfer(own.view(), sum.view_mut().slice(2, times, 1)?)
        })
    }

    /// The largest value of each mode at any node.
    fn heights(&self, nodes: Nodes<'_, R>) -> Result<Vec<R>> {
        let Matrix::Real(there) = &nodes.matrices[0] else { unreachable!("the modes are real") };
        let (values, lead) = (there.view().as_slice()?, self.transverse.rows[0]);
        let height = |mode: usize| {
            values[mode..].iter().step_by(lead).fold(R::zero(), |most, own| own.abs().max(most))
        };
        Ok((0..lead).map(height).collect())
    }

    /// The times at which some modes `(1, lead, points)` may pass `faint` at a node.
    fn strong_times<T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        nodes: Nodes<'_, R>,
        modes: &View<'_, T>,
        faint: f64,
    ) -> Result<Option<Range<usize>>> {
        let mut bound = Temporary::<T>::new(call, &[1, 1, modes.shape()[2]])?;
        let (sums, numbers) =
            (bound.view_mut().into_parts().into_slice()?, modes.clone().into_parts().as_slice()?);
        sums.fill(R::zero());
        for (row, height) in numbers.chunks(sums.len()).zip(self.heights(nodes)?) {
            sums.iter_mut().zip(row).for_each(|(sum, own)| *sum += height * own.abs());
        }
        Ok(strong_times(&bound.view(), faint))
    }

    /// Fills in the two currents of one member, which are 0 so far.
    ///
    /// After the strong times the electrons stay, so their current is a fixed matrix times the modes. One more
    /// faint sample of each mode alone, after those times, gives the columns of that matrix.
    fn currents<T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        (nodes, plasma): (Nodes<'_, R>, &Plasma<'_>),
        (modes, strong): (View<'_, T>, Range<usize>),
        mut targets: Vec<ViewMut<'_, T>>,
    ) -> Result<()> {
        let (lead, points, len) = (modes.shape()[1], modes.shape()[2], strong.len());
        let highest = self.heights(nodes)?.into_iter().fold(R::zero(), Float::max).widen();
        let (probe, width) = ((plasma.faint() / highest).log2().floor().exp2(), len + lead);
        let mut probed = Temporary::<T>::new(call, &[1, lead, width])?;
        call.transfer(
            modes.clone().slice(2, strong.clone(), 1)?,
            probed.view_mut().slice(2, 0..len, 1)?,
        )?;
        for (mode, row) in probed.view_mut().into_slice()?.chunks_mut(width).enumerate() {
            row[len..].fill(T::zero());
            row[len + mode] = probe.convert();
        }
        let field = self.spread(call, nodes, probed.view())?;
        let mut arrays = [
            Temporary::new(call, field.view().shape())?,
            Temporary::new(call, field.view().shape())?,
        ];
        self.by_nodes(
            call,
            (&None, width),
            arrays.iter_mut().map(Temporary::view_mut).collect(),
            |call, own, _, mut both| {
                let (field, [loss, drude]) = (field.view().slice(0, own, 1)?, &mut both[..]) else {
                    unreachable!("there are two")
                };
                let is_filled = plasma.respond(
                    call,
                    (field, &nodes.local.densities),
                    [loss.view_mut(), drude.view_mut()],
                )?;
                both.into_iter().filter(|_| !is_filled).try_for_each(|idle| clear(call, idle))
            },
        )?;
        let [loss, drude] = arrays.each_ref().map(|own| self.project(call, nodes, own));
        let (loss, mut drude) = (loss?, drude?);
        for (own, target) in [&loss, &drude].into_iter().zip(&mut targets) {
            call.transfer(
                own.view().slice(2, 0..len, 1)?,
                target.view_mut().slice(2, strong.clone(), 1)?,
            )?;
        }
        if strong.end == points {
            return Ok(());
        }
        let columns =
            drude.view_mut().into_slice()?.chunks_mut(width).flat_map(|row| &mut row[len..]);
        columns.for_each(|own| *own *= probe.recip().convert());
        let (after, target) = (strong.end..points, targets.remove(1));
        set_product(
            call,
            target.slice(2, after.clone(), 1)?,
            drude.view().slice(2, len..width, 1)?,
            modes.slice(2, after, 1)?,
        )
    }
}
