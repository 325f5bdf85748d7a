"""NumPy's functions on a `tercet.Array`, with NumPy's arguments, run on the array's device.

What is not listed here is left to NumPy, which works on a host array's own memory, and raises for
an array on a GPU.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

import tercet as tc
from tercet import _native

_REDUCTIONS = {
    "add": "sum",
    "multiply": "prod",
    "maximum": "max",
    "minimum": "min",
    "logical_or": "any",
    "logical_and": "all",
}


def ufunc(own: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Return what ``__array_ufunc__`` does."""
    name, result = own.__name__, None
    is_plain = own.signature is None and own.nin <= 2 and own.nout == 1
    if method == "__call__" and is_plain and options.keys() <= {"out"}:
        result = _native.apply(name, inputs, options.get("out"))
    elif method == "__call__" and name in ("matmul", "vecdot") and not options:
        result = getattr(tc, name)(*inputs)
    elif method == "outer" and is_plain and not options:
        result = _native.apply(name, _crossed(*map(_array, inputs)))
    elif method == "reduce" and name in _REDUCTIONS and options.keys() <= {"axis", "keepdims"}:
        result = getattr(tc, _REDUCTIONS[name])(inputs[0], **{"axis": 0} | options)
    if result is not None:
        return result
    named = {name: _on_host(value) for name, value in options.items()}
    return getattr(own, method)(*_on_host(inputs), **named)


def function(own: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Return what ``__array_function__`` does."""
    arrays = _arrays_in([*args, *options.values()])
    if (twin := _twins().get(own)) is not None:
        try:
            return twin(*args, **options)
        except TypeError as error:
            # An argument or a type that only NumPy takes.
            if not all(array._is_on_host for array in arrays):
                reason = re.sub(r"^\S+\(\)", f"numpy.{own.__name__} on a GPU", str(error))
                raise TypeError(reason) from None
    if all(array._is_on_host for array in arrays):
        args, options = _on_host(args), {name: _on_host(value) for name, value in options.items()}
    implementation = getattr(own, "_implementation", None)
    return NotImplemented if implementation is None else implementation(*args, **options)


def _arrays_in(values: Iterable[Any]) -> Iterable[Any]:
    for value in values:
        if isinstance(value, list | tuple):
            yield from _arrays_in(value)
        elif isinstance(value, _native.Resident):
            yield value


def _on_host(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_on_host, value))
    return np.asarray(value) if isinstance(value, _native.Resident) else value


def _array(value: Any) -> Any:
    return value if isinstance(value, _native.Resident) else np.asarray(value)


def _crossed(a: Any, b: Any) -> tuple[Any, Any]:
    return a[(..., *[None] * b.ndim)], b


def _or_flat(a: Any, axis: int | None) -> tuple[Any, int]:
    return (_array(a).reshape(-1), 0) if axis is None else (a, axis)


def _sorted(own: Callable[..., Any]) -> Callable[..., Any]:
    def twin(
        a: Any, axis: int | None = -1, kind: str | None = None, *, stable: object = None
    ) -> Any:
        array, along = _or_flat(a, axis)
        return own(array, axis=along)

    return twin


def _at_least(ndim: int, a: Any) -> Any:
    return _array(a)[(*[None] * (ndim - np.ndim(a)), ...)]


def _like(name: str) -> Callable[..., Any]:
    return lambda a, dtype=None: getattr(tc, name)(a, dtype=dtype)


def _as_rows(m: Any) -> Any:
    return tc.broadcast_to(m, m.shape * 2) if m.ndim == 1 else m


def _diff(a: Any, n: int = 1, axis: int = -1, **ends: Any) -> Any:
    # NumPy gives a number at either end a type of its own.
    return tc.diff(a, n=n, axis=axis, **{name: _array(end) for name, end in ends.items()})


def _append(arr: Any, values: Any, axis: int | None = None) -> Any:
    return tc.concat([arr, values], axis=axis)


def _dot(a: Any, b: Any) -> Any:
    if not (np.ndim(a) and np.ndim(b)):
        return tc.multiply(a, b)
    return tc.tensordot(a, b, axes=(-1, -2 if np.ndim(b) > 1 else 0))


def _diag(v: Any, k: int = 0) -> Any:
    if v.ndim != 1:
        return v.diagonal(k) if v.ndim == 2 else np.diag(np.asarray(v), k)
    matrix = tc.zeros([len(v) + abs(k)] * 2, dtype=v.dtype, backend=v.device)
    tc.einsum("ii->i", matrix[max(-k, 0) :, max(k, 0) :][: len(v), : len(v)])[...] = v
    return matrix


def _isclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Any:
    # A difference of integers could wrap round.
    a, b = (
        1.0 * _array(own) if not isinstance(own, float | complex | int) else own for own in (a, b)
    )
    near = ((abs(a - b) <= atol + rtol * abs(b)) & tc.isfinite(b)) | (a == b)
    return near | (tc.isnan(a) & tc.isnan(b)) if equal_nan else near


def _median(a: Any, axis: int | None = None) -> Any:
    array, along = _or_flat(a, axis)
    ordered = tc.moveaxis(tc.sort(array, axis=along), along, -1)
    count = ordered.shape[-1]
    middle = ordered[..., (count - 1) // 2 : count // 2 + 1].mean(-1)
    return tc.where(tc.isnan(ordered[..., -1]), np.nan, middle) if count else middle


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    is_vector = (x.ndim if axis is None else np.size(axis)) == 1
    if ord not in (None, 1, np.inf, 2 if is_vector else "fro"):
        raise TypeError(f"norm: there is no ord={ord!r} for a tercet.Array.")
    return tc.linalg.norm(x, ord, axis, keepdims)


def _shifted(sign: int) -> Callable[..., Any]:
    def twin(x: Any, axes: Any = None) -> Any:
        along = _native.as_shape(range(x.ndim) if axes is None else axes)
        return tc.roll(x, [sign * (x.shape[axis] // 2) for axis in along], axis=along)

    return twin


def _unique(
    ar: Any, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False
) -> Any:
    if ar.dtype.kind in "fc" and tc.isnan(ar).any():
        raise TypeError("unique: NumPy counts every NaN as one value. Use tercet.unique_all.")
    wanted = (True, return_index, return_inverse, return_counts)
    if not any(wanted[1:]):
        return tc.unique_values(ar)
    return tuple(
        part for part, is_wanted in zip(tc.unique_all(ar), wanted, strict=True) if is_wanted
    )


@functools.cache
def _twins() -> dict[Any, Callable[..., Any]]:
    methods = [
        *("all", "any", "argmax", "argmin", "cumprod", "cumsum", "diagonal", "max", "mean"),
        *("min", "nonzero", "prod", "ravel", "repeat", "round", "squeeze", "std", "sum"),
        *("swapaxes", "take", "trace", "var"),
    ]
    alike = [
        *("broadcast_arrays", "broadcast_to", "einsum", "expand_dims", "matrix_transpose"),
        *("meshgrid", "unstack", "cumulative_sum", "cumulative_prod", "astype"),
    ]
    transforms = [
        f"{kind}{axes}" for kind in ("fft", "ifft", "rfft", "irfft") for axes in ("", "2", "n")
    ]
    twins: dict[Any, Callable[..., Any]] = {
        **{getattr(np, name): getattr(tc.Array, name) for name in methods},
        **{getattr(np, name, None): getattr(tc, name) for name in alike},
        **{getattr(np, name): _like(name) for name in ("empty_like", "ones_like", "zeros_like")},
        **{getattr(np.fft, name): getattr(tc.fft, name) for name in transforms},
    }
    return twins | {
        np.allclose: lambda *given, **named: bool(_isclose(*given, **named).all()),
        np.amax: tc.Array.max,
        np.amin: tc.Array.min,
        np.angle: lambda z, deg=False: _native.apply("angle", [z]) * (180 / np.pi if deg else 1),
        np.append: _append,
        np.argsort: _sorted(tc.argsort),
        np.argwhere: lambda a: _native.nonzero(a, None).T,
        np.around: tc.Array.round,
        np.array_equal: lambda a1, a2: (
            np.shape(a1) == np.shape(a2) and bool(tc.equal(a1, a2).all())
        ),
        np.atleast_1d: functools.partial(_at_least, 1),
        np.atleast_2d: functools.partial(_at_least, 2),
        np.clip: lambda a, a_min=None, a_max=None, **named: tc.clip(
            a, **{"min": a_min, "max": a_max} | named
        ),
        np.column_stack: lambda tup: tc.concat(
            [own if np.ndim(own) > 1 else _at_least(2, own).T for own in tup], axis=1
        ),
        np.concatenate: lambda arrays, axis=0: tc.concat(arrays, axis=axis),
        np.copy: lambda a: a.copy(),
        np.count_nonzero: lambda a, axis=None, **named: tc.count_nonzero(a, axis=axis, **named),
        np.diag: _diag,
        np.diff: _diff,
        np.dot: _dot,
        np.fft.fftshift: _shifted(1),
        np.fft.ifftshift: _shifted(-1),
        np.flatnonzero: lambda a: tc.nonzero(a.reshape(-1))[0],
        np.flip: lambda m, axis=None: tc.flip(m, axis=axis),
        np.full_like: lambda a, fill_value, dtype=None: tc.full_like(a, fill_value, dtype=dtype),
        np.hstack: lambda tup: tc.concat(
            [_at_least(1, own) for own in tup], axis=int(np.ndim(tup[0]) > 1)
        ),
        np.imag: lambda val: val.imag,
        np.isclose: _isclose,
        np.linalg.cholesky: lambda a, upper=False: tc.linalg.cholesky(
            a, upper=upper, UPLO="U" if upper else "L"
        ),
        np.linalg.det: lambda a: tc.linalg.det(a),
        np.linalg.eig: lambda a: tc.linalg.eig(a),
        np.linalg.eigh: lambda a, UPLO="L": tc.linalg.eigh(a, UPLO=UPLO),
        np.linalg.eigvals: lambda a: tc.linalg.eigvals(a),
        np.linalg.eigvalsh: lambda a, UPLO="L": tc.linalg.eigvalsh(a, UPLO=UPLO),
        np.linalg.inv: lambda a: tc.linalg.inv(a),
        np.linalg.lstsq: lambda a, b, rcond=None: tc.linalg.lstsq(a, b, rcond),
        np.linalg.norm: _norm,
        np.linalg.pinv: lambda a, rcond=None, hermitian=False, rtol=None: tc.linalg.pinv(
            a, rcond, rtol=rtol
        ),
        np.linalg.slogdet: lambda a: tc.linalg.slogdet(a),
        np.linalg.solve: lambda a, b: tc.linalg.solve(a, b),
        np.linalg.svd: lambda a, full_matrices=True, compute_uv=True, hermitian=False: (
            tc.linalg.svd(a, full_matrices, compute_uv)
        ),
        np.linalg.svdvals: lambda x: tc.linalg.svdvals(x),
        np.median: _median,
        np.moveaxis: lambda a, source, destination: tc.moveaxis(a, source, destination),
        np.outer: lambda a, b: tc.multiply(_array(a).reshape(-1, 1), _array(b).reshape(-1)),
        np.ptp: lambda a, axis=None, keepdims=False: (
            a.max(axis, keepdims=keepdims) - a.min(axis, keepdims=keepdims)
        ),
        np.real: lambda val: val.real,
        np.reshape: tc.reshape,
        np.roll: lambda a, shift, axis=None: tc.roll(a, shift, axis=axis),
        np.searchsorted: lambda a, v, side="left", sorter=None: tc.searchsorted(
            a, v, side=side, sorter=sorter
        ),
        np.sort: _sorted(tc.sort),
        np.stack: lambda arrays, axis=0: tc.stack(arrays, axis=axis),
        np.take_along_axis: lambda arr, indices, axis=-1: tc.take_along_axis(
            arr, indices, axis=axis
        ),
        np.tensordot: lambda a, b, axes=2: tc.tensordot(a, b, axes=axes),
        np.tile: lambda A, reps: tc.tile(A, reps),
        np.transpose: tc.permute_dims,
        np.tril: lambda m, k=0: tc.tril(_as_rows(m), k=k),
        np.triu: lambda m, k=0: tc.triu(_as_rows(m), k=k),
        np.unique: _unique,
        np.vdot: lambda a, b: tc.vecdot(_array(a).reshape(-1), _array(b).reshape(-1)),
        np.vstack: lambda tup: tc.concat([_at_least(2, own) for own in tup]),
        np.where: lambda condition, *sides: (
            tc.where(condition, *sides) if sides else tc.nonzero(condition)
        ),
    }
