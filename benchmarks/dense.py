"""Products and factorisations against NumPy's OpenBLAS, and against MKL."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg

import tercet as tc
from benchmarks import intel
from benchmarks.harness import (
    Array,
    best_times,
    figure,
    header,
    over_threads,
    random_array,
    ratio,
    row,
)

#: MKL's batch routines are for small matrices, and fail at order 256 if the threads change.
MKL_BATCH_ORDER = 64


def relative(found: Array, exact: Array, limit: float) -> str:
    share = float(np.linalg.norm((found - exact).astype(complex)) / np.linalg.norm(exact))
    if not share < limit * np.finfo(found.dtype).eps:
        raise AssertionError(f"an answer is off by {share}")
    return f"{share:.0e}"


def dense(cores: int) -> None:
    print("Milliseconds, into a given array. Errors are against long double.\n")
    header("product", "type", "Tercet", "OpenBLAS", "MKL", "ratio", "Tercet's GFLOP/s", "errors")
    jobs = [(f"{n}²", (n, n), (n, n), "complex128") for n in (1024, 256)]
    jobs += [("1024²", (1024, 1024), (1024, 1024), kind) for kind in ("float64", "complex64")]
    jobs += [
        ("AᴴB, 50,000 × 64", (50_000, 64), (50_000, 64), "complex128"),
        ("50,000 × 64 × 64", (50_000, 64), (64, 64), "complex128"),
        ("2048² × a vector", (2048, 2048), (2048, 1), "complex128"),
    ]
    for name, left, right, dtype in jobs:
        a, b, is_adjoint = random_array(left, dtype), random_array(right, dtype, 1), "ᴴ" in name
        meant = a.conj().T if is_adjoint else a
        c, exact = meant @ b, meant[:4].astype(np.clongdouble) @ b
        contenders: dict[str, Callable[[], Any]] = {
            "own": partial(tc.linalg.gemm, 1, a, b, trans_a=2 * is_adjoint, out=c),
            "OpenBLAS": partial(np.matmul, meant, b, out=c),
            "MKL": partial(intel.gemm, a, b, is_adjoint, c),
        }
        errors = ", ".join(relative(run()[:4], exact, 50) for run in contenders.values())
        own, *peers = best_times(contenders, 4).values()
        flops = (8 if "complex" in dtype else 2) * a.size * right[1]
        times = [1e3 * time for time in (own, *peers)]
        row([name, dtype, *times, ratio(min(peers), own), 1e-9 * flops / own, errors])


def stacked(result: Any) -> Any:
    return np.abs(result[1] if isinstance(result, tuple) else result)


def speed_up(job: Callable[[Any, Array], Any], a: Array, has_mkl: bool, cores: int) -> str:
    """Return Tercet's microseconds a member, and its ratio. All results are allocated."""
    own, contenders = partial(job, tc.linalg, a), dict[str, Callable[[], Any]]()
    for name, module in [("NumPy", np.linalg), ("MKL", intel)][: 1 + has_mkl]:
        relative(stacked(own()), stacked(job(module, a)), 100 * a.shape[-2])
        contenders[name] = partial(job, module, a)
        if cores > 1 and len(a) > 1:
            contenders[f"{name}, shared"] = partial(over_threads(partial(job, module), cores), a)
    times = best_times({"own": own, **contenders}, 2)
    time, peer = times.pop("own"), min(times, key=times.__getitem__)
    return f"{figure(1e6 * time / len(a))} {ratio(times[peer], time)}" + " MKL" * ("MKL" in peer)


def solve(b: Array, module: Any, a: Array) -> Any:
    return module.solve(a, b)


def dense_batched(cores: int) -> None:
    print("Tercet's microseconds a matrix, and its ratio to NumPy, or to MKL where marked.\n")
    header("n", "solve", "inv", "real solve", "real inv", "cholesky", "qr", "matmul")
    for n in (2, 3, 4, 6, 8, 12, 16, 32, 64, 256, 1024):
        count = max(1, min(100_000, 2**20 // n**2))
        # Well conditioned, but with rows that need exchanging.
        random = np.random.default_rng(0)
        a = random_array((count, n, n), "complex128") + 6 * n**0.5 * np.eye(n)
        definite, b = a + a.conj().swapaxes(1, 2), random_array((n,), "complex128")
        a = np.take_along_axis(a, random.random((count, n, 1)).argsort(1), 1)
        jobs: list[tuple[Callable[[Any, Array], Any], Array]] = [
            (partial(solve, b), a),
            (lambda module, a: module.inv(a), a),
            (partial(solve, b.real), a.real.copy()),
            (lambda module, a: module.inv(a), a.real.copy()),
            (lambda module, a: module.cholesky(a), definite),
            (lambda module, a: module.qr(a), a),
            (lambda module, a: module.matmul(a, a), a),
        ]
        row(
            [
                n,
                *(
                    speed_up(job, x, index < 4 and n <= MKL_BATCH_ORDER, cores)
                    for index, (job, x) in enumerate(jobs)
                ),
            ]
        )


def dense_other(cores: int) -> None:
    header("complex128", "Tercet, ms", "peer", "its ms", "ratio", "difference")
    x, y = (random_array((10**6,), "complex128", seed) for seed in (0, 1))
    a, b = (random_array((4000, 16, 16), "complex128", seed) for seed in (0, 1))
    a, b = a + a.conj().mT, b + b.conj().mT + 60 * np.eye(16)
    own_y, peer_y = y.copy(), y.copy()
    pencils = over_threads(lambda p: scipy.linalg.eigh(p[:, 0], p[:, 1])[0], cores)
    jobs: list[tuple[str, Callable[[], Any], str, Callable[[], Any]]] = [
        ("`vdot`, 10⁶", partial(tc.linalg.vdot, x, y), "NumPy", partial(np.vdot, x, y)),
        ("`norm`, 10⁶", partial(tc.linalg.norm, x), "NumPy", partial(np.linalg.norm, x)),
        (
            "`axpy`, 10⁶",
            partial(tc.linalg.axpy, 1j, x, own_y, out=own_y),
            "`zaxpy`",
            partial(scipy.linalg.blas.zaxpy, x, peer_y, a=1j),
        ),
        (
            "`eigh(a, b)`, 4,000 of order 16",
            lambda: tc.linalg.eigh(a, b)[0],
            "SciPy",
            partial(lambda pairs: np.concatenate(pencils(pairs)), np.stack([a, b], 1)),
        ),
    ]
    for job, own, name, peer in jobs:
        difference, times = relative(own(), peer(), 1000), best_times({"own": own, "peer": peer})
        cells = [1e3 * times["own"], name, 1e3 * times["peer"], ratio(times["peer"], times["own"])]
        row([job, *cells, difference])
