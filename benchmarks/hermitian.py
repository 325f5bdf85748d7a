"""Random Hermitian matrices, and the check on an eigensolver's answer."""

from typing import Any

import numpy as np

from benchmarks.harness import Array

CHECKED_MEMBERS = 16


def matrices(batch: int, n: int, dtype: str) -> Array:
    random = np.random.default_rng(n)
    a = random.standard_normal((batch, n, n)).astype(dtype)
    if a.dtype.kind == "c":
        a.imag = random.standard_normal(a.shape)
    hermitian: Array = a + a.conj().mT
    return hermitian


def error(name: str, a: Array, answer: Any) -> float:
    """Return an answer's largest error in units of ε‖A‖₂, and fail if it is past 16n of them.

    `answer` is the values, or the values and the vectors. A sample of the batch is checked.
    """
    sample = np.linspace(0, len(a) - 1, min(len(a), CHECKED_MEMBERS)).astype(int)
    parts = [
        np.asarray(part)[sample] for part in (answer if isinstance(answer, tuple) else [answer])
    ]
    wide = a[sample].astype(np.complex128)
    exact = np.linalg.eigvalsh(wide)
    norm = np.abs(exact).max(axis=-1, keepdims=True)
    if len(parts) == 1:
        errors = [np.abs(parts[0] - exact) / norm]
    else:
        w, v = parts[0], parts[1].astype(np.complex128)
        residual = np.linalg.norm(wide @ v - v * w[:, None, :], axis=-2) / norm
        errors = [residual, np.abs(v.conj().mT @ v - np.eye(a.shape[-1]))]
    worst = float(np.max([part.max() for part in errors]) / np.finfo(a.dtype).eps)
    if not worst <= 16 * a.shape[-1]:
        raise AssertionError(f"{name} is wrong at order {a.shape[-1]}: its error is {worst:.3g} ε")
    return worst
