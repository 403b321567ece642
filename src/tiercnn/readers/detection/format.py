"""A file's format, by its content."""

import re

from tiercnn.errors import TiercnnError, warn
from tiercnn.readers import names
from tiercnn.readers.detection import dialect
from tiercnn.readers.formats.lines import NUMBERED, first_word
from tiercnn.readers.layout import Layout, Request
from tiercnn.readers.sources.streams import Source
from tiercnn.readers.sources.text import Text
from tiercnn.readers.table import SAMPLE_ROWS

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
_MARKUP = re.compile(r"\s*<(!doctype html|html|\?xml)", re.IGNORECASE)
_YAML = re.compile(
    r"((#.*|---|[\w-]+:( \S+)?|)\r?\n){0,20}([\w-]+:\s*\n\s*- |- [\w-]+: .*\n  \w+:)"
)
_JSON = re.compile(r'\s*(\{\s*"[^"\n]*"\s*:|\[\s*(\{\s*"|\[\s*["\d]|"[^"\n]*"\s*[,\]]\s*"))')
_MAY_BE_JSON = re.compile(r'^\s*[\[{]|\A"([^"\\\n]|\\.)*"\s*$', re.MULTILINE)
_ARRAY = re.compile(r"\s*\[(?!(?![ \t]*\{)[^\n]*[^\s\[][ \t]*\]\s*\n\s*\[)")  # and not one a line
_SENTENCE_OPENERS = {"The", "the", "This", "this", "It", "it", "I", "My", "We", "How", "What"}


def binary_format(source: Source) -> str | None:
    """Any workbook counts as "xlsx" here."""
    for magic, what in _FOREIGN_FILES.items():
        if re.match(magic, source.start, re.DOTALL):
            raise TiercnnError(f"{source.name} is {what}")
    if re.match(rb"PAR1[\x00-\x1f]", source.start):  # the control byte tells it from text
        return "parquet"
    return "xlsx" if source.start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")) else None


def text_layout(text: Text, request: Request) -> tuple[Layout, dialect.Trial | None]:
    """The format; and for CSV or TSV the dialect, with the trial that found it."""
    if text.head.strip() in ("[", "{") or names.key(text.head) in request.sure_keys:
        text.grow_head(0, 2)  # waiting for the first record delays no answer
    lines, options = (
        [line for line in text.head_lines[:SAMPLE_ROWS] if line.strip()],
        request.options,
    )
    if not text.head.strip() and request.needs_labels:
        raise TiercnnError(f"{text.name} is empty. Give a file of texts and their labels.")
    format = options.format or ("csv" if options.delimiter else _plain_format(text, lines, request))
    trial = dialect.best_trial(text, request) if format in (None, "csv", "tsv") else None
    format = format or (trial and _line_format(text, lines, trial, request))
    if text.is_all and not lines:
        return Layout(format="lines"), None
    if trial and format in (None, "csv", "tsv"):
        if dialect.is_one_column(trial, request):
            trial = dialect.Trial(text, request, None, trial.layout.skipped_lines)
        return trial.layout, trial
    if format in ("json", "jsonl"):
        return Layout(format="json" if _ARRAY.match(text.head) else "jsonl"), None
    if format == "label-text":
        return Layout(format=format, label_lines=True, numbered=bool(_numbers(lines))), None
    return Layout(
        format=format, delimiter=_label_end(lines) if format == "fasttext" else None
    ), None


def _plain_format(text: Text, lines: list[str], request: Request) -> str | None:
    """The format, if it is one that shows plainly in the first lines."""
    is_named = text.suffix in (".json", ".jsonl", ".ndjson")
    if _JSON.match(text.head) or (is_named and _MAY_BE_JSON.search(text.head[:1000])):
        return "json"
    if (_MARKUP.match(text.head) or text.suffix == ".xml") and not text.live:
        remedy = "Download the raw data file, or set --format."
        raise TiercnnError(f"{text.name} is a web page or XML, not a table. {remedy}")
    if request.needs_labels and (text.suffix in (".yml", ".yaml") or _YAML.match(text.head)):
        raise TiercnnError(f"{text.name} is YAML, which is not read. {_CONVERT}")
    if any(re.match(r"\s*\([0-4] \([0-4] .*\)\)\s*$", line) for line in lines[:3]):
        return "sst2" if {*request.remembered.labels} == {"negative", "positive"} else "sst1"
    marked = [line for line in lines if re.search(r"(?<![!-~])__label__\S", line)]
    if not marked or len(marked) * 2 < len(lines):
        return None
    # A header, quoted cells or a further column make it a table whose labels carry the prefix.
    widths = {len(re.findall(r"[,;|]\S", line)) for line in marked}
    after = [re.match(r"__label__[^\s,;|]+[,;|\t]([^\s_])|", x)[1] for x in marked]  # type: ignore[index]
    is_table = marked[0] != lines[0] or '"' in after or len(widths) == 1 < min(widths)
    return None if is_table and all(after) else "fasttext"


def _label_end(lines: list[str]) -> str | None:
    """The comma of `__label__a,some text`, but not the bar of `__label__home|garden some text`."""
    found = [re.search(r"__label__([^\s,;|]+)([,;|])(\S*)", x) for x in lines if "__label__" in x]
    pairs = {x.group(1, 3) for x in found if x}
    # A subclass recurs, and always under the same class. A text's first word does not.
    tails = {tail for _, tail in pairs if tail and "__label__" not in tail}
    is_end = all(found) and not len(pairs) == len(tails) <= len(lines) / 3
    return found[0][2] if is_end and found[0] else None


def _line_format(
    text: Text, lines: list[str], trial: dialect.Trial, request: Request
) -> str | None:
    """None for a table."""
    may_be_lines = not (
        any(trial.headers) or request.options.header or request.options.column_names
    )
    has_suffix, needs_labels = text.suffix in (".csv", ".tsv", ".tab", ".psv"), request.needs_labels
    is_known = request.remembered.label_lines
    if may_be_lines and is_known and _begin_with_known_labels(lines, request):
        return "label-text"
    if may_be_lines and not (trial.is_regular and (has_suffix or not trial.is_prose)):
        has_words = (needs_labels or is_known) and not has_suffix and _begin_with_few_words(lines)
        if has_words or _begin_with_classes(lines, request):
            if not is_known and not (needs_labels and _numbers(lines)):
                remedy = "--delimiter" if needs_labels else "--format lines"
                warn(f"{text.name}: took each line's first word for a label. If not, set {remedy}.")
            return "label-text"
    if needs_labels and not (any(trial.headers) or trial.is_regular):
        dialect.ask_about_delimiter(text)
    if needs_labels or has_suffix or dialect.is_table(text, trial, request):
        return None
    if lines and request.is_header([first := lines[0].strip()], 1):
        warn(f"{text.name}: took {first!r} for a text. If not, set --header.")
    return "lines"


def _numbers(lines: list[str]) -> list[str]:
    """Those that begin the lines. Empty unless most lines have one."""
    numbers = [match[1] for line in lines if (match := NUMBERED.match(line))]
    return numbers if len(numbers) >= 0.75 * len(lines) else []


def _count_something(lines: list[str]) -> bool:
    """As "5 stars" and "1 star" do."""
    return len({"".join(line.lower().split(None, 2)[1:2]).strip(".,:!s") for line in lines}) == 1


def _begin_with_known_labels(lines: list[str], request: Request) -> bool:
    known = {*map(str.casefold, request.remembered.labels), *request.remembered.class_names}
    firsts = [line.split(None, 1)[0].casefold() for line in lines if "\t" not in line]
    share = sum(word in known for word in firsts) / max(1, len(lines))
    if request.needs_labels or share < 0.75:
        return share >= 0.5 and request.needs_labels
    # Prose can begin with a label too, if that is a plain word or number.
    may_be_prose = firsts[0].isdecimal() or (firsts[0].isalnum() and len(set(firsts)) == 1)
    return not (may_be_prose and _count_something(lines))


def _begin_with_classes(lines: list[str], request: Request) -> bool:
    if not (numbers := _numbers(lines)) or request.needs_labels:
        return bool(numbers)
    # Prose can begin with a number too. Labels are told by standing on every line, and repeating.
    if len(numbers) < 0.98 * len(lines) or _count_something(lines):
        return False
    if request.remembered.label_lines:
        return len(set(numbers)) < len(numbers) or max(map(len, numbers)) < 2
    return len(numbers) >= max(10, 2 * len(set(numbers)))


def _begin_with_few_words(lines: list[str]) -> bool:
    """Which a variety of others follow."""
    starts = list(map(first_word, lines))
    firsts = {first for first, _ in starts}
    if len(starts) < 4 or not all(re.fullmatch(r"[\w:/.+\xa0-]+", word) for word in firsts):
        return False
    varied = len({first_word(rest)[0] or first for first, rest in starts}) > len(firsts)
    return varied and len(firsts) <= max(2, len(starts) // 10) and not firsts & _SENTENCE_OPENERS
