"""The matrix exponential."""

import mpmath
import numpy as np
import pytest
import scipy.linalg
from general import ORDERS, assert_passes, norm, ratio, sampled
from helpers import random_numbers

import tercet as tc
from tercet.linalg import expm


@pytest.mark.parametrize("n", ORDERS)
def test_hard_matrices_agree_with_scipy(n, dtype, backend):
    names, a = sampled(n, dtype, backend)
    a *= 5 / np.maximum(norm(a), 5)[:, None, None]
    found, exact = expm(a, backend=backend), scipy.linalg.expm(a.astype(complex))
    assert found.dtype == dtype
    assert_passes(names, ratio(found - exact, norm(exact) * (1 + norm(a)), n, dtype))


@pytest.mark.parametrize("n", [2, 7, 30])
def test_a_propagator_is_unitary_for_short_times_and_long(n, backend):
    x, times = random_numbers((n, n), "complex128"), np.logspace(-12, 4, 9)
    w, v = np.linalg.eigh(x + x.conj().T)
    exact = v * np.exp(-1j * times[:, None, None] * w) @ v.conj().T
    found = expm(-1j * times[:, None, None] * (x + x.conj().T), backend=backend)
    assert np.all(norm(found - exact) <= 8 * n * 2.2e-16 * (1 + times * abs(w).max()))
    np.testing.assert_array_equal(expm(0 * x, backend=backend), np.eye(n))


@pytest.mark.parametrize("padding", [0, 25])
def test_a_decay_chain_keeps_every_population(padding, backend):
    rates = np.array([1e-9, 1e12, 3.0, 40, 1e5, 0])
    a = np.diag(rates[:-1], -1) - np.diag(rates)
    with mpmath.workdps(60):
        exact = np.array(mpmath.expm(mpmath.matrix(a)).tolist(), float)
    found = expm(np.pad(a, (0, padding)), backend=backend)
    np.testing.assert_allclose(found[:6, :6], exact, rtol=1e-12, atol=1e-300)


@pytest.mark.parametrize("b", [1e3, 1e8, 1e17, 1e300])
def test_a_large_corner_does_not_cost_digits(b, backend):
    exact = [[np.e, b * np.sinh(1)], [0, 1 / np.e]]
    np.testing.assert_allclose(expm([[1, b], [0, -1]], backend=backend), exact, rtol=1e-14)


def test_the_ends_of_the_range(backend):
    found = expm(np.array([700, -700, -1e300, 1e-300])[:, None, None], backend=backend)
    np.testing.assert_allclose(found.ravel(), [np.exp(700), np.exp(-700), 0, 1], rtol=1e-12)


@pytest.mark.parametrize("n", [1, 5, 26])
def test_a_bad_member_fails_alone(n, backend):
    clean = random_numbers((4, n, n), "float64")
    a = clean.copy()
    a[1], a[2, 0, -1] = 710 * np.eye(n), np.nan
    with pytest.raises(ValueError, match="matrix 1 of the batch needs a number too large"):
        expm(a, backend=backend)
    with pytest.raises(np.linalg.LinAlgError, match="matrix 0 of the batch is not finite"):
        expm(a[2:], backend=backend)
    found = expm(a, errors="nan", backend=backend)
    assert np.isnan(found[1:3]).all()
    np.testing.assert_array_equal(found[::-3], expm(clean[::-3], backend=backend))


def test_a_resident_matrix_can_be_its_own_output(backend):
    x = random_numbers((3, 4, 4), "complex64")
    a = tc.asarray(x, backend=backend)
    assert expm(a, out=a) is a
    np.testing.assert_allclose(a.numpy(), scipy.linalg.expm(x.astype(complex)), atol=2e-5)
    assert expm(np.zeros((0, 2, 2))).shape == (0, 2, 2)


@pytest.mark.parametrize("n", [2, 5, 26])
def test_the_units_of_the_components_do_not_matter(n, dtype, backend):
    x, reach = random_numbers((n, n), dtype) / n, 0.3 * np.finfo(dtype).maxexp
    units = 2.0 ** np.resize([reach, -reach, 0], n).round()
    ratios = units[:, None] / units
    found = expm(np.array([x, x * ratios, np.triu(x) * ratios]).astype(dtype), backend=backend)
    exact = scipy.linalg.expm(np.array([x, x, np.triu(x)]).astype(complex))
    tolerance = 32 * n * np.finfo(dtype).eps
    np.testing.assert_allclose([found[0], *found[1:] / ratios], exact, rtol=0, atol=tolerance)
