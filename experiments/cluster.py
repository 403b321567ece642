"""What training on several workers costs in accuracy. Starts Ray, with only loopback."""

import subprocess
import sys
from pathlib import Path

from harness import RESULTS, files, main, measure, percent, print_table, split
from simulated import SimulatedCluster

from tiercnn.inference.model import Model, load
from tiercnn.settings.schema import Settings
from tiercnn.tasks.examples import Examples
from tiercnn.training.inputs import Inputs, Run
from tiercnn.training.pipeline import train

SEEDS = range(3)


def amazon_accuracy(model: Model) -> float:
    texts, labels = split("amazon", "test")
    return sum(a == b for a, b in zip(model.predict(texts), labels, strict=True)) / len(texts)


def in_this_process(workers: int, seed: int) -> float:
    run = Run(1, cluster=SimulatedCluster(workers) if workers > 1 else None)
    return amazon_accuracy(
        Model(train(Inputs(Examples(*split("amazon", "train")), Settings(seed=seed), run)))
    )


def on_ray(workers: int, seed: int) -> float:
    """The word vectors must be in the hub's cache by now."""
    model = RESULTS / f"amazon-ray-{seed}.tiercnn"
    command = [Path(__file__).with_name("loopback-only"), sys.executable, "-m", "tiercnn", "train"]
    flags = f"--seed {seed} --ray local --workers {workers} --threads 1".split()
    subprocess.run([*command, *files("amazon", "train"), "-o", model, *flags], check=True)
    return amazon_accuracy(load(model))


def workers() -> None:
    """Amazon test accuracy in %, with all defaults: the mean and deviation of three seeds."""
    found = {
        "one process": measure(in_this_process, [(1, seed) for seed in SEEDS]),
        "2 workers on Ray": [measure(on_ray, [(2, seed)])[0] for seed in SEEDS],
        "8 simulated workers": measure(in_this_process, [(8, seed) for seed in SEEDS]),
    }
    print_table(["", "accuracy"], [[name, percent(x, 2)] for name, x in found.items()])


if __name__ == "__main__":
    main(workers)
