"""JSON and JSON Lines as a table, whose columns are the keys of the first records."""

import json
import re
from collections.abc import Iterator
from typing import Any

from tiercnn.errors import TiercnnError, listing
from tiercnn.readers import limits, names
from tiercnn.readers.sources.text import Text
from tiercnn.readers.table import Rows, Table

_ONE_A_ROW = "Write one JSON object a row, as JSON Lines."
_GAP, _SURROGATE_ESCAPE = re.compile(r"[\s\ufeff,]*"), re.compile(r"\\u[dD][89a-fA-F]")


def json_values(table: Table, source: Text) -> Rows:
    """The json module takes one value at a time from a buffer.

    ijson refuses the NaN that data frames write, and does not give the line of a fault.
    """
    text, decode = source.head, json.JSONDecoder().raw_decode
    at, line, in_array, is_inside = 0, 1, table.layout.format == "json", False
    while True:
        start = _GAP.match(text, at).end()  # type: ignore[union-attr]
        line, at = line + text.count("\n", at, start), start
        if in_array and text[at : at + 1] == "[]"[is_inside]:
            at, is_inside = at + 1, not is_inside
            continue
        try:
            value, end = decode(text, at)
            if text.count("[", at, end) + text.count("{", at, end) > limits.JSON_DEPTH:
                _check_depth(value, limits.JSON_DEPTH)
        except RecursionError:
            fault = f"JSON is nested past the limit of {limits.JSON_DEPTH} deep. Flatten it."
            raise TiercnnError(f"{table.place(line)}: {fault}") from None
        except ValueError as error:
            limits.check_record(table.place(line), held := len(text) - at, _ONE_A_ROW)
            # No token spans lines, so more text cannot mend a fault with a line end after it.
            place, cause = getattr(error, "pos", at), str(error).partition(":")[0]
            if text.find("\n", place) < 0 and (more := source.take(held - 200_000)):
                text, at = text[at:] + more, 0
                continue
            if not (held or is_inside):
                return
            line += text[at:place].rstrip().count("\n")  # a line cut short shows only on the next
            raise TiercnnError(
                f"{table.place(line)} is not valid JSON, or is cut off ({cause.removesuffix(' at')}"
                "). Correct it, or set --format if the file is not JSON."
            ) from None
        if _SURROGATE_ESCAPE.search(text, at, end):
            spelled = json.dumps(value, ensure_ascii=False)
            if (whole := re.sub("[\ud800-\udfff]", "\ufffd", spelled)) != spelled:
                table.note(line, "replaced halves of Unicode characters with U+FFFD in {rows}")
                value = json.loads(whole)
        yield line, value
        line, at = line + text.count("\n", at, end), end


def _check_depth(value: Any, levels: int) -> None:
    if isinstance(value, list | dict):
        if not levels:
            raise RecursionError
        for inner in value.values() if isinstance(value, dict) else value:
            _check_depth(inner, levels - 1)


def tables_in(value: Any, path: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Each part of a document that is a table, as its records, after its path."""
    if isinstance(value, list) and value and all(isinstance(x, list | dict) for x in value):
        yield path, value
    if not isinstance(value, dict) or not value:
        return
    parts, is_whole = list(value.values()), sum(bool(names.split_in(key)) for key in value) < 2
    kinds, is_flat = set(map(type, parts)), not any(x for part in parts for x in tables_in(part))
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        yield path, [value["columns"], *value["data"]]
    elif is_whole and kinds == {list} and len({*map(len, parts)}) == 1 and _has_column(parts):
        yield path, [dict(zip(value, cells, strict=True)) for cells in zip(*parts, strict=True)]
    elif (
        is_whole and is_flat and kinds == {dict} and all(x.keys() == parts[0].keys() for x in parts)
    ):
        by_column = ({key: value[key][index] for key in value} for index in parts[0])
        yield path, parts if any(map(names.is_text, parts[0])) else list(by_column)
    else:
        for key, part in value.items():
            yield from tables_in(part, f"{path}.{key}" if path else key)


def _has_column(parts: list[list[Any]]) -> bool:
    kinds = {type(part[0]) for part in parts if part}
    return str in kinds and dict not in kinds


def array_rows(table: Table, values: Rows) -> Rows:
    for number, (line, value) in enumerate(values, 1):
        if not isinstance(value, list):
            raise TiercnnError(f"{table.name}, line {line} is not an array like those before.")
        yield number, value


def object_rows(table: Table, values: Rows, awaits_label: bool) -> Rows:
    """With a cell for each column. "Text" stands for the column "text" in a record that lacks it."""
    empty, twins = dict.fromkeys(table.columns), {x.strip().lower(): x for x in table.columns}
    like = ""
    for line, value in values:
        record = {"text": value} if value is None or type(value) is str else value
        if type(record) is not dict:
            fault = 'a record must be an object, such as {"text": "...", "label": "a"}'
            raise TiercnnError(f"{table.place(line)}: {fault}.")
        if len(cells := empty | record) > len(empty):
            others = {key: cells.pop(key) for key in record if key not in empty}
            late = [key for key in others if key.strip().lower() not in twins]
            cells |= {twins[key.strip().lower()]: others[key] for key in others if key not in late}
            if awaits_label and (label := [x for x in late if names.key(x) in names.USUAL_LABEL]):
                raise TiercnnError(
                    f"{table.place(line)} has the key {label[0]!r}, which the first records "
                    f"lack. Say which holds the labels, as in --label {label[0]!r}."
                )
            if late and not table.raw:
                like = like or listing(late)
                table.note(line, f"ignored keys of {{rows}} that the first ones lack, like {like}")
        yield line, cells
