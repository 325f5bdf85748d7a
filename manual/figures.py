"""Draws the manual's figures, and writes what the tutorials print: python -m manual.figures [NAME]

It needs a release build of the package, and of the C library under target/prefix.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

from manual import ROOT, chart
from manual.gallery import EXAMPLES
from manual.tutorials import TUTORIALS, run


def main(names: list[str]) -> None:
    for source in [*TUTORIALS, *EXAMPLES]:
        if names and source.stem not in names:
            continue
        with tempfile.TemporaryDirectory() as folder:
            start = time.monotonic()
            if source in TUTORIALS:
                source.write_text(run(source, Path(folder), ROOT / "target/prefix"), "utf-8")
            else:
                subprocess.run([sys.executable, source], cwd=folder, check=True)
            print(f"{source.name} took {time.monotonic() - start:.0f} s.")
            for figure in Path(folder).glob("*.png"):
                Image.open(figure).save(ROOT / f"docs/figures/{figure.stem}.webp", quality=85)
    chart.draw(ROOT / "docs/figures/speed.svg")


if __name__ == "__main__":
    main(sys.argv[1:])
