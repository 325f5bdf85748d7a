"""Every writer replaces a file whole, or not at all."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import EXAMPLE, python, tercet

from tercet.sparse import read_matrix_market, write_matrix_market

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they use Linux's special files")

GRAPHENE = str(EXAMPLE / "graphene_hr.dat")


@pytest.mark.parametrize(
    ("name", "job"),
    [
        ("a.mtx", "tc.sparse.write_matrix_market(path, np.random.rand(40, 40))"),
        ("a.mtx.gz", "tc.sparse.write_matrix_market(path, np.random.rand(40, 40))"),
        ("a.csv", "command('bands', '--out', path)"),
        ("a.svg", "command('bands', '--out', '/dev/null', '--plot', path)"),
        ("a.csv", "command('dos', '--mesh', '6', '--out', path)"),
        ("a.svg", "command('dos', '--mesh', '6', '--out', '/dev/null', '--plot', path)"),
        ("a.h5", "tc.optics.propagate(*pulse, output=path, overwrite=True)"),
    ],
)
def test_a_full_disk_leaves_the_old_file(name, job, tmp_path):
    (tmp_path / name).write_text("old")
    source = f"""
        import resource
        def command(name, *flags):
            if tc._native.run_command(["tercet", name, {GRAPHENE!r}, *flags]) == 1:
                raise OSError
        path = {str(tmp_path / name)!r}
        pulse = tc.optics.Fibre(1, [0], 0), tc.optics.Grid(64, 1e-12, 8e-7), np.zeros(64)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        try:
            {job}
        except OSError:
            print("failed")
    """
    assert python(source) == "failed"
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "old"}


def test_links_and_permissions_stay(tmp_path):
    link, real = tmp_path / "link.mtx", tmp_path / "deep" / "real.mtx"
    real.parent.mkdir()
    link.symlink_to("deep/real.mtx")
    write_matrix_market(link, [[1.0]])
    real.chmod(0o640)
    write_matrix_market(link, [[2.0]])
    assert link.is_symlink()
    assert stat.S_IMODE(real.stat().st_mode) == 0o640
    assert read_matrix_market(real).toarray() == 2


def test_a_protected_file_is_not_replaced(tmp_path):
    (tmp_path / "a.mtx").write_text("old")
    (tmp_path / "a.mtx").chmod(0o444)
    if os.access(tmp_path / "a.mtx", os.W_OK):
        pytest.skip("this user may write any file")
    with pytest.raises(PermissionError):
        write_matrix_market(tmp_path / "a.mtx", [[1.0]])


def test_a_pipe_is_written_as_a_stream(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as end:
        write_matrix_market(pipe, [[2.0]])
        assert end.read().endswith("1 1 2.0\n")
    assert pipe.is_fifo()
    assert tercet("bands", GRAPHENE, "--out", "/dev/stdout").stdout.startswith("k1,k2,k3")


def test_standard_output_that_goes_to_a_log_adds_to_it(tmp_path):
    (log := tmp_path / "log").write_text("before\n")
    command = [Path(sys.executable).with_name("tercet"), "bands", GRAPHENE, "--out", "/dev/stdout"]
    with log.open("a") as end:
        subprocess.run(command, stdout=end, check=True)
    assert log.read_text().startswith("before\nk1,k2,k3")
