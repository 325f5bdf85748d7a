"""Catches the one thing that NumPy does wrongly, and silently, to traced values.

``np.array([z, w])`` is a plain array of objects, whose ``.real`` is the array itself and whose
``.imag`` is zeros. Nothing tells the elements. So in a function that builds such an array of
complex values, each line that asks for a part must have been seen to ask a traced value.
"""

import dis
import sys
from collections.abc import Callable
from contextvars import ContextVar
from types import CodeType, FrameType
from typing import TypeVar

_R = TypeVar("_R")

NAMES = frozenset(("real", "imag", "angle"))

#: The functions that built such an array, and the lines that were running when a part was traced.
_Seen = tuple[set[CodeType], set[tuple[CodeType, int]]]
_seen: ContextVar[_Seen] = ContextVar("seen")


def note_array(builder: FrameType) -> None:
    if (seen := _seen.get(None)) and not NAMES.isdisjoint(builder.f_code.co_names):
        seen[0].add(builder.f_code)


def note_part() -> None:
    seen, frame = _seen.get(None), sys._getframe().f_back
    while seen and frame:
        seen[1].add((frame.f_code, frame.f_lineno))
        frame = frame.f_back


def checked(trace: Callable[[], _R]) -> _R:
    seen: _Seen
    builders, lines = seen = (set(), set())
    token = _seen.set(seen)
    try:
        returned = trace()
    finally:
        _seen.reset(token)
    for code in builders:
        for step in dis.get_instructions(code):
            line = step.positions and step.positions.lineno
            asks = step.opname in ("LOAD_ATTR", "LOAD_METHOD") and step.argval in NAMES
            if asks and (code, line) not in lines:
                raise TypeError(
                    f"line {line} of {code.co_name} may take the {step.argval} of an np.array of "
                    "complex traced values, which NumPy gets wrong. Build it with np.stack([...])."
                )
    return returned
