"""No linear solver depends on units: a power of two in the input is one in the answer."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from helpers import hermitian, laplacian, random_numbers

import tercet as tc
from tercet import green, kpm, linalg, ops, solvers

SCALES = [2.0**-100, 2.0**100]
TYPES = ["float32", "complex128"]


def assert_near(found, exact, rtol):
    found, exact = np.asarray(found, complex), np.asarray(exact, complex)
    assert abs(found - exact).max() <= rtol * abs(exact).max()


def unscaled(values, scale):
    return np.asarray(values, complex) / scale


@pytest.mark.parametrize("n", [3, 20])
def test_factorisations_to_the_ends_of_the_range(n, backend, dtype):
    a = random_numbers((4, n, n), dtype) + (3 * np.sqrt(n) * np.eye(n)).astype(dtype)
    b, s = random_numbers((4, n, 2), dtype, 1), a @ a.conj().mT / (10 * n)
    wide, rtol = a.astype(complex), 16 * n * np.finfo(dtype).eps
    q, r = np.linalg.qr(wide)
    phases = np.sign(np.diagonal(r, axis1=1, axis2=2))
    extremes = [1e-300, 1e300] if np.finfo(dtype).bits == 64 else [1e-33, 1e33]
    with tc.use_backend(backend):
        for scale in SCALES + extremes:
            x = np.linalg.solve(wide, b)
            assert_near(linalg.solve(a * scale, b * scale), x, rtol)
            assert_near(unscaled(linalg.solve(a, b * scale), scale), x, rtol)
            # An entry of the answer that is itself subnormal may be flushed to zero by a GPU.
            exact, inverse = np.linalg.inv(wide), unscaled(linalg.inv(a * scale), 1 / scale)
            least = float(np.finfo(dtype).tiny) * scale
            parts = [own.view(float) for own in (exact, inverse)]
            parts[0][(abs(parts[0]) < least) & (parts[1] == 0)] = 0
            assert_near(inverse, exact, rtol)
            x = np.linalg.solve(np.triu(wide), b)
            assert_near(linalg.solve_triangular(a * scale, b * scale), x, rtol)
            found = linalg.qr(a * scale)
            assert_near(found.Q, q * phases[:, None], rtol)
            assert_near(unscaled(found.R, scale), r * phases.conj()[..., None], rtol)
            factor = np.linalg.cholesky(s.astype(complex))
            assert_near(unscaled(linalg.cholesky(s * scale), np.sqrt(scale)), factor, rtol)


def test_each_unknown_may_have_its_own_unit(backend):
    a, b = random_numbers((6, 6), float) + 6 * np.eye(6), random_numbers(6, float, 1)
    units = 2.0 ** np.array([-500, 0, 500, 100, -100, 300])
    assert_near(linalg.solve(a * units, b, backend=backend) * units, np.linalg.solve(a, b), 1e-14)
    factor = linalg.cholesky(a @ a.T * np.outer(units, units), backend=backend)
    assert_near(factor / units[:, None], np.linalg.cholesky(a @ a.T), 1e-14)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("n", [3, 9])
def test_eigh(n, backend, dtype):
    a, b = hermitian((3,), n, dtype), hermitian((), n, dtype, 1) + 4 * n * np.eye(n, dtype=dtype)
    pencils = [scipy.linalg.eigvalsh(own.astype(complex), b.astype(complex)) for own in a]
    rtol = 64 * n * np.finfo(dtype).eps
    for scale in SCALES:
        w = linalg.eigh(a * scale, backend=backend).eigenvalues
        assert_near(unscaled(w, scale), np.linalg.eigvalsh(a.astype(complex)), rtol)
        assert_near(linalg.eigvalsh(a * scale, b * scale, backend=backend), pencils, rtol)
        with pytest.raises(ValueError, match="not Hermitian"):
            linalg.eigh((a + np.tril(a) / 100) * scale, backend=backend)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("m", [None, "jacobi", "ilu0", "ic0"])
@pytest.mark.parametrize("name", ["cg", "minres", "bicgstab", "gmres", "lsqr"])
def test_krylov_methods_and_preconditioners(name, m, backend, dtype):
    if backend == "vulkan" and m in ("ilu0", "ic0"):
        m = "operator"
    a, b = (laplacian(5, 2) + 4 * sp.eye_array(25)).astype(dtype), random_numbers(25, dtype)
    solve, exact = getattr(solvers, name), np.linalg.solve(a.toarray().astype(complex), b)
    small, large = SCALES
    plain = solve(a, b, M=None if m == "operator" else m, backend=backend)
    for of_a, of_b in [(small, small), (large, large), (small, 1), (1, large), (1e-19, 1e-19)]:
        inverse = ops.Diagonal(np.full(25, 1 / of_a, dtype)) if m == "operator" else m
        found = solve(a * of_a, b * of_b, M=inverse, backend=backend)
        assert (found.status, found.x.dtype) == (tc.Status.OK, dtype)
        assert abs(found.iterations - plain.iterations) <= 1
        assert_near(unscaled(found.x, of_b / of_a), exact, 1e-4)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("way", ["end", "sigma", "operator", "preconditioner", "overlap"])
def test_eigsh(way, backend, dtype):
    a = (laplacian(9, 2) + sp.diags_array(np.arange(81.0) / 2)).astype(dtype)
    b = sp.diags_array(1 + np.arange(81) % 2.0).astype(dtype)
    values = scipy.linalg.eigvalsh(a.toarray(), b.toarray() if way == "overlap" else None)
    exact = np.sort(values[np.argsort(abs(values - (20 if way == "sigma" else 0)))[:2]])
    for scale in [*SCALES, 1e-19]:
        own, unit = a * scale, 1 if way == "overlap" else scale
        options = {
            "sigma": {"sigma": 20 * scale},
            "preconditioner": {"preconditioner": "jacobi"},
            "overlap": {"overlap": b * scale},
        }.get(way, {})
        given = ops.Dense(own.toarray()) if way == "operator" else own
        w, v = found = solvers.eigsh(given, 2, rtol=1e-4, backend=backend, **options)
        assert_near(unscaled(w, unit), exact, 1e-4)
        v = v.astype(complex)
        weighted = options["overlap"] @ v if way == "overlap" else v
        assert_near(v.conj().T @ weighted, np.eye(2), 1e-5)
        residual = np.linalg.norm(own @ v - weighted * w, axis=0)
        assert abs(found.residual - residual).max() <= 1e-5 * np.linalg.norm(own @ v)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("form", [sp.csr_array, ops.Dense])
def test_chebyshev_series_and_the_resolvent(form, backend, dtype):
    h, start = hermitian((), 12, dtype) / 8, random_numbers(12, dtype)
    w, v = np.linalg.eigh(h.astype(complex))
    weights, z = abs(v[0]) ** 2, np.array([-0.5, 0.3]) + 0.25j
    resolved = weights @ (1 / (z - w[:, None]))
    evolved = v @ (np.exp(-3j * w) * (v.conj().T @ start))
    for scale in SCALES:
        own = form(h * scale)
        moments = kpm.moments(own, 200, sites=[0], backend=backend)
        found = moments.green(z * scale)
        assert_near(unscaled(found.value[0], 1 / scale), resolved, 1e-4)
        assert found.error.max() * scale < 1e-3
        filled = moments.density_matrix(0.1 * scale, 0.2 * scale).value
        assert_near(filled, weights @ (1 / (1 + np.exp((w - 0.1) / 0.2))), 1e-4)
        found = kpm.evolve(own, start * scale, 3 / scale, backend=backend)
        assert_near(unscaled(found, scale), evolved, 1e-4)
        found = green.resolvent(own, z.real * scale, 0.25 * scale, 0, backend=backend)
        assert found.success.all()
        assert_near(unscaled(found.value, 1 / scale), resolved, 1e-3)


@pytest.mark.parametrize("dtype", TYPES)
def test_leads_and_transmission(backend, dtype):
    energies, one = np.array([0, 0.7, 1.5]), np.ones((1, 1), dtype)
    z = energies + 1e-5j
    root = np.sqrt(z - 2) * np.sqrt(z + 2)
    for scale in SCALES:
        line, lead = (energies * scale, 1e-5 * scale), (0 * one, one * scale)
        found = green.surface(*lead, *line, backend=backend)
        assert found.success.all()
        assert_near(unscaled(found.surface.ravel(), 1 / scale), (z - root) / 2, 1e-3)
        assert_near(unscaled(found.bulk.ravel(), 1 / scale), 1 / root, 1e-3)
        cells = [0 * one, one * scale, 0 * one]
        found = green.transmission(cells, lead[1], *line, left=lead, backend=backend)
        assert found.success.all()
        assert_near(found.transmission, (4 - energies**2) / (5 - energies**2), 1e-3)
