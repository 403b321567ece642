"""95% intervals from a bootstrap of the rows, for scores that have no closed form."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from tiercnn.arrays import Array
from tiercnn.tasks.evaluation import LabelLists
from tiercnn.tasks.metrics import Counts, agreement
from tiercnn.tasks.targets import Label

DRAWS = 1000
_MOST_DRAWN_ROWS = 10_000  # with more, a draw of this size is scaled down


def score_intervals(
    actual: Array, predicted: Array, less: Array | None = None, weights: Array | None = None
) -> dict[str, list[float]]:
    """A bootstrap of the scores, or of their difference from those of the predictions `less`."""

    def scores(rows: Array | slice) -> dict[str, float]:
        other = {} if less is None else agreement(actual[rows], less[rows])
        own = agreement(actual[rows], predicted[rows], None if weights is None else weights[rows])
        return {name: value - other.get(name, 0) for name, value in own.items()}

    rng, rows, whole = np.random.default_rng(0), len(actual), scores(slice(None))
    size = min(rows, _MOST_DRAWN_ROWS)
    draws, scale = (
        [scores(rng.integers(rows, size=size)) for _ in range(DRAWS)],
        (size / rows) ** 0.5,
    )
    return {
        name: middle(np.array([value + (draw[name] - value) * scale for draw in draws]))
        for name, value in whole.items()
    }


def middle(draws: Array) -> list[float]:
    return list(np.quantile(draws, [0.025, 0.975]).tolist())


def drawn_f1(actual: LabelLists, *models: LabelLists) -> dict[str, Array]:
    """A bootstrap of macro- and micro-F1, (models, draws), with the same rows for each model."""
    # Rows with the same labels and answers are drawn together, so the cost follows their kinds.
    kinds = Counter(zip(*(map(frozenset, side) for side in (actual, *models)), strict=True))
    column: dict[Label, int] = {}

    def marks(sets: Iterable[frozenset[Label]]) -> Array:
        pairs = [(i, column.setdefault(x, len(column))) for i, s in enumerate(sets) for x in s]
        return np.array(pairs, int).reshape(-1, 2).T

    truth, *answers = zip(*kinds, strict=True)
    marked = [
        [marks(map(frozenset.intersection, truth, x)), marks(x), marks(truth)] for x in answers
    ]
    rows, rng, draws = len(actual), np.random.default_rng(0), []
    shares = np.array(list(kinds.values())) / rows
    for _ in range(DRAWS):
        drawn = rng.multinomial(rows, shares)
        for sides in marked:
            by_label = (np.bincount(label, drawn[kind], len(column)) for kind, label in sides)
            draws.append(Counts(rows, 0, *by_label).scores())
    names = "macro_f1", "micro_f1"
    return {x: np.reshape([draw[x] for draw in draws], (DRAWS, -1)).T for x in names}
