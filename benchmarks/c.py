"""What a small call from C costs beyond the same call from Rust. It builds both from source."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from .harness import header, row

ROOT = Path(__file__).resolve().parents[1]
TURNS = 5


def run(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def c(cores: int) -> None:
    built = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"), "release")
    run(
        "cargo",
        "build",
        "--locked",
        "--release",
        "-p",
        "tercet-c",
        "--lib",
        "--example",
        "small_calls",
    )
    a = 1 / (1 + np.add.outer(range(4), range(4)))
    expected = {
        "gemm": (a @ a)[0, 0],
        "eigh": np.linalg.eigvalsh(a)[-1],
        "solve": 1,
        "solve_four": 1,
        "fft": np.fft.fft(a.ravel())[1].real,
        "sparse": a[0, 0] * a[0, 3],
    }
    with tempfile.TemporaryDirectory() as prefix:
        program = Path(prefix, "small_calls")
        run("scripts/install-c", prefix, built)
        flags = f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"
        run("cc", "-O2", "benchmarks/small_calls.c", *flags, "-ltercet", "-lm", "-o", program)
        contenders: list[list[str | Path]] = [
            [built / "examples/small_calls"],
            [program],
            [program, "columns"],
        ]
        times = {name: [np.inf] * len(contenders) for name in expected}
        for place, command in [*enumerate(contenders)] * TURNS:
            for name, time, result in map(str.split, run(*command).splitlines()):
                assert abs(float(result) - expected[name]) < 1e-11, (name, command)
                times[name][place] = min(times[name][place], float(time))
    header("call", "Rust, ns", "C by rows, ns more", "C by columns, ns more")
    for name, (rust, *others) in times.items():
        row([name, rust, *(time - rust for time in others)])
