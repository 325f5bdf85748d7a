"""A user's function and its arguments: their precision, their device, and the function's tape."""

from __future__ import annotations

import inspect
import itertools
import math
from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from tercet import _native
from tercet._programs import audit, formulas, paths, stand_ins, tracing
from tercet._programs.host import HostFunction
from tercet._programs.paths import Numbers, Rejected
from tercet._programs.tracing import Traced

_PLAIN = frozenset((int, float))
_TYPED = (np.ndarray, np.generic, _native.Resident)

_REMEMBERED = 1024
#: The code of functions that have needed stand-ins, and so get them at once.
_with_stand_ins: set[CodeType] = set()


class Helper(NamedTuple):
    """A second device, and its share unless that is to be measured."""

    device: _native.Device
    share: float | None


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

    The extension brings the numbers and arrays among them to one precision and one batch. Any
    other value reaches the function as it is. Those at ``vectors`` have a member's numbers on their
    last axes.
    """

    def __init__(
        self,
        kernel: str,
        names: Sequence[str],
        values: Sequence[Any],
        backend: str | None,
        vectors: Sequence[int] = (),
    ) -> None:
        self.kernel, self.own, self.given = kernel, len(names), values
        #: Whether all are Python's real numbers. Such a call is all overhead, and takes short cuts.
        self.is_plain = not vectors and _PLAIN.issuperset(map(type, values))
        #: The places of the numbers and arrays among the values.
        self.numeric: Sequence[int] = range(len(values))
        if not self.is_plain:
            self.numeric = [i for i in self.numeric if i < self.own or _is_numbers(values[i])]
            values = [values[index] for index in self.numeric]
        self.arguments = _native.Arguments(kernel, names, values, vectors, backend)

    def is_complex(self, index: int) -> bool:
        return index in self.numeric and self.arguments.is_complex(self.numeric.index(index))

    def is_array(self, index: int) -> bool:
        return index in self.numeric and self.arguments.is_array(self.numeric.index(index))

    def make_complex(self, index: int) -> None:
        self.arguments, self.is_plain = self.arguments.with_complex(index), False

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
            rest = [(None, self.is_complex(index)) for index in range(self.own, len(self.given))]
            # A variable that is none of the call's own values has a negative place.
            for index, (length, has_parts) in enumerate(
                [*variables, *rest], self.own - len(variables)
            ):
                if index >= self.own and index not in self.numeric:
                    given.append(self.given[index])
                elif length is None:
                    read = _native.Value.input(count, has_parts)
                    is_whole = index >= self.own and _is_whole(self.given[index])
                    read = read.element() if self._is_batched(index) else read
                    number = Traced(read.whole() if is_whole and not variables else read)
                    given.append(
                        number != 0 if index >= self.own and _is_mask(self.given[index]) else number
                    )
                    count += 1 + has_parts
                else:
                    starts = range(count, count + length * (1 + has_parts), 1 + has_parts)
                    given.append(
                        tracing.as_vector(
                            np.array(
                                [Traced(_native.Value.input(i, has_parts)) for i in starts], object
                            )
                        )
                    )
                    count = starts.stop
            return f.record(given, shape) if isinstance(f, HostFunction) else f(*given)

        return record(self.kernel, f, body, shape, is_complex, self.others())

    def others(self) -> list[Any]:
        """Return the arguments that reach the function as they are."""
        return [value for index, value in enumerate(self.given) if index not in self.numeric]

    def _is_batched(self, index: int) -> bool:
        """Return whether the function gets one element of an array that the caller has passed."""
        is_given = index >= self.own or self.kernel == "derivative"
        return is_given and self.is_array(index)

    def _trace_plain(
        self, f: Callable[..., Any], shape: tuple[int, ...] | None, is_complex: bool
    ) -> Traces:
        count = 1 + len(self.given) - self.own
        return formulas.traced_once(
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


def _is_mask(value: object) -> bool:
    return type(value) is bool or (isinstance(value, _TYPED) and value.dtype.kind == "b")


def _is_whole(value: object) -> bool:
    if isinstance(value, list | tuple | range):
        return bool(value) and (isinstance(value, range) or all(map(_is_whole, value)))
    if isinstance(value, _TYPED):
        return value.dtype.kind in "iu"
    return type(value) is int


def _is_numbers(value: object) -> bool:
    if isinstance(value, list | tuple | range):
        return not value or _is_numbers(value[0])
    is_array = hasattr(value, "__array__") or hasattr(value, "__dlpack__")
    return is_array or isinstance(value, float | int | complex)


def _numbers(kernel: str, returned: Any, shape: tuple[int, ...] | None) -> Numbers | Rejected:
    """Return one path's result. Its form is a shape, or a list of them for several results."""
    if type(returned) is Traced and not shape:
        return Numbers((), [returned.value])
    if returned is None:
        return Rejected(TypeError(f"{kernel}: the function returned None."), "returns None.")
    is_tuple = shape is None and isinstance(returned, tuple)
    arrays = list(map(tracing.objects, returned if is_tuple else [returned]))
    values = [tracing.native(number) for array in arrays for number in array.flat]
    if shape is None:
        return Numbers([array.shape for array in arrays] if is_tuple else arrays[0].shape, values)
    if arrays[0].shape != shape and not len(values) == math.prod(shape) == 1:
        raise ValueError(
            f"{kernel}: the function must return the shape {shape} for one member, "
            f"not {arrays[0].shape}. Pass what differs between members in args."
        )
    return Numbers(shape, values)


class _Tracer:
    """Traces one function as often as is asked."""

    def __init__(
        self, run: Callable[[], Numbers | Rejected], is_complex: bool, roots: Sequence[Any]
    ) -> None:
        self._run, self._is_complex, self._roots = run, is_complex, roots
        self.results: list[tuple[tuple[int, ...], bool]] = []
        self.is_tuple = self.has_stand_ins = self.wants_stand_ins = False

    def _outputs(self) -> list[Any]:
        form, values = paths.recording().explore(self._run)
        self.results, self.is_tuple = [], isinstance(form, list)
        outputs, rest = list[Any](), iter(values)
        for shape in form if self.is_tuple else [form]:
            own = list(itertools.islice(rest, math.prod(shape)))
            has_parts = self._is_complex or any(
                getattr(number, "is_complex", isinstance(number, complex)) for number in own
            )
            outputs += [_native.operate("complex", number) for number in own] if has_parts else own
            self.results.append((shape, has_parts))
        return outputs

    def trace(self) -> _native.Function:
        recording = paths.Recording(self.has_stand_ins, self._roots)
        token = paths.current.set(recording)
        try:
            function = _native.Function(self._outputs)
        except Exception:
            if not recording.is_outdated:
                raise
        finally:
            paths.current.reset(token)
            self.wants_stand_ins |= recording.wants_stand_ins
        return self.trace() if recording.is_outdated else function

    def audited(self, kernel: str, code: CodeType | None) -> Traces:
        function = self.trace()
        if self.wants_stand_ins and not self.has_stand_ins:
            raise audit.NeedsStandIns
        audit.audit(kernel, code, function, self.trace, self.has_stand_ins)
        return Traces(function, self.results, self.is_tuple)


def record(
    kernel: str,
    f: Any,
    body: Callable[[], Any],
    shape: tuple[int, ...] | None,
    is_complex: bool = False,
    others: Sequence[Any] = (),
) -> Traces:
    """Record what ``body`` returns, which calls ``f`` with traced values and ``others``.

    Without a ``shape``, a tuple counts as several results.
    """
    if not callable(f):
        raise TypeError(f"{kernel}: the function must be callable, not {type(f).__name__}.")
    code = getattr(inspect.unwrap(f) if hasattr(f, "__wrapped__") else f, "__code__", None)
    tracer = _Tracer(lambda: _numbers(kernel, body(), shape), is_complex, [f, *others])
    if code not in _with_stand_ins:
        try:
            return tracer.audited(kernel, code)
        except audit.NeedsStandIns:
            pass
        except Exception as error:
            # A plain array refuses an array of traced indices without asking them.
            if not (tracer.wants_stand_ins or isinstance(error, IndexError)):
                raise
    if len(_with_stand_ins) >= _REMEMBERED:
        _with_stand_ins.clear()
    _with_stand_ins.update([code] if code else [])
    tracer.has_stand_ins = True
    with stand_ins.installed([body, *others]):
        try:
            return tracer.audited(kernel, code)
        except IndexError as error:
            error.add_note("If the index is traced, try tc.take(array, i).")
            raise


def second_device(kernel: str, name: object) -> _native.Device:
    if not isinstance(name, str) or name.strip().lower() == "auto":
        raise TypeError(f'{kernel}: a second device is named as "vulkan" is, not {name!r}.')
    return _native.Device(name)


def helper(kernel: str, split: Any) -> Helper | None:
    """Return the device and the share that ``split=`` names."""
    if split is None:
        return None
    if isinstance(split, str):
        return Helper(second_device(kernel, split), None)
    if not isinstance(split, tuple | list) or len(split) != 2:
        raise TypeError(
            f'{kernel}: split is a device and its share, as ("vulkan", 0.3), or a device alone.'
        )
    share = None if split[1] in (None, "auto") else float(split[1])
    return Helper(second_device(kernel, split[0]), share)
