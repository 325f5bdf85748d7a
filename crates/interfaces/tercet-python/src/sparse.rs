//! `tercet.sparse`.

use std::path::PathBuf;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use tercet::sparse::{self, WriteOptions};
use tercet::{Complex32, Complex64, DType, Scalar};
use tercet_io::matrix_market::{Entries, Word};

use crate::device::Device;
use crate::errors::OrRaise;
use crate::operand::{Operand, parse_dtype, with_scalar};

/// A matrix of any of the four types. New values make a new one, which shares the pattern.
#[pyclass(frozen, module = "tercet._native")]
pub struct Matrix {
    matrix: Box<dyn std::any::Any + Send + Sync>,
    pub dtype: DType,
}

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
        Self { matrix: Box::new(matrix), dtype: T::DTYPE }
    }

    pub fn typed<T: Scalar>(&self) -> PyResult<&sparse::Matrix<T>> {
        let mismatch =
            || PyTypeError::new_err(format!("expected {}, found {}", T::DTYPE, self.dtype));
        self.matrix.downcast_ref().ok_or_else(mismatch)
    }

    fn product<T: Scalar, V: Scalar<Real = T::Real>>(
        &self,
        py: Python<'_>,
        device: &Device,
        [adjoint, by_columns]: [bool; 2],
        x: &Operand,
        y: &mut Operand,
    ) -> PyResult<()> {
        let (matrix, x, y) = (self.typed::<T>()?, x.view::<V>()?, y.view_mut()?);
        device.run(py, |device| {
            let (x, y) = if by_columns { (x.swap_axes(0, 1)?, y.swap_axes(0, 1)?) } else { (x, y) };
            if adjoint {
                matrix.apply_adjoint_into(device, x, y)
            } else {
                matrix.apply_into(device, x, y)
            }
        })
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
        values: [Operand; 3],
    ) -> PyResult<Self> {
        with_scalar!(values[0].dtype, T => {
            let (lower, diagonal, upper) = (values[0].view::<T>()?, values[1].view()?, values[2].view()?);
            with_indices!(owner, neighbour => {
                py.detach(|| sparse::Matrix::from_ldu(owner, neighbour, lower, diagonal, upper)).map(Self::wrap).or_raise()
            })
        })
    }

    /// In the given type, or else in the file's.
    #[staticmethod]
    fn read(py: Python<'_>, path: PathBuf, dtype: Option<&str>) -> PyResult<Self> {
        let entries = py.detach(|| Entries::read(&path)).or_raise()?;
        let own = if entries.is_complex() { DType::Complex64 } else { DType::F64 };
        with_scalar!(dtype.map_or(Ok(own), parse_dtype)?, T => py.detach(|| entries.into_matrix::<T>()).map(Self::wrap).or_raise())
    }

    /// `banner` is the format, the field and the symmetry.
    fn write(
        &self,
        py: Python<'_>,
        device: &Device,
        path: PathBuf,
        banner: (String, Option<String>, String),
        comment: String,
    ) -> PyResult<()> {
        let parse = || {
            let options = WriteOptions::default()
                .format(Word::parse(&banner.0)?)
                .symmetry(Word::parse(&banner.2)?);
            Ok(match &banner.1 {
                Some(field) => options.field(Word::parse(field)?),
                None => options,
            })
        };
        let invalid =
            |problem: String| PyValueError::new_err(format!("write_matrix_market: {problem}."));
        let options = parse().map_err(invalid)?.comment(comment);
        with_scalar!(self.dtype, T => {
            let matrix = self.typed::<T>()?;
            device.run(py, |device| sparse::write_matrix_market(device, path, matrix, &options))
        })
    }

    /// The rows, the columns, the entries and the type.
    #[getter]
    fn about(&self) -> PyResult<(usize, usize, usize, String)> {
        with_scalar!(self.dtype, T => {
            let matrix = self.typed::<T>()?;
            Ok((matrix.shape()[0], matrix.shape()[1], matrix.nnz(), self.dtype.to_string()))
        })
    }

    /// The offsets and the columns.
    fn pattern<'py>(&self, py: Python<'py>) -> PyResult<Arrays<'py>> {
        with_scalar!(self.dtype, T => {
            let matrix = self.typed::<T>()?;
            Ok((PyArray1::from_slice(py, matrix.offsets()), PyArray1::from_slice(py, matrix.indices())))
        })
    }

    fn values(&self, py: Python<'_>, device: &Device) -> PyResult<Py<PyAny>> {
        with_scalar!(self.dtype, T => {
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
        with_scalar!(self.dtype, T => {
            let matrix = self.typed::<T>()?;
            let (places, values, faces) = device.run(py, |device| matrix.as_given(device))?;
            let places = places.map(|indices| PyArray1::from_vec(py, indices));
            Ok((places.into(), PyArray1::from_vec(py, values).into_any().unbind(), faces))
        })
    }

    fn upload(&self, py: Python<'_>, device: &Device) -> PyResult<()> {
        with_scalar!(self.dtype, T => {
            let matrix = self.typed::<T>()?;
            device.run(py, |device| matrix.upload(device))
        })
    }

    fn astype(&self, py: Python<'_>, device: &Device, dtype: &str) -> PyResult<Self> {
        with_scalar!(self.dtype, T => {
            let matrix = self.typed::<T>()?;
            with_scalar!(parse_dtype(dtype)?, U => device.run(py, |device| matrix.astype::<U>(device)).map(Self::wrap))
        })
    }

    fn adjoint(&self, py: Python<'_>, device: &Device) -> PyResult<Self> {
        with_scalar!(self.dtype, T => {
            let matrix = self.typed::<T>()?;
            device.run(py, |device| matrix.adjoint(device)).map(Self::wrap)
        })
    }

    /// One array, in its own order or in the constructor's, or the three of the LDU form.
    fn with_values(
        &self,
        py: Python<'_>,
        device: &Device,
        values: Vec<Operand>,
        in_own_order: bool,
    ) -> PyResult<Self> {
        with_scalar!(self.dtype, T => {
            let mut matrix = self.typed::<T>()?.clone();
            let views = values.iter().map(Operand::view::<T>).collect::<PyResult<Vec<_>>>()?;
            device.run(py, |device| match &views[..] {
                [lower, diagonal, upper] => matrix.set_ldu(device, lower.clone(), diagonal.clone(), upper.clone()),
                _ if in_own_order => matrix.set_own_values(device, views[0].clone()),
                _ => matrix.set_values(device, views[0].clone()),
            })?;
            Ok(Self::wrap(matrix))
        })
    }

    /// `flags` is whether to take the adjoint, and whether both blocks come transposed.
    fn multiply(
        &self,
        py: Python<'_>,
        device: &Device,
        flags: [bool; 2],
        x: Operand,
        mut y: Operand,
    ) -> PyResult<()> {
        match (self.dtype, x.dtype.is_complex()) {
            (DType::F32, true) => self.product::<f32, Complex32>(py, device, flags, &x, &mut y),
            (DType::F64, true) => self.product::<f64, Complex64>(py, device, flags, &x, &mut y),
            _ => {
                with_scalar!(self.dtype, T => self.product::<T, T>(py, device, flags, &x, &mut y))
            }
        }
    }
}
