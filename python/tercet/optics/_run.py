"""Runs, and their resumption."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tercet import _native
from tercet._arrays.array import Array, as_operand
from tercet._base.convert import COMPLEX_OF, REAL_OF, count_or_none, precision
from tercet.fft import fft
from tercet.optics._media import UNITS, Absorber, Grid, Medium
from tercet.propagation._stepping import Stepped, Stepping, floats, stepped, stepping

Path = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Propagation(Stepped):
    """The result of `propagate`. What a member did not reach is NaN."""

    grid: Grid
    """The times and frequencies."""
    field: Any
    """In the input's unit, of shape ``(..., len(z), *medium.shape, points)``. With the carrier it
    is the analytic signal, whose real part is the field. Where a capillary has chosen its modes it
    holds HE11. A large one in an output file is read from there as it is used."""
    z: NDArray[np.float64]
    """The save planes, in m."""
    energy: NDArray[np.float64]
    """In J and over all modes, of shape ``(..., len(z))``."""
    peak_power: NDArray[np.float64]
    """The highest sample, in W."""
    duration: NDArray[np.float64]
    """From the first to the last time at which the power is half of its peak, in s."""
    peak_intensity: NDArray[np.float64] | None
    """The highest sample on the axis, in W/m². A fibre has none."""
    electron_density: NDArray[np.float64] | None
    """On the axis after the pulse, in 1/m³. A fibre has none."""
    areas: NDArray[np.float64]
    """Of the medium's shape: what ``abs(field)**2`` is weighted by in the power."""
    coordinates: dict[str, NDArray[np.float64]]
    """The positions along each axis of a cross-section, in m."""
    fits: tuple[str, ...]
    """Each gas and its dispersion fit."""
    warnings: tuple[str, ...]
    """What this call logged."""
    modes: Any = None
    """The field in each mode of a capillary or a guide, on an axis after that of the planes."""
    nodes: int | None = None
    """The nodes at which their responses were formed."""

    _UNITS = UNITS

    def _display_rows(self) -> dict[str, str]:
        rows = super()._display_rows()
        for name in "z", "energy", "peak_power", "duration", "peak_intensity", "electron_density":
            if np.ndim(along := getattr(self, name)) == 1 and len(along) > 1:
                rows[name] = f"{along[0]:.4g} → {along[-1]:.4g} {UNITS[name]}"
        rows["z"] += f", {len(self.z)} save plane{'s' * (len(self.z) != 1)}"
        return {name: text for name, text in rows.items() if name not in ("areas", "coordinates")}

    def spectrum(self) -> NDArray[Any]:
        """Return the energy for each hertz, in J/Hz, at ``grid.omega`` on the field's last axis.

        On a cross-section it is also for each of its `areas`.
        """
        field = self.field.numpy() if isinstance(self.field, Array) else self.field
        terms = fft(field, backend="cpu")[..., self.grid._bins].astype(np.complex128)
        return np.asarray(np.abs(terms * (self.grid.window / self.grid.points)) ** 2)


class _Options(NamedTuple):
    stepping: Stepping
    saves: int
    planes: list[float] | None
    absorber: tuple[float, float, float, float | None]
    noise: int | None
    first_member: int


def propagate(
    medium: Medium,
    grid: Grid,
    field: ArrayLike | Array,
    *,
    rtol: float | None = None,
    saves: int | ArrayLike = 2,
    output: Path | None = None,
    method: str | None = None,
    steps: int | ArrayLike | None = None,
    max_steps: int | None = None,
    absorber: Absorber | None = None,
    noise: int | None = None,
    first_member: int = 0,
    watch: bool | None = None,
    storage: DTypeLike | None = None,
    overwrite: bool = False,
    resume: bool = False,
    snapshot_every: float = 60.0,
    dtype: DTypeLike | None = None,
    backend: str | None = None,
) -> Propagation:
    """Take a pulse through a medium. It stays on the device between the save planes.

    Parameters
    ----------
    medium : Fibre, Capillary, Guide, FreeSpace or PlanarGuide
    field : (..., *medium.shape, points) array_like
        In √W, or √(W/m²) in free space, on ``grid.t``. Leading axes are a batch. With only the last
        axis it goes into a guide's first mode. With the carrier, its real part counts.
    rtol : float, optional
        The error of a step, as a share of the whole field: 1e-7, or 1e-5 in single precision.
    saves : int or array_like
        A number of evenly spaced planes with both ends, or their positions.
    output : path, optional
        An HDF5 file for the planes and for snapshots, from which `resume` goes on.
    method : {"adams", "rk", "cf4", "frozen"}
        Exponential Adams, the default, or Dormand–Prince in the interaction picture. Coupled modes
        take the latter: with commutator-free propagators, also called "cf4", or "frozen".
    steps : int or array_like, optional
        A fixed schedule, on which all members go in lockstep: a number of steps, or their ends.
    max_steps : int, optional
        A member stops, unsuccessfully, once it has tried this many steps: by default 10⁷.
    noise : int, optional
        The seed of one photon in each mode. The phases also depend on each member's number, which
        counts from ``first_member``.
    watch : bool, optional
        By default a member that outgrows its grid stops, with the status ``UNRESOLVED`` and a
        warning that names a grid that would do. With False it goes on, with that warning.
    storage : dtype, optional
        With "float32", an ``output`` holds its planes in single precision.
    overwrite : bool
        Whether to replace an ``output`` that is there.
    resume : bool
        Whether to go on from an ``output`` that is there. Its physics must be the same.
    snapshot_every : float
        Seconds between snapshots. There is also one at each plane, and on Ctrl-C or SIGTERM.
    dtype : dtype, optional
        The precision. By default that of ``field``.

    Examples
    --------
    >>> from tercet.optics import Fibre
    >>> grid = Grid(256, 40e-12, 1550e-9)
    >>> soliton = np.sqrt(10) / np.cosh(grid.t / 1e-12)
    >>> propagate(Fibre(100, [-20e-27], 2e-3), grid, soliton).peak_power.round(3)
    array([10., 10.])
    """
    absorber = absorber or Absorber(0, 0, space=0)
    if not isinstance(medium, Medium):
        raise TypeError(
            "propagate: medium must be a tercet.optics.Fibre, Capillary, Guide, "
            f"FreeSpace or PlanarGuide, not {medium!r}."
        )
    for name, value, kind in (("grid", grid, Grid), ("absorber", absorber, Absorber)):
        if not isinstance(value, kind):
            raise TypeError(
                f"propagate: {name} must be a tercet.optics.{kind.__name__}, not {value!r}."
            )
    if (overwrite and resume) or (output is None and resume):
        raise ValueError("propagate: resume needs an output, and cannot go with overwrite.")
    pulse = as_operand(field, "field")
    real = REAL_OF[pulse.dtype] if dtype is None else precision(dtype)
    pulse = _converted(pulse, COMPLEX_OF[real])
    options = _Options(
        _stepping(method, rtol, steps, max_steps, watch),
        0 if np.ndim(saves) else count_or_none(saves, "saves") or 2,  # type: ignore[arg-type]
        floats(saves, "saves") if np.ndim(saves) else None,
        (absorber.time, absorber.frequency, absorber.space, absorber.rate),
        None if noise is None else _whole(noise, "noise"),
        _whole(first_member, "first_member"),
    )
    is_single = storage is not None and precision(storage) == np.float32
    if storage is not None and precision(storage) != real and (output is None or not is_single):
        raise ValueError("propagate: storage can only narrow the planes of an output to float32.")
    file = None if output is None else _file(output, (overwrite, resume), snapshot_every, is_single)
    device = _native.Device(backend, "propagate", [pulse])
    with _stopping_on_sigterm(file is not None):
        found = _native.propagate_pulse(device, (medium._made(), grid._data), pulse, options, file)
    run = _result(device, found)
    if not isinstance(pulse, Array):
        return run
    sent = _native.resident(np.ascontiguousarray(run.field), pulse.device)
    if run.modes is None or run.modes is run.field:
        return replace(run, field=sent, modes=None if run.modes is None else sent)
    return replace(run, field=sent, modes=_native.resident(np.asarray(run.modes), pulse.device))


def resume(
    path: Path,
    *,
    rtol: float | None = None,
    method: str | None = None,
    steps: int | ArrayLike | None = None,
    max_steps: int | None = None,
    watch: bool | None = None,
    snapshot_every: float = 60.0,
    backend: str | None = None,
) -> Propagation:
    """Go on from the last snapshot in an output of `propagate`, on any backend.

    It returns all the planes, so it also reads a finished run. What is not given stays as it was,
    except ``max_steps``, and a change is logged and recorded in the file.
    """
    device, file = _native.Device(backend), _file(path, (False, True), snapshot_every, False)
    options = _stepping(method, rtol, steps, max_steps, watch)
    with _stopping_on_sigterm(True):
        return _result(device, _native.resume_pulse(device, file, options))


def _stepping(
    method: str | None, rtol: float | None, steps: Any, max_steps: int | None, watch: bool | None
) -> Stepping:
    options = stepping(method, (rtol, None), steps, (None, max_steps))
    return options._replace(watch=None if watch is None else bool(watch))


def _converted(pulse: Any, dtype: np.dtype[Any]) -> Any:
    """Repeats stay repeats, so a field that is too large is refused before it takes any room."""
    if isinstance(pulse, Array) or 0 not in pulse.strides:
        return pulse.astype(dtype, copy=False)
    distinct = pulse[tuple(slice(None if stride else 1) for stride in pulse.strides)]
    return np.broadcast_to(distinct.astype(dtype), pulse.shape)


def _whole(value: int, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not 0 <= value < 2**64:
        raise ValueError(f"propagate: {name} must be a whole number from 0 on, not {value!r}.")
    return int(value)


def _file(path: Path, existing: tuple[bool, bool], seconds: float, is_single: bool) -> Any:
    """``existing`` says whether to overwrite and whether to resume."""
    if not seconds >= 0:
        raise ValueError(f"snapshot_every must be a number of seconds, not {seconds}.")
    return os.fspath(path), *map(bool, existing), seconds, is_single


def _result(device: _native.Device, found: Any) -> Propagation:
    solved, (*sizes, carrier, band), batch, (warnings, fits), coordinates, kind = found
    whole, z, areas, *statistics = solved[0][:8]
    if isinstance(whole, tuple):
        path, offset, is_double, extents = whole
        # What is written into the array stays out of the file.
        dtype = np.complex128 if is_double else np.complex64
        whole = np.asarray(np.memmap(path, dtype, "c", offset, tuple(extents)))
    (are_chosen, is_averaged, nodes), planes = kind, (slice(None),) * (len(batch) + 1)
    field = whole[*planes, 0] if are_chosen else whole
    modes = whole[*planes, None] if is_averaged else whole if nodes else None
    grid, shape = Grid(*sizes, carrier=carrier, band=band), (*batch, len(z))
    statistics = [each.reshape(shape) if each.size or 0 in shape else None for each in statistics]
    areas = areas.reshape(field.shape[len(shape) : -1])
    axes = {name: np.array(places) for name, places in coordinates}
    own: list[Any] = [grid, field, z, *statistics, areas, axes, tuple(fits), tuple(warnings)]
    return Propagation(*stepped(device, tuple(batch), solved), *own, modes, nodes or None)  # type: ignore[call-arg]


class _Terminated(BaseException):
    pass


def _terminate(*_: object) -> None:
    raise _Terminated


@contextmanager
def _stopping_on_sigterm(is_wanted: bool) -> Iterator[None]:
    """Put off the end that SIGTERM brings until the call inside has taken its snapshot."""
    is_main = threading.current_thread() is threading.main_thread()
    if not (is_wanted and is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL):
        yield
        return
    try:
        signal.signal(signal.SIGTERM, _terminate)
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
    except _Terminated:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
        raise
