"""Remembers the traces of plain formulas, since tracing is much of a lone small problem's time.

A formula reads nothing but its arguments, numbers, and the element-wise functions of NumPy and
`math`. So while its names mean the same objects, tracing it again would give the same tape.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from types import BuiltinFunctionType, CodeType, FunctionType
from typing import Any, TypeVar

import numpy as np

_R = TypeVar("_R")

_REMEMBERED = 64
_CONSTANT = (float, int, np.float64, np.ufunc)

#: For a formula's code and a kind of trace: what it read, which is kept alive, and the trace.
_known: dict[tuple[int, object], tuple[list[Any], Any]] = {}


def _is_constant(value: object) -> bool:
    owner = value.__self__ if isinstance(value, BuiltinFunctionType) else value
    return type(value) in _CONSTANT or owner is np or owner is math


def _is_formula(f: FunctionType) -> bool:
    def is_constant(name: str) -> bool:
        """The name may be a global, a built-in function, or an attribute of NumPy or `math`."""
        spaces = f.__globals__, vars(np), vars(math)
        meanings = [space[name] for space in spaces if name in space]
        if name in ("abs", "min", "max") and name not in f.__globals__:
            return True
        return bool(meanings) and all(map(_is_constant, meanings))

    code = f.__code__
    has_state = f.__closure__ or f.__defaults__ or f.__kwdefaults__
    has_inner = CodeType in map(type, code.co_consts)
    return not (has_state or has_inner) and all(map(is_constant, code.co_names))


def traced_once(f: object, kind: object, trace: Callable[[], _R]) -> _R:
    """Return ``trace()``, or for a formula what that returned before."""
    if type(f) is not FunctionType:
        return trace()
    code = f.__code__
    key, read = (id(code), kind), [code, f.__defaults__, *map(f.__globals__.get, code.co_names)]
    if (known := _known.get(key)) and all(map(operator.is_, known[0], read)):
        found: _R = known[1]
        return found
    found = trace()
    if _is_formula(f):
        if len(_known) >= _REMEMBERED:
            _known.clear()
        _known[key] = read, found
    return found
