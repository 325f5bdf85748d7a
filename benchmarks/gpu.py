"""A hardware GPU against CuPy and JAX on the same card, where those are installed."""

import importlib
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import tercet as tc
from benchmarks import beams
from benchmarks.bands import models, numpy_bands
from benchmarks.green import random_lead
from benchmarks.harness import Array, best_times, header, random_array, ratio, row
from benchmarks.hermitian import error, matrices
from benchmarks.lattices import graphene, laplacian
from benchmarks.optics import FIBRE, GRID, PULSE
from benchmarks.problems import (
    coil_operator,
    coils,
    hamiltonian_terms,
    kepler,
    lorenz,
    packet,
    seven_points,
)
from benchmarks.response import random_model, site_operators

# JAX would otherwise take most of the card's memory for itself.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

GPU = os.environ.get("BENCHMARK_GPU", "gpu")

BATCHES = {
    2: 100_000,
    3: 100_000,
    4: 100_000,
    6: 100_000,
    8: 100_000,
    12: 40_000,
    16: 40_000,
    24: 10_000,
    32: 10_000,
    64: 1000,
    128: 250,
    512: 4,
}

# CuPy's k-points at a time: enough to fill a card, with phases of under a gigabyte.
CHUNK = 100_000


def optional(name: str) -> Any:
    """Return a peer's module if it can use a GPU, else None."""
    try:
        module = importlib.import_module(name)
        if name == "jax":
            module.config.update("jax_enable_x64", True)
            module.devices("gpu")
        else:
            module.zeros(1)
    except (ImportError, RuntimeError):
        print(f"{name} with a GPU is not installed here, so its column is empty.\n")
        return None
    return module


def has_card() -> bool:
    info = next(info for info in tc.backends() if info.name == GPU)
    if not info.available or info.software:
        print(f"Not measured: there is no hardware GPU ({info.reason or info.device})")
        return False
    libraries = ", ".join(library.name for library in info.libraries if library.active)
    route = tc.zeros((), dtype="float32", backend=GPU).backend
    print(f"On {info.device} through {route}, with {libraries or 'no vendor library'}.\n")
    return True


def finished(work: Callable[[], Any], wait: Callable[[], object]) -> Any:
    result = work()
    wait()
    return result


def eigh_contenders(a: Array, vectors: bool, cupy: Any, jax: Any) -> dict[str, Callable[[], Any]]:
    """Each takes an array that is on the card, leaves its answer there, and waits for it."""
    name = "eigh" if vectors else "eigvalsh"
    own = partial(getattr(tc.linalg, name), tc.asarray(a, backend=GPU))
    contenders: dict[str, Callable[[], Any]] = {
        "Tercet": partial(finished, own, partial(tc.synchronize, GPU))
    }
    if cupy:
        solve = partial(getattr(cupy.linalg, name), cupy.asarray(a))
        contenders["CuPy"] = partial(finished, solve, cupy.cuda.runtime.deviceSynchronize)
    if jax:
        jitted = jax.jit(partial(getattr(jax.numpy.linalg, name), symmetrize_input=False))
        resident = jax.device_put(a)
        contenders["JAX"] = lambda: jax.block_until_ready(jitted(resident))
    return contenders


def on_host(answer: Any) -> Any:
    if isinstance(answer, tuple):
        return tuple(map(on_host, answer))
    if isinstance(answer, tc.Array):
        return answer.numpy()
    return answer.get() if hasattr(answer, "get") else np.asarray(answer)


def compare(
    a: Array, vectors: bool, cupy: Any, jax: Any
) -> tuple[dict[str, float], dict[str, float]]:
    """Return each contender's nanoseconds a matrix, and its error."""
    contenders = eigh_contenders(a, vectors, cupy, jax)
    errors = {name: error(name, a, on_host(run())) for name, run in contenders.items()}
    return {name: 1e9 * time / len(a) for name, time in best_times(contenders, 1).items()}, errors


def against(times: dict[str, float], peer: str) -> str:
    return ratio(times[peer], times["Tercet"]) if peer in times else ""


def gpu(_: int) -> None:
    if not has_card():
        return
    cupy, jax = optional("cupy"), optional("jax")
    print("Nanoseconds a matrix. Errors are in ε‖A‖₂, in the order of the columns.\n")
    header("n", "batch", "Tercet", "CuPy", "JAX", "to CuPy", "to JAX", "errors")
    for n, batch in BATCHES.items():
        times, errors = compare(matrices(batch, n, "complex128"), True, cupy, jax)
        cells = [times.get(name, "") for name in ("Tercet", "CuPy", "JAX")]
        row(
            [
                n,
                batch,
                *cells,
                against(times, "CuPy"),
                against(times, "JAX"),
                ", ".join(f"{value:.0f}" for value in errors.values()),
            ]
        )


def gpu_types(_: int) -> None:
    if not has_card():
        return
    cupy, kinds = (
        optional("cupy"),
        [("float64", True), ("complex64", True), ("float32", True), ("complex128", False)],
    )
    print("Tercet's nanoseconds a matrix, and its ratio to CuPy.\n")
    header("n", *(dtype if vectors else f"{dtype} values" for dtype, vectors in kinds))
    for n in (4, 8, 16, 32):
        results = [
            compare(matrices(BATCHES[n], n, dtype), vectors, cupy, None)[0]
            for dtype, vectors in kinds
        ]
        row([n, *(f"{times['Tercet']:.3g} {against(times, 'CuPy')}" for times in results)])


def cupy_bands(cupy: Any, model: tc.tb.Model) -> Callable[[Array], Array]:
    n = model.orbitals
    cells, hoppings = (
        cupy.asarray(2j * np.pi * model.cells.T),
        cupy.asarray(model.hoppings.reshape(-1, n * n)),
    )

    def run(k: Array) -> Array:
        chunks = (cupy.asarray(k[first : first + CHUNK]) for first in range(0, len(k), CHUNK))
        energies = [
            cupy.linalg.eigvalsh((cupy.exp(chunk @ cells) @ hoppings).reshape(-1, n, n))
            for chunk in chunks
        ]
        return np.asarray(cupy.concatenate(energies).get())

    return run


def gpu_bands(_: int) -> None:
    if not has_card():
        return
    cupy, chosen = optional("cupy"), models()
    print(f"Milliseconds from host to host. The CPU has {tc.get_threads()} threads.\n")
    header("model", "k-points", "Tercet", "CuPy", "to CuPy", "Tercet's CPU")
    for name, model, points in chosen:
        k = np.random.default_rng(1).uniform(-0.5, 0.5, (points, 3))
        contenders: dict[str, Callable[[], Array]] = {
            "Tercet": partial(model.bands, k, backend=GPU),
            "CPU": partial(model.bands, k, backend="cpu"),
        }
        if cupy:
            contenders["CuPy"] = partial(cupy_bands(cupy, model), k)
        for run in contenders.values():
            np.testing.assert_allclose(run()[::1000], numpy_bands(model, k[::1000]), atol=1e-11)
        times = {name: 1e3 * time for name, time in best_times(contenders, 2).items()}
        row(
            [
                name,
                f"{points:,}",
                times["Tercet"],
                times.get("CuPy", ""),
                against(times, "CuPy"),
                times["CPU"],
            ]
        )


def gpu_functions(_: int) -> None:
    if has_card():
        traced_jobs(GPU)


def traced_jobs(backend: str) -> None:
    """Each job with its array resident on the device, and on Tercet's own CPU."""
    jobs: dict[str, tuple[tuple[int, ...], Callable[[Any], Any]]] = {
        "10⁶ Kepler equations": (
            (10**6,),
            lambda m: tc.optimize.find_root(kepler, (0, 4), (0.5, m)).x,
        ),
        "10⁵ integrals": (
            (10**5,),
            lambda p: tc.integrate.quad(packet, 0, 3, (p,), rtol=1e-10).integral,
        ),
        "Lorenz, 10⁵": (
            (10**5, 3),
            lambda y: tc.integrate.solve_ivp(lorenz, (0, 1), y, (21,), rtol=1e-8).y_final,
        ),
        "10⁵ fits of 64 points": (
            (10**5, 64),
            lambda y: (
                tc.optimize.curve_fit(
                    lambda x, a, k: a * np.exp(-k * x), np.linspace(0, 1, 64), y, [1, 0]
                ).x
            ),
        ),
        "7-point stencil, 200³": ((200, 200, 200), tc.stencil(seven_points)),
    }
    header("job", "GPU, ms", "CPU, ms", "ratio", "difference")
    for job, (shape, solve) in jobs.items():
        contenders = {
            name: partial(
                finished,
                partial(solve, tc.random.uniform(shape, seed=0, backend=name)),
                partial(tc.synchronize, name),
            )
            for name in (backend, "cpu")
        }
        difference = float(abs(contenders[backend]().numpy() - contenders["cpu"]().numpy()).max())
        times = best_times(contenders, 1)
        row(
            [
                job,
                1e3 * times[backend],
                1e3 * times["cpu"],
                ratio(times["cpu"], times[backend]),
                difference,
            ]
        )


def gpu_sparse(_: int) -> None:
    if has_card():
        sparse_jobs(GPU, 200, 10**6)


def sparse_jobs(backend: str, side: int, sites: int) -> None:
    """Each job with its matrix resident on the device, on Tercet's own CPU, and in CuPy."""
    stencil, lattice, cupy = laplacian(side), graphene(sites), optional("cupy")
    x = np.random.default_rng(0).random(side**3)
    products: dict[str, Callable[[], Any]] = {}
    moments: dict[str, Callable[[], Any]] = {}
    for name in (backend, "cpu"):
        a, h = (tc.sparse.Matrix(matrix, backend=name) for matrix in (stencil, lattice))
        product = partial(a.dot, tc.asarray(x, backend=name))
        products[name] = partial(finished, product, partial(tc.synchronize, name))
        moments[name] = partial(tc.kpm.moments, h, 512)
        np.testing.assert_allclose(product().numpy(), stencil @ x, atol=1e-13)
    np.testing.assert_allclose(moments[backend]().mu, moments["cpu"]().mu, atol=1e-9 * sites)
    if cupy:
        resident = importlib.import_module("cupyx.scipy.sparse").csr_matrix(stencil)
        product = partial(resident.dot, cupy.asarray(x))
        products["CuPy"] = partial(finished, product, cupy.cuda.runtime.deviceSynchronize)
        np.testing.assert_allclose(product().get(), stencil @ x, atol=1e-13)
    header("job", "GPU, ms", "CPU, ms", "ratio", "CuPy, ms")
    jobs = {f"Laplacian on {side}³": products, f"512 moments on {sites:,} sites": moments}
    for job, contenders in jobs.items():
        times = {name: 1e3 * time for name, time in best_times(contenders, 1).items()}
        own, host = times[backend], times["cpu"]
        row([job, own, host, ratio(host, own), times.get("CuPy", "")])


def gpu_dense(_: int) -> None:
    if has_card():
        dense_jobs(GPU, 128, 2048, 100_000)


def dense_jobs(backend: str, side: int, order: int, batch: int) -> None:
    """Each job in complex128, resident on the device, on Tercet's own CPU, and in CuPy."""
    cupy = optional("cupy")
    jobs: dict[str, tuple[tuple[int, ...], Callable[[Any, Any], Any]]] = {
        f"fftn, {side}³": ((side,) * 3, lambda module, x: module.fft.fftn(x)),
        "fft, lines of 1009": ((order, 1009), lambda module, x: module.fft.fft(x)),
        f"matmul, {order}²": ((order, order), lambda _, x: x @ x),
        f"inv, {batch:,} of order 4": ((batch, 4, 4), lambda module, x: module.linalg.inv(x)),
        f"inv, {batch:,} of order 16": ((batch, 16, 16), lambda module, x: module.linalg.inv(x)),
        f"inv, {order // 4}²": ((order // 4,) * 2, lambda module, x: module.linalg.inv(x)),
    }
    header("job", "GPU, ms", "CPU, ms", "ratio", "CuPy, ms")
    for job, (shape, work) in jobs.items():
        x, contenders = random_array(shape, "complex128"), {}
        expected = work(np, x)
        agree = partial(
            np.testing.assert_allclose, desired=expected, atol=1e-9 * abs(expected).max()
        )
        for name in (backend, "cpu"):
            run = partial(work, tc, tc.asarray(x, backend=name))
            contenders[name] = partial(finished, run, partial(tc.synchronize, name))
            agree(run().numpy())
        if cupy:
            run = partial(work, cupy, cupy.asarray(x))
            contenders["CuPy"] = partial(finished, run, cupy.cuda.runtime.deviceSynchronize)
            agree(run().get())
        times = {name: 1e3 * time for name, time in best_times(contenders, 1).items()}
        own, host = times[backend], times["cpu"]
        row([job, own, host, ratio(host, own), times.get("CuPy", "")])


def gpu_operators(_: int) -> None:
    if has_card():
        operator_jobs(GPU, 96, 512)


def operator_jobs(backend: str, side: int, pixels: int) -> None:
    """Each job with its vectors resident on the device, and on Tercet's own CPU."""
    h = tc.planewave.Hamiltonian(*hamiltonian_terms(side, 64))
    a, stencil = coil_operator(*coils(pixels, "complex128")), tc.sparse.Matrix(laplacian(side))
    jobs: dict[str, tuple[Callable[[Any], Any], Array]] = {
        f"H on 32 bands, {side}³": (h.dot, random_array((h.shape[0], 32), "complex128")),
        f"AᴴA, 8 coils, {pixels}²": ((a.H @ a).dot, random_array((pixels**2,), "complex128")),
        f"CG, {side}³": (
            lambda b: tc.solvers.cg(stencil, b, rtol=1e-11).x,
            random_array((side**3,), "float64"),
        ),
    }
    header("job", "GPU, ms", "CPU, ms", "ratio")
    for job, (work, x) in jobs.items():
        runs = {name: partial(work, tc.asarray(x, backend=name)) for name in (backend, "cpu")}
        np.testing.assert_allclose(runs[backend]().numpy(), runs["cpu"]().numpy(), atol=1e-7)
        times = best_times(
            {name: partial(finished, runs[name], partial(tc.synchronize, name)) for name in runs}, 1
        )
        row([job, 1e3 * times[backend], 1e3 * times["cpu"], ratio(times["cpu"], times[backend])])


def gpu_green(_: int) -> None:
    if has_card():
        green_jobs(GPU, 20_000, 64)


def green_jobs(backend: str, energies: int, points: int) -> None:
    """Each job from the host and back, on the device and on Tercet's own CPU."""
    line, (h0, h1), h = np.linspace(-3, 3, energies), random_lead(32), graphene(50 * energies)
    k, model, sites = np.arange(points)[:, None] / points, random_model(48), site_operators(48)
    jobs: dict[str, Callable[[str], Any]] = {
        f"surface, order 32, {energies} energies": lambda name: (
            tc.green.surface(h0, h1, line, 1e-4, backend=name).surface
        ),
        f"transmission, 50 blocks, {energies} energies": lambda name: (
            tc.green.transmission(
                [h0] * 50, h1, line, 1e-4, left=(h0, h1), backend=name
            ).transmission
        ),
        f"resolvent, {h.shape[0]} sites": lambda name: (
            tc.green.resolvent(h, line, 0.05, 0, backend=name).value
        ),
        f"χ, 48 orbitals, {points} k-points": lambda name: model.susceptibility(
            [0.2], np.linspace(0, 3, 100), sites, k=k, temperature=0.02, eta=0.05, backend=name
        ),
    }
    against_cpu(backend, jobs)


def gpu_optics(_: int) -> None:
    if has_card():
        optics_jobs(GPU, [1, 16, 256], 200)


def optics_jobs(backend: str, batches: list[int], steps: int) -> None:
    """The first centimetre of the supercontinuum, from the host and back."""

    def run(members: int, name: str) -> Any:
        pulses, fibre = (
            np.broadcast_to(PULSE, (members, len(PULSE))),
            replace(FIBRE, length=steps * 5e-5),
        )
        return tc.optics.propagate(
            fibre, GRID, pulses, noise=1, steps=steps, rtol=1e-3, backend=name
        ).field

    against_cpu(backend, {f"{n} members, {steps} steps": partial(run, n) for n in batches})


def gpu_beams(_: int) -> None:
    def run(case: beams.Case, name: str) -> Any:
        field = beams.own_run(case, 50, steps=50, rtol=0.01, backend=name).field
        return field / np.abs(case.field).max()

    if has_card():
        against_cpu(
            GPU, {f"{k}, 50 steps": partial(run, make()) for k, make in beams.CASES.items()}
        )


def against_cpu(backend: str, jobs: dict[str, Callable[[str], Any]]) -> None:
    header("job", "GPU, ms", "CPU, ms", "ratio")
    for job, work in jobs.items():
        np.testing.assert_allclose(work(backend), work("cpu"), rtol=1e-6, atol=1e-6)
        times = best_times({name: partial(work, name) for name in (backend, "cpu")}, 1)
        row([job, 1e3 * times[backend], 1e3 * times["cpu"], ratio(times["cpu"], times[backend])])
