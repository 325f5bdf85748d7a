"""Steady flow in a square cavity whose lid slides, by a projection method on a staggered grid.

The pressure has no fixed value on any wall, so its matrix is singular. It is given face by face,
as a finite-volume code holds it, and conjugate gradients with multigrid solve for it in each step.

python examples/driven_cavity.py [PLOT]
"""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tercet as tc

Field = NDArray[Any]

REYNOLDS, DURATION = 100, 20.0


def pressure_matrix(side: int) -> tc.sparse.Matrix:
    """Return minus the Laplacian on cells of width 1, with no flux through the walls."""
    cells = np.arange(side * side).reshape(side, side)
    owner = np.concatenate([cells[:-1], cells[:, :-1]], axis=None)
    neighbour = np.concatenate([cells[1:], cells[:, 1:]], axis=None)
    faces = np.full(len(owner), -1.0)
    diagonal = np.bincount(np.concatenate([owner, neighbour])).astype(float)
    return tc.sparse.Matrix.from_ldu(owner, neighbour, faces, diagonal, faces)


def acceleration(u: Field, v: Field, lid: float, h: float) -> Field:
    """Return du/dt on the inner faces without the pressure, for u (n + 1, n) and v (n, n + 1)."""
    beyond = np.hstack([-u[:, :1], u, 2 * lid - u[:, -1:]])
    along = ((u[1:] + u[:-1]) / 2) ** 2 - np.diff(u, axis=0) / (h * REYNOLDS)
    corners = (beyond[1:-1, 1:] + beyond[1:-1, :-1]) * (v[1:] + v[:-1]) / 4
    across = corners - np.diff(beyond[1:-1], axis=1) / (h * REYNOLDS)
    rate: Field = -(np.diff(along, axis=0) + np.diff(across, axis=1)) / h
    return rate


def flow(side: int) -> tuple[Field, Field]:
    """Return the velocities along x and y, on the faces that they cross."""
    h = 1 / side
    dt = min(0.2 * h * h * REYNOLDS, 1 / REYNOLDS)
    u, v, p = np.zeros((side + 1, side)), np.zeros((side, side + 1)), np.zeros(side * side)
    a = pressure_matrix(side)
    multigrid = tc.solvers.Preconditioner(a, "amg")
    iterations = []
    for _ in range(round(DURATION / dt)):
        du, dv = acceleration(u, v, 1, h), acceleration(v.T, u.T, 0, h).T
        u[1:-1] += dt * du
        v[:, 1:-1] += dt * dv
        inflow = -(np.diff(u, axis=0) + np.diff(v, axis=1))
        solved = tc.solvers.cg(a, inflow.ravel(), x0=p, M=multigrid, rtol=1e-6, atol=1e-12)
        if not solved.success:
            raise RuntimeError(f"the pressure did not converge: {solved.status.name}")
        p = solved.x
        u[1:-1] -= np.diff(p.reshape(side, side), axis=0)
        v[:, 1:-1] -= np.diff(p.reshape(side, side), axis=1)
        iterations.append(solved.iterations)
    print(f"{len(iterations)} steps, with at most {max(iterations)} iterations for the pressure.")
    return u, v


def main(plot: str, is_quick: bool = False) -> None:
    from matplotlib.figure import Figure

    side = 16 if is_quick else 64
    u, v = flow(side)
    centres = (np.arange(side) + 0.5) / side
    figure = Figure((8, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.streamplot(centres, centres, (u[1:] + u[:-1]).T, (v[:, 1:] + v[:, :-1]).T, linewidth=0.7)
    left.set(title=f"Re = {REYNOLDS}", xlabel="x", ylabel="y", aspect="equal")
    right.plot(u[side // 2], centres)
    right.set(title="On the vertical centre line", xlabel="u", ylabel="y")
    figure.savefig(plot)


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "driven_cavity.png")
