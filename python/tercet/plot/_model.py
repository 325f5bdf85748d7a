"""Plots of what a tight-binding model gives."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, count, pairwise, repeat
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tercet._base.convert import as_numbers, as_reals
from tercet.plot._figure import axes_for
from tercet.tb import Model, SampledPath

#: The area of the dot of a state whose weight is 1, in square points.
_DOT = 36


def bands(
    model: Model | ArrayLike,
    path: str | SampledPath | None = None,
    *,
    project: ArrayLike | None = None,
    labels: Sequence[str] = (),
    ax: Any = None,
    **style: Any,
) -> Any:
    """Draw a model's bands along a path, as `tercet.tb.Model.path` takes or returns it.

    In place of the model it takes energies of shape ``(points, bands)``, with their sampled path.
    With the operators ``project`` it draws fat bands: a dot on each state, whose area is its
    weight, in one colour for each operator. Negative weights take the next colour. ``labels`` name
    the operators in a legend.
    """
    weights = np.zeros((0, 0, 0))
    if isinstance(model, Model):
        path = path if isinstance(path, SampledPath) else model.path(path)
        found = model.bands(path.k, project=project)
        energies, weights = (found, weights) if project is None else found
    elif isinstance(path, SampledPath) and project is None:
        energies = model
    else:
        raise TypeError("bands: energies need their SampledPath, and project needs a model.")
    energies = as_reals(energies, "the energies")
    if energies.ndim != 2 or len(energies) != len(path.distances):
        raise ValueError(
            f"bands: the energies must be ({len(path.distances)}, bands), not {energies.shape}."
        )
    ax = axes_for(ax)
    # A line breaks at each jump, and all bands are one line, with one colour and one label.
    breaks = [*_jumps(path), len(energies)]
    x, y = np.insert(path.distances, breaks, np.nan), np.insert(energies, breaks, np.nan, axis=0)
    defaults = {} if project is None or style else {"color": "0.3", "linewidth": 0.6}
    ax.plot(np.tile(x, y.shape[1]), y.T.ravel(), **defaults | style)
    keys, places = [], (np.broadcast_to(path.distances[:, None], energies.shape), energies)
    names, colours = (
        [labels] if isinstance(labels, str) else list(labels),
        map("C{}".format, count()),
    )
    for own, name in zip(
        np.moveaxis(np.atleast_3d(weights), 2, 0), chain(names, repeat("")), strict=False
    ):
        for sign, mark in [(1, " > 0"), (-1, " < 0")] if (own < -1e-6).any() else [(1, "")]:
            dots = ax.scatter(
                *places, _DOT * np.maximum(sign * own, 0), next(colours), alpha=0.5, lw=0
            )
            keys += [(dots, name + mark)] if name else []
    if keys:
        for text in ax.legend(*zip(*keys, strict=True)).get_texts():
            text.set(parse_math=False, usetex=False)
    return _along(ax, path)


def surface_spectrum(
    path: SampledPath, energies: ArrayLike, spectrum: ArrayLike, *, ax: Any = None, **style: Any
) -> Any:
    """Draw what `tercet.tb.Model.surface_spectrum` gives at ``path.k``, in logarithmic colours."""
    line, values = as_reals(energies, "the energies"), as_reals(spectrum, "the spectrum")
    if values.shape != (len(path.distances), *line.shape) or line.ndim != 1 or not values.size:
        expected = f"({len(path.distances)}, {line.size})"
        raise ValueError(f"surface_spectrum: it must be {expected}, not {values.shape}.")
    ax, top = axes_for(ax), float(np.nanmax(values)) or 1.0
    limits = {} if "norm" in style else {"norm": "log", "vmin": top / 1e3, "vmax": top}
    options = {"cmap": "magma", "rasterized": True, "shading": "gouraud"} | limits | style
    for first, end in pairwise([0, *_jumps(path), len(values)]):
        shown = np.maximum(values[first:end].T, top / 1e12)
        image = ax.pcolormesh(path.distances[first:end], line, shown, **options)
    ax.figure.colorbar(image, ax=ax, label="Spectral function")
    return _along(ax, path)


def wannier_centres(centres: ArrayLike, *, ax: Any = None, **style: Any) -> Any:
    """Draw what `tercet.tb.Model.wilson_loop` gives, over one period."""
    values = as_reals(centres, "the centres")
    if values.ndim != 2 or not values.size:
        raise ValueError(f"wannier_centres: they must be (loops, bands), not {values.shape}.")
    ax, rows = axes_for(ax), np.vstack([values, values[:1]])
    ax.plot(np.repeat(np.linspace(0, 1, len(rows)), rows.shape[1]), rows.ravel(), ".", **style)
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="k (fractional)", ylabel="Wannier centre (fractional)")
    return ax


def curvature(
    values: ArrayLike, lattice: ArrayLike | None = None, *, ax: Any = None, **style: Any
) -> Any:
    """Draw what `tercet.tb.Model.berry_curvature` gives, over the zone.

    With the two ``lattice`` vectors of its plane, the axes and the curvature are Cartesian.
    """
    field = as_reals(values, "the curvature")
    if field.ndim != 2 or not field.size:
        raise ValueError(f"curvature: it must have two axes, not the shape {field.shape}.")
    corners = np.stack(np.meshgrid(*(np.linspace(0, 1, n + 1) for n in field.shape), indexing="ij"))
    names = "k₁", "k₂"
    if lattice is not None:
        vectors = as_reals(lattice, "the lattice")
        if vectors.ndim != 2 or min(vectors.shape) < 2 or vectors[:2, 2:].any():
            raise ValueError("curvature: the first two lattice vectors must lie in the xy plane.")
        reciprocal = 2 * np.pi * np.linalg.inv(vectors[:2, :2])
        corners, field = np.tensordot(reciprocal, corners, 1), field / np.linalg.det(reciprocal)
        names = "$k_x$", "$k_y$"
    ax, top = axes_for(ax), float(np.nanmax(abs(field))) or 1.0
    limits = {} if "norm" in style else {"vmin": -top, "vmax": top}
    image = ax.pcolormesh(
        *corners, field, **{"cmap": "RdBu_r", "rasterized": True} | limits | style
    )
    ax.figure.colorbar(image, ax=ax, label="Berry curvature")
    ax.set(xlabel=names[0], ylabel=names[1], aspect="equal")
    return ax


def conductivity(
    energies: ArrayLike,
    sigma: ArrayLike,
    component: str | None = None,
    *,
    ax: Any = None,
    **style: Any,
) -> Any:
    """Draw one entry of an optical conductivity against ω, or of a Hall one against μ.

    ``component`` is by default ``"xx"`` for the first, whose two parts are drawn, and ``"xy"`` for
    the second.
    """
    x, values = as_reals(energies, "the energies"), as_numbers(sigma, "sigma")
    is_hall = values.ndim == 2
    if x.ndim != 1 or values.shape not in ((len(x), 3), (len(x), 3, 3)):
        raise ValueError(f"conductivity: the energies are {x.shape}, but sigma is {values.shape}.")
    entries = ["yz", "zx", "xy"] if is_hall else [a + b for a in "xyz" for b in "xyz"]
    name = component or ("xy" if is_hall else "xx")
    if name not in entries:
        raise ValueError(f"conductivity: the component must be one of {entries}, not {name!r}.")
    ax, y = axes_for(ax), values.reshape(len(x), -1)[:, entries.index(name)]
    (line,) = ax.plot(x, y.real, **({} if is_hall else {"label": "Re"}) | style)
    if not is_hall:
        ax.plot(x, y.imag, "--", color=line.get_color(), label=None if "label" in style else "Im")
        ax.legend()
    ax.margins(x=0)
    ax.set(xlabel="Fermi level" if is_hall else "Photon energy", ylabel=f"$\\sigma_{{{name}}}$")
    return ax


def _jumps(path: SampledPath) -> Any:
    return np.flatnonzero(np.diff(path.distances) == 0) + 1


def _along(ax: Any, path: SampledPath) -> Any:
    labels = ["|".join(map(_with_gamma, label.split("|"))) for label in path.labels]
    ax.set_xticks(path.ticks, labels, parse_math=False, usetex=False)
    ax.grid(True, axis="x")
    ax.margins(x=0)
    ax.set_ylabel("Energy")
    return ax


def _with_gamma(name: str) -> str:
    return "Γ" if name.strip("$\\").lower() in ("g", "gamma", "γ") else name
