"""Roots and minima in one variable."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from tercet import _native
from tercet._arrays.array import Array
from tercet._base.convert import count_or_none
from tercet._programs.host import retracing
from tercet._programs.problem import Problem, as_args, second_device
from tercet._results import Result, outcome

#: About how often a search evaluates its function, for ``backend="auto"``.
_EVALUATIONS = 10


#: `xtol`, `rtol` and `maxiter`.
_Limits = tuple[float | None, float | None, int | None]


@dataclass(frozen=True, eq=False)
class Found(Result):
    """The result of `find_root`, `newton` and `find_minimum`."""

    x: Any
    """The root or the minimum. A member that failed has NaN, unless a bracket still holds it."""
    f_x: Any
    """The function there."""
    error: Any
    """An estimate of the error of ``x``."""
    only_sampled: Any = True
    """Whether a success rests on samples of ``f`` alone. `find_root` bounds it where it can."""


@dataclass(frozen=True, eq=False)
class PolynomialRoots(Result):
    """The result of `polyroots`."""

    x: Any
    """The complex roots, on the last axis, ordered by real and then imaginary part."""
    error: Any
    """An estimate of each one's error."""


@retracing
def find_root(
    f: Callable[..., Any],
    bracket: Sequence[Any],
    args: Any = (),
    *,
    guess: ArrayLike | Array | None = None,
    coarse: str | None = None,
    xtol: float | None = None,
    rtol: float | None = None,
    maxiter: int | None = None,
    backend: str | None = None,
) -> Found:
    """Find a root between ``lo`` and ``hi``, by Chandrupatla's method.

    Parameters
    ----------
    f : callable
        ``f(x, *args)``, which changes sign between the ends. A change of sign at a pole or a jump
        is reported as `tercet.Status.POLE`.
    bracket : (lo, hi)
        The ends, in either order.
    args : tuple
        Further arguments of ``f``.
    guess : array_like, optional
        Where to look first. A guess that is wrong, or NaN, only costs evaluations.
    coarse : str, optional
        A device, such as ``"vulkan"``, that finds the guess in float32. The call must be in
        float64, and ``nfev`` counts only its own evaluations.
    xtol, rtol : float, optional
        The root is found within ``xtol + rtol * abs(x)``: by default, to the last digits.
    maxiter : int, optional
        The most steps for each member.
    backend : str, optional
        Where to compute.

    Examples
    --------
    >>> find_root(lambda x, a: x**2 - a, (0, 10), args=([4, 9],)).x.round(12)
    array([2., 3.])
    """
    return _bracketed("find_root", f, bracket, args, guess, coarse, (xtol, rtol, maxiter), backend)


@retracing
def find_minimum(
    f: Callable[..., Any],
    bracket: Sequence[Any],
    args: Any = (),
    *,
    guess: ArrayLike | Array | None = None,
    coarse: str | None = None,
    xtol: float | None = None,
    rtol: float | None = None,
    maxiter: int | None = None,
    backend: str | None = None,
) -> Found:
    """Find a local minimum between ``lo`` and ``hi``, or at one of them, by Brent's method.

    The arguments are those of `find_root`, and a bracket may also be ``(lo, guess, hi)``. By
    default ``rtol`` is √ε, since a minimum is flat, and ``xtol`` is ε times the bracket's width.

    >>> find_minimum(lambda x, a: (x - a) ** 2, (0, 10), args=([1, 4],)).x.round(6)
    array([1., 4.])
    """
    if guess is None and hasattr(bracket, "__len__") and len(bracket) == 3:
        bracket, guess = (bracket[0], bracket[2]), bracket[1]
    return _bracketed(
        "find_minimum", f, bracket, args, guess, coarse, (xtol, rtol, maxiter), backend
    )


@retracing
def newton(
    f: Callable[..., Any],
    x0: ArrayLike | Array,
    args: Any = (),
    *,
    coarse: str | None = None,
    xtol: float | None = None,
    rtol: float | None = None,
    maxiter: int | None = None,
    backend: str | None = None,
) -> Found:
    """Find a root near ``x0`` by Newton's method, halving steps until they reduce ``|f|``.

    The slope comes from the traced function. If ``x0`` or ``f`` is complex, so is the search, and
    ``f`` must be analytic. The other arguments are those of `find_root`. By default the root is
    found to the last digits that the rounding of ``f`` allows, and ``xtol`` is ``ε² * abs(x0)``.

    >>> complex(newton(lambda z: z**2 + 4, 1 + 1j).x.imag.round(12))
    (2+0j)
    """
    problem = Problem("newton", ["x0"], [x0, *as_args(args)], backend)
    traces = problem.trace(f, [(None, problem.is_complex(0))], (), problem.is_complex(0))
    if traces.results[0][1] and not problem.is_complex(0):
        problem.make_complex(0)
        traces = problem.trace(f, [(None, True)], (), True)
    return _search(problem, traces.function, problem.is_complex(0), coarse, (xtol, rtol, maxiter))


def _bracketed(
    kernel: str,
    f: Callable[..., Any],
    bracket: Sequence[Any],
    args: Any,
    guess: object,
    coarse: str | None,
    limits: _Limits,
    backend: str | None,
) -> Found:
    if not hasattr(bracket, "__len__") or len(bracket) != 2:
        raise ValueError(f"{kernel}: the bracket must be a pair (lo, hi).")
    own = [*bracket] if guess is None else [*bracket, guess]
    problem = Problem(kernel, ["lo", "hi", "guess"][: len(own)], [*own, *as_args(args)], backend)
    traces = problem.trace(f, [(None, False)], ())
    if traces.results[0][1]:
        raise TypeError(f"{kernel}: the function is complex. Take its .real, or use newton.")
    return _search(problem, traces.function, False, coarse, limits)


def _search(
    problem: Problem,
    function: _native.Function,
    is_complex: bool,
    coarse: str | None,
    limits: _Limits,
) -> Found:
    kernel, arguments = problem.kernel, problem.arguments
    xtol, rtol, maxiter = limits
    device = arguments.device(function, _EVALUATIONS)
    solved = _native.search(
        device,
        function,
        arguments,
        is_complex=is_complex,
        has_guess=problem.own == 3,
        xtol=xtol,
        rtol=rtol,
        maxiter=count_or_none(maxiter, "maxiter"),
        coarse=None if coarse is None else second_device(kernel, coarse),
    )
    return Found._of(outcome(kernel, device, arguments.shape, solved), solved[0])


def polyroots(c: ArrayLike | Array, *, backend: str | None = None) -> PolynomialRoots:
    """Find all roots of ``c[0] + c[1]*x + ... + c[n]*x**n``, for ``n`` from 1 to 64.

    The coefficients are on the last axis, in the rising order of `numpy.polynomial`. Up to the
    cubic the roots come from closed forms that do not cancel. Each is the exact root of a
    polynomial whose coefficients differ by about ``4nε`` of their size. A last coefficient of 0 is
    `tercet.Status.SINGULAR`.

    >>> polyroots([[-6, 11, -6, 1], [0, -4, 0, 1]]).x.real.round(12) + 0
    array([[ 1.,  2.,  3.],
           [-2.,  0.,  2.]])
    """
    arguments = Problem("polyroots", ["c"], [c], backend, vectors=[0]).arguments
    # A polynomial's work is small beside its transfer, so "auto" keeps it on the host.
    device = arguments.device()
    solved = _native.polyroots(device, arguments)
    return PolynomialRoots(*outcome("polyroots", device, arguments.shape, solved), *solved[0])
