import itertools
import random
import re
import sys
import tomllib
from types import SimpleNamespace

import pytest
from numpy.testing import assert_array_equal
from support import fruit, write_csv, write_small_config

from tiercnn.api import tune
from tiercnn.storage.model_file import read_model
from tiercnn.training import search as tuning

TUNE = "tune", "fruit.csv", "-o", "m", "--config", "base.toml"


@pytest.fixture(autouse=True)
def noisy_fruit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts, labels = fruit(600)
    rng = random.Random(0)
    labels = [rng.choice(labels) if rng.random() < 0.2 else label for label in labels]
    write_csv(tmp_path / "fruit.csv", ["text", "label"], texts, labels)
    (tmp_path / "base.toml").write_text(
        'vectors = "random"\ndimensions = 8\nfilters = 4\nepochs = 4'
    )
    # A clock on which each look takes a second, so that a search is the same on any machine.
    clock = SimpleNamespace(monotonic=itertools.count().__next__)
    monkeypatch.setattr(tuning, "time", clock)
    monkeypatch.setattr(tune, "time", clock)


def test_the_search_beats_its_start_and_its_settings_file_repeats_the_model(tiercnn, tmp_path):
    printed = tiercnn(*TUNE, "--minutes", 9)
    assert "stopped early" in printed.err
    assert "Epoch" not in printed.err.split("Trial 1:")[1]
    saved = tomllib.loads((tmp_path / "m.toml").read_text())
    assert (saved["filters"], saved["epochs"]) == (4, 4)  # what the user gave stays
    tiercnn("train", "fruit.csv", "-o", "start", "--config", "base.toml")
    tiercnn("train", "fruit.csv", "-o", "again", "--config", "m.toml")
    tuned, start, again = (read_model(tmp_path / name) for name in ("m", "start", "again"))
    ours, theirs = (model.manifest.training["validation"] for model in (tuned, start))
    assert ours["accuracy"] >= theirs["accuracy"]
    assert ours["calibrated_loss"] < theirs["calibrated_loss"]
    for name, weights in tuned.tensors.items():
        assert_array_equal(weights, again.tensors[name])


def test_with_no_time_it_saves_what_train_would(tiercnn, tmp_path):
    assert "trial 1." in tiercnn(*TUNE, "--minutes", 0.001).out
    tiercnn("train", "fruit.csv", "-o", "start", "--config", "base.toml")
    assert read_model(tmp_path / "m").checksum() == read_model(tmp_path / "start").checksum()


def test_a_trial_that_runs_out_of_time_is_dropped(tiercnn):
    assert "Trial 2" not in tiercnn(*TUNE, "--minutes", 0.2).err


@pytest.mark.parametrize("minutes", [0, -1, "nan", "inf"])
def test_minutes_must_be_a_length_of_time(tiercnn, minutes):
    assert "--minutes" in tiercnn(*TUNE, "--minutes", minutes, status=2).err


def test_it_never_replaces_the_settings_file_that_it_reads(tiercnn):
    arguments = "tune", "fruit.csv", "-o", "base", "--config", "base.toml"
    assert "also an input" in tiercnn(*arguments, status=2).err


def test_it_says_when_nothing_is_left_to_search(tiercnn, tmp_path):
    given = {
        name: 1 if name in ("epochs", "filters", "paragraph_filters") else 0.01
        for name in tuning._SPACE
    }
    write_small_config(tmp_path / "base.toml", **given)
    assert "fix all that can be searched" in tiercnn(*TUNE).err


def test_it_needs_validation_rows(tiercnn, tmp_path):
    write_csv(tmp_path / "fruit.csv", ["text", "label"], *fruit(30))
    printed = tiercnn(*TUNE, status=2).err
    assert "--valid" in printed
    assert "Epoch" not in printed
    assert not (tmp_path / "m").exists()


def test_it_names_the_extra_to_install(tiercnn, monkeypatch):
    monkeypatch.setitem(sys.modules, "tomli_w", None)
    assert 'pip install "tiercnn[tune]"' in tiercnn(*TUNE, status=2).err


def test_it_says_what_was_gained_or_that_nothing_changed(tiercnn):
    assert "settings were kept" in tiercnn(*TUNE, "--minutes", 0.001).out
    assert "Trial 1 had validation accuracy" in tiercnn(*TUNE, "--minutes", 9).out


def test_failed_trials_are_reported_and_end_the_search(tiercnn, monkeypatch):
    train = tuning.Search._train

    def overflowing(self, changes, run):
        return train(self, changes and changes | {"learning_rate": 1e37}, run)

    monkeypatch.setattr(tuning.Search, "_train", overflowing)
    printed = tiercnn(*TUNE, "--minutes", 1000)
    assert printed.err.count("failed, with {'learning_rate'") == 5
    assert "5 trials failed" in printed.out
    assert "settings were kept" in printed.out


def test_on_few_rows_a_trial_wins_only_beyond_the_first_ones_interval(tiercnn, tmp_path):
    write_small_config(tmp_path / "base.toml", epochs=8, tiers=1)
    printed = tiercnn(*TUNE, "--minutes", 20)
    assert len(re.findall(r"Trial \d+: validation accuracy \S+ \(\S+ to ", printed.err)) > 3
    assert "settings were kept" in printed.out
