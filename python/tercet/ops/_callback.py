"""Operators whose products are Python functions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tercet import _native
from tercet._arrays.array import AnyArray, as_operand, empty_beside
from tercet._arrays.creation import zeros
from tercet._base.convert import COMPLEX_OF, REAL_OF, DType, as_numbers, supported
from tercet.ops._recipe import DOUBLE, SINGLE, Recipe, named_place

Shapes = tuple[tuple[int, ...], tuple[int, ...]]


def _recipe(
    name: str,
    shapes: Shapes,
    dtype: DType,
    rows: Callable[[bool, Any, str], AnyArray],
    resident: bool,
    backend: str | None,
) -> Recipe:
    def make(double: bool) -> _native.Operator:
        real = DOUBLE if double else SINGLE
        own = COMPLEX_OF[real] if dtype.kind == "c" else real
        made = _native.custom(name, own.name, [*map(math.prod, shapes)], rows, resident)
        return made.with_shapes(shapes[1], shapes[0])

    return Recipe(make, real=REAL_OF[dtype], place=named_place(backend))


def _checked(name: str, result: Any, size: int, dtype: DType) -> AnyArray:
    array = as_operand(result, f"the result of {name}")
    if array.size != size:
        raise ValueError(f"operator: {name} must return {size} elements, not {array.shape}.")
    if array.dtype.kind == "c" and dtype.kind != "c":
        raise TypeError(f"operator: {name} returns {array.dtype}. Give it a complex dtype.")
    return array.astype(dtype, copy=False)


def from_functions(
    shapes: Shapes,
    functions: tuple[Any, Any],
    dtype: DTypeLike | None,
    resident: bool,
    backend: str | None,
) -> Recipe:
    """Return the recipe for ``matvec`` and ``rmatvec``, which take one vector at a time."""
    if not callable(functions[0]) or not (functions[1] is None or callable(functions[1])):
        raise TypeError("LinearOperator: matvec and rmatvec must be functions.")
    if dtype is None:
        zero = zeros(shapes[1], backend=backend) if resident else np.zeros(shapes[1])
        dtype = as_operand(functions[0](zero), "the result of matvec").dtype

    def rows(adjoint: bool, data: Any, address: str) -> AnyArray:
        name, function = ("matvec", "rmatvec")[adjoint], functions[adjoint]
        if function is None:
            raise ValueError("operator: this needs the adjoint, and no rmatvec was given.")
        x: Any = _native.resident(data, address) if resident else data
        size = math.prod(shapes[adjoint])
        y = empty_beside(x, (len(x), size), x.dtype)
        for row, vector in enumerate(x):
            result = function(vector.reshape(shapes[not adjoint]))
            y[row] = _checked(name, result, size, x.dtype).reshape(size)
        return y

    return _recipe("LinearOperator", shapes, supported(dtype), rows, resident, backend)


def from_scipy(a: Any) -> Recipe:
    """Return the recipe for an object with SciPy's methods, which may take whole blocks."""
    m, n = map(int, a.shape)
    if not getattr(a, "clinear", True):
        raise TypeError(
            f"operator: {type(a).__name__} is linear over the real numbers only (clinear=False). "
            "Build it from Tercet's RealPart or RealFFT."
        )

    def rows(adjoint: bool, x: Any, _: str) -> AnyArray:
        one, many = (("matvec", "matmat"), ("rmatvec", "rmatmat"))[adjoint]
        if len(x) > 1 and hasattr(a, many):
            result = np.asarray(getattr(a, many)(x.T)).T
        else:
            result = np.array([getattr(a, one)(vector) for vector in x])
        size = n if adjoint else m
        return _checked(one, result, len(x) * size, x.dtype).reshape(len(x), size)

    given = getattr(a, "dtype", None)
    dtype = as_numbers(
        a.matvec(np.zeros(n)) if given is None else np.zeros(0, given), "its type"
    ).dtype
    return _recipe(type(a).__name__.lstrip("_"), ((m,), (n,)), dtype, rows, False, None)
