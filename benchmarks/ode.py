"""ODE ensembles against heyoka, numbalsoda and diffrax, at the loosest tolerance for one error."""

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


class Timed(NamedTuple):
    """A peer that has run in a process of its own."""

    name: str
    seconds: float
    error: float


def with_heyoka(problem: Problem, picked: Array, reference: Array, cores: int) -> Timed | None:
    if not (prefix := os.environ.get("HEYOKA_PREFIX")):
        return None
    with tempfile.TemporaryDirectory() as folder:
        program, source = Path(folder, "lorenz"), Path(__file__).with_name("heyoka_lorenz.cpp")
        libraries = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lheyoka", "-lfmt", "-pthread"]
        options = ["-std=c++23", "-O2", "-isystem", f"{prefix}/include", "-o", str(program)]
        subprocess.run([f"{prefix}/bin/g++", *options, source, *libraries], check=True)

        def run(tolerance: float, size: int) -> Timed:
            settings = map(str, (len(problem.parameters), tolerance, size, cores))
            output = np.frombuffer(subprocess.check_output([program, *settings]))
            error = problem.error(output[1:].reshape(-1, 3)[picked], reference)
            return Timed(f"heyoka, by {size}", output[0], error)

        # Its order, and with it the error, changes at each factor of e².
        tolerance = next(one for one in np.exp(-np.arange(9, 30, 2)) if run(one, 8).error <= TARGET)
        return min((run(tolerance, size) for size in (4, 8, 16, 32)), key=lambda own: own.seconds)


def with_lsoda(problem: Problem, picked: Array, reference: Array) -> Timed | None:
    if not (prefix := os.environ.get("NUMBALSODA_PREFIX")):
        return None
    with tempfile.TemporaryDirectory() as folder:
        path, script = Path(folder, "problem.npz"), Path(__file__).with_name("lsoda_robertson.py")
        np.savez(
            path,
            parameters=problem.parameters,
            sample=problem.parameters[picked],
            reference=reference,
            end=problem.end,
            atol=problem.atol,
            target=TARGET,
            tolerances=TOLERANCES,
        )
        printed = subprocess.check_output([f"{prefix}/bin/python", script, path], text=True)
    seconds, error = map(float, printed.split())
    return Timed("numbalsoda", seconds, error)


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

    def tuned(solve: Solver, target: float = TARGET) -> Callable[[], Any]:
        return partial(
            solve,
            parameters,
            next(
                rtol
                for rtol in TOLERANCES
                if problem.error(solve(parameters[picked], rtol), reference) <= target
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
    everyone = own | peers
    times = best_times(everyone, rounds=1 if problem.is_stiff else 3)
    best, each = min(own, key=times.__getitem__), 1e6 / len(parameters)
    for name in [*own, min(peers, key=times.__getitem__)]:
        error = problem.error(everyone[name]()[picked], reference)
        speed_up = "" if name in own else ratio(times[name], times[best])
        row([problem.name, name, times[name] * each, error, speed_up])

    peer = (
        with_lsoda(problem, picked, reference)
        if problem.is_stiff
        else with_heyoka(problem, picked, reference, cores)
    )
    if peer is None:
        row([problem.name, "skipped: set HEYOKA_PREFIX and NUMBALSODA_PREFIX", "", "", ""])
        return
    matched = tuned(with_tercet(problem, best.split()[1]), peer.error)
    time, error = best_times({best: matched})[best], problem.error(matched()[picked], reference)
    row([problem.name, f"{best}, at the next row's error", time * each, error, ""])
    row([problem.name, peer.name, peer.seconds * each, peer.error, ratio(peer.seconds, time)])


def ode(cores: int) -> None:
    header("problem", "solver", "µs a member", "error", "ratio")
    compare(Problem("Lorenz, 10⁵", lorenz, np.linspace(0, 21, 100_000), 1, False), cores)
    compare(Problem("Robertson, 10⁴", robertson, np.linspace(0.02, 0.06, 10_000), 1e5, True), cores)
