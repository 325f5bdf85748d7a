"""Sums of products. Unlike `tercet.linalg`, these keep integers as integers."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from tercet import _native
from tercet._arrays.types import Operand

__all__ = ["einsum", "matmul", "tensordot", "vecdot"]


def matmul(x1: Operand, x2: Operand, /, *, backend: str | None = None) -> Any:
    """Return ``x1 @ x2``, by NumPy's rules for vectors and batches."""
    return _native.matmul(x1, x2, backend)


def vecdot(x1: Operand, x2: Operand, /, *, axis: int = -1, backend: str | None = None) -> Any:
    """Return the sum of ``conj(x1) * x2`` along an axis. The other axes broadcast."""
    return _native.vecdot(x1, x2, axis, backend)


def tensordot(
    x1: Operand, x2: Operand, /, *, axes: int | Sequence[Any] = 2, backend: str | None = None
) -> Any:
    """Return the sum of products over pairs of axes: two lists, or the last and the first few."""
    if isinstance(axes, Sequence):
        first, second = axes
    elif operator.index(axes) < 0:
        raise ValueError(f"tensordot: the number of axes must not be negative, but is {axes}.")
    else:
        first, second = range(-axes, 0), range(axes)
    return _native.tensordot(x1, x2, first, second, backend)


def einsum(
    subscripts: str, /, *operands: Operand, optimize: object = True, backend: str | None = None
) -> Any:
    """Return a sum of products in Einstein's notation, as ``numpy.einsum`` does.

    It runs as matrix products, and always picks their order itself, whatever ``optimize`` says.

    >>> einsum("ij,j->i", [[1, 2], [3, 4]], [1, 1])
    array([3, 7])
    """
    return _native.einsum(subscripts, operands, backend)
