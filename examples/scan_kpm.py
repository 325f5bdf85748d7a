"""Disordered graphene, from shards of random vectors: python scan_kpm.py [plot.png]

`cluster/run.py` runs it on a cluster.
"""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import tercet as tc

VECTORS_IN_A_SHARD = 8


def shard(h: tc.sparse.Matrix, num_moments: int, first: int) -> tc.kpm.Moments:
    """A vector depends on its number alone, so the shards add up to one run."""
    return tc.kpm.moments(h, num_moments, num_vectors=VECTORS_IN_A_SHARD, first_vector=first)


def compute(executor: Any, checkpoint: str | None, is_quick: bool = False) -> Any:
    model = tc.tb.read_wannier90(Path(__file__).parent / "graphene" / "graphene_hr.dat")
    h = model.supercell(40 if is_quick else 500, disorder=2.0)
    work, firsts = partial(shard, h, 64 if is_quick else 512), range(0, 64, VECTORS_IN_A_SHARD)
    found = tc.kpm.merge(tc.scan(work, firsts, executor=executor, checkpoint=checkpoint)).dos()
    return found.energies, found.density / h.shape[0]


def main(
    plot: str, is_quick: bool = False, executor: Any = None, checkpoint: str | None = None
) -> None:
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    tc.plot.dos(*compute(executor, checkpoint, is_quick), ax=figure.subplots())
    figure.savefig(plot)


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "scan_kpm.png")
