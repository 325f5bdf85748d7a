//! Operations that run where their arrays are. NumPy's arrays alone give NumPy's.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tercet_dynamic::operations::{Reduction, Unique};
use tercet_dynamic::{Array, Operand, Site};

use super::Object;
use crate::array::{to_python, to_python_value};
use crate::destinations::Destinations;
use crate::operand::{Element, Integers, array_of, named, operand_of};
use crate::session::Backend;

type Outcome<T> = tercet_dynamic::Result<T>;

/// Runs an operation with one result on arrays and other operands.
fn operate<'r>(
    py: Python<'_>,
    kernel: &str,
    arrays: impl IntoIterator<Item = &'r Array> + Clone + Send,
    backend: &Backend,
    work: impl FnOnce(&Site<'_>) -> Outcome<Array> + Send,
) -> PyResult<Py<PyAny>> {
    let [result] =
        backend.run(py, |session| session.operate(kernel, arrays, |site| Ok([work(site)?])))?;
    to_python_value(py, result)
}

/// The same for one array.
fn of_one(
    kernel: &str,
    x: Object<'_, '_>,
    backend: &Backend,
    work: impl FnOnce(&Site<'_>, &Array) -> Outcome<Array> + Send,
) -> PyResult<Py<PyAny>> {
    let array = array_of(x, "x")?;
    operate(x.py(), kernel, [&array], backend, |site| work(site, &array))
}

/// The same for two.
fn of_two(
    kernel: &str,
    [x, y]: [Object<'_, '_>; 2],
    backend: &Backend,
    work: impl FnOnce(&Site<'_>, &Array, &Array) -> Outcome<Array> + Send,
) -> PyResult<Py<PyAny>> {
    let first = array_of(x, "an operand")?;
    let second = array_of(y, "an operand")?;
    operate(x.py(), kernel, [&first, &second], backend, |site| work(site, &first, &second))
}

fn arrays_of(objects: Object<'_, '_>) -> PyResult<Vec<Array>> {
    objects.try_iter()?.map(|object| array_of(&object?, "an operand")).collect()
}

fn optional(objects: [Option<Object<'_, '_>>; 2]) -> PyResult<[Option<Operand>; 2]> {
    let [first, second] =
        objects.map(|object| object.map(|object| operand_of(object, "an operand")).transpose());
    Ok([first?, second?])
}

fn with_operands<'r>(array: &'r Array, operands: &'r [Option<Operand>]) -> Vec<&'r Array> {
    [array].into_iter().chain(operands.iter().flatten().filter_map(Operand::array)).collect()
}

/// NumPy's element-wise function of this name, or `None` if Tercet has none for these operands.
#[pyfunction]
#[pyo3(signature = (name, operands, out = None, backend = Backend::default()))]
fn apply(
    name: &str,
    operands: Object<'_, '_>,
    out: Option<Object<'_, '_>>,
    backend: Backend,
) -> PyResult<Option<Py<PyAny>>> {
    let py = operands.py();
    let out = Destinations::new(name, out, 1)?;
    let operands = operands
        .try_iter()?
        .map(|operand| operand_of(&operand?, "an operand"))
        .collect::<PyResult<smallvec::SmallVec<[_; 3]>>>()?;
    let result = backend.run(py, |session| session.apply(name, &operands, &out.arrays))?;
    result.map(|result| out.deliver_one(py, result, to_python_value)).transpose()
}

#[pyfunction]
fn update(name: &str, target: Object<'_, '_>, other: Object<'_, '_>) -> PyResult<()> {
    let py = target.py();
    let mut target = array_of(target, "x")?;
    let other = operand_of(other, "the operand")?;
    Backend::default().run(py, |session| {
        session.site(name, [&target].into_iter().chain(other.array()), || Ok(None))?.update(
            name,
            &mut target,
            &other,
        )
    })
}

#[pyfunction]
fn clip(
    x: Object<'_, '_>,
    min: Option<Object<'_, '_>>,
    max: Option<Object<'_, '_>>,
    backend: Backend,
) -> PyResult<Py<PyAny>> {
    let array = array_of(x, "x")?;
    let limits = optional([min, max])?;
    operate(x.py(), "clip", with_operands(&array, &limits), &backend, |site| {
        site.clip(&array, limits[0].as_ref(), limits[1].as_ref())
    })
}

#[pyfunction]
fn round(x: Object<'_, '_>, decimals: i32, backend: Backend) -> PyResult<Py<PyAny>> {
    of_one("round", x, &backend, |site, array| site.round(array, decimals))
}

#[pyfunction]
#[pyo3(signature = (name, x, axis, keepdims, backend, *, dtype = None, correction = 0.0))]
fn reduce(
    name: &str,
    x: Object<'_, '_>,
    axis: Option<Integers>,
    keepdims: Object<'_, '_>,
    backend: Backend,
    dtype: Option<Element>,
    correction: f64,
) -> PyResult<Py<PyAny>> {
    use Reduction::*;
    let reductions = [
        ("sum", Sum),
        ("prod", Prod),
        ("mean", Mean),
        ("var", Var(correction)),
        ("std", Std(correction)),
        ("min", Min),
        ("max", Max),
        ("argmin", ArgMin),
        ("argmax", ArgMax),
        ("any", Any),
        ("all", All),
        ("count_nonzero", CountNonzero),
    ];
    let reduction = named(name, &reductions)
        .ok_or_else(|| PyValueError::new_err(format!("there is no reduction {name:?}.")))?;
    let keepdims = keepdims.is_truthy()?;
    of_one(name, x, &backend, |site, array| {
        site.in_type(array, dtype.map(|dtype| dtype.0), |array| {
            site.reduce(reduction, array, Integers::axes(&axis), keepdims)
        })
    })
}

#[pyfunction]
fn accumulate(
    is_product: bool,
    x: Object<'_, '_>,
    axis: Option<isize>,
    dtype: Option<Element>,
    include_initial: bool,
    backend: Backend,
) -> PyResult<Py<PyAny>> {
    of_one("accumulate", x, &backend, |site, array| {
        site.in_type(array, dtype.map(|dtype| dtype.0), |array| {
            site.accumulate(is_product, array, axis, include_initial)
        })
    })
}

#[pyfunction]
fn diff(
    x: Object<'_, '_>,
    axis: isize,
    n: isize,
    prepend: Option<Object<'_, '_>>,
    append: Option<Object<'_, '_>>,
    backend: Backend,
) -> PyResult<Py<PyAny>> {
    let order = usize::try_from(n)
        .map_err(|_| PyValueError::new_err(format!("diff: n must not be negative, but is {n}.")))?;
    let array = array_of(x, "x")?;
    let ends = optional([prepend, append])?;
    operate(x.py(), "diff", with_operands(&array, &ends), &backend, |site| {
        site.diff(&array, axis, order, ends.each_ref().map(Option::as_ref))
    })
}

#[pyfunction]
fn sort(
    x: Object<'_, '_>,
    axis: isize,
    descending: bool,
    gives_indices: bool,
    backend: Backend,
) -> PyResult<Py<PyAny>> {
    of_one("sort", x, &backend, |site, array| site.sort(array, axis, descending, gives_indices))
}

#[pyfunction]
fn searchsorted(
    x: Object<'_, '_>,
    values: Object<'_, '_>,
    side: &str,
    sorter: Option<Object<'_, '_>>,
    backend: Backend,
) -> PyResult<Py<PyAny>> {
    let refusal = || {
        PyValueError::new_err(format!(
            "searchsorted: side must be \"left\" or \"right\", not {side:?}."
        ))
    };
    let is_right = named(side, &[("left", false), ("right", true)]).ok_or_else(refusal)?;
    let sorted = array_of(x, "x1")?;
    let values = operand_of(values, "x2")?;
    let sorter = sorter.map(|sorter| array_of(sorter, "sorter")).transpose()?;
    let arrays = [&sorted].into_iter().chain(values.array()).chain(&sorter);
    operate(x.py(), "searchsorted", arrays, &backend, |site| {
        site.searchsorted(&sorted, &values, is_right, sorter.as_ref())
    })
}

/// The values, their first indices, the inverse indices and the counts.
#[pyfunction]
fn unique_all(x: Object<'_, '_>, backend: Backend) -> PyResult<Vec<Py<PyAny>>> {
    let py = x.py();
    let array = array_of(x, "x")?;
    let listed = |Unique { values, indices, inverse, counts }| [values, indices, inverse, counts];
    let found = backend.run(py, |session| {
        session.operate("unique", [&array], |site| site.unique(&array).map(listed))
    })?;
    found.into_iter().map(|array| to_python(py, array)).collect()
}

#[pyfunction]
fn unique_values(x: Object<'_, '_>, backend: Backend) -> PyResult<Py<PyAny>> {
    of_one("unique", x, &backend, |site, array| site.unique_values(array))
}

/// A row of indices for each axis.
#[pyfunction]
fn nonzero(x: Object<'_, '_>, backend: Backend) -> PyResult<Py<PyAny>> {
    of_one("nonzero", x, &backend, |site, array| site.nonzero(array))
}

#[pyfunction]
fn take(
    x: Object<'_, '_>,
    indices: Object<'_, '_>,
    axis: Option<isize>,
    backend: Backend,
) -> PyResult<Py<PyAny>> {
    of_two("take", [x, indices], &backend, |site, array, indices| site.take(array, indices, axis))
}

#[pyfunction]
fn take_along_axis(
    x: Object<'_, '_>,
    indices: Object<'_, '_>,
    axis: isize,
    backend: Backend,
) -> PyResult<Py<PyAny>> {
    of_two("take_along_axis", [x, indices], &backend, |site, array, indices| {
        site.take_along_axis(array, indices, axis)
    })
}

#[pyfunction]
fn concat(arrays: Object<'_, '_>, axis: Option<isize>, backend: Backend) -> PyResult<Py<PyAny>> {
    let parts = arrays_of(arrays)?;
    operate(arrays.py(), "concat", &parts, &backend, |site| site.concat(&parts, axis))
}

#[pyfunction]
fn stack(arrays: Object<'_, '_>, axis: isize, backend: Backend) -> PyResult<Py<PyAny>> {
    let parts = arrays_of(arrays)?;
    operate(arrays.py(), "stack", &parts, &backend, |site| site.stack(&parts, axis))
}

#[pyfunction]
fn roll(
    x: Object<'_, '_>,
    shift: Integers,
    axis: Option<Integers>,
    backend: Backend,
) -> PyResult<Py<PyAny>> {
    of_one("roll", x, &backend, |site, array| site.roll(array, &shift.0, Integers::axes(&axis)))
}

#[pyfunction]
fn tile(x: Object<'_, '_>, repetitions: Integers, backend: Backend) -> PyResult<Py<PyAny>> {
    let counts = repetitions.shape("tile")?;
    of_one("tile", x, &backend, |site, array| site.tile(array, &counts))
}

#[pyfunction]
fn repeat(
    x: Object<'_, '_>,
    repeats: Object<'_, '_>,
    axis: Option<isize>,
    backend: Backend,
) -> PyResult<Py<PyAny>> {
    let array = array_of(x, "x")?;
    let counts = operand_of(repeats, "repeats")?;
    operate(x.py(), "repeat", [&array].into_iter().chain(counts.array()), &backend, |site| {
        site.repeat(&array, &counts, axis)
    })
}

#[pyfunction]
fn triangle(x: Object<'_, '_>, k: isize, is_upper: bool, backend: Backend) -> PyResult<Py<PyAny>> {
    of_one("triangle", x, &backend, |site, array| site.triangle(array, k, is_upper))
}

#[pyfunction]
fn matmul(x1: Object<'_, '_>, x2: Object<'_, '_>, backend: Backend) -> PyResult<Py<PyAny>> {
    of_two("matmul", [x1, x2], &backend, |site, a, b| site.matmul(a, b))
}

#[pyfunction]
fn tensordot(
    x1: Object<'_, '_>,
    x2: Object<'_, '_>,
    axes1: Integers,
    axes2: Integers,
    backend: Backend,
) -> PyResult<Py<PyAny>> {
    of_two("tensordot", [x1, x2], &backend, |site, a, b| site.tensordot(a, b, [&axes1.0, &axes2.0]))
}

#[pyfunction]
fn vecdot(
    x1: Object<'_, '_>,
    x2: Object<'_, '_>,
    axis: isize,
    backend: Backend,
) -> PyResult<Py<PyAny>> {
    of_two("vecdot", [x1, x2], &backend, |site, a, b| site.vecdot(a, b, axis))
}

#[pyfunction]
fn einsum(subscripts: &str, operands: Object<'_, '_>, backend: Backend) -> PyResult<Py<PyAny>> {
    let arrays = arrays_of(operands)?;
    operate(operands.py(), "einsum", &arrays, &backend, |site| site.einsum(subscripts, &arrays))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(
        module,
        apply,
        update,
        clip,
        round,
        reduce,
        accumulate,
        diff,
        sort,
        searchsorted,
        unique_all,
        unique_values
    );
    add_functions!(
        module,
        nonzero,
        take,
        take_along_axis,
        concat,
        stack,
        roll,
        tile,
        repeat,
        triangle
    );
    add_functions!(module, matmul, tensordot, vecdot, einsum);
    Ok(())
}
