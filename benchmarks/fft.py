"""Fourier transforms against FFTW, ducc0 and MKL."""

from collections.abc import Callable
from functools import partial
from typing import Any

import ducc0
import numpy as np
import pyfftw
import scipy.fft

import tercet as tc
from benchmarks.harness import Array, best_times, header, random_array, ratio, row
from benchmarks.problems import sphere

# isort: split
# Last, since MKL has functions of FFTW's names, which pyFFTW would otherwise be linked to.
import mkl_fft

SIDES = (48, 64, 96, 128)


def aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    array: Array = pyfftw.zeros_aligned(shape, dtype, n=64)
    return array


def error(found: Array, exact: Array) -> str:
    share = float(np.linalg.norm((found - exact).astype(complex)) / np.linalg.norm(exact))
    if not share < 10 * np.finfo(found.dtype).eps:
        raise AssertionError(f"a transform is off by {share}")
    return f"{share:.0e}"


def fftw(x: Array, y: Array, axes: tuple[int, ...], cores: int, direction: str = "FORWARD") -> Any:
    """Return a measured plan. Making it overwrites both arrays."""
    return pyfftw.FFTW(x, y, axes, f"FFTW_{direction}", ["FFTW_MEASURE"], cores).execute


def compare(shape: tuple[int, ...], axes: tuple[int, ...], dtype: str, cores: int) -> list[object]:
    """Return the cells of a row, for a forward transform into a given array."""
    x, name = aligned(shape, dtype), "fftn" if "complex" in dtype else "rfftn"
    values = random_array(shape, dtype)
    exact = getattr(scipy.fft, name)(values.astype(np.result_type(dtype, np.longdouble)), axes=axes)
    y = aligned(exact.shape, np.result_type(dtype, np.complex64))
    ducc = ducc0.fft.c2c if name == "fftn" else ducc0.fft.r2c
    contenders: dict[str, Callable[[], Any]] = {
        "Tercet": partial(getattr(tc.fft, name), x, axes=axes, out=y),
        "FFTW": fftw(x, y, axes, cores),
        "ducc0": partial(ducc, x, axes, out=y, nthreads=cores),
        # Its call for several axes would loop over the lines of one in Python.
        "MKL": partial(getattr(mkl_fft, name[:-1]), x, axis=axes[0], out=y)
        if len(axes) == 1
        else partial(getattr(mkl_fft, name), x, out=y),
    }
    x[...], errors = values, {}
    for contender, run in contenders.items():
        y[...] = 0
        run()
        errors[contender] = error(y, exact)
    times = best_times(contenders)
    peer = min(("FFTW", "ducc0", "MKL"), key=times.__getitem__)
    cells = [1e3 * time for time in times.values()]
    return [*cells, ratio(times[peer], times["Tercet"]), f"{errors['Tercet']}, {errors[peer]}"]


def fft(cores: int) -> None:
    print("Milliseconds. Errors are against long double, Tercet's and then the fastest peer's.\n")
    header("grid", "Tercet", "FFTW", "ducc0", "MKL", "ratio", "errors")
    for side in SIDES:
        row([f"{side}³", *compare((side,) * 3, (0, 1, 2), "complex128", cores)])


def fft_pruned(cores: int) -> None:
    print("Milliseconds to the grid and back, for a sphere half the grid across.\n")
    header("grid", "waves", "Tercet", "FFTW, full", "ducc0, full", "ratio", "density, a band")
    for side in SIDES:
        basis, axes = tc.planewave.Basis(sphere(side / 4), (side,) * 3), (0, 1, 2)
        c, bands = random_array((len(basis),), "complex128"), random_array((16, len(basis)), "c16")
        back, (spectrum, grid, again) = c.copy(), (aligned(basis.shape, complex) for _ in range(3))
        ducc = partial(ducc0.fft.c2c, axes=axes, nthreads=cores)
        pairs: dict[str, list[Callable[[], Any]]] = {
            "Tercet": [
                partial(basis.to_grid, c, out=grid),
                partial(basis.from_grid, grid, out=back),
            ],
            "FFTW": [fftw(spectrum, grid, axes, cores, "BACKWARD"), fftw(grid, again, axes, cores)],
            "FFTW in place": [
                fftw(again, again, axes, cores, way) for way in ("BACKWARD", "FORWARD")
            ],
            "ducc0": [
                partial(ducc, spectrum, forward=False, out=grid),
                partial(ducc, grid, out=again),
            ],
        }
        spectrum[...] = 0
        spectrum[*basis.miller.T] = c
        exact = scipy.fft.ifftn(spectrum.astype(np.clongdouble), norm="forward")
        for name, pair in pairs.items():
            again[...] = spectrum
            pair[0]()
            error(again if name == "FFTW in place" else grid, exact)
            pair[1]()
            error(back if name == "Tercet" else again[*basis.miller.T] / side**3, c)
        # The peers are spared filling the grid, picking from it and scaling.
        contenders = {name: partial(both, *pair) for name, pair in pairs.items()}
        times = best_times(contenders | {"density": partial(basis.density, bands)})
        own, peers = times["Tercet"], [min(times["FFTW"], times["FFTW in place"]), times["ducc0"]]
        cells = [1e3 * time for time in (own, *peers)]
        row([f"{side}³", len(basis), *cells, ratio(min(peers), own), 1e3 * times["density"] / 16])


def both(first: Callable[[], Any], second: Callable[[], Any]) -> None:
    first()
    second()


def fft_other(cores: int) -> None:
    print("Milliseconds. Errors are against long double, Tercet's and then the fastest peer's.\n")
    header("transform", "type", "Tercet", "FFTW", "ducc0", "MKL", "ratio", "errors")
    jobs: list[tuple[str, tuple[int, ...], tuple[int, ...], str]] = [
        ("96³", (96,) * 3, (0, 1, 2), "complex64"),
        ("96³", (96,) * 3, (0, 1, 2), "float64"),
        ("75 × 90 × 105", (75, 90, 105), (0, 1, 2), "complex128"),
        ("67³", (67,) * 3, (0, 1, 2), "complex128"),
        ("1024²", (1024, 1024), (0, 1), "complex128"),
        *(
            (f"{2**18 // n} lines of {n}", (2**18 // n, n), (1,), "complex128")
            for n in (16, 128, 256, 1000, 8192)
        ),
        ("one line of 1024", (1024,), (0,), "complex128"),
        ("one line of 2²⁰", (2**20,), (0,), "complex128"),
    ]
    for name, shape, axes, dtype in jobs:
        row([name, dtype, *compare(shape, axes, dtype, cores)])
    x = random_array((512, 512), "float64")
    own, peer = partial(tc.fft.dctn, x), partial(ducc0.fft.dct, x, 2, nthreads=cores)
    exact, times = scipy.fft.dctn(x.astype(np.longdouble)), best_times({"own": own, "peer": peer})
    cells = [1e3 * times["own"], "", 1e3 * times["peer"], "", ratio(times["peer"], times["own"])]
    row(["cosine, 512²", "float64", *cells, f"{error(own(), exact)}, {error(peer(), exact)}"])
