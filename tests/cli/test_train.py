import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import fruit, mixed_fruit, python, small_classifier, write_csv, write_small_config

from tiercnn import load
from tiercnn.storage.model_file import read_model


@pytest.fixture
def train(tiercnn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "fruit.csv", ["review", "kind"], *fruit(300))
    write_small_config(tmp_path / "small.toml", epochs=12, seed=3)
    return lambda *more, **how: tiercnn("train", "--config", "small.toml", *more, **how)


def report(tiercnn, *arguments):
    return json.loads(tiercnn(*arguments, "--json").out)


def test_the_command_and_the_estimator_train_the_same_weights(train, tmp_path):
    printed = train("fruit.csv", "-o", "model")
    assert "Saved model" in printed.out
    assert "validation accuracy 100.0%" in printed.out
    assert "Epoch 12/12" in printed.err
    fitted = small_classifier(epochs=12, random_state=3).fit(*fruit(300))
    for name, tensor in read_model(tmp_path / "model").tensors.items():
        assert (tensor == fitted._stored.tensors[name]).all()


def test_flags_beat_the_file_and_info_tells_all(tiercnn, train):
    train("fruit.csv", "-o", "model", "--epochs", 2, "--tiers", 1)
    info = report(tiercnn, "info", "model")
    assert [info["settings"][key] for key in ("epochs", "seed", "tiers")] == [2, 3, 1]
    assert info["labels"] == ["apple", "mango", "pear"]
    assert info["text_columns"] == ["review"]
    assert info["checksum"] in tiercnn("info", "model").out


def test_a_validation_file_is_judged_and_not_learnt(tiercnn, train, tmp_path):
    texts, labels = fruit(30, seed=1)
    write_csv(tmp_path / "valid.csv", ["review", "kind"], texts, [x.upper() for x in labels])
    assert "on 300 rows" in train("fruit.csv", "-o", "model", "--valid", "valid.csv").err
    validation = report(tiercnn, "info", "model")["training"]["validation"]
    assert (validation["rows"], validation["accuracy"]) == (30, 1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["fruit.csv", "-o", "no/model"], "the folder no does not exist"),
        (["fruit.csv", "-o", "."], "it is a folder"),
        (["fruit.csv", "-o", "./fruit.csv"], "also an input"),
        (["fruit.csv"], "with -o"),
        (["fruit.csv", "-o", "model", "--label", "1", "--label", "2"], "found no column of text"),
        (["absent.csv", "-o", "model"], "absent.csv"),
        (["fruit.csv", "-o", "model", "--config", "fruit.csv"], "not UTF-8 TOML"),
        (["fruit.csv", "-o", "model", "--class-weight", "even"], "'balanced'"),
        (["fruit.csv", "-o", "model", "--work-dir", "fruit.csv"], "--work-dir"),
    ],
)
def test_mistakes_are_refused_before_training(train, tmp_path, arguments, cause):
    (line,) = train(*arguments, status=2).err.splitlines()
    assert line.startswith("Error: ")
    assert cause in line
    assert sorted(path.name for path in tmp_path.iterdir()) == ["fruit.csv", "small.toml"]


@pytest.mark.parametrize("rate", [1e6, 1e30, 1e300])
def test_overflow_names_the_epoch_and_keeps_the_old_model(train, tmp_path, rate):
    write_small_config(tmp_path / "small.toml", learning_rate=rate)
    (tmp_path / "model").write_text("older")
    said = train("fruit.csv", "-o", "model", status=2).err
    assert "overflowed in epoch 1" in said
    assert "Warning" not in said
    assert (tmp_path / "model").read_text() == "older"


def test_the_official_sets_layout(tiercnn, train):
    """Parquet shards of label, title and content."""
    for name, seed in [("train-00000", 0), ("train-00001", 1), ("test-00000", 2)]:
        columns = {"label": [0, 1, 2] * 50, "title": fruit(150, seed)[0], "content": ["So."] * 150}
        pq.write_table(pa.table(columns), f"{name}.parquet")
    said = train("train-00000.parquet", "train-00001.parquet", "-o", "model").err
    assert "text from 'title' + 'content', label from 'label'" in said
    assert report(tiercnn, "evaluate", "model", "test-00000.parquet")["accuracy"] > 0.95


def test_several_labels_a_row(tiercnn, train, tmp_path):
    texts, labels = mixed_fruit(400)
    rows = [json.dumps({"text": x, "labels": y}) for x, y in zip(texts, labels, strict=True)]
    (tmp_path / "mixed.jsonl").write_text("\n".join(rows))
    assert "micro-F1" in train("mixed.jsonl", "-o", "model", "--epochs", 20).out
    assert report(tiercnn, "evaluate", "model", "mixed.jsonl")["micro_f1"] > 0.95
    (record,) = load("model").classify(["Ripe juicy cider. Green crisp core."])
    assert sorted(record["label"]) == ["apple", "pear"]
    assert record["probability"] == sorted(record["probability"], reverse=True)
    assert load("model").classify(["Ripe juicy."], min_probability=1)[0]["label"] == []


def test_from_learns_new_labels_and_words_and_keeps_absent_ones(tiercnn, train, tmp_path):
    train("fruit.csv", "-o", "model")
    texts, labels = fruit(200, names=("plum", "apple"))
    write_csv(tmp_path / "more.csv", ["review", "kind"], texts, [x.title() for x in labels])
    said = tiercnn("train", "more.csv", "--from", "model", "-o", "model", "--overwrite").err
    assert "New labels: 'Plum'" in said
    assert "rehearses what it knows" in said
    model = load("model")
    assert model.labels == ["apple", "mango", "pear", "Plum"]
    for name in ("plum", "apple", "mango", "pear"):
        predicted = model.predict(fruit(50, seed=2, names=[name])[0])
        assert [label.lower() for label in predicted].count(name) >= 40, name


def test_from_refuses_another_shape(tiercnn, train):
    train("fruit.csv", "-o", "model", "--epochs", 1)
    said = train("fruit.csv", "--from", "model", "-o", "next", "--tiers", 1, status=2).err
    assert "tiers stays as the model has it (2)" in said


@pytest.mark.parametrize("command", ["train", "evaluate", "predict", "embed", "check", "info"])
def test_help_shows_an_example(tiercnn, command):
    assert f"Example: tiercnn {command}" in tiercnn(command, "--help").out


def test_the_command_line_starts_without_heavy_imports():
    code = "import sys, tiercnn.cli.main; print({'numpy', 'numba', 'pyarrow'} & set(sys.modules))"
    assert python(code).strip() == "set()"


def test_from_refuses_data_of_one_label_if_it_cannot_rehearse(
    tiercnn, train, tmp_path, monkeypatch
):
    train("fruit.csv", "-o", "model", "--epochs", 1)
    write_csv(tmp_path / "more.csv", ["review", "kind"], *fruit(50, names=["plum"]))
    further = "train", "more.csv", "--from", "model", "-o", "m", "--teacher", "named"
    monkeypatch.setattr("tiercnn.teachers.choice.open_teacher", lambda *_: None)
    assert "other labels" in tiercnn(*further, status=2).err


def test_from_keeps_class_weights_calibration_and_integer_labels(tiercnn, train, tmp_path):
    texts = fruit(1200)[0]
    small_classifier(epochs=2, class_weight={0: 20}).fit(texts, [0, 1, 2] * 400).save("model")
    write_csv(tmp_path / "more.csv", ["text", "label"], texts[:60], [0, 1, 2, 7] * 15)
    (tmp_path / "still.toml").write_text("learning_rate = 1e-9")
    tiercnn("train", "more.csv", "--from", "model", "-o", "next", "--config", "still.toml")
    before, after = read_model(tmp_path / "model"), read_model(tmp_path / "next")
    assert after.manifest.labels == [0, 1, 2, 7]
    assert after.manifest.temperature == before.manifest.temperature != 1
    assert after.tensors["output.bias"][:3] == pytest.approx(
        before.tensors["output.bias"], abs=1e-4
    )


def test_from_a_liblinear_model_keeps_absent_labels(tiercnn, train, tmp_path):
    write_small_config(tmp_path / "small.toml", classifier="liblinear", epochs=12)
    train("fruit.csv", "-o", "model")
    write_csv(tmp_path / "more.csv", ["review", "kind"], *fruit(100, names=["pear", "apple"]))
    tiercnn("train", "more.csv", "--from", "model", "-o", "next", "--epochs", 2)
    assert load("next").predict(fruit(50, names=["mango"])[0]).count("mango") >= 45


def test_the_work_folder_is_no_class(train, tmp_path):
    for number, (text, label) in enumerate(zip(*fruit(30), strict=True)):
        (tmp_path / "data" / label).mkdir(parents=True, exist_ok=True)
        (tmp_path / "data" / label / f"{number}.txt").write_text(text)
    train("data", "-o", "data/model", "--epochs", 1)
    assert load("data/model").labels == ["apple", "mango", "pear"]


def test_scores_alone_leave_a_work_folder_alone(train, tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work/checkpoint.safetensors").write_text("another run's")
    train("fruit.csv", "--cv", 2, "--epochs", 1, "--work-dir", "work")
    assert (tmp_path / "work/checkpoint.safetensors").exists()


@pytest.mark.parametrize("command", ["train", "tune", "pretrain"])
@pytest.mark.parametrize("setting", ["vectors", "sentence_tier"])
def test_no_model_is_written_over_one_that_it_starts_from(tiercnn, tmp_path, command, setting):
    (start := tmp_path / "start.tiercnn").write_text("precious")
    (config := tmp_path / "settings.toml").write_text(f"{setting} = {str(start)!r}")
    said = tiercnn(command, "data.csv", "--config", config, "-o", start, status=2).err
    assert "also an input" in said
