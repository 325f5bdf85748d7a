"""Media with modes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tercet import _native
from tercet._base.convert import as_numbers, as_reals, count_or_none
from tercet.optics._filled import Along, Filled, along
from tercet.optics._media import Curve, Raman, curve, delayed, one_or_two

Wall = str | complex | Callable[[Any], ArrayLike] | None
Coupling = ArrayLike | Callable[[NDArray[np.float64], float], ArrayLike]
Fields = tuple[ArrayLike, ArrayLike, ArrayLike]


@dataclass(frozen=True, eq=False)
class Capillary(Filled):
    """A hollow dielectric tube that is filled with gas. A field in it is in √W.

    Examples
    --------
    >>> helium = Capillary(125e-6, 3.0, gas="He", pressure=0.4e5)
    >>> round(helium.zero_dispersion_wavelength() * 1e9, -1)
    380.0
    """

    radius: Along
    """Of the core, in m: a number, a table ``(z, values)`` or a function of z."""
    length: float
    """In m."""
    _: KW_ONLY
    modes: int | Sequence[str] | None = None
    """By default a field goes into HE11, and a run takes as many modes as it needs. Otherwise it is
    1 for HE11 averaged over its effective area; a count of HE11, HE12, …; or names such as "HE11",
    "HE11y", "HE21", "TE01" and "TM01". For the last two, a field has an axis for the modes."""
    polarisations: int = 1
    """With 2, each mode comes in both orientations, on a further axis."""
    nodes: int | tuple[int, int] | None = None
    """The rings, or the rings and the angles, at which the responses are formed."""
    wall_index: Wall = "silica"
    """It sets the loss: "silica" with its dispersion, a number that may be complex, or a function
    of the wavelength. With None there is no loss."""
    coherent_wall: bool = False
    """Whether the wall absorbs the sum of the modes' fields, which couples them."""
    coupling: Coupling | None = None
    """A matrix κ over the modes, or a function of ``(omega, z)`` that returns one, or one for each
    frequency. It adds iκa to ∂a/∂z."""
    adiabatic: bool = False
    """Whether to leave out the coupling that a changing radius causes."""

    def _data(self) -> Any:
        modes: Any = [self.modes] if isinstance(self.modes, str) else self.modes
        nodes: Any = self.nodes
        if nodes is not None:
            nodes = tuple(nodes) if np.ndim(nodes) else (nodes, 1)
            if len(nodes) != 2:
                raise ValueError(f"Capillary: nodes must be one count or two, not {self.nodes}.")
            nodes = tuple(count_or_none(count, "Capillary: nodes") for count in nodes)
        return SimpleNamespace(
            radius=along(self.radius, "Capillary: radius"),
            length=self.length,
            filling=self._filling(),
            modes=[*map(str, modes)]
            if np.ndim(modes)
            else count_or_none(modes, "Capillary: modes"),
            polarisations=one_or_two(self.polarisations, "Capillary"),
            nodes=nodes,
            wall=wall(self.wall_index, "Capillary"),
            coherent_wall=bool(self.coherent_wall),
            coupling=_coupling(self.coupling, "Capillary"),
            adiabatic=bool(self.adiabatic),
            tables=self._tables(),
        )

    def _made(self) -> _native.Medium:
        return _native.Medium.capillary(self._data())

    def _property(self, name: str, wavelength: ArrayLike, z: float, *axes: int) -> Any:
        given, device = as_reals(wavelength, "Capillary: wavelength"), _native.Device("serial")
        found = _native.capillary_property(device, self._data(), name, given.ravel().tolist(), z)
        return np.reshape(found, (*given.shape, *axes))[()]

    def betas(self, wavelength: ArrayLike, z: float = 0.0) -> Any:
        """Return the first mode's β, β₁ and β₂, on the first axis."""
        return np.moveaxis(self._property("betas", wavelength, z, 3), -1, 0)

    def loss(self, wavelength: ArrayLike, z: float = 0.0) -> Any:
        """Return its loss of power, in 1/m."""
        return self._property("loss", wavelength, z)

    def gamma(self, wavelength: ArrayLike, z: float = 0.0) -> Any:
        """Return its γ, in 1/(W·m)."""
        return self._property("gamma", wavelength, z)

    def effective_area(self, z: float = 0.0) -> float:
        """Return its effective area, in m²."""
        return float(self._property("effective_area", 0.0, z))

    def zero_dispersion_wavelength(self, z: float = 0.0) -> float:
        """Return the wavelength, in m, above which its dispersion is anomalous."""
        return float(self._property("zero_dispersion_wavelength", 0.0, z))


@dataclass(frozen=True, eq=False)
class Guide(Filled):
    """A guide that is given by its modes: ∂ãₘ/∂z = (iβₘ − αₘ/2)ãₘ + (iω/4)∫eₘ*·P̃ dA.

    A field in it has an axis for the modes, and is in √W. A gas in it, or else ``chi3``, responds.
    """

    length: float
    """In m."""
    betas: Sequence[Curve]
    """Each mode's whole β, with that of any gas: Taylor coefficients from order 0, a table
    ``(omega, values)`` or a function of ``(omega, z)``."""
    fields: Fields | Callable[[float], Fields]
    """``(e, h, areas)``, or a smooth function of z that returns them. ``e`` and ``h`` are
    ``(modes, 3, ...)``, or ``(modes, 2, ...)`` without z, in V/m and A/m at any power. ``areas``
    are the weights in m² of the nodes on the remaining axes."""
    _: KW_ONLY
    loss: float | Sequence[Curve] = 0.0
    """Of power, in 1/m: a number, or a number, table or function for each mode."""
    chi3: float | None = None
    """Of a solid, in m²/V²."""
    raman: Raman | None = None
    """The delayed share of that."""
    fill: ArrayLike | None = None
    """A factor on the responses at each node, such as 0 where the matter is not."""
    coupling: Coupling | None = None
    """As in `Capillary`."""

    def _made(self) -> _native.Medium:
        if (self.chi3 is not None and self.gas is not None) or (self.raman and self.chi3 is None):
            raise ValueError("Guide: give either a gas, or chi3 and any raman for a solid.")
        if not np.iterable(self.betas):
            raise TypeError("Guide: betas must be a list, with an entry for each mode.")
        losses: Any = self.loss if np.iterable(self.loss) else [self.loss]
        fields, solid = self.fields, (self.chi3, delayed(self.raman, "Guide"))
        data = SimpleNamespace(
            length=self.length,
            betas=[curve(own, "Guide", "a mode's betas", first=0) for own in self.betas],
            losses=[curve(own, "Guide", "a mode's loss") for own in losses],
            fields=lambda z: _flat_fields(fields(z) if callable(fields) else fields),
            varies=callable(fields),
            filling=self._filling(),
            solid=None if self.chi3 is None else solid,
            fill=[] if self.fill is None else as_reals(self.fill, "Guide: fill").ravel().tolist(),
            coupling=_coupling(self.coupling, "Guide"),
            tables=self._tables(),
        )
        return _native.Medium.guide(data)


def wall(given: Wall, subject: str) -> Any:
    """Return the data of a wall's index."""
    name = f"{subject}: wall_index"
    if given is None or (isinstance(given, str) and given.strip().lower() == "silica"):
        return given is not None
    if callable(given):
        function = given

        def indices(wavelengths: NDArray[np.float64]) -> Any:
            # It may take only one wavelength at a time.
            try:
                found = np.broadcast_to(function(wavelengths), wavelengths.shape)
            except (TypeError, ValueError):
                found = np.array([function(own) for own in wavelengths.tolist()])
            return as_numbers(found, f"{name}'s result").astype(complex).reshape(wavelengths.shape)

        return indices
    if isinstance(given, str) or np.ndim(given):
        raise ValueError(f'{name} must be "silica", a number, a function or None, not {given!r}.')
    return complex(as_numbers(given, name))


def _flat_fields(fields: Fields) -> list[NDArray[Any]]:
    if not isinstance(fields, tuple | list) or len(fields) != 3:
        raise TypeError("Guide: the fields must be (e, h, areas).")
    e, h = as_numbers(fields[0], "Guide: e"), as_numbers(fields[1], "Guide: h")
    areas = as_reals(fields[2], "Guide: areas")
    if e.shape != h.shape or e.ndim < 3 or e.shape[1] not in (2, 3):
        raise ValueError(
            f"Guide: e and h must both be (modes, 2 or 3, ...), not {e.shape} and {h.shape}."
        )
    if areas.shape not in ((), e.shape[2:]):
        raise ValueError(f"Guide: areas must be a number or {e.shape[2:]}, not {areas.shape}.")
    whole = np.zeros((2, len(e), 3, *e.shape[2:]), complex)
    whole[:, :, : e.shape[1]] = e, h
    weights = np.broadcast_to(areas, e.shape[2:]).astype(float)
    return [whole[0].ravel(), whole[1].ravel(), weights.ravel()]


def _coupling(given: Coupling | None, subject: str) -> Any:
    def flat(values: ArrayLike, *leading: tuple[int, ...]) -> NDArray[np.complex128]:
        array = as_numbers(values, f"{subject}: coupling")
        if array.ndim < 2 or array.shape[-1] != array.shape[-2] or array.shape[:-2] not in leading:
            each = ", or one for each frequency" if len(leading) > 1 else ""
            raise ValueError(
                f"{subject}: coupling must be a square matrix{each}, not {array.shape}."
            )
        return array.astype(np.complex128).ravel()

    if callable(given):
        function = given
        return lambda omega, z: flat(function(omega, z), (), omega.shape)
    return None if given is None else flat(given, ()).tolist()
