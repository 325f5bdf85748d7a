"""A soliton's shift to the red, against its power: python scan_pulses.py [plot.png]

`cluster/run.py` runs it on a cluster.
"""

import sys
from functools import partial
from typing import Any

import numpy as np

import tercet as tc
from tercet.optics import Fibre, Grid, Raman

GRID = Grid(2048, 10e-12, 1550e-9)
POWERS = np.linspace(500, 6000, 24)


def spectrum(fibre: Fibre, power: float) -> Any:
    run = tc.optics.propagate(fibre, GRID, np.sqrt(power) / np.cosh(GRID.t / 60e-15))
    return run.spectrum()[-1]


def compute(executor: Any, checkpoint: str | None, is_quick: bool = False) -> Any:
    fibre = Fibre(0.2 if is_quick else 3, [-22e-27], 2e-3, raman=Raman(0.18, 12.2e-15, 32e-15))
    return tc.scan(partial(spectrum, fibre), POWERS, executor=executor, checkpoint=checkpoint)


def main(
    plot: str, is_quick: bool = False, executor: Any = None, checkpoint: str | None = None
) -> None:
    from matplotlib.figure import Figure

    spectra = np.abs(compute(executor, checkpoint, is_quick))
    figure = Figure(layout="constrained")
    ax, shift = figure.subplots(), (GRID.omega - GRID.omega0) / (2e12 * np.pi)
    ax.pcolormesh(shift, POWERS, spectra / spectra.max(axis=1, keepdims=True))
    ax.set(xlabel="Shift (THz)", ylabel="Peak power (W)", xlim=(-20, 10))
    figure.savefig(plot)


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "scan_pulses.png")
