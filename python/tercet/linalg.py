"""Batched dense linear algebra. Leading axes are batch axes."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from tercet import _native
from tercet._array import AnyArray, Array, data_of
from tercet._backends import device_for
from tercet._call import Call
from tercet._convert import REAL_OF, as_numbers
from tercet._errors import Refused

__all__ = ["EighResult", "eigh", "eigvalsh"]

_IS_UPPER = {"L": False, "l": False, "U": True, "u": True}
_FILLS_NAN = {"raise": False, "nan": True}


_A = TypeVar("_A")


class EighResult(NamedTuple, Generic[_A]):
    """The result of `eigh`, which unpacks as ``w, v``."""

    eigenvalues: _A
    eigenvectors: _A


def eigh(
    a: ArrayLike | Array,
    b: None = None,
    *,
    UPLO: Literal["L", "U"] = "L",
    subset_by_index: Sequence[int] | None = None,
    errors: Literal["raise", "nan"] = "raise",
    out: tuple[AnyArray, AnyArray] | None = None,
    backend: str | None = None,
) -> EighResult[Any]:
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
    a, options, shape = _prepare("eigh", a, b, UPLO, subset_by_index, errors)
    specs = (shape, REAL_OF[a.dtype]), ((*a.shape[:-1], shape[-1]), a.dtype)
    # The plain case takes a short cut, since for one small matrix the overhead is the whole cost.
    if out is None and not isinstance(a, Array):
        device, w, v = (
            device_for(backend, _workload(a, True)),
            np.empty(*specs[0]),
            np.empty(*specs[1]),
        )
        _native.eigh(device, a, w, v, options)
        return EighResult(w, v)
    call = Call("eigh", [a], specs, out, backend, _workload(a, True))
    _native.eigh(call.device, data_of(a), call.targets[0], call.targets[1], options)
    return EighResult(*call.finish())


def eigvalsh(
    a: ArrayLike | Array,
    b: None = None,
    *,
    UPLO: Literal["L", "U"] = "L",
    subset_by_index: Sequence[int] | None = None,
    errors: Literal["raise", "nan"] = "raise",
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return the ascending eigenvalues alone, several times faster than `eigh`.

    The arguments are those of `eigh`, with one array as ``out``.
    """
    a, options, shape = _prepare("eigvalsh", a, b, UPLO, subset_by_index, errors)
    if out is None and not isinstance(a, Array):
        device, w = device_for(backend, _workload(a, False)), np.empty(shape, REAL_OF[a.dtype])
        _native.eigh(device, a, w, None, options)
        return w
    call = Call("eigvalsh", [a], [(shape, REAL_OF[a.dtype])], out, backend, _workload(a, False))
    _native.eigh(call.device, data_of(a), call.targets[0], None, options)
    return call.finish()[0]


def _workload(a: AnyArray, vectors: bool) -> Callable[[], _native.Workload]:
    return lambda: _native.eigh_workload(
        a.dtype.name, a.shape[-1], math.prod(a.shape[:-2]), vectors
    )


def _prepare(
    kernel: str,
    a: ArrayLike | Array,
    b: object,
    uplo: str,
    subset: Sequence[int] | None,
    errors: str,
) -> tuple[AnyArray, tuple[bool, int, int, bool], tuple[int, ...]]:
    """Return the matrices, the extension's options, and the shape of the eigenvalues."""
    if b is not None:
        if isinstance(b, str):
            raise TypeError(f"{kernel}: the second argument is b. Pass UPLO={b!r} by name.")
        raise Refused(f"{kernel}: no backend solves the generalised problem. Use SciPy.")
    a = a if isinstance(a, Array) else as_numbers(a, "a")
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
