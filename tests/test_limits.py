"""Each limit of the manual, in a process with a cap on its memory and its time."""

import re
import subprocess
import sys

import pytest
from helpers import EXAMPLE, FULL

PRELUDE = """
import os, resource, signal, subprocess, sys
resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
import numpy as np, tercet as tc
from tercet import ops, optics

chain = tc.tb.Model([[1, 0], [-1, 0]], [[[1.0]], [[1.0]]])
gapped = tc.tb.Model([[0, 0]], [np.diag([-1.0, 1.0])])
grid, fibre = optics.Grid(8, 1e-12, 8e-7), optics.Fibre(1, [0], 0)
one, z = np.ones((1, 1)), np.zeros

def file(name, text="", size=None):
    with open(name, "w") as out:
        out.write(text)
        out.truncate(size)
    return name

def command(*arguments):
    whole = [sys.executable, "-m", "tercet", *map(str, arguments)]
    if (done := subprocess.run(whole, capture_output=True, text=True)).returncode:
        assert done.returncode in (1, 2) and "Traceback" not in done.stderr, done.stderr
        raise ValueError(done.stderr)

def repeated(step, value, times):
    for _ in range(times):
        value = step(value)
    return value

def decay(n, method="tsit5"):
    return tc.integrate.solve_ivp(lambda t, y: -y, (0, 1), np.ones(n), method=method)

def guide(n):
    e = np.eye(n)[:, None] * [[1], [0], [0]]
    return optics.Guide(1, [[0, 0, 0]] * n, (e, np.roll(e, 1, 1), np.ones(n)), chi3=1e-22)

def beam(medium):
    return optics.propagate(medium, grid, z((*medium.shape, 8)), steps=1)

def scattered():
    rows = {r: "".join(f"{r * i} {r} 0\\n" for i in range(600)) for r in (1, -1)}
    file("s_wsvec.dat", "t\\n" + "".join(f"{r} 0 0 1 1\\n600\\n{rows[r]}" for r in rows))
    text = "t\\n1\\n2\\n1 1\\n1 0 0 1 1 1 0\\n-1 0 0 1 1 1 0\\n"
    return tc.tb.read_wannier90(file("s_hr.dat", text))

def shifts(n):
    file("s_wsvec.dat", f"t\\n0 0 0 1 1\\n{n}\\n" + n * "0 0 0\\n")
    return tc.tb.read_wannier90(file("s_hr.dat", "t\\n1\\n1\\n1\\n0 0 0 1 1 1 0\\n"))

def beside(suffix, *content, **size):
    name = "beside" + suffix.replace(".", "")
    file(name + suffix, *content, **size)
    return tc.tb.read_wannier90(file(name + "_hr.dat", "t\\n1\\n1\\n1\\n0 0 0 1 1 1 0\\n"))

def market(rows):
    text = f"%%MatrixMarket matrix coordinate real general\\n{rows} 1 0\\n"
    return tc.sparse.read_matrix_market(file("a.mtx", text))

TB = "t\\n1 0 0\\n0 1 0\\n0 0 1\\n"
RUN = "[grid]\\npoints=8\\nwindow=1e-12\\nwavelength=8e-7\\n"
RUN += "[fibre]\\nlength=1\\ngamma=0\\nindex='n'\\n"
"""

# A job of size n, and its limit. At the limit each works, or for want of memory says so.
LIMITS = [
    ("tc.set_threads(n)", 4096),
    ("tc.fft.fft([1.0], n)", 2**30),
    ("tc.planewave.Basis([[0, 0, 0]], (n, 1, 1)).to_grid([1.0])", 2**16),
    ("tc.elementwise(lambda x: repeated(np.sqrt, x, n - 1))(1.0)", 50_000),
    ("tc.Table([np.arange(n)], z(n))(1.0)", 2**23),
    ("tc.stencil(lambda u: u[n])(z(4))", 2**24),
    ("tc.optimize.polyroots(np.ones(n + 1))", 64),
    ("tc.integrate.quad(np.sin, 0, n + 1, points=range(1, n + 1))", 1000),
    ("tc.integrate.fixed_quad(np.sin, 0, 1, n=n)", 4096),
    ("decay(n)", 4096),
    ("decay(n, 'rodas')", 128),
    ("tc.differentiate.jacobian(lambda x: [x[0]], z(n))", 2**14),
    ("tc.sparse.Matrix(([], ([], [])), shape=(1, n))", 2**32 - 2),
    ("repeated(lambda a: ops.hadamard(a, ops.FFT(2)), ops.FFT(2), n - 1)(z(2))", 100),
    ("ops.vstack([ops.FFT(2)] * (n - 1))(z(2))", 2**20),
    ("ops.FFT((1,) * n)", 32),
    ("ops.FFT(2) ** n", 1000),
    ("ops.Wavelet(64, f'db{n}')", 12),
    ("tc.kpm.moments(one, n, num_vectors=1, bounds=(-2, 2))", 2**26),
    ("tc.tb.Model([[0] * n], [one]).bands(z(n))", 8),
    ("tc.tb.Model([[n], [-n]], [one, one]).bands([0.25])", 2**24),
    ("chain.path('G 0 0, X 1 0', points=n)", 10**7),
    ("gapped.berry_curvature(0, (n, 3))", 2**16),
    ("optics.Grid(n, 1.0, 8e-7)", 2**26),
    ("optics.propagate(fibre, grid, z((2, 8)), saves=n)", 2**24),
    ("optics.Raman.measured(0.1, np.arange(n) * 1e-18, np.ones(n))", 2**20),
    ("beam(optics.Capillary(1e-2, 1, modes=n))", 256),
    ("beam(optics.PlanarGuide(1e-2, 1, optics.Line(4, 1), modes=n))", 256),
    ("beam(guide(n))", 1024),
    ("beam(optics.FreeSpace(1, optics.Radial(n, 1)))", 4096),
    ("beam(optics.FreeSpace(1, optics.Line(n, 1)))", 2**16),
    ("beam(optics.FreeSpace(1, optics.Cartesian((n, 2**13), 1)))", 2**13),
    (
        "optics.Capillary(1e-4, 1, gas={optics.Gas('Ar'): 1 / n for _ in range(n)}, pressure=1e5)",
        16,
    ),
    ("shifts(n)", 1000),
    ("market(n)", 2**27),
    (f"command('dos', {str(EXAMPLE / 'graphene')!r}, '--points', n, '--out', 'a.csv')", 10**7),
]

# At these limits a job takes minutes, or a file of gigabytes.
PAST = [
    ("tc.kpm.moments(one, 2**26, num_vectors=17)", "2³⁰"),
    ("tc.kpm.evolve(one, [1.0], 1.01e9, bounds=(0, 2))", "1e9|10⁹"),
    ("chain.dos([0.0], (2**20, 2**20 + 1), sigma=1)", r"2\^40"),
    (
        "tc.propagation.propagate(lambda z: z * np.ones(2**25), lambda z, u: u, z(2**25), [0, 1])",
        "GiB",
    ),
    ("scattered()", "cells"),
    ("tc.tb.read_wannier90(file('a_hr.dat', size=2**33 + 1))", "8 GiB"),
    ("tc.tb.read_wannier90(file('a_tb.dat', size=2**33 + 1))", "8 GiB"),
    ("beside('_r.dat', size=2**33 + 1)", "8 GiB"),
    ("beside('_centres.xyz', size=2**33 + 1)", "8 GiB"),
    ("beside('.win', 'mp_grid 100001 1 1')", "100000"),
    ("tc.tb.read_wannier90(file('a_tb.dat', TB + '100001\\n1\\n1\\n'))", "100000"),
    ("tc.tb.read_wannier90(file('a_tb.dat', TB + '100000\\n1\\n1\\n'))", "ends"),
    ("chain.dos(np.broadcast_to(0.0, 2**28), 2, sigma=1)", "MemoryError"),
    ("tc.tb.Model([[0]], [one]).supercell(2**28 + 2**26, disorder=1)", "MemoryError"),
    ("tc.sparse.read_matrix_market(file('a.mtx', size=2**33 + 1))", "8 GiB"),
    ("tc.tb.read_wannier90(file('a_hr.dat', 't\\n100001\\n1\\n1\\n'))", "100000"),
    ("tc.tb.read_wannier90(file('a_hr.dat', 't\\n1\\n10000001\\n1\\n'))", "10000000"),
    ("tc.tb.read_wannier90(file('a_hr.dat', 't\\n100000\\n10000000\\n1\\n'))", "ends"),
    ("command('propagate', file('a.toml', size=2**24 + 1), '--out', 'a.h5')", "16 MiB"),
    (
        "file('n', size=2**28 + 1), command('propagate', file('a.toml', RUN), '-o', 'a.h5')",
        "256 MiB",
    ),
]

# The jobs of one test share a process, and each has a child of it and its own alarm.
LOOP = """
for job, n in {jobs!r}:
    print(flush=True)
    if os.fork() == 0:
        os.dup2(1, 2)
        signal.alarm({seconds})
        try:
            eval(job, globals() | dict(n=n))
            print("works", end="")
        except (ValueError, MemoryError, tc.Refused) as error:
            print(type(error).__name__, error, end="")
        sys.stdout.flush()
        os._exit(0)
    print(f" status {{os.wait()[1]}}\\0", end="")
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")


def outcomes(jobs, seconds, folder):
    source = PRELUDE + LOOP.format(jobs=jobs, seconds=seconds)
    printed = subprocess.check_output([sys.executable, "-c", source], cwd=folder, text=True)
    return [part.strip() for part in printed.split("\0")[:-1]]


def test_past_a_limit_the_refusal_is_quick(tmp_path):
    jobs = [(job, limit + 1) for job, limit in LIMITS]
    ends = dict(zip(jobs, outcomes(jobs, 60, tmp_path), strict=True))
    is_refused = re.compile(r"(ValueError|Refused) .* status 0$", re.DOTALL).search
    assert {job: end for job, end in ends.items() if not is_refused(end)} == {}


def test_past_the_other_limits_the_message_names_the_limit(tmp_path):
    ends = outcomes([(job, 0) for job, _ in PAST], 60, tmp_path)
    for (job, named), end in zip(PAST, ends, strict=True):
        assert re.search(f"({named}).* status 0$", end, re.DOTALL), (job, end)


@pytest.mark.skipif(not FULL, reason="only with --full")
def test_at_a_limit_a_job_works_or_lacks_memory(tmp_path):
    ends = dict(zip(LIMITS, outcomes(LIMITS, 300, tmp_path), strict=True))
    is_fine = re.compile(r"(works|MemoryError .*|Refused .*memory.*) status 0$", re.DOTALL).search
    assert {job: end for job, end in ends.items() if not is_fine(end)} == {}
