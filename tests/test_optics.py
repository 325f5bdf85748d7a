"""Pulses in fibres, against closed forms, conservation laws and SciPy."""

import pickle

import numpy as np
import pytest
from helpers import FULL
from pulses import (
    DUDLEY,
    PS,
    SILICA,
    delayed,
    distance,
    integrated,
    offsets,
    sech,
    short,
    supercontinuum,
    taylor,
)

import tercet as tc
from tercet.optics import Absorber, Fibre, Grid, Raman, propagate

METHODS = ["adams", "rk"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("order", [1, 3])
def test_a_soliton_returns_to_its_shape(order, method):
    grid = Grid(1024, 50 * PS, 1550e-9)
    pulse = order * np.sqrt(10) * sech(grid.t / PS)
    run = propagate(
        Fibre(np.pi / 2 * 50, [-20e-27], 2e-3), grid, pulse, saves=3, rtol=1e-9, method=method
    )
    assert distance(run.field[-1], pulse * np.exp(0.25j * np.pi)) < 2e-6
    assert (distance(abs(run.field[1]), pulse) > 0.3) == (order == 3)
    assert run.warnings == ()
    np.testing.assert_allclose(run.energy, order**2 * 20 * PS, rtol=1e-6)
    assert run.peak_power[-1] == pytest.approx(10 * order**2, rel=1e-5)
    assert run.duration[-1] == pytest.approx(2 * np.arccosh(np.sqrt(2)) * PS, rel=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_the_supercontinuum(method):
    fibre, grid, pulse = supercontinuum()
    run = propagate(fibre, grid, pulse, method=method)
    assert run.energy[1] / run.energy[0] == pytest.approx(0.910913, abs=2e-5)
    assert run.peak_power[1] == pytest.approx(4823, rel=2e-3)
    assert grid.t[abs(run.field[1]).argmax()] == pytest.approx(3.3447 * PS, rel=2e-3)
    assert run.warnings == ()
    assert run.nfev < {"adams": 12_000, "rk": 40_000}[method]


def silica_response(grid):
    fraction, *times = SILICA
    h = delayed(grid, *times)
    return lambda a, z: a * ((1 - fraction) * abs(a) ** 2 + fraction * h(abs(a) ** 2))


@pytest.mark.parametrize(
    "options", [{"rtol": 1e-9}, {"method": "rk", "rtol": 1e-9}, {"steps": 150}]
)
def test_a_short_run_is_scipys(options, backend):
    fibre, grid, pulse = short(loss=30.0)
    w = offsets(grid)
    exact = integrated(
        pulse,
        0.004,
        lambda z: 1j * taylor(DUDLEY, w) - 15,
        lambda z: 0.11j * (1 + w / grid.omega0),
        silica_response(grid),
    )
    assert (
        distance(propagate(fibre, grid, pulse, backend=backend, **options).field[-1], exact) < 2e-7
    )


def test_single_precision_comes_from_the_field_or_the_argument(backend):
    fibre, grid, pulse = short()
    exact = propagate(fibre, grid, pulse).field
    for run in (
        propagate(fibre, grid, pulse.astype("f4"), backend=backend),
        propagate(fibre, grid, pulse, dtype="float32", method="rk", backend=backend),
    ):
        assert run.field.dtype == np.complex64
        assert distance(run.field, exact) < run.steps * 1e-5


@pytest.mark.parametrize("has_raman", [False, True])
@pytest.mark.parametrize("has_shock", [False, True])
def test_energy_and_photons_are_conserved_where_they_should_be(has_raman, has_shock):
    changes = ({} if has_raman else {"raman": None}) | ({} if has_shock else {"shock": 0.0})
    fibre, grid, pulse = supercontinuum(1024, 1.6 * PS, 0.01, **changes)
    run = propagate(fibre, grid, pulse / 2, rtol=1e-10)
    spectrum = run.spectrum()
    np.testing.assert_allclose(spectrum.sum(-1) / grid.window, run.energy, rtol=1e-12)
    photons = (spectrum / grid.omega).sum(-1)
    lost = [abs(1 - after / before) for before, after in (run.energy, photons)]
    assert (lost[0] < 1e-7) == (not (has_raman and has_shock))
    assert (lost[1] < 1e-7) == has_shock
    if has_raman:
        assert np.diff(spectrum @ grid.omega / spectrum.sum(-1)) < -1e-4 * grid.omega0


def test_a_gaussian_spreads_and_is_delayed_as_the_closed_form_says(backend):
    grid = Grid(255, 40 * PS, 1e-6)
    fibre = Fibre(2, [1e-24], 0, loss=0.5, polarisations=2, birefringence=[3, 2 * PS])
    pulse = np.exp(-((grid.t / PS) ** 2) / 2)
    run = propagate(fibre, grid, [pulse, pulse], saves=[1, 2], backend=backend)
    for field, sign in zip(run.field[-1], (1, -1), strict=True):
        exact = np.exp(-((grid.t / PS - 2 * sign) ** 2) / (2 - 4j) - 0.5 + 3j * sign) / np.sqrt(
            1 - 2j
        )
        assert distance(field, exact) < 1e-12


def test_dispersion_from_a_table_or_a_function_loses_its_frame():
    fibre, grid, pulse = short()
    exact, narrow = propagate(fibre, grid, pulse, rtol=1e-9).field, np.linspace(1e15, 3.5e15, 500)

    def beta(omega, z=0):
        return 1.1e7 + 4.9e-9 * (omega - grid.omega0) + taylor(DUDLEY, omega - grid.omega0)

    for betas in beta, (narrow[::-1], beta(narrow[::-1])):
        found = propagate(short(betas=betas)[0], grid, pulse, rtol=1e-9).field
        assert distance(found, exact) < 1e-7
    with pytest.raises(ValueError, match=r"table of beta covers the wavelengths from 6\.2.*band"):
        propagate(short(betas=(narrow[:400], beta(narrow[:400])))[0], grid, pulse)
    banded = Grid(grid.points, grid.window, grid.wavelength, band=(630e-9, 1400e-9))
    found = propagate(short(betas=(narrow[:400], beta(narrow[:400])))[0], banded, pulse).field
    assert distance(found, exact) < 1e-2


@pytest.mark.parametrize("method", METHODS)
def test_a_taper_is_scipys(method, backend):
    _, grid, pulse = short()
    w = offsets(grid)

    def shape(z):
        return 1 + 0.5 * np.sin(1000 * z) + 200 * abs(z - 0.001)

    def beta(omega, z):
        return shape(z) * (1e7 + 5e-9 * (omega - grid.omega0) + taylor(DUDLEY, omega - grid.omega0))

    changes = {
        "gamma": lambda _, z: 0.11 / shape(z),
        "loss": lambda omega, z: 1e4 * z * omega / grid.omega0,
    }
    run = propagate(
        short(betas=beta, kinks=[0.001], **changes)[0],
        grid,
        pulse,
        method=method,
        rtol=1e-8,
        backend=backend,
    )
    exact = integrated(
        pulse,
        0.004,
        lambda z: 1j * shape(z) * taylor(DUDLEY, w) - 5e3 * z * (1 + w / grid.omega0),
        lambda z: 0.11j / shape(z) * (1 + w / grid.omega0),
        silica_response(grid),
    )
    assert distance(run.field[-1], exact) < 1e-6


def test_a_faint_loss_survives_beside_a_whole_beta_on_a_narrow_grid():
    grid, length = Grid(256, 1e-9, 1550e-9), 50e3
    omega = grid.omega0 + np.linspace(-1, 1, 9) * 1.001 * np.pi * 256 / 1e-9

    def beta(omega, z=0):
        return 1.45 * omega / 3e8 - 1e-26 * (omega - grid.omega0) ** 2

    for betas in beta, (omega, beta(omega)):
        fibre = Fibre(
            length, betas, 0, loss=lambda w, z: 4.6e-5 * (1 + 0.2 * np.sin(30 * z / length))
        )
        energy = propagate(fibre, grid, sech(grid.t / 20e-12)).energy
        assert np.log(energy[0] / energy[1]) == pytest.approx(
            2.3 * (1 + (1 - np.cos(30)) / 150), rel=1e-9
        )


@pytest.mark.parametrize("method", METHODS)
def test_a_short_stretch_of_gain_is_not_stepped_over(method):
    def nepers(z):
        return 10 * np.exp(-(((z - 0.6) / 0.02) ** 2))

    fibre = Fibre(1, [], 1e-3, loss=lambda w, z: nepers(z) * 2 * (z - 0.6) / 0.02**2)
    run, z = propagate(fibre, Grid(8, PS, 1e-6), np.ones(8), method=method), np.linspace(0, 1, 4001)
    assert np.angle(run.field[1, 0]) == pytest.approx(
        1e-3 * np.trapezoid(np.exp(nepers(z)), z), rel=1e-4
    )


@pytest.mark.parametrize("points", [256, 8192])
def test_an_absorber_spares_the_carrier_however_fine_the_grid(points):
    grid = Grid(points, 60e-15, 800e-9, carrier=True)
    pulse = np.exp(-((grid.t / 6e-15) ** 2)) * np.cos(grid.omega0 * grid.t)
    run = propagate(Fibre(1, [], 0), grid, pulse, absorber=Absorber())
    assert run.energy[1] == pytest.approx(run.energy[0], rel=1e-6)
    assert run.warnings == ()


def test_a_schedule_that_is_far_too_coarse_fails():
    fibre, grid, pulse = short()
    run = propagate(fibre, grid, [pulse / 100, pulse], steps=1)
    assert run.status.tolist() == [0, tc.Status.BREAKDOWN]
    assert np.isnan(run.field[1, 1]).all()


def test_a_table_too_large_for_the_device_is_refused_before_any_allocation(vulkan):
    if not vulkan.software:
        pytest.skip("a card holds more than this test builds")
    grid = Grid(2**18, 1e-9, 1e-6)
    fibre = Fibre(
        1, lambda omega, z: np.sin(15 * z) * (omega / grid.omega0) ** 2, 1, table_rtol=1e-9
    )
    with (
        tc.record() as log,
        pytest.raises(tc.Refused, match=r"table of the linear .* takes \d+ bytes"),
    ):
        propagate(fibre, grid, np.ones(2**18), backend="vulkan")
    assert (log.allocations, log.uploaded_bytes) == (0, 0)


def test_oscillator_sums_and_measured_responses_are_the_same_convolution():
    _, grid, pulse = short()
    taus, weights = np.array([[12.2e-15, 32e-15], [30e-15, 20e-15]]), np.array([3, 1])
    parts = [delayed(grid, *own) for own in taus]
    w, t = offsets(grid), np.linspace(0, 1, 4001) ** 1.5 * 1.2 * PS

    def response(a, z):
        return a * (
            0.7 * abs(a) ** 2 + 0.3 * (3 * parts[0](abs(a) ** 2) + parts[1](abs(a) ** 2)) / 4
        )

    exact = integrated(
        pulse,
        0.004,
        lambda z: 1j * taylor(DUDLEY, w),
        lambda z: 0.11j * (1 + w / grid.omega0),
        response,
    )
    h = sum(
        k * (a / b**2 + 1 / a) * np.exp(-t / b) * np.sin(t / a)
        for (a, b), k in zip(taus, weights, strict=True)
    )
    for raman, limit in (
        (Raman(0.3, *taus.T, weights=weights), 1e-7),
        (Raman.measured(0.3, t, 1e-9 * h), 1e-4),
    ):
        fibre = pickle.loads(pickle.dumps(short(raman=raman)[0]))
        assert distance(propagate(fibre, grid, pulse, rtol=1e-9).field[-1], exact) < limit


def test_the_raman_response_does_not_wrap_round():
    grid = Grid(512, PS, 1e-6)
    probe, pump = (np.exp(-(((grid.t - at * PS) / 8e-15) ** 2)) for at in (-0.44, 0.44))
    run = propagate(
        Fibre(1, [], 1, raman=Raman(1, 30e-15, 2 * PS)),
        grid,
        [1e-6 * probe + pump, 1e-6 * pump + probe],
    )
    turned = np.angle(run.field[:, -1, [probe.argmax(), pump.argmax()]])
    assert abs(turned[0, 0]) < 1e-4 < 0.1 < abs(turned[1, 1])


def test_two_polarisations_are_scipys(backend):
    fibre, grid, pulse = short(
        polarisations=2, birefringence=[200, 1e-12], raman=Raman(*SILICA, anisotropy=0.3)
    )
    w, h, f = offsets(grid), delayed(grid, *SILICA[1:]), SILICA[0]
    pulse, split = (
        np.array([0.8 * pulse, 0.5j * np.roll(pulse, 3)]),
        [[0.5], [-0.5]] * (200 + 1e-12 * w),
    )

    def response(a, z):
        power, mixed = (abs(a) ** 2).sum(0), h((a[:, None] * a.conj()).real)
        kerr = (2 * power * a + (a * a).sum(0) * a.conj()) / 3
        return (1 - f) * kerr + f * (0.7 * a * h(power) + 0.3 * (a * mixed).sum(1))

    exact = integrated(
        pulse,
        0.004,
        lambda z: 1j * (taylor(DUDLEY, w) + split),
        lambda z: 0.11j * (1 + w / grid.omega0),
        response,
    )
    run = propagate(fibre, grid, pulse, rtol=1e-9, backend=backend)
    assert run.field.shape == (2, 2, 256)
    assert distance(run.field[-1], exact) < 2e-7


def test_circular_light_turns_by_two_thirds():
    grid, states = (
        Grid(16, PS, 1e-6),
        np.array([[1, 0], [1, 1], [1, 1j]]) / np.sqrt([[1], [2], [2]]),
    )
    run = propagate(
        Fibre(1, [], 1, polarisations=2), grid, states[..., None] * np.ones(16), rtol=1e-10
    )
    np.testing.assert_allclose(np.angle(run.field[:, -1, 0, 0]), [1, 1, 2 / 3], atol=1e-8)


@pytest.mark.parametrize("carrier", [False, True])
@pytest.mark.parametrize("polarisations", [1, 2])
def test_the_third_harmonic_of_a_weak_wave_follows_its_mismatch(carrier, polarisations, backend):
    omega0 = Grid(8, 1, 1e-6).omega0
    grid = Grid(64, 4 * 2 * np.pi / omega0, 1e-6, carrier=carrier)
    # β(3ω) − 3β(ω) is 3 for each metre, of which the slip of the phase gives −2.
    fibre = Fibre(
        1,
        lambda w, z: 1 + 7 * w / omega0 + 1.25 * (w / omega0 - 1) ** 2,
        1e-6,
        third_harmonic=True,
        polarisations=polarisations,
    )
    wave = np.exp(-1j * omega0 * grid.t * carrier)
    run = propagate(
        fibre,
        grid,
        wave if polarisations == 1 else [0.6 * wave, 0.8 * wave],
        rtol=1e-12,
        backend=backend,
    )
    harmonic = run.spectrum()[-1][..., np.isclose(grid.omega, 3 * omega0)].sum() / grid.window**2
    assert harmonic == pytest.approx((1e-6 / 3 * np.sin(1.5) / 1.5) ** 2, rel=1e-3)


@pytest.mark.parametrize("polarisations", [1, 2])
def test_a_field_with_its_carrier_follows_its_envelope(polarisations):
    changes = {"polarisations": polarisations, "raman": Raman(*SILICA, anisotropy=0.3)}
    fibre, grid, pulse = supercontinuum(2048, 0.8 * PS, 0.002, **changes)
    pulse = pulse if polarisations == 1 else np.array([0.8 * pulse, 0.6j * pulse])
    grids = [
        Grid(2048, grid.window, 835e-9, carrier=own, band=(500e-9, 2e-6)) for own in (False, True)
    ]
    wave = np.exp(-1j * grid.omega0 * grid.t)
    slow, fast = propagate(fibre, grids[0], pulse), propagate(fibre, grids[1], (pulse * wave).real)
    assert distance(fast.field, slow.field * wave) < 1e-3
    np.testing.assert_allclose(fast.energy, slow.energy, rtol=1e-4)


@pytest.mark.parametrize("carrier", [False, True])
def test_noise_is_a_photon_in_each_mode_whatever_the_backend_and_the_sharding(carrier, backend):
    grid, fibre = Grid(256, 0.1 * PS, 1e-6, carrier=carrier), Fibre(1, [], 0)
    run = propagate(fibre, grid, np.zeros((3, 256)), noise=5, backend=backend)
    inside = (grid.omega > 0) & (grid.omega < grid.omega.max())
    photons = run.spectrum()[..., inside] / grid.window / (1.054571817e-34 * grid.omega[inside])
    np.testing.assert_allclose(photons, 1, rtol=1e-9)
    last = propagate(fibre, grid, np.zeros(256), noise=5, first_member=2).field
    assert distance(run.field[2], last) < 1e-13
    assert (
        min(
            distance(run.field[1], last),
            distance(propagate(fibre, grid, np.zeros(256), noise=6).field, last),
        )
        > 1
    )


@pytest.mark.parametrize("method", METHODS)
def test_a_loss_of_a_thousand_nepers_in_the_outer_bins_stays_finite(method, backend):
    _, grid, pulse = short()
    fibre = short(loss=lambda omega, z: 2000 / 0.004 * ((omega / grid.omega0 - 1) / 0.44) ** 16)[0]
    run = propagate(fibre, grid, pulse, method=method, rtol=1e-5, backend=backend)
    assert run.success
    assert 0.99 < run.energy[1] / run.energy[0] < 1


def test_absorbers_take_what_would_wrap_round_and_spare_the_middle(caplog):
    grid = Grid(512, 40 * PS, 1e-6)
    still = np.exp(-((grid.t / PS) ** 2) / 8)
    fibre, fast = Fibre(1, [2e-24], 0), still * np.exp(-10j * grid.t / PS)
    plain = propagate(fibre, grid, [still, fast])
    assert "at an edge of the window" in caplog.text
    assert len(plain.warnings) == 1
    run = propagate(
        Fibre(2, [2e-24], 0),
        grid,
        [still, fast, still * np.exp(-39j * grid.t / PS)],
        absorber=Absorber(),
    )
    kept = run.energy[:, 1] / run.energy[:, 0]
    assert kept[0] == pytest.approx(1, abs=1e-6)
    assert np.all(kept[1:] < 1e-6)


@pytest.mark.parametrize(
    ("grid", "width", "message"),
    [
        (Grid(64, 4 * PS, 1e-6), 0.3 * PS, "too coarse for the Raman response"),
        (Grid(64, 0.2 * PS, 1e-6), 1e-15, "at an edge of the band"),
        (Grid(256, PS, 1e-6, band=(0.99e-6, 1.01e-6)), 2e-14, "outside the grid's band"),
    ],
)
def test_a_grid_that_is_too_small_is_warned_of(grid, width, message, caplog):
    run = propagate(Fibre(1, [], 1e-3, raman=Raman(*SILICA)), grid, sech(grid.t / width))
    assert message in caplog.text
    assert any(message in warning for warning in run.warnings)


@pytest.mark.parametrize("options", [{}, {"method": "rk"}, {"steps": 30, "rtol": 1e-3}])
def test_a_member_has_its_bits_at_any_thread_count_beside_any_neighbour(options):
    fibre, grid, pulse = short()
    alone = propagate(fibre, grid, pulse, saves=3, **options).field
    for threads in (1, 3, 8) if FULL else (3,):
        tc.set_threads(threads)
        run = propagate(fibre, grid, [[pulse / 2, pulse * np.nan, pulse]] * 7, saves=3, **options)
        assert run.status.tolist() == [[0, tc.Status.NOT_FINITE, 0]] * 7
        np.testing.assert_array_equal(run.field[:, 2], [alone] * 7)


@pytest.mark.parametrize("options", [{}, {"method": "rk"}, {"steps": 20}])
def test_the_field_comes_back_only_at_the_planes(options, vulkan):
    fibre, grid, pulse = supercontinuum(2048, 3.2 * PS, 0.001)
    with tc.record() as log:
        run = propagate(fibre, grid, [pulse, pulse], saves=3, backend="vulkan", **options)
    assert [call.kernel for call in log.calls] == ["propagate"]
    assert run.field.nbytes <= log.downloaded_bytes < run.field.nbytes + 128 * run.nfev.sum()
    # The inputs, the problem and the watch's five weights go up once. A step sends only scalars.
    assert log.uploaded_bytes < (12 * 16 + 5 * 8) * pulse.size + 100 * run.nfev.sum()
    assert (
        propagate(fibre, grid, tc.asarray(pulse, backend="vulkan"), steps=1).field.backend
        == "vulkan"
    )


GRID, FIBRE, PULSE = Grid(8, PS, 1e-6), Fibre(1, [], 1), np.ones(8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Grid(4, PS, 1e-6), "points must be"),
        (lambda: Grid(10**12, PS, 1e-6), "points must be"),
        (lambda: Grid(64, -PS, 1e-6), "window must be positive"),
        (lambda: Grid(64, PS, 835), "in metres"),
        (lambda: Grid(64, PS, 1e-6, carrier=True), "needs at least 1799 points"),
        (lambda: Grid(64, PS, 1e-6, band=(2e-6, 3e-6)), "must enclose"),
        (lambda: Fibre(0, [], 1), "length must be positive"),
        (lambda: Fibre(1, [np.nan], 1), "beta must be finite"),
        (lambda: Fibre(1, [], [1, 2, 3]), "gamma must be a number, a table"),
        (lambda: Fibre(1, ([1, 2], [1, 2]), 1), "four or more"),
        (lambda: Fibre(1, [], 1, polarisations=3), "1 or 2"),
        (lambda: Fibre(1, [], 1, birefringence=[1]), "needs two polarisations"),
        (lambda: Raman(1.2, 1, 1), "fraction must be"),
        (lambda: Raman(0.2, [1, 2], 1), "each oscillator needs"),
        (lambda: Raman.measured(0.2, [-1, 1], [1, 1]), "causal"),
        (lambda: Raman.measured(0.2, [0, 1], [1, -1]), "area must be positive"),
        (lambda: Raman(0.18, 12.2, 32), "in seconds"),
        (lambda: propagate(FIBRE, GRID, np.ones(9)), r"must end in \[8\]"),
        (lambda: propagate(FIBRE, GRID, PULSE, saves=1), "saves must be"),
        (lambda: propagate(FIBRE, GRID, PULSE, saves=[0, 2]), "within the medium"),
        (lambda: propagate(FIBRE, GRID, PULSE, noise=True), "noise must be a whole number"),
        (lambda: propagate(FIBRE, GRID, PULSE, resume=True), "needs an output"),
        (lambda: propagate(FIBRE, GRID, PULSE, absorber=Absorber(0.7)), "share of the window"),
        (
            lambda: propagate(Fibre(1, [], 1, third_harmonic=True), GRID, PULSE),
            "third harmonic needs",
        ),
        (
            lambda: propagate(Fibre(1, [], lambda w, z: np.nan), GRID, PULSE),
            "gamma is NaN at the wavelength",
        ),
        (
            lambda: propagate(Fibre(1, [], lambda w, z: w[:2]), GRID, PULSE),
            r"gamma must return \(\d+,\), not \(2,\)",
        ),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
