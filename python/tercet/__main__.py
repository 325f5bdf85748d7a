"""The ``tercet`` command."""

from __future__ import annotations

import signal
import sys

from tercet import _native


def main() -> None:
    """Run the command line, and exit with its status."""
    # The command never returns to Python while it works, so Ctrl-C must end the process itself.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.run_command(sys.argv))


if __name__ == "__main__":
    main()
