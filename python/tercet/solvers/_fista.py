"""Least squares with a penalty."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tercet import _native
from tercet._arrays.array import AnyArray, Array, as_operand
from tercet._base.convert import count_or_none
from tercet.ops import Space, aslinearoperator
from tercet.solvers._krylov import Solution, is_double, solution


def _on_vectors(prox: Callable[[Any, float], Any], domain: Space, resident: bool) -> Any:
    """Return the map as the extension calls it: on a flat copy, in the type of the iteration."""

    def flat(step: float, data: Any, address: str) -> AnyArray:
        v: Any = _native.resident(data, address) if resident else data
        given = (v.real if domain.kind == "real" else v).reshape(domain.shape)
        x = as_operand(prox(given, step), "the result of prox")
        if x.shape != domain.shape:
            raise ValueError(f"fista: prox must return the shape {domain.shape}, not {x.shape}.")
        if x.dtype.kind == "c" and given.dtype.kind != "c":
            raise TypeError(f"fista: prox returns {x.dtype}, but the unknowns are real.")
        return x.astype(v.dtype, copy=False).reshape(-1)

    return flat, resident


def fista(
    a: Any,
    b: ArrayLike | Array,
    *,
    l1: float = 0.0,
    prox: Callable[[Any, float], Any] | None = None,
    x0: ArrayLike | Array | None = None,
    maxiter: int | None = None,
    rtol: float = 1e-6,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Solution:
    """Minimise ``norm(a @ x - b)**2 / 2 + l1 * sum(abs(x))``, or with your own convex penalty.

    Parameters
    ----------
    b : array_like
        A vector, or an array of the codomain's shape, in which case ``x`` has the domain's.
    prox : callable, optional
        In place of ``l1``: ``prox(v, t)`` returns the ``x`` that minimises your penalty plus
        ``norm(x - v)**2 / (2 * t)``. ``v`` has the domain's shape, and is a `tercet.Array` if
        ``b`` is one.
    maxiter : int, optional
        By default 10,000. Reaching it raises nothing: see ``.success``.
    rtol : float
        It stops once the proximal gradient is below this share of ``norm(a.H @ b)``, and below
        2 % of ``l1``.

    Examples
    --------
    >>> fista([[1, 0], [0, 1]], [3, 0.5], l1=1, rtol=1e-12).x
    array([2., 0.])
    """
    if not (prox is None or callable(prox)):
        raise TypeError("fista: prox must be a function of an array and a step.")
    if np.ndim(l1):
        raise TypeError("fista: l1 must be one number. For a weight on each entry, give prox.")
    operator, sides = aslinearoperator(a), as_operand(b, "b")
    start = None if x0 is None else as_operand(x0, "x0")
    penalty = l1, prox and _on_vectors(prox, operator.domain, isinstance(sides, Array))
    settings = {
        "preconditioner": None,
        "x0": start,
        "rtol": rtol,
        "maxiter": 0 if maxiter == 0 else count_or_none(maxiter, "maxiter"),
        "backend": backend,
        "home": operator._home,
    }
    native = operator._recipe.native(is_double([operator], [sides, start]))
    return solution("fista", **_native.fista(native, sides, penalty, out, settings))
