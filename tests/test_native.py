"""CUDA and HIP without a card: what is missing, and the command and DLPack on the emulator."""

import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import FULL, python, tercet

import tercet as tc

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"),
    reason="the emulator is for x86-64 Linux",
)


def info(name, **environment):
    backends = json.loads(tercet("info", "--json", **environment).stdout)["backends"]
    return next(backend for backend in backends if backend["name"] == name)


def active(name, **environment):
    return [part["name"] for part in info(name, **environment)["libraries"] if part["active"]]


@pytest.mark.parametrize(("name", "words"), [("cuda", "libcuda.so.1"), ("hip", "Install ROCm")])
def test_a_missing_driver_is_named_with_the_way_to_get_it(name, words):
    found = next(info for info in tc.backends() if info.name == name)
    if "was not found" not in (found.reason or "") or "compiler" in found.reason:
        pytest.skip(f"this machine has the driver for {name}")
    with pytest.raises(tc.BackendUnavailable, match=words):
        tc.zeros(1, backend=name)
    assert tc.linalg.eigvalsh([[2.0]], backend="auto") == [2]


@pytest.mark.usefixtures("emulated")
def test_without_a_compiler_everything_else_works(emulator):
    script = """
        for name in ("cuda", "hip"):
            try:
                tc.set_backend(name)
            except tc.BackendUnavailable as error:
                print(error)
        print(tc.linalg.eigvalsh(np.ones((5000, 16, 16)), backend="auto").max().round())
    """
    bare = str(emulator / "driver")
    cuda, hip, value = python(script, TERCET_CUDA_PATH=bare, TERCET_HIP_PATH=bare).splitlines()
    assert all(words in cuda for words in ("NVRTC", 'pip install "tercet[cuda]"'))
    assert all(words in hip for words in ("hipRTC", "Install ROCm"))
    assert value == "16.0"


@pytest.mark.usefixtures("emulated")
def test_nvidias_wheels_are_found_among_the_packages(emulator):
    pytest.importorskip("nvidia.cuda_nvrtc")
    hidden = {"TERCET_CUDA_PATH": "", "LD_LIBRARY_PATH": str(emulator / "driver")}
    # The emulated driver cannot run what the real compiler makes.
    assert "probe" in info("cuda", **hidden)["reason"]
    assert "error 200" in info("cuda", **hidden)["reason"]


@pytest.mark.usefixtures("emulated")
@pytest.mark.parametrize("name", ["cuda", "hip"])
def test_hidden_cards_stay_hidden(name):
    variable = f"{name.upper()}_VISIBLE_DEVICES"
    assert info(f"{name}:1")["device"] == "Emulated card B"
    assert info(name, **{variable: "1"})["device"] == "Emulated card B"
    assert f'{variable} is ""' in info(name, **{variable: ""})["reason"]


@pytest.mark.usefixtures("emulated")
def test_a_second_process_takes_its_kernels_from_the_disk(tmp_path):
    script = "print((tc.asarray([1.0], backend='cuda') + 1).numpy())"
    cache = {"TERCET_CACHE_DIR": str(tmp_path / "fresh")}
    assert python(script, **cache) == "[2.]"
    # Without a path the emulator cannot compile.
    assert python(script, PATH="/nonexistent", **cache) == "[2.]"
    for entry in (tmp_path / "fresh" / "kernels").iterdir():
        entry.write_bytes(entry.read_bytes()[:-1])
    assert python(script, **cache) == "[2.]"
    assert python(script, TERCET_CACHE_DIR=os.devnull) == "[2.]"


@pytest.mark.usefixtures("emulated")
def test_hip_is_unqualified_and_libraries_are_off_until_asked_for():
    assert [info(name)["qualified"] for name in ("hip", "cuda", "cpu")] == [False, True, True]
    assert all(words in tercet("info").stdout for words in ("unqualified", "cuFFT is off"))
    assert active("cuda") == []
    assert active("cuda", TERCET_VENDOR_LIBRARIES="cufft") == ["cuFFT"]
    assert active("hip", TERCET_VENDOR_LIBRARIES="all") == ["rocBLAS", "hipFFT"]
    assert "must be checked" in info("cuda", TERCET_VENDOR_LIBRARIES="cudnn")["reason"]


@pytest.mark.usefixtures("emulated")
@pytest.mark.skipif(
    not FULL, reason="the whole suite runs on the emulator in Rust, and here with --full"
)
def test_check_qualifies_a_route_and_turns_on_only_the_libraries_that_pass():
    bad = {"TERCET_EMULATOR_BAD_BLAS": "1"}
    done = tercet("check", "--backend", "cuda", **bad)
    assert done.returncode == 0, done.stdout
    assert "cuBLAS is off" in done.stdout
    assert "It is qualified on this machine" in done.stdout
    assert active("cuda") == ["cuFFT", "cuSOLVER"]
    assert active("cuda", TERCET_NO_GPU_FLOAT64="1") == []


@pytest.mark.usefixtures("emulated")
def test_gpu_warns_of_an_unqualified_route_and_rocblas_needs_kernels_for_the_card(tmp_path):
    script = """
        import logging, sys
        logging.basicConfig(stream=sys.stdout)
        tc.zeros(1, backend="gpu")
    """
    assert "unqualified" in python(script, TERCET_CUDA_PATH=str(tmp_path), HIP_VISIBLE_DEVICES="0")
    libraries = info("hip", ROCBLAS_TENSILE_LIBPATH=str(tmp_path))["libraries"]
    assert "no kernels for gfx90a" in libraries[0]["reason"]


@pytest.mark.usefixtures("emulated")
def test_a_library_that_is_on_computes_and_one_that_is_missing_warns(emulator):
    script = """
        import logging, sys
        logging.basicConfig(stream=sys.stdout, format="%(levelname)s")
        print(tc.linalg.matmul(1j * np.eye(20), np.eye(20), backend="cuda")[0, 0].imag)
    """
    bad = {"TERCET_EMULATOR_BAD_BLAS": "1", "TERCET_VENDOR_LIBRARIES": "cublas"}
    assert python(script, **bad) == "1.001"
    assert python(script, **bad | {"TERCET_VENDOR_LIBRARIES": ""}) == "1.0"
    assert python(script, TERCET_CUDA_PATH=str(emulator / "compiler"), **bad).split() == [
        "WARNING",
        "1.0",
    ]


@pytest.mark.usefixtures("emulated")
@pytest.mark.parametrize("name", ["cuda", "hip"])
def test_dlpack_on_a_device(name, tmp_path):
    """NumPy stands in for a GPU library, since the emulator's memory is the host's."""
    shutil.copy(Path(__file__).with_name("dlpack_on_emulator.py"), tmp_path / "test_it.py")
    command = [sys.executable, "-m", "pytest", "-q", "-Werror", "test_it.py"]
    environment = os.environ | {"TERCET_BACKEND": f"{name}:1"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.usefixtures("emulated")
def test_threads_start_together_and_a_forked_child_is_told_to_use_spawn():
    script = """
        import threading
        barrier, kept = threading.Barrier(8), {}
        def work(n):
            barrier.wait()
            kept[n] = tc.asarray(np.full(100_000, float(n)), backend="cuda").sum()
        threads = [threading.Thread(target=work, args=[n]) for n in range(8)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        print(sum(total.numpy() for total in kept.values()), flush=True)
        if os.fork() == 0:
            try:
                kept[1].__dlpack__()
            except (BufferError, tc.BackendUnavailable) as error:
                print("spawn" in str(error), flush=True)
            kept.clear()
            os._exit(0)
        print(os.wait()[1], kept[1].numpy())
    """
    assert python(script).split() == ["2800000.0", "True", "0", "100000.0"]
