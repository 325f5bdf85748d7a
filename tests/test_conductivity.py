import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from crystals import (
    QUANTUM,
    assert_close,
    haldane,
    in_bands,
    kane_mele,
    plain_hall,
    plain_optical,
    random_crystal,
)
from helpers import EXAMPLE, python

import tercet as tc

SPARSE = [[-5, 3, -2], [-2, -1, -7], [0, 0, 0], [2, 1, 7], [5, -3, 2]]
CRYSTALS = {
    "bulk": (random_crystal(5), (4, 3, 5)),
    "points": (random_crystal(3, matrix=False), (2, 7, 3)),
    "sheet": (random_crystal(4, 2), (9, 70)),
    "flat points": (random_crystal(2, 2, matrix=False), (6, 5)),
    "few long hops": (random_crystal(3, cells=SPARSE), (3, 4, 6)),
    "one band": (random_crystal(1), (3, 3, 3)),
}
LEVELS, OMEGA = [0.31, -9.0, -0.57, 1.2, 9.0], [0.0, 0.4, -1.0, 3.0]


@pytest.mark.parametrize("temperature", [0, 0.2])
@pytest.mark.parametrize("name", CRYSTALS)
def test_both_sums_against_their_formulas(name, temperature, backend):
    model, mesh = CRYSTALS[name]
    found = model.hall_conductivity(LEVELS, mesh, temperature, backend=backend)
    assert_close(found, plain_hall(model, LEVELS, mesh, temperature), 1e-11)
    state = {"mu": 0.31, "eta": 0.15, "temperature": temperature}
    found = model.optical_conductivity(OMEGA, mesh, **state, backend=backend)
    assert_close(found, plain_optical(model, OMEGA, mesh, **state), 1e-11)


def test_single_precision(backend):
    (model, mesh), state = CRYSTALS["bulk"], {"mu": 0.31, "eta": 0.15, "temperature": 0.1}
    hall = model.hall_conductivity(LEVELS, mesh, 0.1, dtype="float32", backend=backend)
    optical = model.optical_conductivity(OMEGA, mesh, **state, dtype="float32", backend=backend)
    assert (hall.dtype, optical.dtype) == ("float32", "complex64")
    assert_close(hall, plain_hall(model, LEVELS, mesh, 0.1), 1e-4)
    assert_close(optical, plain_optical(model, OMEGA, mesh, **state), 1e-4)


def test_iron():
    if "TERCET_TEST_DATA" not in os.environ:
        pytest.skip("TERCET_TEST_DATA does not name the folder of Wannier90's iron files")
    model = tc.tb.read_wannier90(Path(os.environ["TERCET_TEST_DATA"], "wannier90/Fe_up/Fe_up"))
    mu, mesh = float(np.median(model.bands([0.1, 0.2, 0.3]))), (5, 6, 7)
    found = model.optical_conductivity(OMEGA, mesh, mu=mu, eta=0.1)
    assert_close(found, plain_optical(model, OMEGA, mesh, mu, 0.1), 1e-9)
    # Without spin-orbit coupling, the Hall sum is what is left of terms of the optical one's size.
    difference = model.hall_conductivity(mu, mesh) - plain_hall(model, mu, mesh)
    assert abs(difference).max() < 1e-9 * abs(found).max()


@pytest.mark.parametrize(("second", "mass"), [(0.15, 0), (-0.15, 0.4), (0.15, 1.2)])
def test_haldanes_gap_has_minus_the_chern_number(second, mass, backend):
    model = haldane(second, mass)
    number = model.chern_number(0)
    assert abs(number) == (mass < 0.7794)
    found = model.hall_conductivity(0, 90, backend=backend) / QUANTUM
    np.testing.assert_allclose(found, [0, 0, -number], atol=1e-6)


def test_graphene_absorbs_its_universal_share():
    sigma = haldane(0).optical_conductivity(0.25, 1200, mu=0, eta=0.02)
    np.testing.assert_allclose(
        sigma.real, np.diag([1, 1, 0]) * np.pi * QUANTUM / 4, atol=0.01 * QUANTUM
    )


def test_equal_energies_give_no_nan_and_no_noise():
    assert abs(haldane(0).hall_conductivity([-1, 0, 1e-17, 1], 6)).max() < 1e-9 * QUANTUM
    assert abs(kane_mele(0, 0).hall_conductivity([-1, 0, 5], 12, 0.01)).max() < 1e-9 * QUANTUM
    assert np.isfinite(haldane(0).optical_conductivity([0, 1], 6, mu=0, eta=0.1)).all()
    # The cone's two states have curvatures of 10¹⁰, which must cancel once both are full.
    full = haldane(0, 1e-5).hall_conductivity([0.5, 5], 6)
    assert abs(full).max() < 1e-9 * QUANTUM


def test_a_rounded_dirac_point_does_not_rule_a_mesh():
    plain = haldane(0)
    hoppings = 2.7 * plain.hoppings
    hoppings[0] -= 1e-6 * (1 - np.eye(2))
    sigma = plain.with_hoppings(hoppings).optical_conductivity(0.5, 300, mu=0, eta=0.1)
    assert sigma[0, 0].real == pytest.approx(np.pi * QUANTUM / 4, rel=0.02)


def test_a_gap_that_the_mesh_does_not_resolve_is_reported(caplog):
    haldane().hall_conductivity([0, 1], 60)
    assert not caplog.records
    haldane(1e-3).hall_conductivity(0, 60)
    assert "Give rtol" in caplog.text


def test_the_static_optical_sum_is_the_hall_sum():
    model = haldane(0.15, 0.2)
    static = model.optical_conductivity(0, 30, mu=1.3, eta=1e-7)
    assert static[0, 1].real == pytest.approx(model.hall_conductivity(1.3, 30)[2], rel=1e-6)


@pytest.mark.parametrize(("energy", "length"), [(1.6e-19, 1e-10), (1e12, 1e7)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_sheets_conductance_has_no_units(energy, length, dtype):
    plain = haldane(0.15, 0.2)
    scaled = haldane(0.15, 0.2, lattice=length * plain.lattice).with_hoppings(
        energy * plain.hoppings
    )
    found = scaled.hall_conductivity(1.3 * energy, 20, 0.1 * energy, dtype=dtype)
    assert_close(found, plain_hall(plain, 1.3, (20, 20), 0.1)[0], 1e-4)
    found = scaled.optical_conductivity([energy], 20, mu=0, eta=0.1 * energy, dtype=dtype)
    assert_close(found, plain_optical(plain, [1], (20, 20), 0, 0.1), 1e-4)


def test_the_bits_do_not_depend_on_the_threads():
    model, found = random_crystal(6), []
    for threads in (1, 2):
        tc.set_threads(threads)
        optical = model.optical_conductivity(OMEGA, 14, mu=0, eta=0.1)
        found.append(np.concatenate([model.hall_conductivity(LEVELS, 14), optical], axis=None))
    np.testing.assert_array_equal(*found)


def test_memory_does_not_grow_with_the_mesh():
    source = f"""
        import resource, sys
        sys.path.insert(0, {str(Path(__file__).parent)!r})
        from crystals import random_crystal
        model, peaks = random_crystal(2), []
        for mesh in (30, 120):
            model.hall_conductivity(0, mesh)
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
        print(peaks[1] - peaks[0])
    """
    assert int(python(source)) < 12_000


@pytest.mark.parametrize("mass", [0, 0.7794228634 - 1e-5, 0.7794228634 + 1e-5])
def test_refinement_finds_a_gap_that_no_mesh_would(mass):
    model, number = haldane(0.15, mass), haldane().chern_number(0) * (mass < 0.7794228634)
    found = model.hall_conductivity(0, rtol=1e-6)
    assert abs(found.value[2] + number * QUANTUM) <= found.error <= 1.01e-6 * QUANTUM
    assert found.points < 10**6


@pytest.mark.parametrize("temperature", [0, 0.05])
def test_refinement_of_a_metal_is_within_its_error(temperature):
    model, levels = haldane(0.15, 0.2), [1.0, -1.4]
    found = model.hall_conductivity(levels, temperature=temperature, rtol=1e-3)
    exact = model.hall_conductivity(levels, 300 if temperature else 2000, temperature)
    assert abs(found.value - exact).max() <= found.error <= 1e-3 * QUANTUM
    assert pickle.loads(pickle.dumps(found)).error == found.error


def test_refinement_in_three_dimensions(backend):
    model = random_crystal(2, seed=3)
    mu = [-9, 9]
    found = model.hall_conductivity(mu, rtol=1e-6, backend=backend)
    assert abs(found.value).max() <= 1e-6 * QUANTUM / 3e-10
    if backend == "cpu":
        found = model.hall_conductivity(0.3, temperature=0.3, rtol=1e-3)
        assert abs(found.value - model.hall_conductivity(0.3, 101, 0.3)).max() <= found.error


def test_refinement_stops_at_its_limit():
    with pytest.raises(tc.ConvergenceError, match="Raise rtol or max_points"):
        haldane().hall_conductivity(1.0, rtol=1e-9, max_points=10**5)


@pytest.mark.parametrize("name", ["bulk", "points", "sheet"])
def test_the_velocity_holds_the_slopes_and_the_dipoles(name, backend):
    model = CRYSTALS[name][0]
    k = np.random.default_rng(0).random((3, model.dimensions))
    (levels, u), v = model.eigh(k), model.velocity(k, backend=backend)
    rotated = u.conj().mT[:, None] @ v @ u[:, None]
    steps = 1e-5 * model.lattice.T / (2 * np.pi)
    slopes = (model.bands(k[:, None] + steps) - model.bands(k[:, None] - steps)) / 2e-5
    assert_close(np.diagonal(rotated, 0, 2, 3), slopes, 1e-7)

    levels, a, _, d = in_bands(model, (1,) * model.dimensions)
    u = model.eigh(0 * k[0]).eigenvectors
    rotated = u.conj().T @ model.velocity(0 * k[0], backend=backend) @ u
    expected = abs((levels.T - levels) * (a + 1j * d)[: model.dimensions, 0])
    assert_close(abs(rotated) * (1 - np.eye(model.orbitals)), expected, 1e-12)


def test_geometry_is_asked_for_where_the_answer_depends_on_it():
    bare, unplaced = haldane(lattice=None), haldane(positions=None)
    assert unplaced.hall_conductivity(0, 60)[2] == pytest.approx(
        haldane().hall_conductivity(0, 60)[2]
    )
    for call, words in [
        (lambda: bare.hall_conductivity(0, 9), "NAME.win"),
        (lambda: bare.velocity([0, 0]), "NAME.win"),
        (lambda: unplaced.hall_conductivity([0, 1.5], 9), "NAME_centres.xyz"),
        (lambda: unplaced.hall_conductivity(1.5, rtol=0.01), "NAME_centres.xyz"),
        (lambda: unplaced.optical_conductivity(1, 9, mu=0, eta=0.1), "NAME_r.dat"),
        (lambda: tc.tb.read_wannier90(EXAMPLE / "graphene").velocity([0, 0, 0]), "NAME_tb.dat"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda m: m.hall_conductivity(0), "either a mesh"),
        (lambda m: m.hall_conductivity(0, 9, rtol=0.1), "either a mesh"),
        (lambda m: m.hall_conductivity(0, rtol=0), "rtol must be"),
        (lambda m: m.hall_conductivity(0, rtol=0.1, dtype="float32"), "double precision"),
        (lambda m: m.optical_conductivity(1, 9, mu=[0, 1], eta=1), "one number"),
        (lambda m: m.hall_conductivity([0, np.nan], 9), "mu must be finite"),
        (lambda m: m.hall_conductivity(0, 9, -1), "temperature"),
        (lambda m: m.hall_conductivity(0, 2**30), "2\\^40"),
        (lambda m: m.optical_conductivity(1, 9, mu=0, eta=0), "eta must be positive"),
        (lambda m: m.optical_conductivity(np.inf, 9, mu=0, eta=1), "finite"),
        (lambda m: m.slab(0, 3).hall_conductivity(0, 9), "two or three"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises((TypeError, ValueError), match=words):
        call(haldane())


def test_the_results_have_the_shape_of_their_arguments():
    model = haldane()
    assert model.hall_conductivity(np.zeros((2, 4)), 3).shape == (2, 4, 3)
    assert model.hall_conductivity([], 3).shape == model.hall_conductivity([], rtol=0.1).value.shape
    assert model.optical_conductivity([], 3, mu=0, eta=1).shape == (0, 3, 3)
