"""Eigenproblems of general matrices."""

import numpy as np
import pytest
import scipy.linalg
import scipy.optimize
from general import ORDERS, THRESHOLD, assert_passes, eig_ratio, sampled
from helpers import random_numbers

import tercet as tc
from tercet.linalg import eig, eigvals


def matched(found, exact):
    """Return ``found`` in the order of ``exact``."""
    return found[scipy.optimize.linear_sum_assignment(abs(exact[:, None] - found))[1]]


@pytest.mark.parametrize("n", ORDERS)
def test_hard_matrices_pass_lapacks_ratio_tests(n, dtype, backend):
    names, a = sampled(n, dtype, backend)
    w, v = eig(a, backend=backend)
    assert w.real.dtype == v.real.dtype == a.real.dtype
    assert_passes(names, eig_ratio(a, w, v))
    # Each eigenvalue that is found alone is exact for a matrix nearby.
    wide, eps = a.astype(complex), np.finfo(dtype).eps
    some = eigvals(a, backend=backend)[:, :: 1 + n // 4, None, None]
    distances = np.linalg.svd(wide[:, None] - some * np.eye(n), compute_uv=False)[..., -1].max(1)
    assert_passes(names, distances / (n * eps * np.linalg.norm(wide, axis=(1, 2)) + 1e-300))


@pytest.mark.parametrize("n", [2, 3, 6, 11, 30, 51])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_real_matrix_has_exactly_real_eigenpairs_or_exact_conjugates(n, dtype, backend):
    a = random_numbers((max(1, 40 // n), n, n), dtype)
    for own, w, v in zip(a, *eig(a, backend=backend), strict=True):
        upper = np.flatnonzero(w.imag > 0)
        assert (w.imag == 0).sum() == (np.linalg.eigvals(own).imag == 0).sum() == n - 2 * len(upper)
        np.testing.assert_array_equal(w[upper + 1], w[upper].conj())
        np.testing.assert_array_equal(v[:, upper + 1], v[:, upper].conj())
        assert not v[:, w.imag == 0].imag.any()


def test_the_type_is_real_only_if_the_matrix_and_its_eigenvalues_are(backend):
    for a, dtype in (
        ([[1, 2], [3, 4]], "float64"),
        ([[0, 1], [-1, 0]], "complex128"),
        ([[1 + 0j]], "complex128"),
        (np.eye(2, dtype="f4"), "float32"),
        (np.zeros((0, 0)), "float64"),
    ):
        assert [x.dtype for x in eig(a, backend=backend)] == [dtype, dtype]
    assert np.linalg.eigvals(tc.asarray([[1.0, 2], [3, 4]], backend=backend)).dtype == "float64"
    assert eigvals([[3.0]], out=np.zeros(1, complex), backend=backend).tolist() == [3]


@pytest.mark.parametrize("n", [2, 3, 4, 7, 12, 50])
def test_closed_forms(n, backend):
    shift, k = np.eye(n, k=1), np.arange(n)
    roots = np.exp(2j * np.pi * k / n)
    ring = np.roll(np.eye(n), 1, 0)
    cases = [(ring, roots), (1.5 * ring + 0.5 * ring.T, 1.5 * roots + 0.5 / roots)]
    cases.append((4 * shift + shift.T, 4 * np.cos(np.pi * (k + 1) / (n + 1))))
    for a, exact in cases[: 2 + (n < 10)]:
        for typed in (a, a + 0j):
            np.testing.assert_allclose(
                matched(eigvals(typed, backend=backend), exact), exact, atol=1e-12
            )


@pytest.mark.parametrize("n", [3, 9, 50])
def test_a_triangular_matrix_in_any_order_has_its_diagonal_exactly(n, backend):
    a = np.tril(random_numbers((n, n), "float64"), -1) + np.diag(np.arange(n) // 3)
    order = np.random.default_rng(0).permutation(n)
    assert eigvals(a.T, backend=backend).tolist() == np.diag(a).tolist()
    for own in (a, a[order][:, order]):
        assert sorted(eigvals(own, backend=backend)) == np.diag(a).tolist()


def test_a_companion_matrix_has_roots_of_every_size(backend):
    roots = 10.0 ** np.arange(-8, 9, 2)
    found = eigvals(scipy.linalg.companion(np.poly(roots)), backend=backend)
    np.testing.assert_allclose(np.sort(found), roots, rtol=1e-9)


@pytest.mark.parametrize("eta", [1e-3, 1e-6, 1e-9, 1e-14])
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_matrices_on_which_francis_shifts_stall(eta, dtype, backend):
    a = np.array([[0, 1, 0, 0], [1, 0, eta, 0], [0, -eta, 0, 1], [0, 0, 1, 0]], dtype)
    b = np.array([[0, 90, 0, 300], [-4e9, 0, -300, 0], [0, -300, 0, 4e9], [0, 0, -90, 0]], dtype)
    both = np.array([a, a * [1, -1, 1, -1], b]).astype(dtype)
    assert np.all(eig_ratio(both, *eig(both, backend=backend)) < THRESHOLD)


@pytest.mark.parametrize("n", [2, 6, 20, 50])
def test_units_do_not_matter(n, backend):
    a, units = random_numbers((n, n), "complex128"), np.logspace(-100, 100, n)
    exact, scales = np.linalg.eigvals(a), np.array([1e-300, 1e300, 1])
    w, v = eig([a * scales[0], a * scales[1], a * units / units[:, None]], backend=backend)
    assert np.all(eig_ratio(a, w[:2] / scales[:2, None], v[:2]) < THRESHOLD)
    np.testing.assert_allclose(matched(w[2], exact), exact, atol=1e-11)


@pytest.mark.parametrize("n", [1, 4, 20, 50])
def test_a_bad_member_fails_alone(n, backend):
    clean = random_numbers((3, n, n), "complex128")
    a = clean.copy()
    a[1, 0, -1] = np.inf
    with pytest.raises(np.linalg.LinAlgError, match="matrix 1 of the batch is not finite"):
        eigvals(a, backend=backend)
    for found, alone in zip(
        eig(a, errors="nan", backend=backend), eig(clean[::-2], backend=backend), strict=True
    ):
        assert np.isnan(found[1]).all()
        np.testing.assert_array_equal(found[::-2], alone)


def test_wrong_input_is_named(backend):
    with pytest.raises(np.linalg.LinAlgError, match="square"):
        eig(np.ones((2, 3)), backend=backend)
    with pytest.raises(ValueError, match="too large for its type"):
        eigvals(np.full((2, 2), 1.5e308), backend=backend)


def test_a_software_device_refuses_an_order_that_it_could_not_finish(vulkan):
    if not vulkan.software:
        pytest.skip("a card has no such limit")
    with pytest.raises(tc.Refused, match=r"order 900 is too large.*cpu backend"):
        eigvals(np.eye(900), backend="vulkan")


def test_a_large_matrix_is_right_on_all_threads():
    a = random_numbers((300, 300), "float64")
    assert eig_ratio(a, *eig(a)) < THRESHOLD
