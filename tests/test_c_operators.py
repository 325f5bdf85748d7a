"""Sparse matrices, solvers, callbacks and plane waves through the C interface, against SciPy."""

import threading
import time

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from c_library import Failure, Library, blank, laid_out, random
from numpy.testing import assert_allclose

N = 40
CHAIN = sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(N, N), format="csr")
LEVELS = 2 - 2 * np.cos(np.pi * np.arange(1, N + 1) / (N + 1))


@pytest.fixture
def c(prefix, backend):
    return Library(prefix, backend)


def dense(c, operator, shape, dtype=float, form=0):
    out = blank(shape, dtype, "columns")
    c.apply(form, operator, laid_out(np.eye(shape[1], dtype=dtype), "columns"), out)
    return out


@pytest.mark.parametrize(("base", "index"), [(0, "int32"), (1, "int64")])
def test_each_form_of_matrix_takes_new_values(c, base, index):
    rows, columns = np.array([[2, 0, 0, 2], [1, 3, 0, 1]], index)
    first, second = random((2, 4), "complex128")
    offsets, grouped = np.array([0, 2, 2, 4], index), [1, 2, 0, 3]
    coo = c.operator("sparse_coo", 3, 4, base, rows + base, columns + base, first)
    csr = c.operator(
        "sparse_csr", 3, 4, base, offsets + base, columns[grouped] + base, first[grouped]
    )
    for values in first, second:
        expected = sp.coo_array((values, (rows, columns)), (3, 4)).toarray()
        for matrix in coo, csr:
            assert_allclose(dense(c, matrix, (3, 4), complex), expected)
            assert_allclose(dense(c, matrix, (4, 3), complex, c.ADJOINT), expected.conj().T)
        c.sparse_set_values(coo, second)
        c.sparse_set_values(csr, second[grouped])

    owner, neighbour = np.array([[0, 1], [2, 2]], index) + base
    lower, diagonal, upper = np.array([1.0, 2]), np.array([3.0, 4, 5]), np.array([6.0, 7])
    ldu = c.operator("sparse_ldu", base, owner, neighbour, lower, diagonal, upper)
    assert dense(c, ldu, (3, 3)).tolist() == [[3, 0, 6], [0, 4, 7], [1, 2, 5]]
    c.sparse_set_ldu(ldu, upper, -diagonal, lower)
    assert dense(c, ldu, (3, 3)).tolist() == [[-3, 0, 1], [0, -4, 2], [6, 7, -5]]


@pytest.mark.parametrize("method", ["CG", "MINRES", "BICGSTAB", "GMRES", "LSQR"])
def test_each_method_solves_columns_in_either_order(c, method):
    a = CHAIN + sp.eye_array(N)
    matrix, b, end = c.csr(a.tocsr()), random((N, 2), "float64"), c.new("convergence")
    for order in "rows", "columns":
        x, options = blank(b.shape, float, order), c.new("solver_options", rtol=1e-11)
        c.krylov(getattr(c, method), matrix, laid_out(b, order), options, x, end)
        assert_allclose(x, np.linalg.solve(a.toarray(), b), atol=1e-9)
        assert end.residual == pytest.approx(np.linalg.norm(b - a @ x, axis=0).max(), abs=1e-14)
        assert 0 < end.iterations <= 3 * N


def test_tolerances_a_guess_and_a_limit(c):
    matrix, b, x, end = c.csr(CHAIN), random((N,), "float64"), blank(N, float), c.new("convergence")
    c.krylov(c.CG, matrix, b, None, x, None)
    assert np.linalg.norm(b - CHAIN @ x) <= 1e-5 * np.linalg.norm(b)
    c.krylov(c.CG, matrix, b, c.new("solver_options", use_guess=1), x, end)
    assert end.iterations == 0
    c.krylov(c.CG, matrix, b, c.new("solver_options", atol=1e-10), x, end)
    assert np.linalg.norm(b - CHAIN @ x) <= 1e-10
    with pytest.raises(Failure, match=r"NOT_CONVERGED: tercet_krylov: system 0 .* after 3 it"):
        c.krylov(c.CG, matrix, b, c.new("solver_options", max_iterations=3), x, end)
    assert (end.iterations, end.residual) == (3, pytest.approx(np.linalg.norm(b - CHAIN @ x)))


@pytest.mark.parametrize("kind", ["JACOBI", "MULTIGRID", "ILU0", "IC0", "FACTORIZATION"])
def test_each_preconditioner_follows_new_values(c, kind):
    matrix, number = c.csr(CHAIN), getattr(c, kind)
    if c.backend == "vulkan" and kind.endswith("0"):
        with pytest.raises(Failure, match="REFUSED"):
            c.operator("preconditioner_create", number, matrix, None)
        return
    inverse = c.operator(
        "preconditioner_create", number, matrix, np.ones(N) if kind == "MULTIGRID" else None
    )
    # A chain has no fill, and is too small for a second level.
    exact = np.eye(N) / 2 if kind == "JACOBI" else np.linalg.inv(CHAIN.toarray())
    c.sparse_set_values(matrix, 4 * CHAIN.data)
    assert_allclose(dense(c, inverse, (N, N)), exact, atol=1e-10)
    c.preconditioner_update(inverse, matrix)
    assert_allclose(dense(c, inverse, (N, N)), exact / 4, atol=1e-10)
    end, options = c.new("convergence"), c.new("solver_options", preconditioner=inverse)
    c.krylov(c.CG, matrix, np.ones(N), options, blank(N, float), end)
    assert end.iterations == (N // 2 if kind == "JACOBI" else 1)
    with pytest.raises(Failure, match=r"made from a float64 matrix of shape \[40, 40\]"):
        c.preconditioner_update(inverse, c.csr(CHAIN[:9, :9]))


def test_eigsh_at_each_end_inside_and_with_an_overlap(c):
    matrix, w = c.csr(CHAIN), blank(3, float)
    nearest = np.sort(LEVELS[np.argsort(abs(LEVELS - 1.3))[:3]])
    jobs = [
        ({}, LEVELS[:3]),
        ({"which": c.LARGEST}, LEVELS[-3:]),
        ({"which": c.NEAREST, "sigma": 1.3}, nearest),
        ({"overlap": c.csr(2 * sp.eye_array(N, format="csr"))}, LEVELS[:3] / 2),
    ]
    for (options, expected), order in zip(jobs, ["rows", "columns"] * 2, strict=True):
        v = blank((N, 3), float, order)
        c.eigsh(matrix, c.new("eigsh_options", **options), w, v, None)
        assert_allclose(w, expected, rtol=1e-9)
        assert_allclose(CHAIN @ v, v * w * (2 if "overlap" in options else 1), atol=1e-8)
        assert np.linalg.matrix_rank(v) == 3
    end = c.new("convergence")
    c.eigsh(matrix, c.new("eigsh_options", use_guess=1), w, v, end)
    assert_allclose(w, LEVELS[:3], rtol=1e-9)
    assert end.residual <= 1e-10 * w[-1]


def callback(c, a, status=0, **fields):
    """Return an operator, what keeps its functions alive, and the threads that have run them."""
    threads = set()

    def function(matrix):
        def multiply(_, count, x, y):
            threads.add(threading.get_ident())
            x, y = (
                np.frombuffer(c.ffi.buffer(start, count * n * a.itemsize), a.dtype).reshape(
                    count, n
                )
                for start, n in zip((x, y), matrix.shape[::-1], strict=True)
            )
            y[...] = x @ matrix.T
            return status

        return c.ffi.callback("tercet_multiply", multiply)

    fields = {"multiply": function(a), "multiply_adjoint": function(a.conj().T), **fields}
    dtype = c.describe(a).dtype
    given = c.new("callback", rows=a.shape[0], columns=a.shape[1], dtype=dtype, **fields)
    return c.operator("callback_create", given), fields, threads


def test_a_callback_serves_the_solvers_on_the_callers_thread(c):
    a, b, x = random((7, 4), "complex128"), random((7,), "complex128", 1), blank(4, complex)
    operator, _kept, _ = callback(c, a)
    assert_allclose(dense(c, operator, (4, 7), complex, c.ADJOINT), a.conj().T)
    c.krylov(c.LSQR, operator, b, c.new("solver_options", rtol=1e-12), x, None)
    assert_allclose(x, np.linalg.lstsq(a, b)[0], atol=1e-10)
    (operator, _kept, threads), w = callback(c, CHAIN.toarray()), blank(2, float)
    c.eigsh(operator, None, w, None, None)
    assert_allclose(w, LEVELS[:2], rtol=1e-9)
    assert threads == {threading.get_ident()}


def test_a_callback_that_fails_or_has_no_adjoint(c):
    operator, _kept, _ = callback(c, np.eye(3), status=7, multiply_adjoint=c.ffi.NULL)
    with pytest.raises(Failure, match=r"CALLBACK_FAILED: tercet_krylov: the callback returned 7"):
        c.krylov(c.CG, operator, np.ones(3), None, np.ones(3), None)
    with pytest.raises(Failure, match="multiply_adjoint is NULL"):
        dense(c, operator, (3, 3), form=c.ADJOINT)


@pytest.fixture
def waves(c):
    """A basis in a box with unequal sides, its kinetic energies, and each wave on the grid."""
    sides, k, count = np.array([4.0, 5.0, 7.0]), [0.1, 0.2, 0.3], c.ffi.new("int64_t *")
    lattice, shape = np.diag(sides).ravel().tolist(), c.ffi.new("int64_t[3]")
    c.call("plane_waves", lattice, k, 2.5, 0, None, None, count)
    miller, kinetic = c.ffi.new("int32_t[]", 3 * count[0]), c.ffi.new("double[]", count[0])
    with pytest.raises(Failure, match="but capacity is 2"):
        c.call("plane_waves", lattice, k, 2.5, 2, miller, kinetic, count)
    c.call("plane_waves", lattice, k, 2.5, count[0], miller, kinetic, count)
    c.call("grid_shape", lattice, 2.5, shape)
    basis = c.make("basis", "basis_create", count[0], miller, shape)
    miller, every = np.reshape(list(miller), (-1, 3)), np.indices((9, 9, 9)).reshape(3, -1).T - 4
    energies = ((2 * np.pi * (every + k) / sides) ** 2).sum(1) / 2
    assert_allclose(list(kinetic), np.sort(energies[energies <= 2.5]))
    turns = np.einsum("ga,aijk,a->gijk", miller, np.indices(list(shape)), 1 / np.array(list(shape)))
    return basis, np.array(list(kinetic)), np.exp(2j * np.pi * turns)


def test_bands_go_to_a_grid_in_either_order(c, waves):
    basis, kinetic, phases = waves
    bands, weights = random((2, len(kinetic)), "complex128"), np.array([2.0, 0.5])
    expected = np.tensordot(bands, phases, 1)
    for grid in (
        blank(expected.shape, complex),
        blank((2, *expected.shape[:0:-1]), complex).swapaxes(1, 3),
    ):
        back, density = blank(bands.shape, complex), np.empty_like(grid[0], float)
        c.to_grid(basis, bands, grid)
        c.from_grid(basis, grid, back)
        c.density(basis, bands, weights, density)
        assert_allclose(grid, expected, atol=1e-12)
        assert_allclose(back, bands, atol=1e-13)
        assert_allclose(density, np.tensordot(weights, abs(expected) ** 2, 1), atol=1e-11)


def test_two_changes_of_a_hamiltonian_at_once_are_both_kept(c, waves):
    basis, kinetic, phases = waves
    n, flat = len(kinetic), np.ones(phases.shape[1:])
    h, x, y = (
        c.operator("hamiltonian_create", basis, kinetic, flat),
        np.eye(1, n) + 0j,
        blank(n, complex),
    )
    # Many projectors take long enough for the other change to fall within theirs.
    projectors = np.repeat(x, 20_000, axis=0)
    for size in range(1, 20):
        couplings = np.full(len(projectors), size / len(projectors))
        other = threading.Thread(
            target=c.hamiltonian_set_projectors, args=(h, projectors, couplings)
        )
        other.start()
        time.sleep(1e-4 * size)
        c.hamiltonian_set_potential(h, 100 * size * flat)
        other.join()
        c.apply(c.PLAIN, h, x[0], y)
        assert y[0] == pytest.approx(kinetic[0] + 101 * size)


def test_a_hamiltonian_is_its_matrix(c, waves):
    basis, kinetic, phases = waves
    n, (first, second) = len(kinetic), random((2, *phases.shape[1:]), "float64")
    beta, couplings = random((2, n), "complex128") / 4, np.array([0.5, -0.3])

    def matrix(potential):
        local = np.einsum("gijk,ijk,hijk->gh", phases.conj(), potential, phases) / potential.size
        return np.diag(kinetic) + local

    h = c.operator("hamiltonian_create", basis, kinetic, laid_out(first, "fortran"))
    assert_allclose(dense(c, h, (n, n), complex), matrix(first), atol=1e-13)
    c.hamiltonian_set_projectors(h, beta, couplings)
    c.hamiltonian_set_potential(h, second)
    expected = matrix(second) + beta.T * couplings @ beta.conj()
    assert_allclose(dense(c, h, (n, n), complex), expected, atol=1e-13)
    inverse, w = c.operator("hamiltonian_preconditioner", h, 2.0), blank(3, float)
    assert_allclose(dense(c, inverse, (n, n)), np.diag(1 / (1 + kinetic / 2)))
    c.eigsh(h, c.new("eigsh_options", preconditioner=inverse), w, None, None)
    assert_allclose(w, scipy.linalg.eigvalsh(expected)[:3], atol=1e-9)
