"""A model's predicted labels or scores against the true ones."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from tiercnn.arrays import Array
from tiercnn.errors import counted, listing, warn
from tiercnn.tasks.confidence import THRESHOLDS, Answers
from tiercnn.tasks.metrics import Counts, agreement, intervals_of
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
            probabilities += listed(record["probability"])[: len(self.predicted[-1])]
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
        self._labels = [*known, *sorted({*chain(*self.actual)} - {*known}, key=str)]
        self._is_right = np.array([{*truth} == {*guess} for truth, guess in pairs], bool)
        number = {label: i for i, label in enumerate(self._labels)}
        hits = ({*truth} & {*guess} for truth, guess in pairs)
        self._marks = [  # the rows and labels of the hits, the predictions and the truths
            np.array([(i, number[x]) for i, row in enumerate(side) for x in {*row}], int)
            .reshape(-1, 2)
            .T
            for side in (hits, self.predicted, self.actual)
        ]
        self.report = self._report(known)

    def scores(self, rows: Array) -> dict[str, float]:
        return self._counts(np.bincount(rows, minlength=len(self.actual))).scores()

    def _counts(self, weights: Array) -> Counts:
        by_label = (np.bincount(x, weights[rows], len(self._labels)) for rows, x in self._marks)
        return Counts(float(weights.sum()), float(weights[self._is_right].sum()), *by_label)

    def _report(self, known: Sequence[Label]) -> dict[str, Any]:
        """The record that `evaluate --json` prints."""
        actual, labels = self.actual, self._labels
        if lacking := labels[len(known) :]:
            rows = counted(sum(not {*lacking}.isdisjoint(row) for row in actual), "row")
            warn(f"The model lacks the label {listing(lacking)}: {rows} counted as errors.")
        counts = self._counts(np.ones(len(actual)))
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
            "unknown_labels": lacking,
        }


@dataclass(frozen=True)
class ScoreEvaluation:
    actual: Array
    predicted: Array
    weights: Array | None = None

    @cached_property
    def report(self) -> dict[str, Any]:
        """The record that `evaluate --json` prints."""
        rows = np.arange(len(self.actual))
        intervals = intervals_of(self.scores, len(rows))
        return {"rows": len(rows), **self.scores(rows), "intervals": intervals}

    def scores(self, rows: Array) -> dict[str, float]:
        weights = None if self.weights is None else self.weights[rows]
        return agreement(self.actual[rows], self.predicted[rows], weights)
