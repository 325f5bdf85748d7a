"""The search for the best GDD, against NumPy with ducc0 and SciPy."""

import numpy as np
from scipy import optimize

from benchmarks.harness import Array, best_times, header, ratio, row
from tercet.optics import Grid, compress

GRID, T0, PULSES = Grid(2048, 1e-12, 800e-9), 18e-15, 16


def peer(pulse: Array) -> float:
    """A scan in one transform, four trials to a peak's width, and then Brent's method."""
    import ducc0.fft

    spectrum = ducc0.fft.c2c(pulse)
    offset = 2 * np.pi * np.fft.fftfreq(GRID.points, GRID.window / GRID.points)
    weights, power = abs(spectrum) ** 2, abs(pulse) ** 2
    spread = np.average(offset**2, weights=weights)
    reach = 2 * np.sqrt(np.average(GRID.t**2, weights=power) / spread)
    lit = np.flatnonzero(weights > 1e-16 * weights.max())
    square, terms = 0.5j * offset[lit] ** 2, spectrum[lit]

    def peaks(gdds: Array) -> Array:
        spectra = np.zeros((len(gdds), GRID.points), complex)
        spectra[:, lit] = terms * np.exp(np.outer(gdds, square))
        fields = ducc0.fft.c2c(spectra, (1,), forward=False, out=spectra)
        return np.asarray((fields.real**2 + fields.imag**2).max(axis=1))

    trials = np.arange(-reach, reach, 0.25 / spread)
    best = trials[peaks(trials).argmax()] * spread
    found = optimize.minimize_scalar(
        lambda own: -peaks(np.array([own / spread]))[0],
        bounds=(best - 0.25, best + 0.25),
        options={"xatol": 1e-3},
    )
    return float(found.x / spread)


def compressor(cores: int) -> None:
    envelope = np.exp(-0.5 * (GRID.t / T0) ** 2)
    pulses = envelope * np.exp(1j * np.linspace(3, 12, PULSES)[:, None] * envelope**2)
    np.testing.assert_allclose(compress(GRID, pulses).gdd, list(map(peer, pulses)), rtol=2e-3)
    runs = {"own": lambda: compress(GRID, pulses), "peer": lambda: list(map(peer, pulses))}
    own, other = best_times(runs).values()
    header("16 pulses of 2048 points", "Tercet, ms", "NumPy and ducc0, ms", "ratio")
    row(["after self-phase modulation", 1e3 * own, 1e3 * other, ratio(other, own)])
