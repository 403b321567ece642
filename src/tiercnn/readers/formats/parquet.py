"""Parquet files, read a batch at a time."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from tiercnn.readers import limits
from tiercnn.readers.formats.grid import distinct_names
from tiercnn.readers.sources.streams import reading
from tiercnn.readers.table import Cells, Table

_BATCH_BYTES = 4_000_000
_HAS_TIMES = re.compile(r"(timestamp|duration|(time|date)\d\d)\[")  # in the name of a type


@dataclass(frozen=True, slots=True)
class Moment:
    """An Arrow time or duration, as its integer. Python's own types cannot hold every one."""

    ticks: int
    type: Any

    def __index__(self) -> int:  # by which Arrow writes it back unchanged
        return self.ticks

    def __str__(self) -> str:
        try:
            return str(pa.scalar(self.ticks, self.type).as_py())
        except (ValueError, OverflowError, KeyError, ImportError):  # it needs pandas or tzdata
            zone = getattr(self.type, "tz", None)
            plain = pa.scalar(self.ticks, pa.timestamp(self.type.unit) if zone else self.type)
            return f"{plain.cast(pa.string())}{'+00:00' if zone else ''}"


def _value(scalar: Any) -> Any:
    if not scalar.is_valid or not _HAS_TIMES.search(str(scalar.type)):
        return scalar.as_py()
    if pa.types.is_temporal(scalar.type):
        return Moment(scalar.value, scalar.type)
    if pa.types.is_struct(scalar.type):
        return {key: _value(inner) for key, inner in scalar.items()}
    if pa.types.is_map(scalar.type):
        return [(_value(pair[0]), _value(pair[1])) for pair in scalar.values]
    return list(map(_value, scalar.values)) if hasattr(scalar, "values") else _value(scalar.value)


def open_parquet(content: IO[bytes]) -> Any:
    """For reading in flat memory, with its pages' checksums checked."""
    flat = {"pre_buffer": False, "buffer_size": 1 << 20, "page_checksum_verification": True}
    file = pq.ParquetFile(content, coerce_int96_timestamp_unit="us", **flat)
    # Spark's INT96 times are read as nanoseconds, unless one is past the years that those reach.
    old = [column.path for column in file.schema if column.physical_type == "INT96"]
    exact = pq.ParquetFile(content, **flat)
    batches = (x.iter_batches(columns=old, use_threads=False) for x in (file, exact))
    for wide, narrow in zip(*batches, strict=True) if old else ():
        if not narrow.cast(wide.schema, safe=False).equals(wide):
            return file
    return exact


def read_parquet(table: Table, partition: Iterable[str]) -> None:
    content = table.source.whole()
    with reading(table.name, "Parquet"):
        schema = (file := open_parquet(content)).schema_arrow
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        row_bytes = max((x.total_byte_size // max(1, x.num_rows) for x in groups), default=0)
    limits.check_columns(table.name, len(schema))
    limits.check_record(table.name, row_bytes // 4)
    are_distinct = len(set(schema.names)) == len(schema)
    table.columns = schema.names if are_distinct else distinct_names(schema.names)
    more = [pa.field(name, pa.string()) for name in partition if name not in table.columns]
    fields = map(pa.Field.with_name, schema, table.columns)
    table.schema = pa.schema([*fields, *more], schema.metadata)
    batches = file.iter_batches(min(512, _BATCH_BYTES // (row_bytes + 1) + 1), use_threads=False)
    table.rows = enumerate(_records(table, batches), 1)
    # The Hugging Face datasets library stores names for class numbers, and -1 for no label.
    with suppress(LookupError, ValueError, TypeError, AttributeError, RecursionError):
        for name, x in json.loads(schema.metadata[b"huggingface"])["info"]["features"].items():
            feature = x[0] if type(x) is list else x.get("feature", x)
            if "names" in feature and name in table.columns:
                table.class_names[name] = tuple(map(str, feature["names"]))
                table.derived[name] = lambda row, x=name: None if row[x] in (-1, [-1]) else row[x]  # type: ignore[misc]


def _records(table: Table, batches: Any) -> Iterator[Cells]:
    with reading(table.name, "Parquet"):
        for batch in batches:
            rows: list[Cells] = [{} for _ in range(len(batch))]
            for name, column in zip(table.columns, batch.columns, strict=False):
                if not table.used or name in table.used:
                    column.validate(full=True)
                    has_times = _HAS_TIMES.search(str(column.type))
                    cells = map(_value, column) if has_times else column.to_pylist()
                    for row, cell in zip(rows, cells, strict=True):
                        row[name] = cell
            yield from rows
