"""Masks, sorts and the other array functions, against NumPy; and the cost of a lone small call."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import tercet as tc
from benchmarks.harness import best_times, header, random_array, ratio, row

SIZE = 1_000_000

Job = Callable[..., Any]

#: Each is written once, for both libraries. It takes reals, a mask, and a permutation.
JOBS: dict[str, Job] = {
    "`x > 0`": lambda x, mask, order: x > 0,
    "`where(mask, x, 0)`": lambda x, mask, order: np.where(mask, x, 0),
    "`x[mask]`": lambda x, mask, order: x[mask],
    "`x[indices]`": lambda x, mask, order: x[order],
    "`indices + indices`": lambda x, mask, order: order + order,
    "`count_nonzero(mask)`": lambda x, mask, order: np.count_nonzero(mask),
    "`argmax`": lambda x, mask, order: x.argmax(),
    "`std`": lambda x, mask, order: x.std(),
    "`prod`": lambda x, mask, order: (1 + 1e-9 * x).prod(),
    "`cumsum` of integers": lambda x, mask, order: order.cumsum(),
    "`sort`": lambda x, mask, order: np.sort(x),
    "`argsort`": lambda x, mask, order: np.argsort(x),
    "`argsort`, stable": lambda x, mask, order: np.argsort(x, kind="stable"),
    "`searchsorted` in 1000": lambda x, mask, order: np.searchsorted(np.sort(x[:1000]), x),
    "`einsum`, 10⁴ × three 10 × 10": lambda x, mask, order: np.einsum(
        "kia,kij,kjb->kab", *[x.reshape(-1, 10, 10)] * 3, optimize=True
    ),
}


def arrays(cores: int) -> None:
    x = random_array((SIZE,), "float64")
    plain = x, x > 0, np.random.default_rng(1).permutation(SIZE)
    resident = [tc.asarray(array) for array in plain]
    header("10⁶ elements", "Tercet, ms", "NumPy, ms", "ratio")
    for name, job in JOBS.items():
        np.testing.assert_allclose(job(*resident), job(*plain), rtol=1e-10, atol=1e-10)
        times = best_times({"own": partial(job, *resident), "peer": partial(job, *plain)})
        row([name, 1e3 * times["own"], 1e3 * times["peer"], ratio(times["peer"], times["own"])])


def arrays_single(cores: int) -> None:
    """The cost of a call on no matrix at all is all that a call adds to its kernel."""
    a = random_array((4, 4), "float64")
    a += a.T
    header("4 × 4, float64", "Tercet, µs", "for an empty batch", "NumPy, µs", "ratio")
    for name, count in [("eigh", 1), ("solve", 2), ("matmul", 2)]:
        own, peer = getattr(tc.linalg, name), getattr(np.linalg, name)
        np.testing.assert_allclose(own(*[a] * count)[0], peer(*[a] * count)[0], atol=1e-13)
        calls = {"own": (own, a), "empty": (own, np.empty((0, 4, 4))), "peer": (peer, a)}
        times = best_times({key: partial(_repeat, f, [x] * count) for key, (f, x) in calls.items()})
        row([name, *(1e3 * time for time in times.values()), ratio(times["peer"], times["own"])])


def _repeat(function: Job, arguments: list[Any]) -> None:
    for _ in range(1000):
        function(*arguments)
