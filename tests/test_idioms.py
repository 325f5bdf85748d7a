"""Everyday NumPy code on a resident array gives NumPy's answer, and leaves it on the device."""

import warnings

import numpy as np
import pytest
from standard import assert_agrees

import tercet as tc


def masked(a):
    a[a < 0] = 0
    return a


def shifted(a):
    a[a > 0] += 1
    a[[0, 2], [1, 1]] = [5, 6]
    return a


def ordered(a):
    a.sort(0)
    return a


IDIOMS = [
    masked,
    shifted,
    ordered,
    lambda a: a > 0,
    lambda a: (a > 0) & ~(a > 1),
    lambda a: a[a > 0],
    lambda a: a[:, a[0] > 0],
    lambda a: a[[2, 0]],
    lambda a: a[a.argsort(0)[:, 0]],
    lambda a: a.ravel()[a.argmax()],
    lambda a: a.T,
    lambda a: a.transpose(1, 0),
    lambda a: a.swapaxes(0, 1),
    lambda a: a.flatten(),
    lambda a: (a > 0).sum(),
    lambda a: (a > 0).mean(0),
    lambda a: a * (a > 0),
    lambda a: a.astype(int) % 3,
    lambda a: a.std(),
    lambda a: a.var(0, ddof=1),
    lambda a: a.prod(1),
    lambda a: a.cumprod(0),
    lambda a: a.clip(0, 1),
    lambda a: a.round(1),
    lambda a: a.dot(a.T),
    lambda a: a.trace(),
    lambda a: np.where(a > 0, a, 0),
    lambda a: np.where(a > 0),
    lambda a: np.argwhere(a > 0),
    lambda a: np.any(a > 1, axis=0),
    lambda a: np.all(np.isfinite(a)),
    lambda a: np.count_nonzero(a > 0, axis=1),
    lambda a: np.argmin(a, axis=1),
    lambda a: np.sort(a),
    lambda a: np.sort(a, axis=None),
    lambda a: np.argsort(a, 0),
    lambda a: np.median(a),
    lambda a: np.median(a, axis=1),
    lambda a: np.ptp(a),
    lambda a: np.std(a, 1, keepdims=True),
    lambda a: np.cumsum(a),
    lambda a: np.diff(a, axis=0),
    lambda a: np.diff(a, prepend=0),
    lambda a: np.clip(a, -1, None),
    lambda a: np.concatenate([a, a], 1),
    lambda a: np.stack([a, a]),
    lambda a: np.vstack([a, a[0]]),
    lambda a: np.hstack([a[0], 1.0]),
    lambda a: np.column_stack([a, a[:, 0]]),
    lambda a: np.append(a, 1.0),
    lambda a: np.roll(a, 1, 0),
    lambda a: np.flip(a, 1),
    lambda a: np.tile(a, 2),
    lambda a: np.repeat(a, 2, 0),
    lambda a: np.reshape(a, (5, -1)),
    lambda a: np.squeeze(a[None]),
    lambda a: np.expand_dims(a, 1),
    lambda a: np.moveaxis(a, 0, 1),
    lambda a: np.transpose(a),
    lambda a: np.atleast_2d(a[0]),
    lambda a: np.copy(a),
    lambda a: np.zeros_like(a),
    lambda a: np.full_like(a, 2),
    lambda a: np.diag(a[0], 1),
    lambda a: np.diag(a),
    lambda a: np.triu(a, 1),
    lambda a: np.outer(a[0], a[1]),
    lambda a: np.dot(a, a[0]),
    lambda a: np.vdot(a, a),
    lambda a: np.subtract.outer(a[0], a[1]),
    lambda a: np.einsum("ij,kj->ik", a, a),
    lambda a: np.tensordot(a, a),
    lambda a: np.linalg.norm(a, axis=1),
    lambda a: np.linalg.solve(a[:, :4], a[:, 4]),
    lambda a: np.linalg.eigvalsh(a[:, :4]),
    lambda a: np.linalg.cholesky(a @ a.T),
    lambda a: np.fft.fftshift(np.fft.fft2(a)),
    lambda a: np.fft.irfft(np.fft.rfft(a, axis=0), axis=0),
    lambda a: np.angle(a + 1j),
    lambda a: np.unique(a.astype(int), return_counts=True),
    lambda a: np.searchsorted(np.sort(a[0]), a[1]),
    lambda a: np.isclose(a, a[0]),
    lambda a: np.flatnonzero(a > 0),
    lambda a: np.take_along_axis(a, a.argsort(1), 1),
    lambda a: np.meshgrid(a[0], a[1]),
    lambda a: np.logical_or.reduce(a > 1),
    lambda a: np.maximum(a, 0),
    lambda a: np.meshgrid(a[0], [1, 2]),
    lambda a: np.zeros_like(a, int),
    lambda a: np.clip(a, a_min=0, a_max=1),
    lambda a: np.tril(a[0]),
    lambda a: np.diag(a[0], -2),
    lambda a: np.imag(a * 1j),
]


@pytest.mark.parametrize("idiom", IDIOMS)
def test_an_idiom_stays_on_the_device(backend, idiom):
    x = np.random.default_rng(1).normal(size=(4, 5))
    assert_agrees(idiom(tc.asarray(x, backend=backend)), idiom(x), backend)


def test_one_number_comes_to_the_host_when_it_is_asked_for(backend):
    a = tc.arange(5, backend=backend)
    assert (bool(a.any()), int(a.sum()), float(a.mean()), "abcde"[a.argmax()]) == (True, 10, 2, "e")
    assert (f"{a.std():.3f}", a.tolist(), 3 in a) == ("1.414", [0, 1, 2, 3, 4], True)
    assert np.allclose(a, a + 1e-9)
    assert not np.array_equal(a, a[::-1])


def test_a_function_that_tercet_lacks_is_numpys_on_the_host_and_raises_on_a_gpu(backend):
    a = tc.asarray([[3.0, 0], [0, 2]], backend=backend)
    for call, expected in [
        (np.linalg.matrix_rank, 2),
        (lambda a: np.linalg.norm(a, 2), 3),
        (lambda a: np.sort(a + 0j)[0, 1], 3),
    ]:
        if backend == "vulkan":
            with pytest.raises(TypeError):
                call(a)
        else:
            assert call(a) == pytest.approx(expected)


def swapped(a):
    a[0, 0], a[0, 1] = a[0, 1], a[0, 0]
    np.random.default_rng(3).shuffle(a[1])


def through_a_found_row(a):
    a[np.argmax(a[:, 0])][0] = 9


def through_einsum(a):
    np.einsum("ii->i", a[:, :4])[:] = 0


def into_a_flat_copy(a):
    np.ravel(a[:, 0]).fill(0)
    a[::-1, ::-1].ravel().fill(0)
    a[1:].ravel()[0] = 7


def onto_numbers(a):
    first, total = a[0, 0], a.sum()
    kept = total
    first += 1
    total *= 2
    view = a[1, 1, ...]
    view += kept


def by_a_matrix(a):
    a @= np.arange(25.0).reshape(5, 5) / 25


@pytest.mark.parametrize(
    "write",
    [swapped, through_a_found_row, through_einsum, into_a_flat_copy, onto_numbers, by_a_matrix],
)
def test_a_write_reaches_the_array_where_it_does_in_numpy(backend, write):
    x = np.random.default_rng(1).normal(size=(4, 5))
    a = tc.asarray(x, backend=backend)
    with warnings.catch_warnings(action="ignore"):  # NumPy doubts that it can shuffle this type.
        write(a)
    write(x)
    assert_agrees(a, x, backend)


def test_a_result_without_axes_serves_as_a_number(backend):
    n = np.linalg.norm(tc.asarray([3, 4], backend=backend))
    assert (str(n), f"{n}", round(n / 3, 2), {n}) == ("5.0", "5.0", 1.67, {5})
    assert tc.elementwise(lambda x: x * n)(2.0) == 10
    for scaled in (n * tc.ops.Identity(1), tc.ops.Identity(1) * n, 25 * tc.ops.Identity(1) / n):
        assert scaled @ [1.0] == pytest.approx([5])


def test_integers_beyond_an_arrays_type_compare_and_clip(backend):
    x = np.array([0, 7, 255], "u1")
    a = tc.asarray(x, backend=backend)
    for idiom in (
        lambda a: a < 300,
        lambda a: a == -1,
        lambda a: a >= -1,
        lambda a: a.clip(-5, 300),
    ):
        assert_agrees(idiom(a), idiom(x), backend)
    assert_agrees(np.diff(a, prepend=5), np.array([-5, 7, 248]), backend)
    assert tc.asarray([2**64 - 1, 0], dtype="u8", backend=backend).tolist() == [2**64 - 1, 0]


def test_numpys_other_arguments_work_on_a_host_array():
    x = np.array([1.0, 2, 4])
    for idiom in (
        lambda a: np.divide(1, a, where=a > 1, out=np.zeros(3)),
        lambda a: np.std(a, where=a > 1),
        lambda a: np.prod(a, initial=2),
        lambda a: np.piecewise(a, [a > 1], [1, 0]),
        lambda a: np.fmod(-a.astype(int) - 2**60, 3),
        lambda a: a.astype("f4").astype(None),
    ):
        np.testing.assert_array_equal(np.asarray(idiom(tc.asarray(x))), idiom(x), strict=True)


def test_numpys_arrays_alone_give_numpys(backend):
    x = np.array([[3, 1], [0, 2]], ">i4")
    for found, expected in [
        (tc.sort(x, backend=backend), [[1, 3], [0, 2]]),
        (tc.greater(x, 1, backend=backend), [[True, False], [False, True]]),
        (tc.sqrt(x * x, backend=backend), x),
        (tc.take(x, [3], backend=backend), [2]),
    ]:
        assert type(found) is np.ndarray
        np.testing.assert_array_equal(found, expected)


def test_masks_sorts_and_reductions_move_no_data(backend):
    a = tc.random.uniform((50, 60), seed=0, backend=backend)
    with tc.record() as log:
        a[a < 0.5] = 0
        best = tc.sort(tc.where(a > 0, a, tc.inf)).argmin(0) + tc.arange(60, backend=backend)
    assert (log.uploaded_bytes, log.downloaded_bytes, best.backend) == (0, 0, backend)


def test_a_product_survives_partial_products_that_would_overflow(backend):
    # A GPU may treat a subnormal number as zero.
    least = [3e-308, 1e300, 1e7] if backend == "vulkan" else [5e-324, 1e300, 1e23]
    x = np.array([1e-200, 1e200] * 6 + least)
    a = tc.asarray(x, backend=backend)
    np.testing.assert_allclose(a.cumprod().numpy(), x.cumprod(), rtol=1e-14)
    z = np.tile(x * (1 + 1j), (2, 5))
    found = tc.asarray(z[:, np.argsort(abs(z[0]))], backend=backend).prod(1).numpy()
    np.testing.assert_allclose(found, (x.prod() * (1 + 1j) ** 15) ** 5, rtol=1e-13)
    assert float(tc.tile(a, 5).prod()) == pytest.approx(x.prod() ** 5, rel=1e-13)
    assert float(tc.sort(a).prod()) == pytest.approx(x.prod(), rel=1e-14)


def test_integers_are_exact_to_all_their_bits(backend):
    x = np.array([2**63 - 1, -(2**63), 2**53 + 1, -7])
    a = tc.asarray(x, backend=backend)
    assert (a // 3 * 3 + a % 3).tolist() == x.tolist()
    assert tc.arange(2**62, 2**62 + 3, backend=backend).tolist() == [2**62, 2**62 + 1, 2**62 + 2]
    with pytest.raises(ValueError, match="would round it"):
        tc.linalg.norm(a)


def test_kernels_take_integer_arrays_as_float64(backend):
    a = tc.asarray([[2, 0], [0, 4]], backend=backend)
    assert_agrees(tc.linalg.inv(a), np.diag([0.5, 0.25]), backend)
    assert_agrees(
        tc.elementwise(lambda x, m: tc.where(m, x / 4, 7))(a, a > 0),
        np.array([[0.5, 7], [7, 1]]),
        backend,
    )
    assert_agrees(tc.tb.Model([[0]], [[[3]]]).bands(a[:, :1]), np.full((2, 1), 3.0), backend)
    assert_agrees(tc.sparse.Matrix(np.eye(2)) @ a[0], np.array([2.0, 0.0]), backend)


@pytest.mark.parametrize(
    ("action", "error", "words"),
    [
        (lambda a: a.__setitem__(0, 0.5), TypeError, "narrowed"),
        (lambda a: a.__itruediv__(2), TypeError, "narrowed"),
        (lambda a: a.__setitem__(0, [1, 2, 300]), OverflowError, "300"),
        (lambda a: a + 300, OverflowError, "int8"),
        (lambda a: a // a, ZeroDivisionError, "zero"),
        (lambda a: a % 0, ZeroDivisionError, "zero"),
        (lambda a: a ** (a - 1), ValueError, "negative"),
        (lambda a: (a / 0).astype(int), ValueError, "no value"),
        (lambda a: (a * 100.0).astype("i1"), ValueError, "no value"),
        (lambda a: -(a > 0), TypeError, "no sign"),
        (lambda a: a * 1.0 & 1, TypeError, "not defined"),
        (lambda a: a * 1j < 1, TypeError, "not defined"),
        (lambda a: bool(a > 0), ValueError, r"any\(\)"),
        (lambda a: a[:, a + 1], IndexError, "6 is out of bounds for axis 1"),
        (lambda a: np.diag(a).fill(0), ValueError, "read-only"),
        (lambda a: np.add(a[0, 0], a[0, 1], out=a[1, 1]), ValueError, "read-only"),
        (lambda a: a.__imatmul__(a.T), ValueError, "shape"),
        (lambda a: a[a[0] > 0], IndexError, "mask"),
        (lambda a: a[[0, 1], [0, 1, 2]], IndexError, "broadcast"),
        (lambda a: a[a * 0.5], TypeError, "integers"),
        (lambda a: a.__setitem__(a > 0, [1, 2]), ValueError, "broadcast"),
        (lambda a: tc.broadcast_to(a, (2, 2, 3)).__setitem__(0, 1), ValueError, "read-only"),
        (lambda a: a[:0].argmax(), ValueError, "no element"),
        (lambda a: tc.sort(a * 1j), TypeError, "no order"),
        (lambda a: tc.cumulative_sum(a), ValueError, "axis"),
        (lambda a: tc.repeat(a, -1), ValueError, "-1"),
        (lambda a: tc.tile(a, 2**62), (ValueError, MemoryError), "address|allocate"),
        (lambda a: tc.reshape(a.T, 6, copy=False), ValueError, "copy"),
        (lambda a: tc.arange(0, 1, 0), ValueError, "steps"),
        (lambda a: tc.arange(200, dtype="i1"), OverflowError, "199"),
        (lambda a: tc.einsum("ij,jk", a, a), ValueError, "subscript j"),
        (lambda a: tc.einsum("ij->k", a), ValueError, "result"),
        (lambda a: tc.einsum("i", a), ValueError, "do not fit"),
        (lambda a: tc.einsum("i$", a), ValueError, "letters"),
    ],
)
def test_what_has_no_answer_is_refused_and_changes_nothing(backend, action, error, words):
    a = tc.arange(6, dtype="int8", backend=backend).reshape(2, 3)
    with pytest.raises(error, match=words):
        action(a)
    assert a.tolist() == [[0, 1, 2], [3, 4, 5]]
