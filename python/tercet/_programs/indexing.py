"""Arrays under a traced index: captured ones, which all members share, and a member's own."""

from __future__ import annotations

import math
from types import CodeType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tercet import _native
from tercet._programs import paths, tracing
from tercet._programs.tracing import Traced

#: A larger captured array counts as unchanged during a trace, unless an element is assigned.
_COMPARED_AT_EACH_LOOKUP = 1 << 17

_REMEMBERED = 4096

#: The instructions that make an array which is then filled with traced values.
_written: set[tuple[CodeType, int]] = set()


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


def _position(index: Traced, length: int) -> _native.Value:
    """Return an index as one from the start. Out of range, it raises if the user handles that."""
    if paths.may_be_caught("IndexError", "LookupError") and (index < -length) | (index >= length):
        raise IndexError(f"the index is out of range for an axis of length {length}.")
    return _native.position(index.value, length)


def _first_traced(array: NDArray[Any], key: Any) -> tuple[_native.Value, list[tuple[Any, ...]]]:
    """Return the position of the first traced index, and the key for each of its values."""
    items = _spelled_out(key, array.ndim)
    axis = next(axis for axis, item in enumerate(items) if isinstance(item, Traced))
    keys = [(*items[:axis], place, *items[axis + 1 :]) for place in range(array.shape[axis])]
    return _position(items[axis], len(keys)), keys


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

    #: The assignments to all such arrays so far. Views of one array do not know of each other.
    _assignments = 0
    #: The last copy for the extension, and what tells whether it still holds.
    _kept: tuple[_native.SharedArray, object] | None = None
    #: The instruction of the traced function that has made it, or the array that it comes from.
    _site: tuple[CodeType, int] | None = None

    def __array_finalize__(self, source: Any) -> None:
        self._site = getattr(source, "_site", None)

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
                first += Traced(_position(item, extent)) * stride
            else:
                offsets = np.add.outer(offsets, np.array(range(extent)[item], int) * stride)
        table = self._table()
        elements = np.empty(np.shape(offsets), object)
        for place, offset in np.ndenumerate(offsets):
            elements[place] = self._element(table, first + int(offset))
        return tracing.as_vector(elements)

    def __setitem__(self, key: Any, value: Any) -> None:
        if tracing.has_traced_index(key) or tracing.is_traced(value):
            if self._site and self._site not in _written:
                if len(_written) >= _REMEMBERED:
                    _written.clear()
                _written.add(self._site)
                paths.recording().is_outdated = True
                raise TypeError("the function is traced again, with an array of its own.")
            raise TypeError(
                "an array that is captured is shared by all members, so it cannot take a traced "
                "value or index. Make one inside the function, with np.zeros(n), np.array(other) "
                "or np.stack([...])."
            )
        Shared._assignments += 1
        super().__setitem__(key, value)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        self._kept = None
        if return_scalar or array.dtype == object:
            return array[()] if return_scalar else tracing.as_vector(array)
        return array if isinstance(array, Shared) else array.view(Shared)

    def _table(self) -> _native.SharedArray:
        is_compared = self._site or self.size <= _COMPARED_AT_EACH_LOOKUP
        mark = self.tobytes() if is_compared else Shared._assignments
        if self._kept is None or self._kept[1] != mark:
            plain = self.view(np.ndarray).ravel()
            if plain.dtype.kind in "iu" and ((plain > 2**53) | (plain < -(2**53))).any():
                raise ValueError("an indexed array holds an integer that float64 would round.")
            numbers = plain.astype(complex if plain.dtype.kind == "c" else float)
            self._kept = _native.SharedArray(numbers.view(float)), mark
        return self._kept[0]

    def _element(self, table: _native.SharedArray, position: Any) -> Any:
        if self.dtype.kind == "c":
            re, im = (Traced(table.at((2 * position + part).value)) for part in (0, 1))
            return tracing.apply("from_parts", re, im)
        value = Traced(table.at(position.value, is_whole=self.dtype.kind in "iu"))
        return value != 0 if self.dtype.kind == "b" else value


def indexable(array: Any) -> Any:
    """Return a plain array as one that a traced integer may index."""
    if type(array) is not np.ndarray or not array.ndim:
        return array
    if array.dtype == object:
        return tracing.as_vector(array)
    return array.view(Shared) if array.dtype.kind in "biufc" else array


class Own(tracing.Vector):
    """A member's own array, which converts what it is given as one of NumPy's type would."""

    __slots__ = ("kind",)
    kind: str | None

    def __array_finalize__(self, source: Any) -> None:
        self.kind = getattr(source, "kind", None)

    def __setitem__(self, key: Any, value: Any) -> None:
        converted = tracing.objects(value).copy()
        for place, number in np.ndenumerate(converted):
            converted[place] = self._converted(number)
        super().__setitem__(key, tracing.as_vector(converted))

    def _converted(self, number: Any) -> Any:
        if self.kind is None:
            return number
        if self.kind != "c" and np.iscomplexobj(number):
            raise TypeError("an array of real numbers cannot take a complex one.")
        dtype = np.dtype({"b": bool, "i": int, "f": float, "c": complex}[self.kind])
        return number.astype(dtype) if isinstance(number, Traced) else dtype.type(number)


def made_at(site: tuple[CodeType, int], array: Any) -> Any:
    """Return a new array of the traced function as one that knows of traced values."""
    is_numbers = type(array) is np.ndarray and array.ndim and array.dtype.kind in "bifc"
    if not (is_numbers and array.flags.owndata):
        return indexable(array)
    if site not in _written:
        shared = array.view(Shared)
        shared._site = site
        return shared
    own = tracing.objects(array).view(Own)
    own.kind = array.dtype.kind
    own[...] = array
    return own


def take(array: Any, index: Any, axis: int | None) -> Any:
    """Return ``np.take`` at a traced index."""
    whole = indexable(np.asanyarray(array))
    if axis is None:
        whole, axis = whole.reshape(-1), 0
    before = (slice(None),) * range(whole.ndim)[axis]
    if isinstance(index, Traced):
        return whole[*before, index]
    return np.stack([take(whole, one, axis) for one in index], axis=len(before))
