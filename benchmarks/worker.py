"""One measurement of one system in a fresh process, which `against_peers.py` starts."""

import json
import os
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from systems import SYSTEMS, System

Data = dict[str, list[str]]


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    began = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - began, result


def peak_megabytes() -> float:
    """`getrusage` would count the parent's memory, from before `exec`."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def train(system: System, data: Data, folder: Path, threads: int) -> dict[str, float]:
    system.prepare(folder.parent)
    seconds, _ = timed(system.train, data["texts"], data["labels"], folder, threads)
    peak, predicted = peak_megabytes(), system.load(folder, threads)(data["test_texts"])
    return {
        "accuracy": statistics.mean(map(str.__eq__, data["test_labels"], predicted)),
        "training_seconds": seconds,
        "training_megabytes": peak,
        "file_megabytes": sum(path.stat().st_size for path in folder.rglob("*")) / 1e6,
    }


def predict(system: System, data: Data, folder: Path, threads: int) -> dict[str, float]:
    """Every timed text is new to the model. It is warmed on the training texts."""
    singles, unseen = data["test_texts"][:200], data["test_texts"][200:]
    if system.slow:
        singles, unseen = singles[:50], unseen[:500]
    model = system.load(folder, threads)
    model(data["texts"][:2])  # starting up is measured apart
    first = len(unseen) / timed(model, unseen)[0]
    if not system.slow:
        del model
        model = system.load(folder, threads)
        model(data["texts"])
    return {
        "first": first,
        "warm": len(unseen) / timed(model, unseen)[0],
        "latency": statistics.median(timed(model, [text])[0] for text in singles),
        "megabytes": peak_megabytes(),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    job, name, folder, threads, data_path = sys.argv[1:]
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(threads)])
    result = {}
    if job == "start":
        SYSTEMS[name].load(Path(folder), int(threads))(["A good book, and it came on time."])
    else:
        data = json.loads(Path(data_path).read_text())
        measure = train if job == "train" else predict
        result = measure(SYSTEMS[name], data, Path(folder), int(threads))
    print("\n" + json.dumps(result))
