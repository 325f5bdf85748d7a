"""A few eigenpairs of a large operator."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tercet import _native
from tercet._arrays.array import Array, as_operand
from tercet._base.convert import count_or_none
from tercet._results import Outcome
from tercet.ops import aslinearoperator
from tercet.ops._operator import sparse_matrix_of
from tercet.solvers._inverses import preconditioner_for
from tercet.solvers._krylov import is_double


class _Default(str):
    """A string that the caller did not give."""


_LOWEST = _Default("SA")


@dataclass(frozen=True, eq=False)
class Eigenpairs(Outcome):
    """The result of `eigsh` or `eigs`, which unpacks as ``w, v``. Its members are the pairs."""

    eigenvalues: Any
    """Ascending from `eigsh`, and the most wanted first from `eigs`."""
    eigenvectors: Any
    """The columns of ``(n, k)``. Those from `eigsh` are orthonormal under any overlap."""
    residual: Any
    """``norm(a @ v - w * overlap @ v)`` for each pair, recomputed."""
    iterations: int
    """The iterations of the block, or the restarts of `eigs`."""

    def __iter__(self) -> Iterator[Any]:
        return iter((self.eigenvalues, self.eigenvectors))

    def __getitem__(self, index: int) -> Any:
        return (self.eigenvalues, self.eigenvectors)[index]


def _check(kernel: str, k: int, seed: int, errors: str, beside_sigma: str | None) -> None:
    if errors not in ("raise", "return"):
        raise ValueError(f'{kernel}: errors must be "raise" or "return", not {errors!r}.')
    if beside_sigma is not None and str(beside_sigma).strip().upper() != "LM":
        raise ValueError(
            f"{kernel}: with sigma it takes the nearest, so which={beside_sigma!r} has no place."
        )
    if not 0 < operator.index(k) < 2**63:
        raise ValueError(f"{kernel}: k must be positive, not {k}.")
    if not 0 <= operator.index(seed) < 2**64:
        raise ValueError(f"{kernel}: the seed must be from 0 to 2⁶⁴ − 1, not {seed}.")


def eigsh(
    a: Any,
    k: int = 6,
    *,
    which: str = _LOWEST,
    sigma: float | None = None,
    overlap: Any = None,
    preconditioner: Any = None,
    x0: ArrayLike | Array | None = None,
    rtol: float | None = None,
    maxiter: int | None = None,
    interior: str | None = None,
    seed: int = 0,
    errors: str = "raise",
    backend: str | None = None,
) -> Eigenpairs:
    """Return ``k`` eigenpairs of a Hermitian operator, with every copy of a degenerate one.

    They stay on the device if ``x0`` is a `tercet.Array`, or an operator is made from one.

    Parameters
    ----------
    which : {"SA", "LA", "LM", "SM"}
        The lowest, the highest, those furthest from 0, or those nearest to it.
    sigma : float, optional
        Take those nearest to this instead.
    overlap : operator, optional
        The positive definite ``b`` of ``a @ v = w * b @ v``.
    preconditioner : operator or str, optional
        A definite approximation to the inverse of ``a - w * b``, for an end of the spectrum.
    x0 : (n,) or (n, j) array_like, optional
        Guesses, such as the last step's vectors. Random ones make up the rest of the block.
    rtol : float, optional
        A residual may be this times the largest wanted ``abs(w)``, or else where rounding stops
        it. By default it is 1e-10, or 1e-5 in single precision.
    maxiter : int, optional
        The most iterations of the block: by default 2000, or 200 with ``sigma``.
    interior : {"factorise", "filter"}, optional
        How ``sigma`` is reached. By default sparse matrices on the host are factorised, and all
        else takes Chebyshev polynomials, which need only products.
    errors : {"raise", "return"}
        Whether a pair that does not converge, or that the rounding of far larger entries hides,
        raises `tercet.ConvergenceError`.

    Examples
    --------
    >>> w, v = eigsh(np.diag(np.arange(100.0)), 3, sigma=41.2)
    >>> w.round(9)
    array([40., 41., 42.])
    """
    _check("eigsh", k, seed, errors, None if sigma is None or which is _LOWEST else which)
    if sigma is not None and np.iscomplexobj(sigma):
        raise TypeError(f"eigsh: sigma must be real, as the eigenvalues are, not {sigma}.")
    own, start = aslinearoperator(a), None if x0 is None else as_operand(x0, "x0")
    metric = None if overlap is None else aslinearoperator(overlap)
    leader = own if own.backend or metric is None else metric
    device = leader._device("eigsh", [] if start is None else [start], backend)
    inverse = preconditioner_for(preconditioner, own if sparse_matrix_of(own) else a, device)
    double = is_double([own, metric, inverse], [start])
    wanted = {
        "k": k,
        "which": which,
        "sigma": sigma,
        "interior": interior,
        "overlap": metric and metric._recipe.native(double),
        "seed": seed,
        "allow_unconverged": errors == "return",
        "is_resident": own._recipe.is_resident,
    }
    settings = {
        "preconditioner": inverse and inverse._recipe.native(double),
        "x0": start,
        "rtol": rtol,
        "maxiter": count_or_none(maxiter, "maxiter"),
        "backend": backend,
        "home": leader._home,
    }
    return _pairs(_native.eigsh(own._recipe.native(double), wanted, settings))


def eigs(
    a: Any,
    k: int = 6,
    *,
    which: str = "LM",
    sigma: complex | None = None,
    rtol: float | None = None,
    maxiter: int | None = None,
    ncv: int | None = None,
    seed: int = 0,
    errors: str = "raise",
    backend: str | None = None,
) -> Eigenpairs:
    """Return ``k`` eigenpairs of any square operator, with every copy of a multiple one.

    They are complex, and stay on the device if the operator is made from a `tercet.Array`.

    Parameters
    ----------
    which : {"LM", "SM", "LR", "SR", "LI", "SI"}
        The largest or smallest modulus, real part or imaginary part. The sign of a part counts.
    sigma : complex, optional
        Take those nearest to this instead. A sparse matrix on the host is factorised, and anything
        else takes GMRES.
    rtol : float, optional
        A residual may be this times the largest wanted ``abs(w)``, or else where rounding stops
        it. By default it is 1e-10, or 1e-5 in single precision.
    maxiter : int, optional
        The most restarts: by default 2000, or 200 with ``sigma``.
    ncv : int, optional
        The vectors of the basis. More take fewer restarts where the eigenvalues are crowded.
    errors : {"raise", "return"}
        Whether a pair that does not converge raises `tercet.ConvergenceError`.

    Examples
    --------
    >>> eigs([[0, -2, 0], [2, 0, 0], [0, 0, 1]], 1, which="LI").eigenvalues.imag.round(9)
    array([2.])
    """
    _check("eigs", k, seed, errors, None if sigma is None else which)
    own = aslinearoperator(a)
    sought = {
        "k": k,
        "which": which,
        "sigma": None if sigma is None else [complex(sigma).real, complex(sigma).imag],
        "ncv": count_or_none(ncv, "ncv"),
        "seed": seed,
        "allow_unconverged": errors == "return",
        "is_resident": own._recipe.is_resident,
    }
    settings = {
        "preconditioner": None,
        "x0": None,
        "rtol": rtol,
        "maxiter": count_or_none(maxiter, "maxiter"),
        "backend": backend,
        "home": own._home,
    }
    return _pairs(_native.eigs(own._recipe.native(own._is_double()), sought, settings))


def _pairs(found: dict[str, Any]) -> Eigenpairs:
    status = np.array(found["statuses"], np.int8)
    return Eigenpairs(
        success=status == 0,
        status=status,
        backend=found["backend"],
        eigenvalues=found["values"],
        eigenvectors=found["vectors"],
        residual=np.array(found["residuals"]),
        iterations=found["iterations"],
    )
