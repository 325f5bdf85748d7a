"""What every computing call does: choose its device, and find the arrays to write to."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tercet import _array, _native
from tercet._array import AnyArray, Array, Data
from tercet._backends import Place, device_at, device_for, place_named
from tercet._convert import DType

Spec = tuple[tuple[int, ...], DType]


class Call:
    """A call on ``sources``, with one result for each of ``specs``.

    The kernel runs on `device` and writes to `targets`. Those are the destinations that ``out=``
    names, unless one is laid out awkwardly or overlaps another operand; then `finish` copies.
    """

    def __init__(
        self,
        kernel: str,
        sources: Sequence[AnyArray],
        specs: Sequence[Spec],
        out: object,
        backend: str | None,
        workload: Callable[[], _native.Workload] | None,
    ) -> None:
        given = [] if out is None else _destinations(kernel, out, specs)
        place = common_place(kernel, [*sources, *given], backend)
        self.device = device_for(backend, workload) if place is None else device_at(place)
        model = next((array for array in sources if isinstance(array, Array)), None)
        self._results = given or [_array.empty_beside(model, *spec) for spec in specs]
        self.working = [
            array
            if _is_direct(array, [*sources, *given[:index]])
            else _array.empty_beside(array, *specs[index])
            for index, array in enumerate(self._results)
        ]
        self.targets: list[Data] = [_array.data_of(array) for array in self.working]

    def finish(self) -> list[AnyArray]:
        for result, working in zip(self._results, self.working, strict=True):
            if result is not working:
                result[...] = working
        return self._results


def compute(
    kernel: str,
    sources: Sequence[AnyArray],
    specs: Sequence[Spec],
    out: object,
    backend: str | None,
    workload: Callable[[], _native.Workload] | None,
    launch: Callable[..., None],
) -> list[Any]:
    """Return the results of ``launch(device, *sources, *targets)``, under the terms of `Call`."""
    # The plain case takes a short cut, since for a small problem the overhead is the whole cost.
    if out is None and Array not in map(type, sources):
        device, results = device_for(backend, workload), [_aligned(*spec) for spec in specs]
        launch(device, *sources, *results)
        return results
    call = Call(kernel, sources, specs, out, backend, workload)
    launch(call.device, *map(_array.data_of, sources), *call.targets)
    return call.finish()


def _aligned(shape: tuple[int, ...], dtype: DType) -> AnyArray:
    """Return an empty array. A large one starts on a cache line, which NumPy's own do not."""
    is_large = math.prod(shape) * dtype.itemsize >= 2**18
    return _array.aligned(shape, dtype) if is_large else np.empty(shape, dtype)


def common_place(kernel: str, arrays: Sequence[AnyArray], backend: str | None) -> Place | None:
    """Return where a call on these arrays runs, if one of them is a `tercet.Array`."""
    places = [array._place for array in arrays if isinstance(array, Array)]
    if not places:
        return None
    place = place_named(backend, places[0])
    for other in places:
        _array.check_together(kernel, other, place)
    return place


def _destinations(kernel: str, out: object, specs: Sequence[Spec]) -> list[AnyArray]:
    given = (out,) if len(specs) == 1 and not isinstance(out, tuple) else out
    if not isinstance(given, tuple | list) or len(given) != len(specs):
        raise TypeError(f"{kernel}: out must be a tuple of {len(specs)} arrays.")
    given = list(map(_array.adopted, given))
    for array, spec in zip(given, specs, strict=True):
        if not isinstance(array, np.ndarray | Array):
            raise TypeError(f"{kernel}: out must hold arrays, not {type(array).__name__}.")
        _array.check_destination(kernel, array, *spec)
    if any(_array.share_elements(*pair) for pair in itertools.combinations(given, 2)):
        raise ValueError(f"{kernel}: two arrays in out overlap.")
    return given


def _is_direct(array: AnyArray, others: list[AnyArray]) -> bool:
    data = _array.data_of(array)
    if isinstance(data, np.ndarray) and not _array.is_plain(data):
        return False
    return not any(_array.overlap(array, other) for other in others)
