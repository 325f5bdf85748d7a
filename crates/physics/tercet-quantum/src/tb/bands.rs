//! A model at given k-points: its Hamiltonian, bands and states.

use std::ops::Range;

use tercet_arrays::temporary::Temporary;
use tercet_core::contracts::{EighProblem, Triangle};
use tercet_core::{
    Array, Call, Context, Error, Reader, Real, Result, Scalar, Statuses, View, ViewMut, Writer,
};
use tercet_linalg::eigh::Eigen;

use super::Model;
use super::bloch::BlochSum;

impl Model {
    /// `H(k)`, of shape `(…, n, n)`, at the fractional k-points `k` of shape `(…, d)`.
    ///
    /// Here and in the other calls, the result lies where `k` does: on the host, or on the device.
    pub fn hamiltonian<R: Real>(
        &self,
        device: &Context,
        k: View<'_, R>,
    ) -> Result<Array<R::Complex>> {
        let sweep = Sweep::begin(self, device, "hamiltonian", &k)?;
        let mut matrices = sweep.allocate(2)?;
        sweep.form(matrices.view_mut())?;
        Ok(matrices)
    }

    /// [`hamiltonian`](Self::hamiltonian), into the caller's output.
    pub fn hamiltonian_into<R: Real>(
        &self,
        device: &Context,
        k: View<'_, R>,
        matrices: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        Sweep::begin(self, device, "hamiltonian", &k)?.form(matrices)
    }

    /// The ascending band energies, of shape `(…, n)`. Memory beyond the result does not grow with `k`.
    pub fn bands<R: Real>(&self, device: &Context, k: View<'_, R>) -> Result<Array<R>> {
        let sweep = Sweep::begin(self, device, "bands", &k)?.solvable()?;
        let mut energies = sweep.allocate(1)?;
        sweep.solve(energies.view_mut(), None)?;
        Ok(energies)
    }

    /// [`bands`](Self::bands), into the caller's output.
    pub fn bands_into<R: Real>(
        &self,
        device: &Context,
        k: View<'_, R>,
        energies: ViewMut<'_, R>,
    ) -> Result<()> {
        Sweep::begin(self, device, "bands", &k)?.solvable()?.solve(energies, None)
    }

    /// The band energies, and the states as the columns of an array of shape `(…, n, n)`.
    pub fn eigh<R: Real>(&self, device: &Context, k: View<'_, R>) -> Result<Eigen<R::Complex>> {
        let sweep = Sweep::begin(self, device, "eigh", &k)?.solvable()?;
        let (mut energies, mut states) = (sweep.allocate(1)?, sweep.allocate(2)?);
        sweep.solve(energies.view_mut(), Some(states.view_mut()))?;
        Ok(Eigen::new(energies, states, Statuses::default()))
    }

    /// [`eigh`](Self::eigh), into the caller's outputs.
    pub fn eigh_into<R: Real>(
        &self,
        device: &Context,
        k: View<'_, R>,
        energies: ViewMut<'_, R>,
        states: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        Sweep::begin(self, device, "eigh", &k)?.solvable()?.solve(energies, Some(states))
    }

    /// The eigenproblems of `points` k-points.
    pub(super) fn problem(&self, points: usize) -> EighProblem {
        EighProblem {
            batch: points,
            order: self.orbitals(),
            triangle: Triangle::Lower,
            subset: 0..self.orbitals(),
        }
    }
}

/// The levels `(points, n)` and the states `(points, n, n)` of a chunk, in the backend's memory.
pub(super) struct States<R: Real> {
    pub energies: Temporary<R>,
    pub vectors: Temporary<R::Complex>,
}

impl<R: Real> States<R> {
    /// At the contiguous `(points, d)`, which lies in the backend's memory.
    pub fn new(
        call: &Call<'_>,
        model: &Model,
        bloch: &mut BlochSum<'_, R>,
        k: View<'_, R>,
    ) -> Result<Self> {
        let (points, n, quiet) = (k.shape()[0], model.orbitals(), call.quiet());
        let mut energies = Temporary::new(call, &[points, n])?;
        let mut vectors = Temporary::new(call, &[points, n, n])?;
        for first in (0..points).step_by(bloch.chunk) {
            let some = first..points.min(first + bloch.chunk);
            let statuses = call.kernels().eigh(
                &quiet,
                &model.problem(some.len()),
                bloch.evaluate(k.clone().flat(times(&some, model.dimensions()))?)?,
                energies.view_mut().flat(times(&some, n))?,
                Some(vectors.view_mut().flat(times(&some, n * n))?),
            )?;
            statuses.raise(call.kernel(), "Hamiltonian at a k-point", &[])?;
        }
        Ok(Self { energies, vectors })
    }
}

/// A call whose k-points have been checked.
struct Sweep<'a, R> {
    model: &'a Model,
    call: Call<'a>,
    k: &'a View<'a, R>,
    batch_shape: &'a [usize],
    points: usize,
}

fn times(points: &Range<usize>, size: usize) -> Range<usize> {
    points.start * size..points.end * size
}

impl<'a, R: Real> Sweep<'a, R> {
    fn begin(
        model: &'a Model,
        device: &'a Context,
        kernel: &'static str,
        k: &'a View<'a, R>,
    ) -> Result<Self> {
        let batch_shape = match k.shape() {
            [batch @ .., last] if *last == model.dimensions() => batch,
            shape => {
                return Err(Error::invalid(format!(
                    "{kernel}: this model takes k-points of shape (..., {}), but the shape is {shape:?}.",
                    model.dimensions()
                )));
            }
        };
        let points = batch_shape.iter().product();
        let call = Call::begin(device, kernel, R::Complex::DTYPE, points)?;
        Ok(Self { model, call, k, batch_shape, points })
    }

    fn solvable(self) -> Result<Self> {
        self.call.kernels::<R::Complex>().admit_order(&self.call, self.model.orbitals())?;
        Ok(self)
    }

    /// An output with `axes` orbital axes for each k-point.
    fn allocate<T: Scalar>(&self, axes: usize) -> Result<Array<T>> {
        self.call.allocate_beside(
            self.k,
            &[self.batch_shape, &[self.model.orbitals(); 2][..axes]].concat(),
        )
    }

    fn writer<'v, T: Scalar>(
        &'v self,
        name: &str,
        output: &'v mut ViewMut<'_, T>,
        axes: usize,
    ) -> Result<Writer<'v, T>> {
        self.call.check_shape(
            name,
            output.shape(),
            self.batch_shape,
            &[self.model.orbitals(); 2][..axes],
        )?;
        Writer::new(&self.call, output.view_mut())
    }

    fn for_each_chunk(
        &self,
        mut work: impl FnMut(&mut BlochSum<'_, R>, View<'_, R>, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let mut k = Reader::new(&self.call, self.k.clone())?;
        let mut sum = BlochSum::new(self.model, &self.call, self.points)?;
        for first in (0..self.points).step_by(sum.chunk) {
            let points = first..self.points.min(first + sum.chunk);
            work(&mut sum, k.read(times(&points, self.model.dimensions()))?, points)?;
        }
        self.call.finish();
        Ok(())
    }

    fn form(&self, mut matrices: ViewMut<'_, R::Complex>) -> Result<()> {
        let size = self.model.orbitals().pow(2);
        let mut matrices = self.writer("Hamiltonians", &mut matrices, 2)?;
        self.for_each_chunk(|sum, k, points| {
            sum.write(k, matrices.window(times(&points, size))?)?;
            self.call.advance(points.len());
            matrices.commit(times(&points, size))
        })
    }

    fn solve(
        &self,
        mut energies: ViewMut<'_, R>,
        mut states: Option<ViewMut<'_, R::Complex>>,
    ) -> Result<()> {
        let (call, n) = (&self.call, self.model.orbitals());
        let mut energies = self.writer("energies", &mut energies, 1)?;
        let mut states =
            states.as_mut().map(|states| self.writer("states", states, 2)).transpose()?;
        self.for_each_chunk(|sum, k, points| {
            let part = call.kernels().eigh(
                call,
                &self.model.problem(points.len()),
                sum.evaluate(k)?,
                energies.window(times(&points, n))?,
                states.as_mut().map(|writer| writer.window(times(&points, n * n))).transpose()?,
            )?;
            let mut statuses = Statuses::default();
            statuses.append(points.start, &part);
            statuses.raise(call.kernel(), "Hamiltonian at k-point", self.batch_shape)?;
            energies.commit(times(&points, n))?;
            states.iter_mut().try_for_each(|writer| writer.commit(times(&points, n * n)))
        })
    }
}
