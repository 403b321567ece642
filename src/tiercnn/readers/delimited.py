"""CSV and TSV: find the dialect, and tell a table from prose that happens to hold commas."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice

from tiercnn.readers import names
from tiercnn.readers.headers import body_rows, find_start
from tiercnn.readers.layout import Layout
from tiercnn.readers.splitting import Dialect, Splitter
from tiercnn.readers.table import SAMPLE_ROWS, Request, Row, Table, is_blank, numbered_columns
from tiercnn.readers.text_stream import TextStream

TABLE_SUFFIXES = {".csv", ".tsv", ".tab", ".psv"}
_DELIMITERS = "\t,;|"
_DECLARED = re.compile(r'"?sep=([^"\r\n])"?\s*$')  # a first line that spreadsheets obey


@dataclass(frozen=True)
class Trial:
    """The head of a file, split one way."""

    dialect: Dialect
    rows: list[Row]
    width: int  # the commonest
    agreement: float  # the share of rows with that width
    named: bool  # an early row is a header with a familiar text column
    spaced: bool  # delimiters are followed by a space, as in prose

    @property
    def rank(self) -> tuple[bool, bool, float, bool]:
        splits = self.width > 1
        return self.named, splits, round(self.agreement, 1), not self.spaced


def best_trial(stream: TextStream, request: Request) -> Trial:
    lines = stream.head_lines()
    delimiters = request.options.delimiter or _DELIMITERS
    if request.options.format == "tsv" and not request.options.delimiter:
        delimiters = "\t"
    if lines and (declared := _DECLARED.match(lines[0])):
        delimiters, lines[0] = request.options.delimiter or declared[1], "\n"
    trials = [_try(lines, Dialect(delimiter), request) for delimiter in delimiters]
    best = max(trials, key=lambda trial: trial.rank)
    if best.width == 1 and not best.named and len(delimiters) > 1:
        return trials[0 if stream.suffix == ".tsv" else 1]
    if best.dialect.delimiter != "'" and _is_single_quoted(lines, best.dialect.delimiter):
        return _try(lines, Dialect(best.dialect.delimiter, quote="'"), request)
    return best


def _is_single_quoted(lines: list[str], delimiter: str) -> bool:
    filled = [line.strip() for line in lines[:50] if line.strip()]
    return len(filled) > 1 and all(
        line[0] == line[-1] == "'" and f"'{delimiter}'" in line for line in filled
    )


def _try(lines: list[str], dialect: Dialect, request: Request) -> Trial:
    # What follows each delimiter outside quotes: a space, a quoted cell, or something else.
    outside = re.sub(r'"[^"]*("|$)', '"', "".join(lines[:200])[:100_000])
    following = Counter(re.findall(f"(?<={re.escape(dialect.delimiter)})[^\r\n]", outside))
    spaces = following[" "]
    bare = following.total() - spaces - following['"'] - following[dialect.delimiter]
    if spaces > 10 * bare and dialect.delimiter not in " \t":
        dialect = replace(dialect, padded=True)
    spaced = spaces > 1.5 * bare

    rows = list(islice(Splitter("", lines, dialect), SAMPLE_ROWS))
    filled = [cells for _, cells in rows if not is_blank(cells)]
    widths = Counter(map(len, filled))
    width = max(widths, key=lambda width: (widths[width], width), default=1)
    named = any(_is_header(cells, request, spaced) for cells in filled[:30])
    return Trial(dialect, rows, width, widths[width] / max(1, len(filled)), named, spaced)


def _names_text(cell: str, request: Request) -> bool:
    plain = re.fullmatch(r"[\w\s]{1,40}", cell) and names.is_text(cell)
    return bool(plain) or cell.strip().lower() in [name.lower() for name in request.wanted_names]


def _is_header(cells: list[str], request: Request, spaced: bool) -> bool:
    if len(cells) < 2 or max(map(len, cells)) > 100:
        return False
    if not any(_names_text(cell, request) for cell in cells):
        return False
    # "Thanks, message, bye" is prose, so spaced names must be familiar twice over.
    return not spaced or sum(names.is_known(c) or _names_text(c, request) for c in cells) > 1


def is_table(stream: TextStream, trial: Trial, request: Request) -> bool:
    """For input that needs no labels. In doubt it is plain lines, so that no text is cut."""
    options = request.options
    if options.text or options.label or options.delimiter or options.header is not None:
        return True
    filled = [cells for _, cells in trial.rows if not is_blank(cells)]
    if stream.suffix in TABLE_SUFFIXES:
        return True
    if not filled:
        return False
    if _is_header(filled[0], request, trial.spaced) or _names_text(",".join(filled[0]), request):
        return trial.named or len(filled[0]) == 1
    if trial.named and trial.agreement > 0.5 and trial.width > 1:
        return True
    if _has_remembered_shape(trial, filled, request.remembered):
        return True
    return not stream.live and len(filled) > 2 and _splits_cleanly(trial)


def _splits_cleanly(trial: Trial) -> bool:
    thousands = trial.dialect.delimiter == "," and any(
        len(cells) > 1 and cells[0][-1:].isdigit() and re.match(r"000\b", cells[1])
        for _, cells in trial.rows
    )
    prose = trial.spaced and trial.dialect.delimiter in ",;"
    return trial.width > 1 and trial.agreement >= 0.9 and not prose and not thousands


def _has_remembered_shape(trial: Trial, filled: list[list[str]], remembered: Layout) -> bool:
    count = remembered.column_count
    if count is None or trial.dialect.delimiter != remembered.delimiter:
        return False
    if not _splits_cleanly(trial) or trial.width not in (count, count - 1):
        return False
    if trial.width < count:  # the same columns without the label
        return remembered.delimiter == "\t" or len(filled) > 2
    columns = numbered_columns(count)
    if remembered.label_column not in columns:
        return False
    label = filled[0][columns.index(remembered.label_column)] if len(filled[0]) == count else ""
    if remembered.class_names:
        return bool(re.fullmatch(r"[\d\W]*", label))
    return remembered.delimiter == "\t" or len(filled) > 2 or " " not in label


def read_delimited(stream: TextStream, trial: Trial, request: Request) -> Table:
    while True:
        start = find_start(stream.name, _as_understood(stream, trial, request), request)
        # Waiting for the first row of data delays no answer.
        if start.sample(trial.rows) or not stream.grow_head():
            break
        trial = best_trial(stream, request)
    head = stream.head_lines()
    dialect = trial.dialect if start.width > 1 else Dialect(trial.dialect.delimiter)
    rows = Splitter(stream.name, stream.lines(), dialect, start.width, start.first_line)
    return Table(
        stream.name,
        "tsv" if dialect.delimiter == "\t" else "csv",
        start.columns,
        body_rows(stream.name, iter(rows), start, request),
        sample=start.sample(trial.rows),
        sample_is_all=stream.head_is_all and len(head) < SAMPLE_ROWS,
        named=start.header is not None,
        delimiter=dialect.delimiter,
    )


def _as_understood(stream: TextStream, trial: Trial, request: Request) -> list[Row]:
    """The sample rows, put back together if they are one column of prose with unquoted commas."""
    options = request.options
    if request.needs_labels or trial.named or options.delimiter or options.label:
        return trial.rows
    filled = [cells for _, cells in trial.rows if not is_blank(cells)]
    lone_header = bool(filled) and len(filled[0]) == 1 and _names_text(filled[0][0], request)
    by_position = any(str(column).isdecimal() and int(column) > 1 for column in options.text)
    prose = trial.spaced and trial.dialect.delimiter in ",;" and not by_position
    if lone_header or (prose and not _has_label_column(trial, filled)):
        return [(line, [trial.dialect.delimiter.join(cells)]) for line, cells in trial.rows]
    return trial.rows


def _has_label_column(trial: Trial, filled: list[list[str]]) -> bool:
    if trial.agreement < 0.95 or trial.width < 2:
        return False
    edges = ({cells[at] for cells in filled} for at in (0, -1))
    return any(len(edge) * 2 <= len(filled) and max(map(len, edge)) < 40 for edge in edges)
