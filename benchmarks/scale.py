"""Time and memory of the command line on data of the full sets' size, and on a tenth. For Linux.

    TIERCNN_DATA=... python benchmarks/scale.py [dbpedia] [amazon]

The rows are the samples' own, repeated, each with two words that were never seen before. They say
nothing about accuracy. The temporary folder needs about 5 GB.
"""

import csv
import os
import random
import string
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

from tiercnn import read

FULL_SIZES = {"dbpedia": 560_000, "amazon": 3_600_000}
MOST_STREAMED = 560_000


def write_rows(name: str, count: int, path: Path) -> None:
    with warnings.catch_warnings(action="ignore"):
        texts, labels = read(sorted((Path(os.environ["TIERCNN_DATA"]) / name).glob("train*")))
    rng = random.Random(0)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "label"])
        for row in range(count):
            text, letters = (
                texts[row % len(texts)],
                "".join(rng.choices(string.ascii_lowercase, k=14)),
            )
            cut = text.rfind(" ", 0, rng.randrange(len(text) + 1)) + 1
            mixed = f"{text[:cut]}{letters[:7]} {letters[7:]} {text[cut:]}"
            writer.writerow([mixed, labels[row % len(texts)]])


def run(*arguments: str | Path) -> tuple[float, float]:
    """Seconds, and the most megabytes held apart from mapped files, sampled 20 times a second."""
    began, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "tiercnn", *arguments]
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().partition("RssAnon:")[2]
            peak = max(peak, int(status.split()[0]) if status else 0)
            time.sleep(0.05)
        if process.returncode:
            log.seek(0)
            raise SystemExit(log.read().decode())
    return time.perf_counter() - began, peak * 1024 / 1e6


def measure(name: str, folder: Path) -> None:
    data, model, config = folder / "rows.csv", folder / "model.tiercnn", folder / "large.toml"
    # What the full size has by default. Its tenth must do the same work a row.
    config.write_text("epochs = 1\nadversarial_step = 0\n")
    commands = {"train": ["train", data, "-o", model, "--config", config]}
    if FULL_SIZES[name] <= MOST_STREAMED:
        commands["predict"] = ["predict", model, data, "-o", folder / "labelled.csv"]
        commands["embed"] = ["embed", model, data, "-o", folder / "vectors.npy"]
    found: dict[str, list[tuple[float, float]]] = {job: [] for job in commands}
    for count in (FULL_SIZES[name] // 10, FULL_SIZES[name]):
        write_rows(name, count, data)
        for job, arguments in commands.items():
            found[job].append(run(*arguments))
    for job, (tenth, whole) in found.items():
        cells = [f"{seconds:,.0f} s, {megabytes:,.0f} MB" for seconds, megabytes in (tenth, whole)]
        what = f"`{job}`, {FULL_SIZES[name]:,} like {name}"
        print(f"| {what} | {' | '.join(cells)} | {whole[0] / tenth[0]:.1f}x |", flush=True)


if __name__ == "__main__":
    print("| rows | a tenth of them | all | time |\n|---|---|---|---|")
    for name in sys.argv[1:] or FULL_SIZES:
        with tempfile.TemporaryDirectory() as folder:
            measure(name, Path(folder))
