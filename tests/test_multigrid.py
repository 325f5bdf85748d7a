import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import FULL, example, laplacian, random_numbers

import tercet as tc
from tercet.solvers import Preconditioner, cg


def steps(a, m="amg", b=None, rtol=1e-8, method=cg, **options):
    """Solve, hold the residual to SciPy's product, and return the iterations."""
    b = random_numbers(a.shape[0], a.dtype) if b is None else b
    solved = method(a, b, M=m, rtol=rtol, maxiter=300, **options)
    assert solved.success
    assert np.linalg.norm(b - a @ solved.x) <= 1.1 * rtol * np.linalg.norm(b)
    return solved.iterations


def faces(side, conductivity):
    """The LDU form of a square of cells with insulated walls."""
    cells = np.arange(side * side).reshape(side, side)
    owner = np.concatenate([cells[:-1], cells[:, :-1]], axis=None)
    neighbour = np.concatenate([cells[1:], cells[:, 1:]], axis=None)
    across = 2 / (1 / conductivity.ravel()[owner] + 1 / conductivity.ravel()[neighbour])
    diagonal = np.bincount(np.concatenate([owner, neighbour]), np.tile(across, 2))
    return owner, neighbour, -across, diagonal, -across


def insulated(side, conductivity=None):
    conductivity = np.ones((side, side)) if conductivity is None else conductivity
    return tc.sparse.Matrix.from_ldu(*faces(side, conductivity)).to_scipy()


def elastic_plate(side):
    """A truss of squares with both diagonals, held on one side, and its rigid motions."""
    points = np.indices((side, side)).reshape(2, -1).T
    line, step = sp.eye_array(side), sp.eye_array(side, k=1)
    a = sp.csr_array((2 * side * side,) * 2)
    for links, along in [
        (sp.kron(step, line), [1, 0]),
        (sp.kron(line, step), [0, 1]),
        (sp.kron(step, step), [1, 1]),
        (sp.kron(step, step.T), [1, -1]),
    ]:
        graph = sp.csgraph.laplacian(links + links.T)
        a = a + sp.kron(graph, np.outer(along, along) / np.dot(along, along))
    motions = np.stack(
        [np.tile([1, 0], side**2), np.tile([0, 1], side**2), (points[:, ::-1] * [-1, 1]).ravel()], 1
    )
    return sp.csr_array(a)[2 * side :, 2 * side :], motions[2 * side :].astype(float)


@pytest.mark.parametrize(
    ("side", "dimensions"), [(1000, 2), (100, 3)] if FULL else [(300, 2), (44, 3)]
)
def test_the_steps_on_poissons_equation_hardly_grow(side, dimensions):
    count = steps(laplacian(side, dimensions))
    assert count <= min(
        25, 1.5 * steps(laplacian(round(side / 10 ** (1 / dimensions)), dimensions))
    )


def test_each_backend_applies_the_same_definite_cycle(dtype, backend):
    a = laplacian(24, 2).astype(dtype)
    eps, x = np.finfo(dtype).eps, random_numbers((576, 3), dtype)
    m = Preconditioner(a, "amg", backend=backend)
    found, expected = m @ x, Preconditioner(a, "amg", backend="serial") @ x
    assert (found.dtype, len(m.levels), m.levels[0]) == (dtype, 2, (576, a.nnz))
    assert np.linalg.norm(found - expected) < 2000 * eps * np.linalg.norm(expected)
    gram = x.conj().T @ found
    np.testing.assert_allclose(gram, gram.conj().T, atol=2000 * eps * abs(gram).max())
    assert np.linalg.eigvalsh(gram).min() > 0
    assert steps(a, m, rtol=float(eps) ** 0.5) < 15


def test_a_gpu_is_sent_the_levels_once_and_never_waited_for(vulkan):
    m = Preconditioner(laplacian(60, 2), "amg", backend="vulkan")
    x = m @ tc.ones(3600, backend="vulkan")
    with tc.record() as record:
        m @ x
    assert (record.waits, record.uploaded_bytes) == (0, 0)


@pytest.mark.parametrize("weights", [(1000, 1), (1, 1000), (1, 1000, 1), (1000, 1, 1000)])
def test_anisotropy(weights):
    line = laplacian(128 if len(weights) == 2 else 24, 1)
    a = weights[0] * line
    for weight in weights[1:]:
        a = sp.kronsum(a, weight * line, "csr")
    assert steps(a) <= 25


@pytest.mark.parametrize("patch", [1, 7, 16])
def test_jumps_of_a_million(patch):
    picks = np.random.default_rng(0).integers(0, 2, (112 // patch,) * 2)
    a = insulated(112, np.kron(1e6**picks, np.ones((patch, patch))))
    a = a + sp.diags_array(np.arange(112**2) < 112, dtype=float)
    assert steps(a, rtol=1e-7) <= 50


@pytest.mark.parametrize(("precision", "rtol"), [("float64", 1e-9), ("float32", 1e-4)])
def test_a_neumann_problem_in_ldu_form(precision, rtol, backend):
    conductivity = 1 + np.random.default_rng(0).random((40, 40))
    a = tc.sparse.Matrix.from_ldu(*faces(40, conductivity), dtype=precision, backend=backend)
    b = random_numbers(1600, precision)
    assert steps(a, b=b - b.mean(), rtol=rtol) <= 20
    assert not cg(a, b + 1, M="amg", maxiter=40).success


def test_many_floating_parts_and_empty_rows():
    sides = [30, 2, 3, 9] * 8
    a = sp.block_diag([*map(insulated, sides), sp.csr_array((5, 5))], "csr")
    assert steps(a, b=a @ random_numbers(a.shape[0], "float64")) <= 20


@pytest.mark.parametrize("factor", [-1, 1e-200, 1e200])
def test_signs_and_units_do_not_matter(factor):
    a = laplacian(50, 2)
    assert abs(steps(factor * a) - steps(a)) <= 1


@pytest.mark.parametrize("flux", [0, 1e-3, 0.1])
def test_a_magnetic_laplacian_in_a_random_gauge(flux):
    a = laplacian(80, 2).tocoo()
    phases = 2 * np.pi * np.random.default_rng(0).random(6400)
    field = 2 * np.pi * flux * (a.row // 80) * (a.row % 80 - a.col % 80)
    a.data = a.data * np.exp(1j * (field + phases[a.row] - phases[a.col]))
    assert steps(a.tocsr()) <= 25


def test_rigid_motions_make_elasticity_converge():
    a, motions = elastic_plate(160)
    m = Preconditioner(a, "amg", near_null=motions)
    assert steps(a, m) <= min(30, steps(a) / 2)
    assert sum(entries for _, entries in m.levels) < 3 * a.nnz
    assert steps(a, pickle.loads(pickle.dumps(m))) == steps(a, m)


def test_a_near_null_vector_undoes_a_scaling():
    units = 10 ** np.random.default_rng(0).uniform(-1, 1, 6400)
    a = sp.csr_array(sp.diags_array(units) @ laplacian(80, 2) @ sp.diags_array(units))
    assert steps(a, Preconditioner(a, "amg", near_null=1 / units)) <= 20


@pytest.mark.parametrize("name", ["494_bus", "LFAT5", "pts5ldd03"])
def test_the_public_definite_matrices(name, backend):
    if "TERCET_TEST_DATA" not in os.environ:
        pytest.skip("TERCET_TEST_DATA does not name the folder of Matrix Market files")
    path = Path(os.environ["TERCET_TEST_DATA"], "matrixmarket", "real", f"{name}.mtx")
    assert steps(tc.sparse.read_matrix_market(path).to_scipy(), backend=backend) <= 40


def test_a_drift_and_fixed_rows():
    a = sp.lil_array(
        laplacian(60, 2) + sp.diags_array([-0.1, 0.1], offsets=[-1, 1], shape=(3600, 3600))
    )
    a[:60] = sp.eye_array(60, 3600)
    m = Preconditioner(a.tocsr(), "amg")
    assert steps(a.tocsr(), m, method=tc.solvers.gmres) <= 20
    assert tc.ops.dottest(m)


def test_new_values_keep_the_aggregates_where_they_suit(backend):
    random = np.random.default_rng(0)
    owner, neighbour, lower, diagonal, upper = faces(40, np.ones((40, 40)))
    a = tc.sparse.Matrix.from_ldu(owner, neighbour, 1e-4 * lower, 1 + 0 * diagonal, 1e-4 * upper)
    m = Preconditioner(a, "amg", backend=backend)
    assert len(m.levels) == 1
    rows = []
    for conductivity in (np.ones((40, 40)), 1 + 2 * random.random((40, 40))):
        _, _, lower, diagonal, upper = faces(40, conductivity)
        a.set_ldu(lower, diagonal + 1e-3, upper)
        m.refactor()
        rows.append([level[0] for level in m.levels])
        assert steps(a, m) <= 20
    assert rows[0][:2] == rows[1][:2]
    a.set_ldu(lower, diagonal - 1, upper)
    with pytest.raises(tc.SingularError):
        m.refactor()
    assert [level[0] for level in m.levels] == rows[1]


@pytest.mark.parametrize("shift", [0.01, 0.5, 3.9, 4])
def test_an_indefinite_matrix_is_named(shift):
    with pytest.raises(tc.SingularError, match="not definite") as caught:
        Preconditioner(laplacian(60, 2) - shift * sp.eye_array(3600), "amg")
    assert caught.value.status == tc.Status.NOT_POSITIVE_DEFINITE


def test_too_many_near_null_vectors_cannot_be_coarsened():
    with pytest.raises(tc.SingularError, match="fewer near-null") as caught:
        Preconditioner(laplacian(900, 1), "amg", near_null=random_numbers((900, 8), "float64"))
    assert caught.value.status == tc.Status.NOT_COARSENED


@pytest.mark.parametrize("kind", ["random", "star"])
def test_a_graph_without_locality_stays_within_the_memory_limit(kind):
    n, random = 20_000, np.random.default_rng(0)
    others = random.integers(0, n, 4 * n) if kind == "random" else np.tile([0, 1, 2, 3], n)
    links = sp.coo_array((np.ones(4 * n), (np.repeat(np.arange(n), 4), others)), (n, n))
    a = sp.csr_array(sp.csgraph.laplacian(links + links.T) + 1e-3 * sp.eye_array(n))
    m = Preconditioner(a, "amg")
    assert sum(entries for _, entries in m.levels[1:]) <= 8 * (a.nnz + n)
    assert steps(a, m) <= 30


def test_the_bits_do_not_depend_on_the_threads():
    a, b, found = laplacian(160, 2), random_numbers(25_600, "float64"), []
    for threads in (1, 3):
        tc.set_threads(threads)
        found.append(Preconditioner(a, "amg") @ b)
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("n", [0, 1, 129])
def test_the_smallest_matrices(n):
    assert cg(2 * tc.sparse.identity(n), np.ones(n), M="amg").x == pytest.approx(np.full(n, 0.5))


@pytest.mark.parametrize(
    ("a", "options", "error", "message"),
    [
        (np.ones((2, 3)), {}, ValueError, "square"),
        ([[1, np.nan], [0, 1]], {}, ValueError, "row 0 .* not finite"),
        ([[1, 0], [0, np.inf]], {}, ValueError, "row 1 .* not finite"),
        (np.eye(2), {"near_null": [1, 1, 1]}, ValueError, "near_null must be"),
        (np.eye(2), {"near_null": [[1, 0], [1, 0]]}, ValueError, "vector 1 is 0"),
        (np.eye(2), {"near_null": [1, 1j]}, TypeError, "real"),
        (tc.ops.Identity(2), {}, TypeError, "entries"),
    ],
)
def test_bad_input(a, options, error, message):
    with pytest.raises(error, match=message):
        Preconditioner(a, "amg", **options)


def test_the_cavity_has_the_published_backflow():
    u, v = example("driven_cavity")["flow"](32)
    # Ghia, Ghia and Shin (1982) give −0.2109 at y = 0.4531, and −0.2453 for v at x = 0.8047.
    assert (u[16].min(), v[:, 16].min()) == pytest.approx((-0.2109, -0.2453), rel=0.03)
    assert abs(np.diff(u, axis=0) + np.diff(v, axis=1)).max() < 1e-7


@pytest.mark.parametrize("seed", range(6))
def test_a_singular_matrix_may_have_been_rounded(seed):
    a = insulated(48, np.exp(random_numbers((48, 48), "float64", seed)))
    b = random_numbers(48 * 48, "float64")
    assert steps(a.astype("float32").astype("float64"), b=b - b.mean(), rtol=1e-5) <= 25


def test_stretched_finite_elements():
    mass = sp.diags_array([1 / 6, 4 / 6, 1 / 6], offsets=[-1, 0, 1], shape=(100, 100))
    line = laplacian(100, 1)
    assert steps((sp.kron(line, mass) + 1e-3 * sp.kron(mass, line)).tocsr()) <= 40


@pytest.mark.parametrize("factor", [1e4, -1e4])
def test_rows_of_boundary_values_have_any_sign_and_size(factor):
    is_edge = np.isin(np.arange(3600) // 60, [0, 59])
    a = sp.diags_array(~is_edge * factor) @ laplacian(60, 2) + sp.diags_array(is_edge * 1.0)
    assert steps(a.tocsr(), method=tc.solvers.gmres) <= 25
