//! The Green's functions at the end of a semi-infinite lead, and deep inside it.

use tercet_arrays::batch::broadcast;
use tercet_core::contracts::Wanted;
use tercet_core::{Array, Call, Context, Real, Result, Scalar, Statuses, View, ViewMut, setters};

use super::lead::Leads;
use super::{Blocks, check_eta, invalid};

/// Options of [`surface`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SurfaceOptions {
    rtol: Option<f64>,
}

impl SurfaceOptions {
    setters! {
        /// The largest residual that is accepted: by default 10⁻⁶, or 10⁻³ in single precision.
        rtol: f64,
    }
}

/// How each energy ended, in the flattened batch.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Acceptance {
    /// The Frobenius norm of `1 − (z − h0 − h1·g·h1ᴴ)g`: the larger of this lead's and its mirror image's.
    /// A corrected energy has that of a form of the equation that is bounded at poles.
    /// It is infinite where no causal solution was found.
    pub residuals: Vec<f64>,
    /// An energy that fails has NaN for its results.
    pub statuses: Statuses,
}

/// The result of [`surface`]. The arrays are `(…, energies, n, n)`, and on the device if an input is.
#[derive(Debug)]
#[non_exhaustive]
pub struct Surface<T: Scalar> {
    /// `G[0, 0]`
    pub surface: Array<T>,
    /// `G[j, j]` of the infinite chain. It alone is NaN on a band's edge, if `η` is so small that the
    /// rounding of `H` changes it by more than `rtol`.
    pub bulk: Array<T>,
    /// Each energy's, as in [`Acceptance`].
    pub residuals: Vec<f64>,
    /// An energy that fails has NaN for its results.
    pub statuses: Statuses,
}

/// The Green's functions at each `E + iη` of cells 0, 1, 2, … with `H[j, j] = h0` and `H[j, j + 1] = h1`.
///
/// The leading axes of `h0` and `h1` broadcast to a batch of leads. `h0` is Hermitian, and `h1` may be singular.
pub fn surface<T: Scalar>(
    device: &Context,
    h0: View<'_, T>,
    h1: View<'_, T>,
    energies: &[f64],
    eta: f64,
    options: &SurfaceOptions,
) -> Result<Surface<<T::Real as Real>::Complex>> {
    let model = if h0.buffer().is_some() { h0.clone() } else { h1.clone() };
    let (call, leads, shape) = begin(device, [h0, h1], energies, eta, options)?;
    let (mut surface, mut bulk) =
        (call.allocate_beside(&model, &shape)?, call.allocate_beside(&model, &shape)?);
    let Acceptance { residuals, statuses } =
        run::<T::Real>(&call, &leads, energies, [surface.view_mut(), bulk.view_mut()])?;
    Ok(Surface { surface, bulk, residuals, statuses })
}

/// [`surface`], into the caller's contiguous outputs: the surface's, and then the bulk's.
pub fn surface_into<T: Scalar>(
    device: &Context,
    h0: View<'_, T>,
    h1: View<'_, T>,
    energies: &[f64],
    eta: f64,
    outputs: [ViewMut<'_, <T::Real as Real>::Complex>; 2],
    options: &SurfaceOptions,
) -> Result<Acceptance> {
    let (call, leads, shape) = begin(device, [h0, h1], energies, eta, options)?;
    for output in &outputs {
        call.check_shape("Green's functions", output.shape(), &shape, &[])?;
        call.check_place(output.buffer())?;
    }
    run::<T::Real>(&call, &leads, energies, outputs)
}

/// Also returns the shape of a result.
fn begin<'a, T: Scalar>(
    device: &'a Context,
    given: [View<'_, T>; 2],
    energies: &[f64],
    eta: f64,
    options: &SurfaceOptions,
) -> Result<(Call<'a>, Leads, Vec<usize>)> {
    const KERNEL: &str = "surface";
    check_eta(KERNEL, eta)?;
    let [first, second] = given.each_ref().map(View::shape);
    let (Some((left, own)), Some((right, other))) =
        (first.split_last_chunk::<2>(), second.split_last_chunk::<2>())
    else {
        return Err(invalid(
            KERNEL,
            format!("h0 and h1 must have shape (..., n, n), not {first:?} and {second:?}"),
        ));
    };
    let batch = broadcast(KERNEL, [left, right].into_iter())?;
    let members = batch.iter().product::<usize>().saturating_mul(energies.len());
    let call = Call::begin(device, KERNEL, <T::Real as Real>::Complex::DTYPE, members)?;
    let read = |name, view: &View<'_, T>, member: &[usize]| {
        Blocks::new(&call, name, view.clone().broadcast([&batch, member].concat())?)
    };
    let blocks = [read("h0", &given[0], own)?, read("h1", &given[1], other)?];
    let leads = Leads::new::<T::Real>(&call, blocks, eta, options.rtol)?;
    Ok((call, leads, [&batch[..], &[energies.len()], own].concat()))
}

fn run<R: Real>(
    call: &Call<'_>,
    leads: &Leads,
    energies: &[f64],
    mut outputs: [ViewMut<'_, R::Complex>; 2],
) -> Result<Acceptance> {
    let (n, mut acceptance) = (leads.order(), Acceptance::default());
    let count = outputs[0].layout().len() / (n * n);
    let step = leads.chunk::<R>(call, outputs.iter().all(|output| output.buffer().is_some()));
    for first in (0..count).step_by(step) {
        let members = first..count.min(first + step);
        let shares =
            outputs.iter_mut().map(|all| all.view_mut().flat(first * n * n..members.end * n * n));
        let shares = shares.collect::<Result<_>>()?;
        let ends = leads.solve::<R>(call, energies, members, Wanted::SurfaceAndBulk, shares)?;
        for (member, (residual, status)) in (first..).zip(ends) {
            acceptance.residuals.push(residual);
            acceptance.statuses.push(member, status);
        }
        call.advance(step.min(count - first));
    }
    call.finish();
    Ok(acceptance)
}
