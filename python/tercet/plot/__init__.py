"""Plots of models, densities and pulses. They need matplotlib: ``pip install tercet[plot]``.

Each function draws on ``ax``, or else on a new figure, and returns the axes. Other keywords go to
matplotlib's ``plot``, or ``pcolormesh`` for an image.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tercet._base.convert import as_reals
from tercet.kpm import Density
from tercet.optics import Propagation
from tercet.plot._figure import axes_for
from tercet.plot._model import bands, conductivity, curvature, surface_spectrum, wannier_centres

__all__ = [
    "bands",
    "beam",
    "conductivity",
    "curvature",
    "dos",
    "evolution",
    "surface_spectrum",
    "wannier_centres",
]


def dos(
    energies: Density | ArrayLike, density: ArrayLike | None = None, *, ax: Any = None, **style: Any
) -> Any:
    """Draw a `tercet.kpm.Density`, with a band of one standard error, or energies and a density.

    A density with several rows gives a line for each.
    """
    if isinstance(energies, Density) and density is None:
        x, y, error = energies.energies, energies.density, energies.error
    elif isinstance(energies, Density) or density is None:
        raise TypeError("dos: give a Density, or both the energies and the density.")
    else:
        x, y = as_reals(energies, "the energies"), as_reals(density, "the density")
        error = np.zeros(y.shape)
    if x.ndim != 1 or y.ndim > 2 or y.shape[-1:] != x.shape:
        raise ValueError(f"dos: the energies have shape {x.shape}, but the density {y.shape}.")
    ax = axes_for(ax)
    for row, spread in zip(np.atleast_2d(y), np.atleast_2d(error), strict=True):
        (line,) = ax.plot(x, row, **style)
        if np.any(spread > 0):
            ax.fill_between(x, row - spread, row + spread, color=line.get_color(), alpha=0.3, lw=0)
    ax.margins(x=0)
    ax.set(xlabel="Energy", ylabel="Density of states")
    return ax


def evolution(
    run: Propagation,
    member: int | tuple[int, ...] | None = None,
    *,
    decibels: float = 40,
    ax: Any = None,
    **style: Any,
) -> Any:
    """Draw a pulse's energy for each frequency, over the wavelength, and its power against z.

    ``member`` picks one of a batch, by default the first. The colours span ``decibels`` below each
    panel's highest value. ``ax`` is a pair of axes, and so is the result.
    """
    one = _member("evolution", run, member, decibels)
    grid = one.grid
    bins = np.flatnonzero(grid.omega > grid.omega0 / 8)[::-1]
    wavelengths = grid.wavelength * grid.omega0 / grid.omega[bins]
    panels = [
        ("Wavelength (nm)", 1e9 * wavelengths, one.spectrum()[..., bins]),
        ("Time (ps)", 1e12 * grid.t, np.abs(one.field) ** 2),
    ]
    pair = axes_for(ax, ncols=2, sharey=True, figsize=(10, 4.5))
    for axes, (name, x, values) in zip(pair, panels, strict=True):
        rows = values.reshape(len(run.z), -1, len(x))
        total = np.resize(run.areas, rows.shape[1]) @ rows
        image = _image(axes, (name, x, run.z), total, decibels, style)
    pair[0].set_ylabel("z (m)")
    pair[1].figure.colorbar(image, ax=pair[1], label="dB")
    return pair


def beam(
    run: Propagation,
    member: int | tuple[int, ...] | None = None,
    *,
    decibels: float = 30,
    ax: Any = None,
    **style: Any,
) -> Any:
    """Draw a beam's fluence along r or x, through its axis, and its peak intensity against z.

    The arguments and the result are those of `evolution`.
    """
    one = _member("beam", run, member, decibels)
    if not one.coordinates:
        raise ValueError("beam: the medium has no cross-section.")
    name, x = list(one.coordinates.items())[-1]
    field = one.field[:, len(one.coordinates["y"]) // 2] if "y" in one.coordinates else one.field
    polarisations = 2 if field.shape[-2] == 2 else 1
    rows = field.reshape(len(one.z), -1, len(x), polarisations * one.grid.points)
    pair = axes_for(ax, ncols=2, sharey=True, figsize=(10, 4.5))
    fluence = np.sum(np.abs(rows) ** 2, axis=(1, 3), dtype=float)
    image = _image(pair[0], (f"{name} (mm)", 1e3 * x, one.z), fluence, decibels, style)
    pair[0].set_ylabel("z (m)")
    pair[0].figure.colorbar(image, ax=pair[0], label="Fluence (dB)")
    pair[1].plot(one.peak_intensity, one.z)
    pair[1].set(xlabel="Peak intensity on the axis (W/m²)", xscale="log")
    return pair


def _member(plot: str, run: Propagation, member: Any, decibels: float) -> Propagation:
    """Return the run with one member's field in all modes, on the host, and its peak intensity."""
    if not isinstance(run, Propagation) or not decibels > 0:
        raise TypeError(f"{plot}: give a result of tercet.optics.propagate, and positive decibels.")
    index = (0,) * (run.energy.ndim - 1) if member is None else member
    if run.energy[index].shape != run.z.shape or (run.energy.ndim == 1 and member is not None):
        raise ValueError(f"{plot}: {member} is no member of a batch {run.energy.shape[:-1]}.")
    field = (run.field if run.modes is None else run.modes)[index]
    return replace(
        run,
        field=field if isinstance(field, np.ndarray) else field.numpy(),
        peak_intensity=None if run.peak_intensity is None else run.peak_intensity[index],
    )


def _image(axes: Any, over: tuple[str, Any, Any], values: Any, decibels: float, style: Any) -> Any:
    """Draw values over a named axis and z, in the range in which any is visible."""
    (name, x, z), values = over, np.nan_to_num(values)
    levels = 10 * np.log10(np.maximum(values / (values.max() or 1), 1e-300))
    seen = np.flatnonzero((levels > -decibels).any(axis=0))
    low, high = (seen[0], seen[-1]) if len(seen) else (0, len(x))
    margin = (high - low) // 20 + 1
    shown = slice(max(low - margin, 0), high + margin + 1)
    defaults = {"cmap": "magma", "vmin": -decibels, "vmax": 0, "rasterized": True}
    image = axes.pcolormesh(x[shown], z, levels[:, shown], **defaults | style)
    axes.set(xlabel=name, ylim=(0, z[-1]))
    return image
