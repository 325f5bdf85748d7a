"""Arrays that pass to and from other libraries without a copy, by the DLPack protocol."""

from __future__ import annotations

import functools
import sys
from pathlib import Path
from typing import Any

from tercet import _native
from tercet._backends import Place, device_at, place_named

HOST = (1, 0)

#: DLPack's kinds of device memory, and the kinds of host memory: plain, and pinned by each vendor.
_KINDS = {"cuda": 2, "hip": 10}
_BACKENDS = {kind: backend for backend, kind in _KINDS.items()}
_ON_HOST = (1, 3, 11)

#: The number of the default stream, on which Tercet works, and the one that asks for no waiting.
_OWN_STREAM = {"cuda": 1, "hip": 0}
_NO_STREAM = -1


def location(place: Place) -> tuple[int, int]:
    """Return DLPack's name for a GPU."""
    if place.backend not in _KINDS:
        raise BufferError(
            f"an array on {place.address} cannot be shared, and is not copied implicitly. "
            "Call .numpy(), or use the cuda or hip backend."
        )
    return _KINDS[place.backend], int(place.address.partition(":")[2])


def is_on_gpu(value: object) -> bool:
    """Return whether another library's array is on a device that Tercet can share."""
    ask = getattr(type(value), "__dlpack_device__", None)
    try:
        return ask is not None and ask(value)[0] in _BACKENDS
    except (BufferError, ValueError):
        return False  # Such as a JAX array that spans devices, which NumPy can still gather.


def is_on_host(value: Any) -> bool:
    return value.__dlpack_device__()[0] in _ON_HOST


@functools.lru_cache(1)
def _hip_runtimes(_modules: int) -> set[str]:
    """Return the files of HIP's runtime in this process, afresh once more modules are imported."""
    lines = Path("/proc/self/maps").read_text(errors="replace").splitlines()
    return {line[line.index("/") :] for line in lines if "/libamdhip64" in line}


def _check_runtime(place: Place) -> None:
    if place.backend == "hip" and len(files := _hip_runtimes(len(sys.modules))) > 1:
        raise BufferError(
            f"two HIP runtimes are loaded, whose work is in no order: {' and '.join(files)}. "
            "Import the other library before the first call on hip, which then uses its runtime."
        )


def lend(
    data: _native.Resident, place: Place, stream: object, is_versioned: bool, is_copy: bool
) -> object:
    """Return a capsule, whose elements are ready for work on ``stream``."""
    _check_runtime(place)
    device = device_at(place)
    capsule = _native.to_capsule(device, data, location(place), is_versioned, is_copy)
    if stream not in (None, _NO_STREAM, _OWN_STREAM[place.backend]):
        device.synchronize()
    return capsule


def borrow(value: Any) -> tuple[_native.Resident, Place]:
    """Return the elements of another library's array on a GPU, and their place."""
    kind, index = map(int, value.__dlpack_device__())
    if kind not in _BACKENDS:
        raise BufferError(f"the array is on a device of DLPack's kind {kind}, not CUDA or ROCm.")
    place = place_named(f"{_BACKENDS[kind]}:{index}")
    _check_runtime(place)
    stream = _OWN_STREAM[place.backend]
    try:
        capsule = value.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        capsule = value.__dlpack__(stream=stream)  # It is from before version 1.
    return _native.from_capsule(device_at(place), capsule, (kind, index)), place
