"""`while_loop` and `fori_loop`, and arrays under a traced index."""

import dataclasses
import math
import queue
from collections import deque, namedtuple
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import python

import tercet as tc
from tercet.differentiate import derivative, jacobian
from tercet.integrate import quad, solve_ivp
from tercet.optimize import newton


def each(f, *arrays):
    """What the function gives outside a trace, where its loops are Python's."""
    return np.array([f(*one) for one in zip(*(array.tolist() for array in arrays), strict=True)])


def mandelbrot(c):
    def inside(state):
        z, count = state
        return z.real**2 + z.imag**2 <= 4 and count < 60

    return tc.while_loop(inside, lambda state: (state[0] ** 2 + c, state[1] + 1), (0, 0))[1]


def collatz(n):
    def step(state):
        n, count = state
        return n // 2 if n % 2 == 0 else 3 * n + 1, count + 1

    return tc.while_loop(lambda state: state[0] != 1, step, (n, 0))[1]


def root(x):
    return tc.while_loop(lambda y: abs(y * y - x) > 1e-15 * x, lambda y: (y + x / y) / 2, x + 1)


def test_each_member_loops_as_long_as_it_needs(backend):
    c = (np.linspace(-2, 0.5, 21)[:, None] + 1j * np.linspace(-1, 1, 17)).ravel()
    c = np.round(c * 8) / 8 + 1 / 64
    assert (tc.elementwise(mandelbrot)(c, backend=backend) == each(mandelbrot, c)).all()
    assert tc.elementwise(collatz)([1, 6, 27, 97], backend=backend).tolist() == [0, 8, 111, 118]
    x = np.logspace(-20, 20, 101)
    np.testing.assert_allclose(tc.elementwise(root)(x, backend=backend), np.sqrt(x), rtol=1e-15)


def test_counted_loops_nest_and_take_traced_bounds(backend, dtype):
    def f(n, x):
        def row(i, total):
            return tc.fori_loop(-i, i, lambda j, own: own + x * j * j if j > 0 else own, total)

        return tc.fori_loop(0, n, row, 0)

    n = np.array([-3, 0, 1, 5, 20], np.dtype(dtype).char.lower())
    x = np.full(5, 2 + 1j if dtype.startswith("c") else 2, dtype)
    found = tc.elementwise(f)(n, x, backend=backend)
    assert found.dtype == dtype
    assert (
        found
        == x
        * [
            m * m * (m * m - 1) // 12 - m * (m - 1) * (2 * m - 1) // 6 if m > 0 else 0
            for m in n.astype(int)
        ]
    ).all()


def test_a_long_loop_is_not_unrolled(backend):
    terms = 200_000
    found = tc.elementwise(lambda s: tc.fori_loop(1, terms, lambda k, sum: sum + s / (k * k), 0))
    exact = np.pi**2 / 6 - 1 / terms - 0.5 / terms**2
    np.testing.assert_allclose(found([1, 2], backend=backend), [exact, 2 * exact], rtol=1e-12)


State = namedtuple("State", "position flags")


def test_a_state_may_be_nested_and_change_its_kinds(backend):
    def step(i, state):
        position, flags = state["own"]
        turned = np.array([[0, -1], [1, 0]]) @ position
        return {"z": state["z"] * 1j + i, "own": State(turned, [not flags[0], flags[0]])}

    def f(x):
        start = {"own": State(np.array([x, 1]), [True, False]), "z": 1}
        last = tc.fori_loop(0, 3, step, start)
        return *last["own"].position, *last["own"].flags, last["z"]

    assert tc.elementwise(f)(2.5, backend=backend) == f(2.5) == (1, -2.5, False, True, 2)


def test_a_loop_past_its_cap_fails_that_member_alone(backend, caplog):
    def steps(x, cap=100):
        return tc.while_loop(lambda n: n != x, lambda n: n + 1, 0, max_steps=cap)

    x = np.array([3, 100, 101, 0.5, 0])
    for f in (steps, lambda x: tc.where(steps(x) >= 0, x, -1)):
        np.testing.assert_array_equal(
            tc.elementwise(f)(x, backend=backend), [3, 100, np.nan, np.nan, 0]
        )
    assert "2 results are NaN. Perhaps the function has a loop that does not end" in caplog.text
    found = quad(lambda t, x: t * steps(x), 0, 2, (x,), backend=backend)
    assert found.success.tolist() == [True, True, False, False, True]
    np.testing.assert_allclose(found.integral[:2], [6, 200])
    with pytest.raises(RuntimeError, match="100 steps"):
        steps(101)
    default = tc.elementwise(lambda x: steps(x, 10**6))([10**6, -1], backend=backend)
    np.testing.assert_array_equal(default, [10**6, np.nan])


def test_a_loop_does_not_run_for_members_that_take_another_branch(backend):
    def f(x):
        if x < 0:
            return -1
        return tc.while_loop(lambda n: n != x, lambda n: n + 1, 0, max_steps=4 * 10**9)

    assert tc.elementwise(f)([2, -5, 7], backend=backend).tolist() == [2, -1, 7]


def test_a_loop_without_end_can_be_interrupted():
    source = """
import os, signal, threading, tercet as tc
signal.signal(signal.SIGINT, signal.default_int_handler)
forever = lambda body, x: tc.while_loop(lambda s: s > 0, body, x, max_steps=4 * 10**9)
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    tc.elementwise(lambda x: forever(lambda s: forever(lambda t: t + 1, s), x))([1.0, 2])
except KeyboardInterrupt:
    print("interrupted")
"""
    assert "interrupted" in python(source)


def power(x, n):
    return tc.fori_loop(0, n, lambda _, product: product * x, 1)


def test_derivatives_pass_through_loops(backend):
    x, n = np.array([0.5, 2, 3]), np.array([0, 5, 12])
    found = derivative(power, x, (n,), backend=backend)
    np.testing.assert_allclose(found.df, n * x ** (n - 1.0), rtol=1e-14)
    assert (found.error <= 1e-13 * (found.df + 1)).all()
    np.testing.assert_allclose(
        derivative(root, x, backend=backend).df, 0.5 / np.sqrt(x), rtol=1e-13
    )

    def shifted(v):
        return tc.fori_loop(0, 2, lambda _, s: (2 * s[2], s[0], s[1] * s[1]), (v[0], 5, v[1]))

    assert jacobian(shifted, [3, 4], backend=backend).df.tolist() == [[0, 0], [0, 2], [6, 0]]


def test_a_long_recurrence_does_not_pass_for_noise(backend):
    def chebyshev(x):
        return tc.fori_loop(1, 200, lambda _, s: (s[1], 2 * x * s[1] - s[0]), (1, x))[1]

    found = newton(chebyshev, math.cos(100.6 * math.pi / 200), backend=backend)
    assert found.x == pytest.approx(math.cos(100.5 * math.pi / 200), rel=1e-12)


@pytest.mark.parametrize("method", ["tsit5", "rodas"])
def test_an_equation_may_hold_a_loop(backend, method):
    n = np.array([2, 3, 5])
    found = solve_ivp(
        lambda t, y, n: [-power(y[0], n)],
        (0, 2),
        [1],
        (n,),
        method=method,
        t_eval=[1, 2],
        rtol=1e-9,
        backend=backend,
    )
    exact = (1 + np.outer(n - 1, [1, 2])) ** (-1 / (n[:, None] - 1))
    np.testing.assert_allclose(found.y[:, 0], exact, rtol=1e-7)


def test_members_that_are_regrouped_keep_their_own_results():
    random = np.random.default_rng(0)
    speed = np.where(random.random(3000) < 0.1, random.uniform(30, 200, 3000), 0.1)

    def solve(speed):
        return solve_ivp(
            lambda t, y, w: [-w * y[1], w * y[0]],
            (0, 1),
            [1, 0],
            (speed,),
            t_eval=[0.5, 1],
            rtol=1e-9,
        )

    found, order = solve(speed), np.argsort(speed)
    assert found.nfev.max() > 100 * found.nfev.min()
    np.testing.assert_allclose(found.y[:, 0], np.cos(np.outer(speed, [0.5, 1])), atol=1e-6)
    in_order = solve(speed[order])
    for name in ("y", "y_final", "nfev", "error"):
        assert (getattr(found, name)[order] == getattr(in_order, name)).all()


@pytest.mark.parametrize("backend", ["serial", "cpu"])
def test_a_loop_may_call_a_host_function(backend):
    half = tc.host_function(lambda x: x / 2)
    found = tc.elementwise(lambda x: tc.while_loop(lambda y: y > 1, half, x))
    x = np.arange(1, 700.0)
    assert (found(x, backend=backend) == x / 2 ** np.ceil(np.log2(x))).all()


def leaking(x):
    kept = queue.SimpleQueue()
    tc.fori_loop(0, 3, lambda i, s: kept.put(s) or s + 1, x)
    return kept.get()


def counting(x):
    count = 0

    def halve(s):
        nonlocal count
        count += 1
        return s / 2

    return tc.while_loop(lambda s: s > 1, halve, x) + count


def flagging(make, x):
    seen = make([0.0])

    def step(i, s):
        if s > 3:
            seen[0] = 1
        return 2 * s

    return tc.fori_loop(0, 3, step, x) + seen[0]


def deep(x, depth=20):
    return tc.fori_loop(0, 2, lambda i, s: deep(s, depth - 1), x) if depth else x + 1


@pytest.mark.parametrize(
    ("f", "error", "words"),
    [
        (lambda x: tc.fori_loop(0, 3, lambda i, s: (s, s), x), ValueError, "form that it gets"),
        (lambda x: tc.fori_loop(0, 3, lambda i, s: None, x), TypeError, "returned None"),
        (lambda x: tc.fori_loop(0, 2.5, lambda i, s: s, x), TypeError, "integer"),
        (lambda x: tc.fori_loop(0, 3, lambda i, s: s, "x"), TypeError, "numbers"),
        (lambda x: tc.while_loop(lambda s: [s, s], abs, x), TypeError, "one truth value"),
        (lambda x: tc.while_loop(bool, abs, x, max_steps=-1), ValueError, "max_steps"),
        (lambda x: sum(range(x)), TypeError, "fori_loop"),
        (lambda x: DATA[int(x)], TypeError, r"math\.floor"),
        (lambda x: DATA[x > 0], TypeError, "condition"),
        (lambda x: DATA[x:], TypeError, "slice"),
        (lambda x: DATA.__setitem__(x, 1), TypeError, "shared by all"),
        (leaking, ValueError, "outside it"),
        (counting, TypeError, "changes count.*state"),
        (lambda x: flagging(list, x), TypeError, "changes seen"),
        (lambda x: flagging(np.array, x), TypeError, "changes seen"),
        (lambda x: np.zeros(2).__setitem__(0, 1j * x), TypeError, "complex"),
        (lambda x: np.where(x < DATA), TypeError, "both sides"),
        (lambda x: x in {1, 3}, TypeError, "Compare it"),
        (lambda x: np.asarray(DATA).__setitem__(0, x), TypeError, "shared by all"),
        (deep, tc.Refused, "deep"),
    ],
)
def test_misuse_is_refused(f, error, words):
    with pytest.raises(error, match=words):
        tc.elementwise(f)(1.0)


DATA = np.array([3.5, -1, 4, 1, 5])
GRID = np.arange(24).reshape(2, 3, 4) ** 2
HOLDER = SimpleNamespace(data=DATA * 1j, parts={"mask": DATA > 2})


@pytest.mark.parametrize(
    "f",
    [
        lambda i: DATA[i],
        lambda i: DATA[i - 1] + (2 * DATA)[-i] + DATA[1:][i] + DATA.max(),
        lambda i: GRID[i % 2, i, 2 - i] // 3,
        lambda i: GRID[..., i].sum() + GRID[1, i] @ DATA[:4] + GRID[1][i][i],
        lambda i: HOLDER.data[i] if HOLDER.parts["mask"][i] else 7,
        lambda i, weights=DATA: weights[GRID[0, 0, i] % 5],
        lambda i: np.array([10, 20, 30])[i],
        lambda i: DATA[np.array([i, i + 1])].sum(),
        lambda i: np.array([i, 2.5, 3 * i])[i],
        lambda i: np.stack([np.stack([i, 1j]), np.stack([2, -i])])[i % 2, (i + 1) // 2 % 2],
        lambda i: tc.fori_loop(0, i + 3, lambda k, total: total + DATA[k] * k, 0),
    ],
)
def test_a_traced_integer_indexes_an_array(backend, f):
    i = np.array([0, 1, 2, -1])
    assert (tc.elementwise(f)(i, backend=backend) == each(f, i)).all()


def test_take_indexes_an_array_that_no_name_leads_to():
    arrays = iter([GRID] * 99)
    found = tc.elementwise(lambda i: tc.take(next(arrays), i, axis=1)[1, 2] + tc.take([5, 6, 7], i))
    assert found([0, 2]).tolist() == [14**2 + 5, 22**2 + 7]


def test_a_captured_array_is_read_at_each_call(backend):
    data = np.arange(100_000.0)
    f = tc.elementwise(lambda i: data[i] + data[i + 1])
    assert f(70_000, backend=backend) == 140_001
    data[70_000] = 0
    assert f(70_000, backend=backend) == 70_001


def test_a_members_own_array_can_be_sorted_in_place(backend):
    def sort(*numbers):
        def insert(i, own):
            def sink(state):
                j, own = state
                own[j - 1], own[j] = own[j], own[j - 1]
                return j - 1, own

            return tc.while_loop(
                lambda s: s[0] > 0 and s[1][s[0] - 1] > s[1][s[0]], sink, (i, own)
            )[1]

        return list(tc.fori_loop(1, len(numbers), insert, np.stack(numbers)))

    rows = np.random.default_rng(0).random((6, 50))
    assert (tc.elementwise(sort)(*rows, backend=backend) == np.sort(rows.T)).all()


def test_an_array_that_the_function_makes_may_be_filled(backend):
    def rotate(t, y, w):
        slope, turn = np.empty(2), np.zeros((2, 2))
        turn[0][1], turn[1, 0] = -w, w
        slope[:] = turn @ y
        return slope

    found = solve_ivp(rotate, (0, 1), [1, 0], ([1, 2],), rtol=1e-9, backend=backend)
    np.testing.assert_allclose(found.y_final[:, 0], np.cos([1, 2]), rtol=1e-7)

    def tally(i):
        counts, copy = np.ones(3), np.array(DATA)
        counts[i] += 2
        copy *= i
        copy[i] = 7
        return counts @ DATA[:3] + copy.sum()

    i = np.array([0, 1, 2, -1])
    assert (tc.elementwise(tally)(i, backend=backend) == each(tally, i)).all()


def stored(i):
    own = np.stack([i, i, i, i, i])
    own[i] = 1
    return own[0] + 1


@pytest.mark.parametrize(
    "f",
    [
        lambda i: DATA[i],
        lambda i: 1 if DATA[i] > 0 else 2,
        lambda i: np.stack([i, 2, 3, 4, 5])[i],
        lambda i: np.ones((3, 5))[1, i],
        stored,
        lambda i: tc.while_loop(lambda k: DATA[k] < 0, lambda k: k + 1, i),
    ],
)
def test_an_index_out_of_range_fails_that_member_alone(backend, f, caplog):
    found = tc.elementwise(f)([4, 5, -5, -6, 1e300, np.nan, 0.5, np.inf, 0], backend=backend)
    assert np.isnan(found).tolist() == [False, True, False, True, True, True, True, True, False]
    assert "5 elements" in caplog.text


def test_the_interpreter_serves_where_memory_may_not_be_executed():
    source = """
import ctypes, sys, numpy as np, tercet as tc
PR_SET_MDWE, REFUSE_EXEC_GAIN = 65, 1
if {forbids} and ctypes.CDLL(None).prctl(PR_SET_MDWE, REFUSE_EXEC_GAIN, 0, 0, 0):
    sys.exit(print("no way to forbid it"))
x = np.linspace(0.1, 3, 20001)
found = tc.optimize.newton(lambda y, x: y - 0.9 * np.sin(y) - x, x, (x,)).x
assert np.allclose(found - 0.9 * np.sin(found), x, rtol=1e-14, atol=0)
print(__import__("hashlib").sha256(found).hexdigest())
"""
    interpreted = python(source.format(forbids=True))
    if "no way" in interpreted:
        pytest.skip("this kernel cannot forbid executable memory")
    assert interpreted == python(source.format(forbids=False))


@dataclasses.dataclass(slots=True)
class Slotted:
    t: int = 0


class Defaulted:
    t = 0


def tick(clock):
    clock.t += 1


@pytest.mark.parametrize(
    ("make", "change", "read"),
    [
        *((kind, tick, lambda own: own.t) for kind in (Slotted, Defaulted)),
        (lambda: SimpleNamespace(t=0), tick, lambda own: own.t),
        (lambda: type("Clock", (), {"t": 0}), tick, lambda own: own.t),
        (dict, lambda own: own.update(t=1), len),
        (deque, lambda own: own.append(1), len),
        (set, lambda own: own.add(1), len),
        (lambda: np.zeros(5000), lambda own: own.fill(1), np.sum),
    ],
)
def test_a_loop_or_a_branch_that_changes_its_surroundings_is_refused_and_leaves_them(
    make, change, read
):
    outside = make()
    for f in (
        lambda x: tc.fori_loop(0, 4, lambda i, s: change(outside) or s + x * read(outside), 0),
        lambda x: (change(outside) if x > 10 else None) or x * read(outside),
    ):
        with pytest.raises(TypeError, match="changes outside"):
            tc.elementwise(f)(1.0)
        assert read(outside) == 0


def test_a_loop_cannot_take_from_an_iterator():
    def f(x):
        terms = iter(range(9))
        return tc.fori_loop(0, 4, lambda i, s: s + next(terms), x)

    with pytest.raises(TypeError, match="changes terms"):
        tc.elementwise(f)(1.0)


def test_a_members_own_array_keeps_its_type(backend):
    def f(x):
        z, n, real = np.zeros(2, complex), np.zeros(2, int), np.zeros(2)
        z[0], n[0], real[0], real[1] = x, x, x, -8
        with np.errstate(invalid="ignore"):
            return np.sqrt(z[0]), n[0], real[1] ** 0.5

    np.testing.assert_array_equal(tc.elementwise(f)(-6.25, backend=backend), [2.5j, -6, np.nan])


@pytest.mark.parametrize("side", [10, 500])
def test_a_lookup_sees_what_was_written_before_it(side):
    def f(i):
        grid = np.zeros((side, side))
        before = grid[i, i]
        grid[1][1] = 7
        between = grid[i, i]
        grid.fill(5)
        return before, between, grid[i, i]

    assert tc.elementwise(f)(1) == (0, 7, 5)


def test_counts_and_elements_that_are_not_exact_integers_fail_their_member(backend):
    steps = tc.elementwise(lambda n: tc.fori_loop(0, n, lambda i, s: s + 1, 0))
    np.testing.assert_array_equal(steps([2, 2.5], backend=backend), [2, np.nan])
    large = np.array([2**24 + 1, 5])
    found = tc.elementwise(lambda i: large[i] - 4)(np.float32([0, 1]), backend=backend)
    np.testing.assert_array_equal(found, [np.nan, 1])


def anomaly(mean, e):
    def residual(x):
        return x - e * np.sin(x) - mean

    return tc.while_loop(
        lambda x: abs(residual(x)) > 1e-14, lambda x: x - residual(x) / (1 - e * np.cos(x)), mean
    )


def bisected_root(a):
    def halve(_, ends):
        middle = (ends[0] + ends[1]) / 2
        return (ends[0], middle) if middle * middle > a else (middle, ends[1])

    return tc.fori_loop(0, 60, halve, (0, 4))[0]


@pytest.mark.parametrize(
    ("f", "x", "slope"),
    [
        (lambda mean: anomaly(mean, 0.5), [0, np.pi, np.pi / 2 - 0.5], [2, 2 / 3, 1]),
        (lambda e: anomaly(1, e), [0], [math.sin(1)]),
        (bisected_root, [1, 2.25], [1 / 2, 1 / 3]),
        (lambda x: 1 if x == 0 else np.expm1(x) / x, [0, 1], [0.5, 1]),
    ],
)
def test_a_derivative_is_the_functions_and_not_that_of_the_steps_taken(backend, f, x, slope):
    found = derivative(f, x, backend=backend)
    assert found.success.all()
    np.testing.assert_allclose(found.df, slope, rtol=1e-8)
