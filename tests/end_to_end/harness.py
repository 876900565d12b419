"""Runs the checks of a script whose one argument is the tarn command, and the programs that they call."""

import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARN = Path(sys.argv[1]).resolve()


def run(folder: Path, *command: object) -> str:
    return subprocess.check_output([str(word) for word in command], cwd=folder, text=True)


def run_checks(*checks: Callable[[Path], None]) -> None:
    """Each gets an empty folder, and the same random numbers."""
    for check in checks:
        random.seed(0)
        with tempfile.TemporaryDirectory() as temporary:
            check(Path(temporary))
