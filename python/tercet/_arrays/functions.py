"""The element-wise functions of the array API standard. They also work inside a traced function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tercet import _native
from tercet._arrays.types import Operand, result_type
from tercet._programs import tracing

__all__ = [
    "abs", "acos", "acosh", "add", "asin", "asinh", "atan", "atan2", "atanh", "bitwise_and",
    "bitwise_invert", "bitwise_left_shift", "bitwise_or", "bitwise_right_shift", "bitwise_xor",
    "ceil", "clip", "conj", "copysign", "cos", "cosh", "divide", "equal", "exp", "expm1", "floor",
    "floor_divide", "greater", "greater_equal", "hypot", "imag", "isfinite", "isinf", "isnan",
    "less", "less_equal", "log", "log1p", "log2", "log10", "logaddexp", "logical_and",
    "logical_not", "logical_or", "logical_xor", "maximum", "minimum", "multiply", "negative",
    "nextafter", "not_equal", "positive", "pow", "real", "reciprocal", "remainder", "round",
    "sign", "signbit", "sin", "sinh", "sqrt", "square", "subtract", "tan", "tanh", "trunc",
    "where",
]  # fmt: skip

_TRACED = (tracing.Traced, tracing.Vector)


def apply(name: str, *operands: Any, backend: str | None = None) -> Any:
    """Return NumPy's element-wise function of this name."""
    if isinstance(operands[0], _TRACED) or isinstance(operands[-1], _TRACED):
        return tracing.apply(name, *operands)
    if (result := _native.apply(name, operands, None, backend)) is None:
        raise TypeError(f"{name} is not defined for {result_type(*operands)}.")
    return result


def _named(function: Callable[..., Any], name: str, doc: str) -> Callable[..., Any]:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function


def _unary(name: str, meaning: str, in_numpy: str | None = None) -> Callable[..., Any]:
    def function(x: Operand, /, *, backend: str | None = None) -> Any:
        return apply(in_numpy or name, x, backend=backend)

    return _named(function, name, f"Return, for each element, {meaning}.")


def _binary(name: str, meaning: str, in_numpy: str | None = None) -> Callable[..., Any]:
    def function(x1: Operand, x2: Operand, /, *, backend: str | None = None) -> Any:
        return apply(in_numpy or name, x1, x2, backend=backend)

    return _named(function, name, f"Return, for each pair of elements, {meaning}.")


abs = _unary("abs", "the absolute value", "absolute")
acos = _unary("acos", "the inverse cosine", "arccos")
acosh = _unary("acosh", "the inverse hyperbolic cosine", "arccosh")
asin = _unary("asin", "the inverse sine", "arcsin")
asinh = _unary("asinh", "the inverse hyperbolic sine", "arcsinh")
atan = _unary("atan", "the inverse tangent", "arctan")
atanh = _unary("atanh", "the inverse hyperbolic tangent", "arctanh")
bitwise_invert = _unary("bitwise_invert", "``~x``", "invert")
ceil = _unary("ceil", "the least whole number that is not less")
conj = _unary("conj", "the complex conjugate", "conjugate")
cos = _unary("cos", "the cosine")
cosh = _unary("cosh", "the hyperbolic cosine")
exp = _unary("exp", "eˣ")
expm1 = _unary("expm1", "eˣ − 1")
floor = _unary("floor", "the greatest whole number that is not greater")
imag = _unary("imag", "the imaginary part")
isfinite = _unary("isfinite", "whether it is finite")
isinf = _unary("isinf", "whether it is infinite")
isnan = _unary("isnan", "whether it is NaN")
log = _unary("log", "the natural logarithm")
log1p = _unary("log1p", "ln(1 + x)")
log2 = _unary("log2", "the logarithm to base 2")
log10 = _unary("log10", "the logarithm to base 10")
logical_not = _unary("logical_not", "whether it is false, or zero")
negative = _unary("negative", "``-x``")
positive = _unary("positive", "``+x``")
real = _unary("real", "the real part")
reciprocal = _unary("reciprocal", "``1 / x``")
sign = _unary("sign", "``x / abs(x)``, or 0 for 0")
signbit = _unary("signbit", "whether its sign is negative, as that of −0 is")
sin = _unary("sin", "the sine")
sinh = _unary("sinh", "the hyperbolic sine")
sqrt = _unary("sqrt", "the square root")
square = _unary("square", "``x * x``")
tan = _unary("tan", "the tangent")
tanh = _unary("tanh", "the hyperbolic tangent")
trunc = _unary("trunc", "the whole part")

add = _binary("add", "``x1 + x2``")
atan2 = _binary("atan2", "the angle of the point ``(x2, x1)``", "arctan2")
bitwise_and = _binary("bitwise_and", "``x1 & x2``")
bitwise_left_shift = _binary("bitwise_left_shift", "``x1 << x2``", "left_shift")
bitwise_or = _binary("bitwise_or", "``x1 | x2``")
bitwise_right_shift = _binary("bitwise_right_shift", "``x1 >> x2``", "right_shift")
bitwise_xor = _binary("bitwise_xor", "``x1 ^ x2``")
copysign = _binary("copysign", "the size of ``x1`` with the sign of ``x2``")
divide = _binary("divide", "``x1 / x2``")
equal = _binary("equal", "``x1 == x2``")
floor_divide = _binary("floor_divide", "``x1 // x2``")
greater = _binary("greater", "``x1 > x2``")
greater_equal = _binary("greater_equal", "``x1 >= x2``")
hypot = _binary("hypot", "√(x1² + x2²)")
less = _binary("less", "``x1 < x2``")
less_equal = _binary("less_equal", "``x1 <= x2``")
logaddexp = _binary("logaddexp", "ln(exp(x1) + exp(x2))")
logical_and = _binary("logical_and", "whether both hold")
logical_or = _binary("logical_or", "whether either holds")
logical_xor = _binary("logical_xor", "whether just one holds")
maximum = _binary("maximum", "the greater, or NaN if one is")
minimum = _binary("minimum", "the lesser, or NaN if one is")
multiply = _binary("multiply", "``x1 * x2``")
nextafter = _binary("nextafter", "the real next to ``x1``, towards ``x2``")
not_equal = _binary("not_equal", "``x1 != x2``")
pow = _binary("pow", "``x1 ** x2``", "power")
remainder = _binary("remainder", "``x1 % x2``")
subtract = _binary("subtract", "``x1 - x2``")


def round(x: Operand, /, decimals: int = 0, *, backend: str | None = None) -> Any:
    """Return each element rounded to this many decimals, and a half to the even neighbour."""
    return np.round(x, decimals) if isinstance(x, _TRACED) else _native.round(x, decimals, backend)


def clip(
    x: Operand,
    /,
    min: Operand | None = None,
    max: Operand | None = None,
    *,
    backend: str | None = None,
) -> Any:
    """Return each element, or the nearer limit if it lies outside the two."""
    if tracing.is_traced([x, min, max]):
        return tracing.clip(x, min, max)
    return _native.clip(x, min, max, backend)


def where(condition: Any, x: Any, y: Any, *, backend: str | None = None) -> Any:
    """Return ``x`` where ``condition`` holds and ``y`` elsewhere.

    Inside a traced function it is the branch. Both sides are computed, and the one that is not
    chosen may be NaN. On NumPy's arrays alone it is `numpy.where`.
    """
    if tracing.is_traced([condition, x, y]):
        return tracing.apply("where", condition, x, y)
    if backend is None and not any(isinstance(own, _native.Resident) for own in (condition, x, y)):
        return np.where(condition, x, y)
    return apply("where", condition, x, y, backend=backend)
