"""Reductions over some axes, by default all, and their running forms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from tercet import _native
from tercet._arrays.types import Operand

__all__ = [
    "all", "any", "argmax", "argmin", "count_nonzero", "cumulative_prod", "cumulative_sum",
    "diff", "max", "mean", "min", "prod", "std", "sum", "var",
]  # fmt: skip

Axes = int | Sequence[int] | None
Type = DTypeLike | None
Name = str | None


def sum(
    x: Operand,
    /,
    *,
    axis: Axes = None,
    dtype: Type = None,
    keepdims: bool = False,
    backend: Name = None,
) -> Any:
    """Return the sum. Integers and truth values are summed in 64 bits."""
    return _native.reduce("sum", x, axis, keepdims, backend, dtype=dtype)


def prod(
    x: Operand,
    /,
    *,
    axis: Axes = None,
    dtype: Type = None,
    keepdims: bool = False,
    backend: Name = None,
) -> Any:
    """Return the product, with no overflow or underflow on the way."""
    return _native.reduce("prod", x, axis, keepdims, backend, dtype=dtype)


def mean(x: Operand, /, *, axis: Axes = None, keepdims: bool = False, backend: Name = None) -> Any:
    """Return the mean, or NaN for no elements."""
    return _native.reduce("mean", x, axis, keepdims, backend)


def var(
    x: Operand,
    /,
    *,
    axis: Axes = None,
    correction: float = 0.0,
    keepdims: bool = False,
    backend: Name = None,
) -> Any:
    """Return the sum of squared distances from the mean, over the count less ``correction``."""
    return _native.reduce("var", x, axis, keepdims, backend, correction=correction)


def std(
    x: Operand,
    /,
    *,
    axis: Axes = None,
    correction: float = 0.0,
    keepdims: bool = False,
    backend: Name = None,
) -> Any:
    """Return the standard deviation, which is the root of `var`."""
    return _native.reduce("std", x, axis, keepdims, backend, correction=correction)


def min(x: Operand, /, *, axis: Axes = None, keepdims: bool = False, backend: Name = None) -> Any:
    """Return the least element, or NaN if one is."""
    return _native.reduce("min", x, axis, keepdims, backend)


def max(x: Operand, /, *, axis: Axes = None, keepdims: bool = False, backend: Name = None) -> Any:
    """Return the greatest element, or NaN if one is."""
    return _native.reduce("max", x, axis, keepdims, backend)


def argmin(
    x: Operand, /, *, axis: int | None = None, keepdims: bool = False, backend: Name = None
) -> Any:
    """Return the index of the first NaN, or else of the first least element."""
    return _native.reduce("argmin", x, axis, keepdims, backend)


def argmax(
    x: Operand, /, *, axis: int | None = None, keepdims: bool = False, backend: Name = None
) -> Any:
    """Return the index of the first NaN, or else of the first greatest element."""
    return _native.reduce("argmax", x, axis, keepdims, backend)


def any(x: Operand, /, *, axis: Axes = None, keepdims: bool = False, backend: Name = None) -> Any:
    """Return whether some element is true, or not zero."""
    return _native.reduce("any", x, axis, keepdims, backend)


def all(x: Operand, /, *, axis: Axes = None, keepdims: bool = False, backend: Name = None) -> Any:
    """Return whether every element is true, or not zero."""
    return _native.reduce("all", x, axis, keepdims, backend)


def count_nonzero(
    x: Operand, /, *, axis: Axes = None, keepdims: bool = False, backend: Name = None
) -> Any:
    """Return how many elements are true, or not zero."""
    return _native.reduce("count_nonzero", x, axis, keepdims, backend)


def cumulative_sum(
    x: Operand,
    /,
    *,
    axis: int | None = None,
    dtype: Type = None,
    include_initial: bool = False,
    backend: Name = None,
) -> Any:
    """Return the running sums along an axis, after a 0 with ``include_initial``."""
    return _native.accumulate(False, x, axis, dtype, include_initial, backend)


def cumulative_prod(
    x: Operand,
    /,
    *,
    axis: int | None = None,
    dtype: Type = None,
    include_initial: bool = False,
    backend: Name = None,
) -> Any:
    """Return the running products along an axis, after a 1 with ``include_initial``."""
    return _native.accumulate(True, x, axis, dtype, include_initial, backend)


def diff(
    x: Operand,
    /,
    *,
    axis: int = -1,
    n: int = 1,
    prepend: Operand | None = None,
    append: Operand | None = None,
    backend: Name = None,
) -> Any:
    """Return the differences of neighbours, taken ``n`` times, after extending either end."""
    return _native.diff(x, axis, n, prepend, append, backend)
