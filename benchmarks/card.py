"""Times the jobs of `families` on a GPU, beside CuPy and JAX where those are installed."""

import argparse
import importlib
import logging
import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import tercet as tc
from benchmarks import harness
from benchmarks.families import FAMILIES, Job, Work
from benchmarks.harness import best_times, header, ratio, row

# JAX would otherwise take most of the card's memory for itself.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

# CG is stopped after a fixed number of steps, of which it would warn each time.
logging.getLogger("tercet").setLevel(logging.ERROR)

PEERS = ("cupy", "jax")


def optional(name: str, needs_gpu: bool = True) -> Any:
    """Return a peer's module if it can run, else None."""
    try:
        module = importlib.import_module(name)
        if name == "jax":
            module.config.update("jax_enable_x64", True)
            module.devices("gpu" if needs_gpu else None)
        else:
            module.zeros(1)
    except (ImportError, RuntimeError):
        print(f"{name} with a GPU is not installed here, so its column is empty.\n")
        return None
    return module


def finished(work: Work, wait: Callable[[], object]) -> Any:
    result = work()
    wait()
    return result


def on_host(answer: Any) -> Any:
    if isinstance(answer, tuple):
        return tuple(map(on_host, answer))
    if isinstance(answer, tc.Array):
        return answer.numpy()
    return answer.get() if hasattr(answer, "get") else np.asarray(answer)


def make(name: str, is_small: bool) -> Job:
    return FAMILIES[name](lambda large, small: small if is_small else large)


def own_work(job: Job, backend: str) -> Work:
    return partial(finished, job.own(backend), partial(tc.synchronize, backend))


def peer_work(job: Job, name: str, module: Any) -> Work:
    work = job.peers[name](module)
    if name == "jax":
        return lambda: module.block_until_ready(work())
    return partial(finished, work, module.cuda.runtime.deviceSynchronize)


def check(job: Job, work: Work, expected: Any) -> None:
    difference = abs(on_host(work()) - expected).max() / abs(expected).max()
    if not difference <= job.tolerance:
        raise ArithmeticError(f"the answer differs from the CPU's by {difference:.1e}")


def bandwidth(backend: str, is_small: bool) -> float:
    """Return the bytes a second that a copy on the device reads and writes."""
    x = tc.zeros(1 << (12 if is_small else 26), backend=backend)
    copy = partial(finished, x.copy, partial(tc.synchronize, backend))
    return 16 * x.size / best_times({"copy": copy}, 1)["copy"]


def compare(backend: str, names: list[str], is_small: bool) -> bool:
    """Print a row for each job, and return whether Tercet did all of them right."""
    peers = {name: module for name in PEERS if (module := optional(name, not is_small))}
    peak, problems = bandwidth(backend, is_small), []
    print(f"Milliseconds, with resident inputs. A copy moves {peak / 1e9:.3g} GB/s.\n")
    columns = "Tercet", "CuPy", "JAX", "Tercet's CPU", "to CuPy", "to JAX", "of a copy's rate"
    header("job", *columns, "launches, waits", "remarks")
    for name in names:
        job, remarks = make(name, is_small), []
        runs = {"cpu": own_work(job, "cpu")}
        expected = on_host(runs["cpu"]())
        setups = {
            own: partial(peer_work, job, own, peers[own]) for own in peers if own in job.peers
        }
        for contender, setup in {"Tercet": partial(own_work, job, backend), **setups}.items():
            try:
                check(job, work := setup(), expected)
                runs[contender] = work
            except Exception as error:
                remarks.append(f"{contender}: " + " ".join(str(error).replace("|", "/").split()))
        times = best_times(runs, 1)
        cells: list[object] = [
            1e3 * times[own] if own in times else "" for own in ("Tercet", *PEERS, "cpu")
        ]
        if "Tercet" in runs:
            with tc.record() as log:
                runs["Tercet"]()
            cells += [ratio(times[own], times["Tercet"]) if own in times else "" for own in PEERS]
            cells.append(f"{job.traffic / times['Tercet'] / peak:.0%}" if job.traffic else "")
            cells.append(f"{log.launches}, {log.waits}")
        else:
            problems.append(name)
            cells += [""] * 4
        row([job.title, *cells, "; ".join(remarks)])
    return not problems


def alone(backend: str, names: list[str], is_small: bool) -> None:
    """Print Tercet's time for each job, as rows of a sweep over its tuning numbers."""
    for name in names:
        job = make(name, is_small)
        check(job, work := own_work(job, backend), on_host(job.own("cpu")()))
        seconds = best_times({name: work}, 1)[name]
        row([os.environ.get("TERCET_GPU_TUNING") or "defaults", job.title, 1e3 * seconds])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend")
    parser.add_argument("jobs", nargs="*", help=f"of {', '.join(FAMILIES)}; default: all")
    parser.add_argument("--small", action="store_true", help="try the jobs at tiny sizes")
    parser.add_argument("--alone", action="store_true", help="time Tercet only")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.jobs) - set(FAMILIES):
        parser.error(f"no job is called {', '.join(sorted(unknown))}")
    if arguments.small:
        harness.TURN_SECONDS, harness.SETTLE_SECONDS = 0.01, 0
    given = arguments.backend, arguments.jobs or list(FAMILIES), arguments.small
    if arguments.alone:
        alone(*given)
        return 0
    return int(not compare(*given))


if __name__ == "__main__":
    sys.exit(main())
