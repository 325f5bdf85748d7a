//! The Kerr and Raman responses to a field at the times.

use std::sync::{Mutex, PoisonError};

use tercet_arrays::batch::Arg;
use tercet_arrays::elementwise::apply_within;
use tercet_arrays::temporary::{Temporary, clear};
use tercet_core::{Call, Complex64, Real, Result, Scalar, View, ViewMut};
use tercet_linalg::stack::weighed;
use tercet_program::Function;

use super::window::Transforms;
use super::{Inputs, component, components, overlap, send};
use crate::Problem;

/// A quadratic form of the field, and the filter that delays it.
struct Channel<R: Real> {
    drive: Function<'static>,
    /// With three components, the one that an anisotropic form multiplies each of them by.
    partner: Option<usize>,
    filter: Temporary<R::Complex>,
    /// Which of the problem's filters that is.
    number: usize,
}

/// The responses at one z of a mixture whose proportions change.
pub struct Blend<R: Real> {
    /// The factor on the instantaneous terms.
    pub kerr: f64,
    /// The Raman filters, one after the other.
    pub filters: Option<Temporary<R::Complex>>,
}

pub struct Cubic<'a, R: Real> {
    problem: &'a Problem,
    padded: Transforms,
    channels: Vec<Channel<R>>,
    /// There is none where the one filter holds the Kerr term too, so that it only multiplies the field.
    response: Option<Function<'static>>,
    /// Of a field and a real factor.
    scaling: Function<'static>,
    /// 1 and −1, for two polarisations.
    signs: Temporary<R>,
    /// `e^(−2iω₀t)`, for an envelope's third harmonic.
    carrier: Option<Temporary<R::Complex>>,
    /// On a device, the drive of a lone pulse. Its padding stays 0, which saves a launch in each evaluation.
    lone_drive: Option<Mutex<Temporary<R>>>,
}

/// The trace of `Re a_p a_q*`, and then Stokes' parameters 1 and 2 for two components, or its columns for three. A
/// real field's are doubled, so that their means over a cycle are an envelope's.
fn drive(problem: &Problem, channel: usize) -> Result<Function<'static>> {
    let (is_real, is_column) =
        (problem.grid.is_carrier_resolved(), problem.polarisations == 3 && channel > 0);
    let count = if is_column { 2 } else { problem.polarisations };
    Function::with_inputs(count * (2 - usize::from(is_real)), |inputs| {
        let form = match Inputs::new(inputs, is_real).fields(count)[..] {
            [x, y] if is_column => overlap(x, y),
            [x, y] if channel == 2 => 2.0 * overlap(x, y),
            [x, y] if channel == 1 => overlap(x, x) - overlap(y, y),
            ref all => super::power(all),
        };
        if is_real { 2.0 * form } else { form }
    })
}

/// Of one component; the other of two, or all of three; the delayed forms; the component's sign for Stokes'
/// parameters; any carrier; and any blend's factor.
fn response(problem: &Problem, channels: usize, is_blended: bool) -> Result<Function<'static>> {
    let (is_real, [kerr, third]) = (problem.grid.is_carrier_resolved(), problem.cubic);
    let fields = problem.polarisations + usize::from(problem.polarisations == 3);
    let count = channels + usize::from(channels == 3) + 2 * usize::from(third != 0.0);
    Function::with_inputs(
        fields * (2 - usize::from(is_real)) + count + usize::from(is_blended),
        |inputs| {
            let blend = if is_blended { inputs[inputs.len() - 1] } else { 1.0.into() };
            let mut inputs = Inputs::new(inputs, is_real);
            let given = inputs.fields(fields);
            let (own, all) = (given[0], &given[fields - problem.polarisations..]);
            let (power, square) = (super::power(all), super::square(all));
            let (mut index, mut extra) = match all {
                _ if is_real => (4.0 / 3.0 * kerr * blend * power, Vec::new()),
                [_] => (kerr * blend * power, Vec::new()),
                _ => (
                    2.0 / 3.0 * kerr * blend * power,
                    vec![kerr / 3.0 * blend * square * own.conj()],
                ),
            };
            let delayed: Vec<_> = (0..channels).map(|_| inputs.real()).collect();
            index = delayed.iter().take(1).fold(index, |sum, &isotropic| sum + isotropic);
            if let [_, along, across] = delayed[..] {
                index += inputs.real() * along;
                extra.push(all[1] * across);
            } else {
                extra.extend(
                    all.iter().zip(delayed.iter().skip(1)).map(|(&part, &form)| part * form),
                );
            }
            if third != 0.0 {
                extra.push(third * blend * square * own * inputs.field());
            }
            inputs.parts(extra.into_iter().fold(own * index, |sum, term| sum + term))
        },
    )
}

/// The values of a field that has one component and is on the host, where a plain loop outruns a traced function.
fn alone<'a, T: Scalar>(field: &View<'a, T>) -> Option<&'a [T]> {
    field.as_slice().ok().filter(|_| field.shape()[1] == 1)
}

impl<'a, R: Real> Cubic<'a, R> {
    pub fn new(call: &Call<'_>, problem: &'a Problem, is_blended: bool) -> Result<Self> {
        let (grid, filters) = (&problem.grid, problem.filters.len());
        let count = if filters == 2 { problem.polarisations + 1 } else { filters };
        let is_folded =
            count == 1 && problem.polarisations == 1 && problem.cubic[1] == 0.0 && !is_blended;
        let kerr = problem.cubic[0] * if grid.is_carrier_resolved() { 2.0 / 3.0 } else { 1.0 };
        let channel = |index: usize| {
            let instant = f64::from(is_folded) * kerr / problem.padded as f64;
            let filter: Vec<_> =
                problem.filters[index.min(1)].iter().map(|own| own + instant).collect();
            let partner = index.checked_sub(1).filter(|_| problem.polarisations == 3);
            Ok(Channel {
                drive: drive(problem, index)?,
                partner,
                filter: send(call, &filter)?,
                number: index.min(1),
            })
        };
        let carrier = || -> Vec<_> {
            grid.times().iter().map(|t| Complex64::cis(-2.0 * grid.omega0() * t)).collect()
        };
        let zeros = || -> Result<_> {
            let mut row = Temporary::<R>::new(call, &[1, 1, problem.padded])?;
            clear(call, row.view_mut()).map(|()| Mutex::new(row))
        };
        Ok(Self {
            problem,
            lone_drive: (count > 0 && call.place().is_some()).then(zeros).transpose()?,
            padded: Transforms::new(problem.padded),
            channels: (0..count).map(channel).collect::<Result<_>>()?,
            response: (!is_folded).then(|| response(problem, count, is_blended)).transpose()?,
            scaling: super::scaling(grid.is_carrier_resolved())?,
            signs: send(call, &[1.0, -1.0])?,
            carrier: (problem.cubic[1] != 0.0).then(|| send(call, &carrier())).transpose()?,
        })
    }

    /// Whether it acts on each time alone, and on all alike.
    pub fn is_instant(&self) -> bool {
        self.channels.is_empty() && self.carrier.is_none()
    }

    /// `h∗drive` on the padded window, with one row for each node, or one for each component.
    fn delayed<T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        (channel, blend): (&Channel<R>, Option<&Blend<R>>),
        field: &View<'_, T>,
    ) -> Result<Temporary<R>> {
        let ([nodes, _, points], padded) =
            ([0, 1, 2].map(|axis| field.shape()[axis]), self.problem.padded);
        let (rows, args) = match channel.partner {
            Some(partner) => (3, vec![field.clone().into(), component(field, partner)?]),
            None => (1, components(field)?),
        };
        let (mut form, device) =
            (Temporary::<R>::new(call, &[nodes, rows, padded])?, &call.within());
        let kept = self.lone_drive.as_ref().filter(|_| nodes * rows == 1);
        let mut kept = kept.map(|own| own.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some(kept) = &mut kept {
            apply_within(call, &channel.drive, &args, kept.view_mut().slice(2, 0..points, 1)?)?;
        } else if let Some(field) = alone(field) {
            let scale = R::of(if T::DTYPE.is_complex() { 1.0 } else { 2.0 });
            for (row, own) in
                form.view_mut().into_slice()?.chunks_mut(padded).zip(field.chunks(points))
            {
                row.iter_mut().zip(own).for_each(|(to, own)| *to = scale * own.abs_squared());
                row[points..].fill(R::zero());
            }
        } else {
            apply_within(call, &channel.drive, &args, form.view_mut().slice(2, 0..points, 1)?)?;
            clear(call, form.view_mut().slice(2, points..padded, 1)?)?;
        }
        let shape = [nodes, rows, padded / 2 + 1];
        let (mut half, mut filtered) =
            (Temporary::new(call, &shape)?, Temporary::new(call, &shape)?);
        let drive = kept.as_deref().unwrap_or(&form);
        self.padded.forward.rfft_into(device, drive.view(), half.view_mut())?;
        let own = channel.number * shape[2]..(channel.number + 1) * shape[2];
        let blended =
            blend.and_then(|own| own.filters.as_ref()).map(|all| all.view().slice(0, own, 1));
        weighed(
            call,
            blended.unwrap_or_else(|| Ok(channel.filter.view()))?,
            half.view(),
            filtered.view_mut(),
            None,
        )?;
        self.padded.inverse.irfft_into::<R::Complex>(device, filtered.view(), form.view_mut())?;
        Ok(form)
    }

    /// Sets `sum` to the responses to a field. Both are contiguous, and `(nodes, components, points)`.
    pub fn respond<T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        field: View<'_, T>,
        blend: Option<&Blend<R>>,
        sum: ViewMut<'_, T>,
    ) -> Result<()> {
        if let Some(field) = alone(&field).filter(|_| self.is_instant()) {
            let kerr = self.problem.cubic[0] * blend.map_or(1.0, |own| own.kerr);
            let kerr = R::of(if T::DTYPE.is_complex() { kerr } else { 4.0 / 3.0 * kerr });
            for (to, own) in sum.into_slice()?.iter_mut().zip(field) {
                let index = kerr * own.abs_squared();
                *to = T::from_parts(own.real() * index, own.imag() * index);
            }
            return Ok(());
        }
        let delayed =
            self.channels.iter().map(|channel| self.delayed(call, (channel, blend), &field));
        let delayed = delayed.collect::<Result<Vec<_>>>()?;
        let windows =
            delayed.iter().map(|form| form.view().slice(2, 0..self.problem.grid.points(), 1));
        let mut windows = windows.collect::<Result<Vec<_>>>()?;
        let Some(response) = &self.response else {
            let index = windows.remove(0);
            if index.layout().is_contiguous() {
                return weighed(call, index, field, sum, None);
            } else if call.place().is_some() {
                return apply_within(call, &self.scaling, &[field.into(), index.into()], sum);
            }
            return weighed(call, Temporary::<R>::copy_of(call, index)?.view(), field, sum, None);
        };
        let mut args = vec![Arg::from(field.clone())];
        match self.problem.polarisations {
            1 => {}
            2 => args.push(field.slice(1, 0..2, -1)?.into()),
            _ => args.extend(components(&field)?),
        }
        args.extend(windows.into_iter().map(Arg::from));
        if delayed.len() == 3 {
            args.push(self.signs.view().reshape([2, 1])?.into());
        }
        args.extend(self.carrier.iter().map(|carrier| Arg::from(carrier.view())));
        args.extend(blend.map(|own| Arg::setting(own.kerr)));
        apply_within(call, response, &args, sum)
    }
}
