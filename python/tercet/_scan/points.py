"""The points of a scan, each as it was when it was given."""

from __future__ import annotations

import copy
import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np

from tercet._scan.digest import Digester

#: An array of this size that many points hold is copied only when it has changed.
_SHARED_BYTES = 1 << 20

_IMMUTABLE = (type(None), bool, int, float, complex, str, bytes, np.number)


def listed(points: Iterable[Any]) -> list[Any]:
    """Return the points, with a copy in place of each that a generator changed after giving it."""
    if type(points) in (list, tuple, range, np.ndarray):
        return list(points)
    copier = _Copier()
    pairs = [(point, copier.of(point)) for point in points]
    digest = Digester().of
    return [now if now is then or digest(now) == digest(then) else then for now, then in pairs]


class _Copier:
    def __init__(self) -> None:
        #: Each large array that is still alive, by its identity, and its last copy.
        self._large: dict[int, tuple[weakref.ref[Any], Any]] = {}

    def of(self, point: Any) -> Any:
        if isinstance(point, _IMMUTABLE):
            return point
        self._large = {key: pair for key, pair in self._large.items() if _is_current(*pair)}
        memo: dict[int, Any] = {key: last for key, (_, last) in self._large.items()}
        try:
            made = copy.deepcopy(point, memo)
        except Exception:
            return self._by_parts(point)
        # The memo keeps all that was copied alive, in a list under its own identity.
        for part in memo.get(id(memo), ()):
            if type(part) is np.ndarray and part.nbytes >= _SHARED_BYTES:
                self._large[id(part)] = weakref.ref(part), memo[id(part)]
        return made

    def _by_parts(self, point: Any) -> Any:
        """Copy all but what cannot be copied, such as a lock or an open file."""
        if type(point) in (list, tuple):
            return type(point)(map(self.of, point))
        try:
            made = copy.copy(point)
        except Exception:
            return point
        parts = made if isinstance(made, dict) else getattr(made, "__dict__", {})
        if made is not point:
            parts.update({name: self.of(part) for name, part in parts.items()})
        return made


def _is_current(original: weakref.ref[Any], last: Any) -> bool:
    array = original()
    return array is not None and np.array_equal(array, last)
