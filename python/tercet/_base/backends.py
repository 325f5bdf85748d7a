"""The choice of backend, and the devices that are open."""

from __future__ import annotations

import operator
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tercet import _native
from tercet._base import scope
from tercet._native import Settings

AUTO = "auto"


@dataclass(frozen=True)
class LibraryInfo:
    """Whether a backend uses one of its vendor's libraries."""

    name: str
    """Such as ``"cuBLAS"``."""
    active: bool
    """Whether it is used."""
    reason: str
    """Why it is, or is not."""


@dataclass(frozen=True)
class BackendInfo:
    """Whether a backend can be opened on this machine."""

    name: str
    """The name that ``backend=`` takes."""
    available: bool
    """Whether it opens."""
    reason: str | None
    """Why it does not."""
    device: str | None
    """Its hardware, in words."""
    software: bool
    """Whether it is a program that stands in for a GPU."""
    precisions: tuple[str, ...]
    """The real types that it computes in: ``"float32"``, and perhaps ``"float64"``."""
    qualified: bool
    """For a GPU, whether it passed ``tercet check`` here, or else its API has run on a card."""
    libraries: tuple[LibraryInfo, ...]
    """The vendor's libraries that can take the place of Tercet's kernels."""


class Place(NamedTuple):
    """Where an array is."""

    backend: str
    address: str
    on_host: bool


# NVIDIA's wheels put their libraries beside this package, or among others.
_native.set_package_folders(
    [
        str(Path(__file__).parents[2]),
        *(p for p in map(str, sys.path) if p.endswith("-packages")),
    ]
)


def place_named(backend: str | None) -> Place:
    """Return the place that ``backend=`` means. With no work to weigh, ``"auto"`` is the CPU."""
    device = _native.Device(backend)
    return Place(device.backend, device.address, device.is_host)


def synchronize(backend: str | None = None) -> None:
    """Wait until a backend's device has finished all work given to it."""
    _native.Device(backend).synchronize()


def _replace(changed: Settings) -> None:
    """Change the settings: within a point of a scan, for that point alone."""
    if scope.current().settings:
        scope.change(settings=changed)
    else:
        changed.make_default()


def gpu_adapter_present() -> bool:
    """Return whether a hardware GPU is there. The drivers are asked once; no device is opened."""
    return _native.gpu_adapter_present()


def set_fast_mode(enabled: bool) -> None:
    """Let a GPU without float64 store and compute doubles as singles, where it would refuse them.

    It logs one warning, and marks each such call in `tercet.record`. Other devices are unaffected.
    """
    if not isinstance(enabled, bool):
        raise TypeError(f"set_fast_mode takes True or False, not {enabled!r}.")
    own = Settings.current()
    _replace(Settings(own.threads, enabled, own.turn))


def backends() -> list[BackendInfo]:
    """List every backend, with its device or the reason that it is missing."""
    rows = Settings.current().backends()
    for row in rows:
        row["libraries"] = tuple(LibraryInfo(**library) for library in row["libraries"])
    return [BackendInfo(**row) for row in rows]


def set_backend(name: str) -> None:
    """Set the backend for calls that name none, in all threads.

    It starts as ``TERCET_BACKEND``, else ``"cpu"``. A backend that is missing raises
    `BackendUnavailable` here, and changes nothing.
    """
    checked = _native.checked_backend(name)
    if scope.current().settings:
        scope.change(backend=checked)
    else:
        _native.set_default_backend(checked)


def get_backend() -> str:
    """Return the backend that a call from this thread uses if it names none."""
    return _native.get_backend()


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Set the backend inside a ``with`` block, for this thread alone."""
    with scope.enter(backend=_native.checked_backend(name)):
        yield


def set_threads(n: int | None) -> None:
    """Set how many threads the CPU backend may use.

    ``None`` restores the default: ``TERCET_THREADS``, else the cores that the affinity mask and
    the cgroup quota allow.
    """
    if n is not None and not 0 < operator.index(n) < 2**32:
        raise ValueError(f"the thread count is {n}, but it must be from 1 to 4096.")
    own = Settings.current()
    changed = Settings(n, own.fast_mode, own.turn)
    changed.thread_count()  # This refuses a bad count, before anything changes.
    _replace(changed)


def get_threads() -> int:
    """Return how many threads the CPU backend may use."""
    return Settings.current().thread_count()
