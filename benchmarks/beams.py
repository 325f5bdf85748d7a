"""A Dormand–Prince step of a capillary and of free space, against NumPy with ducc0."""

import resource
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import constants, special
from scipy.constants import c, epsilon_0
from scipy.linalg.blas import zaxpy
from threadpoolctl import ThreadpoolController

from benchmarks.harness import Array, best_times, header, ratio, row
from tercet.optics import Capillary, Cartesian, FreeSpace, Gas, Grid, propagate

NODES = [0, 1 / 5, 3 / 10, 4 / 5, 8 / 9, 1]
ROWS = [
    [1 / 5],
    [3 / 40, 9 / 40],
    [44 / 45, -56 / 15, 32 / 9],
    [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729],
    [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656],
    [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
    [71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40],
]

ARGON, PRESSURE, BAND = Gas("Ar", ionisation="adk"), 1e5, (150e-9, 3e-6)
ATOMS = PRESSURE / (constants.k * 293.15)
CHI3 = 23.5 * 4 * 3.43e-28 * PRESSURE / 101325 * 273.15 / 293.15
ENERGY = 0.5792 * constants.value("Hartree energy")

Slope = Callable[[Array, Array], None]


@dataclass
class Case:
    medium: Any
    """Of a length."""
    grid: Grid
    field: Array
    step: float
    counts: tuple[int, int]
    """Two runs of these many steps are timed, and their difference counts."""
    baseline: Callable[[int], tuple[Array, Array, Slope, Callable[[Array], Array]]]
    """For some cores: the start, L, the source, and the way from a state to its field."""


def stepper(start: Array, linear: Array, slope: Slope, h: float) -> Callable[[int], Array]:
    """The same step in place, with its exponentials kept, BLAS for the sums, and its estimate."""
    turns = [np.exp(linear * h * gap) for gap in np.diff(NODES)]
    u, stage, error, *slopes = (np.empty_like(start) for _ in range(10))

    def combine(factors: list[float], total: Array) -> None:
        for j, factor in enumerate(factors):
            if factor:
                zaxpy(slopes[j].ravel(), total.ravel(), a=h * factor)
            if j < len(turns):
                total *= turns[j]

    def run(steps: int) -> Array:
        nonlocal u, stage
        u[...] = start
        slope(u, slopes[0])
        for _ in range(steps):
            for j, factors in enumerate(ROWS[:6], 1):
                stage[...] = u
                combine(factors, stage)
                slope(stage, slopes[j])
            error.fill(0)
            combine(ROWS[6], error)
            assert np.vdot(error, error).real < 1e-4 * np.vdot(stage, stage).real
            u, stage, slopes[0], slopes[6] = stage, u, slopes[6], slopes[0]
        return u

    return run


def spectrum_of(grid: Grid) -> tuple[Array, Array, Array]:
    """Each bin's frequency, whether it is open, and the gas's χ there."""
    n, step = grid.points, grid.window / grid.points
    turns = np.fft.rfftfreq(n, step) if grid.carrier else c / 800e-9 - np.fft.fftfreq(n, step)
    is_open = (turns >= c / BAND[1]) & (turns <= c / BAND[0])
    omega = np.where(is_open, 2 * np.pi * turns, grid.omega0)
    return omega, is_open, ARGON.index(2 * np.pi * c / omega, PRESSURE) ** 2 - 1


def currents(rate: Array, square: Array, field: Array, out: list[Array]) -> None:
    """W(1 − f)E/E² and −fE, from W·dt. It overwrites the rate and the square."""
    share = np.cumsum(rate, axis=-1)
    np.subtract(0.5 * rate, share, out=share)
    np.expm1(share, out=share)
    np.multiply(field, share, out=out[1])
    share += 1
    rate *= share
    rate /= square
    np.multiply(field, rate, out=out[0])


def plasma_factors(omega: Array, step: float, parts: int) -> list[Array]:
    """What the transforms of those two are multiplied by, in the slope of a field."""
    drude = 1j * ATOMS * constants.e**2 / (constants.m_e * omega)
    return [
        own / (2 * epsilon_0 * c) for own in (-parts * ATOMS * ENERGY / step + 0 * omega, drude)
    ]


def capillary() -> Case:
    import ducc0.fft

    grid, radius, rings = Grid(8192, 1e-12, 800e-9, carrier=True, band=BAND), 100e-6, 24
    pulse = np.sqrt(8e9) / np.cosh(grid.t / 17e-15) * np.cos(grid.omega0 * grid.t)
    medium = partial(Capillary, radius, gas=ARGON, pressure=PRESSURE, modes=4, nodes=rings)
    medium = partial(medium, wall_index=1.4533)
    field, step = np.outer([1, 0, 0, 0], pulse), grid.window / grid.points

    def baseline(cores: int) -> tuple[Array, Array, Slope, Callable[[Array], Array]]:
        x, weights = np.polynomial.legendre.leggauss(rings)
        x, zeros = (x + 1) / 2, special.jn_zeros(0, 4)[:, None]
        modes = special.j0(zeros * x) / (np.sqrt(np.pi) * radius * abs(special.j1(zeros)))
        there, back = modes.T.copy(), modes * np.pi * radius**2 * x * weights
        (omega, is_open, chi), v = spectrum_of(grid), (1.4533**2 + 1) / np.sqrt(4 * 1.4533**2 - 4)
        angle = zeros * c / (radius * omega)
        excess = chi / 2 - angle**2 / 2 + 1j * v * angle**3 / zeros
        linear = 1j * omega * (excess / c - (medium(1).betas(800e-9)[1] - 1 / c))
        scale = is_open * np.sqrt(2 / (epsilon_0 * c * (1 + excess.real)))
        factors = [0.5j * omega / c * CHI3, *plasma_factors(omega, step, 1)]
        combined = (np.array(factors)[:, None] * scale * epsilon_0 * c / 2).conj() / grid.points
        n = np.sqrt(0.5 / 0.5792)
        own = 4 * ENERGY / constants.hbar * np.sqrt(2 * constants.m_e * ENERGY) / constants.e
        constant = np.log(ARGON.ionisation_rate(own) * step) + 1 / 3 + (2 * n - 1) * np.log(own)
        at_nodes = np.empty((3, rings, grid.points))
        blocks = [slice(at, at + 2) for at in range(0, rings, 2)]
        each: Any = ThreadPoolExecutor(cores).map if cores > 1 else map

        def respond(e: Array, block: slice) -> None:
            e = e[block]
            square = e * e
            np.multiply(square, e, out=at_nodes[0, block])
            np.maximum(square, 1e19, out=square)
            rate = np.log(square)
            rate *= 0.5 - n
            rate -= own / 3 / np.sqrt(square) - constant
            currents(np.exp(rate, out=rate), square, e, list(at_nodes[1:, block]))

        def slope(u: Array, out: Array) -> None:
            times = ducc0.fft.c2r(u * scale, (1,), grid.points, False, nthreads=cores)
            list(each(partial(respond, there @ times), blocks))
            spectra = ducc0.fft.r2c(back @ at_nodes, (2,), nthreads=cores)
            spectra *= combined
            np.sum(spectra, axis=0, out=out)

        def shown(u: Array) -> Array:
            return np.fft.fft(2 * u.conj(), grid.points)

        return np.fft.rfft(field) * is_open / grid.points, linear.conj() * is_open, slope, shown

    return Case(medium, grid, field, 2e-5, (4, 44), baseline)


def free_space(has_plasma: bool) -> Case:
    import ducc0.fft

    grid, section = Grid(512, 400e-15, 800e-9, band=BAND), Cartesian(64, 1.2e-3)
    field = 8e8 * np.exp(-((section.r[..., None] / 200e-6) ** 2) - (grid.t / 40e-15) ** 2) + 0j
    gas, step = ARGON if has_plasma else Gas("Ar", ionisation=False), grid.window / grid.points
    medium = partial(FreeSpace, section=section, gas=gas, pressure=PRESSURE)

    def baseline(cores: int) -> tuple[Array, Array, Slope, Callable[[Array], Array]]:
        (omega, is_open, chi), k = spectrum_of(grid), 2 * np.pi * np.fft.fftfreq(64, 1.2e-3 / 64)
        change = chi - (k[:, None] ** 2 + k**2)[..., None] * (c / omega) ** 2
        beta = omega / c * change / (1 + np.sqrt(1 + change))
        near = grid.omega0 * np.array([0.999, 1.001])
        sides = near / c * (ARGON.index(2 * np.pi * c / near, PRESSURE) - 1)
        frame = beta[0, 0, 0] + np.diff(sides) / np.diff(near) * (omega - grid.omega0)
        scale = is_open * np.sqrt(2 / (epsilon_0 * c * np.sqrt(1 + change)))
        back = scale * epsilon_0 * c / 2 / field.size
        factors = [0.375j * omega / c * CHI3, *plasma_factors(omega, step, 2)]
        kerr, places = back * factors[0], np.linspace(np.log(1e19), np.log(1e24), 8192)
        rates = np.log(ARGON.ionisation_rate(np.exp(places / 2), mean=True) * step)
        rises, transform = np.diff(rates), partial(ducc0.fft.c2c, nthreads=cores)
        phases = np.pi / 2 * (np.arange(32) + 0.5) / 32
        births = ARGON.ionisation_rate(np.outer(np.exp(places / 2), np.cos(phases)))
        crests = births @ np.cos(2 * phases) / births.sum(axis=1)
        bends, quiver = np.diff(crests), (constants.e / grid.omega0) ** 2 / (4 * constants.m_e)
        each: Any = ThreadPoolExecutor(cores).map if cores > 1 else map

        def respond(e: Array) -> None:
            square = e.real**2 + e.imag**2
            if not has_plasma:
                e *= square
                return
            terms = np.empty((3, *e.shape), complex)
            np.multiply(e, square, out=terms[0])
            np.maximum(square, 1e19, out=square)
            place = (np.log(square) - places[0]) / (places[1] - places[0])
            cell = place.astype(np.intp)
            place -= cell
            rate = np.exp(rates[cell] + place * rises[cell])
            currents(rate, square, e, list(terms[1:]))
            # Electrons that are born near a crest keep less than the ponderomotive energy.
            square *= crests[cell] + place * bends[cell]
            refund = terms[1] * square
            zaxpy(refund.ravel(), terms[1].ravel(), a=quiver / ENERGY)
            zaxpy(refund.ravel(), terms[2].ravel(), a=-1j / (grid.omega0 * step))
            ducc0.fft.c2c(terms, (2,), out=terms)
            terms *= np.array(factors)[:, None]
            np.sum(terms, axis=0, out=e)

        def slope(u: Array, out: Array) -> None:
            transform(np.multiply(u, scale, out=out), forward=False, out=out)
            list(each(respond, out))
            transform(out, (0, 1) if has_plasma else (0, 1, 2), out=out)
            out *= back if has_plasma else kerr

        start = np.fft.fftn(field) * is_open / field.size
        return start, 1j * (beta - frame) * is_open, slope, lambda u: np.fft.ifftn(u) * u.size

    return Case(medium, grid, field, 2e-4, (2, 14), baseline)


CASES: dict[str, Callable[[], Case]] = {
    "4 modes on 8192 points, with plasma": capillary,
    "64 × 64 × 512, Kerr": partial(free_space, False),
    "64 × 64 × 512, with plasma": partial(free_space, True),
}


def own_run(case: Case, steps: int, /, **options: Any) -> Any:
    options = options or {"steps": steps, "rtol": 0.01}
    return propagate(case.medium(steps * case.step), case.grid, case.field, **options)


def beams(cores: int) -> None:
    header("one step", "Tercet, ms", "NumPy and ducc0, ms", "ratio", "difference")
    blas = ThreadpoolController()
    for name, make in CASES.items():
        case, runs = make(), {}
        (few, many), own = case.counts, partial(own_run, case)
        found = own(many).field[-1]
        for threads in {1, cores}:
            start, linear, slope, shown = case.baseline(threads)
            peer = stepper(start, linear, slope, case.step)
            error = float(np.linalg.norm(shown(peer(many)) - found) / np.linalg.norm(found))
            if not error < 1e-7:
                raise AssertionError(f"{name}: the fields differ by {error}")
            for limit in {1, cores}:
                runs[f"{threads} and {limit}"] = blas.wrap(limits=limit)(peer)
        runs["own"] = own
        calls = {f"{k}, {n}": partial(run, n) for k, run in runs.items() for n in case.counts}
        times = best_times(calls, 2)
        steps = {k: (times[f"{k}, {many}"] - times[f"{k}, {few}"]) / (many - few) for k in runs}
        step, best = steps.pop("own"), min(steps.values())
        row([name, 1e3 * step, 1e3 * best, ratio(best, step), error])


def peak(name: str, method: str) -> float:
    """The memory that a call adds to this process, in complex fields."""
    case = CASES[name]()
    before = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
    own_run(case, 100, method=method, rtol=1e-7)
    most = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return (most - before) / (16 * case.field.size)


def beams_memory(cores: int) -> None:
    header("a whole call, in fields", "Adams", "Runge–Kutta")
    for name in list(CASES)[1:]:
        calls = (f"print(b.peak({name!r}, {method!r}))" for method in ("adams", "rk"))
        commands = ([sys.executable, "-c", f"import benchmarks.beams as b; {own}"] for own in calls)
        row([name, *(float(subprocess.check_output(command)) for command in commands)])
