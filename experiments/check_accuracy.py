"""Train the default recipe anew, and compare its test scores with the stored ones.

    TIERCNN_DATA=... python experiments/check_accuracy.py [--store] [SET...]

A set such as "cr, 8 a class" is learnt from so many labelled rows, as in the base install.
A teacher rounds differently on other processors, so there the limit is the draws' deviation.

The exit status is 1 if a set's mean is over 0.1 point below the stored mean. `--store` replaces
the stored scores, for a change that is meant to move them.
"""

import argparse
import json
import statistics
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from defaults import METRICS, SEEDS, default_score
from few_label_data import CHOSEN_ON, KEPT_OUT
from few_labels import few_label_scores

STORED = Path(__file__).with_name("default_scores.json")  # set -> a score in % for each seed
TOLERANCE = 0.1  # points
FEW_LABELS = {f"{name}, 8 a class": name for name in (*CHOSEN_ON, *KEPT_OUT)}
DRAWS = range(5)


def score(name: str, seed: int) -> float:
    if name in FEW_LABELS:
        return few_label_scores(FEW_LABELS[name], "frozen", 8, "whole", seed, False)["accuracy"]
    return default_score(name, "tiercnn", seed)


def has_fallen(stored: list[float], found: list[float], tolerance: float = TOLERANCE) -> bool:
    return round(statistics.mean(stored) - statistics.mean(found), 6) > tolerance


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", help=f"default: {'; '.join([*METRICS, *FEW_LABELS])}")
    parser.add_argument("--store", action="store_true")
    arguments = parser.parse_args()
    stored, fallen = json.loads(STORED.read_text()), []
    # Not `harness.measure`, whose saved results could be those of other code.
    with ProcessPoolExecutor(initializer=warnings.simplefilter, initargs=["ignore"]) as pool:
        running = {
            name: [pool.submit(score, name, x) for x in (DRAWS if name in FEW_LABELS else SEEDS)]
            for name in arguments.sets or [*METRICS, *FEW_LABELS]
        }
        for name, jobs in running.items():
            found = [round(100 * job.result(), 3) for job in jobs]
            print(f"{name}: {found}; stored: {stored.get(name)}", flush=True)
            if arguments.store:
                stored[name] = found
                STORED.write_text(json.dumps(stored, indent=2) + "\n")
                continue
            tolerance = statistics.stdev(stored[name]) if name in FEW_LABELS else TOLERANCE
            if has_fallen(stored[name], found, tolerance):
                fallen.append(name)
    if fallen:
        raise SystemExit(f"Too far below the stored mean: {'; '.join(fallen)}")


if __name__ == "__main__":
    main()
