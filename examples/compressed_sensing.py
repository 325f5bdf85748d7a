"""Small beads in a volume, from Fourier samples on random spokes, as in radial MRI.

There are five times fewer samples than voxels. The beads fill little of the volume, so a penalty on
the sum of the moduli finds them.

python examples/compressed_sensing.py [PLOT]
"""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tercet as tc
from tercet import ops

Volume = NDArray[Any]

BEADS, UNDERSAMPLING, NOISE, PENALTY = 12, 5, 1e-3, 2e-3


def reconstruct(side: int) -> tuple[Volume, Volume, Volume]:
    """Return the true volume, the least-squares one, and the one with the penalty."""
    random = np.random.default_rng(0)
    voxels = np.indices((side,) * 3).transpose(1, 2, 3, 0)
    truth = np.zeros((side,) * 3)
    for centre in random.uniform(0.15 * side, 0.85 * side, (BEADS, 3)):
        truth[np.linalg.norm(voxels - centre, axis=-1) < side / 20] = random.uniform(0.5, 1)

    directions = random.standard_normal((side * side // UNDERSAMPLING, 1, 3))
    directions /= abs(directions).max(axis=-1, keepdims=True)
    radii = (np.arange(side) + 0.5) / side - 0.5
    sample = ops.NUFFT(truth.shape, directions * radii[:, None], rtol=1e-4)
    noise = tc.random.normal(sample.codomain.shape, dtype=complex, seed=0)
    measured = sample @ truth + NOISE * np.asarray(noise)

    # The spokes crowd at the centre. These weights even that out, so that fewer steps are needed.
    weights = ops.Diagonal(2 * abs(radii), sample.codomain.shape)
    a, b = weights @ sample, weights @ measured
    plain = tc.solvers.lsqr(a, b, rtol=1e-2)
    solved = tc.solvers.fista(a, b, l1=PENALTY, rtol=1e-4)
    print(f"{solved.iterations} iterations, on {b.size / truth.size:.0%} of the samples.")
    return truth, plain.x, solved.x


def main(plot: str, is_quick: bool = False) -> None:
    from matplotlib.figure import Figure

    figure = Figure((9, 3.3), layout="constrained")
    titles, volumes = (
        ["Truth", "Least squares", "With the penalty"],
        reconstruct(28 if is_quick else 64),
    )
    for axes, title, volume in zip(figure.subplots(1, 3), titles, volumes, strict=True):
        axes.imshow(abs(volume).max(axis=0), cmap="gray", vmin=0, vmax=1)
        axes.set(title=title, xticks=[], yticks=[])
    figure.savefig(plot)


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "compressed_sensing.png")
