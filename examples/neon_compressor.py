"""A laser's spectrum goes through a capillary of neon and a compressor.

python neon_compressor.py [plot.png]
"""

import sys
from pathlib import Path

import numpy as np

from tercet.optics import Capillary, Compressed, Grid, Propagation, compress, propagate, read_pulse

SPECTRUM = Path(__file__).parent / "pulses" / "laser.txt"

GRID = Grid(512, 600e-15, 800e-9)

# The entrance is pumped to a vacuum, so that the beam does not focus itself before it.
CAPILLARY = Capillary(125e-6, 1.0, gas="Ne", pressure=(0, 2.5e5))


def broaden(rtol: float = 1e-6) -> tuple[Propagation, Compressed]:
    pulse = read_pulse(SPECTRUM, GRID, energy=700e-6, phases=50e-30)
    run = propagate(CAPILLARY, GRID, pulse, rtol=rtol)
    return run, compress(GRID, run.field[-1])


def main(plot: str, is_quick: bool = False) -> None:
    from matplotlib.figure import Figure

    run, short = broaden(1e-4) if is_quick else broaden()
    print(
        f"{run.energy[-1] / run.energy[0]:.0%} of the energy leaves, in {len(run.modes[-1])} modes."
    )
    print(
        f"{short.gdd * 1e30:.0f} fs² compress the pulse from {run.duration[0] * 1e15:.0f} "
        f"to {short.duration * 1e15:.1f} fs, at {short.peak_power / 1e9:.0f} GW."
    )

    figure = Figure(figsize=(10, 4), layout="constrained")
    spectra, powers = figure.subplots(ncols=2)
    is_shown = abs(GRID.omega / GRID.omega0 - 1.1) < 0.4
    wavelengths = 800 * GRID.omega0 / GRID.omega[is_shown]
    for name, spectrum in zip(("laser", "after the capillary"), run.spectrum(), strict=True):
        spectra.plot(wavelengths, 1e18 * spectrum[is_shown], label=name)
    spectra.set(xlabel="Wavelength (nm)", ylabel="Spectrum (µJ/THz)")
    for name, field in ("laser", run.field[0]), ("compressed", short.field):
        powers.plot(1e15 * GRID.t, np.abs(field) ** 2 / 1e9, label=name)
    powers.set(xlabel="Time (fs)", ylabel="Power (GW)", xlim=(-60, 60))
    spectra.legend()
    powers.legend()
    figure.savefig(plot)


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "neon_compressor.png")
