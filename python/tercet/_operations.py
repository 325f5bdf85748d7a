"""The operations behind the methods of `tercet.Array`."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tercet import _array, _layout, _native, _tracing
from tercet._array import AnyArray, Array, as_operand, data_of, wrap_result
from tercet._backends import Place, device_at
from tercet._call import common_place
from tercet._elementwise import run
from tercet._problem import Problem, Traces, record

Axes = int | Sequence[int] | None

#: NumPy's functions that give truth values, for which there is no type.
_TESTS = ("less", "greater", "equal", "not_equal", "logical", "bitwise", "invert", "is", "signbit")


@functools.lru_cache(maxsize=256)
def _recorded(name: str, operands: tuple[bool | tuple[float], ...]) -> Traces:
    """NumPy's function of inputs that are complex or not, and of constants."""

    def body() -> Any:
        given, count = list[Any](), 0
        for operand in operands:
            is_input = isinstance(operand, bool)
            given.append(
                operand[0]
                if isinstance(operand, tuple)
                else _tracing.Traced(_native.Value.input(count, operand))
            )
            count += is_input + (operand is True)
        return _tracing.apply(name, *given)

    return record(name, body, body, None)


def _prepare(name: str, operands: Sequence[Any]) -> tuple[Problem, Traces]:
    # A square is better multiplied out than taken as a general power.
    is_whole = (
        name == "power" and type(operands[1]) in (int, float) and 2 * operands[1] in range(-8, 9)
    )
    given = operands[:1] if is_whole else operands
    problem = Problem(name, ["an operand"] * len(given), given, None)
    kinds = tuple(problem.is_complex(index) for index in range(len(given)))
    return problem, _recorded(name, (*kinds, (operands[1],)) if is_whole else kinds)


def is_arithmetic(name: str, operands: Sequence[Any]) -> bool:
    """Return whether `apply` has NumPy's function of this name for these operands."""
    try:
        return not name.startswith(_TESTS) and bool(
            _recorded(name, tuple(map(np.iscomplexobj, operands)))
        )
    except TypeError:
        return False


def apply(name: str, *operands: Any, out: object = None) -> Array:
    """Return NumPy's element-wise function of this name."""
    problem, traces = _prepare(name, operands)
    result: Array = run(
        problem,
        traces,
        out,
        lambda call: _native.apply(
            call.device, traces.function, problem.arguments(), call.targets, None
        ),
    )
    return result


def update(name: str, target: Array, other: Any) -> Array:
    """Do ``target += other`` or its kin, with no temporary array unless the two overlap."""
    if hasattr(other, "__dlpack__") and not isinstance(other, np.ndarray):
        other = _array.as_operand(other, "the operand")
    if isinstance(other, Array | np.ndarray) and _array.overlap(target, other):
        other = other.copy()
    problem, traces = _prepare(name, (target, other))
    dtype = problem.dtype(traces.results[0][1])
    if dtype != target.dtype:
        raise TypeError(
            f"{name}: the result is {dtype}, and would be narrowed to {target.dtype}. Use astype."
        )
    if problem.shape != target.shape:
        raise ValueError(f"{name}: the result has shape {problem.shape}, not {target.shape}.")
    data = data_of(target)
    if isinstance(data, np.ndarray) and not _array.is_plain(data):
        return apply(name, target, other, out=target)
    _native.update(device_at(target._place), traces.function, data, problem.arguments()[1:])
    return target


def _operands(kernel: str, values: Sequence[Any]) -> tuple[list[AnyArray], Place | None]:
    """Return arrays of one type, and their place if one has any."""
    arrays = [as_operand(value, "an operand") for value in values]
    dtype = np.result_type(*(array.dtype for array in arrays))
    return [array.astype(dtype, copy=False) for array in arrays], common_place(kernel, arrays, None)


def reduce(name: str, array: Array, axis: Axes, keepdims: bool) -> Array:
    """Return the ``"sum"``, ``"mean"``, ``"min"`` or ``"max"`` over some axes."""
    if name in ("min", "max") and array.dtype.kind == "c":
        raise TypeError(f"{name}: complex numbers have no order. Take abs() or .real first.")
    given = range(array.ndim) if axis is None else _layout.as_shape(axis)
    axes, result = sorted(_layout.axis(one, array.ndim) for one in given), array
    if len(set(axes)) < len(axes):
        raise ValueError(f"{name}: an axis is repeated in {axis}.")
    # Each run of neighbouring axes is one pass, from the last to the first.
    starts, ends = (
        [a for a in axes if a - 1 not in axes],
        [a + 1 for a in axes if a + 1 not in axes],
    )
    for start, end in reversed(list(zip(starts, ends, strict=True)) or [(0, 0)]):
        result = _along("sum" if name == "mean" else name, result, start, end)
    if name == "mean":
        result /= math.prod(array.shape[one] for one in axes)
    return (
        result.reshape([1 if one in axes else n for one, n in enumerate(array.shape)])
        if keepdims
        else result
    )


def _along(name: str, array: Array, start: int, end: int) -> Array:
    return wrap_result(
        _native.along(device_at(array._place), name, array._data, start, end), array._place
    )


def _on_axis(array: Array, axis: int | None) -> tuple[Array, int]:
    return (array.reshape(-1), 0) if axis is None else (array, _layout.axis(axis, array.ndim))


def cumulative_sum(array: Array, axis: int | None) -> Array:
    array, axis = _on_axis(array, axis)
    return _along("cumulative_sum", array, axis, axis + 1)


def take(array: Array, indices: ArrayLike, axis: int | None) -> Array:
    (array, axis), picks = _on_axis(array, axis), np.asarray(indices)
    if picks.dtype.kind not in "iu" and picks.size:
        raise TypeError(f"take: the indices must be integers, not {picks.dtype}.")
    extent = array.shape[axis]
    for index in (picks.min(), picks.max()) if picks.size else ():
        if not -extent <= int(index) < extent:
            raise IndexError(f"index {index} is out of bounds for an axis of size {extent}.")
    flat = picks.astype(np.intp).ravel()
    flat[flat < 0] += extent
    taken = _native.take(device_at(array._place), array._data, flat.view(np.uintp), axis)
    return wrap_result(taken, array._place).reshape(
        [*array.shape[:axis], *picks.shape, *array.shape[axis + 1 :]]
    )


def concat(arrays: Sequence[ArrayLike | Array], *, axis: int | None = 0) -> AnyArray:
    """Join arrays along an axis, or flattened for None. One `tercet.Array` makes it one too."""
    if not len(arrays):
        raise ValueError("concat: there are no arrays to join.")
    parts, place = _operands("concat", arrays)
    if place is None:
        return np.concatenate(parts, axis)
    parts = [part.reshape(-1) for part in parts] if axis is None else parts
    axis, shapes = (
        _layout.axis(operator.index(axis or 0), parts[0].ndim),
        [part.shape for part in parts],
    )
    if len({(len(shape), shape[:axis], shape[axis + 1 :]) for shape in shapes}) > 1:
        raise ValueError(f"concat: the shapes {shapes} differ on another axis than {axis}.")
    shape, start = (
        (*shapes[0][:axis], sum(shape[axis] for shape in shapes), *shapes[0][axis + 1 :]),
        0,
    )
    joined = _array.empty_at(place, shape, parts[0].dtype)
    for part in parts:
        joined[(*[slice(None)] * axis, slice(start, start + part.shape[axis]))] = part
        start += part.shape[axis]
    return joined


def stack(arrays: Sequence[ArrayLike | Array], *, axis: int = 0) -> AnyArray:
    """Join arrays of one shape along a new axis. It is a `tercet.Array` if one of them is."""
    parts = [as_operand(part, "an operand") for part in arrays]
    if len({part.shape for part in parts}) != 1:
        raise ValueError(
            f"stack: it takes arrays of one shape, not {[part.shape for part in parts]}."
        )
    axis = _layout.axis(axis, parts[0].ndim + 1)
    return concat([part[(*[slice(None)] * axis, None)] for part in parts], axis=axis)
