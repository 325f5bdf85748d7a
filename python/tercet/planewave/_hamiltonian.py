"""The plane-wave Hamiltonian, and the waves below a cutoff."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tercet import _native
from tercet._arrays.array import AnyArray, Array, as_operand
from tercet._base.convert import COMPLEX_OF, REAL_OF, DType, as_reals, precision
from tercet.ops import LinearOperator
from tercet.ops._operator import linear
from tercet.ops._origin import Leaf, Step
from tercet.ops._recipe import DOUBLE, Recipe, holder, home_of, in_precision, named_place
from tercet.planewave._basis import Basis
from tercet.sparse import _swapped


class Waves(NamedTuple):
    """The plane waves of one k-point, by ascending kinetic energy."""

    miller: NDArray[np.int32]
    """The indices of each G, of shape ``(n, 3)``."""
    kinetic: NDArray[np.float64]
    """``|k + G|² / 2``: hartrees, for a lattice in bohrs."""
    vectors: NDArray[np.float64]
    """``k + G`` in Cartesian components, of shape ``(n, 3)``."""


def _rows(lattice: ArrayLike) -> Any:
    vectors = as_reals(lattice, "the lattice")
    if vectors.shape != (3, 3):
        raise ValueError(
            f"planewave: the lattice must be three rows of three, not {vectors.shape}."
        )
    return vectors.tolist()


def waves(lattice: ArrayLike, k: ArrayLike, cutoff: float) -> Waves:
    """Return the plane waves with ``|k + G|² / 2 <= cutoff``, for a fractional ``k``.

    The lattice's rows are its primitive vectors.

    >>> len(waves(2 * np.pi * np.eye(3), [0, 0, 0], 0.5).miller)
    7
    """
    point = as_reals(k, "k")
    if point.shape != (3,):
        raise ValueError(f"planewave: k must be three numbers, not of shape {point.shape}.")
    miller, vectors, kinetic = _native.plane_waves(_rows(lattice), point.tolist(), cutoff)
    return Waves(miller.reshape(-1, 3), kinetic, vectors.reshape(-1, 3))


def grid_shape(lattice: ArrayLike, cutoff: float) -> tuple[int, int, int]:
    """Return the smallest quick grid that aliases no product of two `waves`, at any k-point."""
    return _native.grid_shape(_rows(lattice), cutoff)


class _Terms:
    """A Hamiltonian in its own precision, and the arrays from which a single one is promoted."""

    def __init__(self, native: _native.Hamiltonian, arrays: list[AnyArray]) -> None:
        self.state = native, arrays


def _assemble(basis: Basis, arrays: list[AnyArray], double: bool) -> _native.Hamiltonian:
    device, data = (
        _native.Device(None if home_of(*arrays) else "cpu", "Hamiltonian", arrays),
        [in_precision(array, double) for array in arrays],
    )
    local = _native.Hamiltonian(device, basis._native, data[1], data[0])
    return local.with_projectors(device, *data[2:]) if data[2:] else local


def _in(array: AnyArray, real: DType) -> AnyArray:
    return array.astype(COMPLEX_OF[real] if array.dtype.kind == "c" else real)


class Hamiltonian(LinearOperator, sets_origin=True):
    """``T + V(r) + Σ |β_i⟩ D_ij ⟨β_j|``, on the coefficients of plane waves.

    A block of bands is ``(n, bands)``, and is fastest in column-major order.

    Parameters
    ----------
    miller : (n, 3) array_like of int, or Basis
        The waves. Their indices must fit the potential's grid.
    kinetic : (n,) array_like
        Each wave's kinetic energy.
    potential : array_like
        ``V(r)`` on a grid of three axes, as in `Basis`.
    projectors : (p, n) array_like, optional
        The coefficients of each β. They may also be the columns of ``(n, p)``, unless p is n.
    couplings : (p, p) or (p,) array_like, optional
        ``D``, or its diagonal. By default it is the identity.
    dtype : dtype, optional
        By default the precision of the arrays.

    Examples
    --------
    >>> h = Hamiltonian([[0, 0, 0], [0, 0, 1]], [0, 0.5], [[[3, 1, -1, 1]]])
    >>> h.toarray().real
    array([[1. , 1. ],
           [1. , 1.5]])
    """

    def __init__(
        self,
        miller: ArrayLike | Basis,
        kinetic: ArrayLike | Array,
        potential: ArrayLike | Array,
        projectors: ArrayLike | Array | None = None,
        couplings: ArrayLike | Array | None = None,
        *,
        dtype: DTypeLike | None = None,
        backend: str | None = None,
    ) -> None:
        given = [as_operand(potential, "the potential"), as_operand(kinetic, "kinetic")]
        if given[0].ndim != 3 or given[1].dtype.kind == "c":
            raise ValueError(
                "Hamiltonian: the potential needs three axes, and the kinetic energies must be "
                f"real, unlike {given[0].shape} and {given[1].dtype}."
            )
        self._basis = basis = miller if isinstance(miller, Basis) else Basis(miller, given[0].shape)
        if projectors is not None:
            beta = as_operand(projectors, "the projectors")
            beta = beta.reshape(1, beta.size) if beta.ndim == 1 else beta
            beta = (
                _swapped(beta)
                if beta.shape[-1:] != (len(basis),) and beta.shape[:1] == (len(basis),)
                else beta
            )
            ones = np.ones(beta.shape[:1], np.float32)
            given += [beta, ones if couplings is None else as_operand(couplings, "the couplings")]
        elif couplings is not None:
            raise ValueError("Hamiltonian: couplings need projectors.")
        real = precision(
            np.result_type(*(array.dtype for array in given)) if dtype is None else dtype
        )
        arrays, is_double = [_in(array, real) for array in given], real == DOUBLE
        self._terms = terms = _Terms(
            _assemble(basis, arrays, is_double), [] if is_double else arrays
        )

        def make(double: bool) -> _native.Operator:
            native, kept = terms.state
            return (native if double == is_double else _assemble(basis, kept, double)).operator()

        home = home_of(*arrays)
        self._define(
            Recipe(
                make,
                real=real,
                place=named_place(backend) or home,
                follows=terms,
                is_resident=home is not None,
                origin=Leaf(Hamiltonian, [basis, arrays[1], arrays[0], *arrays[2:]], {}),
            )
        )

    @property
    def basis(self) -> Basis:
        """Its plane waves and its grid."""
        return self._basis

    def set_potential(self, potential: ArrayLike | Array) -> None:
        """Replace the local potential, here and in every operator that is made from this one.

        It is rounded to the Hamiltonian's precision. Nothing else is sent to a device again.
        """
        (native, kept), real = self._terms.state, REAL_OF[self.dtype]
        values = _in(as_operand(potential, "the potential"), real)
        device = holder(home_of(values) or self._recipe.place)
        replaced = native.with_potential(device, in_precision(values, real == DOUBLE))
        self._terms.state = replaced, kept and [values, *kept[1:]]
        self._recipe.origin.arguments[2] = values
        self._recipe.place = self._recipe.place or home_of(values)

    def preconditioner(self, energy: float = 1.0) -> LinearOperator:
        """Return ``1 / (1 + T / energy)``, for `tercet.solvers.eigsh`.

        A good ``energy`` is the mean kinetic energy of the wanted bands.
        """
        (native, kept), basis, real, device = (
            self._terms.state,
            self._basis,
            REAL_OF[self.dtype],
            holder(self._recipe.place),
        )

        def make(double: bool) -> _native.Operator:
            source = native if double == (real == DOUBLE) else _assemble(basis, kept, double)
            return source.preconditioner(device, energy)

        origin = Step("preconditioner", [self._recipe.origin], [energy])
        return linear(Recipe(make, real=real, origin=origin))
