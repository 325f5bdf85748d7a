"""Plane waves in a periodic cell."""

from __future__ import annotations

from tercet.planewave._basis import Basis
from tercet.planewave._hamiltonian import Hamiltonian, Waves, grid_shape, waves

__all__ = ["Basis", "Hamiltonian", "Waves", "grid_shape", "waves"]

# Pickles name a class by its module.
Basis.__module__ = __name__
