"""Arrays that pass to and from other libraries without a copy, by the DLPack protocol."""

from __future__ import annotations

import functools
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tercet import _native

if TYPE_CHECKING:
    from tercet._arrays.array import Array

HOST = (1, 0)

#: DLPack's kinds of device memory, and the kinds of host memory: plain, and pinned by each vendor.
_KINDS = {"cuda": 2, "hip": 10}
_BACKENDS = {kind: backend for backend, kind in _KINDS.items()}
_ON_HOST = (1, 3, 11)

#: The number of the default stream, on which Tercet works, and the one that asks for no waiting.
_OWN_STREAM = {"cuda": 1, "hip": 0}
_NO_STREAM = -1


def location(array: Array) -> tuple[int, int]:
    """Return DLPack's name for an array's device."""
    if array._is_on_host:
        return HOST
    if array.backend not in _KINDS:
        raise BufferError(
            f"an array on {array.device} cannot be shared, and is not copied implicitly. "
            "Call .numpy(), or use the cuda or hip backend."
        )
    return _KINDS[array.backend], int(array.device.partition(":")[2])


def is_on_gpu(value: object) -> bool:
    """Return whether another library's array is on a device that Tercet can share."""
    ask = getattr(type(value), "__dlpack_device__", None)
    try:
        return ask is not None and ask(value)[0] in _BACKENDS
    except (BufferError, ValueError):
        return False  # Such as a JAX array that spans devices, which NumPy can still gather.


@functools.lru_cache(1)
def _hip_runtimes(_modules: int) -> set[str]:
    """Return the files of HIP's runtime in this process, afresh once more modules are imported."""
    lines = Path("/proc/self/maps").read_text(errors="replace").splitlines()
    return {line[line.index("/") :] for line in lines if "/libamdhip64" in line}


def _check_runtime(backend: str) -> None:
    if backend == "hip" and len(files := _hip_runtimes(len(sys.modules))) > 1:
        raise BufferError(
            f"two HIP runtimes are loaded, whose work is in no order: {' and '.join(files)}. "
            "Import the other library before the first call on hip, which then uses its runtime."
        )


def to_dlpack(array: Array, stream: Any, options: dict[str, Any]) -> object:
    """Return a capsule, whose elements are ready for work on ``stream``."""
    if array._is_on_host:
        return array._shared().__dlpack__(stream=stream, **options)
    wanted, copy = options.get("dl_device"), options.get("copy")
    if wanted is not None and tuple(wanted) == HOST and copy is not False:
        return array.numpy().__dlpack__(**options | {"copy": None})
    if wanted is not None and tuple(wanted) != location(array):
        raise BufferError(f"the array is on {array.device}, and not on DLPack's {wanted}.")
    is_reversed, is_writeable = _native.sharing_terms(array)
    # Most consumers take no negative stride, and some end the process on one.
    if is_reversed and copy is False:
        raise BufferError("a reversed array cannot be shared without a copy.")
    is_versioned = (options.get("max_version") or (0,))[0] >= 1
    # A consumer from before version 1 cannot be told that it must not write.
    is_copy = bool(copy or is_reversed or (copy is None and not (is_versioned or is_writeable)))
    _check_runtime(array.backend)
    device, lent = _native.Device(array.device), array.copy() if is_copy else array
    capsule = _native.to_capsule(device, lent, location(array), is_versioned, is_copy)
    if stream not in (None, _NO_STREAM, _OWN_STREAM[array.backend]):
        device.synchronize()
    return capsule


def _borrow(value: Any) -> Array:
    """Return the elements of another library's array on a GPU."""
    kind, index = map(int, value.__dlpack_device__())
    if kind not in _BACKENDS:
        raise BufferError(f"the array is on a device of DLPack's kind {kind}, not CUDA or ROCm.")
    device = _native.Device(f"{_BACKENDS[kind]}:{index}")
    _check_runtime(device.backend)
    stream = _OWN_STREAM[device.backend]
    try:
        capsule = value.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        capsule = value.__dlpack__(stream=stream)  # It is from before version 1.
    return _native.from_capsule(device, capsule, (kind, index))


def from_dlpack(x: Any, /, *, device: str | None = None, copy: bool | None = None) -> Array:
    """Return an `Array` that shares the memory of a NumPy, CuPy, JAX or PyTorch array.

    One on the host is on the ``"cpu"`` backend, and one on a GPU on ``"cuda"`` or ``"hip"``,
    unless ``device`` names another. It is read-only if its library says so, or does not say.

    >>> values = np.zeros(2)
    >>> from_dlpack(values)[0] = 1
    >>> values
    array([1., 0.])
    """
    if not (hasattr(x, "__dlpack__") and hasattr(x, "__dlpack_device__")):
        raise TypeError(f"from_dlpack: {type(x).__name__} has no __dlpack__. Use tercet.asarray.")
    if hasattr(x, "is_neg") and x.is_neg():
        raise BufferError("from_dlpack: DLPack would drop the tensor's sign. Call resolve_neg().")
    if isinstance(x, _native.Resident):
        array: Any = x
    elif x.__dlpack_device__()[0] in _ON_HOST:
        array = _native.shared(x if type(x) is np.ndarray else np.from_dlpack(x))
    else:
        array = _borrow(x)
    return _native.asarray(array, None, copy, device)
