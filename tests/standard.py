"""What the tests against array-api-strict share: its arrays, random data, and the comparison."""

import warnings

import array_api_strict as strict
import numpy as np
from helpers import FULL
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import tercet as tc

strict.set_array_api_strict_flags(api_version=tc.__array_api_version__)

SIGNED = ["int8", "int16", "int32", "int64"]
INTEGERS = [*SIGNED, "uint8", "uint16", "uint32", "uint64"]
REALS, COMPLEX = ["float32", "float64"], ["complex64", "complex128"]
FLOATING, ORDERED = REALS + COMPLEX, INTEGERS + REALS
NUMERIC = INTEGERS + FLOATING
ALL = ["bool", *NUMERIC]

seeded = settings(
    max_examples=100 if FULL else 15,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def shapes(least=0, most=3, side=0):
    return hnp.array_shapes(min_dims=least, max_dims=most, min_side=side, max_side=4)


def values(dtype, shape, seed, tame=False):
    """Return small numbers with ties, and unless they are to be tame, the ends of the type too."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "c":
        parts = random.integers(-12, 13, (2, *shape)) / 4 + 1 / 16
        return np.asarray(parts[0] + 1j * parts[1], dtype)
    if dtype.kind == "f":
        plain, odd = random.integers(-12, 13, shape) / 4, [0.0, -0.0, np.inf, -np.inf, np.nan]
    else:
        plain = random.integers(-3 * (dtype.kind == "i"), 2 if dtype.kind == "b" else 9, shape)
        odd = [0, 1] if dtype.kind == "b" else [np.iinfo(dtype).min, np.iinfo(dtype).max]
    is_odd = random.random(shape) < (0 if tame else 0.2)
    return np.where(is_odd, random.choice(np.array(odd, dtype), shape), np.asarray(plain, dtype))


@st.composite
def arrays(draw, dtypes, shape=None, tame=False):
    shape = shape if isinstance(shape, tuple) else draw(shapes() if shape is None else shape)
    return values(draw(st.sampled_from(dtypes)), shape, draw(st.integers(0, 2**32)), tame)


def axis_of(x):
    return st.integers(-x.ndim, x.ndim - 1)


def axes_of(x):
    return st.none() | hnp.valid_tuple_axes(x.ndim)


def _convert(value, make):
    if isinstance(value, list):
        return [_convert(item, make) for item in value]
    return make(value) if isinstance(value, np.ndarray) else value


def _reversed_view(x, backend):
    """Return a resident array with these elements, whose strides are all negative."""
    return tc.flip(tc.asarray(np.flip(x), backend=backend))


def assert_agrees(found, expected, backend):
    if isinstance(expected, tuple | list):
        for pair in zip(found, expected, strict=True):
            assert_agrees(*pair, backend)
        return
    expected = np.from_dlpack(expected) if hasattr(expected, "_array") else np.asarray(expected)
    assert (found.backend, found.dtype, found.shape) == (backend, expected.dtype, expected.shape)
    if expected.dtype.kind in "fc":
        # The data are of order 1, so a difference that cancels errs by as much as its terms do.
        bound = 64 * np.finfo(expected.dtype).eps
        np.testing.assert_allclose(found.numpy(), expected, rtol=bound, atol=bound)
    else:
        np.testing.assert_array_equal(found.numpy(), expected)


def check(backend, call, *arguments):
    """Compare ``call(namespace, *arguments)`` for Tercet and for the strict reference."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        expected = call(strict, *_convert([*arguments], lambda x: strict.asarray(x.copy())))
    with tc.use_backend(backend):
        found = call(tc, *_convert([*arguments], lambda x: _reversed_view(x, backend)))
    assert_agrees(found, expected, backend)


def same(backend, name, *arguments, **options):
    """Compare the function of this name."""
    check(backend, lambda xp, *given: getattr(xp, name)(*given, **options), *arguments)
