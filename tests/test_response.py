"""Susceptibilities, occupations and Berry curvature."""

import pickle

import numpy as np
import pytest
from helpers import example, hermitian, honeycomb, random_numbers
from scipy.optimize import brentq
from scipy.special import expit

import tercet as tc
from tercet.tb import Model, density_matrix, fermi_level, rpa

haldane = example("haldane_phases")["haldane"]
CHAIN = Model([[1], [-1]], -np.ones((2, 1, 1)))


def random_model(n, seed=0):
    h0, h1 = hermitian((), n, seed=seed), random_numbers((n, n), complex, seed + 1)
    return Model([[0], [1], [-1]], np.array([h0, h1, h1.conj().T]) / np.sqrt(n))


def solved(model, k):
    return np.linalg.eigh(np.tensordot(np.exp(2j * np.pi * k @ model.cells.T), model.hoppings, 1))


def occupation(e, mu, temperature):
    return expit((mu - e) / temperature) if temperature > 1e-100 else (1 + np.sign(mu - e)) / 2


def direct_sum(model, q, energies, a, b, *, k, temperature, eta, mu=0.0):
    (e, u), (moved, v) = solved(model, k), solved(model, k + q)
    f, gap = occupation(e, mu, temperature)[:, :, None], e[:, :, None] - moved[:, None]
    change = f - occupation(moved, mu, temperature)[:, None]
    with np.errstate(all="ignore"):
        weights = change / (np.reshape(energies, (-1, 1, 1, 1)) + gap + 1j * eta)
        weights = (
            np.where(np.abs(gap) < 1e-9, -f * (1 - f) / temperature, weights)
            if not eta
            else weights
        )
    left = np.einsum("kma,imn,knb->kiab", u.conj(), a, v, optimize=True)
    right = np.einsum("kmb,jmn,kna->kjab", v.conj(), b, u, optimize=True)
    return np.einsum("wkab,kiab,kjab->wij", weights, left, right, optimize=True) / len(k)


def sites(n):
    return np.eye(n)[:, :, None] * np.eye(n)


@pytest.mark.parametrize("temperature", [0, 1e-300, 0.02, 0.7])
@pytest.mark.parametrize(
    ("n", "points", "count"), [(1, 50, 3), (3, 17, 40), (7, 5, 1), (12, 1, 30)]
)
def test_the_susceptibility_is_the_direct_sum(n, points, count, temperature, backend):
    model, energies = random_model(n), np.linspace(-2, 5, count)
    state = {
        "k": np.random.default_rng(0).random((points, 1)),
        "temperature": temperature,
        "eta": 0.1,
        "mu": 0.3,
    }
    general, other = random_numbers((2, n, n), complex), random_numbers((3, n, n), complex, 1)
    for a, b in [
        (sites(n), sites(n)),
        (general, other),
        (other, other.conj().swapaxes(1, 2)),
        (other, other),
    ]:
        exact = direct_sum(model, [0.23], energies, a, b, **state)
        for dtype, rtol in [("complex128", 1e-12), ("complex64", 2e-4)]:
            found = model.susceptibility(
                [0.23], energies, a, b, **state, dtype=dtype, backend=backend
            )
            assert found.dtype == dtype
            np.testing.assert_allclose(found, exact, atol=rtol * np.abs(exact).max())


def test_many_k_points_and_wave_vectors_span_chunks():
    model, q, energies = random_model(6), np.array([[[0.0], [0.4]]]), np.linspace(0, 3, 20)
    state = {"k": np.arange(4000)[:, None] / 4000, "temperature": 0.01, "eta": 0.1}
    found, bits = model.susceptibility(q, energies, sites(6), **state), set()
    assert found.shape == (1, 2, 20, 6, 6)
    for q_own, own in zip(q[0], found[0], strict=True):
        np.testing.assert_allclose(
            own, direct_sum(model, q_own, energies, sites(6), sites(6), **state), atol=1e-13
        )
    for threads in (1, 3):
        tc.set_threads(threads)
        bits.add(model.susceptibility(q, energies, sites(6), **state).tobytes())
    assert bits == {found.tobytes()}


@pytest.mark.parametrize("q", [0, 1e-13, 0.5, 1])
def test_the_static_limit_takes_the_slope(q, backend):
    state = {"k": np.indices((6, 6)).reshape(2, -1).T / 6, "temperature": 0.2, "eta": 0, "mu": 0.1}
    found = honeycomb().susceptibility([q, 0], [0], sites(2), **state, backend=backend)
    np.testing.assert_allclose(
        found, direct_sum(honeycomb(), [q, 0], [0], sites(2), sites(2), **state), atol=1e-12
    )


def test_the_chain_has_the_closed_form_at_zero_temperature(backend):
    k, q = (np.arange(4000)[:, None] + 0.5) / 4000, 0.2
    found = CHAIN.susceptibility([q], 0, [[1]], k=k, temperature=0, eta=0, backend=backend)
    s = np.sin(np.pi * q)
    assert found == pytest.approx(-np.log((1 + s) / (1 - s)) / (4 * np.pi * s), rel=1e-5)


@pytest.mark.parametrize("temperature", [0, 5e-324])
def test_a_divergence_is_an_error(temperature, backend):
    state = {
        "k": np.arange(8)[:, None] / 8,
        "temperature": temperature,
        "eta": 0,
        "backend": backend,
    }
    with pytest.raises(ValueError, match="static limit needs a temperature"):
        CHAIN.susceptibility([0.5], [0], [[1]], **state)
    with pytest.raises(ValueError, match="no energy may equal a transition"):
        Model([[0]], [np.diag([-1, 1])]).susceptibility([0], [2], np.ones((2, 2)), **state)


def test_a_dilute_gas_keeps_its_digits(backend):
    state = {"k": np.arange(30)[:, None] / 30, "temperature": 0.1, "eta": 0.1, "mu": -12}
    found = CHAIN.susceptibility([0.1], [0.5], [[1]], **state, backend=backend)
    np.testing.assert_allclose(
        found, direct_sum(CHAIN, [0.1], [0.5], sites(1), sites(1), **state), rtol=1e-11
    )


def test_a_model_in_joules_in_single_precision(backend):
    unit, model, k = 1.6e-22, random_model(2), np.arange(9)[:, None] / 9
    exact = direct_sum(model, [0.1], [1], sites(2), sites(2), k=k, temperature=0.1, eta=0.1)
    found = model.with_hoppings(unit * model.hoppings).susceptibility(
        [0.1],
        [unit],
        sites(2),
        k=k,
        temperature=0.1 * unit,
        eta=0.1 * unit,
        dtype="float32",
        backend=backend,
    )
    np.testing.assert_allclose(found * unit, exact, atol=1e-5)


def test_denominators_are_formed_in_double_precision(backend):
    model, omega = Model([[0]], [np.diag([-1, 1])]), 2 + 1e-9
    state = {"k": [[0]], "temperature": 0, "eta": 1e-9, "dtype": "float32", "backend": backend}
    found = model.susceptibility([0], omega, [[0, 1], [1, 0]], **state)
    assert found == pytest.approx(1 / (omega - 2 + 1e-9j), rel=1e-6)


def test_resident_k_points_give_a_resident_result(backend):
    k, state = np.arange(9)[:, None] / 9, {"temperature": 0.1, "eta": 0.1}
    chi = CHAIN.susceptibility([0.1], [1.0], [[1]], k=tc.asarray(k, backend=backend), **state)
    exact = direct_sum(CHAIN, [0.1], [1.0], sites(1), sites(1), k=k, **state)
    assert chi.backend == backend
    np.testing.assert_allclose(rpa(chi, 2).numpy(), exact / (1 - 2 * exact))


def test_the_rpa(backend, dtype):
    chi, v = random_numbers((4, 5, 2, 3), dtype) / 9, random_numbers((4, 1, 3, 2), dtype)
    found = rpa(chi, v, backend=backend)
    assert found.dtype == dtype == rpa(chi[..., :2], 0.5).dtype
    exact = chi.astype(complex) @ np.linalg.inv(np.eye(3) - v.astype(complex) @ chi)
    np.testing.assert_allclose(found, exact, atol=50 * np.finfo(dtype).eps)
    with pytest.raises(tc.SingularError, match="screening matrix 1 of the batch is singular"):
        rpa([[[0.25]], [[0.5]]], 2, backend=backend)


@pytest.mark.parametrize("filling", [1e-6, 0.37, 2, 3.999])
@pytest.mark.parametrize("temperature", [1e-4, 0.05, 30])
def test_the_fermi_level_holds_the_filling(filling, temperature, backend):
    e = random_numbers((7, 43, 4), float)
    exact = brentq(
        lambda mu: occupation(e, mu, temperature).sum() / 301 - filling, -1e3, 1e3, xtol=1e-14
    )
    found = fermi_level(e, filling, temperature=temperature, backend=backend)
    assert occupation(e, found, temperature).sum() / 301 == pytest.approx(filling, rel=1e-11)
    assert found == pytest.approx(exact, abs=1e-9) or temperature < 0.01


@pytest.mark.parametrize("temperature", [0, 1e-300])
@pytest.mark.parametrize("real", ["float32", "float64"])
def test_the_cold_fermi_level_is_a_level_or_the_middle_of_a_gap(temperature, real, backend):
    e = random_numbers((300, 3), real)
    ordered = np.sort(e, None).astype(float)
    for filling, exact in [
        (1 / 3, ordered[99:101].mean()),
        (2.001, ordered[600]),
        (1e-9, ordered[0]),
    ]:
        assert fermi_level(e, filling, temperature=temperature, backend=backend) == exact
    assert fermi_level(np.zeros((5, 2)), 1, temperature=temperature, backend=backend) == 0


@pytest.mark.parametrize("temperature", [0.1, 0.01, 0.002, 1e-6])
def test_in_a_gap_electrons_balance_holes(temperature, backend):
    found = fermi_level([[-1, 1, 1, 1]], 1, temperature=temperature, backend=backend)
    assert found == pytest.approx(
        -temperature / 2 * np.log(3),
        abs=1e-4 if temperature == 0.1 else 1e-6 if temperature == 1e-6 else 1e-14,
    )


def test_single_precision_counts_more_levels_than_it_has_digits():
    e = np.ones((2**24 + 1, 2), "float32") * np.float32([-1, 3])
    assert fermi_level(e, 1) == 1


@pytest.mark.parametrize("temperature", [0, 1e-300, 1e-3, 0.5])
def test_the_density_matrix_is_the_fermi_function_of_h(temperature, backend, dtype):
    e, v = np.linalg.eigh(hermitian((3, 11), 5, dtype))
    exact = (v * occupation(e.astype(float), 0.25, temperature)[..., None, :]) @ v.conj().swapaxes(
        -1, -2
    )
    found = density_matrix(e, v, 0.25, temperature=temperature, backend=backend)
    assert found.dtype == dtype
    np.testing.assert_allclose(found, exact, atol=20 * np.finfo(dtype).eps)
    part = density_matrix(e[..., :2], v[..., :2], 100, temperature=temperature, backend=backend)
    np.testing.assert_allclose(np.trace(part, axis1=2, axis2=3), 2, rtol=1e-5)


def test_levels_at_mu_are_half_filled(backend):
    e, v = honeycomb().eigh(np.indices((6, 6)).T / 6, backend=backend)
    density = density_matrix(e, v, fermi_level(e, 1, backend=backend), backend=backend)
    np.testing.assert_allclose(density[..., [0, 1], [0, 1]], 0.5, atol=1e-14)


SQUARE = Model([[1, 0], [-1, 0], [0, 1], [0, -1]], -np.ones((4, 1, 1)))


@pytest.mark.parametrize("real", ["float32", "float64"])
@pytest.mark.parametrize("filling", [0.4375, 25 / 64, 0.3, 0.01, 0.99])
def test_equal_levels_share_the_electrons_that_are_left(filling, real, backend):
    k = np.indices((8, 8)).T / 8
    e, v = SQUARE.eigh(k, dtype=real, backend=backend)
    mu = pickle.loads(pickle.dumps(fermi_level(e, filling, backend=backend)))
    levels = -2 * np.cos(2 * np.pi * k).sum(axis=-1)
    below, on = levels < mu - 1e-4, np.abs(levels - mu) < 1e-4
    exact = below + on * (64 * filling - below.sum()) / max(on.sum(), 1)
    found = density_matrix(e, v, mu, backend=backend)[..., 0, 0]
    np.testing.assert_allclose(found, exact, atol=4 * np.finfo(real).eps)


def test_a_fermi_level_is_as_plain_as_it_can_be(backend):
    e = SQUARE.bands(np.indices((8, 8)).T / 8)
    assert type(fermi_level(e, 0.5, backend=backend)) is float
    e = e.astype(np.float32)
    mu = fermi_level(e, 0.4375, backend=backend)
    assert mu.share == pytest.approx(3 / 14)
    for found in (e - mu, mu - e, e.max() - mu):
        assert found.dtype == np.float32


def test_the_susceptibility_takes_the_share_of_levels_at_mu(backend):
    k = np.indices((8, 8)).reshape(2, -1).T / 8
    state = {"k": k, "eta": 0.1}
    mu = fermi_level(SQUARE.bands(k), 15 / 64)
    found = SQUARE.susceptibility(
        [0.125, 0], [0.5], [[1]], **state, temperature=0, mu=mu, backend=backend
    )
    # Thirteen levels lie below −√2, and the eight there share two electrons.
    warm = {"temperature": 1e-4, "mu": -np.sqrt(2) - 1e-4 * np.log(3)}
    exact = direct_sum(SQUARE, [0.125, 0], [0.5], sites(1), sites(1), **state, **warm)
    np.testing.assert_allclose(found, exact, rtol=1e-9)


def in_units(unit, backend):
    """Each result with its defaults, converted back from a model whose energies have a unit."""
    model = haldane(0.2)
    model = Model(model.cells, unit * model.hoppings, positions=model.positions)
    k, line, on = np.indices((6, 6)).T / 6, np.linspace(-4, 4, 9) * unit, {"backend": backend}
    e, v = model.eigh(k, **on)
    found = [e / unit, model.dos(line, 6, **on) * unit, model.berry_curvature(0, 9, **on)]
    for temperature in (0, 0.1 * unit):
        state = {"temperature": temperature, **on}
        mu = fermi_level(e, 0.8, **state)
        chi = model.susceptibility([0.5, 0], line, sites(2), k=k, eta=unit, mu=mu, **state)
        flat = density_matrix([0.0], [[1.0]], unit, **state)
        found += [mu / unit, density_matrix(e, v, mu, **state), chi * unit, flat]
    return [*found, model.chern_number(0, **on), model.supercell(2).toarray() / unit]


@pytest.mark.parametrize("unit", [2.0**-100, 2.0**100])
def test_a_change_of_units_scales_every_answer(unit, backend):
    for found, exact in zip(in_units(unit, backend), in_units(1.0, backend), strict=True):
        np.testing.assert_allclose(found, exact, rtol=0, atol=1e-11 * np.abs(exact).max())
    with pytest.raises(ValueError, match="not Hermitian"):
        Model([[1], [-1]], [[[unit]], [[1.000001 * unit]]])


def test_only_scalars_move_in_a_mean_field_loop(vulkan):
    mean_field, moved = example("hubbard_mean_field")["MeanField"], []
    for side in (6, 48):
        field = mean_field(side, "vulkan")
        with tc.record() as log:
            moment = field.solve(4.0, 1e-6)
        steps = sum(call.kernel == "eigh" for call in log.calls)
        moved.append((log.uploaded_bytes + log.downloaded_bytes) / steps)
        assert {call.backend for call in log.calls} == {"vulkan"}
    assert max(moved) < 1000 < 48**2 * 8
    bands = np.abs(solved(honeycomb(), np.indices((48, 48)).T / 48)[0])
    # The gap equation.
    exact = brentq(
        lambda m: np.mean(2 * np.tanh(np.hypot(bands, 2 * m) / 0.04) / np.hypot(bands, 2 * m)) - 1,
        0.01,
        1,
    )
    assert moment == pytest.approx(exact, abs=1e-5)


@pytest.mark.parametrize("real", ["float32", "float64"])
def test_the_haldane_boundary(real, backend):
    options = {"dtype": real, "backend": backend}
    inside = haldane(0.77).chern_number(0, **options)
    assert abs(inside) == 1
    assert (
        haldane(0.79).chern_number(0, **options)
        == haldane(-0.79).chern_number(0, 30, **options)
        == 0
    )
    assert haldane(-0.77).chern_number(0, 30, **options) == inside
    assert (
        haldane(0.77).chern_number(-1, **options)
        == haldane(0, -1).chern_number(0, **options)
        == -inside
    )
    assert haldane(0).chern_number(0, axes=(1, 0), **options) == -inside
    assert haldane(0).chern_number(range(2), **options) == 0


def test_an_inversion_within_one_plaquette_is_found_or_refused(backend):
    x, y, z = np.array([[0, 1], [1, 0]]), np.array([[0, -1j], [1j, 0]]), np.diag([1, -1])
    x, y = 0.03 * x / 2j - z / 2, 0.03 * y / 2j - z / 2
    cells = [[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]]
    model = tc.tb.Model(cells, [1.99 * z, x, x.conj().T, y, y.conj().T])
    numbers = {model.chern_number(0, origin=k) for k in [(0, 0), (0.02, 0.02), (0.27, 0.86)]}
    assert numbers in ({1}, {-1})
    for call in (model.chern_number, model.berry_curvature):
        with pytest.raises(tc.ConvergenceError, match="invert unseen"):
            call(0, 12, origin=[0.04, 0.04], backend=backend)


def test_the_check_of_a_given_mesh_stays_near_its_size(backend):
    # Two parallel bands, whose gap only a mesh of hundreds could vouch for.
    model = Model([[0, 0], [1, 0], [-1, 0]], [np.diag([0, 1e-4]), np.eye(2), np.eye(2)])
    for call in (model.chern_number, model.berry_curvature):
        with pytest.raises(tc.ConvergenceError, match=r"mesh of \[8, 8\]\. Use one of at least"):
            call(0, 8, backend=backend)


def test_an_energy_on_a_transition_up_to_rounding_needs_a_broadening(backend):
    chain, k = tc.tb.Model([[1], [-1]], np.ones((2, 1, 1))), np.arange(6)[:, None] / 6
    with pytest.raises(ValueError, match="no energy may equal a transition"):
        chain.susceptibility([0.5], [2.0], [[1]], k=k, temperature=0.1, eta=0, backend=backend)


def test_the_curvature_is_kubos(backend):
    model, mesh = haldane(0.2), (60, 75)
    k, tau = (np.indices(mesh).transpose(1, 2, 0) + 0.5) / mesh, model.positions
    e, v = solved(model, k)
    bonds = model.cells[:, None, None] + tau - tau[:, None]
    terms = np.exp(2j * np.pi * k @ model.cells.T)
    slopes = np.einsum("xyr,rmn,rmnd->dxymn", terms, model.hoppings, 2j * np.pi * bonds)
    x, y = np.einsum("xym,dxymn,xyn->dxy", v[..., 0].conj(), slopes, v[..., 1])
    exact = -2 * (x * y.conj()).imag / (e[..., 0] - e[..., 1]) ** 2
    found = model.berry_curvature(0, mesh, backend=backend)
    np.testing.assert_allclose(found, exact, atol=0.01 * np.abs(exact).max())
    assert found.mean() / (2 * np.pi) == pytest.approx(round(exact.mean() / (2 * np.pi)), abs=1e-12)


def test_a_mesh_of_many_chunks_closes():
    assert abs(haldane(0.1).berry_curvature(0, (700, 500)).mean()) == pytest.approx(2 * np.pi)


def test_crossing_bands_of_a_group_add_their_numbers(backend):
    parts, turn = (
        [haldane(mass) for mass in (0, 0.3, -0.5, 1.5)],
        np.linalg.qr(random_numbers((8, 8), complex))[0],
    )
    hoppings = sum(
        np.kron(np.diag(row), part.hoppings) for row, part in zip(np.eye(4), parts, strict=True)
    )
    model = Model(parts[0].cells, turn @ hoppings @ turn.conj().T)
    assert model.chern_number(range(4), backend=backend) == 3 * parts[0].chern_number(0)


def test_planes_through_a_weyl_semimetal(backend):
    layer, between = haldane(0.78), [np.diag([0.25, -0.25])] * 2
    cells = np.vstack([np.pad(layer.cells, [(0, 0), (1, 0)]), [[1, 0, 0], [-1, 0, 0]]])
    model = Model(cells, [*layer.hoppings, *between])
    numbers = [
        model.chern_number(0, axes=(1, 2), origin=(k, 0, 0), backend=backend) for k in (0, 0.5)
    ]
    assert numbers == [0, haldane(0.28).chern_number(0)]


def test_a_closed_gap_or_a_coarse_mesh_gives_no_number(backend):
    with pytest.raises(ValueError, match=r"bands 0 and 1 touch at k = \[0.3333, 0.6667\]"):
        honeycomb().chern_number(0, backend=backend)
    with pytest.raises(tc.ConvergenceError, match="turn too fast"):
        haldane(0.779).chern_number(0, 20, backend=backend)
    shifted = haldane(0.7).chern_number(0, origin=(0.013, 0.031), backend=backend)
    assert shifted == haldane(0).chern_number(0)


def test_new_hoppings_keep_the_rest(graphene):
    model = tc.tb.read_wannier90(graphene)
    doubled = pickle.loads(pickle.dumps(model)).with_hoppings(2 * model.hoppings)
    np.testing.assert_allclose(
        doubled.bands(doubled.path().k), 2 * model.bands(model.path().k), atol=1e-13
    )
    np.testing.assert_array_equal(doubled.lattice, model.lattice)
    with pytest.raises(ValueError, match="not Hermitian"):
        pickle.loads(pickle.dumps(CHAIN)).with_hoppings([[[1]], [[2]]])
    with pytest.raises(ValueError, match=r"shape \[2, 1, 1\]"):
        CHAIN.with_hoppings(np.ones((2, 2, 2)))


def chi(q=(0.1,), energies=(1,), a=((1,),), **changes):
    return CHAIN.susceptibility(
        q, energies, a, **{"k": [[0]], "temperature": 1, "eta": 1} | changes
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: chi(temperature=-1), "temperature must be finite and not negative"),
        (lambda: chi(eta=-1), "not negative"),
        (lambda: chi(mu=np.nan), "mu must be finite"),
        (lambda: chi(energies=[np.inf]), "must be finite"),
        (lambda: chi(q=[0, 0]), r"need shape \(..., 1\)"),
        (lambda: chi(q=[np.nan]), "not finite"),
        (lambda: chi(k=np.ones((0, 1))), "a point"),
        (lambda: chi(a=np.eye(2)), r"shape \(count, 1, 1\)"),
        (lambda: chi(a=[[np.nan]]), "operators must be finite"),
        (lambda: rpa(np.ones((2, 3)), np.ones((2, 3))), r"interaction \(b, a\)"),
        (lambda: fermi_level([[0, 1]], 2), "above 0 and below n"),
        (lambda: fermi_level([[0, np.nan]], 1), "must be finite"),
        (lambda: fermi_level([[0, np.inf]], 1), "must be finite"),
        (lambda: density_matrix([0, 1], np.eye(3), 0), r"shape \(..., m\)"),
        (lambda: CHAIN.chern_number(0), "axes must be two of the model's 1"),
        (lambda: haldane(0).chern_number(2), "neighbours among the 2"),
        (lambda: haldane(0).berry_curvature(0, 2), "from 3 to"),
        (lambda: haldane(0).berry_curvature(0, (5, 5, 5)), "each of two axes"),
        (lambda: haldane(0).berry_curvature(0, 9, origin=[0]), "2 finite components"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
