import io
import json
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import FULL, graphene_bands, tercet, wannier90_bands

K = np.array([[0, 0, 0], [0.5, 0, 0], [0.25, -0.125, 0.001]])


def table(done):
    assert done.returncode == 0, done.stderr
    return np.loadtxt(io.StringIO(done.stdout), delimiter=",", skiprows=1, ndmin=2)


def labels(svg):
    return [text.text for text in ElementTree.parse(svg).iterfind("{*}text")]


def test_silicon_matches_wannier90(silicon, backend):
    found = table(
        tercet(
            "bands", f"{silicon}_hr.dat", "--kpoints", f"{silicon}_band.kpt", "--backend", backend
        )
    )
    k, expected = wannier90_bands(silicon)
    np.testing.assert_array_equal(found[:, :3], k)
    assert np.abs(found[:, 3:] - expected).max() < 1e-4


@pytest.mark.parametrize(("precision", "error"), [("double", 1e-13), ("single", 1e-5)])
def test_the_example_follows_its_win_file(graphene, tmp_path, precision, error):
    csv, svg = tmp_path / "bands.csv", tmp_path / "bands.svg"
    done = tercet("bands", graphene, "--out", csv, "--plot", svg, "--precision", precision)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert csv.read_text().startswith("k1,k2,k3,band1,band2\n")
    found = np.loadtxt(csv, delimiter=",", skiprows=1)
    np.testing.assert_allclose(found[:, 3:], graphene_bands(found[:, :3]), atol=error)
    assert {"Γ", "M", "K", "Energy (eV)", "−6", "0", "8"} <= set(labels(svg))
    assert any("1/Å" in label for label in labels(svg))


def test_a_path_may_be_one_argument_or_many(graphene):
    quoted = table(tercet("bands", graphene, "--path", "G, Q -0.5 0 0, K", "--points", 30))
    bare = table(tercet("bands", graphene, "--path", "G", "Q", "-1/2", 0, 0, "K", "--points", 30))
    np.testing.assert_array_equal(quoted, bare)
    assert [-0.5, 0, 0] in quoted[:, :3].tolist()


def test_labels_and_names_stay_text_in_the_plot(graphene, tmp_path):
    model, svg = graphene.rename(tmp_path / "a&<b_hr.dat"), tmp_path / "bands.svg"
    table(tercet("bands", model, "--path", "G <script&\x01 0.5 0 0", "--plot", svg))
    assert {"a&<b", "<script&\ufffd"} <= set(labels(svg))


@pytest.mark.parametrize(
    "text",
    [
        "0 0 0\n0.5 0 0\n0.25 -0.125 0.001\n",
        "My points\r\n3\r\n\r\n0 0 0 1.0\r\n1/2 0 0 1.0\r\n.25 -1/8 1D-3 1.0",
        "\ufeffk1,k2,k3\n0,0,0\n0.5,0,0\n0.25,-0.125,0.001\n,,\n",
        '"k1";"k2";"k3"\r0;0;0\r0,5;0;0\r0,25;-0,125;1E-03\r',
        "n,kz,ky,kx\n1,0,0,0\n2,0,0,0.5\n3,0.001,-0.125,0.25\n",
        ",k1,k2,k3\n0,0,0,0\n1,0.5,0,0\n2,0.25,-0.125,0.001\n",
        ",0,1,2\n0,0,0,0\n4,0.5,0,0\n9,0.25,-0.125,0.001\n",
        "k3,k2,k1,\n0,0,0,7\n0,0,0.5,4\n0.001,-0.125,0.25,9\n",
        "0,1,2\n0.0,0.0,0.0\n0.5,0.0,0.0\n0.25,-0.125,0.001\n",
        ",w,a,b,c\n0,1,0,0,0\n1,1,0.5,0,0\n2,1,0.25,-0.125,0.001\n",
        "w,a,b,c\n1,0,0,0\n1,0.5,0,0\n1,0.25,-0.125,0.001\n",
        ",a,b,c\n7,0,0,0\n4,0.5,0,0\n9,0.25,-0.125,0.001\n",
        "\tk1\tk2\tk3\n0\t0\t0\t0\n4\t0.5\t0\t0\n9\t0.25\t-0.125\t0.001\n",
        "For geninterp\ncrystal\n3\n1 0 0 0\n5 0.5 0 0\n6 0.25 -0.125 0.001\n",
        "K_POINTS crystal\n3\n0 0 0 1\n0.5 0 0 1\n0.25 -0.125 0.001 1\n",
        "kx ky kz k1 k2 k3\n0 0 0 0 0 0\n7 7 7 0.5 0 0\n7 7 7 0.25 -0.125 0.001\n",
        "# x k1 k2 k3\n0 0 0 0\n0.7 0.5 0 0\n0.9 0.25 -0.125 0.001\n",
        "begin kpoints\n0 0 0\n0.5 0 0\n0.25 -0.125 0.001\nend kpoints\n",
        "# points\nG\t0\t0\t0\nM\t0.5\t0\t0 ! edge\n0.25\t−0.125\t0.001\tP\n",
    ],
)
def test_k_points_read_however_they_were_saved(graphene, tmp_path, text):
    (tmp_path / "k.txt").write_bytes(text.encode())
    found = table(
        tercet("bands", graphene, "--kpoints", tmp_path / "k.txt", "--plot", tmp_path / "k.svg")
    )
    np.testing.assert_allclose(found, np.hstack([K, graphene_bands(K)]), atol=1e-13)
    assert {"Γ", "M"} <= set(labels(tmp_path / "k.svg"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: the file ends before any k-point"),
        ("3\n0 0 0\n0.5 0 0\n", "line 1: this line announces 3 k-points, but the file lists 2"),
        ("0 0 0\n0.5 0\n", "line 2: expected 3 coordinates"),
        ("O.5 0 0\n0 0 0\n", "line 1: k1 should be a finite number"),
        ("G,n/a,0,0\nM,0.5,0,0\n", "line 1: this looks like a k-point"),
        ("name,k1,k2,k3\nG,about 0,0,0\nM,0.5,0,0\n", "line 2: this looks like a k-point"),
        ("kx(1/Ang) ky(1/Ang) kz(1/Ang)\n0 0 0\n", 'line 1: "1/ang" is not supported'),
        ("k1 k2 k3\n0 0 0 0\n1 0.1 0 0\n2 0.2 0 0\n", "line 2: the first column counts the rows"),
        ("M 0.5 0 0\nTotal 0.5 0 0\n", "line 2: a row of sums"),
        ("0,0,0\n#DIV/0!,0,0\n", "line 2: k1 should be a finite number"),
        ("0.5,,0.25,1\n", "line 1: a cell is empty"),
        ("***** ***** 0\n0 0 0\n", "line 1: k1 is stars"),
        ("# kx ky kz (Cartesian)\n0 0 0\n", 'line 1: "cartesian" is not supported'),
        ("path\n1\nCart\n0 0 0\n", 'line 3: "Cart" is not supported'),
        ("0 0 0\nnan 0 0\n", "line 2: k1 should be a finite number"),
        ("0 0 0 1\n0.5 0 1\n", "line 2: found 3 numbers, but line 1 has 4"),
        ("1 0 0 0\n2 0.1 0 0\n3 0.2 0 0\n", "line 1: the first column counts the rows"),
        (",k1,k2\n4,0.5,0\n", "line 2: this row does not fit a header"),
        ("kz ky kx\n0.1 0.5 0 1\n", "line 2: this row does not fit a header"),
        ("0,1,2\n0.5,0,0\n", "line 1: this may be a k-point, or the numbers of the columns"),
        (",d,a,b,c\n0,0.7,0.5,0,0\n", "line 2: this row does not fit a header"),
        ("1 0.1 0.2 0\n", "line 1: the first column counts the rows"),
        ("0,0.1,0.2,0\n1,0.3,0.2,0\n", "line 1: the first column counts the rows"),
        ("4 0 0 0\n2 0.1 0 0\n9 0.2 0 0\n", "line 1: the first column counts the rows"),
        ("For geninterp\ncart\n1\n1 0 0 0\n", 'line 2: "cart" is not supported'),
        ("path\n2\nCartesian\n0 0 0\n1 0 0\n", 'line 3: "cartesian" is not supported'),
    ],
)
def test_bad_k_points_are_explained_and_nothing_is_overwritten(graphene, tmp_path, text, message):
    (tmp_path / "k.txt").write_text(text)
    (tmp_path / "old.csv").write_text("kept")
    done = tercet("bands", graphene, "--kpoints", tmp_path / "k.txt", "--out", tmp_path / "old.csv")
    assert done.returncode == 1
    assert f"k.txt, {message}" in done.stderr
    assert (tmp_path / "old.csv").read_text() == "kept"


@pytest.mark.parametrize(
    "text", ["0 0.5 0 1\n", "0.0 0 0\n1.0 0 0\n2.0 0 0\n", "0.0 0.0 0.0 1.0\n1.0 0.0 0.0 1.0\n"]
)
def test_whole_coordinates_before_a_weight_are_no_index(graphene, tmp_path, text):
    (tmp_path / "k.txt").write_text(text)
    found = table(tercet("bands", graphene, "--kpoints", tmp_path / "k.txt"))
    np.testing.assert_array_equal(found[:, :3], np.loadtxt(io.StringIO(text), ndmin=2)[:, :3])


def test_an_output_never_replaces_an_input(graphene):
    for victim in (graphene, graphene.with_name("graphene.win")):
        before = victim.read_bytes()
        assert tercet("bands", graphene, "--out", victim).returncode == 2
        assert victim.read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--path", "G Z"], 2, "not known"),
        (["--points", 10**12], 2, "points"),
        (["--threads", 0], 2, "thread count"),
        (["--backend", "fpga"], 2, "no backend"),
        (["--plot", "bands.png"], 2, "SVG"),
        (["--colour"], 2, "unexpected"),
        (["--backend", "hip"], 1, "hip"),
        (["--kpoints", "missing.kpt"], 1, "missing.kpt"),
    ],
)
def test_the_status_tells_bad_usage_from_a_failed_run(graphene, arguments, status, message):
    done = tercet("bands", graphene, *arguments)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr


def test_an_unknown_backend_is_bad_usage_for_every_command():
    assert {tercet(command, "--backend", "fpga").returncode for command in ("info", "check")} == {2}


def test_info_lists_the_build_and_every_backend():
    info = json.loads(tercet("info", "--json", "--threads", 3).stdout)
    assert info["threads"] == 3
    assert info["simd"] in tercet("info").stdout
    for backend in info["backends"]:
        assert (backend["reason"] is None) == backend["available"] == bool(backend["precisions"])


def test_check_runs_only_the_named_kernels_and_then_qualifies_nothing(backend):
    done = tercet("check", "--json", "--backend", backend, "--only", "copy,custom")
    assert done.returncode == 0
    for device in json.loads(done.stdout)["backends"]:
        assert {case["kernel"] for case in device["cases"]} == {"copy", "custom"}
        if backend == "vulkan":
            assert "Only a check without" in device["conclusion"]


def test_check_lists_the_kernels_if_one_is_unknown():
    done = tercet("check", "--only", "fftw")
    assert done.returncode == 2
    assert "fft" in done.stderr.replace("fftw", "")
    assert "gemm" in done.stderr


def test_check_passes_in_every_type_at_every_simd_level(backend):
    done = tercet("check", "--json", "--backend", backend, *["--full"] * FULL)
    report = json.loads(done.stdout)
    cases = [case for device in report["backends"] for case in device["cases"]]
    assert [case for case in cases if case["result"] != "passed"] == []
    assert (done.returncode, report["success"]) == (0, True)
    assert len({case["dtype"] for case in cases}) == 4
    if backend == "cpu" and json.loads(tercet("info", "--json").stdout)["simd"].startswith("avx"):
        levels = {device["device"].split()[-1] for device in report["backends"]}
        assert {"avx2", "sse2"} <= levels
