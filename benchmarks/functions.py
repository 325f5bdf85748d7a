"""Roots, integrals, stencils and array operations, against SciPy, numba and NumPy."""

import math
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import scipy.differentiate
import scipy.integrate
import scipy.optimize
import scipy.optimize.elementwise
import scipy.special

import tercet as tc
from benchmarks import loops
from benchmarks.harness import Array, best_times, header, over_threads, ratio, row
from benchmarks.problems import kepler, lorenz, packet, seven_points

Contenders = Mapping[str, Callable[[], Any]]


def race(
    job: str, own: Callable[[], Any], peers: Contenders, exact: Any, unit: float = 1e3
) -> None:
    """Print Tercet against the two fastest peers, with the largest error of each."""

    def error(contender: Callable[[], Any]) -> float:
        found = contender()
        return float(
            abs(
                (np.concatenate(found) if isinstance(found, list) else np.asarray(found)) - exact
            ).max()
        )

    errors = {name: error(contender) for name, contender in {"own": own, **peers}.items()}
    times = best_times({"own": own, **peers})
    peer = min(peers, key=times.__getitem__)
    both = f"{errors['own']:.0e}, {errors[peer]:.0e}"
    row(
        [job, times["own"] * unit, peer, times[peer] * unit, ratio(times[peer], times["own"]), both]
    )
    for other in sorted(peers, key=times.__getitem__)[1:2]:
        cells = [other, times[other] * unit, ratio(times[other], times["own"])]
        row(["", "", *cells, f"{errors[other]:.0e}"])


def shared(
    name: str, solve: Callable[[Array], Any], batch: Array, cores: int, chunk: int
) -> Contenders:
    """A vectorised peer on the whole batch, and on pieces that fit the cache, on all cores."""

    def by_pieces(share: Array) -> Array:
        return np.concatenate(
            [solve(share[start : start + chunk]) for start in range(0, len(share), chunk)]
        )

    return {
        name: partial(solve, batch),
        f"{name}, in pieces": partial(over_threads(by_pieces, cores), batch),
    }


def roots(cores: int) -> None:
    random = np.random.default_rng(0)
    e, x = random.uniform(0, 0.9, 10**6), random.uniform(0, np.pi, 10**6)
    m = x - e * np.sin(x)

    def solve(batch: Array) -> Any:
        return scipy.optimize.elementwise.find_root(kepler, (0, np.pi), args=tuple(batch.T)).x

    peers: Contenders = {
        **shared("`find_root`", solve, np.stack([e, m]).T, cores, 20_000),
        "numba": partial(loops.compiled(loops.kepler), e, m),
    }
    race(
        "10⁶ Kepler equations",
        lambda: tc.optimize.find_root(kepler, (0, np.pi), (e, m)).x,
        peers,
        x,
    )

    square = np.sort(random.uniform(-1, 1, (10**5, 3)) + np.array([-3, 0, 3]))
    c = np.stack(
        [-square.prod(1), (square * np.roll(square, 1, 1)).sum(1), -square.sum(1), np.ones(10**5)],
        1,
    )

    def companions(batch: Array) -> Any:
        matrices = np.zeros((len(batch), 3, 3))
        matrices[:, 1, 0] = matrices[:, 2, 1] = 1
        matrices[:, :, 2] = -batch[:, :3]
        return np.sort(np.linalg.eigvals(matrices))

    race(
        "10⁵ cubics",
        lambda: tc.optimize.polyroots(c).x,
        shared("`eigvals`", companions, c, cores, 10_000),
        square,
    )


def integrals(cores: int) -> None:
    p = np.linspace(0.5, 5, 10**5)
    root = np.sqrt(p)
    exact = (
        np.sqrt(np.pi) / (2 * root) * np.exp(-p / 4) * scipy.special.erf(root * (3 - 0.5j))
    ).real

    def vector(batch: Array) -> Any:
        return scipy.integrate.quad_vec(packet, 0, 3, epsrel=1e-10, norm="max", args=(batch,))[0]

    def tanhsinh(batch: Array) -> Any:
        return scipy.integrate.tanhsinh(packet, 0, 3, args=(batch,), rtol=1e-10).integral

    peers: Contenders = {
        **shared("`quad_vec`", vector, p, cores, 10_000),
        **shared("`tanhsinh`", tanhsinh, p, cores, 2000),
        "numba": partial(loops.compiled(loops.packet_integrals), p, 3.0, 1e-10),
    }
    race(
        "10⁵ integrals at 10⁻¹⁰",
        lambda: tc.integrate.quad(packet, 0, 3, (p,), rtol=1e-10).integral,
        peers,
        exact,
    )


def maps() -> None:
    u = np.random.default_rng(0).random((200, 200, 200))
    out, exact = (
        np.empty_like(u),
        sum(np.roll(u, step, axis) for step in (1, -1) for axis in range(3)) - 6 * u,
    )
    stencil = tc.stencil(seven_points)
    race(
        "7-point stencil, 200³",
        partial(stencil, u, out=out),
        {"numba": partial(loops.compiled(loops.laplacian), u, out)},
        exact,
    )
    x, out = u.ravel(), out.ravel()
    peers: Contenders = {
        "numba": partial(loops.compiled(loops.packets), x, 2.0, out),
        "NumPy": partial(packet, x, 2.0),
    }
    race(
        "e^(−px²) cos px, 8·10⁶",
        partial(tc.elementwise(packet), x, 2.0, out=out),
        peers,
        packet(x, 2.0),
    )


def arrays() -> None:
    x = np.random.default_rng(0).random(8 * 10**6)
    a, picks = tc.asarray(x), np.random.default_rng(1).permutation(len(x))
    race("`a + a`, 8·10⁶", lambda: a + a, {"NumPy": lambda: x + x}, 2 * x)
    race("`sum`", a.sum, {"NumPy": x.sum}, math.fsum(x))
    race("`cumsum`", a.cumsum, {"NumPy": x.cumsum}, x.cumsum(dtype=np.longdouble))
    race("`take`", partial(a.take, picks), {"NumPy": partial(x.take, picks)}, x[picks])
    for name, peer, variance in [("uniform", "random", 1 / 12), ("normal", "standard_normal", 1)]:
        own, other = (
            partial(getattr(tc.random, name), len(x), seed=0),
            partial(getattr(np.random.default_rng(0), peer), len(x)),
        )
        times, errors = (
            best_times({"own": own, "NumPy": other}),
            [abs(np.var(np.asarray(draw())) - variance) for draw in (own, other)],
        )
        row(
            [
                f"`{name}`",
                times["own"] * 1e3,
                "NumPy",
                times["NumPy"] * 1e3,
                ratio(times["NumPy"], times["own"]),
                "{:.0e}, {:.0e}".format(*errors),
            ]
        )


def functions(cores: int) -> None:
    header("job", "Tercet, ms", "peer", "its ms", "ratio", "errors")
    roots(cores)
    integrals(cores)
    maps()
    arrays()


def functions_single(cores: int) -> None:
    header("job", "Tercet, µs", "SciPy's", "its µs", "ratio", "errors")
    single, m = partial(race, unit=1e6), 1 - 0.5 * math.sin(1)
    own = lambda: tc.optimize.find_root(kepler, (0, 3), (0.5, m)).x  # noqa: E731
    single(
        "a root",
        own,
        {
            "`find_root`": lambda: (
                scipy.optimize.elementwise.find_root(kepler, (0, 3), args=(0.5, m)).x
            )
        },
        1,
    )
    single(
        "a root",
        own,
        {"`brentq`": lambda: scipy.optimize.brentq(kepler, 0, 3, (0.5, m), xtol=1e-15)},
        1,
    )
    peers: Contenders = {
        "`minimize_scalar`": lambda: (
            scipy.optimize.minimize_scalar(np.cos, bounds=(2, 5), options={"xatol": 1e-8}).x
        )
    }
    single("a minimum", lambda: tc.optimize.find_minimum(np.cos, (2, 5)).x, peers, np.pi)
    exact = (np.sqrt(np.pi / 8) * np.exp(-0.5) * scipy.special.erf(np.sqrt(2) * (3 - 0.5j))).real
    peers = {
        "`quad`": lambda: scipy.integrate.quad(packet, 0, 3, (2.0,), epsabs=0, epsrel=1e-10)[0]
    }
    single(
        "an integral",
        lambda: tc.integrate.quad(packet, 0, 3, (2.0,), rtol=1e-10).integral,
        peers,
        exact,
    )
    peers = {"`derivative`": lambda: scipy.differentiate.derivative(np.exp, 1.0).df}
    single("a derivative", lambda: tc.differentiate.derivative(np.exp, 1.0).df, peers, np.e)
    options: dict[str, Any] = {"args": (21.0,), "rtol": 1e-7, "atol": 1e-7}
    peers = {
        "`solve_ivp`": lambda: scipy.integrate.solve_ivp(
            lorenz, (0, 1), [1, 0, 0], "DOP853", **options
        ).y[:, -1]
    }
    single(
        "a Lorenz orbit",
        lambda: tc.integrate.solve_ivp(lorenz, (0, 1), [1, 0, 0], **options).y_final,
        peers,
        [-6.4505791473, -8.8952114787, 14.6491458666],
    )
    print()
    for method in ("tsit5", "dop853", "rodas"):
        start = time.perf_counter()
        tc.integrate.solve_ivp(lambda t, y: lorenz(t, y, 20.5), (0, 1), [1, 0, 0], method=method)
        taken = (time.perf_counter() - start) * 1e3
        print(f"A new function, traced, compiled and solved by {method}: {taken:.2f} ms")
