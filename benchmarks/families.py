"""One job for each family of kernels, as Tercet, CuPy and JAX each do it. Only NumPy is needed."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

import tercet as tc
from benchmarks import problems
from benchmarks.harness import Array, random_array

Work = Callable[[], Any]
#: Takes a backend's name or a peer's module, puts the inputs on its device, and returns the work.
Setup = Callable[[Any], Work]
#: Chooses between the size for a card and the size for a quick trial.
Size = Callable[[int, int], int]


@dataclass
class Job:
    title: str
    own: Setup
    peers: dict[str, Setup] = field(default_factory=dict)
    #: The largest difference from the answer of Tercet's CPU, as a share of its largest element.
    tolerance: float = 1e-9
    #: The bytes that must pass through the device's memory, if they bound the job.
    traffic: float = 0


def resident(work: Callable[..., Any], *inputs: Array) -> Setup:
    return lambda backend: partial(work, *(tc.asarray(x, backend=backend) for x in inputs))


def both_peers(work: Callable[..., Any], *inputs: Array) -> dict[str, Setup]:
    """``work(xp, *inputs)`` as it is in CuPy, and compiled in JAX."""
    return {
        "cupy": lambda cupy: partial(work, cupy, *map(cupy.asarray, inputs)),
        "jax": lambda jax: partial(jax.jit(partial(work, jax.numpy)), *map(jax.device_put, inputs)),
    }


def repeat(xp: Any, count: int, step: Callable[[Any], Any], state: Any) -> Any:
    """A loop, which JAX keeps on the device."""
    if xp.__name__ == "jax.numpy":
        lax = importlib.import_module("jax.lax")
        return lax.fori_loop(0, count, lambda _, own: step(own), state)
    for _ in range(count):
        state = step(state)
    return state


def same_call(title: str, work: Callable[[Any, Any], Any], x: Array) -> Job:
    return Job(title, resident(partial(work, tc), x), both_peers(work, x))


def batched(name: str, order: int, size: Size) -> Job:
    count = size(max(1, min(10**5, 10**7 // order**2)), 3)
    order = size(order, min(order, 40))
    x = random_array((count, order, order), "complex128") / order**0.5
    definite = x @ x.conj().swapaxes(1, 2) + np.eye(order)
    title = f"{name}, {count:,} of order {order}"
    return same_call(title, lambda xp, a: getattr(xp.linalg, name)(a), definite)


def general(title: str, order: int, work: Callable[[Any, Any], Any], size: Size) -> Job:
    count = size(10**7 // order**2, 3)
    x = random_array((count, order, order), "complex128") / order**0.5
    return same_call(f"{title}, {count:,} of order {order}", work, x)


def spectral_radii(size: Size) -> Job:
    """Only the quick trial has peers. At full size CuPy would outlast all other jobs together."""
    job = general("spectral radius", 8, lambda xp, a: abs(xp.linalg.eigvals(a)).max(1), size)
    return job if size(False, True) else replace(job, peers={})


def matmul(size: Size) -> Job:
    n = size(2048, 40)
    return same_call(f"matmul, order {n}", lambda _, x: x @ x, random_array((n, n), "complex128"))


def fft_cube(size: Size) -> Job:
    n = size(192, 12)
    x = random_array((n, n, n), "complex128")
    return same_call(f"fftn, {n}³", lambda xp, x: xp.fft.fftn(x), x)


def fft_lines(length: int, size: Size) -> Job:
    x = random_array((size(2048, 2), length), "complex128")
    return same_call(f"fft, {len(x)} lines of {length}", lambda xp, x: xp.fft.fft(x), x)


def laplacian(side: int) -> tuple[Array, Array, Array]:
    """Return the values, indices and offsets of the 7-point Laplacian plus 0.01, on a torus."""
    cells = np.arange(side**3, dtype=np.int32).reshape(side, side, side)
    near = [np.roll(cells, shift, axis).ravel() for axis in range(3) for shift in (-1, 1)]
    indices = np.sort(np.stack([cells.ravel(), *near], axis=1))
    values = np.where(indices == cells.reshape(-1, 1), 6.01, -1.0)
    return values.ravel(), indices.ravel(), np.arange(0, indices.size + 1, 7, dtype=np.int32)


def sparse_job(
    title: str, side: int, x: Array, own: Callable[..., Any], peer: Callable[..., Any]
) -> Job:
    """``own(a, x)`` and ``peer(xp, a, x)``, with the Laplacian in each library's CSR format."""
    parts, shape = laplacian(side), (side**3, side**3)

    def with_tercet(backend: str) -> Work:
        a = tc.sparse.Matrix(parts, shape=shape, backend=backend)
        return partial(own, a, tc.asarray(x, backend=backend))

    def with_cupy(cupy: Any) -> Work:
        csr = importlib.import_module("cupyx.scipy.sparse").csr_matrix
        return partial(peer, cupy, csr(tuple(map(cupy.asarray, parts)), shape), cupy.asarray(x))

    def with_jax(jax: Any) -> Work:
        csr = importlib.import_module("jax.experimental.sparse").CSR
        a = csr(tuple(map(jax.device_put, parts)), shape=shape)
        return partial(jax.jit(partial(peer, jax.numpy)), a, jax.device_put(x))

    return Job(title, with_tercet, {"cupy": with_cupy, "jax": with_jax})


#: A row of the Laplacian: seven values with their indices, and an offset.
ROW_BYTES = 7 * 12 + 4


def sparse_product(size: Size) -> Job:
    side = size(200, 8)
    x, title = random_array((side**3,), "float64"), f"sparse product, {side}³"
    job = sparse_job(title, side, x, lambda a, x: a @ x, lambda _, a, x: a @ x)
    job.traffic = side**3 * (ROW_BYTES + 2 * 8)
    return job


def cg(side: int, size: Size) -> Job:
    side, steps = size(side, 10), size(128, 12)

    def peer(xp: Any, a: Any, b: Any) -> Any:
        # The scalars stay on the device, which they do not in CuPy's own `cg`.
        def step(state: Any) -> Any:
            x, r, p, rho = state
            q = a @ p
            alpha = rho / (p @ q)
            r = r - alpha * q
            new = r @ r
            return x + alpha * p, r, r + new / rho * p, new

        return repeat(xp, steps, step, (0 * b, b, b, b @ b))[0]

    def own(a: Any, b: Any) -> Any:
        return tc.solvers.cg(a, b, rtol=1e-13, maxiter=steps).x

    b = random_array((side**3,), "float64")
    job = sparse_job(f"CG, {steps} steps on {side}³", side, b, own, peer)
    # The product reads p and writes q. The updates read and write x, r and p, and read q and r.
    job.traffic, job.tolerance = steps * side**3 * (ROW_BYTES + 10 * 8), 1e-7
    return job


def moments(size: Size) -> Job:
    side, count, centre = size(100, 6), size(256, 8), 6.01

    def peer(xp: Any, a: Any, rows: Any) -> Any:
        def step(state: Any) -> Any:
            before, now, mu = state
            after = (a @ now - centre * now) * (2 / 6.1) - before
            pair = xp.stack([xp.vdot(now, now), xp.vdot(after, now)])
            return now, after, xp.concatenate([mu[2:], 2 * pair - first])

        start = rows.T.copy()
        now = (a @ start - centre * start) / 6.1
        first = xp.stack([xp.vdot(start, start), xp.vdot(start, now)])
        return repeat(xp, count // 2 - 1, step, (start, now, xp.tile(first, count // 2)))[2]

    def own(a: Any, rows: Any) -> Any:
        found = tc.kpm.moments(a, count, vectors=rows, bounds=(centre - 6.1, centre + 6.1))
        return found.mu.sum(axis=0)

    rows = random_array((16, side**3), "float64")
    return sparse_job(f"{count} moments of 16 vectors, {side}³", side, rows, own, peer)


def stencil(size: Size) -> Job:
    def peer(xp: Any, u: Any) -> Any:
        return sum(xp.roll(u, shift, axis) for axis in range(3) for shift in (-1, 1)) - 6 * u

    u = random_array((size(256, 10),) * 3, "float64")
    own = resident(tc.stencil(problems.seven_points), u)
    return Job(f"7-point stencil, {len(u)}³", own, both_peers(peer, u), traffic=2 * u.nbytes)


def kepler(size: Size) -> Job:
    def newton(xp: Any, m: Any) -> Any:
        x = m
        for _ in range(6):
            x = x - (x - 0.5 * xp.sin(x) - m) / (1 - 0.5 * xp.cos(x))
        return x

    def fused(cupy: Any) -> Work:
        # CuPy names the kernel after the function, so that cannot be a lambda.
        def solve(m: Any) -> Any:
            return newton(cupy, m)

        return partial(cupy.fuse(solve), cupy.asarray(m))

    m = np.linspace(0.1, 3, size(10**6, 100))
    own = resident(lambda m: tc.optimize.find_root(problems.kepler, (0, 4), (0.5, m)).x, m)
    return Job(f"{len(m):,} Kepler equations", own, both_peers(newton, m) | {"cupy": fused})


def integrals(size: Size) -> Job:
    def gauss(xp: Any, p: Any, x: Any, weights: Any) -> Any:
        return (xp.exp(-p[:, None] * x * x) * xp.cos(p[:, None] * x)) @ weights

    def own(p: Any) -> Any:
        return tc.integrate.quad(problems.packet, 0, 3, (p,), rtol=1e-10).integral

    p, (x, weights) = np.linspace(0.1, 5, size(10**5, 50)), np.polynomial.legendre.leggauss(32)
    peers = both_peers(gauss, p, 1.5 * (x + 1), 1.5 * weights)
    return Job(f"{len(p):,} integrals", resident(own, p), peers)


def lorenz(size: Size) -> Job:
    def with_diffrax(jax: Any) -> Work:
        diffrax = importlib.import_module("diffrax")
        term = diffrax.ODETerm(lambda *given: jax.numpy.array(problems.lorenz(*given)))
        options = {
            "stepsize_controller": diffrax.PIDController(rtol=1e-8, atol=1e-8),
            "adjoint": diffrax.ForwardMode(),
            "throw": False,
        }

        def one(y: Any) -> Any:
            return diffrax.diffeqsolve(term, diffrax.Tsit5(), 0, 1, None, y, 21.0, **options).ys[0]

        return partial(jax.jit(jax.vmap(one)), jax.device_put(start))

    def own(y: Any) -> Any:
        options: dict[str, Any] = {"method": "tsit5", "rtol": 1e-8, "atol": 1e-8}
        return tc.integrate.solve_ivp(problems.lorenz, (0, 1), y, (21,), **options).y_final

    start = 1 + np.random.default_rng(0).random((size(10**5, 20), 3))
    return Job(f"Lorenz, {len(start):,} members", resident(own, start), {"jax": with_diffrax}, 1e-6)


def fits(size: Size) -> Job:
    x = np.linspace(0, 1, 64)
    y = np.exp(-x) + 0.01 * random_array((size(10**5, 20), 64), "float64")

    def peer(xp: Any, x: Any, y: Any) -> Any:
        def gauss_newton(state: Any) -> Any:
            a, k = state
            by_a = xp.exp(-k * x)
            by_k, rest = -a * x * by_a, y - a * by_a
            pairs = (by_a, by_a), (by_a, by_k), (by_k, by_k), (by_a, rest), (by_k, rest)
            aa, ak, kk, ar, kr = ((u * v).sum(axis=1, keepdims=True) for u, v in pairs)
            det = aa * kk - ak * ak
            return a + (kk * ar - ak * kr) / det, k + (aa * kr - ak * ar) / det

        ones = xp.ones((len(y), 1))
        return xp.concatenate(repeat(xp, 7, gauss_newton, (ones, 0 * ones)), axis=1)

    def own(y: Any) -> Any:
        return tc.optimize.curve_fit(lambda x, a, k: a * np.exp(-k * x), x, y, [1, 0]).x

    return Job(f"{len(y):,} fits of 64 points", resident(own, y), both_peers(peer, x, y), 1e-6)


def bands(size: Size) -> Job:
    cells = np.indices((5, 5, 5)).reshape(3, -1).T - 2
    blocks = random_array((len(cells), 8, 8), "complex128")
    blocks = blocks + blocks[::-1].conj().swapaxes(1, 2)

    def peer(xp: Any, k: Any, turns: Any, hoppings: Any) -> Any:
        return xp.linalg.eigvalsh((xp.exp(k @ turns) @ hoppings).reshape(-1, 8, 8))

    k = np.random.default_rng(0).random((size(10**5, 20), 3))
    peers = both_peers(peer, k, 2j * np.pi * cells.T, blocks.reshape(-1, 64))
    return Job(
        f"8 bands, {len(k):,} k-points", resident(tc.tb.Model(cells, blocks).bands, k), peers
    )


def lead(order: int, size: Size) -> Job:
    a, h1 = random_array((2, order, order), "complex128") / np.sqrt(2 * order)
    h0, energies, eta = (a + a.conj().T) / 2, np.linspace(-3, 3, size(160_000 // order, 3)), 1e-4

    def peer(xp: Any, h0: Any, h1: Any, energies: Any) -> Any:
        def decimate(state: Any) -> Any:
            surface, bulk, forth, back = state
            g = xp.linalg.inv(bulk)
            a, b = g @ forth, g @ back
            lost = forth @ b
            return surface - lost, bulk - lost - back @ a, forth @ a, back @ b

        z = (energies[:, None, None] + 1j * eta) * xp.eye(order) - h0
        return xp.linalg.inv(repeat(xp, 20, decimate, (z, z, h1 + 0 * z, h1.conj().T + 0 * z))[0])

    own = resident(lambda h0, h1: tc.green.surface(h0, h1, energies, eta).surface, h0, h1)
    title = f"a lead of order {order}, {len(energies):,} energies"
    return Job(title, own, both_peers(peer, h0, h1, energies), 1e-6)


def hamiltonian(size: Size) -> Job:
    side, count = size(96, 8), size(32, 2)
    miller, kinetic, potential, beta, strengths = problems.hamiltonian_terms(side, size(64, 2))
    h = tc.planewave.Hamiltonian(miller, kinetic, potential, beta, strengths)
    x, places = random_array((len(miller), count), "complex128"), miller % side @ [side**2, side, 1]
    # A gather fills the grid. Its empty places take a row of zeros.
    sources = np.full(side**3, len(miller))
    sources[places] = np.arange(len(miller))

    def peer(xp: Any, x: Any, *terms: Any) -> Any:
        kinetic, potential, beta, strengths, places, sources = terms
        grids = xp.concatenate([x, 0 * x[:1]]).T[:, sources].reshape(-1, side, side, side)
        grids = xp.fft.fftn(potential * xp.fft.ifftn(grids, axes=(1, 2, 3)), axes=(1, 2, 3))
        local = grids.reshape(count, -1)[:, places].T
        return kinetic[:, None] * x + local + beta.T @ (strengths[:, None] * (beta.conj() @ x))

    peers = both_peers(peer, x, kinetic, potential, beta, strengths, places, sources)
    return Job(f"plane-wave H on {count} bands, {side}³", resident(h.dot, x), peers)


def coils(size: Size) -> Job:
    maps, mask = problems.coils(size(512, 16), "complex128")
    a, x = problems.coil_operator(maps, mask), random_array((mask.size,), "complex128")

    def peer(xp: Any, x: Any, maps: Any, mask: Any) -> Any:
        images = xp.fft.ifft2(mask * xp.fft.fft2(maps * x.reshape(mask.shape)))
        return (maps.conj() * images).sum(axis=0).ravel()

    title = f"AᴴA of 8 coils, {len(mask)}²"
    return Job(title, resident((a.H @ a).dot, x), both_peers(peer, x, maps, mask))


def soliton(members: int, size: Size) -> Job:
    """The peers take equal steps of the classical Runge–Kutta method, in the interaction picture.

    Tercet takes adaptive steps for one pulse, and equal ones for a batch. All err by about 10⁻⁷.
    """
    grid, steps = tc.optics.Grid(size(8192, 512), 40e-12, 1550e-9), size(1000, 32)
    length, beta2, gamma = 78.5 * steps / 1000, -20e-27, 2e-3
    fibre, h = tc.optics.Fibre(length, [beta2], gamma), length / steps
    pulses = np.tile(40**0.5 / np.cosh(grid.t / 1e-12) + 0j, (size(members, 1), 1))
    offsets = 2 * np.pi * np.fft.fftfreq(grid.points, grid.window / grid.points)

    def peer(xp: Any, pulses: Any, half: Any) -> Any:
        def slope(u: Any) -> Any:
            e = xp.fft.ifft(u)
            return xp.fft.fft(1j * gamma * h * (e.real**2 + e.imag**2) * e)

        def step(u: Any) -> Any:
            middle, k1 = half * u, half * slope(u)
            k2 = slope(middle + k1 / 2)
            k3 = slope(middle + k2 / 2)
            k4 = slope(half * (middle + k3))
            return half * (middle + (k1 + 2 * (k2 + k3)) / 6) + k4 / 6

        return xp.fft.ifft(repeat(xp, steps, step, xp.fft.fft(pulses)))

    def own(pulses: Any) -> Any:
        schedule: dict[str, Any] = {"steps": 2 * steps // 5} if members > 1 else {}
        return tc.optics.propagate(fibre, grid, pulses, rtol=1e-7, **schedule).field[..., -1, :]

    peers = both_peers(peer, pulses, np.exp(0.25j * beta2 * offsets**2 * h))
    return Job(
        f"{len(pulses)} × a soliton on {grid.points} points", resident(own, pulses), peers, 1e-6
    )


FAMILIES: dict[str, Callable[[Size], Job]] = {
    "cg": partial(cg, 200),
    "cg_small": partial(cg, 40),
    "inv4": partial(batched, "inv", 4),
    "inv32": partial(batched, "inv", 32),
    "eigh16": partial(batched, "eigvalsh", 16),
    "fft": fft_cube,
    "lorenz": lorenz,
    "lead8": partial(lead, 8),
    "pulse": partial(soliton, 1),
    "sparse": sparse_product,
    "moments": moments,
    "stencil": stencil,
    "kepler": kepler,
    "integrals": integrals,
    "fits": fits,
    "bands": bands,
    "matmul": matmul,
    "fft4096": partial(fft_lines, 4096),
    "fft1009": partial(fft_lines, 1009),
    "cholesky16": partial(batched, "cholesky", 16),
    "svd8": partial(general, "svdvals", 8, lambda xp, a: xp.linalg.svd(a, compute_uv=False)),
    "det8": partial(general, "det", 8, lambda xp, a: xp.linalg.det(a)),
    "eig8": spectral_radii,
    "inv1024": partial(batched, "inv", 1024),
    "lead32": partial(lead, 32),
    "hamiltonian": hamiltonian,
    "coils": coils,
    "pulses": partial(soliton, 64),
}
