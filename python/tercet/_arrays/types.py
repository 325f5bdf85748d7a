"""The element types, and what the array API standard lets one ask about them."""

from __future__ import annotations

import builtins
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tercet import _native
from tercet._base.backends import backends
from tercet._base.convert import DType

if TYPE_CHECKING:
    from tercet._arrays.array import Array

Operand: TypeAlias = "ArrayLike | Array"

__all__ = [
    "bool", "can_cast", "complex64", "complex128", "finfo", "float32", "float64", "iinfo", "int8",
    "int16", "int32", "int64", "isdtype", "result_type", "uint8", "uint16", "uint32", "uint64",
]  # fmt: skip

bool = np.dtype("bool")
int8, int16, int32, int64 = (np.dtype(f"int{bits}") for bits in (8, 16, 32, 64))
uint8, uint16, uint32, uint64 = (np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64))
float32, float64 = np.dtype("float32"), np.dtype("float64")
complex64, complex128 = np.dtype("complex64"), np.dtype("complex128")

_ALL = [
    *(bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64),
    *(float32, float64, complex64, complex128),
]

#: The standard's kinds of types, by NumPy's letters.
_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}


@dataclass(frozen=True)
class FloatInfo:
    """The limits of a real type."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


def _type_of(value: Any) -> Any:
    return value.dtype if isinstance(value, _native.Resident | np.ndarray | np.generic) else value


def finfo(type: DTypeLike | Array, /) -> FloatInfo:
    """Return the limits of a real type, or of the parts of a complex one."""
    own = np.finfo(_type_of(type))
    return FloatInfo(
        own.bits, float(own.eps), float(own.max), float(own.min), float(own.tiny), own.dtype
    )


def iinfo(type: DTypeLike | Array, /) -> np.iinfo[Any]:
    """Return the limits of an integer type, as ``bits``, ``min``, ``max`` and ``dtype``."""
    return np.iinfo(_type_of(type))


def isdtype(dtype: DTypeLike, kind: Any) -> builtins.bool:
    """Return whether a type is of a kind, such as ``"real floating"``, or of one in a tuple."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, one) for one in kind)
    if not isinstance(kind, str):
        return builtins.bool(np.dtype(dtype) == kind)
    if kind not in _KINDS:
        raise ValueError(f"isdtype: the kinds are {list(_KINDS)}, not {kind!r}.")
    return np.dtype(dtype).kind in _KINDS[kind]


def result_type(*arrays_and_dtypes: Any) -> DType:
    """Return the type of a sum of these. Python's numbers decide its kind, but not its width."""
    plain = (builtins.bool, int, float, complex)
    types = [_type_of(own) for own in arrays_and_dtypes if type(own) not in plain]
    return _native.result_type(types, [own for own in arrays_and_dtypes if type(own) in plain])


def can_cast(from_: DTypeLike | Array, to: DTypeLike, /) -> builtins.bool:
    """Return whether promotion leads from one type to another."""
    return _native.can_cast(_type_of(from_), to)


class Info:
    """What a program that is written for any array library can ask of this one."""

    def capabilities(self) -> dict[str, Any]:
        """Return which optional parts of the standard are there."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> str:
        """Return the device on which new arrays are made."""
        return _native.Device(None).address

    def devices(self) -> list[str]:
        """Return every device that opens."""
        names = (info.name for info in backends() if info.available)
        return list(dict.fromkeys(_native.Device(name).address for name in names))

    def default_dtypes(self, *, device: str | None = None) -> dict[str, DType]:
        """Return the types that are taken where none is named. They are the same everywhere."""
        floating = {"real floating": float64, "complex floating": complex128}
        return {**floating, "integral": int64, "indexing": int64}

    def dtypes(self, *, device: str | None = None, kind: Any = None) -> dict[str, DType]:
        """Return the types that a device has, by name."""
        missing = () if _native.Device(device).has_float64 else (float64, complex128)
        there = (dtype for dtype in _ALL if dtype not in missing)
        return {dtype.name: dtype for dtype in there if kind is None or isdtype(dtype, kind)}
