"""Prints the two tables of `tercet-program` that no closed form gives. It needs mpmath."""

import mpmath as mp

mp.mp.prec = 1400
bits = int(mp.floor(mp.ldexp(1 / (2 * mp.pi), 32 * 35)))
print(
    "TURNS_IN_A_RADIAN", [f"{bits >> 32 * word & 0xFFFFFFFF:#010x}" for word in range(35, -1, -1)]
)

mp.mp.prec = 200


def scaled_erfc(t):
    x = 4 * (1 + t) / (1 - t)
    return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x)


# Up to the x at which erfc underflows in each precision.
for terms, end in ((22, 28), (10, 11)):
    series, error = mp.chebyfit(scaled_erfc, [-1, mp.mpf(end - 4) / (end + 4)], terms, error=True)
    print(f"ERFC, off by {float(error):.1e}", [float(term) for term in reversed(series)])
