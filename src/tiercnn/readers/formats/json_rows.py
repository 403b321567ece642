"""JSON and JSON Lines as a table, whose columns are the keys of the first records."""

import json
import re
from collections.abc import Iterator
from itertools import accumulate, chain
from typing import Any

from tiercnn.errors import listing
from tiercnn.readers import limits, names
from tiercnn.readers.table import Cells, Rows, Table

_GAP, _SURROGATE_ESCAPE = re.compile(r"[\s\ufeff,]*"), re.compile(r"\\u[dD][89a-fA-F]")
_NO_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"|[^][{}"]+')


def json_values(table: Table) -> Rows:
    """The json module takes one value at a time. ijson refuses NaN, and names no fault's line."""
    text, decode = table.text.head, json.JSONDecoder().raw_decode
    at, line, in_array, is_inside = 0, 1, table.layout.format == "json", False
    while True:
        start = _GAP.match(text, at).end()  # type: ignore[union-attr]
        line, at = line + text.count("\n", at, start), start
        if in_array and text[at : at + 1] == "[]"[is_inside]:
            at, is_inside = at + 1, not is_inside
            continue
        try:
            value, end = decode(text, at)
            if (raw := text[at:end]).count("[") + raw.count("{") > limits.JSON_DEPTH:
                steps = (1 if x in "[{" else -1 for x in _NO_BRACKET.sub("", raw))
                if max(accumulate(steps), default=0) > limits.JSON_DEPTH:
                    raise RecursionError
        except RecursionError:
            raise table.error(f"JSON is nested over {limits.JSON_DEPTH} deep.", line) from None
        except ValueError as error:
            limits.check_record(table.place(line), held := len(text) - at, "Write JSON Lines.")
            # No token spans lines, so more text cannot mend a fault with a line end after it.
            place, cause = getattr(error, "pos", at), re.split(" at:|:", str(error))[0]
            if text.find("\n", place) < 0 and (more := table.text.take(held - 200_000)):
                text, at = text[at:] + more, 0
                continue
            if not (held or is_inside):
                return
            line += text[at:place].rstrip().count("\n")  # a line cut short shows only on the next
            fault = f"this is not valid JSON, or is cut off ({cause}). Correct it, or set --format."
            raise table.error(fault, line) from None
        if _SURROGATE_ESCAPE.search(raw):
            spelled = json.dumps(value, ensure_ascii=False)
            if (whole := re.sub("[\ud800-\udfff]", "\ufffd", spelled)) != spelled:
                table.note(line, "replaced halves of Unicode characters with U+FFFD in {rows}")
                value = json.loads(whole)
        yield line, value
        line, at = line + raw.count("\n"), end


def tables_in(value: Any, path: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Each part of a document that is a table, as its records, after its path."""
    is_data = not path or names.split_in(path)  # elsewhere, one list of strings is metadata
    if isinstance(value, list) and value and (is_data or {*map(type, value)} <= {list, dict}):
        yield path, value
    if not isinstance(value, dict):
        return
    parts, kinds = list(value.values()), set(map(type, value.values()))
    may_be_columns = sum(bool(names.split_in(key)) for key in value) < 2 and (is_data or parts[1:])
    are_lists = kinds == {list} and len({*map(len, parts)}) == 1
    are_objects = kinds == {dict} and len({*map(frozenset, parts)}) == 1 and parts[0]
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        yield path, [value["columns"], *value["data"]]
    elif may_be_columns and are_lists and {*map(type, chain(*parts))} & {str, dict} == {str}:
        yield path, [dict(zip(value, cells, strict=True)) for cells in zip(*parts, strict=True)]
    elif may_be_columns and are_objects and (parts[1:] or "0" in parts[0]):
        by_column = ({key: value[key][index] for key in value} for index in parts[0])
        yield path, parts if any(map(names.is_text, parts[0])) else list(by_column)
    else:
        for key, part in value.items():
            yield from tables_in(part, f"{path}.{key}" if path else key)


def array_rows(table: Table, values: Rows) -> Rows:
    for number, (_, value) in enumerate(values, 1):
        if not isinstance(value, list):
            raise table.error("this is not an array, as those before it are.", number)
        yield number, value


def object_rows(table: Table, values: Rows, awaits_label: bool) -> Rows:
    """With a cell for each column. A key such as "Text" stands for the column "text"."""
    empty, like = dict.fromkeys(table.columns), ""
    twins = {column.strip().lower(): column for column in table.columns}
    for line, value in values:
        record: Cells = {"text": value} if value is None or type(value) is str else value
        if not isinstance(record, dict):
            raise table.error('a record must be an object, such as {"text": "..."}.', line)
        if len(cells := empty | record) > len(empty):
            own = {x if x in empty else twins.get(x.strip().lower(), x): record[x] for x in record}
            cells, late = {x: own.get(x) for x in empty}, [x for x in own if x not in empty]
            for key in (x for x in late if awaits_label and names.key(x) in names.USUAL_LABEL):
                fault = f"this record has the key {key!r}, which the first ones lack."
                raise table.error(f"{fault} Name the labels, as in --label {key!r}.", line)
            if late and not table.source.is_echoed and (like := like or listing(late)):
                table.note(line, f"ignored keys of {{rows}} that the first ones lack, like {like}")
        yield line, cells
