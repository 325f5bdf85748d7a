"""Sparse test matrices, built with SciPy alone so that any peer's environment can make them."""

from typing import Any

import numpy as np
import scipy.sparse as sp

#: With disorder of width 1, the spectrum of graphene lies within this of 0.
GRAPHENE_RADIUS = 3.6


def _disordered(rows: Any, columns: Any, sites: int, is_complex: bool) -> Any:
    random = np.random.default_rng(0)
    hoppings = -np.exp(1j * random.random(len(rows))) if is_complex else -np.ones(len(rows))
    h = sp.coo_array((hoppings, (rows.astype(np.int32), columns.astype(np.int32))), (sites, sites))
    return (h + h.conj().T + sp.diags_array(random.uniform(-0.5, 0.5, sites))).tocsr()


def graphene(sites: int, is_complex: bool = False) -> Any:
    """Periodic, with on-site disorder, and with a random phase on each bond if it is complex."""
    side = round((sites / 2) ** 0.5)
    cells = np.arange(side * side).reshape(side, side)
    others = np.concatenate([cells, np.roll(cells, 1, 0), np.roll(cells, 1, 1)], axis=None)
    return _disordered(np.tile(2 * cells.ravel(), 3), 2 * others + 1, 2 * side * side, is_complex)


def cubic(side: int) -> Any:
    cells = np.arange(side**3).reshape(side, side, side)
    others = np.concatenate([np.roll(cells, 1, axis) for axis in range(3)], axis=None)
    return _disordered(np.tile(cells.ravel(), 3), others, side**3, False)


def random_graph(sites: int) -> Any:
    """A ring with a random matching: three neighbours each, as in graphene, but no bands."""
    ring, matched = np.arange(sites), np.random.default_rng(1).permutation(sites).reshape(2, -1)
    return _disordered(
        np.append(ring, matched[0]), np.append(np.roll(ring, 1), matched[1]), sites, False
    )


def shuffled(h: Any) -> Any:
    order = np.random.default_rng(1).permutation(h.shape[0])
    return h[order][:, order].tocsr().sorted_indices()


def laplacian(side: int, dimensions: int = 3) -> Any:
    total = line = sp.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(side, side))
    for _ in range(dimensions - 1):
        total = sp.kronsum(total, line)
    return total.tocsr()


def signs(count: int, h: Any) -> Any:
    """Random vectors of the matrix's type."""
    turns = np.random.default_rng(2).integers(0, 4, (count, h.shape[0]))
    return np.array([1, -1, 1j, -1j] if h.dtype.kind == "c" else [1.0, -1, 1, -1])[turns]
