//! A model at given k-points: its Hamiltonian, bands and states.

use std::ops::Range;

use tercet_arrays::temporary::Temporary;
use tercet_core::contracts::{EighProblem, Triangle};
use tercet_core::{
    Array, Call, Complex64, Context, Error, Reader, Real, Result, Scalar, Statuses, View, ViewMut,
    Writer,
};
use tercet_linalg::eigh::Eigen;

use super::Model;
use super::bloch::BlochSum;
use super::projection::Projection;

/// A result with its parts on some operators.
#[derive(Debug)]
#[non_exhaustive]
pub struct Projected<R: Real> {
    /// The band energies, or the whole density of states.
    pub total: Array<R>,
    /// It has the same shape, and then an axis for the operators.
    pub weights: Array<R>,
}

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
        let mut matrices = sweep.allocate(&[self.orbitals(); 2])?;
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
        let mut energies = sweep.allocate(&[self.orbitals()])?;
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
        let n = self.orbitals();
        let (mut energies, mut states) = (sweep.allocate(&[n])?, sweep.allocate(&[n, n])?);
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

    /// The band energies, and `⟨ψ|O|ψ⟩` as `(…, n, count)` for the Hermitian `operators` `(count, n, n)` on the host.
    pub fn projected_bands<R: Real>(
        &self,
        device: &Context,
        k: View<'_, R>,
        operators: View<'_, Complex64>,
    ) -> Result<Projected<R>> {
        let sweep = Sweep::begin(self, device, "bands", &k)?.solvable()?;
        let (n, projection) =
            (self.orbitals(), Projection::new(&sweep.call, operators, self.orbitals())?);
        let (mut total, mut weights) =
            (sweep.allocate(&[n])?, sweep.allocate(&[n, projection.count])?);
        sweep.project(&projection, [total.view_mut(), weights.view_mut()])?;
        Ok(Projected { total, weights })
    }

    /// [`projected_bands`](Self::projected_bands), into the caller's outputs.
    pub fn projected_bands_into<R: Real>(
        &self,
        device: &Context,
        k: View<'_, R>,
        operators: View<'_, Complex64>,
        outputs: [ViewMut<'_, R>; 2],
    ) -> Result<()> {
        let sweep = Sweep::begin(self, device, "bands", &k)?.solvable()?;
        sweep.project(&Projection::new(&sweep.call, operators, self.orbitals())?, outputs)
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
pub(super) struct Sweep<'a, R> {
    model: &'a Model,
    pub call: Call<'a>,
    k: &'a View<'a, R>,
    batch_shape: &'a [usize],
    points: usize,
}

fn times(points: &Range<usize>, size: usize) -> Range<usize> {
    points.start * size..points.end * size
}

impl<'a, R: Real> Sweep<'a, R> {
    pub fn begin(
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
        self.model.admit::<R>(&self.call).map(|()| self)
    }

    /// An output with these axes for each k-point.
    pub fn allocate<T: Scalar>(&self, member: &[usize]) -> Result<Array<T>> {
        self.call.allocate_beside(self.k, &[self.batch_shape, member].concat())
    }

    pub fn writer<'v, T: Scalar>(
        &'v self,
        name: &str,
        output: &'v mut ViewMut<'_, T>,
        member: &[usize],
    ) -> Result<Writer<'v, T>> {
        self.call.check_shape(name, output.shape(), self.batch_shape, member)?;
        Writer::new(&self.call, output.view_mut())
    }

    pub fn for_each_chunk(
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
        let mut matrices =
            self.writer("Hamiltonians", &mut matrices, &[self.model.orbitals(); 2])?;
        self.for_each_chunk(|sum, k, points| {
            sum.write(k, matrices.window(times(&points, size))?)?;
            self.call.advance(points.len());
            matrices.commit(times(&points, size))
        })
    }

    fn project(&self, projection: &Projection<R>, outputs: [ViewMut<'_, R>; 2]) -> Result<()> {
        let (call, n, [mut energies, mut weights]) = (&self.call, self.model.orbitals(), outputs);
        let mut energies = self.writer("energies", &mut energies, &[n])?;
        let mut weights = self.writer("weights", &mut weights, &[n, projection.count])?;
        self.for_each_chunk(|sum, k, points| {
            let k = k.reshape([points.len(), self.model.dimensions()])?;
            let states = States::new(call, self.model, sum, k)?;
            let found = projection.weights(call, states.vectors.view())?;
            for (own, writer) in [(&states.energies, &mut energies), (&found, &mut weights)] {
                let place = times(&points, own.view().layout().len() / points.len());
                call.transfer(
                    own.view(),
                    writer.window(place.clone())?.reshape(own.view().shape())?,
                )?;
                writer.commit(place)?;
            }
            call.advance(points.len());
            Ok(())
        })
    }

    fn solve(
        &self,
        mut energies: ViewMut<'_, R>,
        mut states: Option<ViewMut<'_, R::Complex>>,
    ) -> Result<()> {
        let (call, n) = (&self.call, self.model.orbitals());
        let mut energies = self.writer("energies", &mut energies, &[n])?;
        let mut states =
            states.as_mut().map(|states| self.writer("states", states, &[n, n])).transpose()?;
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
