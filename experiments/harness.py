"""What the experiments share: the data folder, saved results, and Markdown tables."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import traceback
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import Any

from tiercnn import read

Labelled = tuple[list[str], list[Any]]
Job = tuple[Any, ...]  # a function's arguments, which must be plain JSON

RESULTS = Path(os.environ.get("TIERCNN_RESULTS", Path(__file__).parent / "results"))


def data(name: str) -> Path:
    if "TIERCNN_DATA" not in os.environ:
        raise SystemExit("Set TIERCNN_DATA to the folder of data sets: see docs/accuracy.md.")
    return Path(os.environ["TIERCNN_DATA"]) / name


def tiercnn(*arguments: object) -> str:
    """What a command prints."""
    command = [sys.executable, "-m", "tiercnn", *map(str, arguments)]
    return subprocess.check_output(command, text=True)


def labelled(name: str, **options: Any) -> Labelled:
    with warnings.catch_warnings(action="ignore"):
        return read(data(name), **options)


def files(folder: str, part: str) -> list[Path]:
    """The files of a data set's folder whose names start with `part`, in any format."""
    return sorted(data(folder).glob(f"{part}*")) or [data(folder) / part]


def split(folder: str, part: str) -> Labelled:
    with warnings.catch_warnings(action="ignore"):
        return read(files(folder, part))


def rows(examples: Labelled, chosen: Iterable[int]) -> Labelled:
    chosen = list(chosen)
    return [examples[0][row] for row in chosen], [examples[1][row] for row in chosen]


def measure(compute: Callable[..., Any], jobs: Sequence[Job]) -> list[Any]:
    """compute(*job) for each job, a process a core. Results are saved, so a rerun resumes."""
    RESULTS.mkdir(parents=True, exist_ok=True)
    path = RESULTS / f"{compute.__name__}.jsonl"
    saved = map(json.loads, path.read_text().splitlines() if path.exists() else [])
    known = {json.dumps(line["job"]): line["result"] for line in saved}
    missing = {key: job for job in jobs if (key := json.dumps(job)) not in known}
    with ProcessPoolExecutor(initializer=warnings.simplefilter, initargs=["ignore"]) as pool:
        running = {pool.submit(compute, *job): key for key, job in missing.items()}
        for done in as_completed(running):
            key = running[done]
            if error := done.exception():  # the other jobs go on, and are saved
                traceback.print_exception(error)
                continue
            known[key] = done.result()
            with path.open("a") as file:
                print(json.dumps({"job": missing[key], "result": known[key]}), file=file)
    if failed := [key for key in missing if key not in known]:
        raise SystemExit(f"{compute.__name__} failed for {', '.join(failed)}")
    return [known[json.dumps(job)] for job in jobs]


def measure_groups(
    compute: Callable[..., Any], groups: dict[Any, list[Job]]
) -> dict[Any, list[Any]]:
    results = iter(measure(compute, [job for jobs in groups.values() for job in jobs]))
    return {name: [next(results) for _ in jobs] for name, jobs in groups.items()}


def percent(shares: Sequence[float], digits: int = 1) -> str:
    """The mean and, for several, their standard deviation."""
    mean = f"{100 * statistics.mean(shares):.{digits}f}"
    return mean if len(shares) == 1 else f"{mean} ± {100 * statistics.stdev(shares):.{digits}f}"


def markdown_table(headings: Sequence[object], lines: Iterable[Sequence[object]]) -> str:
    every_line = [headings, ["---"] * len(headings), *lines]
    return "".join("| " + " | ".join(map(str, line)) + " |\n" for line in every_line)


def print_table(headings: Sequence[object], lines: Iterable[Sequence[object]]) -> None:
    print(markdown_table(headings, lines), flush=True)


def main(*tables: Callable[[], None]) -> None:
    """Print the tables that the command line names, or all of them."""
    by_name = {table.__name__: table for table in tables}
    parser = argparse.ArgumentParser()
    parser.add_argument("table", nargs="?", choices=by_name, help="default: all")
    chosen = parser.parse_args().table
    for table in [by_name[chosen]] if chosen else tables:
        print(f"{table.__doc__}\n")
        table()
