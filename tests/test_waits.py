"""How often a GPU is launched and waited for. That decides its speed, and needs no card."""

import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from helpers import python, random_numbers

import tercet as tc
from tercet.optics import Capillary, Fibre, Grid, Raman, propagate

pytestmark = pytest.mark.usefixtures("vulkan")


def resident(array):
    return tc.asarray(array, backend="vulkan")


def counted(work):
    """Return the result and the record of a second call, whose kernels have all run before."""
    work()
    tc.synchronize("vulkan")
    with tc.record() as log:
        result = work()
    assert log.submissions <= log.waits + 1
    return result, log


def laplacian(side):
    line = scipy.sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (side, side))
    return scipy.sparse.kronsum(line, line + scipy.sparse.diags(np.arange(side) / side**3)).tocsr()


@pytest.mark.parametrize(("method", "launches"), [("cg", 4), ("minres", 4), ("bicgstab", 8)])
@pytest.mark.parametrize(("side", "columns"), [(40, ()), (48, (3,))])
def test_a_krylov_method_is_steered_by_the_device(method, launches, side, columns):
    a, b = laplacian(side), random_numbers((side**2, *columns), "float64")
    matrix, sides = tc.sparse.Matrix(a, backend="vulkan"), resident(b)
    solved, log = counted(lambda: getattr(tc.solvers, method)(matrix, sides, M="jacobi", rtol=1e-9))
    steps = np.max(solved.iterations)
    assert np.all(
        np.linalg.norm(a @ solved.x.numpy() - b, axis=0) <= 1e-9 * np.linalg.norm(b, axis=0)
    )
    assert log.launches <= launches * steps
    assert log.waits <= steps / 16 + 4


def test_a_matrix_with_a_long_row_is_waited_for_no_more_often():
    a, b = laplacian(40).tolil(), random_numbers((1600,), "float64")
    a[0, 100:170] = a[100:170, 0] = 1e-3
    matrix, sides = tc.sparse.Matrix(a.tocsr(), backend="vulkan"), resident(b)
    solved, log = counted(lambda: tc.solvers.cg(matrix, sides, M="jacobi", rtol=1e-9))
    assert np.linalg.norm(a @ solved.x.numpy() - b) <= 1e-9 * np.linalg.norm(b)
    assert log.waits <= solved.iterations / 16 + 4


def test_a_users_operator_is_applied_at_most_a_quarter_more_often_than_it_is_needed():
    a, b = laplacian(30), random_numbers((900,), "float64")
    matrix, calls = tc.sparse.Matrix(a, backend="vulkan"), []

    def product(x):
        calls.append(None)
        return matrix @ x

    operator = tc.ops.LinearOperator(a.shape, product, dtype="float64", resident=True)
    with tc.record() as log:
        solved = tc.solvers.cg(operator, resident(b), rtol=1e-9)
    assert np.linalg.norm(a @ solved.x.numpy() - b) <= 1e-9 * np.linalg.norm(b)
    assert len(calls) <= 1.25 * solved.iterations + 4
    assert log.waits <= solved.iterations / 3


SOLITON = Grid(1024, 40e-12, 1550e-9)
CONTINUUM = Grid(2048, 3e-12, 835e-9)
SILICA = Raman(0.18, 12.2e-15, 32e-15)
# Each with the launches that are allowed for a step of the CPU's.
PULSES = {
    "soliton": (Fibre(78.5, [-20e-27], 2e-3), SOLITON, 40**0.5 / np.cosh(SOLITON.t / 1e-12), 15),
    "continuum": (
        Fibre(0.008, [-11.83e-27, 8.1e-41], 0.11, raman=SILICA, shock=1 / CONTINUUM.omega0),
        CONTINUUM,
        100 / np.cosh(CONTINUUM.t / 28.4e-15),
        20.5,
    ),
}


@pytest.mark.parametrize("name", PULSES)
@pytest.mark.parametrize("saves", [2, 9])
def test_a_lone_pulse_takes_many_steps_between_two_waits(name, saves):
    *given, launches = PULSES[name]
    run, log = counted(lambda: propagate(*given, saves=saves, backend="vulkan"))
    host, exact = propagate(*given, saves=saves), propagate(*given, saves=saves, rtol=1e-11)
    assert np.linalg.norm(run.field - exact.field) <= 1e-7 * run.steps * np.linalg.norm(exact.field)
    assert log.launches <= launches * host.steps
    assert log.waits <= run.steps / 16 + 4 * saves


def test_a_pulse_that_is_stopped_within_a_stretch_resumes_to_the_same_bits(tmp_path):
    grid = Grid(256, 30e-12, 1550e-9)
    given = Fibre(78.5, [-20e-27], 2e-3), grid, 40**0.5 / np.cosh(grid.t / 1e-12)
    assert not propagate(*given, output=tmp_path / "a.h5", max_steps=37, backend="vulkan").success
    resumed = tc.optics.resume(tmp_path / "a.h5", backend="vulkan")
    np.testing.assert_array_equal(resumed.field, propagate(*given, backend="vulkan").field)


def test_the_axis_of_a_capillary_is_watched_without_waiting():
    grid = Grid(512, 200e-15, 800e-9)
    given = (
        Capillary(125e-6, 0.3, gas="Ar", pressure=1e5, modes=2),
        grid,
        3e9**0.5 / np.cosh(grid.t / 10e-15),
    )
    run, log = counted(lambda: propagate(*given, saves=2, backend="vulkan"))
    exact = propagate(*given, saves=2, rtol=1e-11)
    assert np.linalg.norm(run.field - exact.field) <= 1e-7 * run.steps * np.linalg.norm(exact.field)
    assert run.electron_density == pytest.approx(exact.electron_density, rel=1e-3)
    assert log.waits <= run.steps / 16 + 8


def test_a_pulse_that_leaves_its_window_stops_within_a_stretch():
    given = Fibre(3000, [20e-27], 2e-3), SOLITON, 10 / np.cosh(SOLITON.t / 1e-12)
    runs = [propagate(*given, saves=2, backend=name) for name in ("vulkan", "cpu")]
    assert [run.status for run in runs] == [tc.Status.UNRESOLVED] * 2
    assert "edge of the window" in runs[0].warnings[-1]
    assert runs[0].reached == pytest.approx(runs[1].reached, rel=0.25)


@pytest.mark.parametrize("order", [2, 7, 16, 32])
@pytest.mark.parametrize("name", ["solve", "inv", "cholesky", "qr"])
def test_a_batch_of_small_factorisations_is_one_kernel(name, order):
    x = random_numbers((600 // order, order, order), "complex128")
    a = x @ x.conj().swapaxes(1, 2) + np.eye(order)
    given = [a, x][: 1 + (name == "solve")]
    arrays = [resident(array) for array in given]
    found, log = counted(lambda: getattr(tc.linalg, name)(*arrays))
    if name == "qr":
        np.testing.assert_allclose(found[0].numpy() @ found[1].numpy(), a, atol=1e-11)
    else:
        np.testing.assert_allclose(found.numpy(), getattr(np.linalg, name)(*given), atol=1e-11)
    assert (log.launches <= 3, log.waits) == (True, 1)


@pytest.mark.parametrize("order", [8, 32, 97])
def test_a_member_that_fails_on_the_device_is_named(order):
    a = random_numbers((5, order, order), "float64")
    a[3, order - 2] = a[3, 1]
    with pytest.raises(np.linalg.LinAlgError, match="3 of the batch is singular"):
        tc.linalg.inv(resident(a))


def test_a_large_factorisation_goes_by_panels():
    a = random_numbers((200, 200), "float64")
    array = resident(a)
    found, log = counted(lambda: tc.linalg.inv(array))
    np.testing.assert_allclose(found.numpy() @ a, np.eye(200), atol=1e-10)
    assert (log.launches <= 50, log.waits) == (True, 1)


def counts_of_a_lead(order, count):
    # Chains side by side, in a random basis. At E = 0 decimation fails, and is corrected.
    basis = np.linalg.qr(random_numbers((order, order), "complex128"))[0]
    centres, energies = np.arange(order) / order, np.linspace(0, 2.9, count)
    blocks = [resident(block) for block in (basis * centres @ basis.conj().T, np.eye(order) + 0j)]
    found, log = counted(lambda: tc.green.surface(*blocks, energies, 1e-7))
    z = energies[:, None] + 1e-7j - centres
    exact = (z - np.sqrt(z - 2) * np.sqrt(z + 2)) / 2
    np.testing.assert_allclose(
        found.surface.numpy(), basis * exact[:, None] @ basis.conj().T, atol=1e-6
    )
    return log.launches, log.waits


@pytest.mark.parametrize(("order", "count"), [(1, 20_001), (4, 500), (12, 50), (32, 8)])
def test_a_lead_is_decimated_and_corrected_on_the_device(order, count):
    # A launch is cut off by its estimated time, which would make this a test of the machine's load.
    script = f"import test_waits; print(*test_waits.counts_of_a_lead({order}, {count}))"
    settings = {"TERCET_GPU_TUNING": "launch_ms=10000", "PYTHONPATH": str(Path(__file__).parent)}
    launches, waits = map(int, python(script, **settings).split())
    assert launches <= 6
    assert waits <= 3


@pytest.mark.parametrize(
    ("shape", "launches"), [((64, 64, 64), 3), ((4096,), 1), ((4050,), 1), ((8192,), 2)]
)
def test_an_axis_of_a_transform_is_one_launch(shape, launches):
    x = random_numbers(shape, "complex128")
    array = resident(x)
    found, log = counted(lambda: tc.fft.fftn(array))
    np.testing.assert_allclose(found.numpy(), np.fft.fftn(x), atol=1e-13 * x.size**0.5)
    assert (log.launches, log.submissions, log.waits) == (launches, 1, 0)


def test_the_host_has_no_launches_to_count():
    with tc.record() as log:
        tc.solvers.cg(laplacian(5), np.ones(25), backend="cpu")
    assert (log.launches, log.submissions) == (0, 0)
    assert "0 launches, 0 submissions" in repr(log)


@pytest.mark.skipif(sys.platform == "win32", reason="sends itself a signal")
def test_ctrl_c_ends_a_long_wait_and_the_device_goes_on():
    script = """
        import signal, threading, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        blocks = np.eye(32), np.eye(32)
        tc.green.surface(*blocks, [0.5], 1e-3, backend="vulkan")
        sent = []
        def interrupt():
            sent.append(time.monotonic())
            os.kill(os.getpid(), signal.SIGINT)
        threading.Timer(0.5, interrupt).start()
        try:
            while True:
                tc.green.surface(*blocks, np.linspace(0, 1, 300), 1e-9, backend="vulkan")
        except KeyboardInterrupt:
            print(time.monotonic() - sent[0] < 1)
        print(tc.linalg.inv([[4.0]], backend="vulkan"))
    """
    assert python(script).split() == ["True", "[[0.25]]"]


def test_a_wrong_tuning_number_is_named():
    script = """
        try:
            tc.zeros(1, backend="vulkan")
        except ValueError as error:
            print(error)
    """
    assert "fft_tile must lie in 8..=4096" in python(script, TERCET_GPU_TUNING="fft_tile=5000")
