"""The public functions: each gives what its command does, from lists as from files."""

import inspect
import json
import logging
import re
import subprocess
import sys
import threading
from dataclasses import FrozenInstanceError

import numpy as np
import pandas as pd
import pytest
import typer
from numpy.testing import assert_array_equal
from support import MARKUP, ROOT, SMALL, fruit, small_classifier

import tiercnn as library
from tiercnn import TiercnnError
from tiercnn.cli.main import application
from tiercnn.errors import announce, as_keywords, quietly, silently

QUICK = {"vectors": "random", "config": SMALL, "epochs": 8}
TRAIN, TEST = fruit(150), fruit(60, seed=1)


def table(path, texts, labels=None):
    pd.DataFrame({"text": texts} | ({"label": labels} if labels else {})).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def model():
    return library.train(*TRAIN, **QUICK)


def test_lists_a_file_the_command_and_the_estimator_train_the_same_weights(
    model, tiercnn, tmp_path
):
    data, config = table(tmp_path / "fruit.csv", *TRAIN), tmp_path / "small.toml"
    config.write_text("".join(f"{name} = {value}\n" for name, value in SMALL.items()))
    tiercnn(
        "train", data, "-o", tmp_path / "m", "--vectors=random", "--epochs=8", "--config", config
    )
    others = library.train(data, **QUICK), library.load(tmp_path / "m")
    for other in (*others, small_classifier(epochs=8).fit(*TRAIN)):
        assert_array_equal(other.predict_proba(TEST[0]), model.predict_proba(TEST[0]))


def test_an_evaluation_is_what_the_command_prints(model_path, tiercnn, tmp_path):
    labels = ["pear", *TEST[1][1:-1], "pear"]
    data = table(tmp_path / "test.csv", TEST[0], labels)
    printed = json.loads(tiercnn("evaluate", model_path, data, "--json").out)
    assert printed["accuracy"] == 59 / 60
    for given in (model_path, str(model_path), library.load(model_path)):
        result = library.evaluate(given, TEST[0], labels)
        assert json.loads(json.dumps(result.to_dict())) == printed
        assert (result.accuracy, result.macro_f1) == (printed["accuracy"], printed["macro_f1"])
    assert library.evaluate(model_path, data) == result
    with pytest.raises(FrozenInstanceError):
        result.accuracy = 1


def test_an_estimator_is_compared_with_an_older_model_and_keeps_its_kind_of_label():
    numbers = [list(map(len, labels)) for _, labels in (TRAIN, TEST)]
    new = small_classifier(epochs=8).fit(TRAIN[0], numbers[0])
    old = small_classifier(epochs=8).fit(TRAIN[0], [9 - x for x in numbers[0]])
    result = library.evaluate(new, pd.Series(TEST[0]), np.array(numbers[1]), against=old)
    now, before = (x.predict(TEST[0]) == numbers[1] for x in (new, old))
    assert result.accuracy == now.mean() > before.mean() == result.against["accuracy"]
    assert result.against["fixed"] == (now & ~before).sum()
    assert [each["label"] for each in result.classes] == [4, 5]


def test_fractions_are_learnt_and_evaluated_as_scores():
    rng = np.random.default_rng(0)
    scores = [[len(x) + rng.normal(0, 0.05) for x in labels] for _, labels in (TRAIN, TEST)]
    result = library.evaluate(library.train(TRAIN[0], scores[0], **QUICK), TEST[0], scores[1])
    assert result.pearson > 0.8
    assert "accuracy" not in result.to_dict()
    assert "Pearson" in result._repr_html_()


def test_a_notebook_shows_results_and_takes_no_text_for_markup(marked_up_model):
    labels = [MARKUP + label for label in TEST[1]]
    result = library.evaluate(marked_up_model, [MARKUP, *TEST[0][1:]], labels, marked_up_model)
    explanation = library.explain(marked_up_model, [f"A juicy one. {MARKUP}"])[0]
    assert explanation.to_dict()["label"] == MARKUP + "pear"
    for page, shown in [(result._repr_html_(), "<table>"), (explanation._repr_html_(), "<mark")]:
        assert shown in page
        assert "&lt;script&gt;" in page
        assert not re.search("<script|<img", page)


def test_suggestions_are_positions_in_a_list_or_a_file(model, tmp_path):
    texts = [*TEST[0], "Juicy and crisp.", "Golden and red.", TEST[0][0]]
    chosen = library.suggest(model, texts, n=5, exclude=["Golden and red."])
    assert len({texts[x] for x in chosen}) == 5
    margins = np.ptp(np.sort(model.predict_proba([texts[x] for x in chosen]))[:, -2:], axis=1)
    assert margins.tolist() == sorted(margins)
    assert 61 not in chosen
    pool, output = table(tmp_path / "pool.csv", texts), tmp_path / "next.csv"
    assert library.suggest(model, pool, 5, output=output, exclude=["Golden and red."]) == chosen
    assert pd.read_csv(output).text.tolist() == [texts[x] for x in chosen]


def test_an_audit_gives_the_position_of_a_wrong_label_though_rows_are_skipped():
    texts, labels = [None, *TRAIN[0]], ["pear", *TRAIN[1]]
    right, labels[31] = labels[31], "mango"
    with pytest.warns(UserWarning, match="Skipped 1 row"):
        first, *others = library.audit(texts, labels, **QUICK)
    assert (first.position, first.label, first.suggested_label) == (31, "mango", right)
    assert first.to_dict()["probability"] < min(x.probability for x in others)
    assert len(others) == 149


def test_sentences_have_the_vectors_that_embed_writes(model_path, tmp_path):
    texts = ["A ripe one. It was green.", "", "Crisp cider."]
    found = library.load(model_path).embed_sentences(texts)
    assert [x.sentences for x in found] == [["A ripe one.", "It was green."], [], ["Crisp cider."]]
    source, output = tmp_path / "texts.jsonl", tmp_path / "v.npy"
    source.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    assert library.embed(model_path, source, output, level="sentence") == 3
    assert_array_equal(np.load(output), np.concatenate([x.vectors for x in found]))
    assert library.load(model_path).embed_sentences([]) == []


def test_files_are_checked_labelled_and_a_model_exported(model, tiercnn, english_vectors, tmp_path):
    data = table(tmp_path / "test.csv", *TEST)
    printed = tiercnn("check", data, "--json").out
    assert json.loads(json.dumps(library.check(data).to_dict())) == json.loads(printed)
    small = library.export(model, tmp_path / "small.tiercnn")
    assert library.info(small)["features"] == ["int8-vectors", "compressed"]
    assert library.predict(small, data, tmp_path / "out.csv") == 60
    assert pd.read_csv(tmp_path / "out.csv").predicted_label.tolist() == model.predict(TEST[0])


def test_a_script_without_a_main_guard_filters_in_processes(model_path, tmp_path):
    (shards := tmp_path / "shards").mkdir()
    for name in "ab":
        table(shards / f"{name}.csv", TEST[0])
    (tmp_path / "script.py").write_text(
        "import json, sys, tiercnn\n"
        "done = tiercnn.filter_corpus(sys.argv[1], 'shards', 'kept', only=['pear'], threads=2)\n"
        "print(json.dumps(done.to_dict()))\n"
    )
    printed = subprocess.check_output([sys.executable, "script.py", model_path], cwd=tmp_path)
    assert json.loads(printed).items() >= {"files": 2, "read": 120, "kept": 40}.items()
    assert pd.read_csv(tmp_path / "kept/b.csv").text.tolist() == TEST[0][::3]


def test_tuned_settings_repeat_the_model():
    tuned = library.tune(*TRAIN, minutes=0.01, **QUICK)
    again = library.train(*TRAIN, config=tuned.to_dict()["settings"])
    assert_array_equal(again.predict_proba(TEST[0]), tuned.model.predict_proba(TEST[0]))


def test_an_error_spells_an_option_as_its_caller_would(model_path, tiercnn, tmp_path):
    data = table(tmp_path / "test.csv", *TEST)
    printed = tiercnn("filter", model_path, data, "-o", tmp_path / "kept.csv", status=2)
    assert "with --only:" in printed.err
    with pytest.raises(TiercnnError, match="with only=:"):
        library.filter_corpus(model_path, data, tmp_path / "kept.csv")
    with pytest.raises(TiercnnError, match="validation_data= must be a pair"):
        small_classifier().fit(*TRAIN, validation_data=TEST[0])
    with pytest.raises(TypeError, match="colour"):
        library.check(data, colour="red")


def test_every_flag_is_a_keyword_of_its_function():
    renamed = {"filter": "filter_corpus", "compile": "compile_kernels"}
    commands = dict(typer.main.get_command(application()).commands)
    commands |= {
        "train_vectors" if name == "train" else name: command
        for name, command in commands.pop("vectors").commands.items()
    }
    for name, command in commands.items():
        keywords = set()
        for each in inspect.signature(
            getattr(library, renamed.get(name, name))
        ).parameters.values():
            is_group = each.kind == each.VAR_KEYWORD
            keywords |= each.annotation.__args__[0].__optional_keys__ if is_group else {each.name}
        flags = {x.opts[0] for x in command.params if x.opts[0].startswith("-")}
        flags -= {"--json", "--data"}  # a result has `to_dict`, and `texts` may be files
        assert {as_keywords(flag).partition("=")[0] for flag in flags} <= keywords, name


@pytest.mark.parametrize("name", sorted(library.__all__))
def test_a_public_function_is_typed_and_documented(name):
    assert f"`{name}" in (ROOT / "docs/python.md").read_text(encoding="utf-8")
    if inspect.isfunction(function := getattr(library, name)):
        parameters = inspect.signature(function).parameters
        assert function.__annotations__.keys() == {*parameters, "return"}
        assert [x for x in parameters if not re.search(rf"\b{x}\b", function.__doc__)] == []
        assert re.search("[Rr]eturn", function.__doc__)


def test_one_thread_cannot_silence_another(caplog):
    caplog.set_level(logging.INFO, "tiercnn")
    inside, done = threading.Event(), threading.Event()

    def quiet():
        with silently():
            inside.set()
            done.wait()

    (thread := threading.Thread(target=quiet)).start()
    inside.wait()
    announce("heard")
    with quietly():
        announce("unheard")
    done.set()
    thread.join()
    assert caplog.messages == ["heard"]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda file, _: library.train(*TRAIN, unlabeled=[file]), "could be texts or files"),
        (lambda file, model: library.suggest(model, [file]), "could be texts or files"),
        (lambda file, _: library.train(file, "out.tiercnn"), "holds its own labels"),
        (lambda _, model: library.evaluate(model, TEST[0]), "give their labels"),
        (lambda *_: library.train(*TRAIN, valid=(TEST[0], [0, 1] * 30)), "of the same type"),
        (lambda *_: library.train(*TRAIN, label_separator=";"), "do not apply"),
        (lambda *_: library.check(pd.DataFrame({"text": ["a"]})), "Name at least one file"),
        (lambda *_: library.cross_validate(*TRAIN, cv=None), "cv= must be"),
    ],
)
@pytest.mark.filterwarnings("ignore:Skipped")
def test_a_likely_mistake_is_named(model, tmp_path, call, cause):
    with pytest.raises(TiercnnError, match=cause):
        call(str(table(tmp_path / "test.csv", *TEST)), model)


def test_names_of_files_are_texts_in_a_tuple_and_to_an_estimator(model, tmp_path):
    names = [str(table(tmp_path / f"{kind} {i}", ["a"])) for i in range(3) for kind in "ab"]
    assert [x.text for x in library.explain(model, tuple(names))] == names
    assert small_classifier(epochs=1).fit(names, [0, 1] * 3).classes_.tolist() == [0, 1]


def test_a_name_that_ends_in_onnx_gets_a_graph(model, tmp_path):
    import onnx

    assert onnx.load(library.export(model, tmp_path / "model.onnx")).graph.node
