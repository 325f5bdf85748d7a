"""Tight-binding models: H(k) = Σ_R exp(2πi k·R) H(R), with H(R)[m, n] = ⟨m,0|H|n,R⟩."""

from __future__ import annotations

import copy
import math
import operator
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tercet import _native, _pickles
from tercet._arrays.array import AnyArray, Array, as_operand
from tercet._arrays.operands import adopted
from tercet._base import reads
from tercet._base.convert import (
    COMPLEX_OF,
    DType,
    as_numbers,
    as_reals,
    precision,
    supported,
)
from tercet._base.display import Displayed
from tercet.linalg import EighResult
from tercet.sparse import Matrix
from tercet.tb._arguments import along_axes, axis_of, fluxes, in_precision, k_points, projectors
from tercet.tb._filling import FermiLevel, density_matrix, described, fermi_level, rpa
from tercet.tb._topology import Topology
from tercet.tb._transport import HallEstimate, Transport

__all__ = [
    "FermiLevel",
    "HallEstimate",
    "Model",
    "SampledPath",
    "density_matrix",
    "fermi_level",
    "read_wannier90",
    "rpa",
]

# Hoppings given in single precision are Hermitian only to about this share of the largest.
_SINGLE_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class SampledPath(_pickles.Fields, Displayed):
    """The k-points of a path, and the axis to plot them on."""

    k: NDArray[np.float64]
    """Fractional coordinates, of shape ``(points, d)``."""
    distances: NDArray[np.float64]
    """The distance of each point along the path. The two sides of a jump have the same."""
    ticks: NDArray[np.float64]
    """The distance of each corner."""
    labels: tuple[str, ...]
    """The label of each corner. A jump from U to K is ``"U|K"``."""


class Model(Transport, Topology, _pickles.Extensible, Displayed):
    """A periodic tight-binding model. It is immutable, and can be pickled.

    Parameters
    ----------
    cells : (r, d) array_like of int
        The cells R. Both R and −R must be listed; repeated cells are summed.
    hoppings : (r, n, n) array_like
        H(R) for each cell, with H(−R) the conjugate transpose of H(R).
    lattice : (d, d) array_like, optional
        The primitive vectors as rows, which give distances along a path their unit.
    positions : (n, d) array_like, optional
        The orbitals' fractional positions. They do not enter the phases of H(k).
    position_matrix : (r, 3, n, n) array_like, optional
        ⟨m,0|r|n,R⟩ for each cell: Cartesian, in the lattice's unit. With a lattice, its diagonal
        at R = 0 gives the positions, unless those are given too.
    tolerance : float, optional
        How far an element of H(−R) may lie from that of H(R)ᴴ; the two are then averaged. By
        default 1e-9 of the largest hopping, or 1e-6 of it for hoppings in single precision.
    hermitian : bool
        With False the hoppings are taken as they are, and `bands` are complex. Such a model also
        has its `hamiltonian`, slabs and supercells.

    Notes
    -----
    k-points are fractional, of shape ``(..., d)``. Each computing method takes ``backend=`` and
    ``dtype=``, which is double precision unless it is ``float32`` or ``complex64``. k-points that
    are a `tercet.Array` set both defaults, and the results stay on their device.

    Examples
    --------
    >>> chain = Model([[1], [-1]], [[[-1.0]], [[-1.0]]])
    >>> chain.bands([[0.0], [0.5]])
    array([[-2.],
           [ 2.]])
    """

    # Outside ``__dict__``, it outlasts a subclass's ``__setstate__`` that replaces all of that.
    __slots__ = ("__dict__", "__weakref__", "_native")
    _REBUILT = ("_native", "_terms", "_position_matrix")

    def __init__(
        self,
        cells: ArrayLike,
        hoppings: ArrayLike,
        *,
        lattice: ArrayLike | None = None,
        positions: ArrayLike | None = None,
        position_matrix: ArrayLike | None = None,
        tolerance: float | None = None,
        hermitian: bool = True,
    ) -> None:
        cells = _matrix(cells, "cells", "(r, d)")
        if not np.all((cells == np.round(cells)) & (np.abs(cells) < 2**31)):
            raise ValueError("Model: the cells must be integers, in units of the lattice vectors.")
        hoppings = as_numbers(hoppings, "hoppings")
        rows = None if positions is None else _matrix(positions, "positions", "(n, d)").tolist()
        matrix = None
        if position_matrix is not None:
            matrix = as_numbers(position_matrix, "position_matrix").astype(complex, copy=False)
        geometry = {
            "lattice": None if lattice is None else _matrix(lattice, "lattice", "(d, d)").tolist(),
            "positions": rows,
            "position_matrix": matrix,
            "unplaced": None,
            "path": None,
            "hermitian": bool(hermitian),
        }
        self._native = _native.Model(
            cells.astype(np.int32).tolist(),
            hoppings.astype(np.complex128, copy=False),
            geometry,
            _tolerance(hoppings, tolerance),
        )

    @classmethod
    def _wrap(cls, native: _native.Model) -> Self:
        model = cls.__new__(cls)
        model._native = native
        return model

    @property
    def dimensions(self) -> int:
        """The number of components of a cell or a k-point."""
        return self._native.sizes[1]

    @property
    def orbitals(self) -> int:
        """The number of orbitals in a cell, and so of bands."""
        return self._native.sizes[2]

    @property
    def hermitian(self) -> bool:
        """Whether H(−R) is the conjugate transpose of H(R)."""
        return self._native.is_hermitian

    @property
    def cells(self) -> NDArray[np.int64]:
        """The distinct cells, of shape ``(r, d)``."""
        return self._terms[0]

    @property
    def hoppings(self) -> NDArray[np.complex128]:
        """H(R) for each of `cells`, of shape ``(r, n, n)``."""
        return self._terms[1]

    @property
    def lattice(self) -> NDArray[np.float64] | None:
        """The primitive vectors as rows, if known."""
        vectors = self._native.lattice()
        return None if vectors is None else _frozen(np.array(vectors))

    @property
    def positions(self) -> NDArray[np.float64] | None:
        """The orbitals' fractional positions, if known."""
        positions = self._native.positions()
        return None if positions is None else _frozen(np.array(positions))

    @property
    def position_matrix(self) -> NDArray[np.complex128] | None:
        """⟨m,0|r|n,R⟩ for each of `cells`, of shape ``(r, 3, n, n)``, if known."""
        return self._position_matrix

    @cached_property
    def _position_matrix(self) -> NDArray[np.complex128] | None:
        flat = self._native.position_matrix()
        return None if flat is None else _frozen(flat.reshape(-1, 3, self.orbitals, self.orbitals))

    @cached_property
    def _terms(self) -> tuple[NDArray[np.int64], NDArray[np.complex128]]:
        hoppings = self._native.hoppings().reshape(-1, self.orbitals, self.orbitals)
        return _frozen(np.array(self._native.cells(), np.int64)), _frozen(hoppings)

    def with_hoppings(self, hoppings: ArrayLike, *, tolerance: float | None = None) -> Self:
        """Return a model with these hoppings, and all else as in this one.

        They are in the order of `cells`. By default they may also be twice as far from Hermitian as
        its own are.
        """
        hoppings = as_numbers(hoppings, "hoppings")
        wide = hoppings.astype(np.complex128, copy=False)
        native = self._native.with_hoppings(wide, _tolerance(hoppings, tolerance))
        return self._extended(Model._wrap(native))

    def slab(self, axis: int, layers: int) -> Model:
        """Return a film of ``layers`` cells along an axis, which has one dimension fewer.

        Orbital ``m`` of layer ``l`` is number ``l * n + m``. The hoppings are cut at both faces.
        """
        (count,) = along_axes("slab: layers", [layers], [True])
        return Model._wrap(self._native.slab(axis_of("slab", axis, self.dimensions), count))

    def enlarged(self, shape: int | Sequence[int], *, flux: ArrayLike = 0.0) -> Model:
        """Return the same crystal with a cell of ``shape`` cells, perhaps in a magnetic field.

        The arguments and the orbitals' order are those of `supercell`. The new cell must hold a
        whole number of flux quanta.
        """
        counts = along_axes("enlarged: the shape", shape, self._native.hopping_axes())
        counts += [1] * (self.dimensions - len(counts))
        return Model._wrap(self._native.enlarged(counts, fluxes(flux)))

    def path(self, spec: str | None = None, *, points: int = 400) -> SampledPath:
        """Return about ``points`` evenly spaced k-points that include every corner of a path.

        ``spec`` is written as ``"G 0 0, M 1/2 0, K 1/3 1/3, G"``. A bar, ``|``, is a jump, and a
        label without coordinates is an earlier point, a point of the model's own path, or Γ. Left
        out, it is the model's own path, which comes from a ``.win`` file.
        """
        if not 0 <= operator.index(points) < 2**63:
            raise ValueError(f"path: points must be at least 2, not {points}.")
        example = f'"G, X 1/2{" 0" * (self.dimensions - 1)}"'
        if not isinstance(spec, str | None):
            raise TypeError(f"path: give a text, such as {example}. `bands` takes any k-points.")
        sampled = self._native.sample(spec, points)
        if sampled is None:
            raise ValueError(f"path: this model has none. Give one, such as {example}.")
        k, distances, corners = sampled
        ticks, labels = zip(*corners, strict=True)
        return SampledPath(k.reshape(-1, self.dimensions), distances, np.array(ticks), labels)

    def hamiltonian(
        self,
        k: ArrayLike | Array,
        *,
        dtype: DTypeLike | None = None,
        out: AnyArray | None = None,
        backend: str | None = None,
    ) -> Any:
        """Return H(k), of shape ``(..., n, n)``."""
        call, points = self._prepare("hamiltonian", k, [(True, self._square)], dtype, out, backend)
        self._native.hamiltonian(call.device, points, call.targets[0])
        return call.finish()[0]

    def velocity(
        self,
        k: ArrayLike | Array,
        *,
        dtype: DTypeLike | None = None,
        out: AnyArray | None = None,
        backend: str | None = None,
    ) -> Any:
        """Return ħv = i[H, r] in the basis of `hamiltonian`, of shape ``(..., d, n, n)``.

        It has the Cartesian components of the lattice vectors, in eV·Å for a Wannier90 model. It
        needs `lattice` and `positions`, and uses `position_matrix` if the model has one.
        """
        components = self.dimensions if self.lattice is None else self.lattice.shape[1]
        member = [(True, (components, *self._square))]
        call, points = self._prepare("velocity", k, member, dtype, out, backend)
        self._native.velocity(call.device, points, call.targets[0])
        return call.finish()[0]

    def bands(
        self,
        k: ArrayLike | Array,
        *,
        project: ArrayLike | None = None,
        dtype: DTypeLike | None = None,
        out: AnyArray | tuple[AnyArray, AnyArray] | None = None,
        backend: str | None = None,
    ) -> Any:
        """Return the ascending band energies, of shape ``(..., n)``.

        H(k) is built and diagonalised in chunks, so memory beyond the result does not grow with k.
        The energies of a model that is not Hermitian are complex, in the order of their real parts.

        Parameters
        ----------
        project : array_like, optional
            Hermitian operators ``(count, n, n)``. The result is then ``(energies, weights)``, with
            each state's ⟨ψ|O|ψ⟩ in ``(..., n, count)``. One operator, or its diagonal ``(n,)``,
            gives no last axis.
        """
        row = (self.orbitals,)
        if project is not None:
            operators, axis = projectors(project, self.orbitals)
            members = [(False, row), (False, row + axis)]
            call, points = self._prepare("bands", k, members, dtype, out, backend)
            energies, weights = call.targets
            weights = weights if axis else weights[..., None]
            self._native.projected_bands(call.device, points, operators, energies, weights)
            return tuple(call.finish())
        call, points = self._prepare("bands", k, [(not self.hermitian, row)], dtype, out, backend)
        if self.hermitian:
            self._native.solve(call.device, points, call.targets[0], None)
        else:
            self._native.complex_bands(call.device, points, call.targets[0])
        return call.finish()[0]

    def eigh(
        self,
        k: ArrayLike | Array,
        *,
        dtype: DTypeLike | None = None,
        out: tuple[AnyArray, AnyArray] | None = None,
        backend: str | None = None,
    ) -> EighResult[Any]:
        """Return the band energies, and the states as the columns of an ``(..., n, n)`` array."""
        members = [(False, (self.orbitals,)), (True, self._square)]
        call, points = self._prepare("eigh", k, members, dtype, out, backend)
        self._native.solve(call.device, points, call.targets[0], call.targets[1])
        return EighResult(*call.finish())

    def dos(
        self,
        energies: ArrayLike,
        mesh: int | Sequence[int],
        *,
        sigma: float | None = None,
        project: ArrayLike | None = None,
        dtype: DTypeLike | None = None,
        out: NDArray[Any] | None = None,
        backend: str | None = None,
    ) -> Any:
        """Return the density of states for each cell and unit of energy, which integrates to n.

        Parameters
        ----------
        energies : array_like
            Where to evaluate it. The result has this shape.
        mesh : int or sequence of int
            The points along each axis of the Γ-centred mesh. Memory does not grow with it. An axis
            without hoppings takes one point, and may be left out at the end.
        sigma : float, optional
            The standard deviation of the Gaussian that each level becomes. By default, twice the
            mean spacing of ``energies``.
        project : array_like, optional
            Operators, as in `bands`. The result is then ``(density, parts)``, where ``parts``
            counts each state with its weights, on a last axis.
        """
        real = precision(dtype)
        energies = as_reals(energies, "energies").astype(real, copy=False)
        counts = self._mesh("dos", mesh)
        if sigma is None:
            if energies.size < 2 or not 0 < np.ptp(energies) < np.inf:
                raise ValueError("dos: give sigma, since the energies have no finite spacing.")
            sigma = 2 * float(np.ptp(energies)) / (energies.size - 1)
        if project is not None:
            if out is not None:
                raise TypeError("dos: with project it has two results, and takes no out.")
            (operators, axis), device = projectors(project, self.orbitals), _native.Device(backend)
            density, parts = self._native.projected_dos(device, energies, counts, sigma, operators)
            return density, parts.reshape(energies.shape + axis)
        workload = self._workload("dos", math.prod(counts), real)
        if isinstance(adopted(out), Array):
            raise TypeError("dos: the density is summed on the host, so out must be a NumPy array.")
        call = _native.Call("dos", [energies], [(energies.shape, real)], out, backend, workload)
        self._native.dos(call.device, energies, counts, sigma, call.targets[0])
        return np.asarray(call.finish()[0])

    def susceptibility(
        self,
        q: ArrayLike,
        energies: ArrayLike,
        a: ArrayLike | Array,
        b: ArrayLike | Array | None = None,
        *,
        k: ArrayLike | Array,
        temperature: float,
        eta: float,
        mu: float = 0.0,
        phases: bool | None = None,
        dtype: DTypeLike | None = None,
        out: AnyArray | None = None,
        backend: str | None = None,
    ) -> Any:
        """Return the retarded Lindhard function, of shape ``(len(energies), len(a), len(b))``.

        χᵢⱼ(ω) = meanₖ Σ (fₘ − fₙ)⟨m|aᵢ|n⟩⟨n|bⱼ|m⟩ / (ω + eₘ − eₙ + iη), with m at k and n at k + q.

        Parameters
        ----------
        q : (..., d) array_like
            Fractional. Its leading axes come first in the result.
        a, b : (count, n, n) array_like
            Stacks of operators. By default ``b`` is ``a``.
        k : (..., d) array_like
            The points of the mean. Memory does not grow with them.
        temperature, eta : float
            In units of energy. Each may be 0. At ω = η = 0, equal energies take the slope of f.
        phases : bool, optional
            Whether ``a[m, n]`` gains the factor exp(−iπq·(τₘ + τₙ)) from `positions`, and ``b`` its
            conjugate. By default they do if the model has positions. An operator that is not
            Hermitian may already hold such factors, so it is then refused until this is given.
        """
        k = k_points(k, dtype)
        real = k.dtype
        line = as_reals(energies, "energies")
        # The phases tell apart wave vectors that differ by whole turns.
        has_phases = self.positions is not None and (phases is None or phases)
        is_host = not isinstance(q, Array)
        shift = in_precision(as_reals(q, "q").astype(real) if has_phases and is_host else q, real)
        given = [as_operand(a, "a"), as_operand(a if b is None else b, "b")]
        stacks = [
            (x[None] if x.ndim == 2 else x).astype(COMPLEX_OF[real], copy=False) for x in given
        ]
        counts = tuple(stack.shape[0] if stack.ndim else 0 for stack in stacks)
        spec = (*shift.shape[:-1], line.size, *counts), COMPLEX_OF[real]
        sources, shape = [shift, *stacks, k], (*shift.shape[:-1], *line.shape, *counts)
        if out is not None and line.ndim != 1:
            raise ValueError("susceptibility: with out, the energies must have one axis.")
        call = _native.Call("susceptibility", sources, [spec], out, backend, None)
        response = {
            "q": shift,
            "energies": np.ascontiguousarray(line.ravel(), np.float64),
            "a": stacks[0],
            "b": stacks[1],
            "k": k,
            "temperature": temperature,
            "eta": eta,
            "mu": described(mu),
            "phases": phases,
        }
        self._native.susceptibility(call.device, response, call.targets[0])
        chi = call.finish()[0]
        return chi if line.ndim == 1 else chi.reshape(shape)

    def supercell(
        self,
        shape: int | Sequence[int],
        *,
        periodic: bool | Sequence[bool] = True,
        disorder: float = 0.0,
        seed: int = 0,
        onsite: ArrayLike | None = None,
        flux: ArrayLike = 0.0,
        dtype: DTypeLike | None = None,
        backend: str | None = None,
    ) -> Matrix:
        """Return the Hamiltonian of a finite sample, which is real if its hoppings are.

        Its sites are those of an array of shape ``(*shape, n)``, in row-major order.

        Parameters
        ----------
        shape : int or sequence of int
            The cells along each axis. Axes without hoppings may be left out at the end, and get one
            cell. A single number serves each axis that has hoppings.
        periodic : bool or sequence of bool
            Whether each axis wraps round, or is open.
        disorder : float
            Anderson's W: each site gains an energy drawn evenly from (−W/2, W/2).
        seed : int
            It picks those energies.
        onsite : array_like, optional
            An energy to add to each site, flat or broadcast to ``(*shape, n)``.
        flux : float or (3,) array_like
            A magnetic field on electrons, as the quanta h/e through a cell's face: that of the
            first two axes, or the one opposite each of three. A face of the sample that wraps both
            ways must hold a whole number. It needs `positions`.
        dtype : dtype, optional
            The precision. A complex type also makes a real matrix complex.
        """
        given = along_axes("supercell: the shape", shape, self._native.hopping_axes())
        counts, wraps = given + [1] * (self.dimensions - len(given)), np.asarray(periodic)
        if wraps.dtype.kind not in "biu" or wraps.shape not in ((), (len(given),), (len(counts),)):
            raise ValueError(f"supercell: periodic must be a flag for each axis, not {periodic!r}.")
        flags = np.append(wraps, [wraps.all()] * len(counts))[: len(counts)].astype(bool).tolist()
        if onsite is not None:
            onsite = as_reals(onsite, "onsite").astype(np.float64)
            if onsite.shape != (math.prod(counts) * self.orbitals,):
                onsite = np.broadcast_to(onsite, (*given, self.orbitals)).ravel()
        if not 0 <= operator.index(seed) < 2**64:
            raise ValueError(f"supercell: the seed must be from 0 to 2⁶⁴ − 1, not {seed}.")
        field = fluxes(flux)
        is_real = self._native.is_real and not any(field)
        kind = supported(dtype) if is_real else COMPLEX_OF[precision(dtype)]
        potential = {"disorder": disorder, "seed": seed, "onsite": onsite, "flux": field}
        native = self._native.supercell(_native.Device("cpu"), counts, flags, potential, kind.name)
        return Matrix._wrap(native, backend, (Model._wrap(self._native), counts, flags))

    @property
    def _square(self) -> tuple[int, int]:
        return self.orbitals, self.orbitals

    def _workload(self, kernel: str, points: int, real: DType) -> Callable[[], _native.Workload]:
        return lambda: self._native.workload(kernel, min(points, 2**62), real == np.float64)

    def _prepare(
        self,
        kernel: str,
        k: ArrayLike | Array,
        members: Sequence[tuple[bool, tuple[int, ...]]],
        dtype: DTypeLike | None,
        out: object,
        backend: str | None,
    ) -> tuple[_native.Call, AnyArray]:
        """Check a call. For each output, ``members`` says if it is complex, and its last axes."""
        k = k_points(k, dtype)
        real = k.dtype
        if k.shape[-1:] != (self.dimensions,):
            raise ValueError(
                f"{kernel}: this model takes k-points of shape (..., {self.dimensions}), "
                f"but the shape is {k.shape}."
            )
        specs = [(k.shape[:-1] + axes, COMPLEX_OF[real] if two else real) for two, axes in members]
        workload = self._workload(kernel, k.size // self.dimensions, real)
        return _native.Call(kernel, [k], specs, out, backend, workload), k

    def __reduce__(self) -> tuple[Any, ...]:
        native = self._native
        geometry = native.lattice(), native.positions(), native.path()
        state: list[Any] = [self.cells, self.hoppings, *geometry]
        if self.position_matrix is not None or native.unplaced() or not self.hermitian:
            state += self.position_matrix, native.unplaced()
        if not self.hermitian:
            state.append(False)
        return _pickles.reduced("tb.Model", *state)

    @classmethod
    def _restore(
        cls,
        cells: Any,
        hoppings: Any,
        lattice: Any,
        positions: Any,
        path: Any,
        position_matrix: Any = None,
        unplaced: str | None = None,
        hermitian: bool = True,
    ) -> Model:
        hoppings = hoppings.astype(np.complex128, copy=False)
        geometry = {
            "lattice": lattice,
            "positions": positions,
            "position_matrix": position_matrix,
            "unplaced": unplaced,
            "path": path,
            "hermitian": hermitian,
        }
        return cls._wrap(_native.Model(cells.tolist(), hoppings, geometry, math.inf))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Its own data never change, so a copy shares them."""
        made = memo[id(self)] = self._extended(Model._wrap(self._native))
        for name, value in self._added().items():
            object.__setattr__(made, name, copy.deepcopy(value, memo))
        return made

    def _display_title(self) -> str:
        cells, dimensions, orbitals = self._native.sizes
        counts = {"orbital": orbitals, "cell": cells, "dimension": dimensions}
        sizes = ", ".join(f"{count} {word}{'s' * (count != 1)}" for word, count in counts.items())
        return f"{type(self).__name__}: {sizes}{'' if self.hermitian else ', not Hermitian'}"

    def _display_values(self) -> dict[str, Any]:
        return {"hoppings": self.hoppings, "lattice": self.lattice, "positions": self.positions}

    def _display_rows(self) -> dict[str, str]:
        return {
            name: text.replace("None", "unknown") for name, text in super()._display_rows().items()
        }


def read_wannier90(path: str | os.PathLike[str]) -> Model:
    """Read a Wannier90 model from ``NAME_hr.dat`` or ``NAME_tb.dat``; ``NAME`` alone will do.

    Each H(R) is divided by its degeneracy. ``NAME.win`` gives the lattice, in ångströms, and the
    path. The positions and the position matrix come from the ``_tb.dat``, else from ``NAME_r.dat``,
    else from ``NAME_centres.xyz``. Each element is split evenly over the cells that
    ``NAME_wsvec.dat`` lists. If that file is missing and the ``.win`` file says that the run used
    such shifts, they are found from the centres. A file that is cut off, garbled or not Hermitian
    raises ``ValueError`` with its name, the line and the cause.
    """
    reads.note(lambda: _native.Model.wannier90_files(path))
    return Model._wrap(_native.Model.read_wannier90(path))


def _matrix(value: ArrayLike, name: str, shape: str) -> NDArray[Any]:
    array = as_reals(value, name)
    if array.ndim != 2:
        raise ValueError(f"Model: {name} must have shape {shape}, not {array.shape}.")
    return array


def _tolerance(hoppings: NDArray[Any], given: float | None) -> float | None:
    if given is not None or hoppings.real.dtype != np.float32:
        return given
    sizes = np.abs(hoppings)
    return _SINGLE_TOLERANCE * float(sizes.max(initial=0, where=np.isfinite(sizes)))


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array
