"""DLPack on an emulated card. `test_native.py` runs this in a process that has the emulator."""

import ctypes
import gc
import weakref

import numpy as np
import pytest

import tercet as tc

KIND = {"cuda:1": 2, "hip:1": 10}[tc.get_backend()]

_pointer = ctypes.pythonapi.PyCapsule_GetPointer
_pointer.restype, _pointer.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]


class Relabelled:
    """An array whose capsules claim another device."""

    def __init__(self, array, device, versioned=True):
        self.array, self.device, self.versioned = array, device, versioned

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, stream=None, **options):
        if options and not self.versioned:
            raise TypeError("unexpected keyword")
        # A stream of the consumer's own makes Tercet finish its work.
        own = {"stream": 99} if isinstance(self.array, tc.Array) else {}
        capsule = self.array.__dlpack__(**own, max_version=options.get("max_version"))
        name, offset = (b"dltensor_versioned", 40) if self.versioned else (b"dltensor", 8)
        (ctypes.c_int32 * 2).from_address(_pointer(capsule, name) + offset)[:] = self.device
        return capsule


def foreign(array, **options):
    return Relabelled(array, (KIND, 1), **options)


def seen(array, **options):
    return np.from_dlpack(Relabelled(array, (1, 0), **options))


def aligned(count, dtype="complex128"):
    room = np.zeros(count * 16 + 256, np.uint8)
    array = np.ndarray(count, dtype, room, -room.ctypes.data % 256)
    array[...] = np.arange(count)
    return array


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("versioned", [True, False])
def test_any_view_passes_in_and_out_at_its_own_address(dtype, versioned):
    grid = aligned(121, dtype)[1:].reshape(4, 5, 6)
    for view in (
        grid,
        grid[1:, ::2, 3],
        grid.T,
        grid[2, 3, 4, ...],
        np.broadcast_to(grid[0, 0], (2, 6)),
    ):
        if view.flags.writeable or versioned:
            a = tc.from_dlpack(foreign(view, versioned=versioned))
            assert (a.device, a.__dlpack_device__()) == (tc.get_backend(), (KIND, 1))
            np.testing.assert_array_equal(a.numpy(), view, strict=True)
            assert seen(a).ctypes.data == view.ctypes.data
            np.testing.assert_array_equal(seen(a.copy(), versioned=versioned), view, strict=True)
    assert seen(tc.from_dlpack(foreign(grid[:0]))).shape == (0, 5, 6)


def test_calls_take_foreign_arrays_and_move_nothing():
    x, y = aligned(64), aligned(64)
    tc.fft.fft(foreign(x))
    with tc.record() as log:
        spectrum, total = tc.fft.fft(foreign(x)), tc.asarray(foreign(x[::-1])) + foreign(x)
        tc.fft.ifft(spectrum, out=foreign(y[::-1]))
    assert log.downloaded_bytes == 0
    np.testing.assert_allclose(seen(spectrum), np.fft.fft(x), atol=1e-11)
    np.testing.assert_allclose(y[::-1], x, atol=1e-12)
    assert (seen(total) == 63).all()


def test_two_imports_of_one_memory_are_known_to_overlap():
    x = aligned(1000, "float64")
    later, earlier = tc.from_dlpack(foreign(x[100:])), tc.from_dlpack(foreign(x[:-100]))
    later[...] = earlier
    later += foreign(x[:-100])
    tc.synchronize()
    expected = np.arange(1000.0)
    expected[100:] = expected[:-100]
    expected[100:] += expected[:-100]
    np.testing.assert_array_equal(x, expected)


def test_each_side_keeps_the_others_memory_alive_and_no_longer():
    x = aligned(8).copy()
    owner, part = weakref.ref(x), tc.from_dlpack(foreign(x))[2:]
    unused = part.__dlpack__(max_version=(1, 0))
    del x, part
    assert owner() is not None
    del unused
    gc.collect()
    assert owner() is None
    lent = seen(tc.asarray([1.0, 2.0]))
    tc.zeros(2).numpy()
    assert lent.tolist() == [1, 2]


def test_a_read_only_array_is_never_written_to():
    x = aligned(4)
    legacy = tc.from_dlpack(foreign(x, versioned=False))
    x.flags.writeable = False
    for a in (legacy, tc.from_dlpack(foreign(x))):
        writes = [lambda a=a: a[1:].__setitem__(..., 0), lambda a=a: a.real.__iadd__(1)]
        for write in [*writes, lambda a=a: tc.fft.fft(tc.zeros(4), out=a)]:
            with pytest.raises(ValueError, match="read-only"):
                write()
        assert not seen(a).flags.writeable
        assert seen(tc.from_dlpack(a, copy=True)).flags.writeable


def test_a_copy_is_made_only_where_it_is_allowed():
    a = tc.asarray([1.0, 2.0])
    assert seen(a[::-1]).strides == (8,)
    assert np.from_dlpack(a, device="cpu").tolist() == [1, 2]
    refused = [{"dl_device": (1, 0), "copy": False}, {"dl_device": (KIND, 0)}, {"copy": False}]
    for options in refused:
        with pytest.raises(BufferError):
            a[::-1].__dlpack__(**options)


def test_what_cannot_be_shared_says_why():
    with pytest.raises(TypeError, match="float32"):
        tc.from_dlpack(foreign(np.ones(3, "float16")))
    with pytest.raises(TypeError, match="32 or 64 bits"):
        tc.from_dlpack(foreign(np.arange(3, dtype="int8")))
    with pytest.raises(BufferError, match="not aligned"):
        tc.from_dlpack(foreign(aligned(9, "float64")[1:].view(complex)))
    with pytest.raises(tc.BackendUnavailable, match="no device 5"):
        tc.from_dlpack(Relabelled(aligned(1), (KIND, 5)))
    with pytest.raises(BufferError, match="kind 8"):
        tc.from_dlpack(Relabelled(aligned(1), (8, 0)))


def test_the_last_element_of_a_borrowed_array_is_in_reach():
    a = tc.from_dlpack(foreign(aligned(33, "float64")))
    assert (a[-1] + 1).numpy() == 33


def test_an_array_that_repeats_its_elements_is_no_destination():
    repeated = np.lib.stride_tricks.as_strided(aligned(4), (3, 4), (0, 16))
    with pytest.raises(ValueError, match="read-only"):
        tc.fft.fft(tc.zeros((3, 4)), out=foreign(repeated))
