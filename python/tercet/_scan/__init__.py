"""A function at many points: here, or on the workers of an executor."""

from __future__ import annotations

import logging
import os
import queue
from collections.abc import Callable, Iterable
from concurrent.futures import BrokenExecutor, CancelledError, Future
from contextlib import nullcontext
from typing import Any, TypeVar

from tercet._base import scope
from tercet._base.backends import AUTO, get_backend, use_backend
from tercet._base.convert import count_or_none
from tercet._base.errors import ScanError
from tercet._native import Settings
from tercet._scan import seats
from tercet._scan.checkpoint import Checkpoint
from tercet._scan.parcel import Parcel
from tercet._scan.points import listed
from tercet._scan.worker import Job, Reply, attempt, work

_P = TypeVar("_P")
_R = TypeVar("_R")

#: A wait ends this often, since on Windows Ctrl-C does not end one.
_POLL_SECONDS = 0.2

_MAX_THREADS = 4096


def scan(
    f: Callable[[_P], _R],
    points: Iterable[_P],
    *,
    executor: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    changed: str | None = None,
    errors: str = "raise",
    threads: int | None = None,
    backend: str | None = None,
) -> list[_R]:
    """Return ``[f(point) for point in points]``, computed here or by an executor's workers.

    Parameters
    ----------
    f : callable
        It should depend on its point alone. For other processes, it, the points and the results
        must pickle; with cloudpickle installed, lambdas and closures do.
    points : iterable
        Each counts as it was when it was given, even if a generator then changes that object.
    executor : concurrent.futures.Executor or dask.distributed.Client, optional
        Such as a ``ProcessPoolExecutor``, or mpi4py's ``MPIPoolExecutor``. It is left running.
        Without one the points run here in turn, each on all of Tercet's threads.
    checkpoint : path, optional
        A file that gains each result as it arrives. The same call then computes only the points
        that are missing. It holds pickles, so open only one that you trust.
    changed : {None, "keep", "recompute"}
        For results in the checkpoint that came from other code or data in ``f`` or the points,
        or from files that have changed since. By default the checkpoint is refused, and left alone.
        ``"keep"`` uses those results, and ``"recompute"`` replaces them.
    errors : {"raise", "return"}
        A point that fails stops no other. At the end `ScanError` is raised, with the other
        results; or with ``"return"`` the point's exception stands in the list.
    threads : int, optional
        Tercet's threads in each worker. By default the workers of a machine share its cores.
    backend : str, optional
        The backend of the calls in ``f`` that name none: by default the caller's. The workers of a
        machine take its GPUs in turn, and the caller needs none.

    Examples
    --------
    >>> scan(lambda n: n**2, range(4))
    [0, 1, 4, 9]
    """
    if not callable(f):
        raise TypeError(f"scan: the function must be callable, not {type(f).__name__}.")
    if not (executor is None or (hasattr(executor, "submit") and not isinstance(executor, type))):
        raise TypeError(
            f"scan: executor must be one such as ProcessPoolExecutor(4), not {executor!r}."
        )
    if errors not in ("raise", "return"):
        raise ValueError(f'scan: errors must be "raise" or "return", not {errors!r}.')
    if changed not in (None, "keep", "recompute"):
        raise ValueError(f'scan: changed must be None, "keep" or "recompute", not {changed!r}.')
    threads = count_or_none(threads, "scan: threads")
    if threads is not None and threads > _MAX_THREADS:
        raise ValueError(f"scan: threads must be from 1 to {_MAX_THREADS}, not {threads}.")
    name = _backend_name(backend, is_here=executor is None)
    given = listed(points)
    is_kept = checkpoint is not None
    with (
        nullcontext() if checkpoint is None else Checkpoint(checkpoint, f, given, changed) as stored
    ):
        tally = _Tally(given, stored)
        todo = [index for index in range(len(given)) if index not in tally.results]
        if todo and executor is None:
            job = Job(
                f,
                name,
                Settings.current().fast_mode,
                threads or Settings.current().threads,
                None,
                is_kept,
            )
            _run_here(job, todo, tally)
        elif todo:
            pool = seats.pool_of(executor, len(todo))
            job = Job(f, name, Settings.current().fast_mode, threads, pool, is_kept)
            _run_on(executor, job, todo, tally)
    return tally.finish(errors)


def _backend_name(backend: str | None, is_here: bool) -> str:
    """A bad name is refused at once. A missing device is, if it is this machine that needs it."""
    if backend is None:
        return get_backend()
    if not is_here and str(backend).strip().lower().partition(":")[0] in (AUTO, *seats.GPUS):
        return backend.strip().lower()
    with use_backend(backend):
        return get_backend()


class _Tally:
    """How the points have ended so far."""

    def __init__(self, points: list[Any], stored: Checkpoint | None) -> None:
        self.points, self._stored = points, stored
        self.results: dict[int, Any] = dict(stored.finished) if stored else {}
        self.failures: dict[int, BaseException] = {}
        self._progress = scope.current().progress

    def take(self, index: int, reply: Reply) -> None:
        value, error = reply.open()
        if self._stored:
            self._stored.note(reply.reads)
        if error is None and self._stored:
            error = self._stored.add(index, value)
        if error is None:
            self.results[index] = value
            self.failures.pop(index, None)
        else:
            self.failures[index] = error

    def report(self) -> None:
        if self._progress:
            self._progress(len(self.results) + len(self.failures), len(self.points))

    def finish(self, errors: str) -> list[Any]:
        failures = dict(sorted(self.failures.items()))
        results = [self.results.get(index) for index in range(len(self.points))]
        if not failures:
            return results
        index, error = next(iter(failures.items()))
        message = (
            f"scan: {len(failures)} of {len(results)} points failed. The first is number {index}, "
            f"{self.points[index]!r:.80}: {type(error).__name__}: {error}"
        )
        if errors == "raise":
            raise ScanError(f"{message}\nSee .results and .failures.", results, failures) from error
        logging.getLogger("tercet").warning("%s", message)
        return [failures.get(index, result) for index, result in enumerate(results)]


def _run_here(job: Job, todo: list[int], tally: _Tally) -> None:
    own = job.settings_here()
    for index in todo:
        tally.take(index, attempt(job, own, Parcel(tally.points[index])))
        tally.report()


def _run_on(executor: Any, job: Job, todo: list[int], tally: _Tally) -> None:
    handle: Any = job
    if client := seats.dask_client(executor):
        executor = client.get_executor(pure=False) if executor is client else executor
        # As a task of its own the job reaches each worker once, and outlasts the loss of any.
        job.function.seal()
        job.check()
        handle = client.submit(Job.itself, job, pure=False)
    try:
        lost = _gather(executor, job, handle, todo, tally)
        # Dask blames a dying worker on every task in its queue, so each of those gets a turn alone.
        for index in lost if len(lost) > 1 else ():
            _gather(executor, job, handle, [index], tally)
    finally:
        job.function.discard()


def _gather(executor: Any, job: Job, handle: Any, todo: list[int], tally: _Tally) -> list[int]:
    """Run some points, and return those that an executor lost and may yet run."""
    running: dict[Future[Reply], int] = {}
    ended: queue.SimpleQueue[Future[Reply]] = queue.SimpleQueue()
    lost: list[int] = []

    def take(future: Future[Reply]) -> None:
        job.check()
        index = running[future]
        error = CancelledError() if future.cancelled() else future.exception()
        if error is None:
            tally.take(index, future.result())
        elif isinstance(error, KeyboardInterrupt):
            raise error
        else:
            tally.failures[index] = error
            if not isinstance(error, BrokenExecutor | CancelledError):
                lost.append(index)
        del running[future]
        tally.report()

    try:
        for index in todo:
            try:
                point = Parcel(tally.points[index], by_name=job.by_name)
                future = executor.submit(work, handle, point, index)
            except BrokenExecutor as error:
                tally.failures[index] = error
                continue
            running[future] = index
            future.add_done_callback(ended.put)
            while not ended.empty():
                take(ended.get())
        while running:
            try:
                future = ended.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            take(future)
    finally:
        # On an interruption, nothing more starts, and what has arrived is kept.
        for future in [future for future in running if not future.cancel()]:
            if future.done() and future.exception() is None and job.function.error is None:
                tally.take(running[future], future.result())
    return lost
