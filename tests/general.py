"""General matrices that have broken solvers, and LAPACK's ratio tests of an answer."""

import numpy as np
import scipy.linalg
from helpers import FULL, random_numbers

#: LAPACK's own tests accept ratios below 20 for eigenproblems, and below 30 to 50 for others.
THRESHOLD = 20

ORDERS = range(1, 71) if FULL else [1, 2, 3, 4, 5, 8, 9, 16, 25, 33, 48, 49, 70]


def hard_matrices(n, dtype):
    """Return matrices of order ``n`` by name."""
    x, y = random_numbers((2, n, n), "complex128" if np.dtype(dtype).kind == "c" else "float64")
    q, grades = np.linalg.qr(y)[0], np.logspace(0, np.log10(np.finfo(dtype).eps), n)
    shift = np.eye(n, k=1)
    matrices = {
        "random": x,
        "cyclic": np.roll(np.eye(n), 1, 0),
        "rank 1": np.outer(x[0], y[0]),
        "zero": 0 * x,
        "identity": np.eye(n),
        "ones": np.ones((n, n)),
        "Jordan": 2 * np.eye(n) + shift,
        "nilpotent": shift.T,
        "hidden Jordan": q @ (np.eye(n) + shift) @ q.conj().T,
        "companion": np.vstack([x[:1], shift.T[1:]]),
        "unitary": q,
        "antisymmetric": x - x.T,
        "triangular": np.tril(x),
        "zero row": x * (np.arange(n) != n // 2)[:, None],
        "sparse": x * (abs(y) > 1.5),
        "chain": shift + shift.T,
        "Grcar": np.triu(np.tril(np.ones((n, n)), 3)) - shift.T,
        "Hilbert": scipy.linalg.hilbert(n),
        "clustered": q * np.where(np.arange(n) % 2, 1, grades[-1]) @ np.linalg.qr(x)[0],
        "geometric": q * grades @ np.linalg.qr(x)[0],
        "graded down": grades[:, None] * x * grades,
        "graded up": grades[::-1, None] * x * grades[::-1],
    }
    return {name: matrix.astype(dtype) for name, matrix in matrices.items()}


def sampled(n, dtype, backend):
    """Return the names and the stack. A software GPU is slow, and gets a few of the large ones."""
    named = list(hard_matrices(n, dtype).items())
    named = named[n % 7 :: 7] if backend == "vulkan" and n > 16 else named
    return [name for name, _ in named], np.array([matrix for _, matrix in named])


def norm(a):
    return abs(a).sum(-2).max(-1, initial=0)


def ratio(defect, size, order, dtype):
    return norm(defect) / np.maximum(size, 1e-300) / (order * np.finfo(dtype).eps)


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def svd_ratio(a, u, s, vh):
    """The worst of the residual and of both orthogonalities."""
    order, k, wide = max(*a.shape[-2:], 1), s.shape[-1], a.astype(complex)
    u, vh = u.astype(complex), vh.astype(complex)
    defects = [
        (wide - u[..., :k] * s[..., None, :] @ vh[..., :k, :], norm(wide)),
        (adjoint(u) @ u - np.eye(u.shape[-1]), 1),
        (vh @ adjoint(vh) - np.eye(vh.shape[-2]), 1),
    ]
    return np.max([ratio(*defect, order, a.dtype) for defect in defects], axis=0)


def eig_ratio(a, w, v):
    """The worse of the residual and of the vectors' lengths."""
    n, wide, v = a.shape[-1], a.astype(complex), v.astype(complex)
    residual = ratio(wide @ v - v * w[..., None, :], norm(wide) * norm(v), n, a.dtype)
    return np.maximum(residual, ratio(np.linalg.norm(v, axis=-2, keepdims=True) - 1, 1, n, a.dtype))


def assert_passes(names, ratios):
    assert {name: own for name, own in zip(names, ratios, strict=True) if not own < THRESHOLD} == {}
