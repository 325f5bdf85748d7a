"""`tercet propagate`, and the files that it reads."""

import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
from helpers import ROOT, tercet
from pulses import DUDLEY, distance, short, taylor

from tercet.optics import Absorber, Fibre, Grid, Raman, propagate, resume

EXAMPLE = ROOT / "examples" / "supercontinuum" / "run.toml"
SHORT = (
    EXAMPLE.read_text()
    .replace("8192", "256")
    .replace("12.5e-12", "0.8e-12")
    .replace("0.15", "0.004")
    .replace("101", "5")
)


def run(folder, text, *flags, encoding="utf-8"):
    (folder / "a<b&c.toml").write_bytes(text.encode(encoding))
    return tercet("propagate", folder / "a<b&c.toml", "--out", folder / "run.h5", *flags)


def field(folder, text, *flags, **options):
    done = run(folder, text, "--overwrite", *flags, **options)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    return resume(folder / "run.h5").field


@pytest.mark.parametrize(("precision", "limit"), [("single", 1e-3), ("double", 1e-6)])
def test_it_gives_pythons_field_and_a_plot(precision, limit, backend, tmp_path):
    found = field(
        tmp_path,
        SHORT,
        "--backend",
        backend,
        "--precision",
        precision,
        "--plot",
        tmp_path / "p.svg",
    )
    assert found.itemsize == {"single": 8, "double": 16}[precision]
    assert distance(found, propagate(*short(), saves=5).field) < limit
    picture = ElementTree.parse(tmp_path / "p.svg")
    texts = [text.text for text in picture.findall(".//{*}text")]
    assert {"Wavelength (nm)", "Time (ps)", "a<b&c: power, over 40 dB", "800"} <= set(texts)
    assert len({path.get("fill") for path in picture.findall(".//{*}path")}) > 30


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (SHORT.replace("\n", "\r\n"), "utf-8-sig"),
        (SHORT.replace("\n", "\r"), "utf-16"),
        (SHORT.upper().replace("E-", "D-").replace("FIBRE", "Fiber"), "utf-8"),
        (
            "Mein Versuch, größer\n" + SHORT.replace("0.11", "\t.11 ").replace("256", "256."),
            "latin-1",
        ),
    ],
)
def test_a_file_as_people_type_it_reads_like_a_clean_one(text, encoding, tmp_path):
    np.testing.assert_array_equal(field(tmp_path, text, encoding=encoding), field(tmp_path, SHORT))


def test_every_key_reaches_the_physics(tmp_path):
    text = """
        version = 1
        grid = {points=1024, window=4e-13, wavelength=8e-7, carrier=true, band = [4e-7,2e-6]}
        noise = {seed = 3, members = 2, first_member = 5}
        absorber = {time = 0.1, frequency = 0.05, rate = 1e3}
        run = {method = "rk", rtol = 1e-9, saves = [0.001, 0.002], snapshot_every = 0.5}
        [fibre]
        length = 0.002
        betas = [-1e-26]
        gamma = 0.1
        loss = 20
        shock = 4e-16
        polarizations = 2
        birefringence = [100, 1e-12]
        taper = [{z = 0.001, gamma = 0.2}, {z = 0.002, betas = [-3e-26, 1e-40]}]
        [fibre.raman]
        fraction = 0.2
        tau1 = [1e-14, 2e-14]
        tau2 = [3e-14, 1e-14]
        weights = [1, 2]
        anisotropy = [0, 0.5]
        [pulse]
        shape = "Gaussian"
        energy = [1e-11, 1e-10]
        duration = 3e-14
        chirp = 0.5
        delay = 1e-14
        angle = 0.3
    """
    grid, t0 = (
        Grid(1024, 4e-13, 8e-7, carrier=True, band=(4e-7, 2e-6)),
        3e-14 / np.sqrt(4 * np.log(2)),
    )
    fibre = Fibre(
        0.002,
        lambda omega, z: taylor([-1e-26 - 1e-23 * z, 5e-38 * z], omega - grid.omega0),
        lambda omega, z: min(0.1 + 100 * z, 0.2),
        loss=20,
        shock=4e-16,
        polarisations=2,
        birefringence=[100, 1e-12],
        raman=Raman(0.2, [1e-14, 2e-14], [3e-14, 1e-14], weights=[1, 2], anisotropy=[0, 0.5]),
        kinks=[0.001],
    )
    t = grid.t - 1e-14
    pulse = np.exp(-(1 + 0.5j) * (t / t0) ** 2 / 2 - 1j * grid.omega0 * t) / np.sqrt(
        np.sqrt(np.pi) * t0
    )
    pulses = np.sqrt([[1e-11] * 2, [1e-10] * 2])[..., None, None] * np.outer(
        [np.cos(0.3), np.sin(0.3)], pulse
    )
    options = {
        "noise": 3,
        "first_member": 5,
        "absorber": Absorber(0.1, 0.05, 1e3),
        "saves": [0.001, 0.002],
    }
    assert (
        distance(field(tmp_path, text), propagate(fibre, grid, pulses, rtol=1e-10, **options).field)
        < 1e-7
    )


def test_measured_curves_are_read_from_files_beside_it(tmp_path):
    grid, t, wavelengths = short()[1], np.linspace(0, 5e-13, 2001), np.linspace(5e-7, 16e-7, 400)
    omega = 2 * np.pi * 299792458 / wavelengths
    index = 1.45 + taylor(DUDLEY, omega - grid.omega0) * 299792458 / omega
    np.savetxt(
        tmp_path / "n.csv",
        np.c_[wavelengths, index],
        delimiter=";",
        header="PCF 2\nλ (m);n",
        comments="",
    )
    np.savetxt(
        tmp_path / "h.txt",
        np.c_[t, np.exp(-t / 32e-15) * np.sin(t / 12.2e-15)][::-1],
        newline="\r\n",
    )
    text = (
        SHORT[: SHORT.index("betas")]
        + 'index = "n.csv"\nraman = {fraction = 0.18, response = "h.txt"}\n'
    )
    text += SHORT[SHORT.index("[pulse]") :]
    assert distance(field(tmp_path, text), propagate(*short(), saves=5).field) < 1e-3
    expected, columns = field(tmp_path, text), np.c_[range(400), index, wavelengths]
    np.savetxt(tmp_path / "n.csv", columns, header="index other wavelength")
    assert "the column for the index counts the rows" in run(tmp_path, text).stderr
    np.savetxt(tmp_path / "n.csv", columns[:, :0:-1], header="Temperature 293.15", comments="")
    np.testing.assert_array_equal(field(tmp_path, text), expected)
    np.savetxt(tmp_path / "n.csv", columns, header="index n_eff Wavelength [m]")
    np.testing.assert_array_equal(field(tmp_path, text), expected)
    done = tercet("propagate", tmp_path / "a<b&c.toml", "--out", tmp_path / "n.csv", "--overwrite")
    assert (done.returncode, "would be overwritten" in done.stderr) == (2, True)
    (tmp_path / "h.txt").write_text("t h\n0 0\n1e-15 oops\n")
    assert "h.txt, line 3: the response should be a finite number" in run(tmp_path, text).stderr
    (tmp_path / "h.txt").write_text("t h\nn/a 0.5\n1e-15 1\n2e-15 0\n")
    assert "h.txt, line 2: this looks like a row" in run(tmp_path, text).stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("gamma", "gama", '[fibre]: "gama" is no key. Did you mean "gamma"?'),
        ("tau2", "tua2", '[fibre.raman]: "tua2" is no key. Did you mean "tau2"?'),
        ("[pulse]", "[puls]", 'Did you mean "pulse"?'),
        ("gamma = 0.11", "", "[fibre]: gamma is missing"),
        ("gamma = 0.11", "gamma = 0,11", 'line 10: "gamma = 0,11" is not TOML'),
        ("835e-9", "835", "[grid]: the wavelength is in metres"),
        ("835e-9", '"835 nm"', "wavelength should be a finite number, in SI units"),
        ("t0 = ", "duration = 1\nt0 = ", "exactly one of duration, t0"),
        ("saves = 5", "rtol = 3", "rtol must lie between"),
        ("[grid]", "version = 2\n[grid]", "it has version 2"),
        ("saves = 5", "saves = " + "[" * 10**5, "is not TOML"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_names_its_fault_and_writes_nothing(old, new, message, tmp_path):
    done = run(tmp_path, SHORT.replace(old, new))
    assert (done.returncode, message in done.stderr) == (1, True), done.stderr
    assert not (tmp_path / "run.h5").exists()


def test_a_failed_run_says_where_keeps_its_planes_and_resumes(tmp_path):
    done = run(tmp_path, SHORT + "max_steps = 37\n", "--precision", "double")
    assert (done.returncode, "failed at z = " in done.stderr) == (1, True)
    before = (tmp_path / "run.h5").read_bytes()
    for text, flags, message in [
        (SHORT, [], "exists. Pass --resume or --overwrite"),
        (SHORT.replace("10e3", "9e3"), ["--resume"], "another input field"),
        (SHORT, ["--resume", "--precision", "single"], "run in complex128"),
    ]:
        done = run(tmp_path, text, *flags)
        assert (done.returncode, message in done.stderr) == (1, True)
    assert (tmp_path / "run.h5").read_bytes() == before
    assert run(tmp_path, SHORT, "--resume").stderr == ""
    np.testing.assert_array_equal(resume(tmp_path / "run.h5").field, field(tmp_path, SHORT))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_a_snapshot(number, tmp_path):
    (tmp_path / "run.toml").write_text(
        EXAMPLE.read_text().replace("saves = 101", "saves = 2\nsteps = 1e6")
    )
    command = [Path(sys.executable).with_name("tercet"), "propagate", "run.toml", "-o", "run.h5"]
    child = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True)
    while not (tmp_path / "run.h5").exists() and child.poll() is None:
        time.sleep(0.01)
    time.sleep(0.2)
    child.send_signal(number)
    assert "a snapshot to resume from" in child.communicate(timeout=20)[1]
    assert child.returncode == 1
    with h5py.File(tmp_path / "run.h5") as file:
        assert 0 < file["progress/reached"][0] < 0.15
