"""Wrong arguments to the C interface give a status and a message, and write nothing."""

import itertools
import threading

import numpy as np
import pytest
import scipy.sparse as sp
from c_library import Failure, Library, blank


@pytest.fixture
def c(prefix):
    return Library(prefix, "cpu")


def test_every_function_refuses_null_pointers(c):
    functions = {name: getattr(c.raw, name) for name in dir(c.raw) if name.islower()}
    assert len(functions) > 50
    for (name, function), device in itertools.product(functions.items(), [c.ffi.NULL, c.device]):
        signature = c.ffi.typeof(function)
        fillers = {"pointer": c.ffi.NULL, "struct": (1, 0), "primitive": 1}
        arguments = [
            device
            if "tercet_device *" in kind.cname and "free" not in name and "open" not in name
            else fillers[kind.kind]
            for kind in signature.args
        ]
        if name == "tercet_apply":
            arguments[1] = c.PLAIN
        result = function(*arguments)
        if signature.result.cname == "int32_t" and name != "tercet_device_threads":
            is_whole = name == "tercet_synchronize" and device
            assert result == (c.OK if is_whole else c.INVALID_ARGUMENT), name
            message = c.ffi.string(c.raw.tercet_last_error()).decode()
            assert is_whole or (message.startswith(f"{name}: ") and "NULL" in message)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"dtype": 0}, "WRONG_TYPE: tercet_inv: a has the dtype 0"),
        ({"dtype": 6}, "WRONG_TYPE: tercet_inv: a must be real or complex, not int64"),
        ({"dtype": 1}, "WRONG_TYPE: tercet_inv: .* must be float32, not float64"),
        ({"ndim": 9}, "a is no array"),
        ({"ndim": -1}, "a is no array"),
        ({"ndim": 1}, r"INVALID_ARGUMENT: tercet_inv: .*\(3,\)"),
        ({"shape": [3, -3]}, "a negative extent"),
        ({"shape": [2, 3]}, r"INVALID_ARGUMENT: tercet_inv: .*\(2, 3\)"),
        ({"shape": [2, 2]}, r"must have shape \(2, 2\), not \(3, 3\)"),
        ({"shape": [2**62, 2**62]}, "further than any memory"),
        ({"strides": [-(2**63), 1]}, "further than any memory"),
        ({"offset": -(2**63)}, "further than any memory"),
        ({"strides": [3, 0]}, "only an axis of extent 1 may have 0"),
        ({"data": 0}, "neither data nor a buffer"),
        ({"data": 4}, "not aligned for float64"),
    ],
)
@pytest.mark.parametrize("order", ["rows", "columns"])
def test_a_wrong_description(c, fields, words, order):
    a, out = np.eye(3), blank((3, 3), float, order)
    described = c.describe(a)
    for name, value in fields.items():
        setattr(described, name, c.ffi.cast("void *", value) if name == "data" else value)
    with pytest.raises(Failure, match=words):
        c.inv(described, out)
    assert np.isnan(out).all()


def test_wrong_values_and_handles(c):
    a, w, eye = np.eye(3), blank(3, float), sp.eye_array(3, format="csr")
    matrix, buffer, index = c.csr(eye), c.buffer("float64", 8), np.array([0, 1, 2])
    inverse = c.operator("preconditioner_create", c.JACOBI, matrix, None)
    repeated, single = c.describe(a), c.resident(buffer, (2, 2))
    repeated.strides, single.dtype = [1, 1], c.FLOAT32
    mistakes = {
        "form_b is 9": lambda: c.gemm(0, 9, 1, a, a, 0, a),
        "read-only": lambda: c.inv(a, repeated),
        "overlap": lambda: c.eigh(np.eye(3), None, None, a[0], a),
        "too few eigenvalues": lambda: c.eigh(
            a, None, c.new("eigh_options", skip=2**62, count=2**62), w, None
        ),
        "outside the 8 elements": lambda: c.inv(c.resident(buffer, (3, 3)), a),
        "its buffer holds float64": lambda: c.inv(single, a),
        "a is no array": lambda: c.inv(c.resident(buffer, (2, 2), 3), a),
        "len is -1": lambda: c.buffer("float64", -1),
        "OUT_OF_RESOURCES": lambda: c.buffer("float64", 2**50),
        "counted from 0": lambda: c.operator("sparse_coo", 3, 3, 1, index, index, w),
        "base is 2": lambda: c.operator("sparse_coo", 3, 3, 2, index, index, w),
        "must be int32 or int64": lambda: c.operator("sparse_coo", 3, 3, 0, w, index, w),
        "made by from_ldu|LDU": lambda: c.sparse_set_ldu(matrix, w, w, w),
        "must be a sparse matrix": lambda: c.sparse_set_values(inverse, w),
        "must come from tercet_preconditioner_create": lambda: c.preconditioner_update(
            matrix, matrix
        ),
        "must come from tercet_hamiltonian_create": lambda: c.hamiltonian_set_potential(matrix, a),
        "only multigrid": lambda: c.operator("preconditioner_create", c.JACOBI, matrix, w),
        "method is 0": lambda: c.krylov(0, matrix, a[0], None, w, None),
        "rtol": lambda: c.krylov(c.CG, matrix, a[0], c.new("solver_options", rtol=-1), w, None),
        r"vectors: .* \(3, 2\)": lambda: c.eigsh(matrix, None, w[:2], a, None),
        "only which = TERCET_NEAREST": lambda: c.eigsh(
            matrix, c.new("eigsh_options", sigma=1), w, None, None
        ),
        "must be positive": lambda: c.make("fft_plan", "fft_plan_create", 0, 1, [0], None, 0),
    }
    for words, mistake in mistakes.items():
        with pytest.raises(Failure, match=words):
            mistake()
    assert np.isnan(w).all()
    assert np.array_equal(a, np.eye(3))


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("tpu", {}, 'INVALID_ARGUMENT: tercet_device_open: there is no backend "tpu"'),
        ("cuda:99", {}, "UNAVAILABLE"),
        ("cpu", {"threads": -2}, "threads is -2"),
        ("cpu", {"threads": 10**6}, "from 1 to 4096"),
    ],
)
def test_a_device_that_will_not_open(prefix, name, options, words):
    with pytest.raises(Failure, match=words):
        Library(prefix, name, **options)


@pytest.mark.usefixtures("vulkan")
def test_handles_from_two_devices(prefix, c):
    gpu, x = Library(prefix, "vulkan"), np.ones(2)
    for own, other in itertools.permutations([c, gpu]):
        buffer, matrix = other.buffer("float64", 2), other.csr(sp.eye_array(2, format="csr"))
        words = f"was made on {other.backend}.*, and cannot be used on {own.backend}"
        with pytest.raises(Failure, match=f"source {words}"):
            own.copy(other.resident(buffer, (2,)), x)
        with pytest.raises(Failure, match=f"a {words}"):
            own.apply(0, matrix, x, x)
        with pytest.raises(Failure, match="REFUSED"):
            Library(prefix, own.backend, stream=c.ffi.cast("void *", 64))
    with pytest.raises(Failure, match="REFUSED"):
        gpu.make("buffer", "buffer_borrow", gpu.device, c.FLOAT64, 2, c.ffi.from_buffer(x))


def test_each_thread_has_its_own_last_error(c):
    def other():
        texts.append(c.ffi.string(c.raw.tercet_last_error()))
        c.raw.tercet_synchronize(c.ffi.NULL)

    texts, thread = [], threading.Thread(target=other)
    with pytest.raises(Failure):
        c.inv(None, None)
    thread.start()
    thread.join()
    assert [*texts, c.ffi.string(c.raw.tercet_last_error())] == [b"", b"tercet_inv: a is NULL."]
