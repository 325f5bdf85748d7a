"""Refuses a loop or a branch that changes what lies outside it.

A loop's body is traced and not run at each step, and both sides of a branch are run whatever the
members are. So a counter or a flag that is kept outside would end with a wrong value.
"""

from __future__ import annotations

import contextlib
import functools
import io
import operator
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

#: A larger container holds data, and is not watched.
_MAX_ITEMS = 4096

#: The same for an array of numbers.
_MAX_BYTES = 1 << 22

#: So many objects are watched, the nearest first.
_MAX_OBJECTS = 500

_LIBRARIES = frozenset(("tercet", "numpy", "scipy", *sys.stdlib_module_names))
_PLAIN = frozenset((int, float, complex, bool, str, type(None)))


def is_the_users(module: object) -> bool:
    return str(module).partition(".")[0] not in _LIBRARIES or module == "__main__"


def names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from names_in(inner)


class _Place(NamedTuple):
    """Something that can change."""

    name: str
    #: What it held at first.
    content: list[Any]
    read: Callable[[], list[Any]]
    write: Callable[[list[Any]], object]

    def has_changed(self) -> bool:
        now = self.read()
        if len(now) != len(self.content):
            return True
        return any(map(operator.is_not, now, self.content)) and not all(
            new is old or (type(new) is type(old) in (int, float, complex, bytes) and new == old)
            for new, old in zip(now, self.content, strict=True)
        )


class Surroundings:
    """What some functions can reach by the names in their code, as it is now."""

    def __init__(self, functions: Iterable[Any]) -> None:
        self._places: list[_Place] = []
        self._waiting = deque(("an argument", one) for one in functions)
        #: The names of iterators, whose state cannot be read.
        self.iterators: list[str] = []
        seen: dict[int, Any] = {}
        while self._waiting and len(seen) < _MAX_OBJECTS:
            name, value = self._waiting.popleft()
            if id(value) not in seen:
                seen[id(value)] = value
                self._visit(name, value)

    def undo(self) -> str | None:
        """If anything has changed, put all back, and return the name of the first."""
        changed = [place for place in self._places if place.has_changed()]
        for place in changed:
            place.write(place.content)
        return changed[0].name if changed else None

    def _follow(self, name: str, values: Iterable[Any]) -> None:
        self._waiting += ((name, one) for one in values if type(one) not in _PLAIN)

    def _watch(
        self, name: str, read: Callable[[], list[Any]], write: Callable[[list[Any]], object]
    ) -> None:
        self._places.append(_Place(name, content := read(), read, write))
        self._follow(name, content)

    def _watch_attribute(self, name: str, owner: Any, key: str) -> None:
        def read() -> list[Any]:
            with contextlib.suppress(AttributeError, ValueError):  # A cell may be empty.
                return [getattr(owner, key)]
            return []

        self._watch(
            name, read, lambda old: setattr(owner, key, *old) if old else delattr(owner, key)
        )

    def _watch_items(self, name: str, holder: Any, keys: Callable[[], Iterable[Any]]) -> None:
        def write(old: list[Any]) -> None:
            for key in set(keys()).difference(old[::2]):
                del holder[key]
            holder.update(zip(old[::2], old[1::2], strict=True))

        self._watch(name, lambda: [one for key in keys() for one in (key, holder[key])], write)

    def _visit(self, name: str, value: Any) -> None:
        if isinstance(value, FunctionType):
            self._visit_function(value)
        elif isinstance(value, MethodType):
            self._follow("self", [value.__self__, value.__func__])
        elif isinstance(value, functools.partial):
            self._follow(name, [value.func, *value.args, *value.keywords.values()])
        elif isinstance(value, np.ndarray):
            self._visit_array(name, value.view(np.ndarray))
        elif isinstance(value, tuple | list | deque | set | dict):
            if len(value) <= _MAX_ITEMS:
                self._visit_container(name, value)
        elif isinstance(value, Iterator) and not isinstance(value, io.IOBase):
            self.iterators.append(name)
        elif isinstance(value, type):
            if is_the_users(value.__module__):
                for key in vars(value):
                    if key == "__call__" or not key.startswith(("__", "_abc_")):
                        self._visit_member(name, value, key)
                self._follow(name, value.__bases__)
        elif type(value) is SimpleNamespace or is_the_users(type(value).__module__):
            self._visit_object(name, value)

    def _visit_member(self, name: str, owner: type, key: str) -> None:
        self._watch(name, lambda: [vars(owner).get(key)], lambda old: setattr(owner, key, *old))

    def _visit_function(self, function: FunctionType) -> None:
        code, space = function.__code__, function.__globals__
        if not is_the_users(space.get("__name__")):
            self._follow(function.__name__, [getattr(function, "__wrapped__", None)])
            return
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            self._watch_attribute(name, cell, "cell_contents")
        for name in sorted(space.keys() & names_in(code)):
            self._watch_items(name, space, functools.partial(space.keys().__and__, [name]))
        self._follow("a default argument", [function.__defaults__, function.__kwdefaults__])

    def _visit_array(self, name: str, array: Any) -> None:
        if array.dtype == object and array.size <= _MAX_ITEMS:
            self._watch(
                name, lambda: list(array.flat), functools.partial(array.flat.__setitem__, ...)
            )
        elif array.dtype.kind in "biufc" and array.flags.writeable and array.nbytes <= _MAX_BYTES:

            def write(old: list[Any]) -> None:
                array.flat = np.frombuffer(old[0], array.dtype)

            self._watch(name, lambda: [array.tobytes()], write)

    def _visit_container(self, name: str, container: Any) -> None:
        def write(old: list[Any]) -> None:
            container.clear()
            (container.update if isinstance(container, set) else container.extend)(old)

        if isinstance(container, tuple):
            self._follow(name, container)
        elif isinstance(container, dict):
            self._watch_items(name, container, container.keys)
        else:
            self._watch(name, lambda: list(container), write)

    def _visit_object(self, name: str, value: Any) -> None:
        kind, space = type(value), getattr(value, "__dict__", {})

        def keys() -> Iterator[str]:
            cached = functools.cached_property
            return (key for key in space if not isinstance(getattr(kind, key, None), cached))

        self._watch_items(name, space, keys)
        for base in kind.__mro__:
            for key, member in vars(base).items():
                if isinstance(member, MemberDescriptorType) and not key.startswith("__"):
                    self._watch_attribute(name, value, key)
        self._follow(name, [kind])


@contextlib.contextmanager
def unchanged(kernel: str, *functions: Callable[..., Any]) -> Iterator[None]:
    """Raise at the end of a loop's trace if its functions have changed what they can reach."""
    surroundings = Surroundings(functions)
    yield
    if name := surroundings.undo() or next(iter(surroundings.iterators), None):
        raise TypeError(
            f"{kernel}: the loop changes {name}, which is not part of its state. The body is "
            "traced, and does not run at each step. Carry that value in the state."
        )
