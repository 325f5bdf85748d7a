"""Band structures against NumPy in chunks: phases factored by axis, one GEMM, then `eigvalsh`."""

import ctypes
import os
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tercet as tc
from benchmarks.harness import Array, best_times, header, over_threads, ratio, row

ROOT = Path(__file__).parent.parent
SILICON = "wannier90/Si2_valence_MDRS/Si2_valence_hr.dat"

# NumPy's best: its phases for this many k-points stay in the cache.
CHUNK = 256


def models() -> list[tuple[str, tc.tb.Model, int]]:
    """Return each model's name, the model, and how many k-points to time."""
    found = [("graphene", tc.tb.read_wannier90(ROOT / "examples/graphene/graphene"), 10**6)]
    if data := os.environ.get("TERCET_TEST_DATA"):
        found.append(("silicon", tc.tb.read_wannier90(Path(data) / SILICON), 10**6))
    else:
        print(f"Silicon is skipped: set TERCET_TEST_DATA to the folder that holds {SILICON}.\n")
    cells = np.indices((7, 7, 7)).reshape(3, -1).T - 3
    blocks = np.random.default_rng(0).standard_normal((len(cells), 16, 32)).view(complex)
    blocks *= np.exp(-np.linalg.norm(cells, axis=1))[:, None, None]
    return [*found, ("random", tc.tb.Model(cells, blocks + blocks[::-1].conj().mT), 10**5)]


def numpy_bands(model: tc.tb.Model, k: Array) -> Array:
    """A phase is a product of one factor for each axis, and the cells −R come from the adjoint."""
    n, side = model.orbitals, np.sign(model.cells @ [10**6, 10**3, 1])
    cells = model.cells[side >= 0]
    hoppings = (model.hoppings.reshape(-1, n * n) * (1 + side[:, None]) / 2)[side >= 0]
    reach, energies = abs(cells).max(), np.empty((len(k), n))
    for first in range(0, len(k), CHUNK):
        turns = np.exp(2j * np.pi * k[first : first + CHUNK].T)
        powers = np.ones((2 * reach + 1, *turns.shape), complex)
        for power in range(1, reach + 1):
            powers[power] = powers[power - 1] * turns
            powers[-power] = powers[power].conj()
        phases = powers[cells[:, 0], 0]
        phases *= powers[cells[:, 1], 1]
        phases *= powers[cells[:, 2], 2]
        half = (phases.T @ hoppings).reshape(-1, n, n)
        energies[first : first + CHUNK] = np.linalg.eigvalsh(half + half.conj().mT)
    return energies


def extra_megabytes(work: Callable[[], Array]) -> float | str:
    """Return how far the resident memory rises during the work, beyond its result."""
    statm = Path("/proc/self/statm")
    if not statm.exists():
        return "not measured"
    # Memory that the allocator has kept from earlier work would hide the rise.
    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
    samples, finished = [int(statm.read_text().split()[1])], threading.Event()

    def watch() -> None:
        while not finished.wait(0.001):
            samples.append(int(statm.read_text().split()[1]))

    watcher = threading.Thread(target=watch)
    watcher.start()
    result = work()
    samples.append(int(statm.read_text().split()[1]))
    finished.set()
    watcher.join()
    return max(
        0.0, ((max(samples) - samples[0]) * os.sysconf("SC_PAGE_SIZE") - result.nbytes) / 1e6
    )


def compare(
    own: Callable[[], Array], peer: Callable[[Array], Array], k: Array, cores: int
) -> list[Any]:
    """Return both times and their ratio. NumPy's cores each take a share of the k-points."""
    times = best_times({"own": own, "peer": partial(over_threads(peer, cores), k)}, rounds=2)
    return [times["own"], times["peer"], ratio(times["peer"], times["own"])]


def check(found: Array, expected: Array) -> float:
    difference = float(np.abs(found - expected).max())
    if not difference < 1e-11:
        raise AssertionError(f"Tercet and NumPy differ by {difference}")
    return difference


def bands(cores: int) -> None:
    chosen = models()
    print("Seconds. Memory is Tercet's, in MB above its result.\n")
    header("model", "orbitals", "cells", "job", "Tercet", "NumPy", "ratio", "difference", "memory")
    for name, model, points in chosen:
        about = [name, model.orbitals, len(model.cells)]
        k = np.random.default_rng(1).uniform(-0.5, 0.5, (points, 3))
        own = partial(model.bands, k, backend="cpu")
        memory = extra_megabytes(own)
        difference = check(own()[::100], numpy_bands(model, k[::100]))
        times = compare(own, partial(numpy_bands, model), k, cores)
        row([*about, f"bands at {points:,} k", *times, difference, memory])
