"""The data files that a point reads, so that a checkpoint can tell when one has changed."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import stat
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any

#: A fingerprint for each file, by its absolute path.
Reads = dict[str, bytes]

#: A larger file counts by its size and its time of change, since reading it again would be slow.
_HASHED_BYTES = 1 << 28

_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/", sysconfig.get_path("stdlib"))

#: The files that the running point has opened, each with whether it was only ever read.
_opened: ContextVar[dict[str, bool] | None] = ContextVar("opened", default=None)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and not isinstance(arguments[0], int):
        _note(arguments[0], not arguments[2] & (os.O_WRONLY | os.O_RDWR))


def _note(path: Any, is_read: bool) -> None:
    if (opened := _opened.get()) is not None:
        with contextlib.suppress(OSError):
            whole = os.path.abspath(os.fsdecode(path))
            opened[whole] = opened.get(whole, True) and is_read


def note(paths: Callable[[], Iterable[Any]], *, is_read: bool = True) -> None:
    """Count the files of one of Tercet's own readers or writers, which Python does not see."""
    if _opened.get() is not None:
        for path in paths():
            _note(path, is_read)


@functools.cache
def _listen() -> None:
    sys.addaudithook(_audit)


@contextlib.contextmanager
def watched(reads: Reads) -> Iterator[None]:
    """Add to `reads` the files that the block reads and does not write, but for installed ones."""
    _listen()
    opened: dict[str, bool] = {}
    token = _opened.set(opened)
    try:
        yield
    finally:
        _opened.reset(token)
    reads |= fingerprints(path for path, is_read in opened.items() if is_read)


def fingerprints(paths: Iterable[str]) -> Reads:
    """Return those of the plain files among these absolute paths, but for installed ones."""
    reads: Reads = {}
    for path in paths:
        is_installed = path.startswith(_SYSTEM) or "-packages" in path or path.endswith(".pyc")
        if not is_installed and (found := fingerprint(path)) is not None:
            reads[path] = found
    return reads


def fingerprint(path: str) -> bytes | None:
    """Return None for what is no plain file here, such as a worker's scratch file."""
    try:
        about = os.stat(path)
        if not stat.S_ISREG(about.st_mode):
            return None
        if about.st_size > _HASHED_BYTES:
            return b"%d %d" % (about.st_size, about.st_mtime_ns)
        # A small file may change twice within one tick of the file system's clock.
        digest = _digest if about.st_size > 1 << 20 else _digest.__wrapped__
        return digest(path, about.st_size, about.st_ctime_ns, about.st_mtime_ns)
    except (OSError, ValueError):
        return None


@functools.lru_cache(maxsize=1024)
def _digest(path: str, *_state: int) -> bytes:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").digest()[:16]
