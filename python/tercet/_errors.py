"""Tercet's own exceptions. Bad arguments and files raise ``ValueError`` or ``TypeError``."""

import numpy as np


class Error(Exception):
    """A backend could not do what was asked."""


class BackendUnavailable(Error):
    """The backend does not exist in this build or on this machine."""


class Refused(Error):
    """The backend exists, but will not run this problem."""


class ConvergenceError(Error, np.linalg.LinAlgError):
    """An iteration reached its cap."""
