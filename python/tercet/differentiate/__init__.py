"""Derivatives and Jacobians, for each member of a batch.

A traced function is differentiated exactly. A `tercet.host_function` gets central differences, with
Richardson's extrapolation. ``x`` and ``args`` broadcast to the batch, and set the precision.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from tercet import _native
from tercet._arrays.array import Array
from tercet._base.errors import Refused
from tercet._programs import tracing
from tercet._programs.host import HostFunction, retracing
from tercet._programs.problem import Problem, Traces, as_args, helper
from tercet._results import Result, outcome

__all__ = ["Derivative", "derivative", "jacobian"]


@dataclass(frozen=True, eq=False)
class Derivative(Result):
    """The result of `derivative` and `jacobian`."""

    df: Any
    """The derivatives."""
    error: Any
    """An estimate of each one's error: a bound on its rounding, or Richardson's estimate."""


@retracing
def derivative(
    f: Callable[..., Any],
    x: ArrayLike | Array,
    args: Any = (),
    *,
    initial_step: float | None = None,
    split: str | tuple[str, float] | None = None,
    coarse: str | None = None,
    backend: str | None = None,
) -> Derivative:
    """Differentiate ``f(x, *args)`` by ``x``.

    If ``x`` is complex, a function that is not holomorphic there raises `ValueError`.

    ``initial_step`` is the first and largest step of finite differences: by default a ninth of
    ``abs(x)``, or longer where ``f`` would change by no more than its rounding. ``split`` is as in
    `tercet.elementwise`, and finite differences refuse it. ``coarse`` is always refused, since no
    guess helps a derivative.

    >>> derivative(lambda x: x**3, [1, 2]).df
    array([ 3., 12.])
    """
    problem = Problem("derivative", ["x"], [x, *as_args(args)], backend)
    traces = problem.trace(f, [(None, problem.is_complex(0))], (), problem.is_complex(0))
    return _differentiate(problem, traces, initial_step, split, coarse)


@retracing
def jacobian(
    f: Callable[..., Any],
    x: ArrayLike | Array,
    args: Any = (),
    *,
    initial_step: float | None = None,
    split: str | tuple[str, float] | None = None,
    coarse: str | None = None,
    backend: str | None = None,
) -> Derivative:
    """Differentiate ``f(x, *args)`` by the vector on the last axis of ``x``.

    If ``f`` returns ``m`` numbers, ``df`` is ``(*batch, m, n)``. If it returns a lone number,
    ``df`` is its gradient, ``(*batch, n)``. The rest is as in `derivative`.

    >>> jacobian(lambda v: [v[0] * v[1], v[0] + v[1]], [2, 3]).df
    array([[3., 2.],
           [1., 1.]])
    """
    problem = Problem("jacobian", ["x"], [x, *as_args(args)], backend, vectors=[0])
    n, is_complex = problem.arguments.length(0, "x"), problem.is_complex(0)

    def whole(*given: Any) -> Any:
        returned = f.record(given, None) if isinstance(f, HostFunction) else f(*given)
        return tracing.objects(returned) if isinstance(returned, tuple) else returned

    whole.__wrapped__ = f  # type: ignore[attr-defined]
    traces = problem.trace(whole if callable(f) else f, [(n, is_complex)], None, is_complex)
    return _differentiate(problem, traces, initial_step, split, coarse, (*traces.results[0][0], n))


def _differentiate(
    problem: Problem,
    traces: Traces,
    step: float | None,
    split: object,
    coarse: str | None,
    member: tuple[int, ...] | None = None,
) -> Derivative:
    kernel, device = problem.kernel, problem.arguments.device(traces.function, 2)
    if coarse is not None:
        raise Refused(
            f"{kernel}: finite differences in float32 lose most digits, and exact derivatives "
            "need no guess. Leave out coarse=."
        )
    solved = _native.derivative(
        device,
        traces.function,
        problem.arguments,
        is_complex=traces.results[0][1],
        initial_step=step,
        helper=helper(kernel, split),
    )
    arrays = solved[0]
    if member is not None:
        arrays = [array.reshape((*problem.arguments.shape, *member)) for array in arrays]
    return Derivative(*outcome(kernel, device, problem.arguments.shape, solved), *arrays)
