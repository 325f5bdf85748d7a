import os
import sys

import numpy as np
import pytest
from beams import bessel_modes, frequencies, grid_of, linear_fields, pulse_on
from pulses import distance
from scipy import integrate, linalg, special

import tercet as tc
from tercet.optics import Capillary, Fibre, Gas, Grid, Guide, propagate

STEADY = Grid(8, 1e-9, 800e-9)


def guide(betas, coupling, length=1.0, **options):
    fields = linear_fields(*bessel_modes(len(betas), 1e-4)[1:])
    return Guide(length, betas, fields, coupling=coupling, **options)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_two_coupled_modes_follow_rabis_solution(backend, dtype):
    medium = guide([[0], [8]], [[0, 3j], [-3j, 0]])
    run = propagate(medium, STEADY, np.ones(8), saves=4, dtype=dtype, backend=backend, steps=3)
    second = (3 / 5 * np.sin(5 * run.z)) ** 2
    assert abs(run.field[:, :, 0].T) ** 2 == pytest.approx(
        np.array([1 - second, second]), abs=100 * float(np.finfo(dtype).eps)
    )


@pytest.mark.parametrize("carrier", [False, True])
def test_a_generator_for_each_frequency_is_its_matrix_exponential(carrier):
    random, grid = np.random.default_rng(2), grid_of(carrier)
    fixed, rising = random.standard_normal((2, 3, 3, 2)) @ [1, 1j]

    def kappa(omega, z):
        return fixed + rising * (omega / grid.omega0)[:, None, None]

    betas, losses = np.array([0, 5, -2000]), np.array([0, 1, 2000])
    pulse = np.outer([1, 1j, 0.5], pulse_on(grid, 1))
    run = propagate(guide(betas[:, None], kappa, loss=losses), grid, pulse)
    omega, is_open = frequencies(grid)
    flow = linalg.expm(np.diag(1j * betas - losses / 2) + 1j * kappa(omega, 0))
    exact = np.fft.ifft(is_open * np.einsum("wmn,nw->mw", flow, np.fft.fft(pulse)))
    assert distance(run.field[-1], exact) < 1e-10


def test_a_constant_generator_is_exponentiated_once(vulkan):
    def work(coupling, steps):
        with tc.record() as log:
            propagate(
                guide([[0], [8]], coupling), STEADY, np.ones(8), steps=steps, backend="vulkan"
            )
        return log.uploaded_bytes

    # The weights of the tables' rows go to the device for each exponential.
    constant, varying = [[0, 1], [1, 0]], lambda omega, z: [[0, z], [z, 0]]
    assert work(varying, 3) > work(varying, 1)
    assert work(constant, 3) == work(constant, 1)


def sweep(omega, z):
    """The generator of a spin in a turning field, which is constant in the turning frame."""
    return [[4, 3 * np.exp(-7j * z)], [3 * np.exp(7j * z), -4]]


def swept(z):
    return (
        np.exp([-3.5j * z, 3.5j * z]) * linalg.expm(1j * z * np.array([[7.5, 3], [3, -7.5]]))[:, 0]
    )


@pytest.mark.parametrize("method", [None, "cf4", "frozen"])
def test_a_varying_generator_meets_its_tolerance(method):
    run = propagate(guide([[0], [0]], sweep), STEADY, np.ones(8), method=method, rtol=1e-8)
    assert distance(run.field[-1, :, 0], swept(1.0)) < run.steps * 1e-8
    assert run.steps < 400


@pytest.mark.parametrize(("method", "order"), [("rk", 4), ("frozen", 5)])
def test_a_varying_generator_converges_at_its_order(method, order):
    medium = guide([[0], [0]], sweep)
    runs = [propagate(medium, STEADY, np.ones(8), method=method, steps=n) for n in (32, 64)]
    coarse, fine = (distance(run.field[-1, :, 0], swept(1.0)) for run in runs)
    assert np.log2(coarse / fine) > order - 0.2
    assert "a fixed step errs" in runs[0].warnings[-1] or coarse < 32 * 1e-7


@pytest.mark.parametrize("method", ["rk", "frozen"])
def test_coupled_nonlinear_modes_follow_scipy(method):
    _, values, areas = bessel_modes(2, 1e-4)
    overlaps = np.einsum("aq,bq,cq,dq,q->abcd", values, values, values, values, areas)
    n2 = 0.75 * 1e-22 / (8.8541878128e-12 * 299792458)

    def slope(z, a):
        kerr = 2 * np.pi / 800e-9 * n2 * np.einsum("abcd,b,c,d->a", overlaps, a, a, a.conj())
        return 1j * (np.array(sweep(0, z)) @ a + kerr)

    exact = integrate.solve_ivp(slope, (0, 1), [500 + 0j, 0], "DOP853", rtol=1e-12, atol=1e-10).y[
        :, -1
    ]
    medium = guide([[0], [0]], sweep, chi3=1e-22)
    run = propagate(medium, STEADY, np.full(8, 500.0), method=method, rtol=1e-10)
    assert distance(exact, 500 * swept(1.0)) > 0.5
    assert distance(run.field[-1, :, 0], exact) < 1e-7


@pytest.mark.parametrize("method", ["rk", "frozen"])
def test_a_beam_far_from_the_wall_ignores_a_taper(method):
    count, waist, length, ends = 16, 250e-6, 0.1, (1.2e-3, 1e-3)

    def modes(radius, z):
        _, values, areas = bessel_modes(count, radius, 100)
        r = radius * (np.polynomial.legendre.leggauss(100)[0] + 1) / 2
        q = 1 + 1j * z * 800e-9 / (np.pi * waist**2)
        return values * areas @ (np.exp(-(r**2) / (waist**2 * q)) / q)

    def end(**options):
        radius = [0, 0.03, length], [ends[0], 1.15e-3, ends[1]]
        medium = Capillary(radius, length, modes=count, wall_index=None, **options)
        start = np.outer(modes(ends[0], 0), np.ones(8))
        found = propagate(medium, STEADY, start, method=None if options else method).field[-1, :, 0]
        return found * np.exp(-1j * np.angle(np.vdot(modes(ends[1], length), found)))

    assert distance(end(), modes(ends[1], length)) < 1e-4
    assert distance(end(adiabatic=True), modes(ends[1], length)) > 0.1


def test_a_sudden_taper_projects_each_family_of_modes():
    radii, zeros = (100e-6, 100.1e-6), special.jn_zeros(1, 3)
    medium = Capillary(([0, 1e-7], radii), 1e-7, modes=["TE01", "TE02", "TE03", "TM02", "HE12"])
    found = propagate(medium, STEADY, np.ones(8), rtol=1e-10).field[-1, :, 0]

    def mode(u, radius, r):
        return special.j1(u * r / radius) / (np.sqrt(np.pi) * radius * abs(special.jv(2, u)))

    def overlap(r, u):
        return 2 * np.pi * r * mode(zeros[0], radii[0], r) * mode(u, radii[1], r)

    exact = [integrate.quad(overlap, 0, radii[0], args=(u,))[0] for u in zeros]
    assert found[1:3].real == pytest.approx(exact[1:], rel=5e-3)
    assert np.all(found[3:] == 0)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells its memory")
def test_propagators_too_large_for_memory_are_refused():
    medium, grid = Capillary(1e-2, 1, modes=256, coupling=np.eye(256)), Grid(2**15, 1e-9, 800e-9)
    if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") > 200 << 30:
        pytest.skip("this machine may have room for them")
    with pytest.raises(MemoryError, match=r"\[256, 32768\] takes 0.125 GiB.* need 32"):
        propagate(medium, grid, np.ones(2**15))


def test_members_in_lockstep_are_those_alone():
    grid = grid_of(False)
    radius, gas = ([0, 0.01], [100e-6, 90e-6]), Gas("Ar", ionisation=False)
    medium = Capillary(radius, 0.01, gas=gas, pressure=1e5, modes=2, coupling=[[0, 9], [9, 0]])
    fields = np.array([[1, 0], [0.5, 1j]])[..., None] * pulse_on(grid, 1e10)
    together = propagate(medium, grid, fields, steps=10).field
    assert np.array_equal(together[1], propagate(medium, grid, fields[1], steps=10).field)


@pytest.mark.parametrize(
    ("medium", "method", "message"),
    [
        (lambda: guide([[0], [0]], np.eye(3)), None, "a matrix of 2 × 2, not 9 entries"),
        (lambda: guide([[0], [0]], [1, 2, 3, 4]), None, "square matrix"),
        (
            lambda: guide([[0], [0]], lambda w, z: np.ones((3, 2, 2))),
            None,
            "one for each frequency",
        ),
        (lambda: guide([[0], [0]], np.full((2, 2), np.nan)), None, "not finite"),
        (lambda: guide([[0], [0]], np.eye(2)), "adams", 'take the method "rk" or "frozen"'),
        (lambda: Fibre(1, [], 0), "frozen", "is for coupled modes"),
        (
            lambda: Capillary(lambda z: 1e-4 + 1e-5 * (z > 0.5), 1, modes=2, kinks=[0.5]),
            None,
            "the radius jumps at z = 0.5",
        ),
    ],
)
def test_a_bad_coupling_is_refused_with_the_cause(medium, method, message):
    with pytest.raises(ValueError, match=message):
        propagate(medium(), STEADY, np.ones(8), method=method)
