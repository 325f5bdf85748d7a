//! The velocity in the orbitals' basis.

use tercet_arrays::temporary::Temporary;
use tercet_core::{Array, Complex64, Context, Real, Result, View, ViewMut, host_zeros};
use tercet_linalg::stack::add_product;

use super::bands::Sweep;
use super::bloch::BlochSum;
use super::terms::{Term, Terms};
use super::{Model, ModelOptions};

const KERNEL: &str = "velocity";

/// A term times a factor, as the hoppings of a model.
fn as_model(terms: &Terms<'_>, term: Term, factor: Complex64, hermitian: bool) -> Result<Model> {
    let (cells, n) = (terms.model.cells().collect::<Vec<_>>(), terms.model.orbitals());
    let mut blocks = host_zeros::<Complex64>(cells.len() * n * n)?;
    for (index, block) in blocks.chunks_mut(n * n).enumerate() {
        terms.block(term, index, block)?;
        block.iter_mut().for_each(|entry| *entry *= factor);
    }
    let options = ModelOptions::default().tolerance(f64::INFINITY).hermitian(hermitian);
    Model::new(&cells, View::from_slice(&blocks, [cells.len(), n, n])?, &options)
}

/// For each component, the part of point-like orbitals, and any connection.
struct Parts(Vec<(Model, Option<Model>)>);

impl Parts {
    fn new(model: &Model, components: usize) -> Result<Self> {
        let terms = Terms::new(model, KERNEL)?;
        let component = |axis: usize| {
            let unit = (terms.energy * terms.length).into();
            let own = as_model(&terms, Term::Velocity(axis), unit, model.is_hermitian())?;
            let present = terms.present([Term::Connection(axis)].into_iter())?;
            let rest =
                present.first().map(|&term| as_model(&terms, term, terms.length.into(), true));
            Ok((own, rest.transpose()?))
        };
        (0..components).map(component).collect::<Result<_>>().map(Self)
    }
}

impl Model {
    /// `ħv = i[H, r]` in the basis of [`hamiltonian`](Self::hamiltonian), as `(…, components, n, n)`.
    ///
    /// It has the Cartesian components of the lattice vectors, in units of energy times length, and needs the orbitals'
    /// positions. Its diagonal in the basis of the bands is their slope.
    pub fn velocity<R: Real>(&self, device: &Context, k: View<'_, R>) -> Result<Array<R::Complex>> {
        let sweep = Sweep::begin(self, device, KERNEL, &k)?;
        let components = self.needed_lattice(KERNEL)?.vectors()[0].len();
        let mut velocity = sweep.allocate(&[components, self.orbitals(), self.orbitals()])?;
        self.velocity_along(&sweep, velocity.view_mut()).map(|()| velocity)
    }

    /// [`velocity`](Self::velocity), into the caller's output.
    pub fn velocity_into<R: Real>(
        &self,
        device: &Context,
        k: View<'_, R>,
        velocity: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        self.velocity_along(&Sweep::begin(self, device, KERNEL, &k)?, velocity)
    }

    fn velocity_along<R: Real>(
        &self,
        sweep: &Sweep<'_, R>,
        mut velocity: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        let (components, n) = (self.needed_lattice(KERNEL)?.vectors()[0].len(), self.orbitals());
        self.needed_positions(KERNEL)?;
        let (parts, call) = (self.0.tables.get((), || Parts::new(self, components))?, &sweep.call);
        let mut velocity = sweep.writer("velocities", &mut velocity, &[components, n, n])?;
        sweep.for_each_chunk(|sum, k, points| {
            let (count, size) = (points.len(), components * n * n);
            let at = |model: &Model| {
                let mut matrices = Temporary::<R::Complex>::new(call, &[count, n, n])?;
                BlochSum::new(model, call, count)?.write_all(k.clone(), matrices.view_mut())?;
                Ok::<_, tercet_core::Error>(matrices)
            };
            let place = points.start * size..points.end * size;
            let mut window = velocity.window(place.clone())?.reshape([count, components, n * n])?;
            for (axis, (own, connection)) in parts.0.iter().enumerate() {
                let mut own = at(own)?;
                if let Some(connection) = connection {
                    let (a, h) =
                        (at(connection)?, sum.evaluate(k.clone())?.reshape([count, n, n])?);
                    let turned = tercet_linalg::stack::combined(call, [a.view()], |[a]| {
                        tercet_program::ComplexExpr::new(-a.im, a.re)
                    })?;
                    add_product(call, own.view_mut(), 1.0, h.clone(), &turned)?;
                    add_product(call, own.view_mut(), -1.0, &turned, h)?;
                }
                let target = window.view_mut().slice(1, axis..axis + 1, 1)?;
                call.transfer(own.view().reshape([count, 1, n * n])?, target)?;
            }
            call.advance(count);
            velocity.commit(place)
        })
    }
}
