//! A group of bands on a plane of k: the Berry flux through each plaquette, and the search for a mesh that is fine enough.

use std::f64::consts::TAU;
use std::ops::Range;

use tercet_arrays::temporary::Temporary;
use tercet_core::contracts::Reduction;
use tercet_core::{
    Call, Complex64, Context, Error, ErrorKind, OnError, Real, Result, Scalar, Status, View,
};
use tercet_linalg::eigh::{EighOptions, eigvalsh_generalized_into};
use tercet_linalg::stack::{
    adjoint, chunk, combined, epsilon, identity, indefinite, mapped, product, reduced, transposed,
};
use tercet_program::{ComplexExpr, Function};

use super::Model;
use super::bands::States;
use super::bloch::BlochSum;
use super::connection::{Connection, circulation};

/// The Hermitian part of a plaquette's product of overlaps must stay above this. A gapped Dirac point on the
/// mesh gives 0.15 or more, and one between its points less than 0.
const MIN_OVERLAP: f64 = 0.1;

/// Bands touch if they come nearer than this, in units of ε times the bands' size.
const MIN_GAP: f64 = 64.0;

/// The first mesh of a search. It holds the corners of the square and the hexagonal zone.
const FIRST_MESH: usize = 12;

/// A search stops where the next mesh would have more points than this, times `n³`...
const MAX_SEARCH_WORK: f64 = 2e10;

/// ...or more on a side than this.
pub(super) const MAX_SEARCH_MESH: usize = 3072;

/// The search that checks a given mesh goes to this many times its points on a side...
const CHECK_REFINEMENT: usize = 8;

/// ...where a coarser mesh counts as the first of a search.
const MIN_CHECK_MESH: usize = CHECK_REFINEMENT * FIRST_MESH;

/// The most points along a side of a given mesh.
const MAX_MESH: usize = 1 << 16;

/// The plane on which [`Model::berry_curvature`], [`Model::chern_number`] and [`Model::wilson_loop`] work.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct BerryOptions {
    axes: Option<[usize; 2]>,
    origin: Option<Vec<f64>>,
}

impl BerryOptions {
    /// The two components of k that run over the mesh: by default the first two. Exchanging them changes the sign.
    #[must_use]
    pub fn axes(self, axes: [usize; 2]) -> Self {
        Self { axes: Some(axes), ..self }
    }

    /// The first point of the mesh, which also fixes the other components: by default Γ.
    #[must_use]
    pub fn origin(self, origin: &[f64]) -> Self {
        Self { origin: Some(origin.to_vec()), ..self }
    }
}

/// What a mesh shows.
#[derive(Clone, Copy)]
pub(super) struct Count {
    /// An invariant, such as the total flux over 2π.
    pub number: i64,
    /// The least distance from the group to another band.
    pub gap: f64,
}

fn needs_finer(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Member { status: Status::NotConverged, .. })
}

/// The failure that a finer mesh may mend.
pub(super) fn unsure(message: String) -> Error {
    Error::new(ErrorKind::Member { index: 0, status: Status::NotConverged }, message)
}

pub(super) fn touching(kernel: &str, band: usize, k: &[f64]) -> Error {
    Error::invalid(format!(
        "{kernel}: bands {} and {band} touch at k = {k:.4?}, so the group has no Berry phase of its own.",
        band - 1
    ))
}

pub(super) fn check_mesh(kernel: &str, mesh: [usize; 2]) -> Result<()> {
    if mesh.iter().all(|count| (3..=MAX_MESH).contains(count)) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{kernel}: the mesh needs from 3 to {MAX_MESH} points a side, not {mesh:?}."
    )))
}

pub(super) struct Plane<'a> {
    pub model: &'a Model,
    pub call: Call<'a>,
    pub bands: Range<usize>,
    pub axes: [usize; 2],
    origin: Vec<f64>,
}

impl<'a> Plane<'a> {
    pub fn begin<R: Real>(
        model: &'a Model,
        device: &'a Context,
        kernel: &'static str,
        bands: Range<usize>,
        rows: usize,
        options: &BerryOptions,
    ) -> Result<Self> {
        let (d, n, axes) = (model.dimensions(), model.orbitals(), options.axes.unwrap_or([0, 1]));
        let origin = options.origin.clone().unwrap_or(vec![0.0; d]);
        let problem = if bands.is_empty() || bands.end > n {
            format!("the bands must be some of the {n}, not {bands:?}")
        } else if axes[0] == axes[1] || axes.iter().any(|&axis| axis >= d) {
            format!("the axes must be two of the model's {d}, not {axes:?}")
        } else if origin.len() != d || !origin.iter().all(|part| part.is_finite()) {
            format!("the origin needs {d} finite components, not {origin:?}")
        } else {
            let call = Call::begin(device, kernel, R::Complex::DTYPE, rows)?;
            model.admit::<R>(&call)?;
            return Ok(Self { model, call, bands, axes, origin });
        };
        Err(Error::invalid(format!("{kernel}: {problem}.")))
    }

    pub fn point(&self, mesh: [usize; 2], place: [usize; 2]) -> Vec<f64> {
        let mut k: Vec<_> = self.origin.iter().map(|part| part - part.trunc()).collect();
        (0..2).for_each(|side| k[self.axes[side]] += place[side] as f64 / mesh[side] as f64);
        k
    }

    /// The most by which a gap can fall short, within a plaquette, of that of `H` interpolated from the corners.
    pub fn sag(&self, mesh: [usize; 2]) -> Result<f64> {
        let turn = |cell: &[i32], side: usize| {
            (TAU * f64::from(cell[self.axes[side]]) / mesh[side] as f64).powi(2)
        };
        self.model.weighted_reach(|cell| (turn(cell, 0) + turn(cell, 1)) / 4.0)
    }

    fn too_coarse(&self, mesh: [usize; 2], gap: f64) -> Result<Error> {
        let factor = (self.sag(mesh)? / gap).sqrt();
        let message = format!(
            "{}: the gap falls to {gap:.3e}, so the bands can invert unseen between the points of a mesh of {mesh:?}. Use one of at least {:?}.",
            self.call.kernel(),
            mesh.map(|count| (count as f64 * factor).ceil() as usize)
        );
        Ok(unsure(message))
    }

    /// The Chern number of a mesh, if no inversion can hide between its points or a search finds the same.
    pub fn confirm<R: Real>(&self, mesh: [usize; 2], count: Count) -> Result<i64> {
        if count.gap > self.sag(mesh)? {
            return Ok(count.number);
        }
        let side = (mesh[0] as f64 * mesh[1] as f64).sqrt() as usize;
        let finest = (CHECK_REFINEMENT * side).clamp(MIN_CHECK_MESH, MAX_SEARCH_MESH);
        let mut gap = count.gap;
        if self.first_side() <= finest {
            let mut measure = |mesh| {
                self.fluxes::<R>(mesh, None, &mut |_| ()).inspect(|seen| gap = gap.min(seen.gap))
            };
            match self.search(finest, &mut measure) {
                Ok(number) if number == count.number => return Ok(number),
                Err(error) if !needs_finer(&error) => return Err(error),
                _ => {}
            }
        }
        Err(self.too_coarse(mesh, gap)?)
    }

    /// Where a search starts. A coarser mesh could alias the longest hopping.
    fn first_side(&self) -> usize {
        let lengths =
            self.model.cells().flat_map(|cell| self.axes.map(|axis| cell[axis].unsigned_abs()));
        FIRST_MESH * (lengths.max().unwrap_or(0) as usize).div_ceil(3).max(1)
    }

    /// An invariant, from meshes that double until no inversion can hide and the last two agree.
    pub fn search(
        &self,
        finest: usize,
        measure: &mut dyn FnMut([usize; 2]) -> Result<Count>,
    ) -> Result<i64> {
        let mut side = self.first_side();
        let mut last = None;
        loop {
            let mesh = [side; 2];
            check_mesh(self.call.kernel(), mesh)?;
            let work = 4.0 * (side as f64).powi(2) * (self.model.orbitals() as f64).powi(3);
            let is_last = 2 * side > finest || work > MAX_SEARCH_WORK;
            last = match measure(mesh) {
                Ok(Count { number, gap })
                    if (is_last || last == Some(number)) && gap > self.sag(mesh)? =>
                {
                    return Ok(number);
                }
                Ok(Count { gap, .. }) if is_last => return Err(self.too_coarse(mesh, gap)?),
                Ok(Count { number, .. }) => Some(number),
                Err(error) if is_last || !needs_finer(&error) => return Err(error),
                Err(_) => None,
            };
            side *= 2;
        }
    }

    /// Gives `take` the flux through each plaquette, in row-major order.
    ///
    /// Some rows at a time lie on one axis, each with its first point again at the end. A point's neighbours are then
    /// at fixed distances, and the plaquette that starts at a row's end is dropped.
    pub fn fluxes<R: Real>(
        &self,
        mesh: [usize; 2],
        connection: Option<&Connection>,
        take: &mut dyn FnMut(f64),
    ) -> Result<Count> {
        let mut gap = f64::INFINITY;
        let mut total = 0.0;
        let (call, model, width) = (&self.call, self.model, mesh[1] + 1);
        let rows =
            chunk(call, 2 * width * model.orbitals().pow(2) * size_of::<R::Complex>()).max(2);
        let mut bloch = BlochSum::<R>::new(model, call, (rows.min(mesh[0]) + 1) * width)?;
        for first in (0..mesh[0]).step_by(rows) {
            let (count, place) =
                (rows.min(mesh[0] - first), |at: usize| [first + at / width, at % width]);
            let (points, d, corner) =
                ((count + 1) * width, model.dimensions(), self.point(mesh, [0; 2]));
            let mut k: Vec<_> = corner.repeat(points);
            for (at, k) in k.chunks_mut(d).enumerate() {
                (0..2).for_each(|side| {
                    k[self.axes[side]] += place(at)[side] as f64 / mesh[side] as f64
                });
            }
            let k = Temporary::<R>::copy_of(call, View::from_slice(&k, [points, d])?)?;
            let states = States::new(call, model, &mut bloch, k.view())?;
            gap = gap.min(self.least_gap(&states, &|at| self.point(mesh, place(at)))?);
            let own = states.vectors.view().slice(2, self.bands.clone(), 1)?;
            let own = Temporary::<R::Complex>::copy_of(call, own)?;
            let fluxes = self.phases::<R>(self.loops::<R>(&own, mesh)?.view())?;
            let added = connection.map(|added| added.at(call, k.view(), own.view())).transpose()?;
            for (at, flux) in fluxes.into_iter().enumerate().filter(|(at, _)| at % width < mesh[1])
            {
                let [i, j] = place(at);
                if flux.is_nan() {
                    return Err(Error::new(
                        ErrorKind::Member { index: i * mesh[1] + j, status: Status::NotConverged },
                        format!(
                            "{}: the states turn too fast for a mesh of {mesh:?} near k = {:.4?}, where the gap is small or closed. Use a finer mesh, or one that holds that point.",
                            call.kernel(),
                            self.point(mesh, [i, j])
                        ),
                    ));
                }
                total += flux;
                take(
                    flux + added.as_ref().map_or(0.0, |added| circulation(added, at, width, mesh)),
                );
            }
            call.advance(count);
        }
        Ok(Count { number: (total / TAU).round() as i64, gap })
    }

    /// The least distance from the group to another band. It fails where they touch.
    pub fn least_gap<R: Real>(
        &self,
        states: &States<R>,
        k: &dyn Fn(usize) -> Vec<f64>,
    ) -> Result<f64> {
        let mut gap = f64::INFINITY;
        let (call, levels) = (&self.call, states.energies.view());
        let (least, points) =
            (MIN_GAP * epsilon::<R>(call)? * self.model.reach()?, levels.shape()[0]);
        for band in [self.bands.start, self.bands.end] {
            if (1..self.model.orbitals()).contains(&band) {
                let [below, above] =
                    [band - 1, band].map(|band| levels.clone().slice(1, band..band + 1, 1));
                let gaps = mapped::<R>(
                    call,
                    &Function::new(|[a, b]| b - a)?,
                    &[below?.into(), above?.into()],
                )?;
                gap = gap.min(reduced(call, Reduction::Min, gaps.view(), [1, points, 1])?[0]);
                if gap <= least {
                    let gaps = reduced(call, Reduction::Min, gaps.view(), [points, 1, 1])?;
                    let at = gaps.iter().position(|&gap| gap <= least).unwrap_or(0);
                    return Err(touching(call.kernel(), band, &k(at)));
                }
            }
        }
        Ok(gap)
    }

    /// States `(points, n, m)` times the phases that the orbitals' positions give them in one step along a side.
    pub fn stepped<R: Real>(
        &self,
        side: usize,
        mesh: [usize; 2],
        states: View<'_, R::Complex>,
    ) -> Result<Temporary<R::Complex>> {
        let (call, n) = (&self.call, self.model.orbitals());
        let turn = |orbital: usize| {
            self.model.positions().map_or(0.0, |all| all[orbital][self.axes[side]])
        };
        let phases: Vec<_> = (0..n)
            .map(|orbital| Complex64::cis(-TAU * turn(orbital) / mesh[side] as f64))
            .collect();
        let phases = Temporary::copy_of(call, View::from_slice(&phases, [n, 1])?)?;
        combined(call, [phases.view(), states], |[phase, entry]| phase * entry)
    }

    /// The product of the group's four overlaps round each plaquette.
    fn loops<R: Real>(
        &self,
        own: &Temporary<R::Complex>,
        mesh: [usize; 2],
    ) -> Result<Temporary<R::Complex>> {
        let (call, width) = (&self.call, mesh[1] + 1);
        let points = own.view().shape()[0];
        let links = |side: usize, distance: usize| {
            let next = self.stepped::<R>(side, mesh, own.view().slice(0, distance..points, 1)?)?;
            product(call, adjoint(own.view().slice(0, 0..points - distance, 1)?)?, &next)
        };
        let (down, across, count) = (links(0, width)?, links(1, 1)?, points - width - 1);
        let [first, second, third, fourth] =
            [(&down, 0), (&across, width), (&across, 0), (&down, 1)]
                .map(|(links, start)| links.view().slice(0, start..start + count, 1));
        let (forth, back) = (product(call, first?, second?)?, product(call, third?, fourth?)?);
        product(call, &forth, adjoint(back.view())?)
    }

    /// `−arg det W`, or NaN where `W` is too far from 1. With Hermitian `S` and `K`, the argument of `det(S + iK)` is the sum
    /// of the arctangents of the eigenvalues of `S⁻¹K`, so it is not cut off at π.
    fn phases<R: Real>(&self, loops: View<'_, R::Complex>) -> Result<Vec<f64>> {
        let (call, [count, m]) = (&self.call, [0, 1].map(|axis| loops.shape()[axis]));
        let both = [loops.clone(), transposed(loops)?];
        let s = combined(call, both.clone(), |[w, mirror]| (w + mirror.conj()) * 0.5)?;
        let k = combined(call, both, |[w, mirror]| {
            ComplexExpr::new(w.im + mirror.im, mirror.re - w.re) * 0.5
        })?;
        let (mut tangents, options) =
            (Temporary::<R>::new(call, &[count, m])?, EighOptions::default());
        eigvalsh_generalized_into(
            &call.within(),
            k.view(),
            s.view(),
            tangents.view_mut(),
            &options.on_error(OnError::Nan),
        )?;
        let angles =
            mapped::<R>(call, &Function::new(|[t]| -t.atan())?, &[tangents.view().into()])?;
        let mut fluxes = reduced(call, Reduction::Sum, angles.view(), [count, m, 1])?;
        let margin = combined(call, [s.view(), identity(call, m)?.view()], |[s, one]| {
            s - one * MIN_OVERLAP
        })?;
        indefinite(call, margin.view())?
            .failures()
            .iter()
            .for_each(|&(at, _)| fluxes[at] = f64::NAN);
        Ok(fluxes)
    }
}
