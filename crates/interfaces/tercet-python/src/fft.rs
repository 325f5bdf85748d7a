//! `tercet.fft`.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use tercet::fft::{DctType, Normalization};
use tercet_dynamic::kernels::{Family, Transform};

use crate::array::to_python;
use crate::destinations::Destinations;
use crate::operand::{Integers, array_of, named};
use crate::session::Backend;

type Object<'a, 'py> = &'a Bound<'py, PyAny>;

fn family(name: &str, dct_type: Option<Object<'_, '_>>) -> PyResult<Family> {
    Ok(match dct_type {
        Some(kind) if kind.eq(2)? => Family::Cosine(DctType::II),
        Some(kind) if kind.eq(3)? => Family::Cosine(DctType::III),
        _ if name.contains("dct") => {
            let given = dct_type.map_or("None".to_owned(), |kind| format!("{kind:?}"));
            return Err(PyValueError::new_err(format!(
                "{name}: the type must be 2 or 3, not {given}."
            )));
        }
        _ if name.contains("rfft") => Family::Real,
        _ => Family::Complex,
    })
}

/// What the function of this name in `tercet.fft` does.
#[pyfunction]
#[pyo3(signature = (name, x, s, axes, norm, out, backend, dct_type = None))]
#[expect(clippy::too_many_arguments, reason = "each argument crosses by name")]
pub fn transform(
    name: &str,
    x: Object<'_, '_>,
    s: Option<Object<'_, '_>>,
    axes: Option<Object<'_, '_>>,
    norm: Option<Object<'_, '_>>,
    out: Option<Object<'_, '_>>,
    backend: Backend,
    dct_type: Option<Object<'_, '_>>,
) -> PyResult<Py<PyAny>> {
    let py = x.py();
    let x = array_of(x, "x")?;
    let norms = [
        ("backward", Normalization::Backward),
        ("ortho", Normalization::Ortho),
        ("forward", Normalization::Forward),
    ];
    let normalization = norm.map_or(Ok(Normalization::Backward), |norm| {
        let refusal = || {
            PyValueError::new_err(format!(
                "{name}: norm must be \"backward\", \"ortho\" or \"forward\", not {norm:?}."
            ))
        };
        norm.extract::<&str>().ok().and_then(|norm| named(norm, &norms)).ok_or_else(refusal)
    })?;
    let is_single = name.ends_with('t');
    let is_sequence = |given: Object<'_, '_>| {
        given.is_instance_of::<PyTuple>() || given.is_instance_of::<PyList>()
    };
    if is_single && (axes.is_none_or(is_sequence) || s.is_some_and(is_sequence)) {
        return Err(PyTypeError::new_err(format!(
            "{name}: n and axis must be integers. For several axes, use {name}n."
        )));
    }
    let integers = |what: &str, given: Option<Object<'_, '_>>| {
        let read = |given: Object<'_, '_>| {
            given.extract::<Integers>().map_err(|_| {
                PyTypeError::new_err(format!("{name}: {what} must be integers, not {given:?}."))
            })
        };
        given.map(read).transpose()
    };
    let lengths = integers("lengths", s)?;
    let axes = integers("axes", axes)?;
    let how = Transform {
        name,
        family: family(name, dct_type)?,
        is_inverse: name.starts_with('i'),
        is_single,
        lengths: Integers::axes(&lengths),
        axes: Integers::axes(&axes),
        normalization,
        plan: None,
    };
    let out = Destinations::new(name, out, 1)?;
    out.deliver_one(
        py,
        backend.run(py, |session| session.transform(&x, &how, &out.arrays))?,
        to_python,
    )
}
