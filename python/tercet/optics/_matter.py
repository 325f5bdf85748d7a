"""Gases and solids."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tercet import _native, _pickles
from tercet._base.convert import as_reals
from tercet._base.display import Constructed
from tercet.optics._media import UNITS, Raman
from tercet.propagation._stepping import floats

ROOM = 293.15


class _Matter(_pickles.Fields, Constructed):
    _UNITS = UNITS


@dataclass(frozen=True, eq=False)
class Gas(_Matter):
    """An ideal gas, with its properties at 1 bar and 273.15 K.

    It is ``"He"``, ``"Ne"``, ``"Ar"``, ``"Kr"``, ``"Xe"``, ``"N2"``, ``"air"``, or your own.

    Examples
    --------
    >>> print(f"{Gas('Ar').ionisation_rate(1.941e10, 800e-9, mean=True):.2e}")
    4.73e+09
    >>> hydrogen = Gas(
    ...     "H2",
    ...     sellmeier=[(1.627e-4, 5.534e-15), (1.052e-4, 1.087e-14)],
    ...     wavelengths=(170e-9, 4e-6),
    ...     chi3=2.1e-26,
    ...     ionisation_energy=15.43 * 1.602e-19,
    ... )
    """

    name: str
    """With ``sellmeier`` it is only a label."""
    _: KW_ONLY
    fit: str | None = None
    """The dispersion fit, such as "bideau-mehu" for the ultraviolet in argon to xenon. The default
    is "mansfield" for helium and else "borzsonyi". With ``sellmeier`` it is only a label."""
    sellmeier: ArrayLike | None = None
    """Pairs of B and C, in m², for χ = Σ Bλ²/(λ² − C). They need ``wavelengths`` and ``chi3``."""
    wavelengths: ArrayLike | None = None
    """The two between which those terms hold, in m."""
    chi3: float | None = None
    """In m²/V²."""
    ionisation_energy: float | None = None
    """In J. Your own gas is not ionised without it."""
    ionisation: str | bool | ArrayLike | None = True
    """"ppt", which is the default, "adk", False for none, or a table ``(fields, rates)`` of
    instantaneous rates in 1/s at fields in V/m."""
    ionised: float = 0.0
    """The share that is ionised before the pulse."""
    raman: Raman | bool | None = None
    """A delayed share of χ³, in place of the rotation and vibration that nitrogen and air add to
    it. With False there is neither."""
    orbital: int | None = None
    """The angular momentum of the outer shell, for the PPT rate: 0 or 1. Your own gas has 0."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "fit", self._made().fit()[0])

    @classmethod
    def _restore(cls, fields: dict[str, Any]) -> Self:
        """A gas that was stored without an orbital had the ADK rate as its default."""
        has_rate = fields["sellmeier"] is None or fields["ionisation_energy"] is not None
        if "orbital" not in fields and fields["ionisation"] is True and has_rate:
            fields = fields | {"ionisation": "adk"}
        return super()._restore(fields)

    def _made(self) -> _native.Gas:
        terms = _terms(self, ("chi3", self.chi3))
        plasma = self.ionisation_energy, _rate(self), self.ionised, self.orbital
        return _native.Gas((self.name, self.fit), terms, self.chi3, plasma, _raman(self))

    def index(
        self,
        wavelength: ArrayLike,
        pressure: float,
        temperature: float = ROOM,
        *,
        check_units: bool = True,
    ) -> Any:
        """Return the refractive index, at a pressure in Pa and a temperature in K."""
        return _indices(self, wavelength, pressure, temperature, check_units)[..., 0][()]

    def n2(
        self,
        wavelength: ArrayLike,
        pressure: float,
        temperature: float = ROOM,
        *,
        check_units: bool = True,
    ) -> Any:
        """Return the nonlinear index of χ³, in m²/W. The molecules' motion adds to it."""
        return _indices(self, wavelength, pressure, temperature, check_units)[..., 1][()]

    def ionisation_rate(
        self, field: ArrayLike, wavelength: float = 800e-9, *, mean: bool = False
    ) -> Any:
        """Return the rate in 1/s, in a field in V/m. Only the PPT rate depends on the wavelength.

        With ``mean`` it is that over a cycle of linear polarisation with this amplitude.
        """
        given = as_reals(field, "Gas: the field")
        found = self._made().rates(given.ravel().tolist(), wavelength, bool(mean))
        return np.reshape(found, given.shape)[()]


@dataclass(frozen=True, eq=False)
class Solid(_Matter):
    """A solid for `FreeSpace`: ``"silica"``, ``"CaF2"``, ``"sapphire"``, ``"YAG"``, or your own.

    Examples
    --------
    >>> Solid("silica").index(800e-9).round(4)
    np.float64(1.4533)
    """

    name: str
    """With ``sellmeier`` it is only a label."""
    _: KW_ONLY
    sellmeier: ArrayLike | None = None
    """Pairs of B and C, in m², for n² = 1 + Σ Bλ²/(λ² − C). They need `wavelengths` and `n2`."""
    wavelengths: ArrayLike | None = None
    """The two between which those terms hold, in m."""
    n2: float | None = None
    """In m²/W, with any delayed share."""
    raman: Raman | bool | None = None
    """The delayed share of that, or False for none. Of the named solids only silica has one."""
    band_gap: float | None = None
    """In J. Your own solid has no carriers without it."""
    ionisation: str | bool | ArrayLike | None = True
    """"keldysh", which is the default, False for none, or a table ``(fields, rates)`` of
    instantaneous rates in 1/s for each atom at fields in V/m."""
    mass: float | None = None
    """The carriers' reduced mass, in masses of the electron: by default 0.64."""
    collision_time: float | None = None
    """In s: by default 3 fs. With infinity there are no collisions, and so no avalanche."""
    density: float | None = None
    """The atoms in a m³ that may each give a carrier: by default 2.1e28."""

    def __post_init__(self) -> None:
        self._made()

    def _made(self) -> _native.Solid:
        terms = _terms(self, ("n2", self.n2))
        numbers = [self.band_gap, self.mass, self.collision_time, self.density]
        return _native.Solid(self.name, terms, self.n2, (numbers, _rate(self)), _raman(self))

    def index(self, wavelength: ArrayLike) -> Any:
        """Return the refractive index."""
        return _indices(self, wavelength)[..., 0][()]

    def nonlinear_index(self, wavelength: ArrayLike) -> Any:
        """Return n₂, in m²/W."""
        return _indices(self, wavelength)[..., 1][()]

    def carrier_rate(self, amplitude: ArrayLike, wavelength: float) -> Any:
        """Return the carriers made in a m³ and a second, over a cycle of an amplitude in V/m."""
        given = as_reals(amplitude, "Solid: the amplitude")
        return np.reshape(self._made().rates(given.ravel().tolist(), wavelength), given.shape)[()]


def _indices(matter: Gas | Solid, wavelength: ArrayLike, *state: Any) -> Any:
    given = as_reals(wavelength, f"{type(matter).__name__}: the wavelength")
    return np.reshape(matter._made().indices(given.ravel().tolist(), *state), (*given.shape, 2))


def _terms(matter: Gas | Solid, strength: tuple[str, float | None]) -> Any:
    subject = type(matter).__name__
    if not isinstance(matter.name, str):
        raise TypeError(f"{subject}: the name must be a string, not {matter.name!r}.")
    if matter.sellmeier is None and matter.wavelengths is None:
        return None
    if matter.sellmeier is None or matter.wavelengths is None or strength[1] is None:
        raise ValueError(
            f"{subject}: your own needs all of sellmeier, wavelengths and {strength[0]}."
        )
    terms = as_reals(matter.sellmeier, f"{subject}: sellmeier")
    ends = floats(matter.wavelengths, f"{subject}: wavelengths")
    if terms.shape[1:] != (2,) or len(ends) != 2:
        raise ValueError(f"{subject}: sellmeier must be pairs (B, C), and wavelengths two numbers.")
    return terms.tolist(), ends


def _rate(matter: Gas | Solid) -> Any:
    if matter.ionisation is None or isinstance(matter.ionisation, bool | np.bool_):
        return None if matter.ionisation else "none"
    if isinstance(matter.ionisation, str):
        return matter.ionisation
    name = f"{type(matter).__name__}: ionisation"
    return table(matter.ionisation, name, "a name or a table (fields, rates)")


def _raman(matter: Gas | Solid) -> _native.Raman | bool:
    if isinstance(matter.raman, Raman):
        return matter.raman._made()
    if not isinstance(matter.raman, bool | None):
        raise TypeError(
            f"{type(matter).__name__}: raman must be a tercet.optics.Raman or False, "
            f"not {matter.raman!r}."
        )
    return matter.raman is not False


def table(given: Any, name: str, forms: str) -> tuple[list[float], ...]:
    """Return two equally long columns."""
    is_ragged = isinstance(given, tuple | list) and len({np.shape(own) for own in given}) > 1
    if is_ragged or np.ndim(given) != 2 or len(given) != 2:
        raise ValueError(f"{name} must be {forms}, with equally long columns.")
    return tuple(as_reals(given, name).tolist())
