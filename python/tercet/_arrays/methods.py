"""The methods that `tercet.Array` shares with NumPy's arrays, with NumPy's arguments."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tercet import _native
from tercet._arrays.functions import apply
from tercet._arrays.operators import Operators
from tercet._arrays.types import Operand

Axes = int | Sequence[int] | None
Method = Callable[..., Any]


def _reduction(name: str, meaning: str) -> Method:
    def method(
        self: Any,
        axis: Axes = None,
        *,
        keepdims: bool = False,
        dtype: DTypeLike | None = None,
        ddof: float = 0,
        out: None = None,
    ) -> Any:
        if out is not None:
            raise TypeError(f"{name}: out= is not taken. Assign the result.")
        if ddof and name not in ("std", "var"):
            raise TypeError(f"{name}: ddof= is for std and var.")
        if dtype is not None and name not in ("sum", "prod", "mean", "std", "var"):
            raise TypeError(f"{name}: dtype= is not taken. Use astype.")
        return _native.reduce(name, self, axis, keepdims, None, dtype=dtype, correction=ddof)

    method.__name__, method.__doc__ = name, f"Return {meaning} over some axes, by default all."
    return method


def _running(is_product: bool, meaning: str) -> Method:
    def method(self: Any, axis: int | None = None, dtype: DTypeLike | None = None) -> Any:
        return _native.accumulate(
            is_product, self.ravel() if axis is None else self, axis, dtype, False, None
        )

    method.__doc__ = (
        f"Return the running {meaning} along an axis, by default of the flattened array."
    )
    return method


class Methods(Operators):
    __slots__ = ()

    sum = _reduction("sum", "the sum")
    prod = _reduction("prod", "the product")
    mean = _reduction("mean", "the mean")
    std = _reduction("std", "the standard deviation")
    var = _reduction("var", "the variance")
    min = _reduction("min", "the least element, or NaN if one is,")
    max = _reduction("max", "the greatest element, or NaN if one is,")
    argmin = _reduction("argmin", "the index of the first least element")
    argmax = _reduction("argmax", "the index of the first greatest element")
    any = _reduction("any", "whether some element is true")
    all = _reduction("all", "whether every element is true")
    cumsum = _running(False, "sums")
    cumprod = _running(True, "products")

    def conj(self) -> Any:
        """Return the complex conjugate."""
        return apply("conjugate", self)

    conjugate = conj

    def round(self, decimals: int = 0) -> Any:
        """Return each element rounded to this many decimals."""
        return _native.round(self, decimals, None)

    def clip(self, min: Operand | None = None, max: Operand | None = None) -> Any:
        """Return each element, or the nearer limit if it lies outside the two."""
        return _native.clip(self, min, max, None)

    def take(self, indices: Operand, axis: int | None = None) -> Any:
        """Return the slices at ``indices``, on an axis or of the flattened array."""
        return _native.take(self, indices, axis, None)

    def repeat(self, repeats: Operand, axis: int | None = None) -> Any:
        """Return each element repeated, along an axis or in the flattened array."""
        return _native.repeat(self, repeats, axis, None)

    def nonzero(self) -> tuple[Any, ...]:
        """Return the indices of the elements that are not zero, as a vector for each axis."""
        return tuple(_native.nonzero(self, None))

    def argsort(self, axis: int = -1, kind: str | None = None) -> Any:
        """Return the indices that sort the elements along an axis. Every ``kind`` is stable."""
        return _native.sort(self, axis, False, True, None)

    def sort(self, axis: int = -1, kind: str | None = None) -> None:
        """Sort the elements along an axis, in place."""
        _native.set_item(self, ..., _native.sort(self, axis, False, False, None))

    def fill(self, value: complex) -> None:
        """Set every element."""
        _native.set_item(self, ..., value)

    def reshape(self, *shape: int | Sequence[int]) -> Any:
        """Return the elements under another shape: a view if their strides allow, else a copy."""
        return _native.reshape(self, shape[0] if len(shape) == 1 else shape, None)

    def ravel(self) -> Any:
        """Return the elements on one axis: a view if they are contiguous, else a copy."""
        return _native.reshape(self, -1, not self._is_contiguous)

    def flatten(self) -> Any:
        """Return a copy on one axis."""
        return _native.reshape(self, -1, True)

    def squeeze(self, axis: Axes = None) -> Any:
        """Return a view without these axes of extent 1, or without all such."""
        return _native.squeeze(self, axis)

    def transpose(self, *axes: Any) -> Any:
        """Return a view with the axes in this order, or reversed."""
        return _native.permute_dims(self, axes[0] if len(axes) == 1 else axes or None)

    def swapaxes(self, axis1: int, axis2: int) -> Any:
        """Return a view with two axes exchanged."""
        pair = {_native.counted_axis(axis, self.ndim) for axis in (axis1, axis2)}
        return _native.moveaxis(self, sorted(pair), sorted(pair, reverse=True))

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
        """Return a read-only view of a diagonal, on a new last axis."""
        return _native.diagonal(self, offset, axis1, axis2)

    def trace(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
        """Return the sum along a diagonal."""
        return self.diagonal(offset, axis1, axis2).sum(-1)

    def dot(self: Any, other: Any) -> Any:
        """Return what ``numpy.dot`` does."""
        return np.dot(self, other)

    def __contains__(self, value: Any) -> bool:
        return bool(apply("equal", self, value).any())
