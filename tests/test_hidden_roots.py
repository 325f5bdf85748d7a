"""Changes of sign that are no roots, and zeros that are only underflow."""

import numpy as np
import pytest
import scipy.special

import tercet as tc
from tercet.optimize import find_root, newton


@pytest.mark.parametrize(
    ("f", "bracket"),
    [
        (lambda x: (x - 1) * np.exp(-x * x), (0, 40)),
        (lambda x: (x - 1) * np.exp(-x * x), (-500, 3000)),
        (lambda x: (1 - x) / np.cosh(x), (0, 4000)),
        (lambda x: (x - 1) * scipy.special.erfc(x), (0, 100)),
        (lambda x: np.exp(-2 * x) - np.exp(-1 - x), (0, 5000)),
        (lambda x: (x - 1) * x**-400.0, (0.5, 100)),
    ],
)
def test_an_end_that_has_underflowed_is_no_root(backend, f, bracket):
    found = find_root(f, bracket, backend=backend)
    assert found.success
    assert found.x == pytest.approx(1, 1e-14)


def test_a_function_that_only_underflows_has_no_root():
    assert find_root(lambda x: np.exp(-x * x), (0, 40)).status == tc.Status.NO_SIGN_CHANGE
    assert not newton(lambda x: (x - 1) * np.exp(-x * x), 40.0).success
    assert not tc.optimize.root(lambda x: [(x[0] - 1) * np.exp(-(x[0] ** 2))], [40]).success


def test_a_true_zero_at_an_end_is_a_root():
    assert find_root(lambda x: (x - 40) * np.exp(-x * x), (0, 40)).x == 40
    assert find_root(lambda x: np.sqrt(x) * np.exp(-x), (0, 1)).x == 0


@pytest.mark.parametrize(
    ("f", "bracket"),
    [
        (lambda x, c: 1 / (x - c) + (x - c) ** 9, (-300, 500)),
        (lambda x, c: np.sign(x - c) + (x - c), (-3000, 5000)),
        (lambda x, c: np.where(x < c, -1e-6, 1e-6) + (x - c) ** 3, (-3000, 5000)),
        (lambda x, c: np.arctan(1 / (x - c)) + 1e4 * (x - c), (-300, 500)),
        (lambda x, c: np.floor(x - c) + 0.5, (-3e6, 5e6)),
    ],
)
def test_poles_and_jumps_are_flagged_however_large_the_ends_are(backend, f, bracket):
    found = find_root(f, bracket, (np.linspace(1, 2, 11),), backend=backend)
    assert (found.status == tc.Status.POLE).all()
    assert np.isnan(found.x).all()


@pytest.mark.parametrize(
    "f",
    [
        lambda x, c: np.cbrt(x - c),
        lambda x, c: np.tanh(1e20 * (x - c)),
        lambda x, c: np.sign(x - c) * abs(x - c) ** 0.1,
        lambda x, c: np.where(x < c, x - c, 1e6 * (x - c)),
        lambda x, c: np.where(x < c, -((x - c) ** 2), np.sqrt(abs(x - c))),
        lambda x, c: np.clip(1e12 * (x - c), -1, 1),
        lambda x, c: (x - c) / np.sqrt(abs(x - c) + 1e-300),
    ],
)
@pytest.mark.parametrize("xtol", [None, 1e-3])
def test_steep_and_kinked_roots_are_roots(f, xtol):
    c = np.linspace(1, 2, 101)
    found = find_root(f, (-30, 50), (c,), xtol=xtol)
    assert found.success.all()
    assert found.x == pytest.approx(c, 2e-15, abs=xtol)
    assert not found.only_sampled.any()


def test_a_host_function_is_only_sampled():
    assert find_root(tc.host_function(np.cos), (1, 2)).only_sampled


def test_a_root_at_which_every_derivative_vanishes_is_a_root():
    assert find_root(lambda x: x * np.exp(-1 / x**2), (-1, 2)).x == pytest.approx(0, abs=1e-100)


def test_a_function_near_the_limit_of_size_is_solved_from_its_samples():
    levels = np.linspace(-1, 3, 6000)
    found = find_root(lambda mu: sum(1 / (1 + np.exp(e - mu)) for e in levels) - 3000, (-9, 9))
    assert (found.x, found.only_sampled) == (pytest.approx(1, 1e-12), True)
