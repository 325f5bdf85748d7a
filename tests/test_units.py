"""No default depends on units: scaling a variable or a function only scales the answer."""

import numpy as np
import pytest
import scipy.linalg
import scipy.special

import tercet as tc
from tercet.differentiate import derivative, jacobian
from tercet.integrate import fixed_quad, quad, solve_ivp
from tercet.optimize import find_minimum, find_root, newton, polyroots

#: The unit of the variable and of the function, for each member. The first has neither.
X, F = (
    2.0 ** np.array([[0, 100, -100, 0, 0, 100, -100], [0, 0, 0, 100, -100, -100, 100]])[..., None]
)
SEEDED = np.random.default_rng(0).uniform(0.3, 3, 12)
METHODS = ["tsit5", "dop853", "rodas", "rk4"]


@pytest.fixture(params=["traced", "host"])
def wrap(request, backend):
    if request.param == "traced" or backend == "vulkan":
        return lambda f: f
    return tc.host_function


def assert_scales(found, value, exact, rtol, atol=0):
    assert found.success.all()
    np.testing.assert_allclose(value, np.broadcast_to(exact, value.shape), rtol=rtol, atol=atol)


def test_roots(backend, wrap):
    f, args = wrap(lambda x, a, u, v: v * (np.exp(x / u) - 1 - a)), (SEEDED, X, F)
    for found in (
        find_root(f, (-X, 3 * X), args, backend=backend),
        newton(f, 2 * X, args, backend=backend),
    ):
        assert_scales(found, found.x / X, np.log1p(SEEDED), 1e-13)
        assert (found.nfev == found.nfev[0]).all()


def test_newton_finds_a_root_far_below_its_start_or_at_zero(backend, wrap):
    f = wrap(lambda x, a, u, v: v * ((x / u) ** 2 - a**2))
    found = newton(f, X, (1e-16 * SEEDED, X, F), backend=backend)
    assert_scales(found, found.x / X, 1e-16 * SEEDED, 1e-13)
    f = wrap(lambda x, a, u, v: v * (np.exp(a * x / u) - 1))
    found = newton(f, X, (SEEDED, X, F), backend=backend)
    assert_scales(found, found.x / X, 0, 0, 1e-14)


def test_minima(backend):
    found = find_minimum(
        lambda x, a, u, v: v * np.cosh(x / u - a), (0, 4 * X), (SEEDED, X, F), backend=backend
    )
    assert_scales(found, found.x / X, SEEDED, 0, 1e-7)
    assert (found.nfev == found.nfev[0]).all()


def test_polynomial_roots(backend):
    for degree in (2, 3, 5):
        roots = np.sort(SEEDED[:degree])
        c = np.polynomial.polynomial.polyfromroots(roots) * F / X ** np.arange(degree + 1)
        found = polyroots(c, backend=backend)
        assert_scales(found, found.x / X, roots, 1e-9)


@pytest.mark.parametrize(
    ("f", "low", "high", "exact"),
    [
        (lambda x, a: np.exp(-a * x), 0, 2, lambda a: -np.expm1(-2 * a) / a),
        (lambda x, a: np.exp(-a * x), 0, np.inf, lambda a: 1 / a),
        (lambda x, a: np.exp(-a * x), 1, np.inf, lambda a: np.exp(-a) / a),
        (lambda x, a: np.exp(-a * x * x), -np.inf, np.inf, lambda a: np.sqrt(np.pi / a)),
        (lambda x, a: 1 / (a * a + x * x), -np.inf, 0, lambda a: np.pi / (2 * a)),
    ],
)
def test_integrals(backend, f, low, high, exact):
    for integrate in (quad, fixed_quad) if np.isfinite(high - low) else (quad,):
        found = integrate(
            lambda x, a, u, v: v * f(x / u, a),
            low * X,
            high * X,
            (SEEDED, X, F),
            **({} if integrate is quad else {"n": 12}),
            backend=backend,
        )
        assert_scales(found, found.integral / (X * F), exact(SEEDED), 1e-8)


def test_derivatives(backend, wrap):
    x = np.array([0, 1e-17, np.pi / 2, *SEEDED])
    f = wrap(lambda x, u, v: v * (9 + np.sin(x / u)))
    found = derivative(f, x * X, (X, F), backend=backend)
    assert_scales(found, found.df * X / F, np.cos(x), 0, 1e-8)
    f = wrap(lambda z, u, v: v * z[0] * u * np.sin(z[1] / u))
    found = jacobian(f, np.stack(np.broadcast_arrays(1 / X, x * X), -1), (X, F), backend=backend)
    assert_scales(found, found.df[..., 1] * X / F, np.cos(x), 0, 1e-8)


@pytest.mark.parametrize("method", METHODS)
def test_an_oscillator_takes_the_same_steps_in_any_units(backend, method):
    def spring(t, y, omega, time, length):
        return [y[1] * length**2 / time, -(omega**2) * y[0] / length**2 / time]

    y0 = np.stack([F, 0 * F], -1)
    found = solve_ivp(spring, (0, 3 * X), y0, (SEEDED, X, F), method=method, backend=backend)
    exact = np.stack([np.cos(3 * SEEDED), -SEEDED * np.sin(3 * SEEDED)], -1)
    assert_scales(found, found.y_final / np.stack([F, 1 / F], -1), exact, 0, 2e-5)
    assert (found.nfev == found.nfev[0]).all()


@pytest.mark.parametrize("method", METHODS)
def test_a_small_state_has_the_relative_error_of_a_large_one(backend, method):
    y0 = np.array([1, 1e-12, 1e12])
    found = solve_ivp(lambda t, y: -y, (0, 10), y0[:, None], method=method, backend=backend)
    assert_scales(found, found.y_final[:, 0] / y0, np.exp(-10), 1e-4)
    found = solve_ivp(lambda t, y: [0, -y[1]], (0, 10), [1, 1e-12], method=method, backend=backend)
    assert_scales(found, found.y_final, [1, 1e-12 * np.exp(-10)], 1e-4)


def test_a_tiny_seed_grows_into_the_right_answer(backend):
    found = solve_ivp(lambda t, y: y * (1 - y), (0, 46), [1e-20], backend=backend)
    assert_scales(found, found.y_final, scipy.special.expit(46 + np.log(1e-20)), 1e-4)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("start", [0, 7])
def test_a_chain_of_components_starts_from_rest(backend, method, start):
    a = np.eye(9, k=-1) - np.eye(9)
    y0 = np.eye(9)[0] * F
    found = solve_ivp(lambda t, y: a @ y, (start, start + 5), y0, method=method, backend=backend)
    assert_scales(found, found.y_final / F, scipy.linalg.expm(5 * a)[:, 0], 2e-5)
    assert (found.nfev == found.nfev[0]).all()
    assert found.nfev[0] < 10_000


@pytest.mark.parametrize("method", METHODS[:3])
@pytest.mark.parametrize("first", [0, 1e-30])
def test_a_forcing_may_set_in_abruptly(backend, method, first):
    def f(t, y, v):
        return [v * tc.where(t > 1, 1, 0), v * np.sqrt(t), v * t**7]

    found = solve_ivp(
        f, (0, 3), first * F[..., None] * [1, 1, 1], (F,), method=method, backend=backend
    )
    assert_scales(found, found.y_final / F[..., None], [2, 2 * 3**0.5, 3**8 / 8], 1e-4)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rtol", [1e-6, 1e-9])
def test_a_component_that_is_only_rounding_does_not_stall_the_steps(backend, method, rtol):
    def masses(t, y):
        """Three in a row, of which the middle one stays at rest but for rounding."""
        left, middle, right = y[:3]
        pull = (0.1 * left) * 3 + 0.3 * right - 0.6 * middle
        return [*y[3:], 0.3 * middle - 0.6 * left, pull, 0.3 * middle - (0.2 * right) * 3]

    options = {"method": method, "rtol": rtol, "backend": backend}
    found = solve_ivp(masses, (0, 10), [1, 0, -1, 0, 0, 0], **options)
    assert_scales(
        found, found.y_final[:3], np.cos(10 * 0.6**0.5) * np.array([1, 0, -1]), 0, 20 * rtol
    )
    given = solve_ivp(masses, (0, 10), [1, 0, -1, 0, 0, 0], atol=rtol / 1e3, **options)
    assert found.nfev <= 2 * given.nfev + 1000
