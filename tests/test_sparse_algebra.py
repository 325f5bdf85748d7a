import numpy as np
import pytest
import scipy.sparse as sp
from helpers import laplacian, random_numbers

import tercet as tc
from tercet.sparse import Matrix, diagonal, identity


def integers(shape, dtype, seed):
    """Small integers, mostly 0, so that every result is exact."""
    kept = np.random.default_rng(seed).random(shape) < 0.1
    return np.round(3 * random_numbers(shape, dtype, seed)) * kept


@pytest.mark.parametrize("seed", range(4))
def test_expressions_equal_the_dense_ones(seed, dtype):
    m, n, p = np.random.default_rng(seed).integers(1, 200, 3)
    a, b, c = (
        integers(shape, dtype, seed + at) for at, shape in enumerate([(m, n), (m, n), (n, p)])
    )
    x, y, z = map(Matrix, (a, b, c))
    for found, exact in [
        (x + y, a + b),
        (2 * x - y / 4, 2 * a - b / 4),
        (-x @ z * 1j, -a @ c * 1j),
        (x.H @ y, a.conj().T @ b),
        (sum([x, y, x]), 2 * a + b),
        (sp.csr_array(a) - y, a - b),
        (sp.coo_matrix(a) @ z + x @ sp.csc_array(c), 2 * a @ c),
        (np.float64(3) * x.H, np.float64(3) * a.conj().T),
    ]:
        assert (type(found), found.dtype) == (Matrix, exact.dtype)
        assert found.to_scipy().has_canonical_format
        np.testing.assert_array_equal(found.toarray(), exact)
        np.testing.assert_array_equal(found.H.diagonal(), exact.diagonal().conj())


def test_a_shifted_matrix_stays_on_its_backend(backend):
    h = Matrix(laplacian(5, 1), backend=backend)
    shifted = h - 2 * identity(5)
    h.set_values(np.zeros(h.nnz))
    assert (shifted.backend, shifted.nnz) == (backend, 13)
    np.testing.assert_array_equal(shifted @ np.arange(5.0), [-1, -2, -4, -6, -3])
    np.testing.assert_array_equal((diagonal([1j, 2]) @ identity(2, dtype="f4")).diagonal(), [1j, 2])


def test_an_operator_keeps_an_expression_matrix_free():
    a = identity(3)
    for made in (a + tc.ops.Identity(3), a @ (2 * tc.ops.Identity(3))):
        assert isinstance(made, tc.ops.LinearOperator)
        np.testing.assert_array_equal(made @ np.ones(3), 2)


@pytest.mark.parametrize(
    ("job", "error", "message"),
    [
        (lambda a: a + identity(4), ValueError, "cannot be added"),
        (lambda a: a @ identity(4), ValueError, "cannot be multiplied"),
        (lambda a: a - 1.5, TypeError, "identity"),
        (lambda a: np.eye(3) + a, TypeError, "Matrix"),
        (lambda a: a * a, TypeError, "use @"),
        (lambda a: a / 0, ZeroDivisionError, "zero"),
        (lambda _: diagonal(np.eye(2)), ValueError, "one axis"),
        (
            lambda _: Matrix(np.ones((70_000, 1))) @ Matrix(np.ones((1, 70_000))),
            ValueError,
            "limit",
        ),
    ],
)
def test_bad_input(job, error, message):
    with pytest.raises(error, match=message):
        job(identity(3))


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
def test_narrow_and_wide_rows_in_one_product(dtype):
    n = 70_001
    a = sp.diags_array(
        [1, 2, 3, 4, 5], offsets=[-300, -1, 0, 7, n - 1000], shape=(n, n), dtype=dtype
    ).tocsr()
    for x in (integers(n, dtype, 0), integers((n, 2), dtype, 1), integers(n, "complex128", 2)):
        np.testing.assert_array_equal(Matrix(a) @ x, a @ x)
