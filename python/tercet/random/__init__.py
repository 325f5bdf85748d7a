"""Counter-based random numbers, which are the same on every backend and under any sharding.

A number depends only on the seed, its member and its element. The last axis of a shape counts
elements, and the others count members, from ``first_member``.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence

from numpy.typing import DTypeLike

from tercet import _native
from tercet._arrays.array import Array
from tercet._base.convert import supported

__all__ = ["normal", "uniform"]


def uniform(
    shape: int | Sequence[int],
    *,
    seed: int,
    first_member: int = 0,
    dtype: DTypeLike | None = None,
    backend: str | None = None,
) -> Array:
    """Return real numbers strictly between 0 and 1. Singles are the doubles, cut short.

    >>> whole, shard = uniform((4, 3), seed=7), uniform((2, 3), seed=7, first_member=2)
    >>> whole[2:].numpy().tolist() == shard.numpy().tolist()
    True
    """
    return _draw("uniform", shape, (seed, first_member), dtype, backend)


def normal(
    shape: int | Sequence[int],
    *,
    seed: int,
    first_member: int = 0,
    dtype: DTypeLike | None = None,
    backend: str | None = None,
) -> Array:
    """Return real or complex normal numbers, with mean 0 and a mean ``|x|²`` of 1."""
    return _draw("normal", shape, (seed, first_member), dtype, backend)


def _draw(
    name: str,
    shape: int | Sequence[int],
    stream: tuple[int, int],
    dtype: DTypeLike | None,
    backend: str | None,
) -> Array:
    extents = _native.as_shape(shape)
    seed, first = map(operator.index, stream)
    if not all(0 <= number < 2**64 for number in (seed, first, *extents)):
        raise ValueError(
            f"{name}: the seed, first_member and the extents must be from 0 to 2⁶⁴ − 1."
        )
    return _native.draw(name == "normal", extents, supported(dtype).name, seed, first, backend)
