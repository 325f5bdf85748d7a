"""Scans here, and on the standard library's executors."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest
import scanned
from helpers import ROOT, python

import tercet as tc


def spawned(workers):
    return ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))


EXECUTORS = {
    "none": nullcontext,
    "threads": partial(ThreadPoolExecutor, 3),
    "forked": partial(ProcessPoolExecutor, 3, multiprocessing.get_context("fork")),
    "spawned": partial(spawned, 2),
}


@pytest.fixture(params=EXECUTORS, scope="module")
def executor(request):
    with EXECUTORS[request.param]() as own:
        yield own


def test_results_are_in_order(executor):
    arms = [49, 1, 25, 4, 4, 9]
    levels = tc.scan(scanned.star_levels, iter(arms), executor=executor)
    np.testing.assert_allclose(levels, np.outer(np.sqrt(arms), [-1, 1]), atol=1e-13)
    assert tc.scan(scanned.star_levels, [], executor=executor) == []


def test_the_workers_change_no_bit(executor):
    found = tc.scan(scanned.sample, range(5), executor=executor)
    np.testing.assert_equal(found, [scanned.sample(seed) for seed in range(5)])


def test_closures_and_their_operators_travel(executor):
    a = tc.ops.Diagonal([1.0, 2.0, 4.0])
    found = tc.scan(lambda b: tc.solvers.cg(a, [b] * 3, rtol=1e-12), [4, 8], executor=executor)
    np.testing.assert_allclose([solved.x for solved in found], [[4, 2, 1], [8, 4, 2]])


def test_a_failing_point_costs_no_other(executor):
    with pytest.raises(tc.ScanError, match=r"of 6 points failed.* number 1") as caught:
        tc.scan(scanned.troubled, range(6), executor=executor)
    results, failures = caught.value.results, caught.value.failures
    assert [results[n] for n in (0, 1, 2, 3, 5)] == [0, None, 4, None, 25]
    assert isinstance(failures[1], tc.SingularError)
    assert caught.value.__cause__ is failures[1]
    assert "this and that" in str(failures[3])
    if isinstance(executor, ProcessPoolExecutor):
        assert "in troubled" in failures[1].__notes__[0]
        assert "result cannot be pickled" in str(failures[4])
    returned = tc.scan(scanned.troubled, range(3), executor=executor, errors="return")
    assert [type(own) for own in returned] == [int, tc.SingularError, int]


def test_workers_take_the_callers_backend(executor):
    with tc.use_backend("serial"):
        assert tc.scan(scanned.seat, [0], executor=executor)[0][3] == "serial"
    assert tc.scan(scanned.seat, [0], executor=executor, backend="serial")[0][3] == "serial"
    assert tc.scan(scanned.seat, [0], executor=executor)[0][3] == "cpu"


def test_a_point_changes_the_settings_for_itself_alone(executor):
    def change(_):
        before = tc.get_threads(), tc.get_backend()
        tc.set_threads(7)
        tc.set_backend("serial")
        return before, (tc.get_threads(), tc.get_backend())

    found = tc.scan(change, range(6), executor=executor, threads=3)
    assert found == [((3, "cpu"), (7, "serial"))] * 6
    assert (tc.get_threads(), tc.get_backend()) != (7, "serial")


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, spawned])
def test_workers_share_the_threads_and_take_turns(pool):
    tc.set_threads(7)
    with pool(2) as executor:
        seats = set(tc.scan(scanned.seat, range(40), executor=executor))
        assert tc.scan(scanned.seat, [0], executor=executor)[0][2] == 7
    assert {threads for _, _, threads, _ in seats} == {3}
    assert len({turn % 2 for _, turn, _, _ in seats}) == len(seats)
    assert tc.get_threads() == 7


def test_each_worker_finds_a_device(vulkan):
    def device(_):
        return tc.zeros(1).device, float(tc.linalg.eigvalsh([[2.0, 1.0], [1.0, 2.0]])[1])

    with spawned(2) as executor:
        found = tc.scan(device, range(4), executor=executor, backend="vulkan")
    assert all(name.startswith("vulkan:") and level == pytest.approx(3) for name, level in found)


@pytest.mark.parametrize(
    ("environment", "turn"),
    [
        ({"OMPI_COMM_WORLD_LOCAL_RANK": "3", "OMPI_COMM_WORLD_LOCAL_SIZE": "4096"}, 3),
        ({"MPI_LOCALRANKID": "2", "MPI_LOCALNRANKS": "4096"}, 2),
        ({"PMI_LOCAL_RANK": "6", "PMI_LOCAL_SIZE": "4096", "SLURM_LOCALID": "0"}, 6),
        ({"PMI_LOCAL_RANK": "7"}, 7),
        ({"PALS_LOCAL_RANKID": "4", "PALS_LOCAL_SIZE": "4096"}, 4),
        ({"SLURM_LOCALID": "5", "SLURM_CPUS_PER_TASK": "1"}, 5),
    ],
)
def test_a_launcher_gives_the_seat(environment, turn):
    source = """
        import concurrent.futures as cf
        class Inline(cf.Executor):
            def submit(self, f, *args):
                future = cf.Future()
                future.set_result(f(*args))
                return future
        seat = lambda _: (tc._native.Settings.current().turn, tc.get_threads())
        print(tc.scan(seat, [0], executor=Inline()))
    """
    assert python(source, TERCET_THREADS="4", **environment) == f"[({turn}, 1)]"


def test_a_pool_that_breaks_leaves_what_was_finished(tmp_path):
    f, path = partial(scanned.dies_once, tmp_path), tmp_path / "scan"
    with spawned(1) as executor, pytest.raises(tc.ScanError) as caught:
        tc.scan(f, range(8), executor=executor, checkpoint=path)
    assert caught.value.results == [0, 1, 4, 9, 16, None, None, None]
    assert isinstance(caught.value.failures[5], BrokenExecutor)
    assert tc.scan(f, range(8), checkpoint=path) == [n * n for n in range(8)]
    assert scanned.calls(tmp_path) == list(range(8))


def test_an_interruption_starts_nothing_more(tmp_path):
    def stop(done, total):
        if (done, total) == (2, 50):
            raise KeyboardInterrupt

    f, path = partial(scanned.logged, tmp_path, seconds=0.05), tmp_path / "scan"
    with ThreadPoolExecutor(1) as executor, pytest.raises(KeyboardInterrupt), tc.progress(stop):
        tc.scan(f, range(50), executor=executor, checkpoint=path)
    assert len(scanned.calls(tmp_path)) < 25


def test_a_function_that_cannot_travel_is_refused_once():
    lock = threading.Lock()
    with spawned(1) as executor, pytest.raises(TypeError, match="cannot be sent"):
        tc.scan(lambda _: lock.locked(), range(100), executor=executor)


def test_a_script_keeps_its_classes_its_globals_and_its_initializer(tmp_path):
    (tmp_path / "script.py").write_text("""
import concurrent.futures as cf, dataclasses, multiprocessing, tercet as tc
U = 0
@dataclasses.dataclass
class Result:
    x: float
    def scaled(self):
        return U * self.x
@tc.elementwise
def double(x):
    return 2 * x
def start(u):
    global U
    U = u
def f(x):
    return Result(float(double(U * x)))
if __name__ == "__main__":
    U = 3
    for arguments in [(), (start, (5,))]:
        with cf.ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), *arguments) as pool:
            found, = tc.scan(f, [1], executor=pool)
        U = 10
        print(type(found) is Result, found.scaled())
""")
    printed = subprocess.check_output([sys.executable, tmp_path / "script.py"], text=True)
    assert printed.split() == ["True", "60.0", "True", "100.0"]


def test_large_data_go_through_a_file_that_is_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    data = np.arange(10.0**6)
    with spawned(1) as executor:
        found = tc.scan(lambda n: (data[n], len(os.listdir(tmp_path))), [7, 9], executor=executor)
    assert (found, os.listdir(tmp_path)) == ([(7, 1), (9, 1)], [])


def test_neither_dask_nor_cloudpickle_is_needed():
    source = """
        import concurrent.futures, sys
        sys.modules["cloudpickle"] = None
        with concurrent.futures.ProcessPoolExecutor(2) as pool:
            print(tc.scan(abs, [-1, -2], executor=pool), "distributed" in sys.modules)
    """
    assert python(source) == "[1, 2] False"


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"executor": ThreadPoolExecutor}, TypeError),
        ({"executor": 4}, TypeError),
        ({"errors": "nan"}, ValueError),
        ({"threads": 0}, ValueError),
        ({"threads": 10**6}, ValueError),
        ({"backend": "quantum"}, ValueError),
        ({"checkpoint": os.path.join(ROOT, "no", "such", "folder")}, OSError),
    ],
)
def test_bad_arguments_are_refused_before_any_point(options, error):
    with pytest.raises(error):
        tc.scan(pytest.fail, [0], **options)


@pytest.mark.parametrize("extra", [None, threading.Lock()], ids=["plain", "with a lock"])
def test_a_generator_may_reuse_one_object(extra):
    def points():
        point = {"k": np.zeros(2**17), "inner": [0], "extra": extra}
        for n in range(4):
            point["n"] = point["inner"][0] = n
            point["k"][-1] = n // 2
            yield point

    found = tc.scan(lambda point: (point["n"], point["inner"][0], point["k"][-1]), points())
    assert found == [(0, 0, 0), (1, 1, 0), (2, 2, 1), (3, 3, 1)]


def test_a_point_that_a_generator_leaves_alone_is_that_very_object():
    points = [object(), {"a": 1}, np.ones(3)]
    assert tc.scan(id, iter(points)) == list(map(id, points))
