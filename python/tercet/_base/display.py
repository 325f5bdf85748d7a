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
#: So is a list of this many items, and another object whose text has this many letters.
_MOST_LISTED, _LONGEST_TEXT = 20, 200
#: Finding the range of a larger array would make printing slow, or read it from a file.
_MOST_SCANNED = 2_000_000


def brief(value: Any, is_exact: bool = False) -> str:
    """Return one line for any value. With ``is_exact``, a number keeps all its digits."""
    if isinstance(value, Displayed):
        return value._display_line()
    if isinstance(value, np.ndarray | np.generic):
        is_written = 0 < value.size <= _MOST_WRITTEN
        return brief(value.tolist(), is_exact) if is_written else _array(np.asarray(value))
    if isinstance(value, float | complex) and not is_exact:
        return f"{value:.8g}"
    if isinstance(value, tuple | list | Mapping) and len(value) > _MOST_LISTED:
        return f"<{len(value):,} items>"
    if isinstance(value, tuple | list):
        items = ", ".join(brief(item, is_exact) for item in value)
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    if isinstance(value, Mapping):
        pairs = (f"{key!r}: {brief(item, is_exact)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if callable(value) and hasattr(value, "__name__"):
        return f"<function {value.__name__.strip('<>')}>"
    text = repr(value)
    is_short = isinstance(value, str) or (len(text) <= _LONGEST_TEXT and "\n" not in text)
    return text if is_short else f"<{type(value).__name__}>"


def _array(values: np.ndarray[Any, Any]) -> str:
    text = f"{values.dtype} {values.shape}"
    if 0 < values.size <= _MOST_SCANNED:
        if values.dtype == bool:
            text += f", {np.count_nonzero(values):,} true"
        elif values.dtype.kind in "iuf" and not np.isnan(values).all():
            text += f", {np.nanmin(values):.4g} to {np.nanmax(values):.4g}"
        elif values.dtype.kind == "c" and not np.isnan(values).all():
            text += f", moduli up to {np.nanmax(np.abs(values)):.4g}"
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

    def _display_title(self) -> str:
        return type(self).__name__

    def _display_values(self) -> dict[str, Any]:
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        values = {field.name: getattr(self, field.name) for field in fields if field.repr}
        return {
            name: value
            for name, value in values.items()
            if value is not None and not (isinstance(value, tuple | dict) and not value)
        }

    def _display_line(self) -> str:
        """Return what stands for it within another object."""
        return f"<{self._display_title()}>"

    def _display_rows(self) -> dict[str, str]:
        return {
            name: f"{brief(value)} {self._UNITS.get(name, '')}".rstrip()
            for name, value in self._display_values().items()
        }

    def __repr__(self) -> str:
        rows = self._display_rows()
        width = max(map(len, rows), default=0)
        return "\n".join(
            [self._display_title(), *(f"  {name:{width}}  {rows[name]}" for name in rows)]
        )

    def _repr_html_(self) -> str:
        left = 'style="text-align: left"'
        rows = "".join(
            f"<tr><th {left}>{html.escape(name)}</th><td {left}>{html.escape(text)}</td></tr>"
            for name, text in self._display_rows().items()
        )
        title = f'<tr><th colspan="2" {left}>{html.escape(self._display_title())}</th></tr>'
        return f"<table><thead>{title}</thead><tbody>{rows}</tbody></table>"


class Constructed(Displayed):
    """A dataclass that prints as the call that makes it, without the arguments' defaults."""

    __slots__ = ()

    def _display_values(self) -> dict[str, Any]:
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        shown = sorted(
            (field for field in fields if field.repr), key=lambda field: bool(field.kw_only)
        )
        return {
            field.name: value
            for field in shown
            if brief(value := getattr(self, field.name), True) != brief(field.default, True)
        }

    def _display_line(self) -> str:
        values = self._display_values()
        arguments = (f"{name}={brief(value, True)}" for name, value in values.items())
        return f"{self._display_title()}({', '.join(arguments)})"

    def __repr__(self) -> str:
        return self._display_line()
