"""Traced functions of whole arrays: element by element, and with each element's neighbours."""

from __future__ import annotations

import functools
import logging
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tercet import _native
from tercet._programs import paths, tracing
from tercet._programs.host import HostFunction, retracing
from tercet._programs.problem import Problem, Traces, helper, record
from tercet._programs.tracing import Traced

_RULES = {
    "periodic": "periodic",
    "wrap": "periodic",
    "nearest": "nearest",
    "edge": "nearest",
    "reflect": "reflect",
    "mirror": "mirror",
    "zero": "constant",
    "constant": "constant",
}


class _Neighbourhood(NamedTuple):
    """What a stencil reads around each element."""

    fields: int
    taps: list[tuple[int, tuple[int, ...]]]
    boundary: str
    value: complex


def _tell_of_failures(kernel: str, reasons: list[str], results: list[Any]) -> None:
    """Log why results on the host may be NaN. Those on a device are not waited for."""
    on_host = [one for one in results if isinstance(one, np.ndarray | np.generic)]
    if count := max((np.count_nonzero(np.isnan(one)) for one in on_host), default=0):
        causes = " ".join(f"Perhaps the function {reason}" for reason in reasons)
        logging.getLogger("tercet").warning("%s: %d results are NaN. %s", kernel, count, causes)


def _evaluate(problem: Problem, traces: Traces, out: object, **how: Any) -> Any:
    results = problem.arguments.evaluate(traces.function, traces.results, out, **how)
    if reasons := traces.function.failures:
        _tell_of_failures(problem.kernel, reasons, results)
    return tuple(results) if traces.is_tuple else results[0]


def _of_elements(kernel: str, f: Callable[..., Any], names: Sequence[str]) -> Callable[..., Any]:
    """Return ``f`` with its last arguments named, refusing what would differ on whole arrays."""

    def checked(*given: Any) -> Any:
        count = len(given) - len(names)
        returned = f(*given[:count], **dict(zip(names, given[count:], strict=True)))
        for result in returned if isinstance(returned, tuple) else [returned]:
            if isinstance(result, tracing.Vector) and not paths.recording().has_made_vectors:
                raise ValueError(
                    f"{kernel}: the function returns an array of shape {result.shape}, as if "
                    "it had captured one. Pass that as an argument. For several results, "
                    "return a list."
                )
        return returned

    checked.__wrapped__ = f  # type: ignore[attr-defined]
    return checked


def elementwise(f: Callable[..., Any]) -> Callable[..., Any]:
    """Return ``f`` as a fused function of arrays, which broadcast as in NumPy.

    ``f`` is written for one element, with Python's control flow and the functions of NumPy,
    `math` and `scipy.special`. It returns a number, a tuple for several results, or a list for a
    result with one more axis. It is traced at each call, so it sees the present values of what it
    captures. Arguments, scalars too, never recompile it.

    The function that is returned also takes ``out=``, ``backend=``, and ``split=("vulkan", 0.3)``,
    which gives a second device that share of the elements. ``split="vulkan"`` measures the share.

    >>> import numpy as np
    >>> @elementwise
    ... def fermi(energy, temperature):
    ...     return 1 / (np.exp(energy / temperature) + 1)
    >>> fermi([-100, 0, 1000], 0.5)
    array([1. , 0.5, 0. ])
    """

    @retracing
    def fused(
        *args: Any, out: object = None, backend: str | None = None, split: Any = None, **named: Any
    ) -> Any:
        if any(isinstance(arg, Traced | tracing.Vector) for arg in args):
            return f(*args, **named)
        problem, second = (
            Problem("elementwise", (), [*args, *named.values()], backend),
            helper("elementwise", split),
        )
        checked = (
            f
            if isinstance(f, HostFunction) and not named
            else _of_elements("elementwise", f, [*named])
        )
        traces = problem.trace(checked, (), None)
        return _evaluate(problem, traces, out, helper=second)

    return _named_after("elementwise", f, fused)


def _named_after(kernel: str, f: object, wrapper: Callable[..., Any]) -> Callable[..., Any]:
    if not callable(f):
        raise TypeError(f"{kernel} takes a function, not {type(f).__name__}.")
    return functools.update_wrapper(wrapper, f, updated=())


class _Field(Traced):
    """An array inside a stencil: its element, whose neighbours can be indexed."""

    __slots__ = ("_first", "_has_parts", "_taps")

    def __init__(
        self, first: int, has_parts: bool, taps: dict[tuple[int, tuple[int, ...]], int]
    ) -> None:
        self._first, self._has_parts, self._taps = first, has_parts, taps
        super().__init__(self[()].value)

    def __getitem__(self, key: Any) -> Traced:
        steps = key if isinstance(key, tuple) else (key,)
        if any(isinstance(step, slice) or step is ... for step in steps):
            raise TypeError(
                "stencil: index an array by its neighbour's offset, as u[-1, 0], not by slices."
            )
        offset = tuple(map(operator.index, steps))
        places = [
            self._taps.setdefault((self._first + part, offset), len(self._taps))
            for part in range(1 + self._has_parts)
        ]
        return Traced(_native.Value.input(places[0], self._has_parts).element())

    __iter__ = None


def stencil(f: Callable[..., Any], boundary: str | complex = "periodic") -> Callable[..., Any]:
    """Return ``f`` as a fused function of arrays, in which it sees each element's neighbours.

    Inside ``f``, ``u[-1, 0]`` is the neighbour at those offsets along the last axes, and ``u``
    alone is the element. All else is as in `elementwise`, without ``split=``.

    ``boundary`` says what lies beyond the ends of an axis that holds ``a b c d``: ``"periodic"``
    (or ``"wrap"``) gives ``c d|a b c d|a b``, ``"nearest"`` (``"edge"``) ``a a|a b c d|d d``,
    ``"reflect"`` ``b a|a b c d|d c``, and ``"mirror"`` ``c b|a b c d|c b``. A number lies there
    itself, and ``"zero"`` (``"constant"``) is 0.

    >>> diffuse = stencil(lambda u, rate: u + rate * (u[-1] - 2 * u + u[1]))
    >>> diffuse([4, 0, 0, 0], 0.25)
    array([2., 1., 0., 1.])
    """
    is_named = isinstance(boundary, str)
    if is_named and str(boundary).lower() not in _RULES:
        raise ValueError(
            f"stencil: boundary must be a number or one of {list(_RULES)}, not {boundary!r}."
        )
    rule, value = (
        (_RULES[str(boundary).lower()], 0j) if is_named else ("constant", complex(boundary))
    )

    @retracing
    def fused(*args: Any, out: object = None, backend: str | None = None, **named: Any) -> Any:
        problem, taps, fields = (
            Problem("stencil", (), [*args, *named.values()], backend),
            dict[tuple[int, tuple[int, ...]], int](),
            0,
        )
        if value.imag and any(
            problem.is_array(i) and not problem.is_complex(i) for i in problem.numeric
        ):
            raise TypeError("stencil: a complex boundary needs complex arrays.")

        def body() -> Any:
            nonlocal fields
            fields = 0
            given: list[object] = []
            for index, argument in enumerate(problem.given):
                if index in problem.numeric:
                    argument = _Field(fields, problem.is_complex(index), taps)
                    fields += 1 + problem.is_complex(index)
                given.append(argument)
            return _of_elements("stencil", f, [*named])(*given)

        traces = record("stencil", f, body, None, others=problem.others())
        return _evaluate(
            problem, traces, out, neighbourhood=_Neighbourhood(fields, list(taps), rule, value)
        )

    return _named_after("stencil", f, fused)
