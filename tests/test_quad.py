"""Integrals, against closed forms and published values."""

import numpy as np
import pytest
import scipy.integrate
import scipy.special

import tercet as tc
from tercet.integrate import fixed_quad, quad

Status, inf, pi = tc.Status, np.inf, np.pi


def spikes(x):
    return sum(1 / np.cosh(k * (x - at)) for k, at in [(20, 0.2), (400, 0.4), (8000, 0.6)])


def normal(x, mean, width):
    return np.exp(-(((x - mean) / width) ** 2) / 2) / (width * np.sqrt(2 * pi))


@pytest.mark.parametrize(
    ("f", "limits", "points", "exact"),
    [
        (lambda x: x**-0.5, (0, 1), None, 2),
        (np.log, (0, 1), None, -1),
        (lambda x: x / (np.exp(x) - 1), (0, 1), None, 0.77750463411224828),
        (lambda x: np.sin(100 * pi * x) / (pi * x), (0, 1), None, 0.49898680869304550),
        (lambda x: 1 / (1 + (230 * x - 30) ** 2), (0, 1), None, 0.013492485649467773),
        (spikes, (0, 1), [0.6, 0.2, 0.4], 0.16349494301863723),
        (lambda x: np.floor(np.exp(x)), (0, 3), np.log(np.arange(2, 21)), 17.664383539246515),
        (lambda x: (1 - x * x) ** -0.5, (-1, 1), None, pi),
        (lambda x: (-x) ** -0.9, (-1, 0), None, 10),
        (lambda x: np.log(1 - x), (0, 1), None, -1),
        (lambda x: abs(x - 0.3) ** -0.5, (0, 1), [0.3, 0.3, 7], 2 * (0.3**0.5 + 0.7**0.5)),
        (lambda x: np.sin(x) / x, (-1, 3), None, scipy.special.sici([1, 3])[0].sum()),
        (lambda x: np.exp(-x * x), (-inf, 38), None, np.sqrt(pi)),
        (lambda x: np.exp(-x * x), (-inf, 1e9), None, np.sqrt(pi)),
        (lambda x: np.exp(-x * x), (-inf, inf), [1e5], np.sqrt(pi)),
        (lambda x: 1 + normal(x, 0.3, 1e-5), (0, 1), [0.3], 2),
        (lambda x: np.exp(-x * x), (inf, -inf), None, -np.sqrt(pi)),
        (lambda x: x**3 / np.expm1(x), (0, inf), None, pi**4 / 15),
        (lambda x: x**-1.5, (4, inf), None, 1),
        (lambda x: 1 / (np.sqrt(x) * (1 + x)), (0, inf), None, pi),
        (lambda x: np.exp(-x / 1e-12), (0, inf), None, 1e-12),
        (lambda x: np.exp(-x / 1e12), (0, inf), None, 1e12),
        (lambda x: np.exp((-1 + 5j) * x), (0, inf), None, 1 / (1 - 5j)),
    ],
)
def test_hard_integrals_converge_within_their_estimates(backend, f, limits, points, exact):
    found = quad(f, *limits, rtol=1e-10, points=points, backend=backend)
    assert found.success
    assert abs(found.integral - exact) <= min(
        2 * found.error + 4e-16 * abs(exact), 1e-10 * abs(exact)
    )


@pytest.mark.parametrize("atol", [0, 1.49e-8])
def test_a_peak_near_the_end_of_a_long_range_is_found(backend, atol):
    found = quad(normal, -1000, 0.5, (0.64449662, 0.19), atol=atol, backend=backend)
    assert found.integral == pytest.approx(0.2234753373, abs=2e-8)


@pytest.mark.parametrize(
    ("f", "limits", "status"),
    [
        (lambda x: 1 / x, (0, 1), Status.NOT_CONVERGED),
        (lambda x: 1 / (x - 0.3), (0, 1), Status.NOT_CONVERGED),
        (lambda x: 1 / x, (1, inf), Status.NOT_CONVERGED),
        (lambda x: x**3 / (1 + x * x) ** 2, (0, inf), Status.NOT_CONVERGED),
        (lambda x: x / (1 + x * x), np.float32([0, inf]), Status.NOT_CONVERGED),
        (np.sin, (0, inf), Status.NOT_CONVERGED),
        (np.sqrt, (-1, 1), Status.NOT_FINITE),
        (np.sin, (0, np.nan), Status.NOT_FINITE),
    ],
)
def test_what_has_no_integral_is_flagged(backend, f, limits, status):
    assert quad(f, *limits, backend=backend).status == status


def test_integrals_that_are_zero_succeed(backend):
    found = quad(lambda x, a: a * np.sin(x), [-1, 0, 2], [1, 1, 2], ([1, 0, 1],), backend=backend)
    assert found.success.all()
    np.testing.assert_allclose(found.integral, 0, atol=1e-15)


def test_a_batch_meets_the_tolerance_in_either_precision(backend, dtype):
    real = np.finfo(dtype).dtype
    p, rtol = np.linspace(0.5, 5, 150, dtype=real), 1e-10 if real == np.float64 else 1e-5
    wave = (lambda x: np.exp(1j * x)) if np.dtype(dtype).kind == "c" else np.cos
    found = quad(
        lambda x, p: np.exp(-p * x * x) * wave(p * x), 0, 3, (p,), rtol=rtol, backend=backend
    )
    root = np.sqrt(p.astype(float))
    exact = (
        np.sqrt(pi)
        / (2 * root)
        * np.exp(-(root**2) / 4)
        * (scipy.special.erf(root * (3 - 0.5j)) + scipy.special.erf(0.5j * root))
    )
    assert (found.integral.dtype, found.success.all()) == (dtype, True)
    np.testing.assert_allclose(
        found.integral, exact if found.integral.dtype.kind == "c" else exact.real, rtol=rtol
    )


def test_each_member_may_have_its_own_points(backend):
    at = np.linspace(0.1, 0.9, 9)
    found = quad(lambda x, at: np.log(abs(x - at)), 0, 1, (at,), points=[at], backend=backend)
    assert found.success.all()
    np.testing.assert_allclose(
        found.integral, at * np.log(at) + (1 - at) * np.log(1 - at) - 1, rtol=1e-8
    )


def test_a_cap_on_intervals_ends_the_work_and_is_reported(backend):
    found = quad(lambda x: np.sin(1e5 * x), 0, 1, limit=50, backend=backend)
    assert (found.status, found.nfev < 21 * 100) == (Status.NOT_CONVERGED, True)


@pytest.mark.parametrize("n", [1, 2, 5, 31, 300])
def test_fixed_quad_is_the_gauss_legendre_rule(backend, n):
    b = np.linspace(1, 3, 5)
    found = fixed_quad(lambda x, k: np.exp(k * x), -1, b, (0.7j,), n, backend=backend)
    peer = [scipy.integrate.fixed_quad(lambda x: np.exp(0.7j * x), -1, end, n=n)[0] for end in b]
    np.testing.assert_allclose(found.integral, peer, rtol=1e-13)
    assert (found.nfev == n).all()
    assert (
        abs(found.integral - (np.exp(0.7j * b) - np.exp(-0.7j)) / 0.7j) <= found.error + 1e-14
    ).all()
    assert fixed_quad(np.exp, -inf, 0, n=n, backend=backend).status == Status.NOT_FINITE


@pytest.mark.usefixtures("vulkan")
@pytest.mark.parametrize("split", [("vulkan", 0.3), ("vulkan", 0), ("vulkan", 1), "vulkan"])
def test_a_split_batch_of_fixed_integrals_is_whole(split):
    b = np.linspace(0, 2, 1001).reshape(7, 143)
    b[3, 3] = b[6, 140] = np.nan
    with tc.record() as log:
        found = fixed_quad(np.cos, 0, b, n=12, split=split)
    assert [call.backend for call in log.calls] == ["cpu", "vulkan"]
    np.testing.assert_allclose(found.integral, np.sin(b), atol=1e-14)
    np.testing.assert_array_equal(found.success, np.isfinite(b))


def test_an_inverse_square_root_far_from_zero_converges(backend):
    found = quad(lambda x: (x - 1000) ** -0.5, 1000, 1001, backend=backend)
    assert (found.success, found.integral) == (True, pytest.approx(2, rel=1e-8))
