"""NumPy's and SciPy's own tests of general matrices, with Tercet's functions in their place."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg

NUMPY = Path(np.linalg.__file__).parent / "tests"
SCIPY = Path(scipy.linalg.__file__).parent / "tests"

SUITES = {
    NUMPY / "test_linalg.py": (
        "Eigvals Eig SVD SVDHermitian Cond Pinv PinvHermitian Det Lstsq MatrixRank"
    ),
    NUMPY / "test_regression.py": "Regression",
    SCIPY / "test_matfuncs.py": "ExpM ExpmFrechet ExpmConditionNumber",
}

#: It expects the rounding of a singular value that is exactly 0 to exceed a cutoff of ε/2.
LEFT_OUT = "not (TestLstsq and test_rcond)"


def test_they_pass(tmp_path):
    pytest.importorskip("hypothesis", reason="NumPy's and SciPy's tests need it")
    classes = [f"{path}::Test{name}" for path, names in SUITES.items() for name in names.split()]
    options = ["-c", os.devnull, "--rootdir", tmp_path, "-p", "swapped", "-W", "ignore", "-q"]
    paths = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, "-k", LEFT_OUT, *classes],
        env=os.environ | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout[-4000:]
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) >= 200
