"""Writes the Chebyshev series of `tercet-program`'s special functions. It needs mpmath and rustfmt.

Each series interpolates its function at 96 Chebyshev nodes, in 60 digits, and ends where the rest
is below a sixteenth of a double's last digit.
"""

import subprocess
from pathlib import Path

import mpmath as mp

mp.mp.dps = 60
NODES = 96
TARGET = Path(__file__).parents[1] / "crates/base/tercet-program/src/special/fits.rs"


def fit(f, low, high):
    low, high = mp.mpf(low), mp.mpf(high)
    angles = [mp.pi * (node + 0.5) / NODES for node in range(NODES)]
    values = [f((low + high + (high - low) * mp.cos(angle)) / 2) for angle in angles]
    series = [
        mp.fdot(values, [mp.cos(k * angle) for angle in angles]) * (2 if k else 1) / NODES
        for k in range(NODES)
    ]
    while abs(series[-1]) < 2**-56 * max(map(abs, values)):
        series.pop()
    assert len(series) <= 40, len(series)
    terms = ", ".join(repr(float(term)) for term in series)
    return f"Fit {{ range: [{float(low)!r}, {float(high)!r}], series: &[{terms}] }}"


def hankel(n, part):
    """P and xQ in J = sqrt(2/πx)(P cos χ - Q sin χ), of 4/(x + 2)."""

    def f(w):
        x = 4 / w - 2
        turned = mp.mpc(mp.besselj(n, x), mp.bessely(n, x)) * mp.expj(mp.pi * (2 * n + 1) / 4 - x)
        return mp.sqrt(mp.pi * x / 2) * (x * turned.imag if part else turned.real)

    return fit(f, 0, 1)


def of(x_of, f):
    return lambda variable: f(x_of(variable))


def erfinv(w):
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


def scaled_airy(function, slope, sign):
    """Without its exponential and its fourth root, of ζ."""

    def f(zeta):
        x = (1.5 * zeta) ** (mp.mpf(2) / 3)
        return function(x, slope) * mp.exp(-sign * zeta) * x ** (0.25 - 0.5 * slope)

    return f


def waving_airy(slope, part):
    """Ai(-x) - i Bi(-x), or its like, without its phase and its fourth root, of 4/(ζ + 2)."""

    def f(w):
        zeta = 4 / w - 2
        x = (1.5 * zeta) ** (mp.mpf(2) / 3)
        turned = mp.mpc(mp.airyai(-x, slope), -mp.airybi(-x, slope)) * mp.expj(-zeta)
        return (turned.imag if part else turned.real) * x ** (0.25 - 0.5 * slope)

    return fit(f, 0, 1.03)


def beside_log(integral, factor):
    """What is left of an elliptic integral of 1 - m once its logarithm is taken out."""
    return lambda m: integral(1 - m) + mp.log(m) * factor(m)


def inverse(f, ends):
    """Pieces of a function of x, each in 1/x."""
    edges = [*(1 / mp.mpf(end) for end in ends), 0]
    pieces = zip(edges[1:], edges, strict=False)
    return [fit(of(lambda v: 1 / v, f), low, high) for low, high in pieces]


def gap(m):
    return (mp.ellipk(m) - mp.ellipe(m)) / mp.pi


def beyond_one(f):
    return fit(of(lambda w: 4 / w - 3, f), 0, 1)


FITS = {
    "LOG_GAMMA": ("`ln Γ(2 + t)/t`", fit(lambda t: mp.loggamma(2 + t) / t, -0.5, 0.5)),
    "DIGAMMA": ("`ψ(2 + t)`", fit(lambda t: mp.digamma(2 + t), -0.5, 0.5)),
    "HANKEL": (
        "Hankel's `P` and `x·Q` for the orders 0 and 1, of `4/(x + 2)`",
        [hankel(n, part) for n in (0, 1) for part in (0, 1)],
    ),
    "BESSEL_I": (
        "`√x·e⁻ˣ·Iₙ(x)`, of `1/x`",
        [
            inverse(lambda x, n=n: mp.sqrt(x) * mp.exp(-x) * mp.besseli(n, x), [8])[0]
            for n in (0, 1)
        ],
    ),
    "BESSEL_K": (
        "`√x·eˣ·Kₙ(x)`, of `4/(x + 3)`",
        [beyond_one(lambda x, n=n: mp.sqrt(x) * mp.exp(x) * mp.besselk(n, x)) for n in (0, 1)],
    ),
    "ERFCX": (
        "`(1 + 2x)·erfcx x`, of `4/(x + 4)`",
        fit(of(lambda w: 4 / w - 4, lambda x: (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x)), 0, 1),
    ),
    "ERFINV": (
        "`erfinv(x)/x`, of `w = −ln(1 − x²)` and then of `√w`",
        [
            fit(erfinv, 0, 6.25),
            *(fit(of(lambda r: r * r, erfinv), *ends) for ends in ((2.5, 4), (4, 6.1))),
        ],
    ),
    "DAWSON": (
        "`x·F(x)`, of `1/x`",
        inverse(lambda x: x * mp.sqrt(mp.pi) / 2 * mp.exp(-x * x) * mp.erfi(x), [1, 2, 4, 7]),
    ),
    "EXP1": ("`x·eˣ·E₁(x)`, of `4/(x + 3)`", beyond_one(lambda x: x * mp.exp(x) * mp.e1(x))),
    "EXPI": ("`x·e⁻ˣ·Ei(x)`, of `1/x`", inverse(lambda x: x * mp.exp(-x) * mp.ei(x), [4, 12, 40])),
    "ELLIPTIC": ("`K(m)` and `E(m)`", [fit(mp.ellipk, 0, 0.5), fit(mp.ellipe, 0, 0.5)]),
    "ELLIPTIC_GAP": ("`(K(m) − E(m))/πm`", fit(lambda m: gap(m) / m, 0, 0.5)),
    "ELLIPTIC_NEAR_ONE": (
        "`K(1 − m) + ln m·K(m)/π`, and `(E(1 − m) + ln m·(K(m) − E(m))/π − 1)/m`",
        [
            fit(beside_log(mp.ellipk, lambda m: mp.ellipk(m) / mp.pi), 0, 0.5),
            fit(lambda m: (beside_log(mp.ellipe, gap)(m) - 1) / m, 0, 0.5),
        ],
    ),
    "AIRY": (
        "`Ai`, `Ai′`, `Bi` and `Bi′`",
        [
            fit(lambda x, f=f, slope=slope: f(x, slope), -2, 2)
            for f in (mp.airyai, mp.airybi)
            for slope in (0, 1)
        ],
    ),
    "AIRY_DECAYING": (
        "`Ai` and `Ai′` without their exponential and fourth root, of `4/(ζ + 2)`",
        [fit(of(lambda w: 4 / w - 2, scaled_airy(mp.airyai, n, -1)), 0, 1.03) for n in (0, 1)],
    ),
    "AIRY_GROWING": (
        "The same for `Bi` and then `Bi′`, in three pieces each, of `1/ζ`",
        [one for n in (0, 1) for one in inverse(scaled_airy(mp.airybi, n, 1), [1.88, 6, 18])],
    ),
    "AIRY_WAVING": (
        "The parts of `(Ai − i·Bi)(−x)·e^(−iζ)` and of the slopes, likewise, of `4/(ζ + 2)`",
        [waving_airy(slope, part) for slope in (0, 1) for part in (0, 1)],
    ),
}

text = "//! Chebyshev series, as `scripts/fits.py` writes them.\n\nuse super::series::Fit;\n"
for name, (what, fits) in FITS.items():
    kind, value = (
        ("Fit", fits) if isinstance(fits, str) else (f"[Fit; {len(fits)}]", f"[{', '.join(fits)}]")
    )
    text += f"\n/// {what}\npub const {name}: {kind} = {value};\n"
TARGET.write_text(text)
subprocess.run(["rustfmt", TARGET], check=True)
