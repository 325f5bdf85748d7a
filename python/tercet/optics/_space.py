"""Beams that diffract, and the points across them."""

from __future__ import annotations

import abc
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tercet import _native, _pickles
from tercet._base.convert import count_or_none
from tercet.optics._filled import Filled
from tercet.optics._guides import Wall, wall
from tercet.optics._matter import ROOM, Solid
from tercet.optics._media import one_or_two


class _Section(_pickles.Fields, abc.ABC):
    def __post_init__(self) -> None:
        _native.section_axes(self._data())

    @abc.abstractmethod
    def _extents(self) -> list[tuple[Any, float]]: ...

    def _data(self) -> Any:
        name = f"{type(self).__name__}: points"
        axes = [(count_or_none(points, name), extent) for points, extent in self._extents()]
        return isinstance(self, Radial), axes

    def _axis(self, index: int) -> NDArray[np.float64]:
        return _native.section_axes(self._data())[index]

    @property
    def areas(self) -> NDArray[np.float64]:
        """The area in m² that each point stands for. On a line it is a width."""
        return self._axis(0).reshape([points for points, _ in self._data()[1]])


@dataclass(frozen=True)
class Radial(_Section):
    """The points of a Hankel transform, for a round beam that is 0 at the radius."""

    points: int
    radius: float

    def _extents(self) -> list[tuple[Any, float]]:
        return [(self.points, self.radius)]

    @property
    def r(self) -> NDArray[np.float64]:
        """The radii, which are nearly even. None is 0."""
        return self._axis(1)


@dataclass(frozen=True)
class Line(_Section):
    """Even points along x, for a beam that is periodic in the width and the same at each y."""

    points: int
    width: float

    def _extents(self) -> list[tuple[Any, float]]:
        return [(self.points, self.width)]

    @property
    def x(self) -> NDArray[np.float64]:
        """The positions, with 0 at the index ``points // 2``."""
        return self._axis(1)


@dataclass(frozen=True)
class Cartesian(_Section):
    """A periodic box. The points and the width are each one number, or a pair for y and x."""

    points: int | tuple[int, int]
    width: float | tuple[float, float]

    def _extents(self) -> list[tuple[Any, float]]:
        if {np.shape(self.points), np.shape(self.width)} - {(), (2,)}:
            raise ValueError("Cartesian: the points and the width must each be one number or two.")
        points, widths = (np.broadcast_to(own, 2).tolist() for own in (self.points, self.width))
        return list(zip(points, widths, strict=True))

    @property
    def y(self) -> NDArray[np.float64]:
        """The positions along the first axis, with 0 at the index ``points // 2``."""
        return self._axis(1)

    @property
    def x(self) -> NDArray[np.float64]:
        """Those along the second."""
        return self._axis(2)

    @property
    def r(self) -> NDArray[np.float64]:
        """Each point's distance from the axis."""
        return np.hypot(self.y[:, None], self.x)


@dataclass(frozen=True, eq=False)
class FreeSpace(Filled):
    """A gas, a solid or a vacuum. A field has the section's axes, and is in √(W/m²).

    Examples
    --------
    >>> FreeSpace(1.0, Cartesian(64, 4e-3), gas="Ar", pressure=1e5).shape
    (64, 64)
    """

    length: float
    """In m."""
    section: Radial | Cartesian | Line
    """The points across the beam."""
    _: KW_ONLY
    polarisations: int = 1
    """With 2, a field has a further axis for x and y."""
    solid: str | Solid | None = None
    """A name or a `Solid`, in place of a gas."""

    def _matter(self) -> Any:
        if self.solid is None:
            return super()._matter()
        if self.gas is not None or self.pressure is not None or self.temperature != ROOM:
            raise ValueError("FreeSpace: a solid takes no gas, pressure or temperature.")
        if not isinstance(self.solid, str | Solid):
            raise TypeError(f"FreeSpace: solid must be a name or a Solid, not {self.solid!r}.")
        return (Solid(self.solid) if isinstance(self.solid, str) else self.solid)._made()

    def _made(self) -> _native.Medium:
        if not isinstance(self.section, _Section):
            raise TypeError(
                f"FreeSpace: the section must be Radial, Cartesian or a Line, not {self.section!r}."
            )
        across = self.section._data(), one_or_two(self.polarisations, "FreeSpace")
        return _native.Medium.open(self.length, across, self._filling(), self._tables(), None)


@dataclass(frozen=True, eq=False)
class PlanarGuide(Filled):
    """The gap between two walls, with the modes sin(mπ(y/gap + ½)), and free along x.

    A field has an axis for the modes, if there are several, and then the line's. It is in √(W/m).
    """

    gap: float
    """In m."""
    length: float
    """In m."""
    section: Line
    """The points along x."""
    _: KW_ONLY
    modes: int = 1
    """Those from m = 1 on."""
    polarisations: int = 1
    """With 2, a field has a further axis for TE, along x, and TM. With 1 it is TE."""
    nodes: int | None = None
    """The points across the gap at which the responses are formed."""
    wall_index: Wall = "silica"
    """As in `Capillary`."""

    def _made(self) -> _native.Medium:
        if not isinstance(self.section, Line):
            raise TypeError(f"PlanarGuide: section must be a Line, not {self.section!r}.")
        modes = count_or_none(self.modes, "PlanarGuide: modes")
        nodes = count_or_none(self.nodes, "PlanarGuide: nodes")
        walls = self.gap, modes, nodes, wall(self.wall_index, "PlanarGuide")
        across = self.section._data(), one_or_two(self.polarisations, "PlanarGuide")
        return _native.Medium.open(self.length, across, self._filling(), self._tables(), walls)
