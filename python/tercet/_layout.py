"""NumPy's basic indexing and reshaping, as arithmetic on shapes and strides."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

Shape = tuple[int, ...]


def as_shape(shape: int | Sequence[int]) -> Shape:
    given: Any = shape
    return tuple(map(operator.index, given if np.ndim(given) else [given]))


def axis(given: int, ndim: int) -> int:
    """Return an axis counted from the first."""
    if not -ndim <= operator.index(given) < ndim:
        raise np.exceptions.AxisError(given, ndim)
    return operator.index(given) % ndim


def basic_key(key: object, ndim: int) -> tuple[int | slice | None, ...]:
    """Return an index as one integer or slice for each axis, and None for each new one."""
    items = [_basic(item) for item in (key if isinstance(key, tuple) else [key])]
    ellipses = items.count(...)
    missing = ndim - (len(items) - items.count(None) - ellipses)
    if ellipses > 1 or missing < 0:
        raise IndexError(f"too many indices for an array with {ndim} axes.")
    place = items.index(...) if ellipses else len(items)
    return (*items[:place], *[slice(None)] * missing, *items[place + 1 :])


def _basic(item: Any) -> Any:
    if item is None or item is ... or isinstance(item, slice):
        return item
    if isinstance(item, bool) or not hasattr(item, "__index__") or np.ndim(item) > 0:
        kind = type(item).__name__
        raise TypeError(f"a tercet.Array takes integers, slices, ... and None, not {kind}.")
    return operator.index(item)


def select(
    shape: Shape, strides: Sequence[int], offset: int, key: Sequence[int | slice | None]
) -> tuple[list[int], list[int], int]:
    """Return the shape, the strides and the offset that a `basic_key` selects."""
    axes, chosen = iter(zip(shape, strides, strict=True)), []
    for item in key:
        if item is None:
            chosen.append((1, 0))
            continue
        extent, stride = next(axes)
        if isinstance(item, slice):
            indices = range(extent)[item]
            offset += indices.start * stride if indices else 0
            chosen.append((len(indices), stride * indices.step if len(indices) > 1 else stride))
        elif -extent <= item < extent:
            offset += item % extent * stride
        else:
            raise IndexError(f"index {item} is out of bounds for an axis of size {extent}.")
    return [extent for extent, _ in chosen], [stride for _, stride in chosen], offset


def complete(shape: Shape, size: int) -> Shape:
    """Return a shape of this size, with any -1 filled in."""
    known = math.prod(extent for extent in shape if extent != -1)
    full = shape
    if shape.count(-1) == 1 and known > 0:
        full = tuple(size // known if extent == -1 else extent for extent in shape)
    if math.prod(full) != size or min(full, default=0) < 0:
        raise ValueError(f"reshape: {size} elements do not fill the shape {shape}.")
    return full


def row_major_strides(shape: Shape) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
