"""Guards for the order of new values, where a matrix cannot watch its source."""

from __future__ import annotations

import gc
import sys
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tercet import _native

#: So many values are compared before all of them are.
_SAMPLE = 16


def is_sorted(rows: NDArray[Any], columns: NDArray[Any]) -> bool:
    """Whether entries are distinct and in the order that SciPy sorts them into."""
    keys = rows.astype(np.uint64) << np.uint64(32) | columns.astype(np.uint64)
    return bool(np.all(keys[1:] > keys[:-1]))


class LostSource:
    """An unsorted SciPy source, which a pickle or a deep copy has left behind."""

    def resolved(self, values: Any) -> Any:
        raise ValueError(
            "set_values: this is a pickled or deep copy of a matrix with an unsorted source, which "
            "SciPy may have sorted since, so the order of the values is unclear. Pass a sparse "
            "matrix that holds them, or call sum_duplicates() on the source before Matrix()."
        )


class Triplets:
    """Distinct triplets, which may have been taken out of a COO matrix that is sorted later.

    Sorting gives that matrix new arrays, and the old ones show nothing. So the matrix itself is
    looked for, once, when values are first set.
    """

    def __init__(self) -> None:
        self._matrices: list[weakref.ref[Any]] | None = None

    def resolved(self, values: Any, native: _native.Matrix) -> Any:
        """Return new values for the matrix in a form whose order is certain."""
        if self._matrices is None:
            self._matrices = _coo_matrices(native)
        for other in (reference() for reference in self._matrices):
            if other is None or not other.has_canonical_format:
                continue
            if not (values is other.data or _is_multiple(values, other.data)):
                continue
            (rows, columns), _, _ = native.as_given(_native.Device("cpu"))
            order = np.lexsort((columns, rows))
            is_same = all(
                map(np.array_equal, (rows[order], columns[order]), (other.row, other.col))
            )
            if not is_same or np.array_equal(values[order], values):
                continue
            if values is other.data:
                return other
            raise ValueError(
                "set_values: these values follow a COO matrix that SciPy has sorted, but this "
                "matrix took its entries in another order. Pass a sparse matrix that holds them."
            )
        return values


def _coo_matrices(native: _native.Matrix) -> list[weakref.ref[Any]]:
    """Return the live COO matrices of this size, unless sorting would move no entry."""
    sparse = sys.modules.get("scipy.sparse")
    if sparse is None:
        return []
    kinds = sparse.coo_array, sparse.coo_matrix
    found = [
        weakref.ref(other)
        for other in gc.get_referrers(*kinds)
        if type(other) in kinds
        and hasattr(other, "has_canonical_format")
        and (*other.shape, len(other.data)) == (*native.shape, native.nnz)
    ]
    return [] if found and is_sorted(*native.as_given(_native.Device("cpu"))[0]) else found


def _is_multiple(values: Any, data: NDArray[Any]) -> bool:
    if not (isinstance(values, np.ndarray) and values.shape == data.shape):
        return False
    if values.dtype.kind not in "iufc":
        return False
    for step in (len(data) // _SAMPLE + 1, 1):
        new, old = values[::step], data[::step]
        peak = np.argmax(np.abs(old))
        with np.errstate(all="ignore"):
            if old[peak] and not np.allclose(new, old * (new[peak] / old[peak]), 1e-6, 0):
                return False
    return bool(data.any())
