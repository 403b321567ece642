import bz2
import csv
import gzip
import io
import lzma
import tracemalloc

import openpyxl
import pytest
from support import ods

from tiercnn.errors import TiercnnError
from tiercnn.readers import limits, read, read_labelled
from tiercnn.readers.sources.streams import zstd


@pytest.mark.parametrize(
    ("start", "filler"),
    [
        (b"text,label\nfine,a\n", b"x"),
        (b'text,label\nfine,a\n"open', b"some words\n"),
        (b'{"text": "a", "label": "b"}\n\n{"text": "', b"x"),
    ],
)
def test_an_endless_record_is_refused_in_bounded_memory(write, monkeypatch, start, filler):
    monkeypatch.setattr(limits, "RECORD_CHARACTERS", 500_000)
    monkeypatch.setattr(limits, "PACKING_RATIO", 10_000)
    monkeypatch.setattr(limits, "PACKING_ALLOWANCE", 0)
    megabyte = gzip.compress(filler * (1_000_000 // len(filler)))
    path = write(gzip.compress(start) + megabyte * 1000)
    field_limit = csv.field_size_limit(500_000)  # an earlier test has raised it
    tracemalloc.start()
    try:
        with pytest.raises(TiercnnError, match=r"line 3.*over the limit"):
            read(path)
        assert tracemalloc.get_traced_memory()[1] < 30_000_000
    finally:
        tracemalloc.stop()
        csv.field_size_limit(field_limit)


@pytest.mark.parametrize("packing", [gzip, bz2, lzma, zstd])
def test_a_bomb_of_short_rows_is_refused_before_it_is_parsed(write, packing):
    path = write(packing.compress(b"text,label\n") + packing.compress(b"a,b\n" * 1_000_000) * 500)
    texts = []
    with pytest.raises(TiercnnError, match="times its size"):
        read_labelled([path], texts=texts)
    assert len(texts) < 1_000_000  # of the 8 million within the allowance


def test_a_small_file_may_pack_as_well_as_it_likes(write):
    texts, _ = read(write(bz2.compress(b"text,label\n" + (b"word " * 100 + b",a\n") * 2000)))
    assert len(texts) == 2000


@pytest.mark.parametrize("depth", [limits.JSON_DEPTH + 1, 100_000])
def test_deep_json_is_refused(write, depth):
    with pytest.raises(TiercnnError, match="nested"):
        read(write('{"text": "a", "label": "b", "x": ' + "[" * depth + "]" * depth + "}"))


def test_too_many_columns_are_refused(write):
    with pytest.raises(TiercnnError, match="10,000 columns"):
        read(write("text,label" + ",x" * 20_000 + "\n"))


def saved(book):
    book.save(out := io.BytesIO())
    return out.getvalue()


def test_a_far_flung_cell_is_refused_before_the_sheet_is_built(write):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "text"
    with pytest.raises(TiercnnError, match="1,048,576 rows and 16,384 columns"):
        read(write(saved(book)))


def test_so_is_one_in_an_ods_file(write):
    with pytest.raises(TiercnnError, match="cells"):
        read(write(ods([["text", "label"]], gap=1_000_000)))


def test_a_workbook_is_refused_by_its_unpacked_size(write, monkeypatch):
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 1000)
    with pytest.raises(TiercnnError, match="unpacks to"):
        read(write(saved(openpyxl.Workbook())))
