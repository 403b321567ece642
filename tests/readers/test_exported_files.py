"""Files shaped like the exports of real tools, and the kinds of fault that they show."""

import bz2
import gzip
import json
import lzma
import os
import re
import threading
from collections import Counter
from datetime import datetime
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import CUES, FIXTURES, fruit, mixed_fruit, ods, small_classifier, write_csv

from tiercnn import TextClassifier, TiercnnError, check, evaluate, read, train
from tiercnn.readers.labels.class_names import read_class_list

TEXTS, LABELS = fruit(36)
ROWS = list(zip(TEXTS, LABELS, strict=True))
MODEL = FIXTURES / "v2-two-tiers.tiercnn"


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture
def inputs(data_dir):
    if not (folder := data_dir.parent / "inputs").is_dir():
        pytest.skip("needs the folder of exported files beside TIERCNN_DATA")
    return folder


@pytest.mark.parametrize(
    ("name", "options", "rows", "labels"),
    [
        ("doccano-cats-list.jsonl", {}, 18, 3),
        ("doccano-cats-list.jsonl", {"task": "multi-label"}, 36, 3),
        ("jira-repeated-labels.csv", {}, 36, 4),
        ("split-column.csv", {"split": "train"}, 24, 3),
        ("google-forms.csv", {"label": 3}, 36, 3),
        ("qualtrics.csv", {}, 36, 3),
        ("codebook-sheet.xlsx", {}, 36, 3),
        ("merged-labels.xlsx", {}, 36, 3),
        ("row-per-label.csv", {"task": "multi-label"}, 36, 4),
        ("paragraph-cells.csv", {}, 36, 3),
        ("prefix-quoted-lines.tsv", {}, 8, 2),
        ("content-not-offered.csv", {}, 8, 2),
    ],
)
def test_real_shapes(inputs, warned, name, options, rows, labels):
    texts, column = read(inputs / name, **options)
    counts = Counter(x for row in column for x in (row if isinstance(row, list) else [row]))
    assert (len(texts), len(counts)) == (rows, labels)
    assert counts["urgent"] in (0, 18)
    assert not any(re.search("agent;|Thank you for writing", text) for text in texts)
    assert not warned() or name.startswith(("doccano", "content"))
    assert name != "prefix-quoted-lines.tsv" or all(x.endswith("second line") for x in texts)


def test_a_valid_public_file_gets_no_warning(data_dir, warned):
    assert len(read(sorted((data_dir / "banking77").glob("train*")))[0]) == 10_003
    assert not warned()


def test_an_empty_list_is_unlabelled_unless_some_row_anywhere_has_two_labels(write, warned):
    records = [{"id": i, "text": x, "tags": [y][: i % 2]} for i, (x, y) in enumerate(ROWS * 40)]
    report = check(path := write(lines(records), "a.jsonl"), keep=["id"])
    assert (report.rows, report.unlabelled_rows, report.multi_label) == (720, 720, False)
    assert 'task="multi-label"' in warned()
    assert read(path, task="multi-label")[1][:2] == [[], ["apple"]]
    late = write(lines([*records, {"text": "Both.", "tags": ["pear", "apple"]}]), "b.jsonl")
    assert read(late)[1][:2] == [[], ["apple"]]


@pytest.mark.parametrize("form", ["cats", "label", "columns"])
def test_a_label_that_a_row_leaves_out_is_not_learnt_as_a_no(write, tmp_path, form):
    texts, truth = mixed_fruit(1200)
    asked = [sorted(CUES)[row % 4] for row in range(len(texts))]
    marks = [{name: int(name in own)} for name, own in zip(asked, truth, strict=True)]
    if form == "columns":
        cells = ([given.get(name, "") for given in marks] for name in CUES)
        path = write_csv(tmp_path / "a.csv", ["text", *CUES], texts, *cells)
    else:
        path = write(
            lines({"text": x, form: y} for x, y in zip(texts, marks, strict=True)), "a.jsonl"
        )
    options = {"label": [*CUES]} if form == "columns" else {}
    model = train(path, config=small_classifier().settings, vectors="random", epochs=12, **options)
    assert model._stored.manifest.training["validation"]["micro_f1"] > 0.9
    assert evaluate(model, *mixed_fruit(300, 1)).micro_f1 > 0.9
    found = evaluate(model, path)
    assert min(found.micro_f1, *(x["average_precision"] for x in found.classes)) > 0.9


def test_columns_of_one_name_are_one_list(write):
    body = "".join(f"{x},{y},{'late' * (i % 2)}\n" for i, (x, y) in enumerate(ROWS))
    path = write(f"Nachricht,Schlagwort,Schlagwort\n{body}")
    assert read(path)[1][:2] == [["pear"], ["apple", "late"]]
    assert read(path, label=2)[1] == LABELS


@pytest.mark.parametrize("column", ["split", "Teil"])
def test_rows_of_two_splits_are_never_read_as_one(write, column):
    body = "".join(
        f"{x},{y},{'train' if i < 1400 else 'test'}\n" for i, (x, y) in enumerate(ROWS * 40)
    )
    with pytest.raises(TiercnnError, match=r"line 1402.*split='train'"):
        read(path := write(f"text,label,{column}\n{body}"))
    assert [len(read(path, split=x)[0]) for x in ("train", "test")] == [1400, 40]
    with pytest.raises(TiercnnError, match="no split 'dev'"):
        read(path, split="dev")


@pytest.mark.parametrize(
    "header",
    [
        "Zeit;Was ist mit Ihrer Bestellung passiert?;Welche Abteilung soll antworten?",
        "日時;ご注文について何がありましたか;担当部署",
        "id;q1;q2\nNumber;What did you think of it?;Which fruit was it that you bought?",
    ],
)
def test_headers_in_any_language_and_of_several_rows(write, warned, texts_of, header):
    path = write(header + "".join(f"\n{i};{x};{y}" for i, (x, y) in enumerate(ROWS, 100)))
    assert read(path) == (TEXTS, LABELS)
    assert texts_of(path) == TEXTS
    assert not warned()


def test_a_first_row_with_a_rare_label_is_data(write):
    rows = [("A text like any other one here.", "some other and much rarer kind"), *ROWS]
    path = write("id,text,label" + "".join(f"\n{i},{x},{y}" for i, (x, y) in enumerate(rows)))
    assert len(read(path)[0]) == 37


def test_the_largest_sheet_is_taken_and_merged_cells_hold_for_their_rows(tmp_path):
    book, rows = openpyxl.Workbook(), sorted(ROWS, key=lambda row: row[1])
    for row in [("Label", "Description"), ("a", "The first one"), ("b", "The second one")]:
        book.active.append(row)
    sheet = book.create_sheet("Rows")
    for row in [("Satz", "Obst"), *rows]:
        sheet.append(row)
    for first in (2, 14, 26):
        sheet.merge_cells(f"B{first}:B{first + 11}")
    book.save(path := tmp_path / "a.xlsx")
    assert list(zip(*read(path), strict=True)) == rows
    with pytest.raises(TiercnnError, match="sheet= chooses among 'Sheet'"):
        read(path, text="Absent")


def test_a_model_does_not_guess_at_another_kind_of_text(tiercnn, tmp_path):
    path = write_csv(tmp_path / "a.csv", ["customer_says", "label"], TEXTS, LABELS)
    train(path, output=tmp_path / "m", vectors="random", epochs=1)
    other = write_csv(tmp_path / "b.csv", ["id", "agent_reply"], range(36), TEXTS)
    assert re.search(
        "'customer_says'.*--text 'agent_reply'",
        tiercnn("predict", tmp_path / "m", other, status=2).err,
    )
    assert (
        len(tiercnn("predict", tmp_path / "m", other, "--text", "agent_reply").out.splitlines())
        == 36
    )
    tiercnn("predict", tmp_path / "m", write_csv(other, ["id", "message"], range(36), TEXTS))


def test_a_correction_or_a_guess_is_a_question(tiercnn, write, tmp_path):
    fixed = ["mango", *[""] * 35]
    path = write_csv(tmp_path / "a.csv", ["text", "label", "corrected_label"], TEXTS, LABELS, fixed)
    with pytest.raises(TiercnnError, match="'label', 'corrected_label'"):
        read(path)
    assert read(path, label="corrected_label")[1] == ["mango"]
    printed = write(tiercnn("predict", MODEL, path, "--keep", "text").out, "guesses.jsonl")
    with pytest.raises(TiercnnError, match="guesses"):
        read(printed)
    assert len(read(printed, label="label")[1]) == 36


def test_a_label_key_that_comes_late_is_never_passed_over(write):
    records = [{"text": x, "type": "ab"[i % 2]} for i, x in enumerate(TEXTS * 30)]
    path = write(
        lines([*records, *({"text": x, "type": "a", "label": y} for x, y in ROWS)]), "a.jsonl"
    )
    with pytest.raises(TiercnnError, match=r"line 1081.*label='label'"):
        read(path)
    assert read(path, label="label") == (TEXTS, LABELS)


@pytest.mark.parametrize("between", [0, 5000])
def test_one_damaged_byte_in_utf8_is_an_error_with_its_line(write, between):
    rest = "plain,a\n" * between + "Très déçu,b\n"
    with pytest.raises(TiercnnError, match="line 2: these bytes are not utf-8"):
        read(write(b"text,label\ncaf\xc3,a\n" + rest.encode()))


def test_labels_that_differ_in_case_can_be_kept_apart(write, warned, tmp_path):
    path = write_csv(tmp_path / "a.csv", ["text", "label"], TEXTS, ["IT", "it", "de"] * 12)
    assert len(set(read(path)[1])) == 2
    assert "exact_labels=True" in warned()
    model = train(path, exact_labels=True, config=small_classifier().settings, vectors="random")
    assert [x["rows"] for x in evaluate(model, path).classes] == [12, 12, 12]


@pytest.mark.parametrize("last", ["Total,1", "Summe,{total}", ",{total}"])
def test_a_total_under_scores_is_an_error(write, last):
    scores = [row / 7 for row in range(36)]
    body = "".join(f"{x},{y}\n" for x, y in zip(TEXTS, scores, strict=True))
    with pytest.raises(TiercnnError, match="line 38 looks like a total"):
        check(write(f"text,score\n{body}{last.format(total=sum(scores))}\n"))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "pear\tgreen, juicy\nplum\n"),
        ("a.tsv", "label\tdescription\npear\tgreen, juicy\nplum\n"),
        ("a.csv", 'pear,"green, juicy"\nplum,\n'),
        ("a.txt", 'name,description\npear,"green, juicy"\nplum\n'),
        ("a.csv", "Class;Meaning\npear;green, juicy\nplum;\n"),
        ("a.txt", "pear: green, juicy\nplum\n"),
        ("a.jsonl", '{"name": "pear", "about": "green, juicy"}\n{"name": "plum"}\n'),
    ],
)
def test_a_list_of_classes_in_any_form(write, name, content):
    assert read_class_list(write(content, name)) == {"pear": "green, juicy", "plum": ""}


def test_classes_that_the_data_lacks_are_an_error(write, tmp_path):
    path = write_csv(tmp_path / "a.csv", ["text", "label"], TEXTS, LABELS)
    with pytest.raises(TiercnnError, match="none of the data's labels"):
        train(path, classes=write("pear = green\napple = red\n", "c.txt"), vectors="random")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe_of_bare_texts_is_read_once(english_vectors, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=["\n".join(TEXTS)], daemon=True).start()
    model = train(pipe, classes=["pear", "apple"], config={"teacher_texts": 100, "epochs": 1})
    assert model._stored.manifest.training["teacher"]["unlabelled"] == 36


def test_a_delta_table_is_refused_once_it_holds_old_rows(write, tmp_path):
    log = write('{"add":{"path":"part-0.parquet"}}\n', "delta/_delta_log/0.json")
    pq.write_table(pa.table({"text": TEXTS, "label": LABELS}), tmp_path / "delta/part-0.parquet")
    assert read(tmp_path / "delta")[0] == TEXTS
    log.with_name("1.json").write_text('{"remove":{"path":"part-0.parquet"}}\n')
    with pytest.raises(TiercnnError, match="Delta Lake"):
        read(tmp_path / "delta")


@pytest.mark.parametrize("module", [lzma, bz2, gzip])
def test_every_packed_stream_is_read_or_the_file_is_refused(write, module):
    parts = [module.compress(lines({"text": x, "label": y} for x, y in ROWS).encode())] * 3
    assert len(read(write(bytes(8).join(parts), "a.z"))[0]) == 108
    for damaged in (b"??" + parts[1][2:], parts[1][:30] + bytes(9) + parts[1][39:]):
        with pytest.raises(TiercnnError, match="cut off or damaged"):
            read(write(parts[0] + damaged + parts[2], "b.z"))


def test_files_that_would_take_very_long_are_refused(write):
    with pytest.raises(TiercnnError, match="packed streams"):
        read(write(gzip.compress(b"a") * 300_000, "a.gz"))
    with pytest.raises(TiercnnError, match="spans"):
        read(write(ods([["text", "label"], *ROWS], gap=5000), "a.ods"))


def test_unusual_parquet_passes_through_unchanged(tiercnn, tmp_path):
    times = [datetime(9999, 12, 31), datetime(2020, 1, 1, 0, 0, 0, 5)] * 18
    names = {"huggingface": json.dumps({"info": {"features": {"label": {"names": ["x", "y"]}}}})}
    columns = {"text": pa.array(TEXTS, pa.string_view()), "label": [0, 1] * 18, "until": times}
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table(columns, metadata=names), path, use_deprecated_int96_timestamps=True)
    tiercnn("predict", MODEL, path, "-o", out := tmp_path / "out.parquet")
    tiercnn("filter", MODEL, path, "-o", kept := tmp_path / "kept.parquet", "--only", "pear")
    rows = pq.read_table(out).to_pylist()
    assert [row["until"] for row in rows] == times
    assert read(out)[1] == ["x", "y"] * 18
    expected = [{k: x[k] for k in columns} for x in rows if x["predicted_label"] == "pear"]
    assert pq.read_table(kept).to_pylist() == expected != []


def test_a_damaged_page_with_a_checksum_is_an_error(tmp_path):
    table, path = pa.table({"text": TEXTS, "label": LABELS}), Path(tmp_path, "a.parquet")
    pq.write_table(
        table, path, compression="none", write_page_checksum=True, write_statistics=False
    )
    path.write_bytes(path.read_bytes().replace(b"juicy", b"JUICY", 1))
    with pytest.raises(TiercnnError, match="damaged"):
        read(path)


def test_unstated_labels_in_python_are_unknown_too():
    texts, truth = mixed_fruit(800)
    marks = [{(name := sorted(CUES)[i % 4]): float(name in own)} for i, own in enumerate(truth)]
    model: TextClassifier = small_classifier({"task": "multi-label"}, epochs=15).fit(texts, marks)
    assert evaluate(model, *mixed_fruit(200, 1)).micro_f1 > 0.85


def test_a_list_of_classes_settles_their_spelling_and_catches_a_slip(write, tmp_path):
    options = {"classes": write("Pear\napple\nmango\n", "c.txt"), "vectors": "random", "epochs": 1}
    path = write_csv(tmp_path / "a.csv", ["text", "label"], TEXTS, LABELS)
    assert train(path, **options).labels == ["Pear", "apple", "mango"]
    with pytest.raises(TiercnnError, match=r"'aple' .* a slip for 'apple'"):
        train(write_csv(path, ["text", "label"], TEXTS, ["aple", *LABELS[1:]]), **options)


def test_a_signature_that_recurs_inside_quoted_cells_is_no_row(tmp_path):
    texts = [f"Order {x} is late, again\nThanks, Bob, Sales" for x in range(20)]
    labels = ["late", "lost"] * 10
    path = write_csv(tmp_path / "a.csv", ["id", "text", "label"], range(20), texts, labels)
    assert read(path) == (texts, labels)


def test_a_further_header_may_leave_the_ids_blank(write):
    header = "Respondent,Started,What happened?,Fruit\n,,Open-Ended Response,Response"
    path = write(header + "".join(f"\n{i},2024-01-02,{x},{y}" for i, (x, y) in enumerate(ROWS)))
    assert read(path) == (TEXTS, LABELS)


def test_a_row_is_no_header_for_lacking_one_number_or_for_its_labels(write):
    body = "".join(f"\n2024,{x},{y}" for x, y in ROWS)
    assert len(read(write(f"year,text,label\nunknown,A first row.,rare{body}"))[0]) == 37
    rows = [f"{x},{['bug', 'question'][i % 2]},user\n" for i, x in enumerate(TEXTS)]
    assert read(write("".join(rows)), text=1, label=2)[0] == TEXTS


def test_words_of_splits_in_another_column_are_no_splits(tmp_path):
    header, skills = ["text", "label", "Skill Set"], ["testing", "dev"] * 18
    assert read(write_csv(tmp_path / "a.csv", header, TEXTS, LABELS, skills)) == (TEXTS, LABELS)


def test_later_shards_have_the_header_of_the_first(write, tmp_path):
    write("Anliegen,Art\n" + "".join(f"{x},{y}\n" for x, y in ROWS), "parts/1.csv")
    write("Anliegen,Art\nRipe,pear\n", "parts/2.csv")
    assert read(tmp_path / "parts")[1] == [*LABELS, "pear"]


def test_parts_need_no_extension(write, tmp_path):
    for name in ("part-00000", "part-00001"):
        write(lines({"text": x, "label": y} for x, y in ROWS), f"parts/{name}")
    assert read(tmp_path / "parts") == (TEXTS * 2, LABELS * 2)


def test_a_sheet_may_begin_far_down_and_hold_a_date_among_its_texts(tmp_path, texts_of):
    book, texts = openpyxl.Workbook(), [datetime(2024, 5, 1), *TEXTS]
    for number, row in enumerate(
        [("title", "review_text"), *(("Fruit 1", x) for x in texts)], 1200
    ):
        for column, cell in enumerate(row, 1):
            book.active.cell(number, column, cell)
    book.save(path := tmp_path / "a.xlsx")
    assert [text.split("\n\n")[-1] for text in texts_of(path)] == ["2024-05-01", *TEXTS]
