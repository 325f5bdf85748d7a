"""Products of matrices and vectors, and norms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from tercet import _native
from tercet._arrays.array import AnyArray, Array

Axes = int | Sequence[int] | None


def matmul(
    a: ArrayLike | Array,
    b: ArrayLike | Array,
    *,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return ``a @ b``, by NumPy's rules for vectors and batches.

    A transposed view is used in place. For a conjugate without a copy, see `gemm`.

    >>> matmul([[1, 2], [3, 4]], [1, 1])
    array([3., 7.])
    """
    return _native.matmul_dense(a, b, out, backend)


def gemm(
    alpha: complex,
    a: ArrayLike | Array,
    b: ArrayLike | Array,
    beta: complex = 0.0,
    c: ArrayLike | Array | None = None,
    trans_a: int | str = 0,
    trans_b: int | str = 0,
    *,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return ``alpha * a @ b + beta * c``, with the arguments of ``scipy.linalg.blas.zgemm``.

    Parameters
    ----------
    alpha, beta : number
        They do not change the precision. Where ``beta`` is 0, the values of ``c`` are not read.
    a, b, c : array_like
        Matrices, whose leading axes broadcast. To add to ``c`` in place, also pass ``out=c``.
    trans_a, trans_b : {0, 1, 2, "N", "T", "C", "R"}
        Take the matrix as it is (0, "N"), transposed (1, "T"), as its adjoint (2, "C"), or only
        conjugated ("R").

    Examples
    --------
    >>> gemm(2, [[1j], [1]], [[1j], [1]], trans_a="C")
    array([[4.+0.j]])
    """
    return _native.gemm(alpha, a, b, beta, c, trans_a, trans_b, out, backend)


def vdot(
    a: ArrayLike | Array,
    b: ArrayLike | Array,
    *,
    axis: Axes = None,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return the sum of ``conj(a) * b``: over the flattened arrays, or over ``axis``.

    With an axis the others broadcast, so ``axis=-1`` gives a product for each pair of rows.
    """
    return _native.vdot(a, b, axis, out, backend)


def norm(
    x: ArrayLike | Array,
    ord: float | str | None = None,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return a norm as ``numpy.linalg.norm`` does, but with no overflow or underflow on the way.

    For vectors ``ord`` is 1, 2 or ``inf``. For matrices it is ``"fro"``, 1 or ``inf``. By default
    it is the root of the sum of squares, over all elements or over ``axis``.

    >>> float(norm([3e200, 4e200]) / 1e200)
    5.0
    """
    return _native.norm(x, ord, axis, keepdims, out, backend)


def axpy(
    alpha: complex | Array,
    x: ArrayLike | Array,
    y: ArrayLike | Array,
    *,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return ``alpha * x + y`` in one pass. With ``out=y`` it updates ``y`` in place.

    ``alpha`` may also be a `tercet.Array`, such as a result of `vdot`, and stays on its device.
    """
    return _native.axpy(alpha, x, y, out, backend)
