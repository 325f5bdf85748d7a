"""Arithmetic, reductions and random numbers on resident arrays, against NumPy and SciPy."""

import operator

import numpy as np
import pytest
import scipy.stats

import tercet as tc


@pytest.fixture
def x(dtype):
    values = np.random.default_rng(0).uniform(0.5, 2, (3, 4, 5, 2)) @ [1, 1j]
    return (values if np.dtype(dtype).kind == "c" else values.real).astype(dtype)


def assert_same(found, expected, backend):
    assert (found.backend, found.dtype, found.shape) == (backend, expected.dtype, expected.shape)
    np.testing.assert_allclose(found.numpy(), expected, rtol=50 * np.finfo(expected.dtype).eps)


@pytest.mark.parametrize(
    "expression",
    [
        lambda a: (a + 1) * a[0] / (3 - -a[:, :1]),
        lambda a: a**2 + 2**a + abs(a) ** a.real,
        lambda a: np.ones(5, "f4") * a.conj() + 2j,
        lambda a: np.exp(a[::-1].mT) + np.maximum(a.real, a.imag).mT,
        lambda a: a + np.ones(5),
        lambda a: a.sum(),
        lambda a: np.sum(a, axis=(0, 2), keepdims=True),
        lambda a: a[:, ::2].mean(-2),
        lambda a: a[:0].sum(0),
        lambda a: np.max(a.real, 1) + a.real.min(),
        lambda a: a.cumsum(1),
        lambda a: a.mT.cumsum(),
        lambda a: a.take([[0, -1], [2, 2]], axis=1),
        lambda a: a.take([59, 0]),
        lambda a: a @ a[0].mT,
        lambda a: a[:, None] @ a.mT,
        lambda a: a[0, 0] @ a[0, 1],
        lambda a: np.ones(4, "f4") @ a @ a[0, 0],
    ],
)
def test_expressions_stay_on_the_device_and_follow_numpy(backend, x, expression):
    assert_same(expression(tc.asarray(x, backend=backend)), np.asarray(expression(x)), backend)


@pytest.mark.parametrize("update", [operator.iadd, operator.imul, operator.itruediv, operator.ipow])
def test_updates_are_in_place_even_through_overlapping_views(backend, x, update):
    a, x = tc.asarray(x, backend=backend), x.copy()
    for array in (a, x):
        assert update(array, 0.5) is array
        array[1:, ::2] = update(array[1:, ::2], array[:-1, 1::2])
        update(array.real, array.real[::-1])
    assert_same(a, x, backend)


def test_arrays_are_joined(backend, x):
    a = tc.asarray(x, backend=backend)
    assert_same(tc.concat([a, a[:, :1], x], axis=1), np.concatenate([x, x[:, :1], x], 1), backend)
    assert_same(tc.concat([a, a.real], axis=None), np.concatenate([x, x.real], None), backend)
    assert_same(tc.stack([a, a], axis=-1), np.stack([x, x], -1), backend)


def test_long_single_precision_sums_keep_their_digits(backend):
    a = tc.asarray(np.full(3_000_000, 0.1, "f4"), backend=backend)
    assert a.sum().numpy() == pytest.approx(3e5, rel=1e-5)
    assert a.cumsum()[-1].numpy() == pytest.approx(3e5, rel=1e-5)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda a: operator.iadd(a, 1j), TypeError, "narrowed"),
        (lambda a: operator.iadd(a, np.ones(3)), TypeError, "narrowed"),
        (lambda a: operator.iadd(a, np.ones((2, 2, 3), "f4")), ValueError, "shape"),
        (lambda a: a + "x", TypeError, "unsupported"),
        (lambda a: a @ a, ValueError, "matmul"),
        (lambda a: a.sum(2), ValueError, "axis"),
        (lambda a: a[:0].max(), ValueError, "no element"),
        (lambda a: (a * 1j).max(), TypeError, "no order"),
        (lambda a: a.take([6]), IndexError, "out of bounds"),
        (lambda a: tc.concat([a, a.mT]), ValueError, "differ"),
    ],
)
def test_bad_operations_say_what_is_wrong(backend, call, error, words):
    with pytest.raises(error, match=words):
        call(tc.zeros((2, 3), dtype="f4", backend=backend))


def test_random_numbers_depend_on_seed_member_and_element_alone(backend):
    whole = tc.random.uniform((6, 1000), seed=3, backend="serial").numpy()
    shard = tc.random.uniform((2, 2, 70), seed=3, first_member=1, backend=backend)
    np.testing.assert_array_equal(shard.numpy().reshape(4, 70), whole[1:5, :70])
    np.testing.assert_allclose(
        tc.random.uniform((6, 1000), seed=3, dtype="f4", backend=backend).numpy(),
        whole,
        atol=2**-24,
        rtol=0,
    )
    assert not (tc.random.uniform((6, 1000), seed=4, backend=backend).numpy() == whole).any()


def test_random_numbers_have_their_distributions(backend, dtype):
    z = tc.random.normal((20, 5000), seed=0, dtype=dtype, backend=backend).numpy()
    parts = z.view(z.real.dtype) * np.sqrt(z.itemsize / z.real.itemsize)
    assert scipy.stats.kstest(parts.ravel(), "norm").pvalue > 1e-3
    assert abs(np.corrcoef(parts) - np.eye(20)).max() < 5 / np.sqrt(5000)
    assert (
        scipy.stats.kstest(
            tc.random.uniform(10**5, seed=0, backend=backend).numpy(), "uniform"
        ).pvalue
        > 1e-3
    )
