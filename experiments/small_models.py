"""What the small form costs. With DEVELOPMENT=1 it scores held-out training rows."""

import os
from pathlib import Path

import numpy as np
from few_label_data import parts
from harness import RESULTS, main, measure, print_table

from tiercnn import TextClassifier, export, load

DEVELOPMENT = bool(os.environ.get("DEVELOPMENT"))
SETS = "amazon", "dbpedia", "banking77", "waimai"


def trained(name: str, development: bool) -> Path:
    if not (path := RESULTS / f"{name}{'-development' * development}.tiercnn").exists():
        RESULTS.mkdir(parents=True, exist_ok=True)
        TextClassifier(n_jobs=1).fit(*parts(name, development)[0]).save(path)
    return path


def small_scores(name: str, development: bool) -> list[str]:
    path, (texts, labels) = trained(name, development), parts(name, development)[1]
    small = export(path, path.with_suffix(".small"), "small")
    folder = export(small, path.with_suffix(""), "onnx", overwrite=True)
    whole, ours = (np.array(load(each).predict(texts)) for each in (path, small))
    sizes = (
        path.stat().st_size,
        small.stat().st_size,
        sum(x.stat().st_size for x in folder.iterdir()),
    )
    shares = np.mean(whole == labels), np.mean(ours == labels), np.mean(whole != ours)
    return [*(f"{size / 1e6:.1f}" for size in sizes), *(f"{100 * x:.2f}" for x in shares)]


def small_form() -> None:
    """Sizes in MB, and accuracies and changed labels in %."""
    found = measure(small_scores, [(name, DEVELOPMENT) for name in SETS])
    headings = ["", "file", "small", "its ONNX folder", "accuracy", "of the small one", "changed"]
    print_table(headings, [[name, *each] for name, each in zip(SETS, found, strict=True)])


if __name__ == "__main__":
    main(small_form)
