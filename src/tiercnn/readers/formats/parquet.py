"""Parquet files, read a batch at a time."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import IO, Any

from tiercnn.readers import limits
from tiercnn.readers.formats.grid import distinct_names
from tiercnn.readers.sources.streams import Source, damaged
from tiercnn.readers.table import Request, Row, Table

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


def read_parquet(source: Source, request: Request) -> Table:
    import pyarrow as pa

    faults = pa.ArrowException, OSError, ValueError, OverflowError
    content = source.seekable()
    try:
        file = open_parquet(content)
        schema, columns = file.schema_arrow, file.schema_arrow.names
        if len(set(columns)) < len(columns):  # a record holds its cells by name
            columns = distinct_names(columns)
            schema = pa.schema(map(pa.Field.with_name, schema, columns), schema.metadata)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        row_bytes = max((g.total_byte_size // max(1, g.num_rows) for g in groups), default=0)
    except faults as error:
        raise damaged(source.name, "Parquet", error) from None
    limits.check_columns(source.name, len(columns))
    if row_bytes > 4 * limits.RECORD_CHARACTERS:
        raise limits.record_too_long(source.name)

    def values(name: str, column: Any) -> list[Any]:
        if name in table.unused:
            return [None] * len(column)
        column.validate(full=True)
        has_times = _HAS_TIMES.search(str(column.type))
        cells: list[Any] = list(map(_value, column)) if has_times else column.to_pylist()
        if request.needs_labels and name in table.class_names:
            return [None if x in (-1, [-1]) else x for x in cells]  # the hub's mark for no label
        return cells

    def rows() -> Iterator[Row]:
        batches = file.iter_batches(
            min(512, _BATCH_BYTES // (row_bytes + 1) + 1), use_threads=False
        )
        try:
            grids = (zip(*map(values, columns, batch.columns), strict=True) for batch in batches)
            yield from enumerate(map(list, chain.from_iterable(grids)), 1)
        except faults as error:
            raise damaged(source.name, "Parquet", error) from None

    table = Table(source.name, "parquet", columns, rows(), unit="row", schema=schema)
    table.class_names = _stored_class_names(schema.metadata or {})
    table.take_sample()
    return table


def _stored_class_names(metadata: dict[bytes, Any]) -> dict[str, list[str]]:
    """The names that the Hugging Face datasets library stores for a column of class numbers."""
    try:
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        inner = {x: y[0] if type(y) is list else y.get("feature", y) for x, y in features.items()}
        return {column: list(map(str, x["names"])) for column, x in inner.items() if "names" in x}
    except (LookupError, ValueError, TypeError, AttributeError, RecursionError):
        return {}
