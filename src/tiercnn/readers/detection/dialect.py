"""How a table's cells are separated and quoted, and whether lines with commas are a table."""

import re
import shlex
from itertools import islice
from statistics import multimode
from typing import Any

from tiercnn.readers import names
from tiercnn.readers.formats.delimited import RowError, delimited_rows
from tiercnn.readers.layout import Layout, NoLabelsError, Request
from tiercnn.readers.sources.text import Text
from tiercnn.readers.table import SAMPLE_ROWS, is_blank


class Trial:
    """The head of a file, split at one delimiter, or else taken as one column."""

    def __init__(self, text: Text, request: Request, delimiter: str | None, skip: int) -> None:
        self._text, self._mark = text, re.escape(delimiter or "\0")
        outside = re.sub(r'"[^"]*("|$)', '"', "".join(text.head_lines[:200])[:100_000])
        following = re.findall(f'(?<={self._mark})[^\r\n"{self._mark}]', outside)
        spaces = following.count(" ") / max(1, len(following))
        self.is_prose = spaces > 0.6 and delimiter != "\t"
        layout = Layout(format="tsv" if delimiter == "\t" else "csv", delimiter=delimiter)
        layout = layout.but(padded=self.is_prose and spaces > 0.9, skipped_lines=skip)
        self.layout = layout.but(quote=request.options.quote or self._quote(layout))
        self.rows = self._parsed(self.layout)[0]
        self.filled = [cells for _, cells in self.rows if not is_blank(cells)]
        self.width = max(multimode(widths := list(map(len, self.filled)) or [1]))
        self.agreement = widths.count(self.width) / len(widths)
        self.is_regular = self.width > 1 and self.agreement >= 0.9
        # "Thanks, message, bye" is prose, so spaced names must be familiar twice over.
        short = (x * (len(x) > 1 and max(map(len, x)) <= 100) for x in self.filled[:30])
        self.headers = [request.is_header(cells, 1 + self.is_prose) for cells in short]
        self.rank = any(self.headers), self.width > 1, round(self.agreement, 1), not self.is_prose

    def _quote(self, layout: Layout) -> str:
        lines, mark = list(filter(str.strip, self._text.head_lines[:SAMPLE_ROWS])), self._mark
        if lines[1:] and all(re.fullmatch(rf"'.*'{mark}'.*'\s*", x) for x in lines[:50]):
            return "single"
        if not (lines := [line for line in lines if '"' in line or "\r" in line[:-2]]):
            return "double"
        rows, faults, is_even = self._parsed(layout)
        may_be_escaped = not is_even and any('\\"' in line for line in lines)
        if may_be_escaped and self._parsed(layout.but(quote="backslash"))[2]:
            return "backslash"
        # Quotes are text if no cell needs them, and some stand where no CSV writer would put them.
        cells = [x for line in lines for x in re.split(mark, line.rstrip("\r\n"))]
        are_needed = any(re.search(f"[\n{mark}]", x) for _, row in rows for x in row)
        are_needed |= any(re.fullmatch('".*"".*"', x) for x in cells)
        is_bare = faults or any(x.find('"') > 0 for x in cells)
        if layout.delimiter not in ("\t", None):  # one that is left open may be a cut-off file
            opening = (line for line in lines if re.search(f'(^|{mark})"', line))
            is_bare = faults and not any(line.count('"') % 2 for line in opening)
        return "none" if is_bare and not are_needed else "double"

    def _parsed(self, layout: Layout) -> tuple[list[Any], int, bool]:
        """The first rows that fit, the count of those that do not, and whether all are alike."""
        rows, faults, lines = list[Any](), 0, self._text.head_lines
        while faults < 50:
            try:
                rows += islice(delimited_rows("", lines, layout, lines), SAMPLE_ROWS - len(rows))
                break
            except RowError as error:
                if error.is_at_end and not self._text.is_all:  # the head ends within a cell
                    break
                layout, faults = layout.but(skipped_lines=error.line), faults + 1
        return rows, faults, not faults and len({len(x) for _, x in rows if not is_blank(x)}) < 2


def best_trial(text: Text, request: Request) -> Trial:
    options, declared = request.options, re.match(r'"?sep=([^"\r\n])"?\s*?[\r\n]', text.head)
    told = options.delimiter or (declared[1] if declared else "\t" * (options.format == "tsv"))
    marks = told or [x for x in f"\t,;|{request.remembered.delimiter or ''}" if x in text.head]
    trials = (Trial(text, request, x, int(bool(declared))) for x in dict.fromkeys(marks or ","))
    return max(trials, key=lambda trial: trial.rank)


def is_one_column(trial: Trial, request: Request) -> bool:
    """Also if it is prose with unquoted commas, and no labels are needed."""
    options, filled = request.options, trial.filled
    is_told = request.needs_labels or options.delimiter or options.labels
    if any(trial.headers) or trial.width == 1 or is_told:
        return trial.width == 1 and not any(trial.headers)
    edges = ({cells[at] for cells in filled} for at in (0, -1) if trial.agreement >= 0.95)
    has_labels = any(len(x) * 2 <= len(filled) and max(map(len, x)) < 40 for x in edges)
    by_position = any(str(column).isdecimal() and int(column) > 1 for column in options.text)
    is_prose = trial.is_prose and trial.layout.delimiter != "|" and not (by_position or has_labels)
    return is_prose or (len(filled[0]) == 1 and request.is_header(filled[0], 1))


def is_table(text: Text, trial: Trial, request: Request) -> bool:
    """For input that needs no labels. In doubt it is plain lines, so that no text is cut."""
    options, known, filled = request.options, request.remembered, trial.filled
    has_header = any(trial.headers[: None if trial.agreement > 0.5 and trial.width > 1 else 1])
    has_name = filled[1:] and len(filled[0]) == 1 and names.key(filled[0][0]) in request.sure_keys
    if has_header or has_name or options.text or options.labels or options.header is not None:
        return True
    has_thousands = any(re.match(r'[^,"]*\d,000\b', line) for line in text.head_lines[:50])
    mark = trial.layout.delimiter
    is_prose = (trial.is_prose and mark != "|") or (has_thousands and mark == ",")
    if not trial.is_regular or is_prose or (filled[2:] and not text.live):
        return trial.is_regular and not is_prose
    # Of a pipe or a few rows, only those count that are like a training file with no header.
    missing = (known.column_count or 0) - trial.width
    labels = (x for y in filled for at, x in enumerate(y, 1) if f"column_{at}" in known.label_names)
    has_label = any(x in known.labels or re.fullmatch(r"[\d\W]*", x) for x in labels)
    is_like = known.delimiter == "\t" or (len(filled) > 2 if missing else has_label)
    return mark == known.delimiter and missing in (0, 1) and is_like


def ask_about_delimiter(text: Text) -> None:
    """Refuse lines in which a rare character, not part of a longer mark, sets off a few values."""
    lines = {line.strip() for line in text.head_lines[1:SAMPLE_ROWS]} - {""}
    shortest = min(lines, key=len) if len(lines) > 3 else ""
    for mark in re.findall(r"""(?<![^\w .?])[^\w\s,;|'"](?![^\w .?])""", shortest)[::-1][:20]:
        rows = [line.split(mark) for line in lines]
        for edge in ({row[at] for row in rows} for at in (0, -1)):
            if len(set(map(len, rows))) == 1 < len(edge) <= len(rows) * 0.6 and all(edge):
                remedy = f"If it is a table, set --delimiter {shlex.quote(mark)}"
                raise NoLabelsError(f"{text.name}: found no labels. {remedy}")
