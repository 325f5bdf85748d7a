"""The unsorted source of a sparse matrix, which SciPy may later sort in place."""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Source:
    """A SciPy matrix, or an array of column indices, and the order that its entries first had."""

    def __init__(self, origin: Any) -> None:
        self._origin = origin
        self._order = self._present_order()

    def _indices(self) -> list[NDArray[Any]]:
        a = self._origin
        if isinstance(a, np.ndarray):
            return [a]
        return [a.row, a.col] if a.format == "coo" else [a.indices]

    def _present_order(self) -> list[int]:
        return [zlib.crc32(np.ascontiguousarray(part).data) for part in self._indices()]

    def resolved(self, values: Any) -> Any:
        """Return new values for the matrix in a form whose order is certain."""
        if self._present_order() == self._order:
            return values
        if values is self._origin.data:
            return self._origin
        raise ValueError(
            "set_values: the entries of this matrix's source have moved since it was made, as when "
            "SciPy sorts them in place, so the order of the values is unclear. Pass a sparse "
            "matrix that holds them, and not an array."
        )
