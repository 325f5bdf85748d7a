"""A beam of three critical powers focuses itself in argon, until its own plasma stops it.

python self_focusing.py [plot.png]
"""

import sys

import numpy as np

import tercet as tc
from tercet.optics import Absorber, FreeSpace, Gas, Grid, Propagation, Radial, propagate

ARGON, PRESSURE = Gas("Ar"), 1e5
WAVELENGTH, WAIST, DURATION = 800e-9, 250e-6, 50e-15
CRITICAL = 1.86225 * WAVELENGTH**2 / (4 * np.pi * ARGON.n2(WAVELENGTH, PRESSURE))


def focus(points: tuple[int, int] = (128, 256), saves: int = 101) -> Propagation:
    section, grid = Radial(points[0], 1e-3), Grid(points[1], 300e-15, WAVELENGTH)
    beam = np.sqrt(3 * CRITICAL / (np.pi * WAIST**2 / 2)) * np.exp(-((section.r / WAIST) ** 2))
    field = np.outer(beam, np.exp(-2 * np.log(2) * (grid.t / DURATION) ** 2))
    medium = FreeSpace(0.25, section, gas=ARGON, pressure=PRESSURE)
    return propagate(medium, grid, field, saves=saves, absorber=Absorber(), rtol=1e-5)


def main(plot: str, is_quick: bool = False) -> None:
    from matplotlib.figure import Figure

    run = focus((48, 128)) if is_quick else focus()
    assert run.peak_intensity is not None
    assert run.electron_density is not None
    top = run.peak_intensity.argmax()
    print(f"The critical power is {CRITICAL * 1e-9:.1f} GW.")
    print(
        f"At z = {run.z[top]:.2f} m the intensity is held at {run.peak_intensity[top]:.1e} W/m², "
        f"by {run.electron_density[top]:.1e} electrons in a m³."
    )
    figure = Figure(figsize=(10, 4.5), layout="constrained")
    tc.plot.beam(run, ax=figure.subplots(ncols=2, sharey=True))
    figure.savefig(plot)


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "self_focusing.png")
