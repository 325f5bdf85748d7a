//! A problem's source term on a backend: to the times and the nodes, through the responses, and back.

mod across;
mod axis;
mod beam;
mod cubic;
mod modal;
mod plasma;
mod rates;
mod responses;
mod single;
mod window;

pub use axis::Glimpse;
pub use beam::Beam;
pub use plasma::electron_phase;

use single::Single;
use tercet_arrays::batch::Arg;
use tercet_arrays::temporary::Temporary;
use tercet_core::contracts::Reduction;
use tercet_core::{Call, Context, Real, Result, Scalar, View, ViewMut};
use tercet_program::{ComplexExpr, Expr, Function};

use super::{KERNEL, Problem};
use crate::propagation::{Profile, Survey};
use crate::zones::Zone;

pub use window::Window;

/// The source of any medium.
pub struct Matter<'a, R: Real> {
    kind: Kind<'a, R>,
    is_real: bool,
    /// What it takes from z.
    tables: Vec<&'a Profile>,
    kinks: Vec<f64>,
}

enum Kind<'a, R: Real> {
    Single(Box<Single<'a, R>>),
    Beam(Box<Beam<'a, R>>),
}

impl<'a, R: Real> Matter<'a, R> {
    pub fn new(call: &Call<'_>, problem: &'a Problem, window: &'a Window<'a, R>) -> Result<Self> {
        let (kind, tables): (_, Vec<_>) = match &problem.transverse {
            Some(own) => (
                Kind::Beam(Box::new(Beam::new(call, problem, own, window)?)),
                own.matrices.iter().chain([&own.scalars]).chain(&own.mixture).collect(),
            ),
            None => (
                Kind::Single(Box::new(Single::new(call, problem, window)?)),
                vec![&problem.prefactor],
            ),
        };
        let kinks = tables.iter().flat_map(|own| own.pieces().kinks.clone()).collect();
        Ok(Self { kind, is_real: problem.grid.is_carrier_resolved(), tables, kinks })
    }

    pub fn beam(&self) -> Option<&Beam<'a, R>> {
        if let Kind::Beam(beam) = &self.kind { Some(beam) } else { None }
    }

    pub fn kinks(&self) -> &[f64] {
        &self.kinks
    }

    pub fn max_step(&self, z: f64) -> f64 {
        self.tables.iter().map(|own| own.max_step(z)).fold(f64::INFINITY, f64::min)
    }

    /// Fills in the slopes of some states `(members, entries)`. If their transforms to the times arise on the way,
    /// it returns the norm of each within the `zone`.
    pub fn slope(
        &self,
        device: &Context,
        z: f64,
        u: View<'_, R::Complex>,
        slope: ViewMut<'_, R::Complex>,
        zone: Option<&Zone>,
    ) -> Result<Vec<f64>> {
        let call = &Call::unrecorded(device, KERNEL, 0);
        match (&self.kind, self.is_real) {
            (Kind::Single(own), true) => {
                own.slope::<R, _>(call, z, u, slope, |times| norms_within(call, zone, times))
            }
            (Kind::Single(own), false) => own
                .slope::<R::Complex, _>(call, z, u, slope, |times| norms_within(call, zone, times)),
            (Kind::Beam(own), true) => own.slope::<R>(call, z, u, slope, zone),
            (Kind::Beam(own), false) => own.slope::<R::Complex>(call, z, u, slope, zone),
        }
    }

    /// The same for a fibre, which shows `see` its field at the times, with an axis for the parts. For other media it does
    /// nothing, and returns false.
    pub fn slope_of_a_fibre(
        &self,
        call: &Call<'_>,
        z: f64,
        u: View<'_, R::Complex>,
        slope: ViewMut<'_, R::Complex>,
        see: impl FnOnce(View<'_, R>) -> Result<()>,
    ) -> Result<bool> {
        match (&self.kind, self.is_real) {
            (Kind::Single(own), true) => {
                own.slope::<R, _>(call, z, u, slope, |times| see(times.into_parts()))
            }
            (Kind::Single(own), false) => {
                own.slope::<R::Complex, _>(call, z, u, slope, |times| see(times.into_parts()))
            }
            (Kind::Beam(_), _) => return Ok(false),
        }
        .map(|()| true)
    }
}

fn norms_within<T: Scalar>(
    call: &Call<'_>,
    zone: Option<&Zone>,
    times: View<'_, T>,
) -> Result<Vec<f64>> {
    zone.map_or(Ok(Vec::new()), |zone| zone.norms(call, times))
}

pub fn send<T: Scalar>(call: &Call<'_>, values: &[impl Scalar]) -> Result<Temporary<T>> {
    Temporary::copy_of(call, View::from_slice(values, [values.len()])?)
}

/// The same for a list that may be empty.
fn send_any<T: Scalar>(call: &Call<'_>, values: &[impl Scalar]) -> Result<Option<Temporary<T>>> {
    (!values.is_empty()).then(|| send(call, values)).transpose()
}

/// One component of a field `(nodes, components, points)`.
fn component<'a, T: Scalar>(field: &View<'a, T>, at: usize) -> Result<Arg<'a, T::Real>> {
    field.clone().slice(1, at..at + 1, 1).map(Arg::from)
}

fn components<'a, T: Scalar>(field: &View<'a, T>) -> Result<Vec<Arg<'a, T::Real>>> {
    (0..field.shape()[1]).map(|at| component(field, at)).collect()
}

/// Takes a reduction of the middle axis of a contiguous `(outer, len, 1)`, at once or for later.
pub type Reducer<'a, R> = &'a mut dyn FnMut(Reduction, View<'_, R>, [usize; 3]) -> Result<()>;

/// The results of the reductions that `measure` asks for, in their order.
fn reductions<R: Real>(
    call: &Call<'_>,
    measure: impl FnOnce(Reducer<'_, R>) -> Result<()>,
) -> Result<Vec<Vec<f64>>> {
    Survey::at_once(call, 1.0, |survey| {
        measure(&mut |reduction, source, shape| survey.reduce(call, reduction, source, shape))
    })
}

/// Reads a function's inputs in order.
struct Inputs<'a> {
    rest: std::slice::Iter<'a, Expr>,
    is_real: bool,
}

impl<'a> Inputs<'a> {
    fn new(inputs: &'a [Expr], is_real: bool) -> Self {
        Self { rest: inputs.iter(), is_real }
    }

    fn real(&mut self) -> Expr {
        *self.rest.next().expect("they were counted")
    }

    fn field(&mut self) -> ComplexExpr {
        if self.is_real { self.real().into() } else { ComplexExpr::new(self.real(), self.real()) }
    }

    fn fields(&mut self, count: usize) -> Vec<ComplexExpr> {
        (0..count).map(|_| self.field()).collect()
    }

    /// The outputs for a value of the field's type.
    fn parts(&self, value: ComplexExpr) -> Vec<Expr> {
        if self.is_real { vec![value.re] } else { vec![value.re, value.im] }
    }
}

/// The product of a field and a real number.
fn scaling(is_real: bool) -> Result<Function<'static>> {
    Function::with_inputs(3 - usize::from(is_real), |inputs| {
        let mut inputs = Inputs::new(inputs, is_real);
        let product = inputs.field() * inputs.real();
        inputs.parts(product)
    })
}

/// `Re a·b*`
fn overlap(a: ComplexExpr, b: ComplexExpr) -> Expr {
    (a * b.conj()).re
}

/// `Σ|a|²` over one or more components.
fn power(all: &[ComplexExpr]) -> Expr {
    all[1..].iter().fold(overlap(all[0], all[0]), |sum, &own| sum + overlap(own, own))
}

/// `Σa²`
fn square(all: &[ComplexExpr]) -> ComplexExpr {
    all[1..].iter().fold(all[0] * all[0], |sum, &own| sum + own * own)
}
