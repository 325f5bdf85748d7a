"""Roots, minima and fits, for each member of a batch.

``f(x, *args)`` is written for one member, with NumPy's functions, and is traced. The bracket, the
start and ``args`` broadcast to the batch, and their type sets the precision. A member that fails
has its own status, and does not affect the others.
"""

from __future__ import annotations

from tercet.optimize._scalar import (
    Found,
    PolynomialRoots,
    find_minimum,
    find_root,
    newton,
    polyroots,
)
from tercet.optimize._systems import Fit, LeastSquares, SystemRoot, curve_fit, least_squares, root

__all__ = [
    "Fit",
    "Found",
    "LeastSquares",
    "PolynomialRoots",
    "SystemRoot",
    "curve_fit",
    "find_minimum",
    "find_root",
    "least_squares",
    "newton",
    "polyroots",
    "root",
]
