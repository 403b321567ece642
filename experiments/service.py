"""Keeping a model in service: training it further, and multi-label thresholds on small data."""

import os

import numpy as np
from few_label_data import parts
from harness import Labelled, labelled, main, measure, percent, print_table, rows

from tiercnn import TextClassifier
from tiercnn.tasks.confidence import Answers

# To choose settings, set this: the scored rows then come from the training file.
DEVELOPMENT = "TIERCNN_DEVELOPMENT" in os.environ
SEEDS = (10, 11, 12) if DEVELOPMENT else (0, 1, 2)
FRESH_ROWS, NEW_INTENTS = 500, 7


def fitted(examples: Labelled, seed: int, **arguments: object) -> TextClassifier:
    return TextClassifier(random_state=seed, n_jobs=1, **arguments).fit(*examples)


def routing(model: TextClassifier, scored: Labelled) -> list[float]:
    """Accuracy, calibration error, and the share kept at 0.8."""
    right, sure = model.predict(scored[0]) == scored[1], model.predict_proba(scored[0]).max(axis=1)
    error = Answers(np.arange(len(right)), sure, right, len(right)).calibration_error()
    return [right.mean(), error, (sure >= 0.8).mean()]


def corrected(first_rows: int, seed: int) -> list[list[float]]:
    train, scored = parts("banking77", DEVELOPMENT)
    order = np.random.default_rng(seed).permutation(len(train[0]))
    fresh, first = rows(train, order[:FRESH_ROWS]), rows(train, order[FRESH_ROWS:][:first_rows])
    old = fitted(first, seed, teacher="none")
    mistakes = rows(fresh, np.flatnonzero(old.predict(fresh[0]) != fresh[1]))
    further = fitted(mistakes, seed, start_from=old)
    anew = fitted((first[0] + fresh[0], first[1] + fresh[1]), seed, teacher="none")
    return [routing(model, scored) for model in (old, further, anew)]


def corrections() -> None:
    """Banking77: a model; after --from on its mistakes in 500 rows; and trained anew on all."""
    jobs = [(size, seed) for size in (2500, 7000) for seed in SEEDS]
    lines = [
        [*job, *(", ".join(percent([x]) for x in column) for column in zip(*found, strict=True))]
        for job, found in zip(jobs, measure(corrected, jobs), strict=True)
    ]
    print_table(["first rows", "seed", "accuracy", "calibration error", "kept at 0.8"], lines)


def with_new_intents(seed: int) -> list[float]:
    train, scored = parts("banking77", DEVELOPMENT)
    new = np.random.default_rng(seed).permutation(sorted(set(train[1])))[:NEW_INTENTS]
    (old_rows, new_rows), (old_scored, new_scored) = (
        [rows(part, np.flatnonzero(np.isin(part[1], new) == is_new)) for is_new in (False, True)]
        for part in (train, scored)
    )
    old = fitted(old_rows, seed)
    further = fitted(new_rows, seed, start_from=old)
    return [old.score(*old_scored), further.score(*old_scored), further.score(*new_scored)]


def new_intents() -> None:
    """Banking77: accuracy when 7 intents are added, by their rows alone, to a model of 70."""
    found = zip(SEEDS, measure(with_new_intents, [(seed,) for seed in SEEDS]), strict=True)
    lines = [[seed, *(percent([x]) for x in scores)] for seed, scores in found]
    print_table(["seed", "old, before", "old, after", "new"], lines)


def thresholded(size: int, teacher: str, seed: int) -> list[float]:
    """Micro-F1 at the model's thresholds, and at the best single one for the scored rows."""
    train, (texts, labels) = (
        labelled(f"goemotions/{part}.tsv.gz", label_separator=",")
        for part in ("train", "dev" if DEVELOPMENT else "test")
    )
    drawn = rows(train, np.random.default_rng(seed).permutation(len(train[0]))[:size])
    model = fitted(drawn, seed, teacher=teacher)
    probabilities = model.predict_proba(texts)
    truth = np.array([[label in row for label in model.classes_] for row in labels])

    def micro_f1(thresholds: object) -> float:
        given = probabilities >= thresholds
        return 2 * (given & truth).sum() / (given.sum() + sum(map(len, labels)))

    best = max(map(micro_f1, np.arange(0.005, 1, 0.005)))
    return [micro_f1(list(model.thresholds_.values())), best]


def small_multi_label() -> None:
    """GoEmotions: micro-F1 at the model's threshold, and at the best one for the test file."""
    sizes, teachers = (50, 100, 200, 500, 900, 1100, 2000, 3100), ("auto", "none")
    jobs = [(size, teacher, SEEDS[0]) for teacher in teachers for size in sizes]
    found = iter(measure(thresholded, jobs))
    lines = [[x, *("{:.3f} of {:.3f}".format(*next(found)) for _ in sizes)] for x in teachers]
    print_table(["--teacher", *sizes], lines)


if __name__ == "__main__":
    main(corrections, new_intents, small_multi_label)
