"""Times numbalsoda on Robertson's equations. `ode.py` runs it in numbalsoda's own environment.

It reads the problem from an .npz file, and prints the best time in seconds and the error.
"""

import sys
import time
from typing import Any

import numba
import numpy as np
from numbalsoda import lsoda, lsoda_sig

ROUNDS = 3


def _robertson(t: float, y: Any, slope: Any, rate: Any) -> None:
    slow, fast = -rate[0] * y[0] + 1e4 * y[1] * y[2], 3e7 * y[1] ** 2
    slope[0], slope[1], slope[2] = slow, -slow - fast, fast


def _ensemble(address: int, rates: Any, end: float, rtol: float, atol: float) -> Any:
    final, start, times = np.empty((len(rates), 3)), np.array([1.0, 0, 0]), np.array([0, end])
    for member in numba.prange(len(rates)):
        final[member] = lsoda(address, start, times, rates[member : member + 1], rtol, atol)[0][1]
    return final


def main() -> None:
    given = dict(np.load(sys.argv[1]))
    function = numba.cfunc(lsoda_sig, fastmath=True)(_robertson)
    ensemble = numba.njit(parallel=True)(_ensemble)

    def solve(rates: Any, rtol: float) -> Any:
        return ensemble(function.address, rates, float(given["end"]), rtol, rtol * given["atol"])

    for rtol in given["tolerances"]:
        error = abs(solve(given["sample"], rtol) / given["reference"] - 1).max()
        if error <= given["target"]:
            break
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        solve(given["parameters"], rtol)
        times.append(time.perf_counter() - start)
    print(min(times), error)


if __name__ == "__main__":
    main()
