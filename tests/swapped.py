"""A pytest plugin that puts Tercet's functions in the place of NumPy's and SciPy's."""

import numpy as np
import scipy.linalg

import tercet as tc

for name in ("det", "eig", "eigvals", "lstsq", "pinv", "slogdet", "svd", "svdvals"):
    setattr(np.linalg, name, getattr(tc.linalg, name))
scipy.linalg.expm = tc.linalg.expm
