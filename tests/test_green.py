"""Leads, devices between them, and resolvents."""

import itertools

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from helpers import FULL, example, hermitian, honeycomb, random_numbers

import tercet as tc
from tercet.green import resolvent, surface, transmission

ribbon = example("ribbon_conductance")["ribbon"]


def adjoint(a):
    return np.conj(a).swapaxes(-1, -2)


def chain(z):
    return (z - np.sqrt(z - 2) * np.sqrt(z + 2)) / 2


def by_schur(h0, h1, z):
    """The surface function from the decaying subspace of the transfer pencil."""
    n = len(h0)
    one, zero = np.eye(n), np.zeros((n, n))
    a, b = (
        np.block([[zero, one], [-adjoint(h1), z * one - h0]]),
        np.block([[one, zero], [zero, h1]]),
    )
    basis = scipy.linalg.ordqz(a, b, sort=lambda a, b: abs(a) < abs(b), output="complex")[5]
    return np.linalg.inv(z * one - h0 - h1 @ basis[n:, :n] @ np.linalg.inv(basis[:n, :n]))


def assert_near(found, exact, rtol):
    sizes = np.linalg.norm(exact, axis=(-2, -1))
    assert np.all(np.linalg.norm(found - exact, axis=(-2, -1)) <= rtol * sizes)


@pytest.mark.parametrize("eta", [1e-2, 1e-6, 1e-12, 1e-300])
def test_the_chain_has_its_closed_form_across_and_outside_the_band(eta, backend):
    energies = np.r_[np.linspace(-3, 3, 241), np.sqrt(2), np.sqrt(3), 1e-9, -50]
    found, z = surface([[0]], [[1]], energies, eta, backend=backend), energies + 1j * eta
    assert found.success.all()
    assert found.backend == backend
    # At the very edge an error δ in the equation gives √δ.
    inside = np.abs(energies) != 2
    np.testing.assert_allclose(found.surface[:, 0, 0], chain(z), atol=1e-6)
    np.testing.assert_allclose(found.surface[inside, 0, 0], chain(z)[inside], rtol=1e-9)
    bulk = 1 / (np.sqrt(z - 2) * np.sqrt(z + 2))
    np.testing.assert_allclose(found.bulk[inside, 0, 0], bulk[inside], rtol=1e-8)


@pytest.mark.parametrize("eta", [1e-3, 1e-12])
def test_the_chain_in_single_precision(eta, backend):
    energies = np.linspace(-2.75, 2.75, 23)
    energies = energies[np.abs(energies) != 2]
    found = surface([[0]], [[1]], energies, eta, dtype="float32", backend=backend)
    assert found.surface.dtype == np.complex64
    np.testing.assert_allclose(found.surface[:, 0, 0], chain(energies + 1j * eta), atol=5e-4)


@pytest.mark.parametrize(("n", "rank"), [(2, 2), (2, 1), (5, 2), (8, 8), (3, 0), (33, 20)])
def test_a_lead_of_any_rank_matches_its_decaying_waves(n, rank, backend):
    h0 = hermitian((), n) / np.sqrt(n)
    h1 = random_numbers((n, rank), complex) @ random_numbers((rank, n), complex, 1) / n
    energies, eta = np.linspace(-4, 4, 37 if n < 30 else 3), 1e-7
    found = surface(h0, h1, energies, eta, backend=backend)
    z = energies + 1j * eta
    right, left = (np.array([by_schur(h0, h, z) for z in z]) for h in (h1, adjoint(h1)))
    assert_near(found.surface, right, 1e-8)
    sigma = h1 @ right @ adjoint(h1) + adjoint(h1) @ left @ h1
    assert_near(found.bulk, np.linalg.inv(z[:, None, None] * np.eye(n) - h0 - sigma), 1e-8)


@pytest.mark.parametrize("eta", [1e-5, 1e-9, 1e-13])
def test_a_strip_is_right_at_the_levels_of_its_short_pieces(eta, backend):
    h0, h1 = -np.eye(5, k=1) - np.eye(5, k=-1), -np.eye(5)
    levels, waves = np.linalg.eigh(h0)
    energies = np.r_[levels[0], levels[-1] - 1, levels[0] + np.sqrt(2), 0]
    exact = (waves * chain(energies[:, None, None] + 1j * eta - levels)) @ waves.T
    assert_near(surface(h0, h1, energies, eta, backend=backend).surface, exact, 1e-9)


def test_an_end_state_is_a_pole_and_is_right_or_flagged(backend, caplog):
    h0, h1 = np.array([[0, 0.5], [0.5, 0]]), np.array([[0, 0], [1.0, 0]])
    found = surface(h0, h1, 0.0, 1e-9, backend=backend)
    assert found.surface[0, 0] == pytest.approx(0.75 / 1e-9j)
    turn = np.linalg.qr(random_numbers((2, 2), complex))[0]
    turned = [turn @ h @ adjoint(turn) for h in (h0, h1)]
    for eta in 1e-3, 1e-6, 1e-8:
        found = surface(*turned, [0, 1], eta, backend=backend)
        assert np.trace(found.surface[0]) == pytest.approx(0.75 / 1j / eta, rel=1e-5)
    found = surface(*turned, [0, 1], 1e-12, backend=backend)
    assert found.status.tolist() == [tc.Status.NOT_CONVERGED, tc.Status.OK]
    assert np.isnan(found.surface[0]).all() & np.isnan(found.bulk[0]).all()
    assert found.residual[0] > 1e-6 > found.residual[1]
    assert "1 of 2 members failed" in caplog.text


@pytest.mark.parametrize("is_turned", [False, True])
def test_a_pole_spoils_neither_its_neighbourhood_nor_an_open_channel(is_turned, backend):
    h0 = scipy.linalg.block_diag([[0, 0.5], [0.5, 0]], 0)
    h1 = scipy.linalg.block_diag([[0, 0], [1, 0]], 1)
    turn = np.linalg.qr(random_numbers((3, 3), complex))[0] if is_turned else np.eye(3)
    energies, eta = np.r_[0, np.geomspace(1e-9, 1e-2, 8)], 1e-8
    found = surface(*(turn @ h @ adjoint(turn) for h in (h0, h1)), energies, eta, backend=backend)
    assert found.success.all()
    z, g = energies + 1j * eta, adjoint(turn) @ found.surface @ turn
    # The dimerised chain is a continued fraction of period two.
    b = z**2 + 0.75
    np.testing.assert_allclose(g[:, 0, 0], (b + np.sqrt(b**2 - 4 * z**2)) / (2 * z), rtol=1e-6)
    np.testing.assert_allclose(g[:, 2, 2], chain(z), rtol=1e-6)
    bulk = (adjoint(turn) @ found.bulk @ turn)[:, 2, 2]
    np.testing.assert_allclose(bulk, 1 / (np.sqrt(z - 2) * np.sqrt(z + 2)), rtol=1e-6)


def test_the_bulk_function_on_a_band_edge_is_right_or_withheld(backend):
    h0, h1 = np.array([[0, -0.5], [-0.5, 0]]), -0.75 * np.eye(2)
    for eta in (1e-8, 1e-15, 1e-20):
        found = surface(h0, h1, [2, 0.3], eta, backend=backend)
        z = np.array([[1.5, 2.5], [-0.2, 0.8]]) + 1j * eta
        exact = (1 / (np.sqrt(z - 1.5) * np.sqrt(z + 1.5))).sum(axis=1)
        exact[0] = exact[0] if eta == 1e-8 else np.nan
        np.testing.assert_allclose(np.trace(found.bulk, axis1=1, axis2=2), exact, rtol=1e-6)
        assert np.isfinite(found.surface).all()


def test_the_bulk_function_is_kept_away_from_band_edges(backend):
    def chain(z):
        return 1 / (np.sqrt(z - 2) * np.sqrt(z + 2))

    found = surface(np.diag([0, 1e12]), np.eye(2), [0.5], 1e-6, backend=backend)
    assert found.bulk[0, 0, 0] == pytest.approx(chain(0.5 + 1e-6j))
    h0, h1 = np.float32([[0, 0], [0, 1]]), np.float32([[1, 0], [0, 0]])
    found = surface(h0, h1, [1.01], 1e-4, backend=backend)
    assert found.bulk[0, 1, 1] == pytest.approx(1 / (0.01 + 1e-4j), rel=1e-3)
    found = surface([[0.0]], [[1.0]], [1.9999], 1e-6, rtol=1e-13, backend=backend)
    assert found.bulk[0, 0, 0] == pytest.approx(chain(1.9999 + 1e-6j))


def test_a_majorana_mode_reflects_holes_perfectly(backend):
    h0, h1 = np.diag([-0.4, 0.4]), np.array([[-1, 0.3], [-0.3, 1]])
    link, g = np.diag([-1, 1]), surface(h0, h1, 0.0, 1e-8, backend=backend).surface
    # The normal lead's self-energy is −i, and r = 1 − 2iG.
    r = np.eye(2) - 2j * np.linalg.inv(1j * np.eye(2) - link @ g @ link)
    np.testing.assert_allclose(np.abs(r), [[0, 1], [1, 0]], atol=1e-6)


@pytest.mark.parametrize(("unit", "dtype"), [(1e-19, "float32"), (1e-150, "f8"), (1e150, "f8")])
def test_a_lead_in_any_unit(unit, dtype, backend):
    energies = np.array([0, 0.7, 3])
    found = surface([[0]], [[unit]], energies * unit, 1e-4 * unit, dtype=dtype, backend=backend)
    np.testing.assert_allclose(found.surface[:, 0, 0] * unit, chain(energies + 1e-4j), atol=3e-4)


def test_leads_broadcast_and_a_bad_one_leaves_the_others_alone(backend):
    h0, h1 = hermitian((3, 1), 3), random_numbers((2, 3, 3), complex)
    energies = np.array([[0.1, 0.2], [np.inf, 1.5]])
    h0[1, 0, 0, 0] = np.nan
    found = surface(h0, h1, energies, 1e-6, backend=backend)
    assert found.surface.shape == (3, 2, 2, 2, 3, 3)
    expected = np.zeros((3, 2, 2, 2))
    expected[1] = expected[:, :, 1, 0] = tc.Status.NOT_FINITE
    np.testing.assert_array_equal(found.status, expected)
    assert np.isnan(found.surface[~found.success]).all()
    alone = surface(h0[2, 0], h1[1], 1.5, 1e-6, backend=backend)
    np.testing.assert_array_equal(found.surface[2, 1, 1, 1], alone.surface)
    assert_near(alone.surface, by_schur(h0[2, 0], h1[1], 1.5 + 1e-6j), 1e-9)
    assert surface(h0, h1, [], 1e-6, backend=backend).bulk.shape == (3, 2, 0, 3, 3)


def test_a_batch_of_leads_spans_chunks():
    centres, energies = np.linspace(-1, 1, 301), np.linspace(-4, 4, 501)
    found = surface(centres[:, None, None], [[1]], energies, 0.01).surface[..., 0, 0]
    np.testing.assert_allclose(found, chain(energies - centres[:, None] + 0.01j), rtol=1e-9)


def test_resident_blocks_give_resident_results(backend):
    h0, h1 = (tc.asarray(h, backend=backend) for h in ribbon(2))
    found = surface(h0, h1, [0.3], 0.01)
    assert found.surface.backend == backend
    assert_near(found.surface.numpy()[0], by_schur(*ribbon(2), 0.3 + 0.01j), 1e-10)


@pytest.mark.parametrize("eta", [0, -1e-3, np.nan, np.inf])
def test_eta_must_be_positive(eta):
    for call in (
        lambda: surface([[0]], [[1]], [0], eta),
        lambda: transmission([0], [], [0], eta, left=(0, 1)),
        lambda: resolvent(np.eye(2), [0], eta, 0),
    ):
        with pytest.raises(ValueError, match="eta must be positive"):
            call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: surface([[0, 1], [0, 0]], np.eye(2), 0, 1), r"h0 is not Hermitian: \[0, 1\]"),
        (lambda: surface(np.eye(2), np.eye(3), 0, 1), "square and of one size"),
        (lambda: surface([1, 2], [1, 2], 0, 1), r"shape \(..., n, n\)"),
        (lambda: surface(np.ones((0, 0)), np.ones((0, 0)), 0, 1), "not empty"),
        (lambda: surface(np.ones((2, 1, 1)), np.ones((3, 1, 1)), 0, 1), "do not broadcast"),
        (lambda: surface(0, 1, 0, 1, rtol=0), "rtol must lie"),
        (lambda: transmission([], [], 0, 1, left=(0, 1)), "needs a block"),
        (lambda: transmission([0, 0], [1, 1], 0, 1, left=(0, 1)), "one hopping fewer"),
        (
            lambda: transmission([np.eye(2)], [], 0, 1, left=(0, 1)),
            r"left lead's coupling.*\[1, 2\]",
        ),
        (lambda: transmission([0, 0], [np.eye(2)], 0, 1, left=(0, 1)), r"hoppings\[0\] must have"),
        (lambda: transmission([0, 1j], 1, 0, 1, left=(0, 1)), r"onsite\[1\] is not Hermitian"),
        (lambda: transmission([np.nan], 1, 0, 1, left=(0, 1)), "finite numbers"),
        (lambda: resolvent(np.triu(np.ones((4, 4))), 0, 1, 0), "not Hermitian"),
        (lambda: resolvent(np.ones((4, 3)), 0, 1, 0), "must be square"),
        (lambda: resolvent(np.eye(3), 0, 1, 0, 3), "index 3 lies outside"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("chains", [2, 6])
def test_a_clean_ribbon_transmits_its_number_of_modes(chains, backend):
    (h0, h1), energies = ribbon(chains), np.linspace(-3.15, 3.15, 126 if FULL else 22)
    phases = np.exp(2j * np.pi * np.linspace(0, 1, 4001))[:, None, None]
    bands = np.linalg.eigvalsh(h0 + h1 * phases + h1.T / phases)[..., None]
    modes = ((bands[:-1] < energies) & (bands[1:] >= energies)).sum((0, 1))
    found = transmission([h0] * 10, h1, energies, 1e-11, left=(h0, h1), backend=backend)
    assert modes.max() >= chains - 1
    np.testing.assert_allclose(found.transmission, modes, atol=1e-7)


@pytest.mark.parametrize("sizes", [(3,), (2, 5, 1, 4), (34, 3)])
def test_a_device_matches_the_inverse_of_its_whole_matrix(sizes, backend, dtype):
    energies, eta, ends = np.linspace(-3, 3, 7), 0.05, np.cumsum((0, *sizes))
    onsite = [hermitian((), n, dtype, seed) for seed, n in enumerate(sizes)]
    hoppings = [random_numbers(pair, dtype) for pair in itertools.pairwise(sizes)]
    left = (
        hermitian((), 2, dtype),
        random_numbers((2, 2), dtype),
        random_numbers((2, sizes[0]), dtype),
    )
    right = (
        hermitian((), 3, dtype),
        random_numbers((3, 3), dtype, 1),
        random_numbers((sizes[-1], 3), dtype),
    )
    found = transmission(
        onsite, hoppings, energies, eta, left=left, right=right, ldos=True, backend=backend
    )
    assert found.transmission.dtype == np.finfo(dtype).dtype
    h = scipy.linalg.block_diag(*onsite).astype(complex)
    for j, block in enumerate(hoppings):
        h[ends[j] : ends[j + 1], ends[j + 1] : ends[j + 2]] = block
        h[ends[j + 1] : ends[j + 2], ends[j] : ends[j + 1]] = adjoint(block)
    atol = 1e-9 if np.finfo(dtype).bits == 64 else 2e-3
    for at, z in enumerate(energies + 1j * eta):
        a, b = np.zeros_like(h), np.zeros_like(h)
        a[: sizes[0], : sizes[0]] = (
            adjoint(left[2]) @ by_schur(left[0], adjoint(left[1]), z) @ left[2]
        )
        b[ends[-2] :, ends[-2] :] = right[2] @ by_schur(*right[:2], z) @ adjoint(right[2])
        g = np.linalg.inv(z * np.eye(len(h)) - h - a - b)
        exact = -np.trace((b - adjoint(b)) @ g @ (a - adjoint(a)) @ adjoint(g)).real
        assert found.transmission[at] == pytest.approx(exact, abs=atol)
        np.testing.assert_allclose(found.ldos[at], -g.diagonal().imag / np.pi, atol=atol)


def test_tunnelling_keeps_its_digits_far_below_one(backend):
    length, height = 100, 2 * np.cosh(1.0)
    found = transmission([height] * length, 1, 0.0, 1e-12, left=(0, 1), backend=backend)
    exact = 1 / (1 + (height * np.sinh(length) / (2 * np.sinh(1.0))) ** 2)
    assert found.transmission == pytest.approx(exact, rel=1e-9, abs=0)


def test_a_level_inside_the_device_that_swamps_its_neighbour_is_flagged(backend):
    onsite, hoppings = [0, np.zeros((2, 2)), 0], [[[1, 0]], [[1], [1]]]
    found = transmission(
        onsite, hoppings, [0, 0.5, np.nan], 1e-13, left=(0, 1), ldos=True, backend=backend
    )
    assert found.status.tolist() == [tc.Status.NOT_CONVERGED, 0, tc.Status.NOT_FINITE]
    assert (
        np.isnan(found.transmission).tolist() == np.isnan(found.ldos).all(1).tolist() == [1, 0, 1]
    )
    # A side site adds 1/E to the site that it hangs on.
    assert found.transmission[1] == pytest.approx(3.75 / (3.75 + 4))


def test_a_trace_that_cancels_beside_an_end_state_is_flagged(backend):
    turn = np.linalg.qr(random_numbers((16, 16), float))[0]
    h0, h1 = (turn @ h @ turn.T for h in ribbon(8))
    found = transmission([h0] * 3, h1, [0, 1e-6, 1e-2], 1e-8, left=(h0, h1), backend=backend)
    assert found.success.tolist() == [False, False, True]
    assert found.transmission[2] == pytest.approx(1, abs=1e-5)


def test_a_hard_wall_hides_no_absorber_and_a_coupling_is_not_dropped():
    with pytest.raises(ValueError, match="not Hermitian"):
        transmission([np.diag([-0.05j, 1e9])], [], 0, 1e-9, left=(np.zeros((2, 2)), np.eye(2)))
    with pytest.raises(TypeError, match="right lead too"):
        transmission([0], [], 0, 1e-9, left=(0, 1, 0.1))


def test_a_device_takes_blocks_in_any_form():
    (h0, h1), expected = ribbon(2), pytest.approx(1, abs=1e-6)
    for onsite, hoppings in [
        (h0, []),
        (h0.tolist(), h1.tolist()),
        (np.stack([h0] * 3), np.stack([h1] * 2)),
        ([sp.csr_array(h0)] * 3, sp.csr_array(h1)),
        (tc.asarray([h0] * 3), tc.asarray(h1)),
        ([tc.asarray(h0)] * 3, [tc.asarray(h1)] * 2),
    ]:
        assert transmission(onsite, hoppings, 0.3, 1e-9, left=(h0, h1)).transmission == expected


@pytest.mark.parametrize("flux", [0.0, 0.2])
@pytest.mark.parametrize("real", ["float32", "float64"])
def test_resolvent_elements_are_those_of_the_inverse(flux, real, backend):
    h = honeycomb(flux).supercell((7, 9), disorder=1.0, dtype=real)
    energies, rows, columns = np.linspace(-4, 4, 17), [3, 0, 77, -1], [3, 50, 3]
    exact = np.linalg.inv((energies + 0.1j)[:, None, None] * np.eye(126) - h.to_scipy().toarray())
    for indices in [np.ix_(rows, columns), (np.arange(20),), (5, 6)]:
        found = resolvent(h, energies, 0.1, *indices, backend=backend)
        wrong = np.abs(found.value - exact[:, indices[0], indices[-1]]).reshape(17, -1).max(1)
        assert found.success.all()
        assert np.all(wrong <= found.error + np.finfo(real).eps)
        assert found.error.max() < (1e-7 if real == "float64" else 1e-2)


def test_a_long_chain_has_the_bulk_function_from_one_run(backend):
    h = tc.tb.Model([[1], [-1]], np.ones((2, 1, 1))).supercell(5000)
    z = np.linspace(-3, 3, 500) + 0.05j
    found = resolvent(h, z.real, 0.05, [100, 103], 100, backend=backend)
    exact = chain(z)[:, None] ** [0, 3] / (np.sqrt(z - 2) * np.sqrt(z + 2))[:, None]
    np.testing.assert_allclose(found.value, exact, atol=2e-8)
    # A step lowers the residual by e^(−η/2) at the band's centre.
    assert found.iterations < 1.1 * 2 / 0.05 * np.log(1e8 / 0.05 / 0.5)


@pytest.mark.parametrize(
    "h", [np.zeros((3, 3)), 3 * np.eye(3), np.ones((3, 3)), 1e6 + np.zeros((1, 1))]
)
def test_a_run_that_ends_early(h, backend):
    found = resolvent(h, [-1, 0.5], 0.01, *np.indices(h.shape), backend=backend)
    exact = np.linalg.inv(np.array([-1 + 0.01j, 0.5 + 0.01j])[:, None, None] * np.eye(len(h)) - h)
    assert found.success.all()
    np.testing.assert_allclose(found.value, exact, atol=1e-12)


def test_a_resolvent_says_when_it_falls_short(backend):
    h = honeycomb().supercell(12)
    found = resolvent(
        tc.ops.aslinearoperator(h) * 1.0, [0.4, 9, np.nan], 1e-3, 0, maxiter=12, backend=backend
    )
    assert found.status.tolist() == [tc.Status.NOT_CONVERGED, 0, tc.Status.NOT_FINITE]
    assert found.iterations == 12
    assert np.isnan(found.value[2])
    # On a level, rounding in H outweighs this broadening.
    assert not resolvent(h, 1.0, 1e-15, 0, backend=backend).success
