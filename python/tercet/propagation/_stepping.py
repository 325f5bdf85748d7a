"""What the propagation engine and the optics share: the stepper's options, and how members end."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tercet import _native
from tercet._base.convert import as_reals, count_or_none
from tercet._results import Result, Status


class Stepping(NamedTuple):
    method: str | None
    rtol: float | None
    atol: float | None
    max_step: float | None
    max_steps: int | None
    steps: int | None
    schedule: list[float] | None
    watch: bool | None = None


def floats(values: ArrayLike, name: str) -> list[float]:
    """Return a number or a list of numbers as a list."""
    array = as_reals(values, name)
    if array.ndim > 1:
        raise ValueError(f"{name} must be a number or a list, but has shape {array.shape}.")
    return [float(value) for value in array.ravel()]


def stepping(
    method: str | None,
    tolerances: tuple[float | None, float | None],
    steps: Any,
    limits: tuple[float | None, int | None],
) -> Stepping:
    """``steps`` is a count or positions, and ``limits`` are ``max_step`` and ``max_steps``."""
    fixed = (
        (None, floats(steps, "steps")) if np.ndim(steps) else (count_or_none(steps, "steps"), None)
    )
    return Stepping(method, *tolerances, limits[0], count_or_none(limits[1], "max_steps"), *fixed)


@dataclass(frozen=True, eq=False)
class Stepped(Result):
    reached: Any
    """The z that each member came to."""
    steps: Any
    """Its accepted steps."""
    error: Any
    """The largest error estimate of one of them, as a share of the field."""


def stepped(device: _native.Device, batch: tuple[int, ...], solved: Any) -> tuple[Any, ...]:
    """Return the fields of `Stepped`. The engine has logged any failure."""
    (*_, reached, steps, error), codes, counts, _ = solved
    each = [a.reshape(batch)[()] for a in (codes, counts, reached, steps.astype(np.int64), error)]
    status = each[0] if batch else Status(each[0])
    return each[0] == 0, status, device.backend, *each[1:]
