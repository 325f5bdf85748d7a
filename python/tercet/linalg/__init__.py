"""Batched dense linear algebra. Leading axes are batch axes.

Every function takes ``out=``, which names the arrays to write to, and ``backend=``. Left out, that
is the backend of a `tercet.Array` among the arguments, and the results then stay there too.
"""

from __future__ import annotations

from tercet.linalg._determinants import SlogdetResult, det, pfaffian, slogdet
from tercet.linalg._eig import EigResult, eig, eigvals, expm
from tercet.linalg._eigh import EighResult, eigh, eigvalsh
from tercet.linalg._factorise import QRResult, cholesky, inv, qr, solve, solve_triangular
from tercet.linalg._products import axpy, gemm, matmul, norm, vdot
from tercet.linalg._svd import LstsqResult, SVDResult, lstsq, pinv, svd, svdvals

__all__ = [
    "EigResult",
    "EighResult",
    "LstsqResult",
    "QRResult",
    "SVDResult",
    "SlogdetResult",
    "axpy",
    "cholesky",
    "det",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "expm",
    "gemm",
    "inv",
    "lstsq",
    "matmul",
    "norm",
    "pfaffian",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
    "vdot",
]
