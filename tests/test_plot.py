import io

import numpy as np
import pytest
from crystals import Z, haldane
from helpers import EXAMPLE, graphene_bands, honeycomb, python
from matplotlib.figure import Figure

import tercet as tc


def test_bands_break_at_jumps_and_labels_stay_text():
    model, ax = tc.tb.read_wannier90(EXAMPLE / "graphene"), Figure().subplots()
    path = model.path("Gamma, $\\bad{$ 1/2 0 0 | K, G", points=50)
    assert tc.plot.bands(model, path, ax=ax, color="red") is ax
    drawn = ax.lines[0].get_ydata()
    assert np.isnan(drawn).sum() == 4
    np.testing.assert_allclose(
        drawn[~np.isnan(drawn)], graphene_bands(path.k).T.ravel(), atol=1e-12
    )
    assert [label.get_text() for label in ax.get_xticklabels()] == ["Γ", "$\\bad{$|K", "Γ"]
    ax.figure.savefig(io.BytesIO())


def test_a_density_has_its_error_band_and_each_site_a_line():
    h, ax = honeycomb().supercell(10), Figure().subplots()
    total = tc.kpm.moments(h, 32).dos()
    tc.plot.dos(total, ax=ax)
    tc.plot.dos(tc.kpm.moments(h, 32, sites=[0, 1]).dos(), ax=ax)
    tc.plot.dos([0, 1], [2, 3], ax=ax)
    assert (len(ax.lines), len(ax.collections)) == (4, 1)
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), total.density)
    with pytest.raises(ValueError, match="shape"):
        tc.plot.dos([0, 1], [1, 2, 3], ax=ax)


def test_matplotlib_and_scipy_are_optional():
    script = """
        import sys
        sys.modules["matplotlib"] = sys.modules["scipy"] = None
        try:
            tc.plot.dos(tc.kpm.moments(np.eye(2), 4).dos())
        except ImportError as error:
            print(error)
    """
    assert "tercet[plot]" in python(script)


def test_an_evolution_shows_one_member_where_it_is_visible():
    grid, fibre = tc.optics.Grid(512, 40e-12, 1e-6), tc.optics.Fibre(1, [], 0, polarisations=2)
    pulse = np.exp(-((grid.t / 1e-12 - 3) ** 2) / 2) * np.ones((2, 1))
    run = tc.optics.propagate(fibre, grid, [pulse * np.nan, pulse], saves=3)
    spectrum, power = tc.plot.evolution(run, 1, ax=Figure().subplots(ncols=2))
    # It is 40 dB down at 3.03 ps from its centre.
    assert power.get_xlim() == pytest.approx((-0.4, 6.4), abs=0.1)
    assert np.mean(spectrum.get_xlim()) == pytest.approx(1000, abs=0.1)
    assert power.collections[0].get_array().max() == 0
    tc.plot.evolution(run, ax=Figure().subplots(ncols=2))[0].figure.savefig(io.BytesIO())
    with pytest.raises(ValueError, match="no member"):
        tc.plot.evolution(run, (1, 0))


def test_a_fat_bands_dots_have_the_weights_as_areas():
    model, ax = haldane(0, 0.5), Figure().subplots()
    path = model.path("G, K 2/3 1/3", points=9)
    tc.plot.bands(model, path, project=[np.diag([1, 0]), Z], labels=["$\\bad{$", "B"], ax=ax)
    first, positive, negative = (own.get_sizes()[-2:] / 36 for own in ax.collections)
    np.testing.assert_allclose([first, positive, negative], [[0, 1], [0, 1], [1, 0]], atol=1e-12)
    ax.figure.savefig(io.BytesIO())


def test_a_surfaces_spectrum_breaks_at_jumps():
    model, ax, energies = haldane(), Figure().subplots(), np.linspace(-1, 1, 5)
    path = model.slab(1, 1).path("G, X 1/2 | Y 3/4, Z 1", points=9)
    spectrum = model.surface_spectrum(1, path.k, energies, 0.1)
    tc.plot.surface_spectrum(path, energies, spectrum, ax=ax)
    np.testing.assert_array_equal(
        np.hstack([own.get_array() for own in ax.collections]), spectrum.T
    )
    ax.figure.savefig(io.BytesIO())


def test_a_cartesian_map_of_the_curvature_integrates_to_the_chern_number():
    model, ax = haldane(), Figure().subplots()
    tc.plot.curvature(model.berry_curvature(0, 12), model.lattice, ax=ax)
    corners = ax.collections[0].get_coordinates()
    area = np.linalg.det([corners[1, 0] - corners[0, 0], corners[0, 1] - corners[0, 0]])
    assert ax.collections[0].get_array().sum() * area == pytest.approx(
        2 * np.pi * model.chern_number(0)
    )


def test_centres_and_conductivities_draw_what_they_are_given():
    ax, sigma = Figure().subplots(), np.arange(18).reshape(2, 3, 3) * (1 + 2j)
    tc.plot.wannier_centres([[0.1], [0.4]], ax=ax)
    tc.plot.conductivity([0, 1], sigma, "yx", ax=ax)
    tc.plot.conductivity([0, 1], sigma[:, 0].real, ax=ax)
    drawn = [list(line.get_ydata()) for line in ax.lines]
    assert drawn == [[0.1, 0.4, 0.1], [3, 12], [6, 24], [2, 11]]
    ax.figure.savefig(io.BytesIO())
    with pytest.raises(ValueError, match="component"):
        tc.plot.conductivity([0, 1], sigma[:, 0].real, "xx", ax=ax)
