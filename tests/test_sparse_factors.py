import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import honeycomb, laplacian, random_numbers

import tercet as tc
from tercet.sparse import Matrix, factorize


def assert_solves(a, x, b):
    """Hold a solution to the documented backward error."""
    a = sp.csr_array(a).astype(complex)
    bound = 512 * np.finfo(x.dtype).eps * max(abs(a).sum(0).max(), abs(a).sum(1).max())
    assert np.all(abs(a @ x - b).max(0) <= bound * abs(x).max(0))


def matrices(side):
    a, n = laplacian(side, 2), side * side
    graphene = honeycomb().supercell((side, side // 2), disorder=1.0).to_scipy()
    constraints = sp.eye_array(n // 4, n) - sp.eye_array(n // 4, n, k=n // 2)
    return {
        "definite": a,
        "cube": laplacian(side // 3, 3),
        "drift": a + sp.diags_array([-0.7, 0.7], offsets=[-1, 1], shape=a.shape),
        "indefinite": graphene - 0.3 * sp.eye_array(n),
        "open": (0.3 + 1e-3j) * sp.eye_array(n) - graphene,
        "magnetic": honeycomb(0.2).supercell((side, side // 2), disorder=1.0).to_scipy(),
        "saddle": sp.block_array([[a, constraints.T], [constraints, None]]),
        "shuffled": a[np.random.default_rng(0).permutation(n)],
        "triangle": sp.tril(a),
    }


@pytest.mark.parametrize("name", matrices(6))
@pytest.mark.parametrize(("host", "side"), [("serial", 12), ("cpu", 12), ("cpu", 60)])
def test_the_backward_error_is_rounding(name, host, side):
    a = matrices(side)[name]
    factors = factorize(a, backend=host)
    for shape, dtype in [((), a.dtype), ((11,), a.dtype), ((2,), "complex128")]:
        b = random_numbers((a.shape[0], *shape), dtype)
        assert_solves(a, factors.solve(b), b)
        assert_solves(a.conj().T, factors.H @ b, b)


@pytest.mark.parametrize("seed", range(12))
def test_random_patterns(seed, dtype):
    random = np.random.default_rng(seed)
    n = int(random.integers(1, 150))
    a = random_numbers((n, n), dtype, seed) * (random.random((n, n)) < random.random() ** 3)
    a[np.arange(n), random.permutation(n) if seed % 3 == 0 else np.arange(n)] += 3 + random.random(
        n
    )
    a = a + a.conj().T if seed % 2 else a
    b = random_numbers((n, 3), dtype)
    x = factorize(a).solve(b)
    assert x.dtype == dtype
    assert_solves(a, x, b)


@pytest.mark.parametrize("name", ["494_bus", "LFAT5", "pts5ldd03", "west0479", "young1c"])
def test_the_public_matrices(name):
    if "TERCET_TEST_DATA" not in os.environ:
        pytest.skip("TERCET_TEST_DATA does not name the folder of Matrix Market files")
    a = tc.sparse.read_matrix_market(
        Path(os.environ["TERCET_TEST_DATA"], "matrixmarket", "real", f"{name}.mtx")
    )
    b = random_numbers(a.shape[0], a.dtype)
    assert_solves(a.to_scipy(), factorize(a).solve(b), b)


def test_the_units_of_rows_and_columns_do_not_matter():
    rows, columns = 10.0 ** np.random.default_rng(0).integers(-3, 3, (2, 100)) * [
        [1e-120],
        [1e-100],
    ]
    a, x = matrices(10)["drift"], random_numbers(100, "float64")
    scaled = sp.diags_array(rows) @ a @ sp.diags_array(columns)
    np.testing.assert_allclose(factorize(scaled).solve(rows * (a @ x)) * columns, x, atol=1e-12)


def test_resident_vectors_stay_and_nan_keeps_to_its_column(backend):
    a, b = matrices(12)["indefinite"], random_numbers((144, 3), "float64")
    b[5, 1] = np.nan
    out = tc.zeros((144, 3), backend=backend)
    assert (
        factorize(Matrix(a, backend=backend)).solve(tc.asarray(b, backend=backend), out=out) is out
    )
    assert np.isnan(out.numpy()[:, 1]).any()
    assert_solves(a, out.numpy()[:, ::2], b[:, ::2])


def test_refactor_takes_new_values_or_changes_nothing():
    a, b = Matrix(laplacian(9, 2)), np.ones(81)
    factors = factorize(a)
    first = factors.solve(b)
    a.set_values(2 * a.to_scipy().data)
    np.testing.assert_array_equal(factors.solve(b), first)
    copy = pickle.loads(pickle.dumps(factors))
    for own in (factors, copy):
        own.refactor()
        np.testing.assert_allclose(own.solve(b), first / 2, rtol=1e-13)
    with pytest.raises(tc.SingularError):
        factors.refactor(0 * a)
    np.testing.assert_allclose(factors.solve(b), first / 2, rtol=1e-13)
    factors.refactor(a + tc.sparse.identity(81))
    assert tc.solvers.cg(a + tc.sparse.identity(81), b, M=factors).iterations == 1


@pytest.mark.parametrize("host", ["serial", "cpu"])
def test_a_singular_matrix_names_its_pivot(host):
    a = matrices(8)["drift"].toarray()
    empty, repeated = a.copy(), a.copy()
    empty[:, 17], repeated[:, 40] = 0, a[:, 3] * 1.1
    floating = sp.block_diag([sp.csgraph.laplacian(abs(laplacian(5, 2)) / 3), sp.eye_array(9)])
    for matrix, column in [(empty, 17), (repeated, 40), (floating, 24), ([[0.0]], 0)]:
        with pytest.raises(tc.SingularError, match=f"pivot of column {column} "):
            factorize(matrix, backend=host)


def test_bad_input_and_an_empty_matrix():
    with pytest.raises(ValueError, match="square"):
        factorize(np.ones((2, 3)))
    with pytest.raises(ValueError, match=r"element \[1, 0\] .* not finite"):
        factorize([[1, 0], [np.inf, 1]])
    with pytest.raises(ValueError, match=r"\(2,\)"):
        factorize(np.eye(2)).solve(np.ones(3))
    assert factorize(np.zeros((0, 0))).solve(np.zeros(0)).shape == (0,)


@pytest.mark.parametrize("kind", [sp.csr_array, Matrix, lambda a: Matrix(a).H])
def test_refactor_follows_a_matrix_that_was_scaled_in_place(kind):
    plain = matrices(6)["drift"].tocsr() * (1 + 1j)
    a, b = kind(plain.copy()), random_numbers(36, "complex128")
    factors, before = factorize(a), factorize(a).solve(b)
    a *= 4j
    a /= 2
    factors.refactor()
    np.testing.assert_allclose(factors.solve(b), before / 2j)
