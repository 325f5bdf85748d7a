"""Wannier90's `_tb.dat`, `_r.dat` and `_centres.xyz`, and what the orbitals' positions change."""

import gzip
import io
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import example, random_numbers, tercet, wannier90_bands

from tercet.tb import Model, read_wannier90

LATTICE = np.array([[2.46, 0, 0], [1.23, 2.13, 0], [0, 0, 20]])
HALDANE = example("haldane_phases")["haldane"](0.2)
CELLS = np.pad(HALDANE.cells, [(0, 0), (0, 1)])
POSITIONS = np.pad(HALDANE.positions, [(0, 0), (0, 1)])
DEGENERACIES = np.array([1, 2, 2, 1, 1, 4, 4])

# As in Wannier90's files, it is not Hermitian.
R = 0.1 * random_numbers((7, 3, 2, 2), complex)
R[0][:, [0, 1], [0, 1]] = (POSITIONS @ LATTICE).T


def lines(rows):
    return "".join(" ".join(map(str, row)) + "\n" for row in rows)


def listed(blocks, with_cell):
    """The rows of `(cells, components, n, n)`, with m running fastest."""
    text = ""
    for cell, block, degeneracy in zip(CELLS, blocks, DEGENERACIES, strict=True):
        text += "" if with_cell else "\n" + lines([cell])
        for n, m in np.ndindex(2, 2):
            parts = (degeneracy * block[:, m, n]).view(float)
            text += lines([[*cell[: 3 * with_cell], m + 1, n + 1, *(f"{x:.15E}" for x in parts)]])
    return text


COUNTS = f"2\n7\n{lines([DEGENERACIES])}"
H = HALDANE.hoppings[:, None]
FILES = {
    "_hr.dat": f"title\n{COUNTS}{listed(H, True)}",
    "_tb.dat": f"title\n{lines(LATTICE)}{COUNTS}{listed(H, False)}{listed(R, False)}",
    "_r.dat": f"title\n2\n7\n{listed(R, True)}",
    "_centres.xyz": f"3\ncentres\n{lines(['X', *x] for x in POSITIONS @ LATTICE)}Xe 0 0 0\n",
    ".win": f"begin unit_cell_cart\n{lines(LATTICE)}end unit_cell_cart\n",
}


def read(folder, *suffixes, edit=lambda text: text):
    """Write some of the files, the last of them edited, and read the run."""
    for suffix in suffixes:
        text = edit(FILES[suffix]) if suffix == suffixes[-1] else FILES[suffix]
        (folder / f"a{suffix}").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_wannier90(folder / "a")


@pytest.fixture
def runs(silicon):
    return Path(silicon).parent.parent


@pytest.mark.parametrize("files", [["_tb.dat"], ["_hr.dat", ".win", "_centres.xyz", "_r.dat"]])
def test_the_position_matrix_is_read_and_kept(files, tmp_path):
    model = read(tmp_path, *files)
    for own in (model, pickle.loads(pickle.dumps(model)), model.with_hoppings(model.hoppings)):
        np.testing.assert_allclose(own.hoppings, HALDANE.hoppings, atol=1e-14)
        np.testing.assert_allclose(own.position_matrix, R, atol=1e-14)
        np.testing.assert_allclose(own.positions, POSITIONS, atol=1e-14)
        np.testing.assert_array_equal(own.lattice, LATTICE)


def test_centres_give_the_curvature_of_the_positions(tmp_path, backend):
    model = read(tmp_path, "_hr.dat", ".win", "_centres.xyz")
    np.testing.assert_allclose(model.positions, POSITIONS, atol=1e-14)
    found = model.berry_curvature(0, 12, backend=backend)
    np.testing.assert_allclose(found, HALDANE.berry_curvature(0, 12), atol=1e-10)


def kubo_curvature(model, k, filled):
    """Ω_z by Wang, Yates, Souza and Vanderbilt's Wannier interpolation, in the lattice's unit."""
    phases, bonds = np.exp(2j * np.pi * k @ model.cells.T), model.cells @ model.lattice
    e, u = np.linalg.eigh(np.tensordot(phases, model.hoppings, 1))

    def rotated(x):
        return u.conj().mT @ np.tensordot(phases, x, 1) @ u

    x, y = 1j * bonds.T[:2, :, None, None]
    rx, ry = model.position_matrix.swapaxes(0, 1)[:2]
    f = 1.0 * (np.arange(model.orbitals) < filled)
    change = f - f[:, None]
    gaps = np.where(change == 0, np.inf, e[..., None, :] - e[..., None])
    dx, dy = (rotated(along * model.hoppings) / gaps for along in (x, y))
    ax, ay = ((a + a.conj().mT) / 2 for a in map(rotated, (rx, ry)))
    pairs = change * (dx * ay.mT - dy * ax.mT + 1j * dx * dy.mT)
    return (rotated(x * ry - y * rx).diagonal(0, -2, -1) @ f + pairs.sum((-2, -1))).real


def test_the_curvature_includes_the_position_matrix(tmp_path, backend):
    model, mesh = read(tmp_path, "_tb.dat"), (60, 75)
    k = np.pad((np.indices(mesh).transpose(1, 2, 0) + 0.5) / mesh, [(0, 0), (0, 0), (0, 1)])
    exact = kubo_curvature(model, k, 1) * 4 * np.pi**2 / np.linalg.det(LATTICE[:2, :2])
    found = model.berry_curvature(0, mesh, backend=backend)
    tolerance = 0.01 * np.abs(exact).max()
    np.testing.assert_allclose(found, exact, atol=tolerance)
    assert np.abs(HALDANE.berry_curvature(0, mesh) - exact).max() > 10 * tolerance
    assert found.mean() == pytest.approx(2 * np.pi * HALDANE.chern_number(0), rel=1e-12)


def test_repeated_cells_sum_their_position_matrices():
    matrix = np.zeros((2, 3, 1, 1))
    matrix[:, 0] = 0.5
    model = Model([[0], [0]], np.ones((2, 1, 1)), lattice=[[4.0]], position_matrix=matrix)
    assert (model.positions.tolist(), model.position_matrix.ravel().tolist()) == (
        [[0.25]],
        [1, 0, 0],
    )
    with pytest.raises(ValueError, match=r"shape \(1, 3, 1, 1\)"):
        Model([[0]], [[[1]]], position_matrix=matrix)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (["_centres.xyz", "_hr.dat"], "no lattice"),
        (["_centres.xyz", "_hr.dat", ".win"], "translate_home_cell"),
    ],
)
def test_centres_that_cannot_be_placed_stop_only_what_needs_them(files, cause, tmp_path):
    more = "translate_home_cell = T\n" * (".win" in files)
    model = pickle.loads(pickle.dumps(read(tmp_path, *files, edit=lambda text: text + more)))
    assert model.chern_number(0) == HALDANE.chern_number(0)
    with pytest.raises(ValueError, match=cause):
        model.berry_curvature(0, 12)
    with pytest.raises(ValueError, match=cause):
        model.susceptibility([0.1, 0, 0], [1], np.eye(2), k=[[0, 0, 0]], temperature=0, eta=1)


@pytest.mark.parametrize("files", [["_tb.dat"], ["_hr.dat", ".win", "_r.dat"]])
@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("\n", " \r\n").encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("title\n", ""),
        lambda text: text.replace("title", "2023 06 15"),
        lambda text: text.replace(" ", ";").replace(".", ","),
    ],
)
def test_positions_read_however_they_were_saved(files, edit, tmp_path):
    np.testing.assert_allclose(read(tmp_path, *files, edit=edit).position_matrix, R, atol=1e-14)


def test_fortran_may_drop_an_exponents_letter(tmp_path):
    tiny = read(tmp_path, "_tb.dat", edit=lambda t: t.replace("0.000000000000000E+00", "0.1-100"))
    assert tiny.hoppings[0, 0, 0] == 0.2 + 1e-101j


def test_a_compressed_companion_is_found(tmp_path):
    (tmp_path / "a_r.dat.gz").write_bytes(gzip.compress(FILES["_r.dat"].encode()))
    np.testing.assert_allclose(read(tmp_path, "_hr.dat").position_matrix, R, atol=1e-14)


@pytest.mark.parametrize("suffix", ["_tb.dat", "_r.dat", "_centres.xyz"])
def test_a_file_cut_at_any_line_is_refused(suffix, tmp_path):
    kept = FILES[suffix].removesuffix("Xe 0 0 0\n").splitlines(keepends=True)
    files = [suffix] if suffix == "_tb.dat" else ["_hr.dat", suffix]
    for end in range(len(kept)):
        with pytest.raises(ValueError, match=rf"a{suffix}, line \d+: the file ends"):
            read(tmp_path, *files, edit=lambda _, end=end: "".join(kept[:end]))


@pytest.mark.parametrize(
    ("suffix", "old", "new", "message"),
    [
        ("_tb.dat", "0.0 0.0 20.0", "0.0 0.0 0.0", "line 2: .* independent"),
        ("_tb.dat", "\n2 1 -1.0", "\n2 1 -1.5", "line 12: not Hermitian"),
        ("_tb.dat", "\n2\n7\n", "\n100000\n7\n", "line 91: the file ends after"),
        ("_r.dat", "\n1 0 0 1 1", "\n5 0 0 1 1", "line 8: .* another run"),
        ("_r.dat", "\n0 0 0 2 1", "\n0 0 0 1 1", "line 5: .* already given at line 4"),
        ("_centres.xyz", "Xe", "X", "line 5: .* different runs"),
    ],
)
def test_a_bad_file_is_placed_and_explained(suffix, old, new, message, tmp_path):
    files = [suffix] if suffix == "_tb.dat" else ["_hr.dat", suffix]
    with pytest.raises(ValueError, match=f"a{suffix}, {message}"):
        read(tmp_path, *files, edit=lambda text: text.replace(old, new))


def test_a_mesh_that_is_not_needed_is_not_read(tmp_path):
    (tmp_path / "a_hr.dat").write_text("title\n1\n1\n1\n0 0 0 1 1 2 0\n")
    (tmp_path / "a.win").write_text("mp_grid = six\nuse_ws_distance = false\n")
    assert read_wannier90(tmp_path / "a").bands([0, 0, 0]) == 2


@pytest.mark.parametrize("mesh", ["1 1 1", "3*1", "1, 2*1"])
def test_missing_shifts_follow_from_the_centres(mesh, tmp_path):
    """On one k-point, the second orbital's image in the cell before is as near as it is itself."""
    rows = ["0 0 0 1 1 0 0", "0 0 0 2 1 2 0", "0 0 0 1 2 2 0", "0 0 0 2 2 0 0"]
    (tmp_path / "a_hr.dat").write_text("\n".join(["title", "2", "1", "1", *rows]))
    (tmp_path / "a.win").write_text(f"mp_grid : {mesh}\n" + FILES[".win"])
    with pytest.raises(ValueError, match=r"no _wsvec\.dat .* takes the centres"):
        read_wannier90(tmp_path / "a")
    (tmp_path / "a_centres.xyz").write_text("2\n\nX 0 0 0\nX 1.23 0 0\n")
    k = np.random.default_rng(0).random((5, 3))
    exact = 2 * np.abs(np.cos(np.pi * k[:, :1])) * [-1, 1]
    np.testing.assert_allclose(read_wannier90(tmp_path / "a").bands(k), exact, atol=1e-14)


@pytest.mark.parametrize(
    ("model", "reference"),
    [
        ("Fe_up/Fe_up_tb.dat", "Fe_up/Fe_up"),
        ("Si2_valence_positions/Si2_valence_tb.dat", "Si2_valence_WS/Si2_valence"),
    ],
)
@pytest.mark.parametrize("silicon", ["Si2_valence_WS"], indirect=True)
def test_the_command_gives_wannier90s_bands(model, reference, runs, backend):
    prefix = runs / reference
    done = tercet("bands", runs / model, "--kpoints", f"{prefix}_band.kpt", "--backend", backend)
    found = np.loadtxt(io.StringIO(done.stdout), delimiter=",", skiprows=1)
    assert np.abs(found[:, 3:] - wannier90_bands(prefix)[1]).max() < 1e-4


@pytest.mark.parametrize("silicon", ["Si2_valence_WS"], indirect=True)
def test_the_command_gives_irons_density(runs):
    done = tercet("dos", runs / "Fe_up" / "Fe_up_tb.dat", "--mesh", 8)
    energy, density, _ = np.loadtxt(io.StringIO(done.stdout), delimiter=",", skiprows=1).T
    assert np.trapezoid(density, energy) == pytest.approx(9, rel=1e-6)


@pytest.mark.parametrize("silicon", ["Si2_valence_MDRS"], indirect=True)
@pytest.mark.parametrize("source", ["_centres.xyz", "_r.dat"])
def test_silicons_centres_give_wannier90s_shifts(source, silicon, runs, tmp_path):
    placed = runs / "Si2_valence_positions" / "Si2_valence"
    for suffix in ("_hr.dat", ".win"):
        shutil.copy(silicon + suffix, tmp_path / f"a{suffix}")
    if source == "_r.dat":
        shutil.copy(f"{placed}_r.dat", tmp_path / "a_r.dat")
    else:
        signs = np.array([[1, -1, -1], [-1, -1, 1], [-1, 1, -1], [1, 1, 1]])
        centres = lines(["X", *x] for x in 0.67881625 * signs)
        (tmp_path / "a_centres.xyz").write_text(f"4\n\n{centres}")
    k, expected = wannier90_bands(silicon)
    assert np.abs(read_wannier90(tmp_path / "a").bands(k) - expected).max() < 1e-4


@pytest.mark.parametrize("silicon", ["Si2_valence_WS"], indirect=True)
def test_silicons_two_files_hold_one_position_matrix(silicon, runs, tmp_path):
    placed = runs / "Si2_valence_positions" / "Si2_valence"
    shutil.copy(f"{silicon}_hr.dat", tmp_path / "a_hr.dat")
    shutil.copy(f"{placed}_r.dat", tmp_path / "a_r.dat")
    found = [read_wannier90(own).position_matrix for own in (placed, tmp_path / "a")]
    np.testing.assert_allclose(*found, atol=1e-6)


def graphene(side):
    hoppings = HALDANE.hoppings * (1 - np.eye(2))
    model = Model(HALDANE.cells, hoppings, positions=HALDANE.positions)
    return model, {"k": np.indices((side, side)).T / side, "temperature": 0.05, "eta": 0.2}


def test_graphenes_density_response_is_isotropic(backend):
    model, state = graphene(48)
    angles = np.linspace(0, np.pi, 5)
    q = 1e-4 * np.stack([np.cos(angles), np.cos(angles - np.pi / 3)], axis=-1)
    chi = model.susceptibility(q, [1.0], np.eye(2), **state, backend=backend).ravel()
    np.testing.assert_allclose(chi, chi[0], rtol=1e-4)
    bare = model.susceptibility(q, [1.0], np.eye(2), **state, phases=False, backend=backend)
    assert np.ptp(bare.imag) > 0.1 * np.abs(chi[0].imag)


@pytest.mark.parametrize("real", ["float32", "float64"])
def test_the_phases_lie_midway_between_two_orbitals(real, backend):
    model, state = graphene(4)
    state |= {"dtype": real, "backend": backend}
    a, b = random_numbers((2, 3, 2, 2), complex)
    q = np.array([1.3, -0.4])
    half = np.exp(-1j * np.pi * model.positions @ q)
    phases = half[:, None] * half
    exact = model.susceptibility(q, [1], a * phases, b / phases, **state, phases=False)
    found = model.susceptibility(q, [1], a, b, **state, phases=True)
    np.testing.assert_allclose(found, exact, atol=1000 * np.finfo(real).eps * np.abs(exact).max())
    with pytest.raises(ValueError, match="phases=True"):
        model.susceptibility(q, [1], np.diag(half), **state)
    with pytest.raises(ValueError, match="need a model with positions"):
        Model(model.cells, model.hoppings).susceptibility(q, [1], a, **state, phases=True)
