"""Sorting, searching, and distinct values."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

from tercet import _native
from tercet._arrays.types import Operand

__all__ = [
    "argsort", "nonzero", "searchsorted", "sort", "unique_all", "unique_counts", "unique_inverse",
    "unique_values",
]  # fmt: skip

Name = str | None


class UniqueAll(NamedTuple):
    """The result of `unique_all`."""

    values: Any
    indices: Any
    inverse_indices: Any
    counts: Any


class UniqueCounts(NamedTuple):
    """The result of `unique_counts`."""

    values: Any
    counts: Any


class UniqueInverse(NamedTuple):
    """The result of `unique_inverse`."""

    values: Any
    inverse_indices: Any


def sort(
    x: Operand,
    /,
    *,
    axis: int = -1,
    descending: bool = False,
    stable: bool = True,
    backend: Name = None,
) -> Any:
    """Return the elements in order along an axis. It is always stable, and NaN is the greatest."""
    return _native.sort(x, axis, descending, False, backend)


def argsort(
    x: Operand,
    /,
    *,
    axis: int = -1,
    descending: bool = False,
    stable: bool = True,
    backend: Name = None,
) -> Any:
    """Return the indices that `sort` puts the elements in."""
    return _native.sort(x, axis, descending, True, backend)


def searchsorted(
    x1: Operand,
    x2: Operand,
    /,
    *,
    side: Literal["left", "right"] = "left",
    sorter: Operand | None = None,
    backend: Name = None,
) -> Any:
    """Return where each of ``x2`` belongs in the ascending ``x1``: before its equals, or after."""
    return _native.searchsorted(x1, x2, side, sorter, backend)


def nonzero(x: Operand, /, *, backend: Name = None) -> tuple[Any, ...]:
    """Return the indices of the elements that are true, or not zero, as a vector for each axis."""
    return tuple(_native.nonzero(x, backend))


def unique_values(x: Operand, /, *, backend: Name = None) -> Any:
    """Return the distinct values, in ascending order. Each NaN is distinct."""
    return _native.unique_values(x, backend)


def unique_all(x: Operand, /, *, backend: Name = None) -> UniqueAll:
    """Return the distinct values, where each first stands, each element's place, and the counts."""
    return UniqueAll(*_native.unique_all(x, backend))


def unique_counts(x: Operand, /, *, backend: Name = None) -> UniqueCounts:
    """Return the distinct values, and how often each occurs."""
    found = unique_all(x, backend=backend)
    return UniqueCounts(found.values, found.counts)


def unique_inverse(x: Operand, /, *, backend: Name = None) -> UniqueInverse:
    """Return the distinct values, and the place of each element's value among them."""
    found = unique_all(x, backend=backend)
    return UniqueInverse(found.values, found.inverse_indices)
