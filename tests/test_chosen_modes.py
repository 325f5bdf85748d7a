"""A capillary that takes the modes that it needs, and its walls."""

import h5py
import numpy as np
import pytest
from beams import capillary_run, density, frequencies, grid_of, leakage, pulse_on, sech_on, silica
from helpers import FULL
from pulses import distance
from scipy import linalg, special
from scipy.constants import c

import tercet as tc
from tercet.optics import Capillary, Gas, Grid, Line, PlanarGuide, propagate, resume

GRID = grid_of(False, 64, 160e-15)


def krypton(points, **options):
    grid = Grid(points, 400e-15, 800e-9, carrier=True, band=(200e-9, 3e-6))
    tube = Capillary(125e-6, 1.0, gas="Kr", pressure=0.3e5, **options)
    return propagate(tube, grid, sech_on(grid, 250e-6, 30e-15), rtol=1e-4)


def test_krypton_transmits_what_converged_modes_do():
    run = krypton(2048)
    assert (run.success, run.warnings) == (True, ())
    assert run.energy[-1] / run.energy[0] == pytest.approx(0.656, rel=0.03)
    assert run.field.shape == (2, 2048)
    np.testing.assert_array_equal(run.field, run.modes[:, 0])
    power = np.sum(abs(run.modes) ** 2, axis=(1, 2))
    assert run.energy == pytest.approx(power * 400e-15 / 2048, rel=1e-12)
    if FULL:
        finer = krypton(4096, modes=2 * run.modes.shape[1], nodes=2 * run.nodes)
        assert run.energy[-1] == pytest.approx(finer.energy[-1], rel=0.03)
        assert distance(abs(run.field[-1]), abs(finer.field[-1, 0, ::2])) < 0.03


def tube(**options):
    return Capillary(**{"radius": 1e-4, "length": 0.01, "gas": "Ar", "pressure": 1e5} | options)


@pytest.mark.parametrize("polarisations", [1, 2])
def test_a_weak_pulse_takes_one_averaged_mode(polarisations, backend):
    pulse = pulse_on(GRID, 5e7, 12e-15)
    found, averaged, resolved = (
        propagate(tube(polarisations=polarisations, modes=modes), GRID, pulse, backend=backend)
        for modes in (None, 1, 4)
    )
    np.testing.assert_array_equal(found.field, averaged.field)
    assert (found.modes.shape, found.nodes) == ((2, 1, *found.field.shape[1:]), 1)
    assert distance(found.field, resolved.field[:, 0]) < 1e-3


@pytest.mark.parametrize(
    ("options", "power"),
    [
        ({}, 4e9),
        ({"gas": Gas("Ar", ionisation=False), "polarisations": 2}, 4e9),
        ({"gas": Gas("Ar", chi3=0), "pressure": (1e5, 2e4)}, 1e10),
        ({"radius": ([0, 0.01], [1e-4, 0.97e-4]), "coherent_wall": True}, 1.0),
    ],
    ids=["all", "kerr", "plasma", "taper"],
)
def test_a_run_that_needs_modes_is_the_run_with_as_many(options, power, backend):
    pulses, stepping = [pulse_on(GRID, own, 12e-15) for own in (power, 1.0)], {"steps": 8}
    field = (
        np.stack([np.outer([0.8, 0.6j], own) for own in pulses])
        if "polarisations" in options
        else np.array(pulses)
    )
    found = propagate(tube(**options), GRID, field, backend=backend, **stepping)
    count = found.modes.shape[2]
    assert count >= 4
    assert found.field.shape == (2, 2, *field.shape[1:])
    whole = np.zeros((2, count, *field.shape[1:]), complex)
    whole[:, 0] = field
    exact = propagate(tube(modes=count, **options), GRID, whole, **stepping)
    assert distance(found.modes, exact.field) < 1e-10
    assert found.energy == pytest.approx(exact.energy, rel=1e-10)


def test_a_coupling_of_the_polarisations_acts_in_each_chosen_mode():
    kappa, pulse = np.array([[0, 30.0], [30.0, 0]]), pulse_on(GRID, 4e9, 12e-15)
    found = propagate(tube(polarisations=2, coupling=kappa), GRID, pulse, steps=8)
    count = found.modes.shape[1]
    whole = tube(polarisations=2, modes=count, coupling=np.kron(np.eye(count), kappa))
    assert count > 1
    assert distance(found.modes, propagate(whole, GRID, pulse, steps=8).field) < 1e-10


def test_a_stopped_run_takes_more_modes_from_its_file_alone(tmp_path):
    # It reaches the gas only after it has been stopped.
    medium = tube(pressure=([0, 0.005, 0.01], [0, 0, 1e5]))
    pulse, path = pulse_on(GRID, 4e9, 12e-15), tmp_path / "run.h5"
    first = propagate(medium, GRID, pulse, saves=5, output=path, max_steps=2)
    assert (first.status, first.modes.shape[1]) == (tc.Status.NOT_CONVERGED, 1)
    found, exact = resume(path), propagate(medium, GRID, pulse, saves=5)
    assert exact.modes.shape[1] > 1
    np.testing.assert_array_equal(found.modes, exact.modes)
    with h5py.File(path) as file:
        np.testing.assert_array_equal(file["field"], exact.field)
        np.testing.assert_array_equal(file["modes"], exact.modes)
    again = propagate(medium, GRID, pulse, saves=5, output=path, resume=True)
    np.testing.assert_array_equal(again.field, exact.field)
    with pytest.raises(tc.Refused, match="set of modes"):
        propagate(
            tube(pressure=medium.pressure, modes=1), GRID, pulse, saves=5, output=path, resume=True
        )


def test_helium_matches_the_phase_of_a_wave_at_472_nm():
    grid = Grid(1024, 600e-15, 800e-9, band=(250e-9, 4e-6))
    run = propagate(Capillary(125e-6, 0.1, gas="He", pressure=4e5), grid, pulse_on(grid, 1, 1e-15))
    omega = frequencies(grid)[0]
    order = np.argsort(omega)
    start, end = np.fft.fft(run.field)[:, order]
    wavelength = 2 * np.pi * c / omega[order]
    near = (wavelength > 440e-9) & (wavelength < 500e-9)
    phase = np.angle(end[near] / start[near])
    assert np.interp(0, phase, wavelength[near]) == pytest.approx(472e-9, abs=0.5e-9)


def test_heliums_dispersive_wave_is_an_independent_solvers():
    grid = Grid(512, 300e-15, 800e-9, band=(250e-9, 4e-6))
    pulse = sech_on(grid, 12e-6, 6e-15)
    run = propagate(Capillary(125e-6, 3.0, gas="He", pressure=4e5), grid, pulse)
    assert (run.success, run.warnings) == (True, ())
    rows = np.outer([1, 0], pulse)[:, None]
    exact = capillary_run(grid, rows, 125e-6, 3.0, {"He": density(4e5)}, plasma=False)[0, 0]
    blue = frequencies(grid)[0] > 2 * np.pi * c / 480e-9
    found, wave = np.fft.fft([run.field[-1], exact])[:, blue]
    assert np.linalg.norm(wave) ** 2 > 1e-3 * np.linalg.norm(np.fft.fft(exact)) ** 2
    assert distance(found, wave) < 0.01


WALLS = {
    "silica": ("silica", silica),
    "metal": (0.04 + 5.6j, lambda wavelength: 0.04 + 5.6j + 0 * wavelength),
    "function": (lambda w: 1.5 + 1e5 * w + 0.1j, lambda w: 1.5 + 1e5 * w + 0.1j),
    "scalar function": (lambda w: 2.0 if w > 0 else 1.1, lambda w: 2.0 + 0 * w),
}


@pytest.mark.parametrize("name", WALLS)
@pytest.mark.parametrize("carrier", [False, True])
def test_a_wall_acts_at_each_wavelength_by_its_index(name, carrier, backend):
    given, index = WALLS[name]
    grid = grid_of(carrier, window=160e-15, points=512 if carrier else 128)
    pulse, line = pulse_on(grid, 1, 4e-15), Line(4, 1.0)
    omega = grid.omega0 * (not carrier) - 2 * np.pi * np.fft.fftfreq(
        grid.points, np.diff(grid.t)[0]
    )
    lit = (omega > 0.7 * grid.omega0) & (omega < 1.3 * grid.omega0)
    k, n = omega[lit] / c, index(2 * np.pi * c / omega[lit])
    cases = [
        (
            lambda wall: Capillary(1e-4, 0.01, wall_index=wall),
            pulse,
            leakage(n) * 2.404825558**2 / (k**2 * 1e-12),
        ),
        (
            lambda wall: PlanarGuide(1e-4, 0.01, line, wall_index=wall),
            [pulse] * 4,
            2 * np.pi**2 / (np.sqrt(n * n - 1) * k**2 * 1e-12),
        ),
    ]
    for make, field, rate in cases:
        walled, ideal = (
            propagate(make(own), grid, field, backend=backend).field[-1] for own in (given, None)
        )
        ratio = np.fft.fft(walled)[..., lit] / np.fft.fft(ideal)[..., lit]
        assert distance(np.log(ratio).reshape(-1, len(k))[0], -0.01 * rate) < 1e-7
    exact = (
        2
        * leakage(index(np.array(800e-9))).real
        * (2.404825558 * 800e-9 / (2 * np.pi)) ** 2
        / 1e-12
    )
    assert cases[0][0](given).loss(800e-9) == pytest.approx(exact, rel=1e-8)


def test_a_coherent_wall_absorbs_the_sum_of_the_modes(backend):
    grid, radius, length = Grid(8, 1e-6, 800e-9), 30e-6, 2e-3
    zeros, k = special.jn_zeros(0, 3), 2 * np.pi / 800e-9
    slopes = -zeros * np.sign(special.j1(zeros))
    wall = leakage(1.45) * np.outer(slopes, slopes) / (k**2 * radius**3)
    phases = np.diag(zeros[0] ** 2 - zeros**2) / (2 * k * radius**2)
    medium = Capillary(radius, length, modes=3, wall_index=1.45, coherent_wall=True)
    for start in np.array([[1, 0.5, 0.2j], [zeros[1], zeros[0], 0]]):
        run = propagate(medium, grid, np.outer(start, np.ones(8)), watch=False, backend=backend)
        exact = linalg.expm((1j * phases - wall) * length) @ start
        assert distance(run.field[-1, :, 0], exact) < 1e-7
    # Those two modes cancel at the wall, so at first they lose nothing.
    short = Capillary(radius, 1e-6, modes=3, wall_index=1.45, coherent_wall=True)
    energy = propagate(short, grid, np.outer(start, np.ones(8))).energy
    assert 1 - energy[1] / energy[0] < 1e-4 * wall[0, 0] * 1e-6


@pytest.mark.parametrize(
    ("wall", "message"),
    [
        (1.5 - 0.1j, "positive imaginary part"),
        ("glass", '"silica", a number, a function or None'),
        (lambda w: np.nan * w, "give the grid a band"),
        (10 + 900j, "too near 1 or too large"),
    ],
)
def test_a_bad_wall_is_refused(wall, message):
    with pytest.raises(ValueError, match=message):
        propagate(tube(wall_index=wall), GRID, pulse_on(GRID, 1))
