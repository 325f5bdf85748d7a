"""Gases, and what the media that hold them share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tercet import _native, _pickles
from tercet._convert import as_reals
from tercet._stepping import floats
from tercet.optics._media import Medium, Raman, delayed

Along = ArrayLike | Callable[[float], float]

ROOM = 293.15


@dataclass(frozen=True, eq=False)
class Gas(_pickles.Fields):
    """An ideal gas: ``"He"``, ``"Ar"``, or your own, with its properties at 1 bar and 273.15 K.

    Examples
    --------
    >>> Gas("He").ionisation_rate(2e10).round(3)
    np.float64(1.077)
    >>> neon = Gas(
    ...     "Ne",
    ...     sellmeier=[(9154.48e-8, 656.97e-18), (4018.63e-8, 5.728e-15)],
    ...     wavelengths=(200e-9, 4e-6),
    ...     chi3=2.4e-27,
    ...     ionisation_energy=21.56 * 1.602e-19,
    ... )
    """

    name: str
    """With ``sellmeier`` it is only a label."""
    _: KW_ONLY
    fit: str | None = None
    """The dispersion fit: "borzsonyi", or for the ultraviolet "ermolov" for helium and
    "bideau-mehu" for argon. With ``sellmeier`` it is only a label."""
    sellmeier: ArrayLike | None = None
    """Pairs of B and C, in m², for χ = Σ Bλ²/(λ² − C). They need ``wavelengths`` and ``chi3``."""
    wavelengths: ArrayLike | None = None
    """The two between which those terms hold, in m."""
    chi3: float | None = None
    """In m²/V²."""
    ionisation_energy: float | None = None
    """In J. Your own gas is not ionised without it."""
    ionisation: str | bool | ArrayLike | None = True
    """"adk", which is the default, "ppt", False for none, or a table ``(fields, rates)`` of
    instantaneous rates in 1/s at fields in V/m."""
    ionised: float = 0.0
    """The share that is ionised before the pulse."""
    raman: Raman | None = None
    """The delayed share of χ³."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "fit", self._made().fit()[0])

    def _made(self) -> _native.Gas:
        if not isinstance(self.name, str):
            raise TypeError(f"Gas: the name must be a string, not {self.name!r}.")
        plasma = self.ionisation_energy, self._rate(), self.ionised
        raman = delayed(self.raman, "Gas")
        return _native.Gas((self.name, self.fit), self._terms(), self.chi3, plasma, raman)

    def _terms(self) -> Any:
        if self.sellmeier is None and self.wavelengths is None:
            return None
        if self.sellmeier is None or self.wavelengths is None or self.chi3 is None:
            raise ValueError("Gas: your own needs all of sellmeier, wavelengths and chi3.")
        terms = as_reals(self.sellmeier, "Gas: sellmeier")
        ends = floats(self.wavelengths, "Gas: wavelengths")
        if terms.shape[1:] != (2,) or len(ends) != 2:
            raise ValueError("Gas: sellmeier must be pairs (B, C), and wavelengths two numbers.")
        return terms.tolist(), ends

    def _rate(self) -> Any:
        if self.ionisation is None or isinstance(self.ionisation, bool | np.bool_):
            return None if self.ionisation else "none"
        if isinstance(self.ionisation, str):
            return self.ionisation
        return _table(self.ionisation, "Gas: ionisation", "a name or a table (fields, rates)")

    def index(self, wavelength: ArrayLike, pressure: float, temperature: float = ROOM) -> Any:
        """Return the refractive index, at a pressure in Pa."""
        return self._indices(wavelength, pressure, temperature)[..., 0][()]

    def n2(self, wavelength: ArrayLike, pressure: float, temperature: float = ROOM) -> Any:
        """Return the nonlinear index, in m²/W."""
        return self._indices(wavelength, pressure, temperature)[..., 1][()]

    def _indices(self, wavelength: ArrayLike, pressure: float, temperature: float) -> Any:
        given = as_reals(wavelength, "Gas: the wavelength")
        found = self._made().indices(given.ravel().tolist(), pressure, temperature)
        return np.reshape(found, (*given.shape, 2))

    def ionisation_rate(
        self, field: ArrayLike, wavelength: float | None = None, *, mean: bool = False
    ) -> Any:
        """Return the rate in 1/s, in a field in V/m. The PPT rate needs the wavelength.

        With ``mean`` it is that over a cycle of linear polarisation with this amplitude.
        """
        if wavelength is None and str(self._rate()).strip().lower() == "ppt":
            raise ValueError("Gas: the PPT rate needs a wavelength.")
        given = as_reals(field, "Gas: the field")
        wavelength = 1.0 if wavelength is None else wavelength
        found = self._made().rates(given.ravel().tolist(), wavelength, bool(mean))
        return np.reshape(found, given.shape)[()]


def _table(given: Any, name: str, forms: str) -> tuple[list[float], ...]:
    is_ragged = isinstance(given, tuple | list) and len({np.shape(own) for own in given}) > 1
    if is_ragged or np.ndim(given) != 2 or len(given) != 2:
        raise ValueError(f"{name} must be {forms}, with equally long columns.")
    return tuple(as_reals(given, name).tolist())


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
    return _table(given, name, f"a number{pair}, a function of z or a table (z, values)")


@dataclass(frozen=True, eq=False, kw_only=True)
class Filled(Medium):
    """A medium that may hold gas."""

    gas: str | Gas | Mapping[Any, float] | None = None
    """A name, a `Gas`, or a mixture that maps those to their shares. None is a vacuum."""
    pressure: Along | None = None
    """In Pa: a number, a table ``(z, values)``, a function of z, or the pair at the two ends of a
    steady flow, whose square is linear in z."""
    temperature: float = ROOM
    """In K."""
    third_harmonic: bool = False
    """Whether an envelope makes it. A field with its carrier always does."""
    kinks: ArrayLike = ()
    """The z at which a function, or a low derivative of it, jumps."""
    table_rtol: float | None = None
    """Functions of z are tabulated to this share of their largest value: by default 1e-12."""

    def _filling(self) -> Any:
        subject = type(self).__name__
        if (self.gas is None) != (self.pressure is None):
            raise ValueError(f"{subject}: give both a gas and its pressure, in Pa, or neither.")
        gases = self.gas if isinstance(self.gas, Mapping) else {self.gas: 1.0}
        if self.gas is not None and not (gases and all(isinstance(g, str | Gas) for g in gases)):
            raise TypeError(f"{subject}: gas must be a name, a Gas or a dict, not {self.gas!r}.")
        made = [
            ((Gas(gas) if isinstance(gas, str) else gas)._made(), share)
            for gas, share in gases.items()
            if gas is not None
        ]
        given = 0.0 if self.pressure is None else self.pressure
        pressure = along(given, f"{subject}: pressure", may_flow=True)
        return made, pressure, self.temperature, bool(self.third_harmonic)

    def _tables(self) -> tuple[list[float], float | None]:
        return floats(self.kinks, f"{type(self).__name__}: kinks"), self.table_rtol
