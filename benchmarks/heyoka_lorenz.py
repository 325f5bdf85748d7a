"""Times heyoka's batch mode on the Lorenz ensemble. `ode.py` runs it in heyoka's own environment.

It reads ``rho``, ``reference``, ``target`` and ``cores`` from an .npz file, and prints the best
time in seconds, the error, and the batch size that gave it.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import heyoka
import numpy as np

ROUNDS = 10


def integrator(size: int, tolerance: float) -> Any:
    x, y, z = heyoka.make_vars("x", "y", "z")
    system = [(x, 10 * (y - x)), (y, x * (heyoka.par[0] - z) - y), (z, x * y - 8 / 3 * z)]
    return heyoka.taylor_adaptive_batch(system, np.zeros((3, size)), tol=tolerance)


def propagate(solver: Any, rho: Any) -> Any:
    size, state, parameters = solver.batch_size, solver.state, solver.pars
    start, padded = np.array([[1.0], [0], [0]]), np.resize(rho, -(-len(rho) // size) * size)
    final = np.empty((len(padded) // size, 3, size))
    for index, values in enumerate(padded.reshape(-1, size)):
        state[:], parameters[0] = start, values
        solver.set_time(0.0)
        solver.propagate_until(1.0)
        final[index] = state
    return final.transpose(0, 2, 1).reshape(-1, 3)[: len(rho)]


def main() -> None:
    given = np.load(sys.argv[1])
    rho, reference, cores = given["rho"], given["reference"], int(given["cores"])
    sample = rho[np.linspace(0, len(rho) - 1, len(reference)).astype(int)]
    for tolerance in 10 ** -np.arange(4, 12, 0.25):
        error = abs(propagate(integrator(8, tolerance), sample) - reference).max()
        if error <= given["target"]:
            break
    times, pool = [], ThreadPoolExecutor(cores)
    for size in (8, 16, 32, 64, 128, 256):
        solvers = [integrator(size, tolerance) for _ in range(cores)]
        for _ in range(ROUNDS):
            start = time.perf_counter()
            list(pool.map(propagate, solvers, np.array_split(rho, cores)))
            times.append((time.perf_counter() - start, error, size))
    print(*min(times))


if __name__ == "__main__":
    main()
