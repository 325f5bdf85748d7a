//! Wilson loops, whose phases are the centres of hybrid Wannier functions (Soluyanov and Vanderbilt, Phys. Rev. B 83, 235401).

use std::f64::consts::TAU;
use std::ops::Range;

use tercet_arrays::temporary::Temporary;
use tercet_core::contracts::Reduction;
use tercet_core::{Array, Call, Complex64, Context, Real, Result, Scalar, View};
use tercet_linalg::decompose::{eigvals_into, svd_into};
use tercet_linalg::stack::{adjoint, chunk, combined, fetch, product, reduced};
use tercet_program::ComplexExpr;

use super::bands::States;
use super::bloch::BlochSum;
use super::connection::Connection;
use super::plane::{Plane, check_mesh, unsure};
use super::{BerryOptions, Model};

const KERNEL: &str = "wilson_loop";

/// Every state must keep this much of its length from one point to the next.
const MIN_OVERLAP: f64 = 0.9;

/// A loop is not refined beyond this many points, or this many elements of their states.
const MAX_POINTS: usize = 1 << 16;
const MAX_ELEMENTS: usize = 1 << 24;

impl Model {
    /// The hybrid Wannier centres of a group of bands along the first of two axes: fractional, ascending, and in [0, 1).
    ///
    /// The result is `(mesh[1], bands)` on the host, with a row for each `k = j/mesh[1]` along the second axis. A loop has
    /// `mesh[0]` points, which are doubled until neighbouring states overlap well and no inversion can hide between them.
    /// It needs the orbitals' positions, and fails where the group touches another band.
    pub fn wilson_loop<R: Real>(
        &self,
        device: &Context,
        bands: Range<usize>,
        mesh: [usize; 2],
        options: &BerryOptions,
    ) -> Result<Array<R>> {
        check_mesh(KERNEL, [mesh[0], if mesh[1] == 0 { 0 } else { mesh[1].max(3) }])?;
        let plane = Plane::begin::<R>(self, device, KERNEL, bands.clone(), mesh[1], options)?;
        self.needed_positions(KERNEL)?;
        let connection = Connection::new(self, plane.axes)?;
        let (size, mut centres) = (self.orbitals().pow(2), Vec::new());
        let step = chunk(&plane.call, mesh[0] * size * size_of::<R::Complex>());
        let mut waiting: Vec<_> =
            super::series::cut(mesh[1], step).map(|lines| (lines, mesh[0])).collect();
        waiting.reverse();
        while let Some((lines, len)) = waiting.pop() {
            let finer = [len, mesh[1]];
            let found = loops::<R>(&plane, finer, lines.clone(), connection.as_ref())?;
            if found.overlap > MIN_OVERLAP && found.gap > plane.sag([len, usize::MAX])? {
                centres.extend(
                    found
                        .centres
                        .into_iter()
                        .map(R::of)
                        .map(|x| if x < R::one() { x } else { R::zero() }),
                );
                plane.call.advance(lines.len());
            } else if lines.len() > 1 {
                let middle = lines.start + lines.len() / 2;
                waiting.extend([(middle..lines.end, len), (lines.start..middle, len)]);
            } else if 2 * len <= MAX_POINTS && 2 * len * size <= MAX_ELEMENTS {
                waiting.push((lines, 2 * len));
            } else {
                return Err(unsure(format!(
                    "{KERNEL}: the gap falls to {:.3e} on the loop from k = {:.4?}, and {len} points cannot follow the states there. The bands may touch.",
                    found.gap,
                    plane.point(finer, [0, lines.start])
                )));
            }
        }
        centres
            .chunks_mut(bands.len())
            .for_each(|row| row.sort_by(|a, b| a.widen().total_cmp(&b.widen())));
        plane.call.finish();
        Array::from_vec(centres, [mesh[1], bands.len()])
    }
}

pub(super) struct Loops {
    /// `(lines, bands)`, from 0 to 1 and in no order.
    pub centres: Vec<f64>,
    /// The least singular value of any link.
    overlap: f64,
    gap: f64,
}

/// The loops along the first axis of a mesh, at some places on the second.
pub(super) fn loops<R: Real>(
    plane: &Plane<'_>,
    mesh: [usize; 2],
    lines: Range<usize>,
    connection: Option<&Connection>,
) -> Result<Loops> {
    let (call, model, m) = (&plane.call, plane.model, plane.bands.len());
    let (n, count, points) = (model.orbitals(), lines.len(), mesh[0] * lines.len());
    let place = |at: usize| [at / count, lines.start + at % count];
    let k: Vec<f64> = (0..points).flat_map(|at| plane.point(mesh, place(at))).collect();
    let k = Temporary::<R>::copy_of(call, View::from_slice(&k, [points, model.dimensions()])?)?;
    let states = States::new(call, model, &mut BlochSum::new(model, call, points)?, k.view())?;
    let gap = plane.least_gap(&states, &|at| plane.point(mesh, place(at)))?;
    let own = states.vectors.view().slice(2, plane.bands.clone(), 1)?;
    let mut ends = [own.clone(), own].map(|own| Temporary::<R::Complex>::copy_of(call, own));
    if let (Some(connection), Ok(own)) = (connection, &ends[0]) {
        // Each end of a link takes half of its step through the position matrix.
        let (applied, half) =
            (connection.applied(call, 0, k.view(), own.view())?, 0.5 / mesh[0] as f64);
        ends = [half, -half].map(|step| {
            combined(call, [own.view(), applied.view()], |[u, a]| {
                u + ComplexExpr::new(-a.im, a.re) * step
            })
        });
    }
    let [left, right] = ends;
    let (left, right) = (left?, plane.stepped::<R>(0, mesh, right?.view())?);
    let mut next = Temporary::<R::Complex>::new(call, &[points, n, m])?;
    for (from, to) in [(count..points, 0..points - count), (0..count, points - count..points)] {
        call.transfer(right.view().slice(0, from, 1)?, next.view_mut().slice(0, to, 1)?)?;
    }
    let (links, overlap) =
        nearest_unitary::<R>(call, product(call, adjoint(left.view())?, &next)?)?;
    let mut values = Temporary::<R::Complex>::new(call, &[count, m])?;
    let whole = chained(call, links, count)?;
    let whole = whole.view().reshape([count, m, m])?.into_parts().joined::<R::Complex>()?;
    let values_of = values.view_mut().into_parts().joined()?;
    eigvals_into(&call.within(), whole, values_of, &Default::default())?;
    let centre = |value: R::Complex| (-value.convert::<Complex64>().arg() / TAU).rem_euclid(1.0);
    let centres = fetch::<R::Complex>(call, values.view())?.into_iter().map(centre).collect();
    Ok(Loops { centres, overlap, gap })
}

/// Also returns the least singular value.
fn nearest_unitary<R: Real>(
    call: &Call<'_>,
    links: Temporary<R::Complex>,
) -> Result<(Temporary<R::Complex>, f64)> {
    let shape = links.view().shape().to_vec();
    let (mut u, mut vh) = (Temporary::new(call, &shape)?, Temporary::new(call, &shape)?);
    let mut values = Temporary::<R>::new(call, &shape[..2])?;
    let options = Default::default();
    svd_into(
        &call.within(),
        links.view(),
        u.view_mut(),
        values.view_mut(),
        vh.view_mut(),
        &options,
    )?;
    let least = reduced(call, Reduction::Min, values.view(), [1, shape[0] * shape[1], 1])?[0];
    Ok((product(call, &u, &vh)?, least))
}

/// The products along the first axis of `(len, lines, m, m)`, in pairs.
fn chained<T: Scalar>(
    call: &Call<'_>,
    mut links: Temporary<T>,
    lines: usize,
) -> Result<Temporary<T>> {
    let (m, mut len) = (links.view().shape()[1], links.view().shape()[0] / lines);
    while len > 1 {
        let (all, pairs) = (links.view().reshape([len, lines, m, m])?, len / 2);
        let [even, odd] = [0, 1].map(|first| all.clone().slice(0, first..2 * pairs, 2));
        let mut joined = Temporary::new(call, &[len - pairs, lines, m, m])?;
        let products = product(call, even?, odd?)?;
        call.transfer(products.view(), joined.view_mut().slice(0, 0..pairs, 1)?)?;
        if len % 2 == 1 {
            let last = joined.view_mut().slice(0, pairs..pairs + 1, 1)?;
            call.transfer(all.slice(0, len - 1..len, 1)?, last)?;
        }
        (links, len) = (joined, len - pairs);
    }
    Ok(links)
}
