"""The build record."""

from __future__ import annotations

from typing import Any

from tercet import _native
from tercet._base.errors import Error

__version__ = "0.1.0"


def build_info() -> dict[str, Any]:
    """Return how this copy of Tercet was built, to keep beside results.

    The keys are ``version``, ``commit``, ``compiler``, ``target``, ``profile``, ``features`` and
    ``simd``, the instruction set that the CPU backend uses on this machine.
    """
    return _native.build_info()


def check_build() -> None:
    """Raise `Error` if the extension belongs to another version, or the backend does not open.

    Opening a GPU probes its arithmetic against known answers.
    """
    if (extension := _native.build_info()["version"]) != __version__:
        raise Error(f"the package is {__version__}, but its extension is {extension}. Reinstall.")
    _native.Settings.current().reopen(_native.Device(None).address)
