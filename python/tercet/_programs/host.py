"""Functions that cannot be traced, which the host calls with arrays of many members."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from tercet import _native
from tercet._base.convert import as_numbers
from tercet._programs import paths, tracing

_P = ParamSpec("_P")
_R = TypeVar("_R")


class _Form(NamedTuple):
    """What one member's argument or result is."""

    shape: tuple[int, ...]
    is_complex: bool
    is_tuple: bool = False


#: What the host functions of the present call have been seen to return.
_seen: ContextVar[dict[int, _Form]] = ContextVar("seen")


class _WrongForm(Exception):
    """A host function returned another form than it was traced with: its identity, and that."""


def retracing(call: Callable[_P, _R]) -> Callable[_P, _R]:
    """Start a call over when a host function turns out to return complex numbers, or several."""

    @functools.wraps(call)
    def attempt(*args: _P.args, **options: _P.kwargs) -> _R:
        try:
            return call(*args, **options)
        except _WrongForm as wrong:
            seen = dict([wrong.args])
        return _retraced(call, args, options, seen)

    return attempt


def _retraced(call: Callable[..., _R], args: Any, options: Any, seen: dict[int, _Form]) -> _R:
    """This stands apart, since a wrapper that is pickled by value takes its globals along."""
    token = _seen.set(seen)
    try:
        while True:
            try:
                return call(*args, **options)
            except _WrongForm as wrong:
                seen.update([wrong.args])
    finally:
        _seen.reset(token)


class HostFunction:
    """What `host_function` returns."""

    def __init__(self, function: Callable[..., Any], shape: tuple[int, ...]) -> None:
        functools.update_wrapper(self, function)
        self._function, self._shape = function, shape

    def __call__(self, *args: Any, **named: Any) -> Any:
        if not tracing.is_traced([*args, *named.values()]):
            return self._function(*args, **named)
        if named:
            raise TypeError(
                "a host function takes no keywords here. Bind them with functools.partial."
            )
        return self.record(args, self._shape)

    def record(self, args: Sequence[Any], shape: tuple[int, ...] | None) -> Any:
        """Record a call that returns this shape for each member, or for None any shape."""
        seen, arrays = (
            _seen.get({}),
            [tracing.objects(arg) if tracing.is_traced(arg) else None for arg in args],
        )
        form = seen.get(id(self._function), _Form(self._shape, False))
        form = form if shape is None else _Form(shape, form.is_complex)
        forms = [
            None if array is None else _Form(array.shape, _is_complex(array)) for array in arrays
        ]
        inputs = [
            tracing.native(tracing.apply("complex", number) if own.is_complex else number)
            for array, own in zip(arrays, forms, strict=True)
            if array is not None and own is not None
            for number in array.flat
        ]

        def callback(flat: NDArray[np.float64], count: int) -> NDArray[np.float64]:
            rows = iter(flat.reshape(-1, count))
            given = [
                arg if own is None else _assemble(rows, own, count)
                for arg, own in zip(args, forms, strict=True)
            ]
            returned = self._function(*given)
            values = _stack(returned, count)
            found = _Form(
                values.shape[:-1],
                values.dtype.kind == "c" or form.is_complex,
                isinstance(returned, tuple),
            )
            if found.shape != form.shape and (shape is not None or id(self._function) in seen):
                raise ValueError(
                    f"a host function must return the shape {(*form.shape, count)} for "
                    f"{count} members, not {values.shape}."
                )
            if found[:2] != form[:2]:
                raise _WrongForm(id(self._function), found)
            parts = np.stack([values.real, values.imag], -2) if form.is_complex else values
            return np.ascontiguousarray(parts, np.float64).reshape(-1, count)

        function = paths.recording().once(lambda: _native.HostFunction(callback))
        outputs = _native.record_host(function, inputs, math.prod(form.shape), form.is_complex)
        result = tracing.objects(list(map(tracing.Traced, outputs))).reshape(form.shape)
        return (
            tuple(result)
            if form.is_tuple
            else tracing.as_vector(result)
            if shape is not None
            else result[()]
        )


def _is_complex(array: NDArray[Any]) -> bool:
    numbers = map(tracing.native, array.flat)
    return any(getattr(number, "is_complex", isinstance(number, complex)) for number in numbers)


def _assemble(rows: Any, form: _Form, count: int) -> NDArray[Any]:
    """Return the next rows as one argument, with the members on its last axis."""
    array = np.empty((math.prod(form.shape), count), complex if form.is_complex else float)
    for row in array:
        row.real = next(rows)
        if form.is_complex:
            row.imag = next(rows)
    return array.reshape(*form.shape, count)


def _stack(returned: Any, count: int) -> NDArray[Any]:
    """Return a result with the members on its last axis. Only Python's own numbers are repeated."""
    if isinstance(returned, list | tuple) and returned:
        return np.stack([_stack(item, count) for item in returned])
    values = as_numbers(returned, "what a host function returns")
    if values.ndim == 0 and (count == 1 or type(returned) in (int, float, complex)):
        return np.full(count, values)
    if values.shape[-1:] != (count,):
        raise ValueError(
            f"a host function gets arrays with {count} members on their last axis, and must "
            f"return such arrays, not the shape {values.shape}."
        )
    return values


def host_function(f: Callable[..., Any], *, shape: int | Sequence[int] = ()) -> HostFunction:
    """Wrap a vectorised function that cannot be traced, such as `scipy.special.hyp2f1`.

    Pass the result wherever a traced function is taken, or call it inside one. ``f`` gets float64
    or complex128 arrays with many members on the last axis, so the state of an ODE is
    ``(n, members)``, and returns such arrays. It runs on the thread of the call. A GPU refuses it,
    and its derivatives are finite differences.

    ``shape`` is what it returns for one member when it is called inside a traced function.

    >>> from tercet.optimize import find_root
    >>> gamma = host_function(np.vectorize(math.gamma))
    >>> float(find_root(lambda x: gamma(x) - 24, (2, 8)).x.round(12))
    5.0
    """
    if not callable(f):
        raise TypeError(f"host_function takes a function, not {type(f).__name__}.")
    return HostFunction(f, tuple(map(operator.index, _native.as_shape(shape))))
