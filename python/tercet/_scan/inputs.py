"""Which of the files that a scan read are its inputs, and whether they have changed since."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Callable

from tercet._base.reads import Reads

#: The checkpoint's folder and the working one. A job that is copied takes its files along.
Folders = tuple[str, str]

#: The coarsest file systems keep times to two seconds.
_MAX_TICK_SECONDS = 2.1


def _changed_at(path: str) -> int:
    about = os.stat(path)
    return about.st_mtime_ns if sys.platform == "win32" else about.st_ctime_ns


def next_tick(path: str) -> int:
    """Touch a file until its clock moves on, and return a time that no earlier change has."""
    try:
        os.utime(path)
        before, deadline = _changed_at(path), time.monotonic() + _MAX_TICK_SECONDS
        while time.monotonic() < deadline:
            os.utime(path)
            if (now := _changed_at(path)) != before:
                return now
            time.sleep(0.001)
    except OSError:
        pass
    return time.time_ns()


def older_than(start: int, reads: Reads) -> Reads:
    """Leave out what has been written or removed since a scan's start, which is its own work."""
    kept: Reads = {}
    for path, then in reads.items():
        with contextlib.suppress(OSError):
            if _changed_at(path) < start:
                kept[path] = then
    return kept


def change(
    reads: Reads, then: Folders, now: Folders, present: Callable[[str], bytes | None]
) -> str | None:
    """Say which file has changed. Where a job has moved, a file may be meant in either place."""
    for path, content in reads.items():
        places = [path]
        for old, new in zip(then, now, strict=True):
            # On Windows no relative path leads to another drive.
            with contextlib.suppress(ValueError):
                places.insert(0, os.path.normpath(os.path.join(new, os.path.relpath(path, old))))
        found = [place for place in places if present(place) is not None]
        if not found:
            return f"that came from {path}, which is missing now"
        for place in found:
            if present(place) != content:
                return f"that came from {place}, which has changed since"
    return None
