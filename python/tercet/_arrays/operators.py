"""The operators of `tercet.Array`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tercet import _native
from tercet._arrays.functions import apply

Operator = Callable[..., Any]


def _is_operand(value: object) -> bool:
    is_plain = isinstance(value, float | int | complex | np.generic | list | tuple)
    return is_plain or hasattr(value, "__dlpack__")


def _plain(name: str) -> Operator:
    return lambda self, other: apply(name, self, other) if _is_operand(other) else NotImplemented


def _forms(name: str) -> tuple[Operator, Operator, Operator]:
    """Return the plain, the reflected and the in-place form of an operator."""

    def reflected(self: Any, other: Any) -> Any:
        return apply(name, other, self) if _is_operand(other) else NotImplemented

    def in_place(self: Any, other: Any) -> Any:
        if not _is_operand(other):
            return NotImplemented
        if self._is_number:
            return apply(name, self, other)
        _native.update(name, self, other)
        return self

    return _plain(name), reflected, in_place


def _unary(name: str) -> Operator:
    return lambda self: apply(name, self)


class Operators(_native.Resident):
    __slots__ = ()

    __add__, __radd__, __iadd__ = _forms("add")
    __sub__, __rsub__, __isub__ = _forms("subtract")
    __mul__, __rmul__, __imul__ = _forms("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _forms("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _forms("floor_divide")
    __mod__, __rmod__, __imod__ = _forms("remainder")
    __pow__, __rpow__, __ipow__ = _forms("power")
    __and__, __rand__, __iand__ = _forms("bitwise_and")
    __or__, __ror__, __ior__ = _forms("bitwise_or")
    __xor__, __rxor__, __ixor__ = _forms("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _forms("left_shift")
    __rshift__, __rrshift__, __irshift__ = _forms("right_shift")
    __lt__, __le__ = _plain("less"), _plain("less_equal")
    __gt__, __ge__ = _plain("greater"), _plain("greater_equal")
    __eq__, __ne__ = _plain("equal"), _plain("not_equal")
    __neg__, __pos__ = _unary("negative"), _unary("positive")
    __abs__, __invert__ = _unary("absolute"), _unary("invert")

    def __matmul__(self, other: Any) -> Any:
        return _native.matmul(self, other, None) if _is_operand(other) else NotImplemented

    def __imatmul__(self, other: Any) -> Any:
        if not _is_operand(other):
            return NotImplemented
        product = _native.matmul(self, other, None)
        if product.shape != self.shape:
            raise ValueError(f"@=: the product has shape {product.shape}, not {self.shape}.")
        _native.set_item(self, ..., product)
        return self

    def __rmatmul__(self, other: Any) -> Any:
        return _native.matmul(other, self, None) if _is_operand(other) else NotImplemented
