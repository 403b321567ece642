import weakref

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from support import FIXTURES, SMALL, devices, fruit, mixed_fruit, write_csv, write_small_config

from tiercnn import load
from tiercnn.network.batch import Batch
from tiercnn.ops.pytorch import TorchOps
from tiercnn.settings.resolve import DataSize, requested_settings, resolved_settings
from tiercnn.settings.schema import Settings
from tiercnn.storage.model_file import read_model
from tiercnn.tasks import MULTI_LABEL
from tiercnn.tasks.examples import Examples
from tiercnn.training.fit import ops_for
from tiercnn.training.inputs import Inputs, Run
from tiercnn.training.loop.trainer import Trainer
from tiercnn.training.pipeline import train

# Each back end draws its own dropout masks, and only numba's rounds its products.
ALIKE = SMALL | {"vectors": "random", "dropout": 0, "sentence_dropout": 0, "precision": "float32"}
WAYS = [
    {"tiers": 1},
    {"tiers": 2},
    {"recipe": "kim", "learning_rate": 1.0, "max_norm": 0.5, "activation": "tanh"},
    {"tiers": 2, "variant": "extended", "optimizer": "adagrad", "class_weight": {"pear": 3}},
    {"tiers": 1, "variant": "static", "activation": "hard-tanh"},
]


@pytest.mark.parametrize("device", devices())
@pytest.mark.parametrize("way", [*WAYS, "multi-label", "frozen"], ids=str)
def test_a_short_run_agrees_with_numba(device, way):
    examples = Examples(*fruit(300))
    if way == "multi-label":
        examples, way = Examples(*mixed_fruit(300), MULTI_LABEL), {}
    chosen = ALIKE | {"epochs": 2}
    if way == "frozen":
        tier = str(FIXTURES / "v1-two-tiers.tiercnn")
        chosen, way = {"epochs": 2, "dropout": 0}, {"recipe": "chen", "sentence_tier": tier}
    ours, expected = (
        train(Inputs(examples, requested_settings(chosen | way | {"device": name}), Run(1)))
        for name in (device, "cpu")
    )
    for mine, theirs in zip(
        *(x.manifest.training["history"] for x in (ours, expected)), strict=True
    ):
        assert mine["loss"] == pytest.approx(theirs["loss"], abs=1e-3)
        assert mine["validation_loss"] == pytest.approx(theirs["validation_loss"], abs=1e-3)
    for name in ("tier1.weight", "words.vectors"):
        # Adam takes a whole step on a gradient that is only rounding, so a few weights may differ.
        assert np.isclose(ours.tensors[name], expected.tensors[name], atol=2e-3).mean() > 0.99
    assert_allclose(ours.tensors["output.weight"], expected.tensors["output.weight"], atol=0.02)


@pytest.mark.parametrize("way", WAYS, ids=str)
def test_steps_read_nothing_back_from_the_device(way):
    """PyTorch's meta device holds no values, so any read of one is an error."""
    states = []

    class FiveStepsError(Exception):
        pass

    def stop_after_five(done, total):
        if done == 5:
            raise FiveStepsError

    class OnMeta:
        workers = 1

        def train(self, job, state, run):
            ops = TorchOps("cpu")
            ops.device = torch.device("meta")
            states.append(state)
            Trainer(job, ops).run(state, on_step=stop_after_five)

    settings = requested_settings(SMALL | way | {"vectors": "random", "device": "torch-cpu"})
    with pytest.raises(FiveStepsError):
        train(
            Inputs(Examples(*fruit(600)), settings, Run(cluster=OnMeta()), first_labels=["absent"])
        )
    kept = states[0].parameters | states[0].optimizer
    assert all(x.is_meta for name, x in kept.items() if not name.endswith("last_step"))


@pytest.mark.parametrize("device", devices())
def test_the_command_makes_an_ordinary_model(tiercnn, tmp_path, device):
    data = write_csv(tmp_path / "fruit.csv", ["text", "label"], *fruit(300))
    config, model = write_small_config(tmp_path / "small.toml", epochs=10), tmp_path / "model"
    tiercnn("train", data, "--config", config, "--device", device, "-o", model)
    texts, labels = fruit(60, seed=1)
    assert load(model).predict(texts) == labels
    tiercnn("train", data, "--from", model, "--epochs", 1, "-o", tmp_path / "further")
    assert read_model(tmp_path / "further").manifest.settings["device"] == "cpu"


@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_an_absent_device_is_one_message(tiercnn, tmp_path, monkeypatch, device):
    monkeypatch.setattr(getattr(torch, device), "is_available", lambda: False)
    data = write_csv(tmp_path / "fruit.csv", ["text", "label"], *fruit(30))
    said = tiercnn("train", data, "--device", device, "-o", tmp_path / "model", status=2).err
    assert f"finds no {device} device" in said
    assert "--device cpu" in said


def test_a_full_device_is_one_message(tiercnn, tmp_path, monkeypatch):
    def full(*arguments):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")

    monkeypatch.setattr(TorchOps, "best_windows", full)
    data = write_csv(tmp_path / "fruit.csv", ["text", "label"], *fruit(30))
    flags = "--vectors", "random", "--device", "torch-cpu", "-o", tmp_path / "model"
    assert "batch_size" in tiercnn("train", data, *flags, status=2).err


def test_long_texts_are_validated_a_few_at_a_time(monkeypatch):
    sizes, real = [], Batch.of

    def noted(*arguments):
        sizes.append(len((batch := real(*arguments)).documents.tokens))
        return batch

    monkeypatch.setattr(Batch, "of", noted)
    long = Examples(["ripe " * 20_000] * 20, ["pear"] * 20)
    settings = requested_settings(ALIKE | {"epochs": 1, "tiers": 1})
    train(Inputs(Examples(*fruit(30)), settings, Run(1), long))
    assert max(sizes) == 100_000


def test_batches_grow_for_a_device_once_the_data_can_spare_the_steps():
    sizes = [
        resolved_settings(Settings(device="cuda"), DataSize(rows, 2, 2)).batch_size
        for rows in (300, 19_000, 560_000)
    ]
    assert sizes == [50, 128, 1024]


def test_copies_to_mps_do_not_wait_and_their_sources_outlive_them(monkeypatch):
    queued, events = [], []

    def copy(source, device, non_blocking=False):
        events.append("copy" if non_blocking else "wait")
        queued.append(weakref.ref(source))

    def synchronize():
        events.append("wait")
        assert all(source() is not None for source in queued)
        queued.clear()

    ops = ops_for("torch-cpu", 1)
    ops.device = torch.device("mps")
    monkeypatch.setattr(torch.Tensor, "to", copy)
    monkeypatch.setattr(torch.mps, "synchronize", synchronize)
    monkeypatch.setattr("tiercnn.ops.pytorch._MOST_HELD_BYTES", 1000)
    for _ in range(5):
        ops.put(np.zeros(100, np.float32))
    assert events == ["copy"] * 3 + ["wait"] + ["copy"] * 2
    assert [source() is not None for source in queued] == [True, True]
