"""The data files that a point reads, so that a checkpoint can tell when one has changed."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import shlex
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

_WATCHED = frozenset(["import", "subprocess.Popen", "os.system", "sqlite3.connect"])

#: The classes that tell of the files that they open.
_told: set[type] = set()


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and not isinstance(arguments[0], int):
        _note(arguments[0], not arguments[2] & (os.O_WRONLY | os.O_RDWR))
    elif event in _WATCHED and _opened.get() is not None:
        _watch_h5py()
        # What looks like a file's name need not be one, and must not fail the point.
        with contextlib.suppress(TypeError, ValueError):
            if event == "subprocess.Popen":
                _note_command(arguments[1], arguments[2] or "")
            elif event == "os.system":
                _note_command(arguments[0], "")
            elif event == "sqlite3.connect":
                _note(arguments[0], True)


def _note_command(command: Any, folder: Any) -> None:
    """Count the files that another program is given by name. What it writes is left out later."""
    for argument in map(os.fsdecode, command if isinstance(command, list | tuple) else [command]):
        words = shlex.shlex(argument, posix=os.name == "posix", punctuation_chars=True)
        words.whitespace_split = True
        names = [argument, argument.partition("=")[2]]
        with contextlib.suppress(ValueError):
            names += words
        for name in names:
            _note(os.path.join(os.fsdecode(folder), name), True)


def _watch_h5py() -> None:
    """Have h5py, once it is imported, tell of the files that it opens in compiled code."""
    kind = getattr(sys.modules.get("h5py"), "File", None)
    if kind is None or kind in _told:
        return
    _told.add(kind)
    opens = kind.__init__

    @functools.wraps(opens)
    def telling(self: Any, name: Any, mode: str = "r", *args: Any, **options: Any) -> None:
        if isinstance(name, str | bytes | os.PathLike):
            _note(name, mode in ("r", "r+", "a"))
        opens(self, name, mode, *args, **options)

    kind.__init__ = telling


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
    _watch_h5py()
    opened: dict[str, bool] = {}
    token = _opened.set(opened)
    try:
        yield
    finally:
        _opened.reset(token)
    for path, is_read in opened.items():
        is_installed = path.startswith(_SYSTEM) or "-packages" in path or path.endswith(".pyc")
        if is_read and not is_installed and (found := fingerprint(path)) is not None:
            reads[path] = found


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
