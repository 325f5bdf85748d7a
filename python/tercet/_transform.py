"""What the Fourier and cosine transforms share: their axes, lengths, types and plans."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tercet import _layout, _native
from tercet._array import Array, as_operand, data_of
from tercet._call import Call, compute
from tercet._convert import COMPLEX_OF, REAL_OF

Sizes = int | Sequence[int] | None

_MAX_LENGTH = 2**30

#: Plans up to each length. Tables take up to 80 bytes a term, so few long ones are kept.
_PLANS = {
    longest: functools.lru_cache(count)(_native.Plan)
    for longest, count in [(2**12, 64), (2**16, 16), (_MAX_LENGTH, 2)]
}


def transform(
    name: str,
    x: ArrayLike | Array,
    s: Sizes,
    axes: Sizes,
    norm: str | None,
    out: object,
    backend: str | None,
    dct_type: int = 2,
) -> Any:
    """Return what the function of this name in `tercet.fft` does."""
    kernel = name.rstrip("n2")
    array, inverse = as_operand(x, "x"), kernel[0] == "i"
    if norm not in (None, "backward", "ortho", "forward"):
        raise ValueError(f'{name}: norm must be "backward", "ortho" or "forward", not {norm!r}.')
    if dct_type not in (2, 3):
        raise ValueError(f"{name}: the type must be 2 or 3, not {dct_type!r}.")
    if kernel == "rfft" and array.dtype.kind == "c":
        raise TypeError(f"{name}: x must be real, but is {array.dtype}. Use {name[1:]}.")
    along, lengths = _extents(name, array.shape, s, axes)
    shape, real = [*array.shape], REAL_OF[array.dtype]
    dtype = array.dtype if "dct" in kernel else real if kernel == "irfft" else COMPLEX_OF[real]
    if not along:
        return compute(
            kernel, [array], [(array.shape, array.dtype)], out, backend, None, _native.copy
        )[0]
    for axis, length in zip(along, lengths, strict=True):
        shape[axis] = length // 2 + 1 if kernel == "rfft" and axis == along[-1] else length
    if kernel in ("fft", "ifft", "irfft"):
        array = array.astype(COMPLEX_OF[real], copy=False)
    if out is None and isinstance(array, np.ndarray) and array.flags.fnc:
        mirrored = [array.ndim - 1 - axis for axis in along]
        several: tuple[Sizes, Sizes] = (
            (lengths, mirrored) if name != kernel else (lengths[0], mirrored[0])
        )
        return transform(name, array.T, *several, norm, None, backend, dct_type).T
    plans = next(plans for longest, plans in _PLANS.items() if max(lengths) <= longest)
    plan = plans(lengths, along, norm or "backward")
    specs, points = [(tuple(shape), dtype)], math.prod(lengths)

    def workload() -> _native.Workload:
        return _native.fft_workload(dtype.name, points, math.prod(shape) // points + 1)

    def launch(device: _native.Device, x: Any, y: Any) -> None:
        if "dct" in kernel:
            plan.cosine(device, (int(dct_type), inverse), x, y)
        else:
            plan.fourier(device, inverse, None if x is y else x, y)

    if out is array and kernel in ("fft", "ifft"):
        call = Call(kernel, [], specs, out, backend, workload)
        launch(call.device, data_of(array), call.targets[0])
        return call.finish()[0]
    return compute(kernel, [array], specs, out, backend, workload, launch)[0]


def _integers(name: str, what: str, given: Any) -> list[int]:
    try:
        return [*map(operator.index, given if np.iterable(given) else [given])]
    except TypeError:
        raise TypeError(f"{name}: {what} must be integers, not {given!r}.") from None


def _extents(
    name: str, shape: tuple[int, ...], s: Sizes, axes: Sizes
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the axes, counted from the first, and the length of the transform on each."""
    is_single = name[-1] == "t"
    if is_single and (
        axes is None or isinstance(axes, tuple | list) or isinstance(s, tuple | list)
    ):
        raise TypeError(f"{name}: n and axis must be integers. For several axes, use {name}n.")
    ndim, wanted = len(shape), None if s is None else _integers(name, "lengths", s)
    if type(axes) is int:
        along = [_layout.axis(axes, ndim)]
    elif axes is not None:
        along = [_layout.axis(axis, ndim) for axis in _integers(name, "axes", axes)]
    else:
        along = [*range(ndim)][0 if wanted is None else max(0, ndim - len(wanted)) :]
    if len(set(along)) < len(along):
        raise ValueError(f"{name}: an axis is repeated in {axes}.")
    lengths = [shape[axis] for axis in along]
    if not along and "rfft" in name:
        raise ValueError(f"{name}: a real transform needs an axis.")
    if wanted is None and "irfft" in name:
        lengths[-1] = 2 * (lengths[-1] - 1) or int(not is_single)
    elif wanted is not None and len(wanted) != len(along):
        raise ValueError(f"{name}: there are {len(wanted)} lengths for {len(along)} axes.")
    elif wanted is not None:
        whole = None if is_single else -1
        lengths = [own if n == whole else n for own, n in zip(lengths, wanted, strict=True)]
    for length in lengths:
        if not 1 <= length <= _MAX_LENGTH:
            raise ValueError(f"{name}: the length must be from 1 to 2³⁰, but is {length}.")
    return tuple(along), tuple(lengths)
