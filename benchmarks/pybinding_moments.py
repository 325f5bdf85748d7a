"""pybinding's KPM on a flake of disordered graphene, which it must build itself."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pybinding as pb

from benchmarks.lattices import GRAPHENE_RADIUS


def flake(sites: int, is_complex: bool) -> Any:
    """As `lattices.graphene`, with open edges, in double precision."""
    lattice = pb.Lattice([1, 0], [0.5, 3**0.5 / 2])
    lattice.add_sublattices(("A", [0, 0]), ("B", [0.5, 3**-0.5 / 2]))
    lattice.add_hoppings(*((cell, "A", "B", -1) for cell in ([0, 0], [-1, 0], [0, -1])))
    random, side = np.random.default_rng(0), round((sites / 2) ** 0.5)

    def disorder(energy: Any) -> Any:
        return energy + random.uniform(-0.5, 0.5, energy.shape)

    def phases(energy: Any) -> Any:
        return energy * np.exp(1j * random.random(energy.shape))

    modifiers = [pb.onsite_energy_modifier(is_double=True)(disorder)]
    modifiers += [pb.hopping_energy_modifier(is_double=True)(phases)] if is_complex else []
    return pb.Model(lattice, pb.primitive(side, side), *modifiers)


def contender(model: Any, vectors: int, moments: int, cores: int) -> tuple[Callable[[], Any], Any]:
    """Return its batched route, which draws vectors and gives a density, and its solver.

    It takes a number of moments of the form 4k + 2, and finds it from the broadening.
    """
    bounds = (-GRAPHENE_RADIUS, GRAPHENE_RADIUS)
    solver = pb.kpm(model, bounds, num_threads=cores, silent=True)
    broadening = np.pi * solver.scaling_factors[0] / (moments - 2)
    return lambda: solver.calc_dos(np.linspace(-3, 3, 61), broadening, vectors), solver
