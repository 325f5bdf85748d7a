//! The bands of a model that is not Hermitian.

use tercet_arrays::temporary::Temporary;
use tercet_core::{Array, Context, Real, Result, Scalar, View, ViewMut};
use tercet_linalg::decompose::eigvals_into;
use tercet_linalg::stack::fetch;

use super::Model;
use super::bands::Sweep;

impl Model {
    /// The eigenvalues `(…, n)` of any model's `H(k)`, in the order of their real parts.
    pub fn complex_bands<R: Real>(
        &self,
        device: &Context,
        k: View<'_, R>,
    ) -> Result<Array<R::Complex>> {
        let sweep = Sweep::begin(self, device, "bands", &k)?;
        let mut energies = sweep.allocate(&[self.orbitals()])?;
        self.complex_bands_along(&sweep, energies.view_mut()).map(|()| energies)
    }

    /// [`complex_bands`](Self::complex_bands), into the caller's output.
    pub fn complex_bands_into<R: Real>(
        &self,
        device: &Context,
        k: View<'_, R>,
        energies: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        self.complex_bands_along(&Sweep::begin(self, device, "bands", &k)?, energies)
    }

    fn complex_bands_along<R: Real>(
        &self,
        sweep: &Sweep<'_, R>,
        mut energies: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        let (call, n) = (&sweep.call, self.orbitals());
        let mut energies = sweep.writer("energies", &mut energies, &[n])?;
        sweep.for_each_chunk(|sum, k, points| {
            let mut values = Temporary::<R::Complex>::new(call, &[points.len(), n])?;
            let matrices = sum.evaluate(k)?.reshape([points.len(), n, n])?;
            let target = values.view_mut().into_parts().joined()?;
            eigvals_into(&call.within(), matrices, target, &Default::default())?;
            let mut values = fetch::<R::Complex>(call, values.view())?;
            let key = |z: &R::Complex| [z.real(), z.imag()];
            for row in values.chunks_mut(n) {
                row.sort_by(|a, b| {
                    key(a).partial_cmp(&key(b)).unwrap_or(std::cmp::Ordering::Equal)
                });
            }
            let place = points.start * n..points.end * n;
            let target = energies.window(place.clone())?.reshape([values.len()])?;
            call.transfer(View::from_slice(&values, [values.len()])?, target)?;
            call.advance(points.len());
            energies.commit(place)
        })
    }
}
