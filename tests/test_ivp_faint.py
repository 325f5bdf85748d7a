"""Components that start near underflow."""

import numpy as np
import pytest
import scipy.integrate
import scipy.linalg

import tercet as tc
from tercet.integrate import solve_ivp

pytestmark = pytest.mark.parametrize(("dtype", "rtol"), [("float32", 1e-4), ("float64", 1e-6)])


@pytest.fixture(params=["tsit5", "dop853", "rodas"])
def method(request):
    return request.param


def faint_starts(dtype, backend):
    """From the least number that the backend is sure to keep, to far above underflow."""
    info = np.finfo(dtype)
    least = info.minexp - (0 if backend == "vulkan" else info.nmant)
    return np.ldexp(1.0, np.arange(least, info.minexp + 56, 5)).astype(dtype)


@pytest.mark.parametrize("max_step", [np.inf, 0.02])
def test_a_faint_start_grows_truly_or_is_refused(method, dtype, rtol, max_step, backend):
    """y = y(0)·exp(t²/2 − middle·t) dips if the middle is positive, and ends at e³⁰·y(0)."""
    start, middle = faint_starts(dtype, backend), np.array([-5, 0, 2, 4, 16], dtype)
    end = middle + np.sqrt(middle**2 + 60)
    found = solve_ivp(
        lambda t, y, middle: [(t - middle) * y[0]],
        (0, end),
        start[:, None, None],
        (middle,),
        max_step=max_step,
        method=method,
        backend=backend,
    )
    exact = start[:, None].astype(float) * np.exp(end.astype(float) ** 2 / 2 - middle * end)
    assert found.success[-1, :4].all()
    assert (found.status[~found.success] == tc.Status.NOT_CONVERGED).all()
    ratios = found.y_final[..., 0][found.success] / exact[found.success]
    np.testing.assert_allclose(ratios, 1, rtol=200 * rtol)


def test_another_component_does_not_magnify_a_faint_decay_unnoticed(method, dtype, rtol, backend):
    start = faint_starts(dtype, backend)
    gain = 1 / (256 * np.finfo(dtype).tiny)
    found = solve_ivp(
        lambda t, y: [-y[0], gain * y[0]],
        (0, 3),
        np.c_[start, 0 * start],
        method=method,
        backend=backend,
    )
    exact = start.astype(float) * gain * -np.expm1(-3)
    assert found.success[-1]
    np.testing.assert_allclose(found.y_final[found.success, 1], exact[found.success], 200 * rtol)


def test_the_far_tails_of_a_wave_do_no_harm(method, dtype, rtol, backend):
    """Gaussians at rest on a string, whose last sites lie in the subnormal range or at 0."""
    sites, rng = 4, np.random.default_rng(0)
    laplacian = np.eye(sites, k=1) + np.eye(sites, k=-1) - 2 * np.eye(sites)
    widths, speed = rng.uniform(1, sites - 1, (12, 1)), 10 ** rng.uniform(-3, 9, 12)
    shape = float(np.finfo(dtype).smallest_subnormal) ** ((np.arange(sites) / widths) ** 2)

    def wave(t, y, speed):
        return [*y[sites:], *(speed**2 * (laplacian @ y[:sites]))]

    start, speed = np.c_[shape, 0 * shape].astype(dtype), speed.astype(dtype)
    found = solve_ivp(wave, (0, 2 / speed), start, (speed,), method=method, backend=backend)
    exact = shape @ scipy.linalg.cosm(2 * scipy.linalg.sqrtm(-laplacian))
    assert found.success.all()
    np.testing.assert_allclose(found.y_final[:, :sites], exact, atol=10 * rtol)


def test_an_oscillator_that_is_wholly_faint_is_refused(method, dtype, rtol):
    start = np.finfo(dtype).tiny * np.array([[10, 0], [100 / rtol**2, 0]], dtype)
    found = solve_ivp(lambda t, y: [y[1], -y[0]], (0, 20), start, method=method)
    assert found.status.tolist() == [tc.Status.NOT_CONVERGED, tc.Status.OK]
    np.testing.assert_allclose(found.y_final[1, 0] / start[1, 0], np.cos(20), atol=50 * rtol)


def test_a_front_may_run_into_faint_tails(method, dtype, rtol):
    """Fisher's equation, in which every site would grow by itself."""

    def fisher(t, y):
        return [(y[i - 1] if i else 0) - y[i] + 5 * y[i] * (1 - y[i]) for i in range(len(y))]

    start = np.array([1, 1e-3, 1e-12, np.finfo(dtype).tiny / 100], dtype)
    found = solve_ivp(fisher, (0, 2), start, method=method)
    exact = scipy.integrate.solve_ivp(fisher, (0, 2), start.astype(float), rtol=1e-10, atol=1e-30)
    np.testing.assert_allclose(found.y_final, exact.y[:, -1], rtol=50 * rtol)


def test_a_start_at_0_costs_no_more_than_one_beside_it(method, dtype, rtol):
    start = np.array([[1, 0], [1, 0.1]], dtype)
    found = solve_ivp(lambda t, y: [y[1], -y[0]], (0, 3), start, method=method)
    assert found.nfev[0] < 2 * found.nfev[1]


def test_rodas_takes_a_start_of_any_mixture_of_sizes(dtype, rtol):
    """Pivots that follow the sizes of the components must not spoil the first, short steps."""
    rng, a = np.random.default_rng(0), -1j * np.array([[1, 2, 0], [2, 0, 1], [0, 1, -1]])
    parts = 10 ** rng.uniform(-30, 0, (2000, 6)) * (rng.random((2000, 6)) < 0.5)
    parts[np.arange(2000), rng.integers(6, size=2000)] = 1
    start = parts.astype(dtype).view(np.result_type(dtype, 1j))
    found = solve_ivp(lambda t, y: a @ y, (0, 1), start, method="rodas", t_eval=[0.5])
    np.testing.assert_allclose(found.y_final, start @ scipy.linalg.expm(a).T, atol=10 * rtol)


@pytest.mark.parametrize("coupling", [0, 1])
def test_an_algebraic_equation_takes_such_a_start_too(dtype, rtol, coupling):
    rng = np.random.default_rng(0)
    a = np.kron([[1, 2, 0], [2, 0, 1], [0, 1, -1]], [[0, 1], [-1, 0]])
    parts = 10 ** rng.uniform(-30, 0, (1000, 6)) * (rng.random((1000, 6)) < 0.5)
    parts[np.arange(1000), rng.integers(6, size=1000)] = 1
    mass, drive = np.diag([1] * 6 + [0]), a.copy()
    mass[0, 6] = coupling
    drive[0] += coupling * a.sum(0)
    found = solve_ivp(
        lambda t, y: [*(drive @ y[:6]), y[6] - sum(y[:6])],
        (0, 1),
        np.c_[parts, parts.sum(1)].astype(dtype),
        method="rodas",
        mass=mass,
        t_eval=[0.5],
    )
    np.testing.assert_allclose(found.y_final[:, :6], parts @ scipy.linalg.expm(a).T, atol=10 * rtol)


def test_a_fixed_step_starts_from_a_subnormal_number_as_it_is(dtype, rtol):
    start = np.array([np.finfo(dtype).tiny / 64], dtype)
    found = solve_ivp(lambda t, y: y, (0, 20), start, method="rk4", first_step=0.01)
    np.testing.assert_allclose(found.y_final / start, np.exp(20), rtol=10 * rtol)
