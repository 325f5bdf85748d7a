"""Runs one of the scan examples on many workers, and resumes it if it was killed.

python run.py scan_kpm.py                                    # processes on this machine
python run.py scan_kpm.py --dask scheduler.json              # a Dask cluster
mpiexec -n 9 python -m mpi4py.futures run.py scan_kpm.py --mpi
"""

import argparse
import runpy
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any


def executor_for(arguments: argparse.Namespace) -> Any:
    if arguments.dask:
        from distributed import Client

        return Client(scheduler_file=arguments.dask)
    if arguments.mpi:
        from mpi4py.futures import MPIPoolExecutor

        return MPIPoolExecutor()
    return ProcessPoolExecutor(mp_context=get_context("spawn"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("example", type=Path)
    parser.add_argument("--dask", metavar="SCHEDULER_FILE")
    parser.add_argument("--mpi", action="store_true")
    arguments = parser.parse_args()
    main, name = runpy.run_path(str(arguments.example))["main"], arguments.example.stem
    with executor_for(arguments) as executor:
        main(f"{name}.png", executor=executor, checkpoint=f"{name}.checkpoint")
