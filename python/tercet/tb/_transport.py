"""The methods of a model that give conductivities, leads and surfaces."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tercet import _native, _pickles
from tercet._base.convert import count_or_none, precision
from tercet._base.display import Displayed
from tercet.tb._arguments import along_axes, axis_of, doubles
from tercet.tb._filling import described

_SIDES = "low", "high", "bulk"


@dataclass(frozen=True, eq=False)
class HallEstimate(_pickles.Fields, Displayed):
    """A Hall conductivity to a tolerance."""

    value: NDArray[Any]
    """Of shape ``(*mu.shape, 3)``."""
    error: float
    """An estimate of the largest error of any entry."""
    points: int
    """The k-points that it took."""

    _UNITS: ClassVar = {"value": "for (σ_yz, σ_zx, σ_xy), in S/m, or in S for a sheet"}


class Transport:
    """A part of `Model`."""

    __slots__ = ()
    _native: _native.Model

    def _mesh(self, kernel: str, mesh: int | Sequence[int]) -> list[int]:
        counts = along_axes(f"{kernel}: the mesh", mesh, self._native.hopping_axes())
        return counts + [1] * (self._native.sizes[1] - len(counts))

    @overload
    def hall_conductivity(
        self,
        mu: ArrayLike,
        mesh: int | Sequence[int],
        temperature: float = ...,
        *,
        dtype: DTypeLike | None = ...,
        backend: str | None = ...,
    ) -> NDArray[Any]: ...
    @overload
    def hall_conductivity(
        self,
        mu: ArrayLike,
        *,
        temperature: float = ...,
        rtol: float,
        max_points: int | None = ...,
        dtype: DTypeLike | None = ...,
        backend: str | None = ...,
    ) -> HallEstimate: ...
    def hall_conductivity(
        self,
        mu: ArrayLike,
        mesh: int | Sequence[int] | None = None,
        temperature: float = 0.0,
        *,
        rtol: float | None = None,
        max_points: int | None = None,
        dtype: DTypeLike | None = None,
        backend: str | None = None,
    ) -> Any:
        """Return the intrinsic (σ_yz, σ_zx, σ_xy) at each Fermi level, as ``(*mu.shape, 3)``.

        With lengths in ångströms it is in S/m, or in S for a model with two dimensions. It needs
        `lattice`, and `positions` unless every Fermi level lies in a gap.

        Parameters
        ----------
        mesh : int or sequence of int
            The points along each axis of the Γ-centred mesh, as in `dos`.
        temperature : float
            In units of energy.
        rtol : float, optional
            In place of a mesh. The k-points are then chosen, and the result is a `HallEstimate`.
            Its error is at most this share of the largest entry, or of e²/h for each layer.
        max_points : int, optional
            With ``rtol``, it raises `tercet.ConvergenceError` rather than take more: by default
            3·10⁷.
        """
        kernel, levels = "hall_conductivity", doubles(mu, "mu")
        if (mesh is None) == (rtol is None) or (rtol is None and max_points is not None):
            raise TypeError(f"{kernel}: give either a mesh, or rtol and perhaps max_points.")
        job = _native.Device(backend), self._native, _sum(levels, temperature, dtype)
        if mesh is not None:
            found = _native.hall_conductivity(*job, self._mesh(kernel, mesh))
            return found.reshape(*levels.shape, 3)
        most = count_or_none(max_points, "max_points")
        found, error, points = _native.hall_conductivity_within(*job, rtol or 0.0, most)
        return HallEstimate(found.reshape(*levels.shape, 3), error, points)

    def optical_conductivity(
        self,
        omega: ArrayLike,
        mesh: int | Sequence[int],
        *,
        mu: float,
        temperature: float = 0.0,
        eta: float,
        dtype: DTypeLike | None = None,
        backend: str | None = None,
    ) -> NDArray[Any]:
        """Return the interband σ_ab at each photon energy, as ``(*omega.shape, 3, 3)``.

        Its units and its mesh are those of `hall_conductivity`. It has no Drude term. ``eta`` is
        the half-width of each transition's Lorentzian. It needs `lattice` and `positions`.
        """
        if np.ndim(mu):
            raise TypeError("optical_conductivity: mu must be one number.")
        energies = doubles(omega, "omega")
        found = _native.optical_conductivity(
            _native.Device(backend),
            self._native,
            _sum(energies, temperature, dtype),
            self._mesh("optical_conductivity", mesh),
            described(mu),
            eta,
        )
        return found.reshape(*energies.shape, 3, 3)

    def lead(self, axis: int, k: ArrayLike = ()) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return ``(h0, h1)`` of a lead along an axis, for `tercet.green`.

        ``k`` is ``(..., d − 1)``, with the components along the other axes, and its leading axes
        come first in both blocks. Those without hoppings may be left out at the end. A layer has as
        many cells as the longest hopping spans, numbered as in a `slab`.
        """
        axis = axis_of("lead", axis, self._native.sizes[1])
        h0, h1 = _native.lead(self._native, axis, self._across(axis, k))
        return h0, h1

    def surface_spectrum(
        self,
        axis: int,
        k: ArrayLike,
        energies: ArrayLike,
        eta: float,
        *,
        side: str = "low",
        dtype: DTypeLike | None = None,
        backend: str | None = None,
    ) -> NDArray[Any]:
        """Return −Im Tr G/π on one cell of a semi-infinite crystal, as ``(..., len(energies))``.

        ``axis`` and ``k`` are those of `lead`. ``side`` is ``"low"`` for the first cell of a
        crystal that runs on along the axis, ``"high"`` for the last of one that runs against it,
        or ``"bulk"`` for a cell deep inside.
        """
        kernel, line = "surface_spectrum", doubles(energies, "energies")
        if side not in _SIDES:
            raise ValueError(f"{kernel}: side must be one of {', '.join(_SIDES)}, not {side!r}.")
        axis = axis_of(kernel, axis, self._native.sizes[1])
        face = {"axis": axis, "side": _SIDES.index(side), "energies": line.ravel(), "eta": eta}
        face["dtype"], points = precision(dtype).name, self._across(axis, k)
        found = _native.surface_spectrum(_native.Device(backend), self._native, face, points)
        return found.reshape(points.shape[:-1] + line.shape)

    def _across(self, axis: int, k: ArrayLike) -> NDArray[np.float64]:
        points, hops = np.atleast_1d(doubles(k, "k")), np.delete(self._native.hopping_axes(), axis)
        missing = hops[points.shape[-1] :]
        zeros = np.zeros((*points.shape[:-1], 0 if missing.any() else len(missing)))
        return np.concatenate([points, zeros], axis=-1)


def _sum(points: NDArray[Any], temperature: float, dtype: DTypeLike | None) -> dict[str, Any]:
    return {"points": points.ravel(), "temperature": temperature, "dtype": precision(dtype).name}
