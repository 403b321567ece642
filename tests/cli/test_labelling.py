"""`suggest` and `audit`, and their files' way back into `train`."""

import csv
import json
import random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import FILLER, ROOT, fruit, fruit_text, mixed_fruit, write_csv, write_small_config

from tiercnn import load, read
from tiercnn.api.suggest import Candidates
from tiercnn.readers import ReadOptions, Record, open_records
from tiercnn.writers.record_files import write_records


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_small_config(tmp_path / "small.toml", epochs=12)


def rows_of(path):
    with open(path, newline="", encoding="utf-8-sig") as file:  # noqa: PTH123
        return list(csv.DictReader(file))


def torn(count, pair, seed=0):
    """Texts with the cues of two classes."""
    rng = random.Random(seed)
    return [fruit_text(pair, rng) for _ in range(count)]


def test_suggestions_are_uncertain_distinct_and_unlabelled(tiercnn, model_path, tmp_path):
    hard, easy = torn(40, ["pear", "apple"]), fruit(400, seed=3)[0]
    texts = [*easy, *hard, *(x.upper() for x in hard), "", hard[0]]
    marks = [""] * (len(texts) - 1) + ["pear"]  # a later copy has a label
    write_csv(tmp_path / "pool.csv", ["id", "text", "label"], range(len(texts)), texts, marks)
    write_csv(tmp_path / "done.csv", ["text", "label"], hard[1:21], ["pear", ""] * 10)
    tiercnn("suggest", model_path, "pool.csv", "-n", 3, "-o", "a.csv", "--exclude", "done.csv")
    few = [row["text"] for row in rows_of("a.csv")]

    said = tiercnn(
        "suggest", model_path, "pool.csv", "-n", 999, "-o", "a.csv", "--exclude", "done.csv"
    )
    rows = rows_of("a.csv")
    assert f"only {len(rows)} different texts" in said.err
    assert sorted(x["text"] for x in rows) == sorted({*easy, *hard[2:21:2], *hard[21:]})
    assert all(x == {"id": x["id"], "text": texts[int(x["id"])], "label": ""} for x in rows)
    margins = np.ptp(np.sort(load(model_path).predict_proba([x["text"] for x in rows]))[:, -2:], 1)
    assert (np.diff(margins) >= 0).all()
    assert len(few) == 3
    assert {*few} < {row["text"] for row in rows[:30]}


def test_suggestions_are_varied_and_memory_is_bounded(model_path):
    model = load(model_path)
    alike = [f"juicy crisp {'it ' * n}" for n in range(3, 30)]  # one vector, by max-pooling
    other = [f"crisp tropical {'it ' * n}" for n in range(3, 6)]
    candidates = Candidates(model, 3)
    candidates.add(Record(x, {}) for x in [*alike, *other])
    assert {x.text.split()[0] for x in candidates.chosen(lambda *_: None).values()} == {
        "juicy",
        "crisp",
    }
    candidates.add(Record(x, {}) for x in fruit(20_000)[0])
    assert len(candidates._found) <= 60


FIRST_FILES = {
    "named": (["body", "queue"], []),
    "by flags": (["a", "b"], ["--text", "a", "--label", "b"]),
    "no header": (None, []),
    "by position": (None, ["--text", "1", "--label", "2"]),
}


@pytest.mark.parametrize("filled", ["label", "the first file's column"])
@pytest.mark.parametrize("kind", FIRST_FILES)
def test_a_partly_filled_file_trains_beside_the_first(tiercnn, tmp_path, kind, filled):
    (header, flags), (texts, labels) = FIRST_FILES[kind], fruit(90)
    first = pd.DataFrame(zip(texts, labels[:60] + [""] * 30, strict=True), columns=header)
    first.to_csv("first.csv", index=False, header=bool(header))
    train = ["--config", "small.toml", *flags, "-o", "model"]
    tiercnn("train", "first.csv", *train)
    tiercnn("suggest", "model", "first.csv", "-n", 10, "-o", "next.csv")
    table = pd.read_csv("next.csv", dtype=str)
    assert set(table.iloc[:, 0]) < set(texts[60:])
    table.loc[:3, header[1] if header and filled != "label" else "label"] = "plum"
    table.to_csv("next.csv", index=False)
    assert "on 64 rows with 4 labels" in tiercnn("train", "first.csv", "next.csv", *train).err
    refused = tiercnn("suggest", "model", "first.csv", "-o", "next.csv", status=2)
    assert "next.csv was changed" in refused.err


def test_suggestions_for_other_tasks(tiercnn, tmp_path):
    texts, labels = mixed_fruit(80)
    marks = {name: [int(name in row) for row in labels] for name in ("pear", "plum")}
    write_csv(tmp_path / "marks.csv", ["text", *marks], texts, *marks.values())
    write_csv(tmp_path / "scores.csv", ["text", "score"], texts, np.arange(80) / 7)
    (tmp_path / "pool.txt").write_text("\n".join(fruit(50)[0]))
    for data, empty in {"marks.csv": ["pear", "plum"], "scores.csv": ["label"]}.items():
        tiercnn("train", data, "--config", "small.toml", "-o", "model")
        tiercnn("suggest", "model", "pool.txt", "-n", 4, "-o", output := f"next-{data}")
        table = pd.read_csv(output)
        assert list(table.columns) == ["text", *empty]
        table.fillna(1).to_csv(output, index=False)
        assert "84 rows" in tiercnn("train", data, output, "--config", "small.toml", "-o", "m").err


def test_suggest_refuses_what_it_cannot_do(tiercnn, model_path, tmp_path):
    write_csv(tmp_path / "all.csv", ["text", "label"], *fruit(9))
    command = "suggest", model_path, "all.csv", "-o", "next.csv"
    assert "each is labelled" in tiercnn(*command, status=2).err
    assert "at most 5,000" in tiercnn(*command, "-n", 5001, status=2).err
    assert not (tmp_path / "next.csv").exists()


@pytest.mark.filterwarnings("ignore:Put ' before")
@given(st.lists(st.text("'=+-@\t\r\n ,\"1aé", max_size=6), min_size=1, max_size=5), st.booleans())
def test_any_text_is_safe_in_a_spreadsheet_and_comes_back_unchanged(tmp_path_factory, texts, tabs):
    path = tmp_path_factory.getbasetemp() / ("rows.tsv" if tabs else "rows.csv")
    rows = [{"id": i, "text": text, "label": "a"} for i, text in enumerate(texts)]
    write_records(path, ["id", "text", "label"], [rows], byte_order_mark=True)
    with open_records(path, ReadOptions(text=("text",))) as stream:
        assert [record.text for record in stream] == texts
    with path.open(newline="", encoding="utf-8-sig") as file:
        cells = [row[1] for row in csv.reader(file, delimiter="\t" if tabs else ",")]
    assert not any(cell.lstrip().startswith(("=", "@")) for cell in cells)


def test_a_users_own_apostrophes_stay(tmp_path):
    texts = ["'=quoted' he said", "=bare", "'tis"]
    assert read(write_csv(tmp_path / "a.csv", ["text", "label"], texts, "aba"))[0] == texts


def test_audit_puts_changed_labels_first_and_leads_back_to_their_rows(tiercnn, tmp_path):
    texts, truth = fruit(240)
    labels, wrong = truth.copy(), [7, 100, 200]
    for row in wrong:
        labels[row] = truth[row + 1]
    labels[3] = ""  # skipped, and still counted
    texts[50], labels[50], texts[9] = texts[60].upper(), truth[61], f"=Très {texts[9]}"
    write_csv(tmp_path / "a.csv", ["id", "text", "label"], range(500, 740), texts, labels)
    said = tiercnn("audit", "a.csv", "-o", "found.csv", "--config", "small.toml", "--keep", "id")
    rows = rows_of("found.csv")
    assert {int(x["row"]) - 1 for x in rows[:4]} == {*wrong, 50}
    assert all(int(x["id"]) == int(x["row"]) + 499 for x in rows)
    assert all(
        x["suggested_label"] == truth[int(x["row"]) - 1] for x in rows[:4] if x["row"] != "51"
    )
    assert sorted(chances := [float(x["probability"]) for x in rows]) == chances
    others = {x["row"]: json.loads(x["other_labels"]) for x in rows if x["other_labels"]}
    assert others == {"51": [truth[60]], "61": [truth[61]]}
    assert "Copies of 1 text disagree" in said.out
    assert sorted(zip(*read("found.csv"), strict=True)) == sorted(
        pair for pair in zip(texts, labels, strict=True) if pair[1]
    )


@pytest.mark.parametrize("task", ["multi-label", "regression"])
def test_audit_serves_other_tasks_and_several_files(tiercnn, task):
    texts, labels = mixed_fruit(400)
    if task == "regression":
        labels = [2.5 * ("pear" in row) + number / 1000 for number, row in enumerate(labels)]
    texts[330], labels[330] = " ".join(FILLER), ["pear", "plum"] if task == "multi-label" else 2.6
    table = pd.DataFrame({"text": texts, "label": labels})
    table[:300].to_json("a.jsonl", orient="records", lines=True)
    table[300:].to_parquet("b.parquet")
    tiercnn("audit", "a.jsonl", "b.parquet", "-o", "found.parquet", "--config", "small.toml")
    top, *rest = pd.read_parquet("found.parquet").to_dict("records")
    assert (top["file"], top["row"], len(rest)) == ("b.parquet", 31, 399)
    assert top["probability"] < 0.2 < np.median([row["probability"] for row in rest])
    assert np.size(top["suggested_label"]) == 0 or top["suggested_label"] < 1


def test_audit_refuses_before_it_trains(tiercnn, tmp_path):
    write_csv(tmp_path / "few.csv", ["text", "label"], *fruit(4, names=("pear", "plum")))
    command = "audit", "few.csv", "-o", "found.csv", "--config", "small.toml"
    assert "at least 5 different texts" in tiercnn(*command, status=2).err
    assert "its own column 'label'" in tiercnn(*command, "--keep", "label", status=2).err


def test_the_teacher_finds_a_slip_among_few_rows(tiercnn, english_vectors, tmp_path):
    texts, labels = (column[::8] for column in read(ROOT / "examples/tickets.csv"))
    right, labels[4] = labels[4], next(label for label in labels if label != labels[4])
    write_csv(tmp_path / "few.csv", ["text", "label"], texts, labels)
    assert "The teacher is reading" in tiercnn("audit", "few.csv", "-o", "a.csv", "--epochs", 9).err
    assert ("5", right) in [(x["row"], x["suggested_label"]) for x in rows_of("a.csv")[:3]]
