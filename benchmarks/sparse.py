"""Sparse products against SciPy, and Chebyshev moments against pybinding, pyqula and kwant."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
from pyqula.kpmtk.kpmnumba import kpm_moments_batch
from scipy.sparse.linalg import expm_multiply

import tercet as tc
from benchmarks import pybinding_moments
from benchmarks.bands import extra_megabytes
from benchmarks.harness import Array, best_times, header, ratio, row
from benchmarks.lattices import (
    GRAPHENE_RADIUS,
    cubic,
    graphene,
    laplacian,
    random_graph,
    shuffled,
    signs,
)

SITES, VECTORS, MOMENTS = 10**6, 16, 512


def difference(found: Array, expected: Array, limit: float) -> str:
    """Return the largest difference, relative to the largest number."""
    share = float(abs(found - expected).max() / abs(expected).max())
    if not share < limit:
        raise AssertionError(f"Tercet and its peer differ by {share}")
    return f"{share:.0e}"


def by_rows(a: Any, cores: int) -> Callable[[Array], list[Array]]:
    """Return SciPy's product with a share of the rows on each core, which are not joined."""
    ends, pool = np.linspace(0, a.shape[0], cores + 1).astype(int), ThreadPoolExecutor(cores)
    shares = [a[start:end] for start, end in pairwise(ends)]
    return lambda x: [a @ x] if cores == 1 else list(pool.map(lambda share: share @ x, shares))


def read_bandwidth(cores: int) -> float:
    """Return the bytes a second at which NumPy finds the largest of 1 GB of doubles."""
    shares, pool = np.split(np.ones(2**27), cores), ThreadPoolExecutor(cores)
    return 2**30 / best_times({"max": lambda: list(pool.map(np.max, shares))})["max"]


def sparse(cores: int) -> None:
    bandwidth, stencil, mixed = read_bandwidth(cores), laplacian(80), shuffled(graphene(SITES))
    print(f"Milliseconds. Memory is read at {bandwidth / 1e9:.0f} GB/s.\n")
    header("matrix", "times", "Tercet", "SciPy", "ratio", "share of bandwidth", "difference")
    for name, a, kind, columns in [
        ("Laplacian, 80³", stencil, float, ()),
        ("Laplacian, 80³", stencil, complex, ()),
        ("Laplacian, 80³", stencil, float, (8,)),
        ("Laplacian, 200³", laplacian(200), float, ()),
        ("graphene, complex", graphene(SITES, True), complex, ()),
        ("graphene, shuffled", mixed, float, ()),
    ]:
        x: Array = np.random.default_rng(0).random((a.shape[1], *columns)).astype(kind)
        own, peer = partial(tc.sparse.Matrix(a).dot, x), partial(by_rows(a, cores), x)
        times = best_times({"own": own, "peer": peer})
        moved = a.data.nbytes + 4 * (a.nnz + a.shape[0]) + 2 * x.nbytes
        job = f"{columns[0]} columns" if columns else f"a {x.dtype} vector"
        share = f"{moved / times['own'] / bandwidth:.0%}"
        timing = [1e3 * times["own"], 1e3 * times["peer"], ratio(times["peer"], times["own"])]
        row([name, job, *timing, share, difference(own(), np.concatenate(peer()), 1e-14)])


def once(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def kwant(is_complex: bool, cores: int, expected: Array) -> float | None:
    if not (prefix := os.environ.get("KWANT_PREFIX")):
        return None
    sizes = map(str, (SITES, int(is_complex), VECTORS, MOMENTS, cores))
    command = [f"{prefix}/bin/python", "-m", "benchmarks.kwant_moments", *sizes]
    settings = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    seconds, *first = map(float, subprocess.check_output(command, env=settings).split())
    difference(np.array(first), expected, 1e-9)
    return seconds


def sparse_pybinding(cores: int) -> None:
    count = MOMENTS + 2
    print(f"Seconds for {VECTORS} vectors and {count} moments, on pybinding's own matrix.\n")
    header("10⁶ sites", "Tercet", "pybinding", "ratio", "moments differ by", "densities differ by")
    for name in ("graphene", "graphene, complex"):
        model = pybinding_moments.flake(SITES, "complex" in name)
        h = model.hamiltonian
        peer, solver = pybinding_moments.contender(model, VECTORS, count, cores)
        own = partial(tc.kpm.moments, h, count, num_vectors=VECTORS)
        times = best_times({"own": own, "peer": peer}, 2)
        # The two draw different vectors, so the densities agree only within their scatter.
        radius, vector, series = solver.scaling_factors[0], signs(1, h), peer()
        bounded = partial(own, bounds=(-radius, radius))
        densities = difference(bounded().dos(series.variable).density, series.data, 0.02)
        found = tc.kpm.moments(h, count, vectors=vector, bounds=(-radius, radius)).mu[0]
        damped = found * solver.kernel.damping_coefficients(count)
        moments = difference(damped[1:], solver.moments(count, vector[0])[1:], 1e-6)
        row([name, *times.values(), ratio(times["peer"], times["own"]), moments, densities])


def sparse_kpm(cores: int) -> None:
    print(f"Seconds for {VECTORS} vectors and {MOMENTS} moments, from a SciPy matrix.")
    print("" if "KWANT_PREFIX" in os.environ else "kwant is skipped: set KWANT_PREFIX.\n")
    header(
        "10⁶ sites", "Tercet", "of it, set-up", "pyqula", "ratio", "kwant", "ratio", "difference"
    )
    cases: list[tuple[str, Callable[[], Any], float, bool]] = [
        ("graphene", partial(graphene, SITES), GRAPHENE_RADIUS, True),
        ("graphene, complex", partial(graphene, SITES, True), GRAPHENE_RADIUS, True),
        ("graphene, shuffled", lambda: shuffled(graphene(SITES)), GRAPHENE_RADIUS, False),
        ("cubic", partial(cubic, 100), 6.6, False),
        ("a random graph", partial(random_graph, SITES), GRAPHENE_RADIUS, False),
    ]
    for name, make, radius, has_kwant in cases:
        h = make()
        vectors, scaled = signs(VECTORS, h), h / radius
        kpm_moments_batch(vectors[:, :9], scaled[:9, :9], n=2)
        # Tercet also finds its bounds and draws its vectors. The peers are given theirs.
        own = partial(tc.kpm.moments, h, num_vectors=VECTORS)
        before = best_times({"all": partial(own, MOMENTS), "set-up": partial(own, 2)}, 2)
        peer, expected = once(partial(kpm_moments_batch, vectors, scaled, n=MOMENTS // 2))
        seconds = min(before["all"], once(partial(own, MOMENTS))[0])
        found = own(MOMENTS, vectors=vectors, bounds=(-radius, radius)).mu
        other = kwant(h.dtype.kind == "c", cores, found[0]) if has_kwant else None
        beside = ["", ""] if other is None else [other, ratio(other, seconds)]
        error = difference(found, expected, 1e-9)
        row([name, seconds, before["set-up"], peer, ratio(peer, seconds), *beside, error])


def sparse_growth(_: int) -> None:
    print(f"Real graphene with {VECTORS} vectors and {MOMENTS} moments, from a SciPy matrix.\n")
    header("sites", "seconds", "µs a site", "MB", "bytes a site", "one site's moments, ms")
    for wanted in (10**5, 10**6, 3 * 10**6, 10**7):
        h = graphene(wanted)
        sites, local = h.shape[0], partial(tc.kpm.moments, tc.sparse.Matrix(h), MOMENTS, sites=[0])
        run = partial(tc.kpm.moments, h, MOMENTS, num_vectors=VECTORS)
        memory = extra_megabytes(lambda run=run: run().mu)  # type: ignore[misc]
        # The mean of T₂ is known from the matrix's norm, and the estimate's scatter is below √n.
        found = run(bounds=(-4, 4)).mu[:, 2].mean()
        assert abs(found - ((h.data**2).sum() / 8 - sites)) < sites**0.5
        times = best_times({"total": run, "local": local}, 2)
        each = memory if isinstance(memory, str) else 1e6 * memory / sites
        row(
            [
                f"{sites:,}",
                times["total"],
                1e6 * times["total"] / sites,
                memory,
                each,
                1e3 * times["local"],
            ]
        )


def sparse_other(_: int) -> None:
    h = graphene(SITES)
    state = signs(1, graphene(SITES, True))[0]
    header("10⁶ sites of graphene", "Tercet, s", "SciPy's", "its s", "ratio", "difference")
    with tempfile.TemporaryDirectory() as folder:
        path, copy = Path(folder, "h.mtx"), Path(folder, "copy.mtx")
        scipy.io.mmwrite(path, h, symmetry="general")
        jobs: list[tuple[str, str, Callable[[], Any], Callable[[], Any], Callable[..., Array]]] = [
            (
                "evolve to t = 20",
                "expm_multiply",
                partial(tc.kpm.evolve, h, state, 20),
                partial(expm_multiply, -20j * h, state),
                np.asarray,
            ),
            (
                "read a file",
                "mmread",
                partial(tc.sparse.read_matrix_market, path),
                lambda: scipy.io.mmread(path, spmatrix=False).tocsr(),
                lambda a: np.asarray(a @ state),
            ),
            (
                "write a file",
                "mmwrite",
                partial(tc.sparse.write_matrix_market, copy, h),
                partial(scipy.io.mmwrite, copy, h, symmetry="general"),
                lambda _: np.asarray(scipy.io.mmread(copy, spmatrix=False) @ state),
            ),
        ]
        for job, name, own, peer, answer in jobs:
            error = difference(answer(own()), answer(peer()), 1e-11)
            times = best_times({"own": own, "peer": peer}, 2)
            row(
                [
                    job,
                    times["own"],
                    f"`{name}`",
                    times["peer"],
                    ratio(times["peer"], times["own"]),
                    error,
                ]
            )
