"""Functions that rearrange, join and pick. Those without ``backend=`` return views."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tercet import _native
from tercet._arrays.operands import coerce
from tercet._arrays.types import Operand
from tercet._programs import indexing, tracing

__all__ = [
    "broadcast_arrays", "broadcast_to", "concat", "expand_dims", "flip", "matrix_transpose",
    "moveaxis", "permute_dims", "repeat", "reshape", "roll", "squeeze", "stack", "take",
    "take_along_axis", "tile", "unstack",
]  # fmt: skip

Integers = int | Sequence[int]
Name = str | None


def reshape(x: Operand, /, shape: Integers, *, copy: bool | None = None) -> Any:
    """Return the elements under another shape: a view if their strides allow one, else a copy."""
    return _native.reshape(x, shape, copy)


def permute_dims(x: Operand, /, axes: Sequence[int] | None = None) -> Any:
    """Return a view with the axes in this order, or reversed."""
    return _native.permute_dims(x, axes)


def matrix_transpose(x: Operand, /) -> Any:
    """Return a view with the last two axes exchanged."""
    return _native.matrix_transpose(x)


def moveaxis(x: Operand, source: Integers, destination: Integers, /) -> Any:
    """Return a view with some axes moved to other places, and the rest in their order."""
    return _native.moveaxis(x, source, destination)


def expand_dims(x: Operand, /, axis: Integers = 0) -> Any:
    """Return a view with a new axis of extent 1."""
    return _native.expand_dims(x, axis)


def squeeze(x: Operand, /, axis: Integers | None = None) -> Any:
    """Return a view without these axes of extent 1, or without all such."""
    return _native.squeeze(x, axis)


def flip(x: Operand, /, *, axis: Integers | None = None) -> Any:
    """Return a view that is reversed along some axes, by default all."""
    return _native.flip(x, axis)


def broadcast_to(x: Operand, /, shape: Integers) -> Any:
    """Return a read-only view that repeats the elements to fill a shape."""
    return _native.broadcast_to(x, shape)


def broadcast_arrays(*arrays: Operand) -> list[Any]:
    """Return read-only views of the shape that the arrays broadcast to."""
    given = [coerce(array, "an operand") for array in arrays]
    shape = _native.broadcast_shapes("broadcast_arrays", [array.shape for array in given])
    return [broadcast_to(array, shape) for array in given]


def unstack(x: Operand, /, *, axis: int = 0) -> tuple[Any, ...]:
    """Return a view of each slice along an axis."""
    return tuple(moveaxis(x, axis, 0))


def concat(arrays: Sequence[Operand], *, axis: int | None = 0, backend: Name = None) -> Any:
    """Join arrays along an axis, or flattened for None."""
    return _native.concat(arrays, axis, backend)


def stack(arrays: Sequence[Operand], *, axis: int = 0, backend: Name = None) -> Any:
    """Join arrays of one shape along a new axis."""
    return _native.stack(arrays, axis, backend)


def roll(
    x: Operand, /, shift: Integers, *, axis: Integers | None = None, backend: Name = None
) -> Any:
    """Return the elements moved along an axis, or flattened. Those at one end go to the other."""
    return _native.roll(x, shift, axis, backend)


def tile(x: Operand, repetitions: Integers, /, *, backend: Name = None) -> Any:
    """Return the whole array repeated this often along each of the last axes."""
    return _native.tile(x, repetitions, backend)


def repeat(
    x: Operand, repeats: Operand, /, *, axis: int | None = None, backend: Name = None
) -> Any:
    """Return each element repeated along an axis, or flattened, by one count or by its own."""
    return _native.repeat(x, repeats, axis, backend)


def take(x: Operand, indices: Operand, /, *, axis: int | None = None, backend: Name = None) -> Any:
    """Return the slices at ``indices`` along an axis, or the elements of the flattened array.

    Inside a traced function, ``indices`` may be traced.
    """
    if tracing.is_traced(indices):
        return indexing.take(x, indices, axis)
    return _native.take(x, indices, axis, backend)


def take_along_axis(
    x: Operand, indices: Operand, /, *, axis: int = -1, backend: Name = None
) -> Any:
    """Return, for each line along an axis, the elements at that line's own indices."""
    return _native.take_along_axis(x, indices, axis, backend)
