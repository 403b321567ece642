import datetime
import gzip
import io
import json
import subprocess
import sys
import tarfile
import zipfile

import openpyxl
import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest
import xlwt
from support import ods

from tiercnn.errors import TiercnnError
from tiercnn.readers import ReadOptions, limits, open_records, read, read_labelled
from tiercnn.writers.record_files import write_records

EXPECTED = (["I like it", "Not for me"], ["a", "b"])
RECORDS = [{"text": text, "label": label} for text, label in zip(*EXPECTED, strict=True)]
TREES = "(3 (2 It) (4 (2 -LRB-) (4 shines)))\n(2 (2 It) (2 and\\/or))\n(0 (2 It) (0 stinks))\n"


def test_importing_loads_no_heavy_library():
    heavy = {"numpy", "pyarrow", "python_calamine", "chardet", "huggingface_hub"}
    code = "import sys, tiercnn.readers; print(*sys.modules)"
    assert not heavy & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


@pytest.mark.parametrize(
    "content",
    [
        "\n\n".join(map(json.dumps, RECORDS)),
        "".join(json.dumps(record, indent=2) for record in RECORDS),
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2),
        json.dumps({"version": "1", "data": RECORDS}),
        json.dumps({"text": EXPECTED[0], "label": EXPECTED[1]}),
        json.dumps({"text": dict(enumerate(EXPECTED[0])), "label": dict(enumerate(EXPECTED[1]))}),
        json.dumps(dict(enumerate(RECORDS))),
        json.dumps({"columns": ["text", "label"], "data": list(zip(*EXPECTED, strict=True))}),
        '["I like it", "a"]\n["Not for me", "b"]\n',
        '{"text": "I like it", "label": "a"}\n{"Label": "b", "Text": "Not for me"}\n',
    ],
)
def test_shapes_of_json(write, content):
    assert read(write(content, "data")) == EXPECTED


@pytest.mark.parametrize(
    "rows",
    [RECORDS, list(zip(*EXPECTED, strict=True)), {"text": EXPECTED[0], "label": EXPECTED[1]}],
)
def test_splits_are_named_and_one_can_be_chosen(write, rows):
    path = write(json.dumps({"train": rows, "oos_test": rows}))
    with pytest.raises(TiercnnError, match=r"splits.*'train', 'oos_test' with sheet="):
        read(path)
    assert read(path, sheet="train") == EXPECTED


def test_a_json_array_streams_across_chunks(write):
    assert read(write(json.dumps(RECORDS * 10_000)))[1] == EXPECTED[1] * 10_000


@pytest.mark.parametrize("fault", ['{"text": "cut', '{"text": "x"', "oops", "7"])
def test_bad_json_names_its_line(write, fault):
    line = json.dumps(RECORDS[0]) + "\n"
    with pytest.raises(TiercnnError, match="line 3"):
        read(write(line * 2 + fault + "\n" + line))


def test_late_json_keys_are_named(write, warned):
    data = read_labelled([write(json.dumps(RECORDS * 600 + [{"body": "x", "label": "a"}]))])
    assert data.null_texts == 1
    assert "'body'" in warned()


def test_half_a_surrogate_pair_is_replaced(write, warned):
    path = write('{"text": "cut \\ud83d, whole \\ud83d\\ude00", "label": "a"}')
    assert read(path)[0] == ["cut \ufffd, whole 😀"]
    assert "U+FFFD" in warned()


def test_fasttext_labels_never_reach_the_text(write, texts_of):
    path = write("__label__a __label__b Good, really\nBad __label__b\nno label\n", "data.txt")
    assert read(path) == (["Good, really", "Bad"], [["a", "b"], ["b"]])
    assert texts_of(path) == ["Good, really", "Bad", "no label"]
    assert read(write("__label__a\tI like it\n__label__b Not for me\n")) == EXPECTED


@pytest.mark.parametrize("mark", [",", ";", "|", ", "])
def test_a_fasttext_label_may_end_at_a_delimiter(write, mark):
    texts = ["Good, really; yes", "Bad", "Fine|ish", "Poor"]
    content = "".join(f"__label__{x}{mark}{text}\n" for x, text in zip("abab", texts, strict=True))
    assert read(write(content, "data.txt")) == (texts, list("abab"))


def test_a_no_break_space_stays_inside_a_fasttext_label(write):
    path = write("__label__New\xa0York I like it\n__label__Rome Not for me\n")
    assert read(path) == (EXPECTED[0], ["New\xa0York", "Rome"])
    path = write("__label__a\xa0No\xa0other\n__label__b\xa0spaces\n")
    assert read(path) == (["No\xa0other", "spaces"], ["a", "b"])


def test_lines_of_label_then_text(write):
    path = write("3 some text , more\n1 other\x85text , too\n1\n", "data.txt")
    assert read(path) == (["some text , more", "other\x85text , too", ""], ["3", "1", "1"])


def test_words_as_labels_are_a_guess_unless_stated(write, warned):
    assert read(write("a I like it\nb Not for me\n"), format="label-text") == EXPECTED
    assert not warned()
    path = write("ham see you\nspam win now\nham call me\nspam free gift\n", "data.txt")
    assert read(path)[1] == ["ham", "spam"] * 2
    assert "first word" in warned()


def test_trees(write, warned):
    path = write(TREES, "trees.txt")
    assert read(path) == (["It ( shines", "It and/or", "It stinks"], ["3", "2", "0"])
    assert read(path, format="sst1") == read(path)
    assert read(path, format="sst2") == (["It ( shines", "It stinks"], ["positive", "negative"])
    assert "1 row as neutral" in warned()
    phrases, _ = read(path, format="sst1-phrases")
    assert len(phrases) == len(set(phrases)) == 9
    polar, _ = read(path, format="sst2-phrases")
    assert set(polar) == {"It ( shines", "( shines", "shines", "It stinks", "stinks"}
    with pytest.raises(TiercnnError, match="line 4"):
        read(write(TREES + "(3 (2 cut) (2"))


def test_parquet(tmp_path, write):
    features = {"info": {"features": {"label": {"names": ["a", "b"]}}}}
    columns = {"label": [0, 1, None], "text": [*EXPECTED[0], None], "score": [0.5, 1.5, 2.5]}
    table = pyarrow.table(columns, metadata={"huggingface": json.dumps(features)})
    pyarrow.parquet.write_table(table, path := tmp_path / "data.bin")
    assert read(path) == read(write(gzip.compress(path.read_bytes()))) == EXPECTED
    with open_records(path) as records:
        assert records.schema == table.schema
        assert [record.cells for record in records] == table.to_pylist()


def test_minus_one_under_class_names_is_no_label(tmp_path):
    features = {"info": {"features": {"label": {"names": ["a", "b"]}}}}
    columns = {"label": [0, -1, 1], "text": [EXPECTED[0][0], "Unseen", EXPECTED[0][1]]}
    table = pyarrow.table(columns, metadata={"huggingface": json.dumps(features)})
    pyarrow.parquet.write_table(table, path := tmp_path / "data.parquet")
    assert read(path) == EXPECTED


def test_times_that_python_cannot_hold_pass_through(tmp_path):
    times = {
        "fine": pyarrow.array([1, None], pyarrow.timestamp("ns")),
        "zoned": pyarrow.array([1000, 2000], pyarrow.timestamp("ms", "Mars/Olympus")),
        "far": pyarrow.array([2**60, 0], pyarrow.timestamp("us")),
        "took": pyarrow.array([1, 2], pyarrow.duration("ns")),
    }
    inner = pyarrow.StructArray.from_arrays([times["zoned"], EXPECTED[0]], ["at", "text"])
    times["log"] = pyarrow.ListArray.from_arrays([0, 1, 2], times["fine"])
    table = pyarrow.table({"label": EXPECTED[1], "page": inner, **times})
    pyarrow.parquet.write_table(table, path := tmp_path / "data.parquet")
    assert read(path) == EXPECTED
    with open_records(path) as records:
        rows, types = [x.cells for x in records], {x.name: x.type for x in records.schema}
    for name in ("out.parquet", "out.jsonl"):
        write_records(tmp_path / name, list(types), [rows], types)
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet") == pyarrow.parquet.read_table(path)
    first = json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0])
    assert first["fine"] == "1970-01-01 00:00:00.000000001"
    assert first["zoned"] == "1970-01-01 00:00:01.000+00:00"


def test_a_folder_of_parquet_parts(tmp_path):
    table = pyarrow.table({"text": [*EXPECTED[0], "Unseen"], "label": ["a b", "c/d", None]})
    pyarrow.parquet.write_to_dataset(table, folder := tmp_path / "x.parquet", ["label"])
    pyarrow.parquet.write_table(table[:0], folder / "empty.parquet")
    (folder / "_SUCCESS").touch()
    assert read(folder) == (EXPECTED[0], ["a b", "c/d"])
    with open_records(folder) as records:
        assert records.schema.names == ["text", "label"]
        assert sorted(map(str, (x.cells for x in records))) == sorted(map(str, table.to_pylist()))


def test_a_folder_of_several_splits_is_not_read_as_one(tmp_path):
    for name in ("train-0", "train-1", "test-0"):
        pyarrow.parquet.write_table(
            pyarrow.Table.from_pylist(RECORDS), tmp_path / f"{name}.parquet"
        )
    with pytest.raises(TiercnnError, match="splits 'test', 'train'") as refusal:
        read(tmp_path)
    assert read(str(refusal.value).split("'")[-2])[1] == EXPECTED[1] * 2


def test_archives_and_yaml_are_named(tmp_path, write):
    with tarfile.open(packed := tmp_path / "one.tgz", "w:gz") as archive:
        archive.add(write("text,label\nFine,a\n"), "data.csv")
    with pytest.raises(TiercnnError, match=r"archive\. Unpack"):
        read(packed)
    for name in ("nlu.yaml", "nlu.txt"):
        with pytest.raises(TiercnnError, match="is YAML"):
            read(write("nlu:\n- intent: hail\n  examples: |\n" + "    - hi there\n" * 40, name))


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


SHEET = [["text", "label"], ["I like it", 1], ["Not for me", 2.0]]


def test_the_sheet_with_the_table_is_found(tmp_path, announced):
    notes = [["Notes"], ["Author", "Kim"], ["text", "what the customer wrote"]]
    offset = [[], [None, "Export"], []] + [[None, *row] for row in SHEET]
    path = workbook(tmp_path / "a.xlsx", Notes=notes, Empty=[], Data=offset)
    assert read(path) == (EXPECTED[0], ["1", "2"])
    assert "sheet 'Data'" in announced()


def test_xls(tmp_path):
    sheet = (book := xlwt.Workbook()).add_sheet("Data")
    for row, cells in enumerate(SHEET):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(path := tmp_path / "a.xls")
    assert read(path) == (EXPECTED[0], ["1", "2"])


def test_ods(write):
    assert read(write(ods([["text", "label"], *zip(*EXPECTED, strict=True)]))) == EXPECTED


def test_a_workbooks_escapes_are_undone(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Data=[SHEET[0], ["one_x000D_\ntwo", "a"]])
    assert read(path)[0] == ["one\r\ntwo"]


def test_two_likely_sheets_need_the_flag(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Train=SHEET, Test=SHEET[:2])
    with pytest.raises(TiercnnError, match=r"'Train', 'Test'.*sheet="):
        read(path)
    assert read(path, sheet="test") == read(path, sheet="2") == (["I like it"], ["1"])
    with pytest.raises(TiercnnError, match="no sheet 'Dev'"):
        read(path, sheet="Dev")


def test_workbook_cells_keep_their_types(tmp_path):
    day = datetime.date(2024, 5, 1)
    path = workbook(tmp_path / "a.xlsx", Data=[["id", "date", "text"], [7, day, "Hello"]])
    with open_records(path) as records:
        assert [repr(r.cells) for r in records] == [repr({"id": 7, "date": day, "text": "Hello"})]


def test_a_folder_per_class(tmp_path, write, warned, texts_of):
    write("I like it\r\n", "a/1.txt")
    write("Not for me", "b/2", "utf-16")
    write(b"\x00\x00\x00\x01", "b/.DS_Store")
    write(b"\x89PNG", "b/photo.png")
    assert read(tmp_path) == EXPECTED
    assert "1 stray or non-text file" in warned()
    assert texts_of(tmp_path) == EXPECTED[0]
    with pytest.raises(TiercnnError, match="no class folders"):
        read(tmp_path / "a")


def test_split_folders_are_not_taken_for_classes(tmp_path, write):
    for name in ("train/a/1", "train/b/1", "test/a/1", "test/b/1"):
        write("text", name)
    with pytest.raises(TiercnnError, match="look like the classes"):
        read_labelled([tmp_path], ReadOptions())


def test_a_fasttext_label_may_hold_a_delimiter(write):
    path = write("__label__home|garden Long hose\n__label__home|bath Soft mat\n" * 3)
    assert read(path)[1] == ["home|garden", "home|bath"] * 3
    path = write("__label__a __label__b,Long hose\n__label__b,Soft mat\n")
    assert read(path) == (["Long hose", "Soft mat"], [["a", "b"], ["b"]])


def test_a_folder_gets_one_guess_of_its_encoding(tmp_path, warned):
    texts = ["perché è così", "the café was shut", "a façade of cliché", "it\u2019s a rosé wine"]
    (tmp_path / "a").mkdir()
    for number, text in enumerate([*texts, "naïve"]):
        (tmp_path / f"a/{number}.txt").write_text(text, "cp1252" if number < 4 else "utf-8")
    assert read(tmp_path)[0] == [*texts, "naïve"]
    assert "4 files is not UTF-8; read as cp1252" in warned()


def test_a_damaged_byte_does_not_hide_utf8(write):
    line = "这家店的菜很好吃,a\n".encode()
    with pytest.raises(TiercnnError, match=r"line 7.*encoding="):
        read(write(b"text,label\n" + line * 5 + line[1:] + line * 5))


def test_returns_end_rows_whose_cells_hold_line_feeds(write):
    path = write('text,label\r"a\nb\nc\nd",x\r"e\nf\ng",y\r')
    assert read(path) == (["a\nb\nc\nd", "e\nf\ng"], ["x", "y"])


def test_a_partition_may_be_the_label_whatever_its_values(tmp_path):
    columns = {"text": ["It broke", "It works"] * 4, "lang": ["en", "fr"] * 4}
    table = pyarrow.table(columns | {"team": ["dev"] * 4 + ["testing"] * 4})
    pyarrow.parquet.write_to_dataset(table, tmp_path, ["team"])
    with pytest.raises(TiercnnError, match="'lang', 'team'"):
        read(tmp_path)
    assert read(tmp_path, label="team")[1] == table["team"].to_pylist()


def test_class_names_of_a_list_column(tmp_path):
    features = {"labels": [{"names": ["up", "down"]}], "text": {"dtype": "string"}}
    table = pyarrow.table({"text": ["a b", "c d", "e f"], "labels": [[0, 1], [1], [-1]]})
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pyarrow.parquet.write_table(table.replace_schema_metadata(metadata), tmp_path / "x")
    assert read(tmp_path / "x")[1] == [["up", "down"], ["down"]]


def test_part_of_a_longer_mark_is_not_advised(write):
    with pytest.raises(TiercnnError, match="found text but no labels"):
        read(write("".join(f"{x}un came => {'ab'[ord(x) % 2]}\n" for x in "pqrstuvw"), "x.txt"))


def test_an_array_on_one_line_may_be_longer_than_a_record(write, monkeypatch):
    monkeypatch.setattr(limits, "RECORD_CHARACTERS", 100_000)
    assert read(write(json.dumps(RECORDS * 20_000)))[1] == EXPECTED[1] * 20_000


def test_a_merged_cell_of_an_ods_sheet_holds_for_its_rows(write):
    rows = [["text", "label"], ["I like it", "a"], ["Not for me"], ["Unseen"]]
    plain, merged = zipfile.ZipFile(io.BytesIO(ods(rows))), io.BytesIO()
    with zipfile.ZipFile(merged, "w") as archive:
        for name in plain.namelist():
            spanned = b' table:number-rows-spanned="2"><text:p>a<'
            archive.writestr(name, plain.read(name).replace(b"><text:p>a<", spanned))
    assert read(write(merged.getvalue())) == (EXPECTED[0], ["a", "a"])


def test_a_class_of_minus_one_is_not_yet_labelled(tmp_path):
    features = {"huggingface": json.dumps({"info": {"features": {"label": {"names": ["a"]}}}})}
    table = pyarrow.table({"text": EXPECTED[0], "label": [0, -1]}, metadata=features)
    pyarrow.parquet.write_table(table, path := tmp_path / "a.parquet")
    with open_records(path, marks_labelled=True) as records:
        assert [(x.cells["label"], x.is_labelled) for x in records] == [(0, True), (-1, False)]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_verdict_counts_in_rows_after_the_sample(tmp_path, suffix):
    frame = pd.DataFrame(RECORDS * 15_000).assign(answer=["accept", "reject"] * 15_000)
    path = tmp_path / f"a.{suffix}"
    frame.to_csv(path, index=False) if suffix == "csv" else frame.to_parquet(path)
    assert read(path)[1] == ["a"] * 15_000


def test_documents_may_be_called_parts(write, tmp_path):
    for number, (text, label) in enumerate(zip(*EXPECTED, strict=True)):
        write(text, f"{label}/part-{number}.txt")
    assert read(tmp_path) == EXPECTED
