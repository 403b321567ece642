"""The file of `tiercnn suggest`: the input's rows, with room for a label."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from tiercnn.errors import TiercnnError, silently
from tiercnn.readers import Layout, Record, RecordStream, names, read_labelled
from tiercnn.storage.overwriting import Guard
from tiercnn.tasks.targets import Label
from tiercnn.writers.record_files import Batch, write_records
from tiercnn.writers.workbook import write_workbook


def write_suggestions(
    path: Path,
    stream: RecordStream | None,
    chosen: Sequence[Record],
    layout: Layout,
    labels: Sequence[Label],
    guard: Guard,
) -> list[str]:
    """Returns the columns to fill in: `label`, or the model's own columns of 0 and 1."""
    types = {field.name: field.type for field in (stream and stream.schema) or ()}
    texts = [record.text for record in chosen]
    for rows, label in _forms(stream, chosen):
        empty = dict.fromkeys(layout.label_columns or [label])
        rows = [row | empty for row in rows]
        if _trains_as(texts, rows, list(empty), path.suffix, layout):
            break
        types = {}
    if path.suffix.lower() == ".xlsx":
        choices = [0, 1] if len(empty) > 1 else labels
        write_workbook(path, _columns(rows), rows, dict.fromkeys(empty, choices), guard)
        return list(empty)
    is_ascii = all(str(cell).isascii() for row in rows for pair in row.items() for cell in pair)
    write_records(path, _columns(rows), [rows], types, not is_ascii, guard=guard)
    return list(empty)


def _forms(stream: RecordStream | None, chosen: Sequence[Record]) -> Iterator[tuple[Batch, str]]:
    """Ways to write the records, the fullest first, each with the name of its label's column."""
    # Positions would mean nothing under a header.
    is_named = stream and not stream.table.layout.column_count
    if stream and is_named:
        yield [record.cells for record in chosen], stream.own_label_column or "label"
    seen = _columns([record.cells for record in chosen]) if is_named else []
    ids = [name for name in seen if names.is_bookkeeping(name)]
    yield [{name: x.cells.get(name) for name in ids} | {"text": x.text} for x in chosen], "label"
    # Without `label`, this column tells the reader to take the marks off cells like formulas.
    yield [{"row": x.number, "text": x.text} for x in chosen], "label"


def _columns(rows: Batch) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def _trains_as(
    texts: list[str], rows: Batch, empty: list[str], suffix: str, layout: Layout
) -> bool:
    """Whether `train` would find these texts, and the labels that are typed beside them.

    It would not if they are nested, or stand in other columns in some of the rows.
    """
    with TemporaryDirectory() as folder, silently(), suppress(TiercnnError):
        filled = [row | dict.fromkeys(empty, "1") for row in rows]
        if (trial := Path(folder, f"trial{suffix}")).suffix.lower() == ".xlsx":
            write_workbook(trial, _columns(filled), filled, {})
        else:
            write_records(trial, _columns(filled), [filled])
        found = read_labelled([trial], remembered=layout)
        return bool(found.texts == texts and [*found.layout.label_names] == empty)
    return False
