"""What happens within an ODE's steps: pulses, crossings, actions and the states in between."""

import pickle

import numpy as np
import pytest
import scipy.special

import tercet as tc
from tercet.integrate import solve_ivp

Status, pi = tc.Status, np.pi
METHODS = ["tsit5", "dop853", "rodas"]
G = 9.81


def event(function, **attributes):
    def made(*given):
        return function(*given)

    vars(made).update(attributes)
    return made


def spring(t, y, omega):
    return [omega * y[1], -omega * y[0]]


def ball(t, y, *args):
    return [y[1], -G]


def lorenz(t, y):
    return [10 * (y[1] - y[0]), y[0] * (21 - y[2]) - y[1], y[0] * y[1] - 8 / 3 * y[2]]


#: Each pulse, and its area.
PULSES = {
    "Gaussian": (lambda u: np.exp(-(u**2)), np.sqrt(pi)),
    "sech²": (lambda u: 1 / np.cosh(u) ** 2, 2),
    "box": (lambda u: np.where(abs(u) < 1, 1, 0), 2),
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", PULSES)
@pytest.mark.parametrize("drive", [0, 1])
def test_no_step_passes_over_a_pulse(method, shape, drive):
    random, (pulse, area) = np.random.default_rng(0), PULSES[shape]
    c, w = random.uniform(0.2, 0.8, 1000), 10 ** random.uniform(-7, -2, 1000)

    def f(t, y, c, w):
        return [drive * np.cos(9 * t) + pulse((t - c) / w) / w]

    found = solve_ivp(f, (0, 1), [0.0], (c, w), method=method)
    is_right = abs(found.y_final[:, 0] - area - drive * np.sin(9) / 9) < 1e-4
    assert not (found.success & ~is_right).any()
    assert found.success.mean() >= 0.99
    assert not found.only_sampled.any()


@pytest.mark.parametrize("method", ["tsit5", "rodas"])
def test_a_pulse_is_found_as_a_formula_and_in_a_table(backend, method):
    def pulse(t):
        return np.exp(-(((t - 50) / 0.5) ** 2))

    t = np.linspace(0, 100, 2001)
    for drive in (pulse, tc.Table([t], pulse(t))):
        found = solve_ivp(
            lambda t, y, f=drive: [f(t)], (0, 100), [0], method=method, backend=backend
        )
        assert found.y_final[0] == pytest.approx(np.sqrt(pi) / 2, 1e-4)


def test_a_short_pulse_turns_a_spin_backwards_in_time_too():
    def spin(t, y):
        rate = np.sqrt(pi) / 1e-5 * np.exp(-(((t - 0.3) / 1e-5) ** 2))
        return [-0.5j * rate * y[1], -0.5j * rate * y[0]]

    assert solve_ivp(spin, (0, 1), [1, 0j]).y_final == pytest.approx([0, -1j], abs=1e-5)
    assert solve_ivp(spin, (1, 0), [1, 0j]).y_final == pytest.approx([0, 1j], abs=1e-5)


def test_fixed_steps_that_miss_a_pulse_fail_or_say_that_they_only_sampled():
    def f(t, y):
        return [np.exp(-(((t - 0.33333) / 1e-7) ** 2)) / 1e-7]

    assert solve_ivp(f, (0, 1), [1], method="rk4").status == Status.NOT_CONVERGED
    assert solve_ivp(f, (0, 1), [1], method="rk4", first_step=0.01).only_sampled


@pytest.mark.parametrize("method", METHODS)
def test_a_smooth_drive_takes_no_more_steps_than_a_host_function_does(method):
    def driven(wave):
        options = {"method": method, "atol": 1e-9}
        return solve_ivp(lambda t, y: [y[1], wave(2 * t) - y[0]], (0, 20), [1, 0], **options)

    traced, sampled = driven(np.cos), driven(tc.host_function(np.cos))
    assert traced.nfev <= sampled.nfev
    assert (traced.only_sampled, sampled.only_sampled) == (False, True)


@pytest.mark.parametrize("method", [*METHODS, "rk4"])
def test_a_ball_meets_every_height_below_its_apex(backend, method):
    height = 49 / (2 * G) * (1 - np.logspace(-9, -0.1, 24))
    found = solve_ivp(
        ball,
        (0, 5),
        [0, 7],
        (height,),
        events=lambda t, y, h: y[0] - h,
        method=method,
        backend=backend,
    )
    assert (found.event == 0).all()
    assert found.t_final == pytest.approx((7 - np.sqrt(49 - 2 * G * height)) / G, 1e-8)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("is_condition", [False, True])
def test_both_crossings_of_a_grazing_event_are_found(method, is_condition):
    random = np.random.default_rng(1)
    speed, wait = random.uniform(1, 20, 1000), 10 ** random.uniform(-6, -2, 1000)
    height = speed**2 / (2 * G) - G * wait**2 / 2
    above = (lambda t, y, h: y[0] > h) if is_condition else (lambda t, y, h: y[0] - h)
    y0 = np.stack([0 * speed, speed], -1)
    found = solve_ivp(
        ball, (0, 5), y0, (height,), events=event(above, terminal=False), method=method
    )
    assert found.t_events[0].shape == (1000, 2)
    assert found.t_events[0] == pytest.approx(
        speed[:, None] / G + wait[:, None] * [-1, 1], abs=3e-7
    )
    assert not found.only_sampled.any()


def test_a_thin_target_is_hit_on_a_straight_path():
    found = solve_ivp(
        lambda t, y: [1, 0],
        (0, 100),
        [-37, 6e-7],
        events=lambda t, y: y[0] ** 2 + y[1] ** 2 - 1e-12,
    )
    assert found.t_final == pytest.approx(37 - 8e-7, 1e-12)


@pytest.mark.parametrize("method", [*METHODS, "rk4"])
def test_events_that_go_on_are_recorded_and_padded(backend, method):
    node = event(lambda t, y, omega: y[0], terminal=False)
    crest = event(lambda t, y, omega: y[1], terminal=False, direction=-1)
    omega = np.array([0.1, 1, 2])
    found = solve_ivp(
        spring, (0, 7), [1, 0], (omega,), events=[node, crest], method=method, backend=backend
    )
    times = (np.arange(4) + 0.5) * pi / omega[:, None]
    np.testing.assert_allclose(found.t_events[0], np.where(times < 7, times, np.nan), 1e-5)
    np.testing.assert_allclose(
        found.t_events[1], [[np.nan] * 2, [2 * pi, np.nan], [pi, 2 * pi]], 1e-5
    )
    np.testing.assert_allclose(found.y_events[0][2], [[0, -1], [0, 1]] * 2, atol=3e-5)
    assert found.y_final[:, 0] == pytest.approx(np.cos(7 * omega), abs=3e-5)
    assert (found.event == -1).all()


def test_any_number_of_occurrences_is_kept():
    node = event(lambda t, y, omega: y[0], terminal=False)
    found = solve_ivp(spring, (0, -1000 * pi), [1, 0], (1,), events=node, rtol=1e-9)
    assert found.t_events[0] == pytest.approx(-(np.arange(1000) + 0.5) * pi, 1e-7)


def test_an_event_may_end_at_a_later_occurrence_and_others_may_coincide_with_it():
    third, every = (event(lambda t, y, omega: y[0], terminal=count) for count in (3, False))
    never = event(lambda t, y, omega: y[0] - 2)
    found = solve_ivp(spring, (0, 100), [1, 0], (1,), events=[every, third, never])
    assert (found.event, found.t_final) == (1, pytest.approx(2.5 * pi, 1e-5))
    assert [times.shape for times in found.t_events] == [(3,), (3,), (0,)]


@pytest.mark.parametrize("direction", [0, -1])
@pytest.mark.parametrize("floor", [0, 1000])
def test_a_ball_bounces_until_its_bounces_pile_up(backend, direction, floor):
    ground = event(
        lambda t, y, e: y[0] - floor, direction=direction, action=lambda t, y, e: [y[0], -e * y[1]]
    )
    e, fall = np.array([0.9, 0.5, 0.01]), np.sqrt(2 / G)
    t = np.linspace(0, 4, 41)
    found = solve_ivp(ball, (0, 4), [floor + 1, 0], (e,), events=ground, t_eval=t, backend=backend)
    assert list(found.status) == [Status.OK, Status.TOO_MANY_EVENTS, Status.TOO_MANY_EVENTS]
    bounces = fall * (1 + 2 * np.cumsum([0, *0.9 ** np.arange(1, 6)]))
    assert found.t_events[0][0, :6] == pytest.approx(bounces, 1e-9)
    assert found.y_events[0][0, 0] == pytest.approx([floor, -G * fall], abs=1e-9)
    assert np.nanmin(found.y[:, 0]) >= floor - 1e-9
    assert found.t_final[1:] == pytest.approx(fall * (1 + e[1:]) / (1 - e[1:]), 1e-4)


def test_a_neuron_fires_and_is_reset_by_a_condition():
    def reset(t, y, drive):
        y[0], y[1] = 0, y[1] + 1
        return y

    spike, drive = event(lambda t, y, drive: y[0] > 1, action=reset), np.array([0.5, 1.5, 4])
    found = solve_ivp(
        lambda t, y, drive: [drive - y[0], 0], (0, 10), [0, 0], (drive,), events=spike
    )
    periods = np.log(drive[1:] / (drive[1:] - 1))
    assert list(found.y_final[:, 1]) == [0, *10 // periods]
    assert found.t_events[0][1:, 8] == pytest.approx(9 * periods, 1e-5)


def test_an_action_that_gives_nan_fails_its_member():
    kick = event(lambda t, y, a: t - 1, action=lambda t, y, a: [np.sqrt(a), y[1]])
    found = solve_ivp(ball, (0, 2), [0, 0], ([1, -1],), events=kick)
    assert list(found.status) == [Status.OK, Status.NOT_FINITE]


def test_an_event_with_loose_bounds_costs_little_and_says_so():
    drift = event(lambda t, y, omega: np.sin(y[0]) ** 2 + np.cos(y[0]) ** 2 - 1 - 1e-13)
    found = solve_ivp(spring, (0, 100), [1, 0], (1,), events=drift)
    assert (found.success, found.event, found.only_sampled) == (True, -1, True)


@pytest.mark.parametrize("terminal", [-1, 1.5, "yes"])
def test_a_terminal_that_is_no_count_is_refused(terminal):
    with pytest.raises(ValueError, match="True, False, or the occurrence"):
        solve_ivp(ball, (0, 1), [1, 0], events=event(lambda t, y: y[0], terminal=terminal))


def test_a_fine_t_eval_costs_no_evaluations(backend):
    plain = solve_ivp(lorenz, (0, 1), [1, 0, 0], backend=backend)
    fine = solve_ivp(lorenz, (0, 1), [1, 0, 0], t_eval=np.linspace(0, 1, 1000), backend=backend)
    assert fine.nfev == plain.nfev
    assert fine.y[:, -1] == pytest.approx([-6.4505791473, -8.8952114787, 14.6491458666], 1e-5)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rtol", [1e-4, 1e-7, 1e-10])
def test_the_interpolant_is_about_as_accurate_as_the_steps(method, rtol):
    def f(t, y):
        return [y[1], -y[0], np.exp(-t * t), -2 * t * y[3] ** 2]

    t = np.linspace(0, 4, 1001)
    found = solve_ivp(
        f, (0, 4), [1, 0, 1, 1], method=method, rtol=rtol, t_eval=t, dense_output=True
    )
    exact = [np.cos(t), -np.sin(t), 1 + np.sqrt(pi) / 2 * scipy.special.erf(t), 1 / (1 + t * t)]
    assert abs(found.y - exact).max() < 10 * rtol
    assert found.sol(t) == pytest.approx(found.y, abs=1e-13)


def test_a_stiff_component_is_right_between_its_long_steps():
    t = np.linspace(0, 10, 501)
    f = lambda t, y: [np.cos(t) - 1e8 * (y[0] - 2 - np.sin(t))]  # noqa: E731
    found = solve_ivp(f, (0, 10), [2], method="rodas", t_eval=t)
    assert found.y[0] == pytest.approx(2 + np.sin(t), 1e-5)


def test_dense_output_covers_each_member_s_own_span(backend, dtype):
    omega, ends = np.array([[1], [3]], np.finfo(dtype).dtype), np.array([2, -2, 1], "f4")
    found = solve_ivp(
        spring, (0, ends), np.array([1, 0], dtype), (omega,), dense_output=True, backend=backend
    )
    t = np.array([1.5, 0, -1, 2, 3])
    assert (found.sol(t).shape, found.sol(t).dtype, found.sol(0.5).shape) == (
        (2, 3, 2, 5),
        dtype,
        (2, 3, 2),
    )
    is_reached = (t / ends[:, None] >= 0) & (t / ends[:, None] <= 1)
    exact = np.where(is_reached, np.cos(omega[..., None] * t), np.nan)
    np.testing.assert_allclose(found.sol(t)[:, :, 0].real, exact, atol=5e-4)


def test_dense_output_of_many_steps_ends_at_an_event_and_is_pickled():
    stop = event(lambda t, y, omega: t - 900)
    found = solve_ivp(
        spring, (0, 1000), [1, 0], ([1, 2],), events=stop, rtol=1e-9, dense_output=True
    )
    sol = pickle.loads(pickle.dumps(found)).sol
    assert sol([899.9])[:, 0, 0] == pytest.approx(np.cos([899.9, 1799.8]), abs=1e-5)
    assert np.isnan(sol([900.1, np.nan])).all()


def test_records_stay_on_the_device(vulkan):
    node = event(lambda t, y, omega: y[0], terminal=False)
    omega = tc.asarray([1.0, 2.0], backend="vulkan")
    found = solve_ivp(spring, (0, 2), [1, 0], (omega,), events=node, t_eval=[1], dense_output=True)
    assert found.t_events[0].numpy()[:, 0] == pytest.approx([pi / 2, pi / 4], 1e-5)
    assert found.y.numpy() == pytest.approx(found.sol([1]), 1e-12)


def test_an_empty_batch_has_no_occurrences():
    found = solve_ivp(
        spring, (0, 1), [1, 0], (np.empty(0),), events=lambda t, y, w: y[0], dense_output=True
    )
    assert (found.t_events[0].shape, found.sol([0.5]).shape) == ((0, 0), (0, 2, 1))


@pytest.mark.parametrize("speed", [lambda v: 0 * v, lambda v: np.where(abs(v) < 1, 0, -0.5 * v)])
def test_a_ball_that_sticks_does_not_fall_through(speed):
    ground = event(lambda t, y: y[0], direction=-1, action=lambda t, y: [0, speed(y[1])])
    assert solve_ivp(ball, (0, 2), [1, 0], events=ground).status == Status.TOO_MANY_EVENTS


def test_a_ball_may_be_put_to_rest():
    ground = event(lambda t, y: y[0], action=lambda t, y: [y[0], 0, 0])
    found = solve_ivp(lambda t, y: [y[1], -y[2], 0], (0, 2), [1, 0, G], events=ground)
    assert found.y_final == pytest.approx([0, 0, 0], abs=1e-14)


@pytest.mark.parametrize("threshold", [lambda t, y: y[0] - 1, lambda t, y: y[0] > 1])
def test_a_burst_after_a_quiet_spell_is_no_pile_up(threshold):
    spike = event(threshold, action=lambda t, y: [0])
    found = solve_ivp(
        lambda t, y: [np.where(t < 1000, 0.0025, 1e3)], (0, 1000.1), [0], events=spike
    )
    assert (found.success, found.t_events[0].size) == (True, 102)


def test_many_bounces_keep_their_energy_in_single_precision():
    ground = event(lambda t, y: y[0], action=lambda t, y: [0, -y[1]])
    height, speed = solve_ivp(ball, (0, 1000), np.array([1, 0], "f4"), events=ground).y_final
    assert height + speed**2 / (2 * G) == pytest.approx(1, 2e-2)


@pytest.mark.parametrize("method", METHODS)
def test_the_interpolant_holds_at_the_limit_of_stability(method):
    t = np.linspace(0, 10, 1001)
    f = lambda t, y: [-100 * (y[0] - 2 - np.cos(t)) - np.sin(t)]  # noqa: E731
    found = solve_ivp(f, (0, 10), [3], method=method, t_eval=t)
    assert found.y[0] == pytest.approx(2 + np.cos(t), 1e-5)
