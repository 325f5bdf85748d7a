import re

import numpy as np
import pytest
from helpers import graphene_bands

import tercet as tc

K = np.random.default_rng(0).random((9, 3))

# One orbital with hopping -1 to R = ±1, where the file holds it doubled with a degeneracy of 2.
CHAIN = """chain
1
3
2 1 2
-1 0 0 1 1 -2.000000 0.000000
 0 0 0 1 1  0.500000 0.000000
 1 0 0 1 1 -2.000000 0.000000
"""

# Half of each hopping moves on to R = ∓2.
SHIFTS = """## use_ws_distance=.true.
-1 0 0 1 1
2
0 0 0
3 0 0
0 0 0 1 1
1
0 0 0
1 0 0 1 1
2
-3 0 0
0 0 0
"""


def chain(folder, hr=CHAIN, wsvec=None):
    (folder / "chain_hr.dat").write_text(hr)
    if wsvec is not None:
        (folder / "chain_wsvec.dat").write_text(wsvec)
    return tc.tb.read_wannier90(folder / "chain_hr.dat")


def cosine(turns):
    return np.cos(2 * np.pi * turns * K[:, :1])


def test_elements_are_divided_by_their_degeneracy(tmp_path):
    np.testing.assert_allclose(chain(tmp_path).bands(K), 0.5 - 2 * cosine(1), atol=1e-14)


def test_shifts_split_an_element_evenly(tmp_path):
    bands = chain(tmp_path, wsvec=SHIFTS).bands(K)
    np.testing.assert_allclose(bands, 0.5 - cosine(1) - cosine(2), atol=1e-14)


def test_shifts_that_are_already_applied_are_not_applied_again(tmp_path):
    wsvec = SHIFTS.replace("\n", " write_ndegen_applied=.true.\n", 1)
    assert len(chain(tmp_path, wsvec=wsvec).cells) == 3


def test_m_is_the_row_and_n_the_column(tmp_path):
    rows = ["0 0 0 1 1 0 0", "0 0 0 2 1 1 2", "0 0 0 1 2 1 -2", "0 0 0 2 2 0 0"]
    assert chain(tmp_path, "\n".join(["title", "2", "1", "1", *rows])).hoppings[0, 1, 0] == 1 + 2j


def test_columns_may_run_together(tmp_path):
    rows = [f"{r:5}{-r:5}{0:5}{1:5}{1:5}{-1234.5:12.6f}{r:12.6f}" for r in (-1000, 1000)]
    model = chain(tmp_path, "\n".join(["title", "1", "2", "1 1", *rows]))
    assert model.cells.tolist() == [[-1000, 1000, 0], [1000, -1000, 0]]
    assert model.hoppings.ravel().tolist() == [-1234.5 - 1000j, -1234.5 + 1000j]


SPELLINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "latin-1 title": lambda text: ("Å" + text).encode("latin-1"),
    "blank lines": lambda text: text.replace("\n", "  \n\n").encode(),
    "no title": lambda text: text.split("\n", 1)[1].encode("utf-8-sig"),
    "blank title": lambda text: ("\n" + text.split("\n", 1)[1]).encode(),
    "number as title": lambda text: ("2026\n" + text.split("\n", 1)[1]).encode(),
    "date as title": lambda text: ("15 Jun 2023\n" + text.split("\n", 1)[1]).encode(),
    "two titles": lambda text: ("My run\n" + text).encode(),
    "commas": lambda text: re.sub(" +", ",", text).encode(),
    "decimal commas": lambda text: re.sub(" +", ";", text).replace(".", ",").encode(),
    "exponents": lambda text: text.replace("-2.700000", "-27.0D-1").encode(),
    "comments": lambda text: text.replace("\n", " ! note\n").rstrip().encode(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_reads_however_it_was_saved(graphene, spelling):
    graphene.write_bytes(SPELLINGS[spelling](graphene.read_text()))
    np.testing.assert_allclose(
        tc.tb.read_wannier90(graphene).bands(K), graphene_bands(K), atol=1e-13
    )


def test_companions_are_found_in_any_letter_case(tmp_path):
    (tmp_path / "CHAIN_HR.DAT").write_text(CHAIN)
    (tmp_path / "CHAIN_WSVEC.DAT").write_text(SHIFTS)
    assert len(tc.tb.read_wannier90(tmp_path / "CHAIN_HR.DAT").cells) == 5


def test_a_file_cut_anywhere_is_refused_or_still_right(tmp_path):
    whole, refused = chain(tmp_path, wsvec=SHIFTS).bands(K), 0
    cuts = [(CHAIN[:end], SHIFTS) for end in range(len(CHAIN))]
    cuts += [(CHAIN, SHIFTS[:end]) for end in range(len(SHIFTS))]
    for hr, wsvec in cuts:
        try:
            np.testing.assert_array_equal(chain(tmp_path, hr, wsvec).bands(K), whole)
        except ValueError as error:
            refused += bool(re.search(r"chain_(hr|wsvec)\.dat, line \d+: ", str(error)))
    # Only the zeros and the line ends at the very end can go unnoticed.
    assert refused == len(cuts) - len(".000000\n") - len("\n")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "0.500000 0.000000",
            "0.500000",
            r"line 6: expected 7 columns \(R1 R2 R3 m n Re Im\), found 6",
        ),
        ("0.500000", "0.5OO", 'line 6: the real part should be a finite number, but is "0.5OO"'),
        ("0.500000", "NaN", "line 6: the real part should be a finite number"),
        ("0.500000", "********", "line 6: .* too wide"),
        (" 0 0 0 1 1", " 0 0 0 2 1", "line 6: the orbital m"),
        (" 0 0 0 1 1", "-1 0 0 1 1", "line 6: .* already given at line 5"),
        ("0.500000 0.000000", "0.500000 0.100000", "line 6: not Hermitian.* must be real"),
        ("-1 0 0 1 1 -2.000000", "-1 0 0 1 1 -2.000010", "line 5: not Hermitian.* line 7"),
        ("-1 0 0", "-2 0 0", "line 5: not Hermitian.* missing"),
        ("2 1 2", "2 1 1", "line 5: not Hermitian"),
        ("2 1 2", "2 0 2", "line 4: degeneracy 2"),
        ("2 1 2", "2 1 2 1", "line 4: the header announces 3"),
        ("\n1\n", "\n99999999999\n", "line 2: the number of orbitals"),
        ("\n1\n", "\n100000\n", "line 7: the file ends after 3 rows.* header at line 2"),
        ("\n3\n", "\n-3\n", "line 3: the number of cells"),
        ("\n3\n", "\n9999999\n", "line 5: degeneracy 4 of the 9999999"),
    ],
)
def test_a_bad_hr_file_is_placed_and_explained(tmp_path, old, new, message):
    with pytest.raises(ValueError, match=f"chain_hr.dat, {message}"):
        chain(tmp_path, CHAIN.replace(old, new))


def test_only_the_last_digit_counts_as_rounding(tmp_path):
    rounded = CHAIN.replace("-1 0 0 1 1 -2.000000", "-1 0 0 1 1 -2.000001")
    np.testing.assert_allclose(chain(tmp_path, rounded).bands([0, 0, 0]), [-1.5000005], 1e-12)
    typed = CHAIN.replace("00000", "").replace("-1 0 0 1 1 -2.0", "-1 0 0 1 1 -2.1")
    with pytest.raises(ValueError, match="not Hermitian"):
        chain(tmp_path, typed)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\n3 0 0", "\n4 0 0", "line 2: not Hermitian.* line 9"),
        ("\n-1 0 0 1 1", "\n-5 0 0 1 1", "line 2: .* different runs"),
        ("\n1\n", "\n1000000000\n", "line 7: the number of shifts"),
    ],
)
def test_a_bad_wsvec_file_is_placed_and_explained(tmp_path, old, new, message):
    with pytest.raises(ValueError, match=f"chain_wsvec.dat, {message}"):
        chain(tmp_path, wsvec=SHIFTS.replace(old, new))


def test_win_takes_bohr_in_any_case(graphene):
    win = graphene.with_name("graphene.win")
    win.write_text(win.read_text().replace("\nang\n", "\nbohr # not ang\n").upper())
    assert tc.tb.read_wannier90(graphene).lattice[2, 2] == pytest.approx(20 * 0.52917721)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\nang\n", "\nnm\n", "line 5: the unit"),
        ("end kpoint_path", "", "line 11: no .end kpoint_path"),
        ("20.000000", "0", "line 4: .* independent"),
        ("    M  0.5 ", "    M  ", "line 12: expected 8 columns"),
    ],
)
def test_a_bad_win_file_is_placed_and_explained(graphene, old, new, message):
    win = graphene.with_name("graphene.win")
    win.write_text(win.read_text().replace(old, new))
    with pytest.raises(ValueError, match=f"graphene.win, {message}"):
        tc.tb.read_wannier90(graphene)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("end unit_cell_cart", "end_unit_cell_cart"),
        ("begin kpoint_path", "Begin_Kpoint_Path"),
        ("begin unit_cell_cart\nang", "begin unit_cell_cart ang"),
        ("begin unit_cell_cart\nang\n", "begin unit_cell_cart "),
        ("begin kpoint_path", "begin : kpoint_path G 0 0 0 Z 0 0 0.5"),
        ("end kpoint_path", "end kpoint_path of graphene"),
        ("use_ws_distance = false", ""),
    ],
)
def test_a_win_file_reads_as_wannier90_reads_it(graphene, old, new):
    before, win = tc.tb.read_wannier90(graphene), graphene.with_name("graphene.win")
    win.write_text(win.read_text().replace(old, new))
    after = tc.tb.read_wannier90(graphene)
    np.testing.assert_array_equal(after.lattice, before.lattice)
    assert after.path().labels == ("G", "M", "K", "G")


def test_missing_shifts_that_cannot_be_found_are_refused(graphene):
    win = graphene.with_name("graphene.win")
    win.write_text(win.read_text().replace("= false", ": .TRUE."))
    with pytest.raises(ValueError, match=r"no _wsvec\.dat .* use_ws_distance = false"):
        tc.tb.read_wannier90(graphene)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="nothing_hr"):
        tc.tb.read_wannier90(tmp_path / "nothing_hr.dat")
