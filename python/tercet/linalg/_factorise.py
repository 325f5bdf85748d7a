"""Linear systems and factorisations."""

from __future__ import annotations

from typing import Any, Generic, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from tercet import _native
from tercet._array import AnyArray, Array, alike, as_operand
from tercet._call import compute
from tercet._convert import REAL_OF

_FORMS = {0: 0, 1: 1, 2: 2, "N": 0, "T": 1, "C": 2, "R": 3, "n": 0, "t": 1, "c": 2, "r": 3}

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
    return _system("solve", a, b, (fills_nan("solve", errors), False, 0, False), out, backend)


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
    kernel = "solve_triangular"
    options = (fills_nan(kernel, errors), not lower, form(kernel, trans), bool(unit_diagonal))
    if lower is None:
        _refuse_lower(kernel, a := as_operand(a, "a"))
    return _system(kernel, a, b, options, out, backend)


def _refuse_lower(kernel: str, a: AnyArray) -> None:
    """Refuse a member that has entries below its diagonal, and none above."""
    if a.ndim < 2 or a.shape[-1] != a.shape[-2] or a.shape[-1] < 2 or not a.size:
        return
    if isinstance(a, Array):
        weights = np.tri(a.shape[-1], k=-1, dtype=REAL_OF[a.dtype])
        sizes = abs(a)
        below, above = ((sizes * half).max((-2, -1)).numpy() for half in (weights, weights.T))
        is_lower = (below > 0) & (above == 0)
    else:
        # One entry above the diagonal clears most members.
        suspects = a[a[..., 0, 1] == 0]
        is_lower = np.tril(suspects, -1).any((-2, -1)) & ~np.triu(suspects, 1).any((-2, -1))
    if is_lower.any():
        raise ValueError(
            f"{kernel}: a matrix is lower triangular, but the upper triangle is read by default. "
            "Pass lower=True, or lower=False if only its diagonal is meant."
        )


def inv(
    a: ArrayLike | Array,
    *,
    errors: Literal["raise", "nan"] = "raise",
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return the inverse of each matrix in ``(..., n, n)``, under the terms of `solve`."""
    return _of_squares("inv", a, (False, 0), errors, out, backend)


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
    half = (False, True, None).index(is_upper("cholesky", UPLO))
    return _of_squares("cholesky", a, (bool(upper), half), errors, out, backend)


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
    matrices = as_operand(a, "a")
    if matrices.ndim < 2:
        raise np.linalg.LinAlgError(f"qr: expected matrices, not the shape {matrices.shape}.")
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(f'qr: mode must be "reduced", "complete" or "r", not {mode!r}.')
    (*batch, m, n), options = (
        matrices.shape,
        (fills_nan("qr", errors), mode == "complete", 0, False),
    )
    kept = m if mode == "complete" else min(m, n)
    specs = [((*batch, m, kept), matrices.dtype), ((*batch, kept, n), matrices.dtype)][
        mode == "r" :
    ]

    def launch(device: _native.Device, a: Any, *factors: Any) -> None:
        q, r = factors[0] if mode != "r" else None, factors[-1]
        _native.factorise(device, "qr", (a, None), (r, q), options)

    factors = compute("qr", [matrices], specs, out, backend, None, launch)
    return factors[0] if mode == "r" else QRResult(*factors)


def _of_squares(
    kernel: str,
    a: ArrayLike | Array,
    halves: tuple[bool, int],
    errors: str,
    out: object,
    backend: str | None,
) -> Any:
    matrices, options = as_operand(a, "a"), (fills_nan(kernel, errors), *halves, False)
    square(kernel, matrices)

    def launch(device: _native.Device, a: Any, x: Any) -> None:
        _native.factorise(device, kernel, (a, None), (x, None), options)

    specs = [(matrices.shape, matrices.dtype)]
    return compute(kernel, [matrices], specs, out, backend, None, launch)[0]


def _system(
    kernel: str,
    a: ArrayLike | Array,
    b: ArrayLike | Array,
    options: tuple[bool, bool, int, bool],
    out: object,
    backend: str | None,
) -> Any:
    left, right = alike(as_operand(a, "a"), as_operand(b, "b"))
    n, is_vector = square(kernel, left), right.ndim == 1
    if right.shape[-2:][:1] != (n,):
        hint = " For a vector to each matrix, pass b[..., None]." * (right.shape[-1:] == (n,))
        raise ValueError(f"{kernel}: b must be ({n},) or (..., {n}, k), not {right.shape}.{hint}")
    specs = [((*batch_of(kernel, left, right), *right.shape[-2:]), left.dtype)]

    def launch(device: _native.Device, a: Any, b: Any, x: Any) -> None:
        b, x = (with_axis(b, 0), with_axis(x, 0)) if is_vector else (b, x)
        _native.factorise(device, kernel, (a, b), (x, None), options)

    return compute(kernel, [left, right], specs, out, backend, None, launch)[0]


def with_axis(data: Any, before: int) -> Any:
    """Return what the extension takes, with a new axis before this many last ones."""
    place = len(data.shape) - before
    if isinstance(data, np.ndarray):
        return data[(*[slice(None)] * place, None)]
    shape, (strides, offset) = [*data.shape], data.placement
    shape.insert(place, 1)
    strides.insert(place, 0)
    return data.rearranged(shape, strides, offset)


def square(kernel: str, a: AnyArray) -> int:
    """Return the order of square matrices."""
    shape = a.shape
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise np.linalg.LinAlgError(
            f"{kernel}: expected square matrices, of shape (..., n, n), not {shape}."
        )
    return shape[-1]


def batch_of(kernel: str, *arrays: AnyArray, member: int = 2) -> tuple[int, ...]:
    """Return the shape that all but the last axes broadcast to."""
    shapes = {array.shape[:-member] for array in arrays}
    try:
        return shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    except ValueError:
        named = " and ".join(str(array.shape) for array in arrays)
        raise ValueError(f"{kernel}: the leading axes of {named} do not broadcast.") from None


def fills_nan(kernel: str, errors: str) -> bool:
    if errors not in ("raise", "nan"):
        raise ValueError(f'{kernel}: errors must be "raise" or "nan", not {errors!r}.')
    return errors == "nan"


def is_upper(kernel: str, uplo: str | None) -> bool | None:
    """Return whether the triangle that ``UPLO`` names is the upper, or None if it names none."""
    if uplo not in (None, "L", "l", "U", "u"):
        raise ValueError(f'{kernel}: UPLO must be "L", "U" or None, not {uplo!r}.')
    return None if uplo is None else uplo in "Uu"


def form(kernel: str, trans: int | str) -> int:
    if trans not in _FORMS:
        raise ValueError(f'{kernel}: trans must be 0, 1, 2, "N", "T", "C" or "R", not {trans!r}.')
    return _FORMS[trans]
