"""General matrices against NumPy or SciPy, and JAX."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
import scipy.linalg

import tercet as tc
from benchmarks.harness import Array, best_times, figure, header, random_array, ratio, row

jax.config.update("jax_enable_x64", True)

ORDERS = (2, 3, 4, 6, 8, 12, 16, 32, 48, 64, 128, 256)

#: Each call's peers: NumPy's or SciPy's, and JAX's.
PEERS: dict[str, tuple[Any, Any]] = {
    "svd": (np.linalg.svd, jax.numpy.linalg.svd),
    "eig": (np.linalg.eig, jax.numpy.linalg.eig),
    "expm": (scipy.linalg.expm, partial(jax.lax.map, jax.scipy.linalg.expm)),
    "det": (np.linalg.det, jax.numpy.linalg.det),
    "slogdet": (np.linalg.slogdet, jax.numpy.linalg.slogdet),
}


def check(name: str, a: Array, answer: Any) -> None:
    """Hold the first members to their equation, or to NumPy's or SciPy's answer."""
    a = a[:4]
    parts = [np.asarray(own)[:4] for own in (answer if isinstance(answer, tuple) else [answer])]
    if name == "svd":
        found, exact = parts[0] * parts[1][:, None] @ parts[2], a
    elif name == "eig":
        found, exact = parts[1] * parts[0][:, None], a @ parts[1]
    elif name == "slogdet":
        found, exact = parts[0] * np.exp(parts[1]), np.linalg.det(a)
    else:
        found, exact = parts[0], PEERS[name][0](a)
    np.testing.assert_allclose(found, exact, atol=1e-14 * a.shape[-1] * abs(exact).max())


def speed_up(name: str, a: Array) -> str:
    plain, compiled, resident = PEERS[name][0], jax.jit(PEERS[name][1]), jax.device_put(a)
    contenders: dict[str, Callable[[], Any]] = {
        "own": partial(getattr(tc.linalg, name), a),
        "": partial(plain, a),
        " JAX": lambda: jax.block_until_ready(compiled(resident)),
    }
    for run in contenders.values():
        check(name, a, run())
    times = best_times(contenders, 2)
    time, peer = times.pop("own"), min(times, key=times.__getitem__)
    return f"{figure(1e6 * time / len(a))} {ratio(times[peer], time)}{peer}"


def general(_: int) -> None:
    print("Tercet's microseconds a matrix, and its ratio to NumPy or SciPy, or JAX where marked.\n")
    header("n", *PEERS)
    for n in ORDERS:
        a = random_array((max(1, 2**15 // n**2), n, n), "complex128") / n**0.5
        row([n, *(speed_up(name, a) for name in PEERS)])
