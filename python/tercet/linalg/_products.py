"""Products of matrices and vectors, and norms."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tercet import _array, _layout, _native
from tercet._array import AnyArray, Array, alike, as_operand, data_of
from tercet._call import Call, compute
from tercet._convert import COMPLEX_OF, REAL_OF, DType
from tercet._elementwise import elementwise
from tercet._factorise import batch_of, form, with_axis

Axes = int | Sequence[int] | None


def matmul(
    a: ArrayLike | Array,
    b: ArrayLike | Array,
    *,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return ``a @ b``, by NumPy's rules for vectors and batches.

    A transposed view is used in place. For a conjugate without a copy, see `gemm`.

    >>> matmul([[1, 2], [3, 4]], [1, 1])
    array([3., 7.])
    """
    left, right = alike(as_operand(a, "a"), as_operand(b, "b"))
    if not left.ndim or left.shape[-1:] != right.shape[-2:][:1]:
        raise ValueError(
            f"matmul: {left.shape} and {right.shape} are not (..., m, k) and (..., k, n)."
        )
    batch, rows, columns = batch_of("matmul", left, right), left.shape[-2:-1], right.shape[1:][-1:]

    def launch(device: _native.Device, a: Any, b: Any, c: Any) -> None:
        b, c = (b, c) if columns else (with_axis(b, 0), with_axis(c, 0))
        a, c = (a, c) if rows else (with_axis(a, 1), with_axis(c, 1))
        _native.gemm(device, a, b, c, None)

    workload = _workload(left.dtype, (sum(rows), left.shape[-1], sum(columns)), batch)
    specs = [((*batch, *rows, *columns), left.dtype)]
    return _number(compute("matmul", [left, right], specs, out, backend, workload, launch)[0], out)


def gemm(
    alpha: complex,
    a: ArrayLike | Array,
    b: ArrayLike | Array,
    beta: complex = 0.0,
    c: ArrayLike | Array | None = None,
    trans_a: int | str = 0,
    trans_b: int | str = 0,
    *,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return ``alpha * a @ b + beta * c``, with the arguments of ``scipy.linalg.blas.zgemm``.

    Parameters
    ----------
    alpha, beta : number
        They do not change the precision. Where ``beta`` is 0, the values of ``c`` are not read.
    a, b, c : array_like
        Matrices, whose leading axes broadcast. To add to ``c`` in place, also pass ``out=c``.
    trans_a, trans_b : {0, 1, 2, "N", "T", "C", "R"}
        Take the matrix as it is (0, "N"), transposed (1, "T"), as its adjoint (2, "C"), or only
        conjugated ("R").

    Examples
    --------
    >>> gemm(2, [[1j], [1]], [[1j], [1]], trans_a="C")
    array([[4.+0.j]])
    """
    given = [as_operand(a, "a"), as_operand(b, "b"), *([] if c is None else [as_operand(c, "c")])]
    dtype, weights = _weighted("gemm", given, [alpha, beta])
    if c is None and beta != 0:
        raise ValueError("gemm: beta is not 0, but there is no c. To add to out, pass it as c too.")
    forms = form("gemm", trans_a), form("gemm", trans_b)
    left, right = (
        x.shape[-2:][:: -1 if f in (1, 2) else 1] for x, f in zip(given[:2], forms, strict=True)
    )
    if len(left) + len(right) < 4 or left[1] != right[0]:
        raise ValueError(f"gemm: as they are taken, {left} and {right} are not (m, k) and (k, n).")
    shape = (*batch_of("gemm", *given), left[0], right[1])
    if c is not None and np.broadcast_shapes(given[2].shape, shape) != shape:
        raise ValueError(f"gemm: c has shape {given[2].shape}, but the product has {shape}.")
    factors = [x.astype(dtype, copy=False) for x in given[:2]]
    addends = [] if out is c else [x.astype(dtype, copy=False) for x in given[2:]]
    workload = _workload(dtype, (*left, right[1]), shape[:-2])
    call = Call("gemm", factors + addends, [(shape, dtype)], out, backend, workload)
    if beta != 0:
        _preload(call, (addends or given[2:])[0])
    a_data, b_data = map(data_of, factors)
    _native.gemm(call.device, a_data, b_data, call.targets[0], (weights[0], weights[1], forms))
    return call.finish()[0]


def vdot(
    a: ArrayLike | Array,
    b: ArrayLike | Array,
    *,
    axis: Axes = None,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return the sum of ``conj(a) * b``: over the flattened arrays, or over ``axis``.

    With an axis the others broadcast, so ``axis=-1`` gives a product for each pair of rows.
    """
    left, right = alike(as_operand(a, "a"), as_operand(b, "b"))
    if axis is not None:
        ndim = max(left.ndim, right.ndim)
        left, right = (x[(None,) * (ndim - x.ndim) + (...,)] for x in (left, right))
        axes = _axes("vdot", axis, ndim)
        if any(left.shape[one] != right.shape[one] for one in axes):
            raise ValueError(f"vdot: the shapes {left.shape} and {right.shape} differ on {axis}.")
    sources = [_vectors("vdot", x, axis) for x in (left, right)]
    specs = [(batch_of("vdot", *sources, member=1), left.dtype)]
    return _number(compute("vdot", sources, specs, out, backend, None, _native.vdot)[0], out)


def norm(
    x: ArrayLike | Array,
    ord: float | str | None = None,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return a norm as ``numpy.linalg.norm`` does, but with no overflow or underflow on the way.

    For vectors ``ord`` is 1, 2 or ``inf``. For matrices it is ``"fro"``, 1 or ``inf``. By default
    it is the root of the sum of squares, over all elements or over ``axis``.

    >>> float(norm([3e200, 4e200]) / 1e200)
    5.0
    """
    array = as_operand(x, "x")
    axes = _axes("norm", axis, array.ndim)
    known = {1: (1, 2, math.inf), 2: ("fro", 1, math.inf)}.get(len(axes), ())
    if ord is not None and ord not in known:
        raise ValueError(f"norm: over {len(axes)} axes ord must be one of {(None, *known)}.")
    shape = tuple(
        1 if one in axes else n for one, n in enumerate(array.shape) if keepdims or one not in axes
    )
    order = 2.0 if ord is None or isinstance(ord, str) else float(ord)
    if len(axes) == 2 and order != 2:
        summed, other = axes if order == 1 else axes[::-1]
        array, axis, order = (
            norm(array, 1, summed, True, backend=backend),
            (summed, other),
            math.inf,
        )
    source = _vectors("norm", array, axis)

    def launch(device: _native.Device, x: Any, result: Any) -> None:
        if isinstance(result, np.ndarray):
            result = result.reshape(x.shape[:-1])
        elif keepdims:
            strides = [s for one, s in enumerate(result.placement[0]) if one not in axes]
            result = result.rearranged(x.shape[:-1], strides, result.placement[1])
        _native.norm(device, x, order, result)

    specs = [(shape, REAL_OF[array.dtype])]
    return _number(compute("norm", [source], specs, out, backend, None, launch)[0], out)


def axpy(
    alpha: complex | Array,
    x: ArrayLike | Array,
    y: ArrayLike | Array,
    *,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return ``alpha * x + y`` in one pass. With ``out=y`` it updates ``y`` in place.

    ``alpha`` may also be a `tercet.Array`, such as a result of `vdot`, and stays on its device.
    """
    if isinstance(alpha, Array) or not {type(x), type(y)}.isdisjoint({int, float, complex}):
        return _axpy(alpha, x, y, out=out, backend=backend)
    given = [as_operand(x, "x"), as_operand(y, "y")]
    dtype, (weight,) = _weighted("axpy", given, [alpha])
    if out is not y or np.broadcast_shapes(given[0].shape, given[1].shape) != given[1].shape:
        factor = complex(*weight) if weight[1] else weight[0]
        return _axpy(factor, given[0].astype(dtype, copy=False), given[1], out=out, backend=backend)
    source = given[0].astype(dtype, copy=False)
    call = Call("axpy", [source], [(given[1].shape, dtype)], out, backend, None)
    _preload(call, given[1])
    _native.axpy(call.device, weight, data_of(source), call.targets[0])
    return call.finish()[0]


_axpy = elementwise(lambda alpha, x, y: alpha * x + y)


def _weighted(
    kernel: str, arrays: Sequence[AnyArray], weights: Sequence[Any]
) -> tuple[DType, list[tuple[float, float]]]:
    """Return the type of a call on arrays and numbers, and the parts of the numbers."""
    dtype, parts = np.result_type(*(array.dtype for array in arrays)), []
    for weight in weights:
        if isinstance(weight, Array | str) or not (
            isinstance(weight, numbers.Number) or np.shape(weight) == ()
        ):
            raise TypeError(f"{kernel}: a factor must be one number on the host, not {weight!r}.")
        value, limits = complex(weight), np.finfo(dtype)
        if np.iscomplexobj(weight):
            dtype = COMPLEX_OF[REAL_OF[dtype]]
        if (
            dtype.char in "fF"
            and value
            and not float(limits.tiny) <= abs(value) <= float(limits.max)
            and np.isfinite(value)
        ):
            raise ValueError(f"{kernel}: {weight} is outside the range of {dtype}.")
        parts.append((value.real, value.imag))
    return dtype, parts


def _preload(call: Call, values: AnyArray) -> None:
    """Copy to the target of a call what it is to add to, unless that is the target."""
    source, target = data_of(values), call.targets[0]
    if source is not target:
        _native.copy(call.device, source, target)


def _workload(
    dtype: DType, sizes: Sequence[int], batch: Sequence[int]
) -> Callable[[], _native.Workload]:
    return lambda: _native.matmul_workload(dtype.name, sizes, math.prod(batch))


def _number(result: AnyArray, out: object) -> Any:
    """Return a result without axes as NumPy does."""
    return (
        result[()] if out is None and isinstance(result, np.ndarray) and not result.ndim else result
    )


def _axes(kernel: str, axis: Axes, ndim: int) -> list[int]:
    given = range(ndim) if axis is None else _layout.as_shape(axis)
    axes = [_layout.axis(one, ndim) for one in given]
    if len(set(axes)) < len(axes):
        raise ValueError(f"{kernel}: an axis is repeated in {axis}.")
    return axes


def _vectors(kernel: str, array: AnyArray, axis: Axes) -> AnyArray:
    """Return the array with these axes as one, and last."""
    if axis is None:
        return array if array.ndim == 1 else array.reshape(array.size)
    axes = _axes(kernel, axis, array.ndim)
    moved = _array.permuted(array, [*(one for one in range(array.ndim) if one not in axes), *axes])
    kept = moved.shape[: array.ndim - len(axes)]
    return moved if len(axes) == 1 else moved.reshape((*kept, math.prod(moved.shape[len(kept) :])))
