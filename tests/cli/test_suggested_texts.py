"""Suggest, label, train: every text comes back as it was, whatever form it came in."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import FIXTURES, fruit, mixed_fruit, write_csv, write_small_config

from tiercnn import load, read
from tiercnn.api import suggest as suggestion
from tiercnn.readers import Record

MODEL = FIXTURES / "v1-two-tiers.tiercnn"
TEXTS = [*fruit(6)[0], '=ripe "pear", or not', "Très mûre.\nAnd juicy."]


def jsonl(name, records):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))
    return [name]


def nested_parquet():
    pd.DataFrame({"id": range(8), "page": [{"body": x} for x in TEXTS]}).to_parquet("a.parquet")
    return ["a.parquet"]


POOLS = {
    "nested": lambda: jsonl("a.jsonl", ({"meta": {"body": x, "n": 1}} for x in TEXTS)),
    "a path": lambda: [
        *jsonl("a.jsonl", ({"text": "Other.", "meta": {"said": x}} for x in TEXTS)),
        *("--text", "meta.said"),
    ],
    "nested Parquet": nested_parquet,
    "chat": lambda: jsonl(
        "a.jsonl", ({"messages": [{"role": "user", "content": x}]} for x in TEXTS)
    ),
    "Label Studio": lambda: jsonl(
        "a.jsonl", ({"id": i, "data": {"text": x}, "annotations": []} for i, x in enumerate(TEXTS))
    ),
    "tokens": lambda: jsonl("a.jsonl", ({"text": x.split(" ")} for x in TEXTS)),
    "other columns": lambda: [
        write_csv(Path("a.csv"), ["id", "body"], range(4), TEXTS[:4]),
        write_csv(Path("b.csv"), ["message"], TEXTS[4:]),
    ],
    "a table and lines": lambda: [
        write_csv(Path("a.csv"), ["body"], TEXTS[4:]),
        Path("b.txt").write_text("\n".join(TEXTS[:4])) and "b.txt",
    ],
    "the less usual column": lambda: [
        write_csv(Path("a.csv"), ["text", "clean"], fruit(8, 1)[0], TEXTS),
        *("--text", "clean"),
    ],
}


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_small_config(Path("small.toml"), epochs=1)


def fill_in(path, **cells):
    if path.endswith(".jsonl"):
        jsonl(path, [json.loads(x) | cells for x in Path(path).read_text("utf-8").splitlines()])
    elif path.endswith(".parquet"):
        pd.read_parquet(path).assign(**cells).to_parquet(path)
    else:
        pd.read_csv(path, dtype=str).assign(**cells).to_csv(path, index=False)


@pytest.mark.parametrize("output", ["next.csv", "next.jsonl", "next.parquet"])
@pytest.mark.parametrize("pool", POOLS)
def test_the_labelled_file_holds_the_pools_texts(tiercnn, pool, output):
    tiercnn("suggest", MODEL, *POOLS[pool](), "-o", output)
    fill_in(output, label="plum")
    texts, labels = read(output)
    assert (sorted(texts), labels) == (sorted(TEXTS), ["plum"] * 8)


@pytest.mark.parametrize("flags", [[], ["--text", "meta.body"]])
@pytest.mark.parametrize("order", [1, -1])
def test_it_trains_beside_the_nested_file(tiercnn, flags, order):
    first = zip(*fruit(30, 1), strict=True)
    jsonl("first.jsonl", ({"meta": {"body": text}, "label": label} for text, label in first))
    tiercnn("train", "first.jsonl", *flags, "--config", "small.toml", "-o", "model")
    tiercnn("suggest", "model", *POOLS["nested"](), "-o", "next.csv")
    fill_in("next.csv", label="plum")
    files, text = ["first.jsonl", "next.csv"][::order], flags[1:] or None
    assert sorted(read(files, text=text)[0]) == sorted(TEXTS + fruit(30, 1)[0])
    assert sorted(read("next.csv", text=text)[0]) == sorted(TEXTS)


def test_columns_of_marks_keep_a_text_that_looks_like_a_formula(tiercnn):
    texts, labels = mixed_fruit(80)
    marks = {name: [int(name in row) for row in labels] for name in ("pear", "plum")}
    write_csv(Path("marks.csv"), ["text", *marks], texts, *marks.values())
    tiercnn("train", "marks.csv", "--config", "small.toml", "-o", "model")
    tiercnn("suggest", "model", *jsonl("a.jsonl", ({"text": x} for x in TEXTS)), "-o", "next.csv")
    fill_in("next.csv", pear="1", plum="0")
    assert sorted(read(["marks.csv", "next.csv"])[0][80:]) == sorted(TEXTS)


def test_many_are_chosen_by_small_clusterings_and_with_progress(monkeypatch):
    def noted(vectors, count):
        costs.append(len(vectors) * count)
        return k_means(vectors, count)

    costs, shown, k_means = [], [], suggestion._k_means
    monkeypatch.setattr(suggestion, "_k_means", noted)
    candidates = suggestion.Candidates(load(MODEL), 2000)
    candidates.add(Record(text, {}) for text in fruit(6000)[0])
    chosen = candidates.chosen(lambda done, total: shown.append(done / total))
    assert len({record.text for record in chosen.values()}) == 2000
    assert sum(costs) < 2000 * 6000 / 5
    assert len(shown) > 5
    assert (np.diff(shown) >= 0).all()
    assert shown[-1] == 1


def test_a_model_of_chats_takes_a_users_turn_for_no_label(tiercnn):
    def chat(text, *answer):
        turns = zip(["user", "assistant"], [text, *answer], strict=False)
        return {"messages": [{"role": role, "content": content} for role, content in turns]}

    first = jsonl("first.jsonl", map(chat, *fruit(30, 1)))
    tiercnn("train", *first, "--config", "small.toml", "-o", "model")
    tiercnn("suggest", "model", *POOLS["chat"](), *first, "-o", "next.csv")
    fill_in("next.csv", label="plum")
    assert sorted(read([*first, "next.csv"])[0][30:]) == sorted(TEXTS)


def test_flags_for_a_table_without_a_header_spare_the_suggested_file():
    Path("first.csv").write_text("pear,x,Ripe and green.\napple,y,Crisp and red.\n")
    write_csv(Path("next.csv"), ["text", "label"], ["Purple jam."], ["plum"])
    texts, labels = read(["first.csv", "next.csv"], header=False, text=3, label=1)
    assert (texts[2:], labels) == (["Purple jam."], ["pear", "apple", "plum"])


@pytest.mark.parametrize("asked", ["user_request", 1])
def test_a_column_that_is_asked_for_and_present_is_read(asked):
    header = ["user_request", "text", "label"]
    files = [write_csv(Path(f"{x}.csv"), header, ["Asked."], ["Not asked."], "a") for x in "ab"]
    assert read(files, text=asked)[0] == ["Asked."] * 2
