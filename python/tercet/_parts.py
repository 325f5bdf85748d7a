"""Catches what NumPy does wrongly, and silently, to complex traced values.

``np.array([z, w])`` is a plain array of objects. Its ``.real`` is the array itself, its ``.imag``
is zeros, its norm conjugates nothing, and nothing tells the elements. So in a function that builds
such an array, and in its callers, each place that asks for these must be seen to ask a traced
value.
"""

import dis
import os
import sys
from collections import Counter
from collections.abc import Callable
from contextvars import ContextVar
from types import CodeType, FrameType
from typing import TypeVar

_R = TypeVar("_R")

NAMES = frozenset(("real", "imag", "angle", "norm"))
_PACKAGE = os.path.dirname(__file__) + os.sep

#: The functions that may hold such an array, and the places that ran when a part was traced.
_Seen = tuple[set[CodeType], set[tuple[CodeType, int | None, int]]]
_seen: ContextVar[_Seen] = ContextVar("seen")


def note_array(frame: FrameType | None) -> None:
    holders = []
    while frame and not frame.f_code.co_filename.startswith(_PACKAGE):
        holders.append(frame.f_code)
        frame = frame.f_back
    # What NumPy builds on behalf of a traced value becomes a Vector, which knows its parts.
    if (seen := _seen.get(None)) and frame and not frame.f_code.co_filename.endswith("_tracing.py"):
        seen[0].update(code for code in holders if not NAMES.isdisjoint(code.co_names))


def note_part() -> None:
    seen, frame = _seen.get(None), sys._getframe().f_back
    while seen and frame:
        seen[1].add((frame.f_code, frame.f_lineno, frame.f_lasti))
        frame = frame.f_back


def checked(trace: Callable[[], _R]) -> _R:
    seen: _Seen = (set(), set())
    token = _seen.set(seen)
    try:
        returned = trace()
    finally:
        _seen.reset(token)
    for code in seen[0]:
        unexplained = Counter(
            step.positions and step.positions.lineno
            for step in dis.get_instructions(code)
            if step.opname in ("LOAD_ATTR", "LOAD_METHOD") and step.argval in NAMES
        )
        unexplained.subtract(line for place, line, _ in seen[1] if place is code)
        for line in +unexplained:
            raise TypeError(
                f"line {line} of {code.co_name} may take a part or the norm of an np.array of "
                "complex traced values, which NumPy gets wrong. Build it with np.stack([...])."
            )
    return returned
