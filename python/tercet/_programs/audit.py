"""Traces a new function once more, and refuses what a trace would get silently wrong.

A random number that is drawn while tracing becomes one constant for all members and steps. Then two
traces differ, or a generator's state moves on.

``np.array([z, w])`` of complex traced values is a plain array of objects. Its ``.real`` is the
array itself, its ``.imag`` is zeros, its norm conjugates nothing, and nothing tells the elements.
So the second trace is watched, and each place that asks for these must be seen to ask something
else.
"""

from __future__ import annotations

import dis
import inspect
import numbers
import os
import pickle
import random
import sys
from collections import Counter
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

import numpy as np

from tercet import _native
from tercet._programs import tracing

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_NUMPY = os.path.dirname(np.__file__) + os.sep

_PARTS = frozenset(("real", "imag"))
_TAKERS = _PARTS | {"angle", "norm", "vector_norm", "matrix_norm", "iscomplexobj", "isrealobj"}
#: Names that make a plain array of objects, although NumPy asks its elements nothing.
_PLAIN_ARRAYS = frozenset(("array", "asarray", "ascontiguousarray", "object", "object_"))

#: Two draws from few values may agree by chance, so a function with such a name is traced often.
_DRAWS = frozenset(
    (
        *("random", "rng", "default_rng", "rvs", "choice", "choices", "integers", "randint"),
        *("randrange", "binomial", "poisson", "geometric", "permutation", "getrandbits"),
    )
)
_TRACES_OF_A_DRAW = 20

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)

#: A name, and then names of attributes and subscripts, each of the latter in a tuple.
_Path = list[Any]

_REMEMBERED = 1024
#: The pairs of a tape and the code that made it, which have passed.
_passed: set[tuple[int, CodeType | None]] = set()


def audit(
    kernel: str, f: Any, first: _native.Function, again: Callable[[], _native.Function]
) -> None:
    """Raise unless ``first`` is a faithful trace of ``f``."""
    code = getattr(f, "__code__", None)
    if hasattr(f, "__wrapped__"):
        code = getattr(inspect.unwrap(f), "__code__", None)
    if (first.identity, code) in _passed:
        return
    watch = _Watch()
    is_same = watch.over(again).identity == first.identity
    if not _DRAWS.isdisjoint(watch.names):
        is_same &= all(again().identity == first.identity for _ in range(_TRACES_OF_A_DRAW))
    if not is_same or watch.has_drawn():
        raise TypeError(
            f"{kernel}: the function changes from one call to the next, as when it draws a random "
            "number. It is traced, so that one number would serve all members and steps. Draw an "
            "array with tc.random.normal or tc.random.uniform, and pass it as an argument."
        )
    watch.check_parts()
    if len(_passed) >= _REMEMBERED:
        _passed.clear()
    _passed.add((first.identity, code))


def _refusal(frame_code: CodeType, line: int | None) -> TypeError:
    return TypeError(
        f"line {line} of {frame_code.co_name} may take a part or the norm of an np.array of "
        "complex traced values, which NumPy gets wrong. Build it with np.stack([...])."
    )


def _is_misread(value: object) -> bool:
    """Return whether it is, or would become, a plain array of complex objects."""
    if isinstance(value, list | tuple):
        return any(_is_misread(item) or _is_complex(item) for item in value)
    if type(value) is np.ndarray and value.dtype == object:
        return tracing.is_traced(value) and any(map(_is_complex, value.flat))
    return False


def _is_complex(value: object) -> bool:
    if isinstance(value, tracing.Traced):
        return value.value.is_complex
    return isinstance(value, complex)


def _has_dict(value: object) -> bool:
    return type(value).__dictoffset__ != 0


def _state(generator: Any) -> object:
    return None if isinstance(generator, random.SystemRandom) else pickle.dumps(generator)


def _check_wrapped_element(frame: FrameType) -> None:
    """Refuse ``np.mean(np.asarray(p))`` and its kin, where NumPy sees only a plain array."""
    name = frame.f_code.co_name
    if frame.f_code.co_filename.startswith(_NUMPY) and not name.endswith("_dispatcher"):
        arrays = [one for one in frame.f_locals.values() if type(one) is np.ndarray]
        tracing.check_whole(name.lstrip("_"), [one.item() for one in arrays if not one.ndim])


def _follow(path: _Path, frame: FrameType) -> object:
    """Return what a name with its attributes and constant subscripts stands for, or None."""
    if not path:
        return None
    value = frame.f_locals.get(path[0], frame.f_globals.get(path[0]))
    try:
        for step in path[1:]:
            value = getattr(value, step) if isinstance(step, str) else value[step[0]]  # type: ignore[index]
    except (AttributeError, LookupError, TypeError):
        return None
    return value


def _is_untraced(value: object) -> bool:
    return isinstance(value, numbers.Number) or (
        isinstance(value, np.ndarray) and value.dtype != object
    )


class _Watch:
    """What the user's code does during one trace."""

    def __init__(self) -> None:
        #: All names in the user's functions that ran.
        self.names: set[str] = set()
        self._has_complex = self._has_arrays = False
        #: For each line that ran: its ``.real`` and ``.imag`` that are not of a known number.
        self._asked: dict[tuple[CodeType, int], int] = {}
        #: The instructions that took a part of something that knows its parts.
        self._answered: set[tuple[CodeType, int | None, int]] = set()
        self._lines: dict[CodeType, dict[int | None, list[_Path]]] = {}
        #: The random generators within the user's reach, each with the state that it had.
        self._generators: dict[int, tuple[Any, object]] = {}

    def over(self, trace: Callable[[], _native.Function]) -> _native.Function:
        previous = sys.gettrace()
        sys.settrace(self._on_call)
        try:
            return trace()
        finally:
            sys.settrace(previous)

    def _on_call(self, frame: FrameType, *_: object) -> Any:
        code = frame.f_code
        if code.co_filename.startswith(_PACKAGE):
            self._on_own_call(frame)
            return None
        if code.co_name in _TAKERS and frame.f_back and _is_library(frame):
            if any(map(_is_misread, frame.f_locals.values())):
                raise _refusal(frame.f_back.f_code, frame.f_back.f_lineno)
            self._answer(frame, code.co_name)
        if _is_library(frame):
            if frame.f_back and not _is_library(frame.f_back):
                _check_wrapped_element(frame)
            return None
        self.names.update(code.co_names)
        self._note_generators(frame)
        return None if _PARTS.isdisjoint(code.co_names) else self._on_line

    def _note_generators(self, frame: FrameType) -> None:
        names = frame.f_code.co_names
        near = [*frame.f_locals.values(), *map(frame.f_globals.get, names)]
        near += [np.random.random, random.random] if "random" in names else []
        holders = [vars(one) for one in near if _has_dict(one)]
        near += [holder.get(name) for holder in holders for name in names]
        for one in near:
            owner = one.__self__ if inspect.isroutine(one) and hasattr(one, "__self__") else one
            if isinstance(owner, _GENERATORS) and id(owner) not in self._generators:
                self._generators[id(owner)] = owner, _state(owner)

    def has_drawn(self) -> bool:
        return any(_state(owner) != state for owner, state in self._generators.values())

    def _on_own_call(self, frame: FrameType) -> None:
        name = frame.f_code.co_name
        if name == "__init__" and not self._has_complex:
            self._has_complex = getattr(frame.f_locals.get("value"), "is_complex", False) is True
        elif name == "__getattr__" and frame.f_back and not _is_library(frame.f_back):
            self._has_arrays |= frame.f_locals.get("name") == "__array_interface__"
        elif name == "apply":
            self._answer(frame, frame.f_locals.get("name"))

    def _answer(self, frame: FrameType, name: object) -> None:
        caller = frame.f_back
        while caller and _is_library(caller):
            caller = caller.f_back
        if caller and name in _PARTS:
            self._answered.add((caller.f_code, caller.f_lineno, caller.f_lasti))

    def _on_line(self, frame: FrameType, event: str, _: object) -> Any:
        code, line = frame.f_code, frame.f_lineno
        if event == "line":
            if code not in self._lines:
                self._lines[code] = _owners_of_parts(code)
            owners = (_follow(path, frame) for path in self._lines[code].get(line, []))
            count = sum(not _is_untraced(owner) for owner in owners)
            self._asked[code, line] = max(count, self._asked.get((code, line), 0))
        return self._on_line

    def check_parts(self) -> None:
        has_arrays = self._has_arrays or not _PLAIN_ARRAYS.isdisjoint(self.names)
        if not (self._has_complex and has_arrays):
            return
        answered = Counter((code, line) for code, line, _ in self._answered)
        for (code, line), count in self._asked.items():
            if count > answered[code, line]:
                raise _refusal(code, line)


def _is_library(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith((_PACKAGE, _NUMPY)) or str(
        frame.f_globals.get("__name__")
    ).startswith("scipy.")


def _owners_of_parts(code: CodeType) -> dict[int | None, list[_Path]]:
    """Return for each line what it takes a part of. A computed value has no path."""
    lines: dict[int | None, list[_Path]] = {}
    path: _Path = []
    subscripted: _Path = []
    for step in dis.get_instructions(code):
        kind, value = step.opname, step.argval
        before, subscripted = subscripted, []
        if kind in ("LOAD_ATTR", "LOAD_METHOD"):
            if value in _PARTS:
                lines.setdefault(step.positions and step.positions.lineno, []).append(path)
            path = path and [*path, value]
        elif kind.startswith(("LOAD_FAST", "LOAD_GLOBAL", "LOAD_DEREF", "LOAD_NAME")):
            path = [value if isinstance(value, str) else value[-1]]
        elif kind in ("LOAD_CONST", "LOAD_SMALL_INT"):
            path, subscripted = [], path and [*path, (value,)]
        else:
            path = before if kind == "BINARY_SUBSCR" or step.argrepr == "[]" else []
    return lines
