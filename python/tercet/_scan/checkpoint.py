"""The file of a scan's finished points. It is only ever added to; the manual has its format."""

import errno
import functools
import logging
import mmap
import os
import pickle
import re
import struct
import sys
import time
import zlib
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from typing import Any, Self

from tercet._errors import Error
from tercet._scan.digest import digest
from tercet._scan.parcel import PROTOCOL, dumps

FORMAT = 1
_TITLE = b"tercet scan "
_HEADER = re.compile(re.escape(_TITLE) + rb"(\d{1,9}) ([0-9a-f]{32})\n")
_HEADER_BYTES = len(_TITLE) + 35

#: After a record's mark: the length of its pickle, and the CRC-32 of that.
_FRAME = struct.Struct("<QI")

#: A record outlasts its process at once, and a loss of power after at most this long.
_SYNC_SECONDS = 1.0

#: The checkpoints of this process, which its own lock does not keep it from.
_open: set[str] = set()


class Checkpoint:
    """An open checkpoint. `finished` has its results, by their place among the points."""

    def __init__(
        self, path: str | os.PathLike[str], f: Callable[..., Any], points: list[Any]
    ) -> None:
        self._path, self._function = os.fspath(path), _identity(f)
        # They are pickled now, since the function may change them.
        self._points = [_pickled(index, point) for index, point in enumerate(points)]
        self.finished: dict[int, Any] = {}
        self._real_path = os.path.realpath(path)
        if self._real_path in _open:
            raise self._in_use()
        self._synced = time.monotonic() - _SYNC_SECONDS
        self._file = open(self._path, "a+b")  # noqa: SIM115
        try:
            self._lock()
            self._mark = self._start()
            self._resume(_places(self._points))
            # Closing the file's map has given up the lock.
            self._lock()
        except BaseException:
            self._file.close()
            raise
        _open.add(self._real_path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        _open.discard(self._real_path)
        with self._file:
            os.fsync(self._file.fileno())

    def add(self, index: int, result: Any) -> Exception | None:
        """Store a result, or return why it cannot be."""
        try:
            parts = self._points[index], dumps(result, by_name=True)
        except Exception as error:
            return TypeError(f"scan: the result cannot be pickled for the checkpoint: {error}")
        data = pickle.dumps((*parts, self._function), PROTOCOL)
        self._file.write(self._mark + _FRAME.pack(len(data), zlib.crc32(data)))
        self._file.write(data)
        self._file.flush()
        if time.monotonic() - self._synced >= _SYNC_SECONDS:
            os.fsync(self._file.fileno())
            self._synced = time.monotonic()
        return None

    def _in_use(self) -> Error:
        return Error(f"{self._path}: another scan is using this checkpoint.")

    def _lock(self) -> None:
        """This kind of lock is not inherited, so a killed scan's workers do not keep it."""
        if sys.platform == "win32":
            return
        import fcntl

        try:
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            # Some cluster file systems have no locks.
            if error.errno in (errno.EACCES, errno.EAGAIN):
                raise self._in_use() from None

    def _start(self) -> bytes:
        """Return the file's mark. One that was cut off within its first line starts anew."""
        self._file.seek(0)
        line = self._file.readline(100)
        version = re.match(re.escape(_TITLE) + rb"(\d+)\s", line)
        if version and int(version[1]) > FORMAT:
            raise ValueError(
                f"{self._path}: its format is {int(version[1])}, from a later Tercet. This one "
                f"reads format {FORMAT}."
            )
        if found := _HEADER.fullmatch(line):
            return found[2]
        mark = os.urandom(16).hex().encode()
        header = _TITLE + b"%d %s\n" % (FORMAT, mark)
        if len(line) >= _HEADER_BYTES or not _HEADER.fullmatch(line + header[len(line) :]):
            raise ValueError(f"{self._path}: this is not a scan's checkpoint. Name another file.")
        self._file.truncate(0)
        self._file.write(header)
        self._file.flush()
        return mark

    def _records(self) -> Iterator[bytes]:
        """Yield each whole record. A torn one ends at the next mark, and costs no other."""
        damaged = 0
        with mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            start = content.find(self._mark, _HEADER_BYTES)
            while start >= 0:
                first = start + len(self._mark) + _FRAME.size
                frame, start = (
                    content[first - _FRAME.size : first],
                    content.find(self._mark, start + 1),
                )
                room = (len(content) if start < 0 else start) - first
                length, checksum = _FRAME.unpack(frame) if room >= 0 else (0, 0)
                if not 0 < length <= room:
                    continue
                if zlib.crc32(data := content[first : first + length]) == checksum:
                    yield data
                else:
                    damaged += 1
        if damaged:
            logging.getLogger("tercet").warning(
                "%s: %d damaged results are passed over.", self._path, damaged
            )

    def _resume(self, places: dict[bytes, deque[int]]) -> None:
        others = set()
        for data in self._records():
            try:
                *parts, function = pickle.loads(data)
                point, result = map(pickle.loads, parts)
                key = digest(point)
            except Exception as error:
                raise ValueError(f"{self._path}: a result cannot be unpickled: {error}") from error
            if key not in places:
                raise ValueError(
                    f"{self._path}: it is another scan's, since it holds the point {point!r:.80}, "
                    "which this one lacks. Name another file, or add to that scan's points."
                )
            if places[key]:
                self.finished[places[key].popleft()] = result
                others.add(function)
        if others := others - {self._function}:
            logging.getLogger("tercet").warning(
                "%s: it holds results of %s with other code or data than now. They are kept: to "
                "compute them again, delete the file.",
                *(self._path, ", ".join(sorted({name for name, _ in others}))),
            )


def _pickled(index: int, point: Any) -> bytes:
    try:
        return dumps(point, by_name=True)
    except Exception as error:
        raise TypeError(f"scan: point {index} cannot go in a checkpoint: {error}") from error


def _places(points: list[bytes]) -> dict[bytes, deque[int]]:
    """A stored point comes back through a pickle, so these take the same way."""
    places = defaultdict[bytes, deque[int]](deque)
    for index, point in enumerate(points):
        places[digest(pickle.loads(point))].append(index)
    return places


def _identity(f: Any) -> tuple[str, bytes]:
    """Return a function's name, and a digest of its code and data."""
    named = f.func if isinstance(f, functools.partial) else f
    name = getattr(named, "__qualname__", type(named).__qualname__)
    try:
        return name, digest(f)
    except Exception:
        # What cannot be compared must not pass for the same.
        return name, os.urandom(16)
