"""The tables of Kim (2014) and of his talk on it."""

import json
import statistics
from typing import Any

from harness import (
    RESULTS,
    Labelled,
    files,
    labelled,
    main,
    measure_groups,
    percent,
    print_table,
    rows,
    tiercnn,
)
from sklearn.model_selection import StratifiedKFold

from tiercnn import TextClassifier

VARIANTS = "rand", "static", "non-static", "multichannel"
PUBLISHED = {
    "mr": (76.1, 81.0, 81.5, 81.1),
    "sst1": (45.0, 45.5, 48.0, 47.4),
    "sst2": (82.7, 86.8, 87.2, 88.1),
    "subj": (89.6, 93.0, 93.4, 93.2),
    "trec": (91.2, 92.8, 93.6, 92.2),
    "cr": (79.8, 84.7, 84.3, 85.0),
    "mpqa": (83.4, 89.6, 89.5, 89.4),
}
PUBLISHED_SWEEP = {  # filters: accuracy at widths 2 to 7
    10: (75.8, 78.9, 78.1, 80.0, 79.0, 80.8),
    25: (78.4, 80.0, 81.6, 79.6, 80.5, 81.1),
    50: (78.1, 79.6, 80.1, 81.0, 82.1, 81.1),
    100: (78.5, 79.2, 79.9, 80.5, 81.9, 82.3),
}
CHOICES: dict[str, dict[str, Any]] = {
    "the recipe: Adadelta, ReLU, norm limit 3, matched variance": {},
    "Adagrad": {"optimizer": "adagrad"},
    "Adam": {"optimizer": "adam", "learning_rate": 0.001},
    "tanh": {"activation": "tanh"},
    "hard tanh": {"activation": "hard-tanh"},
    "no norm limit": {"max_norm": 0},
    "unknown words from U[-1, 1]": {"unknown_range": 1.0},
    "unknown words at zero": {"unknown_range": 0.0},
    "static": {"variant": "static"},
    "train only unknown words": {"variant": "unknown-only"},
    "fixed vectors and 50 trained dimensions": {"variant": "extended"},
    "unknown words from their known parts": {"unknown_words": "parts"},
}
PATIENCE = 6  # epochs without a better validation score; Kim always ran 25


def parts(name: str, run: int) -> tuple[Labelled, Labelled | None, Labelled]:
    """Training, validation and test data. `run` is the fold, where there is no test file."""
    if name.startswith("sst"):
        valid, test = (labelled(f"sst/{part}.txt.gz", format=name) for part in ("dev", "test"))
        return labelled("sst/train.txt.gz", format=f"{name}-phrases"), valid, test
    if name == "trec":
        return labelled("sentences/trec.train.txt.gz"), None, labelled("sentences/trec.test.txt.gz")
    everything = labelled(f"sentences/{name}.txt.gz")
    train, test = list(StratifiedKFold(10, shuffle=True, random_state=0).split(*everything))[run]
    return rows(everything, train), None, rows(everything, test)


def kim_run(name: str, run: int, settings: dict[str, Any]) -> dict[str, float]:
    train, valid, test = parts(name, run)
    shared = {"lowercase": name != "trec", "patience": PATIENCE}
    model = TextClassifier(
        "kim",
        vectors=files("vectors", "googlenews")[0],
        settings=shared | settings,
        random_state=run,
        n_jobs=1,
    ).fit(*train, validation_data=valid)
    if name == "sst2" and not settings:
        model.save(RESULTS / "kim-sst2.tiercnn")
    best = max(reversed(model.history_), key=lambda epoch: epoch["validation_accuracy"])
    return {"accuracy": model.score(*test), "best_epoch": best["epoch"]}


def jobs(name: str, variant: str) -> list[tuple[str, int, dict[str, Any]]]:
    runs = {"sst1": 1, "sst2": 1, "trec": 3}.get(name, 10)
    return [
        (name, run, {} if variant == "non-static" else {"variant": variant}) for run in range(runs)
    ]


def accuracies(results: list[dict[str, float]]) -> list[float]:
    return [result["accuracy"] for result in results]


def variants() -> None:
    """Accuracy in %, with the published figure in brackets."""
    order = sorted(VARIANTS, key=lambda variant: variant != "non-static")
    found = measure_groups(kim_run, {(n, v): jobs(n, v) for v in order for n in PUBLISHED})
    ours = {
        n: [100 * statistics.mean(accuracies(found[n, v])) for v in VARIANTS] for n in PUBLISHED
    }
    table = {name: (ours[name], PUBLISHED[name]) for name in PUBLISHED}
    table["mean"] = tuple(
        [statistics.mean(column) for column in zip(*side.values(), strict=True)]
        for side in (ours, PUBLISHED)
    )
    print_table(
        ["set", *VARIANTS],
        [
            [n, *(f"{a:.1f} ({b:.1f})" for a, b in zip(*pair, strict=True))]
            for n, pair in table.items()
        ],
    )


def sweep() -> None:
    """One width at a time on the first fold of MR, with the published figure in brackets."""
    widths = range(2, 8)
    groups = {
        n: [("mr", 0, {"widths": [w], "filters": n}) for w in widths] for n in PUBLISHED_SWEEP
    }
    lines = [
        [
            n,
            *(
                f"{100 * a:.1f} ({b})"
                for a, b in zip(accuracies(row), PUBLISHED_SWEEP[n], strict=True)
            ),
        ]
        for n, row in measure_groups(kim_run, groups).items()
    ]
    print_table(["filters \\ width", *widths], lines)


def choices() -> None:
    """One change at a time from the non-static recipe, on the first three folds of MR."""
    groups = {name: [("mr", run, change) for run in range(3)] for name, change in CHOICES.items()}
    lines = [
        [name, percent(accuracies(runs)), f"{statistics.mean(r['best_epoch'] for r in runs):.0f}"]
        for name, runs in measure_groups(kim_run, groups).items()
    ]
    print_table(["change", "accuracy", "best epoch"], lines)


def neighbors() -> None:
    """Nearest words before and after fine-tuning on SST-2."""
    measure_groups(kim_run, {"model": jobs("sst2", "non-static")})
    words = ["good", "bad", "n't", "!", ","]
    command = [
        "vectors",
        "neighbors",
        RESULTS / "kim-sst2.tiercnn",
        *words,
        "--top-k",
        "4",
        "--json",
    ]
    report = json.loads(tiercnn(*command))
    lines = [
        [f"`{word}`", *(" ".join(f"`{x['word']}`" for x in found) for found in lists.values())]
        for word, lists in report.items()
    ]
    print_table(["word", "before", "after"], lines)


if __name__ == "__main__":
    main(variants, sweep, choices, neighbors)
