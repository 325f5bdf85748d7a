import tracemalloc

import numpy as np
import pytest
import scipy.linalg
from helpers import FULL, assert_solves, hermitian

import tercet as tc


def test_every_order_agrees_with_lapack(backend, dtype):
    for n in range(1, 71) if FULL else [1, 2, 3, 5, 8, 17, 32, 33, 48, 49, 70]:
        a = hermitian((3,), n, dtype, seed=n)
        w, v = tc.linalg.eigh(a, backend=backend)
        assert (w.dtype, v.dtype) == (a.real.dtype, a.dtype)
        assert_solves(a, w, v)
        assert_solves(a, tc.linalg.eigvalsh(a, backend=backend), v)


@pytest.mark.parametrize(("batch", "n"), [(5, 150), (3, 260), (1, 260), (1, 520), (2, 520)])
def test_large_matrices_on_one_thread_each_and_on_all(batch, n, dtype):
    tc.set_threads(2)
    a = hermitian((batch,), n, dtype)
    assert_solves(a, *tc.linalg.eigh(a))


@pytest.mark.parametrize("n", [256, 520])
def test_large_matrices_may_be_graded_to_underflow(n, dtype):
    tc.set_threads(2)
    decay = np.finfo(dtype).tiny ** (np.arange(n) / n)
    for a in (
        np.diag(decay**2),
        np.outer(decay, decay),
        np.outer(decay, decay) * hermitian((), n, dtype),
    ):
        assert_solves(a.astype(dtype), *tc.linalg.eigh(a.astype(dtype)))


def test_star_graph_has_two_nonzero_eigenvalues(backend):
    star = np.zeros((20, 20))
    star[0, 1:] = star[1:, 0] = 1
    expected = [-np.sqrt(19), *[0] * 18, np.sqrt(19)]
    np.testing.assert_allclose(tc.linalg.eigvalsh(star, backend=backend), expected, atol=1e-13)


@pytest.mark.parametrize("shape", [(), (0,), (1,), (2, 0), (2, 3, 4)])
@pytest.mark.parametrize("n", [0, 3])
def test_leading_axes_are_batch_axes(backend, shape, n):
    result = tc.linalg.eigh(hermitian(shape, n), backend=backend)
    assert result.eigenvalues.shape == (*shape, n)
    assert result.eigenvectors.shape == (*shape, n, n)


@pytest.mark.parametrize("uplo", ["L", "U"])
def test_triangle_and_subset_follow_scipy(backend, uplo):
    a = hermitian((), 9) + np.triu(hermitian((), 9, seed=1), 1)
    w, v = tc.linalg.eigh(a, UPLO=uplo, subset_by_index=(2, 4), backend=backend)
    exact, columns = scipy.linalg.eigh(a, lower=uplo == "L", subset_by_index=(2, 4))
    np.testing.assert_allclose(w, exact, atol=1e-12)
    np.testing.assert_allclose(np.abs(columns.conj().T @ v), np.eye(3), atol=1e-11)


def test_a_bad_member_is_named_or_filled(backend):
    a = np.array([np.eye(2), [[np.nan, 0], [0, 1]], [[2, 1], [1, 2]]])
    for solve in (tc.linalg.eigh, tc.linalg.eigvalsh):
        with pytest.raises(ValueError, match="matrix 1 of the batch is not finite"):
            solve(a, backend=backend)
    with pytest.raises(ValueError, match=r"matrix \(0, 1\) of the batch"):
        tc.linalg.eigh(np.stack([a, a]), backend=backend)
    w, v = tc.linalg.eigh(a, errors="nan", backend=backend)
    expected = [[1, 1], [np.nan, np.nan], [1, 3]]
    np.testing.assert_allclose(w, expected)
    np.testing.assert_allclose(tc.linalg.eigvalsh(a, errors="nan", backend=backend), expected)
    assert np.isnan(v).all(axis=(1, 2)).tolist() == [False, True, False]


def layouts(a):
    yield np.asfortranarray(a)
    yield a[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1]
    yield np.repeat(a, 2, axis=-1)[..., ::2]
    yield a.astype(a.dtype.newbyteorder(">"))
    yield np.frombuffer(b"x" + a.tobytes(), a.dtype, offset=1).reshape(a.shape)
    for padding in ("u1", "f8"):
        records = np.zeros(a.shape, [("padding", padding), ("entry", a.dtype)])
        records["entry"] = a
        yield records["entry"]


def test_any_layout_gives_the_same_vectors(backend, dtype):
    a = hermitian((5,), 3, dtype)
    w, v = tc.linalg.eigh(a, backend=backend)
    for other in layouts(a):
        found = tc.linalg.eigh(other, backend=backend)
        np.testing.assert_array_equal(found.eigenvalues, w)
        np.testing.assert_array_equal(found.eigenvectors, v)
        np.testing.assert_array_equal(other, a)
    repeated = tc.linalg.eigh(np.broadcast_to(a[1], (70_000, 3, 3)), backend=backend)
    assert (repeated.eigenvectors == v[1]).all()


@pytest.mark.parametrize(
    ("given", "computed"),
    [
        ([[2, 1], [1, 2]], "float64"),
        (np.eye(2, dtype=bool), "float64"),
        (np.eye(2, dtype="f2"), "float32"),
        ([[1, 1j], [-1j, 1]], "complex128"),
    ],
)
def test_other_types_are_promoted(given, computed):
    w, v = tc.linalg.eigh(given)
    assert v.dtype == computed
    assert_solves(np.asarray(given, computed), w, v)


def test_out_takes_any_layout_and_may_be_the_input(backend):
    a = hermitian((40,), 4)
    w, v = tc.linalg.eigh(a, backend=backend)
    strided, overwritten = np.zeros((40, 8))[:, ::2], a.copy()
    result = tc.linalg.eigh(overwritten, out=(strided, overwritten), backend=backend)
    assert result[0] is strided
    assert result[1] is overwritten
    np.testing.assert_array_equal(strided, w)
    np.testing.assert_array_equal(overwritten, v)


def test_contiguous_input_and_output_are_not_copied():
    a, w = hermitian((20_000,), 4), np.empty((20_000, 4))
    tracemalloc.start()
    tc.linalg.eigvalsh(a, out=w)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < w.nbytes / 10


@pytest.mark.parametrize(
    ("a", "arguments", "error", "message"),
    [
        (np.ones(3), {}, ValueError, "square"),
        (np.ones((2, 3)), {}, ValueError, "square"),
        ([["a"]], {}, TypeError, "numbers"),
        (None, {}, TypeError, "numbers"),
        (np.ma.masked_equal(np.eye(2), 0), {}, ValueError, "masked"),
        (np.eye(2), {"b": np.eye(3)}, ValueError, "order 3"),
        (np.eye(2), {"UPLO": "X"}, ValueError, "UPLO"),
        (np.eye(2), {"errors": "ignore"}, ValueError, "errors"),
        (np.eye(2), {"subset_by_index": (1, 2)}, ValueError, "subset_by_index"),
        (np.eye(2), {"subset_by_index": (1, 0)}, ValueError, "subset_by_index"),
        (np.eye(2), {"subset_by_index": 1}, TypeError, "subset_by_index"),
        (np.eye(2), {"out": np.empty(3)}, ValueError, "shape"),
        (np.eye(2), {"out": np.empty(2, "f4")}, TypeError, "float64"),
        (np.eye(2), {"out": np.broadcast_to(0.0, 2)}, ValueError, "read-only"),
        (np.eye(2), {"backend": "fpga"}, ValueError, "no backend"),
        (np.full((2, 2), 1e308), {}, ValueError, "too large"),
    ],
)
def test_bad_arguments_are_explained(a, arguments, error, message):
    with pytest.raises(error, match=message):
        tc.linalg.eigvalsh(a, **arguments)


@pytest.mark.skipif(np.dtype(np.longdouble).itemsize == 8, reason="long double is double here")
def test_extended_precision_is_not_narrowed():
    with pytest.raises(TypeError, match="lose digits"):
        tc.linalg.eigh(np.eye(2, dtype=np.longdouble))


@pytest.mark.parametrize("n", [2, 4, 9, 50, 100])
def test_a_matrix_that_is_not_hermitian_is_refused(n, backend, dtype):
    good, single = hermitian((), n, dtype), np.finfo(dtype).bits == 32
    a = np.array([good, np.tril(good), np.triu(good), good, good, good, good])
    a[3, 0, -1] *= 1 + 4 * np.finfo(dtype).eps
    a[4, 0, -1] += 1e-3 if single else 1e-9
    a[5, 0, -1] = np.nan
    a[6, -1, -1] += 1j if a.dtype.kind == "c" else np.inf
    with pytest.raises(ValueError, match=r"matrix 4 of the batch is not Hermitian.*UPLO"):
        tc.linalg.eigvalsh(tc.asarray(a, backend=backend))
    with pytest.raises(ValueError, match="is not finite"):
        tc.linalg.eigvalsh(a[5], backend=backend)
    w, v = tc.linalg.eigh(a, errors="nan", backend=backend)
    assert_solves(np.array([good] * 4), w[:4], v[:4])
    assert np.isnan(w[4:]).all() & np.isnan(v[4:]).all()


def test_a_named_triangle_is_read_alone(backend):
    for uplo, size in [("L", 4), ("U", 1)]:
        found = tc.linalg.eigvalsh([[0, 1], [4, 0]], UPLO=uplo, backend=backend)
        np.testing.assert_allclose(found, [-size, size])
    with pytest.raises(ValueError, match="the matrix is not Hermitian"):
        tc.linalg.eigvalsh([[0, 1], [4, 0]], backend=backend)


@pytest.mark.parametrize("n", [3, 40])
def test_both_matrices_of_a_pencil_and_cholesky_are_checked_alike(n, backend):
    a, b = hermitian((), n), hermitian((), n, seed=1) + 4 * n * np.eye(n)
    exact, factor = scipy.linalg.eigvalsh(a, b), np.linalg.cholesky(b)
    skew = np.eye(n, k=n - 1)
    with tc.use_backend(backend):
        for half in (np.tril, np.triu):
            np.testing.assert_allclose(tc.linalg.eigvalsh(half(a), half(b)), exact, atol=1e-13)
            np.testing.assert_allclose(tc.linalg.cholesky(half(b)), factor, atol=1e-13)
        np.testing.assert_allclose(
            tc.linalg.eigvalsh(a + skew, b + skew, UPLO="L"), exact, atol=1e-13
        )
        found = tc.linalg.cholesky(b + skew, upper=True, UPLO="L")
        np.testing.assert_allclose(found, factor.conj().T, atol=1e-13)
        for solve, arguments in [
            (tc.linalg.eigh, (a + skew, b)),
            (tc.linalg.eigh, (a, b + skew)),
            (tc.linalg.cholesky, (b + skew,)),
            (tc.linalg.cholesky, (b + 1j * np.eye(n),)),
        ]:
            with pytest.raises(ValueError, match=r"not Hermitian.*UPLO"):
                solve(*arguments)


def test_a_computed_inverse_counts_as_hermitian(backend):
    root = hermitian((), 30)
    a = np.linalg.inv(root @ root + 1e-2 * np.eye(30))
    exact = 1 / (np.linalg.eigvalsh(root) ** 2 + 1e-2)
    np.testing.assert_allclose(tc.linalg.eigvalsh(a, backend=backend), np.sort(exact), rtol=1e-8)


def walled(n, wall, dtype):
    """A chain with an eighth of its sites at each end raised, and the levels of the others."""
    thick = max(n // 8, 1)
    diagonal = np.full(n, 2.0)
    diagonal[:thick] = diagonal[-thick:] = wall
    hops = np.full(n - 1, 1j if "complex" in dtype else -1.0)
    a = np.diag(diagonal) + np.diag(hops, 1) + np.diag(hops.conj(), -1)
    inner = n - 2 * thick
    return a.astype(dtype), 2 - 2 * np.cos(np.pi * np.arange(1, inner + 1) / (inner + 1))


@pytest.mark.parametrize("n", [4, 40, 60, 100])
def test_walls_leave_the_levels_between_them_exact(n, backend, dtype):
    walls = [1e7, 1e14, 1e30] if np.finfo(dtype).bits == 32 else [1e11, 1e14, 1e18, 1e300]
    a, exact = np.array([walled(n, wall, dtype)[0] for wall in walls]), walled(n, 0, dtype)[1]
    # A wall W lets each level sink by less than 2/W.
    bound = 64 * n * np.finfo(dtype).eps + 2 / np.array(walls)[:, None]
    w, v = tc.linalg.eigh(a, backend=backend)
    for found in (w, tc.linalg.eigvalsh(a, backend=backend)):
        assert (abs(found[:, : len(exact)] - exact) <= bound).all()
    sites = np.arange(1, len(exact) + 1)
    ground = np.sqrt(2 / (len(exact) + 1)) * np.sin(np.pi * sites / (len(exact) + 1))
    thick = (n - len(exact)) // 2
    assert (abs(abs(v[:, thick:-thick, 0]) - ground) <= bound / exact[0]).all()
    lowest = tc.linalg.eigvalsh(tc.asarray(a, backend=backend), subset_by_index=(1, 1)).numpy()
    assert (abs(lowest - exact[1]) <= bound).all()


@pytest.mark.parametrize("n", [260, 520])
def test_walls_about_a_large_matrix(n):
    tc.set_threads(2)
    a, exact = walled(n, 1e14, "float64")
    for found in (tc.linalg.eigh(a).eigenvalues, tc.linalg.eigvalsh(a)):
        np.testing.assert_allclose(found[: len(exact)], exact, rtol=0, atol=1e-11)


def test_walls_on_scattered_sites_of_a_full_matrix(backend):
    a, is_wall = hermitian((5,), 24), np.arange(24) % 3 == 1
    exact = np.linalg.eigvalsh(a[:, ~is_wall][:, :, ~is_wall])
    found = tc.linalg.eigvalsh(a + np.diag(1e14 * is_wall), backend=backend)
    np.testing.assert_allclose(found[:, :16], exact, rtol=0, atol=1e-10)


@pytest.mark.parametrize("step", [1, -1])
def test_a_matrix_graded_over_many_decades(step, backend):
    sizes = 10.0 ** -np.arange(0, 24, 2)[::step]
    a = (np.eye(12) + 0.4 * np.eye(12, k=1) + 0.4 * np.eye(12, k=-1)) * np.sqrt(
        np.outer(sizes, sizes)
    )
    bisected = {"lapack_driver": "stebz", "tol": 1e-300}
    exact = scipy.linalg.eigvalsh_tridiagonal(np.diag(a), np.diag(a, 1), **bisected)
    np.testing.assert_allclose(tc.linalg.eigvalsh(a, backend=backend), exact, rtol=1e-9)


def test_a_model_with_a_wall_has_the_bands_of_its_other_orbitals(backend):
    cell, exact = walled(16, 1e14, "float64")
    bands = tc.tb.Model([[0]], [cell]).bands([[0.0], [0.3]], backend=backend)
    np.testing.assert_allclose(bands[:, :12], [exact] * 2, rtol=0, atol=1e-12)


def test_a_refused_matrix_is_intact_where_it_was_also_the_output(backend):
    a = hermitian((9,), 3)
    a[8, 0, 1] = 7
    given = tc.asarray(a.copy(), backend=backend)
    with pytest.raises(ValueError, match="matrix 8"):
        tc.linalg.eigh(given, out=(tc.zeros((9, 3), backend=backend), given))
    np.testing.assert_array_equal(given.numpy(), a)
