import itertools

import numpy as np
import pytest
from helpers import random_numbers

import tercet as tc
from tercet.linalg import axpy, gemm, matmul, norm, vdot

FORMS = {"N": np.asarray, "T": lambda x: x.swapaxes(-1, -2), "R": np.conj}
FORMS["C"] = lambda x: FORMS["T"](x).conj()


def assert_sums(found, expected, terms):
    assert (np.shape(found), found.dtype) == (np.shape(expected), expected.dtype)
    assert np.all(abs(found - expected) <= 40 * (terms + 4) * np.finfo(found.dtype).eps)


def awkward(x, seed, backend):
    """The same numbers in one of several layouts, and on the device for an odd seed."""
    place = (lambda x: tc.asarray(x, backend=backend)) if seed % 2 else np.ascontiguousarray
    match seed // 2 % 4 if x.ndim > 1 else 0:
        case 1:
            moved = place(x.swapaxes(-1, -2))
            return moved.mT if seed % 2 else moved.swapaxes(-1, -2)
        case 2:
            return place(np.concatenate([x, x], -1))[..., : x.shape[-1]]
        case 3:
            return place(x[::-1])[::-1]
    return place(x)


def fetch(x):
    return x.numpy() if isinstance(x, tc.Array) else x


def test_random_products_follow_numpy(backend, dtype):
    random = np.random.default_rng(2)
    batches = [(), (), (1,), (11,), (3, 1), (3, 11), (0, 1)]
    for _ in range(200):
        (m, k, n), seeds = random.choice([0, 1, 1, 2, 3, 8, 17, 40], 3), random.integers(99, size=2)
        left, right = (batches[index] for index in random.integers(len(batches), size=2))
        right = () if {left[:1], right[:1]} == {(0,), (3,)} else right
        a = random_numbers((k,) if seeds[0] > 85 else (*left, m, k), dtype, seeds[0])
        b = random_numbers((k,) if seeds[1] > 85 else (*right, k, n), dtype, seeds[1] + 99)
        given = (awkward(x, seed, backend) for x, seed in zip((a, b), seeds, strict=True))
        assert_sums(fetch(matmul(*given, backend=backend)), a @ b, k)


@pytest.mark.parametrize("sizes", [(17, 5, 19), (70, 300, 210), (4, 20_000, 6), (600, 40, 1)])
def test_gemm_takes_every_form(backend, dtype, sizes):
    (m, k, n), alpha = sizes, 0.5 - 2j if "complex" in dtype else 0.5
    a, b, c = (random_numbers(shape, dtype, sum(shape)) for shape in [(m, k), (k, n), (m, n)])
    for forms in itertools.product(FORMS, repeat=2):
        stored = [FORMS[form](x).copy() for form, x in zip(forms, (a, b), strict=True)]
        assert_sums(gemm(alpha, *stored, -3, c, *forms, backend=backend), alpha * a @ b - 3 * c, k)


@pytest.mark.parametrize(("m", "k"), [(1, 1), (4, 24), (23, 4), (3, 101), (9, 2)])
@pytest.mark.parametrize("real", ["float32", "float64"])
def test_a_small_matrix_times_a_long_one_has_the_same_bits_on_any_threads(m, k, real):
    a, b, c = (random_numbers(shape, real, k) for shape in [(m, k), (k, 40_003), (m, 40_003)])
    found = []
    for threads in 1, 3:
        tc.set_threads(threads)
        found.append(gemm(0.5, a.T.copy(), b, -3, c, "T"))
    assert np.array_equal(*found)
    assert_sums(found[0], 0.5 * a @ b - 3 * c, k)
    assert_sums(gemm(1, a, b, 0, c * np.nan), a @ b, k)


def test_beta_zero_does_not_read_c_and_inner_size_zero_scales_it(backend):
    a, b, c = np.ones((17, 5)), np.ones((5, 19)), np.full((17, 19), np.nan)
    assert gemm(1, a, b, 0, c, out=c, backend=backend) is c
    assert (c == 5).all()
    assert (gemm(np.inf, a[:, :0], b[:0], 2, c, backend=backend) == 10).all()
    assert (c == 5).all()


def test_single_precision_keeps_every_bit(backend):
    a = np.float32(1 + 2**-20) * np.eye(512, dtype="f4")
    np.testing.assert_array_equal(matmul(a, np.eye(512, dtype="f4"), backend=backend), a)


@pytest.mark.parametrize("seed", range(8))
def test_updates_in_place(backend, seed):
    a, c = random_numbers((3, 5, 5), complex), random_numbers((3, 5, 5), complex, 1)
    target = awkward(c.copy(), seed, backend)
    gemm(2, a, target, 1j, target, out=target, backend=backend)
    axpy(-1j, a[0], target, out=target, backend=backend)
    axpy(1, target[::-1], target, out=target, backend=backend)
    expected = 2 * a @ c + 1j * c - 1j * a[0]
    np.testing.assert_allclose(fetch(target), expected + expected[::-1], atol=1e-13)


def test_types_follow_the_arrays_and_not_the_factors():
    a = np.ones((2, 2), "f4")
    assert gemm(np.float64(2), a, a).dtype == axpy(2.0, a, a).dtype == "f4"
    assert axpy(2, 1.0, a).dtype == "f4"
    assert gemm(1j, a, a).dtype == axpy(1j, a, a).dtype == "c8"
    assert gemm(1, a, a, 1, np.ones(2)).tolist() == [[3, 3], [3, 3]]
    assert matmul(a, [1, 2]).dtype == "f8"


@pytest.mark.parametrize("seed", range(4))
def test_inner_products_and_norms_follow_numpy(backend, dtype, seed):
    x, y = (random_numbers((3, 50, 7), dtype, each) for each in (0, 1))
    given = awkward(x, seed, backend)
    assert_sums(fetch(vdot(given, y, backend=backend)), np.vdot(x, y), x.size)
    for axis in (-1, 1, (1, 2)):
        assert_sums(
            fetch(vdot(given, y[0], axis=axis, backend=backend)), (x.conj() * y[0]).sum(axis), 350
        )
    vectors = itertools.product([None, 1, 2, np.inf], [0, -1])
    matrices = itertools.product([None, "fro", 1, np.inf], [(1, 2), (2, 0)])
    for order, axis in [(None, None), *vectors, *matrices]:
        found = fetch(norm(given, order, axis, seed > 1, backend=backend))
        assert_sums(found, np.linalg.norm(x, order, axis, seed > 1), 50)


def test_norms_of_extreme_vectors(backend):
    x = [[3e200, 4e200], [3e-200, 4e-200], [0, 0], [np.inf, 1], [np.nan, 1], [3, 4]]
    for given in (x, tc.asarray(x, backend=backend)):
        found = fetch(norm(given, axis=1, backend=backend))
        np.testing.assert_allclose(found, [5e200, 5e-200, 0, np.inf, np.nan, 5], 1e-15)
    assert norm([], backend=backend) == vdot([], [], backend=backend) == 0


@pytest.mark.parametrize("sizes", [(300, 300, 300), (9, 70_000, 9), (1, 10**6, 1), (2, 900, 900)])
def test_bits_do_not_depend_on_the_thread_count(dtype, sizes):
    a, b, results = random_numbers(sizes[:2], dtype), random_numbers(sizes[1:], dtype), set()
    for threads in (1, 2, 3, 7):
        tc.set_threads(threads)
        results.add(matmul(a, b).tobytes())
    assert len(results) == 1


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: matmul(np.ones((2, 3)), np.ones((2, 3))), ValueError, r"\(2, 3\) and \(2, 3\)"),
        (lambda: matmul(1, [1]), ValueError, "are not"),
        (lambda: matmul(np.ones((2, 1, 1)), np.ones((3, 1, 1))), ValueError, "broadcast"),
        (lambda: gemm(1, [[1]], [[1]], 2), ValueError, "no c"),
        (lambda: gemm(1, [[1]], [[1]], 2, [[1, 2]]), ValueError, "c has shape"),
        (lambda: gemm(1, [[1]], [[1]], trans_a="H"), ValueError, "trans"),
        (lambda: gemm([[1]], [[1]], [[1]]), TypeError, "one number"),
        (lambda: gemm(1e-60, np.eye(1, dtype="f4"), np.eye(1, dtype="f4")), ValueError, "range"),
        (lambda: vdot([1], [1, 2]), ValueError, "differ"),
        (lambda: norm(np.eye(2), 2), ValueError, "ord"),
        (lambda: axpy(1j, [1], y := np.ones(1), out=y), TypeError, "complex128"),
    ],
)
def test_bad_arguments_are_named(call, error, text):
    with pytest.raises(error, match=text):
        call()


def test_a_long_sum_in_single_precision_does_not_stall(backend):
    x = np.ones(2**24 + 2**20, "f4")
    assert vdot(x, x, backend=backend) == pytest.approx(len(x), 1e-6)


def test_a_projection_stays_on_the_device(backend):
    x, y = (tc.asarray(v, backend=backend) for v in ([0.6, 0.8], [5.0, 0.0]))
    with tc.record() as log:
        axpy(-vdot(x, y), x, y, out=y)
    assert log.downloaded_bytes == 0
    np.testing.assert_allclose(y.numpy(), [3.2, -2.4])


def test_each_member_of_a_batch_has_its_own_long_sums(backend, dtype):
    """A GPU shares such sums among workgroups. Those of small whole numbers are exact."""
    random = np.random.default_rng(0)
    a, b = (random.integers(-3, 4, shape) for shape in [(3, 19, 1031), (3, 1031, 70)])
    np.testing.assert_array_equal(matmul(a.astype(dtype), b.astype(dtype), backend=backend), a @ b)
