"""Hermitian eigenproblems."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from numpy.typing import ArrayLike

from tercet import _native
from tercet._arrays.array import AnyArray, Array

_A = TypeVar("_A")


class EighResult(NamedTuple, Generic[_A]):
    """The result of `eigh`, which unpacks as ``w, v``."""

    eigenvalues: _A
    eigenvectors: _A


def eigh(
    a: ArrayLike | Array,
    b: ArrayLike | Array | None = None,
    *,
    UPLO: Literal["L", "U"] | None = None,
    subset_by_index: Sequence[int] | None = None,
    errors: Literal["raise", "nan"] = "raise",
    out: tuple[AnyArray, AnyArray] | None = None,
    backend: str | None = None,
) -> EighResult[Any]:
    """Return the eigenvalues and eigenvectors of each Hermitian or real symmetric matrix.

    Parameters
    ----------
    a : (..., n, n) array_like
        The matrices, whose type sets the precision. Each must be Hermitian to rounding, or have
        one triangle all zero, unless ``UPLO`` is given.
    b : (..., n, n) array_like, optional
        Positive definite matrices, for the problem ``a @ v = w * b @ v``. They broadcast against
        ``a``, and are read in the same way. The vectors are then orthonormal under ``b``.
    UPLO : {"L", "U"}, optional
        Read only the lower or the upper triangle, without the imaginary part of the diagonal.
    subset_by_index : (low, high), optional
        Return only the eigenvalues ``low`` to ``high``, counted from 0, with both included.
    errors : {"raise", "nan"}
        Whether a matrix that is not finite or not Hermitian raises ``ValueError``, and a ``b``
        that is not positive definite `tercet.SingularError`, naming its index; or has its results
        filled with NaN.
    out : (w, v), optional
        Arrays to write the result to.
    backend : str, optional
        Where to compute; see `tercet.backends`. By default where ``a`` is, if it is a
        `tercet.Array`; the results then stay there too.

    Returns
    -------
    eigenvalues : (..., m) array
        In ascending order.
    eigenvectors : (..., n, m) array
        Orthonormal columns: ``v[..., :, j]`` belongs to ``w[..., j]``. Their phases are arbitrary.

    Examples
    --------
    >>> w, v = eigh([[1, 1j], [-1j, 1]])
    >>> w.round(12)
    array([0., 2.])
    """
    results = _native.eigh(a, b, True, UPLO, subset_by_index, errors, out, backend)
    # This skips the named tuple's own constructor, which a lone small matrix would notice.
    return tuple.__new__(EighResult, results)


def eigvalsh(
    a: ArrayLike | Array,
    b: ArrayLike | Array | None = None,
    *,
    UPLO: Literal["L", "U"] | None = None,
    subset_by_index: Sequence[int] | None = None,
    errors: Literal["raise", "nan"] = "raise",
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return the ascending eigenvalues alone, several times faster than `eigh`.

    The arguments are those of `eigh`, with one array as ``out``.
    """
    return _native.eigh(a, b, False, UPLO, subset_by_index, errors, out, backend)[0]
