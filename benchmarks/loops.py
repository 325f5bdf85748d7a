"""Plain numba loops, as a user would write them for one job, on all the cores."""

import math
from typing import Any

import numba
import numpy as np
from scipy.integrate._rules import GaussKronrodQuadrature

NODES, KRONROD = GaussKronrodQuadrature(21).nodes_and_weights
GAUSS = np.zeros(21)
GAUSS[1::2] = np.polynomial.legendre.leggauss(10)[1]

compiled = numba.njit(parallel=True, fastmath=True)


def kepler(e: Any, m: Any) -> Any:
    """Newton's method from Danby's start, which converges for any ellipse."""
    roots = np.empty_like(m)
    for i in numba.prange(len(m)):
        x = m[i] + 0.85 * e[i]
        for _ in range(50):
            step = (x - e[i] * math.sin(x) - m[i]) / (1 - e[i] * math.cos(x))
            x -= step
            if abs(step) <= 1e-9 * abs(x):
                break
        roots[i] = x
    return roots


def packet_integrals(p: Any, end: float, rtol: float) -> Any:
    """Gauss–Kronrod quadrature from 0, which halves an interval that fails QUADPACK's estimate."""
    totals = np.empty_like(p)
    for i in numba.prange(len(p)):
        total, start, length = 0.0, 0.0, end
        while start < end:
            half, fine, coarse, size = length / 2, 0.0, 0.0, 0.0
            for node in range(21):
                x = start + half + half * NODES[node]
                value = math.exp(-p[i] * x * x) * math.cos(p[i] * x)
                fine += KRONROD[node] * value
                coarse += GAUSS[node] * value
                size += KRONROD[node] * abs(value)
            share = 200 * abs(fine - coarse) / size
            if half * size * share * math.sqrt(share) > rtol * abs(total + half * fine):
                length = half
            else:
                total, start = total + half * fine, start + length
                length = min(2 * length, end - start)
        totals[i] = total
    return totals


def gaussians(levels: Any, energies: Any, sigma: float) -> Any:
    """The sum of a Gaussian for each level, on an even grid, as far as it exceeds rounding."""
    density, spacing = np.zeros(len(energies)), energies[1] - energies[0]
    for level in levels:
        low, high = level - 8.5 * sigma - energies[0], level + 8.5 * sigma - energies[0]
        for i in range(max(0, int(low / spacing)), min(len(energies), int(high / spacing) + 1)):
            density[i] += math.exp(-0.5 * ((energies[i] - level) / sigma) ** 2)
    return density / (sigma * math.sqrt(2 * math.pi))


def laplacian(u: Any, out: Any) -> Any:
    n = len(u)
    for i in numba.prange(n):
        for j in range(n):
            line, north, south = u[i, j], u[i, j - 1], u[i, (j + 1) % n]
            up, down, result = u[i - 1, j], u[(np.int64(i) + 1) % n, j], out[i, j]
            for k in range(1, n - 1):
                result[k] = (
                    up[k] + down[k] + north[k] + south[k] + line[k - 1] + line[k + 1] - 6 * line[k]
                )
            for k in (0, n - 1):
                result[k] = (
                    up[k]
                    + down[k]
                    + north[k]
                    + south[k]
                    + line[k - 1]
                    + line[(k + 1) % n]
                    - 6 * line[k]
                )
    return out


def packets(x: Any, p: Any, out: Any) -> Any:
    for i in numba.prange(len(x)):
        out[i] = math.exp(-p * x[i] * x[i]) * math.cos(p * x[i])
    return out
