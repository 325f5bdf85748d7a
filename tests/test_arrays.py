"""Resident arrays, against NumPy's behaviour."""

import copy

import numpy as np
import pytest
from helpers import EXAMPLE, assert_solves, graphene_bands, hermitian

import tercet as tc

KEYS = [
    (),
    2,
    (-1, 0, 3),
    np.s_[1:3],
    np.s_[::-1, 1, ::2],
    np.s_[..., None, 4:0:-3],
    np.s_[None, :, np.int64(2)],
    np.s_[3:1],
    np.s_[-99:99, :, :: 10**30],
]


@pytest.fixture
def x(dtype):
    return hermitian((4,), 5, dtype)


@pytest.mark.parametrize("key", KEYS)
def test_slices_read_and_write_as_in_numpy(backend, x, key):
    a = tc.asarray(x, backend=backend)
    assert (a[key].shape, a[key].dtype, a[key].backend) == (x[key].shape, x.dtype, backend)
    np.testing.assert_array_equal(a[key].numpy(), x[key])
    for value in (7, 2 * x[key]):
        a[key] = x[key] = value
        np.testing.assert_array_equal(a.numpy(), x)


def test_assignment_broadcasts_and_may_overlap(backend, x):
    a = tc.asarray(x, backend=backend)
    for array in (a, x):
        array[1:] = array[:-1]
        array[0] = array[3, 2]
        array[2] = array[2:3].mT
        array[1, 1] = [1, 2, 3, 4, 5]
    np.testing.assert_array_equal(a.numpy(), x)


def test_the_array_owns_its_data_and_its_slices_share_it(backend):
    x = np.arange(6.0)
    a = tc.asarray(x, backend=backend)
    duplicate = copy.copy(a)
    a.reshape(2, -1)[1][::2] = -1
    a.numpy()[0] = 9
    assert a.numpy().tolist() == [0, 1, 2, -1, 4, -1]
    assert x.tolist() == duplicate.numpy().tolist() == list(range(6))


def test_reshape_and_astype_follow_numpy(backend, x):
    a = tc.asarray(x, backend=backend)
    np.testing.assert_array_equal(a.mT.reshape((10, 10)).numpy(), x.mT.reshape(10, 10))
    for other in ("complex64", "complex128", x.dtype):
        np.testing.assert_array_equal(a[::-1].astype(other).numpy(), x[::-1].astype(other))
        np.testing.assert_array_equal(
            tc.asarray(x, dtype=other, backend=backend).numpy(), x.astype(other)
        )


def test_many_axes_are_copied_whole(backend):
    x = np.arange(3.0**10).reshape((3,) * 10)
    key = (np.s_[::2],) * 10
    np.testing.assert_array_equal(tc.asarray(x, backend=backend)[key].numpy(), x[key])


def test_zeros_are_zero_where_another_array_has_been(backend, dtype):
    tc.asarray(np.ones(1000, dtype), backend=backend)
    assert not tc.zeros(1000, dtype=dtype, backend=backend).numpy().any()
    assert tc.zeros((0, 3), backend=backend).numpy().shape == (0, 3)


def test_numpy_fills_the_callers_memory(backend, x):
    a = tc.asarray(x, backend=backend)
    for out in (
        np.empty_like(x),
        np.empty_like(x, order="F"),
        np.empty(x.shape, x.dtype.newbyteorder()),
    ):
        assert a.numpy(out) is out
        np.testing.assert_array_equal(out, x)


def test_a_chain_of_calls_moves_no_array_data(backend):
    model, points = (
        tc.tb.read_wannier90(EXAMPLE / "graphene"),
        np.random.default_rng(0).random((6, 5, 3)),
    )
    k, big = tc.asarray(points, backend=backend), tc.asarray(hermitian((9,), 12), backend=backend)
    model.bands(k)  # sends the model, once
    with tc.record() as log:
        w, v = tc.linalg.eigh(model.hamiltonian(k[::-1]).reshape(-1, 2, 2))
        table = tc.zeros((2, 30, 2), backend=backend)
        table[0] = w
        model.bands(k[::-1], out=table[1].reshape(6, 5, 2))
        states = tc.linalg.eigh(big[:, ::2, ::2].astype("complex64"))
        tc.synchronize(backend)
    assert (log.uploaded_bytes, log.downloaded_bytes) == (0, 0)
    assert {call.backend for call in log.calls} == {backend, v.backend}
    np.testing.assert_allclose(
        table.numpy() - graphene_bands(points[::-1]).reshape(30, 2), 0, atol=1e-13
    )
    assert_solves(big.numpy()[:, ::2, ::2].astype("complex64"), *(part.numpy() for part in states))


@pytest.mark.parametrize("n", [3, 9])
def test_out_may_be_strided_or_the_input(backend, n):
    x = hermitian((7,), n)
    a, w = tc.asarray(x, backend=backend), tc.zeros((n, 7), backend=backend)
    tc.linalg.eigh(a, out=(w.mT, a))
    assert_solves(x, w.numpy().T, a.numpy())


def test_the_two_outputs_may_share_an_array_but_no_element(backend):
    a, both = tc.asarray([[2.0, 1], [1, 2]], backend=backend), tc.zeros((2, 3), backend=backend)
    with pytest.raises(ValueError, match="overlap"):
        tc.linalg.eigh(a, out=(both[:, 1], both[:, :2]))
    tc.linalg.eigh(a, out=(both[:, 2], both[:, :2]))
    assert_solves(a.numpy(), both.numpy()[:, 2], both.numpy()[:, :2])


def test_resident_k_points_set_the_precision(backend):
    k = tc.zeros((1, 1), dtype="float32", backend=backend)
    model = tc.tb.Model([[0]], [[[1]]])
    assert (model.bands(k).dtype, model.bands(k, dtype=float).dtype) == ("float32", "float64")


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda a: a[9], IndexError, "out of bounds"),
        (lambda a: a[0, 0, 0], IndexError, "too many"),
        (lambda a: a[0.5], TypeError, "slices"),
        (lambda a: list(a[0, 0]), TypeError, "no axes"),
        (lambda a: a[True], TypeError, "slices"),
        (lambda a: a.reshape(4), ValueError, "do not fill"),
        (lambda a: a.astype("f2"), TypeError, "float32"),
        (lambda a: a.astype("c8").astype("f8"), TypeError, "imaginary"),
        (lambda a: a.__setitem__(0, 1j), TypeError, "imaginary"),
        (lambda a: a.__setitem__(0, np.ones(3)), TypeError, "narrowed"),
        (lambda a: a.__setitem__(0, [1, 2]), ValueError, "broadcast"),
        (lambda a: a.numpy(np.empty(6, "f4")), ValueError, "shape"),
        (lambda a: tc.zeros(-1, backend=a.device), ValueError, "shape"),
    ],
)
def test_mistakes_are_explained(backend, action, error, message):
    with pytest.raises(error, match=message):
        action(tc.zeros((2, 3), dtype="float32", backend=backend))


def test_a_host_array_is_shared_with_numpy():
    a = tc.zeros(3, backend="cpu")
    np.from_dlpack(a)[0] = np.asarray(a)[1] = 2
    assert (a.numpy().tolist(), float(a[0])) == ([2, 2, 0], 2)
