"""The stored form of Tercet's objects: a version, a public name, and plain data."""

import dataclasses
import operator
import sys
from typing import Any, Self

FORMAT = 1


def reduced(name: str, *state: Any) -> tuple[Any, ...]:
    """Return what ``__reduce__`` does, for the class ``tercet.<name>``, which has `_restore`."""
    return restore, (FORMAT, name, *state)


def restore(version: int, name: str, *state: Any) -> Any:
    """Unpickle an object. Stored pickles name this function, so it keeps its name and module."""
    if version != FORMAT:
        raise ValueError(f"this {name} was pickled in format {version}, by a later Tercet.")
    return operator.attrgetter(name)(sys.modules["tercet"])._restore(*state)


def public_name(kind: type) -> str | None:
    """Return the name of one of Tercet's public classes, such as ``"optics.Grid"``."""
    package = sys.modules["tercet"]
    for name in package.__all__:
        found = getattr(package, name)
        if found is kind:
            return str(name)
        if kind.__name__ in getattr(found, "__all__", ()) and getattr(found, kind.__name__) is kind:
            return f"{name}.{kind.__name__}"
    return None


class Fields:
    """A dataclass that is pickled as its fields, wherever its module moves."""

    def __reduce_ex__(self, protocol: Any) -> Any:
        if (name := public_name(type(self))) is None:
            return super().__reduce_ex__(protocol)
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        return reduced(name, {field.name: getattr(self, field.name) for field in fields})

    @classmethod
    def _restore(cls, fields: dict[str, Any]) -> Self:
        made = cls.__new__(cls)
        vars(made).update(fields)
        return made
