"""How an operator gets its form in the extension: in either precision, and after a change."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike

from tercet import _native
from tercet._arrays.array import AnyArray, Array
from tercet._base.backends import Place, place_named
from tercet._base.convert import COMPLEX_OF, REAL_OF, DType, supported
from tercet.ops._origin import Origin

SINGLE, DOUBLE = np.dtype(np.float32), np.dtype(np.float64)

#: It takes whether the precision is double, and then the parts.
Make = Callable[..., _native.Operator]


class Changing(Protocol):
    """Something that an operator follows, such as a matrix whose values can be replaced."""

    @property
    def state(self) -> object:
        """An object that a change replaces."""


class Recipe:
    """An operator's forms so far, and what it takes to make them again."""

    def __init__(
        self,
        make: Make,
        parts: Sequence[Recipe] = (),
        *,
        real: DType | None = None,
        place: Place | None = None,
        follows: Changing | None = None,
        is_resident: bool = False,
        origin: Origin | None = None,
    ) -> None:
        self.origin: Any = origin
        self._make: Make | None = make
        self._parts = parts
        self._built: dict[bool, tuple[list[object], _native.Operator]] = {}
        self.real, self.place = real, place
        self.is_resident: bool = is_resident or any(part.is_resident for part in parts)
        self.followed: dict[int, Changing] = {id(follows): follows} if follows else {}
        for part in parts:
            self._include(part)
        self.first = self.native(self.real != SINGLE)
        # Nothing is ever narrowed, so this form is the only one that can be asked for.
        if self.real is not None and self.real != SINGLE and not self.followed:
            self._make, self._parts = None, ()

    def _include(self, part: Recipe) -> None:
        def other(field: str) -> str:
            known = (one for one in self._parts if getattr(one, field) is not None)
            return next(known, part).first.expression()

        if not (self.real is None or part.real is None or self.real == part.real):
            raise TypeError(
                f"operator: {other('real')} is in {self.real}, but {part.first.expression()} is "
                f"in {part.real}. Give both the same dtype."
            )
        own, others = self.place, part.place
        if own and others and own != others and not (own.on_host and others.on_host):
            raise ValueError(
                f"operator: {other('place')} is on {own.address}, but {part.first.expression()} "
                f"is on {others.address}. Make both on one device, or from NumPy arrays."
            )
        self.real = part.real if self.real is None else self.real
        self.place = own or others
        self.followed |= part.followed

    def _current(self, double: bool) -> _native.Operator | None:
        if double not in self._built:
            return None
        states, native = self._built[double]
        for state, source in zip(states, self.followed.values(), strict=True):
            if state is not source.state:
                return None
        return native

    def native(self, double: bool) -> _native.Operator:
        """Return its present form. A long sum is a deep tree, so this does not recurse."""
        waiting = [self]
        while (found := self._current(double)) is None:
            recipe = waiting[-1]
            parts = [part._current(double) for part in recipe._parts]
            if None in parts:
                waiting.append(recipe._parts[parts.index(None)])
                continue
            assert recipe._make is not None
            states = [source.state for source in recipe.followed.values()]
            recipe._built[double] = states, recipe._make(double, *parts)
            waiting.pop()
        return found


def shape_of(shape: Any) -> tuple[int, ...]:
    """Return a number or a sequence as a shape."""
    extents = _native.as_shape(shape)
    if not all(0 <= extent < 2**63 for extent in extents):
        raise ValueError(f"operator: {extents} is not a shape.")
    if math.prod(extents) >= 2**63:
        raise ValueError(f"operator: the shape {extents} is too large to address.")
    return extents


def named_place(backend: str | None) -> Place | None:
    is_named = backend is not None and str(backend).strip().lower() != "auto"
    return place_named(backend) if is_named else None


def plain(make: Make, dtype: DTypeLike | None, backend: str | None) -> Recipe:
    """Return the recipe of an operator that holds no array of the caller's."""
    named = None if dtype is None else supported(dtype)
    is_complex = named is not None and named.kind == "c"
    return Recipe(
        (lambda double: make(double).on_complex()) if is_complex else make,
        real=None if named is None else REAL_OF[named],
        place=named_place(backend),
    )


def in_precision(array: AnyArray, double: bool) -> AnyArray:
    """Return what the extension takes, as real or complex as it is."""
    real = DOUBLE if double else SINGLE
    return array.astype(COMPLEX_OF[real] if array.dtype.kind == "c" else real, copy=False)


def typed(array: AnyArray, dtype: DTypeLike | None = None) -> AnyArray:
    """Return a snapshot in the type that an operator is to have."""
    named = array.dtype if dtype is None else supported(dtype)
    if array.dtype.kind == "c" and named.kind != "c":
        raise TypeError(f"operator: {array.dtype} to {named} would drop the imaginary part.")
    return array.astype(named, copy=False)


def home_of(*arrays: AnyArray | None) -> Place | None:
    return next((place_named(array.device) for array in arrays if isinstance(array, Array)), None)


def holder(place: Place | None) -> _native.Device:
    """Return a device that can read arrays in this place."""
    return _native.Device(place.address if place else "cpu")


def holding(
    array: AnyArray,
    make: Callable[[_native.Device, AnyArray], _native.Operator],
    dtype: DTypeLike | None,
    backend: str | None,
) -> Recipe:
    """Return the recipe of an operator that is made from one array."""
    kept, home, named = typed(array, dtype), home_of(array), named_place(backend)
    if home and named and home != named and not (home.on_host and named.on_host):
        raise ValueError(f"operator: its array is on {home.address}, not on {named.address}.")
    return Recipe(
        lambda double: make(holder(home), in_precision(kept, double)),
        real=REAL_OF[kept.dtype],
        place=named or home,
        is_resident=home is not None,
    )
