import bz2
import csv
import gzip
import io
import json
import lzma
import re
from unittest import mock
from xml.sax.saxutils import escape

import openpyxl
import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest
import xlwt
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support import ods

from tiercnn.errors import TiercnnError
from tiercnn.readers import FORMATS, Layout, ReadOptions, open_records, read, read_labelled
from tiercnn.readers.labels.cells import read_cell
from tiercnn.readers.sources import streams
from tiercnn.readers.sources import text as text_source

many = settings(max_examples=150)
SUFFIXES = ["", ".csv", ".tsv", ".txt", ".json", ".jsonl", ".parquet", ".xlsx", ".csv.gz"]
PIECES = [
    *["text", "label", "id", "title", "a b", "1", "0", " ", "é", "\x00", "\\", "'", "sep="],
    *[",", ";", "\t", "|", '"', "\n", "\n", "\r", "{", "}", "[", "]", ":", "null", '"text":'],
    *["__label__", "\\ud83d", "(2 ", ")", "\ufeff", ", "],
]
EXPORT_KEYS = ["annotations", "result", "answer", "cats", "messages", "role", "fields", "responses"]
LAYOUTS = [
    None,
    Layout(("text",), "label", label_lines=True, labels=("1", "label")),
    Layout(("column_2",), "column_1", ",", {"1": "a"}, 2, ","),
]
json_values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(PIECES),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["text", "label", "data", "columns", *EXPORT_KEYS]), inner
        )
    ),
    max_leaves=8,
)
contents = st.one_of(
    st.binary(max_size=100),
    st.lists(st.sampled_from(PIECES), max_size=30).map(lambda pieces: "".join(pieces).encode()),
    st.lists(json_values, max_size=3).map(lambda xs: "\n".join(map(json.dumps, xs)).encode()),
)
options = st.just(ReadOptions()) | st.builds(
    ReadOptions,
    text=st.sampled_from([(), (), (1,), ("text",), ("data.text",)]),
    label=st.sampled_from([None, None, 2, (2, 3)]),
    header=st.sampled_from([None, True, False]),
    format=st.none() | st.sampled_from(FORMATS),
    encoding=st.sampled_from([None, None, "utf-16", "latin-1"]),
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@pytest.fixture(scope="module")
def sound_files():
    rows = [["text", "label"], ['café, "quoted"', "a"], ["two\nlines", "b"]]
    csv.writer(text := io.StringIO()).writerows(rows)
    plain = text.getvalue().encode()
    records = [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), parquet := io.BytesIO())
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(xlsx := io.BytesIO())
    packed = [gzip.compress(plain, mtime=0), bz2.compress(plain), lzma.compress(plain)]
    texts = [plain, text.getvalue().encode("utf-16"), json.dumps(records).encode()]
    return [*texts, *packed, parquet.getvalue(), xlsx.getvalue()]


def assert_result_or_clear_error(path, options, remembered=None):
    try:
        data = read_labelled([path], options, remembered)
        assert len(data.texts) == len(data.labels) > 0
        assert not re.search("[\ud800-\udfff]", "".join(data.texts))
    except TiercnnError as error:
        message = str(error)
        assert path.name in message
    try:
        with open_records(path, options, remembered) as records:
            for record in records:
                assert isinstance(record.text, str)
                assert list(record.cells) == records.columns
    except TiercnnError as error:
        message = str(error)
        assert path.name in message


@many
@given(contents, st.sampled_from(SUFFIXES), options, st.sampled_from(LAYOUTS))
def test_arbitrary_bytes(folder, content, suffix, options, remembered):
    (path := folder / f"data{suffix}").write_bytes(content)
    assert_result_or_clear_error(path, options, remembered)


@many
@given(st.integers(0, 7), st.integers(0, 10_000), st.none() | st.binary(min_size=1, max_size=2))
def test_cut_off_and_altered_files(folder, sound_files, which, place, patch):
    content = sound_files[which]
    at = place % len(content)
    damaged = content[:at] if patch is None else content[:at] + patch + content[at + len(patch) :]
    (path := folder / "damaged").write_bytes(damaged)
    assert_result_or_clear_error(path, ReadOptions())


cell = st.text(st.sampled_from(list("ab ,;|\t\"'\\\n\ré中\x85\u2028")), max_size=12)
rows = st.lists(st.tuples(cell, st.sampled_from(["yes", "no", "NA"])), min_size=1, max_size=6)


@many
@given(rows, st.sampled_from(",;|\t"), st.sampled_from(["utf-8", "utf-16"]), st.booleans())
def test_written_tables_come_back(folder, rows, delimiter, encoding, quote_all):
    # This is how our own files mark a formula. tests/cli/test_labelling.py has their round trip.
    assume(not any(re.match(r"'+[\t\r]", text) for text, _ in rows))
    if delimiter == "\t":
        # A cell with both a tab and a line break can equally be read as unquoted rows.
        rows = [
            (text.replace("\t", " ") if {"\r", "\n"} & set(text) else text, y) for text, y in rows
        ]
    with (path := folder / "table").open("w", newline="", encoding=encoding) as file:
        writer = csv.writer(file, delimiter=delimiter, quoting=int(quote_all))
        writer.writerows([("text", "label"), *rows])
    assert list(zip(*read(path), strict=True)) == rows


@many
@given(st.lists(cell, min_size=1, max_size=5), st.booleans())
def test_written_json_lines_come_back(folder, texts, escaped):
    lines = [json.dumps({"text": text, "label": "a"}, ensure_ascii=escaped) for text in texts]
    (path := folder / "lines").write_bytes("\n".join(lines).encode())
    assert read(path)[0] == texts


@many
@given(st.lists(json_values, min_size=1, max_size=4), st.integers(1, 9), st.sampled_from([None, 1]))
def test_json_arrives_whole_however_it_is_cut(folder, values, size, indent):
    records = [{"text": "é", "more": value} for value in values]
    (path := folder / "cut").write_text(json.dumps(records, indent=indent))
    with (
        mock.patch.object(streams, "CHUNK_BYTES", size),
        mock.patch.multiple(text_source, _HEAD_CHARACTERS=30, _HEAD_LINES=0),
        open_records(path) as found,
    ):
        assert repr([record.cells for record in found]) == repr(records)


@many
@given(st.lists(st.text("ab #,'\"\\é[]", min_size=1).filter(str.strip), min_size=2, max_size=3))
def test_written_lists_of_labels_come_back(labels):
    for written in (json.dumps(labels), repr(labels), repr(tuple(labels))):
        assert read_cell(written, None).labels == tuple(labels)


def _written(form, path, rows):
    frame = pd.DataFrame(rows, columns=["text", "label"])
    if form in ("csv", "tsv"):
        frame.to_csv(path, sep=",\t"[form == "tsv"], index=False)
    elif form in ("json", "jsonl", "split", "columns"):
        orient = form if form in ("split", "columns") else "records"
        frame.to_json(path, orient=orient, lines=form == "jsonl")
    elif form in ("fasttext", "label-text"):
        prefix = "__label__" * (form == "fasttext")
        path.write_text("".join(f"{prefix}{y} {x}\n" for x, y in rows), encoding="utf-8")
    elif form == "ods":
        path.write_bytes(ods([["text", "label"], *([escape(x), y] for x, y in rows)]))
    elif form == "xls":
        sheet = (book := xlwt.Workbook()).add_sheet("rows")
        for number, row in enumerate([("text", "label"), *rows]):
            sheet.row(number).write(0, row[0])
            sheet.row(number).write(1, row[1])
        book.save(path)
    else:
        with path.open("wb") as file:
            frame.to_parquet(file) if form == "parquet" else frame.to_excel(file, index=False)
    return path.read_bytes()


_WORDS = st.lists(
    st.sampled_from(["ripe", "a,b", '"hi"', "it's", "很好", "é;", "5|", "\\n", "<&>"]),
    min_size=2,
    max_size=6,
)


@pytest.mark.parametrize(
    "form",
    [
        "csv",
        "tsv",
        "json",
        "jsonl",
        "split",
        "columns",
        "fasttext",
        "label-text",
        "parquet",
        "xlsx",
        "xls",
        "ods",
    ],
)
@settings(max_examples=25)
@given(
    st.lists(st.tuples(_WORDS.map(" ".join), st.sampled_from("012")), min_size=2, max_size=12),
    st.sampled_from([bytes, gzip.compress, bz2.compress, lzma.compress]),
)
def test_a_random_table_comes_back_from_every_format(folder, form, rows, pack):
    path = folder / "table"
    path.write_bytes(pack(_written(form, path, rows)))
    told = {"format": form} if form == "label-text" else {}
    assert list(zip(*read(path, **told), strict=True)) == rows


@many
@given(rows, st.sampled_from(",;|\t"), st.sampled_from(["utf-8", "utf-16"]), st.booleans())
def test_a_layout_given_as_flags_reads_the_same(folder, rows, delimiter, encoding, has_title):
    body = [("some words " + text.replace("\t", ""), label) for text, label in rows]
    with (path := folder / "told").open("w", newline="", encoding=encoding) as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerows([*[("Export",)] * has_title, ("text", "label"), *body])
    layout = read_labelled([path]).layout
    assert (layout.delimiter, layout.skipped_lines, layout.header_rows) == (delimiter, has_title, 1)
    flags = {x: getattr(layout, x) for x in ("format", "delimiter", "quote", "encoding")}
    told = read_labelled(
        [path], ReadOptions(layout.text_columns, layout.label_column, True, **flags)
    )
    assert (list(zip(told.texts, told.labels, strict=True)), told.layout) == (body, layout)
