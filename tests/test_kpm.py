import pickle

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from helpers import FULL, hermitian, honeycomb, random_numbers
from numpy.polynomial.chebyshev import chebvander
from scipy.special import ellipk, expit, jv

import tercet as tc
from tercet import kpm

CHAIN = tc.tb.Model([[1], [-1]], [[[-1]], [[-1]]])


def exact_moments(h, u, v, found):
    """⟨u|T_k|v⟩ from the eigenvectors, for the bounds and the number that were found."""
    (w, states), (low, high) = np.linalg.eigh(h.astype(complex)), found.bounds
    polynomials = chebvander((2 * w - low - high) / (high - low), found.mu.shape[1] - 1)
    return ((u.conj() @ states) * (v @ states.conj())) @ polynomials


def bound(found, entries):
    """The documented bound on each moment, for unit vectors on few sites."""
    k = np.arange(found.mu.shape[1])
    return (3 * (k + 2) ** 2 * (entries + 4) + 6 * 1028) * np.finfo(found.mu.dtype).eps


def integral(found, **options):
    """Chebyshev and Gauss's rule, which is exact for the series."""
    (low, high), count = found.bounds, found.mu.shape[1]
    angles, radius = np.pi * (np.arange(count) + 0.5) / count, (high - low) / 2
    density = found.dos((low + high) / 2 + radius * np.cos(angles), **options).density
    return density @ np.sin(angles) * np.pi * radius / count


def graphene_density(energy):
    """For each site, with hopping 1 (Hobson and Nierenberg)."""
    x = abs(energy)
    a, b = (1 + x) ** 2 - (x**2 - 1) ** 2 / 4, 4 * x
    return x / np.pi**2 * ellipk(np.minimum(a, b) / np.maximum(a, b)) / np.sqrt(np.maximum(a, b))


def test_graphenes_integer_moments(backend):
    mu = kpm.moments(honeycomb().supercell(60), 11, sites=[0], bounds=(-4, 4), backend=backend).mu[
        0
    ]
    powers = [np.polynomial.chebyshev.poly2cheb([0] * k + [4.0**k]) for k in (2, 4, 6, 8, 10)]
    walks = [series @ mu[: len(series)] for series in powers]
    np.testing.assert_allclose(walks, [3, 15, 93, 639, 4653], rtol=1e-13)
    assert not mu[1::2].any()


def test_graphenes_density_matches_the_closed_form():
    energies, h = np.array([0.5, 1.5, 2, 2.5]), honeycomb().supercell(700 if FULL else 400)
    exact = graphene_density(energies)
    np.testing.assert_allclose(exact, [0.1008361, 0.2032902, 0.1698117, 0.1510538], atol=1e-7)
    total, local = kpm.moments(h, 256), kpm.moments(h, 256, sites=[5])
    # A Gaussian of width σ moves a smooth curve by σ²ρ″/2.
    curvature = np.diff([graphene_density(energies + step) for step in (-0.01, 0, 0.01)], 2, axis=0)
    broadening = (np.pi * 3.03 / 256) ** 2 * (abs(curvature[0]) / 0.01**2 + exact)
    assert np.all(abs(local.dos(energies).density[0] - exact) < broadening)
    found, n = total.dos(energies), h.shape[0]
    assert np.all(abs(found.density / n - exact) < 4 * found.error / n + broadening)
    assert np.all(found.error / n < 0.01 * exact)


def test_the_error_bars_are_the_scatter_of_the_mean():
    h, energies = honeycomb(0.1).supercell(20, disorder=1), np.linspace(-2.5, 2.5, 21)
    exact = kpm.moments(h, 40, vectors=np.eye(800)).dos(energies).density * 800
    found = [kpm.moments(h, 40, num_vectors=32, seed=seed).dos(energies) for seed in range(40)]
    scores = np.array([(each.density - exact) / each.error for each in found])
    assert 0.85 < scores.std() < 1.2
    assert np.isnan(kpm.moments(h, 40, num_vectors=1).dos([0]).error[0])


@pytest.mark.parametrize("count", [1, 2, 3, 70])
def test_given_vectors_match_the_eigenvectors(backend, dtype, count):
    h, v = hermitian((), 30, dtype), random_numbers((19, 30), dtype)
    found = kpm.moments(h, count, vectors=v, backend=backend)
    assert (found.mu.shape, found.mu.dtype, found.backend) == ((19, count), v.real.dtype, backend)
    norms = np.linalg.norm(v, axis=1, keepdims=True) ** 2
    assert np.all(abs(found.mu - exact_moments(h, v, v, found)) <= bound(found, 30) * norms)


@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize("other", [float, complex])
def test_moments_between_two_vectors(backend, kind, other):
    h, a = hermitian((), 30, kind), 1e6 * random_numbers((30, 30), other, 3)
    u, v = 1e-20 * random_numbers((3, 30), other, 1), 1e30 * random_numbers((3, 30), float, 2)
    units, resident = np.eye(30), tc.asarray(v, backend=backend)
    for options, left, right in [
        ({"vectors": resident, "left": u}, u, v),
        ({"vectors": v, "operator": a}, v @ a.conj(), v),
        ({"sites": [4, -1], "operator": a}, a.conj()[[4, 29]], units[[4, 29]]),
        ({"pairs": [(2, 7), (7, 2), (3, 3)]}, units[[2, 7, 3]], units[[7, 2, 3]]),
    ]:
        found = kpm.moments(h, 25, **options, backend=backend)
        norms = np.linalg.norm(left, axis=1) * np.linalg.norm(right, axis=1)
        error = abs(found.mu - exact_moments(h, left, right, found))
        assert np.all(error <= 4 * bound(found, 30) * norms[:, None])


@pytest.mark.parametrize("flux", [0, 0.2])
def test_a_seed_gives_the_documented_vectors_everywhere_and_in_shards(backend, flux):
    h = honeycomb(flux).supercell(6, disorder=2)
    signs = np.sign(tc.random.uniform((72, 42), seed=9).numpy() - 0.5)
    v = (signs.view(complex) / np.sqrt(2) if flux else signs[:, :21]).T
    options = {"seed": 9, "backend": backend}
    whole = kpm.moments(h, 50, num_vectors=21, **options)
    late = kpm.moments(h, 50, num_vectors=18, first_vector=3, **options)
    merged = kpm.merge(
        [pickle.loads(pickle.dumps(late)), kpm.moments(h, 50, num_vectors=3, **options)]
    )
    for found in (whole, merged):
        assert np.all(
            abs(found.mu - exact_moments(h.toarray(), v, v, found)) <= 72 * bound(found, 10)
        )
    np.testing.assert_allclose(merged.dos([0.3]).error, whole.dos([0.3]).error)


def test_unlike_or_repeated_shards_are_not_merged():
    h = honeycomb().supercell(4)
    first = kpm.moments(h, 8)
    for message, other in [
        ("vector 15 of seed 0 occurs twice", kpm.moments(h, 8, first_vector=15)),
        ("same bounds", kpm.moments(h, 8, seed=1, bounds=(-4, 4))),
        ("8 and 9 moments", kpm.moments(h, 9, seed=1)),
        ("different kinds", kpm.moments(h, 8, sites=[0])),
    ]:
        with pytest.raises(ValueError, match=message):
            kpm.merge([first, other])


@pytest.mark.parametrize("options", [{}, {"pairs": [(0, 1), (5, 2)]}])
def test_an_extension_equals_one_longer_run(backend, options):
    h = honeycomb(0.1).supercell(8, disorder=1, backend=backend)
    whole = kpm.moments(h, 101, num_vectors=5, **options)
    short = kpm.moments(h, 7, num_vectors=3, extendable=True, **options)
    h.set_values(np.zeros(h.nnz))
    for longer in (short.extend(101), short.extend(40).extend(101)):
        found = longer if options else longer.extend(num_vectors=5)
        assert np.all(abs(found.mu - whole.mu) <= 128 * bound(whole, 10))
    assert short.mu.shape[1] == 7
    with pytest.raises(ValueError, match="extendable=True"):
        whole.extend(200)


@pytest.mark.parametrize("kernel", ["jackson", "lorentz", "fejer"])
def test_densities_integrate_to_n_1_and_the_rank(backend, kernel):
    h, mask = honeycomb(0.1).supercell(10, disorder=1, backend=backend), np.arange(200) % 4 == 0
    for options, expected in [({}, 200), ({"sites": [3, 8]}, 1), ({"projector": mask}, 50)]:
        found = kpm.moments(h, 64, **options)
        np.testing.assert_allclose(integral(found, kernel=kernel), expected, rtol=1e-12)
        assert found.dos(kernel=kernel).density.min() > -1e-12
        assert not found.dos([-9, 9, *found.bounds], kernel).density.any()


def test_the_kernels_have_their_published_shapes():
    level, x = kpm.moments([[0.0]], 1000, sites=[0], bounds=(-1, 1)), np.linspace(-0.01, 0.01, 41)
    window, k = np.sin(np.pi * np.arange(1, 1001) / 1001), np.arange(1000)
    for kernel, damping in [
        ("jackson", np.correlate(window, window, "full")[999:] / (window @ window)),
        ("lorentz", np.sinh(4 * (1 - k / 1000)) / np.sinh(4)),
        ("Fejér", 1 - k / 1000),
    ]:
        series = chebvander(x, 999) @ (damping * np.cos(k * np.pi / 2) * np.where(k, 2, 1))
        expected = series / (np.pi * np.sqrt(1 - x**2))
        np.testing.assert_allclose(level.dos(x, kernel).density[0], expected, atol=1e-9)
    assert level.dos(0).density[0] == pytest.approx(1000 / np.pi / np.sqrt(2 * np.pi), rel=0.03)
    assert level.dos(0, "lorentz").density[0] == pytest.approx(1000 / 4 / np.pi, rel=0.04)
    coarse = kpm.moments([[0.0]], 100, sites=[0], bounds=(-1, 1)).dos(x).density
    np.testing.assert_allclose(level.dos(x, num_moments=100).density, coarse, atol=1e-12)


def test_greens_function_elements():
    h, pairs = hermitian((), 12), np.array([(0, 0), (3, 7), (7, 3)])
    found, z = kpm.moments(h, 2000, pairs=pairs), np.array([0.3 + 0.5j, -2 - 0.4j, 40, -40, 1e200])
    inverse = np.linalg.inv(z[:, None, None] * np.eye(12) - h)
    np.testing.assert_allclose(found.green(z, None).value, inverse[:, *pairs.T].T, atol=1e-12)
    with pytest.raises(ValueError, match=r"needs \d+ moments"):
        found.green([1e-3j], None)
    # On a chain, G(0, j) = −i exp(ik|j|)/(2 sin k) at E = −2 cos k.
    chain = kpm.moments(CHAIN.supercell(50_000), 8000, pairs=[(0, 0), (0, 3)])
    expected = -1j * np.exp(1j * np.array([0, 3])) / (2 * np.sin(1))
    np.testing.assert_allclose(chain.green(-2 * np.cos(1)).value, expected, atol=3e-3)


@pytest.mark.parametrize("temperature", [0.05, 1, 1e6])
def test_density_matrix_elements(temperature):
    h, pairs, mu = hermitian((), 12), np.array([(0, 0), (3, 7)]), np.array([-30, -1, 0.2, 9, 30])
    (w, states), found = np.linalg.eigh(h), kpm.moments(h, 3000, pairs=pairs)
    weights = states[pairs[:, 0]] * states[pairs[:, 1]].conj()
    expected = weights @ expit((mu - w[:, None]) / temperature)
    np.testing.assert_allclose(
        found.density_matrix(mu, temperature, None).value, expected, atol=1e-12
    )


@pytest.mark.parametrize("temperature", [0, 1e-320, 1e-9])
def test_a_half_filled_chain_at_zero_temperature(temperature):
    found = kpm.moments(CHAIN.supercell(20_000), 4000, pairs=[(0, j) for j in range(4)])
    expected = np.sinc(np.arange(4) / 2) / 2
    np.testing.assert_allclose(found.density_matrix(0, temperature).value, expected, atol=1e-5)
    with pytest.raises(ValueError, match="without a kernel"):
        found.density_matrix(0, temperature, None)


def test_a_level_outside_given_bounds_stops_the_run(backend, dtype):
    h = np.diag([-1, 0, 1.2]).astype(dtype)
    with pytest.raises(ValueError, match=r"moment 4 is .* outside the bounds \(-1.0, 1.0\)"):
        kpm.moments(h, 10**6, bounds=(-1, 1), backend=backend)
    with pytest.raises(ValueError, match="outside the bounds"):
        kpm.evolve(h, [1, 1, 1], 50, bounds=(-1, 1), backend=backend)
    assert kpm.moments(h[:2, :2], 999, bounds=(-1, 1), backend=backend).bounds == (-1, 1)


def star(n):
    a = sp.coo_array((np.ones(n - 1), (np.zeros(n - 1, int), np.arange(1, n))), (n, n))
    return (a + a.T).toarray()


RING = CHAIN.supercell(40).toarray()
AWKWARD = {
    "hopping 100": 100 * RING,
    "a shift": RING + 1e6 * np.eye(40),
    "3 I": 3 * np.eye(40),
    "zero": np.zeros((40, 40)),
    "one site": np.array([[-2.0]]),
    "tiny": 1e-200 * RING,
    "huge": 1e200j * (np.triu(RING) - np.tril(RING)),
    "empty rows": np.pad(RING, 7),
    "blocks": scipy.linalg.block_diag(RING, [[5]], 2 * RING[:9, :9]),
    "a star": star(400),
    "dense": hermitian((), 250),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_automatic_bounds_hold_the_spectrum_closely(backend, name):
    h = AWKWARD[name]
    v, w = np.ones((1, len(h))), np.linalg.eigvalsh(h)
    found = kpm.moments(h, 30, vectors=v, backend=backend)
    low, high = found.bounds
    assert low < w[0] <= w[-1] < high
    assert w[0] == w[-1] or high - low < 1.06 * (w[-1] - w[0])
    # LAPACK's own error grows with the shift.
    slack = 1e-7 if name == "a shift" else 1e-11
    np.testing.assert_allclose(found.mu, exact_moments(h, v, v, found), atol=slack * len(h))
    assert integral(kpm.moments(h, 30, backend=backend)) == pytest.approx(len(h))


def test_a_shift_costs_single_precision_nothing(backend):
    shifted = (RING + 1e6 * np.eye(40)).astype("float32")
    found = kpm.moments(shifted, 30, bounds=(1e6 - 3, 1e6 + 3), sites=[0], backend=backend)
    unit = np.eye(1, 40)
    expected = exact_moments(RING + 1e6 * np.eye(40), unit, unit, found)
    assert np.all(abs(found.mu - expected) < bound(found, 3))


def test_local_starts_equal_the_plain_recurrence(backend):
    h = honeycomb(0.1).supercell(90, periodic=False, disorder=1).to_scipy()
    v = np.zeros((20, h.shape[0]))
    v[np.arange(20), 8000 + 3 * np.arange(20)] = v[:, 0] = 1
    v[11] = 0
    v[19] = 1
    terms = [v.T, h @ v.T / 5]
    for _ in range(29):
        terms.append(0.4 * h @ terms[-1] - terms[-2])
    expected = np.array([(v.T * term).sum(axis=0) for term in terms]).T
    found = kpm.moments(h, 31, vectors=v, bounds=(-5, 5), backend=backend)
    assert np.all(abs(found.mu - expected) <= bound(found, 10) * expected[:, :1].real)


@pytest.mark.usefixtures("vulkan")
def test_a_local_start_sends_only_what_it_reaches_and_a_matrix_is_sent_once():
    h = honeycomb().supercell(200)
    with tc.record() as local:
        kpm.moments(h, 20, sites=[0], backend="vulkan")
    kpm.moments(h, 4, num_vectors=2, backend="vulkan")
    with tc.record() as again:
        kpm.moments(h, 20, num_vectors=2, backend="vulkan")
    assert local.uploaded_bytes < 100 * (1 + 3 * 10 * 11 // 2)
    assert again.uploaded_bytes <= 8
    assert again.downloaded_bytes == 2 * 20 * 8


@pytest.mark.parametrize("options", [{"num_vectors": 37}, {"sites": np.arange(40) * 7}])
def test_bits_do_not_depend_on_the_thread_count(options):
    for h in (honeycomb(0.1).supercell(60, disorder=1), honeycomb().supercell(250, disorder=1)):
        results = set()
        for threads in (1, 2, 3, 8):
            tc.set_threads(threads)
            results.add(kpm.moments(h, 70, **options).mu.tobytes())
        assert len(results) == 1


def test_bad_arguments_name_their_cause():
    h = np.eye(3)
    for error, message, matrix, options in [
        (ValueError, r"not Hermitian: element \[0, 1\]", [[0, 1], [0, 0]], {}),
        (ValueError, "not Hermitian", [[1e9, 1], [1.001, 1e9]], {}),
        (ValueError, "not Hermitian", [[0, 1j], [1j, 0]], {}),
        (ValueError, "not Hermitian", np.float32([[1e6, 0.5], [0, 1e6]]), {}),
        (ValueError, "not real", [[1j]], {}),
        (ValueError, r"\[1, 1\] of the matrix is not finite", np.diag([1, np.nan]), {}),
        (ValueError, "square", np.ones((2, 3)), {}),
        (ValueError, "ascending", h, {"bounds": (1, -1)}),
        (ValueError, r"shape \(count, 3\)", h, {"vectors": np.ones((3, 2))}),
        (ValueError, "vector 0 is not finite", h, {"vectors": [np.nan, 0, 0]}),
        (ValueError, "site 3", h, {"sites": [3]}),
        (TypeError, "mask of 3", h, {"projector": [True, False]}),
        (ValueError, "twice", h, {"projector": [1, 1]}),
        (ValueError, "only one of", h, {"sites": [0], "vectors": h}),
        (ValueError, "left needs", h, {"left": h}),
        (ValueError, "at least one", h, {"num_vectors": 0}),
        (ValueError, "operator must be 3 by 3", h, {"operator": np.eye(2)}),
    ]:
        with pytest.raises(error, match=message):
            kpm.moments(matrix, 4, **options)
    for count in (0, -1, 10**12):
        with pytest.raises(ValueError, match="moments"):
            kpm.moments(h, count)
    with pytest.raises(ValueError, match='must be "jackson"'):
        kpm.moments(h, 4).dos([0], "gauss")
    with pytest.raises(ValueError, match="energy 1 is not finite"):
        kpm.moments(h, 4).dos([0, np.nan])


def test_evolution_matches_the_eigenvectors(backend, dtype):
    h, states = hermitian((), 20, dtype) + 3, random_numbers((2, 5, 20), dtype)
    (w, v), times = np.linalg.eigh(h.astype(complex)), np.array([0.7, -1.5, 0, 1e-9, 0.2, -0.1])
    found = kpm.evolve(h, tc.asarray(states, backend=backend), times)
    assert (found.backend, found.dtype) == (backend, np.result_type(dtype, np.complex64))
    expected = ((states @ v.conj()) * np.exp(-1j * w * times[:, None, None, None])) @ v.T
    assert abs(found.numpy() - expected).max() < 2000 * np.finfo(dtype).eps


def test_a_particle_on_a_chain_spreads_as_bessel_functions():
    sites, time = np.arange(-6000, 6000), 2600.0
    found = kpm.evolve(CHAIN.supercell(12_000), sites == 0, time)
    np.testing.assert_allclose(found, 1j ** (sites % 4) * jv(sites, 2 * time), atol=1e-12)
    with pytest.raises(ValueError, match="a time must be finite"):
        kpm.evolve(RING, np.ones(40), [1, np.inf])


def test_an_average_over_disorder_has_the_scatter_of_its_samples():
    options = {"bounds": (-9, 9), "num_vectors": 200}
    samples = [honeycomb().supercell(6, disorder=10, seed=seed) for seed in range(8)]
    shards = [kpm.moments(h, 32, seed=seed, **options) for seed, h in enumerate(samples)]
    means = np.array([shard.dos([-2, 0, 2]).density for shard in shards])
    found = kpm.merge(shards).dos([-2, 0, 2])
    np.testing.assert_allclose(found.error, means.std(axis=0, ddof=1) / np.sqrt(8))


@pytest.mark.parametrize("count", [64, 512])
def test_the_exact_greens_function_and_density_matrix_lie_within_the_error(count, backend, dtype):
    h = honeycomb(0.1 * ("complex" in dtype)).supercell(7, disorder=2).toarray().astype(dtype)
    pairs, (w, states) = np.array([(0, 0), (0, 1), (3, 40)]), np.linalg.eigh(h.astype(complex))
    weights = states[pairs[:, 0]] * states[pairs[:, 1]].conj()
    moments = kpm.moments(h, count, pairs=pairs, backend=backend)
    # A pickle keeps all that the error needs.
    moments, energies = pickle.loads(pickle.dumps(moments)), np.linspace(-5, 5, 101)
    for kernel in ("auto", "lorentz", "jackson"):
        for eta in (0.01, 0.1, 1):
            found = moments.green(energies + 1j * eta, kernel)
            exact = weights @ (1 / (energies + 1j * eta - w[:, None]))
            assert (abs(found.value - exact) <= found.error).all()
        for temperature in (0, 0.01, 0.3):
            found = moments.density_matrix(energies, temperature, kernel)
            exact = weights @ expit((energies - w[:, None]) / max(temperature, 1e-300))
            assert (abs(found.value - exact) <= found.error).all()
    assert moments.green(energies + 1j).error.max() < 1e-4
    assert moments.density_matrix(energies, 0.5).error.max() < 1e-4


def test_the_error_on_a_continuum_is_near_the_true_one(backend):
    pairs, k = [(0, 0), (0, 3)], np.linspace(0.3, 2.8, 26)
    moments = kpm.moments(CHAIN.supercell(5000), 1000, pairs=pairs, backend=backend)
    found = moments.green(-2 * np.cos(k))
    missed = abs(found.value + 1j * np.exp(1j * np.outer([0, 3], k)) / (2 * np.sin(k)))
    assert (missed <= found.error).all() & (found.error < 2 * missed + 1e-3).all()
    found = moments.density_matrix(-2 * np.cos(k))
    missed = abs(found.value - [k / np.pi, np.sin(3 * k) / (3 * np.pi)])
    assert (missed <= found.error).all() & (found.error < 1e-2).all()


def test_a_pair_beyond_the_reach_of_its_moments_has_an_error():
    z = 0.3 + 0.05j
    found = kpm.moments(CHAIN.supercell(400), 32, pairs=[(0, 50)]).green(z)
    root = np.sqrt(z - 2) * np.sqrt(z + 2)
    assert found.error[0] >= abs(found.value[0] - ((z - root) / 2) ** 50 / root) > 0.1


def test_the_error_covers_sites_too_far_apart_for_the_moments(backend):
    h, far = (
        sp.diags_array([-1.0, -1], offsets=[-1, 1], shape=(1201, 1201)),
        np.array([41, 151, 251, 301]),
    )
    found = kpm.moments(h, 256, pairs=[(600, 600 + d) for d in far], backend=backend)
    rho, green = found.density_matrix(0.0), found.green(0.3)
    assert (abs(rho.value - np.sin(np.pi * far / 2) / (np.pi * far)) <= rho.error).all()
    wave = np.arccos(-0.15)
    assert (abs(green.value - np.exp(1j * wave * far) / (2j * np.sin(wave))) <= green.error).all()
    assert green.error[0] < 1
