"""Singular values, pseudoinverses and least squares."""

import mpmath
import numpy as np
import pytest
from general import ORDERS, THRESHOLD, assert_passes, sampled, svd_ratio
from helpers import random_numbers

import tercet as tc
from tercet.linalg import lstsq, pinv, svd, svdvals

SHAPES = [(1, 7), (7, 1), (5, 3), (3, 5), (40, 9), (9, 40), (60, 50)]


@pytest.mark.parametrize("n", ORDERS)
def test_hard_matrices_pass_lapacks_ratio_tests(n, dtype, backend):
    names, a = sampled(n, dtype, backend)
    u, s, vh = svd(a, backend=backend)
    assert (u.dtype, s.dtype, vh.dtype) == (dtype, a.real.dtype, dtype)
    assert_passes(names, svd_ratio(a, u, s, vh))
    exact = np.linalg.svd(a.astype(complex), compute_uv=False)
    for found in (s, svdvals(a, backend=backend)):
        assert np.all(np.diff(found) <= 0)
        assert np.all(abs(found - exact) <= 8 * n * np.finfo(dtype).eps * exact[:, :1])


@pytest.mark.parametrize("shape", [*SHAPES, (0, 3), (3, 0), (0, 0)])
@pytest.mark.parametrize("full", [False, True])
def test_every_shape_has_numpys_factors(shape, full, backend):
    a = random_numbers((2, 2, *shape), "complex128")
    a[1, 0] = 0
    found, expected = svd(a, full, backend=backend), np.linalg.svd(a, full)
    assert [own.shape for own in found] == [own.shape for own in expected]
    assert np.all(svd_ratio(a, *found) < THRESHOLD)
    np.testing.assert_allclose(svd(a, compute_uv=False, backend=backend), expected.S, atol=1e-13)


@pytest.mark.parametrize("n", [2, 7, 20, 52])
def test_the_scale_does_not_matter(n, backend):
    a, scales = random_numbers((n, n), "complex128"), np.array([1e-300, 1e300])
    u, s, vh = svd(a * scales[:, None, None], backend=backend)
    assert np.all(svd_ratio(a, u, s / scales[:, None], vh) < THRESHOLD)


@pytest.mark.parametrize("n", [3, 8, 14])
def test_a_graded_matrix_keeps_its_small_singular_values(n, backend):
    x, grades = random_numbers((n, n), "float64"), np.logspace(0, -60, n)
    bidiagonal = np.diag(grades[::-1]) + np.diag(grades[:0:-1], 1)
    for a in (x * grades, bidiagonal):
        with mpmath.workdps(90):
            exact = [float(s) for s in mpmath.svd_r(mpmath.matrix(a), compute_uv=False)]
        np.testing.assert_allclose(svdvals(a, backend=backend), exact, rtol=1e-10)
    assert svdvals(np.diag([1e-300, 1]), backend=backend).tolist() == [1, 1e-300]


@pytest.mark.parametrize("shape", [(3, 3), (20, 20), (50, 50), (6, 2), (2, 6)])
@pytest.mark.parametrize("call", [svd, svdvals, pinv])
def test_a_bad_member_fails_alone(call, shape, backend):
    clean = random_numbers((3, *shape), "float64")
    a = clean.copy()
    a[1, -1, 0] = np.nan
    with pytest.raises(np.linalg.LinAlgError, match="matrix 1 of the batch is not finite"):
        call(a, backend=backend)
    results = call(a, errors="nan", backend=backend), call(clean[::-2], backend=backend)
    for found, alone in zip(*(own if call is svd else [own] for own in results), strict=True):
        assert np.isnan(found[1]).all()
        np.testing.assert_array_equal(found[::-2], alone)


def test_a_singular_value_beyond_the_range_is_named(backend):
    with pytest.raises(ValueError, match="too large for its type"):
        svdvals(np.full((2, 2), 1.5e308), backend=backend)


@pytest.mark.parametrize("shape", [(4, 4), *SHAPES[:6]])
def test_least_squares_are_numpys_at_any_rank(shape, dtype, backend):
    (m, n), tolerance = shape, 3000 * np.finfo(dtype).eps
    a, b = random_numbers((3, m, n), dtype), random_numbers((m, 2), dtype)
    a[1], a[2] = 0, np.outer(np.arange(1, m + 1), np.arange(1, n + 1))
    found, inverses = lstsq(a, b, backend=backend), pinv(a, backend=backend)
    assert found.rank.tolist() == [min(shape), 0, 1]
    for member, wide in enumerate(a.astype(complex)):
        x, _, _, s = np.linalg.lstsq(wide, b.astype(complex))
        squares = (abs(b - wide @ x) ** 2).sum(0)
        for own, exact in [(found.x, x), (found.s, s), (inverses, np.linalg.pinv(wide, 1e-12))]:
            assert abs(own[member] - exact).max() <= tolerance * abs(exact).max()
        np.testing.assert_allclose(found.residuals[member], squares, tolerance, tolerance)


def test_one_system_has_numpys_shapes(backend):
    for shape in [(5, 2), (2, 5), (3, 3), (0, 2), (2, 0)]:
        for columns in [(), (3,), (0,)]:
            a, b = (random_numbers(own, "float64") for own in (shape, (shape[0], *columns)))
            for found, exact in zip(
                lstsq(a, b, backend=backend), np.linalg.lstsq(a, b), strict=True
            ):
                np.testing.assert_allclose(found, exact, atol=1e-12, strict=True)


def test_the_cutoff_decides_the_rank():
    a = np.diag([1, 1e-3, 1e-6])
    assert [lstsq(a, np.ones(3), rcond).rank for rcond in (None, 1e-4, 0.1, -1)] == [3, 2, 1, 3]
    np.testing.assert_allclose(pinv(a, rtol=1e-4), np.diag([1, 1e3, 0]))
    with pytest.raises(ValueError, match="rcond must be 0 or more"):
        pinv(a, np.nan)
    with pytest.raises(TypeError, match="one number"):
        pinv([a, a], [0.1, 0.2])


def test_a_bad_right_hand_side_fails_alone(backend):
    a, b = random_numbers((4, 2), "float64"), random_numbers((3, 4, 1), "float64")
    b[2, 0] = np.inf
    with pytest.raises(np.linalg.LinAlgError, match="system 2 of the batch is not finite"):
        lstsq(a, b, backend=backend)
    found = lstsq(a, b, errors="nan", backend=backend)
    assert (np.isnan(found.x[2]).all(), found.rank.tolist()) == (True, [2, 2, 0])
    np.testing.assert_allclose(found.x[:2], np.linalg.pinv(a) @ b[:2], atol=1e-13)
    with pytest.raises(np.linalg.LinAlgError, match=r"pass b\[..., None\]"):
        lstsq(a, b[..., 0])


def test_resident_arrays_stay_and_outputs_are_filled(backend):
    x = random_numbers((6, 4, 3), "complex128")
    a = tc.asarray(x, backend=backend)
    out = tuple(tc.asarray(0 * own, backend=backend) for own in np.linalg.svd(x[::2].mT))
    with tc.record() as log:
        assert all(one is other for one, other in zip(svd(a[::2].mT, out=out), out, strict=True))
        results = [np.linalg.pinv(a), lstsq(a, a).x, np.linalg.svd(a).U]
    assert [call.kernel for call in log.calls if call.kernel != "copy"] == [
        "svd",
        "pinv",
        "lstsq",
        "svd",
    ]
    assert [own.backend for own in results] == [backend] * 3
    assert np.all(svd_ratio(x[::2].mT, *(own.numpy() for own in out)) < THRESHOLD)
    np.testing.assert_allclose(results[1].numpy(), [np.eye(3)] * 6, atol=1e-13)


@pytest.mark.parametrize("n", [2, 3, 4, 8, 16, 32])
def test_equal_singular_values_converge(n, dtype):
    count = 40_000 // n**2
    scales = np.resize([2**0.5, 1.1, 1.9, 3**0.5], (count, 1))
    q = np.linalg.qr(random_numbers((count, n, n), np.result_type(dtype, "float64")))[0]
    found = tc.linalg.svdvals((q * scales[..., None]).astype(dtype), backend="cpu")
    np.testing.assert_allclose(found / scales, 1, rtol=16 * n * np.finfo(dtype).eps)


def test_numpys_svdvals_stays_on_the_device(backend):
    found = np.linalg.svdvals(tc.asarray([[0.0, 2], [-3, 0]], backend=backend))
    assert (found.backend, found.numpy().tolist()) == (backend, [3, 2])
