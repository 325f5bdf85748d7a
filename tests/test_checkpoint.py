"""A scan's checkpoint: kills, damage, and other scans' files."""

import compileall
import contextlib
import dataclasses
import functools
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from functools import partial

import h5py
import numpy as np
import pytest
import scanned
import scipy.sparse.linalg
from helpers import ROOT, honeycomb, python

import tercet as tc
from tercet._scan.digest import digest
from tercet.sparse import read_matrix_market, write_matrix_market

SQUARES = [n * n for n in range(12)]


def negated(log, n):
    log.append(n)
    return -n


@pytest.fixture
def path(tmp_path):
    return tmp_path / "scan"


@pytest.fixture
def square(tmp_path):
    return partial(scanned.logged, str(tmp_path))


@pytest.mark.parametrize("executor", ["None", "concurrent.futures.ProcessPoolExecutor(2)"])
def test_a_killed_scan_resumes(executor, tmp_path, path):
    source = (
        "import concurrent.futures, functools, scanned, tercet as tc\n"
        f"f = functools.partial(scanned.logged, {str(tmp_path)!r}, seconds=0.1)\n"
        "with tc.progress(lambda done, total: print(done, flush=True)):\n"
        f"    tc.scan(f, range(12), executor={executor}, checkpoint={str(path)!r})"
    )
    options = {"cwd": ROOT / "tests", "stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen([sys.executable, "-c", source], **options) as running:
        try:
            while int(running.stdout.readline()) < 5:
                pass
            os.kill(running.pid, signal.SIGSTOP)
            with pytest.raises(tc.Error, match="another scan is using"):
                tc.scan(abs, range(12), checkpoint=path)
        finally:
            os.killpg(running.pid, signal.SIGKILL)
    time.sleep(0.1)
    (tmp_path / "calls").unlink()
    f = partial(scanned.logged, str(tmp_path), seconds=0.1)
    assert tc.scan(f, range(12), checkpoint=path) == SQUARES
    assert 1 <= len(scanned.calls(tmp_path)) <= 7


def test_a_cut_at_any_byte_loses_only_what_it_cuts(path):
    ends = []
    with tc.progress(lambda *_: ends.append(path.stat().st_size)):
        tc.scan(abs, [-1, -2, -3], checkpoint=path)
    whole = path.read_bytes()
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        for expected in (sum(end > size for end in ends), 0):
            again = []
            f = partial(negated, again)
            assert tc.scan(f, [-1, -2, -3], checkpoint=path, changed="keep") == [1, 2, 3]
            assert len(again) == expected


def test_a_changed_byte_costs_one_point_and_never_changes_a_result(path):
    tc.scan(abs, [-1, -2, -3], checkpoint=path)
    whole = path.read_bytes()
    for place in range(whole.index(b"\n") + 1, len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        again = []
        found = tc.scan(partial(negated, again), [-1, -2, -3], checkpoint=path, changed="keep")
        assert (found, len(again)) == ([1, 2, 3], 1)


def test_points_may_be_added_reordered_and_repeated(square, tmp_path, path, caplog):
    assert tc.scan(square, [2, 4, 4], checkpoint=path) == [4, 16, 16]
    assert tc.scan(square, np.array([4, 3, 2, 4, 4]), checkpoint=path) == [16, 9, 4, 16, 16]
    assert scanned.calls(tmp_path) == [2, 4, 4, 3, 4]
    assert not caplog.text


def test_a_point_is_stored_as_it_was_before_the_function_changed_it(path):
    def first(k):
        k += 1
        return k[0] - 1

    tc.scan(first, np.arange(3.0)[:, None], checkpoint=path)
    assert tc.scan(first, np.arange(5.0)[:, None], checkpoint=path) == [0, 1, 2, 3, 4]


def test_sorting_a_sparse_point_does_not_make_it_another(path):
    unsorted = scipy.sparse.csr_array(([1.0, 2.0], [1, 0], [0, 2]))
    tc.scan(lambda a: a.max(), [unsorted], checkpoint=path)
    assert tc.scan(pytest.fail, [unsorted], checkpoint=path, changed="keep") == [2]


def test_a_scan_within_a_scan_needs_another_file(path):
    with pytest.raises(tc.ScanError, match="another scan is using"):
        tc.scan(lambda n: tc.scan(abs, [n], checkpoint=path), [1], checkpoint=path)


@pytest.mark.parametrize(
    "source",
    [
        "lock = threading.Lock()\ndef f(x): return lock and x * {}",
        "class A:\n def f(self, x): return x * {}\nf = A().f",
        "class Config: U = {}\ndef f(x): return x * Config.U",
        "config = types.ModuleType('config')\nconfig.U = {}\ndef f(x): return x * config.U",
        "@functools.cache\ndef f(x): return x * {}",
        "@tc.elementwise\ndef f(x): return x * {}",
        "def g0(): return {}\ng1 = g0\n"
        + "".join(f"def g{n + 2}(): return g{n + 1} and g{n} and 1\n" for n in range(60))
        + "def f(x): return g61() * x",
    ],
    ids=["lock", "method", "class", "module", "cached", "traced", "helpers"],
)
def test_an_edit_is_noticed_wherever_it_is(source, path):
    for factor in (2, 2, 3):
        script = {"__name__": "__main__", "tc": tc}
        exec("import functools, threading, types\n" + source.format(factor), script)
        refusal = pytest.raises(ValueError, match="other code or data")
        with refusal if factor == 3 else contextlib.nullcontext():
            tc.scan(script["f"], [1.0], checkpoint=path)


def test_a_failed_point_is_tried_again(path):
    with pytest.raises(tc.ScanError):
        tc.scan(lambda n: 6 // n, [1, 0, 2], checkpoint=path)
    found = tc.scan(lambda n: "mended", [1, 0, 2], checkpoint=path, changed="keep")
    assert found == [6, "mended", 3]


def test_a_result_that_cannot_be_stored_fails_its_point(path):
    found = tc.scan(lambda n: n or threading.Lock(), [0, 1], checkpoint=path, errors="return")
    assert "cannot be pickled" in str(found[0])
    assert found[1] == 1


def test_points_are_known_by_content_in_another_process(path):
    source = f"""
        import dataclasses
        @dataclasses.dataclass
        class Point:
            name: str
        points = [
            {{"b", "a", "c"}}, {{"u": 1.5, "t": np.eye(2)}}, Point("x"), lambda z: z,
            tc.tb.Model([[0]], [[[1.0]]]), tc.optics.Fibre(1, [1e-26], 0.1), tc.ops.FFT(4),
        ]
        def f(point):
            return Point(os.environ["PYTHONHASHSEED"])
        print(tc.scan(f, points, checkpoint={str(path)!r}) == [Point("1")] * 7)
    """
    assert [python(source, PYTHONHASHSEED=seed) for seed in "12"] == ["True", "True"]


@dataclasses.dataclass
class Point:
    value: object


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (1, 1.0),
        (0.1, np.float32(0.1)),
        (np.zeros(2000), np.eye(2000)[1000]),
        (np.zeros((2, 3)), np.zeros((3, 2))),
        (Point({"u": 1}), Point({"u": 2})),
        (honeycomb(0.1), honeycomb(0.2)),
        (tc.ops.LinearOperator, scipy.sparse.linalg.LinearOperator),
        (lambda z: z + 1, lambda z: z + 2),
    ],
)
def test_another_scans_file_is_refused_and_kept(first, second, path):
    tc.scan(lambda _: 0, [first], checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match="another scan's"):
        tc.scan(lambda _: 0, [second], checkpoint=path)
    assert path.read_bytes() == before


def scaled(factor):
    return lambda n: factor // n


def test_a_new_version_of_tercets_own_wrapper_is_no_change_of_code():
    fused = tc.elementwise(np.sin)
    before = digest(fused)
    fused.__code__ = fused.__code__.replace(co_consts=(*fused.__code__.co_consts, "later"))
    assert digest(fused) == before
    assert before not in (digest(tc.stencil(np.sin)), digest(tc.elementwise(np.cos)))


def test_results_of_other_code_or_data_are_refused_kept_or_replaced(path):
    tc.scan(scaled(6), [1, 2, 2], checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=r'other code or data.* changed="recompute"'):
        tc.scan(scaled(12), [1, 2, 2], checkpoint=path)
    assert path.read_bytes() == before
    assert tc.scan(scaled(12), [1, 2, 2, 3], checkpoint=path, changed="keep") == [6, 3, 3, 4]
    for changed in ("recompute", None, "keep"):
        assert tc.scan(scaled(12), [1, 2, 2, 3], checkpoint=path, changed=changed) == [12, 6, 6, 4]
    with pytest.raises(ValueError, match="other code or data"):
        tc.scan(scaled(6), [1, 2, 2, 3], checkpoint=path)
    with pytest.raises(ValueError, match="changed must be"):
        tc.scan(abs, [1], changed=True)


def test_a_function_that_changes_its_own_data_is_still_the_same(path):
    log = []
    for count in (2, 3, 3):
        tc.scan(partial(negated, log), range(count), checkpoint=path)
    assert log == [0, 1, 2]


@pytest.mark.parametrize(
    "read",
    [lambda name: np.loadtxt(name, skiprows=2), lambda name: read_matrix_market(name).toarray()],
)
def test_a_change_in_a_file_that_the_function_reads_is_noticed(read, tmp_path, path):
    def f(n):
        scanned.logged(tmp_path, n)
        return n * read(tmp_path / "a.mtx").item()

    for _ in range(2):
        write_matrix_market(tmp_path / "a.mtx", [[2.0]], format="array")
        assert tc.scan(f, [1], checkpoint=path) == [2]
    write_matrix_market(tmp_path / "a.mtx", [[3.0]], format="array")
    with pytest.raises(ValueError, match=r"a\.mtx, which has changed"):
        tc.scan(f, [1], checkpoint=path)
    assert tc.scan(f, [1], checkpoint=path, changed="recompute") == [3]
    assert scanned.calls(tmp_path) == [1, 1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"my notes\n", "not a scan's checkpoint"),
        (b"tercet scan of the gap\n", "not a scan's checkpoint"),
        (b"tercet scan 2 and more\n", "later Tercet"),
    ],
)
def test_a_foreign_file_is_left_alone(content, cause, path):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        tc.scan(abs, [1], checkpoint=path)
    assert path.read_bytes() == content


def test_a_stored_checkpoint_opens(path):
    shutil.copy(ROOT / "tests" / "stored" / "scan-1.checkpoint", path)
    levels = tc.scan(pytest.fail, [4, 9], checkpoint=path, changed="keep")
    np.testing.assert_allclose(levels, [[-2, 2], [-3, 3]])


def job(folder, source):
    """Run a script in a folder, and return its results or its refusal."""
    (folder / "job.py").write_text(
        f"import tercet as tc\npoints = [1, 2, 3]\n{source}\n"
        "try: print(tc.scan(f, points, checkpoint='scan'))\n"
        "except (ValueError, tc.ScanError) as error: print(error)"
    )
    options = {"cwd": folder, "capture_output": True, "text": True, "check": True}
    return subprocess.run([sys.executable, "job.py"], **options).stdout.strip()


@pytest.mark.parametrize("fails", [(), (1,)])
def test_a_file_that_one_point_reads_for_all_outdates_all(fails, tmp_path, path):
    def scan(**options):
        load = functools.cache(lambda: int((tmp_path / "d.txt").read_text()))
        f = lambda n: load() * n // (n not in fails)  # noqa: E731
        return tc.scan(f, [1, 2, 3], checkpoint=path, errors="return", **options)[1:]

    def interrupt(*_):
        raise KeyboardInterrupt

    (tmp_path / "d.txt").write_text("1")
    assert scan() == [2, 3]
    (tmp_path / "d.txt").write_text("5")
    with pytest.raises(KeyboardInterrupt), tc.progress(interrupt):
        scan(changed="recompute")
    with pytest.raises(ValueError, match="changed since"):
        scan()
    assert scan(changed="recompute") == scan() == [10, 15]
    (tmp_path / "d.txt").unlink()
    with pytest.raises(ValueError, match=r"d\.txt, which is missing"):
        scan()


def test_an_edit_of_a_module_that_the_function_imports_is_noticed(tmp_path):
    source = "def f(x):\n from own.helper import h\n return h(x)"
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "helper.py").write_text("from . import data\nh = lambda x: data.U * x")
    (tmp_path / "own" / "data.py").write_text("U = 2")
    compileall.compile_dir(tmp_path, quiet=1)
    assert job(tmp_path, source) == job(tmp_path, source) == "[2, 4, 6]"
    (tmp_path / "own" / "data.py").write_text("U = 30")
    assert "other code or data" in job(tmp_path, source)


class Case:
    runs = 0

    def run(self):
        Case.runs += 1
        return 1


def test_an_edit_of_the_points_class_is_noticed(path, monkeypatch):
    scan = partial(tc.scan, lambda case: case.run(), [Case()], checkpoint=path)
    assert scan() == scan() == [1]
    monkeypatch.setattr(Case, "run", lambda _: 2)
    with pytest.raises(ValueError, match="points whose classes"):
        scan()
    assert scan(changed="recompute") == scan() == [2]


def test_a_copied_job_is_held_to_its_own_files(tmp_path, monkeypatch):
    def scan(folder):
        monkeypatch.chdir(tmp_path / folder)
        return tc.scan(lambda n: n * np.loadtxt("d.txt"), [1], checkpoint="scan")

    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "d.txt").write_text("2")
    scan("a")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    (tmp_path / "b" / "d.txt").write_text("3")
    with pytest.raises(ValueError, match=r"b.d\.txt, which has changed"):
        scan("b")
    (tmp_path / "a").rename(tmp_path / "c")
    assert scan("c") == [2]


def test_what_another_program_writes_during_a_scan_is_no_input(tmp_path, path):
    def f(n):
        subprocess.run(f"echo {n} > out.txt", shell=True, cwd=tmp_path, check=True)
        return int((tmp_path / "out.txt").read_text())

    for count in (2, 2, 3):
        assert tc.scan(f, range(count), checkpoint=path) == list(range(count))


def store(name, value):
    if name.suffix == ".h5":
        with h5py.File(name, "w") as file:
            file["value"] = value
    elif name.suffix == ".db":
        with contextlib.closing(sqlite3.connect(name)) as base:
            base.execute(f"pragma user_version = {value}")
    else:
        name.write_text(str(value))


def from_hdf5(name):
    with h5py.File(name) as file:
        return file["value"][()]


def from_sqlite(name):
    with contextlib.closing(sqlite3.connect(name)) as base:
        return base.execute("pragma user_version").fetchone()[0]


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("gap1.h5", from_hdf5),
        ("gap1.db", from_sqlite),
        ("INCAR1", lambda name: subprocess.check_output(["cat", name.name], cwd=name.parent)),
        ("IN CAR1", lambda name: subprocess.check_output(f"cat <'{name}'|cat", shell=True)),
    ],
)
def test_a_change_in_a_file_that_compiled_code_reads_is_noticed(name, read, tmp_path, path):
    def f(n):
        store(tmp_path / "out.h5", n)
        return int(read(tmp_path / name))

    store(tmp_path / name, 1)
    for output in (5, 6):
        store(tmp_path / "out.h5", output)
        assert tc.scan(f, [1, 2], checkpoint=path) == [1, 1]
    store(tmp_path / name, 2)
    with pytest.raises(ValueError, match=f"{name}, which has changed"):
        tc.scan(f, [1, 2], checkpoint=path)
    assert tc.scan(f, [1, 2], checkpoint=path, changed="recompute") == [2, 2]


def test_h5py_is_watched_when_the_function_imports_it(tmp_path, path):
    script = f"""
import tercet as tc
def f(n):
    import h5py
    return int(h5py.File({str(tmp_path / "gap.h5")!r})["value"][()])
print(tc.scan(f, [1], checkpoint={str(path)!r}, changed="recompute"))
"""
    for value in (1, 2):
        store(tmp_path / "gap.h5", value)
        assert python(script).strip() == f"[{value}]"
