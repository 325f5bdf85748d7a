"""Algebraic multigrid against pyamg."""

from functools import partial
from typing import Any

import numpy as np
import pyamg

import tercet as tc
from benchmarks.harness import Array, best_times, header, ratio, row
from benchmarks.iterative import RTOL, keep, residual
from benchmarks.lattices import laplacian


def by_pyamg(method: Any, a: Any, b: Array) -> tuple[Array, int]:
    history: list[float] = []
    return method(a).solve(b, tol=RTOL, accel="cg", residuals=history), len(history) - 1


def multigrid(_: int) -> None:
    print(
        f"Seconds to a residual of {RTOL}, with the set-up. pyamg counts with its better method.\n"
    )
    header(
        "Poisson",
        "steps",
        "Tercet",
        "of it, set-up",
        "pyamg",
        "its method and steps",
        "ratio",
        "residuals",
    )
    for name, a in [("1000²", laplacian(1000, 2)), ("100³", laplacian(100))]:
        answers: dict[str, Any] = {}
        b, matrix = np.random.default_rng(0).standard_normal(a.shape[0]), tc.sparse.Matrix(a)
        solvers = {
            "own": partial(tc.solvers.cg, a, b, rtol=RTOL, M="amg"),
            "set-up": partial(tc.solvers.Preconditioner, matrix, "amg"),
            "classical": partial(by_pyamg, pyamg.ruge_stuben_solver, a, b),
            "aggregation": partial(by_pyamg, pyamg.smoothed_aggregation_solver, a, b),
        }
        times = best_times({key: partial(keep, answers, key, solvers[key]) for key in solvers}, 2)
        time, before, peer = (
            times.pop("own"),
            times.pop("set-up"),
            min(times, key=times.__getitem__),
        )
        left = f"{residual(a, b, answers['own'].x)}, {residual(a, b, answers[peer][0])}"
        cells = [time, before, times[peer], f"{peer}, {answers[peer][1]}", ratio(times[peer], time)]
        row([name, answers["own"].iterations, *cells, left])
