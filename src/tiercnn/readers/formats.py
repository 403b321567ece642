"""Tell a source's format from its content, and open it as a table."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from tiercnn.errors import TiercnnError
from tiercnn.readers import delimited, folders, json_rows, lines, parquet, trees, workbook
from tiercnn.readers.options import TREE_FORMATS
from tiercnn.readers.sources import ZIP_MAGIC, Source, open_source
from tiercnn.readers.table import Request, Table
from tiercnn.readers.text_stream import TextStream

_MARKUP = re.compile(r"\s*<(!doctype html|html|\?xml)", re.IGNORECASE)
_LFS_POINTER = "version https://git-lfs.github.com/spec/"


@contextmanager
def open_table(location: str, request: Request) -> Iterator[Table]:
    format = request.options.format
    if location != "-" and os.path.isdir(location):  # noqa: PTH112 (Path.is_dir can raise)
        yield folders.read_folders(location, request)
        return
    if format == "folders":
        raise TiercnnError(f"{location} is not a folder. Leave out --format.")
    with ExitStack() as resources:
        source = open_source(location, resources)
        if format == "parquet" or (format is None and _is_parquet(source)):
            table = parquet.read_parquet(source, request.text_only)
        elif format == "xlsx" or (format is None and source.start.startswith(ZIP_MAGIC)):
            table = workbook.read_workbook(source, request)
        else:
            live = source.piped and not request.needs_labels
            stream = TextStream(source, request.options.encoding, live)
            table = _open_text(stream, request)
            table.encoding = stream.decoder.encoding
            resources.callback(lambda: setattr(table, "encoding", stream.decoder.encoding))
        table.compression = source.compression
        yield table


def _is_parquet(source: Source) -> bool:
    # A control byte follows the signature, which tells it from text that begins with "PAR1".
    return source.start.startswith(parquet.MAGIC) and source.start[4:5] < b" "


def _open_text(stream: TextStream, request: Request) -> Table:
    if stream.head_is_all and not stream.head.strip():
        if request.needs_labels:
            raise TiercnnError(f"{stream.name} is empty. Give a file of texts and their labels.")
        return lines.read_plain(stream)
    format = request.options.format or _line_format(stream, request)
    if format in ("json", "jsonl"):
        return json_rows.read_json(stream, request)
    if format == "fasttext":
        return lines.read_fasttext(stream)
    if format in TREE_FORMATS:
        return trees.read_trees(stream, format, request)
    if format == "label-text":
        return lines.read_label_text(stream, request)
    if format == "lines":
        return lines.read_plain(stream)
    trial = delimited.best_trial(stream, request)
    if format is None:
        if _has_label_lines(stream, trial, request):
            return lines.read_label_text(stream, request)
        if not request.needs_labels and not delimited.is_table(stream, trial, request):
            return lines.read_plain(stream)
    table = delimited.read_delimited(stream, trial, request)
    lone_word = len(table.columns) == 1 and not table.sample and stream.head_is_all
    if lone_word and not (
        request.needs_labels or format or stream.suffix or request.options.header
    ):
        return lines.read_plain(stream)  # `echo feedback` gives a text, not an empty table
    return table


def _line_format(stream: TextStream, request: Request) -> str | None:
    """The format, if it is one that shows plainly in the first lines."""
    if request.options.delimiter:
        return "csv"
    if json_rows.is_json(stream):
        return "json"
    if stream.head.startswith(_LFS_POINTER):
        raise TiercnnError(f"{stream.name} is a Git LFS pointer, not the data. Run `git lfs pull`.")
    if _MARKUP.match(stream.head) and (request.needs_labels or not stream.live):
        raise TiercnnError(
            f"{stream.name} is a web page or XML, not a table. "
            "Download the raw data file, or set --format."
        )
    filled = stream.filled_lines()
    if lines.is_fasttext(filled):
        return "fasttext"
    return "sst1" if trees.is_treebank(filled) else None


def _has_label_lines(stream: TextStream, trial: delimited.Trial, request: Request) -> bool:
    if trial.named or request.options.header or request.options.column_names:
        return False
    regular = trial.width > 1 and trial.agreement >= 0.9
    if regular and (stream.suffix in delimited.TABLE_SUFFIXES or not trial.spaced):
        return False
    filled = stream.filled_lines()
    if lines.has_number_labels(filled, request):
        return True
    expected = request.needs_labels or request.remembered.label_lines
    return (
        expected and stream.suffix not in delimited.TABLE_SUFFIXES and lines.has_word_labels(filled)
    )
