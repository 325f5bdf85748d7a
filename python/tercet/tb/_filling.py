"""The functions of `tercet.tb` that take a model's results, and no model."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tercet import _native, _pickles
from tercet._arrays.array import AnyArray, Array, as_operand
from tercet._base.convert import REAL_OF


class FermiLevel(float):
    """A μ that lies on some levels at zero temperature, and carries their occupation.

    `density_matrix` and `Model.susceptibility` use that. Arithmetic gives a plain number, at which
    a level is half filled. So does ``float(mu)``, for a writer that takes no subclass of float.
    """

    share: float
    """The occupation of each level at μ."""
    width: float
    """Levels this near to μ count as lying at it."""

    def __new__(cls, energy: float, share: float = 0.5, width: float = 0.0) -> Self:
        level = super().__new__(cls, energy)
        level.share, level.width = share, width
        return level

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """NumPy would widen single precision for a subclass, as it does not for a plain float."""
        plain = [float(own) if isinstance(own, FermiLevel) else own for own in inputs]
        return getattr(ufunc, method)(*plain, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return _pickles.reduced("tb.FermiLevel", *described(self).values())

    @classmethod
    def _restore(cls, *numbers: float) -> Self:
        return cls(*numbers)


def described(mu: float) -> dict[str, float]:
    """Return the energy, the share and the width."""
    if isinstance(mu, FermiLevel):
        return {"energy": float(mu), "share": mu.share, "width": mu.width}
    return {"energy": mu, "share": 0.5, "width": 0.0}


def _levels(kernel: str, energies: ArrayLike | Array) -> AnyArray:
    levels = as_operand(energies, "energies")
    if levels.dtype.kind == "c":
        raise TypeError(f"{kernel}: the energies must be real, but are {levels.dtype}.")
    return levels


def fermi_level(
    energies: ArrayLike | Array,
    filling: float,
    *,
    temperature: float = 0.0,
    backend: str | None = None,
) -> float:
    """Return the μ at which bands ``(..., n)`` hold ``filling`` electrons for each k-point.

    The filling lies between 0 and n; there is no factor for spin. At zero temperature, or where the
    occupations in a gap underflow, μ is the middle of the gap. Equal levels at μ share the
    electrons that are left. Where a plain number would fill them otherwise, the result is a
    `FermiLevel`, which carries their occupation.
    Of resident energies, only scalars leave the device.

    Examples
    --------
    >>> fermi_level([[-2, 1], [-1, 3]], 1)
    0.0
    """
    levels = _levels("fermi_level", energies)
    device = _native.Device(backend, "fermi_level", [levels])
    mu = FermiLevel(**_native.fermi_level(device, levels, filling, temperature))
    # A call in double precision needs the width to find the levels at a μ of single precision.
    is_plain = mu.share == 0.5 and (mu.width == 0 or levels.dtype == np.float64)
    return float(mu) if is_plain else mu


def density_matrix(
    energies: ArrayLike | Array,
    states: ArrayLike | Array,
    mu: float,
    *,
    temperature: float = 0.0,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return Σ f(e)·v·vᴴ, of shape ``(..., n, n)``, from the two results of an ``eigh``.

    Element ``[i, j]`` is ⟨cⱼ†cᵢ⟩ at each k-point. At zero temperature a level at μ has the
    occupation that `fermi_level` found for it, or is half filled if μ is a plain number.
    """
    levels, vectors = _levels("density_matrix", energies), as_operand(states, "states")
    dtype, n = np.result_type(levels.dtype, vectors.dtype), vectors.shape[-2:-1]
    sources = [levels.astype(REAL_OF[dtype], copy=False), vectors.astype(dtype, copy=False)]
    call = _native.Call("density_matrix", sources, [(vectors.shape[:-1] + n, dtype)], out, backend)
    _native.density_matrix(
        call.device, sources[0], sources[1], described(mu), temperature, call.targets[0]
    )
    return call.finish()[0]


def rpa(
    chi: ArrayLike | Array,
    interaction: ArrayLike | Array,
    *,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return χ(1 − Vχ)⁻¹, for ``chi`` of shape ``(..., a, b)``.

    The interaction V is ``(b, a)``, after any axes that broadcast, or a number for that multiple of
    the identity. At an instability, where 1 − Vχ is singular, it raises `tercet.SingularError`.
    """
    bare, v = as_operand(chi, "chi"), as_operand(interaction, "interaction")
    if v.ndim == 0 and bare.ndim >= 2:
        if bare.shape[-1] != bare.shape[-2]:
            raise ValueError(f"rpa: one number for V needs a square chi, not {bare.shape}.")
        # A Python number does not widen χ.
        number: Any = interaction if type(interaction) in (int, float, complex) else v
        v = number * np.eye(bare.shape[-1], dtype=bare.dtype)
    dtype = np.result_type(bare.dtype, v.dtype)
    bare, v = bare.astype(dtype, copy=False), v.astype(dtype, copy=False)
    call = _native.Call("rpa", [bare, v], [(bare.shape, dtype)], out, backend)
    _native.rpa(call.device, bare, v, call.targets[0])
    return call.finish()[0]
