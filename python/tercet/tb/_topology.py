"""The methods of a model that give Berry phases and invariants."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tercet import _native
from tercet._base.convert import as_integers, as_reals, precision
from tercet.tb._arguments import plane_mesh


class Topology:
    """A part of `Model`."""

    __slots__ = ()
    _native: _native.Model

    def berry_curvature(
        self,
        bands: int | Sequence[int],
        mesh: int | Sequence[int],
        *,
        axes: tuple[int, int] = (0, 1),
        origin: ArrayLike | None = None,
        dtype: DTypeLike | None = None,
        backend: str | None = None,
    ) -> NDArray[Any]:
        """Return Ω = ∂₁A₂ − ∂₂A₁, with A = i⟨u|∂u⟩, over each plaquette of a mesh.

        It is in fractional coordinates, so its mean is 2π times the Chern number. Entry ``[i, j]``
        is the mean from ``(i, j) / mesh`` to ``(i + 1, j + 1) / mesh``. It uses `positions` and
        `position_matrix`, if the model has them. Bands that touch others raise ``ValueError``, and
        a mesh too coarse to follow the states `tercet.ConvergenceError`.

        Parameters
        ----------
        bands : int or sequence of int
            One band's index, or those of a group of neighbours, such as ``range(filled)``.
        axes : (int, int)
            The components of k that run over the mesh. Exchanging them changes the sign.
        origin : (d,) array_like, optional
            The first point, which also fixes the other components: by default Γ.
        """
        plane = self._plane("berry_curvature", bands, axes, origin, dtype)
        counts = plane_mesh("berry_curvature", mesh)
        return self._native.berry_curvature(_native.Device(backend), plane, counts)

    def chern_number(
        self,
        bands: int | Sequence[int],
        mesh: int | Sequence[int] | None = None,
        *,
        axes: tuple[int, int] = (0, 1),
        origin: ArrayLike | None = None,
        dtype: DTypeLike | None = None,
        backend: str | None = None,
    ) -> int:
        """Return the Chern number, under the terms of `berry_curvature`.

        Without a mesh, one is doubled until two in a row are fine enough and agree.
        """
        plane = self._plane("chern_number", bands, axes, origin, dtype)
        counts = None if mesh is None else plane_mesh("chern_number", mesh)
        return self._native.chern_number(_native.Device(backend), plane, counts)

    def wilson_loop(
        self,
        bands: int | Sequence[int],
        mesh: int | Sequence[int],
        *,
        axes: tuple[int, int] = (0, 1),
        origin: ArrayLike | None = None,
        dtype: DTypeLike | None = None,
        backend: str | None = None,
    ) -> NDArray[Any]:
        """Return the hybrid Wannier centres along ``axes[0]``, as ``(mesh[1], len(bands))``.

        They are fractional, ascending and in [0, 1). Row ``j`` is at ``j / mesh[1]`` along
        ``axes[1]``. A loop has ``mesh[0]`` points, which are doubled until the states overlap well
        and no inversion can hide between them. It needs `positions`. The other arguments and the
        errors are those of `berry_curvature`.
        """
        plane = self._plane("wilson_loop", bands, axes, origin, dtype)
        counts = plane_mesh("wilson_loop", mesh)
        return self._native.wilson_loop(_native.Device(backend), plane, counts)

    def z2(
        self,
        bands: Sequence[int],
        *,
        dtype: DTypeLike | None = None,
        backend: str | None = None,
    ) -> int | tuple[int, ...]:
        """Return the Z₂ invariant: 0 or 1 in two dimensions, and (ν₀, ν₁, ν₂, ν₃) in three.

        The mesh is refined until the answer is sure. Bands that touch others anywhere, and a model
        without the time-reversal symmetry of spin ½, raise ``ValueError``. A gap too small for the
        finest mesh raises `tercet.ConvergenceError`.
        """
        plane = self._plane("z2", bands, (0, 1), None, dtype)
        indices = self._native.z2(_native.Device(backend), plane)
        return indices[0] if len(indices) == 1 else tuple(indices)

    def _plane(
        self,
        kernel: str,
        bands: int | Sequence[int],
        axes: tuple[int, int],
        origin: ArrayLike | None,
        dtype: DTypeLike | None,
    ) -> dict[str, Any]:
        n, given = self._native.sizes[2], np.atleast_1d(as_integers(bands, "bands"))
        group = np.sort(np.where(given < 0, given + n, given))
        is_run = group.ndim == 1 and group.size and (np.diff(group) == 1).all()
        if not (is_run and group[0] >= 0 and group[-1] < n):
            raise ValueError(f"{kernel}: bands must be neighbours among the {n}, not {bands}.")
        if len(axes) != 2 or not all(0 <= operator.index(axis) < 2**31 for axis in axes):
            raise ValueError(f"{kernel}: axes must be two components of k, not {axes}.")
        start = np.zeros(self._native.sizes[1]) if origin is None else as_reals(origin, "origin")
        return {
            "first_band": int(group[0]),
            "last_band": int(group[-1]),
            "axes": list(axes),
            "origin": start.ravel().tolist(),
            "dtype": precision(dtype).name,
        }
