"""Determinants and Pfaffians."""

import numpy as np
import pytest
import scipy.linalg
from general import ORDERS
from helpers import random_numbers

import tercet as tc
from tercet.linalg import det, pfaffian, slogdet


def unitary(shape, dtype):
    return np.linalg.qr(random_numbers(shape, np.result_type(dtype, "float64")))[0]


@pytest.mark.parametrize("n", [0, *ORDERS])
def test_determinants_are_lapacks(n, dtype, backend):
    a = (unitary((11, n, n), dtype) * np.linspace(0.5, 2, n)).astype(dtype)
    sign, log = np.linalg.slogdet(a.astype(complex))
    tolerance, found = 16 * (n + 1) * np.finfo(dtype).eps, slogdet(a, backend=backend)
    assert (found.sign.dtype, found.logabsdet.dtype) == (dtype, a.real.dtype)
    np.testing.assert_allclose(found, [sign, log], rtol=0, atol=tolerance)
    np.testing.assert_allclose(det(a, backend=backend), sign * np.exp(log), rtol=tolerance)


@pytest.mark.parametrize("n", [2, 3, 10, 40])
def test_no_scale_of_rows_or_columns_upsets_the_logarithm(n, backend):
    a = random_numbers((n, n), "complex128")
    a, mixed = a / abs(a).max(), np.resize([1e300, 1e-300], n)
    factors = [np.full(n, 1.2e308), np.full(n, 1e-300), mixed, mixed[:, None]]
    sign, log = np.linalg.slogdet(a)
    found = slogdet([a * own for own in factors], backend=backend)
    np.testing.assert_allclose(found.sign, sign, rtol=1e-11)
    np.testing.assert_allclose(
        found.logabsdet, [log + np.log(x).sum() for x in factors], rtol=1e-11
    )


def test_only_the_whole_product_needs_to_be_within_range(backend):
    a = np.diag([1e70] * 6 + [1e-70] * 6)
    assert det([a, a[::-1, ::-1]], backend=backend) == pytest.approx([1, 1], rel=1e-14)
    with pytest.raises(ValueError, match=r"matrix 1 of the batch .* too large .* Use slogdet"):
        det([np.eye(3), 1e200 * np.eye(3)], backend=backend)


@pytest.mark.parametrize("n", [2, 3, 12, 40])
def test_a_zero_pivot_gives_zero(n, dtype, backend):
    a = random_numbers((3, n, n), dtype)
    a[0], a[1, :, n // 2], a[2, 0] = 0, 0, 0
    assert det(a, backend=backend).tolist() == [0] * 3
    assert [own.tolist() for own in slogdet(a, backend=backend)] == [[0] * 3, [-np.inf] * 3]


def test_a_lone_matrix_gives_a_number_and_a_resident_one_stays(backend):
    assert type(det([[1, 2], [3, 4]], backend=backend)) is np.float64
    found = np.linalg.det(tc.asarray(scipy.linalg.pascal(5), backend=backend))
    assert (found.backend, float(found)) == (backend, pytest.approx(1, rel=1e-12))


@pytest.mark.parametrize("n", [0, *ORDERS])
def test_the_pfaffian_of_a_congruence_has_its_determinant(n, dtype, backend):
    b, levels = unitary((5, n, n), dtype), np.linspace(0.5, 2, n // 2)
    blocks = np.diag(np.kron(levels, [1, 0])[: n - 1], 1)[:n, :n] if n else np.zeros((0, 0))
    a = (b @ (blocks - blocks.T) @ b.mT).astype(dtype)
    exact = np.linalg.det(b) * levels.prod() * (n % 2 == 0)
    np.testing.assert_allclose(pfaffian(a, backend=backend), exact, 16 * n * np.finfo(dtype).eps)


@pytest.mark.parametrize("sites", [2, 8, 20])
def test_the_pfaffians_sign_tells_the_phases_of_kitaevs_ring(sites, backend):
    bonds = np.kron(np.roll(np.eye(sites), 1, 1), [[0, 0], [1, 0]])
    mu = np.array([0.0, 0.9, 1.1])
    upper = mu[:, None, None] * np.kron(np.eye(sites), [[0, 1], [0, 0]]) + bonds
    np.testing.assert_allclose(pfaffian(upper - upper.mT, backend=backend), mu**sites - 1, 1e-13)


@pytest.mark.parametrize("n", [4, 36])
def test_the_units_of_a_pfaffians_rows_do_not_matter(n, backend):
    x, units = random_numbers((n, n), "complex128"), np.resize([1e140, 1e-140], n)
    found = pfaffian([x - x.T, (x - x.T) * np.outer(units, units), 0 * x], backend=backend)
    np.testing.assert_allclose(found**2, np.linalg.det(x - x.T) * np.array([1, 1, 0]), rtol=1e-10)


@pytest.mark.parametrize("n", [3, 4, 34])
def test_a_bad_member_fails_alone(n, backend):
    x = random_numbers((5, n, n), "complex128")
    clean = x - x.mT
    a = clean.copy()
    a[1], a[2, 0, 0], a[3, 1, 2] = x[1] - x[1].conj().T, 1e-6, np.nan
    with pytest.raises(ValueError, match="matrix 1 of the batch is not antisymmetric"):
        pfaffian(a, backend=backend)
    with pytest.raises(np.linalg.LinAlgError, match="matrix 3 of the batch is not finite"):
        slogdet(a, backend=backend)
    for call, failed in [(pfaffian, [1, 2, 3]), (det, [3])]:
        found = call(a, errors="nan", backend=backend)
        assert np.flatnonzero(np.isnan(found)).tolist() == failed
        np.testing.assert_array_equal(found[::-4], call(clean[::-4], backend=backend))


@pytest.mark.parametrize("n", [5, 33, 70])
def test_an_upper_triangle_gives_the_product_of_its_diagonal(n, dtype, backend):
    a = 100 * np.triu(random_numbers((n, n), dtype), 1) + np.eye(n, dtype=dtype)
    assert det(a, backend=backend) == 1


def test_a_pfaffians_rows_may_differ_by_more_than_the_range(dtype, backend):
    unit = 2.0 ** (3 * np.finfo(dtype).maxexp // 4)
    upper = [[0, 1, 2 * unit, 3 * unit], [0, 0, 4 / unit, 5 / unit], [0, 0, 0, 6], [0] * 4]
    a = np.array(upper, dtype)
    assert pfaffian(a - a.T, backend=backend) == pytest.approx(
        8, rel=64 * float(np.finfo(dtype).eps)
    )
