"""Arrays under a traced index: captured ones, which all members share, and a member's own."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tercet import _native
from tercet._programs import tracing
from tercet._programs.tracing import Traced

#: A larger captured array is copied once for each trace, and not for each lookup.
_COPIED_EACH_TIME = 4096


def _spelled_out(key: Any, ndim: int) -> list[Any]:
    """Return an index with one item for each axis."""
    items = list(key) if isinstance(key, tuple) else [key]
    if not all(
        item is ... or isinstance(item, Traced | slice | int | np.integer) for item in items
    ):
        raise TypeError(
            "beside a traced index there may be only integers, slices and an ellipsis. For "
            "several traced indices, take one element after another."
        )
    if any(
        tracing.is_traced([own.start, own.stop, own.step]) for own in items if type(own) is slice
    ):
        raise TypeError("the ends of a slice must be known while tracing. Index each element.")
    gap = next((place for place, item in enumerate(items) if item is ...), len(items))
    del items[gap : gap + 1]
    if len(items) > ndim:
        raise IndexError(f"an array of {ndim} axes has been given {len(items)} indices.")
    return items[:gap] + [slice(None)] * (ndim - len(items)) + items[gap:]


def _first_traced(array: NDArray[Any], key: Any) -> tuple[_native.Value, list[tuple[Any, ...]]]:
    """Return the position of the first traced index, and the key for each value that it can take."""
    items = _spelled_out(key, array.ndim)
    axis = next(axis for axis, item in enumerate(items) if isinstance(item, Traced))
    keys = [(*items[:axis], place, *items[axis + 1 :]) for place in range(array.shape[axis])]
    return _native.position(items[axis].value, len(keys)), keys


def get(array: NDArray[Any], key: Any) -> Any:
    """Return ``array[key]`` of a member's own array."""
    position, keys = _first_traced(array, key)
    if not keys:
        raise IndexError("an empty array has no element.")
    options = np.stack([tracing.objects(array[own]) for own in keys], axis=-1)
    picked = np.empty(options.shape[:-1], object)
    for place in np.ndindex(picked.shape):
        picked[place] = Traced(_native.pick(list(map(tracing.native, options[place])), position))
    return tracing.as_vector(picked)


def put(array: NDArray[Any], key: Any, value: Any) -> None:
    """Do ``array[key] = value`` on a member's own array."""
    position, keys = _first_traced(array, key)
    value = value.copy() if isinstance(value, np.ndarray) else value
    for place, own in enumerate(keys):
        array[own] = tracing.apply("where", Traced(position) == place, value, array[own])


class Shared(np.ndarray[Any, Any]):
    """A view of an array of numbers, which a traced integer may index."""

    _kept: _native.SharedArray | None = None

    def __getitem__(self, key: Any) -> Any:
        if not tracing.has_traced_index(key):
            return super().__getitem__(key)
        if isinstance(key, list | np.ndarray):
            return np.stack([self[index] for index in key])
        items = _spelled_out(key, self.ndim)
        first, offsets = 0, np.zeros((), int)
        for axis, (item, extent) in enumerate(zip(items, self.shape, strict=True)):
            stride = math.prod(self.shape[axis + 1 :])
            if isinstance(item, Traced):
                first += Traced(_native.position(item.value, extent)) * stride
            else:
                offsets = np.add.outer(offsets, np.array(range(extent)[item], int) * stride)
        table = self._table()
        elements = np.empty(np.shape(offsets), object)
        for place, offset in np.ndenumerate(offsets):
            elements[place] = self._element(table, first + int(offset))
        return tracing.as_vector(elements)

    def __setitem__(self, key: Any, value: Any) -> None:
        if tracing.has_traced_index(key) or tracing.is_traced(value):
            raise TypeError(
                "an array of plain numbers is shared by all members, so it cannot take a traced "
                "value or index. Start from np.zeros_like(y), np.stack([...]) or a list."
            )
        self._kept = None
        super().__setitem__(key, value)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        self._kept = None
        if return_scalar or array.dtype == object:
            return array[()] if return_scalar else tracing.as_vector(array)
        return array if isinstance(array, Shared) else array.view(Shared)

    def _table(self) -> _native.SharedArray:
        if self._kept is None or self.size <= _COPIED_EACH_TIME:
            plain = self.view(np.ndarray).ravel()
            if plain.dtype.kind in "iu" and ((plain > 2**53) | (plain < -(2**53))).any():
                raise ValueError("an indexed array holds an integer that float64 would round.")
            numbers = plain.astype(complex if plain.dtype.kind == "c" else float)
            self._kept = _native.SharedArray(numbers.view(float))
        return self._kept

    def _element(self, table: _native.SharedArray, position: Any) -> Any:
        if self.dtype.kind == "c":
            re, im = (Traced(table.at((2 * position + part).value)) for part in (0, 1))
            return tracing.apply("from_parts", re, im)
        value = table.at(position.value)
        if self.dtype.kind == "b":
            return Traced(value) != 0
        return Traced(value if self.dtype.kind == "f" else value.whole())


def indexable(array: Any) -> Any:
    """Return a plain array as one that a traced integer may index."""
    if type(array) is not np.ndarray or not array.ndim:
        return array
    if array.dtype == object:
        return tracing.as_vector(array)
    return array.view(Shared) if array.dtype.kind in "biufc" else array


def take(array: Any, index: Any, axis: int | None) -> Any:
    """Return ``np.take`` at a traced index."""
    whole = indexable(np.asanyarray(array))
    if axis is None:
        whole, axis = whole.reshape(-1), 0
    before = (slice(None),) * range(whole.ndim)[axis]
    if isinstance(index, Traced):
        return whole[*before, index]
    return np.stack([take(whole, one, axis) for one in index], axis=len(before))
