"""A model in service: routing, comparing, and finding the way back to a row."""

import csv
import json
import random

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    FIXTURES,
    MARKUP,
    fruit,
    fruit_text,
    mixed_fruit,
    small_classifier,
    write_csv,
    write_small_config,
)

from tiercnn import TiercnnError, load, read
from tiercnn.errors import TiercnnWarning
from tiercnn.readers.formats import delimited
from tiercnn.tasks.confidence import Answers

TEXTS, LABELS = fruit(90, seed=5)
IDS = [f"T-{row}" for row in range(90)]


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_small_config(tmp_path / "small.toml", epochs=12)
    write_csv(tmp_path / "test.csv", ["ticket", "text", "label"], IDS, TEXTS, LABELS)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """`new` is always right. `old` has mango for pear, and spells its labels otherwise."""
    folder, (texts, labels) = tmp_path_factory.mktemp("models"), fruit(300)
    small_classifier(epochs=10).fit(texts, labels).save(folder / "new")
    wrong = [label.replace("pear", "mango").title() for label in labels]
    small_classifier(epochs=10).fit(texts, wrong).save(folder / "old")
    small_classifier(epochs=30).fit(*mixed_fruit(400)).save(folder / "lists")
    return folder


def report_of(tiercnn, *arguments):
    return json.loads(tiercnn("evaluate", *arguments, "--json").out)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_our_answers_are_never_taken_for_labels(tiercnn, models, tmp_path, suffix):
    write_csv(tmp_path / "new.csv", ["channel", "text"], ["web", "mail"] * 45, TEXTS)
    routed = f"routed.{suffix}"
    tiercnn("predict", models / "old", "new.csv", "-o", routed, "--top-k", 2)
    for command in (["evaluate", models / "old"], ["train", "-o", "m"], ["check"]):
        assert "'predicted_label' holds a model's" in tiercnn(*command, routed, status=2).err
    asked = report_of(tiercnn, models / "old", routed, "--label", "predicted_label")
    assert asked["accuracy"] == 1


@pytest.mark.parametrize("name", ["corrected_label", "Reviewer says", "fix", "correct"])
def test_a_reviewers_column_is_found(tiercnn, models, tmp_path, name):
    write_csv(tmp_path / "new.csv", ["channel", "text"], ["web", "mail"] * 45, TEXTS)
    tiercnn("predict", models / "old", "new.csv", "-o", "routed.csv", "--min-probability", 0.5)
    pd.read_csv("routed.csv").assign(**{name: LABELS}).to_csv("routed.csv", index=False)
    assert read("routed.csv") == (TEXTS, LABELS)


@pytest.fixture
def remembering(tiercnn):
    """A model that remembers the column `label`."""
    tiercnn("train", "test.csv", "-o", "m", "--config", "small.toml", "--epochs", 1)
    return "m"


def test_printed_answers_give_way_to_a_reviewers_or_are_refused(tiercnn, remembering, tmp_path):
    printed = tiercnn("predict", remembering, "test.csv", "--keep", "text", "--top-k", 2).out
    (path := tmp_path / "o.jsonl").write_text(printed)
    assert "'label' holds a model's" in tiercnn("evaluate", remembering, path, status=2).err
    table = pd.read_json(path, lines=True).assign(corrected=LABELS)
    table.to_json(path, orient="records", lines=True)
    assert "label from 'corrected'" in tiercnn("evaluate", remembering, path).err


def test_corrections_beside_earlier_labels_are_not_lost_in_silence(tiercnn, remembering):
    tiercnn("predict", remembering, "test.csv", "-o", "routed.csv")
    assert "Warning" not in tiercnn("evaluate", remembering, "routed.csv").err
    (table := pd.read_csv("routed.csv").assign(corrected_label=LABELS)).to_csv("a.csv", index=False)
    assert "'label', 'corrected_label'" in tiercnn("evaluate", remembering, "a.csv", status=2).err
    table.assign(label="").to_csv("b.csv", index=False)
    assert "label from 'corrected_label'" in tiercnn("evaluate", remembering, "b.csv").err


def test_corrected_scores_are_found(tiercnn):
    scorer = FIXTURES / "v1-regression.tiercnn"
    pd.DataFrame({"text": TEXTS}).to_csv("new.csv", index=False)
    tiercnn("predict", scorer, "new.csv", "-o", "routed.csv")
    pd.read_csv("routed.csv").assign(fixed=[1.5, 3, 5] * 30).to_csv("routed.csv", index=False)
    assert "label from 'fixed'" in tiercnn("evaluate", scorer, "routed.csv").err


def test_other_columns_of_that_name_are_ordinary(tmp_path):
    header, dates = ["text", "team", "predicted_delivery_date"], [f"{x} May" for x in range(90)]
    assert read(write_csv(tmp_path / "a.csv", header, TEXTS, LABELS, dates)) == (TEXTS, LABELS)


@given(st.text("'@=- a", max_size=8))
def test_any_cell_comes_back_and_none_is_a_formula(cell):
    written = delimited.escaped(cell)
    assert not written.lstrip().startswith(("@", "=", "-"))
    assert delimited._unescaped(written) == cell


def test_a_quotation_is_not_taken_for_an_escaped_formula(tmp_path):
    texts = ["'@bob' said hi", "'-1 star' is too many"]
    assert read(write_csv(tmp_path / "a.csv", ["text", "label"], texts, "ab"))[0] == texts


def test_joined_labels_beside_lists_are_warned_of(tmp_path):
    cells = ['["apple", "pear"]', '["pear"]', "apple,pear"] * 30
    with pytest.warns(TiercnnWarning, match="look like lists"):
        read(write_csv(tmp_path / "a.csv", ["text", "label"], TEXTS, cells))


def test_no_label_is_not_a_refusal(tiercnn, models, tmp_path):
    write_csv(tmp_path / "a.csv", ["text"], mixed_fruit(50)[0])
    assert (
        "Declined 0 of" in tiercnn("predict", models / "lists", "a.csv", "--min-familiarity", 0).err
    )


def test_a_remembered_column_of_answers_is_not_taken_either(tiercnn, tmp_path):
    write_csv(tmp_path / "a.csv", ["text", "predicted_label"], TEXTS, LABELS)
    tiercnn("train", "a.csv", "--label", "predicted_label", "-o", "m", "--config", "small.toml")
    assert "never taken" in tiercnn("evaluate", "m", "a.csv", status=2).err
    write_csv(tmp_path / "b.csv", ["text", "suggested_label"], TEXTS, LABELS)
    with pytest.raises(TiercnnError, match="never taken"):
        read("b.csv")


def test_against_finds_the_rows_that_changed(tiercnn, models, tmp_path):
    asked = "test.csv", "--keep", "ticket", "--against"
    old = report_of(tiercnn, models / "new", *asked, models / "old")["against"]
    assert (old["accuracy"], old["fixed"], old["broken"]) == (pytest.approx(2 / 3), 30, 0)
    assert [x["ticket"] for x in old["fixed_rows"]] == IDS[::3]
    assert old["fixed_rows"][1] == {"row": 4, "line": 5, "ticket": "T-3", "text": TEXTS[3]} | {
        "label": ["pear"],
        "old": ["mango"],
        "new": ["pear"],
    }
    gain = old["differences"]["accuracy"]
    assert gain["difference"] == pytest.approx(1 / 3)
    assert gain["interval"] == pytest.approx([0.228, 0.424], abs=0.002)
    by_label = {x["label"]: (x["f1"], x["fixed"]) for x in old["classes"]}
    assert by_label == {"apple": (1, 0), "mango": (pytest.approx(2 / 3), 0), "pear": (0, 30)}

    said = tiercnn("evaluate", models / "old", *asked, models / "new", "--report", "r.html").out
    for shown in (said, (tmp_path / "r.html").read_text(encoding="utf-8")):
        assert all(part in shown for part in ("-33.3", "worse", "line 5, ticket T-3"))
    same = report_of(tiercnn, models / "new", *asked, models / "new")["against"]["differences"]
    assert same["macro_f1"] == {"difference": 0, "interval": [0, 0]}


def test_against_with_scores(tiercnn, models, tmp_path):
    scorer = FIXTURES / "v1-regression.tiercnn"
    write_csv(tmp_path / "rated.csv", ["text", "score"], TEXTS, [1, 3, 5] * 30)
    found = report_of(tiercnn, scorer, "rated.csv", "--against", scorer, "--report", "r.html")
    assert found["against"]["mae"] == found["mae"]
    assert "could be chance" in tiercnn("evaluate", scorer, "rated.csv", "--against", scorer).out
    refusal = tiercnn("evaluate", scorer, "rated.csv", "--against", models / "new", status=2)
    assert "Compare two that give" in refusal.err


@given(st.lists(st.tuples(st.integers(1, 20), st.booleans()), min_size=1), st.integers(1, 10))
def test_the_lowest_threshold_keeps_most(answers, tenths):
    shares, right = np.array([x / 20 for x, _ in answers]), np.array([x for _, x in answers])
    found = Answers(np.arange(len(right)), shares, right, len(right)).lowest_threshold(tenths / 10)
    kept = [shares >= x for x in shares]
    most = max((x.sum() for x in kept if 10 * right[x].sum() >= tenths * x.sum()), default=0)
    assert most == (0 if found is None else (shares >= found).sum())


def test_the_target_is_what_predict_then_gives(tiercnn, models, tmp_path):
    rng = random.Random(0)
    texts = TEXTS + [fruit_text(["pear", "apple"], rng) for _ in range(60)]
    labels = LABELS + ["pear", "apple"] * 30
    write_csv(tmp_path / "hard.csv", ["text", "label"], texts, labels)
    asked = models / "new", "hard.csv", "--target-accuracy"
    target = report_of(tiercnn, *asked, 0.95)["target"]
    assert target["kept_interval"][0] < target["kept"] < target["kept_interval"][1]
    assert target["accuracy_interval"][0] < 0.95 <= target["accuracy"]
    least = "--min-probability", target["threshold"]
    said = tiercnn("predict", models / "new", "hard.csv", *least, "-o", "routed.csv").err
    routed = pd.read_csv("routed.csv")
    kept = routed.dropna(subset="predicted_label")
    assert len(kept) / 150 == target["kept"] < 1
    assert (kept.label == kept.predicted_label).mean() == target["accuracy"]
    assert routed.predicted_label_1.tolist() == load(models / "new").predict(texts)
    piped = tiercnn("predict", models / "new", "hard.csv", *least).err
    assert all(f"Declined {150 - len(kept)} of 150 rows" in x for x in (said, piped))
    shown = tiercnn("evaluate", *asked, 0.95, "--report", "r.html").out
    assert "Coverage" in shown
    assert f"--min-probability {target['threshold']:g}:" in shown
    write_csv(tmp_path / "hard.csv", ["text", "label"], TEXTS, LABELS[1:] + LABELS[:1])
    assert "No threshold reaches" in tiercnn("evaluate", *asked, 0.5).out


def test_the_best_guesses_are_plain_columns(tiercnn, models):
    tiercnn("predict", models / "new", "test.csv", "--top-k", 5, "-o", "out.csv")
    with open("out.csv", newline="", encoding="utf-8") as file:  # noqa: PTH123
        row = next(csv.DictReader(file))
    plain = [(row[f"predicted_label_{k}"], float(row[f"predicted_probability_{k}"])) for k in "123"]
    assert plain == [tuple(x.values()) for x in json.loads(row["predicted_candidates"])]
    assert "predicted_label_4" not in row


def test_keep_carries_ids(tiercnn, models, tmp_path):
    model, keep = models / "new", ("--keep", "ticket")
    for command in (["predict", model], ["explain", model, "--data"]):
        found = list(map(json.loads, tiercnn(*command, "test.csv", *keep).out.splitlines()))
        assert [(x["ticket"], x["label"]) for x in found] == list(zip(IDS, LABELS, strict=True))
        for column, cause in [("absent", "no column 'absent'"), ("label", "its own column")]:
            assert cause in tiercnn(*command, "test.csv", "--keep", column, status=2).err
    assert found[7] == {"row": 8, "ticket": "T-7"} | load(model).explain(TEXTS[7])

    write_csv(tmp_path / "odd.csv", ["ticket", "text", "label"], [MARKUP], TEXTS[:1], ["apple"])
    tiercnn("explain", model, "--data", "odd.csv", *keep, "--html", "a.html")
    tiercnn("evaluate", model, "odd.csv", *keep, "--report", "b.html", "--against", models / "old")
    for name in ("a.html", "b.html"):
        page = (tmp_path / name).read_text(encoding="utf-8")
        assert "ticket &#34;&gt;" in page
        assert "<script>" not in page


def test_explain_does_not_take_a_files_name_for_a_text(tiercnn, models):
    assert "--data test.csv" in tiercnn("explain", models / "new", "test.csv", status=2).err
    assert "either" in tiercnn("explain", models / "new", status=2).err
    assert "score" in tiercnn("explain", models / "new", "ripe " * 2000 + "a.csv").out


def test_check_lists_every_conflict_with_its_lines(tiercnn, tmp_path):
    texts = ["two\nlines", *TEXTS[:8], *TEXTS[:8]]
    write_csv(tmp_path / "a.csv", ["id", "text", "label"], range(17), texts, "a" * 9 + "b" * 8)
    conflicts = json.loads(tiercnn("check", "a.csv", "--keep", "id", "--json").out)["conflicts"]
    assert len(conflicts) == 8
    assert conflicts[7]["rows"] == [
        {"row": 9, "line": 11, "id": "8", "label": "a"},
        {"row": 17, "line": 19, "id": "16", "label": "b"},
    ]
    assert "line 19, id 16, label b" in tiercnn("check", "a.csv", "--keep", "id").out


def test_an_ignored_label_is_no_label_for_good(tiercnn, tmp_path):
    junk = ["Uncategorized", "uncategorized "] * 15
    write_csv(tmp_path / "a.csv", ["text", "label"], TEXTS, junk + LABELS[30:])
    ignore = "--ignore-label", "Uncategorized", "--ignore-label", "Misc"
    said = tiercnn("train", "a.csv", "-o", "m", "--config", "small.toml", *ignore).err
    assert "No row has the label 'Misc'" in said
    assert load("m").labels == ["apple", "mango", "pear"]
    assert report_of(tiercnn, "m", "a.csv")["rows"] == 60
    assert "Wrote 30 of 90" in tiercnn("suggest", "m", "a.csv", "-o", "s.csv").err

    rows = [["a", "Misc"], ["Misc"], [], ["a", "b"]]
    pd.DataFrame({"text": TEXTS[:4], "labels": rows}).to_json("b.json", orient="records")
    found = json.loads(tiercnn("check", "b.json", "--ignore-label", "misc", "--json").out)
    assert (found["rows"], found["labels"], found["unlabelled_rows"]) == (3, {"a": 2, "b": 1}, 1)


@pytest.mark.parametrize("mark", [",", ", ", ";", "|"])
def test_joined_labels(tiercnn, models, tmp_path, mark):
    texts, labels = zip(*(x for x in zip(*mixed_fruit(90, 3), strict=True) if x[1]), strict=True)
    joined = list(map(mark.join, labels))
    write_csv(tmp_path / "a.csv", ["text", "labels"], texts, joined)
    write_csv(tmp_path / "b.csv", ["text", "labels"], texts, map(json.dumps, labels))
    assert report_of(tiercnn, models / "lists", "a.csv") == report_of(
        tiercnn, models / "lists", "b.csv"
    )
    problems = json.loads(tiercnn("check", "a.csv", "--json").out)["problems"]
    assert any("look like lists" in problem for problem in problems)
    with pytest.warns(TiercnnWarning) as caught:
        small_classifier(epochs=1).fit(texts, joined)
    assert any("give lists: label.split" in str(each.message) for each in caught)


def test_vectors_name_their_model(tiercnn, models):
    tiercnn("embed", models / "new", "test.csv", "-o", "v.parquet")
    checksum = json.loads(tiercnn("info", models / "new", "--json").out)["checksum"]
    assert pq.read_schema("v.parquet").metadata[b"tiercnn.model.checksum"].decode() == checksum
    origin = json.loads(tiercnn("info", "v.parquet", "--json").out)
    assert origin == {"name": "new", "checksum": checksum}
