"""Runs each table in a process of its own for each core count, so that every peer gets the same."""

import argparse
import importlib
import os
import subprocess
import sys

TABLES = {
    "eigh": "complex128 eigenvalues and eigenvectors",
    "eigh_types": "real, single precision and values only",
    "eigh_single": "one matrix in each call",
    "eigh_check": "the cost of the test of symmetry",
    "eigh_steps": "the cost of each order around the changes of method",
    "bands": "band structures",
    "arrays": "masks, sorts and other array functions",
    "arrays_single": "the cost of a lone small call",
    "functions": "roots, integrals, stencils and array operations",
    "functions_single": "one small problem in each call",
    "programs": "compiled functions and solvers",
    "programs_special": "special functions",
    "ode": "ensembles of initial value problems",
    "fits": "fits and systems of equations",
    "fits_ode": "interpolation, events and sensitivities of ODEs",
    "sparse": "sparse products",
    "sparse_pybinding": "Chebyshev moments against pybinding",
    "sparse_kpm": "Chebyshev moments against pyqula and kwant",
    "sparse_growth": "time and memory of moments, up to 10⁷ sites",
    "sparse_other": "time evolution and Matrix Market files",
    "fft": "three-dimensional transforms",
    "fft_pruned": "transforms between a sphere of plane waves and its grid",
    "fft_other": "other shapes and types of transform",
    "dense": "large matrix products",
    "dense_batched": "batched systems, factorisations and products",
    "dense_other": "vectors and the generalised eigenproblem",
    "general": "singular values, general eigenproblems, exponentials and determinants",
    "operators": "a multi-coil imaging operator",
    "nufft": "Fourier terms at scattered frequencies",
    "operators_hamiltonian": "the plane-wave Hamiltonian",
    "iterative": "linear systems by Krylov methods",
    "iterative_eigsh": "a few eigenpairs of a large matrix",
    "multigrid": "Poisson's equation by algebraic multigrid",
    "direct": "sparse factors",
    "direct_eigenvalues": "eigenvalues near a shift",
    "conductivity": "Hall and optical conductivities",
    "conductivity_dos": "a density of states on a mesh",
    "green": "surface Green's functions of a lead",
    "green_other": "transmission and resolvents",
    "response": "Lindhard susceptibilities",
    "response_other": "Fermi levels, density matrices and Berry curvature",
    "optics": "a supercontinuum, at equal error",
    "optics_batch": "a batch of pulses on several threads",
    "compressor": "the search for the best GDD",
    "beams": "a step of a capillary and of free space",
    "beams_memory": "the peak memory of those",
    "c": "a small call from C and from Rust",
    "gpu": "complex128 eigenvalues and eigenvectors, resident on a GPU",
    "gpu_types": "other types, resident on a GPU",
    "gpu_bands": "band structures on a GPU",
    "gpu_families": "one job of each family, beside CuPy and JAX",
    "gpu_green": "Green's functions and susceptibilities on a GPU",
    "gpu_optics": "a batch of pulses in lockstep on a GPU",
    "gpu_beams": "a capillary and free space on a GPU",
}

# The CPU tables run on two cores, but for these.
CORES = {
    **dict.fromkeys(["eigh_types", "eigh_check", "eigh_steps", "optics", "compressor"], (1,)),
    **dict.fromkeys(["arrays", "arrays_single", "programs", "programs_special", "ode"], (1,)),
    **dict.fromkeys(["fits", "fits_ode", "general", "dense_other", "fft_other", "c"], (1,)),
    **dict.fromkeys(["eigh", "eigh_single", "bands", "sparse", "fft", "fft_pruned"], (1, 2)),
    **dict.fromkeys(["dense", "operators", "operators_hamiltonian", "beams", "multigrid"], (1, 2)),
    **dict.fromkeys(
        ["nufft", "direct", "direct_eigenvalues", "conductivity", "conductivity_dos"], (1,)
    ),
}

# These make OpenBLAS choose kernels that are not the best for the machine.
HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
THREAD_SETTINGS = (
    "TERCET_THREADS",
    "OPENBLAS_NUM_THREADS",
    "OMP_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "MKL_NUM_THREADS",
)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="benchmarks/run",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="tables:\n" + "\n".join(f"  {name:22} {text}" for name, text in TABLES.items()),
    )
    parser.add_argument("tables", nargs="*", help="default: all")
    parser.add_argument("--cores", type=int, nargs="+", help="default: as in the manual")
    routes = ["gpu", "cuda", "hip", "vulkan", "metal", "dx12"]
    parser.add_argument(
        "--gpu", choices=routes, default="gpu", help="the backend of the GPU tables"
    )
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(TABLES):
        parser.error(f"no table is called {', '.join(sorted(unknown))}")
    if arguments.worker:
        work(arguments.tables[0], arguments.cores[0])
        return 0
    environment = {name: value for name, value in os.environ.items() if name not in HANDICAPS}
    # MKL's threads would otherwise spin into the next contender's turn.
    environment["KMP_BLOCKTIME"] = "50"
    environment["BENCHMARK_GPU"], failed = arguments.gpu, False
    for table in arguments.tables or TABLES:
        counts = arguments.cores or CORES.get(table, [2])
        for cores in [len(allowed_cores())] if table.startswith("gpu") else counts:
            command = [sys.executable, "-m", "benchmarks", table, "--worker", "--cores", str(cores)]
            settings = dict.fromkeys(THREAD_SETTINGS, str(cores))
            failed |= subprocess.run(command, env=environment | settings).returncode != 0
    return int(failed)


def allowed_cores() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def work(table: str, cores: int) -> None:
    if hasattr(os, "sched_setaffinity"):
        allowed = allowed_cores()
        if len(allowed) < cores:
            print(f"\n{table}: skipped for {cores} cores, since there are only {len(allowed)}.")
            return
        os.sched_setaffinity(0, allowed[:cores])
    else:
        print("This system cannot pin cores, so JAX may use more than the others.")
    module = importlib.import_module(f"benchmarks.{table.split('_')[0]}")
    print(f"\n### {TABLES[table][0].upper()}{TABLES[table][1:]}, {cores} core{'s' * (cores > 1)}\n")
    getattr(module, table)(cores)


if __name__ == "__main__":
    sys.exit(main())
