"""Arrays that stay on a backend's device between calls."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tercet import _dlpack, _layout, _native, _pickles
from tercet._arithmetic import Arithmetic
from tercet._backends import Place, device_at, place_named
from tercet._convert import REAL_OF, DType, as_numbers, supported

Data = NDArray[Any] | _native.Resident


class Array(Arithmetic):
    """An array on a backend's device. Make one with `asarray` or `zeros`.

    Calls on it run on its backend and return arrays there, so a chain of calls moves no data.
    Slices are views, as in NumPy. Arithmetic, ``@`` and NumPy's element-wise functions, such as
    ``np.exp(a)``, work on it. `numpy` is the way back to the host.

    >>> a = asarray([[1, 2], [3, 4]])
    >>> a[0] = a[1, ::-1]
    >>> a.numpy()
    array([[4., 3.],
           [3., 4.]])
    """

    __slots__ = ("_data", "_dtype", "_place")
    _data: Data
    _dtype: DType
    _place: Place

    def __init__(self) -> None:
        raise TypeError("make a tercet.Array with tercet.asarray or tercet.zeros.")

    @property
    def shape(self) -> tuple[int, ...]:
        """The extent of each axis."""
        return self._data.shape

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self._dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def backend(self) -> str:
        """The name of its backend, such as ``"vulkan"``."""
        return self._place.backend

    @property
    def device(self) -> str:
        """Its very device, such as ``"vulkan:0"``, which ``backend=`` also takes."""
        return self._place.address

    @property
    def mT(self) -> Array:
        """A view with the last two axes exchanged."""
        if self.ndim < 2:
            raise ValueError(f"mT needs two axes or more, but the shape is {self.shape}.")
        return self._permuted([*range(self.ndim - 2), -1, -2])

    @property
    def real(self) -> Array:
        """A view of the real parts."""
        return self._part(0) if self.dtype.kind == "c" else self

    @property
    def imag(self) -> Array:
        """A view of the imaginary parts, or zeros for a real array."""
        if self.dtype.kind == "c":
            return self._part(1)
        return zeros(self.shape, dtype=self.dtype, backend=self.device)

    def _permuted(self, order: Sequence[int]) -> Array:
        if isinstance(self._data, np.ndarray):
            return self._with(self._data.transpose(order))
        shape, (strides, offset) = self.shape, self._data.placement
        return self._with(
            self._data.rearranged([shape[a] for a in order], [strides[a] for a in order], offset)
        )

    def _part(self, part: int) -> Array:
        data = self._data
        view = (
            (data.imag if part else data.real) if isinstance(data, np.ndarray) else data.part(part)
        )
        return _wrap(view, REAL_OF[self.dtype], self._place)

    def numpy(self, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """Return a copy on the host, in ``out`` if it is given. This waits for the device."""
        if out is None:
            out = np.empty(self.shape, self.dtype)
        elif not isinstance(out, np.ndarray):
            raise TypeError(f"numpy: out must be a NumPy array, not {type(out).__name__}.")
        check_destination("numpy", out, self.shape, self.dtype)
        if isinstance(self._data, np.ndarray):
            out[...] = self._data
        elif is_plain(out):
            _native.copy(device_at(self._place), self._data, out)
        else:
            out[...] = self.numpy()
        return out

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Array:
        """Return the array in another type, on the same device. Complex to real is refused."""
        dtype = supported(dtype)
        return (
            self
            if dtype == self.dtype and not copy
            else _copy_to(self._place, self._data, self.dtype, dtype)
        )

    def copy(self) -> Array:
        """Return a contiguous copy on the same device."""
        return self.astype(self.dtype)

    def reshape(self, *shape: int | Sequence[int]) -> Array:
        """Return the elements under another shape: a view if contiguous, else a copy."""
        given: Any = shape[0] if len(shape) == 1 else shape
        full = _layout.complete(_layout.as_shape(given), self.size)
        data = self._data
        if not (data.flags.c_contiguous if isinstance(data, np.ndarray) else data.is_contiguous):
            return self.copy().reshape(full)
        if isinstance(data, np.ndarray):
            return self._with(data.reshape(full))
        return self._with(data.rearranged(full, _layout.row_major_strides(full), data.placement[1]))

    def __getitem__(self, key: object) -> Array:
        items = _layout.basic_key(key, self.ndim)
        if isinstance(self._data, np.ndarray):
            return self._with(self._data[(*items, ...)])
        return self._with(
            self._data.rearranged(*_layout.select(self.shape, *self._data.placement, items))
        )

    def __setitem__(self, key: object, value: ArrayLike | Array) -> None:
        target, value = self[key], adopted(value)
        if isinstance(value, Array) and _is_same_view(value, target):
            return  # `a[key] += b` has already done its work.
        if isinstance(value, Array):
            check_together("assignment", value._place, self._place)
        source = value if isinstance(value, Array) else as_numbers(value, "the value")
        _check_conversion("assignment", source.dtype, self.dtype)
        # Python's own numbers, and integers, have no precision of their own to lose.
        has_precision = getattr(value, "dtype", np.dtype(int)).kind in "fc"
        if has_precision and not np.can_cast(source.dtype, self.dtype):
            raise TypeError(
                f"assignment: {source.dtype} would be narrowed to {self.dtype}. Use astype."
            )
        while source.ndim > target.ndim and source.shape[0] == 1:
            source = source[0, ...]
        if isinstance(target._data, np.ndarray):
            target._data[...] = source
            return
        source = source.astype(self.dtype, copy=isinstance(source, Array) and overlap(source, self))
        _native.copy(device_at(self._place), data_of(source), target._data)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array with no axes has no length.")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return (self[index] for index in range(len(self)))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        data = self._on_host()
        if copy is False and dtype is not None and np.dtype(dtype) != data.dtype:
            raise ValueError(f"{data.dtype} cannot become {np.dtype(dtype)} without a copy.")
        return np.array(data, dtype) if copy else np.asarray(data, dtype)

    def __dlpack__(self, *, stream: object = None, **options: Any) -> object:
        data: Any = self._data
        if isinstance(data, np.ndarray):
            return data.__dlpack__(stream=cast(None, stream), **options)
        wanted, copy = options.get("dl_device"), options.get("copy")
        if wanted is not None and tuple(wanted) == _dlpack.HOST and copy is not False:
            return self.numpy().__dlpack__(**options | {"copy": None})
        if wanted is not None and tuple(wanted) != self.__dlpack_device__():
            raise BufferError(f"the array is on {self.device}, and not on DLPack's {wanted}.")
        # Most consumers take no negative stride, and some end the process on one.
        if not copy and any(stride < 0 for stride in data.placement[0]):
            if copy is False:
                raise BufferError("a reversed array cannot be shared without a copy.")
            copy = True
        is_versioned = (options.get("max_version") or (0,))[0] >= 1
        if copy is None and not (is_versioned or data.writeable):
            copy = True  # Such a consumer cannot be told that it must not write.
        data = self.copy()._data if copy else data
        return _dlpack.lend(data, self._place, stream, is_versioned, bool(copy))

    def __dlpack_device__(self) -> tuple[int, int]:
        return _dlpack.HOST if self._place.on_host else _dlpack.location(self._place)

    def __bool__(self) -> bool:
        return bool(self._on_host())

    def __float__(self) -> float:
        return float(self._on_host())

    def __complex__(self) -> complex:
        return complex(self._on_host())

    def __eq__(self, other: object) -> NoReturn:
        raise TypeError("a tercet.Array has no comparisons. Compare what .numpy() returns.")

    def __copy__(self) -> Array:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Array:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        if not self._place.on_host:
            raise TypeError(
                f"an array on {self.device} belongs to one process. Pickle what .numpy() returns."
            )
        return _pickles.reduced("Array", self._data, self.backend)

    @staticmethod
    def _restore(data: NDArray[Any], backend: str) -> Array:
        return asarray(data, backend=backend)

    def __repr__(self) -> str:
        return f"<tercet.Array: {self.dtype} {self.shape} on {self.device}>"

    def _with(self, data: Data) -> Array:
        return _wrap(data, self.dtype, self._place)

    def _on_host(self) -> NDArray[Any]:
        if not isinstance(self._data, np.ndarray):
            raise TypeError(
                f"the array is on {self.device}, and is not copied implicitly. Call .numpy()."
            )
        return self._data


AnyArray = NDArray[Any] | Array


def asarray(
    x: ArrayLike | Array, *, dtype: DTypeLike | None = None, backend: str | None = None
) -> Array:
    """Return a copy of ``x`` on a backend's device.

    An `Array`, or another library's array on a GPU, stays on its own backend unless another is
    named, and is not copied if nothing changes. Types are promoted as in `tercet.linalg.eigh`.
    """
    source = as_operand(x, "x")
    dtype = source.dtype if dtype is None else supported(dtype)
    if not isinstance(source, Array):
        return _copy_to(place_named(backend), source, source.dtype, dtype)
    place = place_named(backend, source._place)
    if place == source._place:
        return source.astype(dtype, copy=False)
    return _copy_to(place, source.numpy(), source.dtype, dtype)


def from_dlpack(x: Any, /, *, copy: bool | None = None) -> Array:
    """Return an `Array` that shares the memory of a NumPy, CuPy, JAX or PyTorch array.

    One on the host is on the ``"cpu"`` backend, and one on a GPU on ``"cuda"`` or ``"hip"``. It
    must be of one of the four types. It is read-only if its library says so, or does not say.

    >>> values = np.zeros(2)
    >>> from_dlpack(values)[0] = 1
    >>> values
    array([1., 0.])
    """
    if not (hasattr(x, "__dlpack__") and hasattr(x, "__dlpack_device__")):
        raise TypeError(f"from_dlpack: {type(x).__name__} has no __dlpack__. Use tercet.asarray.")
    if hasattr(x, "is_neg") and x.is_neg():
        raise BufferError("from_dlpack: DLPack would drop the tensor's sign. Call resolve_neg().")
    if isinstance(x, Array):
        array = x
    elif _dlpack.is_on_host(x):
        data = x if type(x) is np.ndarray else np.from_dlpack(x)
        array = _wrap(data, supported(data.dtype), place_named("cpu"))
    else:
        array = wrap_result(*_dlpack.borrow(x))
    return array.copy() if copy else array


def adopted(value: Any) -> Any:
    """Return another library's array on a GPU as an `Array`, and anything else as it is."""
    if type(value) is np.ndarray or isinstance(value, Array) or not _dlpack.is_on_gpu(value):
        return value
    return from_dlpack(value)


def zeros(
    shape: int | Sequence[int], *, dtype: DTypeLike | None = None, backend: str | None = None
) -> Array:
    """Return an array of zeros on a backend's device, by default of float64."""
    place, extents, dtype = place_named(backend), _layout.as_shape(shape), supported(dtype)
    if not all(0 <= extent < 2**63 for extent in extents):
        raise ValueError(f"zeros: {extents} is not a shape.")
    if place.on_host:
        return _wrap(aligned(extents, dtype, np.zeros), dtype, place)
    return _wrap(_native.Resident.zeros(device_at(place), extents, dtype.name), dtype, place)


def synchronize(backend: str | None = None) -> None:
    """Wait until a backend's device has finished all work given to it."""
    device_at(place_named(backend)).synchronize()


def aligned(
    shape: tuple[int, ...], dtype: DType, make: Callable[..., NDArray[Any]] = np.empty
) -> NDArray[Any]:
    """Return a host array that starts on a cache line, which JAX needs to share it."""
    size = math.prod(shape) * dtype.itemsize
    if not 0 < size < 2**48:
        return make(shape, dtype)
    room = make(size + 64, np.uint8)
    return np.ndarray(shape, dtype, room, -room.ctypes.data % 64)


def empty_beside(source: AnyArray | None, shape: tuple[int, ...], dtype: DType) -> AnyArray:
    """Return an array for a result, of the kind that ``source`` is and on its device."""
    return (
        empty_at(source._place, shape, dtype)
        if isinstance(source, Array)
        else np.empty(shape, dtype)
    )


def empty_at(place: Place, shape: tuple[int, ...], dtype: DType) -> Array:
    if place.on_host:
        return _wrap(aligned(shape, dtype), dtype, place)
    return _wrap(_native.Resident.empty(device_at(place), shape, dtype.name), dtype, place)


def wrap_result(data: Data, place: Place) -> Array:
    """Return an array that the extension has made."""
    if isinstance(data, np.ndarray) and not place.on_host:
        return _copy_to(place, data, data.dtype, data.dtype)
    return _wrap(data, np.dtype(data.dtype), place)


def permuted(array: AnyArray, order: Sequence[int]) -> AnyArray:
    """Return a view with the axes in this order."""
    return array._permuted(order) if isinstance(array, Array) else array.transpose(order)


def as_operand(value: ArrayLike | Array, name: str) -> AnyArray:
    """Return an array of one of the four types, wherever it is."""
    operand = adopted(value)
    return operand if isinstance(operand, Array) else as_numbers(operand, name)


def alike(a: AnyArray, b: AnyArray) -> tuple[AnyArray, AnyArray]:
    """Return both in the type that NumPy promotes them to."""
    if a.dtype == b.dtype:
        return a, b
    dtype = np.result_type(a.dtype, b.dtype)
    return a.astype(dtype, copy=False), b.astype(dtype, copy=False)


def data_of(array: AnyArray) -> Data:
    """Return what the extension takes."""
    return array._data if isinstance(array, Array) else array


def is_plain(array: NDArray[Any]) -> bool:
    """Return whether the extension can write to the array."""
    return array.flags.carray and array.dtype.isnative


def overlap(a: AnyArray, b: AnyArray) -> bool:
    """Return whether one call must not read one of the two and write the other."""
    first, second = data_of(a), data_of(b)
    if isinstance(first, np.ndarray):
        return isinstance(second, np.ndarray) and np.may_share_memory(first, second)
    return not isinstance(second, np.ndarray) and first.shares_buffer(second)


def share_elements(a: AnyArray, b: AnyArray) -> bool:
    """Return whether the two have an element in common, which is a finer test than `overlap`."""
    origin = np.empty(1, np.uint8)

    def footprint(data: Data) -> NDArray[Any]:
        # A resident array's positions as addresses, which NumPy compares and never reads.
        if isinstance(data, np.ndarray):
            return data
        (strides, offset), size = data.placement, np.dtype(data.dtype).itemsize
        steps = (data.address + offset * size, *(stride * size for stride in strides), 1)
        return np.lib.stride_tricks.as_strided(origin, (2, *data.shape, size), steps)[1, ...]

    return overlap(a, b) and np.shares_memory(footprint(data_of(a)), footprint(data_of(b)))


def check_together(kernel: str, place: Place, other: Place) -> None:
    if place != other and not (place.on_host and other.on_host):
        raise ValueError(
            f"{kernel}: an array on {place.address} cannot be used on {other.address}. "
            f'Move it with tercet.asarray(x, backend="{other.address}").'
        )


def check_destination(kernel: str, out: AnyArray, shape: tuple[int, ...], dtype: DType) -> None:
    if out.dtype.newbyteorder("=") != dtype:
        raise TypeError(f"{kernel}: out must be {dtype}, not {out.dtype}.")
    if out.shape != shape:
        raise ValueError(f"{kernel}: out must have shape {shape}, not {out.shape}.")
    data = data_of(out)
    if not (data.flags.writeable if isinstance(data, np.ndarray) else data.writeable):
        raise ValueError(f"{kernel}: out is read-only.")


def _is_same_view(a: Array, b: Array) -> bool:
    first, second = a._data, b._data
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return False
    alike = (a.dtype, a.shape, first.placement) == (b.dtype, b.shape, second.placement)
    return alike and first.address == second.address and first.shares_buffer(second)


def _check_conversion(kernel: str, source: DType, target: DType) -> None:
    if source.kind == "c" and target.kind != "c":
        raise TypeError(f"{kernel}: {source} to {target} would drop the imaginary part.")


def _copy_to(place: Place, data: Data, source: DType, dtype: DType) -> Array:
    _check_conversion("astype", source, dtype)
    if place.on_host:
        copy = aligned(data.shape, dtype)
        copy[...] = data
        return _wrap(copy, dtype, place)
    return _wrap(_native.Resident.copy_of(device_at(place), data, dtype.name), dtype, place)


def _wrap(data: Data, dtype: DType, place: Place) -> Array:
    array = object.__new__(Array)
    array._data, array._dtype, array._place = data, dtype, place
    return array
