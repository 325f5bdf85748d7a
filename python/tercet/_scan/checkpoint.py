"""The file of a scan's finished points. It is only ever added to; the manual has its format."""

from __future__ import annotations

import contextlib
import errno
import functools
import io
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
from typing import Any, NamedTuple, Self

from tercet._base.errors import Error
from tercet._base.reads import Reads, fingerprint
from tercet._scan import inputs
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

#: A function's name, and a digest of its code and data.
_Identity = tuple[str, bytes]

#: A function may change its own data, such as a cache or a log, by running. This has what it was
#: stored as, by a checkpoint's mark and by what it was when a scan of this process ended.
_descents: dict[tuple[bytes, _Identity], _Identity] = {}

#: The same for a point's digest, which covers its class and that class's data.
_point_descents: dict[tuple[bytes, bytes], bytes] = {}


class _Record(NamedTuple):
    result: bytes
    function: _Identity
    reads: Reads
    #: The point's digest when it ran.
    point: bytes | None = None
    #: How often a scan had found its files changed, before this result.
    generation: int = 0
    folders: inputs.Folders | None = None


class Checkpoint:
    """An open checkpoint. `finished` has its results, by their place among the points."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        f: Callable[..., Any],
        points: list[Any],
        changed: str | None,
    ) -> None:
        self._path = os.fspath(path)
        self._f = f
        # They are pickled now, since the function may change them.
        self._points = [_pickled(index, point) for index, point in enumerate(points)]
        self.finished: dict[int, Any] = {}
        identity = _identity(f)
        self._real_path = os.path.realpath(path)
        if self._real_path in _open:
            raise self._in_use()
        self._folders = os.path.dirname(self._real_path), os.getcwd()
        self._generation = 0
        self._reads: Reads = {}
        self._synced = time.monotonic() - _SYNC_SECONDS
        self._file = open(self._path, "a+b")  # noqa: SIM115
        try:
            self._lock()
            self._mark = self._start()
            self._function = _descents.get((self._mark, identity), identity)
            keys = _keys(self._points)
            self._digests = [_point_descents.get((self._mark, key), key) for key in keys]
            self._resume(_places(keys), changed)
            is_due = len(self.finished) < len(points)
            self._began = inputs.next_tick(self._real_path) if is_due else 0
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
        _descents[self._mark, _identity(self._f)] = self._function
        with contextlib.suppress(Exception):
            for now, then in zip(_keys(self._points), self._digests, strict=True):
                if now != then:
                    _point_descents[self._mark, now] = then

    def note(self, reads: Reads) -> None:
        """Keep the files that a point has read, to be stored with the next result."""
        self._reads |= inputs.older_than(self._began, reads)

    def add(self, index: int, result: Any) -> Exception | None:
        """Store a result, or return why it cannot be."""
        try:
            parts = self._points[index], dumps(result, by_name=True)
        except Exception as error:
            return TypeError(f"scan: the result cannot be pickled for the checkpoint: {error}")
        data = pickle.dumps((*parts, self._function), PROTOCOL)
        reads, self._reads = self._reads, {}
        origin = reads, self._digests[index], self._generation, self._folders if reads else None
        data += pickle.dumps(origin, PROTOCOL)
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

    def _resume(self, places: dict[bytes, list[int]], changed: str | None) -> None:
        latest, readers = self._latest(places)
        newest, present = self._generation, functools.cache(fingerprint)
        # One point may read a file for all, as through a cache, so a change outdates every result.
        changes = (
            inputs.change(record.reads, record.folders or self._folders, self._folders, present)
            for record in readers
            if record.generation == newest
        )
        of_files = next(filter(None, changes), None)
        self._generation += of_files is not None
        for key, records in latest.items():
            for index, record in zip(places[key], records, strict=False):
                change = None if changed == "keep" else self._change(record, index, of_files)
                if change is None:
                    self.finished[index] = self._unpickled(record.result)
                elif changed is None:
                    raise ValueError(
                        f'{self._path}: it holds results {change}. Pass changed="recompute" to '
                        'replace them, or changed="keep" if they still hold.'
                    )

    def _latest(
        self, places: dict[bytes, list[int]]
    ) -> tuple[dict[bytes, deque[_Record]], list[_Record]]:
        """Return the last records of each point's places, and all in which this function read."""
        readers: list[_Record] = []
        latest = {key: deque[_Record](maxlen=len(own)) for key, own in places.items()}
        for data in self._records():
            stream = io.BytesIO(data)
            pickled_point, result, function = pickle.load(stream)
            origin: Any = pickle.load(stream) if stream.tell() < len(data) else ({},)
            record = _Record(result, function, *origin)
            point = self._unpickled(pickled_point)
            if (key := digest(point)) not in places:
                raise ValueError(
                    f"{self._path}: it is another scan's, since it holds the point {point!r:.80}, "
                    "which this one lacks. Name another file, or add to that scan's points."
                )
            latest[key].append(record)
            self._generation = max(self._generation, record.generation)
            if record.reads and function == self._function:
                readers.append(record._replace(result=b""))
        return latest, readers

    def _unpickled(self, data: bytes) -> Any:
        try:
            return pickle.loads(data)
        except Exception as error:
            raise ValueError(f"{self._path}: a result cannot be unpickled: {error}") from error

    def _change(self, record: _Record, index: int, of_files: str | None) -> str | None:
        """Say what has changed since a result was computed, if anything has."""
        if record.function != self._function:
            return f"of {record.function[0]} with other code or data than now"
        if record.point not in (None, self._digests[index]):
            return "of points whose classes or functions had other code or data than now"
        if record.generation < self._generation:
            return of_files or "that came from files which have changed since"
        return None


def _pickled(index: int, point: Any) -> bytes:
    try:
        return dumps(point, by_name=True)
    except Exception as error:
        raise TypeError(f"scan: point {index} cannot go in a checkpoint: {error}") from error


def _keys(points: list[bytes]) -> list[bytes]:
    """A stored point comes back through a pickle, so these take the same way."""
    return [digest(pickle.loads(point)) for point in points]


def _places(keys: list[bytes]) -> dict[bytes, list[int]]:
    places = defaultdict[bytes, list[int]](list)
    for index, key in enumerate(keys):
        places[key].append(index)
    return places


def _identity(f: Any) -> _Identity:
    named = f.func if isinstance(f, functools.partial) else f
    name = getattr(named, "__qualname__", type(named).__qualname__)
    try:
        return name, digest(f)
    except Exception:
        # What cannot be compared must not pass for the same.
        return name, os.urandom(16)
