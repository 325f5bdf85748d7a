//! `tercet.ops`: the constructors. Each takes first whether it is to be in double precision.

use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tercet::elementwise::Boundary;
use tercet::ops::{self, ConvolutionMode, Difference};
use tercet::{Complex64, DType};
use tercet_dynamic::Either;

use crate::device::Device;
use crate::errors::OrRaise;
use crate::operand::{Operand, with_real, with_scalar};
use crate::operator::Operator;
use crate::sparse::Matrix;
use crate::trace::Function;

type Shape = Vec<usize>;

fn real(double: bool) -> DType {
    if double { DType::F64 } else { DType::F32 }
}

/// The meaning of a word, in any letter case.
pub fn choice<V: Copy>(name: &str, word: &str, known: &[(&str, V)]) -> PyResult<V> {
    known
        .iter()
        .find(|entry| entry.0.eq_ignore_ascii_case(word.trim()))
        .map(|entry| entry.1)
        .ok_or_else(|| {
            let words: Vec<_> = known.iter().map(|entry| entry.0).collect();
            PyValueError::new_err(format!("{name} must be one of {words:?}, not {word:?}."))
        })
}

fn scheme(kind: &str, boundary: &str) -> PyResult<(Difference, Boundary)> {
    use {Boundary::*, Difference::*};
    let kinds =
        [("forward", Forward), ("backward", Backward), ("central", Central), ("second", Second)];
    let zero = Constant(Complex64::ZERO);
    let rules = [
        ("nearest", Nearest),
        ("edge", Nearest),
        ("periodic", Periodic),
        ("wrap", Periodic),
        ("reflect", Reflect),
        ("mirror", Mirror),
        ("zero", zero),
        ("constant", zero),
    ];
    Ok((choice("kind", kind, &kinds)?, choice("boundary", boundary, &rules)?))
}

macro_rules! constructors {
    ($($name:ident($($argument:ident: $type:ty),*) => $O:ident $body:block)*) => {
        $(#[pyfunction]
        fn $name(double: bool, $($argument: $type),*) -> PyResult<Operator> {
            with_real!(real(double), R => {
                type $O = ops::Operator<R>;
                $body.map(Operator::wrap).or_raise()
            })
        })*

        fn register_plain(module: &Bound<'_, PyModule>) -> PyResult<()> {
            $(module.add_function(wrap_pyfunction!($name, module)?)?;)*
            Ok(())
        }
    };
}

constructors! {
    op_reshape(from: Shape, to: Shape) => O { O::reshape(&from, &to) }
    op_zero(from: Shape, to: Shape) => O { O::zero(&from, &to) }
    op_broadcast(from: Shape, to: Shape) => O { O::broadcast(&from, &to) }
    op_restriction(len: usize, indices: PyReadonlyArray1<'_, usize>) => O { O::restriction(len, indices.as_slice()?) }
    op_slice(shape: Shape, slices: Vec<(usize, usize, isize)>) => O {
        O::slice(&shape, &slices.iter().map(|&(start, end, step)| (start..end, step)).collect::<Vec<_>>())
    }
    op_pad(shape: Shape, widths: Vec<[usize; 2]>) => O { O::pad(&shape, &widths) }
    op_roll(shape: Shape, shifts: Vec<isize>) => O { O::roll(&shape, &shifts) }
    op_real_part(shape: Shape) => O { O::real_part(&shape) }
    op_fft(shape: Shape, axes: Shape) => O { O::fft(&shape, &axes) }
    op_rfft(shape: Shape, axes: Shape) => O { O::rfft(&shape, &axes) }
    op_dct(shape: Shape, axes: Shape) => O { O::dct(&shape, &axes) }
    op_wavelet(shape: Shape, axes: Shape, order: usize, levels: usize) => O { O::wavelet(&shape, &axes, order, levels) }
    op_nufft(shape: Shape, frequencies: PyReadonlyArray1<'_, f64>, tolerance: f64) => O { O::nufft(&shape, frequencies.as_slice()?, tolerance) }
    op_elementwise(shape: Shape, function: &Function) => O { O::elementwise(&shape, &function.0) }
    op_difference(shape: Shape, axis: usize, kind: &str, spacing: f64, boundary: &str) => O {
        let (kind, boundary) = scheme(kind, boundary)?;
        O::difference(&shape, axis, kind, spacing, boundary)
    }
    op_filter(device: &Device, shape: Shape, axis: usize, b: Vec<Complex64>, a: Vec<Complex64>) => O {
        let parts = |side: &[Complex64]| side.iter().map(|term| term.re).collect::<Vec<_>>();
        match a.iter().chain(&b).all(|term| term.im == 0.0) {
            true => O::filter(&device.context, &shape, axis, &parts(&b), &parts(&a)),
            false => O::filter(&device.context, &shape, axis, &b, &a),
        }
    }
}

#[pyfunction]
fn op_sparse(matrix: &Matrix) -> PyResult<Operator> {
    matrix.0.operator().map(Operator).or_raise()
}

/// A diagonal, or else a dense matrix.
#[pyfunction]
fn op_entries(
    py: Python<'_>,
    device: &Device,
    entries: Operand,
    is_diagonal: bool,
) -> PyResult<Operator> {
    with_scalar!(entries.dtype, T => {
        let entries = entries.view::<T>()?;
        let make = if is_diagonal { ops::Operator::diagonal } else { ops::Operator::dense };
        device.run(py, |device| make(device, entries)).map(Operator::wrap)
    })
}

#[pyfunction]
fn op_convolution(
    py: Python<'_>,
    device: &Device,
    kernel: Operand,
    shape: Shape,
    mode: &str,
    is_correlation: bool,
) -> PyResult<Operator> {
    use ConvolutionMode::*;
    let mode = choice(
        "mode",
        mode,
        &[
            ("same", Same),
            ("full", Full),
            ("valid", Valid),
            ("periodic", Periodic),
            ("wrap", Periodic),
        ],
    )?;
    with_scalar!(kernel.dtype, T => {
        let kernel = kernel.view::<T>()?;
        let make = if is_correlation { ops::Operator::correlation } else { ops::Operator::convolution };
        device.run(py, |device| make(device, &shape, kernel, mode)).map(Operator::wrap)
    })
}

/// An update makes a new one, which shares the pairs.
#[pyclass(frozen, module = "tercet._native")]
struct Lbfgs(Either);

#[pymethods]
impl Lbfgs {
    #[new]
    fn new(double: bool, shape: Shape, memory: usize) -> PyResult<Self> {
        with_real!(real(double), R => ops::Lbfgs::<R>::new(&shape, memory).map(|made| Self(Either::new::<R>(made))).or_raise())
    }

    /// Nothing, if the pair is skipped.
    fn updated(
        &self,
        py: Python<'_>,
        device: &Device,
        step: Operand,
        change: Operand,
    ) -> PyResult<Option<Self>> {
        with_scalar!(step.dtype, T => {
            type R = <T as tercet::Scalar>::Real;
            let mut next = self.0.get::<ops::Lbfgs<R>>().or_raise()?.clone();
            let step = step.view::<T>()?;
            let change = change.view()?;
            Ok(device.run(py, |device| next.update(device, step, change))?.then(|| Self(Either::new::<R>(next))))
        })
    }

    fn operator(&self) -> PyResult<Operator> {
        with_real!(self.0.real, R => self.0.get::<ops::Lbfgs<R>>().or_raise()?.operator().map(Operator::wrap).or_raise())
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(op_sparse, module)?)?;
    module.add_function(wrap_pyfunction!(op_entries, module)?)?;
    module.add_function(wrap_pyfunction!(op_convolution, module)?)?;
    module.add_class::<Lbfgs>()?;
    register_plain(module)
}
