"""The computing methods of `tercet.Array`. Each leaves its result on the array's device."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from tercet._array import Array

Axes = int | Sequence[int] | None

_REDUCTIONS = {"add": "sum", "maximum": "max", "minimum": "min"}


def _operations() -> Any:
    # They are built on arrays, so they cannot be imported before those are defined.
    from tercet import _operations

    return _operations


def _matmul(a: Any, b: Any) -> Any:
    from tercet import _products

    return _products.matmul(a, b)


def _is_operand(value: object) -> bool:
    is_plain = isinstance(value, float | int | complex | np.generic | list | tuple)
    return is_plain or hasattr(value, "__dlpack__")


def _operators(name: str) -> tuple[Callable[..., Array], ...]:
    """Return the plain, the reflected and the in-place form of an operator."""

    def plain(self: Array, other: Any) -> Any:
        return _operations().apply(name, self, other) if _is_operand(other) else NotImplemented

    def reflected(self: Array, other: Any) -> Any:
        return _operations().apply(name, other, self) if _is_operand(other) else NotImplemented

    def in_place(self: Array, other: Any) -> Any:
        return _operations().update(name, self, other) if _is_operand(other) else NotImplemented

    return plain, reflected, in_place


def _method(name: str, doc: str) -> Callable[..., Array]:
    def method(self: Array) -> Any:
        return _operations().apply(name, self)

    method.__doc__ = doc
    return method


def _reduction(name: str, doc: str) -> Callable[..., Array]:
    def method(
        self: Array,
        axis: Axes = None,
        *,
        keepdims: bool = False,
        dtype: None = None,
        out: None = None,
    ) -> Any:
        if dtype is not None or out is not None:
            raise TypeError(
                f"{name}: dtype= and out= are not taken. Use astype, or assign the result."
            )
        return _operations().reduce(name, self, axis, keepdims)

    method.__name__, method.__doc__ = name, doc
    return method


class Arithmetic:
    __slots__ = ()

    __add__, __radd__, __iadd__ = _operators("add")
    __sub__, __rsub__, __isub__ = _operators("subtract")
    __mul__, __rmul__, __imul__ = _operators("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _operators("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators("floor_divide")
    __mod__, __rmod__, __imod__ = _operators("remainder")
    __pow__, __rpow__, __ipow__ = _operators("power")
    __neg__ = _method("negative", "Return -self.")
    __pos__ = _method("positive", "Return +self.")
    __abs__ = _method("absolute", "Return abs(self).")
    conj = conjugate = _method("conjugate", "Return the complex conjugate.")
    sum = _reduction("sum", "Return the sum over some axes, by default all.")
    mean = _reduction("mean", "Return the mean over some axes, by default all.")
    min = _reduction("min", "Return the least element over some axes, or NaN if one is.")
    max = _reduction("max", "Return the greatest element over some axes, or NaN if one is.")

    def __matmul__(self, other: Any) -> Any:
        return _matmul(self, other) if _is_operand(other) else NotImplemented

    def __rmatmul__(self, other: Any) -> Any:
        return _matmul(other, self) if _is_operand(other) else NotImplemented

    def cumsum(self, axis: int | None = None) -> Array:
        """Return the running sums along an axis, by default of the flattened array."""
        result: Array = _operations().cumulative_sum(self, axis)
        return result

    def take(self, indices: ArrayLike, axis: int | None = None) -> Array:
        """Return the slices at the host's ``indices``, on an axis or of the flattened array."""
        result: Array = _operations().take(self, indices, axis)
        return result

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        name, extra = ufunc.__name__, options.keys() - {"out"}
        if method == "__call__" and name == "matmul" and not options:
            return _matmul(*inputs)
        if method == "__call__" and not extra and _operations().is_arithmetic(name, inputs):
            return _operations().apply(name, *inputs, out=options.get("out"))
        if method == "reduce" and name in _REDUCTIONS and options.keys() <= {"axis", "keepdims"}:
            return _operations().reduce(
                _REDUCTIONS[name], inputs[0], options.get("axis", 0), options.get("keepdims", False)
            )

        # NumPy does the rest, which raises for an array on a GPU.
        def on_host(value: Any) -> Any:
            return np.asarray(value) if isinstance(value, Arithmetic) else value

        if "out" in options:
            options["out"] = tuple(map(on_host, options["out"]))
        return getattr(ufunc, method)(*map(on_host, inputs), **options)
