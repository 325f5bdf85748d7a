"""Determinants and Pfaffians."""

from __future__ import annotations

from typing import Any, Generic, Literal, NamedTuple, TypeVar

from numpy.typing import ArrayLike

from tercet import _native
from tercet._arrays.array import AnyArray, Array

_A = TypeVar("_A")


class SlogdetResult(NamedTuple, Generic[_A]):
    """The result of `slogdet`, which unpacks as ``sign, logabsdet``."""

    sign: _A
    logabsdet: _A


def det(
    a: ArrayLike | Array,
    *,
    errors: Literal["raise", "nan"] = "raise",
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return the determinant of each matrix in ``(..., n, n)``, by Gaussian elimination.

    A singular matrix gives 0, or a number at the level of its rounding. A matrix that is not
    finite, or whose determinant is too large for its type, raises ``ValueError``. With
    ``errors="nan"`` its result is NaN instead. `slogdet` does not overflow.

    >>> det([[[1, 2], [3, 4]], [[2, 0], [0, 3]]])
    array([-2.,  6.])
    """
    return _native.decompose("det", a, errors, out, backend)[0]


def slogdet(
    a: ArrayLike | Array,
    *,
    errors: Literal["raise", "nan"] = "raise",
    out: tuple[AnyArray, AnyArray] | None = None,
    backend: str | None = None,
) -> SlogdetResult[Any]:
    """Return the sign or phase of each determinant, and the natural logarithm of its modulus.

    They are 0 and ``-inf`` if a pivot is exactly 0. ``errors`` is as in `det`.

    >>> sign, log = slogdet([[0, 1e300], [1e300, 0]])
    >>> print(sign, log.round(3))
    -1.0 1381.551
    """
    return SlogdetResult(*_native.decompose("slogdet", a, errors, out, backend))


def pfaffian(
    a: ArrayLike | Array,
    *,
    errors: Literal["raise", "nan"] = "raise",
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return the Pfaffian of each antisymmetric matrix, whose square is its determinant.

    It is 0 for an odd order. A matrix that does not equal ``-a.mT`` to rounding raises
    ``ValueError``; a complex one is not conjugated. ``errors`` is as in `det`.

    >>> print(pfaffian([[0, 3], [-3, 0]]))
    3.0
    """
    return _native.decompose("pfaffian", a, errors, out, backend)[0]
