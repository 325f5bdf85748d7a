import os
import shutil
from pathlib import Path

import pytest
from helpers import EXAMPLE

import tercet as tc


@pytest.fixture(params=["serial", "cpu"])
def backend(request):
    return request.param


@pytest.fixture(params=["float32", "float64", "complex64", "complex128"])
def dtype(request):
    return request.param


@pytest.fixture(autouse=True)
def _default_settings():
    yield
    tc.set_threads(None)
    tc.set_backend("cpu")


@pytest.fixture(params=["Si2_valence_MDRS", "Si2_valence_WS"])
def silicon(request):
    """The common start of the names of one of Wannier90's silicon runs."""
    if "TERCET_TEST_DATA" not in os.environ:
        pytest.skip("TERCET_TEST_DATA does not name the folder of Wannier90's silicon files")
    return str(Path(os.environ["TERCET_TEST_DATA"], "wannier90", request.param, "Si2_valence"))


@pytest.fixture
def graphene(tmp_path):
    """A copy of the example's _hr.dat, with its .win beside it."""
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    return tmp_path / "graphene_hr.dat"
