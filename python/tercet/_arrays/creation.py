"""Functions that make resident arrays. ``device=`` is the standard's name for ``backend=``."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from tercet import _native
from tercet._arrays.operands import coerce
from tercet._arrays.types import Operand

if TYPE_CHECKING:
    from tercet._arrays.array import Array

__all__ = [
    "arange", "asarray", "astype", "empty", "empty_like", "eye", "full", "full_like", "linspace",
    "meshgrid", "ones", "ones_like", "tril", "triu", "zeros", "zeros_like",
]  # fmt: skip

Shape = int | Sequence[int]
Type = DTypeLike | None
Name = str | None


def _either(device: Name, backend: Name) -> Name:
    if device is not None and backend is not None:
        raise TypeError("device= and backend= mean the same. Pass one of them.")
    return backend if device is None else device


def asarray(
    x: Operand,
    *,
    dtype: Type = None,
    device: Name = None,
    copy: bool | None = None,
    backend: Name = None,
) -> Array:
    """Return ``x`` as an `Array` on a backend's device, in the type that NumPy gives it.

    A NumPy array or a list is copied. An `Array`, or another library's array on a GPU, stays on
    its own backend unless another is named, and is not copied if nothing changes. ``copy=True``
    always copies, and ``copy=False`` shares the memory or raises.
    """
    if isinstance(x, list | tuple) and dtype is not None and np.dtype(dtype) == np.uint64:
        # Left to itself, NumPy rounds a list that has integers on both sides of 2⁶³ to float64.
        items = np.array(x, object)
        x = items.astype(dtype) if all(type(item) is int for item in items.flat) else x
    return _native.asarray(x, dtype, copy, _either(device, backend))


def astype(x: Operand, dtype: DTypeLike, /, *, copy: bool = True, device: Name = None) -> Any:
    """Return ``x`` rounded to another type. Integers wrap round, and reals lose their fraction.

    Complex to real is refused, and so is a real that no integer of the type is near.
    """
    own = coerce(x, "x")
    converted = own if not copy and own.dtype == dtype else _native.astype(own, dtype)
    return converted if device is None else asarray(converted, device=device)


def full(
    shape: Shape,
    fill_value: complex,
    *,
    dtype: Type = None,
    device: Name = None,
    backend: Name = None,
) -> Array:
    """Return an array of one value, by default in that value's type."""
    dtype = getattr(fill_value, "dtype", None) if dtype is None else dtype
    return _native.full("full", shape, fill_value, dtype, _either(device, backend))


def zeros(shape: Shape, *, dtype: Type = None, device: Name = None, backend: Name = None) -> Array:
    """Return an array of zeros, by default of float64."""
    return _native.full("zeros", shape, 0.0, dtype, _either(device, backend))


def ones(shape: Shape, *, dtype: Type = None, device: Name = None, backend: Name = None) -> Array:
    """Return an array of ones, by default of float64."""
    return _native.full("ones", shape, 1.0, dtype, _either(device, backend))


def empty(shape: Shape, *, dtype: Type = None, device: Name = None, backend: Name = None) -> Array:
    """Return an array to be filled. It holds zeros, so that it shows nothing of an earlier one."""
    return _native.full("empty", shape, 0.0, dtype, _either(device, backend))


def full_like(
    x: Operand,
    /,
    fill_value: complex,
    *,
    dtype: Type = None,
    device: Name = None,
    backend: Name = None,
) -> Array:
    """Return an array of one value with the shape of ``x``, and by default its type and device."""
    model = coerce(x, "x")
    place = _either(device, backend) or (
        model.device if isinstance(model, _native.Resident) else None
    )
    return full(
        model.shape, fill_value, dtype=model.dtype if dtype is None else dtype, device=place
    )


def zeros_like(
    x: Operand, /, *, dtype: Type = None, device: Name = None, backend: Name = None
) -> Array:
    """Return zeros with the shape of ``x``, and by default its type and device."""
    return full_like(x, 0, dtype=dtype, device=device, backend=backend)


def ones_like(
    x: Operand, /, *, dtype: Type = None, device: Name = None, backend: Name = None
) -> Array:
    """Return ones with the shape of ``x``, and by default its type and device."""
    return full_like(x, 1, dtype=dtype, device=device, backend=backend)


empty_like = zeros_like


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: Type = None,
    device: Name = None,
    backend: Name = None,
) -> Array:
    """Return the numbers from ``start``, ``step`` apart, that lie before ``stop``.

    >>> arange(3).tolist(), arange(1, 2, 0.5).tolist()
    ([0, 1, 2], [1.0, 1.5])
    """
    start, stop = (0, start) if stop is None else (start, stop)
    return _native.arange(start, stop, step, dtype, _either(device, backend))


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int = 50,
    *,
    dtype: Type = None,
    device: Name = None,
    endpoint: bool = True,
    backend: Name = None,
) -> Array:
    """Return ``num`` evenly spaced numbers, which end on ``stop``, or one step before it."""
    return _native.linspace(start, stop, num, endpoint, dtype, _either(device, backend))


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: Type = None,
    device: Name = None,
    backend: Name = None,
) -> Array:
    """Return a matrix with ones on the diagonal that lies ``k`` columns right of the main one."""
    return _native.eye(
        n_rows, n_rows if n_cols is None else n_cols, k, dtype, _either(device, backend)
    )


def meshgrid(*arrays: Operand, indexing: str = "xy") -> list[Any]:
    """Return a coordinate array for each vector. With ``"xy"`` the first two axes are exchanged."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f'meshgrid: indexing must be "xy" or "ij", not {indexing!r}.')
    vectors = [coerce(array, "an operand") for array in arrays]
    if any(isinstance(vector, _native.Resident) for vector in vectors):
        device = _native.Device(None, "meshgrid", vectors).address
        vectors = [asarray(vector, device=device) for vector in vectors]
    axes = [*range(len(vectors))]
    axes[:2] = axes[:2] if indexing == "ij" else axes[1::-1]
    shape = [math.prod(vectors[axis].shape) for axis in axes]
    lines = (
        vector.reshape([-1 if other == axis else 1 for other in range(len(axes))])
        for axis, vector in zip(axes, vectors, strict=True)
    )
    return [_native.broadcast_to(line, shape).copy() for line in lines]


def tril(x: Operand, /, *, k: int = 0, backend: Name = None) -> Any:
    """Return the matrices with zeros above the diagonal that lies ``k`` columns to the right."""
    return _native.triangle(x, k, False, backend)


def triu(x: Operand, /, *, k: int = 0, backend: Name = None) -> Any:
    """Return the matrices with zeros below the diagonal that lies ``k`` columns to the right."""
    return _native.triangle(x, k, True, backend)
