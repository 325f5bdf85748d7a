"""Nonlinear pulses in fibres, capillaries, other guides and free space.

Units are SI, and fields go as e^(−iωt).
"""

from __future__ import annotations

from tercet.optics._guides import Capillary, Guide
from tercet.optics._matter import Gas, Solid
from tercet.optics._media import Absorber, Fibre, Grid, Raman
from tercet.optics._pulses import Compressed, compress, disperse, read_pulse
from tercet.optics._run import Propagation, propagate, resume
from tercet.optics._space import Cartesian, FreeSpace, Line, PlanarGuide, Radial

__all__ = [
    "Absorber",
    "Capillary",
    "Cartesian",
    "Compressed",
    "Fibre",
    "FreeSpace",
    "Gas",
    "Grid",
    "Guide",
    "Line",
    "PlanarGuide",
    "Propagation",
    "Radial",
    "Raman",
    "Solid",
    "compress",
    "disperse",
    "propagate",
    "read_pulse",
    "resume",
]
