"""Functions for scans, in a module that workers can import."""

import os
import signal
import threading
import time
from pathlib import Path

import numpy as np
from helpers import honeycomb

import tercet as tc


def star_levels(n):
    """A star with n arms has the levels ±√n."""
    h = np.zeros((n + 1, n + 1))
    h[0, 1:] = h[1:, 0] = 1
    return tc.linalg.eigvalsh(h)[[0, -1]]


def sample(seed):
    h = honeycomb(0.1).supercell(40, disorder=1.0, seed=seed)
    k = np.asarray(tc.random.uniform((3000, 2), seed=seed))
    return tc.kpm.moments(h, 32, num_vectors=4, seed=seed).mu, honeycomb(0.1).bands(k)


def logged(folder, n, seconds=0.0):
    """Return n², and leave a line for each call."""
    with open(Path(folder, "calls"), "a") as log:
        log.write(f"{n}\n")
    time.sleep(seconds)
    return n * n


def calls(folder):
    return [int(line) for line in Path(folder, "calls").read_text().split()]


def dies_once(folder, n):
    marker = Path(folder, "died")
    if n == 5 and not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return logged(folder, n, 0.05)


def always_dies(n):
    if n == 0:
        time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGKILL)
    return n * n


class Awkward(Exception):
    """It pickles, but does not unpickle."""

    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")


def troubled(n):
    if n == 1:
        tc.linalg.inv(np.zeros((2, 2)))
    if n == 3:
        raise Awkward("this", "that")
    return threading.Lock() if n == 4 else n * n


def seat(_):
    time.sleep(0.05)
    worker = os.getpid(), threading.get_ident()
    return worker, tc._native.Settings.current().turn, tc.get_threads(), tc.get_backend()
