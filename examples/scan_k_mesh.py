"""Graphene's density of states, from slabs of a k-mesh: python scan_k_mesh.py [plot.png]

`cluster/run.py` runs it on a cluster.
"""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tercet as tc

EDGES = np.linspace(-9, 9, 361)


def count_levels(model: tc.tb.Model, side: int, rows: range) -> Any:
    """Only a histogram travels back, and not the bands."""
    k = np.stack(np.meshgrid(rows, range(side), [0]), axis=-1) / side
    return np.histogram(model.bands(k), EDGES)[0]


def compute(executor: Any, checkpoint: str | None, is_quick: bool = False) -> Any:
    model = tc.tb.read_wannier90(Path(__file__).parent / "graphene" / "graphene_hr.dat")
    side = 400 if is_quick else 4000
    slabs = [range(first, first + 100) for first in range(0, side, 100)]
    work = partial(count_levels, model, side)
    counts = tc.scan(work, slabs, executor=executor, checkpoint=checkpoint)
    return np.sum(counts, axis=0) / (side**2 * np.diff(EDGES))


def main(
    plot: str, is_quick: bool = False, executor: Any = None, checkpoint: str | None = None
) -> None:
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    density = compute(executor, checkpoint, is_quick)
    tc.plot.dos((EDGES[1:] + EDGES[:-1]) / 2, density, ax=figure.subplots())
    figure.savefig(plot)


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "scan_k_mesh.png")
