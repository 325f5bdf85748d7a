"""Systems of equations, sums of squares and curve fits."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tercet import _native
from tercet._arrays.array import Array
from tercet._base.convert import count_or_none
from tercet._programs.host import retracing
from tercet._programs.problem import Problem, Traces, as_args
from tercet._results import Result, outcome

#: About how many steps a search takes, for ``backend="auto"``.
_STEPS = 10

_MAX_UNKNOWNS = 32


@dataclass(frozen=True, eq=False)
class SystemRoot(Result):
    """The result of `root`."""

    x: Any
    """The root, as ``(*batch, n)``. It is NaN for a member that failed."""
    f_x: Any
    """The function there."""


@dataclass(frozen=True, eq=False)
class LeastSquares(Result):
    """The result of `least_squares`."""

    x: Any
    """The local minimum, as ``(*batch, n)``. It is NaN for a member that failed."""
    cost: Any
    """Half the sum of the squared residuals there."""


@dataclass(frozen=True, eq=False)
class Fit(Result):
    """The result of `curve_fit`."""

    x: Any
    """The parameters, as ``(*batch, n)``. They are NaN for a member that failed."""
    covariance: Any
    """Their covariance, as ``(*batch, n, n)``. Its diagonal holds the squared uncertainties."""
    cost: Any
    """Half the sum of the squared, weighted residuals, which is χ²/2."""


class _System:
    """The arguments of a call: the start, any bounds, any data, and then the function's own."""

    def __init__(
        self,
        kernel: str,
        start: tuple[str, Any],
        bounds: Any,
        data: Sequence[tuple[str, Any]],
        args: Any,
        backend: str | None,
    ) -> None:
        limits = _limits(kernel, bounds)
        names, values = zip(start, *limits, *data, strict=True)
        # A bound or a sigma may be one number.
        vectors = [
            place
            for place, (name, value) in enumerate(zip(names, values, strict=True))
            if name not in ("a bound", "sigma") or _shape(value)
        ]
        self.problem = Problem(kernel, names, [*values, *as_args(args)], backend, vectors)
        self.has_bounds, self.n = bool(limits), self.problem.arguments.length(0, start[0])
        if not 1 <= self.n <= _MAX_UNKNOWNS:
            raise ValueError(
                f"{kernel}: the last axis of {start[0]} must hold from 1 to {_MAX_UNKNOWNS} "
                f"unknowns, not {self.n}."
            )

    def solve(self, traces: Traces, points: int = 1, **settings: Any) -> list[Any]:
        """Return the fields of the result."""
        kernel, arguments = self.problem.kernel, self.problem.arguments
        if any(is_complex for _, is_complex in traces.results):
            raise TypeError(
                f"{kernel}: the function is complex. Take its real and imaginary parts apart."
            )
        device = arguments.device(traces.function, _STEPS * (self.n + 1) * points)
        settings["maxiter"] = count_or_none(settings["maxiter"], "maxiter")
        own = {"own": self.problem.own, "has_bounds": self.has_bounds}
        defaults = {"variables": 0, "absolute_sigma": False}
        solved = _native.solve_system(device, traces.function, arguments, defaults | own | settings)
        return [*outcome(kernel, device, arguments.shape, solved), *solved[0]]


def _shape(value: Any) -> tuple[int, ...]:
    return tuple(value.shape) if hasattr(value, "shape") else np.shape(value)


def _limits(kernel: str, bounds: Any) -> list[tuple[str, Any]]:
    if hasattr(bounds, "lb"):
        bounds = bounds.lb, bounds.ub
    if bounds is None:
        return []
    if not hasattr(bounds, "__len__") or len(bounds) != 2:
        raise ValueError(
            f"{kernel}: bounds must be a pair (lower, upper), each a number or one for each "
            "unknown."
        )
    lower, upper = bounds
    if type(lower) is type(upper) is float and (lower, upper) == (-math.inf, math.inf):
        return []
    return [("a bound", lower), ("a bound", upper)]


@retracing
def root(
    f: Callable[..., Any],
    x0: ArrayLike | Array,
    args: Any = (),
    *,
    bounds: Any = None,
    rtol: float | None = None,
    maxiter: int | None = None,
    backend: str | None = None,
) -> SystemRoot:
    """Solve up to 32 equations from the start ``x0``, by the Levenberg–Marquardt method.

    Parameters
    ----------
    f : callable
        ``f(x, *args)`` gets the vector ``x``, and returns a sequence of the same length.
    x0 : (..., n) array_like
        Where to start.
    args : tuple
        Further arguments of ``f``.
    bounds : (lower, upper), optional
        As in `least_squares`.
    rtol : float, optional
        Each equation is to hold as if ``x`` were off by this share. By default it holds to its
        own rounding, whatever its unit.
    maxiter : int, optional
        The most steps for each member: by default ``300 * (n + 1)``.
    backend : str, optional
        Where to compute.

    Examples
    --------
    >>> def crossing(x, radius):
    ...     return [x[0] ** 2 + x[1] ** 2 - radius**2, 4 * x[0] - 3 * x[1]]
    >>> root(crossing, [1, 1], args=([5, 10],)).x.round(12)
    array([[3., 4.],
           [6., 8.]])
    """
    system = _System("root", ("x0", x0), bounds, [], args, backend)
    traces = system.problem.trace(f, [(system.n, False)], (system.n,))
    return SystemRoot(*system.solve(traces, rtol=rtol, maxiter=maxiter))


@retracing
def least_squares(
    f: Callable[..., Any],
    x0: ArrayLike | Array,
    args: Any = (),
    *,
    bounds: Any = None,
    rtol: float | None = None,
    maxiter: int | None = None,
    backend: str | None = None,
) -> LeastSquares:
    """Find a local minimum of a sum of squares in up to 32 unknowns, from the start ``x0``.

    Parameters
    ----------
    f : callable
        ``f(x, *args)`` gets the vector ``x``, and returns the residuals.
    x0 : (..., n) array_like
        Where to start.
    args : tuple
        Further arguments of ``f``, each with one number for a member. To fit a row of data for
        each member, use `curve_fit`.
    bounds : (lower, upper), optional
        Each is a number, or has one for each unknown on its last axis. Equal bounds fix an
        unknown. A start outside the bounds is moved onto them.
    rtol : float, optional
        The search ends when a further step could remove no more than this share of the residuals'
        norm. The default is 1e-6 (1e-3 in float32).
    maxiter : int, optional
        The most steps for each member: by default ``300 * (n + 1)``.
    backend : str, optional
        Where to compute.

    Examples
    --------
    >>> least_squares(lambda x, a: [x[0] - 1, x[0] - a], [0], args=([3, 5],)).x.round(12)
    array([[2.],
           [3.]])
    """
    system = _System("least_squares", ("x0", x0), bounds, [], args, backend)
    traces = system.problem.trace(f, [(system.n, False)], None)
    return LeastSquares(*system.solve(traces, rtol=rtol, maxiter=maxiter))


@retracing
def curve_fit(
    f: Callable[..., Any],
    xdata: ArrayLike | Array | tuple[ArrayLike | Array, ...],
    ydata: ArrayLike | Array,
    p0: ArrayLike | Array,
    *,
    sigma: ArrayLike | Array | None = None,
    absolute_sigma: bool = False,
    bounds: Any = None,
    args: Any = (),
    rtol: float | None = None,
    maxiter: int | None = None,
    backend: str | None = None,
) -> Fit:
    """Fit a model with up to 32 parameters to each row of ``ydata``, by least squares.

    Parameters
    ----------
    f : callable
        ``f(x, *p, *args)`` gives the model's value at one point.
    xdata : (..., m) array_like, or a tuple of them
        Where the points lie. For a tuple, such as the two coordinates of an image's pixels, ``x``
        is a vector.
    ydata : (..., m) array_like
        The measured values. NaN marks a missing point.
    p0 : (..., n) array_like
        The parameters to start from.
    sigma : array_like, optional
        The uncertainty of each point. It broadcasts to ``ydata``.
    absolute_sigma : bool
        Whether ``sigma`` is the true standard deviation. By default, as in SciPy, it gives only
        the weights, and the covariance is scaled by χ² over the degrees of freedom.
    bounds, rtol, maxiter, backend : optional
        As in `least_squares`.
    args : tuple
        Further arguments of ``f``, which are not fitted.

    Examples
    --------
    >>> y = [[8, 4, 2, 1], [27, 9, 3, np.nan]]
    >>> curve_fit(lambda x, a, b: a * b**-x, [0, 1, 2, 3], y, [10, 2.5]).x.round(9)
    array([[ 8.,  2.],
           [27.,  3.]])
    """
    is_vector = isinstance(xdata, tuple) and bool(xdata) and bool(_shape(xdata[0]))
    variables: Any = xdata if is_vector else [xdata]
    data = [*(("xdata", x) for x in variables), ("ydata", ydata)]
    if sigma is not None or absolute_sigma:
        data.append(("sigma", 1.0 if sigma is None else sigma))
    for name, value in data:
        if len(_shape(value)) > len(_shape(ydata)) > 0:
            remedy = (
                "Pass several variables as a tuple of arrays."
                if name == "xdata"
                else "Correlated errors are not taken."
            )
            raise ValueError(f"curve_fit: {name} has more axes than ydata. {remedy}")
    system = _System("curve_fit", ("p0", p0), bounds, data, args, backend)
    forms = [(len(variables) if is_vector else None, False), *[(None, False)] * system.n]
    traces = system.problem.trace(f, forms, ())
    return Fit(
        *system.solve(
            traces,
            points=_shape(ydata)[-1],
            variables=len(variables),
            absolute_sigma=bool(absolute_sigma),
            rtol=rtol,
            maxiter=maxiter,
        )
    )
