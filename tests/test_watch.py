"""A run stops where its grid no longer holds the pulse, and nowhere else."""

import re

import numpy as np
import pytest
from beams import ARGON, grid_of, pulse_on
from helpers import FULL
from pulses import PS, distance, sech, supercontinuum

import tercet as tc
from tercet.optics import (
    Absorber,
    Capillary,
    Fibre,
    FreeSpace,
    Grid,
    Radial,
    Raman,
    propagate,
    resume,
)

# A soliton of 1 ps has 10 W in it, and its period is 78.5 m.
BETA2, GAMMA, PERIOD = -20e-27, 2e-3, np.pi / 2 * 50


def soliton(grid, order=1, shift=0.0):
    return order * np.sqrt(10) * sech(grid.t / PS) * np.exp(-1j * shift * grid.t)


def advised(run, **options):
    """The grid that a run which has stopped asks for."""
    assert np.any(run.status == tc.Status.UNRESOLVED)
    z, points, window = re.search(
        r"stopped at z = (\S+):.* Use (\d+) points in a window of (\S+) s", run.warnings[-1]
    ).groups()
    assert float(z) == pytest.approx(np.min(run.reached), rel=1e-5)
    return Grid(int(points), float(window), run.grid.wavelength, **options)


@pytest.mark.parametrize("method", ["adams", "rk"])
def test_a_spectrum_that_meets_the_edge_between_the_planes_stops_the_run(method, backend):
    fibre, grid = Fibre(PERIOD, [BETA2], GAMMA), Grid(384, 40 * PS, 1550e-9)
    run = propagate(fibre, grid, soliton(grid, 4), method=method, backend=backend)
    assert 0 < run.reached < PERIOD / 2
    assert np.isfinite(run.field[0]).all()
    assert np.isnan(run.field[1]).all()
    assert "edge of the band" in run.warnings[-1]
    grid = advised(run)
    run = propagate(fibre, grid, soliton(grid, 4), method=method)
    assert run.peak_power[-1] == pytest.approx(160, rel=0.01)


@pytest.mark.parametrize("gamma", [GAMMA, 0])
@pytest.mark.parametrize("method", ["adams", "rk"])
def test_a_pulse_that_comes_round_between_two_planes_stops_the_run(gamma, method, backend):
    if gamma and backend != "cpu" and not FULL:
        pytest.skip("the soliton runs on the other backends with --full")
    # It goes round exactly once, and so ends where it began.
    grid, shift = Grid(2048, 80 * PS, 1550e-9), 50 / PS
    fibre = Fibre(grid.window / abs(BETA2 * shift), [BETA2], gamma)
    run = propagate(fibre, grid, soliton(grid, 1, shift), method=method, backend=backend)
    assert run.reached == pytest.approx(0.46 * fibre.length, abs=0.06 * fibre.length)
    assert "edge of the window" in run.warnings[-1]
    wider = advised(run)
    again = propagate(fibre, wider, soliton(wider, 1, shift))
    assert again.success
    assert abs(wider.t[abs(again.field[-1]).argmax()]) == pytest.approx(grid.window, rel=0.01)


@pytest.mark.parametrize("carrier", [False, True])
@pytest.mark.parametrize("kind", ["averaged", "modes", "free space"])
def test_a_beam_is_watched_at_the_windows_edges_too(kind, carrier, backend):
    # Dispersion stretches it far beyond the window.
    grid, filling = grid_of(carrier), {"gas": "Xe", "pressure": 20e5}
    pulse = pulse_on(grid, 1, 4e-15)
    if kind == "free space":
        section = Radial(8, 0.1)
        medium, pulse = FreeSpace(1, section, **filling), np.outer(np.cos(15 * section.r), pulse)
    else:
        medium = Capillary(1e-3, 1, modes=1 if kind == "averaged" else 2, **filling)
    run = propagate(medium, grid, pulse, backend=backend)
    assert run.status == tc.Status.UNRESOLVED
    assert "edge of the window" in run.warnings[-1]
    assert run.reached < 0.1


def test_only_the_member_that_outgrows_its_grid_stops(backend):
    fibre, grid = Fibre(PERIOD / 2, [BETA2], GAMMA), Grid(256, 40 * PS, 1550e-9)
    for steps in None, 200:
        pulses = [soliton(grid, 4), soliton(grid)]
        run = propagate(fibre, grid, pulses, saves=[0, 1, PERIOD / 2], steps=steps, backend=backend)
        assert run.status.tolist() == [tc.Status.UNRESOLVED, tc.Status.OK]
        assert np.isfinite(run.energy).tolist() == [[True, True, False], [True] * 3]
        assert run.peak_power[1, -1] == pytest.approx(10, rel=1e-4)


def test_a_stopped_run_stays_stopped_until_the_watch_is_off(tmp_path):
    fibre, grid = Fibre(PERIOD, [BETA2], GAMMA), Grid(256, 40 * PS, 1550e-9)
    first = propagate(fibre, grid, soliton(grid, 4), output=tmp_path / "run.h5")
    again = resume(tmp_path / "run.h5")
    assert (again.status, again.reached) == (tc.Status.UNRESOLVED, first.reached)
    forced = resume(tmp_path / "run.h5", watch=False)
    assert forced.success
    assert "edge of the band" in forced.warnings[0]


@pytest.mark.parametrize(
    "wave",
    [
        lambda t: np.ones(len(t)),
        lambda t: 1 + 1e-2 * np.cos(2 * np.pi * 6 * t / (40 * PS)),
        lambda t: np.cos(2 * np.pi * 2.5 * t / (20 * PS)) ** 2,
        lambda t: sum(sech((t - own * PS) / (0.7 * PS)) for own in range(-35, 40, 10)),
        lambda t: 0.05 + sech(t / PS),
    ],
    ids=["flat", "modulated", "beating", "train", "pedestal"],
)
def test_a_continuous_wave_raises_no_alarm(wave, backend):
    grid = Grid(512, 40 * PS, 1550e-9)
    run = propagate(Fibre(100, [BETA2], GAMMA), grid, 3 * wave(grid.t), backend=backend)
    assert (run.success, run.warnings) == (True, ())


@pytest.mark.parametrize("points", [256, 375])
def test_a_periodic_wave_meets_the_whole_raman_response(points, backend):
    grid, tau1, tau2 = Grid(points, PS, 1550e-9), 0.1 * PS, 3 * PS
    nu, fibre = 6 * np.pi / PS, Fibre(1, [], 1, raman=Raman(0.5, tau1, tau2))
    swing = 0.5 * np.exp(1j * nu * grid.t)
    gain = (tau1**-2 + tau2**-2) / ((1 / tau2 + 1j * nu) ** 2 + tau1**-2)
    wave = np.sqrt(1 + swing.real)
    run = propagate(fibre, grid, wave, backend=backend)
    assert (run.success, run.warnings) == (True, ())
    exact = wave * np.exp(1j * (1 + (swing * (1 + gain) / 2).real))
    assert distance(run.field[-1], exact) < 1e-6
    with pytest.raises(ValueError, match="both pulses and continuous waves"):
        propagate(fibre, grid, [wave, sech(grid.t / (0.02 * PS))])


def test_a_continuous_wave_in_nitrogen_stays_flat():
    tube = Capillary(125e-6, 1, gas="N2", pressure=1e5, wall_index=None)
    run = propagate(tube, Grid(64, PS, 800e-9), np.full(64, 1e4))
    assert run.success
    assert np.sum(abs(run.modes[-1]) ** 2, axis=0) == pytest.approx(1e8, rel=1e-6)


def test_shot_noise_raises_no_alarm():
    grid = Grid(4096, 100 * PS, 1550e-9)
    run = propagate(Fibre(100, [BETA2], GAMMA), grid, 0.3 * sech(grid.t / (2 * PS)), noise=1)
    assert (run.success, run.warnings) == (True, ())


def test_the_reference_supercontinuum_raises_no_alarm():
    run = propagate(*supercontinuum(), rtol=1e-5)
    assert (run.success, run.warnings) == (True, ())


def test_an_absorber_keeps_light_off_the_edges():
    grid, shift = Grid(1024, 80 * PS, 1550e-9), 20 / PS
    fibre = Fibre(grid.window / abs(BETA2 * shift), [BETA2], GAMMA)
    run = propagate(fibre, grid, soliton(grid, 1, shift), absorber=Absorber())
    assert run.success
    assert run.energy[-1] < 1e-3 * run.energy[0]


def eight_a_cycle(points_a_cycle, length, backend="cpu"):
    grid = Grid(32 * points_a_cycle, 32 * 800e-9 / 299792458, 800e-9, carrier=True)
    tube = Capillary(1e-4, length, gas=ARGON, pressure=1e5, modes=1)
    return propagate(tube, grid, pulse_on(grid, 1.5e10), rtol=1e-6, backend=backend)


def test_the_electrons_are_counted_rightly_on_few_points_a_cycle(backend):
    coarse, fine = (eight_a_cycle(count, 1e-6, backend).electron_density for count in (8, 64))
    assert coarse == pytest.approx(fine, rel=0.02)


def test_too_few_points_for_the_rate_stop_the_run(backend):
    run = eight_a_cycle(8, 0.01, backend)
    assert "too far apart for the rate of ionisation" in run.warnings[-1]
    count = advised(run, carrier=True).points // 32
    found, exact = eight_a_cycle(count, 0.01), eight_a_cycle(4 * count, 0.01)
    assert found.success
    assert distance(found.field[-1], exact.field[-1, ::4]) < 0.01


def test_too_few_modes_stop_the_run(backend):
    grid = grid_of(False, 128, 200e-15)
    tube = Capillary(1e-4, 0.1, gas="Kr", pressure=1e5, modes=3)
    run = propagate(tube, grid, pulse_on(grid, 2e10, 20e-15), rtol=1e-4, backend=backend)
    assert run.status == tc.Status.UNRESOLVED
    assert "highest mode. Use twice as many modes" in run.warnings[-1]


@pytest.mark.parametrize(
    ("grid", "advice"),
    [
        (grid_of(False, 128, 200e-15, (700e-9, 3e-6)), "cut off at 7.000e-7 m. Let the band reach"),
        (grid_of(False, 128, 200e-15, (300e-9, 900e-9)), "cut off at 9.000e-7 m"),
    ],
)
def test_a_band_that_cuts_the_spectrum_off_is_named(grid, advice):
    fibre = Fibre(1, [0.0], 10)
    assert advice in propagate(fibre, grid, pulse_on(grid, 1, 20e-15)).warnings[-1]


@pytest.mark.parametrize(("length", "start"), [(10, 3.33), (1000, 499.97), (10_000, 7071.0)])
@pytest.mark.parametrize("is_smooth", [False, True])
def test_a_loss_on_a_tenth_of_a_metre_is_felt(length, start, is_smooth, backend):
    def loss(omega, z):
        inside = start <= z < start + 0.1
        return inside * (20 * np.sin(np.pi * (z - start) / 0.1) ** 2 if is_smooth else 10)

    if length > 1000 and backend != "cpu":
        pytest.skip("the function is tabulated on the host")
    grid = Grid(16, 1e-6, 1550e-9)
    fibre = Fibre(length, [0.0], 0.0, loss=loss)
    run = propagate(fibre, grid, np.ones(16), backend=backend)
    assert run.energy[-1] / run.energy[0] == pytest.approx(np.exp(-1), rel=1e-6)


def test_a_short_section_of_any_other_property_is_felt():
    grid = Grid(16, 1e-6, 1550e-9)
    fibre = Fibre(100, [0.0], lambda omega, z: 5.0 * (61.2 < z < 61.3))
    assert np.angle(propagate(fibre, grid, np.ones(16)).field[-1]) == pytest.approx([0.5] * 16)
    cell = lambda z: 1e5 * (61.2 < z < 61.3)  # noqa: E731
    long, short = (
        Capillary(0.4, length, gas="Ar", pressure=pressure, wall_index=None, modes=1)
        for length, pressure in ((100, cell), (0.1, 1e5))
    )
    found, exact = (propagate(own, grid, np.full(16, 1e8)).field[-1] for own in (long, short))
    assert abs(np.angle(exact[0])) > 0.01
    assert found == pytest.approx(exact, rel=1e-3)
