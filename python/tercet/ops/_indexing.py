"""Operators that only move elements."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tercet import _native
from tercet._base.convert import as_integers
from tercet.ops._operator import LinearOperator
from tercet.ops._recipe import plain, shape_of


def axes_of(axes: Any, shape: tuple[int, ...]) -> list[int]:
    """Return some axes counted from the first, by default all."""
    given = range(len(shape)) if axes is None else _native.as_shape(axes)
    return [_native.counted_axis(axis, len(shape)) for axis in given]


class Reshape(LinearOperator):
    """The same elements under another shape, of which one extent may be −1."""

    def __init__(
        self,
        shape: Any,
        new_shape: Any,
        *,
        dtype: DTypeLike | None = None,
        backend: str | None = None,
    ) -> None:
        source = shape_of(shape)
        target = _native.completed_shape(_native.as_shape(new_shape), math.prod(source))
        self._define(
            plain(lambda double: _native.op_reshape(double, source, target), dtype, backend)
        )


class Identity(Reshape):
    """The identity on arrays of a shape."""

    def __init__(
        self, shape: Any, *, dtype: DTypeLike | None = None, backend: str | None = None
    ) -> None:
        super().__init__(shape, shape, dtype=dtype, backend=backend)


class Zero(LinearOperator):
    """The map from arrays of ``shape`` to zeros of ``new_shape``, which by default is the same."""

    def __init__(
        self,
        shape: Any,
        new_shape: Any = None,
        *,
        dtype: DTypeLike | None = None,
        backend: str | None = None,
    ) -> None:
        source, target = shape_of(shape), shape_of(shape if new_shape is None else new_shape)
        self._define(plain(lambda double: _native.op_zero(double, source, target), dtype, backend))


class Broadcast(LinearOperator):
    """Repeats an array to fill ``new_shape``, by NumPy's rule. The adjoint sums."""

    def __init__(
        self,
        shape: Any,
        new_shape: Any,
        *,
        dtype: DTypeLike | None = None,
        backend: str | None = None,
    ) -> None:
        source, target = shape_of(shape), shape_of(new_shape)
        self._define(
            plain(lambda double: _native.op_broadcast(double, source, target), dtype, backend)
        )


class Restriction(LinearOperator):
    """The elements at some indices, or where a mask is True.

    ``n`` is a length or a shape. They count through the flattened array, or with ``axis=`` along
    that axis. Indices may be negative, and may repeat; the adjoint then adds.

    >>> Restriction(4, [2, 2, 0]).H @ [1, 10, 100]
    array([100.,   0.,  11.,   0.])
    """

    def __init__(
        self,
        n: Any,
        indices: ArrayLike,
        *,
        axis: int | None = None,
        dtype: DTypeLike | None = None,
        backend: str | None = None,
    ) -> None:
        shape, given = shape_of(n), np.asarray(indices)
        along = None if axis is None else _native.counted_axis(axis, len(shape))
        whole = shape if along is None else (shape[along],)
        size = math.prod(whole)
        if given.dtype.kind == "b":
            if given.shape not in (whole, (size,)):
                raise ValueError(
                    f"Restriction: a mask of shape {given.shape} does not fit {whole}."
                )
            given = np.flatnonzero(given)
        given = as_integers(given, "Restriction: the indices").astype(np.int64)
        if given.ndim != 1:
            raise ValueError(
                f"Restriction: the indices need one axis, not the shape {given.shape}."
            )
        if (outside := given[(given < -size) | (given >= size)]).size:
            raise ValueError(
                f"Restriction: index {outside[0]} is out of bounds for {size} elements."
            )
        places = np.where(given < 0, given + size, given).astype(np.uintp)

        def make(double: bool) -> _native.Operator:
            flat = _native.op_restriction(double, size, places)
            return (
                flat.with_shapes(shape, places.shape) if along is None else flat.along(shape, along)
            )

        self._define(plain(make, dtype, backend))


class Slice(LinearOperator):
    """``x[key]``, for a key of slices and integers, such as ``np.s_[::2, 1:]``."""

    def __init__(
        self, shape: Any, key: Any, *, dtype: DTypeLike | None = None, backend: str | None = None
    ) -> None:
        source = shape_of(shape)
        try:
            slices, target = _native.key_ranges(source, key)
        except TypeError:
            raise TypeError(
                "Slice: it takes integers and slices. For lists and masks, use Restriction."
            ) from None
        self._define(
            plain(
                lambda double: _native.op_slice(double, source, slices).with_shapes(source, target),
                dtype,
                backend,
            )
        )


class Pad(LinearOperator):
    """Zeros around an array, with ``widths`` as in ``np.pad``."""

    def __init__(
        self,
        shape: Any,
        widths: ArrayLike,
        *,
        dtype: DTypeLike | None = None,
        backend: str | None = None,
    ) -> None:
        source, given = shape_of(shape), as_integers(widths, "Pad: the widths")
        if (
            given.shape not in ((), (1,), (2,), (1, 2), (len(source), 1), (len(source), 2))
            or (given < 0).any()
        ):
            raise ValueError(f"Pad: {widths!r} are not widths for the shape {source}.")
        pairs = np.broadcast_to(given, (len(source), 2)).tolist()
        self._define(plain(lambda double: _native.op_pad(double, source, pairs), dtype, backend))


class Roll(LinearOperator):
    """``np.roll`` by a shift for each of ``axes``, which by default are all."""

    def __init__(
        self,
        shape: Any,
        shift: ArrayLike,
        axes: Any = None,
        *,
        dtype: DTypeLike | None = None,
        backend: str | None = None,
    ) -> None:
        source, given = shape_of(shape), as_integers(shift, "Roll: the shift")
        along, shifts = axes_of(axes, source), [0] * len(source)
        if given.shape not in ((), (len(along),)):
            raise ValueError(f"Roll: the axes {along} need a shift each, not {shift!r}.")
        for axis, step in zip(along, np.broadcast_to(given, len(along)).tolist(), strict=True):
            shifts[axis] += step
        self._define(plain(lambda double: _native.op_roll(double, source, shifts), dtype, backend))


class FFTShift(Roll):
    """``np.fft.fftshift``. Its adjoint is ``ifftshift``."""

    def __init__(
        self,
        shape: Any,
        axes: Any = None,
        *,
        dtype: DTypeLike | None = None,
        backend: str | None = None,
    ) -> None:
        source = shape_of(shape)
        halves = [source[axis] // 2 for axis in axes_of(axes, source)]
        super().__init__(source, halves, axes, dtype=dtype, backend=backend)


class RealPart(LinearOperator):
    """The real part of complex arrays. Its adjoint takes real numbers as complex."""

    def __init__(
        self, shape: Any, *, dtype: DTypeLike | None = None, backend: str | None = None
    ) -> None:
        source = shape_of(shape)
        self._define(plain(lambda double: _native.op_real_part(double, source), dtype, backend))
