"""MKL's routines, called as compiled code would: in batch forms, or with one workspace.

Each takes arrays in row-major order, which LAPACK reads as their transposes.
"""

import ctypes
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np

from benchmarks.harness import Array

_MKL = ctypes.CDLL(str(next(Path(sys.prefix, "lib").glob("libmkl_rt.so*"))))
_PREFIXES = {"float32": "s", "float64": "d", "complex64": "c", "complex128": "z"}

_zheevd = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 13)(("zheevd", _MKL))


def _fortran(name: str, dtype: Any, *arguments: Any) -> None:
    held = [np.array(one, np.int32) if type(one) is int else np.asarray(one) for one in arguments]
    routine = getattr(_MKL, _PREFIXES[dtype.name] + name)
    routine(*(ctypes.c_void_p(array.ctypes.data) for array in held))


def gemm(a: Array, b: Array, is_adjoint: bool, c: Array) -> Array:
    """Set ``c`` to ``a @ b``, or to the same with the adjoint of ``a``."""
    (m, n), one, zero = c.shape, c.dtype.type(1), c.dtype.type(0)
    form = b"C" if is_adjoint else b"N"
    _fortran("gemm", c.dtype, b"N", form, n, m, len(b), one, b, n, a, a.shape[1], zero, c, n)
    return c


def _factorised(a: Array) -> tuple[list[Any], Array]:
    """Return the arguments that describe the LU factors of a batch, and its statuses."""
    count, n, _ = a.shape
    factors, info = [a.copy(), n, n * n, np.empty((count, n), np.int32), n], np.empty(count, "i4")
    _fortran("getrf_batch_strided", a.dtype, n, n, *factors, count, info)
    return factors, info


def solve(a: Array, b: Array) -> Array:
    count, n, _ = a.shape
    (factors, info), x = _factorised(a), np.tile(b, (count, 1))
    _fortran("getrs_batch_strided", a.dtype, b"T", n, 1, *factors, x, n, n, count, info)
    return x


def inv(a: Array) -> Array:
    count, n, _ = a.shape
    (factors, info), x = _factorised(a), np.empty_like(a)
    _fortran("getri_oop_batch_strided", a.dtype, n, *factors, x, n, n * n, count, info)
    return x


def _eigh(a: Any, letters: Any) -> Any:
    count, n, _ = a.shape
    w, v = np.empty((count, n)), np.conj(a)
    sizes = np.array([n, n * n + 66 * n, 2 * n * n + 5 * n + 1, 5 * n + 3, 0], np.int32)
    work, reals, wholes = (
        np.empty(sizes[1], a.dtype),
        np.empty(sizes[2]),
        np.empty(sizes[3], np.int32),
    )
    job, at = letters.ctypes.data, sizes.ctypes.data
    for member in range(count):
        _zheevd(
            job, job + np.uintp(1), at, v[member].ctypes.data, at, w[member].ctypes.data,
            work.ctypes.data, at + np.uintp(4), reals.ctypes.data, at + np.uintp(8),
            wholes.ctypes.data, at + np.uintp(12), at + np.uintp(16),
        )  # fmt: skip
    # The workspace is returned, so that it lives to the end of the loop.
    return w, v.transpose(0, 2, 1), (sizes, work, reals, wholes)


def eigh_loop(vectors: bool) -> Callable[[Array], Any]:
    """Return a solver for a batch in complex128, which releases the GIL."""
    compiled, letters = (
        numba.njit(nogil=True)(_eigh),
        np.frombuffer(b"VL" if vectors else b"NL", "u1"),
    )
    return lambda a: compiled(a, letters)[slice(2) if vectors else 0]
