import io
from xml.etree import ElementTree

import numpy as np
import pytest
from crystals import QUANTUM, assert_close, plain_hall, plain_optical
from helpers import EXAMPLE, ROOT, example, tercet

import tercet as tc

HALDANE = ROOT / "examples" / "haldane" / "haldane_tb.dat"


def table(*arguments):
    done = tercet("conductivity", HALDANE, *arguments)
    assert (done.returncode, done.stderr) == (0, "")
    return np.genfromtxt(io.StringIO(done.stdout), delimiter=",", names=True)


def test_the_hall_table_and_its_plot(tmp_path, backend):
    found = table(
        "--hall",
        "--mesh",
        12,
        15,
        "--points",
        8,
        "--temperature",
        0.1,
        "--backend",
        backend,
        "--plot",
        tmp_path / "a.svg",
    )
    expected = plain_hall(tc.tb.read_wannier90(HALDANE), found["mu"], (12, 15, 1), 0.1)
    assert_close([found[f"sigma_{own}"] for own in ("yz", "zx", "xy")], expected.T, 1e-10)
    assert len(ElementTree.parse(tmp_path / "a.svg").findall(".//{*}polyline")) == 3


def test_a_tolerance_gives_the_quantum_of_each_layer():
    found = table("--hall", "--mu", 0, "--rtol", 1e-6)
    assert abs(abs(found["sigma_xy"]) - QUANTUM / 10e-10) < found["error"] < 0.1


def test_the_optical_table():
    found = table(
        "--optical", "--mu", -0.1, "--range", 0, 3, "--points", 4, "--mesh", 9, "--eta", 0.2
    )
    expected = plain_optical(tc.tb.read_wannier90(HALDANE), [0, 1, 2, 3], (9, 9, 1), -0.1, 0.2)
    entries = [
        found[f"re_sigma_{a}{b}"] + 1j * found[f"im_sigma_{a}{b}"] for a in "xyz" for b in "xyz"
    ]
    assert_close(np.transpose(entries).reshape(4, 3, 3), expected, 1e-10)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([HALDANE], "--hall"),
        ([HALDANE, "--optical"], "--mu"),
        ([HALDANE, "--hall", "--optical", "--mu", 0], "cannot be used"),
        ([HALDANE, "--hall", "--mu", 0, "--points", 9], "one row"),
        ([HALDANE, "--hall", "--range", 2, 1], "lower first"),
        ([HALDANE, "--hall", "--out", HALDANE], "overwritten"),
        ([EXAMPLE / "graphene", "--hall"], "NAME_centres.xyz"),
    ],
)
def test_bad_usage(arguments, words):
    done = tercet("conductivity", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr


def test_the_example_finds_a_strong_insulator():
    assert example("topological_insulator")["insulator"]().z2(range(2)) == (1, 0, 0, 0)
