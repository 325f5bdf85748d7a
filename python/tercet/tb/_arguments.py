"""Meshes, k-points and other arguments that a model's methods share."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tercet._arrays.array import AnyArray, Array, as_operand
from tercet._arrays.operands import adopted
from tercet._base.convert import DType, as_numbers, as_reals, precision


def plane_mesh(kernel: str, mesh: int | Sequence[int]) -> list[int]:
    if np.ndim(mesh) != 0 and np.shape(mesh) != (2,):
        raise ValueError(f"{kernel}: the mesh needs a count for each of two axes, not {mesh}.")
    return along_axes(f"{kernel}: the mesh", mesh, [True, True])


def along_axes(name: str, shape: int | Sequence[int], has_hoppings: list[bool]) -> list[int]:
    """Return a count for each axis, but perhaps for some at the end that have no hoppings."""
    given: Any = shape
    if np.ndim(given) == 0:
        used = np.trim_zeros(has_hoppings, "b") or [True] * len(has_hoppings)
        given = [given if hops else 1 for hops in used]
    counts = [operator.index(count) for count in given]
    if len(counts) > len(has_hoppings) or any(has_hoppings[len(counts) :]) or not counts:
        raise ValueError(f"{name} needs {len(has_hoppings)} counts, not {shape}.")
    if not all(0 < count < 2**63 for count in counts):
        raise ValueError(f"{name} needs positive counts, not {shape}.")
    return counts


def k_points(k: ArrayLike | Array, dtype: DTypeLike | None) -> AnyArray:
    """Return k in the precision of the call, which resident points set unless ``dtype`` does."""
    if isinstance(k := adopted(k), Array):
        k = as_operand(k, "k")
        dtype = k.dtype if dtype is None else dtype
    return in_precision(k, precision(dtype))


def in_precision(k: ArrayLike | Array, real: DType) -> AnyArray:
    """Convert k-points. On the host whole turns go first, to save the digits of a single."""
    if isinstance(k, Array):
        return k.astype(real, copy=False)
    k = as_reals(k, "k")
    if k.dtype.itemsize <= real.itemsize:
        return k.astype(real, copy=False)
    with np.errstate(invalid="ignore"):
        reduced: NDArray[Any] = (k - np.round(k)).astype(real)
    return reduced


def doubles(value: ArrayLike, name: str) -> NDArray[np.float64]:
    return np.asarray(as_reals(value, name), np.float64, order="C")


def axis_of(kernel: str, axis: int, dimensions: int) -> int:
    if not -dimensions <= operator.index(axis) < dimensions:
        raise ValueError(f"{kernel}: the axis must be one of the model's {dimensions}, not {axis}.")
    return operator.index(axis) % dimensions


def fluxes(flux: ArrayLike) -> list[float]:
    numbers: list[float] = doubles(flux, "flux").ravel().tolist()
    return numbers


def projectors(project: ArrayLike, n: int) -> tuple[NDArray[np.complex128], tuple[int, ...]]:
    """Return the stack of operators, and the axis that it adds to a result, if any."""
    given = as_numbers(project, "project").astype(np.complex128)
    matrices = np.diag(given) if given.shape == (n,) else given
    if matrices.shape[-2:] != (n, n) or matrices.ndim > 3 or not matrices.size:
        raise ValueError(
            f"project must be a diagonal ({n},), an operator ({n}, {n}) or a stack of operators "
            f"(count, {n}, {n}), not {given.shape}."
        )
    return matrices.reshape(-1, n, n), matrices.shape[:-2]
