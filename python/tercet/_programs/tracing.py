"""What a traced function computes with: numbers and small arrays that record NumPy's operations."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from tercet import _native
from tercet._programs import paths

MAX_OPERATIONS = 50_000
_HOST = "or wrap the function in tercet.host_function."

#: NumPy calls methods of these names on the elements of an array of objects.
_METHODS = re.compile(
    r"(arc)?(sin|cos|tan)h?|arctan2|exp(2|m1)?|log(2|10|1p)?|sqrt|cbrt|hypot|fabs|fmod|rint"
    r"|deg2rad|rad2deg|conjugate"
)


_PLAIN = np.empty(0)

#: Whether NumPy is at work on the user's behalf, and what it calls needs no check.
_within_numpy = ContextVar("within_numpy", default=False)

#: NumPy's functions that do to one element what they do to each element of an array.
_OF_ONE_ELEMENT = frozenset(
    (
        *("where", "clip", "select", "piecewise", "real", "imag", "angle", "sinc", "round"),
        *("around", "fix", "interp", "isclose", "isposinf", "isneginf", "polyval", "nan_to_num"),
        *("iscomplexobj", "isrealobj", "iscomplex", "isreal", "result_type", "shape", "ndim"),
        *("zeros_like", "ones_like", "empty_like", "full_like", "full", "copy", "copyto"),
        *("squeeze", "append", "insert", "broadcast_to", "broadcast_arrays", "linspace", "tile"),
        *("repeat", "fill_diagonal", "expand_dims", "outer", "real_if_close", "i0"),
    )
)


def check_whole(name: str, operands: Iterable[Any]) -> None:
    """Refuse a function of a whole array, if it is given an element that stands for one."""
    is_given = any(isinstance(one, Traced) and one.value.is_element for one in operands)
    if is_given and name not in _OF_ONE_ELEMENT and not _within_numpy.get():
        raise TypeError(
            f"{name} needs the whole array, but the function sees one element of it. Compute it "
            "outside and pass it in, or read neighbours in a stencil, as u[-1]. For a vector "
            "that all members share, let the function capture it."
        )


def _forward(name: str) -> Callable[..., Any]:
    return lambda *operands: apply(name, *operands)


def _operator(name: str) -> Callable[..., Any]:
    """Return `_forward`, with a short way for what a small call spends its time on."""

    def operator(a: Traced, b: Any) -> Any:
        other = b.value if type(b) is Traced else b if type(b) is float or type(b) is int else None
        result = None if other is None else _native.operate(name, a.value, other)
        return apply(name, a, b) if result is None else Traced(result)

    return operator


def _to_whole(name: str) -> Callable[..., Any]:
    return lambda self: Traced(apply(name, self).value.whole())


def _reflected(name: str) -> Callable[..., Any]:
    return lambda self, other: apply(name, other, self)


class _Dispatching:
    """Takes over the NumPy calls that it is an argument of."""

    __slots__ = ()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "__call__" and not options and ufunc.signature is None:
            if ufunc.__name__ == "airy":
                return tuple(apply(f"airy_{own}", *inputs) for own in ("ai", "aip", "bi", "bip"))
            return apply(ufunc.__name__, *inputs)
        out = options.pop("out", None)
        if options.pop("where", True) is not True:
            raise TypeError("where= cannot be traced. Use tercet.where.")
        options.pop("dtype", None)
        if method not in ("__call__", "outer") or ufunc.signature:
            check_whole(f"{ufunc.__name__}.{method}".removesuffix(".__call__"), inputs)
        if ufunc is np.add and method in ("reduce", "accumulate"):
            inputs = (inputs[0] * 1,)  # Conditions are counted.
        on_objects = ufunc if ufunc.signature else _on_objects(ufunc.__name__, ufunc.nin)
        result = as_vector(getattr(on_objects, method)(*map(objects, inputs), **options))
        if out is None:
            return result
        out[0][...] = result
        return out[0]

    def __array_function__(self, function: Any, _: Any, args: Any, options: Any) -> Any:
        own = _FUNCTIONS.get(function)
        check_whole(function.__name__, args or options.values())
        token = _within_numpy.set(True)
        try:
            if own:
                return own(*args, **options)
            # A plain array's method runs NumPy's own implementation.
            return as_vector(_PLAIN.__array_function__(function, (np.ndarray,), args, options))
        except TypeError as error:
            error.add_note(f"This arose in tracing {function.__name__}. Write it out, {_HOST}")
            raise
        finally:
            _within_numpy.reset(token)

    @property
    def real(self) -> Any:
        return apply("real", self)

    @property
    def imag(self) -> Any:
        return apply("imag", self)


class Traced(_Dispatching):
    """A number that has no value yet."""

    __slots__ = ("value",)
    shape, ndim = (), 0

    def __init__(self, value: _native.Value) -> None:
        self.value = value

    __add__, __radd__ = _operator("add"), _reflected("add")
    __sub__, __rsub__ = _operator("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _operator("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _operator("divide"), _reflected("divide")
    __floordiv__, __rfloordiv__ = _operator("floor_divide"), _reflected("floor_divide")
    __mod__, __rmod__ = _operator("remainder"), _reflected("remainder")
    __pow__, __rpow__ = _operator("power"), _reflected("power")
    __and__ = __rand__ = _forward("bitwise_and")
    __or__ = __ror__ = _forward("bitwise_or")
    __xor__ = __rxor__ = _forward("bitwise_xor")
    __lt__, __le__ = _forward("less"), _forward("less_equal")
    __gt__, __ge__ = _forward("greater"), _forward("greater_equal")
    __eq__, __ne__ = _forward("equal"), _forward("not_equal")
    __neg__, __pos__ = _forward("negative"), _forward("positive")
    __abs__, __invert__ = _forward("absolute"), _forward("invert")
    __lshift__, __rshift__ = _forward("left_shift"), _forward("right_shift")
    __floor__, __ceil__, __trunc__ = _to_whole("floor"), _to_whole("ceil"), _to_whole("trunc")
    conj, copy = _forward("conjugate"), _forward("positive")

    @property
    def size(self) -> int:
        check_whole("size", [self])
        return 1

    def astype(self, dtype: Any) -> Any:
        casts = {
            "b": lambda: self != 0,
            "f": lambda: 1.0 * self,
            "c": lambda: apply("complex", self),
        }
        return casts.get(np.dtype(dtype).kind, self.__trunc__)()

    def clip(self, *limits: Any, **named: Any) -> Any:
        return clip(self, *limits, **named)

    def __round__(self, ndigits: int | None = None) -> Any:
        return _to_whole("rint")(self) if ndigits is None else np.round(self, ndigits)

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if _METHODS.fullmatch(name):
            return functools.partial(apply, name, self)
        raise AttributeError(f"a traced number has no {name}. Use NumPy's functions on it, {_HOST}")

    def __bool__(self) -> bool:
        return paths.truth(self.value)

    def __float__(self) -> NoReturn:
        paths.want_stand_ins()
        raise TypeError(
            "a traced value is not known yet, so float() cannot take it, nor can an array of "
            "floats or a compiled function. Use NumPy's functions on it, return a list or "
            f"np.array([...]), {_HOST}"
        )

    __complex__ = __float__

    def __int__(self) -> NoReturn:
        raise TypeError(
            "a traced value is not known yet, so int() cannot take it, nor can an array of "
            "integers. Use math.floor, math.trunc or round, which give a traced integer."
        )

    def __index__(self) -> NoReturn:
        paths.want_stand_ins()
        raise TypeError(
            "a traced value is not known yet, so it cannot be a count, or index a list. Loop with "
            "tc.fori_loop, index np.array([...]) or use tc.take(array, i), or bind a whole number "
            "with functools.partial and not as an argument."
        )

    def __hash__(self) -> NoReturn:
        raise TypeError(
            "a traced value is not known yet, so it cannot be looked up in a set, a dictionary or "
            "a cache. Compare it, as in `x in (1, 3)`, or index an array."
        )

    def __repr__(self) -> str:
        return f"<traced {'complex' if self.value.is_complex else 'real'} number>"


class Vector(_Dispatching, np.ndarray[Any, Any]):  # type: ignore[override]
    """A small array of traced numbers."""

    __slots__ = ()

    def __getitem__(self, key: Any) -> Any:
        if type(key) is int or not has_traced_index(key):
            return super().__getitem__(key)
        from tercet._programs import indexing

        return indexing.get(self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        if type(key) is int or not has_traced_index(key):
            return super().__setitem__(key, value)
        from tercet._programs import indexing

        return indexing.put(self, key, value)


def has_traced_index(key: Any) -> bool:
    if type(key) is slice:
        return is_traced([key.start, key.stop, key.step])
    return any(map(has_traced_index, key)) if type(key) is tuple else is_traced(key)


def as_vector(value: Any) -> Any:
    """Return an array of objects as a `Vector`, and anything else as it is."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        return value.view(Vector) if value.ndim else value.item()
    return value


def objects(value: Any) -> NDArray[Any]:
    """Return a plain array of objects."""
    if isinstance(value, np.ndarray) and value.dtype != object and value.size > MAX_OPERATIONS:
        raise ValueError(
            f"a traced function uses a whole array of shape {value.shape}. It is written for one "
            "member: pass the array as an argument, index it, or make it a tercet.Table."
        )
    return np.asarray(value, object)


def is_traced(value: object) -> bool:
    """Return whether it is or holds a traced number."""
    if isinstance(value, list | tuple):
        return any(map(is_traced, value))
    if isinstance(value, np.ndarray) and value.dtype == object:
        return any(map(is_traced, value.flat))
    return isinstance(value, Traced)


def native(value: Any) -> Any:
    """Return one number as the extension takes it."""
    if isinstance(value, Traced):
        return value.value
    if isinstance(value, np.generic | np.ndarray | _native.Resident) and value.ndim == 0:
        number: Any = value
        return native(number.item()) if value.dtype.kind != "f" else float(number)
    if isinstance(value, float | int | complex) or hasattr(value, "numerator"):
        return value
    raise TypeError(f"a traced function computes with numbers, but met {type(value).__name__}.")


@functools.cache
def _on_objects(name: str, count: int) -> Any:
    return np.frompyfunc(_forward(name), count, 1, identity=None)


def apply(name: str, *operands: Any) -> Any:
    """Record NumPy's function of this name, on numbers or element by element."""
    values: list[Any] = []
    for operand in operands:
        if type(operand) is Traced:
            values.append(operand.value)
        elif type(operand) is float or type(operand) is int:
            values.append(operand)
        elif isinstance(operand, list | tuple) or (
            isinstance(operand, np.ndarray) and operand.ndim
        ):
            with np.errstate(all="ignore"):
                return as_vector(_on_objects(name, len(operands))(*map(objects, operands)))
        else:
            values.append(native(operand))
    if name == "clip":
        return clip(*operands)
    result = _native.operate(name, *values)
    if result is None:
        kind = (
            "complex " if any(getattr(v, "is_complex", type(v) is complex) for v in values) else ""
        )
        raise TypeError(f"{name} of these {kind}values cannot be traced. Write it out, {_HOST}")
    return Traced(result)


def clip(a: Any, a_min: Any = None, a_max: Any = None, **named: Any) -> Any:
    low, high = named.pop("min", a_min), named.pop("max", a_max)
    a = a if low is None else apply("maximum", a, low)
    return a if high is None else apply("minimum", a, high)


def _where(condition: Any, *sides: Any) -> Any:
    if len(sides) != 2:
        raise TypeError("np.where needs both sides here, since a traced array has a fixed length.")
    return apply("where", condition, *sides)


def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = apply("where", condition, choice, default)
    return default


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord not in (None, 2) or (ord == 2 and np.ndim(x) > 1 and axis is None):
        raise TypeError("only the Euclidean norm is traced.")
    squares = as_vector(np.atleast_1d(objects(apply("real", x) ** 2 + apply("imag", x) ** 2)))
    return np.sqrt(np.sum(squares, axis, keepdims=keepdims))


def _sinc(x: Any) -> Any:
    """Near 0 it is the Taylor series, since the derivative of the quotient would cancel."""
    angle = np.pi * x
    square, series = angle * angle, 0.0
    for power in range(20, -1, -2):
        series = 1 / math.factorial(power + 1) - square * series
    return apply("where", abs(angle) < 1, series, np.sin(angle) / angle)


def _filled(a: Any, fill_value: Any, dtype: Any = None) -> Any:
    return apply("positive", np.full(a.shape, objects(fill_value), object))


def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    from tercet._programs.table import Table

    if is_traced([xp, fp]):
        raise TypeError("the points and values of np.interp must be known while tracing.")
    value = Table([xp], fp, outside="clamp")(x)
    value = value if left is None else apply("where", x < xp[0], left, value)
    return value if right is None else apply("where", x > xp[-1], right, value)


def _refuse_type(*_: Any) -> NoReturn:
    raise TypeError("this question about a traced value has no answer while tracing.")


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: _where,
    np.clip: clip,
    np.select: _select,
    np.real: _forward("real"),
    np.imag: _forward("imag"),
    np.angle: lambda z, deg=False: apply("angle", z) * (180 / np.pi if deg else 1),
    np.sinc: _sinc,
    np.i0: _forward("i0"),
    np.round: lambda a, decimals=0: apply("rint", a * 10.0**decimals) / 10.0**decimals,
    np.linalg.norm: _norm,
    np.interp: _interp,
    np.full_like: _filled,
    np.zeros_like: lambda a, dtype=None: _filled(a, 0),
    np.empty_like: lambda a, dtype=None: _filled(a, np.nan),
    np.ones_like: lambda a, dtype=None: _filled(a, 1),
    np.isclose: lambda a, b, rtol=1e-5, atol=1e-8: abs(a - b) <= atol + rtol * abs(b),
    np.iscomplexobj: lambda x: any(
        getattr(native(v), "is_complex", False) for v in objects(x).flat
    ),
    np.iscomplex: _refuse_type,
    np.isreal: _refuse_type,
    np.nan_to_num: _refuse_type,
}
