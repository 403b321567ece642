"""Files that release 0.3 wrote open whole."""

import json
import os
import shutil
import signal
from pathlib import Path

import joblib
import pytest
from numpy.testing import assert_allclose
from support import FIXTURES, fruit, write_csv, write_small_config

from tiercnn import TextClassifier, load
from tiercnn.training.loop.checkpoints import CHECKPOINT_NAME, read_checkpoint
from tiercnn.training.loop.trainer import Trainer

STORED = FIXTURES / "0.3"
EXPECTED = json.loads((STORED / "expected.json").read_text())
TEXTS = EXPECTED["texts"]

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", EXPECTED["files"])
def test_a_model_or_an_estimator_gives_the_answers_that_it_gave(tiercnn, name):
    is_model = name.endswith(".tiercnn")
    opened = (load if is_model else joblib.load)(STORED / name)
    expected = [pytest.approx(record, abs=0.01) for record in EXPECTED["files"][name]]
    assert opened.classify(TEXTS, min_familiarity=0) == expected
    shutil.copy(STORED / name, "model") if is_model else opened.save("model")
    assert "trained on" in tiercnn("info", "model").out


def test_a_pickled_classifier_keeps_its_columns():
    opened = joblib.load(STORED / "classifier.pickle")
    assert opened.classes_.tolist() == EXPECTED["classes"]
    assert_allclose(opened.predict_proba(TEXTS), EXPECTED["probabilities"], atol=1e-3)


@pytest.mark.parametrize("name", ["taught.tiercnn", "further.tiercnn"])
def test_a_model_is_trained_further(name):
    assert TextClassifier(start_from=STORED / name).fit(*fruit(60, 2)).score(*fruit(60, 3)) > 0.9


def test_a_checkpoint_gives_its_weights_and_is_resumed(tiercnn):
    weights = read_checkpoint(STORED / CHECKPOINT_NAME)[0].parameters
    sums = {name: float(each.sum()) for name, each in weights.items()}
    assert sums == pytest.approx(EXPECTED["checkpoint"], abs=1e-4)
    texts, labels = fruit(300)
    write_csv(Path("fruit.csv"), ["text", "label"], [f"{texts[0]} Okonkwo.", *texts[1:]], labels)
    write_small_config(Path("small.toml"), epochs=10, dimensions=8, filters=4, tiers=1)
    Path("model.work").mkdir()
    shutil.copy(STORED / CHECKPOINT_NAME, "model.work")
    command = "train", "fruit.csv", "--config", "small.toml", "-o", "model", "--resume"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Trainer, "_end_epoch", lambda *_: signal.raise_signal(signal.SIGINT))
        assert "Resuming from step 20." in tiercnn(*command, status=130).err
    assert "Resuming from step 24." in tiercnn(*command).err
    assert load("model").predict(["ripe and juicy", "crisp cider"]) == ["pear", "apple"]


def test_a_journal_is_resumed(tiercnn):
    for folder in ("in", "out"):
        Path(folder).mkdir()
    for seed, name in enumerate(["a.jsonl", "b.jsonl"]):
        lines = [json.dumps({"text": text}) + "\n" for text in fruit(9, seed)[0]]
        Path("in", name).write_bytes("".join(lines).encode())
        Path("out", name).write_bytes("".join(lines[::3]).encode())
        os.utime(Path("in", name), ns=(0, 0))
    shutil.copy(STORED / "filter-journal.jsonl", "out/.tiercnn-filter")
    command = "filter", STORED / "further.tiercnn", "in", "-o", "out", "--only", "pear", "--resume"
    printed = tiercnn(*command)
    assert "Skipping 2 finished files" in printed.err
    assert "Kept 6 (33.3%)" in printed.out
