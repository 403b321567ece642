"""What `tiercnn tune` gains on test files."""

import json
import re

from harness import RESULTS, data, files, main, measure, percent, print_table, tiercnn

MINUTES = 10


def search(name: str) -> list[str]:
    if name == "trec":
        train, test = ([data(f"sentences/trec.{part}.txt.gz")] for part in ("train", "test"))
    else:
        train, test = files(name, "train"), files(name, "test")
    before, after = (RESULTS / f"{name}-{kind}.tiercnn" for kind in ("default", "tuned"))
    if not before.exists():
        tiercnn("train", *train, "-o", before, "--threads", 1)
    printed = tiercnn("tune", *train, "-o", after, "--minutes", MINUTES, "--threads", 1)
    described = [json.loads(tiercnn("info", model, "--json")) for model in (before, after)]
    scores = [each["training"]["validation"] for each in described]
    scores += [json.loads(tiercnn("evaluate", x, *test, "--json")) for x in (before, after)]
    return [re.search(r"trial (\d+)", printed)[1], *(percent([x["accuracy"]], 2) for x in scores)]


def gains() -> None:
    """Accuracy in %, before and after ten minutes on one core. Seed 0."""
    sets = "amazon", "banking77", "trec"
    found = measure(search, [(name,) for name in sets])
    print_table(
        ["", "best trial", "validation: default", "tuned", "test: default", "tuned"],
        [[name, *cells] for name, cells in zip(sets, found, strict=True)],
    )


if __name__ == "__main__":
    main(gains)
