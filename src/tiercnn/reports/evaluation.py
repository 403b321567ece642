"""A model's scores on labelled data: the record that `evaluate --json` prints."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tiercnn.arrays import Array
from tiercnn.errors import counted, listing, warn
from tiercnn.inference.model import Model
from tiercnn.model_file import Label
from tiercnn.reports.confidence import THRESHOLDS, Answers
from tiercnn.reports.metrics import Counts
from tiercnn.text.documents import chunks

LabelLists = Sequence[Sequence[Label]]

_CELLS_AT_ONCE = 4_000_000
_CONFUSIONS = 10


@dataclass(frozen=True)
class Scored:
    """A model's answers beside the true labels."""

    actual: LabelLists
    predicted: LabelLists
    answers: Answers

    @classmethod
    def of(cls, model: Model, texts: Iterable[str], actual: LabelLists) -> "Scored":
        predicted: list[list[Label]] = []
        probabilities: list[float] = []
        for chunk in chunks(texts, 5000, 5_000_000):
            for record in model.classify(chunk):
                several = isinstance(record["label"], list)
                predicted.append(record["label"] if several else [record["label"]])
                probabilities += record["probability"] if several else [record["probability"]]
        rows = np.repeat(np.arange(len(predicted)), list(map(len, predicted)))
        right = [x in truth for truth, guess in zip(actual, predicted, strict=True) for x in guess]
        answers = Answers(rows, np.array(probabilities), np.array(right, bool), len(predicted))
        return cls(actual, predicted, answers)


def confusions(actual: LabelLists, predicted: LabelLists) -> Counter[tuple[Label, Label]]:
    """How often a label was missed while another was wrongly given."""
    return Counter(
        (missed, wrong)
        for truth, guess in zip(actual, predicted, strict=True)
        for missed in truth
        if missed not in guess
        for wrong in guess
        if wrong not in truth
    )


def evaluation(scored: Scored, known: Sequence[Label]) -> dict[str, Any]:
    actual, predicted = scored.actual, scored.predicted
    unknown = sorted({label for row in actual for label in row} - set(known), key=str)
    if unknown:
        lacking = set(unknown)
        rows = counted(sum(not lacking.isdisjoint(row) for row in actual), "row")
        warn(f"The model lacks the label {listing(unknown)}: {rows} counted as errors.")
    column = {label: i for i, label in enumerate([*known, *unknown])}
    step = _CELLS_AT_ONCE // len(column) + 1
    parts = [
        Counts.of(*(_marks(side[start : start + step], column) for side in (actual, predicted)))
        for start in range(0, len(actual), step)
    ]
    counts = sum(parts[1:], parts[0])
    columns = counts.precision, counts.recall, counts.f1, counts.actual.astype(int)
    by_label = zip(column, *(values.tolist() for values in columns), strict=True)
    return {
        "rows": len(actual),
        **counts.scores(),
        "calibration_error": scored.answers.calibration_error(),
        "coverage": list(map(scored.answers.at, THRESHOLDS)),
        "classes": [
            dict(zip(("label", "precision", "recall", "f1", "rows"), values, strict=True))
            for values in by_label
        ],
        "confusions": [
            {"label": missed, "predicted": wrong, "rows": count}
            for (missed, wrong), count in confusions(actual, predicted).most_common(_CONFUSIONS)
        ],
        "unknown_labels": unknown,
    }


def _marks(rows: LabelLists, column: dict[Label, int]) -> Array:
    marks = np.zeros((len(rows), len(column)), bool)
    for row, labels in enumerate(rows):
        for label in labels:
            marks[row, column[label]] = True
    return marks
