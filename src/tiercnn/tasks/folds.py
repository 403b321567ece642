"""Choosing validation rows: in proportion from each class, and never splitting copies of a text."""

from collections.abc import Iterable

import numpy as np

from tiercnn.arrays import Array
from tiercnn.tasks.targets import Targets
from tiercnn.text.inputs import text_key

FEWEST_VALIDATION_ROWS = 15  # fewer say nothing, and are better spent on training
MOST_VALIDATION_ROWS = 5000


def text_keys(texts: Iterable[str]) -> Array:
    """A number for each text, shared by those that differ only in case or white space."""
    return np.fromiter(map(text_key, texts), "S8").view(np.uint64)


def _strata(targets: Targets) -> Array:
    """Each row's rarest class, as a rank; the class count for a row with no label."""
    rank = np.argsort(np.argsort(targets.counts(), kind="stable"))
    rarest = np.full(len(targets), targets.class_count)
    row_of_label = np.repeat(np.arange(len(targets)), np.diff(targets.offsets))
    np.minimum.at(rarest, row_of_label, rank[targets.ids])
    return rarest


def _shuffled_groups(
    keys: Array, targets: Targets, rng: np.random.Generator
) -> tuple[Array, Array, list[Array]]:
    """Copies of a text form a group: each row's group, the groups' sizes, each stratum's groups."""
    _, group_of_row, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    stratum = np.full(len(sizes), targets.class_count)
    np.minimum.at(stratum, group_of_row, _strata(targets))
    shuffled = rng.permutation(len(sizes))
    shuffled = shuffled[np.argsort(stratum[shuffled], kind="stable")]
    return group_of_row, sizes, np.split(shuffled, np.flatnonzero(np.diff(stratum[shuffled])) + 1)


def deal_folds(keys: Array, targets: Targets, folds: int, rng: np.random.Generator) -> Array:
    """Each row's fold: groups are dealt out in turn, one class after another."""
    group_of_row, _, by_stratum = _shuffled_groups(keys, targets, rng)
    turns: Array = np.argsort(np.concatenate(by_stratum))[group_of_row]
    return turns % folds


def rows_to_hold(rows: int, share: float) -> float:
    wanted = min(share * rows, MOST_VALIDATION_ROWS)
    return wanted if wanted >= FEWEST_VALIDATION_ROWS else 0


def hold_out(
    keys: Array, targets: Targets, share: float, rng: np.random.Generator, free: Array | None = None
) -> Array:
    """Marks the validation rows, among the `free` ones. Each class keeps a row for training."""
    free = np.ones(len(keys), bool) if free is None else free
    wanted = rows_to_hold(int(free.sum()), share)
    if not wanted:
        return np.zeros(len(targets), bool)
    group_of_row, sizes, by_stratum = _shuffled_groups(keys, targets, rng)
    held = np.zeros(len(sizes), bool)
    is_free = np.bincount(group_of_row, free) > 0
    for groups in by_stratum:
        groups = groups[is_free[groups]]
        rows = sizes[groups].sum()
        # Rounded at random, so that many small classes still add up to the share.
        quota = min(int(rows * wanted / free.sum() + rng.random()), rows - 1)
        groups = groups[sizes[groups] <= quota]
        held[groups[np.cumsum(sizes[groups]) <= quota]] = True
    held_rows: Array = held[group_of_row]
    return held_rows
