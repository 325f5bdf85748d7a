"""What every solver's result has."""

from __future__ import annotations

import enum
import logging
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tercet import _native
from tercet._base.display import Displayed
from tercet._pickles import Fields


class Status(enum.IntEnum):
    """How a member of a batch ended. A result's ``status`` holds these numbers."""

    OK = 0
    """It was solved."""
    NOT_FINITE = 1
    """Its input holds a NaN or an infinity, or its function gave one."""
    OVERFLOW = 2
    """Its answer, or a number on the way, is too large for the type."""
    NOT_CONVERGED = 3
    """The iteration reached its cap, or could get no nearer."""
    NO_SIGN_CHANGE = 4
    """The function has the same sign at both ends of the bracket."""
    POLE = 5
    """The function changes sign at a pole or a jump, and not at a root."""
    SINGULAR = 6
    """A slope, a leading coefficient or a pivot is zero, or is lost in rounding."""
    STEP_TOO_SMALL = 7
    """The step became too small for the precision, as it does where a solution blows up."""
    NOT_POSITIVE_DEFINITE = 8
    """The matrix is not positive definite, or only by rounding."""
    BREAKDOWN = 9
    """A Krylov method cannot go on, as when conjugate gradients meet an indefinite operator."""
    UNRESOLVED = 10
    """A field has outgrown its grid: its window, its band, its modes or its points."""
    NOT_HERMITIAN = 11
    """The matrix differs from its adjoint by more than rounding."""
    INCONSISTENT = 12
    """The start misses its algebraic equations, or a lower bound exceeds the upper one."""
    TOO_MANY_EVENTS = 13
    """Events follow each other ever faster, as the bounces of a ball that comes to rest."""
    UNDERDETERMINED = 14
    """A fit has fewer points than parameters."""
    NOT_ANTISYMMETRIC = 15
    """The matrix differs from minus its transpose by more than rounding."""
    NOT_COARSENED = 16
    """Multigrid cannot make a smaller matrix within its limit of memory."""


_SOLVED = np.True_, Status.OK


@dataclass(frozen=True, eq=False)
class Outcome(Fields, Displayed):
    """These are NumPy arrays of the batch's shape, wherever the other fields are."""

    success: Any
    """Whether each member was solved."""
    status: Any
    """Each member's `tercet.Status`."""
    backend: str
    """Where it was computed."""

    def _display_title(self) -> str:
        failures = np.extract(np.logical_not(self.success), self.status)
        codes, counts = np.unique(failures, return_counts=True)
        ends = [f"{count:,} {Status(code).name}" for code, count in zip(codes, counts, strict=True)]
        solved = f"{np.count_nonzero(self.success):,} of {np.size(self.success):,} solved"
        if not np.ndim(self.status):
            solved, ends = "solved" if self.success else f"failed as {Status(codes[0]).name}", []
        return f"{type(self).__name__} on {self.backend}: {', '.join([solved, *ends])}"

    def _display_values(self) -> dict[str, Any]:
        values = super()._display_values()
        # The title has the status, and the answer comes before its cost.
        names = [name for name in values if name not in Outcome.__match_args__]
        return {name: values[name] for name in sorted(names, key=lambda name: name == "nfev")}


@dataclass(frozen=True, eq=False)
class Result(Outcome):
    nfev: Any
    """How often the function was evaluated for each member."""

    @classmethod
    def _of(cls, shared: tuple[Any, ...], own: list[Any]) -> Self:
        """Return ``cls(*shared, *own)``, in a third of the time that a frozen class takes."""
        made = cls.__new__(cls)
        vars(made).update(zip(cls.__match_args__, (*shared, *own), strict=True))
        return made


def outcome(
    kernel: str, device: _native.Device, shape: tuple[int, ...], solved: Any
) -> tuple[Any, Any, str, Any]:
    """Return the fields of `Result`, and log a warning if a member failed."""
    _, codes, counts, complaint = solved
    if complaint is not None:
        logging.getLogger("tercet").warning("%s: %s. See .success and .status.", kernel, complaint)
    if not shape:
        success, status = (np.False_, Status(codes[0])) if complaint else _SOLVED
        return success, status, device.backend, counts[0]
    return (codes == 0).reshape(shape), codes.reshape(shape), device.backend, counts.reshape(shape)
