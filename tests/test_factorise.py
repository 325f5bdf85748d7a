import itertools
import pickle

import numpy as np
import pytest
import scipy.linalg
from helpers import FULL, hermitian, random_numbers

import tercet as tc
from tercet.linalg import cholesky, eigh, eigvalsh, inv, qr, solve, solve_triangular

ORDERS = [*range(1, 18), 31, 32, 33, 44, 45, 100] if FULL else [1, 2, 3, 8, 13, 33, 50]


def assert_near(found, expected, dtype, growth):
    assert (found.shape, found.real.dtype) == (expected.shape, np.finfo(dtype).dtype)
    assert abs(found - expected).max() <= growth * np.finfo(dtype).eps * abs(expected).max()


def definite(shape, n, dtype, seed=0):
    return hermitian(shape, n, dtype, seed) + (8 * n**0.5 * np.eye(n)).astype(dtype)


@pytest.mark.parametrize("n", ORDERS)
def test_every_factorisation_agrees_with_lapack(backend, dtype, n):
    tc.set_backend(backend)
    a, b = random_numbers((11, n, n), dtype), random_numbers((2, 1, n, 3), dtype, 1)
    wide, growth = a.astype(complex), 4 * (n + 4) * np.linalg.cond(a.astype(complex)).max()
    assert_near(solve(a, b), np.linalg.solve(wide, b), dtype, growth)
    assert_near(solve(a[0], b), np.linalg.solve(wide[0], b), dtype, growth)
    assert_near(
        solve(a, b[0, 0, :, 0]), np.linalg.solve(wide, b[0, :, :, :1])[..., 0], dtype, growth
    )
    assert_near(inv(a), np.linalg.inv(wide), dtype, growth)
    q, r = np.linalg.qr(wide)
    signs = np.sign(np.einsum("bii->bi", r).real)
    assert_near(qr(a).Q, q * signs[:, None], dtype, growth)
    assert_near(qr(a, "r"), r * signs[..., None], dtype, growth)
    s = definite((11,), n, dtype)
    factor = np.linalg.cholesky(s.astype(complex))
    assert_near(cholesky(np.tril(s)), factor, dtype, 8 * n)
    assert_near(cholesky(np.triu(s), upper=True), factor.conj().swapaxes(1, 2), dtype, 8 * n)


@pytest.mark.parametrize("n", [4, 50])
def test_triangular_systems_follow_scipy(backend, dtype, n):
    a = np.eye(n, dtype=dtype) * 2 + random_numbers((n, n), dtype) / n
    b = random_numbers((n, 2), dtype, 1)
    for options in itertools.product("NTC", [False, True], [False, True]):
        expected = scipy.linalg.solve_triangular(a, b, *options)
        assert_near(solve_triangular(a, b, *options, backend=backend), expected, dtype, 8 * n)


def test_a_lower_triangle_is_not_taken_for_its_diagonal(backend):
    a, b = np.array([[[1.0, 2], [0, 4]], [[1, 0], [2, 4]]]), np.ones(2)
    for given in (a, a[1], tc.asarray(a, backend=backend)):
        with pytest.raises(ValueError, match="lower=True"):
            solve_triangular(given, b, backend=backend)
    assert solve_triangular(a[1], b, lower=True, backend=backend).tolist() == [1, -0.25]
    assert solve_triangular(a[1], b, lower=False, backend=backend).tolist() == [1, 0.25]
    assert solve_triangular(a[0], b, backend=backend).tolist() == [0.5, 0.25]


@pytest.mark.parametrize("n", [1, 3, 12, 40])
def test_the_generalised_problem_follows_scipy(backend, dtype, n):
    a, b = hermitian((5,), n, dtype), definite((), n, dtype, 1)
    expected = np.array([scipy.linalg.eigvalsh(one.astype(complex), b) for one in a])
    assert_near(eigvalsh(a, b, backend=backend), expected, dtype, 64 * n)
    w, v = eigh(np.triu(a), np.triu(b), UPLO="U", subset_by_index=(0, n // 2), backend=backend)
    assert_near(w, expected[:, : n // 2 + 1], dtype, 64 * n)
    assert_near(a @ v, b @ v * w[:, None], dtype, 200 * n)
    assert_near(
        v.conj().swapaxes(1, 2) @ b @ v, np.tile(np.eye(n // 2 + 1), (5, 1, 1)), dtype, 64 * n
    )


@pytest.mark.parametrize("shape", [(7, 3), (3, 7), (120, 55), (55, 120), (3, 0), (0, 3)])
@pytest.mark.parametrize("mode", ["reduced", "complete"])
def test_qr_has_numpys_shapes(backend, shape, mode):
    a = random_numbers((2, *shape), complex)
    (q, r), expected = qr(a, mode, backend=backend), np.linalg.qr(a, mode)
    assert (q.shape, r.shape) == tuple(part.shape for part in expected)
    np.testing.assert_allclose(q @ r, a, atol=1e-13)
    np.testing.assert_allclose(q.conj().swapaxes(1, 2) @ q - np.eye(q.shape[2]), 0, atol=1e-14)


def test_a_tall_qr_keeps_a_small_remainder(backend):
    a = random_numbers((100_000, 2), "float32")
    a[:, 1] = a[:, 0] + 1e-2 * a[:, 1]
    np.testing.assert_allclose(qr(a, "r", backend=backend), abs(np.linalg.qr(a, "r")), 1e-3)


@pytest.mark.parametrize("threads", [1, 2])
def test_one_large_matrix(threads):
    tc.set_threads(threads)
    a, s = random_numbers((400, 400), complex), definite((), 400, complex)
    np.testing.assert_allclose(a @ inv(a), np.eye(400), atol=1e-11)
    np.testing.assert_allclose(cholesky(s), np.linalg.cholesky(s), atol=1e-12)
    np.testing.assert_allclose(np.matmul(*qr(a)), a, atol=1e-12)


def test_the_inverse_of_hilberts_matrix_and_of_badly_scaled_ones(backend):
    exact = scipy.linalg.invhilbert(8)
    np.testing.assert_allclose(inv(scipy.linalg.hilbert(8), backend=backend), exact, 1e-5)
    a, scales = np.array([[2, 1j], [1, 1]]), np.array([1e-120, 1e120])
    np.testing.assert_allclose(inv(a * scales, backend=backend), np.linalg.inv(a) / scales[:, None])
    np.testing.assert_allclose(inv(a * scales[:, None], backend=backend), np.linalg.inv(a) / scales)


@pytest.mark.parametrize(
    ("call", "status", "text"),
    [
        (inv, "SINGULAR", r"matrix \(1, 0\) of the batch is singular"),
        (lambda a, **o: solve(a, [1, 2, 3], **o), "SINGULAR", "singular"),
        (lambda a, **o: solve_triangular(a - np.eye(3), [1, 2, 3], **o), "SINGULAR", "singular"),
        (cholesky, "NOT_POSITIVE_DEFINITE", "not positive definite"),
        (lambda b, **o: eigvalsh(np.eye(3), b, **o), "NOT_POSITIVE_DEFINITE", r"matrix b \(1, 0\)"),
    ],
)
def test_a_bad_member_is_named_or_filled_with_nan(backend, call, status, text):
    a = np.tile(2 * np.eye(3), (2, 2, 1, 1))
    a[1, 0] = np.outer([1, 2, 3], [1, 2, 3])
    with pytest.raises(np.linalg.LinAlgError, match=text) as caught:
        call(a, backend=backend)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (type(error), error.index, error.status.name) == (tc.SingularError, 2, status)
    a[0, 1, 1, 1] = np.inf
    with pytest.raises(ValueError, match=r"\(0, 1\) of the batch is not finite"):
        call(a, backend=backend)
    found = np.isnan(call(a, errors="nan", backend=backend)).reshape(4, -1)
    assert found.mean(1).tolist() == [0, 1, 1, 0]


def test_one_matrix_with_a_bad_right_hand_side_fails_only_that(backend):
    b = np.ones((4, 20, 1))
    b[2, 5] = np.nan
    found = solve(2 * np.eye(20), b, errors="nan", backend=backend)
    np.testing.assert_array_equal(found.mean((1, 2)), [0.5, 0.5, np.nan, 0.5])
    assert np.isnan(solve(np.ones((20, 20)), b[:2], errors="nan", backend=backend)).all()


def test_resident_and_strided_operands(backend):
    a, b = random_numbers((6, 5, 5), complex), random_numbers((6, 5, 4), complex, 1)
    left, right = (tc.asarray(x, backend=backend) for x in (a, b))
    with tc.record() as log:
        solve(left.mT[::-1], right[..., ::2], out=right[..., 1::2])
        inv(left, out=left)
    assert (log.uploaded_bytes, log.downloaded_bytes) == (0, 0)
    expected = np.linalg.solve(a.swapaxes(1, 2)[::-1], b[..., ::2])
    np.testing.assert_allclose(right.numpy()[..., 1::2], expected, atol=1e-12)
    np.testing.assert_allclose(left.numpy(), np.linalg.inv(a), atol=1e-12)


def test_empty_problems(backend):
    assert inv(np.ones((0, 3, 3)), backend=backend).shape == (0, 3, 3)
    assert solve(np.ones((2, 0, 0)), np.ones(0), backend=backend).shape == (2, 0)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: inv(np.ones((2, 3))), np.linalg.LinAlgError, "square"),
        (lambda: qr([1, 2]), np.linalg.LinAlgError, "matrices"),
        (lambda: qr([[1]], "raw"), ValueError, "mode"),
        (lambda: solve(np.ones((5, 2, 2)), np.ones((5, 2))), ValueError, r"b\[..., None\]"),
        (lambda: solve(np.ones((5, 2, 2)), np.ones((4, 2, 1))), ValueError, "broadcast"),
        (lambda: solve([[1]], 1), ValueError, "b must be"),
        (lambda: cholesky([[1]], errors="ignore"), ValueError, "errors"),
    ],
)
def test_bad_arguments_are_named(call, error, text):
    with pytest.raises(error, match=text):
        call()


@pytest.mark.parametrize("n", [4, 6])
def test_a_repeated_row_is_singular(backend, dtype, n):
    a = random_numbers((3000, n, n), dtype)
    a[:, -1] = a[:, 0]
    assert np.isnan(inv(a, errors="nan", backend=backend)).all()


def test_qr_at_the_ends_of_the_range(backend):
    with pytest.raises(ValueError, match="too large"):
        qr([[1.7e308, 1], [1.7e308, 1]], backend=backend)
    q = qr([[1e-320, 1], [1e-320, 2]], backend=backend).Q
    np.testing.assert_allclose(q.T @ q, np.eye(2), atol=1e-15)
