"""Batched dense linear algebra. Leading axes are batch axes.

Every function takes ``out=``, which names the arrays to write to, and ``backend=``. Left out, that
is the backend of a `tercet.Array` among the arguments, and the results then stay there too.
"""

from __future__ import annotations

from tercet.linalg._eigh import EighResult, eigh, eigvalsh
from tercet.linalg._factorise import QRResult, cholesky, inv, qr, solve, solve_triangular
from tercet.linalg._products import axpy, gemm, matmul, norm, vdot

__all__ = [
    "EighResult",
    "QRResult",
    "axpy",
    "cholesky",
    "eigh",
    "eigvalsh",
    "gemm",
    "inv",
    "matmul",
    "norm",
    "qr",
    "solve",
    "solve_triangular",
    "vdot",
]
