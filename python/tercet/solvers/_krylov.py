"""Krylov solvers."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tercet import _native
from tercet._arrays.array import AnyArray, Array, as_operand
from tercet._arrays.operands import adopted
from tercet._base.convert import count_or_none
from tercet._results import Outcome, Status
from tercet.ops import LinearOperator, aslinearoperator
from tercet.ops._operator import sparse_matrix_of
from tercet.solvers._inverses import preconditioner_for


@dataclass(frozen=True, eq=False)
class Solution(Outcome):
    """The result of a Krylov solver. Beside ``x``, it has a number for each right-hand side."""

    x: Any
    """The last iterate, in the form of ``b``, and where that lies."""
    residual: Any
    """``norm(b - a @ x)``, recomputed."""
    iterations: Any
    """The iterations taken."""


def is_double(operators: list[LinearOperator | None], arrays: list[AnyArray | None]) -> bool:
    """Return the precision in which a solver's operators are to be built."""
    first, *others = (operator for operator in operators if operator is not None)
    types = [array.dtype for array in arrays if array is not None]
    return first._is_double(*types, *(operator._recipe.real for operator in others))


class _Iteration(NamedTuple):
    """A method, with the options that only some have."""

    method: str
    atol: float
    restart: int = 1
    damp: float = 0.0


def _solve(
    iteration: _Iteration,
    a: Any,
    b: Any,
    x0: Any,
    rtol: float | None,
    maxiter: int | None,
    m: Any,
    out: AnyArray | None,
    backend: str | None,
) -> Solution:
    operator = aslinearoperator(a)
    sides = as_operand(b, "b")
    start = None if x0 is None else as_operand(x0, "x0")
    inverse = None if isinstance(m, str) or m is None else aslinearoperator(m)
    home = operator._home or (inverse._home if inverse else None)
    double = is_double([operator, inverse], [sides, start])
    if isinstance(m, str):
        arrays = [array for array in (sides, start, adopted(out)) if isinstance(array, Array)]
        device = _native.Device(backend, iteration.method, arrays, home=home)
        inverse = preconditioner_for(m, operator if sparse_matrix_of(operator) else a, device)
    settings = {
        "preconditioner": inverse and inverse._recipe.native(double),
        "x0": start,
        "rtol": rtol,
        "maxiter": 0 if maxiter == 0 else count_or_none(maxiter, "maxiter"),
        "backend": backend,
        "home": home,
    }
    found = _native.solve(iteration, operator._recipe.native(double), sides, out, settings)
    return solution(iteration.method, **found)


def solution(
    method: str,
    *,
    x: Any,
    statuses: list[int],
    residuals: list[float],
    iterations: list[int],
    is_block: bool,
    backend: str,
) -> Solution:
    if failed := [column for column, code in enumerate(statuses) if code]:
        first = failed[0]
        logging.getLogger("tercet").warning(
            "%s: %d of %d systems failed; number %d is %s after %d iterations, at %.1e.",
            *(method, len(failed), len(statuses), first, Status(statuses[first]).name),
            *(iterations[first], residuals[first]),
        )
    if not is_block:
        status = Status(statuses[0])
        return Solution(np.bool_(not failed), status, backend, x, residuals[0], iterations[0])
    codes = np.array(statuses, np.int8)
    counts = np.array(iterations, np.int64)
    return Solution(codes == 0, codes, backend, x, np.array(residuals, np.float64), counts)


def cg(
    a: Any,
    b: ArrayLike | Array,
    *,
    x0: ArrayLike | Array | None = None,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Solution:
    """Solve ``a @ x = b`` by conjugate gradients, for definite Hermitian ``a`` and ``M``.

    `tercet.solvers` describes the arguments.
    """
    return _solve(_Iteration("cg", atol), a, b, x0, rtol, maxiter, M, out, backend)


def minres(
    a: Any,
    b: ArrayLike | Array,
    *,
    x0: ArrayLike | Array | None = None,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Solution:
    """Solve ``a @ x = b`` for any Hermitian ``a``. ``M`` must be positive definite.

    `tercet.solvers` describes the arguments.
    """
    return _solve(_Iteration("minres", atol), a, b, x0, rtol, maxiter, M, out, backend)


def bicgstab(
    a: Any,
    b: ArrayLike | Array,
    *,
    x0: ArrayLike | Array | None = None,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Solution:
    """Solve ``a @ x = b`` for any square ``a``, with two products an iteration.

    `tercet.solvers` describes the arguments.
    """
    return _solve(_Iteration("bicgstab", atol), a, b, x0, rtol, maxiter, M, out, backend)


def gmres(
    a: Any,
    b: ArrayLike | Array,
    *,
    x0: ArrayLike | Array | None = None,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    restart: int = 20,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Solution:
    """Solve ``a @ x = b`` for any square ``a``, keeping up to ``restart`` vectors.

    `tercet.solvers` describes the arguments.
    """
    return _solve(
        _Iteration("gmres", atol, count_or_none(restart, "restart") or 20),
        a,
        b,
        x0,
        rtol,
        maxiter,
        M,
        out,
        backend,
    )


def lsqr(
    a: Any,
    b: ArrayLike | Array,
    *,
    x0: ArrayLike | Array | None = None,
    rtol: float | None = None,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    damp: float = 0.0,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Solution:
    """Minimise ``norm(b - a @ x)**2 + (damp * norm(x))**2``, whose root is then the residual.

    It stops at a residual of ``rtol * norm(b)``, with 1e-5 by default, or once the gradient
    ``a.H @ r`` is at the level of rounding. If ``rtol`` is given and ``a`` is tall, a gradient of
    ``rtol * norm(a) * norm(r)`` is enough, which leaves smaller singular values unresolved. With
    ``M`` it solves for ``y`` in ``x = M @ y``, and the gradient is that of ``a @ M``.
    """
    return _solve(_Iteration("lsqr", atol, damp=damp), a, b, x0, rtol, maxiter, M, out, backend)
