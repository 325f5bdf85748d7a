"""Models with known invariants, and the conductivity formulas in plain NumPy."""

from itertools import product

import numpy as np
import scipy.constants
import scipy.special
from helpers import honeycomb

import tercet as tc

QUANTUM = scipy.constants.e**2 / scipy.constants.h
HEXAGONAL = 2.46 * np.array([[1, 0], [0.5, 3**0.5 / 2]])
CARBONS = np.array([[1, 1], [2, 2]]) / 3
ONE, X, Y, Z = np.array(
    [[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]]
)


def haldane(second=0.15, mass=0.0, **geometry):
    plain = honeycomb(second)
    hoppings = plain.hoppings + ~plain.cells.any(1)[:, None, None] * mass * Z
    return tc.tb.Model(
        plain.cells, hoppings, **{"lattice": HEXAGONAL, "positions": CARBONS} | geometry
    )


def kane_mele(mass, rashba=0.05, zeeman=0.0):
    """It is topological for a mass below about 3√3·0.06 = 0.31."""
    up = haldane(0.06, mass)
    hoppings = np.kron(up.hoppings, (ONE + Z) / 2) + np.kron(up.hoppings.conj(), (ONE - Z) / 2)
    hoppings[0] += zeeman * np.kron(ONE, Z)
    for own, mirror in [(0, 0), (2, 1), (4, 3)]:
        x, y = (up.cells[own] + CARBONS[1] - CARBONS[0]) @ HEXAGONAL / 1.42
        hoppings[own, :2, 2:] += 1j * rashba * (X * y - Y * x)
        hoppings[mirror, 2:, :2] -= 1j * rashba * (X * y - Y * x)
    return tc.tb.Model(up.cells, hoppings, lattice=HEXAGONAL, positions=CARBONS.repeat(2, 0))


def dirac(mass, along_z=1.0):
    """`(mass + Σ cos k)τ_z + Σ sin k·σ τ_x`, on a cubic lattice."""
    cells, hoppings = [[0, 0, 0]], [mass * np.kron(Z, ONE)]
    for cell, spin in zip(np.eye(3, dtype=int), (X, Y, along_z * Z), strict=True):
        block = (np.kron(Z, ONE) - 1j * np.kron(X, spin)) / 2
        cells += [cell, -cell]
        hoppings += [block, block.conj().T]
    return tc.tb.Model(cells, hoppings, lattice=4 * np.eye(3), positions=np.zeros((4, 3)))


def square():
    return tc.tb.Model([[1, 0], [-1, 0], [0, 1], [0, -1]], -np.ones((4, 1, 1)), lattice=np.eye(2))


def random_crystal(n, d=3, seed=0, cells=None, matrix=True):
    """A model with no symmetry. Given cells must be in an order that reverses with their sign."""
    random = np.random.default_rng(seed)
    cells = np.array(list(product([-1, 0, 1], repeat=d)) if cells is None else cells)
    blocks = random.standard_normal((len(cells), 4, n, 2 * n)).view(complex) / len(cells) ** 0.5
    blocks = (blocks + blocks[::-1].conj().mT) / 2
    lattice = 3 * np.eye(d) + random.uniform(-0.5, 0.5, (d, d))
    if not matrix:
        return tc.tb.Model(cells, blocks[:, 0], lattice=lattice, positions=random.random((n, d)))
    blocks[len(cells) // 2, 1:] += random.uniform(0, 3, (3, n, 1)) * np.eye(n)
    return tc.tb.Model(cells, blocks[:, 0], lattice=lattice, position_matrix=blocks[:, 1:])


def in_bands(model, mesh):
    """Return the levels, and Ā, Ω̄ and D with the component first."""
    k = np.indices(mesh).reshape(len(mesh), -1).T / mesh
    lattice = np.pad(model.lattice, [(0, 0), (0, 3 - model.lattice.shape[1])])
    shifts, r = (model.cells @ lattice)[..., None, None], model.position_matrix
    if r is None:
        centres = (model.positions @ lattice).T[..., None] * np.eye(model.orbitals)
        r = ~model.cells.any(1)[:, None, None, None] * centres
    phases = np.exp(2j * np.pi * k @ model.cells.T)
    levels, u = np.linalg.eigh(np.tensordot(phases, model.hoppings, 1))

    def rotated(blocks):
        found = u.conj().mT @ np.tensordot(phases, blocks, 1).swapaxes(0, 1) @ u
        return (found + found.conj().mT) / 2

    gaps = levels[:, None] - levels[..., None]
    d = rotated(1j * shifts * model.hoppings[:, None]) / np.where(abs(gaps) < 1e-9, np.inf, gaps)
    return levels, rotated(r), rotated(1j * np.cross(shifts, r, axis=1)), d


def _unit(model):
    volume = np.linalg.det(model.lattice @ model.lattice.T) ** 0.5
    return 2 * np.pi * QUANTUM * 1e10 ** (model.dimensions - 2) / volume


def _filled(levels, mu, temperature):
    return scipy.special.expit((mu - levels) / max(temperature, 1e-200))


def plain_hall(model, mu, mesh, temperature=0):
    levels, a, curl, d = in_bands(model, mesh)
    (dx, dy), (ax, ay) = ((np.roll(own, -1, 0), np.roll(own, -2, 0)) for own in (d, a))
    pairs = (dx * ay.mT - dy * ax.mT + 1j * dx * dy.mT).real
    f = _filled(levels, np.reshape(mu, (-1, 1, 1)), temperature)
    own = np.einsum("ukn,cknn->uc", f, curl).real
    across = np.einsum("uknm,cknm->uc", f[:, :, None] - f[..., None], pairs)
    return -_unit(model) * (own + across) / len(levels)


def plain_optical(model, omega, mesh, mu, eta, temperature=0):
    levels, a, _, d = in_bands(model, mesh)
    f, gaps = _filled(levels, mu, temperature), levels[:, None] - levels[..., None]
    weights = (
        (f[:, None] - f[..., None]) * gaps / (gaps - np.reshape(omega, (-1, 1, 1, 1)) - 1j * eta)
    )
    sums = np.einsum("wknm,aknm,bkmn->wab", weights, a + 1j * d, a + 1j * d, optimize=True)
    return 1j * _unit(model) * sums / len(levels)


def assert_close(found, expected, share):
    np.testing.assert_allclose(
        found, expected, rtol=0, atol=share * abs(np.asarray(expected)).max()
    )
