import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import EXAMPLE, ROOT

import tercet as tc


def _relative(approx, expected, rel=None, abs=None, **options):
    """Return `pytest.approx` with no absolute tolerance but the one that a test states."""
    if abs is None:
        return approx(expected, 1e-6 if rel is None else rel, 0, **options)
    return approx(expected, rel, abs, **options)


# pytest's own passes anything within 1e-12, and so any small value in SI units.
pytest.approx = functools.partial(_relative, pytest.approx)


@pytest.fixture(scope="session", autouse=True)
def _private_folders(tmp_path_factory):
    """Keep checks out of the user's cache. Mesa complains where there is no runtime folder."""
    os.environ.setdefault("TERCET_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    os.environ.setdefault("XDG_RUNTIME_DIR", str(tmp_path_factory.mktemp("runtime")))


@pytest.fixture(scope="session")
def vulkan():
    """The best Vulkan device. In CI, the lack of one is a failure."""
    info = next(info for info in tc.backends() if info.name == "vulkan")
    if "float64" not in info.precisions:
        stop = pytest.fail if "CI" in os.environ else pytest.skip
        stop(f"no Vulkan device with float64: {info.reason or info.device}")
    return info


@pytest.fixture(params=["serial", "cpu", "vulkan"])
def backend(request):
    if request.param == "vulkan":
        request.getfixturevalue("vulkan")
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


@pytest.fixture(scope="session")
def emulator():
    folder = ROOT / "target" / "tmp" / "emulator"
    subprocess.run([ROOT / "tests" / "emulator" / "build", folder], check=True)
    return folder


@pytest.fixture
def emulated(emulator, tmp_path, monkeypatch):
    """Point new processes at the emulator, with the compiled kernels so far and no checks."""
    (emulator / "cache" / "kernels").mkdir(parents=True, exist_ok=True)
    (tmp_path / "kernels").symlink_to(emulator / "cache" / "kernels")
    for name in ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "TERCET_VENDOR_LIBRARIES"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERCET_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("TERCET_CUDA_PATH", str(emulator))
    monkeypatch.setenv("TERCET_HIP_PATH", str(emulator))


@pytest.fixture(scope="session")
def prefix():
    """Where `scripts/test` has installed the C libraries. In CI, the lack of them is a failure."""
    if "TERCET_TEST_PREFIX" not in os.environ:
        stop = pytest.fail if "CI" in os.environ else pytest.skip
        stop("TERCET_TEST_PREFIX does not name a prefix with the C libraries")
    return Path(os.environ["TERCET_TEST_PREFIX"])
