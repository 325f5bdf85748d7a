"""Programs in C, C++ and Fortran, built outside the checkout against the installed prefix."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import FULL, ROOT

import tercet as tc

COMPILERS = {
    ".c": ["cc", "-std=gnu11", "-fopenmp"],
    ".cpp": ["c++", "-std=c++20", "-Wno-missing-field-initializers"],
    ".f90": ["gfortran", "-std=f2018", "-O2", "-fcheck=all", "-fopenmp"],
}
SETTINGS = "TERCET_THREADS", "OMP_", "OMPI_", "MPI_", "SLURM_", "PALS_"


def run(*command, folder=None, **environment):
    plain = {name: value for name, value in os.environ.items() if not name.startswith(SETTINGS)}
    done = subprocess.run(
        [str(word) for word in command],
        cwd=folder,
        env=plain | environment,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build(prefix, source, folder):
    """Compile one file with the flags of pkg-config, and with warnings as errors."""
    flags = run(
        "pkg-config", "--cflags", "--libs", "tercet", PKG_CONFIG_PATH=str(prefix / "lib/pkgconfig")
    )
    module = [prefix / "include/tercet.f90"] if source.suffix == ".f90" else []
    compiler, program = (
        [*COMPILERS[source.suffix], "-Wall", "-Wextra", "-Werror"],
        folder / source.stem,
    )
    run(
        *compiler,
        *module,
        source,
        *flags.split(),
        "-lm",
        f"-Wl,-rpath,{prefix}/lib",
        "-o",
        program,
        folder=folder,
    )
    return program


@pytest.fixture(scope="module")
def examples(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    shutil.copytree(ROOT / "examples/c", folder / "source")
    run("cmake", "-S", "source", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", folder=folder)
    run("cmake", "--build", "build", folder=folder)
    return folder / "build"


def numbers(text):
    return [float(word) for word in re.findall(r"-?\d+\.?\d*(?:E-\d+)?", text)]


def test_the_chain_has_its_gap_and_its_zak_phase(examples, backend):
    printed = run(examples / "batched_eigh", TERCET_BACKEND=backend)
    assert printed.startswith(f"On {backend}")
    assert printed.endswith("the gap is 1.000000, and the Zak phase is 1.000000 pi.\n")


def test_silicon_has_the_gaps_of_cohen_and_bergstresser(examples):
    *rows, last = run(examples / "silicon_bands", 20 if FULL else 7).splitlines()
    at_l, gamma, x = (np.array(numbers(rows[place])) for place in (0, 1, -1))
    found = [
        gamma[7],
        gamma[4],
        at_l[4],
        numbers(last)[0],
        at_l[4] - at_l[3],
        at_l[5] - at_l[3],
        x[4] - x[3],
    ]
    assert found == pytest.approx(
        [3.8895, 3.4244, 1.8760, 0.8202, 3.1286, 5.2351, 3.9542], abs=0.002
    )


def test_the_pressure_has_the_error_of_its_mesh(examples, backend):
    steps = [
        numbers(line) for line in run(examples / "pressure", TERCET_BACKEND=backend).splitlines()
    ]
    # The five-point Laplacian's eigenvalue for this mode is too small by the share (πh)²/12.
    error = (np.pi / 64) ** 2 / 12
    assert len(steps) == 3
    assert steps[0][2] == pytest.approx(error, rel=0.01)
    assert all(iterations <= 25 and found < 2 * error for _, iterations, found in steps)


@pytest.mark.parametrize("name", ["batched_eigh", "pressure", "silicon_bands"])
def test_the_examples_are_clean_under_valgrind(examples, name):
    if name == "silicon_bands" and not FULL:
        pytest.skip("only with --full")
    assert run("valgrind", "--quiet", "--error-exitcode=1", "--leak-check=full", examples / name, 1)


def test_the_static_library_needs_no_other_of_tercets(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.16)
        project(alone C)
        find_package(Tercet 0.2 QUIET)
        if(Tercet_FOUND)
          message(FATAL_ERROR "A later version was found")
        endif()
        find_package(Tercet REQUIRED)
        add_executable(alone "{ROOT}/examples/c/batched_eigh.c")
        target_link_libraries(alone Tercet::static)
    """)
    run("cmake", ".", f"-DCMAKE_PREFIX_PATH={prefix}", folder=tmp_path)
    run("cmake", "--build", ".", folder=tmp_path)
    assert "the gap is 1.000000" in run(tmp_path / "alone")
    assert "tercet" not in run("ldd", tmp_path / "alone")


def test_the_wrapper_and_the_module(prefix, tmp_path):
    assert run(build(prefix, ROOT / "tests/c/wrapper.cpp", tmp_path)) == ""
    assert run(build(prefix, ROOT / "tests/c/module.f90", tmp_path)).strip() == tc.__version__


def test_a_caller_may_trap_and_flush(prefix, tmp_path):
    assert run(build(prefix, ROOT / "tests/c/traps.c", tmp_path)) == ""


def test_each_thread_of_a_fortran_program_reads_its_own_error(prefix, tmp_path):
    assert numbers(run(build(prefix, ROOT / "tests/c/threads.f90", tmp_path))) == [0]


def test_fortran_refuses_an_array_that_is_no_target(prefix, tmp_path):
    source = tmp_path / "loose.f90"
    source.write_text(
        "use tercet\nreal :: a(3)\ntype(tercet_array) :: d\nd = tercet_array(a)\nend\n"
    )
    with pytest.raises(AssertionError, match="Error"):
        build(prefix, source, tmp_path)
    source.write_text(source.read_text().replace("real ::", "real, target ::"))
    assert run(build(prefix, source, tmp_path)) == ""


@pytest.mark.parametrize("language", ["c", "cpp", "fortran"])
def test_the_manuals_programs_print_what_it_says(prefix, tmp_path, language):
    blocks = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs/c.md").read_text(), re.S)
    assert blocks
    for block in blocks:
        source = tmp_path / f"manual.{language.replace('fortran', 'f90')}"
        source.write_text(block)
        assert (
            run(build(prefix, source, tmp_path)).strip() == re.search("It prints: (.*)", block)[1]
        )


@pytest.fixture(scope="module")
def threaded(prefix, tmp_path_factory):
    return build(prefix, ROOT / "tests/c/threads.c", tmp_path_factory.mktemp("threads"))


@pytest.mark.parametrize(
    ("given", "environment", "budget"),
    [
        (3, {"OMP_NUM_THREADS": "1"}, 3),
        (1, {}, 1),
        (0, {"OMP_NUM_THREADS": "1,4"}, 1),
        (0, {"OMP_NUM_THREADS": "1", "TERCET_THREADS": "2"}, 2),
        (0, {"OMPI_COMM_WORLD_LOCAL_SIZE": "4096"}, 1),
        (0, {"SLURM_STEP_TASKS_PER_NODE": "4096(x3)"}, 1),
    ],
)
def test_openmp_threads_share_one_budget(threaded, given, environment, budget):
    assert numbers(run(threaded, given, **environment)) == [budget, budget - 1]


def test_threads_share_a_gpu(threaded, vulkan):
    assert numbers(run(threaded, 1, TERCET_BACKEND="vulkan"))[0] == 1


def test_mpi_ranks_share_out_the_cores(threaded):
    launcher = Path(sys.executable).with_name("mpiexec")
    if not launcher.exists():
        pytest.skip("the package mpich is not installed")
    share = max(numbers(run(threaded))[0] // 2, 1)
    assert numbers(run(launcher, "-n", 2, threaded))[::2] == [share] * 2


@pytest.mark.usefixtures("emulated")
def test_a_card_takes_the_callers_memory_and_stream(prefix, emulator, tmp_path):
    program = build(prefix, ROOT / "tests/c/stream.c", tmp_path)
    assert [run(program, name, emulator / "emulator.so") for name in ("cuda", "hip")] == ["", ""]
