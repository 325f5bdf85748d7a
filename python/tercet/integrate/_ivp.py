"""Initial value problems."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tercet import _native
from tercet._arrays.array import Array
from tercet._base.convert import as_reals, count_or_none
from tercet._pickles import Fields
from tercet._programs.host import retracing
from tercet._programs.problem import Problem, as_args
from tercet._programs.tracing import Traced, apply
from tercet._results import Result, outcome

#: About how often a solution evaluates its function, for ``backend="auto"``.
_EVALUATIONS = 500


@dataclass(frozen=True, eq=False, repr=False)
class DenseOutput(Fields):
    """A solution as a function of time. It lies on the host, wherever it was computed.

    Call it as ``sol(t)``, for the states as ``(*batch, n, *t.shape)``.
    """

    _coefficients: NDArray[Any]

    def __call__(self, t: ArrayLike) -> NDArray[Any]:
        """Return the states as ``(*batch, n, *t.shape)``, with NaN where a member has not been."""
        times = as_reals(t, "t")
        flat = np.ascontiguousarray(times, np.float64).reshape(-1)
        states = _native.dense_output(np.ascontiguousarray(self._coefficients), flat)
        return states.reshape(*states.shape[:-1], *times.shape)

    def __repr__(self) -> str:
        *batch, rows, steps, _ = self._coefficients.shape
        return f"DenseOutput(shape={(*batch, rows - 1)}, steps={steps})"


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
    """``t_eval``. Without that, it is the end of the span or the time of the event, on an axis
    of its own."""
    error: Any
    """The sum of the steps' estimated errors, without their growth or decay in the system."""
    event: Any
    """The index of the event that ended each member, or -1, as a NumPy array."""
    only_sampled: Any = True
    """Whether a success rests on samples alone, so that a short pulse in time or two close
    crossings could have been missed. What depends on the state alone is always only sampled."""
    t_events: list[Any] | None = None
    """For each event, the times of its occurrences as ``(*batch, most)``, padded with NaN."""
    y_events: list[Any] | None = None
    """The states there, before any action, as ``(*batch, most, n)``."""
    sol: DenseOutput | None = None
    """With ``dense_output``, the solution as a function of time."""
    dy_dargs: Any = None
    """With ``sensitivities``, the derivatives of ``y_final`` as ``(*batch, n, len(args))``."""
    dy_dy0: Any = None
    """Its derivatives by the first state, as ``(*batch, n, n)``."""

    def _display_title(self) -> str:
        ended = np.count_nonzero(self.event >= 0)
        count = f"{ended:,} " if np.ndim(self.event) else ""
        return super()._display_title() + (f", {count}ended by an event" if ended else "")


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
    dense_output: bool = False,
    mass: ArrayLike | None = None,
    sensitivities: bool = False,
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
        Times at which to record the state. They are interpolated, and so cost no steps.
    t_stops : array_like, optional
        Times at which ``f`` may jump. No step crosses one, and each side sees its own values.
    events : callable or sequence of them, optional
        Each crossing of zero by ``event(t, y, *args)`` is recorded, and by default the first ends
        its member, successfully. An event may have these attributes. ``direction``, 1 or -1, keeps
        only rising or falling crossings. ``terminal`` is False to go on, or the occurrence at which
        to end. ``action(t, y, *args)`` returns a new state, from which the member goes on.
    dense_output : bool
        Whether to keep the solution as a function of time, in ``sol``.
    mass : (n, n) array_like, optional
        A constant matrix ``M`` in ``M y' = f``. If it is singular, the method must be ``"rodas"``,
        the system of index 1, and ``y0`` must satisfy the algebraic equations.
    sensitivities : bool
        Whether to find the derivatives of ``y_final`` by ``args`` and by ``y0``. They include the
        shift of any event's time. A complex number counts by its real part.
    first_step : float, optional
        The length of the first step.
    max_step : float, optional
        The greatest length of a step.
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
        "solve_ivp", ["t0", "t1", "y0"], [*t_span, y0, *as_args(args)], backend, vectors=[2]
    )
    n, is_complex = problem.arguments.length(2, "y0"), problem.is_complex(2)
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
        "dense_output": bool(dense_output),
        "mass": None if mass is None else _mass(mass, n),
        "sensitivities": bool(sensitivities),
    }
    if sensitivities and problem.others():
        raise TypeError(
            "solve_ivp: sensitivities need each of args to be a number or an array. Bind the "
            "others with functools.partial."
        )
    device = problem.arguments.device(traces.function, _EVALUATIONS)
    solved = _native.solve_ivp(device, traces.function, problem.arguments, settings)
    y_final, t_final, y, error, event, only_sampled = solved[0][:6]
    dy_dargs, dy_dy0, coefficients, *occurrences = solved[0][6:]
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
        only_sampled,
        t_events=occurrences[::2] or None,
        y_events=occurrences[1::2] or None,
        sol=None if coefficients is None else DenseOutput(coefficients),
        dy_dargs=dy_dargs,
        dy_dy0=dy_dy0,
    )


def _mass(mass: Any, n: int) -> list[float]:
    matrix = as_reals(mass.toarray() if hasattr(mass, "toarray") else mass, "mass")
    if matrix.shape != (n, n):
        raise ValueError(
            f"solve_ivp: mass is shared by all members, and must have the shape {(n, n)}, "
            f"not {matrix.shape}."
        )
    return [float(entry) for entry in matrix.flat]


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


def _event(problem: Problem, event: Callable[..., Any], n: int, is_complex: bool) -> dict[str, Any]:
    variables = [(None, False), (n, is_complex)]

    def signed(*given: Any) -> Any:
        value = event(*given)
        return (
            apply("where", value, 1, -1)
            if isinstance(value, Traced) and value.value.is_condition
            else value
        )

    signed.__wrapped__ = event  # type: ignore[attr-defined]
    traces = problem.trace(signed if callable(event) else event, variables, ())
    if traces.results[0][1]:
        raise TypeError("solve_ivp: an event must be real.")
    action = getattr(event, "action", None)
    if action is not None:
        action = problem.trace(action, variables, (n,), is_complex)
        if action.results[0][1] and not is_complex:
            raise TypeError("solve_ivp: an action gives a complex state. Make y0 complex.")
    return {
        "function": traces.function,
        "direction": float(getattr(event, "direction", 0)),
        "action": action and action.function,
        "terminal": _occurrence(getattr(event, "terminal", action is None)),
    }


def _occurrence(terminal: Any) -> int:
    count = int(terminal) if isinstance(terminal, np.bool_) else terminal or 0
    if not hasattr(count, "__index__") or not 0 <= operator.index(count) < 2**32:
        raise ValueError(
            "solve_ivp: an event's `terminal` is True, False, or the occurrence at which to end, "
            f"not {terminal!r}."
        )
    return operator.index(count)
