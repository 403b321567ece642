"""Parquet files, read a batch at a time."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from typing import IO, Any

from tiercnn.readers import limits
from tiercnn.readers.formats.grid import distinct_names
from tiercnn.readers.sources.streams import Source, reading
from tiercnn.readers.table import Cells, Rows, Table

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
        import pyarrow as pa

        try:
            return str(pa.scalar(self.ticks, self.type).as_py())
        except (ValueError, OverflowError, KeyError, ImportError):  # it needs pandas or tzdata
            zone = getattr(self.type, "tz", None)
            plain = pa.scalar(self.ticks, pa.timestamp(self.type.unit) if zone else self.type)
            return f"{plain.cast(pa.string())}{'+00:00' if zone else ''}"


def _value(scalar: Any) -> Any:
    import pyarrow as pa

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
    import pyarrow.parquet as pq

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


def read_parquet(table: Table, source: Source) -> None:
    import pyarrow as pa

    content = source.seekable()
    with reading(table.name, "Parquet"):
        file = open_parquet(content)
        table.schema, table.columns = file.schema_arrow, file.schema_arrow.names
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        row_bytes = max((x.total_byte_size // max(1, x.num_rows) for x in groups), default=0)
    limits.check_columns(table.name, len(table.columns))
    limits.check_record(table.name, row_bytes // 4)
    if len(set(table.columns)) < len(table.columns):
        table.columns = distinct_names(table.columns)
        fields = map(pa.Field.with_name, table.schema, table.columns)
        table.schema = pa.schema(fields, table.schema.metadata)
    table.rows = _rows(table, [*table.columns], file, min(512, _BATCH_BYTES // (row_bytes + 1) + 1))
    # The Hugging Face datasets library stores names for class numbers, and -1 for no label.
    with suppress(LookupError, ValueError, TypeError, AttributeError, RecursionError):
        for name, x in json.loads(table.schema.metadata[b"huggingface"])["info"][
            "features"
        ].items():
            feature = x[0] if type(x) is list else x.get("feature", x)
            if "names" in feature and name in table.columns:
                table.class_names[name] = tuple(map(str, feature["names"]))
                table.derived[name] = partial(_class_number, name)


def _class_number(name: str, cells: Cells) -> Any:
    return None if cells[name] in (-1, [-1]) else cells[name]


def _rows(table: Table, columns: list[str], file: Any, size: int) -> Rows:
    numbers = count(1)
    with reading(table.name, "Parquet"):
        for batch in file.iter_batches(size, use_threads=False):
            values = {}
            for name, column in zip(columns, batch.columns, strict=True):
                if table.used is None or name in table.used:
                    column.validate(full=True)
                    has_times = _HAS_TIMES.search(str(column.type))
                    values[name] = map(_value, column) if has_times else column.to_pylist()
            rows = zip(*values.values(), strict=True) if values else [()] * len(batch)
            yield from zip(
                islice(numbers, len(batch)), map(dict, map(partial(zip, values), rows)), strict=True
            )
