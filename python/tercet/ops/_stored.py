"""Operators that hold the caller's arrays or functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tercet import _native
from tercet._arrays.array import Array, as_operand
from tercet._base.convert import REAL_OF, count_or_none, supported
from tercet._programs.problem import Problem
from tercet.ops._operator import LinearOperator, Operator
from tercet.ops._origin import snapshot
from tercet.ops._recipe import DOUBLE, Recipe, holding, named_place, plain, shape_of
from tercet.sparse import _swapped


class Diagonal(LinearOperator):
    """Multiplies element by element. With a ``shape``, ``d`` broadcasts to that."""

    def __init__(
        self,
        d: ArrayLike | Array,
        shape: Any = None,
        *,
        dtype: DTypeLike | None = None,
        backend: str | None = None,
    ) -> None:
        entries = as_operand(d, "the diagonal")
        whole = entries.shape if shape is None else shape_of(shape)
        padded = (1,) * (len(whole) - entries.ndim) + entries.shape
        if len(padded) != len(whole) or any(
            own not in (1, other) for own, other in zip(padded, whole, strict=True)
        ):
            raise ValueError(f"Diagonal: the shape {entries.shape} does not broadcast to {whole}.")
        # Only the axes from the first that varies to the last are stored.
        varying = [axis for axis, extent in enumerate(padded) if extent != 1] or [len(whole)]
        first, end = varying[0], varying[-1] + 1
        entries = entries.reshape(padded[first:end])
        if entries.shape != whole[first:end]:
            entries = entries * np.ones(whole[first:end], REAL_OF[entries.dtype])
        self._define(
            holding(
                entries,
                lambda device, data: _native.op_entries(device, data, True).batched(
                    whole[:first], whole[end:]
                ),
                dtype,
                backend,
            )
        )


class Dense(LinearOperator):
    """A matrix. On matrices ``x`` of a ``shape``: ``a @ x``, or ``x @ a`` if ``side="right"``."""

    def __init__(
        self,
        a: ArrayLike | Array,
        shape: Any = None,
        *,
        side: str = "left",
        dtype: DTypeLike | None = None,
        backend: str | None = None,
    ) -> None:
        matrix = as_operand(a, "the matrix")
        if matrix.ndim != 2 or side not in ("left", "right"):
            raise ValueError(
                f'Dense: it takes a matrix, and "left" or "right", not {matrix.shape} and {side!r}.'
            )
        matrix = matrix if side == "left" else _swapped(matrix)
        whole = matrix.shape[1:] if shape is None else shape_of(shape)
        axis = max(len(whole) - (2 if side == "left" else 1), 0)
        self._define(
            holding(
                matrix,
                lambda device, data: _native.op_entries(device, data, False).along(whole, axis),
                dtype,
                backend,
            )
        )


class Elementwise(Operator):
    """A traced function of each element, which is not taken to be linear.

    It is traced now, for real numbers unless ``dtype`` is complex.

    >>> Elementwise(2, lambda x: x**3).jacobian([1, 2]) @ [1, 1]
    array([ 3., 12.])
    """

    def __init__(
        self,
        shape: Any,
        f: Callable[[Any], Any],
        *,
        dtype: DTypeLike | None = None,
        backend: str | None = None,
    ) -> None:
        source, example = shape_of(shape), np.zeros(1, supported(dtype))
        function = Problem("Elementwise", (), [example], None).trace(f, (), ()).function
        self._define(
            plain(lambda double: _native.op_elementwise(double, source, function), dtype, backend)
        )


class _Memory:
    def __init__(self, state: _native.Lbfgs, length: int) -> None:
        self.state, self.length = state, length


class LBFGS(LinearOperator):
    """The limited-memory BFGS estimate of an inverse Hessian, which starts as the identity.

    It has the precision of ``dtype``, by default float64, and is not promoted.
    """

    def __init__(
        self,
        shape: Any,
        memory: int = 10,
        *,
        dtype: DTypeLike | None = None,
        backend: str | None = None,
    ) -> None:
        self._dtype = named = supported(dtype)
        own = REAL_OF[named] == DOUBLE
        length = count_or_none(memory, "memory") or 0
        self._memory = pairs = _Memory(_native.Lbfgs(own, shape_of(shape), length), length)

        def make(double: bool) -> _native.Operator:
            if double != own:
                raise TypeError(f"LBFGS: it is in {named}, and cannot meet float64. Use astype.")
            return (
                pairs.state.operator().on_complex() if named.kind == "c" else pairs.state.operator()
            )

        self._define(Recipe(make, real=REAL_OF[named], place=named_place(backend), follows=pairs))

    def update(self, step: ArrayLike | Array, change: ArrayLike | Array) -> bool:
        """Take in a step and the gradient's change along it, and drop the oldest pair if need be.

        Return False, and skip them, unless the curvature along the step is positive.
        """
        pair = [as_operand(step, "the step"), as_operand(change, "the change")]
        if not all(np.can_cast(array.dtype, self._dtype) for array in pair):
            raise TypeError(
                f"LBFGS: its {self._dtype} cannot hold {pair[0].dtype} and {pair[1].dtype}."
            )
        data = [array.astype(self._dtype, copy=False) for array in pair]
        updated = self._memory.state.updated(self._device("LBFGS", pair, None), *data)
        if updated is not None:
            self._memory.state, changes = updated, self._recipe.origin.changes
            changes[:] = [*changes, snapshot(pair)][-self._memory.length :]
        return updated is not None

    _replay = update
