"""The README's chart of speed. Its figures are read from the tables of docs/performance.md."""

import re
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from manual import ROOT

#: A bar's job and peer, and the section and the start of the row whose first ratio it shows.
BARS = [
    ("Stiff ODE ensemble", "numbalsoda", "Differential equations", "Robertson, 10⁴ | numbalsoda"),
    ("Hall conductivity, 18 bands", "WannierBerri", "CPU: conductivities", "18 | Hall"),
    ("Batched svd, order 8", "JAX", "CPU: general matrices", "8 |"),
    ("Batched eigh, order 8", "MKL", "CPU: batched eigh", "8 |"),
    ("10⁵ curve fits", "optimistix", "Fits and systems", "10⁵ Gaussians"),
    ("Supercontinuum in a fibre", "SciPy, pyFFTW", "CPU: pulses", "Tercet adams"),
    ("Poisson on 100³ by multigrid", "pyamg", "CPU: multigrid", "100³"),
    ("KPM on 10⁶ sites", "pybinding", "CPU: sparse matrices", "graphene |"),
    ("10⁶ roots", "numba", "Against compiled loops", "10⁶ Kepler, `find_root`"),
    ("Lorenz ensemble", "heyoka", "Differential equations", "Lorenz, 10⁵ | heyoka"),
    ("FFT of 128³", "FFTW", "CPU: transforms", "128³"),
    ("Matrix product, order 1024", "OpenBLAS", "CPU: dense algebra", "1024² | complex128"),
    ("GMRES", "SciPy", "CPU: operators and iterative solvers", "gmres"),
    ("7-point stencil", "numba", "Against compiled loops", "7-point"),
    ("One FFT of 1024 points", "FFTW", "CPU: transforms", "one line of 1024"),
]


def ratios() -> dict[str, float]:
    page, found = (ROOT / "docs/performance.md").read_text("utf-8"), {}
    for job, peer, section, start in BARS:
        row = page.split(f"# {section}\n")[1].split(f"\n| {start}")[1].splitlines()[0]
        found[f"{job} ({peer})"] = float(re.findall(r"\*\*([\d.]+)×", row)[0])
    return dict(sorted(found.items(), key=lambda bar: bar[1]))


def label(ratio: float) -> str:
    return f"{ratio:.0f}×" if ratio >= 10 else f"{ratio:g}×"


def draw(path: Path) -> None:
    bars = ratios()
    figure = Figure(figsize=(7.5, 4.6), layout="constrained")
    axes = figure.subplots()
    colours = ["#2a7ab0" if ratio >= 1 else "#d1603d" for ratio in bars.values()]
    drawn = axes.barh([*bars], [ratio - 1 for ratio in bars.values()], left=1, color=colours)
    axes.bar_label(drawn, [*map(label, bars.values())], padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(
        xscale="log", xlim=(0.15, 300), xlabel="Speed relative to the fastest peer, on one core"
    )
    axes.set_xticks([1, 10, 100], ["1×", "10×", "100×"])
    axes.margins(y=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tercet"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
