"""The stored form of Tercet's objects: a version, a public name, and plain data."""

from __future__ import annotations

import copyreg
import dataclasses
import functools
import operator
import sys
import types
from collections.abc import Callable
from typing import Any, ClassVar, Self

FORMAT = 1

#: The private modules that stored pickles name, and where their classes and functions are now.
_MOVED = {
    "_array": "",
    "_backends": "._base.backends",
    "_basis": ".planewave",
    "_build": "",
    "_eigh": ".linalg",
    "_eigsh": ".solvers",
    "_elementwise": "._programs.elementwise",
    "_errors": "",
    "_factorise": ".linalg",
    "_filling": ".tb",
    "_hamiltonian": ".planewave",
    "_host": "._programs.host",
    "_krylov": ".solvers",
    "_operations": "",
    "_products": ".linalg",
    "_table": "",
    "_tracing": "",
    "_watching": "",
    "optics._gas": ".optics",
}


class _Moved(types.ModuleType):
    """Stands for a module that has moved, when pickle looks a name up in it."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(sys.modules["tercet" + _MOVED[self.__name__.partition(".")[2]]], name)


sys.modules.update({f"tercet.{name}": _Moved(f"tercet.{name}") for name in _MOVED})


def reduced(name: str, *state: Any) -> tuple[Any, ...]:
    """Return what ``__reduce__`` does, for the class ``tercet.<name>``, which has `_restore`."""
    return restore, (FORMAT, name, *state)


def restore(version: int, name: str, *state: Any) -> Any:
    """Unpickle an object. Stored pickles name this function, so it keeps its name and module."""
    if version != FORMAT:
        raise ValueError(f"this {name} was pickled in format {version}, by a later Tercet.")
    return operator.attrgetter(name)(sys.modules["tercet"])._restore(*state)


def public_name(kind: type) -> str | None:
    """Return the name of one of Tercet's public classes, such as ``"optics.Grid"``."""
    package = sys.modules["tercet"]
    for name in package.__all__:
        found = getattr(package, name)
        if found is kind:
            return str(name)
        if kind.__name__ in getattr(found, "__all__", ()) and getattr(found, kind.__name__) is kind:
            return f"{name}.{kind.__name__}"
    return None


def recast(kind: type, make: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Return one of Tercet's objects as a user's subclass. Stored pickles name this function."""
    plain = make(*arguments)
    made: Any = object.__new__(kind)
    for name, value in _attributes(plain).items():
        object.__setattr__(made, name, value)
    return made


def _attributes(value: Any) -> dict[str, Any]:
    slots = copyreg._slotnames(type(value))  # type: ignore[attr-defined]
    filled = {name: getattr(value, name) for name in slots if hasattr(value, name)}
    return getattr(value, "__dict__", {}) | filled


class Extensible:
    """A class whose ``__reduce__`` stores its own data. This adds a user's class and attributes."""

    __slots__ = ()

    #: The attributes that ``__reduce__`` makes anew.
    _REBUILT: ClassVar[tuple[str, ...]] = ()

    def __reduce_ex__(self, protocol: Any) -> Any:
        plain: Any = self.__reduce__()
        if not type(self).__reduce__.__module__.startswith("tercet."):
            return plain
        state = self._without_rebuilt(self.__getstate__())
        if state is None and type(self).__module__.startswith("tercet."):
            return plain
        return recast, (type(self), *plain), state

    def __getstate__(self) -> Any:
        """Return the user's attributes, in the form that pickle restores by itself."""
        added = self._added()
        own = {name: added.pop(name) for name in getattr(self, "__dict__", ()) if name in added}
        return (own or None, added) if added else own or None

    def _without_rebuilt(self, state: Any) -> Any:
        """A subclass's own ``__getstate__`` may return all of ``__dict__``, alone or in a tuple."""
        if type(state) is tuple:
            return tuple(map(self._without_rebuilt, state))
        if type(state) is not dict:
            return state
        own = _attributes(self)
        rebuilt = [name for name in self._REBUILT if name in own and state.get(name) is own[name]]
        return {name: value for name, value in state.items() if name not in rebuilt}

    def _added(self) -> dict[str, Any]:
        return {name: own for name, own in _attributes(self).items() if name not in self._REBUILT}

    def _extended(self, plain: Any) -> Self:
        """Return another object with the class and the user's attributes of this one."""
        made: Self = recast(type(self), lambda: plain, ())
        for name, value in self._added().items():
            if not isinstance(getattr(type(self), name, None), functools.cached_property):
                object.__setattr__(made, name, value)
        return made


class Fields:
    """A dataclass that is pickled as its fields, wherever its module moves."""

    def __reduce_ex__(self, protocol: Any) -> Any:
        if (name := public_name(type(self))) is None:
            return super().__reduce_ex__(protocol)
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        return reduced(name, {field.name: getattr(self, field.name) for field in fields})

    @classmethod
    def _restore(cls, fields: dict[str, Any]) -> Self:
        made = cls.__new__(cls)
        vars(made).update(fields)
        return made
