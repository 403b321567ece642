"""Tell a source's format from its content, and open it as a table."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from tiercnn.errors import TiercnnError, warn
from tiercnn.readers.formats import delimited, folders, json_rows, lines, parquet, trees, workbook
from tiercnn.readers.options import TREE_FORMATS, WORKBOOK_FORMATS
from tiercnn.readers.sources.shards import Part
from tiercnn.readers.sources.streams import Source, open_source
from tiercnn.readers.sources.text import TextStream
from tiercnn.readers.table import Request, Table

_CONVERT = "Give CSV, TSV, JSON, Parquet, a workbook or plain text."
_FOREIGN_FILES = [  # how each begins
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\x00|MM\x00\*", f"a picture. {_CONVERT}"),
    (rb"%PDF-", f"a PDF document. {_CONVERT}"),
    (rb"SQLite format 3\x00", f"an SQLite database. {_CONVERT}"),
    (rb"ARROW1\x00|\xff{4}..\x00\x00", f"an Arrow file. {_CONVERT}"),
    (rb'....\x00{4}\{"', f"a model, not data. {_CONVERT}"),
    (
        rb".{257}ustar[\x00 ]|7z\xbc\xaf|Rar!\x1a",
        "an archive. Unpack it, and name the files in it.",
    ),
    (rb"version https://git-lfs.github.com/", "a Git LFS pointer, not data. Run `git lfs pull`."),
]
_MARKUP = re.compile(r"\s*<(!doctype html|html|\?xml)", re.IGNORECASE)
_YAML = re.compile(
    r"((#.*|---|[\w-]+:( \S+)?|)\r?\n){0,20}([\w-]+:\s*\n\s*- |- [\w-]+: .*\n  \w+:)"
)


@contextmanager
def open_table(part: Part, request: Request) -> Iterator[Table]:
    if part.path != "-" and os.path.isdir(part.path):  # noqa: PTH112 (Path.is_dir can raise)
        yield folders.read_folders(part.path, request)
        return
    if request.options.format == "folders":
        raise TiercnnError(f"{part.path} is not a folder. Leave out --format.")
    with ExitStack() as resources:
        source = open_source(part.path, resources)
        table = _open(source, request)
        table.compression = source.compression
        for name, value in part.partition.items():
            if name not in table.columns:
                table.add_column(name, lambda _, value=value: value, is_kept=True)  # type: ignore[misc]
                table.sample_is_all = False  # other parts have other values
        yield table


def _open(source: Source, request: Request) -> Table:
    format = request.options.format
    # A control byte follows the signature, which tells it from text that begins with "PAR1".
    if format == "parquet" or (not format and re.match(rb"PAR1[\x00-\x1f]", source.start)):
        table = parquet.read_parquet(source, request)
        table.raw = source
        return table
    if format in WORKBOOK_FORMATS or (not format and source.start.startswith(workbook.MAGICS)):
        return workbook.read_workbook(source, request)
    for magic, what in _FOREIGN_FILES:
        if re.match(magic, source.start, re.DOTALL):
            raise TiercnnError(f"{source.name} is {what}")
    raw = source.echoed() if request.for_copying else None
    stream = TextStream(source, request.options.encoding, source.piped and not request.needs_labels)
    table = _open_text(stream, request)
    table.stream, table.raw = stream, raw
    return table


def _open_text(stream: TextStream, request: Request) -> Table:
    if stream.head_is_all and not stream.head.strip():
        if request.needs_labels:
            raise TiercnnError(f"{stream.name} is empty. Give a file of texts and their labels.")
        return lines.read_plain(stream)
    format = request.options.format or _plain_format(stream, request)
    if format in ("json", "jsonl"):
        return json_rows.read_json(stream, request)
    if format in TREE_FORMATS:
        return trees.read_trees(stream, format, request)
    if format == "fasttext":
        return lines.read_fasttext(stream)
    if format == "label-text":
        return lines.read_label_text(stream, request)
    if format == "lines":
        return lines.read_plain(stream)
    trial = delimited.best_trial(stream, request)
    if format is None:
        if _has_label_lines(stream, trial, request):
            return lines.read_label_text(stream, request)
        if request.needs_labels:
            delimited.ask_about_delimiter(stream, trial)
        elif not delimited.is_table(stream, trial, request):
            if delimited.names_text(first := stream.head.partition("\n")[0].strip(), request):
                warn(f"{stream.name}: took {first!r} for a text. If not, set --header.")
            return lines.read_plain(stream)
    return delimited.read_delimited(stream, trial, request)


def _plain_format(stream: TextStream, request: Request) -> str | None:
    """The format, if it is one that shows plainly in the first lines."""
    if request.options.delimiter:
        return "csv"
    if json_rows.is_json(stream):
        return "json"
    if (_MARKUP.match(stream.head) or stream.suffix == ".xml") and not stream.live:
        raise TiercnnError(
            f"{stream.name} is a web page or XML, not a table. "
            "Download the raw data file, or set --format."
        )
    if request.needs_labels and (stream.suffix in (".yml", ".yaml") or _YAML.match(stream.head)):
        raise TiercnnError(f"{stream.name} is YAML, which is not read. {_CONVERT}")
    filled = lines.filled(stream)
    if lines.is_fasttext(filled):
        return "fasttext"
    is_polar = {*request.remembered.labels} == {"negative", "positive"}
    return ("sst2" if is_polar else "sst1") if trees.is_treebank(filled) else None


def _has_label_lines(stream: TextStream, trial: delimited.Trial, request: Request) -> bool:
    if trial.named or request.options.header or request.options.column_names:
        return False
    filled, is_table = lines.filled(stream), stream.suffix in delimited.TABLE_SUFFIXES
    if lines.has_known_labels(filled, request):
        return True
    if trial.is_regular and (is_table or not trial.spaced):
        return False
    expected = request.needs_labels or request.remembered.label_lines
    has_words = expected and not is_table and lines.has_word_labels(filled)
    return has_words or lines.has_number_labels(filled, request)
