"""The calls that made an operator. A pickle holds these, and unpickling makes them again."""

from __future__ import annotations

import array
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tercet import _pickles
from tercet._arrays.array import Array
from tercet._arrays.operands import adopted


def snapshot(value: Any) -> Any:
    """Return an argument that no later change of the caller's reaches."""
    if type(value) in (list, tuple):
        return type(value)(map(snapshot, value))
    if isinstance(value, np.generic) or callable(value):
        return value
    if isinstance(own := adopted(value), Array):
        return own.copy()
    if hasattr(own, "__array__") or isinstance(own, array.array | memoryview | bytearray):
        return np.array(own, subok=True)
    return np.from_dlpack(own).copy() if hasattr(own, "__dlpack__") else own


def _on_host(value: Any) -> Any:
    return value.numpy() if isinstance(value, Array) else value


class Leaf:
    """A call of a public class. Operators that share it still do after one pickle of them all."""

    def __init__(self, kind: type, arguments: Sequence[Any], named: dict[str, Any]) -> None:
        self.kind, self.arguments = kind, list(arguments)
        self.named = {name: value for name, value in named.items() if name != "backend"}
        #: The arguments of each call of the operator's `_replay` that brings it up to date.
        self.changes: list[tuple[Any, ...]] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return _pickles.reduced(
            _pickles.public_name(self.kind) or "",
            [*map(_on_host, self.arguments)],
            {name: _on_host(value) for name, value in self.named.items()},
            [[*map(_on_host, change)] for change in self.changes],
        )


class Step:
    """An operation on other operators, by its name in `REPLAYS`."""

    def __init__(
        self,
        name: str,
        parts: Sequence[Origin],
        arguments: Sequence[Any] = (),
        check: Callable[[], None] | None = None,
    ) -> None:
        self.name, self.parts, self.arguments, self.check = name, parts, arguments, check


Origin = Leaf | Step


def _wrapped(a: Any) -> Any:
    from tercet.ops._operator import aslinearoperator

    return aslinearoperator(a)


def _batched(a: Any, before: Any, after: Any) -> Any:
    from tercet.ops._calculus import batch

    return batch(a, before, after)


#: Each takes a step's arguments after its parts. Stored pickles hold these names.
REPLAYS: dict[str, Callable[..., Any]] = {
    "wrapped": _wrapped,
    "batched": _batched,
    "adjoint": lambda a: a.H,
    "scaled": lambda a, factor: factor * a,
    "shifted": lambda a, offset: a.shifted(offset),
    "jacobian": lambda a, x: a.jacobian(x),
    "assuming": lambda a, *flags: a.assuming(
        orthogonal=flags[0], hermitian=flags[1], positive=flags[2]
    ),
    "preconditioner": lambda a, energy: a.preconditioner(energy),
    "combined": lambda a, *rest: a._combined(rest[-1], *rest[:-1]),
}


def flattened(origin: Origin) -> list[Any]:
    """Return the calls in order. A long sum is a deep tree, so this does not recurse."""
    places: dict[Origin, int] = {}
    calls: list[Any] = []
    waiting = [origin]
    while waiting:
        node = waiting[-1]
        if isinstance(node, Step) and (rest := [p for p in node.parts if p not in places]):
            waiting += reversed(rest)
            continue
        if waiting.pop() in places:
            continue
        places[node] = len(calls)
        if isinstance(node, Leaf):
            calls.append(node)
            continue
        if node.check:
            node.check()
        calls.append((node.name, [places[p] for p in node.parts], [*map(_on_host, node.arguments)]))
    return calls


def replayed(calls: list[Any]) -> Any:
    """Return the operator of `flattened` calls, whose leaves are operators again."""
    made: list[Any] = []
    for call in calls:
        if isinstance(call, tuple):
            name, parts, arguments = call
            call = REPLAYS[name](*(made[part] for part in parts), *arguments)
        made.append(call)
    return made[-1]


def remembering(initialise: Callable[..., None]) -> Callable[..., None]:
    """Return a constructor that works on snapshots of its arguments, and keeps those."""

    @functools.wraps(initialise)
    def construct(self: Any, /, *arguments: Any, **named: Any) -> None:
        arguments, named = snapshot(arguments), {n: snapshot(value) for n, value in named.items()}
        initialise(self, *arguments, **named)
        kind = next(k for k in type(self).__mro__ if k.__module__.startswith("tercet."))
        self._recipe.origin = Leaf(kind, arguments, named)

    return construct
