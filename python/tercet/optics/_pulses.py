"""Measured pulses, spectral phase, and a compressor."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tercet import _native, _pickles
from tercet._arrays.array import Array, as_operand
from tercet._base.convert import COMPLEX_OF, REAL_OF
from tercet._base.display import Displayed
from tercet.optics._media import UNITS, Grid
from tercet.propagation._stepping import floats


@dataclass(frozen=True, eq=False)
class Compressed(_pickles.Fields, Displayed):
    """The result of `compress`. Its numbers have the shape of the field's leading axes."""

    field: Any
    """The compressed pulses. With the carrier they are analytic signals."""
    gdd: Any
    """The group-delay dispersion that was added, in s²."""
    peak_power: Any
    """The highest power, in W, between the grid's times too."""
    duration: Any
    """From the first to the last time at which the power is half of that, in s."""

    _UNITS = UNITS


def read_pulse(
    path: str | os.PathLike[str],
    grid: Grid,
    *,
    energy: float,
    phases: ArrayLike = (),
    unit: str | None = None,
    background: float | None = None,
    phase: bool | None = None,
    backend: str | None = None,
) -> NDArray[np.complex128]:
    """Return the pulse of a measured spectrum, in √W on ``grid.t`` and centred in the window.

    Parameters
    ----------
    path : path
        Text as a spectrometer or a FROG program saves it. Its columns are the wavelength or the
        frequency, the intensity for each unit of that, and perhaps the phase in radians.
    energy : float
        Of the pulse, in J.
    phases : float or sequence of float
        The GDD in s², and any higher orders, to add as `disperse` does.
    unit : str, optional
        Of the first column, such as "nm", "µm" or "THz". By default it is the one that the file
        names, or else the one that fits the grid's wavelength.
    background : float, optional
        The dark level. By default it is the level of a flat end of the spectrum.
    phase : bool, optional
        With False the file's phase is left out, so that the pulse is as short as it can be.
    """
    _check_grid("read_pulse", grid)
    device, options = _native.Device(backend), (unit, background, phase)
    pulse = _native.read_pulse(
        _native.Device("cpu"), os.fspath(path), (grid._data, energy), options
    )
    added = floats(phases, "read_pulse: phases")
    return np.asarray(_native.disperse(device, grid._data, pulse, added) if added else pulse)


def disperse(
    grid: Grid, field: ArrayLike | Array, phases: ArrayLike, *, backend: str | None = None
) -> Any:
    """Add the spectral phase Σ φₖ(ω − ω₀)ᵏ/k! to each pulse on the last axis.

    ``phases`` is the GDD in s², or a list from the GDD on, in sᵏ. A positive GDD delays the blue,
    as glass does. With the carrier, the real part counts and the result is the analytic signal.

    Examples
    --------
    >>> grid = Grid(1024, 2e-12, 800e-9)
    >>> pulse = np.exp(-((grid.t / 20e-15) ** 2) / 2)
    >>> round(float(abs(disperse(grid, pulse, 300e-30)).max() ** 2), 3)
    0.8
    """
    pulse, device = _prepared("disperse", grid, field, backend)
    found = _native.disperse(device, grid._data, pulse, floats(phases, "disperse: phases"))
    return _native.resident(found, pulse.device) if isinstance(pulse, Array) else found


def compress(grid: Grid, field: ArrayLike | Array, *, backend: str | None = None) -> Compressed:
    """Find for each pulse on the last axis the GDD that gives the highest peak power, and add it.

    Examples
    --------
    >>> grid = Grid(1024, 2e-12, 800e-9)
    >>> chirped = disperse(grid, np.exp(-((grid.t / 20e-15) ** 2) / 2), 300e-30)
    >>> round(float(compress(grid, chirped).gdd * 1e30))
    -300
    """
    pulse, device = _prepared("compress", grid, field, backend)
    found, numbers = _native.compress(device, grid._data, pulse)
    own = _native.resident(found, pulse.device) if isinstance(pulse, Array) else found
    return Compressed(own, *(np.reshape(column, pulse.shape[:-1])[()] for column in numbers))


def _check_grid(kernel: str, grid: Grid) -> None:
    if not isinstance(grid, Grid):
        raise TypeError(f"{kernel}: grid must be a tercet.optics.Grid, not {type(grid).__name__}.")


def _prepared(
    kernel: str, grid: Grid, field: ArrayLike | Array, backend: str | None
) -> tuple[Any, _native.Device]:
    _check_grid(kernel, grid)
    pulse = as_operand(field, "field")
    pulse = pulse.astype(COMPLEX_OF[REAL_OF[pulse.dtype]], copy=False)
    return pulse, _native.Device(backend, kernel, [pulse])
