"""Tercet's own exceptions. Bad arguments and files raise ``ValueError`` or ``TypeError``."""

from __future__ import annotations

from typing import Any

import numpy as np

from tercet._results import Status


class Error(Exception):
    """A backend could not do what was asked."""


class BackendUnavailable(Error):
    """The backend does not exist in this build or on this machine."""


class Refused(Error):
    """The backend exists, but will not run this problem."""


class ConvergenceError(Error, np.linalg.LinAlgError):
    """An iteration reached its cap."""


class ScanError(Error):
    """Some points of a scan failed. Its cause is the first one's exception."""

    results: list[Any]
    """The result at each point, or None where it failed."""
    failures: dict[int, BaseException]
    """The exception of each point that failed, by its place among the points."""

    def __init__(self, message: str, results: Any = (), failures: Any = ()) -> None:
        super().__init__(message)
        self.results, self.failures = list(results), dict(failures)


class SingularError(Error, np.linalg.LinAlgError):
    """A matrix is singular, is not definite where it must be, or cannot be coarsened."""

    index: int
    """Its place in the flattened batch."""
    status: Status
    """Which of those it is."""

    def __init__(self, message: str, index: int = 0, status: int = Status.SINGULAR) -> None:
        super().__init__(message)
        self.index, self.status = index, Status(status)
