"""Loops whose length depends on traced values."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tercet import _native
from tercet._programs import paths, tracing
from tercet._programs.paths import Numbers, Rejected
from tercet._programs.surroundings import unchanged
from tercet._programs.tracing import Traced

_MAX_STEPS = 1_000_000
_GREATEST_CAP = 2**32 - 2


def _form(state: Any, values: list[Any]) -> Any:
    """Return a state's form, as lists, dictionaries and shapes, and collect its numbers."""
    if isinstance(state, tuple | list):
        return [_form(item, values) for item in state]
    if isinstance(state, dict):
        return {key: _form(state[key], values) for key in sorted(state)}
    if isinstance(state, np.ndarray):
        values += map(tracing.native, tracing.objects(state).flat)
        return state.shape
    values.append(tracing.native(state))
    return ()


def _numbers(state: Any) -> Numbers:
    values: list[Any] = []
    return Numbers(_form(state, values), values)


def _refilled(like: Any, values: Iterator[_native.Value]) -> Any:
    """Return a new state of the same form."""
    if isinstance(like, tuple | list):
        return getattr(like, "_make", type(like))([_refilled(item, values) for item in like])
    if isinstance(like, dict):
        filled = {key: _refilled(like[key], values) for key in sorted(like)}
        return {key: filled[key] for key in like}
    if isinstance(like, np.ndarray):
        elements = [Traced(next(values)) for _ in range(like.size)]
        return tracing.as_vector(tracing.objects(elements).reshape(like.shape))
    return Traced(next(values))


def _record(name: str, state: Any, step: Callable[[Iterator[Any]], Any], **end: Any) -> Any:
    first, recording = _numbers(state), paths.recording()

    def attempt(present: list[_native.Value]) -> Numbers | Rejected:
        if (returned := step(iter(present))) is None:
            return Rejected(
                TypeError(f"{name}: the body returned None."), "has a loop whose body returns None."
            )
        found = _numbers(returned)
        if found.form != first.form:
            raise ValueError(
                f"{name}: the body must return a state of the form that it gets, whose shapes are "
                f"{first.form}, but returns {found.form}."
            )
        return found

    def body(present: list[_native.Value]) -> list[Any]:
        return recording.explore(lambda: attempt(present)).values

    return _refilled(state, iter(_native.record_loop(first.values, body, **end)))


def _is_tracing() -> bool:
    return paths.current.get() is not None and _native.recorded_nodes() is not None


def while_loop(
    condition: Callable[[Any], Any],
    body: Callable[[Any], Any],
    state: Any,
    *,
    max_steps: int = _MAX_STEPS,
) -> Any:
    """Replace ``state`` by ``body(state)`` while ``condition(state)`` holds, and return the last.

    Inside a traced function, each member loops as long as it needs. ``state`` is a number or a
    small array, or a tuple, list or dictionary of those. Outside one, it is a plain Python loop.

    A member that has not ended after ``max_steps`` fails alone: it is NaN in an element-wise
    call, and has a status in a solver. Outside a traced function, that raises `RuntimeError`.

    >>> from tercet import elementwise
    >>> @elementwise
    ... def halvings(x):
    ...     return while_loop(lambda s: s[0] > 1, lambda s: (s[0] / 2, s[1] + 1), (x, 0))[1]
    >>> halvings([1, 8, 1000])
    array([ 0.,  3., 10.])
    """
    if not 0 <= (max_steps := operator.index(max_steps)) <= _GREATEST_CAP:
        raise ValueError(
            f"while_loop: max_steps must be from 0 to {_GREATEST_CAP}, not {max_steps}."
        )
    if not _is_tracing():
        state = copy.deepcopy(state)
        for _ in range(max_steps):
            if not condition(state):
                return state
            state = body(state)
        if condition(state):
            raise RuntimeError(f"while_loop: the loop does not end within {max_steps} steps.")
        return state

    def asked(present: list[_native.Value]) -> Numbers:
        holds = condition(_refilled(state, iter(present)))
        if holds is None or isinstance(holds, tuple | list) or np.ndim(holds):
            raise TypeError(
                f"while_loop: the condition must return one truth value, not {holds!r}."
            )
        return _numbers(holds)

    with unchanged("while_loop", condition, body):
        return _record(
            "while_loop",
            state,
            lambda values: body(_refilled(state, values)),
            condition=lambda present: paths.recording().explore(lambda: asked(present)).values,
            max_steps=max_steps,
        )


def fori_loop(start: Any, stop: Any, body: Callable[[Any, Any], Any], state: Any) -> Any:
    """Replace ``state`` by ``body(i, state)`` for each ``i`` in ``range(start, stop)``.

    Unlike Python's own ``for``, it is not unrolled, so it may be long, and ``start`` and ``stop``
    may be traced. A member then fails after a million steps. All else is as in `while_loop`.

    >>> from tercet import elementwise
    >>> elementwise(lambda n: fori_loop(1, n + 1, lambda i, total: total * i, 1))([0, 3, 5])
    array([  1.,   6., 120.])
    """
    bounds = [end if isinstance(end, Traced) else operator.index(end) for end in (start, stop)]
    if not _is_tracing():
        state = copy.deepcopy(state)
        for i in range(start, stop):
            state = body(i, state)
        return state
    with unchanged("fori_loop", body):
        return _record(
            "fori_loop",
            state,
            lambda values: body(Traced(next(values)), _refilled(state, values)),
            bounds=list(map(tracing.native, bounds)),
        )
