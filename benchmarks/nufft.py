"""The non-uniform transform against finufft."""

from collections.abc import Callable
from functools import partial
from typing import Any

import finufft
import numpy as np

import tercet as tc
from benchmarks.harness import Array, best_times, header, random_array, ratio, row

Shape = tuple[int, ...]

#: So many results are held to the plain sum.
CHECKED = 60


def tercet_plan(kind: int, shape: Shape, frequencies: Array) -> Callable[[Array], Any]:
    operator = tc.ops.NUFFT(shape, frequencies)
    return operator if kind == 2 else operator.H


def finufft_plan(kind: int, shape: Shape, radians: Array, **options: Any) -> Any:
    plan = finufft.Plan(kind, shape, isign=1 if kind == 1 else -1, **options)
    plan.setpts(*radians)
    return plan.execute


def error_of(kind: int, shape: Shape, frequencies: Array, x: Array) -> Callable[[Array], float]:
    """Return the relative error of a result without the factor 1/√size."""
    modes = np.indices(shape).reshape(len(shape), -1).T - np.array(shape) // 2
    rows, columns = (modes, -frequencies) if kind == 1 else (frequencies, modes)
    some = np.random.default_rng(0).integers(0, len(rows), CHECKED)
    exact = [np.exp(-2j * np.pi * (columns @ own)) @ x.ravel() for own in rows[some]]
    return lambda found: float(np.linalg.norm(found.ravel()[some] - exact) / np.linalg.norm(exact))


def compare(kind: int, shape: Shape, count: int, cores: int) -> list[Any]:
    frequencies = np.random.default_rng(0).uniform(-0.5, 0.5, (count, len(shape)))
    x = random_array(shape if kind == 2 else (count,), "complex128")
    error, own = (
        error_of(kind, shape, frequencies, x),
        partial(tercet_plan, kind, shape, frequencies),
    )
    plans: dict[str, Any] = {"own": own}
    errors = {"own": error(own()(x) * np.prod(shape) ** 0.5)}
    peer = partial(
        finufft_plan, kind, shape, np.ascontiguousarray(2 * np.pi * frequencies.T), nthreads=cores
    )
    for oversampling in (2.0, 1.25):
        for eps in 10 ** -np.arange(5.0, 10):
            plan = partial(peer, eps=eps, upsampfac=oversampling)
            if (found := error(plan()(x))) <= errors["own"]:
                # FFTW's measured plans repay themselves only if the plan is kept.
                for name, flags in ((f"{oversampling}", 64), (f"{oversampling}, measured", 0)):
                    plans[name], errors[name] = partial(plan, fftw=flags), found
                break
    whole = {
        key: partial(lambda plan: plan()(x), plans[key]) for key in plans if "measured" not in key
    }
    cells = []
    for times in (
        best_times(whole, 2),
        best_times({key: partial(plans[key](), x) for key in plans}, 2),
    ):
        time, best = times.pop("own"), min(times, key=times.__getitem__)
        cells += [1e3 * time, ratio(times[best], time)]
    return [*cells, f"{errors['own']:.0e}, {errors[best]:.0e}"]


def nufft(cores: int) -> None:
    print("Tercet's milliseconds, and its ratio to finufft at no more than Tercet's error.\n")
    header("array", "samples", "way", "with set-up", "ratio", "a kept plan", "ratio", "errors")
    for shape, count in [((2**18,), 500_000), ((512, 512), 500_000), ((64, 64, 64), 500_000)]:
        for kind, way in [(2, "forward"), (1, "adjoint")]:
            row(
                [
                    " × ".join(map(str, shape)),
                    f"{count:,}",
                    way,
                    *compare(kind, shape, count, cores),
                ]
            )
