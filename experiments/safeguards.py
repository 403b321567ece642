"""What the final pass gains, and what hiding rare tokens costs, on held-out training rows."""

from typing import Any
from unittest.mock import patch

import numpy as np
from defaults import SEEDS, long_tail
from harness import Labelled, labelled, main, measure_groups, percent, print_table, rows
from sklearn.metrics import accuracy_score, f1_score

from tiercnn import TextClassifier
from tiercnn.settings.schema import Settings

FILES = {
    "Banking77": "banking77/train.csv.gz",
    "CR": "sentences/cr.txt.gz",
    "DBpedia": "dbpedia/train.csv.gz",
    "MR": "sentences/mr.txt.gz",
    "TREC": "sentences/trec.train.txt.gz",
}
ALL = 10**9


def drawn(name: str, most: int, seed: int) -> tuple[Labelled, Labelled]:
    """At most so many rows to learn, and a fifth of the file to score."""
    if name in FILES or name == "long tail":
        examples = labelled(FILES.get(name, FILES["Banking77"]))
    else:  # an emotion against the rest
        texts, labels = labelled("goemotions/train.tsv.gz", label_separator=",")
        examples = texts, [name in row for row in labels]
    order = np.random.default_rng(seed).permutation(len(examples[0]))
    scored, rest = np.split(order, [len(order) // 5])
    learnt = rows(examples, rest[:most])
    return long_tail(learnt, seed) if name == "long tail" else learnt, rows(examples, scored)


def safeguard_scores(
    name: str, most: int, settings: dict[str, Any], hides: bool, seed: int
) -> list[float]:
    train, (texts, labels) = drawn(name, most, seed)
    with patch.object(Settings, "hides_rare_tokens", hides):
        model = TextClassifier(teacher="none", settings=settings, random_state=seed, n_jobs=1)
        predicted = model.fit(*train).predict(texts)
    return [accuracy_score(labels, predicted), f1_score(labels, predicted, average="macro")]


def compare(cases: dict[str, list[tuple[Any, ...]]], headings: list[str]) -> None:
    """Each case has the arguments of two runs."""
    groups = {
        (case, side): [(*arguments, seed) for seed in SEEDS]
        for case, both in cases.items()
        for side, arguments in enumerate(both)
    }
    found = measure_groups(safeguard_scores, groups)

    def cell(case: str, side: int) -> str:
        return " / ".join(percent([mean]) for mean in np.mean(found[case, side], axis=0))

    print_table(["", *headings], [[case, cell(case, 0), cell(case, 1)] for case in cases])


def final_pass() -> None:
    """Accuracy / macro-F1 in %, the mean of three draws."""
    cases = {}
    for name, most, weights in [
        ("TREC", ALL, None),
        ("CR", ALL, None),
        ("admiration", 8000, None),
        ("TREC", ALL, "balanced"),
        ("CR", ALL, "balanced"),
        ("long tail", ALL, "balanced"),
    ]:
        both = ({"class_weight": weights, "final_pass": x} for x in (False, True))
        cases[f"{name}, {weights or 'no'} weights"] = [(name, most, x, True) for x in both]
    compare(cases, ["`final_pass = false`", "the default"])


def rare_tokens() -> None:
    """Accuracy / macro-F1 in %, the mean of three draws."""
    cases = {}
    for name, most, vectors in [
        ("MR", ALL, None),
        ("TREC", ALL, None),
        ("TREC", 140, None),
        ("Banking77", 600, None),
        ("DBpedia", 140, None),
        ("MR", ALL, "random"),
        ("TREC", ALL, "random"),
        ("TREC", 140, "random"),
        ("Banking77", 600, "random"),
    ]:
        case = f"{name}, {most} rows" if most < ALL else name
        both = [(name, most, {"vectors": vectors}, hides) for hides in (False, True)]
        cases[case + ", random vectors" * bool(vectors)] = both
    compare(cases, ["kept", "hidden"])


if __name__ == "__main__":
    main(final_pass, rare_tokens)
