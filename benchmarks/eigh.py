"""Batched Hermitian eigenproblems against NumPy, MKL, JAX and pyqula."""

import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from pyqula.htk.eigenvectors import peigh, peigvalsh

import tercet as tc
from benchmarks import intel
from benchmarks.harness import Array, best_times, figure, header, over_threads, ratio, row
from benchmarks.hermitian import error, matrices

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_platforms", "cpu")

MKL = {vectors: intel.eigh_loop(vectors) for vectors in (False, True)}
PEERS = ("NumPy", "MKL", "JAX", "pyqula")


def batch_size(n: int) -> int:
    """Return a batch that takes NumPy about a tenth of a second."""
    return max(4, min(100_000, int(0.1e9 / (150 * n * n + 0.7 * n**3))) // 16 * 16)


def compare(a: Array, vectors: bool, cores: int) -> tuple[dict[str, float], dict[str, float]]:
    """Return each contender's microseconds a matrix, and its error."""
    numpy: Callable[[Array], Any] = np.linalg.eigh if vectors else np.linalg.eigvalsh
    jitted = jax.jit(
        partial(
            jax.numpy.linalg.eigh if vectors else jax.numpy.linalg.eigvalsh, symmetrize_input=False
        )
    )
    resident = jax.device_put(a)
    contenders: dict[str, Callable[[], Any]] = {
        "Tercet": partial(tc.linalg.eigh if vectors else tc.linalg.eigvalsh, a, backend="cpu"),
        "NumPy": partial(numpy, a),
        "JAX": lambda: jax.block_until_ready(jitted(resident)),
    }
    # pyqula computes in complex128 whatever it is given.
    if a.dtype == np.complex128:
        contenders["pyqula"] = partial(peigh if vectors else peigvalsh, a)
        contenders["MKL"] = partial(MKL[vectors], a)
    errors = {name: error(name, a, contender()) for name, contender in contenders.items()}
    if cores > 1 and len(a) > 1:
        contenders["NumPy, shared"] = partial(over_threads(numpy, cores), a)
        if "MKL" in contenders:
            contenders["MKL, shared"] = partial(over_threads(MKL[vectors], cores), a)
    times = {name: 1e6 * time / len(a) for name, time in best_times(contenders).items()}
    for name in {"NumPy", "MKL"} & set(times):
        times[name] = min(times[name], times.pop(f"{name}, shared", np.inf))
    return times, errors


def fastest_peer(times: dict[str, float]) -> str:
    return min((peer for peer in PEERS if peer in times), key=times.__getitem__)


def eigh(cores: int) -> None:
    print("Microseconds a matrix. Errors are in ε‖A‖₂, Tercet's and then the fastest peer's.\n")
    header("n", "batch", "Tercet", *PEERS, "ratio", "errors")
    for n in (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 384, 512):
        times, errors = compare(matrices(batch_size(n), n, "complex128"), True, cores)
        peer = fastest_peer(times)
        cells = [times[name] for name in ("Tercet", *PEERS)]
        row(
            [
                n,
                batch_size(n),
                *cells,
                ratio(times[peer], times["Tercet"]),
                f"{errors['Tercet']:.0f}, {errors[peer]:.0f}",
            ]
        )


def eigh_types(cores: int) -> None:
    kinds = [
        ("float64", True),
        ("complex64", True),
        ("float32", True),
        ("complex128", False),
        ("float64", False),
    ]
    print("Tercet's microseconds a matrix, and its ratio to the fastest peer.\n")
    header("n", *(dtype if vectors else f"{dtype} values" for dtype, vectors in kinds))
    for n in (2, 4, 8, 16, 32, 64, 128, 256, 512):
        cells = []
        for dtype, vectors in kinds:
            times, _ = compare(matrices(batch_size(n), n, dtype), vectors, cores)
            cells.append(
                f"{figure(times['Tercet'])} {ratio(times[fastest_peer(times)], times['Tercet'])}"
            )
        row([n, *cells])


def eigh_single(cores: int) -> None:
    print("Microseconds a call, complex128 with vectors.\n")
    header("n", "Tercet", "NumPy", "ratio")
    for n in (2, 4, 8, 16, 24, 32, 64, 128, 256, 512, 1024):
        a, repeats = matrices(1, n, "complex128"), max(1, 20_000 // n**2)
        solvers: dict[str, Callable[[Array], Any]] = {
            "Tercet": tc.linalg.eigh,
            "NumPy": np.linalg.eigh,
        }
        loops = {}
        for name, solver in solvers.items():
            error(name, a, solver(a))
            loops[name] = partial(timeit.timeit, partial(solver, a[0]), number=repeats)
        own, peer = (1e6 * time / repeats for time in best_times(loops).values())
        row([n, own, peer, ratio(peer, own)])


def eigh_check(cores: int) -> None:
    print("What the test of symmetry adds to a call that names its triangle.\n")
    header("n", "complex128", "values only", "float64", "values only")
    for n in (2, 4, 8, 16, 32, 64, 256):
        cells = []
        for dtype in ("complex128", "float64"):
            a = matrices(max(4, batch_size(n) // 8), n, dtype)
            for solver in (tc.linalg.eigh, tc.linalg.eigvalsh):
                error("Tercet", a, solver(a))
                # The two take turns call by call, since a few percent are less than the drift.
                both = [partial(solver, a), partial(solver, a, UPLO="L")]
                times = [
                    [timeit.timeit(one, number=1) for one in both] for _ in range(max(15, 400 // n))
                ]
                cells.append(f"{np.median(np.divide(*np.transpose(times))) - 1:.0%}")
        row([n, *cells])


def eigh_steps(cores: int) -> None:
    print("Tercet's microseconds a complex128 matrix. Neighbouring orders take turns.\n")
    header("n", "with vectors", "values only")
    for orders in (range(31, 35), (48, 49), range(63, 67), (96, 97), (512, 513)):
        batches = {n: matrices(max(4, batch_size(n)), n, "complex128") for n in orders}
        columns = []
        for solver in (tc.linalg.eigh, tc.linalg.eigvalsh):
            for a in batches.values():
                error("Tercet", a, solver(a))
            columns.append(best_times({str(n): partial(solver, a) for n, a in batches.items()}))
        for n, a in batches.items():
            row([n, *(1e6 * times[str(n)] / len(a) for times in columns)])
