//! A Γ-centred mesh, cut into blocks whose partial sums fit a fixed memory.

use std::ops::Range;

use tercet_arrays::temporary::Temporary;
use tercet_core::{Call, Error, Real, Result};

use super::Model;
use super::series::{Grids, Piece, Series, cut};

/// A mesh of this many points would take days.
const MAX_MESH_POINTS: usize = 1 << 40;

/// The most points of a block along a group of axes.
const MAX_SIDE: usize = 1 << 12;

pub(super) struct Mesh(Vec<usize>);

impl Mesh {
    /// An axis along which nothing varies takes one point, whatever its count.
    pub fn new(
        kernel: &str,
        model: &Model,
        counts: &[usize],
        with_positions: bool,
    ) -> Result<Self> {
        let total = counts.iter().try_fold(1usize, |total, &points| total.checked_mul(points));
        if counts.len() != model.dimensions()
            || !total.is_some_and(|total| (1..=MAX_MESH_POINTS).contains(&total))
        {
            return Err(Error::invalid(format!(
                "{kernel}: the mesh needs {} positive counts, with at most 2^40 points in all; found {counts:?}.",
                model.dimensions()
            )));
        }
        let cells = model.used_cells(with_positions)?;
        let varies = |axis: usize| cells.iter().any(|(_, cell)| cell[axis] != 0);
        Ok(Self(
            (0..counts.len()).map(|axis| if varies(axis) { counts[axis] } else { 1 }).collect(),
        ))
    }

    pub fn points(&self) -> usize {
        self.0.iter().product()
    }

    /// Some of the points along a group of axes, in row-major order.
    fn coordinates(&self, axes: &[usize], points: Range<usize>) -> Vec<f64> {
        let mut k = vec![0.0; points.len() * axes.len()];
        for (mut index, point) in points.zip(k.chunks_mut(axes.len())) {
            for (coordinate, &axis) in point.iter_mut().zip(axes).rev() {
                let turn = (index % self.0[axis]) as f64 / self.0[axis] as f64;
                (*coordinate, index) = (turn - turn.round(), index / self.0[axis]);
            }
        }
        k
    }

    /// Gives `take` the result of `work` on each piece of the mesh, in an order that does not depend on the threads.
    pub fn visit<R: Real, O: Send>(
        &self,
        call: &Call<'_>,
        series: &Series<R>,
        work: &(dyn Fn(&Call<'_>, Piece<R>) -> Result<O> + Sync),
        take: &mut dyn FnMut(O) -> Result<()>,
    ) -> Result<()> {
        let (groups, size) = (series.groups().len(), series.points_in_a_piece(call));
        let (mut sides, mut lines) = (Vec::new(), 1);
        for (group, axes) in series.groups().enumerate() {
            let len: usize = axes.iter().map(|&axis| self.0[axis]).product();
            let most = match group + 1 == groups {
                true => MAX_SIDE.max(size),
                false => MAX_SIDE.min(series.room_after(call, group) / lines),
            };
            let step = cut(len, most).next().map_or(1, |first| first.len());
            lines *= step;
            sides.push((axes, len, step));
        }
        for mut block in 0..sides.iter().map(|&(_, len, step)| len.div_ceil(step)).product() {
            let mut coordinates = Vec::new();
            for &(axes, len, step) in &sides {
                let first = block % len.div_ceil(step) * step;
                block /= len.div_ceil(step);
                coordinates.push(self.coordinates(axes, first..len.min(first + step)));
            }
            series.visit(call, (&Grids { count: 1, coordinates }, size), work, take)?;
        }
        Ok(())
    }
}

/// The levels `(points, n)`, and the states `(points, n, n)` if they are wanted.
pub(super) type Solved<R> = (Temporary<R>, Option<Temporary<<R as Real>::Complex>>);

impl<R: Real> Piece<R> {
    pub fn solved(&self, call: &Call<'_>, model: &Model, with_states: bool) -> Result<Solved<R>> {
        let (points, n) = (self.points, model.orbitals());
        let mut levels = Temporary::new(call, &[points, n])?;
        let mut states = with_states.then(|| Temporary::new(call, &[points, n, n])).transpose()?;
        let statuses = call.kernels().eigh(
            &call.quiet(),
            &model.problem(points),
            self.hamiltonians.view().into_complex()?,
            levels.view_mut().reshape([points * n])?,
            states.as_mut().map(|own| own.view_mut().reshape([points * n * n])).transpose()?,
        )?;
        statuses.raise(call.kernel(), "Hamiltonian at a k-point", &[])?;
        Ok((levels, states))
    }
}
