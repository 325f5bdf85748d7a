import pickle

import numpy as np
import pytest
from beams import pulse_on, silica
from pulses import SILICA, distance
from scipy import constants, integrate, special
from scipy.constants import c, e, epsilon_0, hbar, m_e

from tercet.optics import Fibre, FreeSpace, Grid, Line, Radial, Raman, Solid, propagate

LINE = Line(4, 1.0)


@pytest.mark.parametrize(
    ("name", "index", "gvd"),
    [
        ("Fused Silica", 1.4533, 36.2),
        ("CaF₂", 1.4305, 27.8),
        ("sapphire", 1.7601, 58.0),
        ("yag", 1.8214, 98.0),
    ],
)
def test_the_named_solids_have_their_handbook_values_at_800_nm(name, index, gvd):
    omega = 2 * np.pi * c / 800e-9 * (1 + np.array([-1e-3, 0, 1e-3]))
    beta = Solid(name).index(2 * np.pi * c / omega) * omega / c
    assert beta[1] * c / omega[1] == pytest.approx(index, abs=2e-4)
    assert np.diff(beta, 2)[0] / (1e-3 * omega[1]) ** 2 == pytest.approx(gvd * 1e-27, rel=0.015)


def plane_wave(solid, grid, pulse, length, **options):
    return propagate(FreeSpace(length, LINE, solid=solid), grid, [pulse] * 4, **options)


def test_a_plane_wave_in_silica_is_a_pulse_in_a_fibre(backend):
    grid = Grid(256, 600e-15, 1064e-9, band=(700e-9, 2e-6))
    pulse, index = pulse_on(grid, 3e15, 30e-15), silica(1064e-9)
    fibre = Fibre(
        2e-3,
        lambda omega, z: silica(2 * np.pi * c / omega) * omega / c,
        lambda omega, z: 2.74e-20 * omega / c * (index / silica(2 * np.pi * c / omega)) ** 0.5,
        raman=Raman(*SILICA),
    )
    found = plane_wave(Solid("silica", ionisation=False), grid, pulse, 2e-3, backend=backend)
    exact = propagate(fibre, grid, pulse).field[-1]
    assert distance(pulse, exact) > 0.5
    assert distance(found.field[-1, 0], exact) < 2e-3
    assert found.peak_intensity[0] == pytest.approx(3e15, rel=1e-4)
    assert found.fits == ("silica: malitson",)


def test_a_beam_diffracts_by_the_index_of_a_solid_of_ones_own(backend):
    own = Solid("mine", sellmeier=[(3.0, 0.0)], wavelengths=(4e-7, 2e-6), n2=0)
    grid, section, waist = Grid(8, 1e-9, 800e-9), Radial(64, 1e-3), 1e-4
    medium = pickle.loads(
        pickle.dumps(FreeSpace(2 * np.pi * waist**2 / 800e-9, section, solid=own))
    )
    field = np.outer(np.exp(-((section.r / waist) ** 2)), np.ones(8))
    assert propagate(medium, grid, field, backend=backend).peak_intensity == pytest.approx(
        [1, 0.5], rel=1e-4
    )


def keldysh(field, wavelength, gap, mass):
    omega = 2 * np.pi * c / wavelength
    square = mass * gap * (omega / (e * field)) ** 2
    weak, strong = square / (1 + square), 1 / (1 + square)
    k, ellipse = special.ellipk(strong), special.ellipe(strong)
    alpha = np.pi * (special.ellipk(weak) - special.ellipe(weak)) / ellipse
    x = 2 / np.pi * gap / (hbar * omega) * ellipse / np.sqrt(weak)
    orders = np.floor(x + 1) + np.arange(20_000)
    total = np.exp(-alpha * orders) @ special.dawsn(
        np.pi * np.sqrt((orders - x) / (2 * k * ellipse))
    )
    return (
        4
        * omega
        / (9 * np.pi)
        * (omega * mass / (hbar * np.sqrt(weak))) ** 1.5
        * np.sqrt(np.pi / (2 * k))
        * total
    )


@pytest.mark.parametrize("field", [1e9, 7e9, 3e10])
@pytest.mark.parametrize("wavelength", [400e-9, 800e-9, 3e-6])
def test_the_rate_of_carriers_is_keldyshs(field, wavelength):
    found = Solid("YAG", mass=0.5).carrier_rate(field, wavelength)
    assert found == pytest.approx(keldysh(field, wavelength, 6.5 * e, 0.5 * m_e), rel=1e-4)


@pytest.mark.parametrize("carrier", [False, True])
def test_carriers_multiply_and_absorb_as_their_rate_equation_says(carrier, backend):
    # Six photons, so that the cycle's mean is 5/16·(11·9·7/12·10·8) of the crest's rate.
    fields, gap, mass, time, atoms = np.array([1e8, 1e11]), 9 * e, 0.64 * m_e, 3e-15, 2.1e28
    solid = Solid("silica", n2=0, ionisation=(fields, 1e9 * (fields / 1e10) ** 12))
    grid, t0, length = (
        Grid(4096 if carrier else 256, 600e-15, 800e-9, carrier=carrier),
        60e-15,
        1e-9,
    )
    peak = 2 * 2e17 / (epsilon_0 * c * silica(800e-9))
    mobility = e**2 * time / (mass * (1 + (grid.omega0 * time) ** 2))

    def slopes(t, y):
        square = peak * np.exp(-((t / t0) ** 2))
        rate = 1e9 * (square / 1e20) ** 6 * special.comb(12, 6) / 2**12
        heating = mobility * square / 2 * y[0]
        return [rate + heating / gap, atoms * (gap * rate + heating)]

    end = integrate.solve_ivp(
        slopes, (-3e-13, 3e-13), [0, 0], rtol=1e-9, atol=1e-30, max_step=1e-14
    )
    run = plane_wave(solid, grid, pulse_on(grid, 2e17, t0), length, steps=1, backend=backend)
    assert run.electron_density[0] == pytest.approx(atoms * end.y[0, -1], rel=0.02)
    # The rate equation leaves out the carriers' quiver energy, which is a tenth of the gap.
    assert -np.diff(run.energy)[0] == pytest.approx(length * end.y[1, -1], rel=0.1)
    still = Solid("silica", n2=0, ionisation=solid.ionisation, collision_time=np.inf)
    assert (
        plane_wave(still, grid, pulse_on(grid, 2e17, t0), length).electron_density[0]
        < run.electron_density[0] / 3
    )


def test_keldyshs_carriers_come_at_about_their_mean_rate():
    grid, solid = Grid(128, 200e-15, 800e-9), Solid("sapphire", collision_time=np.inf)
    pulse = pulse_on(grid, 5e16, 20e-15)
    amplitude = abs(pulse) * np.sqrt(2 / (epsilon_0 * c * solid.index(800e-9)))
    exact = solid.carrier_rate(amplitude, 800e-9).sum() * grid.window / grid.points
    assert plane_wave(solid, grid, pulse, 1e-7).electron_density[0] == pytest.approx(exact, rel=0.1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Solid("ruby"), "is none of"),
        (lambda: Solid("X", sellmeier=[(1, 0)]), "all of sellmeier, wavelengths and n2"),
        (
            lambda: Solid("X", sellmeier=[(1, 0.01)], wavelengths=(2e-7, 1e-6), n2=0),
            "Solid: C is in m²",
        ),
        (
            lambda: Solid("X", sellmeier=[(1, 0)], wavelengths=(2e-7, 1e-6), n2=0, mass=1),
            "band gap",
        ),
        (lambda: Solid("YAG", band_gap=6.5), "in J"),
        (lambda: Solid("YAG", mass=constants.m_e), "masses of the electron"),
        (lambda: Solid("YAG", collision_time=3), "in s"),
        (lambda: Solid("YAG", ionisation="ppt"), "for a gas"),
        (lambda: Solid("YAG").index(100e-9), "outside the fit"),
        (lambda: FreeSpace(1, LINE, solid="YAG", gas="Ar", pressure=1e5), "takes no gas"),
    ],
)
def test_a_bad_solid_is_refused_with_the_cause(make, message):
    with pytest.raises(ValueError, match=message):
        make()
