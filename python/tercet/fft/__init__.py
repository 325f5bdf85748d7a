"""Fourier and cosine transforms, with the arguments of ``scipy.fft``.

Any length works, and those with no prime factor above 7 are fastest. Single precision stays single.
Plans are cached. The module is also a backend for SciPy, so that existing code uses it:

>>> import scipy.fft, tercet as tc
>>> with scipy.fft.set_backend(tc.fft):
...     scipy.fft.rfft([1, 1, 1, 1]).real
array([4., 0., 0.])
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from tercet._arrays.array import AnyArray, Array
from tercet._native import transform
from tercet.fft import _scipy

__all__ = [
    "dct",
    "dctn",
    "fft",
    "fft2",
    "fftn",
    "idct",
    "idctn",
    "ifft",
    "ifft2",
    "ifftn",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftn",
]

Sizes = int | Sequence[int] | None

__ua_domain__ = "numpy.scipy.fft"


def __ua_function__(method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    own = globals()[method.__name__] if method.__name__ in __all__ else None
    return _scipy.dispatch(own, method, args, kwargs)


def fft(
    x: ArrayLike | Array,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return ``y[k] = sum(x[j] * exp(-2j * pi * j * k / n))`` along an axis.

    Parameters
    ----------
    x : array_like
        It is never modified, unless it is also ``out``, which transforms it in place.
    n : int, optional
        The length of the transform. The input is cut to it, or padded with zeros.
    axis : int
        All other axes are batch axes.
    norm : {"backward", "ortho", "forward"}, optional
        Whether the inverse is divided by ``n``, both directions by its root, or this one by ``n``.
    overwrite_x, workers, plan
        Accepted for SciPy's sake, and not used. `tercet.set_threads` sets the threads.
    out : array, optional
        Where to write the result.
    backend : str, optional
        Where to compute. By default where ``x`` is, if it is a `tercet.Array`; the result then
        stays there too.

    Examples
    --------
    >>> fft([0, 1, 0, 0]).imag + 0
    array([ 0., -1.,  0.,  1.])
    """
    return transform("fft", x, n, axis, norm, out, backend)


def ifft(
    x: ArrayLike | Array,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return the inverse of `fft`."""
    return transform("ifft", x, n, axis, norm, out, backend)


def rfft(
    x: ArrayLike | Array,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return the first ``n // 2 + 1`` terms of the `fft` of real numbers."""
    return transform("rfft", x, n, axis, norm, out, backend)


def irfft(
    x: ArrayLike | Array,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return the inverse of `rfft`, of length ``n``: by default ``2 * (x.shape[axis] - 1)``.

    As in NumPy, imaginary parts that no real array could give are dropped.
    """
    return transform("irfft", x, n, axis, norm, out, backend)


def dct(
    x: ArrayLike | Array,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
    *,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return the cosine transform of type 2 or 3. The other arguments are those of `fft`.

    Type 2 is ``y[k] = 2 * sum(x[j] * cos(pi * k * (2 * j + 1) / (2 * n)))``, and type 3 is its
    inverse but for a factor of ``2 * n``. With ``norm="ortho"`` both are orthogonal, and
    ``orthogonalize`` may only say the same.
    """
    _check_weights("dct", norm, orthogonalize)
    return transform("dct", x, n, axis, norm, out, backend, type)


def idct(
    x: ArrayLike | Array,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
    *,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return the inverse of `dct` of the same type."""
    _check_weights("idct", norm, orthogonalize)
    return transform("idct", x, n, axis, norm, out, backend, type)


def fftn(
    x: ArrayLike | Array,
    s: Sizes = None,
    axes: Sizes = None,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return the `fft` over several axes, with the lengths ``s``.

    By default they are all axes, or the last ``len(s)``. A length of -1 is the input's own.
    """
    return transform("fftn", x, s, axes, norm, out, backend)


def ifftn(
    x: ArrayLike | Array,
    s: Sizes = None,
    axes: Sizes = None,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return the inverse of `fftn`."""
    return transform("ifftn", x, s, axes, norm, out, backend)


def rfftn(
    x: ArrayLike | Array,
    s: Sizes = None,
    axes: Sizes = None,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return the `fftn` of real numbers, with the last of the axes halved as in `rfft`."""
    return transform("rfftn", x, s, axes, norm, out, backend)


def irfftn(
    x: ArrayLike | Array,
    s: Sizes = None,
    axes: Sizes = None,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return the inverse of `rfftn`. ``s`` is the shape of the real array."""
    return transform("irfftn", x, s, axes, norm, out, backend)


def dctn(
    x: ArrayLike | Array,
    type: int = 2,
    s: Sizes = None,
    axes: Sizes = None,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
    *,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return the `dct` over several axes, as in `fftn`."""
    _check_weights("dctn", norm, orthogonalize)
    return transform("dctn", x, s, axes, norm, out, backend, type)


def idctn(
    x: ArrayLike | Array,
    type: int = 2,
    s: Sizes = None,
    axes: Sizes = None,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
    *,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return the inverse of `dctn`."""
    _check_weights("idctn", norm, orthogonalize)
    return transform("idctn", x, s, axes, norm, out, backend, type)


def fft2(
    x: ArrayLike | Array,
    s: Sizes = None,
    axes: Sizes = (-2, -1),
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return `fftn` over the last two axes."""
    return transform("fft2", x, s, axes, norm, out, backend)


def ifft2(
    x: ArrayLike | Array,
    s: Sizes = None,
    axes: Sizes = (-2, -1),
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return `ifftn` over the last two axes."""
    return transform("ifft2", x, s, axes, norm, out, backend)


def rfft2(
    x: ArrayLike | Array,
    s: Sizes = None,
    axes: Sizes = (-2, -1),
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return `rfftn` over the last two axes."""
    return transform("rfft2", x, s, axes, norm, out, backend)


def irfft2(
    x: ArrayLike | Array,
    s: Sizes = None,
    axes: Sizes = (-2, -1),
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
    out: AnyArray | None = None,
    backend: str | None = None,
) -> Any:
    """Return `irfftn` over the last two axes."""
    return transform("irfft2", x, s, axes, norm, out, backend)


def _check_weights(name: str, norm: str | None, orthogonalize: bool | None) -> None:
    if orthogonalize not in (None, norm == "ortho"):
        raise ValueError(f'{name}: orthogonalize must be True exactly where norm is "ortho".')
