"""Mass matrices, algebraic equations and sensitivities."""

import numpy as np
import pytest
import scipy.linalg
import scipy.special

import tercet as tc
from tercet.integrate import solve_ivp

Status = tc.Status
ROBER = [2.083340149701255e-8, 8.333360770334713e-14, 0.9999999791665050]
CONSERVED = np.diag([1.0, 1, 0])


def robertson(t, y):
    fast = 1e4 * y[1] * y[2]
    return [fast - 0.04 * y[0], 0.04 * y[0] - fast - 3e7 * y[1] ** 2, y[0] + y[1] + y[2] - 1]


@pytest.mark.parametrize("options", [{"rtol": 1e-8, "atol": [1e-16, 1e-21, 1e-14]}, {}])
def test_robertson_s_equations_with_a_conservation_law(backend, options):
    found = solve_ivp(
        robertson, (0, 1e11), [1, 0, 0], method="rodas", mass=CONSERVED, backend=backend, **options
    )
    assert found.success
    assert found.y_final == pytest.approx(ROBER, 1e-6 if options else 1e-2)
    assert found.nfev < 20_000


def test_a_host_function_may_have_algebraic_equations():
    found = solve_ivp(
        tc.host_function(robertson), (0, 40), [1, 0, 0], method="rodas", mass=CONSERVED, atol=1e-12
    )
    assert found.y_final == pytest.approx([0.7158270687, 9.185534764e-6, 0.2841637457], 1e-5)


def test_a_pendulum_of_index_1_follows_jacobi_s_function(backend):
    def pendulum(t, y):
        x, z, u, w, tension = y
        return [u, w, -tension * x, -tension * z - 1, u * u + w * w - z - tension]

    t = np.linspace(0, 10, 101)
    options = {"method": "rodas", "mass": np.diag([1, 1, 1, 1, 0]), "rtol": 1e-9, "t_eval": t}
    found = solve_ivp(pendulum, (0, 10), [1, 0, 0, 0, 0], backend=backend, **options)
    sine = scipy.special.ellipj(scipy.special.ellipk(0.5) - t, 0.5)[0]
    assert found.y[1] == pytest.approx(sine**2 - 1, abs=1e-6)
    assert found.y[4] == pytest.approx(3 * (1 - sine**2), abs=3e-6)


@pytest.mark.parametrize("method", ["rodas", "tsit5"])
def test_a_full_mass_matrix_acts_as_its_inverse(method):
    random = np.random.default_rng(0)
    mass, a = random.standard_normal((2, 4, 4))
    y0 = random.standard_normal(4) + 1j
    found = solve_ivp(lambda t, y: a @ y, (0, 0.3), y0, method=method, mass=mass, rtol=1e-9)
    assert found.y_final == pytest.approx(
        scipy.linalg.expm(0.3 * np.linalg.solve(mass, a)) @ y0, 1e-7
    )


@pytest.mark.parametrize("unit", [1, 1e-12])
def test_a_floating_capacitor_gives_a_singular_matrix_with_no_row_of_zeros(unit):
    def circuit(t, v):
        return [unit * (1 - v[0]), -unit * v[1]]

    mass = unit * np.array([[1, -1], [-1, 1]])
    found = solve_ivp(circuit, (0, 3), [0.5, 0.5], method="rodas", mass=mass)
    assert found.y_final == pytest.approx([1 - np.exp(-1.5) / 2, np.exp(-1.5) / 2], 1e-5)


def capacitors_in_series(a, b):
    return np.array([[a, -a, 0], [-a, a + b, -b], [0, -b, b]])


@pytest.mark.parametrize(("a", "b"), [(1e-6, 1e-11), (1e-5, 1e-9), (4.7e-6, 1e-10), (1e-3, 1e-12)])
def test_unequal_capacitors_that_float_give_a_singular_matrix_too(a, b):
    mass = capacitors_in_series(a, b)
    values, vectors = np.linalg.eigh(mass)
    start = vectors[:, 2]
    found = solve_ivp(lambda t, v: -v, (0, a), [start, [1, 0, 0]], method="rodas", mass=mass)
    assert list(found.status) == [Status.OK, Status.INCONSISTENT]
    assert found.y_final[0] == pytest.approx(start * np.exp(-a / values[2]), abs=1e-5)


@pytest.mark.parametrize("stray", [1e-7, 1e-8, 1e-10])
def test_a_stray_capacitance_below_single_precision_counts_as_none(stray):
    mass = np.array([[1, -1], [-1, 1 + stray]])
    found = solve_ivp(lambda t, v: -v, (0, 1), np.float32([1, -1]), method="rodas", mass=mass)
    assert found.y_final == pytest.approx(np.exp(-0.5) * np.array([1, -1]), 2e-4)


@pytest.mark.parametrize(("dtype", "small"), [("float64", 1e-14), ("float32", 1e-7)])
def test_a_mass_matrix_whose_rank_rounding_decides_is_refused(dtype, small):
    mass, start = capacitors_in_series(1, small), np.array([1, -1, 0], dtype)
    with pytest.raises(ValueError, match="rounding decides"):
        solve_ivp(lambda t, v: -v, (0, 1), start, method="rodas", mass=mass)


def test_algebraic_equations_may_come_in_any_order():
    def crossed(t, y):
        return [y[1] - np.sin(t), y[0] - 2 * y[2], y[1] - y[2]]

    found = solve_ivp(crossed, (0, 2), [2, 0, 1], method="rodas", mass=np.diag([0, 0, 1]))
    last = (np.sin(2) - np.cos(2)) / 2 + 1.5 * np.exp(-2)
    assert found.y_final == pytest.approx([2 * last, np.sin(2), last], 1e-5)


def test_a_pulse_in_an_algebraic_equation_is_found():
    def f(t, y):
        return [y[1], y[1] - np.exp(-(((t - 0.4) / 1e-5) ** 2)) / 1e-5]

    found = solve_ivp(f, (0, 1), [1, 0], method="rodas", mass=np.diag([1, 0]), atol=1e-9)
    assert found.y_final[0] == pytest.approx(1 + np.sqrt(np.pi), 1e-5)


def test_an_inconsistent_start_and_a_higher_index_fail_their_members(backend):
    def f(t, y, coupling):
        return [y[1], y[0] + coupling * y[1] - 1]

    y0, options = [[0, 1], [0, 1.01], [1, 0]], {"method": "rodas", "mass": np.diag([1, 0])}
    found = solve_ivp(f, (0, 1), y0, ([1, 1, 0],), backend=backend, **options)
    assert list(found.status) == [Status.OK, Status.INCONSISTENT, Status.SINGULAR]
    assert found.y_final[0] == pytest.approx([1 - np.exp(-1), np.exp(-1)], 1e-5)


def test_a_step_whose_first_pivot_vanishes_is_right():
    """With γh = 1/4, the first entry of 1 − γhJ is 0. The step is stiff, and so exact."""
    a = np.array([[4, 1e9], [-1e9, -1e9]])
    found = solve_ivp(lambda t, y: a @ (y - 1), (0, 1), [1, 1 + 1e-9], method="rodas", first_step=1)
    assert found.nfev <= 8
    assert found.y_final == pytest.approx([1, 1], 1e-12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mass": np.eye(2)}, r"shape \(3, 3\)"),
        ({"mass": np.full((3, 3), np.nan)}, "finite numbers"),
        ({"mass": CONSERVED, "method": "tsit5"}, 'only the method "rodas"'),
    ],
)
def test_a_mass_matrix_that_cannot_be_used_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        solve_ivp(robertson, (0, 1), [1, 0, 0], **{"method": "rodas"} | options)


@pytest.mark.parametrize("method", ["tsit5", "dop853", "rodas", "rk4"])
def test_the_sensitivities_of_logistic_growth(backend, method):
    r, k, y0, t = np.array([0.5, 2]), 3.0, 0.1, 2
    found = solve_ivp(
        lambda t, y, r, k: [r * y[0] * (1 - y[0] / k)],
        (0, t),
        [y0],
        (r, k),
        method=method,
        sensitivities=True,
        backend=backend,
    )
    y = k / (1 + (k / y0 - 1) * np.exp(-r * t))
    assert (found.dy_dargs.shape, found.dy_dy0.shape) == ((2, 1, 2), (2, 1, 1))
    assert found.dy_dargs[:, 0, 0] == pytest.approx(t * y * (1 - y / k), 1e-5)
    assert found.dy_dargs[:, 0, 1] == pytest.approx((y / k) ** 2 * (1 - np.exp(-r * t)), 1e-5)
    assert found.dy_dy0[:, 0, 0] == pytest.approx((y / y0) ** 2 * np.exp(-r * t), 1e-5)


@pytest.mark.parametrize("method", ["tsit5", "rodas"])
@pytest.mark.parametrize("atol", [None, 1e-10])
def test_a_linear_system_s_sensitivities_are_its_exponential_and_its_derivative(method, atol):
    a, b = np.random.default_rng(0).standard_normal((2, 3, 3, 2)) @ [1, 1j]
    options = {"method": method, "rtol": 1e-8, "atol": atol, "sensitivities": True}
    found = solve_ivp(lambda t, y, p: (a + p * b) @ y, (0, 1), [1, 0, 0j], (0.0,), **options)
    flow, change = scipy.linalg.expm_frechet(a, b)
    assert found.dy_dy0 == pytest.approx(flow, 1e-6)
    assert found.dy_dargs[:, 0] == pytest.approx(change[:, 0], 1e-6)


def test_sensitivities_are_accurate_where_the_state_is_at_rest():
    found = solve_ivp(lambda t, y: [y[1], -100 * y[0]], (0, 5), [0, 0], sensitivities=True)
    c, s = np.cos(50), np.sin(50)
    assert found.dy_dy0 == pytest.approx(np.array([[c, s / 10], [-10 * s, c]]), 2e-4)
    assert found.dy_dargs.shape == (2, 0)


def test_sensitivities_obey_the_algebraic_equations():
    options = {"method": "rodas", "mass": np.diag([1, 0]), "sensitivities": True}
    found = solve_ivp(lambda t, y, k: [-y[1], y[1] - k * y[0]], (0, 1), [1, 2], (2.0,), **options)
    assert found.dy_dargs[:, 0] == pytest.approx(-np.exp(-2) * np.array([1, 1]), 1e-5)
    assert found.dy_dy0 == pytest.approx(np.exp(-2) * np.array([[1, 0], [2, 0]]), abs=1e-6)


def test_sensitivities_follow_the_time_of_an_event(backend):
    def ground(t, y, g, e):
        return y[0]

    def run():
        f = lambda t, y, g, e: [y[1], -g]  # noqa: E731
        return solve_ivp(
            f, (0, 2), [2, 0], (4.0, 0.5), events=ground, sensitivities=True, backend=backend
        )

    # It lands at √(2h/g) = 1 with the speed √(2gh) = 4.
    landed = run()
    assert landed.dy_dargs == pytest.approx(np.array([[0, 0], [-0.5, 0]]), abs=1e-9)
    assert landed.dy_dy0[:, 0] == pytest.approx([0, -1], abs=1e-9)
    # With e = 0.75 it is still in the air at t = 2, at the velocity (1 + e)·√(2gh) − g·t.
    ground.action = lambda t, y, g, e: [y[0], -1.5 * e * y[1]]
    bounced = run()
    assert bounced.dy_dargs[1] == pytest.approx([1.75 * 0.5 - 2, 1.5 * 4], 1e-9)
    assert bounced.dy_dy0[1, 0] == pytest.approx(1.75, 1e-9)


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda t, y, p: [1 if y[0] < 1 else 2], "branches on the state"),
        (lambda t, y, p: [np.where(t < p, 1, 2)], "at a time that an argument sets"),
        (tc.host_function(lambda t, y, p: y), "calls a host function"),
    ],
)
def test_sensitivities_that_would_be_wrong_are_refused(f, message):
    with pytest.raises(ValueError, match=message):
        solve_ivp(f, (0, 2), [0], (1.0,), sensitivities=True)


def test_kinks_tables_and_switches_in_time_have_sensitivities():
    table = tc.Table([[-10, 0.5, 10]], [-10, 0.5, 10])

    def f(t, y, p):
        return [np.where(t < 1, p, 0) * table(np.maximum(abs(y[0]), 0.1)) * (1 if p > 0 else 2)]

    found = solve_ivp(f, (0, 2), [0.2], (1.5,), sensitivities=True, rtol=1e-8)
    assert found.dy_dargs[0, 0] == pytest.approx(0.2 * np.exp(1.5), 1e-5)


@pytest.mark.parametrize(
    ("f", "k", "slope"),
    [
        (lambda t, y, k: [1 / np.cosh((t - 50) / k) ** 2], 0.05, 2),
        (lambda t, y, k: [(t - 50) / (1 + np.exp(-k * (t - 50)))], 20.0, np.pi**2 / 3 / 20**3),
    ],
)
def test_sensitivities_pass_where_a_divisor_overflows(f, k, slope):
    found = solve_ivp(f, (0, 100), [0], (k,), sensitivities=True)
    assert found.dy_dargs[0, 0] == pytest.approx(slope, 1e-4)
