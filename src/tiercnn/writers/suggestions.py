"""The file of `tiercnn suggest`: the input's rows, with room for a label."""

from collections.abc import Sequence
from pathlib import Path

from tiercnn.readers import Record, RecordStream
from tiercnn.writers.record_files import write_records


def write_suggestions(
    path: Path, stream: RecordStream, chosen: Sequence[Record], marks: Sequence[str]
) -> list[str]:
    """Returns the columns to fill in: `label`, or `marks` for a model of 0/1 columns."""
    if stream.table.named:
        columns, rows = stream.columns, [record.cells for record in chosen]
    else:  # positions would mean nothing under a header
        columns, rows = ["text"], [{"text": record.text} for record in chosen]
    empty = dict.fromkeys(marks or [stream.own_label_column or "label"])
    rows = [row | empty for row in rows]
    types = {field.name: field.type for field in stream.schema or ()}
    is_ascii = all(str(cell).isascii() for row in rows for pair in row.items() for cell in pair)
    write_records(path, [*{**dict.fromkeys(columns), **empty}], [rows], types, not is_ascii)
    return list(empty)
