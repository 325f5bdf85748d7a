"""A result with its error."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from tercet import _pickles
from tercet._base.display import Displayed


@dataclass(frozen=True, eq=False)
class Estimate(_pickles.Fields, Displayed):
    """A result from moments."""

    value: NDArray[Any]
    """The result."""
    error: NDArray[Any]
    """How far it may lie from the exact function: all that the kernel, the end of the series and
    rounding do to it, plus the standard error of a mean over rows, as in `Density`."""
