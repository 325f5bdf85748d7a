"""Traces a new function once more, and refuses what a trace would get silently wrong.

A random number that is drawn while tracing becomes one constant for all members and steps. Then two
traces differ, or a generator's state moves on.

A handler of the user's may swallow a refusal, and then its value would serve all members.

``np.array([z, w])`` of complex traced values is a plain array of objects. Its ``.real`` is the
array itself, its ``.imag`` is zeros, its norm conjugates nothing, and nothing tells the elements.
So the second trace is watched. A function that may do that is traced with stand-ins, under which
``np.array`` gives an array that knows its parts.
"""

from __future__ import annotations

import inspect
import pickle
import random
import sys
import traceback
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

import numpy as np

from tercet import _native
from tercet._programs import tracing
from tercet._programs.paths import NUMPY, PACKAGE, changing, is_library

_PARTS = frozenset(("real", "imag"))
_TAKERS = _PARTS | {"angle", "norm", "vector_norm", "matrix_norm", "iscomplexobj", "isrealobj"}

#: Two draws from few values may agree by chance, so a function with such a name is traced often.
_DRAWS = frozenset(
    (
        *("random", "rng", "default_rng", "rvs", "choice", "choices", "integers", "randint"),
        *("randrange", "binomial", "poisson", "geometric", "permutation", "getrandbits"),
    )
)
_TRACES_OF_A_DRAW = 20

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)

_REMEMBERED = 1024
#: The pairs of a tape and the code that made it, which have passed.
_passed: set[tuple[int, CodeType | None]] = set()


class NeedsStandIns(Exception):
    """The function has asked for them, or may take a part of a plain array of complex values."""


def audit(
    kernel: str,
    code: CodeType | None,
    first: _native.Function,
    again: Callable[[], _native.Function],
    has_stand_ins: bool,
) -> None:
    """Raise unless ``first`` is a faithful trace of the function that has this code."""
    if (first.identity, code) in _passed:
        return
    watch = _Watch(has_stand_ins)
    is_same = watch.over(again).identity == first.identity
    if watch.swallowed:
        raise watch.swallowed
    if not _DRAWS.isdisjoint(watch.names):
        is_same &= all(again().identity == first.identity for _ in range(_TRACES_OF_A_DRAW))
    if not is_same or watch.has_drawn():
        raise changing(kernel)
    if watch.may_misread_parts() and not has_stand_ins:
        raise NeedsStandIns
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
    if frame.f_code.co_filename.startswith(NUMPY) and not name.endswith("_dispatcher"):
        arrays = [one for one in frame.f_locals.values() if type(one) is np.ndarray]
        tracing.check_whole(name.lstrip("_"), [one.item() for one in arrays if not one.ndim])


class _Watch:
    """What the user's code does during one trace."""

    def __init__(self, has_stand_ins: bool) -> None:
        #: All names in the user's functions that ran.
        self.names: set[str] = set()
        #: A refusal that has reached a handler of the user's.
        self.swallowed: BaseException | None = None
        self._has_complex, self._has_stand_ins = False, has_stand_ins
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
        code, caller = frame.f_code, frame.f_back
        if code.co_filename.startswith(PACKAGE):
            if code.co_name == "__init__" and not self._has_complex:
                value = frame.f_locals.get("value")
                self._has_complex = getattr(value, "is_complex", False) is True
            return None
        if is_library(frame):
            if code.co_name in _TAKERS and caller:
                self._check(frame, caller)
            if caller and not is_library(caller):
                _check_wrapped_element(frame)
            return None
        self.names.update(code.co_names)
        self._note_generators(frame)
        if code.co_exceptiontable and "ZeroDivisionError" in code.co_names:
            self.swallowed = TypeError(
                f"{code.co_name} handles ZeroDivisionError, but a traced division by 0 gives inf "
                "or NaN, as in NumPy. Test the divisor with an if."
            )
        frame.f_trace_lines = self._has_stand_ins and not _PARTS.isdisjoint(code.co_names)
        return self._on_event

    def _check(self, frame: FrameType, caller: FrameType) -> None:
        if any(map(_is_misread, frame.f_locals.values())):
            raise _refusal(caller.f_code, caller.f_lineno) if self._has_stand_ins else NeedsStandIns

    def _on_event(self, frame: FrameType, event: str, details: Any) -> Any:
        if event == "exception":
            self._note_exception(*details[1:])
        # Refuse a plain array that no stand-in has made, in a function that takes parts.
        elif frame.f_trace_lines and any(
            type(one) is np.ndarray and _is_misread(one) for one in frame.f_locals.values()
        ):
            raise _refusal(frame.f_code, frame.f_lineno)
        return self._on_event

    def _note_exception(self, error: BaseException, trace: Any) -> None:
        *_, (origin, _) = traceback.walk_tb(trace)
        is_refusal = isinstance(error, TypeError) and origin.f_code.co_filename.startswith(PACKAGE)
        is_traced_index = type(error) is IndexError and "valid indices" in str(error)
        if is_refusal or is_traced_index:
            self.swallowed = self.swallowed or error

    def may_misread_parts(self) -> bool:
        return self._has_complex and not _PARTS.isdisjoint(self.names)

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
