"""What is particular to a GPU. The other files run on it too, through the `backend` fixture."""

import json
import sys

import numpy as np
import pytest
from helpers import EXAMPLE, FULL, assert_solves, hermitian, python, tercet

import tercet as tc

pytestmark = pytest.mark.usefixtures("vulkan")

NO_F64 = {"TERCET_NO_GPU_FLOAT64": "1"}


def test_transfers_are_counted():
    a, model = hermitian((100,), 6), tc.tb.read_wannier90(EXAMPLE / "graphene")
    with tc.record() as log:
        w, v = tc.linalg.eigh(a, backend="vulkan")
    assert (log.uploaded_bytes, log.downloaded_bytes) == (a.nbytes, w.nbytes + v.nbytes)
    assert log.waits > 0
    k = np.zeros((1000, 3))
    model.bands(k, backend="vulkan")
    with tc.record() as log:
        energies = model.bands(k, backend="vulkan")
    assert (log.uploaded_bytes, log.downloaded_bytes, log.allocations) == (
        k.nbytes,
        energies.nbytes,
        0,
    )


def test_finished_work_does_not_count_as_queued():
    # Each launch counts as 0.1 ms at least, so together these would fill the queue.
    script = """
        a = tc.zeros(4, backend="vulkan")
        a.numpy()
        with tc.record() as log:
            for _ in range(100):
                (a + a).numpy()
        print(log.waits)
    """
    assert python(script, TERCET_GPU_TUNING="launch_ms=1") == "100"


def test_nothing_leaves_the_device_implicitly():
    a = tc.zeros((), backend="vulkan")
    for convert in (np.asarray, np.modf, np.nansum):
        with pytest.raises(TypeError, match=r"\.numpy\(\)"):
            convert(a)
    with pytest.raises(BufferError):
        np.from_dlpack(a)


def test_mixing_devices_says_how_to_move_an_array():
    here, there = tc.asarray(np.eye(2), backend="cpu"), tc.zeros((2, 2), backend="vulkan")
    mixtures = [
        lambda: there.__setitem__(..., here),
        lambda: here.__setitem__(..., there),
        lambda: tc.linalg.eigh(there, backend="cpu"),
        lambda: tc.linalg.eigvalsh(here, out=there[0]),
    ]
    for mixture in mixtures:
        with pytest.raises(ValueError, match=r"Move it with tercet\.asarray"):
            mixture()
    there[...] = tc.asarray(here, backend="vulkan")
    assert tc.asarray(there, backend="cpu").numpy().tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("count", [65_535 * 64 + 1, 36_000_001])
def test_arrays_may_pass_the_limits_of_one_launch(count):
    x = np.arange(count, dtype=np.int32).view(np.float32) + np.float32(1e-30)
    a = tc.zeros(count, dtype="float32", backend="vulkan")
    a[::-1] = tc.asarray(x, backend="vulkan")
    np.testing.assert_array_equal(a.numpy(), x[::-1])
    np.testing.assert_array_equal(tc.linalg.eigvalsh(a.reshape(-1, 1, 1)).numpy()[::-1, 0], x)


def test_a_long_problem_outlasts_the_software_devices_loop_budget():
    a = hermitian((), 600 if FULL else 330, "float64")
    assert_solves(a, *tc.linalg.eigh(a, backend="vulkan"))


def test_an_impossible_size_is_refused_at_once():
    with pytest.raises(tc.Refused, match="bytes"):
        tc.zeros(2**55, backend="vulkan")
    with pytest.raises(tc.Refused, match="order 30000"):
        tc.linalg.eigvalsh(np.broadcast_to(1.0, (30_000, 30_000)), backend="vulkan")


def test_a_software_device_is_used_only_by_name(vulkan):
    if not vulkan.software:
        pytest.skip("this machine has a hardware GPU")
    assert not tc.gpu_adapter_present()
    with pytest.raises(tc.BackendUnavailable, match="software"):
        tc.set_backend("gpu")
    with tc.record() as log:
        tc.linalg.eigh(hermitian((5000,), 16), backend="auto")
    assert log.calls[0].backend == "cpu"
    assert "software" in log.calls[0].reason


def test_a_device_is_chosen_by_index():
    assert tc.zeros(1, backend="vulkan:0").device == "vulkan:0"
    with pytest.raises(tc.BackendUnavailable, match="no device 99; 0 is"):
        tc.set_backend("vulkan:99")
    with pytest.raises(ValueError, match="index"):
        tc.set_backend("vulkan:best")
    done = tercet("check", TERCET_BACKEND="vulkan", TERCET_DEVICE="99")
    assert done.returncode == 1
    assert "no device 99" in done.stderr


def test_without_float64_single_runs_and_double_is_refused():
    def bands(*arguments):
        return tercet("bands", EXAMPLE / "graphene", "--backend", "vulkan", *arguments, **NO_F64)

    single, double, fast = bands("--precision", "single"), bands(), bands("--fast-mode")
    assert (single.returncode, double.returncode, fast.returncode) == (0, 1, 0)
    assert "has no float64" in double.stderr
    assert fast.stderr.count("warning: fast mode") == 1
    for done in (single, fast):
        assert float(done.stdout.splitlines()[1].split(",")[3]) == pytest.approx(-7.29, abs=1e-5)
    assert tercet("check", "--fast-mode", **NO_F64).returncode == 2
    assert tercet("check", "--backend", "vulkan", "--precision", "double", **NO_F64).returncode == 1


def test_fast_mode_warns_once_and_is_recorded():
    script = """
        import logging, sys
        logging.basicConfig(stream=sys.stdout, format="%(levelname)s")
        tc.set_backend("vulkan")
        print(*[info.precisions for info in tc.backends() if info.name == "vulkan"])
        try:
            tc.linalg.eigvalsh([[0.1]])
        except tc.Refused:
            tc.set_fast_mode(True)
        with tc.record() as log:
            values = [tc.linalg.eigvalsh(np.array([[0.1]], dtype)) for dtype in ("f8", "f4")]
        print(values[0].tolist(), [call.fast_mode for call in log.calls])
    """
    assert python(script, **NO_F64).splitlines() == [
        "('float32',)",
        "WARNING",
        f"[{float(np.float32(0.1))}] [True, False]",
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="hides the drivers from Linux's Vulkan loader")
def test_no_driver_is_a_reason_and_not_a_crash():
    hidden = {"VK_DRIVER_FILES": "/nonexistent.json", "VK_ICD_FILENAMES": "/nonexistent.json"}
    hidden |= {"CUDA_VISIBLE_DEVICES": "-1", "HIP_VISIBLE_DEVICES": "-1"}
    backends = json.loads(tercet("info", "--json", **hidden).stdout)["backends"]
    assert [backend["name"] for backend in backends if backend["available"]] == ["serial", "cpu"]
    assert (
        "no driver"
        in next(backend for backend in backends if backend["name"] == "vulkan")["reason"]
    )


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_forked_child_is_told_to_use_spawn():
    script = """
        import signal
        a, model = tc.zeros((2, 2), backend="vulkan"), tc.tb.Model([[0]], [[[1]]])
        calls = [
            a.numpy, a.copy, lambda: tc.linalg.eigh(a), lambda: tc.synchronize("vulkan"),
            lambda: model.bands([0], backend="vulkan"), lambda: tc.zeros(1, backend="gpu"),
        ]
        if os.fork() == 0:
            signal.alarm(60)
            for call in calls:
                try:
                    call()
                except tc.BackendUnavailable as error:
                    print("spawn" in str(error), flush=True)
            del a, calls
            print(tc.linalg.eigvalsh([[1.0]], backend="auto"), flush=True)
            os._exit(0)
        print(os.wait()[1], a.numpy().sum())
    """
    assert python(script).split() == ["True"] * 6 + ["[1.]", "0", "0.0"]


def test_eight_threads_may_start_together_and_exit_with_arrays_alive():
    script = """
        import threading
        barrier, kept = threading.Barrier(8), {}
        def work(n):
            barrier.wait()
            for _ in range(5):
                kept[n] = tc.linalg.eigvalsh(tc.asarray(np.ones((5000, n, n)), backend="vulkan"))
                assert np.allclose(kept[n].numpy()[:, -1], n)
            kept[-n] = True
        threads = [threading.Thread(target=work, args=[n]) for n in range(1, 9)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        print(len(kept))
    """
    assert python(script) == "16"


def test_bench_times_every_kernel_and_marks_a_software_device(vulkan):
    done = tercet("bench", "--json", "--backend", "vulkan", "--precision", "single")
    results = json.loads(done.stdout)["results"]
    assert {result["kernel"].split(",")[0] for result in results} == {
        "eigh",
        "bands",
        "gemm",
        "solve",
        "fft",
        "elementwise",
        "find_root",
        "solve_ivp",
        "sparse",
        "kpm",
    }
    for result in results:
        assert result["timings"][0]["seconds"] > 0
        assert result["software"] == (vulkan.software and result["backend"] != "cpu")
        assert not (result["software"] and result["crossover"])
