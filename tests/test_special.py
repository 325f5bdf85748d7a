"""The special functions and their derivatives against mpmath, and cubic tables against SciPy."""

import functools
import pickle

import mpmath as mp
import numpy as np
import pytest
import scipy.interpolate
import scipy.special as sp
from helpers import FULL

import tercet as tc
from tercet.differentiate import derivative

#: In units of ε, and of a function's size plus its change when an argument moves by its own size.
BOUND, SLOPE_BOUND = 32, 1024

COUNT = 400 if FULL else 40


def spread(*ranges, seed=0):
    """Points in each range, evenly in the logarithm where it spans decades."""
    random, points = np.random.default_rng(seed), []
    for low, high in ranges:
        if low * high > 0 and not 0.01 < high / low < 100:
            points.append(low * (high / low) ** random.random(COUNT))
        else:
            points.append(random.uniform(low, high, COUNT))
    return np.concatenate(points)


def faddeeva(z):
    with mp.extradps(int(2 * mp.log10(1 + abs(z)))):
        return mp.exp(-z * z) * mp.erfc(-1j * z)


def scaled(bessel, order, sign):
    return lambda x: bessel(order, x) * mp.exp(sign * abs(x))


WAVES = [(1e-20, 1), (0, 4), (0, 30), (30, 1e6)]
EITHER_SIDE = [(-30, 0), *WAVES]
GROWING = [(-10, 0), (1e-20, 1), (0, 12), (0, 80)]
DECAYING = [(1e-20, 1), (0, 3), (0, 80)]
GAMMA = [(-25, 0), (-3, 3), (1e-20, 1), (0, 33)]
AIRY = [(-1000, -2), (-12, 12), (-3, 3), (2, 22)]
ELLIPTIC = [(-1e15, -1), (-1, 1), (0.4, 1), (1e-20, 0.3), (1 - 1e-5, 1)]

FUNCTIONS = {
    "gamma": (sp.gamma, mp.gamma, GAMMA),
    "gammaln": (sp.gammaln, lambda x: mp.loggamma(x).real, [*GAMMA, (10, 1e15)]),
    "digamma": (sp.digamma, mp.digamma, [(-25, 0), (-3, 3), (1e-15, 1), (0, 33), (10, 1e15)]),
    "j0": (sp.j0, mp.j0, EITHER_SIDE),
    "j1": (sp.j1, mp.j1, EITHER_SIDE),
    "y0": (sp.y0, functools.partial(mp.bessely, 0), WAVES),
    "y1": (sp.y1, functools.partial(mp.bessely, 1), [(1e-15, 1), *WAVES[1:]]),
    "i0": (sp.i0, functools.partial(mp.besseli, 0), GROWING),
    "i1": (sp.i1, functools.partial(mp.besseli, 1), GROWING),
    "k0": (sp.k0, functools.partial(mp.besselk, 0), DECAYING),
    "k1": (sp.k1, functools.partial(mp.besselk, 1), [(1e-15, 1), *DECAYING[1:]]),
    "i0e": (sp.i0e, scaled(mp.besseli, 0, -1), [*GROWING, (10, 1e12)]),
    "i1e": (sp.i1e, scaled(mp.besseli, 1, -1), [*GROWING, (10, 1e12)]),
    "k0e": (sp.k0e, scaled(mp.besselk, 0, 1), [*DECAYING, (10, 1e12)]),
    "k1e": (sp.k1e, scaled(mp.besselk, 1, 1), [(1e-15, 1), *DECAYING[1:], (10, 1e12)]),
    "erfcx": (sp.erfcx, lambda x: faddeeva(1j * x).real, [(-8, 8), (0, 30), (1e-20, 1e15)]),
    "erfinv": (sp.erfinv, mp.erfinv, [(-1, 1), (1e-20, 0.5), (0.99, 1), (1 - 1e-5, 1 - 2e-7)]),
    "dawsn": (
        sp.dawsn,
        lambda x: mp.sqrt(mp.pi) / 2 * faddeeva(x).imag,
        [(-8, 8), (0, 30), (1e-15, 1e12)],
    ),
    "exp1": (sp.exp1, mp.e1, DECAYING),
    "expi": (sp.expi, mp.ei, [(-60, 0), (-2, 5), *DECAYING]),
    "ellipk": (sp.ellipk, mp.ellipk, ELLIPTIC),
    "ellipe": (sp.ellipe, mp.ellipe, ELLIPTIC),
    "ai": (lambda x: sp.airy(x)[0], mp.airyai, AIRY),
    "aip": (lambda x: sp.airy(x)[1], lambda x: mp.airyai(x, 1), AIRY),
    "bi": (lambda x: sp.airy(x)[2], mp.airybi, AIRY),
    "bip": (lambda x: sp.airy(x)[3], lambda x: mp.airybi(x, 1), AIRY),
    "lambertw": (
        lambda x: sp.lambertw(x).real,
        lambda x: mp.lambertw(x).real,
        [(-0.3678, 0), (-0.36787, -0.3678), (0, 10), (1e-20, 1e20)],
    ),
    "lambertw below": (
        lambda x: sp.lambertw(x, -1).real,
        lambda x: mp.lambertw(x, -1).real,
        [(-0.3678, -0.01), (-0.1, -1e-15)],
    ),
    "xlogy": (lambda x: sp.xlogy(x, x / 2), lambda x: x * mp.log(x / 2), DECAYING),
    "voigt": (
        lambda x: sp.voigt_profile(x, 0.75, 0.125),
        lambda x: faddeeva((x + 0.125j) / mp.sqrt(1.125)).real / mp.sqrt(1.125 * mp.pi),
        [(-3, 3), (0, 20), (10, 1e6)],
    ),
    "jv": (lambda x: sp.jv(2.5, x), functools.partial(mp.besselj, 2.5), [(1e-10, 1), *WAVES[1:]]),
}


@functools.cache
def reference(name):
    """Points that both precisions hold, and there the function and two derivatives."""
    _, exact, ranges = FUNCTIONS[name]
    points = spread(*ranges).astype(np.float32).astype(float)
    points = points[points != 1]
    rows = []
    for x in points:
        with mp.workdps(40 + int(2 * abs(np.log10(abs(x))))):
            h = min(abs(x), 1) * mp.mpf(2) ** -50
            before, here, after = (exact(x + step) for step in (-h, 0 * h, h))
            rows.append([here, (after - before) / (2 * h), (after - 2 * here + before) / h**2])
    return points, *np.array(rows, float).T


def assert_within(found, exact, scale, bound, *points):
    ratio = abs(found - exact) / (np.finfo(found.dtype).eps * scale + np.finfo(found.dtype).tiny)
    worst = np.argmax(np.where(np.isnan(ratio), np.inf, ratio))
    assert ratio[worst] <= bound, (
        f"{found[worst]} for {exact[worst]} at {[own[worst] for own in points]}: {ratio[worst]}ε"
    )


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_and_its_derivative_are_within_their_bounds(backend, name):
    f, (x, value, slope, bend) = FUNCTIONS[name][0], reference(name)
    for dtype in (np.float64, np.float32):
        found = tc.elementwise(f)(x.astype(dtype), backend=backend)
        assert_within(found, value, abs(value) + abs(x * slope), BOUND, x)
    if FULL or backend != "vulkan":
        found = derivative(f, x, backend=backend).df
        assert_within(found, slope, abs(slope) + abs(x * bend), SLOPE_BOUND, x)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_poles_limits_and_nan_are_scipys(backend, name):
    f = FUNCTIONS[name][0]
    x = np.array([0, 1, -1, -2, 2, 5, 170.5, -170.5, 700, 712, 1e300, -1e-300, np.inf, np.nan])
    if name in ("j0", "j1", "y0", "y1", "jv"):
        x = x[~(x > 1e100)]
    elif name in ("i0", "i1", "expi", "ai", "aip", "bi", "bip"):
        # SciPy overflows early there, or gives NaN for the limit.
        x = x[~(x > (700 if name[0] in "ie" else 100))]
    with np.errstate(all="ignore"):
        expected = f(x)
    found = tc.elementwise(f)(x, backend=backend)
    np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-299)


def test_whole_numbers_give_exact_factorials_and_the_ends_of_the_range_are_reached(backend):
    n = np.arange(1.0, 23)
    assert (tc.elementwise(sp.gamma)(n, backend=backend) == np.cumprod([1, *n[:-1]])).all()
    found = tc.elementwise(lambda x: (sp.i0(x), sp.expi(x), sp.airy(x / 7)[2]))(
        712.0, backend=backend
    )
    exact = [mp.besseli(0, 712), mp.ei(712), mp.airybi(712 / 7)]
    assert found == pytest.approx(list(map(float, exact)), rel=1e-12)
    nearly_one = 1 - np.array([1e-8, 1e-12, 2**-53])
    np.testing.assert_allclose(
        tc.elementwise(sp.erfinv)(nearly_one, backend=backend),
        sp.erfcinv(1 - nearly_one),
        rtol=1e-14,
    )


@functools.cache
def any_order():
    v = spread((0, 3), (0, 40), (-12, 0), (0, 300), (0, 20), seed=1)
    x = spread((1e-12, 30), (0, 60), (0.1, 40), (0, 400), (25, 1e5), seed=2)
    v[::3] = np.round(v[::3])
    v, x = (own.astype(np.float32).astype(float) for own in (v, x))
    with mp.workdps(50):
        h = 1 + mp.mpf(2) ** -60
        rows = [
            [
                here := mp.besselj(a, b),
                *((own - here) * 2**60 for own in (mp.besselj(a * h, b), mp.besselj(a, b * h))),
            ]
            for a, b in zip(v, x, strict=True)
        ]
    return v, x, np.array(rows, float).T


def test_bessel_functions_of_any_order(backend):
    v, x, rows = any_order()
    for dtype in (np.float64, np.float32):
        found = tc.elementwise(sp.jv)(v.astype(dtype), x.astype(dtype), backend=backend)
        assert_within(found, rows[0], abs(rows).sum(0), BOUND, v, x)
    v, x = np.array([[3, -3, 2, 0.5, 0, 1, 1e9, np.nan], [-2, -2, -2, -2, 0, 0, 3, 1]])
    np.testing.assert_allclose(
        tc.elementwise(sp.jv)(v, x, backend=backend), sp.jv(v, x), rtol=1e-14
    )
    with pytest.raises(ValueError, match="by its order"):
        derivative(lambda v: sp.jv(v, 2.0), 1.5, backend=backend)


@functools.cache
def in_the_plane():
    x = spread((-7, 7), (-15, 15), (0, 9), (1e-8, 1e8), (-3, 3), seed=3)
    y = spread((0, 7), (0, 15), (1e-25, 0.1), (1e-8, 1e8), (-3, 0), seed=4)
    z = (x + 1j * y).astype(np.complex64).astype(complex)
    with mp.workdps(90):
        values = [faddeeva(mp.mpc(one)) for one in z]
        slopes = [2j / mp.sqrt(mp.pi) - 2 * mp.mpc(a) * w for a, w in zip(z, values, strict=True)]
    return z, np.array(values, complex), np.array(slopes, complex)


def test_faddeevas_function_keeps_a_small_real_part_above_the_axis(backend):
    z, value, slope = in_the_plane()
    above = z.imag > 0
    change = abs(z.real * slope.real) + abs(z.imag * slope.imag)
    for dtype in (np.complex128, np.complex64):
        found = tc.elementwise(sp.wofz)(z.astype(dtype), backend=backend)
        assert_within(found, value, abs(value) + abs(z * slope), BOUND, z)
        assert_within(
            found.real[above], value.real[above], (value.real + change)[above], BOUND, z[above]
        )
    assert_within(
        derivative(sp.wofz, z, backend=backend).df, slope, abs(slope) * (1 + abs(z)), SLOPE_BOUND, z
    )


def test_a_voigt_profile_has_its_two_limits(backend):
    x, sigma, gamma = np.array(
        [[0, 1, 0, 1, 20, 3e-19], [0, 0, 0, 2, 1, 1e-19], [0, 0, 2, 0, 0, 1e-20]]
    )
    found = tc.elementwise(sp.voigt_profile)(x, sigma, gamma, backend=backend)
    np.testing.assert_allclose(found, sp.voigt_profile(x, sigma, gamma), rtol=1e-13)
    assert tc.elementwise(sp.xlogy)([0, 0, 2], [0, -1, 1], backend=backend).tolist() == [0, 0, 0]


@pytest.mark.parametrize("branch", [0, -1, 1, 7])
def test_lamberts_function_lands_on_the_right_branch_everywhere(backend, branch):
    side = np.linspace(-3, 3, 301 if backend == "cpu" else 31)
    circle = np.exp(1j * np.linspace(-np.pi, np.pi, 41))
    z = np.concatenate(
        [
            *(
                (size * (side[:, None] + 1j * side) + centre).ravel()
                for size, centre in ((1, 0), (0.15, -0.3))
            ),
            np.outer(np.logspace(-290, 290, 30), circle).ravel(),
            np.outer(np.logspace(-7, -1, 13), circle).ravel() - 1 / np.e,
        ]
    )
    z = z[z != 0]
    found, expected = (
        tc.elementwise(lambda z: sp.lambertw(z, branch))(z, backend=backend),
        sp.lambertw(z, branch, tol=1e-12),
    )
    assert_within(found, expected, abs(expected) * (1 + 1 / abs(1 + expected)), BOUND, z)


@pytest.mark.parametrize("method", ["linear", "cubic", "pchip"])
@pytest.mark.parametrize("shape", [(9,), (5, 6), (4, 6, 5)])
def test_tables_are_scipys(backend, method, shape):
    random = np.random.default_rng(len(shape))
    axes = [np.cumsum(random.uniform(0.2, 1, n)) * 1e-7 for n in shape]
    axes[-1] = np.linspace(-3, 2, shape[-1]) if len(shape) > 1 else axes[0]
    values = random.standard_normal(shape).round(1)
    point = [np.append(random.uniform(axis[0], axis[-1], 60), axis[[0, 1, -1]]) for axis in axes]
    kinds = {"linear": "linear", "cubic": "cubic_legacy", "pchip": "pchip"}
    expected = scipy.interpolate.RegularGridInterpolator(axes, values, kinds[method])(
        np.transpose(point)
    )
    table = pickle.loads(pickle.dumps(tc.Table(axes, values, method=method)))
    np.testing.assert_allclose(tc.elementwise(table)(*point, backend=backend), expected, atol=1e-13)
    if len(shape) < 3 or FULL:
        single = tc.elementwise(table)(*(np.float32(own[:60]) for own in point), backend=backend)
        np.testing.assert_allclose(single, expected[:60], atol=1e-4)


@pytest.mark.parametrize("points", [2, 3, 4, 30])
def test_a_cubic_table_has_scipys_slopes_and_extrapolates_as_it_does(backend, points):
    axis = np.linspace(1, 2, points) ** 2
    x = np.linspace(0.5, 4.5, 41)
    for method, kind in [
        ("cubic", scipy.interpolate.CubicSpline),
        ("pchip", scipy.interpolate.PchipInterpolator),
    ]:
        table, expected = (
            tc.Table(axis, np.sin(axis), method=method, outside="extrapolate"),
            kind(axis, np.sin(axis)),
        )
        np.testing.assert_allclose(
            tc.elementwise(table)(x, backend=backend), expected(x), atol=1e-12
        )
        np.testing.assert_allclose(
            derivative(table, x, backend=backend).df, expected(x, 1), atol=1e-11
        )
    with pytest.raises(ValueError, match="pchip"):
        tc.Table(axis, axis, method="quintic")
