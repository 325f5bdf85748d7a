import pickle

import numpy as np
import pytest
from beams import ARGON, GASES, HELIUM, adk, chi, density, grid_of, pulse_on
from pulses import distance
from scipy import constants, integrate, special

from tercet.optics import Capillary, Fibre, FreeSpace, Gas, Grid, Line, Raman, propagate


def test_adk_rates_are_the_published_ones():
    assert HELIUM.ionisation_rate(2e10) == pytest.approx(1.07724, rel=1e-5)
    assert ARGON.ionisation_rate(-8e9) == pytest.approx(4.4947e-5, rel=1e-4)
    assert Gas("argon", ionisation=False).ionisation_rate([0, 1e11]).tolist() == [0, 0]


@pytest.mark.parametrize("field", [1e10, 3e10, 2e11])
def test_the_mean_rate_is_the_integral_over_a_cycle(field):
    exact = integrate.quad(lambda x: adk("Ar", field * np.cos(x)), 0, np.pi / 2, epsabs=0)[0]
    assert ARGON.ionisation_rate(field, mean=True) == pytest.approx(exact * 2 / np.pi, rel=1e-6)


@pytest.mark.parametrize(
    ("name", "field", "mean", "instantaneous"),
    [
        ("He", 3.8819e10, 6.8760e8, 4.0015e9),
        ("Ne", 4.7543e10, 1.0596e12, 5.0606e12),
        ("Ar", 1.9410e10, 4.7310e9, 2.7926e10),
        ("Kr", 1.9410e10, 2.8140e11, 1.5137e12),
    ],
)
def test_the_default_rate_has_the_reference_values(name, field, mean, instantaneous):
    assert Gas(name).ionisation_rate(field, 800e-9, mean=True) == pytest.approx(mean, rel=2e-3)
    assert Gas(name).ionisation_rate(field, 800e-9) == pytest.approx(instantaneous, rel=2e-3)


def ppt(field, wavelength, energy, orbital=0, atom=0.0, ion=0.0, charge=1.0):
    """Bergé's form of the mean rate, summed over the channels and the electrons of a shell."""
    time = constants.value("atomic unit of time")
    f = field / constants.value("atomic unit of electric field")
    omega, energy = 2 * np.pi * constants.c / wavelength * time, energy + (atom - ion) * f * f / 2
    n, own, gamma = (
        charge / (2 * energy) ** 0.5,
        (2 * energy) ** 1.5,
        omega * (2 * energy) ** 0.5 / f,
    )
    root, threshold = np.hypot(1, gamma), (energy + f * f / (4 * omega**2)) / omega
    x = np.ceil(threshold) - threshold + np.arange(200_000)
    y, decay = np.sqrt(2 * gamma * x / root), np.exp(-2 * x * (np.arcsinh(gamma) - gamma / root))
    shapes = special.dawsn(y), (y * y + 0.5) * special.dawsn(y) - y / 2
    base, sizes = 2 * own / (f * root), [abs(m) for m in range(-orbital, orbital + 1)]
    shell = sum(2 * (2 * orbital + 1) * (decay @ shapes[m]) / base**m for m in sizes)
    exponent = 2 * threshold * (np.arcsinh(gamma) - gamma * root / (1 + 2 * gamma**2)) + 2 * ion * f
    scale = 32**0.5 / np.pi * 4**n / (n * special.gamma(2 * n)) * energy * (gamma / root) ** 2
    return scale * base ** (2 * n - 1.5) * np.exp(-exponent) * shell / time


@pytest.mark.parametrize("seed", range(8))
def test_ppt_is_its_sum_over_the_channels(seed):
    random = np.random.default_rng(seed)
    field, wavelength = 10 ** random.uniform(9.5, 10.7), 10 ** random.uniform(-6.6, -5.5)
    air = 0.7905 * ppt(field, wavelength, 0.5726, charge=0.9)
    for name, exact in {
        "He": ppt(field, wavelength, 0.9036, 0, 1.3207, 0.2811),
        "Ar": ppt(field, wavelength, 0.5792, 1, 10.762, 6.807),
        "Xe": ppt(field, wavelength, 0.4458, 1),
        "air": air + 0.2095 * ppt(field, wavelength, 0.4436, charge=0.53),
    }.items():
        found = Gas(name).ionisation_rate(field, wavelength, mean=True)
        assert found == pytest.approx(exact, rel=2e-5)


def test_a_rate_never_falls_back_in_an_overwhelming_field():
    rates = Gas("Ar").ionisation_rate(np.geomspace(3e11, 1e14, 20), 800e-9)
    assert np.all(rates > 1e14)


def test_heliums_dispersion_is_the_measured_one():
    helium = Capillary(0.4, 1, gas="He", pressure=101325, temperature=273.15, wall_index=None)
    core = Capillary(0.4, 1, wall_index=None).betas(800e-9)[2]
    assert helium.betas(800e-9)[2] - core == pytest.approx(1.100e-30, rel=1e-3)
    assert Gas("He").index(168e-9, 101325, 273.15) - 1 == pytest.approx(3.782e-5, rel=2e-3)


@pytest.mark.parametrize(
    ("name", "other"),
    [(name, "Bideau-Mehu") for name in ("Ar", "KR", "Xe")]
    + [("neon", "cuthbertson"), ("N₂", "peck"), ("Air", "peck")],
)
def test_two_measurements_of_each_gas_agree(name, other):
    wavelengths = np.array([400e-9, 500e-9, 600e-9])
    own, second = (Gas(name, fit=fit).index(wavelengths, 1e5) - 1 for fit in (None, other))
    assert own == pytest.approx(second, rel=0.025)
    assert own[0] - own[2] == pytest.approx(second[0] - second[2], rel=0.1)


def test_the_fits_of_a_gas_agree_where_all_were_measured():
    omega = 2 * np.pi * constants.c / 500e-9
    for name, others in ("He", ["ermolov", "Börzsönyi"]), ("Ar", ["Bideau-Mehu"]):
        exact = np.sqrt(1 + density(2e5) * chi(name, omega))
        assert Gas(name).index(500e-9, 2e5) == pytest.approx(exact, rel=1e-14)
        for other in others:
            assert Gas(name, fit=other).index(500e-9, 2e5) - 1 == pytest.approx(exact - 1, rel=5e-3)
    assert (Gas("He").fit, Gas("Kr").fit) == ("mansfield", "borzsonyi")
    ratios = [
        Gas(name).n2(800e-9, 1e3) / Gas("He").n2(800e-9, 1e3) for name in ("Ne", "Kr", "Xe", "N2")
    ]
    assert ratios == pytest.approx([1.8, 64, 188.2, 21.1], rel=1e-4)
    n2 = 3 * GASES["Ar"][1] * density(1e5) / (4 * constants.epsilon_0 * constants.c)
    assert Gas("Ar").n2([800e-9], 1e5) == pytest.approx([n2], rel=1e-3, abs=0)


def run_in(gas, carrier=False, power=1e10, **options):
    grid = grid_of(carrier)
    medium = Capillary(100e-6, 0.01, gas=gas, **{"pressure": 1e5, "modes": 1} | options)
    return propagate(medium, grid, pulse_on(grid, power), rtol=1e-9, watch=False)


def test_a_gas_of_ones_own_with_argons_numbers_is_argon():
    terms, chi3, energy = GASES["Ar"]
    own = Gas(
        "mine",
        fit="copied",
        sellmeier=np.array(terms) * [1, 1e-12],
        wavelengths=(150e-9, 5e-6),
        chi3=chi3,
        ionisation_energy=energy,
        ionisation="adk",
    )
    run = run_in(pickle.loads(pickle.dumps(own)), power=2e10)
    assert run.fits == ("mine: copied",)
    assert distance(run.field, run_in(ARGON, power=2e10).field) < 1e-7


@pytest.mark.parametrize("carrier", [False, True])
def test_a_table_of_adk_rates_acts_as_the_formula(carrier):
    fields = np.geomspace(5e9, 2e11, 2000)
    table, formula = Gas("Ar", ionisation=(fields, adk("Ar", fields))), run_in(ARGON, carrier, 2e10)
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
    grid, area = grid_of(True, 2**15), np.pi * (100e-6 * special.j1(2.404826)) ** 2
    field = pulse_on(grid, 3e9).real * np.sqrt(2 / (constants.epsilon_0 * constants.c * area))
    total = Gas("Ar").ionisation_rate(field, 800e-9).sum() * grid.window / grid.points
    for carrier in False, True:
        found = run_in("Ar", carrier, 3e9).electron_density[0]
        assert found == pytest.approx(-np.expm1(-total) * 1e5 / (constants.k * 293.15), rel=0.02)


@pytest.mark.parametrize("wavelength", [800e-9, 1800e-9])
@pytest.mark.parametrize("angle", [None, 0.4])
def test_an_envelope_loses_what_the_carrier_does(wavelength, angle, backend):
    def loss(carrier):
        grid = Grid(2048 if carrier else 256, 200e-15, wavelength, carrier=carrier)
        pulse = pulse_on(grid, 1.5e18 * 1.49717e-6, 18e-15)
        field = np.outer([np.cos(angle), 1j * np.sin(angle)], pulse) if angle else pulse
        options = {"modes": 1, "wall_index": None, "polarisations": field.ndim}
        tube = Capillary(1e-3, 1e-5, gas="Ar", pressure=1e4, **options)
        energy = propagate(tube, grid, field, steps=1, backend=backend).energy
        return 1 - energy[1] / energy[0]

    assert loss(False) == pytest.approx(loss(True), rel=0.1)


def test_a_low_pressure_or_temperature_can_be_meant():
    thin, cold = (
        Gas("He").index(800e-9, *state, check_units=False) - 1 for state in ((2, 293.15), (1e5, 20))
    )
    usual = Gas("He").index(800e-9, 1e5) - 1
    assert (thin, cold) == pytest.approx((2e-5 * usual, 293.15 / 20 * usual), rel=1e-3)
    assert run_in("He", pressure=2, temperature=20, check_units=False).success


def phase_in(gas, grid, field, backend="cpu", **options):
    """The nonlinear index that a thin layer shows at each time, in m²/W, for the field's peak."""
    section, length = Line(4, 1.0), 1e-6
    layer = FreeSpace(length, section, gas=gas, pressure=101325, **options)
    strong, weak = (
        propagate(layer, grid, np.stack([own * field] * 4), steps=1, backend=backend).field[-1, 0]
        for own in (1e8, 1e2)
    )
    return np.angle(strong * weak.conj()) * grid.wavelength / (2 * np.pi * length * 1e16)


def rotational_n2(anisotropy, temperature):
    """The classical limit for molecules that align without collisions: NΔα²/(60kTε₀²c)."""
    energy = constants.k * temperature
    return 101325 / energy * (4 * np.pi * anisotropy) ** 2 / (60 * energy * constants.c)


@pytest.mark.parametrize("temperature", [293.15, 500])
def test_a_long_pulse_aligns_the_molecules(temperature, backend):
    grid = Grid(256, 12e-12, 800e-9)
    pulse, options = np.exp(-((grid.t / 1.5e-12) ** 2)), {"temperature": temperature}
    nitrogen, oxygen = (rotational_n2(own, temperature) for own in (6.7e-31, 10.2e-31))
    for name, exact in ("N2", nitrogen), ("air", 0.781 * nitrogen + 0.2095 * oxygen):
        whole, instant = (
            phase_in(Gas(name, raman=raman, ionisation=False), grid, pulse, backend, **options)[128]
            for raman in (None, False)
        )
        assert instant == pytest.approx(Gas(name).n2(800e-9, 101325, temperature), rel=2e-3)
        # The vibration adds 2 %, and the quantum of rotation takes about as much.
        assert whole - instant == pytest.approx(exact, rel=0.04)


def test_alignment_acts_across_the_pump_with_half_the_strength_and_the_other_sign():
    grid = Grid(256, 12e-12, 800e-9)
    pump, gas = np.exp(-((grid.t / 1.5e-12) ** 2)), Gas("N2", chi3=1e-33, ionisation=False)
    along = phase_in(gas, grid, pump)[128]
    circular = phase_in(gas, grid, np.outer([1, 1j], pump) / 2**0.5, polarisations=2)[0, 128]
    # A circular pulse feels the mean of 1 and −½, and all of the vibration.
    assert circular == pytest.approx(along / 4, rel=0.08)


def test_nitrogen_revives_and_rings_at_its_own_times():
    grid = Grid(8192, 20e-12, 800e-9)
    kick = np.exp(-(((grid.t + 9.5e-12) / 10e-15) ** 2)) + 1e-4
    wake = phase_in(Gas("N2", ionisation=False), grid, kick)
    later = (grid.t > -3e-12) & (grid.t < 0)
    revival = grid.t[later][abs(wake[later]).argmax()] + 9.5e-12
    assert revival == pytest.approx(1 / (2 * 198.96 * constants.c), rel=0.02)
    quiet = wake[(grid.t > -9e-12) & (grid.t < -8e-12)]
    spectrum = abs(np.fft.rfft(quiet * np.hanning(len(quiet)), 2**14))
    wavenumbers = np.fft.rfftfreq(2**14, grid.window / grid.points) / (100 * constants.c)
    assert wavenumbers[np.argmax(spectrum * (wavenumbers > 500))] == pytest.approx(2330, rel=5e-3)


@pytest.mark.parametrize("kind", ["capillary", "free space"])
def test_gases_with_their_own_pressures_act_in_turn(kind, backend):
    # One gas fills each half, so the run is two runs in a row.
    gases = Gas("N2", ionisation="adk"), Gas("Ar", ionisation="adk", ionised=1e-4)
    grid, section = grid_of(False), Line(6, 1.0)

    def run(length, field, **filling):
        if kind == "capillary":
            medium = Capillary(1e-4, length, modes=1, wall_index=None, **filling)
        else:
            medium = FreeSpace(length, section, **filling)
        return propagate(medium, grid, field, rtol=1e-8, backend=backend)

    pulse = pulse_on(grid, 2e10) if kind == "capillary" else np.tile(pulse_on(grid, 1.3e18), (6, 1))
    halves = lambda z: 1e5 * (z < 1e-3), lambda z: 1e5 * (z >= 1e-3)
    whole = run(2e-3, pulse, gas=dict(zip(gases, halves, strict=True)))
    first = run(1e-3, pulse, gas=gases[0], pressure=1e5)
    second = run(1e-3, first.field[-1], gas=gases[1], pressure=1e5)
    assert distance(second.field[-1], first.field[-1]) > 0.01
    assert distance(whole.field[-1], second.field[-1]) < 2e-5
    assert whole.electron_density[-1] == pytest.approx(second.electron_density[-1], rel=1e-3)


def test_steady_partial_pressures_are_a_mixture():
    own, mixed = (
        run_in({"Ar": 3e4, "He": 9e4}, pressure=None),
        run_in({"Ar": 1, "He": 3}, pressure=12e4),
    )
    assert distance(own.field, mixed.field) < 1e-12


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
    tube = Capillary(100e-6, 0.3, gas=gases, pressure=2e5, modes=1)
    parts = np.array([23.5 * 0.3, 9 * 0.5]) / (23.5 + 9)
    fibre = Fibre(
        0.3,
        lambda omega, z: tube.betas(2 * np.pi * constants.c / omega)[0] - omega / constants.c,
        lambda omega, z: tube.gamma(2 * np.pi * constants.c / omega),
        loss=lambda omega, z: tube.loss(2 * np.pi * constants.c / omega),
        raman=Raman(parts.sum(), [fast[1], slow[1]], [fast[2], slow[2]], weights=parts),
    )
    found, exact = (propagate(own, grid, pulse_on(grid, 2e9, 15e-15)) for own in (tube, fibre))
    assert found.fits == ("Ar: borzsonyi", "He: mansfield")
    assert distance(found.field, exact.field) < 2e-5


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Gas("SF6"), "is none of"),
        (lambda: Gas("Ar", fit="ermolov"), "Ar has the fits"),
        (lambda: Gas("He", ionisation="keldysh"), "for a solid"),
        (lambda: Gas("He", ionisation="tunnel"), "adk"),
        (lambda: Gas("He", orbital=2), "0 or 1"),
        (lambda: Gas("He", ionisation=([2, 1], [1, 1])), "ascend"),
        (lambda: Gas("He", ionisation=([1, 2], [1])), "equally long"),
        (lambda: Gas("He", ionisation_energy=24.6), "is in J"),
        (lambda: Gas("He", ionised=2), "from 0 to 1"),
        (lambda: Gas("X", sellmeier=[(1e-4, 1e-14)]), "all of"),
        (lambda: Gas("X", sellmeier=[(1e-4, 1e-2)], wavelengths=(2e-7, 1e-6), chi3=0), "in m²"),
        (lambda: Gas("X", sellmeier=[(1, 1e-13)], wavelengths=(2e-7, 1e-6), chi3=0), "a pole at"),
        (lambda: Gas("He").index(50e-9, 1e5), 'outside the fit "mansfield" of He'),
        (lambda: run_in("Ar", pressure=-1.0), "not negative"),
        (lambda: run_in("Ar", pressure=lambda z: 1e5 - 1e8 * z), "not negative"),
        (lambda: run_in("Ar", pressure=None), "both a gas and its pressure"),
        (lambda: run_in("Ar", pressure=[1, 2, 3]), "a pair for the two ends"),
        (lambda: run_in({"Ar": 1, "He": -1}), "shares"),
        (lambda: run_in("Ar", temperature=0, check_units=False), "temperature must be positive"),
        (lambda: run_in("Ar", pressure=2), "2 is likely in bar. Give 2e5.*check_units"),
        (lambda: run_in("Ar", pressure=(0, 1.5)), "likely in bar"),
        (lambda: run_in("Ar", pressure=lambda z: 1 + z), "likely in bar"),
        (lambda: run_in({"Ar": 0.9, "He": 0.1}, pressure=None), "likely in bar"),
        (lambda: run_in({"Ar": (0, 1e5), "He": 1}), "its own pressure, or else one for all"),
        (lambda: Gas("Ar").index(800e-9, 1), "likely in bar"),
        (lambda: run_in("Ar", temperature=20), "20 is likely in °C. Give 293.15"),
        (lambda: Gas("Ar").n2(800e-9, 1e5, -10), "likely in °C"),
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
        for gas in (Gas("He", fit="borzsonyi"), "He")
    ]
    assert "below 2.000e-7 m, where a fit is extrapolated (He: borzsonyi)" in runs[0].warnings[0]
    assert runs[1].warnings == ()
