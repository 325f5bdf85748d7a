"""Python functions as tapes, against the same functions on NumPy arrays."""

import math
import pickle

import mpmath
import numpy as np
import pytest
import scipy.interpolate
import scipy.special

import tercet as tc

REAL = [
    lambda x, y: np.sum(np.stack([x, y, x * y]) > 0, axis=0) + (x > 0).astype(float) + x.clip(0, 1),
    lambda x, y: np.where(np.isclose(x, y, atol=1), np.zeros_like(x), np.full_like(x, 3)),
    lambda x, y: np.interp(x, [0, 1], [3, 1], left=0, right=9) + divmod(1e15 * x, y)[1],
    lambda x, y: (x + 2) * (3 - y) / (x * x + 1) - (-x) ** 3 + 2**x + abs(x) ** y,
    lambda x, y: np.where((x > 0) & ~(y <= 0.5) | (x == y), x, 2) + (x < y) * 3,
    lambda x, y: np.minimum(x, y) - np.maximum(x, 0) + np.clip(y, -1, x * x) + np.fmax(x, y),
    lambda x, y: np.floor(x) + np.ceil(y) + np.rint(x) + np.trunc(y) + np.round(x, 1),
    lambda x, y: x % 0.7 + x // y + np.fmod(x, y) + np.sign(x) + np.copysign(2, y),
    lambda x, y: np.sinc(x) + np.logaddexp(x, y) + np.heaviside(x, 0.5) + scipy.special.expit(y),
    lambda x, y: np.select([x < -1, x < 1], [y, x], 7) + np.polyval([1, -2, 3], x),
    lambda x, y: np.interp(x, [-1, 0, 2], [3, 1, 4]) + np.float64(2) * np.deg2rad(y),
    lambda x, y: (
        np.sum(np.array([x, y, x * y]) ** 2, axis=0) + np.sqrt(np.array([x * x, 1 + y * y]))[1]
    ),
]

COMPLEX = [
    lambda z, w: (z + 1j) * w / (z - 2) + z**3 - w**-2 + np.conj(z) * z.real - w.imag,
    lambda z, w: np.exp(z) + np.log(w) + np.sqrt(z) + z**w + 2**z + np.log10(z),
    lambda z, w: np.sin(z) + np.cos(w) + np.tan(z) + np.sinh(w) + np.cosh(z) + np.tanh(w),
    lambda z, w: np.where(abs(z) > 1, np.angle(z), w) + (z != w),
]


@pytest.mark.parametrize("f", REAL)
def test_real_functions_mean_what_they_do_in_numpy(backend, f):
    x, y = np.random.default_rng(0).uniform(-2, 2, (2, 300))
    np.testing.assert_allclose(
        tc.elementwise(f)(x, y, backend=backend), f(x, y), rtol=1e-13, atol=1e-13
    )


@pytest.mark.parametrize("f", COMPLEX)
def test_complex_functions_mean_what_they_do_in_numpy(backend, f):
    z, w = np.random.default_rng(0).uniform(-2, 2, (2, 300, 2)) @ [1, 1j]
    np.testing.assert_allclose(
        tc.elementwise(f)(z, w, backend=backend), f(z, w), rtol=1e-13, atol=1e-13
    )


SHIFT = 1.0


def test_a_formula_is_traced_again_when_what_it_reads_changes(monkeypatch):
    def root(f, *args):
        return tc.optimize.find_root(f, (0, 9), args).x

    def plain(x, a=0.0):
        return np.sqrt(x) - SHIFT - a

    box = [1.0]
    assert [root(plain), root(plain, 1), root(plain)] == pytest.approx([1, 4, 1])
    plain.__defaults__ = (2.0,)
    assert root(plain) == pytest.approx(9)
    for value in (2.0, 3.0):
        monkeypatch.setitem(globals(), "SHIFT", value)
        box[0] = value
        assert root(lambda x: x - SHIFT) == root(lambda x: x - box[0]) == value


def test_complex_functions_keep_their_range_and_their_cuts(backend):
    z = np.array([1e200 + 1e200j, 1e-200 - 1e-200j, complex(-4, 0), complex(-4, -0.0), 800 + 1j])
    found = tc.elementwise(lambda z: (1 / z, np.sqrt(z), np.log(z), abs(z)))(z, backend=backend)
    np.testing.assert_allclose(found, [1 / z, np.sqrt(z), np.log(z), abs(z)], rtol=1e-14)
    assert tc.elementwise(np.tanh)(800 + 1j, backend=backend) == pytest.approx(1)


EXACT = {
    **{
        getattr(np, name): getattr(mpmath, name)
        for name in [
            "exp",
            "expm1",
            "log",
            "log10",
            "log1p",
            "sin",
            "cos",
            "tan",
            "sinh",
            "cosh",
            "tanh",
        ]
    },
    **{
        getattr(np, f"arc{name}"): getattr(mpmath, f"a{name}")
        for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
    },
    np.exp2: lambda x: 2**x,
    np.log2: lambda x: mpmath.log(x, 2),
    np.cbrt: lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)),
    scipy.special.erf: mpmath.erf,
    scipy.special.erfc: mpmath.erfc,
}


@pytest.mark.parametrize("real", ["float32", "float64"])
def test_elementary_functions_are_within_four_epsilon_of_the_exact_value(backend, real):
    random, info = np.random.default_rng(0), np.finfo(real)
    x = np.concatenate(
        [
            random.uniform(-1, 1, 150),
            random.uniform(-28, 28, 150),
            10 ** random.uniform(-30, 3, 100),
            [355, 1 + info.eps],
        ]
    ).astype(real)
    found = tc.elementwise(lambda x: [f(x) for f in EXACT])(x, backend=backend)
    with mpmath.workprec(120):
        for (f, exact), values in zip(EXACT.items(), found.T, strict=True):
            for argument, value in zip(x.tolist(), values.tolist(), strict=True):
                expected = exact(mpmath.mpf(argument))
                if expected.imag:
                    assert math.isnan(value), (f, argument)
                elif float(info.tiny) < abs(expected) < float(info.max):
                    assert abs(value - expected) <= 4 * float(info.eps) * abs(expected), (
                        f,
                        argument,
                    )


@pytest.mark.parametrize("real", ["float32", "float64"])
def test_sines_of_the_largest_arguments_are_right(backend, real):
    info = np.finfo(real)
    x = (2 ** np.linspace(12, info.maxexp - 0.001, 500) * (-1) ** np.arange(500)).astype(real)
    found = tc.elementwise(lambda x: (np.sin(x), np.cos(x)))(x, backend=backend)
    expected = [[float(f(value)) for value in x.tolist()] for f in (mpmath.sin, mpmath.cos)]
    np.testing.assert_allclose(found, expected, rtol=0, atol=4 * info.eps)


def test_small_vectors_take_numpys_functions():
    a, y0 = np.arange(9.0).reshape(3, 3), np.array([0.3, -0.8, 1.1])

    def f(y):
        out = np.zeros_like(y)
        out[1:] += np.diff(y) * np.linalg.norm(y)
        out *= np.where(y > 0, np.sin(y), np.maximum(y, -0.5))
        parts = (
            (y * (1 + 2j)).imag + np.abs(y + 1j) + np.cumsum(y) + y.max() + np.mean(y) + y.dot(y)
        )
        return (
            out
            + a @ y
            + np.cross(y, [1, 2, 3])
            + np.concatenate([y[2:], y[:2]])
            + parts
            + np.outer(y, y).sum(0)
        )

    np.testing.assert_allclose(
        tc.integrate.solve_ivp(lambda t, y: f(y0 + 0 * y), (0, 1), [0, 0, 0]).y_final, f(y0)
    )


@pytest.mark.parametrize(
    ("f", "words"),
    [
        (float, "float"),
        (lambda x: np.array([x], float), "array of floats"),
        (scipy.special.zetac, "zetac of these values"),
        (lambda x: scipy.special.j0(1j * x), "j0 of these complex"),
        (lambda x: 1j * x < 1, "less of these complex"),
    ],
)
def test_what_cannot_be_traced_points_to_what_can(f, words):
    with pytest.raises(TypeError, match=words) as error:
        tc.elementwise(f)([1.0])
    assert "tercet.host_function" in str(error.value)


def test_a_changed_capture_is_never_stale(backend):
    state = {"scale": 2.0, "weights": np.ones(2), "table": tc.Table([0, 1], [0, 1])}
    f = tc.elementwise(lambda x: state["scale"] * x + state["weights"][1] + state["table"](x))
    assert f(0.5, backend=backend) == 2.5
    state["scale"] = 4.0
    assert f(0.5, backend=backend) == 3.5
    state["weights"][1] = 2
    assert f(0.5, backend=backend) == 4.5
    state["table"] = tc.Table([0, 1], [0, 3])
    assert f(0.5, backend=backend) == 5.5


def test_a_plain_array_of_complex_values_is_a_result():
    found = tc.elementwise(lambda z: np.array([z, z * np.imag(z)]))(1 + 2j)
    assert found.tolist() == [1 + 2j, 2 + 4j]


def test_what_would_silently_differ_from_numpy_is_refused():
    with pytest.raises(TypeError, match="count with"):
        tc.elementwise(lambda x: np.sum([x > 0, x > 1], axis=0))([3.0])
    for f in (lambda u: np.roll(u, 1) - u, lambda u: u - np.mean(u)):
        for fuse in (tc.elementwise, tc.stencil):
            with pytest.raises(TypeError, match="whole array"):
                fuse(f)([1.0, 2.0])


def test_masks_and_keywords_are_arguments(backend):
    x = np.float32([1, 2, 3])
    found = tc.elementwise(lambda m, x, c=1: np.where(~m, c * x, 0))(x > 1, x, c=5, backend=backend)
    assert (found.tolist(), found.dtype) == ([5, 0, 0], np.float32)


def test_equal_products_cancel_on_the_cpu():
    x = np.random.default_rng(0).random(1000)
    assert not tc.elementwise(lambda x, y: np.sqrt(x * x - y * y))(x, x).any()


def test_a_table_meets_its_ends_exactly_or_is_refused(backend):
    table = tc.Table(np.linspace(0, 0.7, 4), [1e-30, 1, 1, 1e-20], outside="clamp")
    table = tc.elementwise(table)
    assert table([-1, 0.7, 2], backend=backend).tolist() == [1e-30, 1e-20, 1e-20]
    for narrow in (tc.Table([0, 1], [1e-50, 2e-50]), tc.Table([1e9, 1e9 + 1, 1e9 + 3], [0, 1, 2])):
        with pytest.raises(ValueError, match="float32"):
            tc.elementwise(narrow)(np.float32(0), backend=backend)


def test_misuse_is_refused():
    kept = []
    tc.elementwise(lambda x: kept.append(x) or x)(1.0)
    with pytest.raises(ValueError, match="another call"):
        tc.elementwise(lambda x: x + kept[0])(1.0)
    with pytest.raises(tc.Refused, match="50000 operations"):
        tc.elementwise(lambda x: sum(np.sin(k * x) for k in range(10**9)))(1.0)
    for size in (3, 10**6):
        with pytest.raises(ValueError, match="as an argument"):
            tc.elementwise(lambda x, captured=np.ones(size): x * captured)(np.ones(size))  # noqa: B008
    for call in (
        lambda: tc.elementwise(lambda x: x * 1e-68)(np.float32(1)),
        lambda: tc.elementwise(np.add)(np.float32(1), 1e60),
    ):
        with pytest.raises(ValueError, match="range of float32"):
            call()


@pytest.mark.parametrize("outside", ["clamp", "nan", "extrapolate"])
@pytest.mark.parametrize("power", [1, 2])
def test_tables_interpolate_as_scipy_does(backend, outside, power):
    random = np.random.default_rng(0)
    axes = [np.linspace(0, 1, 50) ** power, np.linspace(1, 2, 7) ** power]
    values, point = (
        random.normal(size=(50, 7, 2)) @ [1, 1j],
        random.uniform([-0.1, 0.9], [1.1, 4.1], (400, 2)),
    )
    table = pickle.loads(pickle.dumps(tc.Table(axes, values, outside=outside)))
    peer = scipy.interpolate.RegularGridInterpolator(
        axes, values, bounds_error=False, fill_value=None if outside == "extrapolate" else np.nan
    )
    expected = peer(point.clip([0, 1], [1, 2**power]) if outside == "clamp" else point)
    np.testing.assert_allclose(
        tc.elementwise(table)(*point.T, backend=backend), expected, rtol=1e-11, atol=1e-12
    )


@pytest.mark.usefixtures("vulkan")
def test_a_table_is_sent_once():
    table, x = tc.Table(np.arange(1000), np.arange(1000) * 2), tc.asarray([1.5], backend="vulkan")
    for sent in (16_000, 0):
        with tc.record() as log:
            y = tc.elementwise(lambda x, table: table(x))(x, table)
        assert (log.uploaded_bytes, y.numpy()[0]) == (sent, 3)


@pytest.mark.parametrize(
    ("axes", "values", "words"),
    [
        ([0, 0], [1, 2], "must rise"),
        ([0], [1], "two finite"),
        ([0, 1], [1, np.nan], "not finite"),
        ([0, 1], [1, 2, 3], "do not fit"),
        ([[0, 1]] * 4, np.ones((2, 2, 2, 2)), "one to three"),
    ],
)
def test_bad_tables_are_refused(axes, values, words):
    with pytest.raises(ValueError, match=words):
        tc.Table(axes, values)
