"""One call on a serial oracle, a vectorised multi-core CPU or a GPU.

>>> import tercet as tc
>>> tc.linalg.eigvalsh([[2.0, 1.0], [1.0, 2.0]]).round(12)
array([1., 3.])

Importing starts no thread and opens no device. Choices and warnings go to
``logging.getLogger("tercet")``.
"""

from __future__ import annotations

import sys as _sys

from tercet import (
    differentiate,
    fft,
    green,
    integrate,
    kpm,
    linalg,
    ops,
    optics,
    optimize,
    planewave,
    plot,
    propagation,
    random,
    solvers,
    sparse,
    tb,
)
from tercet._array import Array, asarray, from_dlpack, synchronize, zeros
from tercet._backends import (
    BackendInfo,
    LibraryInfo,
    backends,
    get_backend,
    get_threads,
    gpu_adapter_present,
    set_backend,
    set_fast_mode,
    set_threads,
    use_backend,
)
from tercet._build import __version__, build_info, check_build
from tercet._elementwise import elementwise, stencil
from tercet._errors import (
    BackendUnavailable,
    ConvergenceError,
    Error,
    Refused,
    ScanError,
    SingularError,
)
from tercet._host import host_function
from tercet._operations import concat, stack
from tercet._results import Status
from tercet._scan import scan
from tercet._table import Table
from tercet._tracing import where
from tercet._watching import CallRecord, Record, progress, record

__all__ = [
    "Array",
    "BackendInfo",
    "BackendUnavailable",
    "CallRecord",
    "ConvergenceError",
    "Error",
    "LibraryInfo",
    "Record",
    "Refused",
    "ScanError",
    "SingularError",
    "Status",
    "Table",
    "__version__",
    "asarray",
    "backends",
    "build_info",
    "check_build",
    "concat",
    "differentiate",
    "elementwise",
    "fft",
    "from_dlpack",
    "get_backend",
    "get_threads",
    "gpu_adapter_present",
    "green",
    "host_function",
    "integrate",
    "kpm",
    "linalg",
    "ops",
    "optics",
    "optimize",
    "planewave",
    "plot",
    "progress",
    "propagation",
    "random",
    "record",
    "scan",
    "set_backend",
    "set_fast_mode",
    "set_threads",
    "solvers",
    "sparse",
    "stack",
    "stencil",
    "synchronize",
    "tb",
    "use_backend",
    "where",
    "zeros",
]

# Completion offers the public names alone, and not what a module has imported.
for _name in __all__:
    if _module := _sys.modules.get(f"{__name__}.{_name}"):
        vars(_module)["__dir__"] = _module.__all__.copy
