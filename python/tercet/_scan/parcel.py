"""Values that cross to another process as bytes, so that a bad one cannot break the executor."""

from __future__ import annotations

import io
import operator
import os
import pickle
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

#: Every supported Python reads it.
PROTOCOL = 5

#: A larger parcel for this machine's own processes goes through a file, and not with every point.
_SPILL_BYTES = 1 << 18


def _of_the_script(name: str) -> Any:
    return operator.attrgetter(name)(sys.modules["__main__"])


def _by_value(value: Any, is_going_home: bool) -> bytes:
    import cloudpickle

    class Homeward(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, part: Any) -> Any:
            """A class that came back by value would replace the methods of the caller's own."""
            is_own = isinstance(part, type) and part.__module__ in ("__main__", "__mp_main__")
            if is_own and "<" not in part.__qualname__:
                return _of_the_script, (part.__qualname__,)
            return super().reducer_override(part)

    file = io.BytesIO()
    (Homeward if is_going_home else cloudpickle.Pickler)(file, PROTOCOL).dump(value)
    return file.getvalue()


def dumps(value: Any, by_name: bool = False, is_going_home: bool = False) -> bytes:
    """Pickle a script's functions with their globals, if cloudpickle is there, or else by name."""
    ways = partial(_by_value, value, is_going_home), partial(pickle.dumps, value, PROTOCOL)
    first, second = ways[::-1] if by_name else ways
    try:
        return first()
    except ImportError:
        return second()
    except Exception as error:
        try:
            return second()
        except Exception:
            raise error from None


class Parcel:
    """A value that is pickled only if it leaves its process, and then once."""

    def __init__(self, value: Any, *, may_spill: bool = False, **how: bool) -> None:
        self._value, self._may_spill, self._how = value, may_spill, how
        self._data: bytes | Path | None = None
        self.error: str | None = None
        self.has_travelled = False

    def seal(self) -> None:
        if self._data is not None or self.error is not None:
            return
        try:
            self._data = data = dumps(self._value, **self._how)
            if self._may_spill and len(data) > _SPILL_BYTES:
                handle, name = tempfile.mkstemp(prefix="tercet-scan-")
                self._data = Path(name)
                with os.fdopen(handle, "wb") as file:
                    file.write(data)
        except Exception as error:
            self.error = f"{type(error).__name__}: {error}"

    def discard(self) -> None:
        if isinstance(self._data, Path):
            self._data.unlink(missing_ok=True)

    def __getstate__(self) -> dict[str, Any]:
        self.seal()
        return {"_data": self._data, "error": self.error, "has_travelled": True}

    def open(self, what: str) -> Any:
        if not self.has_travelled:
            return self._value
        if self._data is None or self.error is not None:
            raise TypeError(f"scan: {what} cannot be pickled: {self.error}")
        return pickle.loads(self._data.read_bytes() if isinstance(self._data, Path) else self._data)
