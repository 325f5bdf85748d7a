//! `tercet.sparse`.

use std::path::PathBuf;

use numpy::{PyArray1, PyArrayDescr, PyReadonlyArray1};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use tercet::sparse::{self, WriteOptions};
use tercet::{Complex64, DType, Scalar};
use tercet_dynamic::kernels::{Algebra, SparseMatrix};
use tercet_io::matrix_market::{Entries, Word};

use crate::array::{descriptor, to_python};
use crate::destinations::Destinations;
use crate::device::Device;
use crate::errors::OrRaise;
use crate::operand::{Operand, array_of, parse_dtype, with_scalar};
use crate::session::Backend;

#[pyclass(frozen, module = "tercet._native")]
pub struct Matrix(pub SparseMatrix);

#[derive(FromPyObject)]
pub enum Indices<'py> {
    Narrow(PyReadonlyArray1<'py, i32>),
    Wide(PyReadonlyArray1<'py, i64>),
}

/// Runs `$body` with both arrays as slices of one type.
macro_rules! with_indices {
    ($first:ident, $second:ident => $body:expr) => {
        match (&$first, &$second) {
            (Indices::Narrow(a), Indices::Narrow(b)) => {
                let ($first, $second) = (a.as_slice()?, b.as_slice()?);
                $body
            }
            (Indices::Wide(a), Indices::Wide(b)) => {
                let ($first, $second) = (a.as_slice()?, b.as_slice()?);
                $body
            }
            _ => Err(PyTypeError::new_err("both arrays of indices need the same type")),
        }
    };
}

impl Matrix {
    pub fn wrap<T: Scalar>(matrix: sparse::Matrix<T>) -> Self {
        Self(matrix.into())
    }

    pub fn typed<T: Scalar>(&self) -> PyResult<&sparse::Matrix<T>> {
        self.0.typed().or_raise()
    }

    pub fn is_complex(&self) -> bool {
        self.0.dtype().is_complex()
    }
}

type Arrays<'py> = (Bound<'py, PyArray1<u32>>, Bound<'py, PyArray1<u32>>);

#[pymethods]
impl Matrix {
    /// `form` is "csr", "csc" or "coo".
    #[new]
    fn new(
        py: Python<'_>,
        form: &str,
        shape: [usize; 2],
        first: Indices<'_>,
        second: Indices<'_>,
        values: Operand,
    ) -> PyResult<Self> {
        with_scalar!(values.dtype, T => {
            let values = values.view::<T>()?;
            with_indices!(first, second => py.detach(|| match form {
                "csr" => sparse::Matrix::from_csr(shape, first, second, values),
                "csc" => sparse::Matrix::from_csc(shape, first, second, values),
                _ => sparse::Matrix::from_coo(shape, first, second, values),
            }).map(Self::wrap).or_raise())
        })
    }

    #[staticmethod]
    fn from_ldu(
        py: Python<'_>,
        owner: Indices<'_>,
        neighbour: Indices<'_>,
        lower: Operand,
        diagonal: Operand,
        upper: Operand,
    ) -> PyResult<Self> {
        with_scalar!(diagonal.dtype, T => {
            let lower = lower.view::<T>()?;
            let diagonal = diagonal.view()?;
            let upper = upper.view()?;
            with_indices!(owner, neighbour => {
                py.detach(|| sparse::Matrix::from_ldu(owner, neighbour, lower, diagonal, upper)).map(Self::wrap).or_raise()
            })
        })
    }

    /// In the given type, or else in the file's.
    #[staticmethod]
    fn read(py: Python<'_>, path: PathBuf, dtype: Option<&str>, threads: usize) -> PyResult<Self> {
        let entries = py.detach(|| Entries::read(&path, threads)).or_raise()?;
        let own = if entries.is_complex() { DType::Complex64 } else { DType::F64 };
        with_scalar!(dtype.map_or(Ok(own), parse_dtype)?, T => py.detach(|| entries.into_matrix::<T>()).map(Self::wrap).or_raise())
    }

    fn write(
        &self,
        py: Python<'_>,
        path: PathBuf,
        format: &str,
        field: Option<&str>,
        symmetry: &str,
        comment: String,
    ) -> PyResult<()> {
        let parse = || {
            let options = WriteOptions::default()
                .format(Word::parse(format)?)
                .symmetry(Word::parse(symmetry)?);
            Ok(match field {
                Some(field) => options.field(Word::parse(field)?),
                None => options,
            })
        };
        let invalid =
            |problem: String| PyValueError::new_err(format!("write_matrix_market: {problem}."));
        let options = parse().map_err(invalid)?.comment(comment);
        with_scalar!(self.0.dtype(), T => {
            let matrix = self.typed::<T>()?;
            Backend::default().run(py, |session| Ok(sparse::write_matrix_market(&session.open("cpu")?.context, path, matrix, &options)?))
        })
    }

    #[getter]
    fn shape(&self) -> (usize, usize) {
        self.0.shape().into()
    }

    #[getter]
    fn nnz(&self) -> usize {
        self.0.nnz()
    }

    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArrayDescr>> {
        descriptor(py, self.0.dtype().into())
    }

    /// The offsets and the columns.
    fn pattern<'py>(&self, py: Python<'py>) -> PyResult<Arrays<'py>> {
        with_scalar!(self.0.dtype(), T => {
            let matrix = self.typed::<T>()?;
            Ok((PyArray1::from_slice(py, matrix.offsets()), PyArray1::from_slice(py, matrix.indices())))
        })
    }

    fn values(&self, py: Python<'_>, device: &Device) -> PyResult<Py<PyAny>> {
        with_scalar!(self.0.dtype(), T => {
            let matrix = self.typed::<T>()?;
            Ok(PyArray1::from_vec(py, device.run(py, |device| matrix.values(device))?).into_any().unbind())
        })
    }

    /// The rows and the columns, the values, and any number of faces.
    fn as_given<'py>(
        &self,
        py: Python<'py>,
        device: &Device,
    ) -> PyResult<(Arrays<'py>, Py<PyAny>, Option<usize>)> {
        with_scalar!(self.0.dtype(), T => {
            let matrix = self.typed::<T>()?;
            let (places, values, faces) = device.run(py, |device| matrix.as_given(device))?;
            let places = places.map(|indices| PyArray1::from_vec(py, indices));
            Ok((places.into(), PyArray1::from_vec(py, values).into_any().unbind(), faces))
        })
    }

    fn upload(&self, py: Python<'_>, device: &Device) -> PyResult<()> {
        with_scalar!(self.0.dtype(), T => {
            let matrix = self.typed::<T>()?;
            device.run(py, |device| matrix.upload(device))
        })
    }

    /// The matrix or its adjoint, in a type.
    fn form(&self, py: Python<'_>, dtype: &str, is_adjoint: bool) -> PyResult<Self> {
        let dtype = parse_dtype(dtype)?;
        Backend::default()
            .run(py, |session| session.sparse_form(&self.0, dtype, is_adjoint))
            .map(Self)
    }

    /// `self·other` without a factor, `factor·self` without another matrix, and else `self + factor·other`.
    fn combined(
        &self,
        py: Python<'_>,
        factor: Option<[f64; 2]>,
        other: Option<&Self>,
        dtype: &str,
    ) -> PyResult<Self> {
        let (dtype, factor) = (parse_dtype(dtype)?, factor.map(|[re, im]| Complex64::new(re, im)));
        let operation = match (factor, other) {
            (Some(factor), Some(other)) => Algebra::Plus(factor, &other.0),
            (None, Some(other)) => Algebra::Times(&other.0),
            (factor, None) => Algebra::Scaled(factor.unwrap_or(Complex64::ONE)),
        };
        Backend::default()
            .run(py, |session| session.sparse_algebra(&self.0, operation, dtype))
            .map(Self)
    }

    /// Itself with the other's pattern, if the two are equal, so that what was worked out for that is used again.
    fn on_pattern_of(&self, other: &Self) -> PyResult<Self> {
        with_scalar!(self.0.dtype(), T => Ok(Self::wrap(self.typed::<T>()?.on_pattern_of(other.typed()?))))
    }

    fn diagonal(&self, py: Python<'_>, device: &Device) -> PyResult<Py<PyAny>> {
        with_scalar!(self.0.dtype(), T => {
            let matrix = self.typed::<T>()?;
            Ok(PyArray1::from_vec(py, device.run(py, |device| matrix.diagonal(device))?).into_any().unbind())
        })
    }

    fn with_values(
        &self,
        py: Python<'_>,
        values: Vec<Bound<'_, PyAny>>,
        in_own_order: bool,
        home: Option<String>,
    ) -> PyResult<Self> {
        let values =
            values.iter().map(|array| array_of(array, "values")).collect::<PyResult<Vec<_>>>()?;
        Backend::default()
            .or_at(home)
            .run(py, |session| session.with_values(&self.0, &values, in_own_order))
            .map(Self)
    }

    fn multiply(
        &self,
        x: &Bound<'_, PyAny>,
        is_adjoint: bool,
        out: Option<&Bound<'_, PyAny>>,
        backend: Backend,
        home: Option<String>,
    ) -> PyResult<Py<PyAny>> {
        let array = array_of(x, "x")?;
        let out = Destinations::new("sparse product", out, 1)?;
        let y = backend.or_at(home).run(x.py(), |session| {
            session.sparse_product(&self.0, is_adjoint, &array, &out.arrays)
        })?;
        out.deliver_one(x.py(), y, to_python)
    }
}
