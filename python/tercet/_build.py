"""The build record."""

from typing import Any

from tercet import _native

__version__ = "0.1.0"


def build_info() -> dict[str, Any]:
    """Return how this copy of Tercet was built, to keep beside results.

    The keys are ``version``, ``commit``, ``compiler``, ``target``, ``profile``, ``features`` and
    ``simd``, the instruction set that the CPU backend uses on this machine.
    """
    return _native.build_info()
