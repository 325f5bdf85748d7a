"""Matrix-free operators, and their calculus.

An operator acts on a vector ``(n,)``, on the columns of ``(n, k)``, or on an array of its
domain's shape. ``@``, ``+``, ``*`` and ``.H`` make new ones, checked and shortened at once.

>>> a = Restriction(8, [1, 2, 5]) @ FFT(8)
>>> print(a.H @ a)
FFT(8).H @ Diagonal(8) @ FFT(8)
>>> print(a @ a.H)
Identity(3)

Every constructor takes ``dtype=``, without which an operator that holds no data follows the
precision of whatever it meets, and ``backend=``, where its calls then run unless they name another.
"""

from __future__ import annotations

from tercet.ops._calculus import batch, block_diag, dottest, hadamard, hstack, kron, vstack
from tercet.ops._indexing import (
    Broadcast,
    FFTShift,
    Identity,
    Pad,
    RealPart,
    Reshape,
    Restriction,
    Roll,
    Slice,
    Zero,
)
from tercet.ops._operator import LinearOperator, Operator, Properties, Space, aslinearoperator
from tercet.ops._signal import (
    DCT,
    FFT,
    NUFFT,
    Convolution,
    Correlation,
    Difference,
    Filter,
    Gradient,
    RealFFT,
    Wavelet,
)
from tercet.ops._stored import LBFGS, Dense, Diagonal, Elementwise

__all__ = [
    "DCT",
    "FFT",
    "LBFGS",
    "NUFFT",
    "Broadcast",
    "Convolution",
    "Correlation",
    "Dense",
    "Diagonal",
    "Difference",
    "Elementwise",
    "FFTShift",
    "Filter",
    "Gradient",
    "Identity",
    "LinearOperator",
    "Operator",
    "Pad",
    "Properties",
    "RealFFT",
    "RealPart",
    "Reshape",
    "Restriction",
    "Roll",
    "Slice",
    "Space",
    "Wavelet",
    "Zero",
    "aslinearoperator",
    "batch",
    "block_diag",
    "dottest",
    "hadamard",
    "hstack",
    "kron",
    "vstack",
]
