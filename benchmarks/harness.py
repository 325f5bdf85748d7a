"""Timing and tables."""

import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

ROUNDS = 4
TURN_SECONDS = 0.2

# OpenBLAS's threads spin for a while after a call, and would take cores from the next contender.
SETTLE_SECONDS = 0.1


def best_times(
    contenders: Mapping[str, Callable[[], object]], rounds: int = ROUNDS
) -> dict[str, float]:
    """Return each contender's best time in seconds. They take turns, so that drift hits all alike.

    The turns are equally long, so a quick contender has as good a chance of a quiet moment.
    """
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for name, contender in contenders.items():
            time.sleep(SETTLE_SECONDS)
            turn = time.perf_counter()
            while (start := time.perf_counter()) < turn + TURN_SECONDS:
                contender()
                best[name] = min(best[name], time.perf_counter() - start)
    return best


def over_threads(function: Callable[[Array], Any], cores: int) -> Callable[[Array], list[Any]]:
    """Return `function` applied to a share of the batch on each core, with one BLAS thread each.

    NumPy releases the GIL, so this is its best way to use several cores on small matrices. The
    shares are not joined, which favours NumPy.
    """
    from threadpoolctl import ThreadpoolController

    pool, blas = ThreadPoolExecutor(cores), ThreadpoolController()

    def run(batch: Array) -> list[Any]:
        with blas.limit(limits=1):
            return list(pool.map(function, np.array_split(batch, min(cores, len(batch)))))

    return run


def random_array(shape: tuple[int, ...], dtype: str, seed: int = 0) -> Array:
    parts = np.random.default_rng(seed).standard_normal((2, *shape))
    values: Array = parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]
    return values.astype(dtype)


def header(*columns: str) -> None:
    row(columns)
    row(["---"] * len(columns))


def row(cells: Sequence[object]) -> None:
    print("| " + " | ".join(map(figure, cells)) + " |", flush=True)


def figure(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    return f"{cell:,.0f}" if cell >= 1000 else f"{cell:.3g}"


def ratio(peer: float, own: float) -> str:
    return f"**{peer / own:.1f}×**" if peer >= own else f"**{peer / own:.2f}×**"
