"""A user's function and its arguments: their precision, their device, and the function's tape."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tercet import _audit, _formulas, _native, _tracing
from tercet._array import AnyArray, Array, as_operand, data_of, wrap_result
from tercet._backends import Place, device_at, device_for
from tercet._call import common_place
from tercet._convert import COMPLEX_OF, NAMES, REAL_OF, DType, as_float
from tercet._host import HostFunction
from tercet._tracing import Traced

_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)

_PLAIN = frozenset((int, float))

Number = float | complex
Helper = tuple[_native.Device, float | None] | None


class Opaque(NamedTuple):
    """An argument that is no number, and reaches the function as it is."""

    value: object


class Traces(NamedTuple):
    """A recorded function, and the shape of each of its results and whether that is complex."""

    function: _native.Function
    results: list[tuple[tuple[int, ...], bool]]
    is_tuple: bool


def as_args(args: object) -> Sequence[Any]:
    """Return ``args=`` as a sequence. As in SciPy, a lone array or number needs no tuple."""
    return args if isinstance(args, tuple | list) else (args,)


class Problem:
    """The arguments of one call: first those that ``names`` names, and then the function's own.

    All are brought to one precision, which is NumPy's for them together. The argument at
    ``vector`` has a member's numbers on its last axis.
    """

    def __init__(
        self,
        kernel: str,
        names: Sequence[str],
        values: Sequence[Any],
        backend: str | None,
        vector: int | None = None,
    ) -> None:
        self.kernel, self.backend, self.vector, self.own = kernel, backend, vector, len(names)
        self.values: list[Number | AnyArray | Opaque] = []
        self.masks: list[int] = []
        self.given = values
        #: Whether all are Python's real numbers. Such a call is all overhead, and takes short cuts.
        self.is_plain = vector is None and _PLAIN.issuperset(map(type, values))
        if self.is_plain:
            self.values += map(float, values)
            if self.values != list(values):
                self.values = [as_float(value, "an argument") for value in values]
            self.real: DType = _DOUBLE
            self.arrays: list[AnyArray] = []
            self.place: Place | None = None
            return
        precisions = set()
        for index, value in enumerate(values):
            if type(value) is bool or (
                isinstance(value, np.ndarray | np.bool_) and value.dtype.kind == "b"
            ):
                self.masks.append(index)
                value = value if type(value) is bool else value.astype(_SINGLE)
            if type(value) is float or type(value) is complex:
                pass
            elif isinstance(value, float) and not isinstance(value, np.generic):
                value = float(value)
            elif type(value) is int or type(value) is bool:
                value = as_float(value, "an argument")
            elif index >= self.own and not (_is_array(value) or _is_numbers(value)):
                value = Opaque(value)
            else:
                value = as_operand(value, names[index] if index < self.own else "an argument")
                precisions.add(None if index in self.masks else REAL_OF[value.dtype])
                if not value.shape and not isinstance(value, Array):
                    value = value.item()
            if index == vector and not getattr(value, "shape", ()):
                raise ValueError(f"{kernel}: {names[index]} must be a vector, such as [1.0].")
            if index == vector and value.shape[-1] > _tracing.MAX_OPERATIONS:
                raise ValueError(
                    f"{kernel}: the last axis of {names[index]} is one member's, and "
                    f"{value.shape[-1]} is too long for that."
                )
            self.values.append(value)
        self.real = _SINGLE if precisions - {None} == {_SINGLE} else _DOUBLE
        self.arrays = [value for value in self.values if isinstance(value, np.ndarray | Array)]
        self.place = common_place(kernel, self.arrays, backend) if self.arrays else None
        if len(precisions) > 1 or self.masks:
            for index in range(len(self.values)):
                self.convert(index, self.is_complex(index))

    def is_complex(self, index: int) -> bool:
        value = self.values[index]
        return type(value) is complex or (
            isinstance(value, np.ndarray | Array) and value.dtype.kind == "c"
        )

    def dtype(self, is_complex: bool) -> DType:
        return COMPLEX_OF[self.real] if is_complex else self.real

    def convert(self, index: int, is_complex: bool) -> None:
        value = self.values[index]
        if isinstance(value, np.ndarray | Array):
            self.values[index] = value.astype(self.dtype(is_complex), copy=False)
        elif is_complex and isinstance(value, float):
            self.values[index], self.is_plain = complex(value), False

    @property
    def length(self) -> int:
        """Of a member's vector."""
        vectors: Any = self.values[self.vector or 0]
        return int(vectors.shape[-1])

    @property
    def shape(self) -> tuple[int, ...]:
        """The batch."""
        if self.is_plain:
            return ()
        shapes = [
            value.shape[:-1] if index == self.vector else value.shape
            for index, value in enumerate(self.values)
            if isinstance(value, np.ndarray | Array)
        ]
        if len(set(shapes)) <= 1:
            return shapes[0] if shapes else ()
        try:
            return np.broadcast_shapes(*shapes)
        except ValueError:
            raise ValueError(
                f"{self.kernel}: the batch shapes {shapes} do not broadcast together."
            ) from None

    def arguments(self) -> list[Any]:
        """Return them as the extension takes them."""
        if self.is_plain:
            return self.values
        arguments: list[Any] = []
        for index, value in enumerate(self.values):
            if isinstance(value, float | complex):
                arguments.append(value)
            elif index == self.vector and not isinstance(value, Opaque):
                arguments.append((data_of(gapless(value)),))
            elif not isinstance(value, Opaque):
                arguments.append(data_of(value))
        return arguments

    def trace(
        self,
        f: Callable[..., Any],
        variables: Sequence[tuple[int | None, bool]],
        shape: tuple[int, ...] | None,
        is_complex: bool = False,
    ) -> Traces:
        """Record ``f`` of the variables, each a length or None and whether complex, and the rest.

        ``shape`` is what it must return, and ``is_complex`` makes that complex in any case.
        """

        if self.is_plain and variables == [(None, False)] and type(f) is not HostFunction:
            return self._trace_plain(f, shape, is_complex)

        def body() -> Any:
            given, count = [], 0
            rest = [(None, self.is_complex(index)) for index in range(self.own, len(self.values))]
            for index, (length, has_parts) in enumerate(
                [*variables, *rest], self.own - len(variables)
            ):
                value = self.values[index] if index >= self.own else None
                if isinstance(value, Opaque):
                    given.append(value.value)
                elif length is None:
                    read = _native.Value.input(count, has_parts)
                    is_whole = index >= self.own and _is_whole(self.given[index])
                    read = read.element() if self._is_batched(index) else read
                    number = Traced(read.whole() if is_whole and not variables else read)
                    given.append(
                        number != 0 if index >= self.own and index in self.masks else number
                    )
                    count += 1 + has_parts
                else:
                    starts = range(count, count + length * (1 + has_parts), 1 + has_parts)
                    given.append(
                        _tracing.as_vector(
                            np.array(
                                [Traced(_native.Value.input(i, has_parts)) for i in starts], object
                            )
                        )
                    )
                    count = starts.stop
            return f.record(given, shape) if isinstance(f, HostFunction) else f(*given)

        return record(self.kernel, f, body, shape, is_complex)

    def _is_batched(self, index: int) -> bool:
        """Return whether the function gets one element of an array that the caller has passed."""
        is_given = index >= self.own or self.kernel == "derivative"
        return is_given and isinstance(self.values[index], np.ndarray | Array)

    def _trace_plain(
        self, f: Callable[..., Any], shape: tuple[int, ...] | None, is_complex: bool
    ) -> Traces:
        count = 1 + len(self.values) - self.own
        return _formulas.traced_once(
            f,
            (count, shape, is_complex),
            lambda: record(
                self.kernel,
                f,
                lambda: f(*map(Traced, _native.Value.real_inputs(count))),
                shape,
                is_complex,
            ),
        )

    def device(self, function: _native.Function, evaluations: int) -> _native.Device:
        if self.place is not None:
            return device_at(self.place)
        return device_for(self.backend, lambda: self.workload(function, evaluations))

    def workload(self, function: _native.Function, evaluations: int) -> _native.Workload:
        return _native.function_workload(
            function, self.real.name, math.prod(self.shape), evaluations
        )

    def posed(self, device: _native.Device, function: _native.Function, is_complex: bool) -> Any:
        """Return the problem as the extension takes it, given the kind of its result."""
        return device, function, NAMES[self.dtype(is_complex)], self.arguments()

    def result(self, data: Any) -> Any:
        """Return an array from the extension as the kind that the arguments are."""
        return data[()] if self.place is None else wrap_result(data, self.place)


def _is_array(value: object) -> bool:
    return hasattr(value, "__array__") or hasattr(value, "__dlpack__")


def _is_whole(value: object) -> bool:
    if isinstance(value, list | tuple | range):
        return bool(value) and _is_whole(value[0])
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "iu"
    return type(value) is int


def _is_numbers(value: object) -> bool:
    if isinstance(value, list | tuple | range):
        return not value or _is_numbers(value[0])
    return isinstance(value, float | int | complex | np.number | np.ndarray)


def gapless(vectors: AnyArray) -> AnyArray:
    """Return complex vectors with no gaps along their last axis, as the extension needs them."""
    if vectors.dtype.kind != "c":
        return vectors
    return (
        vectors.reshape(vectors.shape)
        if isinstance(vectors, Array)
        else np.ascontiguousarray(vectors)
    )


def record(
    kernel: str,
    f: object,
    body: Callable[[], Any],
    shape: tuple[int, ...] | None,
    is_complex: bool = False,
) -> Traces:
    """Record what ``body`` returns. Without a ``shape``, a tuple counts as several results."""
    if not callable(f):
        raise TypeError(f"{kernel}: the function must be callable, not {type(f).__name__}.")
    results: list[tuple[tuple[int, ...], bool]] = []
    is_tuple = False

    def outputs() -> list[Any]:
        nonlocal is_tuple
        results.clear()
        returned, numbers = body(), list[Any]()
        if type(returned) is Traced and not (shape or is_complex or returned.value.is_complex):
            results.append(((), False))
            return [returned.value]
        if returned is None:
            raise TypeError(f"{kernel}: the function returned None.")
        is_tuple = shape is None and isinstance(returned, tuple)
        for result in returned if is_tuple else [returned]:
            if type(result) is Traced:
                found, flat = (), [result.value]
            else:
                array = _tracing.objects(result)
                found, flat = array.shape, list(map(_tracing.native, array.flat))
            if shape is not None and found != shape and not len(flat) == math.prod(shape) == 1:
                raise ValueError(
                    f"{kernel}: the function must return the shape {shape} for one member, "
                    f"not {found}. Pass what differs between members in args."
                )
            has_parts = is_complex or any(
                getattr(n, "is_complex", isinstance(n, complex)) for n in flat
            )
            numbers += (
                [_native.operate("complex", number) for number in flat] if has_parts else flat
            )
            results.append((found, has_parts))
        return numbers

    function = _native.Function(outputs)
    _audit.audit(kernel, f, function, lambda: _native.Function(outputs))
    return Traces(function, results, is_tuple)


def second_device(kernel: str, name: object) -> _native.Device:
    if not isinstance(name, str) or name.strip().lower() == "auto":
        raise TypeError(f'{kernel}: a second device is named as "vulkan" is, not {name!r}.')
    return device_for(name, None, watched=False)


def helper(kernel: str, split: Any) -> Helper:
    """Return the device and the share that ``split=`` names."""
    if split is None:
        return None
    if isinstance(split, str):
        return second_device(kernel, split), None
    if not isinstance(split, tuple | list) or len(split) != 2:
        raise TypeError(
            f'{kernel}: split is a device and its share, as ("vulkan", 0.3), or a device alone.'
        )
    return second_device(kernel, split[0]), None if split[1] in (None, "auto") else float(split[1])
