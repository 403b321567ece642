"""95% confidence intervals of the headline scores, over the choice of test rows."""

from collections import Counter

import numpy as np
from scipy.stats import binomtest

from tiercnn.arrays import Array
from tiercnn.tasks.evaluation import LabelLists
from tiercnn.tasks.metrics import Counts
from tiercnn.tasks.score_evaluation import agreement
from tiercnn.tasks.targets import Label

_DRAWS = 1000
_MOST_DRAWN_ROWS = 10_000  # with more, a draw of this size is scaled down


def score_intervals(actual: Array, predicted: Array) -> dict[str, tuple[float, float]]:
    """A bootstrap."""
    rng, rows, whole = np.random.default_rng(0), len(actual), agreement(actual, predicted)
    size = min(rows, _MOST_DRAWN_ROWS)
    chosen = (rng.integers(rows, size=size) for _ in range(_DRAWS))
    draws, found = [agreement(actual[x], predicted[x]) for x in chosen], {}
    for name, value in whole.items():
        ends = np.quantile([draw[name] - value for draw in draws], [0.025, 0.975])
        low, high = (value + ends * (size / rows) ** 0.5).tolist()
        found[name] = low, high
    return found


def intervals(actual: LabelLists, predicted: LabelLists) -> dict[str, tuple[float, float]]:
    """Wilson's for accuracy, which has width even if all is right. A bootstrap for F1."""
    # Rows with the same labels and answers are drawn together, so the cost follows their kinds.
    kinds = Counter(zip(map(frozenset, actual), map(frozenset, predicted), strict=True))
    column: dict[Label, int] = {}

    def marks(sets: list[frozenset[Label]]) -> tuple[np.ndarray, np.ndarray]:
        pairs = [(i, column.setdefault(x, len(column))) for i, s in enumerate(sets) for x in s]
        kind, label = np.array(pairs, int).reshape(-1, 2).T
        return kind, label

    sides = [a & p for a, p in kinds], [p for _, p in kinds], [a for a, _ in kinds]
    marked, rows = list(map(marks, sides)), len(actual)
    shares = np.array(list(kinds.values())) / rows
    rng, draws = np.random.default_rng(0), []
    for _ in range(_DRAWS):
        drawn = rng.multinomial(rows, shares)
        by_label = (np.bincount(label, drawn[kind], len(column)) for kind, label in marked)
        draws.append(Counts(rows, 0, *by_label).scores())
    right = binomtest(sum(n for (a, p), n in kinds.items() if a == p), rows)
    found = {"accuracy": tuple(right.proportion_ci(method="wilson"))}
    for name in ("macro_f1", "micro_f1"):
        low, high = np.quantile([draw[name] for draw in draws], [0.025, 0.975]).tolist()
        found[name] = low, high
    return found
