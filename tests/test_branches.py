"""Python's own control flow in a traced function gives what Python gives for each element."""

import builtins
import cmath
import functools
import math
import threading
from math import cos

import numpy as np
import pytest
import scipy.special
from hypothesis import given, settings
from hypothesis import strategies as st

import tercet as tc
from tercet.differentiate import derivative
from tercet.integrate import quad, solve_ivp
from tercet.optimize import find_root, newton

X = np.array([-7.5, -2, -1, -0.25, 0, 0.5, 1, 1.5, 2, 3, 11.25])


def staircase(x):
    if x < -1:
        return 0
    elif x < 1:
        y = x * x
    else:
        y = 2 * x - 1
    return y + 1 if x > 0 and not x > 2.5 else -y


def escape(c):
    z = 0
    for count in range(20):
        z = z * z + c
        if abs(z) > 2:
            return count
    return -1


def clamps(x):
    for k in range(14):
        x = max(min(x, 9 - k / 2), k / 4 - 5, -4) + 0.125
    return x


def one_after_another(x):
    for k in range(7):
        if math.sin(k * x + 0.3) > 0:
            x = x / 2
        x = math.atan(x) + 1
    return x


def bounded_while(x):
    steps = 0
    while x > 1 and steps < 5:
        x, steps = x / 2, steps + 1
    return x + steps


@pytest.mark.parametrize(
    "f",
    [
        staircase,
        escape,
        clamps,
        one_after_another,
        bounded_while,
        lambda x: x or 5,
        lambda x: (x and 3) + (not x),
        lambda x: 1 if -1 < x <= 2 else 2,
        lambda x: 4 if x in (1, 2) else 6,
        lambda x: sorted([x, 1, -x])[1],
        lambda x: max(x, 0) + min([x, 1, 2 * x]),
        lambda x: max(x, -x, key=lambda v: v * (v - 1)),
        lambda x: any(x > k for k in (5, 2)) + 2 * all(x < k for k in (5, 2)),
        lambda x: 1j * x if x > 0 else 2,
        lambda x: math.sqrt(x) if x > 0 else math.exp(x),
        lambda x: cos(x) + math.hypot(x, 1, 2) + math.log(x * x + 1, 3) + math.atan2(x, 2),
        lambda x: math.gamma(x * x + 0.5) + math.erf(x) + math.floor(x) + round(x),
        lambda x: cmath.sqrt(x) + cmath.exp(1j * x) + cmath.phase(x - 1j),
        lambda x: 1 if math.isclose(x, 1.5) or math.isnan(x) else 0,
        lambda x: (math.floor(x) & 3) + (math.floor(x) >> 1) + (math.ceil(x) << 2),
    ],
)
def test_a_function_gives_what_python_gives(backend, f):
    expected = [f(float(x)) for x in X]
    np.testing.assert_allclose(tc.elementwise(f)(X, backend=backend), expected, rtol=1e-12)


def test_min_and_max_treat_nan_as_python_does(backend):
    def f(x):
        return max(x, 1.0), max(1.0, x), min(x, 1.0), min(1.0, x), clamps(x)

    np.testing.assert_array_equal(tc.elementwise(f)(math.nan, backend=backend), f(math.nan))


@st.composite
def blocks(draw, depth=0):
    """Lines that change `x` and `y`, and may return."""
    terms = st.sampled_from(["x", "y", "1", "-2", "x + y", "abs(y) - 3", "x // 2", "min(x, y)"])
    lines = []
    for _ in range(draw(st.integers(1, 2))):
        if depth < 2 and draw(st.booleans()):
            test = f"{draw(terms)} {draw(st.sampled_from(['<', '>=', '==']))} {draw(terms)}"
            lines += [f"if {test}:", *(f"  {line}" for line in draw(blocks(depth + 1)))]
            lines += ["else:", *(f"  {line}" for line in draw(blocks(depth + 1)))]
        else:
            lines.append(f"{draw(st.sampled_from(['x =', 'y -=', 'y =', 'return']))} {draw(terms)}")
    return lines


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(blocks())
def test_random_branches_agree_with_python(lines):
    names = {}
    exec("\n  ".join(["def f(x, y):", *lines, "return x * y + x"]), names)
    x, y = np.mgrid[-4.0:5, -4.0:5]
    assert (tc.elementwise(names["f"])(x, y) == np.vectorize(names["f"])(x, y)).all()


def test_several_results_and_vectors_are_joined(backend):
    def f(x):
        return (x, [1, 2]) if x > 0 else (1j, np.array([x, -x]).tolist())

    first, second = tc.elementwise(f)([2, -3], backend=backend)
    assert first.tolist() == [2, 1j]
    assert second.tolist() == [[1, 2], [-3, 3]]
    with pytest.raises(ValueError, match=r"line \d+ of <lambda>.*different shapes"):
        tc.elementwise(lambda x: [x, x] if x > 0 else x)(1.0)


def test_an_untaken_branch_reaches_neither_value_nor_derivative(backend):
    def f(x):
        return math.sqrt(x) * math.log(x) if x > 0 else x * x if x < 0 else 3 * x

    x = np.array([-2, 0, 4])
    assert tc.elementwise(f)(x, backend=backend) == pytest.approx([4, 0, 2 * math.log(4)])
    slopes = [-4, 3, math.log(4) / 4 + 0.5]
    assert derivative(f, x, backend=backend).df == pytest.approx(slopes, rel=1e-14)


def test_solvers_take_branches(backend):
    def tent(x, top):
        return x if x < top else 2 * top - x

    tops = np.array([1.0, 2, 3])
    found = quad(tent, 0, 2 * tops, (tops,), backend=backend)
    np.testing.assert_allclose(found.integral, tops**2, rtol=1e-9)
    found = find_root(lambda x, top: tent(x, top) - 0.5, (tops, 9), (tops,), backend=backend)
    np.testing.assert_allclose(found.x, 2 * tops - 0.5, rtol=1e-14)
    found = newton(lambda x, top: tent(x, top) - 0.5, 0.1, (tops,), backend=backend)
    np.testing.assert_allclose(found.x, 0.5, rtol=1e-14)
    for method in ("tsit5", "rodas"):
        found = solve_ivp(
            lambda t, y, top: [-min(y[0], top)],
            (0, 4),
            [4],
            (tops,),
            method=method,
            rtol=1e-9,
            backend=backend,
        )
        np.testing.assert_allclose(found.y_final[:, 0], tops * np.exp(4 / tops - 5), rtol=1e-6)


def checked_root(x):
    if x < 0:
        raise ValueError("a {negative} number")
    return np.sqrt(x)


def unset(x):
    if x >= 0:
        y = np.sqrt(x)
    return y


def silent(x):
    if x >= 0:
        return np.sqrt(x)


@pytest.mark.parametrize(
    ("f", "words"),
    [(checked_root, r"a \{negative\} number.*line \d+"), (unset, "Unbound"), (silent, "None")],
)
def test_a_path_that_raises_fails_only_if_a_member_takes_it(backend, f, words):
    assert tc.elementwise(f)([4, 9], backend=backend).tolist() == [2, 3]
    with pytest.raises(ValueError, match=words):
        tc.elementwise(f)([4, -9], backend=backend)
    found = quad(f, [0, -1], 1, backend=backend)
    assert found.status.tolist() == [tc.Status.OK, tc.Status.NOT_FINITE]


def test_a_mistake_on_any_path_is_raised_at_once():
    with pytest.raises(NameError):
        tc.elementwise(lambda x: x if x > 0 else undefined)(1.0)  # noqa: F821
    with pytest.raises(ZeroDivisionError):
        tc.elementwise(lambda x: 1 / 0 if x > 0 else 2 // 0)(1.0)


@pytest.mark.parametrize("backend", ["serial", "cpu"])
def test_a_host_function_gets_only_the_members_that_need_it(backend):
    seen = []

    @tc.host_function
    def logarithm(x):
        seen.extend(np.atleast_1d(x))
        return np.log(x)

    def f(x):
        if x <= 0:
            return 0
        y = logarithm(x)
        return y if y > 0 else -y

    x = np.linspace(-3, 3, 1001)
    assert tc.elementwise(f)(x, backend=backend) == pytest.approx([f(float(one)) for one in x])
    assert sorted(seen[:500]) == x[501:].tolist()


def halving(x):
    while x > 1:
        x /= 2
    return x


def never_changing(x):
    while x > 1:
        pass


def long_escape(c):
    z = 0
    for count in range(10**6):
        for _ in range(30):
            z = z * z + c
        if z > 2:
            return count


def many_ifs(x):
    return (
        (x if x > 1 else 1) + (x if x > 2 else 1) + (x if x > 3 else 1) + (x if x > 4 else 1)
    ) * (
        (x if x < 1 else 1) + (x if x < 2 else 1) + (x if x < 3 else 1) + (x if x < 4 else 1)
    ) - ((x if x < 5 else 1) + (x if x < 6 else 1) + (x if x < 7 else 1))  # fmt: skip


@pytest.mark.parametrize(
    ("f", "remedy"),
    [
        (halving, r"line \d+ of halving.*tc\.while_loop"),
        (never_changing, r"tc\.while_loop"),
        (long_escape, r"tc\.while_loop"),
        (many_ifs, r"512 paths.*tc\.where"),
    ],
)
def test_too_many_paths_are_refused_with_the_remedy(f, remedy):
    before = tc._native.operations_so_far()
    with pytest.raises(TypeError, match=remedy):
        tc.elementwise(f)(3.0)
    assert tc._native.operations_so_far() - before < 160_000


def test_a_function_that_asks_otherwise_on_each_run_is_refused():
    runs = iter(range(100))

    def f(x):
        if next(runs) % 2:
            return 1 if x > 5 else 2
        return 3 if x > 0 else 4

    with pytest.raises(TypeError, match="changes from one call"):
        tc.elementwise(f)(1.0)


DATA = np.arange(4.0)


def test_stand_ins_leave_no_trace_and_other_threads_alone():
    def originals():
        return [math.sin, cmath.exp, builtins.min, np.array, cos, DATA]

    before, beside = originals(), []

    def elsewhere():
        beside.append((math.sin(0.5), min([3, 1], default=0), type(np.array([1.0])), DATA[1]))

    def f(x, fails):
        y = math.sin(x) + cos(x) + DATA[math.floor(x)]
        thread = threading.Thread(target=elsewhere)
        thread.start()
        thread.join()
        return y if fails is None else fails.missing

    assert tc.elementwise(f)(1.0, None) == pytest.approx(math.sin(1) + math.cos(1) + 1)
    with pytest.raises(AttributeError):
        tc.elementwise(f)(1.0, "text")
    assert all(now is then for now, then in zip(originals(), before, strict=True))
    assert set(beside) == {(math.sin(0.5), 1, np.ndarray, 1.0)}


def test_math_is_found_wherever_the_function_keeps_it():
    from math import tanh

    class Model:
        def rate(self, x, exp=math.exp):
            return exp(x) + tanh(x)

        __call__ = rate

    def local_import(x):
        from math import exp

        return exp(x) + math.tanh(x)

    bound = functools.partial(lambda g, x, h: g(x) + h(x), math.exp, h=math.tanh)
    for f in (Model().rate, Model(), local_import, bound):
        assert tc.elementwise(f)(0.5) == pytest.approx(math.exp(0.5) + math.tanh(0.5), rel=1e-15)
    assert tc.elementwise(math.erfc)(0.5) == pytest.approx(scipy.special.erfc(0.5), rel=1e-15)
    assert find_root(math.cos, (0, 2)).x == pytest.approx(math.pi / 2, rel=1e-15)


def test_each_path_of_a_stencil_reads_its_own_neighbours(backend):
    upwind = tc.stencil(lambda u, v: v * (u - u[-1]) if v > 0 else v * (u[1] - u))
    u, v = X**2, np.cos(3 * X)
    expected = v * np.where(v > 0, u - np.roll(u, 1), np.roll(u, -1) - u)
    np.testing.assert_allclose(upwind(u, v, backend=backend), expected, rtol=1e-14)


def guarded(f, caught=Exception):
    def attempt(x):
        try:
            return f(x)
        except caught:
            return -1.0

    return attempt


def looked_up(x):
    try:
        return DATA[math.floor(x)]
    except IndexError:
        return -1.0


def filled(x):
    own = np.zeros(2)
    own[0] = x
    return own.sum()


def five_ways(x):
    return 1 if x < -2 else 2 if x < 0 else 3 if x < 1 else 4 if x < 2 else 5 if x < 3 else 6


@pytest.mark.parametrize(
    "f",
    [
        looked_up,
        guarded(five_ways),
        guarded(filled, BaseException),
        guarded(lambda x: 1 / (math.exp(x) + 1)),
        guarded(lambda x: math.sqrt(x) + math.log(x + 1), ValueError),
        guarded(lambda x: math.exp(100 * x), OverflowError),
    ],
)
def test_a_handler_runs_for_the_members_for_which_python_raises(backend, f):
    expected = [f(float(x)) for x in X]
    np.testing.assert_allclose(
        tc.elementwise(f)(X, backend=backend), expected, rtol=1e-12, atol=1e-300
    )


def divided(x):
    try:
        return 1 / x
    except ZeroDivisionError:
        return 0


@pytest.mark.parametrize(
    ("f", "words"),
    [
        (guarded(float), "float"),
        (guarded(scipy.special.zetac), "zetac"),
        (guarded(many_ifs), "512 paths"),
        (divided, "Test the divisor"),
        (lambda x: np.sort([x, 1])[0], "overlook a NaN"),
    ],
)
def test_a_handler_or_numpy_cannot_hide_what_is_not_traced(f, words):
    with pytest.raises(TypeError, match=words):
        tc.elementwise(f)(1.0)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.max([x, 0.1]),
        lambda x: np.maximum([x, 1.0], 0.0)[0],
        lambda x: np.minimum(np.array([x]), 0.0)[0],
        lambda x: np.clip(np.array([x, 1.0]), 0.0, 2.0)[0],
        lambda x: np.sign([x])[0],
        lambda x: x if np.any([x > 0, x < -1]) else -x,
    ],
)
def test_numpy_keeps_a_nan_in_a_list_or_a_plain_array(f):
    x = [np.nan, -3, 0.5]
    np.testing.assert_array_equal(tc.elementwise(f)(x), list(map(f, x)))


def test_a_question_from_within_a_builtin_is_the_same_once_python_has_optimised_it():
    for source in ("sorted([x, y, 0.3])[1]", "bool(x > 0) + y", "all([x > 0, y > 0])"):
        f = eval(f"lambda x, y: {source}")
        for _ in range(12):
            assert tc.elementwise(f)([1.0], [2.0]) == f(1.0, 2.0)


def test_a_clamp_has_no_slope_even_where_what_follows_is_steep(backend):
    def f(x, a):
        if x > a:
            x = a
        return np.arcsin(x / a)

    assert derivative(f, [3, 0], (2,), backend=backend).df.tolist() == [0, 0.5]


def test_math_may_raise_on_a_path_that_no_member_takes():
    def f(x):
        if x < 0:
            x = 0.0
        return math.log(x)

    assert tc.elementwise(f)([1, math.e]) == pytest.approx([0, 1], rel=1e-15)
    with pytest.raises(ValueError, match=r"math domain error.*line \d+ of f"):
        tc.elementwise(f)(-1.0)
