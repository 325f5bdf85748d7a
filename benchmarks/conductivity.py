"""Sums over a mesh: conductivities against WannierBerri, and a density against NumPy's FFT."""

import contextlib
import io
import logging
import os
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
import scipy.constants
import scipy.fft

import tercet as tc
from benchmarks import loops
from benchmarks.harness import Array, best_times, header, random_array, ratio, row
from benchmarks.iterative import keep

IRON = "wannier90/Fe_up/Fe_up_tb.dat"
SIDE, ETA = 20, 0.1

#: The sides of WannierBerri's transforms that are tried.
TRANSFORMS = (5, 10, 20)

GAUSSIANS = numba.njit(fastmath=True, nogil=True)(loops.gaussians)


def iron() -> tc.tb.Model | None:
    if data := os.environ.get("TERCET_TEST_DATA"):
        return tc.tb.read_wannier90(Path(data) / IRON)
    print(f"Skipped: set TERCET_TEST_DATA to the folder that holds {IRON}.")
    return None


def with_spin(model: tc.tb.Model) -> tc.tb.Model:
    """Add an exchange splitting of 2 eV, and a random term on the site that mixes the spins."""
    n, home = model.orbitals, ~model.cells.any(1)
    mixing = 0.03 * random_array((2 * n, 2 * n), "complex128")
    hoppings = np.kron(model.hoppings, np.eye(2))
    hoppings[home] += np.diag(np.tile([0, 2], n)) + mixing + mixing.conj().T
    matrix = np.kron(np.asarray(model.position_matrix), np.eye(2))
    return tc.tb.Model(
        model.cells, hoppings, lattice=model.lattice, position_matrix=matrix, tolerance=1e-4
    )


def as_system(model: tc.tb.Model) -> Any:
    """Pass the model through a file, with its Wigner–Seitz shifts applied."""
    from wannierberri.system import System_R

    n, count = model.orbitals, len(model.cells)
    mirror = [model.cells.tolist().index(cell) for cell in (-model.cells).tolist()]
    places = np.indices((n, n)).reshape(2, -1)[::-1].T + 1
    with tempfile.NamedTemporaryFile("w", suffix="_tb.dat") as file:
        np.savetxt(file, np.asarray(model.lattice), header="model", comments="")
        print(n, count, *["1"] * count, sep="\n", file=file)
        for given in (model.hoppings[:, None], np.asarray(model.position_matrix)):
            for cell, block in zip(model.cells, (given + given[mirror].conj().mT) / 2, strict=True):
                print("\n", *cell, file=file)
                numbers = block.T.reshape(n * n, -1).copy().view(float)
                np.savetxt(
                    file, np.hstack([places, numbers]), ["%d"] * 2 + ["%.16e"] * numbers.shape[1]
                )
        file.flush()
        with contextlib.redirect_stdout(io.StringIO()):
            return System_R.from_tb_dat(file.name, berry=True)


def by_wannierberri(system: Any, calculator: Any, transform: int) -> Array:
    import wannierberri

    with contextlib.redirect_stdout(io.StringIO()):
        grid = wannierberri.Grid(system, NKdiv=SIDE // transform, NKFFT=transform)
        options = {"parallel": False, "use_irred_kpt": False, "symmetrize": False}
        found: Array = (
            wannierberri.run(system, grid, {"sum": calculator}, **options).results["sum"].data
        )
    return found


def conductivity(_: int) -> None:
    if plain := iron():
        # WannierBerri writes files where it is imported and run.
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            compare(plain)


def compare(plain: tc.tb.Model) -> None:
    from wannierberri.calculators import dynamic, static

    logging.disable(logging.WARNING)
    print(f"Microseconds a k-point on {SIDE}³. The difference is a share of the largest entry.\n")
    header("bands", "sum", "Tercet", "WannierBerri", "ratio", "difference")
    mu = round(float(np.median(plain.bands([0.1, 0.2, 0.3]))), 1)
    levels, omega = mu + np.linspace(-1, 1, 21), np.linspace(0, 6, 200)
    # It would otherwise group levels that are 10⁻⁴ eV apart.
    exact = {"degen_thresh": 1e-9, "save_mode": "none"}
    for model in (plain, with_spin(plain)):
        system = as_system(model)
        for name, own, calculator in [
            (
                "Hall, 21 levels",
                partial(model.hall_conductivity, levels, SIDE),
                static.AHC(Efermi=levels, **exact),
            ),
            (
                "Optical, 200 frequencies",
                partial(model.optical_conductivity, omega, SIDE, mu=mu, eta=ETA),
                dynamic.OpticalConductivity(Efermi=[mu], omega=omega, smr_fixed_width=ETA, **exact),
            ),
        ]:
            answers: dict[str, Any] = {}
            sums = {
                f"{side}": partial(by_wannierberri, system, calculator, side) for side in TRANSFORMS
            }
            runs = {
                key: partial(keep, answers, key, run) for key, run in {"own": own, **sums}.items()
            }
            times = best_times(runs, 1)
            time = min(times.pop("own"), best_times({"own": own}, 2)["own"])
            peer = min(times, key=times.__getitem__)
            expected = answers[peer].reshape(answers["own"].shape)
            # Without spin the Hall sum vanishes, and its scale is a quantum for each layer.
            scale = max(abs(expected).max(), scipy.constants.e**2 / scipy.constants.h / 3e-10)
            if not (difference := abs(answers["own"] - expected).max() / scale) < 1e-6:
                raise AssertionError(f"Tercet and WannierBerri differ by {difference}")
            cells = [1e6 * seconds / SIDE**3 for seconds in (time, times[peer])]
            row([model.orbitals, name, *cells, ratio(times[peer], time), f"{difference:.0e}"])


def by_fft(model: tc.tb.Model, energies: Array, sigma: float, side: int) -> Array:
    """Transform the lower triangle alone, an axis at a time, and plane by plane."""
    n, reach = model.orbitals, abs(model.cells).max()
    rows, columns = np.tril_indices(n)
    box = np.zeros((side, 2 * reach + 1, 2 * reach + 1, len(rows)), complex)
    box[tuple(np.add(model.cells, [0, reach, reach]).T)] = model.hoppings[:, rows, columns]
    places = np.arange(-reach, reach + 1)
    levels, matrices = [], np.zeros((side, side, n, n), complex)
    for plane in scipy.fft.ifft(box, axis=0, norm="forward"):
        lines, whole = (
            np.zeros((side, count, len(rows)), complex) for count in (len(places), side)
        )
        lines[places] = plane
        whole[:, places] = scipy.fft.ifft(lines, axis=0, norm="forward", overwrite_x=True)
        matrices[..., rows, columns] = scipy.fft.ifft(
            whole, axis=1, norm="forward", overwrite_x=True
        )
        levels.append(np.linalg.eigvalsh(matrices))
    density: Array = GAUSSIANS(np.ravel(levels), energies, sigma) / side**3
    return density


def conductivity_dos(_: int) -> None:
    if not (plain := iron()):
        return
    print("Seconds for iron's density of states on 40³.\n")
    header("bands", "Tercet", "NumPy", "ratio", "difference")
    energies = np.linspace(0, 45, 500)
    for model in (plain, with_spin(plain)):
        own, peer = (
            partial(model.dos, energies, 40, sigma=0.1),
            partial(by_fft, model, energies, 0.1, 40),
        )
        if not (difference := abs(own() - peer()).max()) < 1e-5:
            raise AssertionError(f"Tercet and NumPy differ by {difference}")
        times = best_times({"own": own, "peer": peer}, 2)
        row(
            [
                model.orbitals,
                *times.values(),
                ratio(times["peer"], times["own"]),
                f"{difference:.0e}",
            ]
        )
