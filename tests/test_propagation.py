"""The propagation engine, on equations of a user's own."""

import numpy as np
import pytest
from helpers import random_numbers
from pulses import distance, sech

import tercet as tc
from tercet.propagation import propagate

METHODS = ["adams", "rk"]


def kerr(z, u):
    return 1j * abs(u) ** 2 * u


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("unit", [1, 1e-15])
def test_a_damped_kerr_phase_in_any_unit_of_length(method, unit, backend):
    decay, turn, u0 = np.array([0.5, 2, 1000]), np.array([3, -1e5, 0]), np.array([1, 1e-3j, 0.01])
    z = np.array([0, 0.3, 1])[:, None]
    run = propagate(
        (1j * turn - decay) / unit,
        lambda z, u: kerr(z, u) / unit,
        u0,
        z[:, 0] * unit,
        method=method,
        rtol=1e-9,
        backend=backend,
    )
    phase = turn * z + abs(u0) ** 2 * -np.expm1(-2 * decay * z) / (2 * decay)
    np.testing.assert_allclose(run.u, u0 * np.exp(1j * phase - decay * z), atol=3e-8)
    assert (run.success, run.status, run.reached, run.backend) == (True, 0, unit, backend)
    assert run.error <= 1e-9


@pytest.mark.parametrize("method", METHODS)
def test_a_table_with_a_kink_and_a_jump_is_integrated_exactly(method, backend):
    k = np.arange(5)

    def linear(z):
        return 1j * k * (300 * np.cos(20 * z) + abs(z - 0.3) + 50 * (z > 0.7)) - z

    run = propagate(
        linear,
        lambda z, u: 0 * u,
        np.ones(5),
        [0, 0.5, 1],
        kinks=[0.7, 0.3],
        method=method,
        backend=backend,
    )
    phases = np.array([[0], [15 * np.sin(10) + 0.065], [15 * np.sin(20) + 0.29 + 15]])
    np.testing.assert_allclose(run.u, np.exp(1j * k * phases - run.z[:, None] ** 2 / 2), atol=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_a_varying_operator_keeps_the_order_of_the_method(method):
    # u = e^(i sin 5z) solves it, and the operator's part changes as fast as the source's.
    def run(rtol):
        found = propagate(
            lambda z: 40j * np.sin(7 * z),
            lambda z, u: 1j * (5 * np.cos(5 * z) - 40 * np.sin(7 * z)) * u,
            [1.0],
            [0, 2],
            method=method,
            rtol=rtol,
        )
        assert abs(found.u[-1, 0] - np.exp(1j * np.sin(10))) < found.steps * rtol
        return found.nfev

    assert run(1e-11) < 1e4 ** (1 / 4.5) * run(1e-7)


@pytest.mark.parametrize("method", METHODS)
def test_a_prefactor_that_jumps_is_seen_from_each_side(method, backend):
    run = propagate(
        0,
        kerr,
        [1.0, 2.0],
        [0, 1],
        prefactor=lambda z: [1 + (z >= 0.5), z],
        kinks=0.5,
        method=method,
        backend=backend,
    )
    np.testing.assert_allclose(run.u[-1], [np.exp(1.5j), 2 * np.exp(2j)], atol=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_a_bump_in_a_prefactor_is_not_stepped_over(method):
    def factor(z):
        return 0.01 + 20 * np.exp(-(((z - 0.6) / 0.02) ** 2))

    run = propagate(0, kerr, [1.0], [0, 1], prefactor=factor, method=method)
    assert np.angle(run.u[1, 0]) == pytest.approx(0.01 + 0.4 * np.sqrt(np.pi), abs=1e-5)


@pytest.mark.parametrize("is_before", [np.less, np.less_equal])
def test_either_side_may_own_a_kink(is_before):
    run = propagate(
        0, lambda z, u: u if is_before(z, 0.5) else -u, [1.0], [0, 1], kinks=0.5, steps=20
    )
    assert run.u[1, 0] == pytest.approx(1, abs=1e-9)


def test_adams_is_exact_for_a_stiff_operator_under_a_slow_source():
    rates = -np.logspace(0, 9, 10) * np.exp(1j)
    run = propagate(rates, lambda z, u: np.full(10, 1 + z), np.ones(10), [0, 1], rtol=1e-10)
    steady = -(1 + 1 / rates) / rates
    np.testing.assert_allclose(
        run.u[-1], steady - 1 / rates + (1 - steady) * np.exp(rates), atol=1e-9
    )
    assert run.nfev < 100


def test_a_narrow_bump_in_a_table_is_found_and_so_is_an_undeclared_kink():
    bump = propagate(
        lambda z: 1j * np.exp(-(((z - 0.4) / 0.004) ** 2)), lambda z, u: 0 * u, [1], [0, 1]
    )
    assert bump.u[-1, 0] == pytest.approx(np.exp(0.004j * np.sqrt(np.pi)), abs=1e-11)
    kink = propagate(lambda z: 1j * abs(z - 0.3), lambda z, u: 0 * u, [1], [0, 1])
    assert kink.u[-1, 0] == pytest.approx(np.exp(0.29j), abs=1e-10)


@pytest.mark.parametrize("options", [{}, {"method": "rk"}, {"steps": 40}])
def test_members_have_their_own_operators_arguments_and_fates(options, backend):
    u0, rates, gains = np.ones((2, 2, 3)), random_numbers((2, 2, 3), float), np.array([[1], [2]])
    u0[1, 0, 1] = np.nan
    run = propagate(
        1j * rates,
        lambda z, u, g: g * kerr(z, u),
        u0,
        [0, 1],
        args=(gains,),
        backend=backend,
        **options,
    )
    assert run.status.tolist() == [[0, 0], [tc.Status.NOT_FINITE, 0]]
    assert np.isnan(run.u[1, 0, 1]).all()
    exact = np.exp(1j * (rates + gains[..., None]))
    np.testing.assert_allclose(run.u[run.success, 1], exact[run.success], atol=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_a_blow_up_reports_where_and_keeps_the_planes_before(method, caplog):
    run = propagate(0, lambda z, u: u * u, [[0.1], [1]], [0, 0.5, 2], method=method)
    assert run.success.tolist() == [True, False]
    np.testing.assert_allclose(run.u[..., 0], [[0.1, 2 / 19, 0.125], [1, 2, np.nan]], rtol=1e-5)
    assert run.reached == pytest.approx([2, 1], abs=1e-4)
    assert "Member 1 stopped at z = " in caplog.text


def test_a_fixed_schedule_has_order_five_and_warns_when_it_is_coarse(caplog):
    def error(steps):
        run = propagate(1j, kerr, [1.0], [0, 2], steps=steps, rtol=1e-6)
        return abs(run.u[-1, 0] - np.exp(4j)), run.steps, run.nfev

    (coarse, *counts), (fine, *_) = error(20), error(40)
    assert counts == [20, 121]
    assert coarse / fine > 25
    assert error(np.linspace(0, 2, 21))[0] == pytest.approx(coarse, rel=1e-4)
    assert not caplog.text
    assert error([0.5, 1.5])[1] == 3
    assert "Take more steps" in caplog.text


@pytest.mark.parametrize("method", METHODS)
def test_planes_that_nearly_coincide_cost_no_accuracy(method):
    z = [0, 0.3, np.nextafter(0.3, 1), 0.3 + 1e-9, 1]
    run = propagate(0, kerr, [1.0], z, kinks=[0.1 * 3], method=method, rtol=1e-9)
    np.testing.assert_allclose(run.u[:, 0], np.exp(1j * run.z), atol=1e-7)


def test_a_source_can_drive_a_field_from_nothing_and_a_short_push_is_felt():
    run = propagate(0, lambda z, u: 0 * u + z, [0.0], [0, 2], atol=1e-9)
    assert run.u[-1, 0] == pytest.approx(2)
    push = propagate(0, lambda z, u: 0 * u + sech((z - 5) / 0.01), [1.0], [0, 9], max_step=0.02)
    assert push.u[-1, 0] == pytest.approx(1 + 0.01 * np.pi, rel=1e-5)


def test_single_precision_keeps_a_phase_of_a_million_radians(backend):
    rates = 1j * (1e6 + np.arange(3) / 7)
    run = propagate(rates, lambda z, u: 0 * u, np.ones(3, "c8"), [0, 1], backend=backend)
    assert run.u.dtype == np.complex64
    np.testing.assert_allclose(run.u[-1], np.exp(rates), atol=2e-6)


def test_a_korteweg_de_vries_soliton_stays_on_the_device(backend):
    x, k = np.linspace(-20, 20, 256, endpoint=False), 2 * np.pi * np.fft.fftfreq(256, 40 / 256)

    def square(z, u):
        wave = tc.fft.ifft(u)
        return tc.fft.fft(wave * wave)

    start = tc.asarray(np.fft.fft(0.5 * sech(x / 2) ** 2), backend=backend)
    with tc.record() as log:
        run = propagate(1j * k**3, square, start, [0, 1], prefactor=-3j * k)
    assert log.downloaded_bytes < 100 * run.nfev
    assert run.u.backend == backend
    assert distance(np.fft.ifft(run.u.numpy()[-1]), 0.5 * sech((x - 1) / 2) ** 2) < 1e-6


def test_an_exception_in_a_function_arrives_intact():
    def fail(*_):
        raise KeyError("mine")

    for call in (
        lambda: propagate(0, fail, [[1], [1]], [0, 1]),
        lambda: propagate(fail, kerr, [1], [0, 1]),
    ):
        with pytest.raises(KeyError, match="mine"):
            call()
    assert propagate(0, kerr, np.ones((0, 3)), [0, 1]).u.shape == (0, 2, 3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"z": [1, 0]}, "ascend"),
        ({"z": [0]}, "two or more"),
        ({"z": [0, np.inf]}, "finite"),
        ({"u0": 1}, "needs an axis"),
        ({"linear": [1, 2, 3]}, r"linear must broadcast to \(2,\)"),
        ({"linear": np.nan}, "finite"),
        ({"linear": lambda z: np.inf if z > 0.5 else 0}, "not finite at z"),
        ({"nonlinear": lambda z, u: u[:1]}, r"must return \(2,\)"),
        ({"rtol": 0}, "rtol must"),
        ({"atol": -1}, "atol must"),
        ({"method": "euler"}, '"adams", "rk" or "frozen"'),
        ({"method": "adams", "steps": 3}, "cannot go with"),
        ({"steps": 0}, "steps must"),
        ({"steps": []}, "at least one step"),
        ({"args": ([1, 2, 3],)}, "args must broadcast"),
        ({"steps": [0.5, 0.2]}, "ascend"),
        ({"kinks": [np.nan]}, "kink must be finite"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        propagate(**{"linear": 0, "nonlinear": kerr, "u0": [1, 1], "z": [0, 1]} | changes)
