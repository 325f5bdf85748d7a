"""A strong topological insulator: its indices, its Wannier centres and its surface.

python examples/topological_insulator.py [PLOT]
"""

import sys

import numpy as np

import tercet as tc

ONE, X, Y, Z = np.array(
    [[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]]
)


def insulator(mass: float = -2.0) -> tc.tb.Model:
    """Return two orbitals with spin on a cubic lattice, whose bands are inverted at Γ."""
    cells, hoppings = [np.zeros(3, int)], [mass * np.kron(Z, ONE).astype(complex)]
    for cell, spin in zip(np.eye(3, dtype=int), (X, Y, Z), strict=True):
        block = (np.kron(Z, ONE) - 1j * np.kron(X, spin)) / 2
        cells += [cell, -cell]
        hoppings += [block, block.conj().T]
    return tc.tb.Model(cells, hoppings, lattice=5 * np.eye(3), positions=np.zeros((4, 3)))


def main(plot: str, is_quick: bool = False) -> None:
    from matplotlib.figure import Figure

    model = insulator()
    print("Z₂ indices:", model.z2(range(2)))
    figure = Figure(figsize=(10, 8), layout="constrained")
    axes = figure.subplots(2, 2)
    tc.plot.wannier_centres(model.wilson_loop(range(2), 80), ax=axes[0, 0])

    slab, energies = model.slab(2, 12), np.linspace(-3, 3, 20 if is_quick else 200)
    path = slab.path("X 1/2 0, G, M 1/2 1/2", points=120)
    tc.plot.bands(slab, path, project=np.arange(48) < 4, labels=["First layer"], ax=axes[0, 1])
    spectrum = model.surface_spectrum(2, path.k, energies, 0.02)
    tc.plot.surface_spectrum(path, energies, spectrum, ax=axes[1, 0])

    omega = np.linspace(0, 10, 200)
    optical = model.optical_conductivity(omega, 10 if is_quick else 60, mu=0, eta=0.1)
    tc.plot.conductivity(omega, optical, ax=axes[1, 1])
    figure.savefig(plot)


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "topological_insulator.png")
