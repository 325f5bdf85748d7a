"""What the enclosing ``with`` blocks have set, separately for each thread and each async task."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from tercet import _native


class Scope(NamedTuple):
    backend: str | None = None
    records: tuple[_native.Record, ...] = ()
    progress: Callable[[int, int], object] | None = None


OUTERMOST = Scope()
current: ContextVar[Scope] = ContextVar("tercet.scope", default=OUTERMOST)


@contextmanager
def enter(scope: Scope) -> Iterator[None]:
    token = current.set(scope)
    try:
        yield
    finally:
        current.reset(token)
