import pickle

import numpy as np
import pytest
from beams import GASES, adk, chi, density, grid_of, pulse_on
from pulses import distance
from scipy import constants, integrate, special

from tercet.optics import Capillary, Fibre, Gas, Grid, Raman, propagate


def test_adk_rates_are_the_published_ones():
    assert Gas("He").ionisation_rate(2e10) == pytest.approx(1.07724, rel=1e-5)
    assert Gas("argon").ionisation_rate(-8e9) == pytest.approx(4.4947e-5, rel=1e-4)
    assert Gas("Ar", ionisation=False).ionisation_rate([0, 1e11]).tolist() == [0, 0]


@pytest.mark.parametrize("field", [1e10, 3e10, 2e11])
def test_the_mean_rate_is_the_integral_over_a_cycle(field):
    exact = integrate.quad(lambda x: adk("Ar", field * np.cos(x)), 0, np.pi / 2, epsabs=0)[0]
    assert Gas("Ar").ionisation_rate(field, mean=True) == pytest.approx(exact * 2 / np.pi, rel=1e-6)


@pytest.mark.parametrize("gas", ["He", "Ar"])
def test_ppt_tends_to_the_mean_of_adk(gas):
    own = (2 * GASES[gas][2] / constants.value("Hartree energy")) ** 1.5
    own *= constants.value("atomic unit of electric field")
    field, ppt = own / 30, Gas(gas, ionisation="ppt")
    limit = np.sqrt(3 * field / (np.pi * own)) * adk(gas, field)
    errors = [ppt.ionisation_rate(field, w, mean=True) / limit - 1 for w in (1e-5, 1e-4, 1e-3)]
    assert np.all(np.abs(errors) < [2e-2, 2e-4, 2e-6])
    assert ppt.ionisation_rate(field, 1e-3) == pytest.approx(adk(gas, field), rel=1e-5)
    # The limit is the first term of the exact mean, in powers of the field over the atom's own.
    assert Gas(gas).ionisation_rate(field, mean=True) == pytest.approx(limit, rel=0.05)


@pytest.mark.parametrize(("field", "wavelength"), [(5e9, 400e-9), (2e10, 800e-9), (4e10, 3e-6)])
def test_ppt_is_its_sum_over_the_channels(field, wavelength):
    energy = GASES["Ar"][2] / constants.value("Hartree energy")
    f = field / constants.value("atomic unit of electric field")
    omega = 2 * np.pi * constants.c / wavelength * constants.value("atomic unit of time")
    n, own, gamma = (2 * energy) ** -0.5, (2 * energy) ** 1.5, omega * np.sqrt(2 * energy) / f
    root, threshold = np.hypot(1, gamma), energy / omega * (1 + 0.5 / gamma**2)
    x = np.ceil(threshold) - threshold + np.arange(200_000)
    terms = np.exp(-2 * (np.arcsinh(gamma) - gamma / root) * x)
    total = np.sum(terms * special.dawsn(np.sqrt(2 * gamma / root * x)))
    g = 1.5 / gamma * ((1 + 0.5 / gamma**2) * np.arcsinh(gamma) - root / (2 * gamma))
    rate = 4**n / (n * special.gamma(n + 1) * special.gamma(n)) * energy * np.sqrt(6 / np.pi)
    rate *= (2 * own / (f * root)) ** (2 * n - 1.5) * np.exp(-2 * own * g / (3 * f))
    rate *= 4 / np.sqrt(3 * np.pi) * (gamma / root) ** 2 * total
    found = Gas("Ar", ionisation="PPT").ionisation_rate(field, wavelength, mean=True)
    assert found * constants.value("atomic unit of time") == pytest.approx(rate, rel=1e-5, abs=0)


def test_the_fits_of_a_gas_agree_where_all_were_measured():
    omega = 2 * np.pi * constants.c / 500e-9
    for name, other in ("He", "ermolov"), ("Ar", "Bideau-Mehu"):
        exact = np.sqrt(1 + density(2e5) * chi(name, omega))
        assert Gas(name, fit="Börzsönyi").index(500e-9, 2e5) == pytest.approx(exact, rel=1e-14)
        assert Gas(name, fit=other).index(500e-9, 2e5) - 1 == pytest.approx(exact - 1, rel=5e-3)
    assert Gas("He").fit == "borzsonyi"
    n2 = 3 * GASES["Ar"][1] * density(1e5) / (4 * constants.epsilon_0 * constants.c)
    assert Gas("Ar").n2([800e-9], 1e5) == pytest.approx([n2], rel=1e-3, abs=0)


def run_in(gas, carrier=False, power=1e10, **options):
    grid = grid_of(carrier)
    medium = Capillary(100e-6, 0.01, gas=gas, **{"pressure": 1e5} | options)
    return propagate(medium, grid, pulse_on(grid, power), rtol=1e-9)


def test_a_gas_of_ones_own_with_argons_numbers_is_argon():
    terms, chi3, energy = GASES["Ar"]
    own = Gas(
        "mine",
        fit="copied",
        sellmeier=np.array(terms) * [1, 1e-12],
        wavelengths=(150e-9, 5e-6),
        chi3=chi3,
        ionisation_energy=energy,
    )
    run = run_in(pickle.loads(pickle.dumps(own)), power=2e10)
    assert run.fits == ("mine: copied",)
    assert distance(run.field, run_in("Ar", power=2e10).field) < 1e-7


@pytest.mark.parametrize("carrier", [False, True])
def test_a_table_of_adk_rates_acts_as_the_formula(carrier):
    fields = np.geomspace(5e9, 2e11, 2000)
    table, formula = Gas("Ar", ionisation=(fields, adk("Ar", fields))), run_in("Ar", carrier, 2e10)
    run = run_in(table, carrier, 2e10)
    assert distance(run_in(Gas("Ar", ionisation=None), carrier, 2e10).field, formula.field) > 0.1
    assert distance(run.field, formula.field) < 2e-5
    assert run.electron_density == pytest.approx(formula.electron_density, rel=1e-4)


def test_a_field_beyond_the_table_stops_the_run():
    run = run_in(Gas("Ar", ionisation=([1e9, 1e10], [1.0, 1e5])))
    assert not run.success
    assert "above 1.000e10 V/m, where the table of ionisation rates ends" in run.warnings[-1]


def test_a_field_beyond_the_table_on_the_axis_alone_gives_a_warning():
    run = run_in(Gas("Ar", ionisation=([1e9, 2.6e10], [1.0, 1e5])))
    assert run.success
    assert np.isnan(run.electron_density).all()
    assert ["the electron density there is NaN" in own for own in run.warnings] == [True]


def test_no_electrons_are_left_at_an_exit_into_a_vacuum():
    first, last = run_in("Ar", pressure=(1e5, 0)).electron_density
    assert 0 <= last < 1e-12 * first


def test_ppt_ionises_alike_on_both_grids():
    gas = Gas("Ar", ionisation="ppt")
    envelope, field = (run_in(gas, carrier, 3e9).electron_density[0] for carrier in (False, True))
    grid, area = grid_of(False), np.pi * (100e-6 * special.j1(2.404826)) ** 2
    amplitude = abs(pulse_on(grid, 3e9)) * np.sqrt(2 / (constants.epsilon_0 * constants.c * area))
    total = gas.ionisation_rate(amplitude, 800e-9, mean=True).sum() * grid.window / grid.points
    assert envelope == pytest.approx(-np.expm1(-total) * 1e5 / (constants.k * 293.15), rel=5e-3)
    assert field == pytest.approx(envelope, rel=0.2)


def test_electrons_that_are_there_before_give_a_plasmas_phase():
    with_them, without = (run_in(Gas("He", ionised=share), power=1.0) for share in (1e-3, 0))
    grid, electrons = with_them.grid, 1e-3 * 1e5 / (constants.k * 293.15)
    square = electrons * constants.e**2 / (constants.m_e * constants.epsilon_0)
    turn = np.fft.fft(with_them.field[-1])[0] / np.fft.fft(without.field[-1])[0]
    assert np.angle(turn) == pytest.approx(
        -0.01 * square / (2 * constants.c * grid.omega0), rel=1e-4
    )
    assert with_them.electron_density == pytest.approx([electrons] * 2)


def test_each_gas_of_a_mixture_has_its_own_raman_response():
    fast, slow = (0.3, 10e-15, 8e-15), (0.5, 20e-15, 15e-15)
    gases = {Gas("Ar", ionisation=False, raman=Raman(*fast)): 1, Gas("He", raman=Raman(*slow)): 9}
    grid = grid_of(False, 256, 400e-15)
    tube = Capillary(100e-6, 0.3, gas=gases, pressure=2e5)
    parts = np.array([23.5 * 0.3, 9 * 0.5]) / (23.5 + 9)
    fibre = Fibre(
        0.3,
        lambda omega, z: tube.betas(2 * np.pi * constants.c / omega)[0] - omega / constants.c,
        lambda omega, z: tube.gamma(2 * np.pi * constants.c / omega),
        loss=lambda omega, z: tube.loss(2 * np.pi * constants.c / omega),
        raman=Raman(parts.sum(), [fast[1], slow[1]], [fast[2], slow[2]], weights=parts),
    )
    found, exact = (propagate(own, grid, pulse_on(grid, 2e9, 15e-15)) for own in (tube, fibre))
    assert found.fits == ("Ar: borzsonyi", "He: borzsonyi")
    assert distance(found.field, exact.field) < 2e-5


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Gas("Xe"), "neither"),
        (lambda: Gas("Ar", fit="ermolov"), "Ar has the fits"),
        (lambda: Gas("He", ionisation="keldysh"), "adk"),
        (lambda: Gas("He", ionisation=([2, 1], [1, 1])), "ascend"),
        (lambda: Gas("He", ionisation=([1, 2], [1])), "equally long"),
        (lambda: Gas("He", ionisation_energy=24.6), "is in J"),
        (lambda: Gas("He", ionised=2), "from 0 to 1"),
        (lambda: Gas("X", sellmeier=[(1e-4, 1e-14)]), "all of"),
        (lambda: Gas("X", sellmeier=[(1e-4, 1e-2)], wavelengths=(2e-7, 1e-6), chi3=0), "in m²"),
        (lambda: Gas("X", sellmeier=[(1, 1e-13)], wavelengths=(2e-7, 1e-6), chi3=0), "a pole at"),
        (lambda: Gas("He", ionisation="ppt").ionisation_rate(1e10), "needs a wavelength"),
        (lambda: Gas("He").index(50e-9, 1e5), 'outside the fit "borzsonyi" of He'),
        (lambda: run_in("Ar", pressure=-1.0), "not negative"),
        (lambda: run_in("Ar", pressure=lambda z: 1e5 - 1e8 * z), "not negative"),
        (lambda: run_in("Ar", pressure=None), "both a gas and its pressure"),
        (lambda: run_in("Ar", pressure=[1, 2, 3]), "a pair for the two ends"),
        (lambda: run_in({"Ar": 1, "He": -1}), "shares"),
        (lambda: run_in("Ar", temperature=0), "temperature"),
    ],
)
def test_a_bad_gas_is_refused_with_the_cause(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        (Grid(64, 1e-13, 80e-9), "the grid's wavelength of 8.0000e-8 m is outside the fit"),
        (Grid(64, 1e-13, 8e-7, band=(1e-7, 2e-6)), "the band's end of 1.0000e-7 m is outside"),
    ],
)
def test_a_wavelength_outside_the_fit_is_refused(grid, message):
    with pytest.raises(ValueError, match=message + ".* of Ar, which holds from 1.2000e-7"):
        propagate(Capillary(1e-4, 1, gas="Ar", pressure=1e5), grid, np.ones(64))


def test_light_where_a_fit_is_extrapolated_gives_a_warning():
    grid = Grid(64, 1e-13, 180e-9)
    runs = [
        propagate(Capillary(1e-4, 1e-3, gas=gas, pressure=1e5), grid, pulse_on(grid, 1))
        for gas in ("He", Gas("He", fit="ermolov"))
    ]
    assert "below 2.000e-7 m, where a fit is extrapolated (He: borzsonyi)" in runs[0].warnings[0]
    assert runs[1].warnings == ()
