"""Sparse factors and general eigenvalues against SciPy's SuperLU and ARPACK."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
import scipy.sparse.linalg as spl

import tercet as tc
from benchmarks.harness import Array, best_times, header, random_array, ratio, row
from benchmarks.iterative import RTOL, STATES, keep
from benchmarks.lattices import graphene, laplacian

#: Every solve must reach this backward error.
ERROR = 2e-14


def drifting(side: int) -> Any:
    line = sp.diags_array([-1.01, 2, -0.99], offsets=[-1, 0, 1], shape=(side, side))
    return sp.kronsum(line, 1.3 * line, "csr")


def superlu(a: Any) -> dict[str, Any]:
    """Return SuperLU with its default order, and as it is tuned for a symmetric pattern."""
    tuned = {
        "permc_spec": "MMD_AT_PLUS_A",
        "diag_pivot_thresh": 1e-3,
        "options": {"SymmetricMode": True},
    }
    return {"default": partial(spl.splu, a.tocsc()), "tuned": partial(spl.splu, a.tocsc(), **tuned)}


def backward_error(a: Any, b: Array, x: Array) -> float:
    return float((abs(a @ x - b).max(0) / abs(x).max(0)).max() / abs(a).sum(1).max())


def accurate(a: Any, factors: Any, block: Array) -> Callable[[Array], Any]:
    """Return a solver that meets `ERROR`, with a step of refinement only if it needs one."""

    def refined(b: Array) -> Any:
        x = factors.solve(b)
        return x + factors.solve(b - a @ x)

    for solve in (factors.solve, refined):
        if backward_error(a, block, solve(block)) <= ERROR:
            return solve
    raise AssertionError(f"a solve left a backward error above {ERROR}")


def direct(_: int) -> None:
    print(
        "Tercet's milliseconds, and its ratio to splu. The errors are Tercet's and then splu's.\n"
    )
    header("matrix", "factorise", "one solve", "16 columns", "backward errors")
    shifted = partial(lambda h, z: h - z * sp.eye_array(h.shape[0]), graphene(10**5))
    for name, a in [
        ("Poisson, 400²", laplacian(400, 2)),
        ("Poisson, 30³", laplacian(30)),
        ("With a drift, 400²", drifting(400)),
        ("Graphene − 0.3, 10⁵", shifted(0.3)),
        ("Graphene − 0.3 − 0.01i, 10⁵", shifted(0.3 + 0.01j)),
    ]:
        factors: dict[str, Any] = {}
        makers = {"own": partial(tc.sparse.factorize, a), **superlu(a)}
        tables = [best_times({key: partial(keep, factors, key, makers[key]) for key in makers}, 1)]
        block = random_array((16, a.shape[0]), a.dtype.name).T
        solves = {key: accurate(a, factors[key], block) for key in factors}
        for b in (block[:, 0], block):
            tables.append(best_times({key: partial(solves[key], b) for key in solves}, 2))
        cells = []
        for times in tables:
            time, peer = times.pop("own"), min(times, key=times.__getitem__)
            cells.append(f"{1e3 * time:.3g} {ratio(times[peer], time)}")
        errors = [f"{backward_error(a, block, solves[key](block)):.0e}" for key in ("own", peer)]
        row([name, *cells, ", ".join(errors)])


def with_factors(solver: Any, a: Any, sigma: complex, factorise: Any) -> Any:
    inverse = spl.LinearOperator(a.shape, factorise().solve, dtype=a.dtype)
    return solver(a, STATES, sigma=sigma, OPinv=inverse, tol=RTOL)


def direct_eigenvalues(_: int) -> None:
    print(f"Seconds for the {STATES} nearest a shift. Residuals are Tercet's and then SciPy's.\n")
    header(
        "call", "matrix", "sigma", "Tercet", "SciPy", "ratio", "SciPy, tuned", "ratio", "residuals"
    )
    for call, name, a, sigma in [
        ("eigsh", "Graphene, 10⁵", graphene(10**5), 0.3),
        ("eigsh", "Poisson, 400²", laplacian(400, 2), 0.0),
        ("eigs", "With a drift, 400²", drifting(400), 0.0),
        ("eigs", "With a drift, 400²", drifting(400), 0.3),
        (
            "eigs",
            "Graphene with loss, 10⁵",
            graphene(10**5) - 0.1j * sp.diags_array(np.linspace(0, 1, 100_352)),
            0.3,
        ),
    ]:
        answers: dict[str, Any] = {}
        tuned = superlu(a - sigma * sp.eye_array(a.shape[0]))["tuned"]
        solvers = {
            "own": partial(getattr(tc.solvers, call), a, STATES, sigma=sigma, rtol=RTOL),
            "default": partial(getattr(spl, call), a, STATES, sigma=sigma, tol=RTOL),
            "tuned": partial(with_factors, getattr(spl, call), a, sigma, tuned),
        }
        times = best_times({key: partial(keep, answers, key, solvers[key]) for key in solvers}, 1)
        distances = [np.sort(abs(answers[key][0] - sigma)) for key in answers]
        np.testing.assert_allclose(distances[1:], [distances[0]] * 2, atol=1e-7)
        left = [
            f"{np.linalg.norm(a @ v - v * w, axis=0).max():.0e}"
            for w, v in (answers["own"], answers["tuned"])
        ]
        cells = [
            cell
            for key in ("default", "tuned")
            for cell in (times[key], ratio(times[key], times["own"]))
        ]
        row([call, name, sigma, times["own"], *cells, ", ".join(left)])
