"""CSV and TSV: find the dialect, and tell a table from prose that happens to hold commas."""

import re
import shlex
from collections import Counter
from itertools import islice
from typing import NamedTuple

from tiercnn.readers import names
from tiercnn.readers.formats.dialect import WHOLE_LINE, Dialect, RowError, usual_values
from tiercnn.readers.formats.formulas import unescape
from tiercnn.readers.formats.grid import find_start, grid_table
from tiercnn.readers.layout import Layout
from tiercnn.readers.sources.text import MOST_HEAD_LINES, TextStream
from tiercnn.readers.table import SAMPLE_ROWS, NoLabelsError, Request, Row, Table, is_blank

TABLE_SUFFIXES = {".csv", ".tsv", ".tab", ".psv"}
_MOST_FAULTS = 50
_DELIMITERS = "\t,;|"
_DECLARED = re.compile(r'"?sep=([^"\r\n])"?\s*$')  # a first line that spreadsheets obey


class Trial(NamedTuple):
    """The head of a file, split one way."""

    dialect: Dialect
    rows: list[Row]
    filled: list[list[str]]  # the cells of those that are not blank
    width: int  # the commonest
    agreement: float  # the share of rows with that width
    named: bool  # an early row is a header with a familiar text column
    spaced: bool  # delimiters are followed by a space, as in prose

    @property
    def is_regular(self) -> bool:
        return self.width > 1 and self.agreement >= 0.9

    @property
    def is_prose(self) -> bool:
        return self.spaced and self.dialect.delimiter in ",;"


def best_trial(stream: TextStream, request: Request) -> Trial:
    lines, usual = stream.head_lines(), _DELIMITERS + (request.remembered.delimiter or "")
    delimiters = request.options.delimiter or "".join(dict.fromkeys(usual))
    if request.options.format == "tsv" and not request.options.delimiter:
        delimiters = "\t"
    if lines and (declared := _DECLARED.match(lines[0])):
        delimiters, lines[0] = request.options.delimiter or declared[1], "\n"
    trials = [_try(lines, Dialect(delimiter), request, _is_all(stream)) for delimiter in delimiters]
    best = max(trials, key=lambda x: (x.named, x.width > 1, round(x.agreement, 1), not x.spaced))
    if best.width == 1 and not best.named and len(delimiters) > 1:
        return trials[0 if stream.suffix == ".tsv" else 1]
    return best


def _is_all(stream: TextStream) -> bool:
    return stream.head_is_all and stream.head.count("\n") < MOST_HEAD_LINES


def _try(lines: list[str], dialect: Dialect, request: Request, is_all: bool) -> Trial:
    # What follows each delimiter outside quotes: a space, a quoted cell, or something else.
    outside = re.sub(r'"[^"]*("|$)', '"', "".join(lines[:200])[:100_000])
    following = Counter(re.findall(f"(?<={re.escape(dialect.delimiter)})[^\r\n]", outside))
    spaces = following[" "]
    bare = following.total() - spaces - following['"'] - following[dialect.delimiter]
    if spaces > 10 * bare and dialect.delimiter not in " \t":
        dialect = dialect._replace(padded=True)
    spaced = spaces > 1.5 * bare

    dialect, rows = _quoted(lines, dialect, request.options.quote, is_all)
    filled = [cells for _, cells in rows if not is_blank(cells)]
    widths = Counter(map(len, filled))
    width = max(widths, key=lambda width: (widths[width], width), default=1)
    named = any(_is_header(cells, request, spaced) for cells in filled[:30])
    return Trial(dialect, rows, filled, width, widths[width] / max(1, len(filled)), named, spaced)


def _quoted(
    lines: list[str], dialect: Dialect, asked: str | None, is_all: bool
) -> tuple[Dialect, list[Row]]:
    """The dialect with the kind of quotes that fits these lines, and their rows."""
    firsts, delimiter = list(filter(None, map(str.strip, lines[:50]))), dialect.delimiter
    if len(firsts) > 1 and all(x[0] == x[-1] == "'" and f"'{delimiter}'" in x for x in firsts):
        asked = asked or "single"
    bare = list(dialect._replace(quote="none").rows("", lines[:SAMPLE_ROWS]))
    whole = _sampled(dialect, lines[:200], is_all=False)[0]
    dialect = dialect._replace(usual=usual_values(bare[:200], whole))

    usual = dialect._replace(quote=asked or "double")
    rows, faults = _sampled(usual, lines, is_all)
    if asked:
        return usual, rows
    if any('\\"' in line for line in lines) and (faults or not _is_even(rows)):
        escaped, escaped_faults = _sampled(
            other := dialect._replace(quote="backslash"), lines, is_all
        )
        if not escaped_faults and _is_even(escaped):
            return other, escaped
    # Quotes are text if no cell needs them, and some stand where no CSV writer would put them.
    # One that is left open in CSV may be a cut-off file, and stays an error.
    needs_quotes = any(re.search(f"[\n{re.escape(delimiter)}]", x) for _, row in rows for x in row)
    needs_quotes |= any(x[:1] == x[-1:] == '"' and '""' in x[1:-1] for _, row in bare for x in row)
    if delimiter in f"\t{WHOLE_LINE}":
        is_bare = faults or any(x.find('"') > 0 for _, row in bare for x in row)
    else:
        is_bare = faults and not any(
            line.count('"') % 2 for line in lines if re.search(f'(^|{re.escape(delimiter)})"', line)
        )
    return (dialect._replace(quote="none"), bare) if is_bare and not needs_quotes else (usual, rows)


def _sampled(dialect: Dialect, lines: list[str], is_all: bool) -> tuple[list[Row], int]:
    """The first rows that fit the dialect, and the count of the lines that do not."""
    rows, start, faults = list[Row](), 1, 0
    while start <= len(lines) and len(rows) < SAMPLE_ROWS and faults < _MOST_FAULTS:
        try:
            for row in islice(dialect.rows("", lines, start), SAMPLE_ROWS - len(rows)):
                rows.append(row)
            break
        except RowError as error:
            if error.is_at_end and not is_all:  # the head ends within a cell
                break
            start, faults = error.line + 1, faults + 1
    return rows, faults


def _is_even(rows: list[Row]) -> bool:
    return len({len(cells) for _, cells in rows if not is_blank(cells)}) <= 1


def names_text(cell: str, request: Request) -> bool:
    plain = re.fullmatch(r"[\w\s]{1,40}", cell) and names.is_text(cell)
    return bool(plain) or cell.strip().lower() in [name.lower() for name in request.wanted_names]


def _is_header(cells: list[str], request: Request, spaced: bool) -> bool:
    if len(cells) < 2 or max(map(len, cells)) > 100:
        return False
    if not any(names_text(cell, request) for cell in cells):
        return False
    # "Thanks, message, bye" is prose, so spaced names must be familiar twice over.
    return not spaced or sum(names.is_known(c) or names_text(c, request) for c in cells) > 1


def ask_about_delimiter(stream: TextStream, trial: Trial) -> None:
    """Refuse lines that no usual delimiter splits, if another character sets off a few values."""
    lines = {line.strip() for line in stream.head_lines()[1:1000]} - {""}
    if trial.named or trial.is_regular or len(lines) < 4:
        return
    found = []
    for mark in set(re.findall(r"""[^\w\s,;|'"]""", min(lines, key=len))):
        rows = [line.split(mark) for line in lines]
        beside = {row[0][-1:] for row in rows}, {row[-1][:1] for row in rows}
        if any(len(x) == 1 and re.match(r"[^\w .?]|_", min(x)) for x in beside):
            continue  # it is part of a longer mark, such as =>
        for edge in ({row[at] for row in rows} for at in (0, -1)):
            if len(set(map(len, rows))) == 1 < len(edge) <= len(rows) * 0.6 and all(edge):
                found.append((max(map(len, edge)), shlex.quote(mark)))
    if found:
        raise NoLabelsError(
            f"{stream.name}: found no labels. If it is a table, set --delimiter {min(found)[1]}"
        )


def is_table(stream: TextStream, trial: Trial, request: Request) -> bool:
    """For input that needs no labels. In doubt it is plain lines, so that no text is cut."""
    options, filled = request.options, trial.filled
    is_told = options.text or options.labels or options.delimiter or options.header is not None
    if is_told or stream.suffix in TABLE_SUFFIXES or not filled:
        return bool(is_told) or stream.suffix in TABLE_SUFFIXES
    if len(filled[0]) == 1 and names_text(filled[0][0], request):
        # "feedback" may be a text, and so may any word that nothing follows.
        is_usual = names.key(filled[0][0]) in ("text", *map(names.key, request.wanted_names))
        return is_usual and (len(filled) > 1 or (stream.grow_head() and not stream.head_is_all))
    if trial.named and (_is_header(filled[0], request, trial.spaced) or trial.agreement > 0.5):
        return trial.width > 1 or len(filled[0]) > 1
    thousands = trial.dialect.delimiter == "," and any(
        cells[0][-1:].isdigit() and re.match(r"000\b", "".join(cells[1:2])) for cells in filled
    )
    if not trial.is_regular or trial.is_prose or thousands:
        return False
    return (not stream.live and len(filled) > 2) or _has_shape(trial, request.remembered)


def _has_shape(trial: Trial, layout: Layout) -> bool:
    """Whether it is like a training file that had no header, with its label or without."""
    count, is_plain = layout.column_count or 0, layout.delimiter == "\t" or len(trial.filled) > 2
    if trial.dialect.delimiter != layout.delimiter or trial.width != count:
        return trial.dialect.delimiter == layout.delimiter and trial.width == count - 1 and is_plain
    first = {f"column_{place}": cell for place, cell in enumerate(trial.filled[0], 1)}
    label = first.get(layout.label_column or "", "")
    return (
        bool(re.fullmatch(r"[\d\W]*", label))
        if layout.class_names
        else is_plain or " " not in label
    )


def read_delimited(stream: TextStream, trial: Trial, request: Request) -> Table:
    while True:
        start = find_start(stream.name, head := _as_understood(trial, request), request)
        # Waiting for the first row of data delays no answer.
        if start.sample(head) or not stream.grow_head():
            break
        trial = best_trial(stream, request)
    dialect, format = trial.dialect, "tsv" if trial.dialect.delimiter == "\t" else "csv"
    if start.width == 1:
        lines = stream.head_lines()
        dialect = _quoted(lines, Dialect(WHOLE_LINE), request.options.quote, _is_all(stream))[0]
    rows = dialect.rows(stream.name, stream.lines(), start.first_line)
    table = grid_table(stream.name, format, head, rows, request, "line")
    table.sample_is_all = stream.head_is_all and len(stream.head_lines()) < SAMPLE_ROWS
    table.delimiter, table.quote = trial.dialect.delimiter, dialect.quote
    if table.named and any(map(names.is_ours, table.columns)):
        unescape(table)
    return table


def _as_understood(trial: Trial, request: Request) -> list[Row]:
    """The sample rows, put back together if they are one column of prose with unquoted commas."""
    options, filled = request.options, trial.filled
    if request.needs_labels or trial.named or options.delimiter or options.labels:
        return trial.rows
    edges = ({cells[at] for cells in filled} for at in (0, -1) if trial.agreement >= 0.95)
    has_labels = any(len(x) * 2 <= len(filled) and max(map(len, x)) < 40 for x in edges)
    by_position = any(str(column).isdecimal() and int(column) > 1 for column in options.text)
    lone_header = bool(filled) and len(filled[0]) == 1 and names_text(filled[0][0], request)
    if lone_header or (trial.is_prose and not by_position and not (has_labels and trial.width > 1)):
        return [(line, [trial.dialect.delimiter.join(cells)]) for line, cells in trial.rows]
    return trial.rows
