"""The gallery, and a page for each example, from its docstring, its figure and its source."""

import ast

from manual import ROOT

EXAMPLES = sorted((ROOT / "examples").glob("*.py"))

OPENING = """# Gallery

Each of these is one short script in the folder `examples`, which draws the figure beside it.
There are also [three programs in C, C++ and Fortran](c.md#installing).
"""


def pages() -> dict[str, str]:
    found, gallery = {}, [OPENING]
    for path in EXAMPLES:
        source, name = path.read_text("utf-8"), path.stem
        summary = (ast.get_docstring(ast.parse(source)) or "").splitlines()[0]
        title = summary.split(": python ")[0].removesuffix(".")
        figure = f"figures/{name}.webp"
        gallery += [f"## `{path.name}`", f"[{title}.](examples/{name}.md)", f"![{title}]({figure})"]
        parts = f"# `{path.name}`", f"![{title}](../{figure})", f"```python\n{source}```"
        found[f"examples/{name}.md"] = "\n\n".join(parts)
    return found | {"gallery.md": "\n\n".join(gallery)}
