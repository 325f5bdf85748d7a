"""Linear systems and eigenpairs of large operators, with their vectors on the device.

An operator is anything that `tercet.ops.aslinearoperator` takes. The five Krylov solvers share:

- ``b`` is one right-hand side, or k of them as ``(n, k)``, or an array of the codomain's shape.
- ``x0`` is the first guess, by default 0.
- ``rtol`` and ``atol``: they stop at ``norm(b - a @ x) <= max(rtol * norm(b), atol)``, which is
  recomputed to be sure.
- ``maxiter`` is the most iterations, over all restarts: by default ten for each unknown.
- ``M`` is an approximate inverse: an operator, ``"jacobi"``, ``"amg"``, ``"ilu0"`` or ``"ic0"``. A
  GPU refuses the last two. `Preconditioner` keeps one.

A system that does not converge raises nothing, and does not alter the others: see ``.success``.

>>> cg([[4, 1], [1, 3]], [5, 4], rtol=1e-12).x
array([1., 1.])
"""

from __future__ import annotations

from tercet.solvers._eigenpairs import Eigenpairs, eigs, eigsh
from tercet.solvers._fista import fista
from tercet.solvers._inverses import Factorization, Preconditioner
from tercet.solvers._krylov import Solution, bicgstab, cg, gmres, lsqr, minres

__all__ = [
    "Eigenpairs",
    "Factorization",
    "Preconditioner",
    "Solution",
    "bicgstab",
    "cg",
    "eigs",
    "eigsh",
    "fista",
    "gmres",
    "lsqr",
    "minres",
]
