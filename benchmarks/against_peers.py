"""Accuracy, speed and size of tiercnn beside its peers. For Linux, with at least two cores.

    pip install . -r benchmarks/requirements.txt
    TIERCNN_DATA=... python benchmarks/against_peers.py [--transformer SET...] [--chart FILE.svg]

Models and figures are kept in --scratch as they come. A rerun trains only what is missing there,
and takes all prediction timings anew, so that their ratios are from one run.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
import warnings
from pathlib import Path
from typing import Any

from chart import draw
from systems import SYSTEMS

from tiercnn import read

SETS = "amazon", "dbpedia", "banking77"
THREAD_LIMITS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"
# model2vec holds `tokenizers` at a slower version than a plain install of tiercnn gets.
OUR_PYTHON = os.environ.get("TIERCNN_PYTHON", sys.executable)

Figures = dict[str, float]


def in_worker(job: str, system: str, data_path: Path, threads: int) -> Figures:
    folder = data_path.with_name(f"{data_path.stem} {system}")
    folder.mkdir(exist_ok=True)
    worker = Path(__file__).with_name("worker.py")
    python = OUR_PYTHON if system.startswith("tiercnn") else sys.executable
    command = [python, worker, job, system, folder, str(threads), data_path]
    limits = dict.fromkeys(THREAD_LIMITS, str(threads))
    began = time.perf_counter()
    done = subprocess.run(command, env=os.environ | limits, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{system} failed on {data_path.stem}:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1]) or {"start": time.perf_counter() - began}


def write_data(name: str, path: Path) -> None:
    folder = Path(os.environ["TIERCNN_DATA"]) / name
    with warnings.catch_warnings(action="ignore"):
        train, test = (read(sorted(folder.glob(f"{part}*"))) for part in ("train", "test"))
    keys = "texts", "labels", "test_texts", "test_labels"
    path.write_text(json.dumps(dict(zip(keys, [*train, *test], strict=True))))


def measure(name: str, systems: list[str], scratch: Path, rounds: int) -> dict[str, Figures]:
    data_path, found = scratch / f"{name}.json", {}
    write_data(name, data_path)
    for system in systems:
        saved = scratch / f"{name} {system}.json"
        if not saved.exists():
            saved.write_text(json.dumps(in_worker("train", system, data_path, 2)))
        found[system] = json.loads(saved.read_text())
    timings: dict[str, list[Figures]] = {system: [] for system in systems}
    for number in range(rounds):  # in turns, so that a slow minute falls on all
        for system in systems:
            if number and SYSTEMS[system].slow:
                continue
            figures = in_worker("start", system, data_path, 2)
            for threads in (1, 2):
                timed = in_worker("predict", system, data_path, threads)
                figures |= {f"{key}_{threads}": value for key, value in timed.items()}
            timings[system].append(figures)
    for system, each in timings.items():
        found[system] |= {key: statistics.median(x[key] for x in each) for key in each[0]}
    return found


def print_tables(name: str, found: dict[str, Figures]) -> None:
    columns = {
        "accuracy": "{accuracy:.1%}",
        "training": "{training_seconds:,.0f} s",
        "texts/s, 1 thread: first, warm": "{first_1:,.0f}; {warm_1:,.0f}",
        "2 threads": "{first_2:,.0f}; {warm_2:,.0f}",
        "one text": "{milliseconds:.3f} ms",
        "start-up": "{start:.2f} s",
        "peak MB: training, predicting": "{training_megabytes:,.0f}; {megabytes_2:,.0f}",
        "file": "{file_megabytes:,.0f} MB",
    }
    print(f"| {name} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for system, figures in found.items():
        cells = (
            x.format(**figures, milliseconds=figures["latency_1"] * 1e3) for x in columns.values()
        )
        print(f"| {system} | {' | '.join(cells)} |")
    print()
    fasttext, model2vec = found["fastText"], found["model2vec"]
    for system, ours in found.items():
        if system.startswith("tiercnn"):
            ratios = {
                "warm, over fastText": ours["warm_1"] / fasttext["warm_1"],
                "first, over fastText": ours["first_1"] / fasttext["first_1"],
                "warm, over model2vec": ours["warm_1"] / model2vec["warm_1"],
                "two threads over one": ours["warm_2"] / ours["warm_1"],
                "one text a call, over fastText": fasttext["latency_1"] / ours["latency_1"],
                "training time over fastText's": ours["training_seconds"]
                / fasttext["training_seconds"],
            }
            print(f"{system}:", "; ".join(f"{name} {x:.2f}x" for name, x in ratios.items()))
    print(flush=True)


def main(options: Any) -> None:
    options.scratch.mkdir(parents=True, exist_ok=True)
    results = {}
    for name in options.sets:
        left_out = {
            **dict.fromkeys(options.without, True),
            "MiniLM fine-tuned": name not in options.transformer,
            "tiercnn, one tier": name == "banking77",  # that is its default
        }
        systems = [system for system in SYSTEMS if not left_out.get(system)]
        results[name] = measure(name, systems, options.scratch, options.rounds)
        print_tables(name, results[name])
        (options.scratch / "results.json").write_text(json.dumps(results))
    draw(results, options.chart or options.scratch / "accuracy-speed.svg")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--transformer", nargs="+", choices=SETS, default=(), help="add MiniLM")
    parser.add_argument("--without", nargs="+", choices=SYSTEMS, default=(), metavar="SYSTEM")
    parser.add_argument("--rounds", type=int, default=5, help="timings are the median of these")
    parser.add_argument("--scratch", type=Path, default=Path(__file__).parent / "results")
    parser.add_argument("--chart", type=Path, help="default: in --scratch")
    main(parser.parse_args())
