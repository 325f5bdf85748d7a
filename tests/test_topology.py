import numpy as np
import pytest
from crystals import CARBONS, QUANTUM, Z, dirac, haldane, kane_mele, random_crystal, square

import tercet as tc


def distance(a, b):
    return abs((np.subtract(a, b) + 0.5) % 1 - 0.5).max()


def plain_loop(model, bands, points, height):
    k = np.stack([np.arange(points) / points, np.full(points, height)], axis=1)
    states, loop = model.eigh(k).eigenvectors[..., bands], np.eye(len(bands))
    phases = np.exp(-2j * np.pi * model.positions[:, :1] / points)
    for own, other in zip(states, np.roll(states, -1, 0), strict=True):
        u, _, vh = np.linalg.svd(own.conj().T @ (phases * other))
        loop = loop @ u @ vh
    return np.sort(-np.angle(np.linalg.eigvals(loop)) / (2 * np.pi) % 1)


def test_wilson_loops_against_the_plain_product(backend):
    model = kane_mele(0.1)
    found = model.wilson_loop([0, 1], (101, 5), backend=backend)
    assert found.shape == (5, 2)
    assert distance(found, [plain_loop(model, [0, 1], 101, j / 5) for j in range(5)]) < 1e-10


def test_an_atoms_centre_is_its_position():
    model = tc.tb.Model([[0, 0]], [Z], positions=[[0.9, 0.2], [-0.3, 1.4]])
    assert distance(model.wilson_loop(0, 4), 0.7) < 1e-12
    assert distance(model.wilson_loop(1, 4, axes=(1, 0)), 0.2) < 1e-12


@pytest.mark.parametrize("second", [0.15, -0.15])
def test_the_centre_winds_against_the_chern_number(second):
    model = haldane(second)
    centres = model.wilson_loop(0, (3, 40))[:, 0]
    steps = (np.diff(centres, append=centres[0]) + 0.5) % 1 - 0.5
    assert steps.sum() == pytest.approx(-model.chern_number(0))


def test_centres_do_not_depend_on_the_orbitals_basis():
    plain, turn = haldane(0.1, 0.9), np.linalg.qr([[1, 2j], [0.5, 1]])[0]
    centres = np.pad(CARBONS @ plain.lattice, [(0, 0), (0, 1)]).T[..., None] * np.eye(2)
    matrix = ~plain.cells.any(1)[:, None, None, None] * (turn.conj().T @ centres @ turn)
    hoppings = turn.conj().T @ plain.hoppings @ turn
    turned = tc.tb.Model(plain.cells, hoppings, lattice=plain.lattice, position_matrix=matrix)
    assert distance(turned.wilson_loop(0, (400, 4)), plain.wilson_loop(0, (400, 4))) < 1e-5


@pytest.mark.parametrize(("mass", "index"), [(0, 1), (0.1, 1), (0.28, 1), (0.34, 0), (1, 0)])
def test_kane_and_mele(mass, index, backend):
    assert kane_mele(mass).z2(range(2), backend=backend if mass in (0, 1) else "cpu") == index


@pytest.mark.parametrize(
    ("mass", "indices"),
    [(-2, (1, 0, 0, 0)), (2, (1, 1, 1, 1)), (0.5, (0, 1, 1, 1)), (3.5, (0, 0, 0, 0))],
)
def test_the_four_indices_follow_the_parities(mass, indices):
    assert dirac(mass).z2([0, 1]) == dirac(mass).z2([2, 3], dtype="float32") == indices


def test_an_invariant_of_bands_that_touch_raises():
    # Without its third spin term, the model has two Dirac points between the symmetric planes.
    for model in (dirac(-2.3, along_z=0), dirac(-3), kane_mele(3**1.5 * 0.06, rashba=0)):
        with pytest.raises(ValueError, match="bands 1 and 2 touch"):
            model.z2([0, 1])
    with pytest.raises(ValueError, match="touch"):
        haldane(0).wilson_loop(0, 6)
    with pytest.raises(tc.ConvergenceError, match="may touch"):
        haldane(0).wilson_loop(0, (7, 3))


def test_z2_needs_time_reversal():
    twice = haldane()
    twice = tc.tb.Model(twice.cells, np.kron(twice.hoppings, np.eye(2)))
    magnetic = kane_mele(0.1, zeeman=0.02)
    raised = magnetic.hoppings + ~magnetic.cells.any(1)[:, None, None] * 50 * np.eye(4)
    for model in (magnetic, magnetic.with_hoppings(raised), twice, random_crystal(4, 2)):
        with pytest.raises(ValueError, match="time-reversal"):
            model.z2([0, 1])
    with pytest.raises(ValueError, match="Kramers"):
        haldane().z2([0])
    with pytest.raises(ValueError, match="positions"):
        twice.wilson_loop([0, 1], 9)


def test_hofstadters_gaps_have_their_chern_numbers():
    model = square().enlarged((5, 1), flux=1 / 5)
    levels = model.bands(np.indices((6, 30)).reshape(2, -1).T / [6, 30])
    gaps = (levels.max(0)[:-1] + levels.min(0)[1:]) / 2
    # Gap r has the t of r = 5s + t with |t| ≤ 2, and electrons have σ_xy = −t·e²/h.
    assert [model.chern_number(range(r)) for r in range(1, 5)] == [1, 2, -2, -1]
    hall = model.hall_conductivity(gaps, (24, 120))[:, 2] / QUANTUM
    np.testing.assert_allclose(hall, [-1, -2, 2, 1], atol=1e-6)


@pytest.mark.parametrize("periodic", [True, (True, False), (False, True), False])
def test_every_plaquette_holds_the_flux(periodic):
    flux = 3 / 20 if periodic is True else 0.1234
    h = square().supercell((4, 5), flux=flux, periodic=periodic).to_scipy().toarray()
    np.testing.assert_allclose(h, h.conj().T, atol=1e-14)
    sites = np.arange(20).reshape(4, 5)
    a, b, c, d = (np.roll(sites, shift, (0, 1)) for shift in [(0, 0), (-1, 0), (-1, -1), (0, -1)])
    loops = h[b, a] * h[c, b] * h[d, c] * h[a, d]
    assert np.count_nonzero(loops) >= 12
    np.testing.assert_allclose(loops[loops != 0], np.exp(-2j * np.pi * flux))


def test_graphene_has_its_landau_levels():
    levels = np.linalg.eigvalsh(haldane(0).supercell(20, flux=1 / 200).to_scipy().toarray())
    first = (2 * 3**0.5 * np.pi / 200) ** 0.5
    np.testing.assert_allclose(levels[398:406], [0] * 4 + [first] * 4, atol=0.01 * first)


def test_a_field_along_any_axis_keeps_the_magnetic_bands():
    model, flux = random_crystal(2, matrix=False), [1 / 2, -1 / 4, 1 / 2]
    h = model.supercell((2, 4, 4), flux=flux).to_scipy().toarray()
    cell = model.enlarged((2, 1, 2), flux=[1 / 2, -1 / 4, 1 / 2])
    bands = cell.bands(np.indices((1, 4, 2)).reshape(3, -1).T / [1, 4, 2])
    np.testing.assert_allclose(np.linalg.eigvalsh(h), np.sort(bands, None), atol=1e-12)


def test_a_flux_that_does_not_fit_names_the_nearest():
    with pytest.raises(ValueError, match=r"nearest is 7/36 = 0\.19444"):
        square().supercell(6, flux=0.2)
    with pytest.raises(ValueError, match="nearest is 1/36"):
        square().supercell(6, flux=1e-6)
    with pytest.raises(ValueError, match="positions"):
        haldane(positions=None).supercell(6, flux=1 / 6)
    with pytest.raises(ValueError, match="finite"):
        square().supercell(6, flux=np.nan)
