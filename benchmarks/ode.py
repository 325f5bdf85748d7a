"""ODE ensembles against diffrax and heyoka, each at the loosest tolerance that meets one error."""

import os
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import diffrax
import jax
import numpy as np
import scipy.integrate

import tercet as tc
from benchmarks.harness import Array, best_times, header, ratio, row
from benchmarks.problems import lorenz, robertson

jax.config.update("jax_enable_x64", True)

TARGET = 1e-6
TOLERANCES = 10 ** -np.arange(3, 12, 0.25)

#: Members on which the error is measured, against SciPy at a tolerance of 1e-12.
SAMPLE = 40

#: diffrax steps all members of a `vmap` together, and is fastest on one of these numbers of them.
CHUNKS = (100, 500, 2500)

Solver = Callable[[Array, float], Any]


class Problem(NamedTuple):
    name: str
    f: Callable[..., list[Any]]
    parameters: Array
    end: float
    is_stiff: bool

    @property
    def atol(self) -> float:
        """As a multiple of ``rtol``. Robertson's second component is of this order at the end."""
        return 1e-7 if self.is_stiff else 1.0

    def error(self, found: Any, reference: Array) -> float:
        """The largest of any component: relative for Robertson, and absolute for Lorenz."""
        return float((abs(found - reference) / (abs(reference) if self.is_stiff else 1)).max())


def with_tercet(problem: Problem, method: str) -> Solver:
    def solve(parameters: Array, rtol: float) -> Any:
        return tc.integrate.solve_ivp(
            problem.f,
            (0, problem.end),
            [1, 0, 0],
            (parameters,),
            method=method,
            rtol=rtol,
            atol=rtol * problem.atol,
        ).y_final

    return solve


def with_diffrax(problem: Problem, method: str, chunk: int, cores: int) -> Solver:
    term, pool = (
        diffrax.ODETerm(lambda *args: jax.numpy.array(problem.f(*args))),
        ThreadPoolExecutor(cores),
    )

    def one(parameter: Any, rtol: Any) -> Any:
        control = diffrax.PIDController(rtol=rtol, atol=rtol * problem.atol)
        start, solver = jax.numpy.array([1.0, 0, 0]), getattr(diffrax, method)()
        options = {
            "stepsize_controller": control,
            "adjoint": diffrax.ForwardMode(),
            "max_steps": 10_000,
            "throw": False,
        }
        return diffrax.diffeqsolve(
            term, solver, 0, problem.end, None, start, parameter, **options
        ).ys[0]

    many = jax.jit(jax.vmap(one, (0, None)))

    def solve(parameters: Array, rtol: float) -> Any:
        pieces = np.resize(parameters, (-(-len(parameters) // chunk), chunk))
        return np.concatenate(list(pool.map(lambda piece: np.asarray(many(piece, rtol)), pieces)))[
            : len(parameters)
        ]

    return solve


def with_heyoka(problem: Problem, reference: Array, cores: int) -> list[float] | None:
    if "HEYOKA_PYTHON" not in os.environ:
        return None
    with tempfile.TemporaryDirectory() as folder:
        path, script = Path(folder, "lorenz.npz"), Path(__file__).with_name("heyoka_lorenz.py")
        np.savez(path, rho=problem.parameters, reference=reference, target=TARGET, cores=cores)
        printed = subprocess.check_output([os.environ["HEYOKA_PYTHON"], script, path], text=True)
    return [float(word) for word in printed.split()]


def compare(problem: Problem, cores: int) -> None:
    parameters = problem.parameters
    picked = np.linspace(0, len(parameters) - 1, SAMPLE).astype(int)
    tight = {
        "method": "Radau" if problem.is_stiff else "DOP853",
        "rtol": 1e-12,
        "atol": 1e-12 * problem.atol,
    }
    reference = np.array(
        [
            scipy.integrate.solve_ivp(
                problem.f, (0, problem.end), [1, 0, 0], args=(one,), **tight
            ).y[:, -1]
            for one in parameters[picked]
        ]
    )

    def tuned(solve: Solver) -> Callable[[], Any]:
        return partial(
            solve,
            parameters,
            next(
                rtol
                for rtol in TOLERANCES
                if problem.error(solve(parameters[picked], rtol), reference) <= TARGET
            ),
        )

    own = {
        f"Tercet {method}": tuned(with_tercet(problem, method))
        for method in (["rodas"] if problem.is_stiff else ["tsit5", "dop853"])
    }
    methods = ["Kvaerno5"] if problem.is_stiff else ["Tsit5", "Dopri8"]
    peers = {
        f"diffrax {method}, by {chunk}": tuned(with_diffrax(problem, method, chunk, cores))
        for method in methods
        for chunk in CHUNKS
    }
    plain = (
        {}
        if problem.is_stiff
        else {
            "diffrax Tsit5, one `vmap`": tuned(
                with_diffrax(problem, "Tsit5", len(parameters), cores)
            )
        }
    )
    everyone = own | peers | plain
    times = best_times(everyone, rounds=1 if problem.is_stiff else 3)
    fastest, each = min(times[name] for name in own), 1e6 / len(parameters)
    for name in [*own, min(peers, key=times.__getitem__), *plain]:
        error = problem.error(everyone[name]()[picked], reference)
        row(
            [
                problem.name,
                name,
                times[name] * each,
                error,
                "" if name in own else ratio(times[name], fastest),
            ]
        )
    if not problem.is_stiff:
        found = with_heyoka(problem, reference, cores)
        skipped = ["heyoka: skipped, since HEYOKA_PYTHON names no interpreter", "", "", ""]
        row(
            [
                problem.name,
                *(
                    [
                        f"heyoka, by {found[2]:.0f}",
                        found[0] * each,
                        found[1],
                        ratio(found[0], fastest),
                    ]
                    if found
                    else skipped
                ),
            ]
        )


def ode(cores: int) -> None:
    header("problem", "solver", "µs a member", "error", "ratio")
    compare(Problem("Lorenz, 10⁵", lorenz, np.linspace(0, 21, 100_000), 1, False), cores)
    compare(Problem("Robertson, 10⁴", robertson, np.linspace(0.02, 0.06, 10_000), 1e5, True), cores)
