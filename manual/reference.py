"""The pages of the reference: each public name of the package, in the order of its module."""

import inspect
from types import ModuleType

import tercet

#: The guide that shows each module in use.
GUIDES = {
    "differentiate": "solvers",
    "fft": "fft",
    "green": "green",
    "integrate": "ode",
    "kpm": "kpm",
    "linalg": "linalg",
    "ops": "operators",
    "optics": "optics",
    "optimize": "solvers",
    "planewave": "fft",
    "plot": "tight-binding",
    "propagation": "propagation",
    "random": "arrays",
    "solvers": "iterative",
    "sparse": "sparse",
    "tb": "tight-binding",
}


def page(title: str, text: str, guide: str, module: ModuleType, names: list[str]) -> str:
    opening = f"# {title}\n\n{text}\n\nThe [guide](../{guide}.md) shows these in use."
    return "\n\n".join([opening, *(f"::: {module.__name__}.{name}" for name in names)])


def documented(module: ModuleType) -> list[str]:
    """Leave out modules, which have their own pages, and constants such as `pi` and `float64`."""
    values = {name: getattr(module, name) for name in module.__all__ if not name.startswith("_")}
    return [
        name
        for name, value in values.items()
        if callable(value) and value.__module__.startswith("tercet")
    ]


def pages() -> dict[str, str]:
    names = documented(tercet)
    arrays = [name for name in names if "._arrays." in getattr(tercet, name).__module__]
    others = [name for name in names if name not in arrays]
    found = {
        "tercet": page("tercet", "Backends, errors, tracing and scans.", "python", tercet, others),
        "arrays": page("tercet (arrays)", "The array API standard.", "arrays", tercet, arrays),
    }
    for name in tercet.__all__:
        if inspect.ismodule(module := getattr(tercet, name)):
            text = (
                f"::: {module.__name__}\n    options: {{members: false, show_root_heading: false}}"
            )
            found[name] = page(module.__name__, text, GUIDES[name], module, documented(module))
    return {f"reference/{name}.md": text for name, text in found.items()}
