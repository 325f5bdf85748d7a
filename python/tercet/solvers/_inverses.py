"""Preconditioners and factors of a sparse matrix."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from tercet import _native
from tercet._arrays.array import AnyArray, Array
from tercet._base.backends import Place, place_named
from tercet._base.convert import REAL_OF, as_numbers
from tercet.ops import LinearOperator, Operator, aslinearoperator
from tercet.ops._operator import is_foreign, sparse_matrix_of
from tercet.ops._origin import Leaf
from tercet.ops._recipe import DOUBLE, Recipe, named_place
from tercet.sparse import Matrix, _as_matrix

_KINDS = "jacobi", "amg", "ilu0", "ic0"


def _entries(a: Any, kind: str) -> Matrix:
    if not (isinstance(a, Operator) or is_foreign(a)):
        return _as_matrix(a)
    if (matrix := sparse_matrix_of(aslinearoperator(a))) is None:
        raise TypeError(
            f'"{kind}" needs the entries of a matrix. For an operator, give another as the '
            "preconditioner, such as tercet.ops.Diagonal(1 / d)."
        )
    return matrix


class _Source:
    """The values that an inverse was last made from, and its multigrid in each precision."""

    def __init__(self, matrix: Matrix) -> None:
        self.state = matrix._plain(matrix.dtype)
        self.multigrids: dict[bool, _native.Multigrid] = {}
        #: The caller's own object, such as a SciPy matrix, whose values may change in place.
        self.given: Any = None


def _builder(place: Place) -> _native.Device:
    """Return the device that does the host's share of the work for this place."""
    return _native.Device(place.address if place.on_host else "cpu")


class _Inverse(LinearOperator, sets_origin=True):
    """An operator that is made from the values of a matrix, until `refactor` takes new ones."""

    def _start(
        self,
        given: Any,
        matrix: Matrix,
        invert: Callable[[_native.Matrix, _Source], _native.Operator],
        home: Place | None,
        origin: Leaf,
    ) -> None:
        self._source = source = _Source(matrix)

        def make(double: bool) -> _native.Operator:
            dtype = matrix._in_precision(DOUBLE if double else matrix.dtype)
            return invert(source.state.form(dtype.name, is_adjoint=False), source)

        self._define(
            Recipe(make, real=REAL_OF[matrix.dtype], place=home, follows=source, origin=origin)
        )
        self._replay(matrix, given)

    def _replay(self, matrix: Matrix, given: Any = None) -> None:
        """Follow this matrix. A pickle has both it and the values that were last factorised."""
        origin, self._matrix = self._recipe.origin, matrix
        self._source.given = matrix if given is None else given
        origin.arguments = [Matrix._wrap(self._source.state, "serial")]
        origin.changes = [(matrix,)]

    def refactor(self, a: Any = None) -> None:
        """Take in the present values of its matrix, or those of another of that shape and type.

        Factors keep their order of elimination, and multigrid its aggregates where they still
        suit. If this fails, nothing changes.
        """
        given = self._source.given if a is None else a
        matrix, old = _entries(given, "refactor"), self._source.state
        if (matrix.shape, matrix.dtype) != (self._matrix.shape, self._matrix.dtype):
            raise ValueError(f"refactor: it was made from {self._matrix!r}, unlike {matrix!r}.")
        self._source.state = matrix._plain(matrix.dtype).on_pattern_of(old)
        try:
            self._recipe.native(self._is_double())
        except BaseException:
            self._source.state = old
            raise
        self._replay(matrix, given)


class Preconditioner(_Inverse, sets_origin=True):
    """An approximate inverse of a sparse matrix, to be kept between solves on one backend.

    Parameters
    ----------
    kind : {"jacobi", "amg", "ilu0", "ic0"}
        Algebraic multigrid is for a definite or semidefinite matrix, such as a Laplacian's, and
        ``"ic0"`` for a definite Hermitian one. A GPU refuses the last two.
    near_null : (n,) or (n, k) array_like, optional
        For ``"amg"``, what the matrix nearly annihilates away from boundaries, such as the rigid
        motions of an elastic body. By default it is a constant.

    Raises
    ------
    tercet.SingularError
        For a pivot of 0, or a matrix that multigrid finds indefinite or cannot coarsen. Its
        ``status`` says which.
    """

    def __init__(
        self,
        a: Any,
        kind: str = "jacobi",
        *,
        near_null: ArrayLike | Array | None = None,
        backend: str | None = None,
    ) -> None:
        name = str(kind).strip().lower()
        if name not in _KINDS:
            raise ValueError(f"a preconditioner must be one of {', '.join(_KINDS)}, not {kind!r}.")
        matrix, named = _entries(a, name), dict[str, Any](kind=kind)
        place = place_named(matrix._backend if backend is None else backend)
        if near_null is not None:
            given = near_null.numpy() if isinstance(near_null, Array) else near_null
            named["near_null"] = as_numbers(given, "near_null").copy()
            if name != "amg":
                raise ValueError(f'Preconditioner: only "amg" takes near_null, not {kind!r}.')
            if named["near_null"].dtype.kind == "c" and matrix.dtype.kind != "c":
                raise TypeError("Preconditioner: a real matrix needs real near-null vectors.")

        def invert(native: _native.Matrix, source: _Source) -> _native.Operator:
            if name != "amg":
                return _native.preconditioner(_native.Device(place.address), name, native)
            double, vectors = REAL_OF[native.dtype] == DOUBLE, named.get("near_null")
            if old := source.multigrids.get(double):
                made = old.refactored(_builder(place), native)
            else:
                vectors = None if vectors is None else vectors.astype(native.dtype)
                made = _native.Multigrid(_builder(place), native, vectors)
            source.multigrids[double] = made
            return made.operator

        self._start(
            a, matrix, invert, None if place.on_host else place, Leaf(Preconditioner, [], named)
        )

    @property
    def levels(self) -> list[tuple[int, int]]:
        """The rows and the entries of each level, from the matrix down. Only multigrid has more."""
        made = self._source.multigrids.get(self._is_double())
        return made.levels if made else [(self._matrix.shape[0], self._matrix.nnz)]


class Factorization(_Inverse, sets_origin=True):
    """What `tercet.sparse.factorize` returns. As an operator it is the inverse of the matrix.

    The factors are on the host, in double precision. A vector on a GPU travels there and back.
    """

    def __init__(self, a: Any, *, backend: str | None = None) -> None:
        matrix, named = _entries(a, "factorize"), named_place(backend)
        place = named or place_named(matrix._backend)

        def invert(native: _native.Matrix, _: _Source) -> _native.Operator:
            return _native.factorize(_builder(place), native)

        self._start(a, matrix, invert, named, Leaf(Factorization, [], {}))

    def solve(
        self, b: ArrayLike | Array, *, out: AnyArray | None = None, backend: str | None = None
    ) -> Any:
        """Return ``x`` of ``a @ x = b``, for a vector or for columns ``(n, k)``.

        ``self.H @ b`` solves with the adjoint.
        """
        return self.dot(b, out=out, backend=backend)


def preconditioner_for(given: Any, a: Any, device: _native.Device) -> LinearOperator | None:
    if isinstance(given, str):
        return Preconditioner(_entries(a, given), given, backend=device.address)
    return None if given is None else aslinearoperator(given)
