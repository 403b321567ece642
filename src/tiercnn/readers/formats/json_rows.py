"""JSON and JSON Lines as a table, whose columns are the keys of the first records."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from tiercnn.errors import TiercnnError, listing
from tiercnn.readers import limits, names
from tiercnn.readers.formats.grid import chosen_sheet, grid_table
from tiercnn.readers.sources.text import TextStream, take
from tiercnn.readers.table import SAMPLE_ROWS, Request, Row, Table, Tally

_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_OPENING = re.compile(r'\s*(\{\s*"[^"\n]*"\s*:|\[\s*(\{\s*"|\[\s*["\d]|"[^"\n]*"\s*[,\]]\s*"))')
_LOOSE_OPENING = re.compile(r'^\s*[\[{]|\A"([^"\\\n]|\\.)*"\s*$', re.MULTILINE)
_ARRAY_A_LINE = re.compile(r"\s*\[(?![ \t]*\{)[^\n]*[^\s\[][ \t]*\]\s*\n\s*\[")
_GAP, _SURROGATE_ESCAPE = re.compile(r"[\s\ufeff,]*"), re.compile(r"\\u[dD][89a-fA-F]")

Values = Iterator[tuple[int, Any]]  # each after the line on which it begins


def is_json(stream: TextStream) -> bool:
    if stream.suffix in _SUFFIXES and _LOOSE_OPENING.search(stream.head[:1000]):
        return True
    if stream.live and stream.head.strip() in ("[", "{"):
        stream.grow_head()
    return bool(_OPENING.match(stream.head))


def read_json(stream: TextStream, request: Request) -> Table:
    in_array = stream.head.lstrip().startswith("[") and not _ARRAY_A_LINE.match(stream.head)
    format, values = "json" if in_array else "jsonl", _values(stream, in_array)
    arrived = sum(map(bool, map(str.strip, stream.head_lines()))) if stream.live else SAMPLE_ROWS
    first = _first(values, SAMPLE_ROWS if in_array else max(1, arrived))
    if len(first) == 1 and not in_array and (inner := _unwrapped(first[0][1], stream, request)):
        format, values = "json", chain(((first[0][0], value) for value in inner), values)
        first = _first(values, SAMPLE_ROWS)
    values, is_all = chain(first, values), stream.head_is_all and len(first) < SAMPLE_ROWS
    if first and all(isinstance(value, list) for _, value in first):
        head = [(number, cells) for number, (_, cells) in enumerate(first, 1)]
        table = grid_table(stream.name, format, head, _arrays(stream, values), request, "record")
    else:
        table = _from_objects(stream.name, format, first, values, request)
    table.sample_is_all = is_all
    return table


def _values(stream: TextStream, in_array: bool) -> Values:
    """The json module takes one value at a time from a buffer. Unlike ijson, it reads the NaN that
    data frames write, and gives the place of a fault."""
    chunks, decode, mended = stream.chunks(), json.JSONDecoder().raw_decode, Tally()
    text, at, line, is_inside = "", 0, 1, False
    while True:
        start = _GAP.match(text, at).end()  # type: ignore[union-attr]
        line, at = line + text.count("\n", at, start), start
        if in_array and text[at : at + 1] == "[]"[is_inside]:
            at, is_inside = at + 1, not is_inside
            continue
        try:
            value, end = decode(text, at)
            limits.check_depth(value, limits.JSON_DEPTH)
        except json.JSONDecodeError as error:
            end, held = len(text), len(text) - at
            if held <= limits.RECORD_CHARACTERS:
                # No token spans lines, so more text cannot mend a fault with a line end after it.
                # Doubling keeps the repeated parsing of a long value linear.
                wanted = 1 if stream.live and held < 200_000 else held + 1
                if text.find("\n", error.pos) < 0 and (more := take(chunks, wanted)):
                    text, at = text[at:] + more, 0
                    continue
                if held or is_inside:
                    raise _invalid(stream, line, text[at : error.pos], error.msg) from None
                break
        except RecursionError:
            raise limits.too_deep(f"{stream.name}, line {line}") from None
        except ValueError:
            raise _invalid(stream, line, "", "A number has too many digits") from None
        if end - at > limits.RECORD_CHARACTERS:
            remedy = "Write one JSON object a row, as JSON Lines."
            raise limits.record_too_long(f"{stream.name}, line {line}", remedy)
        if _SURROGATE_ESCAPE.search(text, at, end):
            whole, halves = re.subn(
                "[\ud800-\udfff]", "\ufffd", json.dumps(value, ensure_ascii=False)
            )
            if halves:
                value = json.loads(whole)
                mended.add(line)
        yield line, value
        line, at = line + text.count("\n", at, end), end
    mended.report(stream.name, "replaced halves of Unicode characters with U+FFFD in {rows}")


def _invalid(stream: TextStream, line: int, parsed: str, cause: str) -> TiercnnError:
    lines = parsed.count("\n")  # a line cut short is noticed only on the next
    line += 0 if lines == 1 and cause.startswith("Expecting") else lines
    return TiercnnError(
        f"{stream.name}, line {line} is not valid JSON, or is cut off "
        f"({cause.removesuffix(' at')}). Correct it, or set --format if the file is not JSON."
    )


def _first(values: Values, count: int) -> list[tuple[int, Any]]:
    first, size = [], 0
    for numbered in values:
        first.append(numbered)
        size += len(str(numbered[1]))
        if len(first) == count or size > limits.RECORD_CHARACTERS:
            break
    return first


def _unwrapped(document: Any, stream: TextStream, request: Request) -> list[Any] | None:
    """The records of a file that is one object: {"data": [...]}, splits, or a list a column."""
    if not isinstance(document, dict) or not document:
        return document if isinstance(document, list) else None
    texts = [key for key in document if key in request.wanted_names or names.is_text(key)]
    opened = {path[0] for name in request.wanted_names if (path := re.match(r"\w+(?=[.[])", name))}
    if document.keys() & opened or _is_chat(document):
        return None  # it is a record itself
    strings = [x for x in (document if stream.live else texts) if isinstance(document[x], str)]
    held = dict(_lists_with_text(document))
    # Beside records, a description is the file's own.
    is_sure = any(x in request.wanted_names or names.key(x) == "text" for x in strings)
    if strings and (stream.live or is_sure or not held or any(map(_has_label, document.items()))):
        return None
    if held and sum(bool(names.split_in(key)) for key in document) <= len(held):
        return held[chosen_sheet(stream.name, [*held], request.options.sheet, "split")]
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return [document["columns"], *document["data"]]
    parts = list(document.values())
    lists = {key: part for key, part in document.items() if isinstance(part, list) and part}
    records = [key for key, part in lists.items() if all(isinstance(x, dict) for x in part)]
    grids = [key for key, part in lists.items() if all(isinstance(x, list) for x in part)]
    splits = [
        key for key in document if names.split_in(key) and isinstance(document[key], list | dict)
    ]
    titles = (
        splits
        if len(splits) > 1
        else records[:1] * (len(records) == 1) or grids * (grids == [*lists])
    )
    if titles and (not texts or titles == records):
        title = chosen_sheet(stream.name, titles, request.options.sheet, "split")
        return _unwrapped(document[title], stream, request)
    if not records and len(lists) == len(parts) and len(set(map(len, parts))) == 1:
        return [dict(zip(document, cells, strict=True)) for cells in zip(*parts, strict=True)]
    if all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        if any(map(names.is_text, parts[0])):
            return parts
        return [{key: document[key][index] for key in document} for index in parts[0]]
    return None


def _lists_with_text(part: dict[str, Any], path: str = "") -> Iterator[tuple[str, list[Any]]]:
    """The lists of several objects that name a text, each after its path."""
    for key, inner in part.items():
        if isinstance(inner, dict):
            yield from _lists_with_text(inner, f"{path}{key}.")
        elif isinstance(inner, list) and len(inner) > 1 and _has_text(inner[0]):
            yield path + key, inner


def _has_text(record: Any) -> bool:
    return isinstance(record, dict) and any(
        names.is_text(key) if isinstance(x, str) else _has_text(x) for key, x in record.items()
    )


def _has_label(item: tuple[str, Any]) -> bool:
    return names.key(item[0]) in names.USUAL_LABEL and isinstance(item[1], str | int)


def _is_chat(document: dict[str, Any]) -> bool:
    match document.get("messages") or document.get("conversations") or document.get("contents"):
        case [{"role": _} | {"from": _, "value": _}, *_]:
            return True
    return False


def _arrays(stream: TextStream, values: Values) -> Iterator[Row]:
    for number, (line, value) in enumerate(values, 1):
        if not isinstance(value, list):
            raise TiercnnError(f"{stream.name}, line {line} is not an array like those before.")
        yield number, value


def _from_objects(name: str, format: str, head: list[Row], rest: Values, request: Request) -> Table:
    records = [_as_object(name, line, value) for line, value in head]
    # "Text" in one record and "text" in another are one column, unless a record has both.
    known: dict[str, None] = {}
    twins: dict[str, str] = {}
    for record in records:
        for key in [key for key in record if key not in known]:
            twin = twins.setdefault(key.strip().lower(), key)
            known[key if twin in record else twin] = None
        limits.check_columns(name, len(known))
    asked = [x for x in request.options.labels if names.key(str(x)) in names.USUAL_LABEL]
    known |= {
        str(x): None for x in asked if str(x).strip().lower() not in twins
    }  # it may come later
    is_open = request.needs_labels and not request.options.labels
    is_open = is_open and names.USUAL_LABEL.isdisjoint(map(names.key, known))
    columns, late, late_keys = list(known) or ["text"], Tally(), list[str]()

    def aligned(record: dict[str, Any], line: int = 0) -> list[Any]:
        if not record.keys() <= known.keys():
            record = {
                key if key in known else twins.get(key.strip().lower(), key): value
                for key, value in record.items()
            }
            if not request.for_copying and (unknown := record.keys() - known.keys()):
                if is_open and (label := [x for x in unknown if names.key(x) in names.USUAL_LABEL]):
                    raise TiercnnError(
                        f"{name}, line {line} has the key {label[0]!r}, which the first records "
                        f"lack. Say which holds the labels, as in --label {label[0]!r}."
                    )
                late.add(line)
                late_keys[:] = late_keys or sorted(unknown)
        return list(map(record.get, columns))

    def rows() -> Iterator[Row]:
        yield from ((line, aligned(_as_object(name, line, value), line)) for line, value in rest)
        like = listing(late_keys)
        late.report(name, f"ignored keys of {{rows}} that the first records lack, like {like}")

    return Table(name, format, columns, rows(), list(map(aligned, records)))


def _as_object(name: str, line: int, value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    if value is None or isinstance(value, str):
        return {"text": value}
    raise TiercnnError(
        f'{name}, line {line}: a record must be an object, such as {{"text": "...", "label": "a"}}.'
    )
