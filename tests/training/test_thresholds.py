"""Multi-label thresholds on small data."""

import random

import numpy as np
import pytest
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer
from support import CUES, FILLER, small_classifier

from tiercnn import TextClassifier, read
from tiercnn.network.activations import sigmoid
from tiercnn.tasks.multi_label import break_even

pytestmark = pytest.mark.filterwarnings("ignore")


def test_the_break_even_threshold_gives_so_many_labels():
    logits = np.random.default_rng(0).normal(-2, 1, (20, 9))
    for count in (1, 23, 179):
        assert (sigmoid(logits) >= break_even(logits, count)).sum() == count
    assert break_even(logits, 0) == break_even(logits, 180) == 0.5


def vague_fruit(rows, seed):
    """A cue word leaves four labels open, so that none is ever likelier than not."""
    rng, texts, labels = random.Random(seed), [], []
    for name in rng.choices(sorted(CUES), k=rows):
        texts.append(" ".join([*rng.choices(FILLER, k=2), CUES[name][0]]))
        labels.append([f"{name} {rng.randrange(4)}"])
    return texts, labels


def shortfalls(fitted, texts, labels):
    """From the best single threshold's micro-F1: of the model's answers, and at a half."""
    binarizer, found = MultiLabelBinarizer(classes=fitted.classes_), fitted.predict_proba(texts)
    truth = binarizer.fit_transform(labels)
    best = max(f1_score(truth, found >= x, average="micro") for x in np.arange(0.02, 1, 0.02))
    answers = binarizer.transform(fitted.predict(texts)), found >= 0.5
    return [best - f1_score(truth, each, average="micro") for each in answers]


@pytest.mark.parametrize("rows", [40, 120, 200, 900])
def test_the_threshold_does_far_better_than_a_half(rows):
    fitted = small_classifier({"task": "multi-label"}, epochs=30).fit(*vague_fruit(rows, 0))
    ours, at_a_half = shortfalls(fitted, *vague_fruit(500, 1))
    assert ours < 0.6 * at_a_half


def test_without_validation_the_threshold_is_a_half():
    settings = {"task": "multi-label", "validation_share": 0}
    fitted = small_classifier(settings, epochs=1).fit(*vague_fruit(40, 0))
    assert set(fitted.thresholds_.values()) == {0.5}


@pytest.mark.parametrize("unlabelled", [0, 1000])
def test_emotions_from_few_rows(data_dir, english_vectors, unlabelled):
    (texts, labels), scored = (
        read(data_dir / f"goemotions/{part}.tsv.gz", label_separator=",")
        for part in ("train", "dev")
    )
    ours = TextClassifier(
        teacher="auto" if unlabelled else "none", settings={"teacher_texts": 1000}
    )
    ours.fit(texts[:120], labels[:120], unlabeled=texts[120:][:unlabelled] or None)
    assert shortfalls(ours, *scored)[0] < 0.03
