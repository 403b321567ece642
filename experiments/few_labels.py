"""Learning from a few labels and much unlabelled text. With DEVELOPMENT=1 it scores held-out
training rows, which is how the method is chosen; else the test files."""

import json
import os
import statistics
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
from few_label_data import CHOSEN_ON, KEPT_OUT, SETS, draw, parts
from harness import Labelled, main, measure_groups, percent, print_table, rows, split
from kept_vectors import teaching
from setfit_scores import STORED as SETFIT

from tiercnn import TextClassifier, evaluate

DEVELOPMENT = bool(os.environ.get("DEVELOPMENT"))
DRAWS = int(os.environ.get("DRAWS", 5))
NAMED = "banking77", "clinc150", "dbpedia", "amazon", "emotions"  # whose labels are words
LEVELS = "none", "frozen", "extra"
MPNET = "sentence-transformers/all-mpnet-base-v2"


def pool_of(kind: str, others: Labelled, seed: int) -> list[str] | None:
    rng = np.random.default_rng(seed)
    if kind == "unbalanced":  # the largest class has 20 times the rows of the smallest
        sizes, labels = Counter(others[1]), np.array(others[1])
        ranked = sizes.most_common()
        wanted = np.geomspace(ranked[0][1], ranked[0][1] / 20, len(ranked)).round().astype(int)
        kept = [
            rng.permutation(np.flatnonzero(labels == x))[:n]
            for (x, _), n in zip(ranked, wanted, strict=True)
        ]
        return rows(others, np.concatenate(kept))[0]
    if kind == "unrelated":  # 30% of the pool is the openings of product reviews
        reviews = [text[:100] for text in split("amazon", "train")[0]]
        return others[0] + reviews[: len(others[0]) * 3 // 7]
    return others[0] if kind == "whole" else None


def few_label_scores(
    name: str, level: str, per_class: int, pool: str, seed: int, development: bool
) -> dict:
    """`level` is "none", "frozen" (as without the extra), "extra", or a teacher's name."""
    train, scored = parts(name, development)
    few, others = draw(train, per_class, seed)
    teacher = "auto" if level in ("frozen", "extra") else level
    model = TextClassifier(teacher=teacher, random_state=seed, n_jobs=1)
    given = {
        "unlabeled": pool_of(pool, others, seed),
        "classes": None if per_class else sorted(set(train[1])),
    }
    with teaching(with_extra=level not in ("none", "frozen")):
        model.fit(*few, **({} if level == "none" else given))
    found, answers = evaluate(model, *scored), model.classify(scored[0], min_familiarity=0.05)
    return {
        "accuracy": found.accuracy,
        "macro_f1": found.macro_f1,
        "calibration_error": found.calibration_error,
        "refused": statistics.mean(answer["label"] is None for answer in answers),
        "teacher": model._stored.manifest.training.get("teacher"),
    }


def table(
    cases: list[tuple[str, int, str]], levels: tuple[str, ...], metric: str = "accuracy"
) -> None:
    """A row for each (set, rows a class, pool), and a column for each level."""
    groups = {
        (case, level): [
            (case[0], level, case[1], "whole" if level == "none" else case[2], seed, DEVELOPMENT)
            for seed in range(DRAWS)
        ]
        for case in cases
        for level in levels
    }
    found = measure_groups(few_label_scores, groups)
    cells = {key: percent([each[metric] for each in runs]) for key, runs in found.items()}
    lines = [[*case, *(cells[case, level] for level in levels)] for case in cases]
    print_table(["set", "rows a class", "pool", *levels], lines)


def eight() -> None:
    """In %, from 8 labelled rows a class in the base install."""
    groups = {
        name: [(name, "frozen", 8, "whole", seed, DEVELOPMENT) for seed in range(DRAWS)]
        for name in (*CHOSEN_ON, *KEPT_OUT)
    }
    metrics = "accuracy", "calibration_error", "refused"
    lines = [
        [name, *(percent([run[metric] for run in runs]) for metric in metrics)]
        for name, runs in measure_groups(few_label_scores, groups).items()
    ]
    print_table(["set", "accuracy", "calibration error", "refused at a familiarity of 0.05"], lines)


def levels() -> None:
    """Accuracy in % from 8 labelled rows a class, without a teacher and at both levels."""
    table([(name, 8, "whole") for name in SETS], LEVELS)


def against_setfit() -> None:
    """Accuracy in % on the first draw of 8 rows a class."""
    theirs = json.loads(SETFIT.read_text())
    found = measure_groups(
        few_label_scores, {x: [(x, "frozen", 8, "whole", 0, False)] for x in theirs}
    )
    ours = {name: 100 * runs[0]["accuracy"] for name, runs in found.items()}
    lines = [
        [x, *(f"{s[name]:.1f}" for name in theirs), f"{statistics.mean(s.values()):.1f}"]
        for x, s in [("tiercnn", ours), ("SetFit", theirs)]
    ]
    print_table(["", *theirs, "mean"], lines)


def more_labels() -> None:
    """Accuracy in % where classes are not topics."""
    table([(name, n, "whole") for name in ("trec", "cr", "amazon") for n in (8, 32, 128)], LEVELS)


def chart() -> None:
    """Draws docs/few-labels.svg, which needs matplotlib."""
    from matplotlib import pyplot

    sizes, sets = (8, 32, 128), {"trec": "TREC", "cr": "CR", "amazon": "Amazon sample"}
    lines = {"frozen": "with the frozen teacher", "none": "without a teacher"}
    groups = {
        (name, level, size): [(name, level, size, "whole", seed, False) for seed in range(DRAWS)]
        for name, level, size in product(sets, lines, sizes)
    }
    found = measure_groups(few_label_scores, groups)
    pyplot.rcParams |= {
        "svg.fonttype": "none",
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
    figure, panels = pyplot.subplots(1, 3, figsize=(9, 2.8), sharey=True, layout="constrained")
    for panel, (name, title) in zip(panels, sets.items(), strict=True):
        for level, label in lines.items():
            means = [100 * np.mean([x["accuracy"] for x in found[name, level, n]]) for n in sizes]
            panel.plot(list(map(str, sizes)), means, "o-", label=label)
        panel.set(title=title, xlabel="labelled rows a class")
    panels[0].set_ylabel("test accuracy, %")
    panels[-1].legend(frameon=False, loc="lower right")
    figure.savefig(Path(__file__).parent.parent / "docs/few-labels.svg", metadata={"Date": None})


def less() -> None:
    """Accuracy in % with no unlabelled text, and from class names alone."""
    table([("banking77", 8, "none")], LEVELS[:2])
    table([(name, 0, "whole") for name in NAMED], ("frozen",))


def hard_pools() -> None:
    """Macro-F1 in % with an unbalanced pool, and with one that is partly unrelated."""
    cases = [
        (name, 8, pool) for name in ("banking77", "trec") for pool in ("unbalanced", "unrelated")
    ]
    table(cases, LEVELS[:2], "macro_f1")


def larger_teacher() -> None:
    """Accuracy in % with a larger teacher."""
    table([(name, 8, "whole") for name in SETS], (MPNET,))


if __name__ == "__main__":
    main(eight, levels, against_setfit, more_labels, chart, less, hard_pools, larger_teacher)
