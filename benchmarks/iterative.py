"""Krylov solvers and eigsh against SciPy."""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
import scipy.sparse.linalg as spl

import tercet as tc
from benchmarks.harness import Array, best_times, header, ratio, row
from benchmarks.lattices import cubic, graphene, laplacian
from benchmarks.sparse import by_rows

RTOL, STATES = 1e-8, 16


def scipys_forms(a: Any, cores: int) -> list[Any]:
    """Return the matrix, and on several cores an operator with a share of its rows on each."""
    shares = by_rows(a, cores)
    threaded = spl.LinearOperator(a.shape, lambda x: np.concatenate(shares(x)), dtype=a.dtype)
    return [a, threaded] if cores > 1 else [a]


def residual(a: Any, b: Array, x: Array) -> str:
    share = float(np.linalg.norm(b - a @ x) / np.linalg.norm(b))
    if not share < 2 * RTOL:
        raise AssertionError(f"a solver left a residual of {share}")
    return f"{share:.0e}"


def iterative(cores: int) -> None:
    print(f"Seconds to a residual of {RTOL}. Residuals are Tercet's and then SciPy's.\n")
    header("method", "matrix", "iterations", "Tercet", "SciPy", "ratio", "residuals")
    stencil = laplacian(80)
    drift = (stencil + sp.diags_array([-0.3, 0.3], offsets=[-1, 1], shape=stencil.shape)).tocsr()
    b = np.random.default_rng(0).standard_normal(80**3)
    for method, name, a in [
        ("cg", "Laplacian, 80³", stencil),
        ("bicgstab", "with a drift", drift),
        ("gmres", "with a drift", drift),
    ]:
        own = partial(getattr(tc.solvers, method), tc.sparse.Matrix(a), b, rtol=RTOL)
        solve = partial(getattr(spl, method), b=b, rtol=RTOL)
        peers = {str(i): partial(solve, form) for i, form in enumerate(scipys_forms(a, cores))}
        solved, times = own(), best_times({"Tercet": own, **peers}, 2)
        time, peer = times.pop("Tercet"), min(times, key=times.__getitem__)
        left = f"{residual(a, b, solved.x)}, {residual(a, b, peers[peer]()[0])}"
        row([method, name, solved.iterations, time, times[peer], ratio(times[peer], time), left])


def iterative_eigsh(cores: int) -> None:
    print(f"Seconds for the {STATES} lowest states. Residuals are Tercet's and then SciPy's.\n")
    header("lattice", "Tercet", "SciPy", "ratio", "residuals")
    for name, h in [
        ("Graphene, 10⁵", graphene(10**5)),
        ("Graphene, 10⁵, complex", graphene(10**5, True)),
        ("Cubic, 10⁵", cubic(47)),
    ]:
        answers: dict[str, Any] = {}
        solvers = {
            "Tercet": partial(tc.solvers.eigsh, h, STATES, rtol=RTOL),
            "SciPy": partial(spl.eigsh, h, STATES, tol=RTOL, which="SA"),
            "SciPy, wider": partial(spl.eigsh, h, STATES, tol=RTOL, ncv=4 * STATES, which="SA"),
        }
        times = best_times({key: partial(keep, answers, key, solvers[key]) for key in solvers}, 1)
        time, peer = times.pop("Tercet"), min(times, key=times.__getitem__)
        np.testing.assert_allclose(answers["Tercet"][0], np.sort(answers[peer][0]), atol=1e-9)
        left = [
            f"{np.linalg.norm(h @ v - v * w, axis=0).max():.0e}"
            for w, v in (answers["Tercet"], answers[peer])
        ]
        row([name, time, times[peer], ratio(times[peer], time), ", ".join(left)])


def keep(answers: dict[str, Any], name: str, solve: Any) -> None:
    answers[name] = solve()
