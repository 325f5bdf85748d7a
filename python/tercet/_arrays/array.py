"""Arrays that stay on a backend's device between calls."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tercet import _native, _pickles
from tercet._arrays import dispatch, dlpack
from tercet._arrays.creation import asarray, zeros_like
from tercet._arrays.methods import Methods
from tercet._arrays.types import Operand

#: The versions of the array API standard that the namespace follows, the newest last.
API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12")


class Array(Methods):
    """An array on a backend's device. Make one with `asarray`, `zeros`, `arange` or their kin.

    Calls on it run on its backend and return arrays there, so a chain of calls moves no data. It
    is indexed as a NumPy array is, and takes the same operators and most of NumPy's functions.
    `numpy` is the way back to the host.

    >>> a = asarray([[1.0, 2.0], [3.0, 4.0]])
    >>> a[0] = a[1, ::-1]
    >>> a[a > 3] = 0
    >>> a.numpy()
    array([[0., 3.],
           [3., 0.]])
    """

    __slots__ = ()

    @property
    def T(self) -> Array:
        """A view with the axes reversed."""
        view: Array = _native.permute_dims(self, None)
        return view

    @property
    def mT(self) -> Array:
        """A view with the last two axes exchanged."""
        view: Array = _native.matrix_transpose(self)
        return view

    @property
    def real(self) -> Array:
        """A view of the real parts."""
        return _native.component(self, False)

    @property
    def imag(self) -> Array:
        """A view of the imaginary parts, or zeros for a real array."""
        return _native.component(self, True) if self.dtype.kind == "c" else zeros_like(self)

    def numpy(self, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """Return a copy on the host, in ``out`` if it is given. This waits for the device."""
        if out is not None and not isinstance(out, np.ndarray):
            raise TypeError(f"numpy: out must be a NumPy array, not {type(out).__name__}.")
        return _native.to_numpy(self, out)

    def item(self) -> Any:
        """Return the only element as one of Python's numbers. This waits for the device."""
        return _native.item(self)

    def tolist(self) -> Any:
        """Return the elements as nested lists. This waits for the device."""
        return self.numpy().tolist()

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Array:
        """Return the array in another type, on the same device, as `tercet.astype` does."""
        converted: Array = self if not copy and self.dtype == dtype else _native.astype(self, dtype)
        return converted

    def copy(self) -> Array:
        """Return a contiguous copy on the same device."""
        return self.astype(self.dtype)

    def to_device(self, device: str, /, *, stream: None = None) -> Array:
        """Return the array on another device, or itself if it is there."""
        return asarray(self, device=device)

    def __getitem__(self, key: object) -> Array:
        return _native.get_item(self, key)

    def __setitem__(self, key: object, value: Operand) -> None:
        _native.set_item(self, key, value)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("an array with no axes has no length.")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
        if self.ndim or self.dtype.kind not in "iu":
            raise TypeError(f"only one integer can be an index, not {self!r}.")
        return int(self)

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self.item(), ndigits)

    def __hash__(self) -> int:
        if not self._is_number:
            raise TypeError("unhashable type: 'tercet.Array'")
        return hash(self.item())

    def __str__(self) -> str:
        return str(self.numpy())

    def __format__(self, spec: str) -> str:
        return format(self.numpy(), spec)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        data = self._shared()
        if copy is False and dtype is not None and np.dtype(dtype) != data.dtype:
            raise ValueError(f"{data.dtype} cannot become {np.dtype(dtype)} without a copy.")
        return np.array(data, dtype) if copy else np.asarray(data, dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return dispatch.ufunc(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, _: Any, args: Any, options: Any) -> Any:
        return dispatch.function(function, args, options)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        if api_version not in (None, *API_VERSIONS):
            raise ValueError(
                f"the versions of the standard are {API_VERSIONS}, not {api_version!r}."
            )
        return sys.modules["tercet"]

    def __dlpack__(self, *, stream: object = None, **options: Any) -> object:
        return dlpack.to_dlpack(self, stream, options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.location(self)

    def __copy__(self) -> Array:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Array:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        if not self._is_on_host:
            raise TypeError(
                f"an array on {self.device} belongs to one process. Pickle what .numpy() returns."
            )
        return _pickles.reduced("Array", self._shared(), self.backend)

    @staticmethod
    def _restore(data: NDArray[Any], backend: str) -> Array:
        return asarray(data, backend=backend)

    def __repr__(self) -> str:
        return f"<tercet.Array: {self.dtype} {self.shape} on {self.device}>"


AnyArray = NDArray[Any] | Array


def as_operand(value: Operand, name: str) -> AnyArray:
    """Return an array of one of the four types that kernels compute in, wherever it is."""
    operand: AnyArray = _native.floating(value, name)
    return operand


def empty_beside(source: AnyArray, shape: tuple[int, ...], dtype: DTypeLike) -> AnyArray:
    """Return an array for a result, of the kind that ``source`` is and on its device."""
    is_resident = isinstance(source, Array)
    return _native.unfilled(shape, dtype, source.device) if is_resident else np.empty(shape, dtype)
