"""The linear systems of rodas, where entries or components of very different sizes meet."""

import numpy as np
import pytest
import scipy.linalg

from tercet.integrate import solve_ivp

pytestmark = pytest.mark.parametrize(("dtype", "rtol"), [("float32", 1e-4), ("float64", 1e-6)])
OPTIONS = {"method": "rodas", "max_steps": 3000}
WEAK = 10.0 ** -np.arange(8, 26, 0.25)


def mixed_sizes(rng, count, n):
    """Rows that hold 1, zeros and numbers down to 1e-20."""
    rows = 10 ** rng.uniform(-20, 0, (count, n)) * (rng.random((count, n)) < 0.5)
    rows[np.arange(count), rng.integers(n, size=count)] = 1
    return rows


def test_a_weak_coupling_gives_no_pivot_to_an_algebraic_equation(backend, dtype, rtol):
    def f(t, y, c):
        return [y[2] - y[1], c * y[0] - y[1], y[0] + y[2] - 3 * y[1]]

    start, args = np.array([2, 1, 1], dtype), (WEAK.astype(dtype),)
    found = solve_ivp(f, (0, 1), start, args, mass=np.diag([0, 1, 0]), backend=backend, **OPTIONS)
    expected = np.outer(np.exp(2 * WEAK - 1), [2, 1, 1])
    np.testing.assert_allclose(found.y_final, expected, rtol=10 * rtol)


def test_a_weak_coupling_takes_no_row_from_a_differential_equation(dtype, rtol):
    def f(t, y, c, k):
        return [y[2] - 1 - t + c * y[1], k * y[0] - y[1] + y[2] / 2, y[0] + y[2] - 3 - t]

    start, args = np.array([2, 1, 1], dtype), (WEAK.astype(dtype), np.zeros(1, dtype))
    found = solve_ivp(f, (0, 1), start, args, mass=np.diag([0, 1, 0]), **OPTIONS)
    np.testing.assert_allclose(found.y_final - [2, 0.5 + np.exp(-1), 2], 0, atol=10 * rtol)


@pytest.mark.parametrize("diagonal", [[0, 1, 0, 1, 0], [1, 1, 0, 0, 1]])
@pytest.mark.parametrize("coupling", [0, 1])
def test_random_linear_systems_of_index_1_follow_the_exponential(dtype, rtol, diagonal, coupling):
    rng, shape = np.random.default_rng(0), (1500, 5, 5)
    d, z = np.flatnonzero(diagonal), np.flatnonzero(np.logical_not(diagonal))
    mass = np.diag(diagonal)
    mass[d[0], z[-1]] = coupling
    sizes = np.choose(rng.integers(3, size=shape), [0, 10 ** rng.uniform(-20, -3, shape), 1])
    a = (sizes * rng.uniform(0.5, 2, shape) * rng.choice([-1, 1], shape)).astype(dtype)
    a = a[np.linalg.svd(a[:, z][:, :, z], compute_uv=False)[:, -1] > 0.3].astype(float)
    # The whole state is `lift` times its differential components.
    lift = np.zeros((len(a), 5, len(d)))
    lift[:, d], lift[:, z] = np.eye(len(d)), -np.linalg.solve(a[:, z][:, :, z], a[:, z][:, :, d])
    is_regular = np.linalg.svd(mass[d] @ lift, compute_uv=False)[:, -1] > 0.5
    free = mixed_sizes(rng, len(a), len(d))[..., None]
    # LAPACK may leave rounding in a component that is 0, and such a start is refused.
    residual, terms = a[:, z] @ (lift @ free), np.abs(a[:, z]) @ np.abs(lift @ free)
    kept = is_regular & (np.abs(residual) <= 1e-12 * terms).all((1, 2))
    a, lift, free = a[kept], lift[kept], free[kept]
    assert len(a) > 100
    flow = scipy.linalg.expm(np.linalg.solve(mass[d] @ lift, a[:, d] @ lift) / 4)
    found = solve_ivp(
        lambda t, y, *entries: np.reshape(entries, (5, 5)) @ y,
        (0, 0.25),
        (lift @ free)[..., 0].astype(dtype),
        tuple(a.reshape(-1, 25).T.astype(dtype)),
        mass=mass,
        **OPTIONS,
    )
    expected = (lift @ flow @ free)[..., 0]
    scale = np.maximum(np.abs(expected).max(1, keepdims=True), 1)
    np.testing.assert_allclose(found.y_final / scale, expected / scale, atol=30 * rtol)


def test_an_algebraic_component_keeps_its_tolerance_after_passing_through_0(dtype, rtol):
    found = solve_ivp(
        lambda t, y: [y[1], y[1] + 100 * (y[0] - np.cos(t)) + np.sin(t)],
        (0, 2),
        np.array([1, 0], dtype),
        mass=np.diag([1, 0]),
        **OPTIONS,
    )
    np.testing.assert_allclose(found.y_final, [np.cos(2), -np.sin(2)], atol=10 * rtol)


def test_an_algebraic_component_that_is_only_rounding_stalls_no_other(dtype, rtol):
    def f(t, y):
        rounding = (y[0] + 0.1) ** 2 - y[0] ** 2 - 0.2 * y[0] - 0.01
        return [-y[0], y[1] - rounding, y[1], y[1] ** 2, y[2] - y[4]]

    start = np.array([1, 0, 0, 0, 0], dtype)
    found = solve_ivp(f, (0, 3), start, mass=np.diag([1, 0, 1, 1, 1]), **OPTIONS)
    np.testing.assert_allclose(found.y_final, [np.exp(-3), 0, 0, 0, 0], atol=rtol)
