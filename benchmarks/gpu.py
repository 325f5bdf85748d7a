"""A hardware GPU against CuPy and JAX on the same card, where those are installed."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import tercet as tc
from benchmarks import beams, card
from benchmarks.bands import models, numpy_bands
from benchmarks.card import finished, on_host, optional
from benchmarks.families import FAMILIES
from benchmarks.green import random_lead
from benchmarks.harness import Array, best_times, header, ratio, row
from benchmarks.hermitian import error, matrices
from benchmarks.lattices import graphene
from benchmarks.optics import FIBRE, GRID, PULSE
from benchmarks.response import random_model, site_operators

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


def has_card() -> bool:
    info = next(info for info in tc.backends() if info.name == GPU)
    if not info.available or info.software:
        print(f"Not measured: there is no hardware GPU ({info.reason or info.device})")
        return False
    libraries = ", ".join(library.name for library in info.libraries if library.active)
    route = tc.zeros((), dtype="float32", backend=GPU).backend
    print(f"On {info.device} through {route}, with {libraries or 'no vendor library'}.\n")
    return True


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


def gpu_families(_: int) -> None:
    if has_card():
        card.compare(GPU, list(FAMILIES), is_small=False)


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
