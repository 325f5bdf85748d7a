"""Roots, minima and polynomial roots, against closed forms and SciPy."""

import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.optimize
import scipy.special
from scipy.optimize._tstutils import get_tests

import tercet as tc
from tercet.optimize import find_minimum, find_root, newton, polyroots

Status = tc.Status
EPS = np.finfo(float).eps


def kepler(x, e, m):
    return x - e * np.sin(x) - m


def orbits(count):
    random = np.random.default_rng(1)
    e, x = random.uniform(0, 0.95, count), random.uniform(0.01, 3.1, count)
    return x, (e, x - e * np.sin(x))


#: The families that SciPy writes with Python's branches.
APS_BRANCHED = {
    "aps02_f": lambda x: -2 * sum((2 * i - 5) ** 2 / (x - i**2) ** 3 for i in range(1, 21)),
    "aps13_f": lambda x: tc.where(x * x < 1 / 709.78, 0, x * np.exp(-1 / x**2)),
    "aps14_f": lambda x, n: tc.where(x <= 0, -n / 20, n / 20 * (x / 1.5 + np.sin(x) - 1)),
    "aps15_f": lambda x, n: np.select(
        [x < 0, x > 2e-3 / (1 + n)], [-0.859, np.e - 1.859], np.exp((n + 1) * x * 500) - 1.859
    ),
}


@pytest.mark.parametrize("xtol", [2e-12, None])
def test_alefeld_potra_shi_cases_take_no_more_evaluations_than_brentq(backend, xtol):
    cases, ours, theirs = get_tests("aps"), 0, 0
    for case in cases:
        f, args = APS_BRANCHED.get(case["f"].__name__, case["f"]), case["args"]
        found = find_root(f, case["bracket"], tuple(args), xtol=xtol, backend=backend)
        assert found.success, case["ID"]
        is_near = abs(found.x - case["root"]) <= 2e-12 + 1e-14 * abs(case["root"])
        assert is_near or case["f"](found.x, *args) == 0, case["ID"]
        ours += found.nfev
        peer = scipy.optimize.brentq(case["f"], *case["bracket"], tuple(args), full_output=True)
        theirs += peer[1].function_calls
    assert len(cases) == 154
    assert ours <= 1.1 * theirs


def test_each_root_of_a_broadcast_batch_is_within_its_error(backend):
    a, n = np.linspace(0.5, 9, 37)[:, None], np.arange(1.0, 6.0)
    found = find_root(lambda x, a, n: x**n - a, (0, 10), (a, n), backend=backend)
    assert found.x.shape == found.nfev.shape == found.status.shape == (37, 5)
    assert (found.success.all(), found.backend) == (True, backend)
    assert (abs(found.x - a ** (1 / n)) <= found.error + 8 * EPS * found.x).all()
    assert (found.error <= 5 * EPS * found.x).all()
    np.testing.assert_allclose(found.f_x, 0, atol=1e-13)


@pytest.mark.parametrize("guess", [None, 1.5, np.nan])
@pytest.mark.parametrize(
    ("f", "bracket", "status"),
    [
        (np.sqrt, (-1, 2), Status.NOT_FINITE),
        (np.sin, (np.nan, 4), Status.NOT_FINITE),
        (np.sin, (-1, np.inf), Status.NOT_FINITE),
        (np.exp, (-1, 2), Status.NO_SIGN_CHANGE),
        (np.tan, (1, 2), Status.POLE),
        (lambda x: 1 / x + np.exp(x), (-1, 100), Status.POLE),
        (lambda x: x + np.sign(x - 0.3) - 0.3 + (x == 0.3), (0, 2), Status.POLE),
    ],
)
def test_a_bracket_without_a_root_is_flagged(backend, f, bracket, status, guess, caplog):
    found = find_root(f, bracket, guess=guess, backend=backend)
    assert (found.status, found.success, np.isnan(found.x)) == (status, False, True)
    assert "find_root" in caplog.text


@pytest.mark.parametrize(
    ("f", "bracket", "root"),
    [
        (lambda x: np.tanh(1e9 * (x - 0.3)), (0, 1), 0.3),
        (lambda x: np.cbrt(x - 0.3), (1, 0), 0.3),
        (lambda x: (x - 0.3) * np.exp(-x * x), (-10, 10.5), 0.3),
        (np.log, (0, 5), 1),
        (lambda x: x - 2, (2, 3), 2),
        (lambda x: x - 1e-200, (-1, 1), 1e-200),
    ],
)
def test_steep_and_awkward_roots_are_not_taken_for_poles(backend, f, bracket, root):
    for rtol in (1e-15, 1e-3):
        found = find_root(f, bracket, rtol=rtol, backend=backend)
        assert found.success
        assert found.x == pytest.approx(root, rel=2 * rtol, abs=0)


def test_a_tiny_function_in_single_precision_keeps_its_root(backend):
    found = find_root(lambda x: 1e-30 * (x - 0.3), np.float32([0, 1]), backend=backend)
    assert (found.success, found.x.dtype) == (True, np.float32)
    assert found.x == pytest.approx(0.3, rel=1e-6)


def test_a_cap_on_steps_leaves_an_honest_bracket(backend):
    found = find_root(np.cos, (0, 3), maxiter=2, backend=backend)
    assert (found.status, found.nfev) == (Status.NOT_CONVERGED, 4)
    assert 0 < abs(found.x - np.pi / 2) <= found.error


@pytest.mark.parametrize("offset", [0, 1e-7, 0.1, -50, np.nan])
def test_a_guess_changes_the_cost_and_not_the_answer(backend, offset):
    x, args = orbits(200)
    found = find_root(kepler, (0, np.pi), args, guess=x + offset, backend=backend)
    np.testing.assert_allclose(found.x, x, rtol=1e-13)
    found = find_minimum(
        lambda y, x: np.cosh(y - x), (0, np.pi), (x,), guess=x + offset, backend=backend
    )
    np.testing.assert_allclose(found.x, x, atol=1e-7)


@pytest.mark.usefixtures("vulkan")
@pytest.mark.parametrize(
    ("solve", "f", "start", "tolerance"),
    [
        (find_root, kepler, (0, np.pi), 1e-13),
        (newton, kepler, 2.0, 1e-13),
        (find_minimum, lambda x, e, m: x * x / 2 + e * np.cos(x) - m * x, (0, np.pi), 1e-6),
    ],
)
def test_coarse_to_fine_gives_the_double_answer_in_fewer_evaluations(solve, f, start, tolerance):
    x, args = orbits(1000)
    with tc.record() as log:
        found = solve(f, start, args, coarse="vulkan")
    assert sorted((call.backend, call.dtype) for call in log.calls) == [
        ("cpu", "float64"),
        ("vulkan", "float32"),
    ]
    assert found.success.all()
    np.testing.assert_allclose(found.x, x, atol=tolerance)
    assert found.nfev.mean() < 0.8 * solve(f, start, args).nfev.mean()


@pytest.mark.usefixtures("vulkan")
def test_a_coarse_pass_that_single_precision_ruins_costs_no_accuracy():
    found = find_root(
        lambda x, a: 1e-60 * (x - 1e9 - a), (1e9, 1e9 + 1), ([0.25, 0.75],), coarse="vulkan"
    )
    np.testing.assert_allclose(found.x - 1e9, [0.25, 0.75], atol=1e-6)


def test_newton_takes_no_small_step_for_convergence(backend):
    found = newton(lambda x: 100 * np.exp(-0.03 * x) - 100, [150, 1000, -200], backend=backend)
    assert found.success.all()
    np.testing.assert_allclose(found.x, 0, atol=1e-13)
    for f, start in [
        (lambda x: x * x + 1, 0.5),
        (lambda x: 1 / (x - 1), 1 + 1e-12),
        (lambda x: np.exp(-x), 600),
        (np.cos, 0.0),
        (lambda x: np.cos(x) + 2, 1e9),
        (lambda x: (x - 1000) ** 2 + 1e-2, np.float32(1001)),
    ]:
        found = newton(f, start, backend=backend)
        assert (found.success, np.isnan(found.x)) == (False, True)


def test_newton_is_safeguarded_and_reaches_the_last_digits(backend):
    np.testing.assert_allclose(newton(np.arctan, [3, -1e3], backend=backend).x, 0, atol=1e-15)
    np.testing.assert_allclose(newton(np.log, [30, 1e-9, 1], backend=backend).x, 1, rtol=4 * EPS)
    assert newton(lambda x: x * x - 2, np.sqrt(2), backend=backend).x == pytest.approx(
        np.sqrt(2), rel=2 * EPS
    )
    for root in (0, 2):
        triple = newton(lambda x, r: (x - r) ** 3, 1, (root,), backend=backend)
        assert abs(triple.x - root) <= 1.01 * triple.error < 1e-6


def test_newton_finds_complex_roots(backend):
    z = np.array([1 + 2j, 3 - 1j, 0.5j])
    found = newton(lambda w, z: w * np.exp(w) - z, 0.5, (z,), backend=backend)
    np.testing.assert_allclose(found.x, scipy.special.lambertw(z), rtol=1e-14)


@pytest.mark.parametrize(
    ("f", "bracket", "minimum"),
    [
        (lambda x: x * np.log(x), (0.01, 5), 1 / np.e),
        (np.cos, (2, 3, 6), np.pi),
        (lambda x: abs(x - 0.3), (-1, 1), 0.3),
        (lambda x: 1 + x * x, (-1, 2), 0),
        (np.exp, (1, 2), 1),
    ],
)
def test_minima_are_found_to_half_the_digits(backend, f, bracket, minimum):
    found = find_minimum(f, bracket, backend=backend)
    assert found.success
    assert found.x == pytest.approx(minimum, abs=1e-7)
    assert found.f_x == pytest.approx(f(np.float64(minimum)), abs=1e-7)
    peer = scipy.optimize.minimize_scalar(
        f, bounds=(bracket[0], bracket[-1]), options={"xatol": 1e-10}
    )
    assert found.nfev <= 1.3 * peer.nfev + 6


@pytest.mark.parametrize("power", [2, 4, 8])
def test_the_error_of_a_minimum_covers_where_it_is_flat_to_rounding(backend, power):
    centre, offset = np.linspace(0.1, 0.9, 41), np.array([[1], [1e6]])
    found = find_minimum(
        lambda x, c, b: b + (x - c) ** power, (0, 1), (centre, offset), backend=backend
    )
    assert (abs(found.x - centre) <= found.error).all()
    assert np.median(found.error / (EPS * offset) ** (1 / power)) < 10


def test_a_minimum_of_nan_is_flagged(backend):
    found = find_minimum(lambda x, a: (x - a) ** 2, (0, 1), ([0.5, np.nan],), backend=backend)
    assert found.status.tolist() == [Status.OK, Status.NOT_FINITE]


@pytest.mark.parametrize("degree", [1, 2, 3, 4, 9])
def test_polynomial_roots_have_small_backward_errors(backend, dtype, degree):
    random = np.random.default_rng(degree)
    c = (
        random.normal(size=(100, degree + 1, 2))
        @ [1, 1j]
        * 10 ** random.uniform(-4, 4, (100, degree + 1))
    )
    c = (c if np.dtype(dtype).kind == "c" else c.real).astype(dtype)
    found, eps = polyroots(c, backend=backend), np.finfo(dtype).eps
    assert found.success.all()
    terms = c[:, None, :] * found.x.astype(complex)[..., None] ** np.arange(degree + 1)
    assert (abs(terms.sum(-1)) <= 8 * degree * eps * abs(terms).sum(-1)).all()
    # Their product shows that none is missing.
    product = np.prod(-found.x.astype(complex), -1) * c[:, -1]
    assert (abs(product / c[:, 0] - 1) <= (found.error / abs(found.x)).sum(-1) + 4 * eps).all()


@pytest.mark.parametrize(
    ("roots", "tolerance"),
    [
        ([1e-9, 1e9], 4),
        ([-1e150, 1e-150], 4),
        ([-1e-8, 1, 1e8], 8),
        ([1e-90, 1e-80, 1e100], 8),
        ([1 - 2j, 1 + 2j, 3], 16),
        ([0, 0, 0], 0),
        ([0, 0, 0, 5], 8),
        ([1, 1, 2], 1e9),
        ([2, 2, 2], 1e12),
        ([1e-30, 1e-10, 1, 1e10, 1e30], 32),
    ],
)
def test_polynomial_roots_keep_their_digits_on_any_scale(backend, roots, tolerance):
    found = polyroots(np.polynomial.polynomial.polyfromroots(roots).real, backend=backend)
    np.testing.assert_allclose(found.x, roots, rtol=tolerance * EPS)
    assert tolerance > 100 or (found.x.imag[np.isreal(roots)] == 0).all()


def test_roots_of_unity_at_the_greatest_degree():
    found = polyroots([-1, *[0] * 63, 1])
    np.testing.assert_allclose(
        np.sort(np.angle(found.x)), np.arange(-31, 33) * np.pi / 32, atol=1e-13
    )


def test_bad_polynomials_are_flagged_alone(backend):
    found = polyroots([[1, 2, 0], [np.nan, 0, 1], [-4, 0, 1], [0, 0, 0]], backend=backend)
    assert found.status.tolist() == [Status.SINGULAR, Status.NOT_FINITE, Status.OK, Status.SINGULAR]
    assert found.x[2].tolist() == [-2, 2]
    assert np.isnan(found.x[[0, 1, 3]]).all()


def test_resident_arguments_give_resident_results(backend):
    x, args = orbits(50)
    found = find_root(kepler, (0, np.pi), [tc.asarray(arg, backend=backend) for arg in args])
    assert (found.x.backend, found.success.all()) == (backend, True)
    np.testing.assert_allclose(found.x.numpy(), x, rtol=1e-13)
    assert find_root(kepler, (0, 4), (np.empty((0, 3)), 1), backend=backend).x.shape == (0, 3)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: find_root(np.sin, (1, 2, 3)), ValueError, "pair"),
        (lambda: find_root(np.sin, (1j, 2)), ValueError, "real"),
        (lambda: find_root(np.sin, ([1, 2], [3, 4, 5])), ValueError, "broadcast"),
        (lambda: find_root(np.sin, (1, 4), xtol=-1), ValueError, "xtol"),
        (lambda: find_root(np.sin, (1, 4), maxiter=0), ValueError, "maxiter"),
        (lambda: find_root(lambda x: x + 1j, (1, 4)), TypeError, "newton"),
        (lambda: find_root(lambda x: x - np.arange(3), (1, 4)), ValueError, "in args"),
        (lambda: find_root(np.sin, np.float32([1, 4]), coarse="serial"), ValueError, "float64"),
        (lambda: newton(tc.host_function(np.sin), 3, coarse="serial"), tc.Refused, "finite diff"),
        (lambda: find_root("sin", (1, 4)), TypeError, "callable"),
        (lambda: polyroots([1]), ValueError, "from 2 to 65"),
        (lambda: polyroots(np.ones(66)), ValueError, "from 2 to 65"),
    ],
)
def test_bad_calls_say_what_is_wrong(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_newton_goes_as_far_as_rounding_allows_and_no_less(backend):
    assert newton(lambda x: (x - 1e9) ** 2 - 1, 1e9 + 10, backend=backend).x == pytest.approx(
        1e9 + 1, abs=1e-6
    )
    a = np.logspace(-12, -3, 200)
    found = newton(lambda x, a: np.exp(x) - 1 - a, 0, (a,), backend=backend)
    assert found.success.all()
    assert (abs(found.x - np.log1p(a)) <= found.error).all()
    assert found.error.max() < 1e-14


def test_a_plateau_is_no_minimum_and_a_guess_on_one_is_dropped(backend):
    assert not find_minimum(lambda x: 1 - np.exp(-((x - 3) ** 2)), (0, 90), backend=backend).success
    found = find_minimum(lambda x: np.expm1(1 - x) ** 2, (0, 100), guess=90, backend=backend)
    assert found.x == pytest.approx(1)


def test_coefficients_may_span_the_whole_range(backend):
    for c, modulus in [
        ([-1e-200, 0, 1e200], 1e-200),
        ([1e-300, 0, 0, 0, 1e300], 1e-150),
        (np.float32([-1e-30, 0, 0, 1e21]), 1e-17),
    ]:
        np.testing.assert_allclose(abs(polyroots(c, backend=backend).x), modulus, rtol=1e-6)


@pytest.mark.usefixtures("vulkan")
def test_a_device_without_doubles_refuses_them_until_fast_mode_narrows_them():
    script = """
import numpy as np, pytest, tercet as tc
with pytest.raises(tc.Refused, match="no float64"):
    tc.optimize.find_root(np.cos, (1, 2), backend="vulkan")
tc.set_fast_mode(True)
found = tc.optimize.find_root(np.cos, (1, 2), backend="vulkan")
assert found.success and 1e-9 < abs(found.x - np.pi / 2) < 1e-6
"""
    environment = os.environ | {"TERCET_NO_GPU_FLOAT64": "1"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr
