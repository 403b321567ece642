"""From 8 labelled rows a class: the time and memory of `tiercnn train`, on all cores.

The argument names a set of experiments/few_label_data.py, and is banking77 by default.

With SetFit installed, it is trained and timed in the same run. Whether the teacher is fine-tuned
depends on the `teacher` extra, which SetFit's install brings.
"""

import csv
import resource
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "experiments"))

from few_label_data import draw, parts
from harness import tiercnn
from setfit_scores import trained_setfit
from sklearn.metrics import accuracy_score

from tiercnn import load


def report(name: str, seconds: float, model: object, train: tuple, test: tuple) -> None:
    model.predict(train[0][:2000])
    began = time.perf_counter()
    predicted = list(model.predict(test[0]))
    rate, accuracy = (
        len(predicted) / (time.perf_counter() - began),
        accuracy_score(test[1], predicted),
    )
    print(
        f"{name}: trained in {seconds:.0f} s; {rate:,.0f} texts/s; accuracy {accuracy:.2%}",
        flush=True,
    )


def main() -> None:
    train, test = parts(sys.argv[1] if sys.argv[1:] else "banking77")
    few, others = draw(train, 8, 0)
    with tempfile.TemporaryDirectory() as folder:
        data, model = Path(folder, "half.csv"), Path(folder, "model")
        with data.open("w", newline="", encoding="utf-8") as file:
            unlabelled = ((text, "") for text in others[0])
            csv.writer(file).writerows([("text", "label"), *zip(*few, strict=True), *unlabelled])
        began = time.perf_counter()
        print(tiercnn("train", data, "-o", model), end="")
        report("tiercnn", time.perf_counter() - began, load(model), train, test)
    print(f"Its peak memory: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10} MB")
    if find_spec("setfit"):
        began = time.perf_counter()
        theirs = trained_setfit(few)
        report("SetFit", time.perf_counter() - began, theirs, train, test)


if __name__ == "__main__":
    main()
