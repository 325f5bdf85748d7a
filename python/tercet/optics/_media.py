"""Grids and fibres: plain values, which are checked when they are made."""

from __future__ import annotations

import abc
import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tercet import _native, _pickles
from tercet._base.convert import as_reals, count_or_none
from tercet._base.display import Constructed
from tercet.propagation._stepping import floats

LIGHT = 299_792_458.0

Curve = ArrayLike | Callable[[NDArray[np.float64], float], ArrayLike]


#: Of the fields of media and results, as they print.
UNITS = {
    **dict.fromkeys(["length", "radius", "gap", "z", "reached", "wavelengths"], "m"),
    **dict.fromkeys(["energy", "ionisation_energy", "band_gap"], "J"),
    **dict.fromkeys(["duration", "shock", "collision_time"], "s"),
    "betas": "sᵏ/m",
    "electron_density": "m⁻³",
    "gamma": "1/(W·m)",
    "gdd": "s²",
    "loss": "m⁻¹",
    "peak_intensity": "W/m²",
    "peak_power": "W",
    "pressure": "Pa",
    "temperature": "K",
}


@dataclass(frozen=True)
class Grid(_pickles.Fields):
    """A periodic window of time, which moves with the group velocity at a central wavelength.

    Examples
    --------
    >>> Grid(8, 8e-12, 835e-9).t.round(24) * 1e12
    array([-4., -3., -2., -1.,  0.,  1.,  2.,  3.])
    """

    points: int
    """The number of times."""
    window: float
    """The period, in s."""
    wavelength: float
    """The central wavelength, in m."""
    _: KW_ONLY
    carrier: bool = False
    """Whether it holds the real field, and not an envelope. It must resolve the third harmonic."""
    band: tuple[float, float] | None = None
    """Only the wavelengths between these two are kept."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "points", count_or_none(self.points, "Grid: points"))
        if self.band is not None:
            object.__setattr__(self, "band", tuple(sorted(floats(self.band, "Grid: band"))))
            if len(self.band) != 2:
                raise ValueError(f"Grid: band must be two wavelengths, not {self.band}.")
        _ = self._axes

    @property
    def _data(self) -> Any:
        return self.points, self.window, self.wavelength, bool(self.carrier), self.band

    @cached_property
    def _axes(self) -> list[NDArray[np.float64]]:
        return _native.grid_axes(self._data)

    @property
    def _bins(self) -> NDArray[np.intp]:
        """The terms of a transform that `omega` lists."""
        order = np.argsort(self._axes[1])
        return order[self._axes[1][order] > 0] if self.carrier else order

    @property
    def t(self) -> NDArray[np.float64]:
        """The times, (j − points/2)·window/points."""
        return self._axes[0].copy()

    @property
    def omega0(self) -> float:
        """The central angular frequency."""
        return 2 * math.pi * LIGHT / self.wavelength

    @property
    def omega(self) -> NDArray[np.float64]:
        """The angular frequencies of a result's spectrum, ascending."""
        return self._axes[1][self._bins]


class Raman(_pickles.Extensible):
    """The delayed share of the nonlinearity, with h(t) ∝ e^(−t/τ₂)·sin(t/τ₁) of area 1.

    Lists of times give a sum of oscillators, with areas in the proportions of ``weights``. For two
    polarisations, ``anisotropy`` is the share of h_b in h = h_a + h_b, for all or for each.
    """

    _REBUILT = ("_fraction", "_columns")

    def __init__(
        self,
        fraction: float,
        tau1: ArrayLike,
        tau2: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        anisotropy: ArrayLike = 0.0,
    ) -> None:
        weights = np.ones(np.shape(tau1)) if weights is None else weights
        self._keep(fraction, tau1=tau1, tau2=tau2, weights=weights, anisotropy=anisotropy)

    @classmethod
    def measured(
        cls,
        fraction: float,
        t: ArrayLike,
        response: ArrayLike,
        *,
        anisotropic: ArrayLike | None = None,
    ) -> Raman:
        """Return a response that is linear between samples, in any unit, at times from 0 on.

        With samples of h_b as ``anisotropic``, ``response`` is h_a.
        """
        raman = cls.__new__(cls)
        part = np.zeros(np.shape(response)) if anisotropic is None else anisotropic
        raman._keep(fraction, t=t, response=response, anisotropic=part)
        return raman

    def _keep(self, fraction: float, **columns: ArrayLike) -> None:
        self._fraction = fraction
        self._columns = {name: floats(own, f"Raman: {name}") for name, own in columns.items()}
        self._made()

    def _made(self) -> _native.Raman:
        make = _native.Raman.measured if "t" in self._columns else _native.Raman.oscillators
        return make(self._fraction, list(self._columns.values()))

    def __reduce__(self) -> tuple[Any, ...]:
        return _pickles.reduced("optics.Raman", self._fraction, self._columns)

    @classmethod
    def _restore(cls, fraction: float, columns: dict[str, Any]) -> Raman:
        raman = cls.__new__(cls)
        raman._keep(fraction, **columns)
        return raman

    def __repr__(self) -> str:
        if "t" in self._columns:
            return f"Raman.measured({self._fraction}, <{len(self._columns['t'])} samples>)"
        return f"Raman({self._fraction}, {', '.join(f'{k}={v}' for k, v in self._columns.items())})"


@dataclass(frozen=True)
class Absorber(_pickles.Fields):
    """Losses at the ends of the window, the band and a cross-section, which rise as sin²."""

    time: float = 0.1
    """The share of the window at each end."""
    frequency: float = 0.1
    """The share of the band at each end. Each side of ω₀ counts as half the band."""
    rate: float | None = None
    """The loss of power at the very ends, in 1/m: by default 500 over the medium's length."""
    _: KW_ONLY
    space: float = 0.1
    """The share of a cross-section's width or diameter at each edge."""


class Medium(_pickles.Fields, Constructed, abc.ABC):
    """What a pulse travels through."""

    _UNITS = UNITS

    def __post_init__(self) -> None:
        self._made()

    @abc.abstractmethod
    def _made(self) -> _native.Medium: ...

    @property
    def shape(self) -> tuple[int, ...]:
        """The axes of a member's field, before that of the times."""
        return tuple(self._made().shape)


@dataclass(frozen=True, eq=False)
class Fibre(Medium):
    """A fibre: ∂Ã/∂z = (iβ − α/2)Ã + iγ(1 + τ(ω − ω₀))·F[A((1 − f)|A|² + f·h∗|A|²)].

    ``betas``, ``gamma`` and ``loss`` may each be a table ``(omega, values)``, or a function
    ``f(omega, z)`` of an array of angular frequencies. Those give the whole β, from which the
    motion of the frame is taken off.
    """

    length: float
    """In m."""
    betas: Curve
    """The Taylor coefficients from β₂ on, in sᵏ/m."""
    gamma: Curve
    """In 1/(W·m)."""
    _: KW_ONLY
    raman: Raman | None = None
    """The delayed response."""
    shock: float = 0.0
    """The time τ of self-steepening. With 1/ω₀ the number of photons is conserved."""
    loss: Curve = 0.0
    """Of power, α, in 1/m."""
    third_harmonic: bool = False
    """Whether an envelope makes it. A field with its carrier always does."""
    polarisations: int = 1
    """With 2, a field has the shape ``(..., 2, points)``."""
    birefringence: ArrayLike = ()
    """The Taylor coefficients of β_x − β_y, from order 0."""
    kinks: ArrayLike = ()
    """The z at which a function, or a low derivative of it, jumps."""
    table_rtol: float | None = None
    """Functions of z are tabulated to this share of their largest value: by default 1e-12."""

    def _made(self) -> _native.Medium:
        return _native.Medium.fibre(
            self.length,
            [
                curve(self.betas, "Fibre", "betas", first=2),
                curve(self.gamma, "Fibre", "gamma"),
                curve(self.loss, "Fibre", "loss"),
            ],
            delayed(self.raman, "Fibre"),
            (self.shock, bool(self.third_harmonic)),
            (
                one_or_two(self.polarisations, "Fibre"),
                floats(self.birefringence, "Fibre: birefringence"),
            ),
            (floats(self.kinks, "Fibre: kinks"), self.table_rtol),
        )


def delayed(raman: Raman | None, subject: str) -> _native.Raman | None:
    if not isinstance(raman, Raman | None):
        raise TypeError(f"{subject}: raman must be a tercet.optics.Raman, not {raman!r}.")
    return None if raman is None else raman._made()


def one_or_two(polarisations: int, subject: str) -> int:
    if polarisations not in (1, 2):
        raise ValueError(f"{subject}: polarisations must be 1 or 2, not {polarisations!r}.")
    return int(polarisations)


def curve(given: Curve, subject: str, name: str, first: int | None = None) -> Any:
    """Return a curve's data. With ``first`` it may be Taylor coefficients from that order on."""
    if callable(given):
        function = given

        def values(omega: NDArray[np.float64], z: float) -> Any:
            found = as_reals(function(omega, z), f"{subject}: the result of {name}")
            if found.shape not in ((), omega.shape):
                raise ValueError(f"{subject}: {name} must return {omega.shape}, not {found.shape}.")
            return np.broadcast_to(found, omega.shape).astype(np.float64)

        return values
    if isinstance(given, tuple | list) and len({np.shape(column) for column in given}) > 1:
        raise ValueError(f"{subject}: the columns of the table of {name} must be equally long.")
    array = as_reals(given, f"{subject}: {name}")
    if array.ndim == 2 and len(array) == 2:
        return tuple(array.tolist())
    if first is not None and array.ndim <= 1:
        return [0.0] * first + array.ravel().tolist()
    if array.ndim == 0:
        return [array.item()]
    plain = "a number" if first is None else "a list of coefficients"
    raise ValueError(
        f"{subject}: {name} must be {plain}, a table (omega, values) or a function of omega and z, "
        f"but has shape {array.shape}."
    )
