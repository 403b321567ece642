"""Nested fields, and the files that labelling tools write."""

import json

import pytest
from support import write_csv

from tiercnn.errors import TiercnnError
from tiercnn.readers import read, read_labelled

TEXTS = ["It came a day early", "The box was crushed", "Just what I wanted", "Never again", "Hm"]
LABELS = ["up", "down", "up", "down"]  # the last text has none


def result(labels, question="mood"):
    return {"from_name": question, "type": "choices", "value": {"choices": labels}}


def studio(text, labels):
    done = [{"was_cancelled": False, "result": [result(labels)]}] if labels else []
    skipped = {"was_cancelled": True, "result": [result(["wrong"])]}
    return {"id": 1, "data": {"ref": "x1", "note": text}, "annotations": [*done, skipped]}


def chat(text, labels):
    turns = [("system", "Say how the buyer feels about it."), ("user", text)]
    turns += [("assistant", label) for label in labels]
    return {"messages": [{"role": role, "content": content} for role, content in turns]}


def verdict(labels):
    return "accept" if labels else "reject"


WITH_LISTS = {
    "Label Studio": studio,
    "its short form": lambda text, labels: {
        "text": text,
        "mood": {"choices": labels} if labels[1:] else "".join(labels),
        "annotator": len(text) % 2,
    },
    "Prodigy's choices": lambda text, labels: {
        "text": text,
        "accept": labels or ["up"],
        "answer": verdict(labels),
    },
    "Argilla": lambda text, labels: {
        "fields": {"note": text},
        "responses": {"mood": [{"value": labels, "user_id": "u"}]} if labels else {},
        "suggestions": {"mood": {"value": "wrong"}},
        "status": "completed",
    },
    "Argilla, flat": lambda text, labels: {
        "id": "a",
        "status": "pending",
        "_server_id": "b",
        "text": text,
        "mood.responses": [labels or "wrong"],
        "mood.responses.status": ["submitted" if labels else "draft"],
        "mood.suggestion": "wrong",
    },
    "Argilla 1": lambda text, labels: {
        "text": text,
        "prediction": [{"label": "wrong", "score": 1}],
        "status": "Validated",
        "annotation": labels or None,
        "annotation_agent": "u",
    },
    "spaCy": lambda text, labels: {
        "text": text,
        "cats": {name: float(name in labels) for name in ("up", "down") if labels},
    },
    "spaCy's pairs": lambda text, labels: [
        text,
        {"cats": {name: name in labels for name in ("up", "down") if labels}},
    ],
}
WITH_ONE_LABEL = {
    "doccano": lambda text, labels: {"id": 1, "text": text, "label": labels, "Comments": []},
    "older doccano": lambda text, labels: {"id": 1, "data": text, "label": labels},
    "Prodigy": lambda text, labels: {
        "text": text,
        "label": "".join(labels) or "up",
        "answer": verdict(labels),
    },
    "chat": chat,
    "Gemini": lambda text, labels: {
        "contents": [
            {"role": role, "parts": [{"text": said}]}
            for role, said in zip(["user", "model"], [text, *labels], strict=False)
        ]
    },
    "conversations with roles": lambda *row: {"conversations": chat(*row)["messages"]},
    "chat, answered in JSON": lambda text, labels: chat(
        text, [json.dumps({"intent": x}) for x in labels]
    ),
    "ShareGPT": lambda text, labels: {
        "conversations": [{"from": "human", "value": text}]
        + [{"from": "gpt", "value": label} for label in labels]
    },
}


@pytest.fixture
def saved(write):
    return lambda records: write(json.dumps(list(records)), "export.json")


@pytest.mark.parametrize("tool", [*WITH_LISTS, *WITH_ONE_LABEL])
def test_exports_need_no_flags(saved, texts_of, warned, tool):
    path = saved(map((WITH_LISTS | WITH_ONE_LABEL)[tool], TEXTS, [*([x] for x in LABELS), []]))
    data = read_labelled([path])
    assert (data.texts, data.labels) == (TEXTS[:4], LABELS)
    assert "skipped 1 row with no label" in warned()
    assert read_labelled([path], remembered=data.layout).labels == LABELS
    assert texts_of(path) == texts_of(path, data.layout) == TEXTS


@pytest.mark.parametrize("tool", WITH_LISTS)
def test_exports_with_several_labels(saved, tool):
    labels = [["up"], ["up", "down"], ["down"], ["up"]]
    assert read(saved(map(WITH_LISTS[tool], TEXTS, labels))) == (TEXTS[:4], labels)


def test_fractions_in_cats_are_soft_labels(saved):
    cats = [{"up": 0.75, "down": 0.25}, {"up": 0, "down": 1}]
    assert read(saved({"text": "Fine", "cats": x} for x in cats))[1] == [cats[0], "down"]


def test_prodigys_verdict_counts_in_a_table_and_with_the_flag(tmp_path):
    answers = ["accept", "ignore", "reject", "accept"]
    path = write_csv(tmp_path / "a.csv", ["text", "label", "answer"], TEXTS[:4], LABELS, answers)
    assert read(path) == read(path, label="label") == (TEXTS[:4:3], ["up", "down"])
    assert read(path, label="answer")[1] == answers


def test_people_who_disagree_are_outvoted_and_counted(saved, warned):
    task = studio(TEXTS[0], [])
    task["annotations"] = [{"result": [result([label])]} for label in ("up", "up", "down")]
    assert read(saved([task]))[1] == ["up"]
    assert "commonest answer to 'mood' in 1 row" in warned()


def test_two_questions_are_a_choice(saved):
    tasks = list(map(studio, TEXTS, ([label] for label in LABELS)))
    for number, task in enumerate(tasks):
        task["annotations"][0]["result"].append(result(["aabb"[number]], "team"))
    with pytest.raises(TiercnnError, match=r"'mood', 'team'.*label="):
        read(path := saved(tasks))
    assert read(path, label="team")[1] == list("aabb")


def test_a_choice_lists_nested_fields_and_each_can_be_given(saved):
    path = saved(
        {"a": {"said": text}, "b": [{"the mood": label}]}
        for text, label in zip(TEXTS, LABELS, strict=False)
    )
    with pytest.raises(TiercnnError, match=r"""'a\.said', 'b\[\]\."the mood"'"""):
        read(path)
    assert read(path, text="a.said", label='b[]."the mood"') == (TEXTS[:4], LABELS)


def test_usual_names_are_found_inside_objects(saved):
    pairs = zip(TEXTS, LABELS, strict=False)
    path = saved({"doc": {"body": text}, "meta": {"label": label}} for text, label in pairs)
    assert read(path) == (TEXTS[:4], LABELS)


def test_a_column_of_labels_beside_a_chat_is_the_label(saved):
    rows = [chat(t, ["Thanks!"]) | {"category": x} for t, x in zip(TEXTS, LABELS, strict=False)]
    assert read(saved(rows)) == (TEXTS[:4], LABELS)


def test_doccano_joins_labels_in_csv_and_leaves_new_rows_empty(tmp_path, saved):
    columns = [1, 2], TEXTS[:2], ["a#b", "C# code"], ["", ""]
    path = write_csv(tmp_path / "all.csv", ["id", "text", "label", "Comments"], *columns)
    assert read(path)[1] == [["a", "b"], ["C# code"]]
    assert read(saved(map(WITH_ONE_LABEL["doccano"], TEXTS, [["a", "b"], []])))[1] == [["a", "b"]]


def test_argillas_flat_form_as_csv(tmp_path):
    header = ["id", "status", "_server_id", "text", "label.responses"]
    columns = *[range(4)] * 3, TEXTS[:4], [[x] for x in LABELS]
    assert read(write_csv(tmp_path / "flat.csv", header, *columns))[1] == LABELS


def test_label_studios_ratings_and_taxonomies(saved):
    paths = [{"taxonomy": [[x, "other"]]} for x in LABELS]
    short = saved({"text": "Fine", "label": [x], "stars": [{"rating": 4}]} for x in paths)
    assert read(short)[1] == [f"{x}/other" for x in LABELS]
    assert read(short, label="stars")[1] == ["4"] * 4
    results = ({"result": [{"from_name": "kind", "value": x}]} for x in paths)
    full = saved({"data": {"text": "Fine"}, "annotations": [x]} for x in results)
    assert read(full)[1] == [f"{x}/other" for x in LABELS]


def test_a_list_of_other_objects_needs_a_path(saved):
    path = saved({"text": "Fine", "tags": [{"id": 1, "name": x}]} for x in LABELS)
    with pytest.raises(TiercnnError, match=r"tags\[\]\.name"):
        read(path)
    assert read(path, label="tags[].name")[1] == LABELS


def test_labels_that_begin_late_are_asked_for(saved):
    done = studio("", ["up"]) | {"data": {"text": "Old"}}
    path = saved([{"data": {"text": "New"}, "annotations": []}] * 1000 + [done] * 2)
    with pytest.raises(TiercnnError, match="name their question with label="):
        read(path)
    assert read(path, label="mood")[1] == ["up", "up"]


ROWS = [{"text": text, "label": label} for text, label in zip(TEXTS, LABELS, strict=False)]


@pytest.mark.parametrize(
    "document",
    [
        {"description": "Parcel notes", "data": ROWS},
        {"labels": [{"name": "up"}, {"name": "down"}], "data": ROWS},
        {"version": 1, "export": {"examples": ROWS, "synonyms": []}},
        {"features": [{"name": "text"}], "rows": [{"row": row} for row in ROWS]},
    ],
)
def test_records_are_found_among_metadata(write, document):
    assert read(write(json.dumps(document), "set.json")) == (TEXTS[:4], LABELS)


def test_splits_are_found_among_metadata(write):
    path = write(json.dumps({"title": "Notes", "data": {"train": ROWS, "test": ROWS[:2]}}))
    with pytest.raises(TiercnnError, match=r"'data\.train', 'data\.test' with sheet="):
        read(path)
    assert read(path, sheet="data.test")[1] == LABELS[:2]


REVIEWS = [{"review_text": row["text"], "label": row["label"]} for row in ROWS]


@pytest.mark.parametrize(
    "document",
    [
        {"data": ROWS, "users": [{"description": "Writes often, and at length. " * 9}] * 9},
        {"data": REVIEWS, "categories": [{"name": "up", "description": "Good"}]},
        {"message": "ok", "data": REVIEWS, "info": {"tags": ["a", "b"]}},
        {"title": "Parcels", "category": "reviews", "items": ROWS},
        {"text": [None, *TEXTS[:4]], "label": ["up", *LABELS]},
    ],
)
def test_the_largest_part_with_text_is_the_table(write, document):
    assert read(write(json.dumps(document), "set.json")) == (TEXTS[:4], LABELS)


@pytest.mark.parametrize(
    "record",
    [
        {"review_text": TEXTS[0], "label": "up", "meta": {"languages": ["en", "de"]}},
        {"body": TEXTS[0], "label": "up", "replies": [{"body": "Yes"}, {"body": "No"}]},
        studio(TEXTS[0], ["up"]) | {"data": {"text": TEXTS[0]}},
    ],
)
def test_a_lone_record_is_not_taken_for_a_wrapper(write, record):
    assert read(write(json.dumps(record), "one.jsonl")) == (TEXTS[:1], ["up"])


def test_a_split_may_be_a_list_of_texts(write, texts_of):
    path = write(json.dumps({"train": TEXTS, "test": ["Other"]}))
    assert texts_of(path, sheet="train") == TEXTS
