"""What `--min-familiarity` refuses, beside a threshold on the probability."""

import random
import string

import numpy as np
from few_label_data import draw, parts
from harness import RESULTS, data, main, measure, percent, print_table, split
from trust import default_model

from tiercnn import TextClassifier, load
from tiercnn.readers import open_records

LOST = 0.05  # of the familiar texts
CASES = [
    ("clinc150", "out of scope"),
    ("amazon", "dbpedia"),
    ("amazon", "random letters"),
    ("amazon", "banking77"),
    ("dbpedia", "amazon"),
    ("clinc150, 8 rows a class", "out of scope"),
]


def foreign_texts(kind: str) -> list[str]:
    if kind == "out of scope":
        with open_records(data("clinc150/out-of-scope-test.csv.gz")) as records:
            return [record.text for record in records]
    if kind != "random letters":
        return split(kind, "test")[0]
    rng = random.Random(0)
    letters = string.ascii_lowercase + " " * 5
    return ["".join(rng.choices(letters, k=rng.randint(20, 400))) for _ in range(1000)]


def refused(model_name: str, kind: str) -> list[float]:
    name, is_taught, _ = model_name.partition(",")
    if is_taught:
        labelled, (pool, _) = draw(parts(name)[0], 8, seed=0)
        TextClassifier(n_jobs=1).fit(*labelled, unlabeled=pool).save(
            path := RESULTS / "few.tiercnn"
        )
    model = load(path if is_taught else default_model(name), 1)
    own, foreign = (
        np.array([[x["probability"], x["familiarity"]] for x in model.classify(y, 1, 0, 0)])
        for y in (split(name, "test")[0], foreign_texts(kind))
    )
    at_equal_loss = (foreign < np.quantile(own, LOST, axis=0)).mean(axis=0).tolist()
    return [*at_equal_loss, *((x[:, 1] < LOST).mean() for x in (foreign, own))]


def refusals() -> None:
    """The share of foreign texts refused with 95% of the test texts kept, and at F = 0.05."""
    for name in {name for name, _ in CASES if "," not in name}:
        default_model(name)
    headings = "model", "given", "by probability", "by familiarity", "at 0.05", "own texts lost"
    found = zip(CASES, measure(refused, CASES), strict=True)
    print_table(headings, [[*case, *(percent([x]) for x in shares)] for case, shares in found])


if __name__ == "__main__":
    main(refusals)
