"""Peak memory of the commands on the largest input that they take. Needs Linux."""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parent.parent / "examples/tickets.csv"
LONGEST, LONGEST_EXPLAINED, LABELS = 15_999_000, 999_000, 20_000


def tiercnn(*arguments: object) -> str:
    """Its peak memory and its time."""
    command, began = [sys.executable, "-m", "tiercnn", *map(str, arguments)], time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        said = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(said.decode())
    return f"{usage.ru_maxrss / 1000:,.0f} MB, {time.monotonic() - began:.0f} s"


def write_document(unit: str, characters: int) -> None:
    with Path("long.txt").open("w", encoding="utf-8") as file:
        file.writelines(unit for _ in range(characters // len(unit)))


def main() -> None:
    rng = random.Random(0)
    units = {
        "prose": " ".join(EXAMPLE.read_text(encoding="utf-8").split()),
        "`a! a! a!`": "a! ",
        "random letters": "".join(rng.choices("abcdefghijklmnopqrstuvwxyz    ", k=999_000)),
        "Chinese without spaces": "很好吃",
    }
    for tiers in (2, 1):
        tiercnn("train", EXAMPLE, "-o", tiers, "--tiers", tiers, "--epochs", 2)
    print("| one document | `predict`, two tiers | one tier | `explain`, two tiers | one tier |")
    for name, unit in units.items():
        write_document(unit, LONGEST)
        found = [tiercnn("predict", x, "long.txt", "--format", "lines") for x in (2, 1)]
        write_document(unit, LONGEST_EXPLAINED)
        found += [tiercnn("explain", x, "--data", "long.txt", "--format", "lines") for x in (2, 1)]
        print("|", " | ".join([name, *found]), "|", flush=True)

    rows = (f"word{i % LABELS} and more,label{i % LABELS}\n" for i in range(2 * LABELS + 4000))
    Path("many.csv").write_text("text,label\n" + "".join(rows))
    Path("short.txt").write_text("word1 and more\n" * 6000)
    Path("small.toml").write_text("epochs = 1\nfilters = 16\ndimensions = 16\nvalidation_share = 0")
    tiercnn("train", "many.csv", "-o", "many", "--vectors", "random", "--config", "small.toml")
    print(
        f"`predict` of 6,000 rows with {LABELS:,} labels:", tiercnn("predict", "many", "short.txt")
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
