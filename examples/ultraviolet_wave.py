"""A soliton compresses itself in a capillary of helium, and sheds an ultraviolet pulse.

python ultraviolet_wave.py [plot.png]
"""

import sys

import numpy as np

import tercet as tc
from tercet.optics import Capillary, Grid, Propagation, propagate

CAPILLARY = Capillary(125e-6, 3.0, gas="He", pressure=1e5)
ENERGY, DURATION = 150e-6, 10e-15


def compress(points: int = 4096, window: float = 0.4e-12, saves: int = 151) -> Propagation:
    grid = Grid(points, window, 800e-9, carrier=True, band=(120e-9, 4e-6))
    t0 = DURATION / (2 * np.arcsinh(1))
    field = np.sqrt(ENERGY / (2 * t0)) / np.cosh(grid.t / t0) * np.cos(grid.omega0 * grid.t)
    return propagate(CAPILLARY, grid, field, saves=saves, rtol=1e-6)


def main(plot: str, is_quick: bool = False) -> None:
    from matplotlib.figure import Figure

    run = compress(1024, 0.12e-12) if is_quick else compress()
    wavelength, spectrum = 800e-9 * run.grid.omega0 / run.grid.omega, run.spectrum()[-1]
    ultraviolet = spectrum * (wavelength < 300e-9)
    print(f"Zero dispersion is at {CAPILLARY.zero_dispersion_wavelength() * 1e9:.0f} nm.")
    print(f"The pulse is {run.duration.min() * 1e15:.1f} fs long at its shortest.")
    print(
        f"{ultraviolet.sum() / run.grid.window * 1e6:.0f} µJ leave in the ultraviolet, "
        f"at {wavelength[ultraviolet.argmax()] * 1e9:.0f} nm."
    )
    figure = Figure(figsize=(10, 4.5), layout="constrained")
    tc.plot.evolution(run, ax=figure.subplots(ncols=2, sharey=True))[0].set_xlim(100, 1400)
    figure.savefig(plot)


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "ultraviolet_wave.png")
