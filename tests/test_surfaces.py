import pickle

import numpy as np
import pytest
from crystals import X, Z, assert_close, dirac, haldane, kane_mele, random_crystal

import tercet as tc

LONG = [[-2, 1], [-1, -1], [0, -3], [0, 0], [0, 3], [1, 1], [2, -1]]


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_a_slab_has_the_levels_of_a_sample_with_open_ends(axis):
    model, shape = random_crystal(2), [3, 3, 3]
    shape[axis], periodic = 4, np.arange(3) != axis % 3
    slab = model.slab(axis, 4)
    assert (slab.dimensions, slab.orbitals, slab.lattice.shape) == (2, 8, (2, 3))
    h = model.supercell(shape, periodic=periodic).to_scipy().toarray()
    bands = slab.bands(np.indices((3, 3)).reshape(2, -1).T / 3)
    np.testing.assert_allclose(np.sort(bands, None), np.linalg.eigvalsh(h), atol=1e-12)


@pytest.mark.parametrize("matrix", [True, False])
def test_a_larger_cell_keeps_the_conductivity(matrix):
    model, state = random_crystal(2, matrix=matrix), {"mu": 0.2, "eta": 0.2}
    larger = model.enlarged((2, 1, 3))
    assert_close(
        larger.hall_conductivity(0.2, (2, 5, 2)), model.hall_conductivity(0.2, (4, 5, 6)), 1e-10
    )
    expected = model.optical_conductivity([1], (4, 5, 6), **state)
    assert_close(larger.optical_conductivity([1], (2, 5, 2), **state), expected, 1e-10)


def test_a_slab_keeps_its_layers_heights():
    slab = dirac(-2).slab(2, 3)
    heights = np.diag(np.repeat([0, 4, 8], 4))
    h = slab.hamiltonian([0.1, 0.3])
    np.testing.assert_allclose(
        slab.velocity([0.1, 0.3])[2], 1j * (h @ heights - heights @ h), atol=1e-13
    )


def test_a_strong_insulators_face_has_one_dirac_cone():
    slab, top = dirac(-2).slab(2, 16), np.arange(64) < 16
    k = np.indices((20, 20)).reshape(2, -1).T / 20
    levels = slab.bands(k)
    assert k[abs(levels).min(1) < 0.2].tolist() == [[0, 0]]
    levels, weights = slab.bands([0.02, 0], project=top)
    np.testing.assert_allclose(levels[30:34], np.sin(0.04 * np.pi) * np.array([-1, -1, 1, 1]))
    assert weights[32:34].sum() == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_lead_folds_the_longer_hops_in(axis):
    model, k = random_crystal(2, 2, cells=LONG), [[0.13], [0.4]]
    h0, h1 = model.lead(axis, k)
    size = 2 * (2 + axis)
    two = model.slab(axis, size).hamiltonian(k)
    np.testing.assert_allclose(np.concatenate([h0, h1], 2), two[:, :size], atol=1e-14)


def test_a_chain_is_a_lead_as_it_stands():
    h0, h1 = tc.tb.Model([[1], [-1]], [[[1.0]], [[1.0]]]).lead(0)
    assert tc.green.surface(h0, h1, [2.5], 1e-12).surface.item() == pytest.approx(0.5)


@pytest.mark.parametrize(("side", "cell"), [("low", 0), ("high", 149), ("bulk", 75)])
def test_a_surfaces_spectrum_is_that_of_a_thick_slab(side, cell, backend):
    model, k, energies = random_crystal(2, 2, cells=LONG), [[0.1], [0.3], [0.7]], [-1, 0.2]
    h = model.slab(0, 150).hamiltonian(k)[:, None]
    green = np.linalg.inv((np.reshape(energies, (2, 1, 1)) + 0.6j) * np.eye(300) - h)
    expected = -np.diagonal(green, 0, 2, 3)[..., 2 * cell : 2 * cell + 2].sum(2).imag / np.pi
    found = model.surface_spectrum(0, k, energies, 0.6, side=side, backend=backend)
    assert_close(found, expected, 1e-6)


@pytest.mark.parametrize("diagonal", [True, False])
def test_weights_are_expectation_values(diagonal, backend):
    model, k = kane_mele(0.2), np.random.default_rng(0).random((2, 5, 2))
    operators = np.array([np.kron(Z, Z), np.kron(np.eye(2), Z if diagonal else X), np.eye(4)])
    (levels, weights), u = model.bands(k, project=operators, backend=backend), model.eigh(k)[1]
    np.testing.assert_allclose(levels, model.bands(k), atol=1e-13)
    np.testing.assert_allclose(
        weights, np.einsum("...in,oij,...jn->...no", u.conj(), operators, u).real, atol=1e-10
    )
    resident = model.bands(tc.asarray(k, backend=backend), project=operators[1])[1]
    np.testing.assert_allclose(resident.numpy(), weights[..., 1], atol=1e-10)

    energies, k = np.linspace(-3, 3, 7), np.indices((5, 7)).reshape(2, -1).T / [5, 7]
    levels, weights = model.bands(k, project=operators)
    gaussians = np.exp(-((energies[:, None, None] - levels) ** 2) / 0.18) / (
        0.3 * (2 * np.pi) ** 0.5
    )
    density, parts = model.dos(energies, (5, 7), sigma=0.3, project=operators, backend=backend)
    np.testing.assert_allclose(parts, np.tensordot(gaussians, weights, 2) / 35, atol=1e-12)
    np.testing.assert_allclose(density, parts[:, 2])


def hatano_nelson():
    return tc.tb.Model([[1], [-1]], [[[1.5]], [[0.5]]], hermitian=False)


def test_hatano_and_nelsons_band_is_an_ellipse(backend):
    k = np.linspace(0, 1, 13)[:, None]
    ellipse = 2 * np.cos(2 * np.pi * k) + 1j * np.sin(2 * np.pi * k)
    for model in (hatano_nelson(), pickle.loads(pickle.dumps(hatano_nelson()))):
        np.testing.assert_allclose(model.bands(k, backend=backend), ellipse, atol=1e-14)


def test_open_ends_put_its_levels_on_a_line():
    h = hatano_nelson().supercell(9, periodic=False).to_scipy().toarray()
    exact = 2 * 0.75**0.5 * np.cos(np.pi * np.arange(9, 0, -1) / 10)
    np.testing.assert_allclose(np.sort(np.linalg.eigvals(h)), exact, atol=1e-12)


def test_general_hoppings_are_taken_as_they_are(backend):
    random = np.random.default_rng(0)
    cells, hoppings = (
        random.integers(-9, 9, (70, 2)),
        random.standard_normal((70, 3, 6)).view(complex),
    )
    model, k = tc.tb.Model(cells, hoppings, hermitian=False), random.random((4, 2))
    h = np.tensordot(np.exp(2j * np.pi * k @ cells.T), hoppings, 1)
    assert_close(model.hamiltonian(k, backend=backend), h, 1e-13)
    assert_close(model.bands(k, backend=backend), np.sort(np.linalg.eigvals(h)), 1e-12)
    assert not model.slab(0, 2).hermitian
    assert not model.with_hoppings(2 * model.hoppings).hermitian


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: hatano_nelson().eigh([0]), "needs a Hermitian"),
        (lambda: hatano_nelson().dos([0, 1], 9), "needs a Hermitian"),
        (lambda: hatano_nelson().lead(0), "needs a Hermitian"),
        (lambda: hatano_nelson().slab(0, 3), "use supercell"),
        (lambda: haldane().slab(2, 3), "one of the model's 2"),
        (lambda: haldane().slab(0, 0), "positive"),
        (lambda: haldane().slab(0, 10**9), "limit"),
        (lambda: haldane().lead(0), "each other axis"),
        (lambda: haldane().lead(0, [np.nan]), "finite"),
        (lambda: haldane().surface_spectrum(0, [0], [0], 0), "eta"),
        (lambda: haldane().surface_spectrum(0, [0], [0], 1, side="top"), "low, high, bulk"),
        (lambda: haldane().bands([0, 0], project=np.eye(3)), "stack of operators"),
        (lambda: haldane().bands([0, 0], project=[[0, 1], [0, 0]]), "not Hermitian"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises(ValueError, match=words):
        call()
