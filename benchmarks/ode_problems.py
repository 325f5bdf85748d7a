"""Right-hand sides that every contender can take."""

from typing import Any


def lorenz(t: Any, y: Any, rho: Any) -> list[Any]:
    return [10 * (y[1] - y[0]), y[0] * (rho - y[2]) - y[1], y[0] * y[1] - 8 / 3 * y[2]]


def robertson(t: Any, y: Any, rate: Any) -> list[Any]:
    slow, fast = -rate * y[0] + 1e4 * y[1] * y[2], 3e7 * y[1] ** 2
    return [slow, -slow - fast, fast]
