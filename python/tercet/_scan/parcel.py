"""Values that cross to another process as bytes, so that a bad one cannot break the executor."""

import pickle
from collections.abc import Callable
from typing import Any

#: Every supported Python reads it.
PROTOCOL = 5


def dumps(value: Any, by_name: bool = False) -> bytes:
    """Pickle with cloudpickle, if it is there, since a worker may not have the caller's script.

    A checkpoint is read by that script again, and so prefers its classes ``by_name``.
    """
    ways: list[Callable[..., bytes]] = [pickle.dumps]
    try:
        import cloudpickle
    except ImportError:
        return pickle.dumps(value, PROTOCOL)
    ways.insert(by_name, cloudpickle.dumps)
    try:
        return ways[0](value, PROTOCOL)
    except Exception:
        return ways[1](value, PROTOCOL)


class Parcel:
    """A value that is pickled only if it leaves its process, and then once."""

    def __init__(self, value: Any, data: bytes | None = None, error: str | None = None) -> None:
        self._value, self._data, self.error = value, data, error
        self.has_travelled = data is not None or error is not None

    def seal(self) -> None:
        if self._data is None and self.error is None:
            try:
                self._data = dumps(self._value)
            except Exception as error:
                self.error = f"{type(error).__name__}: {error}"

    def __reduce__(self) -> tuple[Any, ...]:
        self.seal()
        return Parcel, (None, self._data, self.error)

    def open(self, what: str) -> Any:
        if not self.has_travelled:
            return self._value
        if self._data is None:
            raise TypeError(f"scan: {what} cannot be pickled: {self.error}")
        return pickle.loads(self._data)
