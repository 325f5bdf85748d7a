import numpy as np
import pytest
from beams import ARGON, cartesian_run, grid_of, pulse_on
from helpers import example
from pulses import distance
from scipy import constants, integrate, optimize, special
from scipy.constants import epsilon_0

import tercet as tc
from tercet.optics import (
    Absorber,
    Cartesian,
    FreeSpace,
    Gas,
    Grid,
    Line,
    PlanarGuide,
    Radial,
    propagate,
    resume,
)

STEADY, K = Grid(8, 1e-9, 800e-9), 2 * np.pi / 800e-9
KERR = Gas("Ar", ionisation=False)
WAIST = 1e-3
RAYLEIGH = K * WAIST**2 / 2
CRITICAL = 1.86225 * 800e-9**2 / (4 * np.pi * KERR.index(800e-9, 1e5) * KERR.n2(800e-9, 1e5))


def steady(beam):
    return beam[..., None] * np.ones(8)


def gaussian(r, z=0.0, axes=2):
    q = 1 + 1j * z / RAYLEIGH
    return np.exp(-(r**2) / (WAIST**2 * q)) / q ** (axes / 2)


@pytest.mark.parametrize(
    ("section", "axes"),
    [(Radial(48, 8e-3), 2), (Cartesian((45, 48), (14e-3, 15e-3)), 2), (Line(63, 16e-3), 1)],
)
@pytest.mark.parametrize("gas", [None, KERR])
def test_a_gaussian_beam_diffracts_as_the_closed_form_says(section, axes, gas):
    r, index = section.x if axes == 1 else section.r, KERR.index(800e-9, 9e5) if gas else 1
    medium = FreeSpace(RAYLEIGH, section, gas=gas, pressure=gas and 9e5)
    run = propagate(medium, STEADY, steady(gaussian(r, 0, axes)))
    # A round beam's frame moves with its lowest wave.
    lowest = special.jn_zeros(0, 1)[0] / 8e-3 if isinstance(section, Radial) else 0
    exact = gaussian(r, RAYLEIGH / index, axes) * np.exp(0.5j * lowest**2 * RAYLEIGH / (K * index))
    # The closed form is paraxial, which leaves out (kw)⁻².
    assert distance(run.field[-1], steady(exact)) < 1e-7
    power = (np.pi * WAIST**2 / 2) ** (axes / 2)
    assert run.peak_power == pytest.approx([power] * 2, rel=1e-8, abs=0)
    assert run.peak_intensity == pytest.approx([1, (1 + index**-2) ** (-axes / 2)], rel=1e-6)
    assert not any("cross-section" in warning for warning in run.warnings)


def test_a_planar_guide_diffracts_along_x_and_loses_as_its_walls_say():
    line, gap, m = Line(64, 16e-3), 400e-6, np.arange(1, 4)[:, None, None]
    medium = PlanarGuide(gap, RAYLEIGH, line, modes=3, polarisations=2, wall_index=1.4533)
    run = propagate(medium, STEADY, steady(gaussian(line.x, 0, 1)[:, None] * np.ones((3, 1, 2))))
    angle, v = m * np.pi / (K * gap), np.array([1, 1.4533**2]) / np.sqrt(1.4533**2 - 1)
    beta = K * np.sqrt(1 - angle**2)
    turn = np.exp((1j * (beta - beta[0]) - 2 * v * angle**2 / gap) * RAYLEIGH)
    exact = turn * gaussian(line.x[:, None], RAYLEIGH * K / beta, 1)
    assert distance(run.field[-1], steady(exact)) < 1e-7
    assert run.peak_intensity[0] < 1e-6 * 2 / gap


def test_a_planar_mode_is_a_line_with_two_thirds_of_the_gap():
    grid, line, gap = grid_of(True), Line(16, 5e-3), 2e-2
    field = gaussian(line.x)[:, None] * pulse_on(grid, 3e17)
    options = {"gas": KERR, "pressure": 1e5}
    exact = propagate(FreeSpace(0.02, line, **options), grid, field).field
    found = propagate(PlanarGuide(gap, 0.02, line, **options), grid, field * np.sqrt(gap / 1.5))
    assert distance(exact[-1], exact[0]) > 0.2
    assert distance(found.field / np.sqrt(gap / 1.5), exact) < 1e-4


def test_an_evanescent_wave_decays():
    line = Line(16, 2e-6)
    wave = np.exp(2j * np.pi * 3 * line.x / 2e-6)
    run = propagate(FreeSpace(1e-7, line), STEADY, steady(wave))
    assert abs(run.field[-1]) == pytest.approx(np.exp(-1e-7 * np.sqrt((3e6 * np.pi) ** 2 - K**2)))
    assert np.abs(propagate(FreeSpace(10, line), STEADY, steady(wave)).field[-1]).max() < 1e-15


@pytest.mark.parametrize(("carrier", "polarisations"), [(False, 2), (True, 1)])
def test_a_jet_with_plasma_follows_an_independent_solver(carrier, polarisations):
    def pressure(z):
        return 1e5 * np.sin(1e3 * z) ** 2

    grid, section = grid_of(carrier), Cartesian((8, 7), (5e-4, 4e-4))
    y, x = 2 * np.pi * section.y[:, None] / 5e-4, 2 * np.pi * section.x / 4e-4
    beam = (1 + 0.1 * np.cos(y) + 0.1 * np.exp(1j * x))[..., None, None]
    field = beam * np.array([[1], [0.5j]])[:polarisations] * pulse_on(grid, 1.2e18)
    medium = FreeSpace(2e-3, section, gas=ARGON, pressure=pressure, polarisations=polarisations)
    run = propagate(medium, grid, field.reshape(*medium.shape, -1), rtol=1e-9, watch=False)
    exact = cartesian_run(grid, field, section, 2e-3, "Ar", pressure)
    assert distance(cartesian_run(grid, field, section, 2e-3, "Ar", pressure, False), exact) > 0.02
    assert distance(run.field[-1].reshape(exact.shape), exact) < 1e-6


def test_radial_and_cartesian_agree_on_self_focusing_with_plasma():
    grid, waist, runs = grid_of(False, 32), 150e-6, []
    for section in Radial(64, 0.6e-3), Cartesian(72, 1.2e-3):
        field = np.exp(-((section.r / waist) ** 2))[..., None] * pulse_on(grid, 7e17, 8e-15)
        medium = FreeSpace(0.03, section, gas=ARGON, pressure=1e5)
        runs.append(propagate(medium, grid, field, saves=4, rtol=1e-6))
    assert runs[0].peak_intensity[-1] > 1.2 * runs[0].peak_intensity[0]
    assert runs[0].electron_density[-1] > 1e22
    for name in "peak_intensity", "electron_density", "energy", "peak_power", "duration":
        assert getattr(runs[1], name) == pytest.approx(getattr(runs[0], name), rel=2e-3, abs=0)


def townes():
    """R(r) of R″ + R′/r = R − R³, by shooting."""

    def shoot(height):
        start = [height + 1e-8 * (height - height**3) / 4, 1e-4 * (height - height**3) / 2]
        return integrate.solve_ivp(
            lambda r, y: [y[1], y[0] - y[0] ** 3 - y[1] / r],
            (1e-4, 12),
            start,
            "DOP853",
            rtol=1e-12,
            atol=1e-14,
            dense_output=True,
        )

    height = optimize.brentq(lambda own: shoot(own).y[0, -1], 2.20619, 2.20621, xtol=1e-14)
    profile = shoot(height).sol
    return height, lambda r: profile(np.minimum(r, 12))[0]


def test_the_townes_beam_has_the_critical_power_and_keeps_its_shape():
    (height, profile), section, width = townes(), Radial(64, 12e-3), 1e-3
    index, n2 = KERR.index(800e-9, 1e5), KERR.n2(800e-9, 1e5)
    unit = 1 / (2 * K**2 * index * n2 * width**2)
    field = steady(np.sqrt(unit) * profile(section.r / width))
    length = 2 * K * index * width**2
    run = propagate(FreeSpace(length, section, gas=KERR, pressure=1e5), STEADY, field, rtol=1e-8)
    assert height == pytest.approx(2.2062009, abs=1e-7)
    assert run.peak_power == pytest.approx([CRITICAL] * 2, rel=1e-5)
    assert np.sqrt(run.peak_intensity / unit) == pytest.approx([2.2062009] * 2, rel=1e-4)
    lowest = special.jn_zeros(0, 1)[0] / 12
    assert distance(run.field[-1], field * np.exp(1j * (1 + lowest**2))) < 1e-4


def focusing(powers, section, **options):
    heights = np.sqrt(np.multiply(powers, CRITICAL) / (np.pi * WAIST**2 / 2))
    field = np.multiply.outer(heights, steady(gaussian(section.r)))
    medium = FreeSpace(2 * RAYLEIGH, section, gas=KERR, pressure=1e5)
    return propagate(medium, STEADY, field, rtol=1e-6, **options)


@pytest.mark.parametrize("section", [Radial(256, 8e-3), Cartesian(96, 10e-3)])
def test_a_collapse_stops_near_marburgers_distance_and_is_named(section):
    run = focusing([0.5, 3], section)
    assert run.status.tolist() == [tc.Status.OK, tc.Status.UNRESOLVED]
    assert "too fine for the cross-section, as it does in a collapse" in run.warnings[-1]
    marburger = 0.367 * RAYLEIGH / np.sqrt((np.sqrt(3) - 0.852) ** 2 - 0.0219)
    assert 0.8 * marburger < run.reached[1] < 1.02 * marburger
    assert np.isnan(run.field[1, -1]).all()
    assert np.isnan(run.peak_intensity[1, -1])


def test_a_sharp_edge_is_no_collapse_and_a_resumed_collapse_still_is(tmp_path):
    line = Line(64, 8e-3)
    medium = FreeSpace(0.1, line, gas=KERR, pressure=1e5)
    assert propagate(medium, STEADY, steady(1.0 * (abs(line.x) < 1e-3)), steps=16).success
    focusing(3, Radial(64, 6e-3), output=tmp_path / "run.h5", max_steps=20)
    assert resume(tmp_path / "run.h5").status == tc.Status.UNRESOLVED


@pytest.mark.parametrize(
    "medium",
    [
        FreeSpace(1e-3, Radial(32, 1.0)),
        FreeSpace(1e-3, Cartesian((8, 12), (2, 3))),
        FreeSpace(1e-3, Line(16, 2)),
        PlanarGuide(0.1, 1e-3, Line(16, 2), modes=2),
    ],
)
def test_light_at_the_edge_is_warned_of_and_absorbed(medium):
    field = np.ones((*medium.shape, 8))
    run = propagate(medium, STEADY, field, absorber=Absorber(0, 0, rate=2e3, space=0.25))
    assert "at an edge of the cross-section" in " ".join(run.warnings)
    shares = [abs(x) / abs(x).max() for x in run.coordinates.values()]
    outward = np.maximum.outer(*shares) if len(shares) == 2 else shares[0]
    kept = np.exp(-(np.sin(np.pi / 2 * np.maximum(2 * outward - 1, 0)) ** 2))
    assert distance(abs(run.field[-1]), field * steady(kept)) < 1e-5


@pytest.mark.parametrize("section", [Radial(32, 2e-3), Cartesian(64, 4e-3)])
def test_a_focus_that_the_points_cannot_follow_gives_a_warning(section):
    for focus, is_aliased in (0.05, True), (0.4, False):
        beam = np.exp(-(section.r**2) * (0.5e-3**-2 + 0.5j * K / focus))
        run = propagate(FreeSpace(1e-3, section), STEADY, steady(beam))
        assert any("may be aliased" in warning for warning in run.warnings) == is_aliased


@pytest.mark.parametrize("modes", [3, 4])
def test_energy_in_a_planar_guides_highest_modes_gives_a_warning(modes):
    medium = PlanarGuide(150e-6, 0.01, Line(4, 1.0), gas=KERR, pressure=1e5, modes=modes)
    field = np.zeros((modes, 4, 8))
    field[0] = 3e7
    assert "highest mode" in " ".join(propagate(medium, STEADY, field).warnings)
    assert "highest mode" not in " ".join(propagate(medium, STEADY, field / 30).warnings)


def test_a_grid_too_large_for_memory_is_refused_with_its_size():
    medium, grid = FreeSpace(1, Cartesian(4096, 1e-2)), Grid(4096, 1e-12, 800e-9)
    with pytest.raises(MemoryError, match=r"\[4096, 4096, 4096\] takes 1024.000 GiB"):
        propagate(medium, grid, np.broadcast_to(1.0, (4096,) * 3))


def test_the_bits_do_not_depend_on_the_threads():
    grid, section, fields = grid_of(False, 128), Cartesian((24, 20), 1e-3), []
    field = np.exp(-((section.r / 150e-6) ** 2))[..., None] * pulse_on(grid, 1e18)
    for threads in 1, 3:
        tc.set_threads(threads)
        fields.append(
            propagate(FreeSpace(1e-4, section, gas="Ar", pressure=1e5), grid, field).field
        )
    assert np.array_equal(*fields)


def test_the_example_focuses_until_its_plasma_stops_it():
    run = example("self_focusing")["focus"](points=(48, 128), saves=21)
    top = run.peak_intensity.argmax()
    assert run.success
    assert 0 < top < 20
    assert run.peak_intensity[top] > 2 * run.peak_intensity[0]
    # The index of the electrons then makes up for the Kerr index.
    critical = epsilon_0 * constants.m_e * (run.grid.omega0 / constants.e) ** 2
    kerr = Gas("Ar").n2(800e-9, 1e5) * run.peak_intensity[top]
    assert 0.5 < run.electron_density[top] / (2 * critical) / kerr < 4


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Radial(10_000, 1e-3), "from 4 to 4096"),
        (lambda: Line(16, -1), "width must be positive"),
        (lambda: Cartesian((4, 4, 4), 1), "one number or two"),
        (lambda: Cartesian(50_000, 1), "2²⁶ points"),
        (lambda: FreeSpace(1, Line(8, 1), polarisations=3), "1 or 2"),
        (lambda: PlanarGuide(1e-4, 1, Line(8, 1), modes=3, nodes=6), "too few nodes for the modes"),
        (lambda: propagate(FreeSpace(1, Line(8, 1)), STEADY, np.ones(8)), r"end in \[8, 8\]"),
        (lambda: propagate(FreeSpace(1, Line(8, 1)), STEADY, np.ones((8, 8)), noise=1), "height"),
    ],
)
def test_a_bad_beam_is_refused_with_the_cause(make, message):
    with pytest.raises(ValueError, match=message):
        make()
