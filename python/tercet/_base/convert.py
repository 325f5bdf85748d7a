"""Brings arguments to the four types that kernels compute in."""

from __future__ import annotations

from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tercet import _native

DType = np.dtype[Any]

REAL_OF: dict[DType, DType] = {
    np.dtype(np.float32): np.dtype(np.float32),
    np.dtype(np.float64): np.dtype(np.float64),
    np.dtype(np.complex64): np.dtype(np.float32),
    np.dtype(np.complex128): np.dtype(np.float64),
}
COMPLEX_OF = {real: dtype for dtype, real in REAL_OF.items() if dtype.kind == "c"}

#: ``dtype.name`` takes microseconds, which a small call would notice.
NAMES = {dtype: dtype.name for dtype in REAL_OF}


def count_or_none(value: int | None, name: str) -> int | None:
    """Return a positive whole number, which may be written as ``1e6``."""
    if value is not None and not (value >= 1 and value % 1 == 0):
        raise ValueError(f"{name} must be a positive whole number, not {value}.")
    return None if value is None else min(int(value), 2**31)


def as_plain(value: ArrayLike, name: str) -> NDArray[Any]:
    """Return a NumPy array that the extension can read in place. It is copied only if need be."""
    if hasattr(value, "mask") and np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries. Fill them first.")
    has_only_dlpack = hasattr(value, "__dlpack__") and not hasattr(value, "__array__")
    array = np.from_dlpack(cast(Any, value)) if has_only_dlpack else np.asarray(value)
    kind, size = array.dtype.kind, array.dtype.itemsize
    if kind not in "biufc":
        raise TypeError(
            f"{name} must be an array of numbers, but is {type(value).__name__} of {array.dtype}."
        )
    if size > (16 if kind == "c" else 8):
        raise TypeError(f"{name} is {array.dtype}, and would lose digits. Convert it with astype.")
    is_aligned = array.flags.aligned and not any(stride % size for stride in array.strides)
    return array.astype(f"{kind}{max(size, 4) if kind == 'f' else size}", copy=not is_aligned)


def as_numbers(value: ArrayLike, name: str) -> NDArray[Any]:
    """Return a NumPy array of one of the four types, with no copy if it already is one.

    Integers become float64 and float16 becomes float32. Nothing is narrowed.
    """
    if type(value) is np.ndarray and value.dtype in REAL_OF:
        return value
    numbers: NDArray[Any] = _native.floating(as_plain(value, name), name)
    return numbers


def as_reals(value: ArrayLike, name: str) -> NDArray[Any]:
    """Return `as_numbers`, unless the numbers are complex."""
    array = as_numbers(value, name)
    if array.dtype.kind == "c":
        raise TypeError(f"{name} must be real, but is {array.dtype}.")
    return array


def as_integers(value: ArrayLike, name: str) -> NDArray[Any]:
    """Return an array of integers that int64 can hold."""
    array = np.asarray(value)
    if array.size == 0:
        return array.astype(np.int64)
    if array.dtype.kind not in "iu":
        raise TypeError(f"{name} must be integers, not {array.dtype}.")
    if array.dtype.kind == "u" and array.max() >= 2**63:
        raise ValueError(f"{name} must be below 2⁶³, not {array.max()}.")
    return array


def supported(dtype: DTypeLike | None) -> DType:
    """Return the type that a ``dtype=`` argument names, by default float64."""
    named: DType = np.dtype(np.float64 if dtype is None else dtype)
    if named not in REAL_OF:
        raise TypeError(f"dtype must be float32, float64, complex64 or complex128, not {named}.")
    return named


def precision(dtype: DTypeLike | None) -> DType:
    """Return the real type that a ``dtype=`` argument asks to compute in."""
    return REAL_OF[supported(dtype)]
