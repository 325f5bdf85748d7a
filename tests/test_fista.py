import numpy as np
import pytest
import scipy.optimize
from helpers import example, random_numbers

import tercet as tc
from tercet import ops
from tercet.solvers import fista


def assert_optimal(a, b, x, l1, tolerance):
    """Hold a solution to the conditions of Karush, Kuhn and Tucker."""
    slope, is_used = a.conj().T @ (b - a @ x), x != 0
    bound = tolerance * np.linalg.norm(a.conj().T @ b)
    assert 0 < is_used.sum() < len(x)
    assert np.linalg.norm(slope[is_used] - l1 * np.sign(x[is_used])) <= bound
    assert abs(slope[~is_used]).max() <= l1 + bound


def test_a_lasso_meets_its_conditions(dtype, backend):
    a, b = random_numbers((30, 70), dtype), random_numbers(30, dtype, 1)
    rtol = float(np.finfo(dtype).eps) ** 0.6
    solved = fista(a, b, l1=3, rtol=rtol, backend=backend)
    assert (solved.success, solved.x.dtype, solved.backend) == (True, dtype, backend)
    assert_optimal(a, b, solved.x, 3, 3 * rtol)
    assert solved.residual == pytest.approx(np.linalg.norm(a @ solved.x - b), rel=1e-4)
    assert fista(a, b, l1=3, rtol=3 * rtol, x0=solved.x, backend=backend).iterations <= 2


def test_restarts_give_the_square_root_of_the_condition_number():
    d = np.geomspace(0.01, 1, 200)
    solved = fista(ops.Diagonal(d), d, rtol=1e-12)
    np.testing.assert_allclose(solved.x, 1, rtol=1e-7)
    # O'Donoghue and Candès: e·√(8κ) iterations for each factor of e. Without momentum it takes κ.
    assert solved.iterations < np.e * np.sqrt(8e4) * np.log(1e8)


def test_a_step_that_is_too_long_is_shortened():
    d = np.linspace(0.2, 1, 400_000)
    d[7] = 1.15
    b = np.zeros_like(d)
    b[7] = 1
    assert fista(ops.Diagonal(d), b, rtol=1e-10, maxiter=30).x[7] == pytest.approx(
        1 / 1.15, rel=1e-9
    )


@pytest.mark.parametrize("units", [(1, 1), (1e-150, 1e-100), (1e100, 1e-30)])
def test_a_proximal_map_in_any_units(units):
    a, b = random_numbers((40, 20), "float64"), random_numbers(40, "float64", 1)
    given, l1 = (a * units[0], b * units[1]), 2 * units[0] * units[1]
    found = fista(*given, prox=lambda v, _: np.maximum(v, 0), rtol=1e-11).x
    np.testing.assert_allclose(found * units[0] / units[1], scipy.optimize.nnls(a, b)[0], atol=1e-9)
    for penalty in ({"l1": l1}, {"prox": lambda v, t: v - np.clip(v, -l1 * t, l1 * t)}):
        assert_optimal(a, b, fista(*given, **penalty, rtol=1e-10).x * units[0] / units[1], 2, 1e-9)


def test_real_images_from_complex_samples_stay_resident(backend):
    truth, seen = abs(random_numbers((4, 6), "float64")), set()

    def positive(v, _):
        seen.add((v.shape, v.dtype.name, v.backend))
        return tc.maximum(v, 0)

    a = ops.RealFFT(truth.shape)
    x = fista(a, tc.asarray(a @ truth, backend=backend), prox=positive, rtol=1e-9).x
    assert seen == {(x.shape, x.dtype.name, x.backend)} == {((4, 6), "float64", backend)}
    np.testing.assert_allclose(x.numpy(), truth, atol=1e-7)


def test_endings():
    a = random_numbers((5, 9), "float64")
    assert fista(a, np.ones(5), l1=0.1, maxiter=2).status == tc.Status.NOT_CONVERGED
    assert fista(a, [1, np.nan, 1, 1, 1]).status == tc.Status.NOT_FINITE
    assert fista(a, np.ones(5), prox=lambda v, _: v * np.nan).status == tc.Status.NOT_FINITE
    for solved in (
        fista(a, np.zeros(5), l1=1),
        fista(a, np.ones(5), l1=1e3),
        fista(0 * a, np.ones(5)),
    ):
        assert (solved.success, solved.x.tolist()) == (True, [0] * 9)


@pytest.mark.parametrize(
    ("b", "options", "error", "message"),
    [
        (np.ones((2, 2)), {}, ValueError, "one vector"),
        ([1, 1], {"l1": -1}, ValueError, "not negative"),
        ([1, 1], {"l1": 1, "prox": max}, ValueError, "l1 or prox"),
        ([1, 1], {"prox": 1}, TypeError, "function"),
        ([1, 1], {"prox": lambda v, _: v[:1]}, ValueError, "shape"),
        ([1, 1], {"prox": lambda v, _: 1j * v}, TypeError, "real"),
        ([1, 1], {"prox": lambda v, _: 1 / 0}, ZeroDivisionError, "zero"),
    ],
)
def test_bad_input(b, options, error, message):
    with pytest.raises(error, match=message):
        fista(np.eye(2), b, **options)


def test_beads_are_recovered_from_a_fifth_of_the_samples():
    truth, plain, found = example("compressed_sensing")["reconstruct"](24)
    assert (
        np.linalg.norm(found - truth) < 0.1 * np.linalg.norm(truth) < np.linalg.norm(plain - truth)
    )


@pytest.mark.parametrize(("l1", "rtol"), [(1e-5, 1e-6), (1e-3, 1e-4), (1e-9, 1e-6)])
def test_a_small_weight_still_picks_the_sparse_solution(l1, rtol):
    a, spikes = random_numbers((40, 100), "float64"), np.isin(np.arange(100), [3, 30, 77]) * 1.0
    found = tc.solvers.fista(a, a @ spikes, l1=l1, rtol=rtol)
    assert found.success
    np.testing.assert_allclose(found.x, spikes, atol=10 * l1)
