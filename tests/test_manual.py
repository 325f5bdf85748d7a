"""The code in the manual runs, and its figures and outputs are those of that code."""

import re

import pytest
from helpers import ROOT, python

from manual import chart, gallery, tutorials

GUIDES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if "```python" in page.read_text() and page not in tutorials.TUTORIALS
]
FIGURES = ROOT / "docs/figures"


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.stem)
def test_the_examples_of_a_guide_run(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    blocks = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    assert blocks
    python("\n".join(blocks))


def without_numbers(text):
    return re.sub(r"[-+]?\d[\d.,]*(e[-+]?\d+)?", "0", text)


@pytest.mark.parametrize("page", tutorials.TUTORIALS, ids=lambda page: page.stem)
def test_a_tutorial_prints_and_draws_what_it_shows(page, tmp_path, request):
    """Its own assertions hold the numbers to theory, and their last digits differ by machine."""
    text = page.read_text()
    prefix = request.getfixturevalue("prefix") if "~/tercet" in text else None
    assert without_numbers(tutorials.run(page, tmp_path, prefix)) == without_numbers(text)
    (shown,) = re.findall(r"figures/(\w+)\.webp", text)
    assert (tmp_path / f"{shown}.png").stat().st_size > 10_000


def test_each_figure_belongs_to_a_tutorial_or_an_example():
    pages = [page.read_text() for page in tutorials.TUTORIALS] + [gallery.pages()["gallery.md"]]
    shown = set(re.findall(r"figures/(\w+\.webp)", "".join(pages)))
    assert shown == {figure.name for figure in FIGURES.glob("*.webp")}


def test_the_chart_has_the_measured_ratios_and_some_losses():
    ratios, drawn = chart.ratios(), (FIGURES / "speed.svg").read_text()
    assert min(ratios.values()) < 1
    for job, ratio in ratios.items():
        assert f">{job}<" in drawn
        assert f">{chart.label(ratio)}<" in drawn
