"""What `tiercnn suggest` and `tiercnn audit` gain. The second needs `pip install cleanlab`."""

import csv
import json
import statistics
import tempfile
from pathlib import Path

import numpy as np
from defaults import tfidf
from few_label_data import draw, parts
from harness import Labelled, main, measure, measure_groups, percent, print_table, split, tiercnn
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline

from tiercnn import TextClassifier

SEEDS = 0, 1, 2
FIRST_ROWS, ROUNDS, ROWS_A_ROUND = 2, 4, 2  # rows are counted a class
CHANGED_SHARE = 0.05


def written(path: Path, **columns: list[object]) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


def rows_written_by(*command: object) -> list[dict[str, object]]:
    with tempfile.TemporaryDirectory() as folder:
        tiercnn(*command, "-o", output := Path(folder, "rows.jsonl"))
        with output.open(encoding="utf-8") as file:
            return list(map(json.loads, file))


def after_rounds(name: str, teacher: str, is_random: bool, seed: int) -> float:
    """Test accuracy. With a teacher, the rows that are still unlabelled are its texts."""
    train, scored = parts(name)
    (texts, labels), (pool, hidden) = draw(train, FIRST_ROWS, seed)
    count = ROWS_A_ROUND * len(set(labels))
    left = np.random.default_rng(seed).permutation(len(pool)).tolist()

    def fitted() -> TextClassifier:
        unlabelled = None if teacher == "none" else [pool[row] for row in left]
        classifier = TextClassifier(teacher=teacher, random_state=seed, n_jobs=1)
        return classifier.fit(texts, labels, unlabeled=unlabelled)

    for _ in range(ROUNDS):
        chosen = left[:count]
        if not is_random:
            with tempfile.TemporaryDirectory() as folder:
                fitted().save(model := Path(folder, "model"))
                file = written(Path(folder, "pool.csv"), id=left, text=[pool[row] for row in left])
                found = rows_written_by("suggest", model, file, "-n", count, "--threads", 1)
            chosen = [int(record["id"]) for record in found]
        texts, labels = texts + [pool[x] for x in chosen], labels + [hidden[x] for x in chosen]
        left = [row for row in left if row not in set(chosen)]
    return fitted().score(*scored)


def suggestions(teacher: str = "none") -> None:
    """Test accuracy at 10 labelled rows a class, without a teacher."""
    names = "banking77", "clinc150"
    groups = {
        (name, is_random): [(name, teacher, is_random, seed) for seed in SEEDS]
        for name in names
        for is_random in (True, False)
    }
    found, lines = measure_groups(after_rounds, groups), []
    for name in names:
        gain = statistics.mean(found[name, False]) - statistics.mean(found[name, True])
        lines.append(
            [name, percent(found[name, True]), percent(found[name, False]), percent([gain])]
        )
    print_table(["", "at random", "suggested", "gain"], lines)


def taught_suggestions() -> None:
    """The same, with a teacher."""
    suggestions("auto")


def with_changed_labels(examples: Labelled, kind: str, seed: int) -> tuple[list[str], np.ndarray]:
    """Labels of which some are changed, and those rows. TF-IDF says which classes are confused."""
    texts, labels = examples
    classes, numbers = np.unique(labels, return_inverse=True)
    rng = np.random.default_rng(seed)
    changed = rng.permutation(len(labels))[: round(CHANGED_SHARE * len(labels))]
    if kind == "random":
        steps = rng.integers(1, len(classes), len(changed))
        numbers[changed] = (numbers[changed] + steps) % len(classes)
    else:
        confusions = confusion_matrix(numbers, tfidf_probabilities(texts, numbers).argmax(axis=1))
        confusions += confusions.T.copy()
        np.fill_diagonal(confusions, -1)
        numbers[changed] = confusions.argmax(axis=1)[numbers[changed]]
    return classes[numbers].tolist(), changed


def tfidf_probabilities(texts: list[str], numbers: np.ndarray) -> np.ndarray:
    pipeline = make_pipeline(tfidf("").set_params(min_df=2), LogisticRegression(C=10))
    return cross_val_predict(pipeline, texts, numbers, cv=5, method="predict_proba")


def found_labels(name: str, kind: str, seed: int) -> dict[str, float]:
    """The share of the changed labels among as many rows from the top of each list."""
    from cleanlab.rank import get_label_quality_scores

    texts, _ = train = split(name, "train")
    labels, changed = with_changed_labels(train, kind, seed)
    with tempfile.TemporaryDirectory() as folder:
        file = written(Path(folder, "noisy.csv"), text=texts, label=labels)
        ours = [x["row"] - 1 for x in rows_written_by("audit", file, "--threads", 1)]
    numbers = np.unique(labels, return_inverse=True)[1]
    theirs = get_label_quality_scores(numbers, tfidf_probabilities(texts, numbers)).argsort()
    orders = {"tiercnn audit": ours, "cleanlab on TF-IDF": theirs}
    return {system: np.isin(changed, x[: len(changed)]).mean() for system, x in orders.items()}


def wrong_labels() -> None:
    """With 5% of the training labels changed: the share of them in the top 5% of the list."""
    jobs = [(name, kind, 0) for name in ("banking77", "dbpedia") for kind in ("random", "confused")]
    found = measure(found_labels, jobs)
    lines = [[system, *(percent([each[system]]) for each in found)] for system in found[0]]
    print_table(["", *(f"{name}, {kind}" for name, kind, _ in jobs)], lines)


if __name__ == "__main__":
    main(suggestions, taught_suggestions, wrong_labels)
