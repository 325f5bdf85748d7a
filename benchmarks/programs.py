"""Compiled functions and solvers, against vectorised C, numba and SciPy."""

import ctypes
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
import scipy.integrate
import scipy.special

import tercet as tc
from benchmarks import loops
from benchmarks.functions import race
from benchmarks.harness import Array, best_times, header, ratio, row
from benchmarks.problems import kepler, lorenz, seven_points

TARGET = 1e-6
TOLERANCES = 10 ** -np.arange(3, 12, 0.125)

#: The vectors that the C works on side by side.
WAYS = (1, 2, 4)

ESCAPE_STEPS = 200

# numba's threads would only cost time on one core.
compiled = numba.njit(fastmath=True)


def yardsticks() -> dict[str, ctypes.CDLL]:
    source, libraries = Path(__file__).with_name("yardsticks.c"), {}
    with tempfile.TemporaryDirectory() as folder:
        for ways in WAYS:
            path = Path(folder, f"{ways}.so")
            options = ["-O3", "-march=native", "-shared", "-fPIC", f"-DWAYS={ways}"]
            subprocess.run(["cc", *options, source, "-o", path], check=True)
            libraries[f"C, {ways} abreast"] = ctypes.CDLL(str(path))
    return libraries


def in_c(function: Any, shape: tuple[int, ...], *args: Array | float) -> Array:
    results = np.empty((len(np.asarray(args[0])), *shape))
    pointers = [
        ctypes.c_void_p(one.ctypes.data) if isinstance(one, np.ndarray) else ctypes.c_double(one)
        for one in (*args, results)
    ]
    function(ctypes.c_size_t(len(results)), *pointers)
    return results


def orbits(libraries: dict[str, ctypes.CDLL]) -> None:
    """Each contender gets the loosest tolerance at which 64 members are within the target."""
    rho = np.linspace(0, 21, 102_400)
    picked = np.linspace(0, len(rho) - 1, 64).astype(int)
    tight = partial(scipy.integrate.solve_ivp, method="DOP853", rtol=1e-13, atol=1e-13)
    exact = [tight(lorenz, (0, 1), [1, 0, 0], args=(one,)).y[:, -1] for one in rho[picked]]

    def tuned(solve: Callable[[Array, float], Array]) -> Callable[[], Array]:
        errors = ((abs(solve(rho[picked], one) - exact).max(), one) for one in TOLERANCES)
        tolerance = next(one for error, one in errors if error <= TARGET)
        return lambda: solve(rho, tolerance)[picked]

    def own(rho: Array, tolerance: float) -> Any:
        options: dict[str, Any] = {"rtol": tolerance, "atol": tolerance}
        return tc.integrate.solve_ivp(lorenz, (0, 1), [1, 0, 0], (rho,), **options).y_final

    peers = {name: tuned(partial(in_c, one.lorenz, (3,))) for name, one in libraries.items()}
    race("10⁵ Lorenz orbits, Tsit5", tuned(own), peers, exact)


def anomalies(libraries: dict[str, ctypes.CDLL]) -> None:
    random = np.random.default_rng(0)
    e, x = random.uniform(0, 0.9, 10**6), random.uniform(0, np.pi, 10**6)
    m = x - e * np.sin(x)
    start, scalar = m + 0.85 * e, {"numba": partial(compiled(loops.kepler), e, m)}
    in_lanes = {name: partial(in_c, one.kepler, (), start, e, m) for name, one in libraries.items()}
    for peers in (in_lanes, scalar):
        race("10⁶ Kepler, `newton`", lambda: tc.optimize.newton(kepler, start, (e, m)).x, peers, x)
    bracket = m, m + e
    race(
        "10⁶ Kepler, `find_root`",
        lambda: tc.optimize.find_root(kepler, bracket, (e, m)).x,
        scalar,
        x,
    )


def escape_count(re: Any, im: Any) -> Any:
    def is_inside(state: Any) -> Any:
        x, y, count = state
        return (x * x + y * y <= 4) & (count < ESCAPE_STEPS)

    def step(state: Any) -> Any:
        x, y, count = state
        return x * x - y * y + re, 2 * x * y + im, count + 1

    return tc.while_loop(is_inside, step, (0.0, 0.0, 0))[2]


def escape_counts(re: Any, im: Any) -> Any:
    counts = np.empty((len(im), len(re)))
    for i in range(len(im)):
        for j in range(len(re)):
            x, y, count = 0.0, 0.0, 0
            while x * x + y * y <= 4 and count < ESCAPE_STEPS:
                x, y, count = x * x - y * y + re[j], 2 * x * y + im[i], count + 1
            counts[i, j] = count
    return counts


def maps() -> None:
    u = np.random.default_rng(0).random((200, 200, 200))
    exact = sum(np.roll(u, step, axis) for step in (1, -1) for axis in range(3)) - 6 * u
    out = np.empty_like(u)
    peers = {"numba": partial(compiled(loops.laplacian), u, out)}
    race("7-point stencil, 200³", partial(tc.stencil(seven_points), u, out=out), peers, exact)

    re, im = np.linspace(-2, 0.5, 1000), np.linspace(-1.25, 1.25, 1000)
    own = partial(tc.elementwise(escape_count), re, im[:, None])
    peers = {"numba": partial(compiled(escape_counts), re, im)}
    race("Mandelbrot's set, 1000²", own, peers, numba.njit(escape_counts)(re, im))

    args = np.linspace(-10, 10, 10**6), 1.0, 0.5
    peers = {"SciPy": partial(scipy.special.voigt_profile, *args)}
    own = partial(tc.elementwise(scipy.special.voigt_profile), *args)
    race("Voigt profile, 10⁶", own, peers, peers["SciPy"]())


def first_call() -> None:
    """A new constant makes a new function. The batch is just large enough to be compiled."""
    rho, times = np.linspace(0, 21, 256), []
    for scale in np.linspace(1, 1.01, 20):
        for _ in range(2):
            start = time.perf_counter()
            tc.integrate.solve_ivp(
                lambda t, y, r, scale=scale: lorenz(t, y, r * scale), (0, 1), [1, 0, 0], (rho,)
            )
            times.append(time.perf_counter() - start)
    new, known = np.reshape(times, (-1, 2)).min(0)
    print(f"\nTracing and compiling Lorenz's solver takes {1e3 * (new - known):.1f} ms.")


def programs(cores: int) -> None:
    libraries = yardsticks()
    header("job", "Tercet, ms", "peer", "its ms", "ratio", "errors")
    orbits(libraries)
    anomalies(libraries)
    maps()
    first_call()


def programs_special(cores: int) -> None:
    header("function", "range", "Tercet, ns", "SciPy, ns", "ratio", "difference")
    special, random = scipy.special, np.random.default_rng(0)
    jobs: dict[str, tuple[Callable[..., Any], float, float]] = {
        **{name: (getattr(special, name), 0.1, 20) for name in ("gamma", "gammaln", "digamma")},
        **{name: (getattr(special, name), 0.1, 20) for name in ("j0", "y1", "i0", "k0")},
        **{name: (getattr(special, name), 0.1, 20) for name in ("erfcx", "dawsn", "exp1", "expi")},
        **{name: (getattr(special, name), -1, 1) for name in ("erfinv", "ellipk")},
        "jv(2.5, x)": (lambda x: special.jv(2.5, x), 0.1, 40),
        "airy": (lambda x: special.airy(x)[0], -10, 10),
        "lambertw": (special.lambertw, 0.1, 20),
    }
    for name, (f, low, high) in jobs.items():
        x = random.uniform(low, high, 200_000)
        contenders = {"own": partial(tc.elementwise(f), x), "SciPy": partial(f, x)}
        times, (found, expected) = best_times(contenders, 2), (one() for one in contenders.values())
        difference = (abs(found - expected) / np.maximum(abs(expected), 1)).max()
        each = [times[who] * 1e9 / len(x) for who in contenders]
        speed_up = ratio(times["SciPy"], times["own"])
        row([f"`{name}`", f"{low} to {high}", *each, speed_up, f"{difference:.0e}"])
