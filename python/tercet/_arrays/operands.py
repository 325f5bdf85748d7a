"""Brings whatever stands for an array to a form that the extension takes."""

from __future__ import annotations

from typing import Any

from tercet import _native
from tercet._arrays import dlpack
from tercet._base.convert import as_plain


def adopted(value: Any) -> Any:
    """Return another library's array on a GPU as a `tercet.Array`, and anything else as it is."""
    is_foreign = not isinstance(value, _native.Resident) and dlpack.is_on_gpu(value)
    return dlpack.from_dlpack(value) if is_foreign else value


def coerce(value: Any, name: str) -> Any:
    """Return a `tercet.Array` or a plain NumPy array. The extension asks this of anything else."""
    own = adopted(value)
    return own if isinstance(own, _native.Resident) else as_plain(own, name)
