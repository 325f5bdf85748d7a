"""Dense algebra and transforms through the C interface, in every memory order, against NumPy."""

import itertools

import numpy as np
import pytest
import scipy.linalg
from c_library import Failure, Library, blank, laid_out, random
from helpers import assert_solves, hermitian

ORDERS = ["rows", "columns", "fortran", "padded"]
PAIRS = list(itertools.product(ORDERS, repeat=2))


@pytest.fixture
def c(prefix, backend):
    return Library(prefix, backend)


@pytest.fixture(params=["float32", "complex128"])
def dtype(request):
    return request.param


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def assert_near(found, expected):
    bound = 200 * np.finfo(found.dtype).eps * np.abs(expected).max()
    assert found.shape == expected.shape
    assert np.abs(found - expected).max() <= bound


def real(dtype):
    return np.finfo(dtype).dtype


def test_gemm_in_every_form(c, dtype):
    forms = {
        c.PLAIN: lambda a: a,
        c.TRANSPOSE: lambda a: a.swapaxes(-1, -2),
        c.ADJOINT: adjoint,
        c.CONJUGATE: np.conj,
    }
    a, b, start = random((2, 3, 5), dtype), random((5, 4), dtype, 1), random((2, 3, 4), dtype, 2)
    for (given, taken), (left, right) in zip(
        PAIRS * 4, np.repeat(list(itertools.product(forms, forms)), 4, 0), strict=True
    ):
        operands = laid_out(forms[left](a), given), laid_out(forms[right](b), given)
        out = laid_out(start, taken)
        c.gemm(left, right, 2, *operands, -3, out)
        assert_near(out, 2 * a @ b - 3 * start)
    out = blank((2, 3, 4), dtype, "columns")
    c.gemm(c.PLAIN, c.PLAIN, 1, a, b, 0, out)
    assert_near(out, a @ b)


@pytest.mark.parametrize("beta", [0, 1])
def test_real_factors_go_into_a_complex_product(c, beta):
    a, out = random((3, 3), "float64"), np.full((3, 3), 1j)
    c.gemm(c.PLAIN, c.PLAIN, 1, a, a, beta, out)
    assert_near(out, a @ a + 1j * beta)


def test_gemm_with_complex_factors(c):
    a, out = random((3, 3), "complex128"), laid_out(np.eye(3, dtype=complex), "columns")
    c.gemm_complex(c.PLAIN, c.ADJOINT, (1, 2), a, a, (0, -1), out)
    assert_near(out, (1 + 2j) * a @ adjoint(a) - 1j * np.eye(3))


def test_eigh_reads_the_named_triangle(c, dtype):
    for n, (given, taken) in itertools.product([3, 19], PAIRS):
        a = hermitian((2,), n, dtype)
        junk = np.full_like(a, 7)
        halves = {
            c.BOTH_TRIANGLES: a,
            c.LOWER: np.tril(a) + np.triu(junk, 1),
            c.UPPER: np.triu(a) + np.tril(junk, -1),
        }
        for triangle, stored in halves.items():
            w, v = blank((2, n), real(dtype), taken), blank(a.shape, dtype, taken)
            c.eigh(laid_out(stored, given), None, c.new("eigh_options", triangle=triangle), w, v)
            assert_solves(a, w, v)


def test_eigh_of_a_subset_of_a_pencil_and_in_place(c, dtype):
    a, b = hermitian((2,), 5, dtype), hermitian((2,), 5, dtype, 1) + 20 * np.eye(5, dtype=dtype)
    exact = np.array([scipy.linalg.eigvalsh(*pair) for pair in zip(a, b, strict=True)])
    for given, taken in PAIRS:
        w, v = blank((2, 2), real(dtype)), blank((2, 5, 2), dtype, taken)
        c.eigh(laid_out(a, given), None, c.new("eigh_options", skip=1, count=2), w, v)
        assert_solves(a, w, v, slice(1, 3))
        w, v = blank((2, 5), real(dtype)), blank(a.shape, dtype, taken)
        c.eigh(laid_out(a, given), laid_out(b, taken), None, w, v)
        assert_near(w, exact)
        assert_near(a @ v, b @ v * w[:, None])
        v = laid_out(a, given)
        c.eigh(v, None, None, w, v)
        assert_solves(a, w, v)
        w = blank((2, 3), real(dtype))
        c.eigh(laid_out(a, given), None, c.new("eigh_options", skip=2), w, None)
        assert_near(w, np.linalg.eigvalsh(a)[:, 2:])


def test_functions_of_square_matrices(c, dtype):
    a = random((2, 4, 4), dtype) / 2 + 2 * np.eye(4, dtype=dtype)
    definite, b = a @ adjoint(a), random((2, 4, 3), dtype, 1)
    for given, taken in PAIRS:
        own, out = laid_out(a, given), blank(a.shape, dtype, taken)
        c.inv(own, out)
        assert_near(out, np.linalg.inv(a))
        c.expm(own, out)
        assert_near(out, scipy.linalg.expm(a))
        for triangle, half in (c.LOWER, np.tril), (c.UPPER, np.triu), (c.BOTH_TRIANGLES, np.copy):
            c.cholesky(triangle, laid_out(half(definite), given), out)
            assert_near(out, np.linalg.cholesky(definite))
        x = blank(b.shape, dtype, taken)
        c.solve(own, laid_out(b, given), x)
        assert_near(x, np.linalg.solve(a, b))
        sign, logarithm = blank(2, dtype, taken), blank(2, real(dtype), taken)
        c.det(own, sign)
        assert_near(sign, np.linalg.det(a))
        c.slogdet(own, sign, logarithm)
        assert_near(sign * np.exp(logarithm), np.linalg.det(a))
        wide = np.result_type(dtype, np.complex64)
        w, v = blank((2, 4), wide, taken), blank(a.shape, wide, taken)
        c.eig(own, w, v)
        assert_near(v * w[:, None], a @ v)
        assert_near(np.linalg.norm(v, axis=-2), np.ones((2, 4)))
        c.eig(own, w, None)
        assert_near(
            np.array([np.poly(values) for values in w], wide), np.array([np.poly(m) for m in a])
        )


@pytest.mark.parametrize(("m", "n"), [(5, 3), (3, 5)])
def test_rectangular_factorisations(c, dtype, m, n):
    a, b, k = random((2, m, n), dtype), random((2, m, 2), dtype, 1), min(m, n)
    for (given, taken), (left, right) in itertools.product(PAIRS, [(k, k), (m, n)]):
        own, s = laid_out(a, given), blank((2, k), real(dtype), taken)
        u, vh = blank((2, m, left), dtype, taken), blank((2, right, n), dtype, taken)
        c.svd(own, u, s, vh)
        assert_near(u[..., :k] * s[:, None] @ vh[:, :k], a)
        assert_near(vh @ adjoint(vh), np.array([np.eye(right)] * 2))
        c.svd(own, None, s, None)
        assert_near(s, np.linalg.svd(a, compute_uv=False))
        r, x = blank((2, left, n), dtype, taken), blank((2, n, 2), dtype, taken)
        c.qr(own, u, r)
        assert_near(u @ np.triu(r), a)
        c.lstsq(own, laid_out(b, given), x)
        assert_near(x, np.linalg.pinv(a) @ b)


def plan(c, kind, lengths, axes=None, scaling=0):
    return c.make("fft_plan", "fft_plan_create", kind, len(lengths), lengths, axes, scaling)


@pytest.mark.parametrize("axes", [None, (2, 0), (-3, 1)])
def test_transforms_over_any_axes(c, axes):
    signal, spectral = random((5, 6, 7), "float64"), random((5, 6, 7), "complex128")
    named = axes or (1, 2)
    lengths = [signal.shape[axis] for axis in named]
    jobs = [(c.FFT_REAL, signal, np.fft.rfftn), (c.FFT_COMPLEX, spectral, np.fft.fftn)]
    for (kind, x, reference), (given, taken) in itertools.product(jobs, PAIRS):
        own, expected = plan(c, kind, lengths, axes), reference(x, axes=named)
        y, back = blank(expected.shape, complex, taken), blank(x.shape, x.dtype, given)
        c.fft_forward(own, laid_out(x, given), y)
        c.fft_backward(own, y, back)
        assert_near(y, expected)
        assert_near(back, x)
    for order in ORDERS:
        x = laid_out(spectral, order)
        c.fft_forward(own, x, x)
        assert_near(x, expected)


def test_each_scaling_of_a_transform(c):
    x, y = random((12,), "complex64"), blank(12, "complex64")
    norms = {
        c.SCALE_BACKWARD: ["backward"] * 2,
        c.SCALE_ORTHO: ["ortho"] * 2,
        c.SCALE_FORWARD: ["forward"] * 2,
        c.SCALE_NONE: ["backward", "forward"],
    }
    for scaling, (forward, backward) in norms.items():
        own = plan(c, c.FFT_COMPLEX, [12], scaling=scaling)
        c.fft_forward(own, x, y)
        assert_near(y, np.fft.fft(x, norm=forward))
        c.fft_backward(own, x, y)
        assert_near(y, np.fft.ifft(x, norm=backward))
    with pytest.raises(Failure, match=r"a spectrum \(12,\), not \(11,\) and \(12,\)"):
        c.fft_forward(own, x[:11], y)


@pytest.mark.parametrize("order", [0, 1, 2])
def test_results_stay_in_a_buffer(c, order):
    a, found = hermitian((3,), 4), blank((3, 4, 4), complex)
    shared, energies = c.buffer("complex128", 96), c.buffer("float64", 12)
    matrices, vectors = (c.resident(shared, a.shape, order) for _ in range(2))
    vectors.offset, values, w = 48, c.resident(energies, (3, 4)), blank((3, 4), float)
    c.copy(vectors, found)
    assert not found.any()
    c.copy(a, matrices)
    c.eigh(matrices, None, None, values, vectors)
    c.synchronize()
    c.copy(values, w)
    c.copy(vectors, found)
    assert_solves(a, w, found)
    flat = blank(48, complex)
    c.copy(c.resident(shared, (48,)), flat)
    assert np.array_equal(flat, [a, a.T, a.swapaxes(1, 2)][order].ravel())


def test_a_bad_member_is_named_or_gets_nan(prefix, c):
    a, out = np.array([np.eye(2), np.ones((2, 2)), 2 * np.eye(2)]), blank((3, 2, 2), float)
    with pytest.raises(Failure, match=r"SINGULAR: tercet_inv: .*1.* is singular"):
        c.inv(a, out)
    with pytest.raises(Failure, match="NOT_POSITIVE_DEFINITE"):
        c.cholesky(c.LOWER, a, out)
    with pytest.raises(Failure, match="NOT_HERMITIAN"):
        c.eigh(np.array([[1.0, 2], [3, 4]]), None, None, out[0, 0], None)
    with pytest.raises(Failure, match="NOT_FINITE"):
        c.svd(np.full((2, 2), np.nan), None, out[0, 0], None)
    Library(prefix, c.backend, nan_for_failures=1).inv(a, out)
    assert np.isnan(out[1]).all()
    assert np.array_equal(out[::2], [np.eye(2), np.eye(2) / 2])
