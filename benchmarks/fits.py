"""Batched fits and systems of equations, and what an ODE gives beside its last state."""

from collections.abc import Callable
from functools import partial
from typing import Any

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import optimistix
import scipy.optimize

import tercet as tc
from benchmarks.functions import race
from benchmarks.harness import Array, best_times, header, ratio, row
from benchmarks.problems import lorenz

jax.config.update("jax_enable_x64", True)

MEMBERS = 100_000

#: SciPy's loop is timed on this many members.
LOOPED = 500

#: The members that JAX takes at once. A batch loops until its slowest member is done.
CHUNKS = (100, 1000)


def in_chunks(solve: Callable[[Any], Any], batch: Array, chunk: int) -> Callable[[], Any]:
    compiled = jax.jit(lambda rows: jax.lax.map(solve, rows, batch_size=chunk))
    resident = jnp.asarray(batch)
    return lambda: jax.block_until_ready(compiled(resident))


def peak(m: Any, x: Any, height: Any, centre: Any, width: Any, background: Any) -> Any:
    return height * m.exp(-0.5 * ((x - centre) / width) ** 2) + background


def peak_slopes(x: Array, height: float, centre: float, width: float, _: float) -> Array:
    u = (x - centre) / width
    shape = np.exp(-0.5 * u * u)
    slope = height * shape * u / width
    return np.stack([shape, slope, slope * u, np.ones_like(x)], 1)


def spectra() -> None:
    """Errors are the largest in units of the uncertainty, over parameters and covariances.

    Tercet's `rtol` is loosened to the error of optimistix, which is the more accurate peer.
    """
    random, x, start = np.random.default_rng(0), np.linspace(-5, 5, 64), np.array([2.0, 0, 1, 0])
    true = random.uniform([1, -1, 0.6, -1], [3, 1, 1.5, 1], (MEMBERS, 4))
    y = peak(np, x, *true.T[..., None]) + 0.05 * random.standard_normal((MEMBERS, 64))

    def own() -> Any:
        found = tc.optimize.curve_fit(partial(peak, np), x, y, start, rtol=1e-5)
        return found.x, found.covariance

    def looped(**options: float) -> Any:
        fit = partial(scipy.optimize.curve_fit, partial(peak, np), x, jac=peak_slopes, **options)
        return [
            np.array(part) for part in zip(*(fit(one, start) for one in y[:LOOPED]), strict=True)
        ]

    def one_fit(data: Any, method: Any) -> Any:
        def residuals(p: Any, _: None) -> Any:
            return peak(jnp, x, *p) - data

        p = optimistix.least_squares(residuals, method, jnp.asarray(start), throw=False).value
        slopes, rest = jax.jacfwd(residuals)(p, None), residuals(p, None)
        return p, jnp.linalg.inv(slopes.T @ slopes) * (rest @ rest) / 60

    contenders = {"own": own, "SciPy, in a loop": looped}
    for name in ("LevenbergMarquardt", "Dogleg"):
        method = getattr(optimistix, name)(rtol=1e-6, atol=1e-6)
        for chunk in CHUNKS:
            solve = partial(one_fit, method=method)
            contenders[f"optimistix {name}, by {chunk}"] = in_chunks(
                solve, y[: MEMBERS // 10], chunk
            )
    best, covariance = looped(ftol=1e-15, xtol=1e-15)
    sigma = np.sqrt(np.diagonal(covariance, 0, 1, 2))

    def error(name: str) -> float:
        p, c = (np.asarray(part)[:LOOPED] for part in contenders[name]())
        of_covariance = abs(c - covariance) / sigma[:, None] / sigma[..., None]
        return float(max((abs(p - best) / sigma).max(), of_covariance.max()))

    times = best_times(contenders, 2)
    times = {name: time * MEMBERS / len(contenders[name]()[0]) for name, time in times.items()}
    fastest = min((name for name in times if name.startswith("optimistix")), key=times.__getitem__)
    for job, peer in (("10⁵ Gaussians of 64 points", fastest), ("", "SciPy, in a loop")):
        cells = [peer, 1e3 * times[peer], ratio(times[peer], times["own"])]
        row(
            [
                job,
                1e3 * times["own"] if job else "",
                *cells,
                f"{error('own'):.0e}, {error(peer):.0e}",
            ]
        )


def equations(m: Any, x: Any, a: Any, b: Any, c: Any, d: Any) -> list[Any]:
    return [
        x[0] + 0.3 * m.sin(x[1]) + 0.1 * x[2] * x[3] - a,
        x[1] ** 3 + x[1] - 0.2 * x[0] * x[2] - b,
        m.exp(0.5 * x[2]) + 0.1 * x[0] ** 2 - c,
        x[3] + 0.2 * x[0] * x[1] * x[2] - d,
    ]


def systems() -> None:
    exact = np.random.default_rng(0).uniform(-1, 1, (MEMBERS, 4))
    sides = np.array(equations(np, exact.T, 0, 0, 0, 0))

    def one_root(side: Any, method: Any) -> Any:
        def values(x: Any, _: None) -> Any:
            return jnp.stack(equations(jnp, x, *side))

        return optimistix.root_find(values, method, jnp.zeros(4), throw=False).value

    peers = {
        f"optimistix {name}, by {chunk}": in_chunks(
            partial(one_root, method=getattr(optimistix, name)(rtol=1e-8, atol=1e-8)),
            sides.T,
            chunk,
        )
        for name in ("Newton", "Dogleg")
        for chunk in CHUNKS
    }
    own = partial(tc.optimize.root, partial(equations, np), np.zeros(4), tuple(sides))
    race("10⁵ systems of 4 equations", lambda: own().x, peers, exact)


def fits(cores: int) -> None:
    header("job", "Tercet, ms", "peer", "its ms", "ratio", "errors")
    spectra()
    systems()


def fits_ode(cores: int) -> None:
    """Both take Tsit5 at the same tolerances. The reference is diffrax's Dopri8 at 10⁻¹²."""
    rho, times, y0 = np.linspace(10, 21, 10_000), np.linspace(0, 1, 200), [1.0, 0, 0]
    own = partial(tc.integrate.solve_ivp, lorenz, (0, 1), y0, (rho,), rtol=1e-8, atol=1e-8)

    def peer(rho: Any, y0: Any = y0, *, method: Any, tolerance: float, **options: Any) -> Any:
        term = diffrax.ODETerm(lambda t, y, rho: jnp.stack(lorenz(t, y, rho)))
        steps = diffrax.PIDController(rtol=tolerance, atol=tolerance)
        return diffrax.diffeqsolve(
            term, method, 0, 1, None, jnp.asarray(y0), rho, stepsize_controller=steps, **options
        )

    def states(rho: Any, **options: Any) -> Any:
        return peer(rho, saveat=diffrax.SaveAt(ts=times), **options).ys.T

    def crossing(rho: Any, **options: Any) -> Any:
        event = diffrax.Event(lambda t, y, args, **_: y[2] - 5, optimistix.Newton(1e-10, 1e-10))
        return peer(rho, event=event, **options).ts[0]

    def slopes(rho: Any, **options: Any) -> Any:
        def last(given: Any) -> Any:
            return peer(given[0], given[1:], adjoint=diffrax.ForwardMode(), **options).ys[0]

        return jax.jacfwd(last)(jnp.array([rho, *y0]))

    def own_slopes() -> Any:
        found = own(sensitivities=True)
        return np.concatenate([found.dy_dargs, found.dy_dy0], -1)

    header("10⁴ Lorenz orbits", "Tercet, ms", "peer", "its ms", "ratio", "errors")
    for job, solve, other in [
        ("at 200 times", lambda: own(t_eval=times).y, states),
        ("to an event", lambda: own(events=lambda t, y, rho: y[2] - 5).t_final, crossing),
        ("with 12 sensitivities", own_slopes, slopes),
    ]:
        exact = in_chunks(partial(other, method=diffrax.Dopri8(), tolerance=1e-12), rho, 500)()
        timed = partial(other, method=diffrax.Tsit5(), tolerance=1e-8)
        race(job, solve, {"diffrax, by 500": in_chunks(timed, rho, 500)}, np.asarray(exact))
