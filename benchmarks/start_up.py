"""How long the command line takes to answer: at first, when it compiles, and afterwards.

python benchmarks/start_up.py MODEL
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tiercnn

EXAMPLE = Path(__file__).parent.parent / "examples/tickets.csv"


def seconds(arguments: list[str | Path], folder: str) -> float:
    """With the copy of the package that is in `folder`, which its kernels go into."""
    places = dict.fromkeys(["PYTHONPATH", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], folder)
    command, began = [sys.executable, *arguments], time.perf_counter()
    subprocess.run(
        command, input=b"A good book.\n", env=os.environ | places, capture_output=True, check=True
    )
    return time.perf_counter() - began


def first_and_later(arguments: list[str | Path]) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        package, no_kernels = Path(tiercnn.__file__).parent, shutil.ignore_patterns("*-kernels")
        shutil.copytree(package, Path(folder, "tiercnn"), ignore=no_kernels)
        filled = [Path(folder, "model") if x == "OUT" else x for x in arguments]
        first, *later = (seconds(filled, folder) for _ in range(8))
    return first, statistics.median(later)


if __name__ == "__main__":
    small = [EXAMPLE, "-o", "OUT", "--vectors", "random", "--epochs", "1"]
    commands = {
        '`python -c "import numba"`': ["-c", "import numba"],
        "`tiercnn --help`": ["-m", "tiercnn", "--help"],
        "`tiercnn predict MODEL`": ["-m", "tiercnn", "predict", sys.argv[1]],
        "`tiercnn train`, one epoch of the example": ["-m", "tiercnn", "train", *small],
    }
    print("| command | first run | later |\n|---|---|---|")
    for name, arguments in commands.items():
        print("| {} | {:.2f} s | {:.2f} s |".format(name, *first_and_later(arguments)))
