"""What a trace would get silently wrong is refused, and what looks alike is not."""

import random
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.linalg

import tercet as tc
from tercet.integrate import quad, solve_ivp
from tercet.optimize import find_minimum, find_root, newton

#: Each calls `g(p)` for the argument `p`, inside a function of its own kind.
CALLS = {
    "elementwise": lambda g, p, **on: tc.elementwise(lambda p: p + g(p))(p, **on),
    "stencil": lambda g, p, **on: tc.stencil(lambda p: p[1] + g(p))(p, **on),
    "find_root": lambda g, p, **on: find_root(lambda x, p: x - g(p), (-99, 99), (p,), **on),
    "newton": lambda g, p, **on: newton(lambda x, p: x - g(p), 1, (p,), **on),
    "find_minimum": lambda g, p, **on: find_minimum(lambda x, p: x * g(p), (0, 1), (p,), **on),
    "quad": lambda g, p, **on: quad(lambda x, p: x * g(p), 0, 1, (p,), **on),
    "solve_ivp": lambda g, p, **on: solve_ivp(lambda t, y, p: y * g(p), (0, 1), [1], (p,), **on),
    "derivative": lambda g, p, **on: tc.differentiate.derivative(lambda p: p * g(p), p, **on),
    "jacobian": lambda g, p, **on: tc.differentiate.jacobian(
        lambda v, p: v * g(p), [1], (p,), **on
    ),
}


@pytest.mark.parametrize("call", CALLS)
def test_a_function_of_a_whole_argument_is_refused(backend, call):
    for g in (
        *(np.mean, np.sum, np.max, np.nanmean, np.linalg.norm, np.argmax, np.add.reduce),
        lambda p: np.dot(p, p),
        lambda p: np.vdot(p, 2 * p),
        lambda p: np.percentile(p, 50),
        lambda p: np.sum(a=p**2),
        lambda p: p.size,
        lambda p: np.mean(np.asarray(p)),
        lambda p: np.array(p).sum(),
    ):
        with pytest.raises(TypeError, match="whole array"):
            CALLS[call](g, np.array([1.0, 2, 3]), backend=backend)


def test_sums_of_a_lone_number_and_of_a_members_own_vector_are_taken(backend):
    assert find_root(lambda x, p: x - np.sum(p), (0, 9), (2.0,), backend=backend).x == 2
    found = solve_ivp(
        lambda t, y, p: -np.mean(p * y) * np.ones(2), (0, 1), [1, 1], ([1, 2],), backend=backend
    )
    np.testing.assert_allclose(found.y_final[:, 0], np.exp([-1, -2]), rtol=1e-5)
    found = solve_ivp(
        lambda t, y, p: -p * np.atleast_1d(np.linalg.norm(y[0])),
        (0, 1),
        [1],
        ([1, 2],),
        backend=backend,
    )
    np.testing.assert_allclose(found.y_final[:, 0], np.exp([-1, -2]), rtol=1e-5)

    def series(x):
        return np.sum(np.expand_dims(x, -1) * [1, 2] + np.multiply.outer(x, [3, 4]), axis=-1)

    assert tc.elementwise(series)([1.0, 2], backend=backend).tolist() == [10, 20]


@pytest.mark.parametrize("call", CALLS)
def test_a_random_draw_is_refused(backend, call):
    generator, holder = np.random.default_rng(0), SimpleNamespace(source=np.random.default_rng(1))
    for g in (
        lambda _: np.random.normal(),  # noqa: NPY002
        lambda _: generator.normal(),
        lambda _: generator.choice([-1.0, 1.0]),
        lambda _: np.random.default_rng().random(),
        lambda _: random.gauss(0, 1),
        lambda _: float(np.random.rand() < 1e-9),  # noqa: NPY002
        lambda _: float(generator.normal() > 9),
        lambda _: float(holder.source.uniform() < 1e-9),
    ):
        with pytest.raises(TypeError, match=r"tc\.random"):
            CALLS[call](g, np.array([1.0, 2]), backend=backend)


def test_a_seeded_draw_is_a_constant_as_in_numpy():
    def f(x):
        return x + np.random.default_rng(5).normal()

    assert tc.elementwise(f)(1.0) == f(1.0)


def test_integers_are_exact_or_refused(backend):
    same = tc.elementwise(lambda n: n)
    for whole in (2**53 + 1, [1, -(2**53) - 1], np.int64([2**53 + 1]), np.uint64(2**64 - 1)):
        with pytest.raises(ValueError, match="would round it"):
            same(whole, backend=backend)
    with pytest.raises(ValueError, match="would round it"):
        tc.asarray(np.int64([2**62 + 1]), dtype=float, backend=backend)
    exact = np.int64([2**53, -(2**63), 10**18])
    assert same(exact, backend=backend).tolist() == exact.tolist()
    assert same(6 * 10**23, backend=backend) == 6e23

    square = tc.elementwise(lambda n: (n * n + 1) % 7)
    n = np.arange(9 * 10**7, 9 * 10**7 + 50)
    assert square(n, backend=backend).tolist() == ((n * n + 1) % 7).tolist()
    with pytest.raises(ValueError, match="has rounded it"):
        square(n + 10**9, backend=backend)


def pair(z):
    return np.array([z, 2j * z])


def second_part(v):
    return v.imag[1]


def length(v, measure=np.linalg.norm):
    return measure(v)


@pytest.mark.parametrize(
    "f",
    [
        lambda z: length([z, 2j * z]),
        lambda z: length(pair(z), scipy.linalg.norm),
        lambda z: second_part(np.stack([z, z]).view(np.ndarray)),
    ],
)
@pytest.mark.filterwarnings("ignore:Calling norm with arguments of dtype=object")
def test_parts_that_numpy_would_misread_are_refused_in_any_function(backend, f):
    for _ in range(2):
        with pytest.raises(TypeError, match=r"np\.stack"):
            tc.elementwise(f)(1 + 2j, backend=backend)


INDEX = 1.5 + 0.25j
MEDIUM = SimpleNamespace(layers={"core": INDEX})


@pytest.mark.parametrize(
    "f",
    [
        lambda z: pair(z).imag[1] + z.real,
        lambda z: np.real(pair(z))[0],
        lambda z: second_part(pair(z)),
        lambda z: length(pair(z)),
        lambda z: second_part(np.asarray(np.stack([z, z]))),
        lambda z: second_part(1j * np.array([abs(z), 1])),
        lambda z: second_part(np.stack([z, 2j * z])),
        lambda z: length(np.stack([z, 2j * z])),
        lambda z: pair(z)[1].imag * INDEX.real + np.imag(z) * np.real(INDEX),
        lambda z: pair(z)[1] * MEDIUM.layers["core"].imag,
        lambda z: length(np.array([z.real, z.imag])) * z,
    ],
)
def test_other_parts_of_an_array_of_complex_values_are_right(backend, f):
    assert tc.elementwise(f)(1 + 2j, backend=backend) == pytest.approx(f(1 + 2j), rel=1e-14)


GLASS = tc.Table([400, 550, 800], [1.47, 1.46, 1.45])


@pytest.mark.parametrize(
    "f",
    [
        GLASS,
        lambda x: tc.where(GLASS(x) > 1, 1, 2),
        lambda x: np.fmax(GLASS(x), 0),
        lambda x: (x < 1000) * GLASS(x),
        lambda x: tc.where((x < 1000) & (GLASS(x) > 1), 1, 2),
    ],
)
def test_a_table_beyond_its_ends_raises_and_overwrites_nothing(backend, f):
    for beyond in (0.6e-6, 800.001):
        x = np.array([500, beyond])
        for fuse in (tc.elementwise, tc.stencil):
            with pytest.raises(ValueError, match=r"\[400, 800\]"):
                fuse(f)(x, out=x, backend=backend)
        assert x.tolist() == [500, beyond]


def test_the_message_names_the_table_and_the_axis_that_was_left(backend):
    plane = tc.Table([[0, 1], [2e-7, 3e-7]], np.eye(2))
    with pytest.raises(ValueError, match=r"\[2e-7, 3e-7\] on axis 1"):
        tc.elementwise(lambda x: GLASS(x) + plane(0.5, x))(tc.asarray([500.0], backend=backend))


def test_a_branch_that_is_not_taken_may_read_beyond_a_table(backend):
    x = np.array([400, np.nextafter(800, 900), 900, np.nan])
    for f in (
        lambda x: tc.where(x > 850, 0, GLASS(x)),
        lambda x: ~(x > 850) * GLASS(x),
        lambda x: tc.where((x > 850) | (GLASS(x) < 0), 0, GLASS(x)),
    ):
        np.testing.assert_allclose(tc.elementwise(f)(x, backend=backend), [1.47, 1.45, 0, np.nan])


def test_a_member_that_leaves_a_table_fails_alone(backend, caplog):
    ends = np.array([800, 900])
    for found in (
        quad(lambda x: tc.where(GLASS(x) > 1, 1, 0), 400, ends, backend=backend),
        find_root(lambda x: GLASS(x) - 1.46, (400, ends), backend=backend),
        solve_ivp(lambda t, y: [GLASS(t)], (400, ends), [0], backend=backend),
        tc.differentiate.derivative(GLASS, ends, backend=backend),
    ):
        assert found.status.tolist() == [tc.Status.OK, tc.Status.NOT_FINITE]
    assert caplog.text.count("[400, 800]") == 4
    np.testing.assert_allclose(found.df, [-4e-5, np.nan])
