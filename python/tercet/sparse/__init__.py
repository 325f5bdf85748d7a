"""Sparse matrices that stay on a device, and Matrix Market files."""

from __future__ import annotations

import numbers
import os
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tercet import _native, _pickles
from tercet._arrays.array import AnyArray, Array, as_operand
from tercet._base import reads
from tercet._base.backends import get_threads, place_named
from tercet._base.convert import (
    COMPLEX_OF,
    NAMES,
    REAL_OF,
    DType,
    as_integers,
    as_numbers,
    supported,
)
from tercet.sparse._order import LostSource, Triplets, is_sorted
from tercet.sparse._source import Source

if TYPE_CHECKING:
    from tercet.solvers import Factorization

__all__ = [
    "Matrix",
    "diagonal",
    "factorize",
    "identity",
    "read_matrix_market",
    "write_matrix_market",
]

_Origin = Source | LostSource | Triplets
_Path = str | os.PathLike[str]


class _Values:
    """What a matrix and its adjoint share: the present values, and where they came from."""

    def __init__(self, native: _native.Matrix) -> None:
        self.state = native
        self.source: _Origin | None = None
        #: For a supercell: its model, its shape and which axes wrap.
        self.sample: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        """It comes back as a matrix, once for all the views in a pickle."""
        native = self.state
        state = native.as_given(_native.Device("cpu"))
        is_lost = isinstance(self.source, Source | LostSource) and not is_sorted(*state[0])
        mark = [is_lost, self.sample] if self.sample else [True] if is_lost else []
        return _pickles.reduced("sparse.Matrix", native.shape, *state, *mark)


class Matrix(_pickles.Extensible):
    """A sparse matrix, which stays on each device that it has been used on. It can be pickled.

    ``+``, ``-`` and ``@`` with another sparse matrix, and ``*`` or ``/`` with a number, give a new
    one. That is formed on the host, and does not follow later changes to its terms.

    Parameters
    ----------
    a : sparse matrix, array_like or tuple
        A SciPy matrix or array of any format, a dense array, or, as in SciPy,
        ``(values, (rows, columns))`` or ``(values, indices, offsets)`` with a ``shape``. Entries
        may come in any order, and repeated ones are summed. It is copied.
    dtype : dtype, optional
        By default that of the values. Integers become float64.
    backend : str, optional
        Where it is kept, and where calls on it run unless they name another. Left out, it is the
        package-wide backend if that is a GPU; otherwise each call chooses.

    Examples
    --------
    >>> a = Matrix(([1.0, 2.0, 3.0], ([0, 1, 0], [1, 0, 1])), shape=(2, 2))
    >>> a @ [10, 100]
    array([400.,  20.])
    >>> a.set_values([1, 1, 1])
    >>> a.H @ [10, 100]
    array([100.,  20.])
    """

    # This makes NumPy leave ``x @ matrix`` to `__rmatmul__`.
    __array_ufunc__ = None
    ndim = 2
    _REBUILT = ("_values", "_is_adjoint", "_backend")

    def __init__(
        self,
        a: Any,
        *,
        shape: tuple[int, int] | None = None,
        dtype: DTypeLike | None = None,
        backend: str | None = None,
    ) -> None:
        if isinstance(a, Matrix):
            self._start(a._plain(a.dtype if dtype is None else supported(dtype)), backend)
            self._values.source = None if a._is_adjoint else a._values.source
            self._values.sample = a._values.sample
        else:
            native = _build(a, shape, dtype)
            self._start(native, backend)
            self._values.source = _unsorted_source(a, native)
        if shape is not None and tuple(shape) != self.shape:
            raise ValueError(f"sparse matrix: its shape is {self.shape}, not {shape}.")

    def _start(self, native: _native.Matrix, backend: str | None) -> Self:
        place = place_named(backend)
        is_named = backend is not None and backend.strip().lower() != "auto"
        self._values, self._is_adjoint = _Values(native), False
        self._backend = place.address if is_named or not place.on_host else None
        if not place.on_host:
            native.upload(_native.Device(place.address))
        return self

    @classmethod
    def _wrap(cls, native: _native.Matrix, backend: str | None, sample: Any = None) -> Self:
        made = cls.__new__(cls)._start(native, backend)
        made._values.sample = sample
        return made

    @classmethod
    def from_ldu(
        cls,
        owner: ArrayLike,
        neighbour: ArrayLike,
        lower: ArrayLike,
        diagonal: ArrayLike,
        upper: ArrayLike,
        *,
        dtype: DTypeLike | None = None,
        backend: str | None = None,
    ) -> Self:
        """Return the matrix of a finite-volume code, with a value of ``diagonal`` for each cell.

        Internal face ``f`` puts ``upper[f]`` at ``[owner[f], neighbour[f]]``, and ``lower[f]`` at
        ``[neighbour[f], owner[f]]``.
        """
        parts = [as_numbers(part, "the values") for part in (lower, diagonal, upper)]
        common = np.result_type(*parts) if dtype is None else supported(dtype)
        values = [_converted(part, common) for part in parts]
        return cls._wrap(_native.Matrix.from_ldu(*_indices(owner, neighbour), *values), backend)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        rows, columns = self._values.state.shape
        return (columns, rows) if self._is_adjoint else (rows, columns)

    @property
    def nnz(self) -> int:
        """The number of distinct entries, with any zeros that were given."""
        return self._values.state.nnz

    @property
    def dtype(self) -> DType:
        """The type of the values."""
        return self._values.state.dtype

    @property
    def backend(self) -> str | None:
        """The backend that its calls run on, or None if each call chooses."""
        return self._backend and place_named(self._backend).backend

    @property
    def H(self) -> Matrix:
        """A view of the conjugate transpose. Its first product stores the transposed entries."""
        view = Matrix.__new__(Matrix)
        vars(view).update({name: vars(self)[name] for name in Matrix._REBUILT})
        view._is_adjoint = not self._is_adjoint
        return view

    def dot(
        self, x: ArrayLike | Array, *, out: AnyArray | None = None, backend: str | None = None
    ) -> Any:
        """Return the product with a vector ``(n,)`` or a block ``(n, k)``, as ``@`` does.

        Types are promoted as in NumPy, and a real matrix stays real against complex vectors.
        """
        return self._values.state.multiply(x, self._is_adjoint, out, backend, self._backend)

    def __matmul__(self, x: Any) -> Any:
        if _is_sparse(x):
            return self._combined(None, _as_matrix(x))
        return NotImplemented if _is_operator(x) else self.dot(x)

    def __rmatmul__(self, x: Any) -> Any:
        if _is_sparse(x):
            return _as_matrix(x) @ self
        x = as_operand(x, "x")
        return _swapped(self.H.dot(_swapped(x).conj()).conj())

    def __add__(self, other: Any) -> Any:
        return self._plus(1, other)

    __radd__ = __add__

    def __sub__(self, other: Any) -> Any:
        return self._plus(-1, other)

    def __rsub__(self, other: Any) -> Any:
        return (-self)._plus(1, other)

    def __neg__(self) -> Matrix:
        return self._combined(-1, None)

    def __mul__(self, factor: Any) -> Any:
        if _is_number(factor):
            return self._combined(factor, None)
        if _is_operator(factor) and not _is_sparse(factor):
            return NotImplemented
        raise TypeError("sparse matrix: * takes a number. For the matrix product, use @.")

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> Any:
        return self._combined(1 / divisor, None) if _is_number(divisor) else NotImplemented

    def __imul__(self, factor: Any) -> Any:
        return self._become(self * factor)

    def __itruediv__(self, divisor: Any) -> Any:
        return self._become(self / divisor)

    def _become(self, multiple: Any) -> Any:
        """Take the values of a multiple if its type allows, so that factors and views follow."""
        if not isinstance(multiple, Matrix) or multiple.dtype != self.dtype:
            return multiple
        values = (multiple.H if self._is_adjoint else multiple)._plain(self.dtype)
        own = [values.values(_native.Device("cpu"))]
        self._values.state = self._values.state.with_values(own, True, self._backend)
        return self

    def _plus(self, sign: int, other: Any) -> Any:
        if _is_sparse(other):
            return self._combined(sign, _as_matrix(other))
        if _is_operator(other):
            return NotImplemented
        # `sum` starts from 0.
        if type(other) is int and other == 0:
            return self._combined(1, None)
        raise TypeError(
            "sparse matrix: only a sparse matrix can be added to one. For a + c·I, add "
            "c * tercet.sparse.identity(n), and for an array, tercet.sparse.Matrix(array)."
        )

    def _combined(self, factor: Any, other: Matrix | None) -> Matrix:
        """Return ``self @ other``, ``factor * self`` or ``self + factor * other``."""
        terms = [self] if other is None else [self, other]
        dtype = supported(
            np.result_type(*(term.dtype for term in terms), 0 if factor is None else factor)
        )
        parts = None if factor is None else [complex(factor).real, complex(factor).imag]
        right = None if other is None else other._plain(other.dtype)
        native = self._plain(self.dtype).combined(parts, right, NAMES[dtype])
        sample = None if factor is None else _shared_sample([term._values.sample for term in terms])
        return Matrix._wrap(native, self._backend or terms[-1]._backend, sample)

    def diagonal(self) -> NDArray[Any]:
        """Return a copy of the diagonal on the host, with 0 where there is no entry."""
        found = self._values.state.diagonal(_native.Device("cpu"))
        return found.conj() if self._is_adjoint else found

    def set_values(self, values: Any) -> None:
        """Replace the values. The pattern is neither rebuilt nor sent again.

        ``values`` is a 1-D array or `tercet.Array` in the order that the constructor took, such
        as a CSR, CSC or COO matrix's ``data``. A copy keeps that order. For any other source it
        is that of ``to_scipy().data``. A sparse matrix with the same entries may be given instead.
        If SciPy has since sorted the source in place, that source's own ``data`` is taken in its
        new order, and any other array is refused. A pickle or a deep copy cannot watch an unsorted
        SciPy source, and takes only a sparse matrix.
        """
        source = None if _is_sparse(values) else self._values.source
        if isinstance(source, Triplets):
            values = source.resolved(values, self._values.state)
        elif source:
            values = source.resolved(values)
        if not _is_sparse(values):
            return self._replace([values], False)
        other = _as_matrix(values)._plain(self.dtype)
        own = self._values.state
        if other.shape != own.shape or not all(map(np.array_equal, other.pattern(), own.pattern())):
            raise ValueError("set_values: the two matrices have their entries in different places.")
        return self._replace([other.values(_native.Device("cpu"))], True)

    def set_ldu(
        self, lower: ArrayLike | Array, diagonal: ArrayLike | Array, upper: ArrayLike | Array
    ) -> None:
        """Replace the values of a matrix made by `from_ldu`."""
        self._replace([lower, diagonal, upper], False)

    def _replace(self, parts: list[Any], in_own_order: bool) -> None:
        if self._is_adjoint:
            raise TypeError("set_values: this is a view of an adjoint. Set the matrix itself.")
        self._values.state = self._values.state.with_values(parts, in_own_order, self._backend)

    def to_scipy(self) -> Any:
        """Return a copy as a ``scipy.sparse.csr_array``, with sorted and distinct entries."""
        import scipy.sparse

        native = self._plain(self.dtype)
        kind = np.int32 if max(*self.shape, self.nnz) < 2**31 else np.int64
        offsets, indices = (array.astype(kind) for array in native.pattern())
        return scipy.sparse.csr_array(
            (native.values(_native.Device("cpu")), indices, offsets), self.shape
        )

    def toarray(self) -> NDArray[Any]:
        """Return a dense copy on the host."""
        native, dense = self._plain(self.dtype), np.zeros(self.shape, self.dtype)
        offsets, indices = native.pattern()
        rows = np.repeat(np.arange(len(dense)), np.diff(offsets))
        dense[rows, indices] = native.values(_native.Device("cpu"))
        return dense

    def _in_precision(self, other: DType) -> DType:
        return COMPLEX_OF[REAL_OF[other]] if self.dtype.kind == "c" else REAL_OF[other]

    def _plain(self, dtype: DType) -> _native.Matrix:
        """Return it as a matrix of its own in this type, if it is a view of an adjoint too."""
        return self._values.state.form(NAMES[dtype], self._is_adjoint)

    def __copy__(self) -> Self:
        return self._extended(Matrix(self, backend=self._backend))

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self._values, "H" if self._is_adjoint else "_itself")

    @property
    def _itself(self) -> Matrix:
        """Stored pickles name this."""
        return self

    @classmethod
    def _restore(
        cls,
        shape: Any,
        places: Any,
        values: Any,
        faces: int | None,
        is_lost: bool = False,
        sample: Any = None,
    ) -> Matrix:
        rows, columns = places
        if faces is None:
            made = cls((values, (rows, columns)), shape=shape)
            if is_lost:
                made._values.source = LostSource()
            made._values.sample = sample
            return made
        parts = np.split(values, [faces, faces + shape[0]])
        return cls.from_ldu(columns[:faces], rows[:faces], *parts)

    def __repr__(self) -> str:
        place = "" if self._backend is None else f" on {self._backend}"
        return f"<sparse.Matrix: {self.shape}, {self.nnz} entries of {self.dtype}{place}>"


def _as_matrix(a: Any) -> Matrix:
    """Return a `Matrix` as it is, and anything else as one on the host."""
    if isinstance(a, Matrix):
        return a
    matrix = Matrix(a, backend="serial")
    matrix._backend = None
    return matrix


def diagonal(
    d: ArrayLike | Array, *, dtype: DTypeLike | None = None, backend: str | None = None
) -> Matrix:
    """Return the square matrix that has the vector ``d`` on its diagonal."""
    values = as_numbers(d.numpy() if isinstance(d, Array) else d, "the diagonal")
    if values.ndim != 1:
        raise ValueError(f"sparse matrix: a diagonal has one axis, not the shape {values.shape}.")
    n, places = len(values), np.arange(len(values) + 1)
    return Matrix((values, places[:n], places), shape=(n, n), dtype=dtype, backend=backend)


def identity(n: int, *, dtype: DTypeLike | None = None, backend: str | None = None) -> Matrix:
    """Return the identity of order ``n``.

    >>> (diagonal([1, 2]) - 0.5 * identity(2)).diagonal()
    array([0.5, 1.5])
    """
    return diagonal(np.ones(n, supported(dtype)), backend=backend)


def factorize(a: Any, *, backend: str | None = None) -> Factorization:
    """Return the factors of a square sparse matrix, to be kept for many solves.

    A singular matrix raises `tercet.SingularError`, which names the pivot.

    >>> factorize([[2, 0], [1, 4]]).solve([2, 9])
    array([1., 2.])
    """
    from tercet.solvers import Factorization

    return Factorization(a, backend=backend)


def read_matrix_market(
    path: _Path, *, dtype: DTypeLike | None = None, backend: str | None = None
) -> Matrix:
    """Read a Matrix Market file of any format, field and symmetry, compressed by gzip or not.

    The result is float64 or complex128, unless ``dtype`` names another. The other triangle of a
    symmetric file is filled in, repeated entries are summed, and an array's zeros are left out. A
    file that is short, long or garbled raises ``ValueError`` with its name, the line and the cause.
    """
    name = None if dtype is None else NAMES[supported(dtype)]
    reads.note(lambda: [path])
    return Matrix._wrap(_native.Matrix.read(path, name, get_threads()), backend)


def write_matrix_market(
    path: _Path,
    a: Any,
    *,
    format: str = "coordinate",
    field: str | None = None,
    symmetry: str = "general",
    comment: str = "",
) -> None:
    """Write anything that `Matrix` takes, compressed by gzip if the name ends in ``.gz``.

    A file that is there is replaced whole or not at all.

    Parameters
    ----------
    format : {"coordinate", "array"}
    field : {"real", "complex", "integer", "pattern"}, optional
        By default real or complex, as the matrix is. Only a pattern may lose values.
    symmetry : {"general", "symmetric", "skew-symmetric", "hermitian"}
        With any but the first, only the lower triangle is listed, and the matrix must have that
        symmetry exactly.
    """
    matrix = _as_matrix(a)
    reads.note(lambda: [path], is_read=False)
    matrix._plain(matrix.dtype).write(path, format, field, symmetry, comment)


def _swapped(array: Any) -> Any:
    if array is None or array.ndim != 2:
        return array
    return array.T


def _is_scipy(a: Any) -> bool:
    return hasattr(a, "tocoo") and hasattr(a, "format")


def _is_operator(a: Any) -> bool:
    return getattr(a, "__array_ufunc__", True) is None


def _is_number(a: Any) -> bool:
    return isinstance(a, numbers.Number) or (isinstance(a, np.ndarray) and not a.ndim)


def _is_sparse(a: Any) -> bool:
    return isinstance(a, Matrix) or _is_scipy(a)


def _unsorted_source(a: Any, native: _native.Matrix) -> _Origin | None:
    """SciPy moves no entry of a matrix whose entries are already sorted and distinct."""
    if _is_scipy(a):
        is_unsorted = a.format in ("csr", "csc", "coo") and not a.has_canonical_format
        return Source(a) if is_unsorted else None
    if isinstance(a, tuple) and len(a) == 3 and isinstance(a[1], np.ndarray):
        return None if np.array_equal(a[1], native.pattern()[1]) else Source(a[1])
    if isinstance(a, tuple) and len(a) == 2 and np.size(a[0]) == native.nnz > 1:
        # With repeats, SciPy's sorting would also shorten the values.
        return Triplets()
    return None


def _converted(values: ArrayLike, dtype: DTypeLike | None) -> NDArray[Any]:
    array = as_numbers(values, "the values")
    target = array.dtype if dtype is None else supported(dtype)
    if array.dtype.kind == "c" and target.kind != "c":
        raise TypeError(f"sparse matrix: {array.dtype} to {target} would drop the imaginary part.")
    return array.astype(target, copy=False)


def _indices(first: ArrayLike, second: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
    a, b = (as_integers(array, "sparse matrix: the indices") for array in (first, second))
    if a.ndim != 1 or b.ndim != 1:
        raise ValueError(f"sparse matrix: the indices have shapes {a.shape} and {b.shape}.")
    kind = np.int32 if a.dtype == b.dtype == np.int32 else np.int64
    return np.require(a, kind, ("C", "A")), np.require(b, kind, ("C", "A"))


def _build(a: Any, shape: tuple[int, int] | None, dtype: DTypeLike | None) -> _native.Matrix:
    if _is_scipy(a):
        if len(a.shape) != 2:
            raise ValueError(f"sparse matrix: it needs two axes, but the shape is {a.shape}.")
        a = a if a.format in ("csr", "csc", "coo") else a.tocsr().sorted_indices()
        form, shape, values = a.format, a.shape, a.data
        first, second = (a.row, a.col) if form == "coo" else (a.indptr, a.indices)
    elif isinstance(a, tuple) and shape is not None and len(a) == 3:
        form, (values, second, first) = "csr", a
    elif isinstance(a, tuple) and shape is not None and len(a) == 2:
        form, (values, (first, second)) = "coo", a
    elif isinstance(a, tuple):
        raise TypeError(
            "sparse matrix: a tuple must be (values, (rows, columns)) or "
            "(values, indices, offsets), with shape=."
        )
    else:
        dense = as_numbers(a.numpy() if isinstance(a, Array) else a, "the matrix")
        if dense.ndim != 2:
            raise ValueError(f"sparse matrix: it needs two axes, but the shape is {dense.shape}.")
        form, shape, (first, second) = "coo", dense.shape, np.nonzero(dense)
        values = dense[first, second]
    extents = as_integers(shape, "sparse matrix: the shape")
    if extents.shape != (2,) or extents.min() < 0:
        raise ValueError(f"sparse matrix: {shape} is not the shape of a matrix.")
    indices = _indices(first, second)
    return _native.Matrix(form, extents.tolist(), *indices, _converted(values, dtype))


def _shared_sample(samples: list[Any]) -> Any:
    """Return the supercell of a sum: that of its terms, unless theirs have their sites apart."""
    known = [own for own in samples if own]
    places = [(shape, wraps, model.lattice, model.positions) for model, shape, wraps in known]
    are_alike = all(all(map(np.array_equal, places[0], own)) for own in places)
    return known[0] if known and are_alike else None
