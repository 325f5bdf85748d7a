"""Integrals and initial value problems, for each member of a batch.

The function is written for one member, with NumPy's functions, and is traced. The limits, ``args``
and the leading axes of ``y0`` broadcast to the batch, and their type sets the precision. A member
that fails has its own status, and does not affect the others.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tercet import _native
from tercet._arrays.array import Array
from tercet._base.convert import as_reals, count_or_none
from tercet._programs.host import retracing
from tercet._programs.problem import Problem, as_args, helper
from tercet._programs.tracing import Traced, apply
from tercet._results import Result, outcome

__all__ = ["Integral", "Trajectories", "fixed_quad", "quad", "solve_ivp"]

#: About how often each call evaluates its function, for ``backend="auto"``.
_QUAD_EVALUATIONS, _IVP_EVALUATIONS = 100, 500


@dataclass(frozen=True, eq=False)
class Integral(Result):
    """The result of `quad` and `fixed_quad`."""

    integral: Any
    """The integral. For a member that did not converge, it is the best estimate."""
    error: Any
    """An estimate of its error."""


@dataclass(frozen=True, eq=False)
class Trajectories(Result):
    """The result of `solve_ivp`."""

    y_final: Any
    """The state at ``t_final``, as ``(*batch, n)``. It is NaN for a member that failed."""
    t_final: Any
    """The end of the span, or the time of the event or the failure."""
    y: Any
    """The states at ``t``, as ``(*batch, n, len(t))``. NaN marks times that a member missed."""
    t: Any
    """``t_eval``. Without that, it is ``t_final`` on an axis of its own."""
    error: Any
    """The sum of the steps' estimated errors, without their growth or decay in the system."""
    event: Any
    """The index of the event that ended each member, or -1, as a NumPy array."""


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
        Up to 1000 places of spikes, jumps or singularities, which no sampler is sure to find. Each
        may be an array that broadcasts to the batch. Those outside the limits are ignored.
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
    device = problem.arguments.device(traces.function, _QUAD_EVALUATIONS)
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


@retracing
def solve_ivp(
    f: Callable[..., Any],
    t_span: Sequence[Any],
    y0: ArrayLike | Array,
    args: Any = (),
    *,
    method: str = "tsit5",
    rtol: float | None = None,
    atol: ArrayLike | None = None,
    t_eval: ArrayLike | None = None,
    t_stops: ArrayLike | None = None,
    events: Callable[..., Any] | Sequence[Callable[..., Any]] | None = None,
    first_step: float | None = None,
    max_step: float | None = None,
    max_steps: int | None = None,
    backend: str | None = None,
) -> Trajectories:
    """Solve ``y' = f(t, y, *args)`` for each member, with steps of its own.

    Parameters
    ----------
    f : callable
        It gets the vector ``y``, and returns a sequence of the same length.
    t_span : (t0, t1)
        The start and the end, which may be earlier.
    y0 : (..., n) array_like
        The first state, real or complex, of up to 4096 real numbers.
    args : tuple
        Further arguments of ``f`` and of the events.
    method : {"tsit5", "dop853", "rodas", "rk4"}
        ``"dop853"`` is faster for tolerances below about 1e-7. ``"rodas"`` is for stiff systems,
        of up to 128 real numbers. ``"rk4"`` keeps to ``first_step``. Without that it takes 1000
        steps, and a member fails if one of them misses the tolerance.
    rtol, atol : optional
        A step's error, over ``atol + rtol * abs(y)``, has a root mean square of at most 1. The
        default ``rtol`` is 1e-6 (1e-4 in float32). By default each component's ``atol`` is
        ``rtol / 1000`` times the largest size that it has had so far, so its unit does not matter.
        If a component that has decayed below that comes to matter again, its member is solved once
        more, to ``rtol`` at every size. A given ``atol`` may be a vector.
    t_eval : array_like, optional
        Times at which to record the state. A step ends on each, so they are as accurate as the end.
    t_stops : array_like, optional
        Times at which ``f`` may jump. No step crosses one, and each side sees its own values.
    events : callable or sequence of them, optional
        A member ends, successfully, where ``event(t, y, *args)`` next crosses zero. As in SciPy, an
        attribute ``direction`` of 1 or -1 keeps only rising or falling crossings.
    first_step, max_step : float, optional
        The length of the first step, and the greatest.
    max_steps : int, optional
        The most steps for each member: by default a million, and for ``"rk4"`` no limit to speak
        of.
    backend : str, optional
        Where to compute.

    Examples
    --------
    >>> def spring(t, y, omega):
    ...     return [y[1], -(omega**2) * y[0]]
    >>> solve_ivp(spring, (0, np.pi), [1, 0], args=([1, 2],)).y_final[:, 0].round(4)
    array([-1.,  1.])
    """
    if not hasattr(t_span, "__len__") or len(t_span) != 2:
        raise ValueError("solve_ivp: t_span must be a pair (t0, t1). Other times go in t_eval.")
    problem = Problem(
        "solve_ivp", ["t0", "t1", "y0"], [*t_span, y0, *as_args(args)], backend, vector=2
    )
    n, is_complex = problem.arguments.length(2), problem.is_complex(2)
    traces = problem.trace(f, [(None, False), (n, is_complex)], (n,), is_complex)
    if traces.results[0][1] and not is_complex:
        is_complex = True
        problem.make_complex(2)
        traces = problem.trace(f, [(None, False), (n, True)], (n,), True)
    times = _vector(t_eval, "t_eval")
    _check_within(times.astype(problem.arguments.real), *map(problem.arguments.number, (0, 1)))
    settings = {
        "method": method,
        "rtol": rtol,
        "atol": _vector(atol, "atol").tolist(),
        "step": first_step,
        "max_step": max_step,
        "max_steps": count_or_none(max_steps, "max_steps"),
        "t_eval": times,
        "t_stops": _vector(t_stops, "t_stops"),
        "events": [
            _event(problem, event, n, is_complex)
            for event in ([events] if callable(events) else events or ())
        ],
    }
    device = problem.arguments.device(traces.function, _IVP_EVALUATIONS)
    solved = _native.solve_ivp(device, traces.function, problem.arguments, settings)
    y_final, t_final, y, error, event = solved[0]
    t = times.astype(problem.arguments.real)
    if t_eval is None:
        y, t = (
            y_final[..., None],
            t_final[..., None]
            if events or problem.is_array(1)
            else np.array([problem.arguments.number(1)], problem.arguments.real),
        )
    fired = (
        (event.numpy()[()] if isinstance(event, Array) else event).astype(int)
        if events
        else np.full(problem.arguments.shape, -1)[()]
    )
    return Trajectories(
        *outcome("solve_ivp", device, problem.arguments.shape, solved),
        y_final,
        t_final,
        y,
        t,
        error,
        fired,
    )


def _vector(value: ArrayLike | None, name: str) -> NDArray[np.float64]:
    array = np.empty(0) if value is None else as_reals(value, name)
    if array.ndim > 1:
        raise ValueError(
            f"solve_ivp: {name} is shared by all members, and cannot have the shape {array.shape}."
        )
    return np.ascontiguousarray(array, np.float64)


def _check_within(times: NDArray[Any], start: object, end: object) -> None:
    if times.size and isinstance(start, float) and isinstance(end, float):
        low, high = np.sort([start, end]).astype(times.dtype)
        outside = times[(times < low) | (times > high)]
        if outside.size:
            raise ValueError(
                f"solve_ivp: t_eval holds {outside[0]}, outside the span {(start, end)}."
            )


def _event(
    problem: Problem, event: Callable[..., Any], n: int, is_complex: bool
) -> tuple[_native.Function, float]:
    if getattr(event, "terminal", True) != 1:
        raise ValueError(
            "solve_ivp: an event ends its member, so it cannot have another `terminal` than True."
        )

    def signed(*given: Any) -> Any:
        value = event(*given)
        return (
            apply("where", value, 1, -1)
            if isinstance(value, Traced) and value.value.is_condition
            else value
        )

    signed.__wrapped__ = event  # type: ignore[attr-defined]
    traces = problem.trace(
        signed if callable(event) else event, [(None, False), (n, is_complex)], ()
    )
    if traces.results[0][1]:
        raise TypeError("solve_ivp: an event must be real.")
    return traces.function, float(getattr(event, "direction", 0))
