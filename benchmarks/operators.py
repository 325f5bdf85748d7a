"""Operators against NumPy with ducc0, and PyLops."""

from collections.abc import Callable
from functools import partial
from typing import Any

import ducc0
import numpy as np
import pylops
import scipy.fft

import tercet as tc
from benchmarks.dense import relative
from benchmarks.harness import Array, best_times, header, over_threads, random_array, ratio, row
from benchmarks.problems import coil_operator, coils, hamiltonian_terms

BANDS = 32


def numpy_hamiltonian(terms: list[Array], threads: int, bands: Array) -> Array:
    """Return H on rows of coefficients, a band at a time on one grid, which stays in the cache."""
    miller, kinetic, potential, *nonlocal_terms = terms
    places = np.ravel_multi_index(tuple(miller.T), potential.shape, mode="wrap")
    grid, result = np.empty(potential.shape, complex), kinetic * bands
    for band, target in zip(bands, result, strict=True):
        grid.fill(0)
        grid.ravel()[places] = band
        ducc0.fft.c2c(grid, forward=False, out=grid, nthreads=threads)
        grid *= potential
        ducc0.fft.c2c(grid, inorm=2, out=grid, nthreads=threads)
        target += grid.ravel()[places]
    if nonlocal_terms:
        projectors, couplings = nonlocal_terms
        result += ((bands.conj() @ projectors.T).conj() * couplings) @ projectors
    return result


def operators_hamiltonian(cores: int) -> None:
    print(f"Milliseconds for {BANDS} bands, on a sphere half the grid across.\n")
    header("grid", "projectors", "Tercet", "NumPy with ducc0", "ratio", "difference")
    for side, projectors in [(48, 0), (64, 0), (64, 64), (96, 0)]:
        terms = hamiltonian_terms(side, projectors)
        bands = random_array((BANDS, len(terms[0])), "complex128")
        own = partial(tc.planewave.Hamiltonian(*terms).dot, bands.T)
        peers: dict[str, Callable[[], Any]] = {
            "within bands": partial(numpy_hamiltonian, terms, cores, bands),
            "over bands": partial(over_threads(partial(numpy_hamiltonian, terms, 1), cores), bands),
        }
        apart = max(relative(own().T, np.vstack(peer()), 45) for peer in peers.values())
        times = best_times({"Tercet": own, **peers})
        time, best = times.pop("Tercet"), min(times.values())
        row([f"{side}³", projectors, 1e3 * time, 1e3 * best, ratio(best, time), apart])


def pylops_forms(maps: Array, mask: Array) -> dict[str, Any]:
    """Return A with a block for each coil, and with all the coils in each stage."""
    kind, places = {"dtype": maps.dtype}, np.flatnonzero(mask)
    transform = partial(pylops.signalprocessing.FFT2D, norm="ortho", engine="scipy", **kind)
    sample = pylops.Restriction(mask.size, places, **kind) * transform(mask.shape)
    weights = [pylops.Diagonal(coil.ravel(), **kind) for coil in maps]
    every = pylops.Restriction((len(maps), mask.size), places, axis=1, **kind)
    return {
        "by coils": pylops.VStack([sample * weight for weight in weights], **kind),
        "by stages": every * transform(maps.shape) * pylops.VStack(weights, **kind),
    }


def with_workers(workers: int, operator: Any, x: Array) -> Any:
    with scipy.fft.set_workers(workers):
        return operator.matvec(x)


def operators(cores: int) -> None:
    print("Milliseconds for AᴴA, where A samples the transforms of 8 coils' images.\n")
    header("image", "type", "Tercet", "PyLops", "its form and threads", "ratio", "difference")
    for side, dtype in [(256, "complex128"), (256, "complex64"), (512, "complex128")]:
        (maps, mask), x = coils(side, dtype), random_array((side * side,), dtype)
        a = coil_operator(maps, mask)
        own = partial((a.H @ a).dot, x)
        peers = {
            f"{name}, {workers}": partial(with_workers, workers, b.H * b, x)
            for name, b in pylops_forms(maps, mask).items()
            for workers in {1, cores}
        }
        apart = max(relative(own(), peer(), 20) for peer in peers.values())
        times = best_times({"Tercet": own, **peers})
        time, peer = times.pop("Tercet"), min(times, key=times.__getitem__)
        cells = [1e3 * time, 1e3 * times[peer], peer, ratio(times[peer], time), apart]
        row([f"{side}²", dtype, *cells])
