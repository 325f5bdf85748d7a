"""A set of plane waves, and its grid."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tercet import _native, _pickles
from tercet._arrays.array import AnyArray, Array, as_operand
from tercet._base.convert import COMPLEX_OF, REAL_OF, DType, as_integers, as_reals


class Basis(_pickles.Extensible):
    """Plane waves ``exp(iG·r)``, and a grid over the unit cell.

    Its transforms skip the columns and planes that hold no wave. Leading axes are batch axes, and
    ``out=`` and ``backend=`` are as in `tercet.fft.fft`.

    Parameters
    ----------
    miller : (n, 3) array_like of int
        The distinct Miller indices, in the order of the coefficients.
    shape : (int, int, int), optional
        The grid, whose point ``[i, j, k]`` has the fractional coordinates ``(i, j, k) / shape``. By
        default it is the smallest quick one on which a density is not aliased.

    Examples
    --------
    >>> basis = Basis([[0, 0, 1], [0, 0, -1]], (1, 1, 4))
    >>> basis.to_grid([1, 1]).real + 0
    array([[[ 2.,  0., -2.,  0.]]])
    """

    _REBUILT = ("_miller", "_native")

    def __init__(self, miller: ArrayLike, shape: Sequence[int] | None = None) -> None:
        indices = as_integers(miller, "miller")
        if indices.ndim != 2 or indices.shape[1] != 3:
            raise ValueError(f"Basis: miller must have shape (n, 3), not {indices.shape}.")
        self._miller = indices.astype(np.int32)
        if (self._miller != indices).any():
            raise ValueError("Basis: a Miller index is beyond ±2³¹.")
        self._miller.flags.writeable = False
        extents = None if shape is None else _native.as_shape(shape)
        if extents is not None and (len(extents) != 3 or not all(0 < n < 2**32 for n in extents)):
            raise ValueError(f"Basis: shape must be three positive extents, not {shape}.")
        self._native = _native.Basis(self._miller.ravel(), extents)

    @property
    def miller(self) -> NDArray[np.int32]:
        """The Miller indices, of shape ``(n, 3)``."""
        return self._miller

    @property
    def shape(self) -> tuple[int, int, int]:
        """The grid's extents."""
        return self._native.shape

    def __len__(self) -> int:
        return len(self._miller)

    def to_grid(
        self,
        coefficients: ArrayLike | Array,
        *,
        out: AnyArray | None = None,
        backend: str | None = None,
    ) -> Any:
        """Return ``ψ(r) = Σ ψ_G exp(iG·r)``, from ``(..., n)`` to ``(..., *shape)``."""
        array, batch = _bands("to_grid", coefficients, (len(self),))
        spec = ((*batch, *self.shape), array.dtype)
        return self._run(
            "to_grid",
            array,
            batch,
            spec,
            out,
            backend,
            lambda device, x, y: self._native.transform(device, True, x, y),
        )

    def from_grid(
        self, values: ArrayLike | Array, *, out: AnyArray | None = None, backend: str | None = None
    ) -> Any:
        """Return the mean of ``ψ(r) exp(-iG·r)`` over the grid, which undoes `to_grid`."""
        array, batch = _bands("from_grid", values, self.shape)
        spec = ((*batch, len(self)), array.dtype)
        return self._run(
            "from_grid",
            array,
            batch,
            spec,
            out,
            backend,
            lambda device, x, y: self._native.transform(device, False, x, y),
        )

    def density(
        self,
        coefficients: ArrayLike | Array,
        weights: ArrayLike | Array = 1.0,
        *,
        out: AnyArray | None = None,
        backend: str | None = None,
    ) -> Any:
        """Return ``Σ weights * |ψ(r)|²`` over all bands, of which a few at a time are on the grid.

        The weights broadcast to the leading axes of the ``(..., n)`` coefficients. The density's
        mean is ``Σ weights * Σ |ψ_G|²``; divide by the cell's volume for a density per volume.
        """
        array, batch = _bands("density", coefficients, (len(self),))
        given = as_reals(weights.numpy() if isinstance(weights, Array) else weights, "weights")
        try:
            each = np.broadcast_to(given, batch).ravel().tolist()
        except ValueError:
            raise ValueError(
                f"density: the bands have shape {batch}, but the weights {given.shape}."
            ) from None
        spec = (self.shape, REAL_OF[array.dtype])
        return self._run(
            "density",
            array,
            batch,
            spec,
            out,
            backend,
            lambda device, x, y: self._native.density(device, x, each, y),
        )

    def _run(
        self,
        kernel: str,
        array: AnyArray,
        batch: tuple[int, ...],
        spec: tuple[tuple[int, ...], DType],
        out: object,
        backend: str | None,
        launch: Callable[..., None],
    ) -> Any:
        def workload() -> _native.Workload:
            return _native.fft_workload(array.dtype.name, math.prod(self.shape), math.prod(batch))

        call = _native.Call(kernel, [array], [spec], out, backend, workload)
        launch(call.device, array, call.targets[0])
        return call.finish()[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return _pickles.reduced("planewave.Basis", self._miller, self.shape)

    @classmethod
    def _restore(cls, miller: Any, shape: Any) -> Basis:
        return cls(miller, shape)

    def __repr__(self) -> str:
        return f"<Basis: {len(self)} plane waves on {self.shape}>"


def _bands(
    kernel: str, given: ArrayLike | Array, member: tuple[int, ...]
) -> tuple[AnyArray, tuple[int, ...]]:
    """Return a complex array, and its leading axes."""
    array = as_operand(given, "the array")
    if array.shape[-len(member) :] != member:
        raise ValueError(f"{kernel}: the shape must end in {member}, but is {array.shape}.")
    return array.astype(COMPLEX_OF[REAL_OF[array.dtype]], copy=False), array.shape[: -len(member)]
