import dataclasses
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from crystals import CARBONS, HEXAGONAL, QUANTUM, haldane, square
from helpers import FULL

import tercet as tc
from tercet.kpm import conductivity


def test_a_disordered_chern_insulator_keeps_its_quantum():
    model = haldane(0.2)
    sample = model.supercell(60 if FULL else 40, disorder=1.0, seed=1)
    found = conductivity(sample, 128, directions="xy", num_vectors=32).at([0, -9, 9])
    expected = np.array([-model.chern_number(0), 0, 0]) * QUANTUM
    assert abs(found.value - expected).max() < 0.02 * QUANTUM
    assert abs(found.value[0] - expected[0]) < 3 * found.error[0] < 0.1 * QUANTUM


def test_landau_levels_carry_the_hall_current_of_electrons():
    found = conductivity(square().supercell(40, flux=1 / 5), 128, directions="xy", num_vectors=16)
    np.testing.assert_allclose(found.at([-2.1, 2.1]).value / QUANTUM, [-1, 1], atol=0.05)


@pytest.mark.parametrize("dtype", ["float64", "complex64"])
def test_the_mean_is_kubo_and_greenwoods_sum_over_broadened_levels(dtype):
    side, terms, temperature = 8, 400, 0.25
    sample = square().supercell(side, disorder=5.0, dtype=dtype)
    h, x = sample.to_scipy().toarray(), np.arange(side).repeat(side)
    levels, u = np.linalg.eigh(h)
    squares = abs(u.conj().T @ (((x - x[:, None] + 4) % side - 4) * h) @ u) ** 2

    # The levels are broadened as in the density of states, over the same interval.
    found = conductivity(sample, terms, num_vectors=600)
    centre, radius = (
        found.edges[[0, -1]].mean(),
        np.ptp(found.edges) / 2 / np.cos(np.arccos(1 / 1.05) / 2),
    )
    energies, bounds = np.linspace(-4, 4, 2001), (centre - radius, centre + radius)
    moments = tc.kpm.moments(np.diag(levels).astype(float), terms, sites=range(64), bounds=bounds)
    peaks = moments.dos(energies).density
    slope = 1 / (4 * temperature * np.cosh((energies - 0.5) / (2 * temperature)) ** 2)
    expected = (
        np.trapezoid(slope * (peaks * (squares @ peaks)).sum(0), energies) * 2 * np.pi**2 / 64
    )
    # The expected sum has the same broadening, so only the error of the random vectors counts.
    rows = found.parts[:-1]
    mean = dataclasses.replace(found, parts=np.vstack([rows, rows.mean(0)])).at(0.5, temperature)
    assert abs(mean.value - expected * QUANTUM) < 3 * mean.error < 0.25 * mean.value


def test_backends_draw_the_same_vectors(backend):
    sample = haldane().supercell(5, disorder=1.0)
    found, expected = (
        conductivity(sample, 70, directions=(1, 0), num_vectors=2, backend=own).at([-1, 0], 0.01)
        for own in (backend, "serial")
    )
    np.testing.assert_allclose(found.value, expected.value, atol=1e-10 * QUANTUM)


def test_sums_pickles_and_given_positions_have_the_same_geometry():
    sample, options = (
        haldane().supercell((4, 5), disorder=1.0),
        {"directions": "xy", "num_vectors": 2},
    )
    expected = conductivity(sample, 32, **options)
    cells = np.indices((4, 5)).reshape(2, -1, 1).transpose(1, 2, 0)
    geometry = {
        "positions": (cells + CARBONS).reshape(-1, 2) @ HEXAGONAL,
        "box": [[4], [5]] * HEXAGONAL,
    }
    for found in [
        conductivity(pickle.loads(pickle.dumps(sample)), 32, **options),
        conductivity(0 * sp.eye_array(40) + sample, 32, **options),
        conductivity(sample.to_scipy(), 32, **options, **geometry),
        pickle.loads(pickle.dumps(expected)),
    ]:
        assert found.at(0.3).value == pytest.approx(expected.at(0.3).value)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"sample": sp.eye_array(9)}, "where the sites are"),
        ({"sample": haldane().supercell(6, periodic=(True, False)), "directions": "xy"}, "along y"),
        ({"sample": square().supercell(4) + square().supercell((2, 8))}, "where the sites are"),
        ({"sample": square().supercell(2)}, "larger one"),
        ({"sample": haldane(positions=None).supercell(6)}, "positions"),
        ({"sample": haldane().supercell(6) * 1j}, "not Hermitian"),
        ({"directions": "xz"}, "along z"),
        ({"directions": "x"}, "two axes"),
        ({"num_moments": 2**20}, "moments"),
        ({"num_vectors": 0}, "vectors"),
        ({"positions": np.zeros((3, 2)), "box": np.eye(2)}, "each of the 72 sites"),
    ],
)
def test_bad_input(change, words):
    with pytest.raises((TypeError, ValueError), match=words):
        conductivity(**{"sample": haldane().supercell(6), "num_moments": 32} | change)
