"""The kernel polynomial method: spectral functions of a large sparse Hermitian matrix.

`moments` does the heavy work once. Densities, Green's functions and density matrices then follow
from its result at any energy, kernel and temperature.
"""

from __future__ import annotations

import operator as _operator
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tercet import _native, _pickles
from tercet._arrays.array import AnyArray, Array, as_operand
from tercet._base.convert import COMPLEX_OF, DType, as_integers, as_numbers, as_reals
from tercet._base.display import Displayed
from tercet.kpm._conductivity import Conductivity, conductivity
from tercet.kpm._estimate import Estimate
from tercet.ops._operator import (
    LinearOperator,
    Operator,
    aslinearoperator,
    is_foreign,
    sparse_matrix_of,
)
from tercet.ops._recipe import DOUBLE, SINGLE
from tercet.sparse import _as_matrix

__all__ = [
    "Conductivity",
    "Density",
    "Estimate",
    "Moments",
    "conductivity",
    "evolve",
    "merge",
    "moments",
]


@dataclass(frozen=True, eq=False)
class Density(_pickles.Fields, Displayed):
    """A density of states."""

    energies: NDArray[Any]
    """Where it was evaluated."""
    density: NDArray[Any]
    """States for each unit of energy."""
    error: NDArray[Any]
    """The standard error of the mean over rows, or over seeds if that is larger. For a single row
    it is NaN if that is a random vector, and otherwise 0."""


class Moments:
    """Chebyshev moments, with a row for each start vector. Make them with `moments`.

    They are immutable, and can be pickled. The methods that sum them share these arguments:

    - ``kernel`` is ``"auto"``, ``"jackson"``, ``"lorentz"``, ``"fejer"`` or None. With N moments
      and bounds of half-width a, Jackson's turns a level into nearly a Gaussian of standard
      deviation up to πa/N, and Lorentz's into nearly a Lorentzian of half-width up to
      ``damping``·a/N. None is refused unless the series has converged to 1e-6 by itself.
      ``"auto"`` is None wherever that would be accepted, and elsewhere Lorentz's for a Green's
      function and Jackson's for the others.
    - ``num_moments`` takes only the first moments, for a lower resolution.
    - ``average`` says whether to give the mean of the rows, or each on a first axis. By default
      vectors are averaged, and sites and pairs are not.
    """

    _native: _native.Moments
    _real: DType
    _backend: str
    _extension: _Extension | None

    def __init__(self) -> None:
        raise TypeError("make Moments with tercet.kpm.moments.")

    @cached_property
    def mu(self) -> NDArray[Any]:
        """``mu[r, k]`` = ⟨v_r|T_k(H̃)|v_r⟩, where H̃ maps `bounds` onto [−1, 1]."""
        mu = self._narrowed(self._native.mu())
        mu.flags.writeable = False
        return mu

    @property
    def bounds(self) -> tuple[float, float]:
        """The interval that was mapped onto [−1, 1]."""
        return self._native.bounds

    @property
    def backend(self) -> str:
        """Where they were computed."""
        return self._backend

    def dos(
        self,
        energies: ArrayLike | None = None,
        kernel: str = "jackson",
        *,
        damping: float = 4.0,
        num_moments: int | None = None,
        average: bool | None = None,
    ) -> Density:
        """Return the density of states ⟨v|δ(E − H)|v⟩, which is 0 outside the bounds.

        It integrates to n for random vectors, to a projector's rank, and to 1 for a site. For
        complex moments it is the real part. By default the energies are evenly spaced within the
        bounds, two for each moment.
        """
        options = _series(kernel, damping, num_moments, average)
        if energies is None:
            edges = np.linspace(*self.bounds, 2 * self.mu.shape[1] + 1)
            energies = (edges[:-1] + edges[1:]) / 2
        points = as_reals(energies, "energies")
        found = self._native.dos(_native.Device("cpu"), _flat(points, np.float64), options)
        density, error = (_shaped(array, points).astype(self._real) for array in found)
        return Density(points.copy(), density, error)

    def green(
        self,
        energies: ArrayLike,
        kernel: str | None = "auto",
        *,
        damping: float = 4.0,
        num_moments: int | None = None,
        average: bool | None = None,
    ) -> Estimate:
        """Return ⟨u|(z − H)⁻¹|v⟩ at real or complex z. On the real axis it is retarded.

        For a broadening of η, give ``energies + 1j*eta``. The bias in the error is then a bound. On
        the real axis within the bounds it is an estimate, which takes the spectrum to be smooth
        where it is not resolved.
        """
        if kernel == "auto" and damping != 4:
            kernel = "lorentz"
        options = _series(kernel, damping, num_moments, average)
        points = as_numbers(energies, "energies")
        found = self._native.green(_native.Device("cpu"), _flat(points, np.complex128), options)
        value, error = (_shaped(array, points) for array in found)
        return Estimate(value.astype(COMPLEX_OF[self._real]), error.astype(self._real))

    def density_matrix(
        self,
        mu: ArrayLike,
        temperature: float = 0.0,
        kernel: str | None = "auto",
        *,
        damping: float = 4.0,
        num_moments: int | None = None,
        average: bool | None = None,
    ) -> Estimate:
        """Return ⟨u|f(H)|v⟩, with f(E) = 1/(1 + exp((E − mu)/temperature)), for each ``mu``.

        For pairs of sites these are elements of the density matrix, and for random vectors it is
        the number of electrons. The temperature is an energy. Where the series does not resolve it,
        the bias in the error is estimated from the weight of the states near ``mu``.
        """
        options, points = _series(kernel, damping, num_moments, average), as_reals(mu, "mu")
        flat = _flat(points, np.float64)
        found = self._native.density_matrix(_native.Device("cpu"), flat, temperature, options)
        value, error = (_shaped(array, points) for array in found)
        return Estimate(self._narrowed(value), error.astype(self._real))

    def extend(self, num_moments: int | None = None, *, num_vectors: int | None = None) -> Moments:
        """Return them with ``num_moments`` moments, or ``num_vectors`` random vectors, in all.

        Only what is new is computed, for the matrix as it was at the first call. That call must
        have had ``extendable=True``.
        """
        if self._extension is None:
            raise ValueError(
                "kpm: these moments kept no vectors to go on from. Compute them with "
                "extendable=True, which does not outlast a merge or a pickle."
            )
        rows, own = self.mu.shape
        count = own if num_moments is None else _count(num_moments, "num_moments")
        wanted = rows if num_vectors is None else _count(num_vectors, "num_vectors")
        if wanted < rows or (wanted > rows and self._native.about[0] != "random"):
            raise ValueError(f"kpm: only random vectors can be added, to the {rows} there are.")
        extension = self._extension.grown(count, wanted)
        native = _native.Moments.merge(extension.shards)
        return _wrap(native, self._real, self._backend, extension)

    def _narrowed(self, values: NDArray[Any]) -> NDArray[Any]:
        if self._native.about[3]:
            return values.astype(COMPLEX_OF[self._real])
        return values.real.astype(self._real)

    def __reduce__(self) -> tuple[Any, ...]:
        native = self._native
        state = native.mu(), native.bounds, native.about, self._real.name, self._backend
        return _pickles.reduced("kpm.Moments", *state, native.precision)

    @staticmethod
    def _restore(
        mu: Any, bounds: Any, about: Any, real: str, backend: str, precision: Any = None
    ) -> Moments:
        table = np.ascontiguousarray(mu, np.complex128)
        precision = precision or (float(np.finfo(real).eps), [])
        native = _native.Moments.restore(table, bounds, about, precision)
        return _wrap(native, np.dtype(real), backend, None)

    def __repr__(self) -> str:
        rows, count = self.mu.shape
        return f"<Moments: {count} for each of {rows} vectors, on {self.bounds}>"


@dataclass(frozen=True)
class _Extension:
    """A call, and what it has given so far for consecutive ranges of vectors."""

    address: str
    h: _native.Operator
    request: dict[str, Any]
    shards: list[_native.Moments]

    def grown(self, num_moments: int, num_vectors: int) -> _Extension:
        device = _native.Device(self.address)
        shards = [
            shard if shard.shape[1] == num_moments else shard.extend(device, num_moments)
            for shard in self.shards
        ]
        done = sum(shard.shape[0] for shard in shards)
        if done < num_vectors:
            first = self.request["first_vector"] + done
            request = self.request | {"first_vector": first, "num_vectors": num_vectors - done}
            shards.append(_native.Moments(device, self.h, num_moments, request))
        return _Extension(self.address, self.h, self.request, shards)


def moments(
    h: Any,
    num_moments: int,
    *,
    vectors: ArrayLike | Array | None = None,
    num_vectors: int = 16,
    seed: int = 0,
    first_vector: int = 0,
    bounds: tuple[float, float] | None = None,
    sites: ArrayLike | None = None,
    pairs: ArrayLike | None = None,
    projector: ArrayLike | None = None,
    left: ArrayLike | Array | None = None,
    operator: Any = None,
    extendable: bool = False,
    backend: str | None = None,
) -> Moments:
    """Return the Chebyshev moments ⟨v|T_k(H̃)|v⟩ of a Hermitian matrix, for k < ``num_moments``.

    Parameters
    ----------
    h : sparse matrix, array_like or operator
        Anything that `tercet.sparse.Matrix` takes, or any Hermitian operator. A ``Matrix`` is
        fastest, and keeps its check, its bounds and its renumbering for the next call.
    vectors : (count, n) array_like, optional
        The start vectors. By default they are random signs, whose mean estimates the trace.
    num_vectors, seed, first_vector : int
        A random vector depends only on the seed and its number, on every backend. Give shards
        their own ``first_vector``, and join them with `merge`.
    bounds : (float, float), optional
        An interval that holds the spectrum, which is used exactly. By default one is found.
    sites : array_like of int, optional
        Start from each of these sites, for local densities.
    pairs : (count, 2) array_like of int, optional
        Give ⟨i|T_k|j⟩ for each ``(i, j)``, for Green's functions and density matrices.
    projector : array_like of int or bool, optional
        Confine the random vectors to these sites, for a projected density.
    left : (count, n) array_like, optional
        Give ⟨u|T_k|v⟩, with one u for each of ``vectors``.
    operator : sparse matrix or array_like, optional
        Give ⟨v|A T_k|v⟩.
    extendable : bool
        Keep the matrix, and two vectors for each start, for `Moments.extend`.

    Raises
    ------
    ValueError
        If ``h`` is not Hermitian, or as soon as a moment shows that the bounds are too narrow.

    Examples
    --------
    >>> moments([[0, 1], [1, 0]], 5, sites=[0], bounds=(-2, 2)).mu
    array([[ 1. ,  0. , -0.5,  0. , -0.5]])
    """
    if hasattr(operator, "matvec"):
        raise TypeError(
            "kpm: operator= takes a matrix. For an operator a, give left=(a.H @ v.T).T."
        )
    subject, weight = _subject(h), None if operator is None else _as_matrix(operator)
    given = {
        name: _rows(array, name)
        for name, array in (("vectors", vectors), ("left", left))
        if array is not None
    }
    types = [part.dtype for part in (weight, *given.values()) if part is not None]
    real, n = DOUBLE if subject._is_double(*types) else SINGLE, subject.shape[0]
    request: dict[str, Any] = {
        "vectors": None,
        "left": None,
        "operator": None if weight is None else weight._plain(weight._in_precision(real)),
        "sites": None if sites is None else _sites(sites, "sites", n),
        "pairs": None if pairs is None else _pairs(pairs, n),
        "projector": None if projector is None else _sites(projector, "projector", n),
        "num_vectors": _count(num_vectors, "num_vectors"),
        "seed": _count(seed, "seed"),
        "first_vector": _count(first_vector, "first_vector"),
        "bounds": _bounds(bounds),
        "extendable": bool(extendable),
    }
    for name, array in given.items():
        request[name] = array.astype(np.result_type(array.dtype, real), copy=False)
    native, count = subject._recipe.native(real == DOUBLE), _count(num_moments, "num_moments")
    starts = [len(request[name]) for name in ("sites", "pairs") if request[name] is not None]
    starts += [array.shape[0] for array in given.values()] + [request["num_vectors"]]
    matrix = sparse_matrix_of(subject)
    entries = matrix and matrix._plain(matrix._in_precision(real))
    workload = partial(_native.moments_workload, entries, count, starts[0]) if entries else None
    device = subject._device("kpm", list(given.values()), backend, workload)
    found = _native.Moments(device, native, count, request)
    name, address = device.backend, device.address
    extension = _Extension(address, native, request, [found]) if extendable else None
    return _wrap(found, real, name, extension)


def merge(shards: Iterable[Moments]) -> Moments:
    """Return the rows of all shards as one value.

    Random vectors are put in order, and none may occur twice. The matrices may differ, as for an
    average over disorder, but they need the same size and bounds.
    """
    parts = list(shards)
    if not all(isinstance(part, Moments) for part in parts):
        raise TypeError("kpm: merge takes a list of Moments.")
    native = _native.Moments.merge([part._native for part in parts])
    backends = ", ".join(dict.fromkeys(part.backend for part in parts))
    return _wrap(native, np.result_type(*(part._real for part in parts)), backends, None)


def evolve(
    h: Any,
    state: ArrayLike | Array,
    times: ArrayLike,
    *,
    bounds: tuple[float, float] | None = None,
    backend: str | None = None,
) -> Any:
    """Return exp(−iHt) times a state, to rounding, with ħ = 1.

    ``state`` is ``(..., n)``, at time 0. The result has the shape ``(*times.shape, ..., n)``, and
    stays on the device if the state is a `tercet.Array`. It takes about one product for each unit
    of the longest time, times half the width of the spectrum.

    >>> abs(evolve([[0, 1], [1, 0]], [1, 0], np.pi / 2)).round(12)
    array([0., 1.])
    """
    subject, instants = _subject(h), as_reals(times, "times")
    start = as_operand(state, "state")
    if start.shape[-1:] != subject.shape[1:]:
        raise ValueError(f"kpm: the state must be (..., {subject.shape[1]}), not {start.shape}.")
    real = DOUBLE if subject._is_double(start.dtype) else SINGLE
    rows = start.astype(COMPLEX_OF[real], copy=False)
    rows = rows.reshape(int(np.prod(start.shape[:-1])), start.shape[-1])
    native, flat = subject._recipe.native(real == DOUBLE), instants.ravel().tolist()
    device = subject._device("evolve", [rows], backend, None)
    found = _native.evolve(device, native, rows, flat, _bounds(bounds))
    result: Any = _native.resident(found, device.address) if isinstance(start, Array) else found
    return result.reshape(instants.shape + start.shape)


def _subject(h: Any) -> LinearOperator:
    return aslinearoperator(h if isinstance(h, Operator) or is_foreign(h) else _as_matrix(h))


def _wrap(
    native: _native.Moments, real: DType, backend: str, extension: _Extension | None
) -> Moments:
    found = Moments.__new__(Moments)
    found._native, found._real, found._backend, found._extension = native, real, backend, extension
    return found


def _count(value: int, name: str) -> int:
    if not 0 <= _operator.index(value) < 2**64:
        raise ValueError(f"kpm: {name} must be from 0 to 2⁶⁴ − 1, not {value}.")
    return _operator.index(value)


def _bounds(bounds: tuple[float, float] | None) -> tuple[float, float] | None:
    ends = None if bounds is None else as_reals(bounds, "bounds")
    if ends is not None and ends.shape != (2,):
        raise ValueError(f"kpm: the bounds must be (low, high), not {bounds}.")
    return None if ends is None else (float(ends[0]), float(ends[1]))


def _rows(value: ArrayLike | Array, name: str) -> AnyArray:
    array = as_operand(value, name)
    return array.reshape(1, array.size) if array.ndim == 1 else array


def _sites(value: ArrayLike, name: str, n: int) -> NDArray[np.uintp]:
    """Return site numbers. Negative ones count from the end, and a mask picks sites."""
    array = np.asarray(value)
    if array.dtype == bool and array.size == n:
        array = np.flatnonzero(array)
    elif array.ndim > 1:
        raise ValueError(f"kpm: {name} must be a list of sites, but has shape {array.shape}.")
    array = as_integers(array, f"kpm: {name}, unless it is a mask of {n} truth values,").ravel()
    if (outside := array[(array < -n) | (array >= n)]).size:
        raise ValueError(f"kpm: {name} has the site {outside[0]}, but there are only {n}.")
    return (array.astype(np.int64) % max(n, 1)).astype(np.uintp)


def _pairs(value: ArrayLike, n: int) -> NDArray[np.uintp]:
    array = as_integers(value, "kpm: pairs")
    if array.ndim > 2 or array.shape[-1:] != (2,):
        raise ValueError(f"kpm: pairs must have shape (count, 2), not {array.shape}.")
    return _sites(array.ravel(), "a pair", n)


def _series(
    kernel: str | None, damping: float, num_moments: int | None, average: bool | None
) -> dict[str, Any]:
    count = None if num_moments is None else _count(num_moments, "num_moments")
    return {"kernel": kernel, "damping": damping, "num_moments": count, "average": average}


def _flat(points: NDArray[Any], dtype: type) -> NDArray[Any]:
    return np.require(points, dtype, ("C", "A")).ravel()


def _shaped(found: NDArray[Any], points: NDArray[Any]) -> NDArray[Any]:
    return found.reshape(found.shape[:-1] + points.shape)
