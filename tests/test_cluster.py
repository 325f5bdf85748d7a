"""Scans on worker processes of Dask, over loopback, and of MPI."""

import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import scanned
from helpers import ROOT, example

import tercet as tc

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            env={"TERCET_THREADS": "6"},
            scheduler_kwargs={"allowed_failures": 1, "dashboard_address": "127.0.0.1:0"},
            **options,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_a_cluster_changes_no_bit(client):
    expected = [scanned.sample(seed) for seed in range(6)]
    for executor in (client, client.get_executor()):
        np.testing.assert_equal(tc.scan(scanned.sample, range(6), executor=executor), expected)


def test_workers_share_the_machine(client):
    client.wait_for_workers(2)
    seats = set(tc.scan(scanned.seat, range(20), executor=client))
    assert sorted((turn, threads) for _, turn, threads, _ in seats) == [(0, 3), (1, 3)]


def test_equal_points_are_each_computed(client):
    assert len(set(tc.scan(lambda _: os.urandom(8), [0] * 4, executor=client.get_executor()))) == 4


def test_failures_come_back(client):
    found = tc.scan(scanned.troubled, range(6), executor=client, errors="return")
    assert [type(own) for own in found] == [int, tc.SingularError, int, tc.Error, TypeError, int]


def test_the_examples_give_on_a_cluster_what_they_give_here(client):
    for name in ("scan_k_mesh", "scan_kpm", "scan_pulses"):
        compute = example(name)["compute"]
        np.testing.assert_equal(compute(client, None, True), compute(None, None, True))


def test_a_worker_that_is_killed_midway_loses_no_point(client, tmp_path):
    f, path = partial(scanned.dies_once, tmp_path), tmp_path / "scan"
    assert tc.scan(f, range(16), executor=client, checkpoint=path) == [n * n for n in range(16)]
    assert (tmp_path / "died").exists()
    before = scanned.calls(tmp_path)
    assert tc.scan(f, range(16), executor=client, checkpoint=path) == [n * n for n in range(16)]
    assert scanned.calls(tmp_path) == before


def test_a_point_that_kills_every_worker_fails_alone(client):
    client.wait_for_workers(2)
    found = tc.scan(scanned.always_dies, range(8), executor=client, errors="return")
    assert isinstance(found[0], distributed.KilledWorker)
    assert found[1:] == [n * n for n in range(1, 8)]


def test_mpi_ranks_share_the_machine(tmp_path):
    pytest.importorskip("mpi4py")
    if not (launcher := shutil.which("mpiexec", path=Path(sys.executable).parent)):
        pytest.skip("there is no mpiexec beside this Python")
    (tmp_path / "ranks.py").write_text(
        "import scanned, tercet as tc; from mpi4py.futures import MPIPoolExecutor\n"
        "levels = scanned.star_levels\n"
        "if __name__ == '__main__':\n"
        "    with MPIPoolExecutor() as pool:\n"
        "        print(tc.scan(lambda n: round(levels(n)[1]), [4, 9], executor=pool))\n"
        "        print(sorted({own[1] for own in tc.scan(scanned.seat, range(40), executor=pool)}))"
    )
    command = [launcher, "-n", "3", sys.executable, "-m", "mpi4py.futures", tmp_path / "ranks.py"]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    printed = subprocess.check_output(command, env=environment, text=True, timeout=120)
    assert printed.splitlines() == ["[2, 3]", "[1, 2]"]
