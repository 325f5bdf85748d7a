"""Green's functions against pyqula, NumPy and SciPy."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse as sp
import scipy.sparse.linalg as spl

import tercet as tc
from benchmarks.harness import Array, best_times, header, over_threads, random_array, ratio, row
from benchmarks.lattices import cubic, graphene


def adjoint(a: Array) -> Array:
    return a.conj().swapaxes(-1, -2)


def random_lead(n: int) -> tuple[Array, Array]:
    a, b = random_array((2, n, n), "complex128") / np.sqrt(2 * n)
    return (a + adjoint(a)) / 2, b


def strip(n: int) -> tuple[Array, Array]:
    """Return a cell of the square lattice, n sites wide."""
    return -np.eye(n, k=1) - np.eye(n, k=-1) + 0j, -np.eye(n) + 0j


def dyson_residual(g: Array, h0: Array, h1: Array, z: Array) -> float:
    one = np.eye(len(h0))
    defect = one - (z[:, None, None] * one - h0 - h1 @ g @ adjoint(h1)) @ g
    return float(np.linalg.norm(defect, axis=(1, 2)).max())


def green(_: int) -> None:
    from pyqula.greentk.rg import green_renormalization_jit_batch

    print("Milliseconds. The largest Dyson residuals are Tercet's and then pyqula's.\n")
    header("lead", "energies", "η", "Tercet", "pyqula", "ratio", "residuals", "difference")
    for name, (h0, h1), count, eta in [
        ("random, 8 × 8", random_lead(8), 2000, 1e-4),
        ("random, 8 × 8", random_lead(8), 2000, 1e-8),
        ("strip, 8 × 8", strip(8), 2000, 1e-4),
        ("random, 2 × 2", random_lead(2), 2000, 1e-4),
        ("random, 32 × 32", random_lead(32), 200, 1e-4),
        ("random, 64 × 64", random_lead(64), 50, 1e-4),
    ]:
        energies = np.linspace(-3, 3, count)
        own = partial(tc.green.surface, h0, h1, energies, eta)
        peer = partial(green_renormalization_jit_batch, h0, h1, energies, delta=eta)
        found, (bulk, end) = own(), peer()
        pairs = (found.surface, end), (found.bulk, bulk)
        difference = max(np.abs(a - b).max() / np.abs(b).max() for a, b in pairs)
        if not (found.success.all() and difference < 1e-4):
            raise AssertionError(f"the answers differ by {difference}")
        left = ", ".join(f"{dyson_residual(g, h0, h1, energies + 1j * eta):.0e}" for g in pairs[0])
        time, other = best_times({"Tercet": own, "pyqula": peer}).values()
        row(
            [
                name,
                count,
                eta,
                1e3 * time,
                1e3 * other,
                ratio(other, time),
                left,
                f"{difference:.0e}",
            ]
        )


def decimated(h0: Array, h1: Array, z: Array) -> tuple[Array, Array]:
    """Return the self-energies of the left and the right lead, by plain decimation."""
    left, right, forth, back = 0 * z, 0 * z, h1 + 0 * z, adjoint(h1) + 0 * z
    while np.abs(forth).max() > 1e-12:
        g = np.linalg.inv(z - h0 - left - right)
        a, b = g @ forth, g @ back
        left, right, forth, back = left + back @ a, right + forth @ b, forth @ a, back @ b
    return left, right


def by_modes(h0: Array, _: Array, z: Array) -> tuple[Array, Array]:
    """The same for a strip, in closed form."""
    levels, waves = np.linalg.eigh(h0)
    w = z[:, :1, :1] - levels
    sigma = (waves * (w - np.sqrt(w - 2) * np.sqrt(w + 2)) / 2) @ adjoint(waves)
    return sigma, sigma


def numpy_transmission(
    cells: Array, lead: tuple[Array, Array], method: Callable[..., tuple[Array, Array]], line: Array
) -> Array:
    """The same recursion as Tercet's, batched over the energies."""
    (h0, h1), z = lead, line[:, None, None] * np.eye(len(cells[0]))
    left, right = method(h0, h1, z)
    sigma, across = left, np.eye(len(h1))
    for cell in cells[:-1]:
        passed = np.linalg.solve(z - cell - sigma, h1[None])
        sigma, across = adjoint(h1) @ passed, across @ passed
    g = across @ np.linalg.inv(z - cells[-1] - sigma - right)
    a, b = 1j * (left - adjoint(left)) @ g, 1j * g @ (right - adjoint(right))
    return np.asarray((a.conj() * b).sum((1, 2)).real)


def transmissions(cores: int) -> None:
    eta, length = 1e-8, 100
    for n, count in [(4, 2000), (16, 500), (64, 40)]:
        (h0, h1), energies = strip(n), np.linspace(-3.05, 3.1, count)
        cells = h0 + 0.2 * random_array((length, n, 1), "float64") * np.eye(n)
        shared = over_threads(partial(numpy_transmission, cells, (h0, h1), decimated), cores)
        own = partial(tc.green.transmission, cells, h1, energies, eta, left=(h0, h1))
        peer = partial(shared, energies + 1j * eta)
        exact = numpy_transmission(cells, (h0, h1), by_modes, energies + 1j * eta)
        errors = [np.abs(t - exact).max() for t in (own().transmission, np.concatenate(peer()))]
        if not (errors[0] < 1e-6 and errors[1] < 1e-2):
            raise AssertionError(f"the answers are off by {errors}")
        left = ", ".join(f"{error:.0e}" for error in errors)
        time, other = best_times({"Tercet": own, "NumPy": peer}, 2).values()
        job = f"transmission, {length} blocks of {n}, {count} energies"
        row([job, 1e3 * time, "NumPy", 1e3 * other, ratio(other, time), left])


def scipy_lanczos(h: sp.csr_array, z: Array, steps: int) -> Array:
    """The first diagonal element, as a continued fraction of as many steps as Tercet took."""
    # NumPy and SciPy each have a BLAS, whose threads would fight, so only one is used.
    from scipy.linalg.blas import daxpy, ddot, dscal

    current, previous, beta, terms = np.eye(1, h.shape[0])[0], np.zeros(h.shape[0]), 0.0, []
    for _ in range(steps):
        image = daxpy(previous, h @ current, a=-beta)
        alpha = ddot(current, image)
        image = daxpy(current, image, a=-alpha)
        beta = float(np.sqrt(ddot(image, image)))
        previous, current = current, dscal(1 / beta, image)
        terms.append((alpha, beta))
    g = np.zeros_like(z)
    for alpha, beta in reversed(terms):
        g = 1 / (z - alpha - beta**2 * g)
    return g


def resolvents() -> None:
    energies, eta = np.linspace(-3, 3, 1000), 0.05
    for name, h in [("graphene, 10⁵ sites", graphene(10**5)), ("cubic, 10⁶ sites", cubic(100))]:
        own = partial(tc.green.resolvent, tc.sparse.Matrix(h), energies, eta, 0)
        found = own()
        peer = partial(scipy_lanczos, h, energies + 1j * eta, found.iterations)
        difference = np.abs(found.value - peer()).max()
        if h.shape[0] < 2 * 10**5:
            shifted = (energies[400] + 1j * eta) * sp.eye_array(h.shape[0]) - h
            direct = spl.splu(shifted.tocsc()).solve(np.eye(1, h.shape[0], dtype=complex)[0])[0]
            difference = max(difference, abs(direct - found.value[400]))
        if not difference < 1e-7:
            raise AssertionError(f"the answers differ by {difference}")
        time, other = best_times({"Tercet": own, "SciPy": peer}, 1).values()
        job = f"resolvent, {name}, 1000 energies"
        row(
            [
                job,
                1e3 * time,
                "Lanczos in SciPy",
                1e3 * other,
                ratio(other, time),
                f"{difference:.0e}",
            ]
        )


def green_other(cores: int) -> None:
    header("job", "Tercet, ms", "peer", "its ms", "ratio", "errors or difference")
    transmissions(cores)
    resolvents()
