"""Made-up data and small helpers that several test files share."""

import csv
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
from hypothesis import strategies as st

from tiercnn import TextClassifier
from tiercnn.arrays import offsets_of

ROOT = Path(__file__).parent.parent
FIXTURES = Path(__file__).parent / "fixtures"
TIERCNN = [sys.executable, "-m", "tiercnn"]

SMALL = {"dimensions": 24, "filters": 20, "paragraph_filters": 12, "learning_rate": 0.01}
CUES = {
    "pear": ["juicy", "ripe", "orchard", "green"],
    "apple": ["crisp", "cider", "red", "core"],
    "mango": ["tropical", "golden", "smoothie", "stone"],
    "plum": ["purple", "jam", "prune", "tart"],
}
FILLER = ["the", "one", "was", "very", "and", "it", "today", "we", "had", "some", "with", "lunch"]

seeds = st.integers(0, 2**32 - 1)
item_lengths = st.lists(st.integers(0, 9), min_size=1, max_size=6)
filter_widths = st.lists(st.integers(1, 5), min_size=1, max_size=3)


def fruit_text(labels, rng):
    """Two sentences of filler, in which each label has two cue words."""
    sentences = []
    for _ in range(2):
        words = rng.choices(FILLER, k=rng.randint(3, 7)) + [rng.choice(CUES[x]) for x in labels]
        rng.shuffle(words)
        sentences.append(" ".join(words).capitalize() + ".")
    return " ".join(sentences)


def fruit(rows, seed=0, names=("pear", "apple", "mango")):
    rng = random.Random(seed)
    labels = [names[row % len(names)] for row in range(rows)]
    return [fruit_text([label], rng) for label in labels], labels


def mixed_fruit(rows, seed=0):
    rng = random.Random(seed)
    labels = [sorted(rng.sample(sorted(CUES), rng.randint(0, 2))) for _ in range(rows)]
    return [fruit_text(row, rng) for row in labels], labels


def small_classifier(settings=None, **arguments):
    return TextClassifier(**{"vectors": "random", **arguments}, settings=SMALL | (settings or {}))


def ragged(lengths, rows, rng):
    """(index, offsets) of items of these lengths, drawn from `rows` vectors."""
    return rng.integers(0, rows, sum(lengths)).astype(np.int32), offsets_of(lengths)


def write_csv(path, header, *columns):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *zip(*columns, strict=True)])
    return path


def write_small_config(path, **more):
    settings = {"vectors": "random", **SMALL, **more}
    path.write_text("".join(f"{key} = {value!r}\n" for key, value in settings.items()))
    return path


def python(code, *arguments, **options):
    """What a fresh interpreter prints."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout
