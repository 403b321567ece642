"""Teachers as users meet them."""

import json
import os
import shutil
import signal
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import ROOT, fruit, write_csv

from tiercnn import TextClassifier, TiercnnError, load, read
from tiercnn.api.rows import Reader
from tiercnn.api.training_inputs import training_inputs
from tiercnn.cli.main import run
from tiercnn.readers import ReadOptions
from tiercnn.settings.schema import E5, ENGLISH_VECTORS, MULTILINGUAL_VECTORS, Settings
from tiercnn.storage.model_file import REFERENCE_SIGNALS, read_model
from tiercnn.teachers import adaptation, choice, encoder_files
from tiercnn.teachers.choice import frozen_encoder
from tiercnn.teachers.pretrained import Pretrained
from tiercnn.training.inputs import Run
from tiercnn.training.loop.trainer import Trainer
from tiercnn.vectors.transformer import REVISIONS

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
    assert f"Taught by {E5} and {ENGLISH_VECTORS} (frozen) on" in printed.out
    assert "there is no score" in printed.out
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
    monkeypatch.setattr(adaptation, "adapt", lambda *_: pytest.fail("read again"))
    assert "saved answers" in tiercnn(*train, "half.csv", "--resume").err
    assert (tmp_path / "model").read_bytes() == (tmp_path / "unbroken").read_bytes()
    assert not (tmp_path / "model.work").exists()


def test_a_teacher_that_cannot_be_had_is_an_error_whose_advice_works(tiercnn, train, monkeypatch):
    assert "tiercnn[teacher]" in tiercnn(*train, "half.csv", "--teacher", SENTIMENT, status=2).err

    def unreachable(*_):
        raise TiercnnError("The hub cannot be reached.")

    monkeypatch.setattr(choice, "frozen_encoder", frozen_encoder)
    monkeypatch.setattr(encoder_files, "download", unreachable)
    for command in ([*train, "half.csv"], ["audit", "few.csv", "-o", "a.csv", "--epochs", 1]):
        assert "--teacher none" in tiercnn(*command, status=2).err
        tiercnn(*command, "--teacher", "none")
    assert record() is None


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
    monkeypatch.setattr(adaptation, "adapt", lambda *_: pytest.fail("it read"))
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


def test_the_teacher_reads_fewer_texts_only_for_very_many_classes():
    assert choice.within_memory(Settings(), 150) == Settings()
    assert choice.within_memory(Settings(), 1000).teacher_texts == 8000


@pytest.mark.with_extra
@pytest.mark.parametrize("source", [ENGLISH_VECTORS, E5, MULTILINGUAL_VECTORS])
def test_a_default_encoder_gives_the_vectors_that_its_library_gives(source):
    from sentence_transformers import SentenceTransformer

    texts = [
        *TEXTS[:4],
        "",
        " Où est mon colis ?\n",
        "送餐很快 🙂",
        "late " * 200 + "refund " * 400,
    ]
    library = SentenceTransformer(source, device="cpu", revision=REVISIONS[source])
    prompted = [("query: " * (source == E5) + text).strip() for text in texts]
    expected = library.encode(prompted, batch_size=1, normalize_embeddings=True)
    encode = frozen_encoder(source, 2)
    assert_allclose((found := encode(texts, print)).whole, expected, atol=1e-3)
    assert_array_equal(np.array(encode(texts[2:3], print))[:, 0], np.array(found)[:, 2])


def test_sentiment_is_learnt_from_two_names():
    things = ["soup", "film", "hotel", "phone", "book", "car", "shirt", "song", "game"]
    words = {"positive": ["great", "lovely", "superb"], "negative": ["awful", "poor", "dreadful"]}
    rows = [(f"The {x} was {word}.", y) for x in things for y in words for word in words[y]]
    texts, labels = zip(*rows, strict=True)
    fitted = TextClassifier(settings=QUICK).fit([], [], unlabeled=texts[:42], classes=list(words))
    assert fitted.score(texts[42:], labels[42:]) == 1


def test_texts_that_are_not_learnt_calibrate_a_taught_model(monkeypatch):
    learnt, real = [], Trainer.run

    def noted(trainer, *arguments):
        learnt.extend(trainer._data.rows.tolist())
        real(trainer, *arguments)

    monkeypatch.setattr(Trainer, "run", noted)
    fitted = TextClassifier(settings=QUICK).fit(TEXTS, HALF)
    assert learnt[:13] == [*range(12), 12 + 20]  # 8% of the 256 texts that fit the budget
    assert len(fitted._stored.tensors[REFERENCE_SIGNALS]) == 20
    assert fitted._stored.manifest.temperature < 1  # soft targets leave a network too unsure
    assert np.mean([x["label"] is None for x in fitted.classify(TEST[0], 1, 0, 0.05)]) < 0.2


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


def test_a_tenth_that_is_asked_for_is_held_out():
    labels = [f"{label} {row // 60}" for row, label in enumerate(LABELS[:156])]
    for given, is_scored in [({}, False), ({"validation_share": 0.1}, True)]:
        fitted = TextClassifier(settings=QUICK | {"epochs": 1} | given)
        fitted.fit(TEXTS[:156], labels, unlabeled=TEXTS[156:])
        assert ("validation_loss" in fitted.history_[0]) == is_scored
