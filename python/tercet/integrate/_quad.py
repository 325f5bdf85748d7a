"""Integrals over one variable."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tercet import _native
from tercet._arrays.array import Array
from tercet._base.convert import count_or_none
from tercet._programs.host import retracing
from tercet._programs.problem import Problem, as_args, helper
from tercet._results import Result, outcome

#: About how often `quad` evaluates its function, for ``backend="auto"``.
_EVALUATIONS = 100


@dataclass(frozen=True, eq=False)
class Integral(Result):
    """The result of `quad` and `fixed_quad`."""

    integral: Any
    """The integral. For a member that did not converge, it is the best estimate."""
    error: Any
    """An estimate of its error."""
    only_sampled: Any = True
    """Whether a success rests on samples alone, so that a narrow peak could have been missed."""


@retracing
def quad(
    f: Callable[..., Any],
    a: ArrayLike | Array,
    b: ArrayLike | Array,
    args: Any = (),
    *,
    rtol: float | None = None,
    atol: float | None = None,
    points: Sequence[Any] | NDArray[Any] | None = None,
    limit: int | None = None,
    backend: str | None = None,
) -> Integral:
    """Integrate from ``a`` to ``b`` by adaptive Gauss–Kronrod quadrature.

    Bounds on ``f`` show the narrow peaks that lie between the nodes. Where it has none, as a host
    function does not, the result's ``only_sampled`` says so.

    Parameters
    ----------
    f : callable
        ``f(x, *args)``, real or complex. It may be singular at a limit or at one of ``points``.
    a, b : array_like
        The limits, which may be infinite.
    args : tuple
        Further arguments of ``f``.
    rtol, atol : float, optional
        The error is to be at most ``max(atol, rtol * abs(integral))``, or the rounding of the sum
        if that is more. The defaults are 1e-8 (1e-5 in float32) and 0.
    points : sequence, optional
        Up to 1000 places of singularities, jumps or spikes. Each may be an array that broadcasts
        to the batch. Those outside the limits are ignored.
    limit : int, optional
        After this many intervals, 10,000 by default, the rest of the range is taken roughly.
    backend : str, optional
        Where to compute.

    Examples
    --------
    >>> quad(lambda x, k: np.exp(-k * x), 0, np.inf, args=([1, 4],)).integral.round(12)
    array([1.  , 0.25])
    """
    given: Any = () if points is None else points
    places = [
        place.item() if isinstance(place, np.generic) else place
        for place in (given if np.iterable(given) else [given])
    ]
    problem = Problem(
        "quad", ["a", "b", *["a point"] * len(places)], [a, b, *places, *as_args(args)], backend
    )
    traces = problem.trace(f, [(None, False)], ())
    device = problem.arguments.device(traces.function, _EVALUATIONS)
    solved = _native.quad(
        device,
        traces.function,
        problem.arguments,
        is_complex=traces.results[0][1],
        points=len(places),
        atol=atol,
        rtol=rtol,
        limit=count_or_none(limit, "limit"),
    )
    return Integral._of(outcome("quad", device, problem.arguments.shape, solved), solved[0])


@retracing
def fixed_quad(
    f: Callable[..., Any],
    a: ArrayLike | Array,
    b: ArrayLike | Array,
    args: Any = (),
    n: int = 5,
    *,
    split: str | tuple[str, float] | None = None,
    backend: str | None = None,
) -> Integral:
    """Integrate between finite limits by the Gauss–Legendre rule of ``n`` nodes, up to 4096.

    The error is the size of the last two Legendre terms that the nodes resolve. For a smooth
    function the true error is far smaller. ``split=("vulkan", 0.3)`` gives a second device that
    share of the batch, and ``split="vulkan"`` measures the share. The rest is as in `quad`.

    >>> float(fixed_quad(lambda x: x**9, 0, 1).integral.round(12))
    0.1
    """
    problem = Problem("fixed_quad", ["a", "b"], [a, b, *as_args(args)], backend)
    traces, nodes = problem.trace(f, [(None, False)], ()), count_or_none(n, "n") or 0
    device = problem.arguments.device(traces.function, nodes)
    solved = _native.fixed_quad(
        device,
        traces.function,
        problem.arguments,
        is_complex=traces.results[0][1],
        nodes=nodes,
        helper=helper("fixed_quad", split),
    )
    return Integral(*outcome("fixed_quad", device, problem.arguments.shape, solved), *solved[0])
