"""A file's format, by its content: with the dialect of a table, and whether it is one at all."""

import re
from itertools import islice
from statistics import multimode
from typing import Any

from tiercnn.errors import TiercnnError, warn
from tiercnn.readers import names
from tiercnn.readers.formats.delimited import RowError, delimited_rows
from tiercnn.readers.formats.lines import FIRST_WORD, NUMBERED
from tiercnn.readers.layout import Layout, NoLabelsError, Request
from tiercnn.readers.sources.streams import Source
from tiercnn.readers.sources.text import Text
from tiercnn.readers.table import SAMPLE_ROWS, is_blank

_CONVERT = "Give CSV, TSV, JSON, Parquet, a workbook or plain text."
_FOREIGN_FILES = {  # how each begins
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\x00|MM\x00\*": f"a picture. {_CONVERT}",
    rb"%PDF-": f"a PDF document. {_CONVERT}",
    rb"SQLite format 3\x00": f"an SQLite database. {_CONVERT}",
    rb"ARROW1\x00|\xff{4}..\x00\x00": f"an Arrow file. {_CONVERT}",
    rb'....\x00{4}\{"': f"a model, not data. {_CONVERT}",
    rb".{257}ustar[\x00 ]|7z\xbc\xaf|Rar!\x1a": "an archive. Unpack it, and name the files in it.",
    rb"version https://git-lfs.github.com/": "a Git LFS pointer, not data. Run `git lfs pull`.",
}
_YAML = r"((#.*|---|[\w-]+:( \S+)?|)\r?\n){0,20}([\w-]+:\s*\n\s*- |- [\w-]+: .*\n  \w+:)"
_JSON = r'\s*(\{\s*"[^"\n]*"\s*:|\[\s*(\{\s*"|\[\s*["\d]|"[^"\n]*"\s*[,\]]\s*"))'
_MAY_BE_JSON = r'(?m)^\s*[\[{]|\A"([^"\\\n]|\\.)*"\s*$'
_ONE_ARRAY = r"\s*\[(?!(?![ \t]*\{)[^\n]*[^\s\[][ \t]*\]\s*\n\s*\[)"  # and not one a line
_IN_A_NUMBER = r"\d\n000\b|:\d\d\n\d{3} "  # two cells from 1,000 or from a log's 10:00:00,123
_OPENERS = {"The", "the", "This", "this", "It", "it", "I", "My", "We", "How", "What"}


class Trial:
    """The head of a file, split at one delimiter, or else taken as one column."""

    def __init__(self, text: Text, request: Request, delimiter: str | None, skip: int) -> None:
        self._text, self._mark = text, re.escape(delimiter or "\0")
        outside = re.sub(r'"[^"]*("|$)', '"', "".join(text.head_lines[:200])[:100_000])
        following = re.findall(f'(?<={self._mark})[^\r\n"{self._mark}]', outside)
        spaces = following.count(" ") / max(1, len(following))
        self.is_spaced = spaces > 0.6 and delimiter != "\t"
        self.is_prose = self.is_spaced and delimiter != "|"
        layout = Layout(format="tsv" if delimiter == "\t" else "csv", delimiter=delimiter)
        layout = layout.but(padded=self.is_spaced and spaces > 0.9, skipped_lines=skip)
        parsed = self._parsed(layout)  # with double quotes
        self.layout = layout.but(quote=request.options.quote or self._quote(layout, *parsed))
        self.rows = (parsed if self.layout.quote == "double" else self._parsed(self.layout))[0]
        self.filled = [cells for _, cells in self.rows if not is_blank(cells)]
        self.width = max(multimode(widths := list(map(len, self.filled)) or [1]))
        self.agreement = widths.count(self.width) / len(widths)
        self.is_regular = self.width > 1 and self.agreement >= 0.9
        # "Thanks, message, bye" is prose, so spaced names must be familiar twice over.
        short = (x * (len(x) > 1 and max(map(len, x)) <= 100) for x in self.filled[:30])
        self.headers = [request.is_header(cells, 1 + self.is_spaced) for cells in short]
        self.rank = any(self.headers), self.width > 1, round(self.agreement, 1), -self.is_spaced

    def is_one_column(self, request: Request) -> bool:
        """Also if it is prose with unquoted commas, and no labels are needed."""
        options, filled, has_header = request.options, self.filled, any(self.headers)
        is_told = request.needs_labels or options.delimiter or options.labels
        if has_header or self.width == 1 or is_told:
            return self.width == 1 and not has_header
        edges = ({cells[at] for cells in filled} for at in (0, -1) if self.agreement >= 0.95)
        has_labels = any(len(x) * 2 <= len(filled) and max(map(len, x)) < 40 for x in edges)
        by_position = any(str(column).isdecimal() and int(column) > 1 for column in options.text)
        has_name = len(filled[0]) == 1 and request.is_header(filled[0], 1)
        return has_name or (self.is_prose and not (by_position or has_labels))

    def is_table(self, request: Request) -> bool:
        """For input that needs no labels. In doubt it is plain lines, so that no text is cut."""
        options, known, rows = request.options, request.remembered, self.filled
        has_header = any(self.headers[: None if self.agreement > 0.5 and self.width > 1 else 1])
        has_name = rows[1:] and len(rows[0]) == 1 and names.key(rows[0][0]) in request.sure_keys
        if has_header or has_name or options.text or options.labels or options.header is not None:
            return True
        is_cut = any(re.search(_IN_A_NUMBER, "\n".join(cells[:2])) for cells in rows)
        is_prose = self.is_prose or (is_cut and self.layout.delimiter == ",")
        if not self.is_regular or is_prose or (rows[2:] and not self._text.live):
            return self.is_regular and not is_prose
        # Of a pipe or a few rows, only those count that are like a training file with no header.
        missing, named = (known.column_count or 0) - self.width, known.label_names
        labels = (x for row in rows for at, x in enumerate(row, 1) if f"column_{at}" in named)
        has_label = any(x in known.labels or re.fullmatch(r"[\d\W]*", x) for x in labels)
        is_like = known.delimiter == "\t" or (len(rows) > 2 if missing else has_label)
        return self.layout.delimiter == known.delimiter and missing in (0, 1) and is_like

    def _quote(self, layout: Layout, rows: list[Any], faults: int, is_even: bool) -> str:
        lines, mark = list(filter(str.strip, self._text.head_lines[:SAMPLE_ROWS])), self._mark
        if lines[1:] and all(re.fullmatch(rf"'.*'{mark}'.*'\s*", x) for x in lines[:50]):
            return "single"
        if not (lines := [line for line in lines if '"' in line or "\r" in line[:-2]]):
            return "double"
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


def binary_format(source: Source) -> str | None:
    """Any workbook counts as "xlsx" here."""
    for magic, what in _FOREIGN_FILES.items():
        if re.match(magic, source.start, re.DOTALL):
            raise TiercnnError(f"{source.name} is {what}")
    if re.match(rb"PAR1[\x00-\x1f]", source.start):  # the control byte tells it from text
        return "parquet"
    return "xlsx" if source.start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")) else None


def text_layout(text: Text, request: Request) -> tuple[Layout, list[Any]]:
    """The format; and for CSV or TSV the dialect, with the first rows."""
    while text.live and not text.is_all and len(text.head) < 9999 and _awaits_record(text, request):
        text.grow_head(len(text.head) + 1, 1)
    lines = list(islice(filter(str.strip, text.head_lines), SAMPLE_ROWS))
    if text.is_all and not lines:
        if request.needs_labels:
            raise TiercnnError(f"{text.name} is empty. Give a file of texts and their labels.")
        return Layout(format="lines"), []
    format = request.options.format or (request.options.delimiter and "csv")
    if (format := format or _plain_format(text, lines, request)) in (None, "csv", "tsv"):
        trial = _best_trial(text, request)
        if format or not (format := _line_format(text, lines, trial, request)):
            if trial.is_one_column(request):
                trial = Trial(text, request, None, trial.layout.skipped_lines)
            return trial.layout, trial.rows
    if format in ("json", "jsonl"):
        format = "json" if re.match(_ONE_ARRAY, text.head) else "jsonl"
    if format == "label-text":
        return Layout(format=format, label_lines=True, numbered=_numbered(lines) >= 0.75), []
    return Layout(format=format, delimiter=_label_end(lines) if format == "fasttext" else None), []


def _awaits_record(text: Text, request: Request) -> bool:
    """Whether its whole lines are only a header or brackets, so that waiting delays no answer."""
    cells = re.split(r"[\t,;|](?! )", head := "".join(text.head_lines).strip())
    is_header = request.is_header(cells, 1) and (cells[1:] or names.key(head) in request.sure_keys)
    return bool(re.fullmatch(r"[\s[{]+", head) or (is_header and "\n" not in head))


def _plain_format(text: Text, lines: list[str], request: Request) -> str | None:
    """The format, if it is one that shows plainly in the first lines."""
    head, suffix, is_named = text.head, text.suffix, text.suffix in (".json", ".jsonl", ".ndjson")
    if re.match(_JSON, head) or (is_named and re.search(_MAY_BE_JSON, head[:1000])):
        return "json"
    if not text.live and (suffix == ".xml" or re.match(r"(?i)\s*<(!doctype h|html|\?xml)", head)):
        raise TiercnnError(f"{text.name} is a web page or XML. Get the raw data, or set --format.")
    if request.needs_labels and (suffix in (".yml", ".yaml") or re.match(_YAML, head)):
        raise TiercnnError(f"{text.name} is YAML, which is not read. {_CONVERT}")
    if any(re.match(r"\s*\([0-4] \([0-4] .*\)\)\s*$", line) for line in lines[:3]):
        return "sst2" if {*request.remembered.labels} == {"negative", "positive"} else "sst1"
    marked = [line for line in lines if re.search(r"__label__(?<![!-~].{9})\S", line)]
    if not marked or len(marked) * 2 < len(lines):
        return None
    # A header, quoted cells or a further column make it a table whose labels carry the prefix.
    widths = {len(re.findall(r"[,;|]\S", line)) for line in marked}
    after = [re.findall(r"^__label__[^\s,;|]+[,;|\t]([^\s_])", line) for line in marked]
    is_table = marked[0] != lines[0] or ['"'] in after or len(widths) == 1 < min(widths)
    return None if is_table and all(after) else "fasttext"


def _label_end(lines: list[str]) -> str | None:
    """The comma of `__label__a,some text`, but not the bar of `__label__home|garden some text`."""
    found = [re.search(r"__label__([^\s,;|]+)([,;|])(\S*)", x) for x in lines if "__label__" in x]
    pairs = {x.group(1, 3) for x in found if x}
    # A subclass recurs, and always under the same class. A text's first word does not.
    tails = {tail for _, tail in pairs if tail and "__label__" not in tail}
    is_end = all(found) and not len(pairs) == len(tails) <= len(lines) / 3
    return found[0][2] if is_end and found[0] else None


def _line_format(text: Text, lines: list[str], trial: Trial, request: Request) -> str | None:
    """None for a table."""
    has_suffix, needs_labels = text.suffix in (".csv", ".tsv", ".tab", ".psv"), request.needs_labels
    has_header = any(trial.headers) or request.options.header or request.asked_names
    is_table = trial.is_regular and (has_suffix or not trial.is_spaced)
    if lines and not has_header and _begin_with_labels(lines, request, is_table, has_suffix):
        if not request.remembered.label_lines and not (needs_labels and _numbered(lines) >= 0.75):
            remedy = "--delimiter" if needs_labels else "--format lines"
            warn(f"{text.name}: took each line's first word for a label. If not, set {remedy}.")
        return "label-text"
    if needs_labels and not (any(trial.headers) or trial.is_regular):
        _ask_about_delimiter(text)
    if needs_labels or has_suffix or trial.is_table(request):
        return None
    if lines and request.is_header([first := lines[0].strip()], 1):
        warn(f"{text.name}: took {first!r} for a text. If not, set --header.")
    return "lines"


def _numbered(lines: list[str]) -> float:
    """The share that begin with a number."""
    return sum(map(bool, map(NUMBERED.match, lines))) / max(1, len(lines))


def _begin_with_labels(lines: list[str], request: Request, is_table: bool, is_named: bool) -> bool:
    """Whether the first words are a model's labels, or numbers, or a few words that repeat."""
    model, sure, count = request.remembered, request.needs_labels, len(lines)
    _, firsts, rests = zip(*(FIRST_WORD.split(x, 1) for x in lines), strict=True)
    kinds, seconds = set(firsts), {x.partition(" ")[0].lower().strip(".,:!s\r\n") for x in rests}
    labels = {*map(str.casefold, model.labels), *model.class_names} if model.label_lines else set()
    known = sum(x.split(None, 1)[0].casefold() in labels for x in lines if "\t" not in x)
    # Prose can begin with a label too, as "5 stars" and "1 star" do.
    is_prose = not sure and len(seconds) == 1
    if known >= count * (0.5 if sure else 0.75):
        return not (is_prose and firsts[0].isalnum() and (firsts[0].isdecimal() or len(kinds) == 1))
    if is_table or is_prose:
        return False
    if _numbered(lines) >= (0.75 if sure else 0.98):
        are_like = model.label_lines and (len(kinds) < count or max(map(len, kinds)) < 2)
        return sure or are_like or count >= max(10, 2 * len(kinds))
    are_words = all(re.fullmatch(r"[\w:/.+\xa0-]+", x) and x not in _OPENERS for x in kinds)
    are_few = count >= 4 and len(kinds) <= max(2, count // 10) and len(kinds) < len(seconds)
    return (sure or model.label_lines) and not is_named and are_words and are_few


def _best_trial(text: Text, request: Request) -> Trial:
    options, declared = request.options, re.match(r'"?sep=([^"\r\n])"?\s*?[\r\n]', text.head)
    told = options.delimiter or (declared[1] if declared else "\t" * (options.format == "tsv"))
    marks = told or [x for x in f"\t,;|{request.remembered.delimiter or ''}" if x in text.head]
    trials = (Trial(text, request, x, int(bool(declared))) for x in dict.fromkeys(marks or ","))
    return max(trials, key=lambda trial: trial.rank)


def _ask_about_delimiter(text: Text) -> None:
    """Refuse lines in which a rare character, not part of a longer mark, sets off a few values."""
    lines = {line.strip() for line in text.head_lines[1:SAMPLE_ROWS]} - {""}
    shortest = min(lines, key=len) if len(lines) > 3 else ""
    for mark in re.findall(r"""(?<![^\w .?])[^\w\s,;|'"](?![^\w .?])""", shortest)[::-1][:20]:
        rows = [line.split(mark) for line in lines]
        for edge in ({row[at] for row in rows} for at in (0, -1)):
            if len(set(map(len, rows))) == 1 < len(edge) <= len(rows) * 0.6 and all(edge):
                raise NoLabelsError(f"{text.name}: found no labels. Set --delimiter '{mark}'")
