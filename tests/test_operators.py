"""Each operator against NumPy or SciPy, forwards and backwards."""

import numpy as np
import pytest
import scipy.fft
import scipy.ndimage
import scipy.signal
import scipy.sparse
from helpers import random_numbers

import tercet as tc
from tercet import ops


def check(operator, reference, backend, dtype="complex128", factor=100):
    """Hold an operator to a function of its domain's arrays, and its adjoint to that matrix."""
    shape, (rows, columns) = operator.domain.shape, operator.shape
    matrix = np.array([np.ravel(reference(e.reshape(shape))) for e in np.eye(columns)]).T
    assert np.shape(reference(np.zeros(shape))) == operator.codomain.shape
    bound = factor * np.finfo(dtype).eps * max(np.linalg.norm(matrix, 2), 1e-300)
    for a, exact, n in ((operator, matrix, columns), (operator.H, matrix.conj().T, rows)):
        for x in (
            random_numbers(n, dtype),
            random_numbers((n, 3), dtype),
            random_numbers((2, n), dtype).T,
        ):
            y = a.dot(x, backend=backend)
            assert y.dtype == np.result_type(dtype, np.complex64 if a.dtype.kind == "c" else dtype)
            assert np.linalg.norm(y - exact @ x) <= bound * np.linalg.norm(x)
    assert ops.dottest(operator, backend=backend)


SHAPE = (4, 5, 6)
MASK = random_numbers(SHAPE, "float64") > 0
STRUCTURAL = {
    "identity": (ops.Identity(SHAPE), lambda x: x),
    "zero": (ops.Zero(SHAPE, 3), lambda x: np.zeros(3)),
    "reshape": (ops.Reshape(SHAPE, (-1, 8)), lambda x: x.reshape(-1, 8)),
    "broadcast": (ops.Broadcast((5, 1), SHAPE), lambda x: np.broadcast_to(x, SHAPE)),
    "indices": (ops.Restriction(9, [8, -2, 0, 8]), lambda x: x[[8, -2, 0, 8]]),
    "mask": (ops.Restriction(SHAPE, MASK), lambda x: x[MASK]),
    "axis": (ops.Restriction(SHAPE, [3, 1], axis=1), lambda x: x[:, [3, 1]]),
    "slice": (ops.Slice(SHAPE, np.s_[::-2, -1, None, 1:5:3]), lambda x: x[::-2, -1, None, 1:5:3]),
    "pad": (ops.Pad((3, 2), [(1, 0), (2, 3)]), lambda x: np.pad(x, [(1, 0), (2, 3)])),
    "roll": (ops.Roll(SHAPE, [-1, 8], [0, 2]), lambda x: np.roll(x, [-1, 8], [0, 2])),
    "fftshift": (ops.FFTShift(SHAPE), np.fft.fftshift),
    "fft": (ops.FFT(SHAPE), lambda x: scipy.fft.fftn(x, norm="ortho")),
    "fft of one axis": (ops.FFT(SHAPE, 1), lambda x: scipy.fft.fft(x, axis=1, norm="ortho")),
    "dct": (ops.DCT(SHAPE, (0, 2)), lambda x: scipy.fft.dctn(x, axes=(0, 2), norm="ortho")),
    "gradient": (
        ops.Gradient((4, 5), spacing=[1, 0.5]),
        lambda x: [np.diff(x, axis=0, append=x[-1:]), 2 * np.diff(x, append=x[:, -1:])],
    ),
    "haar": (
        ops.Wavelet(4),
        lambda x: [x.sum() / 2, (x[:2].sum() - x[2:].sum()) / 2, *((x[::2] - x[1::2]) / 2**0.5)],
    ),
}


@pytest.mark.parametrize("name", STRUCTURAL)
def test_operators_without_data_follow_the_vectors_type(name, backend, dtype):
    check(*STRUCTURAL[name], backend, dtype)


def test_stored_entries(backend, dtype):
    a, d = random_numbers((3, 5), dtype), random_numbers((4, 1, 6), dtype)
    for vectors in {dtype, np.result_type(dtype, np.complex64).name}:
        check(ops.Diagonal(d, SHAPE), lambda x: d * x, backend, vectors)
        check(ops.Diagonal(d[0], SHAPE), lambda x: d[0] * x, backend, vectors)
        check(ops.Dense(a), lambda x: a @ x, backend, vectors)
        check(ops.Dense(a, SHAPE), lambda x: a @ x, backend, vectors)
        check(ops.Dense(a, (2, 3), side="right"), lambda x: x @ a, backend, vectors)
        check(ops.aslinearoperator(scipy.sparse.coo_array(a)), lambda x: a @ x, backend, vectors)


@pytest.mark.parametrize("boundary", ["nearest", "wrap", "reflect", "mirror", "constant"])
def test_differences(boundary, backend):
    schemes = {
        "forward": [0, -2, 2],
        "backward": [-2, 2, 0],
        "central": [-1, 0, 1],
        "second": [4, -8, 4],
    }
    for kind, weights in schemes.items():
        operator = ops.Difference((3, 5, 2), 1, kind=kind, spacing=0.5, boundary=boundary)
        check(
            operator,
            lambda x, w=weights: scipy.ndimage.correlate1d(x, w, 1, mode=boundary),
            backend,
        )


@pytest.mark.parametrize("mode", ["same", "full", "valid"])
@pytest.mark.parametrize(
    ("shape", "taps"), [((9,), (4,)), ((3, 8, 9), (2, 3)), ((50,), (40,)), ((7, 2, 8), (6, 1, 7))]
)
def test_convolutions_by_taps_and_by_spectra(shape, taps, mode, backend, dtype):
    kernel = random_numbers(taps, dtype)
    wide = kernel.reshape((1,) * (len(shape) - len(taps)) + taps)
    for make, peer in (
        (ops.Convolution, scipy.signal.convolve),
        (ops.Correlation, scipy.signal.correlate),
    ):
        check(make(shape, kernel, mode=mode), lambda x, f=peer: f(x, wide, mode), backend, dtype)


@pytest.mark.parametrize("taps", [5, 35, 61])
def test_a_periodic_convolution_along_an_axis_takes_complex_vectors(taps, backend):
    kernel = random_numbers(taps, "float64")
    operator = ops.Convolution((41, 2), kernel, mode="periodic", axis=0)
    check(
        operator,
        lambda x: sum(k * np.roll(x, j - taps // 2, 0) for j, k in enumerate(kernel)),
        backend,
    )


@pytest.mark.parametrize(
    ("b", "a"), [([1, 2, 3], [2]), scipy.signal.butter(4, 0.2), ([1], [1, -1]), ([1j], [1, -0.5j])]
)
def test_filters(b, a, backend):
    check(
        ops.Filter((150, 2), b, a, axis=0),
        lambda x: scipy.signal.lfilter(b, a, x, 0),
        backend,
        factor=1000,
    )


def test_daubechies_four_taps_have_their_closed_form(backend):
    taps = np.array([1 + 3**0.5, 3 + 3**0.5, 3 - 3**0.5, 1 - 3**0.5]) / 32**0.5
    matrix = ops.Wavelet(8, "db2", 1).toarray(backend=backend)
    np.testing.assert_allclose(matrix[1, 1:5], taps, atol=1e-15)
    np.testing.assert_allclose(matrix[5, 1:5], taps[::-1] * [1, -1, 1, -1], atol=1e-15)


@pytest.mark.parametrize("order", range(1, 13))
def test_wavelets_are_orthogonal_at_every_level(order, backend):
    operator = ops.Wavelet((8, 3, 12), f"db{order}", axes=(0, 2))
    matrix = operator.toarray(backend=backend)
    np.testing.assert_allclose(matrix.T @ matrix, np.eye(288), atol=2e-14)
    np.testing.assert_allclose(operator.H.toarray(backend=backend), matrix.T, atol=1e-15)
    smooth = operator.dot(np.ones((8, 3, 12)), backend=backend)
    np.testing.assert_allclose(
        smooth, np.pad(np.full((2, 3, 3), 4.0), [(0, 6), (0, 0), (0, 9)]), atol=1e-13
    )


@pytest.mark.parametrize("shape", [(7,), (8,), (4, 6), (3, 5)])
def test_a_real_transform_passes_the_dot_test(shape, backend):
    operator, x = ops.RealFFT(shape), random_numbers(shape, "float64")
    np.testing.assert_allclose(
        operator.dot(x, backend=backend), scipy.fft.rfftn(x, norm="ortho"), atol=1e-14
    )
    y = random_numbers(operator.shape[0], "complex128")
    back = operator.H.dot(y, backend=backend)
    np.testing.assert_allclose(
        back, (operator.toarray().conj().T @ y).real, atol=1e-14, strict=True
    )
    assert ops.dottest(operator, backend=backend)
    assert ops.dottest((2 - 1j) * operator, backend=backend)


def test_an_adjoint_that_forgets_to_conjugate_fails_the_dot_test(backend):
    a = random_numbers((30, 20), "complex128")
    assert ops.dottest(ops.LinearOperator(a.shape, a.dot, a.conj().T.dot), backend=backend)
    assert not ops.dottest(ops.LinearOperator(a.shape, a.dot, a.T.dot), backend=backend)


def test_a_users_functions_get_their_shapes_and_raise_as_they_are(backend):
    check(ops.LinearOperator(((3, 2), (2, 3)), np.transpose, np.transpose), np.transpose, backend)
    double = ops.LinearOperator((5, 5), lambda x: x + x, resident=True).assuming(hermitian=True)
    x = tc.asarray(np.arange(5.0), backend=backend)
    with tc.record() as log:
        y = double.H @ x
    assert log.downloaded_bytes == 0
    assert y.numpy().tolist() == [0, 2, 4, 6, 8]
    for function, error in (
        (lambda x: 1 / 0, ZeroDivisionError),
        (lambda x: x[1:], ValueError),
        (lambda x: 1j * x, TypeError),
    ):
        with pytest.raises(error):
            ops.LinearOperator((2, 2), function, dtype=float).dot([1, 2], backend=backend)
    with pytest.raises(ValueError, match="no rmatvec"):
        ops.LinearOperator((2, 2), np.negative).H @ [1, 2]


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_lbfgs_is_the_product_of_its_updates(backend, dtype):
    def real(z):
        return np.ascontiguousarray(z).view(float)

    estimate = ops.LBFGS(6, 3, dtype=dtype, backend=backend)
    scaled = 2 * estimate
    steps = random_numbers((5, 6), dtype)
    changes = steps * np.arange(1, 7) + 0.1 * random_numbers((5, 6), dtype, 1)
    assert all(map(estimate.update, steps, changes))
    assert not estimate.update(steps[0], -steps[0])
    s, y = real(steps), real(changes)
    one = np.eye(s.shape[1])
    h = one * (s[-1] @ y[-1]) / (y[-1] @ y[-1])
    for step, change in zip(s[2:], y[2:], strict=True):
        turn = one - np.outer(step, change) / (step @ change)
        h = turn @ h @ turn.T + np.outer(step, step) / (step @ change)
    x = random_numbers((6, 2), dtype, 2)
    np.testing.assert_allclose(real((scaled @ x).T), 2 * real(x.T) @ h, atol=1e-13)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: ops.Restriction(3, [3]), "out of bounds"),
        (lambda: ops.Restriction(3, [True]), "mask"),
        (lambda: ops.Reshape(6, 4), "4"),
        (lambda: ops.Pad(3, -1), "widths"),
        (lambda: ops.FFT((2, 2), (0, 0)), "distinct"),
        (lambda: ops.Wavelet(12, levels=3), "Pad it"),
        (lambda: ops.Wavelet(8, "sym4"), "haar"),
        (lambda: ops.Difference(4, kind="up"), "forward"),
        (lambda: ops.Difference(4, spacing=0), "spacing"),
        (lambda: ops.Convolution(3, np.ones(4), mode="valid"), "does not fit"),
        (lambda: ops.Convolution(3, [np.nan]), "not finite"),
        (lambda: ops.Filter(1000, 1, [1, -1.1]), "unstable"),
        (lambda: ops.Filter(1000, 1, [1, -1.015]), "unstable"),
        (lambda: ops.NUFFT(4, [0.1, np.inf]), "frequency 1"),
        (lambda: ops.NUFFT(4, np.linspace(-np.pi, np.pi, 9)), "frequency 0 .* one cycle.* 2π"),
        (lambda: ops.NUFFT((4, 4), [[1, -1], [0.5, 1.01]]), "frequency 1 is 1.01"),
        (lambda: ops.Diagonal([1, 2], (3,)), "broadcast"),
        (lambda: ops.Identity((2**40, 2**40)), "shape|large"),
    ],
)
def test_bad_arguments_are_named(make, words):
    with pytest.raises(ValueError, match=words):
        make()


def test_empty_spaces(backend):
    nothing = ops.Restriction(3, [])
    assert nothing.dot([1, 2, 3], backend=backend).shape == (0,)
    assert (nothing.H @ nothing).dot([1, 2, 3], backend=backend).tolist() == [0, 0, 0]
    assert ops.vstack([nothing, ops.Identity(3)]).dot(np.ones((3, 0)), backend=backend).shape == (
        3,
        0,
    )
