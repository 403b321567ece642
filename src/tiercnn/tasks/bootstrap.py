"""95% intervals from a bootstrap of the rows, for scores that have no closed form."""

from collections.abc import Callable, Mapping

import numpy as np

from tiercnn.arrays import Array

_MOST_ROWS = 10_000  # of more, so many are drawn from, and the interval is scaled down


def intervals_of(
    scores: Callable[[Array], Mapping[str, float]], count: int, draws: int = 1000
) -> dict[str, list[float]]:
    """`scores` takes the numbers of some of the `count` rows, with repeats."""
    from scipy.stats import bootstrap

    def figures(rows: Array) -> Array:
        return np.array(list(scores(rows).values()), float)

    rng, rows = np.random.default_rng(0), np.arange(max(count, 2)) % count  # SciPy needs two
    whole, some = scores(rows), rows if count <= _MOST_ROWS else rng.permutation(rows)[:_MOST_ROWS]
    found = bootstrap([some], figures, n_resamples=draws, batch=50, method="percentile", rng=rng)
    shifts = (np.array(found.confidence_interval) - figures(some)) * (len(some) / len(rows)) ** 0.5
    return dict(zip(whole, (shifts + list(whole.values())).T.tolist(), strict=True))
