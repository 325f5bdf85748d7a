"""Save planes that stay in their file, in either precision."""

import shutil

import h5py
import numpy as np
import pytest
from beams import grid_of, pulse_on
from helpers import ROOT, python
from pulses import PS, distance, sech

from tercet.optics import Capillary, Fibre, Grid, propagate, resume

GRID, FIBRE = Grid(4096, 80 * PS, 1550e-9), Fibre(1.0, [-(PS**2)], 1.0)
SOLITON = sech(GRID.t / PS)


def soliton(run):
    return np.exp(0.5j * run.z[:, None]) * SOLITON


@pytest.mark.parametrize("storage", [None, "float32"])
def test_many_planes_are_read_from_their_file(storage, tmp_path):
    path = tmp_path / "run.h5"
    run = propagate(FIBRE, GRID, SOLITON, saves=1100, output=path, storage=storage)
    assert isinstance(run.field.base, np.memmap)
    assert run.field.dtype == (np.complex64 if storage else np.complex128)
    assert distance(run.field, soliton(run)) < 1e-6
    run.field[5] = 0
    again = resume(path)
    assert distance(again.field, soliton(run)) < 1e-6
    propagate(FIBRE, GRID, 2 * SOLITON, output=path, overwrite=True)
    path.unlink()
    assert distance(again.field, soliton(run)) < 1e-6


def test_planes_in_a_file_take_no_memory(tmp_path):
    script = f"""
        import resource
        import numpy as np
        from tercet.optics import Fibre, Grid, propagate
        grid = Grid(2**16, 1e-9, 1550e-9)
        pulse = np.exp(-((grid.t / 1e-12) ** 2))
        for saves in 40, 120:
            path = {str(tmp_path / "run.h5")!r}
            propagate(Fibre(1, [1e-26], 0), grid, pulse, saves=saves, output=path, overwrite=True)
            print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    """
    few, many = map(float, python(script).split())
    # Each plane has 1 MiB.
    assert many - few < 20


def test_single_precision_storage_leaves_the_run_its_own(tmp_path):
    path, options = tmp_path / "run.h5", {"saves": 5, "rtol": 1e-11}
    whole = propagate(FIBRE, GRID, SOLITON, **options)
    limit = int(whole.steps * 0.6)
    stopped = propagate(
        FIBRE, GRID, SOLITON, output=path, storage="float32", max_steps=limit, **options
    )
    assert not stopped.success
    run = resume(path)
    np.testing.assert_array_equal(run.field, whole.field.astype(np.complex64), strict=True)
    assert run.energy == pytest.approx(whole.energy, rel=2**-23, abs=0)
    with h5py.File(path) as file:
        assert file["field"].dtype == np.complex64


def test_storage_needs_an_output():
    with pytest.raises(ValueError, match="planes of an output"):
        propagate(FIBRE, GRID, SOLITON, storage="float32")


def nitrogen(**options):
    grid = grid_of(False, 32, 100e-15)
    medium = Capillary(1e-4, 0.01, gas="N2", pressure=1e5)
    return propagate(medium, grid, pulse_on(grid, 2e9, 12e-15), saves=3, **options)


def test_a_stored_run_of_format_version_2_resumes(tmp_path):
    path = shutil.copy(ROOT / "tests" / "stored" / "nitrogen-2.h5", tmp_path)
    with h5py.File(path) as file:
        assert (file.attrs["format_version"], file.attrs["finished"]) == (2, 0)
    run, exact = resume(path), nitrogen()
    assert run.success
    assert run.modes.shape == exact.modes.shape == (3, 4, 32)
    assert distance(run.modes, exact.modes) < 1e-6
