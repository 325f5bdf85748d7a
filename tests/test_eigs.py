import numpy as np
import pytest
import scipy.optimize
import scipy.sparse as sp
from helpers import laplacian, random_numbers

import tercet as tc
from tercet.solvers import eigs

KEYS = {
    "LM": lambda w: -abs(w),
    "SM": abs,
    "LR": lambda w: -w.real,
    "SR": lambda w: w.real,
    "LI": lambda w: -w.imag,
    "SI": lambda w: w.imag,
}


def assert_finds(a, found, exact, key, tolerance):
    """Hold the pairs to their equation, and match each to its own among the best exact values."""
    w, v = (np.asarray(own).astype(complex) for own in found)
    np.testing.assert_allclose(key(w), np.sort(key(exact))[: len(w)], rtol=0, atol=tolerance)
    distances = abs(w[:, None] - exact)
    assert distances[scipy.optimize.linear_sum_assignment(distances)].max() <= tolerance
    assert np.linalg.norm(a @ v - v * w, axis=0).max() <= tolerance
    np.testing.assert_allclose(np.linalg.norm(v, axis=0), 1, rtol=1e-5)


def scattered(n, dtype, seed=0):
    """A sparse matrix with a few eigenvalues well outside the disc that holds the rest."""
    a = (
        random_numbers((n, n), dtype, seed)
        * (np.random.default_rng(seed).random((n, n)) < 4 / n)
        / 4
    )
    a[:24, :24] += random_numbers((24, 24), dtype, seed + 1) / 2
    return a + np.diag(np.linspace(0.1, 0.5, n)).astype(dtype)


def drift(side, speed):
    """Diffusion with a drift along both axes, whose eigenvalues are known and mostly double."""
    line = sp.diags_array([-1 - speed, 2, -1 + speed], offsets=[-1, 0, 1], shape=(side, side))
    levels = 2 - 2 * np.sqrt(1 - speed**2) * np.cos(np.pi * np.arange(1, side + 1) / (side + 1))
    return sp.kronsum(line, line, "csr"), np.add.outer(levels, levels).ravel().astype(complex)


@pytest.mark.parametrize("which", KEYS)
@pytest.mark.parametrize("n", [30, 300])
def test_each_region_against_lapack(which, n, dtype):
    a = scattered(n, dtype)
    found = eigs(sp.csr_array(a), 5, which=which)
    assert found.eigenvectors.dtype == found.eigenvalues.dtype == np.result_type(dtype, 1j)
    exact = np.linalg.eigvals(a.astype(complex))
    assert_finds(a, found, exact, KEYS[which], 1e-8 if np.finfo(dtype).bits == 64 else 1e-3)


@pytest.mark.parametrize("sigma", [None, 3.0, 2 + 2j])
@pytest.mark.parametrize("form", [sp.csr_array, tc.ops.Dense])
def test_each_backend_and_form(sigma, form, backend):
    a = scattered(140, "float64")
    found = eigs(form(a), 2, sigma=sigma, rtol=1e-6, ncv=20, backend=backend)
    key = KEYS["LM"] if sigma is None else lambda w: abs(w - sigma)
    assert found.backend == backend
    assert_finds(a, found, np.linalg.eigvals(a), key, 1e-4)


@pytest.mark.parametrize("sigma", [None, 0, 1.3, 1.3 + 0.1j])
def test_both_copies_of_a_double_eigenvalue(sigma):
    a, exact = drift(40, 0.05)
    found = eigs(a, 10, sigma=sigma)
    assert_finds(a, found, exact, KEYS["LM"] if sigma is None else lambda w: abs(w - sigma), 1e-7)
    assert np.linalg.svdvals(found.eigenvectors).min() > 0.01


@pytest.mark.parametrize("sigma", [None, 9.0])
def test_more_copies_than_a_block_has(sigma):
    a = sp.block_diag([sp.diags_array(np.arange(1.0, 9) ** 2 / 8)] * 7 + [laplacian(300, 1)], "csr")
    assert eigs(a, 9, sigma=sigma).eigenvalues == pytest.approx([8] * 7 + [49 / 8] * 2, rel=1e-9)


@pytest.mark.parametrize("miss", [0, 1e-13, 1e-7])
def test_a_shift_on_an_eigenvalue(miss):
    n = 400
    a = sp.diags_array([-1.0, 0.7, 0.3, 0.3, 0.7], offsets=[0, 1, -1, n - 1, 1 - n], shape=(n, n))
    turns = np.exp(2j * np.pi * np.arange(n) / n)
    assert_finds(a, eigs(a, 5, sigma=miss), 0.7 * turns + 0.3 / turns - 1, abs, 1e-10)
    diagonal = sp.diags_array(np.arange(400.0))
    assert sorted(eigs(diagonal, 3, sigma=7 + miss).eigenvalues.real) == pytest.approx(
        [6, 7, 8], rel=1e-10
    )


@pytest.mark.parametrize(
    ("precision", "unit"), [("float32", 1e-25), ("float64", 1e-200), ("float64", 1e200)]
)
def test_units_do_not_matter(precision, unit):
    a = scattered(200, "float64")
    exact, scaled = np.linalg.eigvals(a), sp.csr_array(a * unit, dtype=precision)
    for sigma, key in [(None, KEYS["LM"]), (2 * unit, lambda w: abs(w - 2))]:
        w, v = eigs(scaled, 3, sigma=sigma)
        assert_finds(a, (w.astype(complex) / unit, v), exact, key, 1e-3)


def test_spaces_that_close_at_once():
    assert eigs(tc.ops.Zero(300), 3).eigenvalues.tolist() == [0] * 3
    w, v = eigs(tc.ops.Identity(300), 3)
    np.testing.assert_allclose([*w, *np.linalg.svdvals(v)], 1, rtol=1e-12)
    np.testing.assert_allclose(eigs(np.ones((300, 300)), 3).eigenvalues, [300, 0, 0], atol=1e-10)


def test_a_failure_raises_or_is_returned():
    a = drift(60, 0.05)[0]
    with pytest.raises(tc.ConvergenceError, match="did not converge in 2 restarts"):
        eigs(a, 4, maxiter=2)
    found = eigs(a, 4, maxiter=2, errors="return")
    w, v = found
    assert not found.success.any()
    np.testing.assert_allclose(found.residual, np.linalg.norm(a @ v - v * w, axis=0), rtol=1e-6)


def test_a_wall_does_not_give_false_values():
    a = laplacian(300, 1) + sp.diags_array(1e22 * (np.arange(300) < 3))
    with pytest.raises(tc.ConvergenceError):
        eigs(a, 3, which="SR", maxiter=20)
    exact = 2 - 2 * np.cos(np.pi * np.arange(1, 4) / 298)
    assert eigs(a, 3, sigma=0, errors="return").eigenvalues == pytest.approx(exact, rel=1e-8)


def test_a_resident_operator_gives_resident_pairs(backend):
    w, v = eigs(tc.ops.Diagonal(tc.asarray([1, -3j, 2], backend=backend)), 2)
    assert (w.backend, v.backend) == (backend, backend)
    np.testing.assert_allclose(w.numpy(), [-3j, 2], atol=1e-14)


@pytest.mark.parametrize(
    ("a", "options", "message"),
    [
        (np.ones((7, 8)), {}, "square"),
        (np.eye(3), {}, "k from 1"),
        (np.eye(9), {"which": "SA"}, "which"),
        (np.eye(9), {"which": "LR", "sigma": 1}, "no place"),
        (np.eye(9), {"sigma": np.nan}, "finite"),
        (np.eye(9), {"ncv": 10}, "ncv"),
        (np.full((200, 200), np.nan), {}, "not finite"),
    ],
)
def test_bad_input(a, options, message):
    with pytest.raises(ValueError, match=message):
        eigs(a, **options)


@pytest.mark.parametrize("solve", [eigs, tc.solvers.eigsh])
def test_the_edge_of_a_band_overtakes_a_lone_level(solve):
    n = 3000
    a = sp.block_diag([laplacian(n, 1) + sp.eye_array(n), [[-1.001]]])
    edge = 3 - 2 * np.cos(np.pi / (n + 1))
    assert solve(a, 1, sigma=0, rtol=1e-6).eigenvalues[0] == pytest.approx(edge, rel=1e-5)


@pytest.mark.parametrize("seed", [0, 2])
def test_both_ends_of_a_crowded_spectrum_are_found(seed):
    shift = sp.eye_array(200, format="csr")[np.roll(np.arange(200), 1)]
    found = eigs(0.4 * shift + 0.6 * shift.T, 4, seed=seed).eigenvalues
    np.testing.assert_allclose(np.sort(found[:2].real), [-1, 1])


def test_a_wall_does_not_hide_the_levels_of_a_small_matrix():
    a = laplacian(10, 2) + sp.diags_array(np.where(np.arange(100) < 10, 1e16, 0))
    exact = np.linalg.eigvalsh(a.toarray()[10:, 10:])[:3]
    np.testing.assert_allclose(eigs(a, 3, sigma=0).eigenvalues, exact)
    with pytest.raises(tc.ConvergenceError):
        eigs(a, 3, which="SR")


def test_wanted_eigenvalues_may_all_be_zero():
    chain = laplacian(20, 1) - sp.diags_array(np.isin(np.arange(20), [0, 19]) * 1.0)
    for a in (sp.block_diag([chain] * 20), sp.csr_array((300, 300))):
        np.testing.assert_allclose(eigs(a, 3, sigma=-1).eigenvalues, 0, atol=1e-10)
