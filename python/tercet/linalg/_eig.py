"""Eigenproblems and exponentials of general matrices."""

from __future__ import annotations

from typing import Any, Generic, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from tercet import _native
from tercet._arrays.array import AnyArray, Array

_A = TypeVar("_A")


class EigResult(NamedTuple, Generic[_A]):
    """The result of `eig`, which unpacks as ``w, v``."""

    eigenvalues: _A
    eigenvectors: _A


def _real_if_possible(a: Any, results: list[Any]) -> list[Any]:
    """Drop the imaginary parts, as NumPy does, if ``a`` and all its eigenvalues have none."""
    is_complex = a.dtype.kind == "c" if isinstance(a, Array) else np.iscomplexobj(a)
    if is_complex or bool((abs(results[0].imag) > 0).any()):
        return results
    return [result.real.copy() for result in results]


def eig(
    a: ArrayLike | Array,
    *,
    errors: Literal["raise", "nan"] = "raise",
    out: tuple[AnyArray, AnyArray] | None = None,
    backend: str | None = None,
) -> EigResult[Any]:
    """Return the eigenvalues and right eigenvectors of each matrix.

    For Hermitian matrices, `eigh` is faster and gives orthonormal vectors.

    Parameters
    ----------
    a : (..., n, n) array_like
    errors : {"raise", "nan"}
        Whether a matrix that is not finite raises ``numpy.linalg.LinAlgError``, naming its index,
        or has its results filled with NaN.
    out : (w, v), optional
        Complex arrays to write the result to.

    Returns
    -------
    eigenvalues : (..., n) array
        In no particular order. Those of a real matrix are exactly real, or come in conjugate
        pairs. As in NumPy, the results have a real type if ``a`` does and all of them are real.
    eigenvectors : (..., n, n) array
        ``v[..., :, j]`` belongs to ``w[..., j]``. It has length 1, and its largest entry is real.

    Examples
    --------
    >>> eig([[0, -1], [1, 0]]).eigenvalues
    array([0.+1.j, 0.-1.j])
    """
    results = _native.decompose("eig", a, errors, out, backend)
    return EigResult(*(_real_if_possible(a, results) if out is None else results))


def eigvals(
    a: ArrayLike | Array,
    *,
    errors: Literal["raise", "nan"] = "raise",
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return the eigenvalues alone, in about half the time of `eig`."""
    results = _native.decompose("eigvals", a, errors, out, backend)
    return (_real_if_possible(a, results) if out is None else results)[0]


def expm(
    a: ArrayLike | Array,
    *,
    errors: Literal["raise", "nan"] = "raise",
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return the exponential of each matrix in ``(..., n, n)``, by scaling and squaring.

    A matrix that is not finite, or whose exponential is too large for its type, raises
    ``ValueError``. With ``errors="nan"`` its result is filled with NaN instead. As in SciPy, a
    single number counts as a matrix of order 1.

    >>> expm([[0, 2], [0, 0]]).round(12)
    array([[1., 2.],
           [0., 1.]])
    """
    if np.shape(a) in ((), (1,)):
        a = np.reshape(a, (1, 1))
    return _native.decompose("expm", a, errors, out, backend)[0]
