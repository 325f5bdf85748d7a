"""What the media that hold a gas share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tercet._base.convert import as_reals
from tercet.optics._matter import ROOM, Gas, table
from tercet.optics._media import Medium
from tercet.propagation._stepping import floats

Along = ArrayLike | Callable[[float], float]


def along(given: Along, name: str, *, may_flow: bool = False) -> Any:
    """Return the data of a number that may vary along z."""
    if callable(given):
        function = given
        return lambda z: as_reals(function(z), f"{name}'s result").item()
    parts = given if isinstance(given, tuple | list | np.ndarray) and np.iterable(given) else None
    if parts is None:
        return float(as_reals(given, name))
    if may_flow and len(parts) == 2 and not any(map(np.ndim, parts)):
        return tuple(floats(given, name))
    pair = ", a pair for the two ends" if may_flow else ""
    return table(given, name, f"a number{pair}, a function of z or a table (z, values)")


@dataclass(frozen=True, eq=False, kw_only=True)
class Filled(Medium):
    """A medium that may hold gas."""

    gas: str | Gas | Mapping[Any, Along] | None = None
    """A name, a `Gas`, or a mixture that maps those to their shares. Without ``pressure`` it maps
    them to their own pressures, in any form that ``pressure`` takes. None is a vacuum."""
    pressure: Along | None = None
    """In Pa: a number, a table ``(z, values)``, a function of z, or the pair at the two ends of a
    steady flow, whose square is linear in z."""
    temperature: float = ROOM
    """In K."""
    third_harmonic: bool = False
    """Whether an envelope makes it. A field with its carrier always does."""
    check_units: bool = True
    """Whether to refuse at most 100 Pa as likely in bar, and at most 100 K as likely in °C."""
    kinks: ArrayLike = ()
    """The z at which a function, or a low derivative of it, jumps."""
    table_rtol: float | None = None
    """Functions of z are tabulated to this share of their largest value: by default 1e-12."""

    @classmethod
    def _restore(cls, fields: dict[str, Any]) -> Self:
        """A medium that was stored without the check of units was made without it."""
        return super()._restore({"check_units": False} | fields)

    def _matter(self) -> Any:
        subject, is_mixture = type(self).__name__, isinstance(self.gas, Mapping)
        if (self.gas is None) != (self.pressure is None) and not is_mixture:
            raise ValueError(f"{subject}: give both a gas and its pressure, in Pa, or neither.")
        if self.gas is None:
            return [], 0.0
        gases = self.gas if isinstance(self.gas, Mapping) else {self.gas: 1.0}
        if not (gases and all(isinstance(gas, str | Gas) for gas in gases)):
            raise TypeError(f"{subject}: gas must be a name, a Gas or a dict, not {self.gas!r}.")
        made = [((Gas(g) if isinstance(g, str) else g)._made(), own) for g, own in gases.items()]
        name = f"{subject}: pressure"
        if self.pressure is None:
            return [(gas, along(own, name, may_flow=True)) for gas, own in made]
        if any(callable(share) or np.iterable(share) for _, share in made):
            raise ValueError(f"{subject}: give each gas its own pressure, or else one for all.")
        return made, along(self.pressure, name, may_flow=True)

    def _filling(self) -> Any:
        return SimpleNamespace(
            matter=self._matter(),
            temperature=self.temperature,
            third_harmonic=bool(self.third_harmonic),
            check_units=bool(self.check_units),
        )

    def _tables(self) -> tuple[list[float], float | None]:
        return floats(self.kinks, f"{type(self).__name__}: kinks"), self.table_rtol
