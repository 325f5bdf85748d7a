"""Runs the code of a tutorial as a reader would: its blocks in order, in a folder of their own."""

import os
import re
import subprocess
import sys
from pathlib import Path

from manual import ROOT

TUTORIALS = [ROOT / "docs/start.md", *sorted((ROOT / "docs/tutorials").glob("*.md"))]

BLOCK = re.compile(
    r'^```(?P<language>\w+)(?: title="(?P<title>.*?)")?\n(?P<text>.*?)^```$', re.S | re.M
)
#: It parts what one block prints from what the next does.
MARK = "\f"


def run(page: Path, folder: Path, prefix: Path) -> str:
    """Return the page with each block titled "Output" holding what the code before it has printed.

    Any other titled block is saved as that file, and a block of `sh` that has no title is run. The
    library for C is under ``prefix``, which the pages call ``~/tercet``.
    """
    text, lines = page.read_text("utf-8"), ["import subprocess as _shell"]
    (folder / "examples").symlink_to(ROOT / "examples")
    for block in BLOCK.finditer(text):
        if block["title"] == "Output":
            lines.append(f"print(end={MARK!r}, flush=True)")
        elif block["title"]:
            with (folder / block["title"]).open("a", encoding="utf-8") as file:
                file.write(block["text"])
        elif block["language"] == "python":
            lines.append(block["text"])
        elif block["language"] == "sh":
            command = ["bash", "-ec", block["text"].replace("~/tercet", str(prefix))]
            lines.append(f"_shell.run({command!r}, check=True)")
    (folder / "tutorial.py").write_text("\n".join(lines), "utf-8")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    printed = subprocess.check_output(
        [sys.executable, "tutorial.py"],
        cwd=folder,
        env=os.environ | {"MPLBACKEND": "agg", "PATH": path},
        encoding="utf-8",
    )
    outputs = iter(printed.split(MARK))
    return BLOCK.sub(
        lambda block: (
            f'```text title="Output"\n{next(outputs)}```'
            if block["title"] == "Output"
            else block[0]
        ),
        text,
    )
