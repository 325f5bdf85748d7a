"""Eigenpairs of large operators, against LAPACK on their matrices."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from helpers import honeycomb, laplacian, random_numbers

import tercet as tc
from tercet import ops
from tercet.solvers import eigsh


def assert_finds(found, a, exact, overlap=None, rtol=1e-10):
    (w, v), epsilon = found, np.finfo(found.eigenvalues.dtype).eps
    weighted = v if overlap is None else overlap @ v
    bound = max(rtol * np.abs(exact).max(), 400 * epsilon * abs(a).sum(axis=0).max())
    assert found.success.all()
    np.testing.assert_allclose(w, np.sort(exact), rtol=0, atol=2 * bound)
    assert (np.linalg.norm(a @ v - weighted * w, axis=0) <= 2 * bound).all()
    np.testing.assert_allclose(v.conj().T @ weighted, np.eye(len(w)), atol=200 * epsilon)


def disordered(side, dtype="float64"):
    turns = sp.diags_array(
        np.exp(1j * np.arange(side**2)) if "complex" in dtype else np.ones(side**2)
    )
    h = laplacian(side, 2) + sp.diags_array(random_numbers(side**2, "float64") - 4)
    return sp.csr_array(turns @ h @ turns.conj()).astype(dtype)


def nearest(values, sigma, k):
    return values[np.argsort(abs(values - sigma))[:k]]


def test_the_twenty_cycle(backend):
    a = np.eye(20) - (np.roll(np.eye(20), 1, 0) + np.roll(np.eye(20), -1, 0)) / 2
    assert_finds(
        eigsh(a, 5, backend=backend), a, 1 - np.cos(np.pi / 10 * np.array([0, 1, 1, 2, 2]))
    )


@pytest.mark.parametrize("which", ["SA", "LA", "LM", "SM"])
def test_each_choice_in_each_type(which, backend, dtype):
    a = disordered(11, dtype)
    values = np.linalg.eigvalsh(a.toarray().astype(complex))
    key = {"SA": values, "LA": -values, "LM": -abs(values), "SM": abs(values)}[which]
    rtol = 1e-10 if np.finfo(dtype).bits == 64 else 1e-5
    assert_finds(
        eigsh(a, 3, which=which, backend=backend), a, values[np.argsort(key)[:3]], rtol=rtol
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"preconditioner": "ic0"},
        {"sigma": 6.0},
        {"sigma": 6.0, "interior": "filter"},
        {"sigma": -50},
        {"sigma": 99, "interior": "filter"},
    ],
)
@pytest.mark.parametrize("k", [1, 11, 17])
def test_a_cube_keeps_every_degenerate_copy(k, options):
    a, line = laplacian(9, 3), 2 - 2 * np.cos(np.arange(1, 10) * np.pi / 10)
    values = (line[:, None, None] + line[:, None] + line).ravel()
    assert_finds(eigsh(a, k, **options), a, nearest(values, options.get("sigma", 0), k))


@pytest.mark.parametrize("interior", ["factorise", "filter"])
@pytest.mark.parametrize(("size", "k"), [(12, 4), (12, 16), (13, 12)])
def test_graphene_about_its_dirac_point_where_levels_pair_up(size, k, interior):
    a = honeycomb().supercell(size, periodic=True).to_scipy()
    found = eigsh(a, k, sigma=0, interior=interior)
    assert_finds(found, a, found.eigenvalues)
    np.testing.assert_allclose(
        np.sort(abs(found.eigenvalues)),
        np.sort(abs(np.linalg.eigvalsh(a.toarray())))[:k],
        atol=1e-9,
    )


@pytest.mark.parametrize("interior", ["factorise", "filter"])
def test_sigma_in_a_wide_gap(interior):
    a = sp.csr_array(
        sp.block_diag(
            [
                laplacian(300, 1) + 3 * sp.eye_array(300),
                -laplacian(301, 1) - 3.5 * sp.eye_array(301),
            ]
        )
    )
    assert_finds(
        eigsh(a, 3, sigma=0, interior=interior), a, np.linalg.eigvalsh(a.toarray())[301:304]
    )


def test_trivial_matrices(backend):
    for n in (10, 100, 500):
        for a in (sp.eye_array(n, format="csr"), sp.csr_array((n, n))):
            for sigma in (None, 1.0):
                assert_finds(eigsh(a, 4, sigma=sigma, backend=backend), a, a.diagonal()[:4])
        steps = sp.diags_array(np.arange(1.0, n + 1), format="csr")
        assert_finds(eigsh(steps, 3, sigma=1, backend=backend), steps, [1, 2, 3])
    a = disordered(9)
    assert_finds(eigsh(a, 81, backend=backend), a, np.linalg.eigvalsh(a.toarray()))


@pytest.mark.parametrize(
    "options", [{}, {"preconditioner": "jacobi"}, {"sigma": 0.7}, {"which": "LA"}]
)
def test_an_overlap(options, backend):
    a, b = laplacian(9, 2), sp.csr_array(sp.eye_array(81) + laplacian(81, 1) / 20)
    values = scipy.linalg.eigh(a.toarray(), b.toarray(), eigvals_only=True)
    sigma = options.get("sigma", 99 if "which" in options else 0)
    options |= {"rtol": 1e-4 if backend == "vulkan" and "sigma" in options else 1e-10}
    assert_finds(
        eigsh(a, 2, overlap=b, backend=backend, **options),
        a,
        nearest(values, sigma, 2),
        b,
        options["rtol"],
    )


def test_a_warm_start_saves_iterations_and_a_misleading_one_does_no_harm():
    a = disordered(30)
    values, vectors = np.linalg.eigh(a.toarray())
    cold = eigsh(a, 4, preconditioner=ops.Identity(900))
    warm = eigsh(a, 4, preconditioner=ops.Identity(900), x0=cold.eigenvectors)
    assert warm.iterations < cold.iterations / 2
    for x0 in (vectors[:, 1:5], vectors[:, 1:9], vectors[:, -4:], np.zeros(900), np.ones((900, 3))):
        assert_finds(eigsh(a, 4, x0=x0), a, values[:4])
        assert_finds(eigsh(a, 2, x0=x0, sigma=values[0] - 0.01), a, values[:2])


def test_any_operator_stays_on_its_device(backend):
    potential = tc.asarray(np.linspace(-6, 6, 96, endpoint=False) ** 2 / 2, backend=backend)
    kinetic = ops.Diagonal((2 * np.pi * np.fft.fftfreq(96, 1 / 8)) ** 2 / 2)
    w, v = eigsh(ops.FFT(96).H @ kinetic @ ops.FFT(96) + ops.Diagonal(potential), 3)
    assert (v.backend, v.shape) == (backend, (96, 3))
    np.testing.assert_allclose(w.numpy(), [0.5, 1.5, 2.5], atol=1e-9)


def test_what_does_not_converge_raises_or_is_marked():
    a = laplacian(60, 2)
    with pytest.raises(tc.ConvergenceError, match="3 of 3"):
        eigsh(a, 3, maxiter=2)
    found = eigsh(a, 3, maxiter=2, errors="return")
    assert (found.status.tolist(), found.iterations) == ([tc.Status.NOT_CONVERGED] * 3, 2)
    np.testing.assert_allclose(
        found.residual, np.linalg.norm(a @ found[1] - found[1] * found[0], axis=0)
    )


def test_a_gpu_refuses_to_factorise_and_names_the_filter(vulkan):
    with pytest.raises(tc.Refused, match="eigsh's filter"):
        eigsh(laplacian(200, 1), 2, sigma=1, interior="factorise", backend="vulkan")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"a": sp.eye_array(200, k=1)}, "not Hermitian"),
        ({"a": ops.Roll(200, 1)}, "not Hermitian"),
        ({"a": ops.Diagonal(np.full(200, np.nan))}, "not finite"),
        ({"a": np.ones((3, 2))}, "square"),
        ({"k": 201}, "k from 1"),
        ({"overlap": -sp.eye_array(200)}, "not positive definite"),
        ({"overlap": np.eye(3)}, "overlap"),
        ({"x0": np.full(200, np.nan)}, "finite"),
        ({"which": "BE"}, "SA"),
        ({"sigma": 1, "which": "LA"}, "nearest"),
        ({"sigma": 1, "preconditioner": "jacobi"}, "end of the spectrum"),
    ],
)
def test_bad_input_is_named(change, words):
    with pytest.raises(ValueError, match=words):
        eigsh(**{"a": laplacian(200, 1), "k": 2} | change)


def test_exact_guesses_do_not_hide_nearer_levels(backend):
    a = sp.diags_array(np.arange(200.0)).tocsr()
    found = eigsh(a, 3, sigma=100, x0=np.eye(200)[:, [101, 150, 151]], backend=backend)
    assert_finds(found, a, np.array([99.0, 100, 101]))


def test_a_high_wall_does_not_blur_the_levels_beside_it():
    walls = np.zeros(500)
    walls[[0, -1]] = 1e12
    found = eigsh(laplacian(500, 1) + sp.diags_array(walls), 4, sigma=0, backend="cpu")
    exact = 2 - 2 * np.cos(np.pi * np.arange(1, 5) / 499)
    np.testing.assert_allclose(found.eigenvalues, exact, rtol=1e-6)


def test_levels_at_the_rounding_of_single_precision_are_within_their_residuals():
    found = eigsh(laplacian(3000, 1).astype("float32"), 2, sigma=0, backend="cpu")
    exact = 2 - 2 * np.cos(np.pi * np.arange(1, 3) / 3001)
    assert (abs(found.eigenvalues - exact) <= found.residual).all()


def test_levels_beside_a_wall_are_right_or_refused(backend):
    walls = np.zeros(200)
    walls[[0, -1]] = 1e14
    a, exact = laplacian(200, 1) + sp.diags_array(walls), chain_levels(198)[:2]
    np.testing.assert_allclose(eigsh(a, 2, backend=backend).eigenvalues, exact, rtol=1e-6)
    if backend == "cpu":
        with pytest.raises(tc.ConvergenceError, match="such as a wall's"):
            eigsh(ops.Dense(a.toarray()), 2)


@pytest.mark.parametrize(("height", "dtype"), [(1e30, "f8"), (1e100, "f8"), (1e10, "f4")])
def test_a_wall_that_swamps_all_else_is_not_taken_for_a_null_space(backend, height, dtype):
    a = laplacian(80, 1) + sp.diags_array(np.pad(np.zeros(70), 5, constant_values=height))
    found = eigsh(a.astype(dtype), 2, errors="return", backend=backend)
    is_right = np.isclose(found.eigenvalues, chain_levels(70)[:2], rtol=1e-3, atol=0)
    assert (is_right | ~found.success).all()


def test_a_null_space_larger_than_the_block(backend):
    a = sp.diags_array(np.maximum(np.arange(200.0) - 40, 0)).tocsr()
    assert_finds(eigsh(a, 3, backend=backend), a, np.zeros(3))


def test_an_end_and_a_sigma_are_not_both_taken():
    with pytest.raises(ValueError, match="nearest"):
        eigsh(np.eye(9), 2, which="SA", sigma=1)


def chain_levels(n):
    return 4 * np.sin(np.pi * np.arange(1, n + 1) / (2 * n + 2)) ** 2


@pytest.mark.parametrize("copies", [30, 300])
def test_degenerate_levels_equally_far_on_both_sides(copies, backend):
    a = sp.diags_array(np.tile(np.arange(-3.0, 4), copies)).tocsr()
    found = eigsh(a, 4, which="LM", backend=backend)
    assert_finds(found, a, 3 * np.sign(found.eigenvalues))
    found = eigsh(a, 4, sigma=0.5, backend=backend)
    assert_finds(found, a, (found.eigenvalues > 0.5) * 1.0)


def test_a_chain_ten_times_as_long_takes_no_more_iterations(backend):
    counts = []
    for n in (1000, 10_000):
        found = eigsh(laplacian(n, 1), 4, backend=backend)
        assert_finds(found, laplacian(n, 1), chain_levels(n)[:4])
        counts.append(found.iterations)
    assert counts[1] <= counts[0] + 5 <= 35


@pytest.mark.parametrize("which", ["SA", "LA", "LM"])
def test_the_ends_of_a_long_shuffled_ladder_with_a_flux(which):
    n, rung = 3000, np.array([[0, 0.5j], [-0.5j, 0]])
    a = sp.kronsum(laplacian(n, 1) - 2 * sp.eye_array(n), rung, format="csr")
    order = np.random.default_rng(0).permutation(2 * n)
    values = (chain_levels(n)[:, None] - 2 + [-0.5, 0.5]).ravel()
    key = {"SA": values, "LA": -values, "LM": -abs(values)}[which]
    found = eigsh(a[order][:, order], 4, which=which)
    assert_finds(found, a[order][:, order], values[np.argsort(key)[:4]])
    assert found.iterations < 70


def test_a_barely_bound_state_below_a_crowded_band_edge_is_not_missed():
    n, diagonal = 20_000, np.full(20_000, 2.0)
    diagonal[7000] -= 0.003
    exact = scipy.linalg.eigvalsh_tridiagonal(diagonal, -np.ones(n - 1), "i", (0, 2))
    a = (laplacian(n, 1) + sp.diags_array(diagonal - 2)).tocsr()
    assert_finds(eigsh(a, 3), a, exact)


def test_a_long_chain_of_finite_elements():
    n = 5000
    mass = sp.eye_array(n) - laplacian(n, 1) / 6
    found, levels = eigsh(laplacian(n, 1), 3, overlap=mass), chain_levels(n)[:3]
    assert_finds(found, laplacian(n, 1), levels / (1 - levels / 6), mass)
    assert found.iterations < 40
