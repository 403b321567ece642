"""The one rule of what an output may replace: nothing that shows a person's work.

A receipt in the user's cache folder holds the checksum of each table that was written, so any
change to it shows, even a label that was typed over. A table with none is judged by its content.
"""

import hashlib
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import compress, zip_longest
from pathlib import Path

from tiercnn.errors import TiercnnError, listing, silently
from tiercnn.readers import FORMATS, Layout, ReadOptions, names
from tiercnn.readers.layout import WORKBOOK_FORMATS, Request
from tiercnn.readers.opening import open_table
from tiercnn.readers.sources.streams import plain_suffix
from tiercnn.readers.table import Table, stripped
from tiercnn.scratch import cache_folder
from tiercnn.storage.output_file import put_in_place

_TABLE_FORMATS = "csv", "tsv", "json", "jsonl", "ndjson", "parquet", *WORKBOOK_FORMATS
_NO_DATA = re.compile(rb'(?is)\Z|\d+ \d+\r?\n|<!doctype html|....\0{4}\{"')  # vectors, page, model


@dataclass(frozen=True)
class Guard:
    overwrite: bool = False  # the user allows anything to be replaced

    def check(self, path: Path, columns: Collection[str] | None = None) -> None:
        """Refuse, before the work, to replace `path` by a table. `columns` are its, if known."""
        self._check(path, columns, None)

    def check_against(self, new: Path, path: Path) -> None:
        self._check(path, None, new)

    def put(self, new: Path, path: Path) -> None:
        """Let the finished table `new` replace `path`, on which someone may have worked since."""
        self.check_against(new, path)
        put_in_place(new, path)
        keep_receipt(path)

    def _check(self, path: Path, columns: Collection[str] | None, new: Path | None) -> None:
        if self.overwrite or not path.is_file() or not path.stat().st_size:
            return
        if receipt := _read_receipt(path):
            work = "was changed after tiercnn wrote it" * (receipt != _checksum(path))
        else:
            work = _work_in(path, columns, new)
        if work:
            raise TiercnnError(
                f"{path} {work}. Choose another name for the output, or give --overwrite."
            )


def check_is_no_table(path: Path) -> None:
    """For an output of another kind, such as a model or a page, whose name must be a slip."""
    kind = plain_suffix(path.name)[1:]
    if kind in (*_TABLE_FORMATS, "txt") and path.is_file():
        with path.open("rb") as file:
            if not _NO_DATA.match(file.read(100)):
                raise TiercnnError(f"{path} holds data. Choose another name for the output.")


def keep_receipt(path: Path) -> None:
    with suppress(OSError):  # then its content will be judged
        _receipt(path).parent.mkdir(parents=True, exist_ok=True)
        _receipt(path).write_bytes(_checksum(path))


def has_receipt(path: Path) -> bool:
    return bool(_read_receipt(path))


def _receipt(path: Path) -> Path:
    name = hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()
    return cache_folder() / "tiercnn-receipts" / name


def _read_receipt(path: Path) -> bytes:
    with suppress(OSError):
        return _receipt(path).read_bytes()
    return b""


def _checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _work_in(path: Path, columns: Collection[str] | None, new: Path | None) -> str:
    """What the table holds that its replacement, `new` or any of these `columns`, would lack."""
    try:
        with _opened(path, path) as old:
            if new:
                with _opened(new, path) as table:
                    return _lacking_columns(old, table.columns) or _typed(old, table)
            return "" if columns is None else _lacking_columns(old, columns)
    except TiercnnError:
        return "cannot be read as a table, so it may hold someone's work"


@contextmanager
def _opened(path: Path, named: Path) -> Iterator[Table]:
    """`named` has the suffix that tells the format."""
    kind = plain_suffix(named.name)[1:]
    options = ReadOptions(format=kind if kind in FORMATS else None)
    request = Request(options, Layout(), needs_labels=False)
    with silently(), open_table(str(path), request) as table:
        yield table


def _lacking_columns(old: Table, columns: Collection[str]) -> str:
    others = [name for name in old.columns if name not in columns]
    return f"has the column {listing(others)}, which this command would not write" * bool(others)


def _typed(old: Table, new: Table) -> str:
    """Whether a labelled row is lost, or a cell differs though both have the same texts."""
    given = [not names.is_answer(name) and name != "probability" for name in old.columns]
    figures = [bool(re.search("probabilit|score$", name)) for name in old.columns]
    # A column takes labels if it is named so, or if the command leaves it to be filled in.
    filled = {x for row in new.sample for x in compress(row, stripped(row.values()))}
    for_labels = [
        any(map(names.is_label, names.words(name))) or bool(filled and name not in filled)
        for name in compress(old.columns, given)
    ]
    labelled, kept, is_aligned, differs = set(), set(), True, False
    ours, theirs = ((stripped(map(x.get, old.columns)) for _, x in t.rows) for t in (new, old))
    for was, now in zip_longest(theirs, ours, fillvalue=list[str]()):
        was_given, now_given = tuple(compress(was, given)), tuple(compress(now, given))
        kept.add(hash(now_given))
        if any(compress(was_given, for_labels)):
            labelled.add(hash(was_given))
        is_aligned &= max(was_given, key=len, default=0) == max(now_given, key=len, default=0)
        # Another model's answers differ too, but so do its probabilities.
        is_same_model = [*compress(was, figures)] == [*compress(now, figures)]
        differs |= was_given != now_given or (is_same_model and was != now)
    is_typed = labelled - kept or (is_aligned and differs)
    return "has labels or other cells that this command would not write" * bool(is_typed)
