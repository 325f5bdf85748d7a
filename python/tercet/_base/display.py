"""How results, models and media print, in a terminal and in a notebook.

Printing never waits for a device, and never reads a large array.
"""

from __future__ import annotations

import dataclasses
import html
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

#: An array of up to this many elements is written out.
_MOST_WRITTEN = 9
#: Finding the range of a larger array would make printing slow, or read it from a file.
_MOST_SCANNED = 2_000_000


def brief(value: Any) -> str:
    """Return one line for any value."""
    if isinstance(value, Displayed):
        return value._line()
    if isinstance(value, np.ndarray | np.generic):
        return _array(np.asarray(value))
    if isinstance(value, float | complex):
        return f"{value:.8g}"
    if isinstance(value, tuple | list):
        if len(value) > _MOST_WRITTEN:
            return f"<{len(value):,} items>"
        items = ", ".join(map(brief, value))
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key!r}: {brief(item)}' for key, item in value.items())}}}"
    if callable(value) and hasattr(value, "__name__"):
        return f"<function {value.__name__.strip('<>')}>"
    return repr(value)


def _array(values: np.ndarray[Any, Any]) -> str:
    if 0 < values.size <= _MOST_WRITTEN:
        return brief(values.tolist())
    text = f"{values.dtype} {values.shape}"
    if 0 < values.size <= _MOST_SCANNED:
        if values.dtype == bool:
            text += f", {np.count_nonzero(values):,} true"
        elif values.dtype.kind in "iuf":
            low, high = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
            text += f", {low:.4g} to {high:.4g}"
        if values.dtype.kind in "fc" and (missing := np.count_nonzero(np.isnan(values))):
            text += f", {missing:,} NaN"
    return f"<{text}>"


class Displayed:
    """It prints as a title over a row for each of its values: by default a dataclass's fields."""

    __slots__ = ()

    #: The unit of each value that has one.
    _UNITS: ClassVar[Mapping[str, str]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # A dataclass replaces an inherited method, but not one of its own.
        cls.__repr__ = cls.__repr__  # type: ignore[method-assign]

    def _title(self) -> str:
        return type(self).__name__

    def _values(self) -> dict[str, Any]:
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        return {field.name: getattr(self, field.name) for field in fields if field.repr}

    def _line(self) -> str:
        """Return what stands for it within another object."""
        return f"<{self._title()}>"

    def _rows(self) -> dict[str, str]:
        return {
            name: f"{brief(value)} {self._UNITS.get(name, '')}".rstrip()
            for name, value in self._values().items()
            if value is not None and not (isinstance(value, tuple | dict) and not value)
        }

    def __repr__(self) -> str:
        rows = self._rows()
        width = max(map(len, rows), default=0)
        return "\n".join([self._title(), *(f"  {name:{width}}  {rows[name]}" for name in rows)])

    def _repr_html_(self) -> str:
        left = 'style="text-align: left"'
        rows = "".join(
            f"<tr><th {left}>{html.escape(name)}</th><td {left}>{html.escape(text)}</td></tr>"
            for name, text in self._rows().items()
        )
        title = f'<tr><th colspan="2" {left}>{html.escape(self._title())}</th></tr>'
        return f"<table><thead>{title}</thead><tbody>{rows}</tbody></table>"


class Constructed(Displayed):
    """A dataclass that prints as the call that makes it, without the arguments' defaults."""

    __slots__ = ()

    def _values(self) -> dict[str, Any]:
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        defaults = {field.name: field.default for field in fields}
        positional = [field.name for field in fields if not field.kw_only]
        values = super()._values()
        return {
            name: values[name]
            for name in sorted(values, key=lambda name: name not in positional)
            if type(values[name]) is not type(defaults[name]) or values[name] != defaults[name]
        }

    def _line(self) -> str:
        arguments = (f"{name}={_exact(value)}" for name, value in self._values().items())
        return f"{self._title()}({', '.join(arguments)})"

    def __repr__(self) -> str:
        return self._line()


def _exact(value: Any) -> str:
    return repr(value) if type(value) is float else brief(value)
