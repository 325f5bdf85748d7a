"""Spectra as instruments save them, spectral phase, and the compressor."""

import h5py
import numpy as np
import pytest
from helpers import example, tercet
from pulses import distance
from scipy import optimize
from scipy.constants import c

import tercet as tc
from tercet.optics import Grid, compress, disperse, read_pulse

GRID, T0, ENERGY, GDD = Grid(1024, 1e-12, 800e-9), 5e-15, 1e-3, 100e-30
NM = np.linspace(450, 1600, 1151)


def gaussian(grid=GRID, gdd=0.0, t0=T0):
    """A Gaussian pulse after some GDD, in closed form."""
    spread = t0**2 - 1j * gdd
    height = np.sqrt(ENERGY / (t0 * np.sqrt(np.pi))) * t0 / np.sqrt(spread)
    return height * np.exp(-(grid.t**2) / (2 * spread) - 1j * grid.omega0 * grid.t * grid.carrier)


def offsets(nm=NM):
    return 2 * np.pi * c / (nm * 1e-9) - GRID.omega0


def counts(nm=NM):
    """What a spectrometer sees of it: the energy for each wavelength."""
    return 3e4 * np.exp(-((offsets(nm) * T0) ** 2)) * (800 / nm) ** 2


def rows(*columns, separator=" "):
    return "\n".join(separator.join(f"{x:.9g}" for x in row) for row in zip(*columns, strict=True))


def read(tmp_path, text, grid=GRID, encoding="utf-8", **options):
    (tmp_path / "spectrum.txt").write_bytes(text.encode(encoding))
    return read_pulse(tmp_path / "spectrum.txt", grid, energy=ENERGY, **options)


def mismatch(found, exact):
    """The distance, apart from one overall phase."""
    return distance(found * np.exp(1j * np.angle(np.vdot(found, exact))), exact)


THZ = c / NM / 1e3
FORMS = {
    "bare nm": rows(NM, counts()),
    "bare µm, descending": rows(NM[::-1] / 1e3, counts()[::-1], separator="\t"),
    "bare m": rows(NM / 1e9, counts(), separator=","),
    "bare THz": rows(THZ, counts() * NM**2),
    "wavenumbers": "Wavenumber (cm-1),Intensity (a.u.)\n"
    + rows(1e7 / NM, counts() * NM**2, separator=","),
    "eV": "Energy [eV]\tCounts\n" + rows(1239.841984 / NM, counts() * NM**2, separator="\t"),
    "pandas": ",intensity,wavelength_nm\n" + rows(range(len(NM)), counts(), NM, separator=","),
    "dBm": "Wavelength(nm), Level(dBm)\n"
    + rows(NM, 10 * np.log10(counts() * 1e-5), separator=", "),
    "fibre spectrometer": (
        "Data from run_12.txt Node\r\nDate: Mon Mar 02 10:21:07 CET 2020\r\n"
        "Integration Time (sec): 1.000000E-2\r\nBoxcar width: 0\r\nXAxis mode: Wavelengths\r\n"
        "Number of Pixels in Spectrum: 1151\r\n>>>>>Begin Spectral Data<<<<<\r\n"
        + rows(NM + 0.0, counts() + 1500.5, separator="\t").replace("\n", "\r\n").replace(".", ",")
        + "\r\n>>>>>End Spectral Data<<<<<\r\n"
    ),
    "sections": (
        "#Instrument FTS\n[SpectrumHeader]\n#Date;20200302\n"
        "#XAxisUnit;nm_air\n#YAxisUnit;intensity\n[Data]\n"
        + rows(NM, counts(), separator=";")
        + "\n[EndOfFile]\n"
    ),
    "units below": "Wavelength\tLevel\n[nm]\t[dBm]\n"
    + rows(NM, 10 * np.log10(counts() * 1e-4), separator="\t"),
    "bare units below": "Wavelength\tPower\nµm\tdBm\n"
    + rows(NM / 1e3, 10 * np.log10(counts() * 1e-4), separator="\t"),
    "analyser": '80CSV\n"REFL",10.0\n[TRACE DATA]\n'
    + rows(NM, 10 * np.log10(counts() * 1e-4), separator=", "),
    "through zero frequency": rows([-500, -9000, *NM[::-1]], [0.1, 0.1, *counts()[::-1]]),
    "dark and reference": (
        "Integration time [ms]: 1,050\nWave   ;Sample   ;Dark     ;Reference;Scope\n"
        "[nm]   ;[counts] ;[counts] ;[counts] ;[counts]\n\n"
        + rows(NM, counts() + NM, NM, 0 * NM, counts(), separator=";")
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_spectrum_gives_its_pulse_however_it_was_saved(tmp_path, form):
    assert mismatch(read(tmp_path, FORMS[form]), gaussian()) < 5e-4


def test_the_unit_survives_any_encoding(tmp_path):
    text = "Wavelength (µm)\tIntensity\n" + rows(NM / 1e3, counts(), separator="\t")
    for encoding in "utf-8-sig", "utf-16", "cp1252":
        assert mismatch(read(tmp_path, text, encoding=encoding), gaussian()) < 5e-4


@pytest.mark.parametrize("carrier", [False, True])
@pytest.mark.parametrize(
    "form",
    [
        "wrapped",
        "frog",
        "degrees",
        "delayed",
        "units",
        "pi",
        "amplitude",
        "times",
        "words",
        "nan",
        "zeros",
    ],
)
def test_a_measured_phase_chirps_the_pulse(tmp_path, form, carrier):
    phase, grid = GDD * offsets() ** 2 / 2, Grid(2560, 1e-12, 800e-9, carrier=carrier)
    field = np.sqrt(counts()) * np.exp(1j * phase)
    text = {
        "wrapped": rows(NM, counts(), np.angle(field)),
        "frog": rows(NM, counts(), phase, field.real, field.imag, separator="\t"),
        "degrees": "phase (deg);lambda (nm);intensity\n"
        + rows(np.degrees(phase), NM, counts(), separator=";"),
        "units": "Wavelength Intensity Phase\n[nm] [a.u.] [deg]\n"
        + rows(NM, counts(), np.degrees(phase)),
        "pi": "Wavelength Intensity Phase (pi)\n" + rows(NM, counts(), phase / np.pi),
        "amplitude": "Wavelength Amplitude Phase\n" + rows(NM, abs(field), phase),
        "times": "Time (fs),Intensity,Phase,Wavelength (nm),Intensity,Phase\n"
        + rows(NM - 800, np.hanning(len(NM)), 0 * NM, NM, counts(), phase, separator=","),
        "words": "# Wavelength (nm) Spectral intensity Spectral phase (deg)\n"
        + rows(NM, counts(), np.degrees(phase)),
        "nan": rows(NM, counts(), np.where(counts() > 0.3, phase, np.nan)),
        "zeros": rows(NM, counts(), np.where(counts() > 0.3, phase, 0)),
        "delayed": rows(NM, counts(), phase + 80e-15 * offsets() + 2),
    }[form]
    found = read(tmp_path, text, grid)
    assert mismatch(found, gaussian(grid, GDD)) < 2e-3
    assert np.sum(abs(found) ** 2) * grid.window / grid.points == pytest.approx(ENERGY, rel=1e-12)
    assert (
        mismatch(read(tmp_path, text, grid, phase=False, phases=-GDD), gaussian(grid, -GDD)) < 2e-3
    )


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("tilt", [0, 40, -100])
def test_the_dark_level_and_its_noise_do_not_shorten_the_pulse(tmp_path, tilt, seed):
    nm, random = np.linspace(200, 1100, 2048), np.random.default_rng(seed)
    light = 3e4 * np.exp(-((offsets(nm) * 18e-15) ** 2)) * (800 / nm) ** 2
    dark = 1500 + tilt * (nm - 200) / 900 + (10 if tilt else 30) * random.standard_normal(2048)
    found = read(tmp_path, rows(nm, np.round(light + dark)))
    exact = gaussian(t0=18e-15)
    assert abs(found).max() ** 2 == pytest.approx(abs(exact).max() ** 2, rel=0.03)


GREEN = np.linspace(530, 570, 50)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("wavelength intensity\n", {}, "before three rows of numbers"),
        (rows(NM, counts()).replace("\n900 ", "\n900 x"), {}, "line 451: expected a row of 2"),
        (rows(NM, counts()) + "\n1601 --", {}, "line 1152: expected a row"),
        (rows(NM, counts()) + "\nsecond\n" + rows(NM, counts()), {}, "only one spectrum"),
        (rows(NM, counts()).replace("\n900 ", "\n899 "), {}, "same frequency"),
        (rows(NM, counts()).replace("\n901 ", "\nnan "), {}, "line 452.*finite"),
        (rows(NM, NM, NM, counts()), {}, "not clear which of these 4 columns"),
        (rows(range(len(NM)), counts()), {}, "counts the rows or the pixels"),
        (rows(NM, 0 * NM), {}, "no intensity is above 0"),
        (rows(NM, np.log10(counts() / 1e5)), {}, "If they are in dB"),
        (rows(NM, 10 * np.log10(counts() * 1e-4)), {}, "far below 0. If they are in dB"),
        ("x,y,std\n" + rows(NM, counts(), NM, separator=","), {}, "which of these 3 columns"),
        ("Wavelength Amplitude\n" + rows(NM, counts()), {}, "the field's or its square"),
        (rows(NM, counts() + 9e3 * (NM > 800)), {}, "detector cuts the light off"),
        (rows(NM * 3, counts()), {}, "in no usual unit"),
        (
            rows(GREEN, np.hanning(50)),
            {"grid": Grid(256, 1e-12, 550e-9)},
            "may be in (nm|THz) or in",
        ),
        (rows(NM, counts()), {"unit": "furlong"}, "the unit must be one of"),
        (
            rows(NM, counts()),
            {"grid": Grid(64, 1e-12, 800e-9)},
            "of its energy lies outside the grid",
        ),
        (rows(800 + GREEN / 1e3, np.hanning(50)), {}, "Use a longer window"),
        (rows(NM, counts(), 30 * GDD * offsets() ** 2 / 2), {}, "longer than the window"),
        (rows(NM, counts()), {"phases": 100}, "is in s to that power"),
    ],
    ids=lambda own: str(own)[-24:],
)
def test_a_bad_spectrum_is_refused_with_the_cause(tmp_path, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text, **options)


def test_a_given_unit_settles_a_green_spectrum(tmp_path):
    grid = Grid(256, 1e-12, 550e-9)
    for unit, centre in ("nm", c / 550e-9), ("THZ", 550e12):
        spectrum = (
            abs(np.fft.ifft(read(tmp_path, rows(GREEN, np.hanning(50)), grid, unit=unit))) ** 2
        )
        found = c / 550e-9 + np.average(np.fft.fftfreq(256, 1e-12 / 256), weights=spectrum)
        assert found == pytest.approx(centre, rel=1e-3)


@pytest.mark.parametrize("carrier", [False, True])
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_dispersion_is_the_closed_form(carrier, dtype, backend):
    grid = Grid(1536, 600e-15, 800e-9, carrier=carrier)
    pulses = np.array([gaussian(grid), gaussian(grid, -GDD)], dtype)
    found = disperse(grid, pulses, GDD, backend=backend)
    assert found.dtype == dtype
    assert distance(found, [gaussian(grid, GDD), gaussian(grid)]) < (
        2e-6 if dtype == "complex64" else 1e-12
    )


def test_higher_phases_follow_their_series(backend):
    offset = -2 * np.pi * np.fft.fftfreq(GRID.points, GRID.window / GRID.points)
    phase = GDD * offset**2 / 2 + 300e-45 * offset**3 / 6 - 500e-60 * offset**4 / 24
    pulse = tc.asarray(gaussian(), backend=backend)
    found = disperse(GRID, pulse, [GDD, 300e-45, -500e-60]).numpy()
    assert distance(found, np.fft.ifft(np.fft.fft(gaussian()) * np.exp(1j * phase))) < 1e-12
    for gdd in 1500e-30, 1e-24:
        with pytest.raises(ValueError, match="stretched round the window"):
            disperse(GRID, pulse, gdd)


@pytest.mark.parametrize("carrier", [False, True])
def test_the_compressor_undoes_a_chirp(carrier, backend):
    grid, gdds = Grid(1536, 600e-15, 800e-9, carrier=carrier), np.array([[2 * GDD, 0, -GDD / 3]])
    found = compress(grid, [[gaussian(grid, own) for own in gdds[0]]], backend=backend)
    assert found.gdd == pytest.approx(-gdds, abs=2e-3 * T0**2)
    assert found.duration == pytest.approx(np.full((1, 3), 2 * np.sqrt(np.log(2)) * T0), rel=2e-3)
    assert found.peak_power == pytest.approx(np.full((1, 3), abs(gaussian()).max() ** 2), rel=1e-4)
    assert distance(found.field[0, 0], gaussian(grid)) < 2e-3


@pytest.mark.parametrize("seed", range(4))
def test_the_compressor_finds_the_highest_peak_after_self_phase_modulation(seed):
    pulse, random = gaussian(t0=30e-15), np.random.default_rng(seed)
    pulse = pulse * np.exp(1j * random.uniform(2, 12) * abs(pulse / abs(pulse).max()) ** 2)
    offset = -2 * np.pi * np.fft.fftfreq(GRID.points, GRID.window / GRID.points)

    def peak(gdd):
        spectrum = np.fft.fftshift(np.fft.fft(pulse) * np.exp(0.5e-30j * gdd * offset**2))
        return abs(8 * np.fft.ifft(spectrum, 8 * GRID.points)).max() ** 2

    near = max(np.arange(-800, 800, 4.0), key=peak)
    best = optimize.minimize_scalar(lambda gdd: -peak(gdd), bounds=(near - 4, near + 4))
    found = compress(GRID, pulse)
    assert (found.gdd * 1e30, found.peak_power) == pytest.approx((best.x, -best.fun), rel=5e-3)


def test_a_bad_pulse_is_compressed_alone():
    found = compress(GRID, [np.full(1024, np.nan), np.zeros(1024), gaussian(gdd=GDD)])
    assert found.gdd == pytest.approx([np.nan, 0, -GDD], rel=1e-3, nan_ok=True)
    assert compress(GRID, np.zeros((0, 1024))).gdd.shape == (0,)
    with pytest.raises(ValueError, match="the grid's 1024 points"):
        compress(GRID, np.ones(100))


@pytest.mark.parametrize("carrier", ["false", "true"])
def test_a_run_file_takes_a_spectrum_and_phases(tmp_path, carrier):
    (tmp_path / "laser.csv").write_text(FORMS["sections"])
    head = f"[grid]\npoints = 4096\nwindow = 1e-12\nwavelength = 800e-9\ncarrier = {carrier}\n"
    head += (
        "[fibre]\nlength = 1\ngamma = 0\nbetas = [0]\n[run]\nsaves = 2\n[pulse]\nenergy = 1e-3\n"
    )
    grid = Grid(4096, 1e-12, 800e-9, carrier=carrier == "true")
    exact = np.roll(gaussian(grid, GDD), 512)
    for pulse in 'spectrum = "laser.csv"', 'shape = "gaussian"\nt0 = 5e-15':
        (tmp_path / "run.toml").write_text(f"{head}{pulse}\nphases = [1e-28]\ndelay = 125e-15")
        done = tercet(
            "propagate", tmp_path / "run.toml", "--out", tmp_path / "run.h5", "--overwrite"
        )
        assert done.returncode == 0, done.stderr
        with h5py.File(tmp_path / "run.h5") as file:
            assert distance(file["field"][0], exact) < 1e-3


def test_the_example_compresses_its_pulse():
    run, short = example("neon_compressor")["broaden"]()
    assert (run.success, run.warnings) == (True, ())
    assert short.duration < run.duration[0] / 2
