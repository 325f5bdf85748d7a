"""The media with a transverse dimension in run files, in outputs, and on every backend."""

import shutil
from dataclasses import replace
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
from beams import (
    ARGON,
    GASES,
    adk,
    bessel_modes,
    first_format_run,
    grid_of,
    linear_fields,
    pulse_on,
)
from helpers import FULL, ROOT, python, tercet
from matplotlib.figure import Figure
from pulses import distance

import tercet as tc
from tercet.optics import (
    Absorber,
    Capillary,
    Cartesian,
    FreeSpace,
    Gas,
    Guide,
    Line,
    PlanarGuide,
    Radial,
    Raman,
    Solid,
    propagate,
    resume,
)

GRID, FILLED = grid_of(False, 32, 60e-15), {"gas": ARGON, "pressure": (2e5, 1e5)}
TAPER = [0, 1e-3], [100e-6, 95e-6]


def narrowing(z):
    return linear_fields(*bessel_modes(2, 100e-6 - 5e-3 * z, 16)[1:])


MEDIA = {
    "averaged": (Capillary(TAPER, 1e-3, modes=1, **FILLED), 2e10),
    "tapered": (Capillary(TAPER, 1e-3, modes=2, polarisations=2, **FILLED), 1e9),
    "guide": (Guide(1e-3, [[0], [-100]], narrowing, coupling=np.ones((2, 2)), **FILLED), 3e9),
    "radial": (FreeSpace(1e-3, Radial(12, 1e-3), **FILLED), 1e18),
    "cartesian": (FreeSpace(1e-3, Cartesian((8, 9), 2e-3), polarisations=2, **FILLED), 5e17),
    "line": (FreeSpace(1e-3, Line(12, 2e-3), **FILLED), 1e18),
    "planar": (PlanarGuide(2e-4, 1e-3, Line(12, 2e-3), modes=2, **FILLED), 4e13),
}


def launched(name, medium=None, **options):
    """A run on too coarse a grid, which is only to be compared with its like."""
    medium, power = medium or MEDIA[name][0], MEDIA[name][1]
    field = np.ones((*medium.shape, 1)) * pulse_on(GRID, power)
    if name == "radial":
        field *= np.exp(-((medium.section.r[:, None] / 5e-4) ** 2))
    return propagate(medium, GRID, [field, field / 2], watch=False, **options)


@pytest.mark.parametrize("name", MEDIA)
@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_a_short_run_agrees_with_the_oracle(name, device, request):
    if device == "vulkan":
        request.getfixturevalue("vulkan")
    exact, found = (launched(name, steps=2, backend=own) for own in ("serial", device))
    assert exact.success.all()
    assert exact.electron_density[0, -1] > 1e17
    assert distance(found.field, exact.field) < 1e-12
    assert found.electron_density == pytest.approx(exact.electron_density, rel=1e-10)
    if FULL or device == "cpu":
        single = launched(name, rtol=1e-5, dtype="complex64", backend=device)
        assert distance(single.field, launched(name).field) < single.steps.max() * 1e-5


@pytest.mark.parametrize(("name", "method"), [*((own, None) for own in MEDIA), ("guide", "frozen")])
def test_a_stopped_run_resumes_with_the_same_bits(name, method, tmp_path):
    options = {"saves": 3, "rtol": 1e-11, "method": method, "absorber": Absorber(rate=10)}
    path, whole = tmp_path / "run.h5", launched(name, **options)
    stopped = launched(name, output=path, max_steps=int(whole.steps[0] * 0.7), **options)
    assert stopped.status[0] == tc.Status.NOT_CONVERGED
    shutil.copy(path, tmp_path / "copy.h5")
    runs = (
        resume(path),
        resume(path),
        launched(name, output=tmp_path / "copy.h5", resume=True, **options),
    )
    for run in runs:
        assert run.fits == ("Ar: borzsonyi",)
        assert run.coordinates.keys() == whole.coordinates.keys()
        for own in "field", "energy", "peak_intensity", "electron_density", "areas":
            np.testing.assert_array_equal(getattr(run, own), getattr(whole, own), strict=True)


def test_h5py_reads_the_axes_and_a_changed_statistic_is_refused(tmp_path):
    path, section = tmp_path / "run.h5", MEDIA["cartesian"][0].section
    run = launched("cartesian", output=path, steps=2)
    with h5py.File(path, "r+") as file:
        assert [file["field"].dims[axis][0].name for axis in (1, 2, 3, 5)] == [
            "/z",
            "/y",
            "/x",
            "/t",
        ]
        assert file["field"].attrs["units"] == "sqrt(W/m^2)"
        assert file["problem/transverse"].attrs["fits"] == "Ar: borzsonyi"
        np.testing.assert_array_equal(file["x"], section.x)
        np.testing.assert_array_equal(file["statistics/electron_density"], run.electron_density)
        file["statistics/electron_density"][0, 0] = 1
    with pytest.raises(ValueError, match="damaged"):
        resume(path)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"gas": Gas("Ar", fit="bideau-mehu", ionisation="adk")}, "gas or dispersion fit"),
        ({"gas": Gas("Ar", ionisation="ppt")}, "ionisation"),
        ({"pressure": (2e5, 0)}, "pressure"),
        ({"radius": ([0, 5e-4], TAPER[1])}, "(pressure or radius|set of modes)"),
        ({"nodes": 30}, "set of modes"),
        ({"adiabatic": True}, "coupling"),
    ],
)
def test_other_physics_is_refused_at_a_resumption(changes, named, tmp_path):
    medium, options = MEDIA["tapered"][0], {"output": tmp_path / "run.h5", "resume": True}
    propagate(medium, GRID, pulse_on(GRID, 1e9), max_steps=1, **options)
    with pytest.raises(tc.Refused, match=f"another .*{named}"):
        propagate(replace(medium, **changes), GRID, pulse_on(GRID, 1e9), **options)


def test_a_stored_beam_of_format_version_1_resumes(tmp_path):
    shutil.copy(ROOT / "tests" / "stored" / "beam-1.h5", tmp_path)
    with h5py.File(tmp_path / "beam-1.h5") as file:
        assert (file.attrs["format_version"], file.attrs["finished"]) == (1, 0)
    shutil.copy(tmp_path / "beam-1.h5", tmp_path / "copy.h5")
    run, pulse = (
        resume(tmp_path / "beam-1.h5", watch=False),
        np.ones((2, 2, 1)) * pulse_on(GRID, 1e9),
    )
    along = (lambda z: 100e-6 - 5e-3 * z), (lambda z: 1e5 * np.sqrt(4 - 3e3 * z))
    assert distance(run.field[0, -1], first_format_run(GRID, pulse, 1e-3, "Ar", *along)) < 1e-6
    # The call that began it named no rate and no wall.
    medium = replace(MEDIA["tapered"][0], gas="Ar")
    again = launched("tapered", medium, output=tmp_path / "copy.h5", resume=True)
    assert distance(again.field, run.field) < 1e-6


def test_a_stored_run_keeps_the_fit_and_the_rate_that_it_was_begun_with(tmp_path, monkeypatch):
    path, pulse = (
        shutil.copy(ROOT / "tests" / "stored" / "helium-1.h5", tmp_path),
        pulse_on(GRID, 1e11),
    )
    medium = Capillary(1e-4, 0.01, gas="He", pressure=1e5)
    run = propagate(medium, GRID, pulse, output=path, resume=True)
    assert (run.success, run.fits) == (True, ("He: borzsonyi",))
    monkeypatch.setitem(
        GASES, "He", ([(4977.77e-8, 28.54e-6), (1856.94e-8, 7.76e-3)], *GASES["He"][1:])
    )
    exact = first_format_run(GRID, pulse[None, None], 0.01, "He", lambda z: 1e-4, lambda z: 1e5)
    assert distance(run.field[-1], exact[0, 0]) < 1e-5


def test_the_plots_sum_over_the_rows():
    for name in "tapered", "cartesian", "planar":
        run = launched(name, steps=2, saves=3)
        pair = tc.plot.evolution(run, 1, ax=Figure().subplots(ncols=2), decibels=300)
        power = np.tensordot(
            abs(run.field[1]) ** 2,
            run.areas,
            ([*range(1, run.areas.ndim + 1)], [*range(run.areas.ndim)]),
        )
        assert np.asarray(pair[1].collections[0].get_array()) == pytest.approx(
            10 * np.log10(power / power.max())
        )
        if run.coordinates:
            pair = tc.plot.beam(run, 1, ax=Figure().subplots(ncols=2))
            assert pair[0].collections[0].get_array().shape == (3, len(run.coordinates["x"]))
            assert pair[1].lines[0].get_xdata() == pytest.approx(run.peak_intensity[1])
    with pytest.raises(ValueError, match="no cross-section"):
        tc.plot.beam(launched("averaged", steps=1))


HEAD = """
[grid]
points = 32
window = 60e-15
wavelength = 800e-9
band = [200e-9, 3e-6]
[run]
saves = 2
[pulse]
shape = "gaussian"
t0 = 6e-15
peak_power = 1e10
"""


def command(folder, text, *flags):
    (folder / "run.toml").write_text(HEAD + text)
    return tercet("propagate", folder / "run.toml", "--out", folder / "run.h5", *flags)


def from_file(folder, text, *flags):
    done = command(folder, text, "--overwrite", *flags)
    assert done.returncode == 0, done.stderr
    return resume(folder / "run.h5").field


def test_every_key_of_a_capillary_reaches_the_physics(tmp_path):
    fields = np.geomspace(1e9, 2e11, 50)
    np.savetxt(
        tmp_path / "rates.csv", np.c_[fields, adk("Ar", fields)], delimiter=";", header="E;W"
    )
    text = """
    modes = [3, 1]
    [capillary]
    radius = 100e-6
    length = 2e-3
    pressure = 2e5
    temperature = 250
    modes = ["HE11", "te01"]
    nodes = [20, 6]
    wall_index = 1.7
    coupling = [[0, 10], [10, 0]]
    coupling_imag = [[0, 5], [-5, 0]]
    taper = [{z = 1e-3, radius = 90e-6}, {z = 2e-3, pressure = 1e5}]
    [[gas]]
    name = "argon"
    fit = "bideau-mehu"
    share = 2
    rates = "rates.csv"
    [[gas]]
    name = "Mine"
    sellmeier = [[1e-4, 1e-14], [2e-4, 1e-15]]
    wavelengths = [150e-9, 5e-6]
    chi3 = 3e-26
    ionization_energy = 2.5e-18
    ionization = "PPT"
    ionised = 1e-4
    raman = {fraction = 0.5, tau1 = 10e-15, tau2 = 5e-15}
    """
    mine = Gas(
        "Mine",
        sellmeier=[[1e-4, 1e-14], [2e-4, 1e-15]],
        wavelengths=[150e-9, 5e-6],
        chi3=3e-26,
        ionisation_energy=2.5e-18,
        ionisation="ppt",
        ionised=1e-4,
        raman=Raman(0.5, 10e-15, 5e-15),
    )
    medium = Capillary(
        ([0, 1e-3], [100e-6, 90e-6]),
        2e-3,
        gas={Gas("Ar", fit="bideau-mehu", ionisation=(fields, adk("Ar", fields))): 2, mine: 1},
        pressure=([0, 2e-3], [2e5, 1e5]),
        temperature=250,
        modes=["HE11", "TE01"],
        nodes=(20, 6),
        wall_index=1.7,
        coupling=[[0, 10 + 5j], [10 - 5j, 0]],
    )
    exact = propagate(medium, GRID, np.outer(np.sqrt([0.75, 0.25]), pulse_on(GRID, 1e10)))
    assert distance(from_file(tmp_path, text), exact.field) < 1e-9


def test_partial_pressures_and_a_coherent_metal_wall_reach_the_physics(tmp_path):
    text = """
    [capillary]
    radius = 100e-6
    length = 2e-3
    modes = 2
    wall_index = [0.04, 5.6]
    coherent_wall = true
    temperature = 90
    check_units = false
    [[gas]]
    name = "N2"
    pressure = 1e4
    raman = false
    [[gas]]
    name = "Ne"
    pressure = 0
    taper = [{z = 2e-3, pressure = 1e5}]
    """
    gas = {Gas("N2", raman=False): 1e4, "Ne": ([0, 2e-3], [0, 1e5])}
    walls = {"wall_index": 0.04 + 5.6j, "coherent_wall": True}
    medium = Capillary(1e-4, 2e-3, gas=gas, modes=2, temperature=90, check_units=False, **walls)
    exact = propagate(medium, GRID, pulse_on(GRID, 1e10))
    assert distance(from_file(tmp_path, text), exact.field) < 1e-9


@pytest.mark.parametrize(
    ("text", "solid"),
    [
        ('solid = "CaF2"', "CaF2"),
        (
            '[solid]\nname = "silica"\nn2 = 3e-20\nraman = false\nband_gap = 1.2e-18\nmass = 0.5\n'
            "collision_time = 5e-15\ndensity = 1e28",
            Solid(
                "silica",
                n2=3e-20,
                raman=False,
                band_gap=1.2e-18,
                mass=0.5,
                collision_time=5e-15,
                density=1e28,
            ),
        ),
    ],
)
def test_a_solid_from_a_file_is_pythons(text, solid, tmp_path):
    text = f"waist = 3e-4\n[free_space]\nlength = 2e-5\npoints = 24\nradius = 1e-3\n{text}"
    medium = FreeSpace(2e-5, Radial(24, 1e-3), solid=solid)
    beam = np.exp(-((medium.section.r / 3e-4) ** 2))
    field = beam[..., None] * pulse_on(GRID, 1e10 / np.sum(medium.section.areas * beam**2))
    exact = propagate(medium, GRID, field)
    assert exact.electron_density[-1] > 1e15
    assert distance(from_file(tmp_path, text), exact.field) < 1e-9


@pytest.mark.parametrize(
    ("text", "medium"),
    [
        ("[free_space]\npoints = 24\nradius = 1e-3", FreeSpace(1e-2, Radial(24, 1e-3), **FILLED)),
        (
            "[free_space]\npoints = [16, 18]\nwidth = [2e-3, 3e-3]",
            FreeSpace(1e-2, Cartesian((16, 18), (2e-3, 3e-3)), **FILLED),
        ),
        (
            "[planar_guide]\npoints = 16\nwidth = 2e-3\ngap = 2e-4\nwall_index = false",
            PlanarGuide(2e-4, 1e-2, Line(16, 2e-3), wall_index=None, **FILLED),
        ),
    ],
)
def test_a_beam_from_a_file_is_pythons_and_is_drawn(text, medium, tmp_path):
    text = f"waist = 3e-4\n{text}\nlength = 1e-2\npressure = [2e5, 1e5]\n"
    text += '[[gas]]\nname = "Ar"\nionisation = "adk"'
    found = from_file(tmp_path, text, "--plot", tmp_path / "p.svg")
    section = medium.section
    beam = np.exp(-(((section.x if isinstance(section, Line) else section.r) / 3e-4) ** 2))
    field = beam[..., None] * pulse_on(GRID, 1e10 / np.sum(section.areas * beam**2))
    assert distance(found, propagate(medium, GRID, field).field) < 1e-9
    texts = [own.text for own in ElementTree.parse(tmp_path / "p.svg").findall(".//{*}text")]
    assert "run: fluence, over 40 dB" in texts


def test_a_focused_beam_from_a_file_narrows_as_the_closed_form_says(tmp_path):
    from_file(
        tmp_path,
        "waist = 1e-3\nfocus = 0.5\n[free_space]\nlength = 0.25\npoints = 96\nradius = 4e-3",
    )
    start, end = resume(tmp_path / "run.h5").peak_intensity
    assert end / start == pytest.approx(
        1 / (0.25 + (0.25 * 800e-9 / (np.pi * 1e-6)) ** 2), rel=2e-3
    )


def test_a_guide_from_files_is_pythons(tmp_path):
    _, values, areas = bessel_modes(2, 1e-4, 12)
    e, h = (np.pad(own, [(0, 0), (0, 1), (0, 0)]) for own in linear_fields(values, areas)[:2])
    e, h = e * [[[1]], [[1j]]], h * [[[1]], [[1j]]]
    rows = np.concatenate([e, h], axis=1).transpose(0, 2, 1).copy()
    np.savetxt(tmp_path / "a.txt", np.c_[areas, rows[0].real], header="area Ex Ey Ez Hx Hy Hz")
    np.savetxt(tmp_path / "b.csv", np.c_[areas, rows[1].view(float)], delimiter=",")
    np.savetxt(tmp_path / "fill.txt", np.linspace(1, 0, 12))
    text = """
    [guide]
    length = 1e-2
    chi3 = 1e-25
    fill = "fill.txt"
    [[guide.mode]]
    fields = "a.txt"
    betas = [0, 0, 1e-28]
    [[guide.mode]]
    fields = "b.csv"
    betas = [-50, 1e-13]
    loss = 3
    """
    betas = [[0, 0, 1e-28], [-50, 1e-13]]
    medium = Guide(1e-2, betas, (e, h, areas), chi3=1e-25, fill=np.linspace(1, 0, 12), loss=[0, 3])
    assert (
        distance(from_file(tmp_path, text), propagate(medium, GRID, pulse_on(GRID, 1e10)).field)
        < 1e-9
    )
    np.savetxt(tmp_path / "a.txt", np.c_[areas, rows[0].real[:, :5]])
    assert (
        "a.txt, line 1: expected the same columns" in command(tmp_path, text, "--overwrite").stderr
    )


TUBE = "[capillary]\nradius = 1e-4\nlength = 1\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "exactly one of fibre, capillary"),
        (TUBE + "pressure = 1e5", "a pressure needs a gas"),
        (TUBE + 'gas = "Ar"', "[capillary]: pressure is missing"),
        (TUBE + 'gas = "SF6"\npressure = 1e5', '[capillary]: "SF6" is n'),
        (TUBE + "modes = 4\nnodes = 5", "[capillary]: 5 rings are too few nodes"),
        (TUBE + "coupling = [[1, 2]]", "should be square"),
        ("modes = [1, 1]\n" + TUBE, "up to 1 modes"),
        ("waist = 1\n" + TUBE, "need a cross-section"),
        ("[free_space]\nlength = 1\npoints = 16\nwidth = 1", "[pulse]: waist is missing"),
        ("waist = 1e-6\n[free_space]\nlength = 1\npoints = 16\nwidth = 1", "too narrow"),
        ("waist = 1\n[free_space]\nlength = 1\npoints = [8, 8]\nradius = 1", "points for y and x"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(text, message, tmp_path):
    done = command(tmp_path, text)
    assert (done.returncode, message in done.stderr) == (1, True), done.stderr
    assert not (tmp_path / "run.h5").exists()


def test_a_file_that_asks_for_too_much_is_refused_with_its_size(tmp_path):
    text = (
        HEAD.replace("32", "1048576")
        + "waist = 0.1\n[free_space]\nlength = 1\npoints = [512, 512]\nwidth = 1"
    )
    (tmp_path / "run.toml").write_text(text)
    done = tercet("propagate", tmp_path / "run.toml", "--out", tmp_path / "run.h5")
    assert "takes 4096.000 GiB" in done.stderr


@pytest.mark.parametrize("name", ["guide", "planar_guide", "capillary", "free_space"])
def test_the_example_files_run_without_a_warning(name, tmp_path):
    if name != "guide" and not FULL:
        pytest.skip("the long examples run with --full")
    done = tercet(
        "propagate", ROOT / "examples" / "media" / f"{name}.toml", "--out", tmp_path / "run.h5"
    )
    assert (done.returncode, done.stderr) == (0, "")
    if name == "guide":
        energies = np.sum(abs(resume(tmp_path / "run.h5").field[:, -1]) ** 2, axis=-1)
        assert energies.argmax(axis=1).tolist() == [1, 0]


def test_without_float64_on_the_device_the_host_exponentiates(vulkan):
    script = """
        from tercet.optics import Capillary, Grid, propagate
        tube = Capillary(([0, 0.01], [1e-4, 9e-5]), 0.01, modes=3, coupling=np.ones((3, 3)))
        grid, field = Grid(8, 1e-13, 8e-7), np.arange(8, dtype="f")
        for method in "rk", "frozen":
            found, exact = (
                propagate(tube, grid, field, steps=4, method=method, backend=own).field
                for own in ("vulkan", "serial")
            )
            print(np.linalg.norm(found - exact) / np.linalg.norm(exact))
    """
    assert max(map(float, python(script, TERCET_NO_GPU_FLOAT64="1").split())) < 1e-5
