"""The installed C library through cffi, with NumPy's arrays as `tercet_array`."""

import functools
import re

import cffi
import numpy as np

TYPES = ["float32", "float64", "complex64", "complex128", "int32", "int64"]


class Failure(Exception):
    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")


@functools.cache
def load(prefix):
    header = re.sub(r"//.*", "", (prefix / "include/tercet.h").read_text())
    header = re.sub(r"#ifdef __cplusplus.*?#endif", "", header, flags=re.S)
    ffi = cffi.FFI()
    ffi.cdef(re.sub(r"#(?!define \w+ \d).*", "", header))
    statuses = re.findall(r"TERCET_(\w+) (\d+)", header[header.index("TERCET_OK") :])
    names = {int(number): name for name, number in statuses}
    return ffi, ffi.dlopen(str(prefix / "lib/libtercet.so")), names


class Library:
    """`c.gemm(...)` calls `tercet_gemm` on a device, and `c.CG` is `TERCET_CG`."""

    def __init__(self, prefix, backend, **options):
        self.ffi, self.raw, self.statuses = load(prefix)
        self.backend = backend
        arguments = backend.encode(), self.new("device_options", **options)
        self.device = self.make("device", "device_open", *arguments)

    def __getattr__(self, name):
        if name.isupper():
            return getattr(self.raw, f"TERCET_{name}")
        return functools.partial(self.call, name, self.device)

    def new(self, struct, **fields):
        return self.ffi.new(f"tercet_{struct} *", fields)

    def describe(self, a):
        strides = [stride // a.itemsize for stride in a.strides]
        data, dtype = self.ffi.cast("void *", a.ctypes.data), 1 + TYPES.index(a.dtype.name)
        return self.new(
            "array", data=data, dtype=dtype, ndim=a.ndim, shape=a.shape, strides=strides
        )

    def call(self, name, *arguments):
        def passed(value):
            if isinstance(value, np.ndarray):
                return self.describe(value)
            return self.ffi.NULL if value is None else value

        if status := getattr(self.raw, f"tercet_{name}")(*map(passed, arguments)):
            message = self.ffi.string(self.raw.tercet_last_error()).decode()
            raise Failure(self.statuses[status], message)

    def make(self, kind, name, *arguments):
        place = self.ffi.new(f"tercet_{kind} **")
        self.call(name, *arguments, place)
        return self.ffi.gc(place[0], getattr(self.raw, f"tercet_{kind}_free"))

    def operator(self, name, *arguments):
        return self.make("operator", name, self.device, *arguments)

    def csr(self, a):
        return self.operator("sparse_csr", *a.shape, 0, a.indptr, a.indices, a.data)

    def buffer(self, dtype, size):
        return self.make("buffer", "buffer_create", self.device, 1 + TYPES.index(dtype), size)

    def resident(self, buffer, shape, order=0):
        described = self.raw.tercet_resident_array(buffer, len(shape), shape, order)
        return self.ffi.new("tercet_array *", described)


def laid_out(a, order):
    """Return a copy of `a` that lies in memory in one of the ways that callers have."""
    if order == "columns" and a.ndim >= 2:
        return a.swapaxes(-1, -2).copy().swapaxes(-1, -2)
    if order == "padded" and a.ndim:
        room = np.zeros([extent + 2 for extent in a.shape], a.dtype)
        view = room[(slice(1, -1),) * a.ndim][..., ::-1]
        view[...] = a
        return view
    return a.copy("F" if order == "fortran" else "C")


def blank(shape, dtype, order="rows"):
    return laid_out(np.full(shape, np.nan, dtype), order)


def random(shape, dtype, seed=0):
    parts = np.random.default_rng(seed).standard_normal((2, *shape))
    return np.array(parts[0] + 1j * parts[1] if "complex" in str(dtype) else parts[0], dtype)
