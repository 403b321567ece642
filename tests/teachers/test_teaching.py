"""Teachers as users meet them."""

import json
import os
import shutil
import signal
import sys
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import ONNX_SNIPPET, ROOT, fruit, python, write_csv

from tiercnn import TextClassifier, TiercnnError, load, read
from tiercnn.api.rows import Reader
from tiercnn.api.training_inputs import training_inputs
from tiercnn.cli.main import run
from tiercnn.readers import ReadOptions
from tiercnn.settings.schema import ENGLISH_VECTORS, MULTILINGUAL_VECTORS, Settings
from tiercnn.storage.model_file import read_model
from tiercnn.teachers import choice, onnx_encoder
from tiercnn.teachers.pretrained import Pretrained
from tiercnn.training.inputs import Run
from tiercnn.training.loop.trainer import Trainer

pytestmark = pytest.mark.usefixtures("english_vectors")

TEXTS, LABELS = read(ROOT / "examples/tickets.csv")
TEST = read(ROOT / "examples/tickets-test.csv")
FEW = sorted(row for x in set(LABELS) for row in np.flatnonzero(np.array(LABELS) == x)[:3])
HALF = [label if row in FEW else None for row, label in enumerate(LABELS)]
QUICK = {"teacher_texts": 400, "filters": 32, "epochs": 12, "learning_rate": 0.006, "tiers": 1}
SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


@pytest.fixture
def train(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "half.csv", ["text", "label"], TEXTS, HALF)
    write_csv(
        tmp_path / "few.csv", ["text", "label"], *([x[i] for i in FEW] for x in (TEXTS, LABELS))
    )
    (tmp_path / "pool.txt").write_text("\n".join(TEXTS), encoding="utf-8")
    (tmp_path / "quick.toml").write_text("".join(f"{k} = {v}\n" for k, v in QUICK.items()))
    return ["train", "-o", "model", "--config", "quick.toml"]


def accuracy(model):
    return np.mean(np.array(model.predict(TEST[0])) == TEST[1])


def record(path="model"):
    return read_model(ROOT.cwd() / path).manifest.training.get("teacher")


def test_a_half_labelled_file_beats_its_labelled_rows(tiercnn, train, tmp_path):
    printed = tiercnn(*train, "half.csv")
    assert f"Taught by {ENGLISH_VECTORS} (frozen) on" in printed.out
    assert "there is no score" in printed.out
    assert 'pip install "tiercnn[teacher]"' in printed.err
    assert "Taught by" in tiercnn("info", "model").out
    tiercnn(*train, "few.csv", "--unlabelled", "pool.txt", "-o", "same", "--threads", 1)
    assert_array_equal(*(load(name).predict_proba(TEST[0]) for name in ("model", "same")))
    said = tiercnn(*train, "half.csv", "--teacher", "none", "-o", "alone").err
    assert "skipped 308 rows with no label" in said
    assert record("alone") is None
    assert accuracy(load("model")) > max(accuracy(load("alone")) + 0.1, 0.7)
    assert not any(text.encode() in (tmp_path / "model").read_bytes() for text in TEXTS[:20])


def test_class_names_alone_train_a_model(tiercnn, train, tmp_path):
    shutil.copy(ROOT / "examples/ticket-classes.txt", "classes.txt")
    tiercnn(*train, "pool.txt", "--classes", "classes.txt")
    assert "class names" in record()["steps"]
    assert accuracy(load("model")) > 0.7
    write_csv(tmp_path / "other.csv", ["text", "channel"], TEXTS, ["mail", "chat"] * 160)
    assert "unlabelled" in tiercnn(*train, "other.csv", "--classes", "classes.txt", "-o", "m").err
    assert_array_equal(*(load(name).predict_proba(TEST[0]) for name in ("model", "m")))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_classes_leave_a_pipe_to_be_read_once(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    (classes := tmp_path / "names.txt").write_text("pear\napple\n")
    rows = "text,label\nRipe and green.,pear\nCrisp and red.,apple\n"
    threading.Thread(target=pipe.write_text, args=[rows], daemon=True).start()
    with Reader(ReadOptions()) as reader:
        inputs = training_inputs(reader, pipe, None, {"classes": classes}, Settings(), Run(1))
    assert inputs.examples.labels == ["pear", "apple"]


def test_classes_never_cost_a_file_its_labels(tiercnn, train, tmp_path):
    names = sorted(set(LABELS))
    (tmp_path / "classes.txt").write_text("".join(f"{i}\t{x}\n" for i, x in enumerate(names)))
    rows = [row for row in FEW if LABELS[row] != names[0]]
    numbers = [names.index(LABELS[row]) for row in rows]
    write_csv(tmp_path / "numbered.csv", ["text", "label"], [TEXTS[row] for row in rows], numbers)
    tiercnn(*train, "numbered.csv", "pool.txt", "--classes", "classes.txt")
    assert read_model(tmp_path / "model").manifest.training["rows"] == 9
    assert load("model").predict(["My parcel is late."]) == [str(names.index("delivery"))]
    (tmp_path / "odd.jsonl").write_text(
        '{"text": "a", "label": "1"}\n{"text": "b", "label": {"1": "x"}}'
    )
    assert "line 2" in tiercnn(*train, "odd.jsonl", "--classes", "classes.txt", status=2).err
    with pytest.raises(TiercnnError, match="as they are given"):
        TextClassifier().fit(TEXTS[:9], numbers, classes=names)


def test_one_row_a_class_will_do_and_validation_is_respelled(tiercnn, train, tmp_path):
    one = {label: row for row, label in enumerate(LABELS)}.values()
    labels = [label if row in one else None for row, label in enumerate(LABELS)]
    assert accuracy(TextClassifier(settings=QUICK).fit(TEXTS, labels)) > 0.6
    write_csv(tmp_path / "valid.csv", ["text", "label"], TEST[0], map(str.upper, TEST[1]))
    tiercnn(
        *train,
        "pool.txt",
        "--classes",
        ROOT / "examples/ticket-classes.txt",
        "--valid",
        "valid.csv",
    )
    assert read_model(tmp_path / "model").manifest.training["validation"]["accuracy"] > 0.7


def test_a_few_missing_labels_bring_no_teacher_and_keep_the_validation():
    settings = QUICK | {"epochs": 1}
    with pytest.warns(UserWarning, match="go unused: there are enough labelled rows"):
        fitted = TextClassifier(settings=settings).fit(TEXTS, [None, *LABELS[1:]])
    assert "teacher" not in fitted._stored.manifest.training
    labels = [f"{label} {row // 60}" for row, label in enumerate(LABELS[:180])]
    assert (
        "validation_loss" in TextClassifier(settings=settings).fit(TEXTS[:180], labels).history_[0]
    )


def test_in_python_the_labels_may_be_absent_in_any_way():
    fitted = [
        TextClassifier(settings=QUICK | {"teacher_texts": 100}).fit(
            *data, classes=sorted(set(LABELS)), **more
        )
        for data, more in [((TEXTS, None), {}), (([], []), {"unlabeled": TEXTS})]
    ]
    assert_array_equal(*(each.predict_proba(TEST[0]) for each in fitted))


def test_without_other_text_it_makes_some_and_a_class_may_have_only_a_name():
    rows = [row for row in FEW if LABELS[row] != "delivery"]
    fitted = TextClassifier(settings=QUICK).fit(
        *([x[row] for row in rows] for x in (TEXTS, LABELS)),
        classes={"delivery": "a parcel is late or lost"},
    )
    assert fitted._stored.manifest.training["teacher"]["made"] > 200
    assert fitted.classes_.tolist() == sorted(set(LABELS))
    assert fitted.predict(["My parcel is late."]) == ["delivery"]


def test_it_teaches_several_labels_a_row():
    pairs = np.random.default_rng(0).integers(0, len(TEXTS), (300, 2))
    texts = [f"{TEXTS[a][:90]} {TEXTS[b][:90]}" for a, b in pairs]
    labels = [sorted({LABELS[a], LABELS[b]}) for a, b in pairs[:60]]
    fitted = TextClassifier(settings=QUICK | {"teacher_texts": 700})
    fitted.fit(texts[:60], labels, unlabeled=texts[60:])
    assert fitted._stored.manifest.training["teacher"]["unlabelled"] > 200
    assert np.mean(fitted.classes_[fitted.predict_proba(TEST[0]).argmax(axis=1)] == TEST[1]) > 0.6


def test_validation_rows_reach_neither_the_teacher_nor_its_texts(monkeypatch):
    seen, real = [], Pretrained.teach

    def noted(self, examples, *rest):
        seen.extend([*examples.texts, *self.pool])
        return real(self, examples, *rest)

    monkeypatch.setattr(Pretrained, "teach", noted)
    settings = QUICK | {"epochs": 1, "final_pass": False}
    fitted = TextClassifier(settings=settings).fit(TEXTS[:156], LABELS[:156], unlabeled=TEXTS)
    held = fitted._stored.manifest.training["validation"]["rows"]
    assert len(set(TEXTS[:156]) - set(seen)) == held > 10


def test_resuming_keeps_the_teachers_answers(tiercnn, train, tmp_path, monkeypatch):
    tiercnn(*train, "half.csv", "-o", "unbroken")
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "run", lambda *_: signal.raise_signal(signal.SIGINT))
        assert run([*train, "half.csv"]) == 130
    monkeypatch.setattr(onnx_encoder.OnnxEncoder, "__call__", lambda *_: pytest.fail("read again"))
    assert "saved answers" in tiercnn(*train, "half.csv", "--resume").err
    assert (tmp_path / "model").read_bytes() == (tmp_path / "unbroken").read_bytes()
    assert not (tmp_path / "model.work").exists()


def test_a_teacher_that_cannot_be_had_is_an_error_whose_advice_works(tiercnn, train, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    monkeypatch.setattr(choice, "find_spec", lambda name: None)
    for command in ([*train, "half.csv"], ["audit", "few.csv", "-o", "a.csv", "--epochs", 1]):
        assert "--teacher none" in tiercnn(*command, status=2).err
        tiercnn(*command, "--teacher", "none")
    assert record() is None
    for name in (ENGLISH_VECTORS, SENTIMENT):
        assert "tiercnn[teacher]" in tiercnn(*train, "half.csv", "--teacher", name, status=2).err


@pytest.mark.parametrize(
    ("settings", "rows", "has_pool", "taught"),
    [
        ({}, 2000, True, True),
        ({"vectors": MULTILINGUAL_VECTORS}, 128, False, True),
        ({"teacher": "x", "recipe": "kim"}, 99_999, False, True),
        ({}, 2001, True, False),
        ({}, 129, False, False),
        *(
            (x, 9, True, False)
            for x in [{"recipe": "kim"}, {"vectors": "random"}, {"variant": "rand"}]
        ),
    ],
)
def test_where_auto_stays_out(settings, rows, has_pool, taught):
    assert (choice.reason_for_none(Settings(**settings), rows, 4, has_pool) is None) == taught


def test_bad_input_is_refused_before_the_teacher_reads(tiercnn, train, tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_encoder.OnnxEncoder, "__call__", lambda *_: pytest.fail("it read"))
    files = {"blank": "\n \n", "numbers": "billing\n7\n", "twice": "a\tb\nA\n", "one": "billing\n"}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    for arguments, cause in [
        (["few.csv", "--unlabeled", "blank"], "blank holds no text"),
        (["few.csv", "--unlabeled", "absent"], "absent"),
        (["few.csv", "--unlabeled", "model"], "also an input"),
        (["few.csv", "--classes", "numbers"], "'7' has no labelled row"),
        (["few.csv", "--classes", "twice"], "line 2"),
        (["few.csv", "--classes", "blank"], "no classes"),
        (["pool.txt", "--classes", "one"], "nothing to tell apart"),
        (["pool.txt", "--classes", "numbers", "--teacher", "none"], "no teacher"),
        (["pool.txt", "--classes", "numbers", "--cv", 2], "--cv needs labelled"),
    ]:
        assert cause in tiercnn(*train, *arguments, status=2).err.partition("Error")[2]
    with pytest.raises(TiercnnError, match="unlabeled holds no text"):
        TextClassifier().fit(*fruit(9), unlabeled=[" ", None])


@pytest.mark.with_extra
def test_both_levels_encode_as_the_library_does():
    from sentence_transformers import SentenceTransformer

    from tiercnn.teachers import torch_models

    texts = [*TEXTS[:6], "", "late " * 200 + "refund " * 300]
    expected = SentenceTransformer(ENGLISH_VECTORS, device="cpu").encode(texts)
    frozen = onnx_encoder.OnnxEncoder(2)(texts, print)
    exact = torch_models.load(ENGLISH_VECTORS, None, "cpu", 1).encode(texts, print)
    assert_allclose(exact.whole, expected, atol=0.01)
    assert (frozen.whole * expected).sum(axis=1).min() > 0.95
    assert (frozen.first * exact.first).sum(axis=1).min() > 0.9


@pytest.mark.with_extra
def test_the_extra_fine_tunes_where_classes_are_not_topics(monkeypatch):
    monkeypatch.setattr("tiercnn.teachers.adaptation._FEWEST_STEPS", 10)
    things = ["soup", "film", "hotel", "phone", "book", "car", "shirt", "song", "game"]
    words = {0: ["great", "lovely", "superb", "good"], 1: ["awful", "poor", "dreadful", "bad"]}
    rows = [(f"{x} {word}", y) for x in things for y, each in words.items() for word in each]
    (texts, labels), scored = zip(*rows[:48:3], strict=True), zip(*rows[48:], strict=True)
    fitted = TextClassifier(settings=QUICK).fit(texts, labels)
    assert fitted._stored.manifest.training["teacher"]["level"] == "fine-tuned"
    assert fitted.score(*scored) > 0.9


@pytest.mark.with_extra
def test_a_classifier_gives_its_own_labels(tiercnn, train, tmp_path):
    lines = [f"The {x} was {y}." for x in ("soup", "film", "room") for y in ("great", "awful")]
    (tmp_path / "reviews.txt").write_text("\n".join(lines))
    tiercnn(*train, "reviews.txt", "--teacher", SENTIMENT, "--epochs", 40)
    assert record()["level"] == "classifier"
    assert load("model").predict(["great", "awful"]) == ["POSITIVE", "NEGATIVE"]
    said = tiercnn(*train, "few.csv", "--label", "label", "--teacher", SENTIMENT, status=2).err
    assert "The teacher has no label 'account'" in said


@pytest.mark.with_extra
def test_other_models_are_refused_and_their_code_is_not_run(tiercnn, train, tmp_path):
    own_code = {"model_type": "new", "auto_map": {"AutoConfig": "own.Config"}}
    for name, config, cause in [
        ("decoder", {"model_type": "gpt2"}, "neither an encoder nor a classifier"),
        ("own-model", own_code, "custom code"),
        ("own-module", {"model_type": "bert"}, "never run"),
    ]:
        (folder := tmp_path / name).mkdir()
        (folder / "config.json").write_text(json.dumps(config))
        (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
        if name == "own-module":
            (folder / "modules.json").write_text('[{"name": "0", "path": "", "type": "own.Own"}]')
        assert cause in tiercnn(*train, "few.csv", "--teacher", name, status=2).err
    assert not (tmp_path / "ran").exists()


def test_onnxruntime_is_told_to_send_nothing_before_it_is_imported(tmp_path):
    stand_in = "import os; print(os.environ.get('ORT_DISABLE_TELEMETRY')); raise SystemExit"
    (tmp_path / "onnxruntime.py").write_text(stand_in)
    environment = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    code = "from tiercnn.teachers.onnx_encoder import OnnxEncoder; OnnxEncoder(1)"
    assert python(code, env=environment, cwd=tmp_path) == "1\n"
    assert ONNX_SNIPPET.index('["ORT_DISABLE_TELEMETRY"] = "1"') < ONNX_SNIPPET.index("import onnx")


def test_a_tenth_that_is_asked_for_is_held_out():
    labels = [f"{label} {row // 60}" for row, label in enumerate(LABELS[:156])]
    for given, is_scored in [({}, False), ({"validation_share": 0.1}, True)]:
        fitted = TextClassifier(settings=QUICK | {"epochs": 1} | given)
        fitted.fit(TEXTS[:156], labels, unlabeled=TEXTS[156:])
        assert ("validation_loss" in fitted.history_[0]) == is_scored
