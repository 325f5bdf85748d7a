"""A worker's share of its machine: its turn among the GPUs, and its number of threads."""

from __future__ import annotations

import itertools
import multiprocessing
import os
import re
import sys
import threading
from typing import Any, NamedTuple

from tercet._base.backends import get_threads

GPUS = ("gpu", "cuda", "hip", "vulkan", "metal", "dx12")

#: A process's rank on its machine and their number, from Open MPI, from MPICH and Intel MPI, and
#: from Cray's PMI and PALS.
_LAUNCHERS = (
    ("OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    ("MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
    ("PMI_LOCAL_RANK", "PMI_LOCAL_SIZE"),
    ("PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"),
)

_thread, _threads_seen = threading.local(), itertools.count()


class Pool(NamedTuple):
    """Workers on the caller's machine, which share the caller's threads."""

    caller: int
    threads_each: int
    #: Whether an initializer has set their globals, which the caller's must then not replace.
    is_initialised: bool


def dask_client(executor: Any) -> Any:
    """Return the client, if this is one or is its executor."""
    client, module = getattr(executor, "_client", executor), sys.modules.get("distributed")
    return client if module and isinstance(client, module.Client) else None


def pool_of(executor: Any, points: int) -> Pool | None:
    """The standard library's pools, and loky's, state their size only in this attribute."""
    if any(kind.__module__.startswith("mpi4py") for kind in type(executor).__mro__):
        return None
    workers = getattr(executor, "_max_workers", None)
    if not isinstance(workers, int):
        return None
    threads = max(get_threads() // min(workers, points), 1)
    return Pool(os.getpid(), threads, getattr(executor, "_initializer", None) is not None)


def seat(pool: Pool | None) -> tuple[int, int]:
    """Return this worker's turn and its threads."""
    if pool is not None:
        # A pool's processes are numbered in a row, in their names.
        number = re.search(r"\d*$", multiprocessing.current_process().name)
        is_thread = os.getpid() == pool.caller
        return _thread_number() if is_thread else int(
            (number and number[0]) or 0
        ), pool.threads_each
    turn, threads = _under_dask() or _under_launcher() or (0, get_threads())
    return turn, max(threads, 1)


def _thread_number() -> int:
    if not hasattr(_thread, "number"):
        _thread.number = next(_threads_seen)
    return int(_thread.number)


def _cores(process: int = 0) -> set[int]:
    try:
        return set(os.sched_getaffinity(process))
    except (AttributeError, OSError):
        return set(range(os.cpu_count() or 1))


def _under_dask() -> tuple[int, int] | None:
    """Each of a Dask worker's threads is a seat. Those on the same cores share them."""
    if (distributed := sys.modules.get("distributed")) is None:
        return None
    try:
        worker = distributed.get_worker()
    except ValueError:
        return None
    client, host = distributed.get_client(), distributed.comm.get_address_host
    peers = {
        address: about
        for address, about in client.scheduler_info(n_workers=-1)["workers"].items()
        if host(address) == host(worker.address)
    }
    # A worker that is restarted keeps its name, and so its turn.
    order = sorted(peers, key=lambda address: str(peers[address]["name"]))
    before = itertools.takewhile(lambda address: address != worker.address, order)
    turn = sum(peers[address]["nthreads"] for address in before)
    own, cores = _cores(), client.run(_cores, workers=order, on_error="ignore")
    sharers = sum(peers[address]["nthreads"] for address in order if own & cores.get(address, own))
    return turn + _thread_number() % worker.state.nthreads, get_threads() // max(sharers, 1)


def _under_launcher() -> tuple[int, int] | None:
    """A rank may be bound to cores of its own, so it is the launcher's that are shared."""
    for rank, size in _LAUNCHERS:
        if rank in os.environ and size in os.environ:
            share = len(_cores(os.getppid())) // int(os.environ[size])
            return int(os.environ[rank]), min(get_threads(), share)
    for rank in [*(names[0] for names in _LAUNCHERS), "SLURM_LOCALID"]:
        if rank in os.environ:
            # Nothing says how many others share these cores, so a rank takes only what Slurm gave.
            share = int(os.environ.get("SLURM_CPUS_PER_TASK", 1))
            return int(os.environ[rank]), min(get_threads(), share)
    return None
