"""Hermitian eigenproblems."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from numpy.typing import ArrayLike

from tercet import _native
from tercet._array import AnyArray, Array, alike, as_operand
from tercet._call import compute
from tercet._convert import REAL_OF
from tercet._factorise import batch_of, fills_nan, is_upper, square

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
    return EighResult(*_solve("eigh", a, b, UPLO, subset_by_index, errors, out, backend))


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
    return _solve("eigvalsh", a, b, UPLO, subset_by_index, errors, out, backend)[0]


def _solve(
    kernel: str,
    a: ArrayLike | Array,
    b: ArrayLike | Array | None,
    uplo: str | None,
    subset: Sequence[int] | None,
    errors: str,
    out: object,
    backend: str | None,
) -> list[Any]:
    if isinstance(b, str):
        raise TypeError(f"{kernel}: the second argument is b. Pass UPLO={b!r} by name.")
    matrices = as_operand(a, "a")
    sources, n, batch = [matrices], square(kernel, matrices), matrices.shape[:-2]
    if b is not None:
        sources = [*alike(matrices, as_operand(b, "b"))]
        square(kernel, sources[1])
        batch = batch_of(kernel, *sources)
    start, end = (0, n) if subset is None else _subset(kernel, subset, n)
    options = (is_upper(kernel, uplo), start, end, fills_nan(kernel, errors))
    dtype, vectors = sources[0].dtype, kernel == "eigh"
    specs = [((*batch, end - start), REAL_OF[dtype]), ((*batch, n, end - start), dtype)]

    def launch(device: _native.Device, a: Any, *rest: Any) -> None:
        overlaps = None if b is None else rest[0]
        w, v = rest[-2:] if vectors else (rest[-1], None)
        _native.eigh(device, a, overlaps, w, v, options)

    def workload() -> _native.Workload:
        return _native.eigh_workload(dtype.name, n, math.prod(batch), vectors)

    return compute(kernel, sources, specs[: 1 + vectors], out, backend, workload, launch)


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
