"""Parquet files, read a batch at a time."""

import json
from collections.abc import Iterator
from typing import Any

from tiercnn.readers import limits
from tiercnn.readers.headers import Start
from tiercnn.readers.sources import Source, damaged
from tiercnn.readers.table import Row, Table

MAGIC = b"PAR1"
_BATCH_BYTES = 4_000_000


def read_parquet(source: Source, text_only: bool) -> Table:
    import pyarrow
    import pyarrow.parquet

    faults = (pyarrow.ArrowException, OSError, ValueError, OverflowError)
    content = source.seekable()
    try:
        file = pyarrow.parquet.ParquetFile(content)
        schema = file.schema_arrow
        columns = list(schema.names)
        if len(set(columns)) < len(columns):  # a record holds its cells by name
            columns = Start(1, len(columns), list(columns)).columns
            renamed = [field.with_name(name) for field, name in zip(schema, columns, strict=True)]
            schema = pyarrow.schema(renamed, schema.metadata)
        groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        row_bytes = max((g.total_byte_size // max(1, g.num_rows) for g in groups), default=0)
    except faults as error:
        raise damaged(source.name, "Parquet", error) from None
    limits.check_columns(source.name, len(columns))
    if row_bytes > 4 * limits.RECORD_CHARACTERS:
        raise limits.record_too_long(source.name)

    def values(column: Any) -> Any:
        is_unused = text_only and pyarrow.types.is_temporal(column.type)  # some need pandas
        return [None] * len(column) if is_unused else column.to_pylist()

    def rows() -> Iterator[Row]:
        number = 0
        batch_rows = min(512, max(1, _BATCH_BYTES // max(1, row_bytes)))
        try:
            for batch in file.iter_batches(batch_size=batch_rows, use_threads=False):
                batch.validate(full=True)
                for cells in zip(*map(values, batch.columns), strict=True):
                    number += 1
                    yield number, list(cells)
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
        inner = {column: feature.get("feature", feature) for column, feature in features.items()}
        return {
            column: [str(name) for name in feature["names"]]
            for column, feature in inner.items()
            if "names" in feature
        }
    except (KeyError, ValueError, TypeError, AttributeError, RecursionError):
        return {}
