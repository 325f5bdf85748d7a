"""Derivatives, against closed forms and the complex step."""

import mpmath
import numpy as np
import pytest
import scipy.special

import tercet as tc
from tercet.differentiate import derivative, jacobian

ANALYTIC = [
    *(
        np.exp,
        np.exp2,
        np.expm1,
        np.log,
        np.log2,
        np.log10,
        np.log1p,
        np.sqrt,
        np.sin,
        np.cos,
        np.tan,
    ),
    *(np.arcsin, np.arccos, np.arctan, np.sinh, np.cosh, np.tanh, np.arcsinh, np.arctanh),
    *(
        scipy.special.erf,
        scipy.special.erfc,
        lambda x: np.arccosh(x + 1),
        lambda x: x**x / (1 - x**2.5),
    ),
]


def test_each_function_has_the_derivative_of_the_complex_step(backend):
    x = np.linspace(0.05, 0.9, 18)
    found = jacobian(lambda v: [f(v[0]) for f in ANALYTIC], x[:, None], backend=backend)
    expected = np.transpose([f(x + 1e-20j).imag * 1e20 for f in ANALYTIC])
    np.testing.assert_allclose(found.df[..., 0], expected, rtol=1e-13)
    assert (found.error < 1e-12 * np.maximum(abs(found.df), 1)).all()


@pytest.mark.parametrize(
    ("f", "x", "expected"),
    [
        (np.cbrt, [-8, 27], [1 / 12, 1 / 27]),
        (lambda x: abs(x) + np.floor(x), [-0.5, 0.5], [-1, 1]),
        (lambda x: np.maximum(x, 0) ** 1.5, [-1, 0, 4], [0, 0, 3]),
        (lambda x: tc.where(x > 0, np.sqrt(x), -x), [-1, 4], [-1, 0.25]),
        (lambda x: np.hypot(x, 4) + np.arctan2(x, 4), [3], [0.6 + 0.16]),
        (lambda x: 7, [1], [0]),
        (lambda x: np.exp(2j * x), [0, np.pi / 2], [2j, -2j]),
        (lambda z: np.sqrt(z) / z, [1j, -4 + 1e-30j], [-0.5 * 1j**-1.5, -1j / 16]),
        (tc.Table([0, 1, 3], [0, 10, 0], outside="clamp"), [0.5, 2, 5], [10, -5, 0]),
        (tc.Table([0, 1, 2], [0, 10, 4]), [0, 2], [10, -6]),
        (np.sqrt, [-1j, 1j], 0.5 / np.sqrt([-1j, 1j])),
        (np.sign, [0, 2], [0, 0]),
    ],
)
def test_branches_and_complex_values_are_differentiated(backend, f, x, expected):
    found = derivative(f, x, backend=backend)
    assert found.success.all()
    np.testing.assert_allclose(found.df, expected, rtol=1e-14, atol=1e-15)


def test_the_error_of_an_exact_derivative_shows_cancellation():
    found = derivative(lambda x: np.exp(x) - x, 1e-9)
    assert 0 < abs(found.df - np.expm1(1e-9)) <= found.error < 1e-14
    assert derivative(np.sqrt, [1, -1, np.nan]).success.tolist() == [True, False, False]


@pytest.mark.parametrize("wrap", [lambda f: f, tc.host_function])
def test_a_jacobian_has_a_row_for_each_output(wrap):
    def polar(v, k):
        return v[0] * np.cos(k * v[1]), v[0] * np.sin(k * v[1]), 1.0

    x = np.random.default_rng(0).uniform(-2, 2, (4, 5, 2))
    (r, angle), found = np.moveaxis(x, -1, 0), jacobian(wrap(polar), x, (3,))
    cos, sin = np.cos(3 * angle), np.sin(3 * angle)
    expected = np.moveaxis(
        [[cos, -3 * r * sin], [sin, 3 * r * cos], [0 * r, 0 * r]], (0, 1), (-2, -1)
    )
    assert found.success.all()
    np.testing.assert_allclose(found.df, expected, atol=1e-10)
    np.testing.assert_allclose(
        jacobian(wrap(lambda v: v[0] * v[1]), x).df, x[..., ::-1], atol=1e-10
    )


@pytest.mark.parametrize("backend", ["serial", "cpu"])
@pytest.mark.parametrize(
    ("f", "x", "exact"),
    [
        (scipy.special.j0, [0, 1e-17, 0.5, 30, 1000], lambda x: -scipy.special.j1(x)),
        (np.exp, [0, 2e-16, 1e-9, -20], np.exp),
        (lambda x: np.exp(-((2 * x - 1312) ** 2)), [656.5], lambda x: -4 / np.e + 0 * x),
        (np.log, [1e-30, 1e30], np.reciprocal),
        (lambda x: np.sin(2 * np.pi * x), [64, 100], lambda x: 2 * np.pi + 0 * x),
        (lambda x: np.exp(-((x / 1e-9) ** 2)), [1e-9], lambda x: -2e9 / np.e + 0 * x),
    ],
)
def test_finite_differences_are_within_their_estimates(backend, f, x, exact):
    found, expected = derivative(tc.host_function(f), x, backend=backend), exact(np.array(x, float))
    assert found.success.all()
    assert (abs(found.df - expected) <= 4 * found.error).all()
    np.testing.assert_allclose(found.df, expected, rtol=1e-9, atol=1e-11)


def test_finite_differences_flag_a_jump_and_refuse_a_second_device():
    assert not derivative(tc.host_function(np.sign), 0.0).success
    for options in ({"split": ("serial", 0.5)}, {"coarse": "serial"}):
        with pytest.raises(tc.Refused, match="finite differences"):
            derivative(tc.host_function(np.sin), [1, 2], **options)


def fermi(x):
    return 1 / (np.exp(x) + 1)


@pytest.mark.parametrize(
    ("f", "exact", "x"),
    [
        (lambda x: np.logaddexp(0, x), lambda x: 1 / (1 + mpmath.exp(-x)), [0, -400, 1e-9, 800]),
        (lambda x: np.logaddexp(x, 2 * x), lambda x: 2 - 1 / (1 + mpmath.exp(x)), [0, -3, 900]),
        (scipy.special.expit, lambda x: mpmath.sech(x / 2) ** 2 / 4, [-800, -400, 0, 40, 400, 800]),
        (fermi, lambda x: -(mpmath.sech(x / 2) ** 2) / 4, [-800, -400, 0, 400, 800]),
        (np.sinc, lambda x: mpmath.diff(mpmath.sincpi, x), [0, 1e-9, -1e-4, 0.31, 0.32, 2.2]),
    ],
)
def test_slopes_keep_their_digits_at_ties_and_in_tails(backend, f, exact, x):
    with mpmath.workprec(200):
        expected = [float(exact(mpmath.mpf(one))) for one in x]
    found = derivative(f, x, backend=backend)
    assert found.success.all()
    np.testing.assert_allclose(found.df, expected, rtol=1e-13, atol=1e-300)


@pytest.mark.parametrize("f", [lambda z: z * np.conj(z), np.conj, abs, lambda z: z + 1e-5 * z.imag])
def test_a_function_that_is_not_holomorphic_is_refused(backend, f):
    for given in [f] if backend == "vulkan" else [f, tc.host_function(f)]:
        with pytest.raises(ValueError, match="not holomorphic"):
            derivative(given, 1 + 0j, backend=backend)
    with pytest.raises(ValueError, match="not holomorphic"):
        jacobian(lambda v: [v[0] ** 2, f(v[1])], [1j, 2], backend=backend)


def test_a_holomorphic_function_passes_however_it_is_written(backend):
    def f(z):
        return np.conj(np.exp(np.conj(z))) + np.log(z) / np.tan(z) + z**2.5

    z = np.append(np.random.default_rng(0).uniform(-3, 3, (200, 2)) @ [1, 1j], -4)
    exact = np.exp(z) + 1 / (z * np.tan(z)) - np.log(z) / np.sin(z) ** 2 + 2.5 * z**1.5
    for given in [f] if backend == "vulkan" else [f, tc.host_function(f)]:
        np.testing.assert_allclose(derivative(given, z, backend=backend).df, exact, rtol=1e-8)
