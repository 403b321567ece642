"""The sets and draws of the few-label experiments."""

import numpy as np
from defaults import train_and_test
from harness import Labelled, labelled, rows
from sklearn.model_selection import train_test_split

SETS = "banking77", "clinc150", "dbpedia", "trec", "cr", "amazon"
_DEVELOPMENT_ROWS = 1000


def parts(name: str, development: bool = False) -> tuple[Labelled, Labelled]:
    """Training rows and scored rows. In development the latter are held out of the former."""
    if name in ("cr", "mr", "subj"):  # no test file
        train, scored = _split(labelled(f"sentences/{name}.txt.gz"), 0.2)
    else:
        train, scored = train_and_test(name)
    if development:
        train, scored = _split(train, min(_DEVELOPMENT_ROWS, len(train[0]) // 4))
    hidden = set(scored[0])  # a scored text is never trained on, even without its label
    return rows(train, (i for i, text in enumerate(train[0]) if text not in hidden)), scored


def draw(train: Labelled, per_class: int, seed: int) -> tuple[Labelled, Labelled]:
    """That many rows of each class, and all the others."""
    labels, rng = np.array(train[1]), np.random.default_rng(seed)
    chosen = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        chosen[rng.permutation(np.flatnonzero(labels == label))[:per_class]] = True
    return rows(train, np.flatnonzero(chosen)), rows(train, np.flatnonzero(~chosen))


def _split(examples: Labelled, size: float) -> tuple[Labelled, Labelled]:
    numbers = range(len(examples[0]))
    kept, held = train_test_split(numbers, test_size=size, stratify=examples[1], random_state=0)
    return rows(examples, sorted(kept)), rows(examples, sorted(held))
