"""Transforms, differences and convolutions."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tercet import _native
from tercet._arrays.array import Array, as_operand
from tercet._base.convert import as_numbers, as_reals, count_or_none
from tercet.ops._indexing import axes_of
from tercet.ops._operator import LinearOperator
from tercet.ops._recipe import Make, holding, plain, shape_of


class _Transform(LinearOperator):
    _make: Make

    def __init__(
        self,
        shape: Any,
        axes: Any = None,
        *,
        dtype: DTypeLike | None = None,
        backend: str | None = None,
    ) -> None:
        source, make = shape_of(shape), type(self)._make
        along = axes_of(axes, source)
        self._define(plain(lambda double: make(double, source, along), dtype, backend))


class FFT(_Transform):
    """The unitary Fourier transform over some axes, by default all."""

    _make = _native.op_fft


class RealFFT(_Transform):
    """``rfftn`` with ``norm="ortho"``, from real arrays. Its adjoint is not its inverse."""

    _make = _native.op_rfft


class DCT(_Transform):
    """The orthogonal cosine transform of the second type. Its adjoint is the third."""

    _make = _native.op_dct


class Wavelet(LinearOperator):
    """The orthogonal wavelet transform of periodic arrays, which keeps their shape.

    ``wavelet`` is ``"haar"``, or ``"db1"`` to ``"db12"``. Along each of ``axes`` a level puts the
    smooth half first, and the next level takes the corner that is smooth along all. So
    ``2**levels`` must divide their extents; by default there are as many levels as do.
    """

    def __init__(
        self,
        shape: Any,
        wavelet: str = "haar",
        levels: int | None = None,
        axes: Any = None,
        *,
        dtype: DTypeLike | None = None,
        backend: str | None = None,
    ) -> None:
        source, name = shape_of(shape), str(wavelet).strip().lower().replace("haar", "db1")
        if not re.fullmatch(r"db\d\d?", name):
            raise ValueError(
                f'Wavelet: the wavelet must be "haar" or "db1" to "db12", not {wavelet!r}.'
            )
        along = axes_of(axes, source)
        most = min(((source[axis] & -source[axis]).bit_length() - 1 for axis in along), default=1)
        count = count_or_none(levels, "levels") or max(most, 1)
        self._define(
            plain(
                lambda double: _native.op_wavelet(double, source, along, int(name[2:]), count),
                dtype,
                backend,
            )
        )


class NUFFT(LinearOperator):
    """The Fourier transform of an array of one to three axes, at any frequencies.

    It gives ``Σ x[k] exp(-2πi f·(k - n // 2)) / √size`` for each row ``f`` of ``frequencies``,
    which are in cycles a sample, from −1 to 1; divide radians by 2π. The error is ``rtol`` times
    the size of a typical result.
    """

    def __init__(
        self,
        shape: Any,
        frequencies: ArrayLike,
        *,
        rtol: float = 1e-6,
        dtype: DTypeLike | None = None,
        backend: str | None = None,
    ) -> None:
        source, given = shape_of(shape), as_reals(frequencies, "the frequencies")
        if len(source) == 1 and given.shape[-1:] != (1,):
            given = given[..., None]
        if given.shape[-1:] != (len(source),):
            raise ValueError(
                f"NUFFT: the frequencies must be (..., {len(source)}), not {given.shape}."
            )
        flat, target = np.asarray(given, np.float64).ravel(), given.shape[:-1] or (1,)
        self._define(
            plain(
                lambda double: _native.op_nufft(double, source, flat, rtol).with_shapes(
                    source, target
                ),
                dtype,
                backend,
            )
        )


class Difference(LinearOperator):
    """A finite difference along one axis, which keeps the shape.

    ``kind`` is ``"forward"``, ``"backward"``, ``"central"`` or ``"second"``. ``boundary`` says what
    lies beyond the ends, as in `tercet.stencil`. For a hard wall, use ``"zero"``.

    >>> Difference(4) @ [0, 1, 4, 9]
    array([1., 3., 5., 0.])
    """

    def __init__(
        self,
        shape: Any,
        axis: int = -1,
        *,
        kind: str = "forward",
        spacing: float = 1.0,
        boundary: str = "nearest",
        dtype: DTypeLike | None = None,
        backend: str | None = None,
    ) -> None:
        source = shape_of(shape)
        scheme = _native.counted_axis(axis, len(source)), kind, float(spacing), boundary
        self._define(
            plain(lambda double: _native.op_difference(double, source, *scheme), dtype, backend)
        )


class Gradient(LinearOperator):
    """The `Difference` along each of ``axes``, by default all, on a new first axis."""

    def __init__(
        self,
        shape: Any,
        axes: Any = None,
        *,
        kind: str = "forward",
        spacing: ArrayLike = 1.0,
        boundary: str = "nearest",
        dtype: DTypeLike | None = None,
        backend: str | None = None,
    ) -> None:
        source, given = shape_of(shape), as_reals(spacing, "the spacing")
        along = axes_of(axes, source)
        if not along or given.shape not in ((), (len(along),)):
            raise ValueError(f"Gradient: the axes {along} need a spacing each, not {spacing!r}.")
        steps = list(zip(along, np.broadcast_to(given, len(along)).tolist(), strict=True))

        def make(double: bool) -> _native.Operator:
            first, *rest = (
                _native.op_difference(double, source, axis, kind, step, boundary)
                for axis, step in steps
            )
            return first.combined("vstack", rest)

        self._define(plain(make, dtype, backend))


class Convolution(LinearOperator):
    """``scipy.signal.convolve`` with a kernel, along the last axes of arrays of a shape.

    ``mode`` is ``"same"``, ``"full"``, ``"valid"``, or ``"periodic"``, which is centred as
    ``"same"`` is. A kernel for one other ``axis`` has one axis itself.
    """

    _is_correlation = False

    def __init__(
        self,
        shape: Any,
        kernel: ArrayLike | Array,
        *,
        mode: str = "same",
        axis: int | None = None,
        dtype: DTypeLike | None = None,
        backend: str | None = None,
    ) -> None:
        source, given, is_correlation = (
            shape_of(shape),
            as_operand(kernel, "the kernel"),
            self._is_correlation,
        )
        if axis is not None:
            if given.ndim != 1:
                raise ValueError(
                    f"operator: a kernel of shape {given.shape} is not along one axis."
                )
            given = given.reshape(
                given.size, *[1] * (len(source) - 1 - _native.counted_axis(axis, len(source)))
            )
        self._define(
            holding(
                given,
                lambda device, data: _native.op_convolution(
                    device, data, source, mode, is_correlation
                ),
                dtype,
                backend,
            )
        )


class Correlation(Convolution):
    """``scipy.signal.correlate``, with the arguments of `Convolution`."""

    _is_correlation = True


class Filter(LinearOperator):
    """``scipy.signal.lfilter`` from rest: an FIR filter, or with ``a`` an IIR one.

    It is applied as a convolution with its impulse response, so it runs in parallel, and its
    error is relative to the largest output. An unstable filter is therefore refused.
    """

    def __init__(
        self,
        shape: Any,
        b: ArrayLike,
        a: ArrayLike = 1.0,
        *,
        axis: int = -1,
        dtype: DTypeLike | None = None,
        backend: str | None = None,
    ) -> None:
        source, sides = (
            shape_of(shape),
            [np.atleast_1d(as_numbers(side, "a filter")) for side in (b, a)],
        )
        if sides[0].ndim != 1 or sides[1].ndim != 1:
            raise ValueError("Filter: b and a must each be a list of numbers.")
        along, terms = (
            _native.counted_axis(axis, len(source)),
            [side.astype(complex).tolist() for side in sides],
        )
        self._define(
            plain(
                lambda double: _native.op_filter(
                    double, _native.Device("cpu"), source, along, *terms
                ),
                dtype,
                backend,
            )
        )
