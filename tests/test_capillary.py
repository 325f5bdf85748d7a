import numpy as np
import pytest
from beams import (
    ARGON,
    ATOMS,
    GASES,
    HELIUM,
    bessel_modes,
    capillary_run,
    density,
    frequencies,
    grid_of,
    ionised,
    linear_fields,
    polarisation,
    pulse_on,
    refund,
    sech_on,
)
from helpers import example
from pulses import delayed, distance, integrated
from scipy import constants, integrate, signal, special
from scipy.constants import c, epsilon_0

import tercet as tc
from tercet.optics import Absorber, Capillary, Fibre, Gas, Grid, Guide, Raman, propagate

RADIUS = 100e-6
KERR = Gas("Ar", ionisation=False)


def tube(length=0.01, **changes):
    return Capillary(RADIUS, length, **{"gas": ARGON, "pressure": 1e5, "modes": 1} | changes)


def test_the_published_capillary_has_its_numbers():
    helium = Capillary(125e-6, 3.0, gas="He", pressure=0.4e5)
    t0 = 10e-15 / (2 * np.arcsinh(1))
    dispersive = t0**2 / abs(helium.betas(800e-9)[2])
    order = np.sqrt(dispersive * helium.gamma(800e-9) * 300e-6 / (2 * t0))
    assert [order, dispersive / order] == pytest.approx([2.239, 1.768], rel=0.01)
    assert helium.zero_dispersion_wavelength() == pytest.approx(378.8e-9, rel=0.01)
    assert helium.effective_area() == pytest.approx(1.49717 * 125e-6**2, rel=1e-5, abs=0)
    assert helium.loss(800e-9) * 10 / np.log(10) == pytest.approx(0.61521, rel=1e-4)


def test_a_faint_pulse_loses_the_published_decibels():
    grid, helium = Grid(64, 4e-12, 800e-9), Capillary(125e-6, 1.0, gas="He", pressure=1e5)
    run = propagate(helium, grid, sech_on(grid, 1e-12, 300e-15))
    assert run.field.shape == (2, 64)
    assert 10 * np.log10(run.energy[0] / run.energy[1]) == pytest.approx(0.61521, rel=1e-4)


@pytest.mark.parametrize("carrier", [False, True])
@pytest.mark.parametrize("polarisations", [1, 2])
def test_modes_with_plasma_follow_an_independent_solver(carrier, polarisations):
    grid = grid_of(carrier)
    rows = np.outer([1, 0.2j, 0], [0.9, 0.4j][:polarisations])[..., None] * pulse_on(grid, 1.5e10)
    medium = tube(0.004, gas={ARGON: 3, HELIUM: 1}, modes=3, polarisations=polarisations, nodes=40)
    # Both solvers have the same few modes and times, which need not be enough.
    run = propagate(medium, grid, rows.reshape(*medium.shape, -1), rtol=1e-9, watch=False)
    gases = {"Ar": 0.75 * density(1e5), "He": 0.25 * density(1e5)}
    exact, kerr = (capillary_run(grid, rows, RADIUS, 0.004, gases, own) for own in (True, False))
    assert distance(kerr, exact) > 0.02
    # One envelope takes its mean rate from a table.
    bound = 1e-7 if carrier or polarisations == 2 else 1e-5
    assert distance(run.field[-1].reshape(exact.shape), exact) < bound


@pytest.mark.parametrize("carrier", [False, True])
@pytest.mark.parametrize("polarisations", [1, 2])
def test_one_resolved_mode_is_the_averaged_one(carrier, polarisations):
    grid, gas = grid_of(carrier), Gas("Ar", ionisation=False, raman=Raman(0.2, 5e-15, 4e-15))
    pulse = np.squeeze(np.array([[1], [0.5j]])[:polarisations] * pulse_on(grid, 1e10))
    options = {"gas": gas, "polarisations": polarisations}
    averaged = propagate(tube(0.05, **options), grid, pulse, steps=100)
    resolved = propagate(tube(0.05, modes=["HE11"], **options), grid, pulse[None], steps=100)
    assert distance(averaged.field[-1], averaged.field[0]) > 0.3
    assert distance(resolved.field[:, 0], averaged.field) < 1e-12
    assert resolved.peak_intensity == pytest.approx(averaged.peak_intensity, rel=1e-12)


def test_an_envelopes_third_harmonic_is_the_fields():
    runs = []
    for carrier in False, True:
        grid = grid_of(carrier, 512)
        medium = tube(0.003, gas=KERR, modes=2, third_harmonic=True)
        run = propagate(medium, grid, pulse_on(grid, 1e9), rtol=1e-9)
        runs.append(run.spectrum()[-1][:, abs(grid.omega / grid.omega0 - 3) < 0.5].sum(axis=1))
    assert np.all(runs[0] > 0)
    assert runs[0] == pytest.approx(runs[1], rel=2e-3, abs=0)


def as_guide(grid, count, length, radius=lambda z: RADIUS, **options):
    """The capillary of `tube` in a vacuum's terms, with e scaled for the index at ω₀."""
    zeros = special.jn_zeros(0, count)
    wall = (1.4533**2 + 1) / np.sqrt(1.4533**2 - 1)

    def beta(u):
        def own(omega, z):
            gas = (KERR.index(2 * np.pi * c / omega, 1e5) ** 2 - 1) * omega / (2 * c)
            return gas - (u / radius(z)) ** 2 * c / (2 * omega)

        return own

    def fields(z):
        e, h, areas = linear_fields(*bessel_modes(count, radius(z))[1:])
        indices = [1 + beta(u)(np.array(grid.omega0), z) * c / grid.omega0 for u in zeros]
        return 3 * e, 3 * h * np.reshape(indices, (-1, 1, 1)), areas

    losses = [lambda w, z, u=u: wall * (u * c / w) ** 2 / radius(z) ** 3 for u in zeros]
    options = {"gas": ARGON, "pressure": 1e5, "loss": losses} | options
    return Guide(length, [beta(u) for u in zeros], fields, **options)


@pytest.mark.parametrize("carrier", [False, True])
@pytest.mark.parametrize("slope", [0, -2e-3])
def test_the_general_route_is_the_capillarys_on_the_same_modes(carrier, slope):
    def radius(z):
        return RADIUS + slope * z

    grid = grid_of(carrier)
    options = {"gas": ARGON, "pressure": 1e5, "modes": 3, "nodes": 40, "adiabatic": True}
    options["wall_index"] = 1.4533
    found, exact = (
        propagate(medium, grid, pulse_on(grid, 1e10), rtol=1e-9, watch=False)
        for medium in (as_guide(grid, 3, 0.005, radius), Capillary(radius, 0.005, **options))
    )
    assert np.linalg.norm(exact.field[-1, 1]) > 0.01 * np.linalg.norm(exact.field[-1])
    # A guide's fields do not change with the frequency, while the index does, by 10⁻⁵.
    assert distance(found.field, exact.field) < 1e-5
    assert found.energy == pytest.approx(exact.energy, rel=1e-6, abs=0)


@pytest.mark.parametrize("carrier", [False, True])
def test_complex_modes_of_three_components_follow_an_independent_solver(carrier):
    random, grid, nodes = np.random.default_rng(5), grid_of(carrier), 6
    flat = np.linalg.qr(random.standard_normal((2 * nodes, 2, 2)) @ [1, 1j])[0].T.reshape(2, 2, -1)
    e = np.concatenate([flat, 0.2j * random.standard_normal((2, 1, nodes))], axis=1)
    h = 1.5 * epsilon_0 * c * np.stack([-e[:, 1], e[:, 0], 0 * e[:, 2]], axis=1)
    fill, area, times = random.uniform(size=nodes), 1e-11, (5e-15, 3e-15)
    raman = Raman(0.3, *times, anisotropy=0.4)
    guide = Guide(0.01, [[0], [100]], (e, h, area), chi3=2e-22, raman=raman, fill=fill)
    pulse = np.outer([1, 0.5], pulse_on(grid, 2e4))
    e, (omega, is_open) = e / np.sqrt(0.75 * epsilon_0 * c * area), frequencies(grid)

    def response(modes, z):
        field = np.einsum("mpq,mt->qpt", e, modes)
        kerr = polarisation(grid, {"He": 0.7 * 2e-22 / GASES["He"][1]}, field, False)
        own = field.real if carrier else field
        forms = delayed(grid, *times)(np.einsum("qpt,qrt->qprt", own, own.conj()).real)
        slow = 0.6 * np.einsum("qrrt,qpt->qpt", forms, own) + 0.4 * np.einsum(
            "qprt,qrt->qpt", forms, own
        )
        total = kerr + epsilon_0 * 0.75 * 0.3 * 2e-22 * slow * (4 if carrier else 1)
        return np.einsum("mpq,qpt->mt", e.conj() * fill * area, total)

    start = np.fft.ifft(is_open * np.fft.fft(pulse))
    linear, prefactor = 1j * np.outer([0, 100], is_open), 0.25j * omega * is_open
    exact = integrated(start, 0.01, lambda z: linear, lambda z: prefactor, response)
    run = propagate(guide, grid, pulse, rtol=1e-9)
    assert distance(exact[0], pulse[0]) > 0.05
    assert distance(run.field[-1], exact) < 1e-5


@pytest.mark.parametrize("carrier", [False, True])
def test_the_energy_lost_is_what_ionisation_and_the_electrons_took(carrier):
    grid, planes = grid_of(carrier, 2048 if carrier else 512, band=(130e-9, 3e-6)), 41
    medium = tube(2e-3, modes=3, nodes=40, wall_index=None)
    run = propagate(medium, grid, pulse_on(grid, 1e10), saves=planes, rtol=1e-9)
    (_, values, areas), (omega, _) = bessel_modes(3, RADIUS), frequencies(grid)
    scale = np.sqrt(2 / (epsilon_0 * c * KERR.index(800e-9, 1e5)))
    field = np.einsum("mq,zmt->zqt", values, run.field)[:, :, None] * scale
    rate, share = ionised(grid, "Ar", field)
    potential = np.fft.ifft(np.fft.fft(field) / (1j * omega))
    square = potential.real**2 if carrier else abs(potential) ** 2 / 2
    each = GASES["Ar"][2] + constants.e**2 * square / (2 * constants.m_e)
    power = rate * each - (0 if carrier else refund(grid, "Ar", field))
    taken = (power * (1 - share)).sum(axis=(2, 3)) @ areas * grid.window / grid.points
    total = integrate.simpson(taken * ATOMS * density(1e5), x=run.z)
    assert total > 1e-3 * run.energy[0]
    assert run.energy[0] - run.energy[-1] == pytest.approx(total, rel=1e-2)


@pytest.mark.parametrize("carrier", [False, True])
def test_the_statistics_on_the_axis_are_those_of_the_field_there(carrier, backend):
    grid = grid_of(carrier)
    rows = np.outer([1, 0.3], pulse_on(grid, 8e9))
    run = propagate(tube(1e-4, modes=2), grid, [rows, rows / 2], steps=1, backend=backend)
    heights = 1 / (np.sqrt(np.pi) * RADIUS * abs(special.j1(special.jn_zeros(0, 2))))
    axis = np.einsum("m,bzmt->bzt", heights, run.field)
    assert run.peak_intensity == pytest.approx(abs(axis).max(axis=-1) ** 2, rel=1e-4)
    scale = np.sqrt(2 / (epsilon_0 * c * KERR.index(800e-9, 1e5)))
    finer, field = (
        grid_of(carrier, 8 * grid.points),
        signal.resample(axis, 8 * grid.points, axis=-1),
    )
    share = ionised(finer, "Ar", field[..., None, :] * scale)[1][..., 0, -1]
    assert run.electron_density == pytest.approx(share * ATOMS * density(1e5), rel=1e-3)
    assert propagate(Fibre(1, [], 0), grid, rows).peak_intensity is None


@pytest.mark.parametrize(
    ("pressure", "mean"),
    [
        ((0, 3e5), 2e5),
        ((3e5, 0), 2e5),
        ((1e5, 2e5), 14e5 / 9),
        (([0, 0.1, 0.15], [0, 2e5, 1e5]), 1.125e5),
        (lambda z: 3e5 * (z / 0.2) ** 2, 1e5),
    ],
)
def test_dispersion_and_kerr_phase_follow_the_mean_pressure(pressure, mean):
    grid = grid_of(False)
    varying, even = (tube(0.2, gas=KERR, pressure=own) for own in (pressure, mean))
    found, exact = (propagate(own, grid, pulse_on(grid, 1e-3)) for own in (varying, even))
    assert distance(found.field, exact.field) < 1e-7
    grid, lossless = Grid(8, 1e-9, 800e-9), tube(0.2, gas=KERR, pressure=pressure, wall_index=None)
    run = propagate(lossless, grid, np.full(8, np.sqrt(1e9)), rtol=1e-9)
    assert np.angle(run.field[-1]) == pytest.approx(even.gamma(800e-9) * 1e9 * 0.2, rel=5e-4)


def test_vector_modes_have_marcatilis_phases_and_losses():
    names, grid = ["HE11", "TE01", "TM01", "HE21", "he21y", "HE3,2"], Grid(8, 1e-9, 800e-9)
    run = propagate(Capillary(RADIUS, 0.1, modes=names, wall_index=1.4533), grid, np.ones((6, 8)))
    zeros = np.array([special.jn_zeros(n, m)[-1] for n, m in [(0, 1), *[(1, 1)] * 4, (2, 2)]])
    square, k = 1.4533**2, 2 * np.pi / 800e-9
    v = np.array([(square + 1) / 2, 1, square, *[(square + 1) / 2] * 3]) / np.sqrt(square - 1)
    rates = -1j * (zeros**2 - zeros[0] ** 2) / (2 * k * RADIUS**2) - v * zeros**2 / (
        k**2 * RADIUS**3
    )
    assert run.field[-1, :, 0] == pytest.approx(np.exp(0.1 * rates), rel=1e-9)


def test_a_doughnut_keeps_to_itself_and_turns_by_its_own_area():
    grid, names = Grid(8, 1e-9, 800e-9), ["TM01", "TE01", "HE21", "HE21y", "HE11", "HE11y"]
    medium = tube(0.1, gas=KERR, modes=names, wall_index=None)
    run = propagate(medium, grid, np.full(8, np.sqrt(1e9)), rtol=1e-9)
    u = special.jn_zeros(1, 1)[0]
    moments = [integrate.quad(lambda x, p=p: x * special.j1(u * x) ** p, 0, 1)[0] for p in (2, 4)]
    area = 2 * np.pi * RADIUS**2 * moments[0] ** 2 / moments[1]
    phase = 2 * np.pi / 800e-9 * KERR.n2(800e-9, 1e5) / area * 1e9 * 0.1
    assert medium.effective_area() == pytest.approx(area, rel=1e-9, abs=0)
    assert np.angle(run.field[-1, 0]) == pytest.approx(phase, rel=1e-4)
    assert np.abs(run.field[-1, 1:]).max() < 1e-6


def test_a_circular_pulse_turns_two_thirds_as_fast():
    grid, medium = Grid(8, 1e-9, 800e-9), tube(0.1, gas=KERR, polarisations=2, wall_index=None)
    fields = np.sqrt(1e9) * np.array([[1, 0], [0.5**0.5, 0.5**0.5 * 1j]])[..., None] * np.ones(8)
    linear, circular = np.angle(propagate(medium, grid, fields, rtol=1e-9).field[:, -1, 0, 0])
    assert circular == pytest.approx(2 / 3 * linear, rel=1e-6)


def test_an_absorber_takes_what_it_takes_in_a_fibre():
    grid, absorber = Grid(64, 1e-9, 800e-9), Absorber(0.3, 0, rate=2.0)
    found, exact = (
        propagate(medium, grid, np.ones(64), absorber=absorber).field
        for medium in (Capillary(0.01, 1.0, wall_index=None), Fibre(1.0, [], 0))
    )
    assert abs(exact[-1, 0]) == pytest.approx(np.exp(-1), rel=1e-6)
    assert distance(found, exact) < 1e-6


@pytest.mark.parametrize("options", [{"modes": ["HE13", "HE12", "HE11"]}, {"coupling": np.eye(3)}])
def test_energy_in_the_highest_mode_gives_a_warning(options):
    grid = grid_of(False)
    medium = tube(0.05, gas=KERR, **{"modes": 3} | options)
    field = np.outer([1, 0, 0], pulse_on(grid, 3e10))
    run = propagate(medium, grid, field[::-1] if "modes" in options else field)
    assert any("has gone into the highest mode" in own for own in run.warnings)
    launched = np.outer([0, 0, 1], pulse_on(grid, 1e6))
    assert propagate(tube(0.05, modes=3), grid, launched).warnings == ()


def test_helium_sends_out_a_dispersive_wave_where_its_phase_matches():
    own = example("ultraviolet_wave")
    run, tube = own["compress"](points=1024, window=0.12e-12, saves=2), own["CAPILLARY"]
    assert run.success
    wavelength, spectrum = 2 * np.pi * c / run.grid.omega, run.spectrum()[-1]
    ultraviolet = (wavelength < 300e-9) & (wavelength > 130e-9)
    found = wavelength[ultraviolet][spectrum[ultraviolet].argmax()]
    beta0, beta1, _ = tube.betas(800e-9)
    own = wavelength[ultraviolet]
    mismatch = tube.betas(own)[0] - beta0 - beta1 * (2 * np.pi * c / own - run.grid.omega0)
    # The soliton's own phase and its shift to the blue move the wave from the linear match.
    assert 0.8 < found / own[abs(mismatch).argmin()] < 1.05
    assert spectrum[abs(wavelength / found - 1) < 0.1].sum() > 0.02 * spectrum.sum()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"modes": 4, "nodes": 6}, "6 rings are too few nodes for the mode HE14, which needs"),
        ({"modes": ["HE21"], "nodes": 20}, "1 angles are too few nodes .* 5 or more"),
        ({"nodes": 20}, "averaged mode has no nodes"),
        ({"modes": ["HE11", "he11x"]}, "HE11 is named twice"),
        ({"modes": ["LP01"]}, "is no mode"),
        ({"modes": ["TE01"], "polarisations": 2}, "no second orientation"),
        ({"modes": 0}, "positive"),
        ({"modes": 1000}, "from 1 to 256"),
        ({"wall_index": 1.0}, "above 1"),
        ({"radius": 125}, "in metres"),
        ({"radius": 1e-6}, "too narrow to guide"),
        ({"radius": ([0, 0], [1, 1])}, "ascend"),
        ({"radius": lambda z: 1e-4 - z}, "radius must be positive"),
        ({"length": 0}, "length"),
    ],
)
def test_a_bad_capillary_is_refused_with_the_cause(changes, message):
    with pytest.raises(ValueError, match=message):
        propagate(
            Capillary(**{"radius": RADIUS, "length": 1} | changes), grid_of(False), np.ones(64)
        )


def test_a_bad_guide_is_refused_with_the_cause():
    e, h, areas = linear_fields(*bessel_modes(3, RADIUS)[1:])
    few = linear_fields(*bessel_modes(3, RADIUS, 3)[1:])

    def turned(factor):
        factors = np.reshape([1, factor, 1], (3, 1, 1))
        return lambda z: (e, h, areas) if z < 0.4 else (e * factors, h * factors, areas)

    for betas, fields, options, message in [
        (3, few, {}, "too few nodes for the modes"),
        (2, (e, h, areas), {}, "fields of 3 modes, but betas of 2"),
        (3, (e, -h, areas), {}, "mode 0 carries -"),
        (3, (e, h, areas[1:]), {}, "areas must be"),
        (3, (e, h[1:], areas), {}, "must both be"),
        (3, (e, h, areas), {"fill": [1, 2]}, "each of 40 nodes"),
        (3, (e, h, areas), {"loss": [1, 2]}, "one for each of 3 modes"),
        (3, (e, h, areas), {"chi3": 1, "gas": "He", "pressure": 1e5}, "either a gas"),
        (3, turned(-1), {}, "mode 1 is not smooth at z = 4.0+e-1"),
        (3, turned(1j), {}, "mode 1 is not smooth at z = 4.0+e-1"),
    ]:
        with pytest.raises(ValueError, match=message):
            propagate(Guide(1, [[0]] * betas, fields, **options), grid_of(False), np.ones(64))
    with pytest.raises(ValueError, match=r"must end in \[3, 64\]"):
        propagate(tube(modes=3), grid_of(False), np.ones((2, 64)))


def test_an_error_in_a_function_arrives_intact():
    def broken(z):
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        tube(pressure=broken).zero_dispersion_wavelength()
    with pytest.raises(KeyError, match="mine"):
        propagate(tube(pressure=broken), grid_of(False), np.ones(64))


def test_steps_on_a_device_move_only_scalars(vulkan):
    grid, moved = grid_of(True), []
    for steps in 2, 4:
        with tc.record() as log:
            medium = tube(1e-4, modes=2, pressure=(1e5, 2e5))
            propagate(medium, grid, pulse_on(grid, 1e10), steps=steps, backend="vulkan")
        moved.append(log.uploaded_bytes + log.downloaded_bytes)
    assert moved[1] - moved[0] < 8 * grid.points
