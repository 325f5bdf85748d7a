"""Integrals and initial value problems, for each member of a batch.

The function is written for one member, with NumPy's functions, and is traced. The limits, ``args``
and the leading axes of ``y0`` broadcast to the batch, and their type sets the precision. A member
that fails has its own status, and does not affect the others.
"""

from __future__ import annotations

from tercet.integrate._ivp import DenseOutput, Trajectories, solve_ivp
from tercet.integrate._quad import Integral, fixed_quad, quad

__all__ = ["DenseOutput", "Integral", "Trajectories", "fixed_quad", "quad", "solve_ivp"]
