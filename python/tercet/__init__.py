"""One call on a serial oracle, a vectorised multi-core CPU or a GPU.

>>> import tercet as tc
>>> tc.linalg.eigvalsh([[2.0, 1.0], [1.0, 2.0]]).round(12)
array([1., 3.])

Importing starts no thread and opens no device. Choices and warnings go to
``logging.getLogger("tercet")``.
"""

from __future__ import annotations

import sys as _sys
from math import e, inf, nan, pi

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
from tercet._arrays.array import API_VERSIONS as _API_VERSIONS
from tercet._arrays.array import Array
from tercet._arrays.contractions import *
from tercet._arrays.creation import *
from tercet._arrays.dlpack import from_dlpack
from tercet._arrays.functions import *
from tercet._arrays.manipulation import *
from tercet._arrays.reductions import *
from tercet._arrays.searching import *
from tercet._arrays.types import *
from tercet._arrays.types import Info as __array_namespace_info__
from tercet._base.backends import (
    BackendInfo,
    LibraryInfo,
    backends,
    get_backend,
    get_threads,
    gpu_adapter_present,
    set_backend,
    set_fast_mode,
    set_threads,
    synchronize,
    use_backend,
)
from tercet._base.build import __version__, build_info, check_build
from tercet._base.errors import (
    BackendUnavailable,
    ConvergenceError,
    Error,
    Refused,
    ScanError,
    SingularError,
)
from tercet._base.watching import CallRecord, Record, progress, record
from tercet._programs.elementwise import elementwise, stencil
from tercet._programs.host import host_function
from tercet._programs.loops import fori_loop, while_loop
from tercet._programs.table import Table
from tercet._results import Status
from tercet._scan import scan

newaxis = None
__array_api_version__ = _API_VERSIONS[-1]

__all__ = [
    "Array", "BackendInfo", "BackendUnavailable", "CallRecord", "ConvergenceError", "Error",
    "LibraryInfo", "Record", "Refused", "ScanError", "SingularError", "Status", "Table",
    "__array_api_version__", "__array_namespace_info__", "__version__", "abs", "acos", "acosh",
    "add", "all", "any", "arange", "argmax", "argmin", "argsort", "asarray", "asin", "asinh",
    "astype", "atan", "atan2", "atanh", "backends", "bitwise_and", "bitwise_invert",
    "bitwise_left_shift", "bitwise_or", "bitwise_right_shift", "bitwise_xor", "bool",
    "broadcast_arrays", "broadcast_to", "build_info", "can_cast", "ceil", "check_build", "clip",
    "complex64", "complex128", "concat", "conj", "copysign", "cos", "cosh", "count_nonzero",
    "cumulative_prod", "cumulative_sum", "diff", "differentiate", "divide", "e", "einsum",
    "elementwise", "empty", "empty_like", "equal", "exp", "expand_dims", "expm1", "eye", "fft",
    "finfo", "flip", "float32", "float64", "floor", "floor_divide", "fori_loop", "from_dlpack",
    "full", "full_like", "get_backend", "get_threads", "gpu_adapter_present", "greater",
    "greater_equal", "green", "host_function", "hypot", "iinfo", "imag", "inf", "int8", "int16",
    "int32", "int64", "integrate", "isdtype", "isfinite", "isinf", "isnan", "kpm", "less",
    "less_equal", "linalg", "linspace", "log", "log1p", "log2", "log10", "logaddexp", "logical_and",
    "logical_not", "logical_or", "logical_xor", "matmul", "matrix_transpose", "max", "maximum",
    "mean", "meshgrid", "min", "minimum", "moveaxis", "multiply", "nan", "negative", "newaxis",
    "nextafter", "nonzero", "not_equal", "ones", "ones_like", "ops", "optics", "optimize",
    "permute_dims", "pi", "planewave", "plot", "positive", "pow", "prod", "progress", "propagation",
    "random", "real", "reciprocal", "record", "remainder", "repeat", "reshape", "result_type",
    "roll", "round", "scan", "searchsorted", "set_backend", "set_fast_mode", "set_threads", "sign",
    "signbit", "sin", "sinh", "solvers", "sort", "sparse", "sqrt", "square", "squeeze", "stack",
    "std", "stencil", "subtract", "sum", "synchronize", "take", "take_along_axis", "tan", "tanh",
    "tb", "tensordot", "tile", "tril", "triu", "trunc", "uint8", "uint16", "uint32", "uint64",
    "unique_all", "unique_counts", "unique_inverse", "unique_values", "unstack", "use_backend",
    "var", "vecdot", "where", "while_loop", "zeros", "zeros_like",
]  # fmt: skip

# Completion offers the public names alone, and not what a module has imported.
for _name in __all__:
    if _module := _sys.modules.get(f"{__name__}.{_name}"):
        vars(_module)["__dir__"] = _module.__all__.copy
