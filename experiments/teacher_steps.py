"""What each step of the frozen teacher is worth. No test file is read."""

from contextlib import ExitStack
from functools import cache
from unittest import mock

import numpy as np
from few_label_data import CHOSEN_ON, LANGUAGES, draw, parts
from harness import main, measure_groups, print_table
from kept_vectors import teaching

from tiercnn.errors import unwatched
from tiercnn.settings.schema import ENGLISH_VECTORS, MULTILINGUAL_VECTORS, Settings
from tiercnn.tasks import CLASSIFICATION
from tiercnn.teachers import choice, head, ridge, self_training, texts
from tiercnn.teachers.names import class_texts
from tiercnn.teachers.problem import Problem

TONE, TOPIC, FORM, WORDS = head.MIXES
# For each step, the module, constant and value that leave it out.
WITHOUT = {
    "E5": [],
    "MiniLM": [],
    "weighing by the evidence": [(head, "TRUST_IN_EVIDENCE", 0)],
    "the head start": [(head, "HEAD_START", 0)],
    "the neighbours' view": [(head, "MIXES", [TONE, {"tone": 0.5, "topic": 0.5}, FORM, WORDS])],
    "the first token's view": [(head, "MIXES", [TONE, TOPIC, WORDS])],
    "the words' view": [(head, "MIXES", [TONE, TOPIC, FORM])],
    "the curved kernel": [(ridge, "SHARPNESS", 0.2)],
    "likeness to the names": [(head, "ROWS_FOR_NAMES", 0)],
    "self-training": [(self_training, "ROUNDS", 0)],
    "its naive Bayes": [(self_training, "WORDS", 0)],
    "its covariance": [(self_training, "SHRINKAGE", 1)],
    "its anchor": [(self_training, "ANCHOR", 0)],
}


@cache
def rows_of(name: str) -> tuple[list[str], list[str]]:
    """In "codes", a part number after a question is its class. "misnamed" is CR as two teams."""
    if name == "codes":
        questions = rows_of("trec")[0][:1500]
        codes = [f"X{407 + 10 * (row % 6)}" for row in range(len(questions))]
        return [f"{text} Part {code}." for text, code in zip(questions, codes, strict=True)], codes
    if name == "misnamed":
        reviews, labels = rows_of("cr")
        return reviews, ["blue team" if label == "0" else "red team" for label in labels]
    label_of = dict(zip(*parts(name, development=True)[0], strict=True))
    chosen = [text for text in texts.sample(label_of, [], 20_000) if text in label_of]
    return chosen, [label_of[text] for text in chosen]


@cache
def encoders(is_english: bool) -> list:
    vectors = ENGLISH_VECTORS if is_english else MULTILINGUAL_VECTORS
    return list(choice.open_teacher(Settings(vectors=vectors), 1).parts)


def teacher_accuracies(name: str, seed: int) -> dict[str, float]:
    """On the rows whose labels it was not shown: with all steps, and without each."""
    (few, given), (pool, truth) = draw(rows_of(name), 8, seed)
    labels = sorted(set(given))
    names = list(filter(None, class_texts(labels, {})))
    classes = [*map(labels.index, given), *range(len(names))]
    targets, folds = np.eye(len(labels), dtype="f4")[classes], np.argsort(given).argsort() % 8
    weights = np.ones(len(targets), "f4")
    problem = Problem(CLASSIFICATION, few + names + pool, targets, weights, folds, len(pool))
    with teaching():
        is_english = name not in ("waimai", *LANGUAGES)
        vectors = [encode(problem.texts, unwatched) for encode in encoders(is_english)]
    # These two are the same in every trial, and take half of the time.
    counts, near = ridge.word_counts(problem.texts), {}
    smoothed = ridge.smoothed_by_neighbours

    def remembered(joined: np.ndarray, among: slice) -> np.ndarray:
        if (key := joined[0].tobytes()) not in near:
            near[key] = smoothed(joined, among)
        return near[key]

    found = {}
    for step, changes in {"all": [], **WITHOUT}.items():
        with ExitStack() as stack:
            same = (
                (ridge, "word_counts", lambda _: counts),
                (ridge, "smoothed_by_neighbours", remembered),
            )
            for change in (*same, *changes):
                stack.enter_context(mock.patch.object(*change))
            used = {"E5": vectors[-1:], "MiniLM": vectors[:1]}.get(step, vectors)
            guesses = head.Head(problem, used).scores()[problem.pool].argmax(axis=1)
        found[step] = 100 * float(np.mean(np.array(labels)[guesses] == truth))
    return found


def steps() -> None:
    """The points of the teacher's accuracy that each step is worth, from 8 rows a class."""
    sets = *CHOSEN_ON, "codes", "misnamed"
    draws = {name: 2 if name in ("banking77", "clinc150", "dbpedia") else 4 for name in sets}
    groups = {name: [(name, seed) for seed in range(draws[name])] for name in sets}
    found = measure_groups(teacher_accuracies, groups)
    lines = [["all steps", *(f"{np.mean([x['all'] for x in found[n]]):.1f}" for n in sets), ""]]
    for step in WITHOUT:
        gains = [np.mean([x["all"] - x[step] for x in found[name]]) for name in sets]
        lines.append([step, *(f"{gain:+.1f}" for gain in [*gains, np.mean(gains)])])
    print_table(["", *sets, "mean"], lines)


if __name__ == "__main__":
    main(steps)
