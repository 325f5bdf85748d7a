"""Records of calls, and progress reports."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tercet import _native
from tercet._base import scope


@dataclass(frozen=True)
class CallRecord:
    """One call in a `Record`."""

    kernel: str
    """The operation, such as ``"eigh"`` or ``"bands"``."""
    backend: str
    """The backend that ran it."""
    dtype: str
    """The type that was asked for, such as ``"complex128"``."""
    fast_mode: bool
    """Whether fast mode computed it in single precision instead."""
    reason: str | None
    """Why this backend, where ``"auto"`` chose it."""


class Record:
    """What ran inside a `record` block, and what it moved."""

    def __init__(self) -> None:
        self._native = _native.Record()

    @property
    def calls(self) -> list[CallRecord]:
        """The calls so far, in order."""
        return [CallRecord(**row) for row in self._native.calls()]

    @property
    def uploaded_bytes(self) -> int:
        """Bytes of array data sent to a device. Kernel parameters are not counted."""
        return self._native.uploaded_bytes

    @property
    def downloaded_bytes(self) -> int:
        """Bytes of array data fetched from a device. Statuses are not counted."""
        return self._native.downloaded_bytes

    @property
    def allocations(self) -> int:
        """Device buffers that were newly allocated, not taken from the pool."""
        return self._native.allocations

    @property
    def waits(self) -> int:
        """Times that the host waited for a device."""
        return self._native.waits

    @property
    def launches(self) -> int:
        """Kernels that a device was given. A routine of a vendor's library counts as one."""
        return self._native.launches

    @property
    def submissions(self) -> int:
        """Batches in which launches were handed to a device's driver."""
        return self._native.submissions

    def __repr__(self) -> str:
        return (
            f"<Record: {len(self.calls)} calls, {self.uploaded_bytes} bytes up, "
            f"{self.downloaded_bytes} down, {self.allocations} allocations, "
            f"{self.launches} launches, {self.submissions} submissions, {self.waits} waits>"
        )


@contextmanager
def record() -> Iterator[Record]:
    """Record this thread's calls inside a ``with`` block. Blocks may nest.

    >>> import tercet as tc
    >>> with tc.record() as log:
    ...     _ = tc.linalg.eigvalsh([[1.0]], backend="serial")
    >>> [(call.kernel, call.backend, call.dtype) for call in log.calls]
    [('eigvalsh', 'serial', 'float64')]
    """
    log = Record()
    with scope.enter(records=(*scope.current().records, log._native)):
        yield log


@contextmanager
def progress(callback: Callable[[int, int], object]) -> Iterator[None]:
    """Call ``callback(done, total)`` during this thread's long calls inside a ``with`` block.

    It runs on the calling thread about every 50 ms, and once more at the end; a shorter call
    reports nothing. An exception from it stops the call, and arrives unchanged.
    """
    if not callable(callback):
        raise TypeError(f"progress: expected a function of (done, total), not {callback!r}.")
    with scope.enter(progress=callback):
        yield
