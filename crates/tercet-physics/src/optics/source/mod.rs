//! A problem's source term on a backend: to the times and the nodes, through the responses, and back.

mod across;
mod beam;
mod cubic;
mod plasma;
mod responses;
mod single;
mod watch;
mod window;

pub use beam::Beam;
pub use single::Single;
use tercet_algorithms::batch::Arg;
use tercet_algorithms::temporary::Temporary;
use tercet_core::trace::{ComplexExpr, Expr, Function};
use tercet_core::{Call, Result, Scalar, View};
pub use window::Window;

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
