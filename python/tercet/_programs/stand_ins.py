"""Stand-ins for what cannot be taught about traced values: `math`, `min`, `max` and plain arrays.

``math.sin(x)`` and ``data[i]`` ask for a plain number, so no method of ``x`` or ``i`` can make them
work. If a function does that, it is traced again while those names mean something else. A stand-in
does what the original does on anything that is not traced, so other threads see no difference, and
every name has its own meaning again afterwards.
"""

from __future__ import annotations

import builtins
import cmath
import contextlib
import functools
import math
import operator
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from tercet._programs import paths, tracing
from tercet._programs.indexing import indexable, made_at
from tercet._programs.surroundings import is_the_users, names_in

#: A larger container holds data, and is not searched.
_MAX_ITEMS = 256

#: So many objects are searched, the nearest first.
_MAX_OBJECTS = 2000

_NUMPY_NAMES = {
    **{name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "exp", "sqrt")},
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: name for name in ("log10", "isnan", "isinf", "isfinite")},
}
_OF_REALS = {
    **{name: name for name in ("exp2", "expm1", "log2", "log1p", "cbrt", "fabs", "fmod")},
    **{name: name for name in ("copysign", "degrees", "radians", "erf", "erfc", "gamma")},
    **{"atan2": "arctan2", "lgamma": "gammaln", "pow": "float_power"},
}


def _log(x: Any, base: Any = None) -> Any:
    return np.log(x) if base is None else np.log(x) / np.log(base)


def _is_close(a: Any, b: Any, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> Any:
    tolerance = np.maximum(rel_tol * np.maximum(abs(a), abs(b)), abs_tol)
    return (a == b) | ((abs(a - b) <= tolerance) & np.isfinite(a - b))


def _as_complex(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda z, *rest: function(tracing.apply("complex", z), *rest)


def _on_traced(original: Callable[..., Any], traced: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def stand_in(*args: Any, **options: Any) -> Any:
        if not (_is_on() and tracing.is_traced(args)):
            return original(*args, **options)
        result = traced(*args, **options)
        if not original.__name__.startswith(("is", "polar")) and paths.may_be_caught():
            _raise_as_python_does(original.__name__, args, result)
        return result

    return stand_in


def _raise_as_python_does(name: str, args: tuple[Any, ...], result: Any) -> None:
    if functools.reduce(operator.and_, map(np.isfinite, args), ~np.isfinite(result)):
        if name.startswith(("log", "atanh")) or np.isnan(result):
            raise ValueError("math domain error")
        raise OverflowError("math range error")


class _Ufunc:
    """Stands for a ufunc that would lose a NaN among the objects of a list or a plain array."""

    def __init__(self, original: Any) -> None:
        self._original = original

    def __call__(self, *args: Any, **options: Any) -> Any:
        return self._original(*map(self._known, args), **options)

    def reduce(self, array: Any, *args: Any, **options: Any) -> Any:
        return self._original.reduce(self._known(array), *args, **options)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    @staticmethod
    def _known(value: Any) -> Any:
        is_traced = _is_on() and tracing.is_traced(value)
        return tracing.as_vector(tracing.objects(value)) if is_traced else value


def _extreme(original: Callable[..., Any], beats: str) -> Callable[..., Any]:
    @functools.wraps(original)
    def stand_in(*args: Any, **options: Any) -> Any:
        if options or not _is_on():
            return original(*args, **options)
        items = list(args[0]) if len(args) == 1 else args
        kinds = tracing.Traced, int, float, np.integer, np.floating
        if not (tracing.is_traced(items) and all(isinstance(item, kinds) for item in items)):
            return original(items)
        return functools.reduce(
            lambda best, item: tracing.apply("where", tracing.apply(beats, item, best), item, best),
            items,
        )

    return stand_in


def _maker(original: Callable[..., Any]) -> Callable[..., Any]:
    """Return a stand-in for ``np.array`` or its kin, whose arrays know of traced values."""

    @functools.wraps(original)
    def stand_in(*args: Any, **options: Any) -> Any:
        made = original(*args, **options)
        if not _is_on() or paths.is_library(caller := sys._getframe(1)):
            return made
        if original.__name__ == "empty" and made.dtype.kind in "biufc":
            # What lies in fresh memory would differ from trace to trace.
            made.fill(np.nan if made.dtype.kind in "fc" else 0)
        is_new = all(made is not given for given in (*args, *options.values()))
        made = made_at((caller.f_code, caller.f_lasti), made) if is_new else indexable(made)
        paths.recording().has_made_vectors |= isinstance(made, tracing.Vector)
        return made

    return stand_in


def _is_on() -> bool:
    return (recording := paths.current.get()) is not None and recording.has_stand_ins


@functools.cache
def _functions() -> list[tuple[ModuleType, str, Any, Any]]:
    """Return each module, name, original and stand-in."""
    named: dict[str, Callable[..., Any]] = {
        name: functools.partial(tracing.apply, own) for name, own in _NUMPY_NAMES.items()
    }
    named["log"] = _log
    traced: dict[ModuleType, dict[str, Callable[..., Any]]] = {
        math: {
            **named,
            **{name: functools.partial(tracing.apply, own) for name, own in _OF_REALS.items()},
            "hypot": lambda *sides: functools.reduce(np.hypot, sides[1:], abs(sides[0])),
            "isclose": _is_close,
        },
        cmath: {
            **{name: _as_complex(own) for name, own in named.items()},
            "phase": np.angle,
            "polar": lambda z: (abs(z), np.angle(z)),
            "rect": lambda r, phi: r * np.exp(1j * phi),
            "isclose": _is_close,
        },
    }
    makers: list[tuple[ModuleType, str, Callable[[Any], Any]]] = [
        *(
            (module, name, functools.partial(_on_traced, traced=own))
            for module, all_traced in traced.items()
            for name, own in all_traced.items()
        ),
        *((np, name, _Ufunc) for name in paths.COMPARING_UFUNCS),
        (builtins, "min", functools.partial(_extreme, beats="less")),
        (builtins, "max", functools.partial(_extreme, beats="greater")),
        *(
            (np, name, _maker)
            for name in ("array", "asarray", "asanyarray", "ascontiguousarray", "empty", "full")
        ),
        *(
            (np, name, _maker)
            for name in ("zeros", "ones", "eye", "identity", "arange", "linspace")
        ),
    ]
    return [(own, name, getattr(own, name), make(getattr(own, name))) for own, name, make in makers]


class _Search:
    """Replaces what the user's function can reach by the names in its code."""

    def __init__(self, undo: contextlib.ExitStack) -> None:
        self._undo = undo
        self._stand_ins = {id(original): own for *_, original, own in _functions()}
        self._names = {"__call__"}
        self._seen: set[int] = set()
        self._waiting: list[Any] = []
        #: The attributes of objects, classes and modules, each with the names that are done.
        self._spaces: list[tuple[Any, set[str]]] = []

    def run(self, roots: Iterable[Any]) -> None:
        self._waiting += roots
        while self._waiting and len(self._seen) < _MAX_OBJECTS:
            found, self._waiting = self._waiting, []
            for one in found:
                if id(one) not in self._seen:
                    self._seen.add(id(one))
                    self._visit(one)
            for owner, done in self._spaces:
                for name in self._names.intersection(vars(owner)) - done:
                    done.add(name)
                    self._swap_attribute(owner, name)

    def _stand_in(self, value: Any) -> Any:
        """Return what stands for a value. What lies inside it is searched later."""
        if isinstance(value, tuple) and len(value) <= _MAX_ITEMS:
            items = list(map(self._stand_in, value))
            if any(new is not old for new, old in zip(items, value, strict=True)):
                return getattr(value, "_make", tuple)(items)
        elif not isinstance(value, np.ndarray | np.generic | int | float | complex | str):
            self._waiting.append(value)
        is_numbers = type(value) is np.ndarray and value.dtype != object
        return indexable(value) if is_numbers else self._stand_ins.get(id(value), value)

    def _swap(self, get: Callable[[], Any], put: Callable[[Any], object]) -> None:
        old = get()
        if (new := self._stand_in(old)) is not old:
            put(new)

            @self._undo.callback
            def restore() -> None:
                # The function itself may have rebound or removed the name.
                with contextlib.suppress(LookupError, AttributeError, ValueError):
                    if get() is new:
                        put(old)

    def _swap_item(self, holder: Any, key: Any) -> None:
        self._swap(lambda: holder[key], functools.partial(holder.__setitem__, key))

    def _swap_attribute(self, owner: Any, name: str) -> None:
        if isinstance(owner, type):
            self._swap(lambda: vars(owner)[name], functools.partial(setattr, owner, name))
        else:
            self._swap_item(vars(owner), name)

    def _swap_slot(self, owner: Any, name: str) -> None:
        self._swap(lambda: getattr(owner, name), functools.partial(setattr, owner, name))

    def _visit(self, value: Any) -> None:
        if isinstance(value, FunctionType):
            self._visit_function(value)
        elif isinstance(value, MethodType):
            self._waiting += value.__func__, value.__self__
        elif isinstance(value, staticmethod | classmethod | property):
            self._waiting.append(value.fget if isinstance(value, property) else value.__func__)
        elif isinstance(value, functools.partial):
            self._visit_partial(value)
        elif isinstance(value, CellType):
            with contextlib.suppress(ValueError):  # It may be empty.
                self._swap_slot(value, "cell_contents")
        elif type(value) in (dict, list) and len(value) <= _MAX_ITEMS:
            for key in list(value) if isinstance(value, dict) else range(len(value)):
                self._swap_item(value, key)
        elif isinstance(value, ModuleType | type):
            if is_the_users(value.__module__ if isinstance(value, type) else value.__name__):
                self._spaces.append((value, set()))
                self._waiting += getattr(value, "__bases__", ())
        elif type(value).__dictoffset__ and not type(value).__module__.startswith("tercet"):
            self._spaces.append((value, set()))
            self._waiting.append(type(value))

    def _visit_function(self, function: FunctionType) -> None:
        self._waiting += function.__closure__ or ()
        if is_the_users(function.__globals__.get("__name__")):
            names = set(names_in(function.__code__))
            self._names |= names
            for name in names.intersection(function.__globals__):
                self._swap_item(function.__globals__, name)
            self._swap_slot(function, "__defaults__")
            self._waiting.append(function.__kwdefaults__)

    def _visit_partial(self, partial: Any) -> None:
        def bind(args: tuple[Any, ...]) -> None:
            partial.__setstate__((partial.func, args, partial.keywords, vars(partial)))

        self._swap(lambda: partial.args, bind)
        self._waiting += partial.func, partial.keywords


_lock = threading.RLock()


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


@contextlib.contextmanager
def installed(roots: Iterable[Any]) -> Iterator[None]:
    """Let the stand-ins take the place of all that ``roots`` can reach."""
    with _lock, contextlib.ExitStack() as undo:
        for module, name, _, stand_in in _functions():
            undo.callback(setattr, module, name, getattr(module, name))
            setattr(module, name, stand_in)
        _Search(undo).run(roots)
        yield
