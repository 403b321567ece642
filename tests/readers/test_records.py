import gzip
import io
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tiercnn.errors import TiercnnError
from tiercnn.readers import Layout, open_records, read, read_labelled

HEADERLESS = Layout(("column_2", "column_3"), "column_1", None, {"1": "a", "2": "b"}, 3, ",")
LABEL_LINES = Layout(("text",), "label", label_lines=True)


@pytest.fixture
def stdin(monkeypatch):
    def feed(content):
        content = content if isinstance(content, bytes) else content.encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        return "-"

    return feed


@pytest.mark.parametrize("remembered", [None, HEADERLESS, LABEL_LINES])
@pytest.mark.parametrize(
    "lines",
    [
        ["Arrived late. Still, I love it."],
        ["Late, broken, awful", "Quick, cheap, fine", "Well, yes, no"],
        ["3 stars is generous"],
        ["5 stars from me", "1 star at most", "5 stars again"],
        ["1,000 thanks,really"],
        [f"2024-01-01 10:00:0{n},123 INFO started" for n in range(4)],
        ["good", "", "   ", "bad"],
        ["", "after a blank"],
        ['"Great" they said', '"never closed', "[1] a footnote", "{sigh}"],
        ["Thanks, message, bye"],
        ["[deleted]"],
        ["comment", "well made", "poor"],
        ["first", "a carriage\rreturn inside", "third"],
    ],
)
def test_prose_stays_whole_lines(write, stdin, texts_of, lines, remembered):
    content = "\n".join(lines) + "\n"
    assert texts_of(stdin(content), remembered) == lines
    assert texts_of(write(content, "notes.txt"), remembered) == lines


@pytest.mark.parametrize(
    ("content", "remembered", "expected"),
    [
        ("", None, []),
        ("feedback\n", None, ["feedback"]),
        ("id,text\n1,a b\n2,\n,\n", None, ["a b", "", ""]),
        ('text\nwell, yes\n\n"a, b"\n', None, ["well, yes", "", "a, b"]),
        ("verdict;note\nx;a b\n", Layout(("note",), "verdict"), ["a b"]),
        ('{"text": "a"}\n{"text": null}\n', None, ["a", ""]),
        ('{"name": "notes", "data": [{"text": "a"}, {"text": "b"}]}', None, ["a", "b"]),
        ('{"text": {"0": "a", "1": "b"}}', None, ["a", "b"]),
        ("__label__x a b\n", None, ["a b"]),
        ('"1","Title","Body, here"\n', HEADERLESS, ["Title\n\nBody, here"]),
        ("0 what is it\n1 who was she\n", LABEL_LINES, ["what is it", "who was she"]),
        (gzip.compress(b"label,review\nx,a b\n", mtime=0), None, ["a b"]),
    ],
)
def test_standard_input_is_recognised(stdin, texts_of, content, remembered, expected):
    assert texts_of(stdin(content), remembered) == expected


def test_lines_that_begin_with_a_models_labels_lose_them(write, texts_of):
    layout = Layout(("text",), "label", label_lines=True, labels=("Q:who", "Q:when", "good"))
    path = write("Q:who Who rang ?\nQ:when When was it ?\n", "test.txt")
    assert read_labelled([path], remembered=layout).labels == ["Q:who", "Q:when"]
    assert texts_of(path, layout) == ["Who rang ?", "When was it ?"]
    assert texts_of(write("good for you\n", "new.txt"), layout) == ["good for you"]


def test_flags_make_a_table_or_lines(stdin, texts_of):
    assert texts_of(stdin("x,a b\n"), text=(2,)) == ["a b"]
    assert texts_of(stdin("id,text\n"), format="lines") == ["id,text"]


def test_labelled_data_on_standard_input(stdin):
    assert read(stdin("text,label\nfine,a\n")) == (["fine"], ["a"])


def test_cells_hold_every_column(write):
    with open_records(write("id,text,id,\n1,hello there,2,3\n")) as records:
        assert records.columns == ["id", "text", "id_3", "column_4"]
        assert records.schema is None
        assert [list(record.cells.values()) for record in records] == [
            ["1", "hello there", "2", "3"]
        ]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Late, broken\nQuick, cheap\n", ["Late, broken", "Quick, cheap"]),
        ('"Late, broken"\nFine by me\n', ["Late, broken", "Fine by me"]),
        ("a, one two\nb, three four\n" * 2, ["one two", "three four"] * 2),
        ("a,one two\nb,three four\n" * 2, ["one two", "three four"] * 2),
        ("one two,\nthree four,a\nfive six,a\n", ["one two", "three four", "five six"]),
    ],
)
def test_a_csv_file_without_a_header(write, texts_of, content, expected):
    assert texts_of(write(content)) == expected


def test_headerless_columns_without_their_label(write, texts_of):
    assert texts_of(write("Tops,The body here\n"), HEADERLESS) == ["Tops\n\nThe body here"]


@pytest.mark.parametrize(
    ("first", "second", "remembered"),
    [
        ("a\n", "b\r\n", None),
        ('{"text": "a"}\n', '{"text": "b"}\n', None),
        ("__label__x a\n", "__label__y b\n", None),
        ("id,text\n1,a\n", '2,"b"\n', None),
        ("1,,a\n", "2,,b\n", HEADERLESS),
    ],
)
@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_slow_writer_gets_each_record_at_once(tmp_path, first, second, remembered):
    os.mkfifo(pipe := tmp_path / "pipe")

    def texts():
        with open_records(pipe, remembered=remembered) as records:
            yield from (record.text for record in records)

    reader = texts()
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(next, reader)
        with pipe.open("wb", buffering=0) as writer:
            writer.write(first.encode())
            # The timeouts only turn a hang into a failure.
            assert answer.result(timeout=30) == "a"
            writer.write(second.encode())
            assert pool.submit(next, reader).result(timeout=30) == "b"
    assert list(reader) == []


def test_a_thousand_in_a_text_leaves_a_table_a_table(write, texts_of):
    path = write("a b\tpos\nPaid $1,000\tneg\nc d\tpos\n", "notes.txt")
    assert texts_of(path) == ["a b", "Paid $1,000", "c d"]


def test_tags_on_a_first_line_are_no_header(write, texts_of):
    assert texts_of(write("#review,#film\nnice one\n", "a.txt")) == ["#review,#film", "nice one"]


def test_a_missing_column_is_an_error_unless_there_are_no_columns(write, texts_of):
    assert texts_of(write(""), text=("body",)) == []
    with pytest.raises(TiercnnError, match="no column 'topic'"):
        texts_of(write('{"text": "a"}\n{"text": "b"}\n'), text=("topic",))


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        (["text\ngood ph", "one\n"], ["good phone"]),
        (["text\r\r\n", "good\r\r\n"], ["good"]),
        (["id\ttext\n", '1\t"Hi" she said\n'], ['"Hi" she said']),
        (["[\n", "{\n", '"text": "a"\n}]\n'], ["a"]),
        (['{"count": 2, "data": [{"text": "a"}, {"text": "b"}]}\n'], ["a", "b"]),
    ],
)
def test_a_pipe_may_pause_before_its_first_record(monkeypatch, texts_of, pieces, expected):
    arriving = map(str.encode, pieces)
    pipe = SimpleNamespace(read1=lambda _: next(arriving, b""))
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=pipe))
    assert texts_of("-") == expected
