"""One call on a serial oracle, a vectorised multi-core CPU or a GPU.

>>> import tercet as tc
>>> tc.linalg.eigvalsh([[2.0, 1.0], [1.0, 2.0]]).round(12)
array([1., 3.])

Importing starts no thread and opens no device. Choices and warnings go to
``logging.getLogger("tercet")``.
"""

from tercet import linalg, tb
from tercet._backends import (
    BackendInfo,
    backends,
    get_backend,
    get_threads,
    set_backend,
    set_threads,
    use_backend,
)
from tercet._build import __version__, build_info
from tercet._errors import BackendUnavailable, ConvergenceError, Error, Refused
from tercet._watching import CallRecord, Record, progress, record

__all__ = [
    "BackendInfo",
    "BackendUnavailable",
    "CallRecord",
    "ConvergenceError",
    "Error",
    "Record",
    "Refused",
    "__version__",
    "backends",
    "build_info",
    "get_backend",
    "get_threads",
    "linalg",
    "progress",
    "record",
    "set_backend",
    "set_threads",
    "tb",
    "use_backend",
]
