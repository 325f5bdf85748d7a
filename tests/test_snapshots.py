"""The HDF5 output of a propagation, and its resumption."""

import os
import shutil
import signal
import subprocess
import sys
import time

import h5py
import numpy as np
import pytest
from helpers import FULL, ROOT, python
from pulses import PS, SILICA, distance, sech, short, supercontinuum

import tercet as tc
from tercet.optics import Absorber, Grid, Raman, propagate, resume

STEPPERS = [{"method": "adams"}, {"method": "rk", "rtol": 1e-10}, {"steps": 90}]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run é.h5"


def stopped(path, limit=37, **options):
    run = propagate(*short(), saves=9, output=path, max_steps=limit, **options)
    assert run.status == tc.Status.NOT_CONVERGED
    return run


@pytest.mark.parametrize("real", ["float32", "float64"])
def test_h5py_reads_the_axes_fields_statistics_problem_and_record(real, path):
    fibre, grid, pulse = short(polarisations=2)
    pulses = np.arange(1, 13).reshape(2, 3, 2, 1) / 20 * pulse
    run = propagate(fibre, grid, pulses, saves=4, output=path, dtype=real, rtol=1e-4)
    with h5py.File(path) as file:
        assert dict(file.attrs) == {
            "format": "tercet propagation",
            "format_version": 2,
            "finished": 1,
            "backend": "cpu",
        }
        assert file["field"].dtype == run.field.dtype
        for name, values, units in [
            ("field", run.field, "sqrt(W)"),
            ("z", np.linspace(0, 0.004, 4), "m"),
            ("t", grid.t, "s"),
            ("statistics/energy", (abs(run.field) ** 2).sum((-1, -2)) * grid.window / 256, "J"),
            ("statistics/peak_power", (abs(run.field) ** 2).sum(-2).max(-1), "W"),
            ("statistics/duration", run.duration, "s"),
        ]:
            np.testing.assert_allclose(file[name], values, rtol=1e-5)
            assert file[name].attrs["units"] == units
        assert [file["field"].dims[axis][0].name for axis in (2, 4)] == ["/z", "/t"]
        assert file["problem/medium"].attrs["gamma"] == [0.11]
        assert file["problem/linear/coefficients"].shape == (1, 512)
        record = file["runs/0"].attrs
        assert (record["build_version"], record["method"], record["rtol"]) == (
            tc.__version__,
            "adams",
            1e-4,
        )
        assert "snapshots" not in file
    again = resume(path)
    assert again.grid == grid
    for name in "field", "z", "energy", "duration", "nfev", "success", "reached":
        np.testing.assert_array_equal(getattr(again, name), getattr(run, name), strict=True)
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize("options", STEPPERS)
@pytest.mark.parametrize("name", ["serial", "cpu"])
def test_a_run_stopped_at_step_37_ends_with_the_same_bits_in_a_new_process(options, name, path):
    first, whole = (
        stopped(path, backend=name, **options),
        propagate(*short(), saves=9, backend=name, **options),
    )
    saved = first.z <= first.reached
    assert 0 < first.reached < 0.004
    np.testing.assert_array_equal(np.isfinite(first.field).all(1), saved)
    with h5py.File(path) as file:
        np.testing.assert_array_equal(file["field"], first.field)
        assert (file.attrs["finished"], file["progress/reached"][0]) == (0, first.reached)
    python(f"assert tc.optics.resume({str(path)!r}, backend={name!r}).warnings == ()")
    np.testing.assert_array_equal(resume(path).field, whole.field)
    assert resume(path).nfev == whole.nfev


@pytest.mark.parametrize("options", STEPPERS)
def test_a_taper_with_every_response_resumes_without_its_functions(options, path):
    changes = {
        "loss": lambda w, z: 1e4 * abs(z - 0.002),
        "gamma": lambda w, z: 0.1 + z,
        "kinks": [0.002],
    }
    fibre, _, pulse = short(polarisations=2, raman=Raman(*SILICA, anisotropy=0.2), **changes)
    grid = Grid(256, 0.1 * PS, 835e-9, carrier=True, band=(4e-7, 3e-6))
    given = (
        fibre,
        grid,
        [[pulse / 4, pulse / 9], [pulse / 5, pulse / 6]] * np.cos(grid.omega0 * grid.t),
    )
    options = options | {"noise": 2**63, "absorber": Absorber(rate=100), "saves": 3, "watch": False}
    run = propagate(*given, output=path, max_steps=23, **options)
    assert not run.success.any()
    while (run.status == tc.Status.NOT_CONVERGED).any():
        run = resume(path, max_steps=61)
    assert run.success.all()
    np.testing.assert_array_equal(run.field, propagate(*given, **options).field)


@pytest.mark.parametrize("options", STEPPERS)
def test_a_run_moves_between_backends_with_its_history(options, backend, path):
    whole = propagate(*short(), saves=9, **options)
    stopped(path, 17, **options)
    assert resume(path, backend=backend, max_steps=20).backend == backend
    run = resume(path, backend="serial")
    assert run.warnings == ()
    # A GPU plans its steps ahead, and so takes others than the CPU.
    assert backend == "vulkan" or abs(run.nfev - whole.nfev) < 0.1 * whole.nfev
    assert distance(run.field, whole.field) < 1e-6
    with h5py.File(path) as file:
        assert [file[f"runs/{k}"].attrs["backend"] for k in range(3)] == ["cpu", backend, "serial"]


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ({}, {"method": "rk"}, "method or the schedule has changed, so the stepper starts afresh"),
        ({"steps": 90}, {"method": "adams"}, "starts afresh"),
        ({}, {"steps": 90}, "starts afresh"),
        ({}, {"rtol": 1e-9}, "rtol changes from 1e-7 to 1e-9"),
    ],
)
def test_a_changed_stepper_is_warned_of_and_recorded(before, after, message, path, caplog):
    stopped(path, **before)
    assert distance(resume(path, **after).field, propagate(*short(), saves=9).field) < 1e-5
    assert message in caplog.text
    with h5py.File(path) as file:
        assert message in file["runs/1"].attrs["warnings"]
        assert file["runs/0"].attrs["rtol"] == 1e-7
        assert "stopped at z" in file["runs/0"].attrs["warnings"]


@pytest.mark.parametrize(
    ("medium", "options", "message"),
    [
        ({"gamma": 0.11 + 1e-12}, {}, "another gamma"),
        ({"raman": None}, {}, "another raman_"),
        ({"loss": 1e-3}, {}, "another loss"),
        ({}, {"noise": 1}, "another seed"),
        ({}, {"saves": 8}, "another set of save planes"),
        ({}, {"absorber": Absorber(0, 0.1)}, "another dispersion, loss or absorber"),
        ({}, {"field": short()[2] * 1.000001}, "another input field"),
        ({}, {"grid": Grid(256, 0.9 * PS, 835e-9)}, "another grid"),
        ({}, {"dtype": "float32"}, "run in complex128"),
    ],
)
def test_changed_physics_is_refused_and_the_file_is_untouched(medium, options, message, path):
    stopped(path)
    before, (fibre, grid, pulse) = path.read_bytes(), short(**medium)
    with pytest.raises(tc.Refused, match=message):
        propagate(
            fibre, **{"grid": grid, "field": pulse, "saves": 9} | options, output=path, resume=True
        )
    assert path.read_bytes() == before
    assert propagate(*short(), saves=9, output=path, resume=True).success


def test_a_changed_function_is_refused(path):
    propagate(*short(gamma=lambda w, z: 0.1 + z), output=path, max_steps=3)
    with pytest.raises(tc.Refused, match="another nonlinearity"):
        propagate(*short(gamma=lambda w, z: 0.1 + 1.001 * z), output=path, resume=True)


def test_an_output_is_replaced_only_when_asked_and_only_by_a_run_that_starts(path):
    path.write_text("precious")
    with pytest.raises(FileExistsError, match="exists"):
        propagate(*short(), output=path)
    with pytest.raises(ValueError, match="no output of a propagation"):
        propagate(*short(), output=path, resume=True)
    with pytest.raises(ValueError, match="rtol"):
        propagate(*short(), output=path, overwrite=True, rtol=2)
    assert path.read_text() == "precious"
    run = propagate(*short(), output=path, overwrite=True)
    np.testing.assert_array_equal(resume(path).field, run.field)
    for call in (
        lambda: resume(path.with_name("none")),
        lambda: propagate(*short(), output=path.parent / "a" / "b"),
    ):
        with pytest.raises(FileNotFoundError):
            call()


def test_a_cut_off_or_newer_file_is_refused(path):
    stopped(path)
    whole = path.read_bytes()
    for size in [0, 7, 100, *np.linspace(1000, len(whole) - 1, 40 if FULL else 6, dtype=int)]:
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="cut off"):
            resume(path)
        assert path.stat().st_size == size
    path.write_bytes(whole)
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = np.uint64(3)
    with pytest.raises(ValueError, match="format version 3"):
        resume(path)


@pytest.mark.parametrize(
    "name", ["field", "z", "problem/linear/coefficients", "problem/input", "problem/filters"]
)
def test_a_damaged_array_is_refused(name, path):
    stopped(path)
    with h5py.File(path, "r+") as file:
        file[name][(1,) if file[name].ndim == 1 else (0, 1)] *= 1.0001
    with pytest.raises(ValueError, match="damaged"):
        resume(path)


def test_a_finished_run_warns_of_a_tolerance_that_it_did_not_have(path):
    given = {"output": path, "resume": True, "steps": 90}
    propagate(*short(), **given)
    assert propagate(*short(), **given).warnings == resume(path, max_steps=5).warnings == ()
    assert "is finished, with another tolerance" in resume(path, rtol=1e-10).warnings[0]


def test_a_running_output_is_not_resumed_and_its_name_can_be_given_away(path):
    def meddle(*_):
        if path.exists() and not moved.exists():
            with pytest.raises(OSError, match="another run is writing it"):
                resume(path)
            h5py.File(path).close()
            path.rename(moved)
            path.write_text("precious")

    moved = path.with_name("moved.h5")
    with tc.progress(meddle):
        run = propagate(*supercontinuum(length=0.03), output=path)
    assert path.read_text() == "precious"
    assert "left alone" in run.warnings[-1]
    np.testing.assert_array_equal(resume(moved).field, run.field)


def test_an_output_of_format_version_1_resumes(path):
    shutil.copy(ROOT / "tests" / "stored" / "soliton-1.h5", path)
    run = resume(path)
    assert distance(run.field, np.exp(0.5j * run.z[:, None]) * sech(run.grid.t / PS)) < 1e-4


def test_a_torn_snapshot_gives_way_to_the_one_before(path):
    copy, given = path.with_name("copy.h5"), supercontinuum(2048, 3.2 * PS, 0.03)

    def look(*_):
        with h5py.File(path, locking=False) as file:
            if not copy.exists() and file["snapshots/0/seal"][0] > 2:
                shutil.copy(path, copy)

    with tc.progress(look):
        whole = propagate(*given, saves=40, output=path, rtol=1e-10, method="rk")
    with h5py.File(copy, "r+") as file:
        newest = max("01", key=lambda slot: file[f"snapshots/{slot}/seal"][0])
        file[f"snapshots/{newest}/arrays"][0, 0, 5] = 1
    shutil.copy(copy, path)
    np.testing.assert_array_equal(resume(path).field, whole.field)
    with h5py.File(copy, "r+") as file:
        file[f"snapshots/{1 - int(newest)}/control"][0, 0] = 0.5
    with pytest.raises(ValueError, match="neither of its snapshots is whole"):
        resume(copy)


def launched(path, call):
    # A shell's background job inherits an ignored SIGINT.
    start = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    script = (
        f"{start}; import tercet as tc, pulses; path = {str(path)!r}; print(flush=True); {call}"
    )
    child = subprocess.Popen(
        [sys.executable, "-c", script],
        cwd=ROOT / "tests",
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    child.stdout.readline()
    while not path.exists() and child.poll() is None:
        time.sleep(0.002)
    return child


def test_kills_while_saving_leave_a_file_that_ends_with_the_same_bits(path):
    given, reached = "*pulses.supercontinuum(2048, 3.2e-12, 0.04), saves=20, rtol=1e-9", [0]
    call = f"tc.optics.propagate({given}, output=path, resume=True, snapshot_every=0)"
    for delay in np.random.default_rng(0).uniform(0.01, 0.15, 25 if FULL else 5):
        child = launched(path, call)
        time.sleep(delay)
        child.kill()
        child.communicate()
        with h5py.File(path) as file:
            reached.append(file["progress/reached"][0])
    assert reached[1] < 0.04
    assert reached[-1] > 0
    whole = propagate(*supercontinuum(2048, 3.2e-12, 0.04), saves=20, rtol=1e-9)
    np.testing.assert_array_equal(resume(path).field, whole.field)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_takes_a_snapshot_and_then_has_its_usual_effect(number, path):
    child = launched(
        path, "f, g, p = pulses.supercontinuum(); tc.optics.propagate(f, g, [p] * 40, output=path)"
    )
    time.sleep(0.3)
    child.send_signal(number)
    errors = child.communicate(timeout=20)[1]
    assert child.returncode == -number
    assert (b"KeyboardInterrupt" in errors) == (number == signal.SIGINT)
    with h5py.File(path) as file:
        reached = file["progress/reached"][:]
    assert reached[0] > 0 == reached[-1]
    assert np.all(resume(path, max_steps=1).reached >= reached)


def annotate(file):
    file.attrs["sample"] = "fibre B"
    file["field"].attrs["gain"] = np.arange(6, dtype=">i2").reshape(2, 3)
    file["problem/medium"].attrs["maker"] = "ours"
    file["statistics"]["mine"] = [1.5, 2.5]
    notes = file.create_group("notes/today")
    notes.attrs["checked"] = True
    notes["words"] = ["é", "two"]
    notes["table"] = np.array([(1, 2.0)], [("n", "i4"), ("x", "f8")])
    notes.create_dataset("packed", data=np.arange(5000), compression="gzip", maxshape=(None,))
    file["shortcut"] = h5py.SoftLink("/statistics/energy")


def contents(path):
    """All but the record of the runs, with no references."""
    found = {}

    def note(name, own):
        attributes = {key: own.attrs[key] for key in own.attrs if not key.endswith("_LIST")}
        found[name] = attributes, own[()] if isinstance(own, h5py.Dataset) else None

    with h5py.File(path) as file:
        note("/", file)
        file.visititems(note)
        note("shortcut", file["shortcut"])
        np.testing.assert_array_equal(file["field"].dims[0][0], file["z"])
    return {name: own for name, own in found.items() if not name.startswith("runs")}


def test_resuming_keeps_what_a_user_has_added(path, tmp_path, backend):
    plain = tmp_path / "plain.h5"
    stopped(path)
    shutil.copy(path, plain)
    with h5py.File(path, "r+") as file:
        annotate(file)
    for own in (path, plain):
        assert not resume(own, max_steps=5, method="rk", backend=backend).success
        assert resume(own, backend=backend).success
    with h5py.File(plain, "r+") as file:
        annotate(file)
    np.testing.assert_equal(contents(path), contents(plain))
    np.testing.assert_array_equal(resume(path).field, resume(plain).field)


def test_what_a_user_has_put_among_the_snapshots_is_refused(path):
    stopped(path)
    with h5py.File(path, "r+") as file:
        file["snapshots/mine"] = 1
    before = path.read_bytes()
    with pytest.raises(ValueError, match="/snapshots/mine was added"):
        resume(path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("value", [12345, 2.5, np.arange(3.0), np.bytes_(b"ab"), ["a", "b"], "é"])
def test_resuming_keeps_a_users_attribute_on_a_run(value, path):
    stopped(path)
    with h5py.File(path, "r+") as file:
        file["runs/0"].attrs["job"] = value
        before = {name: repr(own) for name, own in file["runs/0"].attrs.items()}
    assert not resume(path, max_steps=5).success
    assert resume(path).success
    with h5py.File(path) as file:
        assert {name: repr(own) for name, own in file["runs/0"].attrs.items()} == before
