import json
import sys

import numpy as np
import pytest
from support import CUES, FIXTURES, fruit

from tiercnn.vectors.files import write_vector_file


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def words(tiercnn, *arguments):
    report = json.loads(tiercnn("vectors", *arguments, "--json").out)
    return [[x["word"] for x in found] for lists in report.values() for found in lists.values()]


@pytest.mark.parametrize(("method", "name"), [("cbow", "words.bin"), ("skip-gram", "words.vec")])
def test_trained_vectors_bring_related_words_together(tiercnn, tmp_path, method, name):
    pytest.importorskip("gensim")
    (tmp_path / "raw.txt").write_text("\n".join(fruit(6000)[0]))
    options = "--method", method, "--dimensions", 20, "--window", 15, "--threads", 1, "--epochs", 15
    tiercnn("vectors", "train", "raw.txt", "-o", name, *options)
    (nearest,) = words(tiercnn, "neighbors", name, "Juicy", "--top-k", 3)
    assert {"juicy", *nearest} == set(CUES["pear"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["raw.txt", name]


def test_training_says_what_it_lacks(tiercnn, tmp_path, monkeypatch):
    pytest.importorskip("gensim")
    (tmp_path / "raw.txt").write_text("too few words")
    assert "--min-count" in tiercnn("vectors", "train", "raw.txt", "-o", "w.bin", status=2).err
    monkeypatch.setitem(sys.modules, "gensim.models", None)
    assert "pip install" in tiercnn("vectors", "train", "raw.txt", "-o", "w.bin", status=2).err


def test_analogy(tiercnn, tmp_path):
    matrix = np.array([[1, 0, 0], [1, 0, 1], [0, 1, 0], [0.1, 1, 0], [0, 1, 1]], np.float32)
    write_vector_file(tmp_path / "w.bin", ["big", "bigger", "slow", "sluggish", "slower"], matrix)
    assert words(tiercnn, "analogy", "w.bin", "big", "bigger", "slow") == [["slower", "sluggish"]]
    assert "'fast'" in tiercnn("vectors", "analogy", "w.bin", "big", "bigger", "fast", status=2).err


def test_a_models_neighbours_move_in_training(tiercnn):
    model = FIXTURES / "v1-two-tiers.tiercnn"
    before, after = words(tiercnn, "neighbors", model, "juicy", "--top-k", 3)
    assert len(set(after) & set(CUES["pear"])) > len(set(before) & set(CUES["pear"]))
    heading = tiercnn("vectors", "neighbors", model, "juicy").out.splitlines()[0]
    assert heading.split() == ["juicy", "before", "training", "after", "training"]
