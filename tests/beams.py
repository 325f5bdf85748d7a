"""Gases and modes for the tests, and an independent solver in SI units."""

import numpy as np
from pulses import integrated, offsets, sech
from scipy import constants, integrate, special
from scipy.constants import c, epsilon_0

from tercet.optics import Gas, Grid

HARTREE = constants.value("Hartree energy")
HELIUM_CHI3 = 4 * 3.43e-28 / 1.01325
# B and C in µm², χ³ at 1 bar and 273.15 K, and the ionisation energy.
GASES = {
    "He": ([(2 * 0.01470091 / 423.98 / 1.01325, 1 / 423.98)], HELIUM_CHI3, 0.9036 * HARTREE),
    "Ar": (
        [(20332.29e-8, 206.12e-6), (34458.31e-8, 8.066e-3)],
        23.5 * HELIUM_CHI3,
        0.5792 * HARTREE,
    ),
}
# The solver here has the ADK rate, which is smooth.
ARGON, HELIUM = (Gas(name, ionisation="adk") for name in ("Ar", "He"))
ATOMS = 1e5 / (constants.k * 273.15)
BAND = 200e-9, 3e-6


def density(pressure):
    return pressure / 1e5 * 273.15 / 293.15


def chi(gas, omega):
    square = (2e6 * np.pi * c / omega) ** 2
    return sum(b * square / (square - pole) for b, pole in GASES[gas][0])


def silica(wavelength):
    """Malitson's index."""
    terms = [(0.6961663, 0.0684043), (0.4079426, 0.1162414), (0.8974794, 9.896161)]
    return np.sqrt(1 + sum(b / (1 - (1e-6 * pole / wavelength) ** 2) for b, pole in terms))


def leakage(index):
    """Marcatili and Schmeltzer's factor for an HE mode."""
    return (index**2 + 1) / (2 * np.sqrt(index**2 - 1))


def adk(gas, field):
    energy, field = GASES[gas][2], np.maximum(np.abs(field), 1.0)
    n, own = np.sqrt(0.5 * HARTREE / energy), energy / constants.hbar
    ratio = 4 * own * np.sqrt(2 * constants.m_e * energy) / (constants.e * field)
    scale = 4**n / (n * special.gamma(n + 1) * special.gamma(n))
    return own * scale * ratio ** (2 * n - 1) * np.exp(-ratio / 3)


def grid_of(carrier, points=None, window=80e-15, band=BAND):
    return Grid(points or (256 if carrier else 64), window, 800e-9, carrier=carrier, band=band)


def pulse_on(grid, power, t0=6e-15):
    turn = np.exp(-1j * grid.omega0 * grid.t * grid.carrier)
    return np.sqrt(power) * np.exp(-0.5 * (grid.t / t0) ** 2) * turn


def sech_on(grid, energy, duration):
    t0 = duration / (2 * np.arcsinh(1))
    turn = np.exp(-1j * grid.omega0 * grid.t * grid.carrier)
    return np.sqrt(energy / (2 * t0)) * sech(grid.t / t0) * turn


def frequencies(grid):
    """Those of `np.fft.fft` of an envelope or an analytic signal, and which of them are open."""
    omega = offsets(grid) + grid.omega0 * (not grid.carrier)
    is_open = (omega >= 2 * np.pi * c / grid.band[1]) & (omega <= 2 * np.pi * c / grid.band[0])
    is_open[grid.points // 2] &= not grid.carrier
    return np.where(is_open, omega, grid.omega0), is_open


def bessel_modes(count, radius, rings=40):
    """HE1m on Gauss's nodes: their zeros, their values and the areas."""
    x, weights = np.polynomial.legendre.leggauss(rings)
    x, zeros = (x + 1) / 2, special.jn_zeros(0, count)[:, None]
    values = special.j0(zeros * x) / (np.sqrt(np.pi) * radius * np.abs(special.j1(zeros)))
    return zeros, values, np.pi * radius**2 * x * weights


def ionised(grid, gas, field):
    """The rate and the ionised share, for a field with its components on the last axis but one."""
    if grid.carrier:
        rate = adk(gas, np.linalg.norm(field.real, axis=-2, keepdims=True))
    else:
        turns = np.exp(1j * np.pi * (np.arange(24) + 0.5) / 24).reshape(-1, *[1] * field.ndim)
        rate = adk(gas, np.linalg.norm((turns * field).real, axis=-2, keepdims=True)).mean(axis=0)
    return rate, -np.expm1(-(np.cumsum(rate, axis=-1) - rate / 2) * grid.window / grid.points)


def refund(grid, gas, field):
    """The power for each atom that an envelope's electrons do not keep of their quiver energy."""
    turns = np.exp(1j * np.pi * (np.arange(24) + 0.5) / 24).reshape(-1, *[1] * field.ndim)
    squares = np.sum((turns * field).real ** 2, axis=-2, keepdims=True)
    swings = np.mean(adk(gas, np.sqrt(squares)) * (squares - squares.mean(axis=0)), axis=0)
    return constants.e**2 * swings / (2 * constants.m_e * grid.omega0**2)


def polarisation(grid, gases, field, plasma=True, refunds=True):
    """The analytic P of a field in V/m, in gases at their densities."""
    omega, is_open = frequencies(grid)
    own = field.real if grid.carrier else field
    square, total = np.sum(np.abs(own) ** 2, axis=-2, keepdims=True), 0
    cubic = square * own / 2 + np.sum(own**2, axis=-2, keepdims=True) * own.conj() / 4
    for gas, amount in gases.items():
        kerr = epsilon_0 * amount * GASES[gas][1] * (square * own if grid.carrier else cubic)
        total = total + np.fft.fft(kerr)
        if plasma:
            rate, share = ionised(grid, gas, field)
            mean = square + 1 if grid.carrier else square / 2 + 1
            loss = np.fft.fft(GASES[gas][2] * rate * (1 - share) * own / mean)
            drude = constants.e**2 / constants.m_e * np.fft.fft(share * own)
            if refunds and not grid.carrier:
                back = np.fft.fft(refund(grid, gas, field) * (1 - share) * own / mean)
                loss = loss - back * (2 * grid.omega0 / omega - 1)
            total = total + amount * ATOMS * (1j * loss / omega - drude / omega**2)
    return np.fft.ifft(total * is_open * (2 if grid.carrier else 1))


def in_frame(grid, beta):
    """β of each row, less the motion of the first."""
    omega, is_open = frequencies(grid)
    below, middle, above = (np.ravel(beta(grid.omega0 * (1 + x)))[0] for x in (-1e-5, 0, 1e-5))
    slope = (above - below) / (2e-5 * grid.omega0)
    offset = slope.real * grid.omega0 if grid.carrier else middle.real
    return is_open * (beta(omega) - offset - slope.real * (omega - grid.omega0))


def capillary_run(grid, pulse, radius, length, gases, plasma=True):
    """The modes HE1m of `pulse`, which is (modes, polarisations, points)."""
    zeros, values, areas = bessel_modes(len(pulse), radius)
    omega, is_open = frequencies(grid)

    def excess(omega):
        x, v = zeros * c / (radius * omega), leakage(silica(2 * np.pi * c / omega))
        total = sum(amount * chi(gas, omega) for gas, amount in gases.items())
        return total / 2 - x**2 / 2 + 1j * v * x**3 / zeros

    linear = 1j * in_frame(grid, lambda omega: omega / c * excess(omega))[:, None]
    scale = np.sqrt(2 / (epsilon_0 * c * (1 + excess(omega).real)))[:, None]

    def response(modes, z):
        field = np.einsum("mq,mpt->qpt", values, np.fft.ifft(scale * np.fft.fft(modes)))
        return np.einsum("mq,qpt->mpt", values * areas, polarisation(grid, gases, field, plasma))

    start = np.fft.ifft(is_open * np.fft.fft(2 * pulse.real if grid.carrier else pulse))
    return integrated(start, length, lambda z: linear, lambda z: 0.25j * omega * scale, response)


def first_format_run(grid, pulse, length, gas, radius, pressure):
    """An envelope as files of version 1 have it: with a wall of one index, and with no refund.

    The radius and the pressure are functions of z. One mode is averaged.
    """
    omega, is_open = frequencies(grid)

    def modes(z):
        zeros, values, areas = bessel_modes(len(pulse), radius(z))
        if len(pulse) > 1:
            return zeros, values, areas
        height = np.sqrt(values**4 @ areas)
        return zeros, height[None], height**-2

    def excess(omega, z):
        x = modes(z)[0] * c / (radius(z) * omega)
        wall = 1j * leakage(1.4533) * x**2 * c / (radius(z) * omega)
        return density(pressure(z)) * chi(gas, omega) / 2 - x**2 / 2 + wall

    def scale(z):
        return np.sqrt(2 / (epsilon_0 * c * (1 + excess(omega, z).real)))[:, None]

    def slope(z, flat):
        u, (zeros, values, areas) = flat.reshape(pulse.shape), modes(z)
        field = np.einsum("mq,mpt->qpt", values, np.fft.ifft(scale(z) * u))
        own = polarisation(grid, {gas: density(pressure(z))}, field, refunds=False)
        driven = np.fft.fft(np.einsum("mq,qpt->mpt", values * areas, own))
        linear = in_frame(grid, lambda omega: omega / c * excess(omega, z))[:, None]
        # The overlaps of the modes with their derivatives along a taper.
        signed = zeros * np.sign(special.j1(zeros))
        gaps = zeros**2 - zeros.T**2 + np.diag(np.full(len(zeros), np.inf))
        widening = np.log(radius(z + 1e-6) / radius(z - 1e-6)) / 2e-6
        coupled = -widening * np.tensordot(2 * signed * signed.T / gaps, u, 1)
        return (1j * linear * u + 0.25j * omega * scale(z) * driven + coupled).ravel()

    start = (is_open * np.fft.fft(pulse)).ravel()
    options = {"rtol": 1e-10, "atol": 1e-12 * abs(start).max()}
    end = integrate.solve_ivp(slope, (0, length), start, "DOP853", **options).y[:, -1]
    return np.fft.ifft(end.reshape(pulse.shape))


def cartesian_run(grid, pulse, section, length, gas, pressure, plasma=True):
    """A field (y, x, polarisations, points), under a pressure that is a function of z."""
    omega, is_open = frequencies(grid)
    ky, kx = (2 * np.pi * np.fft.fftfreq(len(x), x[1] - x[0]) for x in (section.y, section.x))
    square = (ky[:, None] ** 2 + kx**2)[..., None, None]

    def index(omega, z):
        return np.sqrt(1 + density(pressure(z)) * chi(gas, omega) - square * (c / omega) ** 2)

    def scale(z):
        return np.sqrt(2 / (epsilon_0 * c * index(omega, z)))

    def response(waves, z):
        field = np.fft.ifftn(scale(z) * np.fft.fft(waves), axes=(0, 1, 3))
        own = polarisation(grid, {gas: density(pressure(z))}, field, plasma)
        return np.fft.fft2(own, axes=(0, 1))

    def linear(z):
        def beta(omega):
            change = density(pressure(z)) * chi(gas, omega) - square * (c / omega) ** 2
            return omega / c * change / (1 + index(omega, z))

        return 1j * in_frame(grid, beta)

    start = np.fft.ifft(is_open * np.fft.fft(2 * pulse.real if grid.carrier else pulse))
    waves = np.fft.fft2(start, axes=(0, 1))
    end = integrated(waves, length, linear, lambda z: 0.25j * omega * scale(z), response)
    return np.fft.ifft2(end, axes=(0, 1))


def linear_fields(values, areas):
    """A guide's fields for scalar modes along x, in a vacuum's impedance."""
    none = np.zeros_like(values)
    return np.stack([values, none], axis=1), np.stack([none, values * epsilon_0 * c], axis=1), areas
