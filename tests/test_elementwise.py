"""Fused functions and stencils on whole arrays, against NumPy and SciPy."""

import numpy as np
import pytest
import scipy.ndimage

import tercet as tc

axpy = tc.elementwise(lambda a, x, y: a * x + y)


def test_arguments_broadcast_in_any_layout(backend, dtype):
    x = np.arange(4 * 5 * 70).reshape(4, 5, 70).astype(dtype)
    for first, second in [
        (x, x[::-1]),
        (x.T, x[:, 0, 0]),
        (x[:, :1, ::3], x[0, :, :1]),
        (x.astype(x.dtype.newbyteorder()), 1),
        (x[:0], x[0]),
    ]:
        found = axpy(2, first, second, backend=backend)
        assert found.dtype == dtype
        np.testing.assert_array_equal(found, 2 * first + second)


def test_types_are_promoted_as_in_numpy(backend):
    single = np.ones(3, "f4")
    for other in (2.0, 1j, np.float64(2), np.arange(3), single.astype("c8"), [1, 2, 3]):
        expected = 2 * single + other
        found = axpy(2, single, other, backend=backend)
        assert (found.dtype, found.tolist()) == (expected.dtype, expected.tolist())


def test_results_may_be_several_or_vectors(backend):
    x = np.arange(6.0).reshape(2, 3)
    same, turned, pair, constant = tc.elementwise(lambda x: (x, 1j * x, [x, x > 2], 7))(
        x, backend=backend
    )
    np.testing.assert_array_equal([same, turned, constant], [x, 1j * x, 7 + 0 * x])
    np.testing.assert_array_equal(pair, np.stack([x, x > 2], -1))


def test_out_may_be_strided_or_an_input(backend):
    for place in (np.array, lambda x: tc.asarray(x, backend=backend)):
        a = place(np.arange(10.0))
        axpy(2, a[::2], a[1::2], out=a[:5], backend=backend)
        assert axpy(1, a, a[::-1], out=a, backend=backend) is a
        assert (a if isinstance(a, np.ndarray) else a.numpy()).tolist() == [
            10,
            15,
            20,
            25,
            30,
            30,
            25,
            20,
            15,
            10,
        ]


@pytest.mark.usefixtures("vulkan")
def test_a_resident_loop_moves_and_allocates_nothing():
    step = tc.stencil(lambda u, dt: u + dt * (u[-1] - 2 * u + u[1]))
    u, v = tc.asarray(np.eye(100)[0], backend="vulkan"), tc.zeros(100, backend="vulkan")
    with tc.record() as log:
        for dt in np.linspace(0.1, 0.4, 20):
            step(u, dt, out=v)
            v *= 2
            u, v = v, u
    assert (log.uploaded_bytes, log.downloaded_bytes, log.allocations) == (0, 0, 0)
    assert u.numpy().sum() == pytest.approx(2**20)


@pytest.mark.usefixtures("vulkan")
def test_more_elements_than_a_launch_or_a_binding_holds():
    x = np.arange(65_535 * 256 + 1.0)
    np.testing.assert_array_equal(axpy(2, x, 1, backend="vulkan"), 2 * x + 1)
    resident = tc.asarray(x, backend="vulkan")
    assert resident.sum().numpy() == x.sum()
    assert resident.cumsum()[-1].numpy() == x.sum()


@pytest.mark.usefixtures("vulkan")
@pytest.mark.parametrize("split", [("vulkan", 0.3), "vulkan"])
def test_a_split_batch_runs_on_both_in_one_precision(split, dtype):
    x = np.arange(7 * 1001).reshape(7, 1001).astype(dtype)
    with tc.record() as log:
        found = axpy(2, x, x[0], split=split)
    np.testing.assert_array_equal(found, 2 * x + x[0])
    assert {(call.backend, call.dtype) for call in log.calls} == {
        (name, x.real.dtype.name) for name in ("cpu", "vulkan")
    }
    assert isinstance(split, str) or log.downloaded_bytes == round(0.3 * x.size) * x.itemsize
    with pytest.raises(ValueError, match="from 0 to 1"):
        axpy(2, x, 1, split=("vulkan", 30))


@pytest.mark.parametrize(
    ("boundary", "mode"),
    [("periodic", "wrap"), ("nearest",) * 2, ("reflect",) * 2, ("mirror",) * 2, (2.5, "constant")],
)
def test_a_stencil_is_a_correlation(backend, boundary, mode):
    random = np.random.default_rng(0)
    weights = random.normal(size=(3, 5))
    apply = tc.stencil(
        lambda u: sum(w * u[i - 1, j - 2] for (i, j), w in np.ndenumerate(weights)), boundary
    )
    for shape in [(3, 70, 131), (2, 2, 3)]:
        u = random.normal(size=shape)
        for view in (u, u[:, ::-1].transpose(0, 2, 1)):
            expected = scipy.ndimage.correlate(view, weights[None], mode=mode, cval=2.5)
            np.testing.assert_allclose(apply(view, backend=backend), expected, atol=1e-13)


@pytest.mark.parametrize("shape", [(20011,), (97, 131), (7, 45, 120), (3, 9001)])
@pytest.mark.parametrize("mode", ["wrap", "nearest", "reflect", "mirror", "constant"])
def test_long_lines_have_the_right_ends(shape, mode):
    u, v = np.random.default_rng(0).integers(-99, 99, (2, *shape)).astype(float)
    back = (-1,) * len(shape)
    apply = tc.stencil(lambda u, v, c: (u[-2] + c * u[3] - v * u[back], v[1]), mode)

    def moved(array, offset):
        axes = range(-len(offset), 0)
        padded = np.pad(
            array,
            3,
            {"nearest": "edge", "reflect": "symmetric", "mirror": "reflect"}.get(mode, mode),
        )
        return np.roll(padded, np.negative(offset), axes)[(slice(3, -3),) * len(shape)]

    expected = moved(u, [-2]) + 5 * moved(u, [3]) - v * moved(u, back), moved(v, [1])
    for dtype in (np.float64, np.float32):
        np.testing.assert_array_equal(apply(u.astype(dtype), v.astype(dtype), 5), expected)


def test_a_stencil_mixes_complex_fields_and_scalars(backend):
    random = np.random.default_rng(0)
    psi, potential = random.normal(size=(9, 300, 2)) @ [1, 1j], random.normal(size=300)
    found = tc.stencil(lambda psi, v, dt: 1j * dt * (psi[1] - psi[-1, 0]) + v[-1] * psi)(
        psi, potential, 0.1, backend=backend
    )
    np.testing.assert_allclose(
        found,
        0.1j * (np.roll(psi, -1, 1) - np.roll(psi, 1, 0)) + np.roll(potential, 1) * psi,
        atol=1e-14,
    )


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: tc.stencil(lambda u: u[1, 1])(np.ones(3)), ValueError, "1 axes"),
        (lambda: tc.stencil(lambda u: u[1:])(np.ones(3)), TypeError, "offset"),
        (lambda: tc.stencil(abs, "open"), ValueError, "periodic"),
        (lambda: tc.stencil(abs, 1j)(np.ones(3)), TypeError, "complex"),
        (lambda: axpy(1, np.ones(2), np.ones(3)), ValueError, "broadcast"),
        (lambda: axpy(1j, np.ones(2), 1, out=np.ones(2)), TypeError, "complex128"),
        (lambda: tc.elementwise(lambda x: None)(1), TypeError, "None"),
    ],
)
def test_bad_calls_say_what_is_wrong(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.usefixtures("vulkan")
def test_more_scalars_than_a_kernel_takes_are_refused_on_a_gpu_alone():
    total = tc.elementwise(lambda *terms: sum(terms))
    assert total(*range(1000)) == 499_500
    with pytest.raises(tc.Refused, match="cpu backend"):
        total(*range(1000), backend="vulkan")


def test_a_list_that_starts_with_an_integer_keeps_its_other_numbers():
    assert tc.elementwise(lambda z: z * z)([1, 2j]) == pytest.approx([1, -4])
    assert tc.elementwise(lambda x: x % 3)([[1], [1e17]])[:, 0] == pytest.approx([1, 1e17 % 3])
