"""Digests of what a value holds, which are equal in every process.

A pickle will not do: it also depends on which equal parts are one object and on a set's order, and
it has a function's name where a change is in its code.
"""

from __future__ import annotations

import copyreg
import functools
import hashlib
import sys
import types
from typing import Any

import numpy as np

from tercet._scan.imports import imported, is_installed

_PLAIN = (type(None), bool, int, float, complex, str, range, type(...))


def digest(value: Any) -> bytes:
    """Return 16 bytes that stand for a value. A part that cannot pickle counts by its type."""
    return Digester().of(value)


def _hashed(*parts: Any) -> bytes:
    total = hashlib.blake2b(digest_size=16)
    for part in parts:
        total.update(part)
    return total.digest()


@functools.cache
def _is_library(module: str | None) -> bool:
    """A library's functions and classes count by name, and the user's by what they hold."""
    if module not in sys.modules or module == "__main__":
        return False
    home = getattr(sys.modules[module], "__file__", None)
    return not home or is_installed(module, home)


def _name(own: Any, module: str | None) -> str:
    package = str(module).partition(".")[0] if _is_library(module) else ""
    return f"{package}.{own.__qualname__}"


def _names(code: types.CodeType) -> set[str]:
    inner = (_names(part) for part in code.co_consts if isinstance(part, types.CodeType))
    return set(code.co_names).union(*inner)


class Digester:
    """Digests of several values, for which a part that they share is read once."""

    def __init__(self) -> None:
        #: By identity. It keeps each value alive, and has an empty digest for one that is begun.
        self._known: dict[int, tuple[Any, bytes]] = {}

    def of(self, value: Any) -> bytes:
        if type(value) in (np.int64, np.float64, np.complex128, np.str_, np.bool_):
            value = value.item()
        if type(value) in _PLAIN:
            return _hashed(repr(value).encode(errors="surrogatepass"))
        if type(value) in (bytes, bytearray):
            return _hashed(b"bytes ", value)
        if id(value) not in self._known:
            self._known[id(value)] = value, b""
            kind, parts = self._parts(value)
            found = [self.of(part) for part in parts]
            is_unordered = type(value) in (set, frozenset, dict)
            whole = _hashed(kind.encode(), *(sorted(found) if is_unordered else found))
            self._known[id(value)] = value, whole
        return self._known[id(value)][1]

    def _parts(self, value: Any) -> tuple[str, Any]:
        """Return the kind of a value, and all that it holds."""
        if type(value) in (list, tuple, set, frozenset, dict):
            return type(value).__name__, value.items() if type(value) is dict else value
        if type(value) is np.ndarray and not value.dtype.hasobject:
            content = _hashed(np.ascontiguousarray(value).reshape(-1).view(np.uint8))
            return f"array {value.dtype} {value.shape}", [content]
        if type(value).__module__.startswith("scipy.sparse") and hasattr(value, "tocsr"):
            # SciPy sorts a matrix in place, and notes that on it.
            rows = value.tocsr(copy=True)
            rows.sum_duplicates()
            return f"{type(value).__name__} {rows.shape}", [rows.data, rows.indices, rows.indptr]
        if isinstance(value, types.ModuleType):
            return f"module {value.__name__}", ()
        if isinstance(value, types.CodeType):
            return "code", [value.co_code, value.co_consts, value.co_names]
        if isinstance(value, types.FunctionType):
            return _function(value)
        if isinstance(value, types.MethodType):
            return "method", [value.__func__, value.__self__]
        if isinstance(value, staticmethod | classmethod | property):
            return "member", [value.fget if isinstance(value, property) else value.__func__]
        return _class(value) if isinstance(value, type) else _object(value)


def _function(f: types.FunctionType) -> tuple[str, Any]:
    module = f.__globals__.get("__name__")
    parts = [cell.cell_contents for cell in f.__closure__ or () if cell != types.CellType()]
    if str(module).startswith("tercet.") and "<" in f.__code__.co_qualname:
        # Its code changes with each release, and what it computes does not.
        parts.append(f.__code__.co_qualname)
    elif not _is_library(module) or "<" in f.__code__.co_qualname:
        parts += f.__code__, f.__defaults__, f.__kwdefaults__
    if not _is_library(module):
        names = _names(f.__code__)
        read = {name: f.__globals__[name] for name in names if name in f.__globals__}
        parts.append(read)
        for _, own in sorted(read.items()):
            if isinstance(own, types.ModuleType) and not _is_library(own.__name__):
                parts.append({name: vars(own)[name] for name in names if name in vars(own)})
        if modules := imported(f.__code__, f.__globals__.get("__package__")):
            parts.append(modules)
    return f"function {_name(f, module)}", parts


def _class(kind: type) -> tuple[str, Any]:
    members = {
        name: member
        for name, member in vars(kind).items()
        if not name.startswith("__") or isinstance(member, types.FunctionType)
    }
    parts = () if _is_library(kind.__module__) else (members, kind.__bases__)
    return f"class {_name(kind, kind.__module__)}", parts


def _object(value: Any) -> tuple[str, Any]:
    own_way = copyreg.dispatch_table.get(type(value))
    try:
        reduced = own_way(value) if own_way else value.__reduce_ex__(4)
    except Exception:
        return "opaque", [type(value)]
    if isinstance(reduced, str):
        return f"named {reduced}", [type(value), getattr(value, "__wrapped__", None)]
    return "object", [*reduced[:3], *(items and list(items) for items in reduced[3:5])]
