"""A model's predicted labels against the true ones."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from tiercnn.errors import counted, listing, warn
from tiercnn.tasks.confidence import THRESHOLDS, Answers
from tiercnn.tasks.metrics import Counts
from tiercnn.tasks.targets import Label, listed

Record = dict[str, Any]
LabelLists = Sequence[Sequence[Label]]

_CONFUSIONS = 10


class Evaluation:
    def __init__(
        self, records: Iterable[Record], column: Sequence[Any], known: Sequence[Label]
    ) -> None:
        self.actual: LabelLists = list(map(listed, column))
        self.predicted: list[list[Label]] = []
        probabilities: list[float] = []
        for record in records:
            self.predicted.append(listed(record["label"]))
            probabilities += listed(record["probability"])
        pairs = list(zip(self.actual, self.predicted, strict=True))
        rows = np.repeat(np.arange(len(pairs)), list(map(len, self.predicted)))
        right = np.array([label in truth for truth, guess in pairs for label in guess], bool)
        self.answers = Answers(rows, np.array(probabilities), right, len(pairs))
        # How often a label was missed while another was wrongly given.
        self.confusions = Counter(
            (missed, wrong)
            for truth, guess in pairs
            for missed in truth
            if missed not in guess
            for wrong in guess
            if wrong not in truth
        )
        self.report = self._report(known)

    def _report(self, known: Sequence[Label]) -> dict[str, Any]:
        """The record that `evaluate --json` prints."""
        actual, predicted = self.actual, self.predicted
        if lacking := {label for row in actual for label in row} - set(known):
            rows = counted(sum(not lacking.isdisjoint(row) for row in actual), "row")
            named = listing(sorted(lacking, key=str))
            warn(f"The model lacks the label {named}: {rows} counted as errors.")
        labels = [*known, *sorted(lacking, key=str)]
        pairs = list(zip(map(set, actual), map(set, predicted), strict=True))
        sides = (a & p for a, p in pairs), (p for _, p in pairs), (a for a, _ in pairs)
        tallies = (Counter(chain.from_iterable(side)) for side in sides)
        by_label = (np.array([tally[label] for label in labels], float) for tally in tallies)
        counts = Counts(len(pairs), sum(a == p for a, p in pairs), *by_label)
        columns = counts.precision, counts.recall, counts.f1, counts.actual.astype(int)
        return {
            "rows": len(actual),
            **counts.scores(),
            "intervals": counts.intervals(),
            "calibration_error": self.answers.calibration_error(),
            "coverage": list(map(self.answers.at, THRESHOLDS)),
            "classes": [
                dict(zip(("label", "precision", "recall", "f1", "rows"), values, strict=True))
                for values in zip(labels, *(each.tolist() for each in columns), strict=True)
            ],
            "confusions": [
                {"label": missed, "predicted": wrong, "rows": count}
                for (missed, wrong), count in self.confusions.most_common(_CONFUSIONS)
            ],
            "unknown_labels": labels[len(known) :],
        }
