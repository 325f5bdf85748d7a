import copy
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import random_numbers

import tercet as tc
from tercet.sparse import Matrix


def random_matrix(shape=(37, 23), dtype="float64", seed=0):
    a = sp.random_array(shape, density=0.2, format="csr", rng=seed)
    return sp.csr_array((random_numbers(a.nnz, dtype, seed), a.indices, a.indptr), shape)


def assert_product(found, a, x):
    """Hold it to the documented bound, with a dense product in double precision."""
    dense, x = a.toarray().astype(complex), np.asarray(x)
    bound = 3 * (a.shape[1] + 4) * np.finfo(found.dtype).eps * (abs(dense) @ abs(x))
    assert found.shape == bound.shape
    assert np.all(abs(found - dense @ x) <= bound)


@pytest.mark.parametrize("columns", [(), (1,), (5,), (19,), (0,)])
def test_products_match_dense_ones(backend, dtype, columns):
    a = random_matrix(dtype=dtype)
    matrix = Matrix(a, backend=backend)
    x, y = random_numbers((23, *columns), dtype), random_numbers((37, *columns), dtype)
    assert (matrix @ x).dtype == dtype
    assert_product(matrix @ x, a, x)
    assert_product(matrix.H @ y, a.conj().T, y)
    assert_product((y.T @ matrix).T, a.T, y)
    assert (matrix.H.H.shape, matrix.H.shape, matrix.backend) == ((37, 23), (23, 37), backend)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
@pytest.mark.parametrize("kind", [sp.csr_array, sp.csr_matrix])
def test_every_scipy_format_gives_the_same_matrix(form, kind):
    a = random_matrix((12, 8), "complex128")
    found = Matrix(kind(a).asformat(form))
    np.testing.assert_array_equal(found.toarray(), a.toarray())
    assert found.to_scipy().has_canonical_format
    assert (found.H.to_scipy() != a.conj().T).nnz == 0


@pytest.mark.parametrize("index", ["int8", "uint16", "int32", ">i4", "int64", "uint64"])
def test_unsorted_and_repeated_entries_sum(index):
    values, columns, offsets = (
        [1, 2, 3, 4],
        np.array([2, 0, 2, 1], index),
        np.array([0, 3, 4], index),
    )
    rows = np.array([0, 0, 0, 1], index)
    for given in [(values, columns, offsets), (values[::-1], (rows[::-1], columns[::-1]))]:
        matrix = Matrix(given, shape=(2, 3))
        assert (matrix.toarray().tolist(), matrix.nnz) == ([[2, 0, 4], [0, 4, 0]], 3)


@pytest.mark.parametrize(
    ("indices", "offsets", "message"),
    [
        ([0, 3], [0, 1, 2], "column index at position 1 is 3"),
        ([-1, 0], [0, 1, 2], "position 0 is -1"),
        ([0, 2**32 + 1], [0, 1, 2], "is 4294967297"),
        ([0, 1], [0, 2, 1], "fall from 2 to 1"),
        ([0, 1], [1, 1, 2], "from 0 to the 2 entries"),
        ([0, 1], [0, 1, 2**32 + 2], "offset at position 2"),
        ([0, 1], [0, 2], "3 offsets are needed"),
    ],
)
def test_a_bad_pattern_is_refused_at_construction(indices, offsets, message):
    with pytest.raises(ValueError, match=message):
        Matrix(([1.0, 1.0], indices, offsets), shape=(2, 3))
    spoiled = sp.csr_array(np.eye(2, 3))
    spoiled.indices, spoiled.indptr = np.array(indices), np.array(offsets)
    with pytest.raises(ValueError, match=message):
        Matrix(spoiled)


def test_other_bad_arguments_name_their_cause():
    a = Matrix(np.eye(2))
    for error, message, call in [
        (TypeError, "integers", lambda: Matrix(([1], ([0.5], [0])), shape=(1, 1))),
        (TypeError, "shape=", lambda: Matrix(([1], ([0], [0])))),
        (ValueError, r"shape \[1\]", lambda: Matrix(([1, 2], ([0], [0])), shape=(1, 1))),
        (ValueError, "limit", lambda: Matrix(([1], ([0], [0])), shape=(2**40, 1))),
        (ValueError, "two axes", lambda: Matrix([1, 2])),
        (TypeError, "imaginary", lambda: Matrix([[1j]], dtype="float64")),
        (ValueError, r"takes \(2,\)", lambda: a @ np.ones(3)),
        (ValueError, r"shape \[2\]", lambda: a.set_values([1, 2, 3])),
        (TypeError, "cannot hold complex128", lambda: a.set_values([1j, 2])),
        (TypeError, "adjoint", lambda: a.H.set_values([1, 2])),
        (ValueError, "from_ldu", lambda: a.set_ldu([], [1, 2], [])),
        (ValueError, "different places", lambda: a.set_values(sp.csr_array([[0, 1.0], [1, 0]]))),
        (ValueError, "internal faces", lambda: Matrix.from_ldu([0, 1], [1], [1], [1, 1], [1])),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert a.toarray().tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (3, 3)])
def test_a_matrix_without_entries_gives_zeros(backend, shape):
    a = Matrix(sp.csr_array(shape), backend=backend)
    a.set_values([])
    np.testing.assert_array_equal(a @ np.ones((shape[1], 2)), np.zeros((shape[0], 2)))
    np.testing.assert_array_equal(a.H @ np.ones(shape[0]), np.zeros(shape[1]))


def test_a_row_of_70000_ones(backend, dtype):
    a = Matrix(np.ones((1, 70_000), dtype), backend=backend)
    assert (a @ np.ones(70_000, dtype)).tolist() == [70_000]


def test_types_are_promoted_and_a_real_matrix_stays_real(backend):
    a = random_matrix(dtype="float32")
    matrix, x = Matrix(a, backend=backend), random_numbers(23, "complex64")
    with tc.record() as log:
        assert_product(matrix @ x, a, x)
    assert log.uploaded_bytes == (x.nbytes if backend == "vulkan" else 0)
    assert (matrix @ x.astype(complex)).dtype == complex
    assert_product(matrix @ x.astype(complex), a, x)
    assert (Matrix(1j * a, backend=backend) @ x.real).dtype == np.complex64


def test_any_layout_and_out(backend):
    a, x = random_matrix((23, 23)), random_numbers((23, 6), "float64")
    matrix = Matrix(a, backend=backend)
    for view in [
        np.asfortranarray(x),
        x[::-1, ::2],
        x.astype(">f8"),
        np.broadcast_to(x[0], (23, 6)),
    ]:
        assert_product(matrix @ view, a, view)
    out = x.copy()
    assert matrix.dot(out, out=out) is out
    assert_product(out, a, x)


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_new_values_come_in_the_constructors_order(backend, dtype, form):
    a, x = random_matrix((23, 23), dtype).asformat(form), random_numbers(23, dtype)
    if form == "coo":
        a = sp.coo_array((np.tile(a.data, 2), (np.tile(a.row, 2), np.tile(a.col, 2))), a.shape)
    matrix = Matrix(a, backend=backend)
    adjoint = matrix.H
    adjoint @ x.astype(complex)
    for convert in (np.asarray, lambda values: tc.asarray(values, backend=backend)):
        a.data = a.data + 1
        matrix.set_values(convert(a.data))
        assert_product(matrix @ x, a, x)
        assert_product(adjoint @ x.astype(complex), a.conj().T, x)
    matrix.set_values(2 * a.tocsc())
    np.testing.assert_array_equal(matrix.toarray(), 2 * a.toarray())


def test_the_ldu_form(backend):
    owner, neighbour = [0, 0, 1, 2], [1, 3, 2, 3]
    a = Matrix.from_ldu(
        owner, neighbour, [1, 2, 3, 4], [5, 6, 7, 8], [-1, -2, -3, -4], backend=backend
    )
    expected = np.array([[5, -1, 0, -2], [1, 6, -3, 0], [0, 3, 7, -4], [2, 0, 4, 8]])
    np.testing.assert_array_equal(a @ np.eye(4), expected)
    a.set_ldu([-1, -2, -3, -4], tc.asarray([5, 6, 7, 8], backend=backend), [1, 2, 3, 4])
    np.testing.assert_array_equal(a @ np.eye(4), expected.T)


@pytest.mark.usefixtures("vulkan")
def test_a_time_loop_sends_only_values():
    a = random_matrix((300, 300)).tocsc()
    matrix, x = Matrix(a, backend="vulkan"), tc.asarray(np.ones(300), backend="vulkan")

    def step(values):
        matrix.set_values(values)
        return matrix.H @ (matrix @ x)

    resident = tc.asarray(a.data, backend="vulkan")
    step(a.data), step(a.data)
    with tc.record() as from_host:
        step(a.data)
    with tc.record() as on_device:
        y = step(resident)
    assert (from_host.uploaded_bytes, from_host.downloaded_bytes) == (a.data.nbytes, 0)
    assert (on_device.uploaded_bytes, on_device.downloaded_bytes, on_device.allocations) == (
        0,
        0,
        0,
    )
    np.testing.assert_allclose(y.numpy(), a.T @ (a @ np.ones(300)), atol=1e-11)
    np.testing.assert_allclose(matrix.dot(np.ones(300), backend="cpu"), a.sum(axis=1), atol=1e-12)


def test_bits_do_not_depend_on_the_thread_count():
    lengths = np.arange(20_000) % 9 + 100_000 * (np.arange(20_000) == 77)
    columns = np.random.default_rng(0).integers(0, 200_000, lengths.sum())
    given = random_numbers(len(columns), float), columns, np.append(0, np.cumsum(lengths))
    a, x, results = Matrix(given, shape=(20_000, 200_000)), random_numbers(200_000, float), set()
    for threads in (1, 2, 3, 8):
        tc.set_threads(threads)
        results.add((a @ x).tobytes())
    assert len(results) == 1
    np.testing.assert_allclose(a @ x, sp.csr_array(given, a.shape) @ x, atol=1e-10)


def test_a_column_major_block_gives_a_column_major_product(backend):
    a, x = random_matrix(), np.asfortranarray(random_numbers((23, 4), float))
    matrix, out = Matrix(a, backend=backend), np.empty((37, 4), order="F")
    assert (matrix @ x).flags.f_contiguous
    assert matrix.dot(x, out=out) is out
    assert_product(out, a, x)


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda a: pickle.loads(pickle.dumps(a))]
)
def test_a_copy_is_independent_and_keeps_the_order_of_its_values(clone):
    a = Matrix(([1, 2, 3], ([1, 0, 1], [0, 1, 0])), shape=(2, 2))
    b = clone(a)
    assert b.toarray().tolist() == [[0, 2], [4, 0]]
    b.set_values([5, 6, 7])
    assert (a.toarray().tolist(), b.toarray().tolist()) == ([[0, 2], [4, 0]], [[0, 6], [12, 0]])
    assert clone(a.H).toarray().tolist() == [[0, 4], [2, 0]]
    mesh = clone(Matrix.from_ldu([0, 1], [1, 2], [1, 2], [3, 4, 5], [6, 7]))
    mesh.set_values(mesh.to_scipy().data)
    assert mesh.toarray().tolist() == [[3, 6, 0], [1, 4, 7], [0, 2, 5]]
    mesh.set_ldu([6, 7], [3, 4, 5], [1, 2])
    assert mesh.toarray().tolist() == [[3, 1, 0], [6, 4, 2], [0, 7, 5]]


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "tuple"])
def test_values_after_scipy_has_sorted_the_source_are_right_or_refused(form, backend):
    s = sp.csr_array(([1.0, 2.0, 3.0], [1, 0, 1], [0, 2, 3]))
    if form == "csc":
        s = s.T
    elif form == "coo":
        s = s.tocoo()
    source = (s.data, s.indices, s.indptr) if form == "tuple" else s
    matrix, dense = copy.copy(Matrix(source, shape=(2, 2), backend=backend)), s.toarray()
    matrix.set_values(2 * s.data)
    s.sum_duplicates()
    with pytest.raises(ValueError, match="sorts them in place"):
        matrix.set_values(3 * s.data)
    np.testing.assert_array_equal(matrix @ np.eye(2), 2 * dense)
    matrix.set_values(s if form == "tuple" else s.data)
    np.testing.assert_array_equal(matrix @ np.eye(2), dense)


def test_triplets_of_a_matrix_that_scipy_then_sorts(backend):
    s = sp.coo_array(([1.0, 2.0, 4.0], ([1, 0, 0], [0, 1, 0])))
    matrix = Matrix((s.data, (s.row, s.col)), shape=s.shape, backend=backend)
    matrix.set_values(2 * s.data)
    s.sum_duplicates()
    with pytest.raises(ValueError, match="SciPy has sorted"):
        matrix.set_values(3 * s.data)
    s.data += 1
    matrix.set_values(s.data)
    assert (matrix @ np.eye(2)).tolist() == [[5, 3], [2, 0]]
    matrix.set_values(np.array([7.0, 8.0, 9.0]))
    assert (matrix @ np.eye(2)).tolist() == [[9, 8], [7, 0]]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda a: pickle.loads(pickle.dumps(a))])
def test_a_copy_that_cannot_watch_its_unsorted_source_takes_a_matrix(clone):
    s = sp.csr_array(([1.0, 2.0, 3.0], [1, 0, 1], [0, 2, 3]))
    matrix = clone(clone(Matrix(s)))
    s.sort_indices()
    with pytest.raises(ValueError, match="order of the values is unclear"):
        matrix.set_values(s.data)
    matrix.set_values(2 * s)
    assert matrix.toarray().tolist() == [[4, 2], [0, 6]]
