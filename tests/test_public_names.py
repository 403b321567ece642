"""Small programs that use public names alone: between them every flag, setting and route."""

import json
import pickle
import shlex
import shutil
import socket
from pathlib import Path

import httpx
import joblib
import numpy as np
import pandas as pd
import pytest
import typer
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from support import FIXTURES, SMALL, fruit, write_csv, write_small_config

from tiercnn import TextClassifier, TextRegressor, TiercnnError, load, read
from tiercnn.cli.main import application
from tiercnn.settings.schema import TYPES

PICKLED = json.loads((FIXTURES / "v1-pickles-expected.json").read_text(encoding="utf-8"))
TEXTS, LABELS = fruit(150)
STARS = [1, 3, 5] * 50

# Two files of the same rows, which between them take every reading flag.
READINGS = [
    "odd.dat --format csv --delimiter ; --quote double --encoding cp1252 "
    "--no-header --text 3 --label 1",
    "book.xlsx --sheet rows --header --text said --label kinds --label-separator +",
]
RUN = "--threads 1 --vectors random --language en --seed 1 --device cpu --config small.toml"
STEPS = "--recipe default --variant non-static --epochs 2 --resume --work-dir work --overwrite"
# A command line, and what it prints. DATA stands for each of the readings.
COMMANDS = [
    ("--version", "tiercnn 0."),
    ("compile", ""),
    ("check DATA --json", '"rows": 150'),
    (f"train DATA -o m {RUN} {STEPS} --tiers 1 --class-weight balanced --cv 2", "2 folds"),
    ("train DATA --output m --sentence-tier model --epochs 1", "Training 2 tiers on"),
    ("train rows.csv -o m --from model --valid other.csv --epochs 1", "30 rows for validation"),
    (
        "train rows.csv -o m --vectors random --epochs 1 --teacher none --unlabeled rows.csv",
        "Saved",
    ),
    (
        "train rows.csv -o m --vectors random --epochs 1 --unlabelled rows.csv --classes names",
        "Saved",
    ),
    (f"tune DATA -o m {RUN} --minutes 1e-6 --tiers 1 --class-weight balanced", "trial 1."),
    ("tune rows.csv --output m --config small.toml --minutes 1e-6 --valid other.csv", "30 rows"),
    (f"pretrain DATA -o m {RUN} {STEPS}", "Saved m"),
    ("pretrain rows.csv --output m --config small.toml", "2 labels"),
    ("evaluate model DATA --json --threads 1", '"accuracy": 1.0'),
    ("evaluate model rows.csv --report r.html", "Wrote r.html"),
    ("predict model DATA --top-k 2 --min-probability 1 --threads 1", '{"label": null, "prob'),
    ("predict model rows.csv -o p.csv --overwrite", "Wrote 150 rows to p.csv"),
    ("predict model rows.csv --output p.jsonl", "Wrote 150 rows to p.jsonl"),
    (
        "embed model DATA -o v.npy --normalize --overwrite --threads 1",
        "150 vectors of 24 dimensions",
    ),
    ("embed model rows.csv --output v.parquet --level sentence --keep label", "300 vectors of 60"),
    ("explain model ripe --label apple --json --html e.html", '"label": "apple"'),
    ("predict model rows.csv --probability-of pear", '"probabilities": {"pear": '),
    (f"filter model {READINGS[0]} -o kept --only pear --min-probability 0.5 --resume", "Kept 50"),
    (
        "filter model rows.csv -o k.csv --only pear --header --sheet 1 --label-separator +",
        "Kept 50",
    ),
    ("check rows.csv --task multi-label", "150 usable"),
    ("train rated.csv -o scorer --task regression --config small.toml", "Pearson"),
    ("tune rated.csv -o m --task regression --config small.toml --minutes 1e-6", "Pearson"),
    ("filter fixed-scorer rows.csv --output kept.csv --min-score -99 --threads 1", "Kept 150"),
    ("predict model rows.csv --min-familiarity 0.1", '"familiarity": '),
    ("filter model rows.csv -o k.csv --min-familiarity 0 --overwrite", "Kept 150"),
    (
        "suggest model new.txt -n 2 -o s.csv --exclude rows.csv --threads 1 --overwrite",
        "Wrote 2 of 9",
    ),
    (
        "suggest model new.txt --output s.csv --text 1 --label none --format csv "
        "--delimiter ; --quote none --encoding utf-8 --no-header",
        "Wrote 9 of 9",
    ),
    ("suggest model new.xlsx -o s.csv --header --sheet 1 --label-separator +", "Wrote 9 of 9"),
    (
        f"audit DATA -o a.csv {RUN} --tiers 1 --keep 2 --teacher none --variant non-static",
        "Wrote 150 rows",
    ),
    (
        "audit rows.csv --output a.csv --task auto --recipe default --sentence-tier model "
        "--epochs 1",
        "Wrote 150 rows",
    ),
    ("train rows.csv -o m --config small.toml --ignore-label pear", "2 labels"),
    ("tune rows.csv -o m --config small.toml --minutes 1e-6 --ignore-label plum", "Saved"),
    ("check rows.csv --ignore-label pear --keep text", "100 usable"),
    (
        "audit rows.csv -o a.csv --config small.toml --ignore-label pear --overwrite",
        "Wrote 100 rows",
    ),
    (
        "evaluate model odd.dat --against model --target-accuracy 0.9 --keep 2 --ignore-label pear "
        "--text 3 --label 1 --no-header",
        "Rows fixed: 0",
    ),
    ("predict model rows.csv --keep text", '{"text": '),
    (
        "explain model --data odd.dat --keep 2 --format csv --delimiter ; --encoding cp1252 "
        "--no-header --text 3 --quote double",
        '{"row": 150, "column_2": ',
    ),
    ("explain model --data book.xlsx --sheet rows --header", '{"row": 150, '),
    ("train rows.csv -o m --config small.toml --class-shares pear=0.1", "Saved"),
    ("tune rows.csv -o m --config small.toml --minutes 1e-6 --class-shares pear=0.1", "Saved"),
    ("evaluate model rows.csv --positive pear --target-recall 0.9", "use --threshold pear="),
    ("evaluate model rows.csv --positive pear --target-precision 0.9 --threshold pear=1", "use --"),
    ("predict model rows.csv --threshold pear=0", '{"label": "pear"'),
    ("filter model rows.csv -o k.csv --threshold pear=0 --overwrite", "Kept 150"),
    ("suggest model new.txt -n 2 -o s.xlsx --find pear", "Wrote 2 of 9"),
    ("estimate model DATA --json --threads 1", '"rows": 150'),
    ("estimate model rows.csv --sample other.csv", "share of 150 texts"),
    ("export model -o folder --format onnx --overwrite", "Wrote folder"),
    *((f"{x} rows.csv --split train --exact-labels", "") for x in ("check", "evaluate model")),
    *(
        (f"{x} rows.csv -o m --config small.toml --split train --exact-labels", "Saved")
        for x in ("train", "tune --minutes 1e-6")
    ),
    ("audit rows.csv -o a.csv --config small.toml --split train --exact-labels", "Wrote 150 rows"),
    ("info model --json", '"task": "single-label"'),
    ("export model -o small --format int8", "Wrote small"),
    ("export model --output m.onnx --format onnx", "Wrote m.onnx"),
    (
        "vectors train DATA -o w.vec --method skip-gram --dimensions 4 --window 2 --min-count 1 "
        "--epochs 1 --no-lowercase --seed 1 --threads 1",
        "Saved w.vec",
    ),
    ("vectors train rows.csv --output w.bin --lowercase", "Saved w.bin"),
    ("vectors neighbors model ripe --top-k 1 --json", '"cosine"'),
    ("vectors analogy model ripe juicy crisp --top-k 1 --json", '"ripe : juicy as crisp"'),
]
# These get as far as the port, which is held here. `tests/integrations` has real ones.
ON_A_PORT = [
    (
        "serve model --host 127.0.0.1 --port PORT --threads 1 --threshold pear=1",
        "Cannot listen on 127.0.0.1",
    ),
    ("train rows.csv -o m --ray 127.0.0.1:PORT --workers 2", "Cannot reach a Ray cluster"),
    ("predict model rows.csv -o all.csv --ray 127.0.0.1:PORT --workers 2", "Cannot reach a Ray"),
    ("filter model rows.csv -o all --only pear --ray 127.0.0.1:PORT --workers 2", "Cannot reach"),
    ("embed model rows.csv -o all.npy --ray 127.0.0.1:PORT --workers 2", "Cannot reach a Ray"),
]
EVERY_SETTING = {
    "recipe": "kim",
    "task": "classification",
    "seed": 2,
    "vectors": "random",
    "dimensions": 8,
    "boundaries": "rule",
    "noise": False,
    "class_shares": {"pear": 0.3},
    "lowercase": False,
    "variant": "extended",
    "extra_dimensions": 2,
    "extra_words": 5,
    "vector_norm": 1.0,
    "unknown_words": "parts",
    "unknown_range": 0.5,
    "language": "de",
    "tiers": 2,
    "widths": [2],
    "filters": 4,
    "paragraph_widths": [1],
    "paragraph_filters": 3,
    "activation": "tanh",
    "sentence_tier": None,
    "sentence_training": "joint",
    "epochs": 2,
    "classifier": "liblinear",
    "patience": 5,
    "batch_size": 9,
    "optimizer": "adagrad",
    "learning_rate": 0.1,
    "word_rate": 0.5,
    "dropout": 0.2,
    "sentence_dropout": 0.2,
    "token_dropout": 0.2,
    "label_smoothing": 0.2,
    "adversarial_step": 0.2,
    "sentence_loss": 1.0,
    "precision": "int8",
    "max_norm": 2.0,
    "validation_share": 0.2,
    "class_weight": {"pear": 2.0},
    "final_pass": True,
    "teacher": "none",
    "teacher_texts": 100,
    "device": "cpu",
    "sync_steps": 2,
}


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    table = pd.DataFrame({"kinds": LABELS, "note": "café", "said": TEXTS})
    table.to_csv(folder / "odd.dat", sep=";", encoding="cp1252", header=False, index=False)
    table.to_excel(folder / "book.xlsx", sheet_name="rows", index=False)
    pd.DataFrame({"text": TEXTS, "label": LABELS}).to_csv(folder / "rows.csv", index=False)
    pd.DataFrame({"text": TEXTS, "stars": STARS}).to_csv(folder / "rated.csv", index=False)
    write_csv(folder / "other.csv", ["text", "label"], *fruit(30, seed=1))
    shutil.copy(FIXTURES / "v1-regression.tiercnn", folder / "fixed-scorer")
    write_small_config(folder / "small.toml", epochs=2)
    (folder / "new.txt").write_text("\n".join(new := fruit(9, seed=9)[0]))
    pd.DataFrame({"text": new}).to_excel(folder / "new.xlsx", index=False)
    (folder / "names").write_text("pear\napple\nmango\n")
    TextClassifier(vectors="random", epochs=30, settings=SMALL).fit(TEXTS, LABELS).save(
        folder / "model"
    )
    return folder


@pytest.fixture
def in_folder(prepared, monkeypatch):
    monkeypatch.chdir(prepared)


def spelt_out(command):
    return [shlex.split(x) for x in dict.fromkeys(command.replace("DATA", x) for x in READINGS)]


@pytest.mark.parametrize(("command", "said"), COMMANDS)
def test_a_command_line(tiercnn, in_folder, command, said):
    if command.startswith("vectors train"):
        pytest.importorskip("gensim")
    for arguments in spelt_out(command):
        assert said in "".join(tiercnn(*arguments))


@pytest.mark.parametrize(("command", "said"), ON_A_PORT)
def test_a_command_line_with_a_port(tiercnn, in_folder, command, said):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        arguments = command.replace("PORT", str(held.getsockname()[1])).split()
        assert said in tiercnn(*arguments, status=2).err


def test_the_command_lines_use_every_flag():
    used = set()
    for words in (words for command, _ in COMMANDS + ON_A_PORT for words in spelt_out(command)):
        name = words[: 2 if words[0] == "vectors" else words[0] != "--version"]
        used |= {" ".join(["tiercnn", *name, word]) for word in words}
    assert set(flags(typer.main.get_command(application()), "tiercnn")) <= used


def flags(command, name):
    for parameter in command.params:
        yield from (
            f"{name} {x}" for x in [*parameter.opts, *parameter.secondary_opts] if x[0] == "-"
        )
    for inner, each in getattr(command, "commands", {}).items():
        yield from flags(each, f"{name} {inner}")


def test_read(in_folder):
    how = {"header": False, "format": "csv", "delimiter": ";", "encoding": "cp1252"}
    assert read(source="odd.dat", text=3, label=1, **how) == (TEXTS, LABELS)
    in_lists = read([Path("book.xlsx")], text=["said"], label=1, sheet="rows", label_separator="+")
    assert in_lists == (TEXTS, [[label] for label in LABELS])
    with pytest.raises(TiercnnError) as refusal:
        read("absent.csv")
    assert isinstance(refusal.value, ValueError)


def test_the_estimator(tmp_path):
    arguments = {
        "recipe": "default",
        "tiers": 1,
        "vectors": "random",
        "epochs": 20,
        "variant": "non-static",
        "widths": [1, 2],
        "filters": 10,
        "dropout": 0.1,
        "learning_rate": 0.02,
        "class_weight": "balanced",
        "settings": {"dimensions": 16},
        "random_state": 3,
        "n_jobs": 1,
        "verbose": False,
    }
    classifier = TextClassifier(**arguments)
    assert {name: getattr(classifier, name) for name in arguments} == arguments
    assert clone(TextClassifier(**arguments)).get_params() == classifier.get_params()
    weights, valid = np.ones(150), fruit(30, seed=1)
    classifier.fit(X=TEXTS, y=LABELS, sample_weight=weights, validation_data=valid)
    assert classifier.classes_.tolist() == ["apple", "mango", "pear"]
    assert {"epoch", "loss", "validation_accuracy"} <= classifier.history_[-1].keys()
    assert classifier.predict(X=TEXTS).tolist() == LABELS
    assert classifier.transform(X=TEXTS).shape == (150, 20)
    assert classifier.score(X=TEXTS, y=LABELS, sample_weight=weights) == 1
    classifier.save(path=tmp_path / "model")
    asked = {"top_k": 1, "min_probability": 0, "min_familiarity": None}
    assert classifier.classify(X=TEXTS, **asked)[0]["label"] == LABELS[0]
    assert classifier.explain(text="ripe", label="apple")["label"] == "apple"
    assert classifier.thresholds_ is load(tmp_path / "model").thresholds is None
    assert (
        TextClassifier(start_from=tmp_path / "model").fit(TEXTS, LABELS).score(TEXTS, LABELS) == 1
    )
    expected = load(tmp_path / "model").predict_proba(TEXTS)
    assert_array_equal(classifier.predict_proba(X=TEXTS), expected)


def test_the_decision_function():
    classifier = TextClassifier(vectors="random", epochs=1, settings=SMALL)
    classifier.fit(X=TEXTS, y=[[label] for label in LABELS])
    assert classifier.decision_function(X=TEXTS).shape == (150, 3)


def test_every_setting(tiercnn, tmp_path):
    assert EVERY_SETTING.keys() == TYPES.keys()
    TextClassifier(settings=EVERY_SETTING).fit(TEXTS, LABELS).save(tmp_path / "model")
    stored = json.loads(tiercnn("info", tmp_path / "model", "--json").out)["settings"]
    assert stored == EVERY_SETTING


@pytest.mark.parametrize(
    ("name", "given", "stored"),
    [
        ("filters", np.int64(3), 3),
        ("dropout", np.float32(0.25), 0.25),
        ("dropout", np.float64(0.25), 0.25),
        ("dropout", 0, 0),
        ("widths", 2, [2]),
        ("widths", range(1, 3), [1, 2]),
        ("widths", np.array([1, 2]), [1, 2]),
        ("widths", (np.int8(1), 2), [1, 2]),
        ("tiers", "1", 1),
        ("tiers", np.int64(1), 1),
        ("final_pass", 0, False),
        ("lowercase", np.False_, False),
        ("optimizer", np.str_("adagrad"), "adagrad"),
        ("vectors", Path("random"), "random"),
        ("class_weight", {np.str_("pear"): np.int64(2)}, {"pear": 2}),
    ],
    ids=str,
)
def test_the_forms_that_a_setting_may_take(tiercnn, tmp_path, name, given, stored):
    settings = {**SMALL, "vectors": "random", "epochs": 1, name: given}
    TextClassifier(settings=settings).fit(*fruit(30)).save(tmp_path / "model")
    assert json.loads(tiercnn("info", tmp_path / "model", "--json").out)["settings"][name] == stored


def test_a_loaded_model(in_folder):
    model = load(path="model", threads=1)
    assert model.labels == ["apple", "mango", "pear"]
    assert model.predict(texts=TEXTS) == LABELS
    assert model.predict_proba(texts=TEXTS).shape == (150, 3)
    assert model.embed(texts=TEXTS).shape == (150, 24)
    (record,) = model.classify(texts=["ripe"], top_k=2, min_probability=0.1)
    assert list(record) == ["label", "probability", "candidates"]
    assert model.classify(texts=["xq"], min_familiarity=0.05)[0]["label"] is None
    keys = {"label", "probability", "score", "bias", "sentences", "words"}
    assert model.explain(text="ripe", label="apple").keys() == keys


def test_the_regressor(tmp_path):
    arguments = {"recipe": "default", "tiers": 1, "vectors": "random", "epochs": 40}
    arguments |= {"variant": "non-static", "widths": [1], "filters": 20, "dropout": 0.1}
    arguments |= {"learning_rate": 0.02, "settings": {"dimensions": 16}, "random_state": 3}
    arguments |= {"n_jobs": 1, "verbose": False, "teacher": "none"}
    regressor = TextRegressor(**arguments)
    assert {name: getattr(regressor, name) for name in arguments} == arguments
    regressor.fit(X=TEXTS, y=STARS, sample_weight=None, validation_data=None, unlabeled=None)
    assert regressor.score(X=TEXTS, y=STARS, sample_weight=None) > 0.8
    assert regressor.transform(TEXTS).shape == (150, 20)
    assert len(regressor.history_) == 40
    regressor.save(path=tmp_path / "model")
    expected = [{"score": score} for score in regressor.predict(X=TEXTS)]
    assert load(tmp_path / "model").classify(TEXTS) == expected


def test_the_routes(server):
    bodies = {
        "/predict": {"texts": ["ripe"], "top_k": 2, "min_probability": 0.1, "min_familiarity": 0},
        "/embed": {"texts": ["ripe"]},
        "/explain": {"texts": ["ripe"], "label": None},
    }
    with httpx.Client(base_url=server, timeout=60, trust_env=False) as client:
        for route in ("/", "/health", "/openapi.json"):
            assert client.get(route).status_code == 200
        for route, body in bodies.items():
            assert len(client.post(route, json=body).json()["results"]) == 1


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", [*PICKLED["files"], "v1-model-0.2.pickle"])
def test_a_pickle_of_an_earlier_release_opens_whole(name, tmp_path):
    expected, texts = PICKLED["files"][name.replace("-0.2", "")], PICKLED["texts"]
    opened = joblib.load(FIXTURES / name)
    for thing in (opened, pickle.loads(pickle.dumps(opened))):
        assert [np.asarray(x).tolist() for x in thing.predict(texts)] == expected["predictions"]
        assert_allclose(thing.predict_proba(texts), expected["probabilities"], atol=1e-3)
    if isinstance(opened, TextClassifier):
        assert len(opened.history_) == opened.get_params()["epochs"]
        assert len(opened.get_feature_names_out()) == opened.transform(texts).shape[1]
        assert opened.score(texts, opened.predict(texts)) == 1
        assert len(clone(opened).fit(TEXTS, LABELS).classes_) == 3
        opened.save(tmp_path / "model")
        opened = load(tmp_path / "model")
        assert_allclose(opened.predict_proba(texts), expected["probabilities"], atol=1e-3)
    assert opened.explain(texts[0])["words"]
