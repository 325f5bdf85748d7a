"""The Kubo–Bastin conductivity of a sample."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tercet import _native, _pickles
from tercet._base.convert import as_reals
from tercet._base.display import Displayed
from tercet.kpm._estimate import Estimate
from tercet.sparse import _as_matrix


@dataclass(frozen=True, eq=False)
class Conductivity(_pickles.Fields, Displayed):
    """What the states of each energy add to a conductivity. Make it with `conductivity`."""

    edges: NDArray[np.float64]
    """The ascending ends of the cells of energy."""
    parts: NDArray[np.float64]
    """A row of cells for each random vector, and then one for the mean with half the moments."""

    def _display_title(self) -> str:
        return "Conductivity: call .at(mu, temperature) for its value"

    def at(self, mu: ArrayLike, temperature: float = 0.0) -> Estimate:
        """Return the conductivity at each Fermi level, in S/m, or in S for two dimensions.

        Its error is the standard error of the random vectors, and half of what the second half of
        the moments changes. With one vector it is NaN.
        """
        levels = as_reals(mu, "mu").astype(np.float64)
        found = _native.conductivity_at(self.edges, self.parts.ravel(), levels.ravel(), temperature)
        return Estimate(*(own.reshape(levels.shape)[()] for own in found))


def conductivity(
    sample: Any,
    num_moments: int,
    *,
    directions: str | Sequence[int | str] = "xx",
    num_vectors: int = 8,
    seed: int = 0,
    positions: ArrayLike | None = None,
    box: ArrayLike | None = None,
    backend: str | None = None,
) -> Conductivity:
    """Return one entry of the Kubo–Bastin conductivity, for any Fermi level and temperature.

    Parameters
    ----------
    sample : sparse matrix
        From `tercet.tb.Model.supercell`, or a sum with one, which knows where its sites are. It
        must be periodic along both directions.
    num_moments : int
        They set the resolution, as for a density with Jackson's kernel. The time grows as their
        square.
    directions : str or (int, int)
        The Cartesian axes of the current and of the field, such as ``"xy"`` or ``(0, 1)``.
    positions, box : array_like, optional
        For any other matrix: the Cartesian sites ``(n, d)`` in ångströms, and the ``d`` vectors
        after which the sample repeats, as rows. A hop is taken the shorter way round.
    """
    h = _as_matrix(sample)
    counts = {"num_moments": num_moments, "num_vectors": num_vectors, "seed": seed}
    for name, count in counts.items():
        if not 0 <= operator.index(count) < 2**64:
            raise ValueError(f"conductivity: {name} must be from 0 to 2⁶⁴ − 1, not {count}.")
    names = [str(own).lower() for own in directions] if np.iterable(directions) else []
    if len(names) != 2 or not set(names) <= set("xyz012"):
        raise ValueError(f'conductivity: directions are two axes, such as "xy", not {directions}.')
    trace = counts | _sites(h._values.sample, positions, box)
    trace["directions"] = ["xyz012".index(name) % 3 for name in names]
    device = _native.Device(h._backend if backend is None else backend)
    edges, parts = _native.sample_conductivity(device, h._plain(h.dtype), trace)
    return Conductivity(edges, parts.reshape(-1, len(edges) - 1))


def _sites(known: Any, positions: ArrayLike | None, box: ArrayLike | None) -> dict[str, Any]:
    if positions is None and box is None and known:
        model, shape, periodic = known
        return {"sites": (model._native, shape), "periodic": periodic}
    if positions is None or box is None:
        raise TypeError(
            "conductivity: it needs to know where the sites are. Give a sample from "
            "Model.supercell, or both positions and box."
        )
    places, edges = as_reals(positions, "positions"), as_reals(box, "box").astype(np.float64)
    if edges.ndim != 2 or places.ndim != 2 or places.shape[1] != edges.shape[1]:
        shapes = f"{places.shape} and {edges.shape}"
        raise ValueError(f"conductivity: positions and box are (n, d) and (d, d), not {shapes}.")
    if not np.isfinite(edges).all() or np.linalg.matrix_rank(edges) < len(edges):
        raise ValueError("conductivity: the vectors of the box must be finite and independent.")
    shares = places @ np.linalg.pinv(edges)
    return {"sites": (edges.tolist(), shares.ravel()), "periodic": [True] * len(edges)}
