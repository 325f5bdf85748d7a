//! Berry curvature and Chern numbers, from the phase round each plaquette of a k-mesh.

use std::ops::Range;

use tercet_core::{Array, Context, Real, Result};

use super::Model;
use super::connection::Connection;
use super::plane::{BerryOptions, MAX_SEARCH_MESH, Plane, check_mesh};

impl Model {
    /// The Berry curvature of a group of bands, `Ω = ∂₁A₂ − ∂₂A₁` with `A = i⟨u|∂u⟩`, in fractional coordinates.
    ///
    /// Entry `[i, j]` of the result, on the host, is the mean over the plaquette from `(i, j)/mesh` to
    /// `(i + 1, j + 1)/mesh`. So the mean of all is 2π times the Chern number. It uses the orbitals' positions and the
    /// position matrix, if the model has them. It fails where the group touches another band, or the mesh is too coarse to follow it.
    pub fn berry_curvature<R: Real>(
        &self,
        device: &Context,
        bands: Range<usize>,
        mesh: [usize; 2],
        options: &BerryOptions,
    ) -> Result<Array<R>> {
        check_mesh("berry_curvature", mesh)?;
        let plane = Plane::begin::<R>(self, device, "berry_curvature", bands, mesh[0], options)?;
        self.check_placed("berry_curvature")?;
        let connection = Connection::new(self, plane.axes)?;
        let mut curvature = Array::host_zeros(&mesh)?;
        let (mut cells, area) =
            (curvature.view_mut().into_slice()?.iter_mut(), (mesh[0] * mesh[1]) as f64);
        let count = plane.fluxes::<R>(mesh, connection.as_ref(), &mut |flux| {
            cells.next().into_iter().for_each(|cell| *cell = R::of(flux * area))
        })?;
        plane.confirm::<R>(mesh, count)?;
        plane.call.finish();
        Ok(curvature)
    }

    /// The Chern number of a group of bands, under the terms of [`berry_curvature`](Self::berry_curvature), in the precision `R`.
    ///
    /// Without a mesh, it doubles one until two in a row are fine enough and agree, and no inversion of the bands
    /// can hide between the points. A given mesh that cannot rule that out is checked against such a search, of up to 8 times its side.
    pub fn chern_number<R: Real>(
        &self,
        device: &Context,
        bands: Range<usize>,
        mesh: Option<[usize; 2]>,
        options: &BerryOptions,
    ) -> Result<i64> {
        mesh.into_iter().try_for_each(|mesh| check_mesh("chern_number", mesh))?;
        let rows = mesh.map_or(1, |mesh| mesh[0]);
        let plane = Plane::begin::<R>(self, device, "chern_number", bands, rows, options)?;
        let number = match mesh {
            Some(mesh) => plane.confirm::<R>(mesh, plane.fluxes::<R>(mesh, None, &mut |_| ())?)?,
            None => plane
                .search(MAX_SEARCH_MESH, &mut |mesh| plane.fluxes::<R>(mesh, None, &mut |_| ()))?,
        };
        plane.call.finish();
        Ok(number)
    }
}
