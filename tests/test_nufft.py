import sys

import numpy as np
import pytest
from helpers import python, random_numbers

import tercet as tc
from tercet import ops


def exact(shape, points):
    modes = np.indices(shape).reshape(len(shape), -1) - np.array(shape)[:, None] // 2
    turns = points.astype(np.longdouble) @ modes
    return np.exp(-2j * np.pi * (turns - turns.round()).astype(float)) / np.sqrt(modes.shape[1])


@pytest.mark.parametrize("shape", [(1,), (31,), (12, 9), (1, 2), (5, 6, 4)])
@pytest.mark.parametrize("rtol", [0.1, 1e-3, 1e-6, 1e-12])
def test_each_term_meets_the_tolerance(shape, rtol, backend):
    points = np.random.default_rng(0).uniform(-1, 1, (70, len(shape)))
    points[:5] = [[-1], [-0.5], [0], [0.5], [1]]
    operator = ops.NUFFT(shape, points, rtol=rtol)
    assert abs(operator.toarray(backend=backend) / exact(shape, points) - 1).max() <= rtol
    assert ops.dottest(operator, backend=backend)


@pytest.mark.parametrize("seed", range(24))
def test_random_shapes_and_densities(seed):
    random, axes = np.random.default_rng(seed), 1 + seed % 3
    shape = tuple(random.integers(1, [4000, 150, 40][axes - 1], axes).tolist())
    count, is_single = int(10 ** random.uniform(0, 5)), seed % 4 == 0
    rtol, dtype = (
        10 ** random.uniform(-5 if is_single else -14, -1),
        "complex64" if is_single else "complex128",
    )
    points = random.uniform(-0.5, 0.5, (count, axes)) ** random.choice([1, 5])
    operator, some = ops.NUFFT(shape, points, rtol=rtol), exact(shape, points[:40])
    x, y = random_numbers(some.shape[1], dtype), np.zeros(count, dtype)
    y[:40] = random_numbers(len(some), dtype)
    for found, wanted, size in [
        ((operator @ x)[:40], some @ x, len(some) ** 0.5),
        (operator.H @ y, some.conj().T @ y[:40], np.linalg.norm(y)),
    ]:
        assert found.dtype == dtype
        assert np.linalg.norm(found - wanted) <= 2 * max(rtol, 30 * np.finfo(dtype).eps) * size


def test_a_long_axis_keeps_the_digits_of_its_frequencies():
    if np.finfo(np.longdouble).eps > 1e-18:
        pytest.skip("the reference needs long doubles")
    points, x = np.random.default_rng(0).uniform(-0.5, 0.5, (9, 1)), np.zeros(150_000)
    x[0] = 1
    np.testing.assert_allclose(
        ops.NUFFT(x.shape, points, rtol=1e-12) @ x, exact(x.shape, points)[:, 0], rtol=1e-12
    )


def test_all_samples_at_one_frequency(backend):
    count, point = 60_000, np.array([[0.3, -0.01]])
    operator = ops.NUFFT((6, 5), np.repeat(point, count, axis=0), rtol=1e-3)
    found = operator.H.dot(np.ones(count), backend=backend)
    np.testing.assert_allclose(found / count, exact((6, 5), point)[0].conj(), rtol=1e-3)


def test_a_large_grid_alone_equals_the_oracle(backend):
    points = np.random.default_rng(0).uniform(-0.5, 0.5, (50, 3))
    operator, y = ops.NUFFT((33, 40, 30), points, rtol=1e-3), random_numbers(50, "complex128")
    x = operator.H.dot(y, backend=backend)
    wanted = exact((33, 40, 30), points)
    assert np.linalg.norm(x - wanted.conj().T @ y) < 1e-3 * np.linalg.norm(y)
    assert np.linalg.norm(operator.dot(x, backend=backend) - wanted @ x) < 1e-3 * np.linalg.norm(y)


def test_the_bits_do_not_depend_on_the_threads():
    points = np.random.default_rng(0).uniform(-0.5, 0.5, (30_000, 3))
    operator, y, found = ops.NUFFT((40, 35, 9), points), random_numbers(30_000, "complex128"), []
    for threads in (1, 3):
        tc.set_threads(threads)
        found.append(operator @ (operator.H @ y))
    np.testing.assert_array_equal(*found)


def test_nan_does_not_reach_the_next_call_and_no_samples_are_fine(backend):
    operator = ops.NUFFT((8, 8), [[0.1, 0.2], [0.4, -0.3]])
    assert np.isnan(operator.H.dot([np.nan, 1], backend=backend)).all()
    assert np.isnan(operator.dot(np.full(64, np.nan), backend=backend)).all()
    assert np.isfinite(operator.dot(np.ones(64), backend=backend)).all()
    assert ops.NUFFT(4, np.zeros((0, 1))).H.dot(np.zeros(0), backend=backend).tolist() == [0] * 4


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak memory as Linux gives it")
def test_a_sample_takes_under_a_hundred_bytes():
    script = """
        peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
        points = np.random.default_rng(0).uniform(-0.5, 0.5, (1_000_000, 3))
        x, y = np.ones((8, 8, 8), complex), np.ones(len(points), complex)
        tc.ops.NUFFT(x.shape, points[:9], rtol=1e-2) @ x
        before = peak()
        operator = tc.ops.NUFFT(x.shape, points, rtol=1e-2)
        operator.H @ operator.dot(x, out=y)
        print((peak() - before) / len(points))
    """
    assert 20 < float(python(script)) < 100


def test_the_rounding_of_crowded_samples_does_not_add_up(backend):
    count = 100_000
    operator = tc.ops.NUFFT((8,), np.full(count, 0.123), rtol=1e-5)
    found = operator.H.dot(np.ones(count, "complex64"), backend=backend)
    exact = count * np.exp(2j * np.pi * 0.123 * np.arange(-4, 4)) / 8**0.5
    np.testing.assert_allclose(found, exact, rtol=1e-5)
