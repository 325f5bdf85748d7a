"""What runs for each point, in whichever process or thread has it."""

from __future__ import annotations

import threading
import traceback
import uuid
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from tercet._base import scope
from tercet._base.errors import Error
from tercet._base.reads import Reads, watched
from tercet._native import Settings
from tercet._scan import seats
from tercet._scan.parcel import Parcel

#: A worker's settings and function for the scan that it last worked on, so its data stay in place.
_kept = threading.local()


class Job:
    """What the points of one scan share."""

    def __init__(
        self,
        f: Callable[[Any], Any],
        backend: str,
        fast_mode: bool,
        threads: int | None,
        pool: seats.Pool | None,
        watches_files: bool,
    ) -> None:
        self.watches_files = watches_files
        self.token, self.by_name = uuid.uuid4().hex, pool is not None and pool.is_initialised
        self.function = Parcel(f, may_spill=pool is not None, by_name=self.by_name)
        self.backend, self.fast_mode, self.threads, self.pool = backend, fast_mode, threads, pool

    def itself(self) -> Job:
        return self

    def check(self) -> None:
        if self.function.error is not None:
            raise TypeError(
                f"scan: the function cannot be sent to another process ({self.function.error}). "
                "All that it reads must pickle, and a lambda or a closure needs cloudpickle."
            )

    def settings_here(self) -> Settings:
        own = Settings.current()
        same = self.threads == own.threads
        return own if same else Settings(self.threads, self.fast_mode, own.turn)

    def open(self) -> Any:
        if not self.function.has_travelled:
            return self.function.open("the function")
        if _kept.function is None:
            _kept.function = self.function.open("the function")
        return _kept.function


class Reply:
    """A point's result, or its exception."""

    def __init__(self, value: Any, reads: Reads, error: BaseException | None = None) -> None:
        self.reads = reads
        self._parcel = Parcel(value if error is None else error, is_going_home=True)
        self._trace = error and "".join(traceback.format_exception(error)).rstrip()
        self._summary = error and f"{type(error).__name__}: {error}"

    def open(self) -> tuple[Any, BaseException | None]:
        try:
            content = self._parcel.open("the result")
        except Exception as error:
            if self._trace is None:
                return None, error
            content = Error(self._summary)
        if self._trace is None:
            return content, None
        if self._parcel.has_travelled:
            content.add_note(f"On the worker:\n{self._trace}")
        else:
            # Its frames would keep every array of the failed point alive.
            traceback.clear_frames(content.__traceback__)
        return None, content


def attempt(job: Job, own: Settings, point: Parcel) -> Reply:
    with scope.enter(backend=job.backend, progress=None, settings=own):
        reads: Reads = {}
        try:
            f = job.open()
            argument = point.open("the point")
        except Exception as error:
            return Reply(None, reads, error)
        # A point that fails may have read a file for the others, so its reads count too.
        with watched(reads) if job.watches_files else nullcontext():
            try:
                return Reply(f(argument), reads)
            except Exception as error:
                return Reply(None, reads, error)


def work(job: Job, point: Parcel, _index: int) -> Reply:
    """Run one point with this worker's share. The index keeps Dask from merging equal points."""
    if getattr(_kept, "token", None) != job.token:
        turn, threads = seats.seat(job.pool)
        _kept.settings = Settings(job.threads or threads, job.fast_mode, turn)
        _kept.token, _kept.function = job.token, None
    return attempt(job, _kept.settings, point)
