"""Integrands with features between the nodes, and harmless ones whose bounds are loose."""

import itertools

import mpmath
import numpy as np
import pytest
import scipy.special
from helpers import FULL

import tercet as tc
from tercet.integrate import fixed_quad, quad

inf, pi = np.inf, np.pi

#: Each shape, and its integral from 0 to u.
PEAKS = {
    "Gaussian": (lambda u: np.exp(-(u**2)), lambda u: np.sqrt(pi) / 2 * scipy.special.erf(u)),
    "Lorentzian": (lambda u: 1 / (1 + u * u), np.arctan),
    "complex Lorentzian": (lambda u: (1j / (u + 1j)).real, np.arctan),
    "sech²": (lambda u: 1 / np.cosh(u) ** 2, np.tanh),
    "Fermi window": (lambda u: 1 - np.tanh(u) ** 2, np.tanh),
    "box": (lambda u: 1.0 if -1 < u < 1 else 0.0, lambda u: np.clip(u, -1, 1)),
    "triangle": (
        lambda u: np.maximum(1 - abs(u), 0),
        lambda u: np.clip(u, -1, 1) * (1 - abs(np.clip(u, -1, 1)) / 2),
    ),
    "Voigt": (lambda u: scipy.special.voigt_profile(u, 1.0, 0.0), scipy.special.ndtr),
}

#: Each background, and its integral from 0 to 1.
BACKGROUNDS = {
    "none": (lambda x: 0, 0),
    "flat": (lambda x: 1, 1),
    "sloping": (lambda x: 1 + 30 * x, 16),
    "oscillating": (lambda x: 2 + np.sin(40 * x), 2 + (1 - np.cos(40)) / 40),
}


def places(count, least=-7, most=-2):
    random = np.random.default_rng(count)
    widths, heights = 10 ** random.uniform(least, most, count), 10 ** random.uniform(-1, 1, count)
    return random.uniform(0, 1, count), widths, heights


def assert_peaks_are_found(shape, background, count, backend):
    (peak, area), (floor, under) = PEAKS[shape], BACKGROUNDS[background]
    c, w, height = places(count)
    found = quad(
        lambda x, c, w, a: floor(x) + a * peak((x - c) / w), 0, 1, (c, w, height), backend=backend
    )
    exact = under + height * w * (area((1 - c) / w) - area(-c / w))
    is_right = abs(found.integral - exact) <= 1e-8 * exact
    assert not (found.success & ~is_right).any()
    assert (found.success & is_right).mean() >= 0.99
    assert not found.only_sampled.any()


@pytest.mark.parametrize(("shape", "background"), list(itertools.product(PEAKS, BACKGROUNDS)))
def test_peaks_of_any_width_are_found_on_any_background(shape, background):
    assert_peaks_are_found(shape, background, 1000, "cpu")


def test_every_backend_finds_peaks(backend):
    assert_peaks_are_found("Gaussian", "oscillating", 100 if FULL else 20, backend)


def test_single_precision_finds_peaks(backend):
    c, w, _ = (part.astype("f4") for part in places(20, -3.5, -2))
    c = 0.1 + 0.8 * c
    found = quad(lambda x, c, w: x + np.exp(-(((x - c) / w) ** 2)), 0, 1, (c, w), backend=backend)
    assert found.success.all()
    assert found.integral == pytest.approx(0.5 + np.sqrt(pi) * w, 1e-5)


def fermi_window(e, kt=3e-4):
    return 1 / (4 * kt * np.cosh(e / (2 * kt)) ** 2)


def window_of_occupations(e, kt=3e-4):
    occupation = 1 / (np.exp((e - 0.3) / kt) + 1)
    return occupation * (1 - occupation) / kt


def spikes(x):
    return sum(1 / np.cosh(k * (x - at)) for k, at in [(20, 0.2), (400, 0.4), (8000, 0.6)])


CENTRES = np.linspace(0.013, 0.987, 40)


def comb(x):
    return tc.fori_loop(0, 40, lambda i, s: s + np.exp(-(((x - CENTRES[i]) / 1e-6) ** 2)), 0.0)


@pytest.mark.parametrize(
    ("f", "limits", "exact"),
    [
        (lambda x: np.exp(-x * x), (-5000, 5000), np.sqrt(pi)),
        (fermi_window, (-10, 10), 1),
        (window_of_occupations, (-10, 10), 1),
        (spikes, (0, 1), 0.16349494301863723),
        (lambda x: np.floor(np.exp(x)), (0, 3), 17.664383539246515),
        (lambda x: np.exp(-x) + np.exp(-((x - 5000) ** 2)), (0, inf), 1 + np.sqrt(pi)),
        (lambda x: 1 / (1 + x * x) + np.exp(-((x + 700) ** 2)), (-inf, inf), pi + np.sqrt(pi)),
        (lambda x: x + np.exp(-x / 1e-7), (0, 1), 0.5 + 1e-7),
        (lambda x: 1 + np.exp(-(x * x - 0.6 * x + 0.09) * 1e8), (0, 1), 1 + 1e-4 * np.sqrt(pi)),
        (lambda x: np.exp(-1e6 * np.sin(x) ** 2), (1, 20), 6 * pi * scipy.special.i0e(5e5)),
        (lambda x: np.sin(x) ** 1e8, (0, 3), scipy.special.beta(0.5, 5e7 + 0.5)),
        (lambda x: x**-0.5 + np.exp(-(((x - 0.01) / 1e-6) ** 2)), (0, 1), 2 + 1e-6 * np.sqrt(pi)),
        (lambda x: 1 + comb(x), (0, 1), 1 + 40e-6 * np.sqrt(pi)),
    ],
)
def test_narrow_features_need_no_break_points(f, limits, exact):
    found = quad(f, *limits)
    assert found.success
    assert not found.only_sampled
    assert found.integral == pytest.approx(exact, 1e-8)


def test_lorentzians_at_named_points_succeed(backend):
    c = np.random.default_rng(0).uniform(0.05, 0.95, 300 if backend == "cpu" else 10)
    f = lambda x, c: 1e-6 / ((x - c) ** 2 + 1e-12)  # noqa: E731
    found = quad(f, 0, 1, (c,), points=[c], backend=backend)
    assert found.success.all()
    assert found.integral == pytest.approx(np.arctan((1 - c) / 1e-6) + np.arctan(c / 1e-6), 1e-8)


@pytest.mark.parametrize("method", ["linear", "cubic", "pchip"])
def test_a_line_in_a_table_is_found_on_its_background(backend, method):
    x = np.linspace(0, 1, 20_001)
    values = 1 + 5 * x + 0.01 * np.exp(-(((x - 0.4321) / 2e-4) ** 2))
    found = quad(tc.Table([x], values, method=method), 0, 1, backend=backend)
    assert found.success
    assert found.integral == pytest.approx(3.5 + 2e-6 * np.sqrt(pi), 1e-8)


def test_a_line_of_three_points_in_an_uneven_table_is_found():
    table = tc.Table([[0, 61.7999, 61.8, 61.8001, 100]], [1, 1, 2, 1, 1])
    assert quad(table, 0, 100).integral == pytest.approx(100.0001, 1e-8)


def test_a_line_is_found_along_each_axis_of_a_table():
    x = np.linspace(0, 1, 1001)
    values = np.ones((1001, 1001))
    values[377, 642] = 2
    table = tc.Table([x, x], values)
    assert quad(lambda x: table(x, 0.642), 0, 1).integral == pytest.approx(1.001, 1e-8)
    assert quad(lambda y: table(0.377, y), 0, 1).integral == pytest.approx(1.001, 1e-8)


def test_one_element_of_a_shared_array_is_found():
    values = np.ones(5000)
    values[1234] = 2
    found = quad(lambda x: tc.take(values, np.floor(x)), 0, 4999.5)
    assert found.integral == pytest.approx(5000.5, 1e-8)


def harmless(m):
    """Integrands for NumPy and for mpmath, with their limits."""
    sin, cos, exp, log, sqrt = m.sin, m.cos, m.exp, m.log, m.sqrt
    return [
        (lambda x, p: sin(p * x) / x, 0, 3),
        (lambda x, p: sin(p * x) / x, -1, 2),
        (lambda x, p: (sin(p * x) / x) ** 2, -2, 5),
        (lambda x, p: (1 - cos(p * x)) / x**2, 0, 2),
        (lambda x, p: (1 - cos(p * x)) / x**2, -1, 2),
        (lambda x, p: (p * x - sin(p * x)) / x**3, 0, 2),
        (lambda x, p: (exp(p * x) - 1 - p * x) / x**2, 0, 1),
        (lambda x, p: x / (exp(p * x) - 1), -1, 2),
        (lambda x, p: x**3 / m.expm1(p * x), 0, inf),
        (lambda x, p: exp(sin(p * x) / x), 0, 2),
        (lambda x, p: p + (x - x), 0, 1e6),
        (lambda x, p: exp(p * (x * x - x * x)), 0, 1e3),
        (lambda x, p: sqrt(sin(p * x) ** 2 + cos(p * x) ** 2), 0, 30),
        (lambda x, p: m.cosh(p * x) ** 2 - m.sinh(p * x) ** 2, 0, 2),
        (lambda x, p: p + abs(sin(x) ** 2 + cos(x) ** 2 - 1), 0, 10),
        (lambda x, p: 1 / (x * x - 2 * x + 1 + p), -5, 5),
        (lambda x, p: sqrt(x * x + p) - x, 0, 100),
        (lambda x, p: x**-0.5 * cos(p * x), 0, 1),
        (lambda x, p: x**-0.9 * exp(-p * x), 0, inf),
        (lambda x, p: log(x) ** 2 * exp(-p * x), 0, inf),
        (lambda x, p: log(p * x) * log(1 - x), 0, 1),
        (lambda x, p: x ** (p * x), 0, 1),
        (lambda x, p: log(p * sin(x)), 0, m.pi),
        (lambda x, p: p / sqrt(sin(x)), 0, m.pi),
        (lambda x, p: p / sqrt(1 - x * x), -1, 1),
        (lambda x, p: sqrt(-p * log(x)), 0, 1),
        (lambda x, p: exp(-p / x), 0, 1),
        (lambda x, p: exp(-p / x**2 - x * x), 0, inf),
        (lambda x, p: (x**p - 1) / log(x), 0, 1),
        (lambda x, p: 1 / (p + x * x), -inf, inf),
        (lambda x, p: x * x / (p + x**4), 0, inf),
        (lambda x, p: m.atan(p * x) / (1 + x * x), 0, inf),
        (lambda x, p: log(1 + p * x) / x**1.5, 0, inf),
        (lambda x, p: sqrt(x / (p + x**5)), 0, inf),
        (lambda x, p: exp(-x) * sin(p * x), 0, inf),
        (lambda x, p: 1 / m.cosh(p * x), -inf, inf),
        (lambda x, p: 1 / (exp((x - p) * 5) + 1), 0, inf),
        (lambda x, p: m.tanh(p * x) / x, -3, 4),
        (lambda x, p: abs(x - 1) ** 3 * p, -1, 3),
        (lambda x, p: x**20 * exp(-p * x), 0, inf),
    ]


@pytest.mark.parametrize("case", range(40))
def test_harmless_integrands_succeed_in_few_evaluations(case):
    (f, low, high), (exact, *limits) = harmless(np)[case], harmless(mpmath)[case]
    p = np.array([0.3, 0.7, 1, 1.9, 3.1])
    found = quad(f, low, high, (p,))
    # The cuts keep mpmath's nodes from removable singularities.
    cuts = [limits[0], *(cut for cut in (0, 1, 10) if low < cut < high), limits[1]]
    with mpmath.workdps(20):

        def integrand(x, p):
            with mpmath.workdps(120):
                return exact(x, mpmath.mpf(p))

        if case == 18:
            expected = scipy.special.gamma(0.1) * p**-0.1
        else:
            expected = [float(mpmath.quad(lambda x, p=one: integrand(x, p), cuts)) for one in p]
    assert found.success.all()
    assert found.integral == pytest.approx(expected, 2e-8)
    assert found.nfev.max() < 100_000


def test_a_smooth_integrand_takes_no_more_nodes_than_without_bounds():
    for f, limits in [
        (lambda x: np.exp(-x * x) * np.cos(3 * x), (0, 5)),
        (lambda x: x**3 / np.expm1(x), (0, 40)),
        (lambda x: 1 / (x - 0.3 + 0.1j), (-2, 2)),
        (lambda x: np.sin(x) / x, (0, 20)),
    ]:
        assert quad(f, *limits).nfev <= quad(tc.host_function(f), *limits).nfev


def test_what_cannot_be_bounded_is_said_to_be_only_sampled():
    def halved(x):
        return tc.while_loop(lambda y: y > 1, lambda y: y / 2, x)

    assert quad(tc.host_function(np.cos), 0, 1).only_sampled
    assert quad(halved, 0.1, 0.9).only_sampled
    assert fixed_quad(np.cos, 0, 1).only_sampled
    assert not quad(np.cos, 0, [1, 2]).only_sampled.any()


def test_a_traced_peak_is_found_beside_a_host_function():
    cosine = tc.host_function(np.cos)
    found = quad(lambda x: cosine(x) + np.exp(-(((x - 0.37) / 1e-6) ** 2)), 0, 1)
    assert found.integral == pytest.approx(np.sin(1) + 1e-6 * np.sqrt(pi), 1e-8)


def test_bounds_that_never_tighten_are_given_up_and_that_is_said():
    found = quad(lambda x: 1 + np.where(np.sin(x) ** 2 + np.cos(x) ** 2 > 1 + 1e-14, 1, 0), 0, 10)
    assert found.success
    assert found.only_sampled
    assert found.integral == pytest.approx(10, 1e-12)


def test_too_few_intervals_for_a_peak_are_a_failure():
    found = quad(lambda x: 1 + np.exp(-(((x - 0.37) / 1e-6) ** 2)), 0, 1, limit=5)
    assert found.status == tc.Status.NOT_CONVERGED


def moffat_area(power):
    return scipy.special.beta(0.5, power - 0.5)


@pytest.mark.parametrize(
    ("f", "limits", "area"),
    [
        (lambda x: (1 + (x / 1e-5) ** 2) ** -4 / 1e-5, (0, 1), moffat_area(4) / 2),
        (lambda x: 1 / (1 + ((x - 0.5) / 1e-5) ** 2) ** 4 / 1e-5, (0, 1), moffat_area(4)),
        (lambda x: (1 + x / 1e-5) ** -6 / 1e-5, (0, 1), 0.2),
        (lambda x: 1 / (1 + (x / 1e-4) ** 8), (-1, 1), 2e-4 / np.sinc(1 / 8)),
        (lambda x: (1 + ((x - 37.3123) / 1e-4) ** 2) ** -15 / 1e-4, (0, 100), moffat_area(15)),
        (lambda x: x / (x * (1 + ((x - 0.3) / 1e-5) ** 2) ** 3) / 1e-5, (0, 1), moffat_area(3)),
        (lambda x: np.fmax(np.sqrt(1e-6 - (x - 37.3123) ** 2), 0) * 1e6, (0, 100), pi / 2),
    ],
)
def test_algebraic_peaks_are_not_taken_for_power_laws(f, limits, area):
    found = quad(lambda x: 1 + f(x), *limits)
    assert found.success
    assert found.integral == pytest.approx(limits[1] - limits[0] + area, 1e-8)
