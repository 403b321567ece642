"""JSON and JSON Lines as a table, whose columns are the keys of the first records."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from tiercnn.errors import TiercnnError, listing
from tiercnn.readers import limits, names
from tiercnn.readers.headers import body_rows, find_start
from tiercnn.readers.json_values import JsonValues
from tiercnn.readers.table import SAMPLE_ROWS, Request, Row, Table, Tally
from tiercnn.readers.text_stream import TextStream

_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_OPENING = re.compile(r'\s*(\{\s*"[^"\n]*"\s*:|\[\s*(\{\s*"|\[\s*["\d]|"[^"\n]*"\s*[,\]]\s*"))')

_LOOSE_OPENING = re.compile(r'^\s*[\[{]|\A"([^"\\\n]|\\.)*"\s*$', re.MULTILINE)

Values = Iterator[tuple[int, Any]]


def is_json(stream: TextStream) -> bool:
    if stream.suffix in _SUFFIXES and _LOOSE_OPENING.search(stream.head[:1000]):
        return True
    if stream.live and stream.head.strip() in ("[", "{"):
        stream.grow_head()
    return bool(_OPENING.match(stream.head))


def read_json(stream: TextStream, request: Request) -> Table:
    in_array = stream.head.lstrip().startswith("[") and not _is_array_a_line(stream.head)
    format = "json" if in_array else "jsonl"
    values = JsonValues(stream).values(in_array)
    wanted = SAMPLE_ROWS
    if stream.live and not in_array:
        wanted = max(1, sum(bool(line.strip()) for line in stream.head_lines()))
    first = _first(values, wanted)
    is_lone = len(first) == 1 and not in_array and not _is_record(first[0][1], stream, request)
    if is_lone and (inner := _unwrapped(first[0][1])) is not None:
        format, values = "json", chain(((first[0][0], value) for value in inner), values)
        first = _first(values, SAMPLE_ROWS)
    values = chain(first, values)
    if first and all(isinstance(value, list) for _, value in first):
        table = _from_arrays(stream.name, format, first, values, request)
    else:
        table = _from_objects(stream.name, format, first, values, request)
    table.sample_is_all = stream.head_is_all and len(first) < SAMPLE_ROWS
    return table


def _is_array_a_line(head: str) -> bool:
    line, _, rest = head.lstrip().partition("\n")
    try:
        items = json.loads(line) if rest.strip() else None
    except (ValueError, RecursionError):
        return False
    return bool(items) and not any(isinstance(item, dict) for item in items or [])


def _first(values: Values, count: int) -> list[tuple[int, Any]]:
    first, size = [], 0
    for numbered in values:
        first.append(numbered)
        size += len(str(numbered[1]))
        if len(first) == count or size > limits.RECORD_CHARACTERS:
            break
    return first


def _is_record(document: Any, stream: TextStream, request: Request) -> bool:
    """Whether a lone object holds a text itself, rather than wrapping the records."""
    paths = (re.match(r"\w+(?=[.\[])", name) for name in request.wanted_names)
    opened = {path[0] for path in paths if path}
    return isinstance(document, dict) and any(
        key in opened
        or (
            isinstance(value, str)
            and (stream.live or key in request.wanted_names or names.is_text(key))
        )
        for key, value in document.items()
    )


def _unwrapped(document: Any) -> list[Any] | None:
    """The records of a file that is one object: {"data": [...]}, or a list or object a column."""
    if not isinstance(document, dict) or not document:
        return None
    columns, data = document.get("columns"), document.get("data")
    if isinstance(columns, list) and isinstance(data, list):
        return [columns, *data]
    parts = list(document.values())
    lists = [part for part in parts if isinstance(part, list) and part]
    records = [part for part in lists if all(isinstance(item, dict) for item in part)]
    if len(records) == 1:
        return records[0]
    if not records and len(lists) == len(parts) and len(set(map(len, lists))) == 1:
        return [dict(zip(document, cells, strict=True)) for cells in zip(*lists, strict=True)]
    if all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        if any(map(names.is_text, parts[0])):
            return parts
        return [{key: document[key][index] for key in document} for index in parts[0]]
    return None


def _from_arrays(name: str, format: str, first: list[Row], rest: Values, request: Request) -> Table:
    def rows() -> Iterator[Row]:
        for number, (line, value) in enumerate(rest, 1):
            if not isinstance(value, list):
                raise TiercnnError(f"{name}, line {line} is not an array like the records before.")
            yield number, value

    head = [(number, cells) for number, (_, cells) in enumerate(first, 1)]
    start = find_start(name, head, request)
    body = body_rows(name, rows(), start, request, "record")
    named = start.header is not None
    return Table(name, format, start.columns, body, start.sample(head), named=named, unit="record")


def _from_objects(
    name: str, format: str, first: list[Row], rest: Values, request: Request
) -> Table:
    records = [_as_object(name, line, value) for line, value in first]
    # "Text" in one record and "text" in another are one column, unless a record has both.
    column_of: dict[str, str] = {}
    by_spelling: dict[str, str] = {}
    for record in records:
        for key in record:
            if key not in column_of:
                twin = by_spelling.setdefault(key.strip().lower(), key)
                column_of[key] = key if twin in record else twin
        limits.check_columns(name, len(column_of))
    columns = list(dict.fromkeys(column_of.values())) or ["text"]
    known = set(columns)

    def aligned(record: dict[str, Any]) -> tuple[list[Any], list[str]]:
        """The record's cells, and its keys that are no column."""
        if not record.keys() <= known:
            record = {
                key if key in known else by_spelling.get(key.strip().lower(), key): value
                for key, value in record.items()
            }
            return [record.get(key) for key in columns], [k for k in record if k not in known]
        return [record.get(key) for key in columns], []

    def rows() -> Iterator[Row]:
        late, late_keys = Tally(), list[str]()
        for line, value in rest:
            cells, unknown = aligned(_as_object(name, line, value))
            if unknown and not request.text_only:
                late.add(line)
                late_keys = late_keys or unknown
            yield line, cells
        late.report(
            name, f"ignored keys of {{rows}} that the first records lack, like {listing(late_keys)}"
        )

    return Table(name, format, columns, rows(), [aligned(record)[0] for record in records])


def _as_object(name: str, line: int, value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    if value is None or isinstance(value, str):
        return {"text": value}
    raise TiercnnError(
        f'{name}, line {line}: a record must be an object, such as {{"text": "...", "label": "a"}}.'
    )
