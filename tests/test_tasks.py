"""A task that only this file knows works everywhere, so nothing else asks which task it has."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import SMALL, fruit, onnx_outputs, write_csv

from tiercnn import TiercnnError, load
from tiercnn.integrations.onnx_graph import onnx_bytes
from tiercnn.network.activations import sigmoid
from tiercnn.network.losses import sigmoid_loss
from tiercnn.settings.schema import Settings
from tiercnn.tasks import TASKS
from tiercnn.tasks.classification import Classification
from tiercnn.tasks.examples import Examples
from tiercnn.training.inputs import Inputs
from tiercnn.training.pipeline import train


class OneAgainstRest(Classification):
    name = "one-against-rest"
    onnx_operator = "Sigmoid"

    def loss(self, logits, targets):
        return sigmoid_loss(logits, targets)

    def output(self, logits):
        return sigmoid(logits)

    def centred(self, logits):
        return logits


def test_a_new_task_is_trained_stored_and_used(tiercnn, tmp_path, monkeypatch):
    task, path, (texts, labels) = OneAgainstRest(), tmp_path / "model", fruit(30, seed=1)
    stored = train(Inputs(Examples(*fruit(300), task), Settings(**SMALL, vectors="random")))
    stored.save(path)
    with pytest.raises(TiercnnError, match=r"needs 'one-against-rest'.*Upgrade"):
        load(path)

    monkeypatch.setitem(TASKS, task.name, task)
    probabilities = load(path).predict_proba([*texts, ""])
    assert abs(probabilities[-1].sum() - 1) > 0.01  # no softmax was used
    assert_allclose(onnx_outputs(onnx_bytes(stored), [*texts, ""]), probabilities, atol=1e-3)
    explained = load(path).explain(texts[0])
    odds = sigmoid(np.array([explained["score"] / stored.manifest.temperature]))[0]
    assert odds == pytest.approx(explained["probability"], abs=1e-3)
    data = write_csv(tmp_path / "test.csv", ["text", "label"], texts, labels)
    assert json.loads(tiercnn("evaluate", path, data, "--json").out)["accuracy"] == 1
    assert task.name in tiercnn("info", path).out
