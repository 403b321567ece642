import logging
import random

import pytest
from support import fruit, small_classifier

from tiercnn import load


def in_order(rows, seed):
    """The label is the order of two sentences, whose words lie too far apart for one tier."""
    rng, texts = random.Random(seed), []
    labels = [rng.random() < 0.5 for _ in range(rows)]
    for label in labels:
        words = ["ripe", "crisp"] if label else ["crisp", "ripe"]
        texts.append(" ".join(f"We had one very {word} with lunch today." for word in words))
        texts[-1] += f" It was number {rng.randrange(10**6)}."
    return texts, labels


@pytest.mark.parametrize(
    ("data", "rows", "asked", "tiers"),
    [
        (fruit, 6000, "auto", 1),
        (fruit, 6000, 2, 2),
        (fruit, 3000, "auto", 2),
        (in_order, 6000, "auto", 2),
    ],
    ids=["no gain", "asked for", "too few validation rows", "a gain"],
)
def test_auto_drops_a_second_tier_that_gains_nothing(tmp_path, caplog, data, rows, asked, tiers):
    with caplog.at_level(logging.INFO, "tiercnn"):
        classifier = small_classifier(epochs=3, tiers=asked).fit(*data(rows, 0))
    classifier.save(tmp_path / "model")
    model, (texts, labels) = load(tmp_path / "model"), data(200, 1)
    assert len(model._stored.manifest.tiers) == model._stored.manifest.settings["tiers"] == tiers
    assert ("Keeping one tier" in caplog.text) == (tiers == 1)
    assert model.predict(texts) == labels
