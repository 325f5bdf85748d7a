"""Fits, against SciPy's and against closed forms."""

import pickle

import numpy as np
import pytest
import scipy.optimize
import scipy.special

import tercet as tc
from tercet.optimize import curve_fit

Status, inf = tc.Status, np.inf
X = np.linspace(-5, 5, 63)
START = [2, 0, 1, 0]
TIGHT = {"ftol": 1e-14, "xtol": 1e-14}


def peak(x, height, centre, width, background):
    return height * np.exp(-0.5 * ((x - centre) / width) ** 2) + background


def spectra(count, seed=0):
    random = np.random.default_rng(seed)
    true = random.uniform([1, -1, 0.6, -1], [3, 1, 1.5, 1], (count, 4))
    return peak(X, *true.T[..., None]) + 0.05 * random.standard_normal((count, len(X)))


def assert_agrees(found, member, expected):
    x, covariance = expected
    errors = np.sqrt(np.diag(covariance))
    assert (abs(found.x[member] - x) < 1e-4 * errors).all()
    assert (abs(found.covariance[member] - covariance) < 1e-4 * np.outer(errors, errors)).all()


@pytest.mark.parametrize("absolute", [False, True])
def test_parameters_and_covariances_are_scipy_s(backend, absolute):
    y, options = spectra(40), {"sigma": 0.05 + 0.01 * abs(X), "absolute_sigma": absolute}
    found = curve_fit(peak, X, y, START, backend=backend, **options)
    assert found.success.all()
    for member, row in enumerate(y):
        assert_agrees(
            found, member, scipy.optimize.curve_fit(peak, X, row, START, **options, **TIGHT)
        )
    residuals = (peak(X, *found.x.T[..., None]) - y) / options["sigma"]
    assert found.cost == pytest.approx((residuals**2).sum(1) / 2, 1e-12)


def test_missing_points_are_left_out_and_bad_members_fail_alone(backend):
    y, x = spectra(5), np.tile(X, (5, 1))
    y[0, ::3] = y[1, 3:] = y[2] = x[0, 0] = x[3, 7] = np.nan
    y[4, 9] = inf
    found = curve_fit(peak, x, y, START, backend=backend)
    assert list(found.status) == [
        Status.OK,
        *[Status.UNDERDETERMINED] * 2,
        *[Status.NOT_FINITE] * 2,
    ]
    is_there = ~np.isnan(y[0])
    assert_agrees(
        found, 0, scipy.optimize.curve_fit(peak, X[is_there], y[0, is_there], START, **TIGHT)
    )
    assert np.isnan(found.covariance[1:]).all()


def test_a_member_s_bits_depend_on_neither_its_batch_nor_the_layout():
    y = spectra(600)
    whole = curve_fit(peak, X, y.reshape(20, 30, -1), START).x.reshape(600, 4)
    assert np.array_equal(curve_fit(peak, X, y[77], START).x, whole[77])
    assert np.array_equal(curve_fit(peak, X, np.asfortranarray(y)[::-2], START).x, whole[::-2])
    assert np.array_equal(curve_fit(peak, X, y[:, None], [START] * 2).x[:, 1], whole)


def test_single_precision_fits_more_points_than_it_can_index():
    x, slopes = np.arange(1000, dtype="f4"), np.linspace(1, 2, 17_000, dtype="f4")
    found = curve_fit(lambda x, a: a * x, x, np.outer(slopes, x), np.ones(1, "f4"))
    assert found.x.dtype == "f4"
    assert found.x[:, 0] == pytest.approx(slopes, 1e-5)


def test_single_precision_agrees_within_the_uncertainty(backend):
    y = spectra(30)
    double = curve_fit(peak, X, y, START)
    single = curve_fit(
        peak, *(np.asarray(a, "f4") for a in (X, y, START)), bounds=(-9, 9), backend=backend
    )
    assert single.x.dtype == "f4"
    assert (
        abs(single.x - double.x) < 0.02 * np.sqrt(np.diagonal(double.covariance, 0, 1, 2))
    ).all()


def test_an_ill_conditioned_polynomial_keeps_its_digits():
    x = np.linspace(1000, 1010, 100_001)
    y = 1 + (x - 1005) ** 3 + np.random.default_rng(0).standard_normal(len(x))
    found = curve_fit(lambda x, a, b, c, d: ((a * x + b) * x + c) * x + d, x, y, np.zeros(4))
    exact, covariance = np.polyfit(x - 1005, y, 3, cov=True)
    assert found.x[0] == pytest.approx(exact[0], 1e-7)
    assert found.covariance[0, 0] == pytest.approx(covariance[0, 0], 1e-5)


def test_a_fit_in_si_units_is_the_same_fit():
    y, units = spectra(10), np.array([1e-19, 1e-9, 1e-9, 1e-19])
    plain, scaled = (
        curve_fit(peak, X, y, START),
        curve_fit(peak, 1e-9 * X, 1e-19 * y, START * units),
    )
    assert scaled.x / units == pytest.approx(plain.x, abs=1e-7)
    assert scaled.covariance / np.outer(units, units) == pytest.approx(plain.covariance, abs=1e-9)


def test_bounds_hold_as_in_scipy(backend):
    y, bounds = spectra(20), ([0, -0.3, 0.1, 0], [inf, 0.3, 1, inf])
    found = curve_fit(peak, X, y, [2, 0, 0.8, 0.1], bounds=bounds, backend=backend)
    for member, row in enumerate(y):
        expected = scipy.optimize.curve_fit(
            peak, X, row, [2, 0, 0.8, 0.1], bounds=bounds, gtol=1e-14, **TIGHT
        )
        assert found.x[member] == pytest.approx(expected[0], abs=1e-5)


def test_equal_bounds_fix_a_parameter():
    y = spectra(1)[0]
    found = curve_fit(peak, X, y, START, bounds=([-inf, -inf, 1.2, -inf], [inf, inf, 1.2, inf]))
    x, covariance = scipy.optimize.curve_fit(
        lambda x, a, c, b: peak(x, a, c, 1.2, b), X, y, [2, 0, 0], **TIGHT
    )
    assert found.x == pytest.approx(np.insert(x, 2, 1.2), 1e-5)
    assert found.covariance == pytest.approx(
        np.insert(np.insert(covariance, 2, 0, 0), 2, 0, 1), abs=1e-7
    )


def test_parameters_that_the_data_cannot_tell_apart_are_singular():
    assert curve_fit(lambda x, a, b: a * b * x, X, 2 * X + 0.1, [1, 1]).status == Status.SINGULAR
    assert curve_fit(lambda x, a, b: a * x, X, 2 * X, [1, 1]).status == Status.SINGULAR


def test_as_many_points_as_parameters_give_no_scale_of_the_noise():
    found = curve_fit(lambda x, a, b: a + b * x, [0, 1], [1, 3], [0, 0])
    assert found.x == pytest.approx([1, 2], 1e-14)
    assert np.isinf(found.covariance).all()
    known = curve_fit(
        lambda x, a, b: a + b * x, [0, 1], [1, 3], [0, 0], sigma=2, absolute_sigma=True
    )
    assert known.covariance == pytest.approx(4 * np.array([[1, -1], [-1, 2]]), 1e-14)


def test_a_spot_on_an_image_has_two_variables_and_a_known_width():
    def spot(xy, height, x0, y0, width):
        x, y = xy
        return height * np.exp(-((x - x0) ** 2 + (y - y0) ** 2) / width**2)

    pixels, widths = tuple(np.indices((9, 9)).reshape(2, -1)), np.array([1.5, 2.5])
    images = spot(pixels, 100, 4.3, 3.6, widths[:, None])
    found = curve_fit(spot, pixels, images, [50, 4, 4], args=(widths,))
    assert found.x == pytest.approx(np.array([[100, 4.3, 3.6]] * 2), 1e-12)


def test_special_and_host_functions_are_fitted():
    def line(x, area, sigma, gamma):
        return area * scipy.special.voigt_profile(x, sigma, gamma)

    for f in (line, tc.host_function(line)):
        assert curve_fit(f, X, line(X, 3, 0.7, 0.4), [1, 1, 1]).x == pytest.approx(
            [3, 0.7, 0.4], 1e-9
        )


def test_resident_data_gives_resident_results(vulkan):
    y = spectra(6)
    found = curve_fit(peak, X, tc.asarray(y, backend="vulkan")[::2], START)
    assert found.x.numpy() == pytest.approx(curve_fit(peak, X, y[::2], START).x, abs=1e-7)


def test_a_result_is_pickled_and_an_empty_batch_is_empty():
    found = curve_fit(peak, X, spectra(2), START)
    assert np.array_equal(pickle.loads(pickle.dumps(found)).covariance, found.covariance)
    assert curve_fit(peak, X, np.empty((0, len(X))), START).covariance.shape == (0, 4, 4)


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (X, X[1:], {}, "same number of points"),
        (X[:0], X[:0], {}, "same number of points"),
        (np.stack([X, X]), X, {}, "as a tuple"),
        (X, X, {"sigma": np.eye(len(X))}, "Correlated errors"),
        (X, 1.0, {}, "ydata must be a vector"),
    ],
)
def test_data_that_do_not_fit_together_are_refused(x, y, options, message):
    with pytest.raises(ValueError, match=message):
        curve_fit(peak, x, y, START, **options)


@pytest.mark.parametrize("real", ["float32", "float64"])
def test_a_model_may_underflow_on_most_of_its_points(real):
    x, widths = np.linspace(-1, 1, 1000, dtype=real), np.geomspace(0.004, 0.3, 200, dtype=real)
    true = np.stack([3 + 0 * widths, 0 * widths, widths, 1 + 0 * widths], 1)
    found = curve_fit(peak, x, peak(x, *true.T[..., None]), true * np.array([0.7, 1, 1.1, 1], real))
    assert found.x == pytest.approx(true, abs=1e-4)

    def edge(x, mu, kt):
        return 1 / (np.exp((x - mu) / kt) + 1)

    kt = widths / 10
    y = scipy.special.expit(-x / kt[:, None])
    assert curve_fit(edge, x, y, np.stack([0.2 * kt, 1.2 * kt], 1)).x[:, 1] == pytest.approx(
        kt, 1e-4
    )
