"""The choice of backend, and the devices that are open."""

from __future__ import annotations

import operator
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from tercet import _native, _scope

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


class Settings:
    """Settings for opening devices, and those opened so far. A change replaces the whole object."""

    def __init__(self, threads: int | None, fast_mode: bool, turn: int = 0) -> None:
        self.threads, self.fast_mode, self.turn = threads, fast_mode, turn
        self.devices: dict[str, _native.Device] = {}
        self._builder: _native.Builder | None = None

    @property
    def builder(self) -> _native.Builder:
        if self._builder is None:
            self._builder = _native.Builder(self.threads, self.fast_mode, self.turn)
        return self._builder

    def open(self, name: str) -> _native.Device:
        if name not in self.devices:
            self.devices[name] = self.builder.open(name)
        return self.devices[name]


# NVIDIA's wheels put their libraries beside this package, or among others.
_native.set_package_folders(
    [
        os.path.dirname(os.path.dirname(__file__)),
        *(p for p in map(str, sys.path) if p.endswith("-packages")),
    ]
)

_settings = Settings(None, False)
_default = os.environ.get("TERCET_BACKEND", "").strip().lower() or "cpu"


def settings() -> Settings:
    """Return those of this thread."""
    return _scope.current.get().settings or _settings


def _replace(changed: Settings) -> None:
    """Change the settings: within a point of a scan, for that point alone."""
    global _settings
    if (scope := _scope.current.get()).settings:
        _scope.current.set(scope._replace(settings=changed))
    else:
        _settings = changed


def _forget_devices() -> None:
    """Let a forked child, which may be pinned to other cores, count its threads afresh."""
    global _settings
    _settings = Settings(_settings.threads, _settings.fast_mode)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_devices)


def _normalise(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f'a backend is named by a string such as "cpu", not {name!r}.')
    return name.strip().lower()


def _checked(name: object) -> str:
    normal = _normalise(name)
    if normal != AUTO:
        settings().open(normal)
    return normal


def device_for(
    backend: str | None, workload: Callable[[], _native.Workload] | None, watched: bool = True
) -> _native.Device:
    """Return the device for one call, watched as the enclosing ``with`` blocks ask.

    Without a workload, ``"auto"`` is the CPU.
    """
    scope, reason = _scope.current.get(), None
    own = scope.settings or _settings
    name = (scope.backend or _default) if backend is None else _normalise(backend)
    if name == AUTO:
        name, reason = own.builder.select(workload()) if workload else ("cpu", None)
    device = own.devices.get(name) or own.open(name)
    if not watched or (scope is _scope.OUTERMOST and reason is None):
        return device
    return device.watched(scope.records, scope.progress, reason)


def place_named(backend: str | None, own: Place | None = None) -> Place:
    """Return the place that ``backend=`` means for an array whose place so far is ``own``."""
    name = get_backend() if backend is None else _normalise(backend)
    if own is not None and (backend is None or name == AUTO):
        return own
    # There is no work to weigh yet, and from the host any later call can be made.
    return Place(*settings().open("cpu" if name == AUTO else name).place)


def device_at(place: Place) -> _native.Device:
    """Return the device that holds an array, watched as in `device_for`."""
    scope, device = _scope.current.get(), settings().open(place.address)
    return (
        device if scope is _scope.OUTERMOST else device.watched(scope.records, scope.progress, None)
    )


def host_device() -> _native.Device:
    """Return the CPU, watched as in `device_for`, for work that is always the host's."""
    return device_for("cpu", None)


def reopen() -> None:
    """Open the present backend afresh, which raises if its device has been lost since."""
    settings().builder.open(place_named(None).address)


def gpu_adapter_present() -> bool:
    """Return whether a hardware GPU is there. The drivers are asked once; no device is opened."""
    return _native.gpu_adapter_present()


def set_fast_mode(enabled: bool) -> None:
    """Let a GPU without float64 store and compute doubles as singles, where it would refuse them.

    It logs one warning, and marks each such call in `tercet.record`. Other devices are unaffected.
    """
    if not isinstance(enabled, bool):
        raise TypeError(f"set_fast_mode takes True or False, not {enabled!r}.")
    _replace(Settings(settings().threads, enabled, settings().turn))


def backends() -> list[BackendInfo]:
    """List every backend, with its device or the reason that it is missing."""
    return [
        BackendInfo(*row[:5], tuple(row[5]), row[6], tuple(LibraryInfo(*part) for part in row[7]))
        for row in settings().builder.backends()
    ]


def set_backend(name: str) -> None:
    """Set the backend for calls that name none, in all threads.

    It starts as ``TERCET_BACKEND``, else ``"cpu"``. A backend that is missing raises
    `BackendUnavailable` here, and changes nothing.
    """
    global _default
    if (scope := _scope.current.get()).settings:
        _scope.current.set(scope._replace(backend=_checked(name)))
    else:
        _default = _checked(name)


def get_backend() -> str:
    """Return the backend that a call from this thread uses if it names none."""
    return _scope.current.get().backend or _default


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Set the backend inside a ``with`` block, for this thread alone."""
    with _scope.enter(_scope.current.get()._replace(backend=_checked(name))):
        yield


def set_threads(n: int | None) -> None:
    """Set how many threads the CPU backend may use.

    ``None`` restores the default: ``TERCET_THREADS``, else the cores that the affinity mask and
    the cgroup quota allow.
    """
    if n is not None and not 0 < operator.index(n) < 2**32:
        raise ValueError(f"the thread count is {n}, but it must be from 1 to 4096.")
    changed = Settings(n, settings().fast_mode, settings().turn)
    changed.open("cpu")
    _replace(changed)


def get_threads() -> int:
    """Return how many threads the CPU backend may use."""
    return settings().builder.threads
