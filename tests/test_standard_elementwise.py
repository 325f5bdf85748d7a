"""The element-wise functions, the operators and the types, against array-api-strict."""

import inspect
import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from standard import (
    ALL,
    COMPLEX,
    FLOATING,
    INTEGERS,
    NUMERIC,
    ORDERED,
    REALS,
    SIGNED,
    arrays,
    check,
    same,
    seeded,
    strict,
    values,
)

import tercet as tc

BITS = ["bool", *INTEGERS]
TRANSCENDENTAL = (
    "acos acosh asin asinh atan atanh cos cosh exp expm1 log log1p log2 log10 sin sinh tan tanh"
)
UNARY = {
    **dict.fromkeys([*TRANSCENDENTAL.split(), "sqrt", "reciprocal"], FLOATING),
    **dict.fromkeys(
        [
            "abs",
            "conj",
            "isfinite",
            "isinf",
            "isnan",
            "negative",
            "positive",
            "real",
            "round",
            "sign",
            "square",
        ],
        NUMERIC,
    ),
    **dict.fromkeys(["ceil", "floor", "trunc"], ORDERED),
    "bitwise_invert": BITS,
    "imag": ["complex64", "complex128"],
    "logical_not": ["bool"],
    "signbit": REALS,
}
BINARY = {
    **dict.fromkeys(["add", "subtract", "multiply", "pow"], NUMERIC),
    **dict.fromkeys(["atan2", "copysign", "hypot", "logaddexp", "nextafter"], REALS),
    **dict.fromkeys(["bitwise_and", "bitwise_or", "bitwise_xor"], BITS),
    **dict.fromkeys(["bitwise_left_shift", "bitwise_right_shift"], INTEGERS),
    **dict.fromkeys(["equal", "not_equal"], ALL),
    **dict.fromkeys(
        [
            "greater",
            "greater_equal",
            "less",
            "less_equal",
            "maximum",
            "minimum",
            "floor_divide",
            "remainder",
        ],
        ORDERED,
    ),
    **dict.fromkeys(["logical_and", "logical_or", "logical_xor"], ("bool",)),
    "divide": FLOATING,
}


def promotes(first, second):
    try:
        return strict.result_type(getattr(strict, first), getattr(strict, second))
    except TypeError:
        return None


def test_the_namespace_has_every_function_of_the_standard_with_its_parameters():
    later = {"broadcast_shapes", "isin"}
    for name in set(strict.__all__) - later:
        theirs = getattr(strict, name, None)
        if (
            inspect.isfunction(theirs)
            and "strict" not in name
            and name != "__array_namespace_info__"
        ):
            named = [
                own
                for own in inspect.signature(theirs).parameters.values()
                if own.kind not in (own.POSITIONAL_ONLY, own.VAR_POSITIONAL)
            ]
            assert {own.name for own in named} <= {*inspect.signature(getattr(tc, name)).parameters}
    assert tc.zeros(1).__array_namespace__(api_version="2024.12") is tc
    assert (tc.e, tc.pi, tc.inf, tc.newaxis) == (strict.e, strict.pi, strict.inf, None)


@pytest.mark.parametrize("name", UNARY)
def test_functions_of_one_array(backend, name):
    for seed, dtype in enumerate(UNARY[name]):
        same(backend, name, values(dtype, (7, 11), seed))


@pytest.mark.parametrize("name", BINARY)
@seeded
@given(data=st.data())
def test_functions_of_two_arrays_promote_and_broadcast(backend, name, data):
    shapes = data.draw(hnp.mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_side=5))
    first = data.draw(arrays(BINARY[name], shapes.input_shapes[0]))
    partners = [dtype for dtype in BINARY[name] if promotes(first.dtype.name, dtype)]
    partners = [first.dtype.name] if name == "nextafter" else partners
    second = data.draw(arrays(partners, shapes.input_shapes[1]))
    if "complex" in first.dtype.name + second.dtype.name or name == "floor_divide":
        # The standard leaves open what an infinite part does to a complex number, or to a quotient.
        first, second = (
            np.asarray(np.nan_to_num(own, posinf=2, neginf=-2)) for own in (first, second)
        )
    if second.dtype.kind in "iu" and ("shift" in name or name == "pow"):
        second = np.asarray(np.maximum(second, 0))
    if name in ("floor_divide", "remainder") and second.dtype.kind in "iu":
        second = np.where(second == 0, 1, second)
    if name in ("divide", "pow") and "complex" in first.dtype.name + second.dtype.name:
        first, second = (np.where(own == 0, 1, own) for own in (first, second))
    same(backend, name, first, second)


@pytest.mark.parametrize(
    "name",
    [
        "add",
        "sub",
        "mul",
        "floordiv",
        "mod",
        "pow",
        "and_",
        "or_",
        "xor",
        "lshift",
        "rshift",
        "lt",
        "le",
        "gt",
        "ge",
        "eq",
        "ne",
    ],
)
def test_operators_take_numbers_on_either_side_and_work_in_place(backend, name):
    plain = getattr(operator, name)
    in_place = getattr(operator, "i" + name.rstrip("_"), plain)

    def call(xp, x):
        forms = [plain(x, 2), plain(3, x), plain(x, x[1, ...])]
        return *forms, in_place(x, 3), x

    for dtype in ["int16", "uint64"]:
        check(backend, call, np.arange(1, 7, dtype=dtype).reshape(2, 3))


def test_promotion_is_the_standards_and_otherwise_numpys():
    for first in ALL:
        for second in ALL:
            if "uint64" in (first, second) and {first, second} & {*SIGNED}:
                with pytest.raises(TypeError, match="no integer type"):
                    tc.result_type(first, second)
                continue
            assert tc.result_type(first, second) == np.result_type(first, second)
            assert tc.can_cast(first, second) == (np.result_type(first, second) == second)
        for number in (True, 1, 1.0, 1j):
            assert tc.result_type(first, number) == np.result_type(first, number)


def test_the_questions_about_types_have_the_standards_answers(backend):
    own, theirs = tc.__array_namespace_info__(), strict.__array_namespace_info__()
    assert own.capabilities() == theirs.capabilities()
    assert tc.zeros(1, device=backend).device in own.devices()
    assert own.default_device() == "cpu"
    for kind in (None, "bool", "integral", "signed integer", "numeric", ("bool", "real floating")):
        assert own.dtypes(device=backend, kind=kind).keys() == theirs.dtypes(kind=kind).keys()
    assert own.default_dtypes()["indexing"] == tc.arange(1).argmax().dtype
    for names, ask in [(FLOATING, "finfo"), (INTEGERS, "iinfo")]:
        for name in names:
            found, expected = (
                getattr(xp, ask)(xp.zeros(1, dtype=getattr(xp, name))) for xp in (tc, strict)
            )
            fields = vars(expected).keys() - {"dtype"}
            assert all(getattr(found, field) == getattr(expected, field) for field in fields)


@pytest.mark.parametrize("source", ALL)
def test_conversions(backend, source):
    for target in COMPLEX if source in COMPLEX else ALL:
        x = values(source, (3, 9), 0, tame="float" in source and "int" in target)
        x = abs(x) if "float" in source and "uint" in target else x
        check(backend, lambda xp, x, target=target: xp.astype(x, getattr(xp, target)), x)


@seeded
@given(data=st.data())
def test_where_and_clip(backend, data):
    shapes = data.draw(hnp.mutually_broadcastable_shapes(num_shapes=3, min_side=0)).input_shapes
    yes = data.draw(arrays(ALL, shapes[1]))
    no = data.draw(arrays([yes.dtype.name], shapes[2]))
    same(backend, "where", data.draw(arrays(["bool"], shapes[0])), yes, no)
    x = data.draw(arrays(ORDERED))
    same(backend, "clip", x, min=1, max=data.draw(st.sampled_from([None, 2])))


def test_complex_functions_keep_their_digits_near_zero_and_their_side_of_a_cut(backend):
    small = np.array([1e-12 + 3e-13j, -2e-9j, 0.3 - 0.2j])
    on_cuts = np.array([complex(re, im) for re in (-3, 3) for im in (0.0, -0.0)])
    for name in ["arcsin", "arcsinh", "arctan", "arctanh", "arccos", "arccosh"]:
        z = np.concatenate(
            [small, on_cuts, [complex(z.imag, z.real) for z in on_cuts], [1e30 + 1j]]
        )
        found = getattr(np, name)(tc.asarray(z, backend=backend)).numpy()
        np.testing.assert_allclose(found, getattr(np, name)(z), rtol=1e-14)
    z = tc.asarray(small[:2], backend=backend)
    np.testing.assert_allclose(tc.expm1(z).numpy(), small[:2] + small[:2] ** 2 / 2, rtol=1e-14)
    np.testing.assert_allclose(tc.log1p(z).numpy(), small[:2] - small[:2] ** 2 / 2, rtol=1e-14)


def test_the_functions_also_trace():
    fused = tc.elementwise(lambda x: tc.where(x > 0, tc.sqrt(tc.clip(x, max=4)), tc.round(x)))
    np.testing.assert_array_equal(fused([-1.6, 1.0, 9.0]), [-2, 1, 2])
