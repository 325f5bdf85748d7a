"""Serves the calls of ``scipy.fft``."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tercet._arrays.array import Array


def dispatch(
    own: Callable[..., Any] | None, method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Call Tercet's function if it can do what is asked, and else SciPy's own.

    Declining would not do: a global backend displaces SciPy's, and a sine transform would fail.
    """
    if own is not None and _is_covered("dct" in own.__name__, args, kwargs):
        return own(*args, **kwargs)
    import scipy.fft

    with scipy.fft.set_backend("scipy", only=True):
        return method(*args, **kwargs)


def _is_covered(is_cosine: bool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    def given(place: int, name: str, default: object = None) -> Any:
        return args[place] if place < len(args) else kwargs.get(name, default)

    x = given(0, "x")
    # Another library's array keeps its kind in SciPy.
    if not isinstance(x, np.ndarray | Array | list | tuple) or kwargs.get("plan") is not None:
        return False
    if (
        isinstance(x, np.ma.MaskedArray)
        or (x.dtype if isinstance(x, Array) else np.asarray(x).dtype).char not in "?bBhHiIlLqQefdFD"
    ):
        return False
    usual = (None, given(4, "norm") == "ortho")
    return not is_cosine or (given(1, "type", 2) in (2, 3) and given(7, "orthogonalize") in usual)
