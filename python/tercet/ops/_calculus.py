"""Operators from several others."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tercet.ops._operator import as_operator, aslinearoperator
from tercet.ops._recipe import shape_of


def _stack(how: str, parts: Iterable[Any]) -> Any:
    if hasattr(parts, "shape") or not (given := list(parts)):
        raise ValueError(f"{how} takes a list of one operator or more.")
    return as_operator(given[0])._combined(how, *given[1:])


def vstack(parts: Iterable[Any]) -> Any:
    """Return ``x ↦ (a(x), b(x), …)``. Equal codomains get a new first axis, and others go flat."""
    return _stack("vstack", parts)


def hstack(parts: Iterable[Any]) -> Any:
    """Return ``(x, y, …) ↦ a(x) + b(y) + …``."""
    return _stack("hstack", parts)


def block_diag(parts: Iterable[Any]) -> Any:
    """Return ``(x, y, …) ↦ (a(x), b(y), …)``."""
    return _stack("block_diag", parts)


def kron(a: Any, b: Any) -> Any:
    """Return the Kronecker product: ``a`` on the leading axes, and ``b`` on the trailing ones."""
    return as_operator(a)._combined("kron", b)


def hadamard(a: Any, b: Any) -> Any:
    """Return ``x ↦ a(x) * b(x)``, element by element, which is not linear."""
    return as_operator(a)._combined("hadamard", b)


def batch(a: Any, before: Any = (), after: Any = ()) -> Any:
    """Return ``a`` on each member of a batch, whose axes stand before and after its own."""
    shapes = shape_of(before), shape_of(after)
    return as_operator(a)._derived(("batched", *shapes), lambda _, native: native.batched(*shapes))


def dottest(
    a: Any, *, rtol: float | None = None, seed: int = 0, backend: str | None = None
) -> bool:
    """Return whether ``⟨y, a @ x⟩ = ⟨a.H @ y, x⟩`` for random vectors, complex where they may be.

    The difference is taken relative to the products of the lengths. By default it may be 1e-12,
    or 1e-5 in single precision. Where one side is real, the real parts are compared.
    """
    operator = aslinearoperator(a)
    double, device = operator._is_double(), operator._device("dottest", [], backend)
    error = operator._recipe.native(double).dottest(device, seed)
    return error <= ((1e-12 if double else 1e-5) if rtol is None else rtol)
