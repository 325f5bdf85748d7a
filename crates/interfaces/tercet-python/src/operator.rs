//! `tercet.ops`: an operator, and its calculus.

use pyo3::prelude::*;
use tercet::ops::{self, Kind, Properties, Space};
use tercet::{Complex64, Real};
use tercet_dynamic::Either;

use crate::array::to_python;
use crate::destinations::Destinations;
use crate::device::Device;
use crate::errors::OrRaise;
use crate::operand::{Operand, array_of, with_kind, with_real};
use crate::session::Backend;

#[pyclass(frozen, module = "tercet._native")]
pub struct Operator(pub Either);

/// A shape, and "real", "complex" or nothing.
type Side = (Vec<usize>, Option<&'static str>);

fn side(space: &Space) -> Side {
    let names = [(Kind::Real, "real"), (Kind::Complex, "complex")];
    (
        space.shape().to_vec(),
        names.iter().find(|known| known.0 == space.kind()).map(|known| known.1),
    )
}

impl Operator {
    pub fn wrap<R: Real>(operator: ops::Operator<R>) -> Self {
        Self(Either::new::<R>(operator))
    }

    pub fn typed<R: Real>(&self) -> PyResult<&ops::Operator<R>> {
        self.0.get().or_raise()
    }
}

/// Evaluates `$body`, with `$a` as the typed operator, to a new one.
macro_rules! derived {
    ($own:expr, $a:ident => $body:expr) => {
        with_real!($own.0.real, R => {
            let $a = $own.typed::<R>()?;
            $body.map(Operator::wrap).or_raise()
        })
    };
}

#[pymethods]
impl Operator {
    /// The domain, the codomain, and whether it is linear.
    #[getter]
    fn about(&self) -> PyResult<(Side, Side, bool)> {
        with_real!(self.0.real, R => self.typed::<R>().map(|a| (side(a.domain()), side(a.codomain()), a.is_linear())))
    }

    fn is_complex_linear(&self) -> PyResult<bool> {
        with_real!(self.0.real, R => self.typed::<R>().map(|a| a.is_complex_linear()))
    }

    fn expression(&self) -> PyResult<String> {
        with_real!(self.0.real, R => self.typed::<R>().map(ToString::to_string))
    }

    /// Whether it is diagonal, orthogonal, Hermitian and positive.
    fn properties(&self, py: Python<'_>) -> PyResult<[bool; 4]> {
        let known = with_real!(self.0.real, R => {
            let a = self.typed::<R>()?;
            py.detach(|| a.properties()).or_raise()?
        });
        Ok([known.diagonal, known.orthogonal, known.hermitian, known.positive])
    }

    fn assuming(&self, orthogonal: bool, hermitian: bool, positive: bool) -> PyResult<Self> {
        derived!(self, a => a.assuming(Properties::default().orthogonal(orthogonal).hermitian(hermitian).positive(positive)))
    }

    fn adjoint(&self) -> PyResult<Self> {
        derived!(self, a => a.adjoint())
    }

    fn scaled(&self, factor: Complex64) -> PyResult<Self> {
        derived!(self, a => a.scaled(factor))
    }

    fn batched(&self, before: Vec<usize>, after: Vec<usize>) -> PyResult<Self> {
        derived!(self, a => a.batched(&before, &after))
    }

    fn along(&self, shape: Vec<usize>, axis: usize) -> PyResult<Self> {
        derived!(self, a => a.along(&shape, axis))
    }

    fn with_shapes(&self, from: Vec<usize>, to: Vec<usize>) -> PyResult<Self> {
        derived!(self, a => a.with_shapes(&from, &to))
    }

    fn on_complex(&self) -> PyResult<Self> {
        derived!(self, a => Ok::<_, tercet::Error>(a.on_complex()))
    }

    /// `how` is the name of the Rust method.
    fn combined(&self, how: &str, others: Vec<PyRef<'_, Self>>) -> PyResult<Self> {
        derived!(self, a => {
            let all = [self].into_iter().chain(others.iter().map(|other| &**other)).map(|part| part.typed().cloned());
            let all = all.collect::<PyResult<Vec<_>>>()?;
            match (how, &all[1..]) {
                ("compose", [b]) => a.compose(b),
                ("plus", [b]) => a.plus(b),
                ("minus", [b]) => a.minus(b),
                ("hadamard", [b]) => a.hadamard(b),
                ("kron", [b]) => a.kron(b),
                ("vstack", _) => ops::Operator::vstack(&all),
                ("hstack", _) => ops::Operator::hstack(&all),
                _ => ops::Operator::block_diag(&all),
            }
        })
    }

    fn shifted(&self, py: Python<'_>, device: &Device, offset: Operand) -> PyResult<Self> {
        with_real!(self.0.real, R => with_kind!(offset, R, T => {
            let a = self.typed::<R>()?;
            let offset = offset.view::<T>()?;
            device.run(py, |device| a.shifted(device, offset)).map(Self::wrap)
        }))
    }

    fn jacobian(&self, py: Python<'_>, device: &Device, x: Operand) -> PyResult<Self> {
        with_real!(self.0.real, R => with_kind!(x, R, T => {
            let a = self.typed::<R>()?;
            let x = x.view::<T>()?;
            device.run(py, |device| a.jacobian(device, x)).map(Self::wrap)
        }))
    }

    fn apply(
        &self,
        x: &Bound<'_, PyAny>,
        is_shaped: bool,
        out: Option<&Bound<'_, PyAny>>,
        backend: Backend,
        home: Option<String>,
    ) -> PyResult<Py<PyAny>> {
        let array = array_of(x, "x")?;
        let out = Destinations::new("operator", out, 1)?;
        let y = backend.or_at(home).run(x.py(), |session| {
            session.apply_operator(&self.0, &array, is_shaped, &out.arrays)
        })?;
        out.deliver_one(x.py(), y, to_python)
    }

    fn norm(&self, py: Python<'_>, device: &Device) -> PyResult<f64> {
        with_real!(self.0.real, R => {
            let a = self.typed::<R>()?;
            device.run(py, |device| a.norm(device))
        })
    }

    fn dottest(&self, py: Python<'_>, device: &Device, seed: u64) -> PyResult<f64> {
        with_real!(self.0.real, R => {
            let a = self.typed::<R>()?;
            device.run(py, |device| a.dottest(device, seed))
        })
    }
}
