"""What the enclosing ``with`` blocks have set, separately for each thread and each async task."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from tercet import _native


class Scope(NamedTuple):
    backend: str | None = None
    records: tuple[_native.Record, ...] = ()
    progress: Callable[[int, int], object] | None = None
    #: A worker's share of the machine, in a scan.
    settings: _native.Settings | None = None


_entered: ContextVar[Scope | None] = ContextVar("tercet.scope", default=None)

#: The extension calls this for every call, so it is no function of Python's.
entered = _entered.get


def current() -> Scope:
    return entered() or Scope()


def change(**fields: Any) -> None:
    """Change the scope until its block ends."""
    _entered.set(current()._replace(**fields))


@contextmanager
def enter(**fields: Any) -> Iterator[None]:
    token = _entered.set(current()._replace(**fields))
    try:
        yield
    finally:
        _entered.reset(token)
