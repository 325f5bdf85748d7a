"""One object of each kind that pickles. `python pickled.py` prints a file for `tests/stored`."""

import pickle
import sys

import numpy as np
from helpers import honeycomb

import tercet as tc
from tercet import ops, optics

CHAIN = np.array([[2.0, -1, 0], [-1, 2, -1], [0, -1, 2]])


def operators():
    """Each acts on vectors of 8."""
    d, matrix = np.arange(1.0, 9), tc.sparse.Matrix(np.eye(8) * 3 - np.eye(8, k=1))
    miller = [[0, 0, n] for n in range(-4, 4)]
    h = tc.planewave.Hamiltonian(miller, d, np.ones((1, 1, 16)), [d], [2.0])
    h.set_potential(np.arange(16.0).reshape(1, 1, 16))
    lbfgs = ops.LBFGS(8, 2)
    for power in (1, 2, 3):
        lbfgs.update(d**power, d ** (power + 1))
    cube = ops.Elementwise(8, np.square).shifted(1.0)
    return {
        "indexing": ops.Pad(3, (1, 2)) @ ops.Slice(4, np.s_[1:]) @ ops.Restriction(8, [0, 7, 2, 2]),
        "shapes": ops.Broadcast((2, 4), (3, 2, 4)) @ ops.Reshape(8, (2, 4)),
        "rolls": ops.Roll(8, 3) + ops.FFTShift(8) - ops.Zero(8) + 2 * ops.Identity(8),
        "transforms": ops.vstack([ops.FFT(8), ops.DCT(8), ops.Wavelet(8, "db2")]),
        "real": ops.RealPart(5) @ ops.RealFFT(8),
        "nufft": ops.NUFFT(8, [0.1, 0.37], rtol=1e-9),
        "signal": ops.block_diag([ops.Difference(4), ops.Filter(4, [1, 2], [1, 0.5])]),
        "kernels": ops.hstack([ops.Convolution(4, [1, 2]), ops.Correlation(4, [1j, 2])]),
        "stored": ops.kron(
            ops.Dense([[1, 2], [3, 4]]), ops.Diagonal(np.float32([1, 2, 3, 4]), dtype=float)
        ),
        "batch": ops.batch(ops.Gradient(4), 2),
        "sparse": ops.aslinearoperator(matrix).H.assuming(hermitian=False) / 2,
        "nonlinear": ops.hadamard(cube, ops.Identity(8)).shifted(d),
        "jacobian": cube.jacobian(d),
        "functions": ops.LinearOperator((8, 8), np.flip, np.flip),
        "lbfgs": lbfgs,
        "hamiltonian": h.preconditioner(2.0) @ h,
        "preconditioner": tc.solvers.Preconditioner(matrix, "ilu0"),
    }


def media():
    """A stored medium keeps the fit, the rate and the wall that were the defaults in format 1."""
    gas = {optics.Gas("He", fit="borzsonyi", ionisation="adk"): 0.5, "Ar": 0.5}
    raman = optics.Raman(0.18, 12e-15, 32e-15)
    return [
        optics.Fibre(0.1, [-1e-26], 0.1, raman=raman),
        optics.Capillary(1e-4, 0.01, gas=gas, pressure=1e5, modes=2, wall_index=1.4533),
        optics.FreeSpace(0.01, optics.Radial(8, 1e-3), gas="Ar", pressure=1e5),
        optics.FreeSpace(0.01, optics.Cartesian(4, 1e-3)),
        optics.PlanarGuide(1e-4, 0.01, optics.Line(8, 1e-3), wall_index=1.4533),
    ]


def propagated(medium):
    grid = optics.Grid(64, 1e-12, 800e-9)
    field = np.broadcast_to(1 / np.cosh(grid.t / 80e-15), (*medium.shape, 64))
    return optics.propagate(medium, grid, field, absorber=optics.Absorber())


def results():
    """Each with one of its fields, and what that is."""
    moments = tc.kpm.moments(np.diag([0.5, 0.5]), 3, bounds=(-1, 1), num_vectors=2)
    lead = [[0.0]], [[1.0]]
    return [
        (tc.linalg.eigh(CHAIN), "eigenvalues", [2 - 2**0.5, 2, 2 + 2**0.5]),
        (tc.linalg.qr([[0.0], [0.0]]), "R", [[0]]),
        (tc.optimize.find_root(np.cos, (0, 2)), "x", np.pi / 2),
        (tc.optimize.polyroots([-4, 0, 1]), "x", [-2, 2]),
        (tc.integrate.quad(np.sin, 0, np.pi), "integral", 2),
        (tc.integrate.solve_ivp(lambda t, y: [2 * t], (0, 3), [0.0]), "y_final", [9]),
        (tc.differentiate.derivative(np.exp, 0.0), "df", 1),
        (tc.solvers.cg(CHAIN, [1, 0, 1]), "x", [1, 1, 1]),
        (tc.solvers.eigsh(CHAIN, 1), "eigenvalues", [2 - 2**0.5]),
        (tc.green.surface(*lead, [2.5], 1e-9), "surface", [[[0.5]]]),
        (tc.green.transmission([[[0.0]]], [], [0.3], 1e-9, left=lead), "transmission", [1]),
        (tc.green.resolvent(np.eye(2), [3.0], 1e-9, 0), "value", [0.5]),
        (moments, "mu", [[2, 1, -1]] * 2),
        (moments.dos([0.1]), "energies", [0.1]),
        (moments.density_matrix(2.0), "value", 2),
        (
            tc.propagation.propagate([1j * np.pi], lambda z, u: 0 * u, [1.0], [0, 1]),
            "u",
            [[1], [-1]],
        ),
        (propagated(media()[0]), "z", [0, 0.1]),
        (honeycomb().path("G 0 0, M 0.5 0", points=3), "k", [[0, 0], [0.25, 0], [0.5, 0]]),
        (tc.planewave.waves(np.eye(3), [0, 0, 0], 0.1), "kinetic", [0]),
        (tc.planewave.Basis([[0, 0, 1]]), "miller", [[0, 0, 1]]),
        (honeycomb(), "orbitals", 2),
        (tc.sparse.Matrix(CHAIN), "nnz", 7),
        (tc.asarray([1.0, 2.0]), "shape", (2,)),
        (tc.ScanError("", [1, None], {1: ValueError()}), "args", ("",)),
    ]


def everything():
    table = tc.Table([[0, 1]], [0, 2])
    return operators(), media(), [result for result, _, _ in results()], table


if __name__ == "__main__":
    sys.stdout.buffer.write(pickle.dumps(everything(), 5))
