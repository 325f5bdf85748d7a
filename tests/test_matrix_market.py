import gzip
import os
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from helpers import random_numbers

from tercet.sparse import read_matrix_market, write_matrix_market

BANNER = "%%MatrixMarket matrix coordinate real general\n"
CLEAN = BANNER + "% two entries\n2 3 2\n1 3 0.5\n2 1 -0.002\n"


def dense(a):
    return a.toarray() if sp.issparse(a) else a


def read(tmp_path, content, **options):
    path = tmp_path / "a.mtx"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_matrix_market(path, **options)


def test_every_public_file_equals_scipy():
    if "TERCET_TEST_DATA" not in os.environ:
        pytest.skip("TERCET_TEST_DATA does not name the folder of Matrix Market files")
    paths = sorted(Path(os.environ["TERCET_TEST_DATA"], "matrixmarket").glob("*/*.mtx"))
    assert len(paths) >= 28
    for path in paths:
        expected = dense(scipy.io.mmread(path, spmatrix=False))
        np.testing.assert_array_equal(read_matrix_market(path).toarray(), expected, str(path))


@pytest.mark.parametrize("name", ["a.mtx", "a.mtx.gz"])
@pytest.mark.parametrize("format", ["coordinate", "array"])
@pytest.mark.parametrize("field", ["real", "complex", "integer"])
@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric", "hermitian"])
def test_written_files_read_back_here_and_in_scipy(tmp_path, name, format, field, symmetry):
    a = random_numbers((6, 6), complex if field == "complex" else float) * 10.0 ** np.arange(
        -9, 9, 3
    )
    a = (np.round(a) if field == "integer" else a) * (random_numbers((6, 6), float, 1) > 0)
    a = {"general": a[:4], "symmetric": a + a.T, "skew-symmetric": a - a.T}.get(
        symmetry, a + a.conj().T
    )
    path, comment = tmp_path / name, "one\n1 1 1\r2 2 2"
    write_matrix_market(path, a, format=format, field=field, symmetry=symmetry, comment=comment)
    np.testing.assert_array_equal(read_matrix_market(path).toarray(), a)
    np.testing.assert_array_equal(dense(scipy.io.mmread(path, spmatrix=False)), a)


def test_patterns_singles_and_special_values(tmp_path):
    path = tmp_path / "a.mtx"
    write_matrix_market(path, [[0, 2], [3, 4]], field="pattern", symmetry="symmetric")
    assert read_matrix_market(path).toarray().tolist() == [[0, 1], [1, 1]]
    special = np.array([[np.nan, -np.inf, 0.1, 1e-45]], np.float32)
    write_matrix_market(path, special)
    np.testing.assert_array_equal(read_matrix_market(path, dtype="float32").toarray(), special)
    with pytest.raises(ValueError, match="too large for float32"):
        read(tmp_path, BANNER + "1 1 1\n1 1 1e300", dtype="float32")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"symmetry": "symmetric"}, r"not symmetric at \[0, 1\]"),
        ({"field": "integer"}, "does not fit the field integer"),
        ({"field": "pattern", "format": "array"}, "coordinate"),
        ({"format": "dense"}, "one of coordinate, array"),
    ],
)
def test_a_refused_write_leaves_the_file_alone(tmp_path, options, message):
    path = tmp_path / "a.mtx"
    path.write_text("precious")
    with pytest.raises(ValueError, match=message):
        write_matrix_market(path, [[1, 0.5], [0, 1]], **options)
    assert path.read_text() == "precious"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.upper().rstrip(),
        CLEAN.replace(" ", "\t").replace("\n", " \n\n"),
        CLEAN.replace(" ", ","),
        CLEAN.replace(" ", ";").replace(".", ","),
        CLEAN.replace("-0.002", "-2.0D-3 % a remark").replace("1 3", "+1 3.0"),
        "A title\n\n" + CLEAN.replace("%%", "%"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-8-sig"),
        gzip.compress(CLEAN[:60].encode()) + gzip.compress(CLEAN[60:].encode()),
    ],
    ids=range(11),
)
def test_files_as_people_save_them(tmp_path, content):
    assert read(tmp_path, content).toarray().tolist() == [[0, 0, 0.5], [-0.002, 0, 0]]


SYMMETRIC = BANNER.replace("general", "symmetric")
ARRAY = BANNER.replace("coordinate", "array")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "line 1: expected a banner"),
        ("2 2 1\n1 1 1\n", "line 1: expected a banner"),
        (BANNER.replace("real", "quaternion"), "line 1: the field is"),
        (BANNER.replace(" general", ""), "line 1: the banner needs four words"),
        (BANNER, "before its size line"),
        (BANNER + "2 2\n", "line 2: expected 3 columns"),
        (BANNER + "2 -2 1\n", "line 2: the number of columns"),
        (CLEAN[:-11], "line 4: the file ends after 1 of the 2 entries"),
        (CLEAN + "1 1 1\n", "line 6: line 3 promises 2 entries"),
        (CLEAN.replace("1 3 ", "1 4 "), "line 4: the column should be .* from 1 to 3"),
        (CLEAN.replace("1 3 ", "0 3 "), "line 4: the row should be"),
        (CLEAN.replace("0.5", "0.5x"), "line 4: the value should be a finite number"),
        (CLEAN.replace("0.5", "1.#INF"), "line 4: the value should be a finite number"),
        (BANNER.replace("real", "integer") + "1 1 1\n1 1 1,000", "line 3: the field is integer"),
        (CLEAN.replace("0.5", "1e999"), "line 4: the value should be a finite number"),
        (CLEAN.replace("0.5", "0.5 0.1"), "line 4: expected 3 columns .* found 4"),
        (CLEAN.replace("real", "integer"), "line 4: the field is integer"),
        (SYMMETRIC + "2 3 0\n", "line 2: a symmetric matrix must be square"),
        (SYMMETRIC + "2 2 2\n1 2 5\n2 1 5\n", "line 4: line 3 already gives"),
        (ARRAY + "2 2\n1 2\n3 4\n", "line 3: expected 1 column"),
        (BANNER + "9 9 4000000000\n1 1 1\n", "after 1 of the 4000000000 entries"),
        (BANNER + "9 9 99999999999999999999\n", "line 2: the number of entries"),
        (BANNER + "4000000000 4000000000 1\n1 1 1\n", "line 2: .* rows or columns empty"),
        (ARRAY + "4000000000 4000000000\n1\n", "line 3: the file ends after 1 of"),
        (gzip.compress(CLEAN.encode())[:-9], "cut off or damaged"),
    ],
    ids=range(25),
)
def test_a_bad_file_names_its_line_and_cause(tmp_path, content, message):
    with pytest.raises(ValueError, match=f"a.mtx.*{message}"):
        read(tmp_path, content)


def test_a_symmetric_file_may_list_either_triangle(tmp_path):
    found = read(tmp_path, SYMMETRIC + "3 3 2\n1 2 5\n3 1 7\n").toarray()
    assert found.tolist() == [[0, 5, 7], [5, 0, 0], [7, 0, 0]]


def test_a_missing_file_is_an_os_error(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"none\.mtx"):
        read_matrix_market(tmp_path / "none.mtx")


def long_file(symmetry="general", ending="\n"):
    """Enough text for several threads: its lines, and the matrix."""
    a = sp.random_array((3000, 3000), density=0.02, rng=0, format="coo")
    a = a if symmetry == "general" else sp.tril(a)
    entries = zip(a.row + 1, a.col + 1, a.data, strict=True)
    lines = [BANNER.replace("general\n", symmetry), f"3000 3000 {a.nnz}"]
    lines += [f"{row} {column}\t{value:.17g}" for row, column, value in entries]
    whole = a if symmetry == "general" else a + sp.tril(a, -1).T
    return [line + ending for line in lines], whole.toarray()


@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", " \n"])
def test_a_long_file_is_read_whole(tmp_path, symmetry, ending):
    lines, expected = long_file(symmetry, ending)
    np.testing.assert_array_equal(read(tmp_path, "".join(lines)).toarray(), expected)


@pytest.mark.parametrize("at", [2, 90_000, -1])
def test_one_typed_line_anywhere_in_a_long_file(tmp_path, at):
    lines, expected = long_file()
    row, column, _ = lines[at].split()
    lines[at], expected[int(row) - 1, int(column) - 1] = f"{row}, {column}, 1D-3 % mine\n", 1e-3
    np.testing.assert_array_equal(read(tmp_path, "".join(lines)).toarray(), expected)
    lines[at] = f"{row} 3001 1\n"
    with pytest.raises(ValueError, match=f"line {at % len(lines) + 1}: "):
        read(tmp_path, "".join(lines))
