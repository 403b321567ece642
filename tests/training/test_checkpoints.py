import errno
import json
import os
import shutil
import signal
import subprocess
from functools import partial

import numpy as np
import pytest
from support import FIXTURES, TIERCNN, fruit, wait_for, write_csv, write_small_config

from tiercnn import load
from tiercnn.cli.main import run
from tiercnn.training.loop import checkpoints
from tiercnn.training.loop.checkpoints import (
    CHECKPOINT_NAME,
    TEACHER_NAME,
    read_checkpoint,
    work_folder,
)
from tiercnn.training.loop.trainer import Trainer

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")


@pytest.fixture
def train(tmp_path, monkeypatch):
    """The arguments of a run with 6 steps an epoch. An older model has the output's name."""
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "fruit.csv", ["text", "label"], *fruit(300))
    write_small_config(tmp_path / "small.toml", epochs=3)
    (tmp_path / "model").write_text("older")
    return ["train", "fruit.csv", "--config", "small.toml", "-o", "model"]


def interrupt_at(step, arguments):
    real = Trainer._step

    def step_then_interrupt(self, state, *rest):
        real(self, state, *rest)
        if state.step == step:
            signal.raise_signal(signal.SIGINT)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Trainer, "_step", step_then_interrupt)
        assert run(arguments) == 130


@pytest.mark.parametrize("optimizer", ["adam", "adadelta"])
@pytest.mark.parametrize("steps", [[4], [6], [18], [19], [20], [2, 9, 19]], ids=str)
def test_a_resumed_run_equals_an_unbroken_one(tiercnn, train, tmp_path, optimizer, steps):
    write_small_config(tmp_path / "small.toml", epochs=3, optimizer=optimizer)
    tiercnn(*train[:-1], "unbroken")
    for step in steps:
        interrupt_at(step, [*train, "--resume"])
        assert (tmp_path / "model").read_text() == "older"
    assert f"Resuming from step {steps[-1]}." in tiercnn(*train, "--resume", "--threads", 3).err
    assert (tmp_path / "model").read_bytes() == (tmp_path / "unbroken").read_bytes()
    assert not (tmp_path / "model.work").exists()


def test_a_process_may_be_stopped_in_any_way(tiercnn, train, tmp_path):
    train = [*train, "--epochs", "150"]
    hurried = "import tiercnn.training.loop.checkpoints as c; c.SHORTEST_WAIT = c.LONGEST_WAIT = 0"
    command = [TIERCNN[0], "-c", f"{hurried}; import tiercnn.__main__", *train, "--resume"]
    checkpoint, step = tmp_path / "model.work" / CHECKPOINT_NAME, 0

    def has_reached(wanted):
        return checkpoint.exists() and read_checkpoint(checkpoint)[0].step >= wanted

    for number, status in [(signal.SIGKILL, -9), (signal.SIGTERM, 143), (signal.SIGINT, 130)]:
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            wait_for(partial(has_reached, step + 3), process)
            process.send_signal(number)
            said = process.communicate(timeout=60)[1]
        assert process.returncode == status
        assert "Traceback" not in said
        assert ("--resume" in said) == (number != signal.SIGKILL)
        assert (tmp_path / "model").read_text() == "older"
        step = read_checkpoint(checkpoint)[0].step
    assert "Resuming" in tiercnn(*train, "--resume").err
    tiercnn(*train, "-o", "unbroken")
    assert (tmp_path / "model").read_bytes() == (tmp_path / "unbroken").read_bytes()
    assert not (tmp_path / "model.work").exists()


def test_a_full_disk_loses_neither_model_nor_checkpoint(tiercnn, train, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    interrupt_at(4, train)
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "SHORTEST_WAIT", 0)
        patch.setattr(os, "fsync", full)
        said = tiercnn(*train, "--resume", status=2).err
    assert "No checkpoint was saved" in said
    assert "Error: Cannot write model: No space left" in said
    assert (tmp_path / "model").read_text() == "older"
    assert "Resuming from step 4" in tiercnn(*train, "--resume").err


def test_a_checkpoint_of_other_data_or_settings_is_refused(tiercnn, train, tmp_path):
    interrupt_at(4, train)
    assert "other epochs" in tiercnn(*train, "--resume", "--epochs", 4, status=2).err
    write_csv(tmp_path / "fruit.csv", ["text", "label"], *fruit(300, seed=1))
    assert "other data" in tiercnn(*train, "--resume", status=2).err
    (tmp_path / "model.work" / CHECKPOINT_NAME).write_text("damaged")
    assert "cut off" in tiercnn(*train, "--resume", status=2).err
    assert "--overwrite" in tiercnn(*train, status=2).err
    tiercnn(*train, "--overwrite")


def test_another_runs_checkpoint_is_replaced_only_if_that_is_asked_for(tiercnn, train, tmp_path):
    interrupt_at(4, train)
    said = tiercnn(*train, "--epochs", 4, status=2).err
    assert "other epochs" in said
    assert "Training" not in said
    tiercnn(*train, "--epochs", 4, "--work-dir", "elsewhere")
    assert "Resuming from step 4" in tiercnn(*train, "--resume").err
    interrupt_at(4, train)
    tiercnn(*train, "--epochs", 4, "--overwrite")
    assert not (tmp_path / "model.work").exists()


def test_a_checkpoint_of_an_earlier_release_is_resumed_with_a_warning(tiercnn, train, tmp_path):
    (tmp_path / "model.work").mkdir()
    shutil.copy(FIXTURES / "v1-resumable.safetensors", tmp_path / "model.work" / CHECKPOINT_NAME)
    write_small_config(tmp_path / "small.toml", epochs=10, dimensions=8, filters=4, tiers=1)
    said = tiercnn(*train, "--resume").err
    assert "Another release made the checkpoint" in said
    assert "Resuming from step 20." in said
    texts, labels = fruit(60, seed=1)
    assert np.mean(np.array(load(tmp_path / "model").predict(texts)) == labels) > 0.9


def test_so_is_one_above_a_frozen_tier(tiercnn, train, tmp_path):
    (tmp_path / "model.work").mkdir()
    checkpoint = tmp_path / "model.work" / CHECKPOINT_NAME
    shutil.copy(FIXTURES / "v1-resumable-frozen.safetensors", checkpoint)
    shutil.copy(FIXTURES / "v1-two-tiers.tiercnn", tmp_path / "tier")
    (tmp_path / "small.toml").write_text("sentence_training = 'frozen'\nparagraph_filters = 2\n")
    said = tiercnn(*train, "--sentence-tier", "tier", "--epochs", 10, "--resume").err
    assert "Resuming from step 20." in said


def test_forgetting_resume_does_not_lose_the_checkpoint(tiercnn, train):
    interrupt_at(10, train)
    interrupt_at(2, train)
    assert "Resuming from step 10" in tiercnn(*train, "--resume").err


def test_two_runs_cannot_share_a_folder_and_other_files_in_it_stay(tiercnn, train, tmp_path):
    with work_folder(tmp_path / "shared", resume=False):
        (tmp_path / "shared/notes.txt").write_text("mine")
        for _ in range(2):
            assert "Another run" in tiercnn(*train, "--work-dir", "shared", status=2).err
    tiercnn(*train, "--work-dir", "shared")
    assert [path.name for path in (tmp_path / "shared").iterdir()] == ["notes.txt"]


def test_a_version_1_file_of_a_teachers_answers_opens(tmp_path):
    shutil.copy(FIXTURES / "v1-teacher.safetensors", tmp_path / TEACHER_NAME)
    with work_folder(tmp_path, resume=True) as work:
        assert work.read_teacher("another run's") is None
        content, tensors = work.read_teacher("key")
    assert content["texts"] == ["ripe", "crisp"]
    assert tensors["probabilities"].tolist() == [[0.25, 0.75], [1, 0]]


def test_a_version_1_checkpoint_gives_its_weights():
    expected = json.loads((FIXTURES / "v1-expected.json").read_text(encoding="utf-8"))["checkpoint"]
    state, _ = read_checkpoint(FIXTURES / "v1-checkpoint.safetensors")
    assert state.step == expected["step"]
    sums = {name: float(weights.sum()) for name, weights in state.parameters.items()}
    assert sums == pytest.approx(expected["sums"], abs=1e-4)
