"""MkDocs' hooks. Pages are written to be read in the repository, and these fit them to the site."""

import html
import importlib.resources
import posixpath
import re
from typing import Any

from latex2mathml.converter import convert
from mkdocs.structure.files import File

from manual import ROOT, gallery, reference

#: The pages outside docs/, and their places in the site.
PLACES = {
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "CONTRIBUTING.md": "contributing.md",
}
#: Files that pages link to, and that the site offers as they are.
DOWNLOADS = "LICENSE-*", "examples/*/*"

LINK = re.compile(r"```.*?```|`[^`\n]*`|(?<=\]\()(?P<path>[\w./-]+)(?=[#)])", re.DOTALL)
FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)


def on_config(config: Any) -> None:
    (section,) = (section for section in config.nav if "Reference" in section)
    section["Reference"] = [*reference.pages()]


def on_files(files: Any, config: Any) -> None:
    texts = {place: (ROOT / name).read_text("utf-8") for name, place in PLACES.items()}
    for place, text in (texts | gallery.pages() | reference.pages()).items():
        files.append(File.generated(config, place, content=text))
    for path in (path for pattern in DOWNLOADS for path in ROOT.glob(pattern) if path.is_file()):
        place = path.relative_to(ROOT).as_posix()
        files.append(File.generated(config, place, abs_src_path=str(path)))
    # MathML needs a font that is made for it, and many systems have none.
    font = importlib.resources.files("ziamath") / "fonts/STIXTwoMath-Regular.ttf"
    files.append(File.generated(config, "math.ttf", content=font.read_bytes()))


def place_of(name: str) -> str:
    """Return where a file of the repository is in the site."""
    if re.fullmatch(r"examples/\w+\.py", name):
        return name.removesuffix(".py") + ".md"
    return PLACES.get(name, name.removeprefix("docs/"))


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    place = page.file.src_uri
    folder = "" if place in PLACES.values() else posixpath.dirname(f"docs/{place}")

    def moved(found: re.Match[str]) -> str:
        if not found["path"]:
            return found[0]
        target = place_of(posixpath.normpath(posixpath.join(folder, found["path"])))
        return posixpath.relpath(target, posixpath.dirname(place) or ".")

    return LINK.sub(moved, markdown)


def on_page_content(content: str, **_: Any) -> str:
    """Turn LaTeX into MathML, which browsers typeset with no script."""

    def typeset(found: re.Match[str]) -> str:
        is_block = found[1] == "div"
        formula = convert(html.unescape(found[2]), display="block" if is_block else "inline")
        if "\\" in formula:
            raise ValueError(f"this formula has a command that is not known: {found[2]}")
        return f'<div class="formula">{formula}</div>' if is_block else str(formula)

    return FORMULA.sub(typeset, content)
