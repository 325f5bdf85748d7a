"""Linear systems and factorisations."""

from __future__ import annotations

from typing import Any, Generic, Literal, NamedTuple, TypeVar

from numpy.typing import ArrayLike

from tercet import _native
from tercet._arrays.array import AnyArray, Array

_A = TypeVar("_A")


class QRResult(NamedTuple, Generic[_A]):
    """The result of `qr`, which unpacks as ``q, r``."""

    Q: _A
    R: _A


def solve(
    a: ArrayLike | Array,
    b: ArrayLike | Array,
    *,
    errors: Literal["raise", "nan"] = "raise",
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return the ``x`` of ``a @ x = b``, by elimination with partial pivoting.

    Parameters
    ----------
    a : (..., n, n) array_like
    b : (n,) or (..., n, k) array_like
        As in NumPy 2, only a 1-D ``b`` is a vector. For a vector to each matrix, pass
        ``b[..., None]``. Leading axes broadcast, and a lone large ``a`` is factorised once.
    errors : {"raise", "nan"}
        Whether a bad member raises, naming its index, or is filled with NaN. One that is not
        finite raises ``ValueError``. One with a pivot no larger than its own rounding error raises
        `tercet.SingularError`, a ``numpy.linalg.LinAlgError``.

    Examples
    --------
    >>> solve([[0, 2], [4, 0]], [6, 4])
    array([1., 3.])
    """
    return _native.solve_dense(a, b, errors, out, backend)


def solve_triangular(
    a: ArrayLike | Array,
    b: ArrayLike | Array,
    trans: int | str = 0,
    lower: bool | None = None,
    unit_diagonal: bool = False,
    *,
    errors: Literal["raise", "nan"] = "raise",
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return what `solve` does, for matrices of which only one triangle is read.

    That is the upper one unless ``lower``, and with ones on the diagonal if ``unit_diagonal``.
    Without ``lower``, a matrix that is lower triangular is refused, since all of it but the
    diagonal would be ignored.
    ``trans`` is as in `gemm`. A zero on the diagonal raises `tercet.SingularError`.
    """
    return _native.solve_triangular(a, b, trans, lower, unit_diagonal, errors, out, backend)


def inv(
    a: ArrayLike | Array,
    *,
    errors: Literal["raise", "nan"] = "raise",
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return the inverse of each matrix in ``(..., n, n)``, under the terms of `solve`."""
    return _native.inv(a, errors, out, backend)


def cholesky(
    a: ArrayLike | Array,
    *,
    upper: bool = False,
    UPLO: Literal["L", "U"] | None = None,
    errors: Literal["raise", "nan"] = "raise",
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return the lower triangular ``l`` of ``a = l @ l.conj().mT``, or its adjoint if ``upper``.

    Each matrix must be Hermitian to rounding, or have one triangle all zero, unless ``UPLO`` names
    the one triangle to read. A matrix that is not positive definite raises `tercet.SingularError`;
    ``errors`` is as in `solve`.

    >>> cholesky([[4, 2], [2, 10]])
    array([[2., 0.],
           [1., 3.]])
    """
    return _native.cholesky(a, upper, UPLO, errors, out, backend)


def qr(
    a: ArrayLike | Array,
    mode: Literal["reduced", "complete", "r"] = "reduced",
    *,
    errors: Literal["raise", "nan"] = "raise",
    out: tuple[AnyArray, AnyArray] | AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return ``q`` with orthonormal columns and upper triangular ``r``, where ``a = q @ r``.

    ``a`` is ``(..., m, n)``, of any rank. ``q`` has ``min(m, n)`` columns, or ``m`` in the mode
    ``"complete"``; the mode ``"r"`` returns ``r`` alone. Unlike NumPy's, the diagonal of ``r`` is
    never negative, so that all backends agree. ``errors`` is as in `solve`.
    """
    factors = _native.qr(a, mode, errors, out, backend)
    return factors[0] if mode == "r" else QRResult(*factors)
