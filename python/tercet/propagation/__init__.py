"""Your own equation du/dz = L(z)u + P(z)N(z, u), with diagonal L and P, on resident fields."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tercet import _native
from tercet._arrays.array import AnyArray, Array, as_operand
from tercet._base.convert import COMPLEX_OF, REAL_OF, as_numbers
from tercet.propagation._stepping import Stepped, floats, stepped, stepping

__all__ = ["Solution", "propagate"]

_Along = ArrayLike | Callable[[float], ArrayLike]


@dataclass(frozen=True, eq=False)
class Solution(Stepped):
    """The result of `propagate`."""

    z: NDArray[np.float64]
    """The planes."""
    u: Any
    """Of shape ``(..., len(z), n)``. It is NaN at the planes that a member did not reach."""


def propagate(
    linear: _Along,
    nonlinear: Callable[..., Any],
    u0: ArrayLike | Array,
    z: ArrayLike,
    *,
    args: Sequence[ArrayLike] = (),
    prefactor: _Along | None = None,
    kinks: ArrayLike = (),
    table_rtol: float | None = None,
    method: str | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    steps: int | ArrayLike | None = None,
    max_step: float | None = None,
    max_steps: int | None = None,
    backend: str | None = None,
) -> Solution:
    """Take each field of ``u0``, which is ``(..., n)``, from ``z[0]`` through the planes ``z``.

    Parameters
    ----------
    linear : array_like, or a function of z that returns one
        The diagonal of L, which broadcasts to ``u0``. It is integrated exactly, in float64.
    nonlinear : callable
        ``nonlinear(z, u, *args)`` returns N. For a batch, ``u`` is ``(members, n)`` for some of its
        members. If ``u0`` is a `tercet.Array` so is ``u``, and no field leaves the device.
    args : sequence of array_like
        Each broadcasts to the batch, and arrives as a column with a row for each member of ``u``.
    prefactor : (n,) array_like, or a function of z that returns one, optional
        A factor on N, which is applied on the device.
    kinks : array_like
        Where a function, or a low derivative of it, jumps. Steps end there.
    table_rtol : float, optional
        ``linear`` and ``prefactor`` are tabulated to this share of their largest value: 1e-12.
    method : {"adams", "rk"}
        Exponential Adams, the default, or Dormand–Prince in the interaction picture.
    rtol, atol : float, optional
        A step errs by less than ``atol + rtol * norm(u)``: by default 1e-7 of the norm, or 1e-5 in
        single precision.
    steps : int or array_like, optional
        A fixed schedule, on which all members go in lockstep: a number of steps, or their ends.
    max_step, max_steps : optional
        The longest step, and the most that a member may try: by default 10⁷.

    Examples
    --------
    >>> run = propagate(lambda z: 100j * z, lambda z, u: 1j * abs(u) ** 2 * u, [1.0], [0, 1])
    >>> bool(abs(run.u[-1, 0] - np.exp(51j)) < 1e-5)
    True
    """
    start, planes = as_operand(u0, "u0"), floats(z, "z")
    if start.ndim == 0:
        raise ValueError("propagate: u0 needs an axis.")
    start = start.astype(COMPLEX_OF[REAL_OF[start.dtype]], copy=False)
    batch, first = start.shape[:-1], planes[0] if planes else 0.0
    given_args = [as_numbers(arg, "args") for arg in args]
    try:
        columns = [np.broadcast_to(arg, batch).reshape(-1, 1) for arg in given_args]
    except ValueError:
        raise ValueError(f"propagate: each of args must broadcast to the batch {batch}.") from None
    is_resident = isinstance(start, Array)

    def rows(at: float, member: int, data: Any, address: str) -> AnyArray:
        u: Any = _native.resident(data, address) if is_resident else data
        own = [column[member : member + len(u)] if batch else column[0, 0] for column in columns]
        given = u if batch else u[0]
        result = as_operand(nonlinear(at, given, *own), "the result of nonlinear")
        if result.shape != given.shape:
            raise ValueError(f"propagate: nonlinear must return {given.shape}, not {result.shape}.")
        return result.astype(u.dtype, copy=False).reshape(u.shape)

    factor = None if prefactor is None else _along(prefactor, "prefactor", start.shape[-1:], first)
    tables = floats(kinks, "kinks"), table_rtol
    equation = _along(linear, "linear", start.shape, first), rows, factor, tables
    device = _native.Device(backend, "propagate", [start])
    options = stepping(method, (rtol, atol), steps, (max_step, max_steps))
    solved = _native.propagate(device, equation, (start, is_resident), planes, options)
    u = _native.resident(solved[0][0], start.device) if isinstance(start, Array) else solved[0][0]
    return Solution(*stepped(device, batch, solved), np.array(planes), u)  # type: ignore[call-arg]


def _along(
    given: _Along, name: str, shape: tuple[int, ...], first: float
) -> tuple[Callable[[float], Any], int, bool]:
    """Return a function of z that gives flat values, their number, and whether they vary."""

    def values(z: float) -> Any:
        found = given(z) if callable(given) else given
        return as_numbers(found.numpy() if isinstance(found, Array) else found, name)

    own = shape if values(first).ndim > 1 and 0 not in shape else shape[-1:]

    def flat(z: float) -> Any:
        found = values(z)
        try:
            return np.broadcast_to(found, own).astype(np.complex128).ravel()
        except ValueError:
            raise ValueError(
                f"propagate: {name} must broadcast to {own}, not {found.shape}."
            ) from None

    return flat, len(flat(first)), callable(given)
