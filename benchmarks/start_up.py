"""How long the command line takes to answer, beside importing numba.

python benchmarks/start_up.py MODEL
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path


def seconds(command: list[str | Path]) -> float:
    began = time.perf_counter()
    subprocess.run(command, input=b"A good book.\n", capture_output=True, check=True)
    return time.perf_counter() - began


if __name__ == "__main__":
    tiercnn = Path(sys.executable).with_name("tiercnn")
    commands = {
        'python -c "import numba"': [sys.executable, "-c", "import numba"],
        "tiercnn --help": [tiercnn, "--help"],
        "tiercnn predict MODEL": [tiercnn, "predict", sys.argv[1]],
    }
    rounds = [list(map(seconds, commands.values())) for _ in range(10)][1:]  # the first may compile
    medians = list(map(statistics.median, zip(*rounds, strict=True)))
    print("| command | time | ratio |\n|---|---|---|")
    for name, median in zip(commands, medians, strict=True):
        print(f"| `{name}` | {median:.2f} s | {median / medians[0]:.2f}x |")
