"""The arrays that a call writes to."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tercet._convert import DType

Spec = tuple[tuple[int, ...], DType]


class Outputs:
    """The destinations named by ``out=``, and the arrays that the kernel fills for them.

    The two are the same unless a destination is strided, unaligned, byte-swapped or overlaps the
    input; then `finish` copies.
    """

    def __init__(
        self, kernel: str, out: object, specs: Sequence[Spec], source: NDArray[Any]
    ) -> None:
        given = (out,) if len(specs) == 1 and not isinstance(out, tuple) else out
        if not isinstance(given, tuple | list) or len(given) != len(specs):
            raise TypeError(f"{kernel}: out must be a tuple of {len(specs)} arrays.")
        self.given = [
            _checked(kernel, array, spec) for array, spec in zip(given, specs, strict=True)
        ]
        if len(self.given) == 2 and np.shares_memory(self.given[0], self.given[1]):
            raise ValueError(f"{kernel}: the two arrays in out overlap.")
        self.working = [
            array if _is_direct(array, source) else np.empty(*spec)
            for array, spec in zip(self.given, specs, strict=True)
        ]

    def finish(self) -> list[NDArray[Any]]:
        for given, working in zip(self.given, self.working, strict=True):
            if given is not working:
                given[...] = working
        return self.given


def _checked(kernel: str, array: object, spec: Spec) -> NDArray[Any]:
    shape, dtype = spec
    if not isinstance(array, np.ndarray):
        raise TypeError(f"{kernel}: out must hold arrays, not {type(array).__name__}.")
    if array.dtype.newbyteorder("=") != dtype:
        raise TypeError(f"{kernel}: out must be {dtype}, not {array.dtype}.")
    if array.shape != shape:
        raise ValueError(f"{kernel}: out must have shape {shape}, not {array.shape}.")
    if not array.flags.writeable:
        raise ValueError(f"{kernel}: out is read-only.")
    return array


def _is_direct(array: NDArray[Any], source: NDArray[Any]) -> bool:
    return array.flags.carray and array.dtype.isnative and not np.may_share_memory(array, source)
