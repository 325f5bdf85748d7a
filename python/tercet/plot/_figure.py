"""The axes that a plot is drawn on."""

from __future__ import annotations

from typing import Any


def axes_for(ax: Any, **layout: Any) -> Any:
    if ax is not None:
        return ax
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError('tercet.plot needs matplotlib: pip install "tercet[plot]".') from error
    return plt.subplots(layout="constrained", **layout)[1]
