"""Threads, forks and signals. Most of these need a process of their own."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import hermitian, python

import tercet as tc

linux = pytest.mark.skipif(sys.platform != "linux", reason="uses /proc, fork or affinity masks")

WORK = """
        a = np.random.default_rng(0).random((20_000, 6, 6))
        a += a.swapaxes(1, 2)
        model = tc.tb.Model([[1], [-1]], np.ones((2, 3, 3)))
        k = np.linspace(0, 1, 50_000)[:, None]
        def work():
            results = [*tc.linalg.eigh(a), tc.linalg.eigvalsh(a), model.hamiltonian(k)]
            results += [model.bands(k), *model.eigh(k), model.dos([0, 1], 50_000)]
            h = model.supercell(20_000, disorder=1)
            results += [h @ h.H.dot(np.ones(60_000)), tc.kpm.moments(h, 8).dos().density]
            results += [tc.kpm.evolve(h, np.ones(60_000), 0.1)]
            results += [tc.fft.fftn(a), tc.fft.dct(a), tc.linalg.inv(a), tc.linalg.matmul(a, a)]
            e, lead = np.linspace(-3, 3, 300), (np.diag([0.0, 1, 2]), a[0, :3, :3])
            results += [tc.green.surface(*lead, e, 1e-9).bulk]
            results += [tc.green.resolvent(h, e, 1, 5).value]
            results += [tc.green.transmission(*lead, e, 1e-9, left=lead).transmission]
            results += [model.susceptibility([0.1], e, np.eye(3), k=k[::50], temperature=1, eta=1)]
            results += [np.float64(tc.tb.fermi_level(model.bands(k), 0.3, temperature=0.1))]
            fibre, grid = tc.optics.Fibre(1, [], 1), tc.optics.Grid(64, 1e-12, 1e-6)
            results += [tc.optics.propagate(fibre, grid, np.ones((5, 64))).field]
            beam = tc.optics.FreeSpace(1, tc.optics.Cartesian(16, 1), gas="He", pressure=1e3)
            results += [tc.optics.propagate(beam, grid, np.ones((16, 16, 64)), steps=1).field]
            return [result.tobytes() for result in results]
        tasks = lambda: len(os.listdir("/proc/self/task"))
"""


@pytest.mark.parametrize(("batch", "n"), [(3001, 5), (67, 40), (19, 70), (9, 130)])
def test_bits_do_not_depend_on_the_thread_count(batch, n, dtype):
    a, results = hermitian((batch,), n, dtype), set()
    for threads in (1, 2, 3, 8):
        tc.set_threads(threads)
        assert tc.get_threads() == threads
        results.add(b"".join(part.tobytes() for part in tc.linalg.eigh(a)))
    assert len(results) == 1


def test_many_callers_share_the_pool():
    a = hermitian((8, 5000), 4)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(tc.linalg.eigvalsh, a))
    np.testing.assert_allclose(found, np.linalg.eigvalsh(a), atol=1e-13)


@linux
def test_threads_start_only_for_large_work():
    script = (
        WORK
        + """
        counts = [tasks()]
        tc.linalg.eigh(a[:10])
        counts.append(tasks())
        work()
        print(*counts, tasks())
    """
    )
    assert python(script, TERCET_THREADS="3", OPENBLAS_NUM_THREADS="1") == "1 1 3"


@linux
def test_the_affinity_mask_sets_the_default():
    assert (
        python(
            "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); print(tc.get_threads())",
            TERCET_THREADS="",
        )
        == "1"
    )


@linux
def test_every_call_works_in_a_forked_child():
    script = (
        WORK
        + """
        import signal
        expected = work()
        large = np.eye(300)
        tc.linalg.eigh(large)
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(0 if work() == expected and (tc.linalg.eigvalsh(large) == 1).all() else 1)
        print(os.wait()[1], work() == expected)
    """
    )
    assert python(script, TERCET_THREADS="2") == "0 True"


@linux
def test_threads_that_cannot_start_are_an_error():
    # No address space has room for this stack.
    script = (
        WORK
        + """
        try:
            work()
        except tc.Error as error:
            print(error)
        tc.set_threads(1)
        work()
    """
    )
    assert "could not start 2 threads" in python(
        script, TERCET_THREADS="2", RUST_MIN_STACK=str(2**60)
    )


@pytest.mark.parametrize("count", [0, -1, 10**6, 2**70])
def test_an_absurd_thread_count_is_refused(count):
    before = tc.get_threads()
    with pytest.raises(ValueError, match="thread count"):
        tc.set_threads(count)
    assert tc.get_threads() == before


@pytest.mark.skipif(sys.platform == "win32", reason="sends itself SIGINT")
@pytest.mark.parametrize(
    "call",
    [
        "tc.linalg.eigvalsh(np.broadcast_to(np.tril(np.random.rand(40, 40)), (2000000, 40, 40)))",
        "tc.linalg.eigvalsh(np.broadcast_to(np.tril(np.random.rand(400, 400)), (20000, 400, 400)))",
        "tc.tb.Model([[1, 1], [-1, -1]], [[[1]]] * 2).dos([0, 1], 1_000_000)",
        "tc.tb.Model([[0]], [[[1]]]).dos(np.linspace(0, 2, 5_000_000), 9, sigma=0.1)",
        "tc.kpm.moments(tc.tb.Model([[1], [-1]], np.ones((2, 1, 1))).supercell(10**5), 10**6)",
        "tc.green.surface(np.eye(100), np.ones((100, 100)), np.linspace(-9, 9, 5000), 1e-9)",
        "tc.green.transmission([0] * 10**5, 1, np.linspace(0, 1, 10**5), 1, left=(0, 1))",
        "tc.green.resolvent(tc.tb.Model([[1], [-1]], [[[1]]] * 2).supercell(10**6), 0, 1e-6, 0)",
        "tc.tb.Model([[0]], [[[1]]]).susceptibility([0], np.ones(10**5), [[1]],"
        " k=np.ones((10**6, 1)), temperature=1, eta=1)",
        "tc.optics.propagate(tc.optics.Fibre(1e6, [], 1), tc.optics.Grid(2**14, 1e-9, 1e-6),"
        " np.ones((3, 2**14)))",
        "tc.propagation.propagate(0, lambda z, u: 1j * u, [1.0], [0, 1e9])",
        "tc.kpm.evolve(np.ones((50, 50)), np.ones(50), 1e7)",
        "tc.planewave.Basis([[0, 0, 0]], (32, 32, 32)).density(np.ones((10**6, 1)))",
        "tc.planewave.Hamiltonian([[0, 0, 0]], [0], np.ones((32,) * 3)) @ np.ones((1, 10**6))",
        "tc.linalg.solve(*(np.broadcast_to(np.eye(200, k), (10**5, 200, k)) for k in (200, 1)))",
        "for _ in range(99): tc.matmul(np.ones((3000, 3000), complex), np.ones((3000, 3000)))",
    ],
)
def test_ctrl_c_stops_a_long_call_within_a_second(backend, call):
    script = f"""
        import signal, threading, time
        tc.set_backend("{backend}")
        # A driver cannot be interrupted while it compiles, and these kernels take it longest.
        tc.linalg.eigvalsh(np.eye(2))
        tc.tb.Model([[1, 1], [-1, -1]], [[[1]]] * 2).dos([0, 1], 10)
        def interrupt():
            global sent
            sent = time.monotonic()
            os.kill(os.getpid(), signal.SIGINT)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.5, interrupt).start()
        try:
            {call}
        except KeyboardInterrupt:
            print(time.monotonic() - sent < 1, tc.linalg.eigvalsh(np.eye(2)).tolist())
    """
    assert python(script) == "True [1.0, 1.0]"


def test_an_exception_in_a_callback_arrives_intact(backend):
    failure, seen = KeyError("mine"), []

    def callback(done, total):
        seen.append((done, total, threading.get_ident()))
        if done > 0:
            raise failure

    with pytest.raises(KeyError) as caught, tc.progress(callback):
        tc.tb.Model([[1, 1], [-1, -1]], [[[1]]] * 2).dos([0, 1], 1_000_000, backend=backend)
    assert caught.value is failure
    assert {report[1:] for report in seen} == {(10**12, threading.get_ident())}
