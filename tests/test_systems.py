"""Systems of equations and sums of squares."""

import mgh
import numpy as np
import pytest
import scipy.optimize

import tercet as tc
from tercet.optimize import least_squares, root

Status, inf = tc.Status, np.inf


def test_the_standard_systems_are_solved_as_often_as_by_scipy():
    own = peer = 0
    for f, start in mgh.SYSTEMS:
        starts = np.multiply.outer([1, 10, 100], start)
        found = root(f, starts)
        with np.errstate(all="ignore"):
            assert all(np.abs(f(x)).max() < 1e-9 for x in found.x[found.success]), f.__name__
            peer += sum(abs(scipy.optimize.root(f, x).fun).max() < 1e-6 for x in starts)
        own += found.success.sum()
    assert own >= peer > 30


def crossing(x, radius):
    return [x[0] ** 2 + x[1] ** 2 - radius**2, 4 * x[0] - 3 * x[1]]


@pytest.mark.parametrize("real", ["float32", "float64"])
def test_a_batch_of_systems_is_solved_to_its_last_digits(backend, real):
    radius = np.linspace(1, 50, 77, dtype=real)
    radius[5] = np.nan
    found = root(crossing, np.ones((2, 1, 2), real), (radius,), backend=backend)
    assert (found.x.shape, found.f_x.shape, found.x.dtype) == ((2, 77, 2), (2, 77, 2), real)
    assert list(np.flatnonzero(found.status[0])) == [5]
    assert found.status[0, 5] == Status.NOT_FINITE
    np.testing.assert_allclose(found.x[1], np.outer(radius, [0.6, 0.8]), 8 * np.finfo(real).eps)


@pytest.mark.parametrize("units", [(1e-10, 1e20, 1e-34, 1e15), (1e6, 1e-9, 1e25, 1e-25)])
def test_each_equation_and_unknown_may_have_its_own_unit(units):
    def f(x):
        a, b = mgh.powell_badly_scaled(x / units[:2])
        return [a * units[2], b * units[3]]

    found = root(f, np.array([0, 1]) * units[:2])
    assert found.x / units[:2] == pytest.approx([1.098159329699e-5, 9.106146739866], 1e-10)


def test_32_equations_are_solved():
    a = np.random.default_rng(0).standard_normal((32, 32)) + 8 * np.eye(32)
    x = np.linspace(-1, 1, 32)
    side = a @ x + x**3
    assert root(lambda x: a @ x + x**3 - side, np.zeros(32)).x == pytest.approx(x, abs=1e-13)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: [x[0] + x[1] - 1, x[0] + x[1] - 2],
        lambda x: [x[0] + x[1] - 1, 3 * x[0] + 3 * x[1] - 3],
        lambda x: [x[0] ** 2 + 1, x[1]],
        lambda x: [x[0] - 1, x[0] ** 2 - 1],
    ],
)
def test_a_singular_jacobian_fails_by_that_name(backend, f):
    found = root(f, [3, 5], backend=backend)
    assert found.status == Status.SINGULAR
    assert np.isnan(found.x).all()


def test_a_start_on_a_singular_point_leads_on():
    found = root(lambda x: [x[0] ** 2 + x[1] - 3, x[0] - x[1] + 1], [-0.5, 0])
    assert abs(found.f_x).max() < 1e-15


def test_a_value_that_only_tends_to_zero_is_no_root():
    assert not root(lambda x: [np.exp(-x[0]), x[1] - 1], [0, 0]).success
    assert not root(lambda x: [1 / x[0], x[1] - 1], [1, 0]).success


def test_a_step_out_of_the_domain_is_shortened():
    assert root(lambda x: [np.log(x[0]) + 5, np.sqrt(x[1]) - 0.01], [9, 9]).x == pytest.approx(
        [np.exp(-5), 1e-4], 1e-14
    )


def test_the_limits_on_steps_and_accuracy_hold():
    assert root(mgh.rosenbrock, [-1.2, 1], maxiter=2).status == Status.NOT_CONVERGED
    rough, fine = (root(crossing, [1, 1], (5,), rtol=rtol) for rtol in (1e-2, None))
    assert rough.nfev < fine.nfev
    assert rough.x == pytest.approx([3, 4], 1e-2)


def test_host_functions_are_differenced():
    assert root(tc.host_function(crossing), [1, 0], ([5, 10],)).x == pytest.approx(
        np.array([[3, 4], [6, 8]]), 1e-13
    )
    assert least_squares(tc.host_function(bard), [1, 1, 1]).cost == pytest.approx(
        8.21487e-3 / 2, 1e-5
    )


def bard(x):
    y = [0.14, 0.18, 0.22, 0.25, 0.29, 0.32, 0.35, 0.39, 0.37, 0.58, 0.73, 0.96, 1.34, 2.10, 4.39]
    return [y[u - 1] - x[0] - u / ((16 - u) * x[1] + min(u, 16 - u) * x[2]) for u in range(1, 16)]


def jennrich_sampson(x):
    i = np.arange(1, 11)
    return 2 + 2 * i - np.exp(i * x[0]) - np.exp(i * x[1])


def brown_dennis(x):
    t = np.arange(1, 21) / 5
    return (x[0] + t * x[1] - np.exp(t)) ** 2 + (x[2] + x[3] * np.sin(t) - np.cos(t)) ** 2


def meyer(x):
    y = [
        34780,
        28610,
        23650,
        19630,
        16370,
        13720,
        11540,
        9744,
        8261,
        7030,
        6005,
        5147,
        4427,
        3820,
        3307,
        2872,
    ]
    return x[0] * np.exp(x[1] / (45 + 5 * np.arange(1, 17) + x[2])) - y


@pytest.mark.parametrize(
    ("f", "start", "squares"),
    [
        (mgh.rosenbrock, [-1.2, 1], 0),
        (mgh.powell_singular, [3, -1, 0, 1], 0),
        (lambda x: [x[0] - 1e6, x[1] - 2e-6, x[0] * x[1] - 2], [1, 1], 0),
        (mgh.freudenstein_roth, [0.5, -2], 48.9842),
        (bard, [1, 1, 1], 8.21487e-3),
        (jennrich_sampson, [0.3, 0.4], 124.362),
        (brown_dennis, [25, 5, -5, -1], 85822.2),
        (meyer, [0.02, 4000, 250], 87.9458),
    ],
)
def test_the_published_minima_are_reached(f, start, squares):
    found = least_squares(f, start)
    assert found.success
    assert 2 * found.cost == pytest.approx(squares, 1e-5, abs=1e-20)


def test_bounded_linear_problems_agree_with_an_active_set_method(backend):
    random = np.random.default_rng(0)
    a, b = (
        random.standard_normal((7, 4)) + 1,
        random.standard_normal((7, 200 if backend == "cpu" else 10)),
    )
    bounds = [-0.2, 0, -inf, -0.5], [0.3, inf, 0.1, 0.5]
    found = least_squares(
        lambda x, *b: a @ x - b, np.zeros(4), tuple(b), bounds=bounds, backend=backend
    )
    exact = [scipy.optimize.lsq_linear(a, side, bounds, "bvls").x for side in b.T]
    assert found.x == pytest.approx(np.array(exact), abs=1e-6)


def test_bounds_differ_between_members_and_may_fix_an_unknown():
    lower = np.array([[-inf, 1.5], [0.5, -inf], [3, 0]])
    upper = np.array([[inf, inf], [0.5, inf], [2, 1]])
    found = least_squares(mgh.rosenbrock, [2, 2], bounds=(lower, upper))
    assert found.x[:2] == pytest.approx(np.array([[1.22437075, 1.5], [0.5, 0.25]]), 1e-7)
    assert found.status[2] == Status.INCONSISTENT


def test_bounds_choose_a_root():
    assert root(crossing, [1, -1], (5,), bounds=(-inf, 0)).x == pytest.approx([-3, -4], 1e-14)
    assert not root(crossing, [1, 1], (5,), bounds=(0, 2)).success


def test_fewer_residuals_than_unknowns_fail_by_that_name():
    assert least_squares(lambda x: [x[0] + x[1]], [1, 2]).status == Status.UNDERDETERMINED


def test_squares_beyond_the_range_of_the_type_are_a_failure():
    found = least_squares(
        lambda x, unit: [unit * (x[0] - 1), unit * x[0]], [3], ([1e-170, 1, 1e170],)
    )
    assert list(found.status) == [Status.OVERFLOW, Status.OK, Status.OVERFLOW]


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: root(lambda x: x, np.ones(33)), ValueError, "from 1 to 32 unknowns"),
        (lambda: least_squares(lambda x: [], [1]), ValueError, "no residuals"),
        (lambda: root(lambda x: x, 1.0), ValueError, "must be a vector"),
        (lambda: root(lambda x: [x[0]], [1, 2]), ValueError, r"shape \(2,\)"),
        (lambda: root(lambda x: x, [1j]), TypeError, "must be real"),
        (lambda: root(lambda x: 1j * x, [1]), TypeError, "function is complex"),
        (lambda: root(lambda x: x, [1, 2], bounds=([0] * 3, 5)), ValueError, "1 or 2 numbers"),
        (lambda: root(lambda x: x, [1, 2], bounds=[0]), ValueError, "a pair"),
    ],
)
def test_bad_arguments_are_refused(call, kind, message):
    with pytest.raises(kind, match=message):
        call()


@pytest.mark.parametrize("solve", [root, least_squares])
@pytest.mark.parametrize(
    ("f", "start", "real"),
    [
        (lambda x: [np.tan(x[0]) - x[0]], 1.5 * np.pi, "float64"),
        (lambda x: [np.log(x[0]) + 80], 1, "float64"),
        (lambda x: [np.log(x[0]) + 35], 1, "float32"),
        (lambda x: [np.arcsinh(1 / x[0]) - 30], 1, "float32"),
    ],
)
def test_a_steep_place_is_no_root(solve, f, start, real):
    found = solve(f, np.array([start], real))
    assert not found.success or abs(f(found.x.astype(float))[0]) < 1000 * np.finfo(real).eps
    assert found.success or (solve, real) != (root, "float64")


def test_a_start_at_the_answer_stays_there():
    assert root(crossing, [0.6, 0.8], (1,)).x == pytest.approx([0.6, 0.8], 1e-15)
    assert root(lambda x: [x[0] ** 2], [0]).x == 0
