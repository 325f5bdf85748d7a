import pickle
import sys

import numpy as np
import pytest
from helpers import EXAMPLE, graphene_bands, python, wannier90_bands

import tercet as tc

K = np.random.default_rng(0).uniform(-2, 2, (7, 5, 3))


@pytest.fixture
def model():
    """Three orbitals with complex hoppings, so that no symmetry hides a wrong sign."""
    cells = np.indices((3, 3, 3)).reshape(3, -1).T - 1
    blocks = np.random.default_rng(1).standard_normal((27, 3, 6)).view(complex)
    return tc.tb.Model(cells, blocks + blocks[::-1].conj().swapaxes(1, 2))


def plain_sum(model, k):
    return np.tensordot(np.exp(2j * np.pi * k @ model.cells.T), model.hoppings, 1)


@pytest.mark.parametrize("precision", ["complex64", "complex128"])
def test_silicon_matches_wannier90(silicon, backend, precision):
    k, expected = wannier90_bands(silicon)
    bands = tc.tb.read_wannier90(f"{silicon}_hr.dat").bands(k, dtype=precision, backend=backend)
    assert bands.dtype == np.finfo(precision).dtype
    assert np.abs(bands - expected).max() < 1e-4


def test_graphene_has_its_closed_form(backend):
    bands = tc.tb.read_wannier90(EXAMPLE / "graphene_hr.dat").bands(K, backend=backend)
    np.testing.assert_allclose(bands, graphene_bands(K), atol=1e-13)


def test_the_phase_is_exp_of_plus_2_pi_i_k_r(backend):
    chain = tc.tb.Model([[1], [-1]], [[[1j]], [[-1j]]])
    np.testing.assert_allclose(chain.bands([0.25], backend=backend), [-2])


def test_hamiltonian_and_states_follow_the_plain_sum(model, backend):
    h = model.hamiltonian(K, backend=backend)
    np.testing.assert_allclose(h, plain_sum(model, K), atol=1e-12)
    np.testing.assert_array_equal(h, h.conj().swapaxes(-1, -2))
    w, v = model.eigh(K, backend=backend)
    np.testing.assert_allclose(w, np.linalg.eigvalsh(h), atol=1e-12)
    np.testing.assert_allclose(h @ v, v * w[..., None, :], atol=1e-12)


def test_a_point_has_the_same_bits_alone_and_in_any_chunk(model):
    k = np.random.default_rng(2).random((100_003, 3))
    bands = model.bands(k)
    for index in (0, 54_321, 100_002):
        np.testing.assert_array_equal(model.bands(k[index]), bands[index])
    tc.set_threads(3)
    np.testing.assert_array_equal(model.bands(k[::-1])[::-1], bands)


def test_single_precision_loses_nothing_to_a_far_k(model, backend):
    found = model.bands(K + 1e6, dtype="float32", backend=backend)
    np.testing.assert_allclose(found, np.linalg.eigvalsh(plain_sum(model, K)), atol=1e-4)


def test_no_points_give_no_bands(model, backend):
    assert model.bands(np.empty((0, 3)), backend=backend).shape == (0, 3)


def test_bad_k_points_are_explained(model, backend):
    with pytest.raises(ValueError, match="k-point 1 of the batch is not finite"):
        model.bands([[0, 0, 0], [0, np.nan, 0]], backend=backend)
    with pytest.raises(ValueError, match=r"\(\.\.\., 3\)"):
        model.bands([0, 0], backend=backend)
    with pytest.raises(TypeError, match="real"):
        model.bands([1j, 0, 0], backend=backend)


@pytest.mark.parametrize("sigma", [2.0, 0.3, 1e-4])
def test_dos_is_the_sum_of_gaussians(model, backend, sigma):
    k = np.indices((4, 3, 5)).reshape(3, -1).T / (4, 3, 5)
    levels = np.linalg.eigvalsh(plain_sum(model, k)).ravel()
    energies = np.random.default_rng(3).permutation(levels)[:40] + 0.7 * sigma
    gaussians = np.exp(-0.5 * ((energies[:, None] - levels) / sigma) ** 2)
    expected = gaussians.sum(axis=1) / (len(k) * sigma * np.sqrt(2 * np.pi))
    found = model.dos(energies, (4, 3, 5), sigma=sigma, backend=backend)
    np.testing.assert_allclose(found, expected, rtol=1e-12 / sigma)


@pytest.mark.parametrize("mesh", [30, (30, 30), (30, 30, 30)])
def test_an_axis_without_hoppings_takes_one_point(mesh, graphene, backend):
    sheet = tc.tb.read_wannier90(graphene)
    found = sheet.dos([1.0, 2.0], mesh, sigma=0.3, backend=backend)
    levels = graphene_bands(np.indices((30, 30)).T / 30).ravel()
    gaussians = np.exp(-0.5 * ((np.array([[1], [2]]) - levels) / 0.3) ** 2)
    np.testing.assert_allclose(found, gaussians.sum(1) / (900 * 0.3 * np.sqrt(2 * np.pi)), 1e-11)
    # Repeats of the same levels would round otherwise.
    flat = sheet.dos([1.0, 2.0], (30, 30, 1), sigma=0.3, backend=backend)
    np.testing.assert_array_equal(found, flat)


def test_graphene_has_the_known_density_of_states():
    # From the closed form, for each site, with hopping 1.
    hoppings = np.zeros((5, 2, 2))
    hoppings[:3, 0, 1] = hoppings[[0, 3, 4], 1, 0] = 1
    sheet = tc.tb.Model([[0, 0], [-1, 0], [0, -1], [1, 0], [0, 1]], hoppings)
    density = sheet.dos([0.5, 1.5, 2, 2.5], 1200, sigma=0.005) / 2
    np.testing.assert_allclose(density, [0.1008361, 0.2032902, 0.1698117, 0.1510538], atol=2e-5)
    energies = np.linspace(-4, 4, 401)
    assert sheet.dos(energies, 30).sum() * 0.02 == pytest.approx(2, abs=1e-12)


@pytest.mark.parametrize(
    ("energies", "mesh", "sigma", "message"),
    [
        ([0], 0, 1, "mesh"),
        ([0], (2, 2), 1, "mesh"),
        ([0], 10**9, 1, "mesh"),
        ([0], 2, -1, "sigma"),
        ([0], 2, None, "sigma"),
        ([np.nan], 2, 1, "finite"),
    ],
)
def test_bad_dos_arguments_are_explained(model, energies, mesh, sigma, message):
    with pytest.raises(ValueError, match=message):
        model.dos(energies, mesh, sigma=sigma)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory in Linux's unit")
def test_memory_does_not_grow_with_the_points():
    megabytes = python(
        """
        import resource
        peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
        model = tc.tb.Model(np.arange(-150, 151)[:, None], np.ones((301, 4, 4)))
        k = np.linspace(0, 1, 10**6)[:, None]
        before = peak()
        output = model.bands(k).nbytes / 1e6
        print(peak() - before - output)
    """,
        TERCET_THREADS="2",
    )
    assert float(megabytes) < 50


def test_repeated_cells_are_summed():
    model = tc.tb.Model([[0], [1], [-1], [0]], [[[1]], [[2]], [[2]], [[3]]])
    assert model.cells.tolist() == [[0], [1], [-1]]
    assert model.hoppings.ravel().tolist() == [4, 2, 2]


@pytest.mark.parametrize(
    ("cells", "hoppings", "options", "message"),
    [
        ([[1]], [[[1]]], {}, r"the cell \[-1\] is missing"),
        ([[1], [-1]], [[[1j]], [[1j]]], {}, "not Hermitian"),
        ([[0]], [[[np.inf]]], {}, "not finite"),
        ([[0.5]], [[[1]]], {}, "integers"),
        ([[2**30]], [[[0]]], {}, "limit"),
        ([0], [[[1]]], {}, "shape"),
        ([[0]], [[[1, 2]]], {}, "shape"),
        (np.empty((0, 1)), np.empty((0, 1, 1)), {}, "empty"),
        ([[0, 0]], [[[1]]], {"lattice": [[1, 2], [2, 4]]}, "independent"),
        ([[0, 0]], [[[1]]], {"lattice": np.eye(3)}, "2 vectors"),
        ([[0, 0]], [[[1]]], {"positions": [[0, 0], [1, 1]]}, "positions"),
    ],
)
def test_bad_models_are_explained(cells, hoppings, options, message):
    with pytest.raises(ValueError, match=message):
        tc.tb.Model(cells, hoppings, **options)


def test_a_tolerance_averages_the_two_halves():
    model = tc.tb.Model([[1], [-1]], [[[1.0]], [[1.01]]], tolerance=0.02)
    np.testing.assert_allclose(model.bands([0]), [2.01])


def test_path_lengths_come_from_the_lattice():
    path = tc.tb.read_wannier90(EXAMPLE / "graphene").path()
    corner = 4 * np.pi / (3 * 2.46)
    assert path.labels == ("G", "M", "K", "G")
    np.testing.assert_allclose(np.diff(path.ticks), corner * np.array([0.75**0.5, 0.5, 1]), 1e-6)
    assert np.isin(path.ticks, path.distances).all()


def test_a_typed_path_has_fractions_jumps_and_known_labels(model):
    path = model.path("G-X 1/2 0 0 | Y (0, -0.5, 0) > G", points=5)
    assert path.labels == ("G", "X|Y", "G")
    assert path.distances.tolist() == [0, 0.25, 0.5, 0.5, 0.75, 1]
    assert path.k[2:4].tolist() == [[0.5, 0, 0], [0, -0.5, 0]]
    for text, message in [
        ("G Q", "not known"),
        ("G X 1 0", "3 coordinates"),
        ("G", "two points"),
        ("G G", "no length"),
        (None, "has none"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.path(text)


def test_a_model_survives_pickling():
    model = tc.tb.read_wannier90(EXAMPLE / "graphene")
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_allclose(copy.bands(K), graphene_bands(K), atol=1e-13)
    np.testing.assert_array_equal(copy.path().distances, model.path().distances)
