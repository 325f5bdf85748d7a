"""Digests of what a value holds, which are equal in every process."""

import hashlib
import pickle
import sys
import types
from typing import Any

import numpy as np


class _Hasher(pickle.Pickler):
    """A plain pickle also depends on which equal parts are one object, and on a set's order."""

    def __init__(self, seen: set[int]) -> None:
        self._hash, self._seen = hashlib.blake2b(digest_size=16), seen
        super().__init__(self, 5)
        self.fast = True

    def write(self, data: Any, /) -> None:
        self._hash.update(data)

    def of(self, value: Any) -> bytes:
        self.dump(value)
        return self._hash.digest()

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, np.generic) and value.dtype in (np.int64, np.float64, np.str_):
            return f"number {value.item()!r}"
        if type(value) in (int, float):
            return f"number {value!r}"
        if type(value) is np.ndarray and not value.dtype.hasobject:
            content = hashlib.blake2b(value.tobytes()).hexdigest()
            return f"array {value.dtype} {value.shape} {content}"
        if type(value) in (set, frozenset):
            return self._named("set", sorted(_Hasher(self._seen).of(item) for item in value))
        if type(value) is dict:
            items = value.items()
            return self._named("dict", sorted(_Hasher(self._seen).of(item) for item in items))
        if isinstance(value, types.ModuleType):
            return f"module {value.__name__}"
        if isinstance(value, type):
            return f"class {value.__qualname__}"
        if isinstance(value, types.CodeType):
            return self._named("code", (value.co_code, value.co_consts, value.co_names))
        if isinstance(value, types.FunctionType):
            return self._function(value)
        return None

    def _named(self, name: str, parts: Any) -> str:
        return f"{name} {_Hasher(self._seen).of(parts).hex()}"

    def _function(self, f: types.FunctionType) -> str:
        """The user's own functions count with what they read. A library's count by name."""
        home = getattr(sys.modules.get(f.__module__), "__file__", None) or ""
        is_installed = "-packages" in home or home.startswith(sys.base_prefix)
        is_named = f.__module__.startswith("tercet") or (is_installed and "<" not in f.__qualname__)
        if id(f) in self._seen or (is_named and not hasattr(f, "__wrapped__")):
            return f"function {f.__qualname__}"
        read = {name: f.__globals__[name] for name in _names(f.__code__) if name in f.__globals__}
        cells = [cell.cell_contents for cell in f.__closure__ or ()]
        parts = f.__code__, f.__defaults__, f.__kwdefaults__, cells, {} if is_named else read
        return f"function {f.__qualname__} {_Hasher(self._seen | {id(f)}).of(parts).hex()}"


def _names(code: types.CodeType) -> set[str]:
    inner = (_names(part) for part in code.co_consts if isinstance(part, types.CodeType))
    return set(code.co_names).union(*inner)


def digest(value: Any) -> bytes:
    """Return 16 bytes that stand for a value, which must pickle and have no cycle."""
    return _Hasher(set()).of(value)
