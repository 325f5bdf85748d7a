"""What the enclosing ``with`` blocks have set, separately for each thread and each async task."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple

from tercet import _native

if TYPE_CHECKING:
    from tercet._backends import Settings


class Scope(NamedTuple):
    backend: str | None = None
    records: tuple[_native.Record, ...] = ()
    progress: Callable[[int, int], object] | None = None
    #: A worker's share of the machine, in a scan.
    settings: Settings | None = None


OUTERMOST = Scope()
current: ContextVar[Scope] = ContextVar("tercet.scope", default=OUTERMOST)


@contextmanager
def enter(scope: Scope) -> Iterator[None]:
    token = current.set(scope)
    try:
        yield
    finally:
        current.reset(token)
