"""A class of 1% to 6%: finding it, stating its share, and counting it.

The sets are four of GoEmotions' labels, each against the rest, and waimai's positive reviews
thinned to 5%. With DEVELOPMENT=1, GoEmotions' validation file stands in for its test file.
"""

import os
from functools import cache

import numpy as np
from defaults import train_and_test
from harness import Labelled, data, labelled, main, measure, print_table, rows
from kept_vectors import teaching

from tiercnn import TextClassifier, estimate, suggest
from tiercnn.tasks.metrics import wilson
from tiercnn.tasks.shares import with_sample

DEVELOPMENT = bool(os.environ.get("DEVELOPMENT"))
SETS = "gratitude", "anger", "surprise", "fear", "waimai"
POOL, ROUNDS, BATCH, SAMPLE = 6000, 3, 50, 500


@cache
def parts(name: str, development: bool) -> tuple[Labelled, Labelled]:
    """Training and scored rows, labelled with the set's name or "other"."""
    if name == "waimai":
        found = []
        for texts, labels in train_and_test(name):
            is_rare = np.array(labels).astype(int) == 1
            rare = np.random.default_rng(0).permutation(np.flatnonzero(is_rare))
            kept = np.r_[np.flatnonzero(~is_rare), rare[: (~is_rare).sum() // 19]]
            kept = np.sort(kept) if not found else np.arange(len(texts))  # `counts` thins the rest
            found.append(rows((texts, np.where(is_rare, name, "other").tolist()), kept))
        return tuple(found)
    number = data("goemotions/labels.txt").read_text().split().index(name)
    found = [
        labelled(f"goemotions/{part}.tsv.gz", label_separator=",")
        for part in ("train", "dev" if development else "test")
    ]
    return tuple(
        (texts, [name if {str(number), name} & {*map(str, x)} else "other" for x in labels])
        for texts, labels in found
    )


def few_and_pool(name: str, seed: int) -> tuple[Labelled, Labelled]:
    """Eight rows of each class, and others. All of GoEmotions' sets share one pool."""
    train, rng = parts(name, False)[0], np.random.default_rng(seed)
    order = np.random.default_rng(0).permutation(len(train[0]))
    labels, others = np.array(train[1]), order[POOL:]
    few = [rng.permutation(others[labels[others] == x])[:8] for x in (name, "other")]
    return rows(train, np.concatenate(few)), rows(train, order[:POOL])


def taught(few: Labelled, pool: list[str], **arguments: object) -> TextClassifier:
    with teaching():
        return TextClassifier(n_jobs=1, **arguments).fit(*few, unlabeled=pool)


def found_rows(name: str, seed: int) -> list[float]:
    (texts, labels), (pool, truth) = few_and_pool(name, seed)
    share, called = truth.count(name) / len(truth), []
    for stated in (None, {name: share}):
        model = taught((texts, labels), pool, class_shares=stated)
        called.append(100 * float(np.mean(model.predict(pool) == name)))
    for _ in range(ROUNDS):
        model = taught((texts, labels), pool)
        chosen = suggest(model, tuple(pool), BATCH, find=name, exclude=tuple(texts))
        texts, labels = texts + [pool[x] for x in chosen], labels + [truth[x] for x in chosen]
    return [100 * share, *called, labels.count(name) - 8, share * ROUNDS * BATCH]


def finding() -> None:
    """From 8 rows a class: the % of the pool called rare, and the rows that three rounds find."""
    found = measure(found_rows, [(name, 0) for name in SETS])
    lines = [[name, *(f"{x:.1f}" for x in each)] for name, each in zip(SETS, found, strict=True)]
    print_table(["", "true", "called", "with --class-shares", "--find", "at random"], lines)


def counted_shares(name: str, development: bool) -> list[str]:
    train, (texts, labels) = parts(name, development)
    model, rng = TextClassifier(n_jobs=1).fit(*train), np.random.default_rng(0)
    rare, others = (np.flatnonzero(np.equal(labels, x)) for x in (name, "other"))

    def corpus(share: float) -> np.ndarray:
        """Every scored row, with the rare ones repeated or thinned."""
        return np.r_[
            others, np.resize(rng.permutation(rare), round(len(others) * share / (1 - share)))
        ]

    cells = []
    for share in (0.01, 0.05, 0.2):
        chosen = [texts[row] for row in corpus(share)]
        found, count = estimate(model, chosen)[name], np.mean(model.predict(chosen) == name)
        cells.append(f"{100 * found.share:.1f} ({100 * count:.1f})")
    probabilities = model.predict_proba(texts)[:, [list(model.classes_).index(name)]]
    for share in (0.01, 0.05):
        chosen, covered, widths = corpus(share), [], []
        own, truth = probabilities[chosen], np.isin(chosen, rare)[:, None] * 1.0
        for drawn in rng.integers(len(chosen), size=(2000, SAMPLE)):  # as from a large corpus
            _, low, high = with_sample(own.mean(axis=0), 10**6, own[drawn], truth[drawn])
            covered.append(low[0] <= truth.mean() <= high[0])
            widths.append((high[0] - low[0]) / np.ptp(wilson(truth[drawn].mean(), SAMPLE)))
        cells.append(f"{100 * np.mean(covered):.1f}; {np.mean(widths):.2f}")
    return cells


def counting() -> None:
    """In %: the estimate (and the plain count); with a sample, the coverage and relative width."""
    found = measure(counted_shares, [(name, DEVELOPMENT) for name in SETS])
    headings = ["", "true 1", "true 5", "true 20", "sample, true 1", "sample, true 5"]
    print_table(headings, [[name, *each] for name, each in zip(SETS, found, strict=True)])


if __name__ == "__main__":
    main(finding, counting)
