"""Ensembles of initial value problems, against closed forms and the IVP test set."""

import numpy as np
import pytest
import scipy.linalg

import tercet as tc
from tercet.integrate import solve_ivp

Status = tc.Status
ADAPTIVE = ["tsit5", "dop853", "rodas"]
METHODS = [*ADAPTIVE, "rk4"]


def lorenz(t, y, rho):
    return np.array([10 * (y[1] - y[0]), y[0] * (rho - y[2]) - y[1], y[0] * y[1] - 8 / 3 * y[2]])


def robertson(t, y):
    slow, fast = -0.04 * y[0] + 1e4 * y[1] * y[2], 3e7 * y[1] ** 2
    return [slow, -slow - fast, fast]


def spring(t, y, omega=1.0):
    return [omega * y[1], -omega * y[0]]


def arenstorf(t, state):
    (x, y, u, v), mu = state, 0.012277471
    near, far = (1 - mu) / ((x + mu) ** 2 + y**2) ** 1.5, mu / ((x - 1 + mu) ** 2 + y**2) ** 1.5
    return u, v, x + 2 * v - near * (x + mu) - far * (x - 1 + mu), y - 2 * u - (near + far) * y


@pytest.mark.parametrize("method", METHODS)
def test_the_lorenz_ensemble_ends_at_the_reference(backend, method):
    step = 1e-3 if method == "rk4" else None
    found = solve_ivp(
        lorenz,
        (0, 1),
        [1, 0, 0],
        (np.linspace(0, 21, 70),),
        method=method,
        rtol=1e-10,
        first_step=step,
        backend=backend,
    )
    assert (found.y_final.shape, found.y.shape, found.t.tolist()) == ((70, 3), (70, 3, 1), [1])
    np.testing.assert_allclose(
        found.y_final[-1], [-6.4505791473, -8.8952114787, 14.6491458666], rtol=1e-8
    )
    np.testing.assert_allclose(found.y_final[0], [np.exp(-10), 0, 0], rtol=1e-7)


@pytest.mark.parametrize("method", ["tsit5", "dop853"])
def test_the_arenstorf_orbit_closes(backend, method):
    start = [0.994, 0, 0, -2.0015851063790825]
    found = solve_ivp(
        arenstorf,
        (0, 17.065216560157963),
        start,
        method=method,
        rtol=1e-13,
        atol=1e-13,
        backend=backend,
    )
    np.testing.assert_allclose(found.y_final, start, atol=1e-7)


def test_the_stiff_references_are_met_in_few_steps(backend):
    found = solve_ivp(
        robertson,
        (0, 1e11),
        [1, 0, 0],
        method="rodas",
        rtol=1e-8,
        atol=[1e-16, 1e-20, 1e-10],
        backend=backend,
    )
    np.testing.assert_allclose(
        found.y_final, [2.083340149701255e-8, 8.333360770334713e-14, 0.9999999791665050], rtol=1e-7
    )
    assert found.nfev < 20_000
    found = solve_ivp(
        lambda t, y: [y[1], 1000 * (1 - y[0] ** 2) * y[1] - y[0]],
        (0, 2000),
        [2, 0],
        method="rodas",
        rtol=1e-8,
        backend=backend,
    )
    np.testing.assert_allclose(found.y_final, [1.706167732170469, -8.928097010248125e-4], rtol=1e-7)
    assert found.nfev < 40_000


@pytest.mark.parametrize(
    ("method", "order", "step"),
    [("rk4", 4, 0.02), ("rodas", 4, 0.02), ("tsit5", 5, 0.02), ("dop853", 8, 0.25)],
)
def test_each_method_has_its_order(method, order, step):
    def error(h):
        found = solve_ivp(
            lambda t, y: -2 * t * y**2, (0, 2), [1], method=method, rtol=1, first_step=h, max_step=h
        )
        return abs(found.y_final[0] - 0.2)

    assert np.log2(error(step) / error(step / 2)) > order - 0.5


@pytest.mark.parametrize("method", ADAPTIVE)
def test_a_member_that_blows_up_leaves_the_others_alone(backend, method):
    found = solve_ivp(
        lambda t, y: y**2,
        (0, 2),
        [[0.1], [1], [np.nan]],
        method=method,
        t_eval=[0.5, 2],
        backend=backend,
    )
    assert found.status.tolist() == [Status.OK, Status.STEP_TOO_SMALL, Status.NOT_FINITE]
    np.testing.assert_allclose(found.y_final[:, 0], [0.125, np.nan, np.nan], rtol=1e-5)
    np.testing.assert_allclose(found.t_final, [2, 1, 0], rtol=1e-4)
    np.testing.assert_allclose(found.y[1, 0], [2, np.nan], rtol=1e-5)


def test_a_member_of_a_hundred_thousand_steps_is_resumed(backend):
    found = solve_ivp(spring, (0, 1), [1, 0], ([1, 6000],), rtol=1e-10, backend=backend)
    assert found.nfev[0] < 1000 < 600_000 < found.nfev[1]
    np.testing.assert_allclose(found.y_final[:, 0], np.cos([1, 6000]), atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_the_unit_of_time_does_not_matter(backend, method):
    unit = np.array([1, 1e-15, 1e15])
    found = solve_ivp(spring, (0, 5 * unit), [1, 0], (1 / unit,), method=method, backend=backend)
    np.testing.assert_allclose(found.y_final, [[np.cos(5), -np.sin(5)]] * 3, atol=1e-5)
    np.testing.assert_allclose(found.y_final, found.y_final[[0, 0, 0]], atol=1e-10)
    assert np.ptp(found.nfev) <= 6


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("span", [(0, 100), (100, 0)])
def test_a_short_forcing_between_stops_is_felt(backend, method, span):
    def kick(t, y):
        return [tc.where((t >= 50) & (t <= 50.05), 20, 0)]

    found = solve_ivp(kick, span, [0], method=method, t_stops=[50.05, 50, 200], backend=backend)
    assert found.y_final[0] == pytest.approx(np.sign(span[1] - span[0]), rel=1e-11)
    assert method == "rk4" or found.nfev < 500


@pytest.mark.parametrize("method", METHODS)
def test_t_eval_records_each_member_forwards_and_backwards(backend, method):
    t, start, end = np.array([0, 0.5, 0.5, 3, 1, 2]), np.array([0, 3, 1]), np.array([3, 0, 2.5])
    y0 = np.stack([np.cos(start), -np.sin(start)], -1)
    found = solve_ivp(spring, (start, end), y0, method=method, rtol=1e-9, t_eval=t, backend=backend)
    expected = np.array([[np.cos(t), -np.sin(t)]] * 3)
    expected[2, :, :4] = np.nan
    np.testing.assert_allclose(found.y, expected, atol=1e-8)
    assert (found.t.tolist(), found.t_final.tolist()) == (t.tolist(), end.tolist())


@pytest.mark.parametrize("method", METHODS)
def test_an_event_ends_each_member_at_its_own_time(backend, method):
    def ceiling(t, y, speed):
        return y[0] - 4

    def ground(t, y, speed):
        return y[0]

    ground.direction, speed = -1, np.array([1, 2, 3, -1])
    y0 = np.stack([0 * speed, speed], -1)
    found = solve_ivp(
        lambda t, y, _: [y[1], -1],
        (0, 9),
        y0,
        (speed,),
        method=method,
        events=[ceiling, ground],
        t_eval=[1, 3],
        backend=backend,
    )
    assert (found.success.all(), found.event.tolist()) == (True, [1, 1, 0, -1])
    np.testing.assert_allclose(found.t_final, [2, 4, 2, 9], rtol=1e-9)
    np.testing.assert_allclose(found.y_final, [[0, -1], [0, -2], [4, 1], [-49.5, -10]], atol=1e-8)
    np.testing.assert_allclose(
        found.y[:, 0], [[0.5, np.nan], [1.5, 1.5], [2.5, np.nan], [-1.5, -7.5]]
    )


@pytest.mark.parametrize(("direction", "time"), [(0, 0.5), (-1, 0.5), (1, 1.5)])
def test_events_keep_their_direction_backwards_and_across_jumps(backend, direction, time):
    for event in (lambda t, y: y[0], lambda t, y: tc.where(y[0] > 0, 1, -1e-3)):
        event.direction = direction
        found = solve_ivp(spring, (0, [9, -9]), [1, 0], rtol=1e-10, events=event, backend=backend)
        np.testing.assert_allclose(found.t_final, [time * np.pi, -time * np.pi], rtol=1e-9)


@pytest.mark.parametrize("method", ADAPTIVE)
def test_a_matrix_drives_a_state_of_any_type(backend, dtype, method):
    h = np.array([[1, 2, 0], [2, 0, 1], [0, 1, -1.0]])
    a = -1j * h if np.dtype(dtype).kind == "c" else -h @ h
    tolerance = 1e4 * np.finfo(dtype).eps if np.finfo(dtype).bits == 64 else 1e-5
    found = solve_ivp(
        lambda t, y: a @ y,
        (0, 1),
        np.eye(3, dtype=dtype),
        method=method,
        rtol=tolerance,
        t_eval=[0.5],
        backend=backend,
    )
    assert found.y_final.dtype == found.y.dtype == dtype
    np.testing.assert_allclose(found.y_final, scipy.linalg.expm(a), atol=10 * tolerance)
    np.testing.assert_allclose(found.y[..., 0], scipy.linalg.expm(a / 2), atol=10 * tolerance)


def test_a_complex_derivative_makes_a_real_start_complex():
    np.testing.assert_allclose(
        solve_ivp(lambda t, y: 1j * y, (0, 1), [1], rtol=1e-10).y_final, np.exp(1j)
    )


def test_a_banded_stiff_system_of_the_greatest_size():
    n = 128
    mode = np.sin(2 * np.pi * np.arange(n) / n)
    found = solve_ivp(
        lambda t, y: 1e4 * (np.roll(y, 1) - 2 * y + np.roll(y, -1)), (0, 0.1), mode, method="rodas"
    )
    np.testing.assert_allclose(
        found.y_final, mode * np.exp(-4e3 * np.sin(np.pi / n) ** 2), atol=1e-6
    )


def test_caps_and_a_default_fixed_step_that_is_too_long_are_reported(backend):
    found = solve_ivp(spring, (0, 1), [1, 0], ([1, 500],), max_steps=50, backend=backend)
    assert found.status.tolist() == [Status.OK, Status.NOT_CONVERGED]
    found = solve_ivp(spring, (0, 1), [1, 0], ([1, 500],), method="rk4", backend=backend)
    assert found.status.tolist() == [Status.OK, Status.NOT_CONVERGED]
    assert solve_ivp(spring, (2, 2), [1, 3], backend=backend).y_final.tolist() == [1, 3]


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"method": "RK45"}, ValueError, "tsit5"),
        ({"y0": 1.0}, ValueError, "vector"),
        ({"y0": [1, 2, 3]}, ValueError, r"shape \(3,\)"),
        ({"t_span": [0, 1, 2]}, ValueError, "t_eval"),
        ({"t_eval": [2]}, ValueError, "outside"),
        ({"t_stops": [np.nan]}, ValueError, "finite"),
        ({"atol": [1, 1, 1]}, ValueError, "1 or 2"),
        ({"rtol": np.nan}, ValueError, "rtol"),
        ({"max_step": 0}, ValueError, "positive"),
        ({"events": lambda t, y: y}, ValueError, "shape"),
        ({"f": lambda t, y: y, "y0": np.ones(129), "method": "rodas"}, ValueError, "128"),
        ({"f": lambda t, y: y, "y0": np.ones(4097)}, ValueError, "4096"),
        ({"y0": np.ones(10**7)}, ValueError, "too long"),
    ],
)
def test_bad_calls_say_what_is_wrong(options, error, words):
    with pytest.raises(error, match=words):
        solve_ivp(**{"f": spring, "t_span": (0, 1), "y0": [1, 0], **options})


def test_an_infinite_jacobian_does_not_freeze_a_stiff_step(backend):
    found = solve_ivp(
        lambda t, y: [1 - np.sqrt(y[0]), np.sqrt(t)],
        (0, 1),
        [0, 0],
        method="rodas",
        backend=backend,
    )
    root = np.sqrt(found.y_final[0])
    assert [-2 * (root + np.log1p(-root)), found.y_final[1]] == pytest.approx([1, 2 / 3], rel=1e-4)


@pytest.mark.parametrize("method", ["tsit5", "rodas"])
def test_single_precision_keeps_changes_below_its_last_digit(backend, method):
    times = np.linspace(0, 10.1, 3, dtype="f4")
    found = solve_ivp(
        lambda t, y: -1e-5 * y,
        (0, 10.1),
        np.float32([1]),
        method=method,
        max_step=2e-3,
        t_eval=times,
        backend=backend,
    )
    np.testing.assert_allclose(found.y[0], np.exp(-1e-5 * times), rtol=3e-7)


def test_the_default_fixed_step_sees_fast_forcing():
    found = solve_ivp(lambda t, y: [np.cos(t), t * t], (0, [5, 5000]), [0, 0], method="rk4")
    assert found.success.tolist() == [True, False]


def test_an_event_may_be_a_condition_or_undefined_beyond_itself(backend):
    for event in (lambda t, y: y[0] < 0.25, lambda t, y: np.sqrt(y[0]) - 0.5):
        assert solve_ivp(
            lambda t, y: [-1], (0, 50), [1], events=event, backend=backend
        ).t_final == pytest.approx(0.75)


def test_a_fixed_step_follows_a_dip_to_the_least_normal_numbers(backend):
    options = {"method": "rk4", "first_step": 0.001, "backend": backend}
    found = solve_ivp(lambda t, y: (t - 37.4) * y, (0, 74.8), [1], **options)
    np.testing.assert_allclose(found.y_final, 1, rtol=1e-5)


@pytest.mark.parametrize("events", [None, lambda t, y: t + 1])
def test_a_stiff_decay_to_underflow_does_not_shorten_the_later_steps(events, backend):
    """The second component would magnify the first one's error, so the member is solved twice."""

    def gated(t, y):
        return [-1e6 * y[0], np.where(t > 150, y[0], 0)]

    found = solve_ivp(gated, (0, 200), [1, 0], method="rodas", events=events, backend=backend)
    np.testing.assert_allclose(found.y_final, 0, atol=1e-280)
    # Following 700 decay times takes some thousands of steps, and following all would take 10⁸.
    assert found.nfev < 100_000
