"""The Krylov solvers, against residuals that NumPy computes."""

import os
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
import scipy.sparse.linalg
from helpers import laplacian, random_numbers

import tercet as tc
from tercet import ops, solvers

METHODS = [solvers.cg, solvers.minres, solvers.bicgstab, solvers.gmres, solvers.lsqr]


def residual(a, b, x):
    return np.linalg.norm(b - a @ x.astype(complex), axis=0) / np.linalg.norm(b, axis=0)


def public(name):
    if "TERCET_TEST_DATA" not in os.environ:
        pytest.skip("TERCET_TEST_DATA does not name the folder of Matrix Market files")
    path = next(Path(os.environ["TERCET_TEST_DATA"], "matrixmarket", "real").glob(f"{name}.*"))
    return scipy.io.mmread(path, spmatrix=False).tocsr()


@pytest.mark.parametrize("solve", METHODS)
@pytest.mark.parametrize("m", [None, "jacobi"])
def test_columns_converge_each_in_its_own_time(solve, m, backend, dtype):
    turns = sp.diags_array(np.exp(1j * np.arange(64)) if "complex" in dtype else np.ones(64))
    a = (turns @ (laplacian(8, 2) + sp.diags_array(1 + np.arange(64) / 16)) @ turns.conj()).astype(
        dtype
    )
    b, rtol = random_numbers((64, 3), dtype), np.finfo(dtype).eps ** 0.6
    b[:, 1] = np.linalg.eigh(a.toarray())[1][:, 0] * 1e-9
    found = solve(a, b, rtol=rtol, M=m, backend=backend)
    assert (found.success.all(), found.x.dtype, found.backend) == (True, dtype, backend)
    assert (residual(a, b, found.x) <= 1.1 * rtol).all()
    np.testing.assert_allclose(
        found.residual / np.linalg.norm(b, axis=0),
        residual(a, b, found.x),
        atol=20 * np.finfo(dtype).eps,
    )
    assert m or found.iterations[1] <= 2 < found.iterations[0]


@pytest.mark.parametrize("name", ["cg", "minres", "bicgstab", "gmres"])
def test_it_takes_as_many_iterations_as_scipy(name):
    a, b, count = laplacian(12, 3), random_numbers(1728, "float64"), []
    options = {"callback_type": "pr_norm", "restart": 20} if name == "gmres" else {}
    peer = scipy.sparse.linalg.cg if name == "minres" else getattr(scipy.sparse.linalg, name)
    peer(a, b, rtol=1e-8, callback=count.append, **options)
    assert getattr(solvers, name)(a, b, rtol=1e-8).iterations <= 1.1 * len(count) + 1


@pytest.mark.parametrize("name", ["494_bus", "LFAT5", "pts5ldd03"])
def test_jacobi_cg_on_public_matrices(name, backend):
    a = public(name)
    b = a @ np.ones(a.shape[0])
    found = solvers.cg(a, b, rtol=1e-8, M="jacobi", backend=backend)
    assert found.success
    assert residual(a, b, found.x) <= 1e-8


def test_bicgstab_solves_young1c_and_is_honest_on_west0479(backend):
    a = public("young1c")
    found = solvers.bicgstab(a, np.ones(841), rtol=1e-8, backend=backend)
    assert found.success
    assert residual(a, np.ones(841), found.x) <= 1e-8
    a, b = public("west0479"), np.ones(479)
    for solve in (solvers.bicgstab, solvers.gmres):
        found = solve(a, b, rtol=1e-8, maxiter=300, backend=backend)
        assert found.success == (residual(a, b, found.x) <= 1e-8)
    with pytest.raises(tc.SingularError, match="row 0"):
        solvers.gmres(a, b, M="jacobi", backend=backend)


def test_a_cyclic_shift_stalls_restarted_gmres(backend):
    shift, b = ops.Roll(25, 1), np.eye(25)[0]
    found = solvers.gmres(shift, b, restart=20, backend=backend)
    assert (found.success, found.status, found.residual) == (False, tc.Status.NOT_CONVERGED, 1)
    assert (
        solvers.gmres(shift, b, restart=25, backend=backend).x.tolist() == np.eye(25)[-1].tolist()
    )


@pytest.mark.parametrize("solve", METHODS)
def test_an_exact_start_a_zero_side_and_a_cap(solve, backend):
    a = laplacian(20, 1)
    exact = solve(a, a @ np.ones(20), x0=np.ones(20), backend=backend)
    zero = solve(a, np.zeros(20), x0=np.ones(20), backend=backend)
    assert (exact.success, exact.iterations, zero.success, zero.x.any()) == (True, 0, True, False)
    capped = solve(a, np.arange(20), maxiter=3, backend=backend)
    assert (capped.status, capped.iterations) == (tc.Status.NOT_CONVERGED, 3)
    assert capped.residual == pytest.approx(np.linalg.norm(np.arange(20) - a @ capped.x))
    unreachable = solve(a, np.sin(np.arange(20)), rtol=0, maxiter=10**6, backend=backend)
    assert unreachable.iterations < 5000
    assert unreachable.residual < 1e-12
    assert solve(np.zeros((0, 0)), np.zeros(0), backend=backend).success


def test_an_indefinite_operator_breaks_cg_and_not_minres(backend, caplog):
    a = np.diag([1.0, -1.0])
    assert solvers.cg(a, [1, 1], backend=backend).status == tc.Status.BREAKDOWN
    assert "BREAKDOWN" in caplog.text
    np.testing.assert_allclose(solvers.minres(a, [1, 1], backend=backend).x, [1, -1])
    assert solvers.cg(-laplacian(9, 1), np.ones(9), M="jacobi", backend=backend).success
    for solve in METHODS[:4]:
        assert not solve(np.diag([1.0, 0.0]), [1, 1], backend=backend).success


@pytest.mark.parametrize("solve", METHODS)
def test_a_columns_bits_depend_on_neither_its_neighbours_nor_the_threads(solve):
    a, b = laplacian(150, 2) + 2 * sp.eye_array(22500), random_numbers((22500, 3), "float64")
    b[7, 1], b[:, 2] = np.nan, b[:, 0] * 2.0**-900
    found = solve(a, b, rtol=1e-9)
    assert found.status.tolist() == [0, tc.Status.NOT_FINITE, 0]
    np.testing.assert_allclose(found.x[:, 2] * 2.0**900, found.x[:, 0], atol=1e-8)
    tc.set_threads(1)
    np.testing.assert_array_equal(solve(a, b[:, 0], rtol=1e-9).x, found.x[:, 0])


@pytest.mark.parametrize("m", [None, "jacobi"])
def test_least_squares_with_and_without_damping(m, backend):
    a, b = (
        random_numbers((40, 12), "complex128") * np.logspace(0, 1, 12),
        random_numbers(40, "complex128", 1),
    )
    for damp in (0, 3):
        found = solvers.lsqr(a, b, damp=damp, rtol=1e-12, M=m, backend=backend)
        exact = np.linalg.solve(a.conj().T @ a + damp**2 * np.eye(12), a.conj().T @ b)
        assert found.success
        np.testing.assert_allclose(found.x, exact, atol=1e-10)
    np.testing.assert_allclose(
        solvers.lsqr(a.T, b[:12], rtol=1e-12, backend=backend).x,
        np.linalg.pinv(a.T) @ b[:12],
        atol=1e-10,
    )
    assert solvers.lsqr([[1], [0]], [0, 1], backend=backend).success


def test_arrays_keep_their_shape_and_a_real_domain_stays_real(backend):
    image, transform = random_numbers((4, 6), "float64"), ops.RealFFT((4, 6))
    for damp in (0, 1e-9):
        found = solvers.lsqr(transform, transform @ image, rtol=1e-12, damp=damp, backend=backend)
        np.testing.assert_allclose(found.x, image, atol=1e-10, strict=True)


@pytest.mark.parametrize("kind", ["ilu0", "ic0"])
def test_incomplete_factors_agree_with_the_matrix_on_its_pattern(kind, dtype):
    a = laplacian(5, 2).astype(dtype)
    if kind == "ilu0":
        a.data += random_numbers(a.nnz, dtype) / 4
    inverse = solvers.Preconditioner(a, kind)
    product, tolerance = np.linalg.inv(inverse.toarray().astype(complex)), 100 * np.finfo(dtype).eps
    np.testing.assert_allclose(product[a.nonzero()], a.toarray()[a.nonzero()], atol=tolerance)
    assert ops.dottest(inverse)


def test_preconditioners_save_iterations_and_can_be_refactored():
    matrix, b = tc.sparse.Matrix(laplacian(30, 2)), np.ones(900)
    kept = solvers.Preconditioner(matrix, "ic0")
    assert solvers.cg(matrix, b, M=kept).iterations < 0.6 * solvers.cg(matrix, b).iterations
    before = kept @ b
    matrix.set_values(4 * laplacian(30, 2).data)
    np.testing.assert_array_equal(kept @ b, before)
    kept.refactor()
    np.testing.assert_array_equal(4 * kept @ b, before)
    with pytest.raises(tc.SingularError, match="not definite"):
        kept.refactor(sp.diags_array(np.arange(900.0) - 0.5))
    np.testing.assert_array_equal(4 * kept @ b, before)
    # Kershaw's matrix is definite, but its incomplete factor is not.
    kershaw = np.array([[3, -2, 0, 2], [-2, 3, -2, 0], [0, -2, 3, -2], [2, 0, -2, 3]])
    assert solvers.cg(kershaw, np.ones(4), M="ic0").success


@pytest.mark.parametrize("solve", METHODS)
def test_a_gpu_solve_moves_only_scalars(solve, vulkan):
    a = tc.sparse.Matrix(laplacian(100, 2) + 4 * sp.eye_array(10000), backend="vulkan")
    b = tc.asarray(np.sin(np.arange(10000.0)), backend="vulkan")
    solve(a, b, M="jacobi")
    with tc.record() as log:
        found = solve(a, b, M="jacobi")
    assert (found.success, found.x.backend) == (True, "vulkan")
    assert log.uploaded_bytes + log.downloaded_bytes < 400 * found.iterations
    for kind in ("ilu0", "ic0"):
        with pytest.raises(tc.Refused, match="Use jacobi"):
            solve(a, b, M=kind)


def test_bad_arguments_are_named():
    cases = [
        ({"b": np.ones(4)}, ValueError, r"b must be \(3,\)"),
        ({"x0": np.ones((3, 2))}, ValueError, "x0"),
        ({"a": np.ones((3, 2))}, ValueError, "lsqr"),
        ({"M": np.eye(2)}, ValueError, "preconditioner"),
        ({"M": "ilu"}, ValueError, "ilu0"),
        ({"M": "jacobi", "a": ops.FFT(3)}, TypeError, "Diagonal"),
        ({"rtol": np.nan}, ValueError, "rtol"),
    ]
    for change, error, words in cases:
        with pytest.raises(error, match=words):
            solvers.cg(**{"a": np.eye(3), "b": np.ones(3)} | change)


def test_lsqr_does_not_stop_at_a_small_singular_value(backend):
    solved = solvers.lsqr(np.diag([1, 1e-6]), [1, 1], backend=backend)
    assert solved.success
    np.testing.assert_allclose(solved.x, [1, 1e6], rtol=1e-4)
    tall = solvers.lsqr([[1, 0], [0, 1e-6], [0, 0]], [1, 1, 1], backend=backend)
    assert tall.success
    np.testing.assert_allclose(tall.x, [1, 1e6], rtol=1e-4)


@pytest.mark.parametrize("solve", METHODS[:2])
def test_a_matrix_that_is_not_hermitian_is_solved_or_flagged(solve, backend):
    for skew in (1e-3, 3):
        a = laplacian(30, 1) + sp.eye_array(30) + skew * sp.eye_array(30, k=1)
        found = solve(a, np.ones(30), backend=backend)
        assert found.success == (residual(a, np.ones(30), found.x) <= 1e-5)


@pytest.mark.parametrize(
    ("unit", "dtype"),
    [(1e-7, "float64"), (1e-9, "complex128"), (1e9, "float64"), (1e-5, "float32")],
)
def test_lsqr_does_not_drop_a_column_for_its_unit(unit, dtype, backend, caplog):
    x = np.linspace(1, 8, 50)
    b = (1 + x + x**2 + 0.1 * np.sin(9 * x)).astype(dtype)
    a = np.vander(unit * x, 3).astype(dtype)
    both = solvers.lsqr(a, np.stack([0 * b, b], 1), backend=backend)
    assert list(both.status) == [tc.Status.OK, tc.Status.NOT_CONVERGED]
    assert "too short beside the others" in caplog.text
    scaled = solvers.lsqr(a, b, M="jacobi", backend=backend)
    assert scaled.success
    np.testing.assert_allclose(scaled.x * [unit**2, unit, 1], np.polyfit(x, b, 2), rtol=1e-3)


@pytest.mark.parametrize("rtol", [None, 1e-12])
@pytest.mark.parametrize(
    ("first", "last", "terms"), [(1530e-9, 1570e-9, 3), (1.7e9, 1.7002e9, 2), (1990, 2020, 4)]
)
def test_lsqr_does_not_drop_a_short_column_beside_a_parallel_one(first, last, terms, rtol, backend):
    x, k = np.linspace(first, last, 50), np.arange(50)
    b = (k / 10) ** (terms - 1) + 0.1 * np.sin(k)
    best = np.linalg.norm(np.polynomial.Polynomial.fit(x, b, terms - 1)(x) - b)
    found = solvers.lsqr(np.vander(x, terms), b, rtol=rtol, backend=backend)
    assert found.success == (found.residual < 1.001 * best)


def test_lsqr_keeps_the_shortest_solution_where_columns_differ_in_length(backend):
    a = random_numbers((40, 6), "float64") @ random_numbers((6, 9), "float64", 1)
    a, b = a * np.logspace(0, -4, 9), random_numbers(40, "float64", 2)
    found = solvers.lsqr(a, b, backend=backend)
    assert found.success
    np.testing.assert_allclose(found.x, np.linalg.lstsq(a, b, 1e-12)[0], rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_lsqr_takes_columns_of_pure_rounding_for_zero(dtype, backend):
    n = 30000
    seen, transform = np.arange(n) % 2, ops.FFT((n,))
    a = (
        transform
        @ (ops.Diagonal(np.ones(n, dtype)) @ transform.H)
        @ ops.Diagonal(seen.astype(dtype))
    )
    b = random_numbers(n, dtype)
    found = solvers.lsqr(a.H, b, backend=backend)
    assert found.success
    np.testing.assert_allclose(found.x, seen * b, atol=1e-4)


def test_lsqr_on_a_square_system_with_no_solution(backend):
    a = random_numbers((30, 20), "float64") @ random_numbers((20, 30), "float64", 1)
    b = random_numbers(30, "float64", 2)
    solved = solvers.lsqr(a, b, backend=backend)
    assert solved.success
    np.testing.assert_allclose(solved.x, np.linalg.lstsq(a, b)[0], atol=1e-8)


def test_preconditioners_that_do_not_suit_are_named():
    with pytest.raises(ValueError, match="Hermitian"):
        solvers.cg(np.array([[4.0, 1], [0, 4]]), [1, 1], M="ic0", backend="cpu")
    with pytest.raises(TypeError, match="LinearOperator"):
        solvers.cg(np.eye(2), [1, 1], M=lambda x: x)
