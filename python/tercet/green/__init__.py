"""Retarded Green's functions at E + iη, for a batch of energies."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tercet import _native
from tercet._arrays.array import AnyArray, Array, as_operand
from tercet._base.convert import (
    COMPLEX_OF,
    DType,
    as_integers,
    as_reals,
    count_or_none,
    precision,
)
from tercet._results import Outcome, outcome
from tercet.ops import aslinearoperator

__all__ = ["Resolvent", "Surface", "Transmission", "resolvent", "surface", "transmission"]


@dataclass(frozen=True, eq=False)
class Surface(Outcome):
    """The result of `surface`. An energy that fails has NaN for its matrices."""

    surface: Any
    """G[0, 0], of shape ``(..., len(energies), n, n)``."""
    bulk: Any
    """G[j, j] of the infinite chain, of the same shape. It alone is NaN on a band's edge, if
    ``eta`` is so small that the rounding of H changes it by more than ``rtol``."""
    residual: Any
    """‖1 − (z − h0 − h1·g·h1ᴴ)g‖, the larger of this lead's and its mirror image's. A corrected
    energy has that of a form of the equation that is bounded at poles. It is infinite where no
    causal solution was found."""


@dataclass(frozen=True, eq=False)
class Transmission(Outcome):
    """The result of `transmission`, in NumPy arrays. An energy that fails has NaN."""

    transmission: Any
    """Tr Γ_R G Γ_L Gᴴ at each energy."""
    ldos: Any
    """−Im G[i, i]/π, of shape ``(len(energies), sites)``, if it was asked for."""
    residual: Any
    """The largest of the leads' Dyson residuals, and the rounding in the device and the trace."""


@dataclass(frozen=True, eq=False)
class Resolvent(Outcome):
    """The result of `resolvent`, in NumPy arrays. An energy that fails keeps its last values."""

    value: Any
    """The elements, with the axes of the energies and then those of the indices."""
    error: Any
    """For each energy, the largest error of its elements."""
    iterations: int
    """The steps of the longest run."""


def surface(
    h0: ArrayLike | Array,
    h1: ArrayLike | Array,
    energies: ArrayLike,
    eta: float,
    *,
    rtol: float | None = None,
    dtype: DTypeLike | None = None,
    backend: str | None = None,
) -> Surface:
    """Return the Green's functions at the end of a semi-infinite lead, and deep inside it.

    Parameters
    ----------
    h0, h1 : (..., n, n) array_like
        H[j, j], which is Hermitian, and H[j, j + 1], which may be singular, for cells 0, 1, 2, ...
        Leading axes are a batch of leads, such as one for each transverse momentum.
    eta : float
        The broadening, which must be positive.
    rtol : float, optional
        The largest Dyson residual that is accepted: 1e-6, or 1e-3 in single precision.
    dtype : dtype, optional
        The precision. By default that of ``h0`` and ``h1``.

    Examples
    --------
    >>> surface([[0]], [[1]], [0.0, 2.5], 1e-12).surface.ravel().round(9) + 0
    array([0. -1.j, 0.5+0.j])
    """
    blocks, shape = _complex([_matrix(h0, "h0"), _matrix(h1, "h1")], dtype), np.shape(energies)
    try:
        batch = np.broadcast_shapes(*(block.shape[:-2] for block in blocks))
    except ValueError:
        shapes = " and ".join(str(block.shape) for block in blocks)
        raise ValueError(f"surface: the leading axes of {shapes} do not broadcast.") from None
    line, member = _line(energies, eta, rtol), blocks[0].shape[-2:]
    spec = (*batch, len(line.energies), *member), blocks[0].dtype
    call = _native.Call("surface", blocks, [spec] * 2, None, backend, None)
    solved = _native.surface(call.device, blocks[0], blocks[1], line, *call.targets)
    end, bulk = (result.reshape(batch + shape + member) for result in call.finish())
    success, status, name, residual = _ended("surface", call.device, batch + shape, solved)
    return Surface(success, status, name, end, bulk, residual)


def transmission(
    onsite: Any,
    hoppings: Any,
    energies: ArrayLike,
    eta: float,
    *,
    left: Sequence[Any],
    right: Sequence[Any] | None = None,
    ldos: bool = False,
    rtol: float | None = None,
    dtype: DTypeLike | None = None,
    backend: str | None = None,
) -> Transmission:
    """Return the transmission through a block-tridiagonal device between two leads.

    Parameters
    ----------
    onsite : sequence of matrices
        The Hermitian blocks H[j, j], from left to right. They may differ in size.
    hoppings : sequence of matrices, or one for all
        The blocks H[j, j + 1] between them.
    eta : float
        The broadening, which must be positive. It also absorbs within the device.
    left, right : (h0, h1) or (h0, h1, coupling)
        The leads, in which H[j, j + 1] = h1 also runs from left to right. ``coupling`` is the block
        H[j, j + 1] that joins one to the device, by default h1. By default the right lead is like
        the left one, unless that has a coupling of its own.
    ldos : bool
        Whether to find the local density of states too.
    rtol, dtype
        As for `surface`.

    Examples
    --------
    >>> impurity = transmission([[[2.0]]], [], [0.0], 1e-9, left=([[0]], [[1]]))
    >>> impurity.transmission.round(6)
    array([0.5])
    """
    blocks = _blocks(onsite, "onsite", 1)
    links = _blocks(hoppings, "hoppings", len(blocks) - 1)
    ends = _lead(left, "left")
    if right is None and len(left) == 3:
        raise TypeError("transmission: the left lead has a coupling, so give the right lead too.")
    ends += _lead(ends[:2] if right is None else right, "right")
    given, shape = _complex([*ends, *blocks, *links], dtype), np.shape(energies)
    device = _native.Device(backend, "transmission", given)
    inner, line = given[6:], _line(energies, eta, rtol)
    solved = _native.transmission(
        device,
        inner[: len(blocks)],
        inner[len(blocks) :],
        [given[:3], given[3:6]],
        line,
        bool(ldos),
    )
    success, status, name, residual = _ended("transmission", device, shape, solved)
    values, local = solved[0][0].reshape(shape)[()], solved[0][1]
    local = local.reshape(*shape, local.shape[1]) if ldos else None
    return Transmission(success, status, name, values, local, residual)


def resolvent(
    h: Any,
    energies: ArrayLike,
    eta: float,
    rows: ArrayLike,
    columns: ArrayLike | None = None,
    *,
    rtol: float | None = None,
    maxiter: int | None = None,
    backend: str | None = None,
) -> Resolvent:
    """Return ``G[rows, columns]`` of G = (E + iη − h)⁻¹, for a Hermitian matrix or operator.

    One Lanczos run for each distinct column serves all the energies.

    Parameters
    ----------
    rows, columns : array_like of int
        They broadcast, as in NumPy's indexing. By default the columns are the rows, which picks
        from the diagonal; ``np.ix_`` picks a block.
    rtol : float, optional
        The error, as a share of the diagonal element in the same column, or of 1/‖(z − h)eⱼ‖ if
        that is larger: 1e-8, or 1e-3 in single precision.
    maxiter : int, optional
        The most steps for a column: 10n + 1000, up to 200,000.
    """
    operator, shape = aslinearoperator(h), np.shape(energies)
    first, n = as_integers(rows, "rows"), operator.shape[0]
    pairs = np.stack(
        np.broadcast_arrays(first, first if columns is None else as_integers(columns, "columns")),
        axis=-1,
        dtype=np.int64,
    )
    if (outside := pairs[(pairs < -n) | (pairs >= n)]).size:
        raise ValueError(f"resolvent: index {outside[0]} lies outside a matrix of order {n}.")
    device = operator._device("resolvent", [], backend)
    solved = _native.resolvent(
        device,
        operator._recipe.native(operator._is_double()),
        _line(energies, eta, rtol),
        np.where(pairs < 0, pairs + n, pairs).astype(np.uintp).ravel(),
        count_or_none(maxiter, "maxiter"),
    )
    success, status, name, error = _ended("resolvent", device, shape, solved)
    values, steps = solved[0][0].reshape(shape + pairs.shape[:-1])[()], solved[2].max(initial=0)
    return Resolvent(success, status, name, values, error, int(steps))


class _Line(NamedTuple):
    energies: NDArray[np.float64]
    eta: float
    rtol: float | None


def _line(energies: ArrayLike, eta: float, rtol: float | None) -> _Line:
    if np.ndim(eta) or eta is None:
        raise TypeError(f"eta must be one number, not {eta!r}.")
    flat = np.require(as_reals(energies, "energies").ravel(), np.float64, ["C", "A"])
    return _Line(flat, eta, rtol)


def _ended(
    kernel: str, device: _native.Device, shape: tuple[int, ...], solved: Any
) -> tuple[Any, Any, str, Any]:
    """Return the fields of `_Outcome`, and the last array, which has a number for each energy."""
    success, status, name, _ = outcome(kernel, device, shape, solved)
    return success, status, name, solved[0][-1].reshape(shape)[()]


def _matrix(value: Any, name: str) -> AnyArray:
    """Return a dense array. A number is a matrix of order 1."""
    array = as_operand(value.toarray() if hasattr(value, "toarray") else value, name)
    return array if array.ndim else array.reshape(1, 1)


def _blocks(value: Any, name: str, count: int) -> list[AnyArray]:
    """Return the matrices of a sequence, or ``count`` times one matrix."""
    is_sequence = isinstance(value, Sequence) and not (value and np.ndim(value[0]) == 1)
    if is_sequence or (whole := _matrix(value, name)).ndim != 2:
        return [_matrix(block, name) for block in (value if is_sequence else whole)]
    return [whole] * count


def _lead(lead: Sequence[Any], side: str) -> list[AnyArray]:
    if not isinstance(lead, Sequence) or len(lead) not in (2, 3):
        raise TypeError(f"transmission: {side} must be (h0, h1) or (h0, h1, coupling).")
    return [_matrix(block, f"the {side} lead") for block in (lead[0], lead[1], lead[-1])]


def _complex(blocks: list[AnyArray], dtype: DTypeLike | None) -> list[AnyArray]:
    """Return all in one complex type. A block that is repeated is converted once."""
    common: DType = np.result_type(*{block.dtype for block in blocks})
    kind = COMPLEX_OF[precision(common if dtype is None else dtype)]
    distinct = {id(block): block for block in blocks}
    converted = {key: block.astype(kind, copy=False) for key, block in distinct.items()}
    return [converted[id(block)] for block in blocks]
