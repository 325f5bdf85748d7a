"""The operator classes."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tercet import _native, _pickles
from tercet._arrays.array import AnyArray, Array, as_operand
from tercet._base.backends import place_named
from tercet._base.convert import COMPLEX_OF, REAL_OF, DType
from tercet.ops import _callback
from tercet.ops._origin import Leaf, Step, flattened, remembering, replayed
from tercet.ops._recipe import (
    DOUBLE,
    SINGLE,
    Make,
    Recipe,
    holder,
    home_of,
    in_precision,
    shape_of,
)
from tercet.sparse import Matrix, _as_matrix, _is_scipy, _swapped


@dataclass(frozen=True)
class Space(_pickles.Fields):
    """The domain or the codomain of an operator."""

    shape: tuple[int, ...]
    """The shape of its arrays. As vectors they are flattened in row-major order."""
    kind: str | None
    """``"real"`` or ``"complex"``, or None if they may be either, and are alike on both sides."""
    dtype: DType
    """Their type, where nothing asks for more."""
    backend: str | None
    """Where they are, if the operator has a device."""

    @property
    def size(self) -> int:
        """The number of elements in one."""
        return math.prod(self.shape)


@dataclass(frozen=True)
class Properties(_pickles.Fields):
    """What is known of an operator. A property that is False may still hold."""

    diagonal: bool
    """It only multiplies each element by a number."""
    orthogonal: bool
    """Its adjoint is its inverse."""
    hermitian: bool
    """It is its own adjoint."""
    positive: bool
    """It is Hermitian, with no negative eigenvalue."""


#: The attributes of Tercet's operators, which unpickling makes anew.
_REBUILT = {"_recipe", "_sides", "_sizes", "_adjoint", "_terms", "_basis", "_memory", "_source"}


class Operator:
    """A map between arrays, which need not be linear.

    ``a @ b`` composes two, and ``a @ x`` or ``a(x)`` applies one. ``+``, ``-``, and ``*`` or ``/``
    with a number, are as for matrices. It follows later changes to a `tercet.sparse.Matrix`, a
    Hamiltonian, a preconditioner or an `LBFGS` that it is made from; other arrays are copied.
    It can be pickled if the functions that it is made from can.
    """

    # This makes NumPy leave ``x @ operator`` and ``number * operator`` to the operator.
    __array_ufunc__ = None
    ndim = 2
    _recipe: Recipe

    def __init__(self) -> None:
        raise TypeError("make an Operator from Elementwise, hadamard or shifted.")

    def __init_subclass__(cls, sets_origin: bool = False) -> None:
        """Its constructor's arguments describe one of Tercet's operators, unless it says more."""
        if cls.__module__.startswith("tercet.") and "__init__" in vars(cls) and not sets_origin:
            cls.__init__ = remembering(cls.__init__)  # type: ignore[method-assign]

    def __reduce__(self) -> tuple[Any, ...]:
        calls = flattened(self._recipe.origin)
        if type(self).__module__.startswith("tercet."):
            return _pickles.reduced("ops.Operator", calls)
        # A user's subclass may be made from its own methods, so it must exist before its parts do.
        return object.__new__, (type(self),), (self._attributes(), calls)

    def __setstate__(self, state: tuple[dict[str, Any], list[Any]]) -> None:
        vars(self).update(vars(replayed(state[1])) | state[0])

    def _attributes(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _REBUILT}

    @classmethod
    def _restore(cls, *state: Any) -> Any:
        if cls is Operator:
            return replayed(*state)
        arguments, named, changes = state
        made: Any = cls(*arguments, **named)
        for change in changes:
            made._replay(*change)
        return made

    def __copy__(self) -> Any:
        copy = object.__new__(type(self))
        vars(copy).update(vars(self))
        return copy

    def _define(self, recipe: Recipe) -> None:
        self._recipe, self._sides = recipe, recipe.first.about[:2]
        self._sizes = math.prod(self._sides[1][0]), math.prod(self._sides[0][0])

    def _space(self, side: int) -> Space:
        shape, kind = self._sides[side]
        real = DOUBLE if self._recipe.real is None else self._recipe.real
        dtype = COMPLEX_OF[real] if kind == "complex" else real
        return Space(tuple(shape), kind, dtype, self.backend)

    @property
    def domain(self) -> Space:
        """Where its arguments lie."""
        return self._space(0)

    @property
    def codomain(self) -> Space:
        """Where its results lie."""
        return self._space(1)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of elements in a result and in an argument."""
        return self._sizes

    @property
    def dtype(self) -> DType:
        """The type of its matrix."""
        return np.result_type(self.domain.dtype, self.codomain.dtype)

    @property
    def backend(self) -> str | None:
        """The backend that its calls run on, or None if each call chooses."""
        return self._recipe.place.backend if self._recipe.place else None

    def _is_double(self, *others: DType | None) -> bool:
        """Return whether a call with these is in double: unless all that have one are single."""
        reals = {REAL_OF[dtype] for dtype in (self._recipe.real, *others) if dtype is not None}
        return reals != {SINGLE}

    @property
    def _home(self) -> str | None:
        """The device on which calls run, unless they name another or have a resident array."""
        return self._recipe.place.address if self._recipe.place else None

    def _device(
        self,
        kernel: str,
        arrays: Sequence[AnyArray],
        backend: str | None,
        workload: Callable[[], _native.Workload] | None = None,
    ) -> _native.Device:
        return _native.Device(backend, kernel, arrays, workload, self._home)

    def dot(
        self, x: ArrayLike | Array, *, out: AnyArray | None = None, backend: str | None = None
    ) -> Any:
        """Return its value for a vector, columns ``(n, k)``, or an array of its domain's shape.

        The result has the matching form, and types are promoted as in NumPy.
        """
        return self._apply(as_operand(x, "x"), False, out, backend)

    def _apply(
        self, x: AnyArray, is_shaped: bool, out: AnyArray | None, backend: str | None
    ) -> Any:
        native = self._recipe.native(self._is_double(x.dtype))
        return native.apply(x, is_shaped, out, backend, self._home)

    def __call__(
        self, x: ArrayLike | Array, *, out: AnyArray | None = None, backend: str | None = None
    ) -> Any:
        """As `dot`, but if the domain is flat, a vector gives an array of the codomain's shape."""
        x = as_operand(x, "x")
        return self._apply(x, x.shape == self.domain.shape, out, backend)

    def shifted(self, offset: ArrayLike | Array) -> Any:
        """Return the affine ``x ↦ self(x) + offset``. A number stands for each element."""
        given, real = as_operand(offset, "the offset"), self._recipe.real
        is_number = given.ndim == 0 and isinstance(given, np.ndarray)
        if not is_number and real is not None and real != REAL_OF[given.dtype]:
            raise TypeError(f"operator: {self} is in {real}, but the offset is {given.dtype}.")
        kept = np.broadcast_to(np.array(given), self.codomain.shape) if is_number else given.copy()
        home = home_of(kept)
        return wrap(
            Recipe(
                lambda double, a: a.shifted(holder(home), in_precision(kept, double)),
                [self._recipe],
                real=None if is_number else REAL_OF[kept.dtype],
                place=home,
                origin=Step(
                    "shifted", [self._recipe.origin], [given.copy() if is_number else kept]
                ),
            )
        )

    def jacobian(self, x: ArrayLike | Array, *, backend: str | None = None) -> LinearOperator:
        """Return its derivative at ``x``, whose slopes are computed now and kept on the device.

        For a function that is not analytic, such as ``abs(z)**2``, it is linear over the real
        numbers only, and its adjoint is that under the real part of the inner product.
        """
        point = as_operand(x, "x")
        double = self._is_double(point.dtype)
        kept, device = (
            point.astype(np.result_type(point.dtype, DOUBLE if double else SINGLE)),
            self._device("jacobian", [point], backend),
        )
        states = [(source, source.state) for source in self._recipe.followed.values()]
        place, source, first = (
            place_named(device.address),
            self._recipe,
            self._recipe.native(double),
        )

        def check(job: str = "be pickled") -> None:
            if any(source.state is not state for source, state in states):
                raise TypeError(
                    f"jacobian: it was taken of an operator that has changed since, and so cannot "
                    f"{job}. Take it again."
                )

        def make(wanted: bool) -> _native.Operator:
            if wanted != double:
                check("go from single precision to meet float64")
            native = first if wanted == double else source.native(wanted)
            return native.jacobian(device, in_precision(kept, wanted))

        home = self._recipe.place or home_of(point) if place.on_host else place
        origin = Step("jacobian", [source.origin], [kept], check)
        return linear(Recipe(make, real=REAL_OF[kept.dtype], place=home, origin=origin))

    def _derived(self, step: tuple[Any, ...], make: Make, *others: Operator) -> Any:
        """``step`` is the name of the operation for a pickle, and then its arguments."""
        parts = [part._recipe for part in (self, *others)]
        return wrap(Recipe(make, parts, origin=Step(step[0], [p.origin for p in parts], step[1:])))

    def _combined(self, how: str, *others: Any) -> Any:
        return self._derived(
            ("combined", how), lambda _, a, *rest: a.combined(how, rest), *map(as_operator, others)
        )

    def __matmul__(self, other: Any) -> Any:
        return self._combined("compose", other) if _is_operator(other) else self.dot(other)

    def __rmatmul__(self, other: Any) -> Any:
        is_known = _is_operator(other)
        return as_operator(other)._combined("compose", self) if is_known else NotImplemented

    def __mul__(self, other: Any) -> Any:
        if not _is_number(other):
            return self @ other
        return self.__rmul__(other)

    def __rmul__(self, other: Any) -> Any:
        if not _is_number(other):
            return NotImplemented
        factor = complex(other)
        return self._derived(("scaled", factor), lambda _, a: a.scaled(factor))

    def __truediv__(self, other: Any) -> Any:
        return self.__rmul__(1 / complex(other)) if _is_number(other) else NotImplemented

    def __neg__(self) -> Any:
        return self.__rmul__(-1)

    def __add__(self, other: Any) -> Any:
        return self._combined("plus", _term(other))

    def __radd__(self, other: Any) -> Any:
        # `sum` starts from 0.
        return self if type(other) is int and other == 0 else self + other

    def __sub__(self, other: Any) -> Any:
        return self._combined("minus", _term(other))

    def __rsub__(self, other: Any) -> Any:
        return _term(other) - self

    def __str__(self) -> str:
        return self._recipe.native(self._is_double()).expression()

    def __repr__(self) -> str:
        place = f" on {self.backend}" if self.backend else ""
        return f"<{self.shape[0]}×{self.shape[1]} operator of {self.dtype}{place}: {self}>"


class LinearOperator(Operator, sets_origin=True):
    """A linear operator. Called directly, it makes one from your own functions.

    Parameters
    ----------
    shape : (int, int)
        The rows and the columns. Either may be a shape, which the functions' arrays then have.
    matvec, rmatvec : callable
        The product with one vector, and that of the adjoint, which only some uses need.
    dtype : dtype, optional
        By default that of ``matvec`` of zeros. A real operator is given real vectors only.
    resident : bool
        Whether the functions take and return a `tercet.Array` on the call's device. Otherwise
        they get NumPy arrays, and on a GPU each vector travels to the host and back.

    Examples
    --------
    >>> running = LinearOperator((3, 3), np.cumsum, lambda y: np.cumsum(y[::-1])[::-1])
    >>> (running.H @ running) @ [1, 0, 0]
    array([3., 2., 1.])
    """

    def __init__(
        self,
        shape: Sequence[Any],
        matvec: Callable[[Any], Any],
        rmatvec: Callable[[Any], Any] | None = None,
        *,
        dtype: DTypeLike | None = None,
        resident: bool = False,
        backend: str | None = None,
    ) -> None:
        if len(shape) != 2:
            raise ValueError(f"LinearOperator: shape must be (rows, columns), not {shape}.")
        shapes = shape_of(shape[0]), shape_of(shape[1])
        self._define(_callback.from_functions(shapes, (matvec, rmatvec), dtype, resident, backend))
        named = {"dtype": self.dtype.name, "resident": resident}
        self._recipe.origin = Leaf(LinearOperator, [shapes, matvec, rmatvec], named)

    @property
    def H(self) -> LinearOperator:
        """The adjoint: the conjugate transpose."""
        if "_adjoint" not in vars(self):
            self._adjoint: LinearOperator = self._derived(("adjoint",), lambda _, a: a.adjoint())
        return self._adjoint

    @property
    def T(self) -> LinearOperator:
        """The transpose of a real operator."""
        if self.dtype.kind == "c":
            raise TypeError(f"operator: {self} is complex. Its adjoint is .H.")
        return self.H

    @property
    def properties(self) -> Properties:
        """What follows from its parts. It reads their entries, and so may wait for a GPU."""
        return Properties(*self._recipe.native(self._is_double()).properties())

    def assuming(
        self, *, orthogonal: bool = False, hermitian: bool = False, positive: bool = False
    ) -> LinearOperator:
        """Return the same with your word for its properties, which is not checked.

        A Hermitian one needs no adjoint of its own, and an orthogonal one cancels against that.
        """
        flags = bool(orthogonal), bool(hermitian), bool(positive)
        made: LinearOperator = self._derived(("assuming", *flags), lambda _, a: a.assuming(*flags))
        return made

    def norm(self, *, backend: str | None = None) -> float:
        """Return its largest singular value, from below and within 1 %, by about 200 products."""
        return self._recipe.native(self._is_double()).norm(self._device("norm", [], backend))

    def _check_matrix(self, job: str, dtype: DType) -> None:
        if dtype.kind == "c" and not self._recipe.first.is_complex_linear():
            raise TypeError(
                f"operator: {job} needs a complex matrix, but {self} is linear over the real "
                "numbers only. Apply it, or its .H."
            )

    def toarray(self, *, backend: str | None = None) -> NDArray[Any]:
        """Return its matrix, on the host."""
        self._check_matrix("toarray", self.domain.dtype)
        identity = np.eye(self.shape[1], dtype=REAL_OF[self.dtype], order="F")
        return np.asarray(self.dot(identity, backend=backend))

    def to_scipy(self) -> Any:
        """Return it as a ``scipy.sparse.linalg.LinearOperator``."""
        from scipy.sparse.linalg import LinearOperator

        return LinearOperator(
            self.shape, self.matvec, self.rmatvec, self.matvec, self.dtype, self.rmatvec
        )

    def matvec(self, x: ArrayLike | Array) -> Any:
        """Return ``self @ x``. With this and `rmatvec`, SciPy takes the operator as it is."""
        return self.dot(x)

    def rmatvec(self, x: ArrayLike | Array) -> Any:
        """Return ``self.H @ x``."""
        return self.H.dot(x)

    def __rmatmul__(self, other: Any) -> Any:
        if _is_operator(other):
            return super().__rmatmul__(other)
        self._check_matrix("x @ operator", self.dtype)
        return _swapped(self.H.dot(_swapped(as_operand(other, "x")).conj()).conj())

    def __pow__(self, count: int) -> LinearOperator:
        if not (isinstance(count, numbers.Integral) and 1 <= count <= 1000):
            raise ValueError(f"operator: a power must be from 1 to 1000, not {count!r}.")
        power = self
        for _ in range(count - 1):
            power = power @ self
        return power


def wrap(recipe: Recipe) -> Any:
    """Return a recipe as an operator of the class that suits it."""
    made = object.__new__(LinearOperator if recipe.first.about[2] else Operator)
    made._define(recipe)
    return made


def linear(recipe: Recipe) -> LinearOperator:
    made: LinearOperator = wrap(recipe)
    return made


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Number) or (
        isinstance(value, np.ndarray | Array) and not value.ndim
    )


def is_foreign(value: object) -> bool:
    """Return whether it is an operator of SciPy's, or of a library that follows SciPy."""
    return not isinstance(value, Operator) and hasattr(value, "matvec") and hasattr(value, "shape")


def _is_operator(value: object) -> bool:
    return isinstance(value, Operator | Matrix) or _is_scipy(value) or is_foreign(value)


def _term(value: Any) -> Operator:
    if not _is_operator(value) and as_operand(value, "a term").ndim != 2:
        raise TypeError(
            "operator: only an operator or a matrix can be added to one. "
            "For a + c·I use Identity, and for x ↦ a(x) + c use a.shifted(c)."
        )
    return as_operator(value)


def as_operator(a: Any) -> Operator:
    return a if isinstance(a, Operator) else aslinearoperator(a)


class _Sparse(LinearOperator, sets_origin=True):
    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix

        def make(double: bool) -> _native.Operator:
            dtype = matrix._in_precision(DOUBLE if double else SINGLE)
            return _native.op_sparse(matrix._plain(dtype))

        place = None if matrix._backend is None else place_named(matrix._backend)
        self._define(Recipe(make, real=REAL_OF[matrix.dtype], place=place, follows=matrix._values))
        self._recipe.origin = Step("wrapped", [], [matrix])


def sparse_matrix_of(a: Operator) -> Matrix | None:
    return a._matrix if isinstance(a, _Sparse) else None


def aslinearoperator(a: Any) -> LinearOperator:
    """Return a dense array, a sparse matrix, or SciPy's or PyLops's operator, as an operator."""
    from tercet.ops._stored import Dense

    if isinstance(a, LinearOperator):
        return a
    if isinstance(a, Operator):
        raise TypeError(f"operator: {a} is not linear. Take its Jacobian.")
    if isinstance(a, Matrix) or _is_scipy(a):
        return _Sparse(_as_matrix(a))
    if is_foreign(a):
        made = linear(_callback.from_scipy(a))
        made._recipe.origin = Step("wrapped", [], [a])
        return made
    if callable(a):
        raise TypeError(
            "operator: a function needs a shape. Give tercet.ops.LinearOperator((n, n), function)."
        )
    return Dense(a)
