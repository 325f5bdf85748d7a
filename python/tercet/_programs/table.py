"""Tables that traced functions interpolate."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from tercet import _native, _pickles
from tercet._base.convert import as_numbers, as_reals
from tercet._programs import tracing
from tercet._programs.elementwise import elementwise


class Table(_pickles.Extensible):
    """Values on a grid of up to three axes, which traced functions interpolate.

    The table takes a copy of its data. That is sent to a device when it is first used there, and
    stays. Call it with one coordinate for each axis, inside a traced function or on arrays.

    Parameters
    ----------
    axes : array_like, or a sequence of up to three
        The points of each axis, rising.
    values : array_like
        Finite real or complex values, with one axis for each of ``axes``. With them it may hold
        2²⁴ numbers. For a cubic spline, each axis doubles the count.
    method : {"linear", "cubic", "pchip"}
        Straight lines, a spline with the not-a-knot condition, or cubics that do not overshoot
        the values. They are those of SciPy's `RegularGridInterpolator`.
    outside : {"clamp", "nan", "extrapolate"}, optional
        By default the table has no value beyond its ends: a solver's member fails, and any other
        call raises `ValueError`. The others give the value at that end, NaN, or the line or cubic
        of the last interval.

    Examples
    --------
    >>> table = Table([0, 1, 3], [0, 10, 0])
    >>> table([0.5, 2, 3])
    array([5., 5., 0.])
    """

    _REBUILT = ("_parts", "_definition")

    def __init__(
        self,
        axes: ArrayLike | Sequence[ArrayLike],
        values: ArrayLike,
        *,
        method: Literal["linear", "cubic", "pchip"] = "linear",
        outside: Literal["clamp", "nan", "extrapolate"] | None = None,
    ) -> None:
        given: Any = axes
        is_bare = not hasattr(given, "__len__") or not len(given) or np.ndim(given[0]) == 0
        points = [
            np.array(as_reals(axis, "an axis"), float) for axis in ([given] if is_bare else given)
        ]
        numbers = as_numbers(values, "values")
        shape = tuple(axis.size for axis in points)
        if any(axis.ndim != 1 for axis in points) or numbers.shape != shape:
            raise ValueError(
                f"Table: axes of shapes {[axis.shape for axis in points]} do not fit values "
                f"of shape {numbers.shape}."
            )
        parts = [numbers.real, numbers.imag] if numbers.dtype.kind == "c" else [numbers]
        self._parts = [
            _native.Table(points, np.array(part, float).ravel(), outside, method) for part in parts
        ]
        # The default method is left out, so that a stored checkpoint still knows a linear table.
        named = [] if method == "linear" else [method]
        self._definition: tuple[Any, ...] = (points, numbers.copy(), outside, *named)

    def __call__(self, *point: Any) -> Any:
        if not tracing.is_traced(point):
            return elementwise(self._at)(*point)
        if all(isinstance(coordinate, tracing.Traced) for coordinate in point):
            return self._at(*point)
        on_objects = np.frompyfunc(self._at, len(point), 1)
        return tracing.as_vector(on_objects(*map(tracing.objects, point)))

    def _at(self, *point: Any) -> Any:
        re, *im = (
            tracing.Traced(part.at(list(map(tracing.native, point)))) for part in self._parts
        )
        return re + 1j * im[0] if im else re

    def __reduce__(self) -> tuple[Any, ...]:
        return _pickles.reduced("Table", *self._definition)

    @classmethod
    def _restore(cls, axes: Any, values: Any, outside: Any, method: Any = "linear") -> Table:
        return cls(axes, values, method=method, outside=outside)

    def __repr__(self) -> str:
        return f"<tercet.Table: {self._definition[1].shape}>"
