//! `tercet.linalg`.

#![expect(clippy::too_many_arguments, reason = "each argument crosses by name")]

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use tercet::OnError;
use tercet::linalg::{CholeskyOptions, Form, Triangle};
use tercet_dynamic::kernels::{Eigenproblem, Gemm, NormOrder, QrMode, Triangular};
use tercet_dynamic::{Number, Operand};

use crate::array::{Resident, to_python, to_python_value};
use crate::destinations::Destinations;
use crate::operand::{Integers, Single, array_of, named, operand_of};
use crate::session::Backend;

type Object<'a, 'py> = &'a Bound<'py, PyAny>;

/// The choice that a value names. Any other value is refused with `message`.
fn choice<V: Copy>(
    value: Object<'_, '_>,
    choices: &[(&str, V)],
    message: impl FnOnce() -> String,
) -> PyResult<V> {
    let found = value.extract::<&str>().ok().and_then(|name| named(name, choices));
    found.ok_or_else(|| PyValueError::new_err(format!("{}, not {value:?}.", message())))
}

pub fn on_error(kernel: &str, errors: Object<'_, '_>) -> PyResult<OnError> {
    choice(errors, &[("raise", OnError::Raise), ("nan", OnError::Nan)], || {
        format!("{kernel}: errors must be \"raise\" or \"nan\"")
    })
}

fn triangle(kernel: &str, uplo: Option<Object<'_, '_>>) -> PyResult<Triangle> {
    let choices = [
        ("L", Triangle::Lower),
        ("l", Triangle::Lower),
        ("U", Triangle::Upper),
        ("u", Triangle::Upper),
    ];
    uplo.map_or(Ok(Triangle::Both), |uplo| {
        choice(uplo, &choices, || format!("{kernel}: UPLO must be \"L\", \"U\" or None"))
    })
}

/// By BLAS's numbers or letters.
fn form(kernel: &str, trans: Object<'_, '_>) -> PyResult<Form> {
    let forms =
        [("N", Form::Plain), ("T", Form::Transpose), ("C", Form::Adjoint), ("R", Form::Conjugate)];
    let numbered = trans.extract::<usize>().ok().and_then(|number| Some(forms[..3].get(number)?.1));
    let found = numbered.or_else(|| named(&trans.extract::<&str>().ok()?.to_uppercase(), &forms));
    found.ok_or_else(|| {
        PyValueError::new_err(format!(
            "{kernel}: trans must be 0, 1, 2, \"N\", \"T\", \"C\" or \"R\", not {trans:?}."
        ))
    })
}

fn factor(kernel: &str, value: Object<'_, '_>) -> PyResult<Number> {
    let single =
        (!value.is_instance_of::<Resident>()).then(|| value.extract::<Single>().ok()).flatten();
    let found = single.map(|single| single.0).or_else(|| {
        (!value.hasattr("__len__").ok()?).then(|| value.extract().ok().map(Number::Real))?
    });
    found.ok_or_else(|| {
        PyTypeError::new_err(format!(
            "{kernel}: a factor must be one number on the host, not {value:?}."
        ))
    })
}

fn subset(kernel: &str, given: Object<'_, '_>) -> PyResult<[i64; 2]> {
    let refusal = format!("{kernel}: subset_by_index must be two integers, not {given}.");
    match *given.extract::<Integers>().map_err(|_| PyTypeError::new_err(refusal.clone()))?.0 {
        [low, high] => Ok([low as i64, high as i64]),
        _ if given.hasattr("__len__")? => Err(PyValueError::new_err(refusal)),
        _ => Err(PyTypeError::new_err(refusal)),
    }
}

#[pyfunction]
fn eigh(
    a: Object<'_, '_>,
    b: Option<Object<'_, '_>>,
    has_vectors: bool,
    uplo: Option<Object<'_, '_>>,
    subset_by_index: Option<Object<'_, '_>>,
    errors: Object<'_, '_>,
    out: Option<Object<'_, '_>>,
    backend: Backend,
) -> PyResult<Vec<Py<PyAny>>> {
    let py = a.py();
    let kernel = if has_vectors { "eigh" } else { "eigvalsh" };
    if let Some(b) = b.filter(|b| b.is_instance_of::<pyo3::types::PyString>()) {
        return Err(PyTypeError::new_err(format!(
            "{kernel}: the second argument is b. Pass UPLO={b:?} by name."
        )));
    }
    let a = array_of(a, "a")?;
    let b = b.map(|b| array_of(b, "b")).transpose()?;
    let subset = subset_by_index.map(|given| subset(kernel, given)).transpose()?;
    let problem = Eigenproblem {
        has_vectors,
        triangle: triangle(kernel, uplo)?,
        subset,
        on_error: on_error(kernel, errors)?,
    };
    let out = Destinations::new(kernel, out, 1 + usize::from(has_vectors))?;
    out.deliver(
        py,
        backend.run(py, |session| session.eigh(&a, b.as_ref(), &problem, &out.arrays))?,
        to_python,
    )
}

fn system(
    kernel: &str,
    [a, b]: [Object<'_, '_>; 2],
    triangular: Option<Triangular>,
    errors: Object<'_, '_>,
    out: Option<Object<'_, '_>>,
    backend: &Backend,
) -> PyResult<Py<PyAny>> {
    let py = a.py();
    let on_error = on_error(kernel, errors)?;
    let out = Destinations::new(kernel, out, 1)?;
    let a = array_of(a, "a")?;
    let b = array_of(b, "b")?;
    out.deliver_one(
        py,
        backend
            .run(py, |session| session.solve(&a, &b, triangular.as_ref(), on_error, &out.arrays))?,
        to_python,
    )
}

#[pyfunction]
fn solve_dense(
    a: Object<'_, '_>,
    b: Object<'_, '_>,
    errors: Object<'_, '_>,
    out: Option<Object<'_, '_>>,
    backend: Backend,
) -> PyResult<Py<PyAny>> {
    system("solve", [a, b], None, errors, out, &backend)
}

#[pyfunction]
fn solve_triangular(
    a: Object<'_, '_>,
    b: Object<'_, '_>,
    trans: Object<'_, '_>,
    lower: Option<Object<'_, '_>>,
    unit_diagonal: Object<'_, '_>,
    errors: Object<'_, '_>,
    out: Option<Object<'_, '_>>,
    backend: Backend,
) -> PyResult<Py<PyAny>> {
    let kernel = "solve_triangular";
    let is_lower = lower.map(|lower| lower.is_truthy()).transpose()?;
    let triangular = Triangular {
        is_lower,
        form: form(kernel, trans)?,
        has_unit_diagonal: unit_diagonal.is_truthy()?,
    };
    system(kernel, [a, b], Some(triangular), errors, out, &backend)
}

#[pyfunction]
fn inv(
    a: Object<'_, '_>,
    errors: Object<'_, '_>,
    out: Option<Object<'_, '_>>,
    backend: Backend,
) -> PyResult<Py<PyAny>> {
    let py = a.py();
    let on_error = on_error("inv", errors)?;
    let out = Destinations::new("inv", out, 1)?;
    let a = array_of(a, "a")?;
    out.deliver_one(
        py,
        backend.run(py, |session| session.inv(&a, on_error, &out.arrays))?,
        to_python,
    )
}

#[pyfunction]
fn cholesky(
    a: Object<'_, '_>,
    upper: Object<'_, '_>,
    uplo: Option<Object<'_, '_>>,
    errors: Object<'_, '_>,
    out: Option<Object<'_, '_>>,
    backend: Backend,
) -> PyResult<Py<PyAny>> {
    let py = a.py();
    let kernel = "cholesky";
    let options = CholeskyOptions::default()
        .triangle(triangle(kernel, uplo)?)
        .upper(upper.is_truthy()?)
        .on_error(on_error(kernel, errors)?);
    let a = array_of(a, "a")?;
    let out = Destinations::new(kernel, out, 1)?;
    out.deliver_one(
        py,
        backend.run(py, |session| session.cholesky(&a, &options, &out.arrays))?,
        to_python,
    )
}

#[pyfunction]
fn qr(
    a: Object<'_, '_>,
    mode: Object<'_, '_>,
    errors: Object<'_, '_>,
    out: Option<Object<'_, '_>>,
    backend: Backend,
) -> PyResult<Vec<Py<PyAny>>> {
    let modes = [("reduced", QrMode::Reduced), ("complete", QrMode::Complete), ("r", QrMode::R)];
    let mode =
        choice(mode, &modes, || "qr: mode must be \"reduced\", \"complete\" or \"r\"".to_owned())?;
    let py = a.py();
    let on_error = on_error("qr", errors)?;
    let out = Destinations::new("qr", out, 1 + usize::from(mode != QrMode::R))?;
    let a = array_of(a, "a")?;
    out.deliver(
        py,
        backend.run(py, |session| session.qr(&a, mode, on_error, &out.arrays))?,
        to_python,
    )
}

#[pyfunction]
fn matmul_dense(
    a: Object<'_, '_>,
    b: Object<'_, '_>,
    out: Option<Object<'_, '_>>,
    backend: Backend,
) -> PyResult<Py<PyAny>> {
    let py = a.py();
    let out = Destinations::new("matmul", out, 1)?;
    let a = array_of(a, "a")?;
    let b = array_of(b, "b")?;
    out.deliver_one(
        py,
        backend.run(py, |session| session.matmul(&a, &b, &out.arrays))?,
        to_python_value,
    )
}

#[pyfunction]
fn gemm(
    alpha: Object<'_, '_>,
    a: Object<'_, '_>,
    b: Object<'_, '_>,
    beta: Object<'_, '_>,
    c: Option<Object<'_, '_>>,
    trans_a: Object<'_, '_>,
    trans_b: Object<'_, '_>,
    out: Option<Object<'_, '_>>,
    backend: Backend,
) -> PyResult<Py<PyAny>> {
    let py = a.py();
    let kernel = "gemm";
    let a = array_of(a, "a")?;
    let b = array_of(b, "b")?;
    let c = c.map(|c| array_of(c, "c")).transpose()?;
    let how = Gemm {
        alpha: factor(kernel, alpha)?,
        beta: factor(kernel, beta)?,
        forms: [form(kernel, trans_a)?, form(kernel, trans_b)?],
    };
    let out = Destinations::new(kernel, out, 1)?;
    out.deliver_one(
        py,
        backend.run(py, |session| session.gemm([&a, &b], c.as_ref(), &how, &out.arrays))?,
        to_python,
    )
}

#[pyfunction]
fn vdot(
    a: Object<'_, '_>,
    b: Object<'_, '_>,
    axis: Option<Integers>,
    out: Option<Object<'_, '_>>,
    backend: Backend,
) -> PyResult<Py<PyAny>> {
    let py = a.py();
    let out = Destinations::new("vdot", out, 1)?;
    let a = array_of(a, "a")?;
    let b = array_of(b, "b")?;
    out.deliver_one(
        py,
        backend.run(py, |session| session.vdot(&a, &b, Integers::axes(&axis), &out.arrays))?,
        to_python_value,
    )
}

#[pyfunction]
fn norm(
    x: Object<'_, '_>,
    ord: Option<Object<'_, '_>>,
    axis: Option<Integers>,
    keepdims: Object<'_, '_>,
    out: Option<Object<'_, '_>>,
    backend: Backend,
) -> PyResult<Py<PyAny>> {
    let order = match ord {
        None => NormOrder::Default,
        Some(ord) if ord.eq("fro")? => NormOrder::Frobenius,
        Some(ord) => NormOrder::Number(ord.extract().unwrap_or(f64::NAN)),
    };
    let py = x.py();
    let keepdims = keepdims.is_truthy()?;
    let out = Destinations::new("norm", out, 1)?;
    let x = array_of(x, "x")?;
    out.deliver_one(
        py,
        backend.run(py, |session| {
            session.norm(&x, order, Integers::axes(&axis), keepdims, &out.arrays)
        })?,
        to_python_value,
    )
}

#[pyfunction]
fn axpy(
    alpha: Object<'_, '_>,
    x: Object<'_, '_>,
    y: Object<'_, '_>,
    out: Option<Object<'_, '_>>,
    backend: Backend,
) -> PyResult<Py<PyAny>> {
    let py = x.py();
    let out = Destinations::new("axpy", out, 1)?;
    let x = operand_of(x, "x")?;
    let y = operand_of(y, "y")?;
    let is_free = alpha.is_instance_of::<Resident>() || x.array().and(y.array()).is_none();
    let alpha =
        if is_free { operand_of(alpha, "alpha")? } else { Operand::Number(factor("axpy", alpha)?) };
    out.deliver_one(
        py,
        backend.run(py, |session| session.axpy(&alpha, &x, &y, &out.arrays))?,
        to_python_value,
    )
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(
        module,
        eigh,
        solve_dense,
        solve_triangular,
        inv,
        cholesky,
        qr,
        matmul_dense,
        gemm,
        vdot,
        norm,
        axpy
    );
    Ok(())
}
