"""The square systems of Moré, Garbow and Hillstrom (ACM Trans. Math. Softw. 7, 17, 1981)."""

import numpy as np


def rosenbrock(x):
    return [10 * (x[1] - x[0] ** 2), 1 - x[0]]


def freudenstein_roth(x):
    return [x[0] - 13 + ((5 - x[1]) * x[1] - 2) * x[1], x[0] - 29 + ((x[1] + 1) * x[1] - 14) * x[1]]


def powell_singular(x):
    return [
        x[0] + 10 * x[1],
        5**0.5 * (x[2] - x[3]),
        (x[1] - 2 * x[2]) ** 2,
        10**0.5 * (x[0] - x[3]) ** 2,
    ]


def powell_badly_scaled(x):
    return [1e4 * x[0] * x[1] - 1, np.exp(-x[0]) + np.exp(-x[1]) - 1.0001]


def wood(x):
    a, b = x[1] - x[0] ** 2, x[3] - x[2] ** 2
    return [
        -200 * x[0] * a - (1 - x[0]),
        200 * a + 20.2 * (x[1] - 1) + 19.8 * (x[3] - 1),
        -180 * x[2] * b - (1 - x[2]),
        180 * b + 20.2 * (x[3] - 1) + 19.8 * (x[1] - 1),
    ]


def helical_valley(x):
    turns = np.arctan(x[1] / x[0]) / (2 * np.pi) + np.where(x[0] < 0, 0.5, 0)
    return [10 * (x[2] - 10 * turns), 10 * (np.hypot(x[0], x[1]) - 1), x[2]]


def chebyquad(x):
    before, now, values = 1, 2 * x - 1, []
    for i in range(1, len(x) + 1):
        values.append(sum(now) / len(x) + (0 if i % 2 else 1 / (i * i - 1)))
        before, now = now, 2 * (2 * x - 1) * now - before
    return values


def brown_almost_linear(x):
    return [*(x[:-1] + sum(x) - len(x) - 1), np.prod(x) - 1]


def _grid(n):
    return np.arange(1, n + 1) / (n + 1)


def boundary_value(x):
    t, padded = _grid(len(x)), [0, *x, 0]
    return [
        2 * x[i] - padded[i] - padded[i + 2] + t[0] ** 2 * (x[i] + t[i] + 1) ** 3 / 2
        for i in range(len(x))
    ]


def integral_equation(x):
    t = _grid(len(x))
    kernel = np.minimum.outer(t, t) * (1 - np.maximum.outer(t, t))
    return x + t[0] / 2 * (kernel @ (x + t + 1) ** 3)


def trigonometric(x):
    return len(x) - sum(np.cos(x)) + np.arange(1, len(x) + 1) * (1 - np.cos(x)) - np.sin(x)


def variably_dimensioned(x):
    j = np.arange(1, len(x) + 1)
    s = sum(j * (x - 1))
    return x - 1 + j * s * (1 + 2 * s * s)


def broyden_tridiagonal(x):
    padded = [0, *x, 0]
    return [(3 - 2 * x[i]) * x[i] - padded[i] - 2 * padded[i + 2] + 1 for i in range(len(x))]


def broyden_banded(x):
    def band(i):
        return sum(x[j] * (1 + x[j]) for j in range(max(0, i - 5), min(len(x), i + 2)) if j != i)

    return [x[i] * (2 + 5 * x[i] ** 2) + 1 - band(i) for i in range(len(x))]


#: Each with its standard start. The paper also starts from 10 and 100 times that.
SYSTEMS = [
    (rosenbrock, [-1.2, 1]),
    (freudenstein_roth, [0.5, -2]),
    (powell_singular, [3, -1, 0, 1]),
    (powell_badly_scaled, [0, 1]),
    (wood, [-3, -1, -3, -1]),
    (helical_valley, [-1, 0, 0]),
    *((chebyquad, _grid(n)) for n in (5, 6, 7, 9)),
    *((brown_almost_linear, np.full(n, 0.5)) for n in (10, 30)),
    (boundary_value, _grid(10) * (_grid(10) - 1)),
    (integral_equation, _grid(10) * (_grid(10) - 1)),
    (trigonometric, np.full(10, 0.1)),
    (variably_dimensioned, 1 - np.arange(1, 11) / 10),
    (broyden_tridiagonal, -np.ones(10)),
    (broyden_banded, -np.ones(10)),
]
