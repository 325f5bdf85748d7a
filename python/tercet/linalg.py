"""Batched dense linear algebra. Leading axes are batch axes."""

import operator
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tercet import _native
from tercet._backends import device_for
from tercet._convert import REAL_OF, as_numbers
from tercet._errors import Refused
from tercet._outputs import Outputs

__all__ = ["EighResult", "eigh", "eigvalsh"]

_IS_UPPER = {"L": False, "l": False, "U": True, "u": True}
_FILLS_NAN = {"raise": False, "nan": True}


class EighResult(NamedTuple):
    """The result of `eigh`, which unpacks as ``w, v``."""

    eigenvalues: NDArray[Any]
    eigenvectors: NDArray[Any]


def eigh(
    a: ArrayLike,
    b: None = None,
    *,
    UPLO: Literal["L", "U"] = "L",
    subset_by_index: Sequence[int] | None = None,
    errors: Literal["raise", "nan"] = "raise",
    out: tuple[NDArray[Any], NDArray[Any]] | None = None,
    backend: str | None = None,
) -> EighResult:
    """Return the eigenvalues and eigenvectors of each Hermitian or real symmetric matrix.

    Parameters
    ----------
    a : (..., n, n) array_like
        The matrices, whose type sets the precision. Only one triangle is read, without the
        imaginary part of the diagonal.
    b : None
        The place of SciPy's second matrix. A generalised problem raises `tercet.Refused`.
    UPLO : {"L", "U"}
        Whether the lower or the upper triangle is read.
    subset_by_index : (low, high), optional
        Return only the eigenvalues ``low`` to ``high``, counted from 0, with both included.
    errors : {"raise", "nan"}
        Whether a matrix that is not finite raises ``ValueError``, which names its index, or has
        its results filled with NaN.
    out : (w, v), optional
        Arrays to write the result to.
    backend : str, optional
        Where to compute; see `tercet.backends`.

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
    a, options, shape = _prepare("eigh", a, b, UPLO, subset_by_index, errors)
    device = device_for(backend, lambda: _native.eigh_workload(a))
    vectors_shape = (*a.shape[:-1], shape[-1])
    if out is None:
        w, v = np.empty(shape, REAL_OF[a.dtype]), np.empty(vectors_shape, a.dtype)
        _native.eigh(device, a, w, v, options)
        return EighResult(w, v)
    outputs = Outputs("eigh", out, [(shape, REAL_OF[a.dtype]), (vectors_shape, a.dtype)], a)
    _native.eigh(device, a, outputs.working[0], outputs.working[1], options)
    return EighResult(*outputs.finish())


def eigvalsh(
    a: ArrayLike,
    b: None = None,
    *,
    UPLO: Literal["L", "U"] = "L",
    subset_by_index: Sequence[int] | None = None,
    errors: Literal["raise", "nan"] = "raise",
    out: NDArray[Any] | None = None,
    backend: str | None = None,
) -> NDArray[Any]:
    """Return the ascending eigenvalues alone, several times faster than `eigh`.

    The arguments are those of `eigh`, with one array as ``out``.
    """
    a, options, shape = _prepare("eigvalsh", a, b, UPLO, subset_by_index, errors)
    device = device_for(backend, lambda: _native.eigh_workload(a))
    if out is None:
        w = np.empty(shape, REAL_OF[a.dtype])
        _native.eigh(device, a, w, None, options)
        return w
    outputs = Outputs("eigvalsh", out, [(shape, REAL_OF[a.dtype])], a)
    _native.eigh(device, a, outputs.working[0], None, options)
    return outputs.finish()[0]


def _prepare(
    kernel: str, a: ArrayLike, b: object, uplo: str, subset: Sequence[int] | None, errors: str
) -> tuple[NDArray[Any], tuple[bool, int, int, bool], tuple[int, ...]]:
    """Return the matrices, the extension's options, and the shape of the eigenvalues."""
    if b is not None:
        if isinstance(b, str):
            raise TypeError(f"{kernel}: the second argument is b. Pass UPLO={b!r} by name.")
        raise Refused(f"{kernel}: no backend solves the generalised problem. Use SciPy.")
    a = as_numbers(a, "a")
    shape = a.shape
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise np.linalg.LinAlgError(
            f"{kernel}: expected square matrices, of shape (..., n, n), not {shape}."
        )
    if uplo not in _IS_UPPER:
        raise ValueError(f'{kernel}: UPLO must be "L" or "U", not {uplo!r}.')
    if errors not in _FILLS_NAN:
        raise ValueError(f'{kernel}: errors must be "raise" or "nan", not {errors!r}.')
    start, end = (0, shape[-1]) if subset is None else _subset(kernel, subset, shape[-1])
    return a, (_IS_UPPER[uplo], start, end, _FILLS_NAN[errors]), (*shape[:-2], end - start)


def _subset(kernel: str, subset: Sequence[int], n: int) -> tuple[int, int]:
    try:
        ends = [operator.index(end) for end in subset]
    except TypeError:
        raise TypeError(f"{kernel}: subset_by_index must be two integers, not {subset}.") from None
    if len(ends) != 2 or not 0 <= ends[0] <= ends[1] < n:
        raise ValueError(
            f"{kernel}: subset_by_index needs 0 <= low <= high < {n}, but is {subset}."
        )
    return ends[0], ends[1] + 1
