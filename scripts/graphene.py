"""Holds an installed Tercet to graphene's closed form: graphene.py FILE_hr.dat [COMMAND]"""

import subprocess
import sys

import numpy as np


def check(k: np.ndarray, bands: np.ndarray) -> None:
    f = np.abs(1 + np.exp(2j * np.pi * k[:, :1]) + np.exp(2j * np.pi * k[:, 1:2]))
    np.testing.assert_allclose(bands, 0.09 * f**2 + [-2.7, 2.7] * f, rtol=0, atol=1e-12)


command = sys.argv[2:] or [sys.executable, "-m", "tercet"]
printed = subprocess.check_output([*command, "bands", sys.argv[1]], text=True)
rows = np.loadtxt(printed.splitlines(), delimiter=",", skiprows=1)
check(rows[:, :3], rows[:, 3:])
if not sys.argv[2:]:
    import tercet as tc

    tc.check_build()
    k = np.random.default_rng(0).random((4, 10_000, 3))
    check(k.reshape(-1, 3), np.concatenate(tc.scan(tc.tb.read_wannier90(sys.argv[1]).bands, k)))
print("The bands of graphene are right.")
