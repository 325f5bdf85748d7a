"""DLPack on the host, with NumPy and JAX."""

import numpy as np
import pytest
from helpers import python, random_numbers

import tercet as tc


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_numpy_shares_its_memory_both_ways(dtype):
    x = random_numbers((4, 6), dtype)[::-1, 1::2]
    a = tc.from_dlpack(x)
    back = np.from_dlpack(a)
    assert (a.backend, back.ctypes.data, back.strides) == ("cpu", x.ctypes.data, x.strides)
    a[0] = 7
    assert (x[0] == 7).all()
    assert not np.shares_memory(tc.from_dlpack(x, copy=True), x)


def test_a_read_only_array_stays_so():
    a = tc.from_dlpack(np.broadcast_to(1.0, 3))
    for write in (lambda: a.__setitem__(0, 2), lambda: a.__iadd__(1), lambda: np.exp(a, out=a)):
        with pytest.raises(ValueError, match="read-only"):
            write()


def test_an_array_with_nothing_but_dlpack_is_an_argument():
    square = np.diag([4.0, 9.0])
    assert tc.linalg.eigvalsh(OnlyDlpack(square)).tolist() == [4, 9]
    roots = tc.optimize.find_root(lambda x, c: x * x - c, (0, 5), (OnlyDlpack(square.sum(0)),)).x
    np.testing.assert_allclose(roots, [2, 3], rtol=1e-14)


def test_an_update_from_its_own_memory_reads_the_old_values():
    x = random_numbers((300, 300), "float64")
    expected, a = x + x.T, tc.from_dlpack(x)
    a += OnlyDlpack(x.T)
    np.testing.assert_array_equal(x, expected)


def test_what_cannot_be_shared_is_refused():
    negated = OnlyDlpack(np.ones(1))
    negated.is_neg = lambda: True
    with pytest.raises(BufferError, match="resolve_neg"):
        tc.from_dlpack(negated)
    with pytest.raises(TypeError, match="not float16"):
        tc.from_dlpack(np.ones(3, "float16"))
    with pytest.raises(TypeError, match="list has no __dlpack__"):
        tc.from_dlpack([1.0])


def test_jax_shares_its_memory_both_ways():
    """It runs in a process of its own, since JAX's threads would upset the tests that fork."""
    script = """
        import jax.numpy as jnp
        theirs = jnp.arange(12, dtype="complex64").reshape(3, 4)
        a = tc.from_dlpack(theirs)
        print(np.asarray(a).ctypes.data == theirs.unsafe_buffer_pointer())
        print(np.allclose(tc.fft.fft(theirs), jnp.fft.fft(theirs), atol=1e-5))
        for own in (a.copy(), tc.zeros(5, dtype="float32"), tc.fft.fft(a), a.real + 1):
            shared = jnp.from_dlpack(own, copy=False)
            print(shared.unsafe_buffer_pointer() == np.asarray(own).ctypes.data)
    """
    assert python(script, JAX_PLATFORMS="cpu").split() == ["True"] * 6
