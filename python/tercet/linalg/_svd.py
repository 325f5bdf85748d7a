"""The singular value decomposition, and least squares."""

from __future__ import annotations

from typing import Any, Generic, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from tercet import _native
from tercet._arrays.array import AnyArray, Array

_A = TypeVar("_A")


class SVDResult(NamedTuple, Generic[_A]):
    """The result of `svd`, which unpacks as ``u, s, vh``."""

    U: _A
    S: _A
    Vh: _A


class LstsqResult(NamedTuple):
    """The result of `lstsq`, which unpacks as ``x, residuals, rank, s``."""

    x: Any
    residuals: Any
    rank: Any
    s: Any


def svd(
    a: ArrayLike | Array,
    full_matrices: bool = True,
    compute_uv: bool = True,
    hermitian: bool = False,
    *,
    errors: Literal["raise", "nan"] = "raise",
    out: tuple[AnyArray, AnyArray, AnyArray] | AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return the singular value decomposition ``a = (u * s[..., None, :]) @ vh`` of each matrix.

    Parameters
    ----------
    a : (..., m, n) array_like
        The matrices, of any rank.
    full_matrices : bool
        Whether ``u`` and ``vh`` are square. Otherwise each has ``k = min(m, n)`` vectors, which is
        all that the product needs, and takes far less memory for a tall or a wide matrix.
    compute_uv : bool
        If false, only ``s`` is returned.
    hermitian : bool
        Accepted for NumPy's sake, and not used. The whole matrix is read.
    errors : {"raise", "nan"}
        Whether a matrix that is not finite raises ``numpy.linalg.LinAlgError``, naming its index,
        or has its results filled with NaN.

    Returns
    -------
    U : (..., m, m) or (..., m, k) array
    S : (..., k) array
        In descending order.
    Vh : (..., n, n) or (..., k, n) array
        The phase of each pair of vectors is arbitrary.

    Examples
    --------
    >>> svd([[0, 2], [-3, 0]]).S
    array([3., 2.])
    """
    if not compute_uv:
        return _native.decompose("svdvals", a, errors, out, backend)[0]
    return SVDResult(*_native.decompose("svd", a, errors, out, backend, bool(full_matrices)))


def svdvals(
    a: ArrayLike | Array,
    *,
    errors: Literal["raise", "nan"] = "raise",
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return the singular values alone, in descending order and in about half the time of `svd`."""
    return _native.decompose("svdvals", a, errors, out, backend)[0]


def _cutoff(name: str, rcond: Any) -> float | None:
    if rcond is not None and np.ndim(rcond) > 0:
        raise TypeError(f"{name}: the cutoff must be one number, for all matrices.")
    return None if rcond is None else float(rcond)


def pinv(
    a: ArrayLike | Array,
    rcond: float | None = None,
    hermitian: bool = False,
    *,
    rtol: float | None = None,
    errors: Literal["raise", "nan"] = "raise",
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return the Moore–Penrose pseudoinverse of each matrix in ``(..., m, n)``.

    A singular value counts as zero unless it exceeds ``rcond`` times the largest; ``rtol`` is
    another name for that. By default it is ``max(m, n, 4)`` times the ε of the type, so that
    rounding is not inverted in single precision either. The other arguments are those of `svd`.

    >>> pinv([[1, 1], [1, 1]]).round(12)
    array([[0.25, 0.25],
           [0.25, 0.25]])
    """
    if rcond is not None and rtol is not None:
        raise ValueError("pinv: `rtol` and `rcond` can't be both set.")
    cutoff = _cutoff("pinv", rtol if rcond is None else rcond)
    return _native.decompose("pinv", a, errors, out, backend, rcond=cutoff)[0]


def lstsq(
    a: ArrayLike | Array,
    b: ArrayLike | Array,
    rcond: float | None = None,
    *,
    errors: Literal["raise", "nan"] = "raise",
    out: AnyArray | None = None,
    backend: str | None = None,
) -> LstsqResult:
    """Return the shortest ``x`` that minimises the length of ``b - a @ x``.

    Parameters
    ----------
    a : (..., m, n) array_like
        Of any rank. A matrix that several right-hand sides share is decomposed once.
    b : (m,) or (..., m, k) array_like
        Only a 1-D ``b`` is a vector. For a vector to each matrix, pass ``b[..., None]``.
    rcond : float, optional
        The cutoff on the singular values, as in `pinv`. A negative one stands for ε/2.
    errors : {"raise", "nan"}
        Whether a member that is not finite raises, or has its solution filled with NaN.
    out : array, optional
        Where to write ``x``.

    Returns
    -------
    x : (n,) or (..., n, k) array
    residuals : (..., k) array
        The sum of the squared residuals of each column. As in NumPy, it is empty for a single
        matrix that is not tall or does not have full rank. For a batch it is never empty.
    rank : int, or a NumPy array of them
    s : (..., min(m, n)) array
        The singular values.

    Examples
    --------
    >>> lstsq([[0, 1], [1, 1], [2, 1]], [1, 3, 5]).x.round(12)
    array([2., 1.])
    """
    cutoff = _cutoff("lstsq", rcond)
    if cutoff is not None and cutoff < 0:
        types = (x.dtype if isinstance(x, Array) else np.asarray(x).dtype for x in (a, b))
        cutoff = 2.0**-24 if all(own.char in "efF" for own in types) else 2.0**-53
    (x, residuals, s), ranks = _native.lstsq(a, b, cutoff, errors, out, backend)
    rank = np.array(ranks, np.int32).reshape(s.shape[:-1])[()]
    if s.ndim == 1 and not rank == x.shape[0] < np.shape(a)[0]:
        residuals = residuals[:0]
    return LstsqResult(x, residuals, rank, s)
