"""A component that decays below its default tolerance, and then matters again."""

import numpy as np
import pytest
import scipy.integrate
import scipy.linalg

import tercet as tc
from tercet.integrate import solve_ivp

pytestmark = pytest.mark.parametrize("method", ["tsit5", "dop853", "rodas"])


@pytest.fixture(params=["traced", "host"])
def wrap(request, backend):
    if request.param == "traced" or backend == "vulkan":
        return lambda f: f
    return tc.host_function


def dip(t, y, middle):
    """y = y(0)·exp(t²/2 − middle·t), which is back at its start at twice the middle."""
    return [(t - middle) * y[0]]


@pytest.mark.parametrize("direction", [1, -1])
def test_a_dip_of_any_depth_comes_back(method, direction, backend, wrap):
    middle, start = (
        direction * np.array([1.0, 4, 5, 6, 10, 20]),
        2.0 ** np.c_[[0, 100, -100]][..., None],
    )
    found = solve_ivp(wrap(dip), (0, 2 * middle), start, (middle,), method=method, backend=backend)
    assert found.success.all()
    np.testing.assert_allclose(found.y_final / start, 1, rtol=2e-4)


def test_a_member_is_not_altered_by_one_that_is_solved_again(method, backend):
    middle, t = np.array([2.0, 10.0]), np.array([1.0, 4, 10, 20])
    options = {"t_eval": t[:2], "method": method, "backend": backend}
    alone = solve_ivp(dip, (0, 4), [1], (2.0,), **options)
    both = solve_ivp(dip, (0, 2 * middle), [1], (middle,), **options | {"t_eval": t})
    assert both.nfev[0] == alone.nfev
    assert np.isnan(both.y[0, 0, 2:]).all()
    np.testing.assert_allclose(both.y[1, 0], np.exp(t**2 / 2 - 10 * t), rtol=2e-4)


def test_resident_members_are_solved_again(method, backend):
    middle = tc.asarray(np.array([2.0, 10.0]), backend=backend)
    found = solve_ivp(dip, (0, 2 * middle), [1], (middle,), method=method)
    np.testing.assert_allclose(np.asarray(found.y_final.numpy()), 1, rtol=2e-4)


def test_a_slow_passage_through_a_hopf_bifurcation(method, backend):
    found = solve_ivp(
        lambda t, z: [(t - 10 + 30j) * z[0]], (0, 20), [1 + 0j], method=method, backend=backend
    )
    assert found.success
    np.testing.assert_allclose(found.y_final, np.exp(600j), rtol=2e-3)


def test_a_second_wave_grows_from_what_the_first_left(method, backend):
    """Neither component drives itself, so only the two together are unstable."""

    def wave(t, y):
        return [-y[0] + t**2 / 400 * y[1], y[0] - y[1]]

    def scaled(t, y):
        return 4 * np.array(wave(t, y))

    exact = scipy.integrate.solve_ivp(scaled, (0, 40), [1, 1], "DOP853", rtol=1e-11, atol=1e-100)
    found = solve_ivp(scaled, (0, 40), [1, 1], method=method, backend=backend)
    assert found.success
    assert exact.y.min() < 1e-14
    np.testing.assert_allclose(found.y_final, exact.y[:, -1], rtol=2e-4)


def test_another_component_may_magnify_a_decayed_one(method, backend, wrap):
    f = wrap(lambda t, y: [-y[0], np.where(t > 39, np.exp(t) * y[0], 0)])
    found = solve_ivp(f, (0, 40), [1, 0], t_stops=[39], method=method, backend=backend)
    assert found.success
    np.testing.assert_allclose(found.y_final[1], 1, rtol=1e-4)


@pytest.mark.parametrize(
    "event", [lambda t, y: y[0] - 1e-20, lambda t, y: y[0] < 1e-20], ids=["value", "condition"]
)
def test_an_event_may_wait_for_a_deep_decay(method, event, backend):
    found = solve_ivp(lambda t, y: -y, (0, 100), [1], events=event, method=method, backend=backend)
    assert found.event == 0
    np.testing.assert_allclose(found.t_final, 20 * np.log(10), rtol=1e-5)


@pytest.mark.parametrize(("dtype", "middle"), [("float64", 45), ("float32", 16)])
def test_growth_after_an_underflow_is_refused(method, dtype, middle, backend):
    start = np.ones(1, dtype)
    found = solve_ivp(dip, (0, 2 * middle), start, (middle,), method=method, backend=backend)
    assert found.status == tc.Status.NOT_CONVERGED
    assert np.isnan(found.y_final).all()


@pytest.mark.parametrize(("dtype", "middle"), [("float64", 45), ("float32", 16)])
@pytest.mark.parametrize("cause", ["max_step", "oscillation", "slow time", "event"])
def test_short_steps_do_not_hide_growth_after_an_underflow(method, dtype, middle, cause, backend):
    """They follow the decay until it sticks at a subnormal number, or is flushed to 0."""
    unit = 1e9 if cause == "slow time" else 1
    rate = 100 if cause == "oscillation" else 0

    def f(t, y):
        return [dip(t / unit, y, middle)[0] / unit, rate * y[2], -rate * y[1]]

    options = {} if rate else {"max_step": 0.005 * unit}
    options |= {"events": lambda t, y: t + 1} if cause == "event" else {}
    span, start = (0, 2 * middle * unit), np.ones(3, dtype)
    found = solve_ivp(f, span, start, method=method, backend=backend, **options)
    assert found.status == tc.Status.NOT_CONVERGED


def test_an_underflowed_component_does_not_seed_the_one_that_it_drives(method, backend):
    """The second falls to e⁻⁹⁰⁰ with the first, and then grows by e⁸⁰⁰."""

    def f(t, y):
        return [-10 * y[0], np.where(t < 90, 1e12 * y[0] - 20 * y[1], 10 * y[1])]

    options = {"t_stops": [90], "max_step": 0.02, "method": method, "backend": backend}
    assert solve_ivp(f, (0, 170), [1, 1e11], **options).status == tc.Status.NOT_CONVERGED


def test_an_underflowed_component_may_feed_one_at_rest(method, backend):
    def f(t, y, growth):
        return [-10 * y[0], np.where(t > 150, y[0] + growth * y[1], 0)]

    options = {"t_stops": [150], "max_step": 0.05, "method": method, "backend": backend}
    found = solve_ivp(f, (0, 250), [1, 0], (np.array([0, 7]),), **options)
    assert found.status.tolist() == [tc.Status.OK, tc.Status.NOT_CONVERGED]
    np.testing.assert_allclose(found.y_final[0], 0, atol=1e-25)


@pytest.mark.parametrize(("dtype", "wait"), [("float64", 150), ("float32", 10)])
def test_a_dose_revives_an_underflowed_component_and_a_factor_does_not(
    method, dtype, wait, backend
):
    def dose(t, y, added, factor):
        return t - wait

    dose.action = lambda t, y, added, factor: [factor * y[0] + added]
    found = solve_ivp(
        lambda t, y, *_: [-10 * y[0]],
        (0, wait + 0.5),
        np.ones(1, dtype),
        tuple(np.array([[1, 0], [1, 1e36 if dtype == "float32" else 1e300]], dtype)),
        events=dose,
        max_step=0.05,
        method=method,
        backend=backend,
    )
    assert found.status.tolist() == [tc.Status.OK, tc.Status.NOT_CONVERGED]
    np.testing.assert_allclose(found.y_final[0], np.exp(-5), rtol=2e-3)


def test_a_decay_that_never_matters_again_stays_cheap(method, backend):
    def chain(t, y):
        return [-10 * y[0], 10 * y[0] - y[1], y[1]]

    options = {"method": method, "backend": backend}
    found = solve_ivp(chain, (0, 100), [1, 0, 0], **options)
    given = solve_ivp(chain, (0, 100), [1, 0, 0], atol=1e-9, **options)
    np.testing.assert_allclose(found.y_final, [0, 0, 1], atol=1e-7)
    assert found.nfev < 2 * given.nfev


def test_a_forcing_may_revive_a_component_that_has_underflowed(method, backend):
    def pulsed(t, y):
        return [-1000 * y[0] + np.where(t > 1, 1000, 0)]

    found = solve_ivp(pulsed, (0, 2), [1], t_stops=[1], method=method, backend=backend)
    assert found.success
    np.testing.assert_allclose(found.y_final, 1, rtol=1e-5)


@pytest.mark.parametrize("has_stop", [True, False])
@pytest.mark.parametrize(("dtype", "rest"), [("float64", 1500), ("float32", 150)])
@pytest.mark.parametrize(
    "matrix", [[[-1, 0, 0], [1, -1, 0], [0, 1, -1]], [[-1.4, -1, 0], [1, 0, 0], [0, 1, -2]]]
)
def test_a_system_may_be_driven_after_a_long_rest(method, matrix, dtype, rest, has_stop, backend):
    drive = np.array([1, 0, 0])

    def driven(t, y):
        return np.array(matrix) @ y + drive * np.where(t > rest, 1, 0)

    options = {"t_stops": [rest] * has_stop, "method": method, "backend": backend}
    found = solve_ivp(driven, (0, rest + 5), np.ones(3, dtype), **options)
    exact = np.linalg.solve(matrix, scipy.linalg.expm(5 * np.array(matrix)) @ drive - drive)
    assert found.success
    np.testing.assert_allclose(found.y_final, exact, atol=1e-5 if dtype == "float64" else 1e-3)


@pytest.mark.parametrize(("dtype", "end"), [("float64", 2500), ("float32", 300)])
def test_an_underflow_is_no_crossing(method, dtype, end, backend):
    found = solve_ivp(
        lambda t, y: [y[1], -y[0] - 3 * y[1]],
        (0, 2 * end),
        np.array([1, 0], dtype),
        events=[lambda t, y: y[0], lambda t, y: t - end],
        method=method,
        backend=backend,
    )
    assert found.event == 1
    np.testing.assert_allclose(found.t_final, end, rtol=1e-5)


def test_an_underflow_costs_a_small_independent_component_no_digits(method, backend):
    def f(t, y):
        return [-10 * y[0], 5 * y[2], -5 * y[1]]

    start = np.array([1, 1e-28, 0], "float32")
    found = solve_ivp(f, (0, 40), start, rtol=1e-5, method=method, backend=backend)
    assert found.success
    np.testing.assert_allclose(found.y_final[1:] * 1e28, [np.cos(200), -np.sin(200)], atol=1e-2)
