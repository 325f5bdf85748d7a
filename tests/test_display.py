"""Results, models and media print usefully, in a terminal and in a notebook."""

import dataclasses
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from helpers import EXAMPLE

import tercet as tc
from tercet.optics import Capillary, Fibre, Gas, Grid, propagate


def cells(value):
    """Return the text of each row of a notebook's table."""
    return [[cell.text for cell in row] for row in ET.fromstring(value._repr_html_()).iter("tr")]


def square_roots(squares, **options):
    return tc.optimize.find_root(lambda x, c: x * x - c, (0, 1000), args=(squares,), **options)


def test_a_result_counts_its_failures_and_shows_its_answer_first():
    found = square_roots([4.0, -1.0, 9.0])
    title = "Found on cpu: 2 of 3 solved, 1 NO_SIGN_CHANGE"
    assert repr(found).splitlines()[0] == title
    assert repr(found).splitlines()[1].split(maxsplit=1) == ["x", "[2, nan, 3]"]
    assert cells(found)[:2] == [[title], ["x", "[2, nan, 3]"]]


@pytest.mark.parametrize(
    ("squares", "end"), [(4.0, "solved"), (-1.0, "failed as NO_SIGN_CHANGE"), ([], "0 of 0 solved")]
)
def test_a_lone_result_and_an_empty_one_have_titles(squares, end):
    assert cells(square_roots(squares))[0] == [f"Found on cpu: {end}"]


def test_a_large_batch_prints_its_range():
    found = square_roots(np.r_[-1, np.linspace(1, 100, 9999)])
    assert ["x", "<float64 (10000,), 1 to 10, 1 NaN>"] in cells(found)
    assert len(repr(found)) < 500


def test_printing_fetches_nothing_from_a_device(backend):
    found = square_roots(tc.asarray([4.0, 9.0], backend=backend))
    with tc.record() as log:
        assert "2 of 2 solved" in repr(found)
        assert "tercet.Array" in cells(found)[1][1]
    assert (log.downloaded_bytes, log.waits) == (0, 0)


def test_a_model_says_what_it_knows_of_its_geometry():
    chain = tc.tb.Model([[1], [-1]], [[[-1.0]], [[-2.0]]], lattice=[[2.5]], hermitian=False)
    assert cells(chain) == [
        ["Model: 1 orbital, 2 cells, 1 dimension, not Hermitian"],
        ["hoppings", "[[[-1+0j]], [[-2+0j]]]"],
        ["lattice", "[[2.5]]"],
        ["positions", "unknown"],
    ]
    assert "2 orbitals, 7 cells" in repr(tc.tb.read_wannier90(EXAMPLE / "graphene_hr.dat"))


def test_a_medium_prints_as_the_call_that_makes_it():
    capillary = Capillary(125e-6, 1 / 3, gas=Gas("Ar", ionisation=False), pressure=1e5)
    assert repr(capillary) == (
        "Capillary(radius=0.000125, length=0.3333333333333333, "
        "gas=Gas(name='Ar', fit='borzsonyi', ionisation=False), pressure=100000.0)"
    )
    assert eval(repr(capillary)).gamma(800e-9) == capillary.gamma(800e-9)
    assert ["pressure", "100000 Pa"] in cells(capillary)


def test_tables_and_functions_in_a_medium_are_abridged():
    z = np.linspace(0, 1, 500)
    text = repr(Capillary(lambda z: 125e-6, 1.0, gas="Ar", pressure=(z, 1e5 + z)))
    assert "radius=<function lambda>" in text
    assert "pressure=(<float64 (500,), 0 to 1>, <float64 (500,)" in text


def test_a_pulse_prints_its_two_ends_with_units():
    grid = Grid(256, 20e-12, 800e-9)
    pulse = 1 / np.cosh(grid.t / 1e-12)
    run = propagate(Fibre(1.0, [0], 0, loss=np.log(2)), grid, pulse, saves=3)
    assert ["energy", "2e-12 → 1e-12 J"] in cells(run)
    assert ["z", "0 → 1 m, 3 save planes"] in cells(run)
    both = propagate(Fibre(1.0, [0], 0), grid, np.stack([pulse, 2 * pulse]))
    assert ["peak_power", "[[1, 1], [4, 4]] W"] in cells(both)


def test_a_medium_keeps_its_digits_and_a_none_that_is_no_default():
    betas = [np.float64(-2e-26 / 3)] * 10
    assert eval(repr(Fibre(1.0, betas, 0))).betas == betas
    assert ["wall_index", "None"] in cells(Capillary(1e-4, 1.0, wall_index=None))


def test_a_users_subclass_prints():
    @dataclasses.dataclass(frozen=True, eq=False)
    class Doped(Fibre):
        dopant: tuple = (1.0, 2.0)

    class Chain(tc.tb.Model):
        _values = _rows = _title = 3

    assert "dopant=([1.0, 1.0], 2.0)" in repr(Doped(1.0, [0], 0, (np.ones(2), 2.0)))
    assert repr(Chain([[0]], [[[1.0]]])).startswith("Chain: 1 orbital")


def test_an_ensemble_counts_the_members_that_an_event_ended():
    found = tc.integrate.solve_ivp(lambda t, y: [-1], (0, 2), [[1], [3]], events=lambda t, y: y[0])
    assert cells(found)[0] == ["Trajectories on cpu: 2 of 2 solved, 1 ended by an event"]


def test_a_name_stays_text_in_a_notebook():
    name = "<img src=x> & co"
    gas = dataclasses.replace(
        Gas("Ar"), name=name, sellmeier=[(1e-4, 1e-14)], wavelengths=(2e-7, 2e-6), chi3=1e-26
    )
    assert ["name", repr(name)] in cells(gas)
