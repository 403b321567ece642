"""Fields inside a record's objects and lists, as more columns of its table."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tiercnn.readers import names
from tiercnn.readers.profiles import profile_columns
from tiercnn.readers.table import Cells, Request, Table

_RECORDS_SEARCHED = 100


def with_nested_fields(table: Table, request: Request) -> Request:
    """Add a column for each path that is asked for or remembered, or that alone holds text."""
    if not any(isinstance(cell, dict | list) for cells in table.sample for cell in cells):
        return request
    import jmespath

    own = table.columns
    records = [dict(zip(own, cells, strict=True)) for cells in table.sample]
    paths = {}
    for name in filter(None, [*request.wanted_names, request.remembered.label_column]):
        try:
            path = jmespath.compile(name)
            if name not in own and any(path.search(record) is not None for record in records):
                paths[name] = path
        except jmespath.exceptions.JMESPathError:
            continue  # it is then reported as a column that does not exist
    has_text = request.options.text or {*own, *paths} & set(request.remembered.text_columns)
    if not has_text and (found := _likeliest_text(table, records)):
        paths[found] = jmespath.compile(found)
        request = replace(request, options=replace(request.options, text=(found,)))

    def field(path: Any, record: dict[str, Any]) -> Any:
        try:
            return path.search(record)
        except jmespath.exceptions.JMESPathError:  # as when join() meets a record without its list
            return None

    def extended(cells: Cells) -> Cells:
        record = dict(zip(own, cells, strict=True))
        return [*cells, *(field(path, record) for path in paths.values())]

    if paths:
        table.columns, table.nested_columns = [*own, *paths], len(paths)
        table.sample = list(map(extended, table.sample))
        table.rows = ((number, extended(cells)) for number, cells in table.rows)
    return request


def _likeliest_text(table: Table, records: list[dict[str, Any]]) -> str | None:
    """The longest nested string with a text's name, if no column has one or half its length."""
    plain = [column for column in profile_columns(table) if not column.is_bookkeeping]
    if any(column.count and names.is_text(column.name) for column in plain):
        return None
    lengths, searched = Counter[str](), records[:_RECORDS_SEARCHED]
    for record in searched:
        for keys, text in _strings(record, ()):
            if len(keys) > 1 and names.is_text(keys[-1]):
                lengths[".".join(map(_quoted, keys))] += len(text)
    rival = max((x.length * x.filled for x in plain if x.is_prose), default=0) * len(searched)
    return next((path for path, length in lengths.most_common(1) if length > 2 * rival), None)


def _strings(value: Any, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, str):
        yield keys, value
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _strings(inner, (*keys, key))


def _quoted(key: str) -> str:
    return key if key.isascii() and key.isidentifier() else json.dumps(key, ensure_ascii=False)
